//! Wider copies of a posterior: as a proposal that covers it, or in its place if it is overconfident.

use rand::RngExt;
use simfer_core::posterior::Posterior;
use simfer_core::seed::Generator;
use simfer_numerics::{Component, Gaussian, Matrix, Mixture, weighted};

use crate::modes;

/// Copies of a posterior of the normal vector whose likelihood is raised to one over a power. Each of
/// `widenings` is a power and that copy's share. The prior gets the rest, which bounds the importance
/// weights (Hesterberg 1995). Unlike a plain scaling, this wastes nothing on directions in which the
/// posterior is as wide as the prior already.
pub(crate) fn widen(posterior: &Mixture, widenings: &[(f64, f64)]) -> Mixture {
    let n_latents = posterior.n_dimensions();
    let mut components = Vec::new();
    for Component { weight, gaussian } in &posterior.components {
        let (variances, axes) = gaussian.covariance().eigen();
        for (power, share) in widenings {
            let wider = |it: f64| power * it / (1.0 + (power - 1.0) * it.min(1.0));
            let root = Matrix::from_fn(variances.len(), n_latents, |axis, i| {
                axes[(i, axis)] * wider(variances[axis].max(0.0)).sqrt()
            });
            let gaussian = Gaussian::new(gaussian.mean().to_vec(), &root.gram());
            components.push(Component { weight: weight * share, gaussian });
        }
    }
    let weight = 1.0 - widenings.iter().map(|(_, share)| share).sum::<f64>();
    components.push(Component { weight, gaussian: Gaussian::standard(n_latents) });
    Mixture { components }
}

/// The posterior with each mode wider by a factor for each coordinate of the normal vector, up to the
/// prior's width. A particle that this would carry out of the support stays where it is.
pub(crate) fn inflate(
    mut posterior: Posterior,
    factors: &[f64],
    generator: &mut Generator,
) -> Posterior {
    let Posterior { latents: Some(latents), particles, weights, prior, .. } = &mut posterior else {
        return posterior;
    };
    let fit = Mixture::fit(latents, weights, generator);
    let offsets = less_means(latents, weights, &fit.assign(latents, generator));
    let labels = modes::label(latents, weights, generator);
    let in_modes = less_means(latents, weights, &labels.unwrap_or(vec![0; weights.len()]));
    // The fit's components stay in place, so that a curved ridge does. They must then grow by more than
    // the mode that they make up.
    let (own, whole) = (weighted::sds(&offsets, weights), weighted::sds(&in_modes, weights));
    let (discrete, least) =
        (prior.discrete_latents(), factors.iter().copied().fold(f64::MAX, f64::min));
    let gains = Vec::from_iter((0..factors.len()).map(|j| {
        // A discrete value that the data have settled must not spill over for another coordinate's fault.
        let is_spared = discrete[j] && discrete.contains(&false) && factors[j] <= least;
        // The prior's own width is 1.
        let factor = if is_spared { 1.0 } else { factors[j].min(whole[j].recip().max(1.0)) };
        let ratio = (whole[j] / own[j].max(1e-100)).max(1.0);
        (1.0 + (factor * factor - 1.0) * ratio * ratio).sqrt() - 1.0
    }));
    let mut point = vec![0.0; particles.n_columns()];
    for (i, moved) in offsets.map(|i, j, it| latents[(i, j)] + gains[j] * it).rows().enumerate() {
        if prior.transform(moved, &mut point) {
            latents.row_mut(i).copy_from_slice(moved);
            particles.row_mut(i).copy_from_slice(&point);
        }
    }
    posterior
}

/// Each point less the mean of those with the same label.
fn less_means(points: &Matrix, weights: &[f64], labels: &[usize]) -> Matrix {
    let Mixture { components } = modes::fit(points, weights, labels);
    points.map(|i, j, value| value - components[labels[i]].gaussian.mean()[j])
}

/// The kernel of Beaumont et al. (2009): a normal distribution with twice the particles' covariance
/// on each. Departures: a sample of them stands for all, and the prior gets a tenth.
pub(crate) fn perturb(latents: &Matrix, weights: &[f64], generator: &mut Generator) -> Mixture {
    const N_CENTRES: usize = 32;
    const PRIOR_SHARE: f64 = 0.1;
    let covariance = weighted::covariance(latents, weights, &weighted::mean(latents, weights));
    let covariance = covariance.scaled(2.0);
    let kernel = |row| Component {
        weight: (1.0 - PRIOR_SHARE) / N_CENTRES as f64,
        gaussian: Gaussian::new(latents.row(row).to_vec(), &covariance),
    };
    let centres = weighted::resample(weights, N_CENTRES, generator.random());
    let prior =
        Component { weight: PRIOR_SHARE, gaussian: Gaussian::standard(latents.n_columns()) };
    Mixture { components: centres.into_iter().map(kernel).chain([prior]).collect() }
}

#[cfg(test)]
mod tests {
    use rand_distr::StandardNormal;
    use simfer_core::prior::Prior;
    use simfer_core::seed::CampaignSeed;

    use super::*;
    use crate::points::Points;

    #[test]
    fn inflating_stops_at_the_prior_s_width_and_spares_a_settled_discrete_value() {
        let parameters = "narrow = { dist = 'normal', mean = 0, sd = 1 }
                          wide = { dist = 'normal', mean = 0, sd = 1 }
                          count = { dist = 'integer', low = 1, high = 3 }";
        let prior = Prior::from_toml(parameters, &[]).unwrap();
        let generator = &mut CampaignSeed(1).generator("test", 0);
        let latents = Matrix::from_fn(2000, 3, |_, j| match j {
            2 => generator.random_range(-0.4..0.4),
            _ => [0.1, 0.8][j] * generator.sample::<f64, _>(StandardNormal),
        });
        let posterior = Points::within(&prior, &latents).0.into_posterior("test", &prior, 0);
        let Posterior { particles, weights, .. } = inflate(posterior, &[3.0; 3], generator);
        let sds = weighted::sds(&particles, &weights);
        assert!((sds[0] - 0.3).abs() < 0.02 && (sds[1] - 1.0).abs() < 0.05, "{sds:?}");
        assert!(particles.rows().all(|point| point[2] == 2.0));
    }
}
