//! When a tracked parameter reaches its limit.
//!
//! From the onset or the last cleaning on, the parameter's change is taken as a + b·(1 − exp(−r·t))/r, which is a line
//! at r = 0, Kern and Seaton's asymptotic fouling above that, and below it the runaway of a filter that clogs. For each r on a grid, a and b are fitted to the block
//! means beside the other faults, under the same covariance as the diagnosis.

use nalgebra::{DMatrix, DVector, Matrix2, MatrixXx2, Vector2};

use super::causes::PIECE;
use super::course::Piece;
use super::findings::Findings;
use super::result::{Forecast, Limit, Side, Trend};
use crate::base::number::Z95;
use crate::monitor::block::{residuals, response};

/// A slope counts from this many standard errors, so that chance gives a date once in some hundred records.
const SIGNIFICANT: f64 = 3.0;
/// The rates, of either sign and times the length of the stretch, go by this ratio from one that looks like a line to
/// one that looks like a step.
const LEAST_RATE: f64 = 0.02;
const RATE_RATIO: f64 = 1.02;
const RATES: i32 = 320;
/// The curve is drawn at this many times, a little past the limit, and no further ahead than this many lengths of its stretch.
const POINTS: u32 = 100;
const OVERSHOOT: f64 = 1.2;
const FURTHEST: f64 = 4.0;

/// One fitted trend.
struct Curve {
    since: f64,
    rate: f64,
    terms: Vector2<f64>,
    covariance: Matrix2<f64>,
    squares: f64,
}

fn growth(rate: f64, age: f64) -> f64 {
    if rate == 0.0 { age } else { -(-rate * age).exp_m1() / rate }
}

impl Curve {
    /// The change, and its standard error.
    fn at(&self, time: f64) -> (f64, f64) {
        let basis = Vector2::new(1.0, growth(self.rate, time - self.since));
        (basis.dot(&self.terms), basis.dot(&(self.covariance * basis)).max(0.0).sqrt())
    }
}

/// The first time from `end` on at which `is_past` holds; infinite if none within a million times `length` does.
fn first_time(end: f64, length: f64, is_past: impl Fn(f64) -> bool) -> f64 {
    let mut reach = (-4..20).map(|doublings| end + length * 2f64.powi(doublings));
    let (mut early, Some(mut late)) = (end, reach.find(|&time| is_past(time))) else { return f64::INFINITY };
    for _ in 0..f64::MANTISSA_DIGITS {
        let middle = early.midpoint(late);
        *(if is_past(middle) { &mut late } else { &mut early }) = middle;
    }
    late
}

impl Findings<'_> {
    fn white(&self, signal: usize, value: impl Fn(f64) -> f64) -> DVector<f64> {
        self.pass.whiten(&response(&self.pass.blocks, signal, value))
    }

    /// The line from `since` on, then the curves that bend, each beside the pieces that they do not replace.
    /// Also the squares that the pieces leave, with the price of those that are replaced.
    fn curves(&self, signal: usize, since: f64, end: f64) -> (Vec<Curve>, f64) {
        let pieces = self.course.0.iter().map(|(piece, _)| piece);
        let (replaced, kept): (Vec<_>, Vec<_>) = pieces.partition(|p| p.signal == signal && p.onset >= since);
        let is_over = |piece: &Piece, time: f64| piece.signal == signal && time >= since;
        let cut_off =
            |own: &&Piece| self.white(own.signal, |time| if is_over(own, time) { 0.0 } else { own.value(time) });
        let white = self.pass.whiten(&residuals(&self.pass.blocks));
        let others: Vec<DVector<f64>> = kept.iter().map(cut_off).collect();
        let basis = (!others.is_empty()).then(|| DMatrix::from_columns(&others).qr().q());
        let apart = |vector: DVector<f64>| basis.as_ref().map_or(vector.clone(), |q| &vector - q * q.tr_mul(&vector));
        let by_pieces =
            self.pass.whiten(&self.course.left(&self.pass.blocks)).norm_squared() + PIECE * replaced.len() as f64;
        let (white, level) = (apart(white), apart(self.white(signal, |time| f64::from(time >= since))));
        let rates = (0..RATES).map(|k| LEAST_RATE * RATE_RATIO.powi(k) / (end - since));
        let rates: Vec<f64> = std::iter::once(0.0).chain(rates.flat_map(|rate| [rate, -rate])).collect();
        let rise = |&rate: &f64| response(&self.pass.blocks, signal, |time| growth(rate, (time - since).max(0.0)));
        let rises = DMatrix::from_iterator(white.len(), rates.len(), rates.iter().flat_map(rise));
        let rises = self.pass.filtered.smoother.whiten(rises);
        let curve = |(k, &rate): (usize, &f64)| {
            let basis = MatrixXx2::from_columns(&[level.clone(), apart(rises.column(k).into())]);
            let (covariance, gradients) = (basis.tr_mul(&basis).cholesky()?.inverse(), basis.tr_mul(&white));
            let terms = covariance * gradients;
            Some(Curve { since, rate, terms, covariance, squares: white.norm_squared() - terms.dot(&gradients) })
        };
        (rates.iter().enumerate().map_while(curve).collect(), by_pieces)
    }

    /// `since` is the onset of the parameter's fault or its last cleaning, and `None` if it has no fault.
    pub fn forecast(&self, signal: usize, limit: Limit, since: Option<f64>) -> Forecast {
        let (blocks, quantity) = (&self.pass.blocks, self.case.plant.quantity(signal));
        let (end, healthy) = (blocks[blocks.len() - 1].end, self.case.survey.calibration.parameters[signal]);
        let side = limit.side.unwrap_or(if limit.value < healthy { Side::Min } else { Side::Max });
        let sign = if side == Side::Min { -1.0 } else { 1.0 };
        let is_past = |change: f64| sign * (healthy + change - limit.value) >= 0.0;
        let change = |time: f64| since.map_or(0.0, |_| self.course.value(signal, time));
        let forecast = Forecast {
            name: quantity.name.clone(),
            unit: quantity.unit.clone(),
            limit: limit.value,
            side,
            side_in_doubt: limit.side.is_none() && sign * change(end) < 0.0,
            value: healthy + change(end),
            ..Forecast::default()
        };
        if is_past(change(end)) {
            let first = blocks.iter().rev().take_while(|block| is_past(change(block.end))).last();
            let crosses =
                first.map(|block| first_time(block.start, block.end - block.start, |time| is_past(change(time))));
            return Forecast { trend: Trend::Passed, crosses, ..forecast };
        }
        let Some(since) = since else { return forecast };
        // Where one trend fits clearly worse than the pieces do, the pace has changed, and only the last part counts.
        let own = self.course.0.iter().filter(|(piece, _)| piece.signal == signal && piece.onset > since);
        let mut starts: Vec<f64> = own.map(|(piece, _)| piece.onset).chain([since]).collect();
        starts.sort_by(f64::total_cmp);
        let least = |curves: &[Curve]| curves.iter().map(|curve| curve.squares).fold(f64::INFINITY, f64::min);
        let mut tried = starts.into_iter().map(|start| self.curves(signal, start, end));
        let Some((curves, _)) = tried.find(|(curves, by_pieces)| least(curves) <= *by_pieces) else { return forecast };
        let bends = least(&curves) < curves[0].squares - PIECE;
        let best = curves.iter().find(|curve| !bends || curve.squares == least(&curves)).unwrap_or(&curves[0]);
        if best.terms[1] * sign < SIGNIFICANT * best.covariance[(1, 1)].sqrt() {
            return forecast;
        }
        // The 95% band holds all curves that fit nearly as well as the best, each with the errors that its fit leaves over.
        let spare = |curve: &Curve| (Z95 * Z95 - (curve.squares - best.squares).max(0.0)).sqrt();
        let close = Vec::from_iter(curves.iter().map(|curve| (curve, spare(curve))).filter(|own| own.1 >= 0.0));
        let edge = |time: f64, sign: f64| {
            let each = close.iter().map(|(curve, spare)| (curve.at(time), spare));
            sign * each.map(|((change, error), spare)| sign * change + spare * error).fold(f64::NEG_INFINITY, f64::max)
        };
        let length = end - best.since;
        let crosses = Some(first_time(end, length, |time| is_past(best.at(time).0))).filter(|time| time.is_finite());
        let ahead = (OVERSHOOT * crosses.map_or(length, |crosses| crosses - end)).min(FURTHEST * length);
        let point = |k: u32| {
            let time = best.since + (length + ahead) * f64::from(k) / f64::from(POINTS);
            [time, healthy + best.at(time).0, healthy + edge(time, -1.0), healthy + edge(time, 1.0)]
        };
        Forecast {
            trend: match best.rate {
                0.0 => Trend::Linear,
                ..0.0 => Trend::SpeedingUp,
                _ => Trend::LevellingOff,
            },
            crosses,
            interval: crosses
                .map(|_| [sign, -sign].map(|own| first_time(end, length, |time| is_past(edge(time, own))))),
            since: Some(best.since),
            level: (best.rate > 0.0).then(|| healthy + best.terms[0] + best.terms[1] / best.rate),
            curve: (0..=POINTS).map(point).collect(),
            ..forecast
        }
    }
}
