//! Ways of measuring how near simulations lie to the data, and the neighbourhoods that they give.

use simfer_numerics::{Matrix, weighted};

use super::Effort;
use super::reserve::Reserve;
use crate::evidence::compression::Learned;
use crate::evidence::scaling::Scaling;
use crate::evidence::table::Table;
use crate::evidence::{noise_size, norms};

/// Some rows of a table, each with a distance from the data and features that are zero at the data.
pub(super) struct View {
    /// In rising order.
    pub rows: Vec<usize>,
    pub features: Matrix,
    pub distances: Vec<f64>,
    sorted_distances: Vec<f64>,
}

impl View {
    pub fn new(rows: Vec<usize>, features: Matrix, distances: Vec<f64>) -> Self {
        let mut sorted_distances = distances.clone();
        sorted_distances.sort_unstable_by(f64::total_cmp);
        Self { rows, features, distances, sorted_distances }
    }

    /// A view in which distance is the features' length.
    pub fn euclidean(rows: Vec<usize>, features: Matrix) -> Self {
        let distances = norms(&features);
        Self::new(rows, features, distances)
    }

    /// Views of learned summaries: a linear one, then each refined on the nearer part of the last.
    pub fn learned(
        (table, reserve): (&Table, &Reserve),
        scaled: &Matrix,
        observed: &[f64],
        effort: &Effort,
    ) -> Vec<Self> {
        const MIN_ROWS: usize = 300;
        const ROWS_PER_TERM: usize = 3;
        const NEARER_SHARE: f64 = 0.6;
        if observed.len() == 1 {
            return Vec::new();
        }
        let mut rows: Vec<usize> = (0..table.n_rows()).collect();
        let mut views = Vec::new();
        let mut learned = match Learned::linear_from(scaled, &table.latents, &reserve.free(&rows)) {
            Some((learned, _)) => {
                views.push(Self::euclidean(rows.clone(), learned.held_out.clone()));
                learned
            }
            None => Learned::nothing(rows.len()),
        };
        let mut plain_distances = norms(scaled);
        for _ in 0..effort.n_refinements {
            let nearer = nearer_part(&norms(&learned.held_out), &plain_distances, NEARER_SHARE);
            if nearer.len() < MIN_ROWS.max(ROWS_PER_TERM * observed.len()) {
                break;
            }
            rows = nearer.iter().map(|&i| rows[i]).collect();
            let summaries = table.summaries.select(&rows);
            let scaled = Scaling::fit(&summaries, observed).apply(&summaries);
            let max_terms = effort.max_terms.min(rows.len() / ROWS_PER_TERM);
            let latents = table.latents.select(&rows);
            match learned.select(&nearer).refined(
                &scaled,
                &latents,
                &reserve.free(&rows),
                max_terms,
            ) {
                Some(refined) => learned = refined,
                None => break,
            }
            plain_distances = norms(&scaled);
            views.push(Self::euclidean(rows.clone(), learned.held_out.clone()));
        }
        views
    }

    /// A view of the half whose noise is most like the data's in size, if the parameters set that size.
    pub fn of_noise_size((table, reserve): (&Table, &Reserve), scaled: &Matrix) -> Option<Self> {
        let all = Vec::from_iter(0..table.n_rows());
        let features = noise_size::features(scaled, &table.latents, &reserve.free(&all))?;
        let gaps = Vec::from_iter(features.rows().map(|row| row[row.len() - 1].abs()));
        let [limit] = weighted::quantiles(&gaps, &weighted::equal(gaps.len()), [0.5]);
        let rows = Vec::from_iter(all.into_iter().filter(|&row| gaps[row] <= limit));
        let (features, latents) = (features.select(&rows), table.latents.select(&rows));
        let (learned, _) = Learned::linear_from(&features, &latents, &reserve.free(&rows))?;
        Some(Self::euclidean(rows, learned.held_out))
    }

    /// The distance of the `n_nearest`th simulation.
    pub fn radius(&self, n_nearest: usize) -> f64 {
        self.sorted_distances[n_nearest.clamp(1, self.rows.len()) - 1]
    }

    pub fn n_within(&self, radius: f64) -> usize {
        self.sorted_distances.partition_point(|&distance| distance <= radius)
    }

    /// The least distance beyond `radius`, or twice the radius if there is none.
    pub fn next_distance(&self, radius: f64) -> f64 {
        let next = self.sorted_distances.get(self.n_within(radius));
        next.copied().unwrap_or((2.0 * radius).max(f64::MIN_POSITIVE))
    }

    pub fn within(&self, radius: f64) -> impl Iterator<Item = usize> {
        (0..self.rows.len()).filter(move |&i| self.distances[i] <= radius)
    }
}

/// The positions of the nearest `share` by two distances together. The plain distance counts since
/// summaries that say nothing alone may still change what the others mean.
fn nearer_part(learned: &[f64], plain: &[f64], share: f64) -> Vec<usize> {
    let weights = weighted::equal(plain.len());
    let unit = |distances| weighted::quantiles(distances, &weights, [0.5])[0].max(1e-100);
    let (learned_unit, plain_unit) = (unit(learned), unit(plain));
    let joint = |(a, b): (&f64, &f64)| (a / learned_unit).powi(2) + (b / plain_unit).powi(2);
    let distances: Vec<f64> = learned.iter().zip(plain).map(joint).collect();
    let [limit] = weighted::quantiles(&distances, &weights, [share]);
    (0..distances.len()).filter(|&i| distances[i] <= limit).collect()
}
