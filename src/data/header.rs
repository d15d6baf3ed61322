//! Finds the header among titles and comments.

use rustc_hash::FxHashSet;

use super::grid::{Cell, Row, Rows, fault};
use super::long;
use super::names::{Names, is_named, offer, time_name};
use crate::base::{Error, Result};

/// How far into a file the header and the first data may lie.
const MOST_ROWS: usize = 5000;
const MOST_HELD_BYTES: usize = 32 << 20;
/// Under a header that lacks a name, so many rows of data show that no better one will come.
const ROWS_TO_GIVE_UP: usize = 50;

pub struct Header {
    pub line: u32,
    pub names: Vec<String>,
    /// In the long layout, the column of the readings.
    pub value: Option<usize>,
    /// How many variables and times it names.
    score: usize,
    complete: bool,
    variables: Vec<usize>,
    times: Vec<usize>,
}

impl Header {
    fn of(row: &Row, wanted: &Names) -> Self {
        let mut names: Vec<String> = row.cells().map(|cell| cell.text().into()).collect();
        if let Some(first) = names.first_mut().filter(|first| wanted.matches(first).is_empty()) {
            *first = first.trim_start_matches('#').trim_start().trim_matches('"').into();
        }
        let mut found = FxHashSet::default();
        let (mut variables, mut times) = (Vec::new(), Vec::new());
        for (column, name) in names.iter().enumerate().filter(|(_, name)| !name.is_empty()) {
            let matches = wanted.matches(name);
            found.extend(matches.iter().map(|found| found.variable));
            if wanted.time_column().map_or_else(|| time_name(name).is_some(), |time| is_named(name, time)) {
                times.push(column);
            }
            if !matches.is_empty() {
                variables.push(column);
            }
        }
        let value = variables.is_empty().then(|| long::value_column(&names)).flatten();
        let timed = !times.is_empty() || wanted.time_column().is_none_or(str::is_empty);
        Self {
            line: row.line,
            score: variables.len() + times.len().min(1) + usize::from(value.is_some()),
            complete: timed && (value.is_some() || wanted.essential.iter().all(|variable| found.contains(variable))),
            names,
            value,
            variables,
            times,
        }
    }

    fn has_data_in(&self, row: &Row) -> bool {
        let is_time = |&column: &usize| row.cell(column).is_number() || row.cell(column).stamp().is_some();
        let is_number = |&column: &usize| row.cell(column).is_number();
        !row.is_comment()
            && (self.times.iter().any(is_time)
                || (self.times.is_empty() && self.variables.iter().any(is_number))
                || (self.times.is_empty() && self.value.is_some() && row.cells().any(Cell::is_date)))
    }

    /// Whether it takes the place of an earlier header, under which `data` rows were found. A title may list the
    /// same names as the header below it, but a tag in a row of the long layout makes no header.
    fn replaces(&self, earlier: &Self, data: usize) -> bool {
        match (self.value, earlier.value) {
            (Some(_), _) => (data == 0 && !self.times.is_empty()) || self.score > earlier.score,
            (None, Some(_)) => {
                self.complete && data == 0 && self.names.iter().all(|name| !Cell::Text(name).is_number())
            }
            (None, None) => (self.score, self.complete, data == 0) > (earlier.score, earlier.complete, false),
        }
    }
}

/// Reads on until `patience` rows of data have followed a header that has every essential name. The rows after the
/// header are left in `rows.ahead`.
pub fn find(rows: &mut Rows, names: &Names, patience: usize) -> Result<Header> {
    let mut best: Option<Header> = None;
    // For the message if no row has a wanted name: the widest row of words.
    let mut widest: Option<Header> = None;
    let (mut data, mut held) = (0, 0);
    let mut row = Row::default();
    for _ in 0..MOST_ROWS {
        let enough = if best.as_ref().is_some_and(|best| best.complete) { patience } else { ROWS_TO_GIVE_UP };
        if data >= enough || held > MOST_HELD_BYTES || !rows.fetch(&mut row)? {
            break;
        }
        if best.as_ref().is_some_and(|best| best.has_data_in(&row)) {
            data += 1;
        } else if let Some((way, header)) = read_as_header(rows, &row, names) {
            if header.score > 0 && best.as_ref().is_none_or(|best| header.replaces(best, data)) {
                rows.grid.adopt(&row, way);
                rows.ahead.clear();
                (best, data, held) = (Some(header), 0, 0);
                continue;
            }
            if words(&header) > widest.as_ref().map_or(0, words) {
                widest = Some(header);
            }
        }
        held += row.bytes() + 64 * row.len();
        if best.is_some() {
            rows.ahead.push_back(std::mem::take(&mut row));
        }
    }
    best.ok_or_else(|| not_found(names, widest, held > 0))
}

fn words(header: &Header) -> usize {
    header.names.iter().filter(|name| !name.is_empty() && Cell::Text(name).is_word()).count()
}

/// The way of cutting a row that finds the most names; among those that find none, the first.
fn read_as_header(rows: &mut Rows, row: &Row, names: &Names) -> Option<(usize, Header)> {
    let headings = rows.grid.headings(row);
    headings.iter().map(|heading| Header::of(heading, names)).enumerate().rev().max_by_key(|(_, header)| header.score)
}

fn not_found(names: &Names, widest: Option<Header>, any_row: bool) -> Error {
    match (widest, names.essential.first()) {
        (None, _) if !any_row => Error::input("the file is empty"),
        (None, _) => {
            Error::input("the file has no header").hint("put a row with the names of the columns above the data")
        }
        (Some(header), Some(&variable)) => names.missing(variable, &header.names, "column", header.line),
        (Some(header), None) => fault(header.line, "no column has the name of a variable of the model").hint(format!(
            "{}; say which is which in [columns]",
            offer("", std::iter::empty(), &header.names, "column")
        )),
    }
}
