//! Whether a spike in an input is a glitch of its sensor or a real blow. Only the outputs can tell.

use crate::base::{Progress, Result};
use crate::problem::{Binding, Compiled, Problem};
use crate::screen::GROSS;
use crate::search::{Optimum, Search, is_sound, refit, suspects};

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
    let on_same = |problem: &Problem, start: Optimum| {
        let start = Optimum { outliers: outliers.clone(), ..start };
        refit(compiled, problem, start, Search { screen: false, draft: true, ..how }, progress).ok()
    };
    let before = first.as_ref().ok().and_then(|(first, _)| on_same(&binding.problem, first.clone()));
    let cleaned_near = |optimum: &Optimum| on_same(&without_spikes, optimum.without_series());
    let stands = |first: &Optimum| {
        let Some(before) = &before else { return false };
        cleaned_near(first).is_some_and(|other| {
            // Where the spikes may have led the search astray, only a clear loss without them says that they are real.
            let most = if is_sound(compiled, &without_spikes, &other, progress) { CLEAR } else { -CLEAR };
            before.score.deviance - other.score.deviance < most
        })
    };
    if progress.is_cancelled() || first.as_ref().is_ok_and(|(first, _)| stands(first)) {
        return first;
    }
    let gains = |second: &Optimum| {
        let Some(before) = &before else { return true };
        cleaned_near(second).is_some_and(|other| before.score.deviance - other.score.deviance > CLEAR)
    };
    let Some(second) = solve(&mut cleaned).ok().filter(|(second, _)| gains(second)) else { return first };
    *binding = cleaned;
    Ok(second)
}
