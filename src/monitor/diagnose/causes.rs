//! The candidate causes, how large each can be, and which of them no data could tell apart.

use super::course::{Course, distinct};
use super::result::Kind;
use crate::language::Quantity;
use crate::monitor::block::{Block, response};
use crate::monitor::calibration::Calibration;
use crate::monitor::plant::Plant;

/// What an explanation pays for each cause, in units of twice the log-likelihood. The largest of N healthy scores is
/// about 2·ln N, which is 22 for the candidates of a year. The rest makes one alarm in fifty such records.
pub(super) const CAUSE: f64 = 30.0;
/// And for each piece of a cause after its first: 2·ln of some hundred onsets.
pub(super) const PIECE: f64 = 12.0;
/// A cause is named once every explanation without it costs this much more, which is odds of 20 to 1.
pub(super) const LEAD: f64 = 6.0;
/// Two signals are twins if the square of the sine between their effects is below this: 1%, less than a model knows.
const TWINS: f64 = 1e-4;
/// A history is impossible if this share of its largest value is out of range. Less may be the error of its estimate.
const OUT_OF_RANGE: f64 = 0.2;

/// A tracked parameter or a sensor.
pub(super) struct Cause {
    pub kind: Kind,
    pub quantity: Quantity,
    /// A parameter's own; a sensor's offset and gain.
    pub signals: Vec<usize>,
    pub price: f64,
}

pub(super) struct Causes {
    pub all: Vec<Cause>,
    /// The signals that are searched, each with its cause. Of twins, only the first is.
    pub searched: Vec<(usize, usize)>,
    /// A searched signal, and another cause that has the same effect.
    pub twins: Vec<(usize, usize)>,
    /// The possible range of every signal, and the largest change that is plausible.
    pub ranges: Vec<[f64; 2]>,
    pub plausible: Vec<f64>,
}

impl Causes {
    pub fn new(plant: &Plant, calibration: &Calibration, tracked: &[usize], blocks: &[Block]) -> Self {
        let quantity = |signals: &[usize]| plant.quantity(signals[0]).clone();
        let cause = |kind, signals: Vec<usize>, price| Cause { kind, quantity: quantity(&signals), signals, price };
        // On a tie a parameter wins.
        let sensor = |c: usize| cause(Kind::Sensor, vec![plant.offset(c), plant.offset(c) + 1], CAUSE + 1.0);
        let parameters = tracked.iter().map(|&j| cause(Kind::Parameter, vec![j], CAUSE));
        let sensors = (0..calibration.sensors.len()).filter(|own| !plant.unmeasured.contains(own));
        let mut all: Vec<Cause> = parameters.chain(sensors.map(sensor)).collect();
        let direction = |signal| calibration.in_noise(blocks, response(blocks, signal, |_| 1.0)).try_normalize(0.0);
        let (mut searched, mut twins, mut directions) = (Vec::<(usize, usize)>::new(), Vec::new(), Vec::new());
        for (place, cause) in all.iter_mut().enumerate() {
            for (signal, own) in cause.signals.iter().filter_map(|&signal| Some((signal, direction(signal)?))) {
                match directions.iter().position(|other| own.dot(other).powi(2) > 1.0 - TWINS).map(|k| searched[k]) {
                    None => {
                        searched.push((signal, place));
                        directions.push(own);
                    }
                    Some((_, owner)) if owner == place => {}
                    Some((other, _)) => {
                        // The twin stands for this cause too, so it takes a clear lead to name this one alone.
                        cause.price = CAUSE + LEAD;
                        twins.push((other, place));
                    }
                }
            }
        }
        let ranges = (0..plant.signals()).map(|signal| calibration.possible(plant, signal)).collect();
        let plausible = (0..plant.signals()).map(|signal| calibration.plausible(plant, signal)).collect();
        Self { all, searched, twins, ranges, plausible }
    }

    /// The cause of a searched signal.
    pub fn of(&self, signal: usize) -> usize {
        self.searched.iter().find(|pair| pair.0 == signal).map_or(0, |pair| pair.1)
    }

    /// Those that have moved in a history, in order.
    pub fn within(&self, course: &Course) -> Vec<usize> {
        distinct(course.0.iter().map(|(piece, _)| self.of(piece.signal)))
    }

    /// What a history pays for its causes and pieces.
    pub fn price(&self, course: &Course) -> f64 {
        self.within(course).iter().map(|&cause| self.all[cause].price - PIECE).sum::<f64>()
            + PIECE * course.0.len() as f64
    }

    /// The causes that a history takes out of their range in these blocks.
    pub fn impossible(&self, course: &Course, blocks: &[Block]) -> Vec<usize> {
        let is_impossible = |&signal: &usize| {
            let ([low, high], values) =
                (self.ranges[signal], blocks.iter().map(|block| course.value(signal, block.middle)));
            let beyond = values.clone().map(|value| (low - value).max(value - high)).fold(0.0, f64::max);
            beyond > OUT_OF_RANGE * values.map(f64::abs).fold(0.0, f64::max)
        };
        course.signals().into_iter().filter(is_impossible).map(|signal| self.of(signal)).collect()
    }

    /// A cause, and those that can do just what one of its signals does.
    pub fn with_twins(&self, cause: usize) -> Vec<usize> {
        let twins = self.twins.iter().filter(|&&(signal, _)| self.of(signal) == cause).map(|pair| pair.1);
        std::iter::once(cause).chain(twins).collect()
    }

    pub fn is_parameter(&self, cause: usize) -> bool {
        self.all[cause].kind == Kind::Parameter
    }
}
