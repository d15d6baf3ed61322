//! Process noise and unmeasured inputs, against exact likelihoods and the truth behind simulated records.

use std::f64::consts::TAU;

use crate::folder::{assert_holds, assert_near, assert_says, column};
use crate::noise::{least, study};
use crate::random::normal;
use crate::records::{LAG, lag_rows, table};

const DECAY: &str = "model Decay parameter Real k(min = 0) = 3; output Real x(start = 1, fixed = true);
  equation der(x) = -k*x; end Decay;";

/// Time, reading and true value of dx = −0.5·x·dt + 0.3·dW, at uneven times and with noise of 0.1.
fn wandering(rows: usize) -> Vec<[f64; 3]> {
    let (random, mut time, mut x) = (&mut fastrand::Rng::with_seed(4), 0.0, 1.0);
    let row = |_| {
        let (row, step) = ([time, x + 0.1 * normal(random), x], 0.2 + 0.4 * random.f64());
        (time, x) = (time + step, x * (-0.5 * step).exp() + 0.3 * (-(-step).exp_m1()).sqrt() * normal(random));
        row
    };
    (0..rows).map(row).collect()
}

/// The share of rows in which the band of `name` holds the truth, and the root mean square of its miss.
fn held(csv: &str, name: &str, truth: impl Iterator<Item = f64>) -> (f64, f64) {
    let [value, low, high] = ["fitted", "model_low", "model_high"].map(|part| column(csv, &format!("{name}_{part}")));
    let (mut held, mut squares) = (0.0, 0.0);
    for (row, truth) in truth.enumerate() {
        (held, squares) =
            (held + f64::from((low[row]..high[row]).contains(&truth)), squares + (value[row] - truth).powi(2));
    }
    (held / value.len() as f64, (squares / value.len() as f64).sqrt())
}

#[test]
fn the_estimate_is_the_maximum_of_the_exact_likelihood() {
    let rows = wandering(300);
    let deviance = |k: f64, intensity: f64, sd: f64| {
        let (mut mean, mut variance, mut last, mut sum) = (1.0, 0.0, 0.0, 0.0);
        for &[time, y, _] in &rows {
            let kept = (-k * (time - last)).exp();
            (mean, variance) =
                (kept * mean, kept * kept * variance + intensity.powi(2) * (1.0 - kept * kept) / (2.0 * k));
            let total = variance + sd * sd;
            sum += (y - mean).powi(2) / total + (TAU * total).ln();
            (mean, variance, last) = (mean + variance / total * (y - mean), variance * sd * sd / total, time);
        }
        sum
    };
    // The same with the rate as an algebraic loop, which also makes its Jacobian vary.
    let looped = DECAY.replace("equation der(x) = -k*x;", "Real r; equation der(x) = r; sinh(r) = sinh(-k*x);");
    for model in [DECAY, &looped] {
        let folder = study(model, &table("time,x,truth", rows.clone()), "estimate = ['k']\nprocess_noise = ['x']");
        let fit = folder.json("fit study.toml --csv out.csv");
        let found =
            [&fit["parameters"]["k"]["value"], &fit["process_noise"]["x"]["value"], &fit["outputs"]["x"]["noise_sd"]];
        let [k, intensity, sd] = found.map(|value| value.as_f64().unwrap());
        assert_near(&fit["log_likelihood"], -0.5 * deviance(k, intensity, sd), 1e-2);
        assert_near(found[0], least(|k| deviance(k, intensity, sd), 0.1, 2.0), 5e-3);
        assert_near(found[1], least(|intensity| deviance(k, intensity, sd), 0.1, 2.0), 2e-3);
        assert_near(found[2], least(|sd| deviance(k, intensity, sd), 0.01, 1.0), 2e-3);
        let curvature = (deviance(k + 0.01, intensity, sd) + deviance(k - 0.01, intensity, sd)
            - 2.0 * deviance(k, intensity, sd))
            / 2e-4;
        assert!(fit["parameters"]["k"]["std_error_independent"].as_f64() > Some(0.9 * curvature.powf(-0.5)));
        assert_holds(&fit["parameters"]["k"], 0.5);
        let (share, miss) = held(&folder.read("out.csv"), "x", rows.iter().map(|row| row[2]));
        assert!(share > 0.88 && miss < 0.095, "{share} {miss}");
        assert_eq!(fit["warnings"], serde_json::json!([]));
    }
}

#[test]
fn an_intensity_may_end_at_zero() {
    let mut rows = lag_rows(15.0, 200);
    // Noise that alternates leaves nothing to a slow disturbance.
    rows.iter_mut().for_each(|row| row[2] += if row[0] % 2.0 == 0.0 { 0.02 } else { -0.02 });
    let lines = "estimate = ['gain', 'tau']\nhold = 'previous'\nprocess_noise = ['y']";
    let fit = study(LAG, &table("time,u,y", rows), lines).json("fit study.toml");
    let noise = &fit["process_noise"]["y"];
    assert!(noise["value"] == 0.0 && noise["interval"][1].as_f64() > Some(0.0), "{noise}");
    assert_holds(&fit["parameters"]["tau"], 15.0);
    assert_eq!(fit["warnings"], serde_json::json!([]));
}

/// Time, input and reading of a lag with gain 2, a time constant of 8, dry `friction`, and both noises at 0.05.
fn disturbed(rows: usize, friction: f64) -> Vec<[f64; 3]> {
    let (random, mut y, mut u) = (&mut fastrand::Rng::with_seed(1), 0.0_f64, 0.0);
    let row = |row: usize| {
        u = if row.is_multiple_of(25) { 2.0 * random.f64() - 1.0 } else { u };
        let row = [row as f64, 300.0 + u, y + 0.05 * normal(random)];
        (0..100).for_each(|_| y += 0.01 * ((2.0 * u - y) / 8.0 - friction * y.signum()) + 0.005 * normal(random));
        row
    };
    (0..rows).map(row).collect()
}

const DISTURBED: &str = "estimate = ['gain', 'tau']\nhold = 'previous'\nprocess_noise = ['y']";

#[test]
fn a_linear_model_has_the_same_likelihood_in_stretches_as_row_by_row() {
    let data = table("time,u,y", disturbed(600, 0.0));
    let models = [LAG.to_string(), LAG.replace("- y;", "- y - 1e-12*y^3;")];
    let [linear, other] = models.map(|model| study(&model, &data, DISTURBED).json("fit study.toml"));
    assert_near(&linear["log_likelihood"], other["log_likelihood"].as_f64().unwrap(), 0.01);
    assert_near(
        &linear["parameters"]["tau"]["std_error"],
        other["parameters"]["tau"]["std_error"].as_f64().unwrap(),
        0.01,
    );
    assert_holds(&linear["parameters"]["tau"], 8.0);
}

#[test]
fn an_unstable_plant_is_fitted_under_its_controller() {
    let model =
        "model M parameter Real a = 0.3, b = 2; input Real u; output Real y; equation der(y) = a*y + b*u; end M;";
    let (random, mut y) = (&mut fastrand::Rng::with_seed(3), 0.0);
    let row = |row: i32| {
        let reading = y + 0.02 * normal(random);
        let u = (f64::from(row) / 9.0).sin() - 3.0 * reading;
        y += (y + u) * 0.2_f64.exp_m1() + 0.05 * normal(random);
        [0.2 * f64::from(row), u, reading]
    };
    let folder = study(model, &table("time,u,y", (0..400).map(row)), &DISTURBED.replace("'gain', 'tau'", "'a', 'b'"));
    let fit = folder.json("fit study.toml");
    ["a", "b"].into_iter().for_each(|name| assert_holds(&fit["parameters"][name], 1.0));
}

#[test]
fn open_starts_of_short_experiments_do_not_take_the_sensors_noise_to_zero() {
    let folder = study(&LAG.replace(", fixed = true", ""), &table("time,u,y", disturbed(400, 0.0)), DISTURBED);
    let entries = Vec::from_iter(
        (0..40).map(|k| format!("{{ file = 'data.csv', from = {k}0, to = {k}9 }}").replace("= 0", "= ")),
    );
    folder.write("study.toml", folder.read("study.toml").replace("'data.csv'", &entries.join(", ")));
    assert_near(&folder.json("fit study.toml")["outputs"]["y"]["noise_sd"], 0.05, 0.012);
}

#[test]
fn it_goes_with_hubers_loss_and_with_a_clipped_sensor() {
    let (mut bad, mut clipped) = (disturbed(400, 0.0), disturbed(400, 0.0));
    bad.iter_mut().step_by(9).skip(1).for_each(|row| row[2] += 2.0 * row[0].sin());
    clipped.iter_mut().for_each(|row| row[2] = row[2].min(0.8));
    for (rows, more) in [(bad, "\nloss = 'huber'"), (clipped, "")] {
        let fit = study(LAG, &table("time,u,y", rows), &format!("{DISTURBED}{more}")).json("fit study.toml");
        assert_holds(&fit["parameters"]["gain"], 2.0);
        assert!(fit["parameters"]["gain"]["std_error"].as_f64() < Some(0.15));
    }
}

#[test]
fn with_hubers_loss_a_state_that_leaps_is_followed() {
    let (random, mut x) = (&mut fastrand::Rng::with_seed(1), 1.0);
    let row = |row: u32| {
        let (reading, size) = (x + 0.005 * normal(random), if row % 15 == 7 { 1.0 } else { 0.05 });
        x = x * (-0.25_f64).exp() + size * normal(random);
        [0.5 * f64::from(row), reading]
    };
    let rows: Vec<[f64; 2]> = (0..300).map(row).collect();
    let keys = "estimate = ['k']\nprocess_noise = ['x']\nloss = 'huber'";
    let fit = study(DECAY, &table("time,x", rows), keys).json("fit study.toml");
    assert_near(&fit["parameters"]["k"]["value"], 0.5, 0.1);
}

#[test]
fn readings_at_a_ceiling_tell_the_filter_that_the_state_is_above_it() {
    let truth = wandering(1500);
    let rows = truth.iter().map(|&[time, y, _]| [time, y.min(0.1)]);
    let fit = study(DECAY, &table("time,x", rows), "estimate = ['k']\nprocess_noise = ['x']").json("fit study.toml");
    assert_says(&fit["warnings"], "clipped");
    assert_near(&fit["parameters"]["k"]["value"], 0.5, 0.1);
    assert_near(&fit["process_noise"]["x"]["value"], 0.3, 0.05);
}

#[test]
fn it_goes_with_a_sampled_input_and_with_a_delay() {
    // Both are the same as taking the input one row later.
    let sampled =
        "discrete Real v(start = 300), w(start = 300); equation when sample(0, 1) then w = u; v = pre(w); end when;";
    let mut rows = disturbed(200, 0.0);
    (1..rows.len()).for_each(|row| rows[row - 1][1] = rows[row][1]);
    for late in [sampled, "Real v; equation v = delay(u, 1);"] {
        let model = LAG.replace("(u - 300)", "(v - 300)").replace("equation", late);
        let fit = study(&model, &table("time,u,y", rows.clone()), DISTURBED).json("fit study.toml");
        assert_holds(&fit["parameters"]["tau"], 8.0);
        assert_near(&fit["process_noise"]["y"]["value"], 0.05, 0.012);
    }
}

#[test]
fn equations_that_bend_within_the_states_uncertainty_are_named() {
    let model = LAG.replace("- y;", "- y - 1.2*tanh(y/0.01);");
    let fit = study(&model, &table("time,u,y", disturbed(400, 0.15)), DISTURBED).json("fit study.toml");
    assert_says(&fit["warnings"], "bend too sharply");
}

#[test]
fn a_shaken_pendulum_gives_its_parameters_and_its_hidden_speed() {
    let model =
        "model P parameter Real g(min = 0) = 30, c(min = 0) = 0.05; output Real a(start = 2); Real w(start = 0);
      equation der(a) = w; der(w) = -g*sin(a) - c*w; end P;";
    let (random, mut a, mut w) = (&mut fastrand::Rng::with_seed(2), 2.0_f64, 0.0);
    let row = |row: i32| {
        let row = [0.1 * f64::from(row), a + 0.03 * normal(random), w];
        for _ in 0..200 {
            w += 5e-4 * (-9.0 * a.sin() - 0.4 * w) + 5e-4_f64.sqrt() * normal(random);
            a += 5e-4 * w;
        }
        row
    };
    let mut rows: Vec<[f64; 3]> = (0..300).map(row).collect();
    rows[150][1] += 5.0;
    let lines = "estimate = ['g', 'c']\nprocess_noise = ['w']\nprior.c = { median = 0.3, factor = 10 }";
    let folder = study(model, &table("time,a,speed", rows.clone()), lines);
    let fit = folder.json("fit study.toml --csv out.csv");
    [("g", 9.0), ("c", 0.4)].into_iter().for_each(|(name, truth)| assert_holds(&fit["parameters"][name], truth));
    assert_holds(&fit["process_noise"]["w"], 1.0);
    assert_eq!(fit["warnings"], serde_json::json!([]));
    assert_says(&fit["left_out"], "1 gross outlier");
    let (share, miss) = held(&folder.read("out.csv"), "w", rows.iter().map(|row| row[2]));
    assert!(share > 0.88 && miss < 0.25, "{share} {miss}");
}

/// The readings are simulated, with no disturbance. Limits leave a second minimum, at a large intensity.
#[test]
fn it_is_never_less_likely_than_the_fit_without_it() {
    let model = "model Dose parameter Real ka(min = 0) = 1, CL(min = 0) = 3, V(min = 0) = 20;
        Real A(start = 100, fixed = true), B(start = 0, fixed = true); output Real c = B/V;
        equation der(A) = -ka*A; der(B) = ka*A - CL/V*B; end Dose;";
    let rows = "time,c 0.25,1.31283 0.5,1.82997 0.75,2.15107 1,2.10221 1.5,2.94441 2,3.4309 3,2.72994 \
        4,2.47332 5,2.22595 6,1.56918 8,1.62303 10,0.828116 12,0.681435 16,0.45523 20,<0.2 24,<0.2 30,<0.2 36,<0.2 48,<0.2";
    let folder = study(model, &rows.replace(' ', "\n"), "start = 0\nestimate = ['ka', 'CL', 'V']\nnoise = 'log'");
    let plain = folder.json("fit study.toml")["log_likelihood"].as_f64().unwrap();
    assert_near(&folder.json("fit study.toml --process-noise B")["log_likelihood"], plain, 0.01);
}

#[test]
fn an_unmeasured_input_of_a_dynamic_model_is_followed() {
    let model = LAG.replace("- y;", "+ load - y;").replace("equation", "input Real load;\nequation");
    let load = |time: f64| 0.5 * (time / 60.0).sin();
    let mut effect = 0.0;
    let add = |[time, u, y]: [f64; 3]| {
        let row = [time, u, y + effect];
        effect += (load(time + 0.5) - effect) * -(-1.0 / 15.0_f64).exp_m1();
        row
    };
    let lines = "estimate = ['gain', 'tau']\nhold = 'previous'\nunmeasured = ['load']\nvalidate = 'data.csv'";
    let folder = study(&model, &table("time,u,y", lag_rows(15.0, 400).into_iter().map(add)), lines);
    let fit = folder.json("fit study.toml");
    assert_holds(&fit["parameters"]["tau"], 15.0);
    // A validation keeps the load at one level, and so misses all of its swing.
    assert_near(&fit["validation"]["rmse"]["y"], 0.5 / 0.25_f64.hypot(1.0) / 2.0_f64.sqrt(), 0.02);
    folder.write("study.toml", folder.read("study.toml").replace("validate", "# validate"));
    folder.text("fit study.toml --csv out.csv");
    let (share, miss) = held(&folder.read("out.csv"), "load", (0..400).map(|time| load(f64::from(time))));
    assert!(share > 0.9 && miss < 0.03, "{share} {miss}");
}

#[test]
fn an_unmeasured_input_of_a_static_model_gives_the_orthogonal_regression() {
    let model = "model M parameter Real b = 1; input Real u; output Real x = exp(u), y = b*exp(u); end M;";
    let random = &mut fastrand::Rng::with_seed(6);
    let row = |i: i32| [f64::from(i) + 0.3 * normal(random), 2.0 * f64::from(i) + 0.3 * normal(random)];
    let rows: Vec<[f64; 2]> = (2..62).map(row).collect();
    let squares = |b: f64| rows.iter().map(|[x, y]| (y - b * x).powi(2)).sum::<f64>() / (1.0 + b * b);
    let folder = study(model, &table("x,y", rows.clone()), "estimate = ['b']\nunmeasured = ['u']");
    let (fit, b) = (folder.json("fit study.toml --csv out.csv"), least(squares, 1.0, 3.0));
    assert_near(&fit["parameters"]["b"]["value"], b, 1e-6);
    assert_near(&fit["outputs"]["y"]["noise_sd"], (squares(b) / 59.0).sqrt(), 1e-5);
    let error = (squares(b) / 59.0 * (1.0 + b * b) / (2..62).map(|i| f64::from(i * i)).sum::<f64>()).sqrt();
    assert_near(&fit["parameters"]["b"]["std_error_independent"], error, 0.01 * error);
    let (share, _) = held(&folder.read("out.csv"), "u", (2..62).map(|i| f64::from(i).ln()));
    assert!((0.85..1.0).contains(&share), "{share}");
}
