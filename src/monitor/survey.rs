//! What runs of the fitted model through the baseline show: the noise, the margins round stops, and whether the plant lags.

use super::Baseline;
use super::block::{Block, Grid, response};
use super::calibrate::{Fitted, rows};
use super::calibration::Calibration;
use super::model_error::learn;
use super::plant::{Cursor, Linearised, Plant, Reference, Rows};
use super::sensors::{Sensor, scale_together};
use crate::base::{Error, Numbers, Progress, Result};
use crate::kernel::Pack;
use crate::problem::{Given, Problem, Target};
use crate::screen::{Status, moments, noise, settling_time, stretches_where};

/// The plant counts as quick if its state carries less than this share of every slope from block to block.
const QUICK: f64 = 0.03;
/// The work of following a state from block to block grows with the cube of its size, so a larger one must be quick.
const MOST_CARRIED: usize = 120;
/// With fewer restarts than this the baseline does not show how long the plant takes to settle, and this share of a
/// block is left out on each side of a stop.
const FEWEST_RESTARTS: usize = 3;
const UNKNOWN_MARGIN: f64 = 0.5;
/// A baseline of fewer blocks says nothing of how they vary.
const FEWEST_BLOCKS: usize = 4;

/// A calibration, and the last run through the rows that it was made from.
#[derive(Default)]
pub struct Survey {
    pub calibration: Calibration,
    pub record: Rows,
    pub blocks: Vec<Block>,
    /// Where the model is after them.
    pub cursor: Cursor,
    /// Whether each row is within the margin of a stop.
    near_stops: Vec<bool>,
}

/// The most states that are followed from block to block.
pub fn most_carried(plant: &Plant) -> usize {
    Some(plant.model.states.len()).filter(|&count| count <= MOST_CARRIED).unwrap_or(0)
}

impl Survey {
    /// Finds the noise, the margins round stops and whether the plant lags, from one run with every row in it.
    /// Without a `baseline`, the model is taken to be right.
    pub fn new(
        plant: &Plant,
        (fitted, sensors): (&Fitted, Vec<Sensor>),
        baseline: Option<&Baseline>,
        progress: &Progress,
    ) -> Result<Self> {
        let record = rows(plant, &fitted.binding.problem);
        let (times, active, inputs) = (record.drive.times.clone(), record.active(), plant.inputs.len());
        let (first, last, exact) = (times[0], times[times.len() - 1], baseline.is_none());
        let length = baseline.map_or(last - first, |own| own.length_within(first, last));
        let grid = Grid::new(&active.iter().map(|&row| times[row]).collect::<Vec<_>>(), length);
        let calibration = Calibration { sensors, grid, exact, carried: most_carried(plant), ..Calibration::default() };
        let mut survey = Self { calibration, record, ..Self::default() };
        survey.calibration.adopt(plant, fitted);
        let (mut statuses, mut states, mut residuals) = (Vec::new(), Vec::new(), vec![Vec::new(); plant.outputs.len()]);
        survey.run(plant, progress, |own, cursor| {
            residuals.iter_mut().zip(&own.residuals).for_each(|(all, own)| all.extend_from_slice(own));
            states.extend(cursor.state.iter().map(|state| state.continuous.clone()));
            statuses.extend_from_slice(&own.statuses);
        })?;

        let Self { calibration, blocks, .. } = &mut survey;
        let running = grid.width * grid.widths_left(&times, &active)[0] + grid.spacing;
        let noises = Vec::from_iter(residuals.iter().map(|own| noise(own.iter().map(|pair| pair.1))));
        if !plant.unmeasured.is_empty() {
            scale_together(&mut calibration.sensors[inputs..], &noises, plant.unmeasured.len());
        }
        for ((sensor, own), noise) in calibration.sensors[inputs..].iter_mut().zip(&residuals).zip(noises) {
            sensor.settle_noise(noise, own.len());
            sensor.rate = own.len() as f64 / running;
        }
        for &own in &plant.unmeasured {
            let found = blocks.iter().filter(|block| !block.means.is_empty()).map(|block| block.readings[own]);
            (calibration.sensors[own].mean, calibration.sensors[own].spread) = moments(found);
        }
        // Three times its usual spread, or for a state that rested a hundredth of its size.
        let lost = |(mean, spread): (f64, f64)| (3.0 * spread).max(0.01 * mean.abs());
        calibration.lost =
            (0..calibration.carried).map(|i| lost(moments(states.iter().map(|state| state[i])))).collect();
        if !calibration.lags(plant, blocks, blocks) {
            calibration.carried = 0;
        }
        survey.require_quick(plant, progress)?;
        survey.find_margins(plant, &statuses, &residuals);
        Ok(survey)
    }

    /// Cuts the record into blocks, and runs the calibrated model through them.
    pub fn run(
        &mut self,
        plant: &Plant,
        progress: &Progress,
        mut each: impl FnMut(&Linearised, &mut Cursor),
    ) -> Result<()> {
        let Self { calibration, record, blocks, cursor, .. } = self;
        let (mut runner, reference) = (plant.runner(), Reference::steady(&calibration.parameters));
        (*blocks, *cursor) = (Vec::new(), calibration.cursor());
        for span in calibration.grid.cut(record, !plant.model.is_static(), |_| (1.0, f64::INFINITY)) {
            progress.report("calibrating", None)?;
            let own = plant.linearise(&mut runner, calibration, (record, &span), reference, cursor)?;
            each(&own, cursor);
            blocks.push(own.block);
        }
        Ok(())
    }

    /// Refuses a plant that has too many states to follow, and does not settle within its blocks either.
    pub fn require_quick(&mut self, plant: &Plant, progress: &Progress) -> Result<()> {
        let states = plant.model.states.len();
        if states <= MOST_CARRIED {
            return Ok(());
        }
        self.run(plant, progress, |_, cursor| {
            cursor.state.iter_mut().for_each(|own| own.sensitivities.fill(Pack::ZERO))
        })?;
        let direct = std::mem::take(&mut self.blocks);
        self.run(plant, progress, |_, _| {})?;
        if self.calibration.lags(plant, &direct, &self.blocks) {
            let has = format!("the model has {states} states and settles slowly");
            let error = Error::input(format!("{has}, and the limit for such a plant is {MOST_CARRIED}"));
            return Err(error.hint("take fewer cells, or a baseline of over 3,000 times the plant's lag"));
        }
        Ok(())
    }

    /// From the status of each row, and each output's residuals with their rows.
    fn find_margins(&mut self, plant: &Plant, statuses: &[Status], residuals: &[Vec<(usize, f64)>]) {
        let (calibration, times, inputs) = (&mut self.calibration, &self.record.drive.times, plant.inputs.len());
        let stops = stretches_where(statuses.len(), |row| statuses[row] == Status::Stop);
        let earlier = |row: usize| stops.partition_point(|stop| stop.end <= row);
        let since = |row: usize| Some(times[row] - times[stops[..earlier(row)].last()?.end]);
        let until = |row: usize| Some(times[stops.get(earlier(row))?.start] - times[row]);
        let margin = |age: &dyn Fn(usize) -> Option<f64>| {
            let outputs = residuals.iter().zip(&calibration.sensors[inputs..]).filter(|(_, sensor)| sensor.noise > 0.0);
            let own = outputs
                .flat_map(|(own, sensor)| own.iter().filter_map(|&(row, r)| Some((age(row)?, r / sensor.noise))));
            settling_time(own.collect())
        };
        (calibration.settling_time, calibration.stopping_time) = match earlier(statuses.len() - 1) >= FEWEST_RESTARTS {
            true => (margin(&since), margin(&until)),
            false => (UNKNOWN_MARGIN * calibration.grid.width, UNKNOWN_MARGIN * calibration.grid.width),
        };
        let within = |age: Option<f64>, margin: f64| age.is_some_and(|age| age < margin);
        let near = |row| within(since(row), calibration.settling_time) || within(until(row), calibration.stopping_time);
        self.near_stops = (0..statuses.len()).map(near).collect();
    }

    /// Takes the readings next to stops out of the problem, and says whether there were any.
    pub fn leave_out_margins(&self, problem: &mut Problem) -> bool {
        let (mut rest, mut found) = (&self.near_stops[..], false);
        for experiment in &mut problem.experiments {
            let own = rest.split_off(..experiment.drive.times.len().min(rest.len())).unwrap_or_default();
            let readings = experiment.measured.iter_mut().flat_map(|measured| measured.iter_mut().zip(own));
            readings.filter(|own| *own.1).for_each(|(y, _)| found |= !std::mem::replace(y, f64::NAN).is_nan());
        }
        found
    }

    /// Takes the fit as it has become, and learns the model's error.
    pub fn conclude(mut self, plant: &Plant, fitted: &Fitted, progress: &Progress) -> Result<Self> {
        self.calibration.adopt(plant, fitted);
        self.run(plant, progress, |_, _| {})?;
        let Self { calibration, blocks, .. } = &mut self;
        let measured = || blocks.iter().filter(|block| !block.means.is_empty());
        if measured().count() < FEWEST_BLOCKS {
            let reasons = fitted.binding.origin(0).left_out.join("; ");
            return Err(Error::input("too little of the baseline is left").hint(reasons));
        }
        if !calibration.exact {
            calibration.seen = measured().flat_map(|block| calibration.loads(block)).collect();
        }
        learn(plant, calibration, blocks, progress).map(|()| self)
    }
}

impl Calibration {
    /// Takes the estimates of a fit.
    fn adopt(&mut self, plant: &Plant, fitted: &Fitted) {
        let (Given { parameters, start }, problem) = (fitted.given(), &fitted.binding.problem);
        let size = |(j, value): (usize, &f64)| {
            let (quantity, fit) = (&plant.model.parameters[j].quantity, fitted.fit.as_ref());
            let estimated = problem.unknowns.iter().any(|unknown| unknown.target == Target::Parameter(j));
            let estimate = fit.and_then(|fit| fit.parameters.iter().find(|own| own.name == quantity.name));
            // An estimate near 0 says nothing of its parameter's size.
            let least = quantity.nominal.or(estimate.and_then(|own| own.std_error)).filter(|least| least.is_finite());
            value.abs().max(least.filter(|_| estimated).unwrap_or(0.0))
        };
        self.sizes = parameters.iter().enumerate().map(size).collect();
        self.start = start.iter().map(|start| start.unwrap_or(f64::NAN)).collect();
        (self.parameters, self.accuracy) = (Numbers(parameters), problem.accuracy);
    }

    /// Whether the plant's state carries much of what some signal does from block to block. The slopes of `direct` begin
    /// anew in each block, and `whole` has the response.
    fn lags(&self, plant: &Plant, direct: &[Block], whole: &[Block]) -> bool {
        (0..plant.offset(plant.inputs.len())).any(|signal| {
            let own = direct.iter().flat_map(|block| (0..block.means.len()).map(|row| block.slopes[(row, signal)]));
            let (own, all) = (self.in_noise(whole, own), self.in_noise(whole, response(whole, signal, |_| 1.0)));
            (&all - own).lp_norm(1) > QUICK * all.lp_norm(1)
        })
    }
}
