//! Inputs that go in a curve from one reading to the next, where the model is run with straight lines.

use std::ops::Range;

use super::binding::Binding;
use crate::integrate::Drive;

/// Chance gives a majority of up to this many standard deviations (the sign test).
const CHANCE: f64 = 2.0;

/// The way of an input from one reading to the next.
struct Chord {
    /// The rows of those two.
    rows: Range<usize>,
    /// Half the second derivative at each of them.
    curvatures: [f64; 2],
    /// The most that evenly spaced readings could show, with the changes that these have on either side.
    most: f64,
}

impl Chord {
    /// The mean of the two, but at most twice the lesser, and 0 if they differ in sign (van Leer's monotonised central
    /// limiter). A smooth curve keeps its curvature, while steps, ramps and most of the noise have none.
    fn curvature(&self) -> f64 {
        let [a, b] = self.curvatures;
        let most = self.most.min(2.0 * a.abs().min(b.abs()));
        if a * b > 0.0 { a.midpoint(b).clamp(-most, most) } else { 0.0 }
    }
}

/// The chords that have another on each side, if clearly most of them bend the same way at both ends. Half do in a programme
/// of ramps and holds, a third in a random walk, and fewer in noise. `bridged` tells the rows without a reading.
fn chords(times: &[f64], values: &[f64], bridged: &[bool]) -> Vec<Chord> {
    let read: Vec<usize> = (0..bridged.len()).filter(|&row| !bridged[row]).collect();
    let slope = |a: usize, b: usize| (values[b] - values[a]) / (times[b] - times[a]);
    let curvature =
        |rows: &[usize]| (slope(rows[1], rows[2]) - slope(rows[0], rows[1])) / (times[rows[2]] - times[rows[0]]);
    let rising = read.windows(4).filter(|rows| rows.is_sorted_by(|&a, &b| times[a] < times[b]));
    let chord = |rows: &[usize]| {
        let change = rows.windows(2).map(|pair| (values[pair[1]] - values[pair[0]]).abs()).fold(0.0, f64::max);
        let most = change / (times[rows[2]] - times[rows[1]]).powi(2);
        Chord { rows: rows[1]..rows[2], curvatures: [curvature(rows), curvature(&rows[1..])], most }
    };
    let chords = Vec::from_iter(rising.map(chord));
    let count =
        |side: f64| chords.iter().filter(|chord| side * chord.curvatures[0] * chord.curvatures[1] > 0.0).count();
    let (alike, unlike) = (count(1.0) as f64, count(-1.0) as f64);
    if alike - unlike > CHANCE * (alike + unlike).sqrt() { chords } else { Vec::new() }
}

impl Binding {
    /// How coarsely the inputs of an experiment follow their curves: the square of the rows from one reading to the next,
    /// times the share of the second differences that is smooth. It is the largest of any input, and 0 without curves.
    pub(crate) fn coarseness(&self, experiment: usize) -> f64 {
        let (drive, log) = (&self.problem.experiments[experiment].drive, &self.logs[experiment]);
        let own = |(values, bridged): (&Vec<f64>, &Vec<bool>)| {
            let (mut smooth, mut all) = (0.0, 0.0);
            for chord in chords(&drive.times, values, bridged) {
                smooth += chord.curvature().abs() * (chord.rows.len() as f64).powi(2);
                all += chord.curvatures[0].abs().midpoint(chord.curvatures[1].abs());
            }
            smooth / all
        };
        drive.inputs.iter().zip(&log.bridged).filter(|_| log.origin.timed).map(own).fold(0.0, f64::max)
    }

    /// An experiment's drive with a further row in each step, and with its inputs on parabolas between their readings.
    pub(crate) fn curved(&self, experiment: usize) -> Drive {
        let (drive, log) = (&self.problem.experiments[experiment].drive, &self.logs[experiment]);
        let mut curved = drive.with_rows_before(&Vec::from_iter(1..drive.times.len()));
        for (i, bridged) in log.bridged.iter().enumerate() {
            let quantity = &self.problem.model.inputs[i].quantity;
            for chord in chords(&drive.times, &drive.inputs[i], bridged) {
                let (from, to) = (drive.times[chord.rows.start], drive.times[chord.rows.end]);
                for row in 2 * chord.rows.start + 1..2 * chord.rows.end {
                    let (time, line) = (curved.times[row], curved.inputs[i][row]);
                    let parabola = line + chord.curvature() * (time - from) * (time - to);
                    curved.inputs[i][row] = parabola.max(quantity.min.min(line)).min(quantity.max.max(line));
                }
            }
        }
        curved
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_parabola_keeps_its_curvature_and_steps_and_ramps_have_none() {
        let times = [0.0, 1.0, 1.5, 3.0, 4.0, 4.0, 6.0, 7.0, 9.0, 10.0, 11.0, 13.0];
        let curvatures = |input: fn(f64) -> f64| {
            let chords = chords(&times, &times.map(input), &times.map(|time| time == 1.5));
            Vec::from_iter(chords.iter().map(Chord::curvature).filter(|&curvature| curvature != 0.0))
        };
        assert_eq!(curvatures(|time| 3.0 * time * time - time), [3.0; 5]);
        assert!(curvatures(|time| f64::from(time > 6.5)).is_empty() && curvatures(|time| time.max(7.0)).is_empty());
    }

    #[test]
    fn a_long_chord_between_short_ones_bulges_by_a_quarter_of_their_change_at_most() {
        let times = [0.0, 0.1, 0.2, 0.3, 0.4, 100.4, 100.5, 100.6, 100.7, 100.8];
        let chords = chords(&times, &[0.0, 4.0, 7.0, 9.0, 10.0, 10.0, 9.0, 7.0, 4.0, 0.0], &[false; 10]);
        assert!((chords[3].curvature() * 50.0 * -50.0 - 0.25).abs() < 1e-9);
    }

    #[test]
    fn a_random_walk_has_no_curves() {
        let (times, mut random) = (Vec::from_iter((0..300).map(f64::from)), fastrand::Rng::with_seed(1));
        let walk = std::iter::successors(Some(0.0), |last| Some(last + random.f64() - 0.5));
        assert!(chords(&times, &Vec::from_iter(walk.take(300)), &[false; 300]).is_empty());
    }
}
