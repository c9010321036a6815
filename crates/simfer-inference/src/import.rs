//! Whether simulations from elsewhere are what the user says they are.

use simfer_core::prior::Prior;
use simfer_core::proposal::Proposal;
use simfer_core::seed::CampaignSeed;
use simfer_numerics::{Matrix, normal};

/// Why some parameters cannot be taken, as they lie, for independent draws from the prior.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Doubt {
    /// The parameter at this position has another distribution.
    Distribution(usize),
    /// They may be such draws, but sorted, so that no part of them stands for the whole.
    Order,
}

/// Judges a column for each parameter, and then any others that the rows may be sorted by. True
/// draws raise a doubt about once in a million times for each column.
pub fn judge_prior_draws(prior: &Prior, columns: &[&[f64]]) -> Option<Doubt> {
    /// Where the Kolmogorov distribution has a tail of 1e-6.
    const MAX_GAP: f64 = 2.7;
    const MAX_TREND: f64 = 5.0;
    let (reference, n_rows) = (reference_draws(prior), columns[0].len() as f64);
    let size = (n_rows.recip() + (reference.n_rows() as f64).recip()).sqrt();
    let differs =
        |&j: &usize| largest_gap(columns[j].to_vec(), reference.column(j)) > MAX_GAP * size;
    if let Some(position) = (0..reference.n_columns()).find(differs) {
        return Some(Doubt::Distribution(position));
    }
    let scores = (0..columns[0].len()).map(|i| normal::quantile((i as f64 + 0.5) / n_rows));
    let scores = Vec::from_iter(scores);
    let has_trend = |values: &[f64]| {
        let middle = (values.len() - 1) / 2;
        let median = *values.to_vec().select_nth_unstable_by(middle, f64::total_cmp).1;
        let above = values.iter().zip(&scores).filter(|(value, _)| **value > median);
        let sum: f64 = above.map(|(_, score)| score).sum();
        sum.abs() > MAX_TREND * 0.5 * n_rows.sqrt()
    };
    columns.iter().any(|values| has_trend(values)).then_some(Doubt::Order)
}

fn reference_draws(prior: &Prior) -> Matrix {
    const N_WANTED: usize = 20_000;
    const MAX_TRIES: usize = 2_000_000;
    let generator = &mut CampaignSeed(0).generator("reference", 0);
    let (mut latents, mut point) =
        (vec![0.0; prior.n_latents()], vec![0.0; prior.parameters().len()]);
    let mut draws = Matrix::zeros(0, point.len());
    for _ in 0..MAX_TRIES {
        Proposal::Prior.sample(generator, &mut latents);
        if prior.transform(&latents, &mut point) {
            draws.push(point.iter().copied());
        }
        if draws.n_rows() == N_WANTED {
            break;
        }
    }
    draws
}

/// The two-sample Kolmogorov–Smirnov statistic.
fn largest_gap(mut one: Vec<f64>, mut other: Vec<f64>) -> f64 {
    one.sort_unstable_by(f64::total_cmp);
    other.sort_unstable_by(f64::total_cmp);
    let share = |sorted: &[f64], value: f64| {
        sorted.partition_point(|it| *it <= value) as f64 / sorted.len() as f64
    };
    other.iter().map(|&value| (share(&one, value) - share(&other, value)).abs()).fold(0.0, f64::max)
}
