//! The covariance of the estimate under noise that is correlated or uneven, in whitened coordinates.
//!
//! With Q = JWᵀ, it is QᵀΣQ for noise of covariance Σ. Outputs that are read together are first rotated so that their
//! residuals are uncorrelated. Each rotated output is a *channel*, whose Σ the cosine transform makes diagonal.

use std::collections::BTreeMap;
use std::ops::Range;

use nalgebra::{DMatrix, DVector};
use realfft::RealFftPlanner;

use super::bordered::{Bordered, with_eigenvalues};
use super::factor::{Factor, singular};
use super::gram::{CHUNK, gram};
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
/// Keeps the comparison with even noise finite where the residuals say nothing, in units of the classical variance.
const RIDGE: f64 = 1e-6;

/// Sums of QᵀΣQ over the channels.
struct Sandwich {
    /// For noise with the inferred spectra, widened for the doubt about their level.
    correlated: Bordered,
    /// For independent noise whose variance in each row is the squared residual,
    uneven: Bordered,
    /// and what that would come to if the variance were the same in every row.
    even: Bordered,
    /// The readings of each block.
    counts: Vec<f64>,
}

/// The rows of one block in which some outputs are read.
struct Member {
    block: usize,
    rows: Vec<usize>,
}

/// One member's part of a channel.
struct Part {
    block: usize,
    /// [Q r], over the coordinates that the block touches.
    columns: DMatrix<f64>,
    /// In each row, the share of the rotated output that was read, less the row's leverage.
    freedom: Vec<f64>,
    /// The sum of those shares.
    count: f64,
}

/// The robust covariance of the whitened coordinates. It is nowhere below the classical one, which is the identity.
pub(super) fn covariance(blocks: &[Block], priors: &[Prior], factor: &Factor) -> Bordered {
    let zero = Bordered::zeros(&factor.own, factor.shared.len());
    let counts = vec![0.0; blocks.len()];
    let mut sandwich = Sandwich { correlated: zero.clone(), uneven: zero.clone(), even: zero, counts };
    let mut groups: BTreeMap<_, Vec<Member>> = BTreeMap::new();
    for (b, block) in blocks.iter().enumerate().filter(|(b, _)| factor.touched(*b).next().is_some()) {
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
    let Sandwich { mut correlated, mut uneven, mut even, counts } = sandwich;
    for (b, block) in blocks.iter().enumerate().filter(|(_, block)| !block.exact.is_empty()) {
        let rows: Vec<&[f64]> = block.exact_rows().collect();
        let slopes =
            DMatrix::from_fn(rows.len(), block.columns.len(), |i, j| rows[i][j]) * factor.local(b, block.columns);
        let gram = slopes.tr_mul(&slopes);
        [&mut correlated, &mut uneven, &mut even].into_iter().for_each(|sum| sum.add(b, &gram));
    }
    let count = |block: Option<usize>| block.map_or_else(|| counts.iter().sum(), |b| counts[b]);
    // The fit takes more of uneven noise than of even, which would pass for a dip in the spectrum.
    correlated.raise_to_identity();
    correlated.transform(|block| stretch(uneven.square(block), even.square(block), count(block)));
    if let Some(flat) = flatness(blocks, factor) {
        correlated.transform(|block| {
            let flat = flat.square(block);
            let identity = DMatrix::identity(flat.nrows(), flat.nrows());
            stretch(identity.clone(), identity - flat, count(block)).pow(2)
        });
    }
    correlated.raise_to_identity();
    correlated
}

/// What the curvature of a loss other than squares lacks of the identity. Huber's is flat in the rows with the largest
/// noise, so where those matter most, the estimate is held far more loosely than by the mean row (White, 1982).
fn flatness(blocks: &[Block], factor: &Factor) -> Option<Bordered> {
    let mut sum = None;
    for (b, block) in blocks.iter().enumerate() {
        for readings in block.outputs.iter().filter(|readings| !readings.curvatures.is_empty()) {
            let (rows, width) = (readings.weights.len(), block.columns.len());
            let slopes = DMatrix::from_row_iterator(rows, width, (0..rows).flat_map(|row| readings.slopes(row, width)));
            let whitened = slopes * factor.local(b, block.columns);
            let lack_of = |curvatures: &[f64]| gram(&whitened, whitened.ncols(), 0..rows, |row| 1.0 - curvatures[row]);
            // A row that is within the bend only because the fit goes through it holds nothing.
            let leverages = with_eigenvalues(lack_of(&readings.curvatures), |lack| (1.0 - lack).max(RIDGE).recip());
            let held = |(row, &curvature): (usize, &f64)| {
                let own = whitened.row(row);
                let left = (1.0 - curvature * (own * &leverages).dot(&own)) / (1.0 - own.norm_squared()).max(RIDGE);
                curvature * left.clamp(0.0, 1.0)
            };
            let lack = lack_of(&Vec::from_iter(readings.curvatures.iter().enumerate().map(held)));
            sum.get_or_insert_with(|| Bordered::zeros(&factor.own, factor.shared.len())).add(b, &lack);
        }
    }
    sum
}

/// The T for which T·even·Tᵀ is `uneven`, in the directions where that is larger than `count` readings make it by chance.
fn stretch(uneven: DMatrix<f64>, even: DMatrix<f64>, count: f64) -> DMatrix<f64> {
    let identity = DMatrix::identity(even.nrows(), even.nrows());
    let chance = (even.nrows() as f64 / count).sqrt();
    let Some(root) = (even + RIDGE * &identity).cholesky().map(|factor| factor.unpack()) else { return identity };
    let Some(inverse) = root.solve_lower_triangular(&identity) else { return identity };
    let ratios = &inverse * uneven * inverse.transpose();
    root * with_eigenvalues(ratios, |ratio| (ratio - chance).max(1.0).sqrt()) * inverse
}

impl Sandwich {
    /// Adds one channel. It has a planner if its rows are in order.
    fn add(&mut self, mut parts: Vec<Part>, prior: Prior, planner: Option<&mut RealFftPlanner<f64>>) {
        let freedom: f64 = parts.iter().flat_map(|part| &part.freedom).sum();
        let level = parts.iter().flat_map(Part::residuals).map(|r| r * r).sum::<f64>() / freedom;
        let scarce = freedom < LEAST_FREEDOM;
        let as_stated = prior.known && level < 1.0 + 2.0 * (2.0 / freedom).sqrt();
        for part in &parts {
            let rows = 0..part.freedom.len();
            self.counts[part.block] += part.count;
            if scarce {
                let white = part.gram(rows, |_| prior.variance);
                self.uneven.add(part.block, &white);
                self.even.add(part.block, &white);
            } else {
                let residuals = part.residuals();
                self.uneven.add(part.block, &part.gram(rows.clone(), |row| residuals[row].powi(2)));
                self.even.add(part.block, &part.gram(rows, |row| level * part.freedom[row]));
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
                self.correlated.add(part.block, &part.gram(0..part.freedom.len(), |_| white));
            }
            return;
        };
        let mut bands = Bands::new(parts.iter().map(|part| part.columns.nrows()).max().unwrap_or(0));
        for Part { columns, count, .. } in &mut parts {
            let length = columns.nrows();
            cosine::transform(planner, columns.as_mut_slice(), length);
            let (slopes, residuals) = columns.as_slice().split_at(columns.len() - length);
            bands.add(*count, slopes, residuals);
        }
        let spectrum: Vec<f64> = bands.spectrum(level).into_iter().map(widened).collect();
        for part in &parts {
            let mut variances = vec![0.0; part.columns.nrows()];
            bands
                .split(variances.len())
                .into_iter()
                .zip(&spectrum)
                .for_each(|(band, &variance)| variances[band].fill(variance));
            self.correlated.add(part.block, &part.gram(0..variances.len(), |row| variances[row]));
        }
    }
}

impl Part {
    fn new(block: &Block, member: &Member, mix: &[(usize, f64)], factor: &Factor) -> Self {
        let (all, width, touched) = (member.rows.len(), block.columns.len(), factor.touched(member.block).count());
        // A few rows, evenly spread, are left out for a quick transform, and the others stand in for them. Padding would
        // add an edge to the residuals, whose spectrum changes with every row.
        let length = if block.ordered { cosine::quick_length(all) } else { all };
        let kept: Vec<usize> = (0..length).map(|k| member.rows[k * all / length]).collect();
        let stands_for = (all as f64 / length as f64).sqrt();
        // The last column takes out of r what Q could still explain, as it can at a bound.
        let local = factor.local(member.block, block.columns);
        let gradient = DVector::from_iterator(touched, factor.touched(member.block).map(|i| factor.gradient[i]));
        let mut whiten = (stands_for * &local).resize(width + 1, touched + 1, 0.0);
        whiten.view_mut((0, touched), (width, 1)).copy_from(&(-local * gradient));
        whiten[(width, touched)] = 1.0;
        let (mut columns, mut freedom) = (DMatrix::zeros(length, touched + 1), vec![0.0; length]);
        for (start, rows) in (0..).step_by(CHUNK).zip(kept.chunks(CHUNK)) {
            let mut plain = DMatrix::<f64>::zeros(rows.len(), width + 1);
            let cells = plain.as_mut_slice();
            for &(output, share) in mix {
                let readings = &block.outputs[output];
                for (k, &row) in rows.iter().enumerate().filter(|(_, row)| readings.weights[**row] > 0.0) {
                    for (j, slope) in readings.slopes(row, width).enumerate() {
                        cells[j * rows.len() + k] += share * slope;
                    }
                    cells[width * rows.len() + k] += share * readings.residuals[row];
                    freedom[start + k] += share * share;
                }
            }
            columns.rows_mut(start, rows.len()).gemm(1.0, &plain, &whiten, 0.0);
        }
        let count = freedom.iter().sum();
        for column in columns.as_slice().chunks_exact(length).take(touched) {
            freedom.iter_mut().zip(column).for_each(|(freedom, q)| *freedom = (*freedom - q * q).max(0.0));
        }
        Self { block: member.block, columns, freedom, count }
    }

    fn residuals(&self) -> &[f64] {
        &self.columns.as_slice()[self.columns.len() - self.columns.nrows()..]
    }

    fn gram(&self, rows: Range<usize>, weight: impl Fn(usize) -> f64) -> DMatrix<f64> {
        gram(&self.columns, self.columns.ncols() - 1, rows, weight)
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
            covariance += gram(&sums, outputs.len(), 0..sums.nrows(), |_| 1.0);
        }
    }
    singular(covariance).into_iter().map(|(_, _, v)| outputs.iter().copied().zip(v.iter().copied()).collect()).collect()
}
