//! The model linearised about a given trajectory, as textbook quasilinearization solves it.
//!
//! It is the integrator's Newton iteration, taken once over the whole record on a fixed mesh and never repeated,
//! so the trajectory need not obey the model.

use super::control::Step;
use super::point::Point;
use super::window::Window;
use super::{Cause, Failure, Own, Readout, Run, Sink, System};
use crate::kernel::{LANES, Pack, flat};

/// The mesh has at least this many steps.
const FEWEST_STEPS: usize = 256;

/// A trajectory, and the affine family of solutions of the model linearised about it.
pub struct LinearSolution<'s> {
    system: &'s System,
    point: Point<'s>,
    window: Window<'s>,
    steps: Vec<Step>,
    /// By step, unknown and stage.
    values: Vec<f64>,
    /// A row of packs for each value: the change that solves the linear equations, then its slopes.
    changes: Vec<Pack>,
}

impl<'s> LinearSolution<'s> {
    /// Starts with the trajectory that stays at the initial state.
    pub fn constant(system: &'s System, run: &Run) -> Result<Self, Failure> {
        let (drive, stages) = (run.drive, run.accuracy.stages);
        let parts = FEWEST_STEPS.div_ceil(drive.times.len());
        let mut steps = Vec::new();
        for row in 1..drive.times.len() {
            let (from, to) = (drive.elapsed(row - 1), drive.elapsed(row));
            let moves = to > from && system.layout.states > 0;
            let jumps = !moves || (system.restarts && drive.jumps_at(row));
            let at = |part: usize| if part == parts { to } else { from + (to - from) * part as f64 / parts as f64 };
            for part in (0..parts).filter(|_| moves) {
                let reads = part + 1 == parts && !jumps;
                steps.push(Step { start: at(part), end: at(part + 1), interval: row - 1, reads, ..Step::default() });
            }
            steps.extend(jumps.then_some(Step { start: to, end: to, interval: row, reads: true, ..Step::default() }));
        }
        if system.remembers {
            return Err(Failure { cause: Cause::Remembers, time: drive.times[0], row: 0, value: f64::NAN });
        }
        let mut point = Point::new(system);
        point.begin(run).map_err(|cause| Failure { cause, time: drive.times[0], row: 0, value: f64::NAN })?;
        let values =
            point.values().iter().flat_map(|&value| vec![value; stages]).collect::<Vec<_>>().repeat(steps.len());
        Ok(Self { system, point, window: Window::new(system, stages, drive.hold), steps, values, changes: Vec::new() })
    }

    /// Solves the linear equations at the run's parameters and start, and hands the linearised outputs to `sink`.
    pub fn solve(&mut self, run: &Run, readout: &mut Readout, sink: Sink) -> Result<(), Failure> {
        let (window, point, packs) = (&mut self.window, &mut self.point, run.columns.packs());
        let failure = |cause, step: &Step| Failure {
            cause,
            time: run.drive.time(step.interval, step.start),
            row: step.interval,
            value: f64::NAN,
        };
        point.begin(run).map_err(|cause| failure(cause, &Step::default()))?;
        window.begin(run);
        readout.begin(run, true);
        let (mut start, mut slopes) = (point.values().to_vec(), point.sensitivities.unknowns.clone());
        readout.push((run.drive, 1), |unknown| &start[unknown..], &slopes, sink);
        let width = window.values.len();
        self.changes.resize(self.values.len() * packs, Pack::ZERO);
        // Conditions follow the given trajectory, so each step of a model with switches has modes of its own.
        let lanes = if self.system.switches.iter().any(|switch| switch.place.is_some()) { 1 } else { LANES };
        let mut done = 0;
        while done < self.steps.len() {
            window.steps = self.steps[done..self.steps.len().min(done + lanes)].to_vec();
            for lane in 0..window.steps.len() {
                let values = &self.values[(done + lane) * width..];
                window.values.iter_mut().zip(values).for_each(|(pack, &value)| pack.0[lane] = value);
            }
            let first = window.steps[0];
            point.move_to(run.drive, first.interval, first.start + 0.5 * first.length());
            point.values_mut().copy_from_slice(&start);
            point.set(Own::LiveKinks, 1.0);
            point.follow_arguments(usize::MAX);
            window.set_modes(&point.slots);
            window.forget_pivots();
            window.load(run, &start);
            let count = window.linearise(&start);
            if count == 0 || window.not_finite().is_some() {
                let cause =
                    window.not_finite().map_or(Cause::NoSolution(start.len().saturating_sub(1)), Cause::NotFinite);
                return Err(failure(cause, &first));
            }
            for lane in 0..count {
                for pack in 0..packs {
                    window.sweep(lane..lane + 1, pack, &slopes);
                    let changes = self.changes[(done + lane) * width * packs..].iter_mut().skip(pack).step_by(packs);
                    changes.zip(&window.solution).for_each(|(change, &solved)| *change = solved);
                }
                if window.steps[lane].reads {
                    window.read(lane..lane + 1, readout, run.drive, sink);
                }
            }
            slopes.copy_from_slice(window.end_slopes(count - 1));
            start = (0..start.len()).map(|unknown| window.end_value(unknown, count - 1)).collect();
            done += count;
        }
        readout.flush(run.drive, sink);
        Ok(())
    }

    /// Takes as the trajectory the linear solution for this change of the columns. Returns the largest change of
    /// any unknown, as a share of its size.
    pub fn advance(&mut self, step: &[f64]) -> f64 {
        let (stages, unknowns) = (self.window.stages, self.system.layout.unknowns);
        let (mut moves, mut sizes) = (vec![0.0f64; unknowns], vec![f64::MIN_POSITIVE; unknowns]);
        let rows = self.changes.chunks_exact(crate::kernel::packs_for(step.len() + 1)).map(flat);
        for (k, (value, row)) in self.values.iter_mut().zip(rows).enumerate() {
            let change = row[0] + row[1..].iter().zip(step).map(|(slope, step)| slope * step).sum::<f64>();
            *value += change;
            let unknown = k / stages % unknowns;
            (moves[unknown], sizes[unknown]) = (moves[unknown].max(change.abs()), sizes[unknown].max(value.abs()));
        }
        moves.iter().zip(sizes).map(|(moved, size)| moved / size).fold(0.0, f64::max)
    }
}
