//! Linear problems, whose answers are known in closed form.

use nalgebra::{DMatrix, DVector};

use super::*;

const UNKNOWN: Prior = Prior { known: false, variance: 1.0 };

/// One output of unit weight. `slopes` holds the rows of J, one after another.
fn block<'a>(columns: &'a [usize], slopes: &'a [f64], residuals: Vec<f64>) -> Block<'a> {
    Block {
        columns,
        ordered: true,
        outputs: vec![Readings { weights: vec![1.0; residuals.len()], residuals, slopes, curvatures: Vec::new() }],
        exact: Vec::new(),
    }
}

/// Without noise, for what depends on J alone.
fn noiseless(jacobian: &DMatrix<f64>) -> Uncertainty {
    let (columns, slopes): (Vec<usize>, _) = ((0..jacobian.ncols()).collect(), jacobian.transpose());
    let block = block(&columns, slopes.as_slice(), vec![0.0; jacobian.nrows()]);
    Uncertainty::new(&[block], &vec![None; columns.len()], &[UNKNOWN])
}

fn normal(random: &mut fastrand::Rng) -> f64 {
    (-2.0 * (1.0 - random.f64()).ln()).sqrt() * (std::f64::consts::TAU * random.f64()).cos()
}

#[test]
fn students_quantiles_match_the_table() {
    for (freedom, quantile) in [(1.0, 12.7062), (2.0, 4.3027), (5.0, 2.5706), (30.0, 2.0423), (1e7, 1.96)] {
        assert!((student(freedom) - quantile).abs() < 1e-3, "{freedom}");
    }
    assert!((student(2.0)..student(1.0)).contains(&student(1.5)));
}

#[test]
fn a_line_far_from_the_origin_keeps_its_digits() {
    // The normal equations would lose twelve of them.
    let (rows, origin) = (1001, 1e8);
    let uncertainty = noiseless(&DMatrix::from_fn(rows, 2, |i, j| if j == 0 { 1.0 } else { origin + i as f64 }));
    let n = rows as f64;
    let (mean, squares) = (origin + 500.0, n * (n * n - 1.0) / 12.0);
    let error = |slopes: &[(usize, f64)]| uncertainty.spread(slopes).unwrap().independent;
    assert!((error(&[(1, 1.0)]) * squares.sqrt() - 1.0).abs() < 1e-8);
    assert!((error(&[(0, 1.0)]) / (1.0 / n + mean * mean / squares).sqrt() - 1.0).abs() < 1e-8);
    assert!((error(&[(0, 1.0), (1, mean)]) * n.sqrt() - 1.0).abs() < 1e-6);
}

/// Experiments with unknowns of their own, some with a repeated column, against one dense inverse without those.
#[test]
fn eliminating_by_experiment_matches_the_dense_inverse() {
    let mut random = fastrand::Rng::with_seed(7);
    for _ in 0..200 {
        let (shared, experiments, rows) = (random.usize(1..4), random.usize(1..5), 12);
        let count = shared + 2 * experiments;
        let mut dense = DMatrix::zeros(rows * experiments, count);
        let (mut parts, mut tied, mut dropped) = (Vec::new(), Vec::new(), Vec::new());
        // Then the first shared unknown acts just as each experiment's first own one does.
        let all_tied = random.u8(..4) == 0;
        let scales: Vec<f64> = (0..count).map(|_| 10.0_f64.powi(random.i32(-9..9))).collect();
        for e in 0..experiments {
            let columns: Vec<usize> = (0..shared).chain([shared + 2 * e, shared + 2 * e + 1]).collect();
            let mut local = DMatrix::from_fn(columns.len(), rows, |_, _| normal(&mut random));
            if all_tied {
                local.set_row(0, &local.row(shared).into_owned());
                tied.extend([0, columns[shared]]);
                dropped.push(0);
            } else if random.bool() {
                local.set_row(shared + 1, &(local.row(shared) * 3.0));
                tied.extend(&columns[shared..]);
                dropped.push(columns[shared + 1]);
            }
            for (k, &j) in columns.iter().enumerate() {
                dense.view_mut((e * rows, j), (rows, 1)).copy_from(&local.row(k).transpose());
                local.row_mut(k).scale_mut(scales[j]);
            }
            parts.push((columns, local));
        }
        let blocks: Vec<Block> =
            parts.iter().map(|(columns, local)| block(columns, local.as_slice(), vec![0.0; rows])).collect();
        let uncertainty = Uncertainty::new(
            &blocks,
            &(0..count).map(|j| Some(j.checked_sub(shared)? / 2)).collect::<Vec<_>>(),
            &[UNKNOWN],
        );
        let kept: Vec<usize> = (0..count).filter(|j| !dropped.contains(j)).collect();
        let dense = dense.select_columns(&kept);
        let inverse = (dense.transpose() * dense).try_inverse().unwrap();
        for (k, &j) in kept.iter().enumerate() {
            match uncertainty.spread(&[(j, scales[j])]) {
                Some(spread) if !tied.contains(&j) => {
                    assert!((spread.independent.powi(2) / inverse[(k, k)] - 1.0).abs() < 1e-9)
                }
                spread => assert!(spread.is_none() && tied.contains(&j), "unknown {j} of {count}"),
            }
        }
    }
}

#[test]
fn names_the_product_or_the_sum_that_is_determined_and_no_tangent() {
    let names = ["a", "b", "c"].map(String::from);
    // The outputs are 100·(c + i·rate(a, b)).
    let combinations = |values: [f64; 3], rate: fn(f64, f64) -> f64| {
        let [a, b, _] = values;
        let slopes = [rate(a + 1e-6, b) - rate(a - 1e-6, b), rate(a, b + 1e-6) - rate(a, b - 1e-6)].map(|d| d / 2e-6);
        let jacobian = DMatrix::from_fn(10, 3, |i, j| if j == 2 { 100.0 } else { 100.0 * slopes[j] * i as f64 });
        let uncertainty = noiseless(&jacobian);
        assert!(uncertainty.spread(&[(0, 1.0)]).is_none() && uncertainty.spread(&[(2, 1.0)]).is_some());
        let elsewhere = |moved: &[f64]| {
            let change = DVector::from_fn(10, |i, _| 100.0 * i as f64 * (rate(moved[0], moved[1]) - rate(a, b)));
            Some(jacobian.tr_mul(&change).as_slice().to_vec())
        };
        let found = uncertainty.combinations(&[0, 1], &names, &values, &values, true, &elsewhere);
        found.into_iter().map(|c| format!("{} = {:.3}", c.formula, c.value)).collect::<Vec<_>>()
    };
    assert_eq!(combinations([2.0, 3.0, 1.0], |a, b| a * b), ["a*b = 6.000"]);
    assert_eq!(combinations([4.0, 3.0, 1.0], |a, b| b / a.sqrt()), ["b/a^0.5 = 1.500"]);
    assert_eq!(combinations([0.3, 0.9, 1.0], |a, b| a + b), ["a + b = 1.200"]);
    assert_eq!(combinations([0.5, 0.5, 1.0], |a, b| a + b), ["a + b = 1.000"]);
    assert_eq!(combinations([0.3, 0.7, 1.0], |a, b| a - 2.0 * b), ["a - 2*b = -1.100"]);
    assert_eq!(combinations([100.0, 5.0, 1.0], |a, b| a * (-b).exp()), [""; 0]);
}

/// The share of 95% intervals that hold the truth, and their mean width over the classical one, for each of three
/// unknowns that two outputs share. `noise` fills the two outputs' errors.
fn coverage(rows: usize, noise: impl Fn(&mut fastrand::Rng, &mut [f64], &mut [f64])) -> [(f64, f64); 3] {
    const RECORDS: usize = 300;
    let wave = |turns: f64, i: usize| (std::f64::consts::TAU * turns * i as f64 / rows as f64).sin();
    // The first unknown acts on both outputs, and each of the others on one.
    let entry = |j: usize, i: usize| match (j, i / rows) {
        (0, _) => wave(3.0, i),
        (1, 0) | (2, 1) => wave(5.0, i),
        _ => 0.0,
    };
    let slopes = DMatrix::from_fn(3, 2 * rows, entry);
    let gain = (&slopes * slopes.transpose()).try_inverse().unwrap() * &slopes;
    let mut random = fastrand::Rng::with_seed(3);
    let mut found = [(0.0, 0.0); 3];
    for _ in 0..RECORDS {
        let mut errors = DVector::zeros(2 * rows);
        let (first, second) = errors.as_mut_slice().split_at_mut(rows);
        noise(&mut random, first, second);
        let estimate = &gain * &errors;
        let residuals = errors - slopes.transpose() * &estimate;
        let sd = residuals.norm() / ((2 * rows - 3) as f64).sqrt();
        let readings = |o: usize| Readings {
            curvatures: Vec::new(),
            weights: vec![sd.recip(); rows],
            residuals: residuals.rows(o * rows, rows).iter().map(|r| r / sd).collect(),
            slopes: &slopes.as_slice()[3 * o * rows..][..3 * rows],
        };
        let block =
            Block { columns: &[0, 1, 2], ordered: true, outputs: vec![readings(0), readings(1)], exact: Vec::new() };
        let uncertainty = Uncertainty::new(&[block], &[None; 3], &[UNKNOWN; 2]);
        for (j, (covered, width)) in found.iter_mut().enumerate() {
            let spread = uncertainty.spread(&[(j, 1.0)]).unwrap();
            *covered += f64::from(estimate[j].abs() <= Z95 * spread.robust) / RECORDS as f64;
            *width += spread.robust / spread.independent / RECORDS as f64;
        }
    }
    found
}

fn autoregressive(random: &mut fastrand::Rng, correlation: f64, errors: &mut [f64]) {
    let mut last = normal(random);
    for error in errors {
        last = correlation * last + (1.0 - correlation * correlation).sqrt() * normal(random);
        *error = last;
    }
}

#[test]
fn white_noise_costs_little_width() {
    let found = coverage(200, |random, a, b| [a, b].into_iter().for_each(|errors| autoregressive(random, 0.0, errors)));
    assert!(found.iter().all(|&(covered, width)| covered > 0.92 && width < 1.15), "{found:?}");
}

#[test]
fn a_drifting_output_widens_only_what_it_determines() {
    let found = coverage(200, |random, a, b| {
        autoregressive(random, 0.9, a);
        autoregressive(random, 0.0, b);
    });
    assert!(found.iter().all(|&(covered, _)| covered > 0.91) && found[1].1 > 2.0 && found[2].1 < 1.4, "{found:?}");
}

#[test]
fn noise_that_two_outputs_share_is_not_counted_as_two_witnesses() {
    let found = coverage(200, |random, a, b| {
        autoregressive(random, 0.8, a);
        b.iter_mut().zip(&*a).for_each(|(b, a)| *b = a + 0.1 * normal(random));
    });
    assert!(found.iter().all(|&(covered, _)| covered > 0.91), "{found:?}");
}
