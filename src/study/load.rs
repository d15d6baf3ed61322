//! From keys to a compiled model.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::Study;
use super::keys::{Data, ModelSource, Stretch};
use super::setting::Named;
use crate::base::{Error, Result, Source};
use crate::data::{self, Moment, Record};
use crate::integrate::Hold;
use crate::language::{self, Among, BUILTIN_NAMES, Libraries, Model, Options, Selector, Value};
use crate::monitor::Baseline;
use crate::problem::{Errors, Settings};
use crate::search::Method;

/// Of a study file.
const MOST_BYTES: usize = 10_000_000;

/// A study with its model compiled, which every result keeps so that it can say what made it.
#[derive(Clone, Debug)]
pub struct Setup {
    pub study: Study,
    pub model: Arc<Model>,
    /// The model's text.
    pub source: Arc<Source>,
}

impl Study {
    /// Compiles the model. `free` names the parameters that stay symbols, beyond those that one experiment has to itself.
    pub(crate) fn compile<'a>(&self, free: impl IntoIterator<Item = &'a str>) -> Result<Setup> {
        let (source, builtin) = self.model_source()?;
        let study = self.with_earlier()?;
        let keys = &study.keys;
        let class = keys.class.as_ref().map(|class| class.name.clone()).or(builtin);
        let mut options =
            Options { class, set: pairs(&keys.shared.set), free: Vec::new(), libraries: self.libraries()? };
        let compile = |options: &Options| {
            let model = match &self.models {
                Some(models) => models.compile(source.clone(), options),
                None => language::compile(source.clone(), options),
            };
            model.map_err(|error| keys.locate(error))
        };

        let mut names: Vec<&str> = free.into_iter().collect();
        names.extend(keys.entries().flat_map(|entry| &entry.own.estimate).map(|named| named.name.as_str()));
        // An experiment may also set states and inputs, and only the model knows which name is which.
        let own: Vec<Named<Value>> = keys.entries().flat_map(|entry| entry.own.set.clone()).collect();
        if !own.is_empty() {
            let trial = compile(&Options { set: [options.set.clone(), pairs(&own)].concat(), ..options.clone() })?;
            for named in own.iter().filter(|n| trial.fixed_parameters.iter().any(|p| n.covers(&p.quantity.name))) {
                // A parameter that every experiment sets needs no value in the model.
                let sets = |entry: &Data| entry.own.set.iter().any(|other| other.name == named.name);
                if keys.data.iter().all(sets) && keys.validate.is_none() && !options.free.contains(&named.name) {
                    options.set.insert(0, (named.name.clone(), named.value.clone()));
                }
                add(&mut options.free, &named.name);
            }
        }
        names.into_iter().for_each(|name| add(&mut options.free, name));
        let mut model = compile(&options)?;
        for input in &mut model.inputs {
            let earlier = self.earlier.as_ref().and_then(|earlier| earlier.constants.get(&input.quantity.name));
            input.default = earlier.copied().or(input.default);
        }
        // Inputs are shown anyway.
        let chosen = Vec::from_iter(
            keys.outputs.iter().map(|named| &named.name).filter(|name| model.find(Among::Inputs, name).is_empty()),
        );
        model.chosen = model.select_all(Among::Variables, &chosen).map_err(|error| keys.locate(error))?;
        Ok(Setup { study, model: Arc::new(model), source })
    }

    /// The text, and the class to run if the study names the model by that: a built-in model, or one in a library.
    pub(super) fn model_source(&self) -> Result<(Arc<Source>, Option<String>)> {
        match &self.keys.model {
            None => Err(self.lacks("the study names no model").hint("add `model = \"my_model.mo\"`")),
            Some(ModelSource::Text(source)) => Ok((source.clone(), None)),
            Some(ModelSource::Named(file)) => match (language::builtin(&file.name), existing(file)) {
                (Some(source), _) => Ok((source, Some(file.name.clone()))),
                (None, Ok(path)) => Ok((language::read(path)?, None)),
                (None, Err(_)) if names_class(&file.name, self.keys.class.is_some()) => {
                    Ok((Arc::new(Source { name: file.name.clone(), text: String::new() }), Some(file.name.clone())))
                }
                (None, Err(error)) => Err(error.suggest(&file.name, BUILTIN_NAMES.iter().copied())),
            },
        }
    }

    fn libraries(&self) -> Result<Libraries> {
        let named = self.keys.libraries.iter().map(|folder| existing(folder).map(Path::to_owned));
        let file = match &self.keys.model {
            Some(ModelSource::Named(file)) if language::builtin(&file.name).is_some() => {
                return Ok(Libraries::default());
            }
            Some(ModelSource::Named(file)) => Some(file.value.clone()),
            _ => None,
        };
        Ok(Libraries::usual(named.collect::<Result<_>>()?, file))
    }

    /// The model, if it may use other files than its own and can be compiled.
    pub(super) fn model_with_files(&self) -> Option<Arc<Model>> {
        let free = self.keys.estimated_or_tracked();
        let has_files = self.libraries().is_ok_and(|places| places.file.is_some() || !places.named.is_empty());
        Some(has_files.then(|| self.compile(free))?.ok()?.model)
    }

    /// As [`Setup::model_files`], for a study that has not been run.
    pub fn model_files(&self) -> Vec<PathBuf> {
        self.model_with_files().map_or(Vec::new(), |model| files_of(&model))
    }
}

fn files_of(model: &Model) -> Vec<PathBuf> {
    model.files.iter().map(|file| PathBuf::from(&file.name)).chain(model.table_files.iter().cloned()).collect()
}

impl Setup {
    /// The files of libraries and tables that the model has read. Unlike [`Study::files`], only compiling finds them.
    pub fn model_files(&self) -> Vec<PathBuf> {
        files_of(&self.model)
    }

    /// What binding needs to know.
    pub(crate) fn settings(&self) -> Settings {
        let keys = &self.study.keys;
        Settings {
            estimate: names(&keys.shared.estimate),
            hold: keys.hold.unwrap_or_default(),
            either_hold: keys.hold.is_none(),
            states_hold: keys.hold == Some(Hold::Previous) || keys.given.iter().any(|key| key.name == "hold"),
            noise: keys.noise,
            noise_of: pairs(&keys.noise_of),
            noise_sources: pairs(&keys.noise_sources),
            errors: Errors::default(),
            systems: self.study.models.as_ref().map(|models| models.systems.clone()).unwrap_or_default(),
        }
    }

    /// The same for a fit.
    pub(crate) fn fit_settings(&self) -> Result<Settings> {
        let keys = &self.study.keys;
        if let Some(named) =
            keys.process_noise.iter().chain(&keys.unmeasured).next().filter(|_| keys.method == Method::Textbook)
        {
            return Err(named
                .error("the textbook method knows no process noise and no unmeasured inputs")
                .hint("leave out `method`"));
        }
        let (process_noise, unmeasured) = (names(&keys.process_noise), names(&keys.unmeasured));
        let errors = Errors {
            censors: true,
            huber: keys.huber,
            priors: pairs(&keys.priors),
            process_noise,
            unmeasured,
            unfiltered: false,
        };
        Ok(Settings { errors, ..self.settings() })
    }

    /// The unit of the model's time, where the study or the model's other units show it.
    pub fn time_unit(&self) -> Option<&str> {
        let model = &self.model;
        let parameters = model.parameters.iter().chain(&model.fixed_parameters).map(|parameter| &parameter.quantity);
        let quantities = (parameters.chain(model.inputs.iter().map(|input| &input.quantity)))
            .chain(model.variables.iter().map(|variable| &variable.quantity));
        let mut symbols = quantities.flat_map(|q| &q.unit).flat_map(|unit| unit.split(|c: char| !c.is_alphabetic()));
        let in_seconds = symbols.any(|symbol| ["s", "W", "Hz", "F", "H"].contains(&symbol));
        self.study.keys.reading.time_unit.as_deref().or(in_seconds.then_some("s"))
    }
}

/// Puts a time from the study on a record's clock.
pub(crate) fn resolve(record: &Record, moment: &Named<Moment>) -> Result<f64> {
    record.resolve(&moment.value).map_err(|error| Error { place: moment.place.clone().or(error.place), ..error })
}

pub(crate) fn resolve_stretch(record: &Record, [start, end]: &Stretch) -> Result<(f64, f64)> {
    match (resolve(record, start)?, resolve(record, end)?) {
        (first, last) if first <= last => Ok((first, last)),
        _ => Err(end.error(format!("this stretch of `{}` ends before it starts", end.name))),
    }
}

/// `None` if it has no stretches.
pub(super) fn resolve_baseline(record: &Record, stretches: &[Stretch]) -> Result<Option<Baseline>> {
    Ok(Baseline::new(stretches.iter().map(|stretch| resolve_stretch(record, stretch)).collect::<Result<_>>()?))
}

/// A length of time from the study, in the model's unit.
pub(crate) fn resolve_length(record: &Record, length: &Named<Moment>) -> Result<f64> {
    length.value.duration(record.form.time_unit).filter(|length| *length > 0.0).ok_or_else(|| {
        length
            .error(format!("`{}` must be a positive length of time, not \"{}\"", length.name, length.value))
            .hint("give a number in the model's unit of time, or one with a unit, such as \"90 min\"")
    })
}

/// Whether a name that is no file is that of a class, as `Library.Examples.Tank` is and `tank.mo` is not.
fn names_class(name: &str, may_be_package: bool) -> bool {
    let is_name =
        |part: &str| !part.is_empty() && part.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_');
    let parts: Vec<_> = name.split('.').collect();
    parts.iter().all(|part| is_name(part))
        && match parts[..] {
            [_] => may_be_package,
            [_, last] => last.starts_with(char::is_uppercase) && !last.eq_ignore_ascii_case("mo"),
            [.., last] => last != "mo",
            [] => false,
        }
}

pub(super) fn read_source(path: &Path) -> Result<Arc<Source>> {
    Ok(Arc::new(Source { name: path.display().to_string(), text: data::read_text(path, None, MOST_BYTES)? }))
}

/// The path, or a message at its key that suggests a file of nearly that name.
pub(super) fn existing(file: &Named<PathBuf>) -> Result<&Path> {
    let path = file.value.as_path();
    if path.try_exists().unwrap_or(true) {
        return Ok(path);
    }
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let entries = folder.read_dir().into_iter().flatten().flatten();
    let others: Vec<String> = entries.filter_map(|entry| entry.file_name().into_string().ok()).collect();
    let mut error = file.error(format!("there is no file `{}`", path.display()));
    if Path::new(&file.name) != path {
        error = error.hint("a path in a study starts from the study's folder");
    }
    Err(error.suggest(&path.file_name().unwrap_or_default().to_string_lossy(), others.iter().map(String::as_str)))
}

fn add(free: &mut Vec<String>, name: &str) {
    if !free.iter().any(|other| Selector::new(other).matches(name)) {
        free.retain(|other| !Selector::new(name).matches(other));
        free.push(name.into());
    }
}

pub(super) fn names(list: &[Named]) -> Vec<String> {
    list.iter().map(|named| named.name.clone()).collect()
}

pub(super) fn pairs<T: Clone>(list: &[Named<T>]) -> Vec<(String, T)> {
    list.iter().map(|named| (named.name.clone(), named.value.clone())).collect()
}
