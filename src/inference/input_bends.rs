//! The bias that straight lines between the readings of a curved input leave in the estimates.
//!
//! The chords of a wave with n readings in a period lack (2π/n)²/12 of its amplitude: 0.6% for a day that is read by
//! the hour. A gain or a time constant makes up for that, so the residuals hardly show it. One more run, with parabolas
//! between the readings, gives the change Δy of the outputs, which adds JᵀΔy to the gradient.

use rayon::prelude::*;

use super::uncertainty::{Block, Uncertainty, add_gradient};
use crate::integrate::Hold;
use crate::kernel::dot;
use crate::problem::{Binding, Evaluator, Experiment, Reading, simulate};
use crate::search::Optimum;

/// The run is spared if no bias is foreseen to reach this share of a standard error, at which an interval still holds
/// the truth 92 times in 100.
const NEGLIGIBLE: f64 = 0.5;
/// The residuals show curves if what those would add takes this much from their squares, which is four standard errors,
const EVIDENT: f64 = 16.0;
/// and at about the size that is foreseen. Second differences understate it by half at three readings in a period.
const PLAUSIBLE: std::ops::Range<f64> = 0.5..3.0;

/// The gradient whose [`Uncertainty::step`] would take the bias out. `None` if there is none to speak of.
pub(super) fn bias(
    evaluator: &Evaluator,
    binding: &Binding,
    optimum: &Optimum,
    (blocks, uncertainty): (&[Block], &Uncertainty),
) -> Option<Vec<f64>> {
    let (problem, values) = (&binding.problem, &optimum.point.values);
    // One run cannot follow an unstable plant, and a filter has its own account of what the inputs get wrong.
    if binding.settings.states_hold || !optimum.point.is_single_shooting() || problem.assumptions.follows_readings() {
        return None;
    }
    if let Some(gradient) = shown_by_residuals(binding, optimum, blocks, uncertainty) {
        return Some(gradient);
    }
    let coarseness = Vec::from_iter((0..blocks.len()).map(|e| binding.coarseness(e)));
    let bent = Vec::from_iter((0..blocks.len()).filter(|&e| coarseness[e] > 0.0));

    // A linear plant passes on what the chords do to its inputs, so its outputs lack what chords would take from them.
    let mut gradient = vec![0.0; values.len()];
    for &e in &bent {
        let (times, fitted) = (&problem.experiments[e].drive.times, &optimum.outputs[e].values);
        add_gradient(&blocks[e], |output, row| coarseness[e] * lacking(times, &fitted[output], row), &mut gradient);
    }
    let matters = |(j, step): (usize, f64)| {
        uncertainty.spread(&[(j, 1.0)]).is_some_and(|spread| step.abs() > NEGLIGIBLE * spread.robust)
    };
    if bent.is_empty() || !uncertainty.step(&gradient).into_iter().enumerate().any(matters) {
        return None;
    }

    let run = |&e: &usize| {
        let (mut alone, values) = problem.alone(e, binding.curved(e), values);
        alone.accuracy = alone.accuracy.or(Some(optimum.level.accuracy()));
        simulate(&alone, 0, &values, &problem.output_expressions(), evaluator.progress).ok()
    };
    let runs: Vec<_> = bent.par_iter().map(run).collect::<Option<_>>()?;
    gradient.fill(0.0);
    for (&experiment, curved) in bent.iter().zip(runs) {
        // The run has chords too, of half a row, which leave a quarter of the error that those of a row have.
        let whole = (1.0 - 0.25 / coarseness[experiment].max(1.0)).recip();
        let change = |output: usize, row: usize| {
            let (at, fitted) = (Reading { experiment, output, row }, &optimum.outputs[experiment].values);
            whole * evaluator.likelihood.difference(at, curved[output][2 * row], fitted[output][row])
        };
        add_gradient(&blocks[experiment], change, &mut gradient);
    }
    gradient.iter().all(|entry| entry.is_finite()).then_some(gradient)
}

/// The same from the residuals alone, which also holds for waves that are read too seldom for parabolas. Quick waves lose
/// more to their chords than slow ones, which no gain makes up for. So the residuals are regressed on what the outputs would lack.
fn shown_by_residuals(
    binding: &Binding,
    optimum: &Optimum,
    blocks: &[Block],
    uncertainty: &Uncertainty,
) -> Option<Vec<f64>> {
    let (mut gradient, mut product, mut squares) = (vec![0.0; optimum.point.values.len()], 0.0, 0.0);
    for ((block, fitted), Experiment { drive, .. }) in
        blocks.iter().zip(&optimum.outputs).zip(&binding.problem.experiments)
    {
        if drive.hold != Hold::Linear
            || binding.problem.model.is_static()
            || drive.inputs.iter().all(|input| input.len() < 2)
        {
            continue;
        }
        let lack = |output: usize, row: usize| lacking(&drive.times, &fitted.values[output], row);
        add_gradient(block, lack, &mut gradient);
        for (output, readings) in block.outputs.iter().enumerate() {
            for (row, (weight, residual)) in readings.weights.iter().zip(&readings.residuals).enumerate() {
                let own = weight * lack(output, row);
                (product, squares) = (product + own * residual, squares + own * own);
            }
        }
    }
    let multiple = product / (squares - dot(&gradient, &uncertainty.step(&gradient)));
    let is_shown = PLAUSIBLE.contains(&multiple) && multiple * product > EVIDENT * optimum.score.redundancy();
    is_shown.then(|| gradient.iter().map(|entry| -multiple * entry).collect())
}

/// The mean of a curve less that of its chords about a row: −h²·y″/12.
fn lacking(times: &[f64], values: &[f64], row: usize) -> f64 {
    let (before, after) = (row.saturating_sub(1), (row + 1).min(times.len() - 1));
    let share = (times[row] - times[before]) / (times[after] - times[before]);
    let lack = (values[row] - values[before] - share * (values[after] - values[before])) / 6.0;
    if lack.is_finite() { lack } else { 0.0 }
}
