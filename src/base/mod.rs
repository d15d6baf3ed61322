//! What every layer shares: errors with their place in a file, notices, units, progress and cancellation.

mod error;
pub mod notice;
pub mod number;
mod progress;
mod recent;
mod sets;
mod stored;
mod units;
pub mod words;

pub use error::{Error, ErrorKind, Place, Result, Source, nearest};
pub use notice::Notice;
pub use progress::{Progress, Status};
pub use recent::Recent;
pub use sets::Sets;
pub use stored::Numbers;
pub use units::{Conversion, Unit};
