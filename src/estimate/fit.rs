//! A bound problem to its optimum, its intervals and its verdict.

use super::{Binding, Fit, Run, Search, Validation};
use crate::base::{Error, Progress, Result};

/// What a fit is asked for beyond its estimates and intervals.
#[derive(Clone, Copy, Debug, Default)]
pub struct Request {
    pub search: Search,
    /// Profile-likelihood intervals for the parameters.
    pub profile: bool,
    /// Each experiment's measured and fitted series, with inputs, bands and autocorrelation.
    pub series: bool,
}

/// Estimates the unknowns. A search that fails or is cancelled gives its best point, as not converged.
///
/// The measurements that `binding` leaves out while the model settles are revised at the answer.
pub fn fit(_binding: &mut Binding, _request: Request, _progress: &Progress) -> Result<Fit> {
    Err(Error::computation("fitting has not landed"))
}

/// Runs the model of `binding` through another record, with the shared parameters of `fit` frozen.
pub fn validate(
    _binding: &Binding,
    _fit: &Fit,
    _run: Run,
    _request: Request,
    _progress: &Progress,
) -> Result<Validation> {
    Err(Error::computation("validation has not landed"))
}
