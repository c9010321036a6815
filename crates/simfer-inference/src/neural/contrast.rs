//! Judging a model by how well it picks out each simulation's own parameters from among others.
//!
//! That is a proper score for what is common to a posterior, a likelihood and a ratio, and it needs no
//! normalising constant.

use serde::{Deserialize, Serialize};
use simfer_core::proposal::Proposal;
use simfer_numerics::{Matrix, weighted};

use super::examples::Examples;
use super::model::Model;
use crate::evidence::sample::Sample;

/// No one simulation costs a model more than this, in log chance.
const MAX_LOSS: f64 = 15.0;
/// The factors that a posterior may be widened by.
const FACTORS: [f64; 7] = [1.0, 1.15, 1.3, 1.5, 1.8, 2.3, 3.0];
/// A wider posterior must score better by this many standard errors.
const CLEAR_GAIN: f64 = 3.0;
/// With more features, nearness says little, and they would swell the stored model.
const MAX_FEATURES: usize = 128;

/// For each row of summaries, the log of the chance that a model gives to each of the points, up to a
/// constant. They were drawn as `sample` was.
pub(crate) fn contrasts(
    model: &Model,
    Examples { points, summaries, .. }: &Examples,
    sample: &Sample,
) -> Matrix {
    let features = model.features(summaries);
    // All points stem from successes, so that chance is taken out, as is their own density.
    let mut offsets = model.log_successes(&points.parameters).unwrap_or(vec![0.0; points.n_rows()]);
    let logs = model.log_likelihoods(&points.parameters, &features).unwrap_or_else(|| {
        let (priors, weights) =
            (Proposal::Prior.log_densities(&points.latents), sample.log_weights(&points.latents));
        (0..offsets.len()).for_each(|j| offsets[j] += priors[j] - weights[j]);
        model.log_posteriors(&points.latents, &features).expect("it has no likelihood")
    });
    logs.map(|j, _, log| log - offsets[j]).transposed()
}

/// The log of a chance of picking right, over that of a guess among `n_points`.
pub(crate) fn score(chance: f64, n_points: usize) -> f64 {
    chance.ln().max(-MAX_LOSS) + (n_points as f64).ln()
}

/// What shows whether a model is overconfident: its scores, as it is and widened, on simulations that
/// took no part in fitting or tuning it.
#[derive(Serialize, Deserialize)]
pub(super) struct Check {
    features: Option<Matrix>,
    /// A row for each simulation, and a column for each of [`FACTORS`].
    scores: Matrix,
}

impl Check {
    pub fn new(model: &Model, reserved: &Examples, sample: &Sample) -> Self {
        Self::of_contrasts(&contrasts(model, reserved, sample), model.features(&reserved.summaries))
    }

    fn of_contrasts(logs: &Matrix, features: Matrix) -> Self {
        let scores = Matrix::from_fn(logs.n_rows(), FACTORS.len(), |i, k| {
            let tempered = Vec::from_iter(logs.row(i).iter().map(|log| log / FACTORS[k].powi(2)));
            score(weighted::from_logs(&tempered)[i], logs.n_rows())
        });
        Self { features: Some(features).filter(|it| it.n_columns() <= MAX_FEATURES), scores }
    }

    /// The factor that the posterior for these features must be widened by, if it clearly must.
    pub fn widening(&self, features: &[f64]) -> Option<f64> {
        let mut rows = Vec::from_iter(0..self.scores.n_rows());
        if let Some(own) = &self.features {
            let squares = own.centred(features).squared_norms();
            rows.sort_by(|&a, &b| squares[a].total_cmp(&squares[b]));
            rows.truncate(rows.len().div_ceil(2));
        }
        let (scores, equal) = (self.scores.select(&rows), weighted::equal(rows.len()));
        let gains = scores.map(|i, _, score| score - scores[(i, 0)]);
        let (means, sds) = (weighted::mean(&gains, &equal), weighted::sds(&gains, &equal));
        let is_clear = |k: usize| means[k] > CLEAR_GAIN * sds[k] / (rows.len() as f64).sqrt();
        let best = (0..FACTORS.len()).max_by(|&a, &b| means[a].total_cmp(&means[b]))?;
        (1..FACTORS.len()).any(is_clear).then_some(FACTORS[best])
    }
}

#[cfg(test)]
mod tests {
    use rand::RngExt;
    use rand_distr::StandardNormal;
    use simfer_core::prior::Prior;
    use simfer_core::seed::CampaignSeed;

    use super::*;
    use crate::points::Points;
    use crate::widening::inflate;

    #[test]
    fn an_overconfident_posterior_is_widened_to_its_true_width_and_an_exact_one_is_left() {
        const SD: f64 = 0.2;
        let prior = Prior::from_toml("mu = { dist = 'normal', mean = 0, sd = 1 }", &[]).unwrap();
        let (mut n_false_alarms, mut widths) = (0, Vec::new());
        for seed in 0..40 {
            let generator = &mut CampaignSeed(seed).generator("test", 0);
            let mut noise =
                |n_rows| Matrix::from_fn(n_rows, 1, |_, _| generator.sample(StandardNormal));
            let (truths, draws) = (noise(320), noise(2000).scaled(0.6 * SD));
            let data = truths.plus(&noise(320).scaled(SD));
            let widening = |sd: f64| {
                let logs = Matrix::from_fn(320, 320, |i, j| {
                    -0.5 * ((data[(i, 0)] - truths[(j, 0)]) / sd).powi(2)
                });
                Check::of_contrasts(&logs, data.clone()).widening(&[0.0])
            };
            n_false_alarms += usize::from(widening(SD).is_some());
            let narrow = Points::within(&prior, &draws).0.into_posterior("test", &prior, 0);
            let wide = inflate(narrow, widening(0.6 * SD).unwrap_or(1.0), generator);
            widths.push(weighted::sds(&wide.particles, &wide.weights)[0] / SD);
        }
        assert!(
            n_false_alarms <= 1 && widths.iter().all(|it| (0.85..1.2).contains(it)),
            "{n_false_alarms} {widths:.2?}"
        );
    }
}
