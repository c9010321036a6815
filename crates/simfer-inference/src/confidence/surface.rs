//! A learned log likelihood over the prior's support, and its maxima.

use rayon::prelude::*;
use simfer_core::prior::ParameterKind;
use simfer_numerics::{Matrix, weighted};

use super::climb::{Climber, climb};
use crate::Problem;
use crate::neural::{Examples, Model};

/// How many simulated points are tried as starts.
const N_STARTS: usize = 512;
/// How many climbers go through a network at a time.
const BATCH: usize = 128;

pub(super) struct Surface<'a> {
    problem: &'a Problem,
    model: &'a Model,
    starts: Matrix,
    /// Each parameter's spread among the simulations.
    pub scales: Vec<f64>,
    /// Each parameter's simulated values, in order and without repeats.
    pub values: Vec<Vec<f64>>,
}

impl<'a> Surface<'a> {
    pub fn new(problem: &'a Problem, model: &'a Model, examples: &Examples) -> Self {
        let parameters = &examples.points.parameters;
        let values = |j: usize| {
            let mut values = parameters.column(j);
            values.sort_unstable_by(f64::total_cmp);
            values.dedup();
            values
        };
        let trained = (examples.n_held_out()..examples.n_rows()).take(N_STARTS);
        let sds = weighted::sds(parameters, &weighted::equal(parameters.n_rows()));
        Self {
            problem,
            model,
            starts: parameters.select(&Vec::from_iter(trained)),
            scales: sds.into_iter().map(|sd| sd.max(f64::MIN_POSITIVE)).collect(),
            values: (0..parameters.n_columns()).map(values).collect(),
        }
    }

    pub fn is_discrete(&self, j: usize) -> bool {
        self.problem.prior.parameters()[j].kind != ParameterKind::Real
    }

    /// The log likelihood of each row of `features` at the same row of `points`, which are first moved
    /// to the nearest values within those simulated.
    pub fn heights(&self, points: &mut Matrix, features: &Matrix) -> Vec<f64> {
        points.update(|_, j, value| self.nearest(j, value));
        let logs = self.model.paired_log_likelihoods(points, features).expect("it is no posterior");
        let is_inside =
            points.rows().map(|it| self.problem.prior.log_density(it) > f64::NEG_INFINITY);
        logs.into_iter().zip(is_inside).map(|(log, is)| if is { log } else { f64::MIN }).collect()
    }

    /// The highest point for each row of `features`.
    pub fn peaks(&self, features: &Matrix) -> Vec<Climber> {
        const FIRST_STRIDE: f64 = 0.1;
        let n = self.scales.len();
        let shape = Matrix::from_fn(n, n, |j, k| f64::from(j == k) * FIRST_STRIDE * self.scales[j]);
        let start = |i: usize| {
            let logs = self.model.log_likelihoods(&self.starts, &features.select(&[i]));
            let logs = logs.expect("it is no posterior").into_values();
            let best = (0..logs.len()).max_by(|&a, &b| logs[a].total_cmp(&logs[b]));
            let point = self.starts.row(best.unwrap_or(0)).to_vec();
            Climber { point, height: 0.0, shape: shape.clone(), fixed: None }
        };
        self.ascend((0..features.n_rows()).into_par_iter().map(start).collect(), features)
    }

    /// For each row of `features`, its highest point with parameter `j` at the same row's value. The
    /// search sets out from that row's peak.
    pub fn ridges<'p>(
        &self,
        j: usize,
        fixed: impl Iterator<Item = (&'p Climber, f64)>,
        features: &Matrix,
    ) -> Vec<Climber> {
        let start = |(peak, value): (&Climber, f64)| {
            let mut climber = Climber { fixed: Some(j), ..peak.clone() };
            climber.point[j] = value;
            // Its steps have shrunk at the peak, so they grow again to suit the distance from that.
            let length = peak.shape.row(j).iter().map(|it| it * it).sum::<f64>().sqrt();
            let factor = 0.5 * (value - peak.point[j]).abs() / length.max(f64::MIN_POSITIVE);
            climber.shape = peak.shape.scaled(factor.clamp(1.0, 1e12));
            climber
        };
        self.ascend(fixed.map(start).collect(), features)
    }

    fn ascend(&self, mut climbers: Vec<Climber>, features: &Matrix) -> Vec<Climber> {
        let n_free = self.scales.len() - usize::from(climbers.iter().any(|it| it.fixed.is_some()));
        climbers.par_chunks_mut(BATCH).enumerate().for_each(|(part, climbers)| {
            let own = features.select(&Vec::from_iter((part * BATCH..).take(climbers.len())));
            let generator = self.problem.seed.generator("climb", 0);
            climb(climbers, 50 * n_free, generator, |points| self.heights(points, &own));
        });
        climbers
    }

    fn nearest(&self, j: usize, value: f64) -> f64 {
        let values = &self.values[j];
        let next = values.partition_point(|it| *it < value).min(values.len() - 1);
        let (low, high) = (values[next.saturating_sub(1)], values[next]);
        match self.is_discrete(j) {
            true if value - low < high - value => low,
            true => high,
            false => value.max(low).min(high),
        }
    }
}
