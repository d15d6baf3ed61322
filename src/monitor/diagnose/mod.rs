//! What changed since the baseline, since when, by how much, and what comes next.

mod result;

use std::sync::Arc;

pub use result::{Cost, Diagnosis, Fault, Forecast, History, Kind, Residual, Shape, Trend, Unexplained};

use crate::base::{Error, Progress, Result};
use crate::estimate::{Run, Search, Settings};
use crate::language::Model;

/// What a diagnosis is asked.
#[derive(Clone, Debug)]
pub struct Question {
    /// A stretch of time in which the plant and its sensors were healthy.
    pub baseline: (f64, f64),
    /// The places, among the model's free parameters, of those that may change.
    pub tracked: Vec<usize>,
    /// Some of `tracked`, each with the value whose date is wanted.
    pub limits: Vec<(usize, f64)>,
    /// How to calibrate.
    pub search: Search,
}

/// Calibrates the model on the baseline, and explains what the rest of the record does differently.
pub fn diagnose(_: Arc<Model>, _: Run, _: &Settings, _: &Question, _: &Progress) -> Result<Diagnosis> {
    Err(Error::computation("diagnosis is not built yet"))
}
