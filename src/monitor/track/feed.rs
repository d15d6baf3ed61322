//! Rows as the estimators take them: screened, with the holes in their inputs bridged.

use super::Plan;
use super::schema::{Feed, Row};
use crate::base::notice::{DataNotice, Notice, TrackNotice};
use crate::integrate::{Drive, Hold};
use crate::language::Quantity;
use crate::monitor::plant::Rows;
use crate::monitor::sensors::is_at_rest;
use crate::screen::{Codes, Gaps, Watch};

/// A row as it comes.
#[derive(Clone, Copy)]
pub struct Sample<'a> {
    pub time: f64,
    /// One for each column.
    pub values: &'a [f64],
    /// The time and the value of each column's next reading, as far as a file shows them. A stream shows none.
    pub ahead: &'a [Option<(f64, f64)>],
}

impl Row {
    /// The last row of a record, as one that the model has reached.
    pub fn last_of(record: &Rows, row: usize) -> Self {
        let inputs = (0..record.drive.inputs.len()).map(|i| record.drive.input(i, row)).collect();
        let readings = record.measured.iter().map(|_| f64::NAN).collect();
        Self { time: record.drive.times[row], inputs, readings, blind: false, mended: false }
    }
}

/// Some rows as a record.
pub fn record(rows: &[Row], hold: Hold) -> Rows {
    let columns = |count: usize, value: fn(&Row, usize) -> f64| {
        (0..count).map(|k| rows.iter().map(|row| value(row, k)).collect()).collect()
    };
    let (times, inputs) =
        (rows.iter().map(|row| row.time).collect(), columns(rows[0].inputs.len(), |row, i| row.inputs[i]));
    let measured = columns(rows[0].readings.len(), |row, o| if row.mended { f64::NAN } else { row.readings[o] });
    Rows { drive: Drive { times, inputs, hold }, measured }
}

impl Feed {
    /// Goes on from the `stored` rows, of which the model reached this one last.
    pub fn after(plan: &Plan, stored: &[f64], last: &Row, hold: Hold) -> Self {
        let rows = || stored.chunks_exact(plan.row_length());
        let columns = plan.columns().iter().enumerate();
        let codes = columns.map(|(c, own)| Codes::learn(rows().map(|row| row[2 + c]), own.conversion));
        let read = |place: Option<usize>| rows().filter(move |row| place.is_some_and(|c| !row[2 + c].is_nan()));
        let gaps = plan.places[..plan.plant.inputs.len()].iter().map(|&own| Gaps::learn(read(own).map(|row| row[0])));
        let watch = |place: &Option<usize>| Watch::learn(rows().filter_map(|row| Some((row[0], row[2 + (*place)?]))));
        let watches = plan.places.iter().map(watch).collect();
        Self { inputs: last.inputs.clone(), hold, codes: codes.collect(), gaps: gaps.collect(), watches }
    }

    /// Warns of each sensor that is stuck or silent.
    pub fn doubts(&self, plan: &Plan) -> Vec<Notice> {
        let doubt = |(place, (watch, quantity)): (usize, (&Watch, &Quantity))| {
            let (sensor, left_out) = (quantity.name.clone(), is_dead(plan, place, watch));
            Some(match watch.silent() {
                Some(time) => DataNotice::SensorSilent { sensor, when: plan.show(time) }.into(),
                None => TrackNotice::SensorStuck { sensor, when: plan.show(watch.stuck()?), left_out }.into(),
            })
        };
        self.watches.iter().zip(plan.plant.sensors()).enumerate().filter_map(doubt).collect()
    }

    /// The plant `is_down` if it was when the model was last run.
    pub fn take(&mut self, plan: &Plan, Sample { time, values, ahead }: Sample, is_down: bool) -> Row {
        let (plant, is_static) = (&plan.plant, plan.plant.model.is_static());
        let mut read =
            |place: Option<usize>| place.filter(|&c| !self.codes[c].take(values[c])).map_or(f64::NAN, |c| values[c]);
        let mut readings =
            Vec::from_iter(plan.places.iter().zip(plant.sensors()).map(|(&place, own)| possible(own, read(place))));
        self.watches.resize_with(readings.len(), Watch::default);
        let mut inputs = readings.iter().zip(plant.sensors()).zip(&self.watches).take(plant.inputs.len());
        let is_idle = is_down || inputs.any(|((&reading, own), watch)| watch.is_noisy() && is_at_rest(own, reading));
        // An input with stamps of its own has been read since this row's outputs last were. Any other that the row lacks
        // is lost, or slower than they are, and may have done anything meanwhile.
        let outputs = self.watches.iter().zip(&readings).skip(plant.inputs.len()).filter(|own| !own.1.is_nan());
        let youngest = outputs.map(|own| own.0.age()).min().unwrap_or(usize::MAX);
        for (sensor, watch) in self.watches.iter_mut().enumerate().filter(|own| plan.places[own.0].is_some()) {
            watch.take(time, readings[sensor], is_idle);
            if is_dead(plan, sensor, watch) {
                readings[sensor] = f64::NAN;
            }
        }
        let mut readings = readings.into_iter();
        let (mut blind, mut inputs) = (false, self.inputs.clone());
        for (sensor, (&i, reading)) in plant.inputs.iter().zip(readings.by_ref()).enumerate() {
            let gaps = &mut self.gaps[sensor];
            if !reading.is_nan() {
                (self.inputs[i], inputs[i]) = (reading, reading);
                blind |= gaps.take(time, true) && !is_static;
                continue;
            }
            let is_sound = |c: usize, value: f64| {
                !self.codes[c].is_code(value) && !possible(&plant.model.inputs[i].quantity, value).is_nan()
            };
            let next = plan.places[sensor].and_then(|c| (*ahead.get(c)?).filter(|next| is_sound(c, next.1)));
            let share = gaps.share(time, next.map(|next| next.0)).filter(|_| self.watches[sensor].age() <= youngest);
            if let Some((share, (_, next))) = share.zip(next).filter(|_| self.hold == Hold::Linear) {
                inputs[i] += share * (next - inputs[i]);
            }
            // Without states, a row stands alone, and nothing makes up for a reading that is lost.
            let in_gap = gaps.take(time, false);
            blind |= if is_static { share.is_none() && gaps.is_sampled() } else { in_gap };
        }
        let counts = !blind && !plan.is_excluded(time);
        let readings = readings.map(|reading| if counts { reading } else { f64::NAN }).collect();
        Row { time, inputs, readings, blind, mended: false }
    }
}

/// Whether a sensor is surely stuck. An input may be a command that stays where it is, and an output may be at rest.
fn is_dead(plan: &Plan, sensor: usize, watch: &Watch) -> bool {
    let rests = || is_at_rest(plan.plant.quantity(plan.plant.offset(sensor)), watch.reading);
    watch.stuck().is_some() && sensor >= plan.plant.inputs.len() && !rests()
}

/// The reading, or NaN if it is further outside its range than noise takes it.
fn possible(quantity: &Quantity, reading: f64) -> f64 {
    /// As a share of the bound, or of the nominal value.
    const SLACK: f64 = 0.1;
    let slack = |bound: f64| SLACK * bound.abs().max(quantity.nominal.unwrap_or(1.0).abs());
    let inside = reading >= quantity.min - slack(quantity.min) && reading <= quantity.max + slack(quantity.max);
    if inside && reading.is_finite() { reading } else { f64::NAN }
}
