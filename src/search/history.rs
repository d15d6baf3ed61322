//! What the attempts have found: the best minima, and which independent start has got how far.
//!
//! A *lineage* is one independent start with all the hops and scans that descend from it. The best of them are the
//! population of the global stage (Grosso, Locatelli and Schoen's population basin hopping).

use std::sync::Arc;

use super::attempt::{Candidate, From, Outcome};
use super::coordinates::{Coordinates, change};
use super::policy::{Record, Situation, Way};
use super::starts::Starts;
use super::trust_region::Known;
use super::{Evidence, doubt};
use crate::base::number;
use crate::problem::{Evaluation, Evaluator, Point, Unsolved};

/// A lineage is spent after so many fruitless hops, and so many for each unknown. It then makes room for a new one.
const FRUITLESS_HOPS: (usize, usize) = (4, 2);
/// The minima that are kept, and the lineages that hops start from.
const KEPT: usize = 6;
const POPULATION: usize = 8;
/// Two points are one if no unknown differs by more than this share, or if they lie within two standard errors.
const SAME_PLACE: f64 = 0.02;
pub const WITHIN_INTERVALS: f64 = 4.0;
/// At the search's accuracy deviances cannot be told apart within this, within this for each reading, or within so
/// many times what the integrator's errors could make up.
const SLACK: f64 = 0.5;
const SLACK_PER_READING: f64 = 0.002;
const FLOOR_SLACK: f64 = 3.0;
/// A minimum is a rival if its sum of squares is within this factor of the best.
const RIVAL: f64 = 2.0;
/// Of two equal minima one is clearly nearer the guess if by this much, in logarithms.
const NEARER: f64 = 0.5;
/// The progress bar names the best point from this many attempts on.
const MANY_ATTEMPTS: usize = 10;

/// The best point that an independent start has led to.
#[derive(Clone)]
pub struct Lineage {
    pub point: Known,
    pub deviance: f64,
    pub idle: Vec<usize>,
    /// Whether that point is a minimum, and the hops that have not improved on it.
    settled: bool,
    fruitless: usize,
}

pub struct History<'a> {
    evaluator: &'a Evaluator<'a>,
    guess: Vec<f64>,
    scanned: &'a [bool],
    pub coordinates: Coordinates,
    /// The best point first, then other ends.
    pub found: Vec<Candidate>,
    /// The first is that of the guess.
    pub lineages: Vec<Option<Lineage>>,
    /// The deviance at which each attempt ended, and that of each distinct minimum.
    ends: Vec<f64>,
    minima: Vec<f64>,
    /// The first reason that the model could not be solved.
    pub unsolved: Option<Unsolved>,
    pub now: Situation,
}

impl<'a> History<'a> {
    pub fn new(evaluator: &'a Evaluator<'a>, starts: &Starts<'a>, now: Situation) -> Self {
        let coordinates = Coordinates::new(evaluator, &Point::at(starts.guess.clone()));
        let (found, ends, minima) = (Vec::new(), Vec::new(), Vec::new());
        Self {
            evaluator,
            guess: starts.guess.clone(),
            scanned: starts.scanned,
            coordinates,
            found,
            lineages: vec![None],
            ends,
            minima,
            unsolved: None,
            now,
        }
    }

    pub fn best(&self) -> Option<&Evaluation> {
        self.found.first().map(|best| &best.end)
    }

    /// The minima that later attempts need not descend to again. They are numbered as in [`Outcome::Repeated`].
    pub fn known(&self) -> Vec<Lineage> {
        let is_minimum = |(k, own): &(usize, &Candidate)| own.settled || (*k == 0 && own.stop.is_minimum());
        let best = self.found.iter().enumerate().filter(is_minimum).map(|(_, found)| self.lineage_at(found));
        let others = self.population().into_iter().map(|(_, lineage)| lineage).filter(|lineage| lineage.settled);
        best.chain(others.map(|lineage| Lineage { fruitless: 0, ..lineage.clone() })).collect()
    }

    fn lineage_at(&self, Candidate { end, settled, .. }: &Candidate) -> Lineage {
        let (point, idle) = (Known::new(end), doubt::idle(self.evaluator, end));
        Lineage { point, deviance: end.score.deviance, idle, settled: *settled, fruitless: 0 }
    }

    /// Every lineage with its number, best first.
    pub fn ranked(&self) -> Vec<(usize, &Lineage)> {
        let mut all: Vec<_> =
            self.lineages.iter().enumerate().filter_map(|(k, own)| Some((k, own.as_ref()?))).collect();
        all.sort_by(|a, b| a.1.deviance.total_cmp(&b.1.deviance));
        all
    }

    /// The best of those that are not spent.
    pub fn population(&self) -> Vec<(usize, &Lineage)> {
        let patience = FRUITLESS_HOPS.0 + FRUITLESS_HOPS.1 * self.now.unknowns;
        self.ranked().into_iter().filter(|(_, lineage)| lineage.fruitless < patience).take(POPULATION).collect()
    }

    /// The deviance that an attempt must get below to be of use: to improve on its lineage, or to enter the population.
    /// While that has room, it must be a rival.
    pub fn bar(&self, from: From) -> Option<f64> {
        let member = match from {
            From::Hop(lineage) | From::Scan(lineage) => self.lineages[lineage].as_ref(),
            From::Guess | From::Fresh => self.population().get(POPULATION - 1).map(|&(_, last)| last),
        };
        member.map(|member| member.deviance + self.slack()).or_else(|| self.rival_bar())
    }

    fn rival_bar(&self) -> Option<f64> {
        Some(self.best()?.score.deviance + self.evaluator.count() * RIVAL.ln() + self.slack())
    }

    /// Deviances that differ by less than this are equal.
    fn slack(&self) -> f64 {
        let floor = self.best().map_or(0.0, |best| best.score.floor);
        SLACK + (SLACK_PER_READING * self.evaluator.count()).max(SLACK) + FLOOR_SLACK * floor
    }

    /// Whether the search cannot tell the cost of a candidate from that of the best.
    pub fn is_as_good(&self, candidate: &Candidate) -> bool {
        self.best().is_some_and(|best| candidate.end.score.deviance <= best.score.deviance + self.slack())
    }

    /// Takes in an attempt that was made when the minima `known` were.
    pub fn record(&mut self, way: Option<Way>, from: From, outcome: Outcome, effort: f64, known: &[Lineage]) {
        let before = self.best().map_or(f64::INFINITY, |best| best.score.deviance);
        let end = match outcome {
            Outcome::Failed(unsolved) => {
                self.unsolved = self.unsolved.or(unsolved);
                None
            }
            Outcome::Repeated(k) => Some(known[k].clone()),
            Outcome::Ended(candidate) => {
                let end = self.lineage_at(&candidate);
                self.admit(*candidate);
                Some(end)
            }
        };
        let (deviance, slack) = (end.as_ref().map_or(f64::INFINITY, |end| end.deviance), self.slack());
        self.ends.extend(end.as_ref().map(|end| end.deviance));
        let lineage = match from {
            From::Guess => 0,
            From::Hop(lineage) | From::Scan(lineage) => lineage,
            From::Fresh => {
                self.lineages.push(None);
                self.lineages.len() - 1
            }
        };
        let own = self.lineages[lineage].as_ref().map_or(f64::INFINITY, |own| own.deviance);
        let fruitless = match (&self.lineages[lineage], from) {
            (Some(old), From::Hop(_)) if deviance >= own - slack => old.fruitless + 1,
            _ => 0,
        };
        let better = if deviance < own { end } else { self.lineages[lineage].take() };
        self.lineages[lineage] = better.map(|better| Lineage { fruitless, ..better });
        let success = deviance < if let From::Hop(_) = from { own - slack } else { before + slack };
        if let Some(Record { attempts, effort: spent, successes, .. }) =
            way.map(|way| &mut self.now.records[way as usize])
        {
            (*attempts, *spent, *successes) = (*attempts + 1, *spent + effort, *successes + usize::from(success));
        }
        (self.now.attempts, self.now.effort) = (self.now.attempts + 1, self.now.effort + effort);
        if deviance < before - slack {
            (self.now.fruitless, self.now.scanned) = (0, false);
        } else if way.is_some() {
            self.now.fruitless += 1;
        }
        self.count();
    }

    /// Takes the best point as it is at a finer level, at which later attempts are made.
    pub fn promote(&mut self, finer: Evaluation) {
        let (old, slack) = (std::mem::replace(&mut self.found[0].end, finer).score.deviance, self.slack());
        let lineages = self.lineages.iter_mut().flatten().map(|lineage| &mut lineage.deviance);
        for deviance in lineages.chain(&mut self.ends).chain(&mut self.minima).filter(|own| **own <= old + slack) {
            *deviance = self.found[0].end.score.deviance;
        }
        self.count();
    }

    fn count(&mut self) {
        let (Some(best), Some(bar)) = (self.best(), self.rival_bar()) else { return };
        let equal = best.score.deviance + self.slack();
        self.now.agreeing = self.lineages.iter().flatten().filter(|lineage| lineage.deviance <= equal).count();
        self.now.can_hop = !self.population().is_empty();
        let bar = if self.now.is_suspect() { f64::INFINITY } else { bar };
        self.now.rivals = self.minima.iter().filter(|&&deviance| equal < deviance && deviance < bar).count();
    }

    fn is_same(&self, a: &Evaluation, b: &Evaluation) -> bool {
        let change = change(&a.point.values, &b.point.values);
        self.coordinates.distance(&a.point.values, &b.point.values) < SAME_PLACE
            || [a, b].iter().all(|either| either.qr.effect(&change) < WITHIN_INTERVALS)
    }

    /// Whether `new` should take the place of `old`. Of two equal minima, which are often one with its labels swapped,
    /// the user means the one nearer the guess.
    fn is_better(&self, new: &Candidate, old: &Candidate) -> bool {
        let gain = old.end.score.deviance - new.end.score.deviance;
        let from_guess = |candidate: &Candidate| self.coordinates.separation(&self.guess, &candidate.end.point.values);
        match (new.stop.is_minimum(), old.stop.is_minimum()) {
            _ if gain.abs() > SLACK + FLOOR_SLACK * old.end.score.floor.max(new.end.score.floor) => gain > 0.0,
            (true, true) => {
                let idle = |candidate: &Candidate| doubt::idle(self.evaluator, &candidate.end).len();
                from_guess(new) < from_guess(old) - NEARER && idle(new) <= idle(old)
            }
            (false, false) => gain > 0.0,
            (new_is_minimum, _) => new_is_minimum,
        }
    }

    fn admit(&mut self, new: Candidate) {
        let (deviance, slack) = (new.end.score.deviance, self.slack());
        let same = self.found.iter().position(|old| self.is_same(&old.end, &new.end));
        let repeats = same.is_some_and(|old| self.found[old].settled);
        if new.settled && !repeats && self.minima.iter().all(|old| (old - deviance).abs() > slack) {
            self.minima.push(deviance);
        }
        if let Some(old) = same {
            if !self.is_better(&new, &self.found[old]) {
                return;
            }
            let replaced = self.found.remove(old).end.score.deviance;
            self.minima.iter_mut().filter(|own| **own == replaced).for_each(|own| *own = deviance);
        }
        if same == Some(0) || self.found.first().is_none_or(|best| self.is_better(&new, best)) {
            self.now.best = Some(doubt::of(self.evaluator, &new, self.scanned));
            self.found.insert(0, new);
        } else {
            self.found.push(new);
        }
        self.found[1..].sort_by(|a, b| a.end.score.deviance.total_cmp(&b.end.score.deviance));
        self.found.truncate(KEPT);
        self.found[1..].iter_mut().for_each(|other| other.end.point.warm_start = Arc::default());
    }

    /// What the progress bar says of a long search.
    pub fn headline(&self) -> Option<String> {
        let Situation { attempts, agreeing, .. } = self.now;
        let best = self.best().filter(|_| attempts >= MANY_ATTEMPTS)?;
        let log_likelihood = -best.score.deviance / 2.0;
        let best = number::plain((10.0 * log_likelihood).round() / 10.0);
        Some(format!("searching: best log-likelihood {best}, from {agreeing} of {attempts} attempts"))
    }

    pub fn evidence(&self, confirmed: bool) -> Evidence {
        let best = self.best().map_or(0.0, |best| best.score.deviance);
        let mut losses: Vec<f64> = self.ends.iter().map(|deviance| (deviance - best).max(0.0) / 2.0).collect();
        losses.sort_by(f64::total_cmp);
        let Situation { attempts, agreeing, .. } = self.now;
        let others = self.minima.iter().filter(|&&deviance| deviance > best + self.slack()).count();
        Evidence { attempts, agreeing, distinct_minima: 1 + others, confirmed, losses }
    }
}
