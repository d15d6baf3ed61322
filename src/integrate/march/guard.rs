//! Finding assertions that fail between the rows, without stopping for them.

use super::events::{RINGING, resolution};
use crate::integrate::locator::{Locator, Search};
use crate::integrate::window::Window;
use crate::integrate::{Run, System};

/// A failure is located to this share of its step.
const PRECISION: f64 = 1e-7;

pub struct Guard<'s> {
    system: &'s System,
    locator: Locator<'s>,
    /// Whether each has been found to fail, and has not surely held for a step since.
    failing: Vec<bool>,
    /// The failures that no row has been told of, with their times.
    found: Vec<(usize, f64)>,
}

impl<'s> Guard<'s> {
    pub fn new(system: &'s System, run: &Run) -> Self {
        let mut locator = Locator::new(system, system.assertions());
        locator.set_parameters(run.parameters);
        locator.limits.fill([0.5, f64::INFINITY]);
        Self { system, failing: vec![false; locator.limits.len()], locator, found: Vec::new() }
    }

    /// Searches the first `count` steps of the window, up to a time.
    pub fn watch(&mut self, (window, slots, run): (&Window, &[f64], &Run), count: usize, until: f64) {
        self.locator.screen(window, slots);
        if self.locator.is_clear() {
            return self.failing.fill(false);
        }
        for (lane, step) in window.steps[..count].iter().enumerate().filter(|(_, step)| step.length() > 0.0) {
            if self.failing.contains(&true) {
                let still: Vec<usize> =
                    self.locator.suspects(lane).map(|suspect| suspect.0).filter(|&a| self.failing[a]).collect();
                self.failing.fill(false);
                still.into_iter().for_each(|assertion| self.failing[assertion] = true);
            }
            let precision = (PRECISION * step.length()).max(resolution(self.system, run, step));
            let search = Search { blur: (run.accuracy.error, RINGING), precision };
            while let Some(found) =
                self.locator.find((window, slots, run), lane, search, |assertion| !self.failing[assertion])
                && found.time <= until
            {
                self.failing[found.argument] = true;
                self.found.push((found.argument, found.time));
            }
        }
    }

    /// Of the failures up to a time, the first that is fatal, or else the first.
    pub fn take(&mut self, time: f64) -> Option<(usize, f64)> {
        let due = self.found.extract_if(.., |found| found.1 <= time);
        due.min_by_key(|found| !self.system.model.assertions[found.0].fatal)
    }
}
