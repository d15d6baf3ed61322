//! The record as means over blocks of rows, and fault histories on those blocks.

use std::ops::Range;

use nalgebra::{DMatrix, DVector};

use crate::monitor::statistics::{LONG_GAP, spacing};

/// The baseline is cut into this many blocks, which sets the one time scale of a diagnosis.
const BLOCKS_IN_BASELINE: usize = 96;
const FEWEST_ROWS: usize = 5;
/// A gap that ends a block is at least this share of one.
const SHORTEST_GAP: f64 = 0.2;
/// A long record has about this many blocks of that width at its end, and twice as many wider ones before them.
const RECENT_BLOCKS: f64 = 500.0;

#[derive(Clone, Debug)]
pub(super) struct Block {
    pub rows: Range<usize>,
    pub start: f64,
    pub middle: f64,
    pub end: f64,
    /// Whether it is the first, or follows a long gap.
    pub resumes: bool,
}

/// Cuts the `active` rows into blocks. Those before the row `healthy` are the baseline; also says how many they fill.
pub(super) fn cut(times: &[f64], active: &[usize], healthy: usize) -> (Vec<Block>, usize) {
    let (baseline, later) = active.split_at(active.partition_point(|&row| row < healthy));
    let count = (baseline.len() / FEWEST_ROWS).clamp(1, BLOCKS_IN_BASELINE);
    let span = |rows: &[usize]| rows.first().zip(rows.last()).map_or(0.0, |(&a, &b)| times[b] - times[a]);
    let width = span(baseline) / count as f64;
    let recent_from = later.last().map_or(0.0, |&row| times[row]) - RECENT_BLOCKS * width;
    let wide = width.max((span(later) - RECENT_BLOCKS * width) / (2.0 * RECENT_BLOCKS));
    // Readings that come in bursts, or ever more seldom, must not fall into as many blocks as there are rows.
    let long =
        (LONG_GAP * spacing(&baseline.iter().map(|&row| times[row]).collect::<Vec<_>>())).max(SHORTEST_GAP * width);
    let mut blocks: Vec<Block> = Vec::new();
    let mut fill = |mut rows: &[usize], wide: f64| {
        while let Some(&first) = rows.first() {
            let end = times[first] + if times[first] < recent_from { wide } else { width };
            let mut length = rows.partition_point(|&row| times[row] < end).max(1);
            // A few last rows could not outvote a spike among them.
            if rows.len() - length < FEWEST_ROWS && times[rows[rows.len() - 1]] < end + width {
                length = rows.len();
            }
            let gap = rows[..length].windows(2).position(|pair| times[pair[1]] - times[pair[0]] > long);
            let length = gap.map_or(length, |before| before + 1);
            let resumes = blocks.last().is_none_or(|before| times[first] - before.end > long);
            let (own, rest) = rows.split_at(length);
            let middle = times[first] + own.iter().map(|&row| times[row] - times[first]).sum::<f64>() / length as f64;
            let last = own[length - 1];
            blocks.push(Block { rows: first..last + 1, start: times[first], middle, end: times[last], resumes });
            rows = rest;
        }
        blocks.len()
    };
    let in_baseline = fill(baseline, width);
    fill(later, wide);
    (blocks, in_baseline)
}

/// One output's mean over one block.
#[derive(Clone, Debug)]
pub(super) struct Mean {
    pub output: usize,
    pub count: f64,
    /// Measured less modelled, with the linear effect of the history that the model was run with added back.
    pub residual: f64,
    /// By each signal, had it always been there.
    pub slopes: Vec<f64>,
    /// By each signal, if it starts with this block, and by the state that the plant brings into the block.
    pub direct: Vec<f64>,
    pub by_state: DVector<f64>,
    /// By each parameter's dependence on each input, linear and then square.
    pub dependence: Vec<f64>,
    /// The change of the modelled output from one row to the next.
    pub change: f64,
}

/// The slopes of the state that the plant takes out of a block. That of a quick plant has no elements.
#[derive(Clone, Debug)]
pub(super) struct Carry {
    /// By each signal's value in the block, and by the state that it brought in.
    pub by_signal: DMatrix<f64>,
    pub by_state: DMatrix<f64>,
}

impl Carry {
    /// Goes on through a gap after the block, in which the signals keep their values.
    pub fn extend(&mut self, gap: &Self) {
        self.by_signal = &gap.by_state * &self.by_signal + &gap.by_signal;
        self.by_state = &gap.by_state * &self.by_state;
    }
}

/// The model's run through the record, block by block.
#[derive(Clone, Debug, Default)]
pub(super) struct Averages {
    pub blocks: Vec<Block>,
    pub carries: Vec<Carry>,
    /// How far off each carried state may be where a block resumes.
    pub lost: Vec<f64>,
    pub means: Vec<Mean>,
    /// The places in `means` of each block's.
    pub places: Vec<Range<usize>>,
    /// `readings[block][sensor]`.
    pub readings: Vec<Vec<f64>>,
}

impl Averages {
    /// How many means the blocks before `end` have.
    pub fn count(&self, end: usize) -> usize {
        self.places[..end].last().map_or(0, |places| places.end)
    }

    /// How many states the plant carries from block to block.
    pub fn carried(&self) -> usize {
        self.carries.first().map_or(0, |carry| carry.by_state.nrows())
    }

    pub fn residuals(&self, end: usize) -> Vec<f64> {
        self.means[..self.count(end)].iter().map(|mean| mean.residual).collect()
    }

    /// The time from the block before to this one.
    pub fn step(&self, block: usize) -> f64 {
        self.blocks[block].middle - self.blocks[block.saturating_sub(1)].middle
    }

    /// What a signal that takes `value` at each time does to the means of the blocks before `end`.
    pub fn response(&self, signal: usize, end: usize, value: impl Fn(f64) -> f64) -> Vec<f64> {
        let (mut response, mut state) = (Vec::with_capacity(self.count(end)), DVector::zeros(self.carried()));
        for ((block, carry), places) in self.blocks.iter().zip(&self.carries).zip(&self.places).take(end) {
            let now = value(block.middle);
            let effect = |mean: &Mean| mean.direct[signal] * now + mean.by_state.dot(&state);
            response.extend(self.means[places.clone()].iter().map(effect));
            state = &carry.by_state * state + carry.by_signal.column(signal) * now;
        }
        response
    }

    /// What a whole history does to every mean.
    pub fn effect(&self, course: &Course) -> Vec<f64> {
        let mut effect = vec![0.0; self.means.len()];
        for signal in course.signals() {
            let response = self.response(signal, self.blocks.len(), |time| course.value(signal, time));
            effect.iter_mut().zip(response).for_each(|(sum, part)| *sum += part);
        }
        effect
    }
}

/// A step or a ramp in one signal, from the start of a block on.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Piece {
    pub signal: usize,
    pub block: usize,
    pub onset: f64,
    pub ramp: bool,
}

impl Piece {
    pub fn value(&self, time: f64) -> f64 {
        match (time < self.onset, self.ramp) {
            (true, _) => 0.0,
            (false, true) => time - self.onset,
            (false, false) => 1.0,
        }
    }
}

/// How every signal has moved since the baseline: pieces, each with its size.
#[derive(Clone, Debug, Default)]
pub(super) struct Course(pub Vec<(Piece, f64)>);

impl Course {
    pub fn value(&self, signal: usize, time: f64) -> f64 {
        self.0.iter().filter(|(piece, _)| piece.signal == signal).map(|(piece, size)| size * piece.value(time)).sum()
    }

    /// Those that have moved, in order.
    pub fn signals(&self) -> Vec<usize> {
        let mut signals: Vec<usize> = self.0.iter().map(|(piece, _)| piece.signal).collect();
        signals.sort_unstable();
        signals.dedup();
        signals
    }
}
