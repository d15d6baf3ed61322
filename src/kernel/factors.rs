//! Block LU of eight sparse matrices at once, one in each lane.
//!
//! The matrix is factored as (L + D)·(I + D⁻¹·U), and only D is inverted. The blocks of L are never scaled, so one
//! that starts diagonal and takes no fill stays diagonal, as most in a collocation system do.

use pulp::Simd;

use super::pattern::{Block, Line};
use super::{Cpu, LANES, Lanes, Pack, Pattern, Vector, packs_for};

/// A free pivot that has shrunk by this factor since it was chosen is no longer trusted.
const SHRINKAGE: f64 = 1e4;

type Dense<const B: usize> = [[Pack; B]; B];

/// The factors of matrices with blocks of a fixed width, which the methods take as `B`.
#[derive(Default)]
pub struct Factors {
    pattern: Pattern,
    values: Vec<Pack>,
    /// What a solve reads of them, and whether [`Factors::split`] has brought that up to date.
    lanes: Lanes,
    is_split: bool,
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

/// An entry of the factors: of each lane's matrix, or of one matrix for all lanes.
trait Coefficient: Copy {
    fn pack(self) -> Pack;
}

impl Coefficient for Pack {
    #[inline(always)]
    fn pack(self) -> Pack {
        self
    }
}

impl Coefficient for f64 {
    #[inline(always)]
    fn pack(self) -> Pack {
        Pack::splat(self)
    }
}

/// sum − block·x, for the block that `values` start with. They move past it.
#[inline(always)]
fn take_next<S: Simd, C: Coefficient, const B: usize>(
    v: Vector<S>,
    (values, dense): (&mut &[C], bool),
    x: &[Pack; B],
    mut sum: [Pack; B],
) -> [Pack; B] {
    if dense {
        let (matrix, rest) = values.split_at(B * B);
        for j in 0..B {
            for i in 0..B {
                sum[i] = v.neg_mul_add(matrix[i * B + j].pack(), x[j], sum[i]);
            }
        }
        *values = rest;
    } else {
        let (matrix, rest) = values.split_at(B);
        for i in 0..B {
            sum[i] = v.neg_mul_add(matrix[i].pack(), x[i], sum[i]);
        }
        *values = rest;
    }
    sum
}

/// Solves in place, with the blocks in `values`.
#[inline(always)]
fn substitute<S: Simd, C: Coefficient, const B: usize>(
    v: Vector<S>,
    pattern: &Pattern,
    mut values: &[C],
    x: &mut [[Pack; B]],
) {
    let mut sources = &pattern.sources[..];
    for line in &pattern.forward {
        let sum = take_line(v, line, (&mut values, &mut sources), x);
        x[line.column as usize] = take_next(v, (&mut values, line.dense_pivot), &sum, [Pack::ZERO; B]);
    }
    for line in &pattern.backward {
        x[line.column as usize] = take_line(v, line, (&mut values, &mut sources), x);
    }
}

/// The line's own part of `x`, less its blocks times theirs.
#[inline(always)]
fn take_line<S: Simd, C: Coefficient, const B: usize>(
    v: Vector<S>,
    line: &Line,
    (values, sources): (&mut &[C], &mut &[u32]),
    x: &[[Pack; B]],
) -> [Pack; B] {
    let (diagonal, rest) = sources.split_at(line.diagonal as usize);
    let (dense, rest) = rest.split_at(line.dense as usize);
    *sources = rest;
    let mut sum = x[line.column as usize];
    for &source in diagonal {
        sum = take_next(v, (values, false), &x[source as usize], sum);
    }
    for &source in dense {
        sum = take_next(v, (values, true), &x[source as usize], sum);
    }
    sum
}

/// Sets a block to `base` less a diagonal.
#[inline(always)]
fn begin<S: Simd, const B: usize>(
    v: Vector<S>,
    values: &mut [Pack],
    block: Block,
    base: &[[f64; B]; B],
    taken: &[Pack; B],
) {
    if block.dense {
        let matrix = dense_mut::<B>(values, block);
        for i in 0..B {
            for j in 0..B {
                matrix[i][j] = if i == j { v.sub(Pack::splat(base[i][j]), taken[i]) } else { Pack::splat(base[i][j]) };
            }
        }
    } else {
        for (kept, &taken) in values[block.at as usize..][..B].iter_mut().zip(taken) {
            *kept = v.neg(taken);
        }
    }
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
        let values = vec![Pack::ZERO; pattern.lower + LANES * packs_for(pattern.packs - pattern.lower)];
        Self { values, pattern, ..Self::default() }
    }

    /// Factors the matrices, and returns how many of the first lanes have pivots that can be trusted. They have
    /// `identity` on the diagonal of each tied row, less the diagonal that `entry` gives for each of the pattern's
    /// entries. Blocks are filled in as they are needed, while they are in the cache.
    #[inline(always)]
    pub fn factor<S: Simd, const B: usize>(
        &mut self,
        v: Vector<S>,
        identity: &[[f64; B]; B],
        entry: impl Fn(usize) -> [Pack; B],
    ) -> usize {
        self.is_split = false;
        let (pattern, values) = (&self.pattern, &mut self.values[..]);
        let (mut fresh, mut right, mut below, mut targets) = (0, 0, 0, &pattern.targets[..]);
        let mut shrinkage = Pack::ZERO;
        let mut free = 0;
        for pivot in &pattern.pivots {
            for new in &pattern.fresh[fresh..pivot.fresh] {
                let taken = if let Some(number) = new.entry { entry(number as usize) } else { [Pack::ZERO; B] };
                begin(v, values, new.block, if new.tied { identity } else { &[[0.0; B]; B] }, &taken);
            }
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
            for &upper in &pattern.right[right..pivot.right] {
                let (own, rest) = targets.split_at(lower.len());
                update::<S, B>(v, values, pivot.block, upper, lower, own);
                targets = rest;
            }
            (fresh, right, below) = (pivot.fresh, pivot.right, pivot.below);
        }
        shrinkage
            .0
            .iter()
            .position(|&shrinkage| shrinkage > SHRINKAGE + free as f64 || shrinkage.is_nan())
            .unwrap_or(LANES)
    }

    /// Where a solve takes each row's right side. It leaves the solution by column.
    #[inline(always)]
    pub fn places(&self) -> &[u32] {
        &self.pattern.columns
    }

    /// Solves each lane with its own matrix.
    #[inline(always)]
    pub fn solve<S: Simd, const B: usize>(&self, v: Vector<S>, x: &mut [[Pack; B]]) {
        substitute(v, &self.pattern, &self.values[self.pattern.lower..], x);
    }

    /// Readies the factors for [`Factors::solve_with`].
    pub fn split(&mut self, cpu: Cpu) {
        if !std::mem::replace(&mut self.is_split, true) {
            self.lanes.split(cpu, &self.values[self.pattern.lower..]);
        }
    }

    /// Solves eight right sides with the matrix in one lane.
    #[inline(always)]
    pub fn solve_with<S: Simd, const B: usize>(&self, v: Vector<S>, lane: usize, x: &mut [[Pack; B]]) {
        substitute(v, &self.pattern, self.lanes.lane(lane), x);
    }
}

/// Keeps D⁻¹·upper in `scaled`, and takes lower·D⁻¹·upper from each target.
#[inline(always)]
fn update<S: Simd, const B: usize>(
    v: Vector<S>,
    values: &mut [Pack],
    pivot: Block,
    (upper, scaled): (Block, Block),
    lower: &[Block],
    targets: &[Block],
) {
    if upper.dense {
        let right = *dense::<B>(values, upper);
        *dense_mut::<B>(values, scaled) = [[Pack::ZERO; B]; B];
        take_dense(v, values, scaled, pivot, &right);
    } else {
        let right = *diagonal::<B>(values, upper);
        begin(v, values, scaled, &[[0.0; B]; B], &[Pack::ZERO; B]);
        take_diagonal(v, values, scaled, pivot, &right);
    }
    if scaled.dense {
        let right = *dense::<B>(values, scaled);
        for (&lower, &target) in lower.iter().zip(targets) {
            take_dense(v, values, target, lower, &right);
        }
    } else {
        let right = *diagonal::<B>(values, scaled);
        for (&lower, &target) in lower.iter().zip(targets) {
            take_diagonal(v, values, target, lower, &right);
        }
    }
}

/// Takes left·right from `target`, which is dense.
#[inline(always)]
fn take_dense<S: Simd, const B: usize>(
    v: Vector<S>,
    values: &mut [Pack],
    target: Block,
    left: Block,
    right: &Dense<B>,
) {
    if !left.dense {
        let left = *diagonal::<B>(values, left);
        for (i, row) in dense_mut::<B>(values, target).iter_mut().enumerate() {
            for j in 0..B {
                row[j] = v.neg_mul_add(left[i], right[i][j], row[j]);
            }
        }
        return;
    }
    for i in 0..B {
        let mut row = dense::<B>(values, target)[i];
        for (&factor, right) in dense::<B>(values, left)[i].iter().zip(right) {
            for j in 0..B {
                row[j] = v.neg_mul_add(factor, right[j], row[j]);
            }
        }
        dense_mut::<B>(values, target)[i] = row;
    }
}

/// Takes left·right from `target`, where `right` is a diagonal.
#[inline(always)]
fn take_diagonal<S: Simd, const B: usize>(
    v: Vector<S>,
    values: &mut [Pack],
    target: Block,
    left: Block,
    right: &[Pack; B],
) {
    if !left.dense {
        let (left, stride) = (*diagonal::<B>(values, left), if target.dense { B + 1 } else { 1 });
        for j in 0..B {
            let entry = &mut values[target.at as usize + j * stride];
            *entry = v.neg_mul_add(left[j], right[j], *entry);
        }
        return;
    }
    for i in 0..B {
        let left = dense::<B>(values, left)[i];
        for (j, entry) in dense_mut::<B>(values, target)[i].iter_mut().enumerate() {
            *entry = v.neg_mul_add(left[j], right[j], *entry);
        }
    }
}
