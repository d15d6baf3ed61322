//! Carries out the policy's decisions. Attempts run side by side, but each is planned from the history before its batch
//! and recorded in order, so threads change nothing.

use std::sync::OnceLock;

use fastrand::Rng;
use rayon::prelude::*;

use super::attempt::{Attempt, From, Ground, Stage};
use super::collocation::{self, LOOSE, TIGHT};
use super::coordinates::Coordinates;
use super::excerpt::Excerpt;
use super::filtered::{self, Filtered};
use super::history::History;
use super::policy::{self, Decision, Situation, Way};
use super::scan::{self, Sites};
use super::starts::Starts;
use super::trust_region;
use crate::integrate::Function;
use crate::problem::{Evaluator, Level, PARALLEL_EFFORT, Workspace};

/// The iterations of the window that the run from the guess may take.
const FIRST_BUDGET: usize = 50_000;
/// Other starts may take what a step from the best point may, and this many more while that is a poor fit: a model at
/// rest takes far fewer than one that moves as the data do.
const POOR_BUDGET: usize = 2000;
/// They may take this many while there is no best point by single shooting to go by.
const BLIND_BUDGET: usize = 10_000;
/// A descent can stray to where each run is dearer than the last. It is ended after about half a second, or after this many
/// times the mean effort of an attempt if that is more.
const ALLOWANCE: (f64, f64) = (5e8, 20.0);
/// Until a way has been tried, it is taken to cost as much as this many passes.
const USUAL_PASSES: f64 = 30.0;

/// The history of a search, and whether its best point was confirmed. `now` says what has been spent before.
pub fn explore<'a>(
    evaluator: &'a Evaluator<'a>,
    workspace: &mut Workspace,
    sites: &'a Sites,
    now: Situation,
) -> (History<'a>, bool) {
    let starts = Starts::new(evaluator, &sites.scanned);
    let history = History::new(evaluator, &starts, now);
    let opening = Excerpt::opening(evaluator);
    let mut explorer =
        Explorer { evaluator, starts, history, opening, equations: OnceLock::new(), filtered: OnceLock::new() };
    loop {
        match policy::next(&explorer.history.now) {
            Decision::Confirmed => return (explorer.history, true),
            Decision::GiveUp => return (explorer.history, false),
            _ if evaluator.progress.is_cancelled() => return (explorer.history, false),
            Decision::FromGuess => explorer.start_from_guess(workspace),
            Decision::Scan => explorer.scan(workspace, sites),
            Decision::Attempt(way, count) => explorer.attempt(workspace, way, count),
        }
    }
}

struct Explorer<'a> {
    evaluator: &'a Evaluator<'a>,
    starts: Starts<'a>,
    history: History<'a>,
    opening: Option<Excerpt>,
    /// Compiled for the first attempt that needs them.
    equations: OnceLock<Function>,
    filtered: OnceLock<Filtered>,
}

impl Explorer<'_> {
    fn start_from_guess(&mut self, workspace: &mut Workspace) {
        let (evaluator, start) = (self.evaluator, self.history.coordinates.within_ties(self.starts.guess.clone()));
        let first = Attempt { budget: FIRST_BUDGET, ..self.shooting(From::Guess, start, Level::TwoStage) };
        self.make(workspace, None, &[first]);
        let usual = USUAL_PASSES * workspace.last_effort();
        // Under process noise the states stay on the data anyway.
        let relaxes = !evaluator.is_static() && !evaluator.problem.assumptions.follows_readings();
        let collocates = evaluator.problem.model.events.is_empty();
        let relaxed = match collocates {
            true => Some(collocation::usual_effort(evaluator)),
            false => filtered::effort(evaluator, workspace.last_effort()).map(|pass| USUAL_PASSES * pass),
        };
        let hidden = evaluator.measured_by.contains(&None);
        for (way, record) in Way::ALL.into_iter().zip(&mut self.history.now.records) {
            record.first_effort = match way {
                Way::Loose => relaxed.filter(|_| relaxes),
                Way::Tight => relaxed.filter(|_| relaxes && (hidden || !collocates)),
                Way::Horizon => (!evaluator.is_static()).then_some(usual),
                _ => Some(usual),
            };
        }
    }

    fn scan(&mut self, workspace: &mut Workspace, sites: &Sites) {
        self.history.now.scanned = true;
        let (Some(best), Some(&(lineage, _))) = (self.history.best(), self.history.ranked().first()) else {
            return;
        };
        let before = workspace.effort;
        let starts = scan::starts(self.evaluator, workspace, sites, best, self.budget());
        let attempts =
            Vec::from_iter(starts.into_iter().map(|start| self.shooting(From::Scan(lineage), start, best.level)));
        self.history.now.effort += workspace.effort - before;
        self.make(workspace, None, &attempts);
    }

    fn attempt(&mut self, workspace: &mut Workspace, way: Way, count: usize) {
        if way != Way::Confirm {
            self.promote(workspace);
        }
        let tried = self.history.now.records[way as usize].attempts;
        let attempts: Vec<Attempt> = (tried..tried + count).map(|number| self.plan(way, number)).collect();
        self.make(workspace, Some(way), &attempts);
    }

    /// Solves a best point that was found at a cheaper level as finely as the attempts to come.
    fn promote(&mut self, workspace: &mut Workspace) {
        let Some(best) = self.history.found.first().filter(|best| best.end.level < Level::Search) else { return };
        let point = best.end.point.clone();
        if let Ok(mut finer) = trust_region::start(self.evaluator, workspace, point, Level::Search, Some(FIRST_BUDGET))
        {
            let full = Coordinates::new(self.evaluator, &finer.point).full_step(&finer.point.values, &finer.qr).0;
            finer.score.deviance -= if best.stop.is_minimum() { full.predicted } else { 0.0 };
            self.history.promote(finer);
        }
    }

    /// The first attempt has no limit, and shows what one costs.
    fn allowance(&self) -> f64 {
        let Situation { effort, attempts, .. } = self.history.now;
        if attempts == 0 { f64::INFINITY } else { ALLOWANCE.0.max(ALLOWANCE.1 * effort / attempts as f64) }
    }

    fn budget(&self) -> usize {
        let best = self.history.best().filter(|best| best.point.is_single_shooting());
        let least = if self.history.now.is_poor() { POOR_BUDGET } else { 0 };
        best.map_or(BLIND_BUDGET, |best| least + trust_region::budget(&best.point))
    }

    /// The attempt of this number among those made in one way.
    fn plan(&self, way: Way, number: usize) -> Attempt {
        let rng = &mut Rng::with_seed((number * Way::ALL.len() + way as usize) as u64);
        let (mut stage, mut level) = match way {
            Way::Loose | Way::Tight if !self.evaluator.problem.model.events.is_empty() => {
                (Stage::Filter { widens: way == Way::Tight }, Level::Search)
            }
            Way::Loose => (Stage::Collocation(LOOSE), Level::Search),
            Way::Tight => (Stage::Collocation(TIGHT), Level::Search),
            Way::Horizon => (Stage::Horizon, Level::Search),
            _ => (Stage::Shooting, Level::Search),
        };
        let population = self.history.population();
        let (from, start) = match (way, self.history.found.first()) {
            (Way::Confirm, Some(best)) => {
                stage = if best.stage == Stage::Shooting { Stage::Opening } else { best.stage };
                level = best.end.level;
                (From::Fresh, self.starts.confirming(self.evaluator, &best.end, number, rng))
            }
            (Way::Hop, _) => {
                // The better a lineage, the more often.
                let (lineage, parent) = population[(rng.f64().powi(2) * population.len() as f64) as usize];
                (From::Hop(lineage), self.starts.hop(&parent.point.values, &parent.idle, rng))
            }
            (Way::Loose | Way::Tight | Way::Horizon, _) if number == 0 => (From::Guess, self.starts.nonzero_guess()),
            _ => (From::Fresh, self.starts.fresh(self.evaluator, self.history.best(), rng)),
        };
        Attempt { stage, ..self.shooting(from, self.history.coordinates.within_ties(start), level) }
    }

    fn shooting(&self, from: From, start: Vec<f64>, level: Level) -> Attempt {
        let (bar, budget, allowance) = (self.history.bar(from), self.budget(), self.allowance());
        Attempt { stage: Stage::Shooting, from, start, level, bar, budget, allowance }
    }

    fn make(&mut self, workspace: &mut Workspace, way: Option<Way>, attempts: &[Attempt]) {
        let lineages = self.history.known();
        let minima: Vec<_> = lineages.iter().map(|lineage| lineage.point.clone()).collect();
        let progress = self.history.headline().map(|headline| self.evaluator.progress.titled(headline));
        let titled = progress.as_ref().map(|progress| Evaluator { progress, ..self.evaluator.clone() });
        let evaluator = titled.as_ref().unwrap_or(self.evaluator);
        let opening = self.opening.as_ref().filter(|_| way == Some(Way::Confirm)).map(|own| own.evaluator(evaluator));
        let ground = Ground {
            evaluator,
            known: &minima,
            opening: opening.as_ref(),
            equations: &self.equations,
            filtered: &self.filtered,
        };
        let make = |attempt: &Attempt, workspace: &mut Workspace| {
            let before = workspace.effort;
            (attempt.make(&ground, workspace), workspace.effort - before)
        };
        let Situation { effort, attempts: made, .. } = self.history.now;
        let outcomes: Vec<_> = match attempts.len() > 1 && effort > PARALLEL_EFFORT * made as f64 {
            true => attempts
                .par_iter()
                .map(|attempt| make(attempt, &mut Workspace::new(ground.evaluator.compiled)))
                .collect(),
            false => attempts.iter().map(|attempt| make(attempt, workspace)).collect(),
        };
        for (attempt, (outcome, effort)) in attempts.iter().zip(outcomes) {
            self.history.record(way, attempt.from, outcome, effort, &lineages);
        }
    }
}
