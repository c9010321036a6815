//! The expected Bayes factor of a model that fixes some parameters (Heavens, Kitching and Verde 2007).
//!
//! Departure: the prior need not be flat and wide, since it is averaged over the forecast's errors.

use simfer_core::inference::InferenceError;
use simfer_core::seed::CampaignSeed;
use simfer_numerics::{Gaussian, Matrix};

use super::{Errors, Forecast, unsupported};

impl Forecast {
    /// The log of the evidence for the model with these parameters at these values, over that for the
    /// whole model, given the expected data.
    pub fn log_bayes_factor(
        &self,
        errors: &Errors,
        fixed: &[(usize, f64)],
    ) -> Result<f64, InferenceError> {
        const N_DRAWS: usize = 100_000;
        if self.has_prior {
            return Err(unsupported(
                "a Bayes factor has the prior in it already",
                "leave out --with-prior",
            ));
        }
        let places = Vec::from_iter(fixed.iter().map(|(a, _)| *a));
        let sds = Vec::from_iter(places.iter().map(|&a| errors.marginal_sds[a]));
        let mut priors = Vec::new();
        for (&(a, value), sd) in fixed.iter().zip(&sds) {
            let own = self.experiments.iter().zip(&self.places).find_map(|(experiment, places)| {
                Some((
                    &experiment.prior,
                    experiment.stencil.varied[places.iter().position(|it| *it == a)?],
                ))
            });
            let own = own.filter(|(prior, j)| {
                sd.is_finite() && prior.log_marginal(*j, value).is_some_and(f64::is_finite)
            });
            priors.push(own.ok_or_else(|| {
                let help = "fix a constrained parameter, within a prior that depends on no other";
                unsupported(format!("there is no Bayes factor for `{}`", self.names[a]), help)
            })?);
        }
        let correlation = errors
            .covariance
            .select(&places)
            .select_columns(&places)
            .map(|i, j, it| it / sds[i] / sds[j]);
        let likelihood = Gaussian::new(vec![0.0; fixed.len()], &correlation);
        let offsets =
            Matrix::from_fn(1, fixed.len(), |_, k| (fixed[k].1 - self.point[places[k]]) / sds[k]);
        let (generator, mut draw) =
            (&mut CampaignSeed(0).generator("evidence", 0), vec![0.0; fixed.len()]);
        let density = |_| {
            likelihood.sample(generator, &mut draw);
            let logs = priors.iter().enumerate().filter_map(|(k, (prior, j))| {
                Some(
                    prior.log_marginal(*j, self.point[places[k]] + sds[k] * draw[k])? + sds[k].ln(),
                )
            });
            logs.sum::<f64>().exp()
        };
        let evidence = (0..N_DRAWS).map(density).sum::<f64>() / N_DRAWS as f64;
        Ok(likelihood.log_densities(&offsets)[0] - evidence.ln())
    }
}
