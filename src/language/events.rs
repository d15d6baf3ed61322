//! What a model remembers, and how that changes at events.
//!
//! `when`, `pre`, `edge` and the like are all lowered to stored values d and one map,
//!
//! ```text
//! d ← next(t, x, z, u, d, θ)        x ← reset(t, x, z, u, d, θ)
//! ```
//!
//! An event is an instant at which a condition changes, a sample is due or an input jumps. There `Flag::Event` is 1,
//! and the map is applied, with z solved anew each time, until it changes nothing (Modelica Language Specification,
//! appendix B). Between events it is the identity.
//!
//! At the start `Flag::Initial` is 1, and each d is its `start` while the initial equations are solved. Then the map is
//! applied once, the flag falls, and a first event follows.

use crate::base::Place;
use crate::graph::Expr;

/// `Symbol::Discrete(k)` is `discretes[k]`, and likewise for samples, delays and rates.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Events {
    pub discretes: Vec<Discrete>,
    pub resets: Vec<Reset>,
    pub samples: Vec<Sample>,
    pub stops: Vec<Stop>,
    pub delays: Vec<Delay>,
    pub rates: Vec<Rate>,
    /// They only watch the events that there are, and so make no model remember.
    pub joints: Vec<Joint>,
}

/// The stored value `pre(v)` of a Boolean, an Integer or an enumeration, or of the condition of a `when`.
#[derive(Clone, Debug, PartialEq)]
pub struct Discrete {
    /// The name of v.
    pub name: String,
    /// Its value while the initial equations are solved, which may depend on their solution.
    pub start: Expr,
    /// v itself.
    pub next: Expr,
    pub place: Place,
}

/// All that `reinit` does to one state. The stored value `pre(v)` of a `Real` is a state too, which stands still
/// between events, and is reset to v.
#[derive(Clone, Debug, PartialEq)]
pub struct Reset {
    pub state: usize,
    /// The state itself, where no `when` is active.
    pub value: Expr,
    /// The state is `pre(v)` of a v that moves between events. It is stored as an event begins too, before any
    /// condition changes, and its changes do not prolong the iteration.
    pub continuous: bool,
}

/// Events at start + i·interval, for i = 0, 1, …. Neither expression changes after the start of a run.
#[derive(Clone, Debug, PartialEq)]
pub struct Sample {
    pub start: Expr,
    pub interval: Expr,
    pub place: Place,
}

/// `terminate`: the run ends with the event in which this holds.
#[derive(Clone, Debug, PartialEq)]
pub struct Stop {
    pub holds: Expr,
    pub message: String,
    pub place: Place,
}

/// The value of `of` at t − `time`, or at the start of the run if that is later.
#[derive(Clone, Debug, PartialEq)]
pub struct Delay {
    pub of: Expr,
    pub time: Expr,
    /// The bound on `time` that the model states.
    pub longest: Option<f64>,
    pub place: Place,
}

/// A derivative in time of an input, which is taken from the rows of the data.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Rate {
    pub input: usize,
    pub order: usize,
}

/// The part of a constraint that could jump at an event, and must not: that would be an impulse on a state.
#[derive(Clone, Debug, PartialEq)]
pub struct Joint {
    pub value: Expr,
    pub place: Place,
}

impl Events {
    pub fn is_empty(&self) -> bool {
        let Self { discretes, resets, samples, stops, delays, rates, joints: _ } = self;
        discretes.len() + resets.len() + samples.len() + stops.len() + delays.len() + rates.len() == 0
    }

    pub fn expressions_mut(&mut self) -> impl Iterator<Item = &mut Expr> {
        (self.discretes.iter_mut().flat_map(|discrete| [&mut discrete.start, &mut discrete.next]))
            .chain(self.resets.iter_mut().map(|reset| &mut reset.value))
            .chain(self.samples.iter_mut().flat_map(|sample| [&mut sample.start, &mut sample.interval]))
            .chain(self.stops.iter_mut().map(|stop| &mut stop.holds))
            .chain(self.delays.iter_mut().flat_map(|delay| [&mut delay.of, &mut delay.time]))
            .chain(self.joints.iter_mut().map(|joint| &mut joint.value))
    }
}
