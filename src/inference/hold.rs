//! Which hold the data favour, where the study names none and an input moves in steps.
//!
//! A straight line between rows makes each step half a row early, which a fit puts down to its time constants.

use super::uncertainty::{Block, add_gradient};
use crate::base::notice::{Notice, StudyNotice};
use crate::base::{Progress, Result};
use crate::integrate::Hold;
use crate::kernel::dot;
use crate::problem::{Binding, Compiled, Level, Problem, Reading};
use crate::search::{Method, Optimum, Search, change, refit, search};

/// A clear gain in twice the log-likelihood: odds of about 150 to 1.
const CLEAR: f64 = 10.0;
/// A hold is not refined if its draft leaves this share more of the squares.
const HOPELESS: f64 = 0.1;

/// Changes `binding` and its `optimum` to the hold "previous" if that is clearly the more likely, and says so. If
/// neither is, `binding` gets what the intervals must allow for.
pub(super) fn choose(
    compiled: &Compiled,
    binding: &mut Binding,
    optimum: &mut Optimum,
    how: Search,
    progress: &Progress,
) -> Result<Option<Notice>> {
    let is_open = binding.settings.either_hold && !binding.problem.model.is_static();
    let inputs = if is_open { binding.stepped_inputs() } else { Vec::new() };
    // An iterate on the way is no measure of its hold.
    let is_stopped = how.method == Method::Textbook && optimum.failure.is_some();
    if inputs.is_empty() || is_stopped || progress.is_cancelled() {
        return Ok(None);
    }
    let mut held = binding.clone();
    held.set_hold(Hold::Previous);
    let refit_held = |start: Optimum, how: Search| refit(compiled, &held.problem, start, how, progress).ok();
    let bar = optimum.score.deviance + CLEAR + HOPELESS * optimum.score.squares();
    let drafting = Search { draft: true, screen: false, ..how };
    // The error of a coarse draft can be larger than the noise.
    let checked = |draft: &Optimum| refit_held(Optimum { level: Level::Check, ..draft.without_series() }, drafting);
    let is_hopeful = |draft: &Optimum| draft.score.deviance < bar;
    let draft = refit_held(optimum.unsolved(), drafting);
    let draft = draft.filter(|draft| is_hopeful(draft) || checked(draft).as_ref().is_none_or(is_hopeful));
    let other = draft.and_then(|draft| refit_held(draft, how));
    let Some(other) = other.filter(|other| other.failure.is_none()) else { return Ok(None) };
    // Both are judged on the same readings. One that only a wrong hold makes an outlier is evidence against that hold.
    let common: Vec<Reading> = other.outliers.iter().filter(|one| optimum.outliers.contains(one)).copied().collect();
    let deviance = |problem: &Problem, found: &Optimum| {
        if found.outliers == common {
            return Some(found.score.deviance);
        }
        let start = Optimum { outliers: common.clone(), ..found.clone() };
        Some(refit(compiled, problem, start, Search { screen: false, ..how }, progress).ok()?.score.deviance)
    };
    let gain = deviance(&binding.problem, optimum).zip(deviance(&held.problem, &other)).map(|(old, new)| old - new);
    let Some(gain) = gain.filter(|&gain| gain > CLEAR) else {
        // A dead time or a direct term can make up for the wrong hold in full.
        binding.if_held = gain.filter(|&gain| gain > -CLEAR * optimum.score.redundancy()).map(|_| other.point.values);
        return Ok(None);
    };
    // The textbook's iterates are its result, so they must all be of one problem.
    *optimum = if how.method == Method::Textbook { search(compiled, &held.problem, how, progress)? } else { other };
    *binding = held;
    Ok(Some(StudyNotice::HoldPrevious { inputs, gain: gain / 2.0 }.into()))
}

/// The gradient whose step leads to the estimates with the other hold, if the data leave that open.
pub(super) fn bias(binding: &Binding, optimum: &Optimum, blocks: &[Block]) -> Option<Vec<f64>> {
    let step = change(&optimum.point.values, binding.if_held.as_ref()?);
    let mut gradient = vec![0.0; step.len()];
    for block in blocks {
        let own = Vec::from_iter(block.columns.iter().map(|&j| step[j]));
        let moved =
            |output: usize, row: usize| dot(&block.outputs[output].slopes[row * own.len()..][..own.len()], &own);
        add_gradient(block, moved, &mut gradient);
    }
    gradient.iter().all(|entry| entry.is_finite()).then_some(gradient)
}
