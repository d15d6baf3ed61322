//! The integration itself: which steps of the window to keep, and what to do about the first that cannot be kept.

mod events;
mod guard;
mod instants;
mod keep;
mod layers;
mod recovery;
mod zeros;

use super::control::{Step, StepControl};
use super::locator::{Crossing, Locator};
use super::lookback::Lookback;
use super::point::Point;
use super::predictor::{Predictor, forsake_stale};
use super::scales::Scale;
use super::scheme::FEWEST_STAGES;
use super::sharing::Sharing;
use super::window::Window;
use super::{Accuracy, Cause, Failure, Own, Readout, Run, Sink, Start, State, System, Trajectory};
use crate::graph::Flag;
use crate::kernel::LANES;
use events::{Rebound, Recurrence};
use guard::Guard;
use instants::Instants;
use recovery::Trouble;

/// A step of the warm start is kept up to this multiple of the error limit, so that small moves leave the mesh alone.
const FOLLOWING_SLACK: f64 = 4.0;
/// A correction above this share of the scale means that Newton's method is lost, if it comes after this many
/// iterations.
const WILD: (f64, u32) = (0.25, 3);
/// The iterations that the first step may have. Each failure adds one, up to the second number.
const MOST_TRIES: (u32, u32) = (10, 8);
/// The iterations of a step that are spent on [`Run::lag`]. They take a fair guess to rounding.
const MOST_FOR_LAG: u32 = 3;
/// Steps that could not be longer anyway need no exact estimate of an error below this share of the limit.
const NEGLIGIBLE: f64 = 0.25;
/// A step with this multiple of the error limit is still good enough to show where it crosses a switch.
const USABLE: f64 = 30.0;
/// The limit on Newton's correction within a layer, where its square must be small against the width.
const SLIDING_NEWTON: f64 = 1e-7;
/// The iterations that each tick of a `sample` adds to the budget.
const WORK_PER_TICK: usize = 4;
/// A run can save up what so many rows add to the budget. With more, one that gets stuck late would cost a hundred others.
const SAVED_ROWS: usize = 100;
/// Progress is reported after this many iterations.
const REPORTING: usize = 256;

/// Integrates one system any number of times, and keeps its memory and its pivots from one run to the next.
pub struct Integrator<'s> {
    system: &'s System,
    point: Point<'s>,
    windows: Vec<Window<'s>>,
    predictor: Predictor,
    locator: Locator<'s>,
    /// That of the last run.
    sharing: Option<Sharing<'s>>,
    /// The Newton iterations of the window in all runs so far.
    pub work: usize,
}

/// What to do once the good steps have been kept.
#[derive(Clone, Copy, Debug)]
enum Next {
    Iterate,
    /// The step after them has this share of the error limit.
    Reject(f64),
    /// A switch lies inside the step after them, just before this time.
    Shorten(f64),
    /// The last of them is cut where it crosses a switch.
    Cross(Crossing),
    /// The step after them has no length, and changes what the window holds fixed.
    Jump,
    /// The last of them was taken with live conditions.
    Freeze,
}

/// One run in progress.
struct March<'a, 's, 'r> {
    system: &'s System,
    run: &'a Run<'a>,
    point: &'a mut Point<'s>,
    window: &'a mut Window<'s>,
    control: StepControl,
    predictor: &'a mut Predictor,
    locator: &'a mut Locator<'s>,
    scales: Vec<Scale>,
    /// The last step that was kept.
    last: Step,
    trouble: Trouble,
    recurrences: Vec<Recurrence>,
    rebound: Option<Rebound>,
    truths: Vec<layers::Truth>,
    /// The point's slots before the last event.
    before: Vec<f64>,
    instants: Instants,
    lookback: Option<Lookback<'s>>,
    guard: Option<Guard<'s>>,
    record: &'a mut Trajectory,
    readout: &'a mut Readout<'r>,
    sink: Sink<'a>,
}

impl<'s> Integrator<'s> {
    pub fn new(system: &'s System) -> Self {
        let (point, locator) = (Point::new(system), Locator::new(system, &system.arguments));
        Self { system, point, windows: Vec::new(), predictor: Predictor::default(), locator, sharing: None, work: 0 }
    }

    /// The state at the run's first row.
    pub fn start(&mut self, run: &Run) -> Result<State, Failure> {
        self.begin(run).map(|()| self.point.state())
    }

    /// The state where the last run ended.
    pub fn end(&self) -> State {
        let mut end = self.point.state();
        self.sharing.iter().for_each(|sharing| end.sensitivities = sharing.widened(&end.sensitivities));
        end
    }

    fn begin(&mut self, run: &Run) -> Result<(), Failure> {
        match self.point.begin(run) {
            Err(cause) if self.takes_layers(cause) => self.begin(run),
            begun => begun.map_err(|cause| failure(cause, &self.point, run.drive.times[run.rows.0], run.rows.0)),
        }
    }

    /// Changes to the system with layers for good, if that can mend this failure.
    fn takes_layers(&mut self, cause: Cause) -> bool {
        let system = self.system;
        let mends = !system.layered && matches!(cause, Cause::Chatter(k) if system.switches[k].sliding.is_some());
        if mends {
            *self = Self { work: self.work, ..Self::new(system.with_layers()) };
        }
        mends
    }

    /// Integrates, hands every row's outputs to `sink`, and leaves the solution in `record`.
    pub fn run(
        &mut self,
        run: &Run,
        readout: &mut Readout,
        record: &mut Trajectory,
        sink: Sink,
    ) -> Result<(), Failure> {
        self.sharing = None;
        // A static model's steps have no length, so each of their stages would only repeat the row.
        let stages = if self.system.marches { run.accuracy.stages } else { FEWEST_STAGES };
        let run = &Run { accuracy: Accuracy { stages, ..run.accuracy }, ..*run };
        if let Some(sharing) = Sharing::new(self.system, readout.observer, run) {
            let narrow = Run { columns: &sharing.columns, ..*run };
            let outcome = self.attempt(&narrow, readout, record, &mut sharing.widening(sink));
            self.sharing = Some(sharing);
            return outcome;
        }
        match self.attempt(run, readout, record, sink) {
            Err(failure) if self.takes_layers(failure.cause) => {
                let delivered = readout.next_row();
                self.attempt(run, readout, record, &mut |first, rows| first < delivered || sink(first, rows))
            }
            outcome => outcome,
        }
    }

    fn attempt(
        &mut self,
        run: &Run,
        readout: &mut Readout,
        record: &mut Trajectory,
        sink: Sink,
    ) -> Result<(), Failure> {
        record.restart(run.accuracy.stages, self.system.layout.unknowns);
        self.begin(run)?;
        let (system, (first, _)) = (self.system, run.rows);
        let place = self.windows.iter().position(|window| window.suits(run)).unwrap_or_else(|| {
            self.windows.push(Window::new(system, run.accuracy.stages, run.drive.hold));
            self.windows.len() - 1
        });
        self.windows[place].begin(run);
        self.predictor.begin(run, system.layout.unknowns);
        self.locator.set_parameters(run.parameters);
        readout.begin(run, false);
        let inherited = run.warm_start.filter(|warm| (warm.follow || warm.alike) && !warm.trajectory.scales.is_empty());
        let scales = inherited.map(|warm| warm.trajectory.scales.clone());
        let time = run.drive.elapsed(first);
        let mut march = March {
            system,
            run,
            scales: scales.unwrap_or_else(|| Scale::starting_at(system, self.point.values())),
            point: &mut self.point,
            window: &mut self.windows[place],
            control: StepControl::new(
                run.warm_start.filter(|warm| !warm.follow).and_then(|warm| warm.trajectory.opening),
            ),
            predictor: &mut self.predictor,
            locator: &mut self.locator,
            last: Step {
                start: time,
                end: time,
                interval: first,
                next_row: first + 1,
                reads: true,
                ticked: time,
                ..Step::default()
            },
            trouble: Trouble::default(),
            recurrences: Vec::new(),
            rebound: None,
            truths: Vec::new(),
            before: Vec::new(),
            instants: Instants::default(),
            lookback: (system.layout.delays > 0).then(|| Lookback::new(system, run)),
            guard: readout.guards().then(|| Guard::new(system, run)),
            record,
            readout,
            sink,
        };
        let outcome = march.go();
        let (last, scales, opening) = (march.last, march.scales, march.control.opening);
        self.work += record.work;
        (record.scales, record.opening) = (scales, opening);
        let time = run.drive.time(last.interval, last.end);
        outcome.map_err(|cause| failure(cause, &self.point, time, last.next_row.min(run.rows.1)))
    }
}

fn failure(cause: Cause, point: &Point, time: f64, row: usize) -> Failure {
    let value = match cause {
        Cause::NotFinite(w) | Cause::NoSolution(w) | Cause::Collapse(w) | Cause::Budget(w) => point.values().get(w),
        _ => None,
    };
    Failure { cause, time, row, value: value.copied().unwrap_or(f64::NAN) }
}

impl March<'_, '_, '_> {
    fn go(&mut self) -> Result<(), Cause> {
        let (run, solves) = (self.run, self.system.marches || self.system.layout.unknowns > 0);
        let budget = run.budget.saturating_add(WORK_PER_TICK * self.point.schedule.ticks());
        for &state in &self.system.sensitive {
            self.scales[state].follow_down(self.point.values()[state] != 0.0);
        }
        self.point.raise(Flag::FirstRow, matches!(run.start, Start::Model(_)));
        self.resume()?;
        self.point.raise(Flag::FirstRow, false);
        let (mut limit, mut paid, mut reported) = (budget, run.rows.0, 0);
        while solves && self.point.own(Own::Stopped) == 0.0 && self.fill() {
            self.record.work += 1;
            let earned = run.pace * (self.last.next_row - std::mem::replace(&mut paid, self.last.next_row));
            let most = (self.record.work + run.pace * SAVED_ROWS).saturating_add(budget);
            limit = limit.saturating_add(earned).min(most);
            if self.record.work > limit {
                return Err(self.exhausted());
            }
            if self.record.work >= reported + REPORTING {
                reported = self.record.work;
                let done = (self.last.next_row - run.rows.0) as f64 / (run.rows.1 + 1 - run.rows.0) as f64;
                run.progress.report("integrating", Some(done)).map_err(|_| Cause::Cancelled)?;
            }
            self.iterate()?;
        }
        (self.last.next_row..=run.rows.1).try_for_each(|_| self.read_point())?;
        if self.readout.flush(run.drive, self.sink) { Ok(()) } else { Err(Cause::Declined) }
    }

    /// Plans steps until the window is full. Returns whether it has any.
    fn fill(&mut self) -> bool {
        let (first, lanes) = (self.window.steps.len(), if self.is_live() { 1 } else { LANES });
        let mut last = *self.window.steps.last().unwrap_or(&self.last);
        for _ in first..lanes {
            let Some(step) = self.control.next(self.system, self.run, self.point, &last) else { break };
            self.window.steps.push(step);
            last = step;
        }
        self.predictor.guess(self.window, first, self.run, self.point.values());
        forsake_stale(self.window, &self.system.sensitive, first, self.point.values());
        !self.window.steps.is_empty()
    }

    fn iterate(&mut self) -> Result<(), Cause> {
        let (solvable, norms, barrier) = self.newton();
        if barrier == Some(0) {
            self.predictor.remember(self.window, 0..0);
            return self.act(Next::Jump, 0);
        }
        let limit = if self.truths.is_empty() { self.run.accuracy.newton } else { SLIDING_NEWTON };
        let unproven = self.window.unproven(&norms, limit);
        let lags = |lane: usize| norms[lane] > self.run.lag && self.window.steps[lane].age < MOST_FOR_LAG;
        let converged =
            (0..solvable).take_while(|&lane| norms[lane] <= limit && !lags(lane) && !unproven[lane]).count();
        // A step further on that has gone astray starts again from the end of the one before it.
        let astray =
            |lane: usize| norms[lane].is_nan() || (self.window.steps[lane].age >= WILD.1 && norms[lane] > WILD.0);
        let sound = (1..solvable).find(|&lane| astray(lane)).unwrap_or(solvable + usize::from(barrier.is_some()));
        self.point.histories.iter_mut().for_each(|history| history.rewind(sound));
        if converged == 0 {
            let tries = self.control.tries.saturating_sub(self.control.failures.min(MOST_TRIES.1));
            if solvable == 0 || norms[0].is_nan() || tries >= MOST_TRIES.0 || (tries > WILD.1 && norms[0] > WILD.0) {
                return self.recover(solvable == 0);
            }
            self.window.steps.truncate(sound);
            return Ok(());
        }
        let mut errors = self.errors();
        if let Some(lane) = self.first_leap(converged) {
            errors[lane] = errors[lane].max(USABLE);
        }
        let (kept, next) = match self.review(converged, &errors) {
            (kept, Next::Iterate) if barrier == Some(kept) => (kept, Next::Jump),
            reviewed => reviewed,
        };
        match next {
            Next::Iterate => self.predictor.pass(self.window, self.window.steps[kept - 1].end),
            Next::Cross(_) | Next::Jump => self.predictor.remember(self.window, 0..0),
            // The step may have strayed to another branch of a loop, and its guess would lead the next one there too.
            Next::Reject(_) if kept == 0 && !self.system.branching.is_empty() => {
                self.predictor.distrust(self.window, self.run);
            }
            _ => self.predictor.remember(self.window, kept..converged),
        }
        if let Next::Reject(_) = next {
            self.control.foresee(&self.window.steps[kept + 1..converged], &errors[kept + 1..], self.window.stages + 1);
        }
        self.window.steps.truncate(sound);
        self.keep(kept, &errors, next)?;
        self.act(next, kept)
    }

    /// One iteration of the window. Returns how many steps were solved, the size of each one's correction, and the lane
    /// of an instant that ends the window.
    fn newton(&mut self) -> (usize, [f64; LANES], Option<usize>) {
        self.hold_stepwise_states(false);
        self.window.load(self.run, self.point.values());
        if let Some(lookback) = &mut self.lookback {
            lookback.read(self.window, self.point, self.run);
        }
        let factored = self.window.linearise(self.point.values());
        let (solvable, barrier) = if self.system.remembers {
            self.solve_in_turn(factored)
        } else {
            self.window.solve(factored, &self.point.sensitivities.unknowns);
            (factored, None)
        };
        let mut norms = self.window.correct(solvable, &self.scales, self.run.accuracy.floor).0;
        let limit = self.run.accuracy.newton.min(self.run.lag);
        if self.system.linear && norms[..solvable.min(LANES / 2)].iter().any(|&norm| norm > limit) {
            // The values are exact now, and the factors hold for any. Only the sensitivities were driven by the guess.
            self.window.reevaluate(self.point.values());
            self.window.solve(solvable, &self.point.sensitivities.unknowns);
            norms = self.window.correct(solvable, &self.scales, self.run.accuracy.floor).0;
        }
        self.hold_stepwise_states(true);
        self.await_delays(&mut norms[..solvable]);
        self.window.steps.iter_mut().for_each(|step| step.age += 1);
        self.control.tries += 1;
        (solvable, norms, barrier)
    }

    /// Each step's error, as a share of the limit.
    fn errors(&mut self) -> [f64; LANES] {
        let (start, error) = (self.point.values(), self.run.accuracy.error);
        let mut errors = self.window.errors(start, &self.point.rates, NEGLIGIBLE * error);
        // A signal that starts as a high power of time has no scale to be resolved against.
        if let Some(lookback) = self.lookback.as_ref().filter(|_| self.control.failures < recovery::MANY_FAILURES) {
            errors = errors.zip(lookback.errors, |own, delayed| if delayed > own { delayed } else { own });
        }
        let limit = error * if self.control.following { FOLLOWING_SLACK } else { 1.0 };
        let mut errors = errors.map(|error| error / limit);
        self.window.add_algebraic_errors(&mut errors, start, &self.scales, error);
        if !self.truths.is_empty() {
            errors = errors.zip(self.truth_errors(), |own, truth| if truth > own { truth } else { own });
        }
        errors
            .0
            .iter_mut()
            .zip(&self.window.steps)
            .filter(|(_, step)| step.length() == 0.0)
            .for_each(|(e, _)| *e = 0.0);
        errors.0
    }

    /// How many of the converged steps to keep, and what to do next.
    fn review(&mut self, converged: usize, errors: &[f64; LANES]) -> (usize, Next) {
        let watching = self.system.layout.switches > 0 && !self.point.rough;
        if watching {
            self.screen_switches();
        }
        let is_plain = !watching && self.truths.is_empty() && !self.is_live();
        for (lane, &error) in errors[..converged].iter().enumerate().filter(|own| !(is_plain && *own.1 <= 1.0)) {
            let leaves = if error <= 1.0 { self.leave_layer(lane) } else { None };
            let switch = if watching && error < USABLE { self.find_switch(lane, error) } else { None };
            match leaves.filter(|leaves| matches!(leaves, Next::Shorten(_))).or(switch).or(leaves) {
                Some(next @ Next::Cross(_)) => return (lane + 1, next),
                Some(next) => return (lane, next),
                None if error <= 1.0 && self.is_live() => return (1, Next::Freeze),
                None if error <= 1.0 => {}
                None => return (lane, Next::Reject(if error.is_nan() { f64::INFINITY } else { error })),
            }
        }
        (converged, Next::Iterate)
    }

    fn is_live(&self) -> bool {
        self.point.own(Own::LiveConditions) != 0.0
    }

    /// An event on the last row begins no interval, and goes by the one before.
    fn interval_length(&self, step: &Step) -> f64 {
        let times = &self.run.drive.times;
        let end = (step.interval + 1).min(times.len() - 1);
        times[end] - times[end.saturating_sub(1)]
    }

    /// Acts on the review, with the `kept` steps still in the window.
    fn act(&mut self, next: Next, kept: usize) -> Result<(), Cause> {
        let step = self.window.steps.get(kept).copied().unwrap_or(self.last);
        match next {
            Next::Iterate => {
                self.window.slide(kept);
                return Ok(());
            }
            Next::Reject(error) => {
                for (unknown, scale) in self.scales.iter_mut().enumerate() {
                    scale.glimpse(self.window.end_value(unknown, kept));
                }
                self.control.reject(&step, error, self.window.stages + 1);
                self.count_failure(&step).or_else(|cause| self.leap(&step, cause))?;
            }
            Next::Shorten(time) => self.control.retake(&step, time),
            Next::Jump => self.jump(step)?,
            Next::Cross(crossing) => self.cross(crossing)?,
            Next::Freeze => self.at_point(|point, run, last| point.event(run, last.interval, None))?,
        }
        self.window.steps.clear();
        self.control.tries = 0;
        Ok(())
    }
}
