//! What a study takes for granted, or could not do.

use crate::base::notice::StudyNotice::{self, *};
use crate::base::words::names;

pub(super) fn words(notice: &StudyNotice) -> String {
    match notice {
        HoldPrevious { inputs, gain } => format!(
            "`hold` is taken as \"previous\": there are steps in {}, and that makes the log-likelihood {gain:.0} higher \
             than \"linear\" does",
            names(inputs)
        ),
        ValidationFailed { cause } => format!("the validation failed: {cause}"),
        OwnValuesMissing { parameters } => {
            format!("what was estimated for single files has the model's own value here: {}", names(parameters))
        }
        NoiseUnused { names: unused } => format!(
            "no column measures {}, so its `noise` is not used; a disturbance of a state is `process_noise`",
            names(unused)
        ),
        EarlierNotConverged { fit } => format!("the fit in {fit} did not converge"),
    }
}
