//! Where attempts start. Every draw is seeded by the attempt's number, so a search can be repeated.

use fastrand::Rng;

use super::doubt;
use crate::problem::{Evaluation, Evaluator, Target, Unknown};

/// A fresh start is within this factor of the guess, or in this share of all draws anywhere between the bounds.
const FRESH_REACH: f64 = 100.0;
const ANYWHERE: f64 = 0.75;
/// Where a bound is missing, "anywhere" is within this factor.
const UNBOUNDED_REACH: f64 = 1e4;
/// Between bounds that span decades, it is within at least this factor of their middle.
const MIDDLE_REACH: f64 = 10.0;
/// A hop moves unknowns by up to one of these factors.
const HOP_REACHES: [f64; 3] = [3.0, 10.0, 100.0];
/// It moves about this many of them, or all.
const HOPPING: f64 = 3.0;
/// The first start that confirms a point is off by up to the first factor, and later ones by the second. But no
/// parameter is off by more than moves the outputs by so many times their spread, unless its guess was.
const CONFIRMING_REACHES: [(f64, f64); 2] = [(3.0, 1.0), (10.0, 3.0)];
/// The guess has the states follow the readings closely. So the first start that confirms it has only this share of the
/// variance of process noise, for the minimum in which the sensors are to blame.
const CALM: f64 = 1e-4;

/// Whether an unknown of the model is declared not negative, or is measured and only noise takes it below zero.
/// Roots and the poles of saturating rates lie just there.
pub fn seems_positive(evaluator: &Evaluator, unknown: usize) -> bool {
    let output = evaluator.measured_by.get(unknown).copied().flatten();
    evaluator.system().quantity(unknown).min >= 0.0
        || output.is_some_and(|o| evaluator.likelihood.summaries[o].positive)
}

/// The first reading of the state whose initial value this unknown is, if it is measured.
fn first_reading(evaluator: &Evaluator, unknown: &Unknown) -> Option<f64> {
    let Target::State(state) = unknown.target else { return None };
    let readings = evaluator.likelihood.readings(unknown.experiment.unwrap_or(0), evaluator.measured_by[state]?);
    let first = *readings.iter().find(|reading| !reading.is_nan())?;
    let doubtful = first < 0.0 && unknown.guess >= 0.0 && seems_positive(evaluator, state);
    Some(if doubtful { unknown.guess.min(-first) } else { first }.clamp(unknown.min, unknown.max))
}

/// This share of the way from `low` to `high`, in logarithms.
fn between(low: f64, high: f64, share: f64) -> f64 {
    low * (high / low).powf(share)
}

/// A value between `centre`/`reach` and `centre`·`reach` and within the bounds, uniform in its logarithm.
fn around(unknown: &Unknown, centre: f64, reach: f64, rng: &mut Rng) -> f64 {
    let (low, high) = if centre < 0.0 { (-unknown.max, -unknown.min) } else { (unknown.min, unknown.max) };
    let (low, high) = ((centre.abs() / reach).max(low), (centre.abs() * reach).min(high));
    let size = if low < high { between(low, high, rng.f64()) } else { centre.abs() };
    size.copysign(centre).clamp(unknown.min, unknown.max)
}

/// Whether a start is drawn anywhere, and then its breadth: from 0, for near the middle of the bounds, to 1. Most are
/// narrow, since a broad draw of many unknowns nearly always has some at an extreme, where the model is saturated.
fn anywhere(rng: &mut Rng) -> Option<f64> {
    (rng.f64() < ANYWHERE).then(|| rng.f64().powi(2))
}

pub struct Starts<'a> {
    unknowns: &'a [Unknown],
    /// The guesses, with each measured state at its first reading.
    pub guess: Vec<f64>,
    measured: Vec<bool>,
    /// The unknowns that are scanned over their whole range, so that their guesses count for nothing.
    pub scanned: &'a [bool],
}

impl<'a> Starts<'a> {
    pub fn new(evaluator: &Evaluator<'a>, scanned: &'a [bool]) -> Self {
        let unknowns = &evaluator.problem.unknowns[..];
        let start = |unknown| first_reading(evaluator, unknown).map_or((unknown.guess, false), |first| (first, true));
        let (guess, measured) = unknowns.iter().map(start).unzip();
        Self { unknowns, guess, measured, scanned }
    }

    /// An unknown's guess or, if that is zero, its nominal size.
    fn centre(&self, j: usize) -> f64 {
        let unknown = &self.unknowns[j];
        let nominal = if unknown.max > 0.0 { 1.0 } else { -1.0 } * unknown.nominal.unwrap_or(1.0).abs();
        if self.guess[j] == 0.0 { nominal.clamp(unknown.min, unknown.max) } else { self.guess[j] }
    }

    fn is_state(&self, j: usize) -> bool {
        matches!(self.unknowns[j].target, Target::State(_))
    }

    fn each(&self, mut draw: impl FnMut(usize, &Unknown) -> f64) -> Vec<f64> {
        let unknowns = self.unknowns.iter().enumerate();
        unknowns.map(|(j, unknown)| if self.measured[j] { self.guess[j] } else { draw(j, unknown) }).collect()
    }

    /// The guess, with no parameter at zero, where it may switch a term off.
    pub fn nonzero_guess(&self) -> Vec<f64> {
        self.each(|j, _| if self.is_state(j) { self.guess[j] } else { self.centre(j) })
    }

    /// A start that owes no value to any attempt so far. An inertia has its other sign beyond infinity, where the plant
    /// turns unstable. So it keeps its sign if the `best` point has made it smaller, until it hardly acts.
    pub fn fresh(&self, evaluator: &Evaluator, best: Option<&Evaluation>, rng: &mut Rng) -> Vec<f64> {
        let (anywhere, nominal_states, signs) = (anywhere(rng), rng.bool(), rng.bool());
        let best = best.map(|best| (best, doubt::leeway(evaluator, best)));
        let keeps_sign = |j: usize| {
            let has_shrunk = |(best, leeway): &(&Evaluation, Vec<f64>)| {
                (0.0..self.guess[j].min(doubt::HARMLESS * leeway[j])).contains(&best.point.values[j])
            };
            evaluator.compiled.is_inertia(self.unknowns[j].target) && best.as_ref().is_some_and(has_shrunk)
        };
        self.each(|j, unknown| match unknown.target {
            Target::State(_) if nominal_states => unknown.nominal.unwrap_or(1.0).clamp(unknown.min, unknown.max),
            Target::State(_) => self.guess[j],
            Target::Parameter(_) => self.draw(j, anywhere, (signs && !keeps_sign(j)) || self.guess[j] == 0.0, rng),
        })
    }

    /// One parameter near its guess or `anywhere`, perhaps with either sign.
    fn draw(&self, j: usize, anywhere: Option<f64>, either_sign: bool, rng: &mut Rng) -> f64 {
        let unknown @ &Unknown { min, max, .. } = &self.unknowns[j];
        let (bounded, flips) = ((max - min).is_finite(), either_sign && min < 0.0 && max > 0.0 && rng.bool());
        match anywhere {
            Some(breadth) if bounded && min * max > 0.0 => {
                let whole = (max / min).sqrt();
                around(unknown, min * whole, between(MIDDLE_REACH, whole.max(whole.recip()), breadth), rng)
            }
            Some(_) if bounded && rng.bool() => min + (max - min) * rng.f64(),
            _ => {
                let centre = if flips { -self.centre(j) } else { self.centre(j) };
                around(unknown, centre, between(FRESH_REACH, UNBOUNDED_REACH, anywhere.unwrap_or(0.0)), rng)
            }
        }
        .clamp(min, max)
    }

    /// A start near `from`. Its `idle` unknowns, which have run off to where they have no effect, start afresh.
    pub fn hop(&self, from: &[f64], idle: &[usize], rng: &mut Rng) -> Vec<f64> {
        let (reach, anywhere) = (HOP_REACHES[rng.usize(..HOP_REACHES.len())], anywhere(rng));
        let share = if rng.bool() { 1.0 } else { HOPPING / from.len() as f64 };
        self.each(|j, unknown| match from[j] {
            _ if idle.contains(&j) => self.draw(j, anywhere, false, rng),
            value if rng.f64() > share => value,
            0.0 => around(unknown, self.centre(j), reach, rng),
            value => around(unknown, value, if self.is_state(j) { reach.sqrt() } else { reach }, rng),
        })
    }

    /// A start in a random direction from `best`, at least half as far as the guess was. `tried` have gone before it.
    pub fn confirming(&self, evaluator: &Evaluator, best: &Evaluation, tried: usize, rng: &mut Rng) -> Vec<f64> {
        let (errors, leeway) = (doubt::guess_errors(evaluator, best), doubt::leeway(evaluator, best));
        let (reach, spreads) = CONFIRMING_REACHES[tried.min(1)];
        self.each(|j, unknown| match best.point.values[j] {
            value if self.scanned[j] => value,
            value if self.is_state(j) || value == 0.0 => self.guess[j],
            value if tried == 0 && evaluator.problem.assumptions.is_intensity(unknown.target) => CALM * value,
            value => {
                let logarithm = errors[j].ln().max(reach.ln().min(spreads * leeway[j] / value.abs()));
                let factor = (logarithm * (1.0 + rng.f64()) / 2.0).exp();
                let sides =
                    if rng.bool() { [value * factor, value / factor] } else { [value / factor, value * factor] };
                let within = sides.into_iter().find(|side| (unknown.min..=unknown.max).contains(side));
                within.unwrap_or_else(|| around(unknown, value, factor, rng))
            }
        })
    }
}
