//! The chances of discrete parameters' values.
//!
//! A density smooths the steps between those values, which leaks mass into unlikely ones. So a
//! classifier learns the chance of each combination of them, and draws are weighted to agree with it.

use serde::{Deserialize, Serialize};
use simfer_core::prior::{ParameterKind, Prior};
use simfer_neural::{Chances, Embedding};
use simfer_numerics::Matrix;

use super::settings::Trainer;

/// With more combinations, or fewer examples of each, the density's smoothing is the better guess.
const MAX_CLASSES: usize = 256;
const EXAMPLES_PER_CLASS: usize = 20;

#[derive(Serialize, Deserialize)]
pub(super) struct Classes {
    columns: Vec<usize>,
    /// Each class's values in those columns, in order.
    combinations: Vec<Vec<f64>>,
    chances: Chances,
}

impl Classes {
    /// `None` if no parameter is discrete, or the combinations are too many.
    pub fn fit(
        trainer: Trainer,
        (prior, embedding): (&Prior, &Embedding),
        (features, parameters): (&Matrix, &Matrix),
        n_held_out: usize,
    ) -> Option<Self> {
        let is_discrete = |j: &usize| prior.parameters()[*j].kind != ParameterKind::Real;
        let columns = Vec::from_iter((0..parameters.n_columns()).filter(is_discrete));
        let values = parameters.select_columns(&columns);
        let mut combinations = Vec::from_iter(values.rows().map(<[f64]>::to_vec));
        combinations.sort_by(|a, b| a.partial_cmp(b).expect("parameters are finite"));
        combinations.dedup();
        let most = MAX_CLASSES.min(values.n_rows() / EXAMPLES_PER_CLASS);
        (2..=most).contains(&combinations.len()).then(|| {
            let classes =
                Vec::from_iter(values.rows().filter_map(|row| class_of(&combinations, row)));
            let (chances, _) = trainer.train(0, n_held_out, |training| {
                Chances::fit(embedding, (features, &classes), training)
            });
            Self { columns, combinations, chances }
        })
    }

    /// The log of a weight for each of the `draws` for one row of features. A combination that was
    /// never simulated keeps the share that it has.
    pub fn log_weights(&self, features: &[f64], draws: &Matrix) -> Vec<f64> {
        let values = draws.select_columns(&self.columns);
        let classes = Vec::from_iter(values.rows().map(|row| class_of(&self.combinations, row)));
        let mut shares = vec![0.0; self.combinations.len()];
        classes.iter().flatten().for_each(|&k| shares[k] += (classes.len() as f64).recip());
        let logs = self.chances.logs(&Matrix::from_row(features));
        classes.iter().map(|class| class.map_or(0.0, |k| logs[(0, k)] - shares[k].ln())).collect()
    }
}

fn class_of(combinations: &[Vec<f64>], values: &[f64]) -> Option<usize> {
    let position = combinations.partition_point(|it| **it < *values);
    combinations.get(position).is_some_and(|it| it == values).then_some(position)
}
