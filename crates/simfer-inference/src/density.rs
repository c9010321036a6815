//! Posteriors that are known as the prior times a likelihood.

use rayon::prelude::*;
use simfer_core::prior::Prior;
use simfer_core::proposal::Proposal;
use simfer_numerics::sampler::{Convergence, Sampler};
use simfer_numerics::{Matrix, Mixture};

use crate::Problem;
use crate::points::Points;

/// The log likelihood at each row of parameters.
pub(crate) type LogLikelihood<'a> = &'a (dyn Fn(&Matrix) -> Vec<f64> + Sync);

/// A mode is found if a few of these fall on its slopes.
const N_WALKERS: usize = 1024;

/// Draws that are worth about `n_wanted` independent ones, on a path from `start`. `None` if the
/// likelihood is zero wherever that leads.
pub(crate) fn sample(
    problem: &Problem,
    start: &Mixture,
    n_wanted: usize,
    log_likelihood: LogLikelihood,
) -> Option<(Points, Convergence)> {
    let generator = &mut problem.seed.generator("sampler", 0);
    let target = |latents: &Matrix| log_posterior(&problem.prior, log_likelihood, latents);
    let sampler = Sampler::new(start, &target, N_WALKERS.min(problem.max_draws), generator)?;
    let (latents, convergence) = sampler.draw(n_wanted.min(problem.max_draws), generator);
    Some((Points::within(&problem.prior, &latents).0, convergence))
}

/// The log density of each normal vector. The rows are shared among threads in fixed chunks.
pub(crate) fn log_posterior(
    prior: &Prior,
    log_likelihood: LogLikelihood,
    latents: &Matrix,
) -> Vec<f64> {
    const CHUNK: usize = 64;
    let of_chunk = |rows: &[usize]| {
        let (points, inside) = Points::within(prior, &latents.select(rows));
        let mut logs = vec![f64::NEG_INFINITY; rows.len()];
        let priors = Proposal::Prior.log_densities(&points.latents);
        for (i, log) in log_likelihood(&points.parameters).into_iter().enumerate() {
            logs[inside[i]] = log + priors[i];
        }
        logs
    };
    Vec::from_iter(0..latents.n_rows()).par_chunks(CHUNK).flat_map_iter(of_chunk).collect()
}
