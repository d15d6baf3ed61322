//! Ending a step at a switch, and passing it.

use super::{March, Next};
use crate::integrate::control::Step;
use crate::integrate::locator::{Crossing, Search};
use crate::integrate::point::Point;
use crate::integrate::sliding::WITHIN;
use crate::integrate::{Cause, Own, Run, System};

/// The blur of an unknown, as a share of the error limit, and its least value as a share of the unknown's scale.
const BLUR: (f64, f64) = (1e-3, 1e-11);
/// A switch is located to this share of its step.
const PRECISION: f64 = 1e-13;
/// A step is cut on its polynomial if that adds no more than this share of the error limit. Else it is taken again.
const CUT: f64 = 1e-3;
/// So many of the locator's cuts count as one iteration of the window. A usual search has fewer.
const CUTS_PER_WINDOW: usize = 8;
/// A polynomial says nothing of a pulse between its stages. It counts as this many times the error limit, so the step is
/// taken again to end within a ten-millionth of its length from the centre.
const UNSEEN: f64 = 1e4;
/// One with too large an error is rejected unless its switch comes before this share of it.
const EARLY: f64 = 0.8;
/// A switch has come straight back if its argument went no further than this multiple of its blur.
const STRAIGHT_BACK: f64 = 8.0;
/// After this many such returns in a row the solution slides if it can, and after the second number that is an error.
const CHATTER: (u32, u32) = (24, 32);
/// Each return comes twice as late as the one before, up to this share of the time between rows.
const LONGEST_DELAY: f64 = 1e-5;
/// The solution slides sooner if the equations have thrown it back this often in a row, each time within the second
/// share of the time between rows.
const THROWN: (u32, f64) = (3, 1e-3);
/// A reset has turned an argument back if it leaves at least this share of its speed.
const REBOUND: f64 = 1e-6;
/// A polynomial that has not resolved a fast transient may be off by this multiple of its highest component.
pub const RINGING: f64 = 8.0;

/// The last crossing of one switch.
#[derive(Clone, Copy, Default)]
pub struct Recurrence {
    crossing: Option<Crossing>,
    /// How often in a row it has come straight back, and the least time before it may again.
    returns: u32,
    delay: f64,
    /// When its mode last changed, and how often in a row its argument has turned back at that.
    changed: f64,
    thrown: u32,
}

/// A switch whose argument a reset has turned back, and that has not yet come out again.
#[derive(Clone, Copy)]
pub struct Rebound {
    switch: usize,
    /// The sign of the way in, and how far that way the argument must not get.
    inwards: f64,
    deepest: f64,
}

impl March<'_, '_, '_> {
    pub(super) fn blur(&self) -> f64 {
        (BLUR.0 * self.run.accuracy.error).max(BLUR.1)
    }

    pub(super) fn screen_switches(&mut self) {
        let modes = &self.point.slots[self.system.layout.mode(0)..];
        let switches = self.system.switches.iter().zip(modes).zip(self.point.widths());
        for (limits, ((switch, &mode), &width)) in self.locator.limits.iter_mut().zip(switches) {
            *limits = switch.limits(mode, width, &self.point.histories);
        }
        self.locator.screen(self.window, &self.point.slots);
    }

    /// What to do about the first switch in the step in `lane`, which has this share of the error limit.
    pub(super) fn find_switch(&mut self, lane: usize, error: f64) -> Option<Next> {
        self.locator.suspects(lane).next()?;
        let (step, accuracy) = (self.window.steps[lane], self.run.accuracy);
        if step.length() == 0.0 {
            return (!self.system.remembers).then_some(Next::Jump);
        }
        let precision = (PRECISION * step.length()).max(resolution(self.system, self.run, &step));
        let search = Search { blur: (self.blur(), 0.0), precision };
        let crossing = self.locator.find((self.window, &self.point.slots, self.run), lane, search, |_| true);
        self.record.work += self.locator.cuts / CUTS_PER_WINDOW;
        let mut crossing = crossing?;
        if let Some(&Recurrence { crossing: Some(last), delay, .. }) = self.recurrences.get(crossing.argument) {
            crossing.time = crossing.time.max(last.time + delay).min(step.end);
        }
        let share = (crossing.time - step.start) / step.length();
        if error > 1.0 && share > EARLY {
            return None;
        }
        // The polynomial is exact at the step's start, and of the full order at its end.
        let inside = self.window.dense_error(lane, self.point.values()) / accuracy.error;
        let unmeasured = self.system.layout.delays > 0 || !self.system.restless.is_empty() || !self.truths.is_empty();
        let least = if self.system.switches[crossing.argument].peaks { UNSEEN } else { f64::from(unmeasured) };
        let doubt = inside.max(error).max(least);
        let margin = (CUT / 2.0 / doubt).min(CUT);
        let again = crossing.time + margin * (crossing.time - step.start);
        if doubt * share.min(1.0 - share) <= CUT || again >= step.end || crossing.time - step.start <= 4.0 * precision {
            return Some(Next::Cross(crossing));
        }
        Some(Next::Shorten(again))
    }

    /// Passes the switch at which the last step that was kept ends.
    pub(super) fn cross(&mut self, crossing: Crossing) -> Result<(), Cause> {
        let (least, most) =
            (resolution(self.system, self.run, &self.last), LONGEST_DELAY * self.interval_length(&self.last));
        self.recurrences.resize(self.system.layout.switches, Recurrence::default());
        let own = &mut self.recurrences[crossing.argument];
        let gap = own.crossing.replace(crossing).map(|last| (crossing.time - last.time, last.excess)).filter(
            |&(gap, excess)| {
                gap <= STRAIGHT_BACK * own.delay.max(least) || gap * crossing.speed <= STRAIGHT_BACK * excess
            },
        );
        own.returns = if gap.is_some() { own.returns + 1 } else { 0 };
        own.delay = gap.filter(|_| own.returns > 1).map_or(0.0, |(gap, _)| (2.0 * gap).min(most).max(least));
        let (number, switch, returns) = (crossing.argument, &self.system.switches[crossing.argument], own.returns);
        if returns > CHATTER.1 && switch.jumps {
            return Err(Cause::Chatter(number));
        }
        (self.control.event_time, self.last.located) = (None, true);
        self.before.clone_from(&self.point.slots);
        self.at_point(|point, run, _| point.cross(run, number))?;
        self.watch_rebound(crossing);
        self.watch_chatter(crossing, returns >= CHATTER.0)
    }

    /// Lets the solution slide along a switch that has just changed, if it keeps being thrown back or is `stuck`
    /// anyway. Several may have changed at once, as `sign(v)` does with `abs(v)`.
    fn watch_chatter(&mut self, crossing: Crossing, stuck: bool) -> Result<(), Cause> {
        let soon = THROWN.1 * self.interval_length(&self.last);
        for argument in (0..self.system.layout.switches).filter(|&k| self.system.switches[k].sliding.is_some()) {
            let (inwards, stuck) = (self.inwards(argument), stuck && argument == crossing.argument);
            if inwards == 0.0 && !stuck {
                continue;
            }
            let gap = crossing.time - std::mem::replace(&mut self.recurrences[argument].changed, crossing.time);
            let asked = gap < soon && self.point.own(Own::Mode(argument)) != WITHIN;
            let back = if asked { -inwards * self.point.argument_rate(self.run, argument) } else { 0.0 };
            let own = &mut self.recurrences[argument];
            own.thrown = if back > 0.0 { own.thrown + 1 } else { 0 };
            if own.thrown >= THROWN.0 || stuck {
                let located = argument == crossing.argument;
                let excess = if located { crossing.excess } else { 2.0 * self.point.argument(argument).abs() };
                let speed = Some(crossing.speed * excess / crossing.excess).filter(|speed| speed.is_finite());
                self.recurrences[crossing.argument].delay = 0.0;
                return self.widen(Crossing { argument, excess, speed: speed.unwrap_or(0.0) + back.abs(), ..crossing });
            }
        }
        Ok(())
    }

    /// The sign of the change in a switch's mode at the last event, or 0.
    fn inwards(&self, switch: usize) -> f64 {
        let change = self.point.own(Own::Mode(switch)) - self.before[self.system.layout.mode(switch)];
        if change == 0.0 { 0.0 } else { change.signum() }
    }

    /// Notes whether the event just passed has thrown the argument back, as a bounce does.
    fn watch_rebound(&mut self, crossing: Crossing) {
        let (layout, switch, before) = (self.system.layout, crossing.argument, &self.before);
        let changed = |slot: usize| before[slot] != self.point.slots[slot];
        let decided = (layout.discrete(0)..layout.slots()).any(changed);
        self.rebound = self.rebound.filter(|rebound| rebound.switch != switch && !decided);
        let moving = |state: &usize| self.system.stepwise.binary_search(state).is_err();
        let mut resets = self.system.model.events.resets.iter().map(|reset| reset.state).filter(moving);
        if changed(layout.mode(switch)) && resets.any(|state| changed(layout.unknown(state))) {
            let inwards = self.inwards(switch);
            if inwards * self.point.argument_rate(self.run, switch) < -REBOUND * crossing.speed {
                let deepest = inwards * self.point.argument(switch) + crossing.excess;
                self.rebound = Some(Rebound { switch, inwards, deepest });
            }
        }
    }

    /// Fails if a rebound was too weak to come out. Infinitely many would follow it, and the model does not say what
    /// comes after those; going on would let a ball fall through its floor.
    pub(super) fn check_rebound(&mut self) -> Result<(), Cause> {
        let Some(Rebound { switch, inwards, deepest }) = self.rebound else { return Ok(()) };
        self.point.move_to(self.run.drive, self.last.interval, self.last.end);
        if inwards * self.point.argument(switch) <= deepest {
            return Ok(());
        }
        self.last.end = self.recurrences[switch].crossing.map_or(self.last.end, |crossing| crossing.time);
        Err(Cause::Crowded(switch))
    }

    /// Takes a step of no length at the point, whose solver is the more robust.
    pub(super) fn jump(&mut self, step: Step) -> Result<(), Cause> {
        let before = std::mem::replace(&mut self.last, step);
        self.at_point(|point, run, _| {
            // A static model's rows may be in any order, and it has no use for what came before.
            if before.end == step.end {
                point.move_to(run.drive, before.interval, before.end);
            }
            point.event(run, step.interval, Some(before.ticked))
        })?;
        self.window.guess_rest(0, self.point.values());
        self.record.push(&[step], &self.window.values, 0);
        self.control.failures = 0;
        self.predictor.trust();
        Ok(())
    }

    /// Lets `event` act on the point at the end of the last step, and goes on from there.
    pub(super) fn at_point(
        &mut self,
        event: impl Fn(&mut Point, &Run, Step) -> Result<(), Cause>,
    ) -> Result<(), Cause> {
        self.point.move_to(self.run.drive, self.last.interval, self.last.end);
        let pass = |this: &mut Self| {
            this.point.histories.iter_mut().for_each(|history| history.rewind(0));
            event(this.point, this.run, this.last)
        };
        let has_slipped = (0..self.system.layout.states).any(|state| self.has_slipped(state));
        let before = has_slipped.then(|| (self.point.slots.clone(), self.point.sensitivities.clone()));
        match (pass(self), before) {
            // The last step may have ended a hair below zero, where a root has no value.
            (Err(Cause::NotFinite(_)), Some(before)) => {
                (self.point.slots, self.point.sensitivities) = before;
                self.clip_negatives();
                pass(self)?;
            }
            (outcome, _) => outcome?,
        }
        self.point.histories.iter_mut().for_each(|history| history.keep(1));
        self.resume()
    }

    /// Why the budget has run out.
    pub(super) fn exhausted(&self) -> Cause {
        let crossings = self.recurrences.iter().filter_map(|own| own.crossing);
        match crossings.max_by(|a, b| a.time.total_cmp(&b.time)) {
            Some(last) if last.time >= self.last.start || self.system.layout.unknowns == 0 => {
                Cause::Crowded(last.argument)
            }
            _ => Cause::Budget(self.window.liveliest(self.point.values())),
        }
    }
}

/// The least time that the clocks can tell from none.
pub fn resolution(system: &System, run: &Run, step: &Step) -> f64 {
    4.0 * f64::EPSILON * (step.end + if system.reads_time { run.drive.times[0].abs() } else { 0.0 })
}
