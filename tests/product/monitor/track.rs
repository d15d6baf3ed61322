//! Tracks, their bands and their memory.

use super::exchanger::{DAY, Plant};
use super::vessel::Vessel;
use super::{after, course, faults, folder, healthy, notices};
use crate::folder::{assert_near, column};

const WITHOUT_BASELINE: &str = "vessel.mo log.csv --hold previous";

/// The largest error of the rows that `counts`, and the share of them whose band holds the truth.
pub fn errors(course: &[[f64; 3]], truth: impl Fn(f64) -> f64, counts: impl Fn(f64) -> bool) -> (f64, f64) {
    let rows: Vec<_> =
        course.iter().filter(|row| counts(row[0])).map(|&[t, y, sd]| ((y - truth(t)).abs(), sd)).collect();
    assert!(rows.len() > 100 && rows.iter().all(|row| row.0.is_finite()));
    let covered = rows.iter().filter(|(error, sd)| *error <= 1.96 * sd).count();
    (rows.iter().map(|row| row.0).fold(0.0, f64::max), covered as f64 / rows.len() as f64)
}

#[test]
fn with_an_endless_memory_every_estimate_is_the_batch_fit_so_far() {
    for seed in 0..3 {
        let (folder, keys) = (Vessel::draining(seed, 15.0).folder(), "--estimate drain,area");
        let tracked = folder.json(&format!("track {WITHOUT_BASELINE} {keys} --memory inf --to 900"));
        for end in [fastrand::Rng::with_seed(seed).u32(150..900), 900] {
            let fit = folder.json(&format!("fit {WITHOUT_BASELINE} {keys} --to {end}"));
            for (name, batch) in fit["parameters"].as_object().unwrap() {
                let row = course(&tracked, name).into_iter().find(|row| row[0] == f64::from(end)).unwrap();
                assert_near(&batch["value"], row[1], 0.25 * batch["std_error_independent"].as_f64().unwrap());
            }
        }
    }
}

#[test]
fn a_change_of_load_does_not_read_as_fouling() {
    for seed in 0..3 {
        let result = folder(&healthy(seed)).json("track study.toml");
        assert!(notices(&result).is_empty(), "{}", result["warnings"]);
        let (largest, covered) = errors(&course(&result, "fouling"), |_| 0.0, |time| time > 4.0 * DAY);
        assert!(largest < 6e-6 && covered > 0.9, "seed {seed}: {largest}, {covered}");
    }
}

#[test]
fn follows_fouling_and_a_cleaning_without_bias_from_noisy_inputs() {
    let fouling = |time| if time < 11.0 * DAY { 2e-5 * after(5.0, time) } else { 1e-5 * after(10.0, time) };
    let folder = folder(&Plant { fouling: &fouling, ..Plant::healthy(3, 14.0, 120.0) });
    let result = folder.json("track study.toml --csv track.csv --report page.html");
    let counts = |time| time > 4.0 * DAY && !(11.0 * DAY..11.5 * DAY).contains(&time);
    let (largest, covered) = errors(&course(&result, "fouling"), fouling, counts);
    // The estimate stands still through a shutdown, in which 6e-6 builds up.
    assert!(largest < 1.5e-5 && covered > 0.9, "{largest}, {covered}");
    let late: Vec<_> =
        course(&result, "fouling").into_iter().filter(|row| (9.0..11.0).contains(&(row[0] / DAY))).collect();
    assert_near(&(late.iter().map(|row| row[1] / fouling(row[0])).sum::<f64>() / late.len() as f64), 1.0, 0.07);
    let friction = result["parameters"]["friction_cold"]["baseline"].as_f64().unwrap();
    assert!(errors(&course(&result, "friction_cold"), |_| friction, counts).0 < 0.01 * friction);

    let [low, high] = ["fouling_low", "fouling_high"].map(|end| column(&folder.read("track.csv"), end).pop().unwrap());
    assert!(low < 4e-5 && 4e-5 < high && high - low < 1.5e-5, "{low} to {high}");
    assert!(folder.read("page.html").contains("fouling has risen by"));
}

#[test]
fn a_given_memory_stays_as_it_is_and_its_band_holds_a_ramp() {
    let leak = |time: f64| 2e-4 * (time - 1000.0).max(0.0);
    let folder = Vessel { leak: &leak, ..Vessel::draining(4, 5.0) }.folder();
    for memory in [50.0, 200.0, 500.0] {
        let result = folder.json(&format!("track study.toml --memory {memory}"));
        let (largest, covered) = errors(&course(&result, "leak"), leak, |time| time > 1500.0);
        assert!(largest < 0.04 && covered > 0.9, "{memory}: {largest}, {covered}");
        assert_near(&result["parameters"]["leak"]["memory"], memory, 0.0);
    }
}

#[test]
fn without_a_baseline_the_memory_shortens_for_a_jump() {
    let leak = |time| if time >= 1500.0 { 0.2 } else { 0.0 };
    let folder = Vessel { leak: &leak, ..Vessel::draining(5, 5.0) }.folder();
    let result = folder.json(&format!("track {WITHOUT_BASELINE} --set drain=1,area=5 --estimate leak"));
    let counts = |time| time > 300.0 && !(1500.0..1550.0).contains(&time);
    assert!(errors(&course(&result, "leak"), leak, counts).0 < 0.02);
}

#[test]
fn says_why_there_is_no_track() {
    let folder = Vessel::draining(6, 5.0).folder();
    assert!(folder.refusal(&format!("track {WITHOUT_BASELINE}")).contains("nothing to track"));
    assert!(folder.refusal("track study.toml --baseline -20..-10").contains("holds no rows"));
    assert!(folder.refusal("track study.toml --memory 0").contains("positive length of time"));
    assert!(folder.refusal("track study.toml log.csv log.csv").contains("one record"));
    assert!(folder.refusal("track study.toml --baseline 0..10").contains("too short"));
    assert!(folder.text("track study.toml --exclude 2000..3000").contains("no row after time 1999 can be used"));
    assert!(folder.text("track study.toml --to 900").contains("end within the baseline"));
}

#[test]
fn a_thermometer_that_jumps_moves_no_track_and_one_that_drifts_widens_the_bands() {
    let jumps = |time, readings: &mut [f64; 8]| readings[4] += if time > 9.0 * DAY { 0.6 } else { 0.0 };
    let result = folder(&Plant { sensors: &jumps, ..healthy(4) }).json("track study.toml");
    assert!(result["warnings"].to_string().contains("`T_hot_out` jumped"), "{}", result["warnings"]);
    assert!(errors(&course(&result, "fouling"), |_| 0.0, |time| time > 9.3 * DAY).0 < 6e-6);

    let drifts = |time, readings: &mut [f64; 8]| readings[4] += 0.1 * after(5.0, time);
    let result = folder(&Plant { sensors: &drifts, ..healthy(4) }).json("track study.toml");
    assert!(result["warnings"].to_string().contains("the bands are wide"), "{}", result["warnings"]);
    let errors: Vec<f64> = course(&result, "fouling").iter().map(|row| row[2]).collect();
    assert!(errors[errors.len() - 1] > 3.0 * errors[errors.len() / 3]);
}

#[test]
fn a_flow_meter_that_is_far_off_moves_no_track() {
    for factor in [0.6, 0.9, 1.8] {
        let jumps = |time, readings: &mut [f64; 8]| readings[2] *= if time > 9.0 * DAY { factor } else { 1.0 };
        let result = folder(&Plant { sensors: &jumps, ..healthy(4) }).json("track study.toml");
        assert!(result["warnings"].to_string().contains("`m_hot` jumped"), "{}", result["warnings"]);
        for (name, most) in [("fouling", 8e-6), ("friction_hot", 0.03)] {
            let course = course(&result, name);
            let (largest, covered) = errors(&course, |_| course[0][1], |time| time > 9.0 * DAY);
            assert!(largest < most && covered > 0.9, "{name} at {factor}: {largest}, {covered}");
        }
    }
}

#[test]
fn codes_and_absurd_numbers_move_no_track_and_raise_no_alarm() {
    let vessel = Vessel::draining(7, 20.0);
    let spoil = |(row, line): (usize, &str)| {
        let mut cells: Vec<&str> = line.split(',').collect();
        match row {
            400..403 | 1200..1208 => cells[1] = "-9999",
            1400..1420 => cells[2] = "-9999",
            // At a step of the feed.
            1621 => cells[1] = "1e300",
            _ => {}
        }
        cells.join(",") + "\n"
    };
    let folder = vessel.folder();
    folder.write("log.csv", vessel.csv().lines().enumerate().map(spoil).collect::<String>());
    let result = folder.json("track study.toml");
    assert!(errors(&course(&result, "leak"), |_| 0.0, |time| time > 1000.0).0 < 0.02);
    faults(&folder.json("diagnose study.toml"), []);
}
