//! Shutdowns, and the time that a plant takes to forget one.

use serde::{Deserialize, Serialize};

use super::{Status, median};

/// The name of the model's variable that is false during a shutdown.
pub const RUNNING: &str = "running";

/// Whether the plant runs, by the value of [`RUNNING`]. A number other than 0 and 1 says nothing: a `Real` of that
/// name is something else.
pub fn is_running(value: f64) -> Option<bool> {
    (value == 0.0 || value == 1.0).then_some(value == 1.0)
}

/// Gives the rows of a stream their status round stops and gaps.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
pub struct Stops {
    /// How long after the first row of a restart the readings begin to count.
    pub settling_time: f64,
    /// Whether the last row was in a stop or a gap.
    pub down: bool,
    /// The time of the first row after the last of those.
    restart: Option<f64>,
}

impl Stops {
    pub fn new(settling_time: f64) -> Self {
        Self { settling_time, down: false, restart: None }
    }

    /// The status of the next row, given whether the plant runs and whether an input is in a [gap](super::Gaps).
    pub fn take(&mut self, time: f64, running: bool, gap: bool) -> Status {
        if std::mem::replace(&mut self.down, gap || !running) {
            self.restart = Some(time);
        }
        match (running, gap) {
            (false, _) => Status::Stop,
            (_, true) => Status::Gap,
            _ if self.restart.is_some_and(|restart| time - restart < self.settling_time) => Status::Settling,
            _ => Status::Good,
        }
    }
}

/// The settling time as the data show it, from the age (the time since the restart) and the whitened residual of readings after
/// stops: the age from which on the residuals are of their settled size. With the time until a stop in place of the
/// age, it is the margin before one.
pub fn settling_time(mut readings: Vec<(f64, f64)>) -> f64 {
    /// Residuals have settled once their median is within this factor of that of the older half.
    const SETTLED: f64 = 2.0;
    /// A median of fewer is too often small by chance.
    const FEWEST: usize = 5;
    readings.retain(|(_, residual)| !residual.is_nan());
    readings.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
    let size = |readings: &[(f64, f64)]| median(readings.iter().map(|(_, residual)| residual.abs()).collect());
    let (young, old) = readings.split_at(readings.len() / 2);
    let restarts = readings.iter().take_while(|own| own.0 == readings[0].0).count();
    let most = SETTLED * size(old);
    let settled = young.chunks(restarts.max(FEWEST)).find(|group| size(group) <= most).unwrap_or(old);
    settled.first().map_or(0.0, |&(age, _)| age)
}
