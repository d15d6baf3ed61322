//! Scalar equations in any order and form, to a system that can be integrated.
//!
//! Each equation is given an unknown (`incidence`, `matching`; `balance` explains a failure), and the equations are
//! ordered into the smallest blocks that must be solved together. A block of one is solved on paper where it can be
//! (`solve`), and a larger one is left to the integrator, less what is explicit in it (`plan`). `fill` keeps the
//! variables whose substitution would make the Jacobian dense, and `assemble` substitutes the rest. `initial` sorts
//! out the first values of the states, and `guess` the values from which Newton's method sets out.

mod assemble;
mod balance;
mod fill;
mod guess;
mod incidence;
mod initial;
mod matching;
mod plan;
mod solve;
mod substitute;

use self::incidence::Incidence;
use self::matching::Matching;
use super::Model;
use super::flat::Flat;
use crate::base::Result;

pub fn sort(mut flat: Flat) -> Result<Model> {
    let incidence = Incidence::new(&mut flat)?;
    let mut matching = Matching::of_equations(&flat, &incidence);
    balance::check(&flat, &incidence, &matching)?;
    let mut plan = plan::plan(&mut flat, &incidence, &matching)?;
    fill::keep_sparse(&flat, &incidence, &mut plan);
    let determined = initial::determined_states(&flat, &incidence, &mut matching)?;
    assemble::assemble(flat, &incidence, &plan, &determined)
}

/// Names for a message, such as "`a`, `b` and 3 more".
fn listing(names: impl IntoIterator<Item = impl AsRef<str>>, quote: &str, last_joint: &str) -> String {
    const MOST: usize = 5;
    let mut names = names.into_iter();
    let mut shown: Vec<_> = names.by_ref().take(MOST).map(|name| format!("{quote}{}{quote}", name.as_ref())).collect();
    shown.extend(Some(names.count()).filter(|&more| more > 0).map(|more| format!("{more} more")));
    match shown.split_last() {
        Some((last, rest)) if !rest.is_empty() => format!("{} {last_joint} {last}", rest.join(", ")),
        _ => shown.concat(),
    }
}
