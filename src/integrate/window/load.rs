//! Gives the machine what the model reads at each stage of each step: time, the inputs and the unknowns.

use pulp::Simd;

use super::Window;
use crate::integrate::scheme::nodes;
use crate::integrate::{Drive, Layout, Run};
use crate::kernel::{LANES, Pack, Vector, dispatch};

/// A function of each step's row and of a number at its start, and the same at its end.
#[inline(always)]
fn at_ends(rows: &[usize; LANES], mut ends: [Pack; 2], at: impl Fn(usize, f64) -> f64) -> [Pack; 2] {
    for (lane, &row) in rows.iter().enumerate() {
        (ends[0].0[lane], ends[1].0[lane]) = (at(row, ends[0].0[lane]), at(row, ends[1].0[lane]));
    }
    ends
}

impl Window<'_> {
    /// Gives the machine the drive, but for delayed signals, and the present values.
    pub fn load(&mut self, run: &Run, start: &[f64]) {
        with_stages!(self.load_drive(run.drive));
        with_stages!(self.load_values(start));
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
    pub(super) fn load_values<V: Simd, const S: usize>(&mut self, _: Vector<V>, start: &[f64]) {
        for (unknown, (values, &start)) in self.values.as_chunks::<S>().0.iter().zip(start).enumerate() {
            let slot = self.machine.slot_mut(self.system.layout.unknown(unknown));
            slot[..S].copy_from_slice(values);
            if let Some(jump) = slot.get_mut(S) {
                *jump = values[S - 1].shifted(start);
            }
        }
    }
}
