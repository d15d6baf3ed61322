//! A model bound to its data, the search for the optimum, and how sure it is.

mod bind;
mod estimates;
mod fit;
mod predict;
mod problem;
mod profile;
mod residuals;
mod result;
mod search;
mod series;
mod uncertainty;
mod verdict;
mod weights;
mod words;

pub use bind::{Binding, Origin, Run, Settings, Used, bind};
pub use fit::{Request, fit, validate};
pub use predict::predict;
pub use problem::{Experiment, Noise, Output, Problem, Target, Unknown};
pub use result::{
    Bound, Combination, Covariance, Estimate, ExperimentFit, Fit, OutputFit, Scatter, Series, Simulation, Standing,
    Trace, Validation,
};
pub use search::{
    Iterate, Linearisation, Method, Minimum, Optimum, Outlier, Search, Work, linearise, search, simulate,
};
pub use weights::Weights;
