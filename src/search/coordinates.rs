//! The coordinates in which steps are taken: u = asinh(θ/c). They are logarithmic for large values, as rates and
//! masses want, and yet can reach and cross zero.

use std::sync::Arc;

use super::step::{self, Limits, Step};
use crate::linalg::BlockQr;
use crate::problem::{Evaluator, Point, Target, Ties, Unknown};

/// A parameter's coordinate is linear below this share of its value at the start.
const LINEAR_SHARE: f64 = 1e-3;
/// A hidden state's size is this share of the range that it covers, and at least the second share of its first value.
const SHARE_OF_RANGE: f64 = 0.25;
const SHARE_OF_START: f64 = 0.1;
/// The full step moves no unknown by more than this many times its size.
const FULL_RADIUS: f64 = 10.0;
/// Over a step that moves no unknown by more than this share of its size, the linear model is taken on trust.
const SHORT_STEP: f64 = 0.1;
/// Over one that moves none by more than this share, so are the outputs: they are moved along their sensitivities.
const SLIGHT_STEP: f64 = 2e-3;
/// The other sign is as far off as a factor of about 50.
const OTHER_SIGN: f64 = 4.0;
/// A point is brought back within the ties in at most so many projections, each this much longer than it need be, so
/// that rounding leaves it inside.
const MOST_PROJECTIONS: usize = 100;
const OVERSHOOT: f64 = 4.0 * f64::EPSILON;

#[derive(Clone)]
pub struct Coordinates {
    /// Each unknown's least and greatest value.
    bounds: Vec<(f64, f64)>,
    ties: Arc<Ties>,
    is_parameter: Vec<bool>,
    is_inertia: Vec<bool>,
    /// c, and the size that each unknown is expected to have.
    knees: Vec<f64>,
    sizes: Vec<f64>,
    rank: f64,
}

impl Coordinates {
    /// For a descent from `start`, whose warm start says what the states do.
    pub fn new(evaluator: &Evaluator, start: &Point) -> Self {
        let unknowns = &evaluator.problem.unknowns;
        let trajectories = if start.is_single_shooting() { &start.warm_start[..] } else { &[] };
        let sized = |(unknown, &value): (&Unknown, &f64)| {
            let nominal = unknown.nominal.map(f64::abs);
            let first = |sizes: &[Option<f64>]| sizes.iter().flatten().copied().find(|&size| size > 0.0).unwrap_or(1.0);
            match unknown.target {
                Target::Parameter(_) => {
                    let size = first(&[Some(value.abs()), nominal]);
                    (if value == 0.0 { size } else { LINEAR_SHARE * size }, size)
                }
                Target::State(state) => {
                    let spread = evaluator.measured_by[state].map(|o| evaluator.likelihood.summaries[o].spread);
                    let range = trajectories.get(unknown.experiment.unwrap_or(0)).map(|own| own.extent(state).0);
                    let range = range.map(|range| (SHARE_OF_RANGE * range).max(SHARE_OF_START * value.abs()));
                    let size = first(&[spread, range, Some(value.abs()), nominal]);
                    (size, size)
                }
            }
        };
        let (knees, sizes) = unknowns.iter().zip(&start.values).map(sized).unzip();
        Self {
            bounds: unknowns.iter().map(|unknown| (unknown.min, unknown.max)).collect(),
            ties: Arc::clone(&evaluator.ties),
            is_parameter: unknowns.iter().map(|unknown| matches!(unknown.target, Target::Parameter(_))).collect(),
            is_inertia: unknowns.iter().map(|unknown| evaluator.compiled.is_inertia(unknown.target)).collect(),
            knees,
            sizes,
            rank: step::rank(evaluator),
        }
    }

    /// Keeps an unknown at `value`, where it must be already.
    pub fn hold(&mut self, unknown: usize, value: f64) {
        self.bounds[unknown] = (value, value);
    }

    /// How far unknown j may go from `value`. No step takes an inertia down through zero.
    fn bounds(&self, j: usize, value: f64) -> [f64; 2] {
        let (min, max) = self.bounds[j];
        [if self.is_inertia[j] && value > 0.0 { min.max(0.0) } else { min }, max]
    }

    /// A parameter at zero has no size of its own. It takes the change that would move the outputs by their misfit.
    pub fn adapt(&mut self, values: &[f64], qr: &BlockQr) {
        if values.contains(&0.0) {
            let (norms, misfit) = (qr.column_norms(), qr.sum_of_squares().sqrt());
            for (j, &value) in values.iter().enumerate() {
                if value == 0.0 && self.is_parameter[j] && misfit > 0.0 {
                    self.knees[j] = self.sizes[j].min(misfit / norms[j]);
                }
            }
        }
    }

    /// The larger of each unknown's value and its expected size.
    pub fn sizes(&self, values: &[f64]) -> Vec<f64> {
        values.iter().zip(&self.sizes).map(|(value, size)| value.abs().max(*size)).collect()
    }

    /// The step in the plain unknowns to the minimum of the linear model, which says whether anything is left to
    /// gain. Its length is limited, so an unknown that has lost its effect predicts no reduction.
    pub fn full_step(&self, values: &[f64], qr: &BlockQr) -> (Step, Vec<f64>) {
        let scales = self.sizes(values);
        let bound = |j: usize| self.bounds(j, values[j]).map(|bound| (bound - values[j]) / scales[j]).into();
        let bounds: Vec<_> = (0..values.len()).map(bound).collect();
        let (ties, rank) = (&self.ties.margins(values), self.rank);
        let step = step::solve(
            qr,
            &Limits { scales: &scales, bounds: &bounds, ties, radius: FULL_RADIUS, damping: 0.0, rank },
        );
        let moved = (0..values.len())
            .map(|j| self.land(j, &step, &bounds, values[j], values[j] + scales[j] * step.delta[j]))
            .collect();
        (step, self.within_ties(moved))
    }

    /// A step within `radius`, and where it leads. The unknowns marked `plain` move linearly, to reach a bound.
    pub fn step(
        &self,
        values: &[f64],
        qr: &BlockQr,
        (radius, damping): (f64, f64),
        plain: &[bool],
    ) -> (Step, Vec<f64>) {
        let plain = |j: usize| plain.get(j) == Some(&true);
        let scales: Vec<f64> = values.iter().zip(&self.knees).map(|(value, knee)| value.hypot(*knee)).collect();
        let u = |j: usize, value: f64| if plain(j) { value / scales[j] } else { (value / self.knees[j]).asinh() };
        let now: Vec<f64> = (0..values.len()).map(|j| u(j, values[j])).collect();
        let bounds: Vec<_> =
            (0..values.len()).map(|j| self.bounds(j, values[j]).map(|bound| u(j, bound) - now[j]).into()).collect();
        let (ties, rank) = (&self.ties.margins(values), self.rank);
        let step = step::solve(qr, &Limits { scales: &scales, bounds: &bounds, ties, radius, damping, rank });
        // c·sinh(u + δ), expanded so that a small step loses no digits.
        let curved = |j: usize| values[j] * step.delta[j].cosh() + scales[j] * step.delta[j].sinh();
        let moved = |j: usize| if plain(j) { values[j] + scales[j] * step.delta[j] } else { curved(j) };
        let moved = (0..values.len()).map(|j| self.land(j, &step, &bounds, values[j], moved(j))).collect();
        (step, self.within_ties(moved))
    }

    /// A point near `values` at which every tie holds, by projecting on each broken one in turn. If there is none, what
    /// it returns still breaks one, and cannot be evaluated.
    pub fn within_ties(&self, mut values: Vec<f64>) -> Vec<f64> {
        for _ in 0..MOST_PROJECTIONS {
            let Some(mut tie) = self.ties.broken(&values) else { break };
            tie.slopes.retain(|&(j, slope)| values[j] != if slope < 0.0 { self.bounds[j].0 } else { self.bounds[j].1 });
            let sizes = self.sizes(&values);
            let length = tie.slopes.iter().map(|&(j, slope)| (slope * sizes[j]).powi(2)).sum::<f64>().sqrt();
            for (j, slope) in tie.slopes.into_iter().filter(|_| length.is_normal()) {
                let change = (OVERSHOOT - tie.value / length) * slope * sizes[j] / length * sizes[j];
                values[j] = (values[j] + change).clamp(self.bounds[j].0, self.bounds[j].1);
            }
        }
        values
    }

    fn land(&self, j: usize, step: &Step, bounds: &[(f64, f64)], from: f64, to: f64) -> f64 {
        let [min, max] = self.bounds(j, from);
        match step.delta[j] {
            0.0 => from,
            delta if step.pinned[j] => {
                if delta == bounds[j].0 {
                    min
                } else {
                    max
                }
            }
            _ => to.clamp(min, max),
        }
    }

    /// The change of unknown j between two points, as a share of the larger value.
    pub fn share(&self, j: usize, a: &[f64], b: &[f64]) -> f64 {
        (a[j] - b[j]).abs() / a[j].abs().max(b[j].abs()).max(self.knees[j])
    }

    /// The largest such share.
    pub fn distance(&self, a: &[f64], b: &[f64]) -> f64 {
        (0..a.len()).map(|j| self.share(j, a, b)).fold(0.0, f64::max)
    }

    /// The largest change of any unknown between two points, as a share of its value or its expected size.
    pub fn reach(&self, from: &[f64], to: &[f64]) -> f64 {
        self.sizes(from).iter().zip(from.iter().zip(to)).map(|(size, (a, b))| (a - b).abs() / size).fold(0.0, f64::max)
    }

    /// Whether a step need not be tried before the next level runs it.
    pub fn is_short(&self, from: &[f64], to: &[f64]) -> bool {
        self.reach(from, to) < SHORT_STEP && !self.meets_edge(from, to)
    }

    /// Whether a step need never be run.
    pub fn is_slight(&self, from: &[f64], to: &[f64]) -> bool {
        self.distance(from, to) < SLIGHT_STEP && !self.meets_edge(from, to)
    }

    /// Whether an unknown arrives at a bound, or a parameter changes its sign. A model may run close to such a place and not
    /// on it or beyond, as with a time constant of zero.
    fn meets_edge(&self, from: &[f64], to: &[f64]) -> bool {
        (0..from.len()).any(|j| {
            let arrives = from[j] != to[j] && self.bounds(j, from[j]).contains(&to[j]);
            arrives || (self.is_parameter[j] && from[j] * to[j] < 0.0)
        })
    }

    /// The distance between two points in the logarithms of their sizes and in their signs.
    pub fn separation(&self, a: &[f64], b: &[f64]) -> f64 {
        let apart = |j: usize| {
            let [from, to] = [a[j], b[j]].map(|value| (value / self.knees[j]).abs().asinh());
            (from - to).abs() + if a[j] * b[j] < 0.0 { OTHER_SIGN.min(from + to) } else { 0.0 }
        };
        (0..a.len()).map(|j| apart(j).powi(2)).sum::<f64>().sqrt()
    }
}

/// `to` less `from`.
pub fn change(from: &[f64], to: &[f64]) -> Vec<f64> {
    to.iter().zip(from).map(|(to, from)| to - from).collect()
}
