//! The bias that white noise on a measured input leaves in the estimates (errors in variables).
//!
//! The model passes that noise on to its outputs as Δy, and least squares prefers values that pass on less of it: a
//! longer time constant, a smaller gain. That adds ΔJᵀΔy to the gradient, with ΔJ the change of the sensitivities. One
//! more run, with as much noise again added to the inputs, measures it (as in SIMEX: Cook and Stefanski, 1994).

use super::uncertainty::{Block, Uncertainty};
use crate::kernel::dot;
use crate::problem::{
    Evaluator, ExclusionLog, Experiment, Level, Likelihood, Linearisation, Point, Problem, Request, Workspace,
};
use crate::screen::{MEDIAN_DEVIATION, median, moments};
use crate::search::Optimum;

/// With fewer rows, noise cannot be told from an input's own movement.
const FEWEST_ROWS: usize = 30;
/// The run covers no more rows than these, which stand for the rest.
const MOST_ROWS: usize = 2000;
/// Third differences give the same noise as second ones if it is white, and less than this share if the input is smooth.
const WHITE: f64 = 0.7;
/// Roughness beyond this share of an input's standard deviation is taken to be the experiment's excitation.
const EXCITATION: f64 = 0.5;
/// A second difference beyond this many standard deviations is a step.
const STEP: f64 = 3.0;
/// Passed-on noise that correlates less than this from row to row looks like the output's own.
const FILTERED: f64 = 0.2;
/// Where the residuals have room for less than this share of the noise, the input really is that rough.
const LEAST_SHARE: f64 = 0.05;
/// The room is the least of several estimates, so this much of it counts as all.
const AMPLE: f64 = 0.8;
/// The rounds in which the bias is solved for. Each leaves the share of the information that is noise.
const ROUNDS: usize = 12;

/// What the noise on the inputs does to a fit.
pub(super) struct Bias {
    /// The inputs that have noise, each with its largest standard deviation in any experiment.
    pub inputs: Vec<(usize, f64)>,
    /// [`Uncertainty::step`] of it would take the bias out.
    pub gradient: Vec<f64>,
}

/// The weighted Δy and ΔJ of one experiment's readings, scaled to stand for all its rows.
struct Response<'a> {
    columns: &'a [usize],
    changes: Vec<f64>,
    slopes: Vec<f64>,
}

/// `None` if no input shows noise.
pub(super) fn bias(
    evaluator: &Evaluator,
    optimum: &Optimum,
    logs: &[ExclusionLog],
    blocks: &[Block],
    uncertainty: &Uncertainty,
) -> Option<Bias> {
    let (problem, values) = (evaluator.problem, &optimum.point.values);
    let stated = |input: usize| problem.assumptions.input_noise.iter().rfind(|own| own.0 == input).map(|own| own.1);
    let noises_of = |(experiment, log): (&Experiment, &ExclusionLog)| {
        let noise = |(i, input): (usize, &Vec<f64>)| match stated(i) {
            Some(sd) if input.len() > 1 => sd,
            _ if log.origin.timed => white_noise(&input[..input.len().min(MOST_ROWS)]),
            _ => 0.0,
        };
        experiment.drive.inputs.iter().enumerate().map(noise).collect::<Vec<f64>>()
    };
    // A filter has its own account of what the inputs get wrong.
    let experiments = problem.experiments.iter().filter(|_| !problem.assumptions.follows_readings());
    let noises: Vec<Vec<f64>> = experiments.zip(logs).map(noises_of).collect();
    if noises.iter().flatten().all(|&sd| sd == 0.0) {
        return None;
    }
    let openings = problem.experiments.iter().map(|own| own.excerpt(MOST_ROWS, 1)).collect();
    let (mut shaken, random) = (problem.with(openings, problem.unknowns.clone()), &mut fastrand::Rng::with_seed(0));
    for (experiment, noises) in shaken.experiments.iter_mut().zip(&noises) {
        for (i, (input, &sd)) in experiment.drive.inputs.iter_mut().zip(noises).enumerate() {
            shake(input, sd, stated(i).is_some(), random);
        }
    }
    let runs = run(evaluator, &shaken, values)?;
    let share = |e: usize| match () {
        () if noises[e].iter().enumerate().all(|(i, &sd)| sd == 0.0 || stated(i).is_some()) => 1.0,
        () => {
            Some(room(&blocks[e], &optimum.outputs[e], &runs[e])).filter(|&share| share >= LEAST_SHARE).unwrap_or(0.0)
        }
    };
    let shares: Vec<f64> = (0..blocks.len()).map(share).collect();
    let response = |e: usize| Response::new(&blocks[e], &optimum.outputs[e], &runs[e], shares[e]);
    let gradient = solve(&Vec::from_iter((0..blocks.len()).map(response)), values.len(), uncertainty);
    let largest =
        |i: usize| (i, noises.iter().zip(&shares).map(|(own, share)| own[i] * share.sqrt()).fold(0.0, f64::max));
    let inputs: Vec<_> = (0..problem.model.inputs.len()).map(largest).filter(|(_, sd)| *sd > 0.0).collect();
    (!inputs.is_empty() && gradient.iter().all(|entry| entry.is_finite())).then_some(Bias { inputs, gradient })
}

fn run(like: &Evaluator, problem: &Problem, values: &[f64]) -> Option<Vec<Linearisation>> {
    let evaluator = Evaluator::new(like.compiled, problem, Likelihood::new(problem, &[]), like.progress);
    let request = Request { series: true, renews: false, ..Request::at(Level::Search) };
    let mut evaluation =
        evaluator.evaluate(&mut Workspace::new(like.compiled), Point::at(values.to_vec()), request).ok()?;
    Some(evaluator.series(&mut evaluation).into_iter().map(|series| series.outputs).collect())
}

/// The gradient whose step solves (JᵀJ − ΔJᵀΔJ)·step = ΔJᵀΔy: least squares with the noise's own part taken out.
fn solve(responses: &[Response], unknowns: usize, uncertainty: &Uncertainty) -> Vec<f64> {
    let (mut gradient, mut last) = (vec![0.0; unknowns], f64::INFINITY);
    for _ in 0..ROUNDS {
        let (step, mut next) = (uncertainty.step(&gradient), vec![0.0; unknowns]);
        responses.iter().for_each(|response| response.add_gradient(&step, &mut next));
        let added = Vec::from_iter(next.iter().zip(&gradient).map(|(next, old)| next - old));
        let size = dot(&added, &uncertainty.step(&added));
        // The rounds diverge along a direction that has no information but the noise's. The fit calls that weak as it is.
        if size >= last {
            break;
        }
        (gradient, last) = (next, size);
    }
    gradient
}

fn second_differences(values: &[f64]) -> impl Iterator<Item = f64> {
    values.windows(3).map(|v| (v[0] - 2.0 * v[1] + v[2]) / 6.0_f64.sqrt())
}

/// The standard deviation of the white noise on an input, or 0. Medians overlook its steps.
fn white_noise(values: &[f64]) -> f64 {
    if values.len() < FEWEST_ROWS {
        return 0.0;
    }
    let deviation = |differences: Vec<f64>| median(differences.into_iter().map(f64::abs).collect()) / MEDIAN_DEVIATION;
    let second = deviation(second_differences(values).collect());
    let third = deviation(values.windows(4).map(|v| (v[0] - v[3] + 3.0 * (v[2] - v[1])) / 20.0_f64.sqrt()).collect());
    let (_, spread) = moments(values.iter().copied());
    if third > WHITE * second && third < EXCITATION * spread { third } else { 0.0 }
}

/// Adds noise as `stated`, or else of the size that the input shows around each row, so that a flow which is exactly 0
/// stays so.
fn shake(values: &mut [f64], sd: f64, stated: bool, random: &mut fastrand::Rng) {
    let size = |difference: f64| if stated { sd } else { difference.abs().min(STEP * sd) };
    let sizes: Vec<f64> = second_differences(values).map(size).collect();
    values.iter_mut().skip(1).zip(sizes).for_each(|(value, size)| *value += if random.bool() { size } else { -size });
}

/// The rows of `run` in which an output is read, each with the weighted change of that output.
fn changes<'a>(
    block: &'a Block,
    fitted: &'a Linearisation,
    run: &'a Linearisation,
    output: usize,
) -> impl Iterator<Item = (usize, f64)> + 'a {
    let read = block.outputs[output].weights.iter().enumerate().take(run.values[output].len());
    let change = move |row: usize| run.values[output][row] - fitted.values[output][row];
    read.filter(|(_, weight)| **weight > 0.0).map(move |(row, weight)| (row, weight * change(row)))
}

/// The share of the passed-on noise that the residuals have room for: in size, in roughness and in correlation.
fn room(block: &Block, fitted: &Linearisation, run: &Linearisation) -> f64 {
    let sums = |values: &[f64]| {
        let squares: f64 = values.iter().map(|value| value * value).sum();
        let lagged: f64 = values.windows(2).map(|pair| pair[0] * pair[1]).sum();
        [squares, squares - lagged, lagged]
    };
    let output = |output: usize| {
        let pairs =
            changes(block, fitted, run, output).map(|(row, change)| (block.outputs[output].residuals[row], change));
        let (residuals, changes): (Vec<f64>, Vec<f64>) = pairs.unzip();
        let (left, passed) = (sums(&residuals), sums(&changes));
        // An output that the noise hardly reaches says nothing of it.
        let telling = passed[2] > FILTERED * passed[0].max(left[0]);
        let ratios = (0..if telling { 3 } else { 2 }).map(|k| left[k] / passed[k] / AMPLE);
        if passed[0].is_finite() { ratios.fold(1.0, f64::min) } else { 0.0 }
    };
    (0..block.outputs.len()).map(output).fold(1.0, f64::min)
}

impl<'a> Response<'a> {
    fn new(block: &'a Block, fitted: &Linearisation, run: &Linearisation, share: f64) -> Self {
        let mut response = Self { columns: block.columns, changes: Vec::new(), slopes: Vec::new() };
        let width = block.columns.len();
        for (output, readings) in block.outputs.iter().enumerate() {
            let all = readings.weights.iter().filter(|&&weight| weight > 0.0).count();
            let scale = (share * all as f64 / changes(block, fitted, run, output).count() as f64).sqrt();
            for (row, change) in changes(block, fitted, run, output) {
                let pairs =
                    run.slopes[output][row * width..][..width].iter().zip(&fitted.slopes[output][row * width..]);
                response.slopes.extend(pairs.map(|(new, old)| scale * readings.weights[row] * (new - old)));
                response.changes.push(scale * change);
            }
        }
        response
    }

    /// Adds ΔJᵀ(Δy + ΔJ·step).
    fn add_gradient(&self, step: &[f64], gradient: &mut [f64]) {
        for (change, slopes) in self.changes.iter().zip(self.slopes.chunks_exact(self.columns.len().max(1))) {
            let change = change + self.columns.iter().zip(slopes).map(|(&j, slope)| slope * step[j]).sum::<f64>();
            self.columns.iter().zip(slopes).for_each(|(&j, slope)| gradient[j] += slope * change);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::uncertainty::{Prior, Readings};
    use super::*;

    #[test]
    fn the_bias_has_its_closed_form_and_stays_finite_where_the_noise_is_all_the_information() {
        let outputs =
            vec![Readings { weights: vec![1.0], residuals: vec![0.0], slopes: &[1.0], curvatures: Vec::new() }];
        let blocks = [Block { columns: &[0], ordered: true, outputs, exact: Vec::new() }];
        let uncertainty = Uncertainty::new(&blocks, &[None], &[Prior { known: true, variance: 1.0 }]);
        let bias = |slope: f64| {
            solve(&[Response { columns: &[0], changes: vec![1.0], slopes: vec![slope] }], 1, &uncertainty)[0]
        };
        assert!((bias(0.5) - 0.5 / (1.0 - 0.5 * 0.5)).abs() < 1e-6);
        assert!((bias(30.0) - 30.0).abs() < 1e-6);
    }
}
