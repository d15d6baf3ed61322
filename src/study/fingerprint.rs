//! A digest of all that a study's result depends on.

use std::fs::File;
use std::io::{self, Write};

use xxhash_rust::xxh3::Xxh3Default;

use super::Study;
use super::keys::DataSource;

impl Study {
    /// It covers the program's version, the keys, and the contents of the model and the data, but not where they are.
    /// `None` if one of them cannot be read, or can be read only once.
    pub(crate) fn fingerprint(&self) -> Option<String> {
        let mut digest = Xxh3Default::new();
        let is_path = |line: &&String| ["model = ", "data = ", "validate = "].iter().any(|key| line.starts_with(key));
        let additions: Vec<_> = self.additions.iter().filter(|line| !is_path(line)).collect();
        let set: Vec<_> = self.keys.shared.set.iter().map(|entry| (&entry.name, &entry.value)).collect();
        let (model, builtin) = self.model_source().ok()?;
        let texts = (self.source.as_ref().map(|source| &source.text), &model.text, builtin);
        let keys = (additions, set, self.keys.hold, &self.earlier);
        write!(digest, "{:?}", (env!("CARGO_PKG_VERSION"), texts, keys)).ok()?;
        for entry in self.keys.entries() {
            match &entry.source {
                DataSource::Table(table) => write!(digest, "{table:?}").ok()?,
                DataSource::File(file) => {
                    let length = file.value.metadata().ok().filter(|found| found.is_file())?.len();
                    write!(digest, "{length}:").ok()?;
                    io::copy(&mut File::open(&file.value).ok()?, &mut digest).ok()?;
                }
            }
            write!(digest, "{:?}", entry.own).ok()?;
        }
        Some(format!("{:032x}", digest.digest128()))
    }
}
