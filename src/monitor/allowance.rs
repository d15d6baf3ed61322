//! How far a healthy plant may differ from its calibrated model. This is what decides the false alarms.
//!
//! No model is right and no sensor is exact, so the residuals may hold unknown constants: an error in each parameter,
//! each sensor's offset and gain, a lag, and a dependence of each parameter on each input. Inputs count in standard
//! deviations of the baseline, so doubt grows by itself at a load that was not seen there, and shrinks again as rows
//! come from that load. These are the constants' prior standard deviations.

use crate::language::Quantity;

/// Of a parameter, as a share of its size.
pub const PARAMETER: f64 = 0.2;
/// Of its change with an input's load, and with the square of that.
pub const DEPENDENCE: [f64; 2] = [5e-3, 5e-4];
/// Of a sensor's offset, in its noise, and of its gain.
pub const OFFSET: f64 = 3.0;
pub const GAIN: f64 = 0.01;
/// Of an output's lag, in rows.
pub const LAG: f64 = 1.0;
/// Of the error in what a fault does to each output, as a share of that.
pub const SIGNATURE: f64 = 0.03;
/// An input that rested in the baseline counts as having varied by this share.
const LEAST_SPREAD: f64 = 0.02;

/// The reading that an error of gain leaves alone.
pub fn zero(quantity: &Quantity) -> f64 {
    if quantity.unit.as_deref() == Some("K") && !quantity.difference { 273.15 } else { 0.0 }
}

/// The change of an input that is one unit of load, given its mean and standard deviation in the baseline.
pub fn unit_of_load(quantity: &Quantity, mean: f64, spread: f64) -> f64 {
    spread.max(LEAST_SPREAD * (mean - zero(quantity)).abs())
}

/// What a sensor's noise is multiplied by at a reading, given the root mean square of those in the baseline. Many
/// sensors' errors grow with the reading; none is trusted to shrink.
pub fn loudness(reading: f64, usual: f64) -> f64 {
    if usual > 0.0 { (reading.abs() / usual).max(1.0) } else { 1.0 }
}

/// How far off the model's state may be at the start and after a gap, given its mean and standard deviation.
pub fn lost_state(mean: f64, spread: f64) -> f64 {
    (3.0 * spread).max(0.01 * mean.abs())
}
