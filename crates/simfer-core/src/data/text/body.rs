//! Reads the values of a table whose header has been found.

use std::collections::HashSet;

use super::decimal::{Decimal, is_number, is_value};
use super::grid::{Grid, Row};
use super::header::{self, Table};
use super::separator::Separator;
use crate::data::doubts::Doubts;
use crate::data::error::{DataError, quote};
use crate::data::file::{Contents, Request};
use crate::data::{names, number, shape};
use crate::layout::{Field, Layout, Output};

/// Reads the chosen columns of `table`, or its pairs of a name and a value.
pub(super) fn read(grid: &Grid, table: Table, request: Request) -> Result<Contents, DataError> {
    let reader = Reader { separator: grid.separator, request, body: &table.body };
    let width = reader.width().max(table.names.as_ref().map_or(0, Vec::len));
    shape::check_size(table.body.len().saturating_mul(width))?;
    if let Some(pairs) = reader.pairs(table.names.as_deref()) {
        return reader.read_pairs(&pairs, [0, 1]).map(Contents::from);
    }
    if let Some(columns) = table.names.as_deref().and_then(|names| reader.pair_columns(names)) {
        return reader.read_pairs(&reader.rows().collect::<Vec<_>>(), columns).map(Contents::from);
    }
    match &table.names {
        Some(names) => reader.read_named(names),
        None => reader.read_unnamed(),
    }
}

/// The columns under a header, without an index or padding.
pub(super) fn used_columns(names: &[&str], is_filled: impl Fn(usize) -> bool) -> Vec<usize> {
    let is_padding = |at: usize| names[at].is_empty() && !is_filled(at);
    let first = (0..names.len()).find(|&at| !is_padding(at)).unwrap_or_default();
    // Reading pandas's own index back and saving it again gives it this name.
    let is_index = |at| at == first && matches!(names[at], "" | "Unnamed: 0");
    (0..names.len()).filter(|&at| !is_index(at) && !is_padding(at)).collect()
}

/// Refuses a spreadsheet's `last` row if it has totals, which would pass for data beside chosen columns.
pub(super) fn refuse_totals(last: Row) -> Result<(), DataError> {
    if !["total", "totals", "sum"].contains(&&*names::key(last.cell(0))) {
        return Ok(());
    }
    Err(DataError::new(
        format!("line {}: {} looks like a row of totals", last.line.number, quote(last.line.text)),
        "delete it, or give it another label if it is data",
    ))
}

#[derive(Clone, Copy)]
pub(super) struct Reader<'a> {
    pub separator: Separator,
    pub request: Request<'a>,
    pub body: &'a [Row<'a>],
}

/// The values of some columns, row by row.
struct Values {
    values: Vec<f64>,
    empty_line: Option<usize>,
}

impl<'a> Reader<'a> {
    pub fn rows(self) -> impl Iterator<Item = Row<'a>> + Clone {
        self.body.iter().copied().filter(|row| row.width > 0)
    }

    fn width(self) -> usize {
        self.rows().map(|row| row.width).max().unwrap_or(1)
    }

    /// The rows, if each is a name and a value.
    fn pairs(self, header: Option<&[&str]>) -> Option<Vec<Row<'a>>> {
        let is_column = |column: &String| {
            header.into_iter().flatten().any(|name| names::key(name) == names::key(column))
        };
        let is_table = match header {
            // pandas and R head the values of a named vector with `0` and `x`.
            Some(["", name]) => !["x", "value"].contains(&names::key(name).as_str()),
            Some(names) => names.len() > 2,
            None => false,
        };
        if is_table || self.width() != 2 || self.request.columns.iter().any(is_column) {
            return None;
        }
        let is_pandas_header = |row: &Row| row.cells().eq(["", "0"]);
        let rows: Vec<Row> = self.rows().skip_while(is_pandas_header).collect();
        let mut seen = HashSet::new();
        let is_new_name = |row: &Row<'a>| {
            header::is_name(row.cell(0)) && (header.is_none() || seen.insert(row.cell(0)))
        };
        (!rows.is_empty() && rows.iter().all(is_new_name)).then_some(rows)
    }

    /// The columns headed `name` and `value`, if the others hold no numbers and no name repeats.
    fn pair_columns(self, header: &[&str]) -> Option<[usize; 2]> {
        let find = |key: &str| header.iter().position(|name| names::key(name) == key);
        let (name, value) = (find("name")?, find("value")?);
        let mut seen = HashSet::new();
        let is_pair = |row: Row<'a>| {
            let has_other_number = (0..row.width).any(|at| at != value && is_number(row.cell(at)));
            !has_other_number && header::is_name(row.cell(name)) && seen.insert(row.cell(name))
        };
        let is_column = |column: &String| find(&names::key(column)).is_some();
        (!self.request.columns.iter().any(is_column) && self.rows().all(is_pair))
            .then_some([name, value])
    }

    fn read_pairs(self, rows: &[Row], [name, cell]: [usize; 2]) -> Result<Output, DataError> {
        let names: Vec<&str> = rows.iter().map(|row| row.cell(name)).collect();
        let chosen = names::choose(&names, self.request.columns)?;
        let decimal =
            Decimal::of(rows.iter().map(|it| it.cell(cell)), self.separator, self.request);
        let mut output = Output::default();
        for at in chosen {
            let value = decimal.parse(rows[at].cell(cell)).and_then(|it| self.request.admit(it));
            let place = || format!("line {}, {}", rows[at].line.number, quote(names[at]));
            output.values.push(value.map_err(|error| error.at(place()))?);
            output.layout.fields.push(Field { name: names[at].to_owned(), shape: Vec::new() });
        }
        Ok(output)
    }

    /// Refuses a row that does not fit under a header.
    pub fn check_widths(self, n_names: usize) -> Result<(), DataError> {
        let is_spaced = self.separator == Separator::Spaces;
        let is_misfit = |row: &Row| row.width > n_names || is_spaced && row.width < n_names;
        self.rows().find(is_misfit).map_or(Ok(()), |row| Err(ragged(row, "the header", n_names)))
    }

    pub fn is_filled(self, column: usize) -> bool {
        self.rows().any(|row| !row.cell(column).is_empty())
    }

    fn read_named(self, names: &[&str]) -> Result<Contents, DataError> {
        self.check_widths(names.len())?;
        let columns = used_columns(names, |at| self.is_filled(at));
        let used: Vec<&str> = columns.iter().map(|&at| names[at]).collect();
        let chosen = names::choose(&used, self.request.columns)?;
        let mut columns: Vec<usize> = chosen.into_iter().map(|at| columns[at]).collect();
        let text_column = self.leave_out_text(&mut columns, names);
        let Values { values, empty_line } = self.values(&columns, Some(names))?;
        self.rows().skip(1).last().map_or(Ok(()), refuse_totals)?;
        let shape = shape::squeezed(&[values.len() / columns.len()]);
        let field = |&at: &usize| Field { name: names[at].to_owned(), shape: shape.clone() };
        let layout = Layout { fields: columns.iter().map(field).collect() };
        let output = Output { layout, values: shape::transposed(&values, columns.len()) };
        Ok(Contents { output, doubts: Doubts { empty_line, text_column, ..Doubts::default() } })
    }

    /// Drops columns of words or dates that nobody chose, and gives the reason for the first.
    fn leave_out_text(self, columns: &mut Vec<usize>, names: &[&str]) -> Option<DataError> {
        let is_text = |cell: &str| {
            is_iso_date(cell) || header::is_name(cell) && number::parse(cell).is_none()
        };
        let (text, numeric): (Vec<usize>, Vec<usize>) = columns.iter().partition(|&&at| {
            let cells = || self.rows().map(|row| row.cell(at));
            cells().any(is_text) && !cells().any(is_number)
        });
        if self.request.is_output || !self.request.columns.is_empty() || numeric.is_empty() {
            return None;
        }
        let column = *text.first()?;
        let row = self.rows().find(|row| is_text(row.cell(column)))?;
        *columns = numeric;
        self.value(Decimal::Point, row, column, Some(names)).err()
    }

    fn read_unnamed(mut self) -> Result<Contents, DataError> {
        names::refuse_columns(self.request)?;
        let width = self.width();
        let mut first_column = 0;
        if self.has_pandas_labels() {
            (self.body, first_column) = (&self.body[1..], 1);
        } else if self.rows().count() > 1 {
            first_column = (0..width).find(|&at| self.is_filled(at)).unwrap_or_default();
        }
        let widths: Vec<usize> = self.rows().map(|row| self.n_written_cells(row)).collect();
        if self.separator == Separator::Spaces && super::is_wrapped(&widths) {
            return self.read_wrapped();
        }
        if let Some((row, _)) = self.rows().zip(widths).find(|(_, n_cells)| *n_cells < width) {
            let widest = self.rows().find(|row| row.width == width).unwrap_or(row);
            return Err(ragged(row, &format!("line {}", widest.line.number), width));
        }
        let columns: Vec<usize> = (first_column..width).collect();
        let Values { values, empty_line } = self.values(&columns, None)?;
        let output = shape::unnamed_table(values.len() / columns.len(), values);
        let counting_line = self.counting_line().filter(|_| first_column == 0);
        Ok(Contents { output, doubts: Doubts { empty_line, counting_line, ..Doubts::default() } })
    }

    /// The first line's number, if it could be pandas's header for unnamed columns.
    fn counting_line(self) -> Option<usize> {
        let top = self.rows().next()?;
        let mut rest = self.rows().skip(1).peekable();
        rest.peek()?;
        let is_like_pandas = match top.width {
            // Whole numbers start with 0 too often for that to be a sign.
            1 => rest.all(|row| row.cell(0).parse::<i64>().is_err()),
            _ => self.separator != Separator::Spaces,
        };
        let is_counting = top.cell(0) == "0" && header::counts_up(top.cells());
        (is_like_pandas && is_counting).then_some(top.line.number)
    }

    fn read_wrapped(self) -> Result<Contents, DataError> {
        let decimal = Decimal::of(self.rows().flat_map(Row::cells), self.separator, self.request);
        let cells = self.rows().flat_map(|row| (0..row.width).map(move |column| (row, column)));
        let values = cells.map(|(row, column)| self.value(decimal, row, column, None));
        Ok(shape::unnamed_table(1, values.collect::<Result<_, _>>()?).into())
    }

    /// The row's cells, with the empty ones that separators at its end stand for.
    fn n_written_cells(self, row: Row) -> usize {
        let Separator::Byte(separator) = self.separator else { return row.width };
        let is_blank = |byte: &u8| [separator, b' ', b'"'].contains(byte);
        let end = row.line.text.bytes().rev().take_while(is_blank);
        row.width + end.filter(|&byte| byte == separator).count()
    }

    /// Whether pandas has numbered both the columns and the rows, under an empty corner.
    fn has_pandas_labels(self) -> bool {
        let [top, first, ..] = self.body else { return false };
        top.width > 1
            && top.cell(0).is_empty()
            && top.cell(1) == "0"
            && first.cell(0) == "0"
            && header::counts_up(top.cells().skip(1))
            && header::counts_up(self.rows().skip(1).map(|row| row.cell(0)))
    }

    pub fn decimal(self, columns: &[usize]) -> Decimal {
        let chosen = self.rows().flat_map(|row| columns.iter().map(move |&at| row.cell(at)));
        let others = self.rows().flat_map(Row::cells);
        // Text like `1,2` in another column is no reason to read `1.234` as thousands.
        let has_semicolons = self.separator == Separator::Byte(b';');
        let others = others.filter(|cell| has_semicolons || cell.contains('.'));
        Decimal::of(chosen.chain(others), self.separator, self.request)
    }

    fn values(self, columns: &[usize], names: Option<&[&str]>) -> Result<Values, DataError> {
        if columns.is_empty() {
            return Err(super::no_numbers());
        }
        let decimal = self.decimal(columns);
        let is_one_column = self.width() == 1 && names.is_none_or(|names| names.len() == 1);
        let (mut values, mut empty_line) = (Vec::new(), None);
        for (at, &row) in self.body.iter().enumerate() {
            // An empty row that has the table's separators may be a row of missing entries, and
            // with one column, so may a blank line.
            let is_empty = row.width == 0 && !(is_one_column && header::is_quoted_gap(row));
            let blank =
                row.line.blank_above.filter(|_| is_one_column && (at > 0 || names.is_some()));
            if !self.request.is_output && (is_empty || blank.is_some()) {
                empty_line = empty_line.or(blank).or(Some(row.line.number));
                let n_blanks = blank.map_or(0, |_| row.line.n_blanks_above);
                let n_rows =
                    if self.request.allows_missing { n_blanks + usize::from(is_empty) } else { 0 };
                values.resize(values.len() + n_rows * columns.len(), f64::NAN);
            }
            for &column in columns.iter().filter(|_| !is_empty || self.request.is_output) {
                values.push(self.value(decimal, row, column, names)?);
            }
        }
        Ok(Values { values, empty_line })
    }

    fn value(
        self,
        decimal: Decimal,
        row: Row,
        column: usize,
        names: Option<&[&str]>,
    ) -> Result<f64, DataError> {
        let cell = row.cell(column);
        let value = decimal.parse(cell).map_err(|mut error| {
            error.help.extend(self.advice_on_text(row, column, names));
            error
        });
        value.and_then(|value| self.request.admit(value)).map_err(|error| {
            let column = names.map_or((column + 1).to_string(), |names| quote(names[column]));
            error.at(format!("line {}, column {column}", row.line.number))
        })
    }

    /// What else to do about a cell in the first row that is not a number.
    fn advice_on_text(self, row: Row, column: usize, names: Option<&[&str]>) -> Option<String> {
        let is_first = self.rows().next()?.line.number == row.line.number;
        if !is_first || self.request.is_output || is_number(row.cell(column)) {
            return None;
        }
        let Some(names) = names else {
            let setting = names::column_setting(&[row.cell(column)]);
            return Some(format!(
                "; start a title with `#`, and if this is a header, confirm it with {setting}"
            ));
        };
        let numeric =
            names.iter().zip(row.cells()).filter(|(name, cell)| !name.is_empty() && is_value(cell));
        let numeric: Vec<&str> = numeric.map(|(name, _)| *name).collect();
        let is_text = !self.rows().any(|row| is_number(row.cell(column)));
        (is_text && !numeric.is_empty() && self.request.columns.is_empty())
            .then(|| format!("; to leave the column out, set {}", names::column_setting(&numeric)))
    }
}

/// Whether `cell` starts like `1978-01-22`.
fn is_iso_date(cell: &str) -> bool {
    let digits = |span| cell.get(span).is_some_and(number::is_digits);
    digits(0..4) && cell.get(4..5) == Some("-") && digits(5..7) && cell.get(7..8) == Some("-")
}

fn ragged(row: Row, other: &str, width: usize) -> DataError {
    DataError::new(
        format!(
            "line {}: {} has {} cell{}, but {other} has {width}",
            row.line.number,
            quote(row.line.text),
            row.width,
            if row.width == 1 { "" } else { "s" }
        ),
        "give every line the same cells, with NA for a missing one; start a title with `#`, quote \
         cells that hold the separator, and put a name above a column with decimal commas",
    )
}
