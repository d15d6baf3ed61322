//! One variable's readings: where they are, in what unit, and how they get into the model's.

use super::label::{Told, is_unit, unit_of};
use super::names::{Match, Names};
use super::number::Side;
use super::numbers::{MOST_UNITS, Numbers};
use super::record::{Censored, Column, Record};
use super::settings::{Mapping, Wanted};
use super::words::{fault, quote};
use crate::base::number::count;
use crate::base::{Conversion, Error, Result, Unit};

/// A variable bound to a header or a tag.
pub struct Binding<'a> {
    pub wanted: &'a Wanted,
    mapping: Mapping,
    pub header: String,
    unit: Option<String>,
    conversion: Conversion,
    in_other_unit: bool,
    /// What the conversion does, in words.
    note: Option<String>,
    /// For each of the units that its cells carry.
    in_cells: Vec<Conversion>,
    /// Whether only its cells have given a unit, and whether one has come without.
    from_cells: bool,
    any_bare: bool,
}

/// The conversion from a unit to `target`, as it is or through a density in kg/m³. `strict` is a last resort.
fn conversion(from: &str, strict: Option<Unit>, target: &Unit, density: Option<f64>) -> Option<Conversion> {
    let units = || Unit::readings(from).chain(strict);
    match density {
        None => units().find_map(|unit| unit.to(target)),
        Some(density) => units()
            .flat_map(|unit| [1, -1].map(|power| unit.times_density(density, power)))
            .find_map(|unit| unit?.to(target)),
    }
}

fn target(unit: &str) -> Option<Unit> {
    Unit::parse(unit).or_else(|| Unit::readings(unit).next())
}

/// The conversion from `text` to a variable's unit, at some density if need be. Any unit serves one that has none.
pub fn converts(wanted: &Wanted, text: &str) -> Option<Conversion> {
    let Some(to) = wanted.unit.as_deref().filter(|unit| !unit.is_empty()) else {
        return (text.len() > 1 && is_unit(text)).then_some(Conversion::NONE);
    };
    let through = |density| conversion(text, None, &target(to)?, density);
    (text == to).then_some(Conversion::NONE).or_else(|| through(None)).or_else(|| through(Some(1.0)))
}

impl<'a> Binding<'a> {
    /// The unit is the study's, else the header's, else the one that the file states `elsewhere`.
    pub fn new(names: &Names<'a>, found: Match, header: &str, elsewhere: Option<String>, line: u32) -> Result<Self> {
        let (wanted, mapping) =
            (&names.wanted[found.variable], names.mapping(found.variable).cloned().unwrap_or_default());
        let (unit, conversion, in_cells) = (None, Conversion::NONE, Vec::new());
        let mut binding = Self {
            wanted,
            mapping,
            header: header.into(),
            unit,
            conversion,
            in_other_unit: false,
            note: None,
            in_cells,
            from_cells: false,
            any_bare: false,
        };
        let own = if binding.mapping.column.is_none() { found.length } else { 0 };
        let told = unit_of(header, own, found.length, |text| converts(wanted, text));
        let unit = match (binding.mapping.unit.clone(), told, elsewhere) {
            (Some(unit), ..) | (_, Told::Unit(unit), _) | (.., Some(unit)) | (_, Told::Perhaps(unit), _) => Some(unit),
            (_, Told::Unclear(cause), _) if binding.model_unit().is_some() => {
                return Err(fault(line, format!("the unit of {} is not clear: {cause}", quote(header)))
                    .hint(binding.entry("unit = \"…\"")));
            }
            _ => None,
        };
        match unit {
            Some(unit) => binding.adopt(unit, line)?,
            None if binding.mapping.density.is_some() => return Err(binding.density_needs_units()),
            None => {}
        }
        Ok(binding)
    }

    /// The unit that the model takes the readings in.
    fn model_unit(&self) -> Option<&'a str> {
        let other = self.wanted.other_unit.filter(|_| self.in_other_unit);
        other.or(self.wanted.unit.as_deref()).filter(|unit| !unit.is_empty())
    }

    /// Takes this as the column's unit.
    fn adopt(&mut self, unit: String, line: u32) -> Result<()> {
        let is_other = |other| conversion(&unit, None, &other, None).is_some();
        self.in_other_unit =
            self.mapping.density.is_none() && self.wanted.other_unit.and_then(Unit::parse).is_some_and(is_other);
        (self.conversion, self.note) = match self.model_unit() {
            Some(to) => self.plan(&unit, to, line)?,
            None if self.mapping.density.is_some() => return Err(self.density_needs_units()),
            None => (
                Conversion::NONE,
                Some(format!("`{}` left in {unit}, since the model gives it no unit", self.wanted.name)),
            ),
        };
        if let Some(to) = self.wanted.unit.as_ref().filter(|_| self.in_other_unit) {
            self.note = Some(format!("`{}` from {unit} to {to}, at the model's density", self.wanted.name));
        }
        self.unit = Some(unit);
        Ok(())
    }

    fn density_needs_units(&self) -> Error {
        Error::input(format!("the `density` of `{}` needs a unit in the data and in the model", self.wanted.name))
            .hint(self.entry("unit = \"m3/h\", density = 998"))
    }

    /// The conversion between two units, and what it does in words.
    fn plan(&self, from: &str, to: &str, line: u32) -> Result<(Conversion, Option<String>)> {
        /// The ratio of mega to milli.
        const CAPITAL_M: f64 = 1e9;
        let (name, header, mapping) = (&self.wanted.name, quote(&self.header), &self.mapping);
        // Only a study can be trusted with the capital of `MA`.
        let strict = Unit::parse(from).filter(|_| mapping.unit.as_deref() == Some(from));
        let (known, alike) = (strict.is_some() || Unit::readings(from).next().is_some(), from.eq_ignore_ascii_case(to));
        if from == to || (alike && !known) {
            return Ok((Conversion::NONE, None));
        }
        let refuse = |message: String, hint: String| fault(line, message).hint(hint);
        let as_they_are = format!("to take the numbers as they are, {}", self.entry(&format!("unit = \"{to}\"")));
        let Some(target) = target(to) else {
            return Err(refuse(format!("cannot convert `{name}` to {}, an unknown unit", quote(to)), as_they_are));
        };
        let through = |density| conversion(from, strict, &target, density);
        let direct = through(None);
        let found = direct.or_else(|| through(Some(mapping.density?)));
        let by_case = |found: &Conversion| {
            let factor = found.of_difference().apply(1.0);
            alike && strict.is_none() && factor.max(factor.recip()) > CAPITAL_M / 2.0
        };
        let Some(conversion) = found.filter(|found| !by_case(found)) else {
            return Err(if found.is_some() || (!known && Unit::parse(from).is_some()) {
                let message = format!("the first letter of the unit {} in {header} may be milli or mega", quote(from));
                refuse(message, format!("spell it in its proper case: {}", self.entry("unit = \"…\"")))
            } else if !known {
                let hint = format!("spell it as in `degC`, `t/h` or `W/(m2.K)`; {as_they_are}");
                refuse(format!("unknown unit {} for `{name}` in {header}", quote(from)), hint)
            } else {
                let hint = match through(Some(1.0)) {
                    Some(_) => format!("give the density in kg/m3: {}", self.entry("density = 998")),
                    None => format!("check that it is the right column; {as_they_are}"),
                };
                refuse(format!("{header} is in {from}, which does not convert to the {to} of `{name}`"), hint)
            });
        };
        let difference = conversion.shifts()
            && self.is_difference(mapping, &target).ok_or_else(|| {
                let message =
                    format!("`{name}` may be a level or a difference, which convert differently from {from} to {to}");
                fault(line, message).hint(format!("{}, or `false` for a level", self.entry("difference = true")))
            })?;
        let how = match mapping.density.filter(|_| direct.is_none()) {
            Some(density) => format!(" at {density} kg/m3"),
            None if difference => ", as a difference".into(),
            None => String::new(),
        };
        let note = (conversion != Conversion::NONE).then(|| format!("`{name}` from {from} to {to}{how}"));
        Ok((if difference { conversion.of_difference() } else { conversion }, note))
    }

    /// A plain kelvin or pascal is a level, unless its name is the usual one for a difference. Where its name or its
    /// description only hints at one, there is no answer.
    fn is_difference(&self, mapping: &Mapping, unit: &Unit) -> Option<bool> {
        if mapping.difference.is_some() || self.wanted.difference {
            return mapping.difference.or(Some(true));
        }
        unit.is_difference(&self.wanted.name, &self.wanted.description)
    }

    /// Advice to write an entry in the study.
    fn entry(&self, keys: &str) -> String {
        let name = &self.wanted.name;
        let key = if name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') {
            name.clone()
        } else {
            format!("{name:?}")
        };
        let column = if self.header == *name { String::new() } else { format!("column = {:?}, ", self.header) };
        format!("write `{key} = {{ {column}{keys} }}` in [columns]")
    }

    /// An empty column for its readings.
    pub fn numbers(&self) -> Numbers {
        let mut numbers = Numbers::default();
        numbers.boolean = self.model_unit().is_none_or(|unit| unit == "1");
        numbers
    }

    /// Refuses a column whose cells are mostly meant as numbers and cannot be read, such as `59.9 (est)`.
    pub fn check(&self, numbers: &Numbers) -> Result<()> {
        let readings = || numbers.values.iter().filter(|value| !value.is_nan()).count();
        match numbers.first_word.as_ref().filter(|_| numbers.garbled > 1 && numbers.garbled > readings()) {
            Some((line, text)) => Err(fault(
                *line,
                format!("most cells of {} are not numbers, such as {}", quote(&self.header), quote(text)),
            )
            .hint("a cell holds a number, perhaps with a known unit, and nothing else")),
            None => Ok(()),
        }
    }

    /// Puts settled numbers into the model's unit. One that is too large for that becomes NaN.
    pub fn convert(&mut self, numbers: &mut Numbers) -> Result<()> {
        if let Some((line, _)) = numbers.units.get(MOST_UNITS) {
            return Err(fault(*line, format!("the cells of {} have over {MOST_UNITS} units", quote(&self.header))));
        }
        for (line, unit) in &numbers.units[self.in_cells.len()..] {
            if self.unit.is_none() {
                self.from_cells = true;
                self.adopt(unit.clone(), *line)?;
            }
            let to = self.model_unit().or(self.unit.as_deref()).unwrap_or(unit);
            // The study may say what a transducer's volts stand for.
            let renamed = self.mapping.unit.is_some() && self.in_cells.is_empty();
            self.in_cells.push(match self.plan(unit, to, *line) {
                _ if renamed && numbers.units_apart && numbers.units.len() == 1 => self.conversion,
                Err(_) if renamed => self.conversion,
                planned => planned?.0,
            });
        }
        if numbers.units.is_empty() && self.conversion == Conversion::NONE {
            self.any_bare |= numbers.values.iter().any(|value| value.abs() > 0.0);
            return Ok(());
        }
        let units = std::mem::take(&mut numbers.unit_of).into_iter().chain(std::iter::repeat(None));
        for (value, unit) in numbers.values.iter_mut().zip(units) {
            self.any_bare |= unit.is_none() && value.abs() > 0.0;
            let converted = unit.map_or(self.conversion, |unit| self.in_cells[usize::from(unit)]).apply(*value);
            *value = if converted.is_finite() { converted } else { f64::NAN };
        }
        match numbers.units.first().filter(|_| self.from_cells && self.any_bare) {
            Some((line, unit)) => {
                let message =
                    format!("this cell of {} is in {}, and others have no unit", quote(&self.header), quote(unit));
                Err(fault(*line, message).hint(format!("give theirs: {}", self.entry("unit = \"…\""))))
            }
            None => Ok(()),
        }
    }

    /// Adds a column to the record, with these converted values, of which those at `limits` are censored.
    pub fn add_to(&self, record: &mut Record, mut values: Vec<f64>, limits: &[(usize, Side)]) {
        let censor =
            |&(row, side): &(usize, Side)| Censored { row, limit: std::mem::replace(&mut values[row], f64::NAN), side };
        let censored = limits.iter().map(censor).filter(|own| !own.limit.is_nan()).collect();
        values.shrink_to_fit();
        let (name, header, unit) = (self.wanted.name.clone(), self.header.clone(), self.unit.clone());
        record.conversions.extend(self.note.clone());
        if self.in_cells.iter().any(|own| *own != self.conversion) {
            record.conversions.push(format!("`{name}` from the unit in each cell"));
        }
        record.columns.push(Column {
            name,
            header,
            unit,
            conversion: self.conversion,
            in_other_unit: self.in_other_unit,
            values,
            censored,
        });
    }
}

/// Says which cells held no number.
pub fn account<'a>(columns: impl Iterator<Item = (&'a Binding<'a>, &'a Numbers)>, record: &mut Record) {
    let mut counts = Vec::new();
    let (mut total, mut first) = (0, None);
    for (binding, numbers) in columns {
        let name = &binding.wanted.name;
        if numbers.grouped {
            record.conversions.push(format!("`{name}` read with a mark between thousands"));
        }
        let Some((line, text)) = numbers.first_word.as_ref().filter(|_| numbers.words > 0) else { continue };
        total += numbers.words;
        counts.push(format!("{} of `{name}`", numbers.words));
        first = first.into_iter().chain([(line, text)]).min_by_key(|(line, _)| *line);
    }
    if let Some((line, text)) = first {
        let (cells, example) = (count(total, "cell"), quote(text));
        let which = if counts.len() <= 8 { counts.join(", ") } else { format!("in {} columns", counts.len()) };
        record.left_out.push(format!("{cells} without a number, such as {example} on line {line} ({which})"));
    }
}

/// Takes out the columns that have no reading. An input cannot do without.
pub fn drop_empty(record: &mut Record, bindings: &[&Binding]) -> Result<()> {
    let columns = std::mem::take(&mut record.columns);
    for (place, (column, Binding { wanted, header, .. })) in columns.into_iter().zip(bindings).enumerate() {
        if column.values.iter().any(|value| !value.is_nan()) || !(wanted.required || column.censored.is_empty()) {
            record.columns.push(column);
        } else if wanted.required {
            let error = Error::input(format!("{} has no reading for the input `{}`", quote(header), wanted.name));
            return Err(if record.left_out.is_empty() {
                error
            } else {
                error.hint(format!("left out: {}", record.left_out.join("; ")))
            });
        } else {
            record.left_out.push(format!("`{}`, since {} has no reading", wanted.name, quote(header)));
            record.form.empty.push((place, column));
        }
    }
    Ok(())
}
