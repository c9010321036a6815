//! The simulations that networks learn from.

use rand::seq::SliceRandom;
use simfer_core::dataset::DatasetError;
use simfer_core::prior::Prior;
use simfer_core::simulation::Target;
use simfer_numerics::Matrix;

use crate::Problem;
use crate::evidence::sample::Sample;
use crate::evidence::table::{Reader, Table};
use crate::points::Points;

/// With fewer successes, a network's held-out score cannot tell learning from luck.
const MIN_SUCCESSES: usize = 150;
/// The most numbers that are held in memory.
const MAX_VALUES: usize = 1 << 25;

/// Successes in shuffled order, and the parameters of failures.
#[derive(Clone)]
pub(crate) struct Examples {
    pub points: Points,
    pub summaries: Matrix,
    pub failures: Matrix,
}

impl Examples {
    /// At most about `max_rows` successes of a sample under `prior`. `None` if they are too few.
    pub fn read(
        problem: &Problem,
        (prior, target): (&Prior, &Target),
        sample: &Sample,
        max_rows: usize,
    ) -> Result<Option<Self>, DatasetError> {
        /// Where successes are rare, up to this many times as many simulations are read.
        const MAX_SEARCH: usize = 16;
        let mut reader = Reader::new(problem, target);
        let max_rows = max_rows.min(MAX_VALUES / reader.columns.len().max(1));
        let (mut table, mut failed) = reader.load(&sample.split(max_rows).0)?;
        let factor = (max_rows / table.n_rows().max(1)).min(MAX_SEARCH);
        if factor > 1 && sample.n_simulations() > max_rows {
            (table, failed) = reader.load(&sample.split(factor * max_rows).0)?;
        }
        let mut order = Vec::from_iter(0..table.n_rows());
        order.shuffle(&mut problem.seed.generator("examples", 0));
        let points = Points { latents: table.latents, parameters: table.parameters };
        let failures = Points::within(prior, &failed).0.parameters;
        let all = Self { points, summaries: table.summaries, failures };
        Ok((order.len() >= MIN_SUCCESSES).then(|| all.select(&order)))
    }

    pub fn n_rows(&self) -> usize {
        self.points.n_rows()
    }

    /// Those that are set aside for checks alone, and all others.
    pub fn reserve(&self) -> [Self; 2] {
        let n_reserved = n_reserved(self.n_rows());
        [0..n_reserved, n_reserved..self.n_rows()].map(|rows| self.select(&Vec::from_iter(rows)))
    }

    /// This many, the first, are reserved, or held out from the others.
    pub fn n_untrained(&self) -> usize {
        let n_reserved = n_reserved(self.n_rows());
        n_reserved + n_held_out(self.n_rows() - n_reserved)
    }

    /// This many, the first, only judge a fit to these.
    pub fn n_held_out(&self) -> usize {
        n_held_out(self.n_rows())
    }

    /// The successes, with no data to be at a distance from.
    pub fn into_table(self) -> Table {
        let (n_rows, Points { latents, parameters }) = (self.n_rows(), self.points);
        let (raw_distances, stages) = (vec![0.0; n_rows], vec![0; n_rows]);
        let indices = (0..n_rows as u64).collect();
        Table { latents, parameters, summaries: self.summaries, raw_distances, stages, indices }
    }

    pub fn select(&self, rows: &[usize]) -> Self {
        let (points, summaries) = (self.points.select(rows), self.summaries.select(rows));
        Self { points, summaries, failures: self.failures.clone() }
    }
}

/// A tenth, but more of few and less of many.
pub(super) fn n_held_out(n_rows: usize) -> usize {
    (n_rows / 10).max((n_rows / 5).min(150)).min(3000)
}

fn n_reserved(n_rows: usize) -> usize {
    (n_rows / 16).min(320)
}
