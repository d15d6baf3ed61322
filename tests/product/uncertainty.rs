//! Intervals and the verdict, against closed forms.

use std::f64::consts::TAU;

use serde_json::Value;

use crate::folder::{Folder, assert_holds, assert_near, assert_says};
use crate::random::normal;
use crate::records::{LAG, LINE, fit_lag, folder, lag_rows, table};

const POINTS: [(f64, f64); 7] = [(0.0, 1.3), (1.0, 2.6), (2.0, 5.4), (3.0, 6.5), (4.0, 9.6), (5.0, 10.8), (6.0, 13.1)];
/// Student's t at 97.5% for their 5 degrees of freedom.
const T5: f64 = 2.570_582;

fn line() -> Folder {
    folder(LINE, &table("x,y", POINTS.map(|(x, y)| [x, y])))
}

/// The intercept, the slope, the sum of squares and Σ(x − x̄)² of the least-squares line through [`POINTS`].
fn regression() -> (f64, f64, f64, f64) {
    let (mean, squares) = (POINTS.iter().map(|p| p.1).sum::<f64>() / 7.0, 28.0);
    let slope = POINTS.iter().map(|(x, y)| (x - 3.0) * y).sum::<f64>() / squares;
    let intercept = mean - 3.0 * slope;
    (intercept, slope, POINTS.iter().map(|(x, y)| (y - intercept - slope * x).powi(2)).sum(), squares)
}

#[test]
fn a_line_has_the_textbook_statistics() {
    let (fit, (a, b, sse, squares)) = (line().json("fit model.mo data.csv --estimate a,b --profile"), regression());
    let (variance, slope) = (sse / 5.0, &fit["parameters"]["b"]);
    assert_near(&fit["parameters"]["a"]["value"], a, 1e-8);
    assert_near(
        &fit["parameters"]["a"]["std_error_independent"],
        (variance * (1.0 / 7.0 + 9.0 / squares)).sqrt(),
        1e-8,
    );
    assert_near(&slope["std_error_independent"], (variance / squares).sqrt(), 1e-8);
    assert_near(&fit["correlations"]["a"]["b"], -3.0 / 13.0_f64.sqrt(), 1e-8);
    assert_near(&fit["outputs"]["y"]["noise_sd"], variance.sqrt(), 1e-8);
    let likelihood = -3.5 * ((TAU * sse / 7.0).ln() + 1.0);
    assert_near(&fit["log_likelihood"], likelihood, 1e-8);
    assert_near(&fit["aic"], 6.0 - 2.0 * likelihood, 1e-8);
    assert_near(&fit["bic"], 3.0 * 7.0_f64.ln() - 2.0 * likelihood, 1e-8);
    for (end, side) in [(0, -1.0), (1, 1.0)] {
        assert_near(&slope["interval"][end], b + side * T5 * (variance / squares).sqrt(), 1e-4);
        assert_near(&slope["profile_interval"][end], b + side * T5 * (variance / squares).sqrt(), 1e-3);
    }
    assert_eq!(fit["warnings"], serde_json::json!([]));
}

#[test]
fn stated_noise_sets_the_errors_until_the_residuals_contradict_it() {
    let fit = line().json("fit model.mo data.csv --estimate a,b --noise y=0.5");
    assert_near(&fit["parameters"]["b"]["std_error_independent"], 0.5 / 28.0_f64.sqrt(), 1e-9);
    assert_near(&fit["parameters"]["b"]["std_error"], 0.5 / 28.0_f64.sqrt(), 1e-9);
    let fit = line().json("fit model.mo data.csv --estimate a,b --noise y=0.01");
    assert_near(&fit["parameters"]["b"]["std_error"], T5 / 1.96 * (regression().2 / 5.0 / 28.0).sqrt(), 1e-3);
    assert_says(&fit["warnings"], "more than its stated noise");
}

#[test]
fn relative_noise_makes_a_gain_the_mean_of_the_ratios() {
    let rows = [[1.0, 2.2], [10.0, 19.0], [100.0, 215.0], [300.0, 540.0]];
    let fit = folder(LINE, &table("x,y", rows)).json("fit model.mo data.csv --estimate b --set a=0 --noise relative");
    let mean = rows.iter().map(|[x, y]| y / x).sum::<f64>() / 4.0;
    let variance = rows.iter().map(|[x, y]| (y / x - mean).powi(2)).sum::<f64>() / 3.0;
    assert_near(&fit["parameters"]["b"]["value"], mean, 1e-4);
    assert_near(&fit["parameters"]["b"]["std_error_independent"], (variance / 4.0).sqrt(), 1e-4);
}

#[test]
fn a_profile_follows_the_curvature() {
    let model = LINE.replace("b*x", "exp(b)*x");
    let fit = folder(&model, &table("x,y", POINTS.map(|(x, y)| [x, y])))
        .json("fit model.mo data.csv --estimate a,b --profile");
    let (_, slope, sse, squares) = regression();
    for (end, side) in [(0, -1.0), (1, 1.0)] {
        let exact = (slope + side * T5 * (sse / 5.0 / squares).sqrt()).ln();
        assert_near(&fit["parameters"]["b"]["profile_interval"][end], exact, 5e-4);
    }
}

#[test]
fn an_estimate_on_its_bound_has_a_one_sided_interval() {
    let folder = line();
    folder.write("model.mo", LINE.replace("a = 1", "a(min = 1.2) = 2"));
    let fit = folder.json("fit model.mo data.csv --estimate a,b");
    let a = &fit["parameters"]["a"];
    assert!(a["at_bound"] == true && a["interval"][0] == 1.2 && a["interval"][1].as_f64() > Some(1.5), "{a}");
    assert_says(&fit["warnings"], "lower bound");
}

#[test]
fn a_product_is_named_and_the_rest_keep_their_errors() {
    let folder = line();
    folder.write("model.mo", LINE.replace("b*x", "b*c*x").replace("b = 1", "b = 1, c = 3"));
    let fit = folder.json("fit model.mo data.csv --estimate a,b,c");
    assert_eq!(fit["undetermined"], serde_json::json!(["b", "c"]));
    assert!(fit["parameters"]["b"]["interval"].is_null() && fit["parameters"]["a"]["interval"].is_array());
    assert_near(&fit["determined"]["b*c"]["value"], regression().1, 1e-3);
    assert_says(&fit["warnings"], "only b*c");
}

#[test]
fn as_many_data_as_unknowns_give_values_and_fewer_give_names() {
    let fit = folder(LINE, "x,y\n1,5\n3,9\n").json("fit model.mo data.csv --estimate a,b");
    assert_near(&fit["parameters"]["a"]["value"], 3.0, 1e-8);
    assert!(fit["undetermined"] == serde_json::json!([]) && fit["parameters"]["a"]["std_error"].is_null(), "{fit:#}");
    let fit = folder(LINE, "x,y\n1,5\n").json("fit model.mo data.csv --estimate a,b");
    assert_eq!(fit["undetermined"], serde_json::json!(["a", "b"]));
    assert_near(&fit["determined"]["a + b"]["value"], 5.0, 1e-8);
}

#[test]
fn bands_are_those_of_the_regression() {
    let (folder, (_, _, sse, squares)) = (line(), regression());
    folder.write("fit.json", folder.text("fit model.mo data.csv --estimate a,b --json"));
    folder.write("new.csv", "x\n3\n20\n");
    let run = folder.json("simulate model.mo new.csv --using fit.json");
    let y = &run["experiments"][0]["outputs"]["y"];
    for (row, x) in [3.0_f64, 20.0].into_iter().enumerate() {
        let leverage = 1.0 / 7.0 + (x - 3.0).powi(2) / squares;
        assert_near(&y["confidence"][row], T5 * (sse / 5.0 * leverage).sqrt(), 1e-3);
        assert_near(&y["prediction"][row], T5 * (sse / 5.0 * (1.0 + leverage)).sqrt(), 1e-3);
    }
}

#[test]
fn an_initial_state_that_follows_from_a_parameter_shares_its_interval() {
    let model = "model M parameter Real k = 1, half = 1; output Real x; initial equation x = 2*half; equation der(x) = -k*x; end M;";
    let rows = (0..12).map(|i| [f64::from(i), 5.0 * (-0.3 * f64::from(i)).exp() + 0.02 * f64::from(i * i).sin()]);
    let fit = folder(model, &table("time,x", rows)).json("fit model.mo data.csv --estimate k,half");
    let doubled = 2.0 * fit["parameters"]["half"]["std_error"].as_f64().unwrap();
    assert_near(&fit["experiments"][0]["initial_state"]["x"]["std_error"], doubled, 1e-9);
}

#[test]
fn experiments_have_values_and_unknowns_of_their_own() {
    let folder = line();
    folder.write("second.csv", table("x,y", POINTS.map(|(x, y)| [x, y + 10.0])));
    let study = |second: &str| {
        folder.write(
            "study.toml",
            format!(
                "model = 'model.mo'\nestimate = ['a', 'b']\ndata = ['data.csv', {{ file = 'second.csv', {second} }}]"
            ),
        );
    };
    study("estimate = ['a']");
    let (fit, (a, _, sse, squares)) = (folder.json("fit study.toml"), regression());
    assert_near(&fit["parameters"]["a"]["value"], a, 1e-8);
    assert_near(&fit["experiments"][1]["parameters"]["a"]["value"], a + 10.0, 1e-8);
    assert_near(&fit["parameters"]["b"]["std_error_independent"], (2.0 * sse / 11.0 / (2.0 * squares)).sqrt(), 1e-8);
    study("set = { a = 11 }");
    assert!(folder.refusal("fit study.toml").contains("estimated for all"));
}

#[test]
fn validation_freezes_the_parameters_and_estimates_the_start() {
    let model = "model M parameter Real k = 1; output Real x(start = 1); equation der(x) = -k*x; end M;";
    let decay = |start: f64, k: f64| (0..10).map(move |i| [f64::from(i), start * (-k * f64::from(i)).exp()]);
    let folder = folder(model, &table("time,x", decay(5.0, 0.3)));
    folder.write("other.csv", table("time,x", decay(8.0, 0.4)));
    let fit = folder.json("fit model.mo data.csv --estimate k --validate other.csv");
    let pairs = || decay(1.0, 0.3).zip(decay(8.0, 0.4)).map(|([_, shape], [_, x])| (shape, x));
    let start = pairs().map(|(shape, x)| shape * x).sum::<f64>() / pairs().map(|(shape, _)| shape * shape).sum::<f64>();
    let rmse = (pairs().map(|(shape, x)| (x - start * shape).powi(2)).sum::<f64>() / 10.0).sqrt();
    assert_near(&fit["validation"]["initial_state"]["x"]["value"], start, 1e-2);
    assert_near(&fit["validation"]["rmse"]["x"], rmse, 1e-4);
}

#[test]
fn the_verdict_names_broken_assertions_and_ranges() {
    let model =
        LAG.replace("y(start", "y(max = 1, start").replace("equation", "equation assert(y > -1, \"too cold\");");
    let fit = fit_lag(&model, lag_rows(15.0, 200), "");
    assert_says(&fit["warnings"], "too cold");
    assert_says(&fit["warnings"], "but its range is at most 1");
    let run = folder(&model, &table("time,u,y", lag_rows(15.0, 200))).run("simulate model.mo data.csv");
    assert!(run.code == 0 && run.stderr.contains("too cold"), "{run:?}");

    let fatal = model.replace("\"too cold\"", "\"too cold\", AssertionLevel.error");
    let run = folder(&fatal, &table("time,u,y", lag_rows(15.0, 200))).run("fit model.mo data.csv --estimate gain");
    assert!(run.code == 1 && (run.stdout.clone() + &run.stderr).matches("too cold").count() == 1, "{run:?}");
}

#[test]
fn pure_noise_and_a_wrong_model_are_told_apart() {
    let mut random = fastrand::Rng::with_seed(4);
    let warnings = |reading: &mut dyn FnMut(f64) -> f64| {
        let rows = lag_rows(15.0, 200).into_iter().map(|[time, u, _]| [time, u, reading(time)]);
        let run = folder(LAG, &table("time,u,y", rows)).run("fit model.mo data.csv --estimate gain --json");
        serde_json::from_str::<Value>(&run.stdout).unwrap()["warnings"].take()
    };
    assert_says(&warnings(&mut |_| normal(&mut random)), "looks like noise");
    assert_says(&warnings(&mut |time| time), "check its equations");
    assert_says(&warnings(&mut |_| 3.0), "nothing varies");
}

#[test]
fn what_cannot_be_fitted_is_refused() {
    assert!(line().refusal("fit model.mo data.csv").contains("nothing to estimate"));
    assert!(folder(LINE, "x,z\n1,2\n2,3\n").refusal("fit model.mo data.csv --estimate a").contains("`y`"));
    let wide =
        "model M parameter Real k[501] = fill(1, 501); input Real x; output Real y; equation y = sum(k)*x; end M;";
    assert!(folder(wide, "x,y\n1,2\n").refusal("fit model.mo data.csv --estimate k").contains("the limit is 500"));
}

#[test]
fn a_derived_parameter_has_the_interval_of_its_function() {
    let folder = line();
    folder.write("model.mo", LINE.replace("b = 1;", "b = 1, middle = a + 3*b, twice = 2*c, c = 4;"));
    let (fit, (a, b, sse, _)) = (folder.json("fit model.mo data.csv --estimate a,b"), regression());
    assert_near(&fit["derived"]["middle"]["value"], a + 3.0 * b, 1e-8);
    assert_near(&fit["derived"]["middle"]["interval"][1], a + 3.0 * b + T5 * (sse / 5.0 / 7.0).sqrt(), 1e-3);
    assert!(fit["derived"]["twice"].is_null());
}

#[test]
fn a_tangent_is_not_named_as_determined() {
    let model =
        "model M parameter Real A(min = 0) = 100, E(min = 0) = 1500, k = A*exp(-E/300); output Real y(start = 1);
      equation der(y) = -k*y; end M;";
    let rows = (0..50).map(|i| [0.1 * f64::from(i), (-0.08 * f64::from(i)).exp() + 0.01 * f64::from(i * i).sin()]);
    let fit = folder(model, &table("time,y", rows)).json("fit model.mo data.csv --estimate A,E");
    assert_eq!(fit["undetermined"], serde_json::json!(["A", "E"]));
    assert_eq!(fit["determined"], serde_json::json!({}));
    assert_holds(&fit["derived"]["k"], 0.8);
}

#[test]
fn a_sum_whose_error_is_as_large_as_its_terms_is_not_named_as_determined() {
    let model = "model M parameter Real k(min = 0) = 0.5, g = 1; input Real u; output Real y(start = 1);
      Real v(start = 0); equation der(y) = v; der(v) = g*u - k*v - 4*sin(y); end M;";
    // The readings drift, and owe nothing to the input.
    let row = |i: i32| {
        let (u, noise) = (0.8 + 0.5 * f64::from(i / 17 * 5).sin(), 0.1 * f64::from(i * i).sin());
        [f64::from(i), u, 1.0 + 0.2 * (f64::from(i) / 25.0).sin() + noise]
    };
    let fit = folder(model, &table("time,u,y", (0..120).map(row))).json("fit model.mo data.csv --estimate k,g");
    assert_eq!(fit["determined"], serde_json::json!({}));
}

/// [`lag_rows`] with slow noise that fades along the record.
fn drifting_rows(rows: usize) -> Vec<[f64; 3]> {
    let (mut random, mut drift) = (fastrand::Rng::with_seed(5), 0.0);
    let add = |[time, u, y]: [f64; 3]| {
        drift = 0.97 * drift + 0.02 * normal(&mut random);
        [time, u, y + drift * (1.0 + 3.0 * (-time / 100.0).exp())]
    };
    lag_rows(15.0, rows).into_iter().map(add).collect()
}

#[test]
fn standard_errors_hold_still_and_agree_with_the_covariance() {
    let fits = [400, 399, 396].map(|rows| fit_lag(LAG, drifting_rows(rows), ""));
    for (j, (name, truth)) in [("gain", 2.0), ("tau", 15.0)].into_iter().enumerate() {
        let error = fits[0]["parameters"][name]["std_error"].as_f64().unwrap();
        assert_holds(&fits[0]["parameters"][name], truth);
        assert_near(&fits[0]["covariance"]["matrix"][j][j], error * error, 1e-9 * error * error);
        fits.iter().for_each(|fit| assert_near(&fit["parameters"][name]["std_error"], error, 0.1 * error));
    }
}

#[test]
fn a_pattern_is_named_however_much_is_explained() {
    let fit = fit_lag(LAG, drifting_rows(400), "");
    assert!(fit["outputs"]["y"]["explained"].as_f64() > Some(0.9));
    assert_says(&fit["warnings"], "follow a pattern");
    assert_eq!(fit_lag(LAG, lag_rows(15.0, 400), "")["warnings"], serde_json::json!([]));
}

#[test]
fn a_pattern_in_rows_without_times_is_named_and_widens_the_intervals() {
    let rows = (0..60).map(f64::from).map(|x| [x, 2.0 * x + 0.003 * x * x + 0.1 * (x * x).sin()]);
    let fit = folder(LINE, &table("x,y", rows)).json("fit model.mo data.csv --estimate a,b");
    assert_says(&fit["warnings"], "follow a pattern");
    let [robust, classical] =
        ["std_error", "std_error_independent"].map(|kind| fit["parameters"]["b"][kind].as_f64().unwrap());
    assert!(robust > 2.0 * classical, "{robust} {classical}");
}

#[test]
fn one_flat_output_among_good_ones_raises_no_alarm() {
    let model = LINE.replace("Real y;", "Real y, z = a, w = b*x;");
    let rows = POINTS.map(|(x, y)| [x, y, 1.0 + 0.3 * (5.0 * x).sin(), 2.0 * x + 0.1 * (3.0 * x).sin()]);
    let fit = folder(&model, &table("x,y,z,w", rows)).json("fit model.mo data.csv --estimate a,b");
    assert!(fit["outputs"]["z"]["explained"].as_f64() < Some(0.1));
    assert!(!fit["warnings"].to_string().contains("explains little"), "{}", fit["warnings"]);
}

#[test]
fn noise_on_an_input_is_allowed_for_and_a_rough_input_is_not_taken_for_it() {
    // Steps with white noise on them, which drives the plant or is only logged.
    let fit = |drives: f64| {
        let (mut random, mut y) = (fastrand::Rng::with_seed(1), 0.0);
        let row = |second: i32| {
            let (u, rough) = (f64::from(second / 40 % 3 - 1), 0.15 * normal(&mut random));
            let row = [f64::from(second), 300.0 + u + rough, y + 0.02 * normal(&mut random)];
            y += (2.0 * (u + drives * rough) - y) * -(-0.5_f64).exp_m1();
            row
        };
        fit_lag(LAG, (0..2000).map(row).collect(), "")
    };
    let (logged, driven) = (fit(0.0), fit(1.0));
    let tau = &logged["parameters"]["tau"];
    assert!(tau["value"].as_f64() > Some(2.1) && tau["interval"][0].as_f64() < Some(2.0), "{tau}");
    assert_says(&logged["warnings"], "on `u` makes");
    let tau = &driven["parameters"]["tau"];
    assert!(tau["std_error"].as_f64().unwrap() < 1.2 * tau["std_error_independent"].as_f64().unwrap(), "{tau}");
}

#[test]
fn much_noise_on_an_input_stretches_the_interval_towards_the_truth_alone() {
    for seed in 0..12 {
        let (mut random, mut u, mut y) = (fastrand::Rng::with_seed(seed), 0.0, 0.0);
        let row = |second: i32| {
            u = if second % 40 == 0 { 2.0 * random.f64() - 1.0 } else { u };
            let row = [f64::from(second), 300.0 + u + 0.2 * normal(&mut random), y + 0.02 * normal(&mut random)];
            y += (2.0 * u - y) * -(-1.0 / 3.0_f64).exp_m1();
            row
        };
        let tau = &fit_lag(LAG, (0..1000).map(row).collect(), "")["parameters"]["tau"];
        let [low, value, high] = [&tau["interval"][0], &tau["value"], &tau["interval"][1]].map(|x| x.as_f64().unwrap());
        assert!((0.5..3.1).contains(&low) && high - value < 0.8 * (value - low), "{seed}: {tau}");
    }
}
