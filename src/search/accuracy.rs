//! From a minimum of a coarse discretisation to the model's own.
//!
//! No tolerance says how finely a model must be solved for a fit: that depends on the noise. So the accuracy is
//! raised, level by level, until a level moves the estimates by only a fraction of a standard error. What error is
//! left is then some tens of times smaller still.

use super::coordinates::{Coordinates, change};
use super::multiple_shooting::{self, Move};
use super::trust_region::{self, Descent, Goal, NEAR, Stop, USUAL_RATE};
use super::{Iterate, Optimum};
use crate::base::{Progress, Result};
use crate::problem::{Evaluation, Evaluator, Level, Observed, Point, Request, Score, Tally, Unsolved, Warm, Workspace};

/// A level is the last if its first step predicts less than this, which is half a standard error,
const SETTLED: f64 = 0.25;
/// and it changes the deviance by less than this for each reading.
const SETTLED_SHARE: f64 = 2e-3;
/// Where the level before moved the estimates too, the next would move them less by the same ratio. A level is also the
/// last if that leaves less than the first, a twentieth of a standard error, and it has predicted less than the second.
const SETTLING: (f64, f64) = (2.5e-3, 4.0);
/// A level that was enough for some readings still is while the sums of squares keep this share.
const KEPT_SQUARES: f64 = 0.25;
/// A slight step is the last if the one after it should predict less than this, which is a thirtieth of a standard error.
const LAST_STEP: f64 = 1e-3;
/// The tolerance and the most passes of the last level (a fiftieth of a standard error), of one before it, and
/// of a static model, which is exact and cheap.
const ANSWER: (f64, usize) = (4e-4, 200);
const COARSE: (f64, usize) = (1e-2, 200);
const STATIC: (f64, usize) = (1e-13, 2000);
/// Those of a problem with an accuracy of its own. That is too rough to tell less than half a standard error, and the
/// monitor that chose it corrects the estimate as it goes on.
const MONITORED: (f64, usize) = (SETTLED, 200);
/// A draft, and a level that cannot answer, leave out a short step that predicts this share of the squares.
const COARSE_LEAP: f64 = 0.2;
/// Near a minimum the full step is tried first, however far it moves an unknown that is nearly zero.
const WIDE_RADIUS: f64 = 10.0;

/// Where refinement starts.
pub struct Rough {
    pub point: Point,
    /// The level at which it was found.
    pub level: Level,
    /// The deviance there, if it is a minimum of this very likelihood at that level.
    pub deviance: Option<f64>,
    pub path: Vec<Iterate>,
    /// It comes from an excerpt, and a longer one will be searched if the whole record fits it badly.
    pub tentative: bool,
    /// As [`super::Search::draft`].
    pub draft: bool,
    /// If it was an optimum for other readings: its series, so that it need not be run again, and each output's sum of
    /// squares, for which the level proved enough.
    pub series: Vec<Observed>,
    pub squares: Vec<f64>,
}

impl Rough {
    pub fn at(point: Point) -> Self {
        Self {
            point,
            level: Level::Search,
            deviance: None,
            path: Vec::new(),
            tentative: false,
            draft: false,
            series: Vec::new(),
            squares: Vec::new(),
        }
    }
}

/// Descends by single or multiple shooting, whichever the point is for.
pub fn descend(
    evaluator: &Evaluator,
    workspace: &mut Workspace,
    start: Evaluation,
    coordinates: &mut Coordinates,
    goal: Goal,
    path: &mut Vec<Iterate>,
) -> Descent {
    match start.point.is_single_shooting() {
        true => trust_region::descend(evaluator, workspace, start, coordinates, goal, path),
        false => multiple_shooting::descend(evaluator, workspace, start, coordinates, goal, path),
    }
}

/// The minimum near `from` at one level of accuracy, with some unknowns `held` at other values.
pub fn minimum_at(
    evaluator: &Evaluator,
    workspace: &mut Workspace,
    (mut from, level): (Point, Level),
    held: &[(usize, f64)],
) -> std::result::Result<Evaluation, Unsolved> {
    let mut coordinates = Coordinates::new(evaluator, &from);
    for &(unknown, value) in held {
        from.values[unknown] = value;
        coordinates.hold(unknown, value);
    }
    from.values = coordinates.within_ties(from.values);
    let start = evaluator.evaluate(workspace, from, Request::at(level))?;
    let goal = Goal { radius: WIDE_RADIUS, ..Goal::new(ANSWER.0, ANSWER.1) };
    let end = descend(evaluator, workspace, start, &mut coordinates, goal, &mut Vec::new()).end;
    if multiple_shooting::is_continuous(&end) { Ok(end) } else { Err(Unsolved::NotFinite) }
}

/// The optimum, which says nothing yet of the search that led to it.
pub fn refine(evaluator: &Evaluator, workspace: &mut Workspace, mut rough: Rough) -> Result<Optimum> {
    let mut level = match rough.deviance {
        _ if evaluator.is_static() => Level::Finest,
        _ if evaluator.problem.accuracy.is_some() && !rough.draft => Level::Check,
        Some(_) if !rough.draft => rough.level.next(evaluator.system()),
        _ => rough.level,
    };
    let coordinates = Coordinates::new(evaluator, &rough.point);
    rough.point.values = coordinates.within_ties(rough.point.values);
    let mut climb = Climb { evaluator, coordinates, rough, predicted: 0.0, left: 0.0, rate: USUAL_RATE, moved: 0.0 };
    let mut descent = loop {
        let (mut descent, first) = match climb.descend(workspace, level) {
            Ok((descent, _)) if descent.stop == Stop::Cancelled => break interrupted(evaluator, descent.end.point)?,
            Err(Unsolved::Cancelled) => break interrupted(evaluator, climb.rough.point.clone())?,
            outcome => outcome.map_err(|unsolved| unsolved.explain(evaluator.system()))?,
        };
        level = descent.end.level;
        let (point, deviance) = descent.outlook(&climb.coordinates);
        let done = match descent.stop.is_minimum() {
            true if climb.is_top(level) || climb.was_enough(first, &descent.end.score) => true,
            true => climb.has_settled(first, deviance, &descent.end),
            false => level >= Level::Fine || climb.rough.tentative,
        };
        if climb.rough.draft && descent.stop.is_minimum() {
            descent.end.score.deviance = deviance;
            break descent;
        } else if level.can_answer() && done {
            break descent;
        }
        climb.moved = if level.can_answer() && climb.rough.deviance.is_some() { first } else { 0.0 };
        climb.left = if point.values == descent.end.point.values { descent.predicted } else { 0.0 };
        (climb.rough.point, climb.rough.deviance) = (point, Some(deviance));
        climb.rate = descent.rate.map_or(climb.rate, |rate| rate.min(USUAL_RATE));
        (climb.predicted, level) = (descent.predicted, level.next(evaluator.system()));
    };
    let (failure, mut series) = (climb.failure(&descent), evaluator.series(&mut descent.end));
    let Evaluation { mut point, level, score, qr, .. } = descent.end;
    if descent.stop.is_minimum() && climb.is_slight(&point, &descent.beyond) {
        series.iter_mut().for_each(|series| series.shift(&change(&point.values, &descent.beyond)));
        point.values = descent.beyond;
    }
    let (on_ties, draft) = (evaluator.ties.reached(&point.values), climb.rough.draft);
    Ok(Optimum { on_ties, draft, ..Optimum::new((point, level), score, qr, failure, climb.rough.path, series) })
}

/// The state of the climb from level to level.
struct Climb<'a> {
    evaluator: &'a Evaluator<'a>,
    coordinates: Coordinates,
    rough: Rough,
    /// What the step that led here predicted.
    predicted: f64,
    /// What the level before still predicted here, as it does in a valley that is too curved to follow.
    left: f64,
    /// The share of its predicted reduction that a step has been seen to leave.
    rate: f64,
    /// What the first step of the level before predicted, if that was a check.
    moved: f64,
}

impl Climb<'_> {
    /// Whether no level is finer. A problem that has an accuracy of its own runs alike at all of them.
    fn is_top(&self, level: Level) -> bool {
        level == Level::Finest || (level.can_answer() && self.evaluator.problem.accuracy.is_some())
    }

    /// Whether a level whose first step predicted `first` has left the minimum of the level before as it was. Where its
    /// floor hides the residuals, as without noise, the deviance is only that of the floor.
    fn has_settled(&self, first: f64, deviance: f64, Evaluation { level, score, .. }: &Evaluation) -> bool {
        let (count, floor) = (self.evaluator.count(), score.floor);
        // Finer levels cost several times as much, so they must matter against errors that allow for the residuals' pattern.
        let first = if *level >= Level::Fine { first / score.redundancy() } else { first };
        let steady = |before: f64| (before - deviance).abs() < SETTLED_SHARE * count + SETTLED;
        let is_settling = first < SETTLING.1 && first * first < SETTLING.0 * self.moved;
        (first < SETTLED + floor || is_settling) && (self.rough.deviance.is_some_and(steady) || floor > 0.5 * count)
    }

    /// Whether this is the level of an earlier optimum, and other readings have not made its error count for much more.
    fn was_enough(&mut self, first: f64, score: &Score) -> bool {
        let earlier = std::mem::take(&mut self.rough.squares);
        let is_kept = |(tally, earlier): (&Tally, &f64)| tally.squares >= KEPT_SQUARES * earlier;
        !earlier.is_empty() && (first < SETTLED || score.tallies.iter().zip(&earlier).all(is_kept))
    }

    /// Whether a step is so short that the outputs can be moved along their sensitivities, with no further run.
    fn is_slight(&self, from: &Point, to: &[f64]) -> bool {
        from.is_single_shooting() && !self.evaluator.is_static() && self.coordinates.is_slight(&from.values, to)
    }

    fn start(&mut self, workspace: &mut Workspace, level: Level) -> std::result::Result<Evaluation, Unsolved> {
        let (evaluator, point) = (self.evaluator, &self.rough.point);
        if !self.rough.series.is_empty() {
            return evaluator.rescore(point.clone(), level, std::mem::take(&mut self.rough.series));
        }
        if !level.can_answer() && !self.rough.draft {
            return trust_region::start(evaluator, workspace, point.clone(), level, None);
        }
        // More stages on the same steps are an independent check. The finer levels need steps of their own.
        let warm = if level.can_answer() && level <= Level::Fine { Warm::Steps } else { Warm::Values };
        // The check of a two-stage search is seldom followed by another run, and for that the same warm start will do.
        let request = Request { warm, series: true, renews: level != Level::ThreeStage, ..Request::at(level) };
        // A coarse warm start can lead Newton's method to a false root of a stiff step.
        let cold = Request { warm: Warm::Unused, series: true, ..Request::at(level.max(Level::Fine)) };
        evaluator
            .evaluate(workspace, point.clone(), request)
            .or_else(|_| evaluator.evaluate(workspace, point.clone(), cold))
    }

    /// The descent at one level, and what the change of level has added to the prediction of its first step.
    fn descend(&mut self, workspace: &mut Workspace, level: Level) -> std::result::Result<(Descent, f64), Unsolved> {
        let may_be_last = self.is_top(level) || !self.rough.series.is_empty();
        let (evaluator, answers, start) =
            (self.evaluator, level.can_answer() && !self.rough.draft, self.start(workspace, level)?);
        let (Evaluation { point, score, .. }, path) = (&start, &mut self.rough.path);
        // So that the memory of the last level's solution is freed.
        self.rough.point = Point::default();
        if path.last().is_none_or(|last| last.values != point.values) {
            path.push(Iterate { values: point.values.clone(), sse: score.sse() });
        }
        let first = Move::new(evaluator, &self.coordinates, &start).effect;
        let moved = (first.sqrt() - self.left.sqrt()).powi(2);
        let beyond = trust_region::last_step(evaluator, &self.coordinates, &start);
        // Predicted reductions fall at least geometrically, so the next is at most this one's square over the last.
        let next = first * (first / self.predicted).min(USUAL_RATE);
        let may_be_last = may_be_last || self.has_settled(moved, score.deviance - moved, &start);
        let (tolerance, passes) = match evaluator.is_static() {
            true => STATIC,
            false if answers && evaluator.problem.accuracy.is_some() => MONITORED,
            false if answers && may_be_last => ANSWER,
            false => COARSE,
        };
        let is_enough = match may_be_last {
            true => first < SETTLED && next < LAST_STEP && self.is_slight(point, &beyond),
            // The next level must check it anyway, and can still settle with this much left.
            false => {
                let is_short = point.is_single_shooting() && self.coordinates.is_short(&point.values, &beyond);
                is_short && next.min(first * self.rate) < SETTLED
            }
        };
        if answers && is_enough {
            return Ok((
                Descent { end: start, stop: Stop::PredictedReduction, predicted: first, beyond, rate: None },
                moved,
            ));
        }
        let (leap, series) = (if answers { 0.0 } else { COARSE_LEAP }, answers || self.rough.draft);
        let after_last = if evaluator.is_static() { 0.0 } else { LAST_STEP };
        let radius = if first < NEAR * score.squares() { WIDE_RADIUS } else { 1.0 };
        let goal = Goal { leap, after_last, radius, series, ..Goal::new(tolerance, passes) };
        let goal = Goal { impatient: self.rough.tentative, ..goal };
        Ok((descend(evaluator, workspace, start, &mut self.coordinates, goal, &mut self.rough.path), moved))
    }

    /// Why the end is no minimum, and what would help.
    fn failure(&self, descent: &Descent) -> Option<String> {
        let values = &descent.end.point.values;
        let sizes = self.coordinates.sizes(values);
        let motion = |j: usize| (descent.beyond[j] - values[j]).abs() / sizes[j];
        let restless = (0..sizes.len()).max_by(|&a, &b| motion(a).total_cmp(&motion(b)));
        let restless = restless.map_or("", |j| &self.evaluator.problem.unknowns[j].name);
        let advice = "Better guesses, bounds (`min = 0` where it holds) or fewer unknowns would help";
        match descent.stop {
            stop if stop.is_minimum() => None,
            Stop::Cancelled => Some(super::INTERRUPTED.into()),
            Stop::OutOfPasses => Some(format!("`{restless}` was still moving when the iterations ran out. {advice}")),
            _ => Some(format!(
                "no step improves the fit, though its slope says that `{restless}` should still move. {advice}"
            )),
        }
    }
}

/// An interrupted search still shows its best point, which takes one run that cannot be cancelled.
fn interrupted(evaluator: &Evaluator, point: Point) -> Result<Descent> {
    let unheard = Evaluator { progress: &Progress::default(), ..evaluator.clone() };
    let (beyond, request) = (point.values.clone(), Request { series: true, ..Request::at(Level::Search) });
    let end = unheard.evaluate(&mut Workspace::new(evaluator.compiled), point, request);
    let end = end.map_err(|unsolved| unsolved.explain(evaluator.system()))?;
    Ok(Descent { end, stop: Stop::Cancelled, predicted: 0.0, beyond, rate: None })
}
