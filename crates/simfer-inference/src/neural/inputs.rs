//! Parameters, as networks see them.

use serde::{Deserialize, Serialize};
use simfer_core::prior::{ParameterKind, Prior};
use simfer_numerics::Matrix;

use crate::evidence::scaling::Scaling;

/// Scaled values, and a switch for each word of a `choice`, whose order means nothing.
#[derive(Serialize, Deserialize)]
pub(super) struct Inputs {
    scaling: Scaling,
    /// The parameter behind each input, and the word that sets it.
    sources: Vec<(usize, Option<usize>)>,
}

impl Inputs {
    pub fn fit(prior: &Prior, parameters: &Matrix) -> Self {
        let mut sources = Vec::new();
        for (j, parameter) in prior.parameters().iter().enumerate() {
            match &parameter.kind {
                ParameterKind::Label(words) => {
                    sources.extend((0..words.len()).map(|it| (j, Some(it))))
                }
                _ => sources.push((j, None)),
            }
        }
        Self { scaling: Scaling::for_networks(parameters), sources }
    }

    pub fn apply(&self, parameters: &Matrix) -> Matrix {
        let scaled = self.scaling.apply(parameters);
        Matrix::from_fn(parameters.n_rows(), self.sources.len(), |i, k| match self.sources[k] {
            (j, Some(word)) => f64::from(parameters[(i, j)] as usize == word),
            (j, None) => scaled[(i, j)],
        })
    }
}
