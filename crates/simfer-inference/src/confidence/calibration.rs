//! How large the deviance of the true parameters is, on simulations that the networks never trained on.

use serde::{Deserialize, Serialize};
use simfer_numerics::Matrix;

use super::surface::Surface;

/// The share of the simulations that counts as near a point, and the least and most that do.
const NEAR_SHARE: f64 = 0.4;
const N_NEAR: [usize; 2] = [200, 600];

#[derive(Serialize, Deserialize)]
pub(super) struct Calibration {
    /// The true parameters, each in units of its scale.
    points: Matrix,
    scales: Vec<f64>,
    /// For each simulation, the deviance of each parameter's profile, and then that of all together.
    deviances: Matrix,
}

impl Calibration {
    pub fn new(surface: &Surface, truths: &Matrix, features: &Matrix) -> Self {
        let peaks = surface.peaks(features);
        let profile = |j: usize| {
            let ridges =
                surface.ridges(j, &Vec::from_iter(peaks.iter().zip(truths.column(j))), features);
            Vec::from_iter(ridges.iter().map(|ridge| ridge.height))
        };
        let mut heights = Vec::from_iter((0..truths.n_columns()).map(profile));
        heights.push(surface.heights(&mut truths.clone(), features));
        Self {
            points: truths.map(|_, j, value| value / surface.scales[j]),
            scales: surface.scales.clone(),
            deviances: Matrix::from_fn(peaks.len(), heights.len(), |i, j| {
                deviance(peaks[i].top.height, heights[j][i])
            }),
        }
    }

    /// In rising order, the deviances near `point` of one parameter's profile, or else of all together.
    /// Where the others are no different, they count too, which makes a quantile surer.
    pub fn near(&self, point: &[f64], parameter: Option<usize>) -> Vec<f64> {
        let scaled = Vec::from_iter(point.iter().zip(&self.scales).map(|(it, scale)| it / scale));
        let mut rows =
            Vec::from_iter(self.points.centred(&scaled).squared_norms().into_iter().zip(0..));
        rows.sort_by(|a, b| a.0.total_cmp(&b.0));
        let n_near =
            ((NEAR_SHARE * rows.len() as f64) as usize).clamp(N_NEAR[0], N_NEAR[1]).min(rows.len());
        let column = parameter.unwrap_or(self.scales.len());
        let mut deviances =
            Vec::from_iter(rows.iter().map(|&(_, row)| self.deviances[(row, column)]));
        if differ(&deviances, n_near) {
            deviances.truncate(n_near);
        }
        deviances.sort_unstable_by(f64::total_cmp);
        deviances
    }
}

/// Whether the first `n_near` deviances differ from the rest by more than chance.
fn differ(deviances: &[f64], n_near: usize) -> bool {
    const MIN_SIGNIFICANCE: f64 = 2.0;
    let scores = Matrix::from_column(deviances).normal_scores().into_values();
    let variance = n_near as f64 * (1.0 - n_near as f64 / deviances.len() as f64);
    scores[..n_near].iter().sum::<f64>().abs() > MIN_SIGNIFICANCE * variance.sqrt()
}

pub(super) fn deviance(peak: f64, height: f64) -> f64 {
    (2.0 * (peak - height)).clamp(0.0, f64::MAX)
}

/// The value that a further deviance stays within at this `level`, given some in rising order.
pub(super) fn threshold(deviances: &[f64], level: f64) -> f64 {
    let rank = (level * (deviances.len() + 1) as f64).ceil() as usize;
    deviances[rank.min(deviances.len()) - 1]
}
