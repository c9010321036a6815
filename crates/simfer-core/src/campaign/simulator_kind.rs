//! The kinds of simulator: their keys, what is stored of them, and how they are read.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::files::Files;
use super::paths::within_scratch;
use super::program::{read_command, read_function};
use super::schema::{Kind, kind_in};
use super::{PythonFunction, UmbridgeModel};
use crate::keys::{Entry, KeyError, Section};
use crate::prior::Prior;

const MAX_BATCH: u64 = 1_000_000;

/// It gets the kind's own entry, and all of `[simulator]`.
type Reader = fn(&Entry, &Section, &Prior, &mut Files) -> Result<SimulatorKind, KeyError>;

pub(super) const SIMULATOR_KINDS: &[Kind<Reader>] = &[
    ("python", &["batch"], |entry, section, _, files| {
        Ok(SimulatorKind::Python {
            function: read_function(entry, files)?,
            batch: section.optional("batch", |entry| entry.count(1..=MAX_BATCH))?,
        })
    }),
    ("command", &["templates", "output"], |entry, section, _, files| {
        let output = section.optional("output", |it| within_scratch(it, it.string()?))?;
        files.generated.extend(output.clone());
        let templates = section.optional("templates", |entry| read_templates(entry, files))?;
        let arguments = read_command(entry, files)?;
        Ok(SimulatorKind::Command { arguments, templates: templates.unwrap_or_default(), output })
    }),
    ("stream", &[], |entry, _, _, files| {
        Ok(SimulatorKind::Stream { arguments: read_command(entry, files)? })
    }),
    ("umbridge", &[], |entry, _, prior, _| {
        UmbridgeModel::read(entry, prior).map(SimulatorKind::Umbridge)
    }),
    ("rust", &[], |entry, section, _, _| {
        let unreadable =
            |error| entry.error(format!("cannot read this program: {error}"), "set `version`");
        let build = section.get("version").is_none().then(this_build).transpose();
        Ok(SimulatorKind::Rust {
            name: entry.string()?.trim().into(),
            build: build.map_err(unreadable)?,
        })
    }),
];

/// The ways to call a simulator.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum SimulatorKind {
    /// A function in a long-lived interpreter.
    Python {
        /// The function.
        function: PythonFunction,
        /// How many simulations a call gets, along a leading axis.
        batch: Option<u64>,
    },
    /// A program that is started for each simulation.
    Command {
        /// The program and its arguments, with placeholders.
        arguments: Vec<String>,
        /// Input files to write, each with the campaign file that is its template.
        templates: BTreeMap<String, String>,
        /// The file that holds the outputs, in place of standard output's last line.
        output: Option<String>,
    },
    /// A long-lived program that answers a line of JSON with a line of JSON.
    Stream {
        /// The program and its arguments.
        arguments: Vec<String>,
    },
    /// A model on a server that speaks the UM-Bridge protocol.
    Umbridge(UmbridgeModel),
    /// A [`Simulator`](crate::plugin::Simulator) that is built into the program.
    Rust {
        /// The name that it was added under.
        name: String,
        /// The program's hash, unless a `version` stands in for that.
        build: Option<String>,
    },
}

impl SimulatorKind {
    /// Whether a call's arguments and results have a leading axis of simulations.
    pub fn is_batched(&self) -> bool {
        matches!(self, Self::Python { batch: Some(_), .. })
    }

    /// How many simulations always run together.
    pub fn batch_size(&self) -> u64 {
        match self {
            Self::Python { batch: Some(size), .. } => *size,
            _ => 1,
        }
    }

    /// The keys that decide its outputs, each with its value. With a `version`, where the code
    /// lies is no part of that.
    pub(super) fn identity(&self, has_version: bool) -> Vec<(&'static str, Value)> {
        match self {
            Self::Python { function, batch } => {
                vec![("python", json!(function)), ("batch", json!(batch))]
            }
            Self::Command { arguments, templates, output } => vec![
                ("command", json!(arguments)),
                ("templates", json!(templates)),
                ("output", json!(output)),
            ],
            Self::Stream { arguments } => vec![("stream", json!(arguments))],
            Self::Rust { name, build } => vec![("rust", json!([name, build]))],
            Self::Umbridge(UmbridgeModel { url, model, seed_key, .. }) => vec![
                ("umbridge.model", json!(model)),
                ("umbridge.seed", json!(seed_key)),
                ("umbridge.url", json!((!has_version).then_some(url))),
            ],
        }
    }

    /// The words of its key that may name stored files.
    pub(super) fn words(&self) -> &[String] {
        match self {
            Self::Python { function, .. } => std::slice::from_ref(&function.source),
            Self::Command { arguments, .. } | Self::Stream { arguments } => arguments,
            _ => &[],
        }
    }
}

pub(super) fn read(
    section: &Section,
    prior: &Prior,
    files: &mut Files,
) -> Result<SimulatorKind, KeyError> {
    let Some((entry, read)) = kind_in(section, SIMULATOR_KINDS)? else {
        return Err(section.error(
            "`[simulator]` does not say what to run",
            r#"add a key such as `python = "model.py:simulate"`, `command = ["./sim", "{seed}"]` or `stream = ["Rscript", "model.R"]`"#,
        ));
    };
    read(&entry, section, prior, files)
}

/// The hash of the running program, which holds the code of its Rust simulators.
pub fn this_build() -> std::io::Result<String> {
    let program = std::fs::File::open("/proc/self/exe")?;
    Ok(blake3::Hasher::new().update_reader(program)?.finalize().to_string())
}

fn read_templates(entry: &Entry, files: &mut Files) -> Result<BTreeMap<String, String>, KeyError> {
    let mut templates = BTreeMap::new();
    for (name, entry) in entry.section()?.entries() {
        if entry.value.is_table() {
            let help = r#"put the file's name in quotes, as in `"in.cfg" = "in.cfg.template"`"#;
            return Err(KeyError { help: help.to_owned(), ..entry.mismatch("a template's path") });
        }
        let target = within_scratch(&entry, name)?;
        if files.generated.contains(&target) || templates.contains_key(&target) {
            let message = format!("`{target}` is already the `output` file or another template's");
            return Err(entry.error(message, "give the two files different names"));
        }
        let path = files.paths.absolute(&entry, entry.string()?);
        templates.insert(target, files.add(&entry, &path)?.path.clone());
    }
    // Only now, so that a template may be filled in under its own name.
    files.generated.extend(templates.keys().cloned());
    Ok(templates)
}
