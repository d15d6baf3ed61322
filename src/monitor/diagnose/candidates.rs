//! Every step and ramp that a fault could be made of, by their products under K⁻¹.
//!
//! A candidate's pull, squared, is twice its log-likelihood ratio. Sums that run back from the last block give the
//! products for all onsets at once.

use std::ops::Range;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::blocks::{Averages, Piece};
use super::causes::Causes;
use super::filter::{Filter, Tails};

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
    overlaps: FxHashMap<usize, Rc<Vec<f64>>>,
}

impl<'a> Candidates<'a> {
    pub fn new(averages: &'a Averages, filter: &'a Filter, causes: &'a Causes, blocks: Range<usize>) -> Self {
        let mut all =
            Self { averages, filter, causes, blocks, scales: vec![], pulls: vec![], overlaps: FxHashMap::default() };
        let mut scales = vec![0.0; 2 * causes.searched.len() * all.blocks.len()];
        let mut tails = vec![Tails::new(filter.states()); causes.searched.len()];
        filter.backwards(all.blocks.clone(), |block, steps, kept| {
            for (k, (tails, &(signal, _))) in tails.iter_mut().zip(&causes.searched).enumerate() {
                tails.shear(all.shift(block));
                let mut starting = tails.clone();
                for (step, place) in steps.iter().zip(averages.places[block].clone().rev()) {
                    let [first, through] = all.values(signal, block, place);
                    starting.prepend(step, first);
                    tails.prepend(step, through);
                }
                tails.leave(kept);
                let scale = |square: f64| if square > 0.0 { square.sqrt().recip() } else { 0.0 };
                let place = all.place(k, block);
                scales[place..place + 2].copy_from_slice(&[starting.products[0], starting.products[2]].map(scale));
            }
        });
        all.scales = scales;
        all.pulls = all.products(&averages.residuals(all.blocks.end));
        all
    }

    fn place(&self, searched: usize, block: usize) -> usize {
        2 * (searched * self.blocks.len() + block - self.blocks.start)
    }

    /// How much earlier a ramp from this block starts than one from the next.
    fn shift(&self, block: usize) -> f64 {
        self.averages.blocks.get(block + 1).map_or(0.0, |next| next.start - self.averages.blocks[block].start)
    }

    /// What a step and a ramp do to one mean: if they start with its block, and if they go on from before it.
    fn values(&self, signal: usize, block: usize, place: usize) -> [[f64; 2]; 2] {
        let (mean, times) = (&self.averages.means[place], &self.averages.blocks[block]);
        let (slope, carried, age) = (mean.slopes[signal], mean.carried[signal], times.middle - times.start);
        [[slope - carried, (slope - carried) * age], [slope, slope * age - carried * self.averages.step(block)]]
    }

    /// Each candidate's product with a vector of means.
    fn products(&self, values: &[f64]) -> Vec<f64> {
        let (weighted, mut products) = (self.filter.solve(values), self.scales.clone());
        for (k, &(signal, _)) in self.causes.searched.iter().enumerate() {
            let mut tail = [0.0; 2];
            for block in self.blocks.clone().rev() {
                tail[1] += self.shift(block) * tail[0];
                let mut starting = tail;
                for place in self.averages.places[block].clone() {
                    let [first, through] = self.values(signal, block, place);
                    starting = [0, 1].map(|shape| starting[shape] + first[shape] * weighted[place]);
                    tail = [0, 1].map(|shape| tail[shape] + through[shape] * weighted[place]);
                }
                products[self.place(k, block)] *= starting[0];
                products[self.place(k, block) + 1] *= starting[1];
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
