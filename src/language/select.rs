//! What a name in a study means: `k`, an array `A`, a row `A[1]`, or `cell.k` for the `k` of every `cell[i]`.

use std::borrow::Cow;

use super::{Model, Quantity, Role};
use crate::base::{Error, Result};

/// A name as a user wrote it. Spaces and quotes do not count.
#[derive(Clone, Debug)]
pub struct Selector {
    pub(super) declaration: String,
    /// Those at the end of the name. An array may have more dimensions.
    pub(super) subscripts: Vec<usize>,
}

fn bare(name: &str) -> impl Iterator<Item = char> {
    name.chars().filter(|&letter| letter != '\'' && !letter.is_whitespace())
}

fn without_subscripts(name: &str) -> impl Iterator<Item = char> {
    name.split('[').flat_map(|piece| bare(piece.split_once(']').map_or(piece, |(_, rest)| rest)))
}

/// `a[1].b[2,3]` as `a[1].b` and `2,3`.
pub(super) fn split(name: &str) -> Option<(&str, &str)> {
    name.strip_suffix(']')?.rsplit_once('[')
}

impl Selector {
    pub fn new(name: &str) -> Self {
        let name = name.trim();
        let numbers = |list: &str| list.split(',').map(|number| number.trim().parse().ok()).collect::<Option<Vec<_>>>();
        let parts = split(name).and_then(|(array, list)| Some((array, numbers(list)?)));
        let (declaration, subscripts) = parts.unwrap_or((name, Vec::new()));
        Self { declaration: bare(declaration).collect(), subscripts }
    }

    /// The ways to write a declaration: in full, and with no subscripts on the components that it lies in.
    pub(super) fn spellings(declaration: &str) -> impl Iterator<Item = Cow<'_, str>> {
        let general = declaration.contains('[').then(|| without_subscripts(declaration).collect());
        // Only a quoted name can hold a space.
        let full = if declaration.contains('\'') { bare(declaration).collect() } else { declaration.into() };
        std::iter::once(full).chain(general)
    }

    /// Whether it stands for all that `name` does, which is a scalar's name or another selector.
    pub fn matches(&self, name: &str) -> bool {
        let (declaration, list) = split(name).unwrap_or((name, ""));
        let mut subscripts = list.split(',').map(|number| number.trim().parse().ok());
        let own = || self.declaration.chars();
        (own().eq(bare(declaration)) || own().eq(without_subscripts(declaration)))
            && self.subscripts.iter().all(|&own| subscripts.next() == Some(Some(own)))
    }
}

/// A list of the model to look in.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Among {
    /// [`Model::parameters`], the free ones.
    Parameters,
    FixedParameters,
    Inputs,
    States,
    /// [`Model::variables`], but for the hidden ones.
    Variables,
}

impl Model {
    /// Each member of a list, with its place in it.
    pub fn quantities(&self, among: Among) -> Box<dyn Iterator<Item = (usize, &Quantity)> + '_> {
        match among {
            Among::Parameters => Box::new(self.parameters.iter().map(|one| &one.quantity).enumerate()),
            Among::FixedParameters => Box::new(self.fixed_parameters.iter().map(|one| &one.quantity).enumerate()),
            Among::Inputs => Box::new(self.inputs.iter().map(|one| &one.quantity).enumerate()),
            Among::States => Box::new(self.states.iter().map(|one| &self.variables[one.variable].quantity).enumerate()),
            Among::Variables => {
                let visible = self.variables.iter().enumerate().filter(|(_, one)| one.role != Role::Hidden);
                Box::new(visible.map(|(place, one)| (place, &one.quantity)))
            }
        }
    }

    /// The places of all that `name` stands for, which may be nothing.
    pub fn find(&self, among: Among, name: &str) -> Vec<usize> {
        let selector = Selector::new(name);
        self.quantities(among).filter(|(_, one)| selector.matches(&one.name)).map(|(place, _)| place).collect()
    }

    /// The places of all that `name` stands for. It fails if that is nothing, with `name` as the error's subject.
    pub fn select(&self, among: Among, name: &str) -> Result<Vec<usize>> {
        let found = self.find(among, name);
        if !found.is_empty() {
            return Ok(found);
        }
        let what = match among {
            Among::Parameters => "a free parameter",
            Among::FixedParameters => "a fixed parameter",
            Among::Inputs => "an input",
            Among::States => "a state",
            Among::Variables => "a variable",
        };
        let error = Error::input(format!("`{name}` is not {what} of `{}`", self.name)).about(name);
        Err(error.suggest(name, self.quantities(among).map(|(_, one)| one.name.as_str())))
    }

    /// As [`Model::select`] for each name in turn, with no place twice.
    pub fn select_all(&self, among: Among, names: &[impl AsRef<str>]) -> Result<Vec<usize>> {
        let (mut places, mut seen) = (Vec::new(), rustc_hash::FxHashSet::default());
        for name in names {
            places.extend(self.select(among, name.as_ref())?.into_iter().filter(|&place| seen.insert(place)));
        }
        Ok(places)
    }
}
