//! Short runs whose rows are all kept, for callers that go through a record piece by piece.

use super::{
    Accuracy, Columns, Drive, Function, Integrator, Readout, Run, Start, State, System, Trajectory, WarmStart,
};
use crate::base::{Progress, Result};
use crate::kernel::{LANES, Pack, flat};

/// The iterations of the window for a run, and for each of its rows. A row that cannot be solved must not hold up a
/// stream for long.
const BUDGET: (usize, usize) = (20_000, 200);

/// An integrator with all that its runs share.
pub struct Runner<'p> {
    system: &'p System,
    integrator: Integrator<'p>,
    readout: Readout<'p>,
    trajectory: Trajectory,
    /// The run before, if its ranges are handed on.
    earlier: Option<Trajectory>,
}

/// What an observer gave: by row, expression, and value or slope.
pub struct Table {
    numbers: Vec<f64>,
    /// The numbers of one expression, and of one row.
    pub width: usize,
    length: usize,
    pub end: State,
}

impl Table {
    /// An expression's value, then its slopes.
    pub fn at(&self, row: usize, expression: usize) -> &[f64] {
        &self.numbers[row * self.length + expression * self.width..][..self.width]
    }

    /// The value of the last expression.
    pub fn last(&self, row: usize) -> f64 {
        self.numbers[(row + 1) * self.length - self.width]
    }
}

impl<'p> Runner<'p> {
    pub fn new(system: &'p System, observer: &'p Function) -> Self {
        let (integrator, readout) = (Integrator::new(system), Readout::new(system, observer));
        Self { system, integrator, readout, trajectory: Trajectory::unkept(), earlier: None }
    }

    /// Each run then measures its errors against the ranges of all so far, as one through the whole record would.
    pub fn remembering(self) -> Self {
        Self { earlier: Some(Trajectory::unkept()), ..self }
    }

    /// Runs through all the rows of `drive`. Parameters past the end of those given are 0.
    pub fn run(&mut self, drive: &Drive, parameters: &[f64], start: Start, how: (&Columns, Accuracy)) -> Result<Table> {
        let ((columns, accuracy), count) = (how, drive.times.len());
        let mut all = parameters.to_vec();
        all.resize(self.system.model.parameters.len(), 0.0);
        let (budget, progress, rows) = (BUDGET.0 + BUDGET.1 * count, &Progress::default(), (0, count - 1));
        let warm_start = self.earlier.as_ref().map(|trajectory| WarmStart { trajectory, follow: false, alike: true });
        let run = Run {
            drive,
            rows,
            parameters: &all,
            start,
            columns,
            accuracy,
            lag: f64::INFINITY,
            warm_start,
            budget,
            pace: 0,
            progress,
        };
        let (width, length) = (columns.packs() * LANES, columns.packs() * LANES * self.readout.observer.values.len());
        let mut numbers = Vec::with_capacity(count * length);
        let mut sink = |_: usize, packs: &[Pack]| {
            numbers.extend_from_slice(flat(packs));
            true
        };
        let outcome = self.integrator.run(&run, &mut self.readout, &mut self.trajectory, &mut sink);
        outcome.map_err(|failure| failure.explain(self.system))?;
        self.earlier.iter_mut().for_each(|earlier| std::mem::swap(earlier, &mut self.trajectory));
        Ok(Table { numbers, width, length, end: self.integrator.end() })
    }
}
