//! One run of a model through a record, with bands from an earlier fit.

use std::sync::Arc;

use super::series::series;
use super::{Covariance, Simulation, Trace};
use crate::base::{Progress, Result};
use crate::graph::Expr;
use crate::integrate::Hold;
use crate::language::Model;
use crate::problem::{Problem, Run, Settings, Target, Unknown, bind, linearise, simulate};

/// Simulates `model` at the times of `run`, whose record needs no column but the inputs.
///
/// `earlier` must have a row and a column for each of its names.
pub fn predict(
    model: Arc<Model>,
    mut run: Run,
    hold: Hold,
    earlier: Option<&Covariance>,
    progress: &Progress,
) -> Result<Simulation> {
    run.record.columns.retain(|column| model.has_input(&column.name));
    run.estimate.clear();
    let mut binding = bind(model, vec![run], &Settings { hold, ..Settings::default() }, progress)?;
    let model = binding.problem.model.clone();
    let variables: Vec<_> = model.shown().into_iter().map(|place| &model.variables[place]).collect();
    let mut roots: Vec<Expr> = variables.iter().map(|variable| variable.value).collect();
    let values = binding.problem.guesses();

    roots.push(binding.sound);
    let mut run = simulate(&binding.problem, 0, &values, &roots, progress).map_err(|error| binding.date(error))?;
    let mut warnings = binding.logs[0].warnings.clone();
    let again = |roots: Vec<Expr>| simulate(&binding.problem, 0, &values, &roots, progress);
    for broken in binding.broken(0, &run.pop().unwrap_or_default(), again)? {
        if let Some(error) = broken.fatal {
            return Err(error);
        }
        warnings.push(broken.notice);
    }
    binding.require_numbers(0, &variables, &run)?;
    let mut traces: Vec<Trace> = variables.iter().zip(run).map(|(v, values)| Trace::new(&v.quantity, values)).collect();
    if let Some(earlier) = earlier {
        add_bands(&mut binding.problem, &values, traces.iter_mut().collect(), earlier, progress)?;
    }
    Ok(Simulation { origin: binding.origin(0), series: series(&binding, 0, traces), warnings })
}

/// Gives the `traces` of some variables the bands that follow from an earlier fit. Its unknowns become those of
/// `problem`, which has one experiment; those that it had are fixed at `values`.
pub(super) fn add_bands(
    problem: &mut Problem,
    values: &[f64],
    traces: Vec<&mut Trace>,
    earlier: &Covariance,
    progress: &Progress,
) -> Result<()> {
    let (model, experiment) = (&*problem.model, &mut problem.experiments[0]);
    for (unknown, &value) in problem.unknowns.drain(..).zip(values) {
        match unknown.target {
            Target::Parameter(j) => experiment.parameters[j] = value,
            Target::State(i) => experiment.start[i] = Some(value),
        }
    }
    let parameters = earlier.parameters.iter().map(|name| {
        let j = model.parameters.iter().position(|parameter| parameter.quantity.name == *name)?;
        Some((&model.parameters[j].quantity, Target::Parameter(j), experiment.parameters[j]))
    });
    let states = earlier.states.iter().map(|name| {
        let i = model.states.iter().position(|state| model.variables[state.variable].quantity.name == *name)?;
        Some((&model.variables[model.states[i].variable].quantity, Target::State(i), experiment.start[i]?))
    });
    let mut places = Vec::new();
    for (place, found) in parameters.chain(states).enumerate() {
        let Some((quantity, target, guess)) = found else { continue };
        let (name, min, max, nominal) = (quantity.name.clone(), quantity.min, quantity.max, quantity.nominal);
        problem.unknowns.push(Unknown { name, target, experiment: Some(0), guess, min, max, nominal });
        places.push(place);
    }
    let value = |name: &str| model.variable(name).map(|place| model.variables[place].value);
    let formula = |name: &str| value(earlier.noise.iter().find(|noise| noise.name == name)?.variable.as_ref()?);
    let mut roots = Vec::from_iter(traces.iter().map(|trace| value(&trace.name).unwrap_or(Expr::ZERO)));
    roots.extend(traces.iter().filter_map(|trace| formula(&trace.name)));
    let run = linearise(problem, 0, &problem.guesses(), &roots, progress)?;
    let mut formulas = run.values[traces.len()..].iter();
    for (trace, slopes) in traces.into_iter().zip(&run.slopes) {
        let deviations = formula(&trace.name).and_then(|_| formulas.next());
        trace.add_bands(slopes, &places, earlier, deviations.map_or(&[], |own| own));
    }
    Ok(())
}
