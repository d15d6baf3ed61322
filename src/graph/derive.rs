//! Exact sparse derivatives, by vertex elimination in Markowitz order (Griewank and Walther, *Evaluating
//! Derivatives*, chapter 9). Forward and reverse mode are two such orders; taking the cheapest vertex first
//! follows whichever suits each part of the model.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use rustc_hash::FxHashMap;

use super::{Binary, ByExpr, Expr, Graph, Node, Symbol, Unary};

/// The slope of one vertex by another.
#[derive(Clone, Copy)]
struct Edge {
    slope: Expr,
    /// The slope is 0 wherever a branch is not taken, and that 0 must win over the branch's NaN.
    gated: bool,
}

#[derive(Default)]
struct Vertex {
    operands: FxHashMap<usize, Edge>,
    /// All that have used it, and how many of them have not been eliminated.
    users: Vec<usize>,
    in_use: usize,
    column: Option<usize>,
}

impl Vertex {
    fn cost(&self) -> usize {
        self.operands.len() * self.in_use
    }
}

impl Graph {
    /// For each root, its derivatives that are not identically 0, as (column, derivative) in order of column.
    /// `column` numbers the symbols to differentiate by.
    pub fn jacobian(&mut self, roots: &[Expr], column: impl Fn(Symbol) -> Option<usize>) -> Vec<Vec<(usize, Expr)>> {
        let needed = self.needed(roots);
        let (mut vertices, mut vertex_of) = (Vec::<Vertex>::new(), ByExpr::of(&needed));
        for expr in needed {
            let node = self.node(expr);
            let column = if let Node::Symbol(symbol) = node { column(symbol) } else { None };
            let own = vertices.len();
            vertices.push(Vertex { column, ..Vertex::default() });
            for (position, operand) in node.operands().enumerate() {
                if let Some(&from) = vertex_of.get(operand) {
                    let edge = self.partial(expr, position);
                    self.connect(&mut vertices, from, own, edge);
                }
            }
            if column.is_some() || !vertices[own].operands.is_empty() {
                vertex_of.insert(expr, own);
            } else {
                vertices.pop();
            }
        }
        let first_row = vertices.len();
        for root in roots {
            let row = vertices.len();
            vertices.push(Vertex::default());
            if let Some(&from) = vertex_of.get(*root) {
                self.connect(&mut vertices, from, row, Edge { slope: Expr::ONE, gated: false });
            }
        }
        self.eliminate(&mut vertices, first_row);
        let entries = |row: &Vertex| {
            let entry = |(&from, edge): (&usize, &Edge)| Some((vertices[from].column?, edge.slope));
            let mut entries: Vec<_> = row.operands.iter().filter_map(entry).collect();
            entries.retain(|&(_, slope)| slope != Expr::ZERO);
            entries.sort_unstable();
            entries
        };
        vertices[first_row..].iter().map(entries).collect()
    }

    /// The derivative of `root` along a motion in which each symbol moves at its `rate`.
    pub fn tangent(&mut self, root: Expr, rate: impl Fn(Symbol) -> Expr) -> Expr {
        let needed = self.needed(&[root]);
        let mut rates = ByExpr::of(&needed);
        for expr in needed {
            let own = match self.node(expr) {
                Node::Symbol(symbol) => rate(symbol),
                Node::Select(condition, a, b) => self.select(condition, rates[a], rates[b]),
                Node::Binary(Binary::Min | Binary::Max, a, b) if (rates[a], rates[b]) != (Expr::ZERO, Expr::ZERO) => {
                    let takes_a = self.partial(expr, 0).slope;
                    self.select(takes_a, rates[a], rates[b])
                }
                node => {
                    let moving = node.operands().enumerate().filter(|&(_, operand)| rates[operand] != Expr::ZERO);
                    moving.fold(Expr::ZERO, |sum, (position, operand)| {
                        let Edge { slope, gated } = self.partial(expr, position);
                        let term =
                            self.binary(if gated { Binary::MulOrZero } else { Binary::Mul }, slope, rates[operand]);
                        self.add(sum, term)
                    })
                }
            };
            rates.insert(expr, own);
        }
        rates[root]
    }

    fn eliminate(&mut self, vertices: &mut [Vertex], first_row: usize) {
        let inner = (0..first_row).filter(|&v| vertices[v].column.is_none());
        // Among equals the latest goes first: a long sum then costs one step for each term.
        let mut queue: BinaryHeap<_> = inner.map(|v| (Reverse(vertices[v].cost()), v)).collect();
        while let Some((Reverse(cost), v)) = queue.pop() {
            if vertices[v].cost() > cost {
                queue.push((Reverse(vertices[v].cost()), v));
                continue;
            }
            let Vertex { operands, users, .. } = std::mem::take(&mut vertices[v]);
            for from in operands.keys() {
                vertices[*from].in_use -= 1;
            }
            for &user in &users {
                let Some(outer) = vertices[user].operands.remove(&v) else { continue };
                for (&from, inner) in &operands {
                    let edge = self.chain(outer, *inner);
                    self.connect(vertices, from, user, edge);
                }
            }
        }
    }

    /// The product of two slopes. Its sign is kept outermost, where the next sum takes it in for nothing.
    fn chain(&mut self, outer: Edge, inner: Edge) -> Edge {
        let [(a, first), (b, second)] = [outer.slope, inner.slope].map(|slope| match self.node(slope) {
            Node::Unary(Unary::Neg, size) => (size, true),
            _ if self.value(slope) == Some(-1.0) => (Expr::ONE, true),
            _ => (slope, false),
        });
        let gated = outer.gated || inner.gated;
        let product = self.binary(if gated { Binary::MulOrZero } else { Binary::Mul }, a, b);
        Edge { slope: if first == second { product } else { self.neg(product) }, gated }
    }

    fn connect(&mut self, vertices: &mut [Vertex], from: usize, to: usize, edge: Edge) {
        if edge.slope == Expr::ZERO {
            return;
        }
        let (earlier, later) = vertices.split_at_mut(to);
        let sum = later[0].operands.entry(from).or_insert_with(|| {
            earlier[from].users.push(to);
            earlier[from].in_use += 1;
            Edge { slope: Expr::ZERO, gated: false }
        });
        *sum = Edge { slope: self.add(sum.slope, edge.slope), gated: sum.gated || edge.gated };
    }

    /// The slope of `expr` by its operand at `position`.
    fn partial(&mut self, expr: Expr, position: usize) -> Edge {
        let first = position == 0;
        let (slope, gated) = match self.node(expr) {
            Node::Constant(_) | Node::Symbol(_) | Node::Lookup(..) => (Expr::ZERO, false),
            Node::Unary(op, a) => (self.unary_slope(op, a, expr), false),
            Node::Binary(op, a, b) => {
                // Far from the step of a logistic function its exponential overflows, and its slope is 0 all the same.
                let is_logistic = op == Binary::Div && !first && self.logistic_exponential(b).is_some();
                let gated = is_logistic || matches!(op, Binary::Min | Binary::Max | Binary::MulOrZero);
                (self.binary_slope(op, a, b, expr, first), gated)
            }
            Node::Select(..) if first => (Expr::ZERO, false),
            Node::Select(condition, ..) => (if position == 1 { condition } else { self.not(condition) }, true),
            Node::Polynomial(p, x, y) => {
                let derived = if first { self.coefficients(p).by_x() } else { self.coefficients(p).by_y() };
                (self.polynomial(derived, x, y), false)
            }
        };
        Edge { slope, gated }
    }

    /// The exponential in 1 + exp(x), which is the denominator of a logistic step.
    pub fn logistic_exponential(&self, expr: Expr) -> Option<Expr> {
        let Node::Binary(Binary::Add, Expr::ONE, term) = self.node(expr) else { return None };
        matches!(self.node(term), Node::Unary(Unary::Exp, _)).then_some(term)
    }

    fn unary_slope(&mut self, op: Unary, a: Expr, result: Expr) -> Expr {
        let one_and_square = |graph: &mut Self, op, x| {
            let square = graph.mul(x, x);
            graph.binary(op, Expr::ONE, square)
        };
        match op {
            Unary::Neg => self.constant(-1.0),
            Unary::Abs => {
                let (negative, minus_one) = (self.binary(Binary::Less, a, Expr::ZERO), self.constant(-1.0));
                self.select(negative, minus_one, Expr::ONE)
            }
            Unary::Sqrt => {
                let half = self.constant(0.5);
                self.binary(Binary::DivOrZero, half, result)
            }
            Unary::Exp => result,
            Unary::Ln => self.div(Expr::ONE, a),
            Unary::Sin => self.unary(Unary::Cos, a),
            Unary::Cos => {
                let sine = self.unary(Unary::Sin, a);
                self.neg(sine)
            }
            Unary::Tan => one_and_square(self, Binary::Add, result),
            Unary::Asin | Unary::Acos => {
                let radicand = one_and_square(self, Binary::Sub, a);
                let root = self.unary(Unary::Sqrt, radicand);
                let sign = self.constant(if op == Unary::Asin { 1.0 } else { -1.0 });
                self.binary(Binary::DivOrZero, sign, root)
            }
            Unary::Atan => {
                let divisor = one_and_square(self, Binary::Add, a);
                self.div(Expr::ONE, divisor)
            }
            Unary::Sinh => self.unary(Unary::Cosh, a),
            Unary::Cosh => self.unary(Unary::Sinh, a),
            Unary::Tanh => one_and_square(self, Binary::Sub, result),
            Unary::Floor => Expr::ZERO,
        }
    }

    fn binary_slope(&mut self, op: Binary, a: Expr, b: Expr, result: Expr, first: bool) -> Expr {
        match (op, first) {
            (Binary::Add, _) | (Binary::Sub, true) => Expr::ONE,
            (Binary::Sub, false) => self.constant(-1.0),
            (Binary::Mul | Binary::MulOrZero, true) => b,
            (Binary::Mul | Binary::MulOrZero, false) => a,
            (Binary::Div | Binary::DivOrZero, true) => self.binary(op, Expr::ONE, b),
            (Binary::Div | Binary::DivOrZero, false) => {
                let reciprocal = self.binary(op, Expr::ONE, b);
                let product = self.mul(result, reciprocal);
                self.neg(product)
            }
            (Binary::Pow, true) => {
                // b·aᵇ/a, and at a = 0 the limit for b ≥ 1. For b < 1 that is infinite; 0 stands in, as for `sqrt`.
                let ratio = self.binary(Binary::DivOrZero, result, a);
                let (slope, linear) = (self.mul(b, ratio), self.binary(Binary::Equal, b, Expr::ONE));
                self.select(linear, Expr::ONE, slope)
            }
            (Binary::Pow, false) => {
                let logarithm = self.unary(Unary::Ln, a);
                self.binary(Binary::MulOrZero, result, logarithm)
            }
            (Binary::Atan2, _) => {
                let (aa, bb) = (self.mul(a, a), self.mul(b, b));
                let (numerator, norm) = (if first { b } else { self.neg(a) }, self.add(aa, bb));
                self.binary(Binary::DivOrZero, numerator, norm)
            }
            (Binary::Min | Binary::Max, _) => {
                // At a tie the operand that varies is taken, so that max(0, x) can leave x = 0 as max(x, 0) does.
                let order = if self.value(a).is_some() { Binary::Less } else { Binary::LessEq };
                let takes_a = if op == Binary::Min { self.binary(order, a, b) } else { self.binary(order, b, a) };
                if first { takes_a } else { self.not(takes_a) }
            }
            (Binary::Less | Binary::LessEq | Binary::Equal, _) => Expr::ZERO,
        }
    }
}
