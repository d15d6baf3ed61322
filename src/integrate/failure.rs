//! Why an integration stopped. A search meets many failures and drops them, so they are worded only on request.

use super::System;
use crate::base::Error;

/// The numbers are those of unknowns, but for `Chatter`, where it is a switch's.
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
    Chatter(usize),
    /// The outputs or their slopes are not finite.
    Unbounded,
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
        let states = system.layout.states;
        let when = match states {
            0 => format!("in row {} of the data", self.row + 1),
            _ => format!("at time {}", rounded(self.time, 12)),
        };
        let about = |unknown: usize, what: &str, hint: &str| {
            let quantity = system.quantity(unknown);
            let message = what.replace("{value}", &rounded(self.value, 4)).replace("{name}", &quantity.name);
            Error::computation(format!("the model cannot be solved {when}: {message}"))
                .at(quantity.place.clone())
                .hint(hint)
        };
        match self.cause {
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
                "look for a very fast oscillation, or a jump such as `sign(v)` that the solution sticks to; smooth it with `tanh`",
            ),
            Cause::Chatter(switch) => Error {
                place: system.switches[switch].place.clone(),
                ..Error::computation(format!("the model chatters {when}: this condition switches back and forth without end"))
                    .hint("each side pushes the solution back to the other; replace the jump by a steep ramp, such as `tanh(x/width)`")
            },
            Cause::Unbounded => Error::computation("the model's outputs are not finite, at the guess or at any other start that was tried")
                .hint("run `greyfit simulate` to see where, and look for a division by zero, an overflow, or a root or logarithm of a negative number"),
            Cause::Declined | Cause::Cancelled => Error::cancelled(),
        }
    }
}

/// `value` to some significant digits, without trailing zeros.
fn rounded(value: f64, digits: usize) -> String {
    let value: f64 = format!("{value:.*e}", digits - 1).parse().unwrap_or(value);
    if value == 0.0 || (1e-4..1e12).contains(&value.abs()) { format!("{value}") } else { format!("{value:e}") }
}
