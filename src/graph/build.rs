//! The graph's constructors, which fold constants and simplify as they go.

use std::sync::Arc;

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::nodes::Nodes;
use super::{Binary, Expr, Lookup, Node, Polynomial, Symbol, Unary};

/// Whole powers up to this become products, which are faster.
const LARGEST_EXPANDED_POWER: f64 = 16.0;

/// A set of expressions in which equal ones are the same [`Expr`].
#[derive(Clone, Debug)]
pub struct Graph {
    nodes: Nodes,
    polynomials: IndexSet<Arc<Polynomial>, FxBuildHasher>,
    tables: Vec<Arc<[f64]>>,
    known_tables: FxHashMap<Arc<[u64]>, u32>,
}

/// Two graphs are equal if every [`Expr`] means the same in both, so the order of their nodes counts.
impl PartialEq for Graph {
    fn eq(&self, other: &Self) -> bool {
        (&self.nodes, self.polynomials.as_slice(), &self.tables)
            == (&other.nodes, other.polynomials.as_slice(), &other.tables)
    }
}

impl Default for Graph {
    fn default() -> Self {
        let mut graph = Self {
            nodes: Nodes::default(),
            polynomials: IndexSet::default(),
            tables: Vec::new(),
            known_tables: FxHashMap::default(),
        };
        graph.constant(0.0);
        graph.constant(1.0);
        graph
    }
}

impl Graph {
    /// The number of expressions.
    pub fn size(&self) -> usize {
        self.nodes.len()
    }

    /// The expressions that have been added since it had this size.
    pub fn made_since(&self, size: usize) -> impl Iterator<Item = Expr> {
        (size as u32..self.size() as u32).map(Expr)
    }

    #[inline]
    pub fn node(&self, expr: Expr) -> Node {
        self.nodes.get(expr)
    }

    pub fn coefficients(&self, polynomial: u32) -> &Arc<Polynomial> {
        &self.polynomials[polynomial as usize]
    }

    pub fn table(&self, table: u32) -> &Arc<[f64]> {
        &self.tables[table as usize]
    }

    /// The value of `expr`, if it is a constant.
    #[inline]
    pub fn value(&self, expr: Expr) -> Option<f64> {
        match self.node(expr) {
            Node::Constant(bits) => Some(f64::from_bits(bits)),
            _ => None,
        }
    }

    fn intern(&mut self, node: Node) -> Expr {
        self.nodes.intern(node)
    }

    pub fn constant(&mut self, value: f64) -> Expr {
        // Adding zero turns -0 into 0.
        self.intern(Node::Constant((value + 0.0).to_bits()))
    }

    pub fn symbol(&mut self, symbol: Symbol) -> Expr {
        self.intern(Node::Symbol(symbol))
    }

    /// Whether the symbol has been asked for.
    pub fn knows(&self, symbol: Symbol) -> bool {
        self.nodes.has_leaf(Node::Symbol(symbol))
    }

    pub fn unary(&mut self, op: Unary, a: Expr) -> Expr {
        if let Some(a) = self.value(a) {
            return self.constant(op.apply(a));
        }
        match (op, self.node(a)) {
            (Unary::Neg, Node::Unary(Unary::Neg, inner)) | (Unary::Ln, Node::Unary(Unary::Exp, inner)) => inner,
            (Unary::Abs, Node::Unary(Unary::Abs | Unary::Exp | Unary::Sqrt, _)) => a,
            _ => self.intern(Node::Unary(op, a)),
        }
    }

    pub fn binary(&mut self, op: Binary, a: Expr, b: Expr) -> Expr {
        if let (Some(a), Some(b)) = (self.value(a), self.value(b)) {
            return self.constant(op.apply(a, b));
        }
        // A constant goes first, and other operands in the order of their making, so that a·b is b·a.
        let commutes = matches!(op, Binary::Add | Binary::Mul | Binary::MulOrZero | Binary::Equal);
        let rank = |expr| (self.value(expr).is_none(), expr);
        let (a, b) = if commutes && rank(b) < rank(a) { (b, a) } else { (a, b) };
        let simpler = match op {
            Binary::Add => self.simpler_sum(a, b),
            Binary::Sub => self.simpler_difference(a, b),
            Binary::Mul => self.simpler_product(a, b),
            Binary::Div => self.simpler_quotient(a, b),
            Binary::Pow => self.simpler_power(a, b),
            Binary::MulOrZero if self.value(a).is_some_and(f64::is_finite) => Some(self.mul(a, b)),
            Binary::DivOrZero if a == Expr::ZERO || b == Expr::ZERO => Some(Expr::ZERO),
            Binary::Min | Binary::Max if a == b => Some(a),
            _ => None,
        };
        simpler.unwrap_or_else(|| self.intern(Node::Binary(op, a, b)))
    }

    fn simpler_sum(&mut self, a: Expr, b: Expr) -> Option<Expr> {
        Some(match (self.node(a), self.node(b)) {
            _ if a == Expr::ZERO => b,
            (_, Node::Unary(Unary::Neg, b)) => self.sub(a, b),
            (Node::Unary(Unary::Neg, a), _) => self.sub(b, a),
            (Node::Polynomial(p, x, y), Node::Polynomial(q, u, v)) if (x, y) == (u, v) => {
                self.polynomial(self.coefficients(p).plus(self.coefficients(q)), x, y)
            }
            _ => return None,
        })
    }

    fn simpler_difference(&mut self, a: Expr, b: Expr) -> Option<Expr> {
        Some(match (self.node(a), self.node(b)) {
            _ if b == Expr::ZERO => a,
            _ if a == Expr::ZERO => self.neg(b),
            _ if a == b => Expr::ZERO,
            (_, Node::Unary(Unary::Neg, b)) => self.intern(Node::Binary(Binary::Add, a, b)),
            (Node::Polynomial(p, x, y), Node::Polynomial(q, u, v)) if (x, y) == (u, v) => {
                self.polynomial(self.coefficients(p).plus(&self.coefficients(q).scaled(-1.0)), x, y)
            }
            _ => return None,
        })
    }

    fn simpler_product(&mut self, a: Expr, b: Expr) -> Option<Expr> {
        Some(match (self.value(a), self.node(a), self.node(b)) {
            (Some(0.0), ..) => Expr::ZERO,
            (Some(1.0), ..) => b,
            (Some(c), _, Node::Polynomial(p, x, y)) => self.polynomial(self.coefficients(p).scaled(c), x, y),
            (Some(-1.0), ..) => self.neg(b),
            (Some(c), _, Node::Unary(Unary::Neg, b)) => {
                let c = self.constant(-c);
                self.mul(c, b)
            }
            (Some(c), _, Node::Binary(Binary::Mul, d, rest)) => {
                let merged = Some(c * self.value(d)?).filter(|merged| merged.is_normal())?;
                let merged = self.constant(merged);
                self.mul(merged, rest)
            }
            (_, Node::Unary(Unary::Exp, a), Node::Unary(Unary::Exp, b)) if self.can_merge(a, b) => {
                let sum = self.add(a, b);
                self.unary(Unary::Exp, sum)
            }
            _ => return None,
        })
    }

    fn simpler_quotient(&mut self, a: Expr, b: Expr) -> Option<Expr> {
        Some(match (self.value(b), self.node(a), self.node(b)) {
            _ if a == Expr::ZERO => Expr::ZERO,
            // Only a power of two has an exact reciprocal: 49·(1/49) is not 1, and `floor` would show it.
            (Some(c), ..) if c.is_normal() && c.to_bits() << 12 == 0 && c.recip().is_normal() => {
                let reciprocal = self.constant(c.recip());
                self.mul(reciprocal, a)
            }
            (_, Node::Unary(Unary::Exp, a), Node::Unary(Unary::Exp, b)) if self.can_merge(a, b) => {
                let difference = self.sub(a, b);
                self.unary(Unary::Exp, difference)
            }
            _ => return None,
        })
    }

    /// Whether the sum of the two is one polynomial.
    fn can_merge(&self, a: Expr, b: Expr) -> bool {
        matches!((self.node(a), self.node(b)), (Node::Polynomial(_, x, y), Node::Polynomial(_, u, v)) if (x, y) == (u, v))
    }

    fn simpler_power(&mut self, base: Expr, exponent: Expr) -> Option<Expr> {
        if let Node::Unary(Unary::Exp, logarithm) = self.node(base) {
            let scaled = self.mul(exponent, logarithm);
            return Some(self.unary(Unary::Exp, scaled));
        }
        let n = self.value(exponent)?;
        let positive = match n.abs() {
            0.25 => {
                let root = self.unary(Unary::Sqrt, base);
                self.unary(Unary::Sqrt, root)
            }
            0.5 => self.unary(Unary::Sqrt, base),
            n if n.fract() == 0.0 && n <= LARGEST_EXPANDED_POWER => self.whole_power(base, n as u32),
            _ => return None,
        };
        Some(if n < 0.0 { self.div(Expr::ONE, positive) } else { positive })
    }

    fn whole_power(&mut self, base: Expr, n: u32) -> Expr {
        if n == 0 {
            return Expr::ONE;
        }
        let half = self.whole_power(base, n / 2);
        let square = self.mul(half, half);
        if n % 2 == 1 { self.mul(square, base) } else { square }
    }

    pub fn select(&mut self, condition: Expr, a: Expr, b: Expr) -> Expr {
        match self.value(condition) {
            Some(0.0) => b,
            Some(_) => a,
            None if a == b => a,
            None => self.intern(Node::Select(condition, a, b)),
        }
    }

    pub fn polynomial(&mut self, mut polynomial: Polynomial, x: Expr, mut y: Expr) -> Expr {
        if let Some(known) = self.value(y).filter(|_| polynomial.rows.len() > 1) {
            polynomial = polynomial.at_y(known);
        }
        if polynomial.rows.len() <= 1 {
            y = Expr::ZERO;
        }
        let at_constants = || Some(polynomial.evaluate(self.value(x)?, self.value(y)?));
        if let Some(value) = polynomial.constant().or_else(at_constants) {
            return self.constant(value);
        }
        let known = self.polynomials.get_index_of(&polynomial);
        let number = known.unwrap_or_else(|| self.polynomials.insert_full(Arc::new(polynomial)).0);
        self.intern(Node::Polynomial(number as u32, x, y))
    }

    /// The graph's polynomial of this number, at other arguments.
    pub(super) fn polynomial_at(&mut self, number: u32, x: Expr, y: Expr) -> Expr {
        match (self.coefficients(number), self.value(y)) {
            (own, Some(known)) if own.rows.len() > 1 => self.polynomial(own.at_y(known), x, y),
            (own, Some(_)) if self.value(x).is_some() => self.polynomial(Polynomial::clone(own), x, y),
            _ => self.intern(Node::Polynomial(number, x, y)),
        }
    }

    /// The number of the table that holds these values, of which there is at least one.
    pub fn tabulate(&mut self, values: &[f64]) -> u32 {
        *self.known_tables.entry(values.iter().map(|value| value.to_bits()).collect()).or_insert_with(|| {
            self.tables.push(values.into());
            self.tables.len() as u32 - 1
        })
    }

    pub fn lookup(&mut self, op: Lookup, table: u32, a: Expr) -> Expr {
        match self.value(a) {
            Some(a) => self.constant(op.apply(self.table(table), a)),
            None => self.intern(Node::Lookup(op, table, a)),
        }
    }

    pub fn add(&mut self, a: Expr, b: Expr) -> Expr {
        self.binary(Binary::Add, a, b)
    }

    pub fn sub(&mut self, a: Expr, b: Expr) -> Expr {
        self.binary(Binary::Sub, a, b)
    }

    pub fn mul(&mut self, a: Expr, b: Expr) -> Expr {
        self.binary(Binary::Mul, a, b)
    }

    pub fn div(&mut self, a: Expr, b: Expr) -> Expr {
        self.binary(Binary::Div, a, b)
    }

    pub fn neg(&mut self, a: Expr) -> Expr {
        self.unary(Unary::Neg, a)
    }

    pub fn scale(&mut self, factor: f64, a: Expr) -> Expr {
        let factor = self.constant(factor);
        self.mul(factor, a)
    }

    pub fn not(&mut self, a: Expr) -> Expr {
        self.sub(Expr::ONE, a)
    }

    pub fn and(&mut self, a: Expr, b: Expr) -> Expr {
        self.mul(a, b)
    }

    pub fn or(&mut self, a: Expr, b: Expr) -> Expr {
        if self.value(b).is_some() { self.select(b, Expr::ONE, a) } else { self.select(a, Expr::ONE, b) }
    }
}
