//! The interpreter. Each instruction works on a few packs of points, which pays for its decoding.

use std::mem::discriminant;
use std::sync::Arc;

use pulp::Simd;

use super::shortcut::{EXTRA_REGISTERS, Shortcut};
use super::tape::{Instruction, Operation};
use super::{Cpu, LANES, Pack, Register, Tape, Vector, dispatch, elementary, interval};
use crate::graph::{Binary, Lookup, Polynomial, Unary};

type Interpreter = fn(Cpu, &[Instruction], &Tape, &mut [Pack]);

/// A tape and registers to run it in.
pub struct Machine {
    tape: Arc<Tape>,
    cpu: Cpu,
    /// The packs in one register.
    depth: usize,
    body: Interpreter,
    memory: Vec<Pack>,
    pub(super) shortcut: Shortcut,
}

impl Machine {
    /// `depth` is from 1 to 6.
    pub fn new(tape: &Arc<Tape>, depth: usize, cpu: Cpu) -> Self {
        let memory = vec![Pack::ZERO; (tape.registers + EXTRA_REGISTERS) * depth];
        let (body, shortcut) = (interpreter(depth), Shortcut::default());
        let mut machine = Self { tape: Arc::clone(tape), cpu, depth, body, memory, shortcut };
        for &(register, value) in &tape.constants {
            machine.register_mut(register).fill(Pack::splat(value));
        }
        machine
    }

    /// One whose registers have two packs: the least and the greatest value over each of eight boxes.
    pub fn for_intervals(tape: &Arc<Tape>, cpu: Cpu) -> Self {
        Self { body: interval::execute, ..Self::new(tape, 2, cpu) }
    }

    pub fn depth(&self) -> usize {
        self.depth
    }

    pub fn set_parameters(&mut self, values: &[f64]) {
        for &(register, parameter) in &self.tape.parameters {
            self.memory[register.0 as usize * self.depth..][..self.depth].fill(Pack::splat(values[parameter]));
        }
        interpreter(self.depth)(self.cpu, &self.tape.prologue, &self.tape, &mut self.memory);
    }

    pub fn run(&mut self) {
        let Self { ref tape, cpu, depth, body, .. } = *self;
        self.shortcut.run(tape, &mut self.memory, depth, |code, memory| body(cpu, code, tape, memory));
    }

    /// See [`Shortcut::probe`].
    pub fn probe(&mut self) -> Pack {
        let Self { ref tape, cpu, depth, body, .. } = *self;
        self.shortcut.probe(tape, &mut self.memory, depth, |code, memory| body(cpu, code, tape, memory))
    }

    /// Runs with every point at these values of the varying symbols.
    pub fn run_at(&mut self, slots: &[f64]) {
        for (register, &value) in self.memory.chunks_exact_mut(self.depth).zip(slots) {
            register.fill(Pack::splat(value));
        }
        self.run();
    }

    #[inline(always)]
    pub fn register(&self, register: Register) -> &[Pack] {
        &self.memory[register.0 as usize * self.depth..][..self.depth]
    }

    /// A register that holds 0.
    pub fn zero(&self) -> Register {
        Register(self.tape.registers as u32)
    }

    /// The first `N` packs of a register.
    #[inline(always)]
    pub fn packs<const N: usize>(&self, register: Register) -> &[Pack; N] {
        self.memory[register.0 as usize * self.depth..].first_chunk().expect("a register has N packs")
    }

    #[inline(always)]
    fn register_mut(&mut self, register: Register) -> &mut [Pack] {
        &mut self.memory[register.0 as usize * self.depth..][..self.depth]
    }

    /// Takes the first `count` varying symbols from a machine of the same depth.
    pub fn copy_slots(&mut self, other: &Machine, count: usize) {
        self.memory[..count * self.depth].copy_from_slice(&other.memory[..count * self.depth]);
    }

    /// The register of a varying symbol.
    #[inline(always)]
    pub fn slot(&self, slot: usize) -> &[Pack] {
        self.register(Register(slot as u32))
    }

    #[inline(always)]
    pub fn slot_mut(&mut self, slot: usize) -> &mut [Pack] {
        self.register_mut(Register(slot as u32))
    }

    /// A register's value at one of the `depth × LANES` points.
    #[inline(always)]
    pub fn value(&self, register: Register, point: usize) -> f64 {
        self.memory[register.0 as usize * self.depth + point / LANES].0[point % LANES]
    }
}

fn interpreter(depth: usize) -> Interpreter {
    match depth {
        1 => execute_at::<1>,
        2 => execute_at::<2>,
        3 => execute_at::<3>,
        4 => execute_at::<4>,
        5 => execute_at::<5>,
        _ => execute_at::<6>,
    }
}

fn execute_at<const K: usize>(cpu: Cpu, code: &[Instruction], tape: &Tape, memory: &mut [Pack]) {
    if !code.is_empty() {
        dispatch!(cpu, |v| interpret::<_, K>(v, cpu, code, tape, memory.as_chunks_mut().0));
    }
}

#[inline(always)]
fn interpret<S: Simd, const K: usize>(
    v: Vector<S>,
    cpu: Cpu,
    mut code: &[Instruction],
    tape: &Tape,
    registers: &mut [[Pack; K]],
) {
    while let Some(&Instruction { operation, .. }) = code.first() {
        /// Runs `body` for each instruction in a row that has this operation.
        macro_rules! run {
            (|$result:ident, $operands:pat_param| $body:expr) => {
                while let [instruction, rest @ ..] = code
                    && discriminant(&instruction.operation) == discriminant(&operation)
                {
                    let ($result, $operands) =
                        (instruction.result as usize, instruction.operands.map(|own| own as usize));
                    $body;
                    code = rest;
                }
            };
        }
        macro_rules! each {
            (|$($operand:ident),+| $value:expr) => {
                run!(|result, [$($operand),+, ..]| {
                    for k in 0..K {
                        $(let $operand = registers[$operand][k];)+
                        registers[result][k] = $value;
                    }
                })
            };
        }
        match operation {
            Operation::Add => each!(|a, b| v.add(a, b)),
            Operation::Sub => each!(|a, b| v.sub(a, b)),
            Operation::Mul => each!(|a, b| v.mul(a, b)),
            Operation::Div => each!(|a, b| v.div(a, b)),
            Operation::Neg => each!(|a| v.neg(a)),
            Operation::Sqrt => each!(|a| v.sqrt(a)),
            Operation::Abs => each!(|a| v.abs(a)),
            Operation::MulAdd => each!(|a, b, c| v.mul_add(a, b, c)),
            Operation::MulSub => each!(|a, b, c| v.mul_add(a, b, v.neg(c))),
            Operation::NegMulAdd => each!(|a, b, c| v.neg_mul_add(a, b, c)),
            Operation::MulOrZero => each!(|a, b| a.zip(b, |a, b| Binary::MulOrZero.apply(a, b))),
            Operation::DivOrZero => each!(|a, b| select(b, v.div(a, b), Pack::ZERO)),
            Operation::Min => each!(|a, b| a.zip(b, |a, b| Binary::Min.apply(a, b))),
            Operation::Max => each!(|a, b| a.zip(b, |a, b| Binary::Max.apply(a, b))),
            Operation::Less => each!(|a, b| a.zip(b, |a, b| Binary::Less.apply(a, b))),
            Operation::LessEq => each!(|a, b| a.zip(b, |a, b| Binary::LessEq.apply(a, b))),
            Operation::Select => each!(|a, b, c| select(a, b, c)),
            Operation::Polynomial => run!(|result, [a, b, number]| {
                registers[result] = polynomial(v, &tape.polynomials[number], &registers[a], &registers[b])
            }),
            Operation::Exp => run!(|result, [a, ..]| registers[result] = elementary::exp(v, &registers[a])),
            _ => {
                let (result, [a, b, table]) = (code[0].result as usize, code[0].operands.map(|own| own as usize));
                match operation {
                    Operation::Lookup(op) => {
                        registers[result] = registers[a].map(|a| look_up(op, &tape.tables[table], &a))
                    }
                    _ => transcendental(cpu, operation, registers.as_flattened_mut(), [result * K, a * K, b * K], K),
                }
                code = &code[1..];
            }
        }
    }
}

#[inline(always)]
pub(super) fn select(condition: Pack, a: Pack, mut b: Pack) -> Pack {
    for lane in 0..LANES {
        b.0[lane] = if condition.0[lane] != 0.0 { a.0[lane] } else { b.0[lane] };
    }
    b
}

#[inline(always)]
pub(super) fn polynomial<S: Simd, const K: usize>(
    v: Vector<S>,
    of: &Polynomial,
    x: &[Pack; K],
    y: &[Pack; K],
) -> [Pack; K] {
    let Some((last, others)) = of.rows.split_last() else { return [Pack::ZERO; K] };
    let mut sum = elementary::horner(v, last, x);
    for row in others.iter().rev() {
        let row = elementary::horner(v, row, x);
        for k in 0..K {
            sum[k] = v.mul_add(sum[k], y[k], row[k]);
        }
    }
    sum
}

/// The operations that cost far more than a call, compiled once for all depths.
#[inline(never)]
pub(super) fn transcendental(
    cpu: Cpu,
    operation: Operation,
    memory: &mut [Pack],
    [result, a, b]: [usize; 3],
    depth: usize,
) {
    dispatch!(cpu, |v| for k in 0..depth {
        memory[result + k] = match operation {
            Operation::Ln => elementary::ln(v, memory[a + k]),
            Operation::Pow => elementary::pow(v, memory[a + k], memory[b + k]),
            Operation::Unary(Unary::Tanh) => elementary::tanh(v, memory[a + k]),
            Operation::Unary(op @ (Unary::Sin | Unary::Cos)) => {
                elementary::sine(v, memory[a + k], u64::from(op == Unary::Cos))
            }
            _ => one_by_one(operation, &memory[a + k], &memory[b + k]),
        };
    });
}

#[inline(never)]
pub(super) fn look_up(op: Lookup, table: &[f64], a: &Pack) -> Pack {
    a.map(|a| op.apply(table, a))
}

#[inline(never)]
fn one_by_one(operation: Operation, a: &Pack, b: &Pack) -> Pack {
    match operation {
        Operation::Unary(op) => a.map(|a| op.apply(a)),
        Operation::Binary(op) => a.zip(*b, |a, b| op.apply(a, b)),
        _ => unreachable!("the other operations have code of their own"),
    }
}
