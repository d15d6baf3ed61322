//! Spikes: readings that no plausible value of the unknowns explains.
//!
//! A reading is judged by its deleted residual (Cook and Weisberg, *Residuals and Influence in Regression*, 1982, 2.2):
//! its distance from what the other readings predict, over the standard deviation of that distance. With a whitened
//! residual r and a leverage h, that is r/√(1 − h) if the reading is in the fit, and r/√(1 + h) if it is not.

use std::ops::{Range, RangeInclusive};

use serde::{Deserialize, Serialize};

use super::gap::LONG_GAP;
use super::{MEDIAN_DEVIATION, Status, median, stretches_where};

/// A gross residual is this many standard deviations. Real noise has heavier tails than the normal law, and a reading
/// that is nearer than this does an estimate little harm.
pub const GROSS: f64 = 8.0;
/// A run with more different readings than this is the plant's doing. A reading that repeats itself counts once.
const LONGEST: usize = 2;
/// Where spikes are frequent, a longer run is still theirs if chance makes one in this share of such records.
const BY_CHANCE: f64 = 1e-3;
/// A reading alone determines something if the others' prediction of it has this many times the noise's variance.
const ALONE: f64 = 9.0;
/// A spike's residual is this many times those beside it, and than all but one of the `NEARBY` on each side.
const PROMINENCE: f64 = 4.0;
const NEARBY: usize = 8;
/// Without noise, rounding alone can be many times the usual residual. A spike is at least this share of the span.
const LEAST_SHARE: f64 = 0.01;
/// In a shorter record the noise is too little known, and each reading too dear.
const FEWEST_ROWS: usize = 50;
/// Neither length matters to a wild reading: one that lies outside the span of the others by this many times that span.
const WILD: f64 = 3.0;

/// A reading beside the model. Where noise is log-normal, both are logarithms.
#[derive(Clone, Copy, Debug)]
pub struct Residual {
    /// NaN where there is none that counts.
    pub measured: f64,
    pub model: f64,
    /// The noise's standard deviation at this row, up to a factor that all rows share.
    pub sd: f64,
    /// Whether the model was fitted with this reading.
    pub fitted: bool,
}

impl Residual {
    fn size(&self) -> f64 {
        (self.measured - self.model).abs() / self.sd
    }

    /// The size of the deleted residual, or 0 if the reading alone determines something.
    fn deleted(&self, leverage: f64) -> f64 {
        let doubt = if self.fitted { leverage / (1.0 - leverage) } else { leverage };
        match ((0.0..=ALONE).contains(&doubt), self.fitted) {
            (false, _) => 0.0,
            (true, true) => self.size() * (1.0 + doubt).sqrt(),
            (true, false) => self.size() / (1.0 + doubt).sqrt(),
        }
    }
}

/// The rows of one output that hold spikes, in order.
///
/// `leverage(row)` is jᵀ(JᵀJ)⁻¹j, with J the whitened Jacobian of the fit and j that row's own: the variance of the
/// model's value there over the noise's. It is infinite where that value is undetermined. Few rows are asked for.
pub fn spikes(residuals: &[Residual], leverage: impl FnMut(usize) -> f64) -> Vec<usize> {
    spikes_above(0.0, residuals, leverage)
}

/// The same, with a scatter of the whitened residuals of at least `floor`.
fn spikes_above(floor: f64, residuals: &[Residual], mut leverage: impl FnMut(usize) -> f64) -> Vec<usize> {
    let rows: Vec<usize> = (0..residuals.len()).filter(|&row| !residuals[row].size().is_nan()).collect();
    if rows.len() <= 2 * NEARBY {
        return Vec::new();
    }
    let at = |k: usize| &residuals[rows[k]];
    let sizes: Vec<f64> = (0..rows.len()).map(|k| at(k).size()).collect();
    let fitted = Vec::from_iter((0..rows.len()).filter(|&k| at(k).fitted).map(|k| sizes[k]));
    let mut gross = GROSS * scatter(&fitted).max(floor);
    if sizes.iter().all(|&size| size <= gross) {
        return Vec::new();
    }
    let ordinary = || (0..rows.len()).filter(|&k| sizes[k] <= gross).map(at);
    let greatest = |value: fn(&Residual) -> f64| ordinary().map(value).fold(f64::MIN, f64::max);
    let span = [-greatest(|own| -own.measured), greatest(|own| own.measured)];
    // Counts and coarsely rounded readings rest on one value, and the next is no spike however rare it is.
    let steps = (1..rows.len()).map(|k| (at(k).measured - at(k - 1).measured).abs());
    let quantum = steps.filter(|&step| step > 0.0).fold(f64::INFINITY, f64::min);
    gross = gross.max((LEAST_SHARE * (span[1] - span[0])).max(2.0 * quantum) / greatest(|own| own.sd));

    let all = stretches_where(rows.len(), |k| sizes[k] > gross);
    let mut up_to = |longest: usize| {
        let is_short = |run: &Range<usize>| {
            (run.start + 1..run.end).filter(|&k| at(k).measured != at(k - 1).measured).count() < longest
        };
        let is_wild = |run: &Range<usize>| run.clone().all(|k| spans_beyond(span, at(k).measured) > WILD);
        let runs = all.iter().filter(|run| (is_short(run) && residuals.len() >= FEWEST_ROWS) || is_wild(run));
        let mut in_run = vec![false; rows.len()];
        runs.clone().for_each(|run| in_run[run.clone()].fill(true));
        let mut found = Vec::new();
        for run in runs.cloned() {
            let beside = || run.start.checked_sub(1).into_iter().chain((run.end < rows.len()).then_some(run.end));
            let level = beside().map(|k| at(k).measured).sum::<f64>() / beside().count() as f64;
            // Where the reading goes on smoothly and the model leaps, the fault is the model's.
            let leaps = |k: usize| (at(k).measured - level) / (at(k).measured - at(k).model) > 0.5;
            let least = sizes[run.clone()].iter().copied().fold(f64::INFINITY, f64::min);
            let rivals = |k: &usize| !in_run[*k] && PROMINENCE * sizes[*k] > least;
            let nearby = (run.start.saturating_sub(NEARBY)..run.start).chain(run.end..rows.len().min(run.end + NEARBY));
            if run.clone().all(leaps) && !beside().any(|k| rivals(&k)) && nearby.filter(rivals).count() <= 1 {
                found.extend(run.filter(|&k| at(k).deleted(leverage(rows[k])) > gross).map(|k| rows[k]));
            }
        }
        found
    };
    let mut longest = LONGEST;
    loop {
        let found = up_to(longest);
        let allowed = longest_by_chance(found.len(), rows.len());
        if allowed <= longest {
            return found;
        }
        longest = allowed;
    }
}

/// The longest run that so many spikes make by chance. With their share p of n rows, about n·pᴸ runs reach the length L.
fn longest_by_chance(spikes: usize, rows: usize) -> usize {
    (BY_CHANCE / rows as f64).log((spikes as f64 / rows as f64).min(0.5)) as usize
}

/// How far a reading lies outside a span, in lengths of that.
fn spans_beyond([low, high]: [f64; 2], reading: f64) -> f64 {
    (low - reading).max(reading - high) / (high - low)
}

/// The root mean square of the sizes that are not gross by that measure itself. It sets out from the smaller half.
fn scatter(sizes: &[f64]) -> f64 {
    /// Each round takes in sizes that the last left out, and a few rounds reach the end of any noise's tail.
    const ROUNDS: usize = 8;
    let (mut most, mut scatter) = (median(sizes.to_vec()), 0.0);
    for _ in 0..ROUNDS {
        let kept = sizes.iter().filter(|&&size| size <= most);
        let (squares, count) = kept.fold((0.0, 0.0), |(squares, count), size| (squares + size * size, count + 1.0));
        let before = std::mem::replace(&mut scatter, f64::sqrt(squares / count));
        if scatter <= before {
            break;
        }
        most = most.max(GROSS * scatter);
    }
    scatter
}

/// The rows that look like spikes before there is a model, whose place a running median takes. A search does without
/// them, since they could ruin it; [`spikes`] then has the last word.
pub fn suspects(readings: &[f64]) -> Vec<usize> {
    /// From this share of the readings on, spikes may be frequent enough to hide each other.
    const FREQUENT: f64 = 0.005;
    /// Each round takes the spikes that those of the round before hid, and a few reach the last.
    const ROUNDS: usize = 4;
    let (residuals, step) = beside_median::<{ 2 * LONGEST + 1 }>(readings);
    let (mut found, mut runs) = (Vec::new(), 0);
    for run in spikes_above(step, &residuals, |_| 0.0).chunk_by(|row, next| row + 1 == *next) {
        // The plant's own peaks are steep on both flanks, and it may start or stop at either end of the record.
        let flanks = [readings[..run[0]].last_chunk(), readings[run[run.len() - 1] + 1..].first_chunk()];
        let is_steep = |&[a, b]: &[f64; 2]| (a - b).abs() > residuals[run[0]].size();
        if !flanks.iter().all(|flank| flank.is_some_and(is_steep)) {
            found.extend(run);
            runs += usize::from(flanks.iter().all(Option::is_some));
        }
    }
    if runs < 2 || (runs as f64) < FREQUENT * readings.len() as f64 {
        return found;
    }
    // So whatever is far from a wider median is suspect too (Hampel's filter).
    let mut left = readings.to_vec();
    for _ in 0..ROUNDS {
        found.iter().for_each(|&row| left[row] = f64::NAN);
        let (residuals, step) = beside_median::<{ NEARBY + 1 }>(&left);
        let known = found.len();
        found.extend((0..left.len()).filter(|&row| residuals[row].size() > GROSS * step));
        if found.len() == known {
            break;
        }
    }
    found.sort_unstable();
    found
}

/// Each reading beside the median of so many different ones around it. That is exact on a slope, and so says too little
/// of how far readings usually move. With it comes twice the usual size of a reading's smaller step, which on normal noise
/// is a standard deviation; the larger step may lead to a spike.
fn beside_median<const WINDOW: usize>(readings: &[f64]) -> (Vec<Residual>, f64) {
    let rows: Vec<usize> = (0..readings.len()).filter(|&row| !readings[row].is_nan()).collect();
    let runs: Vec<&[usize]> = rows.chunk_by(|&a, &b| readings[a] == readings[b]).collect();
    let mut residuals = vec![Residual { measured: f64::NAN, model: 0.0, sd: 1.0, fitted: true }; readings.len()];
    let Some(last) = runs.len().checked_sub(WINDOW) else { return (residuals, 0.0) };
    let levels: Vec<f64> = runs.iter().map(|run| readings[run[0]]).collect();
    for (k, run) in runs.iter().enumerate() {
        let first = k.saturating_sub(WINDOW / 2).min(last);
        let mut window: [f64; WINDOW] = std::array::from_fn(|j| levels[first + j]);
        window.sort_unstable_by(f64::total_cmp);
        run.iter().for_each(|&row| (residuals[row].measured, residuals[row].model) = (levels[k], window[WINDOW / 2]));
    }
    let smaller = levels.windows(3).map(|own| (own[1] - own[0]).abs().min((own[2] - own[1]).abs()));
    (residuals, 2.0 * median(smaller.collect()))
}

/// The [`suspects`] of an input that could ruin a fit, and can be bridged: short runs that drop out to 0, or lie outside
/// the span of its other readings by more than that span. Only the outputs can tell them from real pulses.
pub fn input_suspects(readings: &[f64]) -> Vec<Range<usize>> {
    let span_of = |rows: &mut dyn Iterator<Item = f64>| {
        rows.fold([f64::MAX, f64::MIN], |[low, high], own| [low.min(own), high.max(own)])
    };
    let [low, high] = span_of(&mut readings.iter().copied());
    // Most inputs have no step that is large enough.
    let read = || readings.iter().filter(|own| !own.is_nan());
    if !read().zip(read().skip(1)).any(|(last, next)| 4.0 * (next - last).abs() > high - low) {
        return Vec::new();
    }
    let mut is_suspect = vec![false; readings.len()];
    suspects(readings).into_iter().for_each(|row| is_suspect[row] = true);
    let span = span_of(&mut readings.iter().zip(&is_suspect).filter(|own| !own.1).map(|own| *own.0));
    // Where a sensor drops out, it does so from small readings too.
    let drops_out = readings.iter().zip(&is_suspect).any(|(&reading, &is_suspect)| is_suspect && reading == 0.0);
    let is_wild = |row: usize| is_suspect[row] && spans_beyond(span, readings[row]) > 1.0;
    let mut runs = stretches_where(readings.len(), |row| is_wild(row) || (drops_out && readings[row] == 0.0));
    runs.retain(|run| (run.len() as f64) < LONG_GAP);
    runs
}

/// Whether the middle one of three readings of an input with this noise is a spike: it lies beyond both the others by
/// more than they differ, and grossly. A pulse in an input without noise is meant.
pub fn stands_out([before, reading, after]: [f64; 3], noise: f64) -> bool {
    let excess = (reading - before.max(after)).max(before.min(after) - reading);
    noise > 0.0 && excess > (GROSS * noise).max((after - before).abs())
}

/// The residuals that are no spikes, among some that are to be averaged and may all be off by the same: those that are
/// not gross beside their median. They scatter by at least this `noise`.
pub fn ordinary_range(residuals: impl Iterator<Item = f64> + Clone, noise: f64) -> RangeInclusive<f64> {
    let centre = median(residuals.clone().collect());
    let most = GROSS * noise.max(median(residuals.map(|own| (own - centre).abs()).collect()) / MEDIAN_DEVIATION);
    centre - most..=centre + most
}

/// The spikes of one output of a stream, which cannot look ahead. A gross reading is a spike until its run is too long.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
pub struct Spikes {
    /// The different readings in the present run of gross ones, and the last of them.
    run: usize,
    last: f64,
}

impl Spikes {
    /// Judges a reading by its `surprise`: its distance from the prediction, over the standard deviation of that
    /// distance, which holds both the noise and the prediction's own doubt.
    pub fn take(&mut self, reading: f64, surprise: f64) -> Status {
        if surprise.abs() > GROSS {
            self.run = self.run.saturating_add(usize::from(self.run == 0 || reading != self.last));
            self.last = reading;
        } else {
            self.run = 0;
        }
        if (1..=LONGEST).contains(&self.run) { Status::Spike } else { Status::Good }
    }

    /// Whether the last reading counts although it is gross: the plant, or its sensor, has changed.
    pub fn is_lasting(&self) -> bool {
        self.run > LONGEST
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_plants_own_start_and_peaks_keep_their_flanks_in_the_search() {
        let random = &mut fastrand::Rng::with_seed(1);
        let peak = |row: usize| 3.0 * (-0.25 * (row % 50).abs_diff(25).pow(2) as f64).exp();
        let start = |row: usize| -3.0 * (-0.7 * row as f64).exp();
        let readings = Vec::from_iter((0..400).map(|row| start(row) + peak(row) + 0.02 * random.f64()));
        let suspects = suspects(&readings);
        assert!(suspects.iter().all(|&row| row < LONGEST), "{suspects:?}");
    }
}
