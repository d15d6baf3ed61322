//! A diagnosis in an engineer's words, for the terminal and the page alike.

use super::summary::{self, listed};
use crate::base::Unit;
use crate::base::number::{Z95, count, trimmed};
use crate::monitor::diagnose::{Cost, Fault, Forecast, Kind, Shape, Side, Trend, Unexplained};
use crate::study::Diagnosed;

/// A cost is worth a mention from this share of the largest, each taken as a share of its output.
const NOTABLE: f64 = 0.05;
/// A temperature's share of its value means nothing, so it is set against a usual span of this many degrees.
const TEMPERATURE_SPAN: f64 = 30.0;

/// "2 faults: fouling and the sensor of T_cold_out", or that there is none.
fn headline(Diagnosed { diagnosis, .. }: &Diagnosed) -> String {
    let name = |fault: &Fault| match fault.kind {
        Kind::Parameter => fault.name.clone(),
        Kind::Sensor => format!("the sensor of {}", fault.name),
    };
    let names: Vec<String> = diagnosis.faults.iter().map(name).collect();
    let (faults, changes) =
        (format!("{}: {}", count(names.len(), "fault"), listed(&names, 6)), diagnosis.unexplained.len());
    match (names.len(), changes) {
        (0, 0) => "no fault found since the baseline".into(),
        (0, _) => format!("{} with no clear cause yet", count(changes, "change")),
        (_, 0) => faults,
        _ => format!("{faults}; {} with no clear cause yet", count(changes, "change")),
    }
}

/// What was found, and when each limit is reached or was passed.
pub(super) fn verdict(diagnosed: &Diagnosed) -> String {
    let due = |forecast: &Forecast| {
        let (name, limit) = (&forecast.name, amount(forecast.limit, forecast.unit.as_deref()));
        let at = forecast.crosses.filter(|time| time.is_finite()).map(|time| when(diagnosed, time));
        match forecast.trend {
            Trend::Passed => Some(format!(" {name} is past its limit of {limit}.")),
            _ => Some(format!(" {name} reaches its limit of {limit} at about {}.", at?)),
        }
    };
    summary::sentence(&headline(diagnosed)) + &diagnosed.diagnosis.forecasts.iter().filter_map(due).collect::<String>()
}

/// A value to three digits with its unit, which takes a prefix where it is a large power or pressure.
pub(crate) fn amount(value: f64, unit: Option<&str>) -> String {
    match unit {
        None | Some("" | "1") => trimmed(value, 3),
        Some(unit @ ("W" | "Pa")) if value.abs() >= 1e6 => format!("{} M{unit}", trimmed(value / 1e6, 3)),
        Some(unit @ ("W" | "Pa")) if value.abs() >= 1e3 => format!("{} k{unit}", trimmed(value / 1e3, 3)),
        Some(unit) => format!("{} {unit}", trimmed(value, 3)),
    }
}

fn length(diagnosed: &Diagnosed, time: f64) -> String {
    summary::length(&diagnosed.setup, &diagnosed.diagnosis.origin, time)
}

/// A date, or a time on the model's clock. No finding is sharper than a ten-thousandth of the record.
pub(crate) fn when(diagnosed: &Diagnosed, time: f64) -> String {
    let origin = &diagnosed.diagnosis.origin;
    let grain = 1e-4 * (origin.span.1 - origin.span.0);
    match origin.clock.as_ref().and_then(|clock| clock.date(time).filter(|_| clock.unit * grain >= 10.0)) {
        Some(date) => date.strftime("%Y-%m-%d %H:%M").to_string(),
        None => origin
            .timeline()
            .when_with(time, |number| trimmed(number, (time.abs() / grain).log10().ceil().clamp(1.0, 16.0) as usize)),
    }
}

/// What is wrong, since when and by how much; what it may be instead; and what it costs.
pub(super) fn fault(diagnosed: &Diagnosed, fault: &Fault) -> String {
    let Fault { name, unit, .. } = fault;
    let (since, size) = (when(diagnosed, fault.onset), fault.size.unwrap_or(0.0));
    let half_width: f64 = trimmed(Z95 * fault.std_error.unwrap_or(0.0), 1).parse().unwrap_or(f64::NAN);
    let by = format!("{} ± {}", amount(size.abs(), unit.as_deref()), amount(half_width, unit.as_deref()));
    let share = fault.relative_size.map(|share| format!("{}%", trimmed(100.0 * share.abs(), 2)));
    let (way, side) = if size > 0.0 { ("up", "high") } else { ("down", "low") };
    let mut text = match (fault.kind, fault.shape) {
        (_, Shape::Stuck) => format!("The sensor of {name} stuck at {since}."),
        (Kind::Parameter, Shape::Step) => format!("{name} jumped at about {since}."),
        (Kind::Parameter, Shape::Drift) => format!("{name} has been changing since about {since}."),
        (Kind::Sensor, Shape::Step) => format!("The sensor of {name} jumped at about {since}."),
        (Kind::Sensor, Shape::Drift) => format!("The sensor of {name} has been drifting since about {since}."),
    };
    let delay = length(diagnosed, fault.detected - fault.onset);
    text += &format!(" The data showed it by {}, {delay} later.", when(diagnosed, fault.detected));
    let cleanings = fault.cleanings.iter().filter(|&&time| Some(time) != fault.ended);
    let cleanings: Vec<String> = cleanings.map(|&time| when(diagnosed, time)).collect();
    if !cleanings.is_empty() {
        text += &format!(" It fell back at {}, as after a cleaning or a repair.", listed(&cleanings, 12));
    }
    text += &match (fault.ended, fault.kind, share) {
        (Some(ended), ..) if fault.shape == Shape::Stuck => format!(" It ended at {}.", when(diagnosed, ended)),
        (Some(ended), ..) => format!(" It ended at {}. At its peak it was too {side} by {by}.", when(diagnosed, ended)),
        _ if fault.shape == Shape::Stuck => " Its readings since then are left out.".into(),
        (None, Kind::Parameter, Some(share)) => format!(" It is now {way} by {by} ({share})."),
        (None, Kind::Parameter, None) => format!(" It is now {way} by {by}."),
        (None, Kind::Sensor, Some(share)) if fault.gain => {
            let side = if fault.relative_size > Some(0.0) { "high" } else { "low" };
            format!(" It now reads {share} too {side} ({by}).")
        }
        (None, Kind::Sensor, _) => format!(" It now reads too {side} by {by}."),
    };
    if !fault.alternatives.is_empty() {
        text += &format!(" A fault in {} would look just the same: check that too.", listed(&fault.alternatives, 6));
    }
    let is_temperature =
        |cost: &Cost| cost.unit.iter().flat_map(|unit| Unit::readings(unit)).any(|unit| unit.is_temperature());
    let weight = |cost: &Cost| (cost.change / if is_temperature(cost) { TEMPERATURE_SPAN } else { cost.healthy }).abs();
    let largest = fault.costs.iter().map(weight).filter(|weight| weight.is_finite()).fold(0.0, f64::max);
    let cost = |cost: &Cost| {
        let way = if cost.change > 0.0 { "raises" } else { "lowers" };
        format!("{way} {} by {}", cost.name, amount(cost.change.abs(), cost.unit.as_deref()))
    };
    let costs: Vec<String> = fault.costs.iter().filter(|cost| weight(cost) > NOTABLE * largest).map(cost).collect();
    if costs.is_empty() { text } else { format!("{text} At the present load it {}.", listed(&costs, 8)) }
}

pub(super) fn unexplained(diagnosed: &Diagnosed, change: &Unexplained) -> String {
    let cause = match &change.candidates[..] {
        [] => "No tracked parameter and no sensor's offset or gain explains it".into(),
        names => format!("The data do not yet single out a cause; the candidates are {}", listed(names, 8)),
    };
    format!("Something changed at about {}. {cause}.", when(diagnosed, change.onset))
}

pub(super) fn forecast(diagnosed: &Diagnosed, forecast: &Forecast) -> String {
    let Forecast { name, unit, .. } = forecast;
    let (limit, at) =
        (format!("its limit of {}", amount(forecast.limit, unit.as_deref())), |time| when(diagnosed, time));
    let level = forecast.level.map(|level| format!("is levelling off towards {}", amount(level, unit.as_deref())));
    let (side, other, beyond) =
        if forecast.side == Side::Max { ("ceiling", "min", "above") } else { ("floor", "max", "below") };
    let (Some(crosses), trend) = (forecast.crosses, forecast.trend) else {
        return match level {
            None if forecast.trend == Trend::Unclear => {
                format!("Until that change has a cause, it is not known how near {name} is to {limit}.")
            }
            None if forecast.side_in_doubt => format!(
                "{name} is moving away from {limit}, which is taken as a {side}. If it is meant the other way, {name} \
                 has been past it since the baseline: give it as `{name}.{other}`."
            ),
            Some(level) => format!("{name} {level}, short of {limit}."),
            None => format!("{name} shows no clear trend towards {limit}."),
        };
    };
    if trend == Trend::Passed && crosses <= diagnosed.diagnosis.stretches[0].1 {
        return format!("{name} is {beyond} {limit}, and was so in the baseline already.");
    } else if trend == Trend::Passed {
        return format!("{name} passed {limit} at about {}.", at(crosses));
    }
    let interval = match forecast.interval {
        Some([early, late]) if late.is_finite() => format!(" (95%: {} to {})", at(early), at(late)),
        Some([early, _]) => format!(" (95%: not before {}, and perhaps never)", at(early)),
        None => String::new(),
    };
    let ahead = length(diagnosed, (crosses - diagnosed.diagnosis.origin.span.1).max(0.0));
    let pace = if trend == Trend::SpeedingUp { "is moving ever faster" } else { "is moving at a steady pace" };
    let course = level.unwrap_or(pace.into());
    format!("{name} {course}. If that goes on, it reaches {limit} in {ahead}, at {}{interval}.", at(crosses))
}

/// The baseline, and the values that were found on it.
pub(super) fn calibration(diagnosed: &Diagnosed) -> String {
    let stretch = |&(start, end): &(f64, f64)| format!("{} to {}", when(diagnosed, start), when(diagnosed, end));
    let stretches: Vec<String> = diagnosed.diagnosis.stretches.iter().map(stretch).collect();
    let estimates = diagnosed.diagnosis.calibration.iter().flat_map(|fit| &fit.parameters);
    let values: Vec<String> =
        estimates.map(|e| format!("{} = {}", e.name, amount(e.value, e.unit.as_deref()))).collect();
    let found = if values.is_empty() { String::new() } else { format!(", where {}", listed(&values, 12)) };
    format!("Baseline: {}{found}.", listed(&stretches, 12))
}
