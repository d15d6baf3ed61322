//! What binding hands over.

use std::sync::Arc;

use super::exclusion_log::{ExclusionLog, Origin};
use super::request::Settings;
use crate::base::{Error, Notice};
use crate::graph::Expr;
use crate::language::Model;
use crate::problem::{Problem, Reading};
use crate::screen::Status;

/// A problem, and what is needed to speak of its data.
#[derive(Clone, Debug)]
pub struct Binding {
    pub problem: Problem,
    pub(crate) settings: Settings,
    pub(crate) logs: Vec<ExclusionLog>,
    /// True where every assertion holds and every variable is within its range.
    pub(crate) sound: Expr,
    /// The model before anything was added to it.
    pub(crate) written: Arc<Model>,
    /// The unmeasured inputs, and the variables that are free to move: states with process noise, then those inputs.
    pub(crate) unmeasured: Vec<usize>,
    pub(crate) freed: Vec<usize>,
    /// The unknowns' values with the hold "previous", where the data tell neither that nor "linear" to be wrong.
    pub(crate) if_held: Option<Vec<f64>>,
    /// Those that concern no one experiment.
    pub(crate) warnings: Vec<Notice>,
}

impl Binding {
    /// Where one of the problem's experiments came from.
    pub fn origin(&self, experiment: usize) -> Origin {
        self.logs[experiment].origin(&self.problem.experiments[experiment].drive.times)
    }

    /// An error of the integrator, with its time as the data give theirs if there is but one record.
    pub fn date(&self, error: Error) -> Error {
        if let [log] = &self.logs[..] { log.origin.timeline().date(error) } else { error }
    }

    /// Takes some readings out of the problem, and lists them.
    pub fn leave_out(&mut self, readings: &[Reading], why: Status) {
        for &Reading { experiment, output, row } in readings {
            let measured = &mut self.problem.experiments[experiment].measured;
            let name = &self.problem.model.variables[self.problem.outputs[output].variable].quantity.name;
            self.logs[experiment].leave_out(measured, output, row..row + 1, why, Some(name));
        }
    }
}
