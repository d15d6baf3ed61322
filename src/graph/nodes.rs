//! The store of a graph's nodes, which holds each once.
//!
//! A node is listed with its newest operand. Most operands have been made just before and have few users, so finding a
//! node reads only memory that is in the cache, where a table of all nodes would miss it every time.

use rustc_hash::FxHashMap;

use super::{Expr, Node};

/// An operand lists this many of its users, and the table has the others.
const LONGEST_LIST: usize = 4;
/// The end of a list. A constant uses nothing, so it is on none.
const END: Expr = Expr::ZERO;

#[derive(Clone, Copy, Debug, PartialEq)]
struct Entry {
    node: Node,
    /// The head of its own list, and what follows it on its operand's.
    user: Expr,
    next: Expr,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Nodes {
    entries: Vec<Entry>,
    unlisted: FxHashMap<Node, Expr>,
}

impl Nodes {
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    #[inline]
    pub fn get(&self, expr: Expr) -> Node {
        self.entries[expr.index()].node
    }

    /// Whether it has this node, which has no operands.
    pub fn has_leaf(&self, leaf: Node) -> bool {
        self.unlisted.contains_key(&leaf)
    }

    /// The expression of a node, which is added if it is new.
    pub fn intern(&mut self, node: Node) -> Expr {
        let new = Expr(self.entries.len() as u32);
        if let Some(newest) = node.operands().max() {
            let head = self.entries[newest.index()].user;
            let mut user = head;
            for _ in 0..LONGEST_LIST {
                if user == END {
                    self.entries[newest.index()].user = new;
                    self.entries.push(Entry { node, user: END, next: head });
                    return new;
                } else if self.get(user) == node {
                    return user;
                }
                user = self.entries[user.index()].next;
            }
        }
        *self.unlisted.entry(node).or_insert_with(|| {
            self.entries.push(Entry { node, user: END, next: END });
            new
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::graph::Binary;

    #[test]
    fn each_node_is_held_once_however_many_users_its_operands_have() {
        let (mut nodes, mut known, mut rng) = (Nodes::default(), FxHashMap::default(), fastrand::Rng::with_seed(1));
        for count in 0..5000 {
            let mut operand = || Expr(rng.u32(..known.len().clamp(1, 40) as u32));
            let node = if count < 3 { Node::Constant(count) } else { Node::Binary(Binary::Sub, operand(), operand()) };
            let next = Expr(known.len() as u32);
            let expected = *known.entry(node).or_insert(next);
            assert_eq!((nodes.intern(node), nodes.get(expected)), (expected, node));
        }
        assert!(nodes.unlisted.len() > 1000);
    }
}
