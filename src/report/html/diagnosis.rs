//! The report of a diagnosis.

use super::sections::{self, MOST_PLOTS};
use super::timeline::{Fill, Lane};
use super::{Axis, Page, Plot, Style, Tone};
use crate::base::number::{Z95, trimmed};
use crate::base::words::with_unit;
use crate::inference::Trace;
use crate::monitor::diagnose::{Diagnosis, Fault, Forecast, History, Kind, Residual, Trend};
use crate::report::summary::{listed, sentence};
use crate::report::{findings, units};
use crate::study::Diagnosed;

/// The residuals are plotted against no more inputs than this.
const MOST_LOADS: usize = 6;
const LOAD_NOTE: &str = "As calibrated. A fault sets the later points apart from the baseline's at the same load. Where they \
    only carry on the baseline's slope into new loads, doubt the model sooner than the plant.";

/// The findings, a timeline, the forecasts, each parameter's history, and the residuals before and after.
pub fn diagnosis(diagnosed: &Diagnosed) -> String {
    diagnosis_page(diagnosed).finish()
}

pub(crate) fn diagnosis_page(diagnosed: &Diagnosed) -> Page {
    let diagnosed = &units::diagnosis(diagnosed);
    let Diagnosed { setup, diagnosis: found } = diagnosed;
    let mut page = sections::page("Diagnosis", setup);
    let tone = match () {
        () if !found.faults.is_empty() || found.forecasts.iter().any(|one| one.trend == Trend::Passed) => Tone::Bad,
        () if found.is_healthy() && found.warnings.is_empty() => Tone::Good,
        () => Tone::Caution,
    };
    let warnings: Vec<String> = found.warnings.iter().map(sentence).collect();
    page.verdict(tone, &findings::verdict(diagnosed), &warnings);
    if !found.is_healthy() {
        page.heading("Findings");
    }
    found.faults.iter().for_each(|fault| page.paragraph(&findings::fault(diagnosed, fault)));
    found.unexplained.iter().for_each(|change| page.paragraph(&findings::unexplained(diagnosed, change)));
    let axis = sections::time_axis(setup, &found.origin, &found.times, 0);
    page.heading("Timeline");
    let span = found.origin.span;
    page.timeline(&lanes(diagnosed), span, [span.0, span.1].map(|time| findings::when(diagnosed, time)));
    if !found.forecasts.is_empty() {
        page.heading("Forecast");
    }
    for one in &found.forecasts {
        page.paragraph(&findings::forecast(diagnosed, one));
        page.plots([forecast(diagnosed, one)]);
    }

    page.heading("History");
    let history = |history: &History| {
        let name =
            if history.kind == Kind::Sensor { format!("error of {}", history.name) } else { history.name.clone() };
        let plot = Plot::new(with_unit(&name, history.unit.as_deref()), axis.clone());
        let own = found.faults.iter().filter(|fault| fault.name == history.name);
        let half: Vec<f64> = history.std_errors.iter().map(|error| Z95 * error).collect();
        let plot = plot.series("best explanation", Style::Line, history.values.clone());
        own.fold(plot.band("95% band", &history.values, &half), |plot, fault| {
            let plot = plot.event("onset", fault.onset).event("named", fault.detected);
            fault.cleanings.iter().fold(plot, |plot, &time| plot.event("fell back", time))
        })
    };
    let (moved, still): (Vec<&History>, Vec<&History>) =
        found.histories.iter().partition(|own| own.values.iter().any(|&value| value != own.values[0]));
    moved.iter().take(MOST_PLOTS).for_each(|&own| page.plots([history(own)]));
    sections::not_plotted(&mut page, moved.len(), "histories");
    let still: Vec<&str> = still.iter().map(|own| own.name.as_str()).collect();
    if !still.is_empty() {
        page.paragraph(&format!("Unchanged: {}.", listed(&still, 12)));
    }
    page.heading("Residuals");
    page.note("Measured less modelled, as means over blocks of rows: as calibrated, and with the changes above.");
    let residual = |residual: &Residual| {
        Plot::new(residual_title(residual), axis.clone())
            .series("as calibrated", Style::Readings, residual.before.clone())
            .series("explained", Style::Line, residual.after.clone())
            .event("baseline ends", found.baseline.1)
    };
    page.plots(found.residuals.iter().take(MOST_PLOTS).map(residual));
    sections::not_plotted(&mut page, found.residuals.len(), "outputs");
    page.paragraph(&findings::calibration(diagnosed));
    loads(&mut page, found, &axis);
    sections::data(&mut page, setup, &[&found.origin]);
    sections::provenance(&mut page, setup, &[&found.origin]);
    page
}

/// The inputs over time, and the residuals against each. A misfit that goes with the load is the model's, not a fault.
fn loads(page: &mut Page, found: &Diagnosis, axis: &Axis) {
    let varies = |load: &&Trace| matches!(sections::extremes(&load.values), (low, high) if low < high);
    let loads: Vec<&Trace> = found.loads.iter().filter(varies).collect();
    if loads.is_empty() {
        return;
    }
    let title = |load: &Trace| with_unit(&load.name, load.unit.as_deref());
    page.heading("Load");
    let course = |load: &&Trace| Plot::new(title(load), axis.clone()).series("mean", Style::Line, load.values.clone());
    page.plots(loads.iter().take(MOST_PLOTS).map(|load| course(load).event("baseline ends", found.baseline.1).low()));
    sections::not_plotted(page, loads.len(), "inputs");

    page.subheading("Residuals against load");
    page.note(LOAD_NOTE);
    let is_healthy = |time: &f64| found.stretches.iter().any(|(from, to)| (from..=to).contains(&time));
    let healthy: Vec<bool> = found.times.iter().map(is_healthy).collect();
    let split = |values: &[f64]| {
        [true, false].map(|wanted| {
            Vec::from_iter(values.iter().zip(&healthy).map(|(&value, &is)| if is == wanted { value } else { f64::NAN }))
        })
    };
    // The load that has left the baseline's range furthest comes first.
    let mut ranges: Vec<_> =
        loads.iter().map(|&load| (load, split(&load.values).map(|own| sections::extremes(&own)))).collect();
    let beyond = |[seen, since]: &[(f64, f64); 2]| (seen.0 - since.0).max(since.1 - seen.1) / (seen.1 - seen.0);
    ranges.sort_by(|a, b| beyond(&b.1).total_cmp(&beyond(&a.1)));
    for (rank, (load, [seen, since])) in ranges.into_iter().take(MOST_LOADS).enumerate() {
        let range = |(low, high): (f64, f64), when: &str| {
            (low <= high).then(|| format!("{} to {} {when}", trimmed(low, 4), trimmed(high, 4)))
        };
        let remark = Vec::from_iter(range(seen, "in the baseline").into_iter().chain(range(since, "outside it")));
        let plot = |residual: &Residual| {
            let [seen, since] = split(&residual.before);
            Plot::new(residual_title(residual), Axis::plain(title(load), load.values.clone()))
                .series("in the baseline", Style::Cloud, seen)
                .series("outside it", Style::Points, since)
                .level("", 0.0)
                .low()
        };
        let plots = found.residuals.iter().take(MOST_PLOTS).map(plot);
        page.part(&title(load), &remark.join("; "), rank == 0, |page| page.plots(plots));
    }
}

fn residual_title(residual: &Residual) -> String {
    with_unit(&format!("{}: residual", residual.name), residual.unit.as_deref())
}

/// The baseline, then each fault and each unexplained change.
fn lanes(diagnosed: &Diagnosed) -> Vec<Lane> {
    let (found, at) = (&diagnosed.diagnosis, |time| findings::when(diagnosed, time));
    let end = found.origin.span.1;
    let plain = |name: &str, bars, words| Lane { name: name.into(), bars, marks: Vec::new(), words };
    let fault = |fault: &Fault| {
        let Fault { onset, detected, ended, .. } = *fault;
        let mut words = format!("from {}, named by {}", at(onset), at(detected));
        let cleanings = fault.cleanings.iter().filter(|&&time| Some(time) != ended);
        words.extend(cleanings.map(|&time| format!(", fell back at {}", at(time))));
        words.extend(ended.map(|time| format!(", ended at {}", at(time))));
        Lane {
            name: if fault.kind == Kind::Sensor { format!("sensor of {}", fault.name) } else { fault.name.clone() },
            bars: vec![(onset, detected, Fill::Unnamed), (detected, ended.unwrap_or(end), Fill::Named)],
            marks: fault.cleanings.clone(),
            words,
        }
    };
    let change = |onset: f64| plain("unexplained", vec![(onset, end, Fill::Unnamed)], format!("from {}", at(onset)));
    let healthy = found.stretches.iter().map(|&(from, to)| (from, to, Fill::Healthy)).collect();
    std::iter::once(plain("baseline", healthy, format!("until {}", at(found.baseline.1))))
        .chain(found.faults.iter().map(fault))
        .chain(found.unexplained.iter().map(|own| change(own.onset)))
        .collect()
}

fn forecast(Diagnosed { setup, diagnosis: found }: &Diagnosed, forecast: &Forecast) -> Plot {
    let history = found.histories.iter().find(|history| history.name == forecast.name);
    let past = history.map_or(Vec::new(), |history| history.values.clone());
    let ahead = || forecast.curve.iter().filter(|point| found.times.last().is_some_and(|&last| point[0] > last));
    let times: Vec<f64> = found.times.iter().copied().chain(ahead().map(|point| point[0])).collect();
    let later = |value: fn(&[f64; 4]) -> f64| {
        found.times.iter().map(|_| f64::NAN).chain(ahead().map(value)).collect::<Vec<_>>()
    };
    let plot = Plot::new(
        with_unit(&forecast.name, forecast.unit.as_deref()),
        sections::time_axis(setup, &found.origin, &times, 1),
    )
    .series("so far", Style::Readings, past.into_iter().chain(ahead().map(|_| f64::NAN)).collect())
    .series("forecast", Style::Line, later(|point| point[1]))
    .band("95% band", &later(|point| point[2].midpoint(point[3])), &later(|point| 0.5 * (point[3] - point[2])))
    .level("limit", forecast.limit);
    forecast.crosses.iter().fold(plot, |plot, &time| plot.event("limit reached", time))
}
