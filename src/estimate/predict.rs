//! One run of a model through a record, with bands from an earlier fit.

use std::sync::Arc;

use super::{Covariance, Run, Simulation};
use crate::base::{Error, Progress, Result};
use crate::integrate::Hold;
use crate::language::Model;

/// Simulates `model` at the times of `run`, whose record needs no column but the inputs.
pub fn predict(
    _model: Arc<Model>,
    _run: Run,
    _hold: Hold,
    _earlier: Option<&Covariance>,
    _progress: &Progress,
) -> Result<Simulation> {
    Err(Error::computation("simulation has not landed"))
}
