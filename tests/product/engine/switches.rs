//! Nothing is stepped over, however far apart the rows are.

use std::f64::consts::{PI, TAU};

use super::sensitivities::assert_sensitivities;
use super::simulation::{assert_fails, assert_solution};
use super::{even, setup};
use crate::folder::{assert_near, column};

#[test]
fn a_periodic_kink_is_met_in_every_period() {
    let half_waves = |phase: f64| 2.0 * (phase / TAU).floor() + 1.0 - (phase % TAU).min(PI).cos();
    assert_solution("output Real y(start = 0); equation der(y) = max(0, sin(time));", 42.0 * TAU, half_waves);
    let turning =
        "Real angle(start = 0); output Real y(start = 0); equation der(angle) = 1; der(y) = max(0, sin(angle));";
    assert_solution(turning, 42.0 * TAU, half_waves);
}

#[test]
fn a_narrow_band_of_a_state_is_met() {
    for inside in ["abs(x - 0.4) < 1e-4", "exp(-((x - 0.4)/1e-4)^2) > exp(-1)", "sign(x - 0.3999) > sign(x - 0.4001)"] {
        let body = format!(
            "Real x(start = 0); output Real y(start = 0); equation der(x) = 1; der(y) = if {inside} then 5000 else 0;"
        );
        let got = column(&setup(&body, &[("time", &even(1.0, 1))]).text("simulate m.mo d.csv"), "y");
        assert_near(&got[1], 1.0, 1e-4);
    }
}

#[test]
fn a_narrow_bell_is_met_in_full() {
    let root = std::f64::consts::PI.sqrt();
    for (bell, area) in [
        ("exp(-((x - 0.37)/w)^2)", root),
        ("exp(-((time - 0.37)/w)^2)", root),
        ("1000*exp(-(1000*(time - 0.37)/w)^2)", root),
        ("(tanh(5*(time - 0.37)/w) - tanh(5*(time - 0.371)/w))", 2.0),
        ("exp(-(x - 0.37)^2/(2*w^2))", root * 2f64.sqrt()),
        ("(tanh(5*(x - 0.37)/w) - tanh(5*(x - 0.371)/w))", 2.0),
        ("(1 - tanh((x - 0.37)/w)^2)", 2.0),
        ("1/(1 + exp(-50*(x - 0.37)/w))/(1 + exp(50*(x - 0.371)/w))", 1.0),
        ("1/(1 + exp(-50*(time - 0.37)/w))/(1 + exp(50*(time - 0.371)/w))", 1.0),
        // 2·Γ(1 + 1/n)
        ("exp(-((x - 0.37)/w)^4)", 1.812_805),
        ("exp(-((x - 0.37)/w)^20)", 1.947_009),
        ("1/cosh((x - 0.37)/(3*w))^2", 6.0),
        // Edges with curved arguments, one that is met twice, and ones that mix two states.
        ("tanh(5*(x^2 - 0.37^2)/w) - tanh(5*(x^2 - 0.371^2)/w)", 2.0),
        ("1 + tanh(1e3*(1 - ((x - 0.37)/w)^2))", 4.0),
        ("tanh(5*(x + z - 0.37)/w) - tanh(5*(x + z - 0.371)/w)", 1.0),
        // Pulses that start with a corner, and peaks of an exponent or a base that turns.
        ("if time > 0.37 then 100*(time - 0.37)/w*exp(-10*(time - 0.37)/w) else 0", 1.0),
        ("if time > 0.37 then 20*(exp(-10*(time - 0.37)/w) - exp(-20*(time - 0.37)/w)) else 0", 1.0),
        ("exp(2*(cos(time - 0.37) - 1)/w^2)", root),
        ("exp(-(x - 0.37)*(x - 0.371)/w^2)", root * 0.25f64.exp()),
        ("exp(-sqrt((x - 0.37)^2 + (z - 0.37)^2)/w)", 2f64.sqrt()),
        ("cos(x - 0.37)^2000000", root),
        // Bells and edges whose tails fall off as a power.
        ("100/(1 + (100*(x - 0.37)/w)^4)", PI / 2f64.sqrt()),
        ("1e4/(1 + (1e4*(x - 0.37)/w)^2)", PI),
        ("(atan(1e4*(x - 0.37)/w) - atan(1e4*(x - 0.371)/w))/10", PI / 10.0),
        ("(x - 0.37)/sqrt((x - 0.37)^2 + 1e-10) - (x - 0.371)/sqrt((x - 0.371)^2 + 1e-10)", 2.0),
    ] {
        let body = format!(
            "parameter Real w = 1e-3; Real x(start = 0), z(start = 0); output Real y(start = 0);
             equation der(x) = 1; der(z) = 1; der(y) = ({bell})/w;"
        );
        let got = column(&setup(&body, &[("time", &even(1.0, 1))]).text("simulate m.mo d.csv"), "y");
        assert_near(&got[1], area, 1e-4);
    }
}

#[test]
fn a_loop_keeps_its_branch_until_that_ends() {
    // The comparator flips where the ramp reaches ±(1/2 − 1/1000).
    let (relay, top) = ("z = max(-1, min(1, 1000*(z/2 - y)))", 0.499);
    let body = format!("output Real y(start = 0); Real z(start = 1); equation der(y) = z; {relay};");
    assert_solution(&body, 7.0, |t| ((t + 3.0 * top) % (4.0 * top) - 2.0 * top).abs() - top);
}

#[test]
fn a_solution_slides_along_a_switch_until_it_is_let_go() {
    assert_solution("output Real y(start = 1.5); equation der(y) = if y > 0 then -1 else 1;", 5.0, |t| {
        (1.5 - t).max(0.0)
    });
    // Dry friction holds against a force that rises from −1 to 1, and gives way after that.
    let friction = "Real v(start = 0); equation der(v) = time/2 - 1 - sign(v);";
    assert_solution(&format!("output Real y = v; {friction}"), 7.0, |t| (t - 4.0).max(0.0).powi(2) / 4.0);
    let times = even(6.0, 8);
    let force = setup(&format!("output Real y = sign(v); {friction}"), &[("time", &times)]).text("simulate m.mo d.csv");
    for (got, time) in column(&force, "y").iter().zip(times).skip(1) {
        assert!((got - (time / 2.0 - 1.0).min(1.0)).abs() < 1e-4, "the friction is {got} at {time}");
    }
}

#[test]
fn friction_slips_in_every_period_and_along_a_curve() {
    let slip = |t: f64| {
        (0..(t * 2e4) as u32).map(|k| (f64::from(k) + 0.5) / 2e4).fold((0.0, 0.0), |(x, v): (f64, f64), t| {
            let free = v + 1.2 * t.sin() / 2e4;
            let new = free - free.clamp(-1.0 / 2e4, 1.0 / 2e4);
            (x + (v + new).abs() / 4e4, new)
        })
    };
    let body =
        "output Real y(start = 0); Real v(start = 0); equation der(y) = abs(v); der(v) = 1.2*sin(time) - sign(v);";
    super::simulation::assert_follows(body, &[("time", &even(20.0, 2))], "", |t| slip(t).0);
    let circle = "Real x(start = 1); output Real y(start = 0); Real push = if x^2 + y^2 < 1 then 1 else -2;
        equation der(x) = push*x - y; der(y) = push*y + x;";
    assert_solution(circle, 9.0, f64::sin);
}

#[test]
fn two_switches_slide_at_once() {
    let body = "Real x(start = 1); output Real y(start = 0);
        equation der(x) = 2*sign(sin(time) - x); der(y) = if y < x then 3 else -4;";
    let got = column(&setup(body, &[("time", &even(9.0, 3))]).text("simulate m.mo d.csv"), "y");
    (1..=3).for_each(|row| assert_near(&got[row], (3.0 * row as f64).sin(), 1e-5));
}

#[test]
fn sensitivities_through_sticking_and_slipping() {
    assert_sensitivities(
        "parameter Real dry = 1.1, mass = 0.7; output Real y(start = 0, fixed = true); Real v(start = 1, fixed = true);
         equation der(y) = v; mass*der(v) = u - 0.3*y - dry*sign(v);",
        &["dry", "mass"],
    );
    assert_sensitivities(
        "parameter Real power = 1.3, goal = 1; output Real y(start = 0, fixed = true);
         equation der(y) = (if y < goal then power else 0) - u*y;",
        &["power", "goal"],
    );
}

#[test]
fn what_cannot_slide_is_named_and_does_not_hang() {
    let relay = "Real x(start = 1.5); Boolean up(start = false, fixed = true); \
        equation der(x) = if up then 1 else -1; when x < 0 then up = true; elsewhen x > 0 then up = false; end when;";
    assert_fails(relay, 1.5, "chatters");
    let ball = "Real y(start = 1), v(start = 0); \
        equation der(y) = v; der(v) = -2; when y < 0 then reinit(v, -0.5*pre(v)); end when;";
    assert_fails(ball, 3.0, "too close together");
}

#[test]
fn an_argument_may_overflow() {
    let body = "parameter Real since = -1e308; output Real y(start = 0);
        equation der(y) = min(2, 1e4*(time - since)) + max(1, 1e4*(since - time));";
    assert_solution(body, 1.0, |t| 3.0 * t);
}

/// A term that is kinked or switched, in time, in a state or in both.
fn random_term(rng: &mut fastrand::Rng) -> String {
    let (rate, level, gain) = (1.0 + 20.0 * rng.f64(), 0.98 * rng.f64().sqrt(), 4.0 * rng.f64() - 2.0);
    let argument = match rng.usize(..4) {
        0 => format!("sin({rate}*time) - {level}"),
        1 => format!("cos({rate}*x) - {level}"),
        2 => format!("sin({rate}*time)*cos(x) - {level}"),
        _ => format!("mod({rate}*x, 3) - 2 - {level}"),
    };
    match rng.usize(..5) {
        0 => format!("{gain}*max(0, {argument})"),
        1 => format!("{gain}/5*min(0, y - ({argument}) + 0.1)"),
        2 => format!("{gain}*abs({argument})"),
        3 => format!("{gain}*sign({argument})"),
        _ => format!("(if {argument} > 0 then {gain} else 0)"),
    }
}

#[test]
fn random_switched_models_give_one_solution_for_any_rows() {
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..25 {
        let terms: Vec<String> = (0..rng.usize(1..4)).map(|_| format!("({})", random_term(&mut rng))).collect();
        let body = format!(
            "Real x(start = 0); output Real y(start = 0); equation der(x) = 1 + 0.5*cos(time); der(y) = {} - 0.5*y;",
            terms.join(" + ")
        );
        let solve = |steps| column(&setup(&body, &[("time", &even(12.0, steps))]).text("simulate m.mo d.csv"), "y");
        let fine = solve(2100);
        let size = fine.iter().fold(0.0, |size, y| y.abs().max(size));
        for steps in [1, 7] {
            for (coarse, fine) in solve(steps).iter().zip(fine.iter().step_by(2100 / steps as usize)) {
                assert!((coarse - fine).abs() <= 1e-5 * size, "{coarse} is not {fine} with {steps} rows, in {body}");
            }
        }
    }
}

#[test]
fn an_assertion_holds_between_the_rows_and_at_the_start() {
    let run = |assertion: &str| {
        setup(&format!("output Real x(start = -1); equation der(x) = 1; {assertion};"), &[("time", &even(2.0, 2))])
            .run("simulate m.mo d.csv")
    };
    let passing = run("assert(x < -0.6 or x > -0.59, \"band\", AssertionLevel.error)");
    assert!(
        passing.code == 1 && passing.stderr.contains("at time 0.4") && passing.stderr.contains("band"),
        "{passing:?}"
    );
    let starting = run("initial equation assert(x > 0, \"start\", AssertionLevel.error)");
    assert!(starting.code == 1 && starting.stderr.contains("at time 0: start"), "{starting:?}");
    let sound = run("assert(x >= -1, \"low\"); initial equation assert(x < 0, \"start\")");
    assert!(sound.code == 0 && sound.stderr.is_empty(), "{sound:?}");
}
