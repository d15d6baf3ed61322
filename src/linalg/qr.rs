//! A least-squares problem, min |J·δ + r|², reduced to its R factor as its rows come.
//!
//! A row is some packs: r first, then J. Householder reflections keep the accuracy that the normal equations
//! would lose, at twice their cost.

use pulp::Simd;

use crate::kernel::{Cpu, LANES, Pack, Vector, dispatch, dot, flat, flat_mut, packs_for};

/// Rows are gathered up to this number, which shares the cost of each reflection's square root.
const BATCH: usize = 48;
/// A column with a smaller sum of squares counts as zero, since the reflection would divide by about that.
const VANISHING: f64 = 1e-290;

#[derive(Clone, Debug)]
pub struct Qr {
    cpu: Cpu,
    columns: usize,
    /// The packs in one row.
    stride: usize,
    /// Row k is zero before column k. There are none until the first reduction.
    rows: Vec<Pack>,
    waiting: Vec<Pack>,
    /// The part of |r|² that no δ can remove.
    remainder: f64,
}

impl Qr {
    pub fn new(columns: usize) -> Self {
        let stride = packs_for(columns + 1);
        Self { cpu: Cpu::default(), columns, stride, rows: Vec::new(), waiting: Vec::new(), remainder: 0.0 }
    }

    pub fn clear(&mut self) {
        self.truncate(0);
    }

    /// Adds a row of zeros for the caller to fill: r, then J.
    #[inline]
    pub fn new_row(&mut self) -> &mut [f64] {
        if self.waiting.len() >= BATCH * self.stride {
            self.reduce();
        }
        let start = self.waiting.len();
        self.waiting.resize(start + self.stride, Pack::ZERO);
        flat_mut(&mut self.waiting[start..])
    }

    /// Adds `weight` times the slopes in `row`, with this r.
    #[inline]
    pub fn push(&mut self, row: &[Pack], weight: f64, residual: f64) {
        if self.waiting.len() >= BATCH * self.stride {
            self.reduce();
        }
        let start = self.waiting.len();
        self.waiting.extend(row.iter().map(|pack| pack.map(|slope| weight * slope)));
        self.waiting[start].0[0] = residual;
    }

    pub fn add_remainder(&mut self, squares: f64) {
        self.remainder += squares;
    }

    /// Takes in the rows that wait, and frees their room.
    pub fn finish(&mut self) {
        self.reduce();
        self.waiting = Vec::new();
    }

    /// As [`Qr::finish`], unless the rows are no more than R would have. Only [`Qr::rows`] can read it then.
    pub fn compress(&mut self) {
        if !self.rows.is_empty() || self.waiting.len() > self.columns * self.stride {
            self.finish();
        }
    }

    /// Rows that give the same problem, from R's row `first` on: those of R that are not zero, then those that wait.
    pub fn rows(&self, first: usize) -> impl Iterator<Item = &[f64]> {
        let reduced = self.rows.chunks_exact(self.stride).map(flat).enumerate().skip(first);
        let reduced = reduced.filter_map(|(k, row)| (row[k + 1] != 0.0).then_some(row));
        reduced.chain(self.waiting.chunks_exact(self.stride).map(flat)).map(|row| &row[..=self.columns])
    }

    /// Forgets all but the first `count` rows of R.
    fn truncate(&mut self, count: usize) {
        self.rows[count * self.stride..].fill(Pack::ZERO);
        self.waiting.clear();
        self.remainder = 0.0;
    }

    /// |J·change|².
    pub fn effect(&self, change: &[f64]) -> f64 {
        self.rows(0).map(|row| dot(&row[1..], change).powi(2)).sum()
    }

    /// The δ that minimises, if R has full rank.
    pub fn solve(&self) -> Vec<f64> {
        let mut delta = vec![0.0; self.columns];
        for k in (0..self.columns).rev() {
            let row = self.row(k);
            delta[k] = -(row[0] + dot(&row[k + 2..], &delta[k + 1..])) / row[k + 1];
        }
        delta
    }

    /// Drops the first `count` rows and columns, and puts as many empty ones after the next `count`.
    pub fn advance(&mut self, count: usize) {
        let width = self.stride * LANES;
        let numbers = flat_mut(&mut self.rows);
        numbers.copy_within(count * width..2 * count * width, 0);
        numbers[count * width..2 * count * width].fill(0.0);
        for row in numbers[..count * width].chunks_exact_mut(width) {
            for column in 1..=count {
                row[column] = std::mem::take(&mut row[column + count]);
            }
        }
    }

    pub fn is_finite(&self) -> bool {
        flat(&self.rows).iter().map(|number| number * number).sum::<f64>().is_finite() && self.remainder.is_finite()
    }

    /// The packs in one row.
    pub fn stride(&self) -> usize {
        self.stride
    }

    /// Takes in the rows that wait. The accessors need this first.
    pub fn reduce(&mut self) {
        self.reduce_leading(self.columns);
        self.remainder += self.waiting.iter().step_by(self.stride).map(|row| row.0[0].powi(2)).sum::<f64>();
        self.waiting.clear();
    }

    /// Completes the first `count` rows of R, and hands what is left to the problem over the other columns.
    pub fn eliminate(&mut self, count: usize, rest: &mut Self) {
        self.reduce_leading(count);
        for row in self.rows(count) {
            let new = rest.new_row();
            new[0] = row[0];
            new[1..row.len() - count].copy_from_slice(&row[1 + count..]);
        }
        rest.remainder += self.remainder;
        self.truncate(count);
    }

    fn reduce_leading(&mut self, count: usize) {
        self.rows.resize(self.columns * self.stride, Pack::ZERO);
        dispatch!(self.cpu, |v| for column in 0..count {
            reflect(v, &mut self.rows[column * self.stride..][..self.stride], &mut self.waiting, column + 1);
        });
    }

    /// Row k of R: r, then J.
    #[inline]
    pub fn row(&self, k: usize) -> &[f64] {
        &flat(&self.rows[k * self.stride..][..self.stride])[..=self.columns]
    }

    pub fn columns(&self) -> usize {
        self.columns
    }

    pub fn remainder(&self) -> f64 {
        self.remainder
    }

    /// |r|² of all rows.
    pub fn sum_of_squares(&self) -> f64 {
        self.remainder + (0..self.columns).map(|k| self.row(k)[0].powi(2)).sum::<f64>()
    }
}

/// Reflects `rows` into `pivot` so that they become zero at `place`.
#[inline(always)]
fn reflect<S: Simd>(v: Vector<S>, pivot: &mut [Pack], rows: &mut [Pack], place: usize) {
    let (stride, own, lane) = (pivot.len(), place / LANES, place % LANES);
    let own_products = products(v, rows, stride, own, (own, lane));
    let (top, below) = (pivot[own].0[lane], own_products.0[lane]);
    if below < VANISHING {
        rows.chunks_exact_mut(stride).for_each(|row| row[own].0[lane] = 0.0);
        return;
    }
    // The reflection is I − u·uᵀ/(norm·head), where u is `head` over the column.
    let norm = (top * top + below).sqrt().copysign(top);
    let head = top + norm;
    let scale = Pack::splat((norm * head).recip());
    // The pack that holds the column goes last, since the others read it. Packs between r's and it are zero.
    for pack in (own + 1..stride).chain((own > 0).then_some(0)).chain([own]) {
        let sum = if pack == own { own_products } else { products(v, rows, stride, pack, (own, lane)) };
        let factor = v.mul(v.mul_add(Pack::splat(head), pivot[pack], sum), scale);
        pivot[pack] = v.neg_mul_add(Pack::splat(head), factor, pivot[pack]);
        let keep = v.sub(Pack::splat(1.0), if pack == own { Pack::UNIT[lane] } else { Pack::ZERO });
        for row in rows.chunks_exact_mut(stride) {
            row[pack] = v.mul(keep, v.neg_mul_add(row[own].lane(lane), factor, row[pack]));
        }
    }
}

/// The products of the column at (`own`, `lane`) with the columns in `pack`.
#[inline(always)]
fn products<S: Simd>(v: Vector<S>, rows: &[Pack], stride: usize, pack: usize, (own, lane): (usize, usize)) -> Pack {
    let (mut sum, mut other) = (Pack::ZERO, Pack::ZERO);
    for row in rows.chunks_exact(stride) {
        (sum, other) = (other, v.mul_add(row[own].lane(lane), row[pack], sum));
    }
    v.add(sum, other)
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;
    use nalgebra::{DMatrix, DVector};

    use super::Qr;

    fn uniform(rng: &mut Rng, reach: f64) -> f64 {
        reach * (2.0 * rng.f64() - 1.0)
    }

    fn agree(got: f64, expected: f64, share: f64) -> bool {
        (got - expected).abs() <= share * expected.abs()
    }

    fn reduced(jacobian: &DMatrix<f64>, residuals: &DVector<f64>) -> Qr {
        let mut qr = Qr::new(jacobian.ncols());
        for (slopes, &residual) in jacobian.row_iter().zip(residuals) {
            qr.new_row().iter_mut().zip([&residual].into_iter().chain(&slopes)).for_each(|(to, from)| *to = *from);
        }
        qr.finish();
        qr
    }

    #[test]
    fn it_solves_least_squares_as_the_svd_does() {
        let mut rng = Rng::with_seed(3);
        for columns in (1..=18).chain([31, 32]) {
            let rows = columns + rng.usize(3..150);
            let plain = DMatrix::from_fn(rows, columns, |_, _| uniform(&mut rng, 1.0));
            let residuals = DVector::from_fn(rows, |_, _| uniform(&mut rng, 1.0));
            let expected = plain.clone().svd(true, true).solve(&-&residuals, 0.0).unwrap();
            // Unknowns come in any unit.
            let scales = DVector::from_fn(columns, |_, _| 10f64.powf(uniform(&mut rng, 15.0)));
            let qr = reduced(&DMatrix::from_fn(rows, columns, |i, j| plain[(i, j)] * scales[j]), &residuals);
            let got = DVector::from_vec(qr.solve()).component_mul(&scales);
            assert!((got - &expected).norm() < 1e-11 * expected.norm(), "{columns} columns");
            assert!(agree(qr.remainder(), (plain * expected + &residuals).norm_squared(), 1e-11));
            assert!(agree(qr.sum_of_squares(), residuals.norm_squared(), 1e-12));
        }
    }

    #[test]
    fn it_keeps_the_digits_that_normal_equations_lose() {
        // The powers up to t⁹ on [0, 1] have a condition number of some 4e6, whose square leaves three digits.
        let powers = DMatrix::from_fn(100, 10, |i, j| (i as f64 / 99.0).powi(j as i32));
        let got = reduced(&powers, &-powers.column_sum()).solve();
        assert!(got.iter().all(|&coefficient| agree(coefficient, 1.0, 1e-8)), "{got:?}");
    }

    #[test]
    fn it_bears_an_empty_column_and_shows_a_nan() {
        let mut jacobian = DMatrix::from_fn(60, 3, |i, j| if j == 1 { 0.0 } else { ((i + j) as f64).sin() });
        let residuals = DVector::repeat(60, 0.5);
        let qr = reduced(&jacobian, &residuals);
        assert!(qr.is_finite() && qr.row(1) == [0.0; 4] && agree(qr.sum_of_squares(), 15.0, 1e-13));
        jacobian[(7, 2)] = f64::NAN;
        assert!(!reduced(&jacobian, &residuals).is_finite());
    }
}
