//! The operations of the graph, each with the plain `f64` definition that every evaluator must match.

/// An expression in a [`super::Graph`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Expr(pub(super) u32);

impl Expr {
    pub const ZERO: Expr = Expr(0);
    pub const ONE: Expr = Expr(1);

    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// A quantity that is given from outside the graph.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Symbol {
    Time,
    Parameter(u32),
    Input(u32),
    State(u32),
    /// An unknown that the solver finds from the model's constraints.
    Algebraic(u32),
    /// A value that is stored from one event to the next.
    Discrete(u32),
    /// 1 in the first round of an event at which that `sample` is due, else 0.
    Sample(u32),
    /// The value that an expression had earlier.
    Delayed(u32),
    /// A derivative in time of an input.
    Rate(u32),
    Flag(Flag),
    /// A placeholder that the layer that made it substitutes away or supplies itself.
    Local(u32),
}

/// What the solver is doing. Each flag is 0 between events.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Flag {
    /// It is solving the initial equations.
    Initial,
    /// It is in the iteration of an event.
    Event,
    /// It is looking for a first guess. This flag is the weight of the simplified argument of each `homotopy`.
    Simplified,
    /// It is reading the row at which the model starts, where the assertions of the initial equations must hold.
    FirstRow,
}

/// A way to read a list of numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Lookup {
    /// How many of the numbers, which ascend, are at most the operand.
    Interval,
    /// The number at that place, counted from 0. Places beyond an end count as that end.
    Entry,
}

impl Lookup {
    /// `table` is not empty.
    #[inline(always)]
    pub fn apply(self, table: &[f64], a: f64) -> f64 {
        match self {
            _ if a.is_nan() => a,
            Lookup::Interval => table.partition_point(|&point| point <= a) as f64,
            Lookup::Entry => table[(a as usize).min(table.len() - 1)],
        }
    }
}

/// Truth values are 1 and 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Unary {
    Neg,
    Abs,
    Sqrt,
    Exp,
    Ln,
    Sin,
    Cos,
    Tan,
    Asin,
    Acos,
    Atan,
    Sinh,
    Cosh,
    Tanh,
    Floor,
}

impl Unary {
    #[inline(always)]
    pub fn apply(self, a: f64) -> f64 {
        match self {
            Unary::Neg => -a,
            Unary::Abs => a.abs(),
            Unary::Sqrt => a.sqrt(),
            Unary::Exp => a.exp(),
            Unary::Ln => a.ln(),
            Unary::Sin => a.sin(),
            Unary::Cos => a.cos(),
            Unary::Tan => a.tan(),
            Unary::Asin => a.asin(),
            Unary::Acos => a.acos(),
            Unary::Atan => a.atan(),
            Unary::Sinh => a.sinh(),
            Unary::Cosh => a.cosh(),
            Unary::Tanh => a.tanh(),
            Unary::Floor => a.floor(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Binary {
    Add,
    Sub,
    Mul,
    Div,
    Pow,
    Atan2,
    /// NaN if either operand is, so that a clamp cannot hide a failure.
    Min,
    Max,
    Less,
    LessEq,
    Equal,
    /// A product that is 0 if either factor is, even against NaN: the slope of a branch that is not taken.
    MulOrZero,
    /// A quotient that is 0 where the divisor is: the slope of `sqrt` at 0.
    DivOrZero,
}

impl Binary {
    #[inline(always)]
    pub fn apply(self, a: f64, b: f64) -> f64 {
        let either = |first: bool, a: f64, b: f64| if first { a } else { b };
        match self {
            Binary::Add => a + b,
            Binary::Sub => a - b,
            Binary::Mul => a * b,
            Binary::Div => a / b,
            Binary::Pow => a.powf(b),
            Binary::Atan2 => a.atan2(b),
            Binary::Min => either((a < b) | a.is_nan(), a, b),
            Binary::Max => either((a > b) | a.is_nan(), a, b),
            Binary::Less => either(a < b, 1.0, 0.0),
            Binary::LessEq => either(a <= b, 1.0, 0.0),
            Binary::Equal => either(a == b, 1.0, 0.0),
            Binary::MulOrZero => either((a == 0.0) | (b == 0.0), 0.0, a * b),
            Binary::DivOrZero => either(b == 0.0, 0.0, a / b),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Node {
    /// The bits of an `f64`.
    Constant(u64),
    Symbol(Symbol),
    Unary(Unary, Expr),
    Binary(Binary, Expr, Expr),
    /// The second operand where the first is not 0, else the third.
    Select(Expr, Expr, Expr),
    /// The graph's polynomial of that number, at (x, y).
    Polynomial(u32, Expr, Expr),
    /// A reading of the graph's table of that number.
    Lookup(Lookup, u32, Expr),
}

impl Node {
    /// Whether it can jump while its operands move smoothly.
    pub fn is_discontinuous(self) -> bool {
        matches!(
            self,
            Node::Binary(Binary::Less | Binary::LessEq | Binary::Equal, ..)
                | Node::Unary(Unary::Floor, _)
                | Node::Lookup(..)
        )
    }

    pub fn operands(self) -> impl DoubleEndedIterator<Item = Expr> {
        let (operands, count) = match self {
            Node::Constant(_) | Node::Symbol(_) => ([Expr::ZERO; 3], 0),
            Node::Unary(_, a) | Node::Lookup(_, _, a) => ([a; 3], 1),
            Node::Binary(_, a, b) | Node::Polynomial(_, a, b) => ([a, b, b], 2),
            Node::Select(condition, a, b) => ([condition, a, b], 3),
        };
        operands.into_iter().take(count)
    }
}

impl std::hash::Hash for Node {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        match *self {
            // A round number ends in zeros, and a multiplicative hash carries bits only upwards.
            Node::Constant(bits) => (bits ^ (bits >> 32)).hash(state),
            Node::Symbol(symbol) => symbol.hash(state),
            Node::Unary(op, a) => (op, a).hash(state),
            Node::Binary(op, a, b) => (op, a, b).hash(state),
            Node::Select(condition, a, b) => (condition, a, b).hash(state),
            Node::Polynomial(p, x, y) => (p, x, y).hash(state),
            Node::Lookup(op, table, a) => (op, table, a).hash(state),
        }
    }
}
