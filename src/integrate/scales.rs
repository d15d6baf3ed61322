//! The size against which each unknown's errors are measured. It comes from the solution, so no unit matters.
//!
//! It is the range that the unknown has covered, which suits a temperature of 300 K that moves by one. An unknown
//! that keeps its sign, such as a concentration, is followed in relative terms as it becomes small.

use pulp::Simd;

use super::System;
use crate::kernel::{Pack, Vector};

/// An unknown that hardly moves is measured against this share of its value.
pub const STEADY_SHARE: f64 = 1e-3;
/// The share of an equation's terms below which a scale would measure rounding errors.
const ROUNDING_SHARE: f64 = 1e-7;
/// One whose digits matter however small it becomes is followed this much further down.
const DEPTH: f64 = 1e-100;
/// No scale is smaller, so that its reciprocal is finite.
const SMALLEST: f64 = 1e-290;
/// An unknown changes its sign if it has reached this share of its size on the other side of zero.
const OTHER_SIDE: f64 = 0.01;

#[derive(Clone, Copy, Debug)]
pub struct Scale {
    low: f64,
    high: f64,
    /// How large it is known or expected to become. One that starts at zero has no range yet.
    reach: f64,
    /// The least scale, whatever the accuracy.
    least: f64,
    /// A factor on the accuracy's floor.
    depth: f64,
}

impl Scale {
    pub fn starting_at(system: &System, values: &[f64]) -> Vec<Self> {
        let reach = |unknown| system.quantity(unknown).nominal.unwrap_or(0.0).abs();
        let scale =
            |(unknown, &value)| Scale { low: value, high: value, reach: reach(unknown), least: SMALLEST, depth: 1.0 };
        values.iter().enumerate().map(scale).collect()
    }

    #[inline]
    pub fn cover(&mut self, value: f64) {
        (self.low, self.high) =
            (if value < self.low { value } else { self.low }, if value > self.high { value } else { self.high });
    }

    #[inline]
    pub fn covers(&self, values: &Pack) -> bool {
        values.0.iter().fold(true, |all, &value| all & (self.low <= value) & (value <= self.high))
    }

    /// Takes note of a value in a step that was converged, but too long.
    pub fn glimpse(&mut self, value: f64) {
        if self.is_blank() {
            self.reach = self.reach.max(value.abs());
        }
    }

    /// `terms` are those of its equation where it has this value.
    pub fn allow_for_rounding(&mut self, terms: f64, value: f64) {
        // Terms that shrink with it must leave no lasting floor.
        if self.depth == 1.0 || ROUNDING_SHARE * terms > STEADY_SHARE * value.abs() {
            self.least = self.least.max(ROUNDING_SHARE * terms);
        }
    }

    /// Sets whether it is followed in relative terms below the floor.
    pub fn follow_down(&mut self, deep: bool) {
        self.depth = if deep { DEPTH } else { 1.0 };
    }

    /// Takes the value of an unknown whose digits matter however small it is. It is followed down from when it is above
    /// the floor, since relative accuracy cannot start from zero.
    pub fn notice(&mut self, value: f64, floor: f64) {
        if value == 0.0 || value.abs() > floor * self.range().max(self.reach) {
            self.follow_down(value != 0.0);
        }
    }

    /// Whether it has been zero all along.
    fn is_blank(&self) -> bool {
        self.low == 0.0 && self.high == 0.0
    }

    /// The largest size that it has had.
    pub fn size(&self) -> f64 {
        self.high.max(-self.low)
    }

    pub fn range(&self) -> f64 {
        self.high - self.low
    }

    /// Whether it has never been negative by more than this share of its size.
    pub fn is_positive(&self, share: f64) -> bool {
        self.low >= -share * self.high
    }

    /// One over the scale in each lane, given the unknown's stage values there.
    #[inline(always)]
    pub fn inverse<S: Simd>(&self, v: Vector<S>, stages: &[Pack], floor: f64) -> Pack {
        let (mut low, mut high, floor) = (stages[0], stages[0], floor * self.depth);
        for &stage in &stages[1..] {
            (low, high) = (v.min(low, stage), v.max(high, stage));
        }
        let size = v.max(high, v.neg(low));
        let range = v.sub(v.max(high, Pack::splat(self.high)), v.min(low, Pack::splat(self.low)));
        let changes_sign = self.low < -OTHER_SIDE * self.high && self.high > -OTHER_SIDE * self.low;
        let scale = if changes_sign { range } else { v.min(range, v.mul_add(range, Pack::splat(floor), size)) };
        let least = v.mul_add(size, Pack::splat(STEADY_SHARE), Pack::splat(self.least + floor * self.reach));
        v.div(Pack::splat(1.0), v.max(scale, least))
    }
}
