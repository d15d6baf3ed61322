//! Sums over plain lists of numbers.

pub fn dot(a: &[f64], b: &[f64]) -> f64 {
    // Separate sums, since the compiler may not reorder one.
    let length = a.len().min(b.len());
    let ((a, a_rest), (b, b_rest)) = (a[..length].as_chunks::<8>(), b[..length].as_chunks::<8>());
    let mut sums = [0.0; 8];
    for (a, b) in a.iter().zip(b) {
        for k in 0..8 {
            sums[k] += a[k] * b[k];
        }
    }
    sums.iter().sum::<f64>() + a_rest.iter().zip(b_rest).map(|(a, b)| a * b).sum::<f64>()
}

/// `sum += factor * row`.
pub fn add_scaled(sum: &mut [f64], factor: f64, row: &[f64]) {
    sum.iter_mut().zip(row).for_each(|(sum, term)| *sum += factor * term);
}

/// The inverse of a symmetric matrix that may be singular, after adding `ridge` times its diagonal. An unknown with no
/// information gets zeros.
pub fn inverse(matrix: &[f64], size: usize, ridge: f64) -> Option<Vec<f64>> {
    let scale = |i: usize| Some(matrix[i * size + i]).filter(|&own| own > 0.0).map_or(0.0, |own| own.sqrt().recip());
    let scaled = |i, j| if i == j { 1.0 + ridge } else { matrix[i * size + j] * scale(i) * scale(j) };
    let inverse = nalgebra::DMatrix::from_fn(size, size, scaled).cholesky()?.inverse();
    Some((0..size * size).map(|k| inverse[(k / size, k % size)] * scale(k / size) * scale(k % size)).collect())
}
