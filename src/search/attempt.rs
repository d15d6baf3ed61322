//! One attempt: from a start to a minimum, or to where it is clear that it will bring nothing new.

use std::sync::OnceLock;

use super::accuracy::descend;
use super::coordinates::Coordinates;
use super::excerpt::Excerpt;
use super::filtered::Filtered;
use super::multiple_shooting;
use super::trust_region::{self, Descent, Goal, Known, Stop};
use super::{Iterate, collocation, nodes};
use crate::integrate::Function;
use crate::problem::{Evaluation, Evaluator, Level, Point, Request, Unsolved, Workspace};

/// A tenth of a standard error. A static model is cheap, and its narrow valleys need more.
const TOLERANCE: f64 = 1e-2;
const STATIC_TOLERANCE: f64 = 1e-4;
const MOST_PASSES: usize = 200;
/// A short step that predicts less than this is taken on trust.
const LEAP: f64 = 0.5;
/// The first horizon is the record over this, but has more rows than unknowns. It doubles after so many passes.
const FIRST_HORIZON: usize = 32;
const HORIZON_PASSES: usize = 6;
/// A filtered fit may have to come all the way from a far guess.
const FILTER_PASSES: usize = 40;
/// One run has lost the collocation's trajectory if it leaves this many times the squares, which is twice the residuals.
const LOST: f64 = 4.0;

/// How an attempt gets near a minimum.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stage {
    Shooting,
    /// Single shooting that begins on the record's opening, where it is cheap to see that a known minimum is ahead.
    Opening,
    Horizon,
    /// With this weight on the hidden states' defects.
    Collocation(f64),
    /// A fit under process noise, and then shooting on the whole record or on ever more of it.
    Filter {
        widens: bool,
    },
}

/// Where an attempt starts.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum From {
    Guess,
    Fresh,
    /// Near the best point of this lineage.
    Hop(usize),
    /// A scan at the best point of this lineage.
    Scan(usize),
}

pub struct Attempt {
    pub stage: Stage,
    pub from: From,
    pub start: Vec<f64>,
    pub level: Level,
    /// The deviance that it must get below to be of any use.
    pub bar: Option<f64>,
    /// The iterations of the window that its first run may take.
    pub budget: usize,
    /// The effort that each of its descents may take.
    pub allowance: f64,
}

/// Where an attempt ended.
pub struct Candidate {
    /// Its point and deviance are those of [`Descent::outlook`].
    pub end: Evaluation,
    pub stop: Stop,
    /// It is a minimum, and not one whose last steps were left to the refinement.
    pub settled: bool,
    pub path: Vec<Iterate>,
    pub stage: Stage,
    pub from: From,
}

pub enum Outcome {
    Ended(Box<Candidate>),
    /// It entered the basin of this one of the known minima.
    Repeated(usize),
    /// The model could not be solved, or the collocation or the multiple shooting came to nothing.
    Failed(Option<Unsolved>),
}

/// What the attempts of one search share.
pub struct Ground<'a> {
    pub evaluator: &'a Evaluator<'a>,
    pub known: &'a [Known],
    pub opening: Option<&'a Evaluator<'a>>,
    pub equations: &'a OnceLock<Function>,
    pub filtered: &'a OnceLock<Filtered>,
}

impl Attempt {
    /// Its effort is added to that of `workspace`.
    pub fn make(&self, ground: &Ground, workspace: &mut Workspace) -> Outcome {
        let mut path = Vec::new();
        let point = match self.stage {
            Stage::Shooting => Ok(Point::at(self.start.clone())),
            Stage::Opening => self.open(ground, workspace, &mut path),
            Stage::Horizon => self.widen(ground.evaluator, workspace, self.start.clone(), &mut path),
            Stage::Filter { widens } => self.filter(ground, workspace).and_then(|values| match widens {
                true => self.widen(ground.evaluator, workspace, values, &mut path),
                false => Ok(Point::at(values)),
            }),
            Stage::Collocation(hidden) => match self.smooth(ground, hidden, workspace, &mut path) {
                Ok((point, true)) => return self.shoot_singly(ground, workspace, point, path),
                smoothed => smoothed.map(|(point, _)| point),
            },
        };
        point.map_or_else(|outcome| outcome, |point| self.shoot(ground, workspace, point, path))
    }

    fn smooth(
        &self,
        &Ground { evaluator, known, equations, .. }: &Ground,
        hidden: f64,
        workspace: &mut Workspace,
        path: &mut Vec<Iterate>,
    ) -> Result<(Point, bool), Outcome> {
        let equations = equations.get_or_init(|| collocation::equations(evaluator));
        let coordinates = Coordinates::new(evaluator, &Point::at(self.start.clone()));
        let basin = |values: &[f64]| known.iter().position(|known| known.is_close(&coordinates, values, &[]));
        let (is_known, effort) = (|values: &[f64]| basin(values).is_some(), &mut workspace.effort);
        let smoothed =
            collocation::smooth(evaluator, equations, (&self.start, hidden, self.allowance), is_known, path, effort);
        let smoothed = smoothed.ok_or(Outcome::Failed(None))?;
        basin(&smoothed.values).map_or(Ok(()), |known| Err(Outcome::Repeated(known)))?;
        Ok(nodes::place(evaluator, &smoothed, effort))
    }

    fn filter(
        &self,
        &Ground { evaluator, filtered, .. }: &Ground,
        workspace: &mut Workspace,
    ) -> Result<Vec<f64>, Outcome> {
        let filtered = filtered.get_or_init(|| Filtered::new(evaluator));
        let (part, places) = (filtered.evaluator(evaluator), filtered.places());
        let (mut values, own) = (part.problem.guesses(), &mut Workspace::new(part.compiled));
        places.iter().zip(&self.start).for_each(|(&j, &value)| values[j] = value);
        let descent = self.on_part(&part, own, (&values, &[]), FILTER_PASSES, &mut Vec::new());
        workspace.effort += own.effort;
        descent.map(|descent| places.iter().map(|&j| descent.end.point.values[j]).collect())
    }

    /// Does without the point's nodes if it can. Growth is that of small errors, and a larger one may cross a threshold.
    fn shoot_singly(&self, ground: &Ground, workspace: &mut Workspace, point: Point, path: Vec<Iterate>) -> Outcome {
        let smoothed = path.last().map_or(f64::INFINITY, |last| last.sse);
        let single = self.shoot(ground, workspace, Point::at(point.values.clone()), path.clone());
        let Outcome::Ended(ended) = &single else { return single };
        if ended.end.score.sse() < LOST * smoothed || point.nodes.iter().all(|nodes| nodes.rows.len() == 1) {
            return single;
        }
        match self.shoot(ground, workspace, point, path) {
            Outcome::Ended(other) if LOST * other.end.score.sse() < ended.end.score.sse() => Outcome::Ended(other),
            _ => single,
        }
    }

    /// A few passes on a part of the record. What fails there would fail on all of it.
    fn on_part(
        &self,
        part: &Evaluator,
        workspace: &mut Workspace,
        (values, known): (&[f64], &[Known]),
        passes: usize,
        path: &mut Vec<Iterate>,
    ) -> Result<Descent, Outcome> {
        let start = trust_region::start(part, workspace, Point::at(values.to_vec()), self.level, Some(self.budget));
        let start = start.map_err(|unsolved| Outcome::Failed(Some(unsolved)))?;
        let (mut coordinates, goal) = (Coordinates::new(part, &start.point), Goal::new(1.0, passes));
        let goal = Goal { known, effort: workspace.effort + self.allowance, ..goal };
        Ok(trust_region::descend(part, workspace, start, &mut coordinates, goal, path))
    }

    fn open(&self, ground: &Ground, workspace: &mut Workspace, path: &mut Vec<Iterate>) -> Result<Point, Outcome> {
        let Some(part) = ground.opening else { return Ok(Point::at(self.start.clone())) };
        match self.on_part(part, workspace, (&self.start, ground.known), HORIZON_PASSES, path)? {
            Descent { stop: Stop::KnownBasin(known), .. } => Err(Outcome::Repeated(known)),
            descent => Ok(Point::at(descent.end.point.values)),
        }
    }

    /// Fits ever longer openings of the records.
    fn widen(
        &self,
        whole: &Evaluator,
        workspace: &mut Workspace,
        mut values: Vec<f64>,
        path: &mut Vec<Iterate>,
    ) -> Result<Point, Outcome> {
        let longest = super::excerpt::longest(whole.problem);
        let first = (longest / FIRST_HORIZON).max(whole.settings[0].unknowns.len() + 2);
        for length in std::iter::successors(Some(first), |length| Some(2 * length)).take_while(|&rows| rows < longest) {
            let excerpt = Excerpt::new(whole, length, 1);
            let descent = self.on_part(&excerpt.evaluator(whole), workspace, (&values, &[]), HORIZON_PASSES, path)?;
            values = descent.end.point.values;
        }
        Ok(Point::at(values))
    }

    fn shoot(&self, ground: &Ground, workspace: &mut Workspace, point: Point, mut path: Vec<Iterate>) -> Outcome {
        let evaluator = ground.evaluator;
        let start = match point.is_single_shooting() {
            true => trust_region::start(evaluator, workspace, point, self.level, Some(self.budget)),
            false => evaluator.evaluate(
                workspace,
                point,
                Request { budget: Some(self.budget), ..Request::at(Level::Search) },
            ),
        };
        let start = match start {
            Ok(start) => start,
            Err(unsolved) => return Outcome::Failed(Some(unsolved)),
        };
        path.push(Iterate { values: start.point.values.clone(), sse: start.score.sse() });
        let mut coordinates = Coordinates::new(evaluator, &start.point);
        let goal = match evaluator.is_static() {
            true => Goal::new(STATIC_TOLERANCE, MOST_PASSES),
            false => Goal { leap: LEAP / evaluator.count(), impatient: true, ..Goal::new(TOLERANCE, MOST_PASSES) },
        };
        let (expected, effort) = (self.stage == Stage::Opening, workspace.effort + self.allowance);
        let goal = Goal { bar: self.bar, expected, effort, known: ground.known, ..goal };
        let descent = descend(evaluator, workspace, start, &mut coordinates, goal, &mut path);
        let outlook = descent.outlook(&coordinates);
        match descent {
            Descent { stop: Stop::KnownBasin(known), .. } => Outcome::Repeated(known),
            Descent { end, .. } if !multiple_shooting::is_continuous(&end) => Outcome::Failed(None),
            Descent { mut end, stop, predicted, .. } => {
                let settled =
                    stop.is_minimum() && (stop != Stop::PredictedReduction || predicted < 1.0 + end.score.floor);
                (end.point, end.score.deviance) = outlook;
                Outcome::Ended(Box::new(Candidate { end, stop, settled, path, stage: self.stage, from: self.from }))
            }
        }
    }
}
