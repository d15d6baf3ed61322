//! Linear algebra that knows nothing of models: least squares by orthogonal steps, and the Kalman filter.

mod block;
mod dual;
pub mod kalman;
mod narrow;
mod qr;
mod sweep;

pub use block::{Arrow, BlockQr};
pub use dual::Dual;
pub use narrow::NarrowQr;
pub use qr::Qr;
pub use sweep::Sweep;

#[inline]
pub fn axpy(sum: &mut [f64], factor: f64, terms: &[f64]) {
    if factor != 0.0 {
        sum.iter_mut().zip(terms).for_each(|(sum, term)| *sum += factor * term);
    }
}
