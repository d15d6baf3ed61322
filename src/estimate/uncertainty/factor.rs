//! The weighted Jacobian J, reduced by orthogonal steps alone, so that ill-conditioning is never squared.
//!
//! An experiment's own unknowns are eliminated within it, and only the shared ones meet in one triangle. So the work
//! grows with the number of experiments, not with its cube.

use nalgebra::{DMatrix, DVector};

use super::Block;

/// With columns of unit length, a singular value below this is null. An exact symmetry shows only at the accuracy of
/// the sensitivities.
pub(super) const NULL: f64 = 1e-7;
/// An unknown is undetermined if this much of it lies in the null space.
const IN_NULL_SPACE: f64 = 1e-3;
/// Rows are folded into a triangle at least this many at a time.
const BATCH: usize = 384;

pub(super) struct Factor {
    /// W, with a column for each unknown: JWᵀ is orthonormal, and WᵀW is the classical covariance.
    pub whiten: DMatrix<f64>,
    /// R, of the same shape, with RᵀR = JᵀJ but for the null space.
    pub root: DMatrix<f64>,
    /// The lengths of J's columns.
    pub lengths: Vec<f64>,
    /// For each block, the rows of W that it touches.
    pub touched: Vec<Vec<usize>>,
    /// A basis of the null space, in plain unknowns. Determined unknowns have no part in it.
    pub null: Vec<Vec<f64>>,
}

/// The upper triangle of the rows that it has been given.
struct Triangle {
    /// The triangle so far, then the rows that wait.
    rows: DMatrix<f64>,
    filled: usize,
}

impl Triangle {
    fn new(columns: usize, rows: usize) -> Self {
        Self { rows: DMatrix::zeros(columns + rows.clamp(1, BATCH.max(4 * columns)), columns), filled: columns }
    }

    fn push(&mut self, row: impl Iterator<Item = (usize, f64)>) {
        if self.filled == self.rows.nrows() {
            let columns = self.rows.ncols();
            let triangle = self.finish();
            self.rows.fill(0.0);
            self.rows.rows_mut(0, columns).copy_from(&triangle);
            self.filled = columns;
        }
        row.for_each(|(column, value)| self.rows[(self.filled, column)] = value);
        self.filled += 1;
    }

    fn finish(&self) -> DMatrix<f64> {
        if self.rows.ncols() == 0 { DMatrix::zeros(0, 0) } else { self.rows.clone().qr().unpack_r() }
    }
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

/// The block's unknowns, its own first, and the triangle of its rows in that order.
fn reduce(block: &Block, own: &[bool]) -> (Vec<usize>, DMatrix<f64>) {
    let width = block.columns.len();
    let mut order: Vec<usize> = (0..width).collect();
    order.sort_by_key(|&column| !own[block.columns[column]]);
    let mut place = vec![0; width];
    order.iter().enumerate().for_each(|(new, &old)| place[old] = new);
    let mut triangle = Triangle::new(width, block.outputs.iter().map(|output| output.weights.len()).sum());
    for output in &block.outputs {
        for row in (0..output.weights.len()).filter(|&row| output.weights[row] > 0.0) {
            triangle.push(place.iter().copied().zip(output.slopes(row, width)));
        }
    }
    (order.into_iter().map(|column| block.columns[column]).collect(), triangle.finish())
}

/// A vector over the unknowns, as its entries that are not 0.
type Sparse = Vec<(usize, f64)>;

/// One coordinate in which the estimate's classical variance is 1.
struct Coordinate {
    /// Its row of R, which gives it from the unknowns.
    row: Sparse,
    /// Its row of W, which gives the unknowns from it.
    direction: Sparse,
}

impl Factor {
    pub fn new(blocks: &[Block], own: &[bool]) -> Self {
        let count = own.len();
        let reduced: Vec<_> = blocks.iter().map(|block| reduce(block, own)).collect();
        let mut lengths = vec![0.0_f64; count];
        for (unknowns, triangle) in &reduced {
            unknowns
                .iter()
                .zip(triangle.column_iter())
                .for_each(|(&j, part)| lengths[j] = lengths[j].hypot(part.norm()));
        }
        let scale = |j: usize| if lengths[j].is_normal() { lengths[j] } else { f64::INFINITY };
        let shared: Vec<usize> = (0..count).filter(|&j| !own[j]).collect();
        let mut left = Triangle::new(shared.len(), reduced.iter().map(|(unknowns, _)| unknowns.len()).sum());
        let (mut coordinates, mut null, mut touched) = (Vec::new(), Vec::<Sparse>::new(), Vec::new());

        for (unknowns, mut triangle) in reduced {
            let unit = |row, column| {
                if scale(unknowns[column]).is_finite() {
                    triangle[(row, column)] / scale(unknowns[column])
                } else {
                    0.0
                }
            };
            triangle = DMatrix::from_fn(unknowns.len(), unknowns.len(), unit);
            let mine = unknowns.partition_point(|&j| own[j]);
            let places: Vec<usize> =
                unknowns[mine..].iter().map(|j| shared.partition_point(|other| other < j)).collect();
            let first = coordinates.len();
            for (value, u, v) in singular(triangle.view((0, 0), (mine, mine)).into()) {
                let row = triangle.rows(0, mine).tr_mul(&u);
                let direction = |factor: f64| unknowns.iter().zip(&v).map(|(&j, v)| (j, factor * v)).collect();
                if value > NULL {
                    let row = unknowns.iter().copied().zip(row.iter().copied()).collect();
                    coordinates.push(Coordinate { row, direction: direction(value.recip()) });
                } else {
                    null.push(direction(1.0));
                    left.push(places.iter().copied().zip(row.iter().copied().skip(mine)));
                }
            }
            for row in mine..unknowns.len() {
                left.push(places.iter().copied().zip(triangle.row(row).iter().copied().skip(mine)));
            }
            touched.push(first..coordinates.len());
        }

        let first_shared = coordinates.len();
        for (value, _, v) in singular(left.finish()) {
            // Each experiment's own unknowns follow the shared ones, so as to leave its own coordinates at 0.
            let mut direction = vec![0.0; count];
            shared.iter().zip(&v).for_each(|(&j, v)| direction[j] = *v);
            for Coordinate { row, direction: follower } in &coordinates[..first_shared] {
                let pull: f64 = row.iter().filter(|(j, _)| !own[*j]).map(|&(j, r)| r * direction[j]).sum();
                follower.iter().for_each(|&(j, w)| direction[j] -= pull * w);
            }
            let length = direction.iter().map(|d| d * d).sum::<f64>().sqrt();
            let over = |divisor: f64| direction.iter().map(|d| d / divisor).enumerate().collect();
            if value > NULL * length {
                let row = shared.iter().zip(&v).map(|(&j, v)| (j, value * v)).collect();
                coordinates.push(Coordinate { row, direction: over(value) });
            } else {
                null.push(over(length));
            }
        }

        let (mut whiten, mut root) =
            (DMatrix::zeros(coordinates.len(), count), DMatrix::zeros(coordinates.len(), count));
        for (i, Coordinate { row, direction }) in coordinates.iter().enumerate() {
            row.iter().for_each(|&(j, r)| root[(i, j)] = r * lengths[j]);
            direction.iter().for_each(|&(j, w)| whiten[(i, j)] = w / scale(j));
        }
        let touched = touched.into_iter().map(|mine| mine.chain(first_shared..coordinates.len()).collect()).collect();
        Self { whiten, root, touched, null: plain(&null, &lengths), lengths }
    }
}

/// Null vectors from unit columns to plain unknowns, without what rounding leaves on the determined ones.
fn plain(null: &[Sparse], lengths: &[f64]) -> Vec<Vec<f64>> {
    let mut within = vec![0.0_f64; lengths.len()];
    null.iter().flatten().for_each(|&(j, part)| within[j] = within[j].hypot(part));
    let plain = |vector: &Sparse| {
        let mut plain = vec![0.0; lengths.len()];
        for &(j, part) in vector.iter().filter(|(j, _)| within[*j] > IN_NULL_SPACE) {
            plain[j] = if lengths[j].is_normal() { part / lengths[j] } else { part };
        }
        plain
    };
    null.iter().map(plain).collect()
}
