//! Opens a file of numbers and hands it to the reader of its form.

use std::fs::File;
use std::io::{self, Read, Take};
use std::path::Path;

use super::doubts::Doubts;
use super::error::DataError;
use super::json::Json;
use super::{MAX_FILE_BYTES, ObservedOptions, line, npy, text};
use crate::layout::Output;

/// What the caller wants of a file.
#[derive(Clone, Copy)]
pub(super) struct Request<'a> {
    /// The columns to take; all of them if empty.
    pub columns: &'a [String],
    /// Whether missing entries become NaN rather than an error.
    pub allows_missing: bool,
    /// Whether a simulator wrote the file. Then infinities pass, and the values have no say in what
    /// a comma means.
    pub is_output: bool,
}

impl<'a> Request<'a> {
    /// The request for a simulator's outputs.
    pub const OUTPUT: Self = Self { columns: &[], allows_missing: true, is_output: true };

    /// The request for observed data.
    pub fn observed(options: &'a ObservedOptions) -> Self {
        Self { columns: &options.columns, allows_missing: options.skip_missing, is_output: false }
    }

    /// Passes `value` on, unless it is missing or infinite and may not be.
    pub fn admit(self, value: f64) -> Result<f64, DataError> {
        if value.is_nan() && !self.allows_missing {
            Err(DataError::new(
                "the entry is missing (empty, NA or NaN)",
                "fill it in, or leave it uncompared with \
                 `observed = { file = \"...\", missing = \"skip\" }`",
            ))
        } else if value.is_infinite() && !self.is_output {
            Err(DataError::new(
                "the entry is infinite",
                "give a finite value, or write NA and set `missing = \"skip\"` beside `file`",
            ))
        } else {
            Ok(value)
        }
    }
}

/// The numbers in a file, with NaN for those that are missing.
pub(super) struct Contents {
    pub output: Output,
    pub doubts: Doubts,
}

impl From<Output> for Contents {
    fn from(output: Output) -> Self {
        Self { output, doubts: Doubts::default() }
    }
}

/// Reads a simulator's output file, in any form that observed data take. NaN and infinities pass.
pub fn read_output_file(path: &Path) -> Result<Output, DataError> {
    // The folder is a scratch one, whose name would only keep equal failures from being grouped.
    let name = path.file_name().unwrap_or_default().display();
    Ok(read(path, Request::OUTPUT).map_err(|error| error.at(name))?.output)
}

/// Reads the content of an `.npy` file. NaN and infinities pass.
pub fn read_array(bytes: &[u8]) -> Result<Output, DataError> {
    npy::read(bytes, Request::OUTPUT)
}

/// A file that must be text, and is read a part at a time.
pub(super) struct TextFile {
    file: Take<File>,
    decoder: encoding_rs::Decoder,
    bytes: Vec<u8>,
}

impl TextFile {
    pub fn open(path: &Path) -> Result<Self, DataError> {
        let file = open(path).map_err(unreadable)?;
        Ok(Self { file, decoder: encoding_rs::UTF_8.new_decoder(), bytes: Vec::new() })
    }

    /// Appends the next `n_bytes` to `text`, and says whether the file has ended.
    pub fn read_more(&mut self, n_bytes: usize, text: &mut String) -> Result<bool, DataError> {
        self.bytes.clear();
        read_up_to(n_bytes as u64, &mut self.file, &mut self.bytes).map_err(unreadable)?;
        let (start, has_ended) = (text.len(), self.bytes.len() < n_bytes);
        let mut rest = &self.bytes[..];
        loop {
            // Most text keeps its length, and room for the longest that it could get is costly.
            text.reserve(rest.len() + 4 * char::MAX_LEN_UTF8);
            match self.decoder.decode_to_string(rest, text, has_ended) {
                (encoding_rs::CoderResult::InputEmpty, ..) => break,
                (_, n_read, _) => rest = &rest[n_read..],
            }
        }
        check_is_text(&text[start..]).map(|()| has_ended)
    }
}

fn unreadable(error: io::Error) -> DataError {
    match error.kind() {
        io::ErrorKind::FileTooLarge => DataError::new(
            format!("the file is larger than the limit of {} MiB", MAX_FILE_BYTES >> 20),
            "keep only what is to be compared, or summarise it first",
        ),
        _ => DataError::new(format!("cannot read the file: {error}"), "check the file's path"),
    }
}

fn check_is_text(text: &str) -> Result<(), DataError> {
    if memchr::memchr(0, text.as_bytes()).is_some() {
        return Err(DataError::new(
            "the file is not text, nor in another form that is read here",
            "save it as CSV in UTF-8; workbooks, archives and `.npz` files are not read",
        ));
    }
    Ok(())
}

/// Reads a file in the form that its content shows, whatever its extension.
pub(super) fn read(path: &Path, request: Request) -> Result<Contents, DataError> {
    let mut bytes = Vec::new();
    open(path).and_then(|mut it| read_up_to(u64::MAX, &mut it, &mut bytes)).map_err(unreadable)?;
    if bytes.starts_with(npy::MAGIC) {
        return npy::read(&bytes, request).map(Contents::from);
    }
    let (text, _, _) = encoding_rs::UTF_8.decode(&bytes);
    check_is_text(&text)?;
    // JSON below a comment or code fence is still meant as JSON, and gets JSON's message.
    let is_content =
        |line: &&str| !(line.is_empty() || line.starts_with("//") || line.starts_with("```"));
    if text.lines().map(str::trim_start).find(is_content).is_some_and(line::is_json) {
        return Json::parse(&text)?.to_output(request).map(Contents::from);
    }
    text::read(&text, request)
}

fn open(path: &Path) -> io::Result<Take<File>> {
    let file = File::open(path)?;
    match file.metadata()?.len() {
        ..=MAX_FILE_BYTES => Ok(file.take(MAX_FILE_BYTES + 1)),
        _ => Err(io::ErrorKind::FileTooLarge.into()),
    }
}

fn read_up_to(n_bytes: u64, file: &mut Take<File>, bytes: &mut Vec<u8>) -> io::Result<()> {
    bytes.reserve(n_bytes.min(file.get_ref().metadata()?.len()) as usize);
    file.by_ref().take(n_bytes).read_to_end(bytes)?;
    // A pipe has no size until it is read.
    if file.limit() == 0 { Err(io::ErrorKind::FileTooLarge.into()) } else { Ok(()) }
}
