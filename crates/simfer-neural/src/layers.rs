//! Dense layers, and networks of them.

use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;
use rand_pcg::Pcg64Mcg;
use serde::{Deserialize, Serialize};

use crate::tape::{Node, Tape};
use crate::tensor::{Tensor, add_product, sum};

/// The weights of a network while it is being put together.
pub(crate) struct Builder {
    pub weights: Vec<Tensor>,
    generator: Pcg64Mcg,
}

/// A position among the weights. The last column there is the bias.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Layer(usize);

/// Layers with an activation after each.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Perceptron(Vec<Layer>);

/// The gain that keeps values of about unit size from one layer to the next.
const HIDDEN_GAIN: f32 = 1.4;

impl Builder {
    pub fn new(seed: u64) -> Self {
        Self { weights: Vec::new(), generator: Pcg64Mcg::seed_from_u64(seed) }
    }

    /// A layer whose outputs start at about `gain` times the size of its inputs.
    pub fn layer(&mut self, n_inputs: usize, n_outputs: usize, gain: f32) -> Layer {
        let scale = gain / (n_inputs as f32 + 1.0).sqrt();
        let draw = |_, _| scale * self.generator.sample::<f32, _>(StandardNormal);
        self.weights.push(Tensor::from_fn(n_outputs, n_inputs + 1, draw));
        Layer(self.weights.len() - 1)
    }

    pub fn perceptron(&mut self, n_inputs: usize, width: usize, depth: usize) -> Perceptron {
        let layer = |i| self.layer(if i == 0 { n_inputs } else { width }, width, HIDDEN_GAIN);
        Perceptron((0..depth).map(layer).collect())
    }

    /// Moves the biases of some outputs at random.
    pub fn scatter(&mut self, layer: Layer, outputs: impl Iterator<Item = usize>, size: f32) {
        let weights = &mut self.weights[layer.0];
        let last = weights.n_columns - 1;
        for row in outputs {
            weights[(row, last)] += size * self.generator.sample::<f32, _>(StandardNormal);
        }
    }
}

impl Layer {
    pub fn apply(self, tape: &mut Tape, input: Node) -> Node {
        let (weights, batch) = (&tape.weights[self.0], &tape.values[input]);
        let (n_inputs, needs_gradient) = (batch.n_rows, !tape.is_input(input));
        let slopes = weights.view().subcols(0, n_inputs);
        let mut output = Tensor::zeros(weights.n_rows, batch.n_columns);
        (0..weights.n_rows).for_each(|i| output.row_mut(i).fill(weights[(i, n_inputs)]));
        add_product(output.view_mut(), slopes, batch.view());
        tape.record(output, move |values, gradient, gradients| {
            let own = &mut gradients.weights[self.0];
            let inputs = values[input].view().transpose();
            add_product(own.view_mut().subcols_mut(0, n_inputs), gradient.view(), inputs);
            (0..own.n_rows).for_each(|i| own[(i, n_inputs)] += sum(gradient.row(i)));
            if needs_gradient {
                add_product(gradients.of(input).view_mut(), slopes.transpose(), gradient.view());
            }
        })
    }
}

impl Perceptron {
    pub fn apply(&self, tape: &mut Tape, input: Node) -> Node {
        self.0.iter().fold(input, |input, layer| {
            let linear = layer.apply(tape, input);
            activate(tape, linear)
        })
    }
}

/// A smooth ramp like the SiLU, with an algebraic gate, which needs no exponential.
fn activate(tape: &mut Tape, input: Node) -> Node {
    let output = tape.values[input].map(|x| 0.5 * x * (1.0 + x / (2.0 + x * x).sqrt()));
    tape.record(output, move |values, gradient, gradients| {
        let terms = values[input].values.iter().zip(&gradient.values);
        for (sum, (x, gradient)) in gradients.of(input).values.iter_mut().zip(terms) {
            let gate = x / (2.0 + x * x).sqrt();
            *sum += 0.5 * gradient * (1.0 + gate * (2.0 - gate * gate));
        }
    })
}
