//! Simulations with closed forms, and models that cannot be simulated.

use std::f64::consts::PI;

use super::{at, even, setup};
use crate::folder::{assert_near, column};

/// Asserts that `y` follows `exact` to five digits of its largest value.
#[track_caller]
pub fn assert_follows(body: &str, columns: &[(&str, &[f64])], flags: &str, exact: impl Fn(f64) -> f64) {
    let got = column(&setup(body, columns).text(&format!("simulate m.mo d.csv {flags}")), "y");
    let (times, expected) = (columns[0].1, at(columns[0].1, exact));
    let size = expected.iter().fold(0.0, |size, value| value.abs().max(size));
    assert_eq!(got.len(), times.len());
    for ((got, expected), time) in got.iter().zip(expected).zip(times) {
        assert!((got - expected).abs() <= 1e-5 * size, "y({time}) is {got}, not {expected}, in {body}");
    }
}

#[track_caller]
pub fn assert_solution(body: &str, stop: f64, exact: impl Fn(f64) -> f64) {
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

/// The problem of Prothero and Robinson, on which Runge-Kutta methods lose order.
#[test]
fn a_stiff_model_follows_its_slow_solution() {
    for rate in [10.0, 1e2, 1e3, 1e4, 1e5, 1e10] {
        let body = format!("output Real y(start = 1); equation der(y) = cos(time) - {rate}*(y - sin(time));");
        assert_solution(&body, 10.0, |t| t.sin() + (-rate * t).exp());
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
    let pulse =
        |condition: &str| format!("output Real y(start = 0); equation der(y) = if {condition} then 1000 else 0;");
    let once = |t| if t > 412.3 { 1.0 } else { 0.0 };
    assert_solution(&pulse("time > 412.3 and time < 412.301"), 1000.0, once);
    assert_solution(&pulse("abs(time - 412.3) < 0.0005"), 1000.0, once);
    assert_solution(&pulse("(time - 412.3)^2 < 0.0005^2"), 1000.0, once);
    assert_solution(&pulse("mod(time + 13, 100) < 0.001"), 1000.0, |t| ((t + 13.0) / 100.0).floor());
    for centre in (1..40).map(|k| 0.09 * f64::from(k * k)) {
        let near = format!("sqrt((x - {centre})^2 + (2*x - 2*{centre})^2) < 0.0005*sqrt(5)");
        let run = setup(&format!("Real x(start = 0); {} der(x) = 1;", pulse(&near)), &[("time", &even(200.0, 1))]);
        assert_near(&column(&run.text("simulate m.mo d.csv"), "y")[1], 1.0, 1e-3);
    }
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
fn a_condition_that_rests_on_its_threshold_does_not_chatter() {
    // 0.1·10 rounds to 1, but 0.1·10 − 1 is above 0 where the two operations are fused. Either side is right.
    let columns = [("time", &[0.0, 1.0, 2.0][..]), ("u", &[10.0, 10.0, 20.0])];
    for rate in ["if 0.1*u > 1 then 1 else 0", "if 0.3*u < 3 then 0 else 1", "sign(0.1*u - 1)"] {
        let run = setup(&format!("input Real u; output Real y(start = 0); equation der(y) = {rate};"), &columns);
        let y = column(&run.text("simulate m.mo d.csv"), "y");
        assert_near(&(y[2] - y[1]), 1.0, 1e-6);
    }
}

#[test]
fn a_pulse_below_the_pole_of_an_odd_power_is_not_stepped_over() {
    let body = "output Real y(start = 0); equation der(y) = if (time - 1.3)^(-17) < -1e34 then 1 else 0;";
    let run = setup(body, &[("time", &even(3.0, 3))]);
    assert_near(&column(&run.text("simulate m.mo d.csv"), "y")[3], 0.01, 1e-6);
}

/// With so small a constant the culture grows at its full rate until the substrate has run out, and then stops.
#[test]
fn a_sharp_saturation_is_not_stepped_over() {
    let (haldane, contois, guarded) = ("s/(k + s + k*s^2)", "s/(k*y + s)", "(if s > 0 then s/(1e-20 + s) else 0)");
    for rate in ["s/(1e-8 + s)", "1e7*s/(1 + 1e7*s)", "s/(k + s)", "(s/y)/(k + s/y)", haldane, contois, guarded] {
        let body = format!(
            "parameter Real k = 1e-10; output Real y(start = 1); Real s(start = 1), growth = 0.3*{rate}*y;
            equation der(y) = growth; der(s) = -2*growth;"
        );
        assert_solution(&body, 20.0, |t| (0.3 * t).exp().min(1.5));
    }
    // Where the division is not in force, the state passes its pole.
    let body = "output Real y(start = 1); equation der(y) = -1 - (if y > 0 then y/(1e-9 + y) else 0);";
    assert_solution(body, 2.0, |t| (1.0 - 2.0 * t).max(0.5 - t));
}

/// Each dose of 1 is used up at the rate 0.3, long before the next.
#[test]
fn a_sharp_saturation_holds_between_doses_for_any_output_step() {
    for (k, rows) in [(1e-7, 7), (1e-8, 7), (1e-7, 13), (1e-8, 50)] {
        let body = format!(
            "output Real y(start = 0); equation der(y) = (if mod(time, 10) < 1 then 1 else 0) - 0.3*y/({k} + y);"
        );
        let times = even(300.0, rows);
        let y = column(&setup(&body, &[("time", &times)]).text("simulate m.mo d.csv"), "y");
        for (y, since) in y.iter().zip(times.iter().map(|time| time % 10.0)) {
            assert_near(y, (since.min(1.0) - 0.3 * since).max(0.0), 1e-4);
        }
    }
}

#[test]
fn a_steady_start_stays_where_it_is() {
    let body = "output Real y(start = 1); initial equation der(y) = 0; equation der(y) = 3 - sqrt(y);";
    assert_solution(body, 10.0, |_| 9.0);
}

#[test]
fn a_steady_start_keeps_what_is_conserved() {
    let body = "Real a(start = 8), b(start = 3); output Real y(start = 1);
        initial equation der(a) = 0; der(b) = 0; der(y) = 0;
        equation der(a) = y - a*b; der(b) = y - a*b; der(y) = a*b - y;";
    // a + y = 9 and b + y = 4, and at rest y = a·b.
    assert_solution(body, 10.0, |_| 7.0 - 13f64.sqrt());
    let named = "Real a(start = 6), b(start = 0); output Real y(start = 1); Real first = 2*a - b, second = 2*b - y;
        initial equation der(a) = 0; der(b) = 0; der(y) = 0;
        equation der(a) = -first; der(b) = first - second; der(y) = second;";
    assert_solution(named, 10.0, |_| 4.0);
}

#[test]
fn a_state_that_dies_out_keeps_the_digits_that_the_model_magnifies() {
    let seen = |y: &str| {
        format!(
            "Real a(start = 1), b(start = 2), c(start = 1); output Real y = {y};
            equation der(a) = -10*a; der(b) = -9.9*b; der(c) = 10*a - 20*c;"
        )
    };
    assert_solution(&seen("a/b"), 10.0, |t| (-0.1 * t).exp() / 2.0);
    assert_solution(&seen("a/(b + 1e-200)"), 10.0, |t| (-0.1 * t).exp() / 2.0);
    assert_solution(&seen("a^0.01"), 10.0, |t| (-0.1 * t).exp());
    assert_solution(&seen("atan2(a, b)"), 10.0, |t| ((-0.1 * t).exp() / 2.0).atan());
    assert_solution(&seen("log(c)"), 10.0, |t| -10.0 * t);
    let timed =
        "Real a(start = 1); output Real y(start = 0); equation der(a) = -10*a; der(y) = if a > 1e-20 then 1 else 0;";
    assert_solution(timed, 10.0, |t| t.min(2.0 * 10f64.ln()));
}

#[test]
fn a_state_that_nearly_dies_out_comes_back_on_time() {
    for depth in [20.0, 150.0] {
        let body = format!("output Real y(start = 1); equation der(y) = -{depth}*cos(time)*y;");
        assert_solution(&body, PI, |t| (-depth * t.sin()).exp());
        let pair = format!("output Real y(start = 1); Real x(start = 1);
            equation der(y) = 200*x*(1 - {depth}/200*cos(time)) - 200*y; der(x) = 200*y*(1 - {depth}/200*cos(time)) - 200*x;");
        assert_solution(&pair, PI, |t| (-depth * t.sin()).exp());
    }
    assert_solution("Real x(start = 1); output Real y = log(x); equation der(x) = -x;", 100.0, |t| -t);
}

#[test]
fn an_output_that_is_no_number_is_an_error() {
    let run = setup("output Real y = sqrt(2.5 - time);", &[("time", &even(5.0, 5))]).run("simulate m.mo d.csv");
    assert!(run.code == 1 && run.stderr.contains("`y` is not a finite number at time 3"), "{run:?}");
}

/// Asserts that the simulation fails near `time`, with a message that has `words` and points into the model.
#[track_caller]
pub fn assert_fails(body: &str, time: f64, words: &str) {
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
fn densely_coupled_states_follow_their_closed_form_whether_or_not_they_are_stiff() {
    // Each state is drawn to the mean of all, which decays by itself.
    for pull in [0.1, 1e4] {
        let body = format!(
            "Real x[40](start = {{i for i in 1:40}}); output Real y = x[1];
             equation for i in 1:40 loop der(x[i]) = {pull}*(sum(x)/40 - x[i]) - x[i]; end for;"
        );
        assert_follows(&body, &[("time", &even(2.0, 5))], "", |t| (20.5 - 19.5 * (-pull * t).exp()) * (-t).exp());
    }
}
