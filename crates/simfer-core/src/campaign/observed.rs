//! Reads `observed` and `summaries.observed`, in each of their forms.

use std::path::PathBuf;

use toml::Value;

use super::paths::Paths;
use super::schema::OBSERVED_FILE;
use crate::data::{Observed, ObservedOptions, Rows};
use crate::keys::{Entry, KeyError};

/// Where observed data are to be found.
pub(super) struct ObservedKey<'a> {
    pub entry: Entry<'a>,
    /// Nothing for data that are written in the campaign file.
    file: Option<(PathBuf, ObservedOptions)>,
}

impl<'a> ObservedKey<'a> {
    pub fn new(entry: &Entry<'a>, paths: &Paths) -> Result<Self, KeyError> {
        let (path, options) = match entry.value {
            Value::String(_) => (entry.clone(), ObservedOptions::default()),
            // Named values are never strings, so a table with one has a mistyped `file`.
            Value::Table(table)
                if table.contains_key("file") || table.values().any(Value::is_str) =>
            {
                read_file_keys(entry)?
            }
            _ => return Ok(Self { entry: entry.clone(), file: None }),
        };
        Ok(Self {
            entry: entry.clone(),
            file: Some((paths.absolute(&path, path.string()?), options)),
        })
    }

    /// The file, if the data are the whole of one.
    pub fn plain_file(&self) -> Option<&PathBuf> {
        let (path, options) = self.file.as_ref()?;
        (*options == ObservedOptions::default()).then_some(path)
    }

    pub fn read(&self) -> Result<Observed, KeyError> {
        let observed = match &self.file {
            Some((path, options)) => Observed::from_file(path, options),
            None => Observed::from_json(&self.entry.json()?),
        };
        observed.map_err(|error| self.entry.error(error.message, error.help))
    }
}

fn read_file_keys<'a>(entry: &Entry<'a>) -> Result<(Entry<'a>, ObservedOptions), KeyError> {
    let section = entry.section()?;
    OBSERVED_FILE.check(&section, &[])?;
    let chosen = match (section.get("column"), section.get("columns")) {
        (Some(_), Some(second)) => {
            return Err(
                second.error("`column` and `columns` are the same key", "remove one of them")
            );
        }
        (one, other) => one.or(other),
    };
    let items = chosen.as_ref().map(Entry::one_or_more).unwrap_or_default();
    if let Some(empty) = chosen.filter(|_| items.is_empty()) {
        return Err(empty.mismatch("a column's name, or a list of them"));
    }
    let missing =
        section.optional("missing", |it| it.position_in(&["skip"], "value of `missing`"))?;
    let options = ObservedOptions {
        columns: items.iter().map(|it| it.string().map(str::to_owned)).collect::<Result<_, _>>()?,
        skip_missing: missing.is_some(),
        rows: section.optional("rows", read_rows)?,
    };
    Ok((section.require("file", r#"`file = "observed.csv"`"#)?, options))
}

pub(super) fn read_rows(entry: &Entry) -> Result<Rows, KeyError> {
    Ok([Rows::Separate, Rows::Iid][entry.position_in(&["separate", "iid"], "value of `rows`")?])
}
