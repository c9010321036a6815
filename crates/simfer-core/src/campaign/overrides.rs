//! `--set KEY=VALUE`, applied to a campaign file's keys before they are read.

use toml::{Table, Value};

use super::CampaignError;
use super::schema::Kind;
use super::simulator_kind::SIMULATOR_KINDS;
use super::summaries::SUMMARY_KINDS;

/// More levels than any key has, constants included.
const MAX_DEPTH: usize = 32;

#[derive(Clone, Debug)]
pub(super) struct Override {
    pub key: Vec<String>,
    /// The value as it was typed.
    pub spelling: String,
    /// The whole argument, for messages.
    pub place: String,
}

impl Override {
    pub fn parse(argument: &str) -> Result<Self, CampaignError> {
        let place = format!("--set {argument}");
        let parts = argument.split_once('=').map(|(key, value)| (split_key(key), value.trim()));
        match parts {
            Some((key, value)) if key.len() <= MAX_DEPTH && !key.iter().any(String::is_empty) => {
                Ok(Self { key, spelling: value.to_owned(), place })
            }
            _ => {
                let help = "write it as in `--set strategy.simulations=50000`";
                Err(CampaignError::new(place, "this is not KEY=VALUE", help))
            }
        }
    }

    pub fn apply(&self, root: &mut Table) -> Result<(), CampaignError> {
        let Some((last, parents)) = self.key.split_last() else { return Ok(()) };
        let mut table = root;
        for name in parents {
            let value = table.entry(name).or_insert_with(|| Table::new().into());
            if name == "observed" && value.is_str() {
                *value = Table::from_iter([("file".to_owned(), value.clone())]).into();
            }
            table = value.as_table_mut().ok_or_else(|| {
                let help = format!("set the whole of `{name}` instead");
                CampaignError::new(&self.place, format!("`{name}` is not a table of keys"), help)
            })?;
        }
        match parents {
            [parent] if parent == "simulator" => drop_other_kinds(table, SIMULATOR_KINDS, last),
            [parent] if parent == "summaries" => drop_other_kinds(table, SUMMARY_KINDS, last),
            _ => {}
        }
        let value = self.spelling.parse().unwrap_or_else(|_| Value::from(self.spelling.as_str()));
        table.insert(last.clone(), value);
        Ok(())
    }
}

/// The parts of a dotted key. A part in quotes may hold dots, as in `templates."in.cfg"`.
pub(super) fn split_key(key: &str) -> Vec<String> {
    let mut is_quoted = false;
    let is_separator = |c: char| {
        is_quoted ^= c == '"' || c == '\'';
        c == '.' && !is_quoted
    };
    key.split(is_separator).map(|part| part.trim().trim_matches(['"', '\'']).to_owned()).collect()
}

/// If `key` is one of the `kinds`, removes the others with their keys.
fn drop_other_kinds<Reader>(table: &mut Table, kinds: &[Kind<Reader>], key: &str) {
    if kinds.iter().any(|(kind, ..)| *kind == key) {
        for (kind, own_keys, _) in kinds.iter().filter(|(kind, ..)| *kind != key) {
            if table.remove(*kind).is_some() {
                table.retain(|name, _| !own_keys.contains(&name));
            }
        }
    }
}
