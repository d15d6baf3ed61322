//! Outputs and their slopes at the rows, gathered so that the kernel works on many at once.

use super::{Drive, Function, Layout, Own, Run, System};
use crate::kernel::{LANES, Machine, Pack, Register, dispatch, flat, flat_mut, packs_for};

/// The most packs of rows that one run of the machine takes.
const DEPTH: usize = 4;
const BATCH: usize = DEPTH * LANES;
/// Fewer rows are gathered where they would take more packs than this, which stay in the cache.
const MOST_PACKS: usize = 1 << 13;

/// The rows of so many packs to work on at once.
pub(super) fn rows_in_cache(packs: usize) -> usize {
    (MOST_PACKS / packs.max(1)).clamp(1, BATCH)
}

/// Takes the first of some rows in a run, and for each of them a row of packs for each expression: its value, then
/// its slopes. It returns whether to go on.
pub type Sink<'a> = &'a mut dyn FnMut(usize, &[Pack]) -> bool;

pub struct Readout<'s> {
    system: &'s System,
    pub(super) observer: &'s Function,
    machine: Machine,
    /// The unknowns that the observer has derivatives by.
    sloped: Vec<usize>,
    /// For each derivative by an unknown, that unknown's place in `sloped`.
    places: Vec<usize>,
    /// The derivatives by parameters that have a column, as (expression, lane, register).
    direct: Vec<(usize, usize, Register)>,
    packs: usize,
    batch: usize,
    first: usize,
    count: usize,
    /// By row and place in `sloped`.
    slopes: Vec<Pack>,
    /// The sensitivities of the delayed signals, by row and entry of the observer's derivatives by them.
    delayed: Vec<Pack>,
    results: Vec<Pack>,
    /// Whether lane 0 of the slopes is a change of the unknowns, whose effect is added to the values.
    linear: bool,
}

impl<'s> Readout<'s> {
    /// `observer` is from [`System::observer`].
    pub fn new(system: &'s System, observer: &'s Function) -> Self {
        let mut sloped: Vec<usize> = observer.by_unknown.iter().map(|entry| entry.column).collect();
        sloped.sort_unstable();
        sloped.dedup();
        Self {
            system,
            observer,
            machine: Machine::new(&observer.tape, 1, system.cpu),
            places: observer.by_unknown.iter().map(|entry| sloped.partition_point(|&w| w < entry.column)).collect(),
            sloped,
            direct: Vec::new(),
            packs: 1,
            batch: BATCH,
            first: 0,
            count: 0,
            slopes: Vec::new(),
            delayed: Vec::new(),
            results: Vec::new(),
            linear: false,
        }
    }

    pub(super) fn begin(&mut self, &Run { parameters, columns, rows: (first, last), .. }: &Run, linear: bool) {
        // A filter makes runs of a few rows each, and empty lanes cost as much as full ones.
        let depth = packs_for(last + 1 - first).clamp(self.machine.depth(), DEPTH);
        if depth > self.machine.depth() {
            self.machine = Machine::new(&self.observer.tape, depth, self.system.cpu);
        }
        self.machine.set_parameters(parameters);
        (self.packs, self.first, self.count) = (columns.packs(), first, 0);
        self.linear = linear;
        self.batch = rows_in_cache((self.sloped.len() + self.observer.values.len()) * self.packs).min(depth * LANES);
        self.slopes.resize(self.batch * self.sloped.len() * self.packs, Pack::ZERO);
        self.delayed.resize(self.batch * self.observer.by_drive.len() * self.packs, Pack::ZERO);
        self.results.resize(self.batch * self.observer.values.len() * self.packs, Pack::ZERO);
        let direct = |entry: &super::Entry| Some((entry.row, columns.parameter_lane(entry.column)?, entry.register));
        self.direct = self.observer.by_parameter.iter().filter_map(direct).collect();
    }

    /// The first row that has not been handed over.
    pub(super) fn next_row(&self) -> usize {
        self.first
    }

    /// Whether the observer asks for assertions that fail between the rows.
    pub(super) fn guards(&self) -> bool {
        self.system.marches && self.observer.extras.contains(&self.system.layout.own(Own::Breach))
    }

    #[inline]
    pub(super) fn has_extras(&self) -> bool {
        !self.observer.extras.is_empty()
    }

    /// The rows that the next [`Readout::push`] may bring.
    #[inline]
    pub(super) fn room(&self) -> usize {
        self.batch - self.count
    }

    /// Takes, for one of those, the value of the observer's extra slots and the sensitivities of the delayed signals.
    pub(super) fn note<'r>(&mut self, row: usize, value: impl Fn(usize) -> f64, delayed: impl Fn(usize) -> &'r [Pack]) {
        let row = self.count + row;
        for &slot in &self.observer.extras {
            flat_mut(self.machine.slot_mut(slot))[row] = value(slot);
        }
        let rows = self.delayed.chunks_exact_mut(self.packs).skip(row * self.observer.by_drive.len());
        for (entry, row) in self.observer.by_drive.iter().zip(rows) {
            row.copy_from_slice(delayed(entry.column - self.system.layout.delayed(0)));
        }
    }

    /// Takes the next `count` rows, with the `values` of each unknown from the first of them on, and the `slopes` by row,
    /// unknown and pack. Returns whether to go on.
    #[inline(always)]
    pub(super) fn push<'v>(
        &mut self,
        (drive, count): (&Drive, usize),
        values: impl Fn(usize) -> &'v [f64],
        slopes: &[Pack],
        sink: Sink,
    ) -> bool {
        let (layout, packs) = (self.system.layout, self.packs);
        dispatch!(self.system.cpu, |_v| {
            for &unknown in &self.observer.unknowns {
                let kept = &mut flat_mut(self.machine.slot_mut(layout.unknown(unknown)))[self.count..];
                match (kept.first_chunk_mut::<LANES>(), values(unknown).first_chunk()) {
                    (Some(kept), Some(values)) => *kept = *values,
                    _ => kept[..count].copy_from_slice(&values(unknown)[..count]),
                }
            }
            let (stride, width) = (self.sloped.len() * packs, layout.unknowns * packs);
            for pack in 0..packs {
                for (place, &unknown) in self.sloped.iter().enumerate() {
                    for row in 0..count {
                        self.slopes[(self.count + row) * stride + place * packs + pack] =
                            slopes[row * width + unknown * packs + pack];
                    }
                }
            }
        });
        self.count += count;
        self.count < self.batch || self.flush(drive, sink)
    }

    /// Hands over the rows that wait. Returns whether to go on.
    pub(super) fn flush(&mut self, drive: &Drive, sink: Sink) -> bool {
        let (first, count, packs) = (self.first, self.count, self.packs);
        if count == 0 {
            return true;
        }
        for (slot, column) in [&drive.times].into_iter().chain(&drive.inputs).enumerate() {
            let points = flat_mut(self.machine.slot_mut(Layout::TIME + slot));
            match column[..] {
                [constant] => points.fill(constant),
                _ => points[..count].copy_from_slice(&column[first..first + count]),
            }
        }
        self.machine.run();
        let (observer, machine) = (self.observer, &self.machine);
        let (width, stride) = (observer.values.len() * packs, self.sloped.len() * packs);
        let results = &mut self.results[..count * width];
        dispatch!(self.system.cpu, |v| {
            results.fill(Pack::ZERO);
            for &(expression, lane, register) in &self.direct {
                let sums = flat_mut(&mut results[expression * packs..])[lane..].chunks_mut(width * LANES);
                sums.zip(flat(machine.register(register))).for_each(|(sum, slope)| sum[0] += slope);
            }
            let by_unknown =
                observer.by_unknown.iter().zip(&self.places).map(|(e, &place)| (e, place, &self.slopes, stride));
            let by_delayed =
                observer.by_drive.iter().zip(0..).map(|(e, k)| (e, k, &self.delayed, observer.by_drive.len() * packs));
            for (entry, place, slopes, stride) in by_unknown.chain(by_delayed) {
                let factors = &flat(machine.register(entry.register))[..count];
                for pack in 0..packs {
                    for (row, &factor) in factors.iter().enumerate() {
                        let sum = &mut results[row * width + entry.row * packs + pack];
                        *sum = v.mul_add(Pack::splat(factor), slopes[row * stride + place * packs + pack], *sum);
                    }
                }
            }
            for (expression, &register) in observer.values.iter().enumerate() {
                for (row, &value) in flat(machine.register(register))[..count].iter().enumerate() {
                    let first = &mut results[row * width + expression * packs].0[0];
                    *first = if self.linear { value + *first } else { value };
                }
            }
        });
        (self.first, self.count) = (first + count, 0);
        sink(first, results)
    }
}
