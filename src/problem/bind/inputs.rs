//! The inputs of one experiment, from columns with holes and glitches to a value in every row.

use std::ops::Range;

use super::binding::Binding;
use super::exclusion_log::{Doubt, ExclusionLog};
use super::{range, unknowns};
use crate::base::notice::DataNotice;
use crate::base::number;
use crate::base::{Error, Result};
use crate::data::Record;
use crate::integrate::{Drive, Hold};
use crate::language::{Model, Quantity};
use crate::problem::Experiment;
use crate::screen::{Status, input_suspects, long_gaps, stretches_where};

/// Which rows of each input's column hold a reading that can be used. Both lists are empty for a constant.
pub(super) struct Readings {
    missing: Vec<Vec<bool>>,
    impossible: Vec<Vec<Range<usize>>>,
}

impl Readings {
    /// Moves the inputs from `record` to `drive`, bridged. `set` wins over a column.
    pub fn take(
        model: &Model,
        record: &mut Record,
        set: &[Option<f64>],
        drive: &mut Drive,
        log: &mut ExclusionLog,
    ) -> Result<Self> {
        let count = model.inputs.len();
        let mut readings = Self { missing: vec![Vec::new(); count], impossible: vec![Vec::new(); count] };
        for (i, input) in model.inputs.iter().enumerate() {
            let (quantity, name) = (&input.quantity, &input.quantity.name);
            let column = if set[i].is_some() { None } else { log.take_column(record, quantity, true)? };
            if let Some(values) = column {
                readings.missing[i] = values.iter().map(|value| value.is_nan()).collect();
                let impossible = impossible(&values, quantity, &drive.times, log);
                drive.inputs.push(values);
                readings.reject(i, impossible, drive);
                continue;
            }
            let empty = set[i].is_none() && record.column(name).is_some();
            let Some(constant) = set[i].or(input.default).filter(|_| !empty) else {
                let message = format!("the input `{name}` has no {}", if empty { "readings" } else { "column" });
                let hint = format!("give it a column of the data, or a constant, as in --set {name}=1");
                return Err(Error::input(message).at(log.file()).hint(hint));
            };
            unknowns::within(quantity, constant).map_err(|error| error.at(quantity.place.clone()))?;
            log.origin.constants.push((name.clone(), constant));
            drive.inputs.push(vec![constant]);
        }
        Ok(readings)
    }

    /// Whether the input has a column with a reading outside `rows`.
    pub fn can_bridge(&self, input: usize, rows: &Range<usize>) -> bool {
        self.missing[input].iter().enumerate().any(|(row, missing)| !missing && !rows.contains(&row))
    }

    /// Counts the readings of an input in some stretches as missing, and bridges all that are.
    pub fn reject(&mut self, input: usize, stretches: Vec<Range<usize>>, drive: &mut Drive) {
        stretches.iter().for_each(|rows| self.missing[input][rows.clone()].fill(true));
        self.impossible[input].extend(stretches);
        bridge(&mut drive.inputs[input], &self.missing[input], &drive.times, drive.hold);
    }

    /// Lists what was bridged, and leaves out the measurements where bridging is no more than a guess.
    pub fn account(self, model: &Model, experiment: &mut Experiment, log: &mut ExclusionLog) {
        let Experiment { drive, measured, .. } = experiment;
        for (i, missing) in self.missing.iter().enumerate().filter(|(_, missing)| !missing.is_empty()) {
            let name = &model.inputs[i].quantity.name;
            let impossible: usize = self.impossible[i].iter().map(Range::len).sum();
            if impossible > 0 {
                let (what, when) = (number::count(impossible, "impossible reading"), &self.impossible[i]);
                let note = format!("{what} of the input `{name}` ({})", log.stretches(&drive.times, when));
                log.origin.left_out.push(note);
            }
            if !log.origin.timed {
                // Rows that have no order say nothing of each other.
                for rows in stretches_where(missing.len(), |row| missing[row]) {
                    log.set_aside(measured, rows.clone(), Status::Gap, Some(name));
                    log.blank.push(rows);
                }
                continue;
            }
            let bridged = missing.iter().filter(|&&missing| missing).count();
            if bridged > 0 {
                let rows = number::count(bridged, "row");
                log.origin.conversions.push(format!("the input `{name}` is bridged by `hold` in {rows}"));
            }
            for (rows, size) in long_gaps(&drive.inputs[i], missing, &drive.times) {
                log.set_aside(measured, rows.clone(), Status::Gap, Some(name));
                log.doubts.push(Doubt::Gap { rows, input: i, size });
            }
        }
        log.bridged = self.missing;
    }
}

impl Binding {
    /// The same with the readings of its inputs that look like spikes bridged and listed, if there are any.
    pub(crate) fn without_input_spikes(&self) -> Option<Self> {
        let mut cleaned: Option<Self> = None;
        for (e, (Experiment { drive, .. }, log)) in self.problem.experiments.iter().zip(&self.logs).enumerate() {
            for (i, bridged) in log.bridged.iter().enumerate().filter(|own| log.origin.timed && !own.1.is_empty()) {
                let readings =
                    drive.inputs[i].iter().zip(bridged).map(|(&own, &bridged)| if bridged { f64::NAN } else { own });
                let runs = input_suspects(&readings.collect::<Vec<f64>>());
                if runs.is_empty() {
                    continue;
                }
                let Self { problem, logs, .. } = cleaned.get_or_insert_with(|| self.clone());
                runs.iter().for_each(|rows| logs[e].bridged[i][rows.clone()].fill(true));
                let values = &mut problem.experiments[e].drive.inputs[i];
                bridge(values, &logs[e].bridged[i], &drive.times, drive.hold);
                let gaps = long_gaps(values, &logs[e].bridged[i], &drive.times);
                resize_gaps(&mut logs[e].doubts, i, &gaps);
                let (spikes, name) =
                    (number::count(runs.iter().map(Range::len).sum(), "spike"), &problem.model.inputs[i].quantity.name);
                let when = log.stretches(&drive.times, &runs);
                logs[e].origin.left_out.push(format!("{spikes} of the input `{name}` that no output follows ({when})"));
            }
        }
        cleaned
    }
}

/// Gives each gap of an input the size of the one among `gaps` that holds it, since spikes made the input seem to vary more.
fn resize_gaps(doubts: &mut [Doubt], of: usize, gaps: &[(Range<usize>, f64)]) {
    for doubt in doubts {
        if let Doubt::Gap { rows, input, size } = doubt
            && *input == of
            && let Some((around, own)) = gaps.get(gaps.partition_point(|gap| gap.0.end < rows.end))
            && around.start <= rows.start
        {
            *size = *own;
        }
    }
}

/// The stretches outside the range that are glitches: a lone row, or one of zeros, or one that is further out than the
/// readings are large. Any other stretch may be true, so it is kept, with a warning.
fn impossible(values: &[f64], quantity: &Quantity, times: &[f64], log: &mut ExclusionLog) -> Vec<Range<usize>> {
    let excess = |row: usize| range::excess(quantity, values[row]);
    let stretches = stretches_where(values.len(), |row| excess(row) > 0.0);
    let possible = (0..values.len()).filter(|&row| excess(row) <= 0.0 && !values[row].is_nan());
    let largest = if stretches.is_empty() { None } else { possible.map(|row| values[row].abs()).reduce(f64::max) };
    let coded = |row: usize| values[row] == 0.0 || Some(excess(row)) > largest;
    let (glitches, kept): (Vec<_>, Vec<_>) =
        stretches.into_iter().partition(|rows| largest.is_some() && (rows.len() == 1 || rows.clone().all(coded)));
    if let Some(worst) = kept.iter().cloned().flatten().max_by(|&a, &b| excess(a).total_cmp(&excess(b))) {
        let excursion = range::excursion(quantity, values[worst], log.when(times, worst));
        log.warnings.push(DataNotice::InputOutOfRange(excursion).into());
    }
    glitches
}

/// Fills the missing rows by `hold`, and those before the first reading or after the last with that reading.
pub(super) fn bridge(values: &mut [f64], missing: &[bool], times: &[f64], hold: Hold) {
    for rows in stretches_where(values.len(), |row| missing[row]) {
        let after = Some(rows.end).filter(|&row| row < values.len());
        let Some(a) = rows.start.checked_sub(1).or(after) else { return };
        let b = after.unwrap_or(a);
        for row in rows {
            let time = times[row];
            values[row] = match hold {
                // A replicate takes the reading that was made at its own time.
                _ if a == b || time == times[a] => values[a],
                _ if time == times[b] => values[b],
                Hold::Previous => values[a],
                Hold::Linear => values[a] + (values[b] - values[a]) * (time - times[a]) / (times[b] - times[a]),
            };
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const NAN: f64 = f64::NAN;

    fn bridged(mut values: Vec<f64>, times: &[f64], hold: Hold) -> Vec<f64> {
        let missing: Vec<bool> = values.iter().map(|value| value.is_nan()).collect();
        bridge(&mut values, &missing, times, hold);
        values
    }

    #[test]
    fn bridges_by_hold_and_gives_replicates_their_own_reading() {
        let (values, times) = (vec![NAN, 1.0, NAN, NAN, NAN, 5.0, NAN], [0.0, 1.0, 1.0, 2.0, 5.0, 5.0, 9.0]);
        assert_eq!(bridged(values.clone(), &times, Hold::Linear), [1.0, 1.0, 1.0, 2.0, 5.0, 5.0, 5.0]);
        assert_eq!(bridged(values, &times, Hold::Previous), [1.0, 1.0, 1.0, 1.0, 5.0, 5.0, 5.0]);
    }
}
