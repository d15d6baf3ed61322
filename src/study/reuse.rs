//! Compiled models that are kept for the next study, so that a bootstrap or a sweep does not compile at each call.
//!
//! A value in `[set]` is a constant in the compiled equations. When a study differs from an earlier one only in such
//! numbers, the model is compiled once more with those parameters as symbols, and then serves for all their values.

use std::sync::Arc;

use super::fingerprint::of_tables;
use crate::base::{Recent, Result, Source};
use crate::graph::Symbol;
use crate::integrate::Systems;
use crate::language::{self, Among, Model, Options, Quantity, Selector, Value};

/// Enough for a program that takes a few models in turn.
const MOST_KEPT: usize = 8;

/// The models that were last compiled. Give the same one to each study, with [`Study::reusing`](super::Study::reusing).
#[derive(Clone, Debug, Default)]
pub struct Models {
    kept: Recent<Kept, MOST_KEPT>,
    pub(super) systems: Systems,
}

#[derive(Debug)]
struct Kept {
    source: Arc<Source>,
    options: Options,
    /// The parameters that are symbols beyond those in `options`.
    swept: Vec<String>,
    /// Those that could not be made symbols, such as the size of an array.
    structural: Vec<String>,
    model: Model,
    /// The digest of its tables' files.
    tables: Option<u128>,
}

impl Models {
    /// What [`language::compile`] gives, but that further parameters may be symbols.
    pub(super) fn compile(&self, source: Arc<Source>, options: &Options) -> Result<Model> {
        let mut alike = self.kept.all();
        alike.retain(|kept| kept.is_like(&source, options));
        if let Some(model) = alike.iter().rev().find_map(|kept| kept.with_values(options)) {
            return Ok(model);
        }
        let mut structural = alike.last().map_or(Vec::new(), |last| last.structural.clone());
        let mut swept = alike.last().map_or(Vec::new(), |last| last.swept_for(options));
        let open = (!swept.is_empty()).then(|| {
            let options = Options { free: [&options.free[..], &swept].concat(), ..options.clone() };
            language::compile(source.clone(), &options).ok()
        });
        let is_open = |model: &Model| !model.guessed.iter().any(|name| swept.iter().any(|own| covers(own, name)));
        let model = match open.flatten().filter(is_open) {
            Some(model) => model,
            None => {
                structural.append(&mut swept);
                language::compile(source.clone(), options)?
            }
        };
        let (options, tables) = (options.clone(), of_tables(&model));
        self.kept.keep(Arc::new(Kept { source, options, swept, structural, model: model.clone(), tables }));
        Ok(model)
    }
}

fn covers(selector: &str, name: &str) -> bool {
    Selector::new(selector).matches(name)
}

/// A factor of 0 takes a term out of the equations, which may change what they are solved for.
fn may_be_symbol(value: &Value, quantity: &Quantity) -> bool {
    quantity.number(value, "").is_ok_and(|number| number != 0.0)
}

impl Kept {
    /// Whether nothing differs but the values that are set.
    fn is_like(&self, source: &Source, options: &Options) -> bool {
        let own = &self.options;
        let is_current = |file: &Arc<Source>| language::read(file.name.as_ref()).is_ok_and(|now| now == *file);
        *self.source == *source
            && (&own.class, &own.free, &own.libraries) == (&options.class, &options.free, &options.libraries)
            && own.set.iter().map(|entry| &entry.0).eq(options.set.iter().map(|entry| &entry.0))
            && self.model.files.iter().all(is_current)
            && self.tables.is_some_and(|then| of_tables(&self.model) == Some(then))
    }

    fn changes<'a>(&'a self, options: &'a Options) -> impl Iterator<Item = &'a (String, Value)> {
        options.set.iter().zip(&self.options.set).filter(|(new, old)| new != old).map(|(new, _)| new)
    }

    /// The parameters to make symbols, now that these values have changed too.
    fn swept_for(&self, options: &Options) -> Vec<String> {
        let varies =
            |entry: &&(String, Value)| self.swept.contains(&entry.0) || self.changes(options).any(|new| new == *entry);
        let can_vary = |(name, value): &&(String, Value)| {
            let all = self.model.quantities(Among::Parameters).chain(self.model.quantities(Among::FixedParameters));
            let named: Vec<_> = all.filter(|(_, quantity)| covers(name, &quantity.name)).collect();
            let is_free = |quantity: &Quantity| options.free.iter().any(|free| covers(free, &quantity.name));
            !named.is_empty()
                && !self.structural.contains(name)
                && named.iter().all(|(_, quantity)| may_be_symbol(value, quantity) && !is_free(quantity))
        };
        options.set.iter().filter(varies).filter(can_vary).map(|entry| entry.0.clone()).collect()
    }

    /// Its model with the values of `options`, if no equation and no attribute holds the old ones, and all are in range.
    fn with_values(&self, options: &Options) -> Option<Model> {
        let mut model = self.model.clone();
        let in_range = |quantity: &Quantity, number: f64| {
            (number.is_finite() && (quantity.min..=quantity.max).contains(&number)).then_some(number)
        };
        for (name, value) in self.changes(options) {
            let (parameters, inputs) = (model.find(Among::Parameters, name), model.find(Among::Inputs, name));
            if parameters.is_empty() && inputs.is_empty() || !model.find(Among::FixedParameters, name).is_empty() {
                return None;
            }
            let number = |quantity: &Quantity| {
                let is_alone = options.set.iter().filter(|other| covers(&other.0, &quantity.name)).count() == 1;
                let is_symbol = !self.swept.contains(name) || may_be_symbol(value, quantity);
                let number = quantity.number(value, name).ok().filter(|_| !matches!(value, Value::Boolean(_)))?;
                in_range(quantity, number)
                    .filter(|_| is_alone && is_symbol && !self.model.guessed.contains(&quantity.name))
            };
            for j in parameters {
                model.parameters[j].value = number(&model.parameters[j].quantity)?;
            }
            for i in inputs {
                model.inputs[i].set = Some(number(&model.inputs[i].quantity)?);
            }
        }
        let formulas = Vec::from_iter(model.derived.iter().map(|derived| derived.value));
        let values = model.graph.evaluate(&formulas, |symbol| match symbol {
            Symbol::Parameter(j) => model.parameters[j as usize].value,
            _ => f64::NAN,
        });
        let names = model.derived.iter().map(|derived| &derived.quantity.name);
        let values: rustc_hash::FxHashMap<_, _> = names.zip(values).collect();
        for parameter in &mut model.fixed_parameters {
            if let Some(&value) = values.get(&parameter.quantity.name) {
                parameter.value = in_range(&parameter.quantity, value)?;
            }
        }
        Some(model)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How many models are kept after a sweep, each step of which must agree with a fresh compilation.
    fn kept_after(declarations: &str, name: &str, values: &[f64]) -> usize {
        let text = format!("model M parameter Real k = 1; input Real u; output Real y = k*u; {declarations} end M;");
        let (models, source) = (Models::default(), Arc::new(Source { name: "model".into(), text }));
        for &value in values {
            let options = Options { set: vec![(name.into(), Value::Number(value))], ..Options::default() };
            let facts = |model: Result<Model>| {
                let model = model.map_err(|error| error.message)?;
                let all = model.parameters.iter().chain(&model.fixed_parameters);
                // As a symbol, the swept parameter takes on the bounds of what is computed from it.
                let max = |quantity: &Quantity| (quantity.name != name).then_some(quantity.max);
                let mut all = Vec::from_iter(all.map(|one| (one.quantity.name.clone(), one.value, max(&one.quantity))));
                all.sort_by(|a, b| a.0.cmp(&b.0));
                Ok::<_, String>((all, model.states.len(), model.inputs[0].set))
            };
            assert_eq!(
                facts(models.compile(source.clone(), &options)),
                facts(language::compile(source.clone(), &options))
            );
        }
        models.kept.all().len()
    }

    #[test]
    fn a_sweep_compiles_twice_unless_its_value_shapes_the_model() {
        assert_eq!(kept_after("", "k", &[2.0; 4]), 1);
        assert_eq!(kept_after("", "u", &[1.0, 2.0, 3.0]), 1);
        assert_eq!(kept_after("parameter Real twice(max = 9) = 2*k;", "k", &[1.0, 2.0, 3.0, 5.0, 4.0]), 2);
        assert_eq!(kept_after("parameter Real c(max = k) = 0;", "k", &[1.0, 2.0, 3.0, 4.0]), 4);
        assert_eq!(kept_after("parameter Integer n = 1; Real x[n]; equation der(x) = -x;", "n", &[1.0, 2.0, 3.0]), 3);
        assert_eq!(kept_after("Real x; equation k*der(x) = u - x;", "k", &[1.0, 2.0, 0.0, 3.0]), 3);
    }
}
