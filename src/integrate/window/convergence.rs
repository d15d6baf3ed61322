//! Where a small correction does not prove that Newton's method has converged.
//!
//! One iteration is enough while its error is the square of its correction. That fails next to an infinite slope, which the flow
//! k·√Δp through a valve has at rest. There the corrections start tiny, however wrong the guess, and grow.

use super::Window;
use crate::kernel::LANES;

/// A correction is small only for the steepness of the equations if their residual is this many times as large.
const STEEP: f64 = 100.0;

impl Window<'_> {
    /// Which steps need another iteration, although the `norms` of their corrections may meet the `limit`.
    pub fn unproven(&mut self, norms: &[f64; LANES], limit: f64) -> [bool; LANES] {
        let mut unproven = [false; LANES];
        for (lane, step) in self.steps.iter_mut().enumerate() {
            let grows = norms[lane] > std::mem::replace(&mut step.correction, norms[lane]);
            unproven[lane] = grows && self.misses.0[lane] > limit.max(STEEP * norms[lane]);
        }
        unproven
    }
}
