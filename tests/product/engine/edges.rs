//! Fits whose best point lies where the model ends, as when a lag is not there at all.

use serde_json::Value;

use super::{at, estimate, even, noisy, setup, table, value};
use crate::folder::{Folder, assert_near, column};

const ROWS: u32 = 1200;
const OMEGA: f64 = 0.05;

/// A lag with these attributes and this loss, whose readings run ahead of its input by `lead`. With no lag, y = sin ωt.
fn leading(attributes: &str, loss: &str, lead: f64) -> Folder {
    let times = even(ROWS.into(), ROWS);
    let y = noisy(&at(&times, |t| (OMEGA * (t + lead)).sin()), 0.01);
    let body = format!(
        "parameter Real tau{attributes} = 0.4, gain = 1.3; output Real y(start = 0, fixed = true);
        Real u = sin({OMEGA}*time); equation tau*der(y) = gain*u - y - {loss};"
    );
    setup(&body, &[("time", &times), ("y", &y)])
}

/// For a short lag ∂y/∂τ = −u′, and ∂y/∂gain = u is at right angles to that.
#[track_caller]
fn assert_has_no_lag(fit: &Value) {
    assert_near(&value(fit, "tau"), 0.0, 1e-3);
    assert_near(&value(fit, "gain"), 1.0, 1e-3);
    let expected = fit["outputs"]["y"]["rmse"].as_f64().unwrap() / (OMEGA * (f64::from(ROWS) / 2.0).sqrt());
    assert_near(&estimate(fit, "tau")["std_error_independent"], expected, 0.03 * expected);
}

#[test]
fn a_lag_that_would_best_be_zero_ends_close_to_it_with_its_true_error() {
    for (loss, lead) in [("0", 0.02), ("0", 0.3), ("(y - u)^3", 0.05), ("(y - u)^3", 0.3)] {
        assert_has_no_lag(&leading("(min = 0)", loss, lead).json("fit m.mo d.csv --estimate tau,gain"));
    }
}

/// A coarse step damps the mode that a negative lag blows up.
#[test]
fn a_lag_without_a_bound_ends_where_the_model_can_still_be_solved() {
    for (lead, more) in [(0.02, ""), (0.04, ""), (0.05, ""), (0.3, ""), (0.02, "--thorough")] {
        let fit = leading("", "0", lead).json(&format!("fit m.mo d.csv --estimate tau,gain {more}"));
        assert!(value(&fit, "tau") > 0.0 && fit["search"]["confirmed"] == true, "{lead}");
        assert_has_no_lag(&fit);
    }
}

/// The lag is within its own error of zero, and the offset must cross zero. The cost has one minimum.
#[test]
fn a_short_lag_with_an_offset_has_its_one_minimum() {
    let times = even(300.0, 300);
    let body = "parameter Real tau = 0.4, gain = 1.3, c = -0.3; output Real y(start = 0.5, fixed = true);
        equation tau*der(y) = gain*sin(0.05*time) + c - y;";
    for seed in 0..40 {
        let mut random = fastrand::Rng::with_seed(seed);
        let y = Vec::from_iter(times.iter().map(|t| (0.05 * (t - 0.01)).sin() + 0.5 + 0.035 * (random.f64() - 0.5)));
        let fit = setup(body, &[("time", &times), ("y", &y)]).json("fit m.mo d.csv --estimate tau,gain,c");
        assert!((0.0..0.08).contains(&value(&fit, "tau")) && (value(&fit, "c") - 0.5).abs() < 3e-3, "{seed}");
        assert!(fit["other_minima"].as_array().unwrap().is_empty(), "{seed}: {}", fit["other_minima"]);
    }
}

#[test]
fn a_time_constant_is_found_from_a_guess_of_the_wrong_sign() {
    let times = even(60.0, 120);
    for (guess, truth) in [(5.0, -20.0), (50.0, -20.0), (-5.0, 20.0), (-50.0, 20.0)] {
        let body = format!(
            "parameter Real tau = {guess}; output Real y(start = 0, fixed = true); equation tau*der(y) = 1 - y;"
        );
        let y = noisy(&at(&times, |t| 1.0 - (-t / truth).exp()), 0.001);
        let fit = setup(&body, &[("time", &times), ("y", &y)]).json("fit m.mo d.csv --estimate tau");
        assert_near(&value(&fit, "tau"), truth, 0.05);
    }
}

/// With the wrong sign, the gain and the integral time shrink together, and only their ratio acts.
#[test]
fn a_negative_integral_time_is_found_from_a_positive_guess() {
    let times = even(10.0, 200);
    let body =
        "parameter Real lag = 1, gain = 1, reset = 2; Real x(start = 0, fixed = true), z(start = 0, fixed = true);
        output Real y = x + z; equation lag*der(x) = gain - x; der(z) = x/reset;";
    let y = at(&times, |t| 2.0 * (1.0 - (-2.0 * t).exp()) * (1.0 + 0.5 / 0.3) - 2.0 * t / 0.3);
    let fit =
        setup(body, &[("time", &times), ("y", &noisy(&y, 0.01))]).json("fit m.mo d.csv --estimate lag,gain,reset");
    super::assert_estimates(&fit, &[("lag", 0.5), ("gain", 2.0), ("reset", -0.3)], 0.02);
}

/// A negative resistance can be reached from a positive one only by way of infinity.
#[test]
fn a_resistance_that_runs_off_is_tried_with_the_other_sign() {
    let (times, mut y, mut z) = (even(20.0, 200), 0.0, 0.0);
    let reading = |row: u32| {
        let reading = y + 0.01 * f64::from(row * row).sin();
        for time in (0..1000).map(|part| 0.1 * f64::from(row) + 1e-4 * f64::from(part)) {
            (y, z) = (y + 1e-4 * (2.0 * time.sin() - y - z) / 0.5, z + 1e-4 * (y / -5.0 - z));
        }
        reading
    };
    let body = "parameter Real lag = 1, gain = 1, resistance = 2; output Real y(start = 0, fixed = true);
        Real z(start = 0, fixed = true); equation lag*der(y) = gain*sin(time) - y - z; der(z) = y/resistance - z;";
    let folder = setup(body, &[("time", &times), ("y", &Vec::from_iter((0..=200).map(reading)))]);
    let fit = folder.json("fit m.mo d.csv --estimate lag,gain,resistance");
    super::assert_estimates(&fit, &[("lag", 0.5), ("gain", 2.0), ("resistance", -5.0)], 0.05);
}

/// A first lag of nothing, with a start that makes up for it, is an open start of the second.
#[test]
fn the_points_of_a_curved_valley_are_not_each_a_minimum() {
    let times = even(120.0, 120);
    let body = "parameter Real a(min = 0) = 0.001, b(min = 0) = 8; Real x(start = 0);
        output Real y(start = 0, fixed = true); equation a*der(x) = 2 + sin(0.2*time) - x; b*der(y) = x - y;";
    let folder = setup(body, &[("time", &times)]);
    let y = column(&folder.text("simulate m.mo d.csv --set x=4000"), "y");
    let ahead = Vec::from_iter(y.iter().zip(&times).map(|(y, t)| y + 0.02 * (0.2 * t).sin()));
    folder.write("d.csv", table(&[("time", &times), ("y", &noisy(&ahead, 0.02))]));
    let fit = folder.json("fit m.mo d.csv --estimate a,b --set a=0.5,b=5");
    assert_near(&(value(&fit, "a") * value(&fit, "x(0)")), 4.0, 0.3);
    assert!(fit["other_minima"].as_array().unwrap().len() <= 1, "{}", fit["other_minima"]);
}

/// Two lags in a row can change places. Slow noise widens their intervals until they may hold the other order too.
#[test]
fn another_minimum_is_listed_only_outside_the_intervals() {
    let times = even(40.0, 400);
    let body = "parameter Real a(min = 0) = 0.03, b(min = 0) = 0.05; Real x(start = 0, fixed = true);
        output Real y(start = 0, fixed = true); equation a*der(x) = 1 - x; b*der(y) = x - y;";
    let mut listed = 0;
    for seed in 0..30 {
        let (mut random, mut noise) = (fastrand::Rng::with_seed(seed), 0.0);
        let reading = |t: &f64| {
            noise = 0.98 * noise + 0.005 * (random.f64() - 0.5);
            1.0 - 3.0 * (-t / 3.0).exp() + 2.0 * (-t / 2.0).exp() + noise
        };
        let y = Vec::from_iter(times.iter().map(reading));
        let fit = setup(body, &[("time", &times), ("y", &y)]).json("fit m.mo d.csv --estimate a,b --thorough");
        for other in fit["other_minima"].as_array().unwrap() {
            let is_outside = |name: &str| {
                let [low, high] = [0, 1].map(|end| estimate(&fit, name)["interval"][end].as_f64().unwrap());
                !(low..=high).contains(&other["values"][name].as_f64().unwrap())
            };
            assert!(is_outside("a") || is_outside("b"), "{seed}");
            listed += 1;
        }
    }
    assert!((1..30).contains(&listed), "{listed}");
}

/// The mass comes to rest after another number of swings if the friction is less, which is a minimum of its own.
#[test]
fn dry_friction_is_found_among_the_places_where_a_mass_may_stick() {
    let times = even(8.0, 800);
    let u = at(&times, |t| [10.0, -5.0, -5.0, 5.0, 5.0, 0.0][(t as usize).min(5)]);
    let (mut x, mut v, mut readings) = (0.0, 0.0, Vec::new());
    for u in &u {
        readings.push(x);
        for _ in 0..1000 {
            let free: f64 = v + 1e-5 * (u - 80.0 * x) / 0.5;
            v = free - free.clamp(-1e-5 * 1.2 / 0.5, 1e-5 * 1.2 / 0.5);
            x += 1e-5 * v;
        }
    }
    let body = "parameter Real m = 1, k = 1, f = 1; input Real u; output Real x(start = 0, fixed = true);
        Real v(start = 0, fixed = true); equation der(x) = v; m*der(v) = u - k*x - f*sign(v);";
    let folder = setup(body, &[("time", &times), ("u", &u), ("x", &noisy(&readings, 0.003))]);
    for guess in ["m=0.0221,k=1.48,f=7.58", "m=0.527,k=81.6,f=0.86"] {
        let fit = folder.json(&format!("fit m.mo d.csv --estimate m,k,f --hold previous --set {guess}"));
        super::assert_estimates(&fit, &[("m", 0.5), ("k", 80.0), ("f", 1.2)], 0.01);
    }
}
