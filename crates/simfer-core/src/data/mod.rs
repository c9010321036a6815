//! Numbers as users and their programs write them: observed data, simulators' outputs, and the
//! built-in summaries of both.

mod doubts;
mod error;
mod file;
mod json;
mod line;
mod matching;
mod names;
mod npy;
mod number;
mod observed;
mod parquet;
mod shape;
mod summary;
mod table;
mod text;

pub use error::DataError;
pub use file::{read_array, read_output_file};
pub use line::{StreamReply, parse_output_line, parse_stream_reply, parse_vectors};
pub use observed::{Observed, ObservedOptions, Rows};
pub use summary::{BuiltinSummary, autocovariance, summarise};
pub use table::{Table, arrange_outputs};

/// The largest data or output file that is read.
const MAX_FILE_BYTES: u64 = 256 << 20;

/// The most values in a table or line, which then take 1 GiB.
const MAX_VALUES: usize = 1 << 27;

/// The most lines, and words, in a table of text or in JSON. Each takes some 150 and 80 bytes while
/// it is read, however short it is.
const MAX_LINES: usize = 10_000_000;
const MAX_WORDS: usize = 1 << 25;

/// The most dimensions that an array may have.
const MAX_DIMENSIONS: usize = 32;
