//! All that a reader can ask of a store, and the SQL for it.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::StoreError;
use crate::backend::Reader;
use crate::cell::{Row, cells};
use crate::connection::{Statement, n_fitting};
use crate::progress::Progress;

/// The most rows in a page, which keeps every transaction short.
const PAGE_ROWS: usize = 16_384;

/// Relayed questions are encoded by the position of their variant, so new ones go at the end.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Question {
    /// Answered by one row if there is a live owner, and by none otherwise.
    HasOwner,
    Contact,
    CampaignNamed(String),
    Campaign(i64),
    Target(i64),
    FirstSuccess(i64),
    Status(String),
    FileChunk {
        hash: String,
        position: u64,
    },
    /// The first rows of a listing that reach into a span.
    Page(Listing, Range<u64>),
    Estimators(i64),
}

/// Rows that each start with the span of numbers that they cover, in order and without overlap.
/// The numbers are those of a campaign's simulations, or for `Statuses` those of campaigns.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) enum Listing {
    Statuses,
    Rounds(i64),
    Proposals(i64),
    Finished(i64),
    Results(i64),
    Outputs(i64),
    OutputLayouts(i64),
    Failures(i64),
    Kept(i64),
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Answer {
    pub rows: Vec<Row>,
    /// Whether more rows may follow these.
    pub is_partial: bool,
}

impl Question {
    /// With `max_bytes`, a page holds no more than that, or else one row.
    pub async fn put_to(
        &self,
        reader: &dyn Reader,
        max_bytes: Option<usize>,
    ) -> Result<Answer, StoreError> {
        const CAMPAIGN: &str = "SELECT campaign_id, token, definition FROM campaigns";
        let whole = |rows| Answer { rows, is_partial: false };
        let (sql, arguments) = match self {
            Self::HasOwner => {
                let row = reader.has_owner().await?.then(|| Row(Default::default()));
                return Ok(whole(row.into_iter().collect()));
            }
            Self::Page(listing, span) => return listing.page(reader, span, max_bytes).await,
            Self::Contact => ("SELECT contact FROM owner".into(), cells![]),
            Self::CampaignNamed(name) => (format!("{CAMPAIGN} WHERE name = $1"), cells![&**name]),
            Self::Campaign(id) => (format!("{CAMPAIGN} WHERE campaign_id = $1"), cells![*id]),
            Self::Target(id) => {
                ("SELECT target FROM campaigns WHERE campaign_id = $1".into(), cells![*id])
            }
            Self::Estimators(id) => (
                "SELECT name, recipe, content FROM estimators WHERE campaign_id = $1 ORDER BY name"
                    .into(),
                cells![*id],
            ),
            Self::FirstSuccess(id) => {
                ("SELECT first_success FROM progress WHERE campaign_id = $1".into(), cells![*id])
            }
            Self::Status(name) => (
                format!("SELECT {} FROM {STATUSES} WHERE name = $1", status_columns()),
                cells![&**name],
            ),
            Self::FileChunk { hash, position } => (
                "SELECT content FROM file_chunks WHERE hash = $1 AND position = $2".into(),
                cells![&**hash, *position],
            ),
        };
        Ok(whole(reader.fetch(&Statement::new(sql, arguments)).await?))
    }
}

const STATUSES: &str = "campaigns JOIN progress USING (campaign_id)";

fn status_columns() -> String {
    format!("name, method, budget, {}", Progress::COLUMNS)
}

impl Listing {
    async fn page(
        self,
        reader: &dyn Reader,
        span: &Range<u64>,
        max_bytes: Option<usize>,
    ) -> Result<Answer, StoreError> {
        let Some(max_bytes) = max_bytes else {
            let rows = reader.fetch(&self.select(Part::Content, span)).await?;
            return Ok(Answer { is_partial: rows.len() == PAGE_ROWS, rows });
        };
        // Both databases give a value's size without loading it, so no more is loaded than fits.
        let mut sizes = Vec::new();
        for mut row in reader.fetch(&self.select(Part::Size, span)).await? {
            sizes.push((row.take_span()?, row.take::<u64>()? as usize));
        }
        let n_rows = n_fitting(sizes.iter().map(|(_, size)| *size), max_bytes).min(sizes.len());
        let mut rows = Vec::new();
        if let Some((last, _)) = sizes[..n_rows].last() {
            rows = reader.fetch(&self.select(Part::Content, &(span.start..last.end))).await?;
        }
        // Blocks may have filled gaps since the sizes were read.
        let n_loaded = rows.len();
        rows.truncate(n_fitting(rows.iter().map(Row::n_bytes), max_bytes));
        let is_cut = n_rows < sizes.len() || rows.len() < n_loaded;
        Ok(Answer { rows, is_partial: is_cut || n_rows.max(n_loaded) == PAGE_ROWS })
    }

    fn select(self, part: Part, span: &Range<u64>) -> Statement {
        let (table, id, columns, long_columns): (_, _, &str, &[&str]) = match self {
            Self::Statuses => {
                let columns = part.columns(&status_columns(), &["name", "reason", "set_aside"]);
                let sql = format!(
                    "SELECT campaign_id, campaign_id + 1{columns} FROM {STATUSES}
                     WHERE campaign_id >= $1 AND campaign_id < $2 ORDER BY campaign_id LIMIT {PAGE_ROWS}"
                );
                return Statement::new(sql, cells![span.start, span.end]);
            }
            Self::Rounds(id) => {
                ("rounds", id, "purpose, proposal, n_attempts, memory", &["proposal", "memory"])
            }
            Self::Proposals(id) => {
                ("proposal_blocks", id, "parameters, offsets", &["parameters", "offsets"])
            }
            Self::Finished(id) => ("result_blocks", id, "", &[]),
            Self::Results(id) => (
                "result_blocks",
                id,
                "statuses, summaries, received_at, worker, seconds",
                &["statuses", "summaries", "worker"],
            ),
            Self::Outputs(id) => ("output_blocks", id, "layouts, outputs", &["layouts", "outputs"]),
            Self::OutputLayouts(id) => ("output_blocks", id, "layouts", &["layouts"]),
            Self::Failures(id) => ("failure_blocks", id, "failures", &["failures"]),
            Self::Kept(id) => ("kept_blocks", id, "kept", &["kept"]),
        };
        // Blocks never overlap, so the search can start at the last one that begins in time.
        let sql = format!(
            "SELECT first_index, end_index{} FROM {table}
             WHERE campaign_id = $1 AND first_index < $3 AND end_index > $2 AND first_index >= COALESCE(
                 (SELECT MAX(first_index) FROM {table} WHERE campaign_id = $1 AND first_index <= $2), 0)
             ORDER BY first_index LIMIT {PAGE_ROWS}",
            part.columns(columns, long_columns)
        );
        Statement::new(sql, cells![id, span.start, span.end])
    }
}

/// What is selected of each row, after its span.
#[derive(Clone, Copy)]
enum Part {
    Content,
    Size,
}

impl Part {
    fn columns(self, columns: &str, long_columns: &[&str]) -> String {
        const SHORT_COLUMNS_BYTES: usize = 128;
        match self {
            Self::Content if columns.is_empty() => String::new(),
            Self::Content => format!(", {columns}"),
            Self::Size => {
                let term = |column| format!(" + COALESCE(octet_length({column}), 0)");
                let terms: String = long_columns.iter().map(term).collect();
                format!(", CAST({SHORT_COLUMNS_BYTES} AS BIGINT){terms}")
            }
        }
    }
}
