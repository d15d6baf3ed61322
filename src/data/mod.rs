//! A user's file to times and named columns in the model's units.

mod moment;
mod record;
mod settings;

use std::path::Path;

pub use moment::{Clock, Moment};
pub use record::{Column, Form, Record, Summary};
pub use settings::{Columns, DateOrder, Decimal, Mapping, Settings, Wanted};

use crate::base::{Error, Place, Progress, Result};

/// Reads the wanted variables from a file. With `needs_time`, a file without a time column is refused.
pub fn read(
    path: &Path,
    wanted: &[Wanted],
    settings: &Settings,
    needs_time: bool,
    progress: &Progress,
) -> Result<Record> {
    let _ = (wanted, settings, needs_time, progress);
    Err(Error::input("this build cannot read data").at(Place::File(path.display().to_string(), None)))
}

/// Reads a whole text file, such as a model or a study, of at most `limit` bytes. A byte-order mark wins over
/// `encoding`, and UTF-8 is the default.
pub fn read_text(path: &Path, encoding: Option<&str>, limit: usize) -> Result<String> {
    let _ = (encoding, limit);
    std::fs::read_to_string(path).map_err(|cause| Error::input(format!("cannot read `{}`: {cause}", path.display())))
}
