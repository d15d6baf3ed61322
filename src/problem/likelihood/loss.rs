//! What a residual z, in standard deviations, costs where that is not z².

use std::f64::consts::{SQRT_2, TAU};

use crate::data::Side;

/// Huber's usual bend, which costs 5% of the precision on normal noise.
const BEND: f64 = 1.345;
/// Beyond this, the normal tail is taken from its asymptotic series, since it would soon underflow.
const FAR: f64 = 25.0;
const MOST_STEPS: usize = 100;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Loss {
    Square,
    /// The square up to [`BEND`], and its tangent beyond.
    Huber,
    /// The reading is known only to lie on this side of a limit, and z is the model's value less that limit. It costs
    /// −2·log of the probability of that (Tobin, 1958).
    Censored(Side),
}

/// A cost, and half of its first and second derivative.
pub struct Cost {
    pub value: f64,
    pub gradient: f64,
    pub curvature: f64,
}

/// The plain reading that a filter takes in the place of another. Each number comes with its slope by z.
pub struct Plain {
    /// Its distance from the prediction, in the same standard deviations as z.
    pub innovation: [f64; 2],
    /// What the variance of that is multiplied by.
    pub factor: [f64; 2],
    /// The square of an innovation whose effect on the states is added to their variance.
    pub doubt: [f64; 2],
}

impl Loss {
    pub fn at(self, z: f64) -> Cost {
        match self {
            Self::Huber if z.abs() > BEND => {
                Cost { value: BEND * (2.0 * z.abs() - BEND), gradient: BEND.copysign(z), curvature: 0.0 }
            }
            Self::Square | Self::Huber => Cost { value: z * z, gradient: z, curvature: 1.0 },
            Self::Censored(side) => {
                let sign = if side == Side::Below { 1.0 } else { -1.0 };
                let (t, log_density) = (sign * z, -0.5 * (z * z + TAU.ln()));
                // The hazard φ(t)/Φ(−t), and by how much it exceeds t.
                let (hazard, excess, value) = if t > FAR {
                    let excess = (1.0 - 2.0 / (t * t) + 10.0 / t.powi(4)) / t;
                    (t + excess, excess, 2.0 * ((t + excess).ln() - log_density))
                } else {
                    let tail = 0.5 * libm::erfc(t / SQRT_2);
                    (log_density.exp() / tail, log_density.exp() / tail - t, -2.0 * tail.ln())
                };
                Cost { value, gradient: sign * hazard, curvature: hazard * excess }
            }
        }
    }

    /// The curvature with Huber's bend rounded off, so that a sum of it does not leap as a residual passes the bend.
    pub fn rounded_curvature(self, z: f64) -> f64 {
        if self == Self::Huber { (1.0 + (z / BEND).powi(4)).powf(-1.25) } else { self.at(z).curvature }
    }

    /// The residual and the weight of a least-squares row that has the cost's gradient at z.
    pub fn row(self, z: f64) -> (f64, f64) {
        let Cost { gradient, curvature, .. } = self.at(z);
        // A tangent has no curvature, so Huber's cost takes that of the parabola which lies above it.
        let weight = if self == Self::Huber { (BEND / z.abs()).min(1.0) } else { curvature }.sqrt();
        (if weight > 0.0 { gradient / weight } else { 0.0 }, weight)
    }

    /// How a Kalman filter takes a reading whose prediction is z above it, in standard deviations of that difference.
    /// `None` if it says nothing new.
    pub fn as_plain(self, z: f64) -> Option<Plain> {
        let plain = Plain { innovation: [-z, -1.0], factor: [1.0, 0.0], doubt: [0.0; 2] };
        match self {
            Self::Square => Some(plain),
            // A gross error moves the states no further than one at the bend, which is rounded off so that later
            // predictions have no kink. They may have leapt all the same, so their variance grows by the square of
            // what was not taken.
            Self::Huber => {
                let power = 1.0 + (z / BEND).powi(4);
                let (factor, slope) = (power.powf(0.25), z.powi(3) / BEND.powi(4) * power.powf(-0.75));
                let left = [z - z / factor, 1.0 - (factor - z * slope) / (factor * factor)];
                Some(Plain { factor: [factor, slope], doubt: [left[0] * left[0], 2.0 * left[0] * left[1]], ..plain })
            }
            // This gives the mean and the variance of the truncated normal law.
            Self::Censored(_) => {
                let Cost { gradient, curvature, .. } = self.at(z);
                let change = gradient.recip() + gradient * (curvature - 1.0) / (curvature * curvature);
                let (innovation, factor) =
                    ([-gradient / curvature, gradient * change - 1.0], [curvature.recip(), -change]);
                (curvature > f64::EPSILON).then_some(Plain { innovation, factor, ..plain })
            }
        }
    }

    /// 2·log of the integral of exp(−cost/2), for a reading that has a value.
    pub fn normaliser(self) -> f64 {
        let middle = TAU.sqrt() * libm::erf(BEND / SQRT_2);
        if self == Self::Huber { 2.0 * (middle + 2.0 * (-0.5 * BEND * BEND).exp() / BEND).ln() } else { TAU.ln() }
    }
}

/// The 1/s² of greatest likelihood, for `count` readings with a value. `squares` is the sum over the residuals that cost
/// their square, and `others` are the rest.
pub fn best_weight(count: f64, squares: f64, others: impl Iterator<Item = (f64, Loss)> + Clone) -> f64 {
    if others.clone().next().is_none() {
        return count / squares;
    }
    // The deviance p²·squares + Σ cost(p·r) − 2·count·log p is convex in p = 1/s.
    let mut p = (count / (squares + others.clone().map(|(r, _)| r * r).sum::<f64>())).sqrt();
    for _ in 0..MOST_STEPS {
        let (mut slope, mut curvature) = (p * squares - count / p, squares + count / (p * p));
        for (r, loss) in others.clone() {
            let cost = loss.at(p * r);
            (slope, curvature) = (slope + r * cost.gradient, curvature + r * r * cost.curvature);
        }
        let (before, next) = (p, p - slope / curvature);
        p = next.max(p / 4.0);
        if (p - before).abs() <= 1e-12 * p {
            break;
        }
    }
    p * p
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn derivatives_match_differences_far_into_the_tail() {
        for loss in [Loss::Huber, Loss::Censored(Side::Below), Loss::Censored(Side::Above)] {
            for z in [-300.0, -FAR, -3.0, 0.2, 1.0, 8.0, FAR, 40.0] {
                let [below, at, above] = [z - 1e-3, z, z + 1e-3].map(|z| loss.at(z));
                assert!(((above.value - below.value) / 4e-3 - at.gradient).abs() < 1e-4, "{loss:?} {z}");
                assert!(((above.gradient - below.gradient) / 2e-3 - at.curvature).abs() < 1e-4, "{loss:?} {z}");
            }
        }
        for loss in [Loss::Square, Loss::Huber, Loss::Censored(Side::Below), Loss::Censored(Side::Above)] {
            for z in [-2.0, 0.2, 1.0, 3.0] {
                let parts = |z: f64| loss.as_plain(z).map(|own| [own.innovation, own.factor, own.doubt]).unwrap();
                for ((below, [_, slope]), above) in parts(z - 1e-5).into_iter().zip(parts(z)).zip(parts(z + 1e-5)) {
                    assert!(((above[0] - below[0]) / 2e-5 - slope).abs() <= 1e-4 * slope.abs(), "{loss:?} {z}");
                }
            }
        }
        assert!((Loss::Censored(Side::Below).at(1.959_964).value + 2.0 * 0.025_f64.ln()).abs() < 1e-5);
    }
}
