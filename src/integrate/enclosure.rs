//! Expressions compiled to be bounded, given bounds on the slots that they read.

use std::sync::Arc;

use super::Layout;
use crate::graph::{Expr, Graph};
use crate::kernel::Tape;

/// A tape whose slot k is the system's slot `sources[k]`.
#[derive(Debug, Default)]
pub struct Enclosure {
    pub tape: Arc<Tape>,
    pub sources: Vec<usize>,
}

impl Enclosure {
    pub fn new(graph: &Graph, layout: Layout, roots: &[Expr]) -> Self {
        let places = graph.symbols(roots).into_iter().map(|symbol| layout.place(symbol));
        let mut sources = Vec::from_iter(places.filter(|&place| place < layout.slots()));
        sources.sort_unstable();
        let slot = |symbol| sources.partition_point(|&source| source < layout.place(symbol));
        Self { tape: Arc::new(Tape::new(graph, roots, sources.len(), slot)), sources }
    }
}
