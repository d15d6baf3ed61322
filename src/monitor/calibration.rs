//! All that a baseline tells of a plant: its parameters, its sensors, its time scales and the error of its model.

use nalgebra::DVector;
use serde::{Deserialize, Serialize};

use super::block::{Block, Grid, means};
use super::model_error::ModelError;
use super::plant::{Cursor, Plant};
use super::sensors::Sensor;
use crate::base::Numbers;
use crate::integrate::Accuracy;
use crate::screen::Stops;

/// A mean needs this share of the readings that a block usually has.
const FEWEST_READINGS: f64 = 0.125;
/// A parameter seldom changes by more than this many times its size, so a larger change needs more evidence.
const LARGE_CHANGE: f64 = 20.0;
/// A sensor's offset is within its span: its usual reading, or this many times its spread.
const SPAN: f64 = 10.0;
/// With an error of gain an input reads from half to twice the truth, and an output up to twice. That of the first is a
/// share of the reading, and that of the second a share of the truth.
const GAINS: [[f64; 2]; 2] = [[-1.0, 0.5], [-1.0, 1.0]];

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct Calibration {
    /// A value for each of the model's parameters, and for each state's `start` or NaN.
    pub parameters: Numbers,
    pub start: Numbers,
    /// The size of each parameter that its errors are shares of; 0 for one that has none.
    pub sizes: Vec<f64>,
    /// `None` is that of a simulation.
    pub accuracy: Option<Accuracy>,
    pub sensors: Vec<Sensor>,
    pub grid: Grid,
    /// How long after a stop, and before one, the readings do not count.
    pub settling_time: f64,
    pub stopping_time: f64,
    /// How many states carry something from one block into the next: all of them, or none.
    pub carried: usize,
    /// How far off each state may be after a pause.
    pub lost: Vec<f64>,
    /// Whether the model is taken to be right, for want of a baseline.
    pub exact: bool,
    pub error: ModelError,
    /// The loads of the baseline's blocks, one block after another.
    pub seen: Numbers,
}

impl Calibration {
    /// Each state's `start`, as the integrator takes them.
    pub fn start(&self) -> Vec<Option<f64>> {
        self.start.iter().map(|&value| Some(value).filter(|value| !value.is_nan())).collect()
    }

    pub fn accuracy(&self) -> Accuracy {
        self.accuracy.unwrap_or(Accuracy::SIMULATION)
    }

    /// That of each output.
    pub fn noises(&self, plant: &Plant) -> Vec<f64> {
        self.sensors[plant.inputs.len()..].iter().map(|sensor| sensor.noise).collect()
    }

    pub fn cursor(&self) -> Cursor {
        Cursor { state: None, stops: Stops::new(self.settling_time) }
    }

    /// Whether so many readings of a sensor make a mean.
    pub fn is_enough(&self, sensor: usize, count: usize) -> bool {
        let Sensor { noise, rate, .. } = self.sensors[sensor];
        noise > 0.0 && count as f64 > FEWEST_READINGS * rate * self.grid.width
    }

    /// The least and the greatest change of a signal that can happen.
    pub fn possible(&self, plant: &Plant, signal: usize) -> [f64; 2] {
        match plant.sensor_of(signal).map(|(sensor, gain)| (&self.sensors[sensor], gain)) {
            Some((_, true)) => GAINS[usize::from(signal >= plant.offset(plant.inputs.len()))],
            Some((sensor, false)) => {
                let span = (sensor.mean - sensor.zero).abs().max(SPAN * sensor.spread.max(sensor.noise));
                if span > 0.0 { [-span, span] } else { [f64::NEG_INFINITY, f64::INFINITY] }
            }
            None => [plant.quantity(signal).min, plant.quantity(signal).max].map(|end| end - self.parameters[signal]),
        }
    }

    /// A signal's change as the model is run with it. Many a model is singular at a bound, so it stops short of that.
    pub fn runnable(&self, plant: &Plant, signal: usize, change: f64) -> f64 {
        const WITHIN_RANGE: f64 = 0.95;
        let [low, high] = self.possible(plant, signal);
        change.max(WITHIN_RANGE * low).min(WITHIN_RANGE * high)
    }

    /// The largest change of a signal that is no surprise.
    pub fn plausible(&self, plant: &Plant, signal: usize) -> f64 {
        let [low, high] = self.possible(plant, signal);
        self.size(plant, signal).map_or(f64::INFINITY, |size| LARGE_CHANGE * size).min(high.max(-low))
    }

    /// How large a parameter is, if its value or its declaration says.
    pub fn size(&self, plant: &Plant, signal: usize) -> Option<f64> {
        Some(self.sizes.get(signal)?.max(plant.quantity(signal).nominal.unwrap_or(0.0))).filter(|&size| size > 0.0)
    }

    /// Each input's load in a block.
    pub fn loads(&self, block: &Block) -> Vec<f64> {
        self.sensors.iter().zip(&block.readings).take(block.square_loads.len()).map(|(own, &u)| own.load(u)).collect()
    }

    /// What wander is multiplied by at these loads: 1 among those of the baseline, and then in proportion to the
    /// distance from them.
    pub fn remoteness(&self, loads: &[f64]) -> f64 {
        /// One block or two may have seen a load by accident, so the distance is that to the third nearest.
        const NEIGHBOUR: usize = 2;
        /// Blocks of the baseline are about one unit of load apart.
        const NEAR: f64 = 1.0;
        /// At this distance beyond that, about the baseline's own range, the variance has doubled.
        const REACH: f64 = 2.0;
        let square = |seen: &[f64]| seen.iter().zip(loads).map(|(a, b)| (a - b).powi(2)).sum::<f64>();
        let mut squares: Vec<f64> = self.seen.chunks_exact(loads.len().max(1)).map(square).collect();
        if squares.len() <= NEIGHBOUR {
            return 1.0;
        }
        let distance = squares.select_nth_unstable_by(NEIGHBOUR, f64::total_cmp).1.sqrt();
        ((distance - NEAR).max(0.0) / REACH).hypot(1.0)
    }

    /// Some `effects` on the means of some blocks, in units of their noise.
    pub fn in_noise(&self, blocks: &[Block], effects: impl IntoIterator<Item = f64>) -> DVector<f64> {
        let noises = means(blocks).map(|(b, mean)| self.sensors[blocks[b].square_loads.len() + mean.output].noise);
        Vec::from_iter(effects.into_iter().zip(noises).map(|(effect, noise)| effect / noise)).into()
    }
}
