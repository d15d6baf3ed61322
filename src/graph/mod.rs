//! Scalar expressions, stored once each.
//!
//! A [`Graph`] simplifies as it builds (`build`), evaluates and rewrites (`walk`), and differentiates (`derive`).
//! An [`Expr`] is always greater than its operands, so ascending order is an order of evaluation.

mod build;
mod by_expr;
mod derive;
mod node;
mod nodes;
mod polynomial;
mod walk;

pub use build::Graph;
pub use by_expr::ByExpr;
pub use node::{Binary, Expr, Flag, Lookup, Node, Symbol, Unary};
pub use polynomial::Polynomial;
