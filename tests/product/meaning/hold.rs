//! What the inputs do between rows.

use std::f64::consts::TAU;

use serde_json::Value;

use super::LAG;
use super::using::using;
use crate::folder::{Folder, assert_near, codes, column};

/// The exact response of the lag to an input that steps every `every` rows, and that is held or ramps between rows.
pub fn stepped(tau: f64, every: u32, ramps: bool) -> Folder {
    let input = |row: u32| 1.0 + f64::from(row / every).powi(2).sin();
    let (mut y, mut data) = (0.0, String::from("time,u,y\n"));
    for row in 0..200 {
        data += &format!("{row},{},{}\n", input(row), y + 0.01 * f64::from(row * row).sin());
        let slope = if ramps { input(row + 1) - input(row) } else { 0.0 };
        let lagging = input(row) - slope * tau;
        y = lagging + slope + (y - lagging) * (-1.0 / tau).exp();
    }
    Folder::with(&[("m.mo", LAG), ("d.csv", &data)])
}

#[test]
fn a_stepped_input_gets_the_hold_that_fits() {
    // With the short lag, the rows at the steps look like outliers under the wrong hold.
    for (tau, every, ramps) in [(3.0, 10, false), (0.7, 20, false), (3.0, 10, true)] {
        let fit = stepped(tau, every, ramps).json("fit m.mo d.csv --estimate tau");
        assert_near(&fit["parameters"]["tau"]["value"], tau, 0.02);
        assert_eq!(
            (&fit["hold"], &fit["measurements"]),
            (&if ramps { "linear" } else { "previous" }.into(), &200.into())
        );
        assert_eq!(fit["notices"][0]["code"] == "hold-previous", !ramps);
    }
    let folder = stepped(3.0, 10, false);
    assert_eq!(folder.json("fit m.mo d.csv --estimate tau --hold linear")["hold"], "linear");
    let fit = folder.json("fit m.mo d.csv --estimate tau --validate d.csv");
    assert_near(&fit["validation"]["rmse"]["y"], 0.007, 0.001);
    folder.write("fit.json", fit.to_string());
    assert_near(&using(&folder, "m.mo d.csv", "y")[11], column(&folder.read("d.csv"), "y")[11], 0.02);
}

/// The exact response of the lag, with `tau` = 3 and a gain of 2, to sines of these periods.
fn curved(periods: &[f64]) -> Folder {
    let row = |row: u32| {
        let (time, mut u, mut y) = (f64::from(row), 0.0, 0.002 * f64::from(row * row).sin());
        for omega in periods.iter().map(|period| TAU / period) {
            let ((sin, cos), lag) = ((omega * time).sin_cos(), 3.0 * omega);
            u += sin;
            y += 2.0 * (sin - lag * (cos - (-time / 3.0).exp())) / (1.0 + lag * lag);
        }
        format!("{row},{u},{y}\n")
    };
    let model = LAG.replace("= 1;", "= 1, gain = 1;").replace("u - y", "gain*u - y");
    Folder::with(&[("m.mo", &model), ("d.csv", &format!("time,u,y\n{}", (0..400).map(row).collect::<String>()))])
}

#[test]
fn intervals_allow_for_an_input_that_curves_between_its_readings() {
    let holds = |fit: &Value, name: &str, truth: f64| {
        let [low, high] = [0, 1].map(|end| fit["parameters"][name]["interval"][end].as_f64().unwrap());
        (low..=high).contains(&truth)
    };
    for periods in [&[24.0][..], &[8.0], &[7.3, 11.9, 31.0], &[4.1, 9.7, 27.0]] {
        let folder = curved(periods);
        let fit = folder.json("fit m.mo d.csv --estimate gain,tau");
        assert!(holds(&fit, "gain", 2.0) && holds(&fit, "tau", 3.0), "{periods:?}");
        assert!(codes(&fit).contains(&"curved-inputs"), "{periods:?}");
        // A stated hold is taken at its word.
        let straight = folder.json("fit m.mo d.csv --estimate gain,tau --hold linear");
        assert!(!holds(&straight, "gain", 2.0), "{periods:?}");
        assert!(!codes(&straight).contains(&"curved-inputs"));
    }
    // The chords lack (2π/24)²/12 of the wave, which the gain makes up for.
    let fit = curved(&[24.0]).json("fit m.mo d.csv --estimate gain,tau");
    let gain = |key: &str| fit["parameters"]["gain"][key].as_f64().unwrap();
    assert_near(&gain("value"), 2.0 * (1.0 + (TAU / 24.0).powi(2) / 12.0), 1e-3);
    assert!(gain("std_error") < gain("value") - 2.0);
    assert!(!codes(&curved(&[400.0]).json("fit m.mo d.csv --estimate gain,tau")).contains(&"curved-inputs"));
}

/// Half a row of dead time is the same as the other hold.
#[test]
fn intervals_cover_both_holds_where_the_data_cannot_tell_them_apart() {
    let model = "model M parameter Real tau = 3, dead = 1; input Real u; output Real y(start = 0, fixed = true);
        equation tau*der(y) = delay(u, dead, 9) - y; end M;";
    let row = |row: u32| {
        let rise = |step: u32| 1.0 - (-(f64::from(row) - f64::from(30 * step) - 2.3).max(0.0) / 8.0).exp();
        let y: f64 = (1..10).map(|step| if step % 2 == 1 { rise(step) } else { -rise(step) }).sum();
        format!("{row},{},{}\n", row / 30 % 2, y + 0.02 * f64::from(row * row).sin())
    };
    let folder =
        Folder::with(&[("m.mo", model), ("d.csv", &format!("time,u,y\n{}", (0..300).map(row).collect::<String>()))]);
    let interval = |fit: &Value| [0, 1].map(|end| fit["parameters"]["dead"]["interval"][end].as_f64().unwrap());
    let fit = folder.json("fit m.mo d.csv --estimate tau,dead");
    let [low, high] = interval(&fit);
    assert!((1.6..2.3).contains(&low) && (2.8..3.0).contains(&high), "{low} to {high}");
    assert!(codes(&fit).contains(&"hold-unknown"));
    let [low, high] = interval(&folder.json("fit m.mo d.csv --estimate tau,dead --hold previous"));
    assert!((2.1..2.3).contains(&low) && (2.3..2.5).contains(&high), "{low} to {high}");
}

/// A hold bends the same way at both ends, as the top of a wave does.
#[test]
fn a_programme_of_ramps_and_holds_that_is_given_at_its_corners_has_no_curves() {
    for (cycles, rows) in [(1, 40), (2, 80), (10, 380)] {
        let folder = curved(&[]);
        let corner = |row: u32| [(0, "0"), (1, "1"), (19, "1"), (20, "0")].into_iter().find(|own| own.0 == row % 40);
        let u = |row: u32| corner(row).filter(|_| row < 40 * cycles).map_or("", |own| own.1);
        folder.write(
            "u.csv",
            format!("time,u\n{}", (0..=rows).map(|row| format!("{row},{}\n", u(row))).collect::<String>()),
        );
        let y = column(&folder.text("simulate m.mo u.csv --set tau=3,gain=2"), "y");
        let row = |row: u32| format!("{row},{},{}\n", u(row), y[row as usize] + 0.002 * f64::from(row * row).sin());
        folder.write("d.csv", format!("time,u,y\n{}", (0..=rows).map(row).collect::<String>()));
        let fit = folder.json("fit m.mo d.csv --estimate gain,tau");
        assert!(!codes(&fit).contains(&"curved-inputs"), "{cycles}");
        assert!(fit["parameters"]["gain"]["std_error"].as_f64().unwrap() < 0.005, "{cycles}");
    }
}

#[test]
fn monitoring_calibrates_with_the_hold_that_fits_and_keeps_it() {
    let folder = stepped(3.0, 10, false);
    let diagnosis = folder.json("diagnose m.mo d.csv --estimate tau --track tau --baseline 0..120");
    assert_eq!(diagnosis["faults"], serde_json::json!([]));
    assert_near(&diagnosis["calibration"]["tau"]["value"], 3.0, 0.03);
    folder.write("first.csv", folder.read("d.csv").lines().take(150).collect::<Vec<_>>().join("\n") + "\n");
    for (number, options) in ["--baseline 0..120", "--memory inf", ""].into_iter().enumerate() {
        let track = |data| folder.json(&format!("track m.mo {data} --estimate tau --state {number}.state {options}"));
        track("first.csv");
        let resumed = track("d.csv");
        assert_near(resumed["parameters"]["tau"]["value"].as_array().unwrap().last().unwrap(), 3.0, 0.06);
    }
}
