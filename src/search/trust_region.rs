//! Single shooting: quasilinearization about trajectories that obey the model, within a trust region.
//!
//! Reductions are those of the deviance, so 1 is a standard error and 1e-4 a hundredth of one.

use super::coordinates::{Coordinates, change};
use super::doubt::{HARDLY_A_FIT, unexplained};
use super::step::Step;
use super::{Iterate, curvature, reweigh};
use crate::linalg::BlockQr;
use crate::problem::{Evaluation, Evaluator, Level, Point, Request, Unsolved, Warm, Workspace};

/// The radius grows no further than this, at which a step multiplies an unknown by ten.
pub const LARGEST_RADIUS: f64 = 2.3;
const SMALLEST_RADIUS: f64 = 1e-10;
/// The radius shrinks below the first ratio of actual to predicted reduction, and grows above the second. Below the
/// third the other kind of coordinates is tried.
pub const POOR_RATIO: f64 = 0.25;
const GOOD_RATIO: f64 = 0.75;
const STRAIGHT_RATIO: f64 = 0.6;
/// A step that fails is divided by the first. Near a minimum, where other coordinates are tried next, by the second.
const SHRINKING: f64 = 4.0;
const SLIGHT_SHRINKING: f64 = 1.5;
/// A trial has only left the floor of a curved valley if a step of this share of its length would bring it down again.
const CORRECTION: f64 = 0.2;
/// A trial is run to its end unless it leaves this many times the squares, and this share of the readings' variation.
const CEILING: (f64, f64) = (2.0, 0.01);
/// A step shorter than this keeps the last mesh, and one longer than `COLD_STEP` has no use for the last solution.
const FOLLOWING_STEP: f64 = 0.25;
const COLD_STEP: f64 = 1.5;
/// The step after one is taken to predict this share of what that did. If each step only halved the distance, a twentieth
/// of a standard error would be left.
pub const USUAL_RATE: f64 = 0.1;
/// If a step this short fails, the fault may lie with the present point's own run.
const TINY_STEP: f64 = 0.01;
/// A point is near the minimum if the full step predicts less than this share of the sum of squares.
pub const NEAR: f64 = 0.2;
/// A trial may take this many iterations of the window, and this many times what the present point took.
const TRIAL_BUDGET: usize = 100;
const TRIAL_FACTOR: usize = 5;
/// The error of a deviance: rounding, and this share of the product of a residual and the integrator's error.
const ROUNDING: f64 = 1e-7;
const ERROR_SHARE: f64 = 1e-2;

/// Where so many steps in a row fail, as on a kink, a point is a minimum if less than this is predicted.
const KINK: (usize, f64) = (5, 0.1);
/// A valley is level if this many passes gained less than this, and a step of this length predicts less than this.
const VALLEY_PASSES: usize = 10;
const VALLEY_GAIN: f64 = 0.05;
const VALLEY_STEP: f64 = 0.02;
const VALLEY_SLOPE: f64 = 0.25;
/// Steps that fail even within this radius mean a rugged deviance, as chaos gives.
const RUGGED_RADIUS: f64 = 0.03;
/// Those that fail within this one, with much still predicted, have met a jump of the deviance, as where a switch is just missed.
/// Closing in on it would take dozens of passes, and gain nothing.
const JUMP_RADIUS: f64 = 1e-4;
/// A descent is slow if this many passes gain less than this for each reading, while this share is still predicted.
const SLOW: (usize, f64, f64) = (5, 0.1, 0.02);
/// It is given up only while it leaves this share of the variation unexplained.
const POOR_FIT: f64 = 0.1;
/// A descent is hopeless if, at its pace over so many passes, so many times as many would not reach the bar: sooner
/// where the linear model does not reach it either.
const UNPROMISING_PACE: (usize, f64) = (2, 5.0);
const PROMISING_PACE: (usize, f64) = (8, 8.0);
/// A trial has entered a basin if it lies within this share of the minimum in each unknown that matters, and the linear
/// model puts all but this share of its predicted reduction there.
const BASIN: f64 = 0.2;
const BASIN_REST: f64 = 0.1;
/// Fewer rows seldom come faster than the model moves.
const FEWEST_TWO_STAGE_ROWS: usize = 150;
const TWO_STAGE_BUDGET: usize = 20;
/// With more steps than this for each row, a higher order is cheaper than two stages.
const STRAINED: f64 = 1.1;

/// A minimum that has been found before.
#[derive(Clone)]
pub struct Known {
    pub values: Vec<f64>,
    /// The length of each column of its Jacobian.
    norms: Vec<f64>,
}

impl Known {
    pub fn new(minimum: &Evaluation) -> Self {
        Self { values: minimum.point.values.clone(), norms: minimum.qr.column_norms() }
    }

    /// Whether each unknown is close to its value here, or so nearly without effect that it does not matter: neither
    /// here nor at `values`, as far as the `norms` there are known.
    pub fn is_close(&self, coordinates: &Coordinates, values: &[f64], norms: &[f64]) -> bool {
        let effect = |j: usize| self.norms[j].max(norms.get(j).copied().unwrap_or(0.0));
        let slight = |j: usize| (values[j] - self.values[j]).abs() * effect(j) < 1.0;
        (0..values.len()).all(|j| coordinates.share(j, values, &self.values) < BASIN || slight(j))
    }
}

/// When to stop.
#[derive(Clone, Copy)]
pub struct Goal<'a> {
    /// The predicted reduction that counts as none.
    pub tolerance: f64,
    /// A short step that predicts less than this share of the squares need not be tried: the caller will take it.
    pub leap: f64,
    /// Nor need a slight step, if the one after it should predict less than this.
    pub after_last: f64,
    /// The trust region at the start.
    pub radius: f64,
    pub passes: usize,
    /// The workspace's effort at which the passes have run out too.
    pub effort: f64,
    /// Give up on slow progress while the fit is poor, since other attempts may do better.
    pub impatient: bool,
    /// The deviance that it must get below to be of any use.
    pub bar: Option<f64>,
    /// It is expected to get there, so it has time to gather pace.
    pub expected: bool,
    pub known: &'a [Known],
    pub series: bool,
}

impl Goal<'_> {
    pub fn new(tolerance: f64, passes: usize) -> Self {
        Self {
            tolerance,
            leap: 0.0,
            after_last: 0.0,
            radius: 1.0,
            passes,
            effort: f64::INFINITY,
            impatient: false,
            bar: None,
            expected: false,
            known: &[],
            series: false,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stop {
    /// The full step predicts no reduction, or the short step that is left will be taken on trust.
    PredictedReduction,
    /// What it predicts is lost in the errors of the deviance itself.
    NoiseFloor,
    Kink,
    /// Unknowns still drift, but the likelihood no longer changes.
    FlatValley,
    /// It is about to reach this one of the known minima.
    KnownBasin(usize),
    Hopeless,
    Stalled,
    OutOfPasses,
    Cancelled,
}

impl Stop {
    pub fn is_minimum(self) -> bool {
        matches!(self, Self::PredictedReduction | Self::NoiseFloor | Self::Kink | Self::FlatValley)
    }
}

pub struct Descent {
    pub end: Evaluation,
    pub stop: Stop,
    /// The reduction that the full step from the end predicts, and where that step leads.
    pub predicted: f64,
    pub beyond: Vec<f64>,
    /// That reduction over the one at the point before, if there was one.
    pub rate: Option<f64>,
}

impl Descent {
    /// The best estimate of the minimum and of its deviance: past the last point, if the step there is short.
    pub fn outlook(&self, coordinates: &Coordinates) -> (Point, f64) {
        let Evaluation { point, score, .. } = &self.end;
        let trusted = self.stop == Stop::PredictedReduction && point.is_single_shooting();
        if trusted && coordinates.is_short(&point.values, &self.beyond) {
            (point.moved_to(self.beyond.clone()), score.deviance - self.predicted)
        } else {
            (point.clone(), score.deviance)
        }
    }
}

/// The iterations of the window that a trial from a point may take.
pub fn budget(from: &Point) -> usize {
    TRIAL_BUDGET + TRIAL_FACTOR * from.work()
}

/// The first run of a descent at one of the search's levels. It has two stages if the rows may be close enough.
pub fn start(
    evaluator: &Evaluator,
    workspace: &mut Workspace,
    point: Point,
    level: Level,
    budget: Option<usize>,
) -> Result<Evaluation, Unsolved> {
    let close = !evaluator.is_static() && evaluator.rows >= FEWEST_TWO_STAGE_ROWS;
    if level == Level::TwoStage && close && evaluator.problem.accuracy.is_none() {
        let request = Request { budget: Some(TWO_STAGE_BUDGET), ..Request::at(level) };
        if let Ok(evaluation) = evaluator.evaluate(workspace, point.clone(), request) {
            return Ok(evaluation);
        }
    }
    let may_be_coarse = level == Level::Coarse || (level == Level::TwoStage && close);
    let level = if may_be_coarse { three_stages(evaluator) } else { Level::Search };
    evaluator.evaluate(workspace, point, Request { budget, ..Request::at(level) })
}

/// The level for a record on which two stages are not enough.
fn three_stages(&Evaluator { problem, .. }: &Evaluator) -> Level {
    let is_driven = problem.experiments.iter().flat_map(|own| &own.drive.inputs).any(|input| input.len() > 1);
    if is_driven && problem.model.events.is_empty() && problem.accuracy.is_none() {
        Level::Coarse
    } else {
        Level::Search
    }
}

fn is_strained(evaluator: &Evaluator, evaluation: &Evaluation) -> bool {
    let steps: usize = evaluation.point.warm_start.iter().map(|trajectory| trajectory.steps()).sum();
    evaluation.level == Level::TwoStage && steps as f64 > STRAINED * evaluator.rows as f64
}

/// Descends from `start`, and adds each point that it accepts to `path`.
pub fn descend(
    evaluator: &Evaluator,
    workspace: &mut Workspace,
    start: Evaluation,
    coordinates: &mut Coordinates,
    goal: Goal,
    path: &mut Vec<Iterate>,
) -> Descent {
    let mut region = TrustRegion {
        evaluator,
        coordinates,
        goal,
        deviances: vec![start.score.deviance],
        here: start,
        radius: goal.radius,
        rejections: 0,
        rerun: false,
        straight: true,
        last_predicted: f64::INFINITY,
    };
    loop {
        region.coordinates.adapt(&region.here.point.values, &region.here.qr);
        let (full, beyond) = region.coordinates.full_step(&region.here.point.values, &region.here.qr);
        if region.takes_more_stages(workspace, &full) {
            continue;
        }
        let stop = region.convergence(&full, &beyond).or_else(|| region.giving_up(&full, workspace.effort));
        if let Some(stop) = stop.or_else(|| region.advance(workspace, &full, path)) {
            let (rate, end) = (region.rate(&full), region.here);
            let beyond = last_step(evaluator, region.coordinates, &end);
            return Descent { end, stop, predicted: full.predicted, beyond, rate };
        }
        region.deviances.push(region.here.score.deviance);
    }
}

/// Where the full step from a point leads, with all that is known there of the curvature and the weights.
pub fn last_step(evaluator: &Evaluator, coordinates: &Coordinates, from: &Evaluation) -> Vec<f64> {
    let ((_, beyond), _) = reweigh::step(evaluator, from, |qr| coordinates.full_step(&from.point.values, qr));
    beyond
}

struct TrustRegion<'a> {
    evaluator: &'a Evaluator<'a>,
    coordinates: &'a mut Coordinates,
    goal: Goal<'a>,
    here: Evaluation,
    /// At the start and after each pass.
    deviances: Vec<f64>,
    radius: f64,
    /// The trials that have failed from here, and whether the model has been run here again.
    rejections: usize,
    rerun: bool,
    /// Near a minimum a valley may be straight in the plain unknowns (a sum) or in their logarithms (a product).
    /// Steps change from one to the other whenever they disappoint.
    straight: bool,
    /// What the full step predicted at the point before.
    last_predicted: f64,
}

impl TrustRegion<'_> {
    fn budget(&self) -> Option<usize> {
        Some(budget(&self.here.point))
    }

    /// Trials from a strained point have three stages. The point itself is run again with as many only where the
    /// difference could matter, and this says whether it was.
    fn takes_more_stages(&mut self, workspace: &mut Workspace, full: &Step) -> bool {
        let matters = full.predicted < NEAR * self.here.score.squares() || self.rejections > 0;
        let request = Request { budget: self.budget(), ..Request::at(three_stages(self.evaluator)) };
        let run = || self.evaluator.evaluate(workspace, self.here.point.clone(), request).ok();
        let Some(finer) = (matters && is_strained(self.evaluator, &self.here)).then(run).flatten() else {
            return false;
        };
        self.here = finer;
        self.deviances.last_mut().into_iter().for_each(|last| *last = self.here.score.deviance);
        true
    }

    /// Reductions below this are lost in the errors of the deviance.
    fn noise(&self) -> f64 {
        let score = &self.here.score;
        ROUNDING + score.floor + ERROR_SHARE * (score.floor * score.squares() / self.evaluator.count()).sqrt()
    }

    /// What the last so many passes gained, once there have been so many.
    fn gain_over(&self, passes: usize) -> Option<f64> {
        Some(self.deviances[self.deviances.len().checked_sub(passes + 1)?] - self.here.score.deviance)
    }

    /// What the full step predicts, over what it did at the point before.
    fn rate(&self, full: &Step) -> Option<f64> {
        self.last_predicted.is_finite().then(|| full.predicted / self.last_predicted)
    }

    fn convergence(&self, full: &Step, beyond: &[f64]) -> Option<Stop> {
        let (Evaluation { point, score, .. }, predicted) = (&self.here, full.predicted);
        let short = || self.coordinates.is_short(&point.values, beyond);
        let next = self.rate(full).map_or(f64::INFINITY, |rate| predicted * rate.max(USUAL_RATE));
        let is_left = (predicted < self.goal.leap * score.squares() && short())
            || (next < self.goal.after_last && self.coordinates.is_slight(&point.values, beyond));
        if predicted <= self.goal.tolerance + score.floor || is_left {
            Some(Stop::PredictedReduction)
        } else if predicted < self.noise() && (self.rejections > 0 || predicted >= self.last_predicted) {
            Some(Stop::NoiseFloor)
        } else if self.rejections >= KINK.0 && predicted < KINK.1 + score.floor / ERROR_SHARE {
            Some(Stop::Kink)
        } else {
            self.is_level(VALLEY_PASSES as f64 * self.goal.tolerance).then_some(Stop::FlatValley)
        }
    }

    /// Whether the last passes gained less than `gain`, and not because steps fail where the gradient is steep.
    fn is_level(&self, gain: f64) -> bool {
        let short = || self.coordinates.step(&self.here.point.values, &self.here.qr, (VALLEY_STEP, 0.0), &[]).0;
        self.gain_over(VALLEY_PASSES).is_some_and(|gained| gained < gain) && short().predicted < VALLEY_SLOPE
    }

    fn giving_up(&self, full: &Step, effort: f64) -> Option<Stop> {
        let stop = if self.radius < SMALLEST_RADIUS || full.predicted.is_nan() || self.is_lost(full) {
            Stop::Stalled
        } else if self.deviances.len() > self.goal.passes || effort > self.goal.effort {
            Stop::OutOfPasses
        } else {
            return self.is_hopeless(full).then_some(Stop::Hopeless);
        };
        Some(if self.is_level(VALLEY_GAIN) { Stop::FlatValley } else { stop })
    }

    /// Whether an impatient descent has met a jump, or still fits poorly and gets on slowly or not at all.
    fn is_lost(&self, full: &Step) -> bool {
        let (score, (passes, gain, share)) = (&self.here.score, SLOW);
        let slow = self.gain_over(passes).is_some_and(|gained| gained < gain * self.evaluator.count());
        let rugged = self.radius < RUGGED_RADIUS && self.rejections >= 2;
        let crawls = slow && full.predicted > share * score.squares() && self.goal.bar.is_none();
        // Steps also fail on the kinks of a real record, close to its minimum.
        let least = if crawls { POOR_FIT } else { HARDLY_A_FIT };
        let is_stuck = self.radius < JUMP_RADIUS && self.rejections > 0 && full.predicted > 1.0 + self.noise();
        // With precise readings a smooth model takes steps as short as that, and now and then has one refused.
        let is_at_jump = is_stuck && !self.evaluator.system().is_smooth();
        self.goal.impatient && (is_at_jump || ((rugged || crawls) && unexplained(self.evaluator, score) > least))
    }

    fn is_hopeless(&self, full: &Step) -> bool {
        let Some(gap) = self.goal.bar.map(|bar| self.here.score.deviance - bar) else { return false };
        let promising = 2.0 * self.evaluator.likelihood.gain(&self.here.score, full.predicted) > gap;
        let (passes, patience) = if promising || self.goal.expected { PROMISING_PACE } else { UNPROMISING_PACE };
        self.gain_over(passes).is_some_and(|gained| patience * gained < gap)
    }

    /// The known minimum that a trial is heading for.
    fn basin(&self, full: &Step, trial: &[f64]) -> Option<usize> {
        let enough = (1.0 - BASIN_REST) * full.predicted - trial.len() as f64;
        let is_predicted =
            |known: &Known| self.here.qr.reduction(&change(&self.here.point.values, &known.values)) > enough;
        let norms = self.here.qr.column_norms();
        self.goal.known.iter().position(|known| known.is_close(self.coordinates, trial, &norms) && is_predicted(known))
    }

    /// Tries one step, unless there is reason to stop.
    fn advance(&mut self, workspace: &mut Workspace, full: &Step, path: &mut Vec<Iterate>) -> Option<Stop> {
        let near = full.predicted < NEAR * self.here.score.squares();
        if !near {
            self.here.point.curvature.clear();
        }
        let (Evaluation { point, score, level, .. }, noise) = (&self.here, self.noise());
        let plain: Vec<bool> = full.pinned.iter().map(|&pinned| near && (self.straight || pinned)).collect();
        let within = |qr: &BlockQr| self.coordinates.step(&point.values, qr, (self.radius, 0.0), &plain);
        let ((step, trial), reweighed) = match near && self.rejections == 0 {
            true => reweigh::step(self.evaluator, &self.here, within),
            false => (within(&curvature::curved(point, &self.here.qr)), None),
        };
        // With weights other than the point's own, a lower cost need not mean a lower deviance.
        let is_worse = |new: &Evaluation| reweighed.is_some() && new.score.deviance > score.deviance + noise;
        let score = reweighed.as_ref().unwrap_or(score);
        if let Some(known) = self.basin(full, &trial) {
            return Some(Stop::KnownBasin(known));
        }
        let warm = match step.length {
            ..FOLLOWING_STEP => Warm::Steps,
            _ if near && self.coordinates.reach(&point.values, &trial) < FOLLOWING_STEP => Warm::Steps,
            length if length < COLD_STEP || near || *level < Level::Search => Warm::Values,
            _ => Warm::Unused,
        };
        let level = if is_strained(self.evaluator, &self.here) { three_stages(self.evaluator) } else { *level };
        let request = Request { warm, budget: self.budget(), series: self.goal.series, ..Request::at(level) };
        let ceiling = CEILING.0 * score.squares() + CEILING.1 * self.evaluator.likelihood.variation(score) + noise;
        let limited = Request { ceiling: Some((score, ceiling)), ..request };
        // A step that predicts less than the noise need only be no worse than that.
        let ratio = |cost: f64| match score.cost_as(score) - cost {
            gain if step.predicted < noise => f64::from(gain > -noise),
            gain => gain / step.predicted,
        };
        let outcome = self.evaluator.evaluate(workspace, point.moved_to(trial), limited).and_then(|new| {
            let cost = new.score.cost_as(score);
            if ratio(cost) > 0.0 || step.predicted < noise {
                return Ok((ratio(cost), new));
            }
            // The second-order correction (Fletcher, *Practical Methods of Optimization*, section 14.4).
            let (back, corrected) =
                self.coordinates.step(&new.point.values, &new.qr, (CORRECTION * step.length, 0.0), &plain);
            if ratio(cost - back.predicted * new.score.squares_as(score) / new.score.squares()) < POOR_RATIO {
                return Ok((ratio(cost), new));
            }
            let again = self.evaluator.evaluate(workspace, new.point.moved_to(corrected), limited)?;
            Ok((ratio(again.score.cost_as(score)), again))
        });
        match outcome {
            Err(Unsolved::Cancelled) => return Some(Stop::Cancelled),
            Ok((ratio, mut new)) if ratio > 0.0 && !is_worse(&new) => {
                if near && step.predicted > noise {
                    let [from, to] =
                        [&self.here, &new].map(|at| reweigh::problem(self.evaluator, at, reweighed.as_ref()));
                    new.point.curvature = curvature::learnt([point, &new.point], [&from, &to]);
                }
                path.push(Iterate { values: new.point.values.clone(), sse: new.score.sse() });
                workspace.recycle(std::mem::replace(&mut self.here, new).point);
                (self.rejections, self.rerun) = (0, false);
                self.straight ^= near && ratio < STRAIGHT_RATIO;
                self.last_predicted = full.predicted;
                if ratio < POOR_RATIO {
                    self.radius = step.length / 2.0;
                } else if ratio > GOOD_RATIO {
                    self.radius = self.radius.max(2.0 * step.length).min(LARGEST_RADIUS);
                }
            }
            // Newton's iterations in this point's own run were cut short, which may have flattered it.
            _ if self.rejections > 0
                && step.length < TINY_STEP
                && !self.rerun
                && self.evaluator.system().layout.unknowns > 0 =>
            {
                self.rerun = true;
                let request = Request { warm: Warm::Steps, ..request };
                if let Ok(again) = self.evaluator.evaluate(workspace, point.clone(), request) {
                    self.here = again;
                }
            }
            _ => {
                self.straight ^= near;
                self.radius = step.length / if near && self.rejections == 0 { SLIGHT_SHRINKING } else { SHRINKING };
                self.rejections += 1;
            }
        }
        None
    }
}
