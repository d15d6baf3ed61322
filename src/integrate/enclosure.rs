//! Bounds on expressions, given bounds on their symbols: interval arithmetic, written as expressions so that the
//! kernel works on eight boxes at once. Nothing is rounded outwards, and a polynomial counts as monotonic.

use std::f64::consts::{FRAC_PI_2, PI, TAU};
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::Layout;
use crate::graph::{Binary, Expr, Graph, Lookup, Node, Symbol, Unary};
use crate::kernel::{Register, Tape};

/// The bound near a pole. It is finite, so that its product with 0 is a number.
const POLE: f64 = 1e100;

/// The least and the greatest value.
type Interval = [Expr; 2];

/// A tape whose slots 2k and 2k + 1 are the bounds on the system's slot `sources[k]`. One that is held has only the
/// first.
#[derive(Debug, Default)]
pub struct Enclosure {
    pub tape: Arc<Tape>,
    pub sources: Vec<usize>,
    pub bounds: Vec<[Register; 2]>,
}

impl Enclosure {
    pub fn new(graph: &mut Graph, layout: Layout, roots: &[Expr]) -> Self {
        let (mut sources, mut known) = (Vec::new(), FxHashMap::<Expr, Interval>::default());
        for expr in graph.needed(roots) {
            let interval = match graph.node(expr) {
                Node::Symbol(Symbol::Parameter(_)) => [expr; 2],
                Node::Symbol(symbol) => {
                    let (slot, first) = (layout.place(symbol), 2 * sources.len() as u32);
                    sources.push(slot);
                    [first, first + u32::from(slot < layout.held())].map(|own| graph.symbol(Symbol::Local(own)))
                }
                node if node.operands().all(|operand| known[&operand][0] == known[&operand][1]) => {
                    [graph.rebuild(node, |operand| known[&operand][0]); 2]
                }
                Node::Unary(op, a) => unary(graph, op, known[&a]),
                Node::Binary(Binary::Mul, a, b) if a == b => magnitude(graph, known[&a]).map(|end| graph.mul(end, end)),
                Node::Binary(op, a, b) => binary(graph, op, known[&a], known[&b]),
                Node::Select(condition, a, b) => select(graph, known[&condition], known[&a], known[&b]),
                Node::Polynomial(number, x, y) => corners(graph, known[&x], known[&y], |graph, x, y| {
                    graph.polynomial(graph.coefficients(number).clone(), x, y)
                }),
                Node::Lookup(Lookup::Entry, table, place) => entries(graph, table, known[&place]),
                node => {
                    let [a, b] = [0, 1].map(|end| graph.rebuild(node, |operand| known[&operand][end]));
                    hull(graph, [a; 2], [b; 2])
                }
            };
            known.insert(expr, interval);
        }
        let ends: Vec<Expr> = roots.iter().flat_map(|root| known[root]).collect();
        let slot = |symbol| if let Symbol::Local(own) = symbol { own as usize } else { 0 };
        let tape = Tape::new(graph, &ends, 2 * sources.len(), slot);
        Self { bounds: tape.results().as_chunks().0.to_vec(), tape: Arc::new(tape), sources }
    }
}

fn hull(graph: &mut Graph, a: Interval, b: Interval) -> Interval {
    [graph.binary(Binary::Min, a[0], b[0]), graph.binary(Binary::Max, a[1], b[1])]
}

/// For a function that is monotonic in each argument.
fn corners(graph: &mut Graph, a: Interval, b: Interval, f: impl Fn(&mut Graph, Expr, Expr) -> Expr) -> Interval {
    let [first, second] = a.map(|a| {
        let [low, high] = b.map(|b| f(graph, a, b));
        hull(graph, [low; 2], [high; 2])
    });
    hull(graph, first, second)
}

/// The entries of a table between two places. To get beyond both ends they must go there and back, and the sum of
/// their steps says how far that can be.
fn entries(graph: &mut Graph, table: u32, places: Interval) -> Interval {
    let [first, last] = places.map(|place| graph.lookup(Lookup::Entry, table, place));
    let (ends, values) = (hull(graph, [first; 2], [last; 2]), Arc::clone(graph.table(table)));
    if values.is_sorted() || values.iter().rev().is_sorted() {
        return ends;
    }
    let mut total = 0.0;
    let travel = |pair: &[f64]| {
        total += (pair[1] - pair[0]).abs();
        total
    };
    let travelled = graph.tabulate(&Vec::from_iter([0.0].into_iter().chain(values.windows(2).map(travel))));
    let [from, to] = places.map(|place| graph.lookup(Lookup::Entry, travelled, place));
    let (way, direct) = (graph.sub(to, from), graph.sub(ends[1], ends[0]));
    let detour = graph.sub(way, direct);
    let reach = graph.scale(0.5, detour);
    [graph.sub(ends[0], reach), graph.add(ends[1], reach)]
}

fn magnitude(graph: &mut Graph, [low, high]: Interval) -> Interval {
    let (below, above) = (graph.neg(low), graph.neg(high));
    let least = graph.binary(Binary::Max, low, above);
    [graph.binary(Binary::Max, least, Expr::ZERO), graph.binary(Binary::Max, below, high)]
}

/// Whether the interval holds `phase` + k·`period` for some whole k.
fn passes(graph: &mut Graph, interval: Interval, phase: f64, period: f64) -> Expr {
    let [low, high] = interval.map(|end| {
        let phase = graph.constant(phase);
        let shifted = graph.sub(end, phase);
        let turns = graph.scale(period.recip(), shifted);
        graph.unary(Unary::Floor, turns)
    });
    graph.binary(Binary::Less, low, high)
}

fn holds_zero(graph: &mut Graph, [low, high]: Interval) -> Expr {
    let (below, above) =
        (graph.binary(Binary::LessEq, low, Expr::ZERO), graph.binary(Binary::LessEq, Expr::ZERO, high));
    graph.and(below, above)
}

/// ±`reach` where `condition` holds, else `interval`.
fn widened(graph: &mut Graph, condition: Expr, reach: f64, interval: Interval) -> Interval {
    [(-reach, interval[0]), (reach, interval[1])].map(|(wide, end)| {
        let wide = graph.constant(wide);
        graph.select(condition, wide, end)
    })
}

fn unary(graph: &mut Graph, op: Unary, a: Interval) -> Interval {
    let minus_one = graph.constant(-1.0);
    let within = match op {
        Unary::Abs | Unary::Cosh => magnitude(graph, a),
        Unary::Sqrt | Unary::Ln => [graph.binary(Binary::Max, a[0], Expr::ZERO), a[1]],
        Unary::Asin | Unary::Acos => {
            [graph.binary(Binary::Max, a[0], minus_one), graph.binary(Binary::Min, a[1], Expr::ONE)]
        }
        _ => a,
    };
    let [first, last] = within.map(|end| graph.unary(op, end));
    match op {
        Unary::Abs => within,
        Unary::Neg | Unary::Acos => [last, first],
        Unary::Sin | Unary::Cos => {
            let crest = if op == Unary::Sin { FRAC_PI_2 } else { 0.0 };
            let [low, high] = hull(graph, [first; 2], [last; 2]);
            let (trough, crest) = (passes(graph, a, crest + PI, TAU), passes(graph, a, crest, TAU));
            [graph.select(trough, minus_one, low), graph.select(crest, Expr::ONE, high)]
        }
        Unary::Tan => {
            let pole = passes(graph, a, FRAC_PI_2, PI);
            widened(graph, pole, POLE, [first, last])
        }
        _ => [first, last],
    }
}

fn binary(graph: &mut Graph, op: Binary, a: Interval, b: Interval) -> Interval {
    let apply = |graph: &mut Graph, a, b| graph.binary(op, a, b);
    let factor = graph.value(a[0]).filter(|_| a[0] == a[1] && op == Binary::Mul);
    match op {
        Binary::Add | Binary::Min | Binary::Max => [apply(graph, a[0], b[0]), apply(graph, a[1], b[1])],
        Binary::Sub => [apply(graph, a[0], b[1]), apply(graph, a[1], b[0])],
        Binary::Less | Binary::LessEq => [apply(graph, a[1], b[0]), apply(graph, a[0], b[1])],
        Binary::Equal => {
            let difference = binary(graph, Binary::Sub, a, b);
            let [least, most] = magnitude(graph, difference);
            [apply(graph, most, Expr::ZERO), apply(graph, least, Expr::ZERO)]
        }
        Binary::Mul if factor.is_some_and(|factor| factor > 0.0) => b.map(|end| apply(graph, a[0], end)),
        Binary::Mul | Binary::MulOrZero => corners(graph, a, b, apply),
        Binary::Div | Binary::DivOrZero if b[0] == b[1] => corners(graph, a, b, apply),
        Binary::Div | Binary::DivOrZero => {
            let (pole, quotient) = (holds_zero(graph, b), corners(graph, a, b, apply));
            widened(graph, pole, POLE, quotient)
        }
        Binary::Pow => {
            // Only a whole power has a value below 0, and an even one turns there.
            let (zero, ends) = (holds_zero(graph, a), corners(graph, a, b, apply));
            let from_zero = corners(graph, [Expr::ZERO, a[1]], b, apply);
            let whole = graph.binary(Binary::Equal, ends[0], ends[0]);
            let both = hull(graph, ends, from_zero);
            let across = [0, 1].map(|end| graph.select(whole, both[end], from_zero[end]));
            [0, 1].map(|end| graph.select(zero, across[end], ends[end]))
        }
        Binary::Atan2 => {
            let (level, behind) = (holds_zero(graph, a), graph.binary(Binary::LessEq, b[0], Expr::ZERO));
            let (cut, angle) = (graph.and(level, behind), corners(graph, a, b, apply));
            widened(graph, cut, PI, angle)
        }
    }
}

fn select(graph: &mut Graph, [surely, possibly]: Interval, a: Interval, b: Interval) -> Interval {
    if surely == possibly {
        return [0, 1].map(|end| graph.select(surely, a[end], b[end]));
    }
    let either = hull(graph, a, b);
    [0, 1].map(|end| {
        let otherwise = graph.select(possibly, either[end], b[end]);
        graph.select(surely, a[end], otherwise)
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kernel::{Cpu, Machine};

    #[test]
    fn every_operation_stays_within_its_bounds() {
        use {Binary::*, Unary::*};
        let (mut graph, mut rng) = (Graph::default(), fastrand::Rng::with_seed(1));
        let [x, y] = [0, 1].map(|input| graph.symbol(Symbol::Input(input)));
        let of_one = [Neg, Abs, Sqrt, Exp, Ln, Sin, Cos, Tan, Asin, Acos, Atan, Sinh, Cosh, Tanh, Floor];
        let of_two = [Add, Sub, Mul, Div, Pow, Atan2, Min, Max, Less, LessEq, Equal, MulOrZero, DivOrZero];
        let mut roots = of_one.map(|op| graph.unary(op, x)).to_vec();
        roots.extend(of_two.map(|op| graph.binary(op, x, y)));
        let (below, high) = (graph.binary(Less, x, y), graph.constant(18.0));
        roots.extend([graph.mul(x, x), graph.scale(-3.0, x), graph.select(below, x, high), graph.binary(Pow, x, high)]);
        let peaked = graph.tabulate(&[1.0, 7.0, 2.0, 2.5, -4.0, 0.0, 3.0]);
        roots.push(graph.lookup(Lookup::Entry, peaked, x));
        let enclosure = Enclosure::new(&mut graph, Layout { inputs: 2, ..Layout::default() }, &roots);
        let mut machine = Machine::new(&enclosure.tape, 1, Cpu::default());
        for _ in 0..500 {
            let boxes = [(); 2].map(|()| (8.0 * rng.f64() - 5.0, 8.0 * rng.f64().powi(3)));
            machine.run_at(&boxes.iter().flat_map(|&(low, width)| [low, low + width]).collect::<Vec<_>>());
            let inside = boxes.map(|(low, width)| low + width * rng.f64());
            let values = graph.evaluate(&roots, |symbol| inside[usize::from(symbol == Symbol::Input(1))]);
            for ((value, bounds), root) in values.into_iter().zip(&enclosure.bounds).zip(&roots) {
                let ([low, high], slack) = (bounds.map(|end| machine.value(end, 0)), 1e-12 * value.abs());
                let holds = value.is_nan() || (low - slack <= value && value <= high + slack);
                assert!(holds, "{:?} is {value} at {inside:?}, not in {low} to {high}", graph.node(*root));
            }
        }
    }
}
