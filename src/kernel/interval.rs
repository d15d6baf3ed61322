//! The interpreter for interval arithmetic, on eight boxes at once. Nothing is rounded outwards, and a polynomial counts as
//! monotonic.

use std::f64::consts::{FRAC_PI_2, PI, TAU};

use pulp::Simd;

use super::machine::{look_up, polynomial, select, transcendental};
use super::tape::{Instruction, Operation};
use super::{Cpu, Pack, Tape, Vector, dispatch, elementary};
use crate::graph::{Binary, Lookup, Unary};

/// The bound near a pole. It is finite, so that its product with 0 is a number.
const POLE: f64 = 1e100;

/// The least and the greatest value.
type Interval = [Pack; 2];

pub(super) fn execute(cpu: Cpu, code: &[Instruction], tape: &Tape, memory: &mut [Pack]) {
    dispatch!(cpu, |v| interpret(v, cpu, code, tape, memory.as_chunks_mut().0));
}

#[inline(always)]
fn interpret<S: Simd>(v: Vector<S>, cpu: Cpu, code: &[Instruction], tape: &Tape, registers: &mut [Interval]) {
    for &Instruction { operation, result, operands: [first, second, third] } in code {
        let (a, b, c) = (registers[first as usize], registers[second as usize], third as usize);
        registers[result as usize] = match operation {
            Operation::Add => sum(a, b),
            Operation::Sub => sum(a, negated(b)),
            Operation::Neg => negated(a),
            Operation::Mul | Operation::MulAdd | Operation::MulSub | Operation::NegMulAdd => {
                let (a, b) = if first == second { (magnitude(a), magnitude(a)) } else { (a, b) };
                match operation {
                    Operation::MulAdd => fused(v, a, b, registers[c]),
                    Operation::MulSub => fused(v, a, b, negated(registers[c])),
                    Operation::NegMulAdd => fused(v, negated(a), b, registers[c]),
                    _ => corners(Binary::Mul, a, b),
                }
            }
            Operation::MulOrZero => corners(Binary::MulOrZero, a, b),
            Operation::Div => widened(spans_zero(b), POLE, corners(Binary::Div, a, b)),
            Operation::DivOrZero => widened(spans_zero(b), POLE, corners(Binary::DivOrZero, a, b)),
            Operation::Sqrt => [v.sqrt(apply(Binary::Max, a[0], Pack::ZERO)), v.sqrt(a[1])],
            Operation::Abs => magnitude(a),
            Operation::Min => paired(Binary::Min, a, b),
            Operation::Max => paired(Binary::Max, a, b),
            Operation::Less => paired(Binary::Less, [a[1], a[0]], b),
            Operation::LessEq => paired(Binary::LessEq, [a[1], a[0]], b),
            Operation::Select => chosen(a[0], b, chosen(a[1], hull(b, registers[c]), registers[c])),
            Operation::Polynomial => {
                let below = ordered(polynomial(v, &tape.polynomials[c], &a, &[b[0]; 2]));
                match tape.polynomials[c].rows.len() {
                    0 | 1 => below,
                    _ => hull(below, ordered(polynomial(v, &tape.polynomials[c], &a, &[b[1]; 2]))),
                }
            }
            Operation::Exp => elementary::exp(v, &a),
            Operation::Lookup(op) => looked_up(op, tape, c, &a),
            _ => function(cpu, operation, &a, &b),
        };
    }
}

#[inline(always)]
fn apply(op: Binary, mut a: Pack, b: Pack) -> Pack {
    for (a, b) in a.0.iter_mut().zip(b.0) {
        *a = op.apply(*a, b);
    }
    a
}

/// For an operation that rises with both operands.
#[inline(always)]
fn paired(op: Binary, a: Interval, b: Interval) -> Interval {
    [apply(op, a[0], b[0]), apply(op, a[1], b[1])]
}

/// For one that is monotonic in each.
#[inline(always)]
fn corners(op: Binary, a: Interval, b: Interval) -> Interval {
    hull(ordered(paired(op, a, b)), ordered(paired(op, a, [b[1], b[0]])))
}

/// a·b + c, rounded as the ordinary interpreter rounds it. Were the two to differ at a point, a condition that rests on its
/// threshold would seem to switch without end.
#[inline(always)]
fn fused<S: Simd>(v: Vector<S>, a: Interval, b: Interval, c: Interval) -> Interval {
    let mut bounds = [v.mul_add(a[0], b[0], c[0]), v.mul_add(a[0], b[0], c[1])];
    for (a, b) in [(a[0], b[1]), (a[1], b[0]), (a[1], b[1])] {
        bounds = hull(bounds, [v.mul_add(a, b, c[0]), v.mul_add(a, b, c[1])]);
    }
    bounds
}

#[inline(always)]
fn sum(a: Interval, b: Interval) -> Interval {
    paired(Binary::Add, a, b)
}

#[inline(always)]
fn negated([low, high]: Interval) -> Interval {
    [high.map(|end| -end), low.map(|end| -end)]
}

#[inline(always)]
fn hull(a: Interval, b: Interval) -> Interval {
    [apply(Binary::Min, a[0], b[0]), apply(Binary::Max, a[1], b[1])]
}

#[inline(always)]
fn ordered([one, other]: Interval) -> Interval {
    hull([one; 2], [other; 2])
}

#[inline(always)]
fn magnitude(a: Interval) -> Interval {
    let [least, most] = paired(Binary::Max, a, negated(a));
    [apply(Binary::Max, least, Pack::ZERO), most]
}

#[inline(always)]
fn chosen(condition: Pack, a: Interval, b: Interval) -> Interval {
    [select(condition, a[0], b[0]), select(condition, a[1], b[1])]
}

/// Whether it holds 0 and more. At a single point every function has its plain value.
#[inline(always)]
fn spans_zero([low, high]: Interval) -> Pack {
    low.zip(high, |low, high| if (low <= 0.0) & (0.0 <= high) & (low < high) { 1.0 } else { 0.0 })
}

/// ±`reach` where `condition` holds, else `interval`.
#[inline(always)]
fn widened(condition: Pack, reach: f64, interval: Interval) -> Interval {
    chosen(condition, [Pack::splat(-reach), Pack::splat(reach)], interval)
}

/// Whether it holds `phase` + k·`period` for some whole k.
fn passes([low, high]: Interval, phase: f64, period: f64) -> Pack {
    let turns = |end: f64| ((end - phase) / period).floor();
    low.zip(high, |low, high| f64::from(turns(low) < turns(high)))
}

/// To get beyond the entries at both ends, those between them must go there and back. The sum of their steps says how
/// far that can be.
#[inline(never)]
fn looked_up(op: Lookup, tape: &Tape, table: usize, places: &Interval) -> Interval {
    let read = |values: &[f64]| places.map(|place| look_up(op, values, &place));
    let [low, high] = ordered(read(&tape.tables[table]));
    if op == Lookup::Interval {
        return [low, high];
    }
    let [from, to] = read(&tape.travels()[table]);
    let reach = Pack(std::array::from_fn(|k| 0.5 * ((to.0[k] - from.0[k]) - (high.0[k] - low.0[k])).max(0.0)));
    [apply(Binary::Sub, low, reach), apply(Binary::Add, high, reach)]
}

/// The operations that cost far more than a call.
#[inline(never)]
fn function(cpu: Cpu, operation: Operation, &a: &Interval, &b: &Interval) -> Interval {
    let at = |a: Interval, b: Interval| {
        let mut memory = [a, b];
        transcendental(cpu, operation, memory.as_flattened_mut(), [0, 0, 2], 2);
        memory[0]
    };
    let over = |a: Interval| match b[0] == b[1] {
        true => ordered(at(a, b)),
        false => hull(ordered(at(a, b)), ordered(at(a, [b[1], b[0]]))),
    };
    let from = |least: f64| apply(Binary::Max, a[0], Pack::splat(least));
    match operation {
        Operation::Ln => at([from(0.0), a[1]], b),
        Operation::Unary(Unary::Cosh) => at(magnitude(a), b),
        Operation::Unary(Unary::Asin | Unary::Acos) => {
            ordered(at([from(-1.0), apply(Binary::Min, a[1], Pack::splat(1.0))], b))
        }
        Operation::Unary(op @ (Unary::Sin | Unary::Cos)) => {
            let (crest, [low, high]) = (if op == Unary::Sin { FRAC_PI_2 } else { 0.0 }, ordered(at(a, b)));
            [
                select(passes(a, crest + PI, TAU), Pack::splat(-1.0), low),
                select(passes(a, crest, TAU), Pack::splat(1.0), high),
            ]
        }
        Operation::Unary(Unary::Tan) => widened(passes(a, FRAC_PI_2, PI), POLE, at(a, b)),
        Operation::Pow if spans_zero(a) == Pack::ZERO => over(a),
        Operation::Pow => {
            // Only a whole power has a value below 0. An even one turns there, and a negative one has a pole.
            let (ends, from_zero) = (over(a), over([Pack::ZERO, a[1]]));
            let whole = apply(Binary::Equal, ends[0], ends[0]);
            let across = widened(apply(Binary::Less, b[0], Pack::ZERO), POLE, hull(ends, from_zero));
            chosen(spans_zero(a), chosen(whole, across, from_zero), ends)
        }
        Operation::Binary(Binary::Atan2) => {
            let behind = apply(Binary::LessEq, b[0], Pack::ZERO);
            widened(apply(Binary::Mul, spans_zero(a), behind), PI, over(a))
        }
        Operation::Binary(Binary::Equal) => {
            let [least, most] = magnitude(sum(a, negated(b)));
            paired(Binary::Equal, [most, least], [Pack::ZERO; 2])
        }
        _ => at(a, b),
    }
}
