//! How the unknowns act on one experiment.

use crate::base::Progress;
use crate::integrate::{Accuracy, Columns, Run, Start};
use crate::problem::{Problem, Target};

#[derive(Clone)]
pub struct Setting {
    experiment: usize,
    /// The unknown of each column.
    pub unknowns: Vec<usize>,
    pub columns: Columns,
}

/// What the integrator needs of a point for one experiment.
#[derive(Clone)]
pub struct Given {
    pub parameters: Vec<f64>,
    /// For each state, a value that takes the place of its `start`.
    pub start: Vec<Option<f64>>,
}

impl Setting {
    pub fn new(problem: &Problem, experiment: usize, unknowns: Vec<usize>) -> Self {
        let (parameters, states) = (vec![None; problem.model.parameters.len()], vec![None; problem.model.states.len()]);
        let mut columns = Columns { count: unknowns.len(), parameters, states };
        for (column, &unknown) in unknowns.iter().enumerate() {
            match problem.unknowns[unknown].target {
                Target::Parameter(parameter) => columns.parameters[parameter] = Some(column),
                Target::State(state) => columns.states[state] = Some(column),
            }
        }
        Self { experiment, unknowns, columns }
    }

    /// The experiment's parameters and start values with the unknowns at `values`.
    pub fn at(&self, problem: &Problem, values: &[f64]) -> Given {
        let experiment = &problem.experiments[self.experiment];
        let (mut parameters, mut start) = (experiment.parameters.clone(), experiment.start.clone());
        start.resize(problem.model.states.len(), None);
        for &unknown in &self.unknowns {
            match problem.unknowns[unknown].target {
                Target::Parameter(parameter) => parameters[parameter] = values[unknown],
                Target::State(state) => start[state] = Some(values[unknown]),
            }
        }
        Given { parameters, start }
    }

    /// A run over the whole experiment, with no warm start.
    pub fn run<'r>(
        &'r self,
        problem: &'r Problem,
        given: &'r Given,
        accuracy: Accuracy,
        progress: &'r Progress,
    ) -> Run<'r> {
        let drive = &problem.experiments[self.experiment].drive;
        Run {
            drive,
            rows: (0, drive.times.len() - 1),
            parameters: &given.parameters,
            start: Start::Model(&given.start),
            columns: &self.columns,
            accuracy: problem.accuracy.unwrap_or(accuracy),
            lag: f64::INFINITY,
            warm_start: None,
            budget: Run::ample_budget(drive.times.len()),
            pace: 0,
            progress,
        }
    }

    /// The columns of a shooting segment: the states at its node, then the experiment's. Only the `first` starts from
    /// the model's initial state.
    pub fn segment_columns(&self, first: bool) -> Columns {
        let states = self.columns.states.len();
        let shifted = |own: &[Option<usize>]| own.iter().map(|column| column.map(|column| states + column)).collect();
        Columns {
            count: states + self.columns.count,
            parameters: shifted(&self.columns.parameters),
            states: if first { shifted(&self.columns.states) } else { (0..states).map(Some).collect() },
        }
    }
}
