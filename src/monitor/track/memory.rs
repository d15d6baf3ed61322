//! How fast each tracked parameter is forgotten, and how that is chosen from the data.
//!
//! A parameter that gains the information I in a unit of time is remembered for a time M if it is taken as a random walk
//! whose variance grows by 1/(I·M²) in a unit of time. A filter with the right M corrects its estimate up and down at
//! random. One that lags corrects it the same way row after row, and that shortens M. Otherwise M grows.

use serde::{Deserialize, Serialize};

use super::numbers::Numbers;
use crate::monitor::vectors::{add_scaled, dot, inverse};

/// Corrections are summed over each of these numbers of rows, so that a jump shows soon and a creep shows at all.
const SPANS: [f64; 5] = [8.0, 32.0, 128.0, 512.0, 2048.0];
/// A sum of corrections shows a lag from this many of its standard deviations on.
const LAGGING: f64 = 2.25;
/// In one span, a lag shortens the logarithm of the memory by this much for each standard deviation beyond that.
const SHORTENING: f64 = 1.0;
/// Without a lag, the memory grows by this share of the time that passes.
const GROWTH: f64 = 0.1;
/// No span and no memory is shorter.
const FEWEST_BLOCKS: f64 = 2.0;

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Memory {
    /// For each tracked parameter, in the model's time.
    pub lengths: Numbers,
    /// Whether the study gave the length.
    pub given: bool,
    longest: f64,
    /// The time from one correction to the next, and the rows that each takes.
    spacing: f64,
    block: usize,
    /// The size of each parameter, by which it is never in more doubt.
    sizes: Numbers,
    /// The inverse of the noise's covariance, by output and output.
    weights: Numbers,
    /// The information on the parameters in all `rows` so far.
    information: Numbers,
    rows: f64,
    /// By parameter and span: the fading sum of corrections, and its variance.
    sums: Numbers,
    variances: Numbers,
}

impl Memory {
    pub fn new(
        given: Option<f64>,
        longest: f64,
        (spacing, block): (f64, usize),
        sizes: Numbers,
        weights: Numbers,
    ) -> Self {
        let (count, longest) = (sizes.len(), longest.max(FEWEST_BLOCKS * spacing));
        Self {
            lengths: Numbers::filled(count, given.unwrap_or(longest)),
            given: given.is_some(),
            longest,
            spacing,
            block,
            sizes,
            weights,
            information: Numbers::filled(count * count, 0.0),
            rows: 0.0,
            sums: Numbers::filled(count * SPANS.len(), 0.0),
            variances: Numbers::filled(count * SPANS.len(), 0.0),
        }
    }

    /// Takes in a row's `slopes[parameter][output]`, which are 0 for an output without a reading.
    pub fn learn(&mut self, slopes: &[Vec<f64>]) {
        for (own, information) in slopes.iter().zip(self.information.chunks_exact_mut(slopes.len())) {
            let weighted: Vec<f64> = self.weights.chunks_exact(own.len()).map(|weights| dot(weights, own)).collect();
            information.iter_mut().zip(slopes).for_each(|(sum, other)| *sum += dot(&weighted, other));
        }
        self.rows += 1.0;
    }

    /// The covariance of the parameters as one ordinary row gives them.
    fn of_one_row(&self) -> Vec<f64> {
        let count = self.sizes.len();
        let mut information = vec![0.0; count * count];
        add_scaled(&mut information, self.rows.max(1.0).recip(), &self.information);
        // The whole record so far is taken to say at least that a parameter is of its size.
        (0..count).for_each(|j| information[j * (count + 1)] += self.sizes[j].powi(-2) / self.rows.max(1.0));
        inverse(&information, count, 1e-10).unwrap_or_else(|| vec![0.0; count * count])
    }

    /// The covariance of the parameters' change in this time. A given memory fades all their combinations alike, as
    /// least squares with forgetting does. A chosen one lets each parameter go its own way.
    pub fn drift(&self, time: f64) -> Vec<f64> {
        let (count, mut covariance) = (self.sizes.len(), self.of_one_row());
        for (k, entry) in covariance.iter_mut().enumerate() {
            let counts = self.given || k / count == k % count;
            *entry *= if counts { time * self.spacing / self.lengths[k / count].powi(2) } else { 0.0 };
        }
        covariance
    }

    /// The variance of each parameter's jump, if a row that is off by this chi-square is to be put down to it.
    pub fn jump(&self, chi_square: f64) -> Vec<f64> {
        let (count, one) = (self.sizes.len(), self.of_one_row());
        (0..count).map(|j| (chi_square * one[j * (count + 1)]).min(self.sizes[j].powi(2))).collect()
    }

    /// Takes a row's correction to a parameter, and the variance that a filter with the right memory would give it.
    pub fn adapt(&mut self, parameter: usize, correction: f64, variance: f64) {
        let mut shortening: f64 = 0.0;
        for (k, span) in (parameter * SPANS.len()..).zip(SPANS) {
            let span = (span / self.block as f64).max(FEWEST_BLOCKS);
            let fading = 1.0 - span.recip();
            self.sums[k] = fading * self.sums[k] + correction;
            self.variances[k] = fading * fading * self.variances[k] + variance;
            let excess = self.sums[k].abs() / self.variances[k].sqrt() - LAGGING;
            if excess > 0.0 {
                shortening = shortening.max(SHORTENING * excess.min(LAGGING) / span);
                // What has been acted on is not held against the new memory.
                self.sums[k] *= 1.0 - (excess / (excess + LAGGING)) / span;
            }
        }
        if !self.given {
            let length = self.lengths[parameter] * (-shortening).exp() + GROWTH * self.spacing;
            self.lengths[parameter] = length.clamp(FEWEST_BLOCKS * self.spacing, self.longest);
        }
    }

    /// The share of a parameter's past that is left after one row.
    pub fn fading(&self, parameter: usize) -> f64 {
        (-self.spacing / self.lengths[parameter]).exp()
    }

    /// Lets the memory grow as long as this.
    pub fn allow(&mut self, length: f64) {
        self.longest = self.longest.max(length);
    }
}
