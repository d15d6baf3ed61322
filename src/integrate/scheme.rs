//! The Radau IIA methods (Hairer and Wanner, *Solving Ordinary Differential Equations II*, section IV.5).
//!
//! With s stages the solution over a step is the polynomial of degree s through its start and its stage values,
//! whose slope obeys the model at the stages. The last stage is the step's end, where the order is 2s − 1.

use std::sync::LazyLock;

pub const FEWEST_STAGES: usize = 2;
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

/// [`Scheme::slopes`] for a number of stages that is known only at run time.
pub fn slopes(stages: usize) -> nalgebra::DMatrix<f64> {
    nalgebra::DMatrix::from_fn(stages, stages, |j, k| basis_slope(nodes(stages), k, nodes(stages)[j]))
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

/// Weights on a step's stage values less its start value, by coefficient and stage.
pub type Basis = [[f64; MOST_STAGES]; MOST_STAGES];

/// The coefficients of σ, σ², … in the polynomial of a step, where σ is the share of its length.
pub fn powers(stages: usize) -> &'static Basis {
    &BASES[stages][0]
}

/// Its Bernstein coefficients after the first, which is 0. It lies between the least and the greatest of them all.
pub fn bernstein(stages: usize) -> &'static Basis {
    &BASES[stages][1]
}

/// The size of the highest Chebyshev component of a polynomial with this leading coefficient. It is small if the
/// polynomial resolves the quantity.
pub fn remainder(leading: f64, degree: usize) -> f64 {
    leading.abs() * 2.0 / 4f64.powi(degree as i32)
}

static BASES: LazyLock<[[Basis; 2]; MOST_STAGES + 1]> = LazyLock::new(|| {
    std::array::from_fn(|stages| {
        let (nodes, mut powers) = (nodes(stages), Basis::default());
        for (stage, node) in nodes.iter().enumerate() {
            powers[0][stage] = node.recip();
            for other in nodes.iter().filter(|&other| other != node) {
                for power in (0..nodes.len()).rev() {
                    let lower = if power > 0 { powers[power - 1][stage] } else { 0.0 };
                    powers[power][stage] = (lower - other * powers[power][stage]) / (node - other);
                }
            }
        }
        // bᵢ = Σ aₖ·C(i, k)/C(s, k).
        let ratio =
            |i: usize, k: usize| (0..=k).map(|m| (i + 1 - m) as f64 / (nodes.len() - m) as f64).product::<f64>();
        let sum = |i: usize, stage: usize| (0..=i.min(nodes.len() - 1)).map(|k| ratio(i, k) * powers[k][stage]).sum();
        [powers, std::array::from_fn(|i| std::array::from_fn(|stage| sum(i, stage)))]
    })
});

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
