//! Each kind of noise, and priors, against closed forms or a likelihood that is maximised here.

use std::f64::consts::{SQRT_2, TAU};

use serde_json::Value;

use crate::folder::{Folder, assert_holds, assert_near, assert_says, column};
use crate::random::normal;
use crate::records::{LAG, LINE, fit_lag, folder, lag_rows, table};

const LEVEL: &str = "model Level parameter Real a = 1; output Real y = a; end Level;";

/// The fit of `model` to `data`, with these further lines in its study.
pub fn study(model: &str, data: &str, lines: &str) -> Folder {
    let folder = folder(model, data);
    folder.write("study.toml", format!("model = 'model.mo'\ndata = ['data.csv']\n{lines}"));
    folder
}

fn fit(model: &str, data: &str, lines: &str) -> Value {
    study(model, data, lines).json("fit study.toml")
}

/// Where a function of one number is least, by golden sections.
pub fn least(function: impl Fn(f64) -> f64, mut low: f64, mut high: f64) -> f64 {
    for _ in 0..50 {
        let (a, b) = (high - 0.618 * (high - low), low + 0.618 * (high - low));
        if function(a) < function(b) { high = b } else { low = a }
    }
    low.midpoint(high)
}

#[test]
fn deviations_and_a_prior_give_the_weighted_mean() {
    let data = "y,y_sd\n1.0,0.1\n1.2,0.2\n,\n0.7,0.4\n";
    let fit = fit(LEVEL, data, "estimate = ['a']\nnoise.y = { column = 'y_sd' }\nprior.a = { mean = 1.1, sd = 0.1 }");
    let (weights, sum) = (100.0 + 25.0 + 6.25 + 100.0, 100.0 + 30.0 + 0.7 * 6.25 + 110.0_f64);
    assert_near(&fit["parameters"]["a"]["value"], sum / weights, 1e-8);
    assert_near(&fit["parameters"]["a"]["std_error"], weights.powf(-0.5), 1e-6);
    assert_near(&fit["sse"], [1.0, 1.2, 0.7].map(|y| (y - sum / weights).powi(2)).iter().sum(), 1e-8);
}

#[test]
fn deviations_are_in_the_unit_of_their_readings() {
    let model = LEVEL.replace("Real y", "Real y(unit = \"m\")");
    let fit = fit(&model, "y [mm],spread\n1000,10\n1010,10\n", "estimate = ['a']\nnoise.y = { column = 'spread' }");
    assert_near(&fit["parameters"]["a"]["std_error_independent"], 0.01 / SQRT_2, 1e-9);
}

#[test]
fn a_prior_determines_what_the_data_cannot_and_shapes_the_profile() {
    let model = "model M parameter Real a = 1, b = 1; output Real y = a*b; end M;";
    let lines = "estimate = ['a', 'b']\nnoise = 0.001\nprofile = true\nprior.b = { median = 2, factor = 1.5 }";
    let fit = fit(model, "y\n6\n6\n", lines);
    assert_near(&fit["parameters"]["a"]["value"], 3.0, 1e-4);
    assert_near(&fit["parameters"]["b"]["std_error"], 2.0 * 1.5_f64.ln(), 1e-4);
    assert_near(&fit["parameters"]["b"]["profile_interval"][1], 2.0 * 1.5_f64.powf(1.96), 0.02);
}

#[test]
fn a_prior_that_the_data_contradict_is_named() {
    // The prior and the mean of the readings differ by 2.8 and by 3.5 of their joint standard deviations.
    for (mean, said) in [(1.4, false), (1.5, true)] {
        let lines = format!("estimate = ['a']\nnoise = 0.2\nprior.a = {{ mean = {mean}, sd = 0.1 }}");
        let warnings = fit(LEVEL, "y\n1\n1\n1\n1\n", &lines)["warnings"].to_string();
        assert_eq!(warnings.contains("contradict the prior of `a`"), said, "{warnings}");
    }
}

#[test]
fn log_normal_noise_gives_the_geometric_mean() {
    let readings = [0.5, 2.0, 8.0, 3.0_f64];
    let fit = fit(LEVEL, &table("y", readings.map(|y| [y])), "estimate = ['a']\nnoise = 'log'");
    let mean = readings.map(f64::ln).iter().sum::<f64>() / 4.0;
    let squares: f64 = readings.map(|y| (y.ln() - mean).powi(2)).iter().sum();
    assert_near(&fit["parameters"]["a"]["value"], mean.exp(), 1e-6);
    assert_near(&fit["outputs"]["y"]["noise_sd"], (squares / 3.0).sqrt(), 1e-6);
    assert_near(&fit["log_likelihood"], -2.0 * ((TAU * squares / 4.0).ln() + 1.0) - 4.0 * mean, 1e-6);
}

#[test]
fn a_floor_and_a_share_is_the_same_as_its_formula() {
    let rows = [[1.0, 2.2], [10.0, 19.0], [100.0, 215.0], [300.0, 540.0]];
    let deviance = |b: f64| {
        let one = |[x, y]: [f64; 2]| ((y - b * x) / (0.3 + 0.1 * b * x)).powi(2) + 2.0 * (0.3 + 0.1 * b * x).ln();
        rows.map(one).iter().sum()
    };
    let model = LINE.replace("equation", "Real sigma = 0.3 + 0.1*y; equation");
    for noise in ["{ sd = 0.3, relative = 0.1 }", "{ variable = 'sigma' }"] {
        let fit = fit(&model, &table("x,y", rows), &format!("estimate = ['b']\nset.a = 0\nnoise.y = {noise}"));
        assert_near(&fit["parameters"]["b"]["value"], least(deviance, 1.0, 3.0), 1e-5);
    }
}

#[test]
fn the_parameters_of_a_formula_are_estimated() {
    let (model, random) = (LEVEL.replace("a = 1;", "a = 1, s(min = 0) = 5;"), &mut fastrand::Rng::with_seed(1));
    let readings: Vec<f64> = (0..200).map(|_| 3.0 + 0.2 * normal(random)).collect();
    let fit = fit(&model, &table("y", readings.iter().map(|&y| [y])), "estimate = ['a', 's']\nnoise.y.variable = 's'");
    let mean = readings.iter().sum::<f64>() / 200.0;
    let sd = (readings.iter().map(|y| (y - mean).powi(2)).sum::<f64>() / 200.0).sqrt();
    assert_near(&fit["parameters"]["s"]["value"], sd, 1e-5);
    assert_near(&fit["parameters"]["s"]["std_error"], sd / 20.0, 1e-5);
}

#[test]
fn relative_noise_reaches_over_eight_decades_and_past_zeros() {
    let model = "model M parameter Real a = 1e5, fast = 1, b = 10, slow = 0.2;
      output Real y = a*exp(-fast*time) + b*exp(-slow*time); end M;";
    let random = &mut fastrand::Rng::with_seed(3);
    let row = |t: f64| [t, (1e6 * (-0.8 * t).exp() + 20.0 * (-0.1 * t).exp()) * (1.0 + 0.05 * normal(random))];
    let rows = (0..80).map(f64::from).map(row).map(|[t, y]| [t, if y < 0.02 { 0.0 } else { y }]);
    let fit = fit(model, &table("time,y", rows), "estimate = ['a', 'fast', 'b', 'slow']\nnoise = 'relative'");
    assert_near(&fit["parameters"]["slow"]["value"], 0.1, 0.001);
    assert_near(&fit["outputs"]["y"]["noise_sd"], 0.05, 0.012);
    assert_says(&fit["experiments"][0]["conversions"], "zeros of `y`");
}

#[test]
fn limits_count_by_their_probability() {
    let readings = [2.3, 2.9, 2.1, 3.4];
    let tail = |z: f64| -2.0 * (0.5 * libm::erfc(z / SQRT_2)).ln();
    let deviance = |a: f64, s: f64| {
        let valued: f64 = readings.map(|y: f64| ((y - a) / s).powi(2) + (TAU * s * s).ln()).iter().sum();
        valued + 3.0 * tail((a - 2.0) / s) + tail((4.0 - a) / s)
    };
    let profile = |a: f64| deviance(a, least(|s| deviance(a, s), 0.1, 5.0));
    let fit = fit(LEVEL, "n,y\n1,2.3\n2,<2\n3,2.9\n4,<2\n5,2.1\n6,>4\n7,3.4\n8,<2\n", "estimate = ['a']");
    assert_near(&fit["parameters"]["a"]["value"], least(profile, 0.0, 4.0), 1e-4);
    assert_near(&fit["log_likelihood"], -0.5 * profile(least(profile, 0.0, 4.0)), 1e-6);
}

#[test]
fn a_clipped_sensor_is_found_and_a_plateau_is_not() {
    let fit = fit_lag(LAG, lag_rows(15.0, 600).into_iter().map(|[t, u, y]| [t, u, y.min(1.0)]).collect(), "--profile");
    assert_near(&fit["parameters"]["gain"]["value"], 2.0, 0.005);
    assert_near(&fit["parameters"]["gain"]["profile_interval"][1], 2.0, 0.008);
    assert_says(&fit["warnings"], "seems clipped");
    let rows = (0..200).map(|t| [f64::from(t), 301.0, (-200.0 * (f64::from(t) / -15.0).exp_m1()).round() / 100.0]);
    assert!(!fit_lag(LAG, rows.collect(), "")["warnings"].to_string().contains("clipped"));
}

#[test]
fn hubers_loss_withstands_a_fifth_of_bad_readings() {
    let (mut rows, random) = (lag_rows(15.0, 400), &mut fastrand::Rng::with_seed(9));
    rows.chunks_mut(25).flat_map(|rows| &mut rows[10..15]).for_each(|row| row[2] += 0.5 + random.f64());
    let (plain, robust) = (fit_lag(LAG, rows.clone(), ""), fit_lag(LAG, rows, "--loss huber"));
    assert!(plain["outputs"]["y"]["noise_sd"].as_f64() > Some(0.1));
    assert_near(&robust["parameters"]["tau"]["value"], 15.0, 0.1);
    assert_near(&robust["outputs"]["y"]["noise_sd"], 0.013, 0.004);
    assert_holds(&robust["parameters"]["gain"], 2.0);
}

/// A decay from 10 at the rate 0.3, whose noise is 0.01 and 5% of its value.
fn uneven_decay(seed: u64) -> String {
    let random = &mut fastrand::Rng::with_seed(seed);
    let row = |time: f64| (time, 10.0 * (-0.3 * time).exp());
    let rows = (0..200).map(|k| row(0.15 * f64::from(k)));
    table("time,x", rows.map(|(time, x)| [time, x + (0.01 + 0.05 * x) * normal(random)]))
}

const DECAY: &str =
    "model Decay parameter Real k = 0.2, b(min = 0) = 0.1; output Real x(start = 8); Real sigma = 0.01 + b*x;
    equation der(x) = -k*x; end Decay;";

#[test]
fn noise_that_is_largest_where_it_matters_most_is_covered_under_every_loss() {
    for lines in ["", "loss = 'huber'", "process_noise = ['x']"] {
        let misses = (0..30).map(|seed| {
            let rate = &fit(DECAY, &uneven_decay(seed), &format!("estimate = ['k']\n{lines}"))["parameters"]["k"];
            ((rate["value"].as_f64().unwrap() - 0.3) / rate["std_error"].as_f64().unwrap()).abs()
        });
        let covered = misses.filter(|&miss| miss < 1.96).count();
        assert!(covered >= 26, "{lines}: {covered} of 30");
    }
}

#[test]
fn the_band_of_a_formula_or_a_column_has_each_rows_own_noise() {
    let folder = study(DECAY, &uneven_decay(0), "estimate = ['k', 'b']\nnoise.x = { variable = 'sigma' }");
    folder.write("fit.json", folder.text("fit study.toml --json --csv fit.csv"));
    folder.text("simulate model.mo data.csv --using fit.json --csv run.csv");
    for (file, value) in [("fit.csv", "x_fitted"), ("run.csv", "x")] {
        for (x, high) in column(&folder.read(file), value).into_iter().zip(column(&folder.read(file), "x_high")) {
            assert_near(&((high - x) / (0.01 + 0.05 * x)), 1.96, 0.4);
        }
    }
    let folder = study(LEVEL, "y,y_sd\n1,0.001\n1,0.5\n", "estimate = ['a']\nnoise.y = { column = 'y_sd' }");
    folder.text("fit study.toml --csv fit.csv");
    let high = column(&folder.read("fit.csv"), "y_high");
    assert_near(&high[0], 1.0 + 1.96 * 0.001 * SQRT_2, 1e-5);
    assert_near(&high[1], 1.0 + 1.96 * 0.5, 1e-4);
}

#[test]
fn blanks_do_not_swamp_noise_that_is_a_share() {
    let model = "model Rate parameter Real a = 1; input Real s; output Real y = a*s; end Rate;";
    let others = "1,2.1\n2,3.9\n4,8.3\n8,15.5\n";
    for noise in ["relative", "log"] {
        let lines = format!("estimate = ['a']\nnoise = '{noise}'");
        let [with, without] =
            ["0,0.004\n0,0.009\n", ""].map(|blanks| fit(model, &format!("s,y\n{blanks}{others}"), &lines));
        for member in ["value", "std_error"] {
            assert_near(&with["parameters"]["a"][member], without["parameters"]["a"][member].as_f64().unwrap(), 1e-6);
        }
        assert_says(&with["left_out"], "2 blanks of `y`");
    }
}

#[test]
fn noise_on_what_is_not_measured_is_named() {
    assert_says(
        &fit(DECAY, &uneven_decay(0), "estimate = ['k']\nnoise.sigma = 0.1")["warnings"],
        "no column measures `sigma`",
    );
}

#[test]
fn a_validation_and_a_simulation_cannot_lean_on_an_unmeasured_input() {
    let model = "model Room parameter Real R(min = 0) = 2, C(min = 0) = 5; input Real q, Ta; output Real T(start = 20);
        equation C*der(T) = q - (T - Ta)/R; end Room;";
    let record = |seed: u64, resistance: f64| {
        let (random, mut room, mut air) = (&mut fastrand::Rng::with_seed(seed), 15.0, 10.0);
        let rows = (0..400).map(|row| {
            let heat = f64::from(row / 25 % 2) * 6.0;
            let row = [f64::from(row), heat, room + 0.2 * normal(random)];
            room += (room - air - resistance * heat) * (-0.25 / resistance).exp_m1();
            air += 0.1 * normal(random);
            row
        });
        table("time,q,T", rows)
    };
    let folder =
        study(model, &record(1, 3.0), "estimate = ['R', 'C']\nhold = 'previous'\nunmeasured = ['Ta']\nset.Ta = 10");
    folder.write("other.csv", record(2, 1.5));
    let fit = folder.json("fit study.toml --validate other.csv");
    assert!(fit["validation"]["rmse"]["T"].as_f64().unwrap() > 1.5, "{}", fit["validation"]);
    folder.write("fit.json", fit.to_string());
    folder.text("simulate model.mo data.csv --using fit.json --csv run.csv");
    let [low, high] = ["T_low", "T_high"].map(|name| column(&folder.read("run.csv"), name));
    let readings = column(&folder.read("data.csv"), "T");
    assert!((0..400).filter(|&row| (low[row]..high[row]).contains(&readings[row])).count() > 360);
}

#[test]
fn a_single_reading_of_another_output_changes_little() {
    let model = LAG.replace("equation", "output Real z = gain - y;\nequation");
    let rows = lag_rows(15.0, 80).into_iter().map(|[t, u, y]| [t, u, y, if t == 40.0 { 2.005 - y } else { f64::NAN }]);
    let with =
        folder(&model, &table("time,u,y,z", rows)).json("fit model.mo data.csv --estimate gain,tau --hold previous");
    let without = fit_lag(LAG, lag_rows(15.0, 80), "");
    for kind in ["std_error_independent", "std_error"] {
        let error = without["parameters"]["gain"][kind].as_f64().unwrap();
        assert_near(&with["parameters"]["gain"][kind], error, 0.2 * error);
    }
}

#[test]
fn outputs_shows_a_hidden_variable_with_its_band() {
    let model = LINE.replace("equation", "Real twice = 2*y; equation");
    let folder = study(&model, "x,y\n0,1.1\n1,2.9\n2,5.2\n3,6.9\n", "estimate = ['a', 'b']\noutputs = ['twice']");
    folder.text("fit study.toml --csv out.csv");
    let csv = folder.read("out.csv");
    for (twice, once) in [("twice_fitted", "y_fitted"), ("twice_model_high", "y_model_high")] {
        column(&csv, twice)
            .iter()
            .zip(column(&csv, once))
            .for_each(|(twice, once)| assert!((twice - 2.0 * once).abs() < 1e-6));
    }
    assert_eq!(folder.text("simulate study.toml").lines().next(), Some("time,twice"));
}

#[test]
fn bad_input_gets_a_message_at_its_place() {
    for (lines, words, place) in [
        ("prior.a = { mean = 1, sd = 0 }", "above 0", "study.toml:4"),
        ("prior.a = { mean = 1 }", "a centre and a spread", "study.toml:4"),
        ("prior.a = { median = 1, factor = 1 }", "above 1", "study.toml:4"),
        ("prior.a = 3", "a table", "study.toml:4"),
        ("prior.b = { mean = 1, sd = 1 }", "is not estimated", "study.toml:4"),
        ("noise.y = { sd = -1, relative = 0.1 }", "positive", "study.toml:4"),
        ("noise.y = { sd = 1, colum = 's' }", "no member `colum`", "study.toml:4"),
        ("noise.y = { column = 'spread' }", "no column \"spread\"", "study.toml:4"),
        ("noise.y = { column = 'x' }", "a name of the model's", "study.toml:4"),
        ("noise.y = { column = 'y' }", "a name of the model's", "study.toml:4"),
        ("noise.y = { variable = 'sigma' }", "`sigma` is not a variable", "study.toml:4"),
        ("noise.y = { variable = 'b' }\nset.b = 0", "gives 0 here", "data.csv:2"),
        ("noise.x = 'log'", "is an input", "study.toml:4"),
        ("noise.y = { column = 's' }", "is 0 here", "data.csv:3"),
        ("noise = 'log'", "readings above 0", "data.csv:4"),
        ("process_noise = ['y']", "`y` is not a state", "study.toml:4"),
        ("unmeasured = ['y']", "`y` is not an input", "study.toml:4"),
        ("outputs = ['w']", "`w` is not a variable", "study.toml:4"),
        ("loss = 'cauchy'", "huber", "study.toml:4"),
    ] {
        let folder = study(LINE, "x,y,s\n1,2,1\n2,3,0\n3,-1,1\n", &format!("estimate = ['a']\n{lines}"));
        let message = folder.refusal("fit study.toml");
        assert!(message.contains(words) && message.contains(place), "{lines}: {message}");
    }
}
