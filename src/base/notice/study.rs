//! What a study takes for granted, or could not do.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(tag = "code", rename_all = "kebab-case")]
pub enum StudyNotice {
    /// `gain` is in the log-likelihood.
    HoldPrevious {
        inputs: Vec<String>,
        gain: f64,
    },
    ValidationFailed {
        cause: String,
    },
    /// These were estimated for single files, and this record is none of them.
    OwnValuesMissing {
        parameters: Vec<String>,
    },
    NoiseUnused {
        names: Vec<String>,
    },
    EarlierNotConverged {
        fit: String,
    },
}
