//! Readings that have stopped changing. That takes no model to see.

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
    let most = most_repeats(runs.clone().map(|run| run.iter().filter(|&&row| is_healthy(row)).count()));
    let long = runs.filter(|run| run.len() > most / 2);
    long.map(|run| Frozen { rows: run.to_vec(), told: run.get(most).copied(), freed: read.last() != run.last() })
        .filter(|run| run.told.is_some() || !run.freed)
        .collect()
}

/// The longest run of a working sensor, from the lengths of its `healthy` ones.
fn most_repeats(healthy: impl Iterator<Item = usize>) -> usize {
    STUCK_ROWS.max(STUCK_RATIO * healthy.max().unwrap_or(0))
}

/// The equal readings at the end of one noisy column of a stream.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub struct Repeats {
    most: usize,
    /// How many there are, their value, and the time of the first.
    count: usize,
    reading: f64,
    since: f64,
}

impl Repeats {
    /// From healthy readings. A column without noise may repeat itself for as long as it likes.
    pub fn learn(readings: &[f64]) -> Option<Self> {
        let most = most_repeats(readings.chunk_by(|a, b| a == b).map(<[f64]>::len));
        (noise(readings.iter().copied()) > 0.0).then_some(Self { most, count: 0, reading: 0.0, since: 0.0 })
    }

    /// Takes the next reading. It may well repeat the last if the plant `is_idle`.
    pub fn take(&mut self, time: f64, reading: f64, is_idle: bool) {
        if reading == self.reading {
            self.count += usize::from(!is_idle);
        } else if !reading.is_nan() {
            *self = Self { count: 1, reading, since: time, ..*self };
        }
    }

    /// Since when the sensor has been stuck, if it is.
    pub fn stuck(&self) -> Option<f64> {
        (self.count > self.most).then_some(self.since)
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
