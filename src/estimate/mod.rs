//! A model bound to its data, the search for the optimum, and how sure it is.

mod bind;
mod fit;
mod predict;
mod problem;
mod result;
mod search;
mod weights;

pub use bind::{Binding, Origin, Run, Settings, Used, bind};
pub use fit::{Request, fit, validate};
pub use predict::predict;
pub use problem::{Experiment, Noise, Output, Problem, Target, Unknown};
pub use result::{
    Bound, Combination, Covariance, Estimate, ExperimentFit, Fit, OutputFit, Scatter, Series, Simulation, Standing,
    Trace, Validation,
};
pub use search::{Iterate, Linearisation, Method, Minimum, Optimum, Outlier, Search, linearise, search, simulate};
pub use weights::Weights;
