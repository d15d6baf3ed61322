//! What the reader found out about a file's form.

use super::TimeUnit;
use super::settings::DateOrder;

/// How a file was read.
#[derive(Clone, Debug, Default)]
pub struct Form {
    /// The container and layout in a few words each, such as "separated by semicolons" or "newest first".
    pub traits: Vec<String>,
    /// Each line holds one reading and its tag, so that a row of the record comes from several.
    pub long: bool,
    /// The file's name for the time column.
    pub time_header: Option<String>,
    /// The columns or tags that no variable asked for.
    pub unused: Vec<String>,
    /// The columns that were taken out for want of any reading, each with its place among all.
    pub empty: Vec<(usize, super::Column)>,
    /// Seconds in one unit of the model's time, if the study gave one.
    pub time_unit: Option<f64>,
    /// That of the time column, if it was converted.
    pub column_unit: Option<TimeUnit>,
    /// The order of day and month, if the file or the study settled it.
    pub date_order: Option<DateOrder>,
    /// Whether the dates have more than one offset and no zone, so that a date without an offset is unclear.
    pub offsets_vary: bool,
}
