//! The healthy plant as a linear system whose readings are the blocks' mean residuals. This decides the false alarms.
//!
//! No model is right and no sensor is exact. So the means hold unknown constants, errors that wander, and white noise,
//! each of which is a [`Term`]. Most act through a signal, and so feed the plant's own state as a fault would. Doubt
//! grows by itself at a load that the baseline did not see, and where the residuals turn rough.

use std::ops::Range;

use nalgebra::{DMatrix, DVector};
use serde::{Deserialize, Serialize};

use super::block::{Block, residuals};
use super::calibration::Calibration;
use super::model_error::{Scale, WANDER_TIMES};
use super::plant::Plant;
use crate::linalg::kalman::{Gain, Kalman, Smoother, Transition};
use crate::screen::{GROSS, stands_out};

/// The standard deviation of a parameter's error, as a share of its size: wide, so that the baseline decides it.
const PARAMETER: f64 = 0.2;
/// Those of a sensor's offset, in its noise, and of its gain: what an industrial instrument's data sheet allows.
const OFFSET: f64 = 3.0;
const GAIN: f64 = 0.01;
/// That of a thermometer's gain: IEC 60751 allows one of class B to be off by 0.5% of its reading in °C.
const THERMOMETER_GAIN: f64 = 0.003;
/// That of an output's lag, in rows, since a logger does not say when within its step it read.
const LAG: f64 = 1.0;
/// That of the error in what a fault does to each output, as a share of that, which no healthy baseline can show.
pub const SIGNATURE: f64 = 0.03;
/// Offsets and dependences are renewed over this many blocks. In a baseline's time they then move about as far
/// as a sensor wanders, so that years of rows do not make a hair's breadth significant.
const AGEING: f64 = 40_000.0;
/// A block is an upset if it lies this many standard deviations beyond those on both sides, as one normal mean in 15,000
/// does. Its error is then taken as half its size, but at most this many times the usual, so that a gross one still shows.
const UPSET: f64 = 4.0;
const MOST_UPSET: f64 = 5.0;

/// One state of the healthy plant. All have a standard deviation of 1, but the last three, which have units.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Term {
    /// The error of a calibrated parameter.
    Parameter(usize),
    /// A sensor's offset, and its error of gain.
    Offset(usize),
    Gain(usize),
    /// How a parameter depends on an input's load, and on the square of that.
    Slope(usize, usize),
    Curvature(usize, usize),
    /// How an output depends on an input's load in a way that no parameter describes.
    Load(usize, usize),
    Lag(usize),
    /// The wander of a parameter or of a sensor's offset, at one of [`WANDER_TIMES`].
    ParameterWander(usize, usize),
    SensorWander(usize, usize),
    /// The mean of an input's noise in the block.
    Noise(usize),
    /// How far an unmeasured input is in the block from what the model ran with. It may be anything.
    Unmeasured(usize),
    /// For one of the signals that have moved: the error in what it does to an output, in when it stepped, and in when
    /// it began to drift.
    Signature(usize, usize),
    Timing(usize),
    Onset(usize),
    /// A signal's change since the baseline, which a tracker follows.
    Change(usize),
    /// How fast a tracked parameter changes. It acts on the readings only through that change.
    Rate(usize),
    /// How far one of the model's states is from where the model was run. These come last.
    State(usize),
}

impl Term {
    /// The learnt size that it is in proportion to.
    pub fn scale(self) -> Option<Scale> {
        match self {
            Self::Slope(j, _) => Some(Scale::Slope(j)),
            Self::Curvature(j, _) => Some(Scale::Curvature(j)),
            Self::Load(..) => Some(Scale::Load),
            Self::ParameterWander(j, speed) => Some(Scale::ParameterWander(j, speed)),
            Self::SensorWander(sensor, speed) => Some(Scale::SensorWander(sensor, speed)),
            Self::Noise(sensor) => Some(Scale::Noise(sensor)),
            _ => None,
        }
    }

    /// Its standard deviation at the start.
    pub fn prior(self) -> f64 {
        if matches!(self, Self::Change(_) | Self::Rate(_) | Self::State(_)) { 0.0 } else { 1.0 }
    }
}

/// What is not known of a signal that has moved, in one block.
#[derive(Clone, Debug, Default)]
pub struct Moved {
    pub signal: usize,
    /// What it does to each mean.
    pub effects: Vec<f64>,
    /// The standard deviations of its value that go with [`Term::Timing`] and [`Term::Onset`].
    pub timing: f64,
    pub onset: f64,
}

/// How much rougher than in the baseline the latest means have been.
///
/// It goes by the differences of successive innovations, in which a step shows once and a drift not at all. So a
/// fault does not hide itself, but must stand out from the error that the model has at the present load.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Roughness {
    /// What the variances of noise and wander are multiplied by.
    pub level: f64,
    /// Each output's last innovation, in standard deviations.
    last: Vec<f64>,
}

impl Roughness {
    pub fn new(outputs: usize) -> Self {
        Self { level: 1.0, last: vec![0.0; outputs] }
    }

    pub fn listen(&mut self, block: &Block, white: &DVector<f64>) {
        /// The blocks that it is averaged over: a few hours of a week's baseline, as a spell of unusual duty lasts.
        const BLOCKS: f64 = 10.0;
        /// The level rises above this mean square, which keeps chance from raising it in a plant that is as it was.
        const ORDINARY: f64 = 1.3;
        /// No square counts for more, so that one step raises the level little.
        const LARGEST: f64 = 9.0;
        /// Residuals of ten times the baseline's are no longer an error of the model.
        const HIGHEST: f64 = 100.0;
        for (mean, &white) in block.means.iter().zip(white) {
            let square = (0.5 * (white - std::mem::replace(&mut self.last[mean.output], white)).powi(2)).min(LARGEST);
            self.level *= 1.0 + (square - ORDINARY) / (BLOCKS * block.means.len() as f64);
        }
        self.level = self.level.clamp(1.0, HIGHEST);
    }
}

/// One block as the filter takes it.
pub struct Step {
    pub loadings: DMatrix<f64>,
    /// For each mean, the white variance that goes with [`Scale::Noise`] and with [`Scale::Scatter`].
    pub white: Vec<[f64; 2]>,
    /// The way on to the next block.
    pub leaving: Transition,
}

impl Step {
    /// The gain of the block's means under a belief, and their white innovations.
    pub fn confront(&self, belief: &Kalman, block: &Block) -> (Gain, DVector<f64>) {
        let variances = Vec::from_iter(self.white.iter().map(|[noise, scatter]| noise + scatter));
        let (gain, residuals) = (belief.gain(&self.loadings, &variances), residuals(std::slice::from_ref(block)));
        let white = gain.whiten(&(DVector::from_vec(residuals) - &self.loadings * &belief.mean));
        (gain, white)
    }
}

/// A forward pass through some blocks.
pub struct Filtered {
    /// The covariance K of their means.
    pub smoother: Smoother,
    /// −2·ln of the likelihood of the residuals.
    pub deviance: f64,
    /// The belief on the way into the next block.
    pub kalman: Kalman,
    pub roughness: Roughness,
    /// Each block's [`Step::white`] and [`Roughness::level`].
    pub white: Vec<Vec<[f64; 2]>>,
    pub levels: Vec<f64>,
}

#[derive(Clone, Copy)]
pub struct StateSpace<'a> {
    pub plant: &'a Plant,
    pub calibration: &'a Calibration,
    pub terms: &'a [Term],
}

impl Calibration {
    /// The terms for some of the outputs, with `moved` signals that have moved and with these `changes`.
    pub fn terms(&self, plant: &Plant, outputs: Range<usize>, moved: usize, changes: &[usize]) -> Vec<Term> {
        let (inputs, speeds) = (0..plant.inputs.len(), 0..WANDER_TIMES.len());
        let sensors = inputs.clone().chain(outputs.clone().map(|output| inputs.end + output));
        let noisy = sensors.clone().filter(|&sensor| self.sensors[sensor].noise > 0.0);
        let parameters = (0..self.sizes.len()).filter(|&j| self.sizes[j] > 0.0);
        let mut terms: Vec<Term> = parameters.clone().map(Term::Parameter).collect();
        terms.extend(
            noisy.clone().flat_map(|sensor| speeds.clone().map(move |speed| Term::SensorWander(sensor, speed))),
        );
        terms.extend(noisy.clone().filter(|sensor| inputs.contains(sensor)).map(Term::Noise));
        terms.extend(plant.unmeasured.iter().copied().map(Term::Unmeasured));
        if !self.exact {
            terms.extend(noisy.map(Term::Offset).chain(sensors.map(Term::Gain)));
            for j in parameters {
                terms.extend(inputs.clone().flat_map(|input| [Term::Slope(j, input), Term::Curvature(j, input)]));
                terms.extend(speeds.clone().map(|speed| Term::ParameterWander(j, speed)));
            }
            for output in outputs.clone() {
                terms.extend(inputs.clone().map(|input| Term::Load(output, input)).chain([Term::Lag(output)]));
                terms.extend((0..moved).map(|k| Term::Signature(k, output)));
            }
            terms.extend((0..moved).flat_map(|k| [Term::Timing(k), Term::Onset(k)]));
        }
        terms.extend(changes.iter().flat_map(|&j| [Term::Change(j), Term::Rate(j)]));
        terms.extend((0..self.carried).map(Term::State));
        terms
    }
}

impl StateSpace<'_> {
    /// What a term is multiplied by to have its own unit.
    pub fn unit(&self, term: Term) -> f64 {
        let Calibration { sensors, sizes, error, .. } = self.calibration;
        let size = term.scale().map_or(1.0, |scale| error.size(scale));
        match term {
            Term::Parameter(j) => PARAMETER * sizes[j],
            Term::Offset(sensor) => OFFSET * error.size(Scale::Noise(sensor)),
            Term::Gain(sensor) if sensors[sensor].zero > 0.0 => THERMOMETER_GAIN,
            Term::Gain(_) => GAIN,
            Term::Slope(j, _) | Term::Curvature(j, _) => size * sizes[j],
            Term::Load(output, _) => size * sensors[self.plant.inputs.len() + output].noise,
            Term::Unmeasured(sensor) => (sensors[sensor].mean - sensors[sensor].zero).hypot(sensors[sensor].spread),
            Term::Lag(_) => LAG,
            _ => size,
        }
    }

    /// The share of itself that a term keeps over a `duration`, and the variance that it gains.
    fn fading(&self, term: Term, duration: f64) -> Option<(f64, f64)> {
        let blocks = match term {
            Term::State(_) => return None,
            Term::Noise(_) | Term::Unmeasured(_) | Term::Timing(_) => return Some((0.0, 1.0)),
            Term::ParameterWander(_, speed) | Term::SensorWander(_, speed) => WANDER_TIMES[speed],
            Term::Offset(_) | Term::Slope(..) | Term::Curvature(..) | Term::Load(..) => AGEING,
            _ => return Some((1.0, 0.0)),
        };
        let kept = (-duration / (blocks * self.calibration.grid.pace)).exp();
        Some((kept, 1.0 - kept * kept))
    }

    /// `roughness` is a [`Roughness::level`].
    pub fn step(&self, block: &Block, roughness: f64, moved: &[Moved]) -> Step {
        let Self { plant, calibration, terms } = *self;
        let Calibration { sensors, error, .. } = calibration;
        let (inputs, count, carried) = (plant.inputs.len(), block.means.len(), block.carried());
        let loads = calibration.loads(block);
        let (rough, far) = (roughness.sqrt(), calibration.remoteness(&loads));
        let noise_scale = |sensor: usize| sensors[sensor].noise_scale(block.readings[sensor]);
        let rows = block.means.iter().map(|mean| mean.count).fold(1.0, f64::max);

        let mut all = DMatrix::zeros(count + carried, terms.len());
        for (mut column, &term) in all.column_iter_mut().zip(terms) {
            let place = |output: usize| block.means.binary_search_by_key(&output, |mean| mean.output).ok();
            let (signal, factor) = match term {
                Term::Parameter(j) => (j, 1.0),
                Term::Offset(sensor) | Term::Unmeasured(sensor) => (plant.offset(sensor), 1.0),
                Term::Gain(sensor) => (plant.offset(sensor) + 1, 1.0),
                Term::Slope(j, input) => (j, loads[input]),
                Term::Curvature(j, input) => (j, block.square_loads[input]),
                Term::Load(output, input) => (plant.offset(inputs + output), loads[input]),
                Term::ParameterWander(j, _) => (j, rough * far),
                Term::SensorWander(sensor, _) => (plant.offset(sensor), rough * far * noise_scale(sensor)),
                Term::Noise(sensor) => (plant.offset(sensor), rough * noise_scale(sensor) / rows.sqrt()),
                Term::Timing(k) => moved.get(k).map_or((0, 0.0), |own| (own.signal, own.timing)),
                Term::Onset(k) => moved.get(k).map_or((0, 0.0), |own| (own.signal, own.onset)),
                Term::Change(signal) => (signal, 1.0),
                Term::Rate(_) => continue,
                Term::State(i) => (plant.signals() + i, 1.0),
                Term::Lag(output) => {
                    place(output).into_iter().for_each(|row| column[row] = self.unit(term) * block.means[row].rise);
                    continue;
                }
                Term::Signature(k, output) => {
                    let own = place(output).zip(moved.get(k));
                    let Some((row, Moved { signal, effects, .. })) = own else { continue };
                    // A tracker would rather enlarge all that a change does than the change, so there they add up to 0.
                    let square = |row: usize| (effects[row] / sensors[inputs + block.means[row].output].noise).powi(2);
                    let share = square(row) / (0..count).map(square).sum::<f64>();
                    let share = if share > 0.0 && terms.contains(&Term::Change(*signal)) { share } else { 0.0 };
                    (0..count).for_each(|k| column[k] = SIGNATURE * effects[k] * (f64::from(k == row) - share));
                    continue;
                }
            };
            column.axpy(self.unit(term) * factor, &block.slopes.column(signal), 0.0);
        }
        let white = block.means.iter().map(|mean| {
            let sensor = inputs + mean.output;
            let noise = error.size(Scale::Noise(sensor)) * noise_scale(sensor);
            // The variance of the rows beyond what their noise gives even by chance.
            let excess = (mean.scatter.powi(2) - 2.0 * (sensors[sensor].noise * noise_scale(sensor)).powi(2)).max(0.0);
            [roughness * noise * noise / mean.count, error.size(Scale::Scatter).powi(2) * excess]
        });
        let lost = calibration.lost.iter().take(carried).map(|sd| if block.lost { sd * sd } else { 0.0 });
        let leaving = Transition {
            fading: terms.iter().map_while(|&term| self.fading(term, block.duration)).collect(),
            fed: all.rows(count, carried).into_owned(),
            noise: DMatrix::from_diagonal(&DVector::from_iterator(carried, lost)),
        };
        Step { loadings: all.rows(0, count).into_owned(), white: white.collect(), leaving }
    }

    /// Filters the blocks' means. `moved` gives what has moved in each block. From the block `rough_from` on,
    /// the roughness is followed, and upsets count for less.
    pub fn filter(&self, blocks: &[Block], rough_from: usize, moved: &[Vec<Moved>]) -> Filtered {
        let priors: Vec<f64> = self.terms.iter().map(|term| term.prior()).collect();
        let (mut kalman, mut smoother) = (Kalman::new(&priors), Smoother::new(priors.len()));
        let (mut roughness, mut deviance) = (Roughness::new(self.plant.outputs.len()), 0.0);
        // The way into the first block only says what variance each term has there.
        let fading = priors.iter().map(|prior| (1.0, prior * prior)).collect();
        let mut entering = Transition { fading, fed: DMatrix::zeros(0, 0), noise: DMatrix::zeros(0, 0) };
        let (mut white, mut levels) = (Vec::new(), Vec::new());
        for (b, block) in blocks.iter().enumerate() {
            let step_of = |b: usize| self.step(&blocks[b], roughness.level, moved.get(b).map_or(&[], |own| own));
            let mut step = step_of(b);
            let (mut gain, mut innovations) = step.confront(&kalman, block);
            if b >= rough_from && innovations.amax() > UPSET {
                let (mut ahead, mut after) = (kalman.clone(), roughness.last.clone());
                ahead.correct(&gain, &innovations);
                ahead.predict(&step.leaving);
                if let Some(next) = (b + 1..blocks.len()).find(|&next| !blocks[next].means.is_empty()) {
                    let (_, white) = step_of(next).confront(&ahead, &blocks[next]);
                    blocks[next].means.iter().zip(&white).for_each(|(mean, &white)| after[mean.output] = white);
                }
                let mut each = block.means.iter().zip(&innovations).map(|(mean, &white)| (mean.output, white));
                if each.any(|(o, white)| stands_out([roughness.last[o], white, after[o]], UPSET / GROSS)) {
                    let factor = (0.5 * innovations.amax()).min(MOST_UPSET);
                    (0..block.means.len()).for_each(|k| step.white[k][1] += (factor * gain.deviation(k)).powi(2));
                    (gain, innovations) = step.confront(&kalman, block);
                }
            }
            kalman.correct(&gain, &innovations);
            deviance += gain.deviance(&innovations);
            if b >= rough_from {
                roughness.listen(block, &innovations);
            }
            kalman.predict(&step.leaving);
            smoother.push(std::mem::replace(&mut entering, step.leaving), gain);
            white.push(step.white);
            levels.push(roughness.level);
        }
        Filtered { smoother, deviance, kalman, roughness, white, levels }
    }
}
