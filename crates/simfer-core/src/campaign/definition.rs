//! A campaign with every default filled in. As JSON it is part of the store's format.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::SimulatorKind;
use crate::data::{BuiltinSummary, Observed};
use crate::prior::Prior;
use crate::seed::CampaignSeed;

/// Everything that a coordinator, a worker or a query needs to know of a campaign.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Campaign {
    /// Its name in the store.
    pub name: String,
    /// The root of its randomness.
    pub seed: CampaignSeed,
    /// The parameters and their constraints.
    pub prior: Prior,
    /// The data that simulations are compared with. Without any, it simulates from the prior.
    pub observed: Option<Observed>,
    /// How to simulate.
    pub simulator: SimulatorSettings,
    /// How outputs become summaries.
    pub summaries: SummarySettings,
    /// How to spend the budget.
    pub strategy: StrategySettings,
    /// The files that workers need, in order of path.
    pub files: Vec<CampaignFile>,
    /// What `strategy.reuse` came to when the campaign was first stored.
    pub reused: Vec<Reused>,
    /// Runs of simulations that share their seeds, in order. Only a forecast has any.
    pub common_seeds: Vec<CommonSeeds>,
}

/// From simulation `start` on, seeds repeat after every `period` simulations.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct CommonSeeds {
    /// The first simulation's number.
    pub start: u64,
    /// How many have distinct seeds.
    pub period: std::num::NonZeroU64,
}

/// Some simulations of another campaign, which count beside this one's own.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Reused {
    /// The campaign that ran them.
    pub origin: String,
    /// The campaign that has them with this one's summaries: the origin, or one made for the purpose.
    pub holder: String,
    /// Their numbers.
    pub indices: std::ops::Range<u64>,
}

impl Campaign {
    /// The seed that simulation `index` is given.
    pub fn seed_of(&self, index: u64) -> u32 {
        let run = self.common_seeds.iter().rfind(|it| it.start <= index);
        self.seed.of_simulation(run.map_or(index, |it| it.start + (index - it.start) % it.period))
    }

    /// What a placeholder may name: the parameters, then the constants, then `seed` and `ranks`.
    pub fn placeholder_names(&self) -> Vec<&str> {
        let parameters = self.prior.parameters().iter().map(|parameter| &parameter.name);
        let constants = self.simulator.constants.keys();
        parameters.chain(constants).map(String::as_str).chain(["seed", "ranks"]).collect()
    }
}

/// The `[simulator]` table.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SimulatorSettings {
    /// What is called, and how.
    pub kind: SimulatorKind,
    /// Fixed arguments.
    pub constants: serde_json::Map<String, serde_json::Value>,
    /// The simulator's identity, in place of its files' hashes.
    pub version: Option<String>,
    /// The Python for simulators and summaries: a name on the worker's path, or an absolute path.
    pub interpreter: String,
    /// The longest that one call may take. None by default, since a limit can bias a posterior.
    pub timeout: Option<Duration>,
    /// Cores for each rank of a simulation.
    pub cpus: u32,
    /// MPI processes for each simulation.
    pub ranks: u32,
    /// Devices for each simulation.
    pub gpus: u32,
    /// Variables added to the simulator's environment.
    pub env: BTreeMap<String, String>,
    /// A shell line whose environment the simulator gets.
    pub setup: Option<String>,
    /// The files that outlast a simulation's scratch folder.
    pub keep: Option<KeepSettings>,
}

impl SimulatorSettings {
    /// The cores that all ranks of one simulation take.
    pub fn n_cores(&self) -> u32 {
        self.cpus.saturating_mul(self.ranks)
    }
}

/// `keep_files` and `keep_dir`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct KeepSettings {
    /// Names or globs within the scratch folder.
    pub patterns: Vec<String>,
    /// The absolute path, on the worker, under which each campaign gets a folder.
    pub folder: String,
}

/// `FILE.py:FUNCTION` or `package.module:FUNCTION`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PythonFunction {
    /// The path of a campaign file if it ends in `.py`, else a module to import.
    pub source: String,
    /// The function's name in it.
    pub name: String,
}

impl PythonFunction {
    /// The two parts of `text`, if it has a colon.
    pub fn parse(text: &str) -> Option<Self> {
        let (source, name) = text.rsplit_once(':')?;
        Some(Self { source: source.trim().into(), name: name.trim().into() })
    }
}

impl fmt::Display for PythonFunction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.source, self.name)
    }
}

/// The `[summaries]` table.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SummarySettings {
    /// What computes them; without one, the outputs are the summaries.
    pub kind: Option<SummaryKind>,
    /// Whether [`Campaign::observed`] holds summaries already, from `summaries.observed`.
    pub observed_is_summarised: bool,
    /// Whether raw outputs are stored beside the summaries.
    pub keep_outputs: bool,
    /// What estimators make of the stored summaries first.
    pub compress: Option<Compression>,
}

impl SummarySettings {
    /// What the observed data must still go through, if anything.
    pub fn of_observed(&self) -> Option<&SummaryKind> {
        self.kind.as_ref().filter(|_| !self.observed_is_summarised)
    }
}

/// The values of `summaries.compress`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Compression {
    /// The linear combinations that predict the parameters.
    Linear,
    /// The slope of a normal log likelihood in each parameter.
    Score,
    /// What a network predicts of the parameters.
    Neural,
}

/// The ways to summarise outputs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum SummaryKind {
    /// A function of what the simulator returns.
    Python {
        /// The function.
        function: PythonFunction,
    },
    /// A program run in the scratch folder after the simulator, with the outputs on standard input.
    Command {
        /// The program and its arguments.
        arguments: Vec<String>,
        /// The campaign file that stands in for the simulator's `output` file when the observed data
        /// are summarised.
        observed_file: Option<String>,
    },
    /// Statistics of each output.
    Builtin {
        /// The statistics.
        statistics: Vec<BuiltinSummary>,
    },
}

/// The `[strategy]` table.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StrategySettings {
    /// The method's name.
    pub method: String,
    /// The hard budget.
    pub simulations: u64,
    /// The longest that one run may take.
    pub time: Option<Duration>,
    /// How many simulations may run ahead of their results; by default the method decides.
    pub parallel: Option<u64>,
    /// The stored campaigns whose simulations it starts from.
    pub reuse: Vec<String>,
    /// The keys that only this method knows.
    pub options: serde_json::Map<String, serde_json::Value>,
}

impl StrategySettings {
    /// What stands for every user's Python class among the methods' names.
    pub const OWN_METHOD: &str = "FILE.py:CLASS";

    /// The option that marks simulations which a query runs for itself. No campaign file can have it.
    pub const ERRAND: &str = "errand";

    /// The class that `method` names, if it names one.
    pub fn own_method(&self) -> Option<PythonFunction> {
        PythonFunction::parse(&self.method)
    }

    /// The function that `distance` names, if it names one.
    pub fn own_distance(&self) -> Option<PythonFunction> {
        PythonFunction::parse(self.options.get("distance")?.as_str()?)
    }

    /// Whether it needs the user's code, which no coordinator runs.
    pub fn has_plugins(&self) -> bool {
        self.own_method().or(self.own_distance()).is_some()
    }
}

/// A file that is stored with the campaign and copied to workers.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CampaignFile {
    /// Its path from the campaign file's folder. `..` may appear only at the start.
    pub path: String,
    /// The BLAKE3 hash of its content, in hexadecimal.
    pub hash: String,
    /// Its size.
    pub n_bytes: u64,
    /// Whether it may be run.
    pub executable: bool,
}
