//! Passes over the part of a graph that some roots need. None recurses, and each costs only what it visits.

use rustc_hash::FxHashSet;

use super::{Binary, ByExpr, Expr, Graph, Node, Symbol, Unary};

/// Passing over this many expressions that are not needed costs about as much as looking one up.
const SWEEP_GAIN: usize = 1024;

impl Graph {
    /// Every expression that `roots` need, operands first.
    pub fn needed(&self, roots: &[Expr]) -> Vec<Expr> {
        let mut seen = FxHashSet::default();
        let mut stack = roots.to_vec();
        let (mut order, end) = (Vec::new(), roots.iter().max().map_or(0, |last| last.index() + 1));
        while let Some(expr) = stack.pop() {
            if SWEEP_GAIN * order.len() > end {
                return self.sweep(roots, end);
            } else if seen.insert(expr) {
                order.push(expr);
                stack.extend(self.node(expr).operands());
            }
        }
        order.sort_unstable();
        order
    }

    /// As [`Graph::needed`], for roots that need much of what lies before `end`.
    fn sweep(&self, roots: &[Expr], end: usize) -> Vec<Expr> {
        const BITS: usize = u64::BITS as usize;
        let (mut marked, mut order) = (vec![0_u64; end.div_ceil(BITS)], Vec::new());
        let mark = |marked: &mut [u64], expr: Expr| marked[expr.index() / BITS] |= 1 << (expr.index() % BITS);
        roots.iter().for_each(|&root| mark(&mut marked, root));
        for word in (0..marked.len()).rev() {
            while let Some(bit) = marked[word].checked_ilog2() {
                marked[word] ^= 1 << bit;
                let expr = *order.push_mut(Expr((word * BITS) as u32 + bit));
                self.node(expr).operands().for_each(|operand| mark(&mut marked, operand));
            }
        }
        order.reverse();
        order
    }

    /// The symbols that `roots` contain.
    pub fn symbols(&self, roots: &[Expr]) -> Vec<Symbol> {
        let symbol = |expr| if let Node::Symbol(symbol) = self.node(expr) { Some(symbol) } else { None };
        self.needed(roots).into_iter().filter_map(symbol).collect()
    }

    /// The symbols that divide a term of `roots`, alone or in a product.
    pub fn divisors(&self, roots: &[Expr]) -> FxHashSet<Symbol> {
        let (mut divisors, mut seen) = (FxHashSet::default(), FxHashSet::default());
        let mut stack = Vec::from_iter(roots.iter().map(|&root| (root, false)));
        while let Some((expr, divides)) = stack.pop() {
            match self.node(expr) {
                _ if !seen.insert((expr, divides)) => {}
                Node::Symbol(symbol) => divisors.extend(divides.then_some(symbol)),
                Node::Unary(Unary::Neg, a) => stack.push((a, divides)),
                Node::Binary(Binary::Add | Binary::Sub, ..) if divides => {}
                Node::Binary(Binary::Add | Binary::Sub | Binary::Mul, a, b) | Node::Select(_, a, b) => {
                    stack.extend([(a, divides), (b, divides)]);
                }
                Node::Binary(Binary::Div, a, b) => stack.extend([(a, divides), (b, !divides)]),
                Node::Binary(Binary::Pow, a, b) => {
                    stack.extend(self.value(b).map(|power| (a, divides != (power < 0.0))))
                }
                _ => {}
            }
        }
        divisors
    }

    /// Whether each expression that `roots` need contains a symbol that is `wanted`.
    pub fn reading(&self, roots: &[Expr], wanted: impl Fn(Symbol) -> bool) -> ByExpr<bool> {
        let needed = self.needed(roots);
        let mut reads = ByExpr::of(&needed);
        for expr in needed {
            let own = match self.node(expr) {
                Node::Symbol(symbol) => wanted(symbol),
                node => node.operands().any(|operand| reads[operand]),
            };
            reads.insert(expr, own);
        }
        reads
    }

    /// The values of `roots` in plain `f64`, for set-up, messages and tests.
    pub fn evaluate(&self, roots: &[Expr], symbol: impl Fn(Symbol) -> f64) -> Vec<f64> {
        let needed = self.needed(roots);
        let mut values = ByExpr::of(&needed);
        for expr in needed {
            let value = match self.node(expr) {
                Node::Constant(bits) => f64::from_bits(bits),
                Node::Symbol(name) => symbol(name),
                Node::Unary(op, a) => op.apply(values[a]),
                Node::Binary(op, a, b) => op.apply(values[a], values[b]),
                Node::Select(condition, a, b) => values[if values[condition] != 0.0 { a } else { b }],
                Node::Polynomial(p, x, y) => self.coefficients(p).evaluate(values[x], values[y]),
                Node::Lookup(op, table, a) => op.apply(self.table(table), values[a]),
            };
            values.insert(expr, value);
        }
        roots.iter().map(|&root| values[root]).collect()
    }

    /// `node` with each operand replaced, simplified anew.
    pub fn rebuild(&mut self, node: Node, new: impl Fn(Expr) -> Expr) -> Expr {
        match node {
            Node::Constant(bits) => self.constant(f64::from_bits(bits)),
            Node::Symbol(symbol) => self.symbol(symbol),
            Node::Unary(op, a) => self.unary(op, new(a)),
            Node::Binary(op, a, b) => self.binary(op, new(a), new(b)),
            Node::Select(condition, a, b) => self.select(new(condition), new(a), new(b)),
            Node::Polynomial(p, x, y) => self.polynomial_at(p, new(x), new(y)),
            Node::Lookup(op, table, a) => self.lookup(op, table, new(a)),
        }
    }

    /// Rebuilds `roots` from the leaves up. `replace` gets each old expression and its rebuilt form, and returns
    /// what takes its place.
    pub fn rewrite(&mut self, roots: &[Expr], mut replace: impl FnMut(&mut Self, Expr, Expr) -> Expr) -> Vec<Expr> {
        let needed = self.needed(roots);
        let mut changed = ByExpr::of(&needed);
        for old in needed {
            let (node, new) = (self.node(old), |expr| changed.get(expr).copied().unwrap_or(expr));
            let rebuilt =
                if node.operands().all(|operand| new(operand) == operand) { old } else { self.rebuild(node, new) };
            let new = replace(self, old, rebuilt);
            if new != old {
                changed.insert(old, new);
            }
        }
        roots.iter().map(|root| *changed.get(*root).unwrap_or(root)).collect()
    }

    /// `roots` with symbols replaced, all at once.
    pub fn substitute(&mut self, roots: &[Expr], replacement: impl Fn(Symbol) -> Option<Expr>) -> Vec<Expr> {
        self.rewrite(roots, |graph, old, rebuilt| match graph.node(old) {
            Node::Symbol(symbol) => replacement(symbol).unwrap_or(rebuilt),
            _ => rebuilt,
        })
    }
}
