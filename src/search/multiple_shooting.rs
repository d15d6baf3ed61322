//! Bock's multiple shooting, for models whose errors grow too fast for one run through the record.
//!
//! The states at the nodes are unknowns too, and each step closes the gaps between the segments as far as the linear
//! model can. A step is accepted if the one after it is shorter, a test that needs no weight between gaps and misfit.

use super::Iterate;
use super::coordinates::Coordinates;
use super::trust_region::{Descent, Goal, Stop, budget};
use crate::problem::{Evaluation, Evaluator, Point, Request, Unsolved, Warm, Workspace};

/// A gap is closed at this share of its state's scale: the first for an answer, the second for the search.
const CLOSED: f64 = 1e-5;
const NEARLY_CLOSED: f64 = 1e-3;
/// With wider gaps the misfit is not the model's.
const OPEN: f64 = 1e-2;
/// Any step is accepted that narrows the widest gap to this share.
const NARROWED: f64 = 0.3;
/// The share of the full step is divided by the first after a failure, down to the second, and multiplied by the third
/// after a success.
const SHRINKING: f64 = 3.0;
const LEAST_SHARE: f64 = 0.01;
const GROWTH: f64 = 4.0;
/// A share s of the full step is accepted if it cuts the effect of the next by this times s.
const MONOTONICITY: f64 = 0.25;
const MOST_PASSES: usize = 30;

/// The full step from one point.
pub struct Move {
    values: Vec<f64>,
    nodes: Vec<Vec<f64>>,
    /// The sum of the squares by which it moves the whitened outputs.
    pub effect: f64,
}

impl Move {
    pub fn new(evaluator: &Evaluator, coordinates: &Coordinates, from: &Evaluation) -> Self {
        let (step, values) = coordinates.full_step(&from.point.values, &from.qr);
        let follow = from.continuity.as_ref().map(|own| own.follow(evaluator, &from.score, &step.change));
        let (nodes, effect) = follow.unwrap_or((Vec::new(), step.predicted));
        Self { values, nodes, effect }
    }

    /// Where this share of it leads.
    fn taken(&self, from: &Point, share: f64) -> Point {
        let between = |(from, to): (&f64, &f64)| if share == 1.0 { *to } else { from + share * (to - from) };
        let mut point = from.moved_to(from.values.iter().zip(&self.values).map(between).collect());
        for (nodes, changes) in point.nodes.iter_mut().zip(&self.nodes) {
            for (node, changes) in nodes.values.iter_mut().zip(changes.chunks_exact(nodes.scales.len())) {
                node.iter_mut().zip(changes).for_each(|(value, change)| *value += share * change);
            }
        }
        point
    }
}

fn gap(evaluation: &Evaluation) -> f64 {
    evaluation.continuity.as_ref().map_or(0.0, |continuity| continuity.gap)
}

/// Whether its segments meet, so that its score is the model's.
pub fn is_continuous(evaluation: &Evaluation) -> bool {
    gap(evaluation) <= OPEN
}

/// Iterates until the gaps are closed and the full step has less effect than the goal's tolerance.
pub fn descend(
    evaluator: &Evaluator,
    workspace: &mut Workspace,
    mut here: Evaluation,
    coordinates: &Coordinates,
    goal: Goal,
    path: &mut Vec<Iterate>,
) -> Descent {
    let (mut next, mut share, mut passes) = (Move::new(evaluator, coordinates, &here), 1.0, 0..MOST_PASSES);
    let closed = if here.level.can_answer() { CLOSED } else { NEARLY_CLOSED };
    let stop = loop {
        if gap(&here) < closed && next.effect <= goal.tolerance + here.score.floor {
            break Stop::PredictedReduction;
        } else if share < LEAST_SHARE / SHRINKING {
            break Stop::Stalled;
        } else if passes.next().is_none() || workspace.effort > goal.effort {
            break Stop::OutOfPasses;
        }
        let request = Request {
            warm: Warm::Steps,
            budget: Some(budget(&here.point)),
            series: goal.series,
            ..Request::at(here.level)
        };
        let outcome = evaluator.evaluate(workspace, next.taken(&here.point, share), request);
        // Within a standard error of the minimum the step's length is no more than noise.
        let enough = ((1.0 - MONOTONICITY * share) * next.effect).max(1.0);
        match outcome.map(|new| (Move::new(evaluator, coordinates, &new), new)) {
            Ok((after, new)) if after.effect < enough || gap(&new) < NARROWED * gap(&here) => {
                path.push(Iterate { values: new.point.values.clone(), sse: new.score.sse() });
                (here, next, share) = (new, after, f64::min(GROWTH * share, 1.0));
            }
            Err(Unsolved::Cancelled) => break Stop::Cancelled,
            _ => share /= SHRINKING,
        }
    };
    Descent { end: here, stop, predicted: next.effect, beyond: next.values, rate: None }
}
