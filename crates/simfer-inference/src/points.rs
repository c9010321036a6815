//! Points of the parameters, with the normal vectors behind them.

use simfer_core::posterior::Posterior;
use simfer_core::prior::Prior;
use simfer_numerics::Matrix;

/// Both tables have a row for each point.
#[derive(Clone)]
pub(crate) struct Points {
    pub latents: Matrix,
    pub parameters: Matrix,
}

impl Points {
    /// Those of some normal vectors that lie in the prior's support, and their rows.
    pub fn within(prior: &Prior, latents: &Matrix) -> (Self, Vec<usize>) {
        let mut parameters = Matrix::zeros(latents.n_rows(), prior.parameters().len());
        let is_inside = |&i: &usize| prior.transform(latents.row(i), parameters.row_mut(i));
        let rows: Vec<usize> = (0..latents.n_rows()).filter(is_inside).collect();
        (Self { latents: latents.select(&rows), parameters: parameters.select(&rows) }, rows)
    }

    pub fn n_rows(&self) -> usize {
        self.latents.n_rows()
    }

    pub fn select(&self, rows: &[usize]) -> Self {
        Self { latents: self.latents.select(rows), parameters: self.parameters.select(rows) }
    }

    /// A posterior of equally weighted draws.
    pub fn into_posterior(self, method: &str, prior: &Prior, n_simulations: u64) -> Posterior {
        let even = vec![0.0; self.n_rows()];
        let draws = Posterior::weighted(method, prior, self.parameters, &even);
        Posterior { n_simulations, latents: Some(self.latents), ..draws }
    }
}
