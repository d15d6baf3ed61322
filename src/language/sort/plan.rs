//! Decides for each unknown whether an expression gives it, or the integrator must find it.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;

use super::solve::{Solution, is_linear, solve, solve_linear, solve_odd_power};
use crate::base::{Error, Result};
use crate::graph::Expr;
use crate::language::flat::{Equation, Flat, Kind};
use crate::language::structure::balance::within;
use crate::language::structure::{Edge, Incidence, Matching};

/// Errors grow along a chain of substitutions inside a loop, as they do in shooting, so chains are kept short. A linear
/// loop needs no good start, and gains from them only by becoming smaller.
const LONGEST_CHAIN: usize = 12;
const LONGEST_LINEAR_CHAIN: usize = 2;

/// In a nonlinear loop of up to this many equations, those that are not written `x = …` are rearranged too.
const LARGEST_REARRANGED_LOOP: usize = 12;

#[derive(Clone, Copy)]
pub enum Way {
    /// This expression takes its place.
    Substituted(Expr),
    /// It equals this expression, but stays an unknown of the integrator.
    Kept(Expr),
    /// The integrator finds it.
    Iterated,
}

pub struct Step {
    pub scalar: usize,
    pub row: usize,
    pub way: Way,
}

pub struct Loop {
    pub scalars: Vec<usize>,
    pub linear: bool,
}

#[derive(Default)]
pub struct Plan {
    /// An expression holds only the unknowns of earlier steps.
    pub steps: Vec<Step>,
    pub loops: Vec<Loop>,
}

pub fn plan(flat: &mut Flat, incidence: &Incidence, matching: &Matching) -> Result<Plan> {
    let mut plan = Plan::default();
    for rows in matching.blocks(incidence, flat.equations.len()) {
        let scalars: Vec<_> = rows.iter().filter_map(|&row| matching.scalar_of[row]).collect();
        if let (&[row], &[scalar]) = (&rows[..], &scalars[..])
            && let Some(value) = solve_single(flat, incidence, row, scalar)?
        {
            plan.steps.push(Step { scalar, row, way: Way::Substituted(value) });
            continue;
        }
        let mut tearing = Tearing::new(flat, incidence, &rows, &scalars);
        let linear = tearing.linear;
        let is_continuous = |&scalar: &usize| flat.scalars[scalar].kind == Kind::Real && !flat.scalars[scalar].held;
        let on_paper =
            (linear && scalars.iter().all(is_continuous)).then(|| super::linear::solve(flat, &rows, &scalars));
        let mut steps = on_paper.flatten().map_or_else(|| tearing.run(flat), Ok)?;
        if let Some(value) = (!linear).then(|| solve_series(flat, &steps)).flatten() {
            steps[0].way = Way::Substituted(value);
        }
        plan.steps.extend(steps);
        plan.loops.push(Loop { scalars, linear });
    }
    Ok(plan)
}

/// The one torn unknown of a loop, which is its first, if the loop is like that of the flow through valves in series.
fn solve_series(flat: &mut Flat, steps: &[Step]) -> Option<Expr> {
    let (torn, others) = steps.split_first().filter(|_| (2..=LARGEST_REARRANGED_LOOP).contains(&steps.len()))?;
    let mut sides = vec![flat.equations[torn.row].left, flat.equations[torn.row].right];
    for step in others.iter().rev() {
        let (Way::Substituted(value), symbol) = (step.way, flat.symbol(step.scalar)) else { return None };
        sides = flat.graph.rewrite(&sides, |_, old, rebuilt| if old == symbol { value } else { rebuilt });
    }
    let (x, left, right) = (flat.symbol(torn.scalar), flat.actual(sides[0]), flat.actual(sides[1]));
    solve_odd_power(&mut flat.graph, left, right, x)
}

/// The side of an equation that faces a variable which stands alone.
fn other_side(flat: &Flat, equation: &Equation, scalar: usize) -> Expr {
    if flat.scalar_of(equation.left) == Some(scalar) { equation.right } else { equation.left }
}

fn solve_single(flat: &mut Flat, incidence: &Incidence, row: usize, scalar: usize) -> Result<Option<Expr>> {
    if incidence.rows[row].iter().any(|edge| edge.scalar == scalar && edge.alone) {
        return Ok(Some(other_side(flat, &flat.equations[row], scalar)));
    }
    if flat.scalars[scalar].kind != Kind::Real {
        return Err(needs_memory(flat, row, scalar));
    }
    let (Equation { left, right, .. }, x) = (flat.equations[row].clone(), flat.symbol(scalar));
    match solve(flat, left, right, x, scalar) {
        Solution::Explicit(value) => Ok(Some(value)),
        Solution::Implicit => Ok(None),
        Solution::Singular => {
            let (equation, name) = (&flat.equations[row], flat.name(scalar));
            let message =
                format!("this equation{} must determine `{name}`, but does not always hold it", within(equation));
            let hint = format!("see that `{name}` does not cancel, and that every branch of an `if` determines it");
            Err(Error::input(message).at(equation.place.clone()).hint(hint))
        }
    }
}

fn needs_memory(flat: &Flat, row: usize, scalar: usize) -> Error {
    Error::input(format!("`{}` depends on itself", flat.name(scalar)))
        .at(flat.equations[row].place.clone())
        .hint(format!("write `pre({})` for its last value", flat.name(scalar)))
}

/// Splits a loop into the unknowns that Newton's method sets, and those that follow from them one by one (Cellier and
/// Kofman, *Continuous System Simulation*, section 7.3). Equations and unknowns go by their place in the loop, where
/// equation k was matched to unknown k.
struct Tearing<'t> {
    rows: &'t [usize],
    scalars: &'t [usize],
    linear: bool,
    /// The unknowns of each equation, and the equations of each unknown.
    edges: Vec<Vec<(usize, Edge)>>,
    users: Vec<Vec<usize>>,
    /// For each equation, how many of its unknowns are not settled.
    open: Vec<usize>,
    ready: VecDeque<usize>,
    /// For each settled unknown, the number of substitutions behind it.
    depth: Vec<Option<usize>>,
    /// For each equation, the unknown that it gives.
    gives: Vec<Option<usize>>,
    torn: Vec<usize>,
    steps: Vec<Step>,
}

impl<'t> Tearing<'t> {
    fn new(flat: &Flat, incidence: &Incidence, rows: &'t [usize], scalars: &'t [usize]) -> Self {
        let place: FxHashMap<_, _> = scalars.iter().enumerate().map(|(place, &scalar)| (scalar, place)).collect();
        let inside = |&row: &usize| {
            incidence.rows[row].iter().filter_map(|edge| Some((*place.get(&edge.scalar)?, *edge))).collect()
        };
        let edges: Vec<Vec<_>> = rows.iter().map(inside).collect();
        let mut users = vec![Vec::new(); rows.len()];
        for (equation, edges) in edges.iter().enumerate() {
            edges.iter().for_each(|&(unknown, _)| users[unknown].push(equation));
        }
        let sides: Vec<_> =
            rows.iter().flat_map(|&row| [flat.equations[row].left, flat.equations[row].right]).collect();
        let linear = is_linear(&flat.graph, &sides, |expr| {
            flat.scalar_of(expr).is_some_and(|scalar| place.contains_key(&scalar))
        });
        let open = edges.iter().map(Vec::len).collect();
        let (depth, gives) = (vec![None; rows.len()], vec![None; rows.len()]);
        let (ready, torn, steps) = Default::default();
        Self { rows, scalars, linear, edges, users, open, ready, depth, gives, torn, steps }
    }

    fn run(&mut self, flat: &mut Flat) -> Result<Vec<Step>> {
        let is_real = |flat: &Flat, scalar: usize| flat.scalars[scalar].kind == Kind::Real;
        let mut candidates: Vec<_> =
            (0..self.rows.len()).filter(|&unknown| is_real(flat, self.scalars[unknown])).collect();
        // A start value is the writer's choice of where Newton's method should set out.
        for &unknown in &candidates {
            if !self.linear && flat.scalars[self.scalars[unknown]].has_own_start() {
                self.tear(unknown);
            }
        }
        candidates.sort_by_cached_key(|&unknown| {
            let scalar = &flat.scalars[self.scalars[unknown]];
            let is_left = |&equation: &usize| {
                flat.scalar_of(flat.equations[self.rows[equation]].left) == Some(self.scalars[unknown])
            };
            let unguided = scalar.start.is_none() && scalar.quantity.nominal.is_none();
            (
                self.users[unknown].iter().any(is_left),
                unguided,
                usize::MAX - self.users[unknown].len(),
                self.scalars[unknown],
            )
        });
        let mut candidates = candidates.into_iter();
        loop {
            while let Some(equation) = self.ready.pop_front() {
                self.try_to_solve(flat, equation);
            }
            match candidates.find(|&unknown| self.depth[unknown].is_none()) {
                Some(unknown) => self.tear(unknown),
                None => break,
            }
        }
        if let Some(unknown) = self.depth.iter().position(Option::is_none) {
            return Err(needs_memory(flat, self.rows[unknown], self.scalars[unknown]));
        }
        // The equation of a torn unknown may have gone to another, which then has one to spare.
        let iterated = self.torn.iter().map(|&unknown| {
            let spare =
                std::iter::successors(Some(unknown), |&equation| self.gives[equation]).last().unwrap_or(unknown);
            Step { scalar: self.scalars[unknown], row: self.rows[spare], way: Way::Iterated }
        });
        Ok(iterated.chain(std::mem::take(&mut self.steps)).collect())
    }

    fn tear(&mut self, unknown: usize) {
        self.torn.push(unknown);
        self.settle(unknown, 0);
    }

    fn settle(&mut self, unknown: usize, depth: usize) {
        self.depth[unknown] = Some(depth);
        for &equation in &self.users[unknown] {
            self.open[equation] -= 1;
            if self.open[equation] != 1 {
                continue;
            }
            match self.edges[equation].iter().find(|&&(other, _)| self.depth[other].is_none()) {
                // An equation that is written for its last unknown goes before one that must be rearranged.
                Some((_, edge)) if edge.alone => self.ready.push_front(equation),
                Some(_) => self.ready.push_back(equation),
                None => {}
            }
        }
    }

    fn try_to_solve(&mut self, flat: &mut Flat, equation: usize) {
        let edges = &self.edges[equation];
        let Some(&(unknown, edge)) =
            edges.iter().find(|(unknown, edge)| self.depth[*unknown].is_none() && edge.solvable)
        else {
            return;
        };
        let (row, scalar) = (self.rows[equation], edge.scalar);
        let discrete = flat.scalars[scalar].kind != Kind::Real;
        let is_sibling = |(_, other): &(usize, Edge)| {
            other.scalar != scalar && flat.scalars[other.scalar].family == flat.scalars[scalar].family
        };
        let depth = 1 + edges.iter().filter_map(|&(other, _)| self.depth[other]).max().unwrap_or(0);
        if !discrete && (edges.iter().any(is_sibling) || (self.linear && depth > LONGEST_LINEAR_CHAIN)) {
            return;
        }
        let value = if edge.alone {
            Some(other_side(flat, &flat.equations[row], scalar))
        } else if !self.linear && !discrete && self.rows.len() <= LARGEST_REARRANGED_LOOP {
            let x = flat.symbol(scalar);
            solve_linear(&mut flat.graph, flat.equations[row].left, flat.equations[row].right, x)
        } else {
            None
        };
        let Some(value) = value else { return };
        let kept = !discrete && depth > LONGEST_CHAIN;
        self.steps.push(Step { scalar, row, way: if kept { Way::Kept(value) } else { Way::Substituted(value) } });
        self.gives[equation] = Some(unknown);
        self.settle(unknown, if kept { 0 } else { depth });
    }
}
