//! What follows from an optimum: intervals, profiles, identifiability, predictions and the verdict.

mod balance;
mod estimates;
mod fit;
mod hold;
mod input_bends;
mod input_noise;
mod input_spikes;
mod predict;
mod profile;
mod residuals;
mod result;
mod series;
mod solve;
mod uncertainty;
mod verdict;

pub use balance::imbalances;
pub use fit::{Request, fit, validate};
pub use predict::predict;
pub use result::{
    Bound, Combination, Covariance, Estimate, ExperimentFit, Fit, OutputFit, Scatter, Series, Simulation, Standing,
    Trace, Validation,
};
