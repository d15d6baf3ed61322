//! What every layer shares: errors with their place in a file, units, progress and cancellation.

mod error;
mod progress;

pub use error::{Error, ErrorKind, Place, Result, Source, nearest};
pub use progress::{Progress, Status};
