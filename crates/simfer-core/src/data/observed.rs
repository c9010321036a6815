//! The observed data of a campaign.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::doubts::{self, Doubts};
use super::error::{DataError, quote};
use super::file::{self, Contents, Request};
use super::json::Json;
use super::matching::Matcher;
use super::names;
use super::shape::{self, Lengths};
use super::summary::{BuiltinSummary, summarise};
use crate::layout::{Field, Layout, Output};
use crate::simulation::Target;

const MAX_ROWS: usize = 10_000;

/// The observed data, as read from the user's file and before any simulation has shown their shape.
///
/// Two are equal if they hold the same values under the same names in the same order, however their
/// files were spelled.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Observed {
    layout: Layout,
    /// `None` for a skipped entry.
    values: Vec<Option<f64>>,
    /// Whether the user chose the columns, so that the simulator may have further outputs.
    is_chosen: bool,
    /// How the file was read, which also serves for other data in a query.
    options: ObservedOptions,
    #[serde(flatten)]
    doubts: Doubts,
}

/// The keys beside `file` in `observed = { file = ... }`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ObservedOptions {
    /// The columns to take; all of them if empty.
    pub columns: Vec<String>,
    /// Whether empty and NaN entries are left uncompared rather than refused.
    pub skip_missing: bool,
    /// What the rows are, if they are not one observation.
    pub rows: Option<Rows>,
}

/// The values of `rows`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Rows {
    /// Each has parameters of its own.
    Separate,
    /// They are independent trials with the same parameters.
    Iid,
}

impl Observed {
    /// Reads CSV, TSV, whitespace-separated text, JSON or `.npy`.
    pub fn from_file(path: &Path, options: &ObservedOptions) -> Result<Self, DataError> {
        file::read(path, Request::observed(options))
            .and_then(|contents| Self::new(contents, !options.columns.is_empty()))
            .map(|observed| Self { options: options.clone(), ..observed })
            .map_err(|error| error.at(path.display()))
    }

    /// Data written in the campaign file: a number, nested lists, or a table of those by name.
    pub fn from_json(value: &serde_json::Value) -> Result<Self, DataError> {
        let json = Json::deserialize(value)
            .map_err(|error| DataError::new(error.to_string(), "write numbers or lists of them"))?;
        Self::new(json.to_output(Request::observed(&ObservedOptions::default()))?.into(), false)
    }

    /// The summaries that were computed from observed data. Refuses one that is not finite.
    pub fn from_summaries(summaries: Output) -> Result<Self, DataError> {
        let Some(at) = summaries.values.iter().position(|value| !value.is_finite()) else {
            return Self::new(summaries.into(), false);
        };
        let name = summaries.layout.column_names().into_iter().nth(at).unwrap_or_default();
        Err(DataError::new(
            format!(
                "the summary {} of the observed data is {}",
                quote(&name),
                summaries.values[at]
            ),
            "entries that `missing = \"skip\"` skips, and outputs that `columns` leaves out, reach \
             the summaries as NaN: fill them in, use a summary function that ignores them, or give \
             the summaries themselves as `summaries.observed`",
        ))
    }

    fn new(contents: Contents, is_chosen: bool) -> Result<Self, DataError> {
        let Contents { output: Output { layout, values }, doubts } = contents;
        if values.iter().all(|value| value.is_nan()) {
            let problem =
                if values.is_empty() { "there are no values" } else { "every entry is missing" };
            return Err(DataError::new(problem, "give at least one observed value"));
        }
        let values = values.into_iter().map(present).collect();
        Ok(Self { layout, values, is_chosen, options: ObservedOptions::default(), doubts })
    }

    /// How their file was read.
    pub fn options(&self) -> &ObservedOptions {
        &self.options
    }

    /// The same data, with another meaning for their rows.
    pub fn with_rows(mut self, rows: Option<Rows>) -> Self {
        self.options.rows = rows;
        self
    }

    /// The names and shapes of one observation, as far as the data alone tell.
    pub fn row_layout(&self) -> Layout {
        let rest = |it: &Field| Field { name: it.name.clone(), shape: it.shape[1..].to_vec() };
        match self.n_rows() {
            Some(_) => Layout { fields: self.layout.fields.iter().map(rest).collect() },
            None => self.layout.clone(),
        }
    }

    /// Each observation that is to be compared with values of the layout `simulated`. Without
    /// `rows`, there is one.
    pub fn observations(
        &self,
        simulated: &Layout,
    ) -> Result<impl Iterator<Item = Self>, DataError> {
        let (row, n_rows) = (self.row_layout(), self.n_rows_beside(simulated));
        if let Some(line) = self.doubts.counting_line.filter(|_| n_rows.is_some()) {
            return Err(doubts::counting_line_error(line));
        }
        if n_rows > Some(MAX_ROWS) {
            let message = format!("the data have more than the limit of {MAX_ROWS} rows");
            return Err(DataError::new(message, "summarise them, or divide them among queries"));
        }
        let observation = move |i: usize| {
            let Some(n_rows) = n_rows else { return self.clone() };
            let parts = self.layout.spans().map(|(_, span)| &self.values[span]);
            let values = parts
                .flat_map(|part| &part[i * part.len() / n_rows..(i + 1) * part.len() / n_rows]);
            let (options, doubts) = (self.options.clone(), self.doubts.clone());
            let values = values.copied().collect();
            Self { layout: row.clone(), values, is_chosen: self.is_chosen, options, doubts }
        };
        Ok((0..n_rows.unwrap_or(1)).map(observation))
    }

    /// The layout of each of [`Self::observations`].
    pub fn layout_beside(&self, simulated: &Layout) -> Layout {
        self.n_rows_beside(simulated).map_or_else(|| self.layout.clone(), |_| self.row_layout())
    }

    /// `None` if the data are one observation. A list may be one row as well as a column of many.
    fn n_rows_beside(&self, simulated: &Layout) -> Option<usize> {
        let row = self.row_layout();
        let has_table = row.fields.iter().any(|field| !field.shape.is_empty());
        let names_numbers = row.is_named() && simulated.fields.iter().all(|it| it.n_values() == 1);
        let has_rows = has_table || names_numbers || row.n_values() == simulated.n_values();
        self.n_rows()
            .filter(|_| has_rows || self.layout.n_values() > simulated.n_values() && row.is_named())
    }

    /// The length of every field's first axis, if `rows` is set and they have one length.
    fn n_rows(&self) -> Option<usize> {
        self.options.rows?;
        let n_rows = self.layout.fields.first()?.shape.first()?;
        self.layout.fields.iter().all(|it| it.shape.first() == Some(n_rows)).then_some(*n_rows)
    }

    /// Their own names and shapes.
    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    /// Matches the data to a simulation's summaries: by name where both have names, else by size.
    pub fn target(&self, summaries: &Layout) -> Result<Target, DataError> {
        let arranged = self.arrange(summaries, Lengths::Equal).or_else(|mismatch| {
            let below_header = self.without_counting_line();
            below_header.and_then(|it| it.arrange(summaries, Lengths::Equal).ok()).ok_or(mismatch)
        });
        let Output { layout, values } = arranged?;
        Ok(Target { layout, observed: values.into_iter().map(present).collect() })
    }

    /// The data in the form of a simulation's outputs, to be summarised as those are. Lengths may
    /// differ from the simulation's, and skipped entries are NaN.
    pub fn shaped_like(&self, outputs: &Layout) -> Result<Output, DataError> {
        if let Some(line) = self.doubts.counting_line {
            return Err(doubts::counting_line_error(line));
        }
        // With neither names nor lengths to go by, nothing would show that a column is lacking.
        let may_lack_column = self.doubts.text_column.is_some() && !outputs.is_named();
        let is_in_doubt = may_lack_column || self.doubts.empty_line.is_some();
        self.arrange(outputs, if is_in_doubt { Lengths::Equal } else { Lengths::Free })
    }

    /// The built-in summaries of data that are [shaped like](Self::shaped_like) the outputs. Those
    /// of outputs that `columns` leaves out are not compared.
    pub fn summarised(
        &self,
        statistics: &[BuiltinSummary],
        Output { layout, values }: &Output,
    ) -> Result<Self, DataError> {
        let mut chosen = Output::default();
        for (field, span) in layout.spans() {
            if !self.is_chosen || values[span.clone()].iter().any(|value| !value.is_nan()) {
                chosen.layout.fields.push(field.clone());
                chosen.values.extend(&values[span]);
            }
        }
        let summaries = summarise(statistics, &chosen.layout, &chosen.values);
        Ok(Self { is_chosen: self.is_chosen, ..Self::from_summaries(summaries)? })
    }

    /// The data as they are if their first line is a header.
    fn without_counting_line(&self) -> Option<Self> {
        self.doubts.counting_line?;
        let (n_rows, row) = self.layout.fields.first()?.shape.split_first()?;
        Some(Self {
            layout: Layout::unnamed(shape::squeezed(&[&[n_rows - 1], row].concat())),
            values: self.values[row.iter().product()..].to_vec(),
            is_chosen: self.is_chosen,
            options: self.options.clone(),
            doubts: Doubts::default(),
        })
    }

    fn arrange(&self, simulated: &Layout, lengths: Lengths) -> Result<Output, DataError> {
        let values: Vec<f64> = self.values.iter().map(|value| value.unwrap_or(f64::NAN)).collect();
        let matcher = Matcher {
            observed: &self.layout,
            values: &values,
            simulated,
            lengths,
            is_chosen: self.is_chosen,
        };
        matcher.arrange().map_err(|mismatch| self.doubts.explain(mismatch))
    }
}

impl PartialEq for Observed {
    fn eq(&self, other: &Self) -> bool {
        self.values == other.values && essence(&self.layout) == essence(&other.layout)
    }
}

/// The names and shapes without their spelling, which counts only where it tells two names apart.
fn essence(layout: &Layout) -> Vec<(String, Vec<usize>)> {
    let keys = names::unique_keys(&names::of(layout));
    let essence = |field: &Field| {
        let key = names::key(&field.name);
        (if keys[&key].is_some() { key } else { field.name.clone() }, shape::squeezed(&field.shape))
    };
    layout.fields.iter().map(essence).collect()
}

fn present(value: f64) -> Option<f64> {
    (!value.is_nan()).then_some(value)
}
