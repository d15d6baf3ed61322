//! The results of costly calls, kept for their repetitions: a medium's properties are often asked for at one state.

use rustc_hash::FxHashMap;

use super::function::{Closure, Invocation};
use super::instance::{InstanceId, Purpose, ScopeId};
use super::object::Object;
use super::{Context, Flattener, Phase};
use crate::base::Result;
use crate::graph::Expr;
use crate::language::flat::Kind;
use crate::language::syntax::Class;

/// A call with less work than this is not worth its memory.
const LEAST_WORK: usize = 150;

/// All that a call's results and assertions depend on.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Key<'a> {
    function: (*const Class<'a>, ScopeId),
    /// A record's fields stand between two entries without a value.
    arguments: Vec<(&'a str, Option<(Expr, Kind)>)>,
    /// The guard, the events, the phase, whether it lies in a `when`, and the instance that messages name.
    occasion: (Expr, bool, Phase, bool, InstanceId),
}

#[derive(Default)]
pub struct Results<'a> {
    outputs: FxHashMap<Key<'a>, Vec<Object<'a>>>,
    /// The keys in their order, each with the number of assertions after its call.
    order: Vec<(Key<'a>, usize)>,
}

impl<'a> Flattener<'a> {
    /// Keeps only so many assertions, and forgets the calls that made the others.
    pub fn take_back_assertions(&mut self, kept: usize) {
        self.flat.assertions.truncate(kept);
        self.labelled = self.labelled.min(kept);
        while let Some((key, _)) = self.results.order.pop_if(|(_, count)| *count > kept) {
            self.results.outputs.remove(&key);
        }
    }

    pub fn invoke_once(
        &mut self,
        function: &Closure<'a>,
        call: Invocation<'a>,
        context: Context<'a>,
    ) -> Result<Vec<Object<'a>>> {
        let Some(key) = self.key_of(function, &call, context) else { return self.invoke(function, call, context) };
        if let Some(known) = self.results.outputs.get(&key) {
            return Ok(known.clone());
        }
        let before = self.work;
        let outputs = self.invoke(function, call, context)?;
        if self.work - before >= LEAST_WORK {
            self.results.order.push((key.clone(), self.flat.assertions.len()));
            self.results.outputs.insert(key, outputs.clone());
        }
        Ok(outputs)
    }

    /// Only a plain function of scalars, and of records of scalars, has one.
    fn key_of(&self, function: &Closure<'a>, call: &Invocation<'a>, context: Context<'a>) -> Option<Key<'a>> {
        let (class, it) = (&self.classes[function.class], context.occasion);
        let is_local = matches!(self.instances[self.scopes[class.parent].instance].purpose, Purpose::Call(_));
        if is_local || !function.is_plain() || !class.modifiers.layers.is_empty() {
            return None;
        }
        let values = call
            .positional
            .iter()
            .map(|value| ("", value))
            .chain(call.named.iter().map(|(name, value)| (*name, value)));
        let scalar = |name, value: &Object| {
            if let Object::Scalar(expr, kind) = *value { Some((name, Some((expr, kind)))) } else { None }
        };
        let mut arguments = Vec::with_capacity(call.positional.len() + call.named.len());
        for (name, (value, _)) in values {
            match value {
                Object::Record(fields) if fields.operators.is_none() => {
                    arguments.push((name, None));
                    fields
                        .iter()
                        .try_for_each(|(field, value)| scalar(*field, value).map(|own| arguments.push(own)))?;
                    arguments.push(("", None));
                }
                _ => arguments.push(scalar(name, value)?),
            }
        }
        Some(Key {
            function: (class.text, class.parent),
            arguments,
            occasion: (it.guard, it.events, it.phase, self.lowering.in_when, it.owner),
        })
    }
}
