//! The report of a diagnosis.

use super::sections::{self, MOST_PLOTS};
use super::{Axis, Plot, Style, Tone};
use crate::monitor::diagnose::{Forecast, History, Kind, Residual};
use crate::report::findings;
use crate::report::summary::{sentence, with_unit};
use crate::study::Diagnosed;

/// The findings, a timeline, the forecasts, each parameter's history, and the residuals before and after.
pub fn diagnosis(diagnosed: &Diagnosed) -> String {
    let Diagnosed { setup, diagnosis: found } = diagnosed;
    let mut page = sections::page("Diagnosis", setup);
    let tone = match () {
        () if !found.faults.is_empty() => Tone::Bad,
        () if found.is_healthy() && found.warnings.is_empty() => Tone::Good,
        () => Tone::Caution,
    };
    let warnings: Vec<String> = found.warnings.iter().map(|warning| sentence(warning)).collect();
    page.verdict(tone, &sentence(&findings::headline(diagnosed)), &warnings);
    found.faults.iter().for_each(|fault| page.paragraph(&findings::fault(diagnosed, fault)));
    found.unexplained.iter().for_each(|change| page.paragraph(&findings::unexplained(diagnosed, change)));
    let axis = sections::time_axis(setup, &found.origin, &found.times, 0);
    if !found.is_healthy() {
        page.heading("Timeline");
        page.plots([timeline(diagnosed, &axis)]);
        page.note("Each change has a line of its own, for as long as it lasts.");
    }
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
        own.fold(plot.series("best explanation", Style::Line, history.values.clone()), |plot, fault| {
            let plot = plot.event("onset", fault.onset).event("named", fault.detected);
            fault.cleanings.iter().fold(plot, |plot, &time| plot.event("fell back", time))
        })
    };
    page.plots(found.histories.iter().take(MOST_PLOTS).map(history));
    page.heading("Residuals");
    page.note("Measured less modelled, as means over blocks of rows: as calibrated, and with the changes above.");
    let residual = |residual: &Residual| {
        Plot::new(with_unit(&residual.name, residual.unit.as_deref()), axis.clone())
            .series("as calibrated", Style::Readings, residual.before.clone())
            .series("explained", Style::Line, residual.after.clone())
            .event("baseline ends", found.baseline.1)
    };
    page.plots(found.residuals.iter().take(MOST_PLOTS).map(residual));
    sections::not_plotted(&mut page, found.residuals.len(), "outputs");
    page.paragraph(&findings::calibration(diagnosed));
    sections::data(&mut page, &[&found.origin]);
    sections::provenance(&mut page, setup);
    page.finish()
}

fn timeline(Diagnosed { diagnosis: found, .. }: &Diagnosed, axis: &Axis) -> Plot {
    let faults = found.faults.iter().map(|fault| (fault.name.as_str(), fault.onset, fault.ended));
    let changes = faults.chain(found.unexplained.iter().map(|change| ("unexplained", change.onset, None)));
    let mut plot = Plot::new("Changes", axis.clone()).event("baseline ends", found.baseline.1).low();
    for (line, (name, onset, ended)) in (1_u32..).zip(changes) {
        let lasts =
            |&time: &f64| if time >= onset && ended.is_none_or(|end| time <= end) { line.into() } else { f64::NAN };
        plot = plot.series(name, Style::Line, found.times.iter().map(lasts).collect()).event(name, onset);
    }
    plot
}

fn forecast(Diagnosed { setup, diagnosis: found }: &Diagnosed, forecast: &Forecast) -> Plot {
    let history = found.histories.iter().find(|history| history.name == forecast.name);
    let past = history.map_or(Vec::new(), |history| history.values.clone());
    let ahead = || forecast.curve.iter().filter(|point| found.times.last().is_some_and(|&last| point[0] > last));
    let times: Vec<f64> = found.times.iter().copied().chain(ahead().map(|point| point[0])).collect();
    let later =
        |k: usize| found.times.iter().map(|_| f64::NAN).chain(ahead().map(|point| point[k])).collect::<Vec<_>>();
    let plot = Plot::new(
        with_unit(&forecast.name, forecast.unit.as_deref()),
        sections::time_axis(setup, &found.origin, &times, 1),
    )
    .series("so far", Style::Readings, past.into_iter().chain(ahead().map(|_| f64::NAN)).collect())
    .series("forecast", Style::Line, later(1))
    .band("95% band", &later(1), &later(2))
    .level("limit", forecast.limit);
    forecast.crosses.iter().fold(plot, |plot, &time| plot.event("limit reached", time))
}
