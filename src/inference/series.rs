//! The series that plots and CSV files show, with their bands.

use super::estimates::Estimates;
use super::residuals::Residuals;
use super::uncertainty::{Z95, moves};
use super::{Covariance, Series, Trace};
use crate::base::{Progress, Result};
use crate::language::Quantity;
use crate::problem::{Binding, Evaluator, Output};
use crate::search::Optimum;

/// The autocorrelation goes up to this lag, and to a quarter of the measurements.
const LONGEST_LAG: usize = 100;

impl Trace {
    pub(super) fn new(quantity: &Quantity, values: Vec<f64>) -> Self {
        let (name, description, unit) = (quantity.name.clone(), quantity.description.clone(), quantity.unit.clone());
        Self { name, description, unit, values, ..Self::default() }
    }

    /// Adds the bands, from `slopes[row * places.len() + column]` by the unknowns at `places` in `covariance`.
    /// `deviations` has the noise's standard deviation in those rows that have their own.
    pub(super) fn add_bands(&mut self, slopes: &[f64], places: &[usize], covariance: &Covariance, deviations: &[f64]) {
        let mut terms = Vec::new();
        let half_width = |row: usize| {
            terms.clear();
            terms.extend(places.iter().copied().zip(slopes[row * places.len()..].iter().copied()));
            let term =
                |&(i, x): &(usize, f64)| x * terms.iter().map(|&(j, y)| covariance.matrix[i][j] * y).sum::<f64>();
            let variance: f64 = terms.iter().map(term).sum();
            if variance.is_nan() || moves(&covariance.undetermined, &terms) {
                f64::INFINITY
            } else {
                Z95 * variance.max(0.0).sqrt()
            }
        };
        self.confidence = (0..self.values.len()).map(half_width).collect();
        if let Some(noise) = covariance.noise.iter().find(|noise| noise.name == self.name) {
            let usual = |row: usize| noise.floor + noise.sd * if noise.relative { self.values[row].abs() } else { 1.0 };
            let scatter = |row: usize| deviations.get(row).copied().filter(|sd| !sd.is_nan()).unwrap_or(usual(row));
            self.prediction = self.confidence.iter().zip(0..).map(|(h, row)| h.hypot(Z95 * scatter(row))).collect();
        }
    }
}

/// The times and the inputs of one experiment, with `outputs`.
pub(super) fn series(binding: &Binding, e: usize, outputs: Vec<Trace>) -> Series {
    let (model, drive) = (&binding.problem.model, &binding.problem.experiments[e].drive);
    let inputs = model.inputs.iter().zip(&drive.inputs).enumerate().filter(|(i, _)| !binding.unmeasured.contains(i));
    let inputs = inputs.map(|(_, (input, values))| Trace::new(&input.quantity, values.clone()));
    let mut series = Series { times: drive.times.clone(), inputs: inputs.collect(), outputs, variables: Vec::new() };
    blank(binding, e, &mut series);
    series
}

/// Takes out what the model gives where its inputs are missing.
pub(super) fn blank(binding: &Binding, e: usize, Series { times, inputs, outputs, variables }: &mut Series) {
    for trace in outputs.iter_mut().chain(inputs).chain(variables).filter(|trace| trace.values.len() == times.len()) {
        for values in [&mut trace.values, &mut trace.confidence, &mut trace.prediction] {
            for rows in &binding.logs[e].blank {
                values.get_mut(rows.clone()).unwrap_or_default().fill(f64::NAN);
            }
        }
    }
}

/// Each experiment's outputs beside their measurements, and the other variables that are shown, all with their bands.
pub(super) fn fitted(
    binding: &Binding,
    optimum: &Optimum,
    residuals: &Residuals,
    estimates: &Estimates,
) -> Result<Vec<Series>> {
    let (problem, model) = (&binding.problem, &*binding.problem.model);
    let (steered, first) = (problem.assumptions.follows_readings(), problem.observed_expressions().len());
    // Where the readings steer the run, the likelihood has seen only predictions of the outputs.
    let again = problem.outputs.iter().map(|output| output.variable).filter(|_| steered);
    let mut asked: Vec<usize> = again.collect();
    for &variable in model.chosen.iter().chain(&binding.freed) {
        if !asked.contains(&variable) {
            asked.push(variable);
        }
    }
    let expressions = Vec::from_iter(asked.iter().map(|&variable| model.variables[variable].value));
    let formulas = Vec::from_iter(problem.outputs.iter().filter_map(Output::formula));
    let observed = match asked.is_empty() && formulas.is_empty() {
        true => Vec::new(),
        // An interrupted fit still shows its best point.
        false => Evaluator { progress: &Progress::default(), ..residuals.evaluator.clone() }.observe(
            &optimum.point,
            optimum.level,
            &model.graph,
            (&expressions, &formulas),
        )?,
    };
    let experiment = |(e, fitted): (usize, &crate::problem::Linearisation)| {
        let (measured, covariance) =
            (&problem.experiments[e].measured, estimates.covariance_of(&fitted.columns, residuals));
        let trace = |variable: usize, output: Option<usize>| {
            let asked = asked.iter().position(|&other| other == variable).map(|k| (&observed[e].outputs, first + k));
            let (run, place) = asked.or(output.map(|o| (fitted, o)))?;
            let mut trace = Trace::new(&model.variables[variable].quantity, run.values[place].clone());
            let places: Vec<usize> = (0..run.columns.len()).collect();
            let deviations = output.and_then(|o| match problem.outputs[o].formula() {
                Some(own) => Some(&observed[e].watched[formulas.iter().position(|&other| other == own)?][..]),
                None => Some(&problem.experiments[e].remarks.get(o)?.deviations[..]),
            });
            if let Some(covariance) = &covariance {
                trace.add_bands(&run.slopes[place], &places, covariance, deviations.unwrap_or_default());
            }
            let own = observed.get(e).and_then(|observed| observed.variances.get(place)).into_iter().flatten();
            // Where the readings steer the run, all outputs have the same s.
            for band in [&mut trace.confidence, &mut trace.prediction] {
                band.iter_mut()
                    .zip(own.clone())
                    .for_each(|(half, own)| *half = half.hypot(Z95 * residuals.scale(0) * own.sqrt()));
            }
            let Some(o) = output else { return Some(trace) };
            trace.measured = measured[o].clone();
            trace.left_out = binding.logs[e].left_out[o].clone();
            trace.left_out.sort_by_key(|&(row, _)| row);
            trace.autocorrelation = autocorrelation(&residuals.standardised(e, o).collect::<Vec<_>>());
            if problem.assumptions.process_noise.is_some() {
                trace.one_step = measured[o].iter().zip(&fitted.values[o]).map(|(y, f)| y - f).collect();
            }
            Some(trace)
        };
        let read = || problem.outputs.iter().enumerate().filter(|(o, _)| !measured[*o].is_empty());
        let unread = asked.iter().filter(|&&variable| read().all(|(_, output)| output.variable != variable));
        let shown = unread.filter(|variable| model.chosen.contains(variable) || binding.freed.contains(variable));
        let traces =
            read().map(|(o, output)| trace(output.variable, Some(o))).chain(shown.map(|&own| trace(own, None)));
        let mut series = series(binding, e, traces.flatten().collect());
        series.variables = series.outputs.split_off(read().count());
        series
    };
    Ok(optimum.outputs.iter().enumerate().map(experiment).collect())
}

/// About 0 and not about the mean, since an offset is misfit too.
fn autocorrelation(residuals: &[f64]) -> Vec<f64> {
    let lagged = |lag: usize| residuals.iter().zip(&residuals[lag..]).map(|(a, b)| a * b).sum::<f64>();
    let energy = lagged(0);
    if energy > 0.0 {
        (0..=LONGEST_LAG.min(residuals.len() / 4)).map(|lag| lagged(lag) / energy).collect()
    } else {
        Vec::new()
    }
}
