//! Whether Markov chains agree: split R-hat on normalised ranks (Vehtari et al. 2021), and an effective size from the
//! spread of the means of the chains' parts.

use crate::{Matrix, weighted};

/// For the effective size, few chains are cut into more parts than two, so that there are about this many in all.
const MIN_PARTS: usize = 32;

/// The worst figures over all coordinates.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Convergence {
    /// The spread over all chains, over that within each. It nears one as they mix.
    pub r_hat: f64,
    /// How many independent draws would give as precise a mean.
    pub effective_size: f64,
}

impl Convergence {
    /// Each chain lists its rows of `states` in order, with the steps that it stayed at each.
    pub fn of(states: &Matrix, chains: &[Vec<(usize, f64)>]) -> Self {
        let states = &states.normal_scores();
        let n_states = chains.iter().map(Vec::len).sum::<usize>() as f64;
        let (shares, _) = shares_between(states, chains, 2);
        let r_hat = shares.iter().map(|share| (1.0 - share).sqrt().recip()).fold(1.0, f64::max);
        let n_parts = MIN_PARTS.div_ceil(chains.len().max(1)).max(2);
        let (shares, n_parts) = shares_between(states, chains, n_parts);
        let sizes = shares.iter().map(|share| (n_parts - 1.0) / share);
        Self { r_hat, effective_size: sizes.fold(n_states, f64::min) }
    }
}

/// With each chain cut into `n_parts`, the share of each coordinate's variance that lies between the
/// parts, and their effective number. A coordinate that never moves gives NaN.
fn shares_between(
    states: &Matrix,
    chains: &[Vec<(usize, f64)>],
    n_parts: usize,
) -> (Vec<f64>, f64) {
    let parts = chains.iter().flat_map(|it| it.chunks(it.len().div_ceil(n_parts).max(1)));
    let (mut means, mut variances) = (states.select(&[]), states.select(&[]));
    let mut sizes = Vec::new();
    for part in parts {
        let (rows, mut weights): (Vec<usize>, Vec<f64>) = part.iter().copied().unzip();
        sizes.push(weights.iter().sum());
        weighted::normalise(&mut weights);
        let points = states.select(&rows);
        means.push(weighted::mean(&points, &weights));
        variances.push(weighted::sds(&points, &weights).into_iter().map(|sd| sd * sd));
    }
    weighted::normalise(&mut sizes);
    let pairs = weighted::mean(&variances, &sizes).into_iter().zip(weighted::sds(&means, &sizes));
    let shares = pairs.map(|(within, sd)| sd * sd / (within + sd * sd));
    (shares.collect(), weighted::effective_size(&sizes))
}
