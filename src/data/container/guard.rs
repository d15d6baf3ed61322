//! Calls into the libraries that parse binary files, which may panic on a damaged one.

use std::cell::Cell;
use std::fmt::Display;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

use crate::base::{Error, Result};

thread_local! {
    static GUARDED: Cell<bool> = const { Cell::new(false) };
}

/// Runs `call`, and words its failure or its panic as damage to a file of this `kind`.
pub fn guard<T, E: Display>(kind: &str, call: impl FnOnce() -> std::result::Result<T, E>) -> Result<T> {
    static QUIET_HOOK: Once = Once::new();
    QUIET_HOOK.call_once(|| {
        let usual = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            if !GUARDED.get() {
                usual(panic);
            }
        }));
    });
    GUARDED.set(true);
    let outcome = panic::catch_unwind(AssertUnwindSafe(call));
    GUARDED.set(false);
    let cause = match outcome {
        Ok(Ok(value)) => return Ok(value),
        Ok(Err(cause)) => cause.to_string().chars().filter(|c| !c.is_control()).take(200).collect(),
        Err(_) => String::from("it is damaged"),
    };
    Err(Error::input(format!("cannot read this as {kind}: {cause}")).hint("export it again, or save it as CSV"))
}
