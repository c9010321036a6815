//! Comma- or tab-separated text.

use std::fmt::Write as _;
use std::fs::File;
use std::io;

use simfer_core::prior::ParameterValue;

use super::{Format, Kind};

pub(super) struct Csv {
    writer: csv::Writer<File>,
    cell: String,
}

impl Csv {
    pub fn new(file: File, delimiter: u8) -> Self {
        let writer = csv::WriterBuilder::new()
            .delimiter(delimiter)
            .buffer_capacity(1 << 18)
            .from_writer(file);
        Self { writer, cell: String::new() }
    }
}

/// Keeps the kind of an I/O error, which the crate's own conversion hides.
fn unwrapped(error: csv::Error) -> io::Error {
    match error.into_kind() {
        csv::ErrorKind::Io(error) => error,
        other => io::Error::other(format!("{other:?}")),
    }
}

/// Whether a spreadsheet would run the text.
fn is_formula(text: &str) -> bool {
    text.starts_with(['=', '+', '-', '@', '\t', '\r'])
        && text.len() > 1
        && text.parse::<f64>().is_err()
}

impl Format for Csv {
    fn header(&mut self, columns: Vec<(String, Kind)>) -> io::Result<()> {
        columns.iter().try_for_each(|(name, _)| self.cell(Some(ParameterValue::Label(name))))?;
        self.end_row()
    }

    fn cell(&mut self, value: Option<ParameterValue>) -> io::Result<()> {
        // Most cells are numbers, and the way through `Display` would cost a quarter of the time.
        if let Some(ParameterValue::Real(number)) = value {
            return self.writer.write_field(zmij::Buffer::new().format(number)).map_err(unwrapped);
        }
        self.cell.clear();
        let _ = match value {
            Some(ParameterValue::Label(text)) if is_formula(text) => write!(self.cell, "'{text}"),
            Some(value) => write!(self.cell, "{value}"),
            None => Ok(()),
        };
        self.writer.write_field(&self.cell).map_err(unwrapped)
    }

    fn end_row(&mut self) -> io::Result<()> {
        self.writer.write_record(None::<&[u8]>).map_err(unwrapped)
    }

    fn finish(&mut self) -> io::Result<()> {
        self.writer.flush()
    }
}
