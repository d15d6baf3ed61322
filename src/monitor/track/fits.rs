//! When a tracker fits its stored rows, and which estimator goes on from there.

use super::plan::{Earlier, size};
use super::schema::{Batch, Estimator, Filter};
use super::{MOST_STORED_ROWS, State, Tracker};
use crate::base::notice::Part;
use crate::base::{Error, ErrorKind, Numbers, Progress, Result};
use crate::monitor::calibrate::{Fitted, calibrate, calibrate_exact};
use crate::search::{Method, Search};

/// Without a baseline, forgetting starts once there are this many rows and every parameter is known to this share of
/// its size, within which a model is nearly linear, or else after the larger number of rows.
const OPENING_ROWS: (usize, usize) = (60, 1000);
const OPENING_PRECISION: f64 = 0.1;
/// The rows are fitted again once they have grown by the first share if the estimate has moved, and by the second
/// anyway. That keeps the work in all fits to a multiple of that in the last. A large model waits longer.
const REFIT_SMALL: [f64; 2] = [0.02, 0.3];
const REFIT_LARGE: [f64; 2] = [0.1, 1.0];

impl Tracker<'_> {
    /// Calibrates if the baseline ends before `time` and that is still to do. It says whether it did.
    pub(super) fn pass(&mut self, time: f64, progress: &Progress) -> Result<bool> {
        let (plan, stored) = (self.plan, &self.state.stored);
        let Some(baseline) = plan.baseline().filter(|own| time > own.hull().1 && self.state.estimator.is_none()) else {
            return Ok(false);
        };
        let (run, search) = (plan.run(stored), Search { screen: true, ..Search::default() });
        baseline.check(&run.record.times).map_err(|error| error.hint("`greyfit check` shows their span"))?;
        let (fitted, survey) = calibrate(&plan.plant, (&run, baseline), (&plan.goal.settings, search), progress)?;
        self.state.estimator = Some(if plan.goal.memory == Some(f64::INFINITY) {
            let earlier = Earlier { given: fitted.given(), noises: survey.calibration.noises(&plan.plant) };
            let tracked = plan.open(stored, &plan.tracked, Some(&earlier), Method::Local, progress)?;
            Estimator::Batch(Batch::new(plan, &mut self.runner, &tracked, stored)?.into())
        } else {
            Estimator::Filter(Filter::new(plan, survey, &std::mem::take(&mut self.state.stored), progress)?.into())
        });
        (self.state.fitted, self.state.searched) = (self.state.rows, self.state.rows);
        self.note(&fitted, true);
        Ok(true)
    }

    /// Fits the stored rows again if that is due.
    pub(super) fn keep_up(&mut self, progress: &Progress) -> Result<()> {
        let State { rows, fitted, estimator, .. } = &mut self.state;
        let grown = |share: f64| *rows as f64 > (1.0 + share) * *fitted as f64;
        let due = match estimator {
            Some(Estimator::Batch(batch)) => {
                let unknown = || batch.points(self.plan).iter().any(|point| point.value.is_nan());
                let [soon, anyway] = if self.plan.is_small() { REFIT_SMALL } else { REFIT_LARGE };
                let soon = if *rows < OPENING_ROWS.1 { soon } else { REFIT_LARGE[0] };
                let due =
                    grown(anyway) || (grown(REFIT_LARGE[0]) && unknown()) || (grown(soon) && batch.has_moved_clearly());
                if batch.has_moved() && (*rows > MOST_STORED_ROWS || !due) {
                    batch.recentre(self.plan);
                }
                due && *rows <= MOST_STORED_ROWS
            }
            _ if *rows > MOST_STORED_ROWS => return Err(self.stuck()),
            _ => grown(REFIT_LARGE[0]) && *rows > self.plan.free.len() + 2,
        };
        if due { self.refit(false, progress) } else { Ok(()) }
    }

    /// Fits the stored rows. A fit that fails leaves the estimator as it is, since more rows may mend that.
    /// `last` says that none will come.
    pub(super) fn refit(&mut self, last: bool, progress: &Progress) -> Result<()> {
        self.state.fitted = self.state.rows;
        match self.try_refit(last, progress) {
            Err(error) if error.kind == ErrorKind::Cancelled => return Err(error),
            outcome => self.obstacle = outcome.err(),
        }
        Ok(())
    }

    /// One descent from the last fit. A short stretch may favour a minimum that a longer one rules out, so without a
    /// baseline the whole search follows when the rows have doubled.
    fn fit_stored(&mut self, last: bool, progress: &Progress) -> Result<Fitted> {
        let (plan, state) = (self.plan, &mut self.state);
        let earlier = match &state.estimator {
            Some(Estimator::Batch(batch)) => Some(batch.earlier()),
            _ => None,
        };
        let (parameters, start) =
            if plan.baseline().is_some() { (&plan.tracked, earlier.as_ref()) } else { (&plan.free, None) };
        let fit = |earlier, method| plan.open(&state.stored, parameters, earlier, method, progress);
        let likelihood = |fitted: &Result<Fitted>| match fitted.as_ref().map(|fitted| &fitted.fit) {
            Ok(Some(fit)) if fit.converged => fit.log_likelihood.unwrap_or(f64::INFINITY),
            _ => f64::NEG_INFINITY,
        };
        let near = fit(earlier.as_ref(), Method::Local);
        let is_due = last || (state.rows >= 2 * state.searched && (plan.is_small() || state.rows >= OPENING_ROWS.0));
        if !is_due || (plan.baseline().is_some() && likelihood(&near) > f64::NEG_INFINITY) {
            return near;
        }
        state.searched = state.rows;
        let far = fit(start, Method::Auto);
        // Two searches that end in one minimum differ by their tolerance.
        if near.is_err() || likelihood(&far) > likelihood(&near) + 1e-3 { far } else { near }
    }

    fn try_refit(&mut self, last: bool, progress: &Progress) -> Result<()> {
        let fitted = self.fit_stored(last, progress)?;
        let (plan, state) = (self.plan, &mut self.state);
        if let Some(failure) = fitted.fit.as_ref().and_then(|fit| fit.failure.as_ref()) {
            return Err(Error::computation(format!("the fit of the first rows did not converge: {failure}")));
        }
        let batch = Batch::new(plan, &mut self.runner, &fitted, &state.stored)?;
        let points = batch.points(plan);
        if points.iter().all(|point| point.value.is_nan()) {
            return Err(Error::input("the data determine none of the tracked parameters")
                .hint("`greyfit fit` says what they do determine"));
        }
        let mut each = points.iter().zip(plan.tracked());
        let precise = each.all(|(point, own)| point.std_error <= OPENING_PRECISION * size(own, point.value));
        let opened = state.rows >= if precise { OPENING_ROWS.0 } else { OPENING_ROWS.1 };
        let is_first = plan.baseline().is_none() && state.baseline.is_none();
        state.estimator = Some(if opened && plan.goal.memory != Some(f64::INFINITY) {
            let filter = Filter::new(plan, calibrate_exact(&plan.plant, &fitted, progress)?, &state.stored, progress)?;
            state.stored = Numbers::default();
            Estimator::Filter(filter.into())
        } else {
            Estimator::Batch(batch.into())
        });
        if plan.baseline().is_none() {
            self.note(&fitted, is_first && opened);
        }
        Ok(())
    }

    /// Keeps what a fit has to say, and its values if they are those that later ones are compared with.
    fn note(&mut self, fitted: &Fitted, is_baseline: bool) {
        let (part, stretch) = match self.plan.baseline() {
            Some(_) => (Part::Baseline, "the baseline".into()),
            None => (Part::FirstRows(self.state.rows), format!("the first {} rows", self.state.rows)),
        };
        self.state.warnings = fitted.warnings(part).collect();
        let notes = (0..fitted.binding.problem.experiments.len()).flat_map(|e| fitted.binding.origin(e).left_out);
        self.state.left_out = notes.map(|note| format!("in {stretch}, {note}")).collect();
        if is_baseline {
            let parameters = fitted.given().parameters;
            self.state.baseline = Some(self.plan.tracked.iter().map(|&j| parameters[j]).collect());
        }
    }

    /// Why there is no estimate.
    pub(super) fn stuck(&mut self) -> Error {
        self.obstacle.take().unwrap_or_else(|| Error::input("the data are too few to determine the tracked parameters"))
    }
}
