//! Choosing a batch of points, one after another, from candidates about the posterior.
//!
//! A surrogate's variance does not depend on results. So pending points, and those just chosen, count
//! as seen, which spreads a batch out (Järvenpää, Gutmann, Vehtari and Marttinen 2021).

use rand::RngExt;
use rand::seq::SliceRandom;
use simfer_core::proposal::Proposal;
use simfer_core::seed::Generator;
use simfer_numerics::sampler::Sampler;
use simfer_numerics::{Matrix, normal};

use super::evidence::Evidence;
use super::settings::Bolfi;
use super::success::Success;
use super::surrogate::{Belief, Effort};
use super::waves::Waves;
use crate::points::Points;
use crate::{density, rounds};

/// A value of `strategy.acquisition`.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Acquisition {
    /// Of a few draws from a widened posterior, the one that takes most from the variance over all.
    Posterior,
    /// Gutmann and Corander (2016), for the log likelihood, and so an upper bound.
    ConfidenceBound,
    /// Jones, Schonlau and Welch (1998).
    ExpectedImprovement,
    /// These two are from Järvenpää et al. (2019), to first order in the surrogate's error.
    MaximumVariance,
    IntegratedVariance,
}

impl Acquisition {
    pub const NAMES: [(&str, Self); 5] = [
        ("auto", Self::Posterior),
        ("lcb", Self::ConfidenceBound),
        ("ei", Self::ExpectedImprovement),
        ("maxvar", Self::MaximumVariance),
        ("expintvar", Self::IntegratedVariance),
    ];
}

/// Candidates follow the prior times these powers of the likelihood, in these shares. Points far out
/// pin the slopes down, and find what the surrogate has missed.
const POWERS: [(f64, f64); 4] = [(0.0, 0.2), (0.04, 0.3), (0.2, 0.25), (1.0, 0.25)];
/// Where the surrogate has had to close in on the posterior, far points are of little use to it.
const LOCAL_POWERS: [(f64, f64); 4] = [(0.0, 0.04), (0.04, 0.08), (0.2, 0.58), (1.0, 0.3)];
const N_CANDIDATES: usize = 256;
/// A larger batch is spread out by chance, and is taken as it is drawn.
pub(super) const MAX_CHOSEN: usize = 64;
const MAX_PENDING: usize = 128;
/// The default rule picks each point from this many.
const N_RIVALS: usize = 3;
/// The confidence bound lies this many standard deviations out.
const BOUND: f64 = 3.0;

/// Up to `n_wanted` points. `pending` holds the normal vectors of those that have no result yet.
pub(super) fn choose(
    bolfi: &Bolfi,
    evidence: &Evidence,
    waves: &Waves,
    pending: &Matrix,
    n_wanted: usize,
    generator: &mut Generator,
) -> Option<Points> {
    let (candidates, powers) =
        candidates(bolfi, evidence, waves, N_CANDIDATES.max(n_wanted), generator)?;
    let is_default = bolfi.acquisition == Acquisition::Posterior;
    if is_default && n_wanted > MAX_CHOSEN {
        return Some(candidates.select(&Vec::from_iter(0..n_wanted.min(candidates.n_rows()))));
    }
    let n_candidates = candidates.n_rows().min(N_CANDIDATES);
    let mut inputs =
        evidence.coordinates.apply(&candidates.parameters.select(&Vec::from_iter(0..n_candidates)));
    let beliefs = waves.beliefs(&inputs);
    let latest = Vec::from_iter(pending.n_rows().saturating_sub(MAX_PENDING)..pending.n_rows());
    let pending = Points::within(&bolfi.problem.prior, &pending.select(&latest)).0;
    inputs.append(&evidence.coordinates.apply(&pending.parameters));
    let covariance = waves.last.surrogate.covariance(&waves.last.frame.apply(&inputs));
    let mut outlook = Outlook::new(covariance, beliefs, powers);
    (n_candidates..inputs.n_rows()).for_each(|row| outlook.see(row));

    let mut open = Vec::from_iter(0..n_candidates);
    let mut chosen = Vec::new();
    while chosen.len() < n_wanted.min(MAX_CHOSEN) && !open.is_empty() {
        // Rivals share a power, or the widest would always win.
        let is_rival = |row: &usize| !is_default || outlook.powers[*row] == outlook.powers[open[0]];
        let rivals = Vec::from_iter(open.iter().copied().filter(is_rival).take(if is_default {
            N_RIVALS
        } else {
            usize::MAX
        }));
        let worths = rivals.iter().map(|&row| (outlook.worth(bolfi.acquisition, row), row));
        let (_, best) = worths.max_by(|a, b| a.0.total_cmp(&b.0))?;
        open.retain(|row| *row != best);
        open.shuffle(generator);
        outlook.see(best);
        chosen.push(best);
    }
    Some(candidates.select(&chosen))
}

/// The powers of the likelihood that candidates follow, from zero up, and their shares.
pub(super) fn powers(waves: &Waves) -> [(f64, f64); 4] {
    if waves.is_local() { LOCAL_POWERS } else { POWERS }
}

/// About `n_wanted` different points in random order, and the power that each was drawn at.
pub(super) fn candidates(
    bolfi: &Bolfi,
    evidence: &Evidence,
    waves: &Waves,
    n_wanted: usize,
    generator: &mut Generator,
) -> Option<(Points, Vec<f64>)> {
    /// It leaves a way out where everything seems to fail.
    const MIN_CHANCE: f64 = 1e-3;
    let prior = &bolfi.problem.prior;
    let success = Success::fit(&evidence.inputs, &evidence.failures, &Effort::SKETCH);
    let chances = |inputs: &Matrix| match &success {
        Some(success) => success.chances(inputs).into_iter().map(|it| it + MIN_CHANCE).collect(),
        None => vec![1.0; inputs.n_rows()],
    };
    let log_likelihood = |parameters: &Matrix| {
        let inputs = evidence.coordinates.apply(parameters);
        let beliefs = waves.beliefs(&inputs).into_iter().zip(chances(&inputs));
        beliefs.map(|(belief, chance): (Belief, f64)| belief.log_likelihood + chance.ln()).collect()
    };
    let target = |latents: &Matrix| density::log_posterior(prior, &log_likelihood, latents);
    let cover = waves.cover(evidence);
    let mut sampler = Sampler::new(&cover, &target, n_wanted, generator)?;
    let mut drawn: Vec<(Vec<f64>, f64)> = Vec::new();
    for (power, share) in powers(waves) {
        sampler.anneal(power, generator);
        let points = match power {
            // These go anywhere, in case a wave has ruled out too much.
            0.0 => {
                rounds::fill(prior, n_wanted, |it| Proposal::Prior.sample(generator, it)).ok()?.0
            }
            _ => Points::within(prior, sampler.points()).0,
        };
        // The power has softened the chance of failure too, which is undone here.
        let chances: Vec<f64> = chances(&evidence.coordinates.apply(&points.parameters));
        let best = chances.iter().copied().fold(0.0, f64::max);
        let is_kept = |(_, chance): &(&[f64], f64)| {
            generator.random::<f64>() < (chance / best).powf(1.0 - power)
        };
        let mut kept =
            Vec::from_iter(points.latents.rows().zip(chances).filter(is_kept).map(|it| it.0));
        kept.sort_by(|a, b| a[0].total_cmp(&b[0]));
        kept.dedup();
        kept.shuffle(generator);
        let n_kept = (share * n_wanted as f64).ceil() as usize;
        drawn.extend(kept.into_iter().take(n_kept).map(|latent| (latent.to_vec(), power)));
    }
    drawn.shuffle(generator);
    let (latents, powers): (Vec<Vec<f64>>, Vec<f64>) = drawn.into_iter().unzip();
    let (points, _) =
        Points::within(prior, &Matrix::from_values(latents.concat(), prior.n_latents()));
    (points.n_rows() > 0).then_some((points, powers))
}

/// The surrogate's uncertainty at the candidates, as more and more points count as seen.
struct Outlook {
    /// In units of the noise. It has rows for the candidates, and then for pending points.
    covariance: Matrix,
    /// For each candidate, what is believed, with the variance that this rested on.
    beliefs: Vec<Belief>,
    first_variances: Vec<f64>,
    powers: Vec<f64>,
    peak: f64,
}

impl Outlook {
    fn new(covariance: Matrix, beliefs: Vec<Belief>, powers: Vec<f64>) -> Self {
        let first_variances = (0..beliefs.len()).map(|i| covariance[(i, i)].max(1e-100)).collect();
        let peak = beliefs.iter().map(|it| it.log_likelihood).fold(f64::MIN, f64::max);
        Self { covariance, beliefs, first_variances, powers, peak }
    }

    fn see(&mut self, row: usize) {
        let links = self.covariance.row(row).to_vec();
        let share = (1.0 + links[row].max(0.0)).recip();
        self.covariance.update(|i, j, value| value - share * links[i] * links[j]);
    }

    fn worth(&self, acquisition: Acquisition, row: usize) -> f64 {
        let variance = self.covariance[(row, row)].max(0.0);
        let doubt = self.beliefs[row].doubt * (variance / self.first_variances[row]).sqrt();
        let level = |i: usize| (self.beliefs[i].log_likelihood - self.peak).max(-1e100);
        // The share of each candidate's first variance that a simulation here would take away.
        let relief = |i: usize| {
            self.covariance[(row, i)].powi(2) / (1.0 + variance) / self.first_variances[i]
        };
        let all = 0..self.beliefs.len();
        match acquisition {
            Acquisition::Posterior => all.map(relief).sum(),
            Acquisition::ConfidenceBound => level(row) + BOUND * doubt,
            Acquisition::ExpectedImprovement => {
                let z = level(row) / doubt.max(1e-100);
                level(row) * normal::cdf(z) + doubt * normal::log_density(z).exp()
            }
            Acquisition::MaximumVariance => level(row) + doubt.ln(),
            Acquisition::IntegratedVariance => {
                let mass = |i: usize| {
                    ((2.0 - self.powers[i]) * level(i)).exp() * self.beliefs[i].doubt.powi(2)
                };
                all.map(|i| mass(i) * relief(i)).sum()
            }
        }
    }
}
