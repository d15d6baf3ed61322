//! The commands and their flags, and the study that they describe.

use std::num::NonZeroU16;
use std::path::PathBuf;

use clap::{Args, Parser, Subcommand, ValueHint};

use super::flags::KeyFlags;
use crate::base::Result;
use crate::study::Study;

/// Fit physical models, written in Modelica, to measured data
#[derive(Parser)]
#[command(
    name = "greyfit",
    bin_name = "greyfit",
    version,
    propagate_version = true,
    after_help = "\
Start here:
  greyfit example exchanger
  greyfit fit exchanger/study.toml --report report.html"
)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Estimate parameters and the initial state
    #[command(after_help = "\
Examples:
  greyfit fit study.toml --report report.html
  greyfit fit tank.mo run-1.csv run-2.csv --estimate area,k --set k=0.5 --json > fit.json")]
    Fit(Task),
    /// Run the model, and print its outputs as CSV
    #[command(after_help = "\
Examples:
  greyfit simulate tank.mo --stop 600 --step 5 --set inflow=0.02
  greyfit simulate tank.mo inputs.csv --using fit.json")]
    Simulate(Task),
    /// Say what changed since the baseline, since when, by how much, and when a limit is reached
    #[command(after_help = "\
Examples:
  greyfit diagnose study.toml --report report.html
  greyfit diagnose tanks.mo log.csv --estimate c1,c2 --track leak --baseline 0..86400 --limits leak=0.002")]
    Diagnose(Task),
    /// Diagnose many units, or fit them if there is no baseline, and list those that need attention first
    #[command(after_help = "\
Example:
  greyfit fleet study.toml units.csv --out results")]
    Fleet(super::fleet::Fleet),
    /// Follow parameters over time, row by row
    #[command(after_help = "\
Examples:
  greyfit track study.toml --baseline 2024-03-01..2024-03-08 --track fouling --report track.html
  greyfit track study.toml today.csv --state plant.state --csv today-track.csv
  tail -F -n +1 log.csv | greyfit track study.toml --follow --state plant.state")]
    Track {
        #[command(flatten)]
        task: Task,
        #[command(flatten)]
        live: super::track::Live,
    },
    /// Show what was understood of the model and the data, without fitting
    #[command(after_help = "\
Examples:
  greyfit check PlateExchanger
  greyfit check tank.mo export.xlsx --columns level=LT-101")]
    Check(Task),
    /// List the examples, or write one out to start from
    #[command(after_help = "\
Examples:
  greyfit example
  greyfit example exchanger my-folder")]
    Example {
        /// The example to write out
        name: Option<String>,
        /// The folder to write it in [default: the example's name]
        #[arg(value_hint = ValueHint::DirPath)]
        dir: Option<PathBuf>,
    },
    /// Print the script that completes greyfit's commands in a shell
    #[command(after_help = "\
Example:
  greyfit completions bash > ~/.local/share/bash-completion/completions/greyfit")]
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

// What every command that takes a study is given. A doc comment here would replace each command's own in its help.
#[derive(Args)]
pub struct Task {
    /// A study (.toml), a model (.mo), or the name of a built-in model
    #[arg(value_name = "STUDY|MODEL", required_unless_present = "model")]
    subject: Option<PathBuf>,
    /// Data files, one experiment each, in place of the study's
    #[arg(value_name = "DATA", conflicts_with = "data")]
    pub files: Vec<PathBuf>,
    #[command(flatten)]
    pub output: Output,
    /// Take the values of an earlier fit; a simulation then has bands
    #[arg(long, value_name = "FIT.json", help_heading = "Model")]
    using: Option<PathBuf>,
    #[command(flatten)]
    keys: KeyFlags,
}

#[derive(Args)]
#[command(next_help_heading = "Results")]
pub struct Output {
    /// Print the result as JSON
    #[arg(long)]
    pub json: bool,
    /// Write a report, as one page that works offline
    #[arg(long, value_name = "FILE.html")]
    pub report: Option<PathBuf>,
    /// Write the series
    #[arg(long, value_name = "FILE")]
    pub csv: Option<PathBuf>,
    /// Use this many threads; the result stays the same [default: all cores]
    #[arg(long, value_name = "N", value_parser = thread_count)]
    pub threads: Option<NonZeroU16>,
}

fn thread_count(text: &str) -> std::result::Result<NonZeroU16, &'static str> {
    text.parse().ok().filter(|count: &NonZeroU16| count.get() <= 1024).ok_or("expected a number from 1 to 1024")
}

impl Task {
    /// Whether the command line itself names the data.
    pub fn names_data(&self) -> bool {
        !self.files.is_empty() || self.keys.first("data").is_some()
    }

    /// The study that was named, or an empty one of the model, with the flags on top.
    pub fn study(&self) -> Result<Study> {
        let mut study = match &self.subject {
            Some(subject) => Study::named(subject)?,
            None => Study::new(self.keys.first("model").unwrap_or_default()),
        };
        if !self.files.is_empty() {
            study = study.data(&self.files);
        }
        if let Some(path) = &self.using {
            study = study.using(path)?;
        }
        self.keys.settings()?.into_iter().try_fold(study, |study, (key, value)| study.key(key, value))
    }
}
