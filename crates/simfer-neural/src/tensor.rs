//! Tables of single-precision numbers.

use faer::linalg::matmul::matmul;
use faer::{Accum, MatMut, MatRef, Par};
use serde::{Deserialize, Serialize};
use simfer_numerics::Matrix;

/// A row-major table. A batch has a column for each example, so that loops over it are vectorised.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Tensor {
    pub n_rows: usize,
    pub n_columns: usize,
    pub values: Vec<f32>,
}

impl Tensor {
    pub fn zeros(n_rows: usize, n_columns: usize) -> Self {
        Self { n_rows, n_columns, values: vec![0.0; n_rows * n_columns] }
    }

    pub fn from_fn(
        n_rows: usize,
        n_columns: usize,
        mut entry: impl FnMut(usize, usize) -> f32,
    ) -> Self {
        let mut values = Vec::with_capacity(n_rows * n_columns);
        (0..n_rows).for_each(|i| values.extend((0..n_columns).map(|j| entry(i, j))));
        Self { n_rows, n_columns, values }
    }

    /// A batch of some rows of a table.
    pub fn batch(examples: &Matrix, rows: &[usize]) -> Self {
        Self::from_fn(examples.n_columns(), rows.len(), |i, j| examples[(rows[j], i)] as f32)
    }

    /// A batch as a table with a row for each example.
    pub fn examples(&self) -> Matrix {
        Matrix::from_fn(self.n_columns, self.n_rows, |j, i| self[(i, j)].into())
    }

    pub fn product(left: MatRef<f32>, right: MatRef<f32>) -> Self {
        let mut product = Self::zeros(left.nrows(), right.ncols());
        add_product(product.view_mut(), left, right);
        product
    }

    pub fn zeros_like(&self) -> Self {
        Self::zeros(self.n_rows, self.n_columns)
    }

    #[inline]
    pub fn row(&self, row: usize) -> &[f32] {
        &self.values[row * self.n_columns..][..self.n_columns]
    }

    #[inline]
    pub fn row_mut(&mut self, row: usize) -> &mut [f32] {
        &mut self.values[row * self.n_columns..][..self.n_columns]
    }

    #[inline]
    pub fn map(&self, entry: impl Fn(f32) -> f32) -> Self {
        Self { values: self.values.iter().map(|&value| entry(value)).collect(), ..*self }
    }

    pub fn select_columns(&self, columns: &[usize]) -> Self {
        Self::from_fn(self.n_rows, columns.len(), |i, j| self[(i, columns[j])])
    }

    pub fn view(&self) -> MatRef<'_, f32> {
        MatRef::from_row_major_slice(&self.values, self.n_rows, self.n_columns)
    }

    pub fn view_mut(&mut self) -> MatMut<'_, f32> {
        MatMut::from_row_major_slice_mut(&mut self.values, self.n_rows, self.n_columns)
    }
}

impl std::ops::Index<(usize, usize)> for Tensor {
    type Output = f32;

    #[inline]
    fn index(&self, (row, column): (usize, usize)) -> &f32 {
        &self.values[row * self.n_columns + column]
    }
}

impl std::ops::IndexMut<(usize, usize)> for Tensor {
    #[inline]
    fn index_mut(&mut self, (row, column): (usize, usize)) -> &mut f32 {
        &mut self.values[row * self.n_columns + column]
    }
}

pub(crate) fn add_product(sum: MatMut<f32>, left: MatRef<f32>, right: MatRef<f32>) {
    matmul(sum, Accum::Add, left, right, 1.0, Par::Seq);
}

/// Adds `factor` times `terms` to `sums`.
#[inline]
pub(crate) fn add(sums: &mut [f32], factor: f32, terms: &[f32]) {
    sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum += factor * term);
}

/// Adds `factor` times the products of `left` and `right` to `sums`.
#[inline]
pub(crate) fn add_products(sums: &mut [f32], factor: f32, left: &[f32], right: &[f32]) {
    sums.iter_mut().zip(left).zip(right).for_each(|((sum, a), b)| *sum += factor * a * b);
}

/// The sum, taken in eight lanes so that it is vectorised.
#[inline]
pub(crate) fn sum(terms: &[f32]) -> f32 {
    let (chunks, rest) = terms.as_chunks::<8>();
    let mut lanes = [0.0; 8];
    chunks.iter().for_each(|chunk| add(&mut lanes, 1.0, chunk));
    lanes.iter().chain(rest).sum()
}

/// Turns each column of logarithms into shares, and gives the log of its sum.
pub(crate) fn normalise(logs: &mut Tensor) -> Tensor {
    let mut totals = Tensor::zeros(1, logs.n_columns);
    for j in 0..logs.n_columns {
        let highest = (0..logs.n_rows).map(|k| logs[(k, j)]).fold(f32::MIN, f32::max);
        let mut total = 0.0;
        for k in 0..logs.n_rows {
            // Tiny shares would make subnormal gradients, which are slow.
            let gap = logs[(k, j)] - highest;
            logs[(k, j)] = if gap > -20.0 { gap.exp() } else { 0.0 };
            total += logs[(k, j)];
        }
        (0..logs.n_rows).for_each(|k| logs[(k, j)] /= total.max(1.0));
        totals.values[j] = highest + total.ln();
    }
    totals
}
