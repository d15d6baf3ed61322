//! A few rows that the filter takes at once, as their mean.
//!
//! Noise on a measured input is in the residual and in its slopes alike. Row by row, that correlation drives every
//! unknown that the data hold only loosely far from the truth (errors in variables). In a mean it is slight.

use serde::{Deserialize, Serialize};

use super::feed::{Instant, Row};
use super::numbers::Numbers;
use crate::monitor::sensors::is_spike;
use crate::monitor::statistics::{ordinary, quantile};

/// A baseline is cut into about this many blocks, and a given memory into at least this many.
const IN_BASELINE: usize = 200;
const IN_MEMORY: f64 = 10.0;
/// An input jumps if its step is this many times the ninth decile of those in the baseline.
const JUMP: f64 = 4.0;

/// The rows that wait until their block is full.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Queue {
    /// The rows of a full block, and the time that they usually take.
    pub size: usize,
    pub duration: f64,
    /// The largest ordinary step of each input from row to row; 0 if any step is.
    steps: Numbers,
    /// The last row of the block before.
    before: Option<Instant>,
    rows: Vec<Row>,
}

pub struct Block {
    pub rows: Vec<Row>,
    /// Whether an input jumps on the way to each row. The instant of that is unknown.
    pub jumps: Vec<bool>,
}

/// One output over the rows of a block that count.
pub struct Mean {
    /// The model's value, then its slopes.
    pub observed: Vec<f64>,
    pub reading: f64,
    pub count: usize,
}

impl Queue {
    /// For a baseline of `rows` that are `spacing` apart, with these `inputs`.
    pub fn after_baseline(rows: usize, spacing: f64, memory: Option<f64>, inputs: &[Vec<f64>]) -> Self {
        let most = memory.map_or(usize::MAX, |memory| (memory / spacing / IN_MEMORY) as usize);
        let size = (rows / IN_BASELINE).min(most).max(1);
        let step = |own: &Vec<f64>| JUMP * quantile(own.windows(2).map(|pair| (pair[1] - pair[0]).abs()), 0.9);
        let steps = inputs.iter().map(step).collect();
        Self { size, duration: size as f64 * spacing, steps, before: None, rows: Vec::new() }
    }

    /// Every row is a block, and its inputs are taken as they are.
    pub fn row_by_row(spacing: f64) -> Self {
        Self { size: 1, duration: spacing, steps: Numbers::default(), before: None, rows: Vec::new() }
    }

    /// The inputs that jump between two instants.
    fn jumping<'a>(&'a self, from: &'a Instant, to: &'a Instant) -> impl Iterator<Item = usize> + 'a {
        (0..self.steps.len()).filter(|&i| self.steps[i] > 0.0 && (to.inputs[i] - from.inputs[i]).abs() > self.steps[i])
    }

    fn previous(&self, row: usize) -> Option<&Instant> {
        row.checked_sub(1).map(|row| &self.rows[row].at).or(self.before.as_ref())
    }

    fn jumps_at(&self, row: usize) -> bool {
        self.previous(row).is_some_and(|previous| self.jumping(previous, &self.rows[row].at).next().is_some())
    }

    /// Takes a row, and gives the blocks that are complete with it.
    pub fn push(&mut self, row: Row) -> Vec<Block> {
        let changes = self.rows.last().is_some_and(|last| last.blind != row.blind);
        let mut blocks = Vec::from_iter(changes.then(|| self.close()).flatten());
        self.bridge_spike(&row.at);
        self.rows.push(row);
        let (count, span) = (self.rows.len(), self.rows[self.rows.len() - 1].at.time - self.rows[0].at.time);
        // Only the next row tells a jump from a spike.
        if (count >= self.size || span >= self.duration) && (count > self.size || !self.jumps_at(count - 1)) {
            blocks.extend(self.close());
        }
        blocks
    }

    /// Mends the inputs of the last row that jump to it and, with `next`, back.
    fn bridge_spike(&mut self, next: &Instant) {
        let Some(last) = self.rows.len().checked_sub(1) else { return };
        let Some(previous) = self.previous(last) else { return };
        let readings = |i: usize| [previous, &self.rows[last].at, next].map(|at| at.inputs[i]);
        let spikes =
            self.jumping(previous, &self.rows[last].at).filter(|&i| is_spike(readings(i), 0.5 * self.steps[i]));
        for (i, value) in spikes.map(|i| (i, previous.inputs[i].midpoint(next.inputs[i]))).collect::<Vec<_>>() {
            (self.rows[last].at.inputs[i], self.rows[last].mended) = (value, true);
        }
    }

    /// The rows that wait, if any do.
    pub fn close(&mut self) -> Option<Block> {
        let jumps = (0..self.rows.len()).map(|row| self.jumps_at(row)).collect();
        self.before = Some(self.rows.last()?.at.clone());
        Some(Block { rows: std::mem::take(&mut self.rows), jumps })
    }

    pub fn waiting(&self) -> usize {
        self.rows.len()
    }
}

impl Block {
    pub fn last(&self) -> &Instant {
        &self.rows[self.rows.len() - 1].at
    }

    pub fn mean_inputs(&self) -> Vec<f64> {
        let mean = |i: usize| self.rows.iter().map(|row| row.at.inputs[i]).sum::<f64>() / self.rows.len() as f64;
        (0..self.last().inputs.len()).map(mean).collect()
    }

    /// The mean of an output, which `observed` gives for each row, and the rows left out of it as spikes.
    pub fn mean<'a>(
        &self,
        output: usize,
        noise: f64,
        observed: impl Fn(usize) -> &'a [f64],
    ) -> (Option<Mean>, Vec<usize>) {
        let counts = |&row: &usize| !self.jumps[row] && !self.rows[row].mended;
        let residual = |row: usize| (row, self.rows[row].readings[output] - observed(row)[0]);
        let read: Vec<_> = (0..self.rows.len()).filter(counts).map(residual).filter(|own| own.1.is_finite()).collect();
        let range = ordinary(read.iter().map(|own| own.1), noise);
        let (kept, spikes): (Vec<_>, Vec<_>) = read.into_iter().partition(|own| range.contains(&own.1));
        let mut mean = Mean { observed: vec![0.0; observed(0).len()], reading: 0.0, count: kept.len() };
        for &(row, _) in &kept {
            let share = 1.0 / kept.len() as f64;
            mean.observed.iter_mut().zip(observed(row)).for_each(|(sum, term)| *sum += share * term);
            mean.reading += share * self.rows[row].readings[output];
        }
        ((mean.count > 0).then_some(mean), spikes.into_iter().map(|own| own.0).collect())
    }
}
