//! The keys of a study as they were given, and how a later value meets an earlier one. `table` lists them.

mod entry;
mod noise;
mod set;
mod table;
mod values;

use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use self::entry::{Data, DataSource};
pub use self::table::{Flag, Key, TOPICS};
use self::values::Given;
use super::setting::{Named, Setting};
use crate::base::{Error, Result, Source};
use crate::data::{self, Moment};
use crate::integrate::Hold;
use crate::language::{Selector, Value};
use crate::monitor::diagnose::Limit;
use crate::problem::{Noise, Prior};
use crate::search::{Method, Search};

/// A start and an end.
pub type Stretch = [Named<Moment>; 2];

#[derive(Clone, Debug)]
pub enum ModelSource {
    /// As the user wrote it, and the file that this would be. It may name a built-in model instead.
    Named(Named<PathBuf>),
    Text(Arc<Source>),
}

/// What a study can say about all its records, or about one.
#[derive(Clone, Debug, Default)]
pub struct Scope {
    /// A later entry wins.
    pub set: Vec<Named<Value>>,
    /// The files that arrays in `set` came from.
    pub files: Vec<PathBuf>,
    pub estimate: Vec<Named>,
    pub start: Option<Named<Moment>>,
    pub from: Option<Named<Moment>>,
    pub to: Option<Named<Moment>>,
    pub exclude: Vec<Stretch>,
    /// For each row of a table, whether its measurements are left out.
    pub mask: Option<Arc<[bool]>>,
    /// If the earlier fit had this very record: its start and its last time there.
    pub fitted: Option<(f64, f64)>,
}

/// A study as it was given, before any file that it names is read.
#[derive(Clone, Debug, Default)]
pub struct Keys {
    pub model: Option<ModelSource>,
    pub class: Option<Named>,
    pub libraries: Vec<Named<PathBuf>>,
    pub data: Vec<Data>,
    pub validate: Option<Data>,
    pub shared: Scope,
    pub hold: Option<Hold>,
    pub noise: Noise,
    pub noise_of: Vec<Named<Noise>>,
    /// The column or the variable of each of those that has one.
    pub noise_sources: Vec<Named<String>>,
    pub huber: bool,
    pub priors: Vec<Named<Prior>>,
    pub process_noise: Vec<Named>,
    pub unmeasured: Vec<Named>,
    pub outputs: Vec<Named>,
    pub method: Method,
    pub iterations: Option<usize>,
    pub thorough: bool,
    pub profile: bool,
    pub stop: Option<Named<Moment>>,
    pub step: Option<Named<Moment>>,
    pub reading: data::Settings,
    /// The names in `[columns]`.
    pub mapped: Vec<Named>,
    pub baseline: Vec<Stretch>,
    /// `None` stands for `estimate`.
    pub track: Option<Vec<Named>>,
    /// A length of time, infinite for never. `None` leaves it to the data.
    pub memory: Option<Named<Moment>>,
    pub limits: Vec<Named<Limit>>,
    /// The keys that say what is assumed of the errors, as they were given.
    pub assumptions: Vec<Named<Setting>>,
    /// Where each key was last given.
    pub given: Vec<Named>,
    /// Where each name in a list or a table stands, the latest last.
    pub names: Vec<Named>,
}

impl Keys {
    /// Takes one key, whose paths are relative to `folder`. A table adds to what is there; anything else replaces it.
    pub(super) fn apply(&mut self, entry: &Named<Setting>, folder: &Path) -> Result<()> {
        let key = Key::named(&entry.name).ok_or_else(|| unknown_key(entry, Key::all()))?;
        (key.apply)(self, Given { key: key.name, value: &entry.value, folder })?;
        replace(&mut self.given, Named { place: entry.value.place.clone(), ..entry.with(()) });
        if let (Flag::List, Ok(names)) = (key.flag, entry.value.names(key.name)) {
            self.names.extend(names);
        }
        self.names.extend(entry.value.names_within());
        self.assumptions.extend(key.assumption.then(|| entry.clone()));
        Ok(())
    }

    /// How a fit looks for its optimum.
    pub(super) fn search(&self) -> Result<Search> {
        if self.iterations.is_some() && self.method != Method::Textbook {
            let error = Error::input("`iterations` goes with the textbook method").about("iterations");
            return Err(
                self.locate(error.hint("add `method = \"textbook\"`; the default method runs until it converges"))
            );
        }
        let Self { method, thorough, iterations, .. } = *self;
        Ok(Search { method, thorough, iterations, screen: true, draft: false })
    }

    /// The parameters that `track` follows.
    pub fn tracked(&self) -> &[Named] {
        self.track.as_deref().unwrap_or(&self.shared.estimate)
    }

    /// The parameters that monitoring needs as symbols.
    pub(super) fn estimated_or_tracked(&self) -> impl Iterator<Item = &str> {
        self.shared.estimate.iter().chain(self.tracked()).map(|named| named.name.as_str())
    }

    /// The experiments, then the record to validate on.
    pub(super) fn entries(&self) -> impl Iterator<Item = &Data> {
        self.data.iter().chain(&self.validate)
    }

    /// What it says of each record alone, then of all.
    pub(super) fn scopes(&self) -> impl Iterator<Item = &Scope> {
        self.entries().map(|entry| &entry.own).chain([&self.shared])
    }

    /// Lower layers know nothing of the study. Where their error has no place, it gets that of its subject.
    pub(crate) fn locate(&self, mut error: Error) -> Error {
        let Some(subject) = error.subject.as_deref().filter(|_| error.place.is_none()) else { return error };
        let names: Vec<Named> = (self.names.iter().cloned())
            .chain(self.scopes().flat_map(|scope| scope.estimate.iter().cloned()))
            .chain(self.scopes().flat_map(|scope| &scope.set).map(|entry| entry.with(())))
            .chain(self.class.clone())
            .collect();
        let is_of = |named: &&Named| Selector::new(without_start(&named.name)).matches(subject);
        let name = names.iter().rfind(|named| named.name == subject).or_else(|| names.iter().rfind(is_of));
        let key = || self.given.iter().find(|key| key.name == subject);
        error.place = name.or_else(key).and_then(|named| named.place.clone());
        // Words under the name of a key are more likely that key than a slip in the name of a parameter.
        let is_words = self.shared.set.iter().any(|set| set.name == subject && matches!(set.value, Value::Text(_)));
        if name.is_some() && (error.hint.is_none() || is_words) { misplaced(error) } else { error }
    }
}

impl Scope {
    /// Sets a value, in place of what was set for the same name or for its elements.
    pub(super) fn assign(&mut self, entry: Named<Value>) {
        let selector = Selector::new(without_start(&entry.name));
        self.set.retain(|old| !selector.matches(without_start(&old.name)));
        self.set.push(entry);
    }
}

/// `x` and `x.start` set the same thing.
pub(super) fn without_start(name: &str) -> &str {
    name.strip_suffix(".start").unwrap_or(name)
}

fn replace<T>(list: &mut Vec<Named<T>>, entry: Named<T>) {
    list.retain(|old| old.name != entry.name);
    list.push(entry);
}

fn unknown_key<T>(entry: &Named<T>, known: impl Iterator<Item = &'static Key>) -> Error {
    let known: Vec<&str> = known.map(|key| key.name).collect();
    let error = entry.error(format!("unknown key `{}`", entry.name)).about(&entry.name);
    error.hint(format!("the keys are {}", known.join(", "))).suggest(&entry.name, known)
}

/// In TOML, a key that is added at the end of a study falls into the last table. The error is about a name in a table.
pub(super) fn misplaced(error: Error) -> Error {
    match error.subject.as_deref().and_then(Key::named) {
        Some(key) => error.hint(format!("if you mean the study's key `{}`, move it above the first [table]", key.name)),
        None => error,
    }
}
