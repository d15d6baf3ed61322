//! What the language hands over: a semi-explicit system of index 1,
//!
//! ```text
//! x' = f(t, x, z, u, θ)        0 = g(t, x, z, u, θ)
//! ```
//!
//! with every other variable as an expression of the same symbols.

use super::Events;
use std::sync::Arc;

use crate::base::{Place, Source};
use crate::graph::{Expr, Graph, Symbol};

/// A value given from outside the model.
#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    /// A `Real` or an `Integer`.
    Number(f64),
    /// A `Boolean`.
    Boolean(bool),
    /// A number with its unit, such as "0.5 mm", a literal of an enumeration, or a `String`.
    Text(String),
    /// A vector, or a matrix as a list of its rows.
    Array(Vec<Value>),
}

/// What a study says about the model before it is flattened.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// The class to run, if not the last model in the file.
    pub class: Option<String>,
    /// Values for parameters, for a variable's `start` (`x` or `x.start`), for inputs, and for the attributes `min`,
    /// `max`, `nominal` and `fixed` (`k.min`).
    pub set: Vec<(String, Value)>,
    /// The parameters that stay symbols. An array's name stands for all its elements.
    pub free: Vec<String>,
    pub libraries: super::Libraries,
}

/// A scalar as it was declared.
#[derive(Clone, Debug, PartialEq)]
pub struct Quantity {
    /// The full name, such as `upper.h` or `A[1,2]`.
    pub name: String,
    pub description: String,
    pub unit: Option<String>,
    /// The unit that people would rather see.
    pub display_unit: Option<String>,
    /// Declared as a difference of temperature or of pressure, which a change of unit does not shift.
    pub difference: bool,
    /// Protected, or part of a connector. Lists of parameters for people leave it out.
    pub internal: bool,
    /// For a Boolean or an enumeration, the word for each value from 0 on.
    pub literals: Option<Arc<[String]>>,
    /// Infinite where there is no bound.
    pub min: f64,
    pub max: f64,
    pub nominal: Option<f64>,
    pub place: Place,
}

/// A parameter and its value, which is the guess if it is estimated.
#[derive(Clone, Debug, PartialEq)]
pub struct Parameter {
    pub quantity: Quantity,
    pub value: f64,
}

/// A parameter that is computed from free ones.
#[derive(Clone, Debug, PartialEq)]
pub struct Derived {
    pub quantity: Quantity,
    /// An expression of [`Model::parameters`] alone.
    pub value: Expr,
}

/// Why a parameter is not one to estimate.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Obstacle {
    /// It is no `Real`, or it decides a size, a range, or whether something exists.
    Shapes,
    /// It is computed from that parameter. To estimate it would cut this tie.
    Follows(String),
    Final,
    /// No equation reads it, with the other parameters as they are.
    Unused,
}

/// A bound that is no plain range of one free parameter: it names another, or belongs to a computed parameter.
#[derive(Clone, Debug, PartialEq)]
pub struct Tie {
    /// The parameter whose `min` or `max` it is.
    pub name: String,
    /// An expression of [`Model::parameters`] alone, which must not be negative.
    pub margin: Expr,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Input {
    pub quantity: Quantity,
    /// Its constant from `[set]`, which wins over a column of data.
    pub set: Option<f64>,
    /// The value in its declaration, used where there is no column.
    pub default: Option<f64>,
}

/// How a state gets its first value.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Initial {
    /// It is the state's `start`.
    Given,
    /// It follows from [`Model::initial_equations`], with `start` as the guess.
    Solved,
    /// It is unknown: `fit` estimates it and `simulate` takes `start`.
    Open,
}

#[derive(Clone, Debug, PartialEq)]
pub struct State {
    /// Its place in [`Model::variables`].
    pub variable: usize,
    pub derivative: Expr,
    pub initial: Initial,
    /// An expression of the parameters, the first inputs, the first time and, unless it is open itself, open states.
    pub start: Expr,
}

/// An unknown z of the solver: a variable of a loop, or one whose substitution would fill the Jacobian.
#[derive(Clone, Debug, PartialEq)]
pub struct Algebraic {
    /// Its place in [`Model::variables`].
    pub variable: usize,
    /// The constraint g that was matched to it.
    pub residual: Expr,
    /// A guess: an expression of the parameters, inputs, time, states and earlier algebraic unknowns.
    pub start: Expr,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    /// Declared `output` at the top level.
    Output,
    Internal,
    /// Made by the compiler, such as `der(v)` in a loop. It cannot be measured and is not printed.
    Hidden,
}

/// Any time-varying scalar but the model's inputs. A Boolean is 0 or 1.
#[derive(Clone, Debug, PartialEq)]
pub struct Variable {
    pub quantity: Quantity,
    pub role: Role,
    pub value: Expr,
}

/// A relation (`Less`, `LessEq`) or a `Floor` at whose changes the integrator stops.
#[derive(Clone, Debug, PartialEq)]
pub struct Condition {
    pub expr: Expr,
    pub place: Place,
}

/// Something that must hold on the data and at the answer, though not at a trial point.
#[derive(Clone, Debug, PartialEq)]
pub struct Assertion {
    pub holds: Expr,
    pub message: String,
    /// Breaking it makes the result meaningless, as boiling does: an error, where a plain `assert` is a warning.
    pub fatal: bool,
    /// It has `AssertionLevel.warning`, so it is no error even if it is broken whatever the data are.
    pub advisory: bool,
    /// Values to quote in the message, with their names and units.
    pub shown: Vec<(String, Expr, String)>,
    pub place: Place,
}

impl Assertion {
    pub fn fatal(holds: Expr, message: String, place: Place) -> Self {
        Self { holds, message, fatal: true, advisory: false, shown: Vec::new(), place }
    }
}

/// A flat model. `Symbol::Parameter(j)` is `parameters[j]`, and likewise for inputs, states and algebraics.
#[derive(Clone, Debug, PartialEq)]
pub struct Model {
    pub name: String,
    pub description: String,
    /// The files of libraries that it uses.
    pub files: Vec<Arc<Source>>,
    /// Those that its tables were read from.
    pub table_files: Vec<std::path::PathBuf>,
    pub graph: Graph,
    /// The parameters of [`Options::free`], in that order.
    pub parameters: Vec<Parameter>,
    /// All other parameters, for display: the equations hold their values as constants.
    pub fixed_parameters: Vec<Parameter>,
    /// Those of `fixed_parameters` that change with the free ones.
    pub derived: Vec<Derived>,
    pub ties: Vec<Tie>,
    /// The free parameters whose guess stands as a number in an attribute or in another guess.
    pub guessed: Vec<String>,
    /// By the name of a declaration; see [`Model::obstacle`].
    pub(super) obstacles: rustc_hash::FxHashMap<String, Obstacle>,
    pub inputs: Vec<Input>,
    pub states: Vec<State>,
    pub algebraics: Vec<Algebraic>,
    pub variables: Vec<Variable>,
    /// One residual for each state that is [`Initial::Solved`]. For `der(x) = 0` it is x's `derivative` itself.
    pub initial_equations: Vec<Expr>,
    pub conditions: Vec<Condition>,
    /// The relations and kinks in functions that are declared smooth. Their branches meet, so nothing need locate them.
    pub seams: Vec<Expr>,
    pub assertions: Vec<Assertion>,
    pub measured: super::Measured,
    pub events: Events,
    /// The variables of each algebraic loop, and whether it is linear.
    pub loops: Vec<(Vec<usize>, bool)>,
    /// `StartTime`, `StopTime` and `Interval` of the `experiment` annotation.
    pub experiment: [Option<f64>; 3],
    /// The variables that a study asks to see, in its order.
    pub chosen: Vec<usize>,
}

impl Model {
    /// Whether each row can be computed by itself, with no memory of the rows before it.
    pub fn is_static(&self) -> bool {
        self.states.is_empty() && self.events.is_empty()
    }

    /// Whether it remembers a switch that its own solution throws, as a thermostat does, and not only the ticks of a clock.
    pub fn switches_itself(&self) -> bool {
        let updates = Vec::from_iter(self.events.discretes.iter().map(|discrete| discrete.next));
        self.graph.symbols(&updates).iter().any(|own| matches!(own, Symbol::State(_) | Symbol::Algebraic(_)))
    }

    /// Every expression of the equations, for a rewrite of the whole model. The assertions are not among them.
    pub fn expressions_mut(&mut self) -> impl Iterator<Item = &mut Expr> {
        (self.states.iter_mut().flat_map(|state| [&mut state.derivative, &mut state.start]))
            .chain(self.algebraics.iter_mut().flat_map(|algebraic| [&mut algebraic.residual, &mut algebraic.start]))
            .chain(self.variables.iter_mut().map(|variable| &mut variable.value))
            .chain(&mut self.initial_equations)
            .chain(self.conditions.iter_mut().map(|condition| &mut condition.expr))
            .chain(&mut self.seams)
            .chain(self.events.expressions_mut())
    }

    /// What stands in the way of estimating a parameter, if anything does.
    pub fn obstacle(&self, parameter: &str) -> Option<&Obstacle> {
        let array = super::select::split(parameter);
        self.obstacles.get(array.map_or(parameter, |(array, _)| array))
    }

    /// The place in `variables` of the one with this name.
    pub fn variable(&self, name: &str) -> Option<usize> {
        self.variables.iter().position(|variable| variable.quantity.name == name)
    }

    /// Whether an input has this name.
    pub fn has_input(&self, name: &str) -> bool {
        self.inputs.iter().any(|input| input.quantity.name == name)
    }

    /// The places of the chosen variables, or else of the outputs, or of every variable if none is declared `output`.
    pub fn shown(&self) -> Vec<usize> {
        if !self.chosen.is_empty() {
            return self.chosen.clone();
        }
        let with = |role: Role| (0..self.variables.len()).filter(move |&place| self.variables[place].role == role);
        if with(Role::Output).next().is_some() { with(Role::Output) } else { with(Role::Internal) }.collect()
    }
}
