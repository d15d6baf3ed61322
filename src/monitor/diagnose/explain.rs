//! The cheapest explanation of the residuals, and which of its causes are beyond doubt.
//!
//! An explanation costs its weighted sum of squares, plus a price for each cause and for each further piece.

use nalgebra::{DMatrix, DVector};

use super::candidates::Candidates;
use super::causes::{CAUSE, LEAD, PIECE};
use super::course::{Course, distinct};
use crate::linalg::axpy;

/// Enough for a year with a cleaning every fortnight. Each piece may take a few moves to find its place.
pub(super) const MOST_PIECES: usize = 60;
const MOST_MOVES: usize = 4 * MOST_PIECES;
/// A rival to an explanation may have this many pieces more, to stand in for a cause, and is given this many moves.
const RIVAL_PIECES: usize = 2;
const RIVAL_MOVES: usize = 30;
/// The search starts again from a better rival at most this often, about once for each cause that a plant has.
const MOST_RESTARTS: usize = 12;
/// A move must gain this much, which changes no decision.
const LEAST_GAIN: f64 = 0.05;
/// A candidate adds nothing if all but this share of its square, which is rounding, lies within the pieces chosen.
const DEPENDENT: f64 = 1e-7;
/// A longer list of rivals would help nobody.
const MOST_CANDIDATES: usize = 5;
/// A cause counts as present in a block from this share of its largest value.
const PRESENT: f64 = 0.2;
/// A piece is fresh for this many blocks, which is a day of a fortnight's baseline.
const FRESH: usize = 8;
/// As a cause's earliest block: it may not be used.
const NEVER: usize = usize::MAX;

#[derive(Clone, Debug, Default)]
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
        let gradients = DVector::from_iterator(chosen.len(), chosen.iter().map(|&candidate| self.gradients[candidate]));
        let covariance = gram.cholesky()?.inverse();
        let sizes = &covariance * &gradients;
        let prices: f64 = self.causes_in(&chosen).iter().map(|&cause| self.prices[cause] - PIECE).sum();
        Some(Explanation {
            cost: prices + PIECE * chosen.len() as f64 - sizes.dot(&gradients),
            chosen,
            sizes,
            covariance,
        })
    }

    pub fn causes_in(&self, chosen: &[usize]) -> Vec<usize> {
        distinct(chosen.iter().map(|&candidate| self.cause(candidate)))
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
            if stays { PIECE } else { self.prices[cause] }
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
        let allowed = self.causes.searched.iter().enumerate().filter(|(_, own)| earliest[own.1] != NEVER);
        for (searched, &(_, cause)) in allowed {
            let (range, adding) = (self.of(searched, earliest[cause]), price(cause, None));
            let swaps: Vec<f64> = drops.iter().enumerate().map(|(k, change)| change + price(cause, Some(k))).collect();
            let shared = DMatrix::from_fn(chosen.len(), range.len(), |k, c| overlaps[k][range.start + c]);
            let within = covariance * &shared;
            for (c, candidate) in range.enumerate().filter(|&(_, candidate)| self.scales[candidate] > 0.0) {
                let (shared, within) = (shared.column(c), within.column(c));
                let (left, gradient) = (1.0 - shared.dot(&within), self.gradients[candidate] - shared.dot(sizes));
                if left > DEPENDENT && chosen.len() < most {
                    offer(adding - gradient * gradient / left, None, Some(candidate));
                }
                for (k, swap) in swaps.iter().enumerate() {
                    let freed = within[k] / variances[k];
                    let (left, gradient) = (left + freed * within[k], gradient + freed * sizes[k]);
                    if left > DEPENDENT {
                        offer(swap - gradient * gradient / left, Some(k), Some(candidate));
                    }
                }
            }
        }
        let (_, dropped, added) = best;
        let kept = chosen.iter().enumerate().filter(|&(k, _)| Some(k) != dropped).map(|(_, &candidate)| candidate);
        dropped.or(added).map(|_| kept.chain(added).collect())
    }

    /// Makes moves from some pieces, until none gains. Those of a cause may start at the block `from` or later.
    fn descend(&mut self, start: &[usize], from: impl Fn(usize) -> usize, most: usize, moves: usize) -> Explanation {
        let earliest = |cause: usize| if self.prices[cause].is_finite() { from(cause) } else { NEVER };
        let earliest = &Vec::from_iter((0..self.prices.len()).map(earliest));
        let allowed = start.iter().copied().filter(|&own| self.piece(own).block >= earliest[self.cause(own)]);
        let mut now = self.evaluate(allowed.collect()).unwrap_or_default();
        for _ in 0..moves {
            let next = self.best_move(&now, earliest, most).and_then(|chosen| self.evaluate(chosen));
            match next.filter(|next| next.cost < now.cost).or_else(|| self.with_spell(&now, earliest, most)) {
                Some(next) => now = next,
                None => break,
            }
        }
        now
    }

    /// A better explanation with two steps more. A fault that came and went may pay for neither of them alone. It pays
    /// twice for its cause, since chance has far more pairs of onsets to choose from.
    fn with_spell(&mut self, now: &Explanation, earliest: &[usize], most: usize) -> Option<Explanation> {
        let (gradients, present) = (self.gradients_beside(now), self.causes_in(&now.chosen));
        let strongest = |(searched, &(_, cause)): (usize, &(usize, usize))| {
            let steps = self.of(searched, earliest[cause]).step_by(2).filter(|_| !present.contains(&cause));
            steps.max_by(|&a, &b| gradients[a].abs().total_cmp(&gradients[b].abs()))
        };
        let mut edges = Vec::from_iter(self.causes.searched.iter().enumerate().filter_map(strongest));
        edges.retain(|&edge| gradients[edge].powi(2) > PIECE && now.chosen.len() + 2 <= most);
        edges.sort_by(|&a, &b| gradients[b].abs().total_cmp(&gradients[a].abs()));
        let spell = |&edge: &usize| {
            let (begun, overlaps) = (self.evaluate([&now.chosen[..], &[edge]].concat())?, self.overlaps(edge));
            let gradients = self.gradients_beside(&begun);
            let gain = |other: usize| gradients[other].powi(2) / (1.0 - overlaps[other].powi(2)).max(DEPENDENT);
            let others = self.of(edge / 2 / self.onsets.len(), earliest[self.cause(edge)]).step_by(2);
            let other = others.filter(|&other| other != edge).max_by(|&a, &b| gain(a).total_cmp(&gain(b)))?;
            self.evaluate([&begun.chosen[..], &[other]].concat())
        };
        let best = edges.iter().take(MOST_CANDIDATES).filter_map(spell).min_by(|a, b| a.cost.total_cmp(&b.cost));
        best.filter(|best| best.cost < now.cost - CAUSE)
    }

    /// Each candidate's product with what an explanation leaves.
    fn gradients_beside(&mut self, now: &Explanation) -> Vec<f64> {
        let mut gradients = self.gradients.clone();
        now.chosen.iter().zip(&now.sizes).for_each(|(&own, size)| axpy(&mut gradients, -size, &self.overlaps(own)));
        gradients
    }

    /// The best explanation near `best` that does without some causes.
    fn rival(&mut self, best: &Explanation, without: &[usize]) -> Explanation {
        let earliest = |cause| if without.contains(&cause) { NEVER } else { 0 };
        self.descend(&best.chosen, earliest, best.chosen.len() + RIVAL_PIECES, RIVAL_MOVES)
    }

    /// The cheapest explanation by some causes, of at most so many pieces, that moves reach from those of `start`.
    pub fn among(&mut self, start: &Course, causes: &[usize], most: usize) -> Explanation {
        let start: Vec<usize> = start.0.iter().filter_map(|(piece, _)| self.find(piece)).collect();
        self.descend(&start, |cause| if causes.contains(&cause) { 0 } else { NEVER }, most, MOST_MOVES)
    }

    /// The same by any causes.
    pub fn sketch(&mut self, start: &Course, most: usize) -> Explanation {
        self.among(start, &Vec::from_iter(0..self.causes.all.len()), most)
    }

    /// The causes in the order of how much one piece of each would take from what an explanation leaves.
    pub fn strongest(&mut self, now: &Explanation) -> Vec<usize> {
        let (gradients, mut scores) = (self.gradients_beside(now), vec![0.0; self.causes.all.len()]);
        for (own, gradient) in gradients.iter().enumerate() {
            scores[self.cause(own)] = gradient.abs().max(scores[self.cause(own)]);
        }
        let mut causes: Vec<usize> = (0..scores.len()).filter(|&cause| self.prices[cause].is_finite()).collect();
        causes.sort_by(|&a, &b| scores[b].total_cmp(&scores[a]));
        causes
    }

    /// Whether a cause of an explanation is present in only one block, as after a rough hour.
    pub fn is_brief(&self, explanation: &Explanation, cause: usize) -> bool {
        let course = self.course(explanation);
        self.causes.all[cause].signals.iter().all(|&signal| {
            let measured = self.blocks.iter().filter(|block| !block.means.is_empty());
            let sizes: Vec<f64> = measured.map(|block| course.value(signal, block.middle).abs()).collect();
            let least = PRESENT * sizes.iter().copied().fold(0.0, f64::max);
            sizes.iter().filter(|&&size| size > least).count() < 2
        })
    }

    /// How much more an explanation costs if one of its causes is dropped.
    pub fn gain(&mut self, explanation: &Explanation, cause: usize) -> f64 {
        let others = explanation.chosen.iter().copied().filter(|&own| self.cause(own) != cause).collect();
        self.evaluate(others).map_or(0.0, |without| without.cost - explanation.cost)
    }

    /// The cheapest explanation of at most so many pieces that is found from those of `start`.
    pub fn explain(&mut self, start: &Course, most: usize) -> Explanation {
        let mut best = self.sketch(start, most);
        // The first cause that a greedy search takes is often a compromise between two true ones.
        for _ in 0..MOST_RESTARTS {
            let better = self.causes_in(&best.chosen).into_iter().find_map(|cause| {
                let rival = self.rival(&best, &[cause]);
                let again = self.descend(&rival.chosen, |_| 0, most, RIVAL_MOVES);
                (again.cost < best.cost - 1.0 && again.chosen.len() <= most).then_some(again)
            });
            let Some(better) = better else { break };
            best = self.descend(&better.chosen, |_| 0, most, MOST_MOVES);
        }
        best
    }

    /// Drops each cause's first piece, and its last if that is fresh, unless it would pay the price of a cause. Else
    /// chance would bring the onset forward, and a rough hour at the end would set the size.
    pub fn without_weak_ends(&mut self, mut best: Explanation) -> Explanation {
        let (mut earliest, causes) = (vec![0; self.causes.all.len()], self.causes_in(&best.chosen));
        for &cause in &causes {
            let mut own =
                Vec::from_iter(best.chosen.iter().copied().filter(|&candidate| self.cause(candidate) == cause));
            own.sort_by_key(|&candidate| self.piece(candidate).block);
            let is_fresh = |last: &mut usize| self.piece(*last).block + FRESH >= self.blocks.len();
            if let Some(last) = (own.len() > 1).then(|| own.pop_if(is_fresh)).flatten() {
                let without = self.evaluate(best.chosen.iter().copied().filter(|&other| other != last).collect());
                best = without.filter(|without| without.cost < best.cost + CAUSE - PIECE).unwrap_or(best);
            }
            let [first, second, ..] = own[..] else { continue };
            earliest[cause] = (self.piece(first).block + self.piece(second).block).div_ceil(2);
            let later = self.descend(&best.chosen, |own| earliest[own], best.chosen.len() - 1, RIVAL_MOVES);
            if later.cost < best.cost + CAUSE - PIECE && self.causes_in(&later.chosen) == causes {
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
