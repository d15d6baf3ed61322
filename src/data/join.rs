//! Several records of one experiment as one, joined by time, and rows added to a record.

use super::moment::Clock;
use super::record::{Censored, Column, Record};
use crate::base::{Error, Place, Result};

impl Record {
    /// Makes its times count from the epoch of `clock`, and gives the change for other times on the old clock.
    pub fn move_to(&mut self, clock: &Clock) -> impl Fn(f64) -> f64 + use<> {
        let since = |own: &Clock| own.epoch.timestamp().duration_since(clock.epoch.timestamp()).as_secs_f64();
        let (shift, unit) = (self.clock.as_ref().map_or(0.0, since), clock.unit);
        // Rounded to a microsecond, so that an instant has the same time whichever file it comes from.
        let moved =
            move |time: f64| if shift == 0.0 { time } else { ((time * unit + shift) * 1e6).round() / 1e6 / unit };
        self.times.iter_mut().for_each(|time| *time = moved(*time));
        self.clock = Some(clock.clone());
        moved
    }

    /// Adds a row without readings at each of the ascending `times` that has no row yet. Gives the last row at each.
    pub fn add_rows(&mut self, times: &[f64]) -> Vec<usize> {
        let old = std::mem::take(&mut self.times);
        let (mut places, mut rows) = (Vec::with_capacity(old.len()), Vec::with_capacity(times.len()));
        for time in times.iter().copied().map(Some).chain([None]) {
            let is_due = |own: &&f64| time.is_none_or(|time| **own <= time || is_at(**own, time));
            for &own in old[places.len()..].iter().take_while(is_due) {
                places.push(self.times.len());
                self.times.push(own);
            }
            let Some(time) = time else { break };
            if self.times.last().is_none_or(|&last| !is_at(last, time)) {
                self.times.push(time);
            }
            rows.push(self.times.len() - 1);
        }
        // A message about an added row points to the line that follows it.
        let line = |row| self.lines.get(places.partition_point(|&place| place < row)).or(self.lines.last()).copied();
        self.lines = (0..self.times.len()).filter_map(line).collect();
        for column in &mut self.columns {
            let mut spread = column.blank(self.times.len());
            spread.copy_from(column, &places);
            *column = spread;
        }
        rows
    }
}

/// A change of unit may have rounded a row to just beside the time that names it.
pub fn is_at(row: f64, time: f64) -> bool {
    (row - time).abs() <= 4.0 * f64::EPSILON * time.abs()
}

impl Column {
    fn blank(&self, rows: usize) -> Self {
        let (name, header, unit) = (self.name.clone(), self.header.clone(), self.unit.clone());
        Self { name, header, unit, values: vec![f64::NAN; rows], censored: Vec::new(), ..*self }
    }

    /// Takes the readings of `other`, each into the row that `places` gives for its own.
    fn copy_from(&mut self, other: &Self, places: &[usize]) {
        for (&place, &value) in places.iter().zip(&other.values).filter(|(_, value)| !value.is_nan()) {
            self.values[place] = value;
        }
        self.add_censored(other, places);
    }

    /// Takes the censored readings of `other` likewise, where a row has no reading yet.
    fn add_censored(&mut self, other: &Self, places: &[usize]) {
        let moved = other.censored.iter().map(|own| Censored { row: places[own.row], ..*own });
        self.censored.extend(moved.filter(|own| self.values[own.row].is_nan()));
        self.censored.sort_by_key(|own| own.row);
        self.censored.dedup_by_key(|own| own.row);
    }
}

/// The outer join of `parts` by time. Parts may share a variable, as the logs of two days do. Different readings of it
/// at one time are replicates, and equal ones count once.
pub fn join(name: String, mut parts: Vec<Record>) -> Result<Record> {
    let clock = common_clock(&parts)?;
    if let Some(clock) = &clock {
        parts.iter_mut().for_each(|part| drop(part.move_to(clock)));
    }
    let mut joined = Record { name, timed: true, clock, ..Record::default() };
    let mut targets: Vec<Vec<usize>> = Vec::new();
    for part in &parts {
        let mut target = |column: &Column| {
            joined.columns.iter().position(|known| known.name == column.name).unwrap_or_else(|| {
                joined.columns.push(column.blank(0));
                joined.columns.len() - 1
            })
        };
        targets.push(part.columns.iter().map(&mut target).collect());
        let clashes = |&(column, &c): &(&Column, &usize)| column.in_other_unit != joined.columns[c].in_other_unit;
        if let Some((column, _)) = part.columns.iter().zip(&targets[targets.len() - 1]).find(clashes) {
            let error = Error::input(format!("`{}` is by volume in one file, and by mass in another", column.name));
            return Err(error.at(Place::File(part.name.clone(), None)).hint("give the volume flow a `density`"));
        }
        let of_part = |note: &String| format!("{note} ({})", part.name);
        joined.conversions.extend(part.conversions.iter().map(of_part));
        joined.left_out.extend(part.left_out.iter().map(of_part));
        joined.form.traits.extend(part.form.traits.iter().map(of_part));
        joined.form.unused.extend(part.form.unused.iter().cloned());
        joined.form.time_header = joined.form.time_header.or(part.form.time_header.clone());
        joined.form.column_unit = joined.form.column_unit.or(part.form.column_unit.clone());
        joined.form.time_unit = part.form.time_unit;
        joined.form.offsets_vary |= part.form.offsets_vary;
    }
    let mut orders = parts.iter().filter_map(|part| part.form.date_order);
    joined.form.date_order = orders.next().filter(|&first| orders.all(|order| order == first));

    let mut rows: Vec<(usize, usize)> =
        parts.iter().enumerate().flat_map(|(p, part)| (0..part.times.len()).map(move |row| (p, row))).collect();
    let time = |&(p, row): &(usize, usize)| parts[p].times[row];
    rows.sort_by(|a, b| time(a).total_cmp(&time(b)));
    let mut places: Vec<Vec<usize>> = vec![Vec::new(); parts.len()];
    for same_time in rows.chunk_by(|a, b| is_at(time(a), time(b))) {
        let first = joined.times.len();
        for &(p, row) in same_time {
            let readings = || targets[p].iter().zip(&parts[p].columns).map(|(&c, column)| (c, column.values[row]));
            let agrees = |old: f64, new: f64| old.is_nan() || new.is_nan() || old == new;
            let fits = |place: &usize| readings().all(|(c, new)| agrees(joined.columns[c].values[*place], new));
            // A part's own replicates keep their rows and their order.
            let earliest = places[p].last().map_or(first, |&last| first.max(last + 1));
            let place = (earliest..joined.times.len()).find(fits).unwrap_or(joined.times.len());
            if place == joined.times.len() {
                joined.times.push(time(&same_time[0]));
                joined.columns.iter_mut().for_each(|column| column.values.push(f64::NAN));
            }
            readings().filter(|(_, new)| !new.is_nan()).for_each(|(c, new)| joined.columns[c].values[place] = new);
            places[p].push(place);
        }
    }
    for ((part, targets), places) in parts.iter().zip(&targets).zip(&places) {
        part.columns.iter().zip(targets).for_each(|(column, &c)| joined.columns[c].add_censored(column, places));
    }
    Ok(joined)
}

/// The clock of the part that begins first, if the parts have dates.
fn common_clock(parts: &[Record]) -> Result<Option<Clock>> {
    let refuse = |part: &Record, cause: String| Error::input(cause).at(Place::File(part.name.clone(), None));
    if let Some(part) = parts.iter().find(|part| !part.timed) {
        let error = refuse(part, "this file has no times, so it cannot be joined to others".into());
        return Err(error.hint("name its time column with `time`"));
    }
    let zoned = |part: &Record| part.clock.as_ref().map(|clock| clock.zoned);
    let (least, most) = (parts.iter().min_by_key(|part| zoned(part)), parts.iter().max_by_key(|part| zoned(part)));
    match least.zip(most) {
        Some((least, most)) if zoned(least).is_none() && zoned(most).is_some() => {
            Err(refuse(least, format!("its times are numbers, and those of {} are dates", most.name)).hint(
                "give each file the `time` that puts them on one clock, as in `{ file = \"a.csv\", time = \"Date\" }`",
            ))
        }
        Some((least, most)) if zoned(least) != zoned(most) => {
            Err(refuse(least, format!("its dates have no offset from UTC, and those of {} have one", most.name))
                .hint("give it a `timezone`"))
        }
        _ => Ok(parts.iter().filter_map(|part| part.clock.clone()).min_by_key(|clock| clock.epoch.timestamp())),
    }
}
