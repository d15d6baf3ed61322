//! A solution kept as the starting point of the next.

use super::plan::Step;
use super::scales::Scale;
use super::scheme::{interpolation, nodes};
use crate::kernel::Pack;

/// Stage values are kept up to this number. Past it a trajectory keeps only its steps.
const MOST_VALUES: usize = 12_000_000;

/// A step as it was taken.
#[derive(Clone, Copy, Debug)]
pub(super) struct Span {
    pub start: f64,
    pub end: f64,
    pub interval: u32,
    /// It ended at a switch, which will be elsewhere next time.
    pub located: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Trajectory {
    stages: usize,
    unknowns: usize,
    pub(super) spans: Vec<Span>,
    /// By step, unknown and stage. Single precision is enough for a guess, and halves the memory.
    values: Vec<f32>,
    pub(super) scales: Vec<Scale>,
    unkept: bool,
    /// The Newton iterations of the window that it took.
    pub work: usize,
}

impl Trajectory {
    /// One that keeps nothing, for a run that will guide no other.
    pub fn unkept() -> Self {
        Self { unkept: true, ..Self::default() }
    }

    pub fn steps(&self) -> usize {
        self.spans.len()
    }

    /// The range that an unknown covered, and the largest size that it had.
    pub fn extent(&self, unknown: usize) -> (f64, f64) {
        self.scales.get(unknown).map_or((0.0, 0.0), |scale| (scale.range(), scale.size()))
    }

    pub(super) fn restart(&mut self, stages: usize, unknowns: usize) {
        (self.stages, self.unknowns, self.work) = (stages, unknowns, 0);
        self.spans.clear();
        self.values.clear();
        self.scales.clear();
    }

    /// Adds the step that is in `lane` of `values`.
    #[inline]
    pub(super) fn push(&mut self, step: &Step, values: &[Pack], lane: usize) {
        if self.unkept {
            return;
        }
        self.spans.push(Span {
            start: step.start,
            end: step.end,
            interval: step.interval as u32,
            located: step.located,
        });
        if self.values.len() < MOST_VALUES {
            self.values.extend(values.iter().map(|pack| pack.0[lane % pack.0.len()] as f32));
        }
    }

    /// The first step from `cursor` on that does not end before `time` in this interval.
    #[inline]
    pub(super) fn seek(&self, mut cursor: usize, interval: usize, time: f64) -> usize {
        let before = |span: &Span| {
            (span.interval as usize) < interval || (span.interval as usize == interval && span.end < time)
        };
        while self.spans.get(cursor).is_some_and(before) {
            cursor += 1;
        }
        cursor
    }

    fn stored(&self, cursor: usize, interval: usize) -> Option<(&Span, &[f32])> {
        let (span, width) = (self.spans.get(cursor)?, self.stages * self.unknowns);
        Some((span, self.values.get(cursor * width..(cursor + 1) * width)?))
            .filter(|_| span.interval as usize == interval)
    }

    /// Puts its values for `step` into `lane` of `values`, if it has them. It looks from `cursor` on.
    #[inline]
    pub(super) fn guess(
        &self,
        step: &Step,
        mut cursor: usize,
        values: &mut [Pack],
        stages: usize,
        lane: usize,
    ) -> bool {
        let lane = lane % Pack::ZERO.0.len();
        if let Some((span, stored)) = self.stored(cursor, step.interval)
            && (span.start, span.end, self.stages) == (step.start, step.end, stages)
        {
            values.iter_mut().zip(stored).for_each(|(pack, &value)| pack.0[lane] = f64::from(value));
            return true;
        }
        for (stage, node) in nodes(stages).iter().enumerate() {
            let time = (step.start + node * step.length()).min(step.end);
            cursor = self.seek(cursor, step.interval, time);
            let Some((span, stored)) = self.stored(cursor, step.interval) else { return false };
            let share =
                if span.end > span.start { ((time - span.start) / (span.end - span.start)).max(0.0) } else { 1.0 };
            let weights = interpolation(self.stages, share);
            for (packs, stored) in values.chunks_exact_mut(stages).zip(stored.chunks_exact(self.stages)) {
                packs[stage].0[lane] =
                    stored.iter().zip(weights).map(|(&value, weight)| weight * f64::from(value)).sum();
            }
        }
        true
    }
}
