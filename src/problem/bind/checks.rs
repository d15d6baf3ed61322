//! The model's assertions and its variables' ranges: on the data before a run, and on the run itself.

use std::sync::Arc;

use super::binding::Binding;
use super::exclusion_log::ExclusionLog;
use super::inputs::Readings;
use super::range;
use super::request::Run;
use crate::base::notice::{Notice, RunNotice};
use crate::base::number;
use crate::base::words::list;
use crate::base::{Error, Result};
use crate::graph::{Binary, ByExpr, Expr, Graph, Symbol};
use crate::integrate::Own;
use crate::language::{Among, Assertion, Model, Role, Variable};
use crate::problem::units::Units;
use crate::problem::{Experiment, Problem, Target, on_rows};
use crate::screen::{RUNNING, stretches_where};

/// A variable may pass a bound by this share of its size, which is the integrator's error.
const SLACK: f64 = 1e-5;
/// The search for a culprit holds no more than this many values at once.
const MOST_CELLS: usize = 20_000_000;
/// A run reports no more than this many assertions, and as many ranges.
const MOST_REPORTED: usize = 3;
/// One row among at least this many is a glitch. Among fewer it is an operating point.
const FEWEST_ROWS_FOR_A_GLITCH: usize = 10;

/// An assertion or a range that a run breaks.
pub(crate) struct Broken {
    pub notice: Notice,
    /// If the run is meaningless.
    pub fatal: Option<Error>,
}

impl Broken {
    fn assertion(assertion: &Assertion, failure: String) -> Self {
        let fatal = assertion.fatal.then(|| Error::computation(&failure).at(assertion.place.clone()));
        Self { notice: RunNotice::Assertion { failure }.into(), fatal }
    }
}

fn ranged(model: &Model) -> impl Iterator<Item = &Variable> {
    let bounded = |variable: &&Variable| variable.quantity.min.is_finite() || variable.quantity.max.is_finite();
    model.variables.iter().filter(|variable| variable.role != Role::Hidden).filter(bounded)
}

/// Adds one expression that is true where every assertion holds, and has held since the row before, every variable is
/// in its range, and the model has not terminated.
pub(super) fn combine(model: &mut Arc<Model>) -> Expr {
    let ends =
        |variable: &Variable| (variable.value, variable.quantity.min, variable.quantity.max, variable.quantity.nominal);
    let ranges: Vec<_> = ranged(model).map(ends).collect();
    if ranges.is_empty() && model.assertions.is_empty() && model.events.stops.is_empty() {
        return Expr::ONE;
    }
    let Model { graph, assertions, events, .. } = Arc::make_mut(model);
    let mut sound = assertions.iter().fold(Expr::ONE, |all, assertion| graph.and(all, assertion.holds));
    // The search for a culprit reads these symbols too, so they must be in the graph.
    let [breach, _, stopped] = [Own::Breach, Own::BreachTime, Own::Stopped].map(|own| own.expr(graph));
    for (number, possible) in [(breach, !assertions.is_empty()), (stopped, !events.stops.is_empty())] {
        let none = if possible { graph.binary(Binary::Equal, number, Expr::ZERO) } else { Expr::ONE };
        sound = graph.and(sound, none);
    }
    for (value, min, max, nominal) in ranges {
        for (bound, outwards) in [(min, -1.0), (max, 1.0)].into_iter().filter(|(bound, _)| bound.is_finite()) {
            let edge = graph.constant(bound + outwards * SLACK * bound.abs().max(nominal.unwrap_or(0.0)));
            let (low, high) = if outwards < 0.0 { (edge, value) } else { (value, edge) };
            let inside = graph.binary(Binary::LessEq, low, high);
            sound = graph.and(sound, inside);
        }
    }
    sound
}

/// The model's `running`, if it is a variable.
pub(super) fn running(model: &Model) -> Option<Expr> {
    model.variable(RUNNING).map(|place| model.variables[place].value)
}

fn needing_unknowns(graph: &Graph, roots: &[Expr], estimated: impl Fn(usize) -> bool) -> ByExpr<bool> {
    graph.reading(roots, |symbol| match symbol {
        Symbol::Time | Symbol::Input(_) => false,
        Symbol::Parameter(j) => estimated(j as usize),
        _ => true,
    })
}

/// Whether `expr` follows from the data alone.
pub(super) fn is_given(problem: &Problem, expr: Expr) -> bool {
    let by_row = |j| problem.assumptions.unmeasured.iter().any(|own| own.parameter == j);
    let estimated = |j| by_row(j) || problem.unknowns.iter().any(|unknown| unknown.target == Target::Parameter(j));
    !needing_unknowns(&problem.model.graph, &[expr], estimated)[expr]
}

/// What can be checked on the data alone.
pub(super) struct Gate {
    running: Option<Expr>,
    /// The places of the fatal assertions.
    fatal: Vec<usize>,
}

impl Gate {
    pub fn new(model: &Model, shared: &[usize], runs: &[Run]) -> Self {
        let mut estimated = vec![false; model.parameters.len()];
        let own = runs.iter().flat_map(|run| model.select_all(Among::Parameters, &run.estimate).unwrap_or_default());
        own.chain(shared.iter().copied()).for_each(|j| estimated[j] = true);
        let parts = model.assertions.iter().flat_map(|own| own.shown.iter().map(|shown| shown.1).chain([own.holds]));
        let unknown = needing_unknowns(&model.graph, &Vec::from_iter(parts.chain(running(model))), |j| estimated[j]);
        let given = |expr| !unknown[expr];
        let on_data = |a: &Assertion| given(a.holds) && a.shown.iter().all(|shown| given(shown.1));
        let fatal = (0..model.assertions.len()).filter(|&a| model.assertions[a].fatal && on_data(&model.assertions[a]));
        Self { running: running(model).filter(|&expr| given(expr)), fatal: fatal.collect() }
    }

    /// Sets aside the shutdowns, and refuses inputs that break a fatal assertion. A lone row that does so, or one
    /// that is set aside, counts as missing instead.
    pub fn pass(
        &self,
        model: &Model,
        experiment: &mut Experiment,
        readings: &mut Readings,
        log: &mut ExclusionLog,
    ) -> Result<()> {
        let rows = experiment.drive.times.len();
        if let Some(i) = model.inputs.iter().position(|input| input.quantity.name == RUNNING) {
            let running: Vec<f64> = experiment.drive.inputs[i].iter().cycle().take(rows).map(|on| on.round()).collect();
            log.stop(&running, &mut experiment.measured);
        }
        let assertions: Vec<&Assertion> = self.fatal.iter().map(|&place| &model.assertions[place]).collect();
        let roots: Vec<Expr> = assertions.iter().map(|assertion| assertion.holds).chain(self.running).collect();
        if roots.is_empty() {
            return Ok(());
        }
        let values = on_data(model, experiment, &roots);
        if let Some(running) = values.get(assertions.len()) {
            log.stop(running, &mut experiment.measured);
        }
        let glitches = log.origin.timed && rows >= FEWEST_ROWS_FOR_A_GLITCH;
        for (assertion, holds) in assertions.into_iter().zip(values) {
            let broken = stretches_where(rows, |row| holds[row] == 0.0);
            let symbols = model.graph.symbols(&[assertion.holds]).into_iter();
            let inputs =
                symbols.filter_map(|symbol| if let Symbol::Input(i) = symbol { Some(i as usize) } else { None });
            let mut inputs: Vec<usize> = inputs.collect();
            for stretch in &broken {
                inputs.retain(|&i| readings.can_bridge(i, stretch));
                let mut counts = stretch.clone().filter(|&row| !log.aside[row]);
                let lone = glitches && stretch.len() == 1 && !inputs.is_empty();
                if let Some(row) = counts.next().filter(|_| !lone) {
                    let shown: Vec<Expr> = assertion.shown.iter().map(|shown| shown.1).collect();
                    let shown = on_data(model, experiment, &shown);
                    let when = log.when(&experiment.drive.times, row);
                    return Err(Error::input(failure(
                        (model, log),
                        assertion,
                        &when,
                        shown.iter().map(|values| values[row]),
                    ))
                    .at(log.place(row))
                    .hint("check the inputs and their units; if they are wrong only here, leave these rows out"));
                }
            }
            if !broken.is_empty() {
                inputs.into_iter().for_each(|i| readings.reject(i, broken.clone(), &mut experiment.drive));
            }
        }
        Ok(())
    }
}

/// `roots`, which need no state, at each row.
fn on_data(model: &Model, experiment: &Experiment, roots: &[Expr]) -> Vec<Vec<f64>> {
    on_rows(&model.graph, roots, &experiment.drive, &experiment.parameters, &[])
}

fn failure(
    (model, log): (&Model, &ExclusionLog),
    assertion: &Assertion,
    when: &str,
    values: impl Iterator<Item = f64>,
) -> String {
    let (units, shown) = (Units::new(model, [&log.origin]), assertion.shown.iter().zip(values));
    let shown = list(shown.map(|(shown, value)| format!("{} = {}", shown.0, units.quoted(model, shown, value))));
    let message = assertion.message.trim_end_matches('.');
    format!("an assertion fails at {when}: {message}{}", if shown.is_empty() { shown } else { format!(" ({shown})") })
}

impl Binding {
    /// Fails at the first row of experiment `e` in which a variable's `values` are no numbers.
    pub(crate) fn require_numbers(&self, e: usize, variables: &[&Variable], values: &[Vec<f64>]) -> Result<()> {
        let (log, times) = (&self.logs[e], &self.problem.experiments[e].drive.times);
        let first = |values: &[f64]| (0..values.len()).find(|&row| !values[row].is_finite() && !log.aside[row]);
        let broken =
            variables.iter().zip(values).filter_map(|(variable, values)| Some((first(values)?, &variable.quantity)));
        broken.min_by_key(|broken| broken.0).map_or(Ok(()), |(row, quantity)| {
            Err(Error::computation(format!(
                "`{}` is not a finite number at {}",
                quantity.name,
                log.when(times, row)
            ))
            .at(quantity.place.clone())
            .hint(
                "look for a division by zero, or a root, power or logarithm of a negative number; guard it with `if`",
            ))
        })
    }

    /// What a run of experiment `e` breaks, fatal things first. `run` gives expressions along it, and `sound` is what it
    /// gives for [`Self::sound`].
    pub(crate) fn broken(
        &self,
        e: usize,
        sound: &[f64],
        run: impl Fn(Vec<Expr>) -> Result<Vec<Vec<f64>>>,
    ) -> Result<Vec<Broken>> {
        let (model, log, times) = (&*self.problem.model, &self.logs[e], &self.problem.experiments[e].drive.times);
        let rows = || (0..times.len()).filter(|&row| !log.aside[row]);
        if rows().all(|row| sound[row] != 0.0) {
            return Ok(Vec::new());
        }
        let within = |when: String| if self.logs.len() == 1 { when } else { format!("{when} of {}", log.origin.name) };
        let when = |row: usize| within(log.when(times, row));
        let batch = (MOST_CELLS / times.len()).max(1);
        let mut assertions: Vec<&Assertion> = model.assertions.iter().collect();
        assertions.sort_by_key(|assertion| !assertion.fatal);
        let mut failed: Vec<(&Assertion, usize, usize)> = Vec::new();
        for assertions in assertions.chunks(batch) {
            for (&assertion, holds) in assertions.iter().zip(run(assertions.iter().map(|a| a.holds).collect())?) {
                let mut failing = rows().filter(|&row| holds[row] == 0.0);
                // A `for` loop or an array of components repeats one assertion.
                let repeated = failed.iter().any(|(earlier, ..)| earlier.place == assertion.place);
                failed.extend(failing.next().filter(|_| !repeated).map(|row| (assertion, row, failing.count())));
            }
        }
        let (mut broken, mut reported) = (Vec::new(), failed.iter().map(|failed| &failed.0.place).collect::<Vec<_>>());
        for (assertion, row, more) in failed.into_iter().take(MOST_REPORTED) {
            let shown: Vec<Expr> = assertion.shown.iter().map(|shown| shown.1).collect();
            let shown = if shown.is_empty() { Vec::new() } else { run(shown)? };
            let when = if more == 0 {
                when(row)
            } else {
                format!("{} and in {}", when(row), number::count(more, "later row"))
            };
            broken.push(Broken::assertion(
                assertion,
                failure((model, log), assertion, &when, shown.iter().map(|values| values[row])),
            ));
        }
        if !model.assertions.is_empty() {
            let breaches = run([Own::Breach, Own::BreachTime].map(|own| own.expr(&mut model.graph.clone())).to_vec())?;
            for row in rows().filter(|&row| breaches[0][row] > 0.0 && !log.aside[row.saturating_sub(1)]) {
                let assertion = &model.assertions[breaches[0][row] as usize - 1];
                if !reported.contains(&&assertion.place) && (assertion.fatal || broken.len() < MOST_REPORTED) {
                    reported.push(&assertion.place);
                    let when = within(log.about(breaches[1][row]));
                    broken.push(Broken::assertion(
                        assertion,
                        failure((model, log), assertion, &when, std::iter::empty()),
                    ));
                }
            }
            broken.sort_by_key(|broken| broken.fatal.is_none());
        }
        if !model.events.stops.is_empty() {
            let stopped = run(vec![Own::Stopped.expr(&mut model.graph.clone())])?.concat();
            broken.extend(rows().find(|&row| stopped[row] > 0.0).map(|row| {
                let message = model.events.stops[stopped[row] as usize - 1].message.clone();
                Broken { notice: RunNotice::Terminated { message, when: when(row) }.into(), fatal: None }
            }));
        }
        let most = broken.len() + MOST_REPORTED;
        for variables in ranged(model).collect::<Vec<_>>().chunks(batch) {
            for (variable, values) in variables.iter().zip(run(variables.iter().map(|v| v.value).collect())?) {
                let quantity = &variable.quantity;
                let excess = |row: usize| range::excess(quantity, values[row]);
                let size = rows().map(|row| values[row].abs()).fold(quantity.nominal.unwrap_or(0.0), f64::max);
                let worst = rows().max_by(|&a, &b| excess(a).total_cmp(&excess(b)));
                if let Some(row) = worst.filter(|&row| excess(row) > SLACK * size && broken.len() < most) {
                    let notice = RunNotice::OutOfRange(range::excursion(quantity, values[row], when(row))).into();
                    broken.push(Broken { notice, fatal: None });
                }
            }
        }
        Ok(broken)
    }
}
