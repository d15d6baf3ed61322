//! The calibrated model, opened up so that any parameter can move and any sensor can err, and its runs.
//!
//! A *signal* is one thing that can go wrong. They are numbered: each free parameter, then each sensor's bias and gain.

use std::sync::Arc;

use super::blocks::{Averages, Block, Course, Mean};
use super::result::Cost;
use super::sensors::{self, Channel, Sensor};
use crate::base::{Progress, Result};
use crate::estimate::{Experiment, Problem, Target};
use crate::graph::{Expr, Symbol};
use crate::integrate::{
    Accuracy, Checkpoint, Columns, Drive, Function, Integrator, Readout, Run, Start, System, Trajectory,
};
use crate::kernel::{LANES, Pack, flat};
use crate::language::{Input, Model, Parameter, Role};

/// A residual this many standard deviations from its block's median is left out.
const OUTLIER: f64 = 6.0;
/// The plant counts as quick if its state carries less than this share of every slope into the first few blocks.
const QUICK: f64 = 0.03;
const TRIAL_BLOCKS: usize = 6;
/// A fault's cost is averaged over this many last blocks, after twice as many for the model to settle.
const COST_BLOCKS: usize = 12;

pub(super) struct Plant {
    pub sensors: Vec<Sensor>,
    /// The model's free parameters, at their calibrated values.
    pub parameters: Vec<Parameter>,
    tracked: Vec<usize>,
    system: System,
    observer: Function,
    experiment: Experiment,
    /// How many of the sensors, the first ones, are on inputs.
    pub inputs: usize,
    /// Whether its state carries much from one block into the next.
    lags: bool,
}

/// The rows of one run: for each, every expression's value and slopes.
#[derive(Default)]
struct Rows {
    first: usize,
    values: Vec<f64>,
    lanes: usize,
    expressions: usize,
}

impl Rows {
    fn at(&self, row: usize, expression: usize) -> &[f64] {
        &self.values[((row - self.first) * self.expressions + expression) * self.lanes..][..self.lanes]
    }
}

/// An integrator with all that its runs share.
struct Runner<'a> {
    plant: &'a Plant,
    drive: Drive,
    columns: Columns,
    integrator: Integrator<'a>,
    readout: Readout<'a>,
    trajectory: Trajectory,
    expressions: usize,
    progress: &'a Progress,
}

impl<'a> Runner<'a> {
    fn new(plant: &'a Plant, observer: &'a Function, drive: Drive, columns: usize, progress: &'a Progress) -> Self {
        Self {
            plant,
            drive,
            columns: Columns { count: columns, parameters: (0..columns).map(Some).collect(), states: Vec::new() },
            integrator: Integrator::new(&plant.system),
            readout: Readout::new(&plant.system, observer),
            trajectory: Trajectory::default(),
            expressions: observer.values.len(),
            progress,
        }
    }

    fn run(&mut self, rows: (usize, usize), start: Start) -> Result<Rows> {
        let run = Run {
            drive: &self.drive,
            rows,
            parameters: &self.plant.experiment.parameters,
            start,
            columns: &self.columns,
            accuracy: Accuracy::LADDER[0],
            guide: None,
            budget: Run::ample_budget(rows.1 - rows.0),
            progress: self.progress,
        };
        let mut values = Vec::new();
        let mut sink = |_: usize, packs: &[Pack]| {
            values.extend_from_slice(flat(packs));
            true
        };
        let outcome = self.integrator.run(&run, &mut self.readout, &mut self.trajectory, &mut sink);
        outcome.map_err(|failure| failure.explain(&self.plant.system))?;
        Ok(Rows { first: rows.0, values, lanes: self.columns.packs() * LANES, expressions: self.expressions })
    }
}

/// A run through the whole record.
pub(super) struct Pass {
    pub averages: Averages,
    /// The model's unknowns in the row before each block.
    states: Vec<Vec<f64>>,
    /// The noise of each output's residuals in the baseline.
    pub noise: Vec<f64>,
}

impl Plant {
    /// `values` are those of the problem's unknowns.
    pub fn new(mut problem: Problem, values: &[f64], sensors: Vec<Sensor>, tracked: &[usize]) -> Self {
        let mut experiment = problem.experiments.swap_remove(0);
        for (unknown, &value) in problem.unknowns.iter().zip(values) {
            match unknown.target {
                Target::Parameter(j) => experiment.parameters[j] = value,
                Target::State(i) => experiment.start[i] = Some(value),
            }
        }
        let mut parameters = problem.model.parameters.clone();
        parameters.iter_mut().zip(&experiment.parameters).for_each(|(parameter, &value)| parameter.value = value);
        let model = Arc::new(opened(&problem.model, &sensors, tracked));
        experiment.parameters.resize(model.parameters.len(), 0.0);
        // The changes have no values yet, so they are not taken for constants.
        experiment.drive.inputs.resize(model.inputs.len(), Vec::new());
        let system = System::with_constants(&model, [&experiment.drive]);
        experiment.drive.inputs[problem.model.inputs.len()..].fill(vec![0.0]);
        let outputs: Vec<Expr> = problem.outputs.iter().map(|output| model.variables[output.variable].value).collect();
        let observer = system.observer(&outputs, &[]);
        let inputs = sensors.iter().filter(|sensor| matches!(sensor.channel, Channel::Input(_))).count();
        Self {
            sensors,
            parameters,
            tracked: tracked.to_vec(),
            system,
            observer,
            experiment,
            inputs,
            lags: !model.states.is_empty(),
        }
    }

    /// Finds out from the first few blocks whether the plant lags.
    pub fn learn_lag(&mut self, blocks: &[Block], progress: &Progress) -> Result<bool> {
        if self.lags {
            let trial = &blocks[..blocks.len().min(TRIAL_BLOCKS)];
            let means = self.pass(trial, trial.len(), &Course::default(), progress)?.averages.means;
            let size = |part: &dyn Fn(&Mean) -> f64| {
                let noise = |mean: &Mean| self.sensors[self.inputs + mean.output].noise.max(f64::MIN_POSITIVE.sqrt());
                means.iter().map(|mean| (part(mean) / noise(mean)).abs()).sum::<f64>()
            };
            let lags = |j: usize| size(&|mean| mean.carried[j]) > QUICK * size(&|mean| mean.slopes[j]);
            self.lags = (0..self.bias(self.inputs)).any(lags);
        }
        Ok(self.lags)
    }

    /// Takes these in place of the measurements.
    pub fn measure(&mut self, measured: Vec<Vec<f64>>) {
        self.experiment.measured = measured;
    }

    pub fn signals(&self) -> usize {
        self.bias(self.sensors.len())
    }

    /// The signal of a sensor's bias. That of its gain is the next.
    pub fn bias(&self, sensor: usize) -> usize {
        self.parameters.len() + 2 * sensor
    }

    /// The sensor that a signal belongs to, and whether it is its gain.
    pub fn sensor_of(&self, signal: usize) -> Option<(usize, bool)> {
        signal.checked_sub(self.parameters.len()).map(|place| (place / 2, place % 2 == 1))
    }

    /// A sensor's reading less the truth.
    pub fn error(&self, course: &Course, sensor: usize, time: f64, reading: f64) -> f64 {
        let bias = self.bias(sensor);
        course.value(bias, time) + course.value(bias + 1, time) * (reading - self.sensors[sensor].zero)
    }

    fn is_active(&self, row: usize) -> bool {
        self.experiment.measured.iter().any(|measured| !measured[row].is_nan())
    }

    /// The inputs with their errors taken off, and the parameters' changes as further inputs.
    fn drive(&self, course: &Course) -> Drive {
        let mut drive = self.experiment.drive.clone();
        let (moved, first_change) = (course.signals(), drive.inputs.len() - self.tracked.len());
        for (k, &j) in self.tracked.iter().enumerate().filter(|(_, j)| moved.contains(j)) {
            let Parameter { quantity, value } = &self.parameters[j];
            // A first, linear guess at a large change may overshoot a bound, where many a model is singular.
            let (low, high) = (0.99 * (quantity.min - value), 0.99 * (quantity.max - value));
            drive.inputs[first_change + k] = drive.times.iter().map(|&t| course.value(j, t).clamp(low, high)).collect();
        }
        for (place, sensor) in self.sensors.iter().enumerate() {
            let errs = moved.iter().any(|&signal| self.sensor_of(signal).is_some_and(|(of, _)| of == place));
            let (Channel::Input(i), true) = (sensor.channel, errs) else { continue };
            for (row, reading) in drive.inputs[i].iter_mut().enumerate() {
                if *reading != 0.0 || self.is_active(row) {
                    let truth = *reading - self.error(course, place, drive.times[row], *reading);
                    *reading = truth.clamp(sensor.quantity.min, sensor.quantity.max);
                }
            }
        }
        drive
    }

    /// Runs the model with `course`, and averages residuals and slopes. The first `healthy` blocks are the baseline.
    ///
    /// What the state carries from block to block is the difference from a second run whose slopes start at 0.
    pub fn pass(&self, blocks: &[Block], healthy: usize, course: &Course, progress: &Progress) -> Result<Pass> {
        let columns = self.bias(self.inputs);
        let mut runner = Runner::new(self, &self.observer, self.drive(course), columns, progress);
        let mut averages = Averages { blocks: blocks.to_vec(), ..Averages::default() };
        let (mut states, mut residuals) = (Vec::new(), vec![Vec::new(); self.experiment.measured.len()]);
        let in_baseline =
            |measured: &Vec<f64>| measured[..blocks[healthy - 1].rows.end].iter().filter(|y| !y.is_nan()).count();
        let fewest: Vec<usize> = self.experiment.measured.iter().map(|y| in_baseline(y) / (8 * healthy) + 1).collect();

        runner.run((0, 0), Start::Model(&self.experiment.start))?;
        let (mut reached, mut at): (usize, Checkpoint) = (0, runner.integrator.end());
        for (b, block) in blocks.iter().enumerate() {
            progress.report("diagnosing", Some(b as f64 / blocks.len() as f64))?;
            let span = (block.rows.start.saturating_sub(1), block.rows.end - 1);
            if reached < span.0 {
                runner.run((reached, span.0), Start::Continue(&at))?;
                at = runner.integrator.end();
            }
            let rows = runner.run(span, Start::Continue(&at))?;
            let before = std::mem::replace(&mut at, runner.integrator.end()).values;
            reached = span.1;
            let fresh = self.lags.then(|| runner.run(span, Start::State(&before))).transpose()?;
            states.push(before);

            let first = averages.means.len();
            for sensor in self.inputs..self.sensors.len() {
                let Channel::Output(o) = self.sensors[sensor].channel else { continue };
                let kept = self.kept(block, &rows, sensor, o);
                if b < healthy {
                    residuals[o].extend(kept.iter().map(|&(_, residual)| residual));
                }
                if kept.len() >= fewest[o] {
                    averages.means.push(self.mean(sensor, o, &kept, &rows, fresh.as_ref(), course));
                }
            }
            averages.places.push(first..averages.means.len());
            averages.readings.push((0..self.sensors.len()).map(|sensor| self.reading(block, sensor)).collect());
        }
        let effect = averages.effect(course);
        averages.means.iter_mut().zip(effect).for_each(|(mean, effect)| mean.residual += effect);
        Ok(Pass { averages, states, noise: residuals.iter().map(|residuals| sensors::noise(residuals)).collect() })
    }

    /// A sensor's mean reading in a block, or its baseline's if it has none.
    fn reading(&self, block: &Block, sensor: usize) -> f64 {
        let values = match self.sensors[sensor].channel {
            Channel::Input(i) => &self.experiment.drive.inputs[i],
            Channel::Output(o) => &self.experiment.measured[o],
        };
        let rows = block.rows.clone().filter(|&row| self.is_active(row) && !values[row].is_nan());
        let (sum, count) = rows.fold((0.0, 0.0), |(sum, count), row| (sum + values[row], count + 1.0));
        if count > 0.0 { sum / count } else { self.sensors[sensor].mean }
    }

    /// The rows of a block that count for an output, with their residuals.
    fn kept(&self, block: &Block, rows: &Rows, sensor: usize, output: usize) -> Vec<(usize, f64)> {
        let measured = &self.experiment.measured[output];
        let residuals = block.rows.clone().map(|row| (row, measured[row] - rows.at(row, output)[0]));
        let mut kept: Vec<(usize, f64)> = residuals.filter(|(_, residual)| residual.is_finite()).collect();
        let median = |mut values: Vec<f64>| {
            let middle = values.len() / 2;
            *values.select_nth_unstable_by(middle, f64::total_cmp).1
        };
        if !kept.is_empty() {
            let centre = median(kept.iter().map(|&(_, residual)| residual).collect());
            // The median absolute deviation of a normal variable is 0.6745 standard deviations.
            let scatter = median(kept.iter().map(|(_, residual)| (residual - centre).abs()).collect()) / 0.6745;
            let most = OUTLIER * scatter.max(self.sensors[sensor].noise);
            kept.retain(|(_, residual)| (residual - centre).abs() <= most);
        }
        kept
    }

    fn mean(
        &self,
        sensor: usize,
        output: usize,
        kept: &[(usize, f64)],
        rows: &Rows,
        fresh: Option<&Rows>,
        course: &Course,
    ) -> Mean {
        let (drive, columns, share) = (&self.experiment.drive, self.bias(self.inputs), 1.0 / kept.len() as f64);
        let mut mean = Mean {
            output,
            count: kept.len() as f64,
            residual: 0.0,
            slopes: vec![0.0; self.signals()],
            carried: vec![0.0; self.signals()],
            dependence: vec![0.0; 2 * self.inputs * self.parameters.len()],
            change: 0.0,
        };
        mean.slopes[self.bias(sensor)] = 1.0;
        for &(row, residual) in kept {
            let (value, slopes) = (rows.at(row, output)[0], &rows.at(row, output)[1..=columns]);
            mean.residual += share * (residual - self.error(course, sensor, drive.times[row], value));
            mean.change += share * (value - rows.at(row.saturating_sub(1), output)[0]);
            mean.slopes[self.bias(sensor) + 1] += share * (value - self.sensors[sensor].zero);
            mean.slopes.iter_mut().zip(slopes).for_each(|(sum, slope)| *sum += share * slope);
            if let Some(fresh) = fresh {
                let carried = slopes.iter().zip(&fresh.at(row, output)[1..]).map(|(whole, own)| whole - own);
                mean.carried.iter_mut().zip(carried).for_each(|(sum, carried)| *sum += share * carried);
            }
            let mut dependence = mean.dependence.chunks_exact_mut(2);
            for input in &self.sensors {
                let Channel::Input(i) = input.channel else { break };
                let load = input.load(drive.inputs[i][row]);
                for (slope, sums) in slopes[..self.parameters.len()].iter().zip(&mut dependence) {
                    sums[0] += share * slope * load;
                    sums[1] += share * slope * load * load;
                }
            }
        }
        mean
    }

    /// What the change that parameter `j` has at the end does to each output, over the last blocks.
    pub fn costs(&self, pass: &Pass, course: &Course, j: usize, progress: &Progress) -> Result<Vec<Cost>> {
        let (model, blocks) = (&self.system.model, &pass.averages.blocks);
        let is_measured = |name: &str| self.sensors.iter().any(|sensor| sensor.quantity.name == name);
        let outputs = model.variables.iter().filter(|v| v.role == Role::Output || is_measured(&v.quantity.name));
        let outputs: Vec<_> = outputs.collect();
        let observer = self.system.observer(&[], &outputs.iter().map(|output| output.value).collect::<Vec<_>>());
        let from = blocks.len().saturating_sub(3 * COST_BLOCKS);
        let span = (blocks[from].rows.start.saturating_sub(1), blocks[blocks.len() - 1].rows.end - 1);
        let counted = blocks[blocks.len().saturating_sub(COST_BLOCKS)].rows.start..=span.1;
        let counted: Vec<usize> = counted.filter(|&row| self.is_active(row)).collect();

        let mut runner = Runner::new(self, &observer, self.drive(course), 0, progress);
        let first_change = runner.drive.inputs.len() - self.tracked.len();
        for change in &mut runner.drive.inputs[first_change..] {
            *change = vec![change[span.1.min(change.len() - 1)]];
        }
        let faulty = runner.run(span, Start::State(&pass.states[from]))?;
        runner.drive.inputs[first_change + self.tracked.iter().take_while(|&&other| other != j).count()] = vec![0.0];
        let healthy = runner.run(span, Start::State(&pass.states[from]))?;
        let mean = |rows: &Rows, k| counted.iter().map(|&row| rows.at(row, k)[0]).sum::<f64>() / counted.len() as f64;
        let cost = |k: usize| Cost {
            name: outputs[k].quantity.name.clone(),
            unit: outputs[k].quantity.unit.clone(),
            change: mean(&faulty, k) - mean(&healthy, k),
            healthy: mean(&healthy, k),
        };
        Ok((0..outputs.len()).map(cost).collect())
    }
}

/// The model with u − bias − gain·(u − zero) for each measured input u, and θ + change(t) for each tracked θ.
/// Biases and gains are further parameters, in the order of the signals; the changes are further inputs.
fn opened(model: &Model, sensors: &[Sensor], tracked: &[usize]) -> Model {
    let mut model = model.clone();
    let Model { graph, parameters, inputs, states, algebraics, variables, initial_equations, conditions, .. } =
        &mut model;
    let mut replacements: Vec<(Symbol, Expr)> = Vec::new();
    for sensor in sensors {
        let Channel::Input(i) = sensor.channel else { continue };
        let [bias, gain] = [(); 2].map(|()| {
            parameters.push(Parameter { quantity: sensor.quantity.clone(), value: 0.0 });
            graph.symbol(Symbol::Parameter(parameters.len() as u32 - 1))
        });
        let (reading, zero) = (graph.symbol(Symbol::Input(i as u32)), graph.constant(sensor.zero));
        let span = graph.sub(reading, zero);
        let scaled = graph.mul(gain, span);
        let error = graph.add(bias, scaled);
        replacements.push((Symbol::Input(i as u32), graph.sub(reading, error)));
    }
    for &j in tracked {
        let (value, change) = (Symbol::Parameter(j as u32), Symbol::Input(inputs.len() as u32));
        inputs.push(Input { quantity: parameters[j].quantity.clone(), set: None, default: None });
        let terms = (graph.symbol(value), graph.symbol(change));
        replacements.push((value, graph.add(terms.0, terms.1)));
    }
    let places = (states.iter_mut().flat_map(|state| [&mut state.derivative, &mut state.start]))
        .chain(algebraics.iter_mut().flat_map(|algebraic| [&mut algebraic.residual, &mut algebraic.start]))
        .chain(variables.iter_mut().map(|variable| &mut variable.value))
        .chain(initial_equations)
        .chain(conditions.iter_mut().map(|condition| &mut condition.expr));
    let places: Vec<&mut Expr> = places.collect();
    let roots: Vec<Expr> = places.iter().map(|place| **place).collect();
    let new = graph.substitute(&roots, |symbol| replacements.iter().find(|(old, _)| *old == symbol).map(|pair| pair.1));
    places.into_iter().zip(new).for_each(|(place, new)| *place = new);
    model
}
