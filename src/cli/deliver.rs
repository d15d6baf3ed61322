//! Where results and messages go.

use std::io::{self, Write};

use super::arguments::Output;
use crate::base::{Error, Result};
use crate::report::Destination;
use crate::study::Study;

/// The files that a run is to write, checked before the work starts.
pub struct Files {
    pub report: Option<Destination>,
    pub csv: Option<Destination>,
}

impl Files {
    pub fn new(output: &Output, study: &Study) -> Result<Self> {
        let destination = |path| Destination::new(path, study.files());
        let report = output.report.as_ref().map(destination).transpose()?;
        let csv = output.csv.as_ref().map(destination).transpose()?;
        match (&report, &csv) {
            (Some(report), Some(csv)) if report.is(csv) => Err(Error::input("--report and --csv name the same file")),
            _ => Ok(Self { report, csv }),
        }
    }

    pub fn any(&self) -> bool {
        self.report.is_some() || self.csv.is_some()
    }

    /// Makes only what was asked for.
    pub fn write(
        &self,
        report: impl FnOnce() -> String,
        csv: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> Result<()> {
        let report = self.report.as_ref().map_or(Ok(()), |file| file.write(&report()));
        report.and(self.csv.as_ref().map_or(Ok(()), |file| file.write_with(csv)))
    }
}

/// To standard output.
pub fn print(text: &str) -> Result<()> {
    print_with(|out| out.write_all(text.as_bytes()))
}

/// A reader that has seen enough, as `head` does, is no failure.
pub fn print_with(fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    let mut out = io::stdout().lock();
    match fill(&mut out).and_then(|()| out.flush()) {
        Err(cause) if cause.kind() != io::ErrorKind::BrokenPipe => {
            Err(Error::computation(format!("cannot write the result: {cause}")))
        }
        _ => Ok(()),
    }
}

/// To standard error. If that is closed, there is nowhere to say so.
pub fn tell(message: &str) {
    let _ = io::stderr().write_all(crate::report::text::printable(message).as_bytes());
}
