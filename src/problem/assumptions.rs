//! What a study says of its errors, beyond the noise on each output.

use super::Target;

/// What is believed of an unknown before the data are seen.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Prior {
    Normal {
        mean: f64,
        sd: f64,
    },
    /// One standard deviation multiplies or divides by `factor`.
    LogNormal {
        median: f64,
        factor: f64,
    },
}

impl Prior {
    /// Its whitened residual at a value, and the slope of that.
    pub fn row(self, value: f64) -> (f64, f64) {
        match self {
            Self::Normal { mean, sd } => ((value - mean) / sd, sd.recip()),
            Self::LogNormal { median, factor } => {
                let (logarithm, slope) = super::likelihood::log_ratio(value, median);
                (logarithm / factor.ln(), slope / factor.ln())
            }
        }
    }
}

/// White noise on some states. Its variances, and those of the readings that it has to be told from, are parameters
/// that have been added to the model's own.
#[derive(Clone, Debug)]
pub struct ProcessNoise {
    /// The place of the first such parameter.
    pub first: usize,
    /// Each state, and the parameter that is the variance which it gains in a unit of time.
    pub intensities: Vec<(usize, usize)>,
    /// For each output whose noise is not stated, the parameter that is its s².
    pub levels: Vec<Option<usize>>,
}

/// An input of a static model that is estimated in each row.
#[derive(Clone, Copy, Debug)]
pub struct Unmeasured {
    pub input: usize,
    /// A parameter of value 0 that has been added to it in every equation, so that there are sensitivities to it.
    pub parameter: usize,
}

#[derive(Clone, Debug, Default)]
pub struct Assumptions {
    /// Each holds for every unknown with that target.
    pub priors: Vec<(Target, Prior)>,
    /// Large residuals count by their size, and not by its square.
    pub huber: bool,
    /// The inputs whose noise is stated, each with its standard deviation.
    pub input_noise: Vec<(usize, f64)>,
    pub process_noise: Option<ProcessNoise>,
    pub unmeasured: Vec<Unmeasured>,
}

impl Assumptions {
    pub fn prior(&self, target: Target) -> Option<Prior> {
        self.priors.iter().find(|prior| prior.0 == target).map(|prior| prior.1)
    }

    /// Whether the readings steer the model's run, which a simulation cannot repeat.
    pub fn follows_readings(&self) -> bool {
        self.process_noise.is_some() || !self.unmeasured.is_empty()
    }

    /// Whether an unknown is the variance of some state's process noise.
    pub fn is_intensity(&self, target: Target) -> bool {
        self.process_noise.iter().flat_map(|noise| &noise.intensities).any(|own| Target::Parameter(own.1) == target)
    }

    /// Whether an unknown is a variance, and no part of the model.
    pub fn is_variance(&self, target: Target) -> bool {
        matches!((target, &self.process_noise), (Target::Parameter(j), Some(noise)) if j >= noise.first)
    }
}
