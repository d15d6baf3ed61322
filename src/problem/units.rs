//! The unit in which a reader thinks of each quantity: the one that its column came in, and else its `displayUnit`.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::{Origin, Used};
use crate::base::Conversion;
use crate::base::notice::{DataNotice, Excursion, FitNotice, Notice, RunNotice, SearchNotice};
use crate::base::words::{amount, variable_of, with_unit};
use crate::graph::{Expr, Symbol};
use crate::language::{Model, Quantity};

/// For each quantity that is not shown as the model has it: its unit, and the way there.
pub struct Units(FxHashMap<String, (String, Conversion)>);

impl Units {
    /// Where the files differ, the first that has the column decides.
    pub fn new<'a>(model: &Model, origins: impl IntoIterator<Item = &'a Origin>) -> Self {
        Self::of_columns(model, origins.into_iter().flat_map(|origin| &origin.columns))
    }

    pub fn of_columns<'a>(model: &Model, all: impl IntoIterator<Item = &'a Used>) -> Self {
        let mut columns = FxHashMap::default();
        for used in all {
            columns.entry(used.name.as_str()).or_insert(used);
        }
        let quantities = || {
            (model.parameters.iter().chain(&model.fixed_parameters).map(|parameter| &parameter.quantity))
                .chain(model.inputs.iter().map(|input| &input.quantity))
                .chain(model.variables.iter().map(|variable| &variable.quantity))
        };
        // An outlet that nobody measures is wanted in the unit of the inlet that somebody does.
        let kind =
            |quantity: &Quantity| Some((quantity.unit.clone()?, quantity.display_unit.clone()?, quantity.difference));
        let mut by_kind = FxHashMap::default();
        for (kind, used) in quantities().filter_map(|q| Some((kind(q)?, *columns.get(q.name.as_str())?))) {
            by_kind.entry(kind).or_insert(used);
        }
        let shown = |quantity: &Quantity| {
            let own = columns.get(quantity.name.as_str());
            let shown = match own.or_else(|| by_kind.get(&kind(quantity)?)) {
                Some(used) => (used.unit.clone()?, used.conversion.inverse()),
                None => quantity.display()?,
            };
            Some((quantity.name.clone(), shown))
        };
        Self(quantities().filter_map(shown).collect())
    }

    /// Changes `unit` to the one that `name` is shown in, and gives the conversion of its values.
    pub fn of(&self, name: &str, unit: &mut Option<String>) -> Conversion {
        let Some((shown, conversion)) = self.0.get(name) else { return Conversion::NONE };
        *unit = Some(shown.clone());
        *conversion
    }

    /// A value in the model's unit as it is shown, such as "80 degC".
    pub fn amount(&self, quantity: &Quantity, value: f64) -> String {
        let mut unit = quantity.unit.clone();
        amount(self.of(&quantity.name, &mut unit).apply(value), unit.as_deref())
    }

    /// [`Self::amount`] for the input of this name.
    pub fn input(&self, model: &Model, name: &str, value: f64) -> String {
        let input = model.inputs.iter().find(|input| input.quantity.name == name);
        input.map_or_else(|| amount(value, None), |input| self.amount(&input.quantity, value))
    }

    /// A value that an assertion quotes. One that is no variable, as the temperature in a call of a water function, is
    /// shown like an input of its unit that it follows from, or else like the first level that has that unit.
    pub fn quoted(&self, model: &Model, (name, of, unit): &(String, Expr, String), value: f64) -> String {
        let read = |symbol| if let Symbol::Input(i) = symbol { model.inputs.get(i as usize) } else { None };
        let inputs = model.graph.symbols(&[*of]).into_iter().filter_map(read).chain(&model.inputs);
        let inputs = inputs.map(|input| &input.quantity);
        let mut all = inputs.chain(model.variables.iter().map(|variable| &variable.quantity));
        let is_alike = |own: &&Quantity| match unit.as_str() {
            "" => own.name == *name,
            _ => own.unit.as_ref() == Some(unit) && !own.difference && self.0.contains_key(&own.name),
        };
        all.find(is_alike).map_or_else(|| amount(value, Some(unit)), |alike| self.amount(alike, value))
    }

    /// Makes them the variables' `displayUnit`, in which a failure of the integrator quotes a value.
    pub fn impress(&self, model: &mut Arc<Model>) {
        for place in 0..model.variables.len() {
            let Quantity { name, unit, display_unit, .. } = &model.variables[place].quantity;
            let is_new = |shown: &&String| Some(*shown) != display_unit.as_ref().or(unit.as_ref());
            if let Some(shown) = self.0.get(name).map(|own| &own.0).filter(is_new) {
                Arc::make_mut(model).variables[place].quantity.display_unit = Some(shown.clone());
            }
        }
    }

    /// [`Self::of`] for an unknown, which may be called `x(0) in run-2.csv`.
    pub fn of_unknown(&self, unknown: &str, unit: &mut Option<String>) -> Conversion {
        self.of(variable_of(unknown), unit)
    }

    pub fn notices(&self, notices: &mut [Notice]) {
        for notice in notices {
            match notice {
                Notice::Within { notice, .. } => self.notices(std::slice::from_mut(notice)),
                Notice::Data(DataNotice::InputOutOfRange(worst)) | Notice::Run(RunNotice::OutOfRange(worst)) => {
                    let Excursion { name, unit, value, min, max, .. } = worst;
                    levels(self.of(name, unit), min.iter_mut().chain(max).chain([value]));
                }
                Notice::Data(DataNotice::Imbalance { names, unit, means, .. }) => {
                    levels(self.of(&names[0], unit), means)
                }
                Notice::Fit(FitNotice::AboveStatedNoise { output, unit, rmse, sd }) => {
                    sizes(self.of(output, unit), [rmse, sd])
                }
                Notice::Fit(FitNotice::Clipped { output, unit, limit, .. }) => levels(self.of(output, unit), [limit]),
                Notice::Fit(FitNotice::AtBound { estimates, .. }) => {
                    estimates.iter_mut().for_each(|(name, value, unit)| levels(self.of_unknown(name, unit), [value]));
                }
                Notice::Fit(FitNotice::NoisyInputs { inputs, biases }) => {
                    inputs
                        .iter_mut()
                        .chain(biases)
                        .for_each(|(name, size, unit)| sizes(self.of_unknown(name, unit), [size]));
                }
                Notice::Fit(FitNotice::CurvedInputs { biases } | FitNotice::HoldUnknown { biases }) => {
                    biases.iter_mut().for_each(|(name, size, unit)| sizes(self.of_unknown(name, unit), [size]));
                }
                Notice::Search(SearchNotice::OtherMinimum { values, .. }) => {
                    for (name, value) in values {
                        let mut unit = None;
                        levels(self.of_unknown(name, &mut unit), [value]);
                        *name = with_unit(name, unit.as_deref());
                    }
                }
                _ => {}
            }
        }
    }
}

pub fn levels<'a>(conversion: Conversion, values: impl IntoIterator<Item = &'a mut f64>) {
    values.into_iter().for_each(|value| *value = conversion.apply(*value));
}

/// Differences and spreads, which a change of zero leaves as they are.
pub fn sizes<'a>(conversion: Conversion, values: impl IntoIterator<Item = &'a mut f64>) {
    levels(conversion.of_difference(), values);
}
