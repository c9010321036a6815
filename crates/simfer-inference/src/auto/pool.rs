//! Pools estimators by their held-out scores near the data.

use std::sync::Arc;

use rayon::prelude::*;
use simfer_core::inference::{Estimator, InferenceError};
use simfer_core::posterior::Posterior;
use simfer_numerics::{Matrix, weighted};

use crate::bolfi::{Bolfi, Rehearsal};
use crate::neural::{Effort, Examples, Kind, Model, Question, contrast, stack};
use crate::overconfidence::score;

/// The most held-out simulations that take part.
const MAX_TESTED: usize = 400;
/// A surrogate is compared with networks on at least this many.
const MIN_SHARED: usize = 30;

/// The posterior of two models that have held out the same simulations, and of a surrogate as far as it
/// predicts those as well.
pub(super) fn pool(
    question: &Question,
    models: &[Arc<Model>],
    bolfi: Option<&Bolfi>,
) -> Result<Posterior, InferenceError> {
    let examples = question.examples(Kind::Posterior, Effort::Final)?.expect("models were trained");
    let tested = examples.select(&Vec::from_iter(0..examples.n_untrained().min(MAX_TESTED)));
    let scores = scores(question, models, tested.clone())?;
    let mut shares = weights(&scores);
    let names = Vec::from_iter(models.iter().map(|it| it.kind().name()));
    let mut reason = format!(
        "on the {} held-out simulations nearest the data, {}",
        scores.n_rows(),
        standing(&scores, &names, &shares)
    );
    let mut parts = Vec::new();
    let duel = bolfi.map(|it| duel(question, (models, &shares), it, &tested)).transpose()?;
    if let Some((bolfi, scores)) = bolfi.zip(duel.flatten())
        && let sides = weights(&scores)
        && sides[0] > 0.0
        && let Ok(posterior) = bolfi.estimate(question.dataset)
    {
        let standing = standing(&scores, &[&posterior.method, "the networks"], &sides);
        reason =
            format!("on {} held-out simulations near the posterior, {standing}", scores.n_rows());
        shares.iter_mut().for_each(|share| *share *= sides[1]);
        parts.push((sides[0], posterior));
    }
    let answers = models.par_iter().zip(shares).filter(|(_, share)| *share > 0.0);
    let answers = answers.map(|(model, share)| Ok((share, question.posterior(model)?)));
    parts.extend(answers.collect::<Result<Vec<_>, InferenceError>>()?);
    parts.sort_by(|a, b| b.0.total_cmp(&a.0));
    Ok(Posterior { reason: Some(reason), ..blend(parts) })
}

/// Each estimator's mean score and its weight, in words.
fn standing(scores: &Matrix, names: &[&str], weights: &[f64]) -> String {
    let means = weighted::mean(scores, &weighted::equal(scores.n_rows()));
    let list =
        |k: usize| format!("{} {:.2} (weight {:.0}%)", names[k], means[k], 100.0 * weights[k]);
    format!("the mean log scores were {}", Vec::from_iter((0..names.len()).map(list)).join(" and "))
}

/// A row for each of the `tested` simulations that lies where the surrogate is fitted, with its score
/// and that of the models in their shares. `None` if too few lie there.
fn duel(
    question: &Question,
    (models, shares): (&[Arc<Model>], &[f64]),
    bolfi: &Bolfi,
    tested: &Examples,
) -> Result<Option<Matrix>, InferenceError> {
    let row_of = |latents: &[f64]| tested.points.latents.rows().position(|it| it == latents);
    let rehearsal =
        match Rehearsal::as_answered(bolfi, question.dataset, &|it| row_of(it).is_some()) {
            Ok(rehearsal) if rehearsal.latents.n_rows() >= MIN_SHARED => rehearsal,
            Err(error @ InferenceError::Dataset(_)) => return Err(error),
            _ => return Ok(None),
        };
    let shared = tested.select(&Vec::from_iter(rehearsal.latents.rows().filter_map(row_of)));
    let tables = chances(question, models, &shared)?;
    let chance = |i: usize, side: usize| match side {
        0 => weighted::from_logs(rehearsal.logs.row(i))[i],
        _ => tables.iter().zip(shares).map(|(table, share)| share * table[i][i]).sum(),
    };
    Ok(Some(Matrix::from_fn(shared.n_rows(), 2, |i, side| score(chance(i, side), shared.n_rows()))))
}

/// For each model and each row of summaries, the chance that it gives to each of the points.
fn chances(
    question: &Question,
    models: &[Arc<Model>],
    tested: &Examples,
) -> Result<Vec<Vec<Vec<f64>>>, InferenceError> {
    let sample = question.sample(Kind::Posterior)?;
    let of_model = |model: &Arc<Model>| {
        Vec::from_iter(contrast::contrasts(model, tested, &sample).rows().map(weighted::from_logs))
    };
    Ok(models.par_iter().map(of_model).collect())
}

/// Stacked weights for two estimators, unless one is clearly behind. Its tails would still show in a pool.
fn weights(scores: &Matrix) -> Vec<f64> {
    const CLEAR_LEAD: f64 = 1.5;
    let leads = Matrix::from_fn(scores.n_rows(), 1, |i, _| scores[(i, 0)] - scores[(i, 1)]);
    let equal = weighted::equal(leads.n_rows());
    let (mean, sd) = (weighted::mean(&leads, &equal)[0], weighted::sds(&leads, &equal)[0]);
    match mean.abs() > CLEAR_LEAD * sd / (leads.n_rows() as f64).sqrt() {
        true => vec![f64::from(mean > 0.0), f64::from(mean < 0.0)],
        false => stack(scores),
    }
}

/// A row for each held-out simulation near the data, with each model's score.
fn scores(
    question: &Question,
    models: &[Arc<Model>],
    mut tested: Examples,
) -> Result<Matrix, InferenceError> {
    let n_tested = tested.n_rows();
    tested.summaries.append(&question.data().select(&[0]));
    let tables = chances(question, models, &tested)?;

    // Nearness is the overlap of two posteriors, so it rests on the summaries alone.
    let roots = |i: usize| {
        let total = |j: usize| tables.iter().map(|table| table[i][j]).sum::<f64>().sqrt();
        Vec::from_iter((0..n_tested).map(total))
    };
    let at_data = roots(n_tested);
    let overlap = |i: usize| roots(i).iter().zip(&at_data).map(|(a, b)| a * b).sum::<f64>();
    let mut rows = Vec::from_iter((0..n_tested).map(|i| (overlap(i), i)));
    rows.sort_by(|a, b| b.0.total_cmp(&a.0));
    rows.truncate(n_tested.div_ceil(2));
    let score = |i: usize, k: usize| score(tables[k][i][i], n_tested);
    Ok(Matrix::from_fn(rows.len(), models.len(), |row, k| score(rows[row].1, k)))
}

/// A mixture of posteriors, under the name of the first.
fn blend(parts: Vec<(f64, Posterior)>) -> Posterior {
    let variance: f64 = parts.iter().map(|(share, it)| share * share / it.effective_draws()).sum();
    let scaled = parts.into_iter().map(|(share, mut posterior)| {
        posterior.weights.iter_mut().for_each(|weight| *weight *= share);
        posterior
    });
    let join = |mut whole: Posterior, part: Posterior| {
        whole.particles.append(&part.particles);
        whole.weights.extend(part.weights);
        whole.latents.iter_mut().zip(&part.latents).for_each(|(all, more)| all.append(more));
        whole.convergence = whole.convergence.or(part.convergence);
        // Two warnings of one kind differ only in their figures.
        let words = |it: &str| it.replace(|letter: char| letter.is_ascii_digit(), "");
        let known = Vec::from_iter(whole.warnings.iter().map(|it| words(it)));
        whole.warnings.extend(part.warnings.into_iter().filter(|it| !known.contains(&words(it))));
        whole
    };
    let mut whole = scaled.reduce(join).expect("some model has weight");
    whole.convergence.iter_mut().for_each(|it| it.effective_size = variance.recip());
    whole
}
