//! Giving a switch its layer, and following the solution while it slides within that.
//!
//! A layer is far thinner than the error of the polynomials, so its truth is known only at the stages. It is treated as
//! a polynomial of its own through those, which the steps must resolve.

use super::{March, Next};
use crate::integrate::locator::Crossing;
use crate::integrate::scheme::{MOST_STAGES, interpolation};
use crate::integrate::sliding::{GIVE, WITHIN};
use crate::integrate::{Cause, Own};
use crate::kernel::Pack;

/// A layer is no thinner than this share of the motion around it, nor crossed sooner than the second share of the whole
/// run. Else rounding would show in its truth.
const THINNEST: (f64, f64) = (1e-8, 1e-12);
/// How far the stages of a truth may miss its start.
const GAP: f64 = 3e-4;
/// The points of a step at which a truth is looked at.
const POINTS: u32 = 32;
/// A step that leaves a layer aims to end this far outside, and may go up to the second number. It leaves at a tangent,
/// so only the square of that is an error.
const OVERSHOOT: (f64, f64) = (2.5 * GIVE, 4.0 * GIVE);

/// A switch that is within its layer, and its truth at the start and the stages of each step.
pub type Truth = (usize, [Pack; MOST_STAGES + 1]);

impl March<'_, '_, '_> {
    /// Gives the switch that has just been crossed a layer, or a wider one. Its speed is that of both sides.
    pub(super) fn widen(&mut self, crossing: Crossing) -> Result<(), Cause> {
        if !self.system.layered {
            return Err(Cause::Chatter(crossing.argument));
        }
        let brief = (THINNEST.0 * crossing.length).max(THINNEST.1 * self.run.drive.elapsed(self.run.rows.1));
        let width = (crossing.excess * (THINNEST.0 / self.blur()).max(1.0)).max(crossing.speed * brief);
        self.point.set(Own::Width(crossing.argument), width.max(2.0 * self.point.widths()[crossing.argument]));
        (self.last.reads, self.record.slides) = (false, true);
        self.at_point(|point, run, last| point.event(run, last.interval, None))
    }

    /// Lists the switches that are within their layers.
    pub(super) fn find_layers(&mut self) {
        let within = |&switch: &usize| self.point.widths()[switch] > 0.0 && self.point.own(Own::Mode(switch)) == WITHIN;
        self.truths.clear();
        self.truths.extend((0..self.system.layout.switches).filter(within).map(|switch| (switch, Default::default())));
    }

    /// Evaluates the truths, and returns each step's error in them as a share of its limit.
    pub(super) fn truth_errors(&mut self) -> Pack {
        for node in 0..=self.window.stages {
            self.locator.evaluate(self.window, &self.point.slots, node);
            for (switch, truths) in &mut self.truths {
                truths[node] = self.locator.bounds(*switch)[0].map(|argument| argument / self.point.widths()[*switch]);
            }
        }
        let weights = interpolation(self.window.stages, 0.0, false);
        self.truths.iter().fold(Pack::ZERO, |most, (_, truths)| {
            let take = |gap: Pack, (&truth, weight): (&Pack, f64)| gap.zip(truth, |gap, truth| gap - weight * truth);
            most.zip(truths.iter().zip(weights).fold(truths[0], take), |most, gap| most.max(gap.abs() / GAP))
        })
    }

    /// What to do if the solution leaves a layer in the step in `lane`.
    pub(super) fn leave_layer(&self, lane: usize) -> Option<Next> {
        let step = Some(self.window.steps[lane]).filter(|step| step.length() > 0.0 && !self.truths.is_empty())?;
        let outside = |share: f64| {
            let weights = interpolation(self.window.stages, share, true);
            let truth = |truths: &[Pack]| truths.iter().zip(weights).map(|(truth, w)| w * truth.0[lane]).sum::<f64>();
            let each = self.truths.iter().map(|(switch, truths)| (*switch, (truth(truths) - 0.5).abs() - 0.5));
            each.max_by(|a, b| a.1.total_cmp(&b.1)).unwrap_or_default()
        };
        let share = |point: u32| f64::from(point) / f64::from(POINTS);
        if let Some(far) = (1..=POINTS).find(|&point| outside(share(point)).1 > OVERSHOOT.1) {
            let (before, after) = (outside(share(far - 1)).1, outside(share(far)).1);
            let part = ((OVERSHOOT.0 - before) / (after - before)).max(if far == 1 { 0.01 } else { 0.0 });
            let time = step.start + (share(far - 1) + part * share(1)) * step.length();
            return Some(Next::Shorten(time.max(step.start.next_up())));
        }
        let (argument, beyond) = outside(1.0);
        let crossing = Crossing { argument, time: step.end, excess: 0.0, speed: f64::INFINITY, length: step.length() };
        (beyond > GIVE).then_some(Next::Cross(crossing))
    }
}
