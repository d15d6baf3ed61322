//! The columns in which a historian says whether a reading can be used.

use super::grid::{Cell, Row};
use super::header::columns_named;
use super::label::{key, split_unit};
use super::record::Record;
use super::words::{Example, quote};
use crate::base::number::count;

#[derive(Clone, Copy)]
enum Kind {
    /// `Good`, with or without a detail after it, or 192.
    Opc,
    /// 1 or `true`.
    Validity,
    /// Its numbers mean something else in each system, so only words such as `Bad` count.
    Status,
}

const NAMES: [(Kind, &[&str]); 3] = [
    (Kind::Opc, &["quality", "opcquality", "dataquality", "qc", "qualität", "качество"]),
    (Kind::Validity, &["validity", "valid", "isvalid"]),
    (Kind::Status, &["status", "statuscode", "flag", "flags"]),
];

#[derive(Clone, Copy)]
pub struct Quality {
    kind: Kind,
    pub column: usize,
}

impl Quality {
    /// The columns that are called nothing else.
    pub fn columns(headers: &[String]) -> Vec<Self> {
        let named = |&(kind, names)| columns_named(headers, names).map(move |column| Self { kind, column });
        NAMES.iter().flat_map(named).collect()
    }

    /// The columns that speak of the readings in `column` alone. They follow it, and bear its name, as `TT101 Quality`
    /// does, or a name that comes once for each tag. One that calls none of the `first` rows good has codes of its own,
    /// or is the quality of steam, and counts as a status.
    pub fn beside<'a>(headers: &[String], column: usize, first: impl Iterator<Item = &'a Row> + Clone) -> Vec<Self> {
        /// A unit and a quality may follow a reading, in either order.
        const NEAR: usize = 2;
        let name = key(split_unit(&headers[column]).map_or(&headers[column], |(bare, _)| bare));
        let (tag, is_value) = name.strip_suffix("value").map_or((name.as_str(), false), |tag| (tag, true));
        let found = (column + 1..headers.len().min(column + 1 + NEAR)).filter_map(|other| {
            let own = key(&headers[other]);
            let repeats =
                || other == column + 1 && headers.iter().filter(|&header| *header == headers[other]).count() > 1;
            let word = own.strip_prefix(&name).or(own.strip_prefix(tag).filter(|_| is_value));
            let kind = NAMES.iter().find(|names| names.1.contains(&word.unwrap_or(&own)))?.0;
            (word.is_some() || repeats()).then_some(Self { kind, column: other })
        });
        let praises = |own: Self| first.clone().any(|row| own.is_good(row));
        found.map(|own| if praises(own) { own } else { Self { kind: Kind::Status, ..own } }).collect()
    }

    fn is_good(self, row: &Row) -> bool {
        let cell = row.cell(self.column);
        match self.kind {
            Kind::Opc => begins(cell, &["good"]) || cell.number() == Some(192.0),
            Kind::Validity => begins(cell, &["true", "valid", "good", "ok", "yes"]) || cell.number() == Some(1.0),
            Kind::Status => !begins(cell, &["bad", "uncertain", "invalid", "error", "fail"]),
        }
    }
}

fn begins(cell: Cell, words: &[&str]) -> bool {
    let Cell::Text(text) = cell else { return false };
    words.iter().any(|word| text.get(..word.len()).is_some_and(|own| own.eq_ignore_ascii_case(word)))
}

/// The readings that are left out for their quality.
#[derive(Default)]
pub struct Rejected {
    count: usize,
    first: Example,
}

impl Rejected {
    /// The row's cell in `column`, or an empty one if any of its `qualities` is not good.
    #[inline]
    pub fn sift<'a>(&mut self, row: &'a Row, column: usize, qualities: &[Quality]) -> Cell<'a> {
        let cell = row.cell(column);
        let Some(bad) = qualities.iter().find(|own| cell != Cell::Empty && !own.is_good(row)) else { return cell };
        self.count += 1;
        self.first.get_or_insert_with(|| (row.line, row.cell(bad.column).text().into()));
        Cell::Empty
    }

    pub fn account(&self, record: &mut Record) {
        if let Some((line, quality)) = &self.first {
            let (readings, quality) = (count(self.count, "reading"), quote(quality));
            record.left_out.push(format!("{readings} whose quality is not good, such as {quality} on line {line}"));
        }
    }
}
