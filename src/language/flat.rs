//! A model between flattening and sorting: scalars, and equations in no order. `Symbol::Local(k)` is `scalars[k]`.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::{Assertion, Events, Quantity, Rate, Role};
use crate::base::Place;
use crate::graph::{Expr, Flag, Graph, Node, Symbol};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Real,
    Integer,
    Boolean,
    /// Types with the same literals have the same number. A value is counted from 1.
    Enumeration(u32),
}

impl Kind {
    /// The `start` where none is written: 0, false, or the first literal.
    pub fn default_start(self) -> Expr {
        if matches!(self, Self::Enumeration(_)) { Expr::ONE } else { Expr::ZERO }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Nature {
    /// Its value stands in the equations, so it is never a symbol.
    Parameter(f64),
    /// A parameter that stays a symbol, with its guess and its place in `Options::free`.
    Free(f64, usize),
    /// A parameter that the initial equations determine. It is sorted as a state that never changes.
    Unfixed,
    Input {
        set: Option<f64>,
        default: Option<f64>,
    },
    Variable(Role),
    /// The derivative of that scalar.
    Derivative(usize),
    /// The value that a [`Memory`] has stored.
    Stored,
}

#[derive(Clone, Debug)]
pub struct Scalar {
    pub quantity: Quantity,
    pub kind: Kind,
    pub nature: Nature,
    /// Equal for the scalars of one declaration.
    pub family: usize,
    pub start: Option<Start>,
    pub fixed: Option<bool>,
    pub derivative: Option<usize>,
    pub select: StateSelect,
    /// It is declared `discrete`.
    pub discrete: bool,
    /// A `when` or an algorithm gives it, and it keeps its value from one event to the next.
    pub held: bool,
    /// The value of a [`Nature::Parameter`], in terms of the free ones.
    pub formula: Option<Expr>,
    /// Its `min` and its `max`, where they move with free parameters. The quantity then has no such bound.
    pub moving_bounds: [Option<Expr>; 2],
}

/// How much the writer wants a variable to be a state, in ascending order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum StateSelect {
    Never,
    Avoid,
    #[default]
    Default,
    Prefer,
    Always,
}

#[derive(Clone, Copy, Debug)]
pub struct Start {
    pub value: Expr,
    pub origin: Origin,
}

/// Who gave a start value, from the furthest from the user to the nearest. A type's says little about any one variable.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Origin {
    Type,
    Declaration,
    /// Whoever placed its component, as in `Mass mass(s(start = 1))`.
    Modifier,
    Study,
}

impl Scalar {
    /// Whether the model's equations must determine it.
    pub fn varies(&self) -> bool {
        matches!(self.nature, Nature::Variable(_) | Nature::Derivative(_) | Nature::Unfixed)
            || (self.nature, self.kind) == (Nature::Stored, Kind::Real)
    }

    /// Notes that another scalar has taken over its start, so that a study which sets it has been heard.
    pub fn pass_start_on(&mut self) {
        if let Some(start) = self.start.as_mut().filter(|start| start.origin == Origin::Study) {
            start.origin = Origin::Modifier;
        }
    }

    /// Whether it has this `stateSelect`, and is of the kind that can be a state.
    pub fn asks_for(&self, select: StateSelect) -> bool {
        self.select == select && self.kind == Kind::Real && !self.held && matches!(self.nature, Nature::Variable(_))
    }

    pub fn origin_of_start(&self) -> Option<Origin> {
        self.start.map(|start| start.origin)
    }

    pub fn has_own_start(&self) -> bool {
        self.start.is_some_and(|start| start.origin != Origin::Type)
    }
}

#[derive(Clone, Debug)]
pub struct Equation {
    pub left: Expr,
    pub right: Expr,
    /// Neither side is `Real`, or it gives a variable that is held.
    pub discrete: bool,
    pub place: Place,
    /// The name of the instance that it belongs to, which is empty at the top.
    pub instance: Rc<str>,
}

/// A relation or a `Floor` as the user wrote it.
#[derive(Clone, Debug)]
pub struct Switch {
    pub expr: Expr,
    /// It is not under `noEvent`.
    pub events: bool,
    pub place: Place,
}

/// `pre(of)`, which is the scalar `stored`.
#[derive(Clone, Copy, Debug)]
pub struct Memory {
    pub stored: usize,
    pub of: Expr,
    /// The variable that the user named. The condition of a `when` has none.
    pub variable: Option<usize>,
}

impl Memory {
    /// What it is the last value of.
    pub fn name(self, flat: &Flat) -> &str {
        let name = flat.name(self.stored);
        &name["pre(".len()..name.len() - 1]
    }
}

#[derive(Debug)]
pub struct Reinit {
    pub state: usize,
    pub fires: Expr,
    pub value: Expr,
    pub place: Place,
}

/// The values of the flags and samples between events.
pub fn between_events(symbol: Symbol) -> Option<Expr> {
    matches!(symbol, Symbol::Flag(Flag::Initial | Flag::Event | Flag::Simplified) | Symbol::Sample(_))
        .then_some(Expr::ZERO)
}

/// Their values at the solution of the initial equations.
pub fn initially(symbol: Symbol) -> Option<Expr> {
    if symbol == Symbol::Flag(Flag::Initial) { Some(Expr::ONE) } else { between_events(symbol) }
}

#[derive(Debug)]
pub struct Flat {
    pub name: String,
    pub description: String,
    pub place: Place,
    pub graph: Graph,
    pub scalars: Vec<Scalar>,
    /// The scalars in the order of their declarations, which leaves out derivatives.
    pub declared: Vec<usize>,
    pub equations: Vec<Equation>,
    pub initial_equations: Vec<Equation>,
    /// The number of initial equations that stand for `fixed = true`. They come first.
    pub fixed_starts: usize,
    /// The equations that index reduction has differentiated, in ascending order.
    pub constraints: Vec<usize>,
    /// Those of them that the model itself makes constraints, and not a preference for states, each with its derivative.
    pub derivatives: Vec<(usize, usize)>,
    pub memories: Vec<Memory>,
    pub reinits: Vec<Reinit>,
    /// The samples, stops and delays, and the rates, whose inputs go by their scalars.
    pub events: Events,
    pub switches: Vec<Switch>,
    /// See [`super::Model::seams`].
    pub seams: Vec<Expr>,
    pub assertions: Vec<Assertion>,
    pub measured: Vec<super::measured::Statement>,
    pub experiment: [Option<f64>; 3],
    /// The parameters whose guess has been taken for a number. They may repeat.
    pub guessed: Vec<String>,
    pub table_files: Vec<std::path::PathBuf>,
    pub obstacles: FxHashMap<String, super::Obstacle>,
}

impl Flat {
    pub fn symbol(&mut self, scalar: usize) -> Expr {
        self.graph.symbol(Symbol::Local(scalar as u32))
    }

    /// Whether anything reads a flag or a sample.
    pub fn has_flags(&self) -> bool {
        let flags = [Flag::Initial, Flag::Event, Flag::Simplified];
        !self.events.samples.is_empty() || flags.into_iter().any(|flag| self.graph.knows(Symbol::Flag(flag)))
    }

    /// The scalar that `expr` is the symbol of.
    pub fn scalar_of(&self, expr: Expr) -> Option<usize> {
        match self.graph.node(expr) {
            Node::Symbol(Symbol::Local(scalar)) => Some(scalar as usize),
            _ => None,
        }
    }

    /// The left side of an equation less its right, as it [`actual`](Self::actual)ly is.
    pub fn residual(&mut self, row: usize) -> Expr {
        let residual = self.graph.sub(self.equations[row].left, self.equations[row].right);
        self.actual(residual)
    }

    pub fn name(&self, scalar: usize) -> &str {
        &self.scalars[scalar].quantity.name
    }

    /// The scalar that this one is the derivative of.
    pub fn base(&self, scalar: usize) -> Option<usize> {
        if let Nature::Derivative(of) = self.scalars[scalar].nature { Some(of) } else { None }
    }

    /// The derivative of a scalar, which is made when it is first asked for.
    pub fn derivative(&mut self, of: usize) -> usize {
        if let Some(known) = self.scalars[of].derivative {
            return known;
        }
        let (family, place) = (self.scalars[of].family + 1, self.scalars[of].quantity.place.clone());
        let name = format!("der({})", self.name(of));
        self.scalars[of].derivative = Some(self.scalars.len());
        self.push(name, place, Kind::Real, Nature::Derivative(of), family)
    }

    /// `expr` with the actual argument of each `homotopy`.
    pub fn actual(&mut self, expr: Expr) -> Expr {
        let flag = Symbol::Flag(Flag::Simplified);
        if !self.graph.knows(flag) {
            return expr;
        }
        self.graph.substitute(&[expr], |symbol| (symbol == flag).then_some(Expr::ZERO))[0]
    }

    /// The derivative in time of `expr`, by the chain rule. A `delay` has none.
    pub fn rate(&mut self, expr: Expr) -> Option<Expr> {
        let expr = self.actual(expr);
        let (mut rates, unknown) = (FxHashMap::default(), self.graph.constant(f64::NAN));
        for symbol in self.graph.symbols(&[expr]) {
            let rate = match symbol {
                Symbol::Time => Expr::ONE,
                Symbol::Local(scalar) => self.rate_of_scalar(scalar as usize),
                Symbol::Rate(rate) => {
                    let Rate { input, order } = self.events.rates[rate as usize];
                    self.rate_of_input(Rate { input, order: order + 1 })
                }
                Symbol::Delayed(_) => unknown,
                _ => Expr::ZERO,
            };
            rates.insert(symbol, rate);
        }
        let rate = self.graph.tangent(expr, |symbol| rates[&symbol]);
        let reads_delay = rates.values().any(|&rate| rate == unknown) && self.graph.needed(&[rate]).contains(&unknown);
        (!reads_delay).then_some(rate)
    }

    fn rate_of_scalar(&mut self, number: usize) -> Expr {
        let scalar = &self.scalars[number];
        match scalar.nature {
            _ if scalar.kind != Kind::Real || scalar.held => Expr::ZERO,
            Nature::Variable(_) | Nature::Derivative(_) => {
                let derivative = self.derivative(number);
                self.symbol(derivative)
            }
            Nature::Input { .. } => self.rate_of_input(Rate { input: number, order: 1 }),
            _ => Expr::ZERO,
        }
    }

    fn rate_of_input(&mut self, rate: Rate) -> Expr {
        let rates = &mut self.events.rates;
        let number = rates.iter().position(|&known| known == rate).unwrap_or_else(|| {
            rates.push(rate);
            rates.len() - 1
        });
        self.graph.symbol(Symbol::Rate(number as u32))
    }

    /// Stores `of` from event to event, and returns the scalar of the stored value.
    pub fn remember(&mut self, name: &str, of: Expr, kind: Kind, variable: Option<usize>, place: Place) -> usize {
        let stored = self.push(format!("pre({name})"), place, kind, Nature::Stored, usize::MAX - self.memories.len());
        self.memories.push(Memory { stored, of, variable });
        stored
    }

    pub fn expressions_mut(&mut self) -> impl Iterator<Item = &mut Expr> {
        let equations = self.equations.iter_mut().chain(&mut self.initial_equations);
        let assertions = self
            .assertions
            .iter_mut()
            .flat_map(|assertion| assertion.shown.iter_mut().map(|(_, value, _)| value).chain([&mut assertion.holds]));
        (equations.flat_map(|equation| [&mut equation.left, &mut equation.right]))
            .chain(self.scalars.iter_mut().filter_map(|scalar| Some(&mut scalar.start.as_mut()?.value)))
            .chain(self.memories.iter_mut().map(|memory| &mut memory.of))
            .chain(self.reinits.iter_mut().flat_map(|reinit| [&mut reinit.fires, &mut reinit.value]))
            .chain(self.events.expressions_mut())
            .chain(self.switches.iter_mut().map(|switch| &mut switch.expr))
            .chain(&mut self.seams)
            .chain(assertions)
    }

    /// Replaces scalars everywhere, all at once.
    pub fn substitute(&mut self, replacements: &FxHashMap<usize, Expr>) {
        if replacements.is_empty() {
            return;
        }
        let roots: Vec<_> = self.expressions_mut().map(|expr| *expr).collect();
        let new = self.graph.substitute(&roots, |symbol| match symbol {
            Symbol::Local(scalar) => replacements.get(&(scalar as usize)).copied(),
            _ => None,
        });
        self.expressions_mut().zip(new).for_each(|(expr, new)| *expr = new);
    }

    /// Adds a scalar with no attributes.
    pub fn push(&mut self, name: String, place: Place, kind: Kind, nature: Nature, family: usize) -> usize {
        let (min, max, description) = (f64::NEG_INFINITY, f64::INFINITY, String::new());
        let quantity = Quantity {
            name,
            description,
            unit: None,
            display_unit: None,
            literals: None,
            internal: false,
            difference: false,
            min,
            max,
            nominal: None,
            place,
        };
        let (start, fixed, derivative, select, discrete, held, formula, moving_bounds) = Default::default();
        self.scalars.push(Scalar {
            quantity,
            kind,
            nature,
            family,
            start,
            fixed,
            derivative,
            select,
            discrete,
            held,
            formula,
            moving_bounds,
        });
        self.scalars.len() - 1
    }
}
