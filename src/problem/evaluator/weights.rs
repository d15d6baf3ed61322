//! The problem at a point with other weights between its outputs.

use super::{Evaluation, Evaluator};
use crate::linalg::BlockQr;
use crate::problem::Score;

/// An evaluation keeps the rows of no more outputs than this, since each takes as much memory as its whole problem.
const MOST_OUTPUTS: usize = 8;

impl Evaluator<'_> {
    /// Whether the outputs have weights of their own, which follow from their sums of squares alone.
    pub(super) fn can_reweigh(&self, score: &Score) -> bool {
        score.tallies.len() <= MOST_OUTPUTS
            && self.likelihood.has_shifting_weights()
            && self.likelihood.is_least_squares()
            && score.tallies.iter().all(|tally| tally.others.is_empty())
    }

    /// The weights that the linear model expects after a change of the unknowns, if they can shift against each other.
    pub fn weights_after(&self, at: &Evaluation, change: &[f64]) -> Option<Vec<f64>> {
        let mut tallies = at.rows.first().map(|_| at.score.tallies.clone())?;
        for (rows, setting) in at.rows.iter().zip(&self.settings) {
            let own = Vec::from_iter(setting.unknowns.iter().map(|&unknown| change[unknown]));
            for (tally, reduction) in tallies.iter_mut().zip(rows.reductions(&own)) {
                tally.whitened = (tally.whitened - reduction).max(0.0);
            }
        }
        Some(self.likelihood.score(tallies, at.score.penalty, self.resolution(at.level)).weights)
    }

    /// [`Evaluation::qr`] with the weights of `score`, which are from [`Evaluator::weights_after`].
    pub fn restack(&self, at: &Evaluation, score: &Score) -> BlockQr {
        let mut qr = BlockQr::new(&self.arrow);
        self.stack(&mut qr, at.rows.iter(), score);
        self.add_priors(&mut qr, &at.point.values);
        qr.finish();
        qr
    }
}
