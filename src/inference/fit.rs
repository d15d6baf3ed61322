//! A bound problem to its optimum, its intervals and its verdict.

use std::time::Instant;

use super::estimates::Estimates;
use super::residuals::Residuals;
use super::solve::solve;
use super::{Covariance, ExperimentFit, Fit, Standing, Validation, predict, profile, series, verdict};
use crate::base::notice::{Notice, SearchNotice, StudyNotice};
use crate::base::words::names;
use crate::base::{Error, ErrorKind, Progress, Result};
use crate::graph::Expr;
use crate::language::{Initial, Model};
use crate::problem::{Binding, Compiled, Errors, Evaluator, Likelihood, Run, Settings, Target, bind, simulate};
use crate::search::{Optimum, Search};

/// The verdict names no more than this many broken assertions and ranges.
const MOST_BROKEN: usize = 6;

/// What a fit is asked for beyond its estimates and intervals.
#[derive(Clone, Copy, Debug, Default)]
pub struct Request {
    pub search: Search,
    /// Profile-likelihood intervals for the unknowns.
    pub profile: bool,
    /// Each experiment's measured and fitted series, with inputs, bands and autocorrelation.
    pub series: bool,
}

/// Estimates the unknowns. A search that fails or is cancelled gives its best point, as not converged.
///
/// Afterwards `binding` lacks the outliers, and the measurements that were taken while the model settled.
pub fn fit(binding: &mut Binding, request: Request, progress: &Progress) -> Result<Fit> {
    binding.check_size()?;
    if binding.problem.unknowns.is_empty() {
        let model = &binding.problem.model;
        let known = names(model.parameters.iter().chain(&model.fixed_parameters).map(|p| &p.quantity.name));
        return Err(Error::input("there is nothing to estimate").hint(match known.is_empty() {
            true => "declare a `parameter` in the model, and name it with --estimate or the study's `estimate`".into(),
            false => format!("name some parameters with --estimate or the study's `estimate`; the model has {known}"),
        }));
    }
    let started = Instant::now();
    let compiled = compile(binding);
    let compile_s = started.elapsed().as_secs_f64();
    let (optimum, hold) = solve(&compiled, binding, request, progress).map_err(|error| binding.date(error))?;
    let solve_s = started.elapsed().as_secs_f64() - compile_s;
    let mut fit = Fit { compile_s, solve_s, ..conclude(&compiled, binding, &optimum, request, progress)? };
    let names = binding.idle_noise();
    fit.warnings.extend(hold.into_iter().chain((!names.is_empty()).then(|| StudyNotice::NoiseUnused { names }.into())));
    Ok(fit)
}

/// Runs the model of `binding` through another record, with the shared parameters of `fit` frozen.
pub fn validate(binding: &Binding, fit: &Fit, run: Run, request: Request, progress: &Progress) -> Result<Validation> {
    // The model is put to the test by itself, with no filter to lead it back to the readings.
    let errors =
        Errors { priors: Vec::new(), process_noise: Vec::new(), unfiltered: true, ..binding.settings.errors.clone() };
    let settings = Settings { estimate: Vec::new(), errors, either_hold: false, ..binding.settings.clone() };
    let (trained, given) = (&binding.problem, run.set.clone());
    let mut model = Model::clone(&binding.written);
    let mut unshared = Vec::new();
    for (unknown, &value) in trained.unknowns.iter().zip(&fit.values) {
        match (unknown.target, unknown.experiment) {
            (target, _) if trained.assumptions.is_variance(target) => {}
            (Target::Parameter(j), None) => model.parameters[j].value = value,
            (Target::Parameter(j), Some(_)) => unshared.push(&trained.model.parameters[j].quantity.name),
            (Target::State(_), _) => {}
        }
    }
    unshared.sort();
    unshared.dedup();
    unshared.retain(|&name| fit.parameters.iter().all(|p| p.name != *name) && given.iter().all(|set| set.0 != *name));

    let mut binding = bind(model.into(), vec![Run { estimate: Vec::new(), ..run }], &settings, progress)?;
    binding.check_size()?;
    let compiled = compile(&binding);
    let search = Search { screen: request.search.screen, ..Search::default() };
    let (optimum, _) = solve(&compiled, &mut binding, Request { search, ..Request::default() }, progress)?;
    progress.report("validating", None)?;
    let mut checked =
        conclude(&compiled, &binding, &optimum, Request { series: request.series, ..Request::default() }, progress)?;
    let mut experiment = checked.experiments.swap_remove(0);
    if let Some(series) = experiment.series.as_mut().filter(|_| !binding.problem.assumptions.follows_readings()) {
        // The states of the fit belong to its own record.
        let earlier =
            fit.covariance.as_ref().map(|c| Covariance { states: vec![String::new(); c.states.len()], ..c.clone() });
        let mut traces = Vec::from_iter(series.outputs.iter_mut().chain(&mut series.variables));
        traces.iter_mut().for_each(|trace| (trace.confidence, trace.prediction) = (Vec::new(), Vec::new()));
        // A validation stands without its bands.
        let add = |own| predict::add_bands(&mut binding.problem.clone(), &optimum.point.values, traces, own, progress);
        earlier.as_ref().map(add);
        series::blank(&binding, 0, series);
    }
    let failure = checked.failure.map(|cause| SearchNotice::NotConverged { cause }.into());
    let mut warnings: Vec<Notice> = failure.into_iter().chain(checked.warnings).collect();
    if !unshared.is_empty() {
        warnings.push(StudyNotice::OwnValuesMissing { parameters: unshared.into_iter().cloned().collect() }.into());
    }
    Ok(Validation { experiment, outputs: checked.outputs, warnings })
}

fn open_states(model: &Model) -> impl Iterator<Item = usize> {
    (0..model.states.len()).filter(|&i| model.states[i].initial == Initial::Open)
}

/// The model, to watch [`Binding::sound`] and then each open state.
fn compile(binding: &Binding) -> Compiled {
    let model = &binding.problem.model;
    let states = open_states(model).map(|i| model.variables[model.states[i].variable].value);
    Compiled::new(&binding.problem, &std::iter::once(binding.sound).chain(states).collect::<Vec<Expr>>())
}

/// Everything that follows from an optimum.
fn conclude(
    compiled: &Compiled,
    binding: &Binding,
    optimum: &Optimum,
    request: Request,
    progress: &Progress,
) -> Result<Fit> {
    let (problem, work) = (&binding.problem, compiled.work());
    let evaluator = Evaluator::new(compiled, problem, Likelihood::new(problem, &[]), progress);
    let residuals = Residuals::new(&evaluator, optimum);
    let state_size = |e: usize, state: usize| {
        let values = &optimum.watched[e][1 + open_states(&problem.model).take_while(|&i| i < state).count()];
        (values.iter().map(|value| value * value).sum::<f64>() / values.len() as f64).sqrt()
    };
    let mut estimates = Estimates::new(binding, optimum, &residuals, state_size);
    if request.profile && optimum.failure.is_none() && residuals.knows_noise() {
        let intervals = unless_cancelled(profile::intervals(&evaluator, optimum, &residuals, &estimates.unknowns))?;
        estimates.unknowns.iter_mut().zip(intervals).for_each(|(estimate, interval)| estimate.profile = Some(interval));
    }
    let (derived, own_derived) = estimates.derived();
    let series = request.series.then(|| series::fitted(binding, optimum, &residuals, &estimates));
    let mut series = series.transpose()?.into_iter().flatten();
    let experiment = |e: usize| {
        let series = series.next();
        let (parameters, initial_state) = (estimates.parameters(Some(e)), estimates.initial_state(e));
        ExperimentFit { origin: binding.origin(e), parameters, derived: own_derived[e].clone(), initial_state, series }
    };

    let mut broken = Vec::new();
    for (e, watched) in optimum.watched.iter().enumerate() {
        // The evaluator has the filter, the nodes and the warm start, but it runs every experiment.
        let run = |roots: Vec<Expr>| match problem.assumptions.process_noise {
            None if optimum.watched.len() > 1 && optimum.point.is_single_shooting() => {
                simulate(problem, e, &optimum.point.values, &roots, progress)
            }
            _ => evaluator
                .observe(&optimum.point, optimum.level, &problem.model.graph, (&[], &roots))
                .map(|mut all| all.swap_remove(e).watched),
        };
        broken.extend(unless_cancelled(binding.broken(e, &watched[0], run))?);
    }
    broken.sort_by_key(|broken| broken.fatal.is_none());
    let is_fatal = broken.first().is_some_and(|broken| broken.fatal.is_some());
    let failure = optimum.failure.clone().or(is_fatal.then(|| "the best point breaks an assertion".into()));
    let unknowns: Vec<String> = problem.unknowns.iter().map(|unknown| unknown.name.clone()).collect();
    let log_likelihood = residuals.log_likelihood();
    let criterion =
        |cost: f64| log_likelihood.map(|l| cost * (unknowns.len() + residuals.variances()) as f64 - 2.0 * l);
    let mut fit = Fit {
        converged: failure.is_none(),
        failure,
        warnings: verdict::outputs(binding, &residuals),
        iterations: optimum.iterations,
        route: optimum.route.clone(),
        unstable: !optimum.point.is_single_shooting(),
        parameters: estimates.parameters(None),
        derived,
        process_noise: estimates.process_noise(),
        experiments: (0..optimum.outputs.len()).map(experiment).collect(),
        outputs: residuals.outputs(),
        count: residuals.count,
        censored: residuals.count - residuals.valued(),
        degrees_of_freedom: residuals.freedom,
        sse: residuals.tallies.iter().map(|tally| tally.sse).sum(),
        log_likelihood,
        aic: criterion(2.0),
        bic: criterion((residuals.count as f64).ln()),
        values: optimum.point.values.clone(),
        correlations: estimates.correlations(),
        undetermined: estimates.named(Standing::Undetermined),
        weak: estimates.named(Standing::Weak),
        combinations: estimates.combinations(&unknowns),
        search: optimum.evidence.clone(),
        other_minima: optimum.other_minima.iter().filter(|other| estimates.excludes(&other.values)).cloned().collect(),
        path: optimum.path.clone(),
        trajectories: optimum.trajectories.clone(),
        covariance: estimates.covariance(binding, &residuals),
        unknowns,
        compile_s: 0.0,
        work,
        solve_s: 0.0,
    };
    fit.warnings.splice(..0, super::imbalances(problem, &optimum.point.values, ..));
    fit.warnings.extend(broken.into_iter().take(MOST_BROKEN).map(|broken| broken.notice));
    fit.warnings.extend(verdict::search(binding, optimum, &fit.other_minima));
    fit.warnings.extend(verdict::estimates(binding, &fit, &estimates.unknowns, residuals.knows_noise()));
    fit.warnings.extend(verdict::filter(&evaluator, optimum));
    fit.warnings.extend(verdict::priors(&evaluator, &estimates.unknowns));
    fit.warnings.extend(estimates.biases);
    fit.warnings.extend(verdict::data(binding, &residuals));
    Ok(fit)
}

/// An interruption costs the user only what it interrupts, not the fit.
fn unless_cancelled<T>(result: Result<Vec<T>>) -> Result<Vec<T>> {
    match result {
        Err(error) if error.kind == ErrorKind::Cancelled => Ok(Vec::new()),
        result => result,
    }
}
