//! Draws from a learned posterior, whose prior is the mixture of all proposals, with the weights that
//! give it the question's prior instead.

use rayon::prelude::*;
use simfer_core::inference::InferenceError;
use simfer_numerics::{Matrix, weighted};

use super::model::Model;
use super::passage::Passage;
use super::question::Question;
use super::settings::Kind;
use crate::points::Points;

/// Draws are made in parts of this size, each with a generator of its own.
const PART: usize = 2500;
/// The most parts that are drawn, however few of their draws count.
const MAX_PARTS: usize = 64;
/// With fewer draws within the prior, there is no posterior.
const MIN_INSIDE: usize = 100;

impl Question<'_> {
    /// Draws that are worth about `n_wanted`, or as many as a bounded effort gives.
    pub(super) fn weighted_draws(
        &self,
        model: &Model,
        features: &[f64],
        n_wanted: usize,
    ) -> Result<(Points, Vec<f64>), InferenceError> {
        let (home, own_sample) = (self.dataset.prior(), self.sample(Kind::Posterior)?);
        let new_sample =
            (!home.is_same_as(&self.problem.prior)).then(|| self.weighted_sample()).transpose()?;
        let outward = Passage::new(home, &self.problem.prior);
        let draw = |part: usize| {
            let generator = &mut self.problem.seed.generator("draws", part as u64);
            let latents = model.draw(features, PART, generator).expect("it is a posterior");
            let own = Points::within(home, &latents).0;
            let own_logs = own_sample.log_weights(&own.latents);
            // Weights magnify the tails, so there only what the networks agree on should count.
            let agreements = (!own_sample.is_from_priors())
                .then(|| model.log_agreements(features, &own.latents));
            let mut corrections = own_logs.clone();
            for logs in [agreements.flatten(), model.log_class_weights(features, &own.parameters)]
                .into_iter()
                .flatten()
            {
                corrections.iter_mut().zip(logs).for_each(|(sum, log)| *sum += log);
            }
            let (points, rows) = outward.carry(own);
            let new_logs = new_sample.as_ref().map(|it| it.log_weights(&points.latents));
            let change =
                |i: usize, row: usize| new_logs.as_ref().map_or(0.0, |it| it[i] - own_logs[row]);
            (
                points,
                Vec::from_iter(
                    rows.into_iter().enumerate().map(|(i, row)| [corrections[row], change(i, row)]),
                ),
            )
        };
        let (mut points, mut logs) =
            (Points::within(home, &Matrix::zeros(0, home.n_latents())).0, Vec::new());
        let (mut n_parts, mut n_needed) = (0, n_wanted.div_ceil(PART));
        while n_parts < n_needed {
            let parts: Vec<_> = (n_parts..n_needed).into_par_iter().map(draw).collect();
            for (more, more_logs) in parts {
                points.latents.append(&more.latents);
                points.parameters.append(&more.parameters);
                logs.extend(more_logs);
            }
            let lack = 0.9 * n_wanted as f64 / weighted::effective_size(&weights(&logs)).max(1.0);
            (n_parts, n_needed) =
                (n_needed, MAX_PARTS.min((lack * n_needed as f64).ceil() as usize));
        }
        if logs.len() < MIN_INSIDE.min(n_wanted) {
            let leaked = 100.0 * (1.0 - logs.len() as f64 / (n_parts * PART) as f64);
            return Err(InferenceError::Unsupported {
                reason: format!(
                    "{leaked:.3}% of what `npe` draws for these data lies outside the prior"
                ),
                help: "check the data against the prior and its constraints, or use `--method nle`"
                    .into(),
            });
        }
        Ok((points, weights(&logs)))
    }
}

/// Each draw has the log of its correction for the proposals, and that of the new prior over the old.
/// A network's furthest tails are guesswork, so no correction exceeds what one draw in a hundred has.
fn weights(logs: &[[f64; 2]]) -> Vec<f64> {
    let corrections = Vec::from_iter(logs.iter().map(|[correction, _]| *correction));
    let [cap] = weighted::quantiles(&corrections, &weighted::equal(logs.len()), [0.99]);
    weighted::from_logs(&Vec::from_iter(
        logs.iter().map(|[correction, change]| correction.min(cap) + change),
    ))
}
