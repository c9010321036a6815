//! One experiment's Fisher matrix, by the formula for normal summaries (Tegmark, Taylor and Heavens
//! 1997), with both the mean's term and the covariance's.
//!
//! An estimated inverse covariance (Hartlap et al. 2007) and noisy derivatives (Coulton and Wandelt
//! 2023) both make it too large, in proportion to one over the number of seeds. Departure: one
//! jackknife over the seeds removes both, also where common seeds bind them together, and gives errors.

use rayon::prelude::*;
use simfer_core::dataset::Dataset;
use simfer_core::inference::InferenceError;
use simfer_numerics::{Matrix, weighted};

use super::stencil::Stencil;
use super::unsupported;

pub(super) const N_GROUPS: usize = 10;
/// With fewer seeds for each summary, the jackknife takes away over a tenth too much.
const SEEDS_PER_SUMMARY: usize = 4;

/// What an experiment tells of its continuous parameters.
pub struct Information {
    /// The Fisher matrix.
    pub(super) fisher: Matrix,
    /// The same before the correction, and from all but each group of seeds.
    pub(super) uncorrected: Matrix,
    pub(super) replicates: Vec<Matrix>,
    /// The products of the mean's first and second derivatives under the inverse covariance, with
    /// the covariance's term among those of the first.
    pub(super) expansion: Matrix,
    /// Each parameter's step.
    pub steps: Vec<f64>,
    /// What the user should know before trusting it.
    pub warnings: Vec<String>,
}

impl Information {
    /// Reads a stencil's finished simulations.
    pub fn of(stencil: &Stencil, dataset: &dyn Dataset) -> Result<Self, InferenceError> {
        let (blocks, steps) = stencil.results(dataset)?;
        let (n_rows, n_summaries) = (blocks[0].n_rows(), blocks[0].n_columns());
        let n_needed = SEEDS_PER_SUMMARY * n_summaries + 4 * N_GROUPS;
        let n_failed = stencil.large_size() - n_rows as u64;
        if n_rows < n_needed {
            let budget = stencil.n_simulations() * n_needed as u64 / n_rows.max(1) as u64;
            return Err(unsupported(
                format!(
                    "{n_summaries} summaries need {n_needed} successes at each point, and there are {n_rows}; {n_failed} more failed"
                ),
                format!(
                    "give --simulations {} or more, or use fewer summaries",
                    budget + budget / 5
                ),
            ));
        }
        let n_rows = n_rows - n_rows % N_GROUPS;
        let without = |group: usize| {
            let rows = Vec::from_iter((0..n_rows).filter(|row| row % N_GROUPS != group));
            products(&Vec::from_iter(blocks.iter().map(|it| it.select(&rows))), stencil, &steps)
        };
        let mut partial: Vec<Matrix> = (0..=N_GROUPS).into_par_iter().map(without).collect();
        let whole = partial.pop().expect("the last leaves nothing out");
        let mean = partial
            .iter()
            .fold(whole.scaled(0.0), |sum, it| sum.plus(it))
            .scaled(1.0 / N_GROUPS as f64);
        let expansion = whole.plus(&whole.minus(&mean).scaled((N_GROUPS - 1) as f64));
        let first = |it: &Matrix| Matrix::from_fn(steps.len(), steps.len(), |a, b| it[(a, b)]);

        let is_still =
            |block: &Matrix, j: usize| block.rows().all(|row| row[j] == blocks[0][(0, j)]);
        let is_exact =
            |j: usize| is_still(&blocks[0], j) && !blocks.iter().all(|it| is_still(it, j));
        let n_exact = (0..n_summaries).filter(|&j| is_exact(j)).count();
        if n_exact > 0 {
            let reason =
                format!("{n_exact} of the summaries follow the parameters without any noise");
            return Err(unsupported(reason, "add the measurement's noise to the simulator"));
        }
        let failures = (100 * n_failed > stencil.large_size()).then(|| {
            format!(
                "{n_failed} of {} seeds failed at some point, and were left out at all.",
                stencil.large_size()
            )
        });
        Ok(Self {
            fisher: first(&expansion),
            uncorrected: first(&whole),
            replicates: partial.iter().map(first).collect(),
            expansion,
            steps,
            warnings: Vec::from_iter(failures),
        })
    }
}

/// [`Information::expansion`] as these blocks give it. Second derivatives follow the first: each
/// parameter's own, then each pair's.
fn products(blocks: &[Matrix], stencil: &Stencil, steps: &[f64]) -> Matrix {
    let (n, weights) = (steps.len(), weighted::equal(blocks[0].n_rows()));
    let means = Vec::from_iter(blocks.iter().map(|block| weighted::mean(block, &weights)));
    let covariance = |k: usize| weighted::covariance(&blocks[k], &weights, &means[k]);
    let whitener = covariance(0).whitener();
    let offset = |k: usize| Matrix::from_row(&means[k]).centred(&means[0]).times(&whitener);
    let bend = |k: usize| offset(1 + 2 * k).plus(&offset(2 + 2 * k));

    let mut derivatives = Matrix::zeros(0, whitener.n_columns());
    let mut of_covariance = Matrix::zeros(0, whitener.n_columns().pow(2));
    for (a, step) in steps.iter().enumerate() {
        derivatives.append(&offset(1 + 2 * a).minus(&offset(2 + 2 * a)).scaled(0.5 / step));
        let change = covariance(1 + 2 * a).minus(&covariance(2 + 2 * a)).scaled(0.5 / step);
        of_covariance.push(whitener.transposed_times(&change.times(&whitener)).into_values());
    }
    for a in (0..n).filter(|_| stencil.has_pairs) {
        derivatives.append(&bend(a).scaled(steps[a].powi(-2)));
    }
    for (k, [a, b]) in stencil.pairs().into_iter().enumerate() {
        derivatives.append(
            &bend(n + k).minus(&bend(a)).minus(&bend(b)).scaled(0.5 / (steps[a] * steps[b])),
        );
    }
    let traces = of_covariance.times_transposed(&of_covariance);
    let products = derivatives.times_transposed(&derivatives);
    products.map(|a, b, it| if a < n && b < n { it + 0.5 * traces[(a, b)] } else { it })
}
