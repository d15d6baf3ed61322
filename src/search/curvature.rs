//! The part of the Hessian that quasilinearization leaves out: the residuals times their second derivatives.
//!
//! Where it is large against JᵀJ, as along a direction that the data hardly fix, full steps overshoot and the descent
//! crawls. So its positive part is learnt from the gradients along the way, with the sizing of Dennis, Gay and Welsch
//! (*An adaptive nonlinear least-squares algorithm*, 1981), and kept with the point as extra rows of the
//! least-squares problem. They serve the next level of accuracy and each refit too.

use std::borrow::Cow;

use super::coordinates::change;
use crate::kernel::dot;
use crate::linalg::BlockQr;
use crate::problem::Point;

/// Curvature is learnt only if it is at least this share of what the model had along the step.
const NOTABLE: f64 = 0.25;
const MOST_ROWS: usize = 8;

/// The rows after a step between two points, with the problems at both. They are only over the unknowns that the experiments
/// share, so that the problem keeps its block-arrow form.
pub fn learnt(points: [&Point; 2], [from, to]: [&BlockQr; 2]) -> Vec<Vec<f64>> {
    let (whole, mut rows) = (change(&points[0].values, &points[1].values), points[0].curvature.clone());
    // The linear models at the two ends disagree about the gradient halfway by just what they leave out.
    let half = |share: f64| whole.iter().map(|change| share * change).collect::<Vec<_>>();
    let (before, after) = (from.gradient(Some(&half(0.5))), to.gradient(Some(&half(-0.5))));
    let shared = to.arrow().shared().iter();
    let (mut missed, change): (Vec<f64>, Vec<f64>) = shared.map(|&j| (after[j] - before[j], whole[j])).unzip();
    let known: f64 = rows.iter().map(|row| dot(row, &change).powi(2)).sum();
    let linear = to.effect(&whole);
    if known > NOTABLE * linear {
        let size = (dot(&missed, &change) / known).clamp(0.0, 1.0).sqrt();
        rows.iter_mut().flatten().for_each(|entry| *entry *= size);
    }
    for row in &rows {
        let along = dot(row, &change);
        missed.iter_mut().zip(row).for_each(|(missed, entry)| *missed -= along * entry);
    }
    let excess = dot(&missed, &change);
    if excess > NOTABLE * (linear + known) && excess.is_finite() {
        rows.insert(0, missed.iter().map(|missed| missed / excess.sqrt()).collect());
        rows.truncate(MOST_ROWS);
    }
    rows
}

/// The problem at a point, with the rows that have been learnt.
pub fn curved<'q>(point: &Point, qr: &'q BlockQr) -> Cow<'q, BlockQr> {
    if point.curvature.is_empty() {
        return Cow::Borrowed(qr);
    }
    let mut both = qr.clone();
    for row in &point.curvature {
        both.add_row(0.0, &qr.arrow().shared().iter().copied().zip(row.iter().copied()).collect::<Vec<_>>());
    }
    both.finish();
    Cow::Owned(both)
}
