//! Rows in blocks, and the plant as it is linear over one.
//!
//! Noise on a measured input is in a residual and in its slopes alike. Row by row, that correlation drives every
//! unknown that the data hold only loosely far from the truth (errors in variables). In a mean it is slight.

use std::ops::Range;

use nalgebra::DMatrix;
use serde::{Deserialize, Serialize};

use super::plant::Rows;
use crate::linalg::axpy;
use crate::screen::spacing;

/// The baseline is cut into about this many blocks: enough to learn the model's error from, and few enough for noise
/// to average out in each. That sets the one time scale of monitoring.
const BLOCKS_IN_BASELINE: usize = 96;
/// Fewer rows could not outvote a spike among them.
const FEWEST_ROWS: usize = 5;
/// A pause ends a block if it is this share of one, and also this many usual steps.
const PAUSE: f64 = 0.5;
const PAUSE_STEPS: f64 = 10.0;

/// The time scales of a baseline.
#[derive(Clone, Copy, Debug, Default, Deserialize, Serialize)]
pub struct Grid {
    /// The usual step between rows.
    pub spacing: f64,
    /// The running time in a block.
    pub width: f64,
    /// The baseline's length over its number of blocks, which is more than `width` if the plant stops.
    pub pace: f64,
}

/// The rows of one block.
#[derive(Clone, Debug)]
pub struct Span {
    /// Those that the model is run through. They go on through a pause that follows, up to the first row after it.
    pub run: Range<usize>,
    /// Those whose readings may count.
    pub counted: Range<usize>,
    /// Whether the run leaves the model's state in doubt.
    pub lost: bool,
}

impl Span {
    /// The time that its run takes, from the row before it.
    pub fn duration(&self, times: &[f64]) -> f64 {
        (times[self.run.end - 1] - times[self.run.start.saturating_sub(1)]).abs()
    }
}

/// The running time at each of some `times`, in which pauses longer than `pause` take one step.
fn running_times(times: &[f64], spacing: f64, pause: f64) -> Vec<f64> {
    let steps = times.windows(2).map(|pair| pair[1] - pair[0]).map(|step| if step > pause { spacing } else { step });
    let sums = [0.0].into_iter().chain(steps).scan(0.0, |sum, step| {
        *sum += step;
        Some(*sum)
    });
    sums.collect()
}

impl Grid {
    /// For a baseline of this `length`, given the times of its rows that have readings.
    pub fn new(times: &[f64], length: f64) -> Self {
        let (count, spacing) = ((times.len() / FEWEST_ROWS).clamp(1, BLOCKS_IN_BASELINE) as f64, spacing(times));
        let pace = (length / count).max(spacing);
        let running = running_times(times, spacing, Self { spacing, width: pace, pace }.pause(1.0));
        Self { spacing, width: (running[running.len() - 1] + spacing) / count, pace }
    }

    /// The longest pause within a block of so many widths.
    fn pause(&self, widths: f64) -> f64 {
        (PAUSE_STEPS * self.spacing).max(PAUSE * widths * self.width)
    }

    /// Whether a block of so many widths is complete with a row that comes this long after its first.
    pub fn is_full(&self, widths: f64, since: f64) -> bool {
        since + 1.5 * self.spacing > widths * self.width
    }

    /// How many widths of running time are left at each of the `active` rows.
    pub fn widths_left(&self, times: &[f64], active: &[usize]) -> Vec<f64> {
        let times: Vec<f64> = active.iter().map(|&row| times[row]).collect();
        let running = running_times(&times, self.spacing, self.pause(1.0));
        running.iter().map(|time| (running[running.len() - 1] - time) / self.width).collect()
    }

    /// Cuts a record into blocks of its active rows. `extent` gives, for the place among those where one starts, its
    /// widths and the time that it must not go past. A model with a state spends the first row after a pause on that.
    pub fn cut(&self, record: &Rows, dynamic: bool, extent: impl Fn(usize) -> (f64, f64)) -> Vec<Span> {
        let (times, active) = (&record.drive.times, record.active());
        let (mut spans, mut first, mut lost) = (Vec::<Span>::new(), 0, true);
        while first < active.len() {
            let row = active[first] + usize::from(lost && dynamic);
            match spans.last_mut() {
                Some(last) => (last.run.end, last.lost) = (row, lost),
                None if row > 0 => spans.push(Span { run: 0..row, counted: 0..0, lost }),
                None => {}
            }
            first += usize::from(lost && dynamic);
            let Some(&start) = active.get(first) else { break };
            let ((widths, until), time) = (extent(first), |k: usize| times[active[k]]);
            let pauses = |k: usize| k < active.len() && time(k) - time(k - 1) > self.pause(widths);
            if lost && dynamic && pauses(first) {
                continue;
            }
            let must_end = |k: usize| k == active.len() || pauses(k) || time(k) > until;
            let full = (first + 1..).find(|&k| must_end(k) || self.is_full(widths, time(k - 1) - time(first)));
            let full = full.unwrap_or(active.len());
            let end = (full..full + FEWEST_ROWS / 2 + 1).find(|&k| must_end(k)).unwrap_or(full);
            let last = active[end - 1] + 1;
            spans.push(Span { run: row..last, counted: start..last, lost: false });
            (first, lost) = (end, pauses(end));
        }
        spans
    }
}

/// One output's mean over a block.
#[derive(Clone, Copy, Debug)]
pub struct Mean {
    pub output: usize,
    pub count: f64,
    /// Measured less modelled.
    pub residual: f64,
    /// The standard deviation of the rows' residuals about that.
    pub scatter: f64,
    /// The change of the modelled output from one row to the next.
    pub rise: f64,
}

/// The plant over one block.
#[derive(Clone, Debug)]
pub struct Block {
    /// The times of its first and last rows, and the mean of those that count.
    pub start: f64,
    pub end: f64,
    pub middle: f64,
    /// The time that the model was run for.
    pub duration: f64,
    pub lost: bool,
    /// How many of its rows were next to a stop, and how many had a spike.
    pub left_out: [usize; 2],
    pub means: Vec<Mean>,
    /// A row for each mean, then for each carried state at the end of the run. A column for each signal, held through
    /// the block, then for each carried state at the start.
    pub slopes: DMatrix<f64>,
    /// Each sensor's mean reading, and each input's mean square of load.
    pub readings: Vec<f64>,
    pub square_loads: Vec<f64>,
}

impl Block {
    /// How many states the plant carries from block to block.
    pub fn carried(&self) -> usize {
        self.slopes.nrows() - self.means.len()
    }

    /// With the means of these outputs alone.
    pub fn only(&self, outputs: &Range<usize>) -> Self {
        let kept = |row: &usize| self.means.get(*row).is_none_or(|mean| outputs.contains(&mean.output));
        let rows: Vec<usize> = (0..self.slopes.nrows()).filter(kept).collect();
        let means = rows.iter().filter_map(|&row| self.means.get(row).copied()).collect();
        let (readings, square_loads) = (self.readings.clone(), self.square_loads.clone());
        Self { means, slopes: self.slopes.select_rows(&rows), readings, square_loads, ..*self }
    }
}

/// The means of some blocks, one after another.
pub fn residuals(blocks: &[Block]) -> Vec<f64> {
    blocks.iter().flat_map(|block| &block.means).map(|mean| mean.residual).collect()
}

/// Each of those means, with the place of its block.
pub fn means(blocks: &[Block]) -> impl Iterator<Item = (usize, &Mean)> + Clone {
    blocks.iter().enumerate().flat_map(|(b, block)| block.means.iter().map(move |mean| (b, mean)))
}

/// What a signal that takes `value` at each time does to those means.
pub fn response(blocks: &[Block], signal: usize, value: impl Fn(f64) -> f64) -> Vec<f64> {
    let (mut response, mut state) = (Vec::new(), vec![0.0; blocks.first().map_or(0, Block::carried)]);
    for block in blocks {
        let (now, first) = (value(block.middle), response.len());
        response.extend(block.slopes.column(signal).iter().map(|slope| slope * now));
        for (column, state) in (block.slopes.ncols() - state.len()..).zip(&state) {
            axpy(&mut response[first..], *state, block.slopes.column(column).as_slice());
        }
        state.copy_from_slice(&response[first + block.means.len()..]);
        response.truncate(first + block.means.len());
    }
    response
}
