//! What the filter estimates, and in particular the ways in which a healthy plant may differ from its model.
//!
//! With a baseline, each parameter may depend a little on each input, and each output may have an offset, a gain, a lag
//! and a dependence on each input. All are unknown constants. Inputs count in standard deviations of the baseline, so
//! the doubt grows by itself at a load that has not been seen, and shrinks again as rows come from there.

use serde::{Deserialize, Serialize};

use super::Plan;
use super::noise::Noise;
use super::numbers::{Numbers, moments, quantile};
use super::plan::{Opening, size};

/// Prior standard deviations. Of a calibrated parameter or an open initial state, as a share of its size:
pub const CALIBRATED: f64 = 0.2;
/// Of a parameter's dependence on an input and on its square, as shares of its value.
const BY_LOAD: [f64; 2] = [0.005, 0.0005];
/// Of an output's offset and of its dependence on an input, in standard deviations of its noise.
const OFFSET: f64 = 3.0;
const OUTPUT_BY_LOAD: f64 = 0.3;
/// Of an output's gain, and of its lag in rows.
const GAIN: f64 = 0.01;
const LAG: f64 = 1.0;
/// An input that hardly moved in the baseline is measured against this share of its mean.
const LEAST_SPREAD: f64 = 0.003;

/// A sum of the filter's unknowns, as places and factors.
pub type Terms = Vec<(usize, f64)>;

/// The unknowns are, in this order: states, constant parameters, changes of the tracked ones, wanders, and allowances.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Allowance {
    pub states: usize,
    /// Where each later kind starts.
    pub changes: usize,
    pub wanders: usize,
    pub allowances: usize,
    /// The prior standard deviation of every unknown.
    pub prior: Numbers,
    /// The inputs that count as load, with their means and spreads. `None` without a baseline.
    loads: Option<Vec<(usize, f64, f64)>>,
    /// Each output's mean and root mean square.
    means: Numbers,
    sizes: Numbers,
    /// The largest ordinary step of each input from row to row.
    ordinary_steps: Numbers,
}

impl Allowance {
    /// `outputs` are the mean and the standard deviation of each output's readings.
    pub fn new(plan: &Plan, opening: &Opening, noise: &Noise, outputs: &[(f64, f64)]) -> Self {
        let (states, count, inputs) = (plan.model.states.len(), outputs.len(), &opening.drive().inputs);
        let measured: Vec<&[f64]> = (0..count).map(|output| opening.measured(plan, output)).collect();
        let counts = |row: &usize| measured.iter().any(|own| own.get(*row).is_some_and(|reading| !reading.is_nan()));
        let load = |(i, values): (usize, &Vec<f64>)| {
            let (mean, spread) = moments((0..values.len()).filter(counts).map(|row| values[row]));
            let spread = spread.max(LEAST_SPREAD * mean.abs());
            (plan.inputs[i].is_some() && spread > 0.0).then_some((i, mean, spread))
        };
        let loads = plan.goal.baseline.map(|_| inputs.iter().enumerate().filter_map(load).collect::<Vec<_>>());

        let mut prior = Numbers::filled(states, 0.0);
        let values: Vec<f64> = plan.free.iter().map(|&j| opening.parameters[j]).collect();
        prior.extend(values.iter().enumerate().map(|(k, &value)| CALIBRATED * size(plan.quantity(k), value)));
        let changes = prior.len();
        let (wanders, allowances) = (changes + plan.tracked.len(), changes + plan.tracked.len() + count);
        prior.resize(wanders, 0.0);
        prior.resize(allowances, 1.0);
        if let Some(loads) = &loads {
            for value in &values {
                prior.extend(loads.iter().flat_map(|_| BY_LOAD).map(|share| share * value.abs()));
            }
            for output in 0..count {
                let sd = noise.white[output * (count + 1)].sqrt();
                prior.extend([OFFSET * sd, GAIN, LAG].into_iter().chain(loads.iter().map(|_| OUTPUT_BY_LOAD * sd)));
            }
        }
        let ordinary = |values: &Vec<f64>| 4.0 * quantile(values.windows(2).map(|pair| (pair[1] - pair[0]).abs()), 0.9);
        Self {
            states,
            changes,
            wanders,
            allowances,
            prior,
            loads,
            means: outputs.iter().map(|output| output.0).collect(),
            sizes: outputs.iter().map(|output| output.0.hypot(output.1)).collect(),
            ordinary_steps: inputs.iter().map(ordinary).collect(),
        }
    }

    fn loads<'a>(&'a self, inputs: &'a [f64]) -> impl Iterator<Item = f64> + 'a {
        self.loads.iter().flatten().map(|&(i, mean, spread)| (inputs[i] - mean) / spread)
    }

    /// How each state, then each free parameter, differs from its reference at these inputs.
    pub fn columns(&self, plan: &Plan, inputs: &[f64]) -> Vec<Terms> {
        let mut columns: Vec<Terms> = (0..self.changes).map(|place| vec![(place, 1.0)]).collect();
        plan.tracked.iter().zip(self.changes..).for_each(|(k, place)| columns[self.states + k].push((place, 1.0)));
        let mut places = self.allowances..;
        for terms in &mut columns[self.states..] {
            let powers = self.loads(inputs).flat_map(|load| [load, load * load]);
            terms.extend(powers.zip(&mut places).map(|(power, place)| (place, power)));
        }
        columns
    }

    /// What an output's noise is multiplied by at this value: that of a sensor grows with a reading above the usual.
    pub fn loudness(&self, output: usize, value: f64) -> f64 {
        if self.loads.is_some() && self.sizes[output] > 0.0 { (value.abs() / self.sizes[output]).max(1.0) } else { 1.0 }
    }

    /// How an output's reading differs from the model's `value`, which has risen by `rise` since the last row.
    pub fn output(&self, noise: &Noise, output: usize, inputs: &[f64], value: f64, rise: f64) -> Terms {
        let (count, loudness) = (self.means.len(), self.loudness(output, value));
        let wanders = noise.mixing[output * count..][..count].iter().map(|effect| loudness * effect);
        let mut terms: Terms = (self.wanders..).zip(wanders).collect();
        if let Some(loads) = &self.loads {
            let first = self.prior.len() - (count - output) * (3 + loads.len());
            terms.extend((first..).zip([1.0, value - self.means[output], rise].into_iter().chain(self.loads(inputs))));
        }
        terms
    }

    /// Whether a measured input jumps between two rows. That may be a spike, and if not, its instant is unknown.
    pub fn jumps(&self, from: &[f64], to: &[f64]) -> bool {
        let jumps = |&(i, ..): &(usize, f64, f64)| {
            self.ordinary_steps[i] > 0.0 && (to[i] - from[i]).abs() > self.ordinary_steps[i]
        };
        self.loads.iter().flatten().any(jumps)
    }
}
