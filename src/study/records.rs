//! From a study's entries to the runs that binding takes.

use std::sync::Arc;

use super::Setup;
use super::keys::{Data, DataSource, Keys, Scope, misplaced};
use super::load::{existing, names, pairs, resolve, resolve_stretch};
use super::setting::Named;
use super::start::Beginning;
use crate::base::number::count;
use crate::base::{Error, Place, Progress, Result};
use crate::data::{self, Moment, Record, Timing, Wanted};
use crate::graph::{Expr, Symbol};
use crate::language::{Input, Quantity, Role, VOLUME_FLOW, Value};
use crate::problem::{Noise, Run};
use crate::screen::gather_scans;

/// What a record is read for, which decides where its run begins.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Purpose {
    Fit,
    /// The study's `from`, `to` and `exclude` speak of other records, so only its own hold.
    Validation,
    Simulation,
    /// It begins at a baseline, or goes on from a saved state.
    Monitoring,
}

pub(super) struct Loaded {
    pub run: Run,
    /// The first time that was asked for. Rows before it only lead up to it from the start.
    pub first: f64,
    /// It is a record of the earlier fit, and begins where it did there.
    pub repeats: bool,
}

impl Setup {
    /// Reads each experiment's data.
    pub(crate) fn runs(&mut self, progress: &Progress) -> Result<Vec<Run>> {
        Ok(self.load_all(Purpose::Fit, progress)?.into_iter().map(|loaded| loaded.run).collect())
    }

    /// As [`Setup::runs`], where the initial state has no time of its own.
    pub(crate) fn monitored_runs(&mut self, progress: &Progress) -> Result<Vec<Run>> {
        Ok(self.load_all(Purpose::Monitoring, progress)?.into_iter().map(|loaded| loaded.run).collect())
    }

    /// The first record settles which flows are volumes.
    pub(super) fn load_all(&mut self, purpose: Purpose, progress: &Progress) -> Result<Vec<Loaded>> {
        let (mut all, mut shared) = (Vec::new(), None);
        for e in 0..self.study.keys.data.len() {
            let (keys, entry) = (&self.study.keys, &self.study.keys.data[e]);
            let record =
                shared.take().map_or_else(|| self.read(entry, progress), Ok).map_err(|error| keys.locate(error))?;
            // A record that is cut into many experiments is read once.
            shared = keys.data.get(e + 1).filter(|next| next.is_read_as(entry, keys)).map(|_| record.clone());
            all.push(self.load(entry, record, purpose)?);
            self.take_volumes(&all[e].run.record);
        }
        Ok(all)
    }

    /// Lets the model take as volume flows those that `record` has as such.
    pub(crate) fn take_volumes(&mut self, record: &Record) {
        if !self.model.measured.densities.is_empty() {
            let by_volume = |input: &Input| {
                self.is_measured(input) && record.column(&input.quantity.name).is_some_and(|own| own.in_other_unit)
            };
            let volumes = Vec::from_iter(self.model.inputs.iter().map(by_volume));
            Arc::make_mut(&mut self.model).take_volumes(&volumes);
        }
    }

    /// Whether an experiment that sets `own` has no use for a column of this input.
    fn is_set(&self, input: &Input, own: &[Named<Value>]) -> bool {
        let name = &input.quantity.name;
        input.set.is_some()
            || own.iter().any(|named| named.covers(name))
            || self.study.keys.unmeasured.iter().any(|named| named.covers(name))
    }

    /// Whether every experiment reads it from a column. A constant is a mass flow, whichever experiment has it.
    fn is_measured(&self, input: &Input) -> bool {
        !self.is_set(input, &[]) && !self.study.keys.entries().any(|entry| self.is_set(input, &entry.own.set))
    }

    pub(crate) fn validation_run(&self, progress: &Progress) -> Result<Option<Run>> {
        let Some(entry) = &self.study.keys.validate else { return Ok(None) };
        let record = self.read(entry, progress).map_err(|error| self.study.keys.locate(error))?;
        Ok(Some(self.load(entry, record, Purpose::Validation)?.run))
    }

    fn load(&self, entry: &Data, mut record: Record, purpose: Purpose) -> Result<Loaded> {
        let (keys, own) = (&self.study.keys, &entry.own);
        self.apply_mask(own, &mut record)?;
        if !keys.unmeasured.is_empty() && self.model.is_static() && record.timed {
            self.gather_scans(&mut record);
        }
        let scopes = || std::iter::once(own).chain((purpose != Purpose::Validation).then_some(&keys.shared));
        let time = |pick: fn(&Scope) -> &Option<Named<Moment>>| {
            let given = scopes().find_map(|scope| pick(scope).as_ref());
            given.map(|moment| Ok::<_, Error>(moment.with(resolve(&record, moment)?))).transpose()
        };
        let (start, from, to) = (time(|scope| &scope.start)?, time(|scope| &scope.from)?, time(|scope| &scope.to)?);
        let exclude = scopes().flat_map(|scope| &scope.exclude).map(|stretch| resolve_stretch(&record, stretch));
        let exclude = exclude.collect::<Result<_>>()?;
        let beginning = Beginning { setup: self, own, purpose, start, from, to: to.map(|to| to.value) };
        let (first, repeats) = beginning.apply(&mut record)?;
        Ok(Loaded {
            run: Run { record, set: pairs(&own.set), estimate: names(&own.estimate), exclude },
            first,
            repeats,
        })
    }

    /// Puts the outputs' readings of one instant into one row, where an unmeasured input must explain them all.
    fn gather_scans(&self, record: &mut Record) {
        let outputs = record.columns.iter_mut().filter(|column| !self.model.has_input(&column.name));
        let moved = gather_scans(&record.times, &mut Vec::from_iter(outputs.map(|column| &mut column.values[..])));
        let note = || format!("{} stamped just after another output's, and taken with that", count(moved, "reading"));
        record.conversions.extend((moved > 0).then(note));
    }

    /// A mask goes by rows and not by times, since it may tell one replicate from another.
    fn apply_mask(&self, own: &Scope, record: &mut Record) -> Result<()> {
        let Some(mask) = &own.mask else { return Ok(()) };
        if record.form.long {
            let error = Error::input("a mask in `exclude` needs a frame with a column for each variable");
            return Err(error.at(Place::File(record.name.clone(), None)).hint("drop those rows from the frame"));
        }
        // The header of a table is its line 0.
        let is_masked = |row: usize| mask[record.lines[row] as usize - 1];
        let mut masked = 0;
        for column in record.columns.iter_mut().filter(|column| !self.drives(own, &column.name)) {
            masked += column.readings() + column.censored.len();
            column.values.iter_mut().enumerate().filter(|(row, _)| is_masked(*row)).for_each(|cell| *cell.1 = f64::NAN);
            column.censored.retain(|reading| !is_masked(reading.row));
            masked -= column.readings() + column.censored.len();
        }
        record
            .left_out
            .extend((masked > 0).then(|| format!("{} under the mask in `exclude`", count(masked, "measurement"))));
        Ok(())
    }

    fn read(&self, entry: &Data, progress: &Progress) -> Result<Record> {
        let keys = entry.reading(&self.study.keys)?;
        let DataSource::Joined(name, parts) = &entry.source else {
            return self.read_one(&entry.source, &keys, &entry.own.set, progress);
        };
        let (mut records, mut mapped) = (Vec::new(), Vec::new());
        for part in parts {
            let mut keys = part.reading(&keys)?;
            keys.reading.partial = true;
            records.push(self.read_one(&part.source, &keys, &entry.own.set, progress)?);
            let column = |name: &str| keys.reading.columns.0.get(name)?.column.clone();
            mapped.extend(keys.mapped.iter().filter_map(|named| Some(named.with(column(&named.name)?))));
        }
        if let Some(idle) = records.iter().find(|record| record.columns.is_empty()) {
            let error = Error::input("no column of this file is an input or a variable of the model");
            return Err(error
                .at(Place::File(idle.name.clone(), None))
                .hint("map one under `columns`, or leave the file out"));
        }
        let record = data::join(name.display().to_string(), records)?;
        match mapped.iter().find(|named| record.column(&named.name).is_none()) {
            Some(lacking) => Err(lacking
                .error(format!(
                    "no file of {} has the column \"{}\" for `{}`",
                    record.name, lacking.value, lacking.name
                ))
                .suggest(&lacking.value, record.form.unused.iter().map(String::as_str))),
            None => Ok(record),
        }
    }

    fn read_one(&self, source: &DataSource, keys: &Keys, own: &[Named<Value>], progress: &Progress) -> Result<Record> {
        let wanted = self.wanted_by(keys, own)?;
        let timing = match self.timing() {
            Timing::Optional if keys.reading.partial => Timing::Needed,
            timing => timing,
        };
        let record = match source {
            DataSource::Table(table) => data::read_table(table, &wanted, &keys.reading, timing, progress),
            DataSource::File(file) => data::read(existing(file)?, &wanted, &keys.reading, timing, progress),
            DataSource::Joined(..) => unreachable!("a part joins no others"),
        };
        record.map_err(|error| keys.locate(error))
    }

    /// What the model asks of the times of its data.
    pub(crate) fn timing(&self) -> Timing {
        let model = &self.model;
        let residuals = model.algebraics.iter().map(|algebraic| algebraic.residual);
        let roots: Vec<Expr> = model.variables.iter().map(|variable| variable.value).chain(residuals).collect();
        match model.is_static() {
            false => Timing::Ordered,
            true if model.graph.symbols(&roots).contains(&Symbol::Time) => Timing::Needed,
            true => Timing::Optional,
        }
    }

    /// The variables that a file may hold, for an experiment that sets `own`.
    pub(crate) fn wanted(&self, own: &[Named<Value>]) -> Result<Vec<Wanted>> {
        self.wanted_by(&self.study.keys, own)
    }

    fn wanted_by(&self, keys: &Keys, own: &[Named<Value>]) -> Result<Vec<Wanted>> {
        let want = |quantity: &Quantity, required| Wanted {
            name: quantity.name.clone(),
            unit: quantity.unit.clone(),
            difference: quantity.difference,
            other_unit: None,
            required,
            description: quantity.description.clone(),
        };
        let inputs = self.model.inputs.iter().enumerate().map(|(i, input)| {
            let (is_set, has_density) =
                (self.is_set(input, own), self.model.measured.densities.iter().any(|own| own.0 == i));
            let other_unit = (has_density && (is_set || self.is_measured(input))).then_some(VOLUME_FLOW);
            Wanted { other_unit, ..want(&input.quantity, !is_set && input.default.is_none()) }
        });
        let variables = self.model.variables.iter().filter(|variable| variable.role != Role::Hidden);
        let mut wanted: Vec<Wanted> = inputs.chain(variables.map(|variable| want(&variable.quantity, false))).collect();
        // A column of standard deviations is in the unit of its readings.
        let in_column = |source: &&Named<String>| {
            self.study.keys.noise_of.iter().any(|own| own.name == source.name && own.value == Noise::Column)
        };
        for source in self.study.keys.noise_sources.iter().filter(in_column) {
            let readings = wanted
                .iter()
                .find(|one| source.covers(&one.name))
                .filter(|_| wanted.iter().all(|one| one.name != source.value));
            wanted.extend(readings.map(|one| Wanted {
                name: source.value.clone(),
                difference: true,
                required: false,
                ..one.clone()
            }));
        }
        match keys.mapped.iter().find(|named| wanted.iter().all(|one| one.name != named.name)) {
            None => Ok(wanted),
            Some(named) => Err(misplaced(
                named
                    .error(format!("the model has no input or variable `{}`", named.name))
                    .about(&named.name)
                    .hint("in [columns], the model's name goes on the left and the file's on the right")
                    .suggest(&named.name, wanted.iter().map(|one| one.name.as_str())),
            )),
        }
    }
}
