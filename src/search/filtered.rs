//! The relaxed stage of a model with events, which collocation cannot take.
//!
//! A plant that switches itself, as under a thermostat, drifts out of phase with any simulation whose parameters are a little
//! off, and a flat line then fits better. A filter stays in phase. So the states that the outputs show are given process noise,
//! and shooting sets out from the parameters of that fit.

use super::coordinates::Coordinates;
use super::excerpt::{self, Excerpt};
use super::trust_region::{self, Goal};
use crate::graph::{Expr, Symbol};
use crate::problem::{Compiled, Evaluator, Level, Likelihood, MOST_FILTERED, Point, Problem, Unsolved, Workspace};

/// Its minimum is not the answer, so a standard error is near enough.
const GOAL: (f64, usize) = (1.0, 40);
/// A pass of the filter costs about this many plain ones, besides what goes with the cube of the states.
const PASSES: f64 = 4.0;

pub struct Filtered {
    problem: Problem,
    compiled: Compiled,
}

/// About the effort of a pass, where a plain one has that of `plain`. `None` if the model has too many states.
pub fn effort(evaluator: &Evaluator, plain: f64) -> Option<f64> {
    (evaluator.problem.model.states.len() <= MOST_FILTERED).then(|| PASSES * plain + evaluator.filter_effort(true))
}

impl Filtered {
    pub fn new(evaluator: &Evaluator) -> Self {
        let model = &evaluator.problem.model;
        let shown = model.graph.symbols(&evaluator.problem.output_expressions());
        let moving = Vec::from_iter((0..model.states.len()).filter(|&i| model.states[i].derivative != Expr::ZERO));
        let seen = Vec::from_iter(moving.iter().copied().filter(|&i| shown.contains(&Symbol::State(i as u32))));
        let mut problem = Excerpt::new(evaluator, excerpt::longest(evaluator.problem), 1).problem;
        problem.add_process_noise(if seen.is_empty() { &moving } else { &seen }, evaluator.progress);
        Self { compiled: Compiled::new(&problem, &[]), problem }
    }

    /// The plain problem's unknowns after a descent from `start`, which may take the `allowance`. Its cost is added to `effort`.
    pub fn descend(
        &self,
        plain: &Evaluator,
        start: &[f64],
        (budget, allowance): (usize, f64),
        effort: &mut f64,
    ) -> Result<Vec<f64>, Unsolved> {
        let Self { problem, compiled } = self;
        let evaluator = Evaluator::new(compiled, problem, Likelihood::new(problem, &[]).provisional(), plain.progress);
        let is_own = |&j: &usize| !problem.assumptions.is_variance(problem.unknowns[j].target);
        let (places, mut values) = (Vec::from_iter((0..problem.unknowns.len()).filter(is_own)), problem.guesses());
        places.iter().zip(start).for_each(|(&j, &value)| values[j] = value);
        let workspace = &mut Workspace::new(compiled);
        let end =
            trust_region::start(&evaluator, workspace, Point::at(values), Level::Search, Some(budget)).map(|start| {
                let (mut coordinates, goal) = (Coordinates::new(&evaluator, &start.point), Goal::new(GOAL.0, GOAL.1));
                let goal = Goal { effort: allowance, ..goal };
                trust_region::descend(&evaluator, workspace, start, &mut coordinates, goal, &mut Vec::new()).end.point
            });
        *effort += workspace.effort;
        end.map(|end| places.iter().map(|&j| end.values[j]).collect())
    }
}
