//! The optimum, and what can be told of the data only with it: what has not settled, what is clipped, and how large the
//! bulk of the residuals is.

use super::{Request, hold, input_spikes};
use crate::base::{Error, Notice, Progress, Result};
use crate::problem::{Binding, Compiled, Evaluator, Likelihood, Problem, Reading};
use crate::screen::{MEDIAN_DEVIATION, RUNNING, Status, median};
use crate::search::{Optimum, Search, refit, search};

/// The fit is repeated at most this often as it changes what is known of the data.
const MOST_REFITS: usize = 6;
/// A round that leaves out fewer readings than this share of the rows changes the time that the model takes to settle
/// too little to call for another.
const FEW_MORE: f64 = 0.01;
/// A search is repeated, at most so often, if the stops at its answer change this share of the readings that it had.
const MOST_REHEARSALS: usize = 2;
const OTHER_READINGS: f64 = 0.05;
/// Huber's scale has settled once it moves by less than this share.
const SETTLED: f64 = 0.02;

/// The optimum, once the model has settled there, and a notice if the hold was changed.
pub(super) fn solve(
    compiled: &Compiled,
    binding: &mut Binding,
    request: Request,
    progress: &Progress,
) -> Result<(Optimum, Option<Notice>)> {
    let search = Search { screen: request.search.screen && !binding.problem.unknowns.is_empty(), ..request.search };
    let solve = |binding: &mut Binding| settled(compiled, binding, Request { search, ..request }, progress);
    input_spikes::screened(compiled, binding, search, progress, solve)
}

fn settled(
    compiled: &Compiled,
    binding: &mut Binding,
    request: Request,
    progress: &Progress,
) -> Result<(Optimum, Option<Notice>)> {
    let how = request.search;
    let (optimum, mut partial) = first_search(compiled, binding, how, progress);
    let mut optimum = optimum.map_err(|error| binding.impossible_noise(progress).unwrap_or(error))?;
    let blanks = binding.blanks(&optimum.outputs);
    if !blanks.is_empty() && !progress.is_cancelled() {
        // They have swamped the other readings in the search too.
        binding.leave_out(&blanks, Status::Blank);
        return settled(compiled, binding, request, progress);
    }
    let (mut may_unsettle, rows) = (true, binding.logs.iter().map(|log| log.origin.rows).sum::<usize>());
    for _ in 0..MOST_REFITS {
        if progress.is_cancelled() {
            optimum.failure = optimum.failure.or_else(|| partial.then(|| Error::cancelled().message));
            break;
        }
        // Whether the plant runs may show only in an input that has no sensor.
        if may_unsettle && binding.problem.model.variable(RUNNING).is_some() {
            keep_unmeasured(compiled, binding, &optimum, progress)?;
        }
        let more = if may_unsettle { binding.settle(&optimum.point.values, &optimum.outputs, progress)? } else { 0 };
        let unsettled = more > 0;
        may_unsettle = !unsettled || partial || more as f64 > FEW_MORE * rows as f64;
        let clipped = optimum.failure.is_none() && binding.censor_clipped(&optimum.outputs);
        if !(hold_scales(&mut binding.problem, &optimum) | unsettled | clipped | partial) {
            break;
        }
        binding.check_size()?;
        (optimum, partial) = (refit(compiled, &binding.problem, optimum, how, progress)?, false);
    }
    let hold = hold::choose(compiled, binding, &mut optimum, how, progress)?;
    binding.leave_out(&optimum.outliers, Status::Spike);
    keep_unmeasured(compiled, binding, &optimum, progress)?;
    Ok((optimum, hold))
}

/// The search, and whether it was only a rehearsal on the readings that are sure to count. Those may depend on the unknowns,
/// so it is repeated until it has had the ones that its own answer leaves.
fn first_search(compiled: &Compiled, binding: &Binding, how: Search, progress: &Progress) -> (Result<Optimum>, bool) {
    let whole = &binding.problem;
    let cautious = |values: &[f64]| (!values.is_empty()).then(|| binding.cautious(values, progress)).flatten();
    let search_of = |part: &Option<Problem>| {
        let rehearsal =
            part.as_ref().and_then(|part| search(compiled, part, Search { draft: true, ..how }, progress).ok());
        rehearsal.map_or_else(|| (search(compiled, whole, how, progress), false), |rehearsal| (Ok(rehearsal), true))
    };
    let mut part = cautious(&whole.guesses());
    let mut found = search_of(&part);
    for _ in (0..MOST_REHEARSALS).filter(|_| binding.computes_stops()) {
        let Some(optimum) = found.0.as_ref().ok().filter(|_| !progress.is_cancelled()) else { break };
        let earlier = std::mem::replace(&mut part, cautious(&optimum.point.values));
        let [old, new] = [&earlier, &part]
            .map(|own| own.as_ref().unwrap_or(whole).experiments.iter().flat_map(|own| own.measured.iter().flatten()));
        let changed = old.clone().zip(new).filter(|(old, new)| old.is_nan() != new.is_nan()).count();
        if changed as f64 <= OTHER_READINGS * old.filter(|reading| !reading.is_nan()).count() as f64 {
            break;
        }
        found = search_of(&part);
    }
    found
}

/// Under Huber's loss, holds each s at what the median residual says, and tells whether one has moved. The s of greatest
/// likelihood grows with the bad readings, and would let them count in full.
fn hold_scales(problem: &mut Problem, optimum: &Optimum) -> bool {
    if !problem.assumptions.huber || problem.assumptions.process_noise.is_some() {
        return false;
    }
    let likelihood = Likelihood::new(problem, &optimum.outliers);
    let weight = |output: usize| {
        let mut sizes = Vec::new();
        for output in (0..problem.outputs.len()).filter(|&other| likelihood.group(other) == likelihood.group(output)) {
            for (experiment, fitted) in optimum.outputs.iter().enumerate() {
                let rows = likelihood.readings(experiment, output).iter().enumerate().filter(|(_, y)| !y.is_nan());
                let all = rows.map(|(row, &y)| likelihood.whiten_in(fitted, Reading { experiment, output, row }, y));
                sizes.extend(all.filter(|whitened| whitened.has_value()).map(|whitened| whitened.residual.abs()));
            }
        }
        let ample = sizes.len() > 2 * problem.unknowns.len() && !problem.outputs[output].noise.is_stated();
        Some((MEDIAN_DEVIATION / median(sizes)).powi(2)).filter(|weight| ample && weight.is_normal())
    };
    let weights: Vec<Option<f64>> = (0..problem.outputs.len()).map(weight).collect();
    let moves = |(new, old): (&Option<f64>, &f64)| new.is_some_and(|new| ((new / old).sqrt() - 1.0).abs() > SETTLED);
    let first = problem.outputs.iter().zip(&weights).any(|(output, new)| output.held_weight.is_none() && new.is_some());
    let moved = first || weights.iter().zip(&optimum.score.weights).any(moves);
    if moved {
        problem.outputs.iter_mut().zip(weights).for_each(|(output, weight)| output.held_weight = weight);
    }
    moved
}

/// Puts the estimates of a static model's unmeasured inputs in the place of their guesses, so that a plain run repeats the fit.
fn keep_unmeasured(compiled: &Compiled, binding: &mut Binding, optimum: &Optimum, progress: &Progress) -> Result<()> {
    let (problem, model) = (&binding.problem, &binding.problem.model);
    if problem.assumptions.unmeasured.is_empty() || progress.is_cancelled() {
        return Ok(());
    }
    let inputs = Vec::from_iter(binding.freed.iter().map(|&variable| model.variables[variable].value));
    let evaluator = Evaluator::new(compiled, problem, Likelihood::new(problem, &[]), progress);
    let observed = evaluator.observe(&optimum.point, optimum.level, &model.graph, (&[], &inputs))?;
    for (experiment, observed) in binding.problem.experiments.iter_mut().zip(observed) {
        binding
            .unmeasured
            .iter()
            .zip(observed.watched)
            .for_each(|(&input, values)| experiment.drive.inputs[input] = values);
    }
    Ok(())
}
