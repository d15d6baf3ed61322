//! Why an integration stopped. A search meets many failures and drops them, so they are worded only on request.

use super::System;
use crate::base::{Error, number};

/// The numbers are those of unknowns, where nothing else is said.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cause {
    /// Its equation gives NaN or infinity.
    NotFinite(usize),
    /// Newton's method finds no value for it at one instant.
    NoSolution(usize),
    /// It needs steps too short for the clock.
    Collapse(usize),
    /// It needs more steps than the budget has.
    Budget(usize),
    /// This switch comes straight back whichever side it is on.
    Chatter(usize),
    /// This switch changes more often than the budget allows, or ever faster.
    Crowded(usize),
    /// An event's iteration keeps changing this discrete variable. The states count on after those.
    Endless(usize),
    /// This one of the model's joints jumps.
    Impulse(usize),
    /// This `sample` has no interval that can be followed.
    Sample(usize),
    /// This delay's time is out of its range.
    Delay(usize),
    /// The method cannot carry events or delays.
    Remembers,
    /// The sink has seen enough.
    Declined,
    Cancelled,
}

#[derive(Clone, Copy, Debug)]
pub struct Failure {
    pub cause: Cause,
    /// On the model's clock.
    pub time: f64,
    /// The row that was being approached.
    pub row: usize,
    /// The unknown's last value.
    pub value: f64,
}

impl Failure {
    pub fn explain(&self, system: &System) -> Error {
        if !system.marches {
            return self.worded(system, &format!("in row {} of the data", self.row + 1));
        }
        let time = format!("time {}", rounded(self.time, 12));
        let error = self.worded(system, &format!("at {time}"));
        Error { moment: Some(Box::new((self.time, time))), ..error }
    }

    fn worded(&self, system: &System, when: &str) -> Error {
        let (layout, events) = (system.layout, &system.model.events);
        let unsolved = |what: &str| Error::computation(format!("the model cannot be solved {when}: {what}"));
        let about = |unknown: usize, what: &str, hint: &str| {
            let quantity = system.quantity(unknown);
            let message = what
                .replace("{value}", &quantity.quote(self.value, |value| rounded(value, 4)))
                .replace("{name}", &quantity.name);
            unsolved(&message).at(quantity.place.clone()).hint(hint)
        };
        match self.cause {
            Cause::NotFinite(_) | Cause::NoSolution(_) | Cause::Collapse(_) | Cause::Budget(_) if layout.unknowns == 0 => {
                unsolved("it needs far too many steps").hint("look for a very fast oscillation in a condition or a delay")
            }
            Cause::NotFinite(unknown) => about(
                unknown,
                "the equation for `{name}` gives no finite number (`{name}` is {value})",
                "look for a division by zero, or a root, power or logarithm of a negative number",
            ),
            Cause::NoSolution(unknown) => about(
                unknown,
                "no value of `{name}` was found that satisfies its equations",
                "check that the equations have one solution there, and give the variable a `start` near it",
            ),
            Cause::Collapse(unknown) => about(
                unknown,
                "`{name}` changes too fast to follow (it is {value})",
                "the solution probably runs off to infinity or meets a singularity; check signs and parameter values",
            ),
            Cause::Budget(unknown) => about(
                unknown,
                "`{name}` needs far too many steps (it is {value})",
                "look for a very fast oscillation; check signs and parameter values",
            ),
            Cause::Chatter(switch) => Error {
                place: system.switches[switch].place.clone(),
                ..Error::computation(format!("the model chatters {when}: this condition switches back and forth without end"))
                    .hint("each side pushes the solution back to the other; give the `when` a band between on and off, or write the choice as an `if`, along which the solution can slide")
            },
            Cause::Crowded(switch) => Error {
                place: system.switches[switch].place.clone(),
                ..unsolved("its events come too close together to follow").hint("say what happens when they die away, such as that a ball rests once its rebound is slow, or give a thermostat a band")
            },
            Cause::Endless(number) => {
                let (name, place) = match events.discretes.get(number) {
                    Some(discrete) => (&discrete.name, &discrete.place),
                    None => (&system.quantity(number - layout.discretes).name, &system.quantity(number - layout.discretes).place),
                };
                unsolved(&format!("an event never ends, because `{name}` changes again in each round"))
                    .at(place.clone())
                    .hint("look for a variable that undoes its own change, as in `b = not pre(b)` outside a `when`")
            }
            Cause::Impulse(joint) => unsolved("this equation jumps, but it constrains the states, so that would take an infinite force or flow")
                .at(events.joints[joint].place.clone())
                .hint("make the change smooth, as a ramp is for a voltage or a speed, or put a resistance or a spring in between"),
            Cause::Sample(sample) => unsolved("the interval of this `sample` is not above 0, or gives over 100 million events")
                .at(events.samples[sample].place.clone())
                .hint("take a longer interval"),
            Cause::Delay(delay) => unsolved("the time of this `delay` is negative, or longer than its stated maximum")
                .at(events.delays[delay].place.clone())
                .hint("give the parameters of that time a `min` and a `max`"),
            Cause::Remembers => Error::input("the textbook method cannot fit a model with events or delays").hint("leave `method` out"),
            Cause::Declined | Cause::Cancelled => Error::cancelled(),
        }
    }
}

/// `value` to some significant digits, without trailing zeros.
fn rounded(value: f64, digits: usize) -> String {
    let value = number::rounded(value, digits);
    if value == 0.0 || (1e-4..1e12).contains(&value.abs()) { format!("{value}") } else { format!("{value:e}") }
}
