//! The measured columns, their noise, and the readings that are no readings: spikes and frozen values.

use std::ops::Range;

use crate::data::Record;
use crate::estimate::Problem;
use crate::language::Quantity;

/// A spike stands this many standard deviations off both its neighbours.
const SPIKE: f64 = 7.0;
/// A stuck reading repeats more often than this, and over `STUCK_RATIO` times as often as any in the baseline.
const STUCK_ROWS: usize = 30;
const STUCK_RATIO: usize = 4;

/// Where a sensor's readings are in a problem.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Channel {
    Input(usize),
    Output(usize),
}

/// A measured column, as it was in the baseline.
#[derive(Clone, Debug)]
pub(super) struct Sensor {
    pub quantity: Quantity,
    pub channel: Channel,
    /// The reading that an error of gain leaves alone.
    pub zero: f64,
    pub noise: f64,
    pub mean: f64,
    pub spread: f64,
}

/// Rows in which a sensor's reading did not change.
#[derive(Clone, Debug)]
pub(super) struct Stuck {
    pub sensor: usize,
    pub rows: Range<usize>,
    /// The row that made the run too long for a working sensor.
    pub told: usize,
    /// Whether the reading moves again afterwards.
    pub freed: bool,
}

/// The sensors of a problem's one experiment, described from the `rows` of its record.
pub(super) fn describe(problem: &Problem, record: &Record, rows: &[usize]) -> Vec<Sensor> {
    let (model, drive) = (&problem.model, &problem.experiments[0].drive);
    let inputs = model.inputs.iter().enumerate().filter(|&(i, _)| drive.inputs[i].len() > 1);
    let inputs = inputs.map(|(i, input)| (Channel::Input(i), &input.quantity));
    let outputs = problem.outputs.iter().enumerate();
    let outputs = outputs.map(|(o, output)| (Channel::Output(o), &model.variables[output.variable].quantity));
    let sensor = |(channel, quantity): (Channel, &Quantity)| {
        let column = &record.column(&quantity.name)?.values;
        let mut values: Vec<f64> = rows.iter().map(|&row| column[row]).filter(|value| !value.is_nan()).collect();
        let noise = noise(&values);
        values.sort_unstable_by(f64::total_cmp);
        // A code such as −9999 is no part of the range.
        let values = &values[values.len() / 100..values.len() - values.len() / 100];
        let count = values.len().max(1) as f64;
        let mean = values.iter().sum::<f64>() / count;
        let spread = (values.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / count).sqrt();
        let zero = if quantity.unit.as_deref() == Some("K") && !quantity.difference { 273.15 } else { 0.0 };
        Some(Sensor { quantity: quantity.clone(), channel, zero, noise, mean, spread })
    };
    inputs.chain(outputs).filter_map(sensor).collect()
}

/// The standard deviation of white noise on a smooth signal, from the smaller nine tenths of its second differences.
pub(super) fn noise(values: &[f64]) -> f64 {
    /// The root mean square of those tenths of a standard normal variable.
    const TRIMMED: f64 = 0.789;
    let mut squares: Vec<f64> = values.windows(3).map(|v| (v[0] - 2.0 * v[1] + v[2]).powi(2) / 6.0).collect();
    squares.sort_unstable_by(f64::total_cmp);
    squares.truncate(squares.len() - squares.len() / 10);
    (squares.iter().sum::<f64>() / squares.len().max(1) as f64).sqrt() / TRIMMED
}

impl Sensor {
    /// Its noise at a reading. Many sensors' errors grow with the reading; none is trusted to shrink.
    pub fn noise_at(&self, reading: f64) -> f64 {
        let usual = self.mean.hypot(self.spread);
        self.noise * if usual > 0.0 { (reading.abs() / usual).max(1.0) } else { 1.0 }
    }

    /// A reading's distance from the baseline's mean, in its standard deviations.
    pub fn load(&self, reading: f64) -> f64 {
        /// An input that rested in the baseline counts as having varied by this share.
        const LEAST_SPREAD: f64 = 0.02;
        let spread = self.spread.max(LEAST_SPREAD * (self.mean - self.zero).abs());
        if spread > 0.0 { (reading - self.mean) / spread } else { 0.0 }
    }

    /// Blanks the lone spikes among the `active` rows, and counts them. A pulse in an input without noise is meant.
    pub fn remove_spikes(&self, values: &mut [f64], active: &[usize]) -> usize {
        let read: Vec<usize> = active.iter().copied().filter(|&row| !values[row].is_nan()).collect();
        let is_spike = |rows: &&[usize]| {
            let [before, value, after] = [0, 1, 2].map(|k| values[rows[k]]);
            let least = (SPIKE * self.noise_at(before)).max((after - before).abs());
            (value - before).min(value - after) > least || (before - value).min(after - value) > least
        };
        let spikes: Vec<usize> = read.windows(3).filter(is_spike).map(|rows| rows[1]).collect();
        if self.noise == 0.0 {
            return 0;
        }
        spikes.iter().for_each(|&row| values[row] = f64::NAN);
        spikes.len()
    }
}

/// The runs of equal readings that a working sensor would not give, and those at the record's end that may become one.
///
/// `active` are the rows in which the plant runs, and those before `healthy` are the baseline.
pub(super) fn frozen(sensors: &[Sensor], record: &Record, active: &[usize], healthy: usize) -> [Vec<Stuck>; 2] {
    let (mut stuck, mut suspect) = (Vec::new(), Vec::new());
    for (place, sensor) in sensors.iter().enumerate().filter(|(_, sensor)| sensor.noise > 0.0) {
        let Some(values) = record.column(&sensor.quantity.name).map(|column| &column.values) else { continue };
        let read: Vec<usize> = active.iter().copied().filter(|&row| !values[row].is_nan()).collect();
        let runs = || read.chunk_by(|&a, &b| values[a] == values[b]);
        let in_baseline = |run: &[usize]| run.partition_point(|&row| row < healthy);
        let longest = runs().map(in_baseline).max().unwrap_or(0);
        let most = STUCK_ROWS.max(STUCK_RATIO * longest);
        for run in runs().filter(|run| run.len() > most / 2) {
            let (first, last) = (run[0], run[run.len() - 1]);
            // A pump that is off or a valve that is wide open reads the same for as long as it likes.
            let rests = [0.0, sensor.quantity.min, sensor.quantity.max].contains(&values[first]);
            if rests && matches!(sensor.channel, Channel::Input(_)) {
                continue;
            }
            let freed = read.last() != Some(&last);
            match run.get(most) {
                Some(&told) => stuck.push(Stuck { sensor: place, rows: first..last + 1, told, freed }),
                None if !freed => suspect.push(Stuck { sensor: place, rows: first..last + 1, told: last, freed }),
                None => {}
            }
        }
    }
    [stuck, suspect]
}

/// Whether most sensors froze with this one, as when a logger repeats its last row or the plant stands still.
pub(super) fn is_shared(run: &Stuck, all: &[Stuck], sensors: &[Sensor]) -> bool {
    let together = all.iter().filter(|other| other.rows.contains(&run.told) && run.rows.contains(&other.told)).count();
    together > 1 && 2 * together > sensors.iter().filter(|sensor| sensor.noise > 0.0).count()
}

#[cfg(test)]
mod tests {
    #[test]
    fn finds_the_noise_on_a_signal_with_steps_and_spikes() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut normal = || (0..12).map(|_| random.f64()).sum::<f64>() - 6.0;
        let signal = |k: i32| (f64::from(k) / 300.0).sin() + f64::from(k / 500) + 50.0 * f64::from(k % 997 == 0);
        let values: Vec<f64> = (0..20_000).map(|k| signal(k) + 0.04 * normal()).collect();
        assert!((super::noise(&values) / 0.04 - 1.0).abs() < 0.05);
    }
}
