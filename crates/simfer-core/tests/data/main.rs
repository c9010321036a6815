//! Observed data, simulators' outputs and built-in summaries, through their public interface.

mod binary;
mod matching;
mod outputs;
mod properties;
mod summaries;
mod tables;
mod text;

use std::io::Write;

use simfer_core::data::{DataError, Observed, ObservedOptions};
use simfer_core::layout::{Field, Layout};
use tempfile::NamedTempFile;

/// A layout written like `peak grid:2x3`; `:14` is a vector with no name.
fn layout(text: &str) -> Layout {
    let field = |text: &str| {
        let (name, shape) = text.split_once(':').unwrap_or((text, ""));
        let shape = shape.split_terminator('x').map(|length| length.parse().unwrap()).collect();
        Field { name: name.to_owned(), shape }
    };
    Layout { fields: text.split(' ').map(field).collect() }
}

fn file(content: impl AsRef<[u8]>) -> NamedTempFile {
    let mut file = NamedTempFile::new().unwrap();
    file.write_all(content.as_ref()).unwrap();
    file
}

fn read_with(
    content: impl AsRef<[u8]>,
    columns: &[&str],
    skip_missing: bool,
) -> Result<Observed, DataError> {
    let columns = columns.iter().map(|&column| column.to_owned()).collect();
    Observed::from_file(
        file(content).path(),
        &ObservedOptions { columns, skip_missing, rows: None },
    )
}

fn read(content: impl AsRef<[u8]>) -> Result<Observed, DataError> {
    read_with(content, &[], false)
}

/// The values of a file in the order of `simulated`.
fn matched(content: impl AsRef<[u8]>, simulated: &str) -> Result<Vec<f64>, DataError> {
    let target = read(content)?.target(&layout(simulated))?;
    assert_eq!(target.layout, layout(simulated));
    Ok(target.observed.into_iter().map(Option::unwrap).collect())
}

#[track_caller]
fn assert_refused<T: std::fmt::Debug>(result: Result<T, DataError>, phrases: &[&str]) {
    let DataError { message, help } = result.expect_err(&format!("expected {phrases:?}"));
    let text = format!("{message}\n{help}");
    assert!(phrases.iter().all(|phrase| text.contains(phrase)), "{phrases:?} not in: {text}");
}
