//! Motion along a switch that pushes the solution back from both sides.
//!
//! A condition a > 0 that chatters gets a *layer* of a width ε near the accuracy of the solution. Its truth rises there
//! as a/ε, and each choice that it makes becomes a blend of both branches. The stiff solution within the layer is the
//! sliding motion, with the truth as its equivalent control (Utkin, *Sliding Modes in Control and Optimization*,
//! chapter 2). So several switches can slide at once, and the sensitivities need no rule of their own.

use rustc_hash::FxHashMap;

use super::Own;
use super::switches::Switch;
use crate::graph::{Binary, ByExpr, Expr, Graph, Node};

/// The mode of a switch whose argument is within its layer.
pub const WITHIN: f64 = 0.5;
/// The share of its width by which a layer's edges give way, so that rounding does not cross them.
pub const GIVE: f64 = 1e-4;

pub fn mode(argument: f64, width: f64) -> f64 {
    if argument > width { 1.0 } else { WITHIN * f64::from(argument > 0.0) }
}

/// Within a layer the locator has nothing to look for.
pub fn limits(mode: f64, width: f64) -> [f64; 2] {
    match mode {
        0.0 => [f64::NEG_INFINITY, GIVE * width],
        WITHIN => [f64::NEG_INFINITY, f64::INFINITY],
        _ => [(1.0 - GIVE) * width, f64::INFINITY],
    }
}

/// `roots`, which have modes in place of their conditions, with the layers.
pub fn with_layers(graph: &mut Graph, switches: &[Switch], roots: &[Expr]) -> Vec<Expr> {
    let modes = by_mode(graph, switches);
    blend(graph, roots, |graph, _, rebuilt| {
        let Node::Select(live, condition, mode) = graph.node(rebuilt) else { return None };
        let [ramp, truth] = ramp(graph, *modes.get(&mode)?, condition)?;
        let within = graph.constant(WITHIN);
        let within = graph.binary(Binary::Equal, mode, within);
        let held = graph.select(within, ramp, mode);
        Some(graph.select(live, truth, held))
    })
}

/// The same for expressions of the model, whose conditions follow their arguments.
pub fn observed(graph: &mut Graph, switches: &[Switch], roots: &[Expr]) -> Vec<Expr> {
    let numbered = |(number, switch): (usize, &Switch)| Some((switch.sliding?, number));
    let conditions: FxHashMap<Expr, usize> = switches.iter().enumerate().filter_map(numbered).collect();
    if conditions.is_empty() {
        return roots.to_vec();
    }
    blend(graph, roots, |graph, old, rebuilt| Some(ramp(graph, *conditions.get(&old)?, rebuilt)?[1]))
}

/// `roots` for an event, which knows only true and false: within its layer a condition holds.
pub fn decided(graph: &mut Graph, switches: &[Switch], roots: &[Expr]) -> Vec<Expr> {
    let modes = by_mode(graph, switches);
    graph.rewrite(roots, |graph, old, rebuilt| match modes.contains_key(&old) {
        true => graph.binary(Binary::Less, Expr::ZERO, old),
        false => rebuilt,
    })
}

/// The number of each switch that can slide, by the symbol of its mode.
fn by_mode(graph: &mut Graph, switches: &[Switch]) -> FxHashMap<Expr, usize> {
    let numbers = (0..switches.len()).filter(|&number| switches[number].sliding.is_some());
    numbers.map(|number| (Own::Mode(number).expr(graph), number)).collect()
}

/// A relation's truth within its layer, and its truth anywhere.
fn ramp(graph: &mut Graph, switch: usize, relation: Expr) -> Option<[Expr; 2]> {
    let Node::Binary(Binary::Less | Binary::LessEq, low, high) = graph.node(relation) else { return None };
    let (argument, width) = (graph.sub(high, low), Own::Width(switch).expr(graph));
    let ramp = graph.binary(Binary::DivOrZero, argument, width);
    let (capped, layered) = (graph.binary(Binary::Min, ramp, Expr::ONE), graph.binary(Binary::Less, Expr::ZERO, width));
    let clamped = graph.binary(Binary::Max, capped, Expr::ZERO);
    Some([ramp, graph.select(layered, clamped, relation)])
}

/// `roots` with what `truth` gives in place of some expressions, and with a blend for each choice that reads those.
fn blend(graph: &mut Graph, roots: &[Expr], truth: impl Fn(&mut Graph, Expr, Expr) -> Option<Expr>) -> Vec<Expr> {
    let mut partial = ByExpr::of_all(graph);
    graph.rewrite(roots, |graph, old, rebuilt| {
        let (node, own) = (graph.node(old), truth(graph, old, rebuilt));
        if own.is_some() || (!node.is_discontinuous() && node.operands().any(|operand| partial.contains(operand))) {
            partial.insert(old, ());
        }
        match (node, graph.node(rebuilt)) {
            (Node::Select(condition, ..), Node::Select(share, a, b)) if partial.contains(condition) => {
                let rest = graph.not(share);
                let (a, b) = (graph.binary(Binary::MulOrZero, share, a), graph.binary(Binary::MulOrZero, rest, b));
                graph.add(a, b)
            }
            _ => own.unwrap_or(rebuilt),
        }
    })
}
