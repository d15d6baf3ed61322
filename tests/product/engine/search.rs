//! The default method: far guesses, awkward unknowns, glitches, and fits that cannot succeed.

use serde_json::Value;

use super::{assert_estimates, at, estimate, even, noisy, setup, table, value};
use crate::folder::{Folder, assert_near, codes, column};

const SPRING: &str = "parameter Real c(min = 0) = 0.4, k(min = 0) = 9.04; output Real x(start = 1); Real v(start = 0);
    equation der(x) = v; der(v) = -c*v - k*x;";
const SPRING_TRUTH: [(&str, f64); 4] = [("c", 0.4), ("k", 9.04), ("x(0)", 1.0), ("v(0)", -0.2)];
const FIT_SPRING: &str = "fit m.mo d.csv --estimate c,k";

fn ringing(times: &[f64]) -> Vec<f64> {
    at(times, |t| (-0.2 * t).exp() * (3.0 * t).cos())
}

#[test]
fn an_oscillation_is_found_from_far_guesses_and_from_zero() {
    let times = even(15.0, 150);
    let folder = setup(SPRING, &[("time", &times), ("x", &ringing(&times))]);
    for guess in ["c=0,k=0", "c=40,k=0.1", "c=0.004,k=900", "c=40,k=900,v=50", "c=0.004,k=0.1"] {
        assert_estimates(&folder.json(&format!("{FIT_SPRING} --set {guess}")), &SPRING_TRUTH, 1e-4);
    }
}

/// From zero, the first minimum lies far along a valley in which the two rates of the prey grow without end.
#[test]
fn a_point_that_has_run_off_is_not_confirmed_by_its_neighbours() {
    let times = even(30.0, 120);
    let body = "parameter Real a(min = 0) = 1.1, b(min = 0) = 0.4, c(min = 0) = 0.9, d(min = 0) = 0.15;
        output Real prey(start = 9); Real predator(start = 1.5, fixed = true);
        equation der(prey) = (a - b*predator)*prey; der(predator) = (d*prey - c)*predator;";
    let folder = setup(body, &[("time", &times)]);
    let prey = noisy(&column(&folder.text("simulate m.mo d.csv"), "prey"), 0.25);
    folder.write("d.csv", table(&[("time", &times), ("prey", &prey)]));
    let fit = folder.json("fit m.mo d.csv --estimate a,b,c,d --set a=0,b=0,c=0,d=0,prey=0");
    assert_estimates(&fit, &[("a", 1.1), ("b", 0.4), ("c", 0.9), ("d", 0.15)], 0.15);
}

/// Lorenz's system, with noise on x, the only state that is measured. A Lyapunov time is 1.1.
fn chaos(stop: f64, steps: u32) -> Folder {
    let times = even(stop, steps);
    let body = "parameter Real s(min = 0) = 10, r(min = 0) = 28, b(min = 0) = 2.667;
        output Real x(start = -5); Real y(start = -7), z(start = 20);
        equation der(x) = s*(y - x); der(y) = x*(r - z) - y; der(z) = x*y - b*z;";
    let folder = setup(body, &[("time", &times)]);
    let x = noisy(&column(&folder.text("simulate m.mo d.csv"), "x"), 0.3);
    folder.write("d.csv", table(&[("time", &times), ("x", &x)]));
    folder
}

#[test]
fn chaos_is_fitted_and_threads_do_not_change_the_answer() {
    let folder = chaos(10.0, 400);
    let [one, two, five] = [1, 2, 5].map(|threads| {
        let mut fit =
            folder.json(&format!("fit m.mo d.csv --estimate s,r,b --set s=1,r=200,b=0.3 --threads {threads}"));
        fit["timing"].take();
        fit
    });
    assert_estimates(&one, &[("s", 10.0), ("r", 28.0), ("b", 2.667)], 0.03);
    assert!(one == two && one == five);
}

/// Small errors hardly grow in the neuron of Hindmarsh and Rose, but with this noise one run from the collocation's end
/// misses a spike.
#[test]
fn a_trajectory_that_one_run_loses_is_followed_in_segments() {
    let body = "parameter Real b(min = 0) = 3, d(min = 0) = 5, current(min = 0) = 2.6, slow(min = 0) = 0.01;
        output Real x(start = -1.2); Real y(start = -6), z(start = 2);
        equation der(x) = y - x^3 + b*x^2 - z + current; der(y) = 1 - d*x^2 - y; der(z) = slow*(4*(x + 1.6) - z);";
    let times = even(200.0, 800);
    let folder = setup(body, &[("time", &times)]);
    let clean = column(&folder.text("simulate m.mo --stop 200 --step 0.25"), "x");
    let reading =
        |(x, row): (&f64, u32)| (1e3 * x + 90.0 * (f64::from(159 * row * row % 809) / 809.0 - 0.5)).round() / 1e3;
    folder.write("d.csv", table(&[("time", &times), ("x", &Vec::from_iter(clean.iter().zip(0..).map(reading)))]));
    let guess = "b=0.0695,d=280,current=11.2,slow=0.002,x=-1.27,y=-50,z=18.3";
    let fit = folder.json(&format!("fit m.mo d.csv --estimate b,d,current,slow --set {guess}"));
    assert_near(&fit["outputs"]["x"]["rmse"], 0.09 / 12_f64.sqrt(), 0.002);
}

#[test]
fn a_long_chaotic_record_is_fitted_whole() {
    for (stop, steps) in [(60.0, 2400), (20.0, 8000)] {
        let fit = chaos(stop, steps).json("fit m.mo d.csv --estimate s,r,b --set s=5,r=50,b=1");
        assert_estimates(&fit, &[("s", 10.0), ("r", 28.0), ("b", 2.667)], 0.01);
        assert_near(&fit["outputs"]["x"]["rmse"], 0.3 / 3f64.sqrt(), 0.01);
    }
}

/// The readings lead the second state, so its lag would best be 0, and the two rates all but stand in for each other.
#[test]
fn a_narrow_valley_with_large_residuals_is_followed_to_its_end() {
    let times = even(6.0, 12);
    let y = noisy(&at(&times, |t| (t + 0.05) * (-t - 0.05).exp()), 0.02);
    let body = "parameter Real a(min = 0) = 1.3, b(min = 0) = 0.7, fast(min = 0) = 5;
        Real x(start = 1, fixed = true), z(start = 0, fixed = true); output Real y(start = 0, fixed = true);
        equation der(x) = -a*x; der(z) = x - b*z; der(y) = fast*(z - y);";
    let fit = setup(body, &[("time", &times), ("y", &y)]).json("fit m.mo d.csv --estimate a,b,fast");
    assert_estimates(&fit, &[("a", 1.0), ("b", 1.0)], 0.3);
    assert!(value(&fit, "fast") > 50.0 && fit["other_minima"].as_array().unwrap().is_empty(), "{fit}");
}

/// Held over several rows, the input comes later than the readings do, so a thinned excerpt has too short a lag.
#[test]
fn a_thinned_excerpt_leaves_no_bias() {
    let times = even(8000.0, 8000);
    let u = at(&times, |t| (t / 800.0).sin());
    let step = |x: &mut f64, &u: &f64| Some(std::mem::replace(x, u + (*x - u) * (-0.8f64).exp()));
    let y = noisy(&u.iter().scan(0.0, step).collect::<Vec<_>>(), 0.002);
    let body = "parameter Real rate(min = 0) = 0.1, gain = 2; input Real u; output Real y(start = 0, fixed = true);
        equation der(y) = rate*(gain*u - y);";
    let folder = setup(body, &[("time", &times), ("u", &u), ("y", &y)]);
    let fit = folder.json("fit m.mo d.csv --estimate rate,gain --hold previous");
    assert_estimates(&fit, &[("rate", 0.8), ("gain", 1.0)], 0.05);
}

/// A record this long is run in stretches. A lag forgets where each began, and a store never does.
#[test]
fn a_long_record_gives_its_exact_answer_on_any_number_of_threads() {
    let times = even(40_000.0, 40_000);
    let u = at(&times, |t| (t / 37.0).sin() + (t / 11.0).sin());
    for rate in [0.02, 1e-5] {
        let step = |x: &mut f64, &u: &f64| Some(std::mem::replace(x, *x + (0.3 * u / rate - *x) * -f64::exp_m1(-rate)));
        let exact: Vec<f64> = u.iter().scan(5.0, step).collect();
        let body = format!(
            "parameter Real rate(min = 0) = {}, gain = 0.2; input Real u; output Real y(start = 4);
            equation der(y) = gain*u - rate*y;",
            1.5 * rate
        );
        let folder = setup(&body, &[("time", &times), ("u", &u), ("y", &noisy(&exact, 1e-3))]);
        let [one, two] = [1, 2].map(|threads| {
            let mut fit =
                folder.json(&format!("fit m.mo d.csv --estimate rate,gain --hold previous --threads {threads}"));
            fit["timing"].take();
            fit
        });
        assert_estimates(&one, &[("rate", rate), ("gain", 0.3), ("y(0)", 5.0)], 1e-4);
        assert_near(&one["outputs"]["y"]["rmse"], 1e-3 / 3f64.sqrt(), 1e-5);
        assert!(one == two && one["measurements"] == times.len());
    }
}

/// States that no output sees change how a model is solved: it is no longer condensed, and its record is halved.
#[test]
fn a_small_model_gives_the_same_answer_as_a_part_of_a_large_one() {
    let times = even(400.0, 4000);
    let u = at(&times, |t| (0.9 * t).sin() + (0.37 * t).sin());
    let model = |idle: usize| {
        format!(
            "model M parameter Real k = 1, c = 0.5; input Real u; output Real y(start = 0); Real v(start = 0), force;
            Real z[{idle}](each start = 0, each fixed = true);
            equation der(y) = v; der(v) = u - force - c*v; force + force^3 = k*y;
            for i in 1:{idle} loop der(z[i]) = y - (1 + i/100)*z[i]; end for; end M;"
        )
    };
    let folder = setup("", &[("time", &times), ("u", &u)]);
    folder.write("small.mo", model(0));
    folder.write("large.mo", model(80));
    let y = noisy(&column(&folder.text("simulate small.mo d.csv"), "y"), 0.05);
    folder.write("d.csv", table(&[("time", &times), ("u", &u), ("y", &y)]));
    let [small, large, on_two] = [("small", 1), ("large", 1), ("large", 2)].map(|(name, threads)| {
        folder.json(&format!("fit {name}.mo d.csv --estimate k,c --set k=1.5,c=0.3 --threads {threads}"))
    });
    assert_estimates(&small, &[("k", 1.0), ("c", 0.5)], 0.01);
    for name in ["k", "c", "v(0)"] {
        let error = estimate(&small, name)["std_error_independent"].as_f64().unwrap();
        assert_near(&value(&large, name), value(&small, name), 0.05 * error);
        assert_near(&estimate(&large, name)["std_error_independent"], error, 0.01 * error);
        assert_eq!(estimate(&large, name), estimate(&on_two, name));
    }
}

#[test]
fn a_guess_that_blows_up_is_left_behind() {
    let times = even(4.0, 40);
    let body = "parameter Real a = 30; output Real x(start = 1, fixed = true); equation der(x) = a*x^2;";
    let folder = setup(body, &[("time", &times), ("x", &at(&times, |t| 1.0 / (1.0 - 0.2 * t)))]);
    assert_estimates(&folder.json("fit m.mo d.csv --estimate a"), &[("a", 0.2)], 1e-5);
}

fn assert_switch_is_found_from(guesses: &[f64]) {
    let times = even(10.0, 50);
    let x = at(&times, |t| 1.0 - (3.7 - t).min(0.0).exp());
    let body = "parameter Real on = 1; output Real x(start = 0, fixed = true);
        equation der(x) = (if time > on then 1 else 0) - x;";
    let folder = setup(body, &[("time", &times), ("x", &x)]);
    for guess in guesses {
        assert_estimates(&folder.json(&format!("fit m.mo d.csv --estimate on --set on={guess}")), &[("on", 3.7)], 1e-5);
    }
}

#[test]
fn a_parameter_that_is_only_in_a_condition_is_found() {
    assert_switch_is_found_from(&[0.0, 0.5, 8.0]);
}

#[test]
fn a_switching_time_is_found_from_beyond_the_record() {
    assert_switch_is_found_from(&[40.0]);
}

#[test]
fn an_estimate_leaves_a_bound_or_ends_on_it() {
    let times = even(4.0, 40);
    let body = |limits| format!("parameter Real k({limits}) = 1; output Real x(start = 2); equation der(x) = -k*x;");
    let x = at(&times, |t| 2.0 * (-0.5 * t).exp());
    let fit = |limits| setup(&body(limits), &[("time", &times), ("x", &x)]).json("fit m.mo d.csv --estimate k");
    assert_estimates(&fit("max = 1"), &[("k", 0.5), ("x(0)", 2.0)], 1e-5);
    let held = fit("min = 0.8");
    assert_eq!((value(&held, "k"), &estimate(&held, "k")["at_bound"]), (0.8, &true.into()));
    // With k held, x(0) is a linear regression.
    let sum = |rate: f64| at(&times, |t| (-rate * t).exp()).iter().sum::<f64>();
    assert_near(&value(&held, "x(0)"), 2.0 * sum(1.3) / sum(1.6), 1e-3);
}

#[test]
fn experiments_share_parameters_and_keep_their_own_starts() {
    let times = even(3.0, 15);
    let from = |start: f64| at(&times, |t| start / (1.0 + 0.7 * start * t));
    let body = "parameter Real a = 50; output Real x(start = 1); equation der(x) = -a*x^2;";
    let folder = setup(body, &[("time", &times), ("x", &from(2.0))]);
    folder.write("e.csv", table(&[("time", &times), ("x", &from(0.3))]));
    let fit = folder.json("fit m.mo d.csv e.csv --estimate a");
    assert_estimates(&fit, &[("a", 0.7), ("x(0)", 2.0)], 1e-5);
    assert_near(&fit["experiments"][1]["initial_state"]["x"]["value"], 0.3, 1e-5);
}

#[test]
fn glitches_are_left_out_as_if_their_cells_were_empty() {
    let times = even(15.0, 150);
    let clean = noisy(&ringing(&times), 0.02);
    let fit = |x: &[f64]| {
        let folder = setup(SPRING, &[("time", &times)]);
        folder.write("d.csv", table(&[("time", &times), ("x", x)]).replace("NaN", ""));
        folder.json(FIT_SPRING)
    };
    assert_eq!(fit(&clean)["measurements"], 151);
    for glitches in [&[(70, -9999.0)][..], &[(0, 50.0)], &[(150, 1e30)], &[(20, 3.0), (100, -9999.0)]] {
        let (mut spoilt, mut gapped) = (clean.clone(), clean.clone());
        for &(row, reading) in glitches {
            (spoilt[row], gapped[row]) = (reading, f64::NAN);
        }
        let (spoilt, gapped) = (fit(&spoilt), fit(&gapped));
        assert_eq!(spoilt["measurements"], 151 - glitches.len(), "{glitches:?}");
        assert!(!spoilt["left_out"].as_array().unwrap().is_empty());
        assert_estimates(&spoilt, &["c", "k", "x(0)"].map(|name| (name, value(&gapped, name))), 2e-4);
    }
}

#[test]
fn a_spike_that_the_model_explains_is_kept() {
    let times = even(99.0, 99);
    let u = at(&times, |t| if t == 40.0 { 100.0 } else { 0.0 });
    let y = noisy(&at(&times, |t| if t == 40.0 { 200.0 } else { 0.0 } + (-0.05 * t).exp()), 0.01);
    let body = "parameter Real k = 0.1, gain = 1; input Real u; Real x(start = 1); output Real y;
        equation der(x) = -k*x; y = x + gain*u;";
    let fit = setup(body, &[("time", &times), ("u", &u), ("y", &y)]).json("fit m.mo d.csv --estimate k,gain");
    assert_eq!(fit["measurements"], 100);
    assert_estimates(&fit, &[("k", 0.05), ("gain", 2.0)], 0.02);
}

#[test]
fn a_hopeless_fit_ends_with_a_verdict_that_says_so() {
    let times = even(15.0, 60);
    let body = "parameter Real k = 1, level = 1; output Real x(start = 1); equation der(x) = k*(level - x);";
    let records = [noisy(&[2.0; 61], 1.0), vec![2.0; 61], at(&times, |t| (3.0 * t).sin())];
    for (x, code) in records.iter().zip(["mostly-noise", "flat-readings", "poor-fit"]) {
        let run = setup(body, &[("time", &times), ("x", x)]).run("fit m.mo d.csv --estimate k,level --json");
        let fit: Value = serde_json::from_str(&run.stdout).unwrap();
        assert_eq!(run.code, i32::from(fit["converged"] == false));
        assert!(codes(&fit).contains(&code), "{}", fit["notices"]);
    }
}

/// With `d` at 0 the model is one exponential, and every start between there and the guess leads back to that.
#[test]
fn a_rate_that_has_run_to_nothing_is_not_confirmed_from_nearby() {
    let body = "parameter Real c(min = 0) = 0.6, d(min = 0) = 0.03; output Real y = log10(old + new);
        Real source(start = 4, fixed = true), old(start = 1, fixed = true), new(start = 0, fixed = true);
        equation der(source) = 1.1*old - d*source; der(old) = -c*old; der(new) = d*source - c*new;";
    let times = at(&even(1.0, 15), |share| 7.0 * share * share);
    let exact = column(&setup(body, &[("time", &times)]).text("simulate m.mo d.csv --set c=1.9,d=0.55"), "y");
    let y: Vec<f64> = exact.iter().zip(0..).map(|(y, k)| y + 0.05 * f64::from(k * k).sin()).collect();
    let fit = setup(body, &[("time", &times), ("y", &y)]).json("fit m.mo d.csv --estimate c,d");
    assert_estimates(&fit, &[("d", 0.55)], 0.05);
}

#[test]
fn a_linear_model_that_settles_within_each_row_ends_at_its_exact_minimum() {
    let (times, mut random) = (even(3000.0, 3000), fastrand::Rng::with_seed(3));
    let u: Vec<f64> = times.iter().map(|_| random.f64()).collect();
    let (mut fast, mut slow, mut y) = (0.0, 0.0, Vec::new());
    for &u in &u {
        y.push(fast + slow);
        (fast, slow) = (u + (fast - u) * (-1.0 / 0.4_f64).exp(), 2.0 * u + (slow - 2.0 * u) * (-0.1_f64).exp());
    }
    let body = "parameter Real quick(min = 0) = 0.6, tau(min = 0) = 6, gain = 1; input Real u; output Real y = a + b;
        Real a(start = 0, fixed = true), b(start = 0, fixed = true);
        equation quick*der(a) = u - a; tau*der(b) = gain*u - b;";
    let folder = setup(body, &[("time", &times), ("u", &u), ("y", &noisy(&y, 1e-5))]);
    let fit = folder.json("fit m.mo d.csv --estimate quick,tau,gain --hold previous");
    assert_estimates(&fit, &[("quick", 0.4), ("tau", 10.0), ("gain", 2.0)], 2e-5);
}

/// The population sinks to 1e-87 between its two blooms, and the depth of that trough times the second.
#[test]
fn a_fit_follows_a_state_through_a_deep_trough() {
    let body = "parameter Real a(min = 0) = 100, b(min = 0) = 0.5; Real x(start = 1, fixed = true);
        output Real y = log(x + 1e-3); equation der(x) = -(a*cos(b*time) + x)*x;";
    let times = even(14.0, 140);
    let y = noisy(&column(&setup(body, &[("time", &times)]).text("simulate m.mo d.csv"), "y"), 0.05);
    let fit = setup(body, &[("time", &times), ("y", &y)]).json("fit m.mo d.csv --estimate a,b --set a=80,b=0.45");
    assert_estimates(&fit, &[("a", 100.0), ("b", 0.5)], 0.02);
}

/// Nine starts in ten leave the small peak outside the record, where it does nothing, and they all agree.
#[test]
fn a_term_that_lies_idle_is_not_confirmed_while_it_could_explain_what_is_left() {
    let body = "parameter Real a(min = 1e-3, max = 1e3) = 5, width(min = 1e-3, max = 1e3) = 3;
        parameter Real b(min = 1e-3, max = 1e3) = 0.5, place(min = 1e-3, max = 1e3) = 6;
        input Real u; output Real y = a*exp(-(u/width)^2) + b*exp(-(log(u/place)/0.12)^2);";
    let times = even(1.0, 80);
    let u = at(&times, |share| 0.2 + 9.8 * share);
    let y = at(&u, |u| 5.0 * (-(u / 3.0).powi(2)).exp() + 0.5 * (-((u / 6.0).ln() / 0.12).powi(2)).exp());
    let folder = setup(body, &[("time", &times), ("u", &u), ("y", &noisy(&y, 0.05))]);
    for guess in ["a=1,width=1,b=1,place=0.01", "a=4,width=2,b=0.1,place=300", "a=1e3,width=1e-3,b=1e-3,place=1e3"] {
        let fit = folder.json(&format!("fit m.mo d.csv --estimate a,width,b,place --set {guess}"));
        assert_estimates(&fit, &[("a", 5.0), ("width", 3.0), ("b", 0.5), ("place", 6.0)], 0.1);
    }
}

/// With the two steps exchanged the fit is good, but leaves a pattern. Every start near that point leads back to it.
#[test]
fn a_curve_that_leaves_a_pattern_is_searched_widely() {
    let body = "parameter Real a(min = 0) = 0.259, p(min = 0) = 5.5, b(min = 0) = 0.966, q(min = 0) = 1.51;
        input Real u; output Real y = a*u^4/(p^4 + u^4) + b*u^8/(q^8 + u^8);";
    let u = at(&even(9.9, 99), |u| u + 0.1);
    let y = at(&u, |u| 2.0 / (1.0 + u.powi(-4)) + 0.7 / (1.0 + (6.0 / u).powi(8)));
    let fit =
        setup(body, &[("time", &u), ("u", &u), ("y", &noisy(&y, 0.04))]).json("fit m.mo d.csv --estimate a,p,b,q");
    assert_estimates(&fit, &[("a", 2.0), ("p", 1.0), ("b", 0.7), ("q", 6.0)], 0.05);
}

/// Starts around such a guess overflow or underflow, and the model still has a value there.
#[test]
fn a_guess_at_the_end_of_the_numbers_ends_with_a_verdict() {
    let u = at(&even(4.0, 40), |u| u + 1.0);
    for equation in ["y = a + c*exp(-b*u)", "der(y) = a + c*exp(-b*u) - y"] {
        let body = format!("parameter Real a = 1, b = 1, c = 1; input Real u; output Real y; equation {equation};");
        let folder = setup(&body, &[("time", &u), ("u", &u), ("y", &at(&u, |u| u * u))]);
        for guess in ["1e307", "1e-322"] {
            let run = folder.run(&format!("fit m.mo d.csv --estimate a,b,c --set b={guess} --json"));
            let fit: Value = serde_json::from_str(&run.stdout).unwrap();
            assert_eq!(run.code, i32::from(fit["converged"] == false));
            assert!(value(&fit, "b").is_finite() && !codes(&fit).is_empty(), "{fit}");
        }
    }
}

/// The other answer of each is exact: the lags exchanged, or the rates exchanged with the volume times their ratio.
#[test]
fn rates_that_can_be_exchanged_are_said_to_be_from_any_guess() {
    let times = even(20.0, 60);
    let lags = "parameter Real a(min = 0) = 5, b(min = 0) = 1, c = 2; Real x(start = 0, fixed = true);
        output Real y(start = 0, fixed = true); equation a*der(x) = c - x; b*der(y) = x - y;";
    let dose = "parameter Real a(min = 0) = 1.5, b(min = 0) = 0.2, c(min = 0) = 10; output Real y = blood/c;
        Real gut(start = 30, fixed = true), blood(start = 0, fixed = true);
        equation der(gut) = -a*gut; der(blood) = a*gut - b*blood;";
    let step = at(&times, |t| 2.0 - 0.5 * (5.0 * (-t / 5.0).exp() - (-t).exp()));
    let level = at(&times, |t| 3.0 * 1.5 / 1.3 * ((-0.2 * t).exp() - (-1.5 * t).exp()));
    for (body, y, truth, twin) in
        [(lags, step, [5.0, 1.0, 2.0], [1.0, 5.0, 2.0]), (dose, level, [1.5, 0.2, 10.0], [0.2, 1.5, 10.0 / 7.5])]
    {
        let folder = setup(body, &[("time", &times), ("y", &noisy(&y, 0.003))]);
        for (near, other) in [(truth, twin), (twin, truth)] {
            let guess = format!("a={},b={},c={}", 1.3 * near[0], 0.8 * near[1], 1.2 * near[2]);
            let fit = folder.json(&format!("fit m.mo d.csv --estimate a,b,c --set {guess}"));
            assert_estimates(&fit, &[("a", near[0]), ("b", near[1]), ("c", near[2])], 0.03);
            let listed = fit["other_minima"][0]["values"]["a"].as_f64();
            assert!(listed.is_some_and(|a| (a / other[0] - 1.0).abs() < 0.03), "{}", fit["other_minima"]);
        }
    }
}

#[test]
fn a_parameter_that_is_only_squared_keeps_the_sign_of_its_guess() {
    let body = "parameter Real a = 2, c = 4, s = 1.2; output Real y = a*exp(-(time - c)^2/(2*s^2));";
    let times = even(10.0, 60);
    let y = noisy(&at(&times, |t| 2.0 * (-(t - 4.0).powi(2) / 2.88).exp()), 0.02);
    let (folder, mut rng) = (setup(body, &[("time", &times), ("y", &y)]), fastrand::Rng::with_seed(1));
    for _ in 0..40 {
        let [a, c, s] = [2.0, 4.0, 1.2].map(|truth| truth * 30_f64.powf(2.0 * rng.f64() - 1.0));
        let fit = folder.json(&format!("fit m.mo d.csv --estimate a,c,s --set a={a},c={c},s={s}"));
        assert_estimates(&fit, &[("s", 1.2)], 0.02);
    }
}

#[test]
fn rows_that_look_stopped_only_at_the_guess_are_searched_too() {
    let body =
        "parameter Real k(min = 0) = 0.7, a(min = 0) = 0.5, c(min = 0, max = 1) = 0.6, w(min = 0.01, max = 0.3) = 0.1;
        input Real x; output Real y = k*x + a*exp(-((x - c)/w)^2); Boolean running = k*x > 0.5;";
    let x = at(&even(0.7, 400), |x| 0.3 + x);
    let y = noisy(&at(&x, |x| 2.0 * x + (-((x - 0.4) / 0.03).powi(2)).exp()), 0.08);
    let fit = setup(body, &[("x", &x), ("y", &y)]).json("fit m.mo d.csv --estimate k,a,c,w");
    assert_estimates(&fit, &[("k", 2.0), ("a", 1.0), ("c", 0.4), ("w", 0.03)], 0.05);
}
