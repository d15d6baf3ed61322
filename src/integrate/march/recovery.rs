//! What to try when the first step of the window fails, and when to give up.

use super::March;
use crate::integrate::Cause;
use crate::integrate::control::Step;
use crate::integrate::scales::Scale;
use crate::kernel::Pack;

/// This many failures to evaluate the model, within this share of an interval, mean that it has left its domain.
const CREEPING: (u32, f64) = (400, 1e-3);
/// The share of a step that is tried after Newton's method has failed on it.
const RETREAT: f64 = 0.25;
/// After this many failures in a row the scales allow for rounding, and after the second number for unknowns near zero.
const SOME_FAILURES: u32 = 2;
pub const MANY_FAILURES: u32 = 8;
/// The least scale that an unknown at zero is then given, as a share of the largest. It grows tenfold with each
/// failure, up to the second number.
const BLANK_SCALE: (f64, f64) = (1e-22, 1e-2);
/// The shortest step, as a share of its interval.
const SHORTEST: f64 = 1e-30;
/// Steps below this share of the elapsed time are closing in on a singular point.
const SINGULAR: f64 = 1e-9;
/// The share of the elapsed time by which the end of a branch is passed.
const LEAP: f64 = 1e-8;
/// An unknown that moves by less than this share of its range there has found no other branch.
const OTHER_BRANCH: f64 = 1e-2;

#[derive(Default)]
pub struct Trouble {
    /// When the present run of failures to evaluate the model began, and their number.
    creeping: Option<(f64, u32)>,
    /// States that the equations cannot take below zero.
    pub positive: Vec<usize>,
}

impl March<'_, '_, '_> {
    /// Newton's method has failed on the first step: tries the remedies, the cheapest first.
    pub(super) fn recover(&mut self, singular: bool) -> Result<(), Cause> {
        let (step, layout) = (self.window.steps[0], self.system.layout);
        let not_finite = self.window.not_finite();
        // A condition or a clamp may guard a root that its frozen mode runs past. That is likelier than a bad guess.
        let is_frozen = not_finite.is_some() && layout.switches > 0 && !self.is_live();
        let guessed = self.predictor.distrust(self.window, self.run) || step.age > self.control.tries;
        self.window.steps.clear();
        self.point.histories.iter_mut().for_each(|history| history.rewind(0));
        self.control.tries = 0;
        if layout.unknowns > layout.states {
            self.window.forget_pivots();
        }
        if !is_frozen && (singular || guessed) && self.control.failures == 0 {
            self.control.failures = 1;
            return Ok(());
        }
        if step.length() == 0.0 {
            return self.jump(step);
        }
        if let Some(unknown) = not_finite {
            let near = |&(since, _): &(f64, u32)| step.start - since < CREEPING.1 * self.interval_length(&step);
            let (since, count) = self.trouble.creeping.filter(near).unwrap_or((step.start, 0));
            self.trouble.creeping = Some((since, count + 1));
            if count > CREEPING.0 {
                return Err(self.outside_domain(unknown));
            }
            if is_frozen {
                self.point.set_live(true);
                self.window.set_modes(&self.point.slots);
                return Ok(());
            }
            if self.clip_negatives() {
                return Ok(());
            }
        }
        self.control.shorten(&step, RETREAT);
        let Err(cause) = self.count_failure(&step) else { return Ok(()) };
        match not_finite {
            Some(unknown) => Err(self.outside_domain(unknown)),
            None => {
                self.leap(&step, if singular { Cause::NoSolution(layout.unknowns.saturating_sub(1)) } else { cause })
            }
        }
    }

    fn outside_domain(&self, unknown: usize) -> Cause {
        self.lookback.as_ref().and_then(|lookback| lookback.invalid).map_or(Cause::NotFinite(unknown), Cause::Delay)
    }

    /// Whether a state that has been positive is now just below zero.
    pub(super) fn has_slipped(&self, state: usize) -> bool {
        self.point.values()[state] < 0.0 && self.scales[state].is_positive(self.run.accuracy.error)
    }

    /// Puts such states back on zero, since that is where roots and powers fail.
    pub(super) fn clip_negatives(&mut self) -> bool {
        let (packs, mut clipped) = (self.run.columns.packs(), false);
        for state in 0..self.system.layout.states {
            if self.has_slipped(state) {
                let positive = &mut self.trouble.positive;
                self.point.values_mut()[state] = 0.0;
                self.point.sensitivities.unknowns[state * packs..][..packs].fill(Pack::ZERO);
                positive.extend((!positive.contains(&state)).then_some(state));
                clipped = true;
            }
        }
        clipped
    }

    /// Counts a failure of `step`, and gives up if it cannot be made shorter.
    pub(super) fn count_failure(&mut self, step: &Step) -> Result<(), Cause> {
        self.control.failures += 1;
        let failures = self.control.failures;
        if failures >= SOME_FAILURES {
            self.point.move_to(self.run.drive, step.interval, step.start);
            let coupling = self.point.coupling(step.length()).into_iter().zip(self.point.values());
            self.scales
                .iter_mut()
                .zip(coupling)
                .for_each(|(scale, (terms, &value))| scale.allow_for_rounding(terms, value));
        }
        if failures >= MANY_FAILURES {
            // One that has been zero all along, and starts as a high power of time, never gains relative accuracy.
            let largest =
                self.scales.iter().map(Scale::size).filter(|&size| size > 0.0).reduce(f64::max).unwrap_or(1.0);
            let share = (BLANK_SCALE.0 * 10f64.powi((failures - MANY_FAILURES) as i32)).min(BLANK_SCALE.1);
            self.scales.iter_mut().for_each(|scale| scale.glimpse(share * largest));
            // An algebraic unknown may be no more than the rounding of a source, such as sin(π).
            let algebraics = self.scales[self.system.layout.states..].iter_mut();
            algebraics
                .filter(|scale| scale.size() < share * largest)
                .for_each(|scale| scale.allow_for_rounding(largest, 0.0));
        }
        if failures >= 2 * MANY_FAILURES || step.length() < SINGULAR * step.start {
            // Nor does one that reaches zero in a finite time.
            self.scales.iter_mut().for_each(|scale| scale.follow_down(false));
        }
        let shortest = (16.0 * f64::EPSILON * step.end).max(SHORTEST * self.interval_length(step));
        if step.length() < shortest { Err(Cause::Collapse(self.window.liveliest(self.point.values()))) } else { Ok(()) }
    }

    /// No step can be taken from the point. If a loop's branch ends there, goes on along another; else fails with
    /// `cause`.
    pub(super) fn leap(&mut self, step: &Step, cause: Cause) -> Result<(), Cause> {
        let moved = |values: &[f64], before: &[f64], z: usize| (values[z] - before[z]).abs() / self.scales[z].range();
        let (before, end) = (self.point.values().to_vec(), step.start * (1.0 + LEAP));
        if self.system.branching.is_empty() || end >= self.run.drive.elapsed(step.interval + 1) {
            return Err(cause);
        }
        self.point.move_to(self.run.drive, step.interval, step.start);
        self.point.histories.iter_mut().for_each(|history| history.rewind(0));
        let leapt = self.point.leap(self.run, end).is_ok();
        if !(leapt && self.system.branching.iter().any(|&z| moved(self.point.values(), &before, z) > OTHER_BRANCH)) {
            self.point.values_mut().copy_from_slice(&before);
            return Err(cause);
        }
        self.point.histories.iter_mut().for_each(|history| history.keep(1));
        self.last = Step { end, reads: false, located: true, next_row: step.interval + 1, ..*step };
        self.control.restart();
        self.resume()
    }
}
