//! How sure an estimate is, from the residuals and their slopes at the optimum.
//!
//! `factor` gives the classical covariance and the directions that the data do not determine. The estimate's error is
//! Gᵀe, with e the noise and G = J(JᵀJ)⁻¹, so its variance depends on the noise's spectrum where G has its energy:
//! `sandwich` splits the data into channels and adds up that variance, and `spectrum` infers each channel's spectrum.
//! `combinations` names what is determined of the rest.

mod bordered;
mod combinations;
mod cosine;
mod factor;
mod gram;
mod sandwich;
mod spectrum;

use distrs::StudentsT;
use nalgebra::DMatrix;

use bordered::Bordered;
use factor::{Factor, Sparse, combine, gather};

pub use crate::base::number::Z95;

/// A function moves along an undetermined direction unless its terms cancel to this share.
const CANCELLED: f64 = 1e-2;
/// With this share of a bias's square added to the variance, the interval holds the truth at least 92% of the time,
/// however large the bias is.
const BIAS_SHARE: f64 = 0.5;

/// The half-width of a 95% interval, in standard errors that were estimated with `freedom` degrees of freedom.
pub fn student(freedom: f64) -> f64 {
    StudentsT::ppf(0.975, freedom.max(1.0))
}

/// One output of one experiment, at every row. It has no rows if the experiment does not measure it.
#[derive(Default)]
pub struct Readings<'a> {
    /// One over the noise's standard deviation; 0 where there is no measurement.
    pub weights: Vec<f64>,
    /// Times the weights.
    pub residuals: Vec<f64>,
    /// `slopes[row * columns + column]`, unweighted.
    pub slopes: &'a [f64],
    /// The curvature of the loss in each row, over its mean. Squares have none, since theirs is the same in all.
    pub curvatures: Vec<f64>,
}

impl Readings<'_> {
    /// The weighted slopes in one row. One that is not finite counts as 0, which can only widen the intervals.
    fn slopes(&self, row: usize, columns: usize) -> impl Iterator<Item = f64> {
        let weight = self.weights[row];
        let finite = |slope: f64| if slope.is_finite() { slope } else { 0.0 };
        self.slopes[row * columns..][..columns].iter().map(move |slope| finite(weight * slope))
    }
}

/// One experiment.
pub struct Block<'a> {
    /// The unknowns that act on it.
    pub columns: &'a [usize],
    /// Whether its rows follow each other in time.
    pub ordered: bool,
    pub outputs: Vec<Readings<'a>>,
    /// Rows that are taken to have independent errors of variance 1, as those of priors: the slopes, then the residual.
    pub exact: Vec<f64>,
}

impl Block<'_> {
    fn exact_rows(&self) -> impl Iterator<Item = &[f64]> {
        self.exact.chunks_exact(self.columns.len() + 1).filter(|row| row.iter().all(|entry| entry.is_finite()))
    }
}

/// Adds to `gradient` the block's JᵀΔ, for a change Δ of each output in each row.
pub fn add_gradient(block: &Block, change: impl Fn(usize, usize) -> f64, gradient: &mut [f64]) {
    for (output, readings) in block.outputs.iter().enumerate() {
        for (row, weight) in readings.weights.iter().enumerate().filter(|(_, weight)| **weight > 0.0) {
            let change = weight * change(output, row);
            let slopes = block.columns.iter().zip(readings.slopes(row, block.columns.len()));
            slopes.for_each(|(&j, slope)| gradient[j] += slope * change);
        }
    }
}

/// What is known of an output's noise before its residuals are looked at.
#[derive(Clone, Copy)]
pub struct Prior {
    /// The user gave its standard deviation.
    pub known: bool,
    /// The variance of its weighted noise, for use where too few residuals are left to tell.
    pub variance: f64,
}

/// The standard errors of a function of the unknowns.
#[derive(Clone, Copy, Debug)]
pub struct Spread {
    pub independent: f64,
    /// Allows for correlated and uneven noise and for few data: [`Z95`] of them are the 95% interval.
    /// Never the smaller of the two.
    pub robust: f64,
    /// The same below and above the estimate. A bias has a known side, so the other has no need to allow for it.
    pub sides: [f64; 2],
}

pub struct Uncertainty {
    factor: Factor,
    /// The covariance of the whitened coordinates.
    robust: Bordered,
    /// A bias of those that is allowed for, and not corrected.
    bias: Vec<f64>,
}

impl Uncertainty {
    /// `owners` has, for each unknown, the one block that it acts on, or `None` if it is shared. There is a prior for
    /// each output.
    pub fn new(blocks: &[Block], owners: &[Option<usize>], priors: &[Prior]) -> Self {
        let factor = Factor::new(blocks, owners);
        Self { robust: sandwich::covariance(blocks, priors, &factor), bias: vec![0.0; factor.gradient.len()], factor }
    }

    /// The least-squares step (JᵀJ)⁺g of every unknown, for a gradient g = Jᵀr.
    pub fn step(&self, gradient: &[f64]) -> Vec<f64> {
        let mut whitened = vec![0.0; self.bias.len()];
        for (column, gradient) in self.factor.whiten.iter().zip(gradient) {
            column.iter().for_each(|&(i, entry)| whitened[i] += gradient * entry);
        }
        self.factor.whiten.iter().map(|column| dot(column, &whitened)).collect()
    }

    /// Widens every interval for a further error of [`Uncertainty::step`] that the estimate may have.
    pub fn allow_for(&mut self, gradient: &[f64]) {
        let gradient: Sparse = gradient.iter().copied().enumerate().collect();
        combine(&self.factor.whiten, &gradient).into_iter().for_each(|(i, bias)| self.bias[i] += bias);
    }

    /// Of the function with these slopes by some unknowns. `None` if the data do not determine it.
    pub fn spread(&self, slopes: &[(usize, f64)]) -> Option<Spread> {
        let null = &self.factor.null;
        let net: f64 = combine(null, slopes).iter().map(|part| part.1.abs()).sum();
        let gross: f64 = slopes.iter().flat_map(|&(j, slope)| null[j].iter().map(move |p| (slope * p.1).abs())).sum();
        (net <= CANCELLED * gross).then(|| self.spread_if_determined(slopes))
    }

    fn spread_if_determined(&self, slopes: &[(usize, f64)]) -> Spread {
        let whitened = combine(&self.factor.whiten, slopes);
        let row = |&(j, y): &(usize, f64)| y * whitened.iter().map(|&(i, x)| x * self.entry(i, j)).sum::<f64>();
        let independent = norm(&whitened);
        let (variance, correction) = (whitened.iter().map(row).sum::<f64>(), dot(&whitened, &self.bias));
        let [robust, unbiased] =
            [0.0, BIAS_SHARE].map(|less| (variance - less * correction.powi(2)).sqrt().max(independent));
        Spread { independent, robust, sides: if correction < 0.0 { [robust, unbiased] } else { [unbiased, robust] } }
    }

    /// Of the robust covariance of the whitened coordinates.
    fn entry(&self, i: usize, j: usize) -> f64 {
        self.robust.entry(i, j) + BIAS_SHARE * self.bias[i] * self.bias[j]
    }

    /// How many times the other unknowns inflate the standard error of unknown j.
    pub fn inflation(&self, j: usize) -> f64 {
        norm(&self.factor.whiten[j]) * self.factor.lengths[j]
    }

    /// The directions in which some unknowns can move without changing the fit.
    pub fn undetermined(&self, unknowns: &[usize]) -> Vec<Vec<f64>> {
        let directions = gather(&self.factor.null, unknowns).1;
        let moving = directions.row_iter().filter(|direction| direction.iter().any(|&part| part != 0.0));
        moving.map(|direction| direction.iter().copied().collect()).collect()
    }

    /// The classical correlations of some unknowns.
    pub fn correlations(&self, unknowns: &[usize]) -> DMatrix<f64> {
        let mut unit = gather(&self.factor.whiten, unknowns).1;
        for mut column in unit.column_iter_mut() {
            column /= column.norm();
        }
        (unit.transpose() * unit).map(|correlation| correlation.clamp(-1.0, 1.0))
    }

    /// The robust covariance of some unknowns.
    pub fn covariance(&self, unknowns: &[usize]) -> DMatrix<f64> {
        let (rows, whiten) = gather(&self.factor.whiten, unknowns);
        whiten.transpose() * DMatrix::from_fn(rows.len(), rows.len(), |i, j| self.entry(rows[i], rows[j])) * whiten
    }
}

fn dot(sparse: &Sparse, dense: &[f64]) -> f64 {
    sparse.iter().map(|&(i, entry)| entry * dense[i]).sum()
}

fn norm(vector: &Sparse) -> f64 {
    vector.iter().map(|(_, entry)| entry * entry).sum::<f64>().sqrt()
}

/// Whether the function with these slopes changes along any of `directions`.
pub fn moves(directions: &[Vec<f64>], slopes: &[(usize, f64)]) -> bool {
    let (mut net, mut gross) = (0.0, 0.0);
    for direction in directions {
        let terms = slopes.iter().map(|&(j, slope)| slope * direction[j]);
        net += terms.clone().sum::<f64>().abs();
        gross += terms.map(f64::abs).sum::<f64>();
    }
    net > CANCELLED * gross
}

#[cfg(test)]
mod tests;
