//! From a record to a calibrated plant, and the blocks of all its rows.

use std::sync::Arc;

use super::{Case, Diagnosis, Question, stuck};
use crate::base::notice::Part;
use crate::base::number::count;
use crate::base::{Error, Progress, Result};
use crate::data::{Moment, Record};
use crate::inference::imbalances;
use crate::language::Model;
use crate::monitor::Baseline;
use crate::monitor::block::{Grid, Span};
use crate::monitor::calibrate::{calibrate, rows};
use crate::monitor::plant::{Plant, Rows};
use crate::monitor::sensors::{Sensor, remove_spikes};
use crate::problem::{Problem, Run, Settings, bind};

/// The filter has a state for each pair of a parameter and an input, and several for each sensor. Its work grows with
/// their square.
const MOST_PAIRS: usize = 200;
const MOST_SENSORS: usize = 100;
/// A long record has this many blocks of the baseline's width at its end, and at most as many wider ones before them.
const RECENT_BLOCKS: f64 = 400.0;

/// With the case comes what is known without a search, and whether an output was taken as stuck where it may be at
/// rest. An output that keeps reading 0 or a bound is believed if it `may_rest`.
pub(super) fn prepare<'a>(
    model: Arc<Model>,
    mut run: Run,
    (question, may_rest): (&Question, bool),
    progress: &'a Progress,
) -> Result<(Case<'a>, Diagnosis, bool)> {
    let Question { baseline, settings, .. } = question;
    start_at_baseline(&mut run.record, baseline)?;
    let raw = bind(model.clone(), vec![run.clone()], settings, progress)?;
    raw.check_size()?;
    let plant = plant(model.clone(), &raw.problem, question)?;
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
    let mut found =
        Diagnosis { baseline: baseline.hull(), stretches: baseline.stretches().into(), ..Diagnosis::default() };
    let rests = stuck::screen(&mut run.record, (&plant, &sensors), (&running, baseline), may_rest, &mut found);

    let (fitted, survey) = calibrate(&plant, (&run, baseline), (settings, question.search), progress)?;
    if let Some(output) = survey.calibration.noises(&plant).iter().position(|&noise| noise == 0.0) {
        let quantity = &model.variables[plant.outputs[output]].quantity;
        let error = Error::input(format!("`{}` is hardly measured in the baseline", quantity.name));
        return Err(error.hint("choose a `baseline` in which every sensor works, or take the column out of the data"));
    }
    found.warnings.extend(fitted.warnings(Part::Calibration));

    remove_spikes(&mut run.record, &plant, &sensors, &running);
    let settings = Settings { hold: fitted.binding.settings.hold, ..settings.clone() };
    let whole = bind(model, vec![run], &settings, progress)?;
    if !found.warnings.iter().any(|warning| warning.code() == "imbalance") {
        let own = fitted.binding.problem.columns(0).into_iter();
        let values: Vec<f64> = own.filter_map(|unknown| Some(fitted.fit.as_ref()?.values[unknown])).collect();
        let later = imbalances(&whole.problem, &values, baseline.hull().1..);
        found.warnings.extend(later.into_iter().map(|warning| warning.within(Part::AfterBaseline)));
    }
    (found.origin, found.calibration) = (whole.origin(0), fitted.fit);
    let record = rows(&plant, &whole.problem);
    let spans = cut(&survey.calibration.grid, &record, baseline, !plant.model.is_static());
    let later = spans.partition_point(|span| record.drive.times[span.run.start] <= baseline.stretches()[0].1);
    Ok((Case { plant, survey, record, spans, later, progress }, found, rests))
}

/// The blocks of a record. None lies across an end of the baseline.
fn cut(grid: &Grid, record: &Rows, baseline: &Baseline, dynamic: bool) -> Vec<Span> {
    let (times, active) = (&record.drive.times, record.active());
    let left = grid.widths_left(times, &active);
    let wide = ((left[0] - RECENT_BLOCKS) / RECENT_BLOCKS).ceil().max(1.0);
    grid.cut(record, dynamic, |k| {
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
