//! What speaks against a track.

use crate::base::notice::TrackNotice::{self, *};
use crate::base::number::count;

pub(super) fn words(notice: &TrackNotice) -> String {
    match notice {
        ShortBaseline { rows } => format!(
            "the baseline is short: it has {} with measurements, too few to know the plant's usual scatter",
            count(*rows, "row")
        ),
        NothingToTrack => "the data end within the baseline, so there is nothing to track yet".into(),
        NoEstimatesYet => "the rows ended before the first fit, so there are no estimates yet".into(),
        OftenUnsolved { share } => format!("the model cannot be solved in {:.0}% of the rows", 100.0 * share),
        OftenSpikes { share } => format!("a reading is grossly off in {:.0}% of the rows", 100.0 * share),
        TrackNotDetermined { parameter } => format!("the data do not determine `{parameter}`"),
        StaleTrack { when } => format!("no row after {when} can be used, so the last estimates are from then"),
        SensorJumped { output, when } => format!(
            "`{output}` jumped at about {when} as no tracked parameter makes it, so that is put down to its sensor"
        ),
        SensorStuck { sensor, when, left_out: false } => {
            format!(
                "`{sensor}` has read the same since {when}; if its sensor is stuck, the tracks are wrong from then on"
            )
        }
        SensorStuck { sensor, when, .. } => format!(
            "the sensor of `{sensor}` has been stuck since {when}; its readings are now left out, but the first of \
             them may have moved the tracks"
        ),
        Misfit => {
            "the readings have drifted from the model as no tracked parameter makes them, so the bands are wide: \
                   `greyfit diagnose` can name a faulty sensor"
                .into()
        }
    }
}
