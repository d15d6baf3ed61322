//! Scans of the unknowns that no gradient leads to their best value: thresholds, delays, frequencies, and those that
//! have no effect where they are.
//!
//! Each is moved over its range with the others held. A value is judged by the deviance that the linear model predicts
//! once the others have followed, since a threshold or a frequency often does nothing until its gain has. The point's
//! `mirror` images are judged in the same way.

mod mirror;
mod sites;
mod spectrum;

pub use sites::Sites;

use super::coordinates::Coordinates;
use super::{doubt, trust_region};
use crate::problem::{Evaluation, Evaluator, Observed, Point, Reading, Target, Workspace};
use sites::{Kind, Site};

/// A threshold is tried at this many of the values at which it acts, evenly spread over the rows,
const THRESHOLDS: usize = 24;
/// and at these shares of their spacing on either side of where it is.
const NEARBY: [f64; 2] = [0.4, 0.1];
/// As many delays are tried, spaced as this power of their number.
const DELAY_POWER: f64 = 1.5;
/// The values that are tried for a phase, and for a frequency.
const PHASES: usize = 6;
const FREQUENCIES: usize = 4;
/// An idle unknown is tried at these multiples of its guess.
const MULTIPLES: [f64; 7] = [1e-3, 1e-2, 0.1, 1.0, 10.0, 1e2, 1e3];
/// A slope that varies by less than this share along the record is that of a phase.
const CONSTANT: f64 = 1e-9;
/// The attempts that a scan proposes: so many for each unknown, and in all.
const EACH: usize = 2;
const MOST: usize = 4;
/// So many unknowns are scanned at one point, those with a site first.
const MOST_SCANNED: usize = 24;

/// The most promising starts near `best`. A run may take `budget` iterations of the window.
pub fn starts(
    evaluator: &Evaluator,
    workspace: &mut Workspace,
    sites: &Sites,
    best: &Evaluation,
    budget: usize,
) -> Vec<Vec<f64>> {
    if !best.point.is_single_shooting() {
        return Vec::new();
    }
    let mut grids = site_grids(evaluator, sites, best);
    let rough = grids.len();
    for j in doubt::idle(evaluator, best) {
        let unknown = &evaluator.problem.unknowns[j];
        let centre = if unknown.guess == 0.0 { unknown.nominal.unwrap_or(1.0) } else { unknown.guess };
        if grids.iter().all(|(other, _)| *other != j) {
            // An inertia that has run off upwards may belong beyond infinity, with the other sign.
            let is_beyond = evaluator.compiled.is_inertia(unknown.target) && best.point.values[j] / centre > 1.0;
            let centres = [centre].into_iter().chain(is_beyond.then_some(-centre));
            grids.push((j, centres.flat_map(|centre| MULTIPLES.map(|multiple| multiple * centre)).collect()));
        }
    }
    let mut proposals = Vec::new();
    for (number, (j, grid)) in grids.into_iter().take(MOST_SCANNED).enumerate() {
        let mut own = dips(evaluator, workspace, best, (j, grid), budget);
        // Around a site the others may have to follow further than the linear model sees.
        own.retain(|(outlook, _)| number < rough || *outlook < best.score.deviance - 1.0);
        proposals.extend(own.into_iter().take(EACH));
    }
    proposals.extend(mirror::starts(evaluator, workspace, best, budget));
    proposals.sort_by(|a, b| a.0.total_cmp(&b.0));
    proposals.into_iter().take(MOST).map(|(_, start)| start).collect()
}

/// The local minima of the outlook as unknown `j` goes over `grid`, best first, each with its start. The one at `best`
/// itself is not among them.
fn dips(
    evaluator: &Evaluator,
    workspace: &mut Workspace,
    best: &Evaluation,
    (j, mut grid): (usize, Vec<f64>),
    budget: usize,
) -> Vec<(f64, Vec<f64>)> {
    let (unknown, present) = (&evaluator.problem.unknowns[j], best.point.values[j]);
    grid.retain(|value| value.is_finite());
    grid.iter_mut().for_each(|value| *value = value.clamp(unknown.min, unknown.max));
    grid.push(present);
    grid.sort_by(f64::total_cmp);
    grid.dedup();
    let mut neighbour = best.point.clone();
    let outlook = |value: f64| {
        let mut point = neighbour.moved_to(best.point.values.clone());
        point.values[j] = value;
        let at = (value != present).then(|| trust_region::start(evaluator, workspace, point, best.level, Some(budget)));
        let Evaluation { point, score, qr, .. } = match at {
            None => return (best.score.deviance, None),
            Some(Err(_)) => return (f64::INFINITY, None),
            Some(Ok(at)) => at,
        };
        neighbour = point.clone();
        let mut coordinates = Coordinates::new(evaluator, &Point::at(evaluator.problem.guesses()));
        coordinates.hold(j, value);
        let (step, followed) = coordinates.full_step(&point.values, &qr);
        let trusted = coordinates.reach(&point.values, &followed) < 1.0;
        let start = if trusted { followed } else { point.values };
        (score.deviance - evaluator.likelihood.gain(&score, step.predicted), Some(start))
    };
    let mut outlooks: Vec<_> = grid.into_iter().map(outlook).collect();
    let is_dip = |&k: &usize| {
        let beside =
            |other: Option<usize>| other.and_then(|other| outlooks.get(other)).map_or(f64::INFINITY, |own| own.0);
        outlooks[k].0 < beside(k.checked_sub(1)) && outlooks[k].0 <= beside(Some(k + 1))
    };
    let dips: Vec<usize> = (0..outlooks.len()).filter(is_dip).collect();
    let mut dips: Vec<_> = dips.into_iter().filter_map(|k| Some((outlooks[k].0, outlooks[k].1.take()?))).collect();
    dips.sort_by(|a, b| a.0.total_cmp(&b.0));
    dips
}

/// Each unknown that has a site, with the values to try.
fn site_grids(evaluator: &Evaluator, sites: &Sites, best: &Evaluation) -> Vec<(usize, Vec<f64>)> {
    let Some(graph) = &sites.graph else { return Vec::new() };
    let watched: Vec<_> = sites.sites.iter().flat_map(|site| [site.argument, site.slope]).collect();
    let Ok(observed) = evaluator.observe(&best.point, best.level, graph, (&[], &watched)) else { return Vec::new() };
    let grid = |(j, unknown): (usize, &crate::problem::Unknown)| {
        let experiments = unknown.experiment.map_or(0..observed.len(), |e| e..e + 1);
        let own =
            sites.sites.iter().enumerate().filter(|(_, site)| unknown.target == Target::Parameter(site.parameter));
        let values = |(number, site): (usize, &Site)| {
            let course = Course { evaluator, observed: &observed, experiments: experiments.clone(), number };
            match site.kind {
                Kind::Threshold => course.thresholds(best.point.values[j], (unknown.min, unknown.max)),
                Kind::Delay(longest) => course.delays(best.point.values[j], longest),
                Kind::Period(period) => course.periods(best.point.values[j], period),
            }
        };
        Some((j, own.flat_map(values).collect::<Vec<_>>())).filter(|(_, grid)| !grid.is_empty())
    };
    evaluator.problem.unknowns.iter().enumerate().filter_map(grid).collect()
}

/// One site along some experiments.
struct Course<'a> {
    evaluator: &'a Evaluator<'a>,
    observed: &'a [Observed],
    experiments: std::ops::Range<usize>,
    number: usize,
}

impl Course<'_> {
    /// The argument and its slope in each row.
    fn rows(&self) -> impl Iterator<Item = (f64, f64)> {
        let watched = self.observed[self.experiments.clone()].iter().map(|own| &own.watched[2 * self.number..]);
        let rows = watched.flat_map(|own| own[0].iter().copied().zip(own[1].iter().copied()));
        rows.filter(|(argument, slope)| (argument * slope).is_finite())
    }

    /// Values that put the argument's zero at rows all over the record.
    fn thresholds(&self, present: f64, (min, max): (f64, f64)) -> Vec<f64> {
        let zeros = self.rows().map(|(argument, slope)| present - argument / slope);
        let mut zeros: Vec<f64> = zeros.filter(|zero| zero.is_finite() && (min..=max).contains(zero)).collect();
        zeros.sort_by(f64::total_cmp);
        let (Some(first), Some(last)) = (zeros.first(), zeros.last()) else { return Vec::new() };
        let quantile = |k: usize| zeros[(2 * k + 1) * zeros.len() / (2 * THRESHOLDS)];
        // Where the argument rests at a few levels, the threshold acts between them.
        let mut levels: Vec<f64> = (0..THRESHOLDS).map(quantile).collect();
        levels.dedup();
        let spacing = (last - first) / THRESHOLDS as f64;
        if 2 * levels.len() < THRESHOLDS {
            levels = (0..THRESHOLDS).map(|k| first + (k as f64 + 0.5) * spacing).collect();
        }
        levels.extend(NEARBY.iter().flat_map(|share| [present - share * spacing, present + share * spacing]));
        levels
    }

    /// Values that give delays from none to the `longest`, or to half the record. Short ones lie closer together.
    fn delays(&self, present: f64, longest: Option<f64>) -> Vec<f64> {
        let Some((delay, slope)) = self.rows().next() else { return Vec::new() };
        let drives = self.evaluator.problem.experiments[self.experiments.clone()].iter().map(|own| &own.drive);
        let span = drives.map(|drive| drive.elapsed(drive.times.len() - 1)).fold(0.0, f64::max);
        let longest = longest.map_or(span / 2.0, |longest| longest.min(span));
        let wanted = (1..=THRESHOLDS).map(|k| longest * (k as f64 / THRESHOLDS as f64).powf(DELAY_POWER));
        wanted.map(|wanted| present + (wanted - delay) / slope).collect()
    }

    /// Values that give the argument other phases, or the frequencies that are strongest in the residuals.
    fn periods(&self, present: f64, period: f64) -> Vec<f64> {
        let by_slope = |a: &(f64, f64), b: &(f64, f64)| a.1.total_cmp(&b.1);
        let (Some(low), Some(high)) = (self.rows().min_by(by_slope), self.rows().max_by(by_slope)) else {
            return Vec::new();
        };
        if high.1 - low.1 <= CONSTANT * high.1.abs() {
            let shift = |k: usize| (k as f64 / PHASES as f64 - 0.5) * period / high.1;
            return (0..PHASES).map(|k| present + shift(k)).collect();
        }
        // The slope serves as the clock. The argument is `rate` times it, and goes as the parameter to some power.
        let rate = (high.0 - low.0) / (high.1 - low.1);
        let value = |frequency: f64| match frequency * period / std::f64::consts::TAU {
            wanted if present == 0.0 || rate == 0.0 => present + wanted,
            wanted => present * (wanted / rate.abs()).powf(rate / present),
        };
        spectrum::peaks(&self.residuals(), FREQUENCIES).into_iter().map(value).collect()
    }

    /// For each output of each experiment, the slope and the whitened residual at each reading.
    fn residuals(&self) -> Vec<Vec<(f64, f64)>> {
        let likelihood = &self.evaluator.likelihood;
        let series = |(experiment, output): (usize, usize)| {
            let Observed { outputs, watched, .. } = &self.observed[experiment];
            let reading = |(row, &measured): (usize, &f64)| {
                let whitened =
                    likelihood.whiten(Reading { experiment, output, row }, measured, outputs.values[output][row]);
                Some((watched[2 * self.number + 1][row], whitened.residual))
                    .filter(|(at, residual)| (at * residual).is_finite())
            };
            likelihood.readings(experiment, output).iter().enumerate().filter_map(reading).collect()
        };
        let outputs = likelihood.summaries.len();
        self.experiments.clone().flat_map(|e| (0..outputs).map(move |o| (e, o))).map(series).collect()
    }
}
