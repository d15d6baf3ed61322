//! What was asked: settings, and the files they name.

pub mod examples;
