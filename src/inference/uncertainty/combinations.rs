//! What the data determine of the unknowns that they do not determine one by one.

use nalgebra::DMatrix;

use super::factor::{NULL, Sparse, gather, singular};
use super::{Uncertainty, Z95, norm};
use crate::base::number;
use crate::inference::Combination;

/// A combination is determined if it is known to one part in this many.
const KNOWN_TO: f64 = 10.0;
/// An exponent this near to a multiple of ½ is taken for it.
const NEAR: f64 = 0.02;
/// A product is tried where an unknown is 4 times as large or as small,
const FAR_FOR_PRODUCT: f64 = 1.4;
/// and a sum where one has changed by this share, so that none changes its sign.
const FAR_FOR_SUM: f64 = 0.75;
/// A formula without a standard error must hold there to this share of its terms.
const HOLDS_TO: f64 = 1e-3;

/// Jᵀ(y(θ) − y(estimate)) for other values θ of the unknowns, if the model can be run there.
type Elsewhere<'a> = &'a dyn Fn(&[f64]) -> Option<Vec<f64>>;

/// A product of powers of some unknowns, or a sum of multiples.
struct Formula {
    is_product: bool,
    /// The unknowns, each with its exponent or its coefficient.
    terms: Sparse,
}

impl Formula {
    fn value(&self, values: &[f64]) -> f64 {
        match self.is_product {
            true => self.terms.iter().map(|&(j, exponent)| values[j].powf(exponent)).product(),
            false => self.terms.iter().map(|&(j, coefficient)| coefficient * values[j]).sum(),
        }
    }

    /// How large its terms are, whatever their signs.
    fn size(&self, values: &[f64], scales: &[f64]) -> f64 {
        self.slopes(values).iter().map(|&(j, slope)| (slope * scales[j]).abs()).sum()
    }

    fn slopes(&self, values: &[f64]) -> Sparse {
        let value = self.value(values);
        self.terms.iter().map(|&(j, term)| (j, if self.is_product { term * value / values[j] } else { term })).collect()
    }
}

impl Uncertainty {
    /// The determined functions of the `flagged` unknowns. `sizes` stand in for values that are 0.
    /// Where the size of the noise is not known, all is determined that is not null.
    ///
    /// The slopes at the estimate only propose a formula: any curved valley has a tangent. It is named if it also
    /// holds far along the valley.
    pub fn combinations(
        &self,
        flagged: &[usize],
        names: &[String],
        values: &[f64],
        sizes: &[f64],
        knows_noise: bool,
        elsewhere: Elsewhere,
    ) -> Vec<Combination> {
        // In relative changes a product is a sum, whose coefficients are the exponents.
        let scales: Vec<f64> = values.iter().zip(sizes).map(|(&v, &size)| if v == 0.0 { size } else { v }).collect();
        // One that has run off to the end of the numbers has no relative change that could be squared.
        let flagged = &Vec::from_iter(flagged.iter().copied().filter(|&j| scales[j].powi(2).is_normal()));
        let mut combinations = Vec::new();
        for exponents in echelon(self.known_directions(flagged, &scales, knows_noise)) {
            let all: Sparse = flagged.iter().copied().zip(exponents).collect();
            let shown: Sparse = all.iter().copied().filter(|(_, exponent)| exponent.abs() > NEAR).collect();
            if shown.len() < 2 {
                continue;
            }
            let valley = self.valley(&shown, &scales);
            let judged = |formula: Formula, error: f64| {
                let std_error = knows_noise.then_some(error);
                let drift = self.drift(&formula, std_error, &valley, values, &scales, elsewhere)?;
                let text = if formula.is_product { product(&formula.terms, names) } else { sum(&formula.terms, names) };
                (drift <= 1.0).then(|| (drift, Combination { formula: text, value: formula.value(values), std_error }))
            };
            let as_product = halves(&shown).map(|terms| Formula { is_product: true, terms }).and_then(|formula| {
                let (value, error) = (formula.value(values), self.spread(&formula.slopes(values))?.robust);
                let known = value.is_normal() && (!knows_noise || error < value.abs() / 2.0);
                known.then(|| judged(formula, error))?
            });
            let unit = shown[0].1 / scales[shown[0].0];
            let coefficients =
                |terms: &Sparse| terms.iter().map(|&(j, e)| (j, e / scales[j] / unit)).collect::<Sparse>();
            let error = self.spread_if_determined(&coefficients(&all)).robust;
            let sum = Formula { is_product: false, terms: coefficients(&shown) };
            let as_sum =
                (!knows_noise || error < sum.size(values, &scales) / 2.0).then(|| judged(sum, error)).flatten();
            let best = as_product.into_iter().chain(as_sum).min_by(|a, b| a.0.total_cmp(&b.0));
            combinations.extend(best.map(|best| best.1));
        }
        combinations
    }

    /// An orthonormal basis of the determined sums of relative changes of the `flagged` unknowns.
    fn known_directions(&self, flagged: &[usize], scales: &[f64], knows_noise: bool) -> Vec<Vec<f64>> {
        let relative = |columns: &[Sparse]| {
            let matrix = gather(columns, flagged).1;
            // Rows of zeros make it square at least, so that every right singular vector is found.
            let entry = |i, k: usize| matrix.get((i, k)).map_or(0.0, |entry| entry / scales[flagged[k]]);
            DMatrix::from_fn(matrix.nrows().max(flagged.len()), flagged.len(), entry)
        };
        let mut null = relative(&self.factor.null);
        null.row_iter_mut().for_each(|mut row| _ = row.try_normalize_mut(0.0));
        let seen: Vec<_> = singular(null).into_iter().filter(|(value, ..)| *value < NULL).map(|(_, _, v)| v).collect();
        if seen.is_empty() {
            return Vec::new();
        }
        let seen = DMatrix::from_columns(&seen);
        let errors = singular(relative(&self.factor.whiten) * &seen);
        let known = errors.into_iter().filter(|(error, ..)| !knows_noise || error * KNOWN_TO < 1.0);
        known.map(|(_, _, v)| (&seen * v).as_slice().to_vec()).collect()
    }

    /// The relative change of every unknown along the valley in which these are least determined. Its largest entry is
    /// 1, and the number says how far the 95% interval reaches along it.
    fn valley(&self, terms: &Sparse, scales: &[f64]) -> (Vec<f64>, f64) {
        let parts = terms.iter().flat_map(|&(j, _)| self.factor.null[j].iter().map(move |p| (p.0, p.1 / scales[j])));
        let (direction, reach) = if let Some((vector, _)) = parts.max_by(|a, b| a.1.abs().total_cmp(&b.1.abs())) {
            let part = |parts: &Sparse| parts.iter().find(|part| part.0 == vector).map_or(0.0, |part| part.1);
            (self.factor.null.iter().map(part).collect(), f64::INFINITY)
        } else {
            let lead = terms[0].0;
            let unit: Vec<f64> = (0..scales.len()).map(|j| f64::from(j == lead)).collect();
            (self.step(&unit), Z95 / norm(&self.factor.whiten[lead]))
        };
        let largest = terms.iter().map(|&(j, _)| (direction[j] / scales[j]).abs()).fold(0.0, f64::max);
        (direction.iter().zip(scales).map(|(part, scale)| part / scale / largest).collect(), reach * largest)
    }

    /// How far the formula is off at the far ends of the valley, over what it may be. `None` if neither can be reached.
    fn drift(
        &self,
        formula: &Formula,
        std_error: Option<f64>,
        (valley, reach): &(Vec<f64>, f64),
        values: &[f64],
        scales: &[f64],
        elsewhere: Elsewhere,
    ) -> Option<f64> {
        let slopes = formula.slopes(values);
        let allowed = Z95 * std_error.unwrap_or(0.0) + HOLDS_TO * formula.size(values, scales);
        let far = reach.min(if formula.is_product { FAR_FOR_PRODUCT } else { FAR_FOR_SUM });
        let at_end = |step: f64| {
            // An unknown near 0 may follow by many times its own size, which only a straight line can do.
            let scaled = |part: f64| formula.is_product && part.abs() <= 2.0;
            let change = |part: f64| if scaled(part) { (step * part).exp_m1() } else { step * part };
            let moved: Vec<f64> = (0..values.len()).map(|j| values[j] + scales[j] * change(valley[j])).collect();
            // What a refit from there would take back.
            let back = super::dot(&slopes, &self.step(&elsewhere(&moved)?));
            Some((formula.value(&moved) - back - formula.value(values)).abs() / allowed).filter(|d| d.is_finite())
        };
        [far, -far].into_iter().filter_map(at_end).reduce(f64::max)
    }
}

/// The reduced row echelon form, with the largest entry left as each pivot.
fn echelon(mut rows: Vec<Vec<f64>>) -> Vec<Vec<f64>> {
    for done in 0..rows.len() {
        let entries = (done..rows.len()).flat_map(|row| (0..rows[0].len()).map(move |column| (row, column)));
        // Of entries that are equal but for rounding, the first wins.
        let larger = |a: (usize, usize), b: (usize, usize)| {
            if rows[b.0][b.1].abs() > (1.0 + NEAR) * rows[a.0][a.1].abs() { b } else { a }
        };
        let Some((row, column)) = entries.reduce(larger) else { break };
        rows.swap(done, row);
        let pivot: Vec<f64> = rows[done].iter().map(|entry| entry / rows[done][column]).collect();
        for row in &mut rows {
            let factor = row[column];
            row.iter_mut().zip(&pivot).for_each(|(entry, pivot)| *entry -= factor * pivot);
        }
        rows[done] = pivot;
    }
    rows
}

/// A name as it can stand in a formula.
fn operand(name: &str) -> String {
    if name.contains(' ') { format!("({name})") } else { name.into() }
}

/// The exponents as multiples of ½, the positive ones first, if they are near to such.
fn halves(terms: &[(usize, f64)]) -> Option<Sparse> {
    let half = |&(j, exponent): &(usize, f64)| {
        Some((j, (2.0 * exponent).round() / 2.0)).filter(|h| (h.1 - exponent).abs() <= NEAR)
    };
    let mut terms: Sparse = terms.iter().map(half).collect::<Option<_>>()?;
    terms.sort_by_key(|&(_, exponent)| exponent < 0.0);
    Some(terms)
}

/// The formula of a product whose first exponent is positive.
fn product(terms: &[(usize, f64)], names: &[String]) -> String {
    let factor = |&(j, exponent): &(usize, f64)| {
        let power = if exponent.abs() == 1.0 { String::new() } else { format!("^{}", exponent.abs()) };
        format!("{}{}{power}", if exponent > 0.0 { "*" } else { "/" }, operand(&names[j]))
    };
    terms.iter().map(factor).collect::<String>()[1..].to_string()
}

/// The formula of a sum whose first coefficient is 1.
fn sum(terms: &[(usize, f64)], names: &[String]) -> String {
    let term = |&(j, coefficient): &(usize, f64)| {
        let factor =
            Some(number::plain(coefficient.abs())).filter(|size| size != "1").map_or(String::new(), |size| size + "*");
        format!(" {} {factor}{}", if coefficient > 0.0 { "+" } else { "-" }, operand(&names[j]))
    };
    terms.iter().map(term).collect::<String>()[3..].to_string()
}
