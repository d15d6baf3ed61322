//! Some expressions and their sparse derivatives, compiled to one tape.

use std::sync::Arc;

use super::{Columns, Layout};
use crate::graph::{Binary, ByExpr, Expr, Graph, Node, Symbol};
use crate::kernel::{Machine, Pack, Register, Tape, flat_mut};

/// An expression and its derivatives by the symbols at some places.
#[derive(Clone)]
pub struct Row {
    value: Expr,
    pub(super) slopes: Vec<(usize, Expr)>,
}

impl From<Expr> for Row {
    fn from(value: Expr) -> Self {
        Self { value, slopes: Vec::new() }
    }
}

impl Layout {
    /// `roots` with their derivatives by the unknowns, the parameters and the delayed signals, and by time and the
    /// inputs if `by_drive`.
    pub(super) fn differentiate(&self, graph: &mut Graph, roots: &[Expr], by_drive: bool) -> Vec<Row> {
        let column = |symbol| match symbol {
            Symbol::Local(_) | Symbol::Discrete(_) | Symbol::Sample(_) | Symbol::Flag(_) => None,
            Symbol::Time | Symbol::Input(_) | Symbol::Rate(_) if !by_drive => None,
            _ => Some(self.place(symbol)),
        };
        roots.iter().zip(graph.jacobian(roots, column)).map(|(&value, slopes)| Row { value, slopes }).collect()
    }
}

/// One derivative that is not identically zero.
#[derive(Clone, Copy, Debug)]
pub struct Entry {
    pub row: usize,
    pub column: usize,
    pub register: Register,
}

/// A tape, and where a run of it leaves each value and derivative. Entries are in order of row.
#[derive(Debug, Default)]
pub struct Function {
    pub tape: Arc<Tape>,
    pub values: Vec<Register>,
    pub by_unknown: Vec<Entry>,
    pub by_parameter: Vec<Entry>,
    /// By the drive: the column is the slot.
    pub by_drive: Vec<Entry>,
    /// For an observer, the slots that it reads besides time, the inputs and the unknowns.
    pub(super) extras: Vec<usize>,
    /// For an observer, the unknowns that it reads.
    pub(super) unknowns: Vec<usize>,
}

fn roots(rows: &[Row]) -> Vec<Expr> {
    rows.iter().flat_map(|row| [row.value].into_iter().chain(row.slopes.iter().map(|slope| slope.1))).collect()
}

impl Function {
    pub(super) fn new(graph: &Graph, layout: Layout, rows: &[Row]) -> Self {
        Self::of_roots(graph, layout, rows, &roots(rows))
    }

    /// One that runs at every step or row, and so is worth a longer compilation.
    pub(super) fn tuned(graph: &mut Graph, layout: Layout, rows: &[Row]) -> Self {
        let roots = share_reciprocals(graph, &roots(rows));
        Self::of_roots(graph, layout, rows, &roots)
    }

    fn of_roots(graph: &Graph, layout: Layout, rows: &[Row], roots: &[Expr]) -> Self {
        let tape = Tape::new(graph, roots, layout.slots(), |symbol| layout.place(symbol));
        let mut function = Function::default();
        let mut results = tape.results().iter().copied();
        for (row, Row { slopes, .. }) in rows.iter().enumerate() {
            function.values.extend(results.next());
            for (&(place, _), register) in slopes.iter().zip(results.by_ref()) {
                let (entries, first) = match place {
                    _ if place >= layout.slots() => (&mut function.by_parameter, layout.slots()),
                    _ if place >= layout.unknown(0) => (&mut function.by_unknown, layout.unknown(0)),
                    _ => (&mut function.by_drive, 0),
                };
                entries.push(Entry { row, column: place - first, register });
            }
        }
        Function { tape: Arc::new(tape), ..function }
    }

    /// The chain rule at one `point` of a run of `machine`. `drive` and `unknowns` give a pack of the sensitivities of
    /// a slot and of an unknown; `rows` gets a row of packs for each value.
    #[inline]
    pub(super) fn chain(
        &self,
        (machine, point): (&Machine, usize),
        columns: &Columns,
        (drive, unknowns): (impl Fn(usize, usize) -> Pack, impl Fn(usize, usize) -> Pack),
        rows: &mut Vec<Pack>,
    ) {
        let packs = columns.packs();
        rows.clear();
        rows.resize(self.values.len() * packs, Pack::ZERO);
        let mut add = |entry: &Entry, pack: usize, by: Pack| {
            let (slope, sum) = (machine.value(entry.register, point), &mut rows[entry.row * packs + pack]);
            *sum = sum.zip(by, |sum, by| sum + Binary::MulOrZero.apply(slope, by));
        };
        for pack in 0..packs {
            self.by_drive.iter().for_each(|entry| add(entry, pack, drive(entry.column, pack)));
            self.by_unknown.iter().for_each(|entry| add(entry, pack, unknowns(entry.column, pack)));
        }
        for entry in &self.by_parameter {
            if let Some(lane) = columns.parameter_lane(entry.column) {
                flat_mut(&mut rows[entry.row * packs..])[lane] += machine.value(entry.register, point);
            }
        }
    }
}

/// The sensitivities at one instant: a row of packs for each slot of the drive, and one for each unknown.
#[derive(Clone, Default)]
pub(super) struct Sensitivities {
    pub drive: Vec<Pack>,
    pub unknowns: Vec<Pack>,
}

/// A function and a machine that evaluates it at one instant.
pub(super) struct Probe<'s> {
    pub function: &'s Function,
    pub machine: Machine,
    /// What [`Probe::differentiate`] leaves: a row of packs for each value.
    pub rows: Vec<Pack>,
}

impl<'s> Probe<'s> {
    pub fn new(system: &super::System, function: &'s Function) -> Self {
        Self { function, machine: Machine::new(&function.tape, 1, system.cpu), rows: Vec::new() }
    }

    pub fn run(&mut self, slots: &[f64]) {
        self.machine.run_at(slots);
    }

    #[inline]
    pub fn value(&self, row: usize) -> f64 {
        self.machine.value(self.function.values[row], 0)
    }

    /// After a run.
    pub fn differentiate(&mut self, columns: &Columns, of: &Sensitivities) {
        let packs = columns.packs();
        let given = (|slot, pack| of.drive[slot * packs + pack], |unknown, pack| of.unknowns[unknown * packs + pack]);
        self.function.chain((&self.machine, 0), columns, given, &mut self.rows);
    }
}

/// A division costs as much as a dozen products, so a/b becomes a·(1/b) where 1/b is needed anyway or b is fixed.
/// That can change the last bit, so whatever a comparison or a `floor` reads is left as it was written.
fn share_reciprocals(graph: &mut Graph, roots: &[Expr]) -> Vec<Expr> {
    let needed = graph.needed(roots);
    let ([mut varying, mut inverted, mut exact], mut compared) = ([(); 3].map(|()| ByExpr::of(&needed)), Vec::new());
    for expr in needed {
        let node = graph.node(expr);
        let symbol = matches!(node, Node::Symbol(symbol) if !matches!(symbol, Symbol::Parameter(_)));
        if symbol || node.operands().any(|operand| varying.contains(operand)) {
            varying.insert(expr, ());
        }
        match node {
            Node::Binary(Binary::Div, Expr::ONE, divisor) => inverted.insert(divisor, ()),
            _ if node.is_discontinuous() => compared.extend(node.operands()),
            _ => {}
        }
    }
    // Only a short way down: what lies deeper has been rounded many times over already.
    for _ in 0..2 {
        let operands: Vec<Expr> = compared.iter().flat_map(|&expr| graph.node(expr).operands()).collect();
        compared.extend(operands);
    }
    compared.into_iter().for_each(|expr| exact.insert(expr, ()));
    graph.rewrite(roots, |graph, old, rebuilt| match (graph.node(old), graph.node(rebuilt)) {
        (Node::Binary(Binary::Div, _, divisor), Node::Binary(Binary::Div, a, b))
            if (inverted.contains(divisor) || !varying.contains(divisor)) && !exact.contains(old) =>
        {
            let reciprocal = graph.div(Expr::ONE, b);
            graph.mul(a, reciprocal)
        }
        _ => rebuilt,
    })
}
