//! The order of elimination for a sparse matrix of blocks, and where its factors are kept.
//!
//! The order is chosen once, on one sample of the matrix, by Markowitz's rule with a threshold on the pivots. It
//! then serves every matrix of the same kind, until a pivot becomes too small.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, BinaryHeap};

/// A free pivot is at least this share of the largest entry that its row could pivot on.
const THRESHOLD: f64 = 0.05;

/// A square block of the factors. A diagonal one keeps only its diagonal.
#[derive(Clone, Copy, Debug, Default)]
pub struct Block {
    pub at: u32,
    pub dense: bool,
}

/// One step of the elimination.
#[derive(Debug)]
pub(super) struct Pivot {
    pub row: usize,
    pub column: usize,
    pub block: Block,
    /// Whether it was chosen by its size, and so could become too small.
    pub free: bool,
    /// Ends of its runs in [`Pattern::left`], [`Pattern::right`] and [`Pattern::below`].
    pub left: usize,
    pub right: usize,
    pub below: usize,
}

#[derive(Debug, Default)]
pub struct Pattern {
    pub(super) pivots: Vec<Pivot>,
    /// The blocks of each pivot's row in columns that were eliminated before it, with those columns.
    pub(super) left: Vec<(u32, Block)>,
    /// The blocks of each pivot's row in columns that are eliminated after it.
    pub(super) right: Vec<(u32, Block)>,
    /// The blocks of each pivot's column in rows that are eliminated after it.
    pub(super) below: Vec<Block>,
    /// For each pivot, each block right of it and each block below it: the block that their product is taken from.
    pub(super) targets: Vec<Block>,
    /// The block of each given entry.
    pub(super) entries: Vec<Block>,
    /// The block on the diagonal of each tied row.
    pub(super) diagonal: Vec<Block>,
    pub(super) packs: usize,
}

/// The matrix during elimination. Blocks are numbers until it is known which of them become dense.
struct Active {
    rows: Vec<BTreeMap<usize, (f64, u32)>>,
    columns: Vec<BTreeSet<usize>>,
    dense: Vec<bool>,
    tied: usize,
}

impl Active {
    fn entry(&mut self, row: usize, column: usize) -> &mut (f64, u32) {
        self.rows[row].entry(column).or_insert_with(|| {
            self.columns[column].insert(row);
            self.dense.push(false);
            (0.0, self.dense.len() as u32 - 1)
        })
    }

    /// The column that `row` had best pivot on, after the fill that this could make.
    fn candidate(&self, row: usize) -> Option<(usize, usize)> {
        let entries = &self.rows[row];
        let cost = |column: usize| ((entries.len() - 1) * (self.columns[column].len() - 1), column);
        if row < self.tied {
            return Some(cost(row));
        }
        let free = || entries.range(self.tied..).map(|(&column, &(value, _))| (column, value.abs()));
        let largest = free().map(|(_, size)| size).fold(0.0, f64::max);
        free().filter(|&(_, size)| size > 0.0 && size >= THRESHOLD * largest).map(|(column, _)| cost(column)).min()
    }
}

impl Pattern {
    /// The matrix has `size` rows of blocks of `width`, and `entries` are its diagonal blocks as (row, column, a
    /// typical value). Each of the first `tied` rows also has a dense block near the identity, and pivots on it.
    /// Fails with the row for which there is no pivot.
    pub fn new(size: usize, tied: usize, width: usize, entries: &[(usize, usize, f64)]) -> Result<Self, usize> {
        let (rows, columns) = (vec![BTreeMap::new(); size], vec![BTreeSet::new(); size]);
        let mut active = Active { rows, columns, dense: Vec::new(), tied };
        let numbered = |at| Block { at, dense: false };
        let mut pattern = Pattern::default();
        for row in 0..tied {
            active.entry(row, row).0 = 1.0;
            active.dense[row] = true;
            pattern.diagonal.push(numbered(row as u32));
        }
        for &(row, column, value) in entries {
            let entry = active.entry(row, column);
            entry.0 += value;
            pattern.entries.push(numbered(entry.1));
        }
        let mut left = vec![Vec::new(); size];
        let mut done = vec![false; size];
        let cost = |active: &Active, row| Reverse((active.candidate(row).map_or(usize::MAX, |(cost, _)| cost), row));
        let mut queue: BinaryHeap<_> = (0..size).map(|row| cost(&active, row)).collect();
        while let Some(queued @ Reverse((_, row))) = queue.pop() {
            if done[row] {
                continue;
            }
            if cost(&active, row) < queued {
                queue.push(cost(&active, row));
                continue;
            }
            let (_, column) = active.candidate(row).ok_or(row)?;
            done[row] = true;
            pattern.left.append(&mut left[row]);
            for changed in pattern.eliminate(&mut active, row, column, &mut left) {
                queue.push(cost(&active, changed));
            }
        }
        pattern.lay_out(&active.dense, width);
        Ok(pattern)
    }

    /// Returns the rows that changed.
    fn eliminate(
        &mut self,
        active: &mut Active,
        row: usize,
        column: usize,
        left: &mut [Vec<(u32, Block)>],
    ) -> Vec<usize> {
        let numbered = |at| Block { at, dense: false };
        let mut right = std::mem::take(&mut active.rows[row]);
        for column in right.keys() {
            active.columns[*column].remove(&row);
        }
        let (pivot, block) = right.remove(&column).expect("the candidate is in its row");
        let changed: Vec<usize> = std::mem::take(&mut active.columns[column]).into_iter().collect();
        let below: Vec<(f64, u32)> = changed.iter().filter_map(|&other| active.rows[other].remove(&column)).collect();
        for (&other, &(_, lower)) in changed.iter().zip(&below) {
            left[other].push((column as u32, numbered(lower)));
            self.below.push(numbered(lower));
        }
        for (&upper_column, &(upper_value, upper)) in &right {
            self.right.push((upper_column as u32, numbered(upper)));
            for (&other, &(lower_value, lower)) in changed.iter().zip(&below) {
                let target = active.entry(other, upper_column);
                target.0 -= lower_value * upper_value / pivot;
                let target = target.1;
                active.dense[target as usize] |= [block, upper, lower].iter().any(|&b| active.dense[b as usize]);
                self.targets.push(numbered(target));
            }
        }
        let (left, right, below) = (self.left.len(), self.right.len(), self.below.len());
        self.pivots.push(Pivot { row, column, block: numbered(block), free: row >= active.tied, left, right, below });
        changed
    }

    /// Turns the blocks' numbers into places, in the order in which a solve reads them.
    fn lay_out(&mut self, dense: &[bool], width: usize) {
        let mut placed = vec![Block::default(); dense.len()];
        let (mut left, mut right) = (0, 0);
        for pivot in &self.pivots {
            let lower = self.left[left..pivot.left].iter().map(|(_, block)| block);
            let upper = self.right[right..pivot.right].iter().map(|(_, block)| block);
            for block in lower.chain([&pivot.block]).chain(upper) {
                let dense = dense[block.at as usize];
                placed[block.at as usize] = Block { at: self.packs as u32, dense };
                self.packs += if dense { width * width } else { width };
            }
            (left, right) = (pivot.left, pivot.right);
        }
        let in_rows = self.left.iter_mut().chain(&mut self.right).map(|(_, block)| block);
        let others = [&mut self.below, &mut self.targets, &mut self.entries, &mut self.diagonal].into_iter().flatten();
        for block in in_rows.chain(others).chain(self.pivots.iter_mut().map(|pivot| &mut pivot.block)) {
            *block = placed[block.at as usize];
        }
    }
}
