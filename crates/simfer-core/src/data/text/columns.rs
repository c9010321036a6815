//! Gathers a table's named columns from one piece of its file after another, so that the text is
//! never in memory whole.

use std::path::Path;

use csv::StringRecord;

use super::body::{self, Reader};
use super::decimal::{self, Decimal};
use super::grid::{self, Grid, Row};
use super::separator::{self, N_SAMPLED_LINES, Separator};
use super::{header, with_plain_line_ends};
use crate::data::error::{DataError, quote};
use crate::data::file::{Request, TextFile};
use crate::data::shape;
use crate::data::table::{Column, Table, begins_like_number};

/// A piece of this size stays in the processor's cache while each column is read from it.
const PIECE_BYTES: usize = 128 << 10;

const REQUEST: Request = Request { columns: &[], allows_missing: true, is_output: false };

/// Reads named columns, of which those that `is_word` picks are text.
pub(in crate::data) fn read_table(
    path: &Path,
    is_word: &dyn Fn(&str) -> bool,
) -> Result<Table, DataError> {
    let (mut file, mut text) = (TextFile::open(path)?, String::new());
    let mut gathered = Gathered::default();
    loop {
        // What is left over at least doubles, so that trying again costs little in all.
        let is_last = file.read_more(PIECE_BYTES.max(text.len()), &mut text)?;
        let end = if is_last { text.len() } else { start_of_last_line(&text) };
        let piece = with_plain_line_ends(&text[..end]);
        let n_taken = match gathered.take(&piece, is_last, is_word) {
            // The table may begin further down.
            Err(_) if !is_last && gathered.separator.is_none() => 0,
            outcome => outcome?,
        };
        if is_last {
            return gathered.into_table();
        }
        text = [&piece[n_taken..], &text[end..]].concat();
    }
}

/// Where `text` can be cut without parting a line, or the characters that end one.
fn start_of_last_line(text: &str) -> usize {
    text.trim_end_matches(['\r', '\n']).rfind(['\r', '\n']).map_or(0, |at| at + 1)
}

/// What has been read so far.
#[derive(Default)]
struct Gathered {
    /// It is settled, like the header, by the first piece from which rows are taken.
    separator: Option<Separator>,
    decimal: Option<Decimal>,
    columns: Vec<Cells>,
    /// The line of each row.
    lines: Vec<u32>,
    n_lines: usize,
    n_entries: usize,
    /// The objection to the latest row, should it be the last.
    totals: Option<DataError>,
}

impl Gathered {
    /// Reads the rows of `text` that nothing after it can change, and says how many bytes they take.
    fn take(
        &mut self,
        text: &str,
        is_last: bool,
        is_word: &dyn Fn(&str) -> bool,
    ) -> Result<usize, DataError> {
        let (declared, lines) = grid::lines(text, self.n_lines + 1)?;
        let known = self.separator.or(declared);
        let separator = known.map_or_else(|| separator::detect(&lines, REQUEST), Ok)?;
        let grid =
            if is_last { Grid::new(&lines, separator)? } else { Grid::lenient(&lines, separator) };
        let mut rows = match self.separator {
            Some(_) => grid.rows(),
            None => self.start(&grid, is_word)?,
        };
        if !is_last && self.separator.is_none() && rows.len() <= N_SAMPLED_LINES {
            return Ok(0);
        }
        // The last row may go on within a quotation, so the next piece starts with it.
        let next = rows.pop_if(|_| !is_last).map(|row| row.line);
        let reader = Reader { separator, request: REQUEST, body: &rows };
        let n_rows = self.lines.len() + reader.rows().count();
        shape::check_size(n_rows.saturating_mul(self.columns.len()))?;
        reader.check_widths(self.columns.len())?;
        for (at, column) in self.columns.iter_mut().enumerate() {
            column.is_filled = column.is_filled || reader.is_filled(at);
        }
        let decimal = self.decimal.unwrap_or_else(|| reader.decimal(&self.used_columns()));
        if decimal.is_sure() {
            self.decimal = Some(decimal);
        } else if !is_last && reader.rows().flat_map(Row::cells).any(decimal::is_ambiguous) {
            return Ok(0);
        }
        self.separator = Some(separator);
        self.n_lines = next.unwrap_or(&lines[lines.len() - 1]).number - usize::from(!is_last);
        self.add(reader, decimal)?;
        Ok(next.map_or(text.len(), |line| line.text.as_ptr().addr() - text.as_ptr().addr()))
    }

    /// Sets up the columns that the header names, and gives the rows below it.
    fn start<'a>(
        &mut self,
        grid: &'a Grid,
        is_word: &dyn Fn(&str) -> bool,
    ) -> Result<Vec<Row<'a>>, DataError> {
        let header::Table { names, body } = header::find(grid, REQUEST)?;
        let headless = || DataError::new("it has no header", "put each column's name above it");
        let names = names.ok_or_else(headless)?;
        self.columns = names.into_iter().map(|name| Cells::new(name, is_word(name))).collect();
        Ok(body)
    }

    fn add(&mut self, reader: Reader, decimal: Decimal) -> Result<(), DataError> {
        self.n_entries += reader.rows().map(|row| row.width).sum::<usize>();
        shape::check_counts(self.n_lines, self.n_entries)?;
        self.lines.extend(reader.rows().map(|row| row.line.number as u32));
        if let Some(last) = reader.rows().last().filter(|_| self.lines.len() > 1) {
            self.totals = body::refuse_totals(last).err();
        }
        for (at, column) in self.columns.iter_mut().enumerate() {
            reader.rows().for_each(|row| column.push(row.cell(at), row.line.number, decimal));
        }
        Ok(())
    }

    fn used_columns(&self) -> Vec<usize> {
        let names = Vec::from_iter(self.columns.iter().map(|it| it.name.as_str()));
        body::used_columns(&names, |at| self.columns[at].is_filled)
    }

    fn into_table(mut self) -> Result<Table, DataError> {
        self.totals.take().map_or(Ok(()), Err)?;
        let used = self.used_columns();
        let columns = used.into_iter().map(|at| std::mem::take(&mut self.columns[at]).finish());
        Ok(Table::new(columns.collect(), self.lines.len(), self.lines))
    }
}

/// One column so far. Each is read by itself, so that one of text stands in the way of no other.
#[derive(Default)]
struct Cells {
    name: String,
    numbers: Vec<f64>,
    /// Kept only for a column that is asked for as text.
    words: Option<StringRecord>,
    /// Why it is no column of numbers.
    reason: Option<DataError>,
    has_number: bool,
    is_filled: bool,
}

impl Cells {
    fn new(name: &str, is_word: bool) -> Self {
        let reason = || DataError::new(format!("{} is text", quote(name)), "rename the column");
        Self {
            name: name.into(),
            words: is_word.then(StringRecord::new),
            reason: is_word.then(reason),
            ..Self::default()
        }
    }

    fn push(&mut self, cell: &str, line: usize, decimal: Decimal) {
        self.has_number = self.has_number || begins_like_number(cell);
        if let Some(words) = &mut self.words {
            words.push_field(cell);
        } else if self.reason.is_none() {
            match decimal.parse(cell) {
                Ok(number) => self.numbers.push(number),
                Err(error) => {
                    self.reason = Some(error.at(format!("line {line}, {}", quote(&self.name))));
                }
            }
        }
    }

    fn finish(self) -> (String, Column) {
        let Self { name, numbers, words, reason, has_number, .. } = self;
        match reason {
            Some(reason) => (name, Column::Words { words, reason, has_number }),
            None => (name, Column::Numbers(numbers)),
        }
    }
}
