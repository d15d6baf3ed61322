//! One output's noise, as the filter follows it.

use serde::{Deserialize, Serialize};

use crate::monitor::statistics::{self, moments};

/// The noise is judged from about this many of the latest readings.
const NOISE_READINGS: f64 = 2000.0;

/// What is kept of one output from block to block.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Sensor {
    /// The noise of one residual in the opening, and the readings that a block had there.
    pub noise: f64,
    pub usual_count: f64,
    /// The model's last value, and the last innovation in standard deviations.
    pub value: Option<f64>,
    surprise: f64,
    /// Its white variance over that in the opening, and the means that this rests on.
    pub loudness: f64,
    readings: f64,
    /// How many of its means in a row were grossly off.
    pub gross: u32,
    /// When its readings first jumped as no tracked parameter would make them.
    pub jumped: Option<f64>,
}

impl Sensor {
    /// From the opening's residuals. It also gives their means over blocks of `size` rows.
    pub fn describe(residuals: &[f64], size: usize) -> (Self, Vec<f64>) {
        let counts = residuals.chunks(size).map(|block| block.iter().filter(|own| own.is_finite()).count() as f64);
        let usual_count = statistics::quantile(counts.filter(|&count| count > 0.0), 0.5).max(1.0);
        let mean = |block: &[f64]| match block.iter().filter(|own| own.is_finite()).count() as f64 {
            count if 2.0 * count > usual_count => moments(block.iter().copied()).0,
            _ => f64::NAN,
        };
        let noise = statistics::noise(residuals.iter().copied());
        let sensor = Self {
            noise,
            usual_count,
            value: None,
            surprise: 0.0,
            loudness: 1.0,
            readings: 50.0,
            gross: 0,
            jumped: None,
        };
        (sensor, residuals.chunks(size).map(mean).collect())
    }

    /// Follows the white noise by the differences of successive innovations, in which a lagging estimate does not show.
    pub fn listen(&mut self, surprise: f64) {
        self.readings = (self.readings + 1.0).min(NOISE_READINGS);
        let ratio = 0.5 * (surprise - self.surprise).powi(2);
        self.loudness = (self.loudness * (1.0 + (ratio - 1.0) / self.readings)).clamp(0.5, 1e4);
        self.surprise = surprise;
    }
}
