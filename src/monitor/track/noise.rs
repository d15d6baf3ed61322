//! Healthy residuals as white noise and slow wander, each correlated across the outputs.
//!
//! Noise on an input shows in several outputs at once, and what the model lacks shows as wander. The white part comes
//! from the differences of successive residuals. In coordinates where it is the identity, each principal axis of the
//! residuals' covariance is one first-order wander, with the variance that is left over.

use nalgebra::DMatrix;
use serde::{Deserialize, Serialize};

use super::numbers::Numbers;
use crate::monitor::statistics::{moments, quantile};
use crate::monitor::vectors::dot;

/// No reading is trusted to a smaller share of its size, which is the integrator's error.
const FINEST: f64 = 1e-5;
/// Residuals are cut off at this many times their ninth decile, about five standard deviations.
const CUT: f64 = 3.0;
/// A few hundred means can hide a wander of this variance and this length, so a cautious description assumes it.
const LEAST_WANDER: [f64; 2] = [0.5, 4.0];
const FEWEST_READINGS: usize = 5;

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Noise {
    /// Whether an output had readings enough to be described. The others are not used.
    pub described: Vec<bool>,
    /// The covariance of the white part, by output and output.
    pub white: Numbers,
    /// The effect of a wander of unit variance, by output and wander.
    pub mixing: Numbers,
    /// The time constant of each wander.
    pub times: Numbers,
}

impl Noise {
    /// `residuals[output][row]` is NaN where there is none, `sizes` are those of the readings, and rows are `spacing` apart.
    pub fn describe(residuals: &[Vec<f64>], sizes: &[f64], spacing: f64, cautious: bool) -> Self {
        let count = residuals.len();
        let readings: Vec<usize> = residuals.iter().map(|own| own.iter().filter(|r| r.is_finite()).count()).collect();
        let held: Vec<Vec<f64>> = residuals.iter().map(|own| centred_and_held(own)).collect();
        let rows = held[0].len() as f64;
        let steps: Vec<Vec<f64>> =
            held.iter().map(|own| cut(own.windows(2).map(|pair| pair[1] - pair[0]).collect())).collect();
        let white = DMatrix::from_fn(count, count, |i, j| {
            let product = dot(&steps[i], &steps[j]) / (2.0 * ((readings[i] * readings[j]).max(1) as f64).sqrt());
            if i == j { 1.001 * product + (FINEST * sizes[i]).powi(2).max(1e-200) } else { product }
        });
        let (mut mixing, mut times) = (Numbers::filled(count * count, 0.0), Numbers::filled(count, spacing));
        let root = white.clone().cholesky().map(|factors| factors.l());
        if let Some((whitening, root)) = root.and_then(|root| Some((root.clone().try_inverse()?, root))) {
            let total = DMatrix::from_fn(count, count, |i, j| dot(&held[i], &held[j]) / rows);
            let axes = (&whitening * total * whitening.transpose()).symmetric_eigen();
            let (to_axes, from_axes) = (axes.eigenvectors.transpose() * whitening, root * &axes.eigenvectors);
            for axis in 0..count {
                let along = |row: usize| (0..count).map(|o| to_axes[(axis, o)] * held[o][row]).sum();
                let series: Vec<f64> = (0..held[0].len()).map(along).collect();
                let [least, shortest] = if cautious { LEAST_WANDER } else { [0.0, 1.0] };
                let variance = (axes.eigenvalues[axis] - 1.0).max(least);
                times[axis] = spacing * correlation_length(&series, variance).max(shortest);
                (0..count).for_each(|o| mixing[o * count + axis] = from_axes[(o, axis)] * variance.sqrt());
            }
        }
        let described = readings.iter().map(|&readings| readings >= FEWEST_READINGS).collect();
        Self { described, white: Numbers(white.as_slice().to_vec()), mixing, times }
    }

    /// The covariance that white noise would need to disturb a mean over `length` as much as this noise does.
    pub fn equivalent(&self, length: f64, spacing: f64) -> Vec<f64> {
        let count = self.times.len();
        let wander = |i: usize, j: usize| {
            let each = self.times.iter().enumerate().map(|(axis, &time)| {
                let rows = 2.0 * time * length / (time + length) / spacing;
                rows * self.mixing[i * count + axis] * self.mixing[j * count + axis]
            });
            each.sum::<f64>()
        };
        (0..count * count).map(|k| self.white[k] + wander(k / count, k % count)).collect()
    }
}

fn cut(mut values: Vec<f64>) -> Vec<f64> {
    let limit = CUT * quantile(values.iter().map(|value| value.abs()).filter(|&size| size > 0.0), 0.9);
    values.iter_mut().for_each(|value| *value = value.clamp(-limit, limit));
    values
}

/// The residuals about their mean, each standing until the next.
fn centred_and_held(residuals: &[f64]) -> Vec<f64> {
    let middle = quantile(residuals.iter().copied(), 0.5);
    let residuals = cut(residuals.iter().map(|residual| residual - middle).collect());
    let (mean, mut last) = (moments(residuals.iter().copied()).0, 0.0);
    let hold = |residual: f64| {
        last = if residual.is_finite() { residual - mean } else { last };
        last
    };
    residuals.into_iter().map(hold).collect()
}

/// The lag in rows at which the autocovariance of a wander with this variance has fallen to 1/e.
fn correlation_length(series: &[f64], variance: f64) -> f64 {
    let mut lag = 1;
    while 8 * lag < series.len() && dot(series, &series[lag..]) / series.len() as f64 > variance / std::f64::consts::E {
        lag += 1 + lag / 4;
    }
    lag as f64
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tells_wander_from_white_noise() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut normal = move || (0..12).map(|_| random.f64()).sum::<f64>() - 6.0;
        let (decay, mut wander) = ((-1.0_f64 / 50.0).exp(), 0.0);
        let residual = |_| {
            wander = decay * wander + (1.0 - decay * decay).sqrt() * normal();
            0.2 * wander + 0.3 * normal()
        };
        let noise = Noise::describe(&[(0..50_000).map(residual).collect()], &[1.0], 2.0, false);
        assert!((noise.white[0].sqrt() - 0.3).abs() < 0.01, "{noise:?}");
        assert!((noise.mixing[0].abs() - 0.2).abs() < 0.02 && (70.0..140.0).contains(&noise.times[0]), "{noise:?}");
    }
}
