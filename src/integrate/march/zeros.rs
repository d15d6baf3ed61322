//! Steps that take a state below zero, although its equation holds it there.
//!
//! A sharp saturation such as x/(K + x) is flat until x has all but run out, and flat again just below zero. A step that leaps
//! from the one side to the other shows no error.

use super::March;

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

    /// Whether a state that ends a step below zero is still falling there, but would not be where it left zero.
    fn runs_away(&mut self, state: usize, lane: usize) -> bool {
        let from = lane.checked_sub(1).map_or(self.point.values()[state], |lane| self.window.end_value(state, lane));
        let (step, share, edge) = (self.window.steps[lane], self.run.accuracy.error, from.min(0.0));
        if self.window.end_value(state, lane) >= edge || edge < -share * self.scales[state].size() {
            return false;
        }
        let least = share * self.scales[state].size() / self.interval_length(&step);
        let mut values = Vec::from_iter((0..self.system.layout.unknowns).map(|own| self.window.end_value(own, lane)));
        let beyond = self.point.rate_at(self.run.drive, &step, &values, state);
        values[state] = edge;
        beyond < -least && self.point.rate_at(self.run.drive, &step, &values, state) > share * beyond
    }
}
