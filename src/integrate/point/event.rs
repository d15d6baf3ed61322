//! What an event does to the solution and to its sensitivities.
//!
//! The time τ at which an argument a crosses its limit moves by dτ = −da/ȧ. The states just before the event then move
//! by dx + f⁻·dτ. That goes through the reset map by the chain rule, and f⁺·dτ is taken off again after it (Galán,
//! Feehery and Barton, *Parametric sensitivity functions for hybrid discrete/continuous systems*, 1999).

use super::Point;
use crate::graph::Flag;
use crate::integrate::switches::Kind;
use crate::integrate::{Cause, Columns, Own, Run};
use crate::kernel::{Pack, flat_mut};
use crate::language::Reset;

/// Rounds of an event, besides one for each variable that they can change, after which it is taken never to end.
const MOST_ROUNDS: usize = 100;
/// A value that is solved for anew in each round may differ by this share, and has not changed.
const ROUNDING: f64 = 1e-13;
/// A constraint has jumped if by this share of its size, which is more than the seam between two formulas leaves.
const JUMP: f64 = 1e-3;

impl Point<'_> {
    /// Passes a switch whose argument has just left its mode.
    pub fn cross(&mut self, run: &Run, located: usize) -> Result<(), Cause> {
        let (system, packs) = (self.system, self.shift.len());
        self.set_live(false);
        self.look_back();
        if run.columns.count > 0 {
            self.crossings.run(&self.slots);
            // A kink may have been met first, a hair before a jump.
            let leaves = |&switch: &usize| system.switches[switch].jumps && self.wanted_mode(switch).is_some();
            if let Some(switch) = [located].into_iter().chain(0..system.layout.switches).find(leaves) {
                self.add_motion(run);
                self.crossings.differentiate(run.columns, &self.sensitivities);
                let mut argument = self.crossings.rows[switch * packs..][..packs].to_vec();
                if let (Kind::Piece(delay), Some(new)) = (&system.switches[switch].kind, self.wanted_mode(switch)) {
                    let limit = self.histories[*delay].piece_shift(new.max(self.slots[system.layout.mode(switch)]));
                    argument
                        .iter_mut()
                        .zip(limit)
                        .for_each(|(own, &limit)| *own = own.zip(limit, |own, limit| own - limit));
                }
                self.time_by(&argument);
            }
        }
        self.elsewhere = self.other_branch(located);
        self.event(run, self.row, None)
    }

    /// If a loop's solution on the far side of a switch lies back on the near side, its branch ends at that corner.
    /// Newton's method would stay there, since it is only a hair from being a solution. This gives another one, if
    /// there is any.
    fn other_branch(&mut self, switch: usize) -> Option<Vec<f64>> {
        let (layout, entries) = (self.system.layout, &self.system.crossings.by_unknown);
        let own = &entries[entries.partition_point(|entry| entry.row < switch)..];
        own.iter().take_while(|entry| entry.row == switch).find(|entry| entry.column >= layout.states)?;
        self.crossings.run(&self.slots);
        let (mode, before) = (self.wanted_mode(switch)?, self.slots.clone());
        self.slots[layout.mode(switch)] = mode;
        let solved = self.solve(false).is_ok();
        self.crossings.run(&self.slots);
        let ends = solved && self.wanted_mode(switch) == Some(before[layout.mode(switch)]);
        self.slots.copy_from_slice(&before);
        self.set_live(true);
        let found = ends && self.constraints.solve_elsewhere(&mut self.slots);
        let other = found.then(|| self.values()[layout.states..].to_vec());
        self.slots = before;
        other
    }

    /// Passes the end of a loop's branch, by going on in a straight line to `elapsed`. The loop's unknowns are
    /// functions of τ − t there, so the fastest tells how τ moves, as a switch's argument would.
    pub fn leap(&mut self, run: &Run, elapsed: f64) -> Result<(), Cause> {
        let (packs, length) = (self.shift.len(), elapsed - self.elapsed);
        self.set_live(false);
        self.look_back();
        self.add_motion(run);
        let rows = self.system.branching.iter().map(|unknown| &self.sensitivities.unknowns[unknown * packs..][..packs]);
        let row = rows.max_by(|a, b| a[0].0[0].abs().total_cmp(&b[0].0[0].abs())).unwrap_or(&self.shift).to_vec();
        self.time_by(&row);
        for state in 0..self.system.layout.states {
            self.values_mut()[state] += length * self.rates[state];
        }
        self.move_to(run.drive, self.row, elapsed);
        self.event(run, self.row, None)
    }

    pub fn argument(&mut self, switch: usize) -> f64 {
        self.crossings.run(&self.slots);
        self.crossings.value(switch)
    }

    /// The derivative in time of the argument of a switch at which the equations jump.
    pub fn argument_rate(&mut self, run: &Run, switch: usize) -> f64 {
        self.add_motion(run);
        self.crossings.run(&self.slots);
        self.crossings.differentiate(run.columns, &self.sensitivities);
        self.follow_shift(0.0);
        self.crossings.rows[switch * self.shift.len()].0[0]
    }

    /// Puts the derivative in time of the drive and of each unknown into lane 0 of its sensitivities.
    fn add_motion(&mut self, run: &Run) {
        let (layout, packs) = (self.system.layout, self.shift.len());
        // Just past the edge of a function's domain, the rates that the last step left must do.
        self.evaluate_rates().ok();
        let inputs = (0..layout.inputs).map(|input| run.drive.slope(input, 0, self.row));
        let rates = self.system.model.events.rates.iter().map(|rate| run.drive.slope(rate.input, rate.order, self.row));
        let delayed = (0..layout.delays).map(|delay| self.slots[layout.own(Own::DelaySlope(delay))]);
        let drive = self
            .sensitivities
            .drive
            .iter_mut()
            .step_by(packs)
            .zip([1.0].into_iter().chain(inputs).chain(rates).chain(delayed));
        let states = self.sensitivities.unknowns.iter_mut().step_by(packs).zip(self.rates.iter().copied());
        drive.chain(states).for_each(|(first, rate)| first.0[0] = rate);
        self.differentiate(run.columns);
    }

    /// Sets the shift of the event from the row of a quantity that has a fixed value at it, and follows that shift.
    fn time_by(&mut self, row: &[Pack]) {
        // An argument that only touches its limit has no time of crossing to move.
        let shift = |slope: f64| Some(-slope / row[0].0[0]).filter(|shift| shift.is_finite()).unwrap_or(0.0);
        self.shift.iter_mut().zip(row).for_each(|(own, slopes)| *own = slopes.map(shift));
        self.shift[0].0[0] = 0.0;
        self.follow_shift(1.0);
    }

    /// Turns sensitivities at a fixed time, after [`Point::add_motion`], into those at the event's, or back with −1.
    fn follow_shift(&mut self, sign: f64) {
        let packs = self.shift.len();
        let rows =
            self.sensitivities.drive.chunks_exact_mut(packs).chain(self.sensitivities.unknowns.chunks_exact_mut(packs));
        for row in rows {
            let rate = sign * std::mem::take(&mut flat_mut(row)[0]);
            row.iter_mut()
                .zip(&self.shift)
                .for_each(|(own, &shift)| *own = own.zip(shift, |own, shift| own + rate * shift));
        }
    }

    /// Goes through an event, after which the inputs are those of `row`. The samples that are due take part, unless
    /// they were done at the time `ticked`. The histories get a segment that is not yet final.
    pub fn event(&mut self, run: &Run, row: usize, ticked: Option<f64>) -> Result<(), Cause> {
        let (layout, events) = (self.system.layout, &self.system.model.events);
        self.set_live(false);
        self.look_back();
        let due = ticked.is_some_and(|ticked| self.time_by_clocks(run, ticked));
        let mut before = Vec::new();
        if layout.delays > 0 {
            self.signals.run(&self.slots);
            before.extend((0..layout.delays).map(|delay| self.signals.value(delay)));
        }
        if events.resets.iter().any(|reset| reset.continuous) {
            self.updates.run(&self.slots);
            self.reset(run.columns, |reset| reset.continuous);
        }
        self.move_to(run.drive, row, self.elapsed);
        if let Some(algebraics) = self.elsewhere.take() {
            self.values_mut()[layout.states..].copy_from_slice(&algebraics);
        }
        for (sample, clock) in self.schedule.clocks.iter().enumerate().filter(|_| due) {
            self.slots[layout.sample(sample)] = f64::from(clock.tick_at(self.elapsed).is_some());
        }
        let joints = self.joints(run);
        let passed = self.iterate(run.columns, due).and_then(|()| self.check_joints(run, &joints));
        passed.inspect_err(|_| self.shift.fill(Pack::ZERO))?;
        if self.shift.iter().any(|&shift| shift != Pack::ZERO) {
            self.add_motion(run);
            self.follow_shift(-1.0);
            self.sensitivities.drive[..layout.delayed(0) * self.shift.len()].fill(Pack::ZERO);
        }
        self.differentiate(run.columns);
        if layout.delays > 0 {
            self.record_signals(run, &before);
        }
        self.shift.fill(Pack::ZERO);
        self.evaluate_rates()
    }

    /// The value of each of the model's joints, and its derivative in time.
    fn joints(&mut self, run: &Run) -> Vec<[f64; 2]> {
        let (count, packs) = (self.system.joints.values.len(), self.shift.len());
        if count > 0 {
            self.add_motion(run);
            self.joints.run(&self.slots);
            self.joints.differentiate(run.columns, &self.sensitivities);
            self.follow_shift(0.0);
        }
        (0..count).map(|joint| [self.joints.value(joint), self.joints.rows[joint * packs].0[0]]).collect()
    }

    /// Fails if a constraint has jumped from what it was `before` the event. An event is passed a hair late, and in that
    /// time the two sides of a mere corner have parted.
    fn check_joints(&mut self, run: &Run, before: &[[f64; 2]]) -> Result<(), Cause> {
        let late = run.accuracy.error.min(JUMP) * run.drive.elapsed(run.drive.times.len() - 1);
        let has_jumped = |(&[old, old_rate], [new, new_rate]): (&[f64; 2], [f64; 2])| {
            (new - old).abs() > JUMP * (old.abs() + new.abs()) + late * (old_rate.abs() + new_rate.abs())
        };
        before.iter().zip(self.joints(run)).position(has_jumped).map_or(Ok(()), |joint| Err(Cause::Impulse(joint)))
    }

    /// Returns whether a sample is due, and follows the shift of the first that is.
    fn time_by_clocks(&mut self, run: &Run, ticked: f64) -> bool {
        let (now, packs) = (self.elapsed, self.shift.len());
        let mut clocks = self.schedule.clocks.iter().enumerate().filter(|(_, clock)| now - ticked > clock.slack);
        let Some((sample, tick)) = clocks.find_map(|(sample, clock)| Some((sample, clock.tick_at(now)?))) else {
            return false;
        };
        let (start, interval) = self.clocks.rows[2 * sample * packs..][..2 * packs].split_at(packs);
        if start.iter().chain(interval).any(|&slopes| slopes != Pack::ZERO) {
            let shift = start.iter().zip(interval).map(|(start, &interval)| start.zip(interval, |a, b| a + tick * b));
            self.shift = shift.collect();
            self.add_motion(run);
            self.follow_shift(1.0);
        }
        true
    }

    /// Applies the model's map until it changes nothing.
    fn iterate(&mut self, columns: &Columns, mut due: bool) -> Result<(), Cause> {
        let (layout, events) = (self.system.layout, &self.system.model.events);
        if self.system.updates.values.is_empty() {
            return self.make_consistent(false);
        }
        self.raise(Flag::Event, true);
        for round in 0.. {
            self.make_consistent(false)?;
            if !events.resets.is_empty() {
                self.differentiate(columns);
            }
            let changed = self.update(columns);
            self.slots[layout.sample(0)..layout.sample(layout.samples)].fill(0.0);
            match changed {
                Some(what) if round > MOST_ROUNDS + self.system.updates.values.len() => {
                    return Err(Cause::Endless(what));
                }
                None if !std::mem::take(&mut due) => break,
                _ => due = false,
            }
        }
        self.raise(Flag::Event, false);
        Ok(())
    }

    /// One round of the map. Returns something that it changed, numbered as in [`Cause::Endless`].
    pub(super) fn update(&mut self, columns: &Columns) -> Option<usize> {
        let (layout, events) = (self.system.layout, &self.system.model.events);
        self.updates.run(&self.slots);
        let mut changed = self.reset(columns, |_| true).map(|state| layout.discretes + state);
        for discrete in (0..layout.discretes).rev() {
            let (next, kept) =
                (self.updates.value(events.resets.len() + discrete), &mut self.slots[layout.discrete(discrete)]);
            if next != *kept && next.is_finite() {
                (*kept, changed) = (next, Some(discrete));
            }
        }
        let first = events.resets.len() + layout.discretes;
        if let Some(stop) = (0..events.stops.len()).find(|stop| self.updates.value(first + stop) != 0.0) {
            self.set(Own::Stopped, 1.0 + stop as f64);
        }
        changed
    }

    /// Applies the `chosen` resets, after a run of `updates`. Returns a state whose change calls for another round.
    fn reset(&mut self, columns: &Columns, chosen: impl Fn(&Reset) -> bool) -> Option<usize> {
        let (packs, resets, mut changed) = (self.shift.len(), &self.system.model.events.resets, None);
        if columns.count > 0 {
            self.updates.differentiate(columns, &self.sensitivities);
        }
        for (number, reset) in resets.iter().enumerate().filter(|(_, reset)| chosen(reset)) {
            let new = self.updates.value(number);
            let old = std::mem::replace(&mut self.values_mut()[reset.state], new);
            if !reset.continuous && (new - old).abs() > ROUNDING * new.abs() {
                changed = Some(reset.state);
            }
            if columns.count > 0 {
                let row = &self.updates.rows[number * packs..][..packs];
                self.sensitivities.unknowns[reset.state * packs..][..packs].copy_from_slice(row);
            }
        }
        changed
    }
}
