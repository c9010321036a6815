//! A classifier whose log odds are a likelihood-to-evidence ratio (Hermans et al. 2020).
//!
//! It is balanced as by Delaunoy et al. (2022). Departures: each side has a network of its own, and
//! the log odds are a height for each, less half the squared distance between their images times a
//! sharpness that the data set. So a batch gives every mismatched pair for the price of one product,
//! and the score also counts how well each example picks out its own parameters among them (Durkan
//! et al. 2020).

use serde::{Deserialize, Serialize};
use simfer_numerics::Matrix;

use crate::embedding::{Embedding, Encoder};
use crate::layers::{Builder, Layer};
use crate::tape::{Node, Tape};
use crate::tensor::{Tensor, add, add_products, sum};
use crate::training::{Objective, Report, Training, in_chunks};

/// An image's rows: its height, the log of its sharpness, and from there on its coordinates.
const HEIGHT: usize = 0;
const SHARPNESS: usize = 1;
const COORDINATES: usize = 2;

/// The log of a joint density of parameters and data, over the product of its two marginals.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ratio {
    /// For the parameters, then for the data.
    sides: [(Encoder, Layer); 2],
    weights: Vec<Tensor>,
}

struct Examples<'a> {
    ratio: &'a Ratio,
    tables: [&'a Matrix; 2],
    balance: f32,
}

impl Ratio {
    /// Fits pairs of rows. `balance` weighs the penalty that makes it err on the wide side.
    pub fn fit(
        embedding: &Embedding,
        balance: f64,
        (parameters, data): (&Matrix, &Matrix),
        training: &Training,
    ) -> (Self, Report) {
        let mut builder = Builder::new(training.seed);
        let n_coordinates = (4 * parameters.n_columns()).clamp(14, 62);
        let sides =
            [(&Embedding::Vector, parameters), (embedding, data)].map(|(embedding, table)| {
                let encoder = Encoder::new(&mut builder, embedding, table.n_columns());
                let output = builder.layer(encoder.n_features, COORDINATES + n_coordinates, 0.03);
                (encoder, output)
            });
        let ratio = Self { sides, weights: Vec::new() };
        let examples =
            Examples { ratio: &ratio, tables: [parameters, data], balance: balance as f32 };
        let (weights, report) = training.fit(builder.weights, data.n_rows(), &examples);
        (Self { weights, ..ratio }, report)
    }

    /// The log ratio, with a row for each row of `parameters` and a column for each of `data`.
    pub fn log_table(&self, parameters: &Matrix, data: &Matrix) -> Matrix {
        if parameters.n_rows() == 0 {
            return Matrix::zeros(0, data.n_rows());
        }
        let (parameters, data) = (self.images(0, parameters), self.images(1, data));
        log_odds(&parameters, &data, &falls(&parameters, &data)).examples()
    }

    /// The log ratio of each pair of rows.
    pub fn logs(&self, parameters: &Matrix, data: &Matrix) -> Vec<f64> {
        let (parameters, data) = (self.images(0, parameters), self.images(1, data));
        let log = |j: usize| {
            let gaps = (COORDINATES..data.n_rows).map(|k| parameters[(k, j)] - data[(k, j)]);
            let fall = 0.5 * sharpness(data[(SHARPNESS, j)]) * gaps.map(|it| it * it).sum::<f32>();
            f64::from(parameters[(HEIGHT, j)] + data[(HEIGHT, j)] - fall)
        };
        (0..data.n_columns).map(log).collect()
    }

    fn images(&self, side: usize, table: &Matrix) -> Tensor {
        in_chunks(table.n_rows(), |rows| {
            let mut tape = Tape::new(&self.weights);
            let image = self.image(&mut tape, side, Tensor::batch(table, rows));
            tape.values[image].clone()
        })
    }

    fn image(&self, tape: &mut Tape, side: usize, batch: Tensor) -> Node {
        let (encoder, output) = &self.sides[side];
        let features = encoder.apply(tape, batch);
        output.apply(tape, features)
    }
}

/// It starts high, so that modest weights give a narrow posterior, and is bounded where rounding
/// would begin to show.
fn sharpness(log: f32) -> f32 {
    (log.min(MAX_LOG_SHARPNESS) + 2.0).exp()
}

const MAX_LOG_SHARPNESS: f32 = 7.0;

/// Half the squared distance times the sharpness, with a row for each image of data and a column for
/// each image of parameters.
fn falls(parameters: &Tensor, data: &Tensor) -> Tensor {
    let [columns, rows] = [parameters, data].map(|images| {
        let mut halves = vec![0.0; images.n_columns];
        (COORDINATES..images.n_rows)
            .for_each(|k| add_products(&mut halves, 0.5, images.row(k), images.row(k)));
        halves
    });
    let [right, left] = [parameters, data].map(|it| it.view().get(COORDINATES.., ..));
    let mut falls = Tensor::product(left.transpose(), right);
    for (i, own) in rows.into_iter().enumerate() {
        let factor = sharpness(data[(SHARPNESS, i)]);
        falls
            .row_mut(i)
            .iter_mut()
            .zip(&columns)
            .for_each(|(it, other)| *it = factor * (own + other - *it));
    }
    falls
}

fn log_odds(parameters: &Tensor, data: &Tensor, falls: &Tensor) -> Tensor {
    Tensor::from_fn(falls.n_rows, falls.n_columns, |i, j| {
        data[(HEIGHT, i)] + parameters[(HEIGHT, j)] - falls[(i, j)]
    })
}

/// The chance that has these log odds, and its logarithm.
#[inline]
fn logistic(log_odds: f32) -> (f32, f32) {
    // Most mismatched pairs lie far apart, and are worth no exponential.
    if log_odds < NEGLIGIBLE {
        return (0.0, log_odds);
    }
    let lesser = (-log_odds.abs().min(30.0)).exp();
    let chance = if log_odds < 0.0 { lesser } else { 1.0 } / (1.0 + lesser);
    (chance, log_odds.min(0.0) - (1.0 + lesser).ln())
}

const NEGLIGIBLE: f32 = -12.0;

impl Examples<'_> {
    /// Each example's score, and the slope of their sum in each of the log odds.
    fn judge(&self, odds: &Tensor) -> (Tensor, Tensor) {
        let size = odds.n_rows;
        let share = |i: usize, j: usize| if i == j { 1.0 } else { 1.0 / (size - 1) as f32 };
        let (mut scores, mut slopes) = (Tensor::zeros(1, size), odds.zeros_like());
        let mut chances = odds.zeros_like();
        let mut imbalance = -1.0;
        for i in 0..size {
            let row = odds.row(i);
            let highest = row.iter().copied().fold(f32::MIN, f32::max);
            let picks = Vec::from_iter(
                row.iter()
                    .map(|it| if it - highest < NEGLIGIBLE { 0.0 } else { (it - highest).exp() }),
            );
            let total = sum(&picks);
            scores.values[i] = row[i] - highest - total.ln();
            for j in 0..size {
                let (chance, log) = logistic(row[j]);
                let is_own = f32::from(i == j);
                scores.values[i] += share(i, j) * (log - (1.0 - is_own) * row[j]);
                slopes[(i, j)] = is_own - picks[j] / total + share(i, j) * (is_own - chance);
                chances[(i, j)] = chance;
            }
            imbalance += (chances[(i, i)]
                + (sum(chances.row(i)) - chances[(i, i)]) / (size - 1) as f32)
                / size as f32;
        }
        scores.values.iter_mut().for_each(|it| *it -= self.balance * imbalance * imbalance);
        let pull = -2.0 * self.balance * imbalance;
        let pulls = Tensor::from_fn(size, size, |i, j| {
            share(i, j) * chances[(i, j)] * (1.0 - chances[(i, j)])
        });
        add(&mut slopes.values, pull, &pulls.values);
        (scores, slopes)
    }
}

impl Objective for Examples<'_> {
    fn scores<'a>(&'a self, tape: &mut Tape<'a>, rows: &[usize]) -> Node {
        let [parameters, data] =
            [0, 1].map(|side| self.ratio.image(tape, side, Tensor::batch(self.tables[side], rows)));
        let images = (&tape.values[parameters], &tape.values[data]);
        let falls = falls(images.0, images.1);
        let (scores, slopes) = self.judge(&log_odds(images.0, images.1, &falls));
        // The scores are bound up with each other, so only their plain mean has this gradient.
        tape.record(scores, move |values, gradient, gradients| {
            let mut pulls = slopes.map(|slope| slope * gradient.values[0]);
            for i in 0..pulls.n_rows {
                let (log, row) = (values[data][(SHARPNESS, i)], pulls.row_mut(i));
                add(gradients.of(parameters).row_mut(HEIGHT), 1.0, row);
                let sums = gradients.of(data);
                sums[(HEIGHT, i)] += sum(row);
                if log < MAX_LOG_SHARPNESS {
                    sums[(SHARPNESS, i)] -=
                        row.iter().zip(falls.row(i)).map(|(a, b)| a * b).sum::<f32>();
                }
                let factor = sharpness(log);
                row.iter_mut().for_each(|pull| *pull *= factor);
            }
            let sides =
                [(parameters, data, pulls.view()), (data, parameters, pulls.view().transpose())];
            for (own, other, pulls) in sides {
                let ones = Tensor::from_fn(1, pulls.nrows(), |_, _| 1.0);
                let totals = Tensor::product(ones.view(), pulls).values;
                let (towards, sums) =
                    (Tensor::product(values[other].view(), pulls), gradients.of(own));
                for k in COORDINATES..towards.n_rows {
                    add(sums.row_mut(k), 1.0, towards.row(k));
                    add_products(sums.row_mut(k), -1.0, values[own].row(k), &totals);
                }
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
        let parameters = Matrix::from_fn(24, 2, |i, j| ((3 * i + j) as f64).sin());
        let data = Matrix::from_fn(24, 3, |i, j| ((3 * i + j) as f64 + 0.3).sin());
        let (ratio, _) = Ratio::fit(&Embedding::Vector, 10.0, (&parameters, &data), &UNTRAINED);
        let examples = Examples { ratio: &ratio, tables: [&parameters, &data], balance: 10.0 };
        assert_gradients_agree(ratio.weights.clone(), &examples);
    }
}
