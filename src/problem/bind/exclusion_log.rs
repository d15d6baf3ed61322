//! The account of one experiment's readings: which were used, and which were left out and why.

use std::mem::take;
use std::ops::Range;

use super::range;
use crate::base::Notice;
use crate::base::number;
use crate::base::words::list;
use crate::base::{Conversion, Place, Result};
use crate::data::{Clock, Record, TimeUnit, Timeline};
use crate::language::Quantity;
use crate::screen::{Codes, Status, is_running, stretches_where};

/// A column of a file, and the use that was made of it.
#[derive(Clone, Debug)]
pub struct Used {
    /// The model's name for it.
    pub name: String,
    /// The file's name for it.
    pub header: String,
    /// The unit that the file or the study gave.
    pub unit: Option<String>,
    /// What took its numbers to the model's unit.
    pub conversion: Conversion,
    /// Whether it drives the model. If not, it is a measurement.
    pub input: bool,
    /// The readings that it holds.
    pub count: usize,
}

impl Used {
    pub fn new(column: &crate::data::Column, input: bool) -> Self {
        let (name, header, unit) = (column.name.clone(), column.header.clone(), column.unit.clone());
        Self { name, header, unit, conversion: column.conversion, input, count: column.readings() }
    }
}

/// Where an experiment came from, and what became of its data.
#[derive(Clone, Debug, Default)]
pub struct Origin {
    /// The file, as the user named it.
    pub name: String,
    pub rows: usize,
    /// The first and the last time.
    pub span: (f64, f64),
    /// Whether the times come from the file. If not, they count the rows from 0.
    pub timed: bool,
    pub clock: Option<Clock>,
    /// That of the time column, if it is not the model's.
    pub time_unit: Option<TimeUnit>,
    pub columns: Vec<Used>,
    /// The inputs that have no column, or whose column a setting overrides, with their values.
    pub constants: Vec<(String, f64)>,
    /// What was converted, in plain words.
    pub conversions: Vec<String>,
    /// What was left out and why, in plain words: by the reader first, then here.
    pub left_out: Vec<String>,
}

impl Origin {
    pub fn timeline(&self) -> Timeline<'_> {
        Timeline { timed: self.timed, clock: self.clock.as_ref(), unit: self.time_unit.as_ref() }
    }
}

/// The measurements that were left out for one reason, and the stretches of rows that hold them.
#[derive(Clone, Debug)]
struct Entry {
    status: Status,
    /// The column that is at fault, if one is.
    column: Option<String>,
    count: usize,
    stretches: Vec<Range<usize>>,
}

/// A stretch of rows through which the model's state cannot be trusted.
#[derive(Clone, Debug)]
pub(super) enum Doubt {
    /// An input is missing, and its bridge may be off by `size`.
    Gap { rows: Range<usize>, input: usize, size: f64 },
    /// `running` is false.
    Stop { rows: Range<usize> },
}

impl Doubt {
    pub fn rows(&self) -> &Range<usize> {
        let (Doubt::Gap { rows, .. } | Doubt::Stop { rows }) = self;
        rows
    }
}

#[derive(Clone, Debug)]
pub(crate) struct ExclusionLog {
    /// Without the `entries`.
    pub(crate) origin: Origin,
    lines: Vec<u32>,
    entries: Vec<Entry>,
    /// For each output, the row and the reading of each measurement that was left out.
    pub(crate) left_out: Vec<Vec<(usize, f64)>>,
    /// The rows in which the model is not held to the data, nor to its assertions.
    pub(crate) aside: Vec<bool>,
    /// The stretches whose inputs are missing and cannot be bridged.
    pub(crate) blank: Vec<Range<usize>>,
    /// For each input, the rows that have no reading of it. Empty for a constant.
    pub(super) bridged: Vec<Vec<bool>>,
    /// The stretches after which the model has to settle.
    pub(super) doubts: Vec<Doubt>,
    pub(crate) warnings: Vec<Notice>,
}

impl ExclusionLog {
    pub(super) fn new(record: &mut Record, outputs: usize) -> Self {
        let rows = record.times.len();
        let origin = Origin {
            name: record.name.clone(),
            rows,
            span: (record.times[0], record.times[rows - 1]),
            timed: record.timed,
            clock: record.clock.clone(),
            time_unit: record.form.column_unit.clone(),
            columns: Vec::new(),
            constants: Vec::new(),
            conversions: take(&mut record.conversions),
            left_out: take(&mut record.left_out),
        };
        Self {
            origin,
            lines: take(&mut record.lines),
            entries: Vec::new(),
            left_out: vec![Vec::new(); outputs],
            aside: vec![false; rows],
            blank: Vec::new(),
            bridged: Vec::new(),
            doubts: Vec::new(),
            warnings: Vec::new(),
        }
    }

    /// The readings of `quantity`, without its codes, if the record has any and they are plausible.
    pub(super) fn take_column(
        &mut self,
        record: &mut Record,
        quantity: &Quantity,
        input: bool,
    ) -> Result<Option<Vec<f64>>> {
        let Some(column) = record.columns.iter_mut().find(|column| column.name == quantity.name) else {
            return Ok(None);
        };
        column.values.iter_mut().filter(|value| value.is_infinite()).for_each(|value| *value = f64::NAN);
        let codes = Codes::learn(column.values.iter().copied(), column.conversion);
        let stretches = stretches_where(column.values.len(), |row| codes.is_code(column.values[row]));
        if let Some(first) = stretches.first() {
            let example = format!("`{}`, such as {}", column.name, codes.show(column.values[first.start]));
            stretches.iter().for_each(|rows| column.values[rows.clone()].fill(f64::NAN));
            let count = stretches.iter().map(Range::len).sum();
            self.entries.push(Entry { status: Status::Code, column: Some(example), count, stretches });
        }
        range::check(column, quantity).map_err(|error| error.at(self.file()))?;
        if let Some(first) = column.censored.first() {
            let cells = number::count(column.censored.len(), "cell");
            let line = self.lines.get(first.row).map_or(String::new(), |line| format!(", as on line {line}"));
            self.origin.left_out.push(format!("{cells} of `{}` with only a limit{line}", column.name));
        }
        let count = column.readings();
        self.origin.columns.push(Used::new(column, input));
        Ok((count > 0).then(|| take(&mut column.values)))
    }

    pub(crate) fn file(&self) -> Place {
        Place::File(self.origin.name.clone(), None)
    }

    pub(super) fn place(&self, row: usize) -> Place {
        Place::File(self.origin.name.clone(), self.lines.get(row).map(|&line| line as usize))
    }

    /// A row as the user would look for it: by its date, its time or its line.
    pub(super) fn when(&self, times: &[f64], row: usize) -> String {
        match self.lines.get(row) {
            _ if self.origin.timed => self.origin.timeline().when(times[row]),
            Some(line) => format!("line {line}"),
            None => format!("row {}", row + 1),
        }
    }

    /// A time between the rows, which is known to some digits.
    pub(super) fn about(&self, time: f64) -> String {
        self.origin.timeline().when_with(time, |time| number::rounded(time, 6).to_string())
    }

    pub(super) fn stretches(&self, times: &[f64], stretches: &[Range<usize>]) -> String {
        list(stretches.iter().map(|rows| match rows.len() {
            0 | 1 => self.when(times, rows.start),
            _ => format!("{} to {}", self.when(times, rows.start), self.when(times, rows.end - 1)),
        }))
    }

    /// Leaves out the measurements of one output in some rows, and says how many there were.
    pub(super) fn leave_out(
        &mut self,
        measured: &mut [Vec<f64>],
        output: usize,
        rows: Range<usize>,
        status: Status,
        column: Option<&str>,
    ) -> usize {
        let before = self.left_out[output].len();
        let readings = rows.clone().zip(measured[output].get_mut(rows.clone()).unwrap_or_default());
        for (row, reading) in readings.filter(|(_, reading)| !reading.is_nan()) {
            self.left_out[output].push((row, std::mem::replace(reading, f64::NAN)));
        }
        let count = self.left_out[output].len() - before;
        match self.entries.iter_mut().find(|entry| entry.status == status && entry.column.as_deref() == column) {
            _ if count == 0 => {}
            Some(entry) => {
                entry.count += count;
                entry.stretches.push(rows);
            }
            None => self.entries.push(Entry { status, column: column.map(String::from), count, stretches: vec![rows] }),
        }
        count
    }

    /// Leaves out every measurement in some rows, and says how many there were.
    pub(super) fn set_aside(
        &mut self,
        measured: &mut [Vec<f64>],
        rows: Range<usize>,
        status: Status,
        column: Option<&str>,
    ) -> usize {
        self.aside.get_mut(rows.clone()).unwrap_or_default().fill(true);
        (0..measured.len()).map(|output| self.leave_out(measured, output, rows.clone(), status, column)).sum()
    }

    /// Sets aside the rows where `running` is false, and says how many measurements they held.
    pub(super) fn stop(&mut self, running: &[f64], measured: &mut [Vec<f64>]) -> usize {
        if running.iter().any(|&value| is_running(value).is_none()) {
            return 0;
        }
        let mut count = 0;
        for rows in stretches_where(running.len(), |row| running[row] == 0.0) {
            count += self.set_aside(measured, rows.clone(), Status::Stop, None);
            self.doubts.push(Doubt::Stop { rows });
        }
        count
    }

    /// How many measurements were left out without the user's asking. A code was never one.
    pub(crate) fn dropped(&self) -> usize {
        let dropped = |entry: &&Entry| !matches!(entry.status, Status::Excluded | Status::Code);
        self.entries.iter().filter(dropped).map(|entry| entry.count).sum()
    }

    pub(super) fn origin(&self, times: &[f64]) -> Origin {
        let mut origin = self.origin.clone();
        for Entry { status, column, count, stretches } in &self.entries {
            let measurements = number::count(*count, "measurement");
            let column = column.as_deref().unwrap_or_default();
            let what = match status {
                Status::Good => continue,
                Status::Code => format!("{} for \"no reading\" in {column}", number::count(*count, "code")),
                Status::Excluded => format!("{measurements} within `exclude`"),
                Status::Stop => format!("{measurements} where `running` is false"),
                Status::Gap => format!("{measurements} where the input `{column}` is missing"),
                Status::Settling => format!("{measurements} while the model settles after a stop or a gap"),
                Status::Blank => format!("{} of `{column}`, where the model is 0", number::count(*count, "blank")),
                Status::Spike => format!("{} of `{column}`", number::count(*count, "gross outlier")),
            };
            origin.left_out.push(format!("{what} ({})", self.stretches(times, &merged(stretches.clone()))));
        }
        origin
    }
}

/// The same rows, in order and with no two stretches that touch.
fn merged(mut stretches: Vec<Range<usize>>) -> Vec<Range<usize>> {
    stretches.sort_by_key(|rows| rows.start);
    stretches.dedup_by(|next, kept| {
        let touches = next.start <= kept.end;
        if touches {
            kept.end = kept.end.max(next.end);
        }
        touches
    });
    stretches
}
