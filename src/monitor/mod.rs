//! Sequential identification, diagnosis and forecasts.
//!
//! `track` follows parameters row by row, and `diagnose` explains a whole record. Both know their `sensors` and
//! `calibrate` their model on a baseline, drive it with a `runner`, and grant a healthy plant the same `allowance`.

mod allowance;
mod calibrate;
pub mod diagnose;
mod runner;
mod sensors;
mod statistics;
pub mod track;
mod vectors;
