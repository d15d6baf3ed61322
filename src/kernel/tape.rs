//! Expressions compiled to straight-line code over registers.
//!
//! What depends on the parameters alone goes into a prologue that runs when they change. The rest is ordered depth
//! first, which keeps few values alive, and products are fused into the sums that use them. In that order each
//! instruction would wait for the one before, so every stretch of it is sorted into runs of one operation, whose
//! instructions are independent and are decoded together.

use std::sync::{Arc, Mutex, OnceLock};

use crate::graph::{Binary, Expr, Graph, Lookup, Node, Polynomial, Symbol, Unary};

/// The instructions that are sorted together. More would make longer runs, but keep more values alive than the first-level
/// cache holds.
const STRETCH: usize = 1024;

/// Where a [`super::Machine`] keeps one value for all its points.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Register(pub u32);

/// The common operations have codes of their own, so that one jump reaches them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Operation {
    Add,
    Sub,
    Mul,
    Div,
    Neg,
    Sqrt,
    Abs,
    /// a·b + c
    MulAdd,
    /// a·b − c
    MulSub,
    /// c − a·b
    NegMulAdd,
    MulOrZero,
    DivOrZero,
    Min,
    Max,
    Less,
    LessEq,
    Select,
    /// The third operand is the polynomial's number.
    Polynomial,
    /// The third operand is the table's number.
    Lookup(Lookup),
    Exp,
    Ln,
    Pow,
    Unary(Unary),
    Binary(Binary),
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Instruction {
    pub operation: Operation,
    pub result: u32,
    pub operands: [u32; 3],
}

/// Code for some expressions. The first registers are the varying symbols, in the order of their slots.
#[derive(Debug, Default)]
pub struct Tape {
    pub(super) registers: usize,
    pub(super) constants: Vec<(Register, f64)>,
    pub(super) parameters: Vec<(Register, usize)>,
    pub(super) prologue: Vec<Instruction>,
    pub(super) body: Vec<Instruction>,
    pub(super) polynomials: Vec<Arc<Polynomial>>,
    /// By their numbers in the graph, as far as the tape reads them.
    pub(super) tables: Vec<Arc<[f64]>>,
    travels: OnceLock<Vec<Vec<f64>>>,
    results: Vec<Register>,
    /// The latest that a machine has made, from which the next one sets out.
    pub(super) plan: Mutex<Option<Arc<super::shortcut::Plan>>>,
}

/// What the compiler knows of one expression.
#[derive(Clone, Copy, Default)]
struct Usage {
    /// Reads that are still to come. A root has one that never comes.
    reads: u32,
    varies: bool,
    register: Option<u32>,
    /// Its place in the depth-first order of the body.
    place: Option<u32>,
}

/// An instruction of the body that has no registers yet.
#[derive(Clone, Copy)]
struct Planned {
    expr: Expr,
    operation: Operation,
    operands: Operands,
    /// The longest chain of instructions in its own stretch that it waits for.
    level: u32,
}

struct Compiler<'a> {
    graph: &'a Graph,
    usage: Vec<Usage>,
    free: Vec<u32>,
    tape: Tape,
}

impl Tape {
    /// `slot` gives each symbol other than a parameter its place below `slots`.
    pub fn new(graph: &Graph, roots: &[Expr], slots: usize, slot: impl Fn(Symbol) -> usize) -> Self {
        let size = roots.iter().max().map_or(0, |last| last.index() + 1);
        let tape = Tape { registers: slots, ..Tape::default() };
        let mut compiler = Compiler { graph, usage: vec![Usage::default(); size], free: Vec::new(), tape };
        for expr in graph.needed(roots) {
            compiler.survey(expr, &slot);
        }
        for root in roots {
            compiler.usage[root.index()].reads += 1;
        }
        for stretch in compiler.depth_first(roots).chunks_mut(STRETCH) {
            stretch.sort_by_key(|planned| (planned.level, planned.operation));
            stretch.iter().for_each(|planned| compiler.emit(planned));
        }
        let register = |root: &Expr| Register(compiler.usage[root.index()].register.expect("every root is placed"));
        compiler.tape.results = roots.iter().map(register).collect();
        compiler.tape
    }

    /// The instructions in one run.
    pub fn length(&self) -> usize {
        self.body.len()
    }

    /// Where each root is after a run.
    pub fn results(&self) -> &[Register] {
        &self.results
    }

    /// For each table, the sum of the sizes of its steps up to each entry.
    pub(super) fn travels(&self) -> &[Vec<f64>] {
        let travel = |table: &Arc<[f64]>| {
            let sums = table.windows(2).scan(0.0, |sum, pair| {
                *sum += (pair[1] - pair[0]).abs();
                Some(*sum)
            });
            std::iter::once(0.0).chain(sums).collect()
        };
        self.travels.get_or_init(|| self.tables.iter().map(travel).collect())
    }
}

impl Compiler<'_> {
    fn fresh(&mut self) -> u32 {
        self.tape.registers += 1;
        self.tape.registers as u32 - 1
    }

    /// Counts the reads of the operands, and places everything that does not belong in the body.
    fn survey(&mut self, expr: Expr, slot: impl Fn(Symbol) -> usize) {
        let node = self.graph.node(expr);
        let mut varies = false;
        for operand in node.operands() {
            self.usage[operand.index()].reads += 1;
            varies |= self.usage[operand.index()].varies;
        }
        let register = match node {
            Node::Constant(bits) => {
                let register = self.fresh();
                self.tape.constants.push((Register(register), f64::from_bits(bits)));
                Some(register)
            }
            Node::Symbol(Symbol::Parameter(parameter)) => {
                let register = self.fresh();
                self.tape.parameters.push((Register(register), parameter as usize));
                Some(register)
            }
            Node::Symbol(symbol) => {
                varies = true;
                Some(slot(symbol) as u32)
            }
            _ if varies => None,
            _ => {
                let (operation, operands) = self.plain(node);
                let result = self.fresh();
                let instruction = self.instruction(node, operation, &operands, result);
                self.tape.prologue.push(instruction);
                Some(result)
            }
        };
        // What is placed here keeps its register for good.
        self.usage[expr.index()] = Usage { reads: u32::from(register.is_some()), varies, register, place: None };
    }

    /// The body, with each instruction as soon after its operands as can be.
    fn depth_first(&mut self, roots: &[Expr]) -> Vec<Planned> {
        let (mut order, mut stack) = (Vec::<Planned>::new(), Vec::from_iter(roots.iter().rev().copied()));
        while let Some(&expr) = stack.last() {
            if self.is_placed(expr) {
                stack.pop();
                continue;
            }
            let node = self.graph.node(expr);
            let (operation, operands) = self.fused(node).unwrap_or_else(|| self.plain(node));
            let waiting = stack.len();
            stack.extend(operands.iter().flatten().filter(|&&operand| !self.is_placed(operand)));
            if stack.len() > waiting {
                continue;
            }
            let places = operands.iter().flatten().filter_map(|operand| self.usage[operand.index()].place);
            let near = places.map(|place| place as usize).filter(|place| place / STRETCH == order.len() / STRETCH);
            let level = near.map(|place| order[place].level + 1).max().unwrap_or(0);
            self.usage[expr.index()].place = Some(order.len() as u32);
            order.push(Planned { expr, operation, operands, level });
        }
        order
    }

    fn is_placed(&self, expr: Expr) -> bool {
        let Usage { register, place, .. } = self.usage[expr.index()];
        register.or(place).is_some()
    }

    /// Gives it a register, which may be that of an operand that it is the last to read.
    fn emit(&mut self, &Planned { expr, operation, operands, .. }: &Planned) {
        for operand in operands.iter().flatten() {
            let usage = &mut self.usage[operand.index()];
            usage.reads -= 1;
            self.free.extend(usage.register.filter(|_| usage.reads == 0));
        }
        let result = self.free.pop().unwrap_or_else(|| self.fresh());
        let instruction = self.instruction(self.graph.node(expr), operation, &operands, result);
        self.tape.body.push(instruction);
        self.usage[expr.index()].register = Some(result);
    }

    fn instruction(&mut self, node: Node, operation: Operation, operands: &Operands, result: u32) -> Instruction {
        let mut operands = operands.map(|operand| operand.and_then(|e| self.usage[e.index()].register).unwrap_or(0));
        if let Node::Polynomial(number, ..) = node {
            let (polynomial, known) = (self.graph.coefficients(number), &mut self.tape.polynomials);
            operands[2] = known.iter().position(|other| Arc::ptr_eq(other, polynomial)).unwrap_or_else(|| {
                known.push(polynomial.clone());
                known.len() - 1
            }) as u32;
        }
        if let Node::Lookup(_, table, _) = node {
            let missing = self.tape.tables.len() as u32..=table;
            self.tape.tables.extend(missing.map(|table| Arc::clone(self.graph.table(table))));
            operands[2] = table;
        }
        Instruction { operation, result, operands }
    }

    /// A sum or difference together with a product that nothing else reads.
    fn fused(&self, node: Node) -> Option<(Operation, Operands)> {
        let product = |operation, product: Expr, other| match self.graph.node(product) {
            Node::Binary(Binary::Mul, a, b) if self.usage[product.index()].reads == 1 => {
                (!self.is_placed(product)).then_some((operation, [Some(a), Some(b), Some(other)]))
            }
            _ => None,
        };
        match node {
            Node::Binary(Binary::Add, a, b) => product(Operation::MulAdd, b, a).or(product(Operation::MulAdd, a, b)),
            Node::Binary(Binary::Sub, a, b) => product(Operation::NegMulAdd, b, a).or(product(Operation::MulSub, a, b)),
            _ => None,
        }
    }

    fn plain(&self, node: Node) -> (Operation, Operands) {
        let operation = match node {
            Node::Unary(Unary::Neg, _) => Operation::Neg,
            Node::Unary(Unary::Sqrt, _) => Operation::Sqrt,
            Node::Unary(Unary::Abs, _) => Operation::Abs,
            Node::Unary(Unary::Exp, _) => Operation::Exp,
            Node::Unary(Unary::Ln, _) => Operation::Ln,
            Node::Unary(op, _) => Operation::Unary(op),
            Node::Binary(op, ..) => match op {
                Binary::Add => Operation::Add,
                Binary::Sub => Operation::Sub,
                Binary::Mul => Operation::Mul,
                Binary::Div => Operation::Div,
                Binary::Pow => Operation::Pow,
                Binary::Min => Operation::Min,
                Binary::Max => Operation::Max,
                Binary::Less => Operation::Less,
                Binary::LessEq => Operation::LessEq,
                Binary::MulOrZero => Operation::MulOrZero,
                Binary::DivOrZero => Operation::DivOrZero,
                Binary::Atan2 | Binary::Equal => Operation::Binary(op),
            },
            Node::Select(..) => Operation::Select,
            Node::Polynomial(..) => Operation::Polynomial,
            Node::Lookup(op, ..) => Operation::Lookup(op),
            Node::Constant(_) | Node::Symbol(_) => unreachable!("leaves are placed by the survey"),
        };
        let mut operands = node.operands();
        (operation, [operands.next(), operands.next(), operands.next()])
    }
}

type Operands = [Option<Expr>; 3];
