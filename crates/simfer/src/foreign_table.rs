//! A table of simulations that were made elsewhere, read against a campaign's prior.

use std::ops::Range;

use rand::seq::SliceRandom;
use simfer_core::data::{DataError, Table, arrange_outputs};
use simfer_core::layout::Layout;
use simfer_core::prior::{Parameter, ParameterKind, Prior};
use simfer_core::seed::CampaignSeed;
use simfer_core::simulation::{Failure, ResultBlock, Rows, Status};
use simfer_inference::{Doubt, judge_prior_draws};

use crate::commands::export::{LEADING_COLUMNS, PROVENANCE_COLUMNS};

pub(crate) struct ForeignTable {
    /// What is left of it, for placing errors.
    table: Table,
    /// A column for each parameter, and then for each output.
    columns: Vec<Vec<f64>>,
    n_parameters: usize,
    /// Empty if the table has no `status` column.
    statuses: Vec<Status>,
    /// The order in which the rows are taken.
    order: Vec<usize>,
    /// Whether empty cells at the end of a series mean that it was shorter.
    is_ragged: bool,
    pub layout: Layout,
    /// The same for the same numbers, however the file is spelled.
    pub digest: String,
}

impl ForeignTable {
    pub fn new(mut table: Table, prior: &Prior, is_ragged: bool) -> Result<Self, DataError> {
        let parameters = prior.parameters();
        let mut columns =
            parameters.iter().map(|it| column_of(&table, it)).collect::<Result<Vec<_>, _>>()?;

        let provenance = PROVENANCE_COLUMNS.into_iter().filter(|_| table.has("worker"));
        let others = parameters.iter().map(|it| &*it.name).chain(LEADING_COLUMNS).chain(provenance);
        let others: Vec<&str> = others.filter_map(|name| table.find(name)).collect();
        let mut outputs =
            Vec::from_iter(table.names_of_numbers().filter(|it| !others.contains(it)));
        let layout = arrange_outputs(&mut outputs);
        if outputs.is_empty() {
            return Err(
                table.error("it has no outputs", "add a column for each, beside the parameters")
            );
        }
        for name in Vec::from_iter(outputs.into_iter().map(String::from)) {
            columns.push(table.take_numbers(&name)?);
        }
        let read = Self {
            n_parameters: parameters.len(),
            statuses: statuses_of(&table)?,
            order: (0..table.n_rows()).collect(),
            layout,
            digest: digest_of(&columns),
            is_ragged,
            columns,
            table,
        };
        let mut point = Vec::new();
        let is_outside = |&row: &usize| {
            point.clear();
            point.extend(read.point(row));
            prior.log_density(&point) == f64::NEG_INFINITY
        };
        match (0..read.n_rows()).find(is_outside) {
            None => Ok(read),
            Some(row) => Err(read.table.error_in(
                row,
                "its parameters lie outside the prior or its constraints".into(),
                "declare the prior that they were drawn from; `posterior --prior` can narrow it later",
            )),
        }
    }

    /// Refuses parameters that are plainly not draws from the prior, and shuffles a sorted table.
    pub fn check_prior_draws(&mut self, prior: &Prior) -> Result<(), DataError> {
        match judge_prior_draws(prior, &Vec::from_iter(self.columns.iter().map(Vec::as_slice))) {
            None => {}
            Some(Doubt::Order) => self.order.shuffle(&mut CampaignSeed(0).generator("import", 0)),
            Some(Doubt::Distribution(position)) => {
                return Err(self.table.error(
                    format!("the values of `{}` do not follow its prior", prior.parameters()[position].name),
                    "declare the prior that they were drawn from, keep the rows that failed, or give --design unknown",
                ));
            }
        }
        Ok(())
    }

    pub fn n_rows(&self) -> usize {
        self.order.len()
    }

    /// The parameters of some rows, and their offsets.
    pub fn proposals(&self, prior: &Prior, rows: Range<usize>) -> (Vec<f64>, Vec<f32>) {
        let generator = &mut CampaignSeed(0).generator(&self.digest, rows.start as u64);
        let mut latents = vec![0.0; rows.len() * prior.n_latents()];
        let parameters: Vec<f64> = rows.flat_map(|row| self.point(row)).collect();
        for (point, latents) in
            parameters.chunks(self.n_parameters).zip(latents.chunks_mut(prior.n_latents()))
        {
            prior.adopt(point, latents, generator);
        }
        let offsets = prior.offsets(&parameters, &latents);
        (parameters, offsets)
    }

    /// The first row that did not fail.
    pub fn first_success(&self) -> Option<usize> {
        self.order.iter().position(|&row| self.status(row) == Status::Ok)
    }

    /// The outputs and failures of some rows, as the simulations from number `first` on.
    pub fn results(&self, rows: Range<usize>, first: u64) -> ResultBlock {
        let is_ok = |row: &usize| self.status(*row) == Status::Ok;
        let mut block = ResultBlock::starting_at(first);
        for run in self.order[rows].chunk_by(|a, b| !self.is_ragged && is_ok(a) && is_ok(b)) {
            let start = block.indices.end;
            let indices = start..start + run.len() as u64;
            let mut next = ResultBlock { indices: indices.clone(), ..ResultBlock::default() };
            match self.status(run[0]) {
                Status::Ok => next.outputs.push(self.outputs(run, indices)),
                status => {
                    next.failures.push((start, Failure::new(status, "imported as a failure")))
                }
            }
            block.append(next);
        }
        block
    }

    /// The outputs of the file's `rows`. Those of a ragged table come one at a time.
    fn outputs(&self, rows: &[usize], indices: Range<u64>) -> Rows {
        let (columns, mut layout) = (&self.columns[self.n_parameters..], self.layout.clone());
        let mut values = Vec::with_capacity(rows.len() * columns.len());
        for &row in rows {
            for (field, (_, mut span)) in layout.fields.iter_mut().zip(self.layout.spans()) {
                if let (true, [length]) = (self.is_ragged, field.shape.as_mut_slice()) {
                    let last = columns[span.clone()].iter().rposition(|it| !it[row].is_nan());
                    *length = last.map_or(0, |last| last + 1);
                    span.end = span.start + *length;
                }
                values.extend(columns[span].iter().map(|column| column[row]));
            }
        }
        Rows { indices, layout, values }
    }

    /// The status of one of the file's rows.
    fn status(&self, row: usize) -> Status {
        self.statuses.get(row).copied().unwrap_or(Status::Ok)
    }

    fn point(&self, row: usize) -> impl Iterator<Item = f64> {
        self.columns[..self.n_parameters].iter().map(move |column| column[self.order[row]])
    }
}

/// A parameter's values as they are stored.
fn column_of(table: &Table, parameter: &Parameter) -> Result<Vec<f64>, DataError> {
    if let ParameterKind::Label(labels) = &parameter.kind {
        return table.positions(&parameter.name, labels);
    }
    // Two parameters that differ only in spelling may find the same column, so it stays.
    table.finite_numbers(&parameter.name).map(<[f64]>::to_vec)
}

fn digest_of(columns: &[Vec<f64>]) -> String {
    // The hash is many times as quick on long inputs.
    const VALUES_PER_UPDATE: usize = 1 << 12;
    let mut digest = blake3::Hasher::new();
    for values in columns.iter().flat_map(|column| column.chunks(VALUES_PER_UPDATE)) {
        digest.update(Vec::from_iter(values.iter().map(|it| it.to_le_bytes())).as_flattened());
    }
    digest.finalize().to_string()
}

/// An unknown word is refused: taking it for a failure would drop a sound simulation unseen.
fn statuses_of(table: &Table) -> Result<Vec<Status>, DataError> {
    let status_of = |(row, cell): (usize, &str)| match cell.trim().to_lowercase().as_str() {
        "" => Ok(Status::Ok),
        "failed" => Ok(Status::Raised),
        word => (0..).map_while(Status::from_code).find(|it| it.name() == word).ok_or_else(|| {
            table.error_in(
                row,
                format!("its status `{}` is unknown", cell.trim()),
                "write `ok` or `failed`, or a kind of failure as `export` does",
            )
        }),
    };
    match table.has("status") {
        true => table.words("status")?.enumerate().map(status_of).collect(),
        false => Ok(Vec::new()),
    }
}
