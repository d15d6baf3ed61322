//! How large the model's error is, and how it depends on the operating point, as the baseline shows it.
//!
//! Each size σ multiplies some terms of the state space. Where the likelihood is greatest, the squares that the
//! smoother gives those terms add up to what is expected of them: Σq·r² = Σq·N (Koopman and Shephard, Biometrika 79,
//! 1992). So σ² is multiplied by the ratio of the two sums until it is 1, which is MacKay's fixed point. A size of
//! which the baseline says little stays near its usual value.

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::block::{Block, residuals};
use super::calibration::Calibration;
use super::plant::Plant;
use super::sensors::Sensor;
use super::state_space::{StateSpace, Term};
use crate::base::{Progress, Result};

/// The time constants of the quick and the slow wander, in blocks: the shortest that differs from white noise, and the
/// longest of which a baseline holds several.
pub const WANDER_TIMES: [f64; 2] = [2.0, 20.0];
/// A baseline is a small sample of the wander, so that is taken this much larger.
const CAUTION: f64 = 1.3;
/// The rounds start with this many times the usual wander, since a size shrinks much faster than it grows from nothing.
const HEAD_START: f64 = 4.0;
/// The usual value counts for as much as this many terms that bear it out.
const RELUCTANCE: f64 = 1.0;
/// The rounds end when one gains less deviance than this, which is well within chance.
const LEAST_GAIN: f64 = 0.5;
const MOST_ROUNDS: usize = 25;
/// Outputs are filtered this many at a time, so that the work grows in proportion to their number.
const GROUP: usize = 6;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Scale {
    /// The white noise on one of a sensor's readings.
    Noise(usize),
    /// The wander of a parameter or a sensor, at one of [`WANDER_TIMES`].
    ParameterWander(usize, usize),
    SensorWander(usize, usize),
    /// The share of its size by which a parameter changes with a unit of load, and with its square.
    Slope(usize),
    Curvature(usize),
    /// How far an output changes with a unit of load, in its noise.
    Load,
    /// The error of a block's mean, as a share of how much more than noise its rows scatter.
    Scatter,
}

/// The standard deviation that goes with each [`Scale`], in their order.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct ModelError(pub Vec<(Scale, f64)>);

/// What a size is in a good model of a well-kept plant, and the least and the most that it is ever taken to be.
struct Usual {
    value: f64,
    least: f64,
    most: f64,
}

impl ModelError {
    /// With the wander at this `multiple` of its usual size, and all else at that size.
    pub fn usual(sensors: &[Sensor], sizes: &[f64], multiple: f64) -> Self {
        let wanders = |count: usize| (0..count).flat_map(|k| (0..WANDER_TIMES.len()).map(move |speed| (k, speed)));
        let mut error = Self(sensors.iter().enumerate().map(|(k, sensor)| (Scale::Noise(k), sensor.noise)).collect());
        let others = (wanders(sizes.len()).map(|(j, speed)| Scale::ParameterWander(j, speed)))
            .chain(wanders(sensors.len()).map(|(sensor, speed)| Scale::SensorWander(sensor, speed)))
            .chain((0..sizes.len()).map(Scale::Slope).chain((0..sizes.len()).map(Scale::Curvature)))
            .chain([Scale::Load, Scale::Scatter]);
        others.for_each(|scale| error.0.push((scale, error.prior(scale, sensors, sizes, 0).value)));
        error.widen_wander(multiple);
        error
    }

    /// The first `inputs` of the sensors are on inputs.
    fn prior(&self, scale: Scale, sensors: &[Sensor], sizes: &[f64], inputs: usize) -> Usual {
        let usual = |value: f64, least: f64, most: f64| Usual { value, least: least * value, most: most * value };
        match scale {
            // What looks like noise on an input is its true course, if rows are far apart.
            Scale::Noise(sensor) if sensor < inputs => usual(sensors[sensor].noise, 1e-3, 3.0),
            // Part of what an output's residuals show is the inputs' noise.
            Scale::Noise(sensor) => usual(sensors[sensor].noise, 0.5, 30.0),
            // A hundred blocks can hide a wander of a tenth of the noise.
            Scale::SensorWander(sensor, _) => usual(0.12 * self.size(Scale::Noise(sensor)), 0.5, 1e4),
            // Less than any instrument shows, so that it matters only where the baseline calls for it.
            Scale::ParameterWander(j, _) => usual(3e-4 * sizes[j], 0.1, 1e3),
            // A correlation's exponent is off by some hundredths, and a load varies by some tenths.
            Scale::Slope(_) => usual(5e-3, 0.5, 100.0),
            Scale::Curvature(_) => usual(5e-4, 0.5, 100.0),
            Scale::Load => usual(0.15, 0.5, 1e3),
            // Residuals that scatter because the model errs make about four independent errors in a block.
            Scale::Scatter => usual(0.5, 0.4, 4.0),
        }
    }

    fn widen_wander(&mut self, factor: f64) {
        let is_wander = |own: &&mut (Scale, f64)| matches!(own.0, Scale::ParameterWander(..) | Scale::SensorWander(..));
        self.0.iter_mut().filter(is_wander).for_each(|own| own.1 *= factor);
    }

    pub fn size(&self, scale: Scale) -> f64 {
        self.0.binary_search_by_key(&scale, |own| own.0).map_or(0.0, |place| self.0[place].1)
    }
}

/// The outputs in groups, each with its terms and its part of the `blocks`.
pub fn groups(plant: &Plant, calibration: &Calibration, blocks: &[Block]) -> Vec<(Vec<Term>, Vec<Block>)> {
    let count = plant.outputs.len();
    let size = count.div_ceil(count.div_ceil(GROUP));
    let group = |first: usize| {
        let outputs = first..count.min(first + size);
        (calibration.terms(plant, outputs.clone(), 0, &[]), blocks.iter().map(|block| block.only(&outputs)).collect())
    };
    (0..count).step_by(size).map(group).collect()
}

/// Gives the calibration the sizes under which the baseline's `blocks` are most likely.
pub fn learn(plant: &Plant, calibration: &mut Calibration, blocks: &[Block], progress: &Progress) -> Result<()> {
    let groups = groups(plant, calibration, blocks);
    calibration.error = ModelError::usual(&calibration.sensors, &calibration.sizes, HEAD_START);
    let mut before = f64::INFINITY;
    for _ in 0..MOST_ROUNDS {
        progress.report("calibrating", None)?;
        let mut sums = FxHashMap::default();
        let each = groups.iter().map(|(terms, own)| weigh(StateSpace { plant, calibration, terms }, own, &mut sums));
        let deviance: f64 = each.sum();
        let Calibration { error, sensors, sizes, .. } = calibration;
        for place in 0..error.0.len() {
            let scale = error.0[place].0;
            let Usual { value, least, most } = error.prior(scale, sensors, sizes, plant.inputs.len());
            let least = if matches!(scale, Scale::Noise(sensor) if sensors[sensor].stated) { value } else { least };
            let ([found, expected], size) = (sums.get(&scale).copied().unwrap_or_default(), &mut error.0[place].1);
            // The prior's pull stays bounded, since a poor model's error may be any multiple of the usual.
            let pull = RELUCTANCE * (*size / value).ln().tanh();
            let ratio = (found + RELUCTANCE + (-pull).max(0.0)) / (expected + RELUCTANCE + pull.max(0.0));
            *size = if value > 0.0 { (*size * ratio.sqrt()).max(least).min(most) } else { 0.0 };
        }
        if (std::mem::replace(&mut before, deviance) - deviance).abs() < LEAST_GAIN * groups.len() as f64 {
            break;
        }
    }
    calibration.error.widen_wander(CAUTION);
    Ok(())
}

/// Adds to each scale's sums of the squares that are found and expected, and gives the deviance.
fn weigh(space: StateSpace, blocks: &[Block], sums: &mut FxHashMap<Scale, [f64; 2]>) -> f64 {
    let filtered = space.filter(blocks, usize::MAX, &[]);
    let mut add = |scale: Scale, variance: f64, [found, expected]: [f64; 2]| {
        let sum = sums.entry(scale).or_default();
        *sum = [sum[0] + variance * found, sum[1] + variance * expected];
    };
    let mut by_term = vec![[0.0; 2]; space.terms.len()];
    filtered.smoother.scores(&residuals(blocks), |b, transition, states, readings| {
        for ((sum, (_, gained)), own) in by_term.iter_mut().zip(&transition.fading).zip(states) {
            *sum = [sum[0] + gained * own[0], sum[1] + gained * own[1]];
        }
        for ((mean, &[noise, scatter]), &own) in blocks[b].means.iter().zip(&filtered.white[b]).zip(readings) {
            add(Scale::Noise(space.plant.inputs.len() + mean.output), noise, own);
            add(Scale::Scatter, scatter, own);
        }
    });
    let scaled = space.terms.iter().zip(by_term).filter_map(|(term, sum)| Some((term.scale()?, sum)));
    scaled.for_each(|(scale, sum)| add(scale, 1.0, sum));
    filtered.deviance
}
