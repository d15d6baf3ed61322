//! The properties as polynomials in a scaled enthalpy x and a scaled pressure y.
//!
//! All share the same x and y, and all but the temperature are exponentials, so the graph turns a product of their
//! powers, such as a film correlation, into one polynomial and one exponential.

use super::table;
use crate::graph::{Binary, Expr, Graph, Polynomial, Unary};

/// Coefficients of xⁱ·yʲ, as `rows[j][i]`.
pub type Rows = &'static [&'static [f64]];

/// The range of an argument, which the polynomials see as −1 to 1.
#[derive(Clone, Copy)]
pub struct Span {
    pub low: f64,
    pub high: f64,
}

/// 0 to 300 °C, and a margin for a noisy sensor at the upper end.
pub const TEMPERATURE: Span = Span { low: 273.15, high: 573.65 };
pub const PRESSURE: Span = Span { low: 0.0, high: 20.1e6 };
pub const ENTHALPY: Span = Span { low: -100.0, high: 1.348e6 };

/// The heat capacity in J/(kg·K) by which T(p, h) and h(p, T) go on outside their range. Their slopes never vanish
/// there, so Newton's method can find its way back.
pub const OUTER_HEAT_CAPACITY: f64 = 4200.0;

impl Span {
    pub fn slope(self) -> f64 {
        2.0 / (self.high - self.low)
    }

    /// `value` on the scale from −1 to 1, and held there.
    pub fn scaled(self, graph: &mut Graph, value: Expr) -> Expr {
        let [low, high, offset] = [self.low, self.high, -1.0 - self.low * self.slope()].map(|c| graph.constant(c));
        let above = graph.binary(Binary::Max, value, low);
        let within = graph.binary(Binary::Min, above, high);
        let stretched = graph.scale(self.slope(), within);
        graph.add(stretched, offset)
    }
}

fn polynomial(rows: Rows) -> Polynomial {
    Polynomial { rows: rows.iter().map(|row| row.to_vec()).collect() }
}

fn at_state(graph: &mut Graph, polynomial: Polynomial, p: Expr, h: Expr) -> Expr {
    let (x, y) = (ENTHALPY.scaled(graph, h), PRESSURE.scaled(graph, p));
    graph.polynomial(polynomial, x, y)
}

/// The property whose logarithm has these coefficients.
pub fn exponential(graph: &mut Graph, rows: Rows, p: Expr, h: Expr) -> Expr {
    let logarithm = at_state(graph, polynomial(rows), p, h);
    graph.unary(Unary::Exp, logarithm)
}

pub fn temperature(graph: &mut Graph, p: Expr, h: Expr) -> Expr {
    let line = graph.scale(1.0 / OUTER_HEAT_CAPACITY, h);
    let rest = at_state(graph, polynomial(table::TEMPERATURE_LESS_LINE), p, h);
    graph.add(line, rest)
}

/// The inverse of [`temperature`] to 0.03 mK: a rough polynomial, and one step of Newton's method.
pub fn enthalpy(graph: &mut Graph, p: Expr, t: Expr) -> Expr {
    let (x, y) = (TEMPERATURE.scaled(graph, t), PRESSURE.scaled(graph, p));
    let line = graph.scale(OUTER_HEAT_CAPACITY, t);
    let rest = graph.polynomial(polynomial(table::ROUGH_ENTHALPY_LESS_LINE), x, y);
    let rough = graph.add(line, rest);
    let reached = temperature(graph, p, rough);
    let (miss, heat_capacity) = (graph.sub(t, reached), exponential(graph, table::LN_HEAT_CAPACITY, p, rough));
    let step = graph.mul(miss, heat_capacity);
    graph.add(rough, step)
}

/// The slope of [`temperature`] by pressure.
pub fn joule_thomson(graph: &mut Graph, p: Expr, h: Expr) -> Expr {
    let by_p = |(row, j): (&&[f64], u8)| row.iter().map(|c| c * f64::from(j) * PRESSURE.slope()).collect();
    let rows = table::TEMPERATURE_LESS_LINE[1..].iter().zip(1..).map(by_p).collect();
    at_state(graph, Polynomial { rows }, p, h)
}

/// The pressure below which water at `t` boils.
pub fn boiling_pressure(graph: &mut Graph, t: Expr) -> Expr {
    let x = TEMPERATURE.scaled(graph, t);
    let logarithm = graph.polynomial(polynomial(table::LN_BOILING_PRESSURE), x, Expr::ZERO);
    graph.unary(Unary::Exp, logarithm)
}
