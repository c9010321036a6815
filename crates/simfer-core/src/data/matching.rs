//! Lays observed data out like a simulator's outputs, by name or by position.

use super::error::{DataError, excerpt, quote, quote_all};
use super::names;
use super::shape::{self, Lengths, Misfit};
use crate::layout::{Field, Layout, Output};

/// The two sides of a match.
pub(super) struct Matcher<'a> {
    pub observed: &'a Layout,
    pub values: &'a [f64],
    pub simulated: &'a Layout,
    pub lengths: Lengths,
    /// Whether the user chose the observed columns and their order.
    pub is_chosen: bool,
}

/// Observed values that stand for one simulated field.
struct Array {
    shape: Vec<usize>,
    values: Vec<f64>,
}

/// An observed field, with its index within a simulated one: none if it is the whole of it.
struct Piece<'a> {
    field: &'a Field,
    values: &'a [f64],
    index: Vec<usize>,
}

impl Matcher<'_> {
    /// The observed values under the simulator's names and in its order; NaN where there are none.
    pub fn arrange(&self) -> Result<Output, DataError> {
        let arrays = match (self.observed.is_named(), self.simulated.is_named()) {
            (true, true) => self.by_name()?,
            _ if self.simulated.fields.len() == 1 => vec![self.joined()?],
            _ => self.divided()?,
        };
        let mut output = Output::default();
        for (field, array) in self.simulated.fields.iter().zip(arrays) {
            let shape = shape::fit(&array.shape, &field.shape, self.lengths)
                .map_err(|misfit| self.misfit(misfit, Some((field, &array))))?;
            output.layout.fields.push(Field { name: field.name.clone(), shape });
            output.values.extend(array.values);
        }
        Ok(output)
    }

    fn by_name(&self) -> Result<Vec<Array>, DataError> {
        let (observed, simulated) = (names::of(self.observed), names::of(self.simulated));
        let whole = names::find_all(&observed, &simulated);
        let mut is_taken = vec![false; simulated.len()];
        whole.iter().flatten().for_each(|&at| is_taken[at] = true);
        let keys = names::unique_keys(&simulated);
        let as_entry = |name: &str| {
            names::as_entries(name).into_iter().find_map(|(stem, index)| {
                // Where outputs differ only in case, the entry must have the case of its own.
                let exact = || {
                    let is_stem = |it: &&str| name.starts_with(it) && names::key(it) == stem;
                    simulated.iter().position(is_stem)
                };
                let at = keys.get(&stem)?.or_else(exact)?;
                (!is_taken[at] && !self.simulated.fields[at].shape.is_empty())
                    .then_some((at, index))
            })
        };
        let mut pieces: Vec<Vec<Piece>> = simulated.iter().map(|_| Vec::new()).collect();
        let (mut matched, mut extra) = (Vec::new(), Vec::new());
        for ((field, span), whole) in self.observed.spans().zip(whole) {
            match whole.map(|at| (at, Vec::new())).or_else(|| as_entry(&field.name)) {
                Some((at, index)) => {
                    pieces[at].push(Piece { field, values: &self.values[span], index });
                    matched.push(field.name.as_str());
                }
                None => extra.push(field.name.as_str()),
            }
        }
        let lacking = simulated.iter().zip(&pieces).filter(|(_, pieces)| pieces.is_empty());
        let lacking: Vec<&str> = lacking.map(|(name, _)| *name).collect();
        if !extra.is_empty() || !lacking.is_empty() && !self.is_chosen {
            return Err(self.name_mismatch(&matched, &extra, &lacking));
        }
        let fields = self.simulated.fields.iter().zip(pieces);
        fields.map(|(field, pieces)| self.assemble(field, pieces)).collect()
    }

    /// Joins entries such as `x_1`, `x_2`, or columns so named, into the array `x`.
    fn assemble(&self, field: &Field, mut pieces: Vec<Piece>) -> Result<Array, DataError> {
        pieces.sort_by(|a, b| a.index.cmp(&b.index));
        let (Some(first), Some(last)) = (pieces.first(), pieces.last()) else {
            let values = vec![f64::NAN; field.n_values()];
            return Ok(Array { shape: field.shape.clone(), values });
        };
        if first.index.is_empty() {
            return Ok(Array { shape: first.field.shape.clone(), values: first.values.to_vec() });
        }
        let base = first.index[0].min(1);
        let length = |last: &usize| last.saturating_add(1).saturating_sub(base).max(1);
        let grid: Vec<usize> = last.index.iter().map(length).collect();
        let mut index = vec![0; grid.len()];
        let is_in_place = |piece: &Piece| {
            let is_next = index.iter().map(|at| at + base).eq(piece.index.iter().copied());
            shape::advance(&mut index, &grid);
            is_next && piece.field.shape == first.field.shape
        };
        let n_entries = grid.iter().try_fold(1_usize, |size, &length| size.checked_mul(length));
        if n_entries != Some(pieces.len()) || !pieces.iter().all(is_in_place) {
            let names = quote_all(pieces.iter().map(|piece| piece.field.name.as_str()));
            return Err(self.error(
                format!("{names} do not make up the output {}", quote(&field.name)),
                "number the entries from 0 or 1 with none left out or repeated; to leave one \
                 uncompared, write NA and set `missing = \"skip\"`",
            ));
        }
        let values: Vec<f64> = pieces.iter().flat_map(|piece| piece.values).copied().collect();
        let shape = [shape::squeezed(&first.field.shape), grid].concat();
        Ok(Array { shape, values: shape::transposed(&values, first.values.len()) })
    }

    /// All the observed fields as one array.
    fn joined(&self) -> Result<Array, DataError> {
        let fields = self.observed.fields.as_slice();
        if let [field] = fields {
            return Ok(Array { shape: field.shape.clone(), values: self.values.to_vec() });
        }
        self.check_numbered_in_order()?;
        let n_rows = match common_length(fields) {
            Some(n_rows) if n_rows > 1 => n_rows,
            _ => return Ok(Array { shape: vec![self.values.len()], values: self.values.to_vec() }),
        };
        let is_flat = shape::squeezed(&self.simulated.fields[0].shape) == [self.values.len()];
        if is_flat {
            return Err(self.error(
                "the observed series could lie one after another in the output, or alternate",
                "have the simulator return its outputs by name, or give the data as one list",
            ));
        }
        let values = shape::transposed(self.values, n_rows);
        Ok(Array { shape: vec![n_rows, fields.len()], values })
    }

    /// Refuses `x_2, x_1` for outputs with no names, which might follow the numbers or the file.
    fn check_numbered_in_order(&self) -> Result<(), DataError> {
        let names = names::of(self.observed);
        let entries: Option<Vec<_>> = names.iter().map(|it| names::as_entries(it).pop()).collect();
        let entries = entries.filter(|all| all.iter().all(|(stem, _)| *stem == all[0].0));
        match entries.and_then(|all| all.windows(2).position(|pair| pair[0] > pair[1])) {
            Some(at) if !self.is_chosen => Err(self.error(
                format!(
                    "{} comes before {}, and the outputs have no names to tell their order",
                    quote(names[at]),
                    quote(names[at + 1])
                ),
                "sort the columns by their numbers, list them in the simulator's order with \
                 `columns = [...]`, or have the simulator return its outputs by name",
            )),
            _ => Ok(()),
        }
    }

    /// The one observed array as an array for each simulated field.
    fn divided(&self) -> Result<Vec<Array>, DataError> {
        let fields = self.simulated.fields.as_slice();
        let shape = self.observed.fields.first().map_or(&[][..], |field| &field.shape);
        let are_series = match self.lengths {
            Lengths::Equal => common_length(fields).is_some(),
            Lengths::Free => fields.iter().all(|field| field.shape.len() == 1),
        };
        let columns = |n_rows| {
            let values = shape::transposed(self.values, fields.len());
            let column = |values: &[f64]| Array { shape: vec![n_rows], values: values.to_vec() };
            values.chunks(n_rows).map(column).collect()
        };
        match *shape::squeezed(shape) {
            [] | [_] if self.values.len() == self.simulated.n_values() => {
                let part = |(field, span): (&Field, _)| Array {
                    shape: field.shape.clone(),
                    values: <[f64]>::to_vec(&self.values[span]),
                };
                Ok(self.simulated.spans().map(part).collect())
            }
            [n_rows, n_columns] if are_series && n_columns == fields.len() => Ok(columns(n_rows)),
            [n_rows, n_columns]
                if n_rows == fields.len() && common_length(fields) == Some(n_columns) =>
            {
                Err(self.misfit(Misfit::Transposed, None))
            }
            _ => Err(self.misfit(Misfit::Size, None)),
        }
    }

    fn name_mismatch(&self, matched: &[&str], extra: &[&str], lacking: &[&str]) -> DataError {
        let choose = |names| format!("choose with {} beside `file`", names::column_setting(names));
        let no_output = format!("there is no output for {}", quote_all(extra.iter().copied()));
        let no_data = format!("there are no data for {}", quote_all(lacking.iter().copied()));
        let Some(wanted) = lacking.first() else {
            return self.error(no_output, format!("delete what is extra, or {}", choose(matched)));
        };
        let Some(nearest) = names::nearest(wanted, extra.iter().copied()) else {
            let help = format!("add them, or to compare only the rest, {}", choose(matched));
            return self.error(no_data, help);
        };
        let wanted = names::nearest(nearest, lacking.iter().copied()).unwrap_or(wanted);
        self.error(
            format!("{no_output}, and {no_data}"),
            format!(
                "use the same names on both sides (is {} meant to be {}?), in the data's header \
                 if need be. Then `column = \"...\"` beside `file` leaves out the others",
                quote(nearest),
                quote(wanted)
            ),
        )
    }

    fn misfit(&self, misfit: Misfit, part: Option<(&Field, &Array)>) -> DataError {
        if let Misfit::Transposed = misfit {
            return self.error(
                "the observed table is transposed",
                "swap its rows and columns, or those of the simulator's output",
            );
        }
        let problem = match part {
            Some((field, array)) if self.simulated.is_named() => format!(
                "{} is observed with shape {:?} but simulated with shape {:?}",
                quote(&field.name),
                array.shape,
                field.shape
            ),
            _ => "the sizes differ".to_owned(),
        };
        self.error(problem, self.size_help())
    }

    fn size_help(&self) -> String {
        let n_simulated = self.simulated.n_values();
        let could_fit = |it: &Field| it.n_values() == n_simulated || self.lengths == Lengths::Free;
        match self.observed.fields.as_slice() {
            [_, .., last] if !self.simulated.is_named() && could_fit(last) => {
                format!(
                    "choose the column to compare, such as {} beside `file`",
                    names::column_setting(&[&last.name])
                )
            }
            [only] if only.name.is_empty() && only.shape == [n_simulated, 2] => {
                "add a header line: one name if the commas are decimal commas, or else a name for \
                 each column, and choose one with `column = \"...\"` beside `file`"
                    .to_owned()
            }
            _ => "give one observed value for each simulated one (NA with `missing = \"skip\"` \
                  leaves one uncompared), or reduce both with `[summaries]`"
                .to_owned(),
        }
    }

    /// An error that shows both sides.
    fn error(&self, problem: impl AsRef<str>, help: impl Into<String>) -> DataError {
        let describe = |layout: &Layout| {
            let short = |it: &Field| Field { name: excerpt(&it.name), shape: it.shape.clone() };
            Layout { fields: layout.fields.iter().map(short).collect() }
        };
        let (observed, simulated) = (describe(self.observed), describe(self.simulated));
        let problem = problem.as_ref();
        DataError::new(format!("{problem}: observed {observed}, simulated {simulated}"), help)
    }
}

/// The length of the fields, if all are vectors of one length.
fn common_length(fields: &[Field]) -> Option<usize> {
    let length = fields.first()?.n_values();
    let is_column = |it: &Field| it.n_values() == length && shape::squeezed(&it.shape).len() <= 1;
    fields.iter().all(is_column).then_some(length)
}
