//! The cheapest explanation of the residuals, and which of its causes are beyond doubt.
//!
//! An explanation costs its weighted sum of squares, plus a price for each cause and for each further piece.

use nalgebra::{DMatrix, DVector};

use super::blocks::Course;
use super::candidates::Candidates;
use super::causes::{CAUSE, LEAD, PIECE};

const MOST_PIECES: usize = 60;
const MOST_MOVES: usize = 240;
/// A rival to an explanation may have this many pieces more, and is given this many moves.
const RIVAL_PIECES: usize = 2;
const RIVAL_MOVES: usize = 30;
/// The search starts again from a better rival at most this often.
const MOST_RESTARTS: usize = 12;
/// A move must gain this much.
const LEAST_GAIN: f64 = 0.05;
/// A candidate adds nothing if all but this share of its square lies within the pieces already chosen.
const DEPENDENT: f64 = 1e-7;
const MOST_CANDIDATES: usize = 5;
/// As a cause's earliest block: it may not be used.
const NEVER: usize = usize::MAX;

#[derive(Clone, Debug)]
pub(super) struct Explanation {
    pub chosen: Vec<usize>,
    /// Less that of no explanation at all.
    pub cost: f64,
    /// The sizes of the scaled candidates, and their covariance.
    pub sizes: DVector<f64>,
    pub covariance: DMatrix<f64>,
}

/// How a cause of the best explanation stands against the explanations without it.
pub(super) enum Standing {
    Named,
    /// Something has changed, but these causes do about as well.
    OneOf(Vec<usize>),
    /// It may be nothing.
    Slight,
}

impl Candidates<'_> {
    /// `None` if the pieces are not independent.
    fn evaluate(&mut self, chosen: Vec<usize>) -> Option<Explanation> {
        let overlaps: Vec<_> = chosen.iter().map(|&candidate| self.overlaps(candidate)).collect();
        let gram = DMatrix::from_fn(chosen.len(), chosen.len(), |a, b| overlaps[a][chosen[b]]);
        let pulls = DVector::from_iterator(chosen.len(), chosen.iter().map(|&candidate| self.pulls[candidate]));
        let covariance = gram.cholesky()?.inverse();
        let sizes = &covariance * &pulls;
        let prices: f64 = self.causes_in(&chosen).iter().map(|&cause| self.causes.all[cause].price - PIECE).sum();
        Some(Explanation { cost: prices + PIECE * chosen.len() as f64 - sizes.dot(&pulls), chosen, sizes, covariance })
    }

    pub fn causes_in(&self, chosen: &[usize]) -> Vec<usize> {
        let mut causes: Vec<usize> = chosen.iter().map(|&candidate| self.cause(candidate)).collect();
        causes.sort_unstable();
        causes.dedup();
        causes
    }

    pub fn course(&self, explanation: &Explanation) -> Course {
        let sized = |(&candidate, size): (&usize, &f64)| (self.piece(candidate), size * self.scales[candidate]);
        Course(explanation.chosen.iter().zip(&explanation.sizes).map(sized).collect())
    }

    /// The pieces after the best of all ways to add one, drop one or swap one, if that gains anything.
    fn best_move(&mut self, now: &Explanation, earliest: &[usize], most: usize) -> Option<Vec<usize>> {
        let Explanation { chosen, sizes, covariance, .. } = now;
        let overlaps: Vec<_> = chosen.iter().map(|&candidate| self.overlaps(candidate)).collect();
        let owners: Vec<usize> = chosen.iter().map(|&candidate| self.cause(candidate)).collect();
        let price = |cause: usize, without: Option<usize>| {
            let stays = owners.iter().enumerate().any(|(k, &owner)| owner == cause && Some(k) != without);
            if stays { PIECE } else { self.causes.all[cause].price }
        };
        let variances = covariance.diagonal();
        let dropping = |k: usize| sizes[k].powi(2) / variances[k] - price(owners[k], Some(k));
        let drops: Vec<f64> = (0..chosen.len()).map(dropping).collect();
        let mut best = (-LEAST_GAIN, None, None);
        let mut offer = |change: f64, dropped: Option<usize>, added: Option<usize>| {
            if change < best.0 - 1e-6 {
                best = (change, dropped, added);
            }
        };
        drops.iter().enumerate().for_each(|(k, &change)| offer(change, Some(k), None));
        for (searched, &(_, cause)) in self.causes.searched.iter().enumerate() {
            let (range, adding) = (self.of(searched, earliest[cause]), price(cause, None));
            let swaps: Vec<f64> = drops.iter().enumerate().map(|(k, change)| change + price(cause, Some(k))).collect();
            let shared = DMatrix::from_fn(chosen.len(), range.len(), |k, c| overlaps[k][range.start + c]);
            let within = covariance * &shared;
            for (c, candidate) in range.enumerate().filter(|&(_, candidate)| self.scales[candidate] > 0.0) {
                let (shared, within) = (shared.column(c), within.column(c));
                let (left, pull) = (1.0 - shared.dot(&within), self.pulls[candidate] - shared.dot(sizes));
                if left > DEPENDENT && chosen.len() < most {
                    offer(adding - pull * pull / left, None, Some(candidate));
                }
                for (k, swap) in swaps.iter().enumerate() {
                    let freed = within[k] / variances[k];
                    let (left, pull) = (left + freed * within[k], pull + freed * sizes[k]);
                    if left > DEPENDENT {
                        offer(swap - pull * pull / left, Some(k), Some(candidate));
                    }
                }
            }
        }
        let (_, dropped, added) = best;
        let kept = chosen.iter().enumerate().filter(|&(k, _)| Some(k) != dropped).map(|(_, &candidate)| candidate);
        dropped.or(added).map(|_| kept.chain(added).collect())
    }

    /// Makes moves from those pieces of `start` that `earliest` allows, until none gains.
    fn descend(&mut self, start: &[usize], earliest: &[usize], most: usize, moves: usize) -> Explanation {
        let allowed = start.iter().copied().filter(|&c| self.piece(c).block >= earliest[self.cause(c)]).collect();
        let nothing =
            Explanation { chosen: vec![], cost: 0.0, sizes: DVector::zeros(0), covariance: DMatrix::zeros(0, 0) };
        let mut now = self.evaluate(allowed).unwrap_or(nothing);
        for _ in 0..moves {
            match self.best_move(&now, earliest, most).and_then(|chosen| self.evaluate(chosen)) {
                Some(next) if next.cost < now.cost => now = next,
                _ => break,
            }
        }
        now
    }

    /// The best explanation near `best` that does without some causes.
    fn rival(&mut self, best: &Explanation, without: &[usize]) -> Explanation {
        let earliest = (0..self.causes.all.len()).map(|cause| if without.contains(&cause) { NEVER } else { 0 });
        self.descend(&best.chosen, &earliest.collect::<Vec<_>>(), best.chosen.len() + RIVAL_PIECES, RIVAL_MOVES)
    }

    /// The cheapest explanation of at most so many pieces that moves reach from those of `start`.
    pub fn sketch(&mut self, start: &Course, most: usize) -> Explanation {
        let start: Vec<usize> = start.0.iter().filter_map(|(piece, _)| self.find(piece)).collect();
        self.descend(&start, &vec![0; self.causes.all.len()], most, MOST_MOVES)
    }

    /// The cheapest explanation that is found from the pieces of `start`.
    pub fn explain(&mut self, start: &Course) -> Explanation {
        let (free, mut best) = (vec![0; self.causes.all.len()], self.sketch(start, MOST_PIECES));
        // The first cause that a greedy search takes is often a compromise between two true ones.
        for _ in 0..MOST_RESTARTS {
            let better = self.causes_in(&best.chosen).into_iter().find_map(|cause| {
                let rival = self.rival(&best, &[cause]);
                let again = self.descend(&rival.chosen, &free, MOST_PIECES, RIVAL_MOVES);
                (again.cost < best.cost - 1.0).then_some(again)
            });
            let Some(better) = better else { break };
            best = self.descend(&better.chosen, &free, MOST_PIECES, MOST_MOVES);
        }
        best
    }

    /// Drops each cause's first piece unless it would pay the price of a cause, lest chance bring the onset forward.
    pub fn without_false_starts(&mut self, mut best: Explanation) -> Explanation {
        let mut earliest = vec![0; self.causes.all.len()];
        for cause in self.causes_in(&best.chosen) {
            let own = best.chosen.iter().filter(|&&candidate| self.cause(candidate) == cause);
            let mut blocks: Vec<usize> = own.map(|&candidate| self.piece(candidate).block).collect();
            blocks.sort_unstable();
            let [first, second, ..] = blocks[..] else { continue };
            earliest[cause] = (first + second).div_ceil(2);
            let later = self.descend(&best.chosen, &earliest, best.chosen.len() - 1, RIVAL_MOVES);
            if later.cost < best.cost + CAUSE - PIECE && self.causes_in(&later.chosen) == self.causes_in(&best.chosen) {
                best = later;
            } else {
                earliest[cause] = 0;
            }
        }
        best
    }

    pub fn standing(&mut self, best: &Explanation, cause: usize) -> Standing {
        let present = self.causes_in(&best.chosen);
        let mut tied = self.causes.with_twins(cause);
        let own = tied.len();
        while tied.len() < own + MOST_CANDIDATES {
            let rival = self.rival(best, &tied);
            if rival.cost >= best.cost + LEAD {
                break;
            }
            let new: Vec<usize> = self.causes_in(&rival.chosen).into_iter().filter(|c| !present.contains(c)).collect();
            if new.is_empty() {
                return Standing::Slight;
            }
            tied.extend(new.into_iter().flat_map(|other| self.causes.with_twins(other)));
        }
        if tied.len() == own { Standing::Named } else { Standing::OneOf(tied) }
    }
}
