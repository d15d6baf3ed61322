//! Fit physical models, written in Modelica, to measured data.
//!
//! A [`Study`] says what is asked: a model, its data, and the keys of a study file. Its methods run the tasks, and
//! [`report`] turns their results into text, JSON, CSV or HTML. The `greyfit` command is a thin layer over the same calls.
//!
//! # Fit a model
//!
//! ```no_run
//! use greyfit::{Progress, Study, report};
//!
//! let fitted = Study::open("study.toml")?.set("k", 0.5)?.fit(&Progress::default())?;
//! println!("{}", report::text::fit(&fitted));
//! # Ok::<(), greyfit::Error>(())
//! ```

pub mod base;
pub mod cli;
pub mod data;
pub mod estimate;
pub mod graph;
pub mod integrate;
pub mod kernel;
pub mod language;
pub mod report;
pub mod study;
pub mod water;

pub use base::{Error, ErrorKind, Place, Progress, Result, Status};
pub use estimate::{
    Bound, Combination, Estimate, ExperimentFit, Fit, Origin, OutputFit, Series, Simulation, Standing, Trace,
    Validation,
};
pub use study::{Checked, Fitted, Setting, Simulated, Study};
