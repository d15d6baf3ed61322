//! Finds and differentiates the equations that constrain states (Pantelides, SIAM J. Sci. Stat. Comput. 9, 1988).
//!
//! Only the highest derivative of each variable counts as an unknown. If an equation can get none, then it and its
//! rivals are more than their unknowns, and all of them are differentiated.

use super::preference;
use crate::base::{Error, Result};
use crate::language::flat::{Equation, Flat, StateSelect};
use crate::language::limits::{MOST_EQUATIONS, MOST_OPERATIONS};
use crate::language::structure::{Incidence, Matching, Walker, balance::within};

/// Mechanisms need 2, and the inverse of a drive with elastic shafts 4 to 6.
const MOST_DIFFERENTIATIONS: usize = 20;

/// Which equations are derivatives of which.
pub struct Differentiated {
    /// For each equation, the one whose derivative it is.
    pub origins: Vec<Option<usize>>,
    /// The derivatives that were not differentiated again.
    pub last: Vec<usize>,
    /// For each scalar, whether it is an unknown whose derivative stands in no equation.
    pub highest: Vec<bool>,
}

pub fn differentiate(flat: &mut Flat, incidence: &Incidence, matching: &Matching) -> Result<Differentiated> {
    let count = flat.equations.len();
    let solvable =
        |row: usize| incidence.rows[row].iter().filter(|edge| edge.solvable).map(|edge| edge.scalar).collect();
    let mut search = Search {
        edges: (0..count).map(solvable).collect(),
        origins: vec![None; count],
        superseded: vec![false; count],
        highest: (0..flat.scalars.len()).map(|scalar| incidence.is_unknown(scalar)).collect(),
        row_of: matching.row_of.clone(),
        open: (0..count).rev().filter(|&row| matching.scalar_of[row].is_none()).collect(),
        visited: Vec::new(),
        round: 0,
        walker: Walker::default(),
    };
    let always = (0..flat.scalars.len()).filter(|&scalar| flat.scalars[scalar].asks_for(StateSelect::Always)).collect();
    search.make_states(flat, always)?;
    let Search { superseded, highest, row_of, origins, .. } = &search;
    flat.derivatives = origins.iter().enumerate().filter_map(|(row, &origin)| Some((origin?, row))).collect();
    let preferred = preference::eligible(flat, &preference::Solved { superseded, highest, row_of })?;
    search.make_states(flat, preferred)?;
    flat.constraints = (0..flat.equations.len()).filter(|&row| search.superseded[row]).collect();
    let last = (count..flat.equations.len()).filter(|&row| !search.superseded[row]).collect();
    Ok(Differentiated { origins: search.origins, last, highest: search.highest })
}

struct Search {
    /// For each equation, the scalars that it could determine.
    edges: Vec<Vec<usize>>,
    origins: Vec<Option<usize>>,
    superseded: Vec<bool>,
    highest: Vec<bool>,
    row_of: Vec<Option<usize>>,
    /// The equations that have no unknown.
    open: Vec<usize>,
    /// For each scalar, the last round that met it.
    visited: Vec<usize>,
    round: usize,
    walker: Walker,
}

impl Search {
    /// Takes some variables as known, which leaves their equations open, and differentiates until none is.
    fn make_states(&mut self, flat: &mut Flat, scalars: Vec<usize>) -> Result<()> {
        for scalar in scalars {
            if self.highest[scalar] {
                self.open.extend(self.row_of[scalar]);
                self.raise(flat, scalar);
            }
        }
        while let Some(row) = self.open.pop() {
            if let Err((rows, scalars)) = self.augment(row) {
                self.differentiate_all(flat, &rows, &scalars)?;
            }
        }
        Ok(())
    }

    /// Gives an equation an unknown by the shortest augmenting path. If there is none, returns the equations that
    /// were reached, and the unknown of each but the first.
    fn augment(&mut self, start: usize) -> std::result::Result<(), (Vec<usize>, Vec<usize>)> {
        self.round += 1;
        self.visited.resize(self.highest.len(), 0);
        let (mut rows, mut scalars, mut reached_from) = (vec![start], Vec::new(), Vec::new());
        let mut next = 0;
        while let Some(&row) = rows.get(next) {
            for &scalar in self.edges[row].iter().filter(|&&scalar| self.highest[scalar]) {
                if std::mem::replace(&mut self.visited[scalar], self.round) == self.round {
                    continue;
                }
                let Some(owner) = self.row_of[scalar] else {
                    self.row_of[scalar] = Some(row);
                    while let Some(released) = next.checked_sub(1) {
                        next = reached_from[released];
                        self.row_of[scalars[released]] = Some(rows[next]);
                    }
                    return Ok(());
                };
                rows.push(owner);
                scalars.push(scalar);
                reached_from.push(next);
            }
            next += 1;
        }
        Err((rows, scalars))
    }

    /// Makes the derivative of a scalar the unknown in its place.
    fn raise(&mut self, flat: &mut Flat, scalar: usize) -> usize {
        let derivative = flat.derivative(scalar);
        self.highest.resize(flat.scalars.len(), false);
        self.row_of.resize(flat.scalars.len(), None);
        (self.highest[scalar], self.highest[derivative]) = (false, true);
        derivative
    }

    fn differentiate_all(&mut self, flat: &mut Flat, rows: &[usize], scalars: &[usize]) -> Result<()> {
        let raised: Vec<_> = scalars.iter().map(|&scalar| Some(self.raise(flat, scalar))).collect();
        for (&row, unknown) in rows.iter().zip([None].into_iter().chain(raised)) {
            let new = self.differentiate(flat, row)?;
            match unknown.filter(|unknown| self.edges[new].contains(unknown)) {
                Some(unknown) => self.row_of[unknown] = Some(new),
                None => self.open.push(new),
            }
        }
        Ok(())
    }

    fn differentiate(&mut self, flat: &mut Flat, row: usize) -> Result<usize> {
        let equation = flat.equations[row].clone();
        let refusal = |reason: &str, hint: &str| {
            let message = format!("this equation{} constrains the states, {reason}", within(&equation));
            Error::input(message).at(equation.place.clone()).hint(hint)
        };
        let order = std::iter::successors(self.origins[row], |&origin| self.origins[origin]).count();
        let too_large = flat.graph.size() > MOST_OPERATIONS || flat.equations.len() > 2 * MOST_EQUATIONS;
        if order == MOST_DIFFERENTIATIONS || too_large {
            let hint = "see that its variables do not cancel, or loosen the constraint with a spring or a resistance";
            return Err(refusal("and its derivatives grow without freeing them", hint));
        }
        let (Some(left), Some(right)) = (flat.rate(equation.left), flat.rate(equation.right)) else {
            return Err(refusal("but a `delay` cannot be differentiated", "put a fast lag behind the delay"));
        };
        let derivative = Equation { left, right, ..equation };
        let edges = self.walker.edges(flat, &derivative)?;
        self.edges.push(edges.iter().filter(|edge| edge.solvable).map(|edge| edge.scalar).collect());
        self.highest.resize(flat.scalars.len(), false);
        self.row_of.resize(flat.scalars.len(), None);
        self.origins.push(Some(row));
        self.superseded.push(false);
        self.superseded[row] = true;
        flat.equations.push(derivative);
        Ok(flat.equations.len() - 1)
    }
}
