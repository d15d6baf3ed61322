//! Conditions and kinks that change along the way.
//!
//! Within a step each keeps one value, its *mode*, so that the equations are smooth. A step in which its argument
//! leaves that mode ends where it does.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::history::History;
use super::layout::Own;
use super::{pulses, sliding};
use crate::base::Place;
use crate::graph::{Binary, ByExpr, Expr, Graph, Lookup, Node, Symbol, Unary};
use crate::language::Model;

#[derive(Clone, Debug, PartialEq)]
pub enum Kind {
    Positive,
    NotNegative,
    Floor,
    /// The interval of a table with these points.
    Interval(Arc<[f64]>),
    /// The stretch between two jumps in the history of this delay. The mode is the time at which it starts.
    Piece(usize),
}

#[derive(Clone, Debug)]
pub struct Switch {
    pub kind: Kind,
    pub argument: Expr,
    /// Whether the equations can jump there. At a kink they only bend.
    pub jumps: bool,
    /// Whether it marks a pulse, which a step's stages may all have missed.
    pub peaks: bool,
    /// If the solution can slide along it, the model's relation.
    pub sliding: Option<Expr>,
    pub place: Option<Place>,
}

impl Switch {
    /// The mode that goes with this value of the argument, and this width of its layer.
    pub fn mode(&self, argument: f64, width: f64, histories: &[History]) -> f64 {
        match &self.kind {
            _ if width > 0.0 => sliding::mode(argument, width),
            Kind::Positive => f64::from(argument > 0.0),
            Kind::NotNegative => f64::from(argument >= 0.0),
            Kind::Floor => argument.floor(),
            Kind::Interval(points) => Lookup::Interval.apply(points, argument),
            Kind::Piece(delay) => histories[*delay].piece_at(argument),
        }
    }

    /// The least and the greatest argument that has this mode.
    #[inline]
    pub fn limits(&self, mode: f64, width: f64, histories: &[History]) -> [f64; 2] {
        let up_to = |past: f64| if past.is_finite() { past.next_down() } else { past };
        match &self.kind {
            _ if width > 0.0 => sliding::limits(mode, width),
            Kind::Positive if mode == 0.0 => [f64::NEG_INFINITY, 0.0],
            Kind::Positive => [f64::MIN_POSITIVE, f64::INFINITY],
            Kind::NotNegative if mode == 0.0 => [f64::NEG_INFINITY, -f64::MIN_POSITIVE],
            Kind::NotNegative => [0.0, f64::INFINITY],
            Kind::Floor => [mode, up_to(mode + 1.0).max(mode)],
            Kind::Interval(points) => {
                let low = points.get((mode as usize).wrapping_sub(1)).copied().unwrap_or(f64::NEG_INFINITY);
                [low, up_to(points.get(mode as usize).copied().unwrap_or(f64::INFINITY))]
            }
            Kind::Piece(delay) => [mode, up_to(histories[*delay].piece_end(mode))],
        }
    }
}

/// What an expression moves with.
#[derive(Clone, Copy, PartialEq, PartialOrd, Eq, Ord)]
enum Motion {
    Fixed,
    /// States that change only at events.
    Stepwise,
    Time,
    Other,
}

/// `roots` as they are between events, where no flag is up and no sample is due. `seen` gets each expression and what
/// becomes of it.
pub fn between_events(graph: &mut Graph, roots: &[Expr], mut seen: impl FnMut(Expr, Expr)) -> Vec<Expr> {
    graph.rewrite(roots, |graph, old, rebuilt| {
        let raised = matches!(graph.node(old), Node::Symbol(Symbol::Flag(_) | Symbol::Sample(_)));
        let new = if raised { Expr::ZERO } else { rebuilt };
        seen(old, new);
        new
    })
}

/// `roots` with the `constants` in place of their inputs and with modes in place of conditions, and the switches. The
/// first `running` roots hold all the time. The others are read at events, so only the model's conditions in them
/// count.
///
/// A point within each smooth pulse is a switch too, though no equation reads its mode: stopping there keeps a
/// step from passing over the pulse.
pub fn extract(
    graph: &mut Graph,
    model: &Model,
    constants: &[Option<f64>],
    (roots, running): (&[Expr], usize),
) -> (Vec<Expr>, Vec<Switch>) {
    let places: FxHashMap<Expr, &Place> = model.conditions.iter().map(|c| (c.expr, &c.place)).collect();
    let seams: FxHashSet<Expr> = model.seams.iter().copied().collect();
    let mut quiet = ByExpr::of_all(graph);
    let left = between_events(graph, &roots[..running], |old, new| quiet.insert(old, new));
    let mut remaining = ByExpr::of_all(graph);
    graph.needed(&left).into_iter().for_each(|expr| remaining.insert(expr, ()));
    let (in_loop, pulses) = (nonlinear_algebraics(model), pulses::marks(graph, &roots[..running]));
    // For each expression, also whether it reads an unknown that can jump from one branch of its loop to another.
    let mut motions = ByExpr::<(Motion, bool)>::of_all(graph);
    let mut switches = Vec::new();
    let roots = graph.rewrite(roots, |graph, old, rebuilt| {
        let constant = match graph.node(old) {
            Node::Symbol(Symbol::Input(input)) => constants.get(input as usize).copied().flatten(),
            _ => None,
        };
        let (motion, branches) = match graph.node(old) {
            Node::Symbol(_) if constant.is_some() => (Motion::Fixed, false),
            Node::Symbol(Symbol::Time) => (Motion::Time, false),
            Node::Symbol(Symbol::State(state)) if model.states[state as usize].derivative == Expr::ZERO => {
                (Motion::Stepwise, false)
            }
            Node::Symbol(Symbol::Algebraic(algebraic)) => (Motion::Other, in_loop.contains(&(algebraic as usize))),
            Node::Symbol(Symbol::State(_) | Symbol::Input(_) | Symbol::Rate(_) | Symbol::Delayed(_)) => {
                (Motion::Other, false)
            }
            node => (node.operands().map(|operand| motions[operand]))
                .fold((Motion::Fixed, false), |all, own| (all.0.max(own.0), all.1 || own.1)),
        };
        motions.insert(old, (motion, branches));
        if let Some(constant) = constant {
            return graph.constant(constant);
        }
        let place = places.get(&old).map(|&place| place.clone());
        let runs =
            quiet.get(old).is_some_and(|&new| remaining.contains(new)) && (place.is_some() || !seams.contains(&old));
        // A simplification may have left another expression in its place, which has been dealt with.
        let node = graph.node(rebuilt);
        if motion == Motion::Fixed || !(runs || place.is_some()) || !same_operation(graph.node(old), node) {
            return rebuilt;
        }
        let bend = if motion > Motion::Stepwise { branches_of_kink(graph, node) } else { None };
        let condition = bend.map_or(rebuilt, |[condition, ..]| condition);
        let is_mark = match node {
            // A function of time alone is cheap to watch, whatever it is part of.
            Node::Unary(Unary::Tanh | Unary::Exp, _) if motion == Motion::Time => true,
            Node::Binary(Binary::Mul, a, b) if motion == Motion::Time && a == b => true,
            _ => motion >= Motion::Time && (pulses.contains(&old) || matches!(node, Node::Unary(Unary::Cosh, _))),
        };
        let (kind, argument, read) = match graph.node(condition) {
            Node::Binary(Binary::Less, a, b) => (Kind::Positive, graph.sub(b, a), true),
            Node::Binary(Binary::LessEq, a, b) => (Kind::NotNegative, graph.sub(b, a), true),
            Node::Unary(Unary::Floor, a) => (Kind::Floor, a, true),
            Node::Lookup(Lookup::Interval, table, a) => (Kind::Interval(Arc::clone(graph.table(table))), a, true),
            _ => match is_mark.then(|| pulses::argument(graph, rebuilt)).flatten() {
                Some(argument) => (Kind::NotNegative, argument, false),
                None => return rebuilt,
            },
        };
        let live = if place.is_some() { Own::LiveConditions } else { Own::LiveKinks };
        let (live, mode) = (live.expr(graph), Own::Mode(switches.len()).expr(graph));
        let relation = matches!(node, Node::Binary(Binary::Less | Binary::LessEq, ..));
        let sliding = (relation && runs && motion == Motion::Other).then_some(old);
        switches.push(Switch {
            kind,
            argument,
            jumps: read && (bend.is_none() || branches),
            peaks: is_mark,
            sliding,
            place,
        });
        let held = graph.select(live, condition, mode);
        match bend {
            Some([_, a, b]) => graph.select(held, a, b),
            None if read => {
                motions.insert(old, (Motion::Fixed, false));
                held
            }
            None => rebuilt,
        }
    });
    (roots, switches)
}

fn same_operation(old: Node, new: Node) -> bool {
    match (old, new) {
        (Node::Unary(a, _), Node::Unary(b, _)) => a == b,
        (Node::Binary(a, ..), Node::Binary(b, ..)) => a == b,
        (Node::Lookup(..), Node::Lookup(..)) => true,
        _ => false,
    }
}

/// A kink as a relation, its value where that holds, and its value elsewhere.
fn branches_of_kink(graph: &mut Graph, node: Node) -> Option<[Expr; 3]> {
    Some(match node {
        Node::Unary(Unary::Abs, a) => [graph.binary(Binary::LessEq, Expr::ZERO, a), a, graph.neg(a)],
        Node::Binary(op @ (Binary::Min | Binary::Max), a, b) => {
            // At a tie and for NaN, a clamp takes the value that varies: it can leave its bound, and hides no failure.
            let (a, b) = if graph.value(b).is_some() { (b, a) } else { (a, b) };
            let (low, high) = if op == Binary::Min { (a, b) } else { (b, a) };
            [graph.binary(Binary::Less, low, high), a, b]
        }
        _ => return None,
    })
}

/// The algebraic unknowns of loops that may have several solutions.
pub fn nonlinear_algebraics(model: &Model) -> FxHashSet<usize> {
    let nonlinear = model.loops.iter().filter(|(_, linear)| !linear);
    let variables: FxHashSet<usize> = nonlinear.flat_map(|(variables, _)| variables.iter().copied()).collect();
    (0..model.algebraics.len()).filter(|&z| variables.contains(&model.algebraics[z].variable)).collect()
}
