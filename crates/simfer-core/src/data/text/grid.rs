//! Cuts text into lines, and lines into cells.

use std::ops::Range;

use csv::StringRecord;

use super::separator::Separator;
use crate::data::error::DataError;

/// A line that is neither blank nor a comment.
pub(super) struct Line<'a> {
    /// Its number in the file, from 1.
    pub number: usize,
    pub text: &'a str,
    /// The number of a blank line between it and the previous one.
    pub blank_above: Option<usize>,
    /// How many such blank lines there are.
    pub n_blanks_above: usize,
    /// The last comment between it and the previous one, without its `#`.
    pub comment_above: Option<&'a str>,
}

/// The separator that a first line like `sep=;` declares, and the lines with content, of which there is
/// at least one. The text starts at line number `first`.
pub(super) fn lines(
    text: &str,
    first: usize,
) -> Result<(Option<Separator>, Vec<Line<'_>>), DataError> {
    crate::data::shape::check_bulk(text)?;
    let (mut declared, mut lines) = (None, Vec::new());
    let (mut blank_above, mut n_blanks_above, mut comment_above) = (None, 0, None);
    for (text, number) in split_lines(text).zip(first..) {
        let trimmed = text.trim();
        if number == 1
            && let Some(separator) = Separator::declared_by(text)
        {
            declared = Some(separator);
        } else if trimmed.is_empty() {
            blank_above.get_or_insert(number);
            n_blanks_above += 1;
        } else if let Some(comment) = comment(trimmed) {
            // A rule of dashes may underline the names.
            comment_above =
                comment.contains(char::is_alphanumeric).then_some(comment).or(comment_above);
        } else if !trimmed.starts_with("```") {
            lines.push(Line { number, text, blank_above, n_blanks_above, comment_above });
            (blank_above, n_blanks_above, comment_above) = (None, 0, None);
        }
    }
    if lines.is_empty() { Err(super::no_numbers()) } else { Ok((declared, lines)) }
}

/// As `str::lines` for plain line ends, and several times as quick.
fn split_lines(text: &str) -> impl Iterator<Item = &str> {
    let unended = (!text.ends_with('\n')).then_some(text.len());
    let ends = memchr::memchr_iter(b'\n', text.as_bytes()).chain(unended);
    ends.scan(0, move |start, end| Some(&text[std::mem::replace(start, end + 1)..end]))
}

/// The text of a comment. A spreadsheet's error value is data, although it starts with `#`.
fn comment(line: &str) -> Option<&str> {
    const ERRORS: [&str; 7] = ["N/A", "DIV/0!", "VALUE!", "REF!", "NAME?", "NUM!", "NULL!"];
    let text = line.strip_prefix('#')?;
    (!ERRORS.iter().any(|error| text.starts_with(error))).then(|| text.trim_start_matches('#'))
}

/// The cells of a file.
pub(super) struct Grid<'a> {
    pub separator: Separator,
    lines: &'a [Line<'a>],
    cells: StringRecord,
    /// Each row's first line, and its cells up to the last that is not empty.
    rows: Vec<(usize, Range<usize>)>,
}

impl<'a> Grid<'a> {
    /// Cuts `lines` into cells.
    pub fn new(lines: &'a [Line<'a>], separator: Separator) -> Result<Self, DataError> {
        let grid = Self::lenient(lines, separator);
        // An open quote takes in every line after it.
        let last = grid.rows.last().map_or(&[][..], |(line, _)| &lines[*line..]);
        let n_quotes: usize = last.iter().map(|line| line.text.matches('"').count()).sum();
        if last.len() > 1 && n_quotes % 2 == 1 {
            return Err(DataError::new(
                format!("line {}: a quotation mark is never closed", last[0].number),
                "close it or delete it",
            ));
        }
        Ok(grid)
    }

    /// Cuts `lines`, which may end within a quotation, into cells.
    pub fn lenient(lines: &'a [Line<'a>], separator: Separator) -> Self {
        let mut text = String::with_capacity(lines.iter().map(|line| line.text.len() + 1).sum());
        for line in lines {
            separator.push_normalised(line.text, &mut text);
            text.push('\n');
        }
        let mut reader = csv::ReaderBuilder::new()
            .has_headers(false)
            .flexible(true)
            .delimiter(separator.byte())
            .from_reader(text.as_bytes());
        let mut cells = StringRecord::with_capacity(text.len(), lines.len());
        let (mut rows, mut record) = (vec![], StringRecord::new());
        // Text in memory with rows of any length gives the reader nothing to fail on.
        while let Ok(true) = reader.read_record(&mut record) {
            let (start, mut end) = (cells.len(), cells.len());
            for cell in record.iter().map(unquoted) {
                cells.push_field(cell);
                end = if cell.is_empty() { end } else { cells.len() };
            }
            rows.push((record.position().map_or(0, |it| it.line() as usize - 1), start..end));
        }
        Self { separator, lines, cells, rows }
    }

    /// All rows, those of bare separators included.
    pub fn rows(&self) -> Vec<Row<'_>> {
        let row = |(line, span): &(usize, Range<usize>)| Row {
            line: &self.lines[*line],
            cells: &self.cells,
            start: span.start,
            width: span.len(),
        };
        self.rows.iter().map(row).collect()
    }
}

/// A cell without its padding, and without the quotes that the CSV reader leaves after a space.
fn unquoted(cell: &str) -> &str {
    // Nearly every cell of a large table ends here.
    if let [b'-' | b'0'..=b'9', .., b'0'..=b'9'] = cell.as_bytes() {
        return cell;
    }
    let cell = cell.trim();
    let within = |mark| cell.strip_prefix(mark)?.strip_suffix(mark);
    within('"').or_else(|| within('\'')).map_or(cell, str::trim)
}

/// The cells of a line.
#[derive(Clone, Copy)]
pub(super) struct Row<'a> {
    pub line: &'a Line<'a>,
    /// The number of cells, up to the last that is not empty.
    pub width: usize,
    cells: &'a StringRecord,
    start: usize,
}

impl<'a> Row<'a> {
    /// The cell in this column, which is empty past the row's end.
    pub fn cell(self, column: usize) -> &'a str {
        if column < self.width { &self.cells[self.start + column] } else { "" }
    }

    pub fn cells(self) -> impl Iterator<Item = &'a str> + Clone {
        (0..self.width).map(move |column| self.cell(column))
    }

    /// The cells that are not empty.
    pub fn filled(self) -> impl Iterator<Item = &'a str> + Clone {
        self.cells().filter(|cell| !cell.is_empty())
    }
}
