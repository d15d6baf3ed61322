//! What to put it down to when the readings stay away from what the filter expects.
//!
//! A signal's *pull* is its slope weighted by the innovations. Its square over its variance is how much of their
//! chi-square that signal would explain. Whatever explains a lasting surprise is put in doubt, and the filter then
//! finds its size. A sensor gets a state for that only when it is needed.

use nalgebra::{DMatrix, DVector};

use super::Plan;
use super::schema::{Filter, Suspects};
use crate::base::Numbers;
use crate::base::notice::{Notice, TrackNotice};
use crate::linalg::kalman::Gain;
use crate::monitor::block::Block;
use crate::monitor::state_space::{Step, Term};
use crate::screen::{GROSS, Status};

/// Pulls are summed over about this many blocks, so that a drift shows before it is gross.
const SPAN: f64 = 24.0;
/// A sum of pulls is acted on from this square, which chance reaches once in some million blocks.
const EVIDENT: f64 = 25.0;
/// A tracked parameter is preferred if it explains this share of what the best sensor does, since the slopes of a
/// large change are rough. A sensor is blamed only if it explains this share of a jump.
const NEARLY_ALL: f64 = 0.8;
/// Two sensors are alike if they explain the same to within this share, or this chi-square.
const ALIKE: [f64; 2] = [0.05, 6.0];
/// A jump is put down to at most this many things in turn.
const MOST_CAUSES: usize = 3;

impl Suspects {
    pub fn new(signals: usize) -> Self {
        Self { pulls: Numbers::filled(signals, 0.0), variances: Numbers::filled(signals, 0.0), ..Self::default() }
    }
}

/// What a step in each signal does to a block's means and to the state at its end, if it has left these `trails` before.
fn effects(block: &Block, trails: &[f64]) -> DMatrix<f64> {
    let (carried, signals) = (block.carried(), block.slopes.ncols() - block.carried());
    let trails = DMatrix::from_fn(carried, signals, |i, k| trails.get(k * carried + i).copied().unwrap_or(0.0));
    block.slopes.columns(0, signals) + block.slopes.columns(signals, carried) * trails
}

/// Each signal's pull in a block on which it has these `effects`, and the variance of that.
fn pulls(effects: &DMatrix<f64>, gain: &Gain, white: &DVector<f64>) -> Vec<(f64, f64)> {
    let slopes = effects.column_iter().map(|effect| gain.whiten(&effect.rows(0, white.len()).into()));
    slopes.map(|own| (own.dot(white), own.norm_squared())).collect()
}

/// A block's step, gain and white innovations, and whether they count: those of a gross block do not, until that lasts.
type Confronted = (Step, Gain, DVector<f64>, bool);

impl Filter {
    /// Sets a block against the belief, after putting in doubt what has changed.
    pub(super) fn confront(&mut self, plan: &Plan, block: &Block) -> Confronted {
        let (mut causes, trails) = (0, std::mem::take(&mut self.suspects.trails));
        loop {
            let step = self.step(plan, block);
            let (gain, white) = step.confront(&self.belief, block);
            let square = white.norm_squared();
            let surprise = (square - white.len() as f64).max(0.0).sqrt();
            if white.is_empty() || (causes == 0 && self.spikes.take(block.middle, surprise) == Status::Spike) {
                if !(white.is_empty() && trails.is_empty()) {
                    self.suspects.trails = effects(block, &trails).rows_range(white.len()..).iter().copied().collect();
                }
                return (step, gain, white, false);
            }
            let is_jump = surprise > GROSS;
            let trails = if is_jump { &trails[..] } else { &[] };
            let mut own = pulls(&effects(block, trails), &gain, &white);
            if !is_jump && causes == 0 {
                let (Suspects { pulls, variances, .. }, kept) = (&mut self.suspects, 1.0 - SPAN.recip());
                for ((own, pull), variance) in own.iter_mut().zip(pulls.iter_mut()).zip(variances.iter_mut()) {
                    (*pull, *variance) = (kept * *pull + own.0, kept * kept * *variance + own.1);
                    *own = (*pull, *variance);
                }
            }
            let goes_on = (is_jump || causes == 0) && causes < MOST_CAUSES;
            if !(goes_on && self.suspect(plan, block, (&own, trails), is_jump.then_some(square), causes == 0)) {
                return (step, gain, white, true);
            }
            causes += 1;
        }
    }

    /// Puts in doubt what explains some `pulls`, if they are evident, and says whether it did. They are those of a
    /// `jump` with this chi-square, or else sums. Parameters have the `first` turn.
    fn suspect(
        &mut self,
        plan: &Plan,
        block: &Block,
        (pulls, trails): (&[(f64, f64)], &[f64]),
        jump: Option<f64>,
        first: bool,
    ) -> bool {
        let explains =
            |signal: usize| if pulls[signal].1 > 0.0 { pulls[signal].0.powi(2) / pulls[signal].1 } else { 0.0 };
        let sensors = plan.plant.offset(0)..if self.calibration.exact { 0 } else { plan.plant.signals() };
        let by_sensor = sensors.clone().map(explains).fold(0.0, f64::max);
        let best = plan.tracked.iter().map(|&j| explains(j)).fold(by_sensor, f64::max);
        if best < EVIDENT {
            return false;
        }
        let mut signals: Vec<usize> =
            plan.tracked.iter().copied().filter(|&j| explains(j) >= NEARLY_ALL * best).collect();
        if signals.is_empty() && first && jump.is_some_and(|whole| by_sensor < NEARLY_ALL * whole) {
            signals = plan.tracked.clone();
        }
        if signals.is_empty() {
            signals = sensors.filter(|&own| explains(own) >= best - (ALIKE[0] * best).max(ALIKE[1])).collect();
            let mut blamed: Vec<usize> = signals.iter().filter_map(|&own| Some(plan.plant.sensor_of(own)?.0)).collect();
            blamed.dedup();
            match blamed[..] {
                [sensor] if jump.is_some() => {
                    let is_new = self.suspects.blamed.iter().all(|own| own.0 != sensor);
                    self.suspects.blamed.extend(is_new.then_some((sensor, block.start)));
                }
                // The tracked parameters have taken up their share of a drift by now.
                _ => {
                    self.suspects.ambiguous = true;
                    signals.extend(&plan.tracked);
                }
            }
        }
        signals.retain(|&signal| pulls[signal].1 > 0.0);
        for &signal in &signals {
            let size = (best / pulls[signal].1).sqrt().min(self.calibration.plausible(&plan.plant, signal));
            self.doubt(signal, size, trails.get(signal * block.carried()..).unwrap_or_default());
        }
        // The blocks that were left out have moved the plant's state.
        let first = self.terms.len() - block.carried();
        let lost = self.calibration.lost.iter().filter(|_| jump.is_some() && !signals.is_empty());
        (first..self.terms.len()).zip(lost).for_each(|(k, lost)| self.belief.covariance[(k, k)] += lost * lost);
        self.suspects.pulls.fill(0.0);
        !signals.is_empty()
    }

    /// Lets a signal have changed by about so much more, and the states along its `trail`. Doubts add up as a drift's steps do.
    fn doubt(&mut self, signal: usize, size: f64, trail: &[f64]) {
        let k = self.place(Term::Change(signal)).unwrap_or_else(|| {
            let k = self.terms.len() - self.calibration.carried;
            self.terms.insert(k, Term::Change(signal));
            self.belief.mean = self.belief.mean.clone().insert_row(k, 0.0);
            self.belief.covariance = self.belief.covariance.clone().insert_row(k, 0.0).insert_column(k, 0.0);
            k
        });
        let (variance, mut along) = (self.belief.covariance[(k, k)], DVector::zeros(self.terms.len()));
        along.iter_mut().skip(self.terms.len() - self.calibration.carried).zip(trail).for_each(|(own, t)| *own = *t);
        along[k] = 1.0;
        self.belief.covariance.ger((variance.max(0.0).sqrt() + size).powi(2) - variance, &along, &along, 1.0);
    }

    /// Why the tracks may not be believed as things stand.
    pub fn doubts(&self, plan: &Plan) -> Vec<Notice> {
        let jumped = self.suspects.blamed.iter().map(|&(sensor, time)| {
            let output = plan.plant.quantity(plan.plant.offset(sensor)).name.clone();
            TrackNotice::SensorJumped { output, when: plan.show(time) }
        });
        jumped.chain(self.suspects.ambiguous.then_some(TrackNotice::Misfit)).map(Notice::from).collect()
    }
}
