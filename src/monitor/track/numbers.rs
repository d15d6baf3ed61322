//! Lists of numbers that a state file keeps to the bit, and the few sums that are taken over them.

use std::ops::{Deref, DerefMut};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// Stored as the Base64 of its little-endian bytes, since JSON has no NaN and no infinity.
#[derive(Clone, Debug, Default)]
pub struct Numbers(pub Vec<f64>);

impl Numbers {
    pub fn filled(count: usize, value: f64) -> Self {
        Self(vec![value; count])
    }
}

impl Deref for Numbers {
    type Target = Vec<f64>;

    fn deref(&self) -> &Vec<f64> {
        &self.0
    }
}

impl DerefMut for Numbers {
    fn deref_mut(&mut self) -> &mut Vec<f64> {
        &mut self.0
    }
}

impl FromIterator<f64> for Numbers {
    fn from_iter<T: IntoIterator<Item = f64>>(numbers: T) -> Self {
        Self(numbers.into_iter().collect())
    }
}

impl Serialize for Numbers {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let bytes: Vec<u8> = self.iter().flat_map(|number| number.to_le_bytes()).collect();
        serializer.serialize_str(&BASE64_STANDARD.encode(bytes))
    }
}

impl<'de> Deserialize<'de> for Numbers {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let bytes = BASE64_STANDARD.decode(String::deserialize(deserializer)?).map_err(D::Error::custom)?;
        Ok(bytes.as_chunks().0.iter().map(|&number| f64::from_le_bytes(number)).collect())
    }
}

pub fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// `sum += factor * row`.
pub fn add_scaled(sum: &mut [f64], factor: f64, row: &[f64]) {
    sum.iter_mut().zip(row).for_each(|(sum, term)| *sum += factor * term);
}

/// The value below which this share of the finite `values` lies; 0 if there are none.
pub fn quantile(values: impl IntoIterator<Item = f64>, share: f64) -> f64 {
    let mut values: Vec<f64> = values.into_iter().filter(|value| value.is_finite()).collect();
    let place = (values.len() as f64 * share) as usize;
    if place < values.len() { *values.select_nth_unstable_by(place, f64::total_cmp).1 } else { 0.0 }
}

/// The mean and the standard deviation of the finite `values`; zeros if there are none.
pub fn moments(values: impl Iterator<Item = f64> + Clone) -> (f64, f64) {
    let values = values.filter(|value| value.is_finite());
    let count = values.clone().count().max(1) as f64;
    let mean = values.clone().sum::<f64>() / count;
    (mean, (values.map(|value| (value - mean).powi(2)).sum::<f64>() / count).sqrt())
}

/// The inverse of a symmetric matrix that may be singular, after adding `ridge` times its diagonal. An unknown with no
/// information gets zeros.
pub fn inverse(matrix: &[f64], size: usize, ridge: f64) -> Option<Vec<f64>> {
    let scale = |i: usize| Some(matrix[i * size + i]).filter(|&own| own > 0.0).map_or(0.0, |own| own.sqrt().recip());
    let scaled = |i, j| if i == j { 1.0 + ridge } else { matrix[i * size + j] * scale(i) * scale(j) };
    let inverse = nalgebra::DMatrix::from_fn(size, size, scaled).cholesky()?.inverse();
    Some((0..size * size).map(|k| inverse[(k / size, k % size)] * scale(k / size) * scale(k % size)).collect())
}
