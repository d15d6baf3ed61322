//! Solves one equation for one of its variables, on paper.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::graph::{Binary, Expr, Graph, Node, Unary};
use crate::language::flat::{Flat, Scalar};
use crate::language::structure::is_condition;

/// Branches deeper than this are solved only if they are all linear.
const DEEPEST_BRANCH: usize = 8;

pub enum Solution {
    Explicit(Expr),
    /// It takes Newton's method.
    Implicit,
    /// The variable drops out, at least in one branch.
    Singular,
}

/// The expressions under `roots` that depend on a symbol that `is_wanted`, operands first.
pub fn dependents(graph: &Graph, roots: &[Expr], is_wanted: impl Fn(Expr) -> bool) -> (Vec<Expr>, FxHashSet<Expr>) {
    let mut set = FxHashSet::default();
    let mut order = graph.needed(roots);
    order.retain(|&expr| {
        (is_wanted(expr) || graph.node(expr).operands().any(|operand| set.contains(&operand))) && set.insert(expr)
    });
    (order, set)
}

/// Whether `roots` are linear in all the symbols that `is_wanted`, taken together.
pub fn is_linear(graph: &Graph, roots: &[Expr], is_wanted: impl Fn(Expr) -> bool) -> bool {
    let (order, set) = dependents(graph, roots, is_wanted);
    order.into_iter().all(|expr| match graph.node(expr) {
        Node::Symbol(_) | Node::Unary(Unary::Neg, _) | Node::Binary(Binary::Add | Binary::Sub, ..) => true,
        Node::Binary(Binary::Mul, a, b) => !(set.contains(&a) && set.contains(&b)),
        Node::Binary(Binary::Div, _, other) | Node::Select(other, ..) => !set.contains(&other),
        _ => false,
    })
}

/// Solves `left = right` for `x`, which is the symbol of `scalar` or stands for it.
pub fn solve(flat: &mut Flat, left: Expr, right: Expr, x: Expr, scalar: usize) -> Solution {
    let (left, right) = (flat.actual(left), flat.actual(right));
    let negative = prefers_negative(&flat.graph, &flat.scalars[scalar]);
    let mut solver = Solver::new(&mut flat.graph, &[left, right], x, negative);
    match (solver.holds(left), solver.holds(right)) {
        (false, false) => Solution::Singular,
        (true, false) => solver.invert(left, right, 0),
        (false, true) => solver.invert(right, left, 0),
        (true, true) => match solve_odd_power(solver.graph, left, right, x) {
            Some(value) => Solution::Explicit(value),
            None => solver.linear_solution(left, right),
        },
    }
}

/// The one solution of `left = right` for `x`, if the equation is linear in an odd power of it, such as x·|x|.
pub fn solve_odd_power(graph: &mut Graph, left: Expr, right: Expr, x: Expr) -> Option<Expr> {
    let difference = graph.sub(left, right);
    let mut solver = Solver::new(graph, &[difference], x, false);
    let power = solver.power(difference).filter(|power| power.odd)?;
    Some(solver.root(power, Expr::ZERO))
}

/// The solution of `left = right` for `x`, if the equation is linear in it with a constant slope.
pub fn solve_linear(graph: &mut Graph, left: Expr, right: Expr, x: Expr) -> Option<Expr> {
    let mut solver = Solver::new(graph, &[left, right], x, false);
    let (slope, rest) = solver.line(left, right)?;
    graph.value(slope).is_some_and(f64::is_normal).then(|| graph.div(rest, slope))
}

/// Of the two roots of an even power, the one on the side of `start`.
fn prefers_negative(graph: &Graph, scalar: &Scalar) -> bool {
    scalar.quantity.max <= 0.0
        || scalar.start.and_then(|start| graph.value(start.value)).is_some_and(|start| start < 0.0)
}

struct Solver<'g> {
    graph: &'g mut Graph,
    x: Expr,
    negative: bool,
    holding: FxHashSet<Expr>,
}

/// factor·|x|^degree, times the sign of x if it is odd, plus the rest.
#[derive(Clone, Copy)]
struct Power {
    factor: Expr,
    degree: f64,
    odd: bool,
    rest: Expr,
}

impl Power {
    /// With a linear `operation` done on both terms.
    fn map(self, mut operation: impl FnMut(Expr) -> Expr) -> Self {
        let rest = if self.rest == Expr::ZERO { self.rest } else { operation(self.rest) };
        Self { factor: operation(self.factor), rest, ..self }
    }
}

impl<'g> Solver<'g> {
    fn new(graph: &'g mut Graph, roots: &[Expr], x: Expr, negative: bool) -> Self {
        Self { holding: dependents(graph, roots, |expr| expr == x).1, graph, x, negative }
    }

    fn holds(&self, expr: Expr) -> bool {
        self.holding.contains(&expr)
    }

    /// Undoes the operations around x one by one, as long as x is in one operand only.
    fn invert(&mut self, mut expr: Expr, mut target: Expr, depth: usize) -> Solution {
        while expr != self.x {
            let node = self.graph.node(expr);
            let mut holding = node.operands().enumerate().filter(|&(_, operand)| self.holding.contains(&operand));
            let (first, second) = (holding.next(), holding.next());
            if let Node::Select(condition, a, b) = node
                && !self.holds(condition)
                && depth < DEEPEST_BRANCH
            {
                if second.is_none() {
                    return Solution::Singular;
                }
                return match (self.invert(a, target, depth + 1), self.invert(b, target, depth + 1)) {
                    (Solution::Explicit(a), Solution::Explicit(b)) => {
                        Solution::Explicit(self.graph.select(condition, a, b))
                    }
                    (Solution::Singular, _) | (_, Solution::Singular) => Solution::Singular,
                    _ => Solution::Implicit,
                };
            }
            let undone = first
                .filter(|_| second.is_none())
                .and_then(|(position, inner)| Some((inner, self.undo(node, position, target)?)));
            match undone {
                Some(step) => (expr, target) = step,
                None => {
                    return match self.power(expr) {
                        Some(power) => Solution::Explicit(self.root(power, target)),
                        None => self.linear_solution(expr, target),
                    };
                }
            }
        }
        Solution::Explicit(target)
    }

    /// What the operand at `position` must be for `node` to equal `target`.
    fn undo(&mut self, node: Node, position: usize, target: Expr) -> Option<Expr> {
        let graph = &mut *self.graph;
        Some(match (node, position) {
            (Node::Unary(Unary::Neg, _), _) => graph.neg(target),
            (Node::Unary(Unary::Exp, _), _) => graph.unary(Unary::Ln, target),
            (Node::Unary(Unary::Ln, _), _) => graph.unary(Unary::Exp, target),
            // A root is never negative, and squaring alone would hide that there is no solution.
            (Node::Unary(Unary::Sqrt, _), _) => self.power_of_positive(target, 2.0),
            (Node::Binary(Binary::Add, _, other), 0) | (Node::Binary(Binary::Add, other, _), _) => {
                graph.sub(target, other)
            }
            (Node::Binary(Binary::Sub, _, b), 0) => graph.add(target, b),
            (Node::Binary(Binary::Sub, a, _), _) => graph.sub(a, target),
            (Node::Binary(Binary::Mul, _, other), 0) | (Node::Binary(Binary::Mul, other, _), _) => {
                graph.div(target, other)
            }
            (Node::Binary(Binary::Div, _, b), 0) => graph.mul(target, b),
            (Node::Binary(Binary::Div, a, _), _) => graph.div(a, target),
            (Node::Binary(Binary::Pow, _, exponent), 0) => {
                let exponent = graph.value(exponent).filter(|exponent| exponent.fract() != 0.0)?;
                self.power_of_positive(target, exponent.recip())
            }
            (Node::Binary(Binary::Pow, base, _), _) => {
                let [above, below] = [target, base].map(|number| graph.unary(Unary::Ln, number));
                graph.div(above, below)
            }
            _ => return None,
        })
    }

    /// base^exponent, or NaN if the base is negative.
    fn power_of_positive(&mut self, base: Expr, exponent: f64) -> Expr {
        let graph = &mut *self.graph;
        let [nan, power] = [f64::NAN, exponent].map(|value| graph.constant(value));
        let (power, negative) = (graph.binary(Binary::Pow, base, power), graph.binary(Binary::Less, base, Expr::ZERO));
        if exponent.fract() == 0.0 { graph.select(negative, nan, power) } else { power }
    }

    /// The parts of `expr` that hold x, operands first.
    fn parts(&self, roots: &[Expr]) -> Vec<Expr> {
        let mut parts = self.graph.needed(roots);
        parts.retain(|&part| self.holds(part));
        parts
    }

    /// `expr` as a power of x above the first, if it is one.
    fn power(&mut self, expr: Expr) -> Option<Power> {
        let mut powers: FxHashMap<Expr, Power> = FxHashMap::default();
        for part in self.parts(&[expr]) {
            let (of, graph) = (|operand| powers.get(&operand).copied(), &mut *self.graph);
            let pure = |operand| match of(operand) {
                Some(power) => Some(power).filter(|power| power.rest == Expr::ZERO),
                None => Some(Power { factor: operand, degree: 0.0, odd: false, rest: Expr::ZERO }),
            };
            let power = match graph.node(part) {
                Node::Symbol(_) => Power { factor: Expr::ONE, degree: 1.0, odd: true, rest: Expr::ZERO },
                Node::Unary(Unary::Neg, a) => of(a)?.map(|term| graph.neg(term)),
                Node::Unary(Unary::Abs, a) => {
                    Power { odd: false, ..pure(a)?.map(|term| graph.unary(Unary::Abs, term)) }
                }
                Node::Binary(op @ (Binary::Mul | Binary::Div), a, b) if of(b).is_none() => {
                    of(a)?.map(|term| graph.binary(op, term, b))
                }
                Node::Binary(Binary::Mul, a, b) if of(a).is_none() => of(b)?.map(|term| graph.mul(a, term)),
                Node::Binary(op @ (Binary::Mul | Binary::Div), a, b) => {
                    let (a, b) = (pure(a)?, pure(b)?);
                    let degree = if op == Binary::Mul { a.degree + b.degree } else { a.degree - b.degree };
                    Power { factor: graph.binary(op, a.factor, b.factor), degree, odd: a.odd != b.odd, ..a }
                }
                Node::Binary(op @ (Binary::Add | Binary::Sub), a, b) => {
                    let like = of(a).or(of(b)).filter(|like| like.odd)?;
                    let [a, b] = [a, b].map(|own| of(own).unwrap_or(Power { factor: Expr::ZERO, rest: own, ..like }));
                    let (factor, rest) = (graph.binary(op, a.factor, b.factor), graph.binary(op, a.rest, b.rest));
                    ((a.degree, a.odd) == (b.degree, b.odd)).then_some(Power { factor, rest, ..like })?
                }
                _ => return None,
            };
            powers.insert(part, power);
        }
        powers.remove(&expr).filter(|power| power.degree.abs() > 1.0 && power.factor != Expr::ZERO)
    }

    /// Solves laws such as k·x·|x| = target, on which Newton's method has no slope to go by at 0.
    fn root(&mut self, Power { factor, degree, odd, rest }: Power, target: Expr) -> Expr {
        let target = self.graph.sub(target, rest);
        let ratio = self.graph.div(target, factor);
        let size = if odd { self.graph.unary(Unary::Abs, ratio) } else { ratio };
        let root = self.power_of_positive(size, degree.recip());
        let (opposite, below) = (self.graph.neg(root), self.graph.binary(Binary::Less, ratio, Expr::ZERO));
        match (odd, self.negative) {
            (true, _) => self.graph.select(below, opposite, root),
            (false, true) => opposite,
            (false, false) => root,
        }
    }

    fn linear_solution(&mut self, left: Expr, right: Expr) -> Solution {
        let Some((slope, rest)) = self.line(left, right) else { return Solution::Implicit };
        let mut branch = slope;
        while let Node::Select(_, a, b) = self.graph.node(branch) {
            branch = if a == Expr::ZERO { a } else { b };
        }
        if branch == Expr::ZERO { Solution::Singular } else { Solution::Explicit(self.graph.div(rest, slope)) }
    }

    /// `left = right` as slope·x = rest.
    fn line(&mut self, left: Expr, right: Expr) -> Option<(Expr, Expr)> {
        let mut lines: FxHashMap<Expr, [Expr; 2]> = FxHashMap::default();
        let line_of =
            |lines: &FxHashMap<Expr, [Expr; 2]>, expr| lines.get(&expr).copied().unwrap_or([Expr::ZERO, expr]);
        for part in self.parts(&[left, right]) {
            let node = self.graph.node(part);
            let in_condition = |(position, operand)| is_condition(node, position) && lines.contains_key(&operand);
            if node.operands().enumerate().any(in_condition) {
                return None;
            }
            let graph = &mut *self.graph;
            let line = match node {
                Node::Symbol(_) => [Expr::ONE, Expr::ZERO],
                Node::Unary(Unary::Neg, a) => line_of(&lines, a).map(|term| graph.neg(term)),
                Node::Binary(op @ (Binary::Add | Binary::Sub), a, b) => {
                    [0, 1].map(|k| graph.binary(op, line_of(&lines, a)[k], line_of(&lines, b)[k]))
                }
                Node::Binary(op @ (Binary::Mul | Binary::Div), a, b) if !lines.contains_key(&b) => {
                    line_of(&lines, a).map(|term| graph.binary(op, term, b))
                }
                Node::Binary(Binary::Mul, a, b) if !lines.contains_key(&a) => {
                    line_of(&lines, b).map(|term| graph.mul(a, term))
                }
                Node::Select(condition, a, b) => {
                    [0, 1].map(|k| graph.select(condition, line_of(&lines, a)[k], line_of(&lines, b)[k]))
                }
                _ => return None,
            };
            lines.insert(part, line);
        }
        let (left, right) = (line_of(&lines, left), line_of(&lines, right));
        Some((self.graph.sub(left[0], right[0]), self.graph.sub(right[1], left[1])))
    }
}
