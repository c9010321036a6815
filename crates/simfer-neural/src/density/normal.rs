//! Normal distributions whose parameters are a network's outputs, and mixtures of them (Bishop 1994).
//!
//! A point on its way through a flow has a last row, with the log of the stretch so far.

use std::ops::Range;

use crate::tape::{Node, Tape};
use crate::tensor::{Tensor, add, add_products, normalise};

/// No log scale is further from zero, so that no density overflows.
const MAX_LOG_SCALE: f32 = 9.0;

/// Where one component lies among a network's outputs: its log weight, its mean, the log of each
/// coordinate's inverse scale, and the slope of each coordinate on each earlier one.
#[derive(Clone, Copy)]
pub(super) struct Component {
    start: usize,
    n_dimensions: usize,
}

impl Component {
    pub fn at(position: usize, n_dimensions: usize) -> Self {
        Self { start: position * Self::n_outputs(n_dimensions), n_dimensions }
    }

    pub fn n_outputs(n_dimensions: usize) -> usize {
        1 + n_dimensions * (n_dimensions + 3) / 2
    }

    pub fn log_weight(self) -> usize {
        self.start
    }

    pub fn means(self) -> Range<usize> {
        self.start + 1..self.start + 1 + self.n_dimensions
    }

    pub fn log_scale(self, i: usize) -> usize {
        self.means().end + i
    }

    fn slope(self, i: usize, earlier: usize) -> usize {
        self.log_scale(self.n_dimensions) + i * (i - 1) / 2 + earlier
    }

    /// Takes points to where this component is standard normal.
    pub fn whiten(self, tape: &mut Tape, outputs: Node, points: &Tensor) -> Node {
        let (given, n) = (&tape.values[outputs], self.n_dimensions);
        let mut offsets = points.clone();
        add(&mut offsets.values, -1.0, &given.values[self.means().start * points.n_columns..]);
        let (mut white, mut scales) = (Tensor::zeros(n + 1, points.n_columns), points.zeros_like());
        for i in 0..n {
            let mut errors = offsets.row(i).to_vec();
            (0..i).for_each(|j| {
                add_products(&mut errors, -1.0, given.row(self.slope(i, j)), offsets.row(j))
            });
            let logs = Vec::from_iter(given.row(self.log_scale(i)).iter().copied().map(bounded));
            scales.row_mut(i).iter_mut().zip(&logs).for_each(|(scale, log)| *scale = log.exp());
            add_products(white.row_mut(i), 1.0, &errors, scales.row(i));
            add(white.row_mut(n), 1.0, &logs);
        }
        tape.record(white.clone(), move |values, gradient, gradients| {
            let (given, sums) = (&values[outputs], gradients.of(outputs));
            for i in 0..n {
                let mut pulls = gradient.row(n).to_vec();
                add_products(&mut pulls, 1.0, gradient.row(i), white.row(i));
                let terms = pulls.iter().zip(given.row(self.log_scale(i)));
                for (sum, (pull, log)) in sums.row_mut(self.log_scale(i)).iter_mut().zip(terms) {
                    *sum += if log.abs() < MAX_LOG_SCALE { *pull } else { 0.0 };
                }
                pulls.fill(0.0);
                add_products(&mut pulls, 1.0, gradient.row(i), scales.row(i));
                add(sums.row_mut(self.means().start + i), -1.0, &pulls);
                for j in 0..i {
                    let slope = self.slope(i, j);
                    add_products(sums.row_mut(slope), -1.0, &pulls, offsets.row(j));
                    add_products(
                        sums.row_mut(self.means().start + j),
                        1.0,
                        &pulls,
                        given.row(slope),
                    );
                }
            }
        })
    }

    /// Undoes [`Self::whiten`] for one point.
    pub fn colour(self, outputs: &[f32], point: &mut [f64]) {
        let given = |at: usize| f64::from(outputs[at]);
        for i in 0..self.n_dimensions {
            let explained: f64 = (0..i).map(|j| given(self.slope(i, j)) * point[j]).sum();
            point[i] = explained + point[i] / f64::from(bounded(outputs[self.log_scale(i)]).exp());
        }
        point.iter_mut().zip(self.means()).for_each(|(value, mean)| *value += given(mean));
    }
}

fn bounded(log_scale: f32) -> f32 {
    log_scale.clamp(-MAX_LOG_SCALE, MAX_LOG_SCALE)
}

/// The log density of a mixture, from each component's points where it is standard normal.
pub(super) fn mix(tape: &mut Tape, outputs: Node, parts: Vec<(Component, Node)>) -> Node {
    let (given, n) = (&tape.values[outputs], parts[0].0.n_dimensions);
    let mut weights =
        Tensor::from_fn(parts.len(), given.n_columns, |k, j| given[(parts[k].0.log_weight(), j)]);
    let mut shares = weights.clone();
    for (k, &(_, white)) in parts.iter().enumerate() {
        let white = &tape.values[white];
        add(shares.row_mut(k), 1.0, white.row(n));
        (0..n).for_each(|i| add_products(shares.row_mut(k), -0.5, white.row(i), white.row(i)));
    }
    let constant = 0.5 * n as f32 * std::f32::consts::TAU.ln();
    let mut logs = normalise(&mut shares).map(|log| log - constant);
    add(&mut logs.values, -1.0, &normalise(&mut weights).values);
    tape.record(logs, move |values, gradient, gradients| {
        for (k, &(component, white)) in parts.iter().enumerate() {
            let mut pulls = vec![0.0; gradient.n_columns];
            add_products(&mut pulls, 1.0, shares.row(k), &gradient.values);
            let sums = gradients.of(outputs).row_mut(component.log_weight());
            add(sums, 1.0, &pulls);
            add_products(sums, -1.0, weights.row(k), &gradient.values);
            let sums = gradients.of(white);
            add(sums.row_mut(n), 1.0, &pulls);
            (0..n).for_each(|i| add_products(sums.row_mut(i), -1.0, &pulls, values[white].row(i)));
        }
    })
}
