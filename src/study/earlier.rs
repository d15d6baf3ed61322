//! What a study takes from the JSON of an earlier fit.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Deserialize;
use serde_json::{Map, Value as Json};

use super::Study;
use super::keys::{Data, Key, Keys, ModelSource, Scope, without_start};
use super::setting::{Named, Setting};
use crate::base::words::names;
use crate::base::{Error, Place, Result, Unit};
use crate::inference::Covariance;
use crate::integrate::Hold;
use crate::language::{Selector, Value};

/// The version of every JSON document that greyfit writes.
pub const FORMAT: u32 = 1;

#[derive(Deserialize)]
struct Stored {
    format: u32,
    converged: Option<bool>,
    parameters: Map<String, Json>,
    #[serde(default)]
    experiments: Vec<StoredExperiment>,
    #[serde(default)]
    set: Map<String, Json>,
    hold: Option<Hold>,
    time_unit: Option<String>,
    start: Option<f64>,
    #[serde(default)]
    assumptions: Vec<Map<String, Json>>,
    model_file: Option<String>,
    class: Option<String>,
    covariance: Option<Covariance>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct StoredExperiment {
    data: String,
    digest: Option<String>,
    span: Option<(f64, f64)>,
    set: Map<String, Json>,
    parameters: BTreeMap<String, Estimate>,
    initial_state: BTreeMap<String, Estimate>,
    constants: BTreeMap<String, f64>,
}

#[derive(Clone, Debug, Deserialize)]
pub(super) struct Estimate {
    pub value: f64,
    pub std_error: Option<f64>,
    /// An initial state has one only if it was estimated.
    guess: Option<f64>,
}

/// One record of the earlier fit.
#[derive(Clone, Debug)]
pub(super) struct Experiment {
    data: String,
    /// Of its contents. A result without one is known by its file's name.
    digest: Option<String>,
    pub span: Option<(f64, f64)>,
    set: Vec<Named<Value>>,
    /// What was estimated for it alone.
    pub parameters: BTreeMap<String, Estimate>,
    pub states: BTreeMap<String, Estimate>,
}

/// The parts of an earlier fit that do not go straight into the keys.
#[derive(Clone, Debug)]
pub(super) struct Earlier {
    pub name: String,
    /// Of its JSON.
    pub digest: u128,
    pub converged: bool,
    pub covariance: Option<Covariance>,
    /// The inputs that were constant. They serve where the data have no column.
    pub constants: BTreeMap<String, f64>,
    /// The study's `start`, if it was a number.
    pub start: Option<f64>,
    time_unit: Option<String>,
    /// The model's file, and the class that was chosen in it.
    class: Option<(String, String)>,
    /// The shared parameters that it estimated.
    estimated: Vec<String>,
    assumptions: Vec<Named<Setting>>,
    pub experiments: Vec<Experiment>,
    /// The names that the study sets otherwise than that fit did. A value that it repeats was a guess there.
    changed: Vec<Selector>,
    /// The names that were set after it, which win over its estimates too.
    overruled: Vec<Selector>,
}

fn is_among(selectors: &[Selector], name: &str) -> bool {
    selectors.iter().any(|selector| selector.matches(without_start(name)))
}

fn repeats(entry: &Named<Value>, earlier: &[Named<Value>]) -> bool {
    earlier.iter().any(|old| old.name == entry.name && old.value == entry.value)
}

impl Earlier {
    /// Puts the fit's estimates into `keys`, over what they set. What the fit itself had set goes under it.
    pub fn read(name: &str, json: &str, keys: &mut Keys) -> Result<Self> {
        let stored = parse(name, json)?;
        let place = Place::File(name.into(), None);
        let named = |name: &str, value| Named { name: name.into(), place: Some(place.clone()), value };
        let value = |name: &str, json: &Json| Ok(named(name, Setting::from_json(json).at(&place).value(name)?));
        let values =
            |set: &Map<String, Json>| set.iter().map(|(name, json)| value(name, json)).collect::<Result<Vec<_>>>();
        let shared = stored.parameters.iter().map(|(name, estimate)| value(name, &estimate["value"]));
        let (mut set, mut estimates) = (values(&stored.set)?, shared.collect::<Result<Vec<_>>>()?);

        let mut constants = stored.experiments.first().map(|first| first.constants.clone()).unwrap_or_default();
        constants.retain(|name, value| stored.experiments.iter().all(|one| one.constants.get(name) == Some(value)));
        let mut experiments = Vec::new();
        for StoredExperiment { data, digest, span, set, parameters, mut initial_state, .. } in stored.experiments {
            initial_state.retain(|_, estimate| estimate.guess.is_some());
            experiments.push(Experiment { data, digest, span, set: values(&set)?, parameters, states: initial_state });
        }
        let given = std::mem::take(&mut keys.shared.set);
        let changed = given.iter().filter(|entry| !repeats(entry, &set));
        let changed: Vec<_> = changed.map(|entry| Selector::new(without_start(&entry.name))).collect();
        if let [sole] = experiments.as_slice() {
            let is_input = |entry: &&Named<Value>| constants.keys().any(|input| entry.covers(input));
            set.extend(sole.set.iter().filter(|entry| !is_input(entry)).cloned());
            let own =
                sole.estimates().filter(|(name, _)| !(sole.states.contains_key(*name) && is_among(&changed, name)));
            estimates.extend(own.map(|(name, value)| named(name, value)));
        }
        let is_news = |entry: &Named<Value>| !repeats(entry, &set);
        let news: Vec<_> = given.into_iter().filter(is_news).collect();
        set.into_iter().chain(news).chain(estimates).for_each(|entry| keys.shared.assign(entry));
        keys.hold = keys.hold.or(stored.hold);
        keys.reading.time_unit = keys.reading.time_unit.take().or(stored.time_unit.clone());
        let assumption = |(key, value): (String, Json)| Named {
            name: key,
            place: Some(place.clone()),
            value: Setting::from_json(&value).at(&place),
        };
        Ok(Self {
            name: name.into(),
            assumptions: stored.assumptions.into_iter().flatten().map(assumption).collect(),
            digest: xxhash_rust::xxh3::xxh3_128(json.as_bytes()),
            converged: stored.converged.unwrap_or(true),
            covariance: stored.covariance,
            constants,
            start: stored.start,
            time_unit: stored.time_unit,
            class: stored.model_file.zip(stored.class),
            estimated: stored.parameters.into_iter().map(|(name, _)| name).collect(),
            experiments,
            changed,
            overruled: Vec::new(),
        })
    }

    /// Gives way to a value that is set later for all experiments.
    pub fn forget(&mut self, name: &str) {
        self.overruled.push(Selector::new(without_start(name)));
    }

    /// Its record, if it had just one.
    pub fn sole(&self) -> Option<&Experiment> {
        self.experiments.first().filter(|_| self.experiments.len() == 1)
    }

    pub fn is_overruled(&self, name: &str) -> bool {
        is_among(&self.overruled, name)
    }

    /// Whether this state's first value was estimated, and the user has not given it since for a run with `own` keys.
    pub fn estimated_state(&self, name: &str, own: &Scope) -> bool {
        let is_from_fit = |entry: &Named<Value>| {
            self.experiments.iter().any(|one| {
                repeats(entry, &one.set)
                    || one.estimates().any(|(name, value)| *name == entry.name && value == entry.value)
            })
        };
        let is_given =
            |entry: &Named<Value>| Selector::new(without_start(&entry.name)).matches(name) && !is_from_fit(entry);
        self.experiments.iter().any(|one| one.states.contains_key(name))
            && !(is_among(&self.changed, name) || self.is_overruled(name) || own.set.iter().any(is_given))
    }

    /// Whether a run with `own` keys has that fit's estimate as this state's `start`.
    pub fn lends_state(&self, name: &str, own: &Scope) -> bool {
        self.estimated_state(name, own) && (self.sole().is_some() || own.set.iter().any(|entry| entry.name == name))
    }

    /// The refusal of a run of `record` that lacks the first values of these states.
    pub fn asks_for(&self, states: &[String], record: &str) -> Error {
        let message = format!("nothing gives the first value of {} for {record}", names(states));
        Error::input(message).at(Place::File(self.name.clone(), None)).hint(format!(
            "this fit estimated it for another record or another start; give it, as in --set {}=1",
            states[0]
        ))
    }

    /// For each entry, the record that it is or that it is named after, and whether it is that very record. Where
    /// several fit, as when one file served several experiments, the entries take them in turn.
    pub fn matches<'a>(&self, entries: impl Iterator<Item = &'a Data>) -> Vec<Option<(&Experiment, bool)>> {
        let (mut uses, entries) = (vec![0; self.experiments.len()], Vec::from_iter(entries));
        let find = |(entry, digest): (&&Data, Option<String>)| {
            let path = entry.source.name();
            let is_same = |one: &Experiment| one.digest.is_some() && one.digest == digest;
            let rank = |one: &Experiment| {
                (is_same(one), Path::new(&one.data) == path, Path::new(&one.data).file_name() == path.file_name())
            };
            let best = self.experiments.iter().map(rank).max().filter(|best| best.0 || best.2)?;
            let fitting: Vec<usize> = (0..uses.len()).filter(|&e| rank(&self.experiments[e]) == best).collect();
            // Of files in other folders that only share its name, none is nearer than the rest.
            if fitting.iter().any(|&e| !best.0 && self.experiments[e].data != self.experiments[fitting[0]].data) {
                return None;
            }
            let e = fitting.into_iter().min_by_key(|&e| uses[e])?;
            uses[e] += 1;
            Some((&self.experiments[e], best.0 || self.experiments[e].digest.is_none()))
        };
        entries.iter().zip(super::fingerprint::of_each(&entries)).map(find).collect()
    }
}

impl Experiment {
    fn estimates(&self) -> impl Iterator<Item = (&String, Value)> {
        self.parameters.iter().chain(&self.states).map(|(name, estimate)| (name, Value::Number(estimate.value)))
    }
}

impl Study {
    /// The study with what the earlier fit says of its model's class and of each of its records.
    pub(super) fn with_earlier(&self) -> Result<Study> {
        let mut study = self.clone();
        let (keys, Some(earlier)) = (&mut study.keys, &self.earlier) else { return Ok(study) };
        let place = Some(Place::File(earlier.name.clone(), None));
        if let Some((then, now)) = earlier.time_unit.as_deref().zip(keys.reading.time_unit.as_deref())
            && Unit::seconds(then) != Unit::seconds(now)
        {
            let message =
                format!("`time_unit` is {now}, but the estimates in {} are for a time in {then}", earlier.name);
            return Err(
                keys.locate(Error::input(message).about("time_unit").hint("leave it out, or fit again with it"))
            );
        }
        if let Some((_, class)) = earlier.class.clone().filter(|(file, _)| keys.model_file().as_ref() == Some(file)) {
            keys.class.get_or_insert(Named { name: class, place: place.clone(), value: () });
        }
        let found = earlier.matches(self.keys.entries());
        for (entry, found) in keys.data.iter_mut().chain(&mut keys.validate).zip(found) {
            let Some((experiment, is_same)) = found else { continue };
            entry.own.fitted = experiment.span.filter(|_| is_same);
            if earlier.sole().is_some() {
                continue;
            }
            let own = &mut entry.own;
            let set = experiment.set.iter().filter(|entry| !is_among(&earlier.changed, &entry.name)).cloned();
            let is_guess = |name: &str| is_same && !is_among(&earlier.changed, name);
            let estimates =
                experiment.estimates().filter(|(name, _)| !experiment.states.contains_key(*name) || is_guess(name));
            let estimates = estimates.map(|(name, value)| Named { name: name.clone(), place: place.clone(), value });
            let stands = |entry: &Named<Value>| !earlier.is_overruled(&entry.name);
            let given = std::mem::take(&mut own.set);
            set.filter(stands).chain(given).chain(estimates.filter(stands)).for_each(|entry| own.assign(entry));
        }
        Ok(study)
    }

    /// If it has an earlier fit and does not say what to estimate, the study that estimates what that fit did, on its
    /// assumptions where it has none of its own.
    pub(super) fn estimating_as_earlier(&self) -> Result<Option<Study>> {
        let is_silent = !self.gives("estimate") && self.keys.data.iter().all(|entry| entry.own.estimate.is_empty());
        let Some(earlier) = self.earlier.as_ref().filter(|_| is_silent) else { return Ok(None) };
        let named = |name: &String| Named {
            name: name.clone(),
            place: Some(Place::File(earlier.name.clone(), None)),
            value: (),
        };
        let mut study = self.clone();
        let is_taken =
            |key: &&Named<Setting>| !self.gives(&key.name) && Key::named(&key.name).is_some_and(|key| key.assumption);
        earlier.assumptions.iter().filter(is_taken).try_for_each(|key| study.keys.apply(key, Path::new("")))?;
        study.keys.shared.estimate = earlier.estimated.iter().map(named).collect();
        for (entry, found) in study.keys.data.iter_mut().zip(earlier.matches(self.keys.data.iter())) {
            // A new record has its own value of what every earlier one had.
            let is_own = |name: &&String| match found {
                Some((experiment, _)) => experiment.parameters.contains_key(*name),
                None => earlier.experiments.iter().all(|one| one.parameters.contains_key(*name)),
            };
            let like = found.map(|found| found.0).or(earlier.experiments.first());
            entry.own.estimate = like.iter().flat_map(|one| one.parameters.keys()).filter(is_own).map(named).collect();
        }
        Ok(Some(study))
    }
}

impl Keys {
    /// The name of the model's file, without its folder.
    pub(crate) fn model_file(&self) -> Option<String> {
        match self.model.as_ref()? {
            ModelSource::Named(file) => Some(file.value.file_name()?.to_string_lossy().into()),
            ModelSource::Text(source) => Some(source.name.clone()),
        }
    }
}

fn parse(name: &str, json: &str) -> Result<Stored> {
    let refuse = |message: String, line| {
        Error::input(message)
            .at(Place::File(name.into(), line))
            .hint("`--using` takes what `greyfit fit --json` prints")
    };
    let stored: Stored = serde_json::from_str(json)
        .map_err(|cause| refuse(format!("this is not the result of a fit: {cause}"), Some(cause.line().max(1))))?;
    if stored.format != FORMAT {
        return Err(refuse(format!("this result has format {}, and greyfit reads {FORMAT}", stored.format), None));
    }
    if let Some(covariance) = &stored.covariance {
        let size = covariance.parameters.len() + covariance.states.len();
        let mut rows = covariance.matrix.iter().chain(&covariance.undetermined);
        if covariance.matrix.len() != size || rows.any(|row| row.len() != size) {
            return Err(refuse(format!("the covariance does not match its {size} names"), None));
        }
    }
    Ok(stored)
}
