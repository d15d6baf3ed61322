//! Scalar equations of index 1, in any order and form, to a system that can be integrated.
//!
//! Each equation is given an unknown, and the equations are ordered into the smallest blocks that must be solved
//! together. A block of one is solved on paper where it can be (`solve`), and so is a small `linear` one. Any other is
//! left to the integrator, less what is explicit in it (`plan`). `fill` keeps the variables whose substitution would
//! make the Jacobian dense, and `assemble` substitutes the rest, in the `events` too. `initial` sorts out the first
//! values of the states, and `guess` the values from which Newton's method sets out. `impulses` finds the
//! constraints that must not jump.

mod assemble;
mod events;
mod fill;
mod guess;
mod impulses;
mod initial;
mod linear;
mod plan;
mod solve;
mod substitute;
mod ties;

use super::Model;
use super::flat::Flat;
use super::structure::{Incidence, Matching, balance};
use crate::base::Result;

pub fn sort(mut flat: Flat) -> Result<Model> {
    let incidence = Incidence::new(&flat)?;
    let matching = Matching::of_equations(&flat, &incidence);
    balance::check(&flat, &incidence, &matching)?;
    impulses::watch(&mut flat, &incidence, &matching);
    let mut plan = plan::plan(&mut flat, &incidence, &matching)?;
    fill::keep_sparse(&flat, &incidence, &mut plan);
    let determined = initial::determined_states(&mut flat, &incidence, matching)?;
    assemble::assemble(flat, &incidence, &plan, &determined)
}
