//! Fault histories: steps and ramps in the signals.

use crate::monitor::block::{Block, residuals, response};

/// Each number once, in order.
pub(super) fn distinct(numbers: impl Iterator<Item = usize>) -> Vec<usize> {
    std::collections::BTreeSet::from_iter(numbers).into_iter().collect()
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
        self.of(signal).map(|(piece, size)| size * piece.value(time)).sum()
    }

    pub fn of(&self, signal: usize) -> impl Iterator<Item = (Piece, f64)> {
        self.0.iter().copied().filter(move |(piece, _)| piece.signal == signal)
    }

    /// Those that have moved, in order.
    pub fn signals(&self) -> Vec<usize> {
        distinct(self.0.iter().map(|(piece, _)| piece.signal))
    }

    /// What it leaves of the residuals of some blocks.
    pub fn left(&self, blocks: &[Block]) -> Vec<f64> {
        let mut left = residuals(blocks);
        for signal in self.signals() {
            let effect = response(blocks, signal, |time| self.value(signal, time));
            left.iter_mut().zip(effect).for_each(|(left, part)| *left -= part);
        }
        left
    }
}
