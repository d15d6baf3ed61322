//! A run under process noise: the extended Kalman filter, which goes on from each row with what the readings there say.
//!
//! The integrator carries a reference from row to row, with its sensitivities, and the filter the deviation from that.
//! After each row the deviation is moved into the reference. For a linear model that changes nothing, so it is done seldom.
//!
//! The covariance follows the equations' Jacobian A, exactly where that is constant and otherwise in two halves, each
//! with the A of its middle. The filter hands over each reading's one-step prediction, and as its factor the standard
//! deviation of that prediction's error. So the likelihood, the search and the intervals need to know nothing more of it.

use std::borrow::Cow;

use nalgebra::{DMatrix, DVector};

use super::workspace::Worker;
use super::{Evaluator, Given, Level, Observed, Observer};
use crate::integrate::{Columns, Drive, Failure, Run, Start, State};
use crate::kernel::{LANES, flat};
use crate::linalg::kalman::{Diffusion, Kalman, Sensitivities, Smoother, Transition};
use crate::linalg::{Dual, axpy};
use crate::problem::{Loss, Noise, Plain, ProcessNoise, Reading};

/// Where A varies, the shares of an interval at which it is read.
const MIDDLES: [f64; 2] = [0.25, 0.75];
/// The iterations of the window that one interval may take.
const BUDGET: usize = 5000;
/// The reference of a linear model runs through so many rows at once,
const STRETCH: usize = 256;
/// unless errors would grow by this factor in them.
const GROWTH: f64 = 10.0;
/// The equations are far from linear if a correction changes what an interval does to a state by this share of its
/// uncertainty. Smooth models stay below a tenth, and dry friction at rest comes to about 1.
const CURVED: f64 = 0.5;
/// The nanoseconds for each row, unknown and cube of the states: where A is constant, and where its exponential is taken anew.
const EFFORT: [f64; 2] = [1.0, 30.0];

/// What a smoother needs of the way forward.
struct ForwardPass {
    smoother: Smoother,
    white: Vec<f64>,
    beliefs: Vec<Kalman>,
    /// For each row, its last belief and the loadings of the expressions to smooth.
    rows: Vec<(usize, DMatrix<f64>)>,
}

struct Filter<'a> {
    evaluator: &'a Evaluator<'a>,
    noise: &'a ProcessNoise,
    observer: &'a Observer,
    experiment: usize,
    given: &'a Given,
    /// Its mean is the deviation from the integrator's state.
    belief: Sensitivities,
    /// The slopes of a run's columns by the unknowns: a row for each unknown.
    chain: DMatrix<f64>,
    series: Observed,
    forward: Option<ForwardPass>,
}

/// About the nanoseconds that the filter adds to a pass.
pub(super) fn effort(evaluator: &Evaluator) -> f64 {
    let size = evaluator.rows * evaluator.settings[0].unknowns.len() * evaluator.system().layout.states.pow(3);
    let each = EFFORT[usize::from(evaluator.compiled.outputs().varies)];
    if evaluator.problem.assumptions.process_noise.is_some() { each * size as f64 } else { 0.0 }
}

/// The observer's expressions along one experiment. Those past the problem's own are smoothed.
pub(super) fn run(
    evaluator: &Evaluator,
    noise: &ProcessNoise,
    worker: &mut Worker,
    (experiment, given): (usize, &Given),
    (level, kept): (Level, bool),
) -> Result<Observed, Failure> {
    let (setting, observer, states) = (&evaluator.settings[experiment], worker.observer(kept), given.start.len());
    let (whole, unknowns) = (evaluator.run(experiment, given, level.max(Level::Search)), setting.unknowns.len());
    let (rows, parts) = (whole.drive.times.len(), if observer.varies { MIDDLES.len() + 1 } else { 1 });
    let drive = if observer.varies { Cow::Owned(refined(whole.drive)) } else { Cow::Borrowed(whole.drive) };
    let smooths = observer.sloped > 2 * evaluator.problem.outputs.len();
    let forward =
        || ForwardPass { smoother: Smoother::new(states), white: Vec::new(), beliefs: Vec::new(), rows: Vec::new() };
    let mut filter = Filter {
        evaluator,
        noise,
        observer,
        experiment,
        given,
        belief: Sensitivities::new(states, unknowns),
        chain: DMatrix::identity(unknowns, unknowns),
        series: observer.series(&setting.unknowns, rows),
        forward: smooths.then(forward),
    };
    let mut intensity = Dual::zeros(states, states, unknowns);
    for &(state, parameter) in &noise.intensities {
        intensity.value[(state, state)] = filter.variance(parameter, 1.0, intensity.slopes_mut(state, state));
    }
    let (columns, sources) = interval_columns(&setting.columns, noise.first);
    let (times, square) = (&whole.drive.times, |jacobian: &Dual| jacobian.part((0, states), (0, states)));
    let over = |jacobian: &Dual, length: f64| Diffusion::new(&square(jacobian), &intensity, length);
    let (mut read, mut lanes) = (Vec::new(), whole.columns.packs() * LANES);
    let width = |lanes: usize| lanes * observer.function.values.len();

    let first = Run { drive: &drive, rows: (0, 0), ..whole };
    filter.series.start_at(&worker.integrator.start(&first)?, states);
    worker.read(&first, kept, &mut read)?;
    let mut jacobian = filter.jacobian(Row { numbers: &read, lanes });
    // An open initial value is as uncertain as one interval makes it, as in CTSM (Kristensen, Madsen and Jørgensen, 2004).
    // Were it exact, it could equal the first reading, whose likelihood would grow without end as its noise goes to 0.
    let interval = times.iter().map(|time| time - times[0]).find(|&length| length > 0.0).unwrap_or(0.0);
    let prior = over(&jacobian, interval).only_on(|state| setting.columns.states[state].is_some());
    filter.predict(&prior, &prior.transition());
    filter.update(0, Row { numbers: &read, lanes }, &jacobian);

    let longest = times.iter().zip(&times[STRETCH.min(rows - 1)..]).map(|(from, to)| to - from).fold(0.0, f64::max);
    let is_stable = || Diffusion::growth(&square(&jacobian).value, longest) < GROWTH;
    let stretch = if observer.linear && is_stable() { STRETCH } else { 1 };
    // The length and the step of the last interval, which a constant A can use again.
    let mut last: Option<(f64, Diffusion, Transition)> = None;
    for from in (0..rows - 1).step_by(stretch) {
        let (mut state, to) = (worker.integrator.end(), (from + stretch).min(rows - 1));
        filter.correct(&mut state, lanes, &sources);
        let start = Start::State { continuous: &state.continuous, discrete: &state.discrete };
        let run = Run { rows: (from * parts, to * parts), start, columns: &columns, budget: BUDGET * stretch, ..first };
        worker.read(&run, kept, &mut read)?;
        lanes = columns.packs() * LANES;
        for row in from + 1..=to {
            let before = (row - 1 - from) * parts;
            let at = |part: usize| Row { numbers: &read[(before + part) * width(lanes)..][..width(lanes)], lanes };
            let length = times[row] - times[row - 1];
            // Times such as 0.1, 0.2, 0.3 are evenly spaced but for their rounding.
            let is_alike = |other: f64| (other - length).abs() <= 4.0 * f64::EPSILON * times[row].abs();
            let (_, step, transition) = match last.take().filter(|last| !observer.varies && is_alike(last.0)) {
                Some(alike) => last.insert(alike),
                None => {
                    let half = |part: usize| over(&filter.jacobian(at(part)), length / 2.0);
                    let step = if observer.varies { half(1).then(&half(2)) } else { over(&jacobian, length) };
                    let transition = step.transition();
                    last.insert((length, step, transition))
                }
            };
            filter.predict(step, transition);
            if kept && observer.varies && filter.is_curved(&jacobian.value, &filter.jacobian(at(0)).value, length) {
                filter.series.outputs.curved_rows += 1;
            }
            if !observer.linear {
                jacobian = filter.jacobian(at(parts));
            }
            filter.update(row, at(parts), &jacobian);
        }
    }
    Ok(filter.finish())
}

/// The same drive with two more rows in each interval, at [`MIDDLES`].
fn refined(drive: &Drive) -> Drive {
    let rows = drive.times.len();
    let shares =
        || (0..rows).flat_map(|row| [0.0, MIDDLES[0], MIDDLES[1]].map(|share| (row, share))).take(3 * rows - 2);
    let time = |(row, share): (usize, f64)| match share {
        0.0 => drive.times[row],
        _ => drive.times[row] + share * (drive.times[row + 1] - drive.times[row]),
    };
    let linear = f64::from(drive.hold == crate::integrate::Hold::Linear);
    let input = |(input, values): (usize, &Vec<f64>)| match values.len() {
        1 => values.clone(),
        _ => shares().map(|(row, share)| drive.between(input, row, linear * share)).collect(),
    };
    Drive {
        times: shares().map(time).collect(),
        inputs: drive.inputs.iter().enumerate().map(input).collect(),
        hold: drive.hold,
    }
}

/// The columns of a run from one row to the next: the states, then the unknowns among the model's `own` parameters. With
/// them come the columns that these have in the `whole` experiment.
fn interval_columns(whole: &Columns, own: usize) -> (Columns, Vec<usize>) {
    let (states, mut sources) = (whole.states.len(), Vec::new());
    let place = |column: &Option<usize>| {
        sources.push((*column)?);
        Some(states + sources.len() - 1)
    };
    let parameters = whole.parameters[..own].iter().map(place).collect();
    (Columns { count: states + sources.len(), parameters, states: (0..states).map(Some).collect() }, sources)
}

/// The observer's expressions in one row: for each, its value and its slopes by the run's columns.
#[derive(Clone, Copy)]
struct Row<'a> {
    numbers: &'a [f64],
    lanes: usize,
}

impl Filter<'_> {
    /// The value of an expression. Its slopes by the unknowns are added to `slopes`.
    fn read(&self, row: Row, expression: usize, slopes: &mut [f64]) -> f64 {
        let own = &row.numbers[expression * row.lanes..][..row.lanes];
        let chain = self.chain.as_slice().chunks_exact(slopes.len().max(1));
        chain.zip(&own[1..]).for_each(|(column, &slope)| axpy(slopes, slope, column));
        own[0]
    }

    /// `factor` times a parameter that is a variance. Its slope is added to `slopes`.
    fn variance(&self, parameter: usize, factor: f64, slopes: &mut [f64]) -> f64 {
        let column = self.evaluator.settings[self.experiment].columns.parameters[parameter];
        column.into_iter().for_each(|column| slopes[column] += factor);
        factor * self.given.parameters[parameter]
    }

    /// The derivatives by the states of the states' derivatives and then of the observer's expressions, with the
    /// algebraic unknowns following.
    fn jacobian(&self, row: Row) -> Dual {
        let layout = self.evaluator.system().layout;
        let (states, others, outer) =
            (layout.states, layout.unknowns - layout.states, layout.states + self.observer.sloped);
        let mut all = Dual::zeros(outer + others, layout.unknowns, self.chain.nrows());
        for (k, &(i, j)) in self.observer.jacobian.iter().enumerate() {
            all.value[(i, j)] = self.read(row, self.observer.sloped + k, all.slopes_mut(i, j));
        }
        if others == 0 {
            return all;
        }
        let mut reduced = all.part((0, outer), (0, states));
        let followers = all.part((outer, others), (states, others)).solve(&all.part((outer, others), (0, states)));
        match followers {
            Some(followers) => reduced.add(-1.0, &all.part((0, outer), (states, others)).product(&followers)),
            None => reduced.value.fill(f64::NAN),
        }
        reduced
    }

    /// Whether the Jacobians `before` and `after` the correction at a row, which is about as large as the states'
    /// uncertainty, say different things of the interval that follows.
    fn is_curved(&self, before: &DMatrix<f64>, after: &DMatrix<f64>, length: f64) -> bool {
        let deviations = self.belief.filter.covariance.diagonal().map(|variance| variance.max(0.0).sqrt());
        deviations.iter().enumerate().any(|(i, own)| {
            let change = |(j, deviation): (usize, &f64)| (after[(i, j)] - before[(i, j)]).abs() * deviation;
            // A fast state remembers only so much of the interval.
            let memory = length / (1.0 + length * before[(i, i)].abs().min(after[(i, i)].abs()));
            memory * deviations.iter().enumerate().map(change).sum::<f64>() > CURVED * own && *own > 0.0
        })
    }

    /// Takes the step into a row.
    fn predict(&mut self, step: &Diffusion, transition: &Transition) {
        self.belief.predict(step, transition);
        self.note_step(|| transition.clone());
    }

    /// Tells the smoother of a step that the belief has taken without a reading.
    fn note_step(&mut self, transition: impl FnOnce() -> Transition) {
        if let Some(forward) = &mut self.forward {
            let unread = self.belief.filter.gain(&DMatrix::zeros(0, self.given.start.len()), &[]);
            forward.smoother.push(transition(), unread);
            forward.beliefs.push(self.belief.filter.clone());
        }
    }

    /// Takes in the readings of a row one by one, and keeps its expressions.
    fn update(&mut self, row: usize, here: Row, jacobian: &Dual) {
        let (outputs, states) = (self.evaluator.problem.outputs.len(), self.given.start.len());
        let (mut slopes, mut spread) = (vec![0.0; self.chain.nrows()], vec![0.0; self.chain.nrows()]);
        for expression in (0..outputs).chain(2 * outputs..self.observer.sloped) {
            let loadings = jacobian.part((states + expression, 1), (0, states));
            slopes.fill(0.0);
            let mut factor = 1.0;
            if expression < outputs {
                spread.fill(0.0);
                factor = self.read(here, outputs + expression, &mut spread);
                if self.evaluator.problem.outputs[expression].noise == Noise::Formula {
                    factor +=
                        self.belief.shift(&jacobian.part((states + outputs + expression, 1), (0, states)), &mut spread);
                }
            }
            let value = self.read(here, expression, &mut slopes) + self.belief.shift(&loadings, &mut slopes);
            self.series.push(expression, value, &slopes);
            if expression < outputs {
                let at = Reading { experiment: self.experiment, output: expression, row };
                let deviation = self.take_in(at, (value, &slopes), loadings, (factor, &mut spread)).sqrt();
                spread.iter_mut().for_each(|slope| *slope /= 2.0 * deviation);
                self.series.push(outputs + expression, deviation, &spread);
            }
        }
        let plain = self.observer.sloped + self.observer.jacobian.len();
        for (k, watched) in self.series.watched.iter_mut().enumerate() {
            watched.push(here.numbers[(plain + k) * here.lanes]);
        }
        if let Some(forward) = &mut self.forward {
            forward.rows.push((forward.beliefs.len() - 1, jacobian.value.rows_range(states + 2 * outputs..).into()));
        }
    }

    /// Takes in one reading, if there is one, against the prediction `value`. It gives the variance of the whitened
    /// one-step error, and leaves its slopes in `spread`, which comes with those of the output's `factor`.
    fn take_in(
        &mut self,
        at: Reading,
        (value, slopes): (f64, &[f64]),
        loadings: Dual,
        (factor, spread): (f64, &mut [f64]),
    ) -> f64 {
        let likelihood = &self.evaluator.likelihood;
        let parameter = self.noise.levels[at.output];
        let level = parameter.map_or(1.0, |parameter| self.given.parameters[parameter]);
        spread.iter_mut().for_each(|slope| *slope *= 2.0 * factor * level);
        let variance = parameter.map_or(factor * factor, |parameter| self.variance(parameter, factor * factor, spread));
        // A reading that is left out still gets its variance, by which the screen judges it.
        let measured = self.evaluator.problem.experiments[at.experiment].measured[at.output].get(at.row);
        let Some(&measured) = measured.filter(|measured| !measured.is_nan()) else { return variance };
        let whitened = likelihood.whiten(at, measured, value);
        let counts = !likelihood.readings(at.experiment, at.output)[at.row].is_nan();
        let (mut loadings, gain_slope) =
            (loadings.scaled(whitened.gain()), likelihood.gain_slope(at.output, &whitened));
        for state in 0..loadings.value.len() {
            let loading = loadings.value[state];
            axpy(loadings.slopes_mut(0, state), loading * gain_slope, slopes);
        }
        let of_innovation = Vec::from_iter(slopes.iter().map(|slope| -whitened.slope * slope));
        if counts && whitened.loss == Loss::Square {
            return self.correct_by(&loadings, (variance, spread), (-whitened.residual, &of_innovation));
        }
        let mut of_noise = spread.to_vec();
        let total = self.belief.update(&loadings, (variance, spread), None).1;
        let z = whitened.residual / total.sqrt();
        let Some(Plain { innovation, factor, doubt }) = whitened.loss.as_plain(z).filter(|_| counts) else {
            return total;
        };
        // A function of z times a power of the total variance, and its slopes.
        let scaled = |[value, by_z]: [f64; 2], power: f64| {
            let slope = |(of_innovation, of_total): (&f64, &f64)| {
                let by_total = (power * value - 0.5 * z * by_z) * of_total / total;
                total.powf(power) * (by_total - by_z * of_innovation / total.sqrt())
            };
            (value * total.powf(power), Vec::from_iter(of_innovation.iter().zip(&*spread).map(slope)))
        };
        let (innovation, added) = (scaled(innovation, 0.5), scaled([factor[0] - 1.0, factor[1]], 1.0));
        axpy(&mut of_noise, 1.0, &added.1);
        self.correct_by(&loadings, (variance + added.0, &mut of_noise), (innovation.0, &innovation.1));
        if doubt[0] > 0.0 {
            let (share, slopes) = scaled(doubt, -1.0);
            let noise = self.belief.widen(&loadings, (share, &slopes));
            self.note_step(|| Transition::dense(DMatrix::identity(noise.nrows(), noise.nrows()), noise));
        }
        total
    }

    /// Corrects the belief by an innovation, and gives the variance of that. Each number comes with its slopes.
    fn correct_by(&mut self, loadings: &Dual, noise: (f64, &mut [f64]), innovation: (f64, &[f64])) -> f64 {
        let (gain, total) = self.belief.update(loadings, noise, Some(innovation));
        if let Some(forward) = &mut self.forward {
            forward.smoother.push(standstill(), gain);
            forward.white.push(innovation.0 / total.sqrt());
            forward.beliefs.push(self.belief.filter.clone());
        }
        total
    }

    /// Moves the mean into the integrator's `state`, and makes the chain that of the next run. Nonlinear equations may
    /// have no meaning outside the states' ranges, so for those it stays within.
    fn correct(&mut self, state: &mut State, lanes: usize, sources: &[usize]) {
        let (states, unknowns) = (self.given.start.len(), self.chain.nrows());
        let linear = self.evaluator.compiled.outputs().linear;
        let (mut chain, ends) =
            (DMatrix::zeros(unknowns, states + sources.len()), Row { numbers: flat(&state.sensitivities), lanes });
        for (i, slopes) in chain.as_mut_slice().chunks_exact_mut(unknowns.max(1)).take(states).enumerate() {
            let (quantity, value) =
                (self.evaluator.system().quantity(i), state.continuous[i] + self.belief.filter.mean[i]);
            state.continuous[i] = if linear { value } else { value.clamp(quantity.min, quantity.max) };
            if state.continuous[i] == value {
                self.read(ends, i, slopes);
                axpy(slopes, 1.0, &self.belief.mean.as_slice()[i * unknowns..]);
            }
        }
        sources.iter().enumerate().for_each(|(k, &source)| chain[(source, states + k)] = 1.0);
        self.chain = chain;
        self.belief.filter.mean.fill(0.0);
        self.belief.mean.fill(0.0);
    }

    /// The series, with what later readings say of the expressions past the problem's own.
    fn finish(mut self) -> Observed {
        let Some(ForwardPass { smoother, white, mut beliefs, rows }) = self.forward else { return self.series };
        let filtered: Vec<DVector<f64>> = rows.iter().map(|row| beliefs[row.0].mean.clone()).collect();
        smoother.smooth(&white, &mut beliefs);
        let first = 2 * self.evaluator.problem.outputs.len();
        self.series.variances = vec![Vec::new(); self.observer.sloped];
        for (row, ((place, loadings), filtered)) in rows.iter().zip(filtered).enumerate() {
            let Kalman { mean, covariance } = &beliefs[*place];
            let (changes, spread) = (loadings * (mean - filtered), loadings * covariance);
            for k in 0..loadings.nrows() {
                self.series.outputs.values[first + k][row] += changes[k];
                self.series.variances[first + k].push(spread.row(k).dot(&loadings.row(k)).max(0.0));
            }
        }
        self.series
    }
}

/// The step between two readings of one row.
fn standstill() -> Transition {
    Transition::dense(DMatrix::zeros(0, 0), DMatrix::zeros(0, 0))
}
