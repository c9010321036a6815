//! The first part of a network, which turns its inputs into features.
//!
//! A set is read as by Zaheer et al. (2017): one small network sees each trial, and its outputs are
//! averaged. A series is read by convolutions that halve its length, and each level is averaged.

use serde::{Deserialize, Serialize};

use crate::layers::{Builder, Perceptron};
use crate::tape::{Node, Tape};
use crate::tensor::{Tensor, add};

const WIDTH: usize = 48;
const DEPTH: usize = 3;
const N_CHANNELS: usize = 16;
/// How many steps a convolution sees at a time.
const WINDOW: usize = 4;

/// What a network knows of the structure of its inputs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Embedding {
    /// Nothing.
    Vector,
    /// They are trials whose order means nothing.
    Set(Sequence),
    /// They are steps in time.
    Series(Sequence),
}

/// Where the steps or trials lie among the inputs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sequence {
    /// For each number that a step has, its input at each step.
    pub channels: Vec<Vec<usize>>,
    /// The inputs that belong to no step.
    pub others: Vec<usize>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Encoder {
    embedding: Embedding,
    levels: Vec<Perceptron>,
    trunk: Perceptron,
    pub n_features: usize,
}

impl Encoder {
    pub fn new(builder: &mut Builder, embedding: &Embedding, n_inputs: usize) -> Self {
        let mut levels = Vec::new();
        let n_pooled = match embedding {
            Embedding::Vector => n_inputs,
            Embedding::Set(set) => {
                levels.push(builder.perceptron(set.channels.len(), 2 * N_CHANNELS, 2));
                2 * N_CHANNELS + set.others.len()
            }
            Embedding::Series(series) => {
                // One more channel tells the time.
                let (mut n_steps, mut n_channels) =
                    (series.channels[0].len(), series.channels.len() + 1);
                while n_steps >= WINDOW {
                    levels.push(builder.perceptron(WINDOW * n_channels, N_CHANNELS, 1));
                    (n_steps, n_channels) =
                        (n_windows(n_steps, stride(levels.len() - 1, n_steps)), N_CHANNELS);
                }
                levels.len() * N_CHANNELS + series.others.len()
            }
        };
        let trunk = builder.perceptron(n_pooled, WIDTH, DEPTH);
        Self { embedding: embedding.clone(), levels, trunk, n_features: n_pooled + WIDTH }
    }

    /// The trunk's inputs are among the features, so that a linear relation is easy to learn.
    pub fn apply<'a>(&self, tape: &mut Tape<'a>, batch: Tensor) -> Node {
        let pooled = match &self.embedding {
            Embedding::Vector => tape.input(batch),
            Embedding::Set(sequence) => self.pool_levels(tape, sequence, &batch, false),
            Embedding::Series(sequence) => self.pool_levels(tape, sequence, &batch, true),
        };
        let hidden = self.trunk.apply(tape, pooled);
        tape.stack(vec![pooled, hidden])
    }

    /// A sequence has a row for each channel, in which the whole batch follows for each step.
    fn pool_levels(
        &self,
        tape: &mut Tape,
        Sequence { channels, others }: &Sequence,
        batch: &Tensor,
        is_ordered: bool,
    ) -> Node {
        let (size, n_steps) = (batch.n_columns, channels[0].len());
        let gather =
            |inputs: &[usize]| Vec::from_iter(inputs.iter().map(|&i| batch.row(i))).concat();
        let mut values = gather(&channels.concat());
        if is_ordered {
            let time = |step: usize| 2.0 * step as f32 / n_steps as f32 - 1.0;
            values.extend((0..n_steps).flat_map(|step| std::iter::repeat_n(time(step), size)));
        }
        let n_columns = n_steps * size;
        let mut steps = tape.input(Tensor { n_rows: values.len() / n_columns, n_columns, values });
        let others = Tensor { n_rows: others.len(), n_columns: size, values: gather(others) };
        let mut parts = vec![tape.input(others)];
        for (depth, level) in self.levels.iter().enumerate() {
            if is_ordered {
                steps =
                    windows(tape, steps, size, stride(depth, tape.values[steps].n_columns / size));
            }
            steps = level.apply(tape, steps);
            parts.push(average(tape, steps, size));
        }
        tape.stack(parts)
    }
}

/// The first level sees every pair of neighbours alike, unless the series is too long to afford that.
fn stride(depth: usize, n_steps: usize) -> usize {
    const MAX_DENSE: usize = 256;
    match depth {
        _ if n_steps > MAX_DENSE => WINDOW,
        0 => 1,
        _ => 2,
    }
}

fn n_windows(n_steps: usize, stride: usize) -> usize {
    (n_steps - WINDOW) / stride + 1
}

/// A sequence whose steps are windows of another, for a batch of this size.
fn windows(tape: &mut Tape, steps: Node, size: usize, stride: usize) -> Node {
    let input = &tape.values[steps];
    let (n_channels, n_windows) = (input.n_rows, n_windows(input.n_columns / size, stride));
    // For each step of the result in turn, its channel and where it starts there.
    let places = move || {
        let rows = (0..n_channels).flat_map(|channel| (0..WINDOW).map(move |lag| (channel, lag)));
        rows.flat_map(move |(channel, lag)| {
            (0..n_windows).map(move |window| (channel, (window * stride + lag) * size))
        })
    };
    let parts =
        Vec::from_iter(places().map(|(channel, start)| &input.row(channel)[start..][..size]));
    let output =
        Tensor { n_rows: WINDOW * n_channels, n_columns: n_windows * size, values: parts.concat() };
    if tape.is_input(steps) {
        return tape.input(output);
    }
    tape.record(output, move |_, gradient, gradients| {
        let sums = gradients.of(steps);
        for ((channel, start), part) in places().zip(gradient.values.chunks(size)) {
            add(&mut sums.row_mut(channel)[start..], 1.0, part);
        }
    })
}

/// The mean over a sequence's steps, for a batch of this size.
fn average(tape: &mut Tape, steps: Node, size: usize) -> Node {
    let input = &tape.values[steps];
    let share = size as f32 / input.n_columns as f32;
    let mut output = Tensor::zeros(input.n_rows, size);
    for i in 0..input.n_rows {
        input.row(i).chunks(size).for_each(|step| add(output.row_mut(i), share, step));
    }
    tape.record(output, move |_, gradient, gradients| {
        for i in 0..gradient.n_rows {
            let sums = gradients.of(steps).row_mut(i);
            sums.chunks_mut(size).for_each(|step| add(step, share, gradient.row(i)));
        }
    })
}
