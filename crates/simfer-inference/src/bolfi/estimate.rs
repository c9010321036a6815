//! The posterior that the surrogates give, from any stored simulations.

use simfer_core::dataset::Dataset;
use simfer_core::inference::{Estimator, InferenceError};
use simfer_core::posterior::Posterior;
use simfer_numerics::{Matrix, Mixture, weighted};

use super::NAME;
use super::evidence::Evidence;
use super::rehearsal::Rehearsal;
use super::settings::Bolfi;
use super::success::Success;
use super::surrogate::{Belief, Effort};
use super::waves::Waves;
use crate::evidence::MIN_SUCCESSES;
use crate::evidence::sample::Sample;
use crate::evidence::table::Reader;
use crate::overconfidence::Lineup;
use crate::points::Points;
use crate::{density, refusals, warnings};

/// The sampler aims at this many effective draws, and one more for each simulation.
const MIN_DRAWS: usize = 2000;
const N_PROBES: usize = 500;
/// The surrogate's variance over the noise's, averaged over the posterior, at which it is called
/// unsure, and at which a new question is refused.
const UNSURE_ERROR: f64 = 0.25;
const MAX_ERROR: f64 = 1.0;
const MAX_MISFIT: f64 = 6.0;
/// A smaller widening lies within the surrogate's usual error, and is not named.
const NOTABLE_FACTOR: f64 = 1.2;

impl Estimator for Bolfi {
    fn estimate(&self, dataset: &dyn Dataset) -> Result<Posterior, InferenceError> {
        let (problem, effort) = (&self.problem, &Effort::FINAL);
        let is_new_question = problem.is_new_question || dataset.n_simulations() == 0;
        let evidence = Evidence::read(self, dataset, effort)?;
        let waves = evidence.as_ref().and_then(|it| Waves::fit(self, it, &[], effort));
        let Some((evidence, waves)) = evidence.zip(waves) else {
            return self.non_answer(dataset, is_new_question);
        };
        if is_new_question {
            evidence.check_design(self)?;
        }
        let (near, depth) = waves.near(self);
        let rehearsal = Rehearsal::new(self, &evidence, &waves, &|_| true);
        let factor = rehearsal.map_or(1.0, |it| Lineup::new(&it.logs).likely_widening());
        let power = (factor * waves.last.caution()).powi(-2);
        let beliefs = waves.beliefs(&evidence.failures);
        let near_failures =
            Vec::from_iter((0..beliefs.len()).filter(|&i| beliefs[i].log_likelihood >= -depth));
        let success = Success::fit(
            &evidence.inputs.select(&near),
            &evidence.failures.select(&near_failures),
            effort,
        );
        let log_likelihood = |parameters: &Matrix| {
            let inputs = evidence.coordinates.apply(parameters);
            let mut logs = Vec::from_iter(
                waves.beliefs(&inputs).into_iter().map(|it| power * it.log_likelihood),
            );
            let chances = success.iter().flat_map(|it| it.chances(&inputs));
            logs.iter_mut().zip(chances).for_each(|(log, chance)| *log += chance.ln());
            logs
        };
        let (cover, n_stored) = (waves.cover(&evidence), dataset.n_with_reused());
        let Some((draws, convergence)) =
            density::sample(problem, &cover, MIN_DRAWS + n_stored as usize, &log_likelihood)
        else {
            return self.non_answer(dataset, is_new_question);
        };

        let probes = draws.select(&Vec::from_iter(
            (0..draws.n_rows()).step_by(draws.n_rows().div_ceil(N_PROBES) | 1),
        ));
        let beliefs = waves.beliefs(&evidence.coordinates.apply(&probes.parameters));
        let mut notes = judge(&beliefs, &evidence, is_new_question)?;
        notes.extend((factor > NOTABLE_FACTOR).then(|| warnings::widened(factor)));
        notes.extend(
            success.and_then(|it| warnings::failures(self.failed_share(&it, &evidence, &probes))),
        );
        notes.extend(warnings::unmixed(&convergence));
        notes.extend(evidence.warnings);
        let posterior = draws.into_posterior(NAME, &problem.prior, n_stored);
        Ok(Posterior { warnings: notes, convergence: Some(convergence), ..posterior })
    }
}

impl Bolfi {
    /// What there is to say where no surrogate can be fitted.
    fn non_answer(
        &self,
        dataset: &dyn Dataset,
        is_new_question: bool,
    ) -> Result<Posterior, InferenceError> {
        let target = dataset.target().ok_or_else(|| refusals::no_success(dataset))?;
        let sample = Sample::with_designed(dataset, &self.problem.prior, target)?;
        let n_enough = MIN_SUCCESSES * self.n_repeats as usize;
        match Reader::new(&self.problem, target).any(&sample, n_enough)?.n_rows() {
            0 if is_new_question => {
                Err(refusals::refusal("none of them succeeded within this prior"))
            }
            0 => Err(refusals::no_success(dataset)),
            n_ok if n_ok < n_enough => refusals::too_few(
                NAME,
                &self.problem,
                is_new_question,
                dataset.n_with_reused(),
                n_ok,
            ),
            _ => Err(InferenceError::Unsupported {
                reason: "no surrogate fits these simulations".into(),
                help: "check that the summaries vary, or use `smc` in a new campaign".into(),
            }),
        }
    }

    /// The chance that a simulation fails under a smooth fit to the posterior.
    fn failed_share(&self, success: &Success, evidence: &Evidence, draws: &Points) -> f64 {
        let generator = &mut self.problem.seed.generator("mixture", 0);
        let fit =
            Mixture::fit_components(&draws.latents, &weighted::equal(draws.n_rows()), 2, generator);
        let mut latents = draws.latents.clone();
        (0..latents.n_rows()).for_each(|i| fit.sample(generator, latents.row_mut(i)));
        let parameters = Points::within(&self.problem.prior, &latents).0.parameters;
        let chances = success.chances(&evidence.coordinates.apply(&parameters));
        1.0 - chances.iter().sum::<f64>() / chances.len() as f64
    }
}

/// Warnings from what is believed at draws from the posterior. They refuse a new question.
fn judge(
    beliefs: &[Belief],
    evidence: &Evidence,
    is_new_question: bool,
) -> Result<Vec<String>, InferenceError> {
    let error = beliefs.iter().map(|it| it.error).sum::<f64>() / beliefs.len() as f64;
    let is_misfit = beliefs.iter().all(|it| it.misfit > MAX_MISFIT);
    if is_new_question && is_misfit {
        return Err(refusals::refusal("the data are unlike what was simulated"));
    } else if is_new_question && error > MAX_ERROR {
        return Err(refusals::refusal("its posterior reaches where next to nothing was simulated"));
    }
    let n_needed = 20 + 10 * evidence.inputs.n_columns() + 2 * evidence.outputs.n_columns();
    let is_unsure = error > UNSURE_ERROR || evidence.inputs.n_rows() < n_needed;
    let unsure = "The surrogate rests on few simulations near the posterior, so that may be off \
                  centre, and is wider to allow for it. Raise `strategy.simulations`.";
    let warnings = [is_misfit.then_some(warnings::FAR_OUTSIDE), is_unsure.then_some(unsure)];
    Ok(warnings.into_iter().flatten().map(String::from).collect())
}
