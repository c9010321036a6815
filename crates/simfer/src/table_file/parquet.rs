//! Parquet, with a plain optional column for each of the table's.

use std::fs::File;
use std::io;
use std::sync::Arc;

use parquet::basic::{Compression, ConvertedType, Repetition, Type as Physical};
use parquet::data_type::{ByteArray, ByteArrayType, DoubleType, Int64Type};
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::Type;
use simfer_core::prior::ParameterValue;

use super::{Format, Kind};

/// A row group is written once it has this many cells, which bounds the memory needed.
const CELLS_PER_GROUP: usize = 1 << 22;

pub(super) struct Parquet {
    file: Option<File>,
    writer: Option<SerializedFileWriter<File>>,
    columns: Vec<Column>,
    /// The column of the next cell.
    position: usize,
    n_cells: usize,
}

/// The cells since the last row group. Only the list of the column's own kind is filled.
struct Column {
    kind: Kind,
    /// 1 for each cell that has a value, and 0 for each that is empty.
    levels: Vec<i16>,
    integers: Vec<i64>,
    numbers: Vec<f64>,
    words: Vec<ByteArray>,
}

impl Column {
    fn new(kind: Kind) -> Self {
        Self {
            kind,
            levels: Vec::new(),
            integers: Vec::new(),
            numbers: Vec::new(),
            words: Vec::new(),
        }
    }
}

impl Parquet {
    pub fn new(file: File) -> Self {
        Self { file: Some(file), writer: None, columns: Vec::new(), position: 0, n_cells: 0 }
    }

    fn write_group(&mut self) -> io::Result<()> {
        let mut group = self.writer.as_mut().expect("the header comes first").next_row_group()?;
        for Column { kind, levels, integers, numbers, words } in &mut self.columns {
            let (mut chunk, present) =
                (group.next_column()?.expect("the schema has it"), Some(&**levels));
            match kind {
                Kind::Integer => chunk.typed::<Int64Type>().write_batch(integers, present, None),
                Kind::Number => chunk.typed::<DoubleType>().write_batch(numbers, present, None),
                Kind::Text => chunk.typed::<ByteArrayType>().write_batch(words, present, None),
            }?;
            chunk.close()?;
            // The next group uses the same memory.
            levels.clear();
            integers.clear();
            numbers.clear();
            words.clear();
        }
        self.n_cells = 0;
        Ok(group.close().map(drop)?)
    }
}

impl Format for Parquet {
    fn header(&mut self, columns: Vec<(String, Kind)>) -> io::Result<()> {
        let mut properties = WriterProperties::builder()
            .set_compression(Compression::SNAPPY)
            .set_dictionary_enabled(false);
        let mut fields = Vec::new();
        for (name, kind) in columns {
            let (physical, meaning) = match kind {
                Kind::Integer => (Physical::INT64, ConvertedType::NONE),
                Kind::Number => (Physical::DOUBLE, ConvertedType::NONE),
                Kind::Text => (Physical::BYTE_ARRAY, ConvertedType::UTF8),
            };
            let field = Type::primitive_type_builder(&name, physical).with_converted_type(meaning);
            fields.push(Arc::new(field.with_repetition(Repetition::OPTIONAL).build()?));
            properties =
                properties.set_column_dictionary_enabled(name.into(), matches!(kind, Kind::Text));
            self.columns.push(Column::new(kind));
        }
        let schema = Type::group_type_builder("schema").with_fields(fields).build()?;
        let file = self.file.take().expect("there is one header");
        self.writer =
            Some(SerializedFileWriter::new(file, schema.into(), properties.build().into())?);
        Ok(())
    }

    fn cell(&mut self, value: Option<ParameterValue>) -> io::Result<()> {
        let column = &mut self.columns[self.position];
        self.position += 1;
        self.n_cells += 1;
        column.levels.push(value.is_some().into());
        match value {
            Some(ParameterValue::Integer(value)) => column.integers.push(value),
            Some(ParameterValue::Real(value)) => column.numbers.push(value),
            Some(ParameterValue::Label(text)) => {
                // A repeated word, as most statuses are, shares its bytes.
                let same = column.words.last().filter(|last| last.data() == text.as_bytes());
                column.words.push(same.map_or_else(|| text.into(), ByteArray::clone));
            }
            None => {}
        }
        Ok(())
    }

    fn end_row(&mut self) -> io::Result<()> {
        self.position = 0;
        if self.n_cells >= CELLS_PER_GROUP { self.write_group() } else { Ok(()) }
    }

    fn finish(&mut self) -> io::Result<()> {
        if self.n_cells > 0 {
            self.write_group()?;
        }
        Ok(self.writer.take().map_or(Ok(()), |writer| writer.close().map(drop))?)
    }
}
