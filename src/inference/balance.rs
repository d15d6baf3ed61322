//! The model's balances, worked out from the readings alone: a check of the data that no estimate can make up for.

use std::ops::RangeBounds;

use super::uncertainty::{Z95, student};
use crate::base::notice::{DataNotice, Notice};
use crate::graph::{Expr, Symbol};
use crate::language::Balance;
use crate::problem::{Noise, Problem, Setting, on_rows};
use crate::screen::{MEDIAN_DEVIATION, gather_scans, median};

/// The record is cut into this many blocks, whose scatter gives the error of a mean however its rows are correlated.
const BLOCKS: usize = 10;
/// The sides disagree if they differ by this many times the half-width of the difference's 95% interval.
const BEYOND_NOISE: f64 = 2.0;
/// A smaller share is not worth a word: no meter is better, and no balance has all of its small terms.
const NEGLIGIBLE: f64 = 0.01;

/// The balances that do not close over the rows at these `times`, with the unknowns at `values`.
pub fn imbalances(problem: &Problem, values: &[f64], times: impl RangeBounds<f64>) -> Vec<Notice> {
    let judge = |balance: &Balance| {
        let sides = |shifted| {
            let all = (0..problem.experiments.len()).flat_map(move |e| sides(problem, balance, e, values, shifted));
            all.filter(|(time, pair)| times.contains(time) && pair.iter().all(|side| side.is_finite())).map(|row| row.1)
        };
        let rows: Vec<[f64; 2]> = sides(None).collect();
        let [given, taken] = sums(&rows);
        let ratio = taken / given;
        let half_width = match rows[..] {
            [] => return None,
            // One row has no scatter, so it takes the noise that the study states.
            [_] => {
                let effect = |o| sides(Some(o)).map(|[given, taken]| (taken / given - ratio).powi(2)).sum::<f64>();
                Z95 * Some((0..problem.outputs.len()).map(effect).sum::<f64>()).filter(|&sum| sum > 0.0)?.sqrt()
            }
            // The variance of a ratio of sums, from the blocks' departures from it (Cochran's ratio estimator).
            _ => {
                let blocks = rows.chunks(rows.len().div_ceil(BLOCKS)).map(sums);
                let count = blocks.len() as f64;
                let squares: f64 = blocks.clone().map(|[given, taken]| (taken - ratio * given).powi(2)).sum();
                let error = (squares * count / (count - 1.0)).sqrt() / given.abs();
                student(count - 1.0)
                    * error.min(by_neighbours(&Vec::from_iter(blocks.map(|[given, taken]| taken / given))))
            }
        };
        let [first, second] = balance.variables.map(|place| &problem.model.variables[place].quantity);
        ((ratio - 1.0).abs() > NEGLIGIBLE.max(BEYOND_NOISE * half_width)).then(|| DataNotice::Imbalance {
            names: [first.name.clone(), second.name.clone()],
            unit: first.unit.clone(),
            means: [given, taken].map(|sum| sum / rows.len() as f64),
            half_width,
            advice: balance.advice.clone(),
        })
    };
    problem.model.measured.balances.iter().filter_map(judge).map(Notice::from).collect()
}

/// A generous error of the mean of the blocks' `ratios`, from the median change between neighbours. A meter that goes
/// wrong on the way does not enlarge it, as it does their scatter.
fn by_neighbours(ratios: &[f64]) -> f64 {
    /// The median of so few changes is often half of what it should be.
    const CAUTION: f64 = 2.0;
    if ratios.len() < BLOCKS || ratios.iter().any(|ratio| !ratio.is_finite()) {
        return f64::INFINITY;
    }
    let change = median(ratios.windows(2).map(|pair| (pair[1] - pair[0]).abs()).collect());
    CAUTION * change / MEDIAN_DEVIATION / (2.0 * ratios.len() as f64).sqrt()
}

/// A row in which the flow is reversed counts by its size. Else a net flow near 0 would make any slight error a large share.
fn sums(rows: &[[f64; 2]]) -> [f64; 2] {
    [0, 1].map(|side| rows.iter().map(|row| row[side] * (row[0] + row[1]).signum()).sum())
}

/// The time and both sides at each row of an experiment, or nothing if it does not measure all that they need. A side
/// is its own reading if it has one. The readings of the output `shifted` are raised by their stated noise.
fn sides(
    problem: &Problem,
    balance: &Balance,
    e: usize,
    values: &[f64],
    shifted: Option<usize>,
) -> Vec<(f64, [f64; 2])> {
    let (model, experiment) = (&problem.model, &problem.experiments[e]);
    let times = &experiment.drive.times;
    let mut measured = experiment.measured.clone();
    gather_scans(times, &mut Vec::from_iter(measured.iter_mut().filter(|own| !own.is_empty()).map(Vec::as_mut_slice)));
    let readings = |variable: usize| {
        let o = problem.outputs.iter().position(|output| output.variable == variable)?;
        let shift = match problem.outputs[o].noise {
            Noise::Known(sd) if shifted == Some(o) => sd,
            _ => 0.0,
        };
        (!measured[o].is_empty()).then(|| measured[o].iter().map(|reading| reading + shift).collect::<Vec<f64>>())
    };
    let parameters = Setting::new(problem, e, problem.columns(e)).at(problem, values).parameters;
    let computed = |formula: Expr| {
        let mut columns = Vec::new();
        for symbol in model.graph.symbols(&[formula]) {
            if let Symbol::Local(variable) = symbol {
                columns.push((symbol, readings(variable as usize)?));
            }
        }
        let mut side = on_rows(&model.graph, &[formula], &experiment.drive, &parameters, &columns).swap_remove(0);
        // A branch or a limit in the formula may hide that a reading is missing.
        for (_, column) in &columns {
            side.iter_mut().zip(column).filter(|(_, reading)| reading.is_nan()).for_each(|(side, _)| *side = f64::NAN);
        }
        Some(side)
    };
    let side = |k: usize| readings(balance.variables[k]).or_else(|| computed(balance.formulas[k]));
    let Some((given, taken)) = side(0).zip(side(1)) else { return Vec::new() };
    times.iter().zip(given).zip(taken).map(|((&time, given), taken)| (time, [given, taken])).collect()
}
