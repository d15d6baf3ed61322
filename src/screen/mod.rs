//! The one screen for bad readings. It gives each reading a [`Status`], and changes no value.
//!
//! `code` knows the numbers that stand for "no reading", `spike` the readings that no model explains, `gap` the
//! stretches where an input is only a guess, `frozen` a sensor that sticks, `scan` the rows that are one instant, and
//! `stop` a shutdown and the time that it takes to forget one. The rules work on plain numbers, and most can take their
//! readings a row at a time, so a record and a stream are judged alike.

mod code;
mod frozen;
mod gap;
mod scan;
mod spike;
mod statistics;
mod stop;

use std::ops::Range;

use serde::{Deserialize, Serialize};

pub use code::Codes;
pub use frozen::{Frozen, Watch, frozen};
pub use gap::{Gaps, long_gaps};
pub use scan::gather_scans;
pub use spike::{GROSS, Residual, Spikes, input_suspects, ordinary_range, spikes, stands_out, suspects};
pub use statistics::{MEDIAN_DEVIATION, median, moments, noise, spacing};
pub use stop::{RUNNING, Stops, is_running, settling_time};

/// Whether a reading counts, and if not, why.
#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    #[default]
    Good,
    /// A number such as −9999 that stands for "no reading".
    Code,
    /// Far from all that the model can give, and from the readings beside it.
    Spike,
    /// An input is missing for too long to be bridged.
    Gap,
    /// The plant is shut down.
    Stop,
    /// The plant has not yet forgotten a stop or a gap.
    Settling,
    /// It is next to nothing where the model is exactly 0, and so beyond any noise that is a share of the model's value.
    Blank,
    /// The study leaves it out.
    Excluded,
}

/// The longest stretches of the first `rows` rows in which `holds` is true.
pub fn stretches_where(rows: usize, holds: impl Fn(usize) -> bool) -> Vec<Range<usize>> {
    let mut stretches: Vec<Range<usize>> = Vec::new();
    for row in (0..rows).filter(|&row| holds(row)) {
        match stretches.last_mut() {
            Some(last) if last.end == row => last.end += 1,
            _ => stretches.push(row..row + 1),
        }
    }
    stretches
}
