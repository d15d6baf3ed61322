//! Modelica text to sorted equations.
//!
//! `source` finds the files of libraries, or the built-in ones of `library`, and `syntax` parses them. `flatten` turns
//! their classes into scalar equations (`flat`), with those of the connections from `connect`. `reduce` brings these to
//! index 1, and `sort` solves them for their unknowns, which gives a [`Model`]. The last two go by the `structure` of
//! the equations.

mod amount;
mod connect;
mod events;
mod flat;
mod flatten;
mod library;
mod limits;
mod measured;
mod model;
mod reduce;
mod select;
mod sort;
mod source;
mod structure;
mod syntax;
mod table;

use std::sync::Arc;

pub use events::{Delay, Discrete, Events, Joint, Rate, Reset, Sample, Stop};
pub use library::{BUILTIN_NAMES, builtin};
pub use measured::{Balance, Measured, VOLUME_FLOW};
pub use model::{
    Algebraic, Assertion, Condition, Derived, Initial, Input, Model, Obstacle, Options, Parameter, Quantity, Role,
    State, Tie, Value, Variable,
};
pub use select::{Among, Selector};
pub use source::{Libraries, read};

use crate::base::{Result, Source};

/// Flattens and sorts the model in `source`.
///
/// An error about one of the `options` has no place, and that option's name is its `subject`.
pub fn compile(source: Arc<Source>, options: &Options) -> Result<Model> {
    let loader = source::Loader::new(source.clone(), &options.libraries);
    let mut flat = flatten::flatten(&source, &loader, options)?;
    let measured = measured::Pending::take(&mut flat);
    let mut model = sort::sort(reduce::reduce(flat)?)?;
    model.files = loader.files();
    measured.resolve(&mut model)?;
    Ok(model)
}
