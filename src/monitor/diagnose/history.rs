//! The fault history about which the model is linear: explain, run the model with that, and explain again.
//!
//! A large fault is not linear, so slopes alone may favour a wrong cause. Causes therefore come in one at a time, and
//! where the model does not do what its slopes foretold, the nearest rivals are tried on the model too.

use super::candidates::Candidates;
use super::causes::{CAUSE, Causes, LEAD};
use super::course::Course;
use super::explain::{Explanation, MOST_PIECES};
use super::pass::{Case, Pass};
use crate::base::{ErrorKind, Result};
use crate::monitor::block::{Span, residuals};

/// Each round adds a cause or doubles the pieces, so these are enough for [`MOST_PIECES`] of several causes.
const MOST_ROUNDS: usize = 12;
/// Gauss-Newton steps on one proposal: each about doubles a parameter that has grown many times over.
const MOST_STEPS: usize = 8;
/// Two sets of residuals are much the same if they differ by this share of the weighted square of the faults' effect.
const SETTLED: f64 = 0.02;
/// This many causes are tried on the model, of those whose slopes explain this share of what the best one's do.
const MOST_RIVALS: usize = 3;
const RIVAL_SHARE: f64 = 0.6;

/// Histories, best first, each with the cause that is new in it.
type Proposals = Vec<(Option<usize>, Course)>;

pub(super) struct History<'a> {
    pub case: &'a Case<'a>,
    pub causes: &'a Causes,
    /// The rows to run in place of each block's own, if only a sample is.
    pub sample: Option<&'a [Span]>,
    /// The causes that were impossible, or did not do on the model what their slopes promised.
    pub refuted: Vec<usize>,
    /// Why the model could not be run with a history, if that was so.
    pub failure: Option<String>,
}

/// Whether a `difference` of residuals is small beside what a history does to those of a pass.
fn is_slight(pass: &Pass, difference: [&[f64]; 2], course: &Course) -> bool {
    let square =
        |[a, b]: [&[f64]; 2]| pass.whiten(&a.iter().zip(b).map(|(a, b)| a - b).collect::<Vec<_>>()).norm_squared();
    let effect = square([&residuals(&pass.blocks), &course.left(&pass.blocks)]);
    difference[0].len() == difference[1].len() && square(difference) <= LEAD + SETTLED * effect
}

impl<'a> History<'a> {
    pub fn candidates(&self, pass: &'a Pass) -> Candidates<'a> {
        let mut candidates =
            Candidates::new(&pass.blocks, &pass.filtered.smoother, self.causes, self.case.later, &pass.scales);
        self.refuted.iter().for_each(|&cause| candidates.prices[cause] = f64::INFINITY);
        candidates
    }

    fn cost(&self, pass: &Pass) -> f64 {
        pass.filtered.deviance + self.causes.price(&pass.about)
    }

    /// Whether the model does as well with a `new` history. A fault brings doubt of its own, whose price is about that of a cause.
    pub fn bears_out(&self, new: &Pass, now: &Pass) -> bool {
        self.cost(new) < self.cost(now) + CAUSE
    }

    /// How many of these causes, the strongest first, are tried on the model. A sensor's error is linear and a parameter's
    /// change is not, so slopes are unfair to the parameters, and one of those is always among them.
    fn worth_trying(&self, mut causes: impl Iterator<Item = usize>) -> usize {
        MOST_RIVALS.max(causes.position(|cause| self.causes.is_parameter(cause)).map_or(0, |place| place + 1))
    }

    /// Replaces a pass by one about the history that it gives.
    pub fn settle(&mut self, mut now: Pass) -> Result<Pass> {
        let mut left_behind = Vec::new();
        for _ in 0..MOST_ROUNDS {
            let mut candidates = self.candidates(&now);
            let (present, most) = (self.causes.within(&now.about), MOST_PIECES.min(2 * now.about.0.len() + 4));
            let best = candidates.explain(&now.about, most);
            let found = candidates.course(&best);
            let is_full = best.chosen.len() == most && most < MOST_PIECES;
            let is_same = self.causes.within(&found) == present && !is_full;
            if is_same && is_slight(&now, [&now.left, &found.left(&now.blocks)], &found) {
                break;
            }
            let proposals = self.proposals(&mut candidates, &now.about, best, most);
            let is_new = proposals.iter().any(|(cause, _)| cause.is_some());
            match self.try_out(&now, proposals)? {
                // Each history weighs the blocks a little differently, so two may each favour the other.
                Some(next) if left_behind.contains(&self.causes.within(&next.about)) => {
                    return Ok(if self.cost(&next) < self.cost(&now) { next } else { now });
                }
                Some(next) => {
                    left_behind.extend((self.causes.within(&next.about) != present).then_some(present));
                    now = next;
                }
                None if is_new => {}
                None => break,
            }
        }
        Ok(now)
    }

    /// Slopes cannot show that one large change of a parameter does all that several causes do together. So the likeliest
    /// parameters are tried alone on the model, and the search begins anew from one that does better than `now`.
    pub fn challenge(&mut self, now: Pass) -> Result<Pass> {
        if self.causes.within(&now.about).len() < 2 {
            return Ok(now);
        }
        let mut afresh = Self { refuted: Vec::new(), failure: None, ..*self };
        let healthy = self.case.pass(Course::default(), self.sample)?;
        let mut candidates = afresh.candidates(&healthy);
        let mut parameters = candidates.strongest(&Explanation::default());
        parameters.retain(|&cause| self.causes.is_parameter(cause));
        let alone = |&cause: &usize| {
            let known = Course(now.about.of(self.causes.all[cause].signals[0]).collect());
            let sketch = candidates.among(&known, &[cause], now.about.0.len());
            [known, candidates.course(&sketch)].into_iter().filter(|course| !course.0.is_empty())
        };
        let courses: Vec<Course> = parameters.iter().take(MOST_RIVALS).flat_map(alone).collect();
        for course in courses {
            if let Some((pass, _)) = afresh.refine(&healthy, course)?
                && self.cost(&pass) < self.cost(&now)
            {
                *self = afresh;
                return self.settle(pass);
            }
        }
        Ok(now)
    }

    /// Those with one cause more than `about`. Else the `best` as it is.
    fn proposals(&self, candidates: &mut Candidates, about: &Course, best: Explanation, most: usize) -> Proposals {
        let present = self.causes.within(about);
        let mut new = candidates.causes_in(&best.chosen);
        new.retain(|cause| !present.contains(cause));
        let Some(&likeliest) = new.first() else { return vec![(None, candidates.course(&best))] };
        let without = candidates.among(about, &present, most);
        let mut rivals = candidates.strongest(&without);
        rivals.retain(|cause| !present.contains(cause) && !new.contains(cause));
        rivals.truncate(self.worth_trying(rivals.iter().copied()));
        let mut each: Vec<(usize, Explanation)> = (new.iter().chain(&rivals))
            .map(|&cause| (cause, candidates.among(about, &[&present[..], &[cause]].concat(), most)))
            .collect();
        each.sort_by(|a, b| a.1.cost.total_cmp(&b.1.cost));
        let gain = without.cost - each[0].1.cost;
        // Two causes may pay their price only together.
        if gain <= 0.0 {
            return vec![(Some(likeliest), candidates.course(&best))];
        }
        each.retain(|(_, own)| without.cost - own.cost >= RIVAL_SHARE * gain);
        each.truncate(self.worth_trying(each.iter().map(|own| own.0)));
        each.iter().map(|(cause, own)| (Some(*cause), candidates.course(own))).collect()
    }

    /// The pass about the proposal that does best on the model, unless none does better than `now`.
    fn try_out(&mut self, now: &Pass, proposals: Proposals) -> Result<Option<Pass>> {
        let mut tried: Vec<Pass> = Vec::new();
        let parameter = proposals.iter().position(|own| own.0.is_some_and(|cause| self.causes.is_parameter(cause)));
        for (cause, course) in proposals {
            match self.refine(now, course)? {
                Some((pass, true)) if tried.is_empty() && parameter.unwrap_or(0) == 0 => return Ok(Some(pass)),
                Some((pass, _)) if self.bears_out(&pass, now) => tried.push(pass),
                _ => self.refuted.extend(cause),
            }
        }
        Ok(tried.into_iter().min_by(|a, b| self.cost(a).total_cmp(&self.cost(b))))
    }

    /// Fits the sizes and onsets of a history on the model itself, and says whether its slopes were right at once.
    /// `None` if the history is impossible.
    fn refine(&mut self, now: &Pass, mut course: Course) -> Result<Option<(Pass, bool)>> {
        let (causes, most, mut last) = (self.causes.within(&course), course.0.len(), None::<Pass>);
        for step in 0..MOST_STEPS {
            let pass = match self.case.pass(course.clone(), self.sample) {
                Ok(pass) => pass,
                Err(error) if error.kind == ErrorKind::Cancelled => return Err(error),
                Err(error) => {
                    // A first, linear guess at a large change may go much too far.
                    self.failure = Some(error.message);
                    course.0.iter_mut().for_each(|(_, size)| *size *= 0.5);
                    if last.is_some() { break } else { continue }
                }
            };
            let before = last.as_ref().unwrap_or(now);
            let is_linear = is_slight(before, [&pass.left, &course.left(&before.blocks)], &course);
            self.failure = None;
            if is_linear {
                return Ok(self.causes.impossible(&course, &pass.blocks).is_empty().then_some((pass, step == 0)));
            }
            let mut candidates = self.candidates(&pass);
            let better = candidates.among(&course, &causes, most);
            let next = candidates.course(&better);
            last = Some(pass);
            // Where a change has all but saturated, as with a valve that is shut, its slopes show nothing of its worth.
            if next.0.is_empty() {
                break;
            }
            course = next;
        }
        Ok(last.filter(|pass| self.causes.impossible(&course, &pass.blocks).is_empty()).map(|pass| (pass, false)))
    }
}
