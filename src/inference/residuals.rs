//! What the residuals at an optimum say of each output: its fit, its noise and its likelihood.

use std::f64::consts::SQRT_2;

use super::OutputFit;
use super::uncertainty::{Block, Prior, Readings, Z95, student};
use crate::problem::{Binding, Evaluator, Likelihood, Linearisation, Loss, Noise, Problem, Reading, Score, Whitened};
use crate::search::Optimum;

/// No output is taken to be more than this many times as precise as the worst, each against its own variation.
/// One that is fitted exactly would otherwise hide all that the others determine.
const WIDEST_PRECISION: f64 = 1e5;
/// An output with this many more measurements than there are unknowns has shown its noise.
const SPARE_MEASUREMENTS: usize = 3;
/// Above this share explained, the residuals are the integrator's error, or the rounding of simulated data.
const EXACT: f64 = 1.0 - 1e-8;
/// Residuals whose correlation with the next is above this follow a pattern.
const PATTERN: f64 = 0.7;
/// Chance keeps that correlation within so many standard errors.
const CHANCE: f64 = 3.0;

/// Sums over the measurements of one output.
#[derive(Clone, Debug, Default)]
pub(super) struct Tally {
    pub count: usize,
    pub sse: f64,
    /// The data's sum of squares about their mean.
    variation: f64,
    mean: f64,
    /// The readings that are more than a limit. Of their standardised residuals: the sum of squares, that of the products
    /// of successive ones, and that of the loss's curvature.
    pub valued: usize,
    standardised: f64,
    lagged: f64,
    curvature: f64,
    /// The sum of their variances, where those are stated.
    variances: f64,
}

impl Tally {
    pub fn explained(&self) -> Option<f64> {
        let rounding = self.count as f64 * (4.0 * f64::EPSILON * self.mean).powi(2);
        (self.variation > rounding).then(|| 1.0 - self.sse / self.variation)
    }

    /// The correlation of each residual with the next.
    fn autocorrelation(&self) -> f64 {
        if self.standardised > 0.0 { self.lagged / self.standardised } else { 0.0 }
    }

    pub fn is_white(&self) -> bool {
        self.autocorrelation().abs() < CHANCE / (self.count as f64).sqrt()
    }

    pub fn has_pattern(&self) -> bool {
        self.explained().is_some_and(|share| share < EXACT) && !self.is_white() && self.autocorrelation() > PATTERN
    }

    /// The root mean square of the residuals, in standard deviations of their noise.
    pub fn excess(&self) -> f64 {
        (self.standardised / self.valued as f64).sqrt()
    }

    /// The root mean square of the stated standard deviations.
    pub fn stated(&self) -> f64 {
        (self.variances / self.valued as f64).sqrt()
    }

    /// The size of the data's variation or, failing that, of the data.
    pub fn scale(&self) -> f64 {
        let spread = self.explained().map_or(self.mean.abs(), |_| (self.variation / self.count as f64).sqrt());
        if spread > 0.0 { spread } else { 1.0 }
    }
}

pub(super) struct Residuals<'a> {
    pub evaluator: &'a Evaluator<'a>,
    problem: &'a Problem,
    likelihood: &'a Likelihood<'a>,
    values: &'a [f64],
    fitted: &'a [Linearisation],
    score: Score,
    pub tallies: Vec<Tally>,
    /// Of all measurements.
    pub count: usize,
    /// Those that have a value, less all that is estimated from them; or 0.
    pub freedom: usize,
}

impl<'a> Residuals<'a> {
    pub fn new(evaluator: &'a Evaluator, optimum: &'a Optimum) -> Self {
        let (Evaluator { problem, likelihood, .. }, fitted) = (evaluator, &optimum.outputs[..]);
        let (values, score, tallies) = (&optimum.point.values[..], likelihood.score_of(fitted), Vec::new());
        let mut residuals =
            Self { evaluator, problem, likelihood, values, fitted, score, tallies, count: 0, freedom: 0 };
        residuals.tallies = (0..problem.outputs.len()).map(|output| residuals.tally(output)).collect();
        residuals.count = residuals.tallies.iter().map(|tally| tally.count).sum();
        residuals.freedom = residuals.valued().saturating_sub(problem.unknowns.len() + residuals.spent_on_inputs());
        residuals
    }

    pub fn valued(&self) -> usize {
        self.tallies.iter().map(|tally| tally.valued).sum()
    }

    /// The readings that go to estimate unmeasured inputs row by row.
    fn spent_on_inputs(&self) -> usize {
        let inputs = self.problem.assumptions.unmeasured.len();
        let experiment = |own: &crate::problem::Experiment| {
            let read = |row: usize| own.measured.iter().filter(|own| own.get(row).is_some_and(|y| !y.is_nan())).count();
            (0..own.drive.times.len()).map(|row| read(row).min(inputs)).sum::<usize>()
        };
        if inputs == 0 { 0 } else { self.problem.experiments.iter().map(experiment).sum() }
    }

    /// The place and the value of each reading of an output in an experiment.
    fn readings(&self, experiment: usize, output: usize) -> impl Iterator<Item = (Reading, f64)> {
        let rows = self.likelihood.readings(experiment, output).iter().enumerate().filter(|(_, y)| !y.is_nan());
        rows.map(move |(row, &measured)| (Reading { experiment, output, row }, measured))
    }

    fn standardise(&self, at: Reading, measured: f64) -> Whitened {
        self.likelihood.standardise(&self.score, &self.fitted[at.experiment], at, measured)
    }

    /// The standardised residuals of the readings that have a value.
    pub fn standardised(&self, experiment: usize, output: usize) -> impl Iterator<Item = f64> {
        let all = self.readings(experiment, output).map(|(at, measured)| self.standardise(at, measured));
        all.filter(Whitened::has_value).map(|whitened| whitened.residual)
    }

    fn tally(&self, output: usize) -> Tally {
        let all = || (0..self.fitted.len()).flat_map(|e| self.readings(e, output));
        let first = all().next().map_or(0.0, |reading| reading.1);
        let (count, sum) = all().fold((0, 0.0), |(count, sum), (_, y)| (count + 1, sum + (y - first)));
        let (mean, sse) = (first + sum / count.max(1) as f64, self.score.tallies[output].squares);
        let mut tally = Tally { count, mean, sse, ..Tally::default() };
        for e in 0..self.fitted.len() {
            let mut last = 0.0;
            for (at, measured) in self.readings(e, output) {
                tally.variation += (measured - mean).powi(2);
                let whitened = self.standardise(at, measured);
                if whitened.has_value() {
                    let cost = whitened.loss.at(whitened.residual);
                    tally.valued += 1;
                    tally.standardised += cost.gradient * cost.gradient;
                    tally.lagged += cost.gradient * std::mem::replace(&mut last, cost.gradient);
                    tally.curvature += cost.curvature;
                    tally.variances += whitened.gain().powi(-2);
                }
            }
        }
        tally
    }

    /// The outputs that have a measurement that counts.
    pub fn measured(&self) -> impl Iterator<Item = usize> + Clone {
        (0..self.tallies.len()).filter(|&output| self.tallies[output].count > 0)
    }

    /// Whether the size of an output's noise is taken from its residuals, and not stated or among the unknowns.
    pub fn is_estimated(&self, output: usize) -> bool {
        !self.problem.outputs[output].noise.is_stated() && self.problem.assumptions.process_noise.is_none()
    }

    /// How many variances are estimated besides the unknowns.
    pub fn variances(&self) -> usize {
        let groups = self.measured().filter(|&o| self.is_estimated(o)).map(|o| self.likelihood.group(o));
        groups.collect::<std::collections::BTreeSet<_>>().len()
    }

    /// Whether the size of the noise is given, or can be estimated.
    pub fn knows_noise(&self) -> bool {
        self.freedom > 0 || self.variances() == 0
    }

    /// The factor by which the degrees of freedom raise a standard deviation of greatest likelihood.
    fn unbiased(&self) -> f64 {
        (self.valued() as f64 / self.freedom as f64).sqrt()
    }

    /// An output's s, with the degrees of freedom allowed for.
    pub fn scale(&self, output: usize) -> f64 {
        if self.is_estimated(output) { self.unbiased() / self.score.weights[output].sqrt() } else { 1.0 }
    }

    /// The noise's standard deviation or its share of the reading. Where it is stated and varies, the root mean square.
    pub fn noise_sd(&self, output: usize) -> Option<f64> {
        let (tally, level) = (&self.tallies[output], self.likelihood.level(output));
        let variance = self.problem.assumptions.process_noise.as_ref().and_then(|noise| noise.levels[output]);
        let variance = variance.map(|j| self.evaluator.settings[0].at(self.problem, self.values).parameters[j]);
        let sd = match (self.problem.outputs[output].noise, variance) {
            (Noise::Known(sd), _) => sd,
            (_, Some(variance)) => level * variance.sqrt(),
            (noise, _) if noise.is_stated() => (tally.variances / tally.valued as f64).sqrt(),
            _ => level * self.scale(output),
        };
        sd.is_finite().then_some(sd)
    }

    /// The degrees of freedom behind the estimate of an output's noise.
    pub fn freedom_of(&self, output: usize) -> f64 {
        let pooled = self.measured().filter(|&o| self.likelihood.group(o) == self.likelihood.group(output));
        (pooled.map(|o| self.tallies[o].valued).sum::<usize>() * self.freedom) as f64 / self.valued().max(1) as f64
    }

    pub fn log_likelihood(&self) -> Option<f64> {
        let exact = self.variances() > 0 && self.tallies.iter().all(|tally| tally.sse == 0.0);
        (self.knows_noise() && !exact).then_some(-0.5 * self.score.deviance)
    }

    pub fn outputs(&self) -> Vec<OutputFit> {
        let output = |o: usize| {
            let (output, tally) = (&self.problem.outputs[o], &self.tallies[o]);
            let quantity = &self.problem.model.variables[output.variable].quantity;
            OutputFit {
                name: quantity.name.clone(),
                description: quantity.description.clone(),
                unit: quantity.unit.clone(),
                count: tally.count,
                rmse: (tally.sse / tally.count as f64).sqrt(),
                noise: output.noise,
                noise_sd: self.noise_sd(o),
                explained: tally.explained(),
            }
        };
        self.measured().map(output).collect()
    }

    /// What each output's standardised residuals are divided by, and what to believe of their variance then if they
    /// cannot tell.
    fn levels(&self) -> Vec<(f64, Prior)> {
        let unit = |o: usize| if self.problem.outputs[o].noise.is_share() { 1.0 } else { self.tallies[o].scale() };
        let worst = self.measured().filter_map(|o| Some(self.noise_sd(o)? / unit(o))).fold(0.0, f64::max);
        let level = |o: usize| {
            let likeliest = self.likelihood.level(o) / self.score.weights[o].sqrt();
            let doubted = |freedom: f64| Prior { known: false, variance: (student(freedom) / Z95).powi(2) };
            let mut members = self.measured().filter(|&other| self.likelihood.group(other) == self.likelihood.group(o));
            match self.noise_sd(o) {
                _ if !self.knows_noise() => (unit(o) / likeliest, doubted(1.0)),
                _ if !self.is_estimated(o) => (1.0, Prior { known: true, variance: 1.0 }),
                Some(sd) if members.any(|other| other != o) => (sd / likeliest, doubted(self.freedom_of(o))),
                sd => {
                    let sd = sd.unwrap_or(0.0).max(worst * unit(o) / WIDEST_PRECISION);
                    let mut prior = doubted(self.freedom_of(o));
                    // The fit may have taken all its noise, so it is trusted no more than the worst of the others.
                    if self.tallies[o].valued < self.problem.unknowns.len() + SPARE_MEASUREMENTS {
                        prior.variance *= (worst * unit(o) / sd).powi(2).max(1.0);
                    }
                    (sd / likeliest, prior)
                }
            }
        };
        (0..self.tallies.len()).map(level).collect()
    }

    /// The weighted residuals and slopes of each experiment, and the prior of each output.
    pub fn weighted(&self, binding: &Binding) -> (Vec<Block<'a>>, Vec<Prior>) {
        let (levels, priors): (Vec<f64>, Vec<Prior>) = self.levels().into_iter().unzip();
        // Rows without times have an order too if the residuals show one.
        let patterned = self.tallies.iter().any(Tally::has_pattern);
        let block = |(e, fitted): (usize, &'a Linearisation)| {
            let mut exact = Vec::new();
            let outputs = levels.iter().enumerate().map(|(o, &level)| self.weigh(e, o, level, &mut exact)).collect();
            Block { columns: &fitted.columns, ordered: patterned || binding.logs[e].origin.timed, outputs, exact }
        };
        let mut blocks: Vec<Block> = self.fitted.iter().enumerate().map(block).collect();
        for (unknown, (residual, slope)) in self.evaluator.priors(self.values) {
            let own = self.problem.unknowns[unknown].experiment;
            let Some(block) = blocks[own.unwrap_or(0)..].iter_mut().find(|block| block.columns.contains(&unknown))
            else {
                continue;
            };
            block
                .exact
                .extend(block.columns.iter().map(|&j| if j == unknown { slope } else { 0.0 }).chain([-residual]));
        }
        (blocks, priors)
    }

    /// The readings of one output that have a value. What limits and standard deviations tell is added to `exact`.
    fn weigh(&self, e: usize, output: usize, level: f64, exact: &mut Vec<f64>) -> Readings<'a> {
        let (fitted, rows) = (&self.fitted[e], self.likelihood.readings(e, output).len());
        let (mut weights, mut residuals) = (vec![0.0; rows], vec![0.0; rows]);
        let mut curvatures = vec![0.0; if self.problem.assumptions.huber { rows } else { 0 }];
        let slopes = |expression: usize, row: usize| {
            &fitted.slopes[expression][row * fitted.columns.len()..][..fitted.columns.len()]
        };
        // Huber's estimate is as precise as least squares would be on residuals of ψ over the mean of ψ′ (Huber, 1973).
        let curvature = self.tallies[output].curvature.max(1.0) / self.tallies[output].valued.max(1) as f64;
        for (at, measured) in self.readings(e, output) {
            let whitened = self.standardise(at, measured);
            let (z, gain) = (whitened.residual, whitened.gain() / level);
            if !(z * gain).is_finite() {
                continue;
            }
            if let Loss::Censored(_) = whitened.loss {
                let (residual, weight) = whitened.loss.row(z);
                exact.extend(
                    slopes(output, at.row).iter().map(|slope| weight * gain * slope).chain([-residual / level]),
                );
                continue;
            }
            let psi = whitened.loss.at(z).gradient;
            (weights[at.row], residuals[at.row]) = (gain, -psi / curvature / level);
            curvatures.get_mut(at.row).into_iter().for_each(|own| *own = whitened.loss.rounded_curvature(z));
            if let Some(factor) = self.likelihood.factor(output) {
                let weight = SQRT_2 / fitted.values[factor][at.row];
                exact.extend(
                    slopes(factor, at.row).iter().map(|slope| weight * slope).chain([(z * psi - 1.0) / SQRT_2]),
                );
            }
        }
        let mean = curvatures.iter().sum::<f64>() / weights.iter().filter(|&&weight| weight > 0.0).count() as f64;
        curvatures.iter_mut().filter(|_| mean > 0.0).for_each(|own| *own /= mean);
        Readings { weights, residuals, slopes: &fitted.slopes[output], curvatures }
    }
}
