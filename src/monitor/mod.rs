//! Sequential identification, diagnosis and forecasts.

pub mod diagnose;
pub mod track;
