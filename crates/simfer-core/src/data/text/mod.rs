//! Tables in text: CSV, TSV and whitespace-separated, as people and programs save them.
//!
//! Reading takes four steps, a file each: find the [`separator`], cut the lines into a [`grid`],
//! find the [`header`], and read the [`body`] with its [`decimal`] mark. A table of draws or
//! simulations takes those steps a piece at a time, in [`columns`].

mod body;
mod columns;
mod decimal;
mod grid;
mod header;
mod separator;

use std::borrow::Cow;

pub(super) use self::columns::read_table;
use self::grid::{Grid, Line};
use super::error::DataError;
use super::file::{Contents, Request};
use super::{line, shape};
use crate::layout::Output;

/// Reads a table, a row, a column, or pairs of a name and a value.
pub(super) fn read(text: &str, request: Request) -> Result<Contents, DataError> {
    let text = with_plain_line_ends(text);
    let (declared, lines) = grid::lines(&text, 1)?;
    let is_plain = request.is_output || lines[0].text.trim_start().starts_with("[1] ");
    if is_plain && let Some(output) = read_plain(&lines, request) {
        return Ok(output.into());
    }
    let separator = declared.map_or_else(|| separator::detect(&lines, request), Ok)?;
    let grid = Grid::new(&lines, separator)?;
    body::read(&grid, header::find(&grid, request)?, request)
}

fn with_plain_line_ends(text: &str) -> Cow<'_, str> {
    // Python's `csv` module ends lines with two carriage returns on Windows.
    match memchr::memchr(b'\r', text.as_bytes()).is_some() {
        true => text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace('\r', "\n").into(),
        false => text.into(),
    }
}

/// Reads bare numbers as a program prints them, which is the common and quick case for outputs.
fn read_plain(lines: &[Line], request: Request) -> Option<Output> {
    if lines[0].comment_above.is_some() || lines[0].text.starts_with([',', '\t']) {
        return None;
    }
    let (mut values, mut widths) = (Vec::new(), Vec::new());
    for Line { text, .. } in lines {
        if separator::outranks_comma(text).is_some() && text.contains(',') {
            return None;
        }
        let n_before = values.len();
        line::push_numbers(text.trim(), &mut values).ok()?;
        widths.push(values.len() - n_before);
    }
    values.iter().try_for_each(|&value| request.admit(value).map(drop)).ok()?;
    // R numbers the lines of a vector, and Fortran's repeat counts shorten them.
    let is_vector = lines[0].text.contains('[')
        || lines.iter().all(|line| !line.text.contains([',', ';', '\t']))
            && (is_wrapped(&widths) || lines.iter().any(|line| line.text.contains('*')));
    match widths.iter().all(|&width| width == widths[0]) {
        _ if values.is_empty() => None,
        true if !lines[0].text.contains('[') => Some(shape::unnamed_table(lines.len(), values)),
        _ => is_vector.then(|| shape::unnamed_table(1, values)),
    }
}

/// Whether lines with these numbers of values are one vector that Fortran or R has wrapped.
fn is_wrapped(widths: &[usize]) -> bool {
    const MIN_WIDTH: usize = 3;
    let [full @ .., last] = widths else { return false };
    full.first().is_some_and(|&width| {
        width >= MIN_WIDTH && *last < width && full.iter().all(|&other| other == width)
    })
}

fn no_numbers() -> DataError {
    DataError::new("the file holds no numbers", "check that it was written or exported in full")
}
