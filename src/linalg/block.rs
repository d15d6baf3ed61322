//! Least squares with a block-arrow matrix: each block of rows has unknowns of its own, and all blocks share the rest.
//!
//! A block's own unknowns are eliminated within it, and only what is left meets in one R factor over the shared ones
//! (Björck, *Numerical Methods for Least Squares Problems*, section 6.3). So the work is linear in the blocks.

use std::sync::Arc;

use super::Qr;
use crate::kernel::dot;

/// The rows of R that eliminate some unknowns.
#[derive(Debug)]
struct Part {
    /// Those unknowns, then the shared ones. The last part eliminates the shared ones.
    columns: Vec<usize>,
    own: usize,
}

/// Which unknowns belong to which block.
#[derive(Debug)]
pub struct Arrow {
    parts: Vec<Part>,
    part_of_block: Vec<usize>,
    /// For each unknown, its part and its place there.
    homes: Vec<(usize, usize)>,
}

impl Arrow {
    /// `owners` has, for each unknown, the one block that it acts on, or `None` if it is shared.
    pub fn new(owners: impl IntoIterator<Item = Option<usize>>, blocks: usize) -> Self {
        let (mut own, mut shared) = (vec![Vec::new(); blocks], Vec::new());
        for (unknown, owner) in owners.into_iter().enumerate() {
            owner.filter(|_| blocks > 1).map_or(&mut shared, |block| &mut own[block]).push(unknown);
        }
        let last = own.iter().filter(|own| !own.is_empty()).count();
        let (mut parts, mut part_of_block) = (Vec::new(), Vec::new());
        for own in own {
            part_of_block.push(if own.is_empty() { last } else { parts.len() });
            parts.extend((!own.is_empty()).then(|| Part { own: own.len(), columns: [own, shared.clone()].concat() }));
        }
        parts.push(Part { own: shared.len(), columns: shared });
        let mut homes = vec![(0, 0); parts.iter().map(|part| part.own).sum()];
        for (number, part) in parts.iter().enumerate() {
            part.columns[..part.own].iter().enumerate().for_each(|(place, &j)| homes[j] = (number, place));
        }
        Self { parts, part_of_block, homes }
    }

    /// The unknowns that a block's rows can touch, its own first.
    pub fn columns(&self, block: usize) -> &[usize] {
        &self.parts[self.part_of_block[block]].columns
    }

    pub fn shared(&self) -> &[usize] {
        &self.parts[self.parts.len() - 1].columns
    }

    /// A number that is the same for the unknowns of one block, and for the shared ones.
    pub fn part_of(&self, unknown: usize) -> usize {
        self.homes[unknown].0
    }

    /// The place of an unknown in a row of this part, whose place 0 is the residual.
    fn place(&self, part: usize, unknown: usize) -> usize {
        let (home, place) = self.homes[unknown];
        1 + place + if home == part { 0 } else { self.parts[part].own }
    }
}

/// One row of R. It starts on the diagonal.
pub struct Row<'a> {
    pub residual: f64,
    pub unknowns: &'a [usize],
    pub slopes: &'a [f64],
}

impl Row<'_> {
    pub fn entries(&self) -> impl Iterator<Item = (usize, f64)> {
        self.unknowns.iter().copied().zip(self.slopes.iter().copied())
    }

    pub fn times(&self, change: &[f64]) -> f64 {
        self.entries().map(|(unknown, slope)| slope * change[unknown]).sum()
    }
}

/// min |J·δ + r|², reduced to |R·δ + b|² and a remainder. Add rows, then [`BlockQr::finish`] it, then read it.
#[derive(Clone, Debug)]
pub struct BlockQr {
    arrow: Arc<Arrow>,
    parts: Vec<Qr>,
}

impl BlockQr {
    pub fn new(arrow: &Arc<Arrow>) -> Self {
        Self { arrow: Arc::clone(arrow), parts: arrow.parts.iter().map(|part| Qr::new(part.columns.len())).collect() }
    }

    pub fn arrow(&self) -> &Arc<Arrow> {
        &self.arrow
    }

    pub fn unknowns(&self) -> usize {
        self.arrow.homes.len()
    }

    /// Adds `weight` times the problem in `rows` to a block. Its columns are these `unknowns`.
    pub fn add(&mut self, block: usize, rows: &Qr, unknowns: &[usize], weight: f64) {
        let number = self.arrow.part_of_block[block];
        let part = &mut self.parts[number];
        for row in rows.rows(0) {
            let new = part.new_row();
            new[0] = weight * row[0];
            for (&unknown, slope) in unknowns.iter().zip(&row[1..]) {
                new[self.arrow.place(number, unknown)] += weight * slope;
            }
        }
        part.add_remainder(weight * weight * rows.remainder());
    }

    /// Adds one row, which touches the own unknowns of at most one block.
    pub fn add_row(&mut self, residual: f64, slopes: &[(usize, f64)]) {
        let number = slopes.iter().map(|&(j, _)| self.arrow.part_of(j)).min().unwrap_or(self.parts.len() - 1);
        let new = self.parts[number].new_row();
        new[0] = residual;
        slopes.iter().for_each(|&(unknown, slope)| new[self.arrow.place(number, unknown)] += slope);
    }

    pub fn finish(&mut self) {
        let Some((shared, blocks)) = self.parts.split_last_mut() else { return };
        for (block, &Part { own, .. }) in blocks.iter_mut().zip(&self.arrow.parts) {
            block.eliminate(own, shared);
        }
        shared.reduce();
    }

    /// One row of R for each unknown, in the order of elimination.
    pub fn rows(&self) -> impl DoubleEndedIterator<Item = Row<'_>> {
        self.parts.iter().zip(&self.arrow.parts).flat_map(|(qr, part)| {
            (0..part.own).map(move |k| {
                let row = qr.row(k);
                Row { residual: row[0], unknowns: &part.columns[k..], slopes: &row[1 + k..] }
            })
        })
    }

    pub fn is_finite(&self) -> bool {
        self.parts.iter().all(Qr::is_finite)
    }

    /// |r|².
    pub fn sum_of_squares(&self) -> f64 {
        self.parts.iter().map(Qr::sum_of_squares).sum()
    }

    /// |J·change|².
    pub fn effect(&self, change: &[f64]) -> f64 {
        self.rows().map(|row| row.times(change).powi(2)).sum()
    }

    /// |r|² − |J·change + r|².
    pub fn reduction(&self, change: &[f64]) -> f64 {
        let gain = |row: Row| -row.times(change) * (row.times(change) + 2.0 * row.residual);
        self.rows().map(gain).sum()
    }

    /// The length of each column of J.
    pub fn column_norms(&self) -> Vec<f64> {
        let mut norms = vec![0.0; self.unknowns()];
        self.rows().for_each(|row| row.entries().for_each(|(unknown, slope)| norms[unknown] += slope * slope));
        norms.into_iter().map(f64::sqrt).collect()
    }

    /// Jᵀ(J·change + r), with no change if that is `None`: half the gradient of the linear model.
    pub fn gradient(&self, change: Option<&[f64]>) -> Vec<f64> {
        let mut sums = vec![0.0; self.unknowns()];
        for row in self.rows() {
            let residual = row.residual + change.map_or(0.0, |change| row.times(change));
            row.entries().for_each(|(unknown, slope)| sums[unknown] += slope * residual);
        }
        sums
    }

    /// Becomes the problem min |J·S·δ + r|² + |D·δ|² of `source`, for the diagonal matrices S and D. An unknown that is
    /// `fixed` has that δ, and solves to 0.
    pub fn damp(&mut self, source: &Self, scales: &[f64], diagonal: impl Fn(usize) -> f64, fixed: &[Option<f64>]) {
        for ((qr, source), part) in self.parts.iter_mut().zip(&source.parts).zip(&self.arrow.parts) {
            qr.clear();
            for (k, &own) in part.columns[..part.own].iter().enumerate() {
                let (row, new) = (source.row(k), qr.new_row());
                new[0] = row[0];
                for (place, &unknown) in part.columns.iter().enumerate().skip(k) {
                    let slope = row[1 + place] * scales[unknown];
                    match fixed[unknown] {
                        Some(delta) => new[0] += slope * delta,
                        None => new[1 + place] = slope,
                    }
                }
                qr.new_row()[1 + k] = if fixed[own].is_some() { 1.0 } else { diagonal(own) };
            }
        }
        self.finish();
    }

    /// The δ that minimises, if R has full rank.
    pub fn solve(&self) -> Vec<f64> {
        let mut delta = vec![0.0; self.unknowns()];
        for row in self.rows().rev() {
            delta[row.unknowns[0]] = -(row.residual + row.times(&delta)) / row.slopes[0];
        }
        delta
    }

    /// aᵀ(JᵀJ)⁻¹a: the classical variance of the function with these slopes, if R has full rank.
    pub fn variance(&self, mut slopes: Vec<f64>) -> f64 {
        for row in self.rows() {
            let own = slopes[row.unknowns[0]] / row.slopes[0];
            row.entries().for_each(|(unknown, slope)| slopes[unknown] -= slope * own);
            slopes[row.unknowns[0]] = own;
        }
        dot(&slopes, &slopes)
    }

    /// The classical standard error of one unknown, if R has full rank.
    pub fn standard_error(&self, unknown: usize) -> f64 {
        self.variance((0..self.unknowns()).map(|j| f64::from(j == unknown)).collect()).sqrt()
    }
}

#[cfg(test)]
mod tests {
    use nalgebra::{DMatrix, DVector};

    use super::*;

    #[test]
    fn it_agrees_with_the_dense_normal_equations() {
        let mut rng = fastrand::Rng::with_seed(3);
        for _ in 0..40 {
            let blocks = rng.usize(1..5);
            let owners: Vec<_> = (0..rng.usize(1..14)).map(|_| rng.bool().then(|| rng.usize(..blocks))).collect();
            let (count, arrow) = (owners.len(), Arc::new(Arrow::new(owners, blocks)));
            let (mut qr, mut dense) = (BlockQr::new(&arrow), Vec::new());
            for block in 0..blocks {
                let columns = arrow.columns(block);
                let mut rows = Qr::new(columns.len());
                for _ in 0..rng.usize(20..90) {
                    let (row, mut whole) = (rows.new_row(), vec![0.0; 1 + count]);
                    row[..=columns.len()].fill_with(|| rng.f64() - 0.5);
                    whole[0] = 2.0 * row[0];
                    columns.iter().zip(&row[1..]).for_each(|(&j, slope)| whole[1 + j] = 2.0 * slope);
                    dense.extend(whole);
                }
                qr.add(block, &rows, columns, 2.0);
            }
            qr.finish();
            let dense = DMatrix::from_row_slice(dense.len() / (1 + count), 1 + count, &dense);
            let (residuals, jacobian) = (dense.column(0), dense.columns(1, count));
            let covariance = jacobian.tr_mul(&jacobian).try_inverse().unwrap();
            let delta = -&covariance * jacobian.tr_mul(&residuals);
            assert!((DVector::from_vec(qr.solve()) - &delta).amax() < 1e-10);
            assert!((qr.sum_of_squares() - residuals.norm_squared()).abs() < 1e-10);
            assert!((qr.effect(delta.as_slice()) - (jacobian * &delta).norm_squared()).abs() < 1e-10);
            assert!((qr.variance(vec![1.0; count]) - covariance.sum()).abs() < 1e-10);

            let mut damped = BlockQr::new(&arrow);
            damped.damp(&qr, &vec![1.0; count], |_| 3.0, &vec![None; count]);
            let ridge =
                (jacobian.tr_mul(&jacobian) + DMatrix::<f64>::identity(count, count).scale(9.0)).try_inverse().unwrap();
            assert!((DVector::from_vec(damped.solve()) + ridge * jacobian.tr_mul(&residuals)).amax() < 1e-10);
        }
    }
}
