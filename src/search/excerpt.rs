//! The part of a long record that the search works on: its opening, and of that only every few rows if they come much
//! faster than anything changes.

use crate::integrate::Hold;
use crate::problem::{Evaluator, Experiment, Likelihood, Problem};

/// A record is long from this many rows in one experiment.
const LONG: usize = 2000;
/// An excerpt has at least this many rows of an experiment, and the first covers at most `LONGEST`.
const SHORTEST: usize = 192;
const LONGEST: usize = 16_384;
/// One that does not stand for the whole is followed by one with this many times the rows.
const GROWTH: usize = 16;
/// One that leaves the first attempt in doubt is compared with one of this many times the rows.
const NEXT_LOOK: usize = 4;
/// A confirming attempt begins on the first of these parts of a record that is informative.
const OPENINGS: [usize; 3] = [6, 4, 2];
/// An opening is informative if every output varies in it by this share of its whole spread, with this many readings
/// for each unknown.
const INFORMATIVE: f64 = 0.25;
const READINGS_PER_UNKNOWN: usize = 10;
/// A spread is taken from about this many rows.
const SAMPLE: usize = 4096;
/// Rows are skipped while the inputs between the others stay within this share of their spread,
const INPUT_ERROR: f64 = 0.02;
/// and the outputs within this one.
const OUTPUT_ERROR: f64 = 0.2;

/// The rows of the longest experiment.
pub fn longest(problem: &Problem) -> usize {
    problem.experiments.iter().map(|experiment| experiment.drive.times.len()).max().unwrap_or(0)
}

pub struct Excerpt {
    pub problem: Problem,
    /// It holds every `stride`-th of each experiment's first `length` rows.
    pub length: usize,
    pub stride: usize,
}

impl Excerpt {
    /// The shortest that is informative, if the record is long.
    pub fn first(whole: &Evaluator) -> Option<Self> {
        let longest = Some(longest(whole.problem)).filter(|&rows| rows >= LONG)?;
        if whole.is_static() {
            // Any rows will do, so they are taken from all over.
            return Some(Self::new(whole, longest, longest / (2 * SHORTEST)));
        }
        let lengths = std::iter::successors(Some(SHORTEST), |length| Some(length * 3 / 2));
        let mut lengths = lengths.take_while(|&length| length <= LONGEST.min(longest / 2));
        let length = lengths.find(|&length| is_informative(whole, length)).unwrap_or(LONGEST.min(longest));
        let strides = std::iter::successors(Some(2), |stride| Some(stride * 3 / 2));
        let strides = strides.take_while(|&stride| length / stride >= SHORTEST && can_skip(whole, length, stride));
        Self::unless_whole(whole, length, strides.last().unwrap_or(1))
    }

    /// The opening on which a confirming attempt begins, if the record is long enough to have one that is informative.
    pub fn opening(whole: &Evaluator) -> Option<Self> {
        let longest = Some(longest(whole.problem)).filter(|&rows| rows >= SHORTEST && !whole.is_static())?;
        let length = OPENINGS.map(|share| longest / share).into_iter().find(|&length| is_informative(whole, length))?;
        Some(Self::new(whole, length, 1))
    }

    /// What to search if this one does not stand for the whole; `None` is the whole.
    pub fn next(&self, whole: &Evaluator) -> Option<Self> {
        let stride = if whole.is_static() { self.stride.div_ceil(GROWTH) } else { 1 };
        Self::unless_whole(whole, GROWTH * self.length, stride)
    }

    /// Whether [`Excerpt::longer`] is still an excerpt.
    pub fn has_longer(&self, whole: &Evaluator) -> bool {
        NEXT_LOOK * self.length < longest(whole.problem)
    }

    /// What to try if this one may be too dull to fit.
    pub fn longer(&self, whole: &Evaluator) -> Self {
        Self::new(whole, NEXT_LOOK * self.length, self.stride)
    }

    fn unless_whole(whole: &Evaluator, length: usize, stride: usize) -> Option<Self> {
        (length < longest(whole.problem) || stride > 1)
            .then(|| Self::new(whole, length.min(longest(whole.problem)), stride))
    }

    pub fn new(whole: &Evaluator, length: usize, stride: usize) -> Self {
        let experiment = |(e, own): (usize, &Experiment)| {
            let counted =
                |o: usize| whole.likelihood.readings(e, o).iter().take(length).step_by(stride).copied().collect();
            Experiment { measured: (0..own.measured.len()).map(counted).collect(), ..own.excerpt(length, stride) }
        };
        let experiments = whole.problem.experiments.iter().enumerate().map(experiment).collect();
        Self { problem: whole.problem.with(experiments, whole.problem.unknowns.clone()), length, stride }
    }

    pub fn evaluator<'a>(&'a self, whole: &Evaluator<'a>) -> Evaluator<'a> {
        Evaluator::new(whole.compiled, &self.problem, Likelihood::new(&self.problem, &[]).provisional(), whole.progress)
    }
}

/// The count and the variance of the values that are not missing.
fn summary(values: impl Iterator<Item = f64> + Clone) -> (usize, f64) {
    let values = values.filter(|value| !value.is_nan());
    let (count, sum) = values.clone().fold((0, 0.0), |(count, sum), value| (count + 1, sum + value));
    let mean = sum / count.max(1) as f64;
    (count, values.map(|value| (value - mean).powi(2)).sum::<f64>() / count.max(1) as f64)
}

fn is_informative(whole: &Evaluator, rows: usize) -> bool {
    let problem = whole.problem;
    (0..problem.outputs.len()).all(|output| {
        let over = |rows: usize| {
            let columns =
                (0..problem.experiments.len()).map(|experiment| whole.likelihood.readings(experiment, output));
            summary(columns.flat_map(|own| own.iter().take(rows).step_by(1 + rows.min(own.len()) / SAMPLE)).copied())
        };
        let ((count, variance), (total, whole)) = (over(rows), over(usize::MAX));
        count >= (READINGS_PER_UNKNOWN * problem.unknowns.len()).min(total / 4)
            && variance >= INFORMATIVE.powi(2) * whole
    })
}

/// Whether every `stride`-th of the first rows tells nearly all that they do.
fn can_skip(whole: &Evaluator, length: usize, stride: usize) -> bool {
    whole.problem.experiments.iter().enumerate().all(|(e, Experiment { drive, measured, .. })| {
        let rows = (drive.times.len().min(length) - 1) / stride * stride;
        let is_smooth = |column: &[f64], hold: Hold, share: f64| {
            let miss = |row: usize| {
                let (from, to) = (row - row % stride, row - row % stride + stride);
                let along = (drive.times[row] - drive.times[from]) / (drive.times[to] - drive.times[from]);
                column[row]
                    - column[from]
                    - if hold == Hold::Linear { along * (column[to] - column[from]) } else { 0.0 }
            };
            let Some(own) = column.get(..rows) else { return true };
            let (count, variance) = summary(own.iter().copied());
            let squares = (0..rows).map(|row| miss(row).powi(2)).filter(|square| !square.is_nan());
            let (compared, sum) = squares.fold((0, 0.0), |(compared, sum), square| (compared + 1, sum + square));
            2 * compared >= count && sum <= share * share * variance * compared as f64
        };
        rows >= SHORTEST / 4 * stride
            && drive.inputs.iter().all(|input| is_smooth(input, drive.hold, INPUT_ERROR))
            && (0..measured.len()).all(|o| is_smooth(whole.likelihood.readings(e, o), Hold::Linear, OUTPUT_ERROR))
    })
}
