//! Tracking that forgets: a Kalman filter on the model, linearised anew at every row.
//!
//! It estimates the state at the last row with everything in [`Allowance`]. A row first corrects that through the slopes
//! of one step of the model, and the same step then carries it on. So the plant's own lag is exact, and a state that a
//! gap has put in doubt is found again from the readings without disturbing the parameters.

use serde::{Deserialize, Serialize};

use super::allowance::{Allowance, CALIBRATED, Terms};
use super::belief::{Belief, Reading};
use super::memory::Memory;
use super::noise::Noise;
use super::numbers::{Numbers, dot, inverse, moments};
use super::plan::{Opening, size};
use super::plant::{Feed, Instant, Plant, Row, spacing, starts, width};
use super::{Plan, Point, Status};
use crate::base::{Progress, Result};
use crate::estimate::simulate;
use crate::integrate::{Accuracy, Checkpoint, Columns, Start};
use crate::kernel::flat;
use crate::language::Initial;

/// A reading this many standard deviations off is left out, until that has happened in `LASTING` of them in a row.
const GROSS: f64 = 5.0;
const LASTING: u32 = 3;
/// A chosen memory is at most this share of the baseline.
const LONGEST_MEMORY: f64 = 0.15;
/// The noise is judged from about this many of the latest readings.
const NOISE_READINGS: f64 = 2000.0;

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Filter {
    allowance: Allowance,
    noise: Noise,
    memory: Memory,
    belief: Belief,
    feed: Feed,
    /// The model's parameters as calibrated, and as it now runs.
    calibrated: Numbers,
    reference: Numbers,
    /// The standard error with which each tracked parameter was calibrated.
    calibration_errors: Numbers,
    /// The last row that the model reached, and its unknowns there. Before the first, the states' starts.
    at: Option<Instant>,
    values: Numbers,
    first_time: f64,
    /// Whether the tracked parameters are free to change yet.
    released: bool,
    /// How far off each state may be after a gap.
    ranges: Numbers,
    /// By tracked parameter and state: what a lasting change of the one has done to the other.
    imprints: Numbers,
    outputs: Vec<Sensor>,
}

/// What is kept of one output from row to row.
#[derive(Clone, Debug, Deserialize, Serialize)]
struct Sensor {
    /// The model's last value, and the last innovation in standard deviations.
    value: Option<f64>,
    surprise: f64,
    /// Its white variance over that in the opening, and the readings that this rests on.
    loudness: f64,
    readings: f64,
    /// How many of its readings in a row were grossly off.
    gross: u32,
}

impl Filter {
    /// Describes the opening's residuals, and runs through its rows with the tracked parameters held.
    pub fn new(plan: &Plan, plant: &mut Plant, opening: &Opening, stored: &[f64], progress: &Progress) -> Result<Self> {
        let (model, count, times) = (&plan.model, plan.outputs.len(), &opening.drive().times);
        let variables =
            plan.outputs.iter().map(|output| output.0).chain(model.states.iter().map(|state| state.variable));
        let watched: Vec<_> = variables.map(|variable| model.variables[variable].value).collect();
        let values = opening.fit.as_ref().map_or(&[][..], |fit| &fit.values);
        let run = simulate(&opening.binding.problem, 0, values, &watched, progress)?;
        let measured: Vec<&[f64]> = (0..count).map(|output| opening.measured(plan, output)).collect();
        let reading = |output: usize, row: usize| measured[output].get(row).copied().unwrap_or(f64::NAN);
        let first = plan.goal.baseline.map_or(0, |(from, _)| times.partition_point(|&time| time < from));
        let residuals = |o: usize| (first..times.len()).map(|row| reading(o, row) - run[o][row]).collect();
        let outputs: Vec<(f64, f64)> = measured.iter().map(|own| moments(own.iter().copied())).collect();
        let sizes: Vec<f64> = outputs.iter().map(|(mean, sd)| mean.hypot(*sd)).collect();
        let spacing = spacing(times);
        let noise = Noise::describe(&(0..count).map(residuals).collect::<Vec<_>>(), &sizes, spacing);

        let mut allowance = Allowance::new(plan, opening, &noise, &outputs);
        let states: Vec<(f64, f64)> = run[count..].iter().map(|state| moments(state.iter().copied())).collect();
        for (i, (mean, sd)) in states.iter().enumerate().filter(|(i, _)| model.states[*i].initial == Initial::Open) {
            allowance.prior[i] = CALIBRATED * mean.hypot(*sd);
        }
        let span = times[times.len() - 1] - times[first.min(times.len() - 1)];
        let longest = if plan.goal.baseline.is_some() { LONGEST_MEMORY * span } else { span };
        let equivalent = noise.equivalent(plan.goal.memory.unwrap_or(longest).max(spacing), spacing);
        let weights = Numbers(inverse(&equivalent, count, 1e-10).unwrap_or_else(|| vec![0.0; count * count]));
        let sizes = plan.tracked.iter().map(|&k| size(plan.quantity(k), opening.parameters[plan.free[k]])).collect();
        let error = |name: &str| opening.estimate(name).and_then(|estimate| estimate.std_error).unwrap_or(0.0);
        let sensor = Sensor { value: None, surprise: 0.0, loudness: 1.0, readings: 50.0, gross: 0 };
        let mut filter = Self {
            belief: Belief::new(&allowance.prior),
            allowance,
            noise,
            memory: Memory::new(plan.goal.memory, longest, spacing, sizes, weights),
            feed: Feed::after(plan, opening, stored),
            calibrated: opening.parameters.clone(),
            reference: opening.parameters.clone(),
            calibration_errors: plan.tracked().map(|quantity| error(&quantity.name)).collect(),
            at: None,
            values: opening.start.clone(),
            first_time: times[0],
            released: false,
            ranges: states.iter().map(|(mean, sd)| (3.0 * sd).max(0.01 * mean.abs())).collect(),
            imprints: Numbers::filled(plan.tracked.len() * states.len(), 0.0),
            outputs: vec![sensor; count],
        };
        for (row, &time) in times.iter().enumerate() {
            progress.report("calibrating", Some(row as f64 / times.len() as f64))?;
            let blind = !opening.drive().inputs.is_empty() && row > 0 && time - times[row - 1] > 10.0 * spacing;
            let readings = (0..count).map(|output| if blind { f64::NAN } else { reading(output, row) }).collect();
            filter.advance(plan, plant, Row { at: Instant { time, inputs: opening.inputs(row) }, readings, blind });
        }
        filter.released = true;
        Ok(filter)
    }

    pub fn push(&mut self, plan: &Plan, plant: &mut Plant, time: f64, values: &[f64]) -> Status {
        if plan.goal.baseline.is_none() {
            self.memory.allow(time - self.first_time);
        }
        let row = self.feed.take(plan, time, values);
        self.advance(plan, plant, row)
    }

    fn advance(&mut self, plan: &Plan, plant: &mut Plant, row: Row) -> Status {
        let (states, changes) = (self.allowance.states, self.allowance.changes);
        let mut columns = Columns { count: changes, parameters: vec![None; self.reference.len()], states: Vec::new() };
        plan.free.iter().zip(states..).for_each(|(&j, column)| columns.parameters[j] = Some(column));
        let has_column = |i: usize| self.at.is_some() || plan.model.states[i].initial == Initial::Open;
        columns.states = (0..states).map(|i| has_column(i).then_some(i)).collect();
        let Some((observed, end, lost)) = self.integrate(plant, &row.at, &columns) else { return Status::Unsolved };
        let (width, last) = (width(&columns), self.at.replace(row.at.clone()));
        let elapsed = last.as_ref().map_or(0.0, |last| (row.at.time - last.time).abs());
        let jumps = last.as_ref().is_some_and(|last| self.allowance.jumps(&last.inputs, &row.at.inputs));
        self.age(elapsed);

        let terms = self.allowance.columns(plan, &row.at.inputs);
        let running = plan.is_running(&row.at.inputs, &observed, width);
        let status = match self.feed.settled(plan, running) {
            false => Status::Stopped,
            true if row.blind || lost => Status::Gap,
            true => self.correct(plan, &row, (&observed, width), &terms, jumps),
        };
        for (sensor, value) in self.outputs.iter_mut().zip(observed.iter().step_by(width)) {
            sensor.value = Some(*value).filter(|value| value.is_finite());
        }

        let slopes: Vec<&[f64]> =
            flat(&end.slopes).chunks_exact(width).take(states).map(|own| &own[1..=changes]).collect();
        let (offsets, before) = (self.offsets(plan, &terms), std::mem::replace(&mut self.values, Numbers(end.values)));
        for (i, slopes) in slopes.iter().enumerate() {
            // A correction does not take a state out of its range, where the model may have no meaning.
            let (quantity, value) = (plan.system.quantity(i), self.values[i]);
            let corrected = value + dot(slopes, &offsets);
            self.values[i] =
                corrected.max(value.min(0.5 * (value + quantity.min))).min(value.max(0.5 * (value + quantity.max)));
        }
        self.belief.carry(&slopes, &terms);
        self.imprints = self.imprint(plan, &slopes).concat().into_iter().collect();
        if row.blind || lost || !running {
            self.ranges.iter().enumerate().for_each(|(i, range)| self.belief.doubt(i, range * range));
        } else if jumps {
            self.belief.widen(0, &(0..states).map(|i| self.values[i] - before[i]).collect::<Vec<_>>());
        }
        if self.released {
            self.move_reference(plan);
        }
        status
    }

    /// One step of the model, and whether it had to start afresh from the calibration.
    fn integrate(
        &mut self,
        plant: &mut Plant,
        to: &Instant,
        columns: &Columns,
    ) -> Option<(Vec<f64>, Checkpoint, bool)> {
        let (how, given) = ((columns, Accuracy::LADDER[0]), starts(&self.values));
        let start = if self.at.is_some() { Start::State(&self.values) } else { Start::Model(&given) };
        if let Some((observed, end)) = plant.step(self.at.as_ref(), to, &self.reference, start, how) {
            return Some((observed, end, false));
        }
        let start = Start::Model(&given[..self.allowance.states]);
        let (observed, end) = plant.step(None, to, &self.calibrated, start, how)?;
        self.reference = self.calibrated.clone();
        Some((observed, end, true))
    }

    /// Lets the wanders fade and the tracked parameters drift.
    fn age(&mut self, elapsed: f64) {
        for (place, time) in (self.allowance.wanders..).zip(self.noise.times.iter()) {
            self.belief.fade(place, (-elapsed / time).exp());
        }
        if self.released {
            self.belief.add(self.allowance.changes, &self.memory.drift(elapsed));
        }
    }

    /// How far each state and free parameter is believed to be from the reference.
    fn offsets(&self, plan: &Plan, terms: &[Terms]) -> Vec<f64> {
        let mut offsets: Vec<f64> = terms.iter().map(|terms| self.belief.mean_of(terms)).collect();
        let parameters = offsets[self.allowance.states..].iter_mut().zip(&plan.free);
        parameters.for_each(|(offset, &j)| *offset += self.calibrated[j] - self.reference[j]);
        offsets
    }

    /// By tracked parameter, the effect of a lasting change on whatever has these slopes. It fades with the memory.
    fn imprint(&self, plan: &Plan, slopes: &[&[f64]]) -> Vec<Vec<f64>> {
        let states = self.allowance.states;
        let effect = |(t, &k): (usize, &usize)| {
            let (imprint, fading) = (&self.imprints[t * states..][..states], self.memory.fading(t));
            let each = slopes.iter().map(|own| fading * dot(own, imprint) + own[states + k]);
            each.map(|effect| if effect.abs() < 1e100 { effect } else { 0.0 }).collect()
        };
        plan.tracked.iter().enumerate().map(effect).collect()
    }

    /// Takes in the row's readings.
    fn correct(
        &mut self,
        plan: &Plan,
        row: &Row,
        (observed, width): (&[f64], usize),
        terms: &[Terms],
        jumps: bool,
    ) -> Status {
        let (count, offsets) = (self.outputs.len(), self.offsets(plan, terms));
        let mut readings = Vec::new();
        for (output, own) in observed.chunks_exact(width).take(count).enumerate() {
            let (value, slopes, sensor) = (own[0], &own[1..=terms.len()], &self.outputs[output]);
            let rise = sensor.value.map_or(0.0, |last| value - last);
            let direct = self.allowance.output(&self.noise, output, &row.at.inputs, value, rise);
            let innovation = row.readings[output] - value - dot(slopes, &offsets) - self.belief.mean_of(&direct);
            if innovation.is_finite() && self.noise.described[output] {
                let loudness = self.allowance.loudness(output, value) * sensor.loudness.sqrt();
                let doubt = if jumps { rise * rise } else { 0.0 };
                readings.push(Reading { output, slopes, direct, innovation, loudness, doubt });
            }
        }
        let mut forecast = self.belief.forecast(&readings, terms, &self.noise.white);
        let (present, mut lasting, mut kept) = (readings.len(), 0.0, Vec::new());
        for (r, reading) in readings.into_iter().enumerate() {
            let (sensor, surprise) =
                (&mut self.outputs[reading.output], reading.innovation / forecast.variance(r).sqrt());
            sensor.gross = if surprise.abs() <= GROSS { 0 } else { sensor.gross.saturating_add(1) };
            if sensor.gross == 0 {
                sensor.listen(surprise);
            } else if sensor.gross >= LASTING {
                lasting += surprise * surprise;
            } else {
                continue;
            }
            kept.push(reading);
        }
        let has_jumped = lasting > 0.0 && self.released && !self.memory.given;
        if has_jumped {
            let jumps = (self.allowance.changes..).zip(self.memory.jump(lasting));
            jumps.for_each(|(place, variance)| self.belief.doubt(place, variance));
        }
        if kept.is_empty() {
            return if present > 0 { Status::Spike } else { Status::Unmeasured };
        }
        if has_jumped || kept.len() < present {
            forecast = self.belief.forecast(&kept, terms, &self.noise.white);
        }

        let none = vec![0.0; terms.len()];
        let slopes = |output| kept.iter().find(|reading| reading.output == output).map_or(&none[..], |own| own.slopes);
        self.memory.learn(&self.imprint(plan, &(0..count).map(slopes).collect::<Vec<_>>()));
        let changes = self.allowance.changes..self.allowance.wanders;
        let before: Vec<(f64, f64)> = changes.clone().map(|place| self.belief.of(place)).collect();
        // What no tracked parameter can explain, such as a broken sensor, counts for no more than a gross reading.
        let limit = if self.memory.given && self.released { f64::INFINITY } else { GROSS * GROSS + kept.len() as f64 };
        self.belief.correct(forecast, limit);
        for (t, (place, (mean, variance))) in changes.zip(before).enumerate().filter(|(_, own)| own.1.1 > 0.0) {
            let (new_mean, new_variance) = self.belief.of(place);
            self.memory.adapt(
                t,
                (new_mean - mean) / variance,
                (variance - new_variance).max(0.0) / (variance * variance),
            );
        }
        if kept.len() < present { Status::Spike } else { Status::Used }
    }

    /// How one of the free parameters differs from its calibration. A baseline fixes the constant part by definition.
    fn change(&self, plan: &Plan, k: usize) -> Terms {
        let constant = plan.goal.baseline.is_none().then_some(self.allowance.states + k);
        let change = plan.tracked.iter().position(|&own| own == k).map(|t| self.allowance.changes + t);
        constant.into_iter().chain(change).map(|place| (place, 1.0)).collect()
    }

    /// Makes the estimates the values that the model runs with, but goes no more than halfway to a bound.
    fn move_reference(&mut self, plan: &Plan) {
        for (k, &j) in plan.free.iter().enumerate() {
            let (quantity, old) = (plan.quantity(k), self.reference[j]);
            let estimate = self.calibrated[j] + self.belief.mean_of(&self.change(plan, k));
            self.reference[j] = estimate.max(0.5 * (old + quantity.min)).min(0.5 * (old + quantity.max));
        }
    }

    pub fn points(&self, plan: &Plan) -> Vec<Point> {
        let point = |(t, &k): (usize, &usize)| {
            let (change, quantity) = (self.change(plan, k), plan.quantity(k));
            let calibration = if plan.goal.baseline.is_some() { self.calibration_errors[t] } else { 0.0 };
            Point {
                value: (self.calibrated[plan.free[k]] + self.belief.mean_of(&change)).clamp(quantity.min, quantity.max),
                std_error: self.belief.variance_of(&change).max(0.0).sqrt().hypot(calibration),
                memory: self.memory.lengths[t],
            }
        };
        plan.tracked.iter().enumerate().map(point).collect()
    }
}

impl Sensor {
    /// Follows the white noise by the differences of successive innovations, in which a lagging estimate does not show.
    fn listen(&mut self, surprise: f64) {
        self.readings = (self.readings + 1.0).min(NOISE_READINGS);
        let ratio = 0.5 * (surprise - self.surprise).powi(2);
        self.loudness = (self.loudness * (1.0 + (ratio - 1.0) / self.readings)).clamp(0.5, 1e4);
        self.surprise = surprise;
    }
}
