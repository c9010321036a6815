//! From a model to a posterior: by weighting its draws, or by sampling under its likelihood.

use rayon::prelude::*;
use simfer_core::inference::InferenceError;
use simfer_core::posterior::Posterior;
use simfer_core::prior::{Prior, Translation};
use simfer_core::proposal::Proposal;
use simfer_numerics::{Matrix, Mixture, weighted};

use super::model::Model;
use super::question::Question;
use super::settings::{Effort, Kind};
use crate::points::Points;
use crate::refusals::refusal;
use crate::widening::inflate;
use crate::{density, rounds, support, warnings};

/// Draws are made in parts of this size, each with a generator of its own.
const PART: usize = 2500;
/// The most parts that are drawn, however few of their draws count.
const MAX_PARTS: usize = 64;
/// With fewer draws within the prior, there is no posterior.
const MIN_INSIDE: usize = 100;
/// The greatest share of a new question's posterior that may lie beyond all simulations.
const MAX_BEYOND: f64 = 0.02;

/// How many effective draws a posterior should have. Few examples do not bear out many.
fn n_draws(model: &Model, effort: Effort) -> usize {
    match effort {
        Effort::Sketch => 1000,
        Effort::Final => (4 * model.n_examples).max(PART),
    }
}

impl Question<'_> {
    /// The user's answer, with its checks and warnings.
    pub fn posterior(&self, model: &Model) -> Result<Posterior, InferenceError> {
        let sample = self.weighted_sample()?;
        let is_checked = self.is_new() && sample.n_simulations() > 0;
        if is_checked {
            support::check_prior(self.problem, &sample)?;
        }
        self.check_design(model)?;
        let mut posterior = self.draws(model, Effort::Final)?;
        if is_checked {
            support::check_posterior(self.problem, &sample, &posterior)?;
        }
        if sample.n_simulations() == 0 && self.share_beyond(model, &posterior) > MAX_BEYOND {
            return Err(refusal("its posterior reaches where next to nothing was simulated"));
        }
        let factor =
            model.check.as_ref().and_then(|it| it.widening(model.features(&self.data()).row(0)));
        if let Some(factor) = factor {
            posterior =
                inflate(posterior, factor, &mut self.problem.seed.generator("inflation", 0));
        }
        let notes = [
            factor.map(warnings::widened),
            model.is_cut_short().then(|| warnings::EPOCH_LIMIT.into()),
            posterior.convergence.as_ref().and_then(warnings::unmixed),
            warnings::few_draws(posterior.effective_draws()),
            self.failed_share(model, &posterior).and_then(warnings::failures),
            warnings::unweighted(self.dataset.n_with_reused() - posterior.n_simulations),
        ];
        posterior.warnings.extend(notes.into_iter().flatten());
        Ok(posterior)
    }

    pub(super) fn draws(&self, model: &Model, effort: Effort) -> Result<Posterior, InferenceError> {
        let (kind, prior) = (model.kind(), &self.problem.prior);
        let n_simulations = self.sample(kind)?.n_simulations() as u64;
        let (features, counts) = model.features_of_trials(&self.data());
        if kind == Kind::Posterior {
            let (points, weights) = self.weighted_draws(
                model,
                features.row(0),
                n_draws(model, effort).min(self.problem.max_draws),
            )?;
            return Ok(Posterior {
                weights,
                ..points.into_posterior(kind.name(), prior, n_simulations)
            });
        }
        let power = tempering(model, self.data().n_rows(), prior.n_latents());
        let inward = Passage::new(prior, self.dataset.prior());
        let log_likelihood = |parameters: &Matrix| {
            let mut logs = vec![f64::NEG_INFINITY; parameters.n_rows()];
            let (own, rows) = inward.parameters(parameters);
            let table = model.log_likelihoods(&own, &features).expect("it is no posterior");
            for (trials, i) in table.rows().zip(rows) {
                logs[i] =
                    power * trials.iter().zip(&counts).map(|(log, count)| log * count).sum::<f64>();
            }
            logs
        };
        let (points, convergence) = density::sample(
            self.problem,
            &self.start(),
            n_draws(model, effort).min(self.problem.max_draws),
            &log_likelihood,
        )
        .ok_or_else(|| refusal("none of the prior lies where they were made"))?;
        let posterior = points.into_posterior(kind.name(), prior, n_simulations);
        Ok(Posterior { convergence: Some(convergence), ..posterior })
    }

    /// The network has learned a posterior whose prior is the mixture of all proposals. Weights of the
    /// true prior over that mixture put this right.
    fn weighted_draws(
        &self,
        model: &Model,
        features: &[f64],
        n_wanted: usize,
    ) -> Result<(Points, Vec<f64>), InferenceError> {
        let (home, sample) = (self.dataset.prior(), self.weighted_sample()?);
        let outward = Passage::new(home, &self.problem.prior);
        let is_aimed = !sample.is_from_priors();
        let draw = |part: usize| {
            let generator = &mut self.problem.seed.generator("draws", part as u64);
            let latents = model.draw(features, PART, generator).expect("it is a posterior");
            let own = Points::within(home, &latents).0;
            // Weights magnify the tails, so there only what the networks agree on should count.
            let agreements = is_aimed.then(|| model.log_agreements(features, &own.latents));
            let corrections =
                [agreements.flatten(), model.log_class_weights(features, &own.parameters)];
            let (points, rows) = outward.carry(own);
            let mut logs = sample.log_weights(&points.latents);
            for correction in corrections.into_iter().flatten() {
                logs.iter_mut().zip(&rows).for_each(|(log, &row)| *log += correction[row]);
            }
            (points, logs)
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
            let n_effective = weighted::effective_size(&capped(&logs));
            let lack = 0.9 * n_wanted as f64 / n_effective.max(1.0);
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
        Ok((points, capped(&logs)))
    }

    /// Where the sampler sets out from: the latest proposal, which has a share of the prior.
    fn start(&self) -> Mixture {
        match self.dataset.rounds().last().and_then(|round| round.proposal.as_ref()) {
            Some(Proposal::Mixture(mixture)) if !self.is_new() => mixture.clone(),
            _ => Mixture::standard(self.problem.prior.n_latents()),
        }
    }

    fn share_beyond(&self, model: &Model, posterior: &Posterior) -> f64 {
        let (own, rows) =
            Passage::new(&posterior.prior, self.dataset.prior()).parameters(&posterior.particles);
        let reaches = model.reach_of_parameters(&own).into_iter().zip(rows);
        reaches.filter(|(reach, _)| *reach > 1.0).map(|(_, row)| posterior.weights[row]).sum()
    }

    /// The chance that a simulation fails, in and just about the posterior.
    fn failed_share(&self, model: &Model, posterior: &Posterior) -> Option<f64> {
        const N_PROBES: usize = 2000;
        model.log_successes(&posterior.particles.select(&[]))?;
        let generator = &mut self.problem.seed.generator("failures", 0);
        let about =
            Mixture::fit_components(posterior.latents.as_ref()?, &posterior.weights, 2, generator);
        let (probes, _) =
            rounds::fill(&posterior.prior, N_PROBES, |it| about.sample(generator, it)).ok()?;
        let (own, _) =
            Passage::new(&posterior.prior, self.dataset.prior()).parameters(&probes.parameters);
        let logs = model.log_successes(&own)?;
        Some(1.0 - logs.iter().map(|log| log.exp()).sum::<f64>() / logs.len() as f64)
    }
}

/// Weights from their logs. A network's furthest tails are guesswork, so none exceeds what one draw in
/// a hundred has.
fn capped(logs: &[f64]) -> Vec<f64> {
    let [cap] = weighted::quantiles(logs, &weighted::equal(logs.len()), [0.99]);
    weighted::from_logs(&Vec::from_iter(logs.iter().map(|log| log.min(cap))))
}

/// The power of the likelihood of many trials. A network's error is the same in each of them, so it
/// does not average out. That of a regression on the parameters is worth as much as the noise of
/// (examples ÷ coefficients) trials, and a network's is taken to be a few times that.
fn tempering(model: &Model, n_trials: usize, n_parameters: usize) -> f64 {
    const EXCESS: f64 = 4.0;
    let error = EXCESS * (n_parameters + 1) as f64 / model.n_examples as f64;
    (1.0 + (n_trials - 1) as f64 * error).recip()
}

/// Carries points from one prior to another, and drops those that lie outside it.
pub(crate) struct Passage(Option<Translation>, usize);

impl Passage {
    pub fn new(from: &Prior, to: &Prior) -> Self {
        let translate = || Translation::new(from, to).expect("a sample has been read under both");
        Self((!from.is_same_as(to)).then(translate), to.n_latents())
    }

    /// The parameters that are kept, and their rows.
    pub fn parameters(&self, parameters: &Matrix) -> (Matrix, Vec<usize>) {
        let latents = Matrix::zeros(parameters.n_rows(), self.1);
        let (points, rows) = self.carry(Points { latents, parameters: parameters.clone() });
        (points.parameters, rows)
    }

    fn carry(&self, old: Points) -> (Points, Vec<usize>) {
        let mut rows = Vec::from_iter(0..old.n_rows());
        let Some(translation) = &self.0 else { return (old, rows) };
        let mut new = old.clone();
        rows.retain(|&i| {
            let into = (new.parameters.row_mut(i), new.latents.row_mut(i));
            translation.apply((old.parameters.row(i), old.latents.row(i)), into)
        });
        (new.select(&rows), rows)
    }
}
