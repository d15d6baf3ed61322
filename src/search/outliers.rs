//! The screen's rule for spikes, applied to a problem. Readings that stand out in the data are kept from the search,
//! which they could ruin. The fitted model then has the last word.

use super::{Optimum, step};
use crate::problem::{Evaluator, Problem, Reading, Target};
use crate::screen::{self, GROSS, Residual};

/// The rows that `judge` names in each output of each experiment.
fn gather(problem: &Problem, mut judge: impl FnMut(usize, usize, &[f64]) -> Vec<usize>) -> Vec<Reading> {
    let mut found = Vec::new();
    for (experiment, own) in problem.experiments.iter().enumerate() {
        for (output, measured) in own.measured.iter().enumerate() {
            found.extend(judge(experiment, output, measured).into_iter().map(|row| Reading {
                experiment,
                output,
                row,
            }));
        }
    }
    found
}

/// Spikes in the readings, but for those that come with a pulse in an input.
pub fn suspects(problem: &Problem) -> Vec<Reading> {
    gather(problem, |experiment, _, measured| {
        let inputs = &problem.experiments[experiment].drive.inputs;
        let is_pulse = |row: usize| inputs.iter().any(|input| pulses_at(input, row));
        let mut suspects = screen::suspects(measured);
        suspects.retain(|&row| !is_pulse(row) && !is_pulse(row.saturating_sub(1)));
        suspects
    })
}

/// Whether an input leaves its level for this one row. It must have rested there, or the rows beside may be dropouts.
fn pulses_at(input: &[f64], row: usize) -> bool {
    let around = || Some((*input.get(row.saturating_sub(2))?, input.get(row.checked_sub(1)?..)?.first_chunk()?));
    around().is_some_and(|(rest, &[before, now, after])| rest == before && before == after && now != before)
}

/// Whether some parameter is so little known that it may be the one that describes a spike, as the height of a peak
/// does. Slopes at the optimum then say nothing of what the model could give at that row.
pub fn leaves_room(evaluator: &Evaluator, optimum: &Optimum) -> bool {
    /// A search over a peak's place and width finds one of three standard errors in any noise.
    const SIGNIFICANT: f64 = 4.0;
    let (regular, values) = (step::regularised(evaluator, &optimum.qr), &optimum.point.values);
    let mut parameters =
        (0..values.len()).filter(|&j| matches!(evaluator.problem.unknowns[j].target, Target::Parameter(_)));
    parameters.any(|j| SIGNIFICANT * regular.standard_error(j) > values[j].abs())
}

/// Whether `other` fits better, where each reading that is left out costs as much as one that is only just gross.
/// It need not have converged, since `optimum` would be a wrong answer all the same.
pub fn is_bettered(evaluator: &Evaluator, optimum: &Optimum, other: &Optimum) -> bool {
    let gain = |output: usize| {
        let left_out = |of: &Optimum| of.outliers.iter().filter(|at| at.output == output).count() as f64;
        let [own, theirs] = [optimum, other].map(|of| of.score.tallies[output].squares);
        let count = evaluator.likelihood.summaries[output].count;
        count * (1.0 - theirs / own.max(f64::MIN_POSITIVE)) + GROSS * GROSS * (left_out(optimum) - left_out(other))
    };
    (0..evaluator.problem.outputs.len()).map(gain).sum::<f64>() > 1.0
}

/// The spikes, given the optimum of an evaluator that may have done without some readings.
pub fn confirmed(evaluator: &Evaluator, optimum: &Optimum) -> Vec<Reading> {
    let (likelihood, regular) =
        (&evaluator.likelihood, std::cell::LazyCell::new(|| step::regularised(evaluator, &optimum.qr)));
    gather(evaluator.problem, |experiment, output, measured| {
        let (fitted, counted) = (&optimum.outputs[experiment], likelihood.readings(experiment, output));
        let residual = |(row, &measured): (usize, &f64)| {
            let at = Reading { experiment, output, row };
            // The screen sees a difference of logarithms, say, as the difference that would be as many standard
            // deviations.
            let whitened = likelihood.standardise(&optimum.score, fitted, at, measured);
            let (measured, sd) = (if whitened.has_value() { measured } else { f64::NAN }, whitened.gain().recip());
            Residual { measured, model: measured + whitened.residual * sd, sd, fitted: !counted[row].is_nan() }
        };
        let residuals: Vec<Residual> = measured.iter().enumerate().map(residual).collect();
        screen::spikes(&residuals, |row| {
            let (mut slopes, own) =
                (vec![0.0; optimum.qr.unknowns()], &fitted.slopes[output][row * fitted.columns.len()..]);
            fitted.columns.iter().zip(own).for_each(|(&unknown, slope)| slopes[unknown] = slope / residuals[row].sd);
            regular.variance(slopes)
        })
    })
}

#[cfg(test)]
mod tests {
    use super::pulses_at;

    #[test]
    fn the_row_between_two_dropouts_is_no_pulse() {
        let pulses = |input: &[f64]| Vec::from_iter((0..input.len()).filter(|&row| pulses_at(input, row)));
        assert_eq!(pulses(&[0.0, 0.0, 0.0, 7.0, 0.0, 0.0]), [3]);
        assert_eq!(pulses(&[0.0, 7.0, 0.0, 0.0]), [1]);
        assert!(pulses(&[5.1, 5.2, 0.0, 5.3, 0.0, 5.4]).is_empty());
    }
}
