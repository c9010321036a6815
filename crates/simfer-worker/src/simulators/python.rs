//! Python functions in a long-lived interpreter. The package `simfer_host` is the other side.

use std::path::Path;
use std::time::Duration;

use async_trait::async_trait;
use serde_json::{Value, json};
use simfer_core::campaign::{Campaign, PythonFunction, SimulatorKind, SummaryKind};
use simfer_core::fault::Fault;
use simfer_core::layout::Output;
use simfer_core::prior::{Parameter, ParameterKind};
use simfer_core::simulation::Rows;

use super::host::{Hosted, Recipe, TIME_SLICE, garbled};
use super::{Call, CallError, Outcome, Simulator};
use crate::scratch::scratch_fault;
use crate::workspace::Bench;

macro_rules! modules {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("../../python/simfer_host/", $name)))),*] };
}

const MODULES: [(&str, &str); 7] = modules![
    "__init__.py",
    "arguments.py",
    "errors.py",
    "loading.py",
    "plugins.py",
    "simulations.py",
    "values.py"
];

/// The scratch folder takes the package's place on the path, and no argument is left for users' parsers.
const START: &str = "import os, sys; sys.path.insert(0, sys.argv.pop()); import simfer_host; \
                     sys.path[0] = os.getcwd(); simfer_host.main(sys.argv.pop())";

/// The campaign's Python functions: its simulator, its summaries or both.
pub(crate) struct Python(Hosted);

impl Default for Python {
    fn default() -> Self {
        Self(Hosted::new(|bench| {
            let campaign = &bench.workspace.campaign;
            let simulator = match &campaign.simulator.kind {
                SimulatorKind::Python { function, .. } => Some(function),
                _ => None,
            };
            let setup = json!({
                "simulator": simulator,
                "summary": summary_function(campaign),
                "batch": campaign.simulator.kind.is_batched(),
                "constants": campaign.simulator.constants,
                "cursor": bench.cursor.path.display().to_string(),
                "slice": TIME_SLICE.as_secs_f64(),
            });
            recipe(bench, "simulations", setup)
        }))
    }
}

impl Python {
    /// Applies the summary function to data that did not come from this interpreter.
    pub async fn summarise(&mut self, bench: &Bench, data: &Output) -> Result<Output, CallError> {
        let request = json!({ "layout": data.layout });
        let reply = self.0.ask_in_time(bench, &request, bytemuck::cast_slice(&data.values)).await?;
        match reply.outcomes(0)?.pop() {
            Some(Outcome::Summarised { summaries: Rows { layout, values, .. }, .. }) => {
                Ok(Output { layout, values })
            }
            _ => Err(garbled()),
        }
    }
}

#[async_trait]
impl Simulator for Python {
    async fn prepare(&mut self, bench: &mut Bench) -> Result<(), Fault> {
        self.0.prepare(bench).await
    }

    async fn call(&mut self, bench: &Bench, call: &Call<'_>) -> Result<Vec<Outcome>, CallError> {
        let keep = call.wants_outputs || summary_function(&bench.workspace.campaign).is_none();
        self.0.simulate(bench, call, keep).await
    }

    fn takes_many(&self) -> bool {
        true
    }

    fn own_time(&self) -> Option<Duration> {
        self.0.own_time
    }

    fn python(&mut self) -> Option<&mut Python> {
        Some(self)
    }
}

fn summary_function(campaign: &Campaign) -> Option<&PythonFunction> {
    match &campaign.summaries.kind {
        Some(SummaryKind::Python { function }) => Some(function),
        _ => None,
    }
}

/// An interpreter that answers with the package's module `role`, which also learns of the parameters.
pub(crate) fn recipe(bench: &Bench, role: &str, mut setup: Value) -> Result<Recipe, Fault> {
    let (campaign, folder) =
        (&bench.workspace.campaign, bench.workspace.guard.folder().join("python"));
    unpack(&folder.join("simfer_host")).map_err(scratch_fault)?;
    let describe = |Parameter { name, kind }: &Parameter| match kind {
        ParameterKind::Real | ParameterKind::Level => json!([name, "real"]),
        ParameterKind::Integer => json!([name, "integer"]),
        ParameterKind::Label(labels) => json!([name, labels]),
    };
    setup["parameters"] = campaign.prior.parameters().iter().map(describe).collect();
    let arguments = [&campaign.simulator.interpreter, "-c", START, role, &folder.to_string_lossy()];
    Ok(Recipe {
        key: "simulator.interpreter",
        help: "it must be Python 3.8 or later, and able to import the campaign's code",
        arguments: arguments.map(String::from).into(),
        setup,
    })
}

/// Each start looks, since old files in a temporary folder may be cleared away.
fn unpack(package: &Path) -> std::io::Result<()> {
    std::fs::create_dir_all(package)?;
    for (name, source) in MODULES.into_iter().filter(|(name, _)| !package.join(name).exists()) {
        // Another slot's interpreter must never find half a file.
        let file = tempfile::NamedTempFile::new_in(package)?;
        std::fs::write(&file, source)?;
        file.persist(package.join(name))?;
    }
    Ok(())
}
