//! From a record to a calibrated plant: screening, and the fit to the baseline.

use std::sync::Arc;

use super::Question;
use super::blocks::{self, Block};
use super::plant::Plant;
use super::result::{Fault, Kind, Shape};
use super::sensors::{self, Channel, Sensor, Stuck};
use crate::base::number::count;
use crate::base::{Error, Place, Progress, Result};
use crate::data::{Moment, Record};
use crate::estimate::{self, Binding, Fit, Method, Origin, OutputFit, Request, Run, Search, Settings, Target, bind};
use crate::graph::Symbol;
use crate::language::Model;

/// A baseline is refused below the first number of rows, and said to be short below the second.
const FEWEST_ROWS: usize = 40;
const AMPLE_ROWS: usize = 300;
/// The work grows with the square of the parameters times the inputs.
const MOST_PAIRS: usize = 200;
/// This share of a block is left out on each side of a shutdown, where a plant does what no model describes.
const MARGIN: f64 = 0.4;

pub(super) struct Prepared {
    pub plant: Plant,
    pub blocks: Vec<Block>,
    /// How many of the blocks are the baseline.
    pub baseline: usize,
    /// The size of each free parameter that its errors are shares of.
    pub sizes: Vec<f64>,
    pub calibration: Option<Fit>,
    pub stuck: Vec<Fault>,
    pub origin: Origin,
    pub warnings: Vec<String>,
}

/// The rows in which some measurement counts.
fn active(binding: &Binding) -> Vec<usize> {
    let experiment = &binding.problem.experiments[0];
    (0..experiment.drive.times.len()).filter(|&row| experiment.measured.iter().any(|y| !y[row].is_nan())).collect()
}

pub(super) fn prepare(
    model: Arc<Model>,
    mut run: Run,
    settings: &Settings,
    question: &Question,
    progress: &Progress,
) -> Result<Prepared> {
    let healthy = start_at_baseline(&mut run.record, question.baseline)?;
    let raw = bind(model.clone(), vec![run.clone()], settings, progress)?;
    raw.check_size()?;
    let running = active(&raw);
    let in_baseline = &running[..running.partition_point(|&row| row < healthy)];
    let mut warnings = Vec::from_iter(judge_length(&run.record, in_baseline.len())?);
    let sensors = sensors::describe(&raw.problem, &run.record, in_baseline);
    check(&raw, &sensors, healthy)?;
    drop(raw);
    let margin = MARGIN
        * blocks::cut(&run.record.times, in_baseline, healthy).0.iter().map(|b| b.end - b.start).fold(0.0, f64::max);
    let near_stops = around_stops(&run.record, &sensors, &running, margin);
    let stuck = screen(&mut run.record, &sensors, &running, healthy, &mut warnings);
    blank_outputs(&mut run.record, &sensors, &near_stops);

    progress.report("calibrating", None)?;
    let mut early = run.clone();
    early.record.crop(None, Some(&Moment::Number(question.baseline.1)))?;
    let early = bind(model.clone(), vec![early], settings, progress)?;
    let unknown = !early.problem.unknowns.is_empty();
    let calibration = unknown.then(|| calibrate(early, question.search, &sensors, progress)).transpose()?;
    progress.report("calibrating", None)?;
    if let Some(failure) = calibration.as_ref().and_then(|fit| fit.failure.as_ref()) {
        let error = Error::computation(format!("the model could not be calibrated on the baseline: {failure}"));
        return Err(error.hint("run `greyfit fit` with `from` and `to` at the baseline's ends to see more"));
    }
    warnings.extend(calibration.iter().flat_map(|fit| &fit.warnings).map(|w| format!("in the calibration, {w}")));
    let values = calibration.as_ref().map_or(&[][..], |fit| &fit.values);

    let mut whole = bind(model, vec![run], settings, progress)?;
    let estimated: Vec<Target> = whole.problem.unknowns.iter().map(|unknown| unknown.target).collect();
    let mut plant = Plant::new(whole.problem.clone(), values, sensors, &question.tracked);
    let cut = |whole: &Binding| match blocks::cut(&whole.problem.experiments[0].drive.times, &active(whole), healthy) {
        (_, ..4) => Err(Error::input("too little of the baseline is left").hint(whole.origin(0).left_out.join("; "))),
        cut => Ok(cut),
    };
    // A quick plant settles within a row or two, and finding that out would take two more runs through the record.
    if plant.learn_lag(&cut(&whole)?.0, progress)? || stops_by_itself(&whole.problem.model) {
        whole.settle(values, progress)?;
        plant.measure(whole.problem.experiments[0].measured.clone());
    }
    let ((blocks, baseline), origin) = (cut(&whole)?, whole.origin(0));
    let size = |j: usize| {
        let nominal = plant.parameters[j].quantity.nominal.filter(|_| estimated.contains(&Target::Parameter(j)));
        plant.parameters[j].value.abs().max(nominal.unwrap_or(0.0))
    };
    let sizes = (0..plant.parameters.len()).map(size).collect();
    Ok(Prepared { plant, blocks, baseline, sizes, calibration, stuck, origin, warnings })
}

/// One descent from the model's own values, which are seldom far off in a plant that is monitored. The whole search
/// follows only if that leaves much more than noise.
fn calibrate(mut baseline: Binding, search: Search, sensors: &[Sensor], progress: &Progress) -> Result<Fit> {
    const NEAR_NOISE: f64 = 4.0;
    const NEARLY_ALL: f64 = 0.98;
    let follows = |output: &OutputFit| {
        let noise = sensors.iter().find(|sensor| sensor.quantity.name == output.name).map_or(0.0, |s| s.noise);
        output.explained > Some(NEARLY_ALL) || (output.rmse < NEAR_NOISE * noise && output.explained > Some(0.0))
    };
    let request = |method| Request { search: Search { method, ..search }, ..Request::default() };
    if search.method == Method::Auto && !search.thorough {
        let near = estimate::fit(&mut baseline.clone(), request(Method::Local), progress);
        if let Some(fit) = near.ok().filter(|fit| fit.converged && fit.outputs.iter().all(follows)) {
            return Ok(fit);
        }
    }
    estimate::fit(&mut baseline, request(search.method), progress)
}

/// Whether `running` takes a run of the model to know.
fn stops_by_itself(model: &Model) -> bool {
    let running = model.variable("running").map(|place| model.graph.symbols(&[model.variables[place].value]));
    running.iter().flatten().any(|symbol| !matches!(symbol, Symbol::Time | Symbol::Input(_)))
}

/// Drops the rows before the baseline, and says how many rows it has.
fn start_at_baseline(record: &mut Record, (start, end): (f64, f64)) -> Result<usize> {
    let (before, through) = (record.times.partition_point(|&t| t < start), record.times.partition_point(|&t| t <= end));
    if before == through {
        let [first, last] = [record.summary().start, record.summary().end].map(|time| record.show(time));
        let error = Error::input("the `baseline` holds no rows of the data");
        return Err(error.hint(format!("the data run from {first} to {last}")));
    }
    let notes = record.left_out.len();
    record.crop(Some(&Moment::Number(start)), None)?;
    record.left_out.truncate(notes);
    record.left_out.extend((before > 0).then(|| format!("{} before the baseline", count(before, "row"))));
    Ok(record.times.partition_point(|&time| time <= end))
}

fn judge_length(record: &Record, rows: usize) -> Result<Option<String>> {
    let has = format!("it has {} with measurements", count(rows, "row"));
    if rows < FEWEST_ROWS {
        let error = Error::input(format!("the `baseline` is too short: {has}, and needs {FEWEST_ROWS}"));
        return Err(error
            .at(Place::File(record.name.clone(), None))
            .hint("give it the whole stretch that was healthy"));
    }
    Ok((rows < AMPLE_ROWS).then(|| format!("the baseline is short: {has}, too few to know the plant's usual scatter")))
}

fn check(binding: &Binding, sensors: &[Sensor], healthy: usize) -> Result<()> {
    let problem = &binding.problem;
    let inputs = sensors.iter().filter(|sensor| matches!(sensor.channel, Channel::Input(_))).count();
    let parameters = problem.model.parameters.len();
    if inputs.max(1) * parameters > MOST_PAIRS || sensors.len() > MOST_PAIRS / 2 {
        let has = format!(
            "{}, {} and {}",
            count(parameters, "parameter"),
            count(inputs, "input"),
            count(sensors.len(), "sensor")
        );
        let limit = format!("the limits are {MOST_PAIRS} for parameters times inputs, and {} sensors", MOST_PAIRS / 2);
        return Err(Error::input(format!("{has} are too many to diagnose: {limit}")).hint("estimate and track fewer"));
    }
    for (sensor, measured) in sensors[inputs..].iter().zip(&problem.experiments[0].measured) {
        if measured[..healthy].iter().filter(|reading| !reading.is_nan()).count() < 3 {
            let error = Error::input(format!("`{}` is hardly measured in the baseline", sensor.quantity.name));
            return Err(
                error.hint("choose a `baseline` in which every sensor works, or take the column out of the data")
            );
        }
    }
    Ok(())
}

/// The stretches next to those in which the outputs were read, but none counts.
fn around_stops(record: &Record, sensors: &[Sensor], running: &[usize], margin: f64) -> Vec<(f64, f64)> {
    let outputs = sensors.iter().filter(|sensor| matches!(sensor.channel, Channel::Output(_)));
    let outputs: Vec<_> = outputs.filter_map(|sensor| record.column(&sensor.quantity.name)).collect();
    let is_read = |row: usize| outputs.iter().any(|column| !column.values[row].is_nan());
    let (times, mut stretches) = (&record.times, Vec::new());
    let ends = running.iter().copied().chain([times.len()]);
    for (before, after) in std::iter::once(None).chain(running.iter().map(Some)).zip(ends) {
        if (before.map_or(0, |row| row + 1)..after).filter(|&row| is_read(row)).count() > 1 {
            stretches.extend(before.map(|&row| (times[row] - margin, times[row])));
            stretches.extend(times.get(after).map(|&time| (time, time + margin)));
        }
    }
    stretches
}

fn blank_outputs(record: &mut Record, sensors: &[Sensor], stretches: &[(f64, f64)]) {
    let is_output =
        |name: &str| sensors.iter().any(|s| s.quantity.name == name && matches!(s.channel, Channel::Output(_)));
    let mut blanked = 0;
    for column in record.columns.iter_mut().filter(|column| is_output(&column.name)) {
        for &(from, to) in stretches {
            let rows = record.times.partition_point(|&t| t < from)..record.times.partition_point(|&t| t <= to);
            blanked += column.values[rows.clone()].iter().filter(|reading| !reading.is_nan()).count();
            column.values[rows].fill(f64::NAN);
        }
    }
    record.left_out.extend((blanked > 0).then(|| format!("{} next to a stop or a gap", count(blanked, "measurement"))));
}

/// Blanks spikes and frozen readings, and gives the sensors that stuck.
fn screen(
    record: &mut Record,
    sensors: &[Sensor],
    running: &[usize],
    healthy: usize,
    warnings: &mut Vec<String>,
) -> Vec<Fault> {
    let [stuck, suspect] = sensors::frozen(sensors, record, running, healthy);
    let (shared, own): (Vec<&Stuck>, Vec<&Stuck>) =
        stuck.iter().partition(|run| sensors::is_shared(run, &stuck, sensors));
    if let Some(first) = shared.iter().map(|run| run.rows.start).min() {
        let when = record.show(record.times[first]);
        warnings.push(format!("most readings froze together at {when}, as when a logger stalls; they were left out"));
    }
    let mut faults = Vec::new();
    for (place, sensor) in sensors.iter().enumerate() {
        let name = &sensor.quantity.name;
        let Some(column) = record.columns.iter_mut().find(|column| column.name == *name) else { continue };
        let mut frozen = 0;
        for run in stuck.iter().chain(&suspect).filter(|run| run.sensor == place) {
            let rows = running.partition_point(|&row| row < run.rows.start)
                ..running.partition_point(|&row| row < run.rows.end);
            frozen += rows.len();
            running[rows].iter().for_each(|&row| column.values[row] = f64::NAN);
        }
        let spikes = sensor.remove_spikes(&mut column.values, running);
        record.left_out.extend((frozen > 0).then(|| format!("{} of `{name}`", count(frozen, "frozen reading"))));
        record.left_out.extend((spikes > 0).then(|| format!("{} in `{name}`", count(spikes, "spike"))));

        let runs: Vec<&Stuck> = own.iter().copied().filter(|run| run.sensor == place).collect();
        let Some((first, last)) = runs.first().zip(runs.last()) else { continue };
        if matches!(sensor.channel, Channel::Input(_)) {
            warnings.push(format!("while the input `{name}` is stuck, no other fault can be seen"));
        }
        // A sensor that is stuck now is dated by this spell, not by one that it got over.
        let spell = if last.freed { first } else { last };
        faults.push(Fault {
            kind: Kind::Sensor,
            name: name.clone(),
            unit: sensor.quantity.unit.clone(),
            shape: Shape::Stuck,
            gain: false,
            onset: record.times[spell.rows.start],
            detected: record.times[spell.told],
            size: None,
            std_error: None,
            relative_size: None,
            cleanings: Vec::new(),
            ended: last.freed.then(|| record.times[last.rows.end - 1]),
            alternatives: Vec::new(),
            costs: Vec::new(),
        });
    }
    faults
}
