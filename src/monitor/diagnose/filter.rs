//! The covariance K of healthy block means, held as a Kalman filter so that work grows with the record and no faster.
//!
//! Each mean is hᵀx plus white noise. Every state has unit variance, and keeps a share of itself from one block to the
//! next: all for an unknown constant, some for a sensor's wander, none for an input's noise. The backward recursions
//! are those of the disturbance smoother (Durbin and Koopman, Time Series Analysis by State Space Methods).

use std::ops::Range;

use nalgebra::{DMatrix, DVector};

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

pub(super) struct Filter {
    covariance: DMatrix<f64>,
    updates: Vec<Update>,
    /// For each block: what each state keeps on the way into it, and the places of its means.
    blocks: Vec<(DVector<f64>, Range<usize>)>,
}

/// Two vectors of means that are 0 before some block, by their products under K⁻¹.
#[derive(Clone)]
pub(super) struct Tails {
    /// Half the slope of each one's weighted square by the filter's state where it begins.
    pulls: [DVector<f64>; 2],
    /// The first's square, their product, and the second's square.
    pub products: [f64; 3],
}

/// What it takes to lengthen tails by one mean.
pub(super) struct Lengthening<'a> {
    update: &'a Update,
    /// N·k, where N weighs the state's effect on all later innovations.
    spread: DVector<f64>,
    /// This mean's element on the diagonal of K⁻¹.
    weight: f64,
}

impl Tails {
    pub fn new(states: usize) -> Self {
        Self { pulls: [DVector::zeros(states), DVector::zeros(states)], products: [0.0; 3] }
    }

    /// Puts a value before each.
    pub fn prepend(&mut self, step: &Lengthening, values: [f64; 2]) {
        let later = [0, 1].map(|k| self.pulls[k].dot(&step.update.gain));
        for (product, (a, b)) in self.products.iter_mut().zip([(0, 0), (0, 1), (1, 1)]) {
            *product += values[a] * values[b] * step.weight - values[a] * later[b] - values[b] * later[a];
        }
        for ((pull, value), later) in self.pulls.iter_mut().zip(values).zip(later) {
            pull.axpy(value * step.weight - later, &step.update.loading, 1.0);
            pull.axpy(-value, &step.spread, 1.0);
        }
    }

    /// Adds a multiple of the first to the second.
    pub fn shear(&mut self, factor: f64) {
        let ([first, second], [aa, ab, bb]) = (&mut self.pulls, self.products);
        second.axpy(factor, first, 1.0);
        self.products = [aa, ab + factor * aa, bb + factor * (2.0 * ab + factor * aa)];
    }

    /// Moves from the start of a block to the end of the one before.
    pub fn leave(&mut self, kept: &DVector<f64>) {
        self.pulls.iter_mut().for_each(|pull| pull.component_mul_assign(kept));
    }
}

/// Multiplies a symmetric matrix by a diagonal one on both sides.
fn fade(matrix: &mut DMatrix<f64>, kept: &DVector<f64>) {
    for (state, &kept) in kept.iter().enumerate().filter(|(_, kept)| **kept != 1.0) {
        matrix.row_mut(state).scale_mut(kept);
        matrix.column_mut(state).scale_mut(kept);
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
    pub fn push(&mut self, kept: DVector<f64>, rows: impl Iterator<Item = Row>) {
        fade(&mut self.covariance, &kept);
        kept.iter().enumerate().for_each(|(state, kept)| self.covariance[(state, state)] += 1.0 - kept * kept);
        let first = self.updates.len();
        for Row { loading, variance } in rows {
            let shared = &self.covariance * &loading;
            let variance = variance + shared.dot(&loading).max(0.0);
            self.covariance.ger(-1.0 / variance, &shared, &shared, 1.0);
            self.updates.push(Update { loading, gain: shared / variance, variance });
        }
        self.blocks.push((kept, first..self.updates.len()));
    }

    /// The blocks that the first `count` means fill.
    fn blocks_of(&self, count: usize) -> &[(DVector<f64>, Range<usize>)] {
        &self.blocks[..self.blocks.partition_point(|(_, places)| places.end <= count)]
    }

    /// L⁻¹·`values`, where K = L·Lᵀ: the innovations, each over its standard deviation.
    pub fn whiten(&self, values: &[f64]) -> DVector<f64> {
        let (mut state, mut white) = (DVector::zeros(self.states()), DVector::zeros(values.len()));
        for (kept, places) in self.blocks_of(values.len()) {
            state.component_mul_assign(kept);
            for (place, update) in places.clone().zip(&self.updates[places.clone()]) {
                let innovation = values[place] - update.loading.dot(&state);
                state.axpy(innovation, &update.gain, 1.0);
                white[place] = innovation / update.variance.sqrt();
            }
        }
        white
    }

    /// K⁻¹·`values`.
    pub fn solve(&self, values: &[f64]) -> DVector<f64> {
        let (mut pull, mut solution) = (DVector::zeros(self.states()), self.whiten(values));
        for (kept, places) in self.blocks_of(values.len()).iter().rev() {
            for (place, update) in places.clone().zip(&self.updates[places.clone()]).rev() {
                solution[place] = solution[place] / update.variance.sqrt() - update.gain.dot(&pull);
                pull.axpy(solution[place], &update.loading, 1.0);
            }
            pull.component_mul_assign(kept);
        }
        solution
    }

    /// −2·ln of the likelihood of all the means, but for a constant.
    pub fn deviance(&self, values: &[f64]) -> f64 {
        self.whiten(values).norm_squared() + self.updates.iter().map(|update| update.variance.ln()).sum::<f64>()
    }

    /// Goes back through some blocks. `visit` gets each with a step for each of its means, last first, and with what
    /// the states keep on the way into it.
    pub fn backwards(&self, blocks: Range<usize>, mut visit: impl FnMut(usize, &[Lengthening], &DVector<f64>)) {
        let mut weights = DMatrix::zeros(self.states(), self.states());
        for block in blocks.rev() {
            let (kept, places) = &self.blocks[block];
            let mut steps = Vec::new();
            for update in self.updates[places.clone()].iter().rev() {
                let spread = &weights * &update.gain;
                let weight = 1.0 / update.variance + spread.dot(&update.gain);
                let half = &update.loading * (weight / 2.0) - &spread;
                weights.ger(1.0, &half, &update.loading, 1.0);
                weights.ger(1.0, &update.loading, &half, 1.0);
                steps.push(Lengthening { update, spread, weight });
            }
            visit(block, &steps, kept);
            fade(&mut weights, kept);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn agrees_with_the_dense_covariance() {
        const BLOCKS: usize = 7;
        let (mut random, kept) = (fastrand::Rng::with_seed(3), DVector::from_vec(vec![1.0_f64, 0.7, 0.0]));
        let mut draw = |rows, columns| DMatrix::from_fn(rows, columns, |_, _| 2.0 * random.f64() - 1.0);
        let (loadings, values) = (draw(3, 2 * BLOCKS), draw(2 * BLOCKS, 2));
        let dense = DMatrix::from_fn(2 * BLOCKS, 2 * BLOCKS, |a, b| {
            let shared = |s: usize| loadings[(s, a)] * loadings[(s, b)] * kept[s].powi((a / 2).abs_diff(b / 2) as i32);
            (0..3).map(shared).sum::<f64>() + 0.1 * f64::from(a == b)
        });
        let mut filter = Filter::new(3);
        for block in 0..BLOCKS {
            let row = |k| Row { loading: loadings.column(2 * block + k).into(), variance: 0.1 };
            filter.push(kept.clone(), (0..2).map(row));
        }
        let (inverse, first) = (dense.clone().try_inverse().unwrap(), values.column(0).into_owned());
        assert!((filter.solve(first.as_slice()) - &inverse * &first).norm() < 1e-10);
        let deviance = first.dot(&(&inverse * &first)) + dense.determinant().ln();
        assert!((filter.deviance(first.as_slice()) - deviance).abs() < 1e-10);

        let mut tails = Tails::new(3);
        filter.backwards(0..BLOCKS, |block, steps, kept| {
            for (step, place) in steps.iter().zip([2 * block + 1, 2 * block]) {
                tails.prepend(step, [values[(place, 0)], values[(place, 1)]]);
            }
            let tail = DMatrix::from_fn(2 * BLOCKS, 2, |a, k| values[(a, k)] * f64::from(a >= 2 * block));
            let products = tail.transpose() * &inverse * &tail;
            for (got, place) in tails.products.iter().zip([(0, 0), (0, 1), (1, 1)]) {
                assert!((got - products[place]).abs() < 1e-10);
            }
            tails.leave(kept);
        });
    }
}
