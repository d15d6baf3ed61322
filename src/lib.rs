//! Fit physical models to measured data.

pub mod base;
pub mod cli;
pub mod data;
pub mod estimate;
pub mod graph;
pub mod integrate;
pub mod kernel;
pub mod language;
pub mod report;
pub mod study;
pub mod water;
