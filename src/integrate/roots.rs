//! Equations at one instant: initial equations, and constraints after a jump.
//!
//! Newton's method is damped by the natural monotonicity test (Deuflhard, *Newton Methods for Nonlinear Problems*,
//! section 3.3), which needs no scale for the residuals. A steady state that it cannot find is approached by
//! letting the model settle with ever longer implicit Euler steps.

use super::function::Entry;
use super::system::Square;
use super::{Cause, Columns, System};
use crate::kernel::{Factors, LANES, Machine, Pack, Pattern, dispatch};

const MOST_ITERATIONS: usize = 100;
const TOLERANCE: f64 = 1e-9;

pub struct Roots<'s> {
    system: &'s System,
    square: &'s Square,
    machine: Machine,
    /// The derivatives by the square's own unknowns, with their places among those as columns.
    entries: Vec<Entry>,
    /// For each steady row, the entry that is its slope by its own state.
    own_slopes: Vec<Option<usize>>,
    factors: Option<Factors>,
    /// The size of each unknown, for norms and pivots.
    sizes: Vec<f64>,
}

impl<'s> Roots<'s> {
    pub fn new(system: &'s System, square: &'s Square) -> Self {
        let own = |entry: &Entry| Some(Entry { column: square.unknowns.binary_search(&entry.column).ok()?, ..*entry });
        let entries: Vec<Entry> = square.function.by_unknown.iter().filter_map(own).collect();
        let place = |steady| entries.binary_search_by_key(steady, |entry| (entry.row, entry.column)).ok();
        let own_slopes = square.steady.iter().map(place).collect();
        let machine = Machine::new(&square.function.tape, 1, system.cpu);
        Self { system, square, machine, entries, own_slopes, factors: None, sizes: Vec::new() }
    }

    pub fn set_parameters(&mut self, values: &[f64]) {
        self.machine.set_parameters(values);
    }

    /// Solves for the square's unknowns in `slots`, starting from the values there.
    pub fn solve(&mut self, slots: &mut [f64]) -> Result<(), Cause> {
        if self.square.unknowns.is_empty() {
            return Ok(());
        }
        let guess = self.read(slots);
        let Err(first) = self.newton(slots) else { return Ok(()) };
        // A guess of 0 is often a singular point, and a little to one side will do.
        for nudge in [0.0, 1.0, -1.0, 1e-3, 1e3] {
            let nominal = |k: usize| self.system.quantity(self.square.unknowns[k]).nominal;
            let size = |k: usize| if guess[k] == 0.0 { nominal(k).unwrap_or(1.0) } else { 0.1 * guess[k] };
            let moved: Vec<f64> = (0..guess.len()).map(|k| guess[k] + nudge * size(k)).collect();
            self.write(slots, &moved);
            if self.settle(slots) || (nudge != 0.0 && self.square.steady.is_empty() && self.newton(slots).is_ok()) {
                return Ok(());
            }
        }
        self.write(slots, &guess);
        Err(first)
    }

    /// Fills in the slopes of the square's unknowns from those of the others, after a solve.
    pub fn differentiate(&mut self, slots: &[f64], columns: &Columns, slopes: &mut [Pack]) {
        let (function, packs) = (&self.square.function, columns.packs());
        for &unknown in &self.square.unknowns {
            slopes[unknown * packs..][..packs].fill(Pack::ZERO);
        }
        if self.square.unknowns.is_empty() || columns.count == 0 {
            return;
        }
        self.evaluate(slots);
        // At a singular root the slopes do not exist, and zero stands in.
        if self.factor_newton().is_err() {
            return;
        }
        for pack in 0..packs {
            let mut right = vec![[Pack::ZERO]; self.square.unknowns.len()];
            for entry in &function.by_unknown {
                let (slope, sum) = (self.machine.value(entry.register, 0), &mut right[entry.row][0]);
                *sum = sum.zip(slopes[entry.column * packs + pack], |sum, by| sum + slope * by);
            }
            for entry in &function.by_parameter {
                if let Some(lane) = columns.parameter_lane(entry.column).filter(|lane| lane / LANES == pack) {
                    right[entry.row][0].0[lane % LANES] += self.machine.value(entry.register, 0);
                }
            }
            for (&unknown, [solution]) in self.square.unknowns.iter().zip(self.divide(&right)) {
                slopes[unknown * packs + pack] = solution.map(|slope| if slope.is_finite() { slope } else { 0.0 });
            }
        }
    }

    fn read(&self, slots: &[f64]) -> Vec<f64> {
        self.square.unknowns.iter().map(|&unknown| slots[self.system.layout.unknown(unknown)]).collect()
    }

    fn write(&self, slots: &mut [f64], values: &[f64]) {
        for (&unknown, &value) in self.square.unknowns.iter().zip(values) {
            slots[self.system.layout.unknown(unknown)] = value;
        }
    }

    /// Returns the first row that is not finite, if any.
    fn evaluate(&mut self, slots: &[f64]) -> Option<usize> {
        self.machine.run_at(slots);
        self.square.function.values.iter().position(|&value| !self.machine.value(value, 0).is_finite())
    }

    /// Whether every residual is as small as rounding leaves it.
    fn is_exact(&self, slots: &[f64]) -> bool {
        let function = &self.square.function;
        let mut terms = vec![0.0; function.values.len()];
        for entry in &function.by_unknown {
            let term = self.machine.value(entry.register, 0) * slots[self.system.layout.unknown(entry.column)];
            terms[entry.row] += term.abs();
        }
        function.values.iter().zip(terms).all(|(&value, terms)| self.machine.value(value, 0).abs() <= 1e-15 * terms)
    }

    /// Factors minus the Jacobian, with `rate` added for each steady row's state. Fails with a row that has no pivot.
    fn factor(&mut self, rate: f64) -> Result<(), usize> {
        let slopes = self.entries.iter().map(|entry| (entry.row, entry.column, self.machine.value(entry.register, 0)));
        let mut matrix: Vec<_> = slopes.collect();
        for (&(row, state), place) in self.square.steady.iter().zip(&self.own_slopes) {
            match *place {
                Some(place) => matrix[place].2 -= rate,
                None => matrix.push((row, state, -rate)),
            }
        }
        let factor = |factors: &mut Factors| {
            dispatch!(self.system.cpu, |v| factors.factor(v, &[[0.0]], |entry| [Pack::splat(matrix[entry].2)]) > 0)
        };
        if self.factors.as_mut().is_some_and(factor) {
            return Ok(());
        }
        let size = |column: usize| self.sizes.get(column).copied().filter(|&size| size > 0.0).unwrap_or(1.0);
        let scaled: Vec<_> = matrix.iter().map(|&(row, column, value)| (row, column, value * size(column))).collect();
        self.factors = None;
        factor(self.factors.insert(Factors::new(Pattern::new(self.square.unknowns.len(), 0, 1, &scaled)?)));
        Ok(())
    }

    /// Where any value of a state is steady, as in standing water, the slightest rate keeps it at its guess.
    fn factor_newton(&mut self) -> Result<(), usize> {
        self.factor(0.0).or_else(|row| if self.square.steady.is_empty() { Err(row) } else { self.factor(1e-14) })
    }

    fn divide(&self, right: &[[Pack; 1]]) -> Vec<[Pack; 1]> {
        let mut solution = vec![[Pack::ZERO]; right.len()];
        if let Some(factors) = &self.factors {
            factors.places().iter().zip(right).for_each(|(&place, &right)| solution[place as usize] = right);
            dispatch!(self.system.cpu, |v| factors.solve(v, &mut solution));
        }
        solution
    }

    /// The Newton step for the present residuals, with the present factors.
    fn correction(&self) -> Vec<f64> {
        let right: Vec<_> = self.square.function.values.iter().map(|&value| *self.machine.packs::<1>(value)).collect();
        self.divide(&right).iter().map(|[solution]| solution.0[0]).collect()
    }

    fn norm(&self, step: &[f64]) -> f64 {
        step.iter()
            .zip(&self.sizes)
            .map(|(step, size)| (step / size.max(f64::MIN_POSITIVE)).powi(2))
            .sum::<f64>()
            .sqrt()
    }

    fn newton(&mut self, slots: &mut [f64]) -> Result<(), Cause> {
        let unknowns = &self.square.unknowns;
        if let Some(row) = self.evaluate(slots) {
            return Err(Cause::NotFinite(unknowns[row]));
        }
        let first = self.read(slots);
        self.sizes = first.iter().map(|value| value.abs()).collect();
        let (mut worst, mut damping) = (0, 1.0);
        for _ in 0..MOST_ITERATIONS {
            if self.is_exact(slots) {
                return Ok(());
            }
            self.factor_newton().map_err(|row| Cause::NoSolution(unknowns[row]))?;
            let (values, step) = (self.read(slots), self.correction());
            for k in 0..step.len() {
                self.sizes[k] = values[k].abs().max((values[k] + step[k]).abs()).max(1e-3 * first[k].abs());
            }
            let moved = |damping: f64| -> Vec<f64> { values.iter().zip(&step).map(|(w, d)| w + damping * d).collect() };
            let norm = self.norm(&step);
            if norm < TOLERANCE {
                self.write(slots, &moved(1.0));
                return Ok(());
            }
            let share = |k: usize| (step[k] / self.sizes[k].max(f64::MIN_POSITIVE)).abs();
            worst = (0..step.len()).max_by(|&a, &b| share(a).total_cmp(&share(b))).unwrap_or(0);
            damping = f64::min(1.0, 16.0 * damping);
            loop {
                self.write(slots, &moved(damping));
                if self.evaluate(slots).is_none() && self.norm(&self.correction()) <= (1.0 - damping / 4.0) * norm {
                    break;
                }
                damping /= 2.0;
                if norm < TOLERANCE.sqrt() / 10.0 || damping < 1e-12 || !norm.is_finite() {
                    // No step helps: rounding has been reached, or else a dead end.
                    self.write(slots, &values);
                    self.factors = None;
                    return if norm < TOLERANCE.sqrt() / 10.0 {
                        Ok(())
                    } else {
                        Err(Cause::NoSolution(unknowns[worst]))
                    };
                }
            }
        }
        Err(Cause::NoSolution(unknowns[worst]))
    }

    /// Pseudo-transient continuation, with a try of Newton's method now and then.
    fn settle(&mut self, slots: &mut [f64]) -> bool {
        if self.square.steady.is_empty() || self.evaluate(slots).is_some() {
            return false;
        }
        let own = self.own_slopes.iter().flatten().map(|&place| self.entries[place]);
        let fastest = own.map(|entry| self.machine.value(entry.register, 0).abs()).fold(0.0, f64::max);
        let mut rate = if fastest > 0.0 { 4.0 * fastest } else { 1e3 };
        let mut values = self.read(slots);
        for iteration in 1..=MOST_ITERATIONS {
            if self.factor(rate).is_err() {
                return false;
            }
            let moved: Vec<f64> = values.iter().zip(self.correction()).map(|(value, step)| value + step).collect();
            self.write(slots, &moved);
            if self.evaluate(slots).is_none() {
                (values, rate) = (moved, rate / 1.6);
            } else {
                rate *= 8.0;
            }
            self.write(slots, &values);
            if iteration % 20 == 0 && self.newton(slots).is_ok() {
                return true;
            }
            self.write(slots, &values);
            self.evaluate(slots);
        }
        false
    }
}
