//! Sequential identification: parameters over time, one row after another.
//!
//! A [`Tracker`] stores rows until it can open with a batch fit: of the baseline, or else of the shortest stretch that
//! determines the parameters. From there `filter` follows them and forgets, or with an endless memory `batch` keeps that
//! fit up to date. No row looks at a later one, but for an input with stamps of its own, and all that changes is in one
//! [`State`]. So a record, a stream and a resumed run are the same computation.

mod batch;
mod feed;
mod filter;
mod fits;
mod format_1;
mod memory;
mod plan;
mod schema;
mod suspects;

use serde::{Deserialize, Serialize};

pub use self::format_1::migrate as from_format_1;
pub use self::plan::{Goal, Plan};
pub use self::schema::State;

use self::feed::Sample;
use self::schema::Estimator;
use crate::base::{Error, Notice, Numbers, Progress, Result};
use crate::data::Record;
use crate::integrate::Runner;
use crate::language::Quantity;

/// Beyond this many rows, old ones are no longer stored to be fitted again.
const MOST_STORED_ROWS: usize = 20_000;
/// A row of a stream is in doubt if it is this many times further from the last than rows have been on average.
const LEAP: f64 = 100.0;

/// A tracked parameter at one row.
#[derive(Clone, Copy, Debug)]
pub struct Point {
    /// NaN until the rows determine it.
    pub value: f64,
    pub std_error: f64,
    /// The time over which old rows are being forgotten.
    pub memory: f64,
}

impl Point {
    const UNKNOWN: Self = Self { value: f64::NAN, std_error: f64::NAN, memory: f64::NAN };
}

/// What became of a row.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    /// It comes before the baseline or between its stretches, and is not used.
    Early,
    /// It is stored for the first fit.
    Calibrating,
    /// It is kept until its block of rows is complete.
    Waiting,
    Used,
    /// A reading in it was grossly off, and left out.
    Spike,
    /// It has no reading that counts.
    Unmeasured,
    /// It follows or lies in a long gap in an input.
    Gap,
    /// The plant is not `running`, or has only just started.
    Stopped,
    /// The model cannot be solved there.
    Unsolved,
    /// Its time is far ahead, and it is taken only if the next row bears that out.
    Held,
    /// Its time is before that of a row already taken, or the same. It changes nothing.
    Late,
    Repeated,
}

/// Parameters over time.
#[derive(Clone, Debug, Default)]
pub struct Track {
    /// Each row from the first that has an estimate.
    pub times: Vec<f64>,
    pub parameters: Vec<Course>,
}

/// One parameter over time. Each list has a value for each of [`Track::times`], NaN while it is undetermined.
#[derive(Clone, Debug, Default)]
pub struct Course {
    pub name: String,
    pub description: String,
    pub unit: Option<String>,
    /// Its value in the baseline; without one, in the opening stretch.
    pub baseline: Option<f64>,
    pub value: Vec<f64>,
    pub std_error: Vec<f64>,
    /// The time over which old rows were being forgotten.
    pub memory: Vec<f64>,
}

impl State {
    /// Whether a row at this time comes too late to be news.
    pub fn has_seen(&self, time: f64) -> bool {
        self.last.is_some_and(|last| time <= last) || self.held.first() == Some(&time)
    }

    fn leaps(&self, time: f64) -> bool {
        let step =
            |(first, last): (f64, f64)| last > first && (time - last) * (self.rows - 1) as f64 > LEAP * (last - first);
        self.first.zip(self.last).is_some_and(step)
    }

    /// Whether the baseline, or the opening stretch that stands for it, is still to be fitted.
    pub fn is_opening(&self) -> bool {
        self.baseline.is_none()
    }
}

pub struct Tracker<'p> {
    plan: &'p Plan,
    runner: Runner<'p>,
    state: State,
    /// Why the last attempt at a first fit failed.
    obstacle: Option<Error>,
}

impl<'p> Tracker<'p> {
    /// Goes on from `state`, which is the default or comes from a tracker with the same plan.
    pub fn new(plan: &'p Plan, state: State) -> Self {
        Self { plan, runner: plan.plant.runner(), state, obstacle: None }
    }

    pub fn state(&self) -> &State {
        &self.state
    }

    /// Takes a row, which has a value or NaN for each of the plan's columns. A row with the time of the last is a replicate.
    ///
    /// It says what became of the last few rows, this one last.
    fn push(&mut self, sample: Sample, line: u32, progress: &Progress) -> Result<Vec<Status>> {
        let Sample { time, values, .. } = sample;
        self.pass(time, progress)?;
        let (plan, state) = (self.plan, &mut self.state);
        if plan.baseline().is_some_and(|own| time < own.hull().1 && !own.contains(time)) {
            state.last = Some(time);
            return Ok(vec![Status::Early]);
        }
        (state.rows, state.first, state.last) = (state.rows + 1, state.first.or(Some(time)), Some(time));
        let status = match &mut state.estimator {
            Some(Estimator::Filter(filter)) => {
                // Without a baseline, the memory may grow as long as the record.
                let length = state.first.filter(|_| plan.baseline().is_none()).map_or(0.0, |first| time - first);
                filter.memory.longest = filter.memory.longest.max(length);
                return Ok(filter.push(plan, &mut self.runner, sample));
            }
            Some(Estimator::Batch(batch)) => batch.push(plan, &mut self.runner, sample),
            None => Status::Calibrating,
        };
        if state.estimator.is_none() || state.rows <= MOST_STORED_ROWS {
            state.stored.extend([time, f64::from(line)].iter().chain(values));
        } else {
            state.stored = Numbers::default();
        }
        if plan.goal.baseline.is_none() || state.estimator.is_some() {
            self.keep_up(progress)?;
        }
        Ok(vec![if status == Status::Calibrating && self.state.estimator.is_some() { Status::Used } else { status }])
    }

    /// Takes a row of a stream, whose time may be wrong.
    ///
    /// A row from far in the future would make every later one late. So one that leaps ahead is held until the next
    /// bears it out, and is dropped if the next does not. The flag says whether a row was dropped so.
    pub fn offer(&mut self, time: f64, line: u32, values: &[f64], progress: &Progress) -> Result<(Status, bool)> {
        let (state, held) = (&self.state, self.state.held.first().copied());
        match state.last {
            Some(last) if time < last => return Ok((Status::Late, false)),
            _ if state.last == Some(time) || held == Some(time) => return Ok((Status::Repeated, false)),
            _ => {}
        }
        if self.release(time, progress)? || !self.state.leaps(time) {
            let statuses = self.push(Sample { time, values, ahead: &[] }, line, progress)?;
            return Ok((statuses[statuses.len() - 1], held.is_some_and(|held| held > time)));
        }
        self.state.held = [time, f64::from(line)].iter().chain(values).copied().collect();
        Ok((Status::Held, held.is_some()))
    }

    /// Takes the row that is held if it comes before `time`, and forgets it otherwise. It says whether it took one.
    fn release(&mut self, time: f64, progress: &Progress) -> Result<bool> {
        let held = std::mem::take(&mut self.state.held);
        let [own, line, values @ ..] = &held[..] else { return Ok(false) };
        if *own < time {
            self.push(Sample { time: *own, values, ahead: &[] }, *line as u32, progress).map(|_| true)
        } else {
            Ok(false)
        }
    }

    /// The verdict of the first fit, and what speaks against the tracks now.
    pub fn warnings(&self) -> Vec<Notice> {
        let now = match &self.state.estimator {
            Some(Estimator::Filter(filter)) => [filter.feed.doubts(self.plan), filter.doubts(self.plan)].concat(),
            Some(Estimator::Batch(batch)) => batch.feed.doubts(self.plan),
            None => Vec::new(),
        };
        [self.state.warnings.clone(), now].concat()
    }

    /// The tracked parameters after the last row.
    pub fn points(&self) -> Vec<Point> {
        match &self.state.estimator {
            Some(Estimator::Filter(filter)) => filter.points(self.plan),
            Some(Estimator::Batch(batch)) => batch.points(self.plan),
            None => vec![Point::UNKNOWN; self.plan.tracked.len()],
        }
    }

    /// Takes the rows of a record. If it is `whole`, no more will come, so what there is has to give an estimate.
    pub fn take(&mut self, record: &Record, whole: bool, progress: &Progress) -> Result<(Track, Vec<Status>)> {
        let course = |quantity: &Quantity| Course {
            name: quantity.name.clone(),
            description: quantity.description.clone(),
            unit: quantity.unit.clone(),
            ..Course::default()
        };
        let mut track = Track { times: Vec::new(), parameters: self.plan.tracked().map(course).collect() };
        let (mut statuses, baseline) = (Vec::with_capacity(record.times.len()), self.plan.baseline());
        // The rows of a baseline get its values once it is over.
        let fill = |track: &mut Track, points: &[Point], times: &[f64]| {
            let inside = times.iter().filter(|&&time| baseline.is_some_and(|own| own.contains(time)));
            inside.for_each(|&time| track.push(time, points));
        };
        if let Some(&first) = record.times.first() {
            self.release(first, progress)?;
        }
        let readings = record.columns.iter().map(|own| own.values.iter().enumerate().filter(|own| !own.1.is_nan()));
        let mut coming = Vec::from_iter(readings.map(Iterator::peekable));
        for (row, &time) in record.times.iter().enumerate() {
            progress.report("tracking", Some(row as f64 / record.times.len() as f64))?;
            if self.pass(time, progress)? {
                fill(&mut track, &self.points(), &record.times[..row]);
            }
            let values: Vec<f64> = record.columns.iter().map(|column| column.values[row]).collect();
            let next = coming.iter_mut().map(|own| own.next_if(|next| next.0 == row).or(own.peek().copied()));
            let ahead = Vec::from_iter(next.map(|next| next.map(|(row, &value)| (record.times[row], value))));
            let sample = Sample { time, values: &values, ahead: &ahead };
            let latest = self.push(sample, record.lines.get(row).copied().unwrap_or(0), progress)?;
            statuses.push(Status::Waiting);
            statuses.iter_mut().rev().zip(latest.into_iter().rev()).for_each(|(status, own)| *status = own);
            track.push(time, &self.points());
        }
        if whole && self.pass(f64::INFINITY, progress)? {
            fill(&mut track, &self.points(), &record.times);
        } else if let Some(last) = self.state.last.filter(|_| whole && self.state.estimator.is_none()) {
            self.refit(true, progress)?;
            track.push(last, &self.points());
        }
        if whole && track.times.is_empty() {
            return Err(self.stuck());
        }
        for (course, &value) in track.parameters.iter_mut().zip(self.state.baseline.iter().flat_map(|own| own.iter())) {
            course.baseline = Some(value);
        }
        Ok((track, statuses))
    }
}

impl Track {
    /// Adds a row, unless there has been no estimate yet.
    fn push(&mut self, time: f64, points: &[Point]) {
        if self.times.is_empty() && points.iter().all(|point| point.value.is_nan()) {
            return;
        }
        self.times.push(time);
        for (course, point) in self.parameters.iter_mut().zip(points) {
            course.value.push(point.value);
            course.std_error.push(point.std_error);
            course.memory.push(point.memory);
        }
    }
}
