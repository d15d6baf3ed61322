//! Tracking rows as they arrive.

use std::io::Read;
use std::mem::replace;
use std::sync::mpsc::{Receiver, RecvTimeoutError, sync_channel};
use std::time::{Duration, Instant};

use super::keys::Scope;
use super::load::{resolve, resolve_stretch};
use super::state::{self, SavedState};
use super::track::needs_times;
use super::{Setup, Study};
use crate::base::number::count;
use crate::base::{Error, Progress, Result};
use crate::data::{Clock, Record, Sample, Stream};
use crate::estimate::Run;
use crate::language::Quantity;
use crate::monitor::track::{Point, State, Status, Tracker};

/// The rows that may wait between the reader and the tracker.
const QUEUE: usize = 1024;
/// While rows wait, the state is offered this often. While none come, an interruption is noticed within the shorter time.
const REST_EVERY: Duration = Duration::from_secs(2);
const LISTEN_EVERY: Duration = Duration::from_millis(20);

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

    /// Takes a remark on the rows or on the first fit. It is in lower case, without a full stop.
    fn warn(&mut self, warning: &str);

    /// Called before waiting for more rows, every few seconds, and at the end: the time to pass the results on and to
    /// store the state, whose text `state` makes.
    fn rest(&mut self, state: &dyn Fn() -> Result<String>) -> Result<bool>;
}

/// A row. The first comes with the columns and the clock.
type Arrival = Result<(Sample, Option<Record>)>;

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
        let setup = self.compile_for_tracking()?;
        let contents = saved.map(|saved| saved.read(&setup)).transpose()?;
        let resume = contents.as_ref().and_then(|own| Some((own.clock.clone(), own.tracker.last()?)));
        let rows = setup.listen(source, name.into(), resume)?;
        let Some((first, Some(record))) = wait(&rows, progress)? else { return Ok(()) };
        saved.zip(contents.as_ref()).map_or(Ok(()), |(saved, contents)| saved.admits(contents, &record))?;
        let own = self.keys.data.first().map(|data| data.own.clone()).unwrap_or_default();
        let (run, (from, to)) = setup.stream_run(&own, record.clone())?;
        let plan = setup.plan(run)?.0;
        let mut tracker = Tracker::new(&plan, state::resume(saved, contents, &plan)?);
        let text = |state: &State| needs_times(&record).map(|()| state::write(&setup, &plan, &record, state));

        let (mut next, mut rested) = (Ok(Some(first)), Instant::now());
        let mut remarks = Remarks { name, seen: Some(0), late: false, calibrated: !tracker.state().is_opening() };
        let outcome = loop {
            let Sample { line, time, values } = match next {
                Ok(Some(sample)) if sample.time <= to => sample,
                end => break end.map(drop),
            };
            if time >= from && !remarks.skips(tracker.state().has_seen(time), follower) {
                // A row that fails may be half taken, so the state stays as it was last stored.
                let taken = tracker.offer(time, line, &values, progress).map_err(|error| self.keys.locate(error))?;
                remarks.on_row(line, taken, tracker.state(), follower);
                let (clock, parameters) = (record.clock.as_ref(), plan.tracked().zip(tracker.points()).collect());
                if !follower.update(&Update { line, time, clock, status: taken.0, parameters })? {
                    return Ok(());
                }
            }
            let waiting = rows.try_recv().ok();
            if waiting.is_none() || rested.elapsed() > REST_EVERY {
                if !follower.rest(&|| text(tracker.state()))? {
                    return Ok(());
                }
                rested = Instant::now();
            }
            let arrival = waiting.map_or_else(|| wait(&rows, progress), |arrival| arrival.map(Some));
            next = progress.report("following", None).and(arrival).map(|arrival| arrival.map(|(sample, _)| sample));
        };
        remarks.skips(false, follower);
        follower.rest(&|| text(tracker.state()))?;
        outcome.map_err(|error| self.keys.locate(error))
    }
}

/// What a stream has been told, so that nothing is said twice.
struct Remarks<'a> {
    name: &'a str,
    /// The rows that a saved state had seen, until the first new one.
    seen: Option<usize>,
    late: bool,
    calibrated: bool,
}

impl Remarks<'_> {
    /// Whether a row is one of those at the start that the state has `seen`, as when a file is followed again.
    fn skips(&mut self, seen: bool, follower: &mut dyn Follower) -> bool {
        match self.seen.take() {
            Some(rows) if seen => self.seen = Some(rows + 1),
            Some(rows @ 1..) => {
                let rows = count(rows, "row");
                follower.warn(&format!("{}: skipped {rows} that the state has seen, or older", self.name));
            }
            _ => {}
        }
        self.seen.is_some()
    }

    fn on_row(&mut self, line: u32, (status, dropped): (Status, bool), state: &State, follower: &mut dyn Follower) {
        let mut at_line = |message: &str| follower.warn(&format!("{}:{line}: {message}", self.name));
        if dropped {
            at_line("an earlier row was far ahead of this one in time, and is ignored");
        }
        let was_late = replace(&mut self.late, matches!(status, Status::Late | Status::Repeated));
        if self.late && !was_late {
            let what = if status == Status::Late { "late" } else { "repeated" };
            at_line(&format!("this row is {what}; rows are ignored until a newer one comes"));
        }
        if !state.is_opening() && !replace(&mut self.calibrated, true) {
            state.warnings().iter().for_each(|warning| follower.warn(warning));
        }
    }
}

/// The next row, or `None` at the end.
fn wait(rows: &Receiver<Arrival>, progress: &Progress) -> Result<Option<(Sample, Option<Record>)>> {
    loop {
        match rows.recv_timeout(LISTEN_EVERY) {
            Ok(arrival) => return arrival.map(Some),
            Err(RecvTimeoutError::Disconnected) => return Ok(None),
            Err(RecvTimeoutError::Timeout) => progress.report("following", None)?,
        }
    }
}

impl Setup {
    /// Starts the thread that reads the rows.
    fn listen(
        &self,
        source: impl Read + Send + 'static,
        name: String,
        resume: Option<(Option<Clock>, f64)>,
    ) -> Result<Receiver<Arrival>> {
        let keys = &self.study.keys;
        let wanted = self.wanted(keys.data.first().map_or(&[], |data| &data.own.set))?;
        let (settings, needs_time) = (keys.reading.clone(), !self.model.states.is_empty());
        let (sender, receiver) = sync_channel(QUEUE);
        let read = move || {
            let mut stream = match Stream::new(source, &name, &wanted, &settings, needs_time) {
                Ok(stream) => stream.with_late_rows(),
                Err(error) => return drop(sender.send(Err(error))),
            };
            resume.into_iter().for_each(|(clock, last)| stream.resume(clock, last));
            let mut first = true;
            while let Some(sample) = stream.next() {
                let (failed, record) = (sample.is_err(), std::mem::take(&mut first).then(|| stream.record()));
                if sender.send(sample.map(|sample| (sample, record))).is_err() || failed {
                    break;
                }
            }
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
        let set = own.set.iter().map(|named| (named.name.clone(), named.value.clone())).collect();
        let estimate = own.estimate.iter().map(|named| named.name.clone()).collect();
        Ok((Run { record, set, estimate, exclude }, (from, to)))
    }
}
