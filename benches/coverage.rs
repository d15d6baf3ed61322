//! How often the 95% intervals hold the truth: whole fits of simulated records, under several kinds of noise.
//!
//! `cargo bench --bench coverage [-- RECORDS]` prints the table of `docs/uncertainty.md`.

use std::f64::consts::TAU;

use fastrand::Rng;
use greyfit::{Progress, Study, Table, Values};
use rayon::prelude::*;

/// The noise's standard deviation, as a share of its output's.
const NOISE: f64 = 0.03;

/// A model on the time span 0 to 1, whose parameters' values are the truth.
struct Plant {
    text: &'static str,
    parameters: [(&'static str, f64); 3],
}

/// In each, `y` is the first output and `z` the second.
const PLANTS: [Plant; 3] = [
    Plant {
        text: "model Step
          parameter Real level = 1, rate = 5, offset = 0.5;
          Real x(start = 0, fixed = true); output Real y = x + offset, z = der(x);
        equation der(x) = rate*(level - x); end Step;",
        parameters: [("level", 1.0), ("rate", 5.0), ("offset", 0.5)],
    },
    Plant {
        text: "model Driven
          parameter Real gain = 2, rate = 25, offset = 0.5;
          Real x(start = 0, fixed = true); output Real y = x + offset, z(start = 0, fixed = true);
        equation der(x) = rate*(gain*(sin(31*time) + sin(13*time)) - x); der(z) = rate*(x - z); end Driven;",
        parameters: [("gain", 2.0), ("rate", 25.0), ("offset", 0.5)],
    },
    Plant {
        text: "model Spring
          parameter Real stiffness = 400, damping = 2, force = 300;
          output Real y(start = 0, fixed = true), z(start = 0, fixed = true);
        equation der(y) = z; der(z) = force - stiffness*y - damping*z; end Spring;",
        parameters: [("stiffness", 400.0), ("damping", 2.0), ("force", 300.0)],
    },
];

/// A name, the rows of a record, the outputs that are measured, and the records of one fit.
const LAYOUTS: [(&str, usize, usize, usize); 6] = [
    ("20 rows", 20, 1, 1),
    ("200 rows", 200, 1, 1),
    ("2,000 rows", 2000, 1, 1),
    ("20 rows, 2 outputs", 20, 2, 1),
    ("200 rows, 2 outputs", 200, 2, 1),
    ("8 records of 20 rows", 20, 1, 8),
];

type Noise = fn(&mut Rng, usize) -> Vec<f64>;

/// A name, the noise, and whether the outputs of a record share it.
const NOISES: [(&str, Noise, bool); 8] = [
    ("white", |random, rows| autoregressive(random, rows, 0.0), false),
    ("AR(1) 0.9", |random, rows| autoregressive(random, rows, 0.9), false),
    ("AR(1) 0.9, shared", |random, rows| autoregressive(random, rows, 0.9), true),
    ("AR(1) 0.99", |random, rows| autoregressive(random, rows, 0.99), false),
    ("drift", drift, false),
    ("smooth", smooth, false),
    ("ringing", ringing, false),
    ("uneven", uneven, false),
];

fn normal(random: &mut Rng) -> f64 {
    (-2.0 * (1.0 - random.f64()).ln()).sqrt() * (TAU * random.f64()).cos()
}

fn autoregressive(random: &mut Rng, rows: usize, correlation: f64) -> Vec<f64> {
    let first = normal(random);
    let next = |last: &f64| Some(correlation * last + (1.0 - correlation * correlation).sqrt() * normal(random));
    std::iter::successors(Some(first), next).take(rows).collect()
}

/// White noise, and a random walk that reaches twice its size.
fn drift(random: &mut Rng, rows: usize) -> Vec<f64> {
    let mut walk = 0.0;
    let step = |_| {
        walk += 2.0 * normal(random) / (rows as f64).sqrt();
        walk + normal(random)
    };
    (0..rows).map(step).collect()
}

/// Four sines of up to 4.5 periods a record, and a little white noise.
fn smooth(random: &mut Rng, rows: usize) -> Vec<f64> {
    let sines: [_; 4] = std::array::from_fn(|_| (0.7 * normal(random), 0.5 + 4.0 * random.f64(), random.f64()));
    let at = |time: f64| {
        sines.iter().map(|(size, periods, phase)| size * (TAU * (periods * time + phase)).sin()).sum::<f64>()
    };
    (0..rows).map(|row| at(row as f64 / rows as f64) + 0.1 * normal(random)).collect()
}

/// A resonance of quality 3, at four periods a record, driven by white noise.
fn ringing(random: &mut Rng, rows: usize) -> Vec<f64> {
    let angle = 4.0 * TAU / rows as f64;
    let radius = (-angle / 6.0).exp();
    let (a, b) = (2.0 * radius * angle.cos(), -radius * radius);
    let drive = ((1.0 + b) * ((1.0 - b).powi(2) - a * a) / (1.0 - b)).sqrt();
    let next = |&(last, before): &(f64, f64)| Some((a * last + b * before + drive * normal(random), last));
    std::iter::successors(Some((0.0, 0.0)), next).skip(rows).take(rows).map(|state| state.0).collect()
}

/// White noise that starts at twelve times its last size.
fn uneven(random: &mut Rng, rows: usize) -> Vec<f64> {
    (0..rows).map(|row| normal(random) * (0.2 + 3.0 * (-4.0 * row as f64 / rows as f64).exp())).collect()
}

/// For one parameter in one fit.
struct Outcome {
    covered: bool,
    classically_covered: bool,
    /// Over the classical width.
    width: f64,
}

/// The outcomes for each of the plant's parameters. A fit that fails, or gives no interval, covers nothing.
fn trials(plant: &Plant, layout: usize, noise: usize, fits: u64) -> greyfit::Result<Vec<[Outcome; 3]>> {
    let ((_, rows, outputs, records), (_, noise, shared)) = (LAYOUTS[layout], NOISES[noise]);
    let (study, progress) = (Study::from_modelica(plant.text).keep_series(false), Progress::default());
    let truth = study.clone().key("stop", 1)?.key("step", 1.0 / (rows - 1) as f64)?.simulate(&progress)?;
    let truth = &truth.runs[0].series;
    let study = study.key("estimate", plant.parameters.map(|parameter| parameter.0))?;
    let record = |random: &mut Rng, number: usize| {
        let common = noise(random, truth.times.len());
        let mut columns = vec![("time".to_string(), Values::Numbers(truth.times.clone()))];
        for output in &truth.outputs[..outputs] {
            let mean = output.values.iter().sum::<f64>() / rows as f64;
            let size = NOISE * (output.values.iter().map(|y| (y - mean).powi(2)).sum::<f64>() / rows as f64).sqrt();
            let errors = noise(random, common.len()).into_iter().zip(&common);
            let errors = errors.map(|(own, common)| if shared { 0.95 * common + 0.3 * own } else { own });
            let readings = output.values.iter().zip(errors).map(|(y, error)| y + size * error);
            columns.push((output.name.clone(), Values::Numbers(readings.collect())));
        }
        Table { name: format!("record {number}"), columns }
    };
    let trial = |seed: u64| {
        let mut random = Rng::with_seed(seed);
        let fitted = study.clone().data((0..records).map(|number| record(&mut random, number))).fit(&progress)?;
        Ok(plant.parameters.map(|(name, truth)| {
            let estimate = fitted.parameter(name).filter(|_| fitted.fit.converged);
            let errors = estimate.and_then(|e| Some(((e.value - truth).abs(), e.std_error?, e.std_error_independent?)));
            let (miss, honest, classical) = errors.unwrap_or((f64::INFINITY, 1.0, 1.0));
            Outcome {
                covered: miss <= 1.96 * honest,
                classically_covered: miss <= 1.96 * classical,
                width: honest / classical,
            }
        }))
    };
    (0..fits).into_par_iter().map(trial).collect()
}

fn main() -> greyfit::Result<()> {
    let fits = std::env::args().find_map(|argument| argument.parse().ok()).unwrap_or(400);
    println!(
        "Coverage in percent: mean (worst parameter) / classical mean, then the median width over the classical.\n"
    );
    println!("| Noise | {} |\n|---{}|", LAYOUTS.map(|layout| layout.0).join(" | "), "|---".repeat(LAYOUTS.len()));
    for (noise, (name, _, shared)) in NOISES.iter().enumerate() {
        print!("| {name} |");
        for (layout, (_, _, outputs, _)) in LAYOUTS.iter().enumerate() {
            if *shared && *outputs == 1 {
                print!(" |");
                continue;
            }
            let (mut coverages, mut classical, mut widths) = (Vec::new(), 0.0, Vec::new());
            for plant in &PLANTS {
                let outcomes = trials(plant, layout, noise, fits)?;
                for j in 0..3 {
                    let percent = |holds: fn(&Outcome) -> bool| {
                        100.0 * outcomes.iter().filter(|outcome| holds(&outcome[j])).count() as f64 / fits as f64
                    };
                    coverages.push(percent(|outcome| outcome.covered));
                    classical += percent(|outcome| outcome.classically_covered) / 9.0;
                }
                widths.extend(outcomes.iter().flatten().map(|outcome| outcome.width));
            }
            widths.sort_by(f64::total_cmp);
            let (mean, worst) = (coverages.iter().sum::<f64>() / 9.0, coverages.iter().copied().fold(100.0, f64::min));
            print!(" **{mean:.0}** ({worst:.0}) / {classical:.0}, {:.2}× |", widths[widths.len() / 2]);
        }
        println!();
    }
    Ok(())
}
