//! The exchanger as a data sheet gives it: geometry, glycol, volume flows, and the balance of its two sides.

use std::f64::consts::TAU;

use crate::folder::{Folder, assert_near, codes, column};

const PACK: &str = "--set plates=41,plate_width=0.25,plate_length=0.8,gap=0.0022,chevron_angle=45,enlargement=1.2";
const PROPYLENE: &str = "--set fluid_hot=propylene_glycol,fraction_hot=0.3";
const INPUTS: &str = "T_hot_in,T_cold_in,m_hot,m_cold";

fn rows(text: &str) -> Folder {
    Folder::with(&[("data.csv", &format!("{INPUTS}\n{text}\n"))])
}

/// Martin's friction factor, as he published it.
fn martin(re: f64, degrees: f64) -> f64 {
    let angle = degrees.to_radians();
    let (along, across) = match re < 2000.0 {
        true => (16.0 / re, 149.0 / re + 0.9625),
        false => ((1.56 * re.ln() - 3.0).powi(-2), 9.75 * re.powf(-0.289)),
    };
    let furrows = angle.cos() / (0.045 * angle.tan() + 0.09 * angle.sin() + along / angle.cos()).sqrt();
    4.0 / (furrows + (1.0 - angle.cos()) / (3.8 * across).sqrt()).powi(2)
}

#[test]
fn a_pack_follows_martins_correlations_in_both_regimes_and_with_passes() {
    let [rho, cp, mu, lambda] =
        [seuif97::OD, seuif97::OCP, seuif97::ODV, seuif97::OTC].map(|id| seuif97::pt(1.0, 50.0, id));
    let (diameter, area) = (2.0 * 0.0022 / 1.2, 39.0 * 0.25 * 0.8 * 1.2);
    for (m, passes, degrees) in [(0.5, 1.0, 45.0), (2.0, 1.0, 30.0), (9.0, 1.0, 60.0), (4.0, 2.0, 45.0)] {
        let flux: f64 = m * passes / 20.0 / (0.0022 * 0.25);
        let (re, prandtl) = (flux * diameter / mu, mu * 1e3 * cp / lambda);
        let xi = martin(re, degrees);
        let nusselt = 0.122 * prandtl.cbrt() * (xi * re * re * (2.0 * f64::to_radians(degrees)).sin()).powf(0.374);
        let resistance = (2.0 * diameter / (nusselt * lambda) + 4e-5) / area + 1.0 / (m * 1e3 * cp);
        let settings = format!("{PACK} --set passes={passes},chevron_angle={degrees}");
        let result =
            rows(&format!("323.2,323.1,{m},{m}")).text(&format!("simulate StaticPlateExchanger data.csv {settings}"));
        assert_near(&(column(&result, "duty")[0] * resistance / 0.1), 1.0, 5e-4);
        assert_near(
            &(column(&result, "dp_cold")[0] / (passes * xi * 0.8 / diameter * flux * flux / (2.0 * rho))),
            1.0,
            5e-4,
        );
    }
}

#[test]
fn the_loss_is_smooth_through_the_change_of_regime_and_linear_at_standstill() {
    let flows: Vec<f64> = (0..400).map(|k| 1e-5 * 1.036_f64.powi(k)).collect();
    let lines: Vec<String> = flows.iter().map(|m| format!("323,323,{m},1")).collect();
    let result =
        rows(&lines.join("\n")).text(&format!("simulate StaticPlateExchanger data.csv {PACK} --set chevron_angle=25"));
    let slopes: Vec<f64> =
        column(&result, "dp_hot").windows(2).map(|dp| (dp[1] / dp[0]).ln() / 1.036_f64.ln()).collect();
    assert_near(&slopes[0], 1.0, 1e-3);
    // Martin's own jump would be a slope of 7 here.
    assert!(slopes.iter().all(|slope| (0.99..2.7).contains(slope)), "{slopes:?}");
}

#[test]
fn the_dynamic_model_of_a_brine_settles_at_the_static_one_after_a_standstill() {
    let line = |row: u32| format!("{},340,285,{}\n", 20 * row, if row < 3 { "0,0" } else { "3,2.5" });
    let folder = Folder::with(&[("data.csv", &format!("time,{INPUTS}\n{}", (0..15).map(line).collect::<String>()))]);
    let [dynamic, lumped] = ["PlateExchanger", "StaticPlateExchanger"]
        .map(|model| folder.text(&format!("simulate {model} data.csv {PACK} {PROPYLENE}")));
    // Heat is still conducted while nothing flows, so the two sides draw together.
    let [hot, cold] = ["T_hot_out", "T_cold_out"].map(|name| column(&dynamic, name));
    assert!(285.0 < cold[0] && cold[0] < cold[2] && cold[2] < hot[2] && hot[2] < hot[0] && hot[0] < 340.0);
    // One mean state stands for a viscosity that changes by a factor of 2.5 along the plate.
    assert_near(&column(&dynamic, "T_hot_out")[14], column(&lumped, "T_hot_out")[14], 0.3);
}

#[test]
fn without_a_steady_start_each_side_is_full_of_what_comes_in() {
    let folder = Folder::with(&[("data.csv", &format!("time,{INPUTS}\n0,340,290,3,3\n200,340,290,3,3\n"))]);
    let [cold, steady] = [false, true].map(|steady| {
        column(
            &folder.text(&format!("simulate PlateExchanger data.csv {PACK} --set steady_state={steady}")),
            "T_hot_out",
        )
    });
    assert_near(&cold[0], 340.0, 0.01);
    assert_near(&cold[1], steady[1], 1e-3);
}

#[test]
fn the_total_area_stands_for_the_plates_and_the_exponent_turns_the_film_law() {
    let folder = rows("323.2,323.1,2,2\n323.2,323.1,20,20");
    let duty = |settings: &str| {
        column(&folder.text(&format!("simulate StaticPlateExchanger data.csv --set plates=21,{settings}")), "duty")
    };
    assert_near(&duty("area=9.5")[0], duty("plate_area=0.5")[0], 1e-9);
    // So small an area that the duty is in proportion to the film.
    let duty = duty("area=1e-4,wall_thickness=0,flow_exponent=0.64");
    assert_near(&(duty[1] / duty[0]).log10(), 0.64, 1e-4);
}

#[test]
fn the_engineers_variables_follow_their_definitions() {
    let model = "model Shown extends StaticPlateExchanger(film_correlation = false, fouling = 2.6e-4, plates = 31);
        output Real u = U, e = effectiveness, a = approach, c = cleanliness, given = heat_hot, taken = heat_cold; end Shown;";
    let folder = rows("330,300,8,20");
    folder.write("shown.mo", model);
    let result = folder.text("simulate shown.mo data.csv");
    let [u, e, a, c, hot, cold, duty, out] =
        ["u", "e", "a", "c", "given", "taken", "duty", "T_hot_out"].map(|name| column(&result, name)[0]);
    for (got, expected) in
        [(u, 1.0 / 8e-4), (c, 5.4 / 8.0), (e, (330.0 - out) / 30.0), (a, out - 300.0), (hot, duty), (cold, duty)]
    {
        assert_near(&(got / expected), 1.0, 5e-4);
    }
}

/// A record of a fouled pack with 30% propylene glycol, with noise on its outlets. `flow` gives what the hot side's
/// meter shows, from the row, the mass flow and the inlet's temperature.
fn plant(count: u32, header: &str, flow: impl Fn(u32, f64, f64) -> f64) -> Folder {
    let inputs: Vec<[f64; 4]> = (0..count)
        .map(|row| [7.0, 11.0, 17.0, 23.0].map(|period| (TAU * f64::from(row) / period).sin()))
        .map(|[a, b, c, d]| [343.15 + 10.0 * a, 300.0 + 4.0 * b, 3.0 + c, 3.0 + d])
        .collect();
    let folder = rows(&inputs.iter().map(|[a, b, c, d]| format!("{a},{b},{c},{d}")).collect::<Vec<_>>().join("\n"));
    let truth = folder.text(&format!("simulate StaticPlateExchanger data.csv {PACK} {PROPYLENE} --set fouling=1e-4"));
    let [hot, cold] = ["T_hot_out", "T_cold_out"].map(|name| column(&truth, name));
    let mut random = fastrand::Rng::with_seed(5);
    let line = |(row, [a, b, m, d]): (u32, &[f64; 4])| {
        let [hot, cold] = [&hot, &cold].map(|outlet| outlet[row as usize] + 0.1 * (random.f64() - 0.5));
        format!("{},{a},{b},{},{d},{hot},{cold}\n", 600 * row, flow(row, *m, *a))
    };
    let lines: String = (0..).zip(&inputs).map(line).collect();
    folder.write("data.csv", format!("time,T_hot_in,T_cold_in,{header},m_cold,T_hot_out,T_cold_out\n{lines}"));
    folder
}

/// In m³/h, by a parabola through Melinder's densities at 60, 70 and 80 °C.
fn volume(_: u32, mass: f64, kelvin: f64) -> f64 {
    let x = (kelvin - 343.15) / 10.0;
    3600.0 * mass / (994.494 - 6.776 * x - 0.12 * x * x)
}

#[test]
fn a_volume_flow_takes_the_fluids_own_density_even_while_its_glycol_is_estimated() {
    let folder = plant(60, "m_hot [m3/h]", volume);
    let fit = format!("fit StaticPlateExchanger data.csv {PACK} {PROPYLENE}");
    let known = folder.json(&format!("{fit} --estimate fouling --csv fit.csv"));
    assert_near(&known["parameters"]["fouling"]["value"], 1e-4, 5e-7);
    assert_eq!(codes(&known), [""; 0]);
    assert_near(&column(&folder.read("fit.csv"), "m_hot [m3/s]")[0], 3.0 / 994.494, 1e-9);
    let both = folder.json(&format!("{fit} --estimate fouling,fraction_hot --set fraction_hot=0.5"));
    assert_near(&both["parameters"]["fraction_hot"]["value"], 0.3, 0.005);
    let tracked = folder.json(&format!("{} --estimate fouling --memory inf", fit.replacen("fit", "track", 1)));
    assert_near(tracked["parameters"]["fouling"]["value"].as_array().unwrap().last().unwrap(), 1e-4, 1e-6);
}

#[test]
fn one_flow_meter_is_enough_and_a_heat_meter_stands_in_for_it() {
    let folder = plant(24, "true_flow", |_, mass, _| mass);
    let fit = format!("fit StaticPlateExchanger data.csv {PACK} {PROPYLENE} --estimate fouling");
    let result = folder.json(&format!("{fit} --unmeasured m_hot --csv fit.csv"));
    assert_near(&result["parameters"]["fouling"]["value"], 1e-4, 2e-6);
    let data = folder.read("data.csv");
    let flows = column(&folder.read("fit.csv"), "m_hot_fitted").into_iter().zip(column(&data, "true_flow"));
    flows.for_each(|(found, truth)| assert_near(&(found / truth), 1.0, 0.01));

    let [m, inlet, outlet] = ["m_cold", "T_cold_in", "T_cold_out"].map(|name| column(&data, name));
    let enthalpy = |kelvin: f64| seuif97::pt(1.0, kelvin - 273.15, seuif97::OH);
    let meter = (0..m.len()).map(|row| (m[row] * (enthalpy(outlet[row]) - enthalpy(inlet[row]))).to_string());
    let lines = data.lines().zip(["heat_cold [kW]".into()].into_iter().chain(meter));
    let metered: String =
        lines.map(|(line, heat)| format!("{},{heat}\n", line.replace("m_cold", "other_flow"))).collect();
    folder.write("data.csv", metered);
    let result = folder.json(&format!("{fit} --unmeasured m_hot,m_cold"));
    assert_near(&result["parameters"]["fouling"]["value"], 1e-4, 2e-6);
}

#[test]
fn an_unmeasured_or_set_flow_has_no_use_for_its_column_of_volumes() {
    let fit = format!("fit StaticPlateExchanger data.csv {PACK} {PROPYLENE} --estimate fouling");
    let (without, doubted) = (plant(24, "other", |_, mass, _| mass), plant(24, "m_hot [m3/h]", |_, _, _| 1.0));
    for flag in ["--unmeasured m_hot", "--set m_hot=3"] {
        let [without, doubted] = [&without, &doubted].map(|folder| folder.json(&format!("{fit} {flag}")));
        assert_eq!(without["parameters"], doubted["parameters"]);
    }
}

#[test]
fn a_heat_meter_is_held_against_the_other_side() {
    let folder = plant(24, "true_flow", |_, mass, _| mass);
    let data = folder.read("data.csv");
    let [m, inlet, outlet] = ["m_cold", "T_cold_in", "T_cold_out"].map(|name| column(&data, name));
    let enthalpy = |kelvin: f64| seuif97::pt(1.0, kelvin - 273.15, seuif97::OH);
    for gain in [1.0, 1.25] {
        let meter = (0..m.len()).map(|row| gain * m[row] * (enthalpy(outlet[row]) - enthalpy(inlet[row])));
        let lines = data.lines().zip(["heat_hot [kW]".into()].into_iter().chain(meter.map(|heat| heat.to_string())));
        folder.write("data.csv", lines.map(|(line, heat)| format!("{line},{heat}\n")).collect::<String>());
        let result = folder.json(&format!(
            "fit StaticPlateExchanger data.csv {PACK} {PROPYLENE} --estimate fouling --unmeasured m_hot"
        ));
        assert_eq!(result["warnings"].to_string().contains("20.0% less"), gain > 1.0, "{}", result["warnings"]);
        assert_eq!(codes(&result).contains(&"imbalance"), gain > 1.0);
    }
}

#[test]
fn a_trickle_through_a_static_pack_leaves_as_cold_as_the_other_inlet() {
    let result =
        rows("340,290,1e-6,1\n340,290,0.0009,1").text(&format!("simulate StaticPlateExchanger data.csv {PACK}"));
    column(&result, "T_hot_out").iter().for_each(|outlet| assert_near(outlet, 290.0, 0.01));
}

#[test]
fn a_coefficient_that_a_correlation_overrules_is_said_to_be_unused() {
    for (set, switch) in [("K_cold=4000", "film_correlation"), ("Lambda_hot=1e4", "friction_correlation")] {
        let simulate = format!("simulate StaticPlateExchanger data.csv --set {set}");
        assert!(rows("340,290,90,90").json(&simulate)["warnings"].to_string().contains(switch));
        assert!(codes(&rows("340,290,90,90").json(&format!("{simulate},{switch}=false"))).is_empty());
    }
}

#[test]
fn a_stop_of_the_side_that_has_no_meter_is_left_out() {
    let folder = plant(60, "true_flow", |_, mass, _| mass);
    let stop = |(row, line): (usize, &str)| {
        let mut cells = Vec::from_iter(line.split(','));
        if (21..=35).contains(&row) {
            // The cold water passes unwarmed, and the hot outlet cools in its pipe.
            (cells[5], cells[6]) = ("298", cells[2]);
        }
        cells.join(",") + "\n"
    };
    folder.write("data.csv", folder.read("data.csv").lines().enumerate().map(stop).collect::<String>());
    let result = folder
        .json(&format!("fit StaticPlateExchanger data.csv {PACK} {PROPYLENE} --estimate fouling --unmeasured m_hot"));
    assert_near(&result["parameters"]["fouling"]["value"], 1e-4, 2e-6);
    assert_near(&result["parameters"]["fouling"]["std_error"], 0.0, 1e-6);
}

#[test]
fn sides_that_disagree_are_told_by_how_much() {
    let fit = format!("fit StaticPlateExchanger data.csv {PACK} {PROPYLENE} --estimate fouling");
    let result = plant(60, "m_hot", |_, mass, _| mass / 1.04).json(&fit);
    assert_eq!(codes(&result)[0], "imbalance");
    let words = result["warnings"][0].as_str().unwrap();
    assert!(words.contains("4.0% more") && words.contains("flow meters"), "{words}");
    // A meter that is only noisy is no disagreement.
    let noisy = plant(60, "m_hot", |row, mass, _| mass * (1.0 + 0.2 * f64::from(row * row % 7) / 2.0 - 0.2));
    assert!(!codes(&noisy.json(&fit)).contains(&"imbalance"));
    // One that goes wrong on the way must not pass for noise.
    let later = plant(600, "m_hot", |row, mass, _| if row < 400 { mass } else { 0.7 * mass });
    assert!(codes(&later.json(&fit)).contains(&"imbalance"));
    // One row is judged by the noise that is stated.
    let sheet = plant(1, "m_hot", |_, mass, _| mass / 1.04);
    assert!(codes(&sheet.json(&format!("{fit} --noise 0.05"))).contains(&"imbalance"));
    assert!(!codes(&sheet.json(&format!("{fit} --noise 2"))).contains(&"imbalance"));
}

#[test]
fn a_diagnosis_checks_the_balance_in_the_baseline_and_after_it() {
    let diagnose =
        format!("diagnose StaticPlateExchanger data.csv {PACK} {PROPYLENE} --estimate fouling --baseline 0..180000");
    for (onset, part) in [(0, "in the calibration"), (301, "after the baseline")] {
        let folder = plant(600, "m_hot", |row, mass, _| if row >= onset { 1.1 * mass } else { mass });
        let warnings = folder.json(&diagnose)["warnings"].to_string();
        assert!(
            warnings.contains(&format!("{part}, the readings do not balance")) && warnings.contains("9.1% less"),
            "{warnings}"
        );
    }
}

/// Moves the readings of the column at this place to rows of their own, so many seconds later.
fn stamp_later(folder: &Folder, place: usize, seconds: u32) {
    let data = folder.read("data.csv");
    let split = |line: &str| {
        let (mut early, mut late) = (Vec::from_iter(line.split(',')), vec![""; 7]);
        std::mem::swap(&mut early[place], &mut late[place]);
        format!("{}\n{}{}\n", early.join(","), early[0].parse::<u32>().unwrap() + seconds, late.join(","))
    };
    let (header, rows) = data.split_once('\n').unwrap();
    folder.write("data.csv", format!("{header}\n{}", rows.lines().map(split).collect::<String>()));
}

#[test]
fn tags_that_are_stamped_seconds_apart_are_one_operating_point() {
    let study = format!("StaticPlateExchanger data.csv {PACK} {PROPYLENE} --estimate fouling");
    let tracked = format!("track {study} --baseline 0..59999");
    let folder = plant(300, "m_hot", |_, mass, _| mass);
    let aligned = folder.json(&tracked);
    stamp_later(&folder, 3, 2);
    let apart = folder.json(&tracked);
    let last = |result: &serde_json::Value, part| result["parameters"]["fouling"][part].as_array()?.last()?.as_f64();
    assert_near(&last(&apart, "value").unwrap(), 1e-4, 1e-6);
    assert_near(&(last(&apart, "std_error").unwrap() / last(&aligned, "std_error").unwrap()), 1.0, 0.3);

    let one_meter = plant(24, "true_flow", |_, mass, _| mass);
    stamp_later(&one_meter, 6, 2);
    assert_near(
        &one_meter.json(&format!("fit {study} --unmeasured m_hot"))["parameters"]["fouling"]["value"],
        1e-4,
        2e-6,
    );

    for model in ["StaticPlateExchanger", "PlateExchanger"] {
        let unbalanced = plant(60, "m_hot", |_, mass, _| mass / 1.04);
        stamp_later(&unbalanced, 6, 2);
        let result = unbalanced.json(&format!("fit {}", study.replace("StaticPlateExchanger", model)));
        assert!(result["warnings"].to_string().contains("4.0% more"), "{}", result["warnings"]);
    }
}

#[test]
fn tags_that_never_meet_in_a_row_do_not_pass_for_a_healthy_plant() {
    let study = format!("StaticPlateExchanger data.csv {PACK} {PROPYLENE} --estimate fouling --baseline 0..60000");
    let folder = plant(300, "m_hot", |_, mass, _| mass);
    stamp_later(&folder, 6, 300);
    let run = folder.run(&format!("diagnose {study} --unmeasured m_hot"));
    assert!(run.code == 2 && run.stderr.contains("a row needs 2 readings"), "{run:?}");
    assert!(!codes(&folder.json(&format!("track {study}"))).contains(&"stale-track"));
    let folder = plant(300, "m_hot", |_, mass, _| mass);
    stamp_later(&folder, 3, 300);
    assert!(!codes(&folder.json(&format!("track {study}"))).contains(&"stale-track"));
    assert!(!codes(&folder.json(&format!("diagnose {study}"))).contains(&"sensor-silent"));
    let folder = plant(300, "m_hot", |row, mass, _| if row <= 100 { mass } else { f64::NAN });
    assert!(codes(&folder.json(&format!("track {study}"))).contains(&"stale-track"));
}

#[test]
fn any_model_can_declare_a_balance() {
    let model = "model Splitter parameter Real share = 0.5; input Real feed; output Real a = share*feed, b = feed - a;
        Real fed = feed, left = a + b; equation Measured.balance(fed, left, \"look for a leak\"); end Splitter;";
    let lines: String = (1..=20)
        .map(|feed| {
            format!("{feed},{},{}\n", 0.3 * f64::from(feed), 0.6 * f64::from(feed) + 0.01 * f64::from(feed % 2))
        })
        .collect();
    let folder = Folder::with(&[("m.mo", model), ("data.csv", &format!("feed,a,b\n{lines}"))]);
    let warnings = folder.json("fit m.mo data.csv --estimate share")["warnings"].to_string();
    assert!(
        warnings.contains("`fed` averages 10.5") && warnings.contains("10.0% less") && warnings.contains("leak"),
        "{warnings}"
    );
    // Flows that run both ways, and cancel, show the same leak.
    let reversed = lines.lines().map(|line| format!("-{}\n", line.replace(',', ",-")));
    folder.write("data.csv", format!("feed,a,b\n{lines}{}", reversed.collect::<String>()));
    assert!(folder.json("fit m.mo data.csv --estimate share")["warnings"].to_string().contains("10.0% less"));
}

#[test]
fn a_bad_sheet_is_refused_with_the_value_and_the_range() {
    let cases: [(&str, &str, &[&str]); 10] = [
        ("330", "fluid_hot=3,fraction_hot=30", &["fraction_hot", "30", "0.6", "0.3"]),
        ("330", "fluid_hot=3", &["fraction_hot", "0.6"]),
        ("330", "fraction_cold=0.3", &["fraction_cold", "0.3", "water"]),
        ("255", "fluid_hot=3,fraction_hot=0.3", &["freeze", "255", "260.3"]),
        ("380", "fluid_hot=2,fraction_hot=0.3", &["100 degC", "380"]),
        ("330", "plate_width=0.3,plate_length=0.9,chevron_angle=60", &["incomplete", "`gap` is 0", "0.03"]),
        ("330", "plate_width=0.3,plate_length=0.9,gap=0.002", &["incomplete", "chevron_angle", "10 to 80"]),
        ("330", "gap=2.4", &["gap", "2.4", "0.0024"]),
        ("330", "wall_thickness=0.5", &["wall_thickness", "0.02", "0.0005"]),
        ("330", "area=20,plate_area=0.5", &["not both"]),
    ];
    for (hot, settings, words) in cases {
        let run =
            rows(&format!("{hot},290,3,3")).run(&format!("simulate StaticPlateExchanger data.csv --set {settings}"));
        assert!(run.code == 2 && words.iter().all(|word| run.stderr.contains(word)), "{settings}: {run:?}");
    }
}
