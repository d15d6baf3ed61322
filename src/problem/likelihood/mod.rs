//! How a reading becomes a whitened residual, and how the residuals add up to the likelihood.
//!
//! A reading y of an output with the model's value f has Gaussian noise of standard deviation s·σ. The scale σ may
//! depend on f, on the row or on a formula (`channel`), and s is one number for a group of outputs. With r = (f − y)/σ,
//!
//! ```text
//! deviance = −2·log likelihood = Σ r²/s² + 2·log(s·σ) + log 2π
//! ```
//!
//! A censored reading, or one under Huber's loss, has another cost in place of r²/s² (`loss`). An unknown s is given its
//! best value at every point, s² = Σr²/N for squares, so the search never sees it.

mod channel;
mod loss;
mod period;
mod score;

use std::borrow::Cow;

use channel::{Channel, Scale};
pub use channel::{Whitened, log_ratio};
pub use loss::{Loss, Plain};
pub use score::{Score, Tally};

use super::summary::Summary;
use super::{Experiment, Linearisation, Noise, Problem};
use crate::data::Side;

/// An output with no more readings than this, and than there are unknowns, could be fitted exactly, which would take
/// its variance to 0.
const FEW: usize = 4;
/// The square of the share of a reading that rounding takes.
const ROUNDING: f64 = 1e-31;

/// The place of one reading in a problem.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Reading {
    pub experiment: usize,
    pub output: usize,
    pub row: usize,
}

/// Outputs that share s.
#[derive(Clone, Debug, Default)]
struct Group {
    /// Of the readings that have a value.
    count: f64,
    /// 1/s², if it is not estimated.
    known: Option<f64>,
    /// The sums, over its readings, of the squares of their spread and of their size, both whitened.
    variation: f64,
    size: f64,
}

/// The likelihood of a problem's readings.
#[derive(Clone)]
pub struct Likelihood<'a> {
    /// By experiment and output. Only a column that has lost readings is a copy.
    readings: Vec<Vec<Cow<'a, [f64]>>>,
    experiments: &'a [Experiment],
    pub summaries: Vec<Summary>,
    channels: Vec<Channel>,
    groups: Vec<Group>,
}

impl<'a> Likelihood<'a> {
    /// Of every reading but those that are `left_out`.
    pub fn new(problem: &'a Problem, left_out: &[Reading]) -> Self {
        let borrowed = |own: &'a Experiment| own.measured.iter().map(|column| column[..].into()).collect();
        let mut readings: Vec<Vec<Cow<[f64]>>> = problem.experiments.iter().map(borrowed).collect();
        left_out.iter().for_each(|at| readings[at.experiment][at.output].to_mut()[at.row] = f64::NAN);
        let summary = |output: usize| Summary::new(readings.iter().flat_map(move |own| own[output].iter().copied()));
        let summaries: Vec<Summary> = (0..problem.outputs.len()).map(summary).collect();
        let experiments = &problem.experiments[..];
        let channels = channels(problem, &summaries, |output| {
            let censored = |(e, own): (usize, &Experiment)| {
                let sides = own.remarks.get(output).map_or(&[][..], |remarks| &remarks.sides);
                sides.iter().zip(&*readings[e][output]).filter(|(side, y)| side.is_some() && !y.is_nan()).count()
            };
            summaries[output].count - experiments.iter().enumerate().map(censored).sum::<usize>() as f64
        });
        let mut groups = vec![Group::default(); channels.len()];
        for ((channel, summary), output) in channels.iter().zip(&summaries).zip(&problem.outputs) {
            let group = &mut groups[channel.group];
            // The filter's factor is the whole of s.
            let known = output.noise.is_stated() || problem.assumptions.process_noise.is_some();
            group.known = if known { Some(1.0) } else { output.held_weight };
            group.count += channel.valued;
            group.variation += summary.count * (summary.spread / channel.unit).powi(2);
            group.size += summary.count * (summary.rms / channel.unit).powi(2);
        }
        Self { readings, experiments, summaries, channels, groups }
    }

    /// A likelihood that has nearly the same minimum, for the search. Far from the data, noise that goes with the
    /// model's value makes the deviance flat, so there it goes with the reading.
    pub fn provisional(&self) -> Self {
        let mut provisional = self.clone();
        for (output, channel) in provisional.channels.iter_mut().enumerate() {
            let Scale::OfModel { floor, share } = channel.scale else { continue };
            let positive = || self.readings.iter().flat_map(|own| &*own[output]).all(|y| *y > 0.0 || y.is_nan());
            let is_relative = (floor, share) == (0.0, 1.0);
            channel.scale =
                if is_relative && positive() { Scale::Logarithmic } else { Scale::OfReading { floor, share } };
        }
        provisional
    }

    /// Whether no σ depends on the point. The deviance is then a sum of costs that only grows along a run.
    pub fn is_least_squares(&self) -> bool {
        self.channels.iter().all(|channel| !matches!(channel.scale, Scale::OfModel { .. }) && channel.factor.is_none())
    }

    /// Whether the weight of some readings against others depends on the point.
    pub fn has_shifting_weights(&self) -> bool {
        let read = || self.groups.iter().filter(|group| group.size > 0.0);
        read().count() > 1 && read().any(|group| group.known.is_none())
    }

    /// With the noise of each output known to be what `score` estimates for it under `other`.
    pub fn with_noise_of(mut self, other: &Likelihood, score: &Score) -> Self {
        for ((channel, theirs), &weight) in self.channels.iter_mut().zip(&other.channels).zip(&score.weights) {
            (channel.unit, channel.scale) = (theirs.unit, theirs.scale);
            self.groups[channel.group].known = Some(weight);
        }
        self
    }

    /// An output's reading in each row of an experiment, NaN where none counts; no rows if it has no such column.
    #[inline]
    pub fn readings(&self, experiment: usize, output: usize) -> &[f64] {
        &self.readings[experiment][output]
    }

    /// The number of readings.
    pub fn count(&self) -> f64 {
        self.summaries.iter().map(|summary| summary.count).sum()
    }

    /// The model's value less the reading, or 0 if that is a limit which the model keeps to.
    #[inline]
    pub fn difference(&self, at: Reading, measured: f64, model: f64) -> f64 {
        let difference = self.channels[at.output].difference(measured, model);
        match self.side(at) {
            None => difference,
            Some(Side::Below) => difference.max(0.0),
            Some(Side::Above) => difference.min(0.0),
        }
    }

    /// The side of its limit on which a censored reading lies.
    #[inline]
    pub fn side(&self, at: Reading) -> Option<Side> {
        *self.experiments[at.experiment].remarks.get(at.output)?.sides.get(at.row)?
    }

    /// The residual of one reading, before [`Likelihood::factor`] widens its σ.
    #[inline]
    pub fn whiten(&self, at: Reading, measured: f64, model: f64) -> Whitened {
        let remarks = self.experiments[at.experiment].remarks.get(at.output);
        self.channels[at.output].whiten(remarks, at.row, measured, model)
    }

    /// The slope of an output's residuals in an experiment, if all are [`Whitened::plain`], as they mostly are.
    pub fn constant_slope(&self, experiment: usize, output: usize) -> Option<f64> {
        let Channel { scale, loss, period, factor, unit, .. } = self.channels[output];
        let uncensored = self.experiments[experiment].remarks.get(output).is_none_or(|own| own.sides.is_empty());
        (uncensored && (scale, loss, period, factor) == (Scale::Constant, Loss::Square, None, None))
            .then(|| unit.recip())
    }

    /// The place among [`Problem::observed_expressions`] of what multiplies an output's σ.
    #[inline]
    pub fn factor(&self, output: usize) -> Option<usize> {
        self.channels[output].factor
    }

    /// The residual of one reading against a run of the model.
    pub fn whiten_in(&self, fitted: &Linearisation, at: Reading, measured: f64) -> Whitened {
        let whitened = self.whiten(at, measured, fitted.values[at.output][at.row]);
        self.factor(at.output).map_or(whitened, |factor| whitened.wider(fitted.values[factor][at.row]))
    }

    /// The same in standard deviations of its noise, at their maximum-likelihood value.
    pub fn standardise(&self, score: &Score, fitted: &Linearisation, at: Reading, measured: f64) -> Whitened {
        self.whiten_in(fitted, at, measured).wider(score.weights[at.output].sqrt().recip())
    }

    /// The slope of the logarithm of [`Whitened::gain`] by the model's value.
    pub fn gain_slope(&self, output: usize, whitened: &Whitened) -> f64 {
        if self.channels[output].scale == Scale::Logarithmic { -whitened.slope } else { -whitened.log_slope }
    }

    /// The standard deviation of an output's noise if its s is 1, or for noise that goes with the reading, its share.
    pub fn level(&self, output: usize) -> f64 {
        self.channels[output].level()
    }

    /// A number that the outputs which share their s have in common.
    pub fn group(&self, output: usize) -> usize {
        self.channels[output].group
    }

    /// The score of a point whose outputs are solved to this share of their spread.
    pub fn score(&self, tallies: Vec<Tally>, penalty: f64, resolution: f64) -> Score {
        let (mut weights, mut deviance, mut floor) = (vec![1.0; tallies.len()], penalty, 0.0);
        for (number, group) in self.groups.iter().enumerate().filter(|(_, group)| group.size > 0.0) {
            let members = || (0..tallies.len()).filter(|&output| self.group(output) == number);
            let least = resolution * resolution * group.variation + ROUNDING * group.size;
            let squares = least + members().map(|output| tallies[output].whitened).sum::<f64>();
            let others = members().flat_map(|output| tallies[output].others.iter().copied());
            let best = || if group.count > 0.0 { loss::best_weight(group.count, squares, others) } else { 1.0 };
            let weight = group.known.unwrap_or_else(best);
            for output in members() {
                let (channel, tally) = (&self.channels[output], &tallies[output]);
                let constant = channel.loss.normaliser() + 2.0 * channel.unit.ln() - weight.ln();
                deviance += tally.cost(weight) + tally.logarithms + channel.valued * constant;
                weights[output] = weight;
            }
            deviance += if group.known.is_none() { weight * least } else { 0.0 };
            floor += weight * least / self.usual_factor(&tallies, number).powi(2);
        }
        Score { tallies, weights, deviance, penalty, floor }
    }

    /// The geometric mean of what multiplies an output's σ.
    fn usual_factor(&self, tallies: &[Tally], output: usize) -> f64 {
        let Channel { factor, scale, valued, .. } = self.channels[output];
        let told = factor.is_some() && scale == Scale::Constant && valued > 0.0;
        if told { (0.5 * tallies[output].logarithms / valued).exp() } else { 1.0 }
    }

    /// The score of the readings alone, against a run through each experiment.
    pub fn score_of(&self, fitted: &[Linearisation]) -> Score {
        let tally = |output: usize| {
            let mut tally = Tally::default();
            for (experiment, fitted) in fitted.iter().enumerate() {
                let rows = self.readings(experiment, output).iter().zip(&fitted.values[output]).enumerate();
                for (row, (&measured, &model)) in rows.filter(|(_, (measured, _))| !measured.is_nan()) {
                    let at = Reading { experiment, output, row };
                    tally.take(self.whiten_in(fitted, at, measured), self.difference(at, measured, model));
                }
                tally.last = 0.0;
            }
            tally
        };
        self.score((0..self.channels.len()).map(tally).collect(), 0.0, 0.0)
    }

    /// The sum of squares that a model would leave if it gave only each output's mean.
    pub fn variation(&self, score: &Score) -> f64 {
        let output = |(output, own): (usize, &Summary)| {
            let usual = self.channels[output].unit * self.usual_factor(&score.tallies, output);
            score.weights[output] * own.count * (own.spread / usual).powi(2)
        };
        self.summaries.iter().enumerate().map(output).sum()
    }

    /// How far the deviance falls if the sum of squares falls by `reduction`, spread evenly over the outputs.
    pub fn gain(&self, score: &Score, reduction: f64) -> f64 {
        if self.groups.iter().all(|group| group.known.is_some() || group.count == 0.0) {
            return reduction;
        }
        -score.squares() * (-(reduction / (score.squares() + score.floor)).min(1.0)).ln_1p()
    }
}

/// The noise of each output, of whose readings `valued` have a value. A group has the number of one of its outputs.
fn channels(problem: &Problem, summaries: &[Summary], valued: impl Fn(usize) -> f64) -> Vec<Channel> {
    let (outputs, assumptions) = (&problem.outputs, &problem.assumptions);
    let mut factors = outputs.len()..;
    let channel = |(o, (output, summary)): (usize, (&super::Output, &Summary))| {
        let (scale, unit) = Scale::of(output.noise, summary);
        let value = problem.model.variables[output.variable].value;
        let counted = || problem.experiments.iter().flat_map(|own| own.remarks.get(o)).flat_map(|own| &own.deviations);
        let unit = if scale == Scale::Stated { Summary::new(counted().copied()).rms } else { unit };
        Channel {
            group: o,
            unit,
            scale,
            loss: if assumptions.huber { Loss::Huber } else { Loss::Square },
            valued: valued(o),
            period: period::period(&problem.model.graph, value),
            factor: output.factor.and_then(|_| factors.next()),
        }
    };
    let mut channels: Vec<Channel> = outputs.iter().zip(summaries).enumerate().map(channel).collect();
    let with = |noise: Noise| (0..outputs.len()).filter(move |&o| outputs[o].noise == noise);
    let widest = |among: &mut dyn Iterator<Item = usize>| among.map(|o| summaries[o].spread).fold(0.0, f64::max);
    let unit_of = |o: usize| &problem.model.variables[outputs[o].variable].quantity.unit;
    if let Some(first) = with(Noise::Common).next() {
        let unit = widest(&mut (0..outputs.len()));
        with(Noise::Common).for_each(|o| (channels[o].group, channels[o].unit) = (first, unit));
    }
    // An unmeasured input can take up all the noise of one output, so only their sum can be told.
    if !assumptions.unmeasured.is_empty() {
        channels.iter_mut().for_each(|channel| channel.group = 0);
        for o in with(Noise::Own) {
            channels[o].unit = widest(&mut with(Noise::Own).filter(|&other| unit_of(other) == unit_of(o)));
        }
    }
    // One with very few readings is taken to be as precise as the best measured: in its unit, or for its size.
    let few = problem.unknowns.len().clamp(1, FEW) as f64;
    for noise in [Noise::Own, Noise::Relative, Noise::Log].into_iter().filter(|_| !assumptions.follows_readings()) {
        let host = with(noise).max_by(|&a, &b| channels[a].valued.total_cmp(&channels[b].valued));
        let Some(host) = host.filter(|&host| channels[host].valued > few) else { continue };
        for o in with(noise) {
            if channels[o].valued <= few {
                channels[o].group = host;
                if noise == Noise::Own {
                    let ratio = summaries[o].rms / summaries[host].rms;
                    channels[o].unit =
                        channels[host].unit * if unit_of(o) == unit_of(host) { ratio.max(1.0) } else { ratio };
                }
            }
        }
    }
    channels
}
