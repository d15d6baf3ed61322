//! Fitting a study.

use std::time::Instant;

use super::{Setup, Study};
use crate::base::notice::{Notice, Part, StudyNotice};
use crate::base::{ErrorKind, Progress, Result};
use crate::inference::{self, Fit, Request, Validation};

/// A fit, and what made it.
#[derive(Clone, Debug)]
pub struct Fitted {
    /// The study and its model.
    pub setup: Setup,
    /// The estimates, their intervals and the verdict.
    pub fit: Fit,
    /// The run through the record that `validate` names, or why it failed.
    pub validation: Option<Result<Validation>>,
    /// The seconds that reading and compiling took.
    pub setup_s: f64,
    /// Of each experiment's data, by which a later run knows them again. Empty for a pipe.
    pub(crate) digests: Vec<String>,
}

impl Fitted {
    /// The validation, if one was asked for and ran.
    pub fn validated(&self) -> Option<&Validation> {
        self.validation.as_ref()?.as_ref().ok()
    }

    /// Whether the fit converged, and a validation that was asked for ran.
    pub fn succeeded(&self) -> bool {
        self.fit.converged && !matches!(self.validation, Some(Err(_)))
    }

    /// The fit's warnings, then the validation's.
    pub fn warnings(&self) -> Vec<Notice> {
        let validation = match &self.validation {
            Some(Ok(validation)) => {
                validation.warnings.iter().map(|warning| warning.clone().within(Part::Validation)).collect()
            }
            Some(Err(error)) => vec![StudyNotice::ValidationFailed { cause: error.message.clone() }.into()],
            None => Vec::new(),
        };
        [self.fit.warnings.clone(), validation].concat()
    }

    /// The estimate of a parameter that the experiments share.
    pub fn parameter(&self, name: &str) -> Option<&inference::Estimate> {
        self.fit.parameters.iter().find(|estimate| estimate.name == name)
    }
}

impl Study {
    /// Estimates the parameters in `estimate` and the open initial values.
    ///
    /// A search that fails or is cancelled is not an error: it gives its best point, with `converged` false.
    pub fn fit(&self, progress: &Progress) -> Result<Fitted> {
        self.estimating_as_earlier()?.as_ref().unwrap_or(self).fit_as_given(progress)
    }

    fn fit_as_given(&self, progress: &Progress) -> Result<Fitted> {
        let started = Instant::now();
        let keys = &self.keys;
        let mut setup = self.compile(keys.shared.estimate.iter().map(|named| named.name.as_str()))?;
        if keys.data.is_empty() {
            return Err(self
                .lacks("there are no data to fit")
                .hint("name a file after the model, or as `data` in the study"));
        }
        let runs = setup.runs(progress)?;
        let digests = super::fingerprint::of_each(&Vec::from_iter(&keys.data))
            .into_iter()
            .map(Option::unwrap_or_default)
            .collect();
        let unseen = setup.validation_run(progress)?;
        let locate = |error| keys.locate(error);
        let mut binding =
            crate::problem::bind(setup.model.clone(), runs, &setup.fit_settings()?, progress).map_err(locate)?;
        let setup_s = self.reading_s + started.elapsed().as_secs_f64();

        let search = keys.search()?;
        let request = Request { search, profile: keys.profile, series: self.series };
        let fit = inference::fit(&mut binding, request, progress).map_err(locate)?;
        let validation = match unseen.map(|run| inference::validate(&binding, &fit, run, request, progress)) {
            Some(Err(error)) if error.kind == ErrorKind::Input => return Err(locate(error)),
            other => other,
        };
        setup.study.keys.hold = Some(binding.settings.hold);
        Ok(Fitted { setup, setup_s: setup_s + fit.compile_s, fit, validation, digests })
    }
}
