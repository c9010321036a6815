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

/// The highest point for some data, and the heights of all starts.
pub(super) struct Peak {
    pub top: Climber,
    logs: Vec<f64>,
}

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
        let trained = (examples.n_untrained()..examples.n_rows()).take(N_STARTS);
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
    pub fn peaks(&self, features: &Matrix) -> Vec<Peak> {
        let survey = |i: usize| {
            let logs = self.model.log_likelihoods(&self.starts, &features.select(&[i]));
            logs.expect("it is no posterior").into_values()
        };
        let surveys: Vec<Vec<f64>> = (0..features.n_rows()).into_par_iter().map(survey).collect();
        let starts = surveys.iter().map(|logs| self.best_start(logs, 0..logs.len())).collect();
        self.ascend(starts, features)
            .into_iter()
            .zip(surveys)
            .map(|(top, logs)| Peak { top, logs })
            .collect()
    }

    /// For each row of `features`, its highest point with parameter `j` at the same row's value. One
    /// search sets out from that row's peak. Another, for other modes, sets out from the best start
    /// that has about that value.
    pub fn ridges(&self, j: usize, fixed: &[(&Peak, f64)], features: &Matrix) -> Vec<Climber> {
        let held = |mut climber: Climber, value: f64| {
            (climber.point[j], climber.fixed) = (value, Some(j));
            climber
        };
        let from_peak = |&(Peak { top, .. }, value): &(&Peak, f64)| {
            // Its steps have shrunk at the peak, so they grow again to suit the distance from that.
            let length = top.shape.row(j).iter().map(|it| it * it).sum::<f64>().sqrt();
            let factor = 0.5 * (value - top.point[j]).abs() / length.max(f64::MIN_POSITIVE);
            held(Climber { shape: top.shape.scaled(factor.clamp(1.0, 1e12)), ..top.clone() }, value)
        };
        let from_afar = |&(Peak { logs, .. }, value): &(&Peak, f64)| {
            let (mut rows, gap) = (Vec::from_iter(0..logs.len()), |row: &usize| {
                (self.starts[(*row, j)] - value).abs()
            });
            let (near, ..) =
                rows.select_nth_unstable_by(logs.len() / 10, |a, b| gap(a).total_cmp(&gap(b)));
            held(self.best_start(logs, near.iter().copied()), value)
        };
        let near = self.ascend(fixed.iter().map(from_peak).collect(), features);
        let far = self.ascend(fixed.iter().map(from_afar).collect(), features);
        near.into_iter()
            .zip(far)
            .map(|(near, far)| if far.height > near.height { far } else { near })
            .collect()
    }

    fn best_start(&self, logs: &[f64], rows: impl Iterator<Item = usize>) -> Climber {
        const FIRST_STRIDE: f64 = 0.1;
        let (n, best) = (self.scales.len(), rows.max_by(|&a, &b| logs[a].total_cmp(&logs[b])));
        let shape = Matrix::from_fn(n, n, |j, k| f64::from(j == k) * FIRST_STRIDE * self.scales[j]);
        Climber {
            point: self.starts.row(best.unwrap_or(0)).to_vec(),
            height: 0.0,
            shape,
            fixed: None,
        }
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
