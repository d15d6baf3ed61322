//! Readings that have stopped changing, or coming. That takes no model to see.

use serde::{Deserialize, Serialize};

use super::noise;

/// A stuck reading repeats more often than this, which no noisy one does, and over `STUCK_RATIO` times as often as any
/// that is known to be healthy, since rounding makes a calm reading repeat.
const STUCK_ROWS: usize = 30;
const STUCK_RATIO: usize = 4;

/// A run of equal readings.
#[derive(Clone, Debug)]
pub struct Frozen {
    pub rows: Vec<usize>,
    /// The row that made it too long for a working sensor. `None` for a run at the record's end that is halfway there.
    pub told: Option<usize>,
    /// Whether the reading moves again afterwards.
    pub freed: bool,
}

/// The runs among these `rows` of a noisy column that a working sensor would not give.
pub fn frozen(values: &[f64], rows: &[usize], is_healthy: impl Fn(usize) -> bool) -> Vec<Frozen> {
    let read: Vec<usize> = rows.iter().copied().filter(|&row| !values[row].is_nan()).collect();
    let runs = read.chunk_by(|&a, &b| values[a] == values[b]);
    let limits =
        Limits::new(runs.clone().map(|run| (values[run[0]], run.iter().filter(|&&row| is_healthy(row)).count())));
    let long = runs.map(|run| (run, limits.at(values[run[0]]))).filter(|(run, most)| run.len() > most / 2);
    long.map(|(run, most)| Frozen {
        rows: run.to_vec(),
        told: run.get(most).copied(),
        freed: read.last() != run.last(),
    })
    .filter(|run| run.told.is_some() || !run.freed)
    .collect()
}

/// The most equal readings that a working sensor gives.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Serialize)]
struct Limits {
    /// The value of its longest run, such as the 0 of a night, which says nothing of runs at other values.
    rest: f64,
    at_rest: usize,
    elsewhere: usize,
}

impl Limits {
    /// From the value and the length of each healthy run.
    fn new(runs: impl Iterator<Item = (f64, usize)> + Clone) -> Self {
        let (rest, longest) = runs.clone().max_by_key(|run| run.1).unwrap_or_default();
        // A coarsely rounded reading stays long at many values.
        let other = runs.filter(|run| run.0 != rest).map(|run| run.1).max().unwrap_or(longest);
        let [at_rest, elsewhere] = [longest, other].map(|length| STUCK_ROWS.max(STUCK_RATIO * length));
        Self { rest, at_rest, elsewhere }
    }

    fn at(&self, reading: f64) -> usize {
        if reading == self.rest { self.at_rest } else { self.elsewhere }
    }
}

/// Whether one sensor of a stream has stuck or fallen silent.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
pub struct Watch {
    /// A column without noise has none.
    limits: Option<Limits>,
    /// The last reading, how often it has come in a row, and since when.
    pub reading: f64,
    repeats: usize,
    since: f64,
    /// The rows without a reading after it, the time of the first, and the most that there have been between two.
    missing: usize,
    silent_since: f64,
    longest_pause: usize,
}

impl Watch {
    /// From healthy readings and their times.
    pub fn learn(rows: impl Iterator<Item = (f64, f64)> + Clone) -> Self {
        let readings = Vec::from_iter(rows.clone().map(|row| row.1).filter(|reading| !reading.is_nan()));
        let limits = Limits::new(readings.chunk_by(|a, b| a == b).map(|run| (run[0], run.len())));
        let mut watch = Self { limits: (noise(readings.iter().copied()) > 0.0).then_some(limits), ..Self::default() };
        rows.for_each(|(time, reading)| watch.take(time, reading, false));
        watch
    }

    /// The rows since its last reading.
    pub fn age(&self) -> usize {
        self.missing
    }

    pub fn is_noisy(&self) -> bool {
        self.limits.is_some()
    }

    /// Takes the next row. Its reading may well repeat the last if the plant `is_idle`.
    pub fn take(&mut self, time: f64, reading: f64, is_idle: bool) {
        if reading.is_nan() {
            self.silent_since = if self.missing == 0 { time } else { self.silent_since };
            self.missing += 1;
            return;
        }
        self.longest_pause = self.longest_pause.max(std::mem::take(&mut self.missing));
        if reading == self.reading && self.repeats > 0 {
            self.repeats += usize::from(!is_idle);
        } else {
            (self.reading, self.repeats, self.since) = (reading, 1, time);
        }
    }

    /// Since when the reading has been frozen, if it is.
    pub fn stuck(&self) -> Option<f64> {
        (self.repeats > self.limits?.at(self.reading) && self.silent().is_none()).then_some(self.since)
    }

    /// Since when there has been none, if that is much longer than ever before.
    pub fn silent(&self) -> Option<f64> {
        (self.missing > STUCK_ROWS.max(STUCK_RATIO * self.longest_pause)).then_some(self.silent_since)
    }
}

impl Frozen {
    /// Whether each was told to be stuck while the other lasted.
    pub fn coincides(&self, other: &Self) -> bool {
        let lasts =
            |run: &Self, row: Option<usize>| run.rows.first().copied() <= row && row <= run.rows.last().copied();
        lasts(self, other.told) && lasts(other, self.told)
    }
}
