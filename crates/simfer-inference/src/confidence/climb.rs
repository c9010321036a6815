//! Maximises many functions side by side, so that a network sees whole batches.
//!
//! Each climber is the (1+1) evolution strategy of Igel, Suttorp and Hansen (2006), without its
//! evolution path. It needs no gradient, and takes a point outside the support as a failed step.

use rand::RngExt;
use rand_distr::StandardNormal;
use simfer_core::seed::Generator;
use simfer_numerics::Matrix;

/// The share of steps that succeed at the best size.
const TARGET_RATE: f64 = 0.2;

#[derive(Clone)]
pub(super) struct Climber {
    pub point: Vec<f64>,
    pub height: f64,
    /// A root of its steps' covariance, with a row for each coordinate.
    pub shape: Matrix,
    /// The coordinate that it may not change.
    pub fixed: Option<usize>,
}

/// `heights` gives the height of each climber's own function at a row of points, which it may first
/// move to the nearest that are allowed. All climbers share their random numbers, so that neighbours
/// end alike.
pub(super) fn climb(
    climbers: &mut [Climber],
    n_steps: usize,
    mut generator: Generator,
    heights: impl Fn(&mut Matrix) -> Vec<f64>,
) {
    let n = climbers[0].point.len();
    let damping = 1.0 + n as f64 / 4.0;
    let learning: f64 = 2.0 / (n * n + 6) as f64;
    for step in 0..=n_steps {
        // The first step is none, and finds how high they start.
        let draw = |_| if step == 0 { 0.0 } else { generator.sample(StandardNormal) };
        let noise: Vec<f64> = (0..n).map(draw).collect();
        let stride = |it: &Climber, j: usize| -> f64 {
            it.shape.row(j).iter().zip(&noise).map(|(entry, noise)| entry * noise).sum()
        };
        let mut points = Matrix::from_fn(climbers.len(), n, |i, j| {
            let it = &climbers[i];
            it.point[j] + if it.fixed == Some(j) { 0.0 } else { stride(it, j) }
        });
        let square: f64 = noise.iter().map(|it| it * it).sum();
        let stretch = ((1.0 + learning * square / (1.0 - learning)).sqrt() - 1.0) / square;
        for (i, height) in heights(&mut points).into_iter().enumerate() {
            let climber = &mut climbers[i];
            let (is_still, is_better) = (points.row(i) == climber.point, height > climber.height);
            if step == 0 || is_better {
                (climber.point, climber.height) = (points.row(i).to_vec(), height);
            }
            if step == 0 {
                continue;
            }
            if is_better {
                let strides = Vec::from_iter((0..n).map(|j| stride(climber, j)));
                let shrinkage = (1.0 - learning).sqrt();
                climber.shape.update(|j, k, it| shrinkage * (it + stretch * strides[j] * noise[k]));
            }
            // A step that is too short to change a discrete value must grow.
            let rate = f64::from(is_better || is_still);
            let factor = ((rate - TARGET_RATE) / damping).exp();
            climber.shape.update(|_, _, it| factor * it);
        }
    }
}
