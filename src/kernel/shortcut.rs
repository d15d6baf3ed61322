//! A tape without the branches that no point takes.
//!
//! A library's property functions hold every region of a fluid, while a plant stays in one. So a machine watches a full
//! run, and from then on runs only what that needed, with a test for each thing that it takes for granted. If one
//! fails, it runs the whole tape and watches again. Either way the results are the same, to the last bit.

use std::sync::{Arc, PoisonError};

use super::tape::{Instruction, Operation};
use super::{Pack, Tape};

/// On a shorter tape there is too little to gain.
const SHORTEST_TAPE: usize = 2000;
/// A shortcut must leave no more than this share of the tape.
const LARGEST_SHARE: f64 = 0.7;
/// The runs after which a machine first forgets the branches that it has seen, as those of a wild guess.
const FIRST_EPOCH: usize = 16;
const EPOCH_GROWTH: usize = 4;
/// Watching and planning cost about this many full runs.
const COST_OF_A_MISS: usize = 3;

/// A machine's registers beyond its tape's: 0, 1, and whether a test has failed.
pub const EXTRA_REGISTERS: usize = 3;

/// For a `Select`, whether some point has taken each branch. For a `MulOrZero`, whether each factor has been other than
/// 0.
type Seen = [bool; 2];

#[derive(Debug)]
pub struct Plan {
    seen: Vec<Seen>,
    /// None if too little can be left out.
    code: Option<Vec<Instruction>>,
}

#[derive(Default)]
pub struct Shortcut {
    plan: Option<Arc<Plan>>,
    /// The runs and the failed tests since it last forgot what it had seen, and the runs after which it will again.
    runs: usize,
    misses: usize,
    epoch: usize,
}

impl Shortcut {
    /// Leaves the tape's results in `memory`, which has `depth` packs for each register.
    pub fn run(
        &mut self,
        tape: &Tape,
        memory: &mut [Pack],
        depth: usize,
        execute: impl Fn(&[Instruction], &mut [Pack]),
    ) {
        if tape.body.len() < SHORTEST_TAPE {
            return execute(&tape.body, memory);
        }
        let latest = || tape.plan.lock().unwrap_or_else(PoisonError::into_inner);
        if self.epoch == 0 {
            (self.plan, self.epoch) = (latest().clone(), FIRST_EPOCH);
        }
        self.runs += 1;
        let code = self.plan.as_ref().and_then(|plan| plan.code.as_ref());
        let mut seen = match (&self.plan, code) {
            (Some(plan), Some(code)) if self.misses == 0 || self.runs <= self.epoch => {
                if strays(code, tape, memory, depth, &execute).iter().all(|failed| *failed == Pack::ZERO) {
                    return;
                }
                self.misses += 1;
                plan.seen.clone()
            }
            (Some(_), None) if self.runs <= self.epoch => return execute(&tape.body, memory),
            _ => {
                (self.runs, self.misses, self.epoch) = (0, 0, EPOCH_GROWTH * self.epoch);
                vec![Seen::default(); tape.body.len()]
            }
        };
        watch(tape, &mut seen, memory, depth, execute);
        let pays = COST_OF_A_MISS * self.misses <= self.runs + FIRST_EPOCH;
        let is_short = |code: &Vec<_>| code.len() as f64 <= LARGEST_SHARE * tape.body.len() as f64;
        let code = pays.then(|| needed(tape, &seen)).filter(is_short);
        self.plan = Some(Arc::new(Plan { seen, code }));
        latest().clone_from(&self.plan);
    }

    /// Runs points that the model may never reach, and learns nothing from them. Results hold only in the lanes that
    /// it returns as 0. They are those of the last pack, which for intervals speaks for both.
    pub fn probe(
        &self,
        tape: &Tape,
        memory: &mut [Pack],
        depth: usize,
        execute: impl Fn(&[Instruction], &mut [Pack]),
    ) -> Pack {
        let Some(code) = self.plan.as_ref().and_then(|plan| plan.code.as_ref()) else {
            execute(&tape.body, memory);
            return Pack::ZERO;
        };
        strays(code, tape, memory, depth, execute)[depth - 1]
    }

    #[cfg(test)]
    pub fn length(&self) -> Option<usize> {
        self.plan.as_ref()?.code.as_ref().map(Vec::len)
    }
}

/// Runs a plan's `code`. Returns 1 for each point that has failed one of its tests, and 0 for the others.
fn strays<'m>(
    code: &[Instruction],
    tape: &Tape,
    memory: &'m mut [Pack],
    depth: usize,
    execute: impl Fn(&[Instruction], &mut [Pack]),
) -> &'m [Pack] {
    let extra = tape.registers * depth;
    memory[extra + depth..][..depth].fill(Pack::splat(1.0));
    memory[extra + 2 * depth..].fill(Pack::ZERO);
    execute(code, memory);
    &memory[extra + 2 * depth..]
}

/// Runs the whole tape, and stops before each instruction that may not need an operand.
fn watch(
    tape: &Tape,
    seen: &mut [Seen],
    memory: &mut [Pack],
    depth: usize,
    execute: impl Fn(&[Instruction], &mut [Pack]),
) {
    let mut done = 0;
    for (place, (instruction, seen)) in tape.body.iter().zip(seen).enumerate() {
        let [a, b, _] = instruction.operands;
        let questions = match instruction.operation {
            Operation::Select => [(a, false), (a, true)],
            Operation::MulOrZero => [(a, false), (b, false)],
            _ => continue,
        };
        execute(&tape.body[done..place], memory);
        done = place;
        for (seen, (register, zero)) in seen.iter_mut().zip(questions) {
            let packs = &memory[register as usize * depth..][..depth];
            *seen = *seen || packs.iter().any(|pack| pack.0.iter().any(|&value| (value == 0.0) == zero));
        }
    }
    execute(&tape.body[done..], memory);
}

/// What an instruction comes to. The masks have a bit for each operand.
#[derive(Clone, Copy)]
enum Outcome {
    Computed,
    /// It is this 0 or -0, since those operands are zeros.
    Inherited(u8, f64),
    /// It is 0, provided that this operand is.
    Gated(usize),
    /// It is this operand of a `Select`, provided that the condition says so.
    Chosen(usize),
}

/// Follows the zeros forward from the `MulOrZero`s.
fn outcomes(tape: &Tape, seen: &[Seen]) -> Vec<Outcome> {
    // NaN stands for a value that is not known, so the arithmetic itself tells which results are.
    let mut known = vec![f64::NAN; tape.registers];
    tape.constants.iter().for_each(|&(register, value)| known[register.0 as usize] = value);
    let outcome = |(instruction, &seen): (&Instruction, &Seen)| {
        let [a, b, c] = instruction.operands.map(|operand| known.get(operand as usize).copied().unwrap_or(f64::NAN));
        let inherited =
            |mask, value: f64| if value == 0.0 { Outcome::Inherited(mask, value) } else { Outcome::Computed };
        let outcome = match (instruction.operation, seen) {
            (Operation::Select, [true, false]) => Outcome::Chosen(1),
            (Operation::Select, [false, true]) => Outcome::Chosen(2),
            (Operation::MulOrZero, _) if a == 0.0 => Outcome::Inherited(0b001, 0.0),
            (Operation::MulOrZero, _) if b == 0.0 => Outcome::Inherited(0b010, 0.0),
            (Operation::MulOrZero, [false, _]) => Outcome::Gated(0),
            (Operation::MulOrZero, [_, false]) => Outcome::Gated(1),
            (Operation::Neg, _) => inherited(0b001, -a),
            (Operation::Add, _) => inherited(0b011, a + b),
            (Operation::Sub, _) => inherited(0b011, a - b),
            (Operation::Mul, _) => inherited(0b011, a * b),
            (Operation::MulAdd, _) => inherited(0b111, a * b + c),
            (Operation::MulSub, _) => inherited(0b111, a * b - c),
            (Operation::NegMulAdd, _) => inherited(0b111, c - a * b),
            _ => Outcome::Computed,
        };
        known[instruction.result as usize] = match outcome {
            Outcome::Inherited(_, value) => value,
            Outcome::Gated(_) => 0.0,
            _ => f64::NAN,
        };
        outcome
    };
    tape.body.iter().zip(seen).map(outcome).collect()
}

/// The instructions that the results need, found backward. Each keeps its registers.
fn needed(tape: &Tape, seen: &[Seen]) -> Vec<Instruction> {
    let [zero, one, failed] = [0, 1, 2].map(|extra| tape.registers as u32 + extra);
    let test = |register, is_zero| {
        let operands = if is_zero { [register, one, failed] } else { [register, failed, one] };
        Instruction { operation: Operation::Select, result: failed, operands }
    };
    // Whether something later reads the value in a register, and whether it counts on that being 0.
    let (mut read, mut trusted) = (vec![false; tape.registers], vec![false; tape.registers]);
    tape.results().iter().for_each(|register| read[register.0 as usize] = true);
    let mut code = Vec::new();
    for (&instruction, outcome) in tape.body.iter().zip(outcomes(tape, seen)).rev() {
        let Instruction { operation, result, operands } = instruction;
        let [is_read, is_trusted] = [&mut read, &mut trusted].map(|marks| std::mem::take(&mut marks[result as usize]));
        let is_negative = matches!(outcome, Outcome::Inherited(_, value) if value.is_sign_negative());
        let clear = if is_negative { Operation::Neg } else { Operation::Abs };
        let cleared = is_read.then_some(Instruction { operation: clear, result, operands: [zero; 3] });
        let mark = |marks: &mut [bool], mask: u8| {
            (0..3).filter(|k| mask >> k & 1 == 1).for_each(|k| marks[operands[k] as usize] = true);
        };
        match outcome {
            _ if !is_read && !is_trusted => {}
            Outcome::Computed => {
                code.push(instruction);
                // The third operand of these is no register.
                mark(
                    &mut read,
                    if matches!(operation, Operation::Polynomial | Operation::Lookup(_)) { 0b011 } else { 0b111 },
                );
            }
            Outcome::Inherited(mask, _) => {
                code.extend(cleared);
                mark(&mut trusted, mask);
            }
            Outcome::Gated(gate) => {
                code.extend(cleared.into_iter().chain([test(operands[gate], true)]));
                mark(&mut read, 1 << gate);
            }
            Outcome::Chosen(branch) => {
                code.extend([instruction, test(operands[0], branch == 2)]);
                mark(&mut read, 1 | 1 << branch);
            }
        }
    }
    code.reverse();
    code
}
