//! Sequential identification, diagnosis and forecasts.
//!
//! Both commands rest on one description of the healthy plant. `plant` runs the model, and gives each `block` of rows its
//! mean residuals and their slopes. `state_space` says how those means may stray with nothing wrong, by the sizes in
//! `model_error`. `calibrate` and `survey` find all this on a baseline, as a `calibration`. `track` is the Kalman
//! filter's forward pass, and `diagnose` adds the backward pass and a search for faults.

mod accuracy;
mod baseline;
mod block;
mod calibrate;
mod calibration;
pub mod diagnose;
mod model_error;
mod plant;
mod sensors;
mod state_space;
mod survey;
pub mod track;
mod unmeasured;

pub use baseline::Baseline;
