//! The long layout: a row for each reading, with its tag, its time, its value and perhaps its quality.

use rustc_hash::FxHashMap;

use super::convert::{self, Binding};
use super::details::{Details, Units};
use super::grid::{Cell, MAX_CELLS, Row, Rows, too_many_cells};
use super::header::{Header, columns_named};
use super::label::{fold, key, names_unit, split_unit, states_unit};
use super::names::{Match, Names, offer};
use super::number::Side;
use super::numbers::{Marks, Numbers};
use super::order;
use super::quality::{Quality, Rejected};
use super::record::Record;
use super::row_filter::RowFilter;
use super::time_column;
use super::times::{Times, UNIX};
use super::words::{fault, list};
use super::zone::runs_backward;
use crate::base::{Result, Unit};

const UNIT: [&str; 7] = ["unit", "units", "uom", "engunits", "engineeringunits", "einheit", "unitofmeasurement"];
/// So many of the tags that no variable asked for are listed.
const MOST_UNUSED: usize = 10_000;

/// The column of the readings, if the layout is long: the one called `Value`, else the one column of numbers that is
/// no time, quality, tag or count.
pub fn value_column(header: &Header, rows: &Rows, names: &Names) -> Result<Option<usize>> {
    if header.value.is_some() || !header.may_be_long {
        return Ok(header.value);
    }
    let cells =
        |column: usize| rows.ahead.iter().filter(|row| header.has_data_in(row)).map(move |row| row.cell(column));
    let columns = || (0..header.names.len()).filter(|column| !header.times.contains(column));
    let tags = columns().find(|&column| cells(column).any(|cell| !names.matches(&cell.text()).is_empty()));
    let quality = Quality::columns(&header.names);
    let has = |column: usize, words: &[&str]| words.iter().any(|word| fold(&header.names[column]).contains(word));
    let is_count = |column: usize| {
        let name = fold(&header.names[column]);
        matches!(
            name.rsplit('_').next(),
            Some("" | "#" | "id" | "no" | "no." | "nr" | "index" | "row" | "record" | "seq")
        )
    };
    let mut numbers: Vec<usize> = columns()
        .filter(|&column| Some(column) != tags && quality.iter().all(|own| own.column != column))
        .filter(|&column| !has(column, &["time", "date", "zeit", "epoch", "qual"]) && !is_count(column))
        .filter(|&column| cells(column).any(Cell::is_reading))
        .collect();
    let called_so = |&column: &usize| {
        has(column, &["value", "valor", "valeur", "wert", "reading", "result"]) || key(&header.names[column]) == "val"
    };
    let is_unix = |time: f64| [1.0, 1e3, 1e6, 1e9].iter().any(|per| UNIX.contains(&(time / per)));
    let no_time = |&column: &usize| !cells(column).filter_map(Cell::number).all(is_unix);
    for likelier in [&called_so as &dyn Fn(&usize) -> bool, &no_time] {
        if numbers.iter().any(likelier) {
            numbers.retain(likelier);
        }
    }
    // An export may begin with many rows of tags that are not wanted.
    let has_words = || columns().any(|column| cells(column).any(|cell| cell.is_word() && cell.stamp().is_none()));
    match numbers[..] {
        [column] if tags.is_some() || (!names.essential.is_empty() && has_words()) => Ok(Some(column)),
        [_, _, ..] if tags.is_some() => {
            let columns = list(numbers.iter().map(|&column| header.names[column].as_str()));
            Err(fault(header.line, format!("each row is one reading, which may be in any of {columns}"))
                .hint("call the column of the readings `Value`"))
        }
        _ => Ok(None),
    }
}

#[derive(Default)]
struct Tag {
    name: String,
    /// Its rows among those of all wanted tags.
    rows: Vec<u32>,
    numbers: Numbers,
}

struct Long<'a> {
    names: &'a Names<'a>,
    value: usize,
    quality: Vec<Quality>,
    unit: Option<usize>,
    /// The columns that may hold the tags; one, once a wanted name has been seen in it.
    tag_columns: Vec<usize>,
    found_tags: bool,
    /// Each tag's place in `tags`, or `None` if it is not wanted.
    known: FxHashMap<String, Option<usize>>,
    tags: Vec<Tag>,
    unused: Vec<String>,
    times: Times<'a>,
    row_filter: RowFilter,
    rejected: Rejected,
}

/// The column of the units: the one that is called so, or else one that holds mostly units and no tags.
fn unit_column(header: &Header, rows: &Rows, names: &Names) -> Option<usize> {
    let texts = |column: usize| {
        let rows = rows.ahead.iter().filter(|row| header.has_data_in(row));
        rows.map(move |row| row.cell(column).text()).filter(|text| states_unit(text))
    };
    // A letter may be a phase or a flag, and a unit of time the period of a mean.
    let is_sure = |text: &str| text.len() > 1 && text != "in" && Unit::is_meant(text) && Unit::seconds(text).is_none();
    let holds_units = |&column: &usize| {
        let is_called_so = names_unit(&header.names[column]);
        let units = texts(column).filter(|text| Cell::Text(text).is_word() && Unit::is_meant(text)).count();
        (is_called_so && units > 0 || 2 * units > texts(column).count() && texts(column).any(|text| is_sure(&text)))
            && (is_called_so || texts(column).all(|text| names.matches(&text).is_empty()))
    };
    columns_named(&header.names, &UNIT).next().or_else(|| (0..header.names.len()).find(holds_units))
}

pub fn read(header: &Header, value: usize, rows: &mut Rows, names: &Names, record: &mut Record) -> Result<()> {
    let time = time_column::find(header, rows, names, true)?;
    let mut time = time.ok_or_else(|| fault(header.line, "there is no time column"))?;
    let details = Details::new(header, &rows.ahead);
    let units = Units::take(header, rows, &[value, time.finest()], Some(time.finest()));
    time.unit = time.unit.take().or_else(|| units.of(time.finest())).or(details.time_unit().map(String::from));
    let in_header = split_unit(&header.names[value]).map(|(_, unit)| unit.to_owned()).filter(|unit| states_unit(unit));
    let common_unit = in_header.or_else(|| units.of(value));
    let (quality, unit) = (Quality::columns(&header.names), unit_column(header, rows, names));
    let taken: Vec<usize> =
        time.columns().into_iter().chain([value]).chain(quality.iter().map(|own| own.column)).chain(unit).collect();
    let mut long = Long {
        names,
        value,
        quality,
        unit,
        tag_columns: (0..header.names.len()).filter(|column| !taken.contains(column)).collect(),
        found_tags: false,
        known: FxHashMap::default(),
        tags: Vec::new(),
        unused: Vec::new(),
        times: Times::new(time, names.settings)?,
        row_filter: RowFilter::new(header, rows.grid.medium()),
        rejected: Rejected::default(),
    };
    let mut row = Row::default();
    while rows.next(&mut row)? {
        long.push(&row, &mut record.lines)?;
    }
    record.form.traits.push("one reading to a row".into());
    record.form.traits.extend((header.line > 1).then(|| format!("header on line {}", header.line)));
    long.finish(header.line, common_unit, &details, record)
}

impl Long<'_> {
    /// The place in `tags` of the row's tag, if it is wanted.
    fn tag(&mut self, row: &Row) -> Option<usize> {
        if !self.found_tags {
            let is_wanted = |&column: &usize| !self.names.matches(&row.cell(column).text()).is_empty();
            if let Some(column) = self.tag_columns.iter().copied().find(is_wanted) {
                (self.tag_columns, self.found_tags) = (vec![column], true);
            }
        }
        let is_tag = |cell: &Cell| self.found_tags || (*cell != Cell::Empty && !cell.is_number());
        let name = self.tag_columns.iter().map(|&column| row.cell(column)).find(is_tag)?.text();
        if let Some(&place) = self.known.get(name.as_ref()) {
            return place;
        }
        let place = (!self.names.matches(&name).is_empty()).then_some(self.tags.len());
        if place.is_some() {
            let mut tag = Tag { name: name.to_string(), ..Tag::default() };
            let unitless = |found: &Match| self.names.wanted[found.variable].unit.is_none();
            tag.numbers.boolean = self.names.matches(&name).iter().all(unitless);
            self.tags.push(tag);
        } else if self.unused.len() >= MOST_UNUSED || name.len() > 200 || name.is_empty() {
            return None;
        } else if row.cell(self.times.column.column).is_time() {
            self.unused.push(name.to_string());
        } else {
            return None;
        }
        self.known.insert(name.into(), place);
        place
    }

    fn push(&mut self, row: &Row, lines: &mut Vec<u32>) -> Result<()> {
        let first_is_read = self.value == 0 || self.times.column.column == 0 || self.tag_columns == [0];
        // A tag's own name may start with the mark.
        if row.has_hash()
            && self.names.matches(&row.cell(0).text()).is_empty()
            && self.row_filter.is_comment(row, first_is_read)
        {
            return Ok(());
        }
        let Some(place) = self.tag(row) else {
            if self.found_tags && row.cell(self.tag_columns[0]) == Cell::Empty && row.cell(self.value).is_reading() {
                self.row_filter.pass(row);
            }
            self.times.learn_order(row);
            return Ok(());
        };
        let (tag, value) = (&mut self.tags[place], row.cell(self.value));
        if !self.times.push(row)? {
            if !value.is_reading() {
                self.row_filter.pass(row);
                return Ok(());
            }
            return self.row_filter.pass_untimed(row, &self.times.column);
        }
        self.row_filter.accept(row)?;
        tag.rows.push(lines.len() as u32);
        lines.push(row.line);
        match self.rejected.sift(row, self.value, &self.quality) {
            Cell::Empty => tag.numbers.push(Cell::Empty, row.line),
            value => tag.numbers.push_in(value, self.unit.map_or(Cell::Empty, |column| row.cell(column)), row.line),
        }
        Ok(())
    }

    fn finish(mut self, line: u32, common_unit: Option<String>, details: &Details, record: &mut Record) -> Result<()> {
        let all: Vec<String> = self.tags.iter().map(|tag| tag.name.clone()).chain(self.unused.clone()).collect();
        let assigned = self.names.assign(&all, &[], "tag", line)?;
        if assigned.is_empty() || record.lines.is_empty() {
            let tags = offer("", std::iter::empty(), &all, "tag");
            return Err(fault(line, "there are no readings for a variable of the model")
                .hint(format!("{tags}; say which is which in [columns]")));
        }
        let bind = |&(found, place): &(Match, usize)| {
            let (numbers, wanted) = (&self.tags[place].numbers, &self.names.wanted[found.variable]);
            let (line, unit) = match numbers.units.first().filter(|_| numbers.units_apart) {
                Some((line, unit)) => (*line, Some(unit.clone())),
                None => (
                    line,
                    common_unit
                        .clone()
                        .or_else(|| details.unit_of(&all[place], |text| convert::converts(wanted, text))),
                ),
            };
            Binding::new(self.names, found, &all[place], unit, line)
        };
        let mut bindings = assigned.iter().map(bind).collect::<Result<Vec<_>>>()?;
        let marks = Marks::of(self.tags.iter().map(|tag| &tag.numbers).chain([&self.times.numbers]));
        self.tags.iter_mut().try_for_each(|tag| tag.numbers.settle(self.names.settings.decimal, marks))?;
        let mut series = Vec::new();
        for (binding, &(_, place)) in bindings.iter_mut().zip(&assigned) {
            // Two variables may read one tag.
            let mut numbers = self.tags[place].numbers.clone();
            binding.convert(&mut numbers)?;
            series.push(numbers);
        }

        record.form.traits.extend(marks.comma.then(|| "decimal commas".into()));
        let is_used = |place: &usize| assigned.iter().any(|(_, used)| used == place);
        record.form.unused = (0..all.len()).filter(|place| !is_used(place)).map(|place| all[place].clone()).collect();
        self.rejected.account(record);
        let columns = || bindings.iter().zip(assigned.iter().map(|&(_, place)| &self.tags[place].numbers));
        columns().try_for_each(|(binding, numbers)| binding.check(numbers))?;
        convert::account(columns(), record);
        self.row_filter.account(record);

        let rows: Vec<Vec<u32>> = self.tags.iter_mut().map(|tag| std::mem::take(&mut tag.rows)).collect();
        self.times.finish(marks, &rows, record)?;
        drop(self.tags);
        let series = assigned.iter().zip(series).map(|(&(_, place), numbers)| readings(record, &rows[place], &numbers));
        let series = series.collect::<Result<Vec<_>>>()?;
        drop(rows);
        merge(series, &bindings, record)?;
        convert::drop_empty(record, &bindings.iter().collect::<Vec<_>>())?;
        if record.times.is_empty() {
            return Err(fault(line, "no reading can be used").hint(format!("left out: {}", record.left_out.join("; "))));
        }
        order::check_changeover(record)
    }
}

/// A reading: its row among those of all wanted tags, its value, and its side of that if it is censored.
type Reading = (u32, f64, Option<Side>);

/// One tag's readings, oldest first.
fn readings(record: &Record, rows: &[u32], numbers: &Numbers) -> Result<Vec<Reading>> {
    let times: Vec<f64> = rows.iter().map(|&row| record.times[row as usize]).collect();
    order::check_tag(record.clock.as_ref(), &times, |index| record.lines[rows[index] as usize])?;
    let mut readings: Vec<Reading> =
        rows.iter().zip(&numbers.values).map(|(&row, &value)| (row, value, None)).collect();
    numbers.limits.iter().for_each(|&(place, side)| readings[place].2 = Some(side));
    readings.retain(|reading| !reading.1.is_nan());
    if runs_backward(&times) {
        readings.reverse();
    }
    readings.sort_by(|a, b| record.times[a.0 as usize].total_cmp(&record.times[b.0 as usize]));
    Ok(readings)
}

/// Makes a row of each time at which some tag has a reading, and more where one tag has several.
fn merge(series: Vec<Vec<Reading>>, bindings: &[Binding], record: &mut Record) -> Result<()> {
    let (times, lines) = (std::mem::take(&mut record.times), std::mem::take(&mut record.lines));
    let mut next = vec![0; series.len()];
    let mut places: Vec<Vec<u32>> = series.iter().map(|readings| Vec::with_capacity(readings.len())).collect();
    loop {
        let heads = || series.iter().zip(&next).filter_map(|(readings, &next)| Some(readings.get(next)?.0 as usize));
        let Some(first) = heads().min_by(|&a, &b| times[a].total_cmp(&times[b])) else { break };
        for ((readings, next), places) in series.iter().zip(&mut next).zip(&mut places) {
            if readings.get(*next).is_some_and(|&(row, ..)| times[row as usize] == times[first]) {
                places.push(record.times.len() as u32);
                *next += 1;
            }
        }
        record.times.push(times[first]);
        record.lines.push(lines[first]);
        if (record.times.len() * series.len()) as u64 > MAX_CELLS {
            return Err(too_many_cells());
        }
    }
    drop((times, lines));
    for ((readings, places), binding) in series.into_iter().zip(places).zip(bindings) {
        let (mut values, mut limits) = (vec![f64::NAN; record.times.len()], Vec::new());
        for (place, (_, value, side)) in places.into_iter().zip(readings) {
            values[place as usize] = value;
            limits.extend(side.map(|side| (place as usize, side)));
        }
        binding.add_to(record, values, &limits);
    }
    Ok(())
}
