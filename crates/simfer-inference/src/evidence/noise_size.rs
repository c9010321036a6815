//! How far each simulation lies from where the parameters can put the summaries' mean.
//!
//! The simulations nearest to the data are those with the least noise, so a parameter that sets the
//! noise's size would come out too small. Its logarithm, as one more feature, lets a distance and a
//! regression see that size across decades.

use simfer_numerics::{Design, Matrix, weighted};

use super::terms::polynomials;

/// A size is measured along at least this many directions.
const MIN_DIRECTIONS: usize = 3;
const N_STEPS: usize = 4;
/// The share of the log size's variance that the parameters must explain.
const MIN_EXPLAINED: f64 = 0.5;

/// The scaled summaries along the directions in which their mean moves, and then the log size of the
/// rest. All are zero at the data. It is learned from the parameters of the `seen` rows, and is `None`
/// if they do not set that size.
pub(crate) fn features(scaled: &Matrix, latents: &Matrix, seen: &[usize]) -> Option<Matrix> {
    let (n_summaries, n_latents) = (scaled.n_columns(), latents.n_columns());
    if n_summaries < n_latents + MIN_DIRECTIONS {
        return None;
    }
    let (summaries, latents) = (scaled.select(seen), latents.select(seen));
    let equal = weighted::equal(seen.len());
    let mut plane = Plane::fit(&summaries, &latents, &equal);
    for _ in 0..N_STEPS {
        // Noisy simulations would tilt the plane, so they count for less.
        let squares = plane.squared_distances(&summaries);
        let [small] = weighted::quantiles(&squares, &equal, [0.2]);
        let mut weights = Vec::from_iter(squares.iter().map(|it| (it + small).recip()));
        weighted::normalise(&mut weights);
        if !weights.iter().all(|it| it.is_finite()) {
            return None;
        }
        plane = Plane::fit(&summaries, &latents, &weights);
    }
    let at_data = plane.squared_distances(&Matrix::zeros(1, n_summaries))[0];
    let logs = plane.squared_distances(scaled).into_iter().map(|it| (it / at_data).ln());
    let logs = Matrix::from_column(&Vec::from_iter(logs));
    let own = logs.select(seen);
    let left = Design::new(&polynomials(&latents), &equal).fit(&own).residuals;
    let unexplained = (weighted::sds(&left, &equal)[0] / weighted::sds(&own, &equal)[0]).powi(2);
    let is_telling =
        unexplained <= 1.0 - MIN_EXPLAINED && logs.rows().all(|log| log[0].is_finite());
    is_telling.then(|| scaled.times(&plane.axes).beside(&logs))
}

/// The summaries' mean as a linear function of the parameters.
struct Plane {
    centre: Vec<f64>,
    /// Its orthonormal columns span the plane.
    axes: Matrix,
}

impl Plane {
    fn fit(summaries: &Matrix, latents: &Matrix, weights: &[f64]) -> Self {
        let centre = weighted::mean(summaries, weights);
        let inputs = Design::new(latents, weights).whitened().map(|i, _, it| it * weights[i]);
        let slopes = summaries.centred(&centre).transposed_times(&inputs);
        Self { centre, axes: slopes.times(&slopes.gram().whitener()) }
    }

    fn squared_distances(&self, summaries: &Matrix) -> Vec<f64> {
        let centred = summaries.centred(&self.centre);
        centred.minus(&centred.times(&self.axes).times_transposed(&self.axes)).squared_norms()
    }
}
