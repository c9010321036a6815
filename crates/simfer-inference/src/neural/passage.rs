//! The way between a question's prior and the one that the networks have learned under.

use simfer_core::prior::{Prior, Translation};
use simfer_numerics::Matrix;

use crate::points::Points;

/// Carries points from one prior to another, and drops those that lie outside it.
pub(super) struct Passage(Option<Translation>, usize);

impl Passage {
    pub fn new(from: &Prior, to: &Prior) -> Self {
        let translate = || Translation::new(from, to).expect("a sample has been read under both");
        Self((!from.is_same_as(to)).then(translate), to.n_latents())
    }

    /// The parameters that are kept, and their rows.
    pub fn parameters(&self, parameters: &Matrix) -> (Matrix, Vec<usize>) {
        let latents = Matrix::zeros(parameters.n_rows(), self.1);
        let (points, rows) = self.carry(Points { latents, parameters: parameters.clone() });
        (points.parameters, rows)
    }

    /// The points that are kept, and their rows.
    pub fn carry(&self, old: Points) -> (Points, Vec<usize>) {
        let mut rows = Vec::from_iter(0..old.n_rows());
        let Some(translation) = &self.0 else { return (old, rows) };
        let mut new = old.clone();
        rows.retain(|&i| {
            let into = (new.parameters.row_mut(i), new.latents.row_mut(i));
            translation.apply((old.parameters.row(i), old.latents.row(i)), into)
        });
        (new.select(&rows), rows)
    }
}
