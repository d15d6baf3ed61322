//! A run of the model through the whole record with a fault history in it, and the filter's forward pass through that.

use nalgebra::{DMatrix, DVector};
use rayon::prelude::*;

use super::candidates::Scales;
use super::course::Course;
use super::result::Cost;
use crate::base::{Progress, Result};
use crate::integrate::{Columns, Runner, Start, State};
use crate::language::Role;
use crate::monitor::block::{Block, Span, residuals, response};
use crate::monitor::plant::{Cursor, Plant, Reference, Rows};
use crate::monitor::state_space::{Filtered, Moved, StateSpace};
use crate::monitor::survey::{Survey, most_carried};
use crate::screen::moments;

/// The standard deviation of an onset, in blocks, since the search tries only their starts.
const MISTIMED: f64 = 0.25;
/// A plant that forgets its state is run through this many blocks at a time, side by side.
const STRETCH: usize = 64;
/// A fault's cost is averaged over this many last blocks, after twice as many for the model to settle.
const COST_BLOCKS: usize = 12;
/// A sample of a block has this many rows, which leave less noise than wander. It is worth its own passes if it is
/// under this share of the rows.
const SAMPLE_ROWS: usize = 32;
const SAMPLE_SHARE: f64 = 0.25;

/// A calibrated plant and its record.
pub(super) struct Case<'a> {
    pub plant: Plant,
    /// Of the baseline.
    pub survey: Survey,
    pub record: Rows,
    pub spans: Vec<Span>,
    /// The first block after the baseline's first stretch.
    pub later: usize,
    pub progress: &'a Progress,
}

pub(super) struct Pass {
    /// The history that the model was run with.
    pub about: Course,
    /// Their residuals have its linear effect added back.
    pub blocks: Vec<Block>,
    /// The residuals as they were, and the filter's pass through them.
    pub left: Vec<f64>,
    pub filtered: Filtered,
    pub scales: Scales,
    /// The model's state at the end of the block [`Case::late`].
    late: Option<State>,
}

impl Pass {
    pub fn whiten(&self, values: &[f64]) -> DVector<f64> {
        self.filtered.smoother.whiten(DMatrix::from_column_slice(values.len(), 1, values)).column(0).into()
    }
}

impl Case<'_> {
    /// Whether the plant forgets its state within a few rows.
    fn is_quick(&self) -> bool {
        let (model, carried) = (&self.plant.model, self.survey.calibration.carried);
        carried == 0 && most_carried(&self.plant) == model.states.len() && model.events.is_empty()
    }

    /// The middle rows of each block, if the record is long and the plant is quick.
    pub fn sample(&self) -> Option<Vec<Span>> {
        let Self { survey: Survey { calibration, .. }, spans, .. } = self;
        // A quick plant lags by a few hundredths of a block.
        let rows = calibration.grid.width / calibration.grid.spacing;
        let (settling, half) = ((rows / 10.0).ceil() as usize, SAMPLE_ROWS.max(rows as usize / 4) / 2);
        let middle = |span: &Span| {
            let centre = span.counted.start.midpoint(span.counted.end);
            let is_long = span.counted.len() > 2 * (settling + half);
            let counted = if is_long { centre - half..centre + half } else { span.counted.clone() };
            let run = if is_long { counted.start - settling..counted.end } else { span.run.clone() };
            Span { run, counted, ..*span }
        };
        let sample: Vec<Span> = spans.iter().map(middle).collect();
        let share =
            sample.iter().map(|span| span.run.len()).sum::<usize>() as f64 / self.record.drive.times.len() as f64;
        (self.is_quick() && share < SAMPLE_SHARE).then_some(sample)
    }

    /// A signal's value in a history, as the model is run with it.
    fn value(&self, course: &Course) -> impl Fn(usize, f64) -> f64 + Sync {
        move |signal, time| self.survey.calibration.runnable(&self.plant, signal, course.value(signal, time))
    }

    /// The block after which the run for a fault's cost starts.
    fn late(&self) -> usize {
        self.spans.len().saturating_sub(3 * COST_BLOCKS)
    }

    /// With a `sample`, its rows are run in place of each block's own.
    pub fn pass(&self, about: Course, sample: Option<&[Span]>) -> Result<Pass> {
        let Self { plant, survey: Survey { calibration, cursor, .. }, record, spans, progress, .. } = self;
        let (signals, value, times) = (about.signals(), self.value(&about), &record.drive.times);
        let reference = Reference { parameters: &calibration.parameters, moved: &signals, value: &value };
        let length = if self.is_quick() { STRETCH } else { spans.len() };
        // A stretch that starts within the record finds its state on the block before.
        let stretch = |first: usize| {
            let mut runner = plant.runner().remembering();
            let mut cursor = Cursor { state: cursor.state.clone().filter(|_| first > 0), ..calibration.cursor() };
            let one = |b: usize| {
                progress.report("diagnosing", Some(b as f64 / spans.len() as f64))?;
                let (whole, span) = (&spans[b], &sample.unwrap_or(spans)[b]);
                let mut block =
                    plant.linearise(&mut runner, calibration, (record, span), reference, &mut cursor)?.block;
                if span.counted != whole.counted {
                    (block.start, block.end) = (times[whole.counted.start], times[whole.counted.end - 1]);
                    block.duration = whole.duration(times);
                }
                Ok((block, cursor.state.as_ref().filter(|_| b == self.late()).cloned()))
            };
            let all = (first.saturating_sub(1)..spans.len().min(first + length)).map(one).collect::<Result<Vec<_>>>();
            Ok(all?.split_off(first.min(1)))
        };
        let stretches: Vec<Result<_>> = (0..spans.len()).into_par_iter().step_by(length).map(stretch).collect();
        let (mut blocks, mut states): (Vec<_>, Vec<_>) =
            stretches.into_iter().collect::<Result<Vec<_>>>()?.into_iter().flatten().unzip();

        let mut moved = vec![Vec::new(); blocks.len()];
        for &signal in &signals {
            let mut rest = response(&blocks, signal, |time| value(signal, time)).into_iter();
            for (b, block) in blocks.iter().enumerate() {
                let (timing, onset) = mistimed(&about, signal, b, |block| spans[block].duration(times));
                let effects = rest.by_ref().take(block.means.len()).collect();
                moved[b].push(Moved { signal, effects, timing, onset });
            }
        }
        let (left, terms) = (residuals(&blocks), &calibration.terms(plant, 0..plant.outputs.len(), signals.len(), &[]));
        let filtered = StateSpace { plant, calibration, terms }.filter(&blocks, self.later, &moved);
        for (block, moved) in blocks.iter_mut().zip(&moved) {
            let effect = |row: usize| moved.iter().map(|own| own.effects[row]).sum::<f64>();
            block.means.iter_mut().enumerate().for_each(|(row, mean)| mean.residual += effect(row));
        }
        drop(value);
        Ok(Pass { about, blocks, left, filtered, scales: Scales::new(), late: states.swap_remove(self.late()) })
    }

    /// What the change that parameter `j` has at the end of `course` does to each output, over the last blocks.
    pub fn costs(&self, pass: &Pass, course: &Course, j: usize) -> Result<Vec<Cost>> {
        let Self { plant, survey: Survey { calibration, .. }, record, spans, .. } = self;
        let Some(State { continuous, discrete, .. }) = &pass.late else { return Ok(Vec::new()) };
        let first = spans[self.late()].run.end - 1;
        let variables = plant.system.model.variables.iter().enumerate();
        let outputs = variables.filter(|(place, own)| own.role == Role::Output || plant.outputs.contains(place));
        let outputs: Vec<_> = outputs.map(|(_, own)| own).collect();
        let observer = plant.system.observer(&[], &outputs.iter().map(|output| output.value).collect::<Vec<_>>());
        let counted = spans[spans.len().saturating_sub(COST_BLOCKS)..].iter().flat_map(|span| span.counted.clone());
        let counted: Vec<usize> = counted.filter(|&row| row >= first && record.is_active(row)).collect();
        let (last, moved, value) = (spans[spans.len() - 1].run.end - 1, course.signals(), self.value(course));

        let mut runner = Runner::new(&plant.system, &observer);
        let mut means = |without: Option<usize>| {
            let value = |signal: usize, time: f64| match plant.sensor_of(signal) {
                _ if Some(signal) == without => 0.0,
                Some(_) => value(signal, time),
                None => value(signal, record.drive.times[last]),
            };
            let reference = Reference { parameters: &calibration.parameters, moved: &moved, value: &value };
            let mut drive = plant.drive(record, first..last + 1, reference);
            let lately = pass.blocks.iter().rev().filter(|block| !block.means.is_empty()).take(COST_BLOCKS);
            for &own in &plant.unmeasured {
                drive.inputs[plant.inputs[own]] = vec![moments(lately.clone().map(|block| block.readings[own])).0];
            }
            let how = (&Columns::default(), calibration.accuracy());
            let observed = runner.run(&drive, reference.parameters, Start::State { continuous, discrete }, how)?;
            let mean = |k: usize| moments(counted.iter().map(|row| observed.at(row - first, k)[0])).0;
            Result::Ok((0..outputs.len()).map(mean).collect::<Vec<_>>())
        };
        let (faulty, healthy) = (means(None)?, means(Some(j))?);
        let cost = |k: usize| Cost {
            name: outputs[k].quantity.name.clone(),
            unit: outputs[k].quantity.unit.clone(),
            change: faulty[k] - healthy[k],
            healthy: healthy[k],
        };
        Ok((0..outputs.len()).map(cost).collect())
    }
}

/// How far off a signal may be in a block because its steps, and its first ramp, began a little earlier or later.
fn mistimed(course: &Course, signal: usize, block: usize, width: impl Fn(usize) -> f64) -> (f64, f64) {
    let steps = course.of(signal).filter(|(piece, _)| !piece.ramp && (block..=block + 1).contains(&piece.block));
    let first =
        course.of(signal).min_by_key(|(piece, _)| piece.block).filter(|(piece, _)| piece.ramp && piece.block <= block);
    let timing = steps.map(|(_, size)| MISTIMED * size).fold(0.0, f64::hypot);
    (timing, first.map_or(0.0, |(piece, size)| MISTIMED * width(piece.block) * size))
}
