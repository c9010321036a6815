//! Whether summaries could be a series or a set of trials.

use simfer_core::simulation::Target;
use simfer_neural::{Embedding, Sequence};
use simfer_numerics::Matrix;

use super::settings::Structure;

/// A shorter series is as well read as a vector.
const MIN_SERIES: usize = 16;
/// A smaller set is as well read as a vector, and a larger one far more quickly as a series.
const SET_SIZES: std::ops::RangeInclusive<usize> = 6..=512;
/// The fewest steps that the user may ask to have read as a sequence.
const MIN_ASKED: usize = 4;
const MAX_ROWS: usize = 500;

/// The compared summaries as steps along the first axis of the longest output, and of all as long.
pub(super) fn sequence(target: &Target) -> Option<Sequence> {
    // Where each summary lies among the compared ones.
    let mut next = 0..;
    let places = Vec::from_iter(target.observed.iter().map(|it| it.and_then(|_| next.next())));
    let lengths = target.layout.fields.iter().filter_map(|field| field.shape.first());
    let n_steps = *lengths.max()?;
    let mut channels: Vec<Vec<usize>> = Vec::new();
    for (_, span) in target.layout.spans().filter(|(it, _)| it.shape.first() == Some(&n_steps)) {
        let width = span.len() / n_steps.max(1);
        let channel = |k| places[span.clone()].iter().skip(k).step_by(width).flatten().copied();
        channels.extend((0..width).map(|k| Vec::from_iter(channel(k))));
    }
    let n_compared = channels.iter().map(Vec::len).max().filter(|n| *n >= MIN_ASKED)?;
    channels.retain(|channel| channel.len() == n_compared);
    let mut is_other = vec![true; next.start];
    channels.iter().flatten().for_each(|&place| is_other[place] = false);
    Some(Sequence { channels, others: (0..is_other.len()).filter(|&it| is_other[it]).collect() })
}

/// The embeddings worth trying on these summaries.
pub(super) fn embeddings(
    asked: Option<Structure>,
    target: &Target,
    summaries: &Matrix,
) -> Vec<Embedding> {
    let Some(sequence) = sequence(target) else { return vec![Embedding::Vector] };
    let n_steps = sequence.channels[0].len();
    let mut embeddings = vec![Embedding::Vector];
    match asked {
        Some(Structure::Vector) => {}
        Some(Structure::Series) => embeddings = vec![Embedding::Series(sequence)],
        Some(Structure::Set) => embeddings = vec![Embedding::Set(sequence)],
        None => {
            if n_steps >= MIN_SERIES && are_alike(summaries, &sequence, 1) {
                embeddings.push(Embedding::Series(sequence.clone()));
            }
            let is_set = [1, n_steps / 2].iter().all(|&lag| are_alike(summaries, &sequence, lag));
            if SET_SIZES.contains(&n_steps) && is_set {
                embeddings.push(Embedding::Set(sequence));
            }
        }
    }
    embeddings
}

/// Whether most steps have about the quartiles of the step that lies `lag` further on.
fn are_alike(summaries: &Matrix, sequence: &Sequence, lag: usize) -> bool {
    const MAX_SHIFT: f64 = 0.3;
    const MIN_SHARE: f64 = 0.9;
    let quartiles = |&j: &usize| {
        let mut values = Vec::from_iter(summaries.rows().take(MAX_ROWS).map(|row| row[j]));
        values.sort_unstable_by(f64::total_cmp);
        [1, 3].map(|quarter| values[quarter * values.len() / 4])
    };
    let (mut n_alike, mut n_pairs) = (0.0, 0.0);
    for channel in &sequence.channels {
        let all = Vec::from_iter(channel.iter().map(quartiles));
        for ([low, high], [next_low, next_high]) in all.iter().zip(&all[lag..]) {
            let shift = (low - next_low).abs().max((high - next_high).abs());
            n_alike += f64::from(shift <= MAX_SHIFT * (high - low).max(next_high - next_low));
            n_pairs += 1.0;
        }
    }
    n_alike >= MIN_SHARE * n_pairs
}
