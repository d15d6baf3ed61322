//! The first values of new steps, from which Newton's method starts. A guess within its tolerance saves an iteration.
//!
//! A run's distance from its warm start tends to persist, and so does the slope of a run that has none. On an
//! oscillation that the window spans, counting on either would do harm. So their persistence is measured along the way.

use super::scheme::nodes;
use super::window::Window;
use super::{Run, Trajectory};
use crate::kernel::{LANES, Pack};

/// The weight of the past in a measure of persistence, for each window.
const MEMORY: f64 = 0.7;
/// An extrapolation changes a value by no more than this share of it.
const MOST_CHANGE: f64 = 0.5;
/// No step that meets the error limit multiplies a state by this much.
const STALE: f64 = 1e3;

/// What is remembered of one unknown from the last window.
#[derive(Clone, Copy, Default)]
struct Trend {
    /// Its distance from the warm start, or without one its value and slope.
    last: f64,
    slope: f64,
    /// Its slope in the last step that was kept.
    kept_slope: f64,
    /// The sums of what came times what was foreseen, and of the squares of what was foreseen.
    products: f64,
    squares: f64,
}

impl Trend {
    /// The share of what is foreseen that can be counted on.
    fn persistence(&mut self, foreseen: f64, came: f64) -> f64 {
        self.products = MEMORY * self.products + came * foreseen;
        self.squares = MEMORY * self.squares + foreseen * foreseen;
        let share = self.products / self.squares;
        if share > 0.0 { share.min(1.0) } else { 0.0 }
    }
}

#[derive(Default)]
pub struct Predictor {
    trends: Vec<Trend>,
    /// The time from which values were last extrapolated.
    extrapolated: f64,
    /// The steps that were last dropped, as guesses for those that replace them.
    dropped: Trajectory,
    /// Whether anything but the last values may serve as a guess. After a failure it may not.
    trusting: bool,
}

impl Predictor {
    pub fn begin(&mut self, run: &Run, unknowns: usize) {
        self.trends.clear();
        self.trends.resize(unknowns, Trend::default());
        self.dropped.restart(run.accuracy.stages, unknowns);
        (self.extrapolated, self.trusting) = (run.drive.elapsed(run.rows.0), true);
    }

    /// Gives values to the steps that have just been added, from `first` on. The window starts at the values `start`.
    pub fn guess(&mut self, window: &mut Window, first: usize, run: &Run, start: &[f64]) {
        let (warm, mut recalled) = (run.warm_start.filter(|_| self.trusting).map(|warm| warm.trajectory), 0);
        let dropped = Some(&self.dropped).filter(|dropped| dropped.steps() > 0);
        for lane in first..window.steps.len() {
            let Window { steps, values, stages, .. } = window;
            let step = &steps[lane];
            if dropped.is_some_and(|from| from.guess(step, 0, values, *stages, lane))
                || warm.is_some_and(|from| from.guess(step, step.cursor, values, *stages, lane))
            {
                recalled += 1;
            } else {
                window.guess_rest(lane, start);
            }
        }
        let new = &window.steps[first..];
        if new.is_empty() || dropped.is_some() || !self.trusting {
            return;
        }
        if recalled == new.len() {
            self.follow_distance(window, first, run, start);
        } else if recalled == 0 && new.iter().all(|step| step.bounded && step.reads) {
            self.extrapolate(window, first);
        }
    }

    /// Learns from the first `count` steps of the window, which are kept.
    pub fn accept(&mut self, window: &Window, count: usize) {
        let last = window.steps[count - 1];
        for (trend, stages) in self.trends.iter_mut().zip(window.values.chunks_exact(window.stages)) {
            trend.kept_slope = slope(stages, count - 1, last.length());
        }
        self.trusting = true;
    }

    /// Keeps the steps in `lanes`, which are about to be planned anew, in place of any before.
    pub fn remember(&mut self, window: &Window, lanes: std::ops::Range<usize>) {
        self.dropped.restart(window.stages, self.trends.len());
        self.dropped.push(&window.steps[lanes.clone()], &window.values, lanes.start);
    }

    /// Forgets the dropped steps once the run has passed them.
    pub fn pass(&mut self, window: &Window, time: f64) {
        if self.dropped.spans.last().is_some_and(|span| span.end <= time) {
            self.remember(window, 0..0);
        }
    }

    /// Falls back on constant guesses. Returns whether any others were in use.
    pub fn distrust(&mut self, window: &Window, run: &Run) -> bool {
        let guessed = self.dropped.steps() > 0 || (self.trusting && run.warm_start.is_some());
        self.remember(window, 0..0);
        self.trusting = false;
        guessed
    }

    pub fn trust(&mut self) {
        self.trusting = true;
    }

    /// Moves the warm start's values in the lanes from `first` on.
    fn follow_distance(&mut self, window: &mut Window, first: usize, run: &Run, start: &[f64]) {
        let step = window.steps[first];
        let Some(starts) = run.warm_start.and_then(|warm| warm.trajectory.start_of(&step, step.cursor)) else { return };
        let moved = Pack(std::array::from_fn(|lane| f64::from(lane >= first)));
        let unknowns = window.values.chunks_exact_mut(window.stages).zip(start);
        for ((trend, earlier), (stages, &kept)) in self.trends.iter_mut().zip(starts).zip(unknowns) {
            let distance = if first == 0 { kept } else { stages[stages.len() - 1].0[first - 1] } - earlier;
            let shift = distance * trend.persistence(trend.last, distance);
            trend.last = distance;
            if shift.is_finite() {
                stages.iter_mut().for_each(|pack| *pack = pack.zip(moved, |value, moved| value + moved * shift));
            }
        }
    }

    /// Gives a slope to the constant guesses in the lanes from `first` on.
    fn extrapolate(&mut self, window: &mut Window, first: usize) {
        let (start, end) = (window.steps[first].start, window.steps[window.steps.len() - 1].end);
        let since = start - std::mem::replace(&mut self.extrapolated, start);
        let mut ahead = [Pack::ZERO; LANES];
        for (times, node) in ahead.iter_mut().zip(nodes(window.stages)) {
            for (time, step) in times.0.iter_mut().zip(&window.steps).skip(first) {
                *time = step.start - start + node * step.length();
            }
        }
        let before = first.checked_sub(1).map(|lane| (lane, window.steps[lane].length()));
        for (trend, stages) in self.trends.iter_mut().zip(window.values.chunks_exact_mut(window.stages)) {
            let (value, now) =
                (stages[0].0[first], before.map_or(trend.kept_slope, |(lane, h)| slope(stages, lane, h)));
            let rate = now * trend.persistence(trend.slope * since, value - trend.last);
            (trend.last, trend.slope) = (value, now);
            if rate.abs() * (end - start) < MOST_CHANGE * value.abs() {
                for (pack, &ahead) in stages.iter_mut().zip(&ahead) {
                    *pack = pack.zip(ahead, |value, time| value + rate * time);
                }
            }
        }
    }
}

/// Takes back the guesses, in the lanes from `first` on, for the `sensitive` states that have sunk far below them.
/// A correction that cancels such a guess leaves only its rounding.
pub fn forsake_stale(window: &mut Window, sensitive: &[usize], first: usize, start: &[f64]) {
    for &state in sensitive.iter().filter(|_| first < window.steps.len()) {
        let before = first.checked_sub(1).map_or(start[state], |lane| window.end_value(state, lane));
        let stages = &mut window.values[state * window.stages..][..window.stages];
        if before != 0.0 && stages[0].0[first].abs() > STALE * before.abs() {
            stages.iter_mut().for_each(|pack| pack.0[first..].fill(before));
        }
    }
}

/// An unknown's mean slope over the stages of the step in `lane`.
#[inline]
fn slope(stages: &[Pack], lane: usize, length: f64) -> f64 {
    let rise = stages[stages.len() - 1].0[lane % LANES] - stages[0].0[lane % LANES];
    if length > 0.0 { rise / ((1.0 - nodes(stages.len())[0]) * length) } else { 0.0 }
}
