//! What is wrong with the fitted outputs and with the estimates.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(tag = "code", rename_all = "kebab-case")]
pub enum FitNotice {
    PoorFit {
        outputs: Vec<Share>,
    },
    MostlyNoise {
        outputs: Vec<Share>,
    },
    FlatReadings {
        outputs: Vec<String>,
    },
    PatternedResiduals {
        outputs: Vec<Share>,
    },
    AboveStatedNoise {
        output: String,
        unit: Option<String>,
        rmse: f64,
        sd: f64,
    },
    /// `combinations` are the formulas that are determined, with their values.
    NotDetermined {
        unknowns: Vec<String>,
        combinations: Vec<(String, f64)>,
    },
    WeaklyDetermined {
        parameters: Vec<String>,
    },
    /// Each estimate is a name, a value and a unit.
    AtBound {
        upper: bool,
        estimates: Vec<(String, f64, Option<String>)>,
    },
    /// Each input has its noise, and each parameter the bias that this leaves: a name, a size and a unit.
    NoisyInputs {
        inputs: Vec<(String, f64, Option<String>)>,
        biases: Vec<(String, f64, Option<String>)>,
    },
    /// The bias that straight lines between the readings of curved inputs leave in each parameter.
    CurvedInputs {
        biases: Vec<(String, f64, Option<String>)>,
    },
    /// The same for inputs that move in steps, if they are held between readings, which the data cannot tell.
    HoldUnknown {
        biases: Vec<(String, f64, Option<String>)>,
    },
    /// So many readings sit at the highest or the lowest value of an output, and count as beyond it.
    Clipped {
        output: String,
        unit: Option<String>,
        limit: f64,
        upper: bool,
        count: usize,
    },
    /// In so many of all rows, the filter's linearisation does not hold over the states' uncertainty.
    FilterTooCoarse {
        rows: usize,
        all: usize,
    },
    PriorContradicted {
        unknowns: Vec<String>,
    },
    NoiseUnknown {
        measurements: usize,
        unknowns: usize,
    },
}

/// The share of an output's variance that the model explains.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Share {
    pub output: String,
    pub explained: f64,
}
