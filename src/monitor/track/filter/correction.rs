//! How a block's readings correct the filter, and what is made of those that are grossly off.

use super::{Filter, ORDINARY_MISFIT, Observed};
use crate::monitor::track::belief::{Forecast, Reading};
use crate::monitor::track::block::{Block, Mean};
use crate::monitor::track::feed::Row;
use crate::monitor::track::jump::{self, Jump};
use crate::monitor::track::unknowns::Terms;
use crate::monitor::track::{Plan, Status};
use crate::monitor::vectors::dot;

/// A reading this many standard deviations off is left out, until that has happened in `LASTING` of them in a row.
/// A mean of several has no spikes in it, so it takes one fewer.
const GROSS: f64 = 5.0;
const LASTING: u32 = 3;
/// A sensor is blamed only for a jump that comes this many blocks after the last.
const CALM_BLOCKS: u32 = 20;

impl Filter {
    /// Takes in a block's readings, at these mean inputs, and says what became of each row.
    pub(super) fn take_means(
        &mut self,
        plan: &Plan,
        block: &Block,
        observed: &Observed,
        at: (&[f64], &[Terms]),
    ) -> Vec<Status> {
        let (mut spikes, mut means) = (Vec::new(), Vec::new());
        for (output, sensor) in self.outputs.iter().enumerate() {
            let (mean, own) = block.mean(output, sensor.noise, |row| observed.output(row, output));
            spikes.extend(own);
            means.push(mean.filter(|_| self.noise.described[output]));
        }
        let (offsets, mut readings) = (self.offsets(plan, at.1), Vec::new());
        for (output, (mean, sensor)) in means.iter().zip(&self.outputs).enumerate() {
            let Some(Mean { observed: own, reading, count }) = mean else { continue };
            let (value, slopes, end) = (own[0], &own[1..=offsets.len()], observed.output(observed.rows - 1, output)[0]);
            let rise = sensor.value.map_or(0.0, |last| (end - last) / observed.rows as f64);
            let direct = self.unknowns.output(&self.noise, output, at.0, value, rise);
            let innovation = reading - value - dot(slopes, &offsets) - self.belief.mean_of(&direct);
            let variance = sensor.loudness * sensor.usual_count / *count as f64;
            let loudness = self.unknowns.loudness(output, value) * variance.sqrt();
            readings.extend(innovation.is_finite().then_some(Reading { output, slopes, direct, innovation, loudness }));
        }
        let whole = self.correct(plan, readings, at.1);
        let status = |(place, row): (usize, &Row)| match () {
            () if row.mended || spikes.contains(&place) => Status::Spike,
            () if block.jumps[place] || row.readings.iter().all(|reading| reading.is_nan()) => Status::Unmeasured,
            () => whole,
        };
        block.rows.iter().enumerate().map(status).collect()
    }

    fn correct(&mut self, plan: &Plan, readings: Vec<Reading>, terms: &[Terms]) -> Status {
        let count = self.outputs.len();
        let mut forecast = self.belief.forecast(&readings, terms, &self.noise.white);
        let (present, mut lasting, mut kept) = (readings.len(), false, Vec::new());
        for (r, reading) in readings.into_iter().enumerate() {
            let (sensor, surprise) =
                (&mut self.outputs[reading.output], reading.innovation / forecast.variance(r).sqrt());
            sensor.gross = if surprise.abs() <= GROSS { 0 } else { sensor.gross.saturating_add(1) };
            if sensor.gross == 0 {
                sensor.listen(surprise);
            } else if sensor.gross >= if self.queue.size > 1 { LASTING - 1 } else { LASTING } {
                lasting = true;
            } else {
                continue;
            }
            kept.push(reading);
        }
        if kept.is_empty() {
            return if present > 0 { Status::Spike } else { Status::Unmeasured };
        }
        if kept.len() < present {
            forecast = self.belief.forecast(&kept, terms, &self.noise.white);
        }
        self.calm = self.calm.saturating_add(1);
        if lasting && self.released {
            self.allow_jump(plan, &forecast, &kept);
            forecast = self.belief.forecast(&kept, terms, &self.noise.white);
        }

        let none = vec![0.0; terms.len()];
        let slopes = |output| kept.iter().find(|reading| reading.output == output).map_or(&none[..], |own| own.slopes);
        self.memory.learn(&self.imprint(plan, &(0..count).map(slopes).collect::<Vec<_>>()));
        let changes = self.unknowns.changes..self.unknowns.wanders;
        let before: Vec<(f64, f64)> = changes.clone().map(|place| self.belief.of(place)).collect();
        // What no tracked parameter can explain, such as a broken sensor, counts for no more than a gross reading.
        let limit = if self.memory.given && self.released { f64::INFINITY } else { GROSS * GROSS + kept.len() as f64 };
        self.belief.correct(forecast, limit);
        for (t, (place, (mean, variance))) in changes.zip(before).enumerate().filter(|(_, own)| own.1.1 > 0.0) {
            let (new_mean, new_variance) = self.belief.of(place);
            self.memory.adapt(
                t,
                (new_mean - mean) / variance,
                (variance - new_variance).max(0.0) / (variance * variance),
            );
        }
        if kept.len() < present { Status::Spike } else { Status::Used }
    }

    /// Puts in doubt whatever explains readings that have stayed grossly off. A given memory is never shortened.
    fn allow_jump(&mut self, plan: &Plan, forecast: &Forecast, readings: &[Reading]) {
        let columns: Vec<usize> = plan.tracked.iter().map(|k| self.unknowns.states + k).collect();
        // Amid another disturbance, the direction of one block's surprise says little.
        let is_calm = std::mem::take(&mut self.calm) >= CALM_BLOCKS && self.misfit() < 2.0 * ORDINARY_MISFIT;
        let may_blame = |output: usize| is_calm || self.outputs[output].jumped.is_some();
        match jump::explain(forecast, readings, &columns, may_blame) {
            Jump::Sensor(r) => {
                let Reading { output, innovation, .. } = readings[r];
                let Some(place) = self.unknowns.offset(output) else { return };
                self.belief.doubt(place, innovation * innovation);
                self.outputs[output].jumped = self.outputs[output].jumped.or(self.at.as_ref().map(|at| at.time));
            }
            Jump::Parameters(_) if self.memory.given => {}
            Jump::Parameters(tracked) => {
                let variances = self.memory.jump(forecast.left(&[]));
                tracked.into_iter().for_each(|t| self.belief.doubt(self.unknowns.changes + t, variances[t]));
            }
        }
    }
}
