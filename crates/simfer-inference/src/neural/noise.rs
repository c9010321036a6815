//! The noise that gives a density to counts, to values that pile up at a bound, and to a summary with no
//! noise of its own.

use rand::RngExt;
use rand::seq::SliceRandom;
use rand_distr::StandardNormal;
use serde::{Deserialize, Serialize};
use simfer_core::seed::{CampaignSeed, Generator};
use simfer_numerics::{Matrix, normal};

use super::features::Features;
use crate::evidence::blur::Blur;

/// A normal distribution this wide puts next to nothing on the next count.
const SHARE_OF_GAP: f64 = 0.3;
const PILE_SIZE: f64 = 0.02;
const LEAST_SIZE: f64 = 0.001;

#[derive(Serialize, Deserialize)]
pub(super) struct Noise {
    /// For each summary, the least gap between its values if they tie, and those that are common.
    gaps: Vec<f64>,
    piles: Vec<Vec<f64>>,
}

impl Noise {
    pub fn fit(features: &Features, summaries: &Matrix) -> Self {
        let own = features.select(summaries);
        let piles = (0..own.n_columns()).map(|j| piles(own.column(j))).collect();
        Self { gaps: Blur::of_ties(&own).widths, piles }
    }

    /// Features to train on.
    pub fn add(
        &self,
        features: &Features,
        summaries: &Matrix,
        generator: &mut Generator,
    ) -> Matrix {
        let (mut scaled, sizes) = (features.apply(summaries), self.sizes(features, summaries));
        scaled.update(|i, j, value| {
            value + sizes[(i, j)] * generator.sample::<f64, _>(StandardNormal)
        });
        scaled
    }

    /// Features for many trials, each with how many trials it stands for.
    ///
    /// Training fixes the mean log density over the noise, and hardly the density at the bare value.
    /// Many trials would multiply that slack, so each distinct one is spread over the noise's quantiles.
    pub fn spread(&self, features: &Features, trials: &Matrix) -> (Matrix, Vec<f64>) {
        const MAX_FINELY_SPREAD: usize = 64;
        let mut rows = Vec::from_iter(0..trials.n_rows());
        rows.sort_by(|&a, &b| trials.row(a).partial_cmp(trials.row(b)).expect("data are finite"));
        let ties = rows.chunk_by(|&a, &b| trials.row(a) == trials.row(b));
        let (rows, counts): (Vec<usize>, Vec<f64>) =
            ties.map(|it| (it[0], it.len() as f64)).unzip();
        let distinct = trials.select(&rows);
        let (scaled, sizes) = (features.apply(&distinct), self.sizes(features, &distinct));
        if sizes.rows().flatten().all(|size| *size <= LEAST_SIZE) {
            return (scaled, counts);
        }
        let n_copies = if rows.len() <= MAX_FINELY_SPREAD { 16 } else { 2 };
        let mut quantiles = Vec::from_iter(
            (0..n_copies).map(|k| normal::quantile((k as f64 + 0.5) / n_copies as f64)),
        );
        let sd = (quantiles.iter().map(|it| it * it).sum::<f64>() / n_copies as f64).sqrt();
        let mut copies = Matrix::zeros(rows.len() * n_copies, scaled.n_columns());
        let generator = &mut CampaignSeed(0).generator("spread", 0);
        for (i, j) in (0..rows.len()).flat_map(|i| (0..scaled.n_columns()).map(move |j| (i, j))) {
            quantiles.shuffle(generator);
            for (k, quantile) in quantiles.iter().enumerate() {
                copies.row_mut(i * n_copies + k)[j] =
                    scaled[(i, j)] + sizes[(i, j)] * quantile / sd;
            }
        }
        (copies, counts.iter().flat_map(|count| vec![count / n_copies as f64; n_copies]).collect())
    }

    fn sizes(&self, features: &Features, summaries: &Matrix) -> Matrix {
        let own = features.select(summaries);
        let steps = features
            .scale(&own.map(|_, j, value| value + self.gaps[j]))
            .minus(&features.scale(&own));
        steps.map(|i, j, step| {
            let least = if self.piles[j].contains(&own[(i, j)]) { PILE_SIZE } else { LEAST_SIZE };
            (SHARE_OF_GAP * step).max(least)
        })
    }
}

/// The values that one in fifty or more have.
fn piles(mut values: Vec<f64>) -> Vec<f64> {
    values.sort_unstable_by(f64::total_cmp);
    let ties = values.chunk_by(|a, b| a == b);
    ties.filter(|ties| 50 * ties.len() >= values.len()).map(|ties| ties[0]).collect()
}
