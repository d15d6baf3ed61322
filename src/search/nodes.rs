//! Where multiple shooting cuts a record: each segment is short enough that no error grows much within it.

use std::sync::Arc;

use nalgebra::DMatrix;

use super::collocation::Smoothed;
use crate::integrate::{Columns, Integrator, Readout, Run, Start, State, Trajectory};
use crate::kernel::flat;
use crate::linalg::Qr;
use crate::problem::{Evaluator, Level, Nodes, Point, Workspace};

/// One run should do if no error grows by more than this. Otherwise a segment ends where one has grown by the second.
const HARMLESS_GROWTH: f64 = 300.0;
const SEGMENT_GROWTH: f64 = 5.0;
/// Growth is measured over at least this many stretches of at most so many rows, each within this budget.
const FEWEST_STRETCHES: usize = 48;
const LONGEST_STRETCH: usize = 8;
const STRETCH_BUDGET: usize = 2000;
/// A state's scale is this share of its range, and at least the second share of its size.
const SHARE_OF_RANGE: f64 = 0.25;
const SHARE_OF_SIZE: f64 = 1e-3;
/// Numbers stay between this and its reciprocal, so that their products are finite.
const TINY: f64 = 1e-100;
/// A new node is fitted to its segment's readings in so many steps. Over its scale, a change weighs the first if the
/// node has been fitted before, and the second if it is only where the last segment ended.
const NODE_STEPS: usize = 3;
const FITTED_WEIGHT: f64 = 1e3;
const NEW_WEIGHT: f64 = 0.3;

/// The matrix that takes a change of the states from a run's start to its end, in units of their scales.
fn transition(end: &State, scales: &[f64]) -> DMatrix<f64> {
    let packs = end.sensitivities.len() / end.continuous.len();
    let entry = |i: usize, j: usize| flat(&end.sensitivities[i * packs..])[1 + j] * scales[j] / scales[i];
    DMatrix::from_fn(scales.len(), scales.len(), entry)
}

/// The point of a smoothed trajectory. With its nodes comes whether one run through each experiment should do.
pub fn place(evaluator: &Evaluator, smoothed: &Smoothed, effort: &mut f64) -> (Point, bool) {
    let (system, layout) = (evaluator.system(), evaluator.system().layout);
    let (states, size) = (layout.states, layout.unknowns);
    let columns = Columns { count: states, parameters: Vec::new(), states: (0..states).map(Some).collect() };
    let mut integrator = Integrator::new(system);
    let mut readout = Readout::new(system, &evaluator.compiled.outputs().function);
    let mut worst = 0.0f64;
    let all = smoothed.rows.iter().enumerate().map(|(experiment, rows)| {
        let given = evaluator.settings[experiment].at(evaluator.problem, &smoothed.values);
        let whole = evaluator.run(experiment, &given, Level::Search);
        let scale = |state: usize| {
            let values = rows[state..].iter().step_by(size);
            let (low, high) = values.fold((f64::MAX, f64::MIN), |(low, high), &x| (low.min(x), high.max(x)));
            (SHARE_OF_RANGE * (high - low)).max(SHARE_OF_SIZE * high.abs()).max(TINY)
        };
        let (scales, end) = ((0..states).map(scale).collect(), whole.rows.1);
        let mut nodes = Nodes { rows: vec![0], values: vec![rows[..size].to_vec()], scales, end };
        let (mut total, mut recent) = (DMatrix::identity(states, states), DMatrix::identity(states, states));
        let stride = (end / FEWEST_STRETCHES).clamp(1, LONGEST_STRETCH);
        for first in (0..end).step_by(stride) {
            let last = end.min(first + stride);
            let start = Start::State { continuous: &rows[first * size..][..size], discrete: &[] };
            let run = Run { rows: (first, last), start, columns: &columns, budget: STRETCH_BUDGET, ..whole };
            let growth = match integrator.run(&run, &mut readout, &mut Trajectory::unkept(), &mut |_, _| true) {
                Ok(()) => transition(&integrator.end(), &nodes.scales),
                Err(_) => DMatrix::identity(states, states),
            };
            (total, recent) = (&growth * total, &growth * recent);
            worst = worst.max(total.amax());
            total /= total.amax().clamp(TINY, 1.0);
            total /= (total.amax() * TINY).max(1.0);
            if recent.amax() > SEGMENT_GROWTH && last < end {
                nodes.rows.push(last);
                nodes.values.push(rows[last * size..][..size].to_vec());
                recent.fill_with_identity();
            }
        }
        nodes
    });
    let nodes = all.collect();
    *effort += integrator.work as f64 * system.effort();
    (Point { nodes, ..Point::at(smoothed.values.clone()) }, worst <= HARMLESS_GROWTH)
}

/// A point that was found on every `stride`-th row of an opening, for the whole record. Nodes are carried on: each new
/// segment starts where the last one ends, once that has been fitted to its readings.
pub fn extend(whole: &Evaluator, workspace: &mut Workspace, mut point: Point, stride: usize) -> Point {
    point.curvature.clear();
    if !point.is_single_shooting() {
        point.warm_start = Arc::default();
    } else if stride > 1 {
        Arc::make_mut(&mut point.warm_start).iter_mut().for_each(Trajectory::forget_steps);
    }
    for experiment in 0..point.nodes.len() {
        let nodes = &mut point.nodes[experiment];
        nodes.rows.iter_mut().chain([&mut nodes.end]).for_each(|row| *row *= stride);
        let last = whole.problem.experiments[experiment].drive.times.len() - 1;
        let (length, mut weight) = (nodes.end.div_ceil(nodes.rows.len()).max(1), FITTED_WEIGHT);
        while point.nodes[experiment].end < last {
            let end = fit_last_node(whole, workspace, &mut point, experiment, weight);
            let nodes = &mut point.nodes[experiment];
            nodes.rows.push(nodes.end);
            nodes.values.push(end);
            (nodes.end, weight) = (last.min(nodes.end + length), NEW_WEIGHT);
        }
    }
    point
}

/// Moves an experiment's last node towards its segment's readings, and returns where that segment ends.
fn fit_last_node(
    whole: &Evaluator,
    workspace: &mut Workspace,
    point: &mut Point,
    experiment: usize,
    weight: f64,
) -> Vec<f64> {
    let (k, states) = (point.nodes[experiment].rows.len() - 1, whole.system().layout.states);
    let mut end = point.nodes[experiment].values[k].clone();
    for _ in 0..NODE_STEPS {
        let Ok(segment) = whole.run_segment(workspace, point, (experiment, k)) else { break };
        let (nodes, mut qr) = (&mut point.nodes[experiment], Qr::new(states));
        segment.rows.residuals().for_each(|row| qr.new_row()[..=states].copy_from_slice(&row[..=states]));
        nodes.scales.iter().enumerate().for_each(|(state, scale)| qr.new_row()[1 + state] = weight / scale);
        qr.reduce();
        nodes.values[k].iter_mut().zip(qr.solve()).for_each(|(value, change)| *value += change);
        end = segment.end.continuous;
    }
    end
}
