//! The one way to evaluate a point: run every shooting segment, whiten its residuals, and reduce them to a block-arrow
//! QR. Single shooting is the case of one segment for each experiment.

mod continuity;
mod filter;
mod godunov;
mod level;
mod point;
mod rows;
mod series;
mod setting;
mod stretches;
mod unmeasured;
mod weights;
mod workspace;

use std::sync::Arc;

use rayon::prelude::*;

pub use continuity::Continuity;
pub use level::Level;
pub use point::{Nodes, Point};
pub use rows::Rows;
pub use series::{Linearisation, Observed};
pub use setting::{Given, Setting};
use workspace::Worker;
pub use workspace::{Compiled, Observer, Work, Workspace, linearise, simulate};

use super::{Likelihood, Problem, Score, Tally, Target, Ties};
use crate::base::{Error, Progress, Result};
use crate::graph::{Expr, Graph, Node, Symbol};
use crate::integrate::{Cause, Failure, Run, Start, State, System, Trajectory, WarmStart};
use crate::linalg::{Arrow, BlockQr};

/// Segments are dealt out to this many workers, however many threads there are, so that results do not vary.
const MOST_WORKERS: usize = 16;
/// A worker is worth its set-up if it has this many rows.
const ROWS_PER_WORKER: usize = 100;
/// The effort from which threads pay: about a millisecond.
pub const PARALLEL_EFFORT: f64 = 1e6;
/// The limit on Newton's correction in the very first two-stage run, which knows no ranges and only points the way.
const FIRST_NEWTON: f64 = 0.1;
/// Sensitivities are taken before Newton's last correction δx. Those by a short time constant θ are then off by δx/θ, which
/// can be all of them. So near a minimum δx is kept within this share of the least effect of a parameter, down to rounding.
const LAG_SHARE: f64 = 0.05;
const LEAST_LAG: f64 = 1e-13;
/// The iterations of the window that a budget allows for each row. The two-stage scheme is allowed one.
const WINDOWS_PER_ROW: usize = 20;
/// The effort of taking in one row, besides that of its QR.
const ROW_EFFORT: f64 = 20.0;
/// The rows of a kept series that are taken in at once, and stay in the cache.
const ROWS_AT_ONCE: usize = 256;

/// Why a point has no score. A search meets many such points and drops them, so they are worded only on request.
#[derive(Clone, Copy, Debug)]
pub enum Unsolved {
    Model(Failure),
    /// The outputs or their sensitivities are not finite.
    NotFinite,
    /// It breaks this one of the model's ties.
    OutOfBounds(usize),
    Cancelled,
}

impl From<Failure> for Unsolved {
    fn from(failure: Failure) -> Self {
        if failure.cause == Cause::Cancelled { Self::Cancelled } else { Self::Model(failure) }
    }
}

impl Unsolved {
    pub fn explain(&self, system: &System) -> Error {
        match self {
            Self::Model(failure) => failure.explain(system),
            Self::NotFinite => {
                Error::computation("the model's outputs are not finite, at the guess or at any other start that was tried")
                    .hint("run `greyfit simulate` to see where, and look for a division by zero, an overflow, or a root or logarithm of a negative number")
            }
            Self::OutOfBounds(tie) => {
                let name = &system.model.ties[*tie].name;
                Error::computation(format!("no values of the estimates were found at which `{name}` is within its bounds"))
                    .hint("check that its `min` and `max` leave room beside the bounds of the others")
            }
            Self::Cancelled => Error::cancelled(),
        }
    }
}

/// What a point's warm start is used for.
#[derive(Clone, Copy, PartialEq)]
pub enum Warm {
    Unused,
    /// As the guess of Newton's method.
    Values,
    /// Its steps are taken too, so that the score is a smooth function of the point.
    Steps,
}

/// How to run the model.
#[derive(Clone, Copy)]
pub struct Request<'r> {
    pub level: Level,
    pub warm: Warm,
    /// Another point's score, and the sum of squares with its weights past which this run is of no use.
    pub ceiling: Option<(&'r Score, f64)>,
    /// The most iterations of the window for each segment, besides some for each row.
    pub budget: Option<usize>,
    /// Keep the outputs at every row.
    pub series: bool,
    /// Make the solution the point's warm start. Otherwise it keeps the one that it has.
    pub renews: bool,
}

impl Request<'_> {
    pub fn at(level: Level) -> Self {
        Self { level, warm: Warm::Values, ceiling: None, budget: None, series: false, renews: true }
    }
}

/// The model at one point.
pub struct Evaluation {
    pub point: Point,
    pub level: Level,
    pub score: Score,
    /// All residuals and their sensitivities, with the score's weights, and with any nodes eliminated.
    pub qr: BlockQr,
    /// Under multiple shooting, how the segments meet.
    pub continuity: Option<Continuity>,
    /// For each experiment under single shooting. See [`Evaluator::series`].
    series: Vec<Observed>,
    /// For each experiment, where a step can change the weights between the outputs.
    rows: Vec<Rows>,
}

/// One segment's run.
pub struct Segment {
    pub rows: Rows,
    /// Where it ended, under multiple shooting.
    pub end: State,
    series: Option<Observed>,
}

impl Segment {
    fn followed_by(mut self, later: Self) -> Self {
        self.rows.append(later.rows);
        self.series.iter_mut().zip(later.series).for_each(|(series, later)| series.append(later));
        Self { end: later.end, ..self }
    }
}

/// A compiled model with the records and the likelihood to hold it to.
#[derive(Clone)]
pub struct Evaluator<'a> {
    pub compiled: &'a Compiled,
    pub problem: &'a Problem,
    pub likelihood: Likelihood<'a>,
    pub progress: &'a Progress,
    pub arrow: Arc<Arrow>,
    pub settings: Vec<Setting>,
    pub ties: Arc<Ties>,
    /// The output that is each state itself, if any.
    pub measured_by: Vec<Option<usize>>,
    /// Of all experiments.
    pub rows: usize,
}

impl<'a> Evaluator<'a> {
    /// `compiled` is of this problem, or of one that it is a part of.
    pub fn new(
        compiled: &'a Compiled,
        problem: &'a Problem,
        likelihood: Likelihood<'a>,
        progress: &'a Progress,
    ) -> Self {
        let experiments = &problem.experiments;
        let arrow = Arc::new(Arrow::new(problem.unknowns.iter().map(|unknown| unknown.experiment), experiments.len()));
        let setting = |e: usize| Setting::new(problem, e, problem.acting(e, arrow.columns(e).iter().copied()));
        let settings: Vec<Setting> = (0..experiments.len()).map(setting).collect();
        let ties = Arc::new(Ties::new(problem, &settings));
        let mut measured_by = vec![None; problem.model.states.len()];
        for (output, expr) in problem.output_expressions().into_iter().enumerate() {
            if let Node::Symbol(Symbol::State(state)) = problem.model.graph.node(expr) {
                measured_by[state as usize] = Some(output);
            }
        }
        let rows = experiments.iter().map(|experiment| experiment.drive.times.len()).sum();
        Self { compiled, problem, likelihood, progress, arrow, settings, ties, measured_by, rows }
    }

    pub fn system(&self) -> &'a System {
        &self.compiled.system
    }

    pub fn is_static(&self) -> bool {
        self.problem.model.is_static()
    }

    /// The number of readings.
    pub fn count(&self) -> f64 {
        self.likelihood.count()
    }

    /// A run over a whole experiment, with no warm start.
    pub fn run<'r>(&'r self, experiment: usize, given: &'r Given, level: Level) -> Run<'r> {
        self.settings[experiment].run(self.problem, given, level.accuracy(), self.progress)
    }

    pub fn evaluate(
        &self,
        workspace: &mut Workspace,
        mut point: Point,
        request: Request,
    ) -> std::result::Result<Evaluation, Unsolved> {
        self.progress.report("fitting", None).map_err(|_| Unsolved::Cancelled)?;
        // A model may well have finite outputs where an unknown has overflowed, but no step leads on from there.
        point.values.iter().all(|value| value.is_finite()).then_some(()).ok_or(Unsolved::NotFinite)?;
        self.ties.broken(&point.values).map_or(Ok(()), |margin| Err(Unsolved::OutOfBounds(margin.tie)))?;
        let (segments, trajectories) = self.shoot(workspace, &point, request)?;
        if request.renews {
            point.warm_start = Arc::new(trajectories);
        }
        self.assemble(point, request.level, segments)
    }

    /// The evaluation of a point under single shooting whose `series` are known, from a run with the same inputs.
    pub fn rescore(
        &self,
        point: Point,
        level: Level,
        series: Vec<Observed>,
    ) -> std::result::Result<Evaluation, Unsolved> {
        self.assemble(point, level, series.into_iter().enumerate().map(|(e, own)| self.segment_of(e, own)).collect())
    }

    fn assemble(
        &self,
        mut point: Point,
        level: Level,
        mut segments: Vec<Segment>,
    ) -> std::result::Result<Evaluation, Unsolved> {
        let score = self.score(segments.iter().map(|segment| &segment.rows), &point.values, level);
        let (mut qr, mut series, mut rows, mut continuity) = (BlockQr::new(&self.arrow), Vec::new(), Vec::new(), None);
        if point.is_single_shooting() {
            self.stack(&mut qr, segments.iter().map(|segment| &segment.rows), &score);
            series.extend(segments.iter_mut().filter_map(|segment| segment.series.take()));
            if self.can_reweigh(&score) {
                rows.extend(segments.into_iter().map(|segment| segment.rows));
            }
        } else {
            continuity = Some(Continuity::new(self, &point.nodes, segments, &score, &mut qr));
        }
        self.add_priors(&mut qr, &point.values);
        qr.finish();
        point.least_effect = self.least_effect(&point.values, &qr, &score).map(|least| (least, score.redundancy()));
        let finite = score.deviance.is_finite() && qr.is_finite();
        finite.then_some(Evaluation { point, level, score, qr, continuity, series, rows }).ok_or(Unsolved::NotFinite)
    }

    /// See [`Point::least_effect`].
    fn least_effect(&self, values: &[f64], qr: &BlockQr, score: &Score) -> Option<f64> {
        let effects = values.iter().zip(qr.column_norms()).map(|(value, norm)| value.abs() * norm);
        let effects = effects.zip(&self.problem.unknowns).filter(|(_, own)| matches!(own.target, Target::Parameter(_)));
        let least = effects.map(|(effect, _)| effect).filter(|&effect| effect > 0.0).reduce(f64::min)?;
        Some(least / self.likelihood.variation(score).sqrt())
    }

    /// Takes each experiment's series out of an evaluation. There are none unless they were asked for.
    pub fn series(&self, evaluation: &mut Evaluation) -> Vec<Observed> {
        match &mut evaluation.continuity {
            Some(continuity) => continuity.take_series(self, &evaluation.point, &evaluation.score),
            None => std::mem::take(&mut evaluation.series),
        }
    }

    /// Any expressions along each experiment: after those that the likelihood reads, `sloped` with their sensitivities
    /// and `plain` without. They are in `graph`, which is the model's or extends it.
    pub fn observe(
        &self,
        point: &Point,
        level: Level,
        graph: &Graph,
        (sloped, plain): (&[Expr], &[Expr]),
    ) -> Result<Vec<Observed>> {
        let observer = Observer::of(self.problem, self.system(), graph, sloped, plain);
        let request = Request { warm: Warm::Steps, series: true, renews: false, ..Request::at(level) };
        let evaluation = self.evaluate(&mut Workspace::observing(self.compiled, &observer), point.clone(), request);
        Ok(self.series(&mut evaluation.map_err(|unsolved| unsolved.explain(self.system()))?))
    }

    /// Each unknown that has a prior, with the whitened residual of that and its slope.
    pub fn priors(&self, values: &[f64]) -> impl Iterator<Item = (usize, (f64, f64))> {
        let unknowns = self.problem.unknowns.iter().zip(values).enumerate();
        unknowns
            .filter_map(|(j, (unknown, &value))| Some((j, self.problem.assumptions.prior(unknown.target)?.row(value))))
    }

    pub fn add_priors(&self, qr: &mut BlockQr, values: &[f64]) {
        self.priors(values).for_each(|(unknown, (residual, slope))| qr.add_row(residual, &[(unknown, slope)]));
    }

    /// The score of the rows of every segment, and of the priors at `values`.
    pub fn score<'r>(&self, parts: impl Iterator<Item = &'r Rows>, values: &[f64], level: Level) -> Score {
        let mut tallies = vec![Tally::default(); self.problem.outputs.len()];
        parts.for_each(|part| tallies.iter_mut().zip(&part.tallies).for_each(|(sum, own)| sum.merge(own)));
        let penalty = self.priors(values).map(|(_, (residual, _))| residual * residual).sum();
        self.likelihood.score(tallies, penalty, self.resolution(level))
    }

    /// [`Level::resolution`], for this model.
    fn resolution(&self, level: Level) -> f64 {
        match level {
            _ if self.system().layout.unknowns == 0 && level.can_answer() => 0.0,
            _ if self.is_static() => level.resolution().min(Level::Fine.resolution()),
            _ => level.resolution(),
        }
    }

    /// Adds the rows of each whole experiment to `qr`, with the weights of `score`.
    pub fn stack<'r>(&self, qr: &mut BlockQr, parts: impl Iterator<Item = &'r Rows>, score: &Score) {
        for (experiment, (rows, setting)) in parts.zip(&self.settings).enumerate() {
            rows.weighted(score).for_each(|(rows, weight)| qr.add(experiment, &rows, &setting.unknowns, weight));
        }
    }

    /// Runs every segment, and gives its solution.
    fn shoot(
        &self,
        workspace: &mut Workspace,
        point: &Point,
        request: Request,
    ) -> std::result::Result<(Vec<Segment>, Vec<Trajectory>), Failure> {
        let nodes = |e: usize| (0..point.nodes.get(e).map_or(1, |nodes| nodes.rows.len())).map(move |k| (e, k));
        let jobs: Vec<(usize, usize)> = (0..self.settings.len()).flat_map(nodes).collect();
        let mut records = if request.renews { std::mem::take(&mut workspace.spare) } else { Vec::new() };
        records.resize_with(jobs.len(), if request.renews { Trajectory::default } else { Trajectory::unkept });
        let share = jobs.len().div_ceil(MOST_WORKERS.min(1 + self.rows / ROWS_PER_WORKER));
        let work = |(number, (worker, records)): (usize, (&mut Worker, &mut [Trajectory]))| {
            let mut request = request;
            let one = |(k, record): (usize, &mut Trajectory)| {
                let (job, place) = (jobs[number * share + k], number * share + k);
                let segment = self.segment(worker, point, job, point.warm_start.get(place), request, record)?;
                request.ceiling = request.ceiling.map(|(score, left)| (score, left - segment.rows.squares_as(score)));
                Ok(segment)
            };
            records.iter_mut().enumerate().map(one).collect::<std::result::Result<Vec<Segment>, Failure>>()
        };
        let (before, heavy) = (workspace.windows(), share < jobs.len() && workspace.last_effort > PARALLEL_EFFORT);
        let workers = workspace.workers(jobs.len().div_ceil(share));
        let outcomes: Vec<_> = match heavy {
            true => workers.par_iter_mut().zip(records.par_chunks_mut(share)).enumerate().map(work).collect(),
            false => workers.iter_mut().zip(records.chunks_mut(share)).enumerate().map(work).collect(),
        };
        let windows = workspace.windows() - before;
        self.compiled.count_pass(windows);
        workspace.last_effort = self.effort_of(windows);
        workspace.effort += workspace.last_effort;
        let segments = outcomes.into_iter().collect::<std::result::Result<Vec<_>, _>>()?;
        Ok((segments.into_iter().flatten().collect(), records))
    }

    /// About the nanoseconds of a pass that took so many iterations of the window, and of the step that follows it.
    fn effort_of(&self, windows: usize) -> f64 {
        let Setting { columns, .. } = &self.settings[0];
        let (packs, count) = (columns.packs() as f64, columns.count as f64);
        let rows = self.count() + 40.0 * count + self.problem.unknowns.len() as f64;
        let run = windows as f64 * self.system().effort() * (1.0 + 0.25 * (packs - 1.0));
        let filter =
            self.problem.assumptions.process_noise.as_ref().map(|_| self.filter_effort(self.compiled.outputs().varies));
        run + filter.unwrap_or(0.0) + rows * (ROW_EFFORT + count * packs)
    }

    /// Runs the segment that starts at node `k` of an experiment.
    pub fn run_segment(
        &self,
        workspace: &mut Workspace,
        point: &Point,
        (experiment, k): (usize, usize),
    ) -> std::result::Result<Segment, Failure> {
        let (worker, request) = (&mut workspace.workers(1)[0], Request::at(Level::Search));
        self.segment(worker, point, (experiment, k), None, request, &mut Trajectory::unkept())
    }

    /// A whole experiment, where the readings steer the run.
    fn steered(
        &self,
        worker: &mut Worker,
        which: (usize, &Given),
        request: Request,
    ) -> std::result::Result<Segment, Failure> {
        let series = match &self.problem.assumptions.process_noise {
            Some(noise) => filter::run(self, noise, worker, which, (request.level, request.series))?,
            None => unmeasured::run(self, worker, which, (request.level, request.series))?,
        };
        let segment = self.segment_of(which.0, series);
        Ok(Segment { series: segment.series.filter(|_| request.series), ..segment })
    }

    fn segment_of(&self, experiment: usize, series: Observed) -> Segment {
        let mut rows = Rows::new(self.problem.outputs.len(), series.outputs.columns.len());
        let (width, count) =
            (self.problem.observed_expressions().len(), series.outputs.values.first().map_or(0, Vec::len));
        for first in (0..count).step_by(ROWS_AT_ONCE) {
            let packs = series.packs(width, first..count.min(first + ROWS_AT_ONCE));
            rows.extend(&self.likelihood, experiment, first, &packs, width);
        }
        rows.finish();
        Segment { rows, end: State::default(), series: Some(series) }
    }

    fn segment(
        &self,
        worker: &mut Worker,
        point: &Point,
        (experiment, k): (usize, usize),
        warm_start: Option<&Trajectory>,
        request: Request,
        record: &mut Trajectory,
    ) -> std::result::Result<Segment, Failure> {
        let (setting, nodes) = (&self.settings[experiment], point.nodes.get(experiment));
        let (given, columns) =
            (setting.at(self.problem, &point.values), nodes.map(|_| setting.segment_columns(k == 0)));
        if self.problem.assumptions.follows_readings() {
            return self.steered(worker, (experiment, &given), request);
        }
        let mut run = self.run(experiment, &given, request.level);
        if let Some((nodes, columns)) = nodes.zip(columns.as_ref()) {
            (run.rows, run.columns) = ((nodes.rows[k], nodes.rows.get(k + 1).copied().unwrap_or(nodes.end)), columns);
            if k > 0 {
                run.start = Start::State { continuous: &nodes.values[k], discrete: &[] };
            }
        }
        let two_stage = request.level == Level::TwoStage;
        let warm = |trajectory| WarmStart { trajectory, follow: request.warm == Warm::Steps, alike: two_stage };
        run.warm_start = warm_start.filter(|_| request.warm != Warm::Unused).map(warm);
        if two_stage && run.warm_start.is_none() {
            run.accuracy.newton = FIRST_NEWTON;
        } else if let Some((effect, redundancy)) = point.least_effect {
            run.lag = match request.level.can_answer() {
                // Against residuals with a pattern, the errors of neighbouring rows add up in the gradient.
                true => LAG_SHARE * effect / redundancy,
                false if request.warm == Warm::Steps => LAG_SHARE * effect,
                false => run.lag,
            }
            .max(LEAST_LAG);
        }
        if let Some(budget) = request.budget {
            (run.budget, run.pace) = (budget, if two_stage { 1 } else { WINDOWS_PER_ROW });
        }

        let ceiling = request.ceiling.filter(|_| self.likelihood.is_least_squares());
        let names = [&vec![0; run.columns.count - setting.unknowns.len()], &setting.unknowns[..]].concat();
        let part = |worker: &mut Worker, run: &Run, record: &mut Trajectory| {
            let mut rows = Rows::new(self.problem.outputs.len(), run.columns.count);
            // The row at a node belongs to the segment that ends there.
            let first_row = run.rows.0 + usize::from(run.rows.0 > 0);
            let series =
                worker.run(run, first_row, request.series.then_some(&names), record, |first, packs, width| {
                    rows.extend(&self.likelihood, experiment, first, packs, width);
                    ceiling.is_none_or(|(score, ceiling)| rows.squares_as(score) <= ceiling)
                })?;
            rows.finish();
            Ok(Segment { rows, end: worker.integrator.end(), series })
        };
        if nodes.is_none()
            && worker.forgets
            && stretches::is_long(self.system(), &run)
            && self.problem.model.events.is_empty()
        {
            let size = |&j: &usize| self.problem.unknowns[j].size_at(point.values[j]);
            let sizes: Vec<f64> = setting.unknowns.iter().map(size).collect();
            return stretches::run(worker, (&run, &sizes), record, part);
        }
        part(worker, &run, record)
    }
}
