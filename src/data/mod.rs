//! A user's file to times and named columns in the model's units.
//!
//! Each container (text, gzip, xlsx, Parquet, a table in memory) becomes one grid of cells, which is read once, a row
//! at a time. `header` finds the names, `time_column` the time, `label` and `details` the units, and `wide` or `long`
//! collects the numbers. What only later rows can settle (`1,234`, day and month, the hour that comes twice) is decided
//! at the end. Each group of modules below imports only from itself and those before it, and no two from each other.

// Text to values.
mod date;
mod label;
mod number;
mod settings;
mod words;
mod zone;

// What is handed over.
mod form;
mod moment;
mod record;

// Bytes to cells.
mod container;
mod grid;

// Cells to columns.
mod convert;
mod details;
mod header;
mod names;
mod numbers;
mod order;
mod quality;
mod row_filter;
mod time_column;
mod timeline;
mod times;

// The layouts, and several files as one.
mod join;
mod list;
mod long;
mod stream;
mod wide;

use std::path::Path;

pub use container::{Table, Values, read_text};
pub use form::Form;
use grid::{Grid, Rows};
pub use join::{is_at, join};
pub use list::{Entry, List};
pub use moment::{Clock, Moment};
use names::Names;
pub use number::Side;
pub use record::{Censored, Column, Record, Summary};
pub use settings::{Columns, DateOrder, Decimal, Mapping, Settings, Timing, Wanted};
pub use stream::{Sample, Stream};
pub use timeline::{TimeUnit, Timeline};
pub(crate) use times::model_unit;
use words::{fault, in_file, quote};

use crate::base::{Progress, Result};

/// Reads the wanted variables from a file.
pub fn read(
    path: &Path,
    wanted: &[Wanted],
    settings: &Settings,
    timing: Timing,
    progress: &Progress,
) -> Result<Record> {
    let (name, names) = (path.display().to_string(), Names::new(wanted, settings)?);
    container::with_grid(path, settings, |grid| read_grid(grid, &name, names, timing, progress))
        .map_err(|error| in_file(error, &name))
}

/// Reads the wanted variables from a table, as [`read`] does from a file.
pub fn read_table(
    table: &Table,
    wanted: &[Wanted],
    settings: &Settings,
    timing: Timing,
    progress: &Progress,
) -> Result<Record> {
    let names = Names::new(wanted, settings)?;
    container::TableGrid::new(table)
        .and_then(|grid| read_grid(Box::new(grid), &table.name, names, timing, progress))
        .map_err(|error| in_file(error, &table.name))
}

fn read_grid(
    grid: Box<dyn Grid + '_>,
    name: &str,
    names: Names,
    timing: Timing,
    progress: &Progress,
) -> Result<Record> {
    // A block of details above the header may look like a header and a row or two.
    const ROWS_UNDER_HEADER: usize = 3;
    let mut rows = Rows::new(grid, grid::MAX_CELLS, progress);
    let header = header::find(&mut rows, &names, ROWS_UNDER_HEADER)?;
    for &column in header.variables.iter().chain(header.times.first()).chain(&header.value) {
        if let Some(kind) = rows.grid.foreign_type(column) {
            let message =
                format!("column {} has the type {}, which cannot be read", quote(&header.names[column]), quote(kind));
            return Err(fault(0, message).hint("store it as numbers, timestamps or durations"));
        }
    }
    rows.look_ahead()?;
    let mut record = Record::blank(name, names.settings);
    record
        .left_out
        .extend(header.replaced.map(|line| format!("the table on line {line}, for one with more of the names")));
    record.form.traits = rows.grid.describe();
    match long::value_column(&header, &rows, &names)? {
        Some(value) => {
            record.form.long = true;
            long::read(&header, value, &mut rows, &names, &mut record)?
        }
        None => wide::Wide::new(header, &mut rows, names, timing)?.read(&mut rows, timing, &mut record)?,
    }
    Ok(record)
}
