//! A model compiled for the integrator.

use std::sync::{Arc, OnceLock};

use rustc_hash::FxHashMap;

use super::enclosure::Enclosure;
use super::function::{Function, Row};
use super::sharing::Coupling;
use super::switches::{self, Kind, Switch, between_events};
use super::{Layout, Own, growth, sliding};
use crate::graph::{Expr, Flag, Graph, Node, Symbol, Unary};
use crate::kernel::Cpu;
use crate::language::{Initial, Model, Quantity};

/// From this many expressions on, the equations and the switches are compiled side by side.
const LARGE_GRAPH: usize = 20_000;

/// Equations that are solved at one instant, for some of the unknowns.
pub struct Square {
    pub function: Function,
    pub unknowns: Vec<usize>,
    /// The rows that are a state's derivative, and that state's place in `unknowns`.
    pub steady: Vec<(usize, usize)>,
}

/// How one delay depends on the rest.
pub(super) struct Delay {
    /// The switch whose mode is the piece of its history that is read.
    pub switch: usize,
    /// Its time never changes in a run.
    pub constant: bool,
    /// The signal has a corner at every row of the inputs.
    pub reads_inputs: bool,
    pub reads_algebraics: bool,
    /// It is a state or an input, which the steps resolve anyway.
    pub resolved: bool,
}

pub struct System {
    pub model: Arc<Model>,
    pub layout: Layout,
    pub cpu: Cpu,
    /// The value of each input that is folded in.
    pub(super) constants: Vec<Option<f64>>,
    /// f and g between events, with conditions as modes.
    pub dynamics: Function,
    /// Each unknown's `start`, with derivatives for the states; then each discrete variable's.
    pub(super) starts: Function,
    /// The initial equations and g, for the solved states and the algebraic unknowns.
    pub initial: Square,
    /// g, for the algebraic unknowns.
    pub(super) constraints: Square,
    pub(super) switches: Vec<Switch>,
    /// The switches' arguments: with derivatives where the equations jump, and as bounds.
    pub(super) crossings: Function,
    pub(super) arguments: Enclosure,
    /// One round of an event: each reset with its derivatives, each discrete variable, and each `terminate`.
    pub(super) updates: Function,
    /// What must not jump in one.
    pub(super) joints: Function,
    /// The start and the interval of each `sample`.
    pub(super) clocks: Function,
    pub(super) delays: Vec<Delay>,
    /// What is delayed, with derivatives, and by how long.
    pub(super) signals: Function,
    pub(super) lags: Function,
    /// Bounds on the truth of the model's assertions.
    assertions: OnceLock<Enclosure>,
    coupling: OnceLock<Coupling>,
    /// The states that change only at events, and those that are followed in relative terms however small they are.
    pub(super) stepwise: Vec<usize>,
    pub(super) sensitive: Vec<usize>,
    /// The algebraic unknowns that can leave their branch, and those that a switch reads and that move by themselves.
    /// The steps that suit the states may be too long for either.
    pub(super) branching: Vec<usize>,
    pub(super) restless: Vec<usize>,
    /// The held slots that the window reads, so that a change of one ends it.
    pub(super) structural: Vec<usize>,
    /// Whether a jump of an input needs a step of no length, to move the algebraic unknowns or the modes.
    pub(super) restarts: bool,
    pub(super) reads_time: bool,
    /// Whether it has no events or delays, and its Jacobian does not depend on the unknowns.
    pub linear: bool,
    /// Whether a row depends on those before it, and whether it does through events or delays.
    pub(super) marches: bool,
    pub(super) remembers: bool,
    /// Whether the equations are others at the start or in an event.
    pub(super) reads_flags: bool,
    pub(super) has_homotopy: bool,
    /// Whether its switches can have layers. That costs time, so such a system is compiled only when one chatters.
    pub(super) layered: bool,
    with_layers: OnceLock<Box<System>>,
}

/// A model's expressions, with modes in place of its conditions.
struct Parts {
    equations: Vec<Expr>,
    signals: Vec<Expr>,
    lags: Vec<Expr>,
    initial: Vec<Expr>,
    joints: Vec<Expr>,
    updates: Vec<Expr>,
    switches: Vec<Switch>,
}

impl Parts {
    /// `initial` are the initial equations other than `der(x) = 0`.
    fn new(graph: &mut Graph, model: &Model, constants: &[Option<f64>], initial: &[Expr]) -> Self {
        let events = &model.events;
        let derivatives = model.states.iter().map(|state| state.derivative);
        let mut roots: Vec<Expr> = derivatives.chain(model.algebraics.iter().map(|z| z.residual)).collect();
        let unknowns = roots.len();
        roots.extend(events.delays.iter().map(|delay| delay.of).chain(events.delays.iter().map(|delay| delay.time)));
        let running = roots.len();
        roots.extend(initial.iter().copied().chain(events.joints.iter().map(|joint| joint.value)));
        let lasting = roots.len();
        roots.extend(events.resets.iter().map(|reset| reset.value));
        roots.extend(events.discretes.iter().map(|d| d.next).chain(events.stops.iter().map(|stop| stop.holds)));
        let (mut equations, mut switches) = match model.is_static() {
            true => (fold(graph, constants, &roots), Vec::new()),
            false => switches::extract(graph, model, constants, (&roots, running)),
        };
        let [updates, joints, initial, lags, signals] =
            [lasting, running + initial.len(), running, unknowns + events.delays.len(), unknowns]
                .map(|at| equations.split_off(at));
        for (number, (delay, &lag)) in events.delays.iter().zip(&lags).enumerate() {
            let time = graph.symbol(Symbol::Time);
            let (kind, place) = (Kind::Piece(number), Some(delay.place.clone()));
            switches.push(Switch {
                kind,
                argument: graph.sub(time, lag),
                jumps: true,
                peaks: false,
                sliding: None,
                place,
            });
        }
        Self { equations, signals, lags, initial, joints, updates, switches }
    }

    fn add_layers(&mut self, graph: &mut Graph) {
        let mut arguments: Vec<Expr> = self.switches.iter().map(|switch| switch.argument).collect();
        for roots in [&mut self.equations, &mut self.signals, &mut self.lags, &mut self.joints, &mut arguments] {
            *roots = sliding::with_layers(graph, &self.switches, roots);
        }
        self.updates = sliding::decided(graph, &self.switches, &self.updates);
        self.switches.iter_mut().zip(arguments).for_each(|(switch, argument)| switch.argument = argument);
    }
}

impl System {
    /// The same system, in the same layout, with layers.
    pub(super) fn with_layers(&self) -> &System {
        let compile = || Self::compile(&self.model, self.constants.clone(), true);
        self.with_layers.get_or_init(|| Box::new(Self { sensitive: self.sensitive.clone(), ..compile() }))
    }

    pub(super) fn coupling(&self) -> &Coupling {
        self.coupling.get_or_init(|| Coupling::new(self))
    }

    /// Whether its equations neither jump nor bend anywhere.
    pub fn is_smooth(&self) -> bool {
        self.switches.is_empty() && !self.remembers
    }

    /// About the nanoseconds that one iteration of the window takes.
    pub fn effort(&self) -> f64 {
        let unknowns = self.layout.unknowns as f64;
        let width = self.dynamics.by_unknown.len() as f64 / unknowns.max(1.0);
        1000.0 + 4.0 * self.dynamics.tape.length() as f64 + unknowns * (200.0 + 100.0 * width + 10.0 * width * width)
    }

    /// Each input that has a value in `constants` is folded into the equations.
    pub(super) fn compile(model: &Arc<Model>, constants: Vec<Option<f64>>, layered: bool) -> Self {
        let (graph, events) = (&mut model.graph.clone(), &model.events);
        let (states, unknowns) = (model.states.len(), model.states.len() + model.algebraics.len());
        let (steady, others) = steady_states(model);
        let mut parts = Parts::new(graph, model, &constants, &others);
        if layered {
            parts.add_layers(graph);
        }
        let layout = Layout {
            inputs: model.inputs.len(),
            rates: events.rates.len(),
            delays: events.delays.len(),
            states,
            unknowns,
            samples: events.samples.len(),
            switches: parts.switches.len(),
            discretes: events.discretes.len(),
        };
        let quiet = |graph: &mut Graph, roots: &[Expr]| between_events(graph, roots, |_, _| {});
        let sloped = |graph: &mut Graph, roots: &[Expr], by_drive| {
            let roots = with_moving_delays(graph, &parts.lags, roots);
            layout.differentiate(graph, &roots, by_drive)
        };
        let function = |graph: &Graph, rows: &[Row]| Function::new(graph, layout, rows);
        let plain = |roots: &[Expr]| roots.iter().map(|&root| Row::from(root)).collect::<Vec<_>>();

        let equations = quiet(graph, &parts.equations);
        let arguments: Vec<Expr> = parts.switches.iter().map(|switch| switch.argument).collect();
        let jumping: Vec<usize> = (0..arguments.len()).filter(|&switch| parts.switches[switch].jumps).collect();
        let of_jumping: Vec<Expr> = jumping.iter().map(|&switch| arguments[switch]).collect();
        let frozen = frozen(graph, &arguments);
        let watched = graph.symbols(&frozen);
        let of_equations = |graph: &mut Graph| {
            let rows = sloped(graph, &equations, false);
            let initial = initial_square(graph, model, layout, &parts, (&rows, &equations), &steady);
            (Function::tuned(graph, layout, &rows), initial, rows)
        };
        let of_switches = |graph: &mut Graph| {
            let mut crossings = plain(&arguments);
            jumping.iter().zip(sloped(graph, &of_jumping, true)).for_each(|(&switch, row)| crossings[switch] = row);
            (function(graph, &crossings), Enclosure::new(graph, layout, &frozen))
        };
        let ((dynamics, initial, rows), (crossings, arguments)) = if graph.size() < LARGE_GRAPH {
            (of_equations(graph), of_switches(graph))
        } else {
            let mut copy = graph.clone();
            rayon::join(|| of_equations(graph), || of_switches(&mut copy))
        };

        let mut branching: Vec<usize> = switches::nonlinear_algebraics(model).iter().map(|z| states + z).collect();
        branching.retain(|_| !model.is_static());
        branching.sort_unstable();
        // The time of an event moves the algebraic unknowns too, wherever they are read before it is over.
        let timed = !events.is_empty() || !branching.is_empty() || reads(graph, &of_jumping, is_algebraic);
        let constraints = if timed { sloped(graph, &parts.equations[states..], true) } else { rows[states..].to_vec() };

        let (resets, discretes) = parts.updates.split_at(events.resets.len());
        let updates = [sloped(graph, resets, true), plain(discretes)].concat();
        let joints = sloped(graph, &parts.joints, true);
        let clocks: Vec<Expr> = events.samples.iter().flat_map(|sample| [sample.start, sample.interval]).collect();
        let [clocks, signals] = [&clocks, &parts.signals].map(|roots| {
            let roots = quiet(graph, roots);
            sloped(graph, &roots, false)
        });
        let starts = start_rows(graph, model, layout, &parts.signals);

        let moves_alone =
            |expr| matches!(graph.node(expr), Node::Symbol(Symbol::Time) | Node::Unary(Unary::Sin | Unary::Cos, _));
        let restless = states == 0 || graph.needed(&equations[states..]).into_iter().any(moves_alone);
        let slots = watched.iter().map(|&symbol| layout.place(symbol));
        let algebraics = slots.filter(|slot| restless && (layout.unknown(states)..layout.held()).contains(slot));
        let asserted = model.assertions.iter().map(|assertion| assertion.holds);
        let delayed = parts.signals.iter().chain(&parts.lags).copied();
        let read =
            graph.symbols(&equations.iter().chain(&frozen).copied().chain(delayed).chain(asserted).collect::<Vec<_>>());
        let discretes = read.iter().filter(|symbol| matches!(symbol, Symbol::Discrete(_))).map(|&d| layout.place(d));
        let slopes = rows.iter().flat_map(|row| &row.slopes).filter(|slope| slope.0 < layout.held());
        let is_unknown = |symbol| matches!(symbol, Symbol::State(_) | Symbol::Algebraic(_));
        let linear = events.is_empty() && !reads(graph, &Vec::from_iter(slopes.map(|slope| slope.1)), is_unknown);
        let reads_inputs = watched.iter().any(|symbol| matches!(symbol, Symbol::Input(_) | Symbol::Rate(_)));
        Self {
            model: Arc::clone(model),
            layout,
            cpu: Cpu::default(),
            constants,
            delays: (0..layout.delays).map(|number| delay(graph, layout, &parts, number)).collect(),
            assertions: OnceLock::new(),
            coupling: OnceLock::new(),
            layered,
            with_layers: OnceLock::new(),
            stepwise: (0..states).filter(|&state| equations[state] == Expr::ZERO).collect(),
            sensitive: growth::sensitive_states(graph, model, layout, &rows[..states]),
            branching,
            restless: algebraics.map(|slot| slot - layout.unknown(0)).collect(),
            structural: (layout.remembered().start..layout.discrete(0)).chain(discretes).collect(),
            restarts: unknowns > states || reads_inputs || !events.is_empty(),
            marches: !model.is_static(),
            remembers: !events.is_empty(),
            linear,
            reads_time: read.contains(&Symbol::Time),
            reads_flags: reads(graph, &[&parts.equations[..], &parts.initial].concat(), |s| {
                matches!(s, Symbol::Flag(_))
            }),
            has_homotopy: !initial.unknowns.is_empty() && graph.knows(Symbol::Flag(Flag::Simplified)),
            dynamics,
            starts: function(graph, &starts),
            initial,
            constraints: Square {
                function: function(graph, &constraints),
                unknowns: (states..unknowns).collect(),
                steady: Vec::new(),
            },
            crossings,
            arguments,
            updates: function(graph, &updates),
            joints: function(graph, &joints),
            clocks: function(graph, &clocks),
            signals: function(graph, &signals),
            lags: function(graph, &plain(&parts.lags)),
            switches: parts.switches,
        }
    }

    /// Expressions of the model to read at each row: `sloped` with their derivatives, then `plain` without.
    pub fn observer(&self, sloped: &[Expr], plain: &[Expr]) -> Function {
        self.observer_in(self.model.graph.clone(), sloped, plain)
    }

    /// The same, for expressions of a graph that extends the model's.
    pub fn observer_in(&self, mut graph: Graph, sloped: &[Expr], plain: &[Expr]) -> Function {
        let graph = &mut graph;
        let lags: Vec<Expr> = self.model.events.delays.iter().map(|delay| delay.time).collect();
        let roots = sliding::observed(graph, &self.switches, &[sloped, plain].concat());
        let roots = with_moving_delays(graph, &lags, &roots);
        let folded = fold(graph, &self.constants, &roots);
        let (sloped, plain) = folded.split_at(sloped.len());
        let mut rows = self.layout.differentiate(graph, sloped, false);
        rows.extend(plain.iter().map(|&expr| Row::from(expr)));
        let layout = self.layout;
        let slots = Vec::from_iter(graph.symbols(&folded).into_iter().map(|symbol| layout.place(symbol)));
        let extra = |slot: &usize| {
            (layout.rate(0)..layout.unknown(0)).contains(slot) || (layout.held()..layout.slots()).contains(slot)
        };
        let extras = slots.iter().copied().filter(extra).collect();
        let unknowns = slots.iter().filter_map(|slot| slot.checked_sub(layout.unknown(0)));
        let unknowns = unknowns.filter(|&unknown| unknown < layout.unknowns).collect();
        Function { extras, unknowns, ..Function::tuned(graph, layout, &rows) }
    }

    pub(super) fn assertions(&self) -> &Enclosure {
        self.assertions.get_or_init(|| {
            let holds: Vec<Expr> = self.model.assertions.iter().map(|assertion| assertion.holds).collect();
            let graph = &mut self.model.graph.clone();
            let holds = fold(graph, &self.constants, &holds);
            Enclosure::new(graph, self.layout, &holds)
        })
    }

    /// How an unknown was declared.
    pub fn quantity(&self, unknown: usize) -> &Quantity {
        let model = &self.model;
        let variable = match model.states.get(unknown) {
            Some(state) => state.variable,
            None => model.algebraics[unknown - model.states.len()].variable,
        };
        &model.variables[variable].quantity
    }
}

fn reads(graph: &Graph, roots: &[Expr], wanted: impl Fn(Symbol) -> bool) -> bool {
    graph.symbols(roots).into_iter().any(wanted)
}

fn is_algebraic(symbol: Symbol) -> bool {
    matches!(symbol, Symbol::Algebraic(_))
}

fn fold(graph: &mut Graph, constants: &[Option<f64>], roots: &[Expr]) -> Vec<Expr> {
    let constants: Vec<Option<Expr>> = constants.iter().map(|value| value.map(|value| graph.constant(value))).collect();
    if constants.iter().all(Option::is_none) {
        return roots.to_vec();
    }
    graph.substitute(roots, |symbol| if let Symbol::Input(input) = symbol { constants[input as usize] } else { None })
}

/// `roots` between events, with every condition at its mode.
fn frozen(graph: &mut Graph, roots: &[Expr]) -> Vec<Expr> {
    let live = |symbol| matches!(Own::of(symbol), Some(Own::LiveConditions | Own::LiveKinks));
    let roots = graph.substitute(roots, |symbol| live(symbol).then_some(Expr::ZERO));
    between_events(graph, &roots, |_, _| {})
}

/// `roots` with each delayed signal v as v − v̇·(T − T₀), where T₀ is the delay that v was read with. That has the same
/// value, and the right derivatives by whatever the delay T depends on.
fn with_moving_delays(graph: &mut Graph, lags: &[Expr], roots: &[Expr]) -> Vec<Expr> {
    let mut moving: Vec<Expr> = Vec::new();
    let put = |graph: &mut Graph, moving: &[Expr], roots: &[Expr]| {
        graph.substitute(
            roots,
            |symbol| if let Symbol::Delayed(k) = symbol { moving.get(k as usize).copied() } else { None },
        )
    };
    for (delay, &lag) in lags.iter().enumerate() {
        let (lag, value) = (put(graph, &moving, &[lag])[0], graph.symbol(Symbol::Delayed(delay as u32)));
        let (slope, read_with) = (Own::DelaySlope(delay).expr(graph), Own::DelayTime(delay).expr(graph));
        let excess = graph.sub(lag, read_with);
        let change = graph.mul(slope, excess);
        moving.push(if graph.value(lag).is_some() { value } else { graph.sub(value, change) });
    }
    if lags.is_empty() { roots.to_vec() } else { put(graph, &moving, roots) }
}

/// `roots` at the start of a run, where a delayed signal is the signal itself.
fn undelayed(graph: &mut Graph, signals: &[Expr], roots: &[Expr]) -> Vec<Expr> {
    let mut roots = roots.to_vec();
    for _ in signals {
        let put =
            graph.substitute(
                &roots,
                |symbol| if let Symbol::Delayed(k) = symbol { Some(signals[k as usize]) } else { None },
            );
        if std::mem::replace(&mut roots, put) == roots {
            break;
        }
    }
    roots
}

fn delay(graph: &Graph, layout: Layout, parts: &Parts, number: usize) -> Delay {
    let signal = parts.signals[number];
    Delay {
        switch: layout.switches - layout.delays + number,
        constant: !reads(graph, &[parts.lags[number]], |symbol| !matches!(symbol, Symbol::Parameter(_))),
        reads_inputs: reads(graph, &[signal], |symbol| matches!(symbol, Symbol::Input(_) | Symbol::Algebraic(_))),
        reads_algebraics: reads(graph, &[signal], is_algebraic),
        resolved: matches!(graph.node(signal), Node::Symbol(Symbol::State(_) | Symbol::Input(_))),
    }
}

/// The states whose derivative is an initial equation, and the other initial equations.
fn steady_states(model: &Model) -> (Vec<usize>, Vec<Expr>) {
    // Several states may have one derivative, as the partners of a reaction do.
    let mut states_of: FxHashMap<Expr, Vec<usize>> = FxHashMap::default();
    for (number, state) in model.states.iter().enumerate().rev().filter(|(_, state)| state.initial == Initial::Solved) {
        states_of.entry(state.derivative).or_default().push(number);
    }
    let (mut steady, mut others) = (Vec::new(), Vec::new());
    for &equation in &model.initial_equations {
        match states_of.get_mut(&equation).and_then(Vec::pop) {
            Some(state) => steady.push(state),
            None => others.push(equation),
        }
    }
    (steady, others)
}

/// `running` are the equations between events, and their rows, which serve here too wherever they are the same.
fn initial_square(
    graph: &mut Graph,
    model: &Model,
    layout: Layout,
    parts: &Parts,
    running: (&[Row], &[Expr]),
    steady: &[usize],
) -> Square {
    let solved: Vec<usize> = (0..layout.states).filter(|&i| model.states[i].initial == Initial::Solved).collect();
    let derivatives = steady.iter().map(|&state| parts.equations[state]);
    let roots: Vec<Expr> =
        derivatives.chain(parts.initial.iter().chain(&parts.equations[layout.states..]).copied()).collect();
    let roots = undelayed(graph, &parts.signals, &roots);
    let mut known: FxHashMap<Expr, Row> = running.1.iter().copied().zip(running.0.iter().cloned()).collect();
    let new: Vec<Expr> = roots.iter().copied().filter(|root| !known.contains_key(root)).collect();
    known.extend(new.iter().copied().zip(layout.differentiate(graph, &new, false)));
    let rows: Vec<Row> = roots.iter().map(|root| known[root].clone()).collect();
    let places = steady.iter().enumerate().filter_map(|(row, state)| Some((row, solved.binary_search(state).ok()?)));
    let steady = places.collect();
    let unknowns = solved.into_iter().chain(layout.states..layout.unknowns).collect();
    Square { function: Function::new(graph, layout, &rows), unknowns, steady }
}

/// The `start` of every unknown, with those of the algebraic unknowns freed of one another, and of every discrete
/// variable.
fn start_rows(graph: &mut Graph, model: &Model, layout: Layout, signals: &[Expr]) -> Vec<Row> {
    let starts: Vec<Expr> = model.states.iter().map(|state| state.start).collect();
    let starts = undelayed(graph, signals, &starts);
    let mut rows = layout.differentiate(graph, &starts, false);
    let mut guesses: Vec<Expr> = Vec::new();
    for algebraic in &model.algebraics {
        let earlier = |symbol| if let Symbol::Algebraic(z) = symbol { guesses.get(z as usize).copied() } else { None };
        let guess = graph.substitute(&[algebraic.start], earlier)[0];
        guesses.push(guess);
    }
    rows.extend(guesses.into_iter().chain(model.events.discretes.iter().map(|discrete| discrete.start)).map(Row::from));
    rows
}
