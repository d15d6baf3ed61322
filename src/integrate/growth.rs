//! The states whose digits matter however small they become: those that can grow again, and those that the model
//! magnifies, as a logarithm or a ratio does.
//!
//! Following a decay in relative terms costs about a step for each factor of e, so it is not done for all. A state
//! can turn from decay to growth only if it feeds itself, directly or round a cycle, at a rate that changes in time.
//! A rate that dies out with the state itself, as that of x², does not count.

use super::Layout;
use super::function::Row;
use crate::graph::{Binary, ByExpr, Expr, Graph, Node, Symbol, Unary};
use crate::language::Model;

/// A constant below this that is added to a divisor only keeps it from 0.
const GUARD: f64 = 1e-9;
/// A lower power magnifies an error at the floor, which is about 1e-12 of the range, to more than a millionth.
const ROOT: f64 = 0.5;

/// What an expression can be where no state is negative, and each parameter has the sign of its value.
#[derive(Clone, Copy)]
struct Range {
    negative: bool,
    positive: bool,
    varies: bool,
    /// The states with which its negative part and its positive part go to 0, as the bits of [`bit`].
    vanishes: [u64; 2],
}

/// Only the first 64 states have one.
fn bit(state: usize) -> u64 {
    1u64.unbounded_shl(state as u32)
}

/// `rows` are the states' derivatives.
pub fn sensitive_states(graph: &Graph, model: &Model, layout: Layout, rows: &[Row]) -> Vec<usize> {
    let states = layout.unknown(0)..layout.unknown(layout.states);
    let slopes = rows.iter().enumerate().flat_map(|(to, row)| row.slopes.iter().map(move |slope| (to, slope)));
    let edges: Vec<(usize, usize, Expr)> = (slopes.filter(|(_, (place, _))| states.contains(place)))
        .map(|(to, &(place, slope))| (place - states.start, to, slope))
        .collect();
    let ranges = ranges(graph, model, &edges.iter().map(|edge| edge.2).collect::<Vec<_>>());
    let feeding = edges.iter().filter(|(from, to, slope)| from != to && ranges[*slope].positive);
    let cyclic = on_cycles(layout.states, &feeding.map(|&(from, to, _)| (from, to)).collect::<Vec<_>>());
    let driven = edges.iter().any(|&(from, to, slope)| cyclic[from] && cyclic[to] && ranges[slope].varies);
    let mut sensitive = if driven { cyclic } else { vec![false; layout.states] };
    for (from, to, slope) in &edges {
        let Range { positive, varies, vanishes, .. } = ranges[*slope];
        sensitive[*to] |= from == to && positive && varies && vanishes[1] & bit(*to) == 0;
    }
    let variables = model.variables.iter().map(|variable| variable.value);
    let parts = graph.needed(&Vec::from_iter(variables.chain(model.states.iter().map(|state| state.derivative))));
    let vanishing = vanishing(graph, &parts);
    let state = |symbol| if let Symbol::State(state) = symbol { Some(state as usize) } else { None };
    let mut open =
        Vec::from_iter(graph.symbols(&magnified(graph, model, &parts, &vanishing)).into_iter().filter_map(state));
    let mut seen = vec![false; layout.states];
    while let Some(state) = open.pop() {
        // What dies out only with those that feed it has no more digits than they.
        if !std::mem::replace(&mut seen[state], true) && vanishing[model.states[state].derivative] {
            let own = &edges[edges.partition_point(|edge| edge.1 < state)..];
            open.extend(
                own.iter().take_while(|edge| edge.1 == state).filter(|edge| ranges[edge.2].positive).map(|edge| edge.0),
            );
        }
    }
    (0..layout.states).filter(|&state| sensitive[state] || seen[state]).collect()
}

/// Those of the `parts`, which come operands first, that go to 0 with the states and the inputs.
fn vanishing(graph: &Graph, parts: &[Expr]) -> ByExpr<bool> {
    let mut known = ByExpr::of(parts);
    for &expr in parts {
        let of = |operand: Expr| known[operand];
        let vanishes = match graph.node(expr) {
            Node::Symbol(symbol) => matches!(symbol, Symbol::State(_) | Symbol::Input(_)),
            Node::Constant(bits) => f64::from_bits(bits).abs() < GUARD,
            Node::Unary(Unary::Neg | Unary::Abs | Unary::Sqrt, a) | Node::Binary(Binary::Div | Binary::Pow, a, _) => {
                of(a)
            }
            Node::Binary(Binary::Add | Binary::Sub | Binary::Max, a, b) => of(a) && of(b),
            Node::Binary(Binary::Mul, a, b) if graph.value(a).is_some() => of(b),
            Node::Binary(Binary::Mul | Binary::Min, a, b) | Node::Select(_, a, b) => of(a) || of(b),
            _ => false,
        };
        known.insert(expr, vanishes);
    }
    known
}

/// The expressions whose small values make a large difference to some of the `parts`.
fn magnified(graph: &Graph, model: &Model, parts: &[Expr], vanishing: &ByExpr<bool>) -> Vec<Expr> {
    let mut magnified = Vec::new();
    for node in parts.iter().map(|&expr| graph.node(expr)) {
        let magnifies = match node {
            Node::Unary(Unary::Ln, a) => {
                magnified.push(a);
                continue;
            }
            Node::Binary(Binary::Div, _, b) => vanishing[b] && graph.value(b).is_none(),
            Node::Binary(Binary::Atan2, a, b) => vanishing[a] && vanishing[b],
            Node::Binary(Binary::Pow, _, b) => graph.value(b).is_some_and(|power| power < ROOT),
            _ => false,
        };
        magnified.extend(node.operands().filter(|&operand| magnifies && vanishing[operand]));
    }
    // A threshold that lies below the floor, as one for extinction may.
    for node in model.conditions.iter().map(|condition| graph.node(condition.expr)) {
        let is_slight = |side: Expr| graph.value(side).is_some_and(|value| value > 0.0 && value < GUARD.sqrt());
        magnified.extend(
            node.operands().filter(|&side| node.operands().any(is_slight) && vanishing.get(side) == Some(&true)),
        );
    }
    magnified
}

/// The vertices that are left when those with no edge in or no edge out have been taken away, again and again.
fn on_cycles(count: usize, edges: &[(usize, usize)]) -> Vec<bool> {
    let mut left = vec![true; count];
    for reversed in [false, true] {
        let (mut targets, mut entering) = (vec![Vec::new(); count], vec![0; count]);
        for &(from, to) in edges {
            let (from, to) = if reversed { (to, from) } else { (from, to) };
            targets[from].push(to);
            entering[to] += 1;
        }
        let mut loose: Vec<usize> = (0..count).filter(|&vertex| entering[vertex] == 0).collect();
        while let Some(vertex) = loose.pop() {
            left[vertex] = false;
            for &target in &targets[vertex] {
                entering[target] -= 1;
                loose.extend((entering[target] == 0).then_some(target));
            }
        }
    }
    left
}

fn ranges(graph: &Graph, model: &Model, roots: &[Expr]) -> ByExpr<Range> {
    let needed = graph.needed(roots);
    let mut known = ByExpr::<Range>::of(&needed);
    for expr in needed {
        let (node, of) = (graph.node(expr), |operand: Expr| known[operand]);
        let either = |a: Range, b: Range| (a.negative || b.negative, a.positive || b.positive);
        let flipped = |a: Range| Range { negative: a.positive, positive: a.negative, ..a };
        let (negative, positive) = match node {
            Node::Constant(bits) => (f64::from_bits(bits) < 0.0, f64::from_bits(bits) > 0.0),
            Node::Symbol(Symbol::Parameter(j)) => {
                let value = model.parameters[j as usize].value;
                (value <= 0.0, value >= 0.0)
            }
            Node::Symbol(Symbol::State(_)) => (false, true),
            Node::Unary(Unary::Abs | Unary::Sqrt | Unary::Exp | Unary::Cosh, _) => (false, true),
            Node::Binary(Binary::Pow | Binary::Less | Binary::LessEq | Binary::Equal, ..) => (false, true),
            Node::Unary(Unary::Neg, a) => (of(a).positive, of(a).negative),
            // The negation of a truth value.
            Node::Binary(Binary::Sub, Expr::ONE, b) if is_truth(graph, b) => (false, true),
            _ if is_truth(graph, expr) => (false, true),
            Node::Binary(Binary::Sub, a, b) => either(of(a), flipped(of(b))),
            Node::Binary(Binary::Max, a, b) => (of(a).negative && of(b).negative, either(of(a), of(b)).1),
            Node::Binary(Binary::Add | Binary::Min, a, b) | Node::Select(_, a, b) => either(of(a), of(b)),
            Node::Binary(Binary::Mul | Binary::Div | Binary::MulOrZero | Binary::DivOrZero, a, b) => {
                let agree = |a: Range, b: Range| (a.positive && b.positive) || (a.negative && b.negative);
                (a != b && agree(of(a), flipped(of(b))), agree(of(a), of(b)))
            }
            _ => (true, true),
        };
        let moves = matches!(node, Node::Symbol(symbol) if !matches!(symbol, Symbol::Parameter(_)));
        let [below, above] = vanishing_parts(node, of);
        let vanishes = [if negative { below } else { u64::MAX }, if positive { above } else { u64::MAX }];
        let varies = moves || node.operands().any(|a| of(a).varies);
        known.insert(expr, Range { negative, positive, varies, vanishes });
    }
    known
}

/// [`Range::vanishes`] for sums and products. A part that an operand lacks vanishes with every state.
fn vanishing_parts(node: Node, of: impl Fn(Expr) -> Range) -> [u64; 2] {
    let parts = |expr: Expr| of(expr).vanishes;
    match node {
        Node::Symbol(Symbol::State(state)) => [0, bit(state as usize)],
        Node::Unary(Unary::Neg, a) => [parts(a)[1], parts(a)[0]],
        Node::Binary(operation, a, b) => {
            let ([a_below, a_above], [b_below, b_above]) = (parts(a), parts(b));
            let product = [(a_below | b_above) & (a_above | b_below), (a_above | b_above) & (a_below | b_below)];
            match operation {
                Binary::Add => [a_below & b_below, a_above & b_above],
                Binary::Sub => [a_below & b_above, a_above & b_below],
                Binary::Mul | Binary::MulOrZero => product,
                Binary::Div if !of(b).varies => product,
                _ => [0; 2],
            }
        }
        _ => [0; 2],
    }
}

/// Whether it is a relation, or the choice between a relation and its mode.
fn is_truth(graph: &Graph, expr: Expr) -> bool {
    let relation = |expr| matches!(graph.node(expr), Node::Binary(Binary::Less | Binary::LessEq, ..));
    match graph.node(expr) {
        Node::Select(_, live, mode) => relation(live) && matches!(graph.node(mode), Node::Symbol(Symbol::Local(_))),
        _ => relation(expr),
    }
}
