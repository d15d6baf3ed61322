//! Making steps final, and handing their rows to the readout.

use super::{March, Next};
use crate::integrate::{Cause, Own};

/// A sensitivity that has died away is set to 0, or it would end among the subnormal numbers, which are very slow.
const EXTINCT: f64 = 1e-70;

impl March<'_, '_, '_> {
    /// Moves the point past the first `count` steps. If an event comes `next`, the last one's row is read after that.
    pub(super) fn keep(&mut self, count: usize, errors: &[f64], next: Next) -> Result<(), Cause> {
        if count == 0 {
            return Ok(());
        }
        let window = &mut *self.window;
        if !self.system.remembers {
            window.complete(count, &self.point.sensitivities.unknowns);
        }
        self.control.accept(&window.steps[..count], errors, window.steps.len() - count, window.stages + 1);
        self.point.histories.iter_mut().for_each(|history| history.keep(count));
        if let Some(guard) = &mut self.guard {
            let until = if let Next::Cross(crossing) = next { crossing.time } else { f64::INFINITY };
            guard.watch((window, &self.point.slots, self.run), count, until);
        }
        if let Next::Cross(crossing) = next
            && crossing.time < window.steps[count - 1].end
        {
            window.cut(count - 1, crossing.time, self.point.values(), &self.point.sensitivities.unknowns);
            self.point.histories.iter_mut().for_each(|history| history.cut(crossing.time));
        }
        for &state in &self.trouble.positive {
            let allowed = self.run.accuracy.error * self.scales[state].size();
            let end = &mut window.values[(state + 1) * window.stages - 1];
            *end = end.map(|value| if value < 0.0 && value > -allowed { 0.0 } else { value });
        }
        self.record.push(&window.steps[..count], &window.values, 0);
        self.predictor.accept(window, count);
        self.read_steps(count - usize::from(matches!(next, Next::Cross(_) | Next::Freeze)))?;
        self.advance_point(count - 1);
        self.check_rebound()
    }

    fn read_steps(&mut self, count: usize) -> Result<(), Cause> {
        let (layout, run) = (self.system.layout, self.run);
        let mut next = 0;
        while let Some(first) = (next..count).find(|&lane| self.window.steps[lane].reads) {
            let rows = self.window.steps[first..count].iter().take(self.readout.room()).take_while(|step| step.reads);
            next = first + rows.count();
            for lane in first..if self.readout.has_extras() { next } else { first } {
                self.note_breach(self.window.steps[lane].end);
                let (window, last) = (&*self.window, self.window.stages - 1);
                let held = self.instants.slots(lane).unwrap_or(&self.point.slots);
                let value = |slot: usize| match slot {
                    _ if slot < layout.held() => window.machine.slot(slot)[last].0[lane],
                    _ if slot < layout.discrete(0) => self.point.slots[slot],
                    _ => held[slot],
                };
                self.readout.note(lane - first, value, |delay| window.delayed_row(lane, delay, last));
            }
            if !self.window.read(first..next, self.readout, run.drive, self.sink) {
                return Err(Cause::Declined);
            }
        }
        Ok(())
    }

    /// Puts the point at the end of the step in `lane`.
    fn advance_point(&mut self, lane: usize) {
        let (window, layout, packs) = (&*self.window, self.system.layout, self.run.columns.packs());
        let unknowns = self.point.values_mut().iter_mut().zip(&mut self.scales);
        for ((value, scale), stages) in unknowns.zip(window.values.chunks_exact(window.stages)) {
            let ends = &stages[stages.len() - 1];
            *value = ends.0[lane];
            if !scale.covers(ends) {
                ends.0[..=lane].iter().for_each(|&value| scale.cover(value));
            }
        }
        for &state in &self.system.sensitive {
            self.scales[state].notice(self.point.values()[state], self.run.accuracy.floor);
        }
        let extinct = if self.system.sensitive.is_empty() { EXTINCT } else { EXTINCT * EXTINCT };
        for (kept, slopes) in self.point.sensitivities.unknowns.iter_mut().zip(window.end_slopes(lane)) {
            *kept = slopes.map(|slope| if slope.abs() < extinct { 0.0 } else { slope });
        }
        self.point.sensitivities.unknowns.iter_mut().step_by(packs).for_each(|first| first.0[0] = 0.0);
        self.point.rates.iter_mut().zip(&window.rates).for_each(|(rate, pack)| *rate = pack.0[lane]);
        for slot in layout.delayed(0)..layout.delayed(layout.delays) {
            self.point.slots[slot] = window.machine.slot(slot)[window.stages - 1].0[lane];
        }
        if let Some(slots) = self.instants.slots(lane) {
            self.point.slots[layout.discrete(0)..].copy_from_slice(&slots[layout.discrete(0)..]);
        }
        self.last = window.steps[lane];
    }

    /// Goes on from the point after it has been changed.
    pub(super) fn resume(&mut self) -> Result<(), Cause> {
        self.window.set_modes(&self.point.slots);
        if self.system.layered {
            self.find_layers();
        }
        self.scales.iter_mut().zip(self.point.values()).for_each(|(scale, &value)| scale.cover(value));
        if self.last.reads { self.read_point() } else { Ok(()) }
    }

    pub(super) fn read_point(&mut self) -> Result<(), Cause> {
        if self.readout.has_extras() {
            self.note_breach(self.last.end);
            let (layout, packs, point) = (self.system.layout, self.run.columns.packs(), &*self.point);
            let delayed = |delay| &point.sensitivities.drive[layout.delayed(delay) * packs..][..packs];
            self.readout.note(0, |slot| point.slots[slot], delayed);
        }
        let (values, slopes) = (self.point.values(), &self.point.sensitivities.unknowns);
        if self.readout.push((self.run.drive, 1), |unknown| &values[unknown..], slopes, self.sink) {
            Ok(())
        } else {
            Err(Cause::Declined)
        }
    }

    /// Tells the row at `time` of an assertion that has failed since the row before it.
    fn note_breach(&mut self, time: f64) {
        let Some(guard) = &mut self.guard else { return };
        let (number, time) = guard.take(time).map_or((0.0, 0.0), |(assertion, time)| (1.0 + assertion as f64, time));
        self.point.set(Own::Breach, number);
        self.point.set(Own::BreachTime, self.run.drive.times[0] + time);
    }
}
