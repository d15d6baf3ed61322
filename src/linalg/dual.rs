//! A matrix of dual numbers: each entry is a row of packs, with its value and then its slopes by some unknowns.

use nalgebra::DMatrix;

use crate::kernel::{Cpu, Pack, dispatch};

#[derive(Clone, Debug)]
pub struct Dual {
    rows: usize,
    columns: usize,
    packs: usize,
    /// Row by row.
    entries: Vec<Pack>,
}

impl Dual {
    pub fn zeros(rows: usize, columns: usize, packs: usize) -> Self {
        Self { rows, columns, packs, entries: vec![Pack::ZERO; rows * columns * packs] }
    }

    /// A matrix of one entry.
    pub fn number(entry: &[Pack]) -> Self {
        Self { rows: 1, columns: 1, packs: entry.len(), entries: entry.to_vec() }
    }

    pub fn constant(values: &DMatrix<f64>, packs: usize) -> Self {
        let mut constant = Self::zeros(values.nrows(), values.ncols(), packs);
        constant.entries.iter_mut().step_by(packs).zip(&values.transpose()).for_each(|(own, &value)| own.0[0] = value);
        constant
    }

    pub fn packs(&self) -> usize {
        self.packs
    }

    /// That of the first entry.
    pub fn value(&self) -> f64 {
        self.entries[0].0[0]
    }

    pub fn values(&self) -> DMatrix<f64> {
        DMatrix::from_fn(self.rows, self.columns, |row, column| self.entry(row, column)[0].0[0])
    }

    #[inline(always)]
    pub fn entry(&self, row: usize, column: usize) -> &[Pack] {
        &self.entries[(row * self.columns + column) * self.packs..][..self.packs]
    }

    #[inline(always)]
    pub fn entry_mut(&mut self, row: usize, column: usize) -> &mut [Pack] {
        &mut self.entries[(row * self.columns + column) * self.packs..][..self.packs]
    }

    /// Some rows and columns, each given by the first and their number.
    pub fn part(&self, (top, rows): (usize, usize), (left, columns): (usize, usize)) -> Self {
        let mut entries = Vec::with_capacity(rows * columns * self.packs);
        for row in top..top + rows {
            entries.extend(&self.entries[(row * self.columns + left) * self.packs..][..columns * self.packs]);
        }
        Self { rows, columns, packs: self.packs, entries }
    }

    pub fn transposed(&self) -> Self {
        let mut transposed = Self::zeros(self.columns, self.rows, self.packs);
        transposed.add_transposed(1.0, self);
        transposed
    }

    /// `factor`·(X + Xᵀ).
    pub fn symmetric(&self, factor: f64) -> Self {
        let mut sum = Self::zeros(self.rows, self.columns, self.packs).plus(factor, self);
        sum.add_transposed(factor, self);
        sum
    }

    fn add_transposed(&mut self, factor: f64, other: &Self) {
        let (packs, width) = (self.packs, other.columns * self.packs);
        dispatch!(Cpu::default(), |v| {
            for (row, sums) in self.entries.chunks_exact_mut((self.columns * packs).max(1)).enumerate() {
                for pack in 0..packs {
                    for column in 0..self.columns {
                        let (sum, term) = (column * packs + pack, column * width + row * packs + pack);
                        sums[sum] = v.mul_add(Pack::splat(factor), other.entries[term], sums[sum]);
                    }
                }
            }
        });
    }

    /// This plus `factor` times the `other`.
    pub fn plus(mut self, factor: f64, other: &Self) -> Self {
        dispatch!(Cpu::default(), |v| for (sum, &term) in self.entries.iter_mut().zip(&other.entries) {
            *sum = v.mul_add(Pack::splat(factor), term, *sum);
        });
        self
    }

    pub fn product(&self, right: &Self) -> Self {
        let mut product = Self::zeros(self.rows, right.columns, self.packs);
        product.add_product(1.0, self, right);
        product
    }

    /// Adds `factor`·left·right. The entries of `left` that are zero cost nothing, so a sparse matrix belongs there.
    pub fn add_product(&mut self, factor: f64, left: &Self, right: &Self) {
        let (packs, width) = (self.packs, (self.columns * self.packs).max(1));
        dispatch!(Cpu::default(), |v| for (row, sums) in self.entries.chunks_exact_mut(width).enumerate() {
            for (inner, terms) in right.entries.chunks_exact(width).enumerate() {
                let own = left.entry(row, inner);
                if own.iter().all(|pack| pack.0.iter().fold(true, |zero, &number| zero & (number == 0.0))) {
                    continue;
                }
                // d(a·b) = a·db + da·b, and the first term has the value too.
                let value = Pack::splat(factor * own[0].0[0]);
                for (pack, &slopes) in own.iter().enumerate() {
                    let mut slopes = v.mul(Pack::splat(factor), slopes);
                    slopes.0[0] = if pack == 0 { 0.0 } else { slopes.0[0] };
                    for (sum, term) in sums.chunks_exact_mut(packs).zip(terms.chunks_exact(packs)) {
                        sum[pack] = v.mul_add(value, term[pack], v.mul_add(slopes, term[0].lane(0), sum[pack]));
                    }
                }
            }
        });
    }

    /// Of a number: the function that has this value and this slope there.
    pub fn chained(&self, [value, slope]: [f64; 2]) -> Self {
        let mut result = Self::zeros(1, 1, self.packs).plus(slope, self);
        result.entries[0].0[0] = value;
        result
    }

    /// Of a number: one over its root.
    pub fn inverse_root(&self) -> Self {
        let root = self.value().sqrt().recip();
        self.chained([root, -0.5 * root / self.value()])
    }

    /// Sets each value and slope that is smaller than `least` to 0.
    pub fn flush(&mut self, least: f64) {
        dispatch!(Cpu::default(), |_v| for pack in &mut self.entries {
            *pack = pack.map(|number| if number.abs() < least { 0.0 } else { number });
        });
    }

    /// The Z for which this matrix times Z is `right`. It is not a number if there is none.
    pub fn solve(&self, right: &Self) -> Self {
        let values = self.values();
        let inverse = values.clone().try_inverse().unwrap_or(values * f64::NAN);
        // One step of Newton's method from the right values gives the slopes.
        let (mut solution, mut residual) = (Self::constant(&(&inverse * right.values()), self.packs), right.clone());
        residual.add_product(-1.0, self, &solution);
        solution.add_product(1.0, &Self::constant(&inverse, self.packs), &residual);
        solution
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kernel::{flat, flat_mut};

    #[test]
    fn a_solve_and_a_product_have_the_slopes_of_their_closed_forms() {
        // The lane lies in the second pack.
        const LANE: usize = 11;
        let mut rng = fastrand::Rng::with_seed(1);
        let mut random = |rows, columns| {
            let mut entry = |i: usize, j: usize| if i + j == 2 { 0.0 } else { rng.f64() };
            let [values, slopes] = [(); 2].map(|()| DMatrix::from_fn(rows, columns, &mut entry));
            let mut dual = Dual::constant(&values, 2);
            for (i, j) in (0..rows * columns).map(|k| (k % rows, k / rows)) {
                flat_mut(dual.entry_mut(i, j))[LANE] = slopes[(i, j)];
            }
            (dual, values, slopes)
        };
        let ((left, a, da), (right, b, db)) = (random(4, 4), random(4, 6));
        let inverse = a.clone().try_inverse().unwrap();
        for (got, values, slopes) in [
            (left.product(&right), &a * &b, &da * &b + &a * &db),
            (left.solve(&right), &inverse * &b, &inverse * (&db - &da * &inverse * &b)),
            (right.transposed(), b.transpose(), db.transpose()),
        ] {
            let own = DMatrix::from_fn(values.nrows(), values.ncols(), |i, j| flat(got.entry(i, j))[LANE]);
            assert!((got.values() - values).norm() < 1e-10 && (own - slopes).norm() < 1e-10);
        }
    }
}
