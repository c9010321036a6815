//! Reading stored simulations, and putting their summaries in a form that methods can compare.

pub(crate) mod blur;
pub(crate) mod compression;
pub(crate) mod directions;
pub(crate) mod distance;
pub(crate) mod noise_size;
pub(crate) mod sample;
pub(crate) mod scaling;
pub(crate) mod score;
pub(crate) mod screen;
mod source;
pub(crate) mod table;
pub(crate) mod terms;

use simfer_numerics::Matrix;

/// No regression is trusted at data that lie further out than this many times its furthest point.
pub(crate) const MAX_REACH: f64 = 1.5;
/// With fewer successes than this, not even a wide posterior can be told from chance.
pub(crate) const MIN_SUCCESSES: usize = 10;

/// The length of each row.
pub(crate) fn norms(features: &Matrix) -> Vec<f64> {
    features.squared_norms().into_iter().map(f64::sqrt).collect()
}
