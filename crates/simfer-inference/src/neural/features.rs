//! Summaries, as networks see them.

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use simfer_core::simulation::Target;
use simfer_neural::{Density, Embedding, Family};
use simfer_numerics::Matrix;

use super::examples::Examples;
use super::relevance::relevant;
use super::settings::{Effort, Trainer};
use super::structure::embeddings;
use crate::evidence::scaling::Scaling;
use crate::evidence::screen::MAX_SUMMARIES;

/// A longer vector than [`MAX_SUMMARIES`] is cut to this many principal components.
const N_COMPONENTS: usize = 48;
/// Scales and components are fitted to this many examples.
const MAX_FITTED: usize = 4096;

#[derive(Serialize, Deserialize)]
pub(super) struct Features {
    columns: Vec<usize>,
    scaling: Scaling,
    components: Option<Matrix>,
    pub embedding: Embedding,
}

impl Features {
    /// Those with which a quick network predicts the parameters best.
    pub fn choose(trainer: Trainer, target: &Target, examples: &Examples) -> Self {
        let mut options = embeddings(trainer.settings.structure, target, &examples.summaries);
        if options.len() == 1 {
            return Self::fit(options.remove(0), examples);
        }
        let trainer = Trainer { effort: Effort::Sketch, ..trainer };
        let few = examples.select(&Vec::from_iter(0..examples.n_rows().min(MAX_FITTED)));
        let try_out = |embedding: Embedding| {
            let features = Self::fit(embedding, examples);
            let pairs = (&features.apply(&few.summaries), &few.points.latents);
            let (_, report) = trainer.train(0, few.n_held_out(), |training| {
                Density::fit(Family::Mixture(1), &features.embedding, pairs, training)
            });
            (report.history[report.best_epoch], features)
        };
        let tried: Vec<(f64, Self)> = options.into_par_iter().map(try_out).collect();
        tried.into_iter().max_by(|a, b| a.0.total_cmp(&b.0)).expect("there are several").1
    }

    pub fn fit(embedding: Embedding, examples: &Examples) -> Self {
        let Examples { points, summaries, .. } = examples;
        let rows = Vec::from_iter((0..examples.n_rows()).rev().take(MAX_FITTED));
        let mut fitted = summaries.select(&rows);
        let mut columns = Vec::from_iter(0..summaries.n_columns());
        if let Embedding::Set(sequence) | Embedding::Series(sequence) = &embedding {
            // All steps of a channel get one scale.
            for channel in &sequence.channels {
                for i in 0..fitted.n_rows() {
                    let value = fitted[(i, channel[i % channel.len()])];
                    channel.iter().for_each(|&j| fitted.row_mut(i)[j] = value);
                }
            }
        } else {
            columns = relevant(&fitted, &points.latents.select(&rows));
            let varies = |j: &usize| summaries.rows().any(|row| row[*j] != summaries[(0, *j)]);
            if columns.iter().any(varies) {
                columns.retain(varies);
            }
            fitted = fitted.select_columns(&columns);
        }
        let scaling = Scaling::for_networks(&fitted);
        let is_long = embedding == Embedding::Vector && columns.len() > MAX_SUMMARIES;
        let components = is_long.then(|| principal_axes(&scaling.apply(&fitted)));
        Self { columns, scaling, components, embedding }
    }

    /// How many summaries it uses.
    pub fn n_summaries(&self) -> usize {
        self.columns.len()
    }

    pub fn apply(&self, summaries: &Matrix) -> Matrix {
        let scaled = self.scaling.apply(&summaries.select_columns(&self.columns));
        self.components.as_ref().map(|axes| scaled.times(axes)).unwrap_or(scaled)
    }

    /// The summaries that it uses, as they are.
    pub fn select(&self, summaries: &Matrix) -> Matrix {
        summaries.select_columns(&self.columns)
    }

    /// As [`Self::apply`], for a short vector of those.
    pub fn scale(&self, selected: &Matrix) -> Matrix {
        self.scaling.apply(selected)
    }
}

/// The leading principal axes, by subspace iteration. Each gives values of unit size.
fn principal_axes(values: &Matrix) -> Matrix {
    const N_STEPS: usize = 3;
    let mut axes = values.select(&Vec::from_iter(0..N_COMPONENTS)).transposed();
    for _ in 0..N_STEPS {
        let scores = values.times(&axes);
        axes = values.transposed_times(&scores.times(&scores.gram().whitener()));
    }
    let axes = axes.times(&axes.gram().whitener());
    let (squares, turns) = values.times(&axes).gram().eigen();
    let sd = |k: usize| (squares[k] / values.n_rows() as f64).max(1e-12).sqrt();
    axes.times(&turns).map(|_, k, value| value / sd(k))
}
