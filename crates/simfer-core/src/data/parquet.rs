//! Parquet files whose columns are plain numbers or text.

use std::cell::Cell;
use std::fs::File;
use std::io::Read;
use std::panic::{self, UnwindSafe};
use std::path::Path;
use std::sync::Once;

use parquet::errors::ParquetError;
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::record::Field;

use super::error::{DataError, quote};
use super::shape::check_size;
use super::table::{Column, Table, begins_like_number};

const MAGIC: [u8; 4] = *b"PAR1";

/// `None` if the file is not Parquet.
pub(super) fn read(path: &Path) -> Option<Result<Table, DataError>> {
    // A pipe's first bytes could not be put back.
    let (mut file, mut start) = (path.is_file().then(|| File::open(path))?.ok()?, [0; 4]);
    file.read_exact(&mut start).ok().filter(|()| start == MAGIC)?;
    // The library panics on some damaged pages.
    let read = unless_it_panics(|| read_columns(file));
    Some(read.unwrap_or_else(|| Err(unreadable(ParquetError::General("it is damaged".into())))))
}

/// Keeps a panic in `work` from being printed. Those of other threads still are.
fn unless_it_panics<T>(work: impl FnOnce() -> T + UnwindSafe) -> Option<T> {
    thread_local!(static IS_EXPECTED: Cell<bool> = const { Cell::new(false) });
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let print = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            if !IS_EXPECTED.get() {
                print(panic);
            }
        }));
    });
    IS_EXPECTED.set(true);
    let outcome = panic::catch_unwind(work);
    IS_EXPECTED.set(false);
    outcome.ok()
}

fn unreadable(error: ParquetError) -> DataError {
    let help = "write it again with Snappy or no compression, or as CSV";
    DataError::new(format!("cannot read it as Parquet: {error}"), help)
}

fn read_columns(file: File) -> Result<Table, DataError> {
    let reader = SerializedFileReader::new(file).map_err(unreadable)?;
    let about = reader.metadata().file_metadata();
    let fields = about.schema().get_fields();
    check_size((about.num_rows() as usize).saturating_mul(fields.len()))?;
    if let Some(nested) = fields.iter().find(|field| !field.is_primitive()) {
        let help = "give each number a column of its own, such as x_1, x_2";
        return Err(DataError::new(
            format!("{} holds lists or records", quote(nested.name())),
            help,
        ));
    }
    let mut cells = vec![(Vec::new(), Vec::new()); fields.len()];
    for row in reader.get_row_iter(None).map_err(unreadable)? {
        for ((numbers, words), (_, field)) in
            cells.iter_mut().zip(row.map_err(unreadable)?.get_column_iter())
        {
            numbers.push(number_in(field).unwrap_or_else(|| {
                words.resize(numbers.len(), String::new());
                words.push(if let Field::Str(word) = field {
                    word.clone()
                } else {
                    field.to_string()
                });
                f64::NAN
            }));
        }
    }
    let n_rows = cells.first().map_or(0, |(numbers, _)| numbers.len());
    let column = |(name, (numbers, mut words)): (&str, (Vec<f64>, Vec<String>))| {
        let Some(word) = words.last() else { return (name.to_owned(), Column::Numbers(numbers)) };
        let reason = DataError::new(
            format!("{} holds {}, which is no number", quote(name), quote(word)),
            "leave the column out",
        );
        words.resize(numbers.len(), String::new());
        let has_number = words.iter().any(|word| begins_like_number(word));
        (name.to_owned(), Column::Words { words: Some(words.into()), reason, has_number })
    };
    let named = fields.iter().map(|field| field.name()).zip(cells);
    // pandas adds this column for an index with no name.
    let columns = named.filter(|(name, _)| *name != "__index_level_0__").map(column).collect();
    Ok(Table::new(columns, n_rows, Vec::new()))
}

fn number_in(field: &Field) -> Option<f64> {
    Some(match *field {
        Field::Null => f64::NAN,
        Field::Bool(value) => value.into(),
        Field::Byte(value) => value.into(),
        Field::Short(value) => value.into(),
        Field::Int(value) => value.into(),
        Field::Long(value) => value as f64,
        Field::UByte(value) => value.into(),
        Field::UShort(value) => value.into(),
        Field::UInt(value) => value.into(),
        Field::ULong(value) => value as f64,
        Field::Float16(value) => value.into(),
        Field::Float(value) => value.into(),
        Field::Double(value) => value,
        _ => return None,
    })
}
