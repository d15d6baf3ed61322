//! A model, its records and the study's settings to a [`Problem`].
//!
//! `unknowns` says what is estimated, `inputs` makes a drive without holes, `hold` and `bends` fill them in other ways,
//! `range` refuses a column in the wrong unit, `settle` leaves out the measurements that the model cannot be held to,
//! `checks` watches assertions, and `exclusion_log` accounts for every reading. `noise` and `assumptions` take what the study
//! says of its errors, and `unseen` holds the initial values that no output depends on.

mod assumptions;
mod bends;
mod binding;
mod checks;
mod exclusion_log;
mod hold;
mod inputs;
mod noise;
mod range;
mod request;
mod settle;
mod unknowns;
mod unseen;

use std::mem::take;
use std::sync::Arc;

use rustc_hash::FxHashMap;

pub use assumptions::{Errors, MOST_FILTERED};
pub use binding::Binding;
pub(crate) use exclusion_log::ExclusionLog;
pub use exclusion_log::{Origin, Used};
pub use request::{Run, Settings};

use super::units::Units;
use super::{Assumptions, Experiment, Problem};
use crate::base::{Error, Place, Progress, Result};
use crate::integrate::Drive;
use crate::language::{Among, Model};
use crate::screen::Status;

/// Checks the data against the model and joins them. It needs neither unknowns nor measurements.
///
/// Measurements within a shutdown or a long gap in an input are left out here. How long the model then takes to settle
/// depends on the unknowns: see [`Binding::settle`].
pub fn bind(mut model: Arc<Model>, mut runs: Vec<Run>, settings: &Settings, progress: &Progress) -> Result<Binding> {
    let written = Arc::clone(&model);
    let freed = assumptions::free(&mut model, &settings.errors)?;
    let unmeasured = Vec::from_iter(freed.inputs.iter().map(|&i| &written.inputs[i].quantity.name));
    runs.iter_mut().for_each(|run| run.record.columns.retain(|column| !unmeasured.contains(&&column.name)));
    let sound = checks::combine(&mut model);
    let (outputs, input_noise) = noise::outputs(&mut model, &runs, settings)?;
    freed.check(&outputs)?;
    unseen::hold(&mut model, &outputs);
    let (huber, by_row) = (settings.errors.huber, freed.by_row.clone());
    let assumptions = Assumptions { huber, input_noise, unmeasured: by_row, ..Assumptions::default() };
    let (experiments, unknowns, systems) = (Vec::new(), Vec::new(), settings.systems.clone());
    let mut problem = Problem { model, outputs, experiments, unknowns, assumptions, accuracy: None, systems };
    let mut logs = Vec::new();
    let mut own = Vec::new();
    let mut seen: FxHashMap<String, usize> = FxHashMap::default();
    let shared = problem.model.select_all(Among::Parameters, &settings.estimate)?;
    let gate = checks::Gate::new(&problem.model, &shared, &runs);
    for mut run in runs {
        progress.report("checking the data", None)?;
        let given = unknowns::Given::new(&problem.model, &run, &shared)?;
        let (mut experiment, mut log) = experiment(&problem, &mut run, &given, settings, &gate)?;
        log.origin.constants.retain(|constant| !unmeasured.contains(&&constant.0));
        // A file may serve twice, with different settings.
        let uses = seen.entry(experiment.name.clone()).and_modify(|uses| *uses += 1).or_insert(1);
        if *uses > 1 {
            experiment.name = format!("{} ({uses})", experiment.name);
        }
        problem.experiments.push(experiment);
        logs.push(log);
        own.push(given.estimate);
    }
    if logs.iter().flat_map(|log| log.origin.columns.iter()).any(|used| used.unit.is_some()) {
        Units::new(&problem.model, logs.iter().map(|log| &log.origin)).impress(&mut problem.model);
    }
    problem.unknowns = unknowns::list(&problem, &shared, &own)?;
    freed.check_rows(&problem)?;
    problem.assumptions.priors = assumptions::priors(&problem, &settings.errors.priors)?;
    if !freed.states.is_empty() && !settings.errors.unfiltered && !problem.experiments.is_empty() {
        problem.add_process_noise(&freed.states, progress);
    }
    let mut variables = Vec::from_iter(freed.states.iter().map(|&state| problem.model.states[state].variable));
    variables.extend((written.variables.len()..problem.model.variables.len()).filter(|_| !freed.by_row.is_empty()));
    let (settings, warnings) = (settings.clone(), Vec::new());
    Ok(Binding {
        problem,
        settings,
        logs,
        sound,
        written,
        unmeasured: freed.inputs,
        freed: variables,
        if_held: None,
        warnings,
    })
}

fn experiment(
    problem: &Problem,
    run: &mut Run,
    given: &unknowns::Given,
    settings: &Settings,
    gate: &checks::Gate,
) -> Result<(Experiment, ExclusionLog)> {
    let (model, record) = (&*problem.model, &mut run.record);
    if record.times.is_empty() {
        return Err(Error::input("the data have no rows").at(Place::File(record.name.clone(), None)));
    }
    let mut log = ExclusionLog::new(record, problem.outputs.len());
    let mut experiment = Experiment {
        name: record.name.clone(),
        drive: Drive { times: take(&mut record.times), inputs: Vec::new(), hold: settings.hold },
        measured: Vec::new(),
        remarks: Vec::new(),
        parameters: given.parameters.clone(),
        start: given.start.clone(),
    };
    let mut readings = inputs::Readings::take(model, record, &given.inputs, &mut experiment.drive, &mut log)?;
    for output in &problem.outputs {
        let (measured, remarks) = noise::take((model, output), settings, record, &mut log)?;
        experiment.measured.push(measured);
        experiment.remarks.push(remarks);
    }
    for &(from, to) in &run.exclude {
        let times = &experiment.drive.times;
        // A change of unit may have rounded a row to just outside the end that names it.
        let slack = |time: f64| 4.0 * f64::EPSILON * time.abs().min(f64::MAX);
        let rows = times.partition_point(|&t| t < from - slack(from))..times.partition_point(|&t| t <= to + slack(to));
        log.set_aside(&mut experiment.measured, rows, Status::Excluded, None);
    }
    gate.pass(model, &mut experiment, &mut readings, &mut log)?;
    readings.account(model, &mut experiment, &mut log);
    Ok((experiment, log))
}
