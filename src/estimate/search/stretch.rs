//! The whole search. A long record is searched on its opening stretch, and only the last descent sees all of it.

use super::context::Context;
use super::direct::Descent;
use super::driver::{Candidate, Driver, Stage};
use super::refine::{self, Rough};
use super::{Minimum, Optimum};
use crate::base::{Error, Result};
use crate::estimate::Problem;
use crate::integrate::Cause;

/// A record is long from this many rows in one experiment. Its stretch has from `SHORTEST` to `LONGEST` rows.
const LONG: usize = 2000;
const SHORTEST: usize = 192;
const LONGEST: usize = 16_384;
/// A stretch is informative if every output varies in it by this share of its whole spread.
const INFORMATIVE: f64 = 0.25;
/// Another minimum is reported if its cost is within this factor.
const NEARLY_AS_GOOD: f64 = 1.2;

pub fn search(whole: &Context, thorough: bool) -> Result<Optimum> {
    let longest = whole.problem.experiments.iter().map(|experiment| experiment.drive.times.len()).max().unwrap_or(0);
    if longest < LONG || whole.is_static() {
        return explore(whole, whole, thorough).map(|(optimum, _)| optimum);
    }
    let lengths = std::iter::successors(Some(SHORTEST), |length| Some(length * 3 / 2));
    let mut lengths = lengths.take_while(|&length| length <= LONGEST.min(longest / 2));
    let on = |length: usize| {
        let opening = opening(whole.problem, length);
        explore(&Context::new(whole.compiled, &opening, whole.progress), whole, thorough)
    };
    let length = lengths.find(|&length| is_informative(whole.problem, length)).unwrap_or(LONGEST.min(longest));
    let first = on(length);
    if length >= LONGEST.min(longest)
        || whole.progress.is_cancelled()
        || first.as_ref().is_ok_and(|(_, (held, _))| *held)
    {
        return first.map(|(optimum, _)| optimum);
    }
    // The rest of the record disagrees with its opening, which may have hidden a better minimum.
    match (first, on((16 * length).min(LONGEST))) {
        (Ok((first, (_, before))), Ok((_, (_, after)))) if first.failure.is_none() && before <= after + 0.5 => {
            Ok(first)
        }
        (first, second) => second.or(first).map(|(optimum, _)| optimum),
    }
}

/// The optimum of the `whole` from a search of the `part`; whether the part's fit held for the whole; its objective.
fn explore(part: &Context, whole: &Context, thorough: bool) -> Result<(Optimum, (bool, f64))> {
    let complete = part.rows() == whole.rows();
    let mut driver = Driver::new(part);
    let finish = |candidate: &mut Candidate| {
        let rough = Rough {
            values: candidate.shot.values.clone(),
            trajectories: std::mem::take(&mut candidate.shot.trajectories),
            objective: (complete && candidate.converged()).then_some(candidate.shot.score.objective),
            nodes: candidate.nodes.clone().map(|nodes| super::exact::extended(whole, &candidate.shot.values, nodes)),
            path: candidate.path.clone(),
        };
        refine::refine(whole, rough)
    };
    let mut early = None;
    if !complete && !thorough && (driver.is_promising() || driver.stayed_near()) {
        // White residuals over thousands of rows leave no room for a twin that fits better.
        early = finish(&mut driver.found[0]).ok();
        let convincing = |(optimum, Descent { shot, .. }): &(Optimum, Descent)| {
            optimum.failure.is_none()
                && shot.score.share(whole) < 0.05
                && (driver.stayed_near() || shot.score.is_white(whole))
        };
        if !early.as_ref().is_some_and(convincing) {
            let before = driver.found[0].shot.values.clone();
            driver.pursue(false);
            early = early.filter(|_| driver.found[0].shot.values == before);
        }
    } else {
        driver.pursue(thorough);
    }
    if driver.found.is_empty() {
        return match driver.failure {
            Some(failure) if !matches!(failure.cause, Cause::Budget(_)) => Err(failure.explain(whole.system())),
            Some(_) => refine::from_guesses(whole).map(|optimum| (optimum, (false, f64::MAX))),
            None => Err(Error::cancelled()),
        };
    }
    let (mut optimum, mut descent) = early.map_or_else(|| finish(&mut driver.found[0]), Ok)?;
    let (mut winner, mut others) = (0, Vec::new());
    let ratio = |objective: f64, best: f64, context: &Context| ((objective - best) / context.count()).exp();
    for number in 1..driver.found.len() {
        let (other, best) = (&driver.found[number], &driver.found[0]);
        let cost_ratio = ratio(other.shot.score.objective, best.shot.score.objective, part);
        // Points of one flat valley are not other minima: they are reported as undetermined.
        if !other.converged()
            || cost_ratio > NEARLY_AS_GOOD
            || (cost_ratio < 1.0 + 1.0 / part.count() && driver.is_flat(&best.shot))
        {
            continue;
        }
        if complete {
            others.push((other.shot.values.clone(), descent.shot.score.objective + cost_ratio.ln() * part.count()));
        } else if let Ok(mut rival) = finish(&mut driver.found[number]) {
            let change: Vec<f64> = rival.0.values.iter().zip(&optimum.values).map(|(a, b)| a - b).collect();
            if rival.0.failure.is_none() && super::step::effect(&descent.shot.triangle, &change) > 4.0 {
                if rival.1.shot.score.objective < descent.shot.score.objective - 0.5 {
                    (rival, (optimum, descent), winner) = ((optimum, descent), rival, number);
                }
                others.push((rival.0.values, rival.1.shot.score.objective));
            }
        }
    }
    let minima = others.into_iter().map(|(values, objective)| Minimum {
        values,
        cost_ratio: ratio(objective, descent.shot.score.objective, whole),
    });
    optimum.other_minima = minima.filter(|minimum| minimum.cost_ratio <= NEARLY_AS_GOOD).collect();
    optimum.exhausted = driver.exhausted;
    let best = &driver.found[winner];
    optimum.route = route(best, driver.attempts, (!complete).then(|| part.rows()));
    if whole.progress.is_cancelled() {
        optimum.failure = Some("the search was interrupted".into());
    }
    let outputs =
        descent.shot.score.misfits.iter().zip(&whole.readings).zip(best.shot.score.misfits.iter().zip(&part.readings));
    let alike = outputs
        .into_iter()
        .all(|((all, of_all), (some, of_some))| all.squares * of_some.count <= 4.0 * some.squares * of_all.count);
    let held = optimum.failure.is_none() && (alike || descent.shot.score.share(whole) < 0.02);
    Ok((optimum, (held, descent.shot.score.objective)))
}

fn route(best: &Candidate, attempts: usize, stretch: Option<usize>) -> String {
    let how = match (best.stage, &best.nodes) {
        (_, Some(_)) => "by relaxing the model onto the data, then multiple shooting,",
        (Stage::Loose | Stage::Tight, _) => "by relaxing the model onto the data, then direct quasilinearization,",
        _ => "by direct quasilinearization",
    };
    let from = match (best.stage, best.round) {
        (Stage::Twin, _) => "near another minimum",
        (_, 0) => "the guess",
        _ => "a restart",
    };
    let attempts = if attempts > 1 { format!("; the best of {attempts} attempts") } else { String::new() };
    let stretch = stretch.map_or(String::new(), |rows| format!("; searched on the first {rows} rows, finished on all"));
    format!("{how} from {from}{attempts}{stretch}")
}

/// The problem with each experiment cut to its first rows.
fn opening(problem: &Problem, rows: usize) -> Problem {
    let cut = |column: &Vec<f64>| column[..rows.min(column.len())].to_vec();
    let experiment = |whole: &crate::estimate::Experiment| crate::estimate::Experiment {
        name: whole.name.clone(),
        drive: crate::integrate::Drive {
            times: cut(&whole.drive.times),
            inputs: whole.drive.inputs.iter().map(cut).collect(),
            hold: whole.drive.hold,
        },
        measured: whole.measured.iter().map(cut).collect(),
        parameters: whole.parameters.clone(),
        start: whole.start.clone(),
    };
    let experiments = problem.experiments.iter().map(experiment).collect();
    Problem {
        model: problem.model.clone(),
        outputs: problem.outputs.clone(),
        experiments,
        unknowns: problem.unknowns.clone(),
        accuracy: problem.accuracy,
    }
}

fn is_informative(problem: &Problem, rows: usize) -> bool {
    // The count and the variance of a column over the first rows of all experiments, from a sample of them.
    let summary = |column: &dyn Fn(usize) -> Vec<f64>| {
        let values: Vec<f64> =
            (0..problem.experiments.len()).flat_map(column).filter(|value| !value.is_nan()).collect();
        let mean = values.iter().sum::<f64>() / values.len().max(1) as f64;
        (values.len(), values.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / values.len().max(1) as f64)
    };
    let sample = |column: &[f64], rows: usize| {
        column.iter().take(rows).step_by(1 + rows.min(column.len()) / 4096).copied().collect()
    };
    (0..problem.outputs.len()).all(|output| {
        let over = |rows| summary(&|experiment| sample(&problem.experiments[experiment].measured[output], rows));
        let ((count, variance), (total, whole)) = (over(rows), over(usize::MAX));
        count >= (10 * problem.unknowns.len()).min(total / 4) && variance >= INFORMATIVE.powi(2) * whole
    })
}
