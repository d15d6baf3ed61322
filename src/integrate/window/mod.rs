//! One Newton iteration on up to eight steps in a row, one in each lane.
//!
//! With D the scheme's slope weights, step h and start x₀, the stage values X of a step solve
//!
//! ```text
//! D·(X − x₀) = h·f(X, Z)        0 = g(X, Z)
//! ```
//!
//! The model and the LU factors are computed for all steps at once. Only the `sweep` goes step by step, because each
//! starts from the last one's end; there the lanes hold Newton's correction and the sensitivities instead. A small
//! model is `condensed`, which spares it most of that.

use pulp::Simd;

use super::control::Step;
use super::scales::Scale;
use super::scheme::Scheme;
use super::{Drive, Entry, Hold, Readout, Run, Sink, System};
use crate::kernel::{LANES, Lanes, Machine, Pack, Vector, dispatch, tiles};
use condensed::Condensed;
use forcing::Forcing;
use solver::Solver;

/// Entries that have been zero so far are left out of the factors, until this many patterns have been outgrown.
const MOST_WAKINGS: usize = 4;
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
mod convergence;
mod dense;
mod error;
mod forcing;
mod load;
mod solver;
mod sweep;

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
    /// The largest residual of any state in each step, as a share of its scale.
    misses: Pack,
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
            misses: Pack::ZERO,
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

    /// Hands the ends of the steps in `lanes` to the readout, which has room for them. Returns whether to go on.
    pub fn read(&self, lanes: std::ops::Range<usize>, readout: &mut Readout, drive: &Drive, sink: Sink) -> bool {
        let values = |unknown: usize| &self.values[(unknown + 1) * self.stages - 1].0[lanes.start..];
        readout.push((drive, lanes.len()), values, &self.ends[lanes.start * self.ends.len() / LANES..], sink)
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
        self.misses = Pack::ZERO;
        let states = if self.system.linear { 0 } else { self.system.layout.states };
        for (residuals, &inverse) in self.residuals.as_chunks::<S>().0[..states].iter().zip(&self.inverse_scales) {
            for &residual in residuals {
                self.misses = v.max(self.misses, v.mul(v.abs(residual), inverse));
            }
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
