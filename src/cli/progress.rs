//! The progress bar and Ctrl-C. Short work pays for neither.

use std::io::{IsTerminal, stderr};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Once, OnceLock};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};

use super::INTERRUPTED;
use crate::base::{Progress, Status};

/// Until then there is nothing worth showing, and Ctrl-C simply ends the process.
const CATCH_AFTER: Duration = Duration::from_millis(20);
const SHOW_AFTER: Duration = Duration::from_millis(500);
const STEPS: u64 = 1000;

static STOP: AtomicBool = AtomicBool::new(false);

/// Runs `work` with a listener. The bar is gone when it returns.
pub fn watched<T>(work: impl FnOnce(&Progress) -> T) -> T {
    STOP.store(false, Ordering::Relaxed);
    let started = Instant::now();
    let bar = Arc::new(OnceLock::new());
    let shared = Arc::clone(&bar);
    let result = work(&Progress::new(move |status| {
        let elapsed = started.elapsed();
        if elapsed > CATCH_AFTER {
            catch_interrupts();
        }
        if elapsed > SHOW_AFTER
            && let Some(bar) = shared.get_or_init(|| stderr().is_terminal().then(|| new_bar(elapsed)))
        {
            show(bar, status);
        }
        !STOP.load(Ordering::Relaxed)
    }));
    if let Some(Some(bar)) = bar.get() {
        bar.finish_and_clear();
    }
    result
}

/// Runs `work` that prints as it goes, so with Ctrl-C but no bar.
pub fn interruptible<T>(work: impl FnOnce(&Progress) -> T) -> T {
    STOP.store(false, Ordering::Relaxed);
    catch_interrupts();
    work(&Progress::new(|_| !STOP.load(Ordering::Relaxed)))
}

/// The first Ctrl-C asks the work to stop at its best point. The second ends the process.
fn catch_interrupts() {
    static INSTALLED: Once = Once::new();
    INSTALLED.call_once(|| {
        // If no handler can be set, Ctrl-C keeps its usual meaning.
        let _ = ctrlc::set_handler(|| {
            if STOP.swap(true, Ordering::Relaxed) {
                std::process::exit(INTERRUPTED.into());
            }
        });
    });
}

fn new_bar(elapsed: Duration) -> ProgressBar {
    let bar = ProgressBar::no_length().with_style(style(false)).with_elapsed(elapsed);
    bar.enable_steady_tick(Duration::from_millis(100));
    bar
}

fn style(with_bar: bool) -> ProgressStyle {
    let template =
        if with_bar { "{spinner} {msg} [{bar:30}] {percent}% {elapsed}" } else { "{spinner} {msg} {elapsed}" };
    ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_spinner()).progress_chars("=> ")
}

fn show(bar: &ProgressBar, Status { task, fraction }: Status<'_>) {
    if bar.length().is_some() != fraction.is_some() {
        bar.set_style(style(fraction.is_some()));
        if fraction.is_some() { bar.set_length(STEPS) } else { bar.unset_length() }
    }
    if bar.message() != task {
        bar.set_message(task.to_owned());
    }
    bar.set_position((fraction.unwrap_or(0.0) * STEPS as f64) as u64);
}
