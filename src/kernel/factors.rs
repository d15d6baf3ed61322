//! Block LU of eight sparse matrices at once, one in each lane.
//!
//! The matrix is factored as (L + D)·D⁻¹·(D + U), and only D is inverted. The blocks of L and U are never scaled,
//! so one that starts diagonal and takes no fill stays diagonal, as most in a collocation system do.

use pulp::Simd;

use super::pattern::Block;
use super::{LANES, Pack, Pattern, Vector};

/// A free pivot that has shrunk by this factor since it was chosen is no longer trusted.
const SHRINKAGE: f64 = 1e4;

type Dense<const B: usize> = [[Pack; B]; B];

/// The factors of matrices with blocks of a fixed width, which the methods take as `B`.
#[derive(Default)]
pub struct Factors {
    pattern: Pattern,
    values: Vec<Pack>,
    /// The size of each free pivot's inverse in the first matrix that was factored.
    reference: Vec<f64>,
}

#[inline(always)]
fn diagonal<const B: usize>(values: &[Pack], block: Block) -> &[Pack; B] {
    values[block.at as usize..].first_chunk().expect("the block lies in the factors")
}

#[inline(always)]
fn dense<const B: usize>(values: &[Pack], block: Block) -> &Dense<B> {
    values[block.at as usize..][..B * B].as_chunks().0.first_chunk().expect("the block lies in the factors")
}

#[inline(always)]
fn dense_mut<const B: usize>(values: &mut [Pack], block: Block) -> &mut Dense<B> {
    values[block.at as usize..][..B * B].as_chunks_mut().0.first_chunk_mut().expect("the block lies in the factors")
}

/// sum − block·x, where `pick` says which lanes of the block to use.
#[inline(always)]
fn take<S: Simd, const B: usize>(
    v: Vector<S>,
    (values, block): (&[Pack], Block),
    pick: impl Fn(&Pack) -> Pack,
    x: &[Pack; B],
    mut sum: [Pack; B],
) -> [Pack; B] {
    if block.dense {
        let matrix = dense::<B>(values, block);
        for j in 0..B {
            for i in 0..B {
                sum[i] = v.neg_mul_add(pick(&matrix[i][j]), x[j], sum[i]);
            }
        }
    } else {
        let matrix = diagonal::<B>(values, block);
        for i in 0..B {
            sum[i] = v.neg_mul_add(pick(&matrix[i]), x[i], sum[i]);
        }
    }
    sum
}

/// Replaces a pivot's block by minus its inverse, with which every product of a solve is a subtraction.
#[inline(always)]
fn invert<S: Simd, const B: usize>(v: Vector<S>, values: &mut [Pack], block: Block) {
    if !block.dense {
        for value in &mut values[block.at as usize..][..B] {
            *value = v.div(Pack::splat(-1.0), *value);
        }
        return;
    }
    // Gauss-Jordan elimination in place.
    let mut matrix = *dense::<B>(values, block);
    for k in 0..B {
        let reciprocal = v.div(Pack::splat(1.0), matrix[k][k]);
        let mut row = matrix[k];
        row[k] = Pack::splat(1.0);
        for entry in &mut row {
            *entry = v.mul(*entry, reciprocal);
        }
        for other in &mut matrix {
            let factor = std::mem::take(&mut other[k]);
            for j in 0..B {
                other[j] = v.neg_mul_add(factor, row[j], other[j]);
            }
        }
        matrix[k] = row;
    }
    for (kept, entry) in dense_mut::<B>(values, block).as_flattened_mut().iter_mut().zip(matrix.as_flattened()) {
        *kept = v.neg(*entry);
    }
}

impl Factors {
    pub fn new(pattern: Pattern) -> Self {
        Self { values: vec![Pack::ZERO; pattern.packs], pattern, reference: Vec::new() }
    }

    /// Starts a new matrix: zero but for `identity` on the diagonal of each tied row.
    #[inline(always)]
    pub fn clear<const B: usize>(&mut self, identity: &[[f64; B]; B]) {
        self.values.fill(Pack::ZERO);
        for &block in &self.pattern.diagonal {
            let matrix = dense_mut::<B>(&mut self.values, block).as_flattened_mut();
            for (entry, &value) in matrix.iter_mut().zip(identity.as_flattened()) {
                *entry = Pack::splat(value);
            }
        }
    }

    /// Takes `factor` times `diagonal` from the block of the pattern's entry with this number.
    #[inline(always)]
    pub fn subtract<S: Simd, const B: usize>(
        &mut self,
        v: Vector<S>,
        entry: usize,
        factor: Pack,
        diagonal: &[Pack; B],
    ) {
        let block = self.pattern.entries[entry];
        let stride = if block.dense { B + 1 } else { 1 };
        for (i, &value) in diagonal.iter().enumerate() {
            let kept = &mut self.values[block.at as usize + i * stride];
            *kept = v.neg_mul_add(factor, value, *kept);
        }
    }

    /// Factors the matrices, and returns how many of the first lanes have pivots that can be trusted.
    #[inline(always)]
    pub fn factor<S: Simd, const B: usize>(&mut self, v: Vector<S>) -> usize {
        let (pattern, values) = (&self.pattern, &mut self.values[..]);
        let (mut right, mut below, mut targets) = (0, 0, &pattern.targets[..]);
        let mut shrinkage = Pack::ZERO;
        let mut free = 0;
        for pivot in &pattern.pivots {
            invert::<S, B>(v, values, pivot.block);
            if pivot.free {
                let size = v.abs(values[pivot.block.at as usize]);
                if free == self.reference.len() {
                    self.reference.push(size.0[0].recip());
                }
                shrinkage = v.mul_add(size, Pack::splat(self.reference[free]), shrinkage);
                free += 1;
            }
            let lower = &pattern.below[below..pivot.below];
            for &(_, upper) in &pattern.right[right..pivot.right] {
                let (own, rest) = targets.split_at(lower.len());
                update::<S, B>(v, values, pivot.block, upper, lower, own);
                targets = rest;
            }
            (right, below) = (pivot.right, pivot.below);
        }
        shrinkage
            .0
            .iter()
            .position(|&shrinkage| shrinkage > SHRINKAGE + free as f64 || shrinkage.is_nan())
            .unwrap_or(LANES)
    }

    /// Solves for `solution`, by column, from `right_side`, by row. With `pick` as the identity each lane is solved
    /// with its own matrix; with [`Pack::lane`] one matrix is solved for eight right sides.
    #[inline(always)]
    pub fn solve<S: Simd, const B: usize>(
        &self,
        v: Vector<S>,
        pick: impl Fn(&Pack) -> Pack + Copy,
        right_side: &[[Pack; B]],
        solution: &mut [[Pack; B]],
    ) {
        let (pattern, values) = (&self.pattern, &self.values[..]);
        let mut start = 0;
        for pivot in &pattern.pivots {
            let mut sum = right_side[pivot.row];
            for &(column, block) in &pattern.left[start..pivot.left] {
                sum = take(v, (values, block), pick, &solution[column as usize], sum);
            }
            solution[pivot.column] = take(v, (values, pivot.block), pick, &sum, [Pack::ZERO; B]);
            start = pivot.left;
        }
        for (k, pivot) in pattern.pivots.iter().enumerate().rev() {
            let start = if k == 0 { 0 } else { pattern.pivots[k - 1].right };
            if start < pivot.right {
                let mut sum = [Pack::ZERO; B];
                for &(column, block) in &pattern.right[start..pivot.right] {
                    sum = take(v, (values, block), pick, &solution[column as usize], sum);
                }
                solution[pivot.column] = take(v, (values, pivot.block), pick, &sum, solution[pivot.column]);
            }
        }
    }
}

/// Takes lower·D⁻¹·upper from each target.
#[inline(always)]
fn update<S: Simd, const B: usize>(
    v: Vector<S>,
    values: &mut [Pack],
    pivot: Block,
    upper: Block,
    lower: &[Block],
    targets: &[Block],
) {
    // The columns of D⁻¹·upper.
    let mut columns = [[Pack::ZERO; B]; B];
    for (j, column) in columns.iter_mut().enumerate() {
        if upper.dense {
            for (entry, row) in column.iter_mut().zip(dense::<B>(values, upper)) {
                *entry = row[j];
            }
            *column = take(v, (values, pivot), |pack| *pack, column, [Pack::ZERO; B]);
        } else if pivot.dense {
            for (entry, row) in column.iter_mut().zip(dense::<B>(values, pivot)) {
                *entry = v.neg_mul_add(row[j], diagonal::<B>(values, upper)[j], Pack::ZERO);
            }
        } else {
            column[j] = v.neg_mul_add(diagonal::<B>(values, pivot)[j], diagonal::<B>(values, upper)[j], Pack::ZERO);
        }
    }
    for (&lower, &target) in lower.iter().zip(targets) {
        for (j, column) in columns.iter().enumerate() {
            let product = take(v, (values, lower), |pack| *pack, column, [Pack::ZERO; B]);
            if target.dense {
                for (row, &entry) in dense_mut::<B>(values, target).iter_mut().zip(&product) {
                    row[j] = v.add(row[j], entry);
                }
            } else {
                values[target.at as usize + j] = v.add(values[target.at as usize + j], product[j]);
            }
        }
    }
}
