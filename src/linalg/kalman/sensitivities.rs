//! The derivatives of a [`Kalman`] filter by the unknowns of its model, which give the gradient and the Fisher
//! information of its likelihood (Gupta and Mehra, 1974), and the steps of a model in continuous time.

use nalgebra::{DMatrix, DVector};

use super::{DIED_AWAY, Kalman, Transition};
use crate::kernel::Pack;
use crate::linalg::Dual;

/// A step is halved until the norm of A times its length is below this, so that a short series is enough.
const SHORT: f64 = 1.0;
/// A series ends at a term of this size.
const NEGLIGIBLE: f64 = 1e-7;
const MOST_HALVINGS: i32 = 200;
/// The rounds in which the states' scales are evened out. Each follows a coupling through one more state.
const BALANCINGS: usize = 5;

/// What dx = A·x·dt + dW does over one step: x becomes F·x, plus noise of the covariance Q.
#[derive(Clone, Debug)]
pub struct Diffusion {
    matrix: Dual,
    noise: Dual,
}

/// The largest row sum of |D⁻¹·A·D|, with scales D from the power method on I + |A|. Unlike that of A itself, it hardly
/// depends on the states' units (Collatz and Wielandt's bound on the spectral radius).
fn balanced_norm(matrix: &DMatrix<f64>) -> f64 {
    let (sizes, ones) = (matrix.abs(), DVector::repeat(matrix.nrows(), 1.0));
    let scales = (0..BALANCINGS).fold(ones, |scales, _| (&sizes * &scales + scales).normalize());
    (sizes * &scales).component_div(&scales).iter().copied().fold(0.0, f64::max)
}

impl Diffusion {
    /// For W of the covariance `intensity` in each unit of time: F = exp(A·h) and Q = ∫F·intensity·Fᵀ.
    ///
    /// Series give them for a short step, which is then doubled. Unlike the exponential of Van Loan's block matrix,
    /// that never forms exp(−A·h), so a stiff model loses no digits.
    pub fn new(rates: &Dual, intensity: &Dual, length: f64) -> Self {
        let (values, packs) = (rates.values(), rates.packs());
        let (states, size) = (values.nrows(), balanced_norm(&(values * length)));
        let halvings = ((size / SHORT).log2().ceil() as i32).clamp(0, MOST_HALVINGS);
        let (short, size) = (length * 0.5_f64.powi(halvings), (size * 0.5_f64.powi(halvings)).min(SHORT));
        let bounds = std::iter::successors(Some((1.0, 1.0)), |&(order, bound): &(f64, f64)| {
            // The noise reaches a state that it does not drive only in the second term.
            (order < 2.0 || bound >= NEGLIGIBLE).then(|| (order + 1.0, bound * 2.0 * size / (order + 1.0)))
        });
        // By Horner's rule, F = I + h·A·(I + h/2·A·(…)), and Q = h·(W + h/2·L(W + h/3·L(…))) with L(X) = A·X + X·Aᵀ.
        let identity = Dual::constant(&DMatrix::identity(states, states), packs);
        let half = Dual::zeros(states, states, packs).plus(0.5 * short, intensity);
        let mut step = Self { matrix: identity.clone(), noise: half.symmetric(1.0) };
        for order in (1..=bounds.count()).rev().map(|order| order as f64) {
            let (mut matrix, mut noise) = (identity.clone(), half.clone());
            matrix.add_product(short / order, rates, &step.matrix);
            noise.add_product(short / (order + 1.0), rates, &step.noise);
            step = Self { matrix, noise: noise.symmetric(1.0) };
        }
        (0..halvings).fold(step, |step, _| step.then(&step))
    }

    /// F·P·Fᵀ + Q, for a symmetric P.
    fn spread(&self, covariance: &Dual) -> Dual {
        let mut sum = self.noise.clone();
        sum.add_product(1.0, &self.matrix, &self.matrix.product(covariance).transposed());
        sum.symmetric(0.5)
    }

    /// This step and the `next` as one.
    pub fn then(&self, next: &Self) -> Self {
        Self { matrix: next.matrix.product(&self.matrix), noise: next.spread(&self.noise) }
    }

    /// With noise on the states that are `kept` alone.
    pub fn only_on(mut self, kept: &[bool]) -> Self {
        let states = kept.len();
        for (i, j) in (0..states * states).map(|k| (k % states, k / states)).filter(|&(i, j)| !(kept[i] && kept[j])) {
            self.noise.entry_mut(i, j).fill(Pack::ZERO);
        }
        self
    }

    /// About the factor by which these `rates` make an error grow over a `length`, whatever the states' units are.
    pub fn growth(rates: &DMatrix<f64>, length: f64) -> f64 {
        let still = Dual::zeros(rates.nrows(), rates.nrows(), 1);
        let matrix = Self::new(&Dual::constant(rates, 1), &still, length).matrix.values();
        matrix.component_mul(&matrix.transpose()).norm().sqrt()
    }

    pub fn transition(&self) -> Transition {
        Transition::dense(self.matrix.values(), self.noise.values())
    }
}

/// A [`Kalman`] belief in dual numbers, which takes its readings one by one. Their loadings h are one row.
pub struct Sensitivities {
    pub mean: Dual,
    covariance: Dual,
}

impl Sensitivities {
    /// For states that are known exactly.
    pub fn new(states: usize, packs: usize) -> Self {
        Self { mean: Dual::zeros(states, 1, packs), covariance: Dual::zeros(states, states, packs) }
    }

    pub fn values(&self) -> Kalman {
        Kalman { mean: self.mean.values().column(0).into(), covariance: self.covariance.values() }
    }

    pub fn predict(&mut self, step: &Diffusion) {
        (self.mean, self.covariance) = (step.matrix.product(&self.mean), step.spread(&self.covariance));
        self.covariance.flush(DIED_AWAY);
    }

    /// S = h·P·hᵀ + R, the variance of the innovation of a reading with the `noise` R, and h·P.
    pub fn foresee(&self, loadings: &Dual, noise: &Dual) -> (Dual, Dual) {
        let shared = loadings.product(&self.covariance);
        let own = loadings.product(&shared.transposed());
        // Rounding must not take it below the noise.
        (if own.value() < 0.0 { noise.clone() } else { own.plus(1.0, noise) }, shared)
    }

    /// Takes in a reading by its `innovation`, and gives the variance of that.
    pub fn update(&mut self, loadings: &Dual, noise: &Dual, innovation: &Dual) -> Dual {
        let (total, shared) = self.foresee(loadings, noise);
        let whitening = total.inverse_root();
        let row = whitening.product(&shared);
        let gain = row.transposed();
        self.mean.add_product(1.0, &gain, &whitening.product(innovation));
        self.covariance.add_product(-1.0, &gain, &row);
        total
    }

    /// Adds `share`·P·hᵀ·h·P to the covariance, which doubts the states as far as they act on a reading. Returns what it added.
    pub fn widen(&mut self, loadings: &Dual, share: &Dual) -> DMatrix<f64> {
        let shared = loadings.product(&self.covariance);
        let added = shared.transposed().product(&share.product(&shared));
        self.covariance = added.clone().plus(1.0, &self.covariance);
        added.values()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A matrix that is linear in one unknown.
    fn dual(rows: usize, base: &[f64], slopes: &[f64], at: f64) -> Dual {
        let mut dual = Dual::zeros(rows, base.len() / rows, 1);
        for (k, (base, &slope)) in base.iter().zip(slopes).enumerate() {
            dual.entry_mut(k % rows, k / rows)[0].0[..2].copy_from_slice(&[base + at * slope, slope]);
        }
        dual
    }

    fn slope(of: &Dual, row: usize) -> f64 {
        of.entry(row, 0)[0].0[1]
    }

    #[test]
    fn a_lag_diffuses_as_its_closed_form_says_however_stiff() {
        for rate in [1e-6, 0.3, 5.0, 1e9_f64] {
            let step = Diffusion::new(&dual(1, &[0.0], &[-1.0], rate), &dual(1, &[3.0], &[0.0], 0.0), 2.0);
            let noise = -3.0 * (-4.0 * rate).exp_m1() / (2.0 * rate);
            assert!((step.matrix.value() - (-2.0 * rate).exp()).abs() < 1e-7, "{rate}");
            assert!((slope(&step.matrix, 0) + 2.0 * (-2.0 * rate).exp()).abs() < 1e-6, "{rate}");
            assert!((step.noise.value() / noise - 1.0).abs() < 1e-6, "{rate}");
        }
    }

    #[test]
    fn a_random_walk_feeds_a_lag_alike_in_any_unit() {
        // x' = gain·w − x, where w is a random walk of unit intensity.
        for gain in [1e-9, 1.0, 1e9] {
            let rates = dual(2, &[-1.0, 0.0, gain, 0.0], &[0.0; 4], 0.0);
            let step = Diffusion::new(&rates, &dual(2, &[0.0, 0.0, 0.0, 1.0], &[0.0; 4], 0.0), 1.0);
            let rise = -(-1.0_f64).exp_m1();
            assert!((step.matrix.values()[(0, 1)] / (gain * rise) - 1.0).abs() < 1e-6, "{gain}");
            let variance = gain * gain * (1.0 - rise - rise * rise / 2.0);
            assert!((step.noise.value() / variance - 1.0).abs() < 1e-6, "{gain}");
            assert!(balanced_norm(&rates.values()) < 1.1, "{gain}");
        }
    }

    #[test]
    fn the_values_are_those_of_the_plain_filter_and_the_slopes_match_differences() {
        // The last innovation's variance and the mean, each with its slope.
        let run = |at: f64| {
            let rates = dual(2, &[-1.0, 0.4, 2.0, -0.3], &[0.2, -0.5, 0.1, 0.3], at);
            let step = Diffusion::new(&rates, &dual(2, &[0.5, 0.0, 0.0, 0.1], &[1.0, 0.0, 0.0, 0.2], at), 0.7);
            let (noise, reading) = (dual(1, &[0.2], &[0.6], at), dual(1, &[1.0], &[0.0], at));
            let (mut filter, mut plain, mut last) = (Sensitivities::new(2, 1), Kalman::new(&[0.0; 2]), noise.clone());
            for _ in 0..3 {
                filter.predict(&step);
                plain.predict(&step.transition());
                for loadings in [dual(1, &[1.0, 0.5], &[0.3, -0.2], at), dual(1, &[-0.2, 1.0], &[0.1, 0.4], at)] {
                    let innovation = reading.clone().plus(-1.0, &loadings.product(&filter.mean));
                    last = filter.update(&loadings, &noise, &innovation);
                    plain.update(&loadings.values(), &[noise.value()], &DVector::from_element(1, 1.0));
                }
            }
            let Kalman { mean, covariance } = filter.values();
            assert!((&mean - plain.mean).norm() + (covariance - plain.covariance).norm() < 1e-14);
            [(last.value(), slope(&last, 0)), (mean[0], slope(&filter.mean, 0)), (mean[1], slope(&filter.mean, 1))]
        };
        for ((middle, above), below) in run(0.0).into_iter().zip(run(1e-5)).zip(run(-1e-5)) {
            assert!((middle.1 - (above.0 - below.0) / 2e-5).abs() < 1e-5, "{middle:?} {above:?} {below:?}");
        }
    }
}
