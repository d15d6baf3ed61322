//! The whitened residuals of a run and their sensitivities, reduced as they come.

use std::borrow::Cow;

use crate::kernel::{Pack, dot, flat, flat_mut, packs_for};
use crate::linalg::{NarrowQr, Qr, axpy};
use crate::problem::{Likelihood, Loss, Reading, Score, Tally, Whitened};

/// From this many outputs and columns on, an output may well be out of the reach of most unknowns.
const MANY: (usize, usize) = (8, 32);

/// The rows of one experiment, or of a segment of one.
pub struct Rows {
    /// For each output, since the weights between them are known only at the end.
    residuals: Vec<Qr>,
    /// Where there are many, what is gathered for them until the run is finished.
    narrow: Vec<NarrowQr>,
    /// Where the noise's scale σ goes with the model, rows (1, slopes of log σ). They give the gradient of 2·log σ, and
    /// bring the curvature up to the Fisher information.
    scales: Qr,
    /// For each output, the sensitivities of [`Tally::others`], whose weights are known only at the end.
    others: Vec<Vec<Pack>>,
    pub tallies: Vec<Tally>,
}

impl Rows {
    pub fn new(outputs: usize, columns: usize) -> Self {
        let (residuals, tallies) = (vec![Qr::new(columns); outputs], vec![Tally::default(); outputs]);
        let narrow = vec![NarrowQr::default(); if outputs >= MANY.0 && columns >= MANY.1 { outputs } else { 0 }];
        Self { residuals, narrow, scales: Qr::new(columns), others: vec![Vec::new(); outputs], tallies }
    }

    /// Takes rows as the integrator hands them over, `width` expressions in each, from `first` on.
    pub fn extend(&mut self, likelihood: &Likelihood, experiment: usize, first: usize, packs: &[Pack], width: usize) {
        let stride = packs_for(self.scales.columns() + 1);
        for (output, (qr, tally)) in self.residuals.iter_mut().zip(&mut self.tallies).enumerate() {
            let readings = likelihood.readings(experiment, output).get(first..).unwrap_or_default();
            let rows = packs.chunks_exact(width * stride).zip(readings).enumerate();
            let rows = rows.filter(|(_, (_, measured))| !measured.is_nan());
            if let Some(slope) = likelihood.constant_slope(experiment, output) {
                for (_, (row, &measured)) in rows {
                    let value = &row[output * stride..][..stride];
                    let plain = flat(value)[0] - measured;
                    tally.take(Whitened::plain(plain, slope), plain);
                    match self.narrow.get_mut(output) {
                        Some(narrow) => narrow.push(value, slope, slope * plain),
                        None => qr.push(value, slope, slope * plain),
                    }
                }
                continue;
            }
            let factor = likelihood.factor(output);
            for (k, (row, &measured)) in rows {
                let (value, at) = (&row[output * stride..][..stride], Reading { experiment, output, row: first + k });
                let whitened = likelihood.whiten(at, measured, flat(value)[0]);
                let plain = likelihood.difference(at, measured, flat(value)[0]);
                let factor = factor.map(|factor| flat(&row[factor * stride..][..stride]));
                let whitened = whitened.wider(factor.map_or(1.0, |factor| factor[0]));
                tally.take(whitened, plain);
                // By the model's value, and by the logarithm of the factor.
                let fill = |row: &mut [f64], residual: f64, (by_value, by_factor): (f64, f64)| {
                    axpy(row, by_value, flat(value));
                    factor.into_iter().for_each(|factor| axpy(row, by_factor / factor[0], factor));
                    row[0] = residual;
                };
                let new = if whitened.loss == Loss::Square {
                    qr.new_row()
                } else {
                    let (others, start) = (&mut self.others[output], (tally.others.len() - 1) * stride);
                    others.resize(start + stride, Pack::ZERO);
                    flat_mut(&mut others[start..])
                };
                fill(new, whitened.residual, (whitened.slope, -whitened.residual));
                if whitened.has_value() && (factor.is_some() || whitened.log_slope != 0.0) {
                    fill(self.scales.new_row(), 1.0, (whitened.log_slope, 1.0));
                }
            }
        }
    }

    pub fn finish(&mut self) {
        self.narrow.drain(..).zip(&mut self.residuals).for_each(|(narrow, qr)| narrow.add_to(qr));
        self.residuals.iter_mut().chain([&mut self.scales]).for_each(Qr::compress);
    }

    /// Takes in the finished rows of a later part of the same run.
    pub fn append(&mut self, later: Self) {
        let theirs = later.residuals.iter().chain([&later.scales]);
        for (qr, later) in self.residuals.iter_mut().chain([&mut self.scales]).zip(theirs) {
            later.rows(0).for_each(|row| qr.new_row()[..row.len()].copy_from_slice(row));
            qr.add_remainder(later.remainder());
        }
        self.others.iter_mut().zip(later.others).for_each(|(own, later)| own.extend(later));
        self.tallies.iter_mut().zip(&later.tallies).for_each(|(own, later)| own.merge(later));
        self.finish();
    }

    /// The sum of squares so far, with the weights of `score`.
    pub fn squares_as(&self, score: &Score) -> f64 {
        self.tallies.iter().zip(&score.weights).map(|(tally, weight)| weight * tally.whitened).sum()
    }

    /// Rows that stand for the residuals of all outputs, each over the spread of its readings.
    pub fn residuals(&self) -> impl Iterator<Item = &[f64]> {
        self.residuals.iter().flat_map(|qr| qr.rows(0))
    }

    /// For each output, |r|² − |J·change + r|².
    pub fn reductions(&self, change: &[f64]) -> impl Iterator<Item = f64> {
        let gain = |row: &[f64]| row[0].powi(2) - (row[0] + dot(&row[1..], change)).powi(2);
        self.residuals.iter().map(move |qr| qr.rows(0).map(gain).sum())
    }

    /// Each set of rows, with what it is multiplied by.
    pub fn weighted<'r>(&'r self, score: &'r Score) -> impl Iterator<Item = (Cow<'r, Qr>, f64)> {
        let roots = score.weights.iter().map(|weight| weight.sqrt());
        let squares = self.residuals.iter().map(Cow::Borrowed).zip(roots);
        let others = self.others.iter().any(|rows| !rows.is_empty()).then(|| Cow::Owned(self.reweighted(score)));
        squares.chain(others.into_iter().chain([Cow::Borrowed(&self.scales)]).map(|rows| (rows, 1.0)))
    }

    /// Least-squares rows for the residuals that do not cost their square.
    fn reweighted(&self, score: &Score) -> Qr {
        let mut qr = Qr::new(self.scales.columns());
        for ((rows, tally), weight) in self.others.iter().zip(&self.tallies).zip(&score.weights) {
            for (row, (residual, loss)) in rows.chunks_exact(packs_for(qr.columns() + 1)).zip(&tally.others) {
                let (residual, factor) = loss.row(weight.sqrt() * residual);
                qr.push(row, weight.sqrt() * factor, residual);
            }
        }
        qr.compress();
        qr
    }
}
