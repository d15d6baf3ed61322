//! The compiled model, and the memory in which it runs.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use rustc_hash::FxHashSet;

use super::{Observed, Point};
use crate::base::{Progress, Result};
use crate::graph::{Expr, Graph, Symbol};
use crate::integrate::{Accuracy, Columns, Failure, Function, Integrator, Readout, Run, System, Trajectory};
use crate::kernel::Pack;
use crate::problem::evaluator::Setting;
use crate::problem::{Linearisation, Problem, Target};

/// Expressions to read at each row: the first `sloped` with their sensitivities, the rest without.
pub struct Observer {
    pub function: Function,
    pub(super) sloped: usize,
    /// Under process noise, the entries of a Jacobian by the model's unknowns lie between the two, with their
    /// sensitivities. Its rows are the states' derivatives, the sloped expressions, and the algebraic equations.
    pub(super) jacobian: Vec<(usize, usize)>,
    /// Whether that of the model's equations can change along a run.
    pub(super) varies: bool,
    /// Whether the equations and all its expressions are linear in the states, with constant coefficients.
    pub(super) linear: bool,
}

impl Observer {
    /// The expressions are in `graph`, which is the model's or extends it.
    pub fn new(system: &System, graph: &Graph, sloped: &[Expr], plain: &[Expr]) -> Self {
        let function = system.observer_in(graph.clone(), sloped, plain);
        Self { function, sloped: sloped.len(), jacobian: Vec::new(), varies: false, linear: false }
    }

    /// What a problem's likelihood reads, and then these expressions.
    pub fn of(problem: &Problem, system: &System, graph: &Graph, sloped: &[Expr], plain: &[Expr]) -> Self {
        let (model, mut sloped) = (&problem.model, [&problem.observed_expressions(), sloped].concat());
        if problem.assumptions.process_noise.is_none() {
            return Self::new(system, graph, &sloped, plain);
        }
        let (mut graph, states, count) = (graph.clone(), model.states.len(), sloped.len());
        let derivatives = model.states.iter().map(|state| state.derivative);
        let roots: Vec<Expr> =
            derivatives.chain(sloped.iter().copied()).chain(model.algebraics.iter().map(|z| z.residual)).collect();
        let column = |symbol| match symbol {
            Symbol::State(state) => Some(state as usize),
            Symbol::Algebraic(algebraic) => Some(states + algebraic as usize),
            _ => None,
        };
        let rows = graph.jacobian(&roots, column);
        let of_equations = Vec::from_iter(rows[..states].iter().chain(&rows[states + count..]).flatten().map(|e| e.1));
        let varies = !is_constant(&graph, &of_equations);
        let linear = model.events.is_empty() && is_linear(&mut graph, &[&roots, plain].concat(), column);
        let jacobian = rows.iter().enumerate().flat_map(|(i, row)| row.iter().map(move |entry| (i, entry.0))).collect();
        sloped.extend(rows.iter().flatten().map(|entry| entry.1));
        Self { function: system.observer_in(graph, &sloped, plain), sloped: count, jacobian, varies, linear }
    }

    pub fn width(&self) -> usize {
        self.function.values.len()
    }

    /// Room for its expressions in so many rows.
    pub fn series(&self, columns: &[usize], rows: usize) -> Observed {
        Observed::new(columns, self.sloped, self.width() - self.sloped - self.jacobian.len(), rows)
    }
}

fn is_constant(graph: &Graph, roots: &[Expr]) -> bool {
    graph.symbols(roots).iter().all(|symbol| matches!(symbol, Symbol::Parameter(_)))
}

/// Whether `roots` have constant slopes by the symbols that have a `column`, and no jumps with them.
fn is_linear(graph: &mut Graph, roots: &[Expr], column: impl Fn(Symbol) -> Option<usize> + Copy) -> bool {
    let jumps = Vec::from_iter(graph.needed(roots).into_iter().filter(|&expr| graph.node(expr).is_discontinuous()));
    let slopes = Vec::from_iter(graph.jacobian(roots, column).into_iter().flatten().map(|entry| entry.1));
    is_constant(graph, &slopes) && graph.symbols(&jumps).into_iter().all(|symbol| column(symbol).is_none())
}

/// What a fit cost, in counts that do not depend on the machine.
#[derive(Clone, Copy, Debug, Default)]
pub struct Work {
    /// Runs of the model through the record or an excerpt, and sweeps of the collocation.
    pub passes: usize,
    /// The Newton iterations in them, each on up to eight steps.
    pub windows: usize,
}

/// A problem's model, differentiated and compiled. It serves every excerpt, refit and profile of that problem.
pub struct Compiled {
    pub system: Arc<System>,
    outputs: Observer,
    watching: Option<Observer>,
    /// What divides a term of a state's derivative.
    divisors: FxHashSet<Symbol>,
    passes: AtomicUsize,
    windows: AtomicUsize,
}

impl Compiled {
    /// A series that is kept has the values of `watch` beside the outputs.
    pub fn new(problem: &Problem, watch: &[Expr]) -> Self {
        // An unmeasured input looks like a constant until it has been estimated.
        let drives = problem.experiments.iter().map(|e| &e.drive).filter(|_| problem.assumptions.unmeasured.is_empty());
        let system = problem.systems.get(&problem.model, drives);
        let observer = |plain| Observer::of(problem, &system, &problem.model.graph, &[], plain);
        let (outputs, watching) = (observer(&[]), (!watch.is_empty()).then(|| observer(watch)));
        let derivatives = Vec::from_iter(problem.model.states.iter().map(|state| state.derivative));
        let divisors = problem.model.graph.divisors(&derivatives);
        Self { system, outputs, watching, divisors, passes: AtomicUsize::new(0), windows: AtomicUsize::new(0) }
    }

    /// Whether this is a time constant, a mass or the like, which makes the model ever faster as it nears zero. Just below
    /// zero the solution blows up at once, but a long step damps that, and would pass it off as a fit.
    pub fn is_inertia(&self, target: Target) -> bool {
        matches!(target, Target::Parameter(j) if self.divisors.contains(&Symbol::Parameter(j as u32)))
    }

    pub fn outputs(&self) -> &Observer {
        &self.outputs
    }

    /// The outputs and the watched expressions.
    pub fn watching(&self) -> &Observer {
        self.watching.as_ref().unwrap_or(&self.outputs)
    }

    pub fn count_pass(&self, windows: usize) {
        self.passes.fetch_add(1, Relaxed);
        self.windows.fetch_add(windows, Relaxed);
    }

    pub fn work(&self) -> Work {
        Work { passes: self.passes.load(Relaxed), windows: self.windows.load(Relaxed) }
    }
}

/// An integrator, and a readout for runs without a series and for runs with one.
pub(super) struct Worker<'c> {
    system: &'c System,
    observers: [&'c Observer; 2],
    pub integrator: Integrator<'c>,
    readouts: [Option<Readout<'c>>; 2],
    /// The model has not yet been seen to remember its start for a whole stretch of a long record.
    pub forgets: bool,
}

impl<'c> Worker<'c> {
    fn new(system: &'c System, observers: [&'c Observer; 2]) -> Self {
        Self { system, observers, integrator: Integrator::new(system), readouts: [None, None], forgets: true }
    }

    /// Another for the same model and observers, with memory of its own.
    pub fn fork(&self) -> Self {
        Self::new(self.system, self.observers)
    }

    /// Runs the model, and shows `sink` the rows from `first_row` on and the expressions in each. It keeps them too,
    /// if it is given the unknowns of the run's columns.
    pub fn run(
        &mut self,
        run: &Run,
        first_row: usize,
        kept: Option<&[usize]>,
        record: &mut Trajectory,
        mut sink: impl FnMut(usize, &[Pack], usize) -> bool,
    ) -> std::result::Result<Option<Observed>, Failure> {
        self.show(run, first_row, (kept.is_some(), kept), record, &mut sink)
    }

    /// The observer of runs with a series, or of those without.
    pub fn observer(&self, watching: bool) -> &'c Observer {
        self.observers[usize::from(watching)]
    }

    /// Runs the model, and gives the series of [`Worker::observer`] for these unknowns of the run's columns.
    pub fn keep(&mut self, run: &Run, watching: bool, columns: &[usize]) -> std::result::Result<Observed, Failure> {
        let series = self.show(run, 0, (watching, Some(columns)), &mut Trajectory::unkept(), &mut |_, _, _| true);
        Ok(series?.unwrap_or_default())
    }

    /// Runs the model, and leaves in `rows` all that [`Worker::observer`] reads.
    pub fn read(&mut self, run: &Run, watching: bool, rows: &mut Vec<Pack>) -> std::result::Result<(), Failure> {
        rows.clear();
        let mut sink = |_, packs: &[Pack], _| {
            rows.extend_from_slice(packs);
            true
        };
        self.show(run, 0, (watching, None), &mut Trajectory::unkept(), &mut sink).map(drop)
    }

    fn show(
        &mut self,
        run: &Run,
        first_row: usize,
        (watching, kept): (bool, Option<&[usize]>),
        record: &mut Trajectory,
        sink: &mut impl FnMut(usize, &[Pack], usize) -> bool,
    ) -> std::result::Result<Option<Observed>, Failure> {
        let (system, observer) = (self.system, self.observer(watching));
        let mut series = kept.map(|columns| observer.series(columns, run.rows.1 + 1 - first_row));
        if let Some(series) = series.as_mut().filter(|_| first_row == 0) {
            series.start_at(&self.integrator.start(run)?, system.layout.states);
        }
        let readout = &mut self.readouts[usize::from(watching)];
        let readout = readout.get_or_insert_with(|| Readout::new(system, &observer.function));
        self.integrator.run(run, readout, record, &mut |first, packs| {
            let skipped = first_row.saturating_sub(first);
            let packs = &packs[skipped * observer.width() * run.columns.packs()..];
            series.iter_mut().for_each(|series| series.extend(packs));
            sink(first + skipped, packs, observer.width())
        })?;
        Ok(series)
    }
}

/// The memory of one line of evaluations, and the count of their work.
pub struct Workspace<'c> {
    system: &'c System,
    observers: [&'c Observer; 2],
    workers: Vec<Worker<'c>>,
    pub(super) spare: Vec<Trajectory>,
    /// In about nanoseconds. It is counted and not timed, so that limits on it are repeatable.
    pub effort: f64,
    pub(super) last_effort: f64,
}

impl<'c> Workspace<'c> {
    pub fn new(compiled: &'c Compiled) -> Self {
        Self::observing(compiled, compiled.watching())
    }

    /// Its series hold the expressions of `observer`, which begin with the outputs.
    pub fn observing(compiled: &'c Compiled, observer: &'c Observer) -> Self {
        let (system, observers) = (&*compiled.system, [&compiled.outputs, observer]);
        Self { system, observers, workers: Vec::new(), spare: Vec::new(), effort: 0.0, last_effort: 0.0 }
    }

    pub(super) fn workers(&mut self, count: usize) -> &mut [Worker<'c>] {
        while self.workers.len() < count {
            self.workers.push(Worker::new(self.system, self.observers));
        }
        &mut self.workers[..count]
    }

    /// The iterations of the window so far.
    pub(super) fn windows(&self) -> usize {
        self.workers.iter().map(|worker| worker.integrator.work).sum()
    }

    /// That of the last pass.
    pub fn last_effort(&self) -> f64 {
        self.last_effort
    }

    /// Keeps the memory of a point that is no longer needed.
    pub fn recycle(&mut self, point: Point) {
        self.spare = Arc::into_inner(point.warm_start).unwrap_or_default();
    }
}

/// `expressions` along one experiment with the unknowns at `values`: `[expression][row]`.
pub fn simulate(
    problem: &Problem,
    experiment: usize,
    values: &[f64],
    expressions: &[Expr],
    progress: &Progress,
) -> Result<Vec<Vec<f64>>> {
    Ok(trace(problem, experiment, values, (&[], expressions), progress)?.watched)
}

/// As [`simulate`], with the sensitivities to the unknowns.
pub fn linearise(
    problem: &Problem,
    experiment: usize,
    values: &[f64],
    expressions: &[Expr],
    progress: &Progress,
) -> Result<Linearisation> {
    Ok(trace(problem, experiment, values, (expressions, &[]), progress)?.outputs)
}

/// One run that is compared with no reading, with the constants of its own experiment.
fn trace(
    problem: &Problem,
    experiment: usize,
    values: &[f64],
    (sloped, plain): (&[Expr], &[Expr]),
    progress: &Progress,
) -> Result<Observed> {
    let system = problem.systems.get(&problem.model, [&problem.experiments[experiment].drive]);
    let observer = Observer::new(&system, &problem.model.graph, sloped, plain);
    let mut setting = Setting::new(problem, experiment, problem.columns(experiment));
    let given = setting.at(problem, values);
    if sloped.is_empty() {
        (setting.unknowns, setting.columns) = (Vec::new(), Columns::default());
    }
    let run = setting.run(problem, &given, Accuracy::SIMULATION, progress);
    let mut worker = Worker::new(&system, [&observer; 2]);
    let series = worker.run(&run, 0, Some(&setting.unknowns), &mut Trajectory::unkept(), |_, _, _| true);
    Ok(series.map_err(|failure| failure.explain(&system))?.unwrap_or_default())
}
