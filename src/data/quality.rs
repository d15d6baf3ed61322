//! The columns in which a historian says whether a reading can be used.

use std::ops::RangeInclusive;

use rustc_hash::FxHashMap;

use super::grid::{Cell, Row};
use super::header::{Header, columns_named};
use super::label::{bare_key, key, names_unit};
use super::record::Record;
use super::words::{Example, quote};
use crate::base::number::count;

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    /// `Good`, with or without a detail after it, or its code.
    Opc,
    /// 1 or `true`.
    Validity,
    /// Its numbers mean something else in each system, so only words such as `Bad` count.
    Status,
}

/// In OPC DA's byte, the two highest bits say "good", and the others give a detail and a limit.
const OPC_GOOD: RangeInclusive<f64> = 192.0..=219.0;

const NAMES: [(Kind, &[&str]); 3] = [
    (Kind::Opc, &["quality", "qualitycode", "opcquality", "dataquality", "qc", "qualität", "качество"]),
    (Kind::Validity, &["validity", "valid", "isvalid"]),
    (Kind::Status, &["status", "statuscode", "flag", "flags"]),
];

#[derive(Clone, Copy)]
pub struct Quality {
    kind: Kind,
    pub column: usize,
    /// A column beside each tag is often filled only where there is something to say.
    may_be_blank: bool,
}

impl Quality {
    /// The columns that are called nothing else.
    pub fn columns(headers: &[String]) -> Vec<Self> {
        let named = |&(kind, names)| {
            columns_named(headers, names).map(move |column| Self { kind, column, may_be_blank: false })
        };
        NAMES.iter().flat_map(named).collect()
    }

    fn is_good(self, row: &Row) -> bool {
        let cell = row.cell(self.column);
        match self.kind {
            _ if self.may_be_blank && cell == Cell::Empty => true,
            Kind::Opc => begins(cell, &["good", "ok"]) || cell.number().is_some_and(|code| OPC_GOOD.contains(&code)),
            Kind::Validity => begins(cell, &["true", "valid", "good", "ok", "yes"]) || cell.number() == Some(1.0),
            Kind::Status => !begins(cell, &["bad", "uncertain", "invalid", "error", "fail"]),
        }
    }
}

fn begins(cell: Cell, words: &[&str]) -> bool {
    let Cell::Text(text) = cell else { return false };
    words.iter().any(|word| text.get(..word.len()).is_some_and(|own| own.eq_ignore_ascii_case(word)))
}

/// The columns of a wide file that each speak of one tag.
pub struct ByTag<'h> {
    names: &'h [String],
    /// Those that bear the name of their tag, as `TT101 Quality` does, by its key.
    named: FxHashMap<String, Vec<(Kind, usize)>>,
    /// Those that have the bare word, once for each tag, and whether they stand before their tags.
    bare: FxHashMap<usize, (Kind, bool)>,
}

impl<'h> ByTag<'h> {
    pub fn new(header: &'h Header) -> Self {
        let mut all = Self { names: &header.names, named: FxHashMap::default(), bare: FxHashMap::default() };
        for (column, name) in header.names.iter().map(|name| key(name)).enumerate() {
            for (kind, words) in NAMES {
                for tag in words.iter().filter_map(|word| name.strip_suffix(word)) {
                    all.named.entry(tag.into()).or_default().push((kind, column));
                }
            }
        }
        let bare = all.named.remove("").unwrap_or_default();
        for (kind, _) in NAMES {
            let columns = Vec::from_iter(bare.iter().filter(|own| own.0 == kind).map(|own| own.1));
            if let [first, _, ..] = columns[..] {
                let leads = first.checked_sub(1).is_none_or(|before| header.times.contains(&before));
                all.bare.extend(columns.into_iter().map(|column| (column, (kind, leads))));
            }
        }
        all
    }

    /// Those of the tag in `column`. One that calls none of the `first` rows good has codes of its own, or is the
    /// quality of steam, and counts as a status.
    pub fn of<'a>(&self, column: usize, first: impl Iterator<Item = &'a Row> + Clone) -> Vec<Quality> {
        let tag = bare_key(&self.names[column]);
        let named = self.named.get(tag.strip_suffix("value").unwrap_or(&tag)).into_iter().flatten().copied();
        let after = column + 1 + usize::from(self.names.get(column + 1).is_some_and(|next| names_unit(next)));
        let beside = |(other, leads)| self.bare.get(&other).filter(|own| own.1 == leads).map(|own| (own.0, other));
        let proven = |(kind, column)| {
            let is_praised = first.clone().any(|row| Quality { kind, column, may_be_blank: false }.is_good(row));
            Quality { kind: if is_praised { kind } else { Kind::Status }, column, may_be_blank: true }
        };
        let sides = [(column.wrapping_sub(1), true), (after, false)];
        named.chain(sides.into_iter().filter_map(beside)).map(proven).collect()
    }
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
