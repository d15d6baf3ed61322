//! The measured columns as the baseline saw them.

use serde::{Deserialize, Serialize};

use super::plant::Plant;
use crate::base::number::count;
use crate::data::Record;
use crate::language::Quantity;
use crate::screen::{moments, noise, stands_out};

/// An input that rested in the baseline counts as having varied by this share, about what a controller lets it.
const LEAST_SPREAD: f64 = 0.02;
/// Relative noise is no smaller than at this share of the usual reading, so that a reading of 0 is not exact.
pub const LEAST_READING: f64 = 1e-3;

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct Sensor {
    /// The reading that an error of gain leaves alone.
    pub zero: f64,
    pub mean: f64,
    pub spread: f64,
    /// The standard deviation of one reading at its usual size. It is 0 for an input that is exact, and for an output
    /// that the baseline hardly measured, which is not used.
    pub noise: f64,
    /// Whether the study gives the noise, and whether it says that it is in proportion to the reading.
    pub stated: bool,
    pub relative: bool,
    /// How many readings it gives in a unit of running time.
    pub rate: f64,
}

/// The reading that an error of gain leaves alone.
pub fn zero(quantity: &Quantity) -> f64 {
    if quantity.unit.as_deref() == Some("K") && !quantity.difference { 273.15 } else { 0.0 }
}

impl Sensor {
    /// From its readings in the rows that count, which may hold NaN.
    pub fn describe(quantity: &Quantity, readings: impl Iterator<Item = f64>) -> Self {
        let mut values: Vec<f64> = readings.filter(|value| !value.is_nan()).collect();
        let noise = noise(values.iter().copied());
        values.sort_unstable_by(f64::total_cmp);
        // Spikes are no part of the range.
        let (mean, spread) = moments(values[values.len() / 100..values.len() - values.len() / 100].iter().copied());
        Self { zero: zero(quantity), mean, spread, noise, stated: false, relative: false, rate: 0.0 }
    }

    /// Makes an output's noise no more than that of its `count` residuals, since a reading that moves fast looks noisy.
    pub fn settle_noise(&mut self, of_residuals: f64, count: usize) {
        /// Fewer readings give no second differences to speak of.
        const FEWEST_READINGS: usize = 5;
        /// No reading is trusted beyond the integrator's error, as shares of its spread and of its size.
        const FINEST: [f64; 2] = [1e-3, 1e-5];
        let least = (FINEST[0] * self.spread).max(FINEST[1] * self.mean.abs()).max(f64::MIN_POSITIVE.sqrt().sqrt());
        self.noise = match self.noise {
            _ if count < FEWEST_READINGS => 0.0,
            noise if self.stated => noise,
            // Coarse rounding hides the noise in the readings, but not in the residuals.
            0.0 => of_residuals.max(least),
            noise => noise.min(of_residuals).max(least),
        };
    }

    /// What the noise is multiplied by at a reading. Many sensors' errors grow with it; none is trusted to shrink
    /// unless the study says so.
    pub fn noise_scale(&self, reading: f64) -> f64 {
        let (usual, least) = (self.mean.hypot(self.spread), if self.relative { LEAST_READING } else { 1.0 });
        if usual > 0.0 { (reading.abs() / usual).max(least) } else { 1.0 }
    }

    /// A reading's distance from the baseline's mean, in its standard deviations.
    pub fn load(&self, reading: f64) -> f64 {
        let unit = self.spread.max(LEAST_SPREAD * (self.mean - self.zero).abs());
        if unit > 0.0 { (reading - self.mean) / unit } else { 0.0 }
    }

    /// Whether the middle one of three readings is a spike.
    pub fn is_spike(&self, readings: [f64; 3]) -> bool {
        stands_out(readings, self.noise * self.noise_scale(readings[0]))
    }
}

/// Settles the noise of outputs that so many `unmeasured` inputs were fitted to. Their residuals, which have the noises
/// `left`, tell only a common factor of it, and the result is the least that is assumed.
pub fn scale_together(outputs: &mut [Sensor], left: &[f64], unmeasured: usize) {
    let ratios =
        Vec::from_iter(outputs.iter().zip(left).map(|(own, left)| left / own.noise).filter(|ratio| ratio.is_finite()));
    let square = ratios.iter().map(|ratio| ratio * ratio).sum::<f64>() / ratios.len().saturating_sub(unmeasured) as f64;
    for sensor in outputs.iter_mut().filter(|sensor| !sensor.stated) {
        (sensor.noise, sensor.stated) =
            (sensor.noise * if square.is_normal() { square.sqrt().min(1.0) } else { 1.0 }, true);
    }
}

/// Blanks the lone spikes of some columns among the `active` rows, and lists them as left out.
pub fn remove_spikes(record: &mut Record, plant: &Plant, sensors: &[Sensor], active: &[usize]) {
    let (mut total, mut places) = (0, Vec::new());
    for (quantity, sensor) in plant.sensors().zip(sensors) {
        let Some(column) = record.columns.iter_mut().find(|column| column.name == quantity.name) else { continue };
        let read: Vec<usize> = active.iter().copied().filter(|&row| !column.values[row].is_nan()).collect();
        let is_spike = |rows: &&[usize]| sensor.is_spike([0, 1, 2].map(|k| column.values[rows[k]]));
        let spikes: Vec<usize> = read.windows(3).filter(is_spike).map(|rows| rows[1]).collect();
        spikes.iter().for_each(|&row| column.values[row] = f64::NAN);
        total += spikes.len();
        places.extend((!spikes.is_empty()).then(|| format!("{} in `{}`", spikes.len(), column.name)));
    }
    record.left_out.extend((total > 0).then(|| format!("{} ({})", count(total, "spike"), places.join(", "))));
}

/// A pump that is off or a valve that is wide open reads the same for as long as it likes.
pub fn is_at_rest(quantity: &Quantity, reading: f64) -> bool {
    [0.0, quantity.min, quantity.max].contains(&reading)
}

/// A move from a value to a goal that goes no more than halfway to a bound, where the model may have no meaning.
pub fn towards(value: f64, goal: f64, quantity: &Quantity) -> f64 {
    goal.max(value.min(0.5 * (value + quantity.min))).min(value.max(0.5 * (value + quantity.max)))
}
