//! How the names of columns and outputs are compared.

use std::collections::{HashMap, HashSet};

use unicode_normalization::UnicodeNormalization;

use super::error::{DataError, excerpt, quote, quote_all};
use super::file::Request;
use crate::layout::Layout;

/// The names of the fields.
pub(super) fn of(layout: &Layout) -> Vec<&str> {
    layout.fields.iter().map(|field| field.name.as_str()).collect()
}

/// A name without its spelling: `In bed` gives `in_bed`, and `x[0, 1]` gives `x_0_1`.
pub(super) fn key(name: &str) -> String {
    let is_separator = |c: char| c.is_whitespace() || "_.,:[]()".contains(c);
    let words: Vec<&str> = name.split(is_separator).filter(|word| !word.is_empty()).collect();
    composed(words.join("_").to_lowercase())
}

/// Text with each accent joined to its letter. macOS, for one, may write them apart.
pub(super) fn composed(text: String) -> String {
    if text.is_ascii() { text } else { text.nfc().collect() }
}

/// The place in `names` of each of `wanted`: the same name, or else the same [`key`] where that is
/// the only one on both sides.
pub(super) fn find_all(wanted: &[&str], names: &[&str]) -> Vec<Option<usize>> {
    let exact: HashMap<&str, usize> = names.iter().copied().zip(0..).collect();
    let (wanted_keys, keys) = (unique_keys(wanted), unique_keys(names));
    let by_key = |name: &str| {
        let key = key(name);
        wanted_keys[&key].and(*keys.get(&key)?)
    };
    wanted.iter().map(|name| exact.get(name).copied().or_else(|| by_key(name))).collect()
}

/// The place of the name with each key, or `None` where several share it.
pub(super) fn unique_keys(names: &[&str]) -> HashMap<String, Option<usize>> {
    let mut places = HashMap::new();
    for (at, name) in names.iter().enumerate() {
        places.entry(key(name)).and_modify(|place| *place = None).or_insert(Some(at));
    }
    places
}

/// The places in `names` of the columns that the user chose, or of all if none were chosen.
pub(super) fn choose(names: &[&str], columns: &[String]) -> Result<Vec<usize>, DataError> {
    if columns.is_empty() {
        check_distinct(names.iter().copied())?;
        return Ok((0..names.len()).collect());
    }
    let wanted: Vec<&str> = columns.iter().map(|column| column.trim()).collect();
    let found = find_all(&wanted, names).into_iter().zip(&wanted);
    let places = found.map(|(place, column)| place.ok_or_else(|| no_such_column(column, names)));
    let places: Vec<usize> = places.collect::<Result<_, _>>()?;
    check_distinct(places.iter().map(|&at| names[at]))?;
    let chosen: HashSet<&str> = places.iter().map(|&at| names[at]).collect();
    check_distinct(names.iter().copied().filter(|name| chosen.contains(name)))?;
    Ok(places)
}

pub(super) fn check_distinct<'a>(names: impl Iterator<Item = &'a str>) -> Result<(), DataError> {
    let mut sorted: Vec<&str> = names.collect();
    sorted.sort_unstable();
    let help = "give each column or key a name of its own";
    if sorted.first() == Some(&"") {
        return Err(DataError::new("a column or key has no name", help));
    }
    match sorted.windows(2).find(|pair| pair[0] == pair[1]) {
        Some(pair) => Err(DataError::new(format!("the name {} is repeated", quote(pair[0])), help)),
        None => Ok(()),
    }
}

fn no_such_column(column: &str, names: &[&str]) -> DataError {
    let names = names.iter().copied().filter(|name| !name.is_empty());
    let nearest = nearest(column, names.clone()).unwrap_or_default();
    DataError::new(
        format!("there is no column {}, only {}", quote(column), quote_all(names)),
        format!("the nearest is {}", column_setting(&[nearest])),
    )
}

/// Refuses a choice of columns from data that have no names.
pub(super) fn refuse_columns(request: Request) -> Result<(), DataError> {
    let Some(column) = request.columns.first() else { return Ok(()) };
    Err(DataError::new(
        format!("there is no column {}: the data have no names", quote(column)),
        "add a header, or take out `column`",
    ))
}

/// The setting that chooses these columns.
pub(super) fn column_setting(names: &[&str]) -> String {
    const MAX_LISTED: usize = 8;
    let quoted = |name: &&str| format!("\"{}\"", excerpt(name));
    let listed: Vec<String> = names.iter().take(MAX_LISTED).map(quoted).collect();
    match names.len() {
        1 => format!("`column = {}`", listed[0]),
        ..=MAX_LISTED => format!("`columns = [{}]`", listed.join(", ")),
        _ => format!("`columns = [{}, ...]`", listed.join(", ")),
    }
}

/// The one of `names` that is most like `name`.
pub(super) fn nearest<'a>(name: &str, names: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let name = key(&excerpt(name));
    names.min_by_key(|other| strsim::damerau_levenshtein(&name, &key(&excerpt(other))))
}

/// The ways to read `name` as an entry of an array, longest stem first: `grid_2_1` is entry `[1]`
/// of `grid_2` or `[2, 1]` of `grid`. Each stem is a [`key`].
pub(super) fn as_entries(name: &str) -> Vec<(String, Vec<usize>)> {
    let key = key(name);
    let (mut stem, mut index, mut entries) = (key.as_str(), Vec::new(), Vec::new());
    while index.len() < super::MAX_DIMENSIONS {
        let rest = stem.trim_end_matches(|c: char| c.is_ascii_digit());
        let Ok(at) = stem[rest.len()..].parse() else { break };
        index.insert(0, at);
        stem = rest.strip_suffix('_').unwrap_or(rest);
        entries.push((stem.to_owned(), index.clone()));
    }
    entries
}
