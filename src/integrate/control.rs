//! The control of the step size. Every row ends a step, so that no kink or pulse of an input is stepped over.

use super::point::Point;
use super::{Run, System};

/// The share of the length that the error estimate allows which is asked for.
const SAFETY: f64 = 0.85;
const MOST_GROWTH: f64 = 5.0;
/// The least and the greatest share of a rejected step that is tried next.
const SHRINKAGE: (f64, f64) = (0.1, 0.8);
/// The most by which each step of a window is longer than the one before.
const STEEPEST_TREND: f64 = 1.8;
/// The share of a trend, in its logarithm, that is counted on to last.
const TREND_TRUST: f64 = 0.7;
/// A step is taken again to end at a switch at most this often in a row.
const MOST_RETAKES: u32 = 3;
/// A step may be this much longer than planned, if it then reaches its row.
const STRETCH: f64 = 1.05;

/// One step. One of no length is an instant at which the inputs jump or a `sample` is due.
#[derive(Clone, Copy, Debug, Default)]
pub struct Step {
    /// Elapsed times.
    pub start: f64,
    pub end: f64,
    /// The row whose inputs act at its start.
    pub interval: usize,
    /// The first row that is still to be read after it.
    pub next_row: usize,
    /// Its end is read as the row before `next_row`.
    pub reads: bool,
    /// It starts at an event or at a row of inputs, where fast modes may have been excited.
    pub fresh: bool,
    /// It ends between rows, at a switch, a tick or a corner of a delayed signal.
    pub located: bool,
    /// Its length was set by a row or by the warm start, and not by the error estimate.
    pub bounded: bool,
    /// The warm start's step in which it starts.
    pub cursor: usize,
    /// The Newton iterations that it has had, and the size of the last correction.
    pub age: u32,
    pub correction: f64,
    /// The time up to which every tick is done after it.
    pub ticked: f64,
}

impl Step {
    #[inline]
    pub fn length(&self) -> f64 {
        self.end - self.start
    }
}

pub struct StepControl {
    /// The longest step to plan next.
    length: f64,
    trend: f64,
    /// A time just after a switch, past which nothing is planned.
    pub event_time: Option<f64>,
    /// Whether the last step that was planned was the warm start's.
    pub following: bool,
    /// The iterations that the first step has had as the first, and its failures so far.
    pub tries: u32,
    pub failures: u32,
    /// How often it has been taken again to end at a switch.
    retakes: u32,
    /// The steps behind a rejected one that were too long as well: each one's start and end, and the length for that time.
    foreseen: Vec<[f64; 3]>,
    /// What the first step's error said that its length should have been, if that is shorter than its row.
    pub opening: Option<f64>,
}

impl StepControl {
    /// A state that starts at zero makes the first step hard to find, so a warm start's `opening` is taken up.
    pub fn new(opening: Option<f64>) -> Self {
        let length = opening.unwrap_or(f64::INFINITY);
        Self {
            length,
            trend: 1.0,
            event_time: None,
            following: false,
            tries: 0,
            failures: 0,
            retakes: 0,
            foreseen: Vec::new(),
            opening: None,
        }
    }

    /// The step after `last`, if there is one.
    #[inline]
    pub fn next(&mut self, system: &System, run: &Run, point: &Point, last: &Step) -> Option<Step> {
        let (row, start) = (last.next_row, last.end);
        if row > run.rows.1 || self.event_time.is_some_and(|time| start >= time) {
            return None;
        }
        let (knot, earlier) = (run.drive.elapsed(row), run.warm_start.map(|warm| warm.trajectory));
        let tick = point.schedule.next_tick(last.ticked, start, knot);
        if knot <= start || tick <= start || !system.marches {
            let reads = knot <= start || !system.marches;
            let (time, interval) = if reads { (knot, row) } else { (start, row - 1) };
            let cursor = earlier.map_or(0, |earlier| earlier.seek_instant(last.cursor, interval, time));
            let (next_row, located) = (interval + 1, !reads);
            return Some(Step {
                start: time,
                end: time,
                interval,
                next_row,
                reads,
                located,
                cursor,
                ticked: time,
                ..Step::default()
            });
        }
        let interval = row - 1;
        let cursor = earlier.map_or(0, |earlier| earlier.seek(last.cursor, interval, start.next_up()));
        let followed = run.warm_start.filter(|warm| warm.follow).and_then(|warm| {
            let spans =
                warm.trajectory.spans.get(cursor..)?.iter().take_while(|span| span.interval as usize == interval);
            spans.filter(|span| !span.located).map(|span| span.end).find(|&end| end > start)
        });
        self.following = followed.is_some();
        let stop = self.event_time.map_or(tick, |time| time.min(tick)).min(knot);
        let stop = point.schedule.next_corner((system, run), &point.histories, start, stop);
        let limit = followed.map_or(stop, |end| end.min(stop));
        let foreseen = self.foreseen.iter().rfind(|[from, to, _]| (*from..*to).contains(&start));
        let length = foreseen.map_or(self.length, |own| own[2].min(self.length));
        let whole = limit - start <= STRETCH * length;
        let end = if whole { limit } else { start + (limit - start) / ((limit - start) / length).ceil() };
        if whole && self.following {
            self.length = f64::INFINITY;
        } else if end - start > 0.5 * self.length {
            self.length *= self.trend;
        }
        let reads = end == knot && tick > knot && !(system.restarts && run.drive.jumps_at(row));
        let at_row = start == run.drive.elapsed(interval);
        Some(Step {
            start,
            end,
            interval,
            next_row: row + usize::from(reads),
            reads,
            fresh: last.located || (at_row && system.layout.inputs > 0),
            located: end == stop && end < knot,
            bounded: whole && (at_row || last.located || self.following || end < knot),
            cursor,
            age: 0,
            correction: 0.0,
            ticked: last.ticked,
        })
    }

    /// Learns from accepted `steps` and their errors as shares of the limit. `ahead` more are planned already.
    pub fn accept(&mut self, steps: &[Step], errors: &[f64], ahead: usize, order: usize) {
        (self.tries, self.failures, self.retakes) = (0, 0, 0);
        self.event_time = self.event_time.filter(|&time| steps.last().is_some_and(|step| step.end < time));
        self.foreseen.retain(|own| own[1] > steps[steps.len() - 1].end);
        let allowed = |k: usize| steps[k].length() * growth(errors[k], order);
        if steps[0].start == 0.0 && steps[0].length() > 0.0 && !steps[0].reads && !steps[0].located {
            self.opening = Some(allowed(0));
        }
        let mut taken = (0..steps.len()).filter(|&k| steps[k].length() > 0.0);
        let Some(last) = taken.next_back() else { return };
        if self.following && self.length == f64::INFINITY {
            return;
        }
        if steps[last].bounded {
            // It says little of longer steps, except that they need not be shorter.
            if self.length < MOST_GROWTH * steps[last].length() {
                self.length = self.length.max(allowed(last));
            }
            self.trend = 1.0;
            return;
        }
        let length = allowed(last);
        self.trend = match taken.next() {
            _ if length >= MOST_GROWTH * steps[last].length() => STEEPEST_TREND,
            Some(first) => {
                (length / allowed(first)).powf(TREND_TRUST / (last - first) as f64).clamp(1.0, STEEPEST_TREND)
            }
            None => 1.0,
        };
        self.length = length * self.trend.powi(ahead as i32);
    }

    /// Plans anew after a step with this share of the error limit, which is above 1. One that fails again has shown that
    /// its error falls more slowly than the `order` says.
    pub fn reject(&mut self, step: &Step, error: f64, order: usize) {
        let order = order.div_ceil(1 + self.failures as usize);
        self.shorten(step, growth(error, order).clamp(SHRINKAGE.0, SHRINKAGE.1));
    }

    /// Learns from the `steps` behind a rejected one. Else each that is too long would cost a window of its own.
    pub fn foresee(&mut self, steps: &[Step], errors: &[f64], order: usize) {
        for (step, &error) in steps.iter().zip(errors).filter(|(_, error)| **error > 1.0) {
            let share = growth(error, order).clamp(SHRINKAGE.0, SHRINKAGE.1);
            self.foreseen.push([step.start, step.end, share * step.length()]);
        }
    }

    /// Plans `step` anew, to end at the `time` of a switch. One that recedes with each try is an error of the step's
    /// polynomial, and is approached by halves.
    pub fn retake(&mut self, step: &Step, time: f64) {
        (self.event_time, self.retakes) = (Some(time), self.retakes + 1);
        if self.retakes > MOST_RETAKES {
            self.shorten(step, 0.5);
        }
    }

    pub fn shorten(&mut self, step: &Step, share: f64) {
        (self.length, self.trend) = (share * step.length(), 1.0);
    }

    /// Forgets the steps so far, after the solution has leapt.
    pub fn restart(&mut self) {
        *self = Self { opening: self.opening, ..Self::new(None) };
    }
}

fn growth(error: f64, order: usize) -> f64 {
    (SAFETY * error.powf(-1.0 / order as f64)).min(MOST_GROWTH)
}
