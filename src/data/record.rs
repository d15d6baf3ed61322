//! What the reader hands over.

/// How times on the model's clock map to dates.
#[derive(Clone, Debug, PartialEq)]
pub struct Clock {
    /// The date of time 0.
    pub epoch: jiff::Zoned,
    /// Whether the data or the study gave an offset or a zone. If not, dates are shown without one.
    pub zoned: bool,
    /// Seconds in one unit of the model's time.
    pub unit: f64,
}

/// The readings of one variable.
#[derive(Clone, Debug)]
pub struct Column {
    /// The model's name for it.
    pub name: String,
    /// The file's name for it.
    pub header: String,
    /// The unit that the file or the study gave.
    pub unit: Option<String>,
    /// One for each row, in the model's unit; NaN where there is no reading.
    pub values: Vec<f64>,
}

/// One experiment's data, oldest row first. Rows with the same time are replicates.
#[derive(Clone, Debug)]
pub struct Record {
    /// The file, as the user named it.
    pub name: String,
    /// On the model's clock. A static record without a time column counts its rows from 0.
    pub times: Vec<f64>,
    /// Whether the times come from the file.
    pub timed: bool,
    /// Each row's line in the file, for messages.
    pub lines: Vec<u32>,
    pub clock: Option<Clock>,
    /// The wanted columns that were found.
    pub columns: Vec<Column>,
    /// What was converted, in plain words.
    pub conversions: Vec<String>,
    /// What was left out and why, in plain words.
    pub left_out: Vec<String>,
}
