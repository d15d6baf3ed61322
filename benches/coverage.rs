//! How often the 95% intervals hold the truth: whole fits of simulated records, under several kinds of noise.
//!
//! `cargo bench --bench coverage [-- RECORDS]` prints the tables of `docs/uncertainty.md`. With the further argument
//! `blocks`, it prints the first of them for a rival that needs no model of the noise: the scatter between blocks of a record.

#[path = "../tests/product/random.rs"]
mod random;

use std::f64::consts::TAU;

use fastrand::Rng;
use greyfit::{Progress, Study, Table, Values};
use random::normal;
use rayon::prelude::*;

/// The noise's standard deviation, as a share of its output's.
const NOISE: f64 = 0.03;
/// The rival's blocks, and Student's t at 97.5% for one degree of freedom fewer.
const BLOCKS: usize = 8;
const T_OF_BLOCKS: f64 = 2.365;

#[derive(Clone, Copy)]
struct Plan {
    records: u64,
    /// Whether the standard errors are the rival's.
    blocks: bool,
}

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
const LAYOUTS: [(&str, usize, usize, usize); 5] = [
    ("20 rows", 20, 1, 1),
    ("8 records of 20 rows", 20, 1, 8),
    ("200 rows", 200, 1, 1),
    ("200 rows, 2 outputs", 200, 2, 1),
    ("2,000 rows", 2000, 1, 1),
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
    /// The share by which the standard error changes when the last 1% of the rows are dropped.
    change: Option<f64>,
}

/// What a fit says of one parameter, with the truth taken from the estimate and from its interval.
#[derive(Clone, Copy)]
struct Errors {
    miss: f64,
    interval: [f64; 2],
    robust: f64,
    classical: f64,
}

/// A fit that fails, or gives no interval, covers nothing.
fn errors(study: &Study, tables: &[Table], truth: &[(&str, f64)]) -> greyfit::Result<Vec<Errors>> {
    let fitted = study.clone().data(tables.to_vec()).fit(&Progress::default())?;
    let errors = |&(name, truth): &(&str, f64)| {
        let estimate = fitted.parameter(name).filter(|_| fitted.fit.converged)?;
        let (miss, interval) = (estimate.value - truth, estimate.interval?.map(|end| end - truth));
        Some(Errors { miss, interval, robust: estimate.std_error?, classical: estimate.std_error_independent? })
    };
    let failed = Errors { miss: f64::INFINITY, interval: [f64::INFINITY; 2], robust: 1.0, classical: 1.0 };
    Ok(truth.iter().map(|parameter| errors(parameter).unwrap_or(failed)).collect())
}

/// The same with the jackknife's standard errors, from fits that each lack one block of the readings (Künsch, 1989).
fn block_errors(study: &Study, tables: &[Table], truth: &[(&str, f64)]) -> greyfit::Result<Vec<Errors>> {
    let without = |block: usize| {
        let mut tables = tables.to_vec();
        if let Some((_, Values::Numbers(readings))) = tables[0].columns.last_mut() {
            let rows = readings.len();
            readings[block * rows / BLOCKS..(block + 1) * rows / BLOCKS].fill(f64::NAN);
        }
        errors(study, &tables, truth)
    };
    let parts: Vec<_> = (0..BLOCKS).map(without).collect::<Result<_, _>>()?;
    let jackknife = |(j, whole): (usize, Errors)| {
        let (misses, count) = (parts.iter().map(|part| part[j].miss), BLOCKS as f64);
        let mean = misses.clone().sum::<f64>() / count;
        let variance = misses.map(|miss| (miss - mean).powi(2)).sum::<f64>() * (count - 1.0) / count;
        let robust = (T_OF_BLOCKS / 1.96 * variance.sqrt()).max(whole.classical);
        Errors { interval: [-1.96, 1.96].map(|side| whole.miss + side * robust), robust, ..whole }
    };
    Ok(errors(study, tables, truth)?.into_iter().enumerate().map(jackknife).collect())
}

/// The outcome for each parameter. It fits `again` without the last rows.
fn judge(
    study: &Study,
    mut tables: Vec<Table>,
    truth: &[(&str, f64)],
    plan: Plan,
    again: bool,
) -> greyfit::Result<Vec<Outcome>> {
    let fit =
        |tables: &[Table]| if plan.blocks { block_errors(study, tables, truth) } else { errors(study, tables, truth) };
    let whole = fit(&tables)?;
    for (_, values) in tables.iter_mut().flat_map(|table| &mut table.columns) {
        if let Values::Numbers(values) = values {
            values.truncate(values.len() - values.len() / 100);
        }
    }
    let shorter = if again { fit(&tables)? } else { Vec::new() };
    let outcome = |(j, Errors { miss, interval: [low, high], robust, classical }): (usize, Errors)| Outcome {
        covered: (low..=high).contains(&0.0),
        classically_covered: miss.abs() <= 1.96 * classical,
        width: robust / classical,
        change: shorter.get(j).map(|shorter| (shorter.robust / robust - 1.0).abs()),
    };
    Ok(whole.into_iter().enumerate().map(outcome).collect())
}

/// The outcomes of some fits: `[parameter][fit]`.
fn repeat(fits: u64, fit: impl Fn(&mut Rng) -> greyfit::Result<Vec<Outcome>> + Sync) -> greyfit::Result<Cell> {
    let fits: Vec<_> =
        (0..fits).into_par_iter().map(|seed| fit(&mut Rng::with_seed(seed))).collect::<Result<_, _>>()?;
    let mut parameters: Vec<Vec<Outcome>> = fits[0].iter().map(|_| Vec::new()).collect();
    fits.into_iter().flat_map(|fit| fit.into_iter().enumerate()).for_each(|(j, outcome)| parameters[j].push(outcome));
    Ok(Cell(parameters))
}

/// The outcomes of each parameter.
struct Cell(Vec<Vec<Outcome>>);

fn percent(holds: impl Iterator<Item = bool>) -> f64 {
    let (count, held) = holds.fold((0.0, 0.0), |(count, held), holds| (count + 1.0, held + f64::from(holds)));
    100.0 * held / count
}

impl Cell {
    fn worst(&self) -> f64 {
        self.0.iter().map(|fits| percent(fits.iter().map(|fit| fit.covered))).fold(100.0, f64::min)
    }

    /// The mean and the worst coverage, the classical one, the median width, and the share of steady standard errors.
    fn row(&self) -> String {
        let all = || self.0.iter().flatten();
        let mut widths: Vec<f64> = all().map(|fit| fit.width).collect();
        widths.sort_by(f64::total_cmp);
        let [mean, classical] =
            [percent(all().map(|fit| fit.covered)), percent(all().map(|fit| fit.classically_covered))];
        let steady = percent(all().filter_map(|fit| fit.change).map(|change| change < 0.2));
        let steady = if steady.is_nan() { String::new() } else { format!("{steady:.0}") };
        format!("{mean:.0} | {:.0} | {classical:.0} | {:.2} | {steady}", self.worst(), widths[widths.len() / 2])
    }
}

fn trials(plant: &Plant, layout: usize, noise: usize, plan: Plan) -> greyfit::Result<Cell> {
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
    let again = (rows, outputs) == (200, 1) && !plan.blocks;
    repeat(plan.records, |random| {
        judge(&study, (0..records).map(|number| record(random, number)).collect(), &plant.parameters, plan, again)
    })
}

const HOUSE: &str = "model House
  parameter Real Ro(min = 0) = 0.0176, Ri(min = 0) = 0.002, Cw(min = 0) = 1.47e7, Ci(min = 0) = 1.64e6;
  input Real outdoor, heater; Real Tw(start = 25); output Real Ti(start = 25);
equation
  Cw*der(Tw) = (outdoor - Tw)/Ro + (Ti - Tw)/Ri; Ci*der(Ti) = (Tw - Ti)/Ri + heater;
end House;";
const HOUSE_TRUTH: [(&str, f64); 4] = [("Ro", 0.0176), ("Ri", 0.002), ("Cw", 1.47e7), ("Ci", 1.64e6)];

const LAG: &str = "model Lag
  parameter Real gain = 2, tau(min = 0) = 3; input Real u; output Real y(start = 0, fixed = true);
equation tau*der(y) = gain*u - y; end Lag;";
const LAG_TRUTH: [(&str, f64); 2] = [("gain", 2.0), ("tau", 3.0)];

const EPIDEMIC: &str = "model Epidemic
  parameter Real infection(min = 0) = 0.6, recovery(min = 0) = 0.25; Real S(start = 9990, fixed = true); output Real I(start = 10);
equation der(S) = -infection*S*I/1e4; der(I) = infection*S*I/1e4 - recovery*I; end Epidemic;";
const EPIDEMIC_TRUTH: [(&str, f64); 2] = [("infection", 0.6), ("recovery", 0.25)];

fn table<const N: usize>(names: [&str; N], rows: &[[f64; N]]) -> Vec<Table> {
    let column = |c: usize| (names[c].to_string(), Values::Numbers(rows.iter().map(|row| row[c]).collect()));
    vec![Table { name: "record".into(), columns: (0..N).map(column).collect() }]
}

/// Five days of a heated house, in rows of half an hour. Its wall gets white noise of this `intensity`, in K/√s, and
/// it has two terms that the model lacks: up to `sun` watts at noon, and a loss that swings by the share `wind`.
fn house(random: &mut Rng, intensity: f64, (sun, wind): (f64, f64)) -> Vec<Table> {
    const STEP: f64 = 5.0;
    let [ro, ri, cw, ci] = HOUSE_TRUTH.map(|parameter| parameter.1);
    let (mut wall, mut air, mut heater, mut noon) = (25.0, 25.0, 0.0, 0.0);
    let gusts = autoregressive(random, 240, 0.95);
    let row = |row: usize| {
        let (time, day) = (1800.0 * row as f64, TAU * row as f64 / 48.0);
        if row.is_multiple_of(12) {
            heater = if random.bool() { 2000.0 } else { 0.0 };
        }
        if row.is_multiple_of(48) {
            noon = sun * random.f64();
        }
        let (outdoor, sun) = (12.0 - 4.0 * day.cos(), noon * (-day.cos()).max(0.0));
        let loss = (1.0 + wind * gusts[row]) / ro;
        let row = [time, outdoor, heater, air + 0.034 * normal(random)];
        for _ in 0..(1800.0 / STEP) as usize {
            let flow = (air - wall) / ri;
            wall += STEP * ((outdoor - wall) * loss + flow + sun) / cw + intensity * STEP.sqrt() * normal(random);
            air += STEP * (heater - flow) / ci;
        }
        row
    };
    table(["time", "outdoor", "heater", "Ti"], &(0..240).map(row).collect::<Vec<_>>())
}

/// A lag that is driven by steps between −1 and 1, which are logged with white `noise`.
fn noisy_input(random: &mut Rng, noise: f64) -> Vec<Table> {
    let [gain, tau] = LAG_TRUTH.map(|parameter| parameter.1);
    let (mut u, mut y) = (0.0, 0.0);
    let row = |row: usize| {
        if row.is_multiple_of(40) {
            u = 2.0 * random.f64() - 1.0;
        }
        let row = [row as f64, u + noise * normal(random), y + 0.02 * normal(random)];
        y += (gain * u - y) * -(-1.0 / tau).exp_m1();
        row
    };
    table(["time", "u", "y"], &(0..1000).map(row).collect::<Vec<_>>())
}

/// The lag, driven by eight sines that are each read between `fewest` and 40 times in a period.
fn curved_input(random: &mut Rng, fewest: f64) -> Vec<Table> {
    let [gain, tau] = LAG_TRUTH.map(|parameter| parameter.1);
    let sines: [_; 8] =
        std::array::from_fn(|_| (TAU / fewest / (40.0 / fewest).powf(random.f64()), TAU * random.f64()));
    let row = |row: usize| {
        let (time, mut u, mut y) = (row as f64, 0.0, 0.02 * normal(random));
        for (omega, phase) in sines {
            let steady = |angle: f64| gain * (angle.sin() - omega * tau * angle.cos()) / (1.0 + (omega * tau).powi(2));
            u += (omega * time + phase).sin();
            y += steady(omega * time + phase) - steady(phase) * (-time / tau).exp();
        }
        [time, u, y]
    };
    table(["time", "u", "y"], &(0..1000).map(row).collect::<Vec<_>>())
}

/// The sick of an epidemic among 10,000 people, counted 200 times with Poisson's variance.
fn counts(random: &mut Rng) -> Vec<Table> {
    const STEP: f64 = 1e-4;
    let ([infection, recovery], mut healthy, mut sick) =
        (EPIDEMIC_TRUTH.map(|parameter| parameter.1), 9990.0, 10.0_f64);
    let row = |row: usize| {
        let row = [0.5 * row as f64, (sick + sick.sqrt() * normal(random)).round().max(0.0)];
        for _ in 0..(0.5 / STEP) as usize {
            let cases = STEP * infection * healthy * sick / 1e4;
            (healthy, sick) = (healthy - cases, sick + cases - STEP * recovery * sick);
        }
        row
    };
    table(["time", "I"], &(0..200).map(row).collect::<Vec<_>>())
}

/// Records whose error comes from the plant, from counting or from an input, and not from the sensor of the output.
fn disturbed(plan: Plan) -> greyfit::Result<()> {
    let study = |text: &str, truth: &[(&str, f64)]| {
        let names: Vec<&str> = truth.iter().map(|parameter| parameter.0).collect();
        Study::from_modelica(text).keep_series(false).key("estimate", names)
    };
    let (plain, lag) = (study(HOUSE, &HOUSE_TRUTH)?.key("hold", "previous")?, study(LAG, &LAG_TRUTH)?);
    let held = lag.clone().key("hold", "previous")?;
    let print = |name: &str, study: &Study, truth: &[(&str, f64)], record: fn(&mut Rng) -> Vec<Table>| {
        println!(
            "| {name} | {} |",
            repeat(plan.records, |random| judge(study, record(random), truth, plan, !plan.blocks))?.row()
        );
        greyfit::Result::Ok(())
    };
    let filtered = plain.clone().key("process_noise", ["Ti", "Tw"])?;
    for (study, how) in
        [(&plain, ""), (&filtered, ", with `process_noise`")].into_iter().take(if plan.blocks { 1 } else { 2 })
    {
        print(&format!("disturbed house{how}"), study, &HOUSE_TRUTH, |random| house(random, 0.0018, (0.0, 0.0)))?;
        print(&format!("house without its wind{how}"), study, &HOUSE_TRUTH, |random| house(random, 0.0, (0.0, 0.15)))?;
        print(&format!("house without its sun{how}"), study, &HOUSE_TRUTH, |random| house(random, 0.0, (300.0, 0.0)))?;
    }
    let epidemic = study(EPIDEMIC, &EPIDEMIC_TRUTH)?;
    print("counts", &epidemic, &EPIDEMIC_TRUTH, counts)?;
    print("counts, with Huber's loss", &epidemic.key("loss", "huber")?, &EPIDEMIC_TRUTH, counts)?;
    print("input with noise of 0.05", &held, &LAG_TRUTH, |random| noisy_input(random, 0.05))?;
    print("input with noise of 0.2", &held, &LAG_TRUTH, |random| noisy_input(random, 0.2))?;
    print("input read 8 to 40 times a period", &lag, &LAG_TRUTH, |random| curved_input(random, 8.0))?;
    print("input read 4 to 40 times a period", &lag, &LAG_TRUTH, |random| curved_input(random, 4.0))
}

fn main() -> greyfit::Result<()> {
    let records = std::env::args().find_map(|argument| argument.parse().ok()).unwrap_or(200);
    let plan = Plan { records, blocks: std::env::args().any(|argument| argument == "blocks") };
    println!("| Record | Covered, % | Worst parameter, % | Classical, % | Width | Steady, % |\n{}|", "|---".repeat(6));
    let mut worst = format!("| Noise | {} |\n|---{}|", LAYOUTS.map(|l| l.0).join(" | "), "|---".repeat(LAYOUTS.len()));
    for (noise, (name, _, shared)) in NOISES.iter().enumerate() {
        worst += &format!("\n| {name} |");
        for (layout, &(_, rows, outputs, _)) in LAYOUTS.iter().enumerate() {
            if (*shared && outputs == 1) || (plan.blocks && (rows, outputs) != (200, 1)) {
                worst += " |";
                continue;
            }
            let mut cell = Cell(Vec::new());
            for plant in &PLANTS {
                cell.0.extend(trials(plant, layout, noise, plan)?.0);
            }
            worst += &format!(" {:.0} |", cell.worst());
            if (rows, outputs) == (200, 1) {
                println!("| {name} | {} |", cell.row());
            }
        }
    }
    disturbed(plan)?;
    if !plan.blocks {
        println!("\nThe coverage of the worst parameter, in percent.\n\n{worst}");
    }
    Ok(())
}
