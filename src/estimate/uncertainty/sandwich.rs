//! The covariance of the estimate under noise that is correlated or uneven, in whitened coordinates.
//!
//! With Q = JWᵀ, it is QᵀΣQ for noise of covariance Σ. Outputs that are read together are first rotated so that their
//! residuals are uncorrelated. Each rotated output is a *channel*, whose Σ the cosine transform makes diagonal.

use std::collections::BTreeMap;
use std::ops::Range;

use nalgebra::{DMatrix, DVectorView};
use realfft::RealFftPlanner;

use super::factor::{Factor, singular};
use super::spectrum::Bands;
use super::{Block, Prior, Readings, Z95, cosine, student};

/// Experiments with fewer rows than this say too little of their noise, so they share one spectrum.
const SHORT: usize = 100;
/// Outputs are read together if each has this share of the rows that any has.
const OVERLAP: f64 = 0.8;
/// Outputs are rotated if there are this many rows for each.
const ROWS_TO_ROTATE: usize = 4;
/// With fewer degrees of freedom, a channel's residuals are not looked at.
const LEAST_FREEDOM: f64 = 3.0;
/// Products of columns are summed over this many rows at a time, which stay in the cache.
const CHUNK: usize = 512;

pub(super) struct Sandwich {
    /// For noise with the inferred spectra, widened for the doubt about their level.
    pub honest: DMatrix<f64>,
    /// For independent noise whose variance in each row is the squared residual,
    uneven: DMatrix<f64>,
    /// and what that would come to if the variance were the same in every row.
    even: DMatrix<f64>,
}

/// The rows of one block in which some outputs are read.
struct Member {
    block: usize,
    rows: Vec<usize>,
}

/// One member's part of a channel.
struct Part<'a> {
    /// The whitened coordinates that it touches.
    touched: &'a [usize],
    /// Q, with rows of zeros up to a length that is quick to transform.
    slopes: DMatrix<f64>,
    residuals: Vec<f64>,
    /// In each row, the share of the rotated output that was read, less the row's leverage.
    freedom: Vec<f64>,
    /// The sum of those shares.
    count: f64,
}

impl Sandwich {
    pub fn new(blocks: &[Block], priors: &[Prior], factor: &Factor) -> Self {
        let zero = DMatrix::zeros(factor.whiten.nrows(), factor.whiten.nrows());
        let mut sandwich = Self { honest: zero.clone(), uneven: zero.clone(), even: zero };
        let mut groups: BTreeMap<_, Vec<Member>> = BTreeMap::new();
        for (b, block) in blocks.iter().enumerate().filter(|(b, _)| !factor.touched[*b].is_empty()) {
            for (outputs, rows) in read_together(block, priors) {
                let alone = (rows.len() >= SHORT).then_some(b);
                groups.entry((outputs, block.ordered, alone)).or_default().push(Member { block: b, rows });
            }
        }
        let mut planner = RealFftPlanner::new();
        for ((outputs, ordered, _), members) in groups {
            for mix in rotation(blocks, &outputs, &members, ordered) {
                let variance = mix.iter().map(|&(output, share)| share * share * priors[output].variance).sum();
                let parts = members.iter().map(|member| Part::new(&blocks[member.block], member, &mix, factor));
                let prior = Prior { variance, ..priors[outputs[0]] };
                sandwich.add(parts.collect(), prior, ordered.then_some(&mut planner));
            }
        }
        sandwich
    }

    /// Adds one channel. It has a planner if its rows are in order.
    fn add(&mut self, mut parts: Vec<Part>, prior: Prior, planner: Option<&mut RealFftPlanner<f64>>) {
        let freedom: f64 = parts.iter().flat_map(|part| &part.freedom).sum();
        let level = parts.iter().flat_map(|part| &part.residuals).map(|r| r * r).sum::<f64>() / freedom;
        let scarce = freedom < LEAST_FREEDOM;
        let as_stated = prior.known && level < 1.0 + 2.0 * (2.0 / freedom).sqrt();
        for part in &parts {
            let rows = 0..part.freedom.len();
            if scarce || as_stated {
                let white = gram(&part.slopes, rows, |_| prior.variance);
                part.add_to(&mut self.uneven, &white);
                part.add_to(&mut self.even, &white);
            } else {
                part.add_to(&mut self.uneven, &gram(&part.slopes, rows.clone(), |row| part.residuals[row].powi(2)));
                part.add_to(&mut self.even, &gram(&part.slopes, rows, |row| level * part.freedom[row]));
            }
        }
        let widened = |variance: f64| match () {
            () if scarce => prior.variance,
            () if as_stated => (variance / level.max(1.0)).max(1.0),
            () => variance * (student(freedom) / Z95).powi(2),
        };
        let Some(planner) = planner.filter(|_| !scarce && level > 0.0) else {
            let white = widened(level);
            for part in &parts {
                part.add_to(&mut self.honest, &gram(&part.slopes, 0..part.freedom.len(), |_| white));
            }
            return;
        };
        let mut bands = Bands::new(parts.iter().map(|part| part.residuals.len()).max().unwrap_or(0));
        for part in &mut parts {
            let length = part.residuals.len();
            cosine::transform(planner, part.slopes.as_mut_slice(), length);
            cosine::transform(planner, &mut part.residuals, length);
            let grams = bands.split(length).map(|rows| (gram(&part.slopes, rows.clone(), |_| 1.0), rows)).collect();
            bands.add(grams, &part.residuals, part.count / length as f64);
        }
        let spectrum: Vec<f64> = bands.spectrum().into_iter().map(widened).collect();
        for part in &parts {
            let length = part.residuals.len();
            let variances =
                bands.split(length).zip(&spectrum).flat_map(|(rows, &variance)| rows.map(move |_| variance));
            let variances: Vec<f64> = variances.collect();
            part.add_to(&mut self.honest, &gram(&part.slopes, 0..length, |row| variances[row]));
        }
    }

    /// How many times uneven noise raises the variance of a function, and at least 1.
    pub fn unevenness(&self, whitened: &[(usize, f64)]) -> f64 {
        let even = form(&self.even, whitened);
        if even > 0.0 { (form(&self.uneven, whitened) / even).max(1.0) } else { 1.0 }
    }
}

impl<'a> Part<'a> {
    fn new(block: &Block, member: &Member, mix: &[(usize, f64)], factor: &'a Factor) -> Self {
        let (rows, width, touched) = (member.rows.len(), block.columns.len(), &factor.touched[member.block]);
        let length = if block.ordered { cosine::quick_length(rows) } else { rows };
        let (mut slopes, mut residuals, mut freedom) =
            (DMatrix::<f64>::zeros(length, width), vec![0.0; length], vec![0.0; rows]);
        for &(output, share) in mix {
            let readings = &block.outputs[output];
            for (k, &row) in member.rows.iter().enumerate().filter(|(_, row)| readings.weights[**row] > 0.0) {
                residuals[k] += share * readings.residuals[row];
                freedom[k] += share * share;
                readings
                    .slopes(row, width)
                    .enumerate()
                    .for_each(|(column, slope)| slopes[(k, column)] += share * slope);
            }
        }
        let slopes =
            slopes * DMatrix::from_fn(width, touched.len(), |j, i| factor.whiten[(touched[i], block.columns[j])]);
        let count = freedom.iter().sum();
        for column in slopes.as_slice().chunks_exact(length) {
            freedom.iter_mut().zip(column).for_each(|(freedom, q)| *freedom = (*freedom - q * q).max(0.0));
        }
        Self { touched, slopes, residuals, freedom, count }
    }

    fn add_to(&self, whole: &mut DMatrix<f64>, local: &DMatrix<f64>) {
        for (column, &j) in self.touched.iter().enumerate() {
            self.touched.iter().enumerate().for_each(|(row, &i)| whole[(i, j)] += local[(row, column)]);
        }
    }
}

/// The block's outputs in sets that are read at nearly the same rows, each with the rows that any of it has.
fn read_together(block: &Block, priors: &[Prior]) -> Vec<(Vec<usize>, Vec<usize>)> {
    let count = |read: &[bool]| read.iter().filter(|&&read| read).count();
    // The outputs, the rows that any has, and the fewest rows that one has.
    let mut sets: Vec<(Vec<usize>, Vec<bool>, usize)> = Vec::new();
    for (output, Readings { weights, .. }) in block.outputs.iter().enumerate() {
        let read: Vec<bool> = weights.iter().map(|&weight| weight > 0.0).collect();
        let rows = count(&read);
        let joins = |(outputs, any, fewest): &&mut (Vec<usize>, Vec<bool>, usize)| {
            let union = any.iter().zip(&read).filter(|(a, b)| **a || **b).count();
            priors[outputs[0]].known == priors[output].known && rows.min(*fewest) as f64 >= OVERLAP * union as f64
        };
        match sets.iter_mut().find(joins) {
            _ if rows == 0 => {}
            Some((outputs, any, fewest)) => {
                outputs.push(output);
                any.iter_mut().zip(read).for_each(|(any, read)| *any |= read);
                *fewest = rows.min(*fewest);
            }
            None => sets.push((vec![output], read, rows)),
        }
    }
    sets.into_iter().map(|(outputs, any, _)| (outputs, (0..any.len()).filter(|&row| any[row]).collect())).collect()
}

/// Orthonormal mixtures of the outputs whose residuals are uncorrelated, both from row to row and in the long run.
/// Without the long run, a drifting output and a clean one would be mixed at random.
fn rotation(blocks: &[Block], outputs: &[usize], members: &[Member], ordered: bool) -> Vec<Vec<(usize, f64)>> {
    let rows: usize = members.iter().map(|member| member.rows.len()).sum();
    if outputs.len() == 1 || rows < ROWS_TO_ROTATE * outputs.len() {
        return outputs.iter().map(|&output| vec![(output, 1.0)]).collect();
    }
    let mut covariance = DMatrix::zeros(outputs.len(), outputs.len());
    for Member { block, rows } in members {
        let residual = |row: usize, output: usize| blocks[*block].outputs[outputs[output]].residuals[row];
        for run in [1, if ordered { rows.len().isqrt() } else { 1 }] {
            let sum = |k: usize, output| rows[k * run..].iter().take(run).map(|&row| residual(row, output)).sum();
            let sums = DMatrix::from_fn(rows.len().div_ceil(run), outputs.len(), sum);
            covariance += gram(&sums, 0..sums.nrows(), |_| 1.0);
        }
    }
    singular(covariance).into_iter().map(|(_, _, v)| outputs.iter().copied().zip(v.iter().copied()).collect()).collect()
}

/// Σ weight·qqᵀ over some rows q of `matrix`.
fn gram(matrix: &DMatrix<f64>, rows: Range<usize>, weight: impl Fn(usize) -> f64) -> DMatrix<f64> {
    let width = matrix.ncols();
    let mut gram = DMatrix::zeros(width, width);
    let (mut weights, mut weighted) = (Vec::new(), Vec::new());
    for start in rows.clone().step_by(CHUNK) {
        let chunk = start..rows.end.min(start + CHUNK);
        let column = |j: usize| &matrix.as_slice()[j * matrix.nrows()..][chunk.clone()];
        weights.clear();
        weights.extend(chunk.clone().map(&weight));
        for i in 0..width {
            weighted.clear();
            weighted.extend(column(i).iter().zip(&weights).map(|(q, weight)| q * weight));
            (0..=i).for_each(|j| gram[(j, i)] += DVectorView::from(&weighted[..]).dot(&DVectorView::from(column(j))));
        }
    }
    gram.fill_lower_triangle_with_upper_triangle();
    gram
}

/// aᵀMa.
pub(super) fn form(matrix: &DMatrix<f64>, a: &[(usize, f64)]) -> f64 {
    let form: f64 = a.iter().map(|&(j, y)| y * a.iter().map(|&(i, x)| x * matrix[(i, j)]).sum::<f64>()).sum();
    form.max(0.0)
}
