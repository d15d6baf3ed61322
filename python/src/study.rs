//! A study, built from the plain values that the Python half makes of its arguments.

use std::num::NonZeroU16;
use std::path::PathBuf;

use greyfit::{Data, Setting, Table, Values};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyDict, PyList, PyString};

use crate::outcome::{Kind, Outcome};
use crate::{raised, work};

/// A path, or a table's name and its columns: each a header, a kind and the cells.
#[derive(FromPyObject)]
pub enum Source<'py> {
    Table(String, Vec<(String, String, Bound<'py, PyAny>)>),
    File(PathBuf),
}

pub fn table(name: String, columns: Vec<(String, String, Bound<'_, PyAny>)>) -> PyResult<Table> {
    let columns = columns.into_iter().map(|(header, kind, cells)| Ok((header, values(&kind, &cells)?)));
    Ok(Table { name, columns: columns.collect::<PyResult<_>>()? })
}

/// All but text comes as the bytes of 64-bit cells. The least integer is an empty time, as in NumPy.
fn values(kind: &str, cells: &Bound<'_, PyAny>) -> PyResult<Values> {
    if kind == "text" {
        return cells.extract().map(Values::Text);
    }
    let words = cells.extract::<&[u8]>()?.as_chunks::<8>().0.iter().copied();
    let times = || words.clone().map(i64::from_ne_bytes).map(|time| (time != i64::MIN).then_some(time)).collect();
    match kind {
        "numbers" => Ok(Values::Numbers(words.map(f64::from_ne_bytes).collect())),
        "local" | "utc" => Ok(Values::Dates { nanoseconds: times(), utc: kind == "utc" }),
        "durations" => Ok(Values::Durations(times())),
        _ => Err(PyValueError::new_err(format!("no column is of the kind {kind}"))),
    }
}

fn setting(value: &Bound<'_, PyAny>) -> PyResult<Setting> {
    if let Ok(entries) = value.cast::<PyDict>() {
        let entries = entries.iter().map(|(name, value)| Ok((name.extract::<String>()?, setting(&value)?)));
        entries.collect::<PyResult<Vec<_>>>().map(Setting::table)
    } else if let Ok(items) = value.cast::<PyList>() {
        items.iter().map(|item| setting(&item)).collect::<PyResult<Vec<_>>>().map(Setting::from)
    } else if value.is_instance_of::<PyBool>() {
        value.extract::<bool>().map(Setting::from)
    } else if value.is_instance_of::<PyString>() {
        value.extract::<String>().map(Setting::from)
    } else {
        value.extract::<f64>().map(Setting::from)
    }
}

/// One experiment's data, and the keys that hold for it alone.
fn entry((source, keys): (Source<'_>, Bound<'_, PyDict>)) -> PyResult<Data> {
    let data = match source {
        Source::Table(name, columns) => table(name, columns)?.into(),
        Source::File(path) => Data::from(path),
    };
    keys.iter().try_fold(data, |data, (key, value)| data.key(key.extract()?, setting(&value)?).map_err(raised))
}

/// Each method that adds to it gives a new study.
#[pyclass(frozen, module = "greyfit._native")]
pub struct Study(pub greyfit::Study);

#[pymethods]
impl Study {
    #[staticmethod]
    fn named(subject: PathBuf) -> PyResult<Self> {
        greyfit::Study::named(subject).map(Self).map_err(raised)
    }

    #[staticmethod]
    fn from_modelica(text: String) -> Self {
        Self(greyfit::Study::from_modelica(text))
    }

    fn data(&self, entries: Vec<(Source<'_>, Bound<'_, PyDict>)>) -> PyResult<Self> {
        Ok(Self(self.0.clone().data(entries.into_iter().map(entry).collect::<PyResult<Vec<_>>>()?)))
    }

    fn validate(&self, data: (Source<'_>, Bound<'_, PyDict>)) -> PyResult<Self> {
        Ok(Self(self.0.clone().validate(entry(data)?)))
    }

    fn key(&self, key: &str, value: &Bound<'_, PyAny>) -> PyResult<Self> {
        self.0.clone().key(key, setting(value)?).map(Self).map_err(raised)
    }

    fn using(&self, path: PathBuf) -> PyResult<Self> {
        self.0.clone().using(path).map(Self).map_err(raised)
    }

    fn using_json(&self, name: &str, json: &str) -> PyResult<Self> {
        self.0.clone().using_json(name, json).map(Self).map_err(raised)
    }

    fn gives(&self, key: &str) -> bool {
        self.0.gives(key)
    }

    fn files(&self) -> Vec<std::ffi::OsString> {
        self.0.files().iter().filter_map(|file| Some(std::path::absolute(file).ok()?.into())).collect()
    }

    fn fit(&self, py: Python<'_>, threads: Option<NonZeroU16>) -> PyResult<Outcome> {
        work::run(py, threads, |progress| self.0.fit(progress)).map(|fitted| Kind::Fit(fitted).into())
    }

    fn track(&self, py: Python<'_>, threads: Option<NonZeroU16>) -> PyResult<Outcome> {
        work::run(py, threads, |progress| self.0.track(progress)).map(|tracked| Kind::Track(tracked).into())
    }

    fn diagnose(&self, py: Python<'_>, threads: Option<NonZeroU16>) -> PyResult<Outcome> {
        work::run(py, threads, |progress| self.0.diagnose(progress)).map(|found| Kind::Diagnosis(found).into())
    }

    fn simulate(&self, py: Python<'_>, threads: Option<NonZeroU16>) -> PyResult<Outcome> {
        work::run(py, threads, |progress| self.0.simulate(progress)).map(|run| Kind::Simulation(run).into())
    }
}
