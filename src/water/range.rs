//! Where the water is liquid and the properties hold, with the likely cause when it is not.

use super::properties::{PRESSURE, TEMPERATURE, boiling_pressure};
use crate::graph::{Binary, Expr, Graph};

/// No liquid exists below the triple point's pressure, in Pa, while every pressure in bar or MPa is below it.
const TRIPLE_POINT_PRESSURE: f64 = 611.0;

/// A temperature below this, in K, is sooner one in °C than a fault of the plant or of the model.
const SURELY_NOT_KELVIN: f64 = 230.0;

/// The error of the polynomials must not make ice of water at 0 °C, nor steam of water at its boiling point.
const FREEZING_SLACK: f64 = 0.01;
const BOILING_SLACK: f64 = 1.001;

/// Something that must hold on the data and at the answer for a function's value to mean anything.
#[derive(Clone, Debug)]
pub struct Check {
    pub holds: Expr,
    pub message: String,
    /// Values to quote in the message, with their names and units.
    pub shown: Vec<(String, Expr, String)>,
}

fn check(holds: Expr, message: &str, shown: &[(&str, Expr, &str)]) -> Check {
    let shown = shown.iter().map(|&(name, value, unit)| (name.into(), value, unit.into())).collect();
    Check { holds, message: message.into(), shown }
}

fn at_least(graph: &mut Graph, value: Expr, limit: f64) -> Expr {
    let limit = graph.constant(limit);
    graph.binary(Binary::LessEq, limit, value)
}

fn at_most(graph: &mut Graph, value: Expr, limit: f64) -> Expr {
    let limit = graph.constant(limit);
    graph.binary(Binary::LessEq, value, limit)
}

/// The checks on a state whose temperature the model gives, and so may give in the wrong unit.
pub fn of_given_temperature(graph: &mut Graph, p: Expr, t: Expr) -> Vec<Check> {
    let mut checks = vec![check(
        at_least(graph, t, SURELY_NOT_KELVIN),
        "the water's temperature looks like degC, but must be in K",
        &[("T", t, "K")],
    )];
    checks.extend(of_liquid(graph, p, t));
    checks
}

pub fn of_liquid(graph: &mut Graph, p: Expr, t: Expr) -> Vec<Check> {
    let (temperature, pressure) = (("T", t, "K"), ("p", p, "Pa"));
    // A pressure that friction has taken below zero is no mistake of units: that water boils.
    let (in_pascal, spent) = (at_least(graph, p, TRIPLE_POINT_PRESSURE), at_most(graph, p, 0.0));
    let boiling = boiling_pressure(graph, t);
    let generous = graph.scale(BOILING_SLACK, p);
    vec![
        check(graph.or(in_pascal, spent), "the water's pressure looks like bar, but must be in Pa", &[pressure]),
        check(
            at_most(graph, p, PRESSURE.high),
            "the water's pressure is above 20 MPa, where its properties end",
            &[pressure],
        ),
        check(at_least(graph, t, TEMPERATURE.low - FREEZING_SLACK), "the water would freeze", &[temperature]),
        check(
            graph.binary(Binary::LessEq, boiling, generous),
            "the water would boil (pressures are absolute, in Pa)",
            &[temperature, pressure, ("boiling pressure", boiling, "Pa")],
        ),
        check(
            at_most(graph, t, TEMPERATURE.high),
            "the water is above 300 degC, where its properties end",
            &[temperature],
        ),
    ]
}
