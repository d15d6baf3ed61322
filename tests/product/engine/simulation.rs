//! Simulations with closed forms, and models that cannot be simulated.

use std::f64::consts::PI;

use super::{at, even, setup};
use crate::folder::{assert_near, column};

/// Asserts that `y` follows `exact` to five digits of its largest value.
#[track_caller]
fn assert_follows(body: &str, columns: &[(&str, &[f64])], flags: &str, exact: impl Fn(f64) -> f64) {
    assert_follows_within(1e-5, body, columns, flags, exact);
}

#[track_caller]
fn assert_follows_within(share: f64, body: &str, columns: &[(&str, &[f64])], flags: &str, exact: impl Fn(f64) -> f64) {
    let got = column(&setup(body, columns).text(&format!("simulate m.mo d.csv {flags}")), "y");
    let (times, expected) = (columns[0].1, at(columns[0].1, exact));
    let size = expected.iter().fold(0.0, |size, value| value.abs().max(size));
    assert_eq!(got.len(), times.len());
    for ((got, expected), time) in got.iter().zip(expected).zip(times) {
        assert!((got - expected).abs() <= share * size, "y({time}) is {got}, not {expected}, in {body}");
    }
}

#[track_caller]
fn assert_solution(body: &str, stop: f64, exact: impl Fn(f64) -> f64) {
    // The rows must not matter, whether they are far apart or close.
    for steps in [3, 200] {
        assert_follows(body, &[("time", &even(stop, steps))], "", &exact);
    }
}

#[test]
fn smooth_models_follow_their_closed_forms() {
    assert_solution("output Real y(start = 0.01); equation der(y) = y*(1 - y);", 12.0, |t| {
        1.0 / (1.0 + 99.0 * (-t).exp())
    });
    assert_solution("output Real y(start = 1); Real v(start = 0); equation der(y) = v; der(v) = -y;", 100.0, f64::cos);
    assert_solution("output Real y(start = 1); equation der(y) = y;", 20.0, f64::exp);
    assert_solution("output Real y(start = 0); equation der(y) = 1 + y^2;", 1.5, f64::tan);
}

/// The problem of Prothero and Robinson, on which Runge-Kutta methods lose order. Where a step is some hundred time
/// constants long, that costs a digit.
#[test]
fn a_stiff_model_follows_its_slow_solution() {
    for (rate, share) in [(10.0, 1e-5), (1e2, 1e-4), (1e3, 1e-4), (1e5, 1e-5), (1e10, 1e-5)] {
        let body = format!("output Real y(start = 1); equation der(y) = cos(time) - {rate}*(y - sin(time));");
        for steps in [3, 200] {
            assert_follows_within(share, &body, &[("time", &even(10.0, steps))], "", |t| t.sin() + (-rate * t).exp());
        }
    }
}

#[test]
fn accuracy_does_not_depend_on_units() {
    for (size, lag) in [(1e-13, 1e-6), (1e9, 1e7), (1e-13, 1e7)] {
        let body = format!("output Real y(start = 0); equation {lag}*der(y) = {size}*(1 - (y/{size})^2);");
        assert_solution(&body, 4.0 * lag, |t| size * (t / lag).tanh());
    }
}

#[test]
fn a_nonlinear_loop_is_solved_along_the_way() {
    // y + y³ decays as exp(−t), and Cardano's formula gives y.
    let body = "Real x(start = 10); output Real y; equation der(x) = -y - y^3; y + y^3 = x;";
    assert_solution(body, 5.0, |t| {
        let half = 5.0 * (-t).exp();
        let root = (half * half + 1.0 / 27.0).sqrt();
        (half + root).cbrt() + (half - root).cbrt()
    });
}

#[test]
fn switches_and_kinks_are_met_where_they_are() {
    let knee = 2f64.ln();
    let exact = |t: f64| if t < knee { 2.0 * (-t).exp() } else { 1.0 - 3.0 * (t - knee) };
    assert_solution("output Real y(start = 2); equation der(y) = if y > 1 then -y else -3;", 2.0, exact);
    assert_solution("output Real y(start = 0); equation der(y) = floor(time);", 4.5, |t| {
        t.floor() * (t - (t.floor() + 1.0) / 2.0)
    });
    assert_solution("output Real y(start = 0); equation der(y) = abs(time - 1);", 2.5, |t| {
        (1.0 + (t - 1.0) * (t - 1.0).abs()) / 2.0
    });
    assert_solution("output Real y(start = 1); equation der(y) = -sqrt(max(y, 0));", 4.0, |t| {
        (1.0 - t / 2.0).max(0.0).powi(2)
    });
}

#[test]
fn a_short_pulse_is_not_stepped_over() {
    let pulse = |condition| format!("output Real y(start = 0); equation der(y) = if {condition} then 1000 else 0;");
    let once = |t| if t > 412.3 { 1.0 } else { 0.0 };
    assert_solution(&pulse("time > 412.3 and time < 412.301"), 1000.0, once);
    assert_solution(&pulse("abs(time - 412.3) < 0.0005"), 1000.0, once);
    assert_solution(&pulse("(time - 412.3)^2 < 0.0005^2"), 1000.0, once);
    assert_solution(&pulse("mod(time + 13, 100) < 0.001"), 1000.0, |t| ((t + 13.0) / 100.0).floor());
    let rise = 0.9999f64.asin();
    let passed = |t: f64, turn: u32| (t - rise - 2.0 * PI * f64::from(turn)).clamp(0.0, PI - 2.0 * rise);
    assert_solution(&pulse("sin(time) > 0.9999"), 60.0, |t| (0..10).map(|turn| 1000.0 * passed(t, turn)).sum());
}

#[test]
fn a_pulse_in_one_row_of_an_input_counts_as_it_is_held() {
    let times = even(1000.0, 1000);
    let columns = [("time", &times[..]), ("u", &at(&times, |t| if t == 600.0 { 4.0 } else { 0.0 }))];
    let body = "input Real u; output Real y(start = 0); equation der(y) = u;";
    assert_follows(body, &columns, "--hold linear", |t| 2.0 * (t - 599.0).clamp(0.0, 2.0));
    assert_follows(body, &columns, "--hold previous", |t| 4.0 * (t - 600.0).clamp(0.0, 1.0));
}

#[test]
fn a_steady_start_stays_where_it_is() {
    let body = "output Real y(start = 1); initial equation der(y) = 0; equation der(y) = 3 - sqrt(y);";
    assert_solution(body, 10.0, |_| 9.0);
}

/// Asserts that the simulation fails near `time`, with a message that has `words` and points into the model.
#[track_caller]
fn assert_fails(body: &str, time: f64, words: &str) {
    let run = setup(body, &[("time", &even(5.0, 7))]).run("simulate m.mo d.csv");
    assert!(run.code == 1 && run.stderr.contains(words) && run.stderr.contains("m.mo:1:"), "{run:?}");
    let when = run.stderr.split("at time ").nth(1).and_then(|rest| rest.split(':').next()).unwrap();
    assert_near(&when.parse::<f64>().unwrap(), time, 1e-3);
}

#[test]
fn a_failure_names_the_variable_and_the_time() {
    assert_fails(
        "Real calm(start = 1), wild(start = 0.5); equation der(calm) = -calm; der(wild) = wild^2;",
        2.0,
        "`wild`",
    );
    assert_fails("Real x(start = 2), z(start = 1); equation der(x) = -1; z^2 + z^4 = x;", 2.0, "`z`");
}

#[test]
fn the_edge_of_a_functions_domain_is_named_and_does_not_hang() {
    assert_fails("Real x(start = 3), z(start = 0); equation der(x) = -1; der(z) = sqrt(x);", 3.0, "`z`");
}

#[test]
fn chatter_is_named_and_does_not_hang() {
    assert_fails("Real x(start = 1.5); equation der(x) = if x > 0 then -1 else 1;", 1.5, "chatters");
}
