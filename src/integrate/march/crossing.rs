//! Finding a switch within a step, and passing it.

use super::{March, Next};
use crate::integrate::Cause;
use crate::integrate::scheme::{Interpolant, MOST_STAGES, interpolation};
use crate::integrate::switches::Course;

/// A switch is located to this share of the step in which it was found.
const SWITCH_PRECISION: f64 = 1e-9;
const TIMED_PRECISION: f64 = 1e-13;
/// This many switches in a row, with next to no time between them, are chatter.
const CHATTER: u32 = 60;

impl March<'_, '_, '_> {
    pub(super) fn find_switch(&mut self, lane: usize) -> Option<Next> {
        let (step, stages) = (self.window.steps[lane], self.window.stages);
        let mut first: Option<(f64, usize, bool)> = None;
        for (number, switch) in self.system.switches.iter().enumerate() {
            let packs = self.window.arguments.register(self.system.arguments.values[number]);
            let mode = self.point.slots[self.system.layout.mode(number)];
            let mut arguments = [0.0; MOST_STAGES + 1];
            arguments[0] = if lane == 0 { self.point.arguments[number] } else { packs[stages - 1].0[lane - 1] };
            arguments[1..].iter_mut().zip(packs).for_each(|(argument, pack)| *argument = pack.0[lane]);
            let ends_outside = switch.mode(arguments[stages]) != mode && !arguments[stages].is_nan();
            if step.length() == 0.0 {
                if ends_outside {
                    return Some(Next::Jump);
                }
            } else if switch.timed || !self.is_live() {
                match switch.course(mode, &arguments[..=stages]) {
                    Course::Unresolved if step.length() > 1e-6 * self.interval_length(&step) => {
                        return Some(Next::Halve);
                    }
                    Course::Unresolved if ends_outside => first = first.or(Some((1.0, number, true))),
                    Course::Leaves(share) if first.is_none_or(|first| share < first.0) => {
                        first = Some((share, number, ends_outside))
                    }
                    _ => {}
                }
            }
        }
        let (share, switch, ends_outside) = first?;
        let resolution =
            4.0 * f64::EPSILON * (step.end + if self.system.reads_time { self.run.drive.times[0].abs() } else { 0.0 });
        let aspired = if self.system.switches[switch].timed { TIMED_PRECISION } else { SWITCH_PRECISION };
        let precision = self.precision.map_or(aspired * step.length(), |missed| 4.0 * missed).max(resolution);
        self.precision = Some(precision);
        // Aiming a little past the switch leaves the argument on its new side.
        let time = step.start + share * step.length();
        if step.end - time > 2.0 * precision {
            Some(Next::Aim(time + precision))
        } else {
            ends_outside.then_some(Next::Cross(switch))
        }
    }

    /// Passes the switch at the end of the step in `lane`, which has been kept.
    pub(super) fn cross(&mut self, switch: usize, lane: usize) -> Result<(), Cause> {
        let (last, layout, stages) = (self.last, self.system.layout, self.window.stages);
        let close =
            last.end - self.crossed.0 < (1e-6 * self.interval_length(&last)).max(8.0 * self.precision.unwrap_or(0.0));
        self.crossed = (last.end, if close { self.crossed.1 + 1 } else { 0 });
        if self.crossed.1 > CHATTER {
            return Err(Cause::Chatter(switch));
        }
        // An algebraic unknown has no derivative but that of its stage values, which are one degree short.
        for unknown in layout.states..layout.unknowns {
            let mut values = [0.0; MOST_STAGES + 1];
            let packs = &self.window.values[unknown * stages..][..stages];
            values[1..].iter_mut().zip(packs).for_each(|(value, pack)| *value = pack.0[lane]);
            values[0] = interpolation(stages, 0.0, false).iter().zip(&values).map(|(w, z)| w * z).sum();
            self.point.rates[unknown] = Interpolant::new(&values[..=stages]).at(1.0).1 / last.length();
        }
        self.point.move_to(self.run.drive, last.interval, last.end);
        self.point.cross(switch, self.run, last.interval)?;
        (self.precision, self.planner.aim, self.last.located) = (None, None, true);
        self.resume()
    }
}
