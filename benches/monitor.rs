//! `diagnose` and `track` on records of a simulated exchanger that differs from the model.
//!
//! `cargo bench --bench monitor [healthy] [faults] [long] [follow]` runs some parts, and by default all. Memory is read
//! from `/proc`, so it is known only on Linux.

#[path = "../tests/product/monitor/exchanger.rs"]
mod exchanger;

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use exchanger::{COLUMNS, DAY, Plant, STUDY};
use serde_json::Value;
use tempfile::TempDir;

const HEALTHY_RECORDS: u64 = 40;
const RECORDS_PER_FAULT: u64 = 3;
const BASELINE_DAYS: f64 = 5.0;

/// A record with its study, for the dynamic model.
struct Case(TempDir);

/// What a run printed, its seconds, and its most resident megabytes.
struct Outcome {
    result: Value,
    seconds: f64,
    megabytes: f64,
}

impl Case {
    fn new(plant: &Plant) -> Self {
        let (folder, end) = (tempfile::tempdir().unwrap(), BASELINE_DAYS * DAY);
        let study = format!("model = \"PlateExchanger\"\ndata = \"log.csv\"\nbaseline = [0, {end}]\n{STUDY}");
        fs::write(folder.path().join("study.toml"), study).unwrap();
        fs::write(folder.path().join("log.csv"), plant.csv()).unwrap();
        Self(folder)
    }

    fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_greyfit"));
        command.current_dir(self.0.path()).args(arguments.split(' '));
        command.args(["--set", "cells=5,V_hot=0.1,V_cold=0.1", "--threads", "1"]);
        command
    }

    fn run(&self, arguments: &str) -> Outcome {
        let (path, started, mut megabytes) = (self.0.path().join("result.json"), Instant::now(), f64::NAN);
        let mut child = self.command(arguments).arg("--json").stdout(File::create(&path).unwrap()).spawn().unwrap();
        while child.try_wait().unwrap().is_none() {
            megabytes = megabytes.max(most_memory(child.id()));
            std::thread::sleep(Duration::from_millis(5));
        }
        let seconds = started.elapsed().as_secs_f64();
        assert!(child.wait().unwrap().success(), "greyfit {arguments}");
        Outcome { result: serde_json::from_slice(&fs::read(path).unwrap()).unwrap(), seconds, megabytes }
    }
}

/// In megabytes, so far.
fn most_memory(process: u32) -> f64 {
    let status = fs::read_to_string(format!("/proc/{process}/status")).unwrap_or_default();
    let kilobytes =
        status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.split_whitespace().next()?.parse().ok());
    kilobytes.unwrap_or(f64::NAN) / 1024.0
}

/// The causes that a diagnosis names, and `unexplained` for each change that has none.
fn findings(result: &Value) -> Vec<&str> {
    let names = result["faults"].as_array().unwrap().iter().map(|fault| fault["name"].as_str().unwrap());
    names.chain(result["unexplained"].as_array().unwrap().iter().map(|_| "unexplained")).collect()
}

fn healthy() {
    let (mut alarms, mut largest, mut rows, mut covered) = (0, 0.0, 0, 0);
    for seed in 1000..1000 + HEALTHY_RECORDS {
        let case = Case::new(&Plant::healthy(seed, 21.0, 120.0));
        for days in [8.0, 14.0, 21.0] {
            let result = case.run(&format!("diagnose study.toml --to {}", days * DAY)).result;
            if !findings(&result).is_empty() {
                alarms += 1;
                println!("  seed {seed} after {days} days: {:?}", findings(&result));
            }
        }
        let result = case.run("track study.toml").result;
        let list = |list: &Value| list.as_array().unwrap().iter().map(|x| x.as_f64().unwrap()).collect::<Vec<_>>();
        let [values, errors] = ["value", "std_error"].map(|member| list(&result["parameters"]["fouling"][member]));
        for row in list(&result["times"]).partition_point(|&time| time <= BASELINE_DAYS * DAY)..values.len() {
            largest = values[row].abs().max(largest);
            (rows, covered) = (rows + 1, covered + u32::from(values[row].abs() <= 1.96 * errors[row]));
        }
    }
    println!("{HEALTHY_RECORDS} healthy records, each diagnosed after 8, 14 and 21 days: {alarms} false alarms");
    let share = 100.0 * f64::from(covered) / f64::from(rows);
    println!("their tracks of fouling: at most {largest:.1e} m2.K/W, and the 95% band holds 0 in {share:.1}% of rows");
}

fn faults() {
    const ONSET: f64 = 8.3 * DAY;
    println!("{:<14}{:>7}{:>7}{:>18}{:>16}", "fault", "named", "wrong", "worst delay (h)", "worst size (%)");
    for cause in ["fouling", "friction_cold"].into_iter().chain(COLUMNS[..6].iter().copied()) {
        let (mut named, mut wrong, mut delay, mut error) = (0, 0, 0.0, 0.0);
        let size = |own: &str, size: f64, time: f64| if own == cause && time >= ONSET { size } else { 0.0 };
        let fouling = |time: f64| size("fouling", 5e-6 * (time - ONSET) / DAY, time);
        let blockage = |time| 1.0 + size("friction_cold", 0.07, time);
        let sensors = |time, readings: &mut [f64; 8]| {
            for (reading, name) in readings.iter_mut().zip(COLUMNS) {
                *reading += size(name, if name.starts_with('T') { 0.6 } else { -0.03 * *reading }, time);
            }
        };
        let (member, truth) = match cause {
            "fouling" => ("size", fouling(14.0 * DAY)),
            "friction_cold" => ("relative_size", 0.07),
            "m_hot" | "m_cold" => ("relative_size", -0.03),
            _ => ("size", 0.6),
        };
        for seed in 2000..2000 + RECORDS_PER_FAULT {
            let healthy = Plant::healthy(seed, 14.0, 120.0);
            let plant = Plant { fouling: &fouling, blockage: &blockage, sensors: &sensors, ..healthy };
            let result = Case::new(&plant).run("diagnose study.toml").result;
            for fault in result["faults"].as_array().unwrap() {
                if fault["name"] != cause {
                    wrong += 1;
                    continue;
                }
                named += 1;
                delay = ((fault["detected"].as_f64().unwrap() - ONSET) / 3600.0).max(delay);
                error = (100.0 * (fault[member].as_f64().unwrap() / truth - 1.0).abs()).max(error);
            }
        }
        println!("{cause:<14}{named:>5}/{RECORDS_PER_FAULT}{wrong:>7}{delay:>18.1}{error:>16.0}");
    }
}

/// From day 10 on, and cleaned every 100 days.
fn fouling(time: f64) -> f64 {
    2e-6 * ((time / DAY - 10.0).max(0.0) % 100.0)
}

fn long() {
    for (what, days, step) in [("a month at 2 minutes", 30.0, 120.0), ("a year at 1 minute", 365.0, 60.0)] {
        let case = Case::new(&Plant { fouling: &fouling, ..Plant::healthy(1, days, step) });
        let Outcome { result, seconds, megabytes } = case.run("diagnose study.toml");
        let cleanings = result["faults"][0]["cleanings"].as_array().map_or(0, Vec::len);
        println!("diagnose, {what}: {seconds:.1} s, {megabytes:.0} MB; {:?}, {cleanings} cleanings", findings(&result));
        let Outcome { seconds, megabytes, .. } = case.run("track study.toml");
        println!("track, {what}: {seconds:.1} s, {megabytes:.0} MB");
    }
}

fn follow() {
    let case = Case::new(&Plant { fouling: &fouling, ..Plant::healthy(2, 700.0, 60.0) });
    let (mut command, started) = (case.command("track study.toml --follow --state plant.state"), Instant::now());
    command.stdin(File::open(case.0.path().join("log.csv")).unwrap()).stdout(Stdio::piped());
    let mut child = command.spawn().unwrap();
    for (line, row) in BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap).zip(1..) {
        if [20_000, 100_000, 1_000_000].contains(&row) {
            let (update, seconds): (Value, _) = (serde_json::from_str(&line).unwrap(), started.elapsed().as_secs_f64());
            let got = update["parameters"]["fouling"]["value"].as_f64().unwrap();
            let (truth, megabytes) = (fouling(update["time"].as_f64().unwrap()), most_memory(child.id()));
            println!(
                "--follow, {row} rows: {seconds:.1} s, {megabytes:.1} MB; fouling {got:.2e} for a true {truth:.2e}"
            );
        }
    }
    assert!(child.wait().unwrap().success());
    println!("its state file: {} kB", case.0.path().join("plant.state").metadata().unwrap().len() / 1000);
}

fn main() {
    let chosen: Vec<String> = std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    let parts: [(&str, fn()); 4] = [("healthy", healthy), ("faults", faults), ("long", long), ("follow", follow)];
    for (name, part) in parts {
        if chosen.is_empty() || chosen.iter().any(|own| own == name) {
            part();
        }
    }
}
