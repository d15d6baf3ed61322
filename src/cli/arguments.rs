//! The commands and their flags, and the study that they describe.

use std::num::NonZeroU16;
use std::path::PathBuf;
use std::sync::Arc;

use clap::{Args, Parser, Subcommand, ValueHint};

use crate::base::{Error, Place, Result, Source};
use crate::study::{Setting, Study, split_at_commas};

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

/// What every command that takes a study is given.
#[derive(Args)]
pub struct Task {
    /// A study (.toml), a model (.mo), or the name of a built-in model
    #[arg(value_name = "STUDY|MODEL", required_unless_present = "model")]
    subject: Option<PathBuf>,
    /// Data files, one experiment each, in place of the study's
    #[arg(value_name = "DATA")]
    pub files: Vec<PathBuf>,
    #[command(flatten)]
    pub output: Output,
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

/// Every key of a study. The study reads the values, so that a flag and a key mean the same.
#[derive(Args)]
struct KeyFlags {
    /// The model, in place of the study's
    #[arg(long, value_name = "FILE|NAME", value_hint = ValueHint::FilePath, help_heading = "Model")]
    model: Option<String>,
    /// The class to run [default: the last model in the file]
    #[arg(long, value_name = "NAME", help_heading = "Model")]
    class: Option<String>,
    /// A parameter's value, a state's start or a constant input: k=0.5, on=true, 'A[1,2]=3', 'v=[1,2]'
    #[arg(long, value_name = "NAME=VALUE", help_heading = "Model")]
    set: Vec<String>,
    /// Take the values of an earlier fit; a simulation then has bands
    #[arg(long, value_name = "FIT.json", help_heading = "Model")]
    using: Option<PathBuf>,

    /// The parameters to estimate: k1,k2
    #[arg(long, value_name = "NAMES", help_heading = "Fit")]
    estimate: Vec<String>,
    /// per-output (default), common or relative; or for one output, NAME=SD or NAME=relative
    #[arg(long, value_name = "KIND", help_heading = "Fit")]
    noise: Vec<String>,
    /// auto (default), or textbook for plain Bellman-Kalaba iterations
    #[arg(long, help_heading = "Fit")]
    method: Option<String>,
    /// Make every attempt, however good the first ones look
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true", help_heading = "Fit")]
    thorough: Option<String>,
    /// Add profile-likelihood intervals
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true", help_heading = "Fit")]
    profile: Option<String>,
    /// Simulate another record with the parameters frozen
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath, help_heading = "Fit")]
    validate: Option<String>,

    /// The last time [default: the model's StopTime]
    #[arg(long, value_name = "TIME", allow_negative_numbers = true, help_heading = "Simulation without data")]
    stop: Option<String>,
    /// The time between rows [default: the model's Interval, or 500 steps]
    #[arg(long, value_name = "TIME", allow_negative_numbers = true, help_heading = "Simulation without data")]
    step: Option<String>,

    /// A data file, or an entry such as '{file="a.csv", set={k=1}}'
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath, conflicts_with = "files", help_heading = "Data")]
    data: Vec<String>,
    /// Use the rows from this time or date on
    #[arg(long, value_name = "TIME", allow_hyphen_values = true, help_heading = "Data")]
    from: Option<String>,
    /// Use the rows up to this time or date
    #[arg(long, value_name = "TIME", allow_hyphen_values = true, help_heading = "Data")]
    to: Option<String>,
    /// Leave out the measurements in this stretch
    #[arg(long, value_name = "START..END", allow_hyphen_values = true, help_heading = "Data")]
    exclude: Vec<String>,
    /// Inputs between rows: linear (default) or previous
    #[arg(long, help_heading = "Data")]
    hold: Option<String>,
    /// Where a variable is: T=TT-101, or 'T={column="TT-101", unit="degC"}'
    #[arg(long, alias = "column", value_name = "NAME=COLUMN", help_heading = "Data")]
    columns: Vec<String>,
    /// The column of times or dates
    #[arg(long, value_name = "COLUMN", help_heading = "Data")]
    time: Option<String>,
    /// The unit of the model's time [default: s]
    #[arg(long, alias = "time_unit", value_name = "UNIT", help_heading = "Data")]
    time_unit: Option<String>,
    /// The zone of local dates: Europe/Berlin, or +02:00
    #[arg(long, value_name = "ZONE", allow_hyphen_values = true, help_heading = "Data")]
    timezone: Option<String>,
    /// How to read 03/04/2024: dmy, mdy or ymd
    #[arg(long, alias = "date_order", value_name = "ORDER", help_heading = "Data")]
    date_order: Option<String>,
    /// The decimal mark, which settles 1,234: point or comma
    #[arg(long, value_name = "MARK", help_heading = "Data")]
    decimal: Option<String>,
    /// The encoding of text that is not UTF-8: windows-1252
    #[arg(long, value_name = "LABEL", help_heading = "Data")]
    encoding: Option<String>,
    /// The sheet of a workbook [default: the first]
    #[arg(long, value_name = "NAME", help_heading = "Data")]
    sheet: Option<String>,

    /// A stretch that is known to be healthy
    #[arg(long, value_name = "START..END", allow_hyphen_values = true, help_heading = "Monitoring")]
    baseline: Option<String>,
    /// The parameters that may change [default: those estimated]
    #[arg(long, value_name = "NAMES", help_heading = "Monitoring")]
    track: Vec<String>,
    /// The time over which old data are forgotten, or inf [default: from the data]
    #[arg(long, value_name = "TIME", allow_negative_numbers = true, help_heading = "Monitoring")]
    memory: Option<String>,
    /// Forecast when a tracked parameter reaches this value
    #[arg(long, alias = "limit", value_name = "NAME=VALUE", help_heading = "Monitoring")]
    limits: Vec<String>,
}

impl Task {
    /// Whether the command line itself names the data.
    pub fn names_data(&self) -> bool {
        !self.files.is_empty() || !self.keys.data.is_empty()
    }

    /// The study that was named, or an empty one of the model, with the flags on top.
    pub fn study(&self) -> Result<Study> {
        let mut study = match &self.subject {
            Some(subject) => Study::named(subject)?,
            None => Study::new(self.keys.model.as_deref().unwrap_or_default()),
        };
        if !self.files.is_empty() {
            study = study.data(&self.files);
        }
        if let Some(path) = &self.keys.using {
            study = study.using(path)?;
        }
        self.keys.settings()?.into_iter().try_fold(study, |study, (key, value)| study.key(key, value))
    }
}

impl KeyFlags {
    fn settings(&self) -> Result<Vec<(&'static str, Setting)>> {
        let single = [
            ("model", &self.model),
            ("class", &self.class),
            ("method", &self.method),
            ("thorough", &self.thorough),
            ("profile", &self.profile),
            ("validate", &self.validate),
            ("stop", &self.stop),
            ("step", &self.step),
            ("from", &self.from),
            ("to", &self.to),
            ("hold", &self.hold),
            ("time", &self.time),
            ("time_unit", &self.time_unit),
            ("timezone", &self.timezone),
            ("date_order", &self.date_order),
            ("decimal", &self.decimal),
            ("encoding", &self.encoding),
            ("sheet", &self.sheet),
            ("baseline", &self.baseline),
            ("memory", &self.memory),
        ];
        let lists =
            [("estimate", &self.estimate), ("track", &self.track), ("data", &self.data), ("exclude", &self.exclude)];
        let tables = [("set", &self.set), ("noise", &self.noise), ("columns", &self.columns), ("limits", &self.limits)];

        let value = |key, text: &String| Setting::parse(text).at(&place(key, text));
        let mut settings: Vec<_> =
            single.iter().filter_map(|(key, text)| Some((*key, value(*key, text.as_ref()?)))).collect();
        for (key, texts) in lists {
            match texts.as_slice() {
                [] => {}
                [text] => settings.push((key, value(key, text))),
                _ => settings.push((key, texts.iter().map(|text| value(key, text)).collect::<Vec<_>>().into())),
            }
        }
        for (key, texts) in tables {
            for text in texts {
                settings.push((key, table(key, text)?));
            }
        }
        Ok(settings)
    }
}

/// `NAME=VALUE`, or several with commas between. A column's name may itself hold commas.
fn table(key: &str, text: &str) -> Result<Setting> {
    let place = place(key, text);
    if text.starts_with('{') || key == "noise" && !text.contains('=') {
        return Ok(Setting::parse(text).at(&place));
    }
    let parts = if key == "columns" { vec![text] } else { split_at_commas(text) };
    let entries = parts.into_iter().map(|part| part.split_once('=').map(|(name, value)| (name, Setting::parse(value))));
    match entries.collect::<Option<Vec<_>>>() {
        Some(entries) => Ok(Setting::table(entries).at(&place)),
        None if text.contains('=') => Err(Error::input(format!("--{key} takes NAME=VALUE"))
            .at(place)
            .hint("write 0.5 with a point, and an array as [1,2]")),
        None => Err(Error::input(format!("--{key} takes NAME=VALUE")).at(place)),
    }
}

/// A flag as it was typed, for a message to quote.
fn place(key: &str, text: &str) -> Place {
    let line = format!("--{} {text}", key.replace('_', "-"));
    let span = line.len() - text.len()..line.len();
    Place::Span(Arc::new(Source { name: "command line".into(), text: line }), span)
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;

    #[test]
    fn every_key_of_a_study_is_a_flag_that_reaches_it() {
        Arguments::command().debug_assert();
        for key in crate::study::KEYS {
            let flag = format!("--{}=a=1", key.replace('_', "-"));
            let Command::Fit(task) = Arguments::parse_from(["greyfit", "fit", "m.mo", &flag]).command else { panic!() };
            assert_eq!(task.keys.settings().unwrap().iter().map(|(key, _)| key).collect::<Vec<_>>(), [key]);
        }
    }
}
