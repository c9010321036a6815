//! Whether simulations that were made for one question can answer another.

use simfer_core::dataset::Dataset;
use simfer_core::inference::InferenceError;
use simfer_core::posterior::Posterior;
use simfer_core::prior::{ParameterKind, Prior};
use simfer_core::proposal::Proposal;
use simfer_numerics::{Matrix, Mixture};

use crate::evidence::sample::Sample;
use crate::refusals::{refusal, unsupported};
use crate::{Problem, prior_draws, rounds};

/// A point is uncovered if one simulation there would stand for more than this share of the prior.
const MAX_WEIGHT: f64 = 0.05;
const MAX_UNCOVERED_PRIOR: f64 = 0.05;
const MAX_UNCOVERED_POSTERIOR: f64 = 0.02;
const MIN_EFFECTIVE_DRAWS: f64 = 30.0;
const N_PROBES: u64 = 1000;

/// The share of a distribution's draws that lie where next to nothing was simulated.
fn uncovered_share(
    problem: &Problem,
    sample: &Sample,
    proposal: Proposal,
) -> Result<f64, InferenceError> {
    let probes = rounds::draw(problem, proposal, 0, N_PROBES)?;
    let latents = problem.prior.latents(&probes.parameters, &probes.offsets);
    let logs = sample.log_weights(&Matrix::from_values(latents, problem.prior.n_latents()));
    let limit = (MAX_WEIGHT * problem.prior.constrained_share()).ln();
    Ok(logs.iter().filter(|log| **log > limit).count() as f64 / logs.len() as f64)
}

/// Refuses a prior of which the simulations have left too much unexplored.
pub(crate) fn check_prior(problem: &Problem, sample: &Sample) -> Result<(), InferenceError> {
    match uncovered_share(problem, sample, Proposal::Prior)? {
        ..=MAX_UNCOVERED_PRIOR => Ok(()),
        share => Err(refusal(format!(
            "{:.0}% of the prior lies where next to nothing was simulated",
            100.0 * share
        ))),
    }
}

/// Whether a campaign has yet to simulate, and what it reuses leaves too much of its prior unexplored.
pub(crate) fn starts_unexplored(
    problem: &Problem,
    dataset: &dyn Dataset,
) -> Result<bool, InferenceError> {
    let Some(target) = dataset.target().filter(|_| dataset.rounds().is_empty()) else {
        return Ok(false);
    };
    Ok(check_prior(problem, &Sample::all(dataset, &problem.prior, target)?).is_err())
}

/// The least and the greatest value of each column.
pub(crate) fn ranges(points: &Matrix) -> Vec<[f64; 2]> {
    let mut ranges = vec![[f64::MAX, f64::MIN]; points.n_columns()];
    for point in points.rows() {
        for ([low, high], value) in ranges.iter_mut().zip(point) {
            (*low, *high) = (low.min(*value), high.max(*value));
        }
    }
    ranges
}

/// Refuses a prior that lies far beyond the `ranges` that the parameters of `home` were simulated in.
/// It is all that can be asked of simulations that were not drawn at random.
pub(crate) fn check_design(
    Problem { prior, seed, .. }: &Problem,
    home: &Prior,
    ranges: &[[f64; 2]],
) -> Result<(), InferenceError> {
    const MAX_UNEXPLORED: f64 = 0.25;
    let draws = prior_draws(prior, *seed, N_PROBES as _)?;
    let parameters = home.parameters().iter().enumerate();
    for (j, parameter) in parameters.filter(|(_, it)| !matches!(it.kind, ParameterKind::Label(_))) {
        let own = prior.parameters().iter().position(|it| it.name == parameter.name).unwrap_or(j);
        let [low, high] = ranges[j];
        let n_beyond = draws.rows().filter(|draw| !(low..=high).contains(&draw[own])).count();
        let share = n_beyond as f64 / draws.n_rows() as f64;
        if share > MAX_UNEXPLORED {
            return Err(unsupported(
                format!(
                    "`{}` was simulated only from {low:.4e} to {high:.4e}, which leaves out {:.0}% of its prior",
                    parameter.name,
                    100.0 * share
                ),
                "narrow the prior to what was simulated, or run a campaign with this prior, to which \
                 `strategy.reuse` can add these simulations",
            ));
        }
    }
    Ok(())
}

/// Refuses data that lie beyond every simulation. `reach` is their distance over the furthest one's.
pub(crate) fn check_data(reach: f64) -> Result<(), InferenceError> {
    match reach > 1.0 {
        true => Err(refusal("the data lie outside everything that was simulated")),
        false => Ok(()),
    }
}

/// Refuses a posterior that rests on few simulations, or leans out of the explored region.
pub(crate) fn check_posterior(
    problem: &Problem,
    sample: &Sample,
    posterior: &Posterior,
) -> Result<(), InferenceError> {
    let n_effective = posterior.effective_draws();
    if n_effective < MIN_EFFECTIVE_DRAWS {
        return Err(refusal(format!(
            "they are worth only {n_effective:.0} draws from its posterior"
        )));
    }
    let generator = &mut problem.seed.generator("mixture", 0);
    let latents = posterior.latents.clone().unwrap_or_else(|| {
        let mut latents = Matrix::zeros(posterior.weights.len(), problem.prior.n_latents());
        for (i, point) in posterior.particles.rows().enumerate() {
            problem.prior.adopt(point, latents.row_mut(i), generator);
        }
        latents
    });
    let fit = Mixture::fit(&latents, &posterior.weights, generator);
    match uncovered_share(problem, sample, Proposal::Mixture(fit))? {
        ..=MAX_UNCOVERED_POSTERIOR => Ok(()),
        _ => Err(refusal("its posterior reaches where next to nothing was simulated")),
    }
}
