//! Events, samples and delays against their closed forms, and their sensitivities against finite differences.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use super::sensitivities::assert_sensitivities;
use super::simulation::{assert_fails, assert_follows, assert_solution};
use super::{assert_estimates, at, even, noisy, setup, table};
use crate::folder::{assert_near, column};

#[test]
fn a_ball_bounces() {
    let body = "output Real y(start = 1); Real v(start = 0);
        equation der(y) = v; der(v) = -2; when y < 0 then reinit(v, -0.5*pre(v)); end when;";
    assert_solution(body, 2.7, |t| match t {
        ..1.0 => 1.0 - t * t,
        ..2.0 => (t - 1.0) * (2.0 - t),
        ..2.5 => (t - 2.0) * (2.5 - t),
        _ => (t - 2.5) * (2.75 - t),
    });
}

#[test]
fn a_thermostat_remembers_its_side() {
    let body = "output Real y(start = 0); Boolean on(start = true, fixed = true);
        equation der(y) = if on then 1 else -1; when y > 1 then on = false; elsewhen y < 0 then on = true; end when;";
    assert_solution(body, 20.3, |t| 1.0 - (t % 2.0 - 1.0).abs());
}

#[test]
fn a_sample_is_held_and_counted_whether_or_not_it_falls_on_a_row() {
    let held = "Real x(start = 1); discrete output Real y(start = 0, fixed = true);
        equation der(x) = -y; when sample(0, 0.1) then y = x; end when;";
    assert_solution(held, 6.0, |t| 0.9f64.powf((10.0 * t + 1e-9).floor()));
    let counted =
        "output Integer y(start = 0, fixed = true); equation when sample(0.25, 0.01) then y = pre(y) + 1; end when;";
    assert_solution(counted, 6.0, |t| (100.0 * (t - 0.25) + 1.0 + 1e-9).floor().max(0.0));
}

#[test]
fn a_delayed_state_follows_the_method_of_steps() {
    let exact = |lag: f64, t: f64| {
        let term = |k: u32| (1..=k).map(|i| -(t - f64::from(k - 1) * lag).max(0.0) / f64::from(i)).product::<f64>();
        1.0 + (1..40).map(term).sum::<f64>()
    };
    // Steps are shorter than the first delay, and far longer than the last.
    for lag in [1.0, 0.3, 1e-3] {
        assert_solution(&format!("output Real y(start = 1); equation der(y) = -delay(y, {lag});"), 5.0, |t| {
            exact(lag, t)
        });
    }
}

#[test]
fn a_delay_may_vary_and_needs_no_state() {
    let body = "output Real y = delay(sin(3*time), 1 + 0.5*cos(time), 2);";
    assert_solution(body, 9.0, |t| (3.0 * (t - 1.0 - 0.5 * t.cos()).max(0.0)).sin());
}

#[test]
fn a_delayed_pulse_in_one_row_counts_as_it_is_held() {
    let times = even(100.0, 100);
    let columns = [("time", &times[..]), ("u", &at(&times, |t| if t == 60.0 { 4.0 } else { 0.0 }))];
    let body = "input Real u; output Real y(start = 0); equation der(y) = delay(u, 2.5);";
    assert_follows(body, &columns, "--hold previous", |t| 4.0 * (t - 62.5).clamp(0.0, 1.0));
    let ramp = |t: f64| 2.0 * t.max(0.0).powi(2);
    assert_follows(body, &columns, "--hold linear", |t| ramp(t - 61.5) - 2.0 * ramp(t - 62.5) + ramp(t - 63.5));
}

#[test]
fn an_ideal_diode_conducts_at_every_crest() {
    // The capacitor follows the source up to its first crest, and is topped up at each of the later ones.
    let body = "output Real y(start = 0); Real s, i, u; Boolean off;
        equation off = s < 0; u = s*(if off then 1 else 1e-8); i = s*(if off then 0 else 1);
        u = time*sin(6.283185307179586*time) - y; der(y) = i;";
    let crest = |t: f64| {
        (0..=20_000)
            .map(|k| t - f64::from(k) / 2e4)
            .map(|t| t.max(0.0) * (std::f64::consts::TAU * t).sin())
            .fold(0.0, f64::max)
    };
    assert_solution(body, 12.0, crest);
}

#[test]
fn terminate_ends_the_motion_and_says_so() {
    let body = "output Real y(start = 0); equation der(y) = 1; when y > 2.5 then terminate(\"full\"); end when;";
    let run = setup(body, &[("time", &even(4.0, 4))]).run("simulate m.mo d.csv");
    assert!(run.code == 0 && run.stderr.contains("terminates by time 3") && run.stderr.contains("full"), "{run:?}");
    assert!((column(&run.stdout, "y")[4] - 2.5).abs() < 1e-6);
}

#[test]
fn what_cannot_be_followed_is_named() {
    let flips = "Boolean b(start = false, fixed = true); equation b = if time > 2 then not pre(b) else false;";
    assert_fails(flips, 2.0, "`b` changes again");
    assert_fails(
        "Integer n(start = 0, fixed = true); equation when sample(0, 1e-12) then n = pre(n) + 1; end when;",
        0.0,
        "100 million",
    );
    assert_fails("Real x(start = 1); equation der(x) = -delay(x, 3 - time, 4);", 3.0, "negative");
}

#[test]
fn sensitivities_through_a_reset() {
    assert_sensitivities(
        "parameter Real e = 0.81, g = 1.1, ground = 0.1; output Real y(start = 1); Real v(start = 0, fixed = true);
         equation der(y) = v; der(v) = -g*u; when y < ground then reinit(v, -e*pre(v)*u); end when;",
        &["e", "g", "ground", "y(0)"],
    );
}

#[test]
fn sensitivities_through_a_band_and_a_timer() {
    assert_sensitivities(
        "parameter Real a = 0.5, top = 0.9, rest = 0.83; output Real y(start = 0, fixed = true);
         discrete Real until(start = 0, fixed = true);
         equation der(y) = (if time >= pre(until) then u else 0) - a*y; when y > top then until = time + rest; end when;",
        &["a", "top", "rest"],
    );
}

#[test]
fn sensitivities_through_a_sampled_controller_and_its_clock() {
    assert_sensitivities(
        "parameter Real k = 1.5, ki = 0.3, first = 0.113, period = 0.371; output Real y(start = 0, fixed = true);
         discrete Real sum(start = 0, fixed = true), out(start = 0, fixed = true);
         equation der(y) = out - y;
         when sample(first, period) then sum = pre(sum) + ki*(u - y); out = min(1.7, k*(u - y) + sum); end when;",
        &["k", "ki", "first", "period"],
    );
}

#[test]
fn sensitivities_through_delays() {
    let lagged = |signal: &str, lag: f64| {
        let head = format!("parameter Real a = 0.8, lag = {lag}; output Real y(start = 0.2, fixed = true);");
        assert_sensitivities(&format!("{head} equation der(y) = {signal};"), &["a", "lag"]);
    };
    lagged("delay(u, lag) - a*y", 0.73);
    lagged("u - a*delay(y, lag)", 1.13);
    lagged("3*u - 3*a*delay(y, lag)", 0.07);
    lagged("u - a*delay(y^2, lag*(1 + 0.2*y)/u, 5)", 0.4);
    lagged("delay(if y < a then 1 else -0.5, lag)", 0.47);
}

#[test]
fn sensitivities_through_the_end_of_a_branch() {
    for relay in ["z = max(-1, min(1, 50*(z*band - y)))", "z^3 - z + y/band = 0"] {
        assert_sensitivities(
            &format!(
                "parameter Real a = 0.17, band = 0.6; output Real y(start = 0, fixed = true); Real z(start = 1);
             equation der(y) = a*z*u; {relay};"
            ),
            &["a", "band"],
        );
    }
}

/// Each kind of event, with its parameters drawn anew.
#[test]
fn sensitivities_hold_wherever_the_events_fall() {
    let kinds: [(&[(&str, f64)], &str); 6] = [
        (
            &[("a", 0.5), ("top", 0.9)],
            "Real x(start = 0, fixed = true); equation der(x) = u - a*x; der(y) = x - y;
             when x > top then reinit(x, 0.3*pre(x)); end when;",
        ),
        (
            &[("a", 0.5), ("top", 0.9), ("bottom", 0.4)],
            "Boolean on(start = true, fixed = true); equation der(y) = (if on then u else 0) - a*y;
             when y > top then on = false; elsewhen y < bottom then on = true; end when;",
        ),
        (
            &[("a", 0.5), ("dose", 2.0), ("given", 3.1)],
            "Real x(start = 0, fixed = true); equation der(x) = -x; der(y) = x + u - a*y;
             when time > given then reinit(x, pre(x) + dose); end when;",
        ),
        (
            &[("k", 1.5), ("ki", 0.3)],
            "discrete Real sum(start = 0, fixed = true), out(start = 0, fixed = true); equation der(y) = out - y;
             when sample(0.113, 0.371) then sum = pre(sum) + ki*(u - y); out = k*(u - y) + sum; end when;",
        ),
        (&[("a", 0.8), ("lag", 0.9)], "equation der(y) = u - a*delay(y, lag);"),
        (&[("a", 0.5), ("dry", 0.9)], "equation der(y) = u - a*y - dry*sign(y);"),
    ];
    let mut rng = fastrand::Rng::with_seed(5);
    for (parameters, rest) in kinds.repeat(4) {
        let drawn = |(name, usual): &(&str, f64)| format!("{name} = {}", usual * (0.85 + 0.3 * rng.f64()));
        let values = Vec::from_iter(parameters.iter().map(drawn)).join(", ");
        let body = format!("parameter Real {values}; output Real y(start = 0.1, fixed = true); {rest}");
        assert_sensitivities(&body, &Vec::from_iter(parameters.iter().map(|&(name, _)| name)));
    }
}

/// A level rises at one rate to the top of a band, and falls at the same rate to zero.
#[test]
fn several_experiments_and_profiles_work_through_events() {
    let body = "parameter Real rate(min = 0) = 0.8, top(min = 0) = 1.3; output Real y(start = 0);
        Boolean on(start = true, fixed = true); equation der(y) = if on then rate else -rate;
        when y > top then on = false; elsewhen y < 0 then on = true; end when;";
    let times = even(8.0, 80);
    let from = |start: f64| noisy(&at(&times, |t| 1.0 - ((t + start) % 2.0 - 1.0).abs()), 0.02);
    let folder = setup(body, &[("time", &times), ("y", &from(0.25))]);
    folder.write("e.csv", table(&[("time", &times), ("y", &from(0.65))]));
    let fit = folder.json("fit m.mo d.csv e.csv --estimate rate,top --profile");
    assert_estimates(&fit, &[("rate", 1.0), ("top", 1.0), ("y(0)", 0.25)], 0.03);
    for estimate in fit["parameters"].as_object().unwrap().values() {
        let error = estimate["std_error"].as_f64().unwrap();
        (0..2).for_each(|end| {
            assert_near(&estimate["profile_interval"][end], estimate["interval"][end].as_f64().unwrap(), 0.3 * error)
        });
    }
}

/// The fridge is stepped by Euler's method, with a random load that its model lacks. A flat line fits it better than any guess does.
#[test]
fn a_plant_under_a_thermostat_is_found_from_a_far_guess() {
    let body = "parameter Real UA(min = 0) = 4.5, G(min = 0) = 2.4, C(min = 0) = 24000, Ce(min = 0) = 450;
        input Real room; output Real air(start = 4), coil(start = 3); Boolean on(start = false, fixed = true);
        equation when air > 5 then on = true; elsewhen air < 3 then on = false; end when;
        C*der(air) = UA*(room - air) + G*(coil - air); Ce*der(coil) = G*(air - coil) - (if on then 70 else 0);";
    let times = even(86400.0, 1440);
    let room = at(&times, |t| 21.0 + 2.0 * (t / 13750.0).sin());
    for mut rng in (0..6).map(fastrand::Rng::with_seed) {
        let (mut air, mut coil, mut on, mut load) = (4.0, 3.0, false, 0.0);
        let row = |&room: &f64| {
            let read = [air, coil].map(|value| value + 0.1 * (rng.f64() - 0.5));
            load = 0.9 * load + 4.0 * (rng.f64() - 0.5);
            for _ in 0..300 {
                let passed = 8.0 * (air - coil);
                on = air > 5.0 || (on && air >= 3.0);
                air += 0.2 * (1.5 * (room - air) - passed + load) / 8000.0;
                coil += 0.2 * (passed - 70.0 * f64::from(on)) / 1500.0;
            }
            (read[0], read[1])
        };
        let (air, coil): (Vec<f64>, Vec<f64>) = room.iter().map(row).unzip();
        let folder = setup(body, &[("time", &times), ("room", &room), ("air", &air), ("coil", &coil)]);
        let fit = folder.json("fit m.mo d.csv --estimate UA,G,C,Ce --hold previous");
        assert_estimates(&fit, &[("UA", 1.5), ("G", 8.0), ("C", 8000.0), ("Ce", 1500.0)], 0.3);
    }
}

/// h = (1 − k·t/2)² until the tank is empty. Every tick after that is an event at the edge of the root's domain.
#[test]
fn a_tank_may_run_empty_between_the_ticks_of_a_sampler() {
    let body =
        "parameter Real k = 0.3; output Real h(start = 1, fixed = true); discrete Real seen(start = 0, fixed = true);
        output Real y = seen; equation der(h) = -k*sqrt(h); when sample(0, 0.1) then seen = min(h, 0.5); end when;";
    let times = even(10.0, 200);
    let h = at(&times, |t| (1.0 - 0.2 * t).max(0.0).powi(2));
    let folder = setup(body, &[("time", &times), ("h", &noisy(&h, 0.002))]);
    for k in (0..20).map(|k| 0.3 + 0.013 * f64::from(k)) {
        assert_estimates(&folder.json(&format!("fit m.mo d.csv --estimate k --set k={k}")), &[("k", 0.4)], 0.01);
    }
}

/// 1/y is 1 and the integral of x, which falls by 1/9.5 at each tick.
#[test]
fn a_tick_on_the_last_row_may_take_a_stored_value_below_zero() {
    let body = "output Real y(start = 1, fixed = true); discrete Real x(start = 1, fixed = true);
        equation der(y) = -y*y*x; when sample(0, 1) then x = 1 - time/9.5; end when;";
    let integral = |t: f64| t - t.floor() * (2.0 * t - t.floor() - 1.0) / 19.0;
    assert_solution(body, 10.0, |t| 1.0 / (1.0 + integral(t)));
}

/// The noise grows after the opening, so a longer excerpt is searched too, when the first has already given a fit.
#[test]
fn an_interruption_is_reported_whenever_it_comes() {
    let body = "parameter Real a = 0.8; output Real y(start = 0, fixed = true); Boolean on(start = true, fixed = true);
        equation der(y) = if on then a else -a; when y > 1 then on = false; elsewhen y < 0 then on = true; end when;";
    let (times, mut rng) = (even(40.0, 4000), fastrand::Rng::with_seed(1));
    let read = |&t: &f64| 1.0 - (t % 2.0 - 1.0).abs() + if t < 10.0 { 0.01 } else { 0.1 } * (rng.f64() - 0.5);
    let folder = setup(body, &[("time", &times), ("y", &Vec::from_iter(times.iter().map(read)))]);
    let study = greyfit::Study::new(folder.path("m.mo")).data([folder.path("d.csv")]).key("estimate", ["a"]).unwrap();
    let fit_within = |reports: usize| {
        let count = Arc::new(AtomicUsize::new(0));
        let counter = Arc::clone(&count);
        let goes_on =
            move |status: greyfit::Status| status.task != "fitting" || counter.fetch_add(1, Relaxed) < reports;
        (
            study.fit(&greyfit::Progress::new(goes_on)).is_ok_and(|fitted| fitted.fit.failure.is_none()),
            count.load(Relaxed),
        )
    };
    let (converged, reports) = fit_within(usize::MAX);
    assert!(converged);
    for tenths in 0..10 {
        assert!(!fit_within(reports * tenths / 10).0, "{tenths} tenths of the way");
    }
}
