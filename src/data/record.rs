//! What the reader hands over.

use super::form::Form;
use super::moment::{Clock, Moment};
use super::number::Side;
use super::settings::Settings;
use crate::base::{Conversion, Error, Place, Result, Unit};

/// A cell such as `<2`, which says only that the reading lies beyond a limit.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Censored {
    pub row: usize,
    /// In the model's unit.
    pub limit: f64,
    pub side: Side,
}

/// The readings of one variable.
#[derive(Clone, Debug, Default)]
pub struct Column {
    /// The model's name for it.
    pub name: String,
    /// The file's name for it.
    pub header: String,
    /// The unit that the file or the study gave.
    pub unit: Option<String>,
    /// What took the file's numbers to the model's unit.
    pub conversion: Conversion,
    /// The values are in [`super::Wanted::other_unit`].
    pub in_other_unit: bool,
    /// One for each row, in the model's unit; NaN where there is no reading.
    pub values: Vec<f64>,
    /// In the order of their rows, whose `values` are NaN.
    pub censored: Vec<Censored>,
}

impl Column {
    /// How many rows have a reading.
    pub fn readings(&self) -> usize {
        self.values.iter().filter(|value| !value.is_nan()).count()
    }

    /// Gives each censored reading its new row, or drops it.
    fn move_censored(&mut self, row: impl Fn(usize) -> Option<usize>) {
        self.censored.retain_mut(|own| row(own.row).map(|row| own.row = row).is_some());
        self.censored.sort_unstable_by_key(|own| own.row);
    }
}

/// One experiment's data, oldest row first. Rows with the same time are replicates.
#[derive(Clone, Debug, Default)]
pub struct Record {
    /// The file, as the user named it.
    pub name: String,
    /// On the model's clock. A static record without a time column counts its rows from 0.
    pub times: Vec<f64>,
    /// Whether the times come from the file.
    pub timed: bool,
    /// Each row's line in the file, for messages.
    pub lines: Vec<u32>,
    /// Present where the file has dates.
    pub clock: Option<Clock>,
    /// The wanted columns that were found, in the order in which they were wanted.
    pub columns: Vec<Column>,
    /// What was converted, in plain words.
    pub conversions: Vec<String>,
    /// What was left out and why, in plain words.
    pub left_out: Vec<String>,
    /// How the file was read.
    pub form: Form,
}

/// How a record is spread over time, on the model's clock.
#[derive(Clone, Debug, PartialEq)]
pub struct Summary {
    /// The number of rows.
    pub rows: usize,
    /// The first time.
    pub start: f64,
    /// The last time.
    pub end: f64,
    /// The median step between different times.
    pub step: Option<f64>,
    /// Whether every step but the gaps is within 1% of the median.
    pub even: bool,
    /// Rows that repeat the time of the row before.
    pub replicates: usize,
    /// The ends of each step that is over five times the median, longest first.
    pub gaps: Vec<(f64, f64)>,
}

impl Record {
    /// Without rows or columns.
    pub(super) fn blank(name: &str, settings: &Settings) -> Self {
        let form = Form { time_unit: settings.time_unit.as_deref().and_then(Unit::seconds), ..Form::default() };
        Self { name: name.into(), form, ..Self::default() }
    }

    /// Puts the rows in this order, which holds each of them once.
    pub(super) fn reorder(&mut self, rows: &[usize]) {
        fn gather<T: Copy>(cells: &mut Vec<T>, rows: &[usize]) {
            *cells = rows.iter().map(|&row| cells[row]).collect();
        }
        gather(&mut self.times, rows);
        gather(&mut self.lines, rows);
        let mut places = vec![0; rows.len()];
        rows.iter().enumerate().for_each(|(place, &row)| places[row] = place);
        for column in &mut self.columns {
            gather(&mut column.values, rows);
            column.move_censored(|row| Some(places[row]));
        }
    }

    /// The column of a variable.
    pub fn column(&self, name: &str) -> Option<&Column> {
        self.columns.iter().find(|column| column.name == name)
    }

    /// Where a row is in the file.
    pub fn place(&self, row: usize) -> Place {
        Place::File(self.name.clone(), self.lines.get(row).map(|&line| line as usize))
    }

    pub fn timeline(&self) -> super::Timeline<'_> {
        super::Timeline { timed: self.timed, clock: self.clock.as_ref(), unit: self.form.column_unit.as_ref() }
    }

    /// A time as the data gave theirs: a date or a number.
    pub fn show(&self, time: f64) -> String {
        self.timeline().show(time)
    }

    /// Puts a time from the study on the model's clock.
    pub fn resolve(&self, moment: &Moment) -> Result<f64> {
        moment.resolve(self.clock.as_ref(), &self.form)
    }

    /// Keeps the rows from `from` to `to`, both included. Times keep their values.
    pub fn crop(&mut self, from: Option<&Moment>, to: Option<&Moment>) -> Result<()> {
        let first = from.map_or(Ok(f64::NEG_INFINITY), |from| self.resolve(from))?;
        let last = to.map_or(Ok(f64::INFINITY), |to| self.resolve(to))?;
        // A change of unit may have rounded a row to just outside the bound that names it.
        let slack = |time: f64| 4.0 * f64::EPSILON * time.abs().min(f64::MAX);
        let start = self.times.partition_point(|&time| time < first - slack(first));
        let end = self.times.partition_point(|&time| time <= last + slack(last));
        if start >= end {
            let Summary { start, end, .. } = self.summary();
            return Err(Error::input("`from` and `to` leave no rows of the data")
                .at(Place::File(self.name.clone(), None))
                .hint(format!("the data run from {} to {}", self.show(start), self.show(end))));
        }
        let rows = self.times.len();
        if end - start < rows {
            self.left_out.push(format!("{} of {rows} rows, outside `from` and `to`", rows - (end - start)));
        }
        keep(&mut self.times, start, end);
        keep(&mut self.lines, start, end);
        for column in &mut self.columns {
            keep(&mut column.values, start, end);
            column.move_censored(|row| (start..end).contains(&row).then(|| row - start));
        }
        Ok(())
    }

    /// The span, the sampling and the gaps.
    pub fn summary(&self) -> Summary {
        const GAP: f64 = 5.0;
        let pairs = || self.times.windows(2).map(|pair| (pair[0], pair[1])).filter(|(a, b)| b > a);
        let mut steps: Vec<f64> = pairs().map(|(a, b)| b - a).collect();
        let middle = steps.len().saturating_sub(1) / 2;
        let step = (!steps.is_empty()).then(|| *steps.select_nth_unstable_by(middle, f64::total_cmp).1);
        let usual = step.unwrap_or(0.0);
        let mut gaps: Vec<_> = pairs().filter(|(a, b)| b - a > GAP * usual).collect();
        gaps.sort_by(|x, y| (y.1 - y.0).total_cmp(&(x.1 - x.0)));
        Summary {
            rows: self.times.len(),
            start: self.times.first().copied().unwrap_or(0.0),
            end: self.times.last().copied().unwrap_or(0.0),
            step,
            even: steps.iter().all(|&step| step > GAP * usual || (step - usual).abs() <= 0.01 * usual),
            replicates: self.times.len().saturating_sub(steps.len() + 1),
            gaps,
        }
    }
}

fn keep<T>(rows: &mut Vec<T>, start: usize, end: usize) {
    rows.truncate(end);
    rows.drain(..start.min(rows.len()));
    rows.shrink_to_fit();
}
