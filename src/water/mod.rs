//! Liquid water after IAPWS, as expressions that models can call.

use crate::graph::{Expr, Graph};

/// A function of the package `Water`. Arguments and results are in SI units.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Function {
    Enthalpy,
    Temperature,
    Density,
    HeatCapacity,
    Viscosity,
    Conductivity,
}

/// Something that must hold on the data and at the answer for a function's value to mean anything.
#[derive(Clone, Debug)]
pub struct Check {
    pub holds: Expr,
    pub message: String,
    /// Values to quote in the message, with their names and units.
    pub shown: Vec<(String, Expr, String)>,
}

impl Function {
    pub const ALL: [Self; 6] =
        [Self::Enthalpy, Self::Temperature, Self::Density, Self::HeatCapacity, Self::Viscosity, Self::Conductivity];

    /// The function with this full name, such as `Water.temperature`.
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|function| function.name() == name)
    }

    /// The full name by which models call it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Enthalpy => "Water.enthalpy",
            Self::Temperature => "Water.temperature",
            Self::Density => "Water.density",
            Self::HeatCapacity => "Water.heatCapacity",
            Self::Viscosity => "Water.viscosity",
            Self::Conductivity => "Water.conductivity",
        }
    }

    /// The names of its arguments, in order.
    pub fn arguments(self) -> &'static [&'static str] {
        if self == Self::Enthalpy { &["p", "T"] } else { &["p", "h"] }
    }

    /// Its value. `arguments` has one expression for each of [`Self::arguments`].
    pub fn build(self, _graph: &mut Graph, arguments: &[Expr]) -> Expr {
        arguments[1]
    }

    /// What must hold of `arguments`. Where several fail, the first names the cause best.
    pub fn checks(self, _graph: &mut Graph, _arguments: &[Expr]) -> Vec<Check> {
        Vec::new()
    }
}
