//! The mirror images of a point: values far from it that may fit exactly as well, and that few starts would meet.
//!
//! Two lags in a row can exchange their rates, as the absorption and the elimination of a drug do, and leave the output
//! as it is but for a gain. A parameter that is only squared can have either sign.

use super::MOST_SCANNED;
use crate::graph::{Expr, Graph, Symbol};
use crate::problem::{Evaluation, Evaluator, Point, Target, Workspace};
use crate::search::record::NEARLY_AS_GOOD;
use crate::search::{regularised, trust_region};

/// The images of `best` from which the linear model foresees nearly as good a fit, each with that deviance.
pub fn starts(
    evaluator: &Evaluator,
    workspace: &mut Workspace,
    best: &Evaluation,
    budget: usize,
) -> Vec<(f64, Vec<f64>)> {
    let bar = best.score.deviance + evaluator.count() * NEARLY_AS_GOOD.ln();
    let outlook = |image: Vec<(usize, f64)>| {
        let mut start = Point::at(best.point.values.clone());
        image.into_iter().for_each(|(j, value)| start.values[j] = value);
        let Evaluation { point, score, qr, .. } =
            trust_region::start(evaluator, workspace, start, best.level, Some(budget)).ok()?;
        // A divisor that must shrink tenfold is foreseen far below zero, so the step heeds no bound.
        let deviance =
            score.deviance - evaluator.likelihood.gain(&score, qr.reduction(&regularised(evaluator, &qr).solve()));
        (deviance < bar).then_some((deviance, point.values))
    };
    images(evaluator, &best.point.values).into_iter().take(MOST_SCANNED).filter_map(outlook).collect()
}

/// Each image, as the unknowns that it changes and their values.
fn images(evaluator: &Evaluator, values: &[f64]) -> Vec<Vec<(usize, f64)>> {
    let unknowns = &evaluator.problem.unknowns;
    let is_parameter = |&j: &usize| matches!(unknowns[j].target, Target::Parameter(_));
    let parameters = Vec::from_iter((0..unknowns.len()).filter(is_parameter));
    let flipped = parameters.iter().filter(|&&j| values[j] * unknowns[j].guess < 0.0).map(|&j| (j, -values[j]));
    let mut images = Vec::from_iter(flipped.clone().map(|one| vec![one]));
    images.extend((images.len() > 1).then(|| flipped.collect()));
    images.extend(exchanges(evaluator, &parameters, values));
    images.retain(|image| image.iter().all(|&(j, value)| (unknowns[j].min..=unknowns[j].max).contains(&value)));
    images
}

/// For each hidden state of a linear model that feeds another and is not fed by it, the values that exchange their rates.
fn exchanges(evaluator: &Evaluator, parameters: &[usize], values: &[f64]) -> Vec<Vec<(usize, f64)>> {
    let problem = evaluator.problem;
    if !evaluator.system().linear || !evaluator.measured_by.contains(&None) {
        return Vec::new();
    }
    let mut graph = problem.model.graph.clone();
    let derivatives = Vec::from_iter(problem.model.states.iter().map(|state| state.derivative));
    let rows =
        graph.jacobian(&derivatives, |symbol| if let Symbol::State(i) = symbol { Some(i as usize) } else { None });
    let slope = |i: usize, j: usize| Some(rows[i].iter().find(|entry| entry.0 == j)?.1);
    let links = rows.iter().enumerate().flat_map(|(fed, row)| row.iter().map(move |entry| (entry.0, fed)));
    let links = links.filter(|&(feeds, fed)| evaluator.measured_by[feeds].is_none() && slope(feeds, fed).is_none());
    let mut pairs = Vec::from_iter(links.filter_map(|(feeds, fed)| Some([slope(feeds, feeds)?, slope(fed, fed)?])));
    pairs.retain(|[first, second]| first != second);
    pairs.sort_unstable();
    pairs.dedup();
    pairs.into_iter().filter_map(|rates| exchange(evaluator, (&graph, rates), parameters, values)).collect()
}

/// Each of the two `rates` is moved by a parameter that acts on it alone, as if it went with a power of that.
fn exchange(
    evaluator: &Evaluator,
    (graph, rates): (&Graph, [Expr; 2]),
    parameters: &[usize],
    values: &[f64],
) -> Option<Vec<(usize, f64)>> {
    let at = |values: &[f64]| {
        let given = evaluator.settings[0].at(evaluator.problem, values).parameters;
        graph.evaluate(&rates, |symbol| if let Symbol::Parameter(j) = symbol { given[j as usize] } else { f64::NAN })
    };
    let now = at(values);
    let moved = |own: usize| {
        parameters.iter().find_map(|&j| {
            let mut doubled = values.to_vec();
            doubled[j] *= 2.0;
            let (then, other) = (at(&doubled), 1 - own);
            let power =
                Some((then[own] / now[own]).log2()).filter(|&power| power != 0.0 && then[other] == now[other])?;
            Some((j, values[j] * (now[other] / now[own]).powf(power.recip())))
        })
    };
    Some(vec![moved(0)?, moved(1)?])
}
