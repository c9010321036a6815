//! A forecast that can bend: the doublet DALI likelihood of Sellentin, Quartin and Amendola (2014).
//!
//! The summaries' mean is expanded to second order. The covariance's term stays that of Fisher.

use simfer_core::inference::InferenceError;
use simfer_core::seed::CampaignSeed;
use simfer_numerics::sampler::Sampler;
use simfer_numerics::{Matrix, Mixture};

use super::{Experiment, Forecast, unsupported};

/// Without the prior, one this many times as wide still keeps an unconstrained parameter finite.
const WIDENING: f64 = 30.0;
const N_WALKERS: usize = 2048;

impl Forecast {
    /// Equally weighted draws within the priors' bounds, with a column for each of the names.
    pub fn dali_draws(&self) -> Result<Matrix, InferenceError> {
        let root = self.prior_precision.inverse_root().ok_or_else(|| {
            unsupported(
                "the priors have no spread in some direction",
                "give each parameter a prior of its own",
            )
        })?;
        let offsets = |standard: &Matrix| standard.times_transposed(&root);
        let factors = Vec::from_iter(self.experiments.iter().map(factor));
        let pull = if self.has_prior { 1.0 } else { WIDENING.powi(-2) };
        let log_density = |standard: &Matrix| {
            let (offsets, mut squares) = (offsets(standard), standard.squared_norms());
            squares.iter_mut().for_each(|square| *square *= pull);
            for ((experiment, places), factor) in
                self.experiments.iter().zip(&self.places).zip(&factors)
            {
                let own = offsets.select_columns(places);
                for (i, square) in
                    terms(experiment, &own).times(factor).squared_norms().into_iter().enumerate()
                {
                    squares[i] +=
                        if is_allowed(experiment, own.row(i)) { square } else { f64::INFINITY };
                }
            }
            squares.into_iter().map(|square| -0.5 * square).collect()
        };
        let (start, generator) =
            (Mixture::standard(self.names.len()), &mut CampaignSeed(0).generator("dali", 0));
        let sampler = Sampler::new(&start, &log_density, N_WALKERS, generator);
        let sampler = sampler
            .ok_or_else(|| unsupported("the priors have nothing in common", "widen them"))?;
        Ok(offsets(&sampler.draw(10_000, generator).0).map(|_, a, offset| self.point[a] + offset))
    }
}

/// A matrix whose product with its transpose is the expansion, less any part that noise made negative.
fn factor(experiment: &Experiment) -> Matrix {
    let steps = terms(experiment, &Matrix::from_row(&experiment.information.steps)).into_values();
    let (values, vectors) =
        experiment.information.expansion.map(|a, b, it| it * steps[a] * steps[b]).eigen();
    vectors.map(|a, k, it| it * values[k].max(0.0).sqrt() / steps[a])
}

/// What each derivative is multiplied by, at each row of offsets from the true point.
fn terms(experiment: &Experiment, offsets: &Matrix) -> Matrix {
    let (n, pairs) = (offsets.n_columns(), experiment.stencil.pairs());
    let mut terms = Matrix::with_capacity(offsets.n_rows(), 2 * n + pairs.len());
    for row in offsets.rows() {
        let products =
            row.iter().map(|it| 0.5 * it * it).chain(pairs.iter().map(|[a, b]| row[*a] * row[*b]));
        terms.push(row.iter().copied().chain(products));
    }
    terms
}

fn is_allowed(Experiment { prior, stencil, .. }: &Experiment, offsets: &[f64]) -> bool {
    let mut point = stencil.point.clone();
    stencil.varied.iter().zip(offsets).for_each(|(&j, offset)| point[j] += offset);
    prior.log_density(&point) > f64::NEG_INFINITY
}
