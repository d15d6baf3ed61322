//! Whether a spike in an input is a glitch of its sensor or a real blow. Only the outputs can tell.

use crate::base::{Progress, Result};
use crate::problem::{Binding, Compiled, Problem};
use crate::screen::GROSS;
use crate::search::{Optimum, Search, refit, suspects};

/// A clear change of the deviance: that of one gross residual.
const CLEAR: f64 = GROSS * GROSS;

/// What `solve` gives for `binding`, which loses the spikes in its inputs if the outputs do not follow them.
pub(super) fn screened<T>(
    compiled: &Compiled,
    binding: &mut Binding,
    how: Search,
    progress: &Progress,
    solve: impl Fn(&mut Binding) -> Result<(Optimum, T)>,
) -> Result<(Optimum, T)> {
    let Some(mut cleaned) = how.screen.then(|| binding.without_input_spikes()).flatten() else { return solve(binding) };
    let first = solve(binding);
    // The same spikes, in the problem as the fit has left it.
    let Some(without_spikes) = binding.without_input_spikes().map(|own| own.problem) else { return first };
    // Both are judged without the outputs' suspects, since a model that a glitch drives cannot tell their spikes.
    let outliers = suspects(&binding.problem);
    let on_same = |problem: &Problem, start: Optimum, draft: bool| {
        let start = Optimum { outliers: outliers.clone(), ..start };
        refit(compiled, problem, start, Search { screen: false, draft, ..how }, progress).ok()
    };
    // What is gained without the spikes near an optimum, and whether they may have switched an unknown off, so that it
    // acts by less than a standard error. Drafts are compared with each other, so that the integrator's errors cancel.
    let gain = |near: &Optimum, draft: bool| {
        let start = |first: &Optimum| if draft { first.unsolved() } else { first.clone() };
        let before = first.as_ref().ok().and_then(|(first, _)| on_same(&binding.problem, start(first), draft));
        let Some(before) = before else { return Some((f64::INFINITY, true)) };
        let other = on_same(&without_spikes, near.unsolved(), draft)?;
        let is_off =
            other.qr.column_norms().iter().zip(&other.point.values).any(|(norm, value)| norm * value.abs() < 1.0);
        Some((before.score.deviance - other.score.deviance, is_off || other.failure.is_some()))
    };
    let stands =
        |first: &Optimum| gain(first, true).is_some_and(|(gain, is_off)| gain < if is_off { -CLEAR } else { CLEAR });
    if progress.is_cancelled() || first.as_ref().is_ok_and(|(first, _)| stands(first)) {
        return first;
    }
    let gains = |second: &Optimum| gain(second, false).is_some_and(|(gain, _)| gain > CLEAR);
    let Some(second) = solve(&mut cleaned).ok().filter(|(second, _)| gains(second)) else { return first };
    *binding = cleaned;
    Ok(second)
}
