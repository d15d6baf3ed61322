//! A digest of all that a study's result depends on.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

use xxhash_rust::xxh3::Xxh3Default;

use super::keys::DataSource;
use super::{Addition, Data, Study};
use crate::data::Values;
use crate::integrate::Hold;
use crate::language::{Model, Value};

const VERSION: &str = env!("CARGO_PKG_VERSION");
/// Sets these fingerprints apart from the bare digests that folders of format 1 may also hold.
const MARK: &str = "xxh3:";

/// Each part goes in after its length, so that no two lists of parts give the same bytes.
#[derive(Default)]
struct Digest(Xxh3Default);

impl Digest {
    fn part(&mut self, bytes: impl AsRef<[u8]>) {
        self.0.update(format!("{}:", bytes.as_ref().len()).as_bytes());
        self.0.update(bytes.as_ref());
    }

    fn file(&mut self, path: &Path) -> Option<()> {
        write!(self.0, "{}:", path.metadata().ok().filter(|found| found.is_file())?.len()).ok()?;
        io::copy(&mut File::open(path).ok()?, &mut self.0).ok().map(drop)
    }

    fn cells(&mut self, values: &Values) {
        let times = |cells: &[Option<i64>]| -> Vec<u8> {
            cells.iter().flat_map(|time| time.unwrap_or(i64::MIN).to_le_bytes()).collect()
        };
        let (kind, bytes) = match values {
            Values::Numbers(cells) => ("numbers", cells.iter().flat_map(|number| number.to_le_bytes()).collect()),
            Values::Text(cells) => ("text", serde_json::json!(cells).to_string().into_bytes()),
            Values::Dates { nanoseconds, utc } => (if *utc { "utc" } else { "local" }, times(nanoseconds)),
            Values::Durations(cells) => ("durations", times(cells)),
        };
        self.part(kind);
        self.part(bytes);
    }
}

impl Data {
    /// Of its contents, which tells the same record under another name, and another under the same name. `None` if a
    /// file cannot be read, or can be read only once.
    fn digest(&self) -> Option<String> {
        let mut digest = Digest::default();
        for part in self.parts() {
            match &part.source {
                DataSource::File(file) => digest.file(&file.value)?,
                DataSource::Table(table) => table.columns.iter().for_each(|(header, values)| {
                    digest.part(header);
                    digest.cells(values);
                }),
                DataSource::Joined(..) => return None,
            }
        }
        Some(format!("{:032x}", digest.0.digest128()))
    }
}

/// [`Data::digest`] of each entry. A file that serves several in a row is read once.
pub(super) fn of_each(entries: &[&Data]) -> Vec<Option<String>> {
    entries.chunk_by(|a, b| a.has_file_of(b)).flat_map(|alike| vec![alike[0].digest(); alike.len()]).collect()
}

/// Of the files that a model's tables were read from, as they are now.
pub(super) fn of_tables(model: &Model) -> Option<u128> {
    let mut digest = Digest::default();
    model.table_files.iter().try_for_each(|file| digest.file(file))?;
    Some(digest.0.digest128())
}

impl Study {
    /// It covers the task, the program's version, the keys, and the contents of the model and the data, but not where
    /// they are. `None` if one of them cannot be read, or can be read only once.
    pub(crate) fn fingerprint(&self, task: &str) -> Option<String> {
        let mut digest = Digest::default();
        let (model, builtin) = self.model_source().ok()?;
        digest.part(VERSION);
        digest.part(self.source.as_ref().map_or("", |source| &source.text));
        digest.part(&model.text);
        digest.part(builtin.unwrap_or_default());
        if let Some(model) = self.model_with_files() {
            model.files.iter().for_each(|file| digest.part(&file.text));
            digest.part(of_tables(&model)?.to_le_bytes());
        }
        digest.part(self.earlier.as_ref().map_or(0, |earlier| earlier.digest).to_le_bytes());
        self.additions_but_paths().for_each(|addition| digest.part(addition.to_string()));
        self.keys.scopes().flat_map(|scope| &scope.files).try_for_each(|file| digest.file(file))?;
        for entry in self.keys.entries() {
            digest.part("entry");
            for part in entry.parts().iter().chain([entry]) {
                digest.part("keys");
                part.given.iter().for_each(|key| digest.part(format!("{} = {}", key.name, key.value)));
            }
            digest.part(entry.digest()?);
        }
        Some(format!("{task} {MARK}{:032x}", digest.0.digest128()))
    }

    fn additions_but_paths(&self) -> impl Iterator<Item = &Addition> {
        self.additions.iter().filter(|addition| !["model", "data", "validate"].contains(&addition.key.as_str()))
    }

    /// Whether `stored` is this study's fingerprint in the unmarked form.
    pub(crate) fn had_fingerprint(&self, task: &str, stored: &str) -> bool {
        !stored.contains(MARK) && self.unmarked_digest().is_some_and(|digest| stored == format!("{task} {digest:032x}"))
    }

    /// The text that this hashes is fixed by the folders that hold it. `None` for a study with an earlier fit, a table
    /// or an entry with keys, where that text held more than the study says: such a unit is run again.
    fn unmarked_digest(&self) -> Option<u128> {
        fn value(given: &Value) -> String {
            match given {
                Value::Boolean(truth) => format!("Boolean({truth})"),
                Value::Array(items) => format!("Array([{}])", items.iter().map(value).collect::<Vec<_>>().join(", ")),
                Value::Text(text) => text.clone(),
                Value::Number(number) => format!("Number({number:?})"),
            }
        }
        let (model, builtin) = self.model_source().ok().filter(|_| self.earlier.is_none())?;
        let texts = (self.source.as_ref().map(|source| &source.text), &model.text, builtin);
        let additions: Vec<String> = self.additions_but_paths().map(Addition::to_string).collect();
        let set = self.keys.shared.set.iter().map(|entry| format!("({:?}, {})", entry.name, value(&entry.value)));
        let set = set.collect::<Vec<_>>().join(", ");
        let hold =
            self.keys.hold.map_or("None", |hold| if hold == Hold::Linear { "Some(Linear)" } else { "Some(Previous)" });
        let mut digest = Digest::default();
        write!(digest.0, "({VERSION:?}, {texts:?}, ({additions:?}, [{set}], {hold}, None))").ok()?;
        for entry in self.keys.entries() {
            match &entry.source {
                DataSource::File(file) if entry.given.is_empty() => digest.file(&file.value)?,
                _ => return None,
            }
            digest.0.update(b"Scope { set: [], estimate: [], from: None, to: None, exclude: [] }");
        }
        Some(digest.0.digest128())
    }
}
