//! From a minimum of a coarse discretisation to the model's own.
//!
//! No tolerance says how finely a model must be solved for a fit: that depends on the noise. So the accuracy is
//! raised, level by level, until a level moves the estimates by only a fraction of a standard error. What error is
//! left is then some tens of times smaller still.

use super::context::Context;
use super::coordinates::Coordinates;
use super::direct::{self, Descent, Ending, Goal};
use super::exact::{self, Nodes};
use super::shooting::{Request, Series, Shooter};
use super::{Iterate, Optimum};
use crate::base::{Progress, Result};
use crate::estimate::Noise;
use crate::integrate::{Accuracy, Cause, Failure, Trajectory};

/// A level is the last if it promises less than this, which is half a standard error,
const SETTLED_PROMISE: f64 = 0.25;
/// and changes the sum of squares by less than this share.
const SETTLED_COST: f64 = 2e-3;
const FINEST: usize = Accuracy::LADDER.len() - 1;

/// Where refinement starts.
pub struct Rough {
    pub values: Vec<f64>,
    pub trajectories: Vec<Trajectory>,
    /// The objective there, if it is a minimum of these very data at the coarsest level.
    pub objective: Option<f64>,
    pub nodes: Option<Vec<Nodes>>,
    pub path: Vec<Iterate>,
}

/// One descent from the problem's guesses.
pub fn from_guesses(context: &Context) -> Result<Optimum> {
    let rough =
        Rough { values: context.guesses(), trajectories: Vec::new(), objective: None, nodes: None, path: Vec::new() };
    let (optimum, _) = refine(context, rough)?;
    Ok(Optimum { route: "by direct quasilinearization from the guess".into(), ..optimum })
}

/// The optimum, without its route, and the last descent.
pub fn refine(context: &Context, rough: Rough) -> Result<(Optimum, Descent)> {
    let (mut optimum, mut descent, mut nodes) = climb(context, rough)?;
    // Relative noise goes with the model's values, for which the readings have stood in so far.
    for _ in (0..8).filter(|_| context.problem.outputs.iter().any(|output| output.noise == Noise::Relative)) {
        let mut reweighted = Context::new(context.compiled, context.problem, context.progress);
        reweighted.size_by(|experiment, output| &optimum.outputs[experiment].values[output]);
        let (steps, trajectories) = (optimum.path.len(), std::mem::take(&mut descent.shot.trajectories));
        let rough = Rough {
            values: optimum.values.clone(),
            trajectories,
            objective: None,
            nodes,
            path: std::mem::take(&mut optimum.path),
        };
        (optimum, descent, nodes) = climb(&reweighted, rough)?;
        if optimum.path.len() <= steps + 1 || optimum.failure.is_some() {
            break;
        }
    }
    Ok((optimum, descent))
}

fn climb(context: &Context, rough: Rough) -> Result<(Optimum, Descent, Option<Vec<Nodes>>)> {
    let Rough { mut values, mut trajectories, mut objective, mut nodes, mut path } = rough;
    let explain = |failure: Failure| failure.explain(context.system());
    let mut shooter = Shooter::new(context);
    let mut coordinates = Coordinates::new(context, &values, &trajectories);
    let mut level = if context.is_static() { FINEST } else { usize::from(objective.is_some()) };
    let (promise, passes) = if context.is_static() { (1e-13, 2000) } else { (1e-4, 200) };
    let mut effort = 0.0;
    let mut descent = loop {
        let last = level > 0;
        let goal = Goal {
            promise: if last { promise } else { 1e-2 },
            passes,
            effort: f64::MAX,
            impatient: false,
            known: None,
            series: last,
        };
        let mut descend = || -> std::result::Result<(Descent, bool), Failure> {
            if let Some(joints) = nodes.clone() {
                let before = path.len();
                let (descent, joints) =
                    exact::descend(context, &values, joints, (level, goal.promise, last), &mut path, &mut effort)?;
                nodes = Some(joints);
                return Ok((descent, path.len() <= before + 1));
            }
            let request =
                Request { level, from: Some((&trajectories, false)), ceiling: None, budget: None, series: last };
            let shot = shooter.shoot(&values, request)?;
            trajectories = Vec::new();
            if path.is_empty() {
                path.push(Iterate { values: values.clone(), sse: shot.score.sse() });
            }
            let (full, beyond) = coordinates.full_step(&shot.values, &shot.triangle);
            let settled = full.promise < SETTLED_PROMISE;
            // So short a step is taken along the slopes, with no further run.
            if last && settled && !context.is_static() && coordinates.distance(&values, &beyond) < 1e-3 {
                return Ok((Descent { shot, ending: Ending::Converged, beyond }, true));
            }
            Ok((direct::descend(&mut shooter, shot, &mut coordinates, goal, &mut path), settled))
        };
        let (mut descent, settled) = match descend() {
            Ok((descent, _)) if descent.ending == Ending::Cancelled && descent.shot.series.is_none() => {
                values = descent.shot.values;
                break interrupted(context, &values, nodes.clone())?;
            }
            Err(Failure { cause: Cause::Cancelled, .. }) => break interrupted(context, &values, nodes.clone())?,
            outcome => outcome.map_err(explain)?,
        };
        let score = &descent.shot.score;
        let steady = objective
            .is_some_and(|before| (before - score.objective).abs() < SETTLED_COST * context.count() + SETTLED_PROMISE);
        let failed = descent.ending == Ending::Cancelled || (descent.ending != Ending::Converged && level >= 2);
        if last && (level == FINEST || failed || (settled && steady && descent.ending == Ending::Converged)) {
            break descent;
        }
        (objective, level) = (Some(score.objective), level + 1);
        values = if descent.ending == Ending::Converged
            && nodes.is_none()
            && coordinates.distance(&descent.shot.values, &descent.beyond) < 1e-2
        {
            descent.beyond
        } else {
            descent.shot.values
        };
        trajectories = std::mem::take(&mut descent.shot.trajectories);
    };
    let mut series: Vec<Series> = descent.shot.series.take().unwrap_or_default();
    let mut values = descent.shot.values.clone();
    if descent.ending == Ending::Converged
        && nodes.is_none()
        && coordinates.distance(&values, &descent.beyond) < 1e-3
        && !context.is_static()
    {
        let change: Vec<f64> = descent.beyond.iter().zip(&values).map(|(to, from)| to - from).collect();
        series.iter_mut().for_each(|series| series.shift(&change));
        values.clone_from(&descent.beyond);
    }
    let (outputs, watched) = series.into_iter().map(|series| (series.outputs, series.watched)).unzip();
    let optimum = Optimum {
        values,
        failure: failure(context, &descent),
        iterations: path.len().saturating_sub(1),
        path,
        route: String::new(),
        exhausted: false,
        other_minima: Vec::new(),
        outliers: Vec::new(),
        outputs,
        watched,
    };
    Ok((optimum, descent, nodes))
}

/// An interrupted search still shows its best point, which takes one run that cannot be cancelled.
fn interrupted(context: &Context, values: &[f64], nodes: Option<Vec<Nodes>>) -> Result<Descent> {
    let unheard = Progress::default();
    let context = &Context::new(context.compiled, context.problem, &unheard);
    let shot = match nodes {
        Some(nodes) => exact::descend(context, values, nodes, (0, f64::MAX, true), &mut Vec::new(), &mut 0.0)
            .map(|(descent, _)| descent.shot),
        None => Shooter::new(context)
            .shoot(values, Request { level: 0, from: None, ceiling: None, budget: None, series: true }),
    };
    let shot = shot.map_err(|failure| failure.explain(context.system()))?;
    Ok(Descent { shot, ending: Ending::Cancelled, beyond: values.to_vec() })
}

fn failure(context: &Context, descent: &Descent) -> Option<String> {
    let sizes = Coordinates::new(context, &descent.shot.values, &[]).sizes(&descent.shot.values);
    let motion = |j: usize| (descent.beyond[j] - descent.shot.values[j]).abs() / sizes[j];
    let restless = (0..sizes.len())
        .max_by(|&a, &b| motion(a).total_cmp(&motion(b)))
        .map_or("", |j| &context.problem.unknowns[j].name);
    let advice = "Better guesses, bounds (`min = 0` where it holds) or fewer unknowns would help";
    match descent.ending {
        Ending::Converged | Ending::Repeated => None,
        Ending::Cancelled => Some("the search was interrupted".into()),
        Ending::Stalled => Some(format!(
            "no step improves the fit, though its slope says that `{restless}` should still move. {advice}"
        )),
        Ending::Exhausted => Some(format!("`{restless}` was still moving when the iterations ran out. {advice}")),
    }
}
