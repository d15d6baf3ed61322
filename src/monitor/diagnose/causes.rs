//! The candidate causes, and which of them no data could tell apart.

use super::blocks::Averages;
use super::plant::Plant;
use super::result::Kind;
use crate::language::Quantity;

/// What an explanation pays for each cause, in units of twice the log-likelihood.
pub(super) const CAUSE: f64 = 30.0;
/// And for each piece of a cause after its first.
pub(super) const PIECE: f64 = 12.0;
/// A cause is named once every explanation without it costs this much more.
pub(super) const LEAD: f64 = 6.0;
/// Two signals are twins if the square of the sine between their slopes is below this.
const TWINS: f64 = 1e-4;

/// A tracked parameter or a sensor.
pub(super) struct Cause {
    pub kind: Kind,
    pub quantity: Quantity,
    /// A parameter's own; a sensor's bias and gain.
    pub signals: Vec<usize>,
    pub price: f64,
}

pub(super) struct Causes {
    pub all: Vec<Cause>,
    /// The signals that are searched, each with its cause. Of twins, only the first is.
    pub searched: Vec<(usize, usize)>,
    /// A searched signal, and another cause that has the same effect.
    pub twins: Vec<(usize, usize)>,
}

impl Causes {
    pub fn new(plant: &Plant, tracked: &[usize], averages: &Averages) -> Self {
        let parameter = |&j: &usize| {
            let quantity = plant.parameters[j].quantity.clone();
            Cause { kind: Kind::Parameter, quantity, signals: vec![j], price: CAUSE }
        };
        // On a tie a parameter wins.
        let sensor = |c: usize| {
            let (quantity, signals) = (plant.sensors[c].quantity.clone(), vec![plant.bias(c), plant.bias(c) + 1]);
            Cause { kind: Kind::Sensor, quantity, signals, price: CAUSE + 1.0 }
        };
        let mut all: Vec<Cause> = tracked.iter().map(parameter).chain((0..plant.sensors.len()).map(sensor)).collect();
        let product = |a: usize, b: usize| {
            let variance = |output: usize| plant.sensors[plant.inputs + output].noise.powi(2);
            averages.means.iter().map(|mean| mean.slopes[a] * mean.slopes[b] / variance(mean.output)).sum::<f64>()
        };
        let (mut searched, mut twins) = (Vec::<(usize, usize)>::new(), Vec::new());
        for (place, cause) in all.iter_mut().enumerate() {
            for &signal in cause.signals.iter().filter(|&&signal| product(signal, signal) > 0.0) {
                let own = product(signal, signal);
                let is_twin = |other| product(signal, other).powi(2) > (1.0 - TWINS) * own * product(other, other);
                match searched.iter().copied().find(|&(other, _)| is_twin(other)) {
                    None => searched.push((signal, place)),
                    Some((_, owner)) if owner == place => {}
                    Some((other, _)) => {
                        // The twin stands for this cause too, so it takes a clear lead to name this one alone.
                        cause.price = CAUSE + LEAD;
                        twins.push((other, place));
                    }
                }
            }
        }
        Self { all, searched, twins }
    }

    /// The cause of a searched signal.
    pub fn of(&self, signal: usize) -> usize {
        self.searched.iter().find(|pair| pair.0 == signal).map_or(0, |pair| pair.1)
    }

    /// A cause, and those that can do just what one of its signals does.
    pub fn with_twins(&self, cause: usize) -> Vec<usize> {
        let twins = self.twins.iter().filter(|&&(signal, _)| self.of(signal) == cause).map(|pair| pair.1);
        std::iter::once(cause).chain(twins).collect()
    }

    pub fn name(&self, cause: usize) -> String {
        self.all[cause].quantity.name.clone()
    }
}
