//! What is to be estimated, from what.

use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::Assumptions;
use crate::data::Side;
use crate::graph::Expr;
use crate::integrate::{Accuracy, Drive, Systems};
use crate::language::Model;

/// The noise on one output.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Noise {
    /// An unknown variance of its own.
    #[default]
    Own,
    /// The unknown variance that all such outputs share: plain least squares.
    Common,
    /// This standard deviation.
    Known(f64),
    /// A standard deviation that is an unknown multiple of the size of the modelled reading.
    Relative,
    /// An unknown variance of the reading's logarithm.
    Log,
    /// A standard deviation that is a floor plus a share of the size of the modelled reading.
    Mixed { floor: f64, share: f64 },
    /// Each reading has its own standard deviation: [`Remarks::deviations`].
    Column,
    /// The standard deviation is a variable of the model: [`Output::factor`].
    Formula,
}

impl Noise {
    /// Whether its size is not left to the residuals.
    pub fn is_stated(self) -> bool {
        !matches!(self, Self::Own | Self::Common | Self::Relative | Self::Log)
    }

    /// Whether its size is a share of the reading.
    pub fn is_share(self) -> bool {
        matches!(self, Self::Relative | Self::Log)
    }

    /// What results call it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Own => "per-output",
            Self::Common => "common",
            Self::Known(_) => "known",
            Self::Relative => "relative",
            Self::Log => "log",
            Self::Mixed { .. } => "floor-and-share",
            Self::Column => "column",
            Self::Formula => "variable",
        }
    }
}

/// A variable that some experiment measures.
#[derive(Clone, Debug)]
pub struct Output {
    /// Its place in [`Model::variables`].
    pub variable: usize,
    pub noise: Noise,
    /// What multiplies the standard deviation. Under process noise every output has one, which the filter widens to
    /// that of the one-step error.
    pub factor: Option<Expr>,
    /// 1/s², if it has been taken from the bulk of the residuals and is held.
    pub held_weight: Option<f64>,
}

impl Output {
    /// The model's own expression for the standard deviation, if the study names one.
    pub fn formula(&self) -> Option<Expr> {
        self.factor.filter(|_| self.noise == Noise::Formula)
    }
}

/// What is known of one output's readings in an experiment besides their values. A list is empty, or has every row.
#[derive(Clone, Debug, Default)]
pub struct Remarks {
    /// Each one's standard deviation.
    pub deviations: Vec<f64>,
    /// For a censored one, whose value is a limit: the side of that on which the reading lies.
    pub sides: Vec<Option<Side>>,
}

/// One run of the model from an initial state of its own.
#[derive(Clone, Debug)]
pub struct Experiment {
    pub name: String,
    pub drive: Drive,
    /// `measured[output][row]`, NaN where not measured; empty if the experiment has no such column.
    pub measured: Vec<Vec<f64>>,
    /// For each output, or for none.
    pub remarks: Vec<Remarks>,
    /// A value for each of [`Model::parameters`]. An unknown takes its place.
    pub parameters: Vec<f64>,
    /// For each state, a value that takes the place of its `start`. An unknown takes its place in turn.
    pub start: Vec<Option<f64>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Target {
    /// One of [`Model::parameters`].
    Parameter(usize),
    /// The initial value of an open state.
    State(usize),
}

#[derive(Clone, Debug)]
pub struct Unknown {
    /// As results and messages show it: `k`, `x(0)`, or `x(0) in run-2.csv`.
    pub name: String,
    pub target: Target,
    /// The one experiment that it belongs to, where it wins over a shared unknown with the same target.
    /// `None` if all share it.
    pub experiment: Option<usize>,
    /// Within the bounds.
    pub guess: f64,
    pub min: f64,
    pub max: f64,
    pub nominal: Option<f64>,
}

impl Unknown {
    /// The larger of a value and the guess or, if both are zero, the nominal size.
    pub fn size_at(&self, value: f64) -> f64 {
        match value.abs().max(self.guess.abs()) {
            0.0 => self.nominal.unwrap_or(1.0).abs(),
            size => size,
        }
    }
}

/// A model bound to its data.
#[derive(Clone, Debug)]
pub struct Problem {
    pub model: Arc<Model>,
    pub outputs: Vec<Output>,
    pub experiments: Vec<Experiment>,
    pub unknowns: Vec<Unknown>,
    pub assumptions: Assumptions,
    /// Takes the place of every level of accuracy, for a caller who has checked that it is enough.
    pub accuracy: Option<Accuracy>,
    pub systems: Systems,
}

impl Problem {
    /// The value of each output.
    pub fn output_expressions(&self) -> Vec<Expr> {
        self.outputs.iter().map(|output| self.model.variables[output.variable].value).collect()
    }

    /// What the likelihood reads in each row: the outputs, and then the factors of those that have one.
    pub fn observed_expressions(&self) -> Vec<Expr> {
        self.output_expressions().into_iter().chain(self.outputs.iter().filter_map(|output| output.factor)).collect()
    }

    pub fn guesses(&self) -> Vec<f64> {
        self.unknowns.iter().map(|unknown| unknown.guess).collect()
    }

    /// The unknowns that act on an experiment, in ascending order: the columns of its Jacobian.
    pub fn columns(&self, experiment: usize) -> Vec<usize> {
        self.acting(experiment, 0..self.unknowns.len())
    }

    /// Those of `among` that act on an experiment, in ascending order.
    pub(super) fn acting(&self, experiment: usize, among: impl Iterator<Item = usize> + Clone) -> Vec<usize> {
        let own = among.clone().map(|j| &self.unknowns[j]).filter(|u| u.experiment == Some(experiment));
        let own: FxHashSet<Target> = own.map(|u| u.target).collect();
        let acts = |u: &Unknown| u.experiment.map_or_else(|| !own.contains(&u.target), |e| e == experiment);
        let mut acting: Vec<usize> = among.filter(|&j| acts(&self.unknowns[j])).collect();
        acting.sort_unstable();
        acting
    }

    /// The same model and outputs with other records and unknowns.
    pub fn with(&self, experiments: Vec<Experiment>, unknowns: Vec<Unknown>) -> Self {
        Self {
            model: self.model.clone(),
            outputs: self.outputs.clone(),
            experiments,
            unknowns,
            assumptions: self.assumptions.clone(),
            accuracy: self.accuracy,
            systems: self.systems.clone(),
        }
    }

    /// One experiment as a problem of its own, with another drive and no measurements, and the values of its unknowns.
    pub fn alone(&self, e: usize, drive: Drive, values: &[f64]) -> (Self, Vec<f64>) {
        let Experiment { name, parameters, start, .. } = &self.experiments[e];
        let (name, parameters, start) = (name.clone(), parameters.clone(), start.clone());
        let experiment = Experiment { name, drive, measured: Vec::new(), remarks: Vec::new(), parameters, start };
        let unknown = |j: usize| (Unknown { experiment: Some(0), ..self.unknowns[j].clone() }, values[j]);
        let (unknowns, values) = self.columns(e).into_iter().map(unknown).unzip();
        (Self { outputs: Vec::new(), assumptions: Default::default(), ..self.with(vec![experiment], unknowns) }, values)
    }
}

impl Experiment {
    /// Every `stride`-th of its first `length` rows.
    pub fn excerpt(&self, length: usize, stride: usize) -> Self {
        let cut = |column: &Vec<f64>| column.iter().take(length).step_by(stride).copied().collect();
        let remarks = |own: &Remarks| Remarks {
            deviations: cut(&own.deviations),
            sides: own.sides.iter().take(length).step_by(stride).copied().collect(),
        };
        let (times, inputs) = (cut(&self.drive.times), self.drive.inputs.iter().map(cut).collect());
        Self {
            name: self.name.clone(),
            drive: Drive { times, inputs, hold: self.drive.hold },
            measured: self.measured.iter().map(cut).collect(),
            remarks: self.remarks.iter().map(remarks).collect(),
            parameters: self.parameters.clone(),
            start: self.start.clone(),
        }
    }
}
