//! Finds the constraints whose jump would be an impulse on a state.
//!
//! Index reduction differentiates a constraint between events. Where it jumps, as a voltage step across two capacitors
//! does, its derivative is infinite for an instant, and would move whatever state reads that.

use rustc_hash::FxHashSet;

use crate::graph::{Binary, Expr, Node, Symbol, Unary};
use crate::language::Joint;
use crate::language::flat::{Flat, Kind};
use crate::language::structure::{Incidence, Matching, Part};

pub fn watch(flat: &mut Flat, incidence: &Incidence, matching: &Matching) {
    let derivatives = std::mem::take(&mut flat.derivatives);
    if derivatives.is_empty() {
        return;
    }
    let mut moves = rows_that_move_states(flat, incidence, matching);
    // The derivative of an impulse is none the milder.
    derivatives.iter().rev().for_each(|&(row, derivative)| moves[row] = moves[derivative] || moves[row]);
    for (row, _) in derivatives.into_iter().filter(|&(_, derivative)| moves[derivative]) {
        let residual = flat.residual(row);
        let value = jumping_terms(flat, residual);
        let place = flat.equations[row].place.clone();
        flat.events.joints.extend((value != Expr::ZERO).then_some(Joint { value, place }));
    }
}

/// For each equation, whether the derivative of some state depends on it.
fn rows_that_move_states(flat: &Flat, incidence: &Incidence, matching: &Matching) -> Vec<bool> {
    let is_rate = |&scalar: &usize| flat.base(scalar).is_some_and(|of| incidence.parts[of] == Part::State);
    let mut open: Vec<usize> = (0..incidence.parts.len()).filter(is_rate).collect();
    let mut reached = vec![false; flat.equations.len()];
    while let Some(scalar) = open.pop() {
        if let Some(row) = matching.row_of[scalar].filter(|&row| !std::mem::replace(&mut reached[row], true)) {
            open.extend(incidence.unknowns(row).filter(|edge| edge.solvable).map(|edge| edge.scalar));
        }
    }
    reached
}

/// The sum of those terms of `sum` that can jump.
fn jumping_terms(flat: &mut Flat, sum: Expr) -> Expr {
    let mut jumping = FxHashSet::default();
    for expr in flat.graph.needed(&[sum]) {
        let jumps = match flat.graph.node(expr) {
            Node::Symbol(Symbol::Local(scalar)) => {
                flat.scalars[scalar as usize].held || flat.scalars[scalar as usize].kind != Kind::Real
            }
            node => node.is_discontinuous() || node.operands().any(|operand| jumping.contains(&operand)),
        };
        jumping.extend(jumps.then_some(expr));
    }
    let (mut terms, mut total) = (vec![(sum, 1.0)], Expr::ZERO);
    while let Some((term, sign)) = terms.pop() {
        match flat.graph.node(term) {
            _ if !jumping.contains(&term) => {}
            Node::Binary(Binary::Add, a, b) => terms.extend([(a, sign), (b, sign)]),
            Node::Binary(Binary::Sub, a, b) => terms.extend([(a, sign), (b, -sign)]),
            Node::Unary(Unary::Neg, a) => terms.push((a, -sign)),
            _ => {
                let signed = flat.graph.scale(sign, term);
                total = flat.graph.add(total, signed);
            }
        }
    }
    total
}
