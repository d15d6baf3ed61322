//! Steps that take a state below zero, although its equation holds it there.
//!
//! A sharp saturation such as x/(K + x) is flat until x has all but run out, and flat again just below zero. A step that leaps
//! from the one side to the other shows no error.

use super::March;

/// A derivative that is this many times what the step has made of it shows a pole.
const STEEP: f64 = 2.0;

impl March<'_, '_, '_> {
    /// The first of so many steps that leaps so.
    pub(super) fn first_leap(&mut self, count: usize) -> Option<usize> {
        let states = if self.system.linear { 0 } else { self.system.layout.states };
        (0..states).filter_map(|state| (0..count).find(|&lane| self.leaps(state, lane))).min()
    }

    #[inline]
    fn leaps(&mut self, state: usize, lane: usize) -> bool {
        let to = self.window.end_value(state, lane);
        to < 0.0 && self.scales[state].is_positive(self.run.accuracy.error) && self.runs_away(state, lane)
    }

    /// Whether a state that ends a step below zero would have been held where it left zero, and yet is still falling, or is
    /// next to the saturation's pole, where Newton's method only seems to converge.
    fn runs_away(&mut self, state: usize, lane: usize) -> bool {
        let from = lane.checked_sub(1).map_or(self.point.values()[state], |lane| self.window.end_value(state, lane));
        let (step, share, edge) = (self.window.steps[lane], self.run.accuracy.error, from.min(0.0));
        let (to, size) = (self.window.end_value(state, lane), self.scales[state].size());
        if to >= edge || edge < -share * size {
            return false;
        }
        let (least, slope) = (share * size / self.interval_length(&step), self.window.rates[state].0[lane]);
        let mut values = Vec::from_iter((0..self.system.layout.unknowns).map(|own| self.window.end_value(own, lane)));
        let mut leaps = |time: f64, live: bool| {
            let [beyond, held] = [to, edge].map(|value| {
                values[state] = value;
                self.point.rate_at(self.run.drive, (step.interval, time), live, &values, state)
            });
            let is_at_pole = beyond > least && held >= 0.0 && beyond > STEEP * (held + slope.abs());
            is_at_pole || (beyond < -least && held > share * beyond)
        };
        // A condition that guards the saturation is left to be located. The end may also lie past a switch in time.
        leaps(step.end, false) && (leaps(step.end, true) || leaps(step.start, true))
    }
}
