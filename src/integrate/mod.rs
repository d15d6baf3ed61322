//! Radau IIA collocation with exact sensitivities.
//!
//! A [`System`] is a model compiled for the kernel. An [`Integrator`] takes it through a record: it plans a window
//! of eight steps (`control`), guesses their values (`predictor`), improves them all with one Newton iteration
//! (`window`), keeps those that are converged, accurate and free of switches (`locator`, `march`), and slides on. That
//! iteration is quasilinearization, and its factors give the sensitivities of the discrete solution. The start and the
//! events happen at the `point`. `docs/integration.md` gives the equations.

mod clearance;
mod control;
mod drive;
mod enclosure;
mod failure;
mod function;
mod growth;
mod history;
mod layout;
mod linear;
mod locator;
mod lookback;
mod march;
mod point;
mod predictor;
mod pulses;
mod readout;
mod run;
mod runner;
mod scales;
mod schedule;
mod scheme;
mod sharing;
mod sliding;
mod switches;
mod system;
mod systems;
mod trajectory;
mod window;

pub use drive::{Drive, Hold};
pub use failure::{Cause, Failure};
pub use function::{Entry, Function};
pub use layout::{Layout, Own};
pub use linear::LinearSolution;
pub use march::Integrator;
pub use readout::{Readout, Sink};
pub use run::{Accuracy, Columns, Run, Start, State, WarmStart};
pub use runner::{Runner, Table};
pub use system::System;
pub use systems::Systems;
pub use trajectory::Trajectory;
