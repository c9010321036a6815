//! A network for the chance of each of some classes.

use serde::{Deserialize, Serialize};
use simfer_numerics::Matrix;

use crate::embedding::{Embedding, Encoder};
use crate::layers::{Builder, Layer};
use crate::tape::{Node, Tape};
use crate::tensor::{Tensor, add_products, normalise};
use crate::training::{Objective, Report, Training, in_chunks};

/// The chance of each class, as a function of some inputs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Chances {
    encoder: Encoder,
    output: Layer,
    weights: Vec<Tensor>,
}

struct Examples<'a>(&'a Chances, &'a Matrix, &'a [usize]);

impl Chances {
    /// Fits the class, numbered from 0, of each row of `inputs`.
    pub fn fit(
        embedding: &Embedding,
        (inputs, classes): (&Matrix, &[usize]),
        training: &Training,
    ) -> (Self, Report) {
        let mut builder = Builder::new(training.seed);
        let encoder = Encoder::new(&mut builder, embedding, inputs.n_columns());
        let n_classes = classes.iter().max().map_or(0, |last| last + 1);
        let output = builder.layer(encoder.n_features, n_classes, 0.0);
        let chances = Self { encoder, output, weights: Vec::new() };
        let examples = Examples(&chances, inputs, classes);
        let (weights, report) = training.fit(builder.weights, classes.len(), &examples);
        (Self { weights, ..chances }, report)
    }

    /// For each row of `inputs`, the log of each class's chance.
    pub fn logs(&self, inputs: &Matrix) -> Matrix {
        let odds = in_chunks(inputs.n_rows(), |rows| {
            let mut tape = Tape::new(&self.weights);
            let odds = self.log_odds(&mut tape, Tensor::batch(inputs, rows));
            tape.values[odds].clone()
        });
        let totals = normalise(&mut odds.clone()).values;
        odds.examples().map(|i, _, odds| odds - f64::from(totals[i]))
    }

    fn log_odds(&self, tape: &mut Tape, batch: Tensor) -> Node {
        let features = self.encoder.apply(tape, batch);
        self.output.apply(tape, features)
    }
}

impl Objective for Examples<'_> {
    fn scores<'a>(&'a self, tape: &mut Tape<'a>, rows: &[usize]) -> Node {
        let Self(chances, inputs, classes) = self;
        let odds = chances.log_odds(tape, Tensor::batch(inputs, rows));
        let mut excesses = tape.values[odds].clone();
        let mut scores = normalise(&mut excesses);
        for (j, &row) in rows.iter().enumerate() {
            scores.values[j] = tape.values[odds][(classes[row], j)] - scores.values[j];
            excesses[(classes[row], j)] -= 1.0;
        }
        tape.record(scores, move |_, gradient, gradients| {
            for k in 0..excesses.n_rows {
                add_products(
                    gradients.of(odds).row_mut(k),
                    -1.0,
                    excesses.row(k),
                    &gradient.values,
                );
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::training::tests::{UNTRAINED, assert_gradients_agree};

    #[test]
    fn gradients_agree_with_differences() {
        let inputs = Matrix::from_fn(24, 2, |i, j| ((3 * i + j) as f64).sin());
        let classes = Vec::from_iter((0..24).map(|i| i % 3));
        let (chances, _) = Chances::fit(&Embedding::Vector, (&inputs, &classes), &UNTRAINED);
        assert_gradients_agree(chances.weights.clone(), &Examples(&chances, &inputs, &classes));
    }
}
