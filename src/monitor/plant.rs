//! The model, opened up so that any parameter can move and any sensor can err, and its runs through blocks of rows.
//!
//! A *signal* is one thing that can go wrong. They are numbered: each free parameter, then each sensor's offset and gain.

use std::ops::Range;
use std::sync::Arc;

use nalgebra::DMatrix;

use super::block::{Block, Mean, Span};
use super::calibration::Calibration;
use super::sensors::zero;
use crate::base::Result;
use crate::graph::{Expr, Symbol};
use crate::integrate::{Columns, Drive, Function, Runner, Start, State, System, Table};
use crate::kernel::flat;
use crate::language::{Among, Input, Model, Parameter, Quantity};
use crate::problem::Settings;
use crate::screen::{RUNNING, Status, Stops, is_running, moments, ordinary_range};

pub struct Plant {
    /// As the user wrote it.
    pub model: Arc<Model>,
    /// The sensors: first these places in the model's inputs, then these in its variables.
    pub inputs: Vec<usize>,
    pub outputs: Vec<usize>,
    /// The sensors that are not there: those of the inputs that are found from the readings.
    pub unmeasured: Vec<usize>,
    /// The parameters whose change is a further input, so that it can go on within a run.
    changing: Vec<usize>,
    pub system: Arc<System>,
    /// The outputs with their slopes, then `running`.
    observer: Function,
}

/// A record as the plant takes it.
#[derive(Clone, Debug, Default)]
pub struct Rows {
    pub drive: Drive,
    /// `measured[output][row]`, NaN where no reading counts.
    pub measured: Vec<Vec<f64>>,
}

impl Rows {
    /// Those in which some reading counts.
    pub fn active(&self) -> Vec<usize> {
        (0..self.drive.times.len()).filter(|&row| self.is_active(row)).collect()
    }

    pub fn is_active(&self, row: usize) -> bool {
        self.measured.iter().any(|measured| !measured[row].is_nan())
    }
}

/// What the model is run with.
#[derive(Clone, Copy)]
pub struct Reference<'a> {
    pub parameters: &'a [f64],
    /// The signals that are not 0, and a signal's value at a time.
    pub moved: &'a [usize],
    pub value: &'a (dyn Fn(usize, f64) -> f64 + Sync),
}

impl<'a> Reference<'a> {
    pub fn steady(parameters: &'a [f64]) -> Self {
        Self { parameters, moved: &[], value: &|_, _| 0.0 }
    }
}

/// Where the model has got to.
#[derive(Clone, Debug, Default)]
pub struct Cursor {
    /// `None` before its first row.
    pub state: Option<State>,
    pub stops: Stops,
}

/// A block, and what it was made of.
pub struct Linearised {
    pub block: Block,
    /// For each row of its run.
    pub statuses: Vec<Status>,
    /// For each output: the rows that count, with their residuals.
    pub residuals: Vec<Vec<(usize, f64)>>,
}

impl Plant {
    /// The sensors are on these inputs and outputs, and the `settings` add the unmeasured inputs. The other inputs are
    /// folded into the equations, if their `constants` are given.
    pub fn new(
        model: Arc<Model>,
        [mut inputs, outputs, changing]: [Vec<usize>; 3],
        settings: &Settings,
        constants: Option<&Drive>,
    ) -> Result<Self> {
        let hidden = model.select_all(Among::Inputs, &settings.errors.unmeasured)?;
        inputs.retain(|i| !hidden.contains(i));
        let unmeasured = (inputs.len()..inputs.len() + hidden.len()).collect();
        inputs.extend(hidden);
        let mut opened = opened(&model, &inputs, &changing);
        // By the readings as they are, so that no supposed fault changes which rows count.
        let switch = model.inputs.iter().position(|input| input.quantity.name == RUNNING);
        let running = match (model.variable(RUNNING), switch) {
            (Some(variable), _) => model.variables[variable].value,
            (None, Some(input)) => opened.graph.symbol(Symbol::Input(input as u32)),
            (None, None) => opened.graph.constant(1.0),
        };
        let sloped: Vec<Expr> = outputs.iter().map(|&variable| opened.variables[variable].value).collect();
        let constant = |i: usize| constants?.inputs.get(i).filter(|_| !inputs.contains(&i)).cloned();
        let values = (0..opened.inputs.len()).map(|i| constant(i).unwrap_or(vec![0.0; 2]));
        let drive = Drive { inputs: values.collect(), ..Drive::default() };
        let system = settings.systems.get(&Arc::new(opened), [&drive]);
        let observer = system.observer(&sloped, &[running]);
        Ok(Self { model, inputs, outputs, unmeasured, changing, system, observer })
    }

    pub fn runner(&self) -> Runner<'_> {
        Runner::new(&self.system, &self.observer)
    }

    /// What each sensor reads.
    pub fn sensors(&self) -> impl Iterator<Item = &Quantity> + Clone {
        let inputs = self.inputs.iter().map(|&i| &self.model.inputs[i].quantity);
        inputs.chain(self.outputs.iter().map(|&variable| &self.model.variables[variable].quantity))
    }

    /// The signal of a sensor's offset. That of its gain is the next.
    pub fn offset(&self, sensor: usize) -> usize {
        self.model.parameters.len() + 2 * sensor
    }

    pub fn signals(&self) -> usize {
        self.offset(self.inputs.len() + self.outputs.len())
    }

    /// The sensor that a signal belongs to, and whether it is its gain.
    pub fn sensor_of(&self, signal: usize) -> Option<(usize, bool)> {
        signal.checked_sub(self.model.parameters.len()).map(|place| (place / 2, place % 2 == 1))
    }

    /// The parameter or the sensor that a signal belongs to.
    pub fn quantity(&self, signal: usize) -> &Quantity {
        let sensor = self.sensor_of(signal).and_then(|(sensor, _)| self.sensors().nth(sensor));
        sensor.unwrap_or_else(|| &self.model.parameters[signal].quantity)
    }

    /// A sensor's reading less the truth, if `reference` has it err.
    pub fn error(&self, reference: Reference, sensor: usize) -> Option<impl Fn(f64, f64) -> f64> {
        let offset = self.offset(sensor);
        let errs = reference.moved.iter().any(|&signal| signal == offset || signal == offset + 1);
        let (zero, value) = (errs.then(|| zero(self.quantity(offset)))?, reference.value);
        Some(move |time: f64, reading: f64| value(offset, time) + value(offset + 1, time) * (reading - zero))
    }

    /// The inputs in some rows with their errors taken off, and the parameters' changes as further inputs.
    pub fn drive(&self, record: &Rows, rows: Range<usize>, reference: Reference) -> Drive {
        let part = |values: &Vec<f64>| values.get(rows.clone()).unwrap_or(values).to_vec();
        let (times, mut inputs) = (part(&record.drive.times), Vec::from_iter(record.drive.inputs.iter().map(part)));
        for (sensor, &i) in self.inputs.iter().enumerate() {
            let Some(error) = self.error(reference, sensor) else { continue };
            let Quantity { min, max, .. } = self.model.inputs[i].quantity;
            // A meter's error does not start a pump.
            let errs = |(k, reading): &(usize, &mut f64)| **reading != 0.0 || record.is_active(rows.start + k);
            for (k, reading) in inputs[i].iter_mut().enumerate().filter(errs) {
                *reading = (*reading - error(times[k], *reading)).clamp(min, max);
            }
        }
        inputs.extend(self.changing.iter().map(|&j| match reference.moved.contains(&j) {
            true => times.iter().map(|&time| (reference.value)(j, time)).collect(),
            false => vec![0.0],
        }));
        Drive { times, inputs, hold: record.drive.hold }
    }

    /// Runs the model on from the row before `span`, and averages its residuals and their slopes.
    ///
    /// Where the plant lags, the slopes start at 0, and its first state has slopes of its own.
    pub fn linearise(
        &self,
        runner: &mut Runner,
        calibration: &Calibration,
        (record, span): (&Rows, &Span),
        reference: Reference,
        cursor: &mut Cursor,
    ) -> Result<Linearised> {
        let (driving, carried) = (self.offset(self.inputs.len()), calibration.carried);
        let (parameters, given) = ((0..driving).map(Some).collect(), calibration.start());
        let mut columns = Columns { count: driving + carried, parameters, states: Vec::new() };
        let start = match cursor.state.as_ref().filter(|_| span.run.start > 0) {
            None => Start::Model(&given),
            Some(state) if carried == 0 && !state.sensitivities.is_empty() => Start::Continue(state),
            Some(State { continuous, discrete, .. }) => {
                columns.states = (driving..driving + carried).map(Some).collect();
                Start::State { continuous, discrete }
            }
        };
        let first = span.run.start - usize::from(!matches!(start, Start::Model(_)));
        let mut drive = self.drive(record, first..span.run.end, reference);
        let run = |drive: &Drive| runner.run(drive, reference.parameters, start, (&columns, calibration.accuracy()));
        let observed = self.run_inferring(&calibration.sensors, (record, first, reference), &mut drive, run)?;
        let mut statuses = statuses(calibration, &drive.times, &observed, span.run.start - first, &mut cursor.stops);

        let counts = |row: &usize| statuses[row - span.run.start] == Status::Good && record.is_active(*row);
        let (times, rows) = (&record.drive.times, Vec::from_iter(span.counted.clone().filter(counts)));
        let now = |signal: usize| (reference.value)(signal, times[span.run.start.midpoint(span.run.end)]);
        let (mut means, mut slopes, mut all) = (Vec::new(), Vec::new(), Vec::new());
        let mut readings: Vec<f64> = calibration.sensors.iter().map(|sensor| sensor.mean).collect();
        for (output, measured) in record.measured.iter().enumerate() {
            let (place, at) = (self.inputs.len() + output, |row: usize| observed.at(row - first, output));
            let (sensor, error) = (&calibration.sensors[place], self.error(reference, place));
            let error = |row: usize| error.as_ref().map_or(0.0, |error| error(times[row], at(row)[0]));
            let residuals = rows.iter().map(|&row| (row, measured[row] - at(row)[0] - error(row)));
            let mut kept: Vec<(usize, f64)> = residuals.filter(|own| own.1.is_finite()).collect();
            all.push(kept.clone());
            if !calibration.is_enough(place, kept.len()) {
                continue;
            }
            let noise = sensor.noise * sensor.noise_scale(at(kept[0].0)[0]);
            let ordinary = ordinary_range(kept.iter().map(|own| own.1), noise);
            for (row, _) in kept.extract_if(.., |own| !ordinary.contains(&own.1)) {
                statuses[row - span.run.start] = Status::Spike;
            }
            let (count, mut sums, mut before) = (kept.len() as f64, vec![0.0; 1 + columns.count], 0.0);
            for &(row, _) in &kept {
                sums.iter_mut().zip(at(row)).for_each(|(sum, term)| *sum += term);
                before += at(row.saturating_sub(1).max(first))[0];
            }
            let ((residual, scatter), value) = (moments(kept.iter().map(|own| own.1)), sums[0] / count);
            means.push(Mean { output, count, residual, scatter, rise: value - before / count });
            readings[place] = kept.iter().map(|own| measured[own.0]).sum::<f64>() / count;
            let mut own = self.by_signal(sums[1..].iter().map(|sum| sum / count), now);
            (own[self.offset(place)], own[self.offset(place) + 1]) = (1.0, value - sensor.zero);
            slopes.extend(own);
        }
        for own in flat(&observed.end.sensitivities).chunks_exact(observed.width).take(carried) {
            slopes.extend(self.by_signal(own[1..=columns.count].iter().copied(), now));
        }
        let mut square_loads = vec![0.0; self.inputs.len()];
        for (place, &i) in self.inputs.iter().enumerate().filter(|_| !rows.is_empty()) {
            let (source, shift) = if self.unmeasured.contains(&place) { (&drive, first) } else { (&record.drive, 0) };
            let (mean, spread) = moments(rows.iter().map(|&row| source.input(i, row - shift)));
            let sensor = &calibration.sensors[place];
            let (load, varied) = (sensor.load(mean), sensor.load(sensor.mean + spread));
            (readings[place], square_loads[place]) = (mean, load * load + varied * varied);
        }
        let shown = if span.counted.is_empty() { &span.run } else { &span.counted };
        let (start, end) = (times[shown.start], times[shown.end - 1]);
        let with = |why: Status| span.counted.clone().filter(|row| statuses[row - span.run.start] == why).count();
        let block = Block {
            start,
            end,
            middle: start + moments(rows.iter().map(|&row| times[row] - start)).0,
            duration: span.duration(times),
            lost: span.lost || statuses.contains(&Status::Stop),
            left_out: [Status::Settling, Status::Spike].map(with),
            slopes: DMatrix::from_row_slice(means.len() + carried, self.signals() + carried, &slopes),
            means,
            readings,
            square_loads,
        };
        cursor.state = Some(observed.end);
        Ok(Linearised { block, statuses, residuals: all })
    }

    /// The integrator's slopes as a row of [`Block::slopes`], with the signals at their values `now`. It has none by the
    /// outputs' sensors. It was given inputs with their errors taken off, while a gain acts on the reading itself.
    fn by_signal(&self, mut slopes: impl Iterator<Item = f64>, now: impl Fn(usize) -> f64) -> Vec<f64> {
        let mut row: Vec<f64> = slopes.by_ref().take(self.offset(self.inputs.len())).collect();
        for offset in (self.offset(0)..row.len()).step_by(2) {
            row[offset + 1] = (row[offset + 1] + now(offset) * row[offset]) / (1.0 - now(offset + 1));
        }
        row.resize(self.signals(), 0.0);
        row.extend(slopes);
        row
    }
}

/// Whether the plant runs in a row of what its own runner gave.
pub fn runs(observed: &Table, row: usize) -> bool {
    is_running(observed.last(row)) != Some(false)
}

/// The status of each row of a run from `first` on, as far as stops decide it.
fn statuses(
    calibration: &Calibration,
    times: &[f64],
    observed: &Table,
    first: usize,
    stops: &mut Stops,
) -> Vec<Status> {
    // A state that a stop has put in doubt is found again from the start of the next block.
    let in_doubt = calibration.carried > 0 && !runs(observed, first);
    let mut statuses =
        Vec::from_iter((first..times.len()).map(|row| stops.take(times[row], runs(observed, row), false)));
    let mut stop = f64::INFINITY;
    for (status, &time) in statuses.iter_mut().zip(&times[first..]).rev() {
        match status {
            Status::Stop => stop = time,
            _ if in_doubt || stop - time < calibration.stopping_time => *status = Status::Settling,
            _ => {}
        }
    }
    statuses
}

/// The model with u − offset − gain·(u − zero) for each measured input u, and θ + change(t) for each `changing` θ.
/// Offsets and gains are further parameters, in the order of the signals; the changes are further inputs.
fn opened(model: &Model, measured: &[usize], changing: &[usize]) -> Model {
    let mut model = model.clone();
    let Model { graph, parameters, inputs, .. } = &mut model;
    let mut replacements: Vec<(Symbol, Expr)> = Vec::new();
    for &i in measured {
        let [offset, gain] = [(); 2].map(|()| {
            parameters.push(Parameter { quantity: inputs[i].quantity.clone(), value: 0.0 });
            graph.symbol(Symbol::Parameter(parameters.len() as u32 - 1))
        });
        let (reading, zero) = (graph.symbol(Symbol::Input(i as u32)), graph.constant(zero(&inputs[i].quantity)));
        let span = graph.sub(reading, zero);
        let scaled = graph.mul(gain, span);
        let error = graph.add(offset, scaled);
        replacements.push((Symbol::Input(i as u32), graph.sub(reading, error)));
    }
    for &j in changing {
        let (value, change) = (Symbol::Parameter(j as u32), Symbol::Input(inputs.len() as u32));
        inputs.push(Input { quantity: parameters[j].quantity.clone(), set: None, default: None });
        let terms = (graph.symbol(value), graph.symbol(change));
        replacements.push((value, graph.add(terms.0, terms.1)));
    }
    let roots: Vec<Expr> = model.expressions_mut().map(|place| *place).collect();
    let replacement = |symbol| replacements.iter().find(|(old, _)| *old == symbol).map(|pair| pair.1);
    let new = model.graph.substitute(&roots, replacement);
    model.expressions_mut().zip(new).for_each(|(place, new)| *place = new);
    model
}
