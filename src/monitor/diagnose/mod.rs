//! What changed since the baseline, since when, by how much, and what comes next.
//!
//! `prepare` screens the record and calibrates the plant. A `pass` runs the model and the filter through it. `explain`
//! picks the cheapest set of steps and ramps among the `candidates`, and `history` runs the model again about that
//! `course`, which is quasilinearization once more. `verdict` says which `causes` are named and since when, `misfit`
//! what is left over, and `findings` and `forecast` read the answer.

mod candidates;
mod causes;
mod course;
mod explain;
mod findings;
mod forecast;
mod history;
mod misfit;
mod pass;
mod prepare;
mod result;
mod stuck;
mod verdict;

use std::sync::Arc;

pub use result::{Cost, Diagnosis, Fault, Forecast, History, Kind, Limit, Residual, Shape, Side, Trend, Unexplained};

use self::candidates::Candidates;
use self::causes::{CAUSE, Causes};
use self::course::Course;
use self::findings::{Findings, SAME_EVENT};
use self::pass::{Case, Pass};
use self::prepare::prepare;
use super::Baseline;
use super::calibration::Calibration;
use super::model_error::{ModelError, groups, learn};
use super::state_space::StateSpace;
use super::survey::Survey;
use crate::base::notice::{DiagnosisNotice, Notice};
use crate::base::number::count;
use crate::base::{Progress, Result};
use crate::language::Model;
use crate::problem::{Origin, Run, Settings};
use crate::search::Search;

/// What a diagnosis is asked.
#[derive(Clone, Debug)]
pub struct Question {
    pub baseline: Baseline,
    /// The places, among the model's free parameters, of those that may change.
    pub tracked: Vec<usize>,
    /// Some of `tracked`, each with the value whose date is wanted.
    pub limits: Vec<(usize, Limit)>,
    /// What to calibrate, and how.
    pub settings: Settings,
    pub search: Search,
}

/// Calibrates the model on the baseline, and explains what the rest of the record does differently.
pub fn diagnose(model: Arc<Model>, run: Run, question: &Question, progress: &Progress) -> Result<Diagnosis> {
    let (case, known, rests) = prepare(model.clone(), run.clone(), (question, false), progress)?;
    let run = rests.then_some(run);
    let stuck = conclude(case, known, question)?;
    let Some(run) = run else { return Ok(stuck) };
    // A meter that reads 0 may be dead, or be right. It is believed if something else changed with it, or if less has then
    // gone wrong.
    let (case, known, _) = prepare(model.clone(), run, (question, true), progress)?;
    let resting = conclude(case, known, question)?;
    let onsets = |own: &Diagnosis| {
        let times = own.faults.iter().map(|fault| fault.onset).chain(own.unexplained.iter().map(|change| change.onset));
        Vec::from_iter(times.map(|onset| own.times.partition_point(|&time| time < onset)))
    };
    let (all, frozen) = (onsets(&stuck), stuck.faults.iter().map(|fault| fault.shape == Shape::Stuck));
    let has_company = |own: usize| all.iter().filter(|other| other.abs_diff(own) <= SAME_EVENT).count() > 1;
    let is_right = frozen.zip(&all).any(|(is_frozen, &own)| is_frozen && has_company(own));
    // An input that is taken for stuck hides whatever comes later, so that must not count against believing it.
    let blinding = stuck.faults.iter().filter(|fault| fault.shape == Shape::Stuck && model.has_input(&fault.name));
    let blind = blinding.map(|fault| fault.detected).fold(f64::INFINITY, f64::min);
    let findings = |own: &Diagnosis| {
        let last = own.times.partition_point(|&time| time < blind);
        onsets(own).into_iter().filter(|&onset| onset <= last).count()
    };
    Ok(if is_right || findings(&resting) < findings(&stuck) { resting } else { stuck })
}

/// Adds what the search for causes finds to what has been `found` without it.
fn conclude(case: Case, mut found: Diagnosis, question: &Question) -> Result<Diagnosis> {
    let (case, Diagnosis { origin, warnings, .. }) = (&case, &mut found);
    let unsteady = find_trend(case, &question.tracked)?;
    warnings.extend(unsteady.map(|cause| DiagnosisNotice::UnsteadyBaseline { cause }.into()));

    // A long record's history is found on a sample of its rows first, so that one run through all of them may do.
    let sample = case.sample();
    let healthy = case.pass(Course::default(), sample.as_deref()).map_err(|error| origin.timeline().date(error))?;
    let (before, deviance) = (healthy.blocks.clone(), healthy.filtered.deviance);
    let causes = &Causes::new(&case.plant, &case.survey.calibration, &question.tracked, &before);
    let mut history = history::History { case, causes, sample: sample.as_deref(), refuted: Vec::new(), failure: None };
    let pass = history.settle(healthy)?;
    let mut pass = history.challenge(pass)?;
    let gain = deviance - pass.filtered.deviance;
    if history.sample.take().is_some() {
        pass = history.settle(case.pass(pass.about, None)?)?;
    }
    warnings.extend(history.failure.take().map(|cause| DiagnosisNotice::RoughSizes { cause }.into()));
    warnings.extend(judge_coverage(case, &pass, &question.baseline).into_iter().chain(judge_end(case, &pass, origin)));
    for (k, why) in ["next to a stop", "with a reading that is grossly off"].into_iter().enumerate() {
        let rows: usize = pass.blocks.iter().map(|block| block.left_out[k]).sum();
        origin.left_out.extend((rows > 0).then(|| format!("{} {why}", count(rows, "row"))));
    }

    let mut findings = Findings::new(&pass, history);
    let scattered = misfit::of_rows(case, &pass);
    let (mut faults, unexplained) = findings.judge(scattered.as_ref(), &before, gain);
    warnings.extend(scattered.map(|own| {
        let output = case.plant.model.variables[case.plant.outputs[own.output]].quantity.name.clone();
        DiagnosisNotice::Scattered { output, when: origin.timeline().when(pass.blocks[own.from].start) }.into()
    }));
    for &j in &question.tracked {
        let name = &case.plant.quantity(j).name;
        let fault = faults.iter_mut().find(|fault| fault.kind == Kind::Parameter && fault.name == *name);
        let since = fault.as_ref().map(|fault| fault.cleanings.last().copied().unwrap_or(fault.onset));
        let is_suspect = unexplained.iter().any(|change| change.candidates.contains(name));
        let forecasts = question.limits.iter().filter(|own| own.0 == j).map(|own| findings.forecast(j, own.1, since));
        // Of a floor and a ceiling, the one that is reached first matters.
        let when = |own: &Forecast| (own.crosses.unwrap_or(f64::INFINITY), (own.limit - own.value).abs());
        if let Some(own) = forecasts.reduce(|old, new| if when(&new) < when(&old) { new } else { old }) {
            let trend = if is_suspect && own.trend == Trend::Steady { Trend::Unclear } else { own.trend };
            found.forecasts.push(Forecast { trend, ..own });
        }
        let Some(fault) = fault.filter(|fault| fault.ended.is_none()) else { continue };
        match case.costs(&pass, &findings.course, j) {
            Ok(costs) => fault.costs = costs,
            Err(own) => {
                found.warnings.push(DiagnosisNotice::CostUnknown { fault: name.clone(), cause: own.message }.into())
            }
        }
    }
    findings.show(&before, &mut found);
    faults.append(&mut found.faults);
    faults.sort_by(|a, b| a.onset.total_cmp(&b.onset));
    Ok(Diagnosis { faults, unexplained, ..found })
}

/// The cause that seems to move within the baseline, if one does.
///
/// A trend passes for slow wander if the wander is fitted to it. So the likeliest trend is found under the usual
/// wander, and judged under the wander that is left without it. That favours it, so it pays twice the price.
fn find_trend(case: &Case, tracked: &[usize]) -> Result<Option<String>> {
    let Case { plant, survey: Survey { calibration, blocks, .. }, progress, .. } = case;
    let strongest = |calibration: &Calibration| {
        groups(plant, calibration, blocks).iter().find_map(|(terms, own)| {
            let filtered = StateSpace { plant, calibration, terms }.filter(own, usize::MAX, &[]);
            let causes = Causes::new(plant, calibration, tracked, own);
            let mut all = Candidates::new(own, &filtered.smoother, &causes, 1, &Default::default());
            all.prices.iter_mut().for_each(|price| *price += CAUSE);
            let best = all.sketch(&Course::default(), 1);
            Some(all.course(&best)).filter(|trend| !trend.0.is_empty())
        })
    };
    let mut trial =
        Calibration { error: ModelError::usual(&calibration.sensors, &calibration.sizes, 1.0), ..calibration.clone() };
    let noises = ..trial.sensors.len();
    trial.error.0[noises].copy_from_slice(&calibration.error.0[noises]);
    let Some(trend) = strongest(&trial) else { return Ok(None) };
    let mut without = blocks.to_vec();
    let means = without.iter_mut().flat_map(|block| &mut block.means);
    means.zip(trend.left(blocks)).for_each(|(mean, left)| mean.residual = left);
    learn(plant, &mut trial, &without, progress)?;
    Ok(strongest(&trial).map(|trend| plant.quantity(trend.0[0].0.signal).name.clone()))
}

/// Says so if the last measurements that count are well before the record's end, so that its "now" is then.
fn judge_end(case: &Case, pass: &Pass, origin: &Origin) -> Option<Notice> {
    /// In blocks, beyond the longest pause that the baseline had.
    const STALE: f64 = 5.0;
    let longest = pass.blocks[..case.later].iter().map(|block| block.duration).fold(0.0, f64::max);
    let last = pass.blocks.iter().rfind(|block| !block.means.is_empty())?.end;
    (origin.span.1 - last > longest + STALE * case.survey.calibration.grid.pace)
        .then(|| DiagnosisNotice::StaleDiagnosis { when: origin.timeline().when(last) }.into())
}

/// Says so if there is nothing but the baseline, or that has not seen the load of most of the rest.
fn judge_coverage(case: &Case, pass: &Pass, baseline: &Baseline) -> Option<Notice> {
    /// In the baseline's standard deviations from its mean, where a normal variable never is.
    const UNSEEN: f64 = 5.0;
    let later = pass.blocks.iter().filter(|block| !block.means.is_empty() && !baseline.contains(block.middle));
    let loads: Vec<Vec<f64>> = later.map(|block| case.survey.calibration.loads(block)).collect();
    let Some(first) = loads.first() else { return Some(DiagnosisNotice::NothingAfterBaseline.into()) };
    let is_unseen = |&input: &usize| 2 * loads.iter().filter(|own| own[input].abs() > UNSEEN).count() > loads.len();
    let input = case.plant.quantity(case.plant.offset((0..first.len()).find(is_unseen)?)).name.clone();
    Some(DiagnosisNotice::UnseenLoad { input }.into())
}
