//! A place in the search: the unknowns, and all that is needed to run the model there again.

use std::sync::Arc;

use crate::integrate::Trajectory;

/// Where the shooting segments of one experiment start.
#[derive(Clone, Debug)]
pub struct Nodes {
    pub rows: Vec<usize>,
    /// At each node, the states and then guesses of the algebraic unknowns. The first node's are not used.
    pub values: Vec<Vec<f64>>,
    /// The size of each state.
    pub scales: Vec<f64>,
    /// The row at which the last segment ends.
    pub end: usize,
}

#[derive(Clone, Debug, Default)]
pub struct Point {
    /// A value for each of [`crate::problem::Problem::unknowns`].
    pub values: Vec<f64>,
    /// For each experiment under multiple shooting. Under single shooting there are none.
    pub nodes: Vec<Nodes>,
    /// A nearby solution for each segment in turn, as far as there is one.
    pub warm_start: Arc<Vec<Trajectory>>,
    /// Rows over the shared unknowns that stand for the curvature which the sensitivities leave out, as far as the steps
    /// that led here have shown it.
    pub curvature: Vec<Vec<f64>>,
    /// The least share of the outputs' variation that any parameter accounted for in the last run, as θ·∂y/∂θ, and
    /// that run's [`crate::problem::Score::redundancy`].
    pub least_effect: Option<(f64, f64)>,
}

impl Point {
    pub fn at(values: Vec<f64>) -> Self {
        Self { values, ..Self::default() }
    }

    /// Other values, with all else the same.
    pub fn moved_to(&self, values: Vec<f64>) -> Self {
        Self { values, ..self.clone() }
    }

    pub fn is_single_shooting(&self) -> bool {
        self.nodes.is_empty()
    }

    /// The iterations of the window that the dearest segment of the warm start took.
    pub fn work(&self) -> usize {
        self.warm_start.iter().map(|trajectory| trajectory.work).max().unwrap_or(0)
    }
}
