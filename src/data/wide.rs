//! The wide layout: a column for each variable.

use super::convert::{self, Binding};
use super::details::{Details, Sampling, Units, unit_in};
use super::grid::{Cell, Row, Rows};
use super::header::{Header, not_found};
use super::label::{names_unit, states_unit};
use super::names::Names;
use super::numbers::{Marks, Numbers};
use super::order;
use super::quality::{ByTag, Quality, Rejected};
use super::record::Record;
use super::row_filter::RowFilter;
use super::settings::Timing;
use super::time_column::{self, Kind, TimeColumn};
use super::times::{Times, model_unit};
use super::words::{fault, quote};
use crate::base::{Result, Unit};

pub struct Series<'a> {
    column: usize,
    /// The next column, if it holds the unit of each reading.
    unit: Option<usize>,
    qualities: Vec<Quality>,
    pub binding: Binding<'a>,
    pub numbers: Numbers,
}

pub struct Wide<'a> {
    names: Names<'a>,
    header: Header,
    units: Units,
    row_filter: RowFilter,
    rejected: Rejected,
    pub times: Option<Times<'a>>,
    /// Where the times, or else the rows, only count the samples.
    pub sampling: Option<Sampling>,
    pub series: Vec<Series<'a>>,
}

impl<'a> Wide<'a> {
    pub fn new(header: Header, rows: &mut Rows, names: Names<'a>, timing: Timing) -> Result<Self> {
        if header.is_guess() {
            return Err(not_found(&names, Some(header), true));
        }
        let details = Details::new(&header, &rows.ahead);
        let (time, sampling) = find_time(&header, &details, rows, &names, timing);
        let taken = time.iter().flatten().flat_map(TimeColumn::columns).collect::<Vec<_>>();
        // A missing input says more about a wrong file than a missing time does.
        let assigned = names.assign(&header.names, &taken, "column", header.line)?;
        let mut time = time?;
        let finest = time.as_ref().map(TimeColumn::finest);
        let columns: Vec<usize> = assigned.iter().map(|&(_, column)| column).chain(finest).collect();
        let units = Units::take(&header, rows, &columns, finest);
        if let Some(time) = time.as_mut().filter(|time| time.unit.is_none() && sampling.is_none()) {
            time.unit = units.of(time.finest()).or(details.time_unit().map(String::from));
        }
        // Details under the header hold numbers too, after a label that the samples lack.
        if sampling.is_some()
            && time.is_none()
            && rows.ahead.back().is_some_and(|row| row.cell(0) == Cell::Empty)
            && !columns.contains(&0)
        {
            let labelled = rows.ahead.iter().take_while(|row| row.cell(0).is_word() || row.first().is_none()).count();
            rows.ahead.drain(..labelled);
        }
        let by_tag = ByTag::new(&header);
        let series = assigned.into_iter().map(|(found, column)| {
            let (title, wanted) = (&header.names[column], &names.wanted[found.variable]);
            let is_for_units = header.names.get(column + 1).is_some_and(|next| next.is_empty() || names_unit(next));
            let read = rows.ahead.iter().filter(|row| is_for_units && row.cell(column).is_number());
            let mut beside = read.map(|row| (row.line, row.cell(column + 1).text())).filter(|own| states_unit(&own.1));
            // `Unit` may also say which machine a row is of.
            let beside =
                beside.clone().all(|own| Unit::is_meant(&own.1) && own.1 != "1").then(|| beside.next()).flatten();
            let (line, unit) = match (&beside, units.of(column)) {
                (Some((line, unit)), _) => (*line, Some(unit.to_string())),
                (_, Some(unit)) => (units.line, Some(unit)),
                _ => (header.line, details.unit_of(title, |text| convert::converts(wanted, text))),
            };
            let binding = Binding::new(&names, found, title, unit, line)?;
            let mut qualities = by_tag.of(column, rows.ahead.iter().filter(|row| row.cell(column).is_number()));
            qualities.retain(|own| !columns.contains(&own.column));
            Ok(Series { column, unit: beside.map(|_| column + 1), qualities, numbers: binding.numbers(), binding })
        });
        let series = series.collect::<Result<_>>()?;
        let times = time.map(|time| Times::new(time, names.settings)).transpose()?;
        Ok(Self {
            row_filter: RowFilter::new(&header, rows.grid.medium()),
            rejected: Rejected::default(),
            names,
            header,
            units,
            times,
            sampling,
            series,
        })
    }

    /// Adds a row, if it is one of data.
    #[inline]
    pub fn push(&mut self, row: &Row) -> Result<bool> {
        let series = &self.series;
        let is_time = |column| self.times.as_ref().is_some_and(|times| times.column.column == column);
        if self
            .row_filter
            .is_aside(row, |column| is_time(column) || series.iter().any(|series| series.column == column))
        {
            return Ok(false);
        }
        let has_readings = || series.iter().any(|series| series.numbers.reads(row.cell(series.column)));
        let is_data = match &mut self.times {
            Some(_) if self.row_filter.is_footer(row) && !series.is_empty() && !has_readings() => false,
            Some(times) => times.push(row)?,
            // A sample that failed still takes its time.
            None => has_readings() || (self.sampling.is_some() && !self.row_filter.is_at_start()),
        };
        if !is_data {
            match self.times.as_ref().filter(|_| has_readings()) {
                Some(times) => self.row_filter.pass_untimed(row, &times.column)?,
                None => self.pass(row),
            }
            return Ok(false);
        }
        self.row_filter.accept(row)?;
        for &(echo, main) in self.times.iter().flat_map(|times| &times.column.echoes) {
            if row.cell(echo) != row.cell(main) && row.cell(echo) != Cell::Empty {
                let names =
                    [main, echo].map(|column| format!("{} ({})", column + 1, quote(&self.header.names[column])));
                return Err(fault(
                    row.line,
                    format!("the time comes twice, and columns {} differ", names.join(" and ")),
                )
                .hint("export the tags with one column of times, or one reading to a row with `Tag` and `Value`"));
            }
        }
        for Series { column, unit, qualities, numbers, .. } in &mut self.series {
            let cell = self.rejected.sift(row, *column, qualities);
            match unit {
                None => numbers.push(cell, row.line),
                Some(unit) => numbers.push_in(cell, row.cell(*unit), row.line),
            }
        }
        Ok(true)
    }

    /// Exports that were joined end to end repeat their headers, and each must say what the first did.
    fn pass(&mut self, row: &Row) {
        let is_name = |(column, cell): (usize, Cell)| {
            let text = cell.text();
            self.header.names.get(column).is_none_or(|name| *name != text.trim_start_matches(['#', ' ']))
                && !self.names.matches(&text).is_empty()
        };
        let renamed = row.cells().filter(|cell| *cell != Cell::Empty).count() + 1 >= self.header.names.len().max(3)
            && row.cells().enumerate().any(is_name);
        let other_unit = |series: &Series| {
            let unit = unit_in(row, series.column).filter(|unit| Unit::parse(unit).is_some());
            unit.is_some() && self.units.line > 0 && unit != self.units.of(series.column)
        };
        if !self.row_filter.is_at_start() && (renamed || self.series.iter().any(other_unit)) {
            self.row_filter.refuse_later(|| {
                fault(row.line, "a second table starts here, with other columns or units")
                    .hint("put each table in a file of its own")
            });
        }
        self.row_filter.pass(row);
    }

    pub fn marks(&self) -> Marks {
        Marks::of(self.series.iter().map(|series| &series.numbers).chain(self.times.iter().map(|times| &times.numbers)))
    }

    /// Decides the numbers that could be read in two ways, and converts them.
    pub fn settle(&mut self) -> Result<()> {
        let (stated, marks) = (self.names.settings.decimal, self.marks());
        self.series.iter_mut().try_for_each(|Series { binding, numbers, .. }| {
            numbers.settle(stated, marks)?;
            binding.convert(numbers)
        })
    }

    /// Says how the file is laid out and what has been left out.
    pub fn describe(&self, record: &mut Record) {
        let traits = &mut record.form.traits;
        traits.extend(self.marks().comma.then(|| "decimal commas".into()));
        traits.extend((self.header.line > 1).then(|| format!("header on line {}", self.header.line)));
        traits.extend((self.units.line > 0).then(|| format!("units on line {}", self.units.line)));
        traits.extend(self.sampling.map(|sampling| format!("a sample every {} s", sampling.increment)));
        let mut unused: Vec<Option<&String>> = self.header.names.iter().map(Some).collect();
        let times = self.times.iter().flat_map(|times| times.column.columns());
        self.series
            .iter()
            .flat_map(|series| series.qualities.iter().map(|own| own.column).chain(series.unit).chain([series.column]))
            .chain(times)
            .for_each(|column| unused[column] = None);
        record.form.unused = unused.into_iter().flatten().filter(|name| !name.is_empty()).cloned().collect();
        convert::account(self.series.iter().map(|series| (&series.binding, &series.numbers)), record);
        self.rejected.account(record);
        self.row_filter.account(record);
    }

    pub fn read(mut self, rows: &mut Rows, timing: Timing, record: &mut Record) -> Result<()> {
        let mut row = Row::default();
        while rows.next(&mut row)? {
            if self.push(&row)? {
                record.lines.push(row.line);
            }
        }
        if record.lines.is_empty() {
            return Err(fault(self.header.line, "there are no rows of data under the header"));
        }
        self.settle()?;
        self.series.iter().try_for_each(|series| series.binding.check(&series.numbers))?;
        self.describe(record);
        let (marks, stamped) =
            (self.marks(), self.times.as_ref().is_some_and(|times| times.column.kind != Kind::Numbers));
        match self.times {
            Some(times) => times.finish(marks, &[], record)?,
            None => record.times = (0..record.lines.len()).map(|row| row as f64).collect(),
        }
        if let Some(sampling) = self.sampling {
            sampling.apply(&mut record.times, model_unit(self.names.settings)?);
            if record.times.iter().any(|time| !time.is_finite()) {
                return Err(fault(self.header.line, "the increment of the time is too large"));
            }
            record.timed = true;
        }
        for Series { binding, numbers, .. } in &mut self.series {
            binding.add_to(record, std::mem::take(&mut numbers.values), &numbers.limits);
        }
        convert::drop_empty(record, &self.series.iter().map(|series| &series.binding).collect::<Vec<_>>())?;
        order::oldest_first(record, timing != Timing::Ordered)?;
        if stamped && timing == Timing::Ordered {
            order::spread_over_ticks(record, model_unit(self.names.settings)?);
        }
        Ok(())
    }
}

/// The time column; or, where there is none or it only counts, the sampling and the column that counts, if any.
fn find_time(
    header: &Header,
    details: &Details,
    rows: &Rows,
    names: &Names,
    timing: Timing,
) -> (Result<Option<TimeColumn>>, Option<Sampling>) {
    const COUNTS: [&str; 6] = ["sequence", "sample", "samples", "index", "point", "points"];
    let time = time_column::find(header, rows, names, timing != Timing::Optional);
    let counts = |unit: String| COUNTS.contains(&unit.to_lowercase().as_str());
    let is_wanted = match &time {
        Ok(Some(time)) => {
            time.column == 0 && time.unit.clone().or_else(|| unit_in(rows.ahead.front()?, 0)).is_some_and(counts)
        }
        Ok(None) => false,
        Err(_) => {
            names.time_column().is_none()
                && rows.ahead.iter().all(|row| header.times.iter().all(|&column| row.cell(column) == Cell::Empty))
        }
    };
    let first: Vec<f64> = rows.ahead.iter().filter_map(|row| row.cell(0).number()).collect();
    let is_count = first.len() > 1 && first[1] == first[0] + 1.0 && first.iter().all(|count| count.fract() == 0.0);
    match is_wanted.then(|| details.sampling()).flatten() {
        Some(sampling) if header.variables.contains(&0) => (Ok(None), Some(sampling)),
        Some(sampling) if is_count => (Ok(Some(TimeColumn::count(header))), Some(sampling)),
        // Other numbers in the first column may be the times themselves.
        Some(sampling) if first.is_empty() => (Ok(None), Some(sampling)),
        _ => (time, None),
    }
}
