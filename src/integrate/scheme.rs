//! The Radau IIA methods (Hairer and Wanner, *Solving Ordinary Differential Equations II*, section IV.5).
//!
//! With s stages the solution over a step is the polynomial of degree s through its start and its stage values,
//! whose slope obeys the model at the stages. The last stage is the step's end, where the order is 2s − 1.

pub const MOST_STAGES: usize = 5;

/// The zeros of the (s − 1)-th derivative of xˢ⁻¹(x − 1)ˢ.
pub const fn nodes(stages: usize) -> &'static [f64] {
    match stages {
        2 => &[1.0 / 3.0, 1.0],
        3 => &[0.155_051_025_721_682_2, 0.644_948_974_278_317_8, 1.0],
        4 => &[0.088_587_959_512_703_94, 0.409_466_864_440_734_7, 0.787_659_461_760_847, 1.0],
        _ => {
            &[0.057_104_196_114_517_68, 0.276_843_013_638_123_8, 0.583_590_432_368_916_8, 0.860_240_135_656_219_5, 1.0]
        }
    }
}

/// The slope at `at` of the polynomial that is 1 at node `k`, and 0 at the other nodes and at 0.
const fn basis_slope(nodes: &[f64], k: usize, at: f64) -> f64 {
    let (mut value, mut slope) = (at / nodes[k], 1.0 / nodes[k]);
    let mut j = 0;
    while j < nodes.len() {
        if j != k {
            slope = (slope * (at - nodes[j]) + value) / (nodes[k] - nodes[j]);
            value *= (at - nodes[j]) / (nodes[k] - nodes[j]);
        }
        j += 1;
    }
    slope
}

/// The weights that turn the stage values less the start value into slopes times the step.
pub struct Scheme<const S: usize> {
    /// At each stage: the inverse of the Butcher matrix.
    pub slopes: [[f64; S]; S],
    /// The sums of its rows: what the start value contributes.
    pub start: [f64; S],
    pub slope_at_start: [f64; S],
}

impl<const S: usize> Scheme<S> {
    pub const RADAU: Self = {
        let nodes = nodes(S);
        let mut scheme = Self { slopes: [[0.0; S]; S], start: [0.0; S], slope_at_start: [0.0; S] };
        let mut entry = 0;
        while entry < S * S {
            let (j, k) = (entry / S, entry % S);
            scheme.slopes[j][k] = basis_slope(nodes, k, nodes[j]);
            scheme.start[j] += scheme.slopes[j][k];
            scheme.slope_at_start[k] = basis_slope(nodes, k, 0.0);
            entry += 1;
        }
        scheme
    };
}

/// Weights on a step's start value and then its stage values.
pub type Weights = [f64; MOST_STAGES + 1];

/// Lagrange's weights for the value at `at`. Unless `from_start`, the start value has none.
pub const fn interpolation(stages: usize, at: f64, from_start: bool) -> Weights {
    let nodes = nodes(stages);
    let mut weights = [0.0; MOST_STAGES + 1];
    weights[0] = if from_start { 1.0 } else { 0.0 };
    let mut k = 0;
    while k < stages {
        let (mut above, mut below, mut j) = if from_start { (at, nodes[k], 0) } else { (1.0, 1.0, 0) };
        while j < stages {
            if j != k {
                (above, below) = (above * (at - nodes[j]), below * (nodes[k] - nodes[j]));
            }
            j += 1;
        }
        weights[k + 1] = above / below;
        weights[0] -= if from_start { weights[k + 1] } else { 0.0 };
        k += 1;
    }
    weights
}

/// `TRANSFER[from][to][stage]` gives a stage value of the scheme with `to` stages from those of the one with `from`.
pub static TRANSFER: [[[Weights; MOST_STAGES]; MOST_STAGES + 1]; MOST_STAGES + 1] = {
    let mut table = [[[[0.0; MOST_STAGES + 1]; MOST_STAGES]; MOST_STAGES + 1]; MOST_STAGES + 1];
    let mut entry = 0;
    while entry < 16 * MOST_STAGES {
        let (from, to, stage) = (2 + entry % 4, 2 + entry / 4 % 4, entry / 16);
        if stage < to {
            table[from][to][stage] = interpolation(from, nodes(to)[stage], true);
        }
        entry += 1;
    }
    table
};

/// A quantity over one step, as the polynomial through its start and stage values, in Newton's form.
pub struct Interpolant {
    nodes: [f64; MOST_STAGES + 1],
    differences: [f64; MOST_STAGES + 1],
    degree: usize,
}

impl Interpolant {
    /// `values` are at the start and at each stage.
    pub fn new(values: &[f64]) -> Self {
        let degree = values.len() - 1;
        let mut new = Self { nodes: Default::default(), differences: Default::default(), degree };
        new.nodes[1..=degree].copy_from_slice(nodes(degree));
        new.differences[..=degree].copy_from_slice(values);
        for order in 1..=degree {
            for k in (order..=degree).rev() {
                new.differences[k] =
                    (new.differences[k] - new.differences[k - 1]) / (new.nodes[k] - new.nodes[k - order]);
            }
        }
        new
    }

    /// The value and the slope at this share of the step.
    pub fn at(&self, share: f64) -> (f64, f64) {
        (0..=self.degree).rev().fold((0.0, 0.0), |(value, slope), k| {
            (value * (share - self.nodes[k]) + self.differences[k], slope * (share - self.nodes[k]) + value)
        })
    }

    /// The size of its highest Chebyshev component, which is small if the polynomial resolves the quantity.
    pub fn remainder(&self) -> f64 {
        self.differences[self.degree].abs() * 2.0 / 4f64.powi(self.degree as i32)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Whether the quadrature on the nodes is exact up to degree 2s − 2, which only Radau's nodes achieve.
    fn has_full_order<const S: usize>() {
        let slopes = nalgebra::DMatrix::from_fn(S, S, |j, k| Scheme::<S>::RADAU.slopes[j][k]);
        let butcher = slopes.try_inverse().unwrap();
        for degree in 0..=2 * S as i32 - 2 {
            let sum: f64 = nodes(S).iter().enumerate().map(|(k, c)| butcher[(S - 1, k)] * c.powi(degree)).sum();
            assert!((sum - 1.0 / f64::from(degree + 1)).abs() < 1e-14, "{S} stages, degree {degree}");
        }
    }

    #[test]
    fn every_scheme_has_radaus_order() {
        has_full_order::<2>();
        has_full_order::<3>();
        has_full_order::<4>();
        has_full_order::<5>();
    }
}
