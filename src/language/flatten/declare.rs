//! The values of parameters, and the attributes of every declaration.

use std::rc::Rc;

use super::class::Base;
use super::component::{Binding, Primitive};
use super::instance::{ComponentId, InstanceId, Progress};
use super::lookup::Entity;
use super::modifier::Layer;
use super::object::Object;
use super::{Flattener, Phase};
use crate::base::number::plain;
use crate::base::{Error, Result};
use crate::graph::{Expr, Symbol};
use crate::language::flat::{Kind, Nature, Origin, Start, StateSelect};
use crate::language::library::INFINITE;
use crate::language::limits::MOST_LEVELS;
use crate::language::syntax::{Argument, Form, Prefixes};
use crate::language::{Quantity, Role};

const ATTRIBUTES: &[&str] =
    &["start", "fixed", "min", "max", "unit", "nominal", "displayUnit", "quantity", "stateSelect", "unbounded"];

/// Those that only a `Real` has, and those that a `Boolean` lacks besides.
const OF_REALS: &[&str] = &["unit", "nominal", "displayUnit", "stateSelect", "unbounded"];
const OF_ORDERED: &[&str] = &["min", "max"];

/// The value of an attribute: one for all elements, or one for each.
pub struct Attribute<'a> {
    pub object: Object<'a>,
    span: &'a str,
    /// The place of the modifier that gives it.
    layer: usize,
    /// The name of the instance in whose text that modifier stands.
    writer: std::rc::Rc<str>,
}

impl Attribute<'_> {
    fn origin(&self, of: &Primitive) -> Origin {
        let below_writer = of.name.strip_prefix(&*self.writer).unwrap_or_default().trim_start_matches('.');
        let own = if below_writer.contains('.') { Origin::Modifier } else { Origin::Declaration };
        if self.layer < of.type_layers { Origin::Type } else { own }
    }
}

fn expressions(object: &Object) -> Vec<Expr> {
    let expr = |element: &Object| if let Object::Scalar(expr, _) = element { Some(*expr) } else { None };
    object.elements().into_iter().filter_map(expr).collect()
}

impl<'a> Flattener<'a> {
    /// Builds everything in an instance that lies `level` deep, and lists it and the instances in it.
    pub fn declare(&mut self, instance: InstanceId, level: usize) -> Result<()> {
        self.parts.push(instance);
        // An `outer` may add its `inner` to the list meanwhile.
        let mut next = 0;
        while let Some(&component) = self.instances[instance].components.get(next) {
            self.declare_component(component, level).map_err(|error| self.blame_on(component, error))?;
            next += 1;
        }
        Ok(())
    }

    pub fn declare_component(&mut self, component: ComponentId, level: usize) -> Result<()> {
        let (name, owner) = (self.components[component].name, self.scopes[self.components[component].scope].instance);
        let Prefixes { inner, outer, .. } = self.components[component].modifiers.prefixes;
        if outer
            && self.exists(component)?
            && let Entity::Component(found) = self.referent(Entity::Component(component), owner, name)?
        {
            self.check_inner(found, component)?;
        }
        if outer && !inner {
            return Ok(());
        }
        let (mark, blamed) = (self.usage.mark(), self.blamed.clone());
        let object = match self.value_of(component, name) {
            Err(_) if matches!(self.components[component].progress, Progress::Valueless(_)) => {
                self.blamed = blamed;
                return Ok(());
            }
            built => built?,
        };
        if let Some(primitive) = self.components[component].primitive.clone() {
            self.describe(component, &primitive)?;
            // Of its attributes, only a `start` that is fixed has an effect on the solution.
            self.usage.take(mark);
            if !primitive.is_parameter && self.flat.scalars[primitive.scalars()].iter().any(|it| it.fixed == Some(true))
            {
                self.attribute(&primitive.layers, &primitive.sizes, "start", Base::Scalar(primitive.kind))?;
            }
            self.flat.declared.extend(primitive.scalars());
            return Ok(());
        }
        for element in object.elements() {
            let &Object::Instance(inner) = element else { break };
            if level >= MOST_LEVELS {
                return Err(self.endless(inner, name));
            }
            self.deeper(1, name, |this| this.declare(inner, level + 1))?;
        }
        Ok(())
    }

    #[cold]
    fn endless(&self, instance: InstanceId, span: &str) -> Error {
        let class = |instance: InstanceId| self.scopes[self.instances[instance].scopes[0]].class;
        let mut around = std::iter::successors(self.instances[instance].parent, |&outer| self.instances[outer].parent);
        if around.any(|outer| std::ptr::eq(class(outer), class(instance))) {
            return self.error(span, format!("`{}` contains itself without end", class(instance).name));
        }
        self.too_deep(span)
    }

    /// What stands in the equations for each element of a parameter.
    pub fn parameter_values(
        &mut self,
        component: ComponentId,
        primitive: &Primitive<'a>,
        mut binding: Option<Binding<'a>>,
    ) -> Result<Vec<Expr>> {
        if self.is_sealed(component) {
            self.settings.refuse(&primitive.name, "final")?;
        }
        let set = self.set_values(component, primitive)?;
        let freed = self.settings.freed(primitive)?;
        let mut unfixed = vec![false; set.len()];
        // With `fixed = false`, a value that reads variables is an initial equation (section 8.6).
        if let Some((object, span)) = &binding
            && self.numbers(primitive, "fixed", Kind::Boolean)?.iter().all(|&fixed| fixed == Some(0.0))
            && self.guesses(&primitive.name, object, span).is_err()
        {
            binding = None;
        }
        if binding.is_none() && set.contains(&None) {
            let fixed = self.numbers(primitive, "fixed", Kind::Boolean)?;
            unfixed = fixed.into_iter().map(|fixed| fixed == Some(0.0)).collect();
            let start = self.attribute(&primitive.layers, &primitive.sizes, "start", Base::Scalar(primitive.kind))?;
            binding =
                start.filter(|start| start.origin(primitive) != Origin::Type).map(|start| (start.object, start.span));
        }
        let guessed = self.flat.guessed.len();
        let (exprs, guesses) = match &binding {
            Some((object, span)) => (expressions(object), self.guesses(&primitive.name, object, span)?),
            None => Default::default(),
        };
        if freed.iter().all(Option::is_none) {
            // It keeps its formula.
            self.flat.guessed.truncate(guessed);
        }
        let floors = self.as_set(component, primitive, "min", vec![None; set.len()])?;
        let ceilings = self.as_set(component, primitive, "max", vec![None; set.len()])?;
        let mut values = Vec::with_capacity(set.len());
        for (k, scalar) in primitive.scalars().enumerate() {
            let bound = (!exprs.is_empty()).then(|| (exprs[k % exprs.len()], guesses[k % exprs.len()]));
            // The model's guess gives way to the study's bounds.
            let within = |guess: f64| match (floors[k], ceilings[k]) {
                (Some(end), _) if freed[k].is_some() && guess < end => end,
                (_, Some(end)) if freed[k].is_some() && guess > end => end,
                _ => guess,
            };
            let bound = bound.map(|(expr, guess)| (expr, within(guess)));
            let given = set[k].map(|(value, _)| (self.flat.graph.constant(value), value)).or(bound);
            let (nature, value) = match (freed[k], given) {
                // One with no value gets its guess when its bounds are known.
                (Some(position), _) => (Nature::Free(given.map_or(f64::NAN, |given| given.1), position), None),
                _ if unfixed[k] && set[k].is_none() => (Nature::Unfixed, None),
                (None, Some((expr, guess))) => (Nature::Parameter(guess), Some(expr)),
                (None, None) => {
                    let message = format!("parameter `{}` has no value", self.flat.name(scalar));
                    let error = self.error(self.components[component].name, message);
                    let error = error.hint("give it one, here or in the study, or estimate it");
                    if set.iter().all(Option::is_none) && freed.iter().all(Option::is_none) {
                        self.components[component].progress = Progress::Valueless(Box::new(error.clone()));
                    }
                    return Err(error);
                }
            };
            self.flat.scalars[scalar].nature = nature;
            self.flat.scalars[scalar].formula = value;
            values.push(value.unwrap_or_else(|| self.flat.symbol(scalar)));
        }
        Ok(values)
    }

    /// The elements of the value of `name` with each free parameter at its guess, or NaN where that is not known yet.
    /// They must not vary in time.
    pub fn guesses(&mut self, name: &str, object: &Object<'a>, span: &str) -> Result<Vec<f64>> {
        let exprs = expressions(object);
        self.spend(exprs.len(), span)?;
        if let Some(values) = exprs.iter().map(|&expr| self.flat.graph.value(expr)).collect::<Option<Vec<_>>>() {
            return match values.iter().find(|value| !value.is_finite()) {
                Some(value) => Err(self
                    .error(span, format!("the value of `{name}` is {value}"))
                    .hint("look for a division by zero, or a root or logarithm of a negative number")),
                None => Ok(values),
            };
        }
        self.spend(4 * self.flat.graph.needed(&exprs).len(), span)?;
        let steady = |symbol: &Symbol| matches!(self.nature(*symbol), Some(Nature::Free(..) | Nature::Unfixed));
        let symbols = self.flat.graph.symbols(&exprs);
        if let Some(&varying) = symbols.iter().find(|symbol| !steady(symbol)) {
            let message = format!("`{name}` cannot change in time, but depends on `{}`", self.name_of(varying));
            return Err(self.error(span, message).hint("what follows a variable is a variable: leave out `parameter`"));
        }
        let names = Vec::from_iter(symbols.into_iter().map(|symbol| self.name_of(symbol).to_owned()));
        self.flat.guessed.extend(names);
        let guess = |symbol| if let Some(Nature::Free(guess, _)) = self.nature(symbol) { guess } else { f64::NAN };
        Ok(self.flat.graph.evaluate(&exprs, guess))
    }

    pub fn attribute(
        &mut self,
        layers: &[Layer<'a>],
        sizes: &[usize],
        name: &str,
        base: Base,
    ) -> Result<Option<Attribute<'a>>> {
        let mut last = None;
        for (position, layer) in layers.iter().enumerate() {
            let Layer::Written(modification, scope, picks) = layer else { continue };
            for argument in modification.arguments.iter().filter(|argument| argument.name == name) {
                let Some(value) = &argument.modification.value else { continue };
                if let Some((_, earlier, before, ..)) = last.replace((position, argument, value, *scope, picks))
                    && earlier.is_final
                    && before.span != value.span
                {
                    return Err(self.is_final(argument.name));
                }
            }
        }
        let Some((layer, argument, value, scope, picks)) = last.filter(|last| !matches!(last.2.form, Form::Break))
        else {
            return Ok(None);
        };
        let object =
            self.share(value, scope, picks, if argument.each { 0 } else { sizes.len() }, Some(Phase::Guess))?;
        // A value for the last dimensions is repeated along the first, whether or not `each` says so.
        let sizes = &sizes[sizes.len().saturating_sub(object.rank())..];
        let binding = (object, value.span);
        self.check_fit(name, base, sizes, &binding)?;
        let writer = self.instances[self.scopes[scope].instance].name.clone();
        Ok(Some(Attribute { object: binding.0, span: value.span, layer, writer }))
    }

    /// The value of an attribute for each element.
    fn numbers(&mut self, primitive: &Primitive<'a>, name: &str, kind: Kind) -> Result<Vec<Option<f64>>> {
        let values = match self.attribute(&primitive.layers, &primitive.sizes, name, Base::Scalar(kind))? {
            Some(Attribute { object, span, .. }) => self.guesses(name, &object, span)?,
            None => Vec::new(),
        };
        let known = |k: usize| values.get(k.checked_rem(values.len())?).copied().filter(|value| !value.is_nan());
        Ok((0..primitive.scalars().len()).map(known).collect())
    }

    /// Checks that the modifiers of a variable, a constant or a string name the attributes of its type.
    pub fn check_attributes(&mut self, layers: &[Layer<'a>], base: Base, span: &str) -> Result<()> {
        let known = |name| match base {
            Base::Scalar(Kind::Real) => ATTRIBUTES.contains(&name),
            Base::Scalar(Kind::Boolean) | Base::Text if OF_ORDERED.contains(&name) => false,
            _ => ATTRIBUTES.contains(&name) && !OF_REALS.contains(&name),
        };
        for layer in layers {
            let Layer::Written(modification, ..) = layer else { continue };
            self.spend(modification.arguments.len(), span)?;
            self.check_once(modification)?;
            for &Argument { name, ref modification, .. } in &modification.arguments {
                let fault = match (name, modification.value.as_ref().map(|value| &value.form)) {
                    _ if !known(name) => {
                        let names: Vec<_> = ATTRIBUTES.iter().copied().filter(|&name| known(name)).collect();
                        let error = self.error(name, format!("there is no attribute `{name}`"));
                        return Err(error.hint(format!("there are {}", names.join(", "))).suggest(name, names));
                    }
                    (_, None) => "needs a value",
                    _ if !modification.arguments.is_empty() => "has no attributes of its own",
                    ("quantity", Some(Form::Real(_) | Form::Integer(_) | Form::Boolean(_))) => "needs a string",
                    _ => continue,
                };
                return Err(self.error(name, format!("`{name}` {fault}")));
            }
        }
        Ok(())
    }

    /// Gives the scalars of a declaration their attributes, and checks their values against these.
    fn describe(&mut self, component: ComponentId, primitive: &Rc<Primitive<'a>>) -> Result<()> {
        let declaration = self.components[component].declaration;
        self.check_attributes(&primitive.layers, Base::Scalar(primitive.kind), declaration.name)?;
        let limit = if primitive.kind == Kind::Integer { Kind::Real } else { primitive.kind };
        let mut settable = |name, kind| {
            let declared = self.numbers(primitive, name, kind)?;
            self.as_set(component, primitive, name, declared)
        };
        let (min, max) = (settable("min", limit)?, settable("max", limit)?);
        let (nominal, fixed) = (settable("nominal", Kind::Real)?, settable("fixed", Kind::Boolean)?);
        let unit = self.attribute(&primitive.layers, &primitive.sizes, "unit", Base::Text)?;
        let units = unit.as_ref().map_or(Vec::new(), |unit| unit.object.elements());
        let display_unit = self.attribute(&primitive.layers, &primitive.sizes, "displayUnit", Base::Text)?;
        let display_unit = display_unit.and_then(|unit| match unit.object.first() {
            Some(Object::Text(unit)) if !unit.is_empty() => Some(unit.to_string()),
            _ => None,
        });
        let preference = self.enumeration(&["never", "avoid", "default", "prefer", "always"]);
        let select = self.numbers(primitive, "stateSelect", preference)?;
        let words = |words: &[&str]| Some(words.iter().map(|&word| word.to_owned()).collect());
        let literals = match primitive.kind {
            Kind::Boolean => words(&["false", "true"]),
            Kind::Enumeration(_) => words(&[&["0"], self.literals(primitive.kind)].concat()),
            _ => None,
        };
        for (k, scalar) in primitive.scalars().enumerate() {
            let unit = match k.checked_rem(units.len()).map(|k| units[k]) {
                Some(Object::Text(unit)) => Some(&**unit),
                _ => None,
            };
            self.spend(unit.map_or(0, str::len) / 8, declaration.name)?;
            self.flat.scalars[scalar].fixed = fixed[k].map(|fixed| fixed != 0.0);
            self.flat.scalars[scalar].discrete |= primitive.traits.discrete;
            self.flat.scalars[scalar].select = match select[k] {
                Some(1.0) => StateSelect::Never,
                Some(2.0) => StateSelect::Avoid,
                Some(4.0) => StateSelect::Prefer,
                Some(5.0) => StateSelect::Always,
                _ => StateSelect::Default,
            };
            let quantity = &mut self.flat.scalars[scalar].quantity;
            let bound = |given: f64| if given.abs() >= INFINITE { given * f64::INFINITY } else { given };
            quantity.min = min[k].map_or(quantity.min, bound);
            quantity.max = max[k].map_or(quantity.max, bound);
            quantity.nominal = nominal[k].map(f64::abs);
            quantity.nominal.take_if(|nominal| *nominal == 0.0);
            quantity.unit = unit.filter(|unit| !unit.is_empty()).map(String::from);
            quantity.literals.clone_from(&literals);
            quantity.display_unit.clone_from(&display_unit);
            quantity.description.clone_from(&declaration.description);
            (quantity.difference, quantity.internal) = (primitive.difference, primitive.traits.internal);
            if quantity.min > quantity.max {
                let [min, max] = [quantity.min, quantity.max].map(|end| quantity.quote(end, plain));
                let message = format!("the `min` of `{}` is above its `max`: {min} against {max}", quantity.name);
                return Err(self.error(declaration.span, message));
            }
        }
        self.give_starts(component, primitive)?;
        self.note_moving_bounds(component, primitive, limit)?;
        self.give_defaults(primitive)
    }

    /// A bound that names a free parameter has been checked at the guesses, but is no number.
    fn note_moving_bounds(&mut self, component: ComponentId, primitive: &Primitive<'a>, kind: Kind) -> Result<()> {
        for (side, name) in ["min", "max"].into_iter().enumerate() {
            let bound = self.attribute(&primitive.layers, &primitive.sizes, name, Base::Scalar(kind))?;
            let bounds = bound.map_or(Vec::new(), |bound| expressions(&bound.object));
            let set = self.as_set(component, primitive, name, vec![None; primitive.scalars().len()])?;
            let scalars = self.flat.scalars[primitive.scalars()].iter_mut();
            for ((scalar, &bound), set) in scalars.zip(bounds.iter().cycle()).zip(set) {
                if set.is_none() && self.flat.graph.value(bound).is_none() {
                    scalar.moving_bounds[side] = Some(bound);
                    match side {
                        0 => scalar.quantity.min = f64::NEG_INFINITY,
                        _ => scalar.quantity.max = f64::INFINITY,
                    }
                }
            }
        }
        Ok(())
    }

    /// Records `start` and what the study sets, and checks these and the values of parameters against the bounds.
    fn give_starts(&mut self, component: ComponentId, primitive: &Primitive<'a>) -> Result<()> {
        let set = self.set_values(component, primitive)?;
        let start = self.attribute(&primitive.layers, &primitive.sizes, "start", Base::Scalar(primitive.kind))?;
        let starts = start.as_ref().map_or(Vec::new(), |start| expressions(&start.object));
        let bound_at = primitive.layers.iter().rev().find_map(Layer::value_span);
        let name = self.components[component].name;
        for (k, scalar) in primitive.scalars().enumerate() {
            let written = start.as_ref().zip(k.checked_rem(starts.len()));
            let written = written.map(|(start, k)| Start { value: starts[k], origin: start.origin(primitive) });
            let usual = written.and_then(|start| self.flat.graph.value(start.value));
            let mut constant = |value, origin| Start { value: self.flat.graph.constant(value), origin };
            let given = set[k].map(|(value, _)| constant(value, Origin::Study)).or(written);
            let first = matches!(primitive.kind, Kind::Enumeration(_)).then_some(1.0);
            let given = given.or_else(|| first.map(|value| constant(value, Origin::Type)));
            let own = given.filter(|start| start.origin != Origin::Type);
            let own = own.and_then(|start| self.flat.graph.value(start.value));
            let scalar = &mut self.flat.scalars[scalar];
            scalar.start = given;
            let Quantity { min, max, nominal, .. } = scalar.quantity;
            let (value, span) = match &mut scalar.nature {
                Nature::Free(guess, _) if guess.is_nan() => {
                    let usual = usual.or(nominal).unwrap_or(1.0);
                    let bounded = min.is_finite() && max.is_finite() && (usual <= min || usual >= max);
                    *guess = if bounded { min.midpoint(max) } else { usual.clamp(min, max) };
                    continue;
                }
                Nature::Free(value, _) | Nature::Parameter(value) => (Some(*value), bound_at),
                Nature::Input { set: constant, .. } => {
                    *constant = set[k].map(|(value, _)| value);
                    (*constant, None)
                }
                _ => (own, start.as_ref().map(|start| start.span)),
            };
            let set_as = set[k].map(|(_, name)| (name, self.settings.unit_of(name)));
            if let Some(error) = value.and_then(|value| out_of_range(&scalar.quantity, value, set_as)) {
                return Err(if set[k].is_some() { error } else { error.at(self.place(span.unwrap_or(name))) });
            }
        }
        Ok(())
    }

    /// An input's binding is its default if it is a constant. Any other makes it a variable, unless the study sets it.
    fn give_defaults(&mut self, primitive: &Primitive<'a>) -> Result<()> {
        let is_input = |scalar: usize| matches!(self.flat.scalars[scalar].nature, Nature::Input { .. });
        if !primitive.scalars().next().is_some_and(is_input) {
            return Ok(());
        }
        let Some(binding) = self.binding(&primitive.layers, primitive.sizes.len(), Some(Phase::Guess))? else {
            return Ok(());
        };
        self.check_fit(&primitive.name, Base::Scalar(primitive.kind), &primitive.sizes, &binding)?;
        for (scalar, expr) in primitive.scalars().zip(expressions(&binding.0)) {
            let value = self.flat.graph.value(expr);
            let scalar = &mut self.flat.scalars[scalar];
            if let Some(error) = value.and_then(|value| out_of_range(&scalar.quantity, value, None)) {
                return Err(error.at(self.place(binding.1)));
            }
            match (&mut scalar.nature, value) {
                (Nature::Input { set: None, .. }, None) => scalar.nature = Nature::Variable(Role::Internal),
                (Nature::Input { default, .. }, _) => *default = value,
                _ => {}
            }
        }
        Ok(())
    }

    /// Reads the `experiment` annotation of the model, or of the nearest class that it inherits one from.
    pub fn experiment(&mut self, model: InstanceId) -> Result<()> {
        let annotated = |&scope: &usize| Some((scope, self.scopes[scope].class.annotation.get("experiment")?));
        let Some((scope, experiment)) = self.instances[model].scopes.iter().find_map(annotated) else { return Ok(()) };
        for argument in &experiment.arguments {
            let slot = ["StartTime", "StopTime", "Interval"].iter().position(|name| *name == argument.name);
            if let (Some(slot), Some(value)) = (slot, &argument.modification.value) {
                let object = self.evaluate(value, self.context(scope).during(Phase::Guess))?;
                self.number(&object, value.span)?;
                self.flat.experiment[slot] = self.guesses(argument.name, &object, value.span)?.pop();
            }
        }
        Ok(())
    }
}

/// The error for a value outside its bounds. `set_as` is its name in the study, if it comes from there, with
/// the unit that was written there.
fn out_of_range(quantity: &Quantity, value: f64, set_as: Option<(&str, Option<&str>)>) -> Option<Error> {
    let Quantity { min, max, .. } = *quantity;
    let (side, limit) = match value {
        _ if value < min => ("below its `min`", min),
        _ if value > max => ("above its `max`", max),
        _ => return None,
    };
    let short = |number: f64| crate::base::number::trimmed(number, 10);
    let unit = quantity.unit.as_deref().filter(|&unit| unit != "1");
    let (name, verb) = set_as.map_or((quantity.name.as_str(), "is"), |(name, _)| (name, "is set to"));
    let written = set_as.and_then(|(_, unit)| unit);
    let shown = |number: f64| match written.and_then(|unit| quantity.display_in(unit)) {
        Some((unit, conversion)) => format!("{} {unit}", short(conversion.apply(number))),
        None => short(number) + &unit.map_or(String::new(), |unit| format!(" {unit}")),
    };
    let error = Error::input(format!("`{name}` {verb} {}, {side} of {}", shown(value), shown(limit))).about(name);
    let likely = match unit {
        _ if written.is_some() => None,
        Some("K") if !quantity.difference => Some(("degC", value + 273.15)),
        Some("Pa") => Some(("bar", value * 1e5)),
        Some("m") => Some(("mm", value / 1e3)),
        None if max <= 1.0 && value > 1.0 => Some(("%", value / 100.0)),
        _ => None,
    };
    Some(match likely.filter(|(_, converted)| (min..=max).contains(converted)) {
        Some((other, converted)) => {
            error.hint(format!("if {} {other} is meant, write {}", short(value), short(converted)))
        }
        None => error,
    })
}
