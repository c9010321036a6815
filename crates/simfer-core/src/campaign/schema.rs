//! Which keys a campaign file has, and where each belongs.

use super::simulator_kind::SIMULATOR_KINDS;
use super::summaries::SUMMARY_KINDS;
use crate::keys::{Entry, KeyError, Section};

/// One of some keys that exclude each other: its name, the keys that go with it alone, and its reader.
pub(super) type Kind<Reader> = (&'static str, &'static [&'static str], Reader);

/// The keys of one table.
pub(super) struct Schema {
    /// Those that go with every kind.
    pub keys: &'static [&'static str],
    of_kinds: fn() -> Vec<&'static str>,
    /// Where these keys go, for one that is found elsewhere.
    home: &'static str,
}

pub(super) const TOP: Schema = Schema {
    keys: &[
        "name",
        "seed",
        "observed",
        "rows",
        "constraints",
        "parameters",
        "simulator",
        "summaries",
        "strategy",
    ],
    of_kinds: Vec::new,
    home: "to the top of the file, above the first [table]",
};

pub(super) const SIMULATOR: Schema = Schema {
    keys: &[
        "interpreter",
        "constants",
        "files",
        "version",
        "timeout",
        "cpus",
        "gpus",
        "ranks",
        "env",
        "setup",
        "keep_files",
        "keep_dir",
    ],
    of_kinds: || keys_of(SIMULATOR_KINDS),
    home: "under [simulator]",
};

pub(super) const SUMMARIES: Schema = Schema {
    keys: &["observed", "keep_outputs", "compress"],
    of_kinds: || keys_of(SUMMARY_KINDS),
    home: "under [summaries]",
};

pub(super) const STRATEGY: Schema = Schema {
    keys: &["method", "simulations", "time", "parallel", "reuse"],
    of_kinds: Vec::new,
    home: "under [strategy]",
};

pub(super) const OBSERVED_FILE: Schema = Schema {
    keys: &["file", "column", "columns", "missing", "rows"],
    of_kinds: Vec::new,
    home: "into `observed = { file = ... }`",
};

impl Schema {
    fn all_keys<'a>(&self) -> impl Iterator<Item = &'a str> {
        (self.of_kinds)().into_iter().chain(self.keys.iter().copied()).map(|key| key as &str)
    }

    /// Refuses every key that is neither one of these nor `extra`.
    pub fn check(&self, section: &Section, extra: &[&str]) -> Result<(), KeyError> {
        let known: Vec<_> = self.all_keys().chain(extra.iter().copied()).collect();
        for (name, entry) in section.entries().filter(|(name, _)| !known.contains(name)) {
            [TOP, SIMULATOR, SUMMARIES, STRATEGY, OBSERVED_FILE]
                .iter()
                .try_for_each(|schema| schema.refuse_stray(name, &entry))?;
        }
        section.allow_only(&known)
    }

    /// Refuses one of these keys that was found in another table.
    pub fn refuse_stray(&self, name: &str, entry: &Entry) -> Result<(), KeyError> {
        if !self.all_keys().any(|key| key == name) {
            return Ok(());
        }
        let help = format!("move `{name}` {}", self.home);
        Err(entry.error(format!("unknown key {}", entry.title), help))
    }
}

fn keys_of<Reader>(kinds: &[Kind<Reader>]) -> Vec<&'static str> {
    kinds.iter().flat_map(|(key, own, _)| std::iter::once(key).chain(*own)).copied().collect()
}

/// The entry and the reader of the one of the `kinds` that a table has, if any.
pub(super) fn kind_in<'a, Reader: Copy>(
    section: &Section<'a>,
    kinds: &[Kind<Reader>],
) -> Result<Option<(Entry<'a>, Reader)>, KeyError> {
    let mut given = section
        .entries()
        .filter_map(|(name, entry)| Some((kinds.iter().find(|kind| kind.0 == name)?, entry)));
    let Some((&(chosen, _, reader), entry)) = given.next() else { return Ok(None) };
    if let Some((_, second)) = given.next() {
        let message = format!("{} and {} exclude each other", entry.title, second.title);
        return Err(second.error(message, "remove one of them"));
    }
    for (kind, own_keys, _) in kinds.iter().filter(|(kind, ..)| *kind != chosen) {
        if let Some(stray) = own_keys.iter().find_map(|name| section.get(name)) {
            let message = format!("{} goes with `{kind}`, not with `{chosen}`", stray.title);
            return Err(stray.error(message, "remove the key"));
        }
    }
    Ok(Some((entry, reader)))
}
