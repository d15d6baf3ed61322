//! What a pass over a graph has found for each expression.

use rustc_hash::FxHashMap;

use super::{Expr, Graph};

/// Clearing the places of this many expressions costs about as much as hashing one.
const SPARSEST: usize = 32;

/// A map from expressions, which is a plain list where they lie close enough for that.
pub struct ByExpr<T> {
    dense: Vec<Option<T>>,
    sparse: FxHashMap<Expr, T>,
}

impl<T: Copy> ByExpr<T> {
    /// For the expressions that [`Graph::needed`] gave.
    pub fn of(needed: &[Expr]) -> Self {
        let end = needed.last().map_or(0, |last| last.index() + 1);
        Self::with_places(if end <= SPARSEST * needed.len() { end } else { 0 })
    }

    /// For a pass over much of a graph.
    pub fn of_all(graph: &Graph) -> Self {
        Self::with_places(graph.size())
    }

    fn with_places(count: usize) -> Self {
        Self { dense: vec![None; count], sparse: FxHashMap::default() }
    }

    #[inline]
    pub fn get(&self, expr: Expr) -> Option<&T> {
        self.dense.get(expr.index()).map_or_else(|| self.sparse.get(&expr), Option::as_ref)
    }

    #[inline]
    pub fn contains(&self, expr: Expr) -> bool {
        self.get(expr).is_some()
    }

    #[inline]
    pub fn insert(&mut self, expr: Expr, value: T) {
        match self.dense.get_mut(expr.index()) {
            Some(place) => *place = Some(value),
            None => _ = self.sparse.insert(expr, value),
        }
    }
}

impl<T: Copy> std::ops::Index<Expr> for ByExpr<T> {
    type Output = T;

    #[inline]
    fn index(&self, expr: Expr) -> &T {
        self.get(expr).expect("operands are visited first")
    }
}
