//! Tracking that forgets: the forward pass of the healthy plant's Kalman filter, with a state for each change.
//!
//! The model is linearised anew at every block of rows, about the latest estimates. A block's means first correct the
//! state that the plant brought into it, and the same run then carries that on. So the plant's own lag is exact, and
//! a state that a gap has put in doubt is found again from the readings without disturbing the parameters.

use nalgebra::DVector;

use super::feed::{Sample, record};
use super::schema::{Feed, Filter, Memory, Row, Suspects};
use super::{Plan, Point, Status};
use crate::base::{Progress, Result};
use crate::integrate::Runner;
use crate::linalg::kalman::Kalman;
use crate::monitor::block::{Block, Span};
use crate::monitor::plant::{Cursor, Linearised, Reference, Rows};
use crate::monitor::sensors::towards;
use crate::monitor::state_space::{Moved, SIGNATURE, StateSpace, Step, Term};
use crate::monitor::survey::{Survey, most_carried};
use crate::screen::{self, Spikes};

/// A given memory holds at least this many blocks, so that their width does not lengthen it.
const IN_MEMORY: f64 = 10.0;
/// A correction is a leap beyond this many standard deviations of the estimate.
const LEAP: f64 = 3.0;
/// A parameter leaps across 0 only from within this share of its size, which it reaches by halves.
const NEAR_ZERO: f64 = 1.0 / 16.0;
/// Once a drifting sensor is suspected, a change has this share of itself as its error, so its band reaches back to none.
const SUSPECT: f64 = 0.5;
/// A block is run again while it moves a sensor's error by this share of its range, whose square a model may feel. The
/// rounds are Gauss-Newton steps, of which a meter that has lost half its reading takes four.
const NONLINEAR: f64 = 0.01;
const MOST_ROUNDS: usize = 8;
/// No quantity in any unit is this large.
const ABSURD: f64 = 1e60;

impl Filter {
    /// Runs through the calibration's rows with the tracked parameters held. They were `stored` as these.
    pub fn new(plan: &Plan, mut survey: Survey, stored: &[f64], progress: &Progress) -> Result<Self> {
        let (Survey { calibration, blocks, .. }, plant) = (&mut survey, &plan.plant);
        let length = calibration.grid.pace * blocks.iter().filter(|block| !block.means.is_empty()).count() as f64;
        // A model that is right needs no averaging.
        let widest =
            if calibration.exact { 0.0 } else { plan.goal.memory.map_or(f64::INFINITY, |own| own / IN_MEMORY) };
        if widest < calibration.grid.width {
            (calibration.grid.width, calibration.carried) = (widest, most_carried(plant));
            survey.require_quick(plant, progress)?;
            survey.run(plant, progress, |_, _| {})?;
        }
        let Survey { calibration, record, blocks, cursor, .. } = survey;
        let terms = calibration.terms(plant, 0..plant.outputs.len(), plan.tracked.len(), &plan.tracked);
        let filtered = StateSpace { plant, calibration: &calibration, terms: &terms }.filter(&blocks, usize::MAX, &[]);

        // The rows after the last that has readings wait for the next block.
        let reached = record.drive.times.partition_point(|&time| time <= blocks[blocks.len() - 1].end) - 1;
        let rows: Vec<Row> = (reached..record.drive.times.len()).map(|row| Row::last_of(&record, row)).collect();
        let mut filter = Self {
            feed: Feed::after(plan, stored, &rows[rows.len() - 1], record.drive.hold),
            rows,
            parameters: calibration.parameters.clone(),
            model: cursor.state.unwrap_or_default(),
            stops: cursor.stops,
            memory: Memory::new(plan, &calibration, (&blocks, &filtered.smoother), length),
            suspects: Suspects::new(plant.signals()),
            belief: filtered.kalman,
            roughness: filtered.roughness,
            spikes: Spikes::default(),
            calibration,
            terms,
        };
        // The first rows are no more sure of a change than any later ones will be.
        filter.let_drift(plan, 0.5 * filter.memory.lengths[0]);
        Ok(filter)
    }

    /// The place of a term in the belief.
    pub(super) fn place(&self, term: Term) -> Option<usize> {
        self.terms.iter().position(|&own| own == term)
    }

    /// The mean and the variance of a tracked parameter's change.
    fn change(&self, j: usize) -> (f64, f64) {
        self.place(Term::Change(j)).map_or((0.0, 0.0), |k| (self.belief.mean[k], self.belief.covariance[(k, k)]))
    }

    /// Takes a row, and says what became of the last few, this one last.
    pub fn push(&mut self, plan: &Plan, runner: &mut Runner, sample: Sample) -> Vec<Status> {
        let row = self.feed.take(plan, sample, self.stops.down);
        let (own, last) = (if row.blind { Status::Gap } else { Status::Waiting }, self.rows.len() - 1);
        let resumes = last > 0 && self.rows[last].blind && !row.blind && self.calibration.carried > 0;
        let mut statuses = if resumes { self.advance(plan, runner) } else { Vec::new() };
        self.rows.push(row);
        let is_full = |row: &Row| self.calibration.grid.is_full(1.0, (row.time - self.rows[1].time).abs());
        let (full, overfull) =
            (is_full(&self.rows[self.rows.len() - 1]), self.rows.len() > 2 && is_full(&self.rows[self.rows.len() - 2]));
        // Only the next row tells an input's step from a spike.
        if (self.calibration.exact || !self.mend_spikes(plan) || overfull) && full {
            statuses.extend(self.advance(plan, runner));
        } else {
            statuses.push(own);
        }
        statuses
    }

    /// Bridges the inputs that had a spike in the row before the last, and says whether the last may have one.
    fn mend_spikes(&mut self, plan: &Plan) -> bool {
        let inputs = plan.plant.inputs.iter().zip(&self.calibration.sensors);
        if let [.., before, row, after] = &mut self.rows[..] {
            for (&i, sensor) in inputs.clone() {
                if sensor.is_spike([before.inputs[i], row.inputs[i], after.inputs[i]]) {
                    (row.inputs[i], row.mended) = (before.inputs[i].midpoint(after.inputs[i]), true);
                }
            }
        }
        let [.., before, row] = &self.rows[..] else { return false };
        inputs.into_iter().any(|(&i, sensor)| sensor.is_spike([before.inputs[i], row.inputs[i], before.inputs[i]]))
    }

    /// Takes in the rows that wait, and says what became of each.
    fn advance(&mut self, plan: &Plan, runner: &mut Runner) -> Vec<Status> {
        let rows = std::mem::take(&mut self.rows);
        self.rows.push(rows[rows.len() - 1].clone());
        let (record, end) = (record(&rows, self.feed.hold), rows.len());
        let span = Span { run: 1..end, counted: 1..end, lost: rows[1..].iter().any(|row| row.blind) };
        let Some((Linearised { block, statuses, .. }, is_taken)) = self.iterate(plan, runner, (&record, &span)) else {
            // The model starts afresh at the last row.
            let (span, errors) = (Span { run: end - 1..end, counted: 0..0, lost: true }, self.errors(plan));
            if let Some((mut own, cursor)) = self.run(plan, runner, (&record, &span), &errors) {
                self.parameters = self.calibration.parameters.clone();
                self.take(plan, &mut own.block, cursor, &errors);
            }
            return vec![Status::Unsolved; end - 1];
        };
        let status = |(k, row): (usize, &Row)| match statuses[k] {
            screen::Status::Stop | screen::Status::Settling => Status::Stopped,
            _ if row.blind => Status::Gap,
            screen::Status::Spike => Status::Spike,
            _ if row.readings.iter().all(|reading| reading.is_nan()) || block.means.is_empty() => Status::Unmeasured,
            _ if row.mended || !is_taken => Status::Spike,
            _ => Status::Used,
        };
        rows[1..].iter().enumerate().map(status).collect()
    }

    /// The error of each sensor that is followed, and 0 for every other signal.
    fn errors(&self, plan: &Plan) -> Vec<f64> {
        let error = |signal: usize| self.calibration.runnable(&plan.plant, signal, self.change(signal).0);
        let is_followed = |signal: usize| !self.calibration.exact && signal >= self.parameters.len();
        (0..plan.plant.signals()).map(|signal| if is_followed(signal) { error(signal) } else { 0.0 }).collect()
    }

    /// Runs the model with these `errors` taken off the readings. In a span that counts no row, it starts afresh.
    fn run(
        &self,
        plan: &Plan,
        runner: &mut Runner,
        rows: (&Rows, &Span),
        errors: &[f64],
    ) -> Option<(Linearised, Cursor)> {
        let (goes_on, moved) =
            (!rows.1.counted.is_empty(), Vec::from_iter((0..errors.len()).filter(|&k| errors[k] != 0.0)));
        let parameters = if goes_on { &self.parameters } else { &self.calibration.parameters };
        let reference = Reference { parameters, moved: &moved, value: &|signal, _| errors[signal] };
        let mut cursor = Cursor { state: goes_on.then(|| self.model.clone()), stops: self.stops.clone() };
        let own = plan.plant.linearise(runner, &self.calibration, rows, reference, &mut cursor).ok()?;
        let means = own.block.means.iter().flat_map(|mean| [mean.residual, mean.scatter]);
        let numbers = own.block.slopes.as_slice().iter().chain(&cursor.state.as_ref()?.continuous);
        numbers.copied().chain(means).all(|number| number.abs() < ABSURD).then_some((own, cursor))
    }

    /// Takes a block, and says whether it counted. Where a sensor turns out to be far off, what the slopes miss would
    /// pass for a change of the plant, so the block is run again with that error (the iterated extended filter).
    fn iterate(&mut self, plan: &Plan, runner: &mut Runner, rows: (&Rows, &Span)) -> Option<(Linearised, bool)> {
        let (before, mut errors, mut last) = ((!self.calibration.exact).then(|| self.clone()), self.errors(plan), None);
        for _ in 0..MOST_ROUNDS {
            let Some((mut own, cursor)) = before.as_ref().unwrap_or(self).run(plan, runner, rows, &errors) else {
                break;
            };
            before.iter().filter(|_| last.is_some()).for_each(|before| self.clone_from(before));
            let is_taken = self.take(plan, &mut own.block, cursor, &errors);
            let old = std::mem::replace(&mut errors, self.errors(plan));
            last = Some((own, is_taken));
            let stays = |k: usize| (errors[k] - old[k]).abs() <= NONLINEAR * self.calibration.plausible(&plan.plant, k);
            if (0..old.len()).all(stays) {
                break;
            }
        }
        last
    }

    pub(super) fn step(&self, plan: &Plan, block: &Block) -> Step {
        let moved = |&j: &usize| {
            let (slopes, change) = (block.slopes.column(j), self.change(j).0);
            Moved { signal: j, effects: slopes.iter().map(|slope| slope * change).collect(), ..Moved::default() }
        };
        let space = StateSpace { plant: &plan.plant, calibration: &self.calibration, terms: &self.terms };
        space.step(block, self.roughness.level, &plan.tracked.iter().map(moved).collect::<Vec<_>>())
    }

    /// Corrects the belief by a block unless that is grossly off, which it says, and carries it to the block's end.
    /// The model ran to `cursor` with these `errors`.
    fn take(&mut self, plan: &Plan, block: &mut Block, cursor: Cursor, errors: &[f64]) -> bool {
        (self.model, self.stops) = (cursor.state.unwrap_or_default(), cursor.stops);
        // What it did to the means and the state that the model did not run as it was calibrated.
        let moves = self.parameters.iter().zip(self.calibration.parameters.iter()).map(|(now, then)| now - then);
        let moves = DVector::from_iterator(errors.len(), moves.chain(errors[self.parameters.len()..].iter().copied()));
        let shift = block.slopes.columns(0, errors.len()) * moves;
        block.means.iter_mut().zip(&shift).for_each(|(mean, shift)| mean.residual += shift);
        // The belief is of the middle of a usual block, and a pause comes before that.
        let usual = block.duration.min(self.calibration.grid.width.max(self.calibration.grid.spacing));
        self.let_drift(plan, block.duration - usual);
        let (step, gain, white, is_taken) = self.confront(plan, block);
        if is_taken && !block.means.is_empty() {
            let before: Vec<(f64, f64)> = plan.tracked.iter().map(|&j| self.change(j)).collect();
            self.belief.correct(&gain, &white);
            self.keep_within_bounds(plan);
            self.roughness.listen(block, &white);
            for (t, (&j, before)) in plan.tracked.iter().zip(before).enumerate() {
                self.memory.adapt(t, usual, before, self.change(j));
            }
        }
        self.belief.predict(&step.leaving);
        self.let_drift(plan, usual);
        let first = self.terms.len() - block.carried();
        for (i, shift) in shift.iter().skip(block.means.len()).enumerate() {
            let (value, deviation) =
                (self.model.continuous[i], std::mem::take(&mut self.belief.mean[first + i]) - shift);
            self.model.continuous[i] = towards(value, value + deviation, plan.plant.system.quantity(i));
        }
        (0..self.parameters.len()).for_each(|j| self.follow_estimate(plan, j, is_taken && !block.means.is_empty()));
        is_taken
    }

    /// Moves the value that the model runs with towards a parameter's estimate, which the last block may have `corrected`.
    fn follow_estimate(&mut self, plan: &Plan, j: usize, corrected: bool) {
        let (old, estimate) = (self.parameters[j], self.calibration.parameters[j] + self.estimate(plan, j).0);
        self.parameters[j] = towards(old, estimate, plan.plant.quantity(j));
        let Some(k) = self.place(Term::Change(j)) else { return };
        let is_large = self.calibration.size(&plan.plant, j).is_some_and(|size| old.abs() > NEAR_ZERO * size);
        let (new, variance) = (&mut self.parameters[j], &mut self.belief.covariance[(k, k)]);
        // The slopes were those of the old value, and a parameter that has just leapt may well move on. An ordinary
        // correction must add nothing, or it would give back the variance that it took.
        let leap = ((*new - old).powi(2) - LEAP * LEAP * *variance).max(0.0);
        *variance += leap;
        // Many a model has a pole at or beyond 0 and no bound to say so, and no slope leads back from behind it.
        if is_large && *new * old < 0.0 && (leap > 0.0 || !corrected) {
            *new = if corrected { old / 2.0 } else { old };
        }
    }

    /// Takes a change that has left its range back to the bound, and all that is correlated with it along (Simon and Chia,
    /// 2002). Else another parameter would go on making up for what the model cannot do.
    fn keep_within_bounds(&mut self, plan: &Plan) {
        for &j in &plan.tracked {
            let ((change, variance), [low, high]) = (self.change(j), self.calibration.possible(&plan.plant, j));
            let Some(k) = self.place(Term::Change(j)).filter(|_| variance > 0.0 && !self.calibration.exact) else {
                continue;
            };
            let (Kalman { mean, covariance }, back) = (&mut self.belief, change.max(low).min(high) - change);
            // Readings that call for far more are a faulty sensor's, and must not drag the calibration along.
            if back * back < LEAP * LEAP * variance {
                mean.axpy(back / variance, &covariance.column(k), 1.0);
            }
        }
    }

    /// Moves each change on at its rate, and lets both stray.
    fn let_drift(&mut self, plan: &Plan, time: f64) {
        let places = plan.tracked.iter().filter_map(|&j| self.place(Term::Change(j)).zip(self.place(Term::Rate(j))));
        let (places, Kalman { mean, covariance }) = (places.collect::<Vec<_>>(), &mut self.belief);
        let pairs = places.iter().flat_map(|a| places.iter().map(move |b| (a.0, b.0)));
        pairs.zip(self.memory.drift(time)).for_each(|(pair, variance)| covariance[pair] += variance);
        for (t, &(change, rate)) in places.iter().enumerate() {
            let ([kept, lead], gained) = self.memory.rate(t, time);
            covariance[(rate, rate)] += gained;
            (mean[change], mean[rate]) = (mean[change] + lead * mean[rate], kept * mean[rate]);
            for _ in ["columns", "rows"] {
                let rates = covariance.column(rate).into_owned();
                covariance.column_mut(change).axpy(lead, &rates, 1.0);
                covariance.column_mut(rate).scale_mut(kept);
                covariance.transpose_mut();
            }
        }
    }

    /// How far a parameter is from its calibration, and the variance of that. A baseline fixes the constant part by
    /// definition.
    fn estimate(&self, plan: &Plan, j: usize) -> (f64, f64) {
        let space = StateSpace { plant: &plan.plant, calibration: &self.calibration, terms: &self.terms };
        let constant = self.calibration.exact.then_some(Term::Parameter(j));
        let terms = constant.into_iter().chain([Term::Change(j)]);
        let parts = terms.filter_map(|term| Some((self.place(term)?, space.unit(term))));
        let row = |(a, x): (usize, f64)| parts.clone().map(move |(b, y)| x * y * self.belief.covariance[(a, b)]);
        let variance = parts.clone().flat_map(row).sum::<f64>().max(0.0);
        (parts.clone().map(|(k, factor)| factor * self.belief.mean[k]).sum(), variance)
    }

    pub fn points(&self, plan: &Plan) -> Vec<Point> {
        let point = |(t, &j): (usize, &usize)| {
            let ((change, variance), quantity) = (self.estimate(plan, j), plan.plant.quantity(j));
            // The model is no surer of what a change does than of anything else.
            let share = if self.suspects.ambiguous { SUSPECT } else { SIGNATURE };
            let signature = if self.calibration.exact { 0.0 } else { share * change };
            Point {
                value: (self.calibration.parameters[j] + change).clamp(quantity.min, quantity.max),
                std_error: (variance + signature.powi(2) + self.memory.lags[t].powi(2)).sqrt(),
                memory: self.memory.lengths[t],
            }
        };
        plan.tracked.iter().enumerate().map(point).collect()
    }
}
