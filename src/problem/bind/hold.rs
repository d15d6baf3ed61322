//! Inputs that move in steps, and the same problem with its inputs held in another way.

use super::binding::Binding;
use super::inputs::bridge;
use crate::integrate::Hold;

/// A change is a step if the input rests on one side of it, moving less than this share as far.
const AT_REST: f64 = 0.1;

impl Binding {
    /// The inputs that move in steps in some experiment.
    pub(crate) fn stepped_inputs(&self) -> Vec<String> {
        let steps = |i: usize| {
            self.problem.experiments.iter().zip(&self.logs).any(|(experiment, log)| {
                let read = experiment.drive.inputs[i].iter().zip(&log.bridged[i]).filter(|(_, bridged)| !**bridged);
                log.origin.timed && moves_in_steps(&read.map(|(value, _)| *value).collect::<Vec<f64>>())
            })
        };
        let inputs = self.problem.model.inputs.iter().enumerate();
        inputs.filter(|(i, _)| steps(*i)).map(|(_, input)| input.quantity.name.clone()).collect()
    }

    pub(crate) fn set_hold(&mut self, hold: Hold) {
        (self.settings.hold, self.settings.either_hold, self.settings.states_hold) = (hold, false, true);
        for (experiment, log) in self.problem.experiments.iter_mut().zip(&self.logs) {
            let drive = &mut experiment.drive;
            drive.hold = hold;
            for (values, missing) in drive.inputs.iter_mut().zip(&log.bridged).filter(|pair| !pair.1.is_empty()) {
                bridge(values, missing, &drive.times, hold);
            }
        }
    }
}

/// Whether steps make up most of the squared changes.
fn moves_in_steps(readings: &[f64]) -> bool {
    let changes: Vec<f64> = readings.windows(2).map(|pair| (pair[1] - pair[0]).abs()).collect();
    let (mut steps, mut all) = (0.0, 0.0);
    for (k, &change) in changes.iter().enumerate() {
        let mut sides = [k.wrapping_sub(1), k + 1].into_iter().filter_map(|side| changes.get(side));
        all += change * change;
        if sides.any(|&side| side <= AT_REST * change) {
            steps += change * change;
        }
    }
    steps > 0.5 * all
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn steps_are_told_from_ramps_waves_and_noise() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut stepped = |input: fn(f64) -> f64, noise: f64| {
            moves_in_steps(&(0..200).map(|row| input(row.into()) + noise * random.f64()).collect::<Vec<_>>())
        };
        assert!(stepped(|row| (row / 10.0).floor().sin(), 0.0) && stepped(|row| (row / 10.0).floor().sin(), 0.02));
        assert!(!stepped(f64::sin, 0.0) && !stepped(|row| row.clamp(50.0, 70.0), 0.0));
        assert!(!stepped(|_| 1.0, 0.0) && !stepped(|_| 1.0, 1.0));
    }
}
