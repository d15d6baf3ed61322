//! Counts of passes and Newton iterations, so that lost speed shows without a stopwatch. Rounding differs between
//! processors, so each has a quarter of slack. Lower a count when the engine has improved on it.

use greyfit::{Progress, Study};

use super::{at, even, noisy, setup, table, value};
use crate::folder::{Folder, column};

#[track_caller]
fn assert_work(study: Study, passes: usize, windows: usize) {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap();
    let fit = pool.install(|| study.fit(&Progress::default())).unwrap().fit;
    let near = |got: usize, pinned: usize| (0.75..=1.25).contains(&(got as f64 / pinned as f64));
    assert!(fit.converged && near(fit.work.passes, passes) && near(fit.work.windows, windows), "{:?}", fit.work);
}

/// Fits the model to its own `y` with noise, from `guess`. It may use an input `u`.
#[track_caller]
fn assert_work_on(body: &str, times: &[f64], guess: &[(&str, f64)], (passes, windows): (usize, usize)) {
    let u = at(times, |t| (0.9 * t).sin() + (0.37 * t).sin());
    let folder = setup(&format!("input Real u; {body}"), &[("time", times), ("u", &u)]);
    let y = noisy(&column(&folder.text("simulate m.mo d.csv"), "y"), 0.05);
    folder.write("d.csv", table(&[("time", times), ("u", &u), ("y", &y)]));
    let names: Vec<&str> = guess.iter().map(|(name, _)| *name).collect();
    let study = Study::new(folder.path("m.mo")).data([folder.path("d.csv")]).key("estimate", names).unwrap();
    assert_work(guess.iter().fold(study, |study, &(name, value)| study.set(name, value).unwrap()), passes, windows);
}

#[test]
fn of_the_exchanger_example() {
    let folder = Folder::example("exchanger");
    assert_work(Study::open(folder.path("study.toml")).unwrap(), 13, 941);
}

#[test]
fn of_a_long_oscillation() {
    let body = "parameter Real k = 1, c = 0.2, cubic = 0.1; output Real y(start = 0); Real v(start = 0);
        equation der(y) = v; der(v) = u - k*y - cubic*y^3 - c*v;";
    assert_work_on(body, &even(2500.0, 5000), &[("k", 0.8), ("c", 0.3), ("cubic", 0.05)], (10, 3334));
}

#[test]
fn of_a_stiff_model_with_few_rows() {
    let body = "parameter Real a = 0.8, b = 1.5; Real fast(start = 0, fixed = true); output Real y(start = 1);
        equation der(fast) = 1e6*(b*u - fast*(1 + y^2)); der(y) = fast - a*y;";
    assert_work_on(body, &even(20.0, 30), &[("a", 0.5), ("b", 1.0)], (6, 100));
}

#[test]
fn of_chaos_from_a_far_guess() {
    let body = "parameter Real s(min = 0) = 10, r(min = 0) = 28, b(min = 0) = 2.667;
        output Real y(start = -5); Real x(start = -7), z(start = 20);
        equation der(y) = s*(x - y); der(x) = y*(r - z) - x; der(z) = x*y - b*z;";
    assert_work_on(body, &even(10.0, 400), &[("s", 3.0), ("r", 60.0), ("b", 1.0)], (38, 1619));
}

/// Which rows have settled is learnt from a draft, so that only one fit climbs through the levels of accuracy.
#[test]
fn of_a_plant_that_stops() {
    let body = "parameter Real a = 0.8, b = 1.5; output Real y(start = 1); Boolean running = u > -1.7;
        equation der(y) = b*u - a*y*(1 + y^2);";
    assert_work_on(body, &even(2500.0, 2500), &[("a", 0.5), ("b", 1.0)], (8, 2823));
}

/// Each state starts as a higher power of time than the one before, which makes the first step hard to find.
#[test]
fn of_a_chain_that_starts_empty() {
    let body = "parameter Real a = 900, b = 1.5, c = 0.4; Real w(start = 1, fixed = true);
        Real x(start = 0, fixed = true), z(start = 0, fixed = true); output Real y(start = 0, fixed = true);
        equation der(w) = -a*w; der(x) = a*w - 300*x; der(z) = 300*x - b*z; der(y) = b*z - c*y;";
    assert_work_on(body, &even(8.0, 16), &[("b", 20.0), ("c", 0.02)], (34, 512));
}

/// The warm start's trough is tens of decades off the next run's.
#[test]
fn of_a_population_that_grows_again() {
    let body = "parameter Real a(min = 0) = 100, b(min = 0) = 0.5; Real x(start = 1, fixed = true);
        output Real y = log(x + 1e-3); equation der(x) = -(a*cos(b*time) + x)*x;";
    assert_work_on(body, &even(14.0, 140), &[("a", 80.0), ("b", 0.45)], (20, 6453));
}

/// What feeds the pest dies out with it, so it cannot come back, and its decay need not be followed.
#[test]
fn of_a_population_that_dies_out() {
    let body = "parameter Real a(min = 0) = 0.5, b(min = 0) = 0.3; Real pest(start = 1, fixed = true);
        output Real y(start = 0.1, fixed = true); equation der(pest) = a*pest^2 - 40*y*pest; der(y) = 3*pest - b*y + 1;";
    assert_work_on(body, &even(10.0, 20), &[("a", 0.3), ("b", 0.5)], (57, 561));
}

/// As the store runs dry, the switch lies just before the end of the step however often that is taken again.
#[test]
fn of_a_switch_that_recedes() {
    let body = "parameter Real k(min = 0) = 3, cap(min = 0) = 1, d = 1.3;
        Real supply = 2*exp(-time), burnt = min(supply, cap/d);
        Real store(start = 0, fixed = true), drawn = min(k*store/(store + 0.1), cap - d*burnt);
        output Real y(start = 1, fixed = true);
        equation der(y) = (burnt + drawn)*y/3; der(store) = (supply - burnt - drawn)*y;";
    assert_work_on(body, &even(6.0, 12), &[("k", 0.5), ("cap", 2.0)], (29, 729));
}

/// With so little noise the fit climbs to levels for which nearly every step of the level before is too long.
#[test]
fn of_steps_that_a_finer_level_must_split() {
    let body = "parameter Real a = 8, b = 1.5; Real x(start = 0, fixed = true); output Real y = 300*x;
        equation der(x) = b*u - a*x*(1 + x^2);";
    assert_work_on(body, &even(400.0, 400), &[("a", 6.0), ("b", 1.0)], (12, 2513));
}

/// The two outputs disagree about the gain by most of their noise, so each step shifts the weights towards one of them.
#[test]
fn of_outputs_that_pull_against_each_other() {
    let times = even(2000.0, 1000);
    let shape = at(&times, |t| 1.0 - (-t).exp());
    // Each has a mean square of (gain − its own)² + σ², with σ² = 0.005 and 0.0045.
    let reading = |own: f64, variance: f64, omega: f64| {
        let ripple = at(&times, |t| (2.0 * variance).sqrt() * (omega * t).sin());
        Vec::from_iter(shape.iter().zip(ripple).map(|(shape, ripple)| own * shape + ripple))
    };
    let (y, z) = (reading(1.0, 0.005, 0.7), reading(1.12, 0.0045, 1.1));
    let body = "parameter Real gain = 0.6; Real x(start = 0, fixed = true); output Real y = gain*x, z = gain*x;
        equation der(x) = 1 - x;";
    let folder = setup(body, &[("time", &times), ("y", &y), ("z", &z)]);
    let deviance = |gain: f64| {
        let squares = |own: &[f64]| own.iter().zip(&shape).map(|(y, x)| (y - gain * x).powi(2)).sum::<f64>();
        times.len() as f64 * (squares(&y) * squares(&z)).ln()
    };
    let least = (0..1200).map(|k| deviance(1.0 + 1e-4 * f64::from(k))).fold(f64::INFINITY, f64::min);
    let fit = folder.json("fit m.mo d.csv --estimate gain");
    assert!(deviance(value(&fit, "gain")) < least + 0.05 * 0.05);
    assert!(fit["iterations"].as_u64().unwrap() <= 6, "{}", fit["iterations"]);
}

/// What the sensor shows in a stop would spoil a search that had to find the stops from its own answer.
#[test]
fn of_a_plant_whose_stops_show_only_in_its_solution() {
    let body =
        "parameter Real a = 0.8, b = 1.5; input Real u; Real pump(start = 1, fixed = true); output Real y(start = 1);
        Boolean running = pump > 0.3; equation 0.2*der(pump) = u - pump; der(y) = b*pump - a*y*(1 + y^2);";
    let times = even(300.0, 600);
    let u = at(&times, |t| if t % 60.0 > 40.0 { 0.0 } else { 1.0 + 0.5 * (0.9 * t).sin() });
    let folder = setup(body, &[("time", &times), ("u", &u)]);
    let run = folder.text("simulate m.mo d.csv --outputs y,running");
    let shown = |(y, running): (f64, f64)| if running > 0.0 { y } else { 3.0 };
    let y = Vec::from_iter(noisy(&column(&run, "y"), 0.02).into_iter().zip(column(&run, "running")).map(shown));
    folder.write("d.csv", table(&[("time", &times), ("u", &u), ("y", &y)]));
    let result = folder.json("fit m.mo d.csv --estimate a,b --set a=0.5,b=1");
    assert!((value(&result, "a") - 0.8).abs() < 0.03 && (value(&result, "b") - 1.5).abs() < 0.05, "{result}");
    assert_eq!(result["search"]["attempts"], 2);
}

/// Near the answer the steps are tiny, and one that is refused must not end the attempt as if at a jump.
#[test]
fn of_precise_readings_of_many_cycles() {
    let body = "parameter Real a(min = 0) = 1, b(min = 0) = 0.5, c(min = 0) = 0.8, d(min = 0) = 0.3;
        output Real x(start = 2), y(start = 1); equation der(x) = a*x - b*x*y; der(y) = d*x*y - c*y;";
    let folder = setup(body, &[("time", &even(499.0, 499))]);
    let [time, x, y] = ["time", "x", "y"].map(|name| column(&folder.text("simulate m.mo d.csv"), name));
    folder.write("d.csv", table(&[("time", &time), ("x", &noisy(&x, 1e-4)), ("y", &noisy(&y, -1e-4))]));
    let fit = folder.json("fit m.mo d.csv --estimate a,b,c,d --set a=0.279,b=0.541,c=0.715,d=0.0892");
    super::assert_estimates(&fit, &[("a", 1.0), ("b", 0.5), ("c", 0.8), ("d", 0.3)], 1e-4);
    assert!(fit["search"]["attempts"].as_u64().unwrap() < 20, "{}", fit["search"]);
}
