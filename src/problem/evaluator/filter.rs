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
use crate::integrate::{Drive, Failure, Run, Start, State};
use crate::kernel::{Pack, flat, flat_mut};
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
    series: Observed,
    forward: Option<ForwardPass>,
}

impl Evaluator<'_> {
    /// About the nanoseconds that a filter adds to a pass, by whether the equations' Jacobian `varies`.
    pub fn filter_effort(&self, varies: bool) -> f64 {
        let size = self.rows * self.settings[0].unknowns.len() * self.system().layout.states.pow(3);
        EFFORT[usize::from(varies)] * size as f64
    }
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
    let (whole, packs) = (evaluator.run(experiment, given, level.max(Level::Search)), setting.columns.packs());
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
        belief: Sensitivities::new(states, packs),
        series: observer.series(&setting.unknowns, rows),
        forward: smooths.then(forward),
    };
    let mut intensity = Dual::zeros(states, states, packs);
    for &(state, parameter) in &noise.intensities {
        intensity.entry_mut(state, state).copy_from_slice(filter.variance(parameter).entry(0, 0));
    }
    let (times, square) = (&whole.drive.times, |jacobian: &Dual| jacobian.part((0, states), (0, states)));
    let over = |jacobian: &Dual, length: f64| Diffusion::new(&square(jacobian), &intensity, length);
    let (mut read, width) = (Vec::new(), packs * observer.width());

    let first = Run { drive: &drive, rows: (0, 0), ..whole };
    filter.series.start_at(&worker.integrator.start(&first)?, states);
    worker.read(&first, kept, &mut read)?;
    let mut jacobian = filter.jacobian(&read);
    // An open initial value is as uncertain as one interval makes it, as in CTSM (Kristensen, Madsen and Jørgensen, 2004).
    // Were it exact, it could equal the first reading, whose likelihood would grow without end as its noise goes to 0.
    let interval = times.iter().map(|time| time - times[0]).find(|&length| length > 0.0).unwrap_or(0.0);
    let open = Vec::from_iter(setting.columns.states.iter().map(Option::is_some));
    filter.predict(&over(&jacobian, interval).only_on(&open));
    filter.update(0, &read, &jacobian);

    let longest = times.iter().zip(&times[STRETCH.min(rows - 1)..]).map(|(from, to)| to - from).fold(0.0, f64::max);
    let is_stable = || Diffusion::growth(&square(&jacobian).values(), longest) < GROWTH;
    let stretch = if observer.linear && is_stable() { STRETCH } else { 1 };
    // The length and the step of the last interval, which a constant A can use again.
    let mut last: Option<(f64, Diffusion)> = None;
    for from in (0..rows - 1).step_by(stretch) {
        let (mut state, to) = (worker.integrator.end(), (from + stretch).min(rows - 1));
        filter.correct(&mut state);
        let run =
            Run { rows: (from * parts, to * parts), start: Start::Continue(&state), budget: BUDGET * stretch, ..first };
        worker.read(&run, kept, &mut read)?;
        for row in from + 1..=to {
            let before = (row - 1 - from) * parts;
            let at = |part: usize| &read[(before + part) * width..][..width];
            let length = times[row] - times[row - 1];
            // Times such as 0.1, 0.2, 0.3 are evenly spaced but for their rounding.
            let is_alike = |other: f64| (other - length).abs() <= 4.0 * f64::EPSILON * times[row].abs();
            let (_, step) = match last.take().filter(|last| !observer.varies && is_alike(last.0)) {
                Some(alike) => last.insert(alike),
                None => {
                    let half = |part: usize| over(&filter.jacobian(at(part)), length / 2.0);
                    let step = if observer.varies { half(1).then(&half(2)) } else { over(&jacobian, length) };
                    last.insert((length, step))
                }
            };
            filter.predict(step);
            if kept && observer.varies && filter.is_curved(&jacobian.values(), &filter.jacobian(at(0)).values(), length)
            {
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

/// A `row` here is what the observer reads in one: a row of packs for each expression.
impl Filter<'_> {
    fn packs(&self) -> usize {
        self.belief.mean.packs()
    }

    fn read<'r>(&self, row: &'r [Pack], expression: usize) -> &'r [Pack] {
        &row[expression * self.packs()..][..self.packs()]
    }

    /// An expression at the filter's mean, and its loadings.
    fn expected(&self, row: &[Pack], jacobian: &Dual, expression: usize) -> (Dual, Dual) {
        let (states, mut value) = (self.given.start.len(), Dual::number(self.read(row, expression)));
        let loadings = jacobian.part((states + expression, 1), (0, states));
        value.add_product(1.0, &loadings, &self.belief.mean);
        (value, loadings)
    }

    /// A parameter that is a variance.
    fn variance(&self, parameter: usize) -> Dual {
        let mut variance = Dual::zeros(1, 1, self.packs());
        let lanes = flat_mut(variance.entry_mut(0, 0));
        lanes[0] = self.given.parameters[parameter];
        self.evaluator.settings[self.experiment]
            .columns
            .parameter_lane(parameter)
            .iter()
            .for_each(|&own| lanes[own] = 1.0);
        variance
    }

    /// The derivatives by the states of the states' derivatives and then of the observer's expressions, with the
    /// algebraic unknowns following.
    fn jacobian(&self, row: &[Pack]) -> Dual {
        let layout = self.evaluator.system().layout;
        let (states, others, outer) =
            (layout.states, layout.unknowns - layout.states, layout.states + self.observer.sloped);
        let mut all = Dual::zeros(outer + others, layout.unknowns, self.packs());
        for (k, &(i, j)) in self.observer.jacobian.iter().enumerate() {
            all.entry_mut(i, j).copy_from_slice(self.read(row, self.observer.sloped + k));
        }
        if others == 0 {
            return all;
        }
        let mut reduced = all.part((0, outer), (0, states));
        let followers = all.part((outer, others), (states, others)).solve(&all.part((outer, others), (0, states)));
        reduced.add_product(-1.0, &all.part((0, outer), (states, others)), &followers);
        reduced
    }

    /// Whether the Jacobians `before` and `after` the correction at a row, which is about as large as the states'
    /// uncertainty, say different things of the interval that follows.
    fn is_curved(&self, before: &DMatrix<f64>, after: &DMatrix<f64>, length: f64) -> bool {
        let deviations = self.belief.values().covariance.diagonal().map(|variance| variance.max(0.0).sqrt());
        deviations.iter().enumerate().any(|(i, own)| {
            let change = |(j, deviation): (usize, &f64)| (after[(i, j)] - before[(i, j)]).abs() * deviation;
            // A fast state remembers only so much of the interval.
            let memory = length / (1.0 + length * before[(i, i)].abs().min(after[(i, i)].abs()));
            memory * deviations.iter().enumerate().map(change).sum::<f64>() > CURVED * own && *own > 0.0
        })
    }

    /// Takes the step into a row.
    fn predict(&mut self, step: &Diffusion) {
        self.belief.predict(step);
        self.note_step(|| step.transition());
    }

    /// Tells the smoother of a step that the belief has taken without a reading.
    fn note_step(&mut self, transition: impl FnOnce() -> Transition) {
        if let Some(forward) = &mut self.forward {
            let belief = forward.beliefs.push_mut(self.belief.values());
            forward.smoother.push(transition(), belief.gain(&DMatrix::zeros(0, self.given.start.len()), &[]));
        }
    }

    /// Takes in the readings of a row one by one, and keeps its expressions.
    fn update(&mut self, row: usize, here: &[Pack], jacobian: &Dual) {
        let (outputs, states) = (self.evaluator.problem.outputs.len(), self.given.start.len());
        for output in 0..outputs {
            let (value, loadings) = self.expected(here, jacobian, output);
            let factor = match self.evaluator.problem.outputs[output].noise {
                Noise::Formula => self.expected(here, jacobian, outputs + output).0,
                _ => Dual::number(self.read(here, outputs + output)),
            };
            let total = self.take_in(Reading { experiment: self.experiment, output, row }, &value, &loadings, &factor);
            let deviation = total.value().sqrt();
            self.keep(output, &value);
            self.keep(outputs + output, &total.chained([deviation, 0.5 / deviation]));
        }
        for expression in 2 * outputs..self.observer.sloped {
            self.keep(expression, &self.expected(here, jacobian, expression).0);
        }
        let plain = here.iter().step_by(self.packs()).skip(self.observer.sloped + self.observer.jacobian.len());
        self.series.watched.iter_mut().zip(plain).for_each(|(watched, own)| watched.push(own.0[0]));
        if let Some(forward) = &mut self.forward {
            forward.rows.push((forward.beliefs.len() - 1, jacobian.values().rows_range(states + 2 * outputs..).into()));
        }
    }

    fn keep(&mut self, expression: usize, number: &Dual) {
        let slopes = &flat(number.entry(0, 0))[1..=self.series.outputs.columns.len()];
        self.series.push(expression, number.value(), slopes);
    }

    /// Takes in one reading, if there is one, against the prediction `value`. It gives the variance of the whitened
    /// one-step error.
    fn take_in(&mut self, at: Reading, value: &Dual, loadings: &Dual, factor: &Dual) -> Dual {
        let (likelihood, mut noise) = (&self.evaluator.likelihood, factor.product(factor));
        if let Some(level) = self.noise.levels[at.output] {
            noise = noise.product(&self.variance(level));
        }
        // A reading that is left out still gets its variance, by which the screen judges it.
        let measured = self.evaluator.problem.experiments[at.experiment].measured[at.output].get(at.row);
        let Some(&measured) = measured.filter(|measured| !measured.is_nan()) else { return noise };
        let whitened = likelihood.whiten(at, measured, value.value());
        let counts = !likelihood.readings(at.experiment, at.output)[at.row].is_nan();
        let loadings = value.chained([whitened.gain(), likelihood.gain_slope(at.output, &whitened)]).product(loadings);
        let innovation = value.chained([-whitened.residual, -whitened.slope]);
        if counts && whitened.loss == Loss::Square {
            return self.correct_by(&loadings, &noise, &innovation);
        }
        let total = self.belief.foresee(&loadings, &noise).0;
        let whitening = total.inverse_root();
        let z = Dual::zeros(1, 1, self.packs()).plus(-1.0, &whitening.product(&innovation));
        let Some(Plain { innovation, factor, doubt }) = whitened.loss.as_plain(z.value()).filter(|_| counts) else {
            return total;
        };
        noise.add_product(1.0, &z.chained([factor[0] - 1.0, factor[1]]), &total);
        self.correct_by(&loadings, &noise, &z.chained(innovation).product(&total).product(&whitening));
        if doubt[0] > 0.0 {
            let added = self.belief.widen(&loadings, &z.chained(doubt).product(&whitening).product(&whitening));
            self.note_step(|| Transition::dense(DMatrix::identity(added.nrows(), added.nrows()), added));
        }
        total
    }

    /// Corrects the belief by an innovation, and gives the variance of that.
    fn correct_by(&mut self, loadings: &Dual, noise: &Dual, innovation: &Dual) -> Dual {
        let gain = self.forward.as_ref().map(|_| self.belief.values().gain(&loadings.values(), &[noise.value()]));
        let total = self.belief.update(loadings, noise, innovation);
        if let Some((forward, gain)) = self.forward.as_mut().zip(gain) {
            forward.smoother.push(standstill(), gain);
            forward.white.push(innovation.value() / total.value().sqrt());
            forward.beliefs.push(self.belief.values());
        }
        total
    }

    /// Moves the mean into the integrator's `state`. Nonlinear equations may have no meaning outside the states' ranges,
    /// so for those it stays within.
    fn correct(&mut self, state: &mut State) {
        let (states, packs, linear) = (self.given.start.len(), self.packs(), self.evaluator.compiled.outputs().linear);
        let mean = std::mem::replace(&mut self.belief.mean, Dual::zeros(states, 1, packs));
        for (i, slopes) in state.sensitivities.chunks_exact_mut(packs).take(states).enumerate() {
            let (shift, slopes, quantity) =
                (flat(mean.entry(i, 0)), flat_mut(slopes), self.evaluator.system().quantity(i));
            let value = state.continuous[i] + shift[0];
            state.continuous[i] = if linear { value } else { value.clamp(quantity.min, quantity.max) };
            if state.continuous[i] == value { axpy(&mut slopes[1..], 1.0, &shift[1..]) } else { slopes.fill(0.0) }
        }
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
