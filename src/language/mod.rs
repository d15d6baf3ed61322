//! Modelica text to sorted equations.

mod model;

pub use model::{
    Algebraic, Assertion, Condition, Initial, Input, Model, Options, Parameter, Quantity, Role, State, Value, Variable,
};
