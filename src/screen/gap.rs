//! Long gaps in a regularly sampled input, where any bridge is a guess.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::median;

/// A gap is long if it is over this many times the input's usual spacing.
pub(super) const LONG_GAP: f64 = 10.0;
/// An input with fewer readings than this is a schedule, not a sampled signal, and has no gaps.
const FEWEST_READINGS: usize = 10;
/// Nor does one that is logged when it changes have any: fewer than this share of its steps are near the usual one.
const REGULAR: f64 = 0.6;
/// The spacing near a gap is the median of this many steps on a side.
const NEARBY: usize = 5;
/// How far an input moves in a given time is judged from this many pairs of readings.
const PAIRS: usize = 500;

/// The steps between different times.
pub(super) fn steps(times: impl Iterator<Item = f64> + Clone) -> Vec<f64> {
    times.clone().zip(times.skip(1)).map(|(a, b)| b - a).filter(|&step| step > 0.0).collect()
}

/// The usual one of the steps between an input's readings, if it is sampled regularly and so can have gaps.
fn spacing(steps: Vec<f64>) -> Option<f64> {
    let usual = median(steps.clone());
    let regular = steps.iter().filter(|&&step| (step - usual).abs() < usual / 2.0).count();
    (steps.len() + 1 >= FEWEST_READINGS && regular as f64 >= REGULAR * steps.len() as f64).then_some(usual)
}

/// The gaps of one input of a stream.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
pub struct Gaps {
    /// The usual step; `None` for an input that has no gaps.
    spacing: Option<f64>,
    /// The time of the last reading, and the last few steps.
    last: Option<f64>,
    recent: Vec<f64>,
}

impl Gaps {
    /// Learns from the times at which the input was read, and goes on from the last of them.
    pub fn learn(times: impl Iterator<Item = f64> + Clone) -> Self {
        Self { spacing: spacing(steps(times.clone())), last: times.last(), recent: Vec::new() }
    }

    /// With a known spacing, and a last reading at this time.
    pub fn new(spacing: Option<f64>, last: Option<f64>) -> Self {
        Self { spacing, last, recent: Vec::new() }
    }

    /// Whether the input is sampled regularly, and is no schedule.
    pub fn is_sampled(&self) -> bool {
        self.spacing.is_some()
    }

    /// For a row without a reading: if it only falls between two of the input's own stamps, how far it is from the last
    /// to the `next`. Where that is not known yet, a row counts as being at the last if it is just after it.
    pub fn share(&self, time: f64, next: Option<f64>) -> Option<f64> {
        /// In usual steps: a longer one has lost a reading, and an input moves little in the shorter.
        const LONGEST_STEP: f64 = 1.5;
        const JUST_AFTER: f64 = 0.1;
        let (last, spacing) = self.last.zip(self.spacing)?;
        match next.filter(|&next| next > last && next - last < LONGEST_STEP * spacing) {
            Some(next) => Some((time - last) / (next - last)),
            None => (time - last < JUST_AFTER * spacing).then_some(0.0),
        }
    }

    /// Whether the next row is in a long gap or ends one, given whether it has a reading.
    pub fn take(&mut self, time: f64, read: bool) -> bool {
        let length = self.last.map_or(0.0, |last| time - last);
        let exceeds = |spacing: f64| length > LONG_GAP * spacing;
        // Sampling that has slowed down for good is no gap.
        let long = self.spacing.is_some_and(exceeds) && exceeds(median(self.recent.clone()));
        if read {
            self.last = Some(time);
            self.recent.extend((length > 0.0).then_some(length));
            self.recent.drain(..self.recent.len().saturating_sub(NEARBY));
        }
        long
    }
}

/// The rows within each long gap (none, if the file itself skips the time), and how far off the bridge may be.
pub fn long_gaps(values: &[f64], missing: &[bool], times: &[f64]) -> Vec<(Range<usize>, f64)> {
    let read: Vec<usize> = (0..values.len()).filter(|&row| !missing[row]).collect();
    let steps = |rows: &[usize]| steps(rows.iter().map(|&row| times[row]));
    let Some(usual) = spacing(steps(&read)) else { return Vec::new() };
    let mut gaps = Vec::new();
    // The gap before the k-th reading; the last is the one after all readings.
    for k in 0..=read.len() {
        let rows = k.checked_sub(1).map_or(0, |k| read[k] + 1)..read.get(k).map_or(values.len(), |&row| row);
        let (a, b) = (rows.start.saturating_sub(1), rows.end.min(values.len() - 1));
        let length = times[b] - times[a];
        if length <= LONG_GAP * usual {
            continue;
        }
        let (before, after) = (&read[k.saturating_sub(NEARBY + 1)..k], &read[k..read.len().min(k + NEARBY + 1)]);
        // Sampling that slows down is by design, and so is a file that has no rows while an input rests.
        let spacing = usual.max(median(steps(before))).max(median(steps(after)));
        let rests = |rows: &[usize]| rows.iter().all(|&row| values[row] == values[rows[0]]);
        if length <= LONG_GAP * spacing || (rows.is_empty() && rests(before) && values[a] == values[b]) {
            continue;
        }
        let lag = ((length / (2.0 * spacing)) as usize).clamp(1, read.len() / 2);
        let pairs = (0..read.len() - lag).step_by(read.len() / PAIRS + 1);
        let squares: f64 = pairs.clone().map(|k| (values[read[k + lag]] - values[read[k]]).powi(2)).sum();
        let size = (2.0 * (squares / pairs.len() as f64).sqrt()).max((values[b] - values[a]).abs());
        if size > 0.0 {
            gaps.push((rows, size));
        }
    }
    gaps
}

#[cfg(test)]
mod tests {
    use super::*;

    fn gaps(times: &[f64], missing: Range<usize>, input: impl Fn(f64) -> f64) -> Vec<Range<usize>> {
        let values: Vec<f64> = times.iter().map(|&time| input(time)).collect();
        let missing: Vec<bool> = (0..times.len()).map(|row| missing.contains(&row)).collect();
        long_gaps(&values, &missing, times).into_iter().map(|gap| gap.0).collect()
    }

    #[test]
    fn finds_long_gaps_inside_and_at_both_ends() {
        let times: Vec<f64> = (0..100).map(f64::from).collect();
        for missing in [0..20, 40..60, 80..100] {
            assert_eq!(gaps(&times, missing.clone(), f64::sin), [missing]);
        }
        assert!(gaps(&times, 40..45, f64::sin).is_empty());
        assert!(gaps(&times, 40..60, |_| 3.0).is_empty());
    }

    #[test]
    fn tells_lost_rows_from_sampling_that_slows_down() {
        let lost: Vec<f64> = (0..50).chain(200..250).map(f64::from).collect();
        assert_eq!(gaps(&lost, 0..0, f64::sin).pop(), Some(50..50));
        assert!(gaps(&lost, 0..0, |time| f64::from(time > 20.0)).is_empty());
        let slower: Vec<f64> = (0..100).chain((2..9).map(|k| 100 * k)).map(f64::from).collect();
        assert!(gaps(&slower, 0..0, f64::sin).is_empty());
    }
}
