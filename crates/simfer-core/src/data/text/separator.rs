//! Finds what separates the cells of a file.

use std::cmp::Reverse;

use super::decimal::{is_number, is_value};
use super::grid::{Grid, Line};
use crate::data::error::{DataError, quote};
use crate::data::file::Request;
use crate::data::number;

/// How many lines are looked at to find the separator.
pub(super) const N_SAMPLED_LINES: usize = 200;

/// What stands between cells.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Separator {
    Byte(u8),
    /// Any run of spaces and tabs.
    Spaces,
    /// Each line is one cell.
    Nothing,
}

impl Separator {
    /// The separator in a line like `sep=;`, which some programs write for Excel.
    pub fn declared_by(line: &str) -> Option<Self> {
        match line.trim_matches('"').strip_prefix("sep=")?.bytes().next()? {
            b' ' => Some(Self::Spaces),
            byte => b",;\t|:".contains(&byte).then_some(Self::Byte(byte)),
        }
    }

    /// The byte between the cells of a normalised line.
    pub fn byte(self) -> u8 {
        match self {
            Self::Byte(byte) => byte,
            Self::Spaces => b' ',
            Self::Nothing => 0,
        }
    }

    /// Appends `line` with one [`Self::byte`] between cells.
    pub fn push_normalised(self, line: &str, text: &mut String) {
        let uncommented = || line.trim().split(" # ").next().unwrap_or_default();
        match self {
            Self::Byte(_) => text.push_str(line),
            Self::Nothing => text.push_str(uncommented()),
            Self::Spaces => {
                text.extend(uncommented().split_ascii_whitespace().flat_map(|it| [it, " "]))
            }
        }
    }
}

/// The separator of `lines`, of which there is at least one.
pub(super) fn detect(lines: &[Line], request: Request) -> Result<Separator, DataError> {
    if request.is_output {
        return Ok(by_punctuation(lines[lines.len() - 1].text));
    }
    let sample = &lines[..lines.len().min(N_SAMPLED_LINES)];
    Ok(match by_numbers(sample) {
        Separator::Byte(b',') if is_column_with_commas(lines)? => Separator::Nothing,
        Separator::Spaces if is_one_column(sample) => Separator::Nothing,
        separator => separator,
    })
}

/// The semicolon or tab that separates the cells of a program's `line`, whatever commas it has.
pub(super) fn outranks_comma(line: &str) -> Option<u8> {
    let line = line.trim().trim_end_matches(';');
    let has_tabs = line.contains('\t') && !line.contains(",\t");
    line.contains(';').then_some(b';').or(has_tabs.then_some(b'\t'))
}

/// The separator of a program's file, which must not depend on the values in it.
fn by_punctuation(line: &str) -> Separator {
    match outranks_comma(line) {
        Some(b'\t') if line.trim().contains(' ') || line.starts_with('\t') => Separator::Spaces,
        Some(byte) => Separator::Byte(byte),
        None if line.contains(',') => Separator::Byte(b','),
        None => Separator::Spaces,
    }
}

/// The separator that leaves the most numbers, and then the fewest other cells.
fn by_numbers(lines: &[Line]) -> Separator {
    let score = |separator| {
        let (mut n_numbers, mut n_others, mut separates) = (0, 0, false);
        for row in Grid::lenient(lines, separator).rows() {
            let n_in_row = row.filled().filter(|cell| is_value(cell)).count();
            let is_cut = row.line.text.as_bytes().contains(&separator.byte())
                && (row.width > 1 || !row.line.text.contains('"'));
            separates |= is_cut && n_in_row > 0;
            n_numbers += n_in_row;
            // Titles and headers have spaces whatever the separator is.
            if n_in_row > 0 || row.filled().next().is_some_and(number::starts_like_number) {
                n_others += row.filled().count() - n_in_row;
            }
        }
        (separates, n_numbers, Reverse(n_others))
    };
    let occurs = |byte: &u8| lines.iter().any(|line| line.text.as_bytes().contains(byte));
    let candidates = b"|,;\t".iter().copied().filter(occurs).map(Separator::Byte);
    let best = candidates.map(|it| (score(it), it)).max_by_key(|(score, _)| *score);
    let Some(((true, n_numbers, Reverse(n_others)), best)) = best else { return Separator::Spaces };
    // Spaces also occur in dates and text, so they must do better to be taken.
    let (_, n_spaced_numbers, Reverse(n_spaced_others)) = score(Separator::Spaces);
    let is_spaced = n_spaced_numbers >= n_numbers
        && n_spaced_others < n_others
        && (best == Separator::Byte(b'\t') || n_spaced_others == 0);
    if is_spaced { Separator::Spaces } else { best }
}

/// Whether the spaces in these lines are only those of a title or a name.
fn is_one_column(lines: &[Line]) -> bool {
    let grid = Grid::lenient(lines, Separator::Spaces);
    let rows = grid.rows();
    rows.last().is_some_and(|row| row.width <= 1)
        && !rows.iter().any(|row| row.width > 1 && row.filled().all(is_number))
}

/// Whether a single name heads lines like `3,5`, whose commas are then part of the numbers.
fn is_column_with_commas(lines: &[Line]) -> Result<bool, DataError> {
    let is_entry = |line: &&Line| is_value(line.text.trim()) || line.text.trim() == "\"\"";
    let (above, values) =
        lines.split_at(lines.len() - lines.iter().rev().take_while(is_entry).count());
    let (Some(header), Some(first)) = (above.last(), values.first()) else { return Ok(false) };
    let is_title = first.blank_above.is_some() && header.text.trim().contains(' ');
    if is_title || header.text.contains(',') {
        return Ok(false);
    }
    let labels = values.iter().map(|line| line.text.split_once(',').map_or("", |it| it.0));
    if values.len() >= super::header::MIN_COUNTED_ROWS && super::header::counts_up(labels) {
        return Err(DataError::new(
            format!(
                "line {}: {} could be a number with a decimal comma, or a row number and a value",
                first.number,
                quote(first.text)
            ),
            "write decimal points, or put a comma before the header if the rows are numbered",
        ));
    }
    Ok(true)
}
