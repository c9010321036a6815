//! Conditional densities: mixture-density networks and neural spline flows.
//!
//! Both start from a linear regression. A flow then takes out a normal distribution that depends on
//! the context, and bends what is left.

mod baseline;
mod coupling;
mod normal;
mod spline;

use rand::{Rng, RngExt};
use rand_distr::StandardNormal;
use serde::{Deserialize, Serialize};
use simfer_numerics::{Matrix, weighted};

use self::baseline::Baseline;
use self::coupling::Coupling;
use self::normal::Component;
use crate::embedding::{Embedding, Encoder};
use crate::layers::{Builder, Layer};
use crate::tape::{Node, Tape};
use crate::tensor::Tensor;
use crate::training::{CHUNK, Objective, Report, Training, in_chunks};

/// How many numbers a flow's splines are told of the context.
const N_HINTS: usize = 16;

/// The form of a density.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Family {
    /// So many normal distributions, with full covariances.
    Mixture(usize),
    /// A neural spline flow.
    Flow,
}

/// The density of targets, given a context.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Density {
    baseline: Baseline,
    encoder: Encoder,
    output: Layer,
    n_components: usize,
    n_dimensions: usize,
    /// For a flow, the layer that gives its hints, and its couplings.
    flow: Option<(Layer, Vec<Coupling>)>,
    weights: Vec<Tensor>,
}

/// The contexts, and the baseline's errors.
struct Examples<'a>(&'a Density, &'a Matrix, Matrix);

impl Density {
    /// Fits pairs of rows. The report's scores are log densities.
    pub fn fit(
        family: Family,
        embedding: &Embedding,
        (contexts, targets): (&Matrix, &Matrix),
        training: &Training,
    ) -> (Self, Report) {
        let (mut builder, n_dimensions) = (Builder::new(training.seed), targets.n_columns());
        let fitted = Vec::from_iter(training.n_held_out..targets.n_rows());
        let is_plain = *embedding == Embedding::Vector;
        let baseline = Baseline::fit(&contexts.select(&fitted), &targets.select(&fitted), is_plain);
        let encoder = Encoder::new(&mut builder, embedding, contexts.n_columns());
        let n_components = if let Family::Mixture(count) = family { count } else { 1 };
        let n_outputs = n_components * Component::n_outputs(n_dimensions);
        let output = builder.layer(encoder.n_features, n_outputs, 0.0);
        if n_components > 1 {
            // Components that start alike would stay so.
            let means = (0..n_components).flat_map(|k| Component::at(k, n_dimensions).means());
            builder.scatter(output, means, 0.7 / (n_dimensions as f32).sqrt());
        }
        let flow = (family == Family::Flow).then(|| {
            let hints = builder.layer(encoder.n_features, N_HINTS, 0.5);
            (hints, Coupling::flow(&mut builder, n_dimensions, N_HINTS))
        });
        let weights = Vec::new();
        let density = Self { baseline, encoder, output, n_components, n_dimensions, flow, weights };
        let examples = density.examples(contexts, targets);
        let (weights, mut report) = training.fit(builder.weights, targets.n_rows(), &examples);
        let scores = report.scores.iter_mut().chain(&mut report.history);
        scores.for_each(|score| *score += density.baseline.log_stretch);
        (Self { weights, ..density }, report)
    }

    /// The log density of each row of `targets` in the same row of `contexts`.
    pub fn logs(&self, contexts: &Matrix, targets: &Matrix) -> Vec<f64> {
        let examples = self.examples(contexts, targets);
        let logs = in_chunks(targets.n_rows(), |rows| {
            let mut tape = Tape::new(&self.weights);
            let scores = examples.scores(&mut tape, rows);
            tape.values[scores].clone()
        });
        logs.values.into_iter().map(|log| self.finished(log)).collect()
    }

    /// The log density, with a row for each row of `contexts` and a column for each of `targets`.
    pub fn log_table(&self, contexts: &Matrix, targets: &Matrix) -> Matrix {
        let [white, predictions] = self.baseline.whiten(contexts, targets);
        let (mut table, n_targets) = (Vec::new(), targets.n_rows());
        for rows in Vec::from_iter(0..contexts.n_rows()).chunks(CHUNK) {
            let encoded = self.encoded(Tensor::batch(contexts, rows));
            let logs = in_chunks(rows.len() * n_targets, |pairs| {
                let columns = Vec::from_iter(pairs.iter().map(|pair| pair / n_targets));
                let errors = Tensor::from_fn(self.n_dimensions, pairs.len(), |i, j| {
                    (white[(pairs[j] % n_targets, i)] - predictions[(rows[columns[j]], i)]) as f32
                });
                let mut tape = Tape::new(&self.weights);
                let given = encoded.each_ref().map(|it| tape.input(it.select_columns(&columns)));
                let logs = self.log_density(&mut tape, given, &errors);
                tape.values[logs].clone()
            });
            table.extend(logs.values.into_iter().map(|log| self.finished(log)));
        }
        Matrix::from_values(table, n_targets)
    }

    /// Draws for one context.
    pub fn sample(&self, context: &[f64], n_draws: usize, generator: &mut impl Rng) -> Matrix {
        let context = Matrix::from_row(context);
        let [outputs, hints] = self.encoded(Tensor::batch(&context, &[0]));
        let mut draws =
            Matrix::from_fn(n_draws, self.n_dimensions, |_, _| generator.sample(StandardNormal));
        if let Some((_, couplings)) = self.flow.as_ref().filter(|_| n_draws > 0) {
            let straight = in_chunks(n_draws, |rows| {
                let hints = hints.select_columns(&vec![0; rows.len()]);
                let mut points = Tensor::batch(&draws, rows);
                couplings.iter().rev().for_each(|it| it.invert(&self.weights, &hints, &mut points));
                points
            });
            draws = straight.examples();
        }
        let logs = self.components().map(|it| outputs.values[it.log_weight()].into());
        let weights = weighted::from_logs(&Vec::from_iter(logs));
        for (i, k) in
            weighted::resample(&weights, n_draws, generator.random()).into_iter().enumerate()
        {
            Component::at(k, self.n_dimensions).colour(&outputs.values, draws.row_mut(i));
        }
        self.baseline.restore(&context, &draws)
    }

    /// For each context, the first component's mean, and the log of its scale in each coordinate up to
    /// a constant.
    pub fn moments(&self, contexts: &Matrix) -> (Matrix, Matrix) {
        let encode = |rows: &[usize]| self.encoded(Tensor::batch(contexts, rows))[0].clone();
        let (outputs, first) =
            (in_chunks(contexts.n_rows(), encode), Component::at(0, self.n_dimensions));
        let rows = |start: usize| {
            Matrix::from_fn(contexts.n_rows(), self.n_dimensions, |j, i| {
                outputs[(start + i, j)].into()
            })
        };
        let means = self.baseline.restore(contexts, &rows(first.means().start));
        (means, rows(first.log_scale(0)).scaled(-1.0))
    }

    fn examples<'a>(&'a self, contexts: &'a Matrix, targets: &Matrix) -> Examples<'a> {
        let [white, predictions] = self.baseline.whiten(contexts, targets);
        Examples(self, contexts, white.minus(&predictions))
    }

    fn components(&self) -> impl Iterator<Item = Component> {
        (0..self.n_components).map(|k| Component::at(k, self.n_dimensions))
    }

    /// The maximum turns NaN into the least number.
    fn finished(&self, log: f32) -> f64 {
        f64::from(log.max(f32::MIN)) + self.baseline.log_stretch
    }

    /// The components' parameters, and a flow's hints.
    fn encode(&self, tape: &mut Tape, contexts: Tensor) -> [Node; 2] {
        let nothing = tape.input(Tensor::zeros(0, contexts.n_columns));
        let features = self.encoder.apply(tape, contexts);
        let hints = self.flow.as_ref().map_or(nothing, |(hints, _)| hints.apply(tape, features));
        [self.output.apply(tape, features), hints]
    }

    fn encoded(&self, contexts: Tensor) -> [Tensor; 2] {
        let mut tape = Tape::new(&self.weights);
        self.encode(&mut tape, contexts).map(|node| tape.values[node].clone())
    }

    fn log_density<'a>(
        &'a self,
        tape: &mut Tape<'a>,
        [outputs, hints]: [Node; 2],
        errors: &Tensor,
    ) -> Node {
        let standardise = |component: Component| {
            let white = component.whiten(tape, outputs, errors);
            let couplings = self.flow.iter().flat_map(|(_, couplings)| couplings);
            (component, couplings.fold(white, |points, it| it.apply(tape, hints, points)))
        };
        let parts = self.components().map(standardise).collect();
        normal::mix(tape, outputs, parts)
    }
}

impl Objective for Examples<'_> {
    fn scores<'a>(&'a self, tape: &mut Tape<'a>, rows: &[usize]) -> Node {
        let Self(density, contexts, errors) = self;
        let encoded = density.encode(tape, Tensor::batch(contexts, rows));
        density.log_density(tape, encoded, &Tensor::batch(errors, rows))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Sequence;
    use crate::training::tests::{UNTRAINED, assert_gradients_agree};

    #[test]
    fn gradients_agree_with_differences() {
        let wave = |n_columns| {
            Matrix::from_fn(24, n_columns, |i, j| ((i * i + 7 * j * i + j) as f64).sin())
        };
        let (contexts, targets) = (wave(25), wave(3).map(|_, _, it| it.powi(3)));
        let channels = vec![Vec::from_iter(0..12), Vec::from_iter(12..24)];
        let sequence = Sequence { channels, others: vec![24] };
        for (family, embedding) in [
            (Family::Mixture(3), Embedding::Vector),
            (Family::Flow, Embedding::Vector),
            (Family::Mixture(1), Embedding::Set(sequence.clone())),
            (Family::Mixture(1), Embedding::Series(sequence)),
        ] {
            let (density, _) = Density::fit(family, &embedding, (&contexts, &targets), &UNTRAINED);
            assert_gradients_agree(density.weights.clone(), &density.examples(&contexts, &targets));
        }
    }
}
