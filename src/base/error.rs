//! The one error type: what went wrong, where, and what to do about it.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};

/// The result of anything that can fail on a user's input.
pub type Result<T> = std::result::Result<T, Error>;

/// A text that messages can point into: a model or a study.
#[derive(Debug, PartialEq, Eq)]
pub struct Source {
    pub name: String,
    pub text: String,
}

/// Where a fault lies.
#[derive(Clone, Debug, PartialEq)]
pub enum Place {
    /// A range of bytes in a text, which the message quotes.
    Span(Arc<Source>, Range<usize>),
    /// A file that is too large or too binary to quote, and the line or row in it, counted from 1.
    File(String, Option<usize>),
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Place::Span(source, span) => {
                let line = source.text.bytes().take(span.start).filter(|&byte| byte == b'\n').count() + 1;
                write!(f, "{}:{line}", source.name)
            }
            Place::File(name, Some(line)) => write!(f, "{name}:{line}"),
            Place::File(name, None) => write!(f, "{name}"),
        }
    }
}

/// Whose fault it is, which decides the exit code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// The model, the data or the study cannot be used as it is.
    Input,
    /// The input is well formed, but the computation failed.
    Computation,
    /// The progress callback asked to stop.
    Cancelled,
}

/// A failure, worded for the user.
#[derive(Clone, Debug)]
pub struct Error {
    /// Whose fault it is.
    pub kind: ErrorKind,
    /// The cause, in lower case and without a full stop.
    pub message: String,
    /// Where it lies.
    pub place: Option<Place>,
    /// What to do about it.
    pub hint: Option<String>,
    /// The study's key that is at fault, or the name in it as the user wrote it. A study finds the place from it.
    pub subject: Option<Box<str>>,
    /// The time on the model's clock that the message names, and its words for that.
    pub(crate) moment: Option<Box<(f64, String)>>,
}

impl Error {
    pub(crate) fn input(message: impl Into<String>) -> Self {
        Self { kind: ErrorKind::Input, message: message.into(), place: None, hint: None, subject: None, moment: None }
    }

    pub(crate) fn computation(message: impl Into<String>) -> Self {
        Self { kind: ErrorKind::Computation, ..Self::input(message) }
    }

    pub(crate) fn cancelled() -> Self {
        Self { kind: ErrorKind::Cancelled, ..Self::input("interrupted") }
    }

    pub(crate) fn at(self, place: Place) -> Self {
        Self { place: Some(place), ..self }
    }

    pub(crate) fn about(self, subject: &str) -> Self {
        Self { subject: Some(subject.into()), ..self }
    }

    pub(crate) fn hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }

    /// Names its moment by `when`, for a caller that knows how the data give their times.
    pub(crate) fn dated(self, when: impl FnOnce(f64) -> String) -> Self {
        let Some((time, words)) = self.moment.as_deref() else { return self };
        Self { message: self.message.replacen(words, &when(*time), 1), moment: None, ..self }
    }

    /// Adds "did you mean" if one of `known` is close to `name`.
    pub(crate) fn suggest<'a>(self, name: &str, known: impl IntoIterator<Item = &'a str>) -> Self {
        match nearest(name, known) {
            Some(near) => self.hint(format!("did you mean `{near}`?")),
            None => self,
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.place {
            Some(Place::Span(source, span)) => {
                let text = source.text.as_str();
                let span = text.floor_char_boundary(span.start)..text.ceil_char_boundary(span.end.max(span.start));
                let snippet = Snippet::source(text).path(&source.name).annotation(AnnotationKind::Primary.span(span));
                let report = [Level::ERROR.primary_title(&self.message).element(snippet)];
                write!(f, "{}", Renderer::plain().render(&report))?;
            }
            Some(place) => write!(f, "error: {}\n --> {place}", self.message)?,
            None => write!(f, "error: {}", self.message)?,
        }
        self.hint.iter().try_for_each(|hint| write!(f, "\nhelp: {hint}"))
    }
}

impl std::error::Error for Error {}

/// The known name that `name` is most likely a misspelling of.
pub fn nearest<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    const LONGEST: usize = 200;
    let name = name.to_lowercase();
    let allowed = name.chars().count() / 3 + 1;
    known
        .into_iter()
        .filter(|candidate| name.len() <= LONGEST && candidate.len().abs_diff(name.len()) <= allowed)
        .map(|candidate| (strsim::osa_distance(&name, &candidate.to_lowercase()), candidate))
        .filter(|&(distance, _)| distance <= allowed)
        .min_by_key(|&(distance, _)| distance)
        .map(|(_, candidate)| candidate)
}
