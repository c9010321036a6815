//! Reads the `[summaries]` table, and with it the observed data.

use super::files::Files;
use super::observed::{ObservedKey, read_rows};
use super::program::{read_command, read_function};
use super::schema::{Kind, kind_in};
use super::{Compression, SimulatorKind, SummaryKind, SummarySettings};
use crate::data::{BuiltinSummary, Observed};
use crate::keys::{Entry, KeyError, Section};

type Reader = fn(&Entry, &mut Files) -> Result<SummaryKind, KeyError>;

pub(super) const SUMMARY_KINDS: &[Kind<Reader>] = &[
    ("python", &[], |entry, files| {
        Ok(SummaryKind::Python { function: read_function(entry, files)? })
    }),
    ("command", &[], |entry, files| {
        Ok(SummaryKind::Command { arguments: read_command(entry, files)?, observed_file: None })
    }),
    ("use", &[], |entry, _| Ok(SummaryKind::Builtin { statistics: read_statistics(entry)? })),
];

const STATISTICS: [(&str, BuiltinSummary); 4] = [
    ("mean", BuiltinSummary::Mean),
    ("sd", BuiltinSummary::Sd),
    ("quantiles", BuiltinSummary::Quantiles),
    ("autocovariance", BuiltinSummary::Autocovariance),
];

pub(super) fn read(
    root: &Section,
    section: &Section,
    simulator: &SimulatorKind,
    files: &mut Files,
) -> Result<(SummarySettings, Option<Observed>), KeyError> {
    let key_in =
        |section| Section::optional(section, "observed", |it| ObservedKey::new(it, &files.paths));
    let is_set = |key: &ObservedKey| files.paths.source.is_touched(&key.entry.key);
    let (observed, observed_is_summarised) = match (key_in(root)?, key_in(section)?) {
        (Some(raw), Some(summarised)) if is_set(&raw) && !is_set(&summarised) => {
            let message =
                "these data would not be used, since `summaries.observed` takes their place";
            return Err(raw
                .entry
                .error(message, "set `summaries.observed`, or remove it from the file"));
        }
        (_, Some(summarised)) => (Some(summarised), true),
        (raw, None) => (raw, false),
    };
    let mut data = observed.as_ref().map(ObservedKey::read).transpose()?;
    if let Some(entry) = root.get("rows") {
        let rows = read_rows(&entry)?;
        let Some(table) = data.take().filter(|it| it.options().rows.is_none_or(|own| own == rows))
        else {
            let help = "give `observed`, and say only once what its rows are";
            return Err(entry.error("there are no data that `rows` could describe", help));
        };
        data = Some(table.with_rows(Some(rows)));
    }
    let mut kind =
        kind_in(section, SUMMARY_KINDS)?.map(|(entry, read)| read(&entry, files)).transpose()?;
    if let Some(SummaryKind::Command { observed_file, .. }) = &mut kind
        && let SimulatorKind::Command { output: Some(_), .. } = simulator
        && let Some((key, path)) = observed.as_ref().and_then(|it| Some((it, it.plain_file()?)))
        && !observed_is_summarised
        && root.get("rows").is_none()
    {
        *observed_file = Some(files.add(&key.entry, path)?.path.clone());
    }
    let keep_outputs = section.optional("keep_outputs", Entry::boolean)?.unwrap_or(true);
    let compress = section.optional("compress", read_compression)?;
    Ok((SummarySettings { kind, observed_is_summarised, keep_outputs, compress }, data))
}

fn read_compression(entry: &Entry) -> Result<Compression, KeyError> {
    let position = entry.position_in(&["linear", "score", "neural"], "compression")?;
    Ok([Compression::Linear, Compression::Score, Compression::Neural][position])
}

fn read_statistics(entry: &Entry) -> Result<Vec<BuiltinSummary>, KeyError> {
    let mut statistics = Vec::new();
    for item in entry.one_or_more() {
        let (name, statistic) =
            STATISTICS[item.position_in(&STATISTICS.map(|it| it.0), "statistic")?];
        if statistics.contains(&statistic) {
            return Err(item.error(format!("{} holds `{name}` twice", entry.title), "list it once"));
        }
        statistics.push(statistic);
    }
    if statistics.is_empty() {
        return Err(entry.mismatch(r#"a list of statistics, such as ["mean", "sd"]"#));
    }
    Ok(statistics)
}
