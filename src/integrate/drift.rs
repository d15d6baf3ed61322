//! How far a run lies from its guide. Where that changes slowly, adding it to the guide's next values saves a Newton
//! iteration; on an oscillation that the window spans, it would do harm. So its persistence is measured as it goes.

use crate::kernel::{LANES, Pack};

/// The weight of the past in the sums, for each window.
const MEMORY: f64 = 0.7;

/// One unknown's difference from the guide.
#[derive(Clone, Copy, Default)]
pub struct Drift {
    last: f64,
    /// The sums of each difference times the one before, and of the squares of those before.
    products: f64,
    squares: f64,
}

impl Drift {
    /// Takes the present difference, and adds what is expected to stay of it to the lanes from `first` on.
    #[inline]
    pub fn follow(&mut self, difference: f64, stages: &mut [Pack], first: usize) {
        self.products = MEMORY * self.products + difference * self.last;
        self.squares = MEMORY * self.squares + self.last * self.last;
        self.last = difference;
        let shift = difference * (self.products / self.squares).clamp(0.0, 1.0);
        if shift.is_finite() {
            let shifts = Pack(std::array::from_fn(|lane| if lane >= first % LANES { shift } else { 0.0 }));
            stages.iter_mut().for_each(|pack| *pack = pack.zip(shifts, |value, shift| value + shift));
        }
    }
}
