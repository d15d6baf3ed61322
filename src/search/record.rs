//! The search of a whole record. A long one is explored on an excerpt, and only the last descent sees all of it.

use super::accuracy::{self, Rough};
use super::attempt::{Candidate, From, Stage};
use super::coordinates::change;
use super::excerpt::Excerpt;
use super::explore::explore;
use super::history::{History, WITHIN_INTERVALS};
use super::policy::Situation;
use super::scan::Sites;
use super::step::regularised;
use super::{Evidence, Minimum, Optimum, Search, collocation, doubt, nodes};
use crate::base::{Error, Result};
use crate::integrate::Cause;
use crate::problem::{Evaluation, Evaluator, Point, Unsolved, Workspace};

/// Another minimum is reported if its sum of squares is within this factor.
pub const NEARLY_AS_GOOD: f64 = 1.2;
/// One minimum is better than another if by this much deviance.
const BETTER: f64 = 0.5;
/// If the best point fails when it is refined, so many others are tried.
const FALLBACKS: usize = 2;
/// The whole disagrees with an excerpt if its mean square is this many times as large, and leaves this share
/// unexplained.
const WORSE: f64 = 4.0;
const POOR: f64 = 0.05;
/// An unknown acts in an excerpt if each reading there has this share of the effect that it has in the whole.
const ACTS: f64 = 0.03;

pub fn search(whole: &Evaluator, Search { thorough, draft, .. }: Search) -> Result<Optimum> {
    let (sites, workspace) = (Sites::new(whole.problem), &mut Workspace::new(whole.compiled));
    // A threshold or a frequency may act anywhere in the record, or between any two rows.
    let mut excerpt = if sites.is_empty() { Excerpt::first(whole) } else { None };
    let mut spent = Situation { unknowns: whole.problem.unknowns.len(), thorough, ..Situation::default() };
    let mut earlier: Option<Optimum> = None;
    spent.hasty = excerpt.as_ref().is_some_and(|own| own.has_longer(whole));
    // The first excerpt, while longer ones are looked at, and the effort of one collocation on it.
    let mut shortest: Option<(Excerpt, f64)> = None;
    loop {
        let provisional = || Evaluator { likelihood: whole.likelihood.provisional(), ..whole.clone() };
        let part = excerpt.as_ref().map_or_else(provisional, |excerpt| excerpt.evaluator(whole));
        let (history, confirmed) = explore(&part, workspace, &sites, spent);
        // The opening of a record may be a night in which little happens. So where the guess leads to no sound fit there,
        // longer ones have their turn, while they cost less than the global stage would. If they are no better, the model is
        // hard, and the shortest is the cheapest to explore.
        if std::mem::take(&mut spent.hasty) && history.now.attempts == 1 && !whole.progress.is_cancelled() {
            let (effort, collocation) = (history.now.effort, collocation::usual_effort(&part));
            let pays = shortest.as_ref().is_none_or(|(_, collocation)| effort < *collocation);
            let longer = excerpt.as_ref().filter(|own| pays && own.has_longer(whole)).map(|own| own.longer(whole));
            (spent.hasty, shortest) = (longer.is_some(), shortest.or(excerpt.map(|own| (own, collocation))));
            excerpt = longer.or_else(|| Some(shortest.take()?.0));
            continue;
        }
        let finish = Finish { whole, part: &part, excerpt: excerpt.as_ref(), draft };
        let outcome = finish.optimum(workspace, &history, confirmed);
        let is_new = |optimum: &Optimum| earlier.as_ref().is_none_or(|earlier| is_better(optimum, earlier));
        let holds = |optimum: &Optimum| history.best().is_some_and(|best| finish.holds(best, optimum, is_new(optimum)));
        let last = excerpt.is_none() || outcome.as_ref().is_ok_and(holds);
        let outcome = match (earlier.take(), outcome) {
            (Some(earlier), Ok(later)) if is_better(&earlier, &later) => Ok(earlier),
            (Some(earlier), Err(_)) => Ok(earlier),
            (_, later) => later,
        };
        if whole.progress.is_cancelled() {
            return outcome.map(|optimum| Optimum { failure: Some(super::INTERRUPTED.into()), ..optimum });
        }
        if last {
            return outcome;
        }
        (earlier, spent.effort) = (outcome.ok(), history.now.effort);
        excerpt = excerpt.as_ref().and_then(|excerpt| excerpt.next(whole));
    }
}

/// A point that is no minimum still wins if it fits clearly better, since the other would be a wrong answer.
fn is_better(new: &Optimum, old: &Optimum) -> bool {
    let converged = f64::from(new.failure.is_none()) - f64::from(old.failure.is_none());
    old.score.deviance - new.score.deviance + 2.0 * BETTER * converged > BETTER
}

/// The way from an exploration of a part to the optimum of the whole.
struct Finish<'a> {
    whole: &'a Evaluator<'a>,
    part: &'a Evaluator<'a>,
    excerpt: Option<&'a Excerpt>,
    draft: bool,
}

impl Finish<'_> {
    fn optimum(&self, workspace: &mut Workspace, history: &History, confirmed: bool) -> Result<Optimum> {
        let Some((best, others)) = history.found.split_first() else {
            return match history.unsolved {
                // The model may only be dear, and a refinement has no budget.
                Some(Unsolved::Model(failure)) if matches!(failure.cause, Cause::Budget(_)) => {
                    accuracy::refine(self.whole, workspace, Rough::at(Point::at(self.whole.problem.guesses())))
                }
                unsolved => Err(unsolved.map_or_else(Error::cancelled, |own| own.explain(self.whole.system()))),
            };
        };
        let (mut outcome, mut evidence) = (self.refine(workspace, best), history.evidence(confirmed));
        for other in others.iter().filter(|other| other.stop.is_minimum()).take(FALLBACKS) {
            if self.whole.progress.is_cancelled() || outcome.as_ref().is_ok_and(|optimum| optimum.failure.is_none()) {
                break;
            }
            let next = self.refine(workspace, other);
            if next.as_ref().is_ok_and(|next| outcome.as_ref().map_or(true, |optimum| is_better(next, optimum))) {
                // The starts that agreed were those of the point that failed.
                if !history.is_as_good(other) {
                    (evidence.confirmed, evidence.agreeing) = (false, 1);
                }
                outcome = next;
            }
        }
        let mut optimum = self.with_rivals(workspace, outcome?, best, others);
        // The history tells minima apart by their cost, and so takes equal ones for one.
        let distinct_minima = evidence.distinct_minima.max(1 + optimum.other_minima.len());
        optimum.evidence = Some(Evidence { distinct_minima, ..evidence });
        Ok(optimum)
    }

    fn refine(&self, workspace: &mut Workspace, candidate: &Candidate) -> Result<Optimum> {
        let Evaluation { point, level, score, .. } = &candidate.end;
        let alike = self.excerpt.is_none() && self.whole.likelihood.is_least_squares() && candidate.stop.is_minimum();
        let point = match self.excerpt {
            Some(excerpt) => nodes::extend(self.whole, workspace, point.clone(), excerpt.stride),
            None => point.clone(),
        };
        let (deviance, path, tentative) =
            (alike.then_some(score.deviance), candidate.path.clone(), self.excerpt.is_some());
        let optimum = accuracy::refine(
            self.whole,
            workspace,
            Rough { level: *level, deviance, path, tentative, draft: self.draft, ..Rough::at(point) },
        )?;
        Ok(Optimum { route: self.route(candidate), ..optimum })
    }

    /// Lists the other minima that are nearly as good. Each is refined first, since an attempt can end on a slope that its
    /// coarse sensitivities hid. One of them may then even be the better.
    fn with_rivals(
        &self,
        workspace: &mut Workspace,
        optimum: Optimum,
        best: &Candidate,
        others: &[Candidate],
    ) -> Optimum {
        let ratio = |deviance: f64, best: f64, evaluator: &Evaluator| ((deviance - best) / evaluator.count()).exp();
        // Points of one flat valley are not other minima: they are undetermined, or within the intervals. A valley may be
        // curved, so each interval is taken by itself.
        let is_outside = |point: &Point, minimum: &Optimum| {
            let (change, qr) = (change(&minimum.point.values, &point.values), regularised(self.whole, &minimum.qr));
            (0..change.len()).any(|j| (change[j] / qr.standard_error(j)).powi(2) > WITHIN_INTERVALS)
        };
        let is_new = |point: &Point, minima: &[Optimum]| minima.iter().all(|minimum| is_outside(point, minimum));
        let mut minima = vec![optimum];
        for other in others.iter().filter(|other| other.settled) {
            if ratio(other.end.score.deviance, best.end.score.deviance, self.part) <= NEARLY_AS_GOOD
                && is_new(&other.end.point, &minima)
                && let Ok(mut rival) = self.refine(workspace, other)
                && rival.failure.is_none()
                && is_new(&rival.point, &minima)
            {
                if is_better(&rival, &minima[0]) {
                    std::mem::swap(&mut rival, &mut minima[0]);
                }
                minima.push(rival.unsolved());
            }
        }
        let optimum = minima.remove(0);
        let minimum = |rival: Optimum| Minimum {
            cost_ratio: ratio(rival.score.deviance, optimum.score.deviance, self.whole),
            values: rival.point.values,
        };
        let other_minima = minima.into_iter().map(minimum).filter(|other| other.cost_ratio <= NEARLY_AS_GOOD).collect();
        Optimum { other_minima, ..optimum }
    }

    /// Whether the excerpt stood for the whole: the fit held, and every unknown that acts on the whole acted on it.
    /// The optimum `is_new` unless a shorter excerpt has led to one as good.
    fn holds(&self, best: &Evaluation, optimum: &Optimum, is_new: bool) -> bool {
        let (whole, part) = (self.whole, self.part);
        let mean_square = |evaluator: &Evaluator, score: &crate::problem::Score, output: usize| {
            score.tallies[output].squares / evaluator.likelihood.summaries[output].count
        };
        let worse = |o: usize| mean_square(whole, &optimum.score, o) > WORSE * mean_square(part, &best.score, o);
        // A plant that switches itself has minima that are only out of phase, and leave little of its slow course.
        let may_be_false =
            (is_new && whole.problem.model.switches_itself()) || doubt::unexplained(whole, &optimum.score) > POOR;
        let spoilt = may_be_false && (0..whole.problem.outputs.len()).any(worse);
        let (whole_norms, part_norms) = (optimum.qr.column_norms(), best.qr.column_norms());
        let acted = |j: usize| part_norms[j] / part.count().sqrt() >= ACTS * whole_norms[j] / whole.count().sqrt();
        // Where errors grow, every effect grows with the length of the record.
        let unstable = !optimum.point.is_single_shooting();
        // A lag that is too short for the rows of the excerpt may have run off to where it has no effect.
        let lost = self.excerpt.is_some_and(|excerpt| excerpt.stride > 1) && !doubt::idle(part, best).is_empty();
        optimum.failure.is_none() && !spoilt && !lost && (unstable || (0..whole_norms.len()).all(acted))
    }

    fn route(&self, candidate: &Candidate) -> String {
        let how = match candidate.stage {
            Stage::Shooting | Stage::Opening => "single shooting",
            Stage::Horizon => "single shooting on ever more of the record,",
            Stage::Filter { .. } => "a filter, then single shooting,",
            Stage::Collocation(_) if candidate.end.point.is_single_shooting() => "collocation, then single shooting,",
            Stage::Collocation(_) => "collocation, then multiple shooting,",
        };
        let from = match candidate.from {
            From::Guess => "the guess",
            From::Fresh => "a restart",
            From::Hop(_) => "near another minimum",
            From::Scan(_) => "a scan",
        };
        let stretch = self.excerpt.map_or(String::new(), |Excerpt { length, stride, .. }| {
            let some = if *stride > 1 { format!("one in {stride} of ") } else { String::new() };
            format!("; searched on {some}the first {length} rows, finished on all")
        });
        format!("by {how} from {from}{stretch}")
    }
}
