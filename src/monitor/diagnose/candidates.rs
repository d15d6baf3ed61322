//! Every step and ramp that a fault could be made of, by their products under K⁻¹.
//!
//! A candidate's pull, squared, is twice its log-likelihood ratio. Sums that run back from the last block give the
//! products for all onsets at once. They are taken over *tails*: what a step and a ramp of each searched signal do
//! from a block on, and what each state does that the plant brings into that block. So the plant's lag is exact.

use std::ops::Range;
use std::rc::Rc;

use nalgebra::{DMatrix, DVector};
use rustc_hash::FxHashMap;

use super::blocks::{Averages, Block, Piece};
use super::causes::Causes;
use super::filter::{Filter, Tails};
use crate::monitor::vectors::add_scaled;

/// The store of overlaps is emptied when it holds this many numbers.
const MOST_STORED: usize = 16_000_000;

/// They are numbered by searched signal, then by block, then step before ramp. Each is scaled to a length of 1.
pub(super) struct Candidates<'a> {
    pub averages: &'a Averages,
    pub filter: &'a Filter,
    pub causes: &'a Causes,
    /// The blocks at which a piece may start. Later blocks are not looked at.
    pub blocks: Range<usize>,
    /// One over each one's length before scaling, or 0 if it has no effect.
    pub scales: Vec<f64>,
    /// Each one's product with the residuals.
    pub pulls: Vec<f64>,
    /// By tail and mean: what the tails from the mean's own block do to it.
    heads: DMatrix<f64>,
    /// For each block, by state and tail: what the tails from it hand on to the next.
    onward: Vec<DMatrix<f64>>,
    overlaps: FxHashMap<usize, Rc<Vec<f64>>>,
}

impl<'a> Candidates<'a> {
    pub fn new(averages: &'a Averages, filter: &'a Filter, causes: &'a Causes, blocks: Range<usize>) -> Self {
        let (pieces, carried) = (2 * causes.searched.len(), averages.carried());
        // A tail's signal, and the value that it has in its first block.
        let first = |tail: usize, block: &Block| {
            (causes.searched[tail / 2].0, if tail % 2 == 1 { block.middle - block.start } else { 1.0 })
        };
        let mut heads = DMatrix::zeros(pieces + carried, averages.count(blocks.end));
        let mut onward = Vec::new();
        for b in blocks.clone() {
            let (block, carry) = (&averages.blocks[b], &averages.carries[b]);
            let mut handed = DMatrix::zeros(carried, pieces + carried);
            handed.columns_mut(pieces, carried).copy_from(&carry.by_state);
            for (tail, (signal, value)) in (0..pieces).map(|tail| (tail, first(tail, block))) {
                handed.column_mut(tail).axpy(value, &carry.by_signal.column(signal), 0.0);
                averages.places[b].clone().for_each(|k| heads[(tail, k)] = value * averages.means[k].direct[signal]);
            }
            for k in averages.places[b].clone() {
                heads.column_mut(k).rows_mut(pieces, carried).copy_from(&averages.means[k].by_state);
            }
            onward.push(handed);
        }
        let (scales, pulls, overlaps) = Default::default();
        let mut all = Self { averages, filter, causes, blocks, scales, pulls, heads, onward, overlaps };
        all.scales = all.inverse_lengths();
        all.pulls = all.products(&averages.residuals(all.blocks.end));
        all
    }

    fn place(&self, searched: usize, block: usize) -> usize {
        2 * (searched * self.blocks.len() + block - self.blocks.start)
    }

    /// Turns columns that stand for the tails from the next block into what those from this block do from there on.
    fn step_back(&self, block: usize, tails: &mut DMatrix<f64>) {
        let (blocks, pieces, rows) = (&self.averages.blocks, 2 * self.causes.searched.len(), tails.nrows());
        let earlier = blocks.get(block + 1).map_or(0.0, |next| next.start - blocks[block].start);
        for pair in tails.as_mut_slice()[..pieces * rows].chunks_exact_mut(2 * rows) {
            let (step, ramp) = pair.split_at_mut(rows);
            ramp.iter_mut().zip(step).for_each(|(ramp, step)| *ramp += earlier * *step);
        }
        if tails.ncols() > pieces {
            let states = tails.columns_range(pieces..).into_owned();
            tails.columns_range_mut(pieces..).fill(0.0);
            tails.gemm(1.0, &states, &self.onward[block - self.blocks.start], 1.0);
        }
    }

    fn inverse_lengths(&self) -> Vec<f64> {
        let mut scales = vec![0.0; 2 * self.causes.searched.len() * self.blocks.len()];
        let mut tails = Tails::new(self.filter.states(), self.heads.nrows());
        self.filter.backwards(self.blocks.clone(), |block, steps, transition| {
            tails.recombine(|columns| self.step_back(block, columns));
            for (step, place) in steps.iter().zip(self.averages.places[block].clone().rev()) {
                tails.prepend(step, &self.heads.column(place).into_owned());
            }
            tails.leave(transition);
            for tail in (0..2 * self.causes.searched.len()).filter(|&tail| tails.products[(tail, tail)] > 0.0) {
                scales[self.place(tail / 2, block) + tail % 2] = tails.products[(tail, tail)].sqrt().recip();
            }
        });
        scales
    }

    /// Each candidate's product with a vector of means.
    fn products(&self, values: &[f64]) -> Vec<f64> {
        let (weighted, mut products): (DVector<f64>, _) = (self.filter.solve(values), self.scales.clone());
        let (count, mut tails) = (self.heads.nrows(), DMatrix::zeros(1, self.heads.nrows()));
        for block in self.blocks.clone().rev() {
            self.step_back(block, &mut tails);
            for place in self.averages.places[block].clone() {
                add_scaled(tails.as_mut_slice(), weighted[place], &self.heads.as_slice()[place * count..][..count]);
            }
            for (tail, product) in tails.as_slice()[..2 * self.causes.searched.len()].iter().enumerate() {
                products[self.place(tail / 2, block) + tail % 2] *= product;
            }
        }
        products
    }

    pub fn piece(&self, candidate: usize) -> Piece {
        let (searched, block) =
            (candidate / 2 / self.blocks.len(), self.blocks.start + candidate / 2 % self.blocks.len());
        let (signal, onset) = (self.causes.searched[searched].0, self.averages.blocks[block].start);
        Piece { signal, block, onset, ramp: candidate % 2 == 1 }
    }

    /// The number of a piece, if it is a candidate.
    pub fn find(&self, piece: &Piece) -> Option<usize> {
        let searched = self.causes.searched.iter().position(|pair| pair.0 == piece.signal)?;
        let place = self.blocks.contains(&piece.block).then(|| self.place(searched, piece.block))?;
        Some(place + usize::from(piece.ramp)).filter(|&candidate| self.scales[candidate] > 0.0)
    }

    pub fn cause(&self, candidate: usize) -> usize {
        self.causes.searched[candidate / 2 / self.blocks.len()].1
    }

    /// The candidates of one searched signal that start at `earliest` or later.
    pub fn of(&self, searched: usize, earliest: usize) -> Range<usize> {
        self.place(searched, earliest.clamp(self.blocks.start, self.blocks.end))..self.place(searched, self.blocks.end)
    }

    /// Each candidate's product with this one.
    pub fn overlaps(&mut self, candidate: usize) -> Rc<Vec<f64>> {
        if let Some(known) = self.overlaps.get(&candidate) {
            return known.clone();
        }
        if self.overlaps.len() * self.scales.len() > MOST_STORED {
            self.overlaps.clear();
        }
        let (piece, scale) = (self.piece(candidate), self.scales[candidate]);
        let response = self.averages.response(piece.signal, self.blocks.end, |time| scale * piece.value(time));
        let overlaps = Rc::new(self.products(&response));
        self.overlaps.insert(candidate, overlaps.clone());
        overlaps
    }
}
