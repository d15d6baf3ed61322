//! Faults that are far from linear, and sensors that die. A row is one unit of time, and the first 1,000 are healthy.

use serde_json::Value;

use super::{course, faults, notices};
use crate::folder::{Folder, assert_near};
use crate::random::normal;
use crate::records::table;

const ROWS: u32 = 4000;

fn plant(model: &str, keys: &str, csv: &str) -> Folder {
    let study = format!("model = 'model.mo'\ndata = 'log.csv'\nhold = 'previous'\nbaseline = [0, 1000]\n{keys}");
    Folder::with(&[("study.toml", &study), ("model.mo", model), ("log.csv", csv)])
}

/// Between −1 and 1, with a day of 144 rows and a slower swing.
fn load(time: f64) -> f64 {
    0.7 * (time / 22.92).sin() + 0.3 * (time / 8.3 + (time / 90.0).sin()).sin()
}

/// A filter whose resistance is multiplied by `clogging`, and whose gauge `reads` so.
fn filter(seed: u64, clogging: fn(f64) -> f64, reads: fn(f64, f64) -> f64) -> Folder {
    let model =
        "model F parameter Real R(min = 0) = 1, b(min = 0) = 0.01; input Real q; output Real dp = R*q + b*q^2; end F;";
    let random = &mut fastrand::Rng::with_seed(seed);
    let rows = (0..ROWS).map(f64::from).map(|time| {
        let q = 30.0 + 10.0 * load(time);
        [time, q + 0.2 * normal(random), reads(time, 1.1 * clogging(time) * q + 0.012 * q * q + 0.3 * normal(random))]
    });
    plant(model, "estimate = ['R', 'b']\ntrack = ['R']", &table("time,q,dp", rows))
}

/// A pump at a `speed`, against a head of 8 and a valve of this `resistance`. Its flow meter `reads` so.
fn pump(speed: fn(f64) -> f64, resistance: fn(f64) -> f64, reads: fn(f64, f64) -> f64) -> Folder {
    let model = "model P parameter Real H0(min = 0) = 42, k(min = 0) = 0.009; input Real n; output Real q, H;
        equation q = sqrt(max(H0*n^2 - 8, 1e-6)/(0.004 + k)); H = 8 + k*q^2; end P;";
    let random = &mut fastrand::Rng::with_seed(1);
    let rows = (0..ROWS).map(f64::from).map(|time| {
        let (n, k) = (speed(time) * (0.85 + 0.1 * load(time)), resistance(time));
        let q = ((40.0 * n * n - 8.0).max(0.0) / (0.004 + k)).sqrt();
        let flow = if q > 0.1 { q + 0.3 * normal(random) } else { 0.0 };
        [time, n, reads(time, flow), 8.0 + k * q * q + 0.1 * normal(random)]
    });
    plant(model, "estimate = ['H0', 'k']", &table("time,n,q,H", rows).replace("NaN", ""))
}

/// A tank under a level controller, whose valve is multiplied by `opening` and which loses `leak`.
fn tank(opening: fn(f64) -> f64, leak: fn(f64) -> f64) -> Folder {
    let model = "model T parameter Real A(min = 0) = 0.5, kv(min = 0) = 1.2, leak(min = 0) = 0; input Real feed;
        output Real h(start = 2), u = x + 0.5*(h - 2); Real x(start = 0.4);
        equation der(x) = (h - 2)/4; A*der(h) = feed - kv*u*sqrt(max(h, 0.01)) - leak; end T;";
    let (random, mut h, mut x) = (&mut fastrand::Rng::with_seed(1), 2.0_f64, 0.4);
    let rows = (0..ROWS).map(f64::from).map(|time| {
        let feed = 0.72 + 0.2 * load(time);
        let row = [
            time,
            feed + 0.003 * normal(random),
            h + 0.005 * normal(random),
            x + 0.5 * (h - 2.0) + 0.002 * normal(random),
        ];
        for _ in 0..200 {
            let outflow = 1.26 * opening(time) * (x + 0.5 * (h - 2.0)) * h.sqrt() + leak(time);
            (x, h) = (x + 0.005 * (h - 2.0) / 4.0, h + 0.005 * (feed - outflow) / 0.5);
        }
        row
    });
    plant(model, "estimate = ['A', 'kv']\ntrack = ['kv', 'leak']", &table("time,feed,h,u", rows))
}

fn first_onset(result: &Value) -> &Value {
    &result["faults"].get(0).unwrap_or(&result["unexplained"][0])["onset"]
}

#[test]
fn clogging_that_speeds_up_is_one_fault_and_its_limit_is_dated() {
    for seed in 0..8 {
        let folder = filter(seed, |time| ((time - 1400.0).max(0.0) / 1600.0).exp(), |_, dp| dp);
        let result = folder.json("diagnose study.toml --limits R=10");
        assert_near(&faults(&result, ["R"])[0]["size"], 1.1 * (2600.0_f64 / 1600.0).exp_m1(), 0.3);
        assert_eq!(result["forecast"]["R"]["trend"], "speeding_up");
        assert_near(&result["forecast"]["R"]["crosses"], 1400.0 + 1600.0 * (10.0_f64 / 1.1).ln(), 120.0);
    }
}

#[test]
fn a_meter_that_reads_zero_is_stuck_only_if_the_rest_of_the_plant_goes_on() {
    let stopped = pump(|time| f64::from(!(2000.0..2500.0).contains(&time)), |_| 0.01, |_, q| q);
    faults(&stopped.json("diagnose study.toml"), []);
    let dead = pump(|_| 1.0, |_| 0.01, |time, q| if time < 3300.0 { q } else { 0.0 });
    assert_eq!(faults(&dead.json("diagnose study.toml"), ["q"])[0]["shape"], "stuck");
    let shut = pump(|_| 1.0, |time| if time < 3300.0 { 0.01 } else { 1e9 }, |_, q| q).json("diagnose study.toml");
    assert!(shut["faults"].as_array().unwrap().iter().all(|fault| fault["name"] == "k"), "{shut:#}");
    assert_near(&first_onset(&shut), 3300.0, 25.0);
}

#[test]
fn a_change_that_saturates_is_never_passed_over() {
    let blind = |time, q| if time < 3300.0 { q } else { f64::NAN };
    let result = pump(|_| 1.0, |time| if time < 3300.0 { 0.01 } else { 1e9 }, blind).json("diagnose study.toml");
    assert_near(&first_onset(&result), 3300.0, 25.0);
}

#[test]
fn a_sensor_that_falls_silent_is_named_and_the_daily_job_goes_on() {
    let folder = pump(|_| 1.0, |_| 0.01, |time, q| if time < 3300.0 { q } else { f64::NAN });
    assert_eq!(notices(&folder.json("diagnose study.toml")), ["sensor-silent"]);
    let log = folder.read("log.csv");
    let lines = Vec::from_iter(log.lines());
    folder.write("first.csv", lines[..3400].join("\n"));
    folder.write("today.csv", [&lines[..1], &lines[3400..]].concat().join("\n"));
    folder.json("track study.toml first.csv --state state");
    let (resumed, whole) = (folder.json("track study.toml today.csv --state state"), folder.json("track study.toml"));
    assert_eq!(notices(&resumed), ["sensor-silent"]);
    assert_near(&course(&resumed, "k").last().unwrap()[1], course(&whole, "k").last().unwrap()[1], 1e-9);
}

#[test]
fn a_track_does_not_follow_a_stuck_sensor() {
    let result = filter(0, |_| 1.0, |time, dp| if time < 3000.0 { dp } else { 60.0 }).json("track study.toml");
    assert!(notices(&result).contains(&"sensor-stuck"), "{}", result["warnings"]);
    let course = course(&result, "R");
    let later = Vec::from_iter(course.iter().filter(|row| row[0] > 3100.0).map(|row| row[2]));
    assert!(later.is_sorted(), "the band only widens while nothing is read");
}

#[test]
fn a_track_goes_on_under_a_command_that_stays_at_full_speed() {
    let full =
        |time: f64| if time < 2000.0 { 1.0 + 0.01 * (time * time).sin() } else { (0.85 + 0.1 * load(time)).recip() };
    let folder = pump(full, |time| if time < 3000.0 { 0.01 } else { 0.012 }, |_, q| q);
    folder.write("log.csv", folder.read("log.csv").replace(",0.9999999999999999,", ",1,"));
    let result = folder.json("track study.toml");
    assert_eq!(notices(&result), ["sensor-stuck"]);
    assert_near(&course(&result, "k").last().unwrap()[1], 0.012, 3e-4);
    assert_near(&faults(&folder.json("diagnose study.toml"), ["k"])[0]["onset"], 3000.0, 25.0);
}

#[test]
fn an_input_that_sticks_at_full_scale_while_the_plant_goes_on_is_stuck() {
    let folder = filter(0, |_| 1.0, |_, dp| dp);
    let pegged = |(row, line): (usize, &str)| {
        let mut cells = Vec::from_iter(line.split(','));
        cells[1] = if row > 3000 { "45" } else { cells[1] };
        cells.join(",") + "\n"
    };
    folder.write("log.csv", folder.read("log.csv").lines().enumerate().map(pegged).collect::<String>());
    assert_eq!(faults(&folder.json("diagnose study.toml"), ["q"])[0]["shape"], "stuck");
}

#[test]
fn a_day_of_frozen_readings_is_seen_in_a_plant_that_rests_every_night() {
    let result = pump(
        |time| f64::from(time % 144.0 < 80.0),
        |_| 0.01,
        |time, q| if (3040.0..3184.0).contains(&time) { 37.0 } else { q },
    );
    assert_eq!(faults(&result.json("diagnose study.toml"), ["q"])[0]["shape"], "stuck");
}

#[test]
fn a_column_that_is_empty_every_night_is_not_silent_in_a_nights_file() {
    let folder = pump(|_| 1.0, |_| 0.01, |time, q| if time % 144.0 < 80.0 { q } else { f64::NAN });
    let log = folder.read("log.csv");
    let lines = Vec::from_iter(log.lines());
    folder.write("first.csv", lines[..2961].join("\n"));
    folder.write("night.csv", [&lines[..1], &lines[2961..3020]].concat().join("\n"));
    folder.json("track study.toml first.csv --state state");
    assert!(notices(&folder.json("track study.toml night.csv --state state")).is_empty());
}

#[test]
fn readings_that_stand_still_in_a_stop_are_not_stuck() {
    let folder = super::folder(&super::healthy(0));
    let stop = crate::folder::column(&folder.read("log.csv"), "m_hot").iter().rposition(|&flow| flow == 0.0).unwrap();
    folder.write("log.csv", Vec::from_iter(folder.read("log.csv").lines().take(stop)).join("\n"));
    let result = folder.json("track study.toml --baseline 0..200000");
    assert!(!notices(&result).contains(&"sensor-stuck"), "{}", result["warnings"]);
}

#[test]
fn a_track_finds_a_step_that_a_controller_has_made_up_for() {
    let last = |folder: &Folder| {
        let result = folder.json("track study.toml");
        assert!(!notices(&result).contains(&"sensor-jumped"), "{}", result["warnings"]);
        ["kv", "leak"].map(|name| course(&result, name).last().unwrap()[1])
    };
    let [kv, leak] = last(&tank(|time| if time < 2000.0 { 1.0 } else { 0.8 }, |_| 0.0));
    assert!((kv - 0.8 * 1.26).abs() < 0.04 && leak < 0.025, "{kv} {leak}");
    let [kv, leak] = last(&tank(|_| 1.0, |time| if time < 2000.0 { 0.0 } else { 0.12 }));
    assert!((kv - 1.26).abs() < 0.04 && (leak - 0.12).abs() < 0.025, "{kv} {leak}");
}

#[test]
fn a_valve_that_is_too_wide_for_a_while_is_not_taken_for_its_sensor() {
    let result =
        tank(|time| if (2000.0..2300.0).contains(&time) { 1.5 } else { 1.0 }, |_| 0.0).json("diagnose study.toml");
    let [valve] = faults(&result, ["kv"]);
    assert_near(&valve["ended"], 2300.0, 25.0);
    assert_near(&valve["size"], 0.63, 0.06);
}

#[test]
fn a_gain_is_too_high_whatever_the_sign_of_the_reading() {
    let random = &mut fastrand::Rng::with_seed(1);
    let rows = (0..ROWS).map(f64::from).map(|time| {
        let (u, gain) = (load(time) - 0.5, if time < 2000.0 { 1.0 } else { 1.2 });
        let y = if time % 45.0 == 0.0 { gain * u + 0.01 * normal(random) } else { f64::NAN };
        [time, u, y, u.powi(3) + 0.01 * normal(random)]
    });
    let model = "model M parameter Real a = 1; input Real u; output Real y = a*u, z = a*u^3; end M;";
    let text = plant(model, "estimate = ['a']", &table("time,u,y,z", rows)).text("diagnose study.toml");
    assert!(text.split_whitespace().collect::<Vec<_>>().join(" ").contains("20% too high (0."), "{text}");
}

#[test]
fn an_input_with_stamps_of_its_own_does_not_move_a_time_constant() {
    let model =
        "model L parameter Real tau(min = 0) = 1.5; input Real u; output Real y; equation tau*der(y) = u - y; end L;";
    let (random, pace) = (&mut fastrand::Rng::with_seed(3), 0.2_f64);
    // The answer of a lag of 2 to a sine, read ever later after its input.
    let rows = (0..ROWS).map(f64::from).flat_map(|time| {
        let late = time + 0.1 + 0.7 * time / f64::from(ROWS);
        let y = (pace * late - (2.0 * pace).atan()).sin() / (2.0 * pace).hypot(1.0);
        [[time, (pace * time).sin(), f64::NAN], [late, f64::NAN, y + 0.01 * normal(random)]]
    });
    let folder = plant(model, "estimate = ['tau']", &table("time,u,y", rows));
    let tracked = folder.json("track study.toml --hold linear");
    course(&tracked, "tau").iter().for_each(|row| assert_near(&row[1], 2.0, 0.1));
    faults(&folder.json("diagnose study.toml --hold linear"), []);
}

#[test]
fn a_static_track_takes_no_row_between_the_readings_of_a_slower_input() {
    let model = "model F parameter Real R = 1; input Real q; output Real dp = R*q; end F;";
    let random = &mut fastrand::Rng::with_seed(4);
    // After the baseline, the flow cycles between its readings.
    let rows = (0..ROWS).map(|row| {
        let (time, is_read) = (f64::from(row), row % 20 == 0);
        let q = 30.0 + 10.0 * load(time / 20.0) - if row > 2000 && !is_read { 1.0 } else { 0.0 };
        [time, if is_read { q } else { f64::NAN }, 1.1 * q + 0.3 * normal(random)]
    });
    let result = plant(model, "estimate = ['R']", &table("time,q,dp", rows)).json("track study.toml --hold linear");
    assert_near(&course(&result, "R").last().unwrap()[1], 1.1, 0.012);
}

#[test]
fn a_stream_says_when_its_rows_lack_an_input_for_good() {
    let model = "model F parameter Real R = 1; input Real q; output Real dp = R*q; end F;";
    let random = &mut fastrand::Rng::with_seed(4);
    let rows = (0..1200).map(f64::from).flat_map(|time| {
        let q = 30.0 + 10.0 * load(time / 20.0);
        [[time, f64::NAN, 1.1 * q + 0.3 * normal(random)], [time + 0.01, q, f64::NAN]]
    });
    let folder = plant(model, "estimate = ['R']", &table("time,q,dp", rows));
    let log = std::fs::File::open(folder.path("log.csv")).unwrap();
    let run = folder.command().args(["track", "study.toml", "--follow"]).stdin(log).output().unwrap();
    assert!(String::from_utf8_lossy(&run.stderr).contains("can be used"), "{run:?}");
}

#[test]
fn a_track_is_not_thrown_across_a_pole_that_no_bound_guards() {
    let model = "model M parameter Real k = 1.2; input Real u; output Real y = u/k; end M;";
    for factor in [0.3, 2.5, 12.0] {
        let random = &mut fastrand::Rng::with_seed(6);
        let rows = (0..ROWS).map(f64::from).map(|time| {
            let (u, k) = (10.0 + 3.0 * load(time), if (2000.0..2200.0).contains(&time) { factor } else { 1.0 });
            [time, u, u / k + 0.02 * normal(random)]
        });
        let result = plant(model, "estimate = ['k']", &table("time,u,y", rows)).json("track study.toml");
        assert_near(&course(&result, "k").last().unwrap()[1], 1.0, 0.01);
    }
}
