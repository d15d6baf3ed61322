//! What a fit, a validation and a simulation hand over: plain values, in the model's units and on its clock.

use crate::base::Notice;
use crate::problem::{Noise, Origin};
use crate::search::{Iterate, Minimum};

/// The end of its range at which an estimate lies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bound {
    Lower,
    Upper,
}

/// How far the data settle a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    /// It does not depend on any unknown: a known initial state.
    Known,
    Determined,
    /// It has a value and an interval, but the interval is wider than the value.
    Weak,
    /// Other values fit exactly as well. It has no interval.
    Undetermined,
}

/// A parameter or an initial state, and how sure it is.
#[derive(Clone, Debug)]
pub struct Estimate {
    /// The model's name for it: `k`, or `x` for the initial value of x.
    pub name: String,
    pub description: String,
    pub unit: Option<String>,
    pub value: f64,
    /// Where the search started. `None` for an initial state that is known, or that follows from the unknowns.
    pub guess: Option<f64>,
    /// The 95% interval, within the bounds.
    pub interval: Option<[f64; 2]>,
    /// Allows for correlated and uneven residuals, and for few data: the interval is 1.96 of these on either side,
    /// or less on the side that a bias from noisy inputs rules out.
    pub std_error: Option<f64>,
    /// The classical standard error, which takes the residuals as independent.
    pub std_error_independent: Option<f64>,
    /// The 95% profile-likelihood interval, if asked for. An end that the data do not set is the bound, or infinite.
    pub profile: Option<[f64; 2]>,
    pub at_bound: Option<Bound>,
    pub standing: Standing,
}

/// A function of undetermined or weak unknowns that the data do determine.
#[derive(Clone, Debug)]
pub struct Combination {
    /// Such as `h*A`, `k3/k2^0.5` or `a + b`.
    pub formula: String,
    pub value: f64,
    pub std_error: Option<f64>,
}

/// How well the model follows one output.
#[derive(Clone, Debug)]
pub struct OutputFit {
    pub name: String,
    pub description: String,
    pub unit: Option<String>,
    /// The measurements that count.
    pub count: usize,
    pub rmse: f64,
    pub noise: Noise,
    /// The noise's standard deviation, given or estimated; where [`Noise::is_share`], as a share of the reading.
    /// `None` if the unknowns leave no data over to estimate it.
    pub noise_sd: Option<f64>,
    /// 1 − (sum of squared residuals)/(sum of squares about the mean). `None` if the data do not vary.
    pub explained: Option<f64>,
}

/// A variable at each row of a record. Every list but `values` may be empty.
#[derive(Clone, Debug, Default)]
pub struct Trace {
    pub name: String,
    pub description: String,
    pub unit: Option<String>,
    /// What the model gives, or for an input what it was given. A constant input has a single value.
    pub values: Vec<f64>,
    /// The measurements that count; NaN in other rows.
    pub measured: Vec<f64>,
    /// The row and the reading of each measurement that was left out.
    pub left_out: Vec<(usize, f64)>,
    /// Half the width of the 95% band for the model's value. Infinite where the fit does not determine it.
    pub confidence: Vec<f64>,
    /// Half the width of the 95% band for a new measurement, noise included.
    pub prediction: Vec<f64>,
    /// Under process noise, each measurement less what the readings before it foretold; NaN in other rows. `values` is
    /// then what all the readings say.
    pub one_step: Vec<f64>,
    /// Of the standardised residuals or one-step errors, at lags of 0, 1, 2, ... measurements.
    pub autocorrelation: Vec<f64>,
}

/// One record, with the model's run through it.
#[derive(Clone, Debug, Default)]
pub struct Series {
    pub times: Vec<f64>,
    pub inputs: Vec<Trace>,
    pub outputs: Vec<Trace>,
    /// Of a fit: the variables that are shown without being measured. They are those of `outputs` in the study, the states
    /// with process noise, and the unmeasured inputs.
    pub variables: Vec<Trace>,
}

/// What belongs to one experiment alone.
#[derive(Clone, Debug)]
pub struct ExperimentFit {
    /// Its file and how it was read. `left_out` includes what the fit left out.
    pub origin: Origin,
    /// The parameters that are estimated for this experiment alone.
    pub parameters: Vec<Estimate>,
    /// The parameters that are computed from estimates, where they differ between the experiments.
    pub derived: Vec<Estimate>,
    /// Every state.
    pub initial_state: Vec<Estimate>,
    /// The outputs that it measures, if asked for.
    pub series: Option<Series>,
}

/// The noise of one output, as a later simulation needs it.
#[derive(Clone, Debug, serde::Deserialize, serde::Serialize)]
pub struct Scatter {
    pub name: String,
    /// Widened by Student's t over 1.96 where it was estimated.
    pub sd: f64,
    /// Whether `sd` is a share of the reading.
    pub relative: bool,
    /// What is added to such a share.
    #[serde(default)]
    pub floor: f64,
    /// The variable that gives the standard deviation in each row, if one does. `sd` is then its root mean square.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub variable: Option<String>,
}

/// What a later simulation needs of a fit to draw its bands. Every number is finite, so it can be stored as JSON.
#[derive(Clone, Debug, Default, serde::Deserialize, serde::Serialize)]
pub struct Covariance {
    /// The shared parameters. The model that is simulated must have them among its free parameters.
    pub parameters: Vec<String>,
    /// The open states, if there was just one experiment.
    pub states: Vec<String>,
    /// Over `parameters`, then `states`. It allows for correlated residuals.
    pub matrix: Vec<Vec<f64>>,
    /// Directions in which the same unknowns can move without changing the fit.
    pub undetermined: Vec<Vec<f64>>,
    pub noise: Vec<Scatter>,
}

/// Everything that a fit found.
#[derive(Clone, Debug)]
pub struct Fit {
    /// A minimum was reached. It says nothing of how good the fit is: see `warnings`.
    pub converged: bool,
    /// Why it did not converge, and what would help.
    pub failure: Option<String>,
    /// The verdict, gravest first.
    pub warnings: Vec<Notice>,
    pub iterations: usize,
    /// How the optimum was found, in plain words.
    pub route: String,
    /// Whether errors grow so fast in the model that the record had to be cut into segments.
    pub unstable: bool,
    /// The parameters that the experiments share.
    pub parameters: Vec<Estimate>,
    /// The parameters that are computed from those, and are the same in every experiment.
    pub derived: Vec<Estimate>,
    /// For each state that has it, the intensity: in the state's unit over the root of the unit of time.
    pub process_noise: Vec<Estimate>,
    pub experiments: Vec<ExperimentFit>,
    pub outputs: Vec<OutputFit>,
    /// The measurements that count.
    pub count: usize,
    /// Those of them that are only a limit.
    pub censored: usize,
    /// The others, less the unknowns and the inputs that are estimated row by row; or 0.
    pub degrees_of_freedom: usize,
    /// Unweighted, over all outputs.
    pub sse: f64,
    /// Of the study's noise and loss, without the priors. `None` if the fit is exact, or leaves no data to tell the noise.
    pub log_likelihood: Option<f64>,
    /// These two count the estimated variances among the unknowns.
    pub aic: Option<f64>,
    pub bic: Option<f64>,
    /// The name of every unknown (`k`, `x(0)`, `x(0) in run-2.csv`), in the order of `values`, `correlations`,
    /// `path` and `other_minima`.
    pub unknowns: Vec<String>,
    pub values: Vec<f64>,
    /// The classical ones. NaN for an undetermined unknown. With very many experiments, only the shared unknowns have them.
    pub correlations: Vec<Vec<f64>>,
    /// Some of `unknowns`.
    pub undetermined: Vec<String>,
    pub weak: Vec<String>,
    pub combinations: Vec<Combination>,
    /// `None` if only one descent was asked for.
    pub search: Option<crate::search::Evidence>,
    pub other_minima: Vec<Minimum>,
    /// The iterates of the attempt that won, its start first.
    pub path: Vec<Iterate>,
    /// Empty but for the textbook method.
    pub trajectories: Vec<crate::search::Trajectories>,
    /// `None` if the unknowns leave no data over to estimate the noise.
    pub covariance: Option<Covariance>,
    /// The wall time to reach the optimum, without the intervals.
    pub solve_s: f64,
    /// The seconds that differentiating and compiling the model took before it.
    pub compile_s: f64,
    /// The cost of the search, in counts that do not depend on the machine.
    pub work: crate::problem::Work,
}

/// The fitted model on a record that the fit has not seen.
#[derive(Clone, Debug)]
pub struct Validation {
    /// Its open initial values are estimated again.
    pub experiment: ExperimentFit,
    pub outputs: Vec<OutputFit>,
    pub warnings: Vec<Notice>,
}

/// One run of a model.
#[derive(Clone, Debug)]
pub struct Simulation {
    pub origin: Origin,
    /// Its `outputs` are the model's, or every variable if none is declared `output`.
    pub series: Series,
    /// Assertions and ranges that the run breaks.
    pub warnings: Vec<Notice>,
}
