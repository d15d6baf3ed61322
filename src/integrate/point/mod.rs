//! The solution at the one instant that the integration has reached: how it starts (`start`), what an event does to it
//! (`event`), and the equations that it must satisfy there (`roots`).

mod event;
mod roots;
mod start;

use super::function::{Probe, Sensitivities};
use super::history::History;
use super::schedule::Schedule;
use super::{Cause, Columns, Drive, Entry, Layout, Own, Run, State, System};
use crate::graph::Flag;
use crate::kernel::{Pack, flat_mut};
use roots::Roots;

/// Rounds of "solve, then see whether a mode changed" in which all modes change at once. That can go round in a circle,
/// so later rounds change only the first (Murty's rule for complementarity problems).
const FREE_ROUNDS: usize = 5;
const MOST_ROUNDS: usize = 60;

pub struct Point<'s> {
    system: &'s System,
    /// The value of every varying symbol.
    pub slots: Vec<f64>,
    pub sensitivities: Sensitivities,
    /// The derivative of each state, just after this instant.
    pub rates: Vec<f64>,
    pub histories: Vec<History>,
    pub schedule: Schedule,
    /// Whether kinks follow their arguments all the time, as in a [rough](super::Accuracy::ROUGH) run.
    pub rough: bool,
    /// The row whose inputs act, and the time since the first.
    row: usize,
    elapsed: f64,
    /// The sensitivities of the time of the event in progress.
    shift: Vec<Pack>,
    /// The algebraic unknowns after it, if it ends the branch of a loop.
    elsewhere: Option<Vec<f64>>,
    starts: Probe<'s>,
    dynamics: Probe<'s>,
    crossings: Probe<'s>,
    updates: Probe<'s>,
    joints: Probe<'s>,
    clocks: Probe<'s>,
    signals: Probe<'s>,
    lags: Probe<'s>,
    initial: Roots<'s>,
    constraints: Roots<'s>,
}

impl<'s> Point<'s> {
    pub fn new(system: &'s System) -> Self {
        let probe = |function| Probe::new(system, function);
        Self {
            system,
            slots: vec![0.0; system.layout.slots()],
            sensitivities: Sensitivities::default(),
            rates: vec![0.0; system.layout.states],
            histories: Vec::new(),
            schedule: Schedule::default(),
            rough: false,
            row: 0,
            elapsed: 0.0,
            shift: Vec::new(),
            elsewhere: None,
            starts: probe(&system.starts),
            dynamics: probe(&system.dynamics),
            crossings: probe(&system.crossings),
            updates: probe(&system.updates),
            joints: probe(&system.joints),
            clocks: probe(&system.clocks),
            signals: probe(&system.signals),
            lags: probe(&system.lags),
            initial: Roots::new(system, &system.initial),
            constraints: Roots::new(system, &system.constraints),
        }
    }

    #[inline]
    pub fn values(&self) -> &[f64] {
        &self.slots[self.system.layout.unknown(0)..self.system.layout.held()]
    }

    #[inline]
    pub fn values_mut(&mut self) -> &mut [f64] {
        &mut self.slots[self.system.layout.unknown(0)..self.system.layout.held()]
    }

    pub fn own(&self, own: Own) -> f64 {
        self.slots[self.system.layout.own(own)]
    }

    pub fn set(&mut self, own: Own, value: f64) {
        self.slots[self.system.layout.own(own)] = value;
    }

    /// Makes every condition and kink follow its argument, or its mode again.
    pub fn set_live(&mut self, live: bool) {
        self.set(Own::LiveConditions, f64::from(live));
        self.set(Own::LiveKinks, f64::from(live || self.rough));
    }

    /// The width of each switch's layer.
    pub fn widths(&self) -> &[f64] {
        &self.slots[self.system.layout.own(Own::Width(0))..self.system.layout.discrete(0)]
    }

    pub fn raise(&mut self, flag: Flag, up: bool) {
        self.slots[self.system.layout.flag(flag)] = f64::from(up);
    }

    pub fn state(&self) -> State {
        let remembers = self.system.remembers || self.system.layout.switches > 0;
        let mut discrete = if remembers { self.slots[self.system.layout.remembered()].to_vec() } else { Vec::new() };
        self.histories.iter().filter(|history| !history.is_empty()).for_each(|history| history.save(&mut discrete));
        State { continuous: self.values().to_vec(), discrete, sensitivities: self.sensitivities.unknowns.clone() }
    }

    /// Sets time and inputs to those at `elapsed`, between `row` and the next.
    pub fn move_to(&mut self, drive: &Drive, row: usize, elapsed: f64) {
        let (layout, fraction) = (self.system.layout, drive.fraction(row, elapsed));
        (self.row, self.elapsed, self.slots[Layout::TIME]) = (row, elapsed, drive.time(row, elapsed));
        for input in 0..layout.inputs {
            self.slots[layout.input(input)] = drive.between(input, row, fraction);
        }
        for (number, rate) in self.system.model.events.rates.iter().enumerate() {
            self.slots[layout.rate(number)] = drive.derivative_between(rate.input, rate.order, row, fraction);
        }
    }

    /// Reads each delayed signal from its history. Where that has not begun, it is the signal itself.
    fn look_back(&mut self) {
        let (layout, packs) = (self.system.layout, self.shift.len());
        for (number, delay) in self.system.delays.iter().enumerate() {
            if number == 0 {
                self.lags.run(&self.slots);
            }
            let (lag, slot) = (self.lags.value(number), layout.delayed(number));
            let (value, slope) = if self.histories[number].is_empty() {
                self.signals.run(&self.slots);
                (self.signals.value(number), 0.0)
            } else {
                let row = &mut self.sensitivities.drive[slot * packs..][..packs];
                let piece = self.slots[layout.mode(delay.switch)];
                let slope = self.histories[number].read(piece, self.elapsed - lag, 0.0, row);
                let value = std::mem::take(&mut flat_mut(row)[0]);
                row.iter_mut().zip(&self.shift).for_each(|(own, &by)| *own = own.zip(by, |own, by| own + slope * by));
                (value, slope)
            };
            self.slots[slot] = value;
            self.set(Own::DelaySlope(number), slope);
            self.set(Own::DelayTime(number), lag);
        }
    }

    fn guess_algebraics(&mut self) {
        self.starts.run(&self.slots);
        for unknown in self.system.layout.states..self.system.layout.unknowns {
            self.values_mut()[unknown] = self.starts.value(unknown);
        }
    }

    /// The mode that a switch's argument asks for, after a run of `crossings`, if that is not the one that it has.
    fn wanted_mode(&self, switch: usize) -> Option<f64> {
        let argument = self.crossings.value(switch);
        let mode = self.system.switches[switch].mode(argument, self.own(Own::Width(switch)), &self.histories);
        // An argument that overflows, such as the time since `-Modelica.Constants.inf`, still has its side.
        (mode != self.slots[self.system.layout.mode(switch)] && mode.is_finite() && !argument.is_nan()).then_some(mode)
    }

    /// Sets each mode by its argument, but of the conditions that raise events only `most`. Returns whether one of
    /// those changed.
    pub fn follow_arguments(&mut self, mut most: usize) -> bool {
        let mut changed = false;
        // An argument may read the modes of the conditions inside it.
        for _ in 0..MOST_ROUNDS.min(self.system.layout.switches) {
            self.look_back();
            self.crossings.run(&self.slots);
            let mut again = false;
            for (number, switch) in self.system.switches.iter().enumerate() {
                let Some(mode) = self.wanted_mode(number).filter(|_| switch.place.is_none() || most > 0) else {
                    continue;
                };
                self.slots[self.system.layout.mode(number)] = mode;
                most -= usize::from(switch.place.is_some());
                again |= switch.place.is_some();
            }
            if !again {
                break;
            }
            changed = true;
        }
        if changed {
            self.look_back();
        }
        changed
    }

    /// Makes the modes and the algebraic unknowns agree with the states, or all with the initial equations. Modes that
    /// contradict each other are left as they are: that is rounding, or else the next steps find them to chatter.
    fn make_consistent(&mut self, initial: bool) -> Result<(), Cause> {
        self.set(Own::LiveConditions, 0.0);
        self.set(Own::LiveKinks, 1.0);
        self.follow_arguments(usize::MAX);
        let solves = !(if initial { &self.system.initial } else { &self.system.constraints }).unknowns.is_empty();
        for round in (1..=MOST_ROUNDS).filter(|_| solves) {
            if let Err(cause) = self.solve(initial) {
                // The guess may lie on the wrong side of a condition, or belong to other inputs altogether.
                self.guess_algebraics();
                self.set(Own::LiveConditions, 1.0);
                let solved = self.solve(initial);
                self.set(Own::LiveConditions, 0.0);
                solved.map_err(|_| cause)?;
            }
            if round == MOST_ROUNDS || !self.follow_arguments(if round < FREE_ROUNDS { usize::MAX } else { 1 }) {
                break;
            }
        }
        self.set(Own::LiveKinks, f64::from(self.rough));
        Ok(())
    }

    fn solve(&mut self, initial: bool) -> Result<(), Cause> {
        (if initial { &mut self.initial } else { &mut self.constraints }).solve(&mut self.slots)
    }

    /// Makes the sensitivities of the algebraic unknowns agree with the others.
    fn differentiate(&mut self, columns: &Columns) {
        self.constraints.differentiate(&self.slots, columns, &mut self.sensitivities);
    }

    /// The derivative that a state would have at a time in an interval with these `values`, and perhaps with `live` conditions.
    pub fn rate_at(
        &mut self,
        drive: &Drive,
        (interval, time): (usize, f64),
        live: bool,
        values: &[f64],
        state: usize,
    ) -> f64 {
        let own = (self.slots.clone(), self.row, self.elapsed);
        self.move_to(drive, interval, time);
        if live {
            self.set_live(true);
        }
        self.values_mut().copy_from_slice(values);
        self.dynamics.run(&self.slots);
        (self.slots, self.row, self.elapsed) = own;
        self.dynamics.value(state)
    }

    /// Fails with the first state that is not finite or has no finite derivative, and then keeps that rate as it was.
    fn evaluate_rates(&mut self) -> Result<(), Cause> {
        self.dynamics.run(&self.slots);
        let mut outcome = Ok(());
        for state in (0..self.system.layout.states).rev() {
            match self.dynamics.value(state) {
                rate if (rate + self.values()[state]).is_finite() => self.rates[state] = rate,
                _ => outcome = Err(Cause::NotFinite(state)),
            }
        }
        outcome
    }

    /// For each unknown, how far the terms of its equation could move it within a step of this length. Rounding
    /// errors are a share of that, even where the terms cancel.
    pub fn coupling(&mut self, step: f64) -> Vec<f64> {
        let (dynamics, layout) = (&self.system.dynamics, self.system.layout);
        self.dynamics.run(&self.slots);
        let slope = |entry: &Entry| self.dynamics.machine.value(entry.register, 0).abs();
        let (mut terms, mut decay) = (vec![0.0; layout.states], vec![0.0; layout.states]);
        for entry in dynamics.by_unknown.iter().filter(|entry| entry.row < layout.states) {
            terms[entry.row] += slope(entry) * self.values()[entry.column].abs();
            decay[entry.row] += if entry.row == entry.column { slope(entry) } else { 0.0 };
        }
        let mut coupling: Vec<f64> = (0..layout.states).map(|i| step * terms[i] / (1.0 + step * decay[i])).collect();
        coupling.extend(self.constraints.reach_of_terms(&self.slots));
        coupling.into_iter().map(|size| if size.is_finite() { size } else { 0.0 }).collect()
    }

    /// Adds the delayed signals as they are now to their histories, where they are not yet final. One that has moved
    /// from its value `before` has jumped.
    fn record_signals(&mut self, run: &Run, before: &[f64]) {
        let packs = self.shift.len();
        self.signals.run(&self.slots);
        self.signals.differentiate(run.columns, &self.sensitivities);
        for (number, (history, delay)) in self.histories.iter_mut().zip(&self.system.delays).enumerate() {
            let value = self.signals.value(number);
            let doubt = if delay.reads_algebraics { run.accuracy.error } else { f64::EPSILON.sqrt() };
            let jumped = |&old: &f64| (value - old).abs() > doubt * history.scale([value, old].into_iter());
            let jump = before.get(number).is_some_and(jumped).then_some((self.slots[Layout::TIME], &self.shift[..]));
            let row = &mut self.signals.rows[number * packs..][..packs];
            row[0].0[0] = value;
            history.push_instant(self.elapsed, row, jump);
        }
    }
}
