//! `exp`, `ln`, `pow`, `sin`, `cos` and `tanh` on packs. The system's versions work on one number at a time, and would
//! double the cost of a model with correlations or joints. Lanes outside the ordinary range are left to the system.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_PI, LOG2_E};

use pulp::Simd;

use super::{LANES, Pack, Vector};

/// ln 2 in two parts. The first has 21 trailing zero bits, so its product with an exponent is exact.
const LN_2_HIGH: f64 = f64::from_bits(0x3FE6_2E42_FEE0_0000);
const LN_2_LOW: f64 = f64::from_bits(0x3DEA_39EF_3579_3C76);
/// Adding 1.5·2⁵² rounds to a whole number, which is then the low bits of the sum.
const ROUNDER: f64 = 6_755_399_441_055_744.0;
/// Within this, the power of two in `exp` is a normal number.
const LARGEST_EXPONENT: f64 = 700.0;

/// π/2 in three parts. The first two have 33 bits, so their products with a count of quarter turns are exact up to the
/// largest angle (Cody and Waite, *Software Manual for the Elementary Functions*).
const QUARTER_TURN: [u64; 3] = [0x3FF9_21FB_5440_0000, 0x3DD0_B461_1A60_0000, 0x3BA3_198A_2E03_7073];
const LARGEST_ANGLE: f64 = 1e6;
/// Beyond this, tanh rounds to 1.
const SATURATED: f64 = 20.0;

/// 1/k! up to k = 13: exact to 4e-18 for |r| ≤ ln(2)/2.
const EXP_SERIES: [f64; 14] = taylor(0, 1, 1.0);
/// The terms of sin r over r, and of cos r, in powers of r²: exact to 2e-18 for |r| ≤ π/4.
const SIN_SERIES: [f64; 9] = taylor(1, 2, -1.0);
const COS_SERIES: [f64; 9] = taylor(0, 2, -1.0);

/// signⁿ/k! for k = `first` + n·`step`, where `first` is 0 or 1.
const fn taylor<const N: usize>(first: usize, step: usize, sign: f64) -> [f64; N] {
    let (mut terms, mut n) = ([1.0; N], 1);
    while n < N {
        let k = (first + n * step) as f64;
        terms[n] = sign * terms[n - 1] / if step == 1 { k } else { k * (k - 1.0) };
        n += 1;
    }
    terms
}

/// ln m = s·Σ 2s²ᵏ/(2k + 1) with s = (m − 1)/(m + 1), up to k = 10: exact to 1e-18 for √½ ≤ m ≤ √2.
const LN_SERIES: [f64; 11] = {
    let mut terms = [0.0; 11];
    let mut k = 0;
    while k < 11 {
        terms[k] = 2.0 / (2 * k + 1) as f64;
        k += 1;
    }
    terms
};

/// Σ terms\[i\]·xⁱ. Each of Horner's products waits for the last, so the packs go in step, and where they are few the
/// even and the odd terms do too.
#[inline(always)]
pub fn horner<S: Simd, const K: usize>(v: Vector<S>, terms: &[f64], x: &[Pack; K]) -> [Pack; K] {
    if K <= 2 {
        let (pairs, last) = terms.as_chunks::<2>();
        let (mut even, mut odd) = ([Pack::splat(last.first().copied().unwrap_or(0.0)); K], [Pack::ZERO; K]);
        for pair in pairs.iter().rev() {
            for k in 0..K {
                let square = v.mul(x[k], x[k]);
                even[k] = v.mul_add(even[k], square, Pack::splat(pair[0]));
                odd[k] = v.mul_add(odd[k], square, Pack::splat(pair[1]));
            }
        }
        for k in 0..K {
            even[k] = v.mul_add(odd[k], x[k], even[k]);
        }
        return even;
    }
    let Some((&last, others)) = terms.split_last() else { return [Pack::ZERO; K] };
    let mut sums = [Pack::splat(last); K];
    for &term in others.iter().rev() {
        for k in 0..K {
            sums[k] = v.mul_add(sums[k], x[k], Pack::splat(term));
        }
    }
    sums
}

/// The r and the 2ᵏ for which x = r + k·ln 2.
#[inline(always)]
fn in_octaves<S: Simd>(v: Vector<S>, x: Pack) -> (Pack, Pack) {
    let rounded = v.mul_add(x, Pack::splat(LOG2_E), Pack::splat(ROUNDER));
    let k = v.sub(rounded, Pack::splat(ROUNDER));
    let rest = v.neg_mul_add(k, Pack::splat(LN_2_LOW), v.neg_mul_add(k, Pack::splat(LN_2_HIGH), x));
    (rest, rounded.map(|k| f64::from_bits((k.to_bits() << 52).wrapping_add(1f64.to_bits()))))
}

#[inline(always)]
fn ordinary_exp<S: Simd, const K: usize>(v: Vector<S>, x: &[Pack; K]) -> [Pack; K] {
    let (mut rests, mut powers_of_two) = (*x, *x);
    for (rest, power) in rests.iter_mut().zip(&mut powers_of_two) {
        (*rest, *power) = in_octaves(v, *rest);
    }
    let mut results = horner(v, &EXP_SERIES, &rests);
    for (result, power) in results.iter_mut().zip(powers_of_two) {
        *result = v.mul(*result, power);
    }
    results
}

#[inline(always)]
fn ordinary_ln<S: Simd>(v: Vector<S>, x: Pack) -> Pack {
    const FRACTION: u64 = (1 << 52) - 1;
    const LOWEST: u64 = FRAC_1_SQRT_2.to_bits();
    // x = 2ᵏ·m with √½ ≤ m < √2.
    let moved = x.map(|x| f64::from_bits(x.to_bits().wrapping_add(1f64.to_bits() - LOWEST)));
    let m = moved.map(|x| f64::from_bits((x.to_bits() & FRACTION) + LOWEST));
    let k = v.sub(moved.map(|x| f64::from_bits(x.to_bits() >> 52 | ROUNDER.to_bits())), Pack::splat(ROUNDER + 1023.0));
    let s = v.div(v.sub(m, Pack::splat(1.0)), v.add(m, Pack::splat(1.0)));
    let small = v.mul_add(s, horner(v, &LN_SERIES, &[v.mul(s, s)])[0], v.mul(k, Pack::splat(LN_2_LOW)));
    v.mul_add(k, Pack::splat(LN_2_HIGH), small)
}

#[inline(always)]
fn exp_is_ordinary(x: f64) -> bool {
    x.abs() < LARGEST_EXPONENT
}

#[inline(always)]
fn ln_is_ordinary(x: f64) -> bool {
    (f64::MIN_POSITIVE..=f64::MAX).contains(&x)
}

#[inline(always)]
fn all(x: Pack, holds: impl Fn(f64) -> bool) -> bool {
    x.0.iter().fold(true, |all, &x| all & holds(x))
}

/// `result` with the lanes that `special` gives a value for replaced.
#[cold]
fn mend(mut result: Pack, special: &dyn Fn(usize) -> Option<f64>) -> Pack {
    for (lane, value) in result.0.iter_mut().enumerate() {
        *value = special(lane).unwrap_or(*value);
    }
    result
}

#[inline(always)]
pub fn exp<S: Simd, const K: usize>(v: Vector<S>, x: &[Pack; K]) -> [Pack; K] {
    // A sum keeps a NaN, which a maximum may drop.
    let mut sizes = Pack::ZERO;
    for &x in x {
        sizes = v.add(sizes, v.abs(x));
    }
    let mut results = ordinary_exp(v, x);
    if !all(sizes, exp_is_ordinary) {
        for (result, &x) in results.iter_mut().zip(x) {
            *result = mend(*result, &move |lane| (!exp_is_ordinary(x.0[lane])).then(|| x.0[lane].exp()));
        }
    }
    results
}

#[inline(always)]
pub fn ln<S: Simd>(v: Vector<S>, x: Pack) -> Pack {
    let result = ordinary_ln(v, x);
    if all(x, ln_is_ordinary) {
        return result;
    }
    mend(result, &move |lane| (!ln_is_ordinary(x.0[lane])).then(|| x.0[lane].ln()))
}

#[inline(always)]
pub fn pow<S: Simd>(v: Vector<S>, base: Pack, exponent: Pack) -> Pack {
    let logarithm = v.mul(exponent, ordinary_ln(v, base));
    let [result] = ordinary_exp(v, &[logarithm]);
    if all(base, ln_is_ordinary) & all(logarithm, exp_is_ordinary) {
        return result;
    }
    mend(result, &move |lane| {
        let ordinary = ln_is_ordinary(base.0[lane]) && exp_is_ordinary(logarithm.0[lane]);
        // A branch that is not taken often has such a power, and the system is slow to refuse it.
        let (base, exponent) = (base.0[lane], exponent.0[lane]);
        let is_complex = ln_is_ordinary(-base) && exponent != exponent as i64 as f64 && exponent.abs() < ROUNDER;
        (!ordinary).then(|| if is_complex { f64::NAN } else { base.powf(exponent) })
    })
}

/// e/(e + 2) with e = exp(2x) − 1, which is summed without its 1 so that a small x keeps its digits.
#[inline(always)]
pub fn tanh<S: Simd>(v: Vector<S>, x: Pack) -> Pack {
    let (rest, power) = in_octaves(v, x.map(|x| 2.0 * x.clamp(-SATURATED, SATURATED)));
    let rise = v.mul(rest, horner(v, &EXP_SERIES[1..], &[rest])[0]);
    let e = v.mul_add(power, rise, v.sub(power, Pack::splat(1.0)));
    v.div(e, v.add(e, Pack::splat(2.0)))
}

/// The sine of x and so many quarter `turns`: none for `sin`, and one for `cos`.
#[inline(always)]
pub fn sine<S: Simd>(v: Vector<S>, x: Pack, turns: u64) -> Pack {
    let rounded = v.mul_add(x, Pack::splat(FRAC_2_PI), Pack::splat(ROUNDER));
    let (k, mut rest) = (v.sub(rounded, Pack::splat(ROUNDER)), x);
    for part in QUARTER_TURN {
        rest = v.neg_mul_add(k, Pack::splat(f64::from_bits(part)), rest);
    }
    let square = [v.mul(rest, rest)];
    let (mut result, [cos]) = (v.mul(rest, horner(v, &SIN_SERIES, &square)[0]), horner(v, &COS_SERIES, &square));
    for lane in 0..LANES {
        let quadrant = rounded.0[lane].to_bits().wrapping_add(turns);
        let size = if quadrant & 1 == 0 { result.0[lane] } else { cos.0[lane] };
        result.0[lane] = f64::from_bits(size.to_bits() ^ ((quadrant & 2) << 62));
    }
    let is_ordinary = |x: f64| x.abs() < LARGEST_ANGLE;
    if all(x, is_ordinary) {
        return result;
    }
    let exact = if turns == 0 { f64::sin } else { f64::cos };
    mend(result, &move |lane| (!is_ordinary(x.0[lane])).then(|| exact(x.0[lane])))
}
