//! The regions that a model's examples came from. Beyond them, a network only guesses.

use serde::{Deserialize, Serialize};
use simfer_numerics::{Matrix, weighted};

/// The ellipsoid that just holds some points.
#[derive(Serialize, Deserialize)]
pub(super) struct Hull {
    centre: Vec<f64>,
    /// Where points have many coordinates, its axes are theirs.
    whitener: Option<Matrix>,
    squared_radius: f64,
}

impl Hull {
    pub fn about(points: &Matrix) -> Self {
        const MAX_TURNED: usize = 128;
        let weights = weighted::equal(points.n_rows());
        let centre = weighted::mean(points, &weights);
        let whitener = (points.n_columns() <= MAX_TURNED)
            .then(|| weighted::covariance(points, &weights, &centre).whitener());
        let mut hull = Self { centre, whitener, squared_radius: 1.0 };
        hull.squared_radius = hull.reach(points).into_iter().fold(1e-150, f64::max).powi(2);
        hull
    }

    pub fn reach(&self, points: &Matrix) -> Vec<f64> {
        let centred = points.centred(&self.centre);
        let white = self.whitener.as_ref().map(|it| centred.times(it)).unwrap_or(centred);
        white.squared_norms().into_iter().map(|it| (it / self.squared_radius).sqrt()).collect()
    }
}
