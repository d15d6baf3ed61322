//! What speaks against a track.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(tag = "code", rename_all = "kebab-case")]
pub enum TrackNotice {
    ShortBaseline {
        rows: usize,
    },
    NothingToTrack,
    NoEstimatesYet,
    /// `share` is of the rows.
    OftenUnsolved {
        share: f64,
    },
    OftenSpikes {
        share: f64,
    },
    TrackNotDetermined {
        parameter: String,
    },
    StaleTrack {
        when: String,
    },
    SensorJumped {
        output: String,
        when: String,
    },
    SensorStuck {
        sensor: String,
        when: String,
        left_out: bool,
    },
    Misfit,
}
