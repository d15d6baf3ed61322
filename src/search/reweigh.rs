//! The step that allows for its own effect on the weights.
//!
//! Where each output has a noise of its own, a step that fits one of them better gives it more weight, and so calls for a
//! further step. With the weights held in each, the descent creeps. The linear model says how they will change, so that
//! iteration is carried out on it, with no run of the model.

use std::borrow::Cow;

use super::curvature::curved;
use super::step::Step;
use crate::linalg::BlockQr;
use crate::problem::{Evaluation, Evaluator, Score};

/// A shift of the weights by a share δ moves the minimum by at most δ² for each reading, in units of the deviance. They have
/// settled once that is this share of what the step predicts, which is a tenth of its length.
const SETTLED: f64 = 0.01;
const MOST_ROUNDS: usize = 16;

/// What `step` makes of the problem at a point, and the score with the weights that it is for, unless those are the point's.
pub fn step(
    evaluator: &Evaluator,
    at: &Evaluation,
    step: impl Fn(&BlockQr) -> (Step, Vec<f64>),
) -> ((Step, Vec<f64>), Option<Score>) {
    let (mut taken, mut weighed) = (step(&curved(&at.point, &at.qr)), None::<Score>);
    for _ in 0..MOST_ROUNDS {
        let Some(weights) = evaluator.weights_after(at, &taken.0.change) else { break };
        let factors = weights.iter().zip(&weighed.as_ref().unwrap_or(&at.score).weights).map(|(new, old)| new / old);
        let (least, most) = factors.fold((f64::INFINITY, 0.0), |(least, most), own| (own.min(least), own.max(most)));
        if (most / least - 1.0).powi(2) * evaluator.count() <= SETTLED * taken.0.predicted {
            break;
        }
        let score = weighed.insert(Score { weights, ..at.score.clone() });
        taken = step(&curved(&at.point, &evaluator.restack(at, score)));
    }
    (taken, weighed)
}

/// The problem at a point with the weights that a step was for. Only gradients with like weights tell the curvature.
pub fn problem<'q>(evaluator: &Evaluator, at: &'q Evaluation, weighed: Option<&Score>) -> Cow<'q, BlockQr> {
    weighed.map_or(Cow::Borrowed(&at.qr), |score| Cow::Owned(evaluator.restack(at, score)))
}
