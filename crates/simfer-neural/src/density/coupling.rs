//! The coupling layers of a neural spline flow (Durkan et al. 2019).

use serde::{Deserialize, Serialize};

use super::spline;
use crate::layers::{Builder, Layer, Perceptron};
use crate::tape::{Node, Tape};
use crate::tensor::Tensor;

const N_LAYERS: usize = 4;
const WIDTH: usize = 48;

/// Bends some coordinates, by splines that depend on the others and on the context.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Coupling {
    moved: Vec<usize>,
    kept: Vec<usize>,
    hidden: Perceptron,
    output: Layer,
}

impl Coupling {
    /// Layers that start as the identity. The first pair parts even from odd coordinates, and the
    /// second the first half from the rest.
    pub fn flow(builder: &mut Builder, n_dimensions: usize, n_features: usize) -> Vec<Self> {
        let layer = |depth: usize| {
            let side = |i: usize| if depth < 2 { i % 2 } else { 2 * i / n_dimensions };
            let (moved, kept): (Vec<usize>, Vec<usize>) =
                (0..n_dimensions).partition(|&i| side(i) == depth % 2);
            (!moved.is_empty()).then(|| Self {
                hidden: builder.perceptron(kept.len() + n_features, WIDTH, 2),
                output: builder.layer(WIDTH, moved.len() * spline::N_OUTPUTS, 0.0),
                moved,
                kept,
            })
        };
        (0..N_LAYERS).filter_map(layer).collect()
    }

    pub fn apply<'a>(&'a self, tape: &mut Tape<'a>, features: Node, points: Node) -> Node {
        let outputs = self.splines(tape, features, points);
        spline::bend(tape, outputs, points, &self.moved)
    }

    pub fn invert(&self, weights: &[Tensor], features: &Tensor, points: &mut Tensor) {
        let mut tape = Tape::new(weights);
        let (features, bent) = (tape.input(features.clone()), tape.input(points.clone()));
        let outputs = self.splines(&mut tape, features, bent);
        spline::straighten(&tape.values[outputs], points, &self.moved);
    }

    fn splines<'a>(&'a self, tape: &mut Tape<'a>, features: Node, points: Node) -> Node {
        let kept = tape.select(points, &self.kept);
        let inputs = tape.stack(vec![kept, features]);
        let hidden = self.hidden.apply(tape, inputs);
        self.output.apply(tape, hidden)
    }
}
