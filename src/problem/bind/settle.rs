//! How long the model takes to forget a shutdown or a long gap in an input.
//!
//! The model is run twice, the second time with other inputs in the doubtful stretches. It has settled once the two
//! runs agree to well within the residuals, so no time scale is built in.

use std::borrow::Cow;
use std::ops::Range;

use super::binding::Binding;
use super::checks;
use super::exclusion_log::{Doubt, ExclusionLog};
use crate::base::notice::DataNotice;
use crate::base::{ErrorKind, Progress, Result};
use crate::graph::Expr;
use crate::integrate::Accuracy;
use crate::problem::{Linearisation, Problem, simulate};
use crate::screen::{Status, median};

/// The two runs must agree to this share of the median residual, which is half a standard deviation.
const SHARE_OF_RESIDUAL: f64 = 0.74;
/// They cannot be expected to agree better than the integrator's accuracy.
const ACCURACY: f64 = 1e-5;

impl Binding {
    /// The problem without what may turn out not to count, if there is any: the stops that only a run of the model shows,
    /// as they are at `values`, and the first half of the rows between each doubt and the next. A fit to unsettled
    /// measurements can make the model so fast that it seems to have settled at once.
    pub(crate) fn cautious(&self, values: &[f64], progress: &Progress) -> Option<Problem> {
        let mut guessed = Cow::Borrowed(self);
        let stops = self.computed_running().and_then(|_| guessed.to_mut().stop(values, progress).ok());
        let lingers = !self.problem.model.states.is_empty() && guessed.logs.iter().any(|log| !ends(log).is_empty());
        (lingers || stops.is_some_and(|count| count > 0)).then(|| guessed.check_size().ok())??;
        let mut problem = guessed.problem.clone();
        for (experiment, log) in problem.experiments.iter_mut().zip(&guessed.logs).filter(|_| lingers) {
            let ends = ends(log);
            for (k, &end) in ends.iter().enumerate() {
                let next = ends.get(k + 1).map_or(log.origin.rows, |&next| next);
                let rows = end..end + (end..next).filter(|&row| !log.aside[row]).count() / 2;
                experiment.measured.iter_mut().for_each(|m| m.get_mut(rows.clone()).unwrap_or_default().fill(f64::NAN));
            }
        }
        Some(problem)
    }

    /// The model's `running`, unless it follows from the data alone.
    fn computed_running(&self) -> Option<Expr> {
        checks::running(&self.problem.model).filter(|&expr| !checks::is_given(&self.problem, expr))
    }

    /// Whether only a run of the model shows where it stops.
    pub(crate) fn computes_stops(&self) -> bool {
        self.computed_running().is_some()
    }

    /// Leaves out the measurements where `running` is false with the unknowns at `values`, and counts them.
    fn stop(&mut self, values: &[f64], progress: &Progress) -> Result<usize> {
        let Some(running) = self.computed_running() else { return Ok(0) };
        let count = self.logs.len();
        let stop = |e: usize| {
            let running = simulate(&self.problem, e, values, &[running], progress)?;
            Ok(self.logs[e].stop(&running[0], &mut self.problem.experiments[e].measured))
        };
        (0..count).map(stop).sum()
    }

    /// Leaves out the measurements that follow a shutdown or a long gap in an input, until the model has settled with
    /// the unknowns at `values`, at which the outputs are `fitted`. Says how many more it left out; none is ever taken back.
    pub fn settle(&mut self, values: &[f64], fitted: &[Linearisation], progress: &Progress) -> Result<usize> {
        let mut count = self.stop(values, progress)?;
        for (e, fitted) in fitted.iter().enumerate() {
            if self.logs[e].doubts.is_empty() || self.problem.model.states.is_empty() {
                continue;
            }
            match unsettled(&self.problem, e, (values, fitted), &self.logs[e], progress) {
                Ok(stretches) => {
                    let measured = &mut self.problem.experiments[e].measured;
                    let leave_out =
                        |(output, rows)| self.logs[e].leave_out(measured, output, rows, Status::Settling, None);
                    count += stretches.into_iter().map(leave_out).sum::<usize>();
                }
                Err(error) if error.kind == ErrorKind::Cancelled => return Err(error),
                Err(error) => {
                    self.logs[e].doubts.clear();
                    self.logs[e].warnings.push(DataNotice::SettlingUnknown { cause: error.message }.into());
                }
            }
        }
        Ok(count)
    }
}

/// The row after each doubt that does not last to the end, in order.
fn ends(log: &ExclusionLog) -> Vec<usize> {
    let mut ends: Vec<usize> = log.doubts.iter().map(|doubt| doubt.rows().end).collect();
    ends.retain(|&end| end < log.origin.rows);
    ends.sort_unstable();
    ends.dedup();
    ends
}

/// For each output, the rows after each doubt that still feel it.
fn unsettled(
    problem: &Problem,
    e: usize,
    (values, fitted): (&[f64], &Linearisation),
    log: &ExclusionLog,
    progress: &Progress,
) -> Result<Vec<(usize, Range<usize>)>> {
    let experiment = &problem.experiments[e];
    let rows = experiment.drive.times.len();
    let ends = ends(log);
    // A gap may hold no row at all, so each doubt gets one of its own, just before the row that ends it.
    let place = |row: usize| row + ends.partition_point(|&end| end <= row);
    let (mut alone, values) = problem.alone(e, experiment.drive.with_rows_before(&ends), values);
    let share = |(measured, fitted): (&Vec<f64>, &Vec<f64>)| {
        let range = fitted.iter().copied().fold(f64::MIN, f64::max) - fitted.iter().copied().fold(f64::MAX, f64::min);
        tolerance(measured, |row| fitted[row]) / range
    };
    let read = || experiment.measured.iter().enumerate().filter(|(_, measured)| !measured.is_empty());
    // The coarsest runs whose limit on the error is within every tolerance.
    let least = read().map(|(output, measured)| share((measured, &fitted.values[output]))).fold(1.0, f64::min);
    let mut coarser = Accuracy::LEVELS.into_iter().take_while(|&level| level != Accuracy::SIMULATION);
    alone.accuracy = alone.accuracy.or(coarser.find(|level| level.error < least));
    let undisturbed = alone.clone();

    let outputs = problem.output_expressions();
    let usual = experiment.drive.inputs.iter().map(|input| {
        median(input.iter().zip(&log.aside).filter(|(_, aside)| !**aside).map(|(value, _)| *value).collect())
    });
    let usual: Vec<f64> = usual.collect();
    let inputs = &mut alone.experiments[0].drive.inputs;
    for doubt in &log.doubts {
        let within = doubt.rows().start.checked_sub(1).map_or(0, |row| place(row) + 1)..place(doubt.rows().end);
        for (i, input) in inputs.iter_mut().enumerate().filter(|(_, input)| input.len() > 1) {
            let quantity = &problem.model.inputs[i].quantity;
            for value in &mut input[within.clone()] {
                *value = match *doubt {
                    Doubt::Stop { .. } => usual[i],
                    Doubt::Gap { input, size, .. } if input == i => {
                        (*value + size.copysign(usual[i] - *value)).max(quantity.min).min(quantity.max)
                    }
                    Doubt::Gap { .. } => *value,
                };
            }
        }
    }
    let run = |problem| simulate(problem, 0, &values, &outputs, progress);
    let (plain, disturbed) = rayon::join(|| run(&undisturbed), || run(&alone));
    let (plain, disturbed) = (plain?, disturbed?);

    let mut stretches = Vec::new();
    for (output, measured) in read() {
        let (plain, disturbed) = (&plain[output], &disturbed[output]);
        let tolerance = tolerance(measured, |row| plain[place(row)]);
        let differs = |row: &usize| (disturbed[place(*row)] - plain[place(*row)]).abs() > tolerance;
        for (k, &end) in ends.iter().enumerate() {
            let until_next = (end..ends.get(k + 1).map_or(rows, |&next| next)).filter(|&row| !log.aside[row]);
            stretches.extend(until_next.rev().find(differs).map(|last| (output, end..last + 1)));
        }
    }
    Ok(stretches)
}

/// How closely the two runs must agree on an output that the model gives these values.
fn tolerance(measured: &[f64], model: impl Fn(usize) -> f64) -> f64 {
    let counted = || (0..measured.len()).filter(|&row| !measured[row].is_nan());
    let residual = median(counted().map(|row| (measured[row] - model(row)).abs()).collect());
    let size = median(counted().map(|row| measured[row].abs()).collect());
    (SHARE_OF_RESIDUAL * residual).max(ACCURACY * size)
}
