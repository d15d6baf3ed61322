//! The kernel against plain `f64`, finite differences and nalgebra, on every instruction set that runs here.

use std::sync::Arc;

use fastrand::Rng;
use nalgebra::{DMatrix, DVector};

use super::{Cpu, Factors, LANES, Machine, Pack, Pattern, Tape, dispatch, flat_mut};
use crate::graph::{Binary, Expr, Graph, Lookup, Node, Polynomial, Symbol, Unary};

/// A point gives a value to each. The last is a parameter, which is the same at all points of a run.
const SYMBOLS: [Symbol; 4] = [Symbol::State(0), Symbol::State(1), Symbol::State(2), Symbol::Parameter(0)];
type Point = [f64; 4];

const UNARY: &[Unary] = {
    use Unary::*;
    &[Neg, Abs, Floor, Sqrt, Exp, Ln, Sin, Cos, Tan, Asin, Acos, Atan, Sinh, Cosh, Tanh]
};
const BINARY: &[Binary] = {
    use Binary::*;
    &[Add, Sub, Mul, MulOrZero, Min, Max, Less, LessEq, Equal, Div, DivOrZero, Pow, Atan2]
};
/// Those that the kernel sums itself, and so rounds in its own way.
const SERIES: [Unary; 5] = [Unary::Exp, Unary::Ln, Unary::Sin, Unary::Cos, Unary::Tanh];
/// How many of the first operations take whole numbers to whole numbers, and so never round.
const EXACT_UNARY: usize = 3;
const EXACT_BINARY: usize = 9;

/// Zeros, subnormals, the ends of the range, and both sides of where `exp` overflows and underflows.
fn awkward() -> Vec<f64> {
    let small = [0.0, 5e-324, 1e-310, f64::MIN_POSITIVE, 1e-200, 1e-17, 0.5, 1.0 - f64::EPSILON];
    let large = [1.0, 2.0, 3.0, 699.9, 700.1, 709.7, 710.0, 745.0, 746.0, 1e17, 1e200, f64::MAX, f64::INFINITY];
    small.into_iter().chain(large).flat_map(|size| [size, -size]).chain([f64::NAN]).collect()
}

fn uniform(rng: &mut Rng, reach: f64) -> f64 {
    reach * (2.0 * rng.f64() - 1.0)
}

fn place(symbol: Symbol) -> usize {
    SYMBOLS.iter().position(|&other| other == symbol).unwrap()
}

fn plain(graph: &Graph, roots: &[Expr], point: &Point) -> Vec<f64> {
    graph.evaluate(roots, |symbol| point[place(symbol)])
}

/// The roots at each point, from a tape.
fn compiled(graph: &Graph, roots: &[Expr], points: &[Point], depth: usize, cpu: Cpu) -> Vec<Vec<f64>> {
    let tape = Arc::new(Tape::new(graph, roots, 3, place));
    let mut machine = Machine::new(&tape, depth, cpu);
    let mut values = Vec::new();
    for alike in points.chunk_by(|a, b| a[3].to_bits() == b[3].to_bits()) {
        machine.set_parameters(&alike[0][3..]);
        for batch in alike.chunks(depth * LANES) {
            for slot in 0..3 {
                flat_mut(machine.slot_mut(slot)).iter_mut().zip(batch).for_each(|(lane, point)| *lane = point[slot]);
            }
            machine.run();
            values.extend((0..batch.len()).map(|k| tape.results().iter().map(|&r| machine.value(r, k)).collect()));
        }
    }
    values
}

fn agree(got: f64, expected: f64, tolerance: f64) -> bool {
    let near = expected.is_finite() && (got - expected).abs() <= tolerance * expected.abs();
    got == expected || (got.is_nan() && expected.is_nan()) || near
}

fn random_polynomial(rng: &mut Rng) -> Polynomial {
    let row = |_| (0..rng.usize(1..7)).map(|_| f64::from(rng.i8(1..4))).collect();
    Polynomial { rows: (0..3).map(row).collect() }
}

/// Roots of `size` random operations that share operands. With `exact`, none of the operations rounds.
fn random_roots(graph: &mut Graph, rng: &mut Rng, size: usize, exact: bool) -> Vec<Expr> {
    let (unary, binary) = if exact { (&UNARY[..EXACT_UNARY], &BINARY[..EXACT_BINARY]) } else { (UNARY, BINARY) };
    let mut pool = [-2.0, 1.0, 3.0].map(|value| graph.constant(value)).to_vec();
    pool.extend(SYMBOLS.map(|symbol| graph.symbol(symbol)));
    for _ in 0..size {
        let [a, b, c] = [(); 3].map(|()| pool[rng.usize(..pool.len()).max(rng.usize(..pool.len()))]);
        pool.push(match rng.u8(..10) {
            0 | 1 => graph.unary(*rng.choice(unary).unwrap(), a),
            2 => {
                let condition = graph.binary(Binary::Less, c, a);
                graph.select(condition, a, b)
            }
            3 if !exact => graph.polynomial(random_polynomial(rng), a, b),
            // Sums and products come oftener, so that they are fused in every way.
            3..=6 => graph.binary(*rng.choice(&BINARY[..3]).unwrap(), a, b),
            _ => graph.binary(*rng.choice(binary).unwrap(), a, b),
        });
    }
    (0..5).map(|k| pool[if k < 2 { pool.len() - 1 - k } else { rng.usize(..pool.len()) }]).collect()
}

#[test]
fn each_operation_matches_its_definition_at_awkward_arguments() {
    let mut rng = Rng::with_seed(1);
    let mut arguments = awkward();
    arguments.extend((0..60).map(|k| uniform(&mut rng, [1.0, 30.0, 800.0][k % 3])));
    arguments.extend([1.0, 2.0, 3.0, 600_001.0].map(|turns| turns * std::f64::consts::FRAC_PI_2));
    arguments.extend((0..20).map(|_| f64::from_bits(rng.u64(..))));
    let mut points: Vec<Point> =
        arguments.iter().flat_map(|&a| arguments.iter().map(move |&b| [a, b, 7.0, 0.0])).collect();
    rng.shuffle(&mut points);
    let mut graph = Graph::default();
    let [a, b, c, _] = SYMBOLS.map(|symbol| graph.symbol(symbol));
    let mut roots = vec![graph.select(a, b, c)];
    roots.extend(UNARY.iter().map(|&op| graph.unary(op, a)));
    roots.extend(BINARY.iter().map(|&op| graph.binary(op, a, b)));
    let (power, series) = (graph.binary(Binary::Pow, a, b), SERIES.map(|op| graph.unary(op, a)));
    for cpu in Cpu::all() {
        for (point, got) in points.iter().zip(compiled(&graph, &roots, &points, 2, cpu)) {
            for ((&root, got), expected) in roots.iter().zip(got).zip(plain(&graph, &roots, point)) {
                let roundings = match root {
                    // It is exp(b·ln a), which magnifies the rounding of its argument.
                    _ if root == power => 4.0 * (1.0 + expected.abs().ln().abs().min(750.0)),
                    _ if series.contains(&root) => 4.0,
                    _ => 0.0,
                };
                let node = graph.node(root);
                assert!(agree(got, expected, roundings * f64::EPSILON), "{cpu:?}, {node:?} at {point:?}: {got:e}");
            }
        }
    }
}

/// Fusion, the prologue and the reuse of registers. Small whole numbers leave no rounding to allow for.
#[test]
fn random_expressions_are_computed_exactly() {
    let mut compared = 0;
    for seed in 0..300 {
        let (mut graph, mut rng) = (Graph::default(), Rng::with_seed(seed));
        let roots = random_roots(&mut graph, &mut rng, 40, true);
        let mut draw = || match rng.usize(..30) {
            k @ 0..4 => [f64::NAN, f64::INFINITY, f64::NEG_INFINITY, -0.0][k],
            _ => f64::from(rng.i8(-3..=3)),
        };
        let parameters = [draw(), draw()];
        let points: Vec<Point> = (0..100).map(|k| [draw(), draw(), draw(), parameters[k / 50]]).collect();
        let runs = Cpu::all().into_iter().map(|cpu| compiled(&graph, &roots, &points, 1 + seed as usize % 6, cpu));
        let (runs, all): (Vec<_>, _) = (runs.collect(), graph.needed(&roots));
        for (k, point) in points.iter().enumerate() {
            if plain(&graph, &all, point).iter().any(|value| value.is_finite() && value.abs() > 1e15) {
                continue;
            }
            let expected = plain(&graph, &roots, point);
            for run in &runs {
                let same = run[k].iter().zip(&expected).all(|(&got, &expected)| agree(got, expected, 0.0));
                assert!(same, "seed {seed} at {point:?}: {:?} is not {expected:?}", run[k]);
            }
            compared += 1;
        }
    }
    assert!(compared > 25_000, "only {compared} points were compared");
}

/// Every value within a box lies between its bounds, and at a single point those are the value.
#[test]
fn bounds_hold_the_values_of_random_expressions() {
    let (mut compared, mut at_points) = (0, 0);
    for seed in 0..600 {
        let (mut graph, mut rng) = (Graph::default(), Rng::with_seed(seed));
        let mut roots = random_roots(&mut graph, &mut rng, 1 + seed as usize % 12, false);
        let table = graph.tabulate(&[0.5, 2.0, -1.0, 0.0, 3.0, 1.0]);
        roots.push(graph.lookup(Lookup::Entry, table, roots[0]));
        // Those of the water are monotonic, as their bounds assume, and these are not.
        let parts = graph.needed(&roots);
        if parts.iter().any(|&part| matches!(graph.node(part), Node::Polynomial(..))) {
            continue;
        }
        let (tape, parameter) = (Arc::new(Tape::new(&graph, &roots, 3, place)), uniform(&mut rng, 2.0));
        let widths = Pack(std::array::from_fn(|lane| (lane * lane) as f64 / 8.0));
        let lows = [(); 3].map(|()| Pack(std::array::from_fn(|_| uniform(&mut rng, 3.0))));
        for cpu in Cpu::all() {
            let mut machine = Machine::for_intervals(&tape, cpu);
            machine.set_parameters(&[parameter]);
            for (slot, low) in lows.into_iter().enumerate() {
                machine.slot_mut(slot).copy_from_slice(&[low, low.zip(widths, |low, width| low + width)]);
            }
            machine.run();
            for lane in (0..LANES).cycle().take(5 * LANES) {
                let [x, y, z] = lows.map(|low| low.0[lane] + widths.0[lane] * rng.f64());
                let point = [x, y, z, parameter];
                if plain(&graph, &parts, &point).iter().any(|value| value.is_nan() || value.abs() > 1e6) {
                    continue;
                }
                for (value, &register) in plain(&graph, &roots, &point).into_iter().zip(tape.results()) {
                    let ([low, high], slack) =
                        (machine.packs::<2>(register).map(|end| end.0[lane]), 1e-7 * (1.0 + value.abs()));
                    assert!(
                        !(value < low - slack || value > high + slack),
                        "seed {seed}: {value} beyond {low}..{high}"
                    );
                    assert!(lane > 0 || high - low <= slack, "seed {seed}: {low}..{high} at a point");
                    compared += usize::from(low <= high);
                    at_points += usize::from(lane == 0);
                }
            }
        }
    }
    assert!(compared > 50_000 && at_points > 5000, "{compared} and {at_points}");
}

#[test]
fn polynomials_match_horners_rule() {
    let mut rng = Rng::with_seed(2);
    for depth in (1..=6).cycle().take(60) {
        let mut graph = Graph::default();
        let [x, y, ..] = SYMBOLS.map(|symbol| graph.symbol(symbol));
        let polynomial = random_polynomial(&mut rng);
        let reads_both = polynomial.rows.len() > 1 && polynomial.rows.iter().any(|row| row.len() > 1);
        let roots = [graph.polynomial(polynomial, x, y)];
        let mut points: Vec<Point> = (0..50).map(|_| [2.0 * rng.f64(), 2.0 * rng.f64(), 0.0, 0.0]).collect();
        points.push([0.0; 4]);
        points.extend([[f64::NAN, 1.0, 0.0, 0.0], [1.0, f64::NAN, 0.0, 0.0]].into_iter().filter(|_| reads_both));
        for cpu in Cpu::all() {
            for (point, got) in points.iter().zip(compiled(&graph, &roots, &points, depth, cpu)) {
                assert!(agree(got[0], plain(&graph, &roots, point)[0], 1e-14), "{cpu:?} at {point:?}: {got:?}");
            }
        }
    }
}

/// The slope of `root` by one symbol, as the Jacobian has it.
fn slope(graph: &mut Graph, root: Expr, column: usize, point: &Point) -> f64 {
    let row = graph.jacobian(&[root], |symbol| Some(place(symbol))).remove(0);
    row.iter().find(|entry| entry.0 == column).map_or(0.0, |entry| plain(graph, &[entry.1], point)[0])
}

#[test]
fn the_jacobian_matches_finite_differences() {
    const STEP: f64 = 1e-5;
    let mut compared = 0;
    for seed in 0..1000 {
        let (mut graph, mut rng) = (Graph::default(), Rng::with_seed(seed));
        let roots = random_roots(&mut graph, &mut rng, 14, false);
        let rows = graph.jacobian(&roots, |symbol| Some(place(symbol)));
        for (&root, row) in roots.iter().zip(&rows) {
            assert!(row.is_sorted_by(|a, b| a.0 < b.0), "seed {seed}");
            let point: Point = [(); 4].map(|()| uniform(&mut rng, 1.0) + 0.5);
            let inside = plain(&graph, &graph.needed(&[root]), &point);
            if !inside.iter().all(|value| value.abs() < 1e3) {
                continue;
            }
            for column in 0..SYMBOLS.len() {
                let [below, at, above] = [-STEP, 0.0, STEP].map(|step| {
                    let mut moved = point;
                    moved[column] += step;
                    plain(&graph, &[root], &moved)[0]
                });
                let expected = (above - below) / (2.0 * STEP);
                // Near a kink, a jump or a pole the two one-sided differences disagree, and neither is the slope.
                let smooth = (above - 2.0 * at + below).abs() / STEP < 1e-3 * (1.0 + expected.abs());
                let got = row.iter().find(|entry| entry.0 == column);
                let got = got.map_or(0.0, |entry| plain(&graph, &[entry.1], &point)[0]);
                let near = (got - expected).abs() < 1e-5 * (1.0 + expected.abs());
                assert!(near || !smooth, "seed {seed}, column {column} at {point:?}: {got} is not {expected}");
                compared += usize::from(smooth && expected != 0.0);
            }
        }
    }
    assert!(compared > 3000, "only {compared} slopes were compared");
}

#[test]
fn slopes_stay_finite_at_zero_and_beside_a_branch_that_is_not_taken() {
    let mut graph = Graph::default();
    let [x, _, _, n] = SYMBOLS.map(|symbol| graph.symbol(symbol));
    let (root, power) = (graph.unary(Unary::Sqrt, x), graph.binary(Binary::Pow, x, n));
    let (positive, opposite) = (graph.binary(Binary::Less, Expr::ZERO, x), graph.scale(-2.0, x));
    let guarded = graph.select(positive, root, opposite);
    assert_eq!(slope(&mut graph, root, 0, &[0.0; 4]), 0.0);
    assert_eq!(slope(&mut graph, guarded, 0, &[-1.0; 4]), -2.0);
    for (exponent, by_base) in [(1.0, 1.0), (2.5, 0.0)] {
        assert_eq!(slope(&mut graph, power, 0, &[0.0, 0.0, 0.0, exponent]), by_base);
        assert_eq!(slope(&mut graph, power, 3, &[0.0, 0.0, 0.0, exponent]), 0.0);
    }
}

/// Eight random matrices of one pattern, with blocks of width `B`, solved by lane and then all with one lane's.
fn factors_match_dense_lu<const B: usize>(seed: u64, cpu: Cpu) {
    let mut rng = Rng::with_seed(seed);
    let size = rng.usize(1..12);
    let tied = rng.usize(..=size);
    // Each free row has one large entry, which need not be on the diagonal.
    let mut columns: Vec<usize> = (tied..size).collect();
    rng.shuffle(&mut columns);
    let mut entries: Vec<_> = (tied..size).zip(columns).map(|(row, column)| (row, column, 1.0 + rng.f64())).collect();
    entries.extend((0..2 * size).map(|_| (rng.usize(..size), rng.usize(..size), uniform(&mut rng, 0.15))));
    let mut taken = std::collections::HashSet::new();
    entries.retain(|&(row, column, _)| taken.insert((row, column)));
    let mut pack = |centre: f64, reach: f64| Pack([(); LANES].map(|()| centre + uniform(&mut rng, reach)));
    let identity: [[f64; B]; B] = std::array::from_fn(|i| std::array::from_fn(|j| pack(f64::from(i == j), 0.1).0[0]));
    let blocks: Vec<[Pack; B]> = entries.iter().map(|e| [(); B].map(|()| pack(e.2, 0.1 * e.2))).collect();
    let right_side: Vec<[Pack; B]> = (0..size).map(|_| [(); B].map(|()| pack(0.0, 1.0))).collect();

    let mut factors = Factors::new(Pattern::new(size, tied, B, &entries).unwrap());
    let (mut by_lane, mut by_third) = (right_side.clone(), right_side.clone());
    let trusted = dispatch!(cpu, |v| {
        let trusted = factors.factor(v, &identity, |entry| blocks[entry].map(|pack| v.neg(pack)));
        for (&place, &right) in factors.places().iter().zip(&right_side) {
            (by_lane[place as usize], by_third[place as usize]) = (right, right);
        }
        factors.solve(v, &mut by_lane);
        factors.split(cpu);
        factors.solve_with(v, 2, &mut by_third);
        trusted
    });
    assert_eq!(trusted, LANES, "seed {seed}");

    let matrix = |lane: usize| {
        let own = |i: usize, j: usize| if i / B == j / B && i / B < tied { identity[i % B][j % B] } else { 0.0 };
        let mut matrix = DMatrix::from_fn(size * B, size * B, own);
        for (&(row, column, _), block) in entries.iter().zip(&blocks) {
            (0..B).for_each(|i| matrix[(row * B + i, column * B + i)] += block[i].0[lane]);
        }
        matrix
    };
    for lane in 0..LANES {
        let vector = |packs: &[[Pack; B]]| DVector::from_fn(size * B, |i, _| packs[i / B][i % B].0[lane]);
        for (solution, matrix) in [(&by_lane, matrix(lane)), (&by_third, matrix(2))] {
            let expected = matrix.lu().solve(&vector(&right_side)).unwrap();
            assert!((vector(solution) - &expected).norm() < 1e-11 * expected.norm(), "{cpu:?}, seed {seed}");
        }
    }
}

#[test]
fn sparse_factors_solve_as_dense_ones_do() {
    for cpu in Cpu::all() {
        for seed in 0..60 {
            factors_match_dense_lu::<1>(seed, cpu);
            factors_match_dense_lu::<2>(seed, cpu);
            factors_match_dense_lu::<3>(seed, cpu);
        }
    }
}

#[test]
fn a_missing_or_vanishing_pivot_is_reported() {
    assert_eq!(Pattern::new(2, 0, 1, &[(0, 0, 1.0), (1, 0, 2.0)]).err(), Some(1));
    for cpu in Cpu::all() {
        for bad in [1e-9, 0.0, f64::NAN] {
            let mut factors = Factors::new(Pattern::new(1, 0, 1, &[(0, 0, 1.0)]).unwrap());
            let pivots = Pack([1.0, 2.0, 0.1, 9.0, -1.0, bad, 1.0, 1.0]);
            let trusted = dispatch!(cpu, |v| factors.factor(v, &[[0.0]], |_| [pivots]));
            assert_eq!(trusted, 5, "{cpu:?}, a pivot of {bad}");
        }
    }
}

#[test]
fn branches_that_no_point_takes_are_left_out_and_change_nothing() {
    let (mut graph, mut rng) = (Graph::default(), Rng::with_seed(5));
    let [x, y] = [SYMBOLS[0], SYMBOLS[1]].map(|symbol| graph.symbol(symbol));
    // One long formula for each whole step of x. Each has no value below its own.
    let mut value = Expr::ZERO;
    for step in 0..8 {
        let edge = graph.constant(f64::from(step));
        let (beyond, is_below) = (graph.sub(x, edge), graph.binary(Binary::Less, x, edge));
        let mut formula = graph.unary(Unary::Sqrt, beyond);
        for _ in 0..100 {
            let (damped, pushed) = (graph.mul(formula, y), graph.scale(rng.f64(), x));
            let sum = graph.add(damped, pushed);
            formula = graph.unary(Unary::Sin, sum);
        }
        value = graph.select(is_below, value, formula);
    }
    let slopes = graph.jacobian(&[value], |symbol| Some(place(symbol))).concat();
    let roots = [value, slopes[0].1, slopes[1].1];
    let tape = Arc::new(Tape::new(&graph, &roots, 3, place));
    let mut machine = Machine::new(&tape, 1, Cpu::default());
    let mut shortest = usize::MAX;
    for run in 0..200 {
        let (from, width) = if run % 50 == 49 { (0.0, 8.0) } else { (f64::from(run / 25), 1.0) };
        let points = [(); LANES].map(|()| [from + width * rng.f64(), uniform(&mut rng, 0.9), 0.0, 0.0]);
        (0..2).for_each(|slot| machine.slot_mut(slot)[0].0 = points.map(|point| point[slot]));
        machine.run();
        for (lane, point) in points.iter().enumerate() {
            for (&register, expected) in tape.results().iter().zip(plain(&graph, &roots, point)) {
                assert!((machine.value(register, lane) - expected).abs() <= 1e-9, "run {run}");
            }
        }
        shortest = shortest.min(machine.shortcut.length().unwrap_or(usize::MAX));
    }
    assert!(shortest < tape.length() / 5, "{shortest} of {}", tape.length());
}
