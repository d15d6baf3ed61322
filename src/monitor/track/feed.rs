//! Rows as the estimators take them: screened, with the holes in their inputs bridged by the last readings.

use super::Plan;
use super::schema::{Feed, Row};
use crate::base::notice::{Notice, TrackNotice};
use crate::integrate::{Drive, Hold};
use crate::language::Quantity;
use crate::monitor::plant::Rows;
use crate::monitor::sensors::is_at_rest;
use crate::screen::{Codes, Gaps, Repeats};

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
        let repeats = plan
            .places
            .iter()
            .map(|&own| Repeats::learn(&Vec::from_iter(read(own).map(|row| row[2 + own.unwrap_or(0)]))));
        Self {
            inputs: last.inputs.clone(),
            hold,
            codes: codes.collect(),
            gaps: gaps.collect(),
            repeats: repeats.collect(),
        }
    }

    /// Warns of each sensor that is stuck.
    pub fn doubts(&self, plan: &Plan) -> Vec<Notice> {
        let stuck = self.repeats.iter().zip(plan.plant.sensors()).filter_map(|(repeats, quantity)| {
            Some(TrackNotice::SensorStuck {
                sensor: quantity.name.clone(),
                when: plan.show(repeats.as_ref()?.stuck()?),
            })
        });
        stuck.map(Notice::from).collect()
    }

    /// `values` has one for each column. The plant `is_down` if it was when the model was last run.
    pub fn take(&mut self, plan: &Plan, time: f64, values: &[f64], is_down: bool) -> Row {
        let (plant, is_static) = (&plan.plant, plan.plant.model.is_static());
        let mut read =
            |place: Option<usize>| place.filter(|&c| !self.codes[c].take(values[c])).map_or(f64::NAN, |c| values[c]);
        let mut readings =
            Vec::from_iter(plan.places.iter().zip(plant.sensors()).map(|(&place, own)| possible(own, read(place))));
        let mut each = readings.iter().zip(plant.sensors()).zip(&self.repeats);
        let is_idle = is_down || each.any(|((&reading, own), noisy)| noisy.is_some() && is_at_rest(own, reading));
        for (reading, repeats) in readings.iter_mut().zip(&mut self.repeats) {
            let Some(repeats) = repeats else { continue };
            repeats.take(time, *reading, is_idle);
            *reading = if repeats.stuck().is_some() { f64::NAN } else { *reading };
        }
        let mut readings = readings.into_iter();
        let mut blind = false;
        for ((&i, gaps), reading) in plant.inputs.iter().zip(&mut self.gaps).zip(readings.by_ref()) {
            let in_gap = gaps.take(time, !reading.is_nan());
            // Without states, a row stands alone and borrows nothing from the one before.
            blind |= if is_static { reading.is_nan() && gaps.is_sampled() } else { in_gap };
            self.inputs[i] = if reading.is_nan() { self.inputs[i] } else { reading };
        }
        let counts = !blind && !plan.is_excluded(time);
        let readings = readings.map(|reading| if counts { reading } else { f64::NAN }).collect();
        Row { time, inputs: self.inputs.clone(), readings, blind, mended: false }
    }
}

/// The reading, or NaN if it is further outside its range than noise takes it.
fn possible(quantity: &Quantity, reading: f64) -> f64 {
    /// As a share of the bound, or of the nominal value.
    const SLACK: f64 = 0.1;
    let slack = |bound: f64| SLACK * bound.abs().max(quantity.nominal.unwrap_or(1.0).abs());
    let inside = reading >= quantity.min - slack(quantity.min) && reading <= quantity.max + slack(quantity.max);
    if inside && reading.is_finite() { reading } else { f64::NAN }
}
