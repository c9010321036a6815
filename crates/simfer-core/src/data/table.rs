//! Tables with a row for each draw or simulation, in text or Parquet.

use std::path::Path;

use csv::StringRecord;

use super::error::{DataError, quote, quote_all};
use super::{names, parquet, text};
use crate::layout::Layout;

/// A table's named columns.
#[derive(Debug)]
pub struct Table {
    place: String,
    columns: Vec<(String, Column)>,
    n_rows: usize,
    /// The line of each row, in a text file.
    lines: Vec<u32>,
}

#[derive(Debug)]
pub(super) enum Column {
    /// NaN for an empty cell.
    Numbers(Vec<f64>),
    Words {
        /// A text file's are kept only if they were asked for.
        words: Option<StringRecord>,
        /// Why they are no numbers.
        reason: DataError,
        /// Whether any [`begins_like_number`].
        has_number: bool,
    },
}

pub(super) fn begins_like_number(cell: &str) -> bool {
    cell.trim_start_matches([' ', '+', '-', '.', ',']).starts_with(char::is_numeric)
}

/// Gathers the columns of each whole array in the order of their indices, and gives the layout.
pub fn arrange_outputs(columns: &mut [&str]) -> Layout {
    let plain_layout = |columns: &[&str]| {
        let keys: Vec<String> = columns.iter().map(|name| names::key(name)).collect();
        Layout::of_columns(&Vec::from_iter(keys.iter().map(String::as_str)))
    };
    let mut order = Vec::from_iter(0..columns.len());
    order.sort_by_cached_key(|&at| names::as_entries(columns[at]).pop());
    let sorted = plain_layout(&Vec::from_iter(order.iter().map(|&at| columns[at])));
    let mut fields = Vec::from_iter(sorted.spans().map(|(_, span)| &order[span]));
    fields.sort_by_cached_key(|positions| positions.iter().min());
    let arranged = Vec::from_iter(fields.concat().into_iter().map(|at| columns[at]));
    columns.copy_from_slice(&arranged);
    // Names keep their spelling, since a summary function looks them up.
    Some(plain_layout(columns)).filter(|it| !it.is_named()).unwrap_or(Layout::of_columns(columns))
}

impl Table {
    pub(super) fn new(columns: Vec<(String, Column)>, n_rows: usize, lines: Vec<u32>) -> Self {
        let n_rows = if columns.is_empty() { 0 } else { n_rows };
        Self { place: String::new(), columns, n_rows, lines }
    }

    /// Reads a file with a header. The columns named in `words` are text even if they hold digits.
    pub fn read(path: &Path, words: &[&str]) -> Result<Self, DataError> {
        let keys: Vec<String> = words.iter().map(|it| names::key(it)).collect();
        let is_word = |name: &str| keys.contains(&names::key(name));
        let table = match parquet::read(path) {
            Some(table) => table,
            None => text::read_table(path, &is_word),
        };
        table.map_err(|it| it.at(path.display()))?.checked(path)
    }

    /// A table of equally long columns of numbers, which were read from `path`.
    pub fn of_numbers(path: &Path, columns: Vec<(String, Vec<f64>)>) -> Result<Self, DataError> {
        let n_rows = columns.first().map_or(0, |(_, values)| values.len());
        let columns = columns.into_iter().map(|(name, values)| (name, Column::Numbers(values)));
        Self::new(columns.collect(), n_rows, Vec::new()).checked(path)
    }

    fn checked(self, path: &Path) -> Result<Self, DataError> {
        names::check_distinct(self.names()).map_err(|it| it.at(path.display()))?;
        let table = Self { place: path.display().to_string(), ..self };
        match table.n_rows() {
            0 => Err(table.error("it has no rows", "check that it was written in full")),
            _ => Ok(table),
        }
    }

    /// How many rows it has.
    pub fn n_rows(&self) -> usize {
        self.n_rows
    }

    /// The columns' names, in order.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.columns.iter().map(|(name, _)| name.as_str())
    }

    /// The names without those of remarks: columns in which no cell begins like a number.
    pub fn names_of_numbers(&self) -> impl Iterator<Item = &str> {
        self.columns.iter().filter_map(|(name, column)| match column {
            Column::Words { has_number: false, .. } => None,
            _ => Some(name.as_str()),
        })
    }

    /// The name under which it has a column, whatever the spelling.
    pub fn find(&self, name: &str) -> Option<&str> {
        let own: Vec<&str> = self.names().collect();
        let exact = own.iter().position(|it| *it == name);
        exact.or_else(|| names::find_all(&[name], &own)[0]).map(|at| own[at])
    }

    /// Whether it has that column.
    pub fn has(&self, name: &str) -> bool {
        self.find(name).is_some()
    }

    /// A column of numbers, with NaN for an empty cell.
    pub fn numbers(&self, name: &str) -> Result<&[f64], DataError> {
        match self.column(name)? {
            Column::Numbers(values) => Ok(values),
            Column::Words { reason, .. } => Err(reason.clone().at(&self.place)),
        }
    }

    /// A column in which every cell must be a finite number.
    pub fn finite_numbers(&self, name: &str) -> Result<&[f64], DataError> {
        let values = self.numbers(name)?;
        match values.iter().position(|value| !value.is_finite()) {
            Some(row) => Err(self.error_in(
                row,
                format!("{} is empty or not finite", quote(name)),
                "fill it in",
            )),
            None => Ok(values),
        }
    }

    /// A column that was read as text.
    pub fn words(&self, name: &str) -> Result<impl Iterator<Item = &str>, DataError> {
        match self.column(name)? {
            Column::Words { words: Some(words), .. } => Ok(words.iter()),
            _ => Err(self.error(format!("{} holds numbers", quote(name)), "write words there")),
        }
    }

    /// The position among `labels` of each word in a column.
    pub fn positions(&self, name: &str, labels: &[String]) -> Result<Vec<f64>, DataError> {
        let composed = Vec::from_iter(labels.iter().cloned().map(names::composed));
        let find = |word: &str, labels: &[String]| {
            // An export marks what a spreadsheet would take for a formula.
            labels.iter().position(|it| it == word || word.strip_prefix('\'') == Some(it))
        };
        let position = |(row, word): (usize, &str)| {
            let found =
                find(word, labels).or_else(|| find(&names::composed(word.into()), &composed));
            found.map(|at| at as f64).ok_or_else(|| {
                let message = format!("`{word}` is not a value of `{name}`");
                self.error_in(row, message, format!("write one of {}", labels.join(", ")))
            })
        };
        self.words(name)?.enumerate().map(position).collect()
    }

    /// Moves the values out of a column of numbers, which is empty from then on.
    pub fn take_numbers(&mut self, name: &str) -> Result<Vec<f64>, DataError> {
        let at = self.position(name)?;
        match &mut self.columns[at].1 {
            Column::Numbers(values) => Ok(std::mem::take(values)),
            Column::Words { reason, .. } => Err(reason.clone().at(&self.place)),
        }
    }

    /// An error about the whole table.
    pub fn error(&self, message: impl Into<String>, help: impl Into<String>) -> DataError {
        DataError::new(message, help).at(&self.place)
    }

    /// An error about one row.
    pub fn error_in(&self, row: usize, message: String, help: impl Into<String>) -> DataError {
        match self.lines.get(row) {
            Some(line) => self.error(format!("line {line}: {message}"), help),
            None => self.error(format!("row {}: {message}", row + 1), help),
        }
    }

    fn column(&self, name: &str) -> Result<&Column, DataError> {
        Ok(&self.columns[self.position(name)?].1)
    }

    fn position(&self, name: &str) -> Result<usize, DataError> {
        let own = self.find(name);
        self.names().position(|it| Some(it) == own).ok_or_else(|| {
            let message =
                format!("there is no column {}, only {}", quote(name), quote_all(self.names()));
            self.error(message, "head each column with its parameter's name")
        })
    }
}
