//! From a record to a calibrated plant, and the blocks of all its rows.

use std::sync::Arc;

use super::result::Fault;
use super::{Question, stuck};
use crate::base::notice::{Notice, Part};
use crate::base::number::count;
use crate::base::{Error, Progress, Result};
use crate::data::{Moment, Record};
use crate::inference::{Fit, imbalances};
use crate::language::Model;
use crate::monitor::Baseline;
use crate::monitor::block::{Grid, Span};
use crate::monitor::calibrate::{Calibrated, calibrate, rows};
use crate::monitor::plant::{Plant, Rows};
use crate::monitor::sensors::{Sensor, remove_spikes};
use crate::problem::{Origin, Problem, Run, Settings, bind};

/// The filter has a state for each pair of a parameter and an input, and several for each sensor. Its work grows with
/// their square.
const MOST_PAIRS: usize = 200;
const MOST_SENSORS: usize = 100;
/// A long record has this many blocks of the baseline's width at its end, and at most as many wider ones before them.
const RECENT_BLOCKS: f64 = 400.0;

pub(super) struct Prepared {
    pub plant: Plant,
    pub calibrated: Calibrated,
    pub fit: Option<Fit>,
    pub record: Rows,
    pub spans: Vec<Span>,
    pub stuck: Vec<Fault>,
    /// Whether an output was taken as stuck where it may be at rest.
    pub rests: bool,
    pub origin: Origin,
    pub warnings: Vec<Notice>,
}

/// An output that keeps reading 0 or a bound is believed if it `may_rest`.
pub(super) fn prepare(
    model: Arc<Model>,
    mut run: Run,
    (question, may_rest): (&Question, bool),
    progress: &Progress,
) -> Result<Prepared> {
    let Question { baseline, settings, .. } = question;
    start_at_baseline(&mut run.record, baseline)?;
    let raw = bind(model.clone(), vec![run.clone()], settings, progress)?;
    raw.check_size()?;
    let plant = plant(model, &raw.problem, question)?;
    let is_ignored = |name: &str| plant.unmeasured.iter().any(|&own| plant.quantity(plant.offset(own)).name == name);
    run.record.columns.retain(|column| !is_ignored(&column.name));
    let running = rows(&plant, &raw.problem).active();
    drop(raw);
    let healthy: Vec<usize> = running.iter().copied().filter(|&row| baseline.contains(run.record.times[row])).collect();
    let describe = |quantity: &crate::language::Quantity| {
        let readings =
            run.record.column(&quantity.name).into_iter().flat_map(|own| healthy.iter().map(|&row| own.values[row]));
        Sensor::describe(quantity, readings)
    };
    let sensors: Vec<Sensor> = plant.sensors().map(describe).collect();
    let (stuck, mut warnings, rests) =
        stuck::screen(&mut run.record, (&plant, &sensors), (&running, baseline), may_rest);

    let (fitted, calibrated) = calibrate(&plant, (&run, baseline), (settings, question.search), progress)?;
    let mut outputs = plant.sensors().zip(&calibrated.calibration.sensors).skip(plant.inputs.len());
    if let Some((quantity, _)) = outputs.find(|own| own.1.noise == 0.0) {
        let error = Error::input(format!("`{}` is hardly measured in the baseline", quantity.name));
        return Err(error.hint("choose a `baseline` in which every sensor works, or take the column out of the data"));
    }
    drop(outputs);
    warnings.extend(fitted.warning.clone());
    warnings.extend(fitted.fit.iter().flat_map(|fit| &fit.warnings).map(|own| own.clone().within(Part::Calibration)));

    remove_spikes(&mut run.record, &plant, &sensors, &running);
    let settings = Settings { hold: fitted.binding.settings.hold, ..settings.clone() };
    let whole = bind(plant.model.clone(), vec![run], &settings, progress)?;
    if !warnings.iter().any(|warning| warning.code() == "imbalance") {
        let own = fitted.binding.problem.columns(0).into_iter();
        let values: Vec<f64> = own.filter_map(|unknown| Some(fitted.fit.as_ref()?.values[unknown])).collect();
        let later = imbalances(&whole.problem, &values, baseline.hull().1..);
        warnings.extend(later.into_iter().map(|warning| warning.within(Part::AfterBaseline)));
    }
    let (record, origin) = (rows(&plant, &whole.problem), whole.origin(0));
    let spans = cut(&calibrated.calibration.grid, &record, baseline, !plant.model.is_static());
    Ok(Prepared { plant, calibrated, fit: fitted.fit, record, spans, stuck, rests, origin, warnings })
}

/// The blocks of a record. None lies across an end of the baseline.
fn cut(grid: &Grid, record: &Rows, baseline: &Baseline, dynamic: bool) -> Vec<Span> {
    let (times, active) = (&record.drive.times, record.active());
    let left = grid.widths_left(times, &active);
    let wide = ((left[0] - RECENT_BLOCKS) / RECENT_BLOCKS).ceil().max(1.0);
    grid.cut(times, &active, dynamic, |k| {
        let time = times[active[k]];
        let ends = baseline.stretches().iter().flat_map(|&(from, to)| [from.next_down(), to]);
        let widths = if left[k] > RECENT_BLOCKS && !baseline.contains(time) { wide } else { 1.0 };
        (widths, ends.filter(|&end| end >= time).fold(f64::INFINITY, f64::min))
    })
}

/// Drops the rows before the baseline.
fn start_at_baseline(record: &mut Record, baseline: &Baseline) -> Result<()> {
    baseline.check(&record.times).map_err(|error| {
        let [first, last] = [record.summary().start, record.summary().end].map(|time| record.show(time));
        error.hint(format!("the data run from {first} to {last}"))
    })?;
    let (start, notes) = (baseline.hull().0, record.left_out.len());
    let before = record.times.partition_point(|&time| time < start);
    record.crop(Some(&Moment::Number(start)), None)?;
    record.left_out.truncate(notes);
    record.left_out.extend((before > 0).then(|| format!("{} before the baseline", count(before, "row"))));
    Ok(())
}

/// The plant of a problem, unless it is too large.
fn plant(model: Arc<Model>, problem: &Problem, question: &Question) -> Result<Plant> {
    let drive = &problem.experiments[0].drive;
    let inputs: Vec<usize> = (0..model.inputs.len()).filter(|&i| drive.inputs[i].len() > 1).collect();
    let outputs: Vec<usize> = problem.outputs.iter().map(|output| output.variable).collect();
    let (parameters, sensors) = (model.parameters.len(), inputs.len() + outputs.len());
    if inputs.len().max(1) * parameters > MOST_PAIRS || sensors > MOST_SENSORS {
        let has = [count(parameters, "parameter"), count(inputs.len(), "input"), count(sensors, "sensor")];
        let limit = format!("the limits are {MOST_PAIRS} for parameters times inputs, and {MOST_SENSORS} sensors");
        let error = Error::input(format!("{}, {} and {} are too many to diagnose: {limit}", has[0], has[1], has[2]));
        return Err(error.hint("estimate and track fewer"));
    }
    Plant::new(model, [inputs, outputs, question.tracked.clone()], &question.settings, Some(drive))
}
