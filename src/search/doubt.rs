//! The grounds for doubting a point, read from its residuals and its Jacobian.

use super::attempt::Candidate;
use super::policy::Doubt;
use super::step::regularised;
use crate::problem::{Evaluation, Evaluator, Score, Summary, Tally, Target, Unknown};

/// Of a steady output's variance, this much is noise or chance.
const STEADY_SHARE: f64 = 1.05;
/// Residuals whose variance is within this factor of the stated noise's leave nothing to explain.
const WITHIN_NOISE: f64 = 1.5;
/// Residuals that leave more than this share could hide a signal, however white they are.
pub const HARDLY_A_FIT: f64 = 0.5;
/// Chance keeps the correlation of neighbouring residuals within this many standard errors.
const CHANCE: f64 = 2.5;
/// Residuals can show that they are only noise if there are this many readings for each unknown.
const READINGS_PER_UNKNOWN: f64 = 5.0;
/// A guess was off only if that moves the outputs by this share of their spread.
pub const HARMLESS: f64 = 0.1;
/// A change has no effect if it moves the fit by less than this many standard errors. One that is merely weak has more.
const IDLE: f64 = 0.1;
/// A parameter has run off if it has grown or shrunk by this factor from its guess, and its standard error is this share of it.
const RUN_OFF: (f64, f64) = (10.0, 0.3);
/// Guesses of zero say as little as guesses that are off by this factor.
const NO_GUESS: f64 = 100.0;

/// The correlation of an output's neighbouring residuals, or 0 if it is within chance.
fn pattern(tally: &Tally, summary: &Summary) -> f64 {
    let correlation = tally.lagged / tally.whitened;
    if correlation > CHANCE / summary.count.sqrt() { correlation } else { 0.0 }
}

/// For each output that has readings, the share of its variance that is left, and the part of that which is not noise.
fn shares<'a>(evaluator: &'a Evaluator, score: &'a Score) -> impl Iterator<Item = (f64, f64)> + 'a {
    let share = |(output, (tally, summary)): (usize, (&Tally, &Summary))| {
        let is_stated = evaluator.problem.outputs[output].noise.is_stated();
        if is_stated && tally.cost(score.weights[output]) < WITHIN_NOISE * summary.count {
            return (0.0, 0.0);
        }
        let share = tally.squares / (summary.count * summary.spread.powi(2));
        // The rows of a static record have no order, so a wrong curve would look like noise too.
        if evaluator.is_static() {
            return (share, share);
        }
        let share = if summary.steady { (share - STEADY_SHARE).max(0.0) } else { share };
        (share, if share > HARDLY_A_FIT { share } else { share * pattern(tally, summary) })
    };
    let outputs = score.tallies.iter().zip(&evaluator.likelihood.summaries).enumerate();
    outputs.filter(|(_, (_, summary))| summary.count > 0.0).map(share)
}

/// The largest share of an output's variance that is left unexplained. A steady output has none to explain.
pub fn unexplained(evaluator: &Evaluator, score: &Score) -> f64 {
    shares(evaluator, score).map(|(share, _)| share).fold(0.0, f64::max)
}

/// Whether an unknown is a parameter of the model, and not an initial value or a size of the noise.
fn is_parameter(evaluator: &Evaluator, unknown: &Unknown) -> bool {
    matches!(unknown.target, Target::Parameter(_)) && !evaluator.problem.assumptions.is_variance(unknown.target)
}

/// The parameters that could change by their own size and leave the fit as it is.
pub fn idle(evaluator: &Evaluator, at: &Evaluation) -> Vec<usize> {
    let (unknowns, norms) = (&evaluator.problem.unknowns, at.qr.column_norms());
    let size = |j: usize| unknowns[j].size_at(at.point.values[j]);
    (0..unknowns.len()).filter(|&j| is_parameter(evaluator, &unknowns[j]) && norms[j] * size(j) < IDLE).collect()
}

/// Whether a parameter has run off along a valley, upwards or to nothing, with others making up for it.
fn has_run_off(evaluator: &Evaluator, at: &Evaluation) -> bool {
    let (values, qr) = (&at.point.values, std::cell::LazyCell::new(|| regularised(evaluator, &at.qr)));
    evaluator.problem.unknowns.iter().enumerate().any(|(j, unknown)| {
        let size = values[j].abs();
        let is_far = size > RUN_OFF.0 * unknown.size_at(0.0) || RUN_OFF.0 * size < unknown.guess.abs();
        is_parameter(evaluator, unknown) && is_far && qr.standard_error(j) > RUN_OFF.1 * size
    })
}

/// For each unknown, the change that moves the outputs by as much as the readings vary.
pub fn leeway(evaluator: &Evaluator, at: &Evaluation) -> Vec<f64> {
    let variation = evaluator.likelihood.variation(&at.score).sqrt();
    at.qr.column_norms().iter().map(|norm| variation / norm).collect()
}

/// For each parameter that has a guess, the factor by which that was off, unless it does no harm.
pub fn guess_errors(evaluator: &Evaluator, at: &Evaluation) -> Vec<f64> {
    let unknowns = evaluator.problem.unknowns.iter().zip(&at.point.values).zip(leeway(evaluator, at));
    let error = |((unknown, &value), leeway): ((&Unknown, &f64), f64)| {
        let harmless = (value - unknown.guess).abs() < HARMLESS * leeway
            || evaluator.problem.assumptions.is_variance(unknown.target);
        match (unknown.target, value / unknown.guess) {
            (Target::Parameter(_), ratio) if unknown.guess != 0.0 && !harmless && ratio > 0.0 => {
                ratio.max(ratio.recip())
            }
            (Target::Parameter(_), _) if unknown.guess != 0.0 && !harmless => NO_GUESS,
            _ => 1.0,
        }
    };
    unknowns.map(error).collect()
}

/// The guesses of the unknowns that are `scanned` do not count.
pub fn of(evaluator: &Evaluator, Candidate { end: at, stop, .. }: &Candidate, scanned: &[bool]) -> Doubt {
    let errors = guess_errors(evaluator, at).into_iter().zip(scanned).filter(|(_, scanned)| !**scanned);
    let parameters = || evaluator.problem.unknowns.iter().filter(|unknown| is_parameter(evaluator, unknown));
    // A single zero, as for a fault that may be absent, is a guess like any other.
    let zeros = parameters().filter(|unknown| unknown.guess == 0.0).count();
    let unguessed = zeros > 1 && 2 * zeros > parameters().count();
    let room = shares(evaluator, &at.score).map(|(_, room)| room).fold(0.0, f64::max);
    let ample = evaluator.count() >= READINGS_PER_UNKNOWN * evaluator.problem.unknowns.len() as f64;
    // Without noise the residuals are the integrator's errors, which have a pattern.
    let exact = at.score.floor > HARDLY_A_FIT * evaluator.count();
    let mut outputs = at.score.tallies.iter().zip(&evaluator.likelihood.summaries);
    let may_have_stuck_elsewhere = room > 0.0 && at.point.warm_start.iter().any(|trajectory| trajectory.slides);
    Doubt {
        room,
        guess_error: errors.map(|(error, _)| error).fold(if unguessed { NO_GUESS } else { 1.0 }, f64::max),
        unguessed,
        adrift: !stop.is_minimum()
            || !idle(evaluator, at).is_empty()
            || has_run_off(evaluator, at)
            || may_have_stuck_elsewhere,
        wrong_curve: evaluator.is_static() && !exact && outputs.any(|(tally, summary)| pattern(tally, summary) > 0.0),
        complete: (room == 0.0 || exact) && ample && evaluator.measured_by.iter().all(Option::is_some),
    }
}
