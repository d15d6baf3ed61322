//! What is wrong with a fit.

use super::residuals::Residuals;
use super::{Bound, Estimate, Fit, Standing};
use crate::base::notice::{DataNotice, FitNotice, Notice, Part, SearchNotice, Share};
use crate::problem::{Binding, Evaluator, Target};
use crate::search::{Minimum, Optimum};

/// Below this share of the outputs' variance, the model explains little of them.
const LITTLE: f64 = 0.5;
/// Below this share, the residuals are twice as large as an output's own variation: it is wrong however good the others are.
const ASTRAY: f64 = -3.0;
/// With fewer measurements, the share that is explained says nothing.
const FEWEST_MEASUREMENTS: usize = 5;
/// Residuals this many times a stated standard deviation, and beyond chance, contradict it.
const CONTRADICTS: f64 = 1.5;
/// The data contradict a prior if they take its unknown this many of their joint standard deviations from it.
const CONFLICT: f64 = 3.0;
/// Below this share of the information, the data's part of the gradient is lost in the search's tolerance.
const SLIGHT: f64 = 1e-3;
/// A filter recovers from a few poor rows, as at a switch, but not from this share of them.
const OFTEN: f64 = 0.02;

/// How the model follows each output.
pub(super) fn outputs(binding: &Binding, residuals: &Residuals) -> Vec<Notice> {
    let problem = &binding.problem;
    let ordered = binding.logs.iter().all(|log| log.origin.timed);
    let (mut wrong, mut noise, mut flat, mut patterned, mut warnings) = (vec![], vec![], vec![], vec![], vec![]);
    // Among many outputs some are nearly flat, and the best fit explains little of those.
    let judged = residuals.tallies.iter().filter_map(|tally| Some((tally.count as f64, tally.explained()?.max(0.0))));
    let little = judged.map(|(count, explained)| count * (explained - LITTLE)).sum::<f64>() < 0.0;
    for o in residuals.measured() {
        let (tally, quantity) = (&residuals.tallies[o], &problem.model.variables[problem.outputs[o].variable].quantity);
        let (name, count) = (&quantity.name, tally.count as f64);
        let share = |explained: f64| Share { output: name.clone(), explained };
        match tally.explained() {
            _ if tally.count < FEWEST_MEASUREMENTS => {}
            None => flat.push(name.clone()),
            Some(explained) if little && (-LITTLE..LITTLE).contains(&explained) && ordered && tally.is_white() => {
                noise.push(share(explained))
            }
            Some(explained) if explained < if little { LITTLE } else { ASTRAY } => wrong.push(share(explained)),
            Some(explained) if tally.has_pattern() => patterned.push(share(explained)),
            Some(_) => {}
        }
        if problem.outputs[o].noise.is_stated() && tally.excess() > CONTRADICTS.max(1.0 + 2.0 / count.sqrt()) {
            let (output, unit, sd) = (name.clone(), quantity.unit.clone(), tally.stated());
            warnings.push(FitNotice::AboveStatedNoise { output, unit, rmse: sd * tally.excess(), sd });
        }
    }
    let findings = [
        (!wrong.is_empty()).then_some(FitNotice::PoorFit { outputs: wrong }),
        (!noise.is_empty()).then_some(FitNotice::MostlyNoise { outputs: noise }),
        (!flat.is_empty()).then_some(FitNotice::FlatReadings { outputs: flat }),
        (!patterned.is_empty()).then_some(FitNotice::PatternedResiduals { outputs: patterned }),
    ];
    findings.into_iter().flatten().chain(warnings).map(Notice::from).collect()
}

/// Says if the filter's linearisation fails in many rows.
pub(super) fn filter(evaluator: &Evaluator, optimum: &Optimum) -> Option<Notice> {
    let (rows, all) = (optimum.outputs.iter().map(|fitted| fitted.curved_rows).sum(), evaluator.rows);
    (rows as f64 > OFTEN * all as f64).then(|| FitNotice::FilterTooCoarse { rows, all }.into())
}

/// The priors that the data contradict. There is one in `unknowns` for each of the problem's.
pub(super) fn priors(evaluator: &Evaluator, unknowns: &[Estimate]) -> Option<Notice> {
    let values = Vec::from_iter(unknowns.iter().map(|estimate| estimate.value));
    // As any residual of least squares, a prior's has a variance of 1 less its leverage.
    let conflicts = evaluator.priors(&values).filter(|&(j, (residual, slope))| {
        let Some((robust, classical)) = unknowns[j].std_error.zip(unknowns[j].std_error_independent) else {
            return false;
        };
        let spread = (1.0 - (slope * classical).powi(2)).max(SLIGHT).sqrt() * robust / classical;
        residual.abs() > CONFLICT * spread && unknowns[j].at_bound.is_none()
    });
    let unknowns = Vec::from_iter(conflicts.map(|(j, _)| evaluator.problem.unknowns[j].name.clone()));
    (!unknowns.is_empty()).then(|| FitNotice::PriorContradicted { unknowns }.into())
}

/// What became of the data.
pub(super) fn data(binding: &Binding, residuals: &Residuals) -> Vec<Notice> {
    let several = binding.logs.len() > 1;
    let mut warnings = binding.warnings.clone();
    for log in &binding.logs {
        let part = || Part::Experiment(log.origin.name.clone());
        warnings.extend(log.warnings.iter().cloned().map(|one| if several { one.within(part()) } else { one }));
    }
    let dropped: usize = binding.logs.iter().map(|log| log.dropped()).sum();
    if dropped > residuals.count {
        let all = dropped + residuals.count;
        warnings.push(DataNotice::MostLeftOut { dropped, all }.into());
    }
    let idle =
        binding.problem.experiments.iter().filter(|e| e.measured.iter().flatten().all(|reading| reading.is_nan()));
    let experiments: Vec<String> = idle.map(|experiment| experiment.name.clone()).collect();
    if !experiments.is_empty() {
        warnings.push(DataNotice::NoMeasurements { experiments }.into());
    }
    warnings
}

/// What the search met.
pub(super) fn search(binding: &Binding, optimum: &Optimum, other_minima: &[Minimum]) -> Vec<Notice> {
    let mut warnings = Vec::new();
    if let Some(other) = other_minima.iter().min_by(|a, b| a.cost_ratio.total_cmp(&b.cost_ratio)) {
        let apart = |j: &usize| {
            (other.values[*j] - optimum.point.values[*j]).abs()
                / (other.values[*j].abs() + optimum.point.values[*j].abs())
        };
        let mut places: Vec<usize> = (0..other.values.len()).filter(|j| apart(j) > 0.0).collect();
        places.sort_by(|a, b| apart(b).total_cmp(&apart(a)));
        let values = places.iter().take(3).map(|&j| (binding.problem.unknowns[j].name.clone(), other.values[j]));
        warnings.push(SearchNotice::OtherMinimum { cost_ratio: other.cost_ratio, values: values.collect() }.into());
    }
    let mut parameters: Vec<_> =
        optimum.on_ties.iter().map(|&tie| binding.problem.model.ties[tie].name.clone()).collect();
    parameters.sort();
    parameters.dedup();
    if !parameters.is_empty() {
        warnings.push(SearchNotice::OnTie { parameters }.into());
    }
    if let Some(evidence) = optimum.evidence.as_ref().filter(|own| own.agreeing < 2 && optimum.failure.is_none()) {
        warnings.push(SearchNotice::Unconfirmed { attempts: evidence.attempts }.into());
    }
    warnings
}

/// What is wrong with the estimates. There is one in `unknowns` for each of the problem's.
pub(super) fn estimates(binding: &Binding, fit: &Fit, unknowns: &[Estimate], knows_noise: bool) -> Vec<Notice> {
    let mut warnings = Vec::new();
    // A variance may well end at 0.
    let named = || {
        binding
            .problem
            .unknowns
            .iter()
            .zip(unknowns)
            .filter(|(u, _)| !binding.problem.assumptions.is_variance(u.target))
    };
    if !fit.undetermined.is_empty() {
        let combinations = fit.combinations.iter().map(|c| (c.formula.clone(), c.value)).collect();
        warnings.push(FitNotice::NotDetermined { unknowns: fit.undetermined.clone(), combinations });
    }
    // A fast hidden state forgets its initial value at once, which harms nothing.
    let weak = named().filter(|(u, e)| e.standing == Standing::Weak && matches!(u.target, Target::Parameter(_)));
    let parameters: Vec<String> = weak.map(|(unknown, _)| unknown.name.clone()).collect();
    if !parameters.is_empty() {
        warnings.push(FitNotice::WeaklyDetermined { parameters });
    }
    for side in [Bound::Lower, Bound::Upper] {
        let held = named().filter(|(_, estimate)| estimate.at_bound == Some(side));
        let estimates: Vec<_> = held.map(|(u, e)| (u.name.clone(), e.value, e.unit.clone())).collect();
        if !estimates.is_empty() {
            warnings.push(FitNotice::AtBound { upper: side == Bound::Upper, estimates });
        }
    }
    if !knows_noise {
        warnings.push(FitNotice::NoiseUnknown { measurements: fit.count, unknowns: unknowns.len() });
    }
    warnings.into_iter().map(Notice::from).collect()
}
