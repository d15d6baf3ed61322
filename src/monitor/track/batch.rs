//! The batch fit of all rows so far, kept up to date: recursive least squares on the quasilinearized model.
//!
//! The model runs on from the last batch fit with its slopes, and each row goes into the R factor of the step from
//! there. Once that step is about a standard error long, the stored rows are fitted again.

use nalgebra::DMatrix;

use super::feed::{Sample, record};
use super::plan::Earlier;
use super::schema::{Batch, Feed, Readings, Row};
use super::{Plan, Point, Status};
use crate::base::{Numbers, Result};
use crate::integrate::{Accuracy, Columns, Runner, Start};
use crate::kernel::{dot, flat};
use crate::linalg::Qr;
use crate::monitor::calibrate::{Fitted, rows};
use crate::monitor::plant::runs;
use crate::monitor::sensors::{LEAST_READING, towards};
use crate::problem::{Given, Noise, Setting};
use crate::screen::{self, Spikes, Stops, moments, spacing};

/// A direction that the rows leave open is damped by this share of its column's length.
const DAMPING: f64 = 1e-6;
/// With fewer readings the noise is too little known to tell a spike.
const FEWEST_READINGS_TO_SCREEN: f64 = 50.0;
/// The rows after a shutdown whose readings do not count, while sensors and what the model lacks come up to speed.
const RESTART_ROWS: f64 = 15.0;

/// How long the readings after a stop do not count, if rows are so far apart.
pub fn stops(plan: &Plan, spacing: f64) -> Stops {
    Stops::new(if plan.plant.model.is_static() { 0.0 } else { RESTART_ROWS * spacing })
}

impl Readings {
    /// The residual and the slopes, over the size of the reading if the noise grows with that.
    fn row(&self, reading: f64, observed: &[f64]) -> Option<Vec<f64>> {
        let weight = self.relative.map_or(1.0, |least| observed[0].abs().max(least).recip());
        let row = [observed[0] - reading].into_iter().chain(observed[1..].iter().copied());
        Some(row.map(|term| weight * term).collect::<Vec<_>>()).filter(|row| dot(row, row).is_finite())
    }

    /// Takes in rows of this `length`, one after another.
    fn add(&mut self, rows: &[f64], length: usize) {
        let mut factor = Qr::new(length - 1);
        let all = self.factor.chunks(length).chain(rows.chunks(length));
        all.for_each(|row| factor.new_row()[..length].copy_from_slice(row));
        factor.finish();
        self.factor = (0..length - 1).flat_map(|k| factor.row(k)).copied().chain([factor.remainder().sqrt()]).collect();
        self.factor.resize(length * length, 0.0);
        self.count += (rows.len() / length) as f64;
    }

    /// The sum of squares after a step.
    fn squares(&self, step: &[f64]) -> f64 {
        self.factor.chunks(step.len() + 1).map(|row| (row[0] + dot(&row[1..], step)).powi(2)).sum()
    }
}

impl Batch {
    /// Takes the fit of the `stored` rows as the reference.
    pub fn new(plan: &Plan, runner: &mut Runner, fitted: &Fitted, stored: &[f64]) -> Result<Self> {
        let (problem, Given { parameters, start }) = (&fitted.binding.problem, fitted.given());
        let (record, columns) = (rows(&plan.plant, problem), Setting::new(problem, 0, problem.columns(0)).columns);
        let (count, accuracy) = (columns.count, problem.accuracy.unwrap_or(Accuracy::SIMULATION));
        let observed = runner.run(&record.drive, &parameters, Start::Model(&start), (&columns, accuracy))?;
        let readings = |(output, (&variable, measured)): (usize, (&usize, &Vec<f64>))| {
            let own = problem.outputs.iter().find(|output| output.variable == variable);
            let (noise, (mean, spread)) =
                (own.map_or(plan.goal.settings.noise, |own| own.noise), moments(measured.iter().copied()));
            let mut readings = Readings {
                count: 0.0,
                factor: Numbers::default(),
                known: if let Noise::Known(sd) = noise { Some(sd * sd) } else { None },
                common: noise == Noise::Common,
                relative: noise.is_share().then(|| LEAST_READING * mean.hypot(spread)),
                variance: 0.0,
                spikes: Spikes::default(),
            };
            let slopes = |row: usize| &observed.at(row, output)[..=count];
            let rows = measured.iter().enumerate().filter_map(|(row, &own)| readings.row(own, slopes(row)));
            readings.add(&rows.flatten().collect::<Vec<_>>(), count + 1);
            readings
        };
        let outputs = plan.plant.outputs.iter().zip(&record.measured).enumerate().map(readings).collect();
        let widening = plan.tracked().map(|quantity| {
            let estimate = fitted.fit.as_ref()?.parameters.iter().find(|estimate| estimate.name == quantity.name)?;
            let ratio = estimate.std_error? / estimate.std_error_independent?;
            Some(if ratio.is_finite() { ratio } else { 1.0 })
        });
        let (values, row) =
            (fitted.fit.iter().flat_map(|fit| &fit.values), Row::last_of(&record, record.drive.times.len() - 1));
        let mut batch = Self {
            parameters: Numbers(parameters),
            start: start.iter().map(|start| start.unwrap_or(f64::NAN)).collect(),
            accuracy,
            parameter_columns: columns.parameters,
            state_columns: columns.states,
            bound: problem.unknowns.iter().zip(values).map(|(u, &value)| value == u.min || value == u.max).collect(),
            feed: Feed::after(plan, stored, &row, record.drive.hold),
            stops: stops(plan, spacing(&record.drive.times)),
            row,
            model: observed.end,
            outputs,
            step: Numbers::filled(count, 0.0),
            covariance: Numbers::filled(count * count, f64::NAN),
            distance: Numbers::filled(1, 0.0),
            widening: widening.map(|factor| factor.unwrap_or(f64::NAN)).collect(),
        };
        batch.solve();
        Ok(batch)
    }

    pub fn push(&mut self, plan: &Plan, runner: &mut Runner, sample: Sample) -> Status {
        let (row, count) = (self.feed.take(plan, sample, self.stops.down), self.step.len());
        let columns = Columns { count, parameters: self.parameter_columns.clone(), states: self.state_columns.clone() };
        let drive = record(&[self.row.clone(), row.clone()], self.feed.hold).drive;
        let observed = runner.run(&drive, &self.parameters, Start::Continue(&self.model), (&columns, self.accuracy));
        let observed = observed.ok().filter(|own| flat(&own.end.sensitivities).iter().all(|slope| slope.is_finite()));
        let Some(observed) = observed else { return Status::Unsolved };
        let runs = self.stops.take(sample.time, runs(&observed, 1), false) == screen::Status::Good;
        let mut status = if row.blind { Status::Gap } else { Status::Unmeasured };
        for (output, (own, &reading)) in self.outputs.iter_mut().zip(row.readings.iter()).enumerate().filter(|_| runs) {
            let Some(terms) = own.row(reading, &observed.at(1, output)[..=count]) else { continue };
            let doubt =
                self.covariance.chunks_exact(count).zip(&terms[1..]).map(|(own, slope)| slope * dot(own, &terms[1..]));
            let surprise = (terms[0] + dot(&terms[1..], &self.step)) / (own.variance + doubt.sum::<f64>()).sqrt();
            if own.count >= FEWEST_READINGS_TO_SCREEN && own.spikes.take(reading, surprise) == screen::Status::Spike {
                status = Status::Spike;
            } else {
                own.add(&terms, count + 1);
                status = if status == Status::Spike { status } else { Status::Used };
            }
        }
        (self.model, self.row) = (observed.end, row);
        self.solve();
        if runs { status } else { Status::Stopped }
    }

    /// Weighs the outputs by their noise at the last step, as maximum likelihood does, and solves for the next.
    fn solve(&mut self) {
        let count = self.step.len();
        let sums: Vec<(bool, f64, f64)> =
            self.outputs.iter().map(|own| (own.common, own.squares(&self.step), own.count)).collect();
        let total: f64 = sums.iter().map(|own| own.2).sum();
        let mut factor = Qr::new(count);
        for (output, own) in self.outputs.iter_mut().enumerate() {
            let pool = sums.iter().enumerate().filter(|(other, sum)| *other == output || (own.common && sum.0));
            let (squares, readings) = pool.fold((0.0, 0.0), |(squares, n), (_, sum)| (squares + sum.1, n + sum.2));
            let estimated = squares / f64::max(readings, 1.0) * total / (total - count as f64).max(1.0);
            own.variance = own.known.unwrap_or(estimated).clamp(1e-200, 1e200);
            for row in own.factor.chunks(count + 1) {
                factor.new_row().iter_mut().zip(row).for_each(|(term, row)| *term = row / own.variance.sqrt());
            }
        }
        factor.finish();
        let norms: Vec<f64> = (0..count).map(|j| (0..=j).map(|k| factor.row(k)[j + 1]).fold(0.0, f64::hypot)).collect();
        let damp = |factor: &mut Qr, share: &dyn Fn(usize) -> f64| {
            (0..count).for_each(|j| factor.new_row()[j + 1] = if norms[j] > 0.0 { share(j) * norms[j] } else { 1.0 });
            factor.finish();
        };
        damp(&mut factor, &|_| DAMPING);
        let mut root = DMatrix::identity(count, count);
        DMatrix::from_fn(count, count, |k, j| factor.row(k)[j + 1]).solve_upper_triangular_mut(&mut root);
        if self.bound.contains(&true) {
            damp(&mut factor, &|j| f64::from(self.bound[j]) / f64::EPSILON);
        }
        if factor.is_finite() {
            (self.step, self.covariance) =
                (Numbers(factor.solve()), (&root * root.transpose()).iter().copied().collect());
            self.distance[0] = factor.effect(&self.step);
        }
    }

    pub fn earlier(&self) -> Earlier {
        let noises = self.outputs.iter().map(|own| if own.relative.is_some() { 0.0 } else { own.variance.sqrt() });
        let start = self.start.iter().map(|&start| Some(start).filter(|start| start.is_finite())).collect();
        Earlier { given: Given { parameters: self.parameters.to_vec(), start }, noises: noises.collect() }
    }

    /// Whether the estimate has left the stretch in which the reference's slopes can be trusted.
    pub fn has_moved(&self) -> bool {
        self.distance[0] > 0.5 * self.step.len() as f64
    }

    /// And whether that matters against the standard errors that correlated residuals leave.
    pub fn has_moved_clearly(&self) -> bool {
        let widening = self.widening.iter().copied().reduce(f64::min).unwrap_or(1.0).max(1.0);
        self.distance[0] > 0.5 * self.step.len() as f64 * widening * widening
    }

    /// Makes the estimate the reference without the old rows, which keep the slopes that they had.
    pub fn recentre(&mut self, plan: &Plan) {
        let mut step = self.step.clone();
        for (j, column) in self.parameter_columns.iter().enumerate() {
            let (Some(column), old) = (*column, self.parameters[j]) else { continue };
            self.parameters[j] = towards(old, old + step[column], plan.plant.quantity(j));
            step[column] = self.parameters[j] - old;
        }
        for (start, column) in self.start.iter_mut().zip(&self.state_columns) {
            *start += column.map_or(0.0, |column| step[column]);
        }
        let (values, slopes) = (&mut self.model.continuous, flat(&self.model.sensitivities));
        let rows = slopes.chunks_exact(crate::kernel::LANES * crate::kernel::packs_for(step.len() + 1));
        values.iter_mut().zip(rows).for_each(|(value, slopes)| *value += dot(&slopes[1..=step.len()], &step));
        let rows = self.outputs.iter_mut().flat_map(|own| own.factor.chunks_mut(step.len() + 1));
        rows.for_each(|row| row[0] += dot(&row[1..], &step));
        self.step.iter_mut().zip(step.iter()).for_each(|(left, taken)| *left -= taken);
        self.distance[0] = 0.0;
    }

    pub fn points(&self, plan: &Plan) -> Vec<Point> {
        let point = |(&j, &widening): (&usize, &f64)| {
            let quantity = plan.plant.quantity(j);
            let Some(column) = self.parameter_columns[j].filter(|_| !widening.is_nan()) else { return Point::UNKNOWN };
            Point {
                value: (self.parameters[j] + self.step[column]).max(quantity.min).min(quantity.max),
                std_error: widening * self.covariance[column * (self.step.len() + 1)].sqrt(),
                memory: f64::INFINITY,
            }
        };
        plan.tracked.iter().zip(self.widening.iter()).map(point).collect()
    }
}
