//! The direct stage: quasilinearization about trajectories that obey the model, within a trust region.

use super::Iterate;
use super::coordinates::Coordinates;
use super::shooting::{Request, Shooter, Shot};
use crate::integrate::{Cause, Failure};

/// No step multiplies an unknown by more than ten.
pub const LARGEST_RADIUS: f64 = 2.3;
/// A step shorter than this keeps the last mesh, and one longer than `COLD_STEP` has no use for the last solution.
const FOLLOWING_STEP: f64 = 0.25;
const COLD_STEP: f64 = 1.5;
/// Where no step gains, as on a kink, a point is a minimum if less than this is promised: a third of a standard error.
const STUCK_PROMISE: f64 = 0.1;

/// When to stop. Promises are decreases of −2·log likelihood, so 1e-4 is 1% of a standard error.
#[derive(Clone, Copy)]
pub struct Goal<'a> {
    pub promise: f64,
    pub passes: usize,
    pub effort: f64,
    /// Give up on slow progress while the fit is poor, since other attempts may do better.
    pub impatient: bool,
    /// A minimum that is known already, where the descent can stop.
    pub known: Option<&'a [f64]>,
    pub series: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Ending {
    Converged,
    /// It was about to reach the known minimum.
    Repeated,
    Stalled,
    Exhausted,
    Cancelled,
}

pub struct Descent {
    pub shot: Shot,
    pub ending: Ending,
    /// Where the full step from the end leads.
    pub beyond: Vec<f64>,
}

pub fn start(shooter: &mut Shooter, values: &[f64], level: usize, budget: Option<usize>) -> Result<Shot, Failure> {
    shooter.shoot(values, Request { level, from: None, ceiling: None, budget, series: false })
}

/// Descends from `shot`, and adds each point that it accepts to `path`.
pub fn descend(
    shooter: &mut Shooter,
    mut shot: Shot,
    coordinates: &mut Coordinates,
    goal: Goal,
    path: &mut Vec<Iterate>,
) -> Descent {
    let context = shooter.context;
    let (mut radius, mut rejections, mut rebased) = (1.0, 0, false);
    let (mut objectives, mut last_promise) = (vec![shot.score.objective], f64::INFINITY);
    loop {
        coordinates.adapt(&shot.values, &shot.triangle);
        let (full, beyond) = coordinates.full_step(&shot.values, &shot.triangle);
        let cost = shot.triangle.sum_of_squares();
        // Gains below this are lost in the errors of the sum of squares itself.
        let noise = 1e-7 + shot.score.floor + 1e-2 * (shot.score.floor * cost / context.count()).sqrt();
        let slow =
            objectives.len() > 5 && objectives[objectives.len() - 6] - shot.score.objective < 0.1 * context.count();
        let ending = if full.promise <= goal.promise + shot.score.floor
            || (full.promise < noise && (rejections > 0 || full.promise >= last_promise))
            || (rejections >= 4 && full.promise < STUCK_PROMISE + 100.0 * shot.score.floor)
        {
            Some(Ending::Converged)
        } else if goal.known.is_some_and(|known| {
            coordinates.distance(known, &beyond) < 0.03 && coordinates.distance(known, &shot.values) < 0.3
        }) {
            Some(Ending::Repeated)
        } else if radius < 1e-10
            || full.promise.is_nan()
            || (goal.impatient && slow && shot.score.share(context) > 0.1 && full.promise > 0.02 * cost)
        {
            Some(Ending::Stalled)
        } else {
            (objectives.len() > goal.passes || shooter.effort() > goal.effort).then_some(Ending::Exhausted)
        };
        if let Some(ending) = ending {
            return Descent { shot, ending, beyond };
        }
        let plain = if full.promise < 0.1 * cost { &full.pinned[..] } else { &[] };
        let (step, trial) = coordinates.step(&shot.values, &shot.triangle, (radius, 0.0), plain);
        let work = shot.trajectories.iter().map(|trajectory| trajectory.work).max().unwrap_or(0);
        let request = Request {
            level: shot.level,
            from: (step.length < COLD_STEP).then_some((&shot.trajectories, step.length < FOLLOWING_STEP)),
            ceiling: Some((&shot.score.weights, cost + noise)),
            budget: Some(3000 + 10 * work),
            series: goal.series,
        };
        match shooter.shoot(&trial, request) {
            Ok(new)
                if new.score.cost(context, &shot.score.weights)
                    < cost + if step.promise < noise { noise } else { 0.0 } =>
            {
                let ratio = if step.promise < noise {
                    1.0
                } else {
                    (cost - new.score.cost(context, &shot.score.weights)) / step.promise
                };
                if ratio < 0.25 {
                    radius = step.length / 2.0;
                } else if ratio > 0.75 {
                    radius = radius.max(2.0 * step.length).min(LARGEST_RADIUS);
                }
                path.push(Iterate { values: trial, sse: new.score.sse() });
                shooter.recycle(std::mem::replace(&mut shot, new));
                (rejections, rebased, last_promise) = (0, false, full.promise);
            }
            Err(Failure { cause: Cause::Cancelled, .. }) => return Descent { shot, ending: Ending::Cancelled, beyond },
            _ if rejections > 0 && step.length < 0.01 && !rebased && context.system().layout.unknowns > 0 => {
                // The fault may lie with this point's own run, whose Newton iterations were cut short.
                let again = Request { from: Some((&shot.trajectories, true)), ceiling: None, ..request };
                shot = shooter.shoot(&shot.values, again).unwrap_or(shot);
                rebased = true;
            }
            _ => (radius, rejections) = (step.length / 4.0, rejections + 1),
        }
        objectives.push(shot.score.objective);
    }
}
