//! The first instant of a run.

use super::Point;
use crate::graph::Flag;
use crate::integrate::history::History;
use crate::integrate::schedule::Clock;
use crate::integrate::{Cause, Columns, Run, Start};
use crate::kernel::{Pack, flat_mut};

/// Rounds in which the first values of the discrete variables must come to agree with the initial equations.
const MOST_ROUNDS: usize = 50;
/// A history is kept for this multiple of its delay, since a later run may have a longer one.
const REACH: f64 = 2.0;
/// The change in the weight of a `homotopy` from one solution to the next. Short steps keep to one branch.
const LONGEST_HOMOTOPY_STEP: f64 = 0.25;
const SHORTEST_HOMOTOPY_STEP: f64 = 1e-3;

impl Point<'_> {
    /// Finds the unknowns and their sensitivities at the run's first row.
    pub fn begin(&mut self, run: &Run) -> Result<(), Cause> {
        let layout = self.system.layout;
        self.prepare(run);
        self.rough = run.accuracy.is_rough() && self.system.switches.iter().all(|switch| switch.place.is_none());
        self.set_live(false);
        let (known, recalled) = match run.start {
            Start::Model(overrides) => {
                self.start_discretes();
                self.start_states(overrides, run.columns);
                (layout.states, false)
            }
            Start::State { continuous, discrete } => (self.take(continuous), self.recall(discrete, false)),
            Start::Continue(state) => {
                self.sensitivities.unknowns.iter_mut().zip(&state.sensitivities).for_each(|(own, &given)| *own = given);
                (self.take(&state.continuous), self.recall(&state.discrete, true))
            }
        };
        if let Some(switch) = self.widths().iter().position(|&width| width > 0.0 && !self.system.layered) {
            return Err(Cause::Chatter(switch));
        }
        if known < layout.unknowns {
            self.guess_algebraics();
        }
        let initial = matches!(run.start, Start::Model(_));
        if !recalled {
            self.solve_start(initial)?;
        }
        if initial {
            self.initial.differentiate(&self.slots, run.columns, &mut self.sensitivities);
        } else if !recalled {
            self.differentiate(run.columns);
        }
        if !self.system.remembers && !self.system.reads_flags && !recalled {
            self.raise(Flag::Initial, false);
            return self.evaluate_rates();
        }
        self.begin_histories(run)?;
        if initial {
            self.update(run.columns);
            self.raise(Flag::Initial, false);
        }
        self.wind_clocks(run)?;
        self.event(run, run.rows.0, initial.then_some(f64::NEG_INFINITY))?;
        self.histories.iter_mut().for_each(|history| history.keep(1));
        Ok(())
    }

    fn prepare(&mut self, run: &Run) {
        let (layout, packs) = (self.system.layout, run.columns.packs());
        let Self { starts, dynamics, crossings, updates, joints, clocks, signals, lags, .. } = self;
        for probe in [starts, dynamics, crossings, updates, joints, clocks, signals, lags] {
            probe.machine.set_parameters(run.parameters);
        }
        self.initial.set_parameters(run.parameters);
        self.constraints.set_parameters(run.parameters);
        self.slots.fill(0.0);
        self.move_to(run.drive, run.rows.0, run.drive.elapsed(run.rows.0));
        self.histories = self.system.delays.iter().map(|_| History::new(packs)).collect();
        let rows = [
            (&mut self.shift, 1),
            (&mut self.sensitivities.drive, layout.unknown(0)),
            (&mut self.sensitivities.unknowns, layout.unknowns),
        ];
        for (rows, count) in rows {
            rows.clear();
            rows.resize(count * packs, Pack::ZERO);
        }
        for (state, column) in run.columns.states.iter().enumerate() {
            if let Some(column) = column {
                flat_mut(&mut self.sensitivities.unknowns[state * packs..])[column + 1] = 1.0;
            }
        }
    }

    /// Returns how many unknowns have a value now.
    fn take(&mut self, continuous: &[f64]) -> usize {
        self.values_mut().iter_mut().zip(continuous).map(|(own, &given)| *own = given).count()
    }

    /// Takes a [`crate::integrate::State::discrete`], and returns whether it is one of this model.
    fn recall(&mut self, mut discrete: &[f64], sloped: bool) -> bool {
        let (remembered, now, packs) = (self.system.layout.remembered(), self.elapsed, self.shift.len());
        let Some(slots) = discrete.split_off(..remembered.len()) else { return false };
        let load = |_| History::load(&mut discrete, now, packs, sloped);
        match self.system.delays.iter().map(load).collect() {
            Some(histories) if discrete.is_empty() => self.histories = histories,
            _ => return false,
        }
        self.slots[remembered].copy_from_slice(slots);
        true
    }

    /// Sets each discrete variable to its `start`, and returns the last that this changes.
    fn start_discretes(&mut self) -> Option<usize> {
        let (layout, mut changed) = (self.system.layout, None);
        for discrete in 0..layout.discretes {
            if discrete == 0 {
                self.starts.run(&self.slots);
            }
            let start = Some(self.starts.value(layout.unknowns + discrete)).filter(|start| start.is_finite());
            let old = std::mem::replace(&mut self.slots[layout.discrete(discrete)], start.unwrap_or(0.0));
            changed = if old == start.unwrap_or(0.0) { changed } else { Some(discrete) };
        }
        changed
    }

    fn start_states(&mut self, overrides: &[Option<f64>], columns: &Columns) {
        let (states, packs) = (self.system.layout.states, columns.packs());
        let given = |state: usize| overrides.get(state).copied().flatten();
        let own_column = |state: usize| columns.states.get(state).is_some_and(Option::is_some);
        self.raise(Flag::Initial, true);
        // Twice, because a start may depend on an open state.
        for _ in 0..2 {
            self.starts.run(&self.slots);
            self.starts.differentiate(columns, &self.sensitivities);
            for state in 0..states {
                self.values_mut()[state] = given(state).unwrap_or(self.starts.value(state));
                if given(state).is_none() && !own_column(state) {
                    let row = state * packs..(state + 1) * packs;
                    self.sensitivities.unknowns[row.clone()].copy_from_slice(&self.starts.rows[row]);
                }
            }
        }
    }

    /// Solves for the values, with each discrete variable at its `start`, which may depend on them in turn.
    fn solve_start(&mut self, initial: bool) -> Result<(), Cause> {
        self.look_back();
        self.start_discretes();
        if initial && self.system.has_homotopy {
            self.follow_homotopy();
        }
        for round in 1.. {
            self.make_consistent(initial)?;
            match self.start_discretes() {
                None => break,
                Some(discrete) if round == MOST_ROUNDS => return Err(Cause::Endless(discrete)),
                Some(_) => {}
            }
        }
        Ok(())
    }

    /// Goes from the solution of the simplified equations towards that of the actual ones. It gives only a guess, so it
    /// may stop anywhere.
    fn follow_homotopy(&mut self) {
        let flag = self.system.layout.flag(Flag::Simplified);
        let (mut reached, mut step) = (self.slots.clone(), LONGEST_HOMOTOPY_STEP);
        self.slots[flag] = 1.0;
        while step >= SHORTEST_HOMOTOPY_STEP && (self.slots[flag] > 0.0 || reached[flag] > 0.0) {
            if self.make_consistent(true).is_ok() {
                reached.copy_from_slice(&self.slots);
                step = LONGEST_HOMOTOPY_STEP.min(2.0 * step);
            } else {
                self.slots.copy_from_slice(&reached);
                step /= 4.0;
            }
            self.slots[flag] = (reached[flag] - step).max(0.0);
        }
        self.slots[flag] = 0.0;
    }

    fn begin_histories(&mut self, run: &Run) -> Result<(), Cause> {
        let (layout, packs) = (self.system.layout, self.shift.len());
        self.look_back();
        if self.histories.iter().any(History::is_empty) {
            // A signal may be a delayed one itself.
            for _ in 0..layout.delays {
                self.signals.run(&self.slots);
                self.signals.differentiate(run.columns, &self.sensitivities);
                let delayed = &mut self.sensitivities.drive[layout.delayed(0) * packs..];
                delayed[..self.signals.rows.len()].copy_from_slice(&self.signals.rows);
            }
            self.record_signals(run, &[]);
            self.histories.iter_mut().for_each(|history| history.keep(1));
        }
        self.schedule.lags.clear();
        for (number, (delay, written)) in self.system.delays.iter().zip(&self.system.model.events.delays).enumerate() {
            let lag = Some(self.lags.value(number)).filter(|&lag| lag >= 0.0).ok_or(Cause::Delay(number))?;
            let usual = if delay.constant { Some(lag) } else { written.longest };
            self.histories[number].reach = usual.map_or(f64::INFINITY, |usual| REACH * usual.max(lag));
            self.schedule.lags.extend(delay.constant.then_some((number, lag)));
        }
        Ok(())
    }

    fn wind_clocks(&mut self, run: &Run) -> Result<(), Cause> {
        self.clocks.run(&self.slots);
        self.clocks.differentiate(run.columns, &self.sensitivities);
        let clock = |sample: usize| {
            Clock::new(self.clocks.value(2 * sample), self.clocks.value(2 * sample + 1), run)
                .ok_or(Cause::Sample(sample))
        };
        self.schedule.clocks = (0..self.system.layout.samples).map(clock).collect::<Result<_, _>>()?;
        Ok(())
    }
}
