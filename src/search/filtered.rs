//! The relaxed stage of a model with events, which collocation cannot take.
//!
//! A plant that switches itself, as under a thermostat, drifts out of phase with any simulation whose parameters are a little
//! off, and a flat line then fits better. A filter stays in phase. So the states that the outputs show are given process noise,
//! and shooting sets out from the parameters of that fit.

use super::excerpt::{self, Excerpt};
use crate::graph::{Expr, Symbol};
use crate::problem::{Compiled, Evaluator, Likelihood, MOST_FILTERED, Problem};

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

    pub fn evaluator<'a>(&'a self, plain: &Evaluator<'a>) -> Evaluator<'a> {
        Evaluator::new(&self.compiled, &self.problem, Likelihood::new(&self.problem, &[]).provisional(), plain.progress)
    }

    /// Where the plain problem's unknowns stand among this one's.
    pub fn places(&self) -> Vec<usize> {
        let Problem { assumptions, unknowns, .. } = &self.problem;
        (0..unknowns.len()).filter(|&j| !assumptions.is_variance(unknowns[j].target)).collect()
    }
}
