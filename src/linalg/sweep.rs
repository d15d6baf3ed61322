//! The least-squares step for a chain of nodes, in time linear in its length.
//!
//! Each node has unknowns of its own, tied to the next node's by the model, and all share the problem's unknowns.
//! An R factor over (this node, the next, the shared unknowns) is carried along the chain. At each node its first rows
//! are set aside, and at the end only rows over the shared unknowns are left. It is a square-root Kalman smoother.

use super::{BlockQr, Qr};
use crate::kernel::dot;

pub struct Sweep {
    size: usize,
    pub qr: Qr,
    /// What the nodes so far have left over the shared unknowns.
    rest: Qr,
    /// The rows that were set aside, `size` for each node.
    kept: Vec<f64>,
}

impl Sweep {
    /// `size` unknowns at each node, and `shared` ones.
    pub fn new(size: usize, shared: usize) -> Self {
        Self { size, qr: Qr::new(2 * size + shared), rest: Qr::new(shared), kept: Vec::new() }
    }

    pub fn clear(&mut self) {
        self.qr.clear();
        self.rest.clear();
        self.kept.clear();
    }

    /// Moves on to the next node, once every row that involves this one has been added to `qr`.
    pub fn advance(&mut self) {
        self.qr.eliminate(2 * self.size, &mut self.rest);
        (0..self.size).for_each(|k| self.kept.extend_from_slice(self.qr.row(k)));
        self.qr.advance(self.size);
    }

    /// After the last node: adds the rows over the shared unknowns to a block of `total`.
    pub fn finish(&self, total: &mut BlockQr, block: usize, unknowns: &[usize]) {
        total.add(block, &self.rest, unknowns, 1.0);
    }

    /// The change of every node's unknowns that goes with this change of the shared ones.
    pub fn substitute(&self, shared: &[f64]) -> Vec<f64> {
        let (size, width) = (self.size, 1 + self.qr.columns());
        let count = self.kept.len() / width;
        let mut changes = vec![0.0; count + size];
        for (place, row) in self.kept.chunks_exact(width).enumerate().rev() {
            let (k, node) = (place % size, place - place % size);
            let known = row[0]
                + dot(&row[k + 2..=2 * size], &changes[place + 1..node + 2 * size])
                + dot(&row[1 + 2 * size..], shared);
            changes[place] = if row[k + 1] == 0.0 { 0.0 } else { -known / row[k + 1] };
        }
        changes.truncate(count);
        changes
    }
}
