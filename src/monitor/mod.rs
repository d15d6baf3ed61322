//! Sequential identification, diagnosis and forecasts.

pub mod diagnose;
