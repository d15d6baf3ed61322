//! The covariance K of healthy block means, held as a Kalman filter so that work grows with the record and no faster.
//!
//! Each mean is hᵀx plus white noise. Most states have unit variance, and keep a share of themselves from one block to
//! the next: all for an unknown constant, some for a sensor's wander, none for an input's noise. The last are the
//! plant's own, which the others feed. The backward recursions are those of the disturbance smoother (Durbin and
//! Koopman, Time Series Analysis by State Space Methods).

use std::ops::Range;

use nalgebra::{DMatrix, DVector};

use crate::monitor::vectors::{add_scaled, dot};

/// How one mean depends on the states.
pub(super) struct Row {
    pub loading: DVector<f64>,
    pub variance: f64,
}

struct Update {
    loading: DVector<f64>,
    gain: DVector<f64>,
    /// Of the innovation.
    variance: f64,
}

/// How the states go from one block into the next. The constants come first, and are not mentioned.
pub(super) struct Transition {
    /// What each of the next states keeps of itself.
    pub kept: Vec<f64>,
    /// The plant's states, which come last, from those that `kept` has and from themselves.
    pub fed: DMatrix<f64>,
    /// The standard deviation of a new error in each of them.
    pub lost: Vec<f64>,
}

pub(super) struct Filter {
    covariance: DMatrix<f64>,
    updates: Vec<Update>,
    /// For each block: the way into it, and the places of its means.
    blocks: Vec<(Transition, Range<usize>)>,
}

/// Vectors of means that are 0 before some block, by their products under K⁻¹.
pub(super) struct Tails {
    /// Half the slope of each one's weighted square by the filter's state where it begins.
    pulls: DMatrix<f64>,
    pub products: DMatrix<f64>,
}

/// What it takes to lengthen tails by one mean.
pub(super) struct Lengthening<'a> {
    update: &'a Update,
    /// N·k, where N weighs the state's effect on all later innovations.
    spread: DVector<f64>,
    /// This mean's element on the diagonal of K⁻¹.
    weight: f64,
}

/// `matrix += factor·a·bᵀ`.
fn add_outer(matrix: &mut DMatrix<f64>, factor: f64, a: &DVector<f64>, b: &DVector<f64>) {
    let columns = matrix.as_mut_slice().chunks_exact_mut(a.len().max(1));
    columns.zip(b.as_slice()).for_each(|(column, b)| add_scaled(column, factor * b, a.as_slice()));
}

/// `matrixᵀ·vector`.
fn by_columns(matrix: &DMatrix<f64>, vector: &DVector<f64>) -> DVector<f64> {
    let columns = matrix.as_slice().chunks_exact(vector.len());
    DVector::from_iterator(matrix.ncols(), columns.map(|column| dot(column, vector.as_slice())))
}

/// Does to both sides of a symmetric matrix what `change` does to one.
fn on_both_sides(matrix: &mut DMatrix<f64>, change: impl Fn(&mut DMatrix<f64>)) {
    change(matrix);
    matrix.transpose_mut();
    change(matrix);
}

impl Transition {
    /// Multiplies vectors of this many states, one after another, by the transition's matrix.
    fn forward(&self, vectors: &mut [f64], states: usize) {
        for vector in vectors.chunks_exact_mut(states) {
            let moving = &mut vector[states - self.fed.ncols()..];
            let fed = |row: usize| self.fed.row(row).iter().zip(&*moving).map(|(a, b)| a * b).sum();
            let plant: Vec<f64> = (0..self.fed.nrows()).map(fed).collect();
            moving.iter_mut().zip(&self.kept).for_each(|(state, kept)| *state *= kept);
            moving[self.kept.len()..].copy_from_slice(&plant);
        }
    }

    /// And by its transpose.
    fn backward(&self, vectors: &mut [f64], states: usize) {
        for vector in vectors.chunks_exact_mut(states) {
            let moving = &mut vector[states - self.fed.ncols()..];
            let plant = moving[self.kept.len()..].to_vec();
            moving[self.kept.len()..].fill(0.0);
            moving.iter_mut().zip(&self.kept).for_each(|(state, kept)| *state *= kept);
            for (state, fed) in moving.iter_mut().zip(self.fed.as_slice().chunks_exact(plant.len().max(1))) {
                *state += dot(fed, &plant);
            }
        }
    }
}

impl Tails {
    pub fn new(states: usize, count: usize) -> Self {
        Self { pulls: DMatrix::zeros(states, count), products: DMatrix::zeros(count, count) }
    }

    /// Puts a value before each.
    pub fn prepend(&mut self, step: &Lengthening, values: &DVector<f64>) {
        let later = by_columns(&self.pulls, &step.update.gain);
        let whole = values * step.weight - &later;
        add_outer(&mut self.products, 1.0, values, &whole);
        add_outer(&mut self.products, -1.0, &later, values);
        add_outer(&mut self.pulls, 1.0, &step.update.loading, &whole);
        add_outer(&mut self.pulls, -1.0, &step.spread, values);
    }

    /// Replaces them by sums of them, which `mix` makes of a matrix that has a column for each.
    pub fn recombine(&mut self, mix: impl Fn(&mut DMatrix<f64>)) {
        mix(&mut self.pulls);
        on_both_sides(&mut self.products, mix);
    }

    /// Moves from the start of a block to the end of the one before.
    pub fn leave(&mut self, transition: &Transition) {
        let states = self.pulls.nrows();
        transition.backward(self.pulls.as_mut_slice(), states);
    }
}

impl Filter {
    pub fn new(states: usize) -> Self {
        Self { covariance: DMatrix::identity(states, states), updates: Vec::new(), blocks: Vec::new() }
    }

    pub fn states(&self) -> usize {
        self.covariance.nrows()
    }

    /// Adds the next block.
    pub fn push(&mut self, transition: Transition, rows: impl Iterator<Item = Row>) {
        let (states, first) = (self.states(), self.updates.len());
        on_both_sides(&mut self.covariance, |matrix| transition.forward(matrix.as_mut_slice(), states));
        for (state, kept) in (states - transition.fed.ncols()..).zip(&transition.kept) {
            self.covariance[(state, state)] += 1.0 - kept * kept;
        }
        for (state, lost) in (states - transition.fed.nrows()..).zip(&transition.lost) {
            self.covariance[(state, state)] += lost * lost;
        }
        for Row { loading, variance } in rows {
            let shared = by_columns(&self.covariance, &loading);
            let variance = variance + shared.dot(&loading).max(0.0);
            add_outer(&mut self.covariance, -1.0 / variance, &shared, &shared);
            self.updates.push(Update { loading, gain: shared / variance, variance });
        }
        self.blocks.push((transition, first..self.updates.len()));
    }

    /// The blocks that the first `count` means fill.
    fn blocks_of(&self, count: usize) -> &[(Transition, Range<usize>)] {
        &self.blocks[..self.blocks.partition_point(|(_, places)| places.end <= count)]
    }

    /// L⁻¹·`values`, where K = L·Lᵀ: the innovations, each over its standard deviation.
    pub fn whiten(&self, values: &[f64]) -> DVector<f64> {
        let (mut state, mut white) = (vec![0.0; self.states()], DVector::zeros(values.len()));
        for (transition, places) in self.blocks_of(values.len()) {
            transition.forward(&mut state, self.states());
            for (place, update) in places.clone().zip(&self.updates[places.clone()]) {
                let innovation = values[place] - dot(update.loading.as_slice(), &state);
                add_scaled(&mut state, innovation, update.gain.as_slice());
                white[place] = innovation / update.variance.sqrt();
            }
        }
        white
    }

    /// K⁻¹·`values`.
    pub fn solve(&self, values: &[f64]) -> DVector<f64> {
        let (mut pull, mut solution) = (vec![0.0; self.states()], self.whiten(values));
        for (transition, places) in self.blocks_of(values.len()).iter().rev() {
            for (place, update) in places.clone().zip(&self.updates[places.clone()]).rev() {
                solution[place] = solution[place] / update.variance.sqrt() - dot(update.gain.as_slice(), &pull);
                add_scaled(&mut pull, solution[place], update.loading.as_slice());
            }
            transition.backward(&mut pull, self.states());
        }
        solution
    }

    /// −2·ln of the likelihood of all the means, but for a constant.
    pub fn deviance(&self, values: &[f64]) -> f64 {
        self.whiten(values).norm_squared() + self.updates.iter().map(|update| update.variance.ln()).sum::<f64>()
    }

    /// Goes back through some blocks. `visit` gets each with a step for each of its means, last first, and with the
    /// way into it.
    pub fn backwards(&self, blocks: Range<usize>, mut visit: impl FnMut(usize, &[Lengthening], &Transition)) {
        let mut weights = DMatrix::zeros(self.states(), self.states());
        for block in blocks.rev() {
            let (transition, places) = &self.blocks[block];
            let mut steps = Vec::new();
            for update in self.updates[places.clone()].iter().rev() {
                let spread = by_columns(&weights, &update.gain);
                let weight = 1.0 / update.variance + spread.dot(&update.gain);
                let half = &update.loading * (weight / 2.0) - &spread;
                add_outer(&mut weights, 1.0, &half, &update.loading);
                add_outer(&mut weights, 1.0, &update.loading, &half);
                steps.push(Lengthening { update, spread, weight });
            }
            visit(block, &steps, transition);
            on_both_sides(&mut weights, |matrix| transition.backward(matrix.as_mut_slice(), self.states()));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A constant, a wander, a noise, and a state of the plant that the last two feed.
    #[test]
    fn agrees_with_the_dense_covariance() {
        const BLOCKS: usize = 7;
        let mut random = fastrand::Rng::with_seed(3);
        let mut draw = |rows, columns| DMatrix::from_fn(rows, columns, |_, _| 2.0 * random.f64() - 1.0);
        let (loadings, values) = (draw(4, 2 * BLOCKS), draw(2 * BLOCKS, 2));
        let (kept, fed) = ([0.7, 0.0], [0.5, -0.4, 0.8]);
        // Each state, and then each mean, as a sum of independent draws: one for each state at the start, and two
        // more in each block.
        let mut states = DMatrix::<f64>::identity(4, 4 + 2 * BLOCKS);
        let mut means = DMatrix::zeros(2 * BLOCKS, states.ncols());
        let mut filter = Filter::new(4);
        for block in 0..BLOCKS {
            states.set_row(3, &(states.row(1) * fed[0] + states.row(2) * fed[1] + states.row(3) * fed[2]));
            for (k, kept) in kept.into_iter().enumerate() {
                states.row_mut(1 + k).scale_mut(kept);
                states[(1 + k, 4 + 2 * block + k)] = f64::sqrt(1.0 - kept * kept);
            }
            means.rows_mut(2 * block, 2).copy_from(&loadings.columns(2 * block, 2).tr_mul(&states));
            let row = |k| Row { loading: loadings.column(2 * block + k).into(), variance: 0.1 };
            filter.push(
                Transition { kept: kept.into(), fed: DMatrix::from_row_slice(1, 3, &fed), lost: vec![] },
                (0..2).map(row),
            );
        }
        let dense = &means * means.transpose() + DMatrix::identity(2 * BLOCKS, 2 * BLOCKS) * 0.1;
        let (inverse, first) = (dense.clone().try_inverse().unwrap(), values.column(0).into_owned());
        assert!((filter.solve(first.as_slice()) - &inverse * &first).norm() < 1e-10);
        let deviance = first.dot(&(&inverse * &first)) + dense.determinant().ln();
        assert!((filter.deviance(first.as_slice()) - deviance).abs() < 1e-10);

        let mut tails = Tails::new(4, 2);
        filter.backwards(0..BLOCKS, |block, steps, transition| {
            for (step, place) in steps.iter().zip([2 * block + 1, 2 * block]) {
                tails.prepend(step, &values.row(place).transpose());
            }
            let tail = DMatrix::from_fn(2 * BLOCKS, 2, |a, k| values[(a, k)] * f64::from(a >= 2 * block));
            assert!((&tails.products - tail.transpose() * &inverse * &tail).norm() < 1e-10);
            tails.leave(transition);
        });
    }
}
