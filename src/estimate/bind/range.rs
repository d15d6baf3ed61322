//! A column that lies mostly outside its variable's range is in another unit.

use crate::base::{Error, Result};
use crate::data::Column;
use crate::estimate::words::{amount, number};
use crate::language::Quantity;

/// Noise about a bound may pass it by this share of the readings' spread.
const SLACK: f64 = 0.25;

/// A model's unit, and units that its data often have, each with the factor and the offset that convert it.
type Habit = (&'static str, &'static [(&'static str, f64, f64)]);
const HABITS: &[Habit] = &[
    ("K", &[("degC", 1.0, 273.15), ("degF", 1.0 / 1.8, 459.67 / 1.8)]),
    ("degC", &[("K", 1.0, -273.15), ("degF", 1.0 / 1.8, -32.0 / 1.8)]),
    ("Pa", &[("bar", 1e5, 0.0), ("kPa", 1e3, 0.0), ("barg", 1e5, 101_325.0)]),
    ("bar", &[("kPa", 1e-2, 0.0), ("Pa", 1e-5, 0.0)]),
    ("kg/s", &[("t/h", 1.0 / 3.6, 0.0), ("kg/h", 1.0 / 3600.0, 0.0)]),
    ("m3/s", &[("m3/h", 1.0 / 3600.0, 0.0), ("l/min", 1e-3 / 60.0, 0.0)]),
    ("W", &[("kW", 1e3, 0.0), ("MW", 1e6, 0.0)]),
    ("m", &[("cm", 1e-2, 0.0), ("mm", 1e-3, 0.0)]),
    ("rad", &[("deg", std::f64::consts::PI / 180.0, 0.0)]),
    ("1", &[("%", 1e-2, 0.0)]),
];

/// How far `value` lies outside the range; not above 0 if it is inside or missing.
pub(super) fn excess(quantity: &Quantity, value: f64) -> f64 {
    if value.is_nan() { 0.0 } else { (quantity.min - value).max(value - quantity.max) }
}

/// Such as "at least 0 K".
pub(super) fn describe(quantity: &Quantity) -> String {
    let end = |value| amount(value, quantity.unit.as_deref());
    match (quantity.min.is_finite(), quantity.max.is_finite()) {
        (true, true) => format!("{} to {}", number(quantity.min), end(quantity.max)),
        (true, false) => format!("at least {}", end(quantity.min)),
        (false, _) => format!("at most {}", end(quantity.max)),
    }
}

pub(super) fn check(column: &Column, quantity: &Quantity) -> Result<()> {
    let count = column.readings();
    let outside = |slack: f64, factor: f64, offset: f64| {
        column.values.iter().filter(|&&value| excess(quantity, value * factor + offset) > slack).count()
    };
    if 2 * outside(0.0, 1.0, 0.0) <= count {
        return Ok(());
    }
    let mut sorted: Vec<f64> = column.values.iter().copied().filter(|value| !value.is_nan()).collect();
    sorted.sort_unstable_by(f64::total_cmp);
    let (low, high) = (sorted[count / 10], sorted[count - 1 - count / 10]);
    if 2 * outside(SLACK * (high - low), 1.0, 0.0) <= count && 10 * outside(0.0, 1.0, 0.0) < 9 * count {
        return Ok(());
    }
    let (name, header) = (&quantity.name, &column.header);
    let typical = amount(sorted[count / 2], quantity.unit.as_deref());
    let message = format!(
        "column `{header}` reads about {typical}, mostly outside the range of `{name}`, which is {}",
        describe(quantity)
    );
    let habits = HABITS.iter().find(|(unit, _)| *unit == quantity.unit.as_deref().unwrap_or("1"));
    let mut habits = habits.map_or(&[][..], |(_, habits)| habits).iter();
    let likely = habits.find(|(_, factor, offset)| 10 * outside(0.0, *factor, *offset) <= count);
    Err(Error::input(message).hint(match (&column.unit, likely) {
        (Some(unit), _) => format!("it was read as {unit}: check that unit, and that this is the right column"),
        (None, Some((unit, ..))) => format!(
            "is it in {}? Then say so under [columns]: {name} = {{ column = \"{header}\", unit = \"{unit}\" }}",
            unit.replace("degC", "°C").replace("degF", "°F")
        ),
        (None, None) => "give its unit under [columns], or correct the variable's `min` and `max`".into(),
    }))
}
