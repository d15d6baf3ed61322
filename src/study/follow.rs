//! Tracking rows as they arrive.

use std::io::Read;
use std::mem::replace;
use std::sync::mpsc::{Receiver, RecvTimeoutError, SyncSender, sync_channel};
use std::time::{Duration, Instant};

use super::keys::Scope;
use super::load::{names, pairs, resolve, resolve_stretch};
use super::state::{self, SavedState};
use super::track::needs_times;
use super::{Setup, Study};
use crate::base::notice::{DataNotice, Notice, Part, TrackNotice};
use crate::base::{Error, Progress, Result};
use crate::data::{Clock, Record, Sample, Stream};
use crate::language::Quantity;
use crate::monitor::track::{Point, State, Status, Tracker};
use crate::problem::units::Units;
use crate::problem::{Run, Used};

/// The rows that may wait between the reader and the tracker.
const QUEUE: usize = 1024;
/// While rows wait, the state is offered this often. While none come, an interruption is noticed within the shorter time.
const REST_EVERY: Duration = Duration::from_secs(2);
const LISTEN_EVERY: Duration = Duration::from_millis(20);
/// So many measurements in a row that lack an input are no passing dropout.
const MOST_LOST: usize = 100;

/// One row of a stream, and the estimates after it.
pub struct Update<'a> {
    /// Its line in the stream.
    pub line: u32,
    pub time: f64,
    pub clock: Option<&'a Clock>,
    pub status: Status,
    pub parameters: Vec<(&'a Quantity, Point)>,
}

/// Where the results of [`Study::follow`] go.
pub trait Follower {
    /// Takes each row's result, and says whether to go on.
    fn update(&mut self, update: &Update) -> Result<bool>;

    /// Takes a remark on the rows or on the first fit, in the units of the stream.
    fn warn(&mut self, warning: &Notice);

    /// Called before waiting for more rows, every few seconds, and at the end: the time to pass the results on and to
    /// store the state, whose text `state` makes.
    fn rest(&mut self, state: &dyn Fn() -> Result<String>) -> Result<bool>;
}

/// What the reader hands over.
enum Arrival {
    /// The columns and the clock, before the first row.
    Form(Box<Record>),
    Row(Sample),
    /// What it has left out.
    Note(String),
}

impl Study {
    /// Tracks the delimited text in `source` until it ends, in bounded memory. It goes on from `saved`, if given.
    ///
    /// The study's `data` are not read. A thread of its own reads `source`, and outlives this call while a read blocks.
    pub fn follow(
        &self,
        (source, name): (impl Read + Send + 'static, &str),
        saved: Option<&SavedState>,
        follower: &mut dyn Follower,
        progress: &Progress,
    ) -> Result<()> {
        let mut setup = self.compile_for_tracking()?;
        let contents = saved.map(|saved| saved.read(&setup)).transpose()?;
        let resume = contents.as_ref().and_then(|own| Some((own.clock.clone(), own.last()?)));
        let rows = setup.listen(source, name.into(), resume)?;
        let Some(Arrival::Form(record)) = wait(&rows, progress)? else { return Ok(()) };
        setup.take_volumes(&record);
        saved.zip(contents.as_ref()).map_or(Ok(()), |(saved, contents)| saved.admits(contents, &record))?;
        let own = self.keys.data.first().map(|data| data.own.clone()).unwrap_or_default();
        let (run, (from, to)) = setup.stream_run(&own, Record::clone(&record))?;
        let plan = setup.plan(run)?;
        let mut tracker = Tracker::new(&plan, state::resume(saved, contents, &plan)?);
        let text = |state: &State| needs_times(&record).map(|()| state::write(&setup, &plan, &record, state));

        let (mut next, mut rested) = (wait(&rows, progress), Instant::now());
        let columns = Vec::from_iter(record.columns.iter().map(|column| Used::new(column, false)));
        let is_output = |&c: &usize| !setup.model.has_input(&record.columns[c].name);
        let outputs = Vec::from_iter((0..record.columns.len()).filter(is_output));
        let units = Units::of_columns(&setup.model, &columns);
        let mut remarks = Remarks {
            name,
            units,
            line: 0,
            seen: Some(0),
            late: false,
            used: None,
            lost: 0,
            patience: MOST_LOST,
            said: Vec::new(),
        };
        let outcome = loop {
            match next {
                Ok(Some(Arrival::Row(Sample { time, .. }))) if time > to => break Ok(()),
                Ok(Some(Arrival::Row(Sample { line, time, values }))) if time >= from => {
                    // After lines that are no rows, such as the header of a log that was rotated, old rows may come again.
                    if line > replace(&mut remarks.line, line).saturating_add(1) {
                        remarks.seen.get_or_insert(0);
                    }
                    if !remarks.skips(tracker.state().has_seen(time), follower) {
                        // A row that fails may be half taken, so the state stays as it was last stored.
                        let taken = tracker.offer(time, line, &values, progress).map_err(|e| self.keys.locate(e))?;
                        remarks.on_row(line, taken, &tracker, follower);
                        let measures = outputs.iter().any(|&column| !values[column].is_nan());
                        if let Some(since) = measures.then(|| remarks.turns_stale(time, taken.0)).flatten() {
                            let when = record.timeline().when(since);
                            follower.warn(&remarks.at(Some(line), TrackNotice::StaleTrack { when }));
                        }
                        let (clock, parameters) =
                            (record.clock.as_ref(), plan.tracked().zip(tracker.points()).collect());
                        if !follower.update(&Update { line, time, clock, status: taken.0, parameters })? {
                            return Ok(());
                        }
                    }
                }
                Ok(Some(Arrival::Note(what))) => follower.warn(&remarks.at(None, DataNotice::RowLeftOut { what })),
                Ok(Some(_)) => {}
                end => break end.map(drop),
            }
            let waiting = rows.try_recv().ok();
            if waiting.is_none() || rested.elapsed() > REST_EVERY {
                if !follower.rest(&|| text(tracker.state()))? {
                    return Ok(());
                }
                rested = Instant::now();
            }
            let arrival = waiting.map_or_else(|| wait(&rows, progress), |arrival| arrival.map(Some));
            next = progress.report("following", None).and(arrival);
        };
        remarks.skips(false, follower);
        if outcome.is_ok() && tracker.points().iter().all(|point| point.value.is_nan()) {
            follower.warn(&remarks.at(None, TrackNotice::NoEstimatesYet));
        }
        follower.rest(&|| text(tracker.state()))?;
        outcome.map_err(|error| self.keys.locate(error))
    }
}

/// What a stream has been told, so that nothing is said twice.
struct Remarks<'a> {
    name: &'a str,
    units: Units,
    /// Of the last row.
    line: u32,
    /// The rows that a saved state had seen, until the first new one.
    seen: Option<usize>,
    late: bool,
    /// The time of the last measurement that had its inputs, how many have lacked one since, and how many may.
    used: Option<f64>,
    lost: usize,
    patience: usize,
    said: Vec<Notice>,
}

impl Remarks<'_> {
    fn at(&self, line: Option<u32>, notice: impl Into<Notice>) -> Notice {
        notice.into().within(Part::Stream(self.name.into(), line))
    }

    /// Whether a row is one of those at the start that the state has `seen`, as when a file is followed again.
    fn skips(&mut self, seen: bool, follower: &mut dyn Follower) -> bool {
        match self.seen.take() {
            Some(rows) if seen => self.seen = Some(rows + 1),
            Some(rows @ 1..) => follower.warn(&self.at(None, DataNotice::RowsSeen { rows })),
            _ => {}
        }
        self.seen.is_some()
    }

    /// Takes a row that has a measurement. Gives the time of the last that had its inputs too, if that is now too long ago.
    fn turns_stale(&mut self, time: f64, status: Status) -> Option<f64> {
        if status != Status::Gap {
            // An input that is seldom read is no news the second time.
            (self.used, self.patience) = (Some(time), self.patience.max(2 * replace(&mut self.lost, 0)));
            return None;
        }
        self.lost += 1;
        (self.lost == self.patience).then(|| self.used.unwrap_or(time))
    }

    fn on_row(&mut self, line: u32, (status, dropped): (Status, bool), tracker: &Tracker, follower: &mut dyn Follower) {
        if dropped {
            follower.warn(&self.at(Some(line), DataNotice::RowAhead));
        }
        let was_late = replace(&mut self.late, matches!(status, Status::Late | Status::Repeated));
        if self.late && !was_late {
            let notice = if status == Status::Late { DataNotice::RowLate } else { DataNotice::RowRepeated };
            follower.warn(&self.at(Some(line), notice));
        }
        if !tracker.state().is_opening() {
            for warning in tracker.warnings() {
                if !self.said.contains(&warning) {
                    let mut shown = [warning.clone()];
                    self.units.notices(&mut shown);
                    follower.warn(&shown[0]);
                    self.said.push(warning);
                }
            }
        }
    }
}

/// The next row, or `None` at the end.
fn wait(rows: &Receiver<Result<Arrival>>, progress: &Progress) -> Result<Option<Arrival>> {
    loop {
        match rows.recv_timeout(LISTEN_EVERY) {
            Ok(arrival) => return arrival.map(Some),
            Err(RecvTimeoutError::Disconnected) => return Ok(None),
            Err(RecvTimeoutError::Timeout) => progress.report("following", None)?,
        }
    }
}

/// Sends on what a stream reads, until it ends or nobody listens. What it leaves out is told where lines are skipped,
/// and at the end.
fn relay(mut stream: Stream, sender: &SyncSender<Result<Arrival>>) -> Option<()> {
    let (mut line, mut told) = (None, Vec::new());
    loop {
        let sample = stream.next();
        let (own, ends) = (sample.as_ref().and_then(|sample| Some(sample.as_ref().ok()?.line)), sample.is_none());
        if line.is_none() && own.is_some() {
            sender.send(Ok(Arrival::Form(stream.record().into()))).ok()?;
        }
        if line.is_some_and(|line: u32| ends || own > Some(line.saturating_add(1))) {
            let earlier = replace(&mut told, stream.record().left_out);
            for note in told.iter().filter(|note| !earlier.contains(note)) {
                sender.send(Ok(Arrival::Note(note.clone()))).ok()?;
            }
        }
        sender.send(sample?.map(Arrival::Row)).ok()?;
        line = Some(own?);
    }
}

impl Setup {
    /// Starts the thread that reads the rows.
    fn listen(
        &self,
        source: impl Read + Send + 'static,
        name: String,
        resume: Option<(Option<Clock>, f64)>,
    ) -> Result<Receiver<Result<Arrival>>> {
        let keys = &self.study.keys;
        let wanted = self.wanted(keys.data.first().map_or(&[], |data| &data.own.set))?;
        let (settings, timing) = (keys.reading.clone(), self.timing());
        let (sender, receiver) = sync_channel(QUEUE);
        let read = move || {
            let mut stream = match Stream::new(source, &name, &wanted, &settings, timing) {
                Ok(stream) => stream.with_late_rows(),
                Err(error) => return drop(sender.send(Err(error))),
            };
            resume.into_iter().for_each(|(clock, last)| stream.resume(clock, last));
            relay(stream, &sender);
        };
        let started = std::thread::Builder::new().spawn(read);
        started.map_err(|cause| Error::computation(format!("cannot start a thread to read the rows: {cause}")))?;
        Ok(receiver)
    }

    /// What the study says about a stream with these columns, and the first and last time to take.
    fn stream_run(&self, own: &Scope, record: Record) -> Result<(Run, (f64, f64))> {
        let shared = &self.study.keys.shared;
        let from =
            own.from.as_ref().or(shared.from.as_ref()).map_or(Ok(f64::NEG_INFINITY), |end| resolve(&record, end))?;
        let to = own.to.as_ref().or(shared.to.as_ref()).map_or(Ok(f64::INFINITY), |end| resolve(&record, end))?;
        let exclude = own.exclude.iter().chain(&shared.exclude).map(|stretch| resolve_stretch(&record, stretch));
        let exclude = exclude.collect::<Result<_>>()?;
        Ok((Run { record, set: pairs(&own.set), estimate: names(&own.estimate), exclude }, (from, to)))
    }
}
