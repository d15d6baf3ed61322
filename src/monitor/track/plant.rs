//! The model as the tracker drives it: from one row to the next, with inputs that may have holes.

use serde::{Deserialize, Serialize};

use super::Plan;
use super::numbers::{Numbers, quantile};
use super::plan::Opening;
use crate::base::{Progress, Result};
use crate::integrate::{Accuracy, Checkpoint, Columns, Drive, Integrator, Readout, Run, Start, Trajectory};
use crate::kernel::{LANES, flat};
use crate::language::Quantity;

/// A gap is long if it is over this many times the usual spacing.
const LONG_GAP: f64 = 10.0;
/// An input with fewer readings than this is a schedule, and has no gaps.
const FEWEST_READINGS: usize = 10;
/// The rows after a shutdown whose readings do not count, while sensors and what the model lacks come up to speed.
const RESTART_ROWS: u32 = 15;

pub struct Plant<'p> {
    plan: &'p Plan,
    integrator: Integrator<'p>,
    readout: Readout<'p>,
    trajectory: Trajectory,
}

/// The numbers in a row of a value and its slopes.
pub fn width(columns: &Columns) -> usize {
    columns.packs() * LANES
}

/// Each state's `start`, as [`Start::Model`] takes them.
pub fn starts(start: &[f64]) -> Vec<Option<f64>> {
    start.iter().map(|&value| Some(value).filter(|value| !value.is_nan())).collect()
}

impl<'p> Plant<'p> {
    pub fn new(plan: &'p Plan) -> Self {
        let (integrator, readout) = (Integrator::new(&plan.system), Readout::new(&plan.system, &plan.observer));
        Self { plan, integrator, readout, trajectory: Trajectory::default() }
    }

    /// Integrates through `drive`, and shows `each` row what the observer gives, in rows of [`width`].
    pub fn run(
        &mut self,
        drive: &Drive,
        parameters: &[f64],
        start: Start,
        (columns, accuracy): (&Columns, Accuracy),
        mut each: impl FnMut(usize, &[f64]),
    ) -> Result<Checkpoint> {
        let (count, progress) = (drive.times.len(), &Progress::default());
        let (rows, budget) = ((0, count - 1), 20_000 + 200 * count);
        let run = Run { drive, rows, parameters, start, columns, accuracy, guide: None, budget, progress };
        let length = self.plan.observer.values.len() * width(columns);
        let mut sink = |first: usize, packs: &[_]| {
            flat(packs).chunks_exact(length).enumerate().for_each(|(row, observed)| each(first + row, observed));
            true
        };
        let outcome = self.integrator.run(&run, &mut self.readout, &mut self.trajectory, &mut sink);
        outcome.map_err(|failure| failure.explain(&self.plan.system))?;
        Ok(self.integrator.end())
    }

    /// Integrates from one instant to the next, or starts at `to`. It gives what the observer sees there.
    pub fn step(
        &mut self,
        from: Option<&Instant>,
        to: &Instant,
        parameters: &[f64],
        start: Start,
        how: (&Columns, Accuracy),
    ) -> Option<(Vec<f64>, Checkpoint)> {
        let ends = || from.filter(|_| !self.plan.model.states.is_empty()).into_iter().chain([to]);
        let drive = Drive {
            times: ends().map(|end| end.time).collect(),
            inputs: (0..to.inputs.len()).map(|i| ends().map(|end| end.inputs[i]).collect()).collect(),
            hold: self.plan.goal.settings.hold,
        };
        let mut last = Vec::new();
        let end = self.run(&drive, parameters, start, how, |_, observed| observed.clone_into(&mut last)).ok()?;
        flat(&end.slopes).iter().all(|slope| slope.is_finite()).then_some((last, end))
    }
}

/// A time, and the inputs then.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Instant {
    pub time: f64,
    pub inputs: Numbers,
}

/// A row as the estimators take it.
pub struct Row {
    pub at: Instant,
    /// One for each of the plan's outputs; NaN where there is none that counts.
    pub readings: Vec<f64>,
    /// The inputs on the way here are a guess, and so is the state.
    pub blind: bool,
}

/// Bridges the holes in the inputs with their last readings, and knows when that is only a guess.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Feed {
    last: Instant,
    /// For each input, the time of its last reading and the longest time for which that may stand.
    read: Numbers,
    patience: Numbers,
    /// The rows that are still to pass after a shutdown.
    restarting: u32,
}

impl Feed {
    /// Goes on from the end of an opening, whose rows were `stored`.
    pub fn after(plan: &Plan, opening: &Opening, stored: &[f64]) -> Self {
        let times = &opening.drive().times;
        let last = Instant { time: times[times.len() - 1], inputs: opening.inputs(times.len() - 1) };
        let patience = |column: &Option<usize>| {
            let rows =
                stored.chunks_exact(plan.row_length()).filter(|row| column.is_some_and(|c| !row[2 + c].is_nan()));
            let read: Vec<f64> = rows.map(|row| row[0]).collect();
            if read.len() < FEWEST_READINGS { f64::INFINITY } else { LONG_GAP * spacing(&read) }
        };
        let patience = plan.inputs.iter().map(patience).collect();
        Self { read: Numbers::filled(last.inputs.len(), last.time), last, patience, restarting: 0 }
    }

    pub fn take(&mut self, plan: &Plan, time: f64, values: &[f64]) -> Row {
        let mut blind = false;
        for (i, column) in plan.inputs.iter().enumerate() {
            let Some(column) = *column else { continue };
            let reading = possible(&plan.model.inputs[i].quantity, values[column]);
            blind |= time - self.read[i] > self.patience[i] && (reading.is_nan() || !plan.model.states.is_empty());
            // Without states, a row stands alone and borrows nothing from the one before.
            blind |= reading.is_nan() && plan.model.states.is_empty() && self.patience[i].is_finite();
            if !reading.is_nan() {
                // Sampling that has slowed down for good is no gap.
                self.patience[i] *= if time - self.read[i] > self.patience[i] { 1.1 } else { 1.0 };
                (self.last.inputs[i], self.read[i]) = (reading, time);
            }
        }
        self.last.time = time;
        let counts = !blind && !plan.is_excluded(time);
        let reading = |&(variable, column): &(usize, usize)| match counts {
            true => possible(&plan.model.variables[variable].quantity, values[column]),
            false => f64::NAN,
        };
        Row { at: self.last.clone(), readings: plan.outputs.iter().map(reading).collect(), blind }
    }

    /// Takes note of whether the plant runs at this row, and says whether its readings count.
    pub fn settled(&mut self, plan: &Plan, running: bool) -> bool {
        let wait = if plan.model.states.is_empty() { 0 } else { RESTART_ROWS };
        self.restarting = if running { self.restarting.saturating_sub(1) } else { wait + 1 };
        self.restarting == 0
    }
}

/// The reading, or NaN if it is further outside its range than noise takes it, as a code for "no reading" is.
fn possible(quantity: &Quantity, reading: f64) -> f64 {
    let slack = |bound: f64| 0.1 * bound.abs().max(quantity.nominal.unwrap_or(1.0).abs());
    let inside = reading >= quantity.min - slack(quantity.min) && reading <= quantity.max + slack(quantity.max);
    if inside && reading.is_finite() { reading } else { f64::NAN }
}

/// The median step between different times; 1 if there is none.
pub fn spacing(times: &[f64]) -> f64 {
    let steps = times.windows(2).map(|pair| (pair[1] - pair[0]).abs()).filter(|&step| step > 0.0);
    Some(quantile(steps, 0.5)).filter(|&step| step > 0.0).unwrap_or(1.0)
}
