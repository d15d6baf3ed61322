//! What the filter estimates: the state, the parameters and their changes, the wanders, and the allowance.
//!
//! Only a baseline tells a change from an error of the model, so without one there is no allowance.

use serde::{Deserialize, Serialize};

use super::Plan;
use super::noise::Noise;
use super::numbers::Numbers;
use super::plan::{Opening, size};
use crate::monitor::allowance::{self, DEPENDENCE, LAG, OFFSET, PARAMETER};
use crate::monitor::statistics::moments;

/// The prior standard deviation of an output's dependence on an input's load, in its noise. It stands for the sensors'
/// errors of gain, since the filter has no slopes by the inputs.
const OUTPUT_BY_LOAD: f64 = 0.15;

/// A sum of the filter's unknowns, as places and factors.
pub type Terms = Vec<(usize, f64)>;

/// The unknowns are, in this order: states, constant parameters, changes of the tracked ones, wanders, and allowances.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Unknowns {
    pub states: usize,
    /// Where each later kind starts.
    pub changes: usize,
    pub wanders: usize,
    pub allowances: usize,
    /// The prior standard deviation of every unknown.
    pub prior: Numbers,
    /// The inputs that count as load, with their means and spreads. `None` without a baseline.
    loads: Option<Vec<(usize, f64, f64)>>,
    /// The root mean square of each output.
    sizes: Numbers,
}

impl Unknowns {
    /// `outputs` are the mean and the standard deviation of each output's readings, and `noises` those of one residual.
    pub fn new(plan: &Plan, opening: &Opening, noises: &[f64], outputs: &[(f64, f64)]) -> Self {
        let (states, count, inputs) = (plan.model.states.len(), outputs.len(), &opening.drive().inputs);
        let measured: Vec<&[f64]> = (0..count).map(|output| opening.measured(plan, output)).collect();
        let counts = |row: &usize| measured.iter().any(|own| own.get(*row).is_some_and(|reading| !reading.is_nan()));
        let load = |(i, values): (usize, &Vec<f64>)| {
            let (mean, spread) = moments((0..values.len()).filter(counts).map(|row| values[row]));
            let spread = allowance::unit_of_load(&plan.model.inputs[i].quantity, mean, spread);
            (plan.inputs[i].is_some() && spread > 0.0).then_some((i, mean, spread))
        };
        let loads = plan.goal.baseline.map(|_| inputs.iter().enumerate().filter_map(load).collect::<Vec<_>>());

        let mut prior = Numbers::filled(states, 0.0);
        let values: Vec<f64> = plan.free.iter().map(|&j| opening.parameters[j]).collect();
        prior.extend(values.iter().enumerate().map(|(k, &value)| PARAMETER * size(plan.quantity(k), value)));
        let changes = prior.len();
        let (wanders, allowances) = (changes + plan.tracked.len(), changes + plan.tracked.len() + count);
        prior.resize(wanders, 0.0);
        prior.resize(allowances, 1.0);
        if let Some(loads) = &loads {
            for value in &values {
                prior.extend(loads.iter().flat_map(|_| DEPENDENCE).map(|share| share * value.abs()));
            }
            for noise in noises {
                let by_load = loads.iter().map(|_| OUTPUT_BY_LOAD * noise);
                prior.extend([OFFSET * noise, LAG].into_iter().chain(by_load));
            }
        }
        Self {
            states,
            changes,
            wanders,
            allowances,
            prior,
            loads,
            sizes: outputs.iter().map(|output| output.0.hypot(output.1)).collect(),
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
        if self.loads.is_some() { allowance::loudness(value, self.sizes[output]) } else { 1.0 }
    }

    /// The place of an output's offset, which its lag and its dependence on each load follow.
    pub fn offset(&self, output: usize) -> Option<usize> {
        Some(self.prior.len() - (self.sizes.len() - output) * (2 + self.loads.as_ref()?.len()))
    }

    /// How an output's reading differs from the model's `value`, which rises by `rise` in a row.
    pub fn output(&self, noise: &Noise, output: usize, inputs: &[f64], value: f64, rise: f64) -> Terms {
        let (count, loudness) = (self.sizes.len(), self.loudness(output, value));
        let wanders = noise.mixing[output * count..][..count].iter().map(|effect| loudness * effect);
        let mut terms: Terms = (self.wanders..).zip(wanders).collect();
        if let Some(first) = self.offset(output) {
            terms.extend((first..).zip([1.0, rise].into_iter().chain(self.loads(inputs))));
        }
        terms
    }
}
