//! Equally weighted draws from weighted particles.

use std::collections::HashSet;

use rand::RngExt;
use rand::seq::SliceRandom;
use simfer_numerics::{Matrix, Mixture, weighted};

use super::Posterior;
use crate::seed::{CampaignSeed, Generator};

/// A draw that is shaken out of the support this often stays at its particle.
const MAX_TRIES: usize = 10;
/// In up to this many dimensions, shaking every state of a chain would blur more than it mends.
const MAX_UNSHAKEN: usize = 5;

impl Posterior {
    /// `n` equally weighted draws in shuffled order, as row-major stored numbers.
    pub fn draws(&self, n: usize, seed: CampaignSeed) -> Vec<f64> {
        let mut generator = seed.generator("posterior draws", 0);
        let mut rows = weighted::resample(&self.weights, n, generator.random());
        rows.shuffle(&mut generator);
        let mut draws: Vec<f64> =
            rows.iter().flat_map(|&row| self.particles.row(row)).copied().collect();
        if let Some(latents) =
            self.latents.as_ref().filter(|_| self.prior.discrete_latents().contains(&false))
        {
            self.smooth(latents, &rows, &mut draws, &mut generator);
        }
        draws
    }

    /// Parts draws that repeat an earlier one, by the shrunken kernel of Liu and West (2001) within
    /// each component of a fitted mixture. That keeps each mode's place and width. The bandwidth is
    /// Silverman's, and discrete coordinates stay as they are.
    fn smooth(
        &self,
        latents: &Matrix,
        rows: &[usize],
        draws: &mut [f64],
        generator: &mut Generator,
    ) {
        let mut seen = HashSet::new();
        let bits = |row: usize| Vec::from_iter(latents.row(row).iter().map(|it| it.to_bits()));
        let draws = rows.iter().zip(draws.chunks_mut(self.particles.n_columns()));
        // In many dimensions, a chain's local steps leave states that all but repeat each other.
        let has_near_copies = self.convergence.is_some() && latents.n_columns() > MAX_UNSHAKEN;
        let is_repeat = |(row, _): &(&usize, _)| has_near_copies || !seen.insert(bits(**row));
        let repeats = Vec::from_iter(draws.filter(is_repeat));
        if repeats.is_empty() {
            return;
        }
        let is_discrete = self.prior.discrete_latents();
        let mut order: Vec<usize> = (0..is_discrete.len()).collect();
        order.sort_by_key(|&j| !is_discrete[j]);
        let n_fixed = is_discrete.iter().filter(|is| **is).count();
        let n_free = (order.len() - n_fixed) as f64;
        let size =
            (4.0 / (n_free + 2.0) / self.effective_draws()).powf(1.0 / (n_free + 4.0)).min(1.0);

        let ordered = latents.select_columns(&order);
        let mixture = Mixture::fit(&ordered, &self.weights, generator);
        let components = mixture.assign(&ordered, generator);
        let (mut shaken, mut latent) = (vec![0.0; order.len()], vec![0.0; order.len()]);
        let mut point = vec![0.0; self.particles.n_columns()];
        for (&row, draw) in repeats {
            let is_inside = (0..MAX_TRIES).any(|_| {
                shaken.copy_from_slice(ordered.row(row));
                mixture.components[components[row]].gaussian.shake(
                    generator,
                    &mut shaken,
                    n_fixed,
                    size,
                );
                order.iter().zip(&shaken).for_each(|(&j, value)| latent[j] = *value);
                self.prior.transform(&latent, &mut point)
            });
            if is_inside {
                draw.copy_from_slice(&point);
            }
        }
    }
}
