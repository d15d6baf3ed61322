//! A user's file to times and named columns in the model's units.

mod record;

pub use record::{Clock, Column, Record};
