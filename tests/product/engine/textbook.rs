//! Plain Bellman-Kalaba iterations on x' = −a·x², y' = −b·x·y, whose solution is x = x₀/s, y = y₀·s^(−b/a) with
//! s = 1 + a·x₀·t.

use serde_json::Value;

use super::{assert_estimates, at, even, noisy, setup, value};
use crate::folder::Folder;

const TRUTH: [(&str, f64); 4] = [("a", 0.7), ("b", 0.3), ("x(0)", 2.0), ("y(0)", 1.0)];
const FIT: &str = "fit m.mo d.csv --estimate a,b --method textbook";

fn decay(fixed: bool, noise: f64) -> Folder {
    let times = even(2.0, 20);
    let x = noisy(&at(&times, |t| 2.0 / (1.0 + 1.4 * t)), noise);
    let y = noisy(&at(&times, |t| (1.0 + 1.4 * t).powf(-0.3 / 0.7)), -noise);
    let (x0, y0) = if fixed { (2.0, 1.0) } else { (1.5, 1.3) };
    let body = format!(
        "parameter Real a = 0.4, b = 0.5;
         output Real x(start = {x0}, fixed = {fixed}), y(start = {y0}, fixed = {fixed});
         equation der(x) = -a*x^2; der(y) = -b*x*y;"
    );
    setup(&body, &[("time", &times), ("x", &x), ("y", &y)])
}

#[test]
fn it_finds_the_truth_with_a_known_and_an_unknown_initial_state() {
    for fixed in [true, false] {
        assert_estimates(&decay(fixed, 0.0).json(FIT), &TRUTH, 1e-6);
    }
}

#[test]
fn it_converges_quadratically_on_exact_data() {
    let fit = decay(false, 0.0).json(&format!("{FIT} --noise common"));
    let error = |iterate: &Value| {
        TRUTH.iter().map(|&(name, truth)| (iterate["values"][name].as_f64().unwrap() / truth - 1.0).abs()).sum()
    };
    let errors: Vec<f64> = fit["iterates"].as_array().unwrap().iter().map(error).collect();
    // Below 1e-8 the mesh's own error shows. A linear rate of 0.1 would take eight steps to get there.
    let steps = errors.iter().position(|&error| error < 1e-8).unwrap();
    assert!(errors[0] > 1.0 && steps <= 6, "{errors:?}");
    assert!(errors[steps - 2..=steps].windows(2).all(|pair| pair[1] < 5.0 * pair[0].powi(2) + 1e-8), "{errors:?}");
}

#[test]
fn it_agrees_with_the_default_method_on_noisy_data() {
    let folder = decay(false, 0.03);
    let auto = folder.json("fit m.mo d.csv --estimate a,b");
    assert_estimates(&folder.json(FIT), &TRUTH.map(|(name, _)| (name, value(&auto, name))), 5e-4);
}

#[test]
fn a_singular_step_names_the_unknowns_to_blame() {
    // About y = 0 the term b·x·y vanishes, and `b` with it.
    let folder = decay(false, 0.0);
    let run = folder.run(&format!("{FIT} --set y=0 --json"));
    let fit: Value = serde_json::from_str(&run.stdout).unwrap();
    let failure = fit["failure"].as_str().unwrap();
    assert_eq!((run.code, &fit["converged"]), (1, &false.into()));
    assert!(failure.contains("singular") && failure.contains("`b`") && !failure.contains("`a`"), "{failure}");
    assert_estimates(&folder.json("fit m.mo d.csv --estimate a,b --set y=0,a=0,b=0"), &TRUTH, 1e-5);
}
