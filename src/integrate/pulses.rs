//! The smooth pulses in a model. Their tails fall off too fast for an error estimate to notice one within a step.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::graph::{Binary, Expr, Graph, Node, Symbol, Unary};

/// The exponent at which an exponential is on the flank of a pulse: well below its peak, and not yet negligible.
const FLANK: f64 = -2.0;
/// A higher power of a wave, or of a ratio, is as steep as an exponential.
const STEEP: f64 = 16.0;

/// How an expression moves with the symbols that vary.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Course {
    Fixed,
    Linear,
    Curved,
    /// No bound can clear it. The libraries' splices have such an argument, between relations that mark their ends.
    Poles,
}

struct Shapes<'a> {
    graph: &'a Graph,
    courses: FxHashMap<Expr, Course>,
}

/// The expressions that mark a pulse: the powers in a bell, the functions that can be one, and the smooth steps that can
/// be its edges. One step with a linear argument makes no pulse, and dry friction would stop at each of its own.
pub fn marks(graph: &Graph, roots: &[Expr]) -> FxHashSet<Expr> {
    let (mut shapes, mut marks) = (Shapes { graph, courses: FxHashMap::default() }, FxHashSet::default());
    let mut edges = FxHashMap::<Vec<Symbol>, Vec<Expr>>::default();
    for expr in graph.needed(roots) {
        let course = shapes.course(expr);
        shapes.courses.insert(expr, course);
        match graph.node(expr) {
            _ if course == Course::Fixed => continue,
            Node::Unary(Unary::Exp, exponent) if course != Course::Poles => {
                let terms = shapes.terms(exponent);
                let turns = |&term: &Expr| match graph.node(term) {
                    Node::Binary(Binary::Mul, a, b) => a != b,
                    node => matches!(node, Node::Unary(Unary::Sin | Unary::Cos | Unary::Sqrt, _)),
                };
                marks.extend(terms.iter().any(turns).then_some(expr));
                marks.extend(terms.into_iter().filter(|&term| shapes.base(term).is_some()));
            }
            _ if is_steep_power(graph, expr) => _ = marks.insert(expr),
            // Lorentz's bell and its kin.
            Node::Binary(Binary::Div, height, width) if shapes.is_fixed(height) => {
                let even = shapes.beside_constant(width).filter(|&term| shapes.is_square(term));
                let is_plain =
                    |&term: &Expr| shapes.base(term).is_some_and(|base| shapes.courses[&base] == Course::Linear);
                marks.extend(even.into_iter().flat_map(|term| shapes.terms(term)).filter(is_plain));
            }
            _ => {}
        }
        let Some(step) = shapes.step(expr) else { continue };
        let Some(argument) = graph.node(step).operands().next() else { continue };
        match shapes.courses[&argument] {
            Course::Linear => {
                let mut symbols = graph.symbols(&[argument]);
                symbols.retain(|symbol| !matches!(symbol, Symbol::Parameter(_)));
                edges.entry(symbols).or_default().push(step);
            }
            Course::Curved => _ = marks.insert(step),
            Course::Fixed | Course::Poles => {}
        }
    }
    marks.extend(edges.into_values().filter(|edges| edges.len() > 1).flatten());
    marks
}

/// What passes through 0 within the pulse that `expr` marks: its operand, or for a steep function its distance from a
/// point on its flank.
pub fn argument(graph: &mut Graph, expr: Expr) -> Option<Expr> {
    let (value, flank) = match graph.node(expr) {
        Node::Unary(Unary::Exp, exponent) => (exponent, FLANK),
        _ if is_steep_power(graph, expr) => (expr, FLANK.exp()),
        node => return node.operands().next(),
    };
    let flank = graph.constant(flank);
    Some(graph.sub(value, flank))
}

fn is_steep_power(graph: &Graph, expr: Expr) -> bool {
    matches!(graph.node(expr), Node::Binary(Binary::Pow, _, n) if graph.value(n).is_some_and(|n| n.abs() > STEEP))
}

impl Shapes<'_> {
    /// Its operands have theirs.
    fn course(&self, expr: Expr) -> Course {
        let node = self.graph.node(expr);
        let most = node.operands().map(|operand| self.courses[&operand]).max().unwrap_or(Course::Fixed);
        match node {
            Node::Symbol(Symbol::Parameter(_)) => Course::Fixed,
            Node::Symbol(_) => Course::Linear,
            _ if most == Course::Fixed => Course::Fixed,
            Node::Unary(Unary::Tan, _) => Course::Poles,
            Node::Unary(Unary::Neg, _) | Node::Binary(Binary::Add | Binary::Sub, ..) => most,
            Node::Binary(Binary::Mul, a, _) if self.is_fixed(a) => most,
            Node::Binary(Binary::Mul | Binary::Div, _, b) if self.is_fixed(b) => most,
            _ => most.max(Course::Curved),
        }
    }

    fn is_fixed(&self, expr: Expr) -> bool {
        self.courses[&expr] == Course::Fixed
    }

    fn is_square(&self, expr: Expr) -> bool {
        match self.graph.node(expr) {
            Node::Binary(Binary::Mul, a, b) if self.is_fixed(a) => self.is_square(b),
            node => matches!(node, Node::Binary(Binary::Mul, a, b) if a == b),
        }
    }

    /// The x in c + x.
    fn beside_constant(&self, sum: Expr) -> Option<Expr> {
        let Node::Binary(Binary::Add, a, b) = self.graph.node(sum) else { return None };
        [(a, b), (b, a)].into_iter().find(|&(constant, _)| self.is_fixed(constant)).map(|(_, term)| term)
    }

    /// The part of a smooth step whose first operand is its argument a: tanh a, atan a, 1 + exp a, or a/√(c + a²).
    fn step(&self, expr: Expr) -> Option<Expr> {
        let is_tanh = |expr: Expr| matches!(self.graph.node(expr), Node::Unary(Unary::Tanh, _));
        match self.graph.node(expr) {
            Node::Unary(Unary::Tanh | Unary::Atan, _) => Some(expr),
            // A step that is squared makes both edges.
            Node::Binary(Binary::Mul, a, b) if a == b && is_tanh(a) => Some(a),
            Node::Binary(Binary::Div, _, root) => {
                let Node::Unary(Unary::Sqrt, sum) = self.graph.node(root) else { return None };
                let is_plain =
                    |&term: &Expr| matches!(self.graph.node(term), Node::Binary(Binary::Mul, a, b) if a == b);
                self.beside_constant(sum).filter(is_plain)
            }
            _ => self.graph.logistic_exponential(expr),
        }
    }

    /// The base of a power or of a magnitude.
    fn base(&self, expr: Expr) -> Option<Expr> {
        match self.graph.node(expr) {
            Node::Binary(Binary::Mul, a, b) if a == b => Some(a),
            Node::Binary(Binary::Pow, a, b) if self.is_fixed(b) => Some(a),
            Node::Unary(Unary::Abs, a) => Some(a),
            _ => None,
        }
    }

    /// The terms of a sum that vary, without their constant factors, and those of each power's base.
    fn terms(&self, sum: Expr) -> Vec<Expr> {
        let (mut open, mut seen, mut terms) = (vec![sum], FxHashSet::default(), Vec::new());
        while let Some(term) = open.pop() {
            let node = self.graph.node(term);
            match node {
                _ if self.is_fixed(term) || !seen.insert(term) => {}
                Node::Binary(Binary::Add | Binary::Sub, ..) | Node::Unary(Unary::Neg, _) => {
                    open.extend(node.operands())
                }
                Node::Binary(Binary::Mul, a, b) if self.is_fixed(a) => open.push(b),
                Node::Binary(Binary::Mul | Binary::Div, a, b) if self.is_fixed(b) => open.push(a),
                _ => {
                    terms.push(term);
                    open.extend(self.base(term));
                }
            }
        }
        terms
    }
}
