//! From the best explanation to faults, unexplained changes and the series that show them.

use nalgebra::DVector;

use super::blocks::{Averages, Course, Piece};
use super::candidates::Candidates;
use super::explain::{Explanation, Standing};
use super::plant::Plant;
use super::result::{Fault, History, Kind, Residual, Shape, Unexplained};
use crate::monitor::sensors::Sensor;

/// A step that takes away this share of a fault is a cleaning. Those within a few blocks are one.
const CLEANING: f64 = 0.3;
const SAME_EVENT: usize = 2;
/// Nothing is left of a fault whose size is within this many standard errors of 0.
const GONE: f64 = 3.0;
/// An explanation does not fit if it leaves this many times the healthy variance, over at least this many means.
const MISFIT: f64 = 3.0;
const MISFIT_MEANS: usize = 24;

pub(super) struct Findings<'a> {
    pub plant: &'a Plant,
    pub candidates: Candidates<'a>,
    pub best: Explanation,
    pub course: Course,
}

impl Findings<'_> {
    /// A cause's pieces with their sizes, earliest first.
    fn pieces(&self, cause: usize) -> Vec<(Piece, f64)> {
        let signals = &self.candidates.causes.all[cause].signals;
        let mut pieces: Vec<_> = self.course.0.iter().copied().filter(|(p, _)| signals.contains(&p.signal)).collect();
        pieces.sort_by_key(|(piece, _)| piece.block);
        pieces
    }

    /// What a unit of a signal adds to its cause's size in a block.
    fn weight(&self, signal: usize, block: usize) -> f64 {
        match self.plant.sensor_of(signal) {
            Some((c, true)) => self.candidates.averages.readings[block][c] - self.plant.sensors[c].zero,
            _ => 1.0,
        }
    }

    fn size(&self, cause: usize, block: usize, time: f64) -> f64 {
        let signals = &self.candidates.causes.all[cause].signals;
        signals.iter().map(|&signal| self.course.value(signal, time) * self.weight(signal, block)).sum()
    }

    /// That of a cause's size, given the pieces.
    fn std_error(&self, cause: usize, block: usize, time: f64) -> f64 {
        let slope = |(&candidate, (piece, _)): (&usize, &(Piece, f64))| {
            let own = f64::from(self.candidates.cause(candidate) == cause);
            own * self.candidates.scales[candidate] * piece.value(time) * self.weight(piece.signal, block)
        };
        let slopes = self.best.chosen.iter().zip(&self.course.0).map(slope);
        let slopes = DVector::from_iterator(self.course.0.len(), slopes);
        slopes.dot(&(&self.best.covariance * &slopes)).max(0.0).sqrt()
    }

    /// The causes that are beyond doubt, and the changes that have none.
    pub fn judge(&mut self) -> (Vec<Fault>, Vec<Unexplained>) {
        let (causes, blocks) = (self.candidates.causes, &self.candidates.averages.blocks);
        let present = self.candidates.causes_in(&self.best.chosen);
        let starts: Vec<usize> = present.iter().map(|&cause| self.pieces(cause)[0].0.block).collect();
        let misfit = self.misfit();
        let (mut faults, mut unexplained) = (Vec::new(), Vec::<Unexplained>::new());
        for (&cause, &start) in present.iter().zip(&starts) {
            // Two sensors do not fail together by chance, nor a sensor and two parameters: they mimic some cause
            // that is not among the candidates.
            let together = present.iter().zip(&starts).filter(|(_, other)| other.abs_diff(start) <= SAME_EVENT);
            let sensors = together.clone().filter(|(other, _)| causes.all[**other].kind == Kind::Sensor).count();
            let mimics = sensors > 1 || (sensors == 1 && together.count() > 2);
            // Misfit that sets in long after a fault does not speak against it.
            let misfits = misfit.is_some_and(|from| from <= start + MISFIT_MEANS / 2);
            let tied = match self.candidates.standing(&self.best, cause) {
                Standing::Slight => continue,
                Standing::Named if !misfits && !mimics => {
                    faults.push(self.fault(cause));
                    continue;
                }
                Standing::Named => causes.with_twins(cause),
                Standing::OneOf(tied) => tied,
            };
            let near = |change: &Unexplained| {
                blocks.partition_point(|block| block.start < change.onset).abs_diff(start) <= SAME_EVENT
            };
            let place = unexplained.iter().position(near).unwrap_or_else(|| {
                unexplained.push(Unexplained { onset: blocks[start].start, candidates: Vec::new() });
                unexplained.len() - 1
            });
            for name in tied.into_iter().map(|cause| causes.name(cause)) {
                if !unexplained[place].candidates.contains(&name) {
                    unexplained[place].candidates.push(name);
                }
            }
        }
        if let Some(from) = misfit.filter(|_| unexplained.is_empty()) {
            unexplained.push(Unexplained { onset: blocks[from].start, candidates: Vec::new() });
        }
        unexplained.sort_by(|a, b| a.onset.total_cmp(&b.onset));
        (faults, unexplained)
    }

    /// The first block of the stretch in which the explanation leaves most that a healthy plant would not, if any.
    fn misfit(&self) -> Option<usize> {
        /// The excess that such a stretch must gather. Healthy means, whose squares average 1, never come near it.
        const EXCESS: f64 = 60.0;
        /// A few wild means must not be enough.
        const LARGEST_SQUARE: f64 = MISFIT + EXCESS / MISFIT_MEANS as f64 * 4.0;
        let Candidates { averages, filter, blocks, .. } = &self.candidates;
        let left = filter.whiten(&averages.residuals(blocks.end)) - filter.whiten(&averages.effect(&self.course));
        let (mut excess, mut from) = (0.0, blocks.start);
        for block in blocks.clone() {
            let squares = averages.places[block].clone().map(|place| left[place].powi(2).min(LARGEST_SQUARE));
            excess += squares.map(|square| square - MISFIT).sum::<f64>();
            if excess <= 0.0 {
                (excess, from) = (0.0, block + 1);
            } else if excess > EXCESS && averages.places[block].end - averages.places[from].start >= MISFIT_MEANS {
                return Some(from);
            }
        }
        None
    }

    fn fault(&self, cause: usize) -> Fault {
        let Candidates { averages, causes, .. } = &self.candidates;
        let (about, pieces, last) = (&causes.all[cause], self.pieces(cause), averages.blocks.len() - 1);
        let end = averages.blocks[last].end;
        let size = self.size(cause, last, end);
        let std_error = self.std_error(cause, last, end);
        let truth = match self.plant.sensor_of(about.signals[0]) {
            Some((sensor, _)) => averages.readings[last][sensor] - size,
            None => self.plant.parameters[about.signals[0]].value,
        };
        let mut cleanings: Vec<Piece> = Vec::new();
        for (piece, step) in
            pieces.iter().filter(|(piece, _)| !piece.ramp && piece.block > pieces[0].0.block + SAME_EVENT)
        {
            let before = self.size(cause, piece.block, averages.blocks[piece.block - 1].end);
            if -step * self.weight(piece.signal, piece.block) / before > CLEANING {
                cleanings.pop_if(|earlier| earlier.block + SAME_EVENT >= piece.block);
                cleanings.push(*piece);
            }
        }
        let uses = |signal: usize| pieces.iter().any(|(piece, _)| piece.signal == signal);
        let twins = causes.twins.iter().filter(|&&(signal, _)| uses(signal));
        let mut alternatives: Vec<String> = twins.map(|&(_, other)| causes.name(other)).collect();
        alternatives.dedup();
        Fault {
            kind: about.kind,
            name: about.quantity.name.clone(),
            unit: about.quantity.unit.clone(),
            shape: if pieces.iter().any(|(piece, _)| piece.ramp) { Shape::Drift } else { Shape::Step },
            gain: about.kind == Kind::Sensor && !uses(about.signals[0]),
            onset: pieces[0].0.onset,
            detected: self.detected(cause, pieces[0].0.block),
            size: Some(size),
            std_error: Some(std_error),
            relative_size: Some(size / truth).filter(|share| share.is_finite()),
            ended: cleanings.last().filter(|_| size.abs() < GONE * std_error).map(|piece| piece.onset),
            cleanings: cleanings.iter().map(|piece| piece.onset).collect(),
            alternatives,
            costs: Vec::new(),
        }
    }

    /// The end of the first block with which the cause is named, by doubling and then halving.
    fn detected(&self, cause: usize, start: usize) -> f64 {
        let Candidates { averages, filter, causes, blocks, .. } = &self.candidates;
        let is_named = |last: usize| {
            let mut early = Candidates::new(averages, filter, causes, blocks.start..last + 1);
            let best = early.explain(&self.course);
            early.causes_in(&best.chosen).contains(&cause) && matches!(early.standing(&best, cause), Standing::Named)
        };
        let (mut low, mut high) = (start, start);
        while high < blocks.end - 1 && !is_named(high) {
            (low, high) = (high + 1, (2 * high - start + 2).min(blocks.end - 1));
        }
        while low < high {
            let middle = low.midpoint(high);
            if is_named(middle) { high = middle } else { low = middle + 1 }
        }
        averages.blocks[high].end
    }

    /// Each tracked parameter's value, and the error of each sensor in the explanation.
    pub fn histories(&self) -> Vec<History> {
        let Candidates { averages, causes, .. } = &self.candidates;
        let history = |cause: usize| {
            let about = &causes.all[cause];
            let healthy = self.plant.parameters.get(about.signals[0]).map_or(0.0, |parameter| parameter.value);
            let blocks = averages.blocks.iter().map(|block| block.middle).enumerate();
            let values = blocks.clone().map(|(b, time)| healthy + self.size(cause, b, time)).collect();
            let std_errors = blocks.map(|(b, time)| self.std_error(cause, b, time)).collect();
            let (name, unit) = (about.quantity.name.clone(), about.quantity.unit.clone());
            History { kind: about.kind, name, unit, values, std_errors }
        };
        let shown = |&cause: &usize| causes.all[cause].kind == Kind::Parameter || !self.pieces(cause).is_empty();
        (0..causes.all.len()).filter(shown).map(history).collect()
    }

    /// `before` is the run of the model as it was calibrated.
    pub fn residuals(&self, before: &Averages) -> Vec<Residual> {
        let by_block = |averages: &Averages, course: &Course, output: usize| {
            let effect = averages.effect(course);
            let left = |place: usize| averages.means[place].residual - effect[place];
            let own = |places: &std::ops::Range<usize>| places.clone().find(|&k| averages.means[k].output == output);
            averages.places.iter().map(|places| own(places).map_or(f64::NAN, left)).collect()
        };
        let outputs = self.plant.sensors[self.plant.inputs..].iter().enumerate();
        let residual = |(output, sensor): (usize, &Sensor)| Residual {
            name: sensor.quantity.name.clone(),
            unit: sensor.quantity.unit.clone(),
            before: by_block(before, &Course::default(), output),
            after: by_block(self.candidates.averages, &self.course, output),
        };
        outputs.map(residual).collect()
    }
}
