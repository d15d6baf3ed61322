//! A model, its records and the study's settings to a [`Problem`].

use std::sync::Arc;

use super::{Noise, Problem};
use crate::base::{Error, Progress, Result};
use crate::data::{Clock, Record};
use crate::integrate::Hold;
use crate::language::{Model, Value};

/// What a study says about all its experiments.
#[derive(Clone, Debug, Default)]
pub struct Settings {
    /// The shared parameters to estimate. An array's name stands for all its elements.
    pub estimate: Vec<String>,
    pub hold: Hold,
    /// The noise on the outputs that `noise_of` does not name.
    pub noise: Noise,
    pub noise_of: Vec<(String, Noise)>,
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

/// A column of a file, and the use that was made of it.
#[derive(Clone, Debug)]
pub struct Used {
    /// The model's name for it.
    pub name: String,
    /// The file's name for it.
    pub header: String,
    /// The unit that the file or the study gave.
    pub unit: Option<String>,
    /// Whether it drives the model. If not, it is a measurement.
    pub input: bool,
    /// The readings that it holds.
    pub count: usize,
}

/// Where an experiment came from, and what became of its data.
#[derive(Clone, Debug)]
pub struct Origin {
    /// The file, as the user named it.
    pub name: String,
    pub rows: usize,
    /// The first and the last time.
    pub span: (f64, f64),
    /// Whether the times come from the file. If not, they count the rows from 0.
    pub timed: bool,
    pub clock: Option<Clock>,
    pub columns: Vec<Used>,
    /// The inputs that have no column, or whose column a setting overrides, with their values.
    pub constants: Vec<(String, f64)>,
    /// What was converted, in plain words.
    pub conversions: Vec<String>,
    /// What was left out and why, in plain words: by the reader first, then here.
    pub left_out: Vec<String>,
}

/// A problem, and what is needed to speak of its data.
#[derive(Clone, Debug)]
pub struct Binding {
    pub problem: Problem,
}

impl Binding {
    /// Where one of the problem's experiments came from.
    pub fn origin(&self, _experiment: usize) -> Origin {
        unimplemented!()
    }
}

/// Checks the data against the model and joins them. It needs neither unknowns nor measurements.
pub fn bind(_model: Arc<Model>, _runs: Vec<Run>, _settings: &Settings, _progress: &Progress) -> Result<Binding> {
    Err(Error::computation("binding has not landed"))
}
