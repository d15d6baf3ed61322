//! A solution kept as the starting point of the next.

use super::control::Step;
use super::scales::Scale;
use super::scheme::{TRANSFER, Weights, interpolation, nodes};
use crate::kernel::{LANES, Pack};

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
    /// The length for the first step of the next run, if that is shorter than its row.
    pub(super) opening: Option<f64>,
    unkept: bool,
    /// The part of `MOST_VALUES` that other blocks have.
    given_up: usize,
    /// Where a record was run in blocks, this is the first and these are the others.
    later: Vec<Trajectory>,
    /// The Newton iterations of the window that it took.
    pub work: usize,
    /// Whether it stuck to a switch somewhere.
    pub slides: bool,
}

impl Trajectory {
    /// One that keeps nothing, for a run that is no warm start for another.
    pub fn unkept() -> Self {
        Self { unkept: true, ..Self::default() }
    }

    /// An empty one like it, for a block that has this share of the rows.
    pub fn for_share(&self, share: f64) -> Self {
        Self { unkept: self.unkept, given_up: ((1.0 - share) * MOST_VALUES as f64) as usize, ..Self::default() }
    }

    pub fn of_blocks(mut blocks: Vec<Self>) -> Self {
        let (work, slides) = (blocks.iter().map(|block| block.work).sum(), blocks.iter().any(|block| block.slides));
        let first = blocks.remove(0);
        Self { work, slides, given_up: 0, later: blocks, ..first }
    }

    /// What it has for one block of a record.
    pub fn block(&self, number: usize) -> &Self {
        number.checked_sub(1).and_then(|later| self.later.get(later)).unwrap_or(self)
    }

    #[inline]
    pub fn steps(&self) -> usize {
        self.spans.len() + self.later.iter().map(|block| block.spans.len()).sum::<usize>()
    }

    /// The range that an unknown covered, and the largest size that it had.
    pub fn extent(&self, unknown: usize) -> (f64, f64) {
        self.scales.get(unknown).map_or((0.0, 0.0), |scale| (scale.range(), scale.size()))
    }

    /// Keeps only the sizes of the unknowns, for a run through other rows.
    pub fn forget_steps(&mut self) {
        (self.spans, self.values, self.later) = (Vec::new(), Vec::new(), Vec::new());
    }

    pub(super) fn restart(&mut self, stages: usize, unknowns: usize) {
        (self.stages, self.unknowns, self.work, self.slides) = (stages, unknowns, 0, false);
        self.spans.clear();
        self.values.clear();
        self.scales.clear();
        self.later.clear();
    }

    /// Adds the steps that are in the lanes of `values` from `first` on.
    #[inline]
    pub(super) fn push(&mut self, steps: &[Step], values: &[Pack], first: usize) {
        if self.unkept {
            return;
        }
        let span =
            |&Step { start, end, interval, located, .. }| Span { start, end, interval: interval as u32, located };
        self.spans.extend(steps.iter().map(span));
        for lane in first..first + steps.len() {
            if self.values.len() + self.given_up < MOST_VALUES {
                self.values.extend(values.iter().map(|pack| pack.0[lane % LANES] as f32));
            }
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

    /// As [`Trajectory::seek`], but prefers a step of no length at that time.
    #[inline]
    pub(super) fn seek_instant(&self, cursor: usize, interval: usize, time: f64) -> usize {
        let cursor = self.seek(cursor, interval, time);
        let is_instant =
            |cursor: usize| self.spans.get(cursor).is_some_and(|span| (span.start, span.end) == (time, time));
        cursor + usize::from(!is_instant(cursor) && is_instant(cursor + 1))
    }

    /// A step, the values of the one before it (its own if it is the first), and its values.
    #[inline]
    fn stored(&self, cursor: usize, interval: usize) -> Option<(&Span, [&[f32]; 2])> {
        let (span, width) = (self.spans.get(cursor)?, self.stages * self.unknowns);
        let own = self.values.get(cursor * width..(cursor + 1) * width)?;
        let before = &self.values[cursor.saturating_sub(1) * width..][..width];
        (span.interval as usize == interval).then_some((span, [before, own]))
    }

    /// Each unknown's value at the start of `step`, if that is where its step at `cursor` starts.
    #[inline]
    pub(super) fn start_of(&self, step: &Step, cursor: usize) -> Option<impl Iterator<Item = f64>> {
        let (span, [before, _]) = self.stored(cursor, step.interval)?;
        let ends = before.chunks_exact(self.stages).map(|stages| f64::from(stages[stages.len() - 1]));
        (cursor > 0 && span.start == step.start).then_some(ends)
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
        let lane = lane % LANES;
        if let Some((span, stored)) = self.stored(cursor, step.interval)
            && (span.start, span.end) == (step.start, step.end)
        {
            if self.stages == stages {
                values.iter_mut().zip(stored[1]).for_each(|(pack, &value)| pack.0[lane] = f64::from(value));
                return true;
            } else if cursor > 0 {
                self.combine(stored, &TRANSFER[self.stages][stages][..stages], values, (stages, lane));
                return true;
            }
        }
        for (stage, node) in nodes(stages).iter().enumerate() {
            let time = (step.start + node * step.length()).min(step.end);
            cursor = self.seek(cursor, step.interval, time);
            let Some((span, stored)) = self.stored(cursor, step.interval) else { return false };
            let share =
                if span.end > span.start { ((time - span.start) / (span.end - span.start)).max(0.0) } else { 1.0 };
            self.combine(
                stored,
                &[interpolation(self.stages, share, cursor > 0)],
                values.get_mut(stage..).unwrap_or_default(),
                (stages, lane),
            );
        }
        true
    }

    /// For each unknown, which has `stride` packs in `values`, puts a weighted sum into `lane` of its first packs.
    #[inline]
    fn combine(&self, stored: [&[f32]; 2], weights: &[Weights], values: &mut [Pack], place: (usize, usize)) {
        match self.stages {
            2 => combine::<2>(stored, weights, values, place),
            3 => combine::<3>(stored, weights, values, place),
            4 => combine::<4>(stored, weights, values, place),
            _ => combine::<5>(stored, weights, values, place),
        }
    }
}

fn combine<const S: usize>(
    [before, own]: [&[f32]; 2],
    weights: &[Weights],
    values: &mut [Pack],
    (stride, lane): (usize, usize),
) {
    let unknowns = before.as_chunks::<S>().0.iter().zip(own.as_chunks::<S>().0);
    for ((before, own), packs) in unknowns.zip(values.chunks_mut(stride)) {
        let (start, own) = (f64::from(before[S - 1]), own.map(f64::from));
        for (pack, weights) in packs.iter_mut().zip(weights) {
            pack.0[lane % LANES] = (0..S).fold(weights[0] * start, |sum, k| sum + weights[k + 1] * own[k]);
        }
    }
}
