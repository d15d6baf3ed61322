//! What one integration is asked to do.

use super::{Drive, Trajectory};
use crate::base::Progress;
use crate::kernel::{Pack, packs_for};

/// How finely the model is solved. Errors are shares of each state's scale.
#[derive(Clone, Copy, Debug, PartialEq, serde::Deserialize, serde::Serialize)]
pub struct Accuracy {
    pub stages: usize,
    /// The limit on a step's error estimate. That is of order s + 1, and far above the error itself, of order 2s.
    pub error: f64,
    /// The limit on Newton's last correction, whose square is left as an error.
    pub newton: f64,
    /// A state that keeps its sign is followed in relative terms down to this share of its range.
    pub floor: f64,
}

impl Accuracy {
    /// Tolerance levels, from coarse to fine. Each has some tens of times less error than the one before.
    pub const LEVELS: [Accuracy; 5] = [
        Accuracy { stages: 3, error: 1e-3, newton: 1e-2, floor: 1e-3 },
        Accuracy { stages: 4, error: 1e-4, newton: 1e-3, floor: 1e-5 },
        Accuracy { stages: 5, error: 3e-6, newton: 3e-5, floor: 1e-6 },
        Accuracy { stages: 5, error: 3e-8, newton: 2e-6, floor: 1e-7 },
        Accuracy { stages: 5, error: 1e-9, newton: 2e-7, floor: 1e-7 },
    ];

    /// For a result that is not checked against a finer one.
    pub const SIMULATION: Accuracy = Self::LEVELS[2];

    /// Most often one step for each row, and in a model without events no stop at a kink or within `noEvent`: noise on
    /// an input would cross some at every row. It is only for a caller that has checked it against a finer level.
    pub const ROUGH: Accuracy = Accuracy { error: 0.3, ..Self::LEVELS[0] };

    pub fn is_rough(self) -> bool {
        self.error >= Self::ROUGH.error
    }
}

/// The sensitivities to carry. In a row of packs, lane 0 is a value and lane 1 + c its slope by column c.
#[derive(Clone, Debug, Default)]
pub struct Columns {
    pub count: usize,
    /// The column of each parameter, and of each state's first value. Those past the end have none.
    pub parameters: Vec<Option<usize>>,
    pub states: Vec<Option<usize>>,
}

impl Columns {
    pub fn packs(&self) -> usize {
        packs_for(self.count + 1)
    }

    /// The lane of a parameter's slope, counted through the packs.
    pub fn parameter_lane(&self, parameter: usize) -> Option<usize> {
        self.parameters.get(parameter).copied().flatten().map(|column| column + 1)
    }
}

/// All that a run needs to go on from one instant.
#[derive(Clone, Debug, Default)]
pub struct State {
    /// The states, then the algebraic unknowns.
    pub continuous: Vec<f64>,
    /// Whatever else the model remembers, such as the side of each switch. Keep it and hand it back whole: its layout
    /// is the integrator's own, and its length may change. Every number in it is finite.
    pub discrete: Vec<f64>,
    /// A row of packs for each continuous value, with lane 0 at zero.
    pub sensitivities: Vec<Pack>,
}

#[derive(Clone, Copy)]
pub enum Start<'a> {
    /// As the model says, with these values in place of the states' `start`.
    Model(&'a [Option<f64>]),
    /// From these states, which may be followed by guesses of the algebraic unknowns, with the sensitivities that
    /// [`Columns::states`] asks for. Initial equations are not used. `discrete` is a [`State::discrete`] of the same
    /// row; where it is empty, the model's `start` values and its conditions stand in.
    State { continuous: &'a [f64], discrete: &'a [f64] },
    /// Where a run with the same columns ended.
    Continue(&'a State),
}

/// An earlier solution to start Newton's method from.
#[derive(Clone, Copy)]
pub struct WarmStart<'a> {
    pub trajectory: &'a Trajectory,
    /// Take its steps too, as long as they are accurate enough, so that the result is a smooth function.
    pub follow: bool,
    /// Measure errors against the ranges that it covered, even if its steps are not followed.
    pub alike: bool,
}

#[derive(Clone, Copy)]
pub struct Run<'a> {
    pub drive: &'a Drive,
    /// The first and the last row.
    pub rows: (usize, usize),
    pub parameters: &'a [f64],
    pub start: Start<'a>,
    pub columns: &'a Columns,
    pub accuracy: Accuracy,
    /// A tighter limit on Newton's last correction, for the sake of the sensitivities. A step that does not meet it within a
    /// few iterations is held to that of the accuracy alone.
    pub lag: f64,
    pub warm_start: Option<WarmStart<'a>>,
    /// The most Newton iterations of the window, and those that each row adds once it is reached.
    pub budget: usize,
    pub pace: usize,
    pub progress: &'a Progress,
}

impl Run<'_> {
    /// A budget that only a model that cannot be integrated should reach.
    pub fn ample_budget(rows: usize) -> usize {
        2_000_000 + 200 * rows
    }
}
