//! The screen for bad readings: its rules on plain numbers, and what a fit makes of them.

use greyfit::base::{Conversion, Unit};
use greyfit::screen::{self, Codes, Gaps, Residual, Spikes, Status, Stops};

use crate::folder::{Folder, assert_near};

/// Seeded, nearly normal noise of standard deviation 1.
fn noise(seed: u64) -> impl FnMut() -> f64 {
    let mut random = fastrand::Rng::with_seed(seed);
    move || crate::random::normal(&mut random)
}

fn codes(readings: &[f64], conversion: Conversion) -> Vec<f64> {
    let converted = || readings.iter().map(|&reading| conversion.apply(reading));
    let codes = Codes::learn(converted(), conversion);
    readings.iter().copied().filter(|&reading| codes.is_code(conversion.apply(reading))).collect()
}

#[test]
fn a_code_is_known_in_any_unit_and_at_any_share_of_the_rows() {
    let to_kelvin = Unit::parse("degF").unwrap().to(&Unit::parse("K").unwrap()).unwrap();
    let nines = [-9999.0, 9999.0, -999.25, 999.9, -99.9, 6999.0];
    for code in nines.into_iter().chain([32767.0, -3276.8, 65535.0, -127.0, 9.9e37, -3.4e38, 1e20, 1e6, -1e5]) {
        for (conversion, count) in [(Conversion::NONE, 1), (to_kelvin, 40)] {
            let readings = [vec![code; count], vec![58.0, 60.5, 61.2, 59.9], vec![code]].concat();
            assert_eq!(codes(&readings, conversion), vec![code; count + 1]);
        }
    }
}

#[test]
fn pulses_settings_and_growth_are_no_codes() {
    let growth: Vec<f64> = (0..40).map(|decade| 10_f64.powi(decade)).collect();
    for readings in [
        &[0.0, 0.0, 1e9, 0.0][..],
        &[0.0, 65535.0, 0.0],
        &[0.0, 10.0, 1e6, 50.0],
        &[0.001, -0.002, 4817.3, 0.001],
        &[0.01, 0.02, 100.0, 100.0],
        &[1000.0, 1000.0, 999.9],
        &[0.2, -0.3, 1.01e7, 1.02e7, 0.99e7, 1.03e7, 1.04e7],
        &growth,
    ] {
        assert!(codes(readings, Conversion::NONE).is_empty(), "{readings:?}");
    }
}

/// A decay with noise of this standard deviation, beside its true model.
fn decay(seed: u64, sd: impl Fn(f64) -> f64) -> Vec<Residual> {
    let mut noise = noise(seed);
    let model = (0..200).map(|row| 100.0 * (-f64::from(row) / 5.0).exp() + 1.0);
    model.map(|model| Residual { measured: model + sd(model) * noise(), model, sd: sd(model), fitted: true }).collect()
}

#[test]
fn spikes_are_judged_by_the_noise_at_their_own_row() {
    for seed in 0..20 {
        let mut residuals = decay(seed, |model| 0.05 * model);
        assert!(screen::spikes(&residuals, |_| 0.01).is_empty());
        residuals[100].measured += 2.0;
        residuals[150..160].iter_mut().for_each(|own| own.measured = -5.0);
        let expected: Vec<usize> = [100].into_iter().chain(150..160).collect();
        assert_eq!(screen::spikes(&residuals, |_| 0.01), expected);
    }
}

#[test]
fn no_spike_is_a_reading_that_alone_tells_something_or_a_fault_of_the_model() {
    let mut residuals = decay(1, |_| 0.1);
    (residuals[80].measured, residuals[80].fitted) = (50.0, false);
    assert_eq!(screen::spikes(&residuals, |_| 0.1), [80]);
    assert!(screen::spikes(&residuals, |_| 600.0).is_empty());
    (residuals[80].measured, residuals[80].model) = (1.0, 50.0);
    assert!(screen::spikes(&residuals, |_| 0.1).is_empty());
}

#[test]
fn suspects_stand_out_without_a_model() {
    let mut noise = noise(2);
    let mut readings: Vec<f64> = (0..300).map(|row| (f64::from(row) / 4.0).sin() + 0.01 * noise()).collect();
    assert!(screen::suspects(&readings).is_empty());
    (readings[0], readings[70], readings[71]) = (40.0, -30.0, -35.0);
    readings[200..220].fill(85.0);
    assert_eq!(screen::suspects(&readings), [0, 70, 71].into_iter().chain(200..220).collect::<Vec<_>>());
}

#[test]
fn a_stream_tells_a_spike_from_a_change() {
    use Status::{Good, Spike};
    let mut spikes = Spikes::default();
    let statuses = [0.5, 85.0, 85.0, 85.0, 0.1, 30.0, 31.0, 29.0].map(|reading| spikes.take(reading, reading));
    assert_eq!(statuses, [Good, Spike, Spike, Spike, Good, Spike, Spike, Good]);
    assert!(spikes.is_lasting());
}

#[test]
fn a_stream_settles_after_gaps_and_stops() {
    use Status::{Gap, Good, Settling, Stop};
    let (mut gaps, mut stops) = (Gaps::learn((0..20).map(f64::from)), Stops::new(1.5));
    let rows = [20.0, 50.0, 51.0, 52.0, 53.0, 54.0, 55.0];
    let statuses = rows.map(|time| stops.take(time, time != 54.0, gaps.take(time, true)));
    assert_eq!(statuses, [Good, Gap, Settling, Settling, Good, Stop, Settling]);
}

#[test]
fn the_data_show_the_settling_time() {
    let mut noise = noise(3);
    let ages = (0..30).flat_map(|_| (0..100).map(f64::from));
    let readings = ages.map(|age| (age, 50.0 * (-age / 4.0).exp() + noise())).collect();
    // The transient falls to twice the median residual, 1.35, at 4 ln(37).
    assert_near(&screen::settling_time(readings), 14.5, 2.0);
}

#[test]
fn a_fit_leaves_out_runs_of_codes_in_inputs_and_outputs() {
    let model = "model Lag parameter Real gain = 1, tau = 5; input Real u; output Real y(start = 0, fixed = true);
        equation tau*der(y) = gain*u - y; end Lag;";
    let line = |row: i32| {
        let u = if (10..13).contains(&row) { 9.9e37 } else { 1.0 };
        let y = if (20..22).contains(&row) { -9999.0 } else { 2.0 * (1.0 - (-f64::from(row) / 15.0).exp()) };
        format!("{row},{u:e},{y}\n")
    };
    let data = format!("time,u,y\n{}", (0..40).map(line).collect::<String>());
    let fit = Folder::with(&[("m.mo", model), ("d.csv", &data)]).json("fit m.mo d.csv --estimate gain,tau");
    assert_near(&fit["parameters"]["tau"]["value"], 15.0, 1e-3);
    assert_eq!(fit["measurements"], 38);
    assert!(fit["left_out"].to_string().contains("in `y`, such as -9999 (time 20 to time 21)"), "{}", fit["left_out"]);
}

/// A lag with gain 2 and tau 15, driven by a measured input, with `blow` added to that input for real at time 30.
fn lag(rows: usize, blow: f64) -> Vec<[f64; 2]> {
    let (mut noise, mut y) = (noise(5), 40.0);
    let row = |time: usize| {
        let u = 20.0 + 3.0 * (time as f64 / 7.0).sin() + if time == 30 { blow } else { 0.0 };
        let row = [u + 0.01 * noise(), y + 0.05 * noise()];
        y += (2.0 * u - y) * -(-1.0 / 15.0_f64).exp_m1();
        row
    };
    (0..rows).map(row).collect()
}

fn fit(model: &str, header: &str, lines: impl Iterator<Item = String>, flags: &str) -> serde_json::Value {
    let data = format!("{header}\n{}", lines.map(|line| line + "\n").collect::<String>());
    Folder::with(&[("m.mo", model), ("d.csv", &data)]).json(&format!("fit m.mo d.csv {flags}"))
}

/// What a fit of [`lag`] leaves out. It must find the truth.
#[track_caller]
fn left_out(rows: &[[f64; 2]]) -> String {
    let model = "model Lag parameter Real gain = 1, tau(min = 0) = 5; input Real u;
        output Real y(start = 40, fixed = true); equation tau*der(y) = gain*u - y; end Lag;";
    let lines = rows.iter().enumerate().map(|(time, [u, y])| format!("{time},{u:.3},{y:.3}"));
    let fit = fit(model, "time,u,y", lines, "--estimate gain,tau --hold previous");
    assert_near(&fit["parameters"]["tau"]["value"], 15.0, 0.3);
    assert!(!fit["warnings"].to_string().contains("minimum"), "{}", fit["warnings"]);
    fit["left_out"].to_string()
}

#[test]
fn wild_readings_are_left_out_of_long_runs_and_short_records() {
    let mut rows = lag(200, 0.0);
    (0..6).for_each(|k| rows[100 + k][1] = 1370.0 + 0.3 * k as f64);
    assert!(left_out(&rows).contains("6 gross outliers of `y` (time 100 to time 105)"));
    let mut rows = lag(40, 0.0);
    rows[20][1] = 400.0;
    assert!(left_out(&rows).contains("1 gross outlier of `y` (time 20)"));
}

#[test]
fn a_quarter_of_the_readings_may_be_bad() {
    let spoilers: [fn(f64, f64) -> f64; 2] = [|_, _| 0.0, |reading, share| reading + 2.0 + 6.0 * share];
    for (seed, spoil) in (0..3).flat_map(|seed| spoilers.map(|spoil| (seed, spoil))) {
        let (mut rows, mut random, mut count) = (lag(400, 0.0), fastrand::Rng::with_seed(seed), 0);
        for row in &mut rows[1..] {
            if random.f64() < 0.25 {
                (row[1], count) = (spoil(row[1], random.f64() * 3.0), count + 1);
            }
        }
        let left_out = left_out(&rows);
        assert!(left_out.contains(&format!("\"{count} gross outliers")), "not {count}: {left_out}");
    }
}

#[test]
fn an_input_that_drops_out_to_zero_is_bridged() {
    let mut rows = lag(400, 0.0);
    rows.iter_mut().skip(5).step_by(11).for_each(|row| row[0] = 0.0);
    rows.iter_mut().for_each(|row| *row = [(row[0] - 15.0).max(0.0), row[1] - 30.0]);
    let model = "model Lag parameter Real gain = 1, tau(min = 0) = 5; input Real u;
        output Real y(start = 10, fixed = true); equation tau*der(y) = gain*u - y; end Lag;";
    let lines = rows.iter().enumerate().map(|(time, [u, y])| format!("{time},{u:.3},{y:.3}"));
    let fit = fit(model, "time,u,y", lines, "--estimate gain,tau --hold previous");
    assert_near(&fit["parameters"]["gain"]["value"], 2.0, 0.01);
}

#[test]
fn rows_that_the_logger_wrote_as_zeros_are_left_out() {
    let mut rows = lag(400, 0.0);
    [33, 35, 39, 41, 49, 78, 105, 107, 152, 222, 299, 327, 331, 336].into_iter().for_each(|row| rows[row] = [0.0; 2]);
    let left_out = left_out(&rows);
    assert!(
        left_out.contains("14 spikes of the input `u`") && left_out.contains("14 gross outliers of `y`"),
        "{left_out}"
    );
}

#[test]
fn rare_counts_are_no_spikes() {
    let lines = (0..500).map(|row| format!("{row},{}", u8::from(row % 25 == 7)));
    let fit = fit("model M parameter Real rate = 1; output Real y = rate; end M;", "time,y", lines, "--estimate rate");
    assert_near(&fit["parameters"]["rate"]["value"], 0.04, 1e-9);
}

#[test]
fn a_ceiling_that_holds_most_of_the_readings_is_found() {
    let mut noise = noise(3);
    let reading = |time: f64| (2.0 * (1.0 - (-0.7 * time).exp()) + 0.02 * noise()).min(1.6);
    let times = (0..300).map(|row| f64::from(row) / 30.0);
    let lines = times.clone().zip(times.map(reading)).map(|(time, y)| format!("{time},{y}"));
    let model = "model M parameter Real k(min = 0) = 0.3, level = 1; output Real y(start = 0); equation der(y) = k*(level - y); end M;";
    assert_near(&fit(model, "time,y", lines, "--estimate k,level")["parameters"]["level"]["value"], 2.0, 0.1);
}

#[test]
fn a_spike_in_an_input_is_left_out_unless_the_outputs_follow_it() {
    for (reading, count) in [(0.0, 1), (850.0, 4)] {
        let mut rows = lag(200, 0.0);
        rows[100..100 + count].iter_mut().for_each(|row| row[0] = reading);
        assert!(left_out(&rows).contains("of the input `u` that no output follows (time 100"));
    }
    assert_eq!(left_out(&lag(200, 830.0)), "[]");
}

#[test]
fn a_spike_within_a_gap_that_would_throw_a_pendulum_over_is_left_out() {
    let model = "model Pendulum parameter Real k(min = 0) = 0.5, g = 1; input Real u;
        output Real y(start = 1); Real v(start = 0); equation der(y) = v; der(v) = g*u - k*v - 4*sin(y); end Pendulum;";
    let (mut noise, mut y, mut v) = (noise(3), 1.0_f64, 0.0);
    let line = |row: i32| {
        let u = 0.8 + 0.5 * f64::from(row / 17 * 5).sin();
        let logged = match row {
            30 => "30".into(),
            16..45 => String::new(),
            _ => u.to_string(),
        };
        let line = format!("{},{logged},{}", 0.8 * f64::from(row), y + 0.03 * noise());
        for _ in 0..800 {
            v += 1e-3 * (2.0 * u - 0.7 * v - 4.0 * y.sin());
            y += 1e-3 * v;
        }
        line
    };
    let fit = fit(model, "time,u,y", (0..900).map(line), "--estimate k,g --hold previous");
    assert_near(&fit["parameters"]["k"]["value"], 0.7, 0.05);
    assert_near(&fit["parameters"]["g"]["value"], 2.0, 0.03);
    assert!(fit["measurements"].as_u64().unwrap() > 840, "{}", fit["left_out"]);
}

#[test]
fn the_one_reading_that_shows_a_peak_is_kept() {
    let model = "model Peak parameter Real level = 1, height = 5, width(min = 0) = 0.5;
        output Real y = level + height*exp(-((time - 60)/width)^2); end Peak;";
    for (seed, width) in [(0, 0.3), (1, 0.4), (2, 0.45), (3, 0.45), (4, 0.55)] {
        let mut noise = noise(seed);
        let peak = |time: f64| 3.0 + 8.0 * (-((time - 60.0) / width).powi(2)).exp();
        let lines = (0..100).map(|time| format!("{time},{}", peak(f64::from(time)) + 0.02 * noise()));
        let fit = fit(model, "time,y", lines, "--estimate level,height,width");
        assert_eq!(fit["measurements"], 100, "{seed}");
        assert_near(&fit["parameters"]["height"]["value"], 8.0, 0.1);
    }
}

#[test]
fn rows_without_times_are_screened_too() {
    let (mut random, mut noise) = (fastrand::Rng::with_seed(1), noise(2));
    let line = |row: i32| {
        let x = 10.0 * random.f64();
        format!("{x},{}", if row == 30 { 250.0 } else { 2.0 + 3.0 * x + 0.1 * noise() })
    };
    let model = "model Line parameter Real a = 1, b = 1; input Real x; output Real y = a + b*x; end Line;";
    assert_near(&fit(model, "x,y", (0..100).map(line), "--estimate a,b")["parameters"]["b"]["value"], 3.0, 0.02);
}
