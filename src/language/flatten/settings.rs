//! What the study says of a declaration: `Options::set` and `Options::free`, by the name of the array that they touch.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::Flattener;
use super::class::Base;
use super::component::Primitive;
use super::instance::{ComponentId, Pick};
use super::object::{Object, describe_sizes};
use crate::base::{Error, Result};
use crate::language::flat::{Flat, Kind, Nature};
use crate::language::{Options, Quantity, Selector, Value, select};

/// Those that a study may set, as in `k.min`.
const ATTRIBUTES: [&str; 5] = ["start", "min", "max", "nominal", "fixed"];

/// For each element of a declaration, what the study sets, and the name that it uses.
type Given<'a, T> = Vec<Option<(T, &'a str)>>;

/// One reading of a name in the options.
#[derive(Clone)]
struct Entry {
    /// Its place in the options.
    position: usize,
    /// The subscripts at the end of the name.
    subscripts: Vec<usize>,
    /// The attribute that the name ends in.
    attribute: Option<&'static str>,
}

#[derive(Default)]
struct Table {
    entries: FxHashMap<String, Vec<Entry>>,
    used: Vec<bool>,
}

impl Table {
    fn new<'n>(names: impl Iterator<Item = &'n str>) -> Self {
        let mut table = Self::default();
        for (position, name) in names.enumerate() {
            // `pulse.start` may also be a parameter of that name.
            let of = |attribute| Some((name.strip_suffix(attribute)?.strip_suffix('.')?, Some(attribute)));
            for (name, attribute) in ATTRIBUTES.into_iter().filter_map(of).chain([(name, None)]) {
                let Selector { declaration, subscripts } = Selector::new(name);
                table.entries.entry(declaration).or_default().push(Entry { position, subscripts, attribute });
            }
            table.used.push(false);
        }
        table
    }

    /// The entries for a declaration, in order. `cell.k` stands for `cell[1].k` and all its like.
    fn find(&self, name: &str) -> Vec<Entry> {
        if self.entries.is_empty() {
            return Vec::new();
        }
        let entries = Selector::spellings(name).filter_map(|spelling| self.entries.get(&*spelling));
        let mut found: Vec<Entry> = entries.flatten().cloned().collect();
        found.sort_by_key(|entry| entry.position);
        found
    }
}

fn sizes_of(value: &Value) -> Vec<usize> {
    fn items(value: &Value) -> Option<&[Value]> {
        if let Value::Array(items) = value { Some(items) } else { None }
    }
    std::iter::successors(items(value), |list| items(list.first()?)).map(<[Value]>::len).collect()
}

pub struct Settings<'a> {
    options: &'a Options,
    set: Table,
    free: Table,
}

impl<'a> Settings<'a> {
    /// The unit that the study wrote after its value for `name`.
    pub fn unit_of(&self, name: &str) -> Option<&'a str> {
        let Value::Text(text) = &self.options.set.iter().rfind(|entry| entry.0 == name)?.1 else { return None };
        Some(crate::language::amount::split(text.trim())?.1).filter(|unit| !unit.is_empty())
    }

    pub fn new(options: &'a Options) -> Self {
        let set = Table::new(options.set.iter().map(|(name, _)| name.as_str()));
        Self { options, set, free: Table::new(options.free.iter().map(String::as_str)) }
    }

    /// The sizes of the value that the study gives to the whole of a declaration with `rank` dimensions, which lies in
    /// `outer` dimensions of instances.
    pub fn sizes(&self, name: &str, outer: usize, rank: usize) -> Option<Vec<usize>> {
        let entry =
            self.set.find(name).into_iter().rfind(|entry| entry.subscripts.is_empty() && entry.attribute.is_none())?;
        let sizes = sizes_of(&self.options.set[entry.position].1);
        Some(sizes[sizes.len().saturating_sub(rank).min(outer)..].to_vec())
    }

    /// What the study gives to these attributes of a declaration, where `None` is the value itself.
    fn values(
        &mut self,
        primitive: &Primitive,
        picks: &[Pick],
        attributes: &[Option<&str>],
    ) -> Result<Given<'a, &'a Value>> {
        let mut values = vec![None; primitive.scalars().len()];
        for entry in self.set.find(&primitive.name).into_iter().filter(|entry| attributes.contains(&entry.attribute)) {
            let (name, whole) = &self.options.set[entry.position];
            let (range, sizes) = part(primitive, &entry, name)?;
            let surplus = sizes_of(whole).len().saturating_sub(sizes.len()).min(picks.len());
            let mut value = whole;
            for pick in &picks[picks.len() - surplus..] {
                match value {
                    Value::Array(items) if items.len() == pick.size => value = &items[pick.index],
                    _ => {
                        return Err(Error::input(format!(
                            "`{name}` needs a value for each of {} instances",
                            pick.size
                        ))
                        .about(name));
                    }
                }
            }
            let mut numbers = Vec::new();
            if !gather(value, if matches!(value, Value::Array(_)) { sizes } else { &[] }, &mut numbers) {
                let (wanted, found) = (describe_sizes(sizes), describe_sizes(&sizes_of(value)));
                let found = if found == wanted { "rows of different lengths".into() } else { found };
                return Err(Error::input(format!("`{name}` is {wanted}, but is set to {found}")).about(name));
            }
            for (slot, number) in values[range].iter_mut().zip(numbers.into_iter().cycle()) {
                *slot = Some((number, name.as_str()));
            }
            self.set.used[entry.position] = true;
        }
        Ok(values)
    }

    /// For each element of a declaration, the place in `Options::free` of the first name that frees it.
    pub fn freed(&mut self, primitive: &Primitive) -> Result<Vec<Option<usize>>> {
        let mut positions = vec![None; primitive.scalars().len()];
        for entry in self.free.find(&primitive.name).into_iter().rev().filter(|entry| entry.attribute.is_none()) {
            let name = &self.options.free[entry.position];
            if primitive.kind != Kind::Real {
                let error = Error::input(format!("`{name}` cannot be estimated: it is not a Real")).about(name);
                return Err(error.hint("set each of its values in turn, and compare the fits"));
            }
            positions[part(primitive, &entry, name)?.0].fill(Some(entry.position));
            self.free.used[entry.position] = true;
        }
        Ok(positions)
    }

    /// What the study gives to a parameter that is one string.
    pub fn text(&mut self, name: &str) -> Result<Option<&'a str>> {
        let mut text = None;
        for entry in self.set.find(name).into_iter().filter(|entry| entry.attribute.is_none()) {
            match &self.options.set[entry.position] {
                (_, Value::Text(given)) if entry.subscripts.is_empty() => text = Some(given.as_str()),
                (name, _) => return Err(Error::input(format!("`{name}` must be set to one text")).about(name)),
            }
            self.set.used[entry.position] = true;
        }
        Ok(text)
    }

    /// Fails if the study sets or frees something that cannot be, because it is `what`.
    pub fn refuse(&self, name: &str, what: &str) -> Result<()> {
        let (name, verb) = match (self.free.find(name).first(), self.set.find(name).first()) {
            (Some(entry), _) => (&self.options.free[entry.position], "estimated"),
            (_, Some(entry)) => (&self.options.set[entry.position].0, "set"),
            _ => return Ok(()),
        };
        let error = Error::input(format!("`{name}` cannot be {verb}: it is {what}")).about(name);
        Err(error.hint("declare it as a plain `parameter Real`, or name the parameters that it follows from"))
    }

    pub fn check_all_used(&self, flat: &Flat) -> Result<()> {
        let names = |wanted: fn(Nature) -> bool| {
            let scalars = flat.scalars.iter().filter(move |scalar| wanted(scalar.nature));
            scalars.flat_map(|scalar| {
                let name = scalar.quantity.name.as_str();
                [name, select::split(name).map_or(name, |(array, _)| array)]
            })
        };
        if let Some(unused) = self.free.used.iter().position(|used| !used) {
            let name = &self.options.free[unused];
            let error = Error::input(format!("`{name}` is not a parameter of `{}`", flat.name)).about(name);
            if names(|_| true).any(|known| known == name.trim_end_matches(".start")) {
                return Err(error.hint("it varies in time; a state's first value is estimated unless it is `fixed`"));
            }
            return Err(error.suggest(name, names(|nature| matches!(nature, Nature::Parameter(_) | Nature::Free(..)))));
        }
        if let Some(unused) = self.set.used.iter().position(|used| !used) {
            let name = &self.options.set[unused].0;
            let error =
                Error::input(format!("`{name}` is not a parameter, input or state of `{}`", flat.name)).about(name);
            return Err(error.suggest(name, names(|_| true)));
        }
        Ok(())
    }
}

impl<'a> Flattener<'a> {
    /// The value that the study gives to each element of a declaration. That of a variable is its `start`.
    pub fn set_values(&mut self, component: ComponentId, primitive: &Primitive<'a>) -> Result<Given<'a, f64>> {
        let attributes: &[_] = if primitive.is_parameter { &[None] } else { &[None, Some("start")] };
        self.set_numbers(component, primitive, attributes)
    }

    /// An attribute of each element, as the study sets it or else as the model has it.
    pub fn as_set(
        &mut self,
        component: ComponentId,
        primitive: &Primitive<'a>,
        attribute: &str,
        declared: Vec<Option<f64>>,
    ) -> Result<Vec<Option<f64>>> {
        let set = self.set_numbers(component, primitive, &[Some(attribute)])?;
        if let Some((_, name)) = set.iter().flatten().next().filter(|_| primitive.is_parameter && attribute == "fixed")
        {
            let error = Error::input(format!("`{name}` cannot be set: `{}` is a parameter", primitive.name));
            return Err(error.about(name).hint("a parameter keeps its value unless it is in `estimate`"));
        }
        Ok(set.into_iter().zip(declared).map(|(set, declared)| set.map(|set| set.0).or(declared)).collect())
    }

    fn set_numbers(
        &mut self,
        component: ComponentId,
        primitive: &Primitive<'a>,
        attributes: &[Option<&str>],
    ) -> Result<Given<'a, f64>> {
        let picks = self.owner(component).picks.clone();
        let values = self.settings.values(primitive, &picks, attributes)?;
        let has_text = values.iter().flatten().any(|(value, _)| matches!(value, Value::Text(_)));
        let unit = has_text.then(|| self.attribute(&primitive.layers, &primitive.sizes, "unit", Base::Text));
        let unit = unit.transpose()?.flatten();
        let units = unit.as_ref().map_or(Vec::new(), |unit| unit.object.elements());
        let kind = if attributes == [Some("fixed")] { Kind::Boolean } else { primitive.kind };
        let is_bound = matches!(attributes, [Some("min" | "max")]);
        let number = |k: usize, value: &Value, name: &str| match (kind, value) {
            (Kind::Real | Kind::Integer, &Value::Number(number)) if is_bound && number.is_infinite() => Ok(number),
            (Kind::Real, Value::Text(_)) => {
                let unit = match k.checked_rem(units.len()).map(|k| units[k]) {
                    Some(Object::Text(unit)) if !unit.is_empty() => Some(unit.to_string()),
                    _ => None,
                };
                let description = self.components[component].declaration.description.clone();
                let declared = self.flat.scalars[primitive.first + k].quantity.clone();
                let difference = primitive.difference || attributes == [Some("nominal")];
                Quantity { unit, description, difference, ..declared }.number(value, name)
            }
            (Kind::Enumeration(_), Value::Text(text)) => literal(self.literals(kind), text, name),
            (Kind::Enumeration(_), &Value::Number(number))
                if !(1.0..=self.literals(kind).len() as f64).contains(&number) =>
            {
                Err(no_literal(self.literals(kind), &number.to_string(), name))
            }
            _ => number_for(kind, value, name),
        };
        let element = |(k, given): (usize, Option<(&Value, &'a str)>)| {
            given.map(|(value, name)| Ok((number(k, value, name)?, name))).transpose()
        };
        values.into_iter().enumerate().map(element).collect()
    }
}

/// The number of a literal, which may be written with its type, as `Init.SteadyState` is.
fn literal(literals: &[&str], text: &str, name: &str) -> Result<f64> {
    let word = text.trim().rsplit('.').next().unwrap_or_default();
    let place = literals.iter().position(|&literal| literal == word);
    place.map(|place| place as f64 + 1.0).ok_or_else(|| no_literal(literals, word, name))
}

fn no_literal(literals: &[&str], word: &str, name: &str) -> Error {
    let error = Error::input(format!("`{name}` has no literal `{word}`")).about(name);
    error.hint(format!("there are {}", literals.join(", "))).suggest(word, literals.iter().copied())
}

/// The elements that an entry names, and their sizes.
fn part<'p>(primitive: &'p Primitive, entry: &Entry, name: &str) -> Result<(Range<usize>, &'p [usize])> {
    let sizes = &primitive.sizes;
    let inside = |(subscript, size): (&usize, &usize)| (1..=*size).contains(subscript);
    if entry.subscripts.len() > sizes.len() || !entry.subscripts.iter().zip(sizes).all(inside) {
        return Err(Error::input(format!(
            "`{name}` does not exist: `{}` is {}",
            primitive.name,
            describe_sizes(sizes)
        ))
        .about(name));
    }
    let rest = &sizes[entry.subscripts.len()..];
    let count: usize = rest.iter().product();
    let block = entry.subscripts.iter().zip(sizes).fold(0, |block, (subscript, size)| block * size + subscript - 1);
    Ok((block * count..(block + 1) * count, rest))
}

/// Collects the elements of `value`, and says whether it has these sizes.
fn gather<'v>(value: &'v Value, sizes: &[usize], elements: &mut Vec<&'v Value>) -> bool {
    match (value, sizes) {
        (Value::Array(items), [size, rest @ ..]) => {
            items.len() == *size && items.iter().all(|item| gather(item, rest, elements))
        }
        (Value::Array(_), []) | (_, [_, ..]) => false,
        (_, []) => {
            elements.push(value);
            true
        }
    }
}

fn number_for(kind: Kind, value: &Value, name: &str) -> Result<f64> {
    let wanted = match (kind, value) {
        (Kind::Boolean, &Value::Boolean(truth)) => return Ok(f64::from(truth)),
        (Kind::Boolean, &Value::Number(number @ (0.0 | 1.0))) => return Ok(number),
        (Kind::Real, &Value::Number(number)) if number.is_finite() => return Ok(number),
        (Kind::Integer | Kind::Enumeration(_), &Value::Number(number)) if number.fract() == 0.0 => return Ok(number),
        (Kind::Boolean, _) => "`true` or `false`",
        (Kind::Real, _) => "a finite number",
        (Kind::Integer | Kind::Enumeration(_), _) => "a whole number",
    };
    Err(Error::input(format!("`{name}` must be set to {wanted}")).about(name))
}
