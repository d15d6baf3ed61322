//! The integrator and the search, held to closed forms and finite differences.

mod crossing;
mod edges;
mod events;
mod rough;
mod search;
mod sensitivities;
mod simulation;
mod switches;
mod textbook;
mod valves;
mod work;

use serde_json::Value;

use crate::folder::Folder;

fn even(stop: f64, steps: u32) -> Vec<f64> {
    (0..=steps).map(|step| stop * f64::from(step) / f64::from(steps)).collect()
}

fn at(times: &[f64], function: impl Fn(f64) -> f64) -> Vec<f64> {
    times.iter().map(|&time| function(time)).collect()
}

/// `values` with seeded, uniform noise of up to `reach`.
fn noisy(values: &[f64], reach: f64) -> Vec<f64> {
    let mut rng = fastrand::Rng::with_seed(7);
    values.iter().map(|value| value + reach * (2.0 * rng.f64() - 1.0)).collect()
}

fn table(columns: &[(&str, &[f64])]) -> String {
    let names: Vec<&str> = columns.iter().map(|column| column.0).collect();
    let line = |row: usize| columns.iter().map(|column| format!("{:?}", column.1[row])).collect::<Vec<_>>().join(",");
    (0..columns[0].1.len()).fold(names.join(",") + "\n", |text, row| text + &line(row) + "\n")
}

/// A folder with `m.mo`, a model of this body, and `d.csv`, which has these columns.
fn setup(body: &str, columns: &[(&str, &[f64])]) -> Folder {
    Folder::with(&[("m.mo", &format!("model M {body} end M;")), ("d.csv", &table(columns))])
}

/// The estimate of a parameter, or of an initial value that is named like `x(0)`.
fn estimate<'a>(fit: &'a Value, name: &str) -> &'a Value {
    match name.strip_suffix("(0)") {
        Some(state) => &fit["experiments"][0]["initial_state"][state],
        None => &fit["parameters"][name],
    }
}

fn value(fit: &Value, name: &str) -> f64 {
    estimate(fit, name)["value"].as_f64().unwrap()
}

#[track_caller]
fn assert_estimates(fit: &Value, truth: &[(&str, f64)], share: f64) {
    assert_eq!(fit["converged"], true, "{}", fit["failure"]);
    for &(name, truth) in truth {
        let got = value(fit, name);
        assert!((got / truth - 1.0).abs() <= share, "`{name}` is {got}, not {truth}");
    }
}
