//! A model bound to its data, the search for the optimum, and how sure it is.

mod problem;
mod search;

pub use problem::{Experiment, Noise, Output, Problem, Target, Unknown};
pub use search::{Iterate, Linearisation, Method, Minimum, Optimum, Outlier, Search, linearise, search, simulate};
