//! Arithmetic on eight lanes at once, with the instruction set chosen at run time.
//!
//! A graph is compiled to a [`Tape`], which a [`Machine`] runs over many time points, or over intervals. [`Factors`] is a
//! sparse LU of eight matrices that share a [`Pattern`], and [`Iterated`] takes its place where those are nearly dense.

mod elementary;
mod factors;
mod interval;
mod iterated;
mod lanes;
mod machine;
mod pack;
mod pattern;
mod shortcut;
mod tape;
#[cfg(test)]
mod tests;

pub use factors::Factors;
pub use iterated::Iterated;
pub use lanes::{Lanes, tiles};
pub use machine::Machine;
pub(crate) use pack::dispatch;
pub use pack::{Cpu, LANES, Pack, Vector, dot, flat, flat_mut, packs_for};
pub use pattern::Pattern;
pub use tape::{Register, Tape};
