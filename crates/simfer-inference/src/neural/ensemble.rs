//! A few networks for one job, pooled by their held-out scores.

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use simfer_neural::{Density, Embedding, Family, Ratio, Report};
use simfer_numerics::{Matrix, weighted};

use super::settings::{Effort, Form, Trainer};

/// A member with less weight is not worth its time.
const MIN_WEIGHT: f64 = 0.08;
const MAX_COMPONENTS: usize = 8;
/// Fewer components are used where they would need more outputs than this.
const MAX_OUTPUTS: usize = 400;
/// A gain in the mean held-out score that shows that a network has found something.
const CLEAR_GAIN: f64 = 0.03;

#[derive(Serialize, Deserialize)]
pub(super) struct Ensemble<T> {
    /// Each with its weight.
    pub members: Vec<(f64, T)>,
    /// Whether the limit on epochs ended the training of any.
    pub is_cut_short: bool,
}

impl Ensemble<Density> {
    /// Simple densities first, and richer ones only if the relation is not linear and normal.
    pub fn of_densities(
        trainer: Trainer,
        embedding: &Embedding,
        pairs: (&Matrix, &Matrix),
        n_held_out: usize,
    ) -> Self {
        let n_targets = pairs.1.n_columns();
        let n_components = 2 * MAX_OUTPUTS / ((n_targets + 1) * (n_targets + 2));
        let (normal, flow) = (Family::Mixture(1), Family::Flow);
        let mixture = Family::Mixture(n_components.clamp(2, MAX_COMPONENTS));
        let fit_all = |first: u64, families: [Family; 2]| -> Vec<(Density, Report)> {
            let fit = |(family, number)| {
                trainer.train(number, n_held_out, |it| Density::fit(family, embedding, pairs, it))
            };
            families.into_par_iter().zip([first, first + 1]).map(fit).collect()
        };
        let form = trainer.settings.form;
        let mut fitted =
            fit_all(0, if form == Some(Form::Flow) { [flow; 2] } else { [mixture, normal] });
        let [rich, plain] = [0, 1].map(|k| fitted[k].1.history[fitted[k].1.best_epoch]);
        let is_linear = rich.max(plain) < fitted[1].1.history[0] + CLEAR_GAIN;
        if trainer.effort == Effort::Final && form != Some(Form::Flow) && !is_linear {
            let better = if rich > plain + CLEAR_GAIN { mixture } else { normal };
            fitted.extend(fit_all(2, [if form.is_none() { flow } else { mixture }, better]));
        }
        let scores = Matrix::from_fn(n_held_out, fitted.len(), |i, k| fitted[k].1.scores[i]);
        Self::new(stack(&scores), fitted)
    }
}

impl Ensemble<Ratio> {
    pub fn of_ratios(
        trainer: Trainer,
        embedding: &Embedding,
        pairs: (&Matrix, &Matrix),
        n_held_out: usize,
    ) -> Self {
        let n_members = if trainer.effort == Effort::Final { 2 } else { 1 };
        let fit = |number: usize| {
            trainer.train(2 * number as u64, n_held_out, |training| {
                Ratio::fit(embedding, trainer.settings.balance, pairs, training)
            })
        };
        Self::new(weighted::equal(n_members), (0..n_members).into_par_iter().map(fit).collect())
    }
}

impl<T> Ensemble<T> {
    fn new(weights: Vec<f64>, fitted: Vec<(T, Report)>) -> Self {
        let kept = Vec::from_iter(weights.into_iter().zip(fitted).filter(|(it, _)| *it > 0.0));
        let is_cut_short = kept.iter().any(|(_, (_, report))| report.is_cut_short);
        let members = kept.into_iter().map(|(weight, (it, _))| (weight, it)).collect();
        Self { members, is_cut_short }
    }

    /// The log of the weighted mean of the densities whose logs each member gives.
    pub fn pool(&self, logs_of: impl Fn(&T) -> Matrix) -> Matrix {
        log_mean(self.members.iter().map(|(weight, it)| (*weight, logs_of(it))))
    }

    /// The log of their geometric mean, over that mean.
    pub fn agreement(&self, logs_of: impl Fn(&T) -> Matrix) -> Matrix {
        let logs = Vec::from_iter(self.members.iter().map(|(weight, it)| (*weight, logs_of(it))));
        let less_mean = log_mean(logs.iter().cloned()).scaled(-1.0);
        logs.iter().fold(less_mean, |sum, (weight, logs)| sum.plus(&logs.scaled(*weight)))
    }
}

fn log_mean(weighted_logs: impl Iterator<Item = (f64, Matrix)>) -> Matrix {
    let terms = weighted_logs.map(|(weight, mut logs)| {
        let log_weight = weight.ln();
        logs.update(|_, _, log| log + log_weight);
        logs
    });
    let add = |sums: Matrix, terms: Matrix| {
        sums.map(|i, j, sum| sum.max(terms[(i, j)]) + (-(sum - terms[(i, j)]).abs()).exp().ln_1p())
    };
    terms.reduce(add).expect("some member has weight")
}

/// The weights that give a mixture of candidates the best score (Yao et al. 2018), from a row of their
/// log densities for each held-out point. Near ties stay near equal, and slight weights become zero.
pub(crate) fn stack(scores: &Matrix) -> Vec<f64> {
    const N_STEPS: usize = 100;
    /// Each candidate starts with this many points of its own.
    const N_GRANTED: f64 = 0.5;
    let densities = Vec::from_iter(scores.rows().map(weighted::from_logs));
    let mut weights = weighted::equal(scores.n_columns());
    for _ in 0..N_STEPS {
        let mut counts = vec![N_GRANTED; weights.len()];
        for row in &densities {
            let total: f64 =
                row.iter().zip(&weights).map(|(density, weight)| density * weight).sum();
            (0..row.len()).for_each(|k| counts[k] += row[k] * weights[k] / total);
        }
        weighted::normalise(&mut counts);
        weights = counts;
    }
    weights.iter_mut().filter(|weight| **weight < MIN_WEIGHT).for_each(|weight| *weight = 0.0);
    weighted::normalise(&mut weights);
    weights
}
