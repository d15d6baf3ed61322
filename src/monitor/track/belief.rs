//! A mean and a covariance, and what a Kalman filter does to them.

use nalgebra::{DMatrix, DVector};
use serde::{Deserialize, Serialize};

use super::numbers::Numbers;
use super::unknowns::Terms;
use crate::monitor::vectors::{add_scaled, dot, inverse};

/// No quantity in any unit is this large.
pub const ABSURD: f64 = 1e60;

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Belief {
    mean: Numbers,
    /// Symmetric to the bit, so that a row serves as a column.
    covariance: Numbers,
}

/// A reading, linear in the unknowns.
pub struct Reading<'a> {
    pub output: usize,
    /// By the model's columns, each of which is a sum of unknowns.
    pub slopes: &'a [f64],
    /// The unknowns that act on it outside the model.
    pub direct: Terms,
    /// The reading less what was expected.
    pub innovation: f64,
    /// What its white noise is multiplied by.
    pub loudness: f64,
}

/// What is expected of some readings.
pub struct Forecast {
    /// The covariance of each with the unknowns, and with one another.
    with_unknowns: Vec<Vec<f64>>,
    covariance: DMatrix<f64>,
    innovations: DVector<f64>,
}

impl Forecast {
    pub fn variance(&self, reading: usize) -> f64 {
        self.covariance[(reading, reading)]
    }

    /// The chi-square that is left if the readings may move freely in these directions.
    pub fn left(&self, directions: &[Vec<f64>]) -> f64 {
        let Some(factors) = self.covariance.clone().cholesky() else { return f64::NAN };
        let free = DMatrix::from_fn(self.innovations.len(), directions.len(), |r, k| directions[k][r]);
        let weighted = factors.solve(&self.innovations);
        let (pulls, gram) = (free.tr_mul(&weighted), free.tr_mul(&factors.solve(&free)));
        let Some(inverse) = inverse(gram.as_slice(), directions.len(), 1e-9) else { return f64::NAN };
        weighted.dot(&self.innovations) - pulls.dot(&(DMatrix::from_vec(gram.nrows(), gram.nrows(), inverse) * &pulls))
    }
}

fn sum(terms: &Terms, values: &[f64]) -> f64 {
    terms.iter().map(|&(place, factor)| factor * values[place]).sum()
}

impl Belief {
    /// Zeros, with these standard deviations.
    pub fn new(prior: &[f64]) -> Self {
        let size = prior.len();
        let covariance = (0..size * size).map(|k| if k % (size + 1) == 0 { prior[k / size].powi(2) } else { 0.0 });
        Self { mean: Numbers::filled(size, 0.0), covariance: covariance.collect() }
    }

    fn row(&self, place: usize) -> &[f64] {
        &self.covariance[place * self.mean.len()..][..self.mean.len()]
    }

    /// The mean and the variance of one unknown.
    pub fn of(&self, place: usize) -> (f64, f64) {
        (self.mean[place], self.row(place)[place])
    }

    pub fn is_sane(&self) -> bool {
        (0..self.mean.len())
            .map(|place| self.of(place))
            .all(|(mean, variance)| mean.abs() < ABSURD && variance < ABSURD * ABSURD)
    }

    pub fn mean_of(&self, terms: &Terms) -> f64 {
        sum(terms, &self.mean)
    }

    pub fn variance_of(&self, terms: &Terms) -> f64 {
        terms.iter().map(|&(place, factor)| factor * sum(terms, self.row(place))).sum()
    }

    /// The covariance of a sum with every unknown.
    fn with_unknowns(&self, terms: &Terms) -> Vec<f64> {
        let mut row = vec![0.0; self.mean.len()];
        terms.iter().for_each(|&(place, factor)| add_scaled(&mut row, factor, self.row(place)));
        row
    }

    /// Raises the variance of an unknown to at least this.
    pub fn doubt(&mut self, place: usize, variance: f64) {
        let own = &mut self.covariance[place * (self.mean.len() + 1)];
        *own = own.max(variance);
    }

    /// Adds a square matrix to the covariance of the unknowns from `first` on.
    pub fn add(&mut self, first: usize, covariance: &[f64]) {
        let (size, count) = (self.mean.len(), covariance.len().isqrt());
        for (i, j) in (0..count).flat_map(|i| (0..count).map(move |j| (i, j))) {
            self.covariance[(first + i) * size + first + j] += covariance[i.min(j) * count + i.max(j)];
        }
    }

    /// Lets the unknowns from `first` on be off by any ordinary multiple of `direction`.
    pub fn widen(&mut self, first: usize, direction: &[f64]) {
        self.add(first, &direction.iter().flat_map(|a| direction.iter().map(move |b| a * b)).collect::<Vec<_>>());
    }

    /// Keeps this share of an unknown whose variance is 1 in the long run.
    pub fn fade(&mut self, place: usize, share: f64) {
        let size = self.mean.len();
        self.mean[place] *= share;
        for other in 0..size {
            self.covariance[place * size + other] *= share;
            self.covariance[other * size + place] *= share;
        }
        self.covariance[place * (size + 1)] += 1.0 - share * share;
    }

    /// `white` is the covariance of the noise, by output and output.
    pub fn forecast(&self, readings: &[Reading], columns: &[Terms], white: &[f64]) -> Forecast {
        let by_column: Vec<Vec<f64>> = columns.iter().map(|terms| self.with_unknowns(terms)).collect();
        let with_unknowns = |reading: &Reading| {
            let mut row = self.with_unknowns(&reading.direct);
            reading.slopes.iter().zip(&by_column).for_each(|(&slope, own)| add_scaled(&mut row, slope, own));
            row
        };
        let with_unknowns: Vec<Vec<f64>> = readings.iter().map(with_unknowns).collect();
        let mut covariance = DMatrix::zeros(readings.len(), readings.len());
        for (i, (one, row)) in readings.iter().zip(&with_unknowns).enumerate() {
            let with_columns: Vec<f64> = columns.iter().map(|terms| sum(terms, row)).collect();
            for (j, other) in readings.iter().enumerate() {
                let noise = one.loudness * other.loudness * white[one.output * white.len().isqrt() + other.output];
                covariance[(i, j)] = dot(other.slopes, &with_columns) + sum(&other.direct, row) + noise;
            }
        }
        let innovations = DVector::from_iterator(readings.len(), readings.iter().map(|reading| reading.innovation));
        Forecast { with_unknowns, covariance, innovations }
    }

    /// Takes in the readings. If their chi-square is above `limit`, they are trusted so much less that it is not.
    pub fn correct(&mut self, forecast: Forecast, limit: f64) {
        let Forecast { with_unknowns: mut gains, covariance, mut innovations } = forecast;
        let Some(root) = covariance.cholesky().map(|factors| factors.unpack()) else { return };
        if !root.solve_lower_triangular_mut(&mut innovations) || !innovations.norm_squared().is_finite() {
            return;
        }
        let (size, trust) = (self.mean.len(), (limit / innovations.norm_squared()).min(1.0).sqrt());
        for i in 0..gains.len() {
            let (earlier, rest) = gains.split_at_mut(i);
            earlier.iter().enumerate().for_each(|(j, other)| add_scaled(&mut rest[0], -root[(i, j)], other));
            rest[0].iter_mut().for_each(|gain| *gain /= root[(i, i)]);
        }
        for (gain, innovation) in gains.iter_mut().zip(innovations.iter()) {
            gain.iter_mut().for_each(|gain| *gain *= trust);
            add_scaled(&mut self.mean, trust * innovation, gain);
        }
        for (place, row) in self.covariance.chunks_exact_mut(size).enumerate() {
            gains.iter().filter(|gain| gain[place] != 0.0).for_each(|gain| add_scaled(row, -gain[place], gain));
        }
    }

    /// Replaces the first unknowns by the deviations of new ones from their means, given their slopes by `columns`.
    pub fn carry(&mut self, slopes: &[&[f64]], columns: &[Terms]) {
        let (size, by_column) =
            (self.mean.len(), columns.iter().map(|terms| self.with_unknowns(terms)).collect::<Vec<_>>());
        for (i, own) in slopes.iter().enumerate() {
            let mut row = vec![0.0; size];
            own.iter().zip(&by_column).for_each(|(&slope, other)| add_scaled(&mut row, slope, other));
            let with_columns: Vec<f64> = columns.iter().map(|terms| sum(terms, &row)).collect();
            slopes.iter().zip(&mut row).for_each(|(other, entry)| *entry = dot(other, &with_columns));
            for (j, entry) in row.into_iter().enumerate() {
                // What has died away would go on through the subnormal numbers, which are slow.
                let entry = if entry.abs() < 1e-250 { 0.0 } else { entry };
                (self.covariance[i * size + j], self.covariance[j * size + i]) = (entry, entry);
            }
            self.mean[i] = 0.0;
        }
    }
}
