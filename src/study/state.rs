//! The state file of tracking: what a tracker has learnt, and of which study.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::Setup;
use super::keys::Scope;
use super::load::names;
use crate::base::{Error, Place, Result};
use crate::data::{Clock, Column, Record};
use crate::language::{Value, builtin};
use crate::monitor::track::{Plan, State, from_format_1};
use crate::problem::Noise;

/// Raise it whenever [`State`] changes its layout or its meaning, and convert the older formats in [`resume`]:
/// `tests/product/monitor/` keeps a file of each, which must go on as it did.
const STATE_FORMAT: u64 = 2;
const DAMAGED: &str = "the state file is damaged, or has been edited";
const KIND: &str = "greyfit track state";
/// The last member. Its text is what the checksum covers, since two versions of a library may print a number differently.
const LAST_MEMBER: &str = ",\"state\":";

/// The text of a state file, and what messages call it.
#[derive(Clone, Debug)]
pub struct SavedState {
    pub name: String,
    pub text: String,
}

/// The members that every format has.
#[derive(Deserialize, Serialize)]
struct Header {
    format: u64,
    kind: String,
    /// The version that wrote it.
    greyfit: String,
    checksum: u32,
}

#[derive(Deserialize, Serialize)]
pub(super) struct Contents {
    /// Each part of the study that the state depends on.
    study: BTreeMap<String, String>,
    /// The variables that the data had columns for, and those that the tracker's numbers stand for.
    columns: Vec<String>,
    layout: Vec<String>,
    /// What its times count from.
    pub clock: Option<Clock>,
    /// A [`State`], or what an earlier format had in its place.
    tracker: serde_json::Value,
    #[serde(skip)]
    format: u64,
}

impl Contents {
    /// The time of the last row taken.
    pub fn last(&self) -> Option<f64> {
        self.tracker["last"].as_f64()
    }
}

fn checksum(text: &str) -> u32 {
    let mut crc = flate2::Crc::new();
    crc.update(text.as_bytes());
    crc.sum()
}

fn value(value: &Value) -> String {
    match value {
        Value::Number(number) => number.to_string(),
        Value::Text(text) => text.clone(),
        Value::Boolean(truth) => truth.to_string(),
        Value::Array(items) => format!("[{}]", items.iter().map(self::value).collect::<Vec<_>>().join(", ")),
    }
}

fn noise(noise: &Noise) -> String {
    match noise {
        Noise::Known(sd) => sd.to_string(),
        Noise::Mixed { floor, share } => format!("{floor}+{share}"),
        other => other.name().into(),
    }
}

/// The data's name, `from`, `to` and `exclude` are no part of it: they change from one scheduled run to the next. Nor is
/// the text of a built-in model, which changes from one release to the next.
fn description(setup: &Setup) -> BTreeMap<String, String> {
    let (keys, text) = (&setup.study.keys, &setup.source.text);
    let sorted = |mut items: Vec<String>| {
        items.sort();
        items.join(", ")
    };
    let scopes = || [&keys.shared].into_iter().chain(keys.data.iter().map(|data| &data.own));
    let set =
        |scope: &'_ Scope| scope.set.iter().map(|n| format!("{}={}", n.name, value(&n.value))).collect::<Vec<_>>();
    let noises = keys.noise_of.iter().map(|named| format!("{}={}", named.name, noise(&named.value)));
    let model = match builtin(&setup.model.name).is_some_and(|source| source.text == *text) {
        true => setup.model.name.clone(),
        false => format!("{} {:08x}", setup.model.name, checksum(&text.replace('\r', ""))),
    };
    let parts = [
        ("model", model),
        ("set", sorted(scopes().flat_map(set).collect())),
        ("estimate", scopes().flat_map(|scope| names(&scope.estimate)).collect::<Vec<_>>().join(", ")),
        ("track", names(keys.tracked()).join(", ")),
        (
            "baseline",
            sorted(keys.baseline.iter().map(|[start, end]| format!("{}..{}", start.value, end.value)).collect()),
        ),
        ("unmeasured", names(&keys.unmeasured).join(", ")),
        ("memory", keys.memory.iter().map(|memory| memory.value.to_string()).collect()),
        ("hold", json!(keys.hold.unwrap_or_default()).as_str().unwrap_or_default().into()),
        ("noise", sorted(noises.chain([noise(&keys.noise)]).collect())),
        ("columns", json!(keys.reading.columns).to_string()),
        ("time_unit", keys.reading.time_unit.clone().unwrap_or_default()),
        ("timezone", keys.reading.timezone.clone().unwrap_or_default()),
    ];
    parts.into_iter().map(|(key, text)| (key.into(), text)).collect()
}

impl Contents {
    /// Gives a record back the empty columns that the state has, since a sensor may be out for all of one file.
    pub(super) fn restore_columns(&self, record: &mut Record) {
        let mut skipped = 0;
        for (place, column) in std::mem::take(&mut record.form.empty) {
            if self.columns.contains(&column.name) {
                let values = vec![f64::NAN; record.times.len()];
                record.columns.insert((place - skipped).min(record.columns.len()), Column { values, ..column });
            } else {
                skipped += 1;
            }
        }
    }
}

fn columns(record: &Record) -> Vec<String> {
    let by_volume = |column: &Column| if column.in_other_unit { " by volume" } else { "" };
    record.columns.iter().map(|column| format!("{}{}", column.name, by_volume(column))).collect()
}

/// The text to store for a tracker that has read the columns of `record`.
pub(super) fn write(setup: &Setup, plan: &Plan, record: &Record, tracker: &State) -> String {
    let (study, columns, clock) = (description(setup), columns(record), record.clock.clone());
    let state =
        json!(Contents { study, columns, layout: plan.layout(), clock, tracker: json!(tracker), format: STATE_FORMAT })
            .to_string();
    let (kind, greyfit) = (KIND.into(), env!("CARGO_PKG_VERSION").into());
    let header = json!(Header { format: STATE_FORMAT, kind, greyfit, checksum: checksum(&state) }).to_string();
    format!("{}{LAST_MEMBER}{state}}}\n", header.trim_end_matches('}'))
}

/// What a tracker with this plan goes on from, given what has been read of a saved state, if there is one.
pub(super) fn resume(saved: Option<&SavedState>, contents: Option<Contents>, plan: &Plan) -> Result<State> {
    match saved.zip(contents) {
        None => Ok(State::default()),
        Some((saved, Contents { layout, tracker, format, .. })) if layout == plan.layout() => {
            let state = if format == 1 { from_format_1(tracker, plan) } else { serde_json::from_value(tracker).ok() };
            state.ok_or_else(|| saved.refuse(DAMAGED))
        }
        Some((saved, _)) => Err(saved.refuse("the state file is from a model with other variables")),
    }
}

impl SavedState {
    fn refuse(&self, message: &str) -> Error {
        Error::input(message)
            .at(Place::File(self.name.clone(), None))
            .hint("it is left as it is; to start afresh, give --state a file that does not exist yet")
    }

    /// Refuses anything but an intact state of this study.
    pub(super) fn read(&self, setup: &Setup) -> Result<Contents> {
        let Some(header) = serde_json::from_str::<Header>(&self.text).ok().filter(|header| header.kind == KIND) else {
            return Err(self.refuse("this is not a state file of `greyfit track`, or not a whole one"));
        };
        if !(1..=STATE_FORMAT).contains(&header.format) {
            let Header { format, greyfit, .. } = header;
            let has = format!("the state file has format {format}, from greyfit {greyfit}");
            return Err(self.refuse(&format!("{has}, and this greyfit reads formats up to {STATE_FORMAT}")));
        }
        let state = self.text.split_once(LAST_MEMBER).and_then(|(_, rest)| rest.trim_end().strip_suffix('}'));
        let intact = state.filter(|state| checksum(state) == header.checksum);
        let contents = intact.and_then(|state| serde_json::from_str::<Contents>(state).ok());
        let contents = Contents { format: header.format, ..contents.ok_or_else(|| self.refuse(DAMAGED))? };
        let now = description(setup);
        let differs = |key: &&String| contents.study.get(*key).map_or("", String::as_str) != now[*key];
        if now.keys().filter(differs).any(|key| key == "model") {
            return Err(self.refuse("the state file is from another model, or the model's text has changed"));
        }
        let Some(key) = now.keys().find(differs) else { return Ok(contents) };
        let [then, now] = [&contents.study, &now].map(|study| match study.get(key).filter(|text| !text.is_empty()) {
            Some(text) => format!("`{text}`"),
            None => "not given".into(),
        });
        Err(self.refuse(&format!("the state file is from another study: its `{key}` was {then}, and here it is {now}")))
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
