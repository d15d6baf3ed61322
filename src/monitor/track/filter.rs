//! Tracking that forgets: a Kalman filter on the model, linearised anew at every block of rows.
//!
//! It estimates the state before the block with all the other [`Unknowns`]. The block's means first correct that through
//! the slopes of one run of the model, and the same run then carries it on. So the plant's own lag is exact, and a state
//! that a gap has put in doubt is found again from the readings without disturbing the parameters.

use serde::{Deserialize, Serialize};

use super::belief::{ABSURD, Belief, Forecast, Reading};
use super::block::{Block, Mean, Queue};
use super::feed::{Feed, Instant, Row, starts, step};
use super::jump::{self, Jump};
use super::memory::Memory;
use super::noise::Noise;
use super::numbers::Numbers;
use super::plan::{Opening, size};
use super::unknowns::{Terms, Unknowns};
use super::{Plan, Point, Status};
use crate::base::{Progress, Result};
use crate::estimate::simulate;
use crate::integrate::{Accuracy, Checkpoint, Columns, Drive, Start};
use crate::kernel::flat;
use crate::language::Initial;
use crate::monitor::allowance::{self, PARAMETER, SIGNATURE};
use crate::monitor::runner::{Runner, width};
use crate::monitor::statistics::{self, LONG_GAP, moments, spacing};
use crate::monitor::vectors::{dot, inverse};

/// A reading this many standard deviations off is left out, until that has happened in `LASTING` of them in a row.
/// A mean of several has no spikes in it, so it takes one fewer.
const GROSS: f64 = 5.0;
const LASTING: u32 = 3;
/// Bands widen from the first of these misfits on, and from the second that is said.
const ORDINARY_MISFIT: f64 = 1.5;
const GRAVE_MISFIT: f64 = 5.0;
/// A sensor is blamed only for a jump that comes this many blocks after the last.
const CALM_BLOCKS: u32 = 20;
/// A chosen memory is at most this share of the baseline.
const LONGEST_MEMORY: f64 = 0.1;
/// The noise is judged from about this many of the latest readings.
const NOISE_READINGS: f64 = 2000.0;

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Filter {
    unknowns: Unknowns,
    accuracy: Accuracy,
    noise: Noise,
    memory: Memory,
    belief: Belief,
    feed: Feed,
    queue: Queue,
    /// The model's parameters as calibrated, and as it now runs.
    calibrated: Numbers,
    reference: Numbers,
    /// The last row that the model reached, and its unknowns there. Before the first, the states' starts.
    at: Option<Instant>,
    values: Numbers,
    first_time: f64,
    /// The blocks since the last jump.
    calm: u32,
    /// Whether the tracked parameters are free to change yet.
    released: bool,
    /// How far off each state may be after a gap.
    ranges: Numbers,
    /// By tracked parameter and state: what a lasting change of the one has done to the other.
    imprints: Numbers,
    outputs: Vec<Sensor>,
}

/// What is kept of one output from block to block.
#[derive(Clone, Debug, Deserialize, Serialize)]
struct Sensor {
    /// The noise of one residual in the opening, and the readings that a block had there.
    noise: f64,
    usual_count: f64,
    /// The model's last value, and the last innovation in standard deviations.
    value: Option<f64>,
    surprise: f64,
    /// Its white variance over that in the opening, and the means that this rests on.
    loudness: f64,
    readings: f64,
    /// How many of its means in a row were grossly off.
    gross: u32,
    /// When its readings first jumped as no tracked parameter would make them.
    jumped: Option<f64>,
}

/// What the observer gave for a block: by row, expression, and value or slope.
struct Observed {
    numbers: Vec<f64>,
    width: usize,
    rows: usize,
}

impl Observed {
    fn row(&self, row: usize) -> &[f64] {
        let length = self.numbers.len() / self.rows;
        &self.numbers[row * length..][..length]
    }

    fn output(&self, row: usize, output: usize) -> &[f64] {
        &self.row(row)[output * self.width..][..self.width]
    }
}

impl Filter {
    /// Describes the opening's residuals, and runs through its rows with the tracked parameters held.
    pub fn new(
        plan: &Plan,
        runner: &mut Runner,
        opening: &Opening,
        stored: &[f64],
        progress: &Progress,
    ) -> Result<Self> {
        let mut filter = Self::describe(plan, opening, stored, progress)?;
        let (times, spacing) = (&opening.drive().times, spacing(&opening.drive().times));
        let measured: Vec<&[f64]> = (0..plan.outputs.len()).map(|output| opening.measured(plan, output)).collect();
        for (row, &time) in times.iter().enumerate() {
            progress.report("calibrating", Some(row as f64 / times.len() as f64))?;
            let blind = !plan.inputs.is_empty() && row > 0 && time - times[row - 1] > LONG_GAP * spacing;
            let readings = measured.iter().map(|own| own.get(row).copied().filter(|_| !blind).unwrap_or(f64::NAN));
            let at = Instant { time, inputs: opening.inputs(row) };
            for block in filter.queue.push(Row { at, readings: readings.collect(), blind, mended: false }) {
                filter.advance(plan, runner, &block);
            }
        }
        if let Some(block) = filter.queue.close() {
            filter.advance(plan, runner, &block);
        }
        // The first rows are no more sure of a change than any later ones will be.
        filter.belief.add(filter.unknowns.changes, &filter.memory.drift(0.5 * filter.memory.lengths[0]));
        filter.released = true;
        Ok(filter)
    }

    /// The filter before the opening's first row.
    fn describe(plan: &Plan, opening: &Opening, stored: &[f64], progress: &Progress) -> Result<Self> {
        let (model, count, Drive { times, inputs, .. }) = (&plan.model, plan.outputs.len(), opening.drive());
        let variables =
            plan.outputs.iter().map(|output| output.0).chain(model.states.iter().map(|state| state.variable));
        let watched: Vec<_> = variables.map(|variable| model.variables[variable].value).collect();
        let values = opening.fit.as_ref().map_or(&[][..], |fit| &fit.values);
        let run = simulate(&opening.binding.problem, 0, values, &watched, progress)?;
        let first = plan.goal.baseline.map_or(0, |(from, _)| times.partition_point(|&time| time < from));
        let span = times[times.len() - 1] - times[first.min(times.len() - 1)];
        let (queue, longest) = match plan.goal.baseline {
            Some(_) => {
                let queue = Queue::after_baseline(times.len() - first, spacing(times), plan.goal.memory, inputs);
                (queue, LONGEST_MEMORY * span)
            }
            None => (Queue::row_by_row(spacing(times)), span),
        };

        let (mut sensors, mut outputs, mut means) = (Vec::new(), Vec::new(), Vec::new());
        for (output, modelled) in run[..count].iter().enumerate() {
            let measured = opening.measured(plan, output);
            let residual = |row: usize| measured.get(row).map_or(f64::NAN, |reading| reading - modelled[row]);
            let (sensor, own) = Sensor::describe(&(first..times.len()).map(residual).collect::<Vec<_>>(), queue.size);
            sensors.push(sensor);
            means.push(own);
            outputs.push(moments(measured.iter().copied()));
        }
        let sizes: Vec<f64> = outputs.iter().map(|(mean, sd)| mean.hypot(*sd)).collect();
        let noise = Noise::describe(&means, &sizes, queue.duration, queue.size > 1);
        let noises: Vec<f64> = sensors.iter().map(|sensor| sensor.noise).collect();
        let mut unknowns = Unknowns::new(plan, opening, &noises, &outputs);
        let states: Vec<(f64, f64)> = run[count..].iter().map(|state| moments(state.iter().copied())).collect();
        for (i, (mean, sd)) in states.iter().enumerate().filter(|(i, _)| model.states[*i].initial == Initial::Open) {
            unknowns.prior[i] = PARAMETER * mean.hypot(*sd);
        }
        let equivalent = noise.equivalent(plan.goal.memory.unwrap_or(longest).max(queue.duration), queue.duration);
        let weights = Numbers(inverse(&equivalent, count, 1e-10).unwrap_or_else(|| vec![0.0; count * count]));
        let sizes = plan.tracked.iter().map(|&k| size(plan.quantity(k), opening.parameters[plan.free[k]])).collect();
        Ok(Self {
            belief: Belief::new(&unknowns.prior),
            unknowns,
            accuracy: opening.accuracy(),
            noise,
            memory: Memory::new(plan.goal.memory, longest, (queue.duration, queue.size), sizes, weights),
            feed: Feed::after(plan, opening, stored),
            queue,
            calibrated: opening.parameters.clone(),
            reference: opening.parameters.clone(),
            at: None,
            values: opening.start.clone(),
            first_time: times[0],
            calm: 0,
            released: false,
            ranges: states.iter().map(|&(mean, sd)| allowance::lost_state(mean, sd)).collect(),
            imprints: Numbers::filled(plan.tracked.len() * states.len(), 0.0),
            outputs: sensors,
        })
    }

    /// Takes a row, and says what became of the last few, this one last.
    pub fn push(&mut self, plan: &Plan, runner: &mut Runner, time: f64, values: &[f64]) -> Vec<Status> {
        if plan.goal.baseline.is_none() {
            self.memory.allow(time - self.first_time);
        }
        let row = self.feed.take(plan, time, values);
        let own = if row.blind { Status::Gap } else { Status::Waiting };
        let blocks = self.queue.push(row);
        let mut statuses: Vec<Status> = blocks.iter().flat_map(|block| self.try_block(plan, runner, block)).collect();
        statuses.extend((self.queue.waiting() > 0).then_some(own));
        statuses
    }

    /// Takes a block, unless its numbers are so absurd that they would spoil all that has been learnt.
    fn try_block(&mut self, plan: &Plan, runner: &mut Runner, block: &Block) -> Vec<Status> {
        let before = self.clone();
        let statuses = self.advance(plan, runner, block);
        if self.belief.is_sane() && self.values.iter().all(|value| value.abs() < ABSURD) {
            return statuses;
        }
        *self = before;
        vec![Status::Unsolved; block.rows.len()]
    }

    /// Says what became of each row.
    fn advance(&mut self, plan: &Plan, runner: &mut Runner, block: &Block) -> Vec<Status> {
        let (states, changes, count) = (self.unknowns.states, self.unknowns.changes, block.rows.len());
        let mut columns = Columns { count: changes, parameters: vec![None; self.reference.len()], states: Vec::new() };
        plan.free.iter().zip(states..).for_each(|(&j, column)| columns.parameters[j] = Some(column));
        let has_column = |i: usize| self.at.is_some() || plan.model.states[i].initial == Initial::Open;
        columns.states = (0..states).map(|i| has_column(i).then_some(i)).collect();
        let Some((numbers, end, lost)) = self.integrate(plan, runner, &block.rows, &columns) else {
            return vec![Status::Unsolved; count];
        };
        let observed = Observed { numbers, width: width(&columns), rows: if lost { 1 } else { count } };
        let last = self.at.replace(block.last().clone());
        // A record starts wherever the plant happens to be, whatever the model says of its start.
        let starts = last.is_none() && plan.goal.baseline.is_some();
        self.age(last.map_or(0.0, |last| (block.last().time - last.time).abs()));

        let inputs = block.mean_inputs();
        let terms = self.unknowns.columns(plan, &inputs);
        let runs = |row: usize| plan.is_running(&block.rows[row].at.inputs, observed.row(row), observed.width);
        let (running, blind) = (lost || (0..count).all(runs), lost || starts || block.rows[0].blind);
        let statuses = match self.feed.settled(plan, running, count) {
            false => vec![Status::Stopped; count],
            true if blind => vec![if lost { Status::Unsolved } else { Status::Gap }; count],
            true => self.take_means(plan, block, &observed, (&inputs, &terms)),
        };
        for (output, sensor) in self.outputs.iter_mut().enumerate() {
            sensor.value = Some(observed.output(observed.rows - 1, output)[0]).filter(|value| value.is_finite());
        }

        let before = self.values.clone();
        self.carry(plan, end, observed.width, &terms);
        if blind || !running {
            self.ranges.iter().enumerate().for_each(|(i, range)| self.belief.doubt(i, range * range));
        } else if let Some(jump) = block.jumps.iter().position(|&jumps| jumps) {
            // Its instant is in doubt by a row, or its first reading was lost.
            let since = (count - jump).saturating_sub(1).max(1) as f64;
            let in_a_row = |i: usize| Some((self.values[i] - before[i]) / since).filter(|own| own.is_finite());
            self.belief.widen(0, &(0..states).map(|i| in_a_row(i).unwrap_or(0.0)).collect::<Vec<_>>());
        }
        if self.released {
            self.move_reference(plan);
        }
        statuses
    }

    /// Moves the state, with what has been learnt of it, to the end of a run.
    fn carry(&mut self, plan: &Plan, end: Checkpoint, width: usize, terms: &[Terms]) {
        let slopes = flat(&end.slopes).chunks_exact(width).take(self.unknowns.states);
        let slopes: Vec<&[f64]> = slopes.map(|own| &own[1..=terms.len()]).collect();
        let offsets = self.offsets(plan, terms);
        self.values = Numbers(end.values);
        for (i, slopes) in slopes.iter().enumerate() {
            // A correction does not take a state out of its range, where the model may have no meaning.
            let (quantity, value) = (plan.system.quantity(i), self.values[i]);
            let corrected = value + dot(slopes, &offsets);
            self.values[i] =
                corrected.max(value.min(0.5 * (value + quantity.min))).min(value.max(0.5 * (value + quantity.max)));
        }
        self.belief.carry(&slopes, terms);
        self.imprints = self.imprint(plan, &slopes).concat().into_iter().collect();
    }

    /// One run of the model, and whether it had to start afresh from the calibration, at the last row.
    fn integrate(
        &mut self,
        plan: &Plan,
        runner: &mut Runner,
        rows: &[Row],
        columns: &Columns,
    ) -> Option<(Vec<f64>, Checkpoint, bool)> {
        let (how, given) = ((columns, self.accuracy), starts(&self.values));
        let start = if self.at.is_some() { Start::State(&self.values) } else { Start::Model(&given) };
        if let Some((observed, end)) = step((plan, runner), (self.at.as_ref(), rows), &self.reference, start, how) {
            return Some((observed, end, false));
        }
        let start = Start::Model(&given[..self.unknowns.states]);
        let (observed, end) = step((plan, runner), (None, &rows[rows.len() - 1..]), &self.calibrated, start, how)?;
        self.reference = self.calibrated.clone();
        Some((observed, end, true))
    }

    /// Lets the wanders fade and the tracked parameters drift.
    fn age(&mut self, elapsed: f64) {
        for (place, time) in (self.unknowns.wanders..).zip(self.noise.times.iter()) {
            self.belief.fade(place, (-elapsed / time).exp());
        }
        if self.released {
            self.belief.add(self.unknowns.changes, &self.memory.drift(elapsed));
        }
    }

    /// How far each state and free parameter is believed to be from the reference.
    fn offsets(&self, plan: &Plan, terms: &[Terms]) -> Vec<f64> {
        let mut offsets: Vec<f64> = terms.iter().map(|terms| self.belief.mean_of(terms)).collect();
        let parameters = offsets[self.unknowns.states..].iter_mut().zip(&plan.free);
        parameters.for_each(|(offset, &j)| *offset += self.calibrated[j] - self.reference[j]);
        offsets
    }

    /// By tracked parameter, the effect of a lasting change on whatever has these slopes. It fades with the memory.
    fn imprint(&self, plan: &Plan, slopes: &[&[f64]]) -> Vec<Vec<f64>> {
        let states = self.unknowns.states;
        let effect = |(t, &k): (usize, &usize)| {
            let (imprint, fading) = (&self.imprints[t * states..][..states], self.memory.fading(t));
            let each = slopes.iter().map(|own| fading * dot(own, imprint) + own[states + k]);
            each.map(|effect| if effect.abs() < 1e100 { effect } else { 0.0 }).collect()
        };
        plan.tracked.iter().enumerate().map(effect).collect()
    }

    /// Takes in a block's readings, at these mean inputs, and says what became of each row.
    fn take_means(&mut self, plan: &Plan, block: &Block, observed: &Observed, at: (&[f64], &[Terms])) -> Vec<Status> {
        let (mut spikes, mut means) = (Vec::new(), Vec::new());
        for (output, sensor) in self.outputs.iter().enumerate() {
            let (mean, own) = block.mean(output, sensor.noise, |row| observed.output(row, output));
            spikes.extend(own);
            means.push(mean.filter(|_| self.noise.described[output]));
        }
        let (offsets, mut readings) = (self.offsets(plan, at.1), Vec::new());
        for (output, (mean, sensor)) in means.iter().zip(&self.outputs).enumerate() {
            let Some(Mean { observed: own, reading, count }) = mean else { continue };
            let (value, slopes, end) = (own[0], &own[1..=offsets.len()], observed.output(observed.rows - 1, output)[0]);
            let rise = sensor.value.map_or(0.0, |last| (end - last) / observed.rows as f64);
            let direct = self.unknowns.output(&self.noise, output, at.0, value, rise);
            let innovation = reading - value - dot(slopes, &offsets) - self.belief.mean_of(&direct);
            let variance = sensor.loudness * sensor.usual_count / *count as f64;
            let loudness = self.unknowns.loudness(output, value) * variance.sqrt();
            readings.extend(innovation.is_finite().then_some(Reading { output, slopes, direct, innovation, loudness }));
        }
        let whole = self.correct(plan, readings, at.1);
        let status = |(place, row): (usize, &Row)| match () {
            () if row.mended || spikes.contains(&place) => Status::Spike,
            () if block.jumps[place] || row.readings.iter().all(|reading| reading.is_nan()) => Status::Unmeasured,
            () => whole,
        };
        block.rows.iter().enumerate().map(status).collect()
    }

    fn correct(&mut self, plan: &Plan, readings: Vec<Reading>, terms: &[Terms]) -> Status {
        let count = self.outputs.len();
        let mut forecast = self.belief.forecast(&readings, terms, &self.noise.white);
        let (present, mut lasting, mut kept) = (readings.len(), false, Vec::new());
        for (r, reading) in readings.into_iter().enumerate() {
            let (sensor, surprise) =
                (&mut self.outputs[reading.output], reading.innovation / forecast.variance(r).sqrt());
            sensor.gross = if surprise.abs() <= GROSS { 0 } else { sensor.gross.saturating_add(1) };
            if sensor.gross == 0 {
                sensor.listen(surprise);
            } else if sensor.gross >= if self.queue.size > 1 { LASTING - 1 } else { LASTING } {
                lasting = true;
            } else {
                continue;
            }
            kept.push(reading);
        }
        if kept.is_empty() {
            return if present > 0 { Status::Spike } else { Status::Unmeasured };
        }
        if kept.len() < present {
            forecast = self.belief.forecast(&kept, terms, &self.noise.white);
        }
        self.calm = self.calm.saturating_add(1);
        if lasting && self.released {
            self.allow_jump(plan, &forecast, &kept);
            forecast = self.belief.forecast(&kept, terms, &self.noise.white);
        }

        let none = vec![0.0; terms.len()];
        let slopes = |output| kept.iter().find(|reading| reading.output == output).map_or(&none[..], |own| own.slopes);
        self.memory.learn(&self.imprint(plan, &(0..count).map(slopes).collect::<Vec<_>>()));
        let changes = self.unknowns.changes..self.unknowns.wanders;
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

    /// Puts in doubt whatever explains readings that have stayed grossly off. A given memory is never shortened.
    fn allow_jump(&mut self, plan: &Plan, forecast: &Forecast, readings: &[Reading]) {
        let columns: Vec<usize> = plan.tracked.iter().map(|k| self.unknowns.states + k).collect();
        // Amid another disturbance, the direction of one block's surprise says little.
        let is_calm = std::mem::take(&mut self.calm) >= CALM_BLOCKS && self.misfit() < 2.0 * ORDINARY_MISFIT;
        let may_blame = |output: usize| is_calm || self.outputs[output].jumped.is_some();
        match jump::explain(forecast, readings, &columns, may_blame) {
            Jump::Sensor(r) => {
                let Reading { output, innovation, .. } = readings[r];
                let Some(place) = self.unknowns.offset(output) else { return };
                self.belief.doubt(place, innovation * innovation);
                self.outputs[output].jumped = self.outputs[output].jumped.or(self.at.as_ref().map(|at| at.time));
            }
            Jump::Parameters(_) if self.memory.given => {}
            Jump::Parameters(tracked) => {
                let variances = self.memory.jump(forecast.left(&[]));
                tracked.into_iter().for_each(|t| self.belief.doubt(self.unknowns.changes + t, variances[t]));
            }
        }
    }

    /// The largest wander, in its standard deviations. What no tracked parameter explains ends up there.
    fn misfit(&self) -> f64 {
        (self.unknowns.wanders..self.unknowns.allowances).map(|place| self.belief.of(place).0.abs()).fold(0.0, f64::max)
    }

    /// Why the tracks may not be believed as things stand.
    pub fn doubts(&self, plan: &Plan) -> Vec<String> {
        let jumped = self.outputs.iter().zip(&plan.outputs).filter_map(|(sensor, &(variable, _))| {
            let (name, when) = (&plan.model.variables[variable].quantity.name, plan.show(sensor.jumped?));
            Some(format!(
                "`{name}` jumped at about {when} as no tracked parameter makes it, so that is put down to its sensor"
            ))
        });
        let misfit = "the readings differ from the model as no tracked parameter makes them, so the bands are wide: \
                      `greyfit diagnose` can name a faulty sensor";
        jumped.chain((self.misfit() > GRAVE_MISFIT).then(|| misfit.into())).collect()
    }

    /// How one of the free parameters differs from its calibration. A baseline fixes the constant part by definition.
    fn change(&self, plan: &Plan, k: usize) -> Terms {
        let constant = plan.goal.baseline.is_none().then_some(self.unknowns.states + k);
        let change = plan.tracked.iter().position(|&own| own == k).map(|t| self.unknowns.changes + t);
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
        // An error that shows this much where no parameter can follow it may be as large where one does.
        let widening = (self.misfit() / ORDINARY_MISFIT).max(1.0);
        let point = |(t, &k): (usize, &usize)| {
            let (change, quantity) = (self.change(plan, k), plan.quantity(k));
            let (mean, variance) = (self.belief.mean_of(&change), self.belief.variance_of(&change).max(0.0));
            // The model is no surer of what a change does than of anything else.
            let signature = if plan.goal.baseline.is_some() { SIGNATURE * mean } else { 0.0 };
            Point {
                value: (self.calibrated[plan.free[k]] + mean).clamp(quantity.min, quantity.max),
                std_error: (widening * variance.sqrt()).hypot(signature),
                memory: self.memory.lengths[t],
            }
        };
        plan.tracked.iter().enumerate().map(point).collect()
    }
}

impl Sensor {
    /// From the opening's residuals. It also gives their means over blocks of `size` rows.
    fn describe(residuals: &[f64], size: usize) -> (Self, Vec<f64>) {
        let counts = residuals.chunks(size).map(|block| block.iter().filter(|own| own.is_finite()).count() as f64);
        let usual_count = statistics::quantile(counts.filter(|&count| count > 0.0), 0.5).max(1.0);
        let mean = |block: &[f64]| match block.iter().filter(|own| own.is_finite()).count() as f64 {
            count if 2.0 * count > usual_count => moments(block.iter().copied()).0,
            _ => f64::NAN,
        };
        let noise = statistics::noise(residuals.iter().copied());
        let sensor = Self {
            noise,
            usual_count,
            value: None,
            surprise: 0.0,
            loudness: 1.0,
            readings: 50.0,
            gross: 0,
            jumped: None,
        };
        (sensor, residuals.chunks(size).map(mean).collect())
    }

    /// Follows the white noise by the differences of successive innovations, in which a lagging estimate does not show.
    fn listen(&mut self, surprise: f64) {
        self.readings = (self.readings + 1.0).min(NOISE_READINGS);
        let ratio = 0.5 * (surprise - self.surprise).powi(2);
        self.loudness = (self.loudness * (1.0 + (ratio - 1.0) / self.readings)).clamp(0.5, 1e4);
        self.surprise = surprise;
    }
}
