//! A box of values within which no argument can leave its limits.
//!
//! Bounding the arguments of a large model costs as much as the model itself, while a plant mostly stays far from its
//! switches and from the ends of its fluids' ranges. So they are bounded once over a wide box, and the steps that stay
//! in it need no bounds of their own.

use super::enclosure::Enclosure;
use crate::kernel::{LANES, Machine, Pack};

/// A tape that is shorter than this runs about as quickly as the box is tested.
const SHORTEST_TAPE: usize = 40;
/// The widest box reaches this many times a window's own extent past the values that have been seen.
const MARGIN: f64 = 8.0;
/// A search costs one run of the tape. Each window that is spared earns one, and any other this share of one, up to the
/// second number.
const CREDIT: (f64, f64) = (0.05, 8.0);

type Range = [f64; 2];
const EMPTY: Range = [f64::INFINITY, f64::NEG_INFINITY];

fn hull(a: Range, b: Range) -> Range {
    [a[0].min(b[0]), a[1].max(b[1])]
}

fn contains(outer: Range, inner: Range) -> bool {
    outer[0] <= inner[0] && inner[1] <= outer[1]
}

pub struct Clearance<'s> {
    enclosure: &'s Enclosure,
    /// The first slot that does not move within a step.
    held: usize,
    /// The range of each source in the box, and of each argument over it. There are none until one is found.
    sources: Vec<Range>,
    arguments: Vec<Range>,
    /// What each source has covered in the last run and in this one.
    seen: Vec<[Range; 2]>,
    credit: f64,
}

impl<'s> Clearance<'s> {
    /// `None` if it would gain nothing.
    pub fn new(enclosure: &'s Enclosure, held: usize) -> Option<Self> {
        let (sources, arguments, seen) = (Vec::new(), Vec::new(), vec![[EMPTY; 2]; enclosure.sources.len()]);
        let clearance = Self { enclosure, held, sources, arguments, seen, credit: CREDIT.1 };
        (enclosure.tape.length() >= SHORTEST_TAPE).then_some(clearance)
    }

    /// Starts a run with other parameters.
    pub fn restart(&mut self) {
        self.arguments.clear();
        self.seen.iter_mut().for_each(|seen| *seen = [seen[1], EMPTY]);
    }

    /// Whether the steps that `machine` has been given lie in the box, and that keeps the arguments within `limits`.
    pub fn clears(&mut self, machine: &Machine, limits: &[Range]) -> bool {
        let is_inside = |(source, &[least, most]): (usize, &Range)| {
            let [low, high] = [0, 1].map(|end| machine.slot(source)[end].0);
            (0..LANES).fold(true, |all, lane| all & (least <= low[lane]) & (high[lane] <= most))
        };
        let clears = !self.arguments.is_empty()
            && self.sources.iter().enumerate().all(is_inside)
            && limits.iter().zip(&self.arguments).all(|(&limits, &bounds)| contains(limits, bounds));
        self.credit = CREDIT.1.min(self.credit + if clears { 1.0 } else { CREDIT.0 });
        clears
    }

    /// Tries eight ever smaller boxes around the steps that `machine` has been given, and keeps the widest that is
    /// clear.
    pub fn seek(&mut self, machine: &mut Machine, limits: &[Range]) {
        if self.credit < 1.0 {
            return;
        }
        self.credit -= 1.0;
        let shares = Pack(std::array::from_fn(|lane| 0.5_f64.powi(lane as i32)));
        for (source, seen) in self.seen.iter_mut().enumerate().filter(|own| self.enclosure.sources[own.0] < self.held) {
            let [low, high] = [0, 1].map(|end| machine.slot(source)[end].0);
            let now = low.into_iter().zip(high).map(Range::from).fold(EMPTY, hull);
            seen[1] = hull(seen[1], now);
            let (widest, margin) = (hull(seen[0], seen[1]), MARGIN * (now[1] - now[0]));
            for (end, margin) in [-margin, margin].into_iter().enumerate() {
                let reach = widest[end] + margin - now[end];
                machine.slot_mut(source)[end] = shares.map(|share| now[end] + share * reach);
            }
        }
        let strayed = machine.probe();
        let (machine, results) = (&*machine, self.enclosure.tape.results());
        let bounds = |lane: usize| results.iter().map(move |&own| machine.packs::<2>(own).map(|end| end.0[lane]));
        let is_clear = |&lane: &usize| bounds(lane).zip(limits).all(|(own, &limits)| contains(limits, own));
        if let Some(lane) = (0..LANES).filter(|&lane| strayed.0[lane] == 0.0).find(is_clear) {
            let source = |source: usize| [0, 1].map(|end| machine.slot(source)[end].0[lane]);
            self.sources = (0..self.seen.len()).map(source).collect();
            self.arguments = bounds(lane).collect();
        }
    }
}
