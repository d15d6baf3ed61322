//! What to put it down to when readings stay far from what the filter expects.

use super::belief::{Forecast, Reading};

/// An explanation will do if it leaves no more than this chi-square, or this share of the whole.
const LEFT: f64 = 16.0;
const SHARE_LEFT: f64 = 0.02;
/// A sensor is blamed only if all the tracked parameters together leave this share, and more than would do.
const BEYOND_PARAMETERS: f64 = 0.15;

pub enum Jump {
    /// Of these tracked parameters.
    Parameters(Vec<usize>),
    /// Of the sensor that gave this reading.
    Sensor(usize),
}

/// `columns` are the places of the tracked parameters among the readings' slopes. `may_blame` says of an output
/// whether its sensor is a suspect.
pub fn explain(
    forecast: &Forecast,
    readings: &[Reading],
    columns: &[usize],
    may_blame: impl Fn(usize) -> bool,
) -> Jump {
    let by_parameter = |&column: &usize| readings.iter().map(|reading| reading.slopes[column]).collect();
    let parameters: Vec<Vec<f64>> = columns.iter().map(by_parameter).collect();
    let sensors: Vec<Vec<f64>> =
        (0..readings.len()).map(|own| (0..readings.len()).map(|r| f64::from(r == own)).collect()).collect();
    let whole = forecast.left(&[]);
    let enough = LEFT.max(SHARE_LEFT * whole);
    // The one direction that will do, if no other does.
    let only = |directions: &[Vec<f64>]| {
        let mut good = (0..directions.len()).filter(|&k| forecast.left(&directions[k..=k]) <= enough);
        good.next().filter(|_| good.next().is_none())
    };
    let beyond = forecast.left(&parameters) > enough.max(BEYOND_PARAMETERS * whole);
    match (only(&sensors).filter(|&r| beyond && may_blame(readings[r].output)), only(&parameters)) {
        (Some(reading), _) => Jump::Sensor(reading),
        (None, Some(parameter)) => Jump::Parameters(vec![parameter]),
        (None, None) => Jump::Parameters((0..columns.len()).collect()),
    }
}
