//! The small problem of every stage: minimise |R·δ + b|² + μ|δ|² within a radius and within bounds.

use std::borrow::Cow;

use crate::kernel::dot;
use crate::linalg::BlockQr;
use crate::problem::{Evaluator, Margin};

/// Directions in which columns of unit length are weaker than this get no step. An exact symmetry of a dynamic model
/// shows at the accuracy of its sensitivities.
const DYNAMIC_RANK: f64 = 1e-7;
const STATIC_RANK: f64 = 1e-11;
/// A column that is shorter than this is zero.
const NO_EFFECT: f64 = 1e-100;
/// A step may be this many times the radius, and Newton's iteration on μ gets there in far fewer than so many rounds.
const RADIUS_SLACK: f64 = 1.05;
const MOST_ROUNDS: usize = 20;
/// A tie is held by a row that is this many times as heavy as the readings' (Lawson and Hanson's method of weighting).
const HEAVY: f64 = 1e6;

pub struct Limits<'a> {
    /// The change of each unknown for a unit of δ.
    pub scales: &'a [f64],
    /// The least and the most δ.
    pub bounds: &'a [(f64, f64)],
    pub ties: &'a [Margin],
    pub radius: f64,
    pub damping: f64,
    pub rank: f64,
}

pub struct Step {
    pub delta: Vec<f64>,
    /// δ times the scales.
    pub change: Vec<f64>,
    pub length: f64,
    /// The reduction of |R·δ + b|².
    pub predicted: f64,
    /// The unknowns that end on a bound.
    pub pinned: Vec<bool>,
}

pub fn rank(evaluator: &Evaluator) -> f64 {
    if evaluator.is_static() { STATIC_RANK } else { DYNAMIC_RANK }
}

/// The problem with just enough damping to have full rank.
pub fn regularised(evaluator: &Evaluator, qr: &BlockQr) -> BlockQr {
    let (norms, mut regular) = (qr.column_norms(), BlockQr::new(qr.arrow()));
    let diagonal = |j: usize| (rank(evaluator) * norms[j]).max(NO_EFFECT);
    regular.damp(qr, &vec![1.0; norms.len()], diagonal, &vec![None; norms.len()]);
    regular
}

/// Unknowns on a bound with the gradient pushing outwards are held. If the step then crosses bounds, the unknown of
/// each block that crosses first is pinned there and the others are solved for again: merely clipping the step would
/// crawl. So it is with the first tie that the step would break.
pub fn solve(qr: &BlockQr, limits: &Limits) -> Step {
    let norms: Vec<f64> = qr.column_norms().iter().zip(limits.scales).map(|(norm, scale)| norm * scale).collect();
    let held = |(bounds, gradient): (&(f64, f64), f64)| match *bounds {
        (0.0, 0.0) => true,
        (0.0, _) => gradient > 0.0,
        (_, 0.0) => gradient < 0.0,
        _ => false,
    };
    let mut pinned: Vec<bool> = limits.bounds.iter().zip(qr.gradient(None)).map(held).collect();
    let fixed = |(&pinned, &norm): (&bool, &f64)| (pinned || norm <= NO_EFFECT).then_some(0.0);
    let mut fixed: Vec<Option<f64>> = pinned.iter().zip(&norms).map(fixed).collect();
    let (mut work, mut tied) = (BlockQr::new(qr.arrow()), Cow::Borrowed(qr));
    let mut loose: Vec<&Margin> = limits.ties.iter().collect();
    let delta: Vec<f64> = loop {
        let solved = within_radius(&tied, limits, &norms, &fixed, &mut work);
        // The bounds of an unknown that has overflowed or underflowed are not numbers, on which `clamp` panics.
        let bound = |j: usize| solved[j].max(limits.bounds[j].0).min(limits.bounds[j].1);
        let crosses = |&j: &usize| fixed[j].is_none() && bound(j) != solved[j] && !solved[j].is_nan();
        let mut crossing: Vec<usize> = (0..solved.len()).filter(crosses).collect();
        let delta = |j: usize| fixed[j].unwrap_or(solved[j]);
        let (part, share) = (|j: usize| qr.arrow().part_of(j), |j: usize| bound(j) / solved[j]);
        let broken = loose.iter().map(|tie| (tie.value, tie.after(|j| delta(j) * limits.scales[j]))).enumerate();
        let broken = broken.filter(|(_, (_, after))| *after < 0.0).map(|(k, (now, after))| (k, now / (now - after)));
        if let Some((first, own)) = broken.min_by(|a, b| a.1.total_cmp(&b.1))
            && crossing.iter().all(|&j| own <= share(j))
        {
            hold(tied.to_mut(), loose.swap_remove(first), limits.scales, &norms);
            continue;
        } else if crossing.is_empty() {
            break (0..solved.len()).map(delta).collect();
        }
        crossing.sort_by(|&a, &b| part(a).cmp(&part(b)).then(share(a).total_cmp(&share(b))));
        crossing.dedup_by_key(|j| part(*j));
        crossing.into_iter().for_each(|j| (pinned[j], fixed[j]) = (true, Some(bound(j))));
    };
    let change: Vec<f64> = delta.iter().zip(limits.scales).map(|(delta, scale)| delta * scale).collect();
    Step { length: dot(&delta, &delta).sqrt(), predicted: qr.reduction(&change), delta, change, pinned }
}

/// Adds the row that takes a tie's margin to zero.
fn hold(qr: &mut BlockQr, tie: &Margin, scales: &[f64], norms: &[f64]) {
    let largest =
        |of: &dyn Fn(usize, f64) -> f64| tie.slopes.iter().map(|&(j, slope)| of(j, slope)).fold(0.0, f64::max);
    let weight = HEAVY * largest(&|j, _| norms[j].max(1.0)) / largest(&|j, slope| slope.abs() * scales[j]);
    qr.add_row(weight * tie.value, &tie.slopes.iter().map(|&(j, slope)| (j, weight * slope)).collect::<Vec<_>>());
    qr.finish();
}

/// Newton's iteration on μ (Moré, *The Levenberg-Marquardt algorithm*, 1978), for the unknowns that are not `fixed`.
fn within_radius(qr: &BlockQr, limits: &Limits, norms: &[f64], fixed: &[Option<f64>], work: &mut BlockQr) -> Vec<f64> {
    let (mut damping, mut delta) = (limits.damping, Vec::new());
    for _ in 0..MOST_ROUNDS {
        work.damp(qr, limits.scales, |j| (damping + (limits.rank * norms[j]).powi(2)).sqrt(), fixed);
        delta = work.solve();
        let length = dot(&delta, &delta).sqrt();
        if length <= RADIUS_SLACK * limits.radius || !length.is_finite() {
            break;
        }
        damping += (length / limits.radius - 1.0) * length * length / work.variance(delta.clone());
    }
    delta
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::linalg::Arrow;

    /// The step for the rows (residual, slope by δ₀, slope by δ₁).
    fn step(rows: &[[f64; 3]], bounds: [(f64, f64); 2], radius: f64) -> Step {
        tied_step(rows, bounds, &[], radius)
    }

    fn tied_step(rows: &[[f64; 3]], bounds: [(f64, f64); 2], ties: &[Margin], radius: f64) -> Step {
        let mut qr = BlockQr::new(&Arc::new(Arrow::new([None, None], 1)));
        rows.iter().for_each(|row| qr.add_row(row[0], &[(0, row[1]), (1, row[2])]));
        qr.finish();
        solve(&qr, &Limits { scales: &[1.0; 2], bounds: &bounds, ties, radius, damping: 0.0, rank: STATIC_RANK })
    }

    const FREE: (f64, f64) = (f64::NEG_INFINITY, f64::INFINITY);
    /// δ₀ + δ₁ = 3 and δ₀ − δ₁ = 1, then δ₀ = 2 as well.
    const ROWS: [[f64; 3]; 3] = [[-3.0, 1.0, 1.0], [-1.0, 1.0, -1.0], [-2.0, 1.0, 0.0]];

    #[test]
    fn steps_have_their_closed_forms() {
        let coupled = [[-3.0, 1.0, 1.0], [-2.0, 1.0, 0.0]];
        for (rows, bounds, expected, pinned) in [
            (&ROWS[..], [FREE; 2], [2.0, 1.0], [false; 2]),
            // The other unknown makes up for the pinned one, which a clipped step would not.
            (&coupled, [(-1.0, 0.5), FREE], [0.5, 2.5], [true, false]),
            (&coupled, [(-1.0, 0.0), FREE], [0.0, 3.0], [true, false]),
            // On a bound with the gradient pushing inwards.
            (&coupled, [(0.0, 9.0), FREE], [2.0, 1.0], [false; 2]),
            // Of the solutions of a singular problem, the shortest.
            (&ROWS[..1], [FREE; 2], [1.5, 1.5], [false; 2]),
            (&ROWS[2..], [FREE; 2], [2.0, 0.0], [false; 2]),
        ] {
            let step = step(rows, bounds, 100.0);
            assert!(step.delta.iter().zip(expected).all(|(got, want)| (got - want).abs() < 1e-4), "{:?}", step.delta);
            assert_eq!(step.pinned, pinned);
        }
    }

    #[test]
    fn a_step_slides_along_a_tie() {
        // With δ₀ + δ₁ ≤ 1, what is left is to make (2δ₀ − 2)² + (δ₀ − 2)² least.
        let tie = |value| [Margin { tie: 0, value, slopes: vec![(0, -1.0), (1, -1.0)] }];
        for (room, bounds, expected) in
            [(1.0, FREE, [1.2, -0.2]), (1.0, (0.0, 9.0), [1.0, 0.0]), (4.0, FREE, [2.0, 1.0])]
        {
            let step = tied_step(&ROWS, [FREE, bounds], &tie(room), 100.0);
            assert!(step.delta.iter().zip(expected).all(|(got, want)| (got - want).abs() < 1e-6), "{:?}", step.delta);
        }
    }

    #[test]
    fn a_short_step_keeps_to_its_radius_and_goes_down_the_gradient() {
        let step = step(&ROWS, [FREE; 2], 1e-4);
        assert!((1.0..=RADIUS_SLACK).contains(&(step.length / 1e-4)));
        assert!((step.delta[0] / step.delta[1] - 3.0).abs() < 1e-3 && step.predicted > 0.0);
    }
}
