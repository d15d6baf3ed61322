//! What the header and the first rows say: where the time is, and which row has the units.

use std::collections::VecDeque;

use super::date::{self, Stamp};
use super::grid::{Cell, Row, fault, quote};
use super::header::Header;
use super::names::{Names, TimeName, fold, is_named, offer, split_unit, time_name};
use crate::base::{Result, Unit};

/// What a time column holds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Numbers,
    Dates,
    /// 20240417 or 20240417103000.
    Digits,
    /// Clock times or durations, without a date.
    Clocks,
}

/// Where the rows have their time.
#[derive(Clone, Debug)]
pub struct TimeColumn {
    pub column: usize,
    pub kind: Kind,
    /// The column of clock times that goes with one of dates.
    pub clock: Option<usize>,
    /// The file's name for it.
    pub header: String,
    pub name: Option<TimeName>,
    /// A unit, a pattern such as `mm:ss`, or a zone.
    pub unit: Option<String>,
    /// Further time columns, each with the one whose cells it must repeat.
    pub echoes: Vec<(usize, usize)>,
}

impl TimeColumn {
    pub fn columns(&self) -> Vec<usize> {
        [self.column].into_iter().chain(self.clock).chain(self.echoes.iter().map(|echo| echo.0)).collect()
    }
}

/// Reads digits such as 20240417103000 as a date.
pub fn digits_as_date(cell: Cell) -> Option<Stamp> {
    let text = cell.text();
    let (day, clock) = text.split_at_checked(8).filter(|_| text.starts_with("19") || text.starts_with("20"))?;
    let plain = matches!(clock.len(), 0 | 4 | 6) && text.bytes().all(|byte| byte.is_ascii_digit());
    plain.then(|| date::parse(&format!("{day}T{clock:0<6}"), None))?
}

fn kind_of(cell: Cell) -> Option<Kind> {
    let stamped = || cell.stamp().map(|stamp| if stamp.day.is_some() { Kind::Dates } else { Kind::Clocks });
    cell.is_number().then_some(Kind::Numbers).or_else(stamped)
}

/// A cell of the units row without its brackets.
pub fn unit_in(row: &Row, column: usize) -> Option<String> {
    let text = row.cell(column).text();
    let text = text.trim_start_matches('#').trim_start();
    let text = split_unit(text).filter(|(name, _)| name.is_empty()).map_or(text, |(_, unit)| unit);
    states_unit(text).then(|| text.into())
}

/// Whether this is more than a way to say that there is no unit.
pub fn states_unit(text: &str) -> bool {
    !["", "-", "--", "–", "—", "n/a", "none", "unit", "units"].iter().any(|blank| text.eq_ignore_ascii_case(blank))
}

/// Takes the row of units out of those above the data: the one with the most units under the given columns.
pub fn take_units_row(ahead: &mut VecDeque<Row>, columns: &[usize], time: Option<usize>) -> Option<Row> {
    let mut best = None;
    for (index, row) in ahead.iter().enumerate() {
        // A 1 is the unit of a pure number.
        let is_reading = |&column: &usize| row.cell(column).is_number() && row.cell(column).text() != "1";
        let is_data = time.map_or_else(|| columns.iter().any(is_reading), |time| kind_of(row.cell(time)).is_some());
        if is_data && !row.is_comment() {
            break;
        }
        let cells = || columns.iter().filter(|&&column| !row.cell(column).is_number());
        let is_unit = |&&column: &&usize| {
            let bracketed =
                row.cell(column).text().starts_with(['[', '(']) && row.cell(column).text().ends_with([']', ')']);
            let looks =
                |text: &str| bracketed || (text.contains(['/', '°']) && !text.contains([' ', '#']) && text != "N/A");
            unit_in(row, column).is_some_and(|text| looks(&text) || Unit::readings(&text).next().is_some())
        };
        let stated = cells().filter(|&&column| Some(column) != time && unit_in(row, column).is_some()).count();
        let units = cells().filter(is_unit).count();
        let in_prose = row.is_comment() && units < stated;
        if units > best.map_or(0, |(_, most)| most) && 2 * units >= stated && !in_prose {
            best = Some((index, units));
        }
    }
    ahead.remove(best?.0)
}

/// Finds the time column: the one that the study names, else one whose name says so, else the first with dates.
pub fn find_time(header: &Header, ahead: &VecDeque<Row>, names: &Names, needed: bool) -> Result<Option<TimeColumn>> {
    let first_value = |column: usize| {
        let mut rows = ahead.iter().filter(|row| !row.is_comment());
        rows.find_map(|row| Some((row, kind_of(row.cell(column))?)))
    };
    let Some(column) = choose_time(header, ahead, names, needed)? else { return Ok(None) };
    let Some((row, mut kind)) = first_value(column) else {
        let mut cells = ahead.iter().map(|row| (row.line, row.cell(column))).filter(|(_, cell)| *cell != Cell::Empty);
        return Err(match cells.clone().find(|(_, cell)| !cell.is_word()).or(cells.next_back()) {
            Some((line, cell)) => unreadable_time(line, cell),
            None => fault(header.line, "there are no rows of data with a time under the header"),
        });
    };

    let (name, unit) = time_name(&header.names[column]).unzip();
    let unit =
        unit.flatten().or(split_unit(&header.names[column]).map(|(_, unit)| unit)).filter(|unit| states_unit(unit));
    let unit = names.time.and_then(|time| time.unit.as_deref()).or(unit).map(String::from);
    let kind_at = |column: usize| kind_of(row.cell(column));
    let is_day = |&column: &usize| {
        let named = header.names.get(column).is_some_and(|name| fold(name).starts_with("dat"));
        let stamp = row.cell(column).stamp().or_else(|| named.then(|| digits_as_date(row.cell(column)))?);
        stamp.is_some_and(|stamp| stamp.day.is_some() && stamp.clock.unwrap_or(0) == 0)
    };
    // Neighbours first, then any column whose name says that it is the other half.
    let named = (0..header.names.len()).filter(|&other| time_name(&header.names[other]).is_some());
    let partners = |near: [usize; 2]| near.into_iter().chain(named.clone());
    let (before, after) = (column.wrapping_sub(1), column + 1);
    let (day, clock) = match kind {
        Kind::Clocks => partners([before, after]).find(is_day).map_or((column, None), |day| (day, Some(column))),
        _ if is_day(&column) => (column, partners([after, before]).find(|&other| kind_at(other) == Some(Kind::Clocks))),
        _ => (column, None),
    };
    let long_digits = row.cell(day).text().len() > 8 && unit.is_none();
    if kind_at(day) == Some(Kind::Numbers) && (is_day(&day) || (long_digits && digits_as_date(row.cell(day)).is_some()))
    {
        kind = Kind::Digits;
    } else if clock.is_some() {
        kind = Kind::Dates;
    }

    let title =
        clock.map_or(header.names[day].clone(), |clock| format!("{} + {}", header.names[day], header.names[clock]));
    let mut time = TimeColumn { column: day, kind, clock, header: title, name, unit, echoes: Vec::new() };
    for (other, text) in header.names.iter().enumerate().filter(|&(other, _)| other != day && Some(other) != clock) {
        let twin =
            [Some(day), clock].into_iter().flatten().find(|&main| !text.is_empty() && header.names[main] == *text);
        // Some historians write a column of times before each tag.
        let before_tag = names.time_column().is_none()
            && other > day + 1
            && kind_at(other) == Some(Kind::Dates)
            && (text.is_empty() || ["time", "zeit", "date"].iter().any(|word| fold(text).contains(word)))
            && [other - 1, other + 1]
                .iter()
                .all(|&side| header.names.get(side).is_some_and(|tag| !names.matches(tag).is_empty()));
        time.echoes.extend(twin.or(before_tag.then_some(day)).map(|main| (other, main)));
    }
    Ok(Some(time))
}

fn choose_time(header: &Header, ahead: &VecDeque<Row>, names: &Names, needed: bool) -> Result<Option<usize>> {
    let headers = || header.names.iter().map(String::as_str);
    let missing = |message: String, name: &str| {
        let advice = offer(name, headers(), &header.names, "column");
        fault(header.line, message).hint(format!("{advice}; the study's `time` names the column of times"))
    };
    if let Some(name) = names.time_column().filter(|name| !name.is_empty()) {
        let found =
            headers().position(|header| header == name).or_else(|| headers().position(|header| is_named(header, name)));
        return found
            .map(Some)
            .ok_or_else(|| missing(format!("there is no column {}, which `time` names", quote(name)), name));
    }
    let is_data =
        |row: &&Row| !row.is_comment() && row.cells().filter_map(kind_of).count() >= header.names.len().min(2);
    let sample = ahead.iter().find(is_data).or(ahead.back());
    let rank = |(column, text): (usize, &str)| {
        if names.matches(text).iter().any(|found| found.exact) || names.time_column().is_some() {
            return None;
        }
        let filled = || ahead.iter().any(|row| kind_of(row.cell(column)).is_some());
        let kind = sample.and_then(|row| kind_of(row.cell(column)));
        let in_time_units = || {
            let unit = split_unit(text).map(|(_, unit)| unit.to_owned()).or_else(|| unit_in(ahead.front()?, column));
            unit.is_some_and(|unit| Unit::parse(&unit).is_some() && Unit::seconds(&unit).is_some())
        };
        let rank = match time_name(text).map(|(name, _)| name) {
            Some(TimeName::Time) if filled() => 0,
            // Beside `Date`, a column called `Zeit` or `Elapsed` has the finer time.
            Some(TimeName::Other) if filled() => 2,
            Some(TimeName::Date) if filled() => 1 + 2 * u8::from(fold(text).len() <= "datum".len()),
            _ if kind == Some(Kind::Dates) => 4,
            _ if !needed => return None,
            Some(TimeName::Weak) if filled() => 5,
            _ if column == 0 && (kind == Some(Kind::Clocks) || in_time_units()) && names.matches(text).is_empty() => 6,
            Some(_) => 7,
            None => return None,
        };
        Some((rank, column))
    };
    match headers().enumerate().filter_map(rank).min() {
        None if needed => Err(missing("there is no time column".into(), "time")),
        best => Ok(best.map(|(_, column)| column)),
    }
}

pub fn unreadable_time(line: u32, cell: Cell) -> crate::base::Error {
    fault(line, format!("cannot read {} as a time", quote(&cell.text()))).hint(
        "a column of times holds either numbers or dates such as 2024-04-17 10:30:00+02:00, 17.04.2024 10:30 or \
         17-Apr-24 10:30 PM",
    )
}
