//! The search for the optimum: what it is asked and what it hands over.

use super::Problem;
use crate::base::{Error, Progress, Result};
use crate::graph::Expr;

/// How the optimum is looked for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Deserialize, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Method {
    /// As many attempts as the problem needs.
    #[default]
    Auto,
    /// Plain Bellman-Kalaba iterations, for teaching.
    Textbook,
    /// One descent from the guesses, which are known to be good: for refits and profiles.
    #[serde(skip)]
    Local,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Search {
    pub method: Method,
    /// Make every attempt, however good the first ones look.
    pub thorough: bool,
    /// Leave out lone gross outliers among the measurements.
    pub screen: bool,
}

/// A point on the way to the optimum.
#[derive(Clone, Debug)]
pub struct Iterate {
    pub values: Vec<f64>,
    /// The unweighted sum of squares.
    pub sse: f64,
}

/// Another minimum that is nearly as good.
#[derive(Clone, Debug)]
pub struct Minimum {
    pub values: Vec<f64>,
    /// Its weighted sum of squares over that of the optimum.
    pub cost_ratio: f64,
}

/// A measurement that the search left out.
#[derive(Clone, Copy, Debug)]
pub struct Outlier {
    pub experiment: usize,
    pub output: usize,
    pub row: usize,
}

/// Some expressions along one experiment, and their slopes.
#[derive(Clone, Debug, Default)]
pub struct Linearisation {
    /// [`Problem::columns`] of the experiment.
    pub columns: Vec<usize>,
    /// `values[expression][row]`, at every row, measured or not.
    pub values: Vec<Vec<f64>>,
    /// `slopes[expression][row * columns.len() + column]`, by the plain unknowns, unweighted.
    pub slopes: Vec<Vec<f64>>,
    /// Every state at the first row.
    pub initial_state: Vec<f64>,
    /// `initial_slopes[state * columns.len() + column]`.
    pub initial_slopes: Vec<f64>,
}

/// The best point that was found.
#[derive(Clone, Debug)]
pub struct Optimum {
    /// A value for each of [`Problem::unknowns`]. One that ended on a bound equals it exactly.
    pub values: Vec<f64>,
    /// Why it is not a minimum and what would help, or `None` if the search converged.
    pub failure: Option<String>,
    pub iterations: usize,
    /// The iterates of the attempt that won, its start first.
    pub path: Vec<Iterate>,
    /// How it was found, in plain words.
    pub route: String,
    /// Every attempt was made, and none was good enough to end the search early.
    pub exhausted: bool,
    pub other_minima: Vec<Minimum>,
    /// They are still in the problem's `measured`, but took no part in the fit.
    pub outliers: Vec<Outlier>,
    /// The problem's outputs along each experiment.
    pub outputs: Vec<Linearisation>,
    /// The expressions that [`search`] was asked to watch: `watched[experiment][expression][row]`.
    pub watched: Vec<Vec<Vec<f64>>>,
}

/// Finds the unknowns, and gives the values of `watch` there. A search that fails or is cancelled still returns its
/// best point; it is an error only if the model could not be run at any.
pub fn search(_problem: &Problem, _search: Search, _watch: &[Expr], _progress: &Progress) -> Result<Optimum> {
    Err(Error::computation("the engine has not landed"))
}

/// `expressions` along one experiment with the unknowns at `values`: `[expression][row]`.
pub fn simulate(
    _problem: &Problem,
    _experiment: usize,
    _values: &[f64],
    _expressions: &[Expr],
    _progress: &Progress,
) -> Result<Vec<Vec<f64>>> {
    Err(Error::computation("the engine has not landed"))
}

/// As [`simulate`], with the slopes by the unknowns.
pub fn linearise(
    _problem: &Problem,
    _experiment: usize,
    _values: &[f64],
    _expressions: &[Expr],
    _progress: &Progress,
) -> Result<Linearisation> {
    Err(Error::computation("the engine has not landed"))
}
