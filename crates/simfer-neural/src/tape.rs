//! Reverse-mode differentiation over a few coarse operations.

use crate::tensor::{Tensor, add};

/// A value on a tape.
#[derive(Clone, Copy)]
pub(crate) struct Node(usize);

/// Passes the gradient of an operation's result on to what it was computed from.
type Step<'a> = Box<dyn Fn(&Values, &Tensor, &mut Gradients) + 'a>;

/// A computation, recorded as it is done.
pub(crate) struct Tape<'a> {
    pub weights: &'a [Tensor],
    pub values: Values,
    /// Inputs have none.
    steps: Vec<Option<Step<'a>>>,
}

pub(crate) struct Values(Vec<Tensor>);

pub(crate) struct Gradients<'a> {
    /// Empty until something is added.
    nodes: Vec<Tensor>,
    values: &'a Values,
    pub weights: Vec<Tensor>,
}

impl std::ops::Index<Node> for Values {
    type Output = Tensor;

    fn index(&self, node: Node) -> &Tensor {
        &self.0[node.0]
    }
}

impl Gradients<'_> {
    pub fn of(&mut self, node: Node) -> &mut Tensor {
        let gradient = &mut self.nodes[node.0];
        if gradient.values.is_empty() {
            *gradient = self.values[node].zeros_like();
        }
        gradient
    }
}

impl<'a> Tape<'a> {
    pub fn new(weights: &'a [Tensor]) -> Self {
        Self { weights, values: Values(Vec::new()), steps: Vec::new() }
    }

    pub fn input(&mut self, value: Tensor) -> Node {
        self.values.0.push(value);
        self.steps.push(None);
        Node(self.steps.len() - 1)
    }

    pub fn is_input(&self, node: Node) -> bool {
        self.steps[node.0].is_none()
    }

    pub fn record(
        &mut self,
        value: Tensor,
        step: impl Fn(&Values, &Tensor, &mut Gradients) + 'a,
    ) -> Node {
        let node = self.input(value);
        self.steps[node.0] = Some(Box::new(step));
        node
    }

    /// The gradient of the mean of a node's entries, for each of the weights.
    pub fn gradients(&self, node: Node) -> Vec<Tensor> {
        let mut gradients = Gradients {
            nodes: vec![Tensor::default(); self.steps.len()],
            values: &self.values,
            weights: self.weights.iter().map(Tensor::zeros_like).collect(),
        };
        let seed = &mut gradients.of(node).values;
        let share = (seed.len() as f32).recip();
        seed.fill(share);
        for (position, step) in self.steps.iter().enumerate().rev() {
            let gradient = std::mem::take(&mut gradients.nodes[position]);
            if let Some(step) = step.as_ref().filter(|_| !gradient.values.is_empty()) {
                step(&self.values, &gradient, &mut gradients);
            }
        }
        gradients.weights
    }

    /// The rows of each part in turn.
    pub fn stack(&mut self, parts: Vec<Node>) -> Node {
        let values = Vec::from_iter(parts.iter().map(|&it| &*self.values[it].values)).concat();
        let n_columns = self.values[parts[0]].n_columns;
        let stacked = Tensor { n_rows: values.len() / n_columns, n_columns, values };
        self.record(stacked, move |values, gradient, gradients| {
            let mut start = 0;
            for &part in &parts {
                add(&mut gradients.of(part).values, 1.0, &gradient.values[start..]);
                start += values[part].values.len();
            }
        })
    }

    /// Some rows of a node.
    pub fn select(&mut self, node: Node, rows: &'a [usize]) -> Node {
        let value = &self.values[node];
        let values = Vec::from_iter(rows.iter().map(|&row| value.row(row))).concat();
        let selected = Tensor { n_rows: rows.len(), n_columns: value.n_columns, values };
        self.record(selected, move |_, gradient, gradients| {
            for (i, &row) in rows.iter().enumerate() {
                add(gradients.of(node).row_mut(row), 1.0, gradient.row(i));
            }
        })
    }
}
