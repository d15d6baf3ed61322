//! Tracked parameters in each form, and one row of a stream as JSON.

use std::io::{self, Write};

use serde_json::{Value, json};

use super::Align::{Left, Right};
use super::csv::Block;
use super::html::{Plot, Style, Tone, sections};
use super::json::{by_name, document, origin};
use super::summary::{self, listed, sentence, with_unit};
use super::text::{blocks, reading, warnings, wrapped};
use super::{Table, csv};
use crate::base::number::{count, significant, to_match, trimmed};
use crate::monitor::track::Course;
use crate::study::{FORMAT, Tracked, Update};

/// Standard errors on either side of a 95% band.
const BAND: f64 = 1.96;
/// A change is pointed out from this many standard errors on.
const CLEAR: f64 = 4.0;
/// The times in the table of the course, and the parameters.
const TIMES_SHOWN: usize = 8;
const MOST_COLUMNS: usize = 5;

/// What has changed, the latest values, and their course.
pub fn text(tracked: &Tracked) -> String {
    let verdict =
        warnings(&tracked.warnings) + &wrapped(&format!("{}: {}", tracked.setup.model.name, headline(tracked)));
    blocks([
        verdict,
        latest(tracked).text(),
        course(tracked).text(),
        wrapped(&method(tracked)) + &reading(&[&tracked.origin]),
    ])
}

/// On one line, since it may be long.
pub fn json(tracked: &Tracked) -> String {
    let course = |own: &Course| {
        let Course { baseline, unit, value, std_error, memory, .. } = own;
        json!({ "baseline": baseline, "unit": unit, "value": value, "std_error": std_error, "memory": memory.last() })
    };
    let body = json!({
        "warnings": tracked.warnings,
        "baseline": tracked.baseline,
        "epoch": tracked.origin.clock.as_ref().map(|clock| clock.iso(0.0)),
        "left_out": tracked.origin.left_out,
        "data": origin(&tracked.origin),
        "times": tracked.track.times,
        "parameters": by_name(tracked.track.parameters.iter().map(|own| (&own.name, course(own)))),
    });
    format!("{}\n", document(&tracked.setup, body))
}

/// One row of a stream, without a line end.
pub fn line(update: &Update) -> Value {
    let parameters = update.parameters.iter().map(|(quantity, point)| {
        (&quantity.name, json!({ "value": point.value, "std_error": point.std_error, "memory": point.memory }))
    });
    let mut line =
        json!({ "format": FORMAT, "time": update.time, "status": update.status, "parameters": by_name(parameters) });
    if let Some(clock) = update.clock {
        line["date"] = clock.iso(update.time).into();
    }
    line
}

/// Each parameter with its standard error and its 95% band.
pub fn csv(Tracked { origin, track, .. }: &Tracked, out: &mut dyn Write) -> io::Result<()> {
    let mut block =
        Block { data: origin.name.clone(), times: &track.times, clock: origin.clock.as_ref(), columns: vec![] };
    for Course { name, value, std_error, .. } in &track.parameters {
        block.columns.push((name.clone(), Box::new(|row| value[row])));
        block.columns.push((format!("{name}_std_error"), Box::new(|row| std_error[row])));
        for (end, side) in [("low", -BAND), ("high", BAND)] {
            block.columns.push((format!("{name}_{end}"), Box::new(move |row| value[row] + side * std_error[row])));
        }
    }
    csv::write(&[block], out)
}

/// The tracks with their bands, baselines and limits.
pub fn html(tracked: &Tracked) -> String {
    let Tracked { setup, origin, track, .. } = tracked;
    let mut page = sections::page("Tracking", setup);
    let calm = tracked.warnings.is_empty() && changes(tracked).is_empty();
    let remarks: Vec<String> = tracked.warnings.iter().map(|warning| sentence(warning)).collect();
    page.verdict(if calm { Tone::Good } else { Tone::Caution }, &headline(tracked), &remarks);
    page.table(&latest(tracked));
    page.heading("Parameters over time");
    page.note(&method(tracked));
    let axis = sections::time_axis(setup, origin, &track.times, 0);
    for own in track.parameters.iter().take(sections::MOST_PLOTS) {
        let colon = if own.description.is_empty() { "" } else { ": " };
        let title = format!("{}{colon}{}", with_unit(&own.name, own.unit.as_deref()), own.description);
        let half: Vec<f64> = own.std_error.iter().map(|error| BAND * error).collect();
        let mut plot = Plot::new(title, axis.clone()).series("estimate", Style::Line, own.value.clone());
        plot = plot.band("95% band", &own.value, &half);
        if let Some(((_, end), value)) = tracked.baseline.zip(own.baseline) {
            plot = plot.level("baseline", value).event("end of the baseline", end);
        }
        if let Some(limit) = setup.study.keys.limits.iter().find(|limit| limit.name == own.name) {
            plot = plot.level("limit", limit.value);
        }
        page.plots([plot]);
    }
    sections::not_plotted(&mut page, track.parameters.len(), "parameters");
    sections::data(&mut page, &[origin]);
    sections::provenance(&mut page, setup);
    page.finish()
}

/// The last value and its standard error.
fn last(course: &Course) -> Option<(f64, f64)> {
    Some((*course.value.last()?, *course.std_error.last()?)).filter(|(value, _)| !value.is_nan())
}

/// "k has risen by 0.3 1/s", for each parameter that is clearly off its baseline.
fn changes(tracked: &Tracked) -> Vec<String> {
    let change = |own: &Course| {
        let ((value, error), baseline) = last(own).zip(own.baseline.filter(|_| tracked.baseline.is_some()))?;
        let unit = own.unit.as_deref().filter(|&unit| unit != "1").unwrap_or("");
        let (way, size) = (if value > baseline { "risen" } else { "fallen" }, (value - baseline).abs());
        (size > CLEAR * error)
            .then(|| format!("{} has {way} by {} {unit}", own.name, significant(size, 2)).trim_end().into())
    };
    tracked.track.parameters.iter().filter_map(change).collect()
}

fn headline(tracked: &Tracked) -> String {
    let Some(&end) = tracked.track.times.last() else { return "No new estimates from these rows.".into() };
    let (end, changes) = (when(tracked, end), changes(tracked));
    match tracked.baseline {
        None => format!("Tracked {} to {end}.", count(tracked.track.parameters.len(), "parameter")),
        Some(_) if changes.is_empty() => format!("At {end}, no tracked parameter is clearly off its baseline."),
        Some(_) => format!("At {end}, {} since the baseline.", listed(&changes, 6)),
    }
}

fn when(tracked: &Tracked, time: f64) -> String {
    format!("{}{}", if tracked.origin.clock.is_some() { "" } else { "time " }, summary::time(&tracked.origin, time))
}

fn latest(tracked: &Tracked) -> Table {
    let first = if tracked.baseline.is_some() { "baseline" } else { "at first" };
    let numbers = [(first, Right), ("latest", Right), ("unit", Left), ("std error", Right), ("95% band", Left)];
    let mut table = Table::new([("parameter", Left)].into_iter().chain(numbers).chain([("memory", Right)]));
    for own in &tracked.track.parameters {
        let Some((value, error)) = last(own) else { continue };
        let digits = |value| to_match(value, Some(error));
        table.row([
            own.name.clone(),
            own.baseline.map(digits).unwrap_or_default(),
            digits(value),
            own.unit.clone().filter(|unit| unit != "1").unwrap_or_default(),
            significant(error, 2),
            format!("{} to {}", digits(value - BAND * error), digits(value + BAND * error)),
            own.memory.last().map(|&memory| length(tracked, memory)).unwrap_or_default(),
        ]);
    }
    table
}

/// The values at some evenly spread rows after the baseline.
fn course(tracked: &Tracked) -> Table {
    let (times, parameters) = (&tracked.track.times, || tracked.track.parameters.iter().take(MOST_COLUMNS));
    let mut table = Table::new([("time", Left)].into_iter().chain(parameters().map(|own| (own.name.as_str(), Right))));
    let first = tracked.baseline.map_or(0, |(_, end)| times.partition_point(|&time| time <= end));
    let shown = TIMES_SHOWN.min(times.len() - first);
    for row in (1..=shown).map(|k| first + k * (times.len() - first) / shown - 1) {
        let cell = |own: &Course| match (own.value[row], own.std_error[row]) {
            (value, _) if value.is_nan() => String::new(),
            (value, error) => format!("{} ± {}", to_match(value, Some(error)), significant(BAND * error, 2)),
        };
        table.row([summary::time(&tracked.origin, times[row])].into_iter().chain(parameters().map(cell)));
    }
    table
}

/// A length of time, in the largest unit that suits it where the model's is known to be the second.
fn length(tracked: &Tracked, time: f64) -> String {
    let (own, units) = (tracked.setup.time_unit(), [("d", 86_400.0), ("h", 3600.0), ("min", 60.0)]);
    let in_seconds = own.map_or(tracked.origin.clock.is_some(), |unit| unit == "s");
    match units.into_iter().find(|&(_, size)| in_seconds && time >= 2.0 * size) {
        _ if time.is_infinite() => "all rows".into(),
        Some((unit, size)) => format!("{} {unit}", trimmed(time / size, 2)),
        None => format!("{} {}", trimmed(time, 2), own.unwrap_or("")).trim_end().into(),
    }
}

fn method(tracked: &Tracked) -> String {
    let calibrated = |(from, to)| format!("Calibrated from {} to {}. ", when(tracked, from), when(tracked, to));
    let memory = if tracked.setup.study.keys.memory.is_some() { "as given" } else { "chosen from the data" };
    let caveat =
        tracked.baseline.map_or("", |_| " A faulty sensor can move a track too: `greyfit diagnose` names the cause.");
    format!(
        "{}Bands are 95%, and the memory is {memory}.{caveat}",
        tracked.baseline.map(calibrated).unwrap_or_default()
    )
}
