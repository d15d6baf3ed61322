//! Radau IIA collocation with exact sensitivities.

mod drive;

pub use drive::{Drive, Hold};
