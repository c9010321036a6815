//! The linear regression that a density starts from. The network sees only its whitened errors, so
//! it is right at once where the relation is linear, however narrow.

use serde::{Deserialize, Serialize};
use simfer_numerics::{Matrix, weighted};

/// With fewer examples for each input, the regression would add more noise than it takes away.
const EXAMPLES_PER_INPUT: usize = 20;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Baseline {
    intercept: Vec<f64>,
    slopes: Matrix,
    whitener: Matrix,
    pub log_stretch: f64,
}

impl Baseline {
    pub fn fit(contexts: &Matrix, targets: &Matrix, may_regress: bool) -> Self {
        let (n_rows, weights) = (targets.n_rows(), weighted::equal(targets.n_rows()));
        let mut slopes = Matrix::zeros(contexts.n_columns(), targets.n_columns());
        if may_regress && n_rows >= EXAMPLES_PER_INPUT * contexts.n_columns() {
            let centred = contexts.centred(&weighted::mean(contexts, &weights));
            let whitener = centred.gram().aligned_whitener();
            let white = centred.times(&whitener);
            let raw = white.transposed_times(targets);
            let noise = weighted::sds(&targets.minus(&white.times(&raw)), &weights);
            // Slopes that chance alone could give are shrunk away.
            let shrunk = raw.map(|_, j, it| it * (1.0 - (noise[j] / it).powi(2)).max(0.0));
            slopes = whitener.times(&shrunk);
        }
        let errors = targets.minus(&contexts.times(&slopes));
        let intercept = weighted::mean(&errors, &weights);
        // The ridge keeps it regular, also with fewer examples than targets.
        let ridge = 1.0 / n_rows as f64;
        let covariance = weighted::covariance(&errors, &weights, &intercept)
            .map(|i, j, it| if i == j { it + 1e-10 } else { it * (1.0 - ridge * ridge) });
        let log_volume = covariance.cholesky().map_or(0.0, |factor| factor.log_diagonal());
        Self {
            intercept,
            slopes,
            whitener: covariance.aligned_whitener(),
            log_stretch: -log_volume,
        }
    }

    /// Targets in white coordinates, and the predictions from contexts in the same.
    pub fn whiten(&self, contexts: &Matrix, targets: &Matrix) -> [Matrix; 2] {
        [targets.centred(&self.intercept), contexts.times(&self.slopes)]
            .map(|it| it.times(&self.whitener))
    }

    /// The targets that have these white errors. `contexts` has a row for each, or one for all.
    pub fn restore(&self, contexts: &Matrix, errors: &Matrix) -> Matrix {
        let predictions = contexts.times(&self.slopes);
        let last = contexts.n_rows() - 1;
        let restored = errors.times(&self.whitener.inverse());
        restored.map(|i, j, error| error + self.intercept[j] + predictions[(i.min(last), j)])
    }
}
