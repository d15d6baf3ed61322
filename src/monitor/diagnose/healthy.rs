//! The covariance of a healthy plant's block means: white noise, each sensor's slow wander, and the allowance.

use nalgebra::{DMatrix, DVector};

use super::blocks::{Averages, Course, Piece};
use super::filter::{Filter, Row, Transition};
use super::plant::Plant;
use crate::monitor::allowance::{DEPENDENCE, GAIN, LAG, OFFSET, PARAMETER, SIGNATURE};

/// The standard deviation of an onset, in blocks, since the search tries only their starts.
const MISTIMED: f64 = 0.25;
/// A baseline is a small sample of the wander, so it is taken this much larger.
const CAUTION: f64 = 1.3;

/// What is fitted to the baseline, as natural logarithms of ratios to their usual values.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Scatter([f64; 5]);

/// The usual value and the range of: the outputs' noise and the inputs' noise, over what second differences give;
/// the wander, over the noise; the blocks that it lasts; the dependence on the inputs, over its prior.
const RANGES: [[f64; 3]; 5] =
    [[1.0, 0.7, 30.0], [1.0, 0.01, 3.0], [0.2, 0.1, 100.0], [6.0, 1.0, 30.0], [1.0, 1.0, 30.0]];

impl Scatter {
    fn values(&self) -> [f64; 5] {
        std::array::from_fn(|k| RANGES[k][0] * self.0[k].exp())
    }
}

pub(super) struct Healthy<'a> {
    pub plant: &'a Plant,
    /// The size of each free parameter that its errors are shares of.
    pub sizes: Vec<f64>,
    /// How many blocks the baseline has.
    pub baseline: usize,
}

impl Healthy<'_> {
    /// The scatter under which `residuals`, those of the baseline, are most likely, by a compass search.
    pub fn fit(&self, averages: &Averages, residuals: &[f64]) -> Scatter {
        /// The deviance that a factor of e from the usual value must gain, where the baseline says little.
        const RELUCTANCE: f64 = 3.0;
        const MOST_SWEEPS: usize = 12;
        let cost = |scatter: &Scatter| {
            let filter = self.build(averages, self.baseline, scatter.values(), &Course::default());
            filter.deviance(residuals) + RELUCTANCE * scatter.0.iter().map(|log| log.abs()).sum::<f64>()
        };
        let mut best = (Scatter::default(), cost(&Scatter::default()));
        for stride in [0.6, 0.2] {
            for _ in 0..MOST_SWEEPS {
                let before = best.1;
                for (k, sign) in (0..RANGES.len()).flat_map(|k| [(k, 1.0), (k, -1.0)]) {
                    let ([usual, low, high], mut trial) = (RANGES[k], best.0);
                    trial.0[k] = (trial.0[k] + sign * stride).clamp((low / usual).ln(), (high / usual).ln());
                    let cost = if trial.0[k] == best.0.0[k] { best.1 } else { cost(&trial) };
                    if cost < best.1 {
                        best = (trial, cost);
                    }
                }
                if best.1 > before - 0.5 {
                    break;
                }
            }
        }
        best.0
    }

    /// The covariance of the blocks before `end`, for a plant that is healthy but for `course`.
    pub fn filter(&self, averages: &Averages, end: usize, scatter: Scatter, course: &Course) -> Filter {
        let mut values = scatter.values();
        values[2] *= CAUTION;
        self.build(averages, end, values, course)
    }

    fn build(&self, averages: &Averages, end: usize, scatter: [f64; 5], course: &Course) -> Filter {
        let [output_noise, input_noise, wander, lasts, dependence] = scatter;
        let Self { plant, sizes, baseline } = self;
        let (sensors, inputs, moved) = (&plant.sensors, plant.inputs, course.signals());
        let outputs = sensors.len() - inputs;
        let width = (averages.blocks[baseline - 1].end - averages.blocks[0].start) / *baseline as f64;
        // A ramp that began a little earlier or later is off by a constant from there on.
        let first = |signal: usize| course.0.iter().filter(|own| own.0.signal == signal).min_by_key(|own| own.0.block);
        let mistimed = |&(piece, size): &(Piece, f64)| {
            averages.response(piece.signal, end, |time| MISTIMED * width * size * f64::from(time >= piece.onset))
        };
        let ramps: Vec<_> =
            moved.iter().filter_map(|&signal| first(signal)).filter(|own| own.0.ramp).map(mistimed).collect();
        let constants = sizes.len() * (1 + 2 * inputs) + 2 * sensors.len() + outputs * (1 + moved.len()) + ramps.len();
        let (errors, carried) = (sensors.len() + inputs, averages.carried());
        let states = constants + errors + carried;

        let (mut filter, mut fed) = (Filter::new(states), DMatrix::zeros(carried, errors + carried));
        for (b, (block, places)) in averages.blocks.iter().zip(&averages.places).enumerate().take(end) {
            let noise =
                |c: usize| sensors[c].noise_at(averages.readings[b][c]) * if c < inputs { input_noise } else { 1.0 };
            // The errors that pass, each with its signal and its size: every sensor's wander, then the inputs' noise.
            let count = averages.means[places.clone()].iter().map(|mean| mean.count).fold(1.0, f64::max);
            let wanders = (0..sensors.len()).map(|c| (plant.bias(c), wander * noise(c)));
            let passing: Vec<_> =
                wanders.chain((0..inputs).map(|c| (plant.bias(c), noise(c) / count.sqrt()))).collect();
            let faults: Vec<f64> = moved.iter().map(|&signal| course.value(signal, block.middle)).collect();
            let steps =
                |b: usize| course.0.iter().filter(move |(piece, _)| !piece.ramp && (b..=b + 1).contains(&piece.block));
            let row = |place: usize| {
                let mean = &averages.means[place];
                let own = |value: f64| (0..outputs).map(move |o| if o == mean.output { value } else { 0.0 });
                let by_bias = |c: usize| mean.slopes[plant.bias(c)];
                let mut loading = Vec::with_capacity(states);
                loading.extend(sizes.iter().zip(&mean.slopes).map(|(size, slope)| PARAMETER * size * slope));
                let priors = sizes.iter().cycle().flat_map(|size| DEPENDENCE.map(|prior| dependence * prior * size));
                loading.extend(mean.dependence.iter().zip(priors).map(|(slope, prior)| slope * prior));
                for (c, sensor) in sensors.iter().enumerate() {
                    loading.extend([OFFSET * sensor.noise * by_bias(c), GAIN * mean.slopes[plant.bias(c) + 1]]);
                }
                loading.extend(own(LAG * mean.change));
                loading.extend(moved.iter().zip(&faults).flat_map(|(&j, size)| own(SIGNATURE * size * mean.slopes[j])));
                loading.extend(ramps.iter().map(|response| response[place]));
                loading.extend(passing.iter().map(|&(signal, size)| size * mean.direct[signal]));
                loading.extend(&mean.by_state);
                let unsure = steps(b).map(|(piece, size)| (MISTIMED * size * mean.slopes[piece.signal]).powi(2));
                let variance = (output_noise * noise(inputs + mean.output)).powi(2) / mean.count + unsure.sum::<f64>();
                Row { loading: DVector::from_vec(loading), variance }
            };
            let lasting = (-averages.step(b) / (lasts * width)).exp();
            let kept = (0..errors).map(|k| if k < sensors.len() { lasting } else { 0.0 }).collect();
            let lost = |i: usize| {
                let before = &averages.carries[b.saturating_sub(1)].by_signal;
                let mistimed =
                    steps(b.saturating_sub(1)).map(|(piece, size)| MISTIMED * size * before[(i, piece.signal)]);
                mistimed.fold(if block.resumes { averages.lost[i] } else { 0.0 }, f64::hypot)
            };
            let lost = (0..carried).map(lost).collect();
            filter.push(Transition { kept, fed, lost }, places.clone().map(row));
            let carry = &averages.carries[b];
            fed = DMatrix::from_fn(carried, errors + carried, |i, k| match passing.get(k) {
                Some(&(signal, size)) => size * carry.by_signal[(i, signal)],
                None => carry.by_state[(i, k - errors)],
            });
        }
        filter
    }
}
