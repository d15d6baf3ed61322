//! What is wrong with the data, and what became of them.

use serde::{Deserialize, Serialize};

use super::Excursion;

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(tag = "code", rename_all = "kebab-case")]
pub enum DataNotice {
    InputOutOfRange(Excursion),
    SettlingUnknown {
        cause: String,
    },
    MostLeftOut {
        dropped: usize,
        all: usize,
    },
    SensorSilent {
        sensor: String,
        when: String,
    },
    NoMeasurements {
        experiments: Vec<String>,
    },
    /// The two sides of a balance, as means over the readings. `half_width` is that of their ratio's 95% interval.
    Imbalance {
        names: [String; 2],
        unit: Option<String>,
        means: [f64; 2],
        half_width: f64,
        advice: String,
    },
    /// A stream's reader passed over something.
    RowLeftOut {
        what: String,
    },
    RowsSeen {
        rows: usize,
    },
    RowAhead,
    RowLate,
    RowRepeated,
}
