//! The state file of tracking: what a tracker has learnt, and of which study.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Setup;
use super::keys::Scope;
use super::setting::Named;
use crate::base::{Error, Place, Result};
use crate::data::{Clock, Record};
use crate::monitor::track::State;

/// Raise it whenever [`State`] changes its layout or its meaning.
const STATE_FORMAT: u64 = 1;

/// The text of a state file, and what messages call it.
#[derive(Clone, Debug)]
pub struct SavedState {
    pub name: String,
    pub text: String,
}

#[derive(Deserialize, Serialize)]
pub(super) struct Contents {
    /// A checksum of each part of the study that the state depends on.
    study: BTreeMap<String, u32>,
    /// The variables that the data had columns for.
    columns: Vec<String>,
    /// What its times count from.
    pub clock: Option<Clock>,
    pub tracker: State,
}

fn checksum(text: &str) -> u32 {
    let mut crc = flate2::Crc::new();
    crc.update(text.as_bytes());
    crc.sum()
}

/// The data's name, `from`, `to` and `exclude` are no part of it: they change from one scheduled run to the next.
fn fingerprint(setup: &Setup) -> BTreeMap<String, u32> {
    let keys = &setup.study.keys;
    let sorted = |mut items: Vec<String>| {
        items.sort();
        items.join(",")
    };
    let names = |list: &[Named]| list.iter().map(|named| named.name.as_str()).collect::<Vec<_>>().join(",");
    let scopes = || [&keys.shared].into_iter().chain(keys.data.iter().map(|data| &data.own));
    let set = |scope: &'_ Scope| scope.set.iter().map(|n| format!("{}={:?}", n.name, n.value)).collect::<Vec<_>>();
    let noises = keys.noise_of.iter().map(|named| format!("{}={:?}", named.name, named.value));
    let parts = [
        ("model", format!("{} {}", setup.model.name, setup.source.text.replace('\r', ""))),
        ("set", sorted(scopes().flat_map(set).collect())),
        ("estimate", scopes().map(|scope| names(&scope.estimate)).collect()),
        ("track", names(keys.tracked())),
        ("baseline", keys.baseline.iter().flatten().map(|end| format!("{} ", end.value)).collect()),
        ("memory", keys.memory.iter().map(|memory| memory.value.to_string()).collect()),
        ("hold", json!(keys.hold.unwrap_or_default()).to_string()),
        ("noise", format!("{:?} {}", keys.noise, sorted(noises.collect()))),
        ("columns", json!(keys.reading.columns).to_string()),
        ("time_unit", json!(keys.reading.time_unit).to_string()),
        ("timezone", json!(keys.reading.timezone).to_string()),
    ];
    parts.into_iter().map(|(key, text)| (key.into(), checksum(&text))).collect()
}

fn columns(record: &Record) -> Vec<String> {
    record.columns.iter().map(|column| column.name.clone()).collect()
}

/// The text to store for a tracker that has read the columns of `record`.
pub(super) fn write(setup: &Setup, record: &Record, tracker: &State) -> String {
    let (study, columns, clock) = (fingerprint(setup), columns(record), record.clock.clone());
    let contents = json!(Contents { study, columns, clock, tracker: tracker.clone() });
    let checksum = checksum(&contents.to_string());
    let document =
        json!({ "format": STATE_FORMAT, "kind": "greyfit track state", "checksum": checksum, "state": contents });
    format!("{document}\n")
}

impl SavedState {
    fn refuse(&self, message: &str) -> Error {
        Error::input(message)
            .at(Place::File(self.name.clone(), None))
            .hint("it is left as it is; to start afresh, give --state a file that does not exist yet")
    }

    /// Refuses anything but an intact state of this study.
    pub(super) fn read(&self, setup: &Setup) -> Result<Contents> {
        let mut document: Value = serde_json::from_str(&self.text).unwrap_or_default();
        if document["kind"] != "greyfit track state" {
            return Err(self.refuse("this is not a state file of `greyfit track`, or not a whole one"));
        }
        if document["format"] != STATE_FORMAT {
            let found = &document["format"];
            return Err(
                self.refuse(&format!("the state file has format {found}, and this greyfit reads {STATE_FORMAT}"))
            );
        }
        let intact = document["checksum"] == checksum(&document["state"].to_string());
        let contents = serde_json::from_value::<Contents>(document["state"].take()).ok().filter(|_| intact);
        let contents = contents.ok_or_else(|| self.refuse("the state file is damaged"))?;
        let mut parts = fingerprint(setup);
        parts.retain(|key, sum| contents.study.get(key) != Some(sum));
        match parts.keys().next() {
            None => Ok(contents),
            Some(_) if parts.contains_key("model") => Err(self.refuse("the state file is from another model")),
            Some(key) => Err(self.refuse(&format!("the state file is from another study: its `{key}` differs"))),
        }
    }

    /// Refuses data that cannot be the sequel of those that the state has seen.
    pub(super) fn admits(&self, contents: &Contents, record: &Record) -> Result<()> {
        if contents.columns != columns(record) {
            let (then, now) = (contents.columns.join(", "), columns(record).join(", "));
            return Err(self.refuse(&format!("the state file is from data with {then}, and these have {now}")));
        }
        if contents.clock.as_ref().map(|clock| clock.zoned) != record.clock.as_ref().map(|clock| clock.zoned) {
            return Err(self.refuse("the state file is from data that give their times in another way"));
        }
        Ok(())
    }
}
