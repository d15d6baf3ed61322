//! The directions that the weighted Jacobian J determines, and those that it does not.
//!
//! They come from the singular values of its block-arrow R factor, one experiment's own unknowns at a time. So
//! ill-conditioning is never squared, and the work grows with the number of experiments, not with its cube.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use nalgebra::{DMatrix, DVector};

use super::Block;
use crate::linalg::{Arrow, BlockQr, Qr};

/// With columns of unit length, a singular value below this is null. An exact symmetry shows only at the accuracy of
/// the sensitivities.
pub(super) const NULL: f64 = 1e-7;
/// An unknown is undetermined if this much of it lies in the null space.
const IN_NULL_SPACE: f64 = 1e-3;

/// A vector, as its entries that are not 0.
pub(super) type Sparse = Vec<(usize, f64)>;

pub(super) struct Factor {
    /// The column of W for each unknown: JWᵀ is orthonormal, and WᵀW is the classical covariance. The rows of W are
    /// the *whitened coordinates*.
    pub whiten: Vec<Sparse>,
    /// The coordinates that only one block touches, for each block,
    pub own: Vec<Range<usize>>,
    /// and those that all touch.
    pub shared: Range<usize>,
    /// WJᵀr: 0 at a free optimum, but for the search's tolerance.
    pub gradient: Vec<f64>,
    /// The lengths of J's columns.
    pub lengths: Vec<f64>,
    /// For each unknown, its part in each vector of a basis of the null space. A determined one has none.
    pub null: Vec<Sparse>,
}

/// The sum of some `columns`, each times its factor.
pub(super) fn combine(columns: &[Sparse], factors: &[(usize, f64)]) -> Sparse {
    let mut sum = BTreeMap::new();
    for &(j, factor) in factors {
        columns[j].iter().for_each(|&(i, entry)| *sum.entry(i).or_insert(0.0) += factor * entry);
    }
    sum.into_iter().collect()
}

/// The rows in which some `columns` have an entry, and the columns in those rows.
pub(super) fn gather(columns: &[Sparse], chosen: &[usize]) -> (Vec<usize>, DMatrix<f64>) {
    let mut rows: Vec<usize> = chosen.iter().flat_map(|&j| columns[j].iter().map(|entry| entry.0)).collect();
    rows.sort_unstable();
    rows.dedup();
    let mut matrix = DMatrix::zeros(rows.len(), chosen.len());
    for (k, &j) in chosen.iter().enumerate() {
        columns[j].iter().for_each(|&(i, entry)| matrix[(rows.partition_point(|&row| row < i), k)] = entry);
    }
    (rows, matrix)
}

/// The R factor of all blocks' rows.
fn reduce(blocks: &[Block], owners: &[Option<usize>]) -> BlockQr {
    let mut qr = BlockQr::new(&Arc::new(Arrow::new(owners.iter().copied(), blocks.len())));
    for (b, block) in blocks.iter().enumerate() {
        let (width, mut rows) = (block.columns.len(), Qr::new(block.columns.len()));
        for output in &block.outputs {
            for row in (0..output.weights.len()).filter(|&row| output.weights[row] > 0.0) {
                push(&mut rows, output.residuals[row], output.slopes(row, width));
            }
        }
        block.exact_rows().for_each(|row| push(&mut rows, row[width], row[..width].iter().copied()));
        rows.reduce();
        qr.add(b, &rows, block.columns, 1.0);
    }
    qr.finish();
    qr
}

fn push(rows: &mut Qr, residual: f64, slopes: impl Iterator<Item = f64>) {
    let row = rows.new_row();
    row[0] = residual;
    row[1..].iter_mut().zip(slopes).for_each(|(entry, slope)| *entry = slope);
}

/// The singular values of `matrix`, each with its left and its right vector.
pub(super) fn singular(matrix: DMatrix<f64>) -> Vec<(f64, DVector<f64>, DVector<f64>)> {
    if matrix.is_empty() {
        return Vec::new();
    }
    let svd = matrix.svd(true, true);
    let (u, v) = (svd.u.expect("asked for"), svd.v_t.expect("asked for").transpose());
    (0..v.ncols()).map(|i| (svd.singular_values[i], u.column(i).into(), v.column(i).into())).collect()
}

/// One coordinate in which the estimate's classical variance is 1.
struct Coordinate {
    /// Its row of R, which gives it from the unknowns. Only an experiment's own coordinates need it.
    row: Sparse,
    /// Its row of W, which gives the unknowns from it.
    direction: Sparse,
}

impl Factor {
    pub fn new(blocks: &[Block], owners: &[Option<usize>]) -> Self {
        let (count, qr) = (owners.len(), reduce(blocks, owners));
        let (gradient, lengths, shared) = (qr.gradient(None), qr.column_norms(), qr.arrow().shared());
        let scale = |j: usize| if lengths[j].is_normal() { lengths[j] } else { f64::INFINITY };
        // The next so many rows of R, over these unknowns and with columns of unit length.
        let mut rows = qr.rows();
        let mut next = |count: usize, unknowns: &[usize]| {
            let mut matrix = DMatrix::zeros(count, unknowns.len());
            for (i, row) in rows.by_ref().take(count).enumerate() {
                row.entries().enumerate().for_each(|(k, (j, slope))| matrix[(i, i + k)] = slope / scale(j));
            }
            matrix
        };
        let mut left = Qr::new(shared.len());
        let (mut coordinates, mut null, mut touched) = (Vec::new(), Vec::<Sparse>::new(), Vec::new());

        for unknowns in (0..blocks.len()).map(|b| qr.arrow().columns(b)) {
            let mine = unknowns.len() - shared.len();
            let triangle = next(mine, unknowns);
            let first = coordinates.len();
            for (value, u, v) in singular(triangle.view((0, 0), (mine, mine)).into()) {
                let row = triangle.tr_mul(&u);
                let direction = |factor: f64| unknowns.iter().zip(&v).map(|(&j, v)| (j, factor * v)).collect();
                if value > NULL {
                    let row = unknowns.iter().copied().zip(row.iter().copied()).collect();
                    coordinates.push(Coordinate { row, direction: direction(value.recip()) });
                } else {
                    null.push(direction(1.0));
                    // Such a row still says something of the shared unknowns.
                    push(&mut left, 0.0, row.iter().copied().skip(mine));
                }
            }
            touched.push(first..coordinates.len());
        }

        let first_shared = coordinates.len();
        next(shared.len(), shared).row_iter().for_each(|row| push(&mut left, 0.0, row.iter().copied()));
        left.reduce();
        for (value, _, v) in singular(DMatrix::from_fn(shared.len(), shared.len(), |i, j| left.row(i)[1 + j])) {
            // Each experiment's own unknowns follow the shared ones, so as to leave its own coordinates at 0.
            let mut direction = vec![0.0; count];
            shared.iter().zip(&v).for_each(|(&j, v)| direction[j] = *v);
            for Coordinate { row, direction: follower } in &coordinates[..first_shared] {
                let moved: f64 = row.iter().filter(|(j, _)| owners[*j].is_none()).map(|&(j, r)| r * direction[j]).sum();
                follower.iter().for_each(|&(j, w)| direction[j] -= moved * w);
            }
            let length = direction.iter().map(|d| d * d).sum::<f64>().sqrt();
            let over = |divisor: f64| direction.iter().map(|d| d / divisor).enumerate().collect();
            if value > NULL * length {
                coordinates.push(Coordinate { row: Vec::new(), direction: over(value) });
            } else {
                null.push(over(length));
            }
        }

        let (mut whiten, mut whitened) = (vec![Sparse::new(); count], vec![0.0; coordinates.len()]);
        for (i, Coordinate { direction, .. }) in coordinates.iter().enumerate() {
            for &(j, w) in direction {
                whiten[j].push((i, w / scale(j)));
                whitened[i] += gradient[j] * w / scale(j);
            }
        }
        let shared = first_shared..coordinates.len();
        Self { whiten, own: touched, shared, gradient: whitened, null: plain(&null, &lengths), lengths }
    }

    /// The coordinates that a block touches, its own first.
    pub fn touched(&self, block: usize) -> impl Iterator<Item = usize> + Clone {
        self.own[block].clone().chain(self.shared.clone())
    }

    /// Wᵀ from a block's `unknowns` to [`Factor::touched`].
    pub fn local(&self, block: usize, unknowns: &[usize]) -> DMatrix<f64> {
        let own = &self.own[block];
        let place = |i: usize| if own.contains(&i) { i - own.start } else { own.len() + i - self.shared.start };
        let mut local = DMatrix::zeros(unknowns.len(), own.len() + self.shared.len());
        for (j, &unknown) in unknowns.iter().enumerate() {
            self.whiten[unknown].iter().for_each(|&(i, entry)| local[(j, place(i))] = entry);
        }
        local
    }
}

/// Null vectors over unit columns, as each plain unknown's parts, without what rounding leaves on the determined ones.
fn plain(null: &[Sparse], lengths: &[f64]) -> Vec<Sparse> {
    let mut parts = vec![Sparse::new(); lengths.len()];
    for (i, vector) in null.iter().enumerate() {
        vector.iter().for_each(|&(j, part)| parts[j].push((i, part)));
    }
    for (parts, &length) in parts.iter_mut().zip(lengths) {
        if parts.iter().fold(0.0, |norm, part| part.1.hypot(norm)) <= IN_NULL_SPACE {
            parts.clear();
        } else if length.is_normal() {
            parts.iter_mut().for_each(|part| part.1 /= length);
        }
    }
    parts
}
