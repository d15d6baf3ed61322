//! What binding is given: the study's settings, and each record with what holds for it alone.

use super::assumptions::Errors;
use crate::data::Record;
use crate::integrate::{Hold, Systems};
use crate::language::Value;
use crate::problem::Noise;

/// What a study says about all its experiments.
#[derive(Clone, Debug, Default)]
pub struct Settings {
    /// The shared parameters to estimate. An array's name stands for all its elements.
    pub estimate: Vec<String>,
    pub hold: Hold,
    /// That is only the default, and gives way to a hold that fits clearly better.
    pub either_hold: bool,
    /// The study itself names it, or the readings have shown it, so it is what the inputs really do.
    pub states_hold: bool,
    /// The noise on the outputs that `noise_of` does not name.
    pub noise: Noise,
    pub noise_of: Vec<(String, Noise)>,
    /// For each of those names whose noise is a column or a formula, that column or variable.
    pub noise_sources: Vec<(String, String)>,
    pub errors: Errors,
    /// Where the model's compiled equations are kept.
    pub systems: Systems,
}

/// One record, and what the study says about it alone.
///
/// Every parameter that a run sets or estimates must be among the model's free parameters.
#[derive(Clone, Debug)]
pub struct Run {
    pub record: Record,
    /// Values for parameters, for a state's `start` (`x` or `x.start`) and for inputs.
    pub set: Vec<(String, Value)>,
    /// The parameters that are estimated for this run alone.
    pub estimate: Vec<String>,
    /// Stretches of time on the model's clock, ends included, whose measurements are left out.
    pub exclude: Vec<(f64, f64)>,
}

impl From<Record> for Run {
    fn from(record: Record) -> Self {
        Self { record, set: Vec::new(), estimate: Vec::new(), exclude: Vec::new() }
    }
}
