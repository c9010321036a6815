//! The shapes of arrays, and which of them can stand for one another.

use super::error::DataError;
use super::{MAX_DIMENSIONS, MAX_LINES, MAX_VALUES, MAX_WORDS};
use crate::layout::{Layout, Output};

/// Whether observed arrays must be as long as the simulated ones.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Lengths {
    /// They are compared value by value.
    Equal,
    /// They are summarised first.
    Free,
}

/// Why an observed array cannot stand for a simulated one.
pub(super) enum Misfit {
    Size,
    Transposed,
}

/// The shape that an `observed` array takes to stand for a `simulated` one, its values unmoved.
pub(super) fn fit(
    observed: &[usize],
    simulated: &[usize],
    lengths: Lengths,
) -> Result<Vec<usize>, Misfit> {
    let (seen, wanted) = (squeezed(observed), squeezed(simulated));
    let n_values: usize = observed.iter().product();
    let is_flat = seen.len() <= 1 || wanted.len() <= 1;
    if seen == wanted || is_flat && n_values == simulated.iter().product::<usize>() {
        // Two events of three values are not six events, if the number of events may vary.
        if lengths == Lengths::Equal || seen.len() <= 1 || observed.len() != simulated.len() {
            return Ok(simulated.to_vec());
        }
    }
    if seen.len() > 1 && seen != wanted && seen.iter().rev().eq(&wanted) {
        return Err(Misfit::Transposed);
    }
    match (lengths, seen.as_slice(), simulated) {
        (Lengths::Equal, ..) => Err(Misfit::Size),
        (_, &[n_rows, n_columns], &[_, width]) if n_rows == width && n_columns != width => {
            Err(Misfit::Transposed)
        }
        _ if observed.len() == simulated.len() => Ok(observed.to_vec()),
        (_, [] | [_], [_]) => Ok(vec![n_values]),
        (_, [] | [_], [_, 1]) => Ok(vec![n_values, 1]),
        (_, [] | [_], &[n_rows, width]) if n_rows == 1 || width == n_values => {
            Ok(vec![1, n_values])
        }
        _ => Err(Misfit::Size),
    }
}

/// The shape without its axes of length one.
pub(super) fn squeezed(shape: &[usize]) -> Vec<usize> {
    shape.iter().copied().filter(|&length| length != 1).collect()
}

/// A table with no names. One row or one column is a vector, and one value a number.
pub(super) fn unnamed_table(n_rows: usize, values: Vec<f64>) -> Output {
    Output { layout: Layout::unnamed(squeezed(&[n_rows, values.len() / n_rows])), values }
}

/// The values of a table of `n_columns`, column after column.
pub(super) fn transposed(values: &[f64], n_columns: usize) -> Vec<f64> {
    let column = |at| values.iter().skip(at).step_by(n_columns).copied();
    (0..n_columns).flat_map(column).collect()
}

/// Moves `index` to the next entry in row-major order.
pub(super) fn advance(index: &mut [usize], shape: &[usize]) {
    for (at, length) in index.iter_mut().zip(shape).rev() {
        *at = (*at + 1) % length;
        if *at != 0 {
            break;
        }
    }
}

/// Names an entry of an array for a message, counting from one.
pub(super) fn entry(name: &str, index: &[usize]) -> String {
    let index: Vec<String> = index.iter().map(|at| (at + 1).to_string()).collect();
    match (name, index.join(", ").as_str()) {
        ("", "") => "the value".to_owned(),
        ("", index) => format!("entry {index}"),
        (name, "") => format!("`{name}`"),
        (name, index) => format!("entry {index} of `{name}`"),
    }
}

/// Refuses more values than the limit, which repeat counts and short rows can ask for in few bytes.
pub(super) fn check_size(n_values: usize) -> Result<(), DataError> {
    if n_values <= MAX_VALUES {
        return Ok(());
    }
    Err(DataError::new(
        format!("there are more than the limit of {MAX_VALUES} values"),
        "keep only what is to be compared, or summarise it first",
    ))
}

/// Refuses text that would take too much memory to cut up.
pub(super) fn check_bulk(text: &str) -> Result<(), DataError> {
    if text.len() <= MAX_LINES {
        return Ok(());
    }
    let is_separator = |byte: &u8| b",;|\t".contains(byte);
    let is_gap = |byte: &u8| byte.is_ascii_whitespace() || is_separator(byte);
    let n_words = text.as_bytes().split(is_gap).filter(|word| !word.is_empty()).count();
    // Empty cells count too.
    check_counts(text.lines().count(), n_words.max(text.bytes().filter(is_separator).count()))
}

/// Refuses text with so many lines and entries.
pub(super) fn check_counts(n_lines: usize, n_entries: usize) -> Result<(), DataError> {
    let limit = match (n_lines, n_entries) {
        (..=MAX_LINES, ..=MAX_WORDS) => return Ok(()),
        (..=MAX_LINES, _) => format!("{MAX_WORDS} entries"),
        _ => format!("{MAX_LINES} lines"),
    };
    Err(DataError::new(
        format!("the text has more than the limit of {limit}"),
        "summarise it first, or save an array as `.npy` and a table of simulations as Parquet",
    ))
}

/// The error for an array that is nested too deeply.
pub(super) fn too_many_dimensions() -> DataError {
    DataError::new(
        format!("an array has more than the limit of {MAX_DIMENSIONS} dimensions"),
        "flatten it",
    )
}
