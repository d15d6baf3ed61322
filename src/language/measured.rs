//! What a model says of its measurements, by the calls `Measured.balance` and `Measured.density`.

use rustc_hash::FxHashMap;

use super::Model;
use super::flat::Flat;
use crate::base::{Error, Place, Result};
use crate::graph::{Expr, Node, Symbol};

/// A mass flow's unit, and that of the volume flow that may stand for it.
const MASS_FLOW: &str = "kg/s";
pub const VOLUME_FLOW: &str = "m3/s";
/// Takes a mass flow's range and size to a volume flow's, in kg/m³.
const USUAL_DENSITY: f64 = 1000.0;

/// A call as the flattener found it, in terms of its scalars.
#[derive(Clone, Debug)]
pub enum Statement {
    Balance { sides: [usize; 2], advice: String },
    Density { flow: usize, density: Expr, place: Place },
}

/// Two variables that must agree on average, when each is worked out from the readings alone.
#[derive(Clone, Debug, PartialEq)]
pub struct Balance {
    /// Their places in [`Model::variables`].
    pub variables: [usize; 2],
    /// The right side of each one's own equation, in which `Symbol::Local(k)` is a reading of `variables[k]`.
    pub formulas: [Expr; 2],
    /// What to check if they disagree.
    pub advice: String,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Measured {
    pub balances: Vec<Balance>,
    /// The inputs that a volume flow may stand for, each with its density as an expression of inputs and parameters.
    pub densities: Vec<(usize, Expr)>,
    /// The inputs that have become volume flows.
    pub volumes: Vec<usize>,
}

/// The statements of a flat model, kept by name while it is sorted.
pub(super) struct Pending {
    /// Each with its expressions: the sides and then their formulas, or the flow and then its density.
    statements: Vec<(Statement, Vec<Expr>)>,
    names: FxHashMap<Symbol, String>,
}

impl Pending {
    pub fn take(flat: &mut Flat) -> Self {
        let mut statements = Vec::new();
        for statement in std::mem::take(&mut flat.measured) {
            let roots = match statement {
                Statement::Density { flow, density, .. } => vec![flat.symbol(flow), density],
                Statement::Balance { sides, .. } => {
                    let sides = sides.map(|scalar| flat.symbol(scalar));
                    let formula = |side| flat.equations.iter().find(|e| e.left == side).map_or(side, |e| e.right);
                    [sides, sides.map(formula)].concat()
                }
            };
            statements.push((statement, roots));
        }
        let roots: Vec<Expr> = statements.iter().flat_map(|(_, roots)| roots).copied().collect();
        let name =
            |symbol| if let Symbol::Local(k) = symbol { Some((symbol, flat.name(k as usize).into())) } else { None };
        Self { names: flat.graph.symbols(&roots).into_iter().filter_map(name).collect(), statements }
    }

    /// Hands them to the sorted model. A statement about what cannot be measured there is dropped.
    pub fn resolve(self, model: &mut Model) -> Result<()> {
        let symbol_of = |name: &str| {
            let input = model.inputs.iter().position(|input| input.quantity.name == name);
            let parameter = || model.parameters.iter().position(|parameter| parameter.quantity.name == name);
            (input.map(|i| Symbol::Input(i as u32)))
                .or_else(|| parameter().map(|j| Symbol::Parameter(j as u32)))
                .or_else(|| model.variable(name).map(|k| Symbol::Local(k as u32)))
        };
        let known: Vec<_> = self.names.iter().filter_map(|(old, name)| Some((*old, symbol_of(name)?))).collect();
        let known: FxHashMap<Symbol, Expr> =
            known.into_iter().map(|(old, new)| (old, model.graph.symbol(new))).collect();
        for (statement, roots) in self.statements {
            if !model.graph.symbols(&roots).iter().all(|symbol| *symbol == Symbol::Time || known.contains_key(symbol)) {
                continue;
            }
            let mut roots = model.graph.substitute(&roots, |symbol| known.get(&symbol).copied());
            if matches!(statement, Statement::Density { .. }) {
                roots = through_copies(model, &roots);
            }
            let symbols = |root: usize| model.graph.symbols(&roots[root..=root]);
            match (statement, &symbols(0)[..], &symbols(1)[..]) {
                (Statement::Balance { advice, .. }, &[Symbol::Local(a)], &[Symbol::Local(b)]) => {
                    let (variables, formulas) = ([a as usize, b as usize], [roots[2], roots[3]]);
                    model.measured.balances.push(Balance { variables, formulas, advice });
                }
                (Statement::Density { place, .. }, &[Symbol::Input(i)], needs) => {
                    match model.inputs[i as usize].quantity.unit.as_deref() {
                        Some(MASS_FLOW) => {}
                        // An outer model may hand on a plain `input Real`, whose column is taken as it is.
                        None => continue,
                        Some(_) => return Err(Error::input("`Measured.density` is for an input in kg/s").at(place)),
                    }
                    if !needs.iter().any(|&symbol| matches!(symbol, Symbol::Local(_)) || symbol == Symbol::Input(i)) {
                        model.measured.densities.push((i as usize, roots[1]));
                    }
                }
                _ => {}
            }
        }
        Ok(())
    }
}

/// With an input of the model in place of each variable that only copies it, as the input of a component may.
fn through_copies(model: &mut Model, roots: &[Expr]) -> Vec<Expr> {
    let copy = |symbol: Symbol| {
        let Symbol::Local(k) = symbol else { return None };
        let value = model.variables[k as usize].value;
        matches!(model.graph.node(value), Node::Symbol(Symbol::Input(_))).then_some((symbol, value))
    };
    let copies: FxHashMap<Symbol, Expr> = model.graph.symbols(roots).into_iter().filter_map(copy).collect();
    model.graph.substitute(roots, |symbol| copies.get(&symbol).copied())
}

impl Model {
    /// Makes volume flows of the inputs that `by_volume` marks among those with a density, and settles the others as
    /// mass flows. The equations then see each of the first times its density, so an estimate in it acts there too.
    pub fn take_volumes(&mut self, by_volume: &[bool]) {
        let mut masses = FxHashMap::default();
        for (i, density) in std::mem::take(&mut self.measured.densities) {
            let input = &mut self.inputs[i];
            if by_volume[i] {
                let quantity = &mut input.quantity;
                (quantity.min, quantity.max) = (quantity.min / USUAL_DENSITY, quantity.max / USUAL_DENSITY);
                quantity.nominal = quantity.nominal.map(|nominal| nominal / USUAL_DENSITY);
                (quantity.unit, input.default) = (Some(VOLUME_FLOW.into()), None);
                let volume = self.graph.symbol(Symbol::Input(i as u32));
                masses.insert(Symbol::Input(i as u32), self.graph.mul(volume, density));
                self.measured.volumes.push(i);
            }
        }
        if masses.is_empty() {
            return;
        }
        let mut graph = std::mem::take(&mut self.graph);
        let mut replace = |mut roots: Vec<&mut Expr>| {
            let old: Vec<Expr> = roots.iter().map(|root| **root).collect();
            let new = graph.substitute(&old, |symbol| masses.get(&symbol).copied());
            roots.iter_mut().zip(new).for_each(|(root, new)| **root = new);
        };
        replace(self.expressions_mut().collect());
        replace(self.measured.balances.iter_mut().flat_map(|balance| &mut balance.formulas).collect());
        for assertion in &mut self.assertions {
            replace(assertion.shown.iter_mut().map(|shown| &mut shown.1).chain([&mut assertion.holds]).collect());
        }
        self.graph = graph;
    }
}
