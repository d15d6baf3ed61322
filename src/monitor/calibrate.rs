//! The fit of the model to a baseline, and the way from there to a [`Survey`].

use super::accuracy::{AGREEMENT, coarsest, is_finer};
use super::baseline::{Baseline, judge_length};
use super::plant::{Plant, Rows};
use super::sensors::{Sensor, remove_spikes};
use super::survey::Survey;
use crate::base::notice::{FitNotice, Notice, Part, StudyNotice};
use crate::base::{Error, Progress, Result};
use crate::data::Moment;
use crate::inference::{self, Fit, Request};
use crate::problem::{Binding, Given, Noise, Problem, Run, Setting, Settings, bind};
use crate::search::{Method, Search};

/// The fit to a baseline.
pub struct Fitted {
    /// Without the readings that the fit left out.
    pub binding: Binding,
    /// `None` if there was nothing to estimate.
    pub fit: Option<Fit>,
    /// What is wrong with the baseline itself.
    pub warning: Option<Notice>,
}

impl Fitted {
    /// The model's parameters and starts at the estimate.
    pub fn given(&self) -> Given {
        let problem = &self.binding.problem;
        let values = self.fit.as_ref().map_or_else(|| problem.guesses(), |fit| fit.values.clone());
        let mut given = Setting::new(problem, 0, problem.columns(0)).at(problem, &values);
        // A fit with unmeasured inputs has added to the model.
        given.parameters.truncate(self.binding.written.parameters.len());
        given.start.truncate(self.binding.written.states.len());
        given
    }

    /// What is wrong with the baseline, and with the fit, which is this `part` of the work.
    pub fn warnings(&self, part: Part) -> impl Iterator<Item = Notice> {
        let of_fit = self.fit.iter().flat_map(|fit| &fit.warnings).map(move |own| own.clone().within(part.clone()));
        self.warning.clone().into_iter().chain(of_fit)
    }

    /// Fits the unknowns, if there are any. A second fit descends from the first, with the hold that that has.
    fn search(&mut self, mut search: Search, progress: &Progress) -> Result<()> {
        let Binding { problem, settings, .. } = &mut self.binding;
        if problem.unknowns.is_empty() {
            return Ok(());
        }
        if let Some(fit) = &self.fit {
            problem.unknowns.iter_mut().zip(&fit.values).for_each(|(unknown, &value)| unknown.guess = value);
            (settings.either_hold, search.method) = (false, Method::Local);
        }
        let mut fit = inference::fit(&mut self.binding, Request { search, ..Request::default() }, progress)?;
        progress.report("calibrating", None)?;
        if let Some(failure) = fit.failure {
            let error = Error::computation(format!("the model could not be calibrated on the baseline: {failure}"));
            return Err(error.hint("run `greyfit fit` with `from` and `to` at the baseline's ends to see more"));
        }
        if fit.unstable {
            let error =
                Error::input("the model is unstable or chaotic, so it cannot follow the plant from its inputs alone");
            return Err(
                error.hint("if a controller holds the plant, put that in the model, with its set point as the input")
            );
        }
        // The model's error is there for residuals above the noise, and for what the baseline hardly tells apart.
        fit.warnings.retain(|warning| {
            !matches!(warning, Notice::Fit(FitNotice::AboveStatedNoise { .. } | FitNotice::WeaklyDetermined { .. }))
        });
        let earlier = self.fit.take().into_iter().flat_map(|earlier| earlier.warnings);
        fit.warnings
            .extend(earlier.filter(|warning| matches!(warning, Notice::Study(StudyNotice::HoldPrevious { .. }))));
        self.fit = Some(fit);
        Ok(())
    }
}

/// A problem's experiments, one after another, for the plant's outputs.
pub fn rows(plant: &Plant, problem: &Problem) -> Rows {
    let mut all = Rows { drive: problem.experiments[0].drive.clone(), measured: vec![Vec::new(); plant.outputs.len()] };
    for (e, experiment) in problem.experiments.iter().enumerate() {
        if e > 0 {
            all.drive.times.extend(&experiment.drive.times);
            let inputs = all.drive.inputs.iter_mut().zip(&experiment.drive.inputs);
            inputs.filter(|(all, _)| all.len() > 1).for_each(|(all, own)| all.extend(own));
        }
        for (measured, &variable) in all.measured.iter_mut().zip(&plant.outputs) {
            let place = problem.outputs.iter().position(|output| output.variable == variable);
            measured.extend(place.iter().flat_map(|&place| &experiment.measured[place]));
            measured.resize(all.drive.times.len(), f64::NAN);
        }
    }
    all
}

/// The sensors, from the rows of a problem that count.
pub fn describe(plant: &Plant, problem: &Problem) -> Vec<Sensor> {
    let (record, mut sensors) = (rows(plant, problem), Vec::new());
    let (active, stated) = (record.active(), &problem.assumptions.input_noise);
    for (place, quantity) in plant.sensors().enumerate() {
        let output = place.checked_sub(plant.inputs.len());
        let input = |row: usize| record.drive.input(plant.inputs[place], row);
        let readings = active.iter().map(|&row| output.map_or_else(|| input(row), |o| record.measured[o][row]));
        let mut sensor = Sensor::describe(quantity, readings);
        let noise = match output {
            Some(o) => problem.outputs.iter().find(|own| own.variable == plant.outputs[o]).map(|own| own.noise),
            None if plant.unmeasured.contains(&place) => Some(Noise::Known(0.0)),
            None => stated.iter().find(|own| own.0 == plant.inputs[place]).map(|own| Noise::Known(own.1)),
        };
        match noise {
            Some(Noise::Known(sd)) => (sensor.noise, sensor.stated) = (sd, true),
            Some(Noise::Mixed { floor, share }) => {
                (sensor.noise, sensor.stated) = (floor + share * sensor.mean.abs(), true)
            }
            _ => sensor.relative = noise.is_some_and(Noise::is_share),
        }
        sensors.push(sensor);
    }
    sensors
}

/// Fits `estimate` to the stretches of the `baseline` in a run, and describes the plant there. Each must hold rows.
pub fn calibrate(
    plant: &Plant,
    (run, baseline): (&Run, &Baseline),
    (settings, search): (&Settings, Search),
    progress: &Progress,
) -> Result<(Fitted, Survey)> {
    progress.report("calibrating", None)?;
    let mut runs = vec![run.clone(); baseline.stretches().len()];
    for (run, &(from, to)) in runs.iter_mut().zip(baseline.stretches()) {
        run.record.crop(Some(&Moment::Number(from)), Some(&Moment::Number(to)))?;
        run.record.left_out.clear();
    }
    let raw = bind(plant.model.clone(), runs.clone(), settings, progress)?.problem;
    let warning = judge_length(&run.record, rows(plant, &raw).active().len())?;
    let mut sensors = describe(plant, &raw);
    for (run, own) in runs.iter_mut().zip(raw.experiments) {
        let counts = |row: &usize| own.measured.iter().any(|y| y.get(*row).is_some_and(|y| !y.is_nan()));
        remove_spikes(&mut run.record, plant, &sensors, &Vec::from_iter((0..own.drive.times.len()).filter(counts)));
    }
    let mut fitted = Fitted { binding: bind(plant.model.clone(), runs, settings, progress)?, fit: None, warning };
    fitted.binding.check_size()?;
    let record = rows(plant, &fitted.binding.problem);
    let noises: Vec<f64> = sensors[plant.inputs.len()..].iter().map(|sensor| sensor.noise).collect();
    let accuracy = coarsest(plant, &record, &fitted.given(), &noises, AGREEMENT);
    let problem = &mut fitted.binding.problem;
    problem.accuracy = accuracy;
    // Weights that followed the residuals would let the fit give up one output's offset for another's, and slowly.
    let is_filtered = problem.assumptions.process_noise.is_some();
    for output in problem.outputs.iter_mut().filter(|output| output.noise == Noise::Own && !is_filtered) {
        let noise = plant.outputs.iter().position(|&variable| variable == output.variable).map(|o| noises[o]);
        output.noise = noise.filter(|noise| noise.is_normal()).map_or(Noise::Own, Noise::Known);
    }
    fitted.search(search, progress)?;

    let found = describe(plant, &fitted.binding.problem);
    plant.unmeasured.iter().for_each(|&sensor| sensors[sensor] = found[sensor].clone());
    let survey = Survey::new(plant, (&fitted, sensors), Some(baseline), progress)?;
    // An output that moves fast looks noisier than it is, and the guesses may have been kinder to the integrator.
    let needed = coarsest(plant, &survey.record, &fitted.given(), &survey.calibration.noises(plant), AGREEMENT);
    fitted.binding.problem.accuracy = needed;
    if survey.leave_out_margins(&mut fitted.binding.problem) || is_finer(needed, accuracy) {
        fitted.search(search, progress)?;
    }
    survey.conclude(plant, &fitted, progress).map(|survey| (fitted, survey))
}

/// The same for a fit that stands for a baseline, of a model that is taken to be right.
pub fn calibrate_exact(plant: &Plant, fitted: &Fitted, progress: &Progress) -> Result<Survey> {
    let sensors = describe(plant, &fitted.binding.problem);
    Survey::new(plant, (fitted, sensors), None, progress)?.conclude(plant, fitted, progress)
}
