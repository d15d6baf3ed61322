//! Sums over residuals, and how well a point fits.

use super::{Loss, Whitened};

/// Sums over one output's readings.
#[derive(Clone, Debug, Default)]
pub struct Tally {
    /// Of the plain residuals' squares.
    pub squares: f64,
    /// Of r² where that is the cost, and of the products of each such r with the one before.
    pub whitened: f64,
    pub lagged: f64,
    /// The other residuals. What they cost is known only once s is.
    pub others: Vec<(f64, Loss)>,
    /// Of 2·log σ.
    pub(super) logarithms: f64,
    pub(super) last: f64,
}

impl Tally {
    #[inline]
    pub fn take(&mut self, whitened: Whitened, plain: f64) {
        let Whitened { residual, loss, scale, .. } = whitened;
        self.squares += plain * plain;
        if loss == Loss::Square {
            self.whitened += residual * residual;
            self.lagged += residual * std::mem::replace(&mut self.last, residual);
        } else {
            self.others.push((residual, loss));
        }
        if scale != 1.0 && whitened.has_value() {
            self.logarithms += 2.0 * scale.ln();
        }
    }

    pub fn merge(&mut self, other: &Self) {
        self.squares += other.squares;
        self.whitened += other.whitened;
        self.lagged += other.lagged;
        self.logarithms += other.logarithms;
        self.others.extend(&other.others);
    }

    /// What its residuals cost, for this 1/s².
    pub fn cost(&self, weight: f64) -> f64 {
        weight * self.whitened + self.others.iter().map(|(r, loss)| loss.at(weight.sqrt() * r).value).sum::<f64>()
    }
}

/// How well a point fits.
#[derive(Clone, Debug)]
pub struct Score {
    pub tallies: Vec<Tally>,
    /// 1/s² for each output.
    pub weights: Vec<f64>,
    /// −2·log likelihood.
    pub deviance: f64,
    /// The sum of the squares of the rows that are no reading's: priors, and bounds that tie unknowns together.
    pub penalty: f64,
    /// The part of [`Score::squares`] that errors of integration and rounding could make up.
    pub floor: f64,
}

impl Score {
    /// Σr²/s² and the penalty: the sum of squares that a step works on.
    pub fn squares(&self) -> f64 {
        self.squares_with(&self.weights)
    }

    fn squares_with(&self, weights: &[f64]) -> f64 {
        self.penalty + self.tallies.iter().zip(weights).map(|(tally, weight)| tally.cost(*weight)).sum::<f64>()
    }

    /// The deviance, but for a constant, with each s held at that of `other`. Where it falls, so does the deviance.
    pub fn cost_as(&self, other: &Self) -> f64 {
        self.squares_with(&other.weights) + self.tallies.iter().map(|tally| tally.logarithms).sum::<f64>()
    }

    /// Its squares with each s held at that of `other`.
    pub fn squares_as(&self, other: &Self) -> f64 {
        self.squares_with(&other.weights)
    }

    /// About how many readings in a row tell only as much as one independent one: (1 + ρ)/(1 − ρ), where ρ is the correlation
    /// of neighbouring residuals.
    pub fn redundancy(&self) -> f64 {
        let sum =
            |of: fn(&Tally) -> f64| self.tallies.iter().zip(&self.weights).map(|(own, w)| w * of(own)).sum::<f64>();
        let (squares, lagged) = (sum(|tally| tally.whitened), sum(|tally| tally.lagged));
        if 0.0 < lagged && lagged < squares { (squares + lagged) / (squares - lagged) } else { 1.0 }
    }

    /// The unweighted sum of squares.
    pub fn sse(&self) -> f64 {
        self.tallies.iter().map(|tally| tally.squares).sum()
    }
}
