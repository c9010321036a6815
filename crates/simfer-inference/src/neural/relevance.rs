//! Finds summaries that are only noise. Networks would spend most of their examples on learning that.
//!
//! A summary stays if its rank, or the product of that with its own or another's, follows a
//! polynomial of the parameters, or if it follows a summary that stays. Dropping one can only widen a
//! posterior.

use simfer_numerics::Matrix;

use crate::evidence::screen::standardise;
use crate::evidence::terms::polynomials;

/// Fewer summaries than this cost a network little.
const MIN_SUMMARIES: usize = 12;
/// With more, their products are too many to test.
const MAX_PAIRED: usize = 128;
const MAX_ROWS: usize = 4000;
const MAX_TERMS: usize = 40;
/// Nothing is dropped if the squares of the statistics of those summaries have a greater mean, since
/// they may then say something together.
const MAX_MEAN_SQUARE: f64 = 1.5;

/// The columns of `summaries` to keep.
pub(super) fn relevant(summaries: &Matrix, latents: &Matrix) -> Vec<usize> {
    let all = Vec::from_iter(0..summaries.n_columns());
    if all.len() < MIN_SUMMARIES {
        return all;
    }
    let rows = Vec::from_iter(0..summaries.n_rows().min(MAX_ROWS));
    let ranks = standardise(&summaries.select(&rows).normal_scores()).0;
    let terms = standardise(&polynomials(&latents.select(&rows))).0;
    let linear = statistics(&ranks, &terms);
    let mut is_kept = stand_out(&linear, 1);
    let squares = standardise(&ranks.map(|_, _, rank| rank * rank)).0;
    include(&mut is_kept, stand_out(&statistics(&squares, &terms), 1));
    let n_noisy = is_kept.iter().filter(|is| !**is).count();
    if all.len() <= MAX_PAIRED && n_noisy > 0 {
        let terms = terms.select_columns(&Vec::from_iter(0..terms.n_columns().min(MAX_TERMS)));
        for j in all.iter().copied().filter(|&j| !is_kept[j]).collect::<Vec<_>>() {
            let products = standardise(&ranks.map(|i, _, rank| rank * ranks[(i, j)])).0;
            is_kept[j] = stand_out(&statistics(&products, &terms), n_noisy).contains(&true);
        }
    }
    let kept = |is_kept: &[bool]| Vec::from_iter(all.iter().copied().filter(|&j| is_kept[j]));
    let mut leaders = kept(&is_kept);
    leaders.truncate(MAX_PAIRED);
    include(&mut is_kept, stand_out(&statistics(&ranks, &ranks.select_columns(&leaders)), 1));

    let dropped = linear.select(&Vec::from_iter(all.iter().copied().filter(|&j| !is_kept[j])));
    let n_tests = (dropped.n_rows() * dropped.n_columns()) as f64;
    let is_noise = dropped.squared_norms().iter().sum::<f64>() <= MAX_MEAN_SQUARE * n_tests;
    if is_noise && !leaders.is_empty() { kept(&is_kept) } else { all }
}

/// For each column of `values` and each of `terms`, the sum of their products over its standard error.
fn statistics(values: &Matrix, terms: &Matrix) -> Matrix {
    let squared = |table: &Matrix| table.map(|_, _, value| value * value);
    let variances = squared(values).transposed_times(&squared(terms));
    values.transposed_times(terms).map(|i, j, sum| sum / variances[(i, j)].max(1e-300).sqrt())
}

/// Whether each row has a statistic that chance would seldom give in `n_tables` such tables.
fn stand_out(statistics: &Matrix, n_tables: usize) -> Vec<bool> {
    const RISK: f64 = 0.1;
    let n_tests = (n_tables * statistics.n_rows() * statistics.n_columns()) as f64;
    let limit = (2.0 * (n_tests / RISK).ln()).sqrt();
    statistics.rows().map(|row| row.iter().any(|it| it.abs() > limit)).collect()
}

fn include(is_kept: &mut [bool], more: Vec<bool>) {
    is_kept.iter_mut().zip(more).for_each(|(is_kept, is_more)| *is_kept |= is_more);
}
