//! Decimal commas and thousands separators.

use super::separator::Separator;
use crate::data::error::{DataError, quote};
use crate::data::file::Request;
use crate::data::number;

/// Marks that only ever stand between thousands.
const GROUP_MARKS: [char; 6] = [' ', '\u{a0}', '\u{202f}', '\u{2009}', '\'', '\u{2019}'];

/// The decimal mark of a file.
#[derive(Clone, Copy)]
pub(super) enum Decimal {
    Point,
    Comma,
    /// Either mark is decimal, as in a program's file, which has no thousands separators.
    Either,
    /// Nothing shows what the comma in `1,234` is.
    UnsureOfComma,
    /// Nothing shows what the point in `1.234` is, and semicolons hint at decimal commas.
    UnsureOfPoint,
}

impl Decimal {
    /// The mark that the first telling one of `cells` shows.
    pub fn of<'a>(
        mut cells: impl Iterator<Item = &'a str>,
        separator: Separator,
        request: Request,
    ) -> Self {
        if request.is_output {
            return Self::Either;
        }
        let shown =
            cells.find_map(|cell| match cell.contains(['.', ',']).then(|| readings(cell))? {
                (Some(_), None) => Some(Self::Point),
                (None, Some(_)) => Some(Self::Comma),
                _ => None,
            });
        let has_semicolons = separator == Separator::Byte(b';');
        shown.unwrap_or(if has_semicolons { Self::UnsureOfPoint } else { Self::UnsureOfComma })
    }

    /// Whether a cell has shown the mark.
    pub fn is_sure(self) -> bool {
        !matches!(self, Self::UnsureOfComma | Self::UnsureOfPoint)
    }

    /// The value of a cell, which is NaN if it is empty.
    pub fn parse(self, cell: &str) -> Result<f64, DataError> {
        if cell.is_empty() {
            return Ok(f64::NAN);
        }
        let value = match self {
            Self::Point => parse_with(cell, '.', ','),
            Self::Comma => parse_with(cell, ',', '.'),
            Self::Either => number::parse(cell).or_else(|| number::parse(&cell.replace(',', "."))),
            Self::UnsureOfComma if !cell.contains(',') => parse_with(cell, '.', ','),
            Self::UnsureOfPoint if !cell.contains('.') => parse_with(cell, ',', '.'),
            Self::UnsureOfComma | Self::UnsureOfPoint => None,
        };
        value.ok_or_else(|| match readings(cell) {
            _ if matches!(self, Self::Either) => number::not_a_number(cell),
            (None, None) => number::not_a_number(cell),
            (Some(a), Some(b)) => DataError::new(
                format!("{} could be {} or {}", quote(cell), a.min(b), a.max(b)),
                "write the numbers without thousands separators; if the mark is decimal, add a 0 to \
                 the end of this one",
            ),
            _ => DataError::new(
                format!("{} has another decimal mark than the numbers before it", quote(cell)),
                "use decimal points or decimal commas throughout",
            ),
        })
    }
}

/// Whether `cell` is written in digits, and is a number under either decimal mark.
pub(super) fn is_number(cell: &str) -> bool {
    number::starts_like_number(cell)
        && (parse_with(cell, '.', ',').is_some() || parse_with(cell, ',', '.').is_some())
}

/// Whether `cell` is a number, or a word like `NA` that stands for one.
pub(super) fn is_value(cell: &str) -> bool {
    is_number(cell) || number::parse_word(cell).is_some()
}

/// Whether `cell` is like `1,234`, whose value depends on the decimal mark.
pub(super) fn is_ambiguous(cell: &str) -> bool {
    cell.contains(['.', ',']) && matches!(readings(cell), (Some(_), Some(_)))
}

/// The value of `cell` in a file with decimal points, and in one with decimal commas.
fn readings(cell: &str) -> (Option<f64>, Option<f64>) {
    (parse_with(cell, '.', ','), parse_with(cell, ',', '.'))
}

fn parse_with(cell: &str, decimal: char, thousands: char) -> Option<f64> {
    // No plain number has a comma, so with decimal points there is no need to look for one.
    if (decimal == '.' || !cell.contains(['.', ',']))
        && let Some(value) = number::parse(cell)
    {
        return Some(value);
    }
    let is_mark = |c| c == thousands || GROUP_MARKS.contains(&c);
    let (whole, fraction) = cell.split_once(decimal).unwrap_or((cell, ""));
    if whole.is_empty() || fraction.contains(is_mark) || cell.ends_with(',') {
        return None;
    }
    if whole.contains(is_mark) {
        let mut groups = number::without_sign(whole).split(is_mark);
        let first = groups.next()?;
        let is_grouped = number::is_digits(first)
            && first.len() <= 3
            && !first.starts_with('0')
            && groups.all(|group| group.len() == 3 && number::is_digits(group));
        if !is_grouped {
            return None;
        }
    }
    let mut plain = String::with_capacity(cell.len());
    plain.extend(cell.chars().filter(|&c| !is_mark(c)).map(|c| if c == decimal { '.' } else { c }));
    number::parse(&plain)
}
