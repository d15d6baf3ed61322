//! One Newton iteration on up to eight steps in a row, one in each lane.
//!
//! With D the scheme's slope weights, step h and start x₀, the stage values X of a step solve
//!
//! ```text
//! D·(X − x₀) = h·f(X, Z)        0 = g(X, Z)
//! ```
//!
//! The model and the LU factors are computed for all steps at once. Only the solve goes step by step, because each
//! starts from the last one's end; there the lanes hold Newton's correction and the sensitivities instead. A small
//! model is `condensed`, which spares it most of that.

use pulp::Simd;

use super::control::Step;
use super::scales::Scale;
use super::scheme::{Scheme, nodes};
use super::{Drive, Entry, Hold, Layout, Run, System};
use crate::kernel::{LANES, Lanes, Machine, Pack, Vector, dispatch, tiles};
use condensed::Condensed;
use forcing::Forcing;
use solver::Solver;

/// Entries that have been zero so far are left out of the factors, until this many patterns have been outgrown.
const MOST_WAKINGS: usize = 4;
/// No step that meets the error limit multiplies a state by this much.
const STALE: f64 = 1e3;
/// The error of an iterated solve, as a share of the error limit.
const REFINED: f64 = 0.02;

/// Calls a method that is generic in the number of stages, with the processor's vectors.
macro_rules! with_stages {
    ($window:ident.$method:ident($($argument:expr),*)) => {
        match $window.stages {
            2 => dispatch!($window.system.cpu, |v| $window.$method::<_, 2>(v, $($argument),*)),
            3 => dispatch!($window.system.cpu, |v| $window.$method::<_, 3>(v, $($argument),*)),
            4 => dispatch!($window.system.cpu, |v| $window.$method::<_, 4>(v, $($argument),*)),
            _ => dispatch!($window.system.cpu, |v| $window.$method::<_, 5>(v, $($argument),*)),
        }
    };
}

mod condensed;
mod dense;
mod error;
mod forcing;
mod solver;

pub struct Window<'s> {
    system: &'s System,
    pub stages: usize,
    pub steps: Vec<Step>,
    /// By unknown and stage.
    pub values: Vec<Pack>,
    /// Newton's last correction, in the same order.
    corrections: Vec<Pack>,
    corrections_by_step: Lanes,
    /// Whether the machine has one more pack, for the derivative just after the jump at each step's start.
    jumps: bool,
    pub machine: Machine,
    /// Time, the inputs and their derivatives at the start of each step.
    drive_starts: Vec<Pack>,
    /// The sensitivities of the delayed signals, by step, delay, stage and pack.
    pub delayed: Vec<Pack>,
    lengths: Pack,
    solver: Option<Solver>,
    tolerance: f64,
    /// The Jacobian's entries that are in the factors, and the others.
    awake: Vec<Entry>,
    dormant: Vec<Entry>,
    wakings: usize,
    /// For each pack of columns.
    forcings: Vec<Forcing>,
    condensed: Condensed,
    /// By row and stage.
    residuals: Vec<Pack>,
    /// The last solve, by unknown and stage.
    pub solution: Vec<Pack>,
    /// The slopes at each step's end, by step, unknown and pack.
    ends: Vec<Pack>,
    inverse_scales: Vec<Pack>,
    /// Each state's derivative at the steps' ends.
    pub rates: Vec<Pack>,
    /// Each step's error estimate before it is filtered.
    defects: Pack,
}

/// A function of each step's row and of a number at its start, and the same at its end.
#[inline(always)]
fn at_ends(rows: &[usize; LANES], mut ends: [Pack; 2], at: impl Fn(usize, f64) -> f64) -> [Pack; 2] {
    for (lane, &row) in rows.iter().enumerate() {
        (ends[0].0[lane], ends[1].0[lane]) = (at(row, ends[0].0[lane]), at(row, ends[1].0[lane]));
    }
    ends
}

impl<'s> Window<'s> {
    pub fn new(system: &'s System, stages: usize, hold: Hold) -> Self {
        let jumps = Self::has_jumps(system, hold);
        let zeros = |count| vec![Pack::ZERO; count * system.layout.unknowns];
        Self {
            system,
            stages,
            steps: Vec::with_capacity(LANES),
            values: zeros(stages),
            corrections: tiles(stages * system.layout.unknowns),
            corrections_by_step: Lanes::new(stages * system.layout.unknowns),
            jumps,
            machine: Machine::new(&system.dynamics.tape, stages + usize::from(jumps), system.cpu),
            drive_starts: vec![Pack::ZERO; system.layout.delayed(0)],
            delayed: Vec::new(),
            lengths: Pack::ZERO,
            solver: None,
            tolerance: 0.0,
            awake: Vec::new(),
            dormant: system.dynamics.by_unknown.clone(),
            wakings: 0,
            forcings: Vec::new(),
            condensed: Condensed::default(),
            residuals: zeros(stages),
            solution: zeros(stages),
            ends: Vec::new(),
            inverse_scales: zeros(1),
            rates: zeros(1),
            defects: Pack::ZERO,
        }
    }

    fn has_jumps(system: &System, hold: Hold) -> bool {
        hold == Hold::Previous && system.layout.inputs > 0 && !system.restarts
    }

    pub fn suits(&self, run: &Run) -> bool {
        self.stages == run.accuracy.stages && self.jumps == Self::has_jumps(self.system, run.drive.hold)
    }

    pub fn begin(&mut self, &Run { parameters, columns, accuracy, .. }: &Run) {
        self.tolerance = REFINED * accuracy.error;
        self.machine.set_parameters(parameters);
        self.steps.clear();
        self.plan_forcings(columns);
        self.plan_condensing(columns);
        self.delayed.resize(LANES * self.system.layout.delays * self.stages * columns.packs(), Pack::ZERO);
        self.ends.resize(LANES * self.system.layout.unknowns * columns.packs(), Pack::ZERO);
    }

    /// Takes what is held within a step from `slots`.
    pub fn set_modes(&mut self, slots: &[f64]) {
        for (slot, &value) in slots.iter().enumerate().skip(self.system.layout.held()) {
            self.machine.slot_mut(slot).fill(Pack::splat(value));
        }
    }

    /// An unknown's value at the end of the step in `lane`.
    #[inline]
    pub fn end_value(&self, unknown: usize, lane: usize) -> f64 {
        self.values[(unknown + 1) * self.stages - 1].0[lane % LANES]
    }

    /// The slopes at the end of the step in `lane`. Lane 0 of each row holds Newton's correction.
    #[inline]
    pub fn end_slopes(&self, lane: usize) -> &[Pack] {
        let width = self.ends.len() / LANES;
        &self.ends[lane * width..][..width]
    }

    #[inline]
    pub fn delayed_row(&self, lane: usize, delay: usize, stage: usize) -> &[Pack] {
        let packs = self.forcings.len();
        &self.delayed[((lane * self.system.layout.delays + delay) * self.stages + stage) * packs..][..packs]
    }

    /// Guesses that nothing moves in the step in `lane`. The first step starts at `start`.
    #[inline]
    pub fn guess_rest(&mut self, lane: usize, start: &[f64]) {
        for (packs, &start) in self.values.chunks_exact_mut(self.stages).zip(start) {
            let value = if lane == 0 { start } else { packs[packs.len() - 1].0[(lane - 1) % LANES] };
            packs.iter_mut().for_each(|pack| pack.0[lane % LANES] = value);
        }
    }

    /// Takes back the guesses, in the lanes from `first` on, for states that are followed in relative terms and have
    /// sunk far below them. A correction that cancels such a guess leaves only its rounding.
    pub fn forsake_stale(&mut self, first: usize, start: &[f64]) {
        for &state in self.system.sensitive.iter().filter(|_| first < self.steps.len()) {
            let before = first.checked_sub(1).map_or(start[state], |lane| self.end_value(state, lane));
            let stages = &mut self.values[state * self.stages..][..self.stages];
            if before != 0.0 && stages[0].0[first].abs() > STALE * before.abs() {
                stages.iter_mut().for_each(|pack| pack.0[first..].fill(before));
            }
        }
    }

    /// Drops the first steps, and moves the others down.
    pub fn slide(&mut self, count: usize) {
        self.steps.drain(..count);
        if count > 0 && !self.steps.is_empty() {
            for pack in &mut self.values {
                let old = *pack;
                pack.0 = std::array::from_fn(|lane| old.0[(lane + count).min(LANES - 1)]);
            }
        }
    }

    /// Gives the machine the drive, but for delayed signals, and the present values.
    pub fn load(&mut self, run: &Run, start: &[f64]) {
        with_stages!(self.load_drive(run.drive));
        with_stages!(self.load_values(start));
    }

    /// Evaluates the model as it has been loaded, and factors its Jacobian. Returns how many steps can be solved.
    pub fn linearise(&mut self, start: &[f64]) -> usize {
        self.evaluate(start);
        self.wake();
        if self.solver.is_none() {
            self.analyse();
        }
        let mut solvable = with_stages!(self.factor());
        match &mut self.solver {
            Some(Solver::Direct(_)) => self.condensed.fresh = false,
            Some(Solver::Iterated(iterated, _)) => solvable = iterated.prepare(self.lengths),
            None => return 0,
        }
        solvable.min(self.steps.len())
    }

    /// Evaluates the model at the corrected values, and keeps the factors.
    pub fn reevaluate(&mut self, start: &[f64]) {
        with_stages!(self.load_values(start));
        self.evaluate(start);
    }

    fn evaluate(&mut self, start: &[f64]) {
        self.machine.run();
        with_stages!(self.find_residuals(start));
        self.forcings.iter_mut().for_each(|forcing| forcing.fresh = false);
    }

    /// Makes the next [`Window::linearise`] choose its pivots anew.
    pub fn forget_pivots(&mut self) {
        self.solver = None;
    }

    #[inline(always)]
    fn load_drive<V: Simd, const S: usize>(&mut self, v: Vector<V>, drive: &Drive) {
        let (count, layout) = (self.steps.len(), &self.system.layout);
        let mut fill = {
            #[inline(always)]
            |slot: usize, [first, last]: [Pack; 2]| {
                let packs = self.machine.slot_mut(slot);
                self.drive_starts[slot] = first;
                for (pack, &node) in packs[..S - 1].iter_mut().zip(nodes(S)) {
                    *pack = v.add(first, v.mul(Pack::splat(node), v.sub(last, first)));
                }
                packs[S - 1] = last;
                packs[S..].fill(first);
            }
        };
        // Lanes without a step repeat the last one, so that they hold nothing wild.
        for pack in self.values.iter_mut().filter(|_| count < LANES) {
            let last = pack.0[count - 1];
            pack.0[count..].fill(last);
        }
        let (mut rows, mut ends) = ([0; LANES], [Pack::ZERO; 2]);
        for (lane, row) in rows.iter_mut().enumerate() {
            let step = &self.steps[lane.min(count - 1)];
            (*row, ends[0].0[lane], ends[1].0[lane]) = (step.interval, step.start, step.end);
        }
        self.lengths = v.sub(ends[1], ends[0]);
        if self.system.reads_time {
            fill(Layout::TIME, at_ends(&rows, ends, |row, elapsed| drive.time(row, elapsed)));
        }
        if layout.inputs == 0 {
            return;
        }
        let fractions = at_ends(&rows, ends, |row, elapsed| drive.fraction(row, elapsed));
        for input in 0..layout.inputs {
            fill(layout.input(input), at_ends(&rows, fractions, |row, fraction| drive.between(input, row, fraction)));
        }
        for (number, rate) in self.system.model.events.rates.iter().enumerate() {
            let at = |row, fraction| drive.derivative_between(rate.input, rate.order, row, fraction);
            fill(layout.rate(number), at_ends(&rows, fractions, at));
        }
    }

    #[inline(always)]
    fn load_values<V: Simd, const S: usize>(&mut self, _: Vector<V>, start: &[f64]) {
        for (unknown, (values, &start)) in self.values.as_chunks::<S>().0.iter().zip(start).enumerate() {
            let slot = self.machine.slot_mut(self.system.layout.unknown(unknown));
            slot[..S].copy_from_slice(values);
            if let Some(jump) = slot.get_mut(S) {
                *jump = values[S - 1].shifted(start);
            }
        }
    }

    /// Brings the entries that are no longer zero into the pattern.
    fn wake(&mut self) {
        let machine = &self.machine;
        let stirs = |entry: &Entry| {
            machine
                .register(entry.register)
                .iter()
                .any(|pack| pack.0.iter().fold(false, |any, x| any | (x.abs() > 0.0)))
        };
        if self.dormant.iter().any(stirs) {
            self.wakings += 1;
            self.awake.extend(self.dormant.extract_if(.., |entry| self.wakings > MOST_WAKINGS || stirs(entry)));
            self.awake.sort_unstable_by_key(|entry| (entry.row, entry.column));
            self.solver = None;
        }
    }

    /// Orders the elimination by the first step's Jacobian. A singular one leaves no factors.
    fn analyse(&mut self) {
        let layout = self.system.layout;
        let sample = |entry: &Entry| {
            // The states' rows are sampled as for a step of no length, since they pivot on their diagonal anyway.
            let nominal = self.system.quantity(entry.column).nominal;
            let size =
                Some(self.end_value(entry.column, 0).abs()).filter(|&size| size > 0.0).or(nominal).unwrap_or(1.0);
            let value = if entry.row < layout.states { 0.0 } else { self.machine.value(entry.register, 0) * size };
            (entry.row, entry.column, value)
        };
        let entries: Vec<_> = self.awake.iter().map(sample).collect();
        self.solver = Solver::new(self.system, self.stages, self.forcings.len(), &entries);
    }

    #[inline(always)]
    fn find_residuals<V: Simd, const S: usize>(&mut self, v: Vector<V>, start: &[f64]) {
        let (scheme, states) = (&Scheme::<S>::RADAU, self.system.layout.states);
        let rows = self.residuals.as_chunks_mut::<S>().0.iter_mut().zip(self.values.as_chunks::<S>().0);
        for (row, (residual, values)) in rows.enumerate() {
            *residual = *self.machine.packs::<S>(self.system.dynamics.values[row]);
            if row < states {
                let start = values[S - 1].shifted(start[row]);
                for (residual, weights) in residual.iter_mut().zip(&scheme.slopes) {
                    *residual = v.mul(self.lengths, *residual);
                    for k in 0..S {
                        *residual = v.neg_mul_add(Pack::splat(weights[k]), v.sub(values[k], start), *residual);
                    }
                }
            }
        }
    }

    #[inline(always)]
    fn factor<V: Simd, const S: usize>(&mut self, v: Vector<V>) -> usize {
        let Some(solver) = &mut self.solver else { return 0 };
        let (scheme, states) = (&Scheme::<S>::RADAU, self.system.layout.states);
        let entry = {
            #[inline(always)]
            |number: usize| {
                let Entry { row, register, .. } = self.awake[number];
                let factor = if row < states { self.lengths } else { Pack::splat(1.0) };
                let mut slopes = *self.machine.packs::<S>(register);
                for slope in &mut slopes {
                    *slope = v.mul(factor, *slope);
                }
                slopes
            }
        };
        match solver {
            Solver::Direct(factors) => factors.factor(v, &scheme.slopes, entry),
            Solver::Iterated(iterated, _) => {
                for (number, slopes) in iterated.slopes_mut()[..self.awake.len()].iter_mut().enumerate() {
                    *slopes = entry(number);
                }
                LANES
            }
        }
    }

    /// Solves the first `count` steps for Newton's correction. `start` has the slopes at the start of the window.
    pub fn solve(&mut self, count: usize, start: &[Pack]) {
        if self.condenses() { self.condense_correction() } else { self.sweep(0..count, 0, start) }
    }

    /// Solves them for the slopes that [`Window::solve`] has left.
    pub fn complete(&mut self, count: usize, start: &[Pack]) {
        match self.condenses() {
            true => self.condense_slopes(count, start),
            false => (1..self.forcings.len()).for_each(|pack| self.sweep(0..count, pack, start)),
        }
    }

    /// Solves the steps in `lanes` for one pack of columns; pack 0 holds Newton's correction too. `start` has the
    /// slopes at the start of the window.
    pub fn sweep(&mut self, lanes: std::ops::Range<usize>, pack: usize, start: &[Pack]) {
        let packs = self.forcings.len();
        let idle = |start: &[Pack]| start.iter().skip(pack).step_by(packs).all(|slopes| *slopes == Pack::ZERO);
        if pack > 0 && lanes.start == 0 && !self.system.remembers && self.forcings[pack].is_empty() && idle(start) {
            // Slopes by the initial state that have died away stay zero.
            self.ends.iter_mut().skip(pack).step_by(packs).for_each(|slopes| *slopes = Pack::ZERO);
            return self.solution.fill(Pack::ZERO);
        }
        if let Some(Solver::Direct(factors)) = &mut self.solver {
            factors.split(self.system.cpu);
        }
        match self.stages {
            _ if self.forcings[pack].fresh => {}
            2 => self.force::<2>(pack),
            3 => self.force::<3>(pack),
            4 => self.force::<4>(pack),
            _ => self.force::<5>(pack),
        }
        with_stages!(self.sweep_stages(lanes, pack, start));
    }

    #[inline(always)]
    fn sweep_stages<V: Simd, const S: usize>(
        &mut self,
        v: Vector<V>,
        lanes: std::ops::Range<usize>,
        pack: usize,
        start: &[Pack],
    ) {
        let Some(solver) = &mut self.solver else { return };
        let (Layout { states, unknowns, .. }, packs) = (self.system.layout, self.forcings.len());
        let (x, width) = (self.solution.as_chunks_mut::<S>().0, unknowns * packs);
        let (by_delayed, layout) = (&self.system.dynamics.by_drive, self.system.layout);
        for lane in lanes {
            let before = if lane == 0 { start } else { &self.ends[(lane - 1) * width..][..width] };
            // A state's derivatives count times the step, which its residual already holds.
            let length = self.lengths.lane(lane);
            let weights =
                if pack == 0 { v.add(v.neg_mul_add(length, Pack::UNIT[0], length), Pack::UNIT[0]) } else { length };
            let (places, mut forced) = (solver.places(), self.forcings[pack].of_step::<S>(lane));
            for ((right, before), forced) in x[..states].iter_mut().zip(before.chunks_exact(packs)).zip(forced.by_ref())
            {
                for j in 0..S {
                    right[j] =
                        v.mul_add(Pack::splat(Scheme::<S>::RADAU.start[j]), before[pack], v.mul(weights, forced[j]));
                }
            }
            places[states..].iter().zip(forced).for_each(|(&place, forced)| x[place as usize] = *forced);
            for entry in by_delayed {
                let rows = &self.delayed[(lane * layout.delays + entry.column - layout.delayed(0)) * S * packs..];
                let factor = if entry.row < states { self.lengths.0[lane % LANES] } else { 1.0 };
                for (j, right) in x[places[entry.row] as usize].iter_mut().enumerate() {
                    let slope = factor * self.machine.packs::<S>(entry.register)[j].0[lane % LANES];
                    *right = v.mul_add(Pack::splat(slope), rows[j * packs + pack], *right);
                }
            }
            solver.solve_with(v, lane, x, self.tolerance);
            for (ends, solution) in self.ends[lane * width..][..width].chunks_exact_mut(packs).zip(x.iter()) {
                ends[pack] = solution[S - 1];
            }
            if pack == 0 {
                let corrections = self.corrections_by_step.lane_mut(lane);
                corrections.iter_mut().zip(x.as_flattened()).for_each(|(kept, solution)| *kept = solution.0[0]);
            }
        }
    }

    /// Applies Newton's correction to the first `count` steps, and returns its size in each. It is NaN where a
    /// value is not finite.
    pub fn correct(&mut self, count: usize, scales: &[Scale], floor: f64) -> Pack {
        if !self.condenses() {
            self.corrections_by_step.join(self.system.cpu, &mut self.corrections);
        }
        with_stages!(self.correct_stages(count, scales, floor))
    }

    #[inline(always)]
    fn correct_stages<V: Simd, const S: usize>(
        &mut self,
        v: Vector<V>,
        count: usize,
        scales: &[Scale],
        floor: f64,
    ) -> Pack {
        let (mut norm, mut poison) = (Pack::ZERO, Pack::ZERO);
        let unknowns = self.values.as_chunks_mut::<S>().0.iter_mut().zip(self.corrections.as_chunks_mut::<S>().0);
        for ((values, corrections), (scale, inverse)) in unknowns.zip(scales.iter().zip(&mut self.inverse_scales)) {
            let mut largest = Pack::ZERO;
            for j in 0..S {
                if count < LANES {
                    corrections[j].0[count..].fill(0.0);
                }
                values[j] = v.add(values[j], corrections[j]);
                largest = v.max(largest, v.abs(corrections[j]));
                poison = v.mul_add(values[j], Pack::ZERO, poison);
            }
            *inverse = scale.inverse(v, values, floor);
            norm = v.max(norm, v.mul(largest, *inverse));
        }
        v.add(norm, poison)
    }

    /// The first unknown whose equation or its derivatives were not finite in the first step.
    pub fn not_finite(&self) -> Option<usize> {
        let dynamics = &self.system.dynamics;
        let broken = |register| self.machine.register(register).iter().any(|pack| !pack.0[0].is_finite());
        let mut entries = dynamics.by_unknown.iter().map(|entry| (entry.row, entry.register)).chain(self.forced());
        let slope = || entries.find(|&(_, register)| broken(register)).map(|(row, _)| row);
        dynamics.values.iter().position(|&value| broken(value)).or_else(slope)
    }

    /// The unknown that moved most in the first step, against its scale.
    pub fn liveliest(&self, start: &[f64]) -> usize {
        let motion = |unknown: usize| {
            let moved = (self.end_value(unknown, 0) - start[unknown]).abs()
                + self.corrections[unknown * self.stages].0[0].abs();
            moved * self.inverse_scales[unknown].0[0]
        };
        (0..start.len()).max_by(|&a, &b| motion(a).total_cmp(&motion(b))).unwrap_or(0)
    }
}
