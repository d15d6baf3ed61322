//! Finds the header among titles and comments.

use std::collections::VecDeque;

use rustc_hash::FxHashSet;

use super::grid::{Cell, Row, Rows};
use super::label::{bare_key, is_named, time_name};
use super::names::{Names, offer};
use super::words::fault;
use crate::base::{Error, Result};

/// How far into a file the header and the first data may lie.
const MOST_ROWS: usize = 5000;
const MOST_HELD_BYTES: usize = 32 << 20;
/// Under a header that lacks a name, so many rows of data show that no better one will come.
const ROWS_TO_GIVE_UP: usize = 50;
/// So many of the rows above the header are kept, for the details in them.
const ROWS_ABOVE: usize = 100;
/// A row of the long layout has at least a tag, a time and a reading.
const FEWEST_LONG_COLUMNS: usize = 3;
const VALUE: [&str; 4] = ["value", "wert", "valeur", "значение"];

pub struct Header {
    pub line: u32,
    pub names: Vec<String>,
    /// The column called `Value`, if no column is a variable's.
    pub value: Option<usize>,
    /// Whether it names no variable, but could be the header of the long layout.
    pub may_be_long: bool,
    /// The last rows above it, as they were read.
    pub above: VecDeque<Row>,
    /// The line of an earlier header that had all that is needed, and data under it.
    pub replaced: Option<u32>,
    /// How many variables and times it names.
    score: usize,
    complete: bool,
    pub variables: Vec<usize>,
    pub times: Vec<usize>,
}

impl Header {
    fn of(row: &Row, wanted: &Names) -> Self {
        let mut names: Vec<String> = row.cells().map(|cell| cell.text().into()).collect();
        if let Some(first) = names.first_mut().filter(|first| wanted.matches(first).is_empty()) {
            *first = first.trim_start_matches(['#', '%']).trim_start().trim_matches('"').into();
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
        let is_wide_enough = variables.is_empty() && names.len() >= FEWEST_LONG_COLUMNS;
        let value = columns_named(&names, &VALUE).collect::<Vec<_>>();
        let value = (is_wide_enough && value.len() == 1).then(|| value[0]);
        // Any title would pass for such a header if spaces could separate its names.
        let separated = row.raw().is_empty()
            || !times.is_empty()
            || names.iter().all(|name| !name.contains(',')) && row.raw().contains([',', ';', '\t', '|']);
        let may_be_long = value.is_some()
            || (is_wide_enough && separated && row.cells().all(|cell| cell == Cell::Empty || cell.is_word()));
        let timed = !times.is_empty() || wanted.time_column().is_none_or(str::is_empty);
        Self {
            line: row.line,
            // Cut at its spaces, `T\tT Quality` would name one variable twice.
            score: variables.len().min(found.len()) + times.len().min(1) + usize::from(value.is_some()),
            complete: timed
                && (!variables.is_empty() || !times.is_empty() || value.is_some())
                && (value.is_some() || wanted.essential.iter().all(|variable| found.contains(variable))),
            names,
            value,
            may_be_long,
            above: VecDeque::new(),
            replaced: None,
            variables,
            times,
        }
    }

    /// Whether a row has something under a name for the time, a date, or a number in its first cell.
    pub fn has_time_in(&self, row: &Row) -> bool {
        row.cell(0).is_number()
            || row.cells().any(Cell::is_date)
            || self.times.iter().any(|&column| row.cell(column).is_time())
    }

    pub fn has_data_in(&self, row: &Row) -> bool {
        let is_number = |&column: &usize| row.cell(column).is_reading();
        // A column of times may be blank, where the file gives their increment.
        let untimed = || self.times.iter().all(|&column| row.cell(column) == Cell::Empty);
        !row.is_comment()
            && (self.times.iter().any(|&column| row.cell(column).is_time())
                || (untimed() && self.variables.iter().any(is_number))
                || (self.times.is_empty() && self.may_be_long && row.cells().any(Cell::is_date)))
    }

    /// Whether it names nothing that is wanted, and stands only until a better one comes.
    pub fn is_guess(&self) -> bool {
        self.score == 0
    }

    /// Whether it takes the place of an earlier header, under which `data` rows were found. A title may list the
    /// same names as the header below it, but a tag in a row of the long layout makes no header.
    fn replaces(&self, earlier: &Self, data: usize) -> bool {
        match (self.value, earlier.value) {
            _ if earlier.is_guess() => !self.is_guess() || data == 0,
            _ if self.is_guess() => false,
            (Some(_), _) => (data == 0 && !self.times.is_empty()) || self.score > earlier.score,
            (None, Some(_)) => {
                self.complete && data == 0 && self.names.iter().all(|name| !Cell::Text(name).is_number())
            }
            (None, None) => (self.score, self.complete, data == 0) > (earlier.score, earlier.complete, false),
        }
    }
}

/// The columns with one of these names, in any case and with any unit.
pub fn columns_named<'a>(headers: &'a [String], names: &'a [&str]) -> impl Iterator<Item = usize> + 'a {
    (0..headers.len()).filter(move |&column| names.contains(&bare_key(&headers[column]).as_str()))
}

/// Reads on until `patience` rows of data have followed a header that has every essential name. The rows after the
/// header are left in `rows.ahead`.
pub fn find(rows: &mut Rows, names: &Names, patience: usize) -> Result<Header> {
    let mut best: Option<Header> = None;
    // For the message if no row has a wanted name: the widest row of words.
    let mut widest: Option<Header> = None;
    let (mut data, mut held) = (0, 0);
    let (mut row, mut above) = (Row::default(), VecDeque::new());
    for _ in 0..MOST_ROWS {
        let enough = if best.as_ref().is_some_and(|best| best.complete) { patience } else { ROWS_TO_GIVE_UP };
        if data >= enough || held > MOST_HELD_BYTES || !rows.fetch(&mut row)? {
            break;
        }
        let earlier = above.len();
        above.extend((row.bytes() < MOST_HELD_BYTES / MOST_ROWS).then(|| row.clone()));
        if best.as_ref().is_some_and(|best| best.has_data_in(&row)) {
            data += 1;
        } else if let Some((way, mut header)) = read_as_header(rows, &row, names) {
            if (!header.is_guess() || header.may_be_long)
                && best.as_ref().is_none_or(|best| header.replaces(best, data))
            {
                rows.grid.adopt(&row, way);
                rows.ahead.clear();
                header.above = above.range(earlier.saturating_sub(ROWS_ABOVE)..earlier).cloned().collect();
                header.replaced =
                    best.filter(|best| best.complete && !best.variables.is_empty() && data > 0).map(|best| best.line);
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

pub fn not_found(names: &Names, widest: Option<Header>, any_row: bool) -> Error {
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
