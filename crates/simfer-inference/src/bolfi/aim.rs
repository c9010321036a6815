//! A proposal with a density, for strategies that draw at random where `bolfi` would choose.

use simfer_core::dataset::Dataset;
use simfer_core::inference::InferenceError;
use simfer_core::round::n_proposed;
use simfer_numerics::{Component, Gaussian, Mixture, weighted};

use super::acquisition::{candidates, powers};
use super::evidence::Evidence;
use super::settings::Bolfi;
use super::surrogate::Effort;
use super::waves::Waves;
use crate::support;

const N_DRAWS: usize = 512;
/// The prior's share bounds the importance weights.
const MIN_PRIOR_SHARE: f64 = 0.1;

impl Bolfi {
    /// A smooth fit to the candidates of the next batch. `None` while there is too little to fit, or
    /// reused simulations leave the prior unexplored.
    pub(crate) fn aim(&self, dataset: &dyn Dataset) -> Result<Option<Mixture>, InferenceError> {
        if support::starts_unexplored(&self.problem, dataset)? {
            return Ok(None);
        }
        let generator = &mut self.problem.seed.generator("aim", n_proposed(dataset.rounds()));
        let aim = |evidence: Evidence| {
            let waves = Waves::fit(self, &evidence, &[], &Effort::SKETCH)?;
            let (points, drawn_at) = candidates(self, &evidence, &waves, N_DRAWS, generator)?;
            let [(_, prior_share), tempered @ ..] = powers(&waves);
            let gaussian = Gaussian::standard(self.problem.prior.n_latents());
            let mut components =
                vec![Component { weight: prior_share.max(MIN_PRIOR_SHARE), gaussian }];
            for (power, share) in tempered {
                let rows = Vec::from_iter((0..points.n_rows()).filter(|&i| drawn_at[i] == power));
                // A fit to so few would be flat in some direction.
                if rows.len() <= 2 * points.latents.n_columns() {
                    continue;
                }
                let latents = points.latents.select(&rows);
                let fit = Mixture::fit(&latents, &weighted::equal(rows.len()), generator);
                let shared = |it: Component| Component { weight: share * it.weight, ..it };
                components.extend(fit.components.into_iter().map(shared));
            }
            let total: f64 = components.iter().map(|it| it.weight).sum();
            components.iter_mut().for_each(|it| it.weight /= total);
            Some(Mixture { components })
        };
        Ok(Evidence::read(self, dataset, &Effort::SKETCH)?.and_then(aim))
    }
}
