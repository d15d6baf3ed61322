//! An entry of `data`: the files of one experiment, and the keys that hold for it alone.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::values::Given;
use super::{Key, Keys, Scope, misplaced, unknown_key};
use crate::base::number::count;
use crate::base::{Error, Result};
use crate::data::Table;
use crate::study::setting::{Kind, Named, Setting};

#[derive(Clone, Debug)]
pub enum DataSource {
    File(Named<PathBuf>),
    Table(Arc<Table>),
    /// Its name, and the files or tables that are joined by time.
    Joined(PathBuf, Vec<Data>),
}

impl DataSource {
    /// What messages and results call it.
    pub fn name(&self) -> &Path {
        match self {
            Self::File(file) => &file.value,
            Self::Table(table) => Path::new(&table.name),
            Self::Joined(name, _) => name,
        }
    }
}

/// The data of one experiment, and what holds for it alone. Make it with `into()`, from a path or a [`Table`].
#[derive(Clone, Debug)]
pub struct Data {
    pub(crate) source: DataSource,
    pub(crate) own: Scope,
    /// Its keys as they were given. Those that say how to read it are in no other place.
    pub(crate) given: Vec<Named<Setting>>,
}

impl<P: AsRef<Path>> From<P> for Data {
    fn from(path: P) -> Self {
        Self::plain(DataSource::File(Named::path(path.as_ref())))
    }
}

impl From<Table> for Data {
    fn from(table: Table) -> Self {
        Self::plain(DataSource::Table(Arc::new(table)))
    }
}

impl Data {
    fn plain(source: DataSource) -> Self {
        Self { source, own: Scope::default(), given: Vec::new() }
    }

    /// One experiment from the files or tables of several instruments, joined by time. Each part may have keys that
    /// say how to read it.
    pub fn joined(parts: impl IntoIterator<Item = impl Into<Data>>) -> Result<Self> {
        let parts: Vec<Data> = parts.into_iter().map(Into::into).collect();
        let reads = |given: &&Named<Setting>| Key::named(&given.name).is_some_and(|key| key.per_file);
        if let Some(given) = parts.iter().flat_map(|part| &part.given).find(|given| !reads(given)) {
            let error = given.error(format!("`{}` is about a whole experiment, not one of its files", given.name));
            return Err(error.hint("move it out of the list of files"));
        }
        if parts.is_empty() || parts.iter().any(|part| matches!(part.source, DataSource::Joined(..))) {
            return Err(Error::input("an experiment takes one file, or one plain list of them"));
        }
        let names: Vec<String> = parts.iter().map(|part| part.source.name().display().to_string()).collect();
        Ok(Self::plain(DataSource::Joined(names.join(" + ").into(), parts)))
    }

    /// Gives a key for this experiment alone: one that an entry of `data` may have, such as `set` or `from`.
    pub fn key(mut self, key: &str, value: impl Into<Setting>) -> Result<Self> {
        self.apply(&Named { name: key.into(), place: None, value: value.into() }, Path::new(""))?;
        Ok(self)
    }

    /// Leaves out the measurements in each row of its table where `mask` is true. The inputs still drive the model.
    pub fn exclude_rows(mut self, mask: impl IntoIterator<Item = bool>) -> Result<Self> {
        let mask: Arc<[bool]> = mask.into_iter().collect();
        let DataSource::Table(table) = &self.source else {
            let error = Error::input("a mask in `exclude` goes with one frame, not a file or a list");
            return Err(error.hint("give stretches of time, or read the file into a frame"));
        };
        let rows = table.columns.first().map_or(0, |(_, cells)| cells.len());
        if mask.len() != rows {
            let (values, rows) = (count(mask.len(), "value"), count(rows, "row"));
            return Err(Error::input(format!("the mask in `exclude` has {values}, and {} has {rows}", table.name)));
        }
        self.own.mask = Some(mask);
        Ok(self)
    }

    fn apply(&mut self, entry: &Named<Setting>, folder: &Path) -> Result<()> {
        let known = || Key::all().filter(|key| key.per_entry);
        let key = known().find(|key| key.name == entry.name).ok_or_else(|| misplaced(unknown_key(entry, known())))?;
        let mut keys = Keys { shared: std::mem::take(&mut self.own), ..Keys::default() };
        (key.apply)(&mut keys, Given { key: key.name, value: &entry.value, folder })?;
        self.own = keys.shared;
        self.given.push(entry.clone());
        Ok(())
    }

    /// A file's name, or a table with `file` and the entry's own keys. `file` may be a list of either.
    pub(super) fn new(given: Given<'_>) -> Result<Self> {
        let Kind::Table(entries) = &given.value.kind else { return Ok(Self::plain(DataSource::File(given.path()?))) };
        let Some(file) = entries.iter().find(|entry| entry.name == "file") else {
            let error = given.value.error(format!("this entry of `{}` names no file", given.key));
            return Err(error.hint("add `file = \"data.csv\"` to it"));
        };
        let files = Given { key: "file", value: &file.value, ..given };
        let mut data = match file.value.kind {
            Kind::List(_) => Self::joined(files.each(|part| part.data())?)
                .map_err(|error| Error { place: error.place.or(file.value.place.clone()), ..error })?,
            _ => Self::plain(DataSource::File(files.path()?)),
        };
        entries.iter().filter(|entry| entry.name != "file").try_for_each(|entry| data.apply(entry, given.folder))?;
        Ok(data)
    }

    /// Itself, or the parts that it joins.
    pub(crate) fn parts(&self) -> &[Data] {
        match &self.source {
            DataSource::Joined(_, parts) => parts,
            _ => std::slice::from_ref(self),
        }
    }

    /// Keys with nothing but how to read it: what it says itself, over what `outer` does.
    pub(crate) fn reading(&self, outer: &Keys) -> Result<Keys> {
        let mut keys = Keys { reading: outer.reading.clone(), mapped: outer.mapped.clone(), ..Keys::default() };
        for given in self.given.iter().filter(|given| Key::named(&given.name).is_some_and(|key| key.per_file)) {
            keys.apply(given, Path::new(""))?;
        }
        Ok(keys)
    }

    /// Whether both are one and the same file.
    pub(crate) fn has_file_of(&self, other: &Self) -> bool {
        matches!((&self.source, &other.source), (DataSource::File(own), DataSource::File(other)) if own.value == other.value)
    }

    /// Whether reading them gives the same record. What an experiment sets needs no column.
    pub(crate) fn is_read_as(&self, other: &Self, outer: &Keys) -> bool {
        let [own_keys, other_keys] = [self, other].map(|entry| entry.reading(outer).ok().map(|keys| keys.reading));
        let [own_set, other_set] = [self, other].map(|entry| entry.own.set.iter().map(|named| &named.name));
        self.has_file_of(other) && own_keys.is_some() && own_keys == other_keys && own_set.eq(other_set)
    }
}
