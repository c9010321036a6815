//! What predictive simulations say: bands, and how the data compare with them.

use serde::Serialize;
use simfer_core::data::autocovariance;
use simfer_core::inference::InferenceError;
use simfer_core::prior::Prior;
use simfer_core::proposal::Proposal;
use simfer_core::seed::CampaignSeed;
use simfer_numerics::{Matrix, weighted};

use crate::rounds;

/// At least some, and mostly all, of `n_wanted` independent draws from a prior.
pub fn prior_draws(
    prior: &Prior,
    seed: CampaignSeed,
    n_wanted: usize,
) -> Result<Matrix, InferenceError> {
    let generator = &mut seed.generator("prior draws", 0);
    Ok(rounds::fill(prior, n_wanted, |latent| Proposal::Prior.sample(generator, latent))?
        .0
        .parameters)
}

/// The figures of one predicted number.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Band {
    /// Its name.
    pub name: String,
    /// Its mean.
    pub mean: f64,
    /// Its standard deviation.
    pub sd: f64,
    /// Its median.
    pub median: f64,
    /// Its 16% and 84% quantiles.
    pub interval_68: [f64; 2],
    /// Its 2.5% and 97.5% quantiles.
    pub interval_95: [f64; 2],
    /// Its value in the data, if it has one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observed: Option<f64>,
    /// The share of predictions above that, with ties counting half (Gelman, Meng and Stern 1996).
    #[serde(skip_serializing_if = "Option::is_none")]
    pub p_value: Option<f64>,
}

impl Band {
    /// That of the finite `values`. `None` if there are none.
    pub fn of(name: String, mut values: Vec<f64>, observed: Option<f64>) -> Option<Self> {
        values.retain(|value| value.is_finite());
        values.first()?;
        let (column, weights) = (Matrix::from_column(&values), weighted::equal(values.len()));
        let [low_95, low_68, median, high_68, high_95] =
            weighted::quantiles(&values, &weights, [0.025, 0.16, 0.5, 0.84, 0.975]);
        let share_above = |data: f64| {
            let counts =
                values.iter().map(|it| f64::from(*it > data) + 0.5 * f64::from(*it == data));
            counts.sum::<f64>() / values.len() as f64
        };
        Some(Self {
            name,
            mean: weighted::mean(&column, &weights)[0],
            sd: weighted::sds(&column, &weights)[0],
            median,
            interval_68: [low_68, high_68],
            interval_95: [low_95, high_95],
            observed,
            p_value: observed.map(share_above),
        })
    }
}

/// A figure of a whole array, to compare predictions with data by.
#[derive(Clone, Copy, Debug)]
pub struct Statistic {
    /// Its name.
    pub name: &'static str,
    /// It needs at least one value.
    pub of: fn(&[f64]) -> f64,
}

impl Statistic {
    /// Every one.
    pub const ALL: [Self; 5] = [
        Self { name: "mean", of: mean },
        Self { name: "sd", of: |values| autocovariance(values, mean(values), 0).sqrt() },
        Self { name: "min", of: |values| values.iter().copied().fold(f64::INFINITY, f64::min) },
        Self { name: "max", of: |values| values.iter().copied().fold(f64::NEG_INFINITY, f64::max) },
        Self {
            name: "autocorrelation",
            of: |values| {
                let mean = mean(values);
                autocovariance(values, mean, 1) / autocovariance(values, mean, 0)
            },
        },
    ];
}

fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}
