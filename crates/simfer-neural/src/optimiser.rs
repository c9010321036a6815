//! SOAP (Vyas et al. 2024): Adam, run in the eigenbases of each layer's gradient covariances.
//!
//! Departures: the bases are refreshed on a thinning schedule by a full decomposition, and both
//! moments are carried over to the new ones.

use simfer_numerics::Matrix;

use crate::tensor::{Tensor, add, add_product};

const MOMENTUM: f32 = 0.9;
const MEMORY: f32 = 0.99;
/// A longer side of a layer keeps its own axes, since turning it would cost more than the step.
const MAX_TURNED: usize = 160;
/// The covariances take in the gradient of one step in this many.
const SAMPLING: usize = 3;
const MAX_REFRESH_PERIOD: usize = 60;

pub(crate) struct Optimiser {
    layers: Vec<Moments>,
    n_steps: usize,
    next_refresh: usize,
}

/// The moments of one layer's gradient, in the current bases.
struct Moments {
    first: Tensor,
    second: Tensor,
    /// For the outputs, then for the inputs.
    covariances: [Option<Tensor>; 2],
    bases: Bases,
}

/// Axes as columns, for the outputs and for the inputs.
#[derive(Default)]
struct Bases([Option<Tensor>; 2]);

impl Optimiser {
    pub fn new(weights: &[Tensor]) -> Self {
        let square = |size| (size <= MAX_TURNED).then(|| Tensor::zeros(size, size));
        let moments = |layer: &Tensor| Moments {
            first: layer.zeros_like(),
            second: layer.zeros_like(),
            covariances: [square(layer.n_rows), square(layer.n_columns)],
            bases: Bases::default(),
        };
        Self { layers: weights.iter().map(moments).collect(), n_steps: 0, next_refresh: 5 }
    }

    /// Moves the weights up the gradients, and towards zero by the share `pull` of the `rate`.
    pub fn step(&mut self, weights: &mut [Tensor], gradients: Vec<Tensor>, rate: f32, pull: f32) {
        self.n_steps += 1;
        let unbiased = |memory: f32| 1.0 - memory.powi(self.n_steps as i32);
        let size = rate * unbiased(MEMORY).sqrt() / unbiased(MOMENTUM);
        let is_due = self.n_steps == self.next_refresh;
        if is_due {
            self.next_refresh += self.n_steps.min(MAX_REFRESH_PERIOD);
        }
        for ((moments, layer), gradient) in self.layers.iter_mut().zip(weights).zip(gradients) {
            if self.n_steps % SAMPLING == 1 {
                moments.take_in(&gradient);
            }
            let direction = moments.direction(gradient);
            layer.values.iter_mut().for_each(|it| *it -= it.max(-rate * pull).min(rate * pull));
            add(&mut layer.values, size, &direction.values);
            if is_due {
                moments.refresh();
            }
        }
    }
}

impl Moments {
    fn take_in(&mut self, gradient: &Tensor) {
        let views = [gradient.view(), gradient.view().transpose()];
        for (covariance, view) in self.covariances.iter_mut().zip(views) {
            if let Some(covariance) = covariance {
                covariance.values.iter_mut().for_each(|it| *it *= MEMORY.powi(SAMPLING as i32));
                add_product(covariance.view_mut(), view, view.transpose());
            }
        }
    }

    fn direction(&mut self, gradient: Tensor) -> Tensor {
        let mut turned = self.bases.onto(gradient);
        let moments = self.first.values.iter_mut().zip(&mut self.second.values);
        for ((first, second), value) in moments.zip(&mut turned.values) {
            *first += (1.0 - MOMENTUM) * (*value - *first);
            // The constant keeps an idle weight's moment from becoming a slow, subnormal number.
            *second += (1.0 - MEMORY) * (*value * *value + 1e-12 - *second);
            *first = (*first + 1e-20) - 1e-20;
            *value = *first / second.sqrt();
        }
        self.bases.back(turned)
    }

    fn refresh(&mut self) {
        let mut changes = Bases::default();
        for (side, covariance) in self.covariances.iter().enumerate() {
            let Some(covariance) = covariance else { continue };
            let (size, (_, axes)): (_, (_, Matrix)) =
                (covariance.n_rows, covariance.examples().eigen());
            if axes.n_columns() == size {
                let new = Tensor::from_fn(size, size, |i, j| axes[(i, j)] as f32);
                let old = self.bases.0[side].replace(new.clone());
                let change = old.map(|old| Tensor::product(old.view().transpose(), new.view()));
                changes.0[side] = change.or(Some(new));
            }
        }
        self.first = changes.onto(std::mem::take(&mut self.first));
        let squares = Bases(changes.0.map(|change| Some(change?.map(|it| it * it))));
        self.second = squares.onto(std::mem::take(&mut self.second));
    }
}

impl Bases {
    fn onto(&self, mut layer: Tensor) -> Tensor {
        if let Some(left) = &self.0[0] {
            layer = Tensor::product(left.view().transpose(), layer.view());
        }
        self.0[1].as_ref().map(|right| Tensor::product(layer.view(), right.view())).unwrap_or(layer)
    }

    fn back(&self, mut layer: Tensor) -> Tensor {
        if let Some(left) = &self.0[0] {
            layer = Tensor::product(left.view(), layer.view());
        }
        let turned = |right: &Tensor| Tensor::product(layer.view(), right.view().transpose());
        self.0[1].as_ref().map(turned).unwrap_or(layer)
    }
}
