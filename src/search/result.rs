//! The search for the optimum: what it is asked and what it hands over.

use crate::linalg::BlockQr;
use crate::problem::{Level, Linearisation, Observed, Point, Reading, Score};

/// How the optimum is looked for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Deserialize, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Method {
    /// As many attempts as the problem needs.
    #[default]
    Auto,
    /// Plain Bellman-Kalaba iterations, for teaching.
    Textbook,
    /// One descent from the guesses, which are known to be good: for monitoring.
    #[serde(skip)]
    Local,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Search {
    pub method: Method,
    /// Ask for ten times the evidence, and spend up to ten times as much on it.
    pub thorough: bool,
    /// Leave out lone gross outliers among the measurements.
    pub screen: bool,
    /// Stay at the accuracy of the search, or of the optimum that is refitted. That serves to judge the data, and gives
    /// no answer.
    pub draft: bool,
    /// The textbook method stops after so many, if it has not converged by then.
    pub iterations: Option<usize>,
}

/// A point on the way to the optimum.
#[derive(Clone, Debug)]
pub struct Iterate {
    pub values: Vec<f64>,
    /// The unweighted sum of squares.
    pub sse: f64,
}

/// A state or an output along the first experiment, as each of the first iterates of the textbook method has it.
#[derive(Clone, Debug)]
pub struct Trajectories {
    pub name: String,
    pub unit: Option<String>,
    /// `iterates[iteration][row]`, the start first.
    pub iterates: Vec<Vec<f64>>,
}

/// Another minimum that is nearly as good.
#[derive(Clone, Debug)]
pub struct Minimum {
    pub values: Vec<f64>,
    /// Its weighted sum of squares over that of the optimum.
    pub cost_ratio: f64,
}

/// What speaks for the best point being the best.
#[derive(Clone, Debug, Default)]
pub struct Evidence {
    pub attempts: usize,
    /// The independent starts that reached it.
    pub agreeing: usize,
    pub distinct_minima: usize,
    /// As many agreed as the grounds for doubt called for.
    pub confirmed: bool,
    /// How far the log-likelihood of each attempt that came to an end fell short of the best, in ascending order.
    pub losses: Vec<f64>,
}

/// The best point that was found.
#[derive(Clone, Debug)]
pub struct Optimum {
    /// A value that ended on a bound equals it exactly.
    pub point: Point,
    /// The accuracy that proved enough there, unless this is a draft.
    pub level: Level,
    pub draft: bool,
    /// These two are from before a last step too slight to need a run.
    pub score: Score,
    pub qr: BlockQr,
    /// Why it is not a minimum and what would help, or `None` if the search converged.
    pub failure: Option<String>,
    pub iterations: usize,
    /// The iterates of the attempt that won, its start first.
    pub path: Vec<Iterate>,
    pub trajectories: Vec<Trajectories>,
    /// How it was found, in plain words.
    pub route: String,
    /// `None` if only one descent was asked for.
    pub evidence: Option<Evidence>,
    pub other_minima: Vec<Minimum>,
    /// The model's ties that the point lies on.
    pub on_ties: Vec<usize>,
    /// They are still in the problem's `measured`, but took no part in the fit.
    pub outliers: Vec<Reading>,
    /// The problem's outputs along each experiment.
    pub outputs: Vec<Linearisation>,
    /// The expressions that the model was compiled to watch: `watched[experiment][expression][row]`.
    pub watched: Vec<Vec<Vec<f64>>>,
}

impl Optimum {
    /// One that says nothing yet of the search around it.
    pub(super) fn new(
        (point, level): (Point, Level),
        score: Score,
        qr: BlockQr,
        failure: Option<String>,
        path: Vec<Iterate>,
        series: Vec<Observed>,
    ) -> Self {
        let (outputs, watched) = series.into_iter().map(|series| (series.outputs, series.watched)).unzip();
        Self {
            point,
            level,
            draft: false,
            score,
            qr,
            failure,
            iterations: path.len().saturating_sub(1),
            path,
            trajectories: Vec::new(),
            route: "by single shooting from the guess".into(),
            evidence: None,
            other_minima: Vec::new(),
            on_ties: Vec::new(),
            outliers: Vec::new(),
            outputs,
            watched,
        }
    }

    /// This optimum for inputs that differ in a few rows, where its solution is still a good guess.
    pub fn without_series(&self) -> Self {
        Self { outputs: Vec::new(), watched: Vec::new(), ..self.clone() }
    }

    /// This optimum without the model's solution, for inputs that differ throughout.
    pub fn unsolved(&self) -> Self {
        Self { point: Point { warm_start: Default::default(), ..self.point.clone() }, ..self.without_series() }
    }

    /// `refit`, with the story of the search that led to this one.
    pub(super) fn followed_by(self, refit: Self) -> Self {
        let Self { iterations, mut path, trajectories, route, evidence, other_minima, .. } = self;
        path.extend(refit.path.iter().skip(1).cloned());
        Self { iterations: iterations + refit.iterations, path, trajectories, route, evidence, other_minima, ..refit }
    }
}
