//! The spectrum of one channel's noise, from its residuals.
//!
//! A fit takes out of the residuals just the frequencies that decide its error, so their own spectrum is too low where
//! it matters. Instead, each of a few hundred candidate spectra is passed through the fit, which gives the energy that
//! it would leave in each band of frequencies, and is weighted by the (Whittle) likelihood of the energy that is there.

use std::f64::consts::PI;
use std::ops::Range;

use nalgebra::{DMatrix, DVector};

use super::Z95;

/// The prior probability that the noise is white.
const WHITE: f64 = 0.7;
/// The other candidates are 1 + a·φ/max φ, with a = 1, 4, ..., 4¹²,
const HEIGHT_STEP: f64 = 4.0;
const HEIGHTS: usize = 13;
/// as long as a·min φ/max φ stays below this: beyond it, only the scale would change.
const HIGHEST_FLOOR: f64 = 16.0;
/// The corners of φ are this frequency times powers of √2, in half-waves a record.
const LOWEST_CORNER: f64 = 0.25;
const LOWEST_RINGING: f64 = 2.0;
/// The frequency that stands for the mean of a record.
const LOWEST_FREQUENCY: f64 = 0.35;
/// A candidate whose log-probability is this far below the best one's does not count.
const NEGLIGIBLE: f64 = 12.0;
/// A band with fewer degrees of freedom is all taken by the fit.
const TAKEN: f64 = 0.01;

/// Lag and drift, smooth misfit, and ringing, as functions of (frequency/corner)².
const SHAPES: [fn(f64) -> f64; 3] =
    [|x| 1.0 / (1.0 + x), |x| (1.0 + x).powi(-3), |x| 1.0 / ((1.0 - x).powi(2) + x / 9.0)];

/// A channel's cosine coefficients, summed in bands that widen by a fifth each.
pub(super) struct Bands {
    edges: Vec<usize>,
    /// Of the residuals.
    energy: DVector<f64>,
    /// tr(A_b), where A_b is QᵀQ over band b.
    leverage: DVector<f64>,
    /// The energy that unit noise in band c leaves in band b: δ(n_b − 2 tr A_b) + tr(A_b A_c).
    transfer: DMatrix<f64>,
    /// What is left of tr(A_b): the energy that noise elsewhere leaves in band b, through the unknowns that it shares.
    leak: DVector<f64>,
}

/// A spectrum at its best scale, and the logarithm of its posterior probability.
struct Candidate {
    spectrum: DVector<f64>,
    score: f64,
}

impl Bands {
    /// For parts of up to `length` rows.
    pub fn new(length: usize) -> Self {
        let next = |&edge: &usize| (edge < length).then(|| length.min(edge + 1 + edge / 5));
        let edges: Vec<usize> = std::iter::successors(Some(0), next).collect();
        let zero = DVector::zeros(edges.len() - 1);
        let transfer = DMatrix::zeros(zero.len(), zero.len());
        Self { edges, transfer, energy: zero.clone(), leverage: zero.clone(), leak: zero }
    }

    fn length(&self) -> usize {
        self.edges[self.edges.len() - 1]
    }

    /// The coefficients in each band, for a part of `length` rows.
    pub fn split(&self, length: usize) -> impl Iterator<Item = Range<usize>> {
        let first = move |edge: usize| (edge * length).div_ceil(self.length());
        self.edges.windows(2).map(move |band| first(band[0])..first(band[1]))
    }

    /// Adds a part, with A_b and the coefficients of each band. `filled` is the share of its rows that were read.
    pub fn add(&mut self, grams: Vec<(DMatrix<f64>, Range<usize>)>, residuals: &[f64], filled: f64) {
        let occupied = || grams.iter().enumerate().filter(|(_, (_, rows))| !rows.is_empty());
        for (b, (gram, rows)) in occupied() {
            let leverage = gram.trace();
            self.energy[b] += residuals[rows.clone()].iter().map(|r| r * r).sum::<f64>();
            self.leverage[b] += leverage;
            self.leak[b] += leverage;
            self.transfer[(b, b)] += filled * rows.len() as f64 - 2.0 * leverage;
            for (c, (other, _)) in occupied() {
                let passed = gram.dot(other);
                self.transfer[(b, c)] += passed;
                self.leak[b] -= passed;
            }
        }
    }

    /// For each band, the variance that gives its coefficient the same 95% interval as the mixture of candidates does.
    pub fn spectrum(&self) -> Vec<f64> {
        let candidates = self.candidates();
        let best = candidates.iter().map(|candidate| candidate.score).fold(f64::NEG_INFINITY, f64::max);
        let counts = candidates.iter().filter(|candidate| candidate.score > best - NEGLIGIBLE);
        let weighted: Vec<(f64, &DVector<f64>)> = counts.map(|c| ((c.score - best).exp(), &c.spectrum)).collect();
        let band = |b: usize| covering_variance(weighted.iter().map(|(weight, spectrum)| (*weight, spectrum[b])));
        (0..self.energy.len()).map(band).collect()
    }

    fn candidates(&self) -> Vec<Candidate> {
        // Noise elsewhere is taken to be like this channel's, at the frequencies that the unknowns occupy.
        let occupied = &self.leverage / self.leverage.sum().max(f64::MIN_POSITIVE);
        let transfer = (&self.transfer + &self.leak * occupied.transpose()).map(|passed| passed.max(0.0));
        let freedom = transfer.column_sum();
        let seen: Vec<usize> = (0..freedom.len()).filter(|&b| freedom[b] > TAKEN).collect();
        let total: f64 = seen.iter().map(|&b| freedom[b]).sum();
        // The best scale of 1 + height·φ and its log-likelihood, where `passed` is what φ leaves in each band.
        let judge = |height: f64, passed: &DVector<f64>| {
            let (mut spread, mut energy) = (0.0, 0.0);
            for &b in &seen {
                let expected = 1.0 + height * passed[b] / freedom[b];
                spread += freedom[b] * expected.ln();
                energy += self.energy[b] / expected;
            }
            let scale = (energy / total).max(f64::MIN_POSITIVE);
            (scale, -0.5 * (spread + total * scale.ln()))
        };
        let (scale, likelihood) = judge(0.0, &freedom);
        let mut best = likelihood + WHITE.ln();
        let mut candidates = vec![Candidate { spectrum: DVector::repeat(freedom.len(), scale), score: best }];
        let shapes = self.shapes();
        for shape in &shapes {
            let (passed, floor) = (&transfer * shape, shape.min());
            let heights =
                (0..HEIGHTS).map(|i| HEIGHT_STEP.powi(i as i32)).filter(|height| height * floor <= HIGHEST_FLOOR);
            let prior = ((1.0 - WHITE) / (shapes.len() * heights.clone().count()) as f64).ln();
            let mut last = f64::NEG_INFINITY;
            for height in heights {
                let (scale, likelihood) = judge(height, &passed);
                let score = likelihood + prior;
                best = best.max(score);
                if score > best - NEGLIGIBLE {
                    candidates.push(Candidate { spectrum: shape.map(|phi| scale * (1.0 + height * phi)), score });
                } else if score < last {
                    break;
                }
                last = score;
            }
        }
        candidates
    }

    /// Each φ/max φ, at the middle of each band.
    fn shapes(&self) -> Vec<DVector<f64>> {
        let length = self.length() as f64;
        let frequency = |b: usize, _| {
            let middle = ((self.edges[b] + self.edges[b + 1] - 1) as f64 / 2.0).max(LOWEST_FREQUENCY);
            2.0 * length / PI * (PI * middle / (2.0 * length)).sin()
        };
        let frequencies = DVector::from_fn(self.energy.len(), frequency);
        let corners = (0..).map(|i| LOWEST_CORNER * 2.0_f64.powf(f64::from(i) / 2.0)).take_while(|&c| c < length / 2.0);
        let mut shapes = Vec::new();
        for corner in corners {
            for shape in &SHAPES[..if corner < LOWEST_RINGING { 2 } else { 3 }] {
                let phi = frequencies.map(|frequency| shape((frequency / corner).powi(2)));
                shapes.push(&phi / phi.max());
            }
        }
        shapes
    }
}

/// The variance of the normal distribution that has the same 95% interval as a mixture of (weight, variance).
fn covering_variance(mixture: impl Iterator<Item = (f64, f64)> + Clone) -> f64 {
    // Variances within a factor of √2 or so act as their mean, and their leading bits say which those are.
    let octave = |variance: f64| (variance.to_bits() >> 51) as usize;
    let ends = |(low, high): (usize, usize), (_, variance)| (low.min(octave(variance)), high.max(octave(variance)));
    let (low, high) = mixture.clone().fold((usize::MAX, 0), ends);
    let mut pooled = vec![(0.0, 0.0); (high + 1).saturating_sub(low)];
    for (weight, variance) in mixture {
        let (total, sum) = &mut pooled[octave(variance) - low];
        (*total, *sum) = (*total + weight, *sum + weight * variance);
    }
    let pooled: Vec<(f64, f64)> =
        pooled.iter().filter(|bin| bin.0 > 0.0).map(|(total, sum)| (*total, (2.0 * sum / total).sqrt())).collect();
    let wanted = 0.95 * pooled.iter().map(|bin| bin.0).sum::<f64>();
    // The share that ±h covers is concave in h, so Newton's steps from 0 rise to the answer and never pass it.
    let mut half_width = 0.0;
    for _ in 0..100 {
        let (mut covered, mut slope) = (0.0, 0.0);
        for &(weight, width) in &pooled {
            let x = half_width / width;
            covered += weight * libm::erf(x);
            slope += weight * std::f64::consts::FRAC_2_SQRT_PI * (-x * x).exp() / width;
        }
        let step = (wanted - covered) / slope;
        half_width += step;
        if step < 1e-3 * half_width {
            break;
        }
    }
    (half_width / Z95).powi(2)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mixture_is_as_wide_as_its_quantile() {
        assert!((covering_variance([(3.0, 7.0)].into_iter()) - 7.0).abs() < 1e-3);
        // The narrow nine tenths are all covered, so half of the wide tenth must be: 0.67449 standard deviations.
        let variance = covering_variance([(0.9, 1e-6), (0.1, 1e6)].into_iter());
        assert!((Z95 * variance.sqrt() - 674.49).abs() < 0.1, "{variance}");
    }
}
