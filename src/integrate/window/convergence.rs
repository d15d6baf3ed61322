//! Where a small correction does not prove that Newton's method has converged.
//!
//! One iteration is enough while its error is the square of its correction. That fails next to a singular point, of which flow
//! through a valve has both kinds: q = k·√Δp has no finite slope at rest, and q·|q| = k²·Δp has none at all.

use super::Window;
use crate::kernel::{LANES, Pack};

/// A correction is small only for the steepness of the equations if their residual is this many times as large.
const STEEP: f64 = 100.0;
/// At a double root each correction halves the value. One below this share of it is clear of that.
const CLEAR_OF_ROOT: f64 = 0.1;
/// The iterations of a step that are spent on getting clear.
const MOST_HALVINGS: u32 = 8;

impl Window<'_> {
    /// Which steps need another iteration, whatever the `norms` of their corrections. Those must meet this `limit`, and
    /// values within the `blur` are as good as zero.
    pub fn unproven(&mut self, norms: &[f64; LANES], limit: f64, blur: f64) -> [bool; LANES] {
        let mut halving = Pack::ZERO;
        for &unknown in &self.system.branching {
            for place in unknown * self.stages..(unknown + 1) * self.stages {
                let own = self.corrections[place].zip(self.values[place], |correction, value| {
                    if correction.abs() > CLEAR_OF_ROOT * value.abs() { correction.abs() } else { 0.0 }
                });
                halving = halving.zip(own.zip(self.inverse_scales[unknown], |own, inverse| own * inverse), f64::max);
            }
        }
        let mut unproven = [false; LANES];
        for (lane, step) in self.steps.iter_mut().enumerate() {
            // Away from an infinite slope the corrections start tiny, and grow.
            let grows = norms[lane] > std::mem::replace(&mut step.correction, norms[lane]);
            let miss = self.misses.0[lane];
            unproven[lane] = (grows && miss > limit && miss > STEEP * norms[lane])
                || (step.age < MOST_HALVINGS && halving.0[lane] > blur);
        }
        unproven
    }
}
