//! The derivatives of a [`Kalman`] filter by the unknowns of its model, which give the gradient and the Fisher
//! information of its likelihood (Gupta and Mehra, 1974), and the steps of a model in continuous time.

use nalgebra::{DMatrix, DVector};

use super::{Gain, Kalman, Transition};
use crate::linalg::dual::{Dual, add_symmetric, add_transposed, axpy, times};

/// A step is halved until the norm of A times its length is below this, so that a short series is enough.
const SHORT: f64 = 0.25;
/// A series ends at a term of this size.
const NEGLIGIBLE: f64 = 1e-7;
const MOST_HALVINGS: i32 = 200;
/// The rounds in which the states' scales are evened out. Each follows a coupling through one more state.
const BALANCINGS: usize = 5;

/// What dx = A·x·dt + dW does over one step: x becomes F·x, plus noise of the covariance Q.
#[derive(Clone, Debug)]
pub struct Diffusion {
    pub matrix: Dual,
    pub noise: Dual,
}

/// The slopes of F·P·Fᵀ + Q, for a symmetric P with these `slopes`.
fn spread(step: &Diffusion, covariance: &DMatrix<f64>, slopes: &DMatrix<f64>) -> DMatrix<f64> {
    // They are V + Vᵀ + dQ, with V = (dF·P + F·dP/2)·Fᵀ.
    let (transposed, mut sum) = (step.matrix.value.transpose(), step.noise.slopes.clone());
    let mut inner = times(&step.matrix.slopes, covariance);
    add_transposed(&mut inner, 0.5, &times(slopes, &transposed), transposed.nrows());
    add_symmetric(&mut sum, 1.0, &times(&inner, &transposed), transposed.nrows());
    sum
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
        let size = balanced_norm(&(&rates.value * length));
        let halvings = ((size / SHORT).log2().ceil() as i32).clamp(0, MOST_HALVINGS);
        let (short, size) = (length * 0.5_f64.powi(halvings), (size * 0.5_f64.powi(halvings)).min(SHORT));
        let identity = DMatrix::identity(rates.value.nrows(), rates.value.nrows());
        let (mut power, mut term) = (Dual::constant(identity, rates.unknowns()), intensity.clone().scaled(short));
        let (mut step, mut bound) = (Self { matrix: power.clone(), noise: term.clone() }, 1.0);
        for order in (1..).map(f64::from) {
            power = rates.product(&power).scaled(short / order);
            term = rates.product(&term).symmetric(short / (order + 1.0));
            step.matrix.add(1.0, &power);
            step.noise.add(1.0, &term);
            // The noise reaches a state that it does not drive only in the second term.
            if order >= 2.0 && bound < NEGLIGIBLE {
                break;
            }
            bound *= 2.0 * size / (order + 1.0);
        }
        (0..halvings).fold(step, |step, _| step.then(&step))
    }

    /// This step and the `next` as one.
    pub fn then(&self, next: &Self) -> Self {
        let value = &next.matrix.value * &self.noise.value * next.matrix.value.transpose() + &next.noise.value;
        let slopes = spread(next, &self.noise.value, &self.noise.slopes);
        Self { matrix: next.matrix.product(&self.matrix), noise: Dual { value, slopes } }
    }

    /// With noise on the states that are `kept` alone.
    pub fn only_on(mut self, kept: impl Fn(usize) -> bool) -> Self {
        let states = self.noise.value.nrows();
        for (i, j) in (0..states * states).map(|k| (k % states, k / states)).filter(|&(i, j)| !(kept(i) && kept(j))) {
            self.noise.value[(i, j)] = 0.0;
            self.noise.slopes_mut(i, j).fill(0.0);
        }
        self
    }

    /// About the factor by which these `rates` make an error grow over a `length`, whatever the states' units are.
    pub fn growth(rates: &DMatrix<f64>, length: f64) -> f64 {
        let still = Dual::zeros(rates.nrows(), rates.nrows(), 0);
        let matrix = Self::new(&Dual::constant(rates.clone(), 0), &still, length).matrix.value;
        matrix.component_mul(&matrix.transpose()).norm().sqrt()
    }

    pub fn transition(&self) -> Transition {
        Transition::dense(self.matrix.value.clone(), self.noise.value.clone())
    }
}

/// An extended filter with the slopes of its mean and its covariance, laid out as those of a [`Dual`].
pub struct Sensitivities {
    pub filter: Kalman,
    pub mean: DMatrix<f64>,
    covariance: DMatrix<f64>,
}

impl Sensitivities {
    /// For states that are known exactly.
    pub fn new(states: usize, unknowns: usize) -> Self {
        let (mean, covariance) = (DMatrix::zeros(unknowns, states), DMatrix::zeros(unknowns, states * states));
        Self { filter: Kalman::new(&vec![0.0; states]), mean, covariance }
    }

    /// Takes a step. `transition` is that of `step`.
    pub fn predict(&mut self, step: &Diffusion, transition: &Transition) {
        let mean = DMatrix::from_column_slice(self.filter.mean.len(), 1, self.filter.mean.as_slice());
        self.mean = times(&step.matrix.slopes, &mean) + &self.mean * step.matrix.value.transpose();
        self.covariance = spread(step, &self.filter.covariance, &self.covariance);
        self.filter.predict(transition);
    }

    /// What the mean adds to a function with these `loadings`, which are one row. Its slopes are added to `slopes`.
    pub fn shift(&self, loadings: &Dual, slopes: &mut [f64]) -> f64 {
        let count = slopes.len().max(1);
        let pairs = loadings.slopes.as_slice().chunks_exact(count).zip(self.mean.as_slice().chunks_exact(count));
        for (state, (of_loading, of_mean)) in pairs.enumerate() {
            axpy(slopes, self.filter.mean[state], of_loading);
            axpy(slopes, loadings.value[state], of_mean);
        }
        loadings.value.iter().zip(&self.filter.mean).map(|(loading, mean)| loading * mean).sum()
    }

    /// Looks at one reading with these `loadings`, and noise of this `variance`, whose slopes `spread` holds. It gives
    /// the gain and the variance of the innovation, and leaves the slopes of that in `spread`.
    ///
    /// The reading is taken in if there is an `innovation`, with its slopes.
    pub fn update(
        &mut self,
        loadings: &Dual,
        (variance, spread): (f64, &mut [f64]),
        innovation: Option<(f64, &[f64])>,
    ) -> (Gain, f64) {
        let (filter, count) = (&self.filter, spread.len().max(1));
        let gain = filter.gain(&loadings.value, &[variance]);
        let (total, column) = (gain.deviation(0).powi(2), loadings.value.transpose());
        // With u = P·hᵀ, the variance is S = h·u + R and the gain is k = u/S.
        let (shared, mut of_shared) = self.shared(loadings);
        let pairs = loadings.slopes.as_slice().chunks_exact(count).zip(of_shared.as_slice().chunks_exact(count));
        for (state, (of_loading, of_shared)) in pairs.enumerate() {
            axpy(spread, shared[state], of_loading);
            axpy(spread, column[state], of_shared);
        }
        let Some((innovation, of_innovation)) = innovation else { return (gain, total) };
        let weights = shared.transpose() / total;
        let pairs =
            self.mean.as_mut_slice().chunks_exact_mut(count).zip(of_shared.as_mut_slice().chunks_exact_mut(count));
        for ((mean, of_shared), &weight) in pairs.zip(&weights) {
            axpy(mean, innovation / total, of_shared);
            axpy(mean, -weight * innovation / total, spread);
            axpy(mean, weight, of_innovation);
            axpy(of_shared, -0.5 * weight, spread);
        }
        // dP loses M + Mᵀ, with M = (du − k·dS/2)·kᵀ.
        add_symmetric(&mut self.covariance, -1.0, &times(&of_shared, &weights), weights.len());
        self.filter.correct(&gain, &DVector::from_element(1, innovation / total.sqrt()));
        (gain, total)
    }

    /// u = P·hᵀ for a reading with the loadings h, and its slopes.
    fn shared(&self, loadings: &Dual) -> (DMatrix<f64>, DMatrix<f64>) {
        let (covariance, column) = (&self.filter.covariance, loadings.value.transpose());
        (covariance * &column, times(&self.covariance, &column) + times(&loadings.slopes, covariance))
    }

    /// Adds c·u·uᵀ to the covariance, which doubts the states as far as they act on a reading. Returns what it added.
    pub fn widen(&mut self, loadings: &Dual, (c, of_c): (f64, &[f64])) -> DMatrix<f64> {
        let (shared, mut half) = self.shared(loadings);
        half *= c;
        for (own, &entry) in half.as_mut_slice().chunks_exact_mut(of_c.len().max(1)).zip(&shared) {
            axpy(own, 0.5 * entry, of_c);
        }
        add_symmetric(&mut self.covariance, 1.0, &times(&half, &shared.transpose()), shared.len());
        let added = c * &shared * shared.transpose();
        self.filter.covariance += &added;
        added
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A matrix that is linear in one unknown.
    fn dual(rows: usize, base: &[f64], slopes: &[f64], at: f64) -> Dual {
        let value = DMatrix::from_fn(rows, base.len() / rows, |i, j| base[i + j * rows] + at * slopes[i + j * rows]);
        Dual { value, slopes: DMatrix::from_row_slice(1, slopes.len(), slopes) }
    }

    #[test]
    fn a_lag_diffuses_as_its_closed_form_says_however_stiff() {
        for rate in [1e-6, 0.3, 5.0, 1e9_f64] {
            let step = Diffusion::new(&dual(1, &[0.0], &[-1.0], rate), &dual(1, &[3.0], &[0.0], 0.0), 2.0);
            let noise = -3.0 * (-4.0 * rate).exp_m1() / (2.0 * rate);
            assert!((step.matrix.value[0] - (-2.0 * rate).exp()).abs() < 1e-7, "{rate}");
            assert!((step.matrix.slopes[0] + 2.0 * (-2.0 * rate).exp()).abs() < 1e-6, "{rate}");
            assert!((step.noise.value[0] / noise - 1.0).abs() < 1e-6, "{rate}");
        }
    }

    #[test]
    fn a_random_walk_feeds_a_lag_alike_in_any_unit() {
        // x' = gain·w − x, where w is a random walk of unit intensity.
        for gain in [1e-9, 1.0, 1e9] {
            let rates = dual(2, &[-1.0, 0.0, gain, 0.0], &[0.0; 4], 0.0);
            let step = Diffusion::new(&rates, &dual(2, &[0.0, 0.0, 0.0, 1.0], &[0.0; 4], 0.0), 1.0);
            let rise = -(-1.0_f64).exp_m1();
            assert!((step.matrix.value[(0, 1)] / (gain * rise) - 1.0).abs() < 1e-6, "{gain}");
            let variance = gain * gain * (1.0 - rise - rise * rise / 2.0);
            assert!((step.noise.value[(0, 0)] / variance - 1.0).abs() < 1e-6, "{gain}");
            assert!(balanced_norm(&rates.value) < 1.1, "{gain}");
        }
    }

    #[test]
    fn the_slopes_match_differences() {
        // The last innovation's variance and the mean, each with its slope.
        let run = |at: f64| {
            let rates = dual(2, &[-1.0, 0.4, 2.0, -0.3], &[0.2, -0.5, 0.1, 0.3], at);
            let step = Diffusion::new(&rates, &dual(2, &[0.5, 0.0, 0.0, 0.1], &[1.0, 0.0, 0.0, 0.2], at), 0.7);
            let (mut filter, mut last) = (Sensitivities::new(2, 1), (0.0, 0.0));
            for _ in 0..3 {
                filter.predict(&step, &step.transition());
                for loadings in [dual(1, &[1.0, 0.5], &[0.3, -0.2], at), dual(1, &[-0.2, 1.0], &[0.1, 0.4], at)] {
                    let (mut slopes, mut spread) = ([0.0], [0.6]);
                    let innovation = 1.0 - filter.shift(&loadings, &mut slopes);
                    let (_, total) =
                        filter.update(&loadings, (0.2 + 0.6 * at, &mut spread), Some((innovation, &[-slopes[0]])));
                    last = (total, spread[0]);
                }
            }
            [last, (filter.filter.mean[0], filter.mean[0]), (filter.filter.mean[1], filter.mean[1])]
        };
        for ((middle, above), below) in run(0.0).into_iter().zip(run(1e-5)).zip(run(-1e-5)) {
            assert!((middle.1 - (above.0 - below.0) / 2e-5).abs() < 1e-5, "{middle:?} {above:?} {below:?}");
        }
    }
}
