//! Tracking a study's parameters through a record.

use std::ops::Range;

use super::load::{names, resolve_baseline, resolve_length};
use super::state::{self, SavedState};
use super::{Setup, Study};
use crate::base::notice::{Notice, TrackNotice};
use crate::base::number::count;
use crate::base::{Error, Place, Progress, Result};
use crate::data::Record;
use crate::monitor::track::{Goal, Plan, Status, Track, Tracker};
use crate::problem::{Origin, Run, Settings, Used};
use crate::screen::stretches_where;

/// Parameters over time, and what made them.
#[derive(Clone, Debug)]
pub struct Tracked {
    /// The study and its model.
    pub setup: Setup,
    /// The record, and what was left out of it.
    pub origin: Origin,
    pub track: Track,
    /// From the start of the baseline's first stretch to the end of its last, and each stretch, on the model's clock.
    pub baseline: Option<(f64, f64)>,
    pub stretches: Vec<(f64, f64)>,
    /// What speaks against the tracks.
    pub warnings: Vec<Notice>,
    /// From [`Study::track_on`], the text to store for the next run.
    pub state: Option<String>,
}

impl Study {
    /// Follows the parameters in `track` through the record, row by row.
    pub fn track(&self, progress: &Progress) -> Result<Tracked> {
        self.track_rows(None, false, progress)
    }

    /// As [`Study::track`], for a record that is still growing. It takes only the rows after those that `saved` has
    /// seen, and gives the state to store for next time.
    pub fn track_on(&self, saved: Option<&SavedState>, progress: &Progress) -> Result<Tracked> {
        self.track_rows(saved, true, progress)
    }

    fn track_rows(&self, saved: Option<&SavedState>, resumable: bool, progress: &Progress) -> Result<Tracked> {
        let mut setup = self.compile_for_tracking()?;
        let contents = saved.map(|saved| saved.read(&setup)).transpose()?;
        let begun = saved.is_some() || !self.keys.baseline.is_empty();
        let Some(mut run) = if begun { setup.monitored_runs(progress) } else { setup.runs(progress) }?.pop() else {
            return Err(self
                .lacks("there are no data to track")
                .hint("name a file after the model, or as `data` in the study"));
        };
        if resumable {
            needs_times(&run.record)?;
        }
        if let Some((saved, contents)) = saved.zip(contents.as_ref()) {
            contents.restore_columns(&mut run.record);
            saved.admits(contents, &run.record)?;
            if let Some(clock) = &contents.clock {
                let moved = run.record.move_to(clock);
                run.exclude.iter_mut().for_each(|(from, to)| (*from, *to) = (moved(*from), moved(*to)));
            }
        }
        let mut origin = origin(&setup, &run);
        let last = contents.as_ref().and_then(|contents| contents.last());
        let seen = last.map_or(0, |last| run.record.times.partition_point(|&time| time <= last));
        origin.left_out.extend((seen > 0).then(|| format!("{} that the state has seen, or older", count(seen, "row"))));
        let record = take_rows(&mut run.record, seen);
        let plan = setup.plan(run)?;
        let (baseline, stretches) = plan.baseline().map(|own| (own.hull(), own.stretches().to_vec())).unzip();
        let mut tracker = Tracker::new(&plan, state::resume(saved, contents, &plan)?);
        let (track, statuses) = tracker.take(&record, !resumable, progress).map_err(|error| self.keys.locate(error))?;

        let state = tracker.state();
        origin.left_out.extend(state.left_out.iter().cloned().chain(left_out(&record, &statuses)));
        let mut warnings = doubts(&track, &statuses);
        warnings.extend(stale(&record, &statuses));
        if !resumable && baseline.is_some_and(|(_, to)| to >= origin.span.1) {
            warnings.push(TrackNotice::NothingToTrack.into());
        }
        warnings.extend(tracker.warnings());
        let state = resumable.then(|| state::write(&setup, &plan, &record, state));
        Ok(Tracked { setup, origin, track, baseline, stretches: stretches.unwrap_or_default(), warnings, state })
    }

    pub(super) fn compile_for_tracking(&self) -> Result<Setup> {
        if self.keys.data.len() > 1 {
            let message = format!("tracking follows one record, and there are {}", self.keys.data.len());
            return Err(self.lacks(&message).hint("name one file, or take them in turn with --state"));
        }
        self.compile(self.keys.estimated_or_tracked())
    }
}

impl Setup {
    /// Monitoring learns the model's error in place of process noise, and takes a censored reading as missing.
    pub(super) fn monitoring_settings(&self) -> Result<Settings> {
        let mut settings = self.fit_settings()?;
        (settings.errors.censors, settings.errors.process_noise) = (false, Vec::new());
        Ok(settings)
    }

    /// The plan for a run whose record has no rows.
    pub(super) fn plan(&self, mut run: Run) -> Result<Plan> {
        let (keys, mut settings) = (&self.study.keys, self.monitoring_settings()?);
        settings.estimate.append(&mut run.estimate);
        let track = keys.track.as_deref().map(names);
        let baseline = resolve_baseline(&run.record, &keys.baseline)?;
        let memory = keys.memory.as_ref().map(|length| resolve_length(&run.record, length)).transpose()?;
        let goal = Goal { track: track.unwrap_or_else(|| settings.estimate.clone()), settings, baseline, memory };
        Plan::new(self.model.clone(), run, goal).map_err(|error| keys.locate(error))
    }
}

/// Without times, nothing tells a new row from one that was seen.
pub(super) fn needs_times(record: &Record) -> Result<()> {
    let error =
        || Error::input("a state file needs data with a time column").at(Place::File(record.name.clone(), None));
    if record.timed { Ok(()) } else { Err(error()) }
}

/// Moves the rows from `first` on to a new record, and leaves none.
fn take_rows(record: &mut Record, first: usize) -> Record {
    fn rest<T>(rows: &mut Vec<T>, first: usize) -> Vec<T> {
        rows.drain(..first.min(rows.len()));
        std::mem::take(rows)
    }
    let (times, lines) = (rest(&mut record.times, first), rest(&mut record.lines, first));
    let values: Vec<Vec<f64>> = record.columns.iter_mut().map(|column| rest(&mut column.values, first)).collect();
    record.columns.iter_mut().for_each(|column| column.censored.clear());
    (record.conversions, record.left_out) = Default::default();
    let mut taken = Record { times, lines, ..record.clone() };
    taken.columns.iter_mut().zip(values).for_each(|(column, values)| column.values = values);
    taken
}

fn origin(setup: &Setup, Run { record, .. }: &Run) -> Origin {
    let input = |name: &str| setup.model.inputs.iter().find(|input| input.quantity.name == name);
    let columns = record.columns.iter().filter(|column| input(&column.name).is_none_or(|input| input.set.is_none()));
    let constants = setup.model.inputs.iter().filter_map(|input| {
        let default = input.default.filter(|_| record.column(&input.quantity.name).is_none());
        Some((input.quantity.name.clone(), input.set.or(default)?))
    });
    Origin {
        name: record.name.clone(),
        rows: record.times.len(),
        span: (record.times.first().copied().unwrap_or(0.0), record.times.last().copied().unwrap_or(0.0)),
        timed: record.timed,
        clock: record.clock.clone(),
        time_unit: record.form.column_unit.clone(),
        columns: columns.map(|column| Used::new(column, input(&column.name).is_some())).collect(),
        constants: constants.collect(),
        conversions: record.conversions.clone(),
        left_out: record.left_out.clone(),
    }
}

/// For each reason: how many rows it cost, and when the first of them were.
fn left_out(record: &Record, statuses: &[Status]) -> impl Iterator<Item = String> {
    const MOST_STRETCHES: usize = 3;
    let reasons = [
        (Status::Early, "before the baseline, or between its stretches"),
        (Status::Spike, "with a reading that is grossly off"),
        (Status::Gap, "where an input is missing, or just after"),
        (Status::Stopped, "in or next to a shutdown"),
        (Status::Unsolved, "where the model cannot be solved"),
    ];
    reasons.into_iter().filter_map(move |(status, reason)| {
        let stretches = stretches_where(statuses.len(), |row| statuses[row] == status);
        let show = |rows: &Range<usize>| match (record.show(record.times[rows.start]), rows.len()) {
            (first, 1) => first,
            (first, _) => format!("{first} to {}", record.show(record.times[rows.end - 1])),
        };
        let mut shown: Vec<String> = stretches.iter().take(MOST_STRETCHES).map(show).collect();
        shown.extend((stretches.len() > MOST_STRETCHES).then(|| "and later".into()));
        let rows: usize = stretches.iter().map(Range::len).sum();
        (rows > 0).then(|| format!("{} {reason} ({})", count(rows, "row"), shown.join(", ")))
    })
}

/// Why the tracks may not be believed.
fn doubts(track: &Track, statuses: &[Status]) -> Vec<Notice> {
    /// More rows than this share are no longer accidents.
    const ORDINARY: f64 = 0.1;
    let share = |status| statuses.iter().filter(|&&own| own == status).count() as f64 / statuses.len().max(1) as f64;
    let often = |status| Some(share(status)).filter(|&share| share > ORDINARY);
    let unsolved = often(Status::Unsolved).map(|share| TrackNotice::OftenUnsolved { share });
    let spikes = often(Status::Spike).map(|share| TrackNotice::OftenSpikes { share });
    let open = track.parameters.iter().filter(|course| course.value.last().is_some_and(|value| value.is_nan()));
    let open = open.map(|course| TrackNotice::TrackNotDetermined { parameter: course.name.clone() });
    unsolved.into_iter().chain(spikes).chain(open).map(Notice::from).collect()
}

/// Says so if the last estimates rest on rows that are long past.
fn stale(record: &Record, statuses: &[Status]) -> Option<Notice> {
    /// The share of all rows that may be lost since the last one that was used.
    const MOST_LOST: f64 = 0.05;
    let is_lost = |status| matches!(status, Status::Gap | Status::Stopped | Status::Unmeasured | Status::Unsolved);
    let last = statuses.iter().rposition(|&status| matches!(status, Status::Used | Status::Calibrating))?;
    let lost = statuses[last..].iter().filter(|&&status| is_lost(status)).count();
    (lost as f64 > MOST_LOST * statuses.len() as f64)
        .then(|| TrackNotice::StaleTrack { when: record.timeline().when(record.times[last]) }.into())
}
