//! All that a tracker has learnt, as the state file holds it: format 2 of `docs/state-file.md`.
//!
//! These types, with [`Calibration`], [`Term`] and [`Roughness`], are a stored format. A change to a member's name or
//! meaning needs a new format, and a migration beside `format_1`. They hold data alone; the other files work on them.

use nalgebra::{DMatrix, DVector};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::base::{Notice, Numbers};
use crate::integrate::{self, Accuracy, Hold};
use crate::kernel::{Pack, flat};
use crate::linalg::kalman::Kalman;
use crate::monitor::calibration::Calibration;
use crate::monitor::state_space::{Roughness, Term};
use crate::screen::{Codes, Gaps, Spikes, Stops, Watch};

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct State {
    /// The rows taken so far, and the times of the first and the last.
    pub(super) rows: usize,
    pub(super) first: Option<f64>,
    pub(super) last: Option<f64>,
    /// The rows that a fit may still need, one after another: the time, the line, and each column.
    pub(super) stored: Numbers,
    /// A row of a stream that is far ahead of the last, until another bears it out.
    pub(super) held: Numbers,
    /// The rows that there were at the last fit, and at the last one that searched widely.
    pub(super) fitted: usize,
    pub(super) searched: usize,
    /// The tracked parameters in the baseline or the opening stretch.
    pub(super) baseline: Option<Numbers>,
    /// What the first fit warned of, and left out.
    pub(super) warnings: Vec<Notice>,
    pub left_out: Vec<String>,
    pub(super) estimator: Option<Estimator>,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Estimator {
    Batch(Box<Batch>),
    Filter(Box<Filter>),
}

/// A row as the estimators take it.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Row {
    pub time: f64,
    /// Each of the model's inputs.
    pub inputs: Numbers,
    /// Each output; NaN where no reading counts.
    pub readings: Numbers,
    /// The inputs on the way here are a guess, and so is the state.
    pub blind: bool,
    /// An input had a spike here, and is bridged.
    pub mended: bool,
}

/// What the screening of a stream remembers.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Feed {
    /// Each of the model's inputs as it was last read.
    pub inputs: Numbers,
    /// What they do between rows.
    pub hold: Hold,
    /// For each column, and for each measured input.
    pub codes: Vec<Codes>,
    pub gaps: Vec<Gaps>,
    /// For each sensor. A file that lacks them gets new ones, which cannot tell that a sensor sticks.
    #[serde(default)]
    pub watches: Vec<Watch>,
}

/// Tracking that forgets.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Filter {
    pub calibration: Calibration,
    pub feed: Feed,
    /// The last row that the model reached, then those that wait for their block to be complete.
    pub rows: Vec<Row>,
    /// The parameters that the model runs with, and its state at the first of `rows`.
    pub parameters: Numbers,
    #[serde(with = "model_state")]
    pub model: integrate::State,
    pub stops: Stops,
    /// What each of the belief's states is.
    pub terms: Vec<Term>,
    #[serde(with = "belief")]
    pub belief: Kalman,
    pub roughness: Roughness,
    pub spikes: Spikes,
    pub memory: Memory,
    pub suspects: Suspects,
}

/// How fast each tracked parameter is forgotten.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Memory {
    /// For each tracked parameter, in the model's time.
    pub lengths: Numbers,
    /// Whether the study gave the length, and else how long it may grow.
    pub given: bool,
    pub longest: f64,
    /// The covariance of the parameters as a unit of time's rows give them.
    pub resolution: Numbers,
    /// By parameter and span: the fading sum of corrections, and its variance.
    pub sums: Numbers,
    pub variances: Numbers,
    /// How far each estimate has moved within its memory, which is about how far it trails.
    pub lags: Numbers,
}

/// The evidence for changes that the filter is not following.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct Suspects {
    /// For each signal: the fading sum of its pulls, and the variance of that.
    pub pulls: Numbers,
    pub variances: Numbers,
    /// Each sensor that a change was put down to, and when that first was.
    pub blamed: Vec<(usize, f64)>,
    /// Whether there was a change that several sensors explain alike.
    pub ambiguous: bool,
    /// While gross blocks are left out: by signal, what a step at the first of them has done to each state since.
    #[serde(default)]
    pub trails: Numbers,
}

/// Tracking that forgets nothing.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Batch {
    /// The reference about which the model is linear.
    pub parameters: Numbers,
    pub start: Numbers,
    pub accuracy: Accuracy,
    /// The column of each parameter and each initial state, and for each column whether it stays at its bound.
    pub parameter_columns: Vec<Option<usize>>,
    pub state_columns: Vec<Option<usize>>,
    pub bound: Vec<bool>,
    pub feed: Feed,
    pub stops: Stops,
    /// The last row that the model reached, and its state there.
    pub row: Row,
    #[serde(with = "model_state")]
    pub model: integrate::State,
    pub outputs: Vec<Readings>,
    /// The best step from the reference, its classical covariance, and its squared length in standard errors.
    pub step: Numbers,
    pub covariance: Numbers,
    pub distance: Numbers,
    /// For each tracked parameter, what correlated residuals multiply its standard error by; NaN if it is undetermined.
    pub widening: Numbers,
}

/// What the readings of one output add up to.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Readings {
    pub count: f64,
    /// Rows [r J] with the same products as all of its own, where r is the reference less the reading.
    pub factor: Numbers,
    /// The variance of the noise if it is given, and whether it is shared with other outputs.
    pub known: Option<f64>,
    pub common: bool,
    /// If the noise is a share of the reading: the least size that a reading is taken to have.
    pub relative: Option<f64>,
    pub variance: f64,
    pub spikes: Spikes,
}

/// A belief as two lists: its mean, and its covariance.
mod belief {
    use super::*;

    pub fn serialize<S: Serializer>(belief: &Kalman, serializer: S) -> Result<S::Ok, S::Error> {
        [belief.mean.as_slice(), belief.covariance.as_slice()].map(|list| Numbers(list.into())).serialize(serializer)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Kalman, D::Error> {
        let [Numbers(mean), Numbers(covariance)] = Deserialize::deserialize(deserializer)?;
        if covariance.len() != mean.len() * mean.len() {
            return Err(serde::de::Error::custom("the covariance does not go with the mean"));
        }
        Ok(Kalman { covariance: DMatrix::from_vec(mean.len(), mean.len(), covariance), mean: DVector::from_vec(mean) })
    }
}

/// The integrator's state as three lists: continuous values, discrete ones, and sensitivities.
mod model_state {
    use super::*;

    pub fn serialize<S: Serializer>(state: &integrate::State, serializer: S) -> Result<S::Ok, S::Error> {
        let lists = [&state.continuous, &state.discrete, flat(&state.sensitivities)];
        lists.map(|list| Numbers(list.into())).serialize(serializer)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<integrate::State, D::Error> {
        let [Numbers(continuous), Numbers(discrete), sensitivities] = Deserialize::deserialize(deserializer)?;
        let sensitivities = sensitivities.as_chunks().0.iter().map(|&lanes| Pack(lanes)).collect();
        Ok(integrate::State { continuous, discrete, sensitivities })
    }
}
