//! Modelica text to sorted equations.

mod model;

use std::sync::Arc;

pub use model::{
    Algebraic, Assertion, Condition, Initial, Input, Model, Options, Parameter, Quantity, Role, State, Value, Variable,
};

use crate::base::{Error, Result, Source};

/// The names that [`builtin`] knows.
pub const BUILTIN_NAMES: &[&str] = &["PlateExchanger", "StaticPlateExchanger"];

/// The text that holds the built-in model `name`. Compile it with [`Options::class`] set to `name`.
pub fn builtin(name: &str) -> Option<Arc<Source>> {
    let text = include_str!("../../models/PlateExchanger.mo");
    BUILTIN_NAMES.contains(&name).then(|| Arc::new(Source { name: "PlateExchanger.mo".into(), text: text.into() }))
}

/// Flattens and sorts the model in `source`.
pub fn compile(source: Arc<Source>, _options: &Options) -> Result<Model> {
    Err(Error::input(format!("cannot read {} yet", source.name)))
}
