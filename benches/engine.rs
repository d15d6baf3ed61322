//! The kernel and whole fits, on simulated data: `cargo bench --bench engine`.

use std::sync::Arc;
use std::time::Instant;

use greyfit::base::Source;
use greyfit::integrate::Systems;
use greyfit::kernel::{LANES, Machine, Pack};
use greyfit::{Progress, Study, Table, Values, language};

const DUFFING: &str = "model Duffing
  parameter Real omega(min = 0) = 0.7, zeta(min = 0) = 0.05, cubic = 0.1;
  input Real u;
  output Real y(start = 0, fixed = true);
  Real v(start = 0, fixed = true);
equation
  der(y) = v;
  der(v) = omega^2*(u - y - cubic*y^3) - 2*zeta*omega*v;
end Duffing;";

fn main() -> greyfit::Result<()> {
    rayon::ThreadPoolBuilder::new().num_threads(1).use_current_thread().build_global().expect("the first pool");
    kernel("Duffing", DUFFING)?;
    kernel("Exchanger", "model Exchanger extends PlateExchanger(cells = 20); end Exchanger;")?;
    for rows in [10_000, 100_000] {
        let guess = [("omega", 0.6), ("zeta", 0.1), ("cubic", 0.05)];
        fit(&format!("Duffing, {rows} rows"), Study::from_modelica(DUFFING), rows, &guess)?;
    }
    Ok(())
}

/// The time for f and its Jacobian at one point.
fn kernel(name: &str, text: &str) -> greyfit::Result<()> {
    const DEPTH: usize = 4;
    const RUNS: usize = 20_000;
    let source = Arc::new(Source { name: name.into(), text: text.into() });
    let system = Systems::default().get(&Arc::new(language::compile(source, &language::Options::default())?), []);
    let mut machine = Machine::new(&system.dynamics.tape, DEPTH, system.cpu);
    machine.set_parameters(&[]);
    (0..system.layout.held()).for_each(|slot| machine.slot_mut(slot).fill(Pack::splat(300.0 + slot as f64)));
    let start = Instant::now();
    (0..RUNS).for_each(|_| std::hint::black_box(&mut machine).run());
    let nanoseconds = start.elapsed().as_secs_f64() * 1e9 / (RUNS * DEPTH * LANES) as f64;
    println!("{name}: {} instructions, {nanoseconds:.1} ns a point", system.dynamics.tape.length());
    Ok(())
}

fn fit(name: &str, study: Study, rows: usize, guess: &[(&str, f64)]) -> greyfit::Result<()> {
    let (mut random, progress) = (fastrand::Rng::with_seed(1), Progress::default());
    let column = |name: &str, values: Vec<f64>| (name.to_string(), Values::Numbers(values));
    let mut columns = vec![
        column("time", (0..rows).map(|row| row as f64).collect()),
        column("u", (0..rows).map(|_| random.f64() - 0.5).collect()),
    ];
    let simulated = study.clone().data([Table { name: name.into(), columns: columns.clone() }]).simulate(&progress)?;
    let readings = simulated.runs[0].series.outputs[0].values.iter().map(|y| y + 0.02 * (random.f64() - 0.5));
    columns.push(column("y", readings.collect()));
    let names: Vec<&str> = guess.iter().map(|(name, _)| *name).collect();
    let study = study.data([Table { name: name.into(), columns }]).key("estimate", names)?;
    let study = guess.iter().try_fold(study, |study, &(name, value)| study.set(name, value))?;
    let start = Instant::now();
    let fitted = study.fit(&progress)?;
    assert!(fitted.fit.converged, "{name} did not converge");
    println!(
        "{name}: {:.1} ms, of which the search {:.1} ms",
        start.elapsed().as_secs_f64() * 1e3,
        fitted.fit.solve_s * 1e3
    );
    Ok(())
}
