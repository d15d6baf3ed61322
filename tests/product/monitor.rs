//! `greyfit track` and `greyfit diagnose` on records whose truth is known, from plants that differ from their models.

mod diagnose;
mod events;
mod example;
mod exchanger;
mod gross;
mod heater;
mod live;
mod plants;
mod state_file;
mod track;
mod vessel;

use serde_json::{Value, json};

use self::exchanger::{DAY, Plant, STUDY};
use crate::folder::{Folder, codes};

/// A record of the simulated exchanger, and a study whose baseline is its first four days.
fn folder(plant: &Plant) -> Folder {
    let study = format!("model = \"StaticPlateExchanger\"\ndata = \"log.csv\"\nbaseline = [0, {}]\n{STUDY}", 4.0 * DAY);
    Folder::with(&[("study.toml", &study), ("log.csv", &plant.csv())])
}

fn healthy<'a>(seed: u64) -> Plant<'a> {
    Plant::healthy(seed, 14.0, 300.0)
}

/// The days since `day`.
fn after(day: f64, time: f64) -> f64 {
    (time / DAY - day).max(0.0)
}

fn numbers(list: &Value) -> Vec<f64> {
    list.as_array().unwrap().iter().map(|number| number.as_f64().unwrap_or(f64::NAN)).collect()
}

/// The codes of a result's notices. The simulated plant loses heat and its meters are off, so it never quite balances.
fn notices(result: &Value) -> Vec<&str> {
    codes(result).into_iter().filter(|&code| code != "imbalance").collect()
}

/// The faults of a diagnosis, which must be these and leave nothing unexplained.
#[track_caller]
fn faults<const N: usize>(result: &Value, names: [&str; N]) -> [Value; N] {
    let faults = result["faults"].as_array().unwrap();
    assert_eq!(faults.iter().map(|fault| fault["name"].as_str().unwrap()).collect::<Vec<_>>(), names, "{result:#}");
    assert_eq!(result["unexplained"], json!([]));
    std::array::from_fn(|k| faults[k].clone())
}

/// The time, the value and the standard error of a tracked parameter at each row.
fn course(result: &Value, name: &str) -> Vec<[f64; 3]> {
    let [values, errors] = ["value", "std_error"].map(|member| numbers(&result["parameters"][name][member]));
    numbers(&result["times"]).into_iter().zip(values).zip(errors).map(|((t, value), error)| [t, value, error]).collect()
}
