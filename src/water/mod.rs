//! Liquid water after IAPWS, as expressions that models can call.
//!
//! Each property is a short polynomial (`properties`) whose coefficients (`table`) were fitted to the IAPWS
//! formulations by `generate`. It is finite for any argument, so that a wild trial point is no error; `range` says
//! what must hold on the data and at the answer.

#[cfg(test)]
mod generate;
mod properties;
mod range;
mod table;
#[cfg(test)]
mod tests;

pub use range::Check;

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
    /// ∂T/∂p at constant enthalpy.
    JouleThomson,
}

impl Function {
    pub const ALL: [Self; 7] = [
        Self::Enthalpy,
        Self::Temperature,
        Self::Density,
        Self::HeatCapacity,
        Self::Viscosity,
        Self::Conductivity,
        Self::JouleThomson,
    ];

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
            Self::JouleThomson => "Water.jouleThomson",
        }
    }

    /// The names of its arguments, in order.
    pub fn arguments(self) -> &'static [&'static str] {
        if self == Self::Enthalpy { &["p", "T"] } else { &["p", "h"] }
    }

    /// Its value. `arguments` has one expression for each of [`Self::arguments`].
    pub fn build(self, graph: &mut Graph, arguments: &[Expr]) -> Expr {
        let (p, second) = (arguments[0], arguments[1]);
        match self {
            Self::Enthalpy => properties::enthalpy(graph, p, second),
            Self::Temperature => properties::temperature(graph, p, second),
            Self::Density => properties::exponential(graph, table::LN_DENSITY, p, second),
            Self::HeatCapacity => properties::exponential(graph, table::LN_HEAT_CAPACITY, p, second),
            Self::Viscosity => properties::exponential(graph, table::LN_VISCOSITY, p, second),
            Self::Conductivity => properties::exponential(graph, table::LN_CONDUCTIVITY, p, second),
            Self::JouleThomson => properties::joule_thomson(graph, p, second),
        }
    }

    /// What must hold of `arguments`. Where several fail, the first names the cause best.
    pub fn checks(self, graph: &mut Graph, arguments: &[Expr]) -> Vec<Check> {
        let (p, second) = (arguments[0], arguments[1]);
        if self == Self::Enthalpy {
            return range::of_given_temperature(graph, p, second);
        }
        let temperature = properties::temperature(graph, p, second);
        range::of_liquid(graph, p, temperature)
    }
}
