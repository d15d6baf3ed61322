//! From the best explanation to faults, unexplained changes and the series that show them.

use nalgebra::DVector;

use super::candidates::Candidates;
use super::causes::{CAUSE, Cause};
use super::course::{Course, Piece};
use super::explain::{Explanation, MOST_PIECES, Standing};
use super::misfit::{self, MISFIT_MEANS, Scattered};
use super::pass::{Case, Pass};
use super::result::{Diagnosis, Fault, History, Kind, Residual, Shape, Unexplained};
use super::verdict::Held;
use crate::inference::Trace;
use crate::monitor::block::{Block, means, residuals};
use crate::monitor::state_space::SIGNATURE;

/// A step that takes away this share of a fault is a cleaning.
const CLEANING: f64 = 0.3;
/// Changes within this many blocks of each other are one event, since an onset is known to about a block.
pub(super) const SAME_EVENT: usize = 2;
/// Nothing is left of a fault whose size is within this many standard errors of 0.
const GONE: f64 = 3.0;
/// A change that lasts only for one block is reported if it gains this much, far more than a rough hour does.
const GROSS_GAIN: f64 = 10.0 * CAUSE;
/// Where rows scatter unusually, a cause is believed only if it leaves less than this share of their squares.
const SQUARES_LEFT: f64 = 0.1;

pub(super) struct Findings<'a> {
    pub case: &'a Case<'a>,
    pub pass: &'a Pass,
    candidates: Candidates<'a>,
    best: Explanation,
    held: Held,
    /// The causes that were ruled out, other than the mirages of the last search.
    refuted: Vec<usize>,
    pub course: Course,
}

impl<'a> Findings<'a> {
    pub fn new(pass: &'a Pass, mut history: super::history::History<'a>) -> Self {
        let (case, causes, mut refuted) = (history.case, history.causes, history.refuted.clone());
        let tried = causes.within(&pass.about);
        loop {
            let mut candidates = history.candidates(pass);
            let (best, held) = candidates.replay(&pass.about);
            let course = candidates.course(&best);
            // Beside a large fault, a cause that the model has not been run with may only bend that fault's slopes.
            let mirage = || {
                let new = causes.within(&course).into_iter().find(|own| !tried.is_empty() && !tried.contains(own))?;
                (!history.bears_out(&case.pass(course.clone(), None).ok()?, pass)).then_some(new)
            };
            let impossible = causes.impossible(&course, &pass.blocks).first().copied();
            let Some(cause) = impossible.or_else(mirage) else {
                return Self { case, pass, candidates, best, held, refuted, course };
            };
            history.refuted.push(cause);
            refuted.extend(impossible);
        }
    }

    /// A cause's pieces with their sizes, earliest first.
    fn pieces(&self, cause: usize) -> Vec<(Piece, f64)> {
        let signals = &self.candidates.causes.all[cause].signals;
        let mut pieces: Vec<_> = signals.iter().flat_map(|&signal| self.course.of(signal)).collect();
        pieces.sort_by_key(|(piece, _)| piece.block);
        pieces
    }

    /// What a unit of a signal adds to its cause's size in a block.
    fn weight(&self, signal: usize, block: usize) -> f64 {
        let Some((sensor, true)) = self.case.plant.sensor_of(signal) else { return 1.0 };
        let (block, sensors) = (&self.pass.blocks[block], &self.case.survey.calibration.sensors);
        // An input's gain acts on its reading, and an output's on the model's value, which is its slope.
        let row = block.means.iter().position(|mean| self.case.plant.inputs.len() + mean.output == sensor);
        row.map_or(block.readings[sensor] - sensors[sensor].zero, |row| block.slopes[(row, signal)])
    }

    fn size(&self, cause: usize, block: usize, time: f64) -> f64 {
        let part = |&signal: &usize| {
            let [low, high] = self.candidates.causes.ranges[signal];
            self.course.value(signal, time).max(low).min(high) * self.weight(signal, block)
        };
        self.candidates.causes.all[cause].signals.iter().map(part).sum()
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

    /// The causes that are beyond doubt, and the changes that have none. `before` is the run of the model as it was
    /// calibrated, and `gain` the deviance that the history takes from that.
    pub fn judge(
        &mut self,
        scattered: Option<&Scattered>,
        before: &[Block],
        gain: f64,
    ) -> (Vec<Fault>, Vec<Unexplained>) {
        let (causes, blocks) = (self.candidates.causes, &self.pass.blocks);
        let present = self.candidates.causes_in(&self.best.chosen);
        let starts: Vec<usize> = present.iter().map(|&cause| self.pieces(cause)[0].0.block).collect();
        let unexplained_rows = scattered.filter(|&&Scattered { output, from, .. }| {
            let left = misfit::squares(blocks, &self.course.left(blocks), output, from);
            left > SQUARES_LEFT * misfit::squares(before, &residuals(before), output, from)
        });
        let misfit = misfit::of_means(self.pass, &self.course, self.candidates.onsets.start);
        let (mut faults, mut changes) = (Vec::new(), Vec::<(usize, Vec<usize>)>::new());
        for (&cause, &start) in present.iter().zip(&starts) {
            // Two sensors do not fail together by chance, nor a sensor and two parameters: they mimic some cause
            // that is not among the candidates.
            let together = present.iter().zip(&starts).filter(|(_, other)| other.abs_diff(start) <= SAME_EVENT);
            let sensors = together.clone().filter(|(other, _)| causes.all[**other].kind == Kind::Sensor).count();
            let mimics = sensors > 1 || (sensors == 1 && together.count() > 2);
            // Misfit that sets in long after a fault does not speak against it.
            let misfits = misfit.is_some_and(|from| from <= start + MISFIT_MEANS / 2)
                || unexplained_rows.is_some_and(|own| own.from.abs_diff(start) <= MISFIT_MEANS / 2);
            let is_brief = self.candidates.is_brief(&self.best, cause);
            let tied = match self.candidates.standing(&self.best, cause) {
                Standing::Slight => continue,
                _ if is_brief && self.candidates.gain(&self.best, cause) < GROSS_GAIN => continue,
                Standing::OneOf(tied) => tied,
                Standing::Named if misfits || mimics || is_brief => causes.with_twins(cause),
                Standing::Named => {
                    faults.push(self.fault(cause));
                    continue;
                }
            };
            changes.push((start, tied));
        }
        if changes.is_empty() {
            let gross = unexplained_rows.filter(|own| own.gross).map(|own| own.from);
            let from = [misfit, gross, self.impossible_change()].into_iter().flatten().min();
            changes.extend(from.map(|from| (from, Vec::new())));
        }
        // The model has shown that the history is needed, even if the slopes at its far end do not.
        if faults.is_empty() && changes.is_empty() && gain > GROSS_GAIN {
            let from = self.pass.about.0.iter().map(|(piece, _)| piece.block).min();
            changes.extend(from.map(|from| (from, causes.within(&self.pass.about))));
        }
        changes.sort_by_key(|change| change.0);
        let events = changes.chunk_by(|a, b| b.0 - a.0 <= SAME_EVENT).map(|event| {
            let mut candidates: Vec<String> = Vec::new();
            for name in event.iter().flat_map(|change| &change.1).map(|&cause| causes.all[cause].quantity.name.clone())
            {
                candidates.extend((!candidates.contains(&name)).then_some(name));
            }
            Unexplained { onset: blocks[event[0].0].start, candidates }
        });
        (faults, events.collect())
    }

    /// The block at which a change starts that only a refuted cause would explain. It lifts their ban.
    fn impossible_change(&mut self) -> Option<usize> {
        let Self { candidates, refuted, best, course, .. } = self;
        refuted.iter().for_each(|&cause| candidates.prices[cause] = candidates.causes.all[cause].price);
        let free = (!refuted.is_empty()).then(|| candidates.sketch(course, MOST_PIECES.min(best.chosen.len() + 2)))?;
        let pieces = free.chosen.iter().filter(|&&own| refuted.contains(&candidates.cause(own)));
        pieces.map(|&own| candidates.piece(own).block).min().filter(|_| free.cost < best.cost - CAUSE)
    }

    fn fault(&self, cause: usize) -> Fault {
        let (causes, blocks) = (self.candidates.causes, &self.pass.blocks);
        let (about, pieces) = (&causes.all[cause], self.pieces(cause));
        let mut cleanings: Vec<Piece> = Vec::new();
        let later = pieces.iter().filter(|(piece, _)| piece.block > pieces[0].0.block + SAME_EVENT);
        for (piece, step) in later.filter(|(piece, _)| !piece.ramp) {
            let before = self.size(cause, piece.block, blocks[piece.block - 1].end);
            if -step * self.weight(piece.signal, piece.block) / before > CLEANING {
                cleanings.pop_if(|earlier| earlier.block + SAME_EVENT >= piece.block);
                cleanings.push(*piece);
            }
        }
        let (size, error) =
            (|b: usize| self.size(cause, b, blocks[b].end), |b: usize| self.std_error(cause, b, blocks[b].end));
        let (plant, sensor) = (&self.case.plant, self.case.plant.sensor_of(about.signals[0]).map(|own| own.0));
        let output = sensor.and_then(|sensor| sensor.checked_sub(plant.inputs.len()));
        let read =
            self.shown().filter(|&b| blocks[b].means.iter().any(|mean| output.is_none_or(|own| own == mean.output)));
        let last = read.clone().last().unwrap_or(0);
        let peak = read.max_by(|&a, &b| size(a).abs().total_cmp(&size(b).abs())).unwrap_or(last);
        let is_gone = size(last).abs() <= GONE * error(last).hypot(SIGNATURE * size(peak));
        let ended = cleanings.last().filter(|_| is_gone).map(|piece| piece.onset);
        let told = if ended.is_some() { peak } else { last };
        let truth = match sensor {
            Some(sensor) => blocks[told].readings[sensor] - size(told),
            None => self.case.survey.calibration.parameters[about.signals[0]],
        };
        let uses = |signal: usize| pieces.iter().any(|(piece, _)| piece.signal == signal);
        let twins = causes.twins.iter().filter(|&&(signal, _)| uses(signal));
        let mut alternatives: Vec<String> = twins.map(|&(_, other)| causes.all[other].quantity.name.clone()).collect();
        alternatives.dedup();
        Fault {
            kind: about.kind,
            name: about.quantity.name.clone(),
            unit: about.quantity.unit.clone(),
            shape: if pieces.iter().any(|(piece, _)| piece.ramp) { Shape::Drift } else { Shape::Step },
            gain: about.kind == Kind::Sensor && !uses(about.signals[0]),
            onset: pieces[0].0.onset,
            detected: blocks[self.held[cause].unwrap_or(last).max(pieces[0].0.block)].end,
            size: Some(size(told)),
            std_error: Some(error(told)),
            relative_size: Some(size(told) / truth).filter(|share| share.is_finite()),
            peak: Some(size(peak)),
            ended,
            cleanings: cleanings.iter().map(|piece| piece.onset).collect(),
            alternatives,
            costs: Vec::new(),
        }
    }

    /// The blocks that have measurements.
    fn shown(&self) -> impl Iterator<Item = usize> + Clone {
        (0..self.pass.blocks.len()).filter(|&b| !self.pass.blocks[b].means.is_empty())
    }

    /// Adds the series to what is `found`. `before` is the run of the model as it was calibrated.
    pub fn show(&self, before: &[Block], found: &mut Diagnosis) {
        let (plant, blocks) = (&self.case.plant, &self.pass.blocks);
        let series = |value: &dyn Fn(usize) -> f64| Vec::from_iter(self.shown().map(value));
        found.times = series(&|b| blocks[b].middle);
        for (cause, Cause { kind, quantity, signals, .. }) in self.candidates.causes.all.iter().enumerate() {
            if *kind == Kind::Parameter || !self.pieces(cause).is_empty() {
                let healthy = self.case.survey.calibration.parameters.get(signals[0]).unwrap_or(&0.0);
                let values = series(&|b| healthy + self.size(cause, b, blocks[b].middle));
                let std_errors = series(&|b| self.std_error(cause, b, blocks[b].middle));
                let (name, unit) = (quantity.name.clone(), quantity.unit.clone());
                found.histories.push(History { kind: *kind, name, unit, values, std_errors });
            }
        }
        let [before, after] =
            [(before, residuals(before)), (blocks, self.course.left(blocks))].map(|(blocks, left)| {
                let mut by_output = vec![vec![f64::NAN; blocks.len()]; plant.outputs.len()];
                means(blocks).zip(left).for_each(|((b, mean), left)| by_output[mean.output][b] = left);
                by_output
            });
        for (sensor, quantity) in plant.sensors().enumerate() {
            let (name, unit) = (quantity.name.clone(), quantity.unit.clone());
            if let Some(output) = sensor.checked_sub(plant.inputs.len()) {
                let [before, after] = [&before, &after].map(|all| series(&|b| all[output][b]));
                found.residuals.push(Residual { name, unit, before, after });
            } else {
                found.loads.push(Trace {
                    name,
                    unit,
                    values: series(&|b| blocks[b].readings[sensor]),
                    ..Trace::default()
                });
            }
        }
    }
}
