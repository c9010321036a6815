//! What estimators say where they have no answer.

use simfer_core::dataset::Dataset;
use simfer_core::inference::InferenceError;
use simfer_core::posterior::Posterior;
use simfer_core::proposal::Proposal;
use simfer_numerics::Matrix;

use crate::points::Points;
use crate::{Problem, SettingsError};

pub(crate) fn unsupported(reason: impl Into<String>, help: impl Into<String>) -> InferenceError {
    InferenceError::Unsupported { reason: reason.into(), help: help.into() }
}

pub(crate) fn wrong_setting(error: SettingsError) -> InferenceError {
    unsupported(error.message, error.help)
}

/// The posterior of `smc`, marked as standing in for that of `method`, for `reason`.
pub(crate) fn standing_in(mut posterior: Posterior, method: &str, reason: &str) -> Posterior {
    posterior.warnings.push(format!("This is the posterior of `smc`, since `{method}` {reason}."));
    posterior
}

pub(crate) fn refusal(reason: impl Into<String>) -> InferenceError {
    InferenceError::Unsupported {
        reason: format!("the stored simulations cannot answer this: {}", reason.into()),
        help: "put the new data or prior in a campaign file under a new `name`, add \
               `reuse = [\"NAME\"]` to its `[strategy]`, and run that"
            .into(),
    }
}

pub(crate) fn no_success(dataset: &dyn Dataset) -> InferenceError {
    InferenceError::Unsupported {
        reason: format!("none of the {} simulations succeeded", dataset.n_with_reused()),
        help: "see with `simfer failures` why they fail, or raise `strategy.simulations`".into(),
    }
}

/// The prior in place of an answer, since a few successes would look like a narrow posterior. A new
/// question is refused.
pub(crate) fn too_few(
    method: &str,
    problem: &Problem,
    is_new_question: bool,
    n_simulations: u64,
    n_successes: usize,
) -> Result<Posterior, InferenceError> {
    const N_DRAWS: f64 = 1000.0;
    if is_new_question {
        return Err(refusal("too few of them succeeded"));
    }
    let (prior, generator) = (&problem.prior, &mut problem.seed.generator("prior", 0));
    let n_tries = (N_DRAWS / prior.constrained_share()).min(4e6 / prior.n_latents() as f64);
    let mut latents = Matrix::zeros(n_tries as usize, prior.n_latents());
    (0..latents.n_rows()).for_each(|i| Proposal::Prior.sample(generator, latents.row_mut(i)));
    let mut posterior =
        Points::within(prior, &latents).0.into_posterior(method, prior, n_simulations);
    posterior.warnings.push(format!(
        "Too few simulations succeeded ({n_successes}) to learn anything from the data, so this is \
         only the prior. Raise `strategy.simulations`, or see with `simfer failures` why they fail."
    ));
    Ok(posterior)
}
