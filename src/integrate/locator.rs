//! Finding the first instant in a step at which an argument leaves its limits.
//!
//! The unknowns are polynomials over a step, so interval arithmetic bounds each argument there, and most steps are
//! cleared at once. One that is not is cut into eight parts, and so on. Those bounds are too wide where terms cancel,
//! so a part is also cleared if its bounds have narrowed as those of a smooth function do, and the parabola through its
//! samples stays inside.
//!
//! Each unknown counts as blurred by a little, and an argument has left only when it has for all values within the
//! blur. So rounding errors cross no limit, and an argument that has crossed is clearly on its new side.

use super::clearance::Clearance;
use super::control::Step;
use super::enclosure::Enclosure;
use super::scheme::{MOST_STAGES, bernstein, powers, remainder};
use super::window::Window;
use super::{Layout, Run, System};
use crate::kernel::{LANES, Machine, Pack};

/// A part is smooth if its bounds are no wider than this share of the whole's.
const NARROWING: f64 = 0.3;
/// A second difference shows a corner if it is this many times the next, and this share of the bounds, which rounding is not.
const CORNER: (f64, f64) = (4.0, 1e-6);
/// After this many cuts in one step, the samples alone decide.
const MOST_CUTS: usize = 200;
/// The blur of an input, which is exact but for its interpolation.
const ROUNDING: f64 = 1e-14;
/// Where a bracket is sampled around the secant's root, as shares of its width.
const ZOOM: [f64; LANES - 1] = [-3e-2, -1e-4, -1e-8, 0.0, 1e-8, 1e-4, 3e-2];

/// What one search is asked.
#[derive(Clone, Copy)]
pub struct Search {
    /// The blur, as a share of each unknown's scale, and as a multiple of its polynomial's highest component.
    pub blur: (f64, f64),
    /// The width of the last bracket, in time.
    pub precision: f64,
}

#[derive(Clone, Copy, Debug)]
pub struct Crossing {
    pub argument: usize,
    /// The elapsed time, just after it.
    pub time: f64,
    /// How far the argument is past its limit then, blur included, and how fast it moves.
    pub excess: f64,
    pub speed: f64,
    /// That of the step in which it was found.
    pub length: f64,
}

/// One slot over one step.
#[derive(Clone, Copy, Default)]
struct Curve {
    start: f64,
    powers: [f64; MOST_STAGES],
    end: f64,
    /// A bound on its second derivative by the share of the step.
    bend: f64,
    /// Within the step, and at its end.
    blur: [f64; 2],
}

/// An argument over a stretch that is cut into parts. Bounds are the least and the greatest value.
#[derive(Clone, Copy, Default)]
struct Watch {
    argument: usize,
    /// Of its bounds over the whole stretch.
    width: f64,
    /// How fast it moves in the bracket that is being narrowed.
    speed: f64,
    /// At the start of the stretch, over each part, and at each part's end.
    first: [f64; 2],
    parts: [Pack; 2],
    samples: [Pack; 2],
}

impl Watch {
    /// The bounds at the start of a part.
    fn at(&self, part: usize) -> [f64; 2] {
        if part == 0 { self.first } else { self.samples.map(|bound| bound.0[part - 1]) }
    }
}

pub struct Locator<'s> {
    system: &'s System,
    enclosure: &'s Enclosure,
    machine: Machine,
    clearance: Option<Clearance<'s>>,
    /// The least and the greatest value that each argument may have.
    pub limits: Vec<[f64; 2]>,
    /// The arguments that the last screening did not clear in all steps, with their bounds.
    doubtful: Vec<(usize, [Pack; 2])>,
    curves: Vec<Curve>,
    step: Step,
    watches: Vec<Watch>,
    /// Those of the last search.
    pub cuts: usize,
}

/// How far inside its limits an argument with these bounds may be. It is negative only if the argument is surely out.
fn margin([low, high]: [f64; 2], limits: [f64; 2]) -> f64 {
    (high - limits[0]).min(limits[1] - low)
}

fn may_leave([low, high]: [f64; 2], limits: [f64; 2]) -> bool {
    low < limits[0] || high > limits[1]
}

impl<'s> Locator<'s> {
    pub fn new(system: &'s System, enclosure: &'s Enclosure) -> Self {
        Self {
            system,
            enclosure,
            machine: Machine::for_intervals(&enclosure.tape, system.cpu),
            clearance: Clearance::new(enclosure, system.layout.held()),
            limits: vec![[0.0; 2]; enclosure.tape.results().len()],
            doubtful: Vec::new(),
            curves: vec![Curve::default(); enclosure.sources.len()],
            step: Step::default(),
            watches: Vec::new(),
            cuts: 0,
        }
    }

    pub fn set_parameters(&mut self, values: &[f64]) {
        self.machine.set_parameters(values);
        self.clearance.iter_mut().for_each(Clearance::restart);
    }

    pub fn bounds(&self, argument: usize) -> [Pack; 2] {
        *self.machine.packs(self.enclosure.tape.results()[argument])
    }

    fn load(&mut self, source: usize, bounds: [Pack; 2]) {
        self.machine.slot_mut(source).copy_from_slice(&bounds);
    }

    /// Bounds every argument over each step of the window, which starts at `slots`.
    pub fn screen(&mut self, window: &Window, slots: &[f64]) {
        let (weights, held) = (&bernstein(window.stages)[..window.stages - 1], self.system.layout.held());
        for (source, &slot) in self.enclosure.sources.iter().enumerate() {
            if slot >= held {
                self.load(source, [Pack::splat(slots[slot]); 2]);
                continue;
            }
            let (start, stages) = window.course(slot, slots);
            let (least, most) =
                (|a: f64, b: f64| if a < b { a } else { b }, |a: f64, b: f64| if a > b { a } else { b });
            let (mut low, mut high) = (start.zip(stages[weights.len()], least), start.zip(stages[weights.len()], most));
            for weights in weights.iter().filter(|_| slot >= self.system.layout.delayed(0)) {
                let mut sum = start;
                for (stage, &weight) in stages.iter().zip(weights) {
                    sum = sum.zip(stage.zip(start, |value, start| value - start), |sum, rise| sum + weight * rise);
                }
                (low, high) = (low.zip(sum, least), high.zip(sum, most));
            }
            self.load(source, [low, high]);
        }
        self.doubtful.clear();
        if self.clearance.as_mut().is_some_and(|clearance| clearance.clears(&self.machine, &self.limits)) {
            return;
        }
        self.machine.run();
        for (argument, &limits) in self.limits.iter().enumerate() {
            let [low, high] = self.bounds(argument);
            if (0..LANES).fold(false, |any, lane| any | (low.0[lane] < limits[0]) | (high.0[lane] > limits[1])) {
                self.doubtful.push((argument, [low, high]));
            }
        }
        if let Some(clearance) = self.clearance.as_mut().filter(|_| self.doubtful.is_empty()) {
            clearance.seek(&mut self.machine, &self.limits);
        }
    }

    /// Evaluates the arguments in every step of the window: at its start if `node` is 0, else at a stage.
    pub fn evaluate(&mut self, window: &Window, slots: &[f64], node: usize) {
        for (source, &slot) in self.enclosure.sources.iter().enumerate() {
            let course = (slot < self.system.layout.held()).then(|| window.course(slot, slots));
            let at = |(start, stages): (Pack, &[Pack])| if node == 0 { start } else { stages[node - 1] };
            self.load(source, [course.map_or(Pack::splat(slots[slot]), at); 2]);
        }
        self.machine.run();
    }

    /// Whether the last screening cleared every argument in all steps.
    pub fn is_clear(&self) -> bool {
        self.doubtful.is_empty()
    }

    /// The arguments that may leave their limits in the step in `lane`, after a screening, and their bounds.
    pub fn suspects(&self, lane: usize) -> impl Iterator<Item = (usize, [f64; 2])> {
        let bounds = self.doubtful.iter().map(move |(argument, bounds)| (*argument, bounds.map(|bound| bound.0[lane])));
        bounds.filter(|&(argument, bounds)| may_leave(bounds, self.limits[argument]))
    }

    /// The first crossing of a `chosen` argument in the step in `lane`, after a screening.
    pub fn find(
        &mut self,
        (window, slots, run): (&Window, &[f64], &Run),
        lane: usize,
        search: Search,
        chosen: impl Fn(usize) -> bool,
    ) -> Option<Crossing> {
        let mut watches = std::mem::take(&mut self.watches);
        let watch =
            |(argument, [low, high]): (usize, [f64; 2])| Watch { argument, width: high - low, ..Watch::default() };
        watches.clear();
        watches.extend(self.suspects(lane).filter(|suspect| chosen(suspect.0)).map(watch));
        self.watches = watches;
        self.watches.first()?;
        (self.step, self.cuts) = (window.steps[lane], 0);
        self.trace(window, slots, lane, search.blur);
        self.sample(run, Pack::splat(self.step.start));
        for watch in 0..self.watches.len() {
            self.watches[watch].first = self.bounds(self.watches[watch].argument).map(|bound| bound.0[0]);
        }
        self.divide(run, 0, [self.step.start, self.step.end], search.precision)
    }

    /// Takes the polynomials of one step.
    fn trace(&mut self, window: &Window, slots: &[f64], lane: usize, (share, roughness): (f64, f64)) {
        let (layout, degree) = (self.system.layout, window.stages);
        for (curve, &slot) in
            self.curves.iter_mut().zip(&self.enclosure.sources).filter(|(_, slot)| **slot < layout.held())
        {
            let (start, stages) = window.course(slot, slots);
            let (start, end) = (start.0[lane], stages[degree - 1].0[lane]);
            let combine =
                |weights: &[f64; MOST_STAGES]| stages.iter().zip(weights).map(|(v, w)| w * (v.0[lane] - start)).sum();
            *curve = Curve { start, end, ..Curve::default() };
            if slot < layout.delayed(0) {
                curve.powers[0] = end - start;
                curve.blur[0] = if end == start { 0.0 } else { ROUNDING * (start.abs() + end.abs()) };
                continue;
            }
            let mut net = [0.0; MOST_STAGES + 1];
            for k in 0..degree {
                (curve.powers[k], net[k + 1]) = (combine(&powers(degree)[k]), combine(&bernstein(degree)[k]));
            }
            let second = net[..=degree].windows(3).map(|b| (b[0] - 2.0 * b[1] + b[2]).abs()).fold(0.0, f64::max);
            curve.bend = (degree * (degree - 1)) as f64 * second;
            let scale = match slot.checked_sub(layout.unknown(0)) {
                Some(unknown) if self.system.stepwise.binary_search(&unknown).is_ok() => 0.0,
                Some(unknown) => window.scale(unknown, lane),
                None => start.abs().max(end.abs()),
            };
            curve.blur = [share * scale + roughness * remainder(curve.powers[degree - 1], degree); 2];
        }
    }

    /// A slot's values at some times.
    fn values(&self, run: &Run, source: usize, times: Pack) -> Pack {
        let (curve, step) = (&self.curves[source], &self.step);
        if self.enclosure.sources[source] == Layout::TIME {
            return times.map(|time| run.drive.time(step.interval, time));
        }
        let shares = times.map(|time| (time - step.start) / step.length());
        let rises = curve
            .powers
            .iter()
            .rev()
            .fold(Pack::ZERO, |sum, power| sum.zip(shares, |sum, share| (sum + power) * share));
        rises.zip(times, |rise, time| if time == step.end { curve.end } else { curve.start + rise })
    }

    /// Evaluates the arguments at some times.
    fn sample(&mut self, run: &Run, times: Pack) {
        for source in
            (0..self.curves.len()).filter(|&source| self.enclosure.sources[source] < self.system.layout.held())
        {
            let (values, [within, last]) = (self.values(run, source, times), self.curves[source].blur);
            let timed = self.enclosure.sources[source] == Layout::TIME;
            let blur = times.map(|time| if time == self.step.end || timed { last } else { within });
            self.load(
                source,
                [values.zip(blur, |value, blur| value - blur), values.zip(blur, |value, blur| value + blur)],
            );
        }
        self.machine.run();
    }

    /// Bounds the arguments over the parts that start at `start` and end at `ends`.
    fn enclose(&mut self, run: &Run, start: f64, ends: Pack) {
        let share = (ends.0[0] - start) / self.step.length();
        for source in
            (0..self.curves.len()).filter(|&source| self.enclosure.sources[source] < self.system.layout.held())
        {
            let (first, last) = (self.values(run, source, ends.shifted(start)), self.values(run, source, ends));
            let sag = self.curves[source].bend * share * share / 8.0;
            self.load(source, [first.zip(last, |a, b| a.min(b) - sag), first.zip(last, |a, b| a.max(b) + sag)]);
        }
        self.machine.run();
    }

    /// Searches a stretch for the watches from `first` on.
    fn divide(&mut self, run: &Run, first: usize, [start, end]: [f64; 2], precision: f64) -> Option<Crossing> {
        let mut ends = Pack(std::array::from_fn(|part| start + (end - start) * (part + 1) as f64 / LANES as f64));
        ends.0[LANES - 1] = end;
        let own = first..self.watches.len();
        self.cuts += 1;
        self.enclose(run, start, ends);
        own.clone().for_each(|watch| self.watches[watch].parts = self.bounds(self.watches[watch].argument));
        self.sample(run, ends);
        own.clone().for_each(|watch| self.watches[watch].samples = self.bounds(self.watches[watch].argument));
        for part in 0..LANES {
            let stretch = [ends.shifted(start).0[part], ends.0[part]];
            let last = stretch[1] - stretch[0] <= precision || self.cuts >= MOST_CUTS;
            let mut plain = true;
            self.watches.truncate(own.end);
            for watch in own.clone() {
                let Some(once) = self.doubt(&self.watches[watch], part) else { continue };
                let watch = &self.watches[watch];
                if last && margin(watch.at(part + 1), self.limits[watch.argument]) >= 0.0 {
                    continue;
                }
                plain &= once;
                let (width, samples) =
                    (watch.parts[1].0[part] - watch.parts[0].0[part], watch.at(part + 1).map(Pack::splat));
                self.watches.push(Watch { width, first: watch.at(part), samples, ..*watch });
            }
            let found = match self.watches.len() > own.end {
                true if plain || last => self.close_in(run, own.end, stretch, precision),
                true => self.divide(run, own.end, stretch, precision),
                false => None,
            };
            if found.is_some() {
                return found;
            }
        }
        None
    }

    /// Nothing if the argument stays within its limits in a part. Else whether it plainly crosses one, once.
    fn doubt(&self, watch: &Watch, part: usize) -> Option<bool> {
        let (limits, [low, high]) = (self.limits[watch.argument], watch.parts.map(|bound| bound.0[part]));
        let (first, last) = (watch.at(part), watch.at(part + 1));
        if !may_leave([low, high], limits) && !may_leave(last, limits) {
            return None;
        }
        let second =
            |middle: usize| (watch.at(middle - 1)[0] - 2.0 * watch.at(middle)[0] + watch.at(middle + 1)[0]).abs();
        // Four times the parabola's own, which takes in a corner, as a distance has where it nearly vanishes.
        let bend = second(part.max(1)).max(second((part + 1).min(LANES - 1)));
        let sag = 2.0 * bend;
        let smooth = high - low <= NARROWING * watch.width + (last[1] - last[0]) && (high - low + sag).is_finite();
        let (before, after) = (margin(first, limits), margin(last, limits));
        if after < 0.0 {
            return Some(smooth && (last[0] - first[0]).abs() >= bend);
        }
        // Of a corner in the first or the last part, the samples see only one side.
        let inner = [(0, 2), (LANES - 1, LANES - 2)].into_iter().find(|end| end.0 == part);
        let smooth = smooth && !inner.is_some_and(|end| bend > CORNER.0 * second(end.1) + CORNER.1 * (high - low));
        let rise = after - before;
        let least = if rise.abs() >= sag {
            before.min(after)
        } else {
            (before + after) / 2.0 - (sag + rise * rise / sag) / 4.0
        };
        (!(after.is_nan() || (smooth && least >= 0.0))).then_some(false)
    }

    /// Narrows a bracket at whose end the watches from `first` on are out, as their samples say.
    fn close_in(
        &mut self,
        run: &Run,
        first: usize,
        [mut start, mut end]: [f64; 2],
        precision: f64,
    ) -> Option<Crossing> {
        let watches = first..self.watches.len();
        let rate = |watch: &Watch| (watch.at(1)[0] - watch.first[0]).abs() / (end - start);
        watches.clone().for_each(|watch| self.watches[watch].speed = rate(&self.watches[watch]));
        loop {
            let margins =
                |watch: &Watch| [watch.first, watch.at(1)].map(|bounds| margin(bounds, self.limits[watch.argument]));
            let root = |watch| Some((margins(watch), watch)).filter(|([_, after], _)| *after < 0.0);
            let roots =
                self.watches[watches.clone()].iter().filter_map(root).map(|([a, b], watch)| (a / (a - b), -b, watch));
            let (share, excess, watch) = roots.min_by(|a, b| a.0.total_cmp(&b.0))?;
            if end - start <= precision {
                let excess = excess + watch.at(1)[1] - watch.at(1)[0];
                let (argument, length) = (watch.argument, self.step.length());
                return Some(Crossing { argument, time: end, excess, speed: watch.speed, length });
            }
            let (share, width) = (if share > 0.0 { share.min(1.0) } else { 0.0 }, end - start);
            let near = |lane: usize| ZOOM.get(lane).map_or(0.5, |offset| share + offset);
            let mut times = Pack(std::array::from_fn(|lane| {
                start + (width * near(lane)).clamp(0.5 * precision, width - 0.5 * precision)
            }));
            times.0.sort_unstable_by(f64::total_cmp);
            self.sample(run, times);
            let at = |this: &Self, watch: usize, lane: usize| {
                this.bounds(this.watches[watch].argument).map(|bound| bound.0[lane])
            };
            let is_out =
                |lane| watches.clone().any(|w| margin(at(self, w, lane), self.limits[self.watches[w].argument]) < 0.0);
            let out = (0..LANES).position(is_out).unwrap_or(LANES);
            for watch in watches.clone() {
                if out > 0 {
                    (start, self.watches[watch].first) = (times.0[out - 1], at(self, watch, out - 1));
                }
                if out < LANES {
                    (end, self.watches[watch].samples) = (times.0[out], at(self, watch, out).map(Pack::splat));
                }
            }
        }
    }
}
