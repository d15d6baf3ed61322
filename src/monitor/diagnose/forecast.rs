//! When a tracked parameter reaches its limit.
//!
//! From the onset or the last cleaning on, the parameter's change is taken as a + b·(1 − exp(−r·t))/r, which is a line
//! at r = 0 and Kern and Seaton's asymptotic fouling otherwise. For each r on a grid, a and b are fitted to the block
//! means beside the other faults, under the same covariance as the diagnosis.

use nalgebra::{DMatrix, DVector, Matrix2, Vector2};

use super::blocks::{Averages, Course};
use super::causes::PIECE;
use super::filter::Filter;
use super::result::{Forecast, Trend};
use crate::language::Parameter;

const Z95: f64 = 1.96;
/// A slope counts from this many standard errors.
const SIGNIFICANT: f64 = 3.0;
/// The rates of levelling off, times the length of the stretch, go from the least up by this ratio.
const LEAST_RATE: f64 = 0.02;
const RATE_RATIO: f64 = 1.02;
const RATES: i32 = 320;
/// The curve is drawn at this many times, and no further ahead than this many lengths of its stretch.
const POINTS: u32 = 100;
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

    /// When the change, moved by some standard errors towards `gap`, reaches it; infinite if never.
    fn reaches(&self, gap: f64, errors: f64, end: f64) -> f64 {
        let is_past = |time: f64| {
            let (change, error) = self.at(time);
            (change - gap) * gap.signum() + errors * error >= 0.0
        };
        let mut reach = (0..20).map(|doublings| self.since + (end - self.since) * 2f64.powi(doublings));
        let Some(mut late) = reach.find(|&time| is_past(time)) else { return f64::INFINITY };
        let mut early = self.since;
        for _ in 0..60 {
            let middle = early.midpoint(late);
            *(if is_past(middle) { &mut late } else { &mut early }) = middle;
        }
        late
    }
}

/// The record, and what was found in it.
pub(super) struct Evidence<'a> {
    pub averages: &'a Averages,
    pub filter: &'a Filter,
    pub course: &'a Course,
}

impl Evidence<'_> {
    fn white(&self, signal: usize, value: impl Fn(f64) -> f64) -> DVector<f64> {
        self.filter.whiten(&self.averages.response(signal, self.averages.blocks.len(), value))
    }

    /// The line from `since` on, then the curves that level off, each beside the pieces that they do not replace.
    /// Also the squares that the pieces leave, with the price of those that are replaced.
    fn curves(&self, signal: usize, since: f64, end: f64) -> (Vec<Curve>, f64) {
        let pieces = self.course.0.iter().map(|(piece, _)| piece);
        let (replaced, kept): (Vec<_>, Vec<_>) = pieces.partition(|p| p.signal == signal && p.onset >= since);
        let cut_off = |piece: &&super::blocks::Piece| {
            self.white(
                piece.signal,
                |time| if piece.signal == signal && time >= since { 0.0 } else { piece.value(time) },
            )
        };
        let residuals = self.averages.residuals(self.averages.blocks.len());
        let white = self.filter.whiten(&residuals);
        let others: Vec<DVector<f64>> = kept.iter().map(cut_off).collect();
        let basis = (!others.is_empty()).then(|| DMatrix::from_columns(&others).qr().q());
        let apart = |vector: DVector<f64>| basis.as_ref().map_or(vector.clone(), |q| &vector - q * q.tr_mul(&vector));
        let explained = self.filter.whiten(&self.averages.effect(self.course));
        let by_pieces = (&white - explained).norm_squared() + PIECE * replaced.len() as f64;
        let (white, level) = (apart(white), apart(self.white(signal, |time| f64::from(time >= since))));
        let curve = |rate: f64| {
            let rise = apart(self.white(signal, |time| growth(rate, (time - since).max(0.0))));
            let gram = Matrix2::new(level.dot(&level), level.dot(&rise), level.dot(&rise), rise.dot(&rise));
            let (covariance, pulls) = (gram.cholesky()?.inverse(), Vector2::new(level.dot(&white), rise.dot(&white)));
            let terms = covariance * pulls;
            Some(Curve { since, rate, terms, covariance, squares: white.norm_squared() - terms.dot(&pulls) })
        };
        let rates = (0..RATES).map(|k| LEAST_RATE * RATE_RATIO.powi(k) / (end - since));
        (std::iter::once(0.0).chain(rates).map_while(curve).collect(), by_pieces)
    }

    /// `since` is the onset of the parameter's fault or its last cleaning, and `None` if it has no fault.
    pub fn forecast(&self, signal: usize, parameter: &Parameter, limit: f64, since: Option<f64>) -> Forecast {
        let blocks = &self.averages.blocks;
        let (end, gap) = (blocks[blocks.len() - 1].end, limit - parameter.value);
        let mut forecast = Forecast {
            name: parameter.quantity.name.clone(),
            unit: parameter.quantity.unit.clone(),
            limit,
            value: parameter.value,
            trend: Trend::Steady,
            crosses: None,
            interval: None,
            since: None,
            level: None,
            curve: Vec::new(),
        };
        let Some(since) = since else { return forecast };
        forecast.value += self.course.value(signal, end);
        let is_past = |time: f64| (self.course.value(signal, time) - gap) * gap.signum() >= 0.0;
        if is_past(end) {
            let crosses = blocks.iter().rev().take_while(|block| is_past(block.end)).last().map(|block| block.middle);
            return Forecast { trend: Trend::Passed, crosses, ..forecast };
        }
        // Where one trend fits clearly worse than the pieces do, the pace has changed, and only the last part counts.
        let own = self.course.0.iter().filter(|(piece, _)| piece.signal == signal && piece.onset > since);
        let mut starts: Vec<f64> = own.map(|(piece, _)| piece.onset).chain([since]).collect();
        starts.sort_by(f64::total_cmp);
        let least = |curves: &[Curve]| curves.iter().map(|curve| curve.squares).fold(f64::INFINITY, f64::min);
        let mut tried = starts.into_iter().map(|start| self.curves(signal, start, end));
        let Some((curves, _)) = tried.find(|(curves, by_pieces)| least(curves) <= *by_pieces) else { return forecast };
        let levels_off = least(&curves) < curves[0].squares - PIECE;
        let best = curves.iter().find(|curve| !levels_off || curve.squares == least(&curves)).unwrap_or(&curves[0]);
        if best.terms[1] * gap.signum() < SIGNIFICANT * best.covariance[(1, 1)].sqrt() {
            return forecast;
        }
        // The interval holds every rate that fits nearly as well, each with the errors that its fit leaves over.
        let spare = |curve: &Curve| (Z95 * Z95 - (curve.squares - best.squares).max(0.0)).sqrt();
        let near = || curves.iter().filter(|curve| spare(curve) >= 0.0);
        let early = near().map(|curve| curve.reaches(gap, spare(curve), end)).fold(f64::INFINITY, f64::min);
        let late = near().map(|curve| curve.reaches(gap, -spare(curve), end)).fold(f64::NEG_INFINITY, f64::max);
        let crosses = Some(best.reaches(gap, 0.0, end)).filter(|time| time.is_finite());
        let ahead = (1.2 * (crosses.unwrap_or(end + end - best.since) - end)).clamp(0.0, FURTHEST * (end - best.since));
        let point = |k: u32| {
            let time = best.since + (end + ahead - best.since) * f64::from(k) / f64::from(POINTS);
            let (change, _) = best.at(time);
            let off = |curve: &Curve| (curve.at(time).0 - change).abs() + spare(curve) * curve.at(time).1;
            [time, parameter.value + change, near().map(off).fold(0.0, f64::max)]
        };
        Forecast {
            trend: if levels_off { Trend::LevellingOff } else { Trend::Linear },
            crosses,
            interval: crosses.map(|_| [early, late]),
            since: Some(best.since),
            level: levels_off.then(|| parameter.value + best.terms[0] + best.terms[1] / best.rate),
            curve: (0..=POINTS).map(point).collect(),
            ..forecast
        }
    }
}
