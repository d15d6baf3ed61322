//! Sensors that stick or fall silent.

use super::result::{Diagnosis, Fault, Kind, Shape};
use crate::base::notice::{DataNotice, DiagnosisNotice};
use crate::base::number::count;
use crate::data::Record;
use crate::monitor::Baseline;
use crate::monitor::plant::Plant;
use crate::monitor::sensors::{Sensor, is_at_rest};
use crate::screen::{Frozen, Watch, frozen};

/// Blanks the frozen readings among the `running` rows, and adds the sensors that stuck to a diagnosis. An
/// output at rest, or an input at an end of its readings, is among them unless it `may_rest`. It says whether there was one.
pub(super) fn screen(
    record: &mut Record,
    (plant, sensors): (&Plant, &[Sensor]),
    (running, baseline): (&[usize], &Baseline),
    may_rest: bool,
    Diagnosis { faults, warnings, .. }: &mut Diagnosis,
) -> bool {
    let (mut all, mut rests) = (Vec::new(), false);
    for column in &record.columns {
        let (mut watch, mut running) = (Watch::default(), running.iter().peekable());
        // An input may be read in rows of its own, between those that count.
        let rows =
            (0..record.times.len()).filter(|row| running.next_if_eq(&row).is_some() || !column.values[*row].is_nan());
        rows.for_each(|row| watch.take(record.times[row], column.values[row], false));
        let silent = |time| DataNotice::SensorSilent { sensor: column.name.clone(), when: record.show(time) };
        warnings.extend(watch.silent().map(|time| silent(time).into()));
    }
    for (place, quantity) in plant.sensors().enumerate().filter(|own| sensors[own.0].noise > 0.0) {
        let Some(column) = record.columns.iter_mut().find(|column| column.name == quantity.name) else { continue };
        let mut runs = frozen(&column.values, running, |row| baseline.contains(record.times[row]));
        let is_input = place < plant.inputs.len();
        let reading = |run: &Frozen| column.values[run.rows[0]];
        // A command that is at its limit has the greatest or the least value of its column.
        let ends = [f64::min, f64::max].map(|pick| running.iter().map(|&row| column.values[row]).fold(f64::NAN, pick));
        let is_resting =
            |run: &Frozen| is_at_rest(quantity, reading(run)) || (is_input && ends.contains(&reading(run)));
        runs.retain(|run| !((is_input && is_at_rest(quantity, reading(run))) || (may_rest && is_resting(run))));
        rests |= runs.iter().any(is_resting);
        let blanked = runs.iter().flat_map(|run| &run.rows).map(|&row| column.values[row] = f64::NAN).count();
        record
            .left_out
            .extend((blanked > 0).then(|| format!("{} of `{}`", count(blanked, "frozen reading"), column.name)));
        all.push((quantity, is_input, runs));
    }
    // Where most sensors freeze at once, a logger repeats its last row or the plant stands still.
    let runs = all.iter().flat_map(|own| &own.2);
    let is_shared = |run: &&Frozen| 2 * runs.clone().filter(|other| other.coincides(run)).count() > all.len().max(2);
    let stalled = runs.clone().filter(is_shared).map(|run| record.times[run.rows[0]]).reduce(f64::min);
    warnings.extend(stalled.map(|time| DiagnosisNotice::LoggerStalled { when: record.show(time) }.into()));
    for (quantity, is_input, runs) in &all {
        let runs: Vec<&Frozen> = runs.iter().filter(|run| run.told.is_some() && !is_shared(run)).collect();
        let Some((first, last)) = runs.first().zip(runs.last()) else { continue };
        warnings.extend(is_input.then(|| DiagnosisNotice::InputStuck { input: quantity.name.clone() }.into()));
        // A sensor that is stuck now is dated by this spell, not by one that it got over.
        let (spell, time) = (if last.freed { first } else { last }, |row: usize| record.times[row]);
        faults.push(Fault {
            kind: Kind::Sensor,
            name: quantity.name.clone(),
            unit: quantity.unit.clone(),
            shape: Shape::Stuck,
            onset: time(spell.rows[0]),
            detected: time(spell.told.unwrap_or(spell.rows[0])),
            ended: last.rows.last().filter(|_| last.freed).map(|&row| time(row)),
            ..Fault::default()
        });
    }
    rests
}
