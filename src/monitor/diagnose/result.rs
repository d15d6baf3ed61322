//! What a diagnosis hands over: plain values, in the model's units and on its clock.

use crate::base::Notice;
use crate::inference::{Fit, Trace};
use crate::problem::Origin;

/// What is at fault.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    /// The plant has changed.
    #[default]
    Parameter,
    /// The plant is as it was, but a reading is wrong.
    Sensor,
}

/// How a fault has developed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Shape {
    /// It came at once.
    #[default]
    Step,
    /// It has built up.
    Drift,
    /// The reading stopped changing.
    Stuck,
}

/// What a changed parameter does to one of the model's outputs, at the load of the last rows.
#[derive(Clone, Debug)]
pub struct Cost {
    pub name: String,
    pub unit: Option<String>,
    /// The output with the fault, less the output without it.
    pub change: f64,
    /// The output without the fault.
    pub healthy: f64,
}

/// A change and its cause.
#[derive(Clone, Debug, Default)]
pub struct Fault {
    pub kind: Kind,
    /// The parameter, or the variable that the sensor reads.
    pub name: String,
    pub unit: Option<String>,
    pub shape: Shape,
    /// Whether a sensor's error is in proportion to its reading.
    pub gain: bool,
    pub onset: f64,
    /// From when on the rows so far have been enough to name it.
    pub detected: f64,
    /// The parameter's change, or the reading less the truth: at the end of the record, or at its peak if the fault has
    /// ended. `None` for a stuck sensor.
    pub size: Option<f64>,
    pub std_error: Option<f64>,
    /// `size` over the baseline's value, or over the true value. `None` where that is 0.
    pub relative_size: Option<f64>,
    /// The largest that `size` has been.
    pub peak: Option<f64>,
    /// The times at which much of it went away at once: a cleaning, a repair, a recalibration.
    pub cleanings: Vec<f64>,
    /// When it ended, if nothing of it is left at the end of the record.
    pub ended: Option<f64>,
    /// The causes that the data cannot tell from this one.
    pub alternatives: Vec<String>,
    /// Empty for a sensor.
    pub costs: Vec<Cost>,
}

/// A change that is certain, but whose cause is not.
#[derive(Clone, Debug)]
pub struct Unexplained {
    pub onset: f64,
    /// The causes that explain it about equally well, best first. Empty if none explains it.
    pub candidates: Vec<String>,
}

/// Where a tracked parameter is heading.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Trend {
    /// It shows no movement towards its limit.
    #[default]
    Steady,
    /// It is a candidate for a change that has no clear cause.
    Unclear,
    Linear,
    /// It approaches a level exponentially.
    LevellingOff,
    /// Its pace grows exponentially.
    SpeedingUp,
    /// It is past its limit already.
    Passed,
}

/// Which way a limit is passed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Side {
    /// It is a floor.
    Min,
    /// It is a ceiling.
    #[default]
    Max,
}

/// A value that a parameter should not pass.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Limit {
    pub value: f64,
    /// `None` leaves it to the baseline, which is taken to be within the limit.
    pub side: Option<Side>,
}

impl Limit {
    /// Whether a parameter can have both: a floor and a ceiling.
    pub(crate) fn goes_with(&self, other: &Self) -> bool {
        self.side.zip(other.side).is_some_and(|(own, other)| own != other)
    }
}

/// When a tracked parameter reaches its limit.
#[derive(Clone, Debug, Default)]
pub struct Forecast {
    pub name: String,
    pub unit: Option<String>,
    pub limit: f64,
    pub side: Side,
    /// Whether the study left the side open, and the parameter has a fault that takes it the other way.
    pub side_in_doubt: bool,
    /// Its value at the end of the record.
    pub value: f64,
    pub trend: Trend,
    /// `None` if it is not heading there.
    pub crosses: Option<f64>,
    /// The 95% interval of `crosses`, if the trend goes on. Its end is infinite if the limit may never be reached.
    pub interval: Option<[f64; 2]>,
    /// The start of the stretch that the trend was fitted to: the onset, the last cleaning or a change of pace.
    pub since: Option<f64>,
    /// The value at which it levels off.
    pub level: Option<f64>,
    /// The trend from `since` on, as time, value and the ends of its 95% band, which meet the limit at `interval`.
    pub curve: Vec<[f64; 4]>,
}

/// A tracked parameter, or the error of a faulty sensor, in each block.
#[derive(Clone, Debug)]
pub struct History {
    pub kind: Kind,
    pub name: String,
    pub unit: Option<String>,
    pub values: Vec<f64>,
    /// Of the change since the baseline; 0 where the explanation has none.
    pub std_errors: Vec<f64>,
}

/// The mean of measured less modelled in each block; NaN where the block has too few measurements.
#[derive(Clone, Debug)]
pub struct Residual {
    pub name: String,
    pub unit: Option<String>,
    /// Against the model as it was calibrated.
    pub before: Vec<f64>,
    /// Against the model with the changes that were found.
    pub after: Vec<f64>,
}

/// Everything that a diagnosis found.
#[derive(Clone, Debug, Default)]
pub struct Diagnosis {
    /// By onset.
    pub faults: Vec<Fault>,
    pub unexplained: Vec<Unexplained>,
    /// One for each limit.
    pub forecasts: Vec<Forecast>,
    /// What weakens the diagnosis, in plain words. Each is in lower case, without a full stop.
    pub warnings: Vec<Notice>,
    /// From the start of the baseline's first stretch to the end of its last, and each stretch.
    pub baseline: (f64, f64),
    pub stretches: Vec<(f64, f64)>,
    /// The fit to the baseline. `None` if there was nothing to estimate.
    pub calibration: Option<Fit>,
    pub origin: Origin,
    /// The middle of each block of rows that the record was averaged in.
    pub times: Vec<f64>,
    pub histories: Vec<History>,
    pub residuals: Vec<Residual>,
    /// The mean of each measured input in each block.
    pub loads: Vec<Trace>,
}

impl Diagnosis {
    /// Whether nothing has changed since the baseline.
    pub fn is_healthy(&self) -> bool {
        self.faults.is_empty() && self.unexplained.is_empty()
    }
}
