//! The kinds of simulator, a file each, behind one trait.

pub(crate) mod command;
pub(crate) mod host;
mod lines;
pub(crate) mod python;
pub(crate) mod rust;
mod stream;
mod umbridge;

use std::ops::Range;
use std::time::Duration;

use async_trait::async_trait;
use simfer_core::campaign::SimulatorKind;
use simfer_core::data::DataError;
use simfer_core::fault::Fault;
use simfer_core::layout::Output;
use simfer_core::simulation::{Failure, Rows, Status};

use crate::workspace::{Bench, Workspace};

/// Makes the simulator that a campaign asks for. It starts no process yet.
pub(crate) fn for_campaign(workspace: &Workspace) -> Result<Box<dyn Simulator>, Fault> {
    Ok(match &workspace.campaign.simulator.kind {
        SimulatorKind::Python { .. } => Box::new(python::Python::default()),
        SimulatorKind::Command { arguments, templates, output } => {
            Box::new(command::Command::new(workspace, arguments, templates, output.clone())?)
        }
        SimulatorKind::Stream { arguments } => Box::new(stream::Stream::new(arguments.clone())),
        SimulatorKind::Rust { build, .. } => Box::new(rust::Rust::new(build.as_ref())?),
        SimulatorKind::Umbridge(model) => Box::new(umbridge::Umbridge::new(workspace, model)?),
    })
}

/// A way to turn parameters into outputs. Dropping a call's future ends its processes.
#[async_trait]
pub(crate) trait Simulator: Send {
    /// Gets ready for the next call. This does not count as time in the simulator.
    async fn prepare(&mut self, bench: &mut Bench) -> Result<(), Fault>;

    /// Runs the first of a call's simulations, and as many more as it likes, in order. A batch runs whole.
    async fn call(&mut self, bench: &Bench, call: &Call<'_>) -> Result<Vec<Outcome>, CallError>;

    /// Whether its next call may hold many simulations.
    fn takes_many(&self) -> bool {
        false
    }

    /// How long its latest call took by its own clock, if it has one and the call gave an answer.
    fn own_time(&self) -> Option<Duration> {
        None
    }

    /// The interpreter, if this simulator has one that can compute summaries too.
    fn python(&mut self) -> Option<&mut python::Python> {
        None
    }
}

/// Simulations to run.
pub(crate) struct Call<'a> {
    pub indices: Range<u64>,
    /// A row for each.
    pub parameters: &'a [f64],
    /// The one seed of a batch. Without it, each simulation has its own.
    pub batch_seed: Option<u32>,
    /// Whether outputs are needed even where the simulator gives summaries.
    pub wants_outputs: bool,
}

/// What became of some consecutive simulations.
pub(crate) enum Outcome {
    /// They gave outputs, which are still to be summarised.
    Outputs(Rows),
    /// They gave summaries, and the outputs behind them if those were wanted.
    Summarised { summaries: Rows, outputs: Option<Rows> },
    /// One of them failed.
    Failed(u64, Failure),
}

impl Outcome {
    pub fn single(index: u64, output: Output) -> Vec<Self> {
        vec![Self::Outputs(Rows::single(index, output))]
    }
}

/// Why a call gave nothing.
pub(crate) enum CallError {
    /// It failed.
    Failed(Failure),
    /// It failed in a way that may be the machine's doing, so it deserves another try.
    Suspect(Failure),
    /// No simulation can run until something is mended.
    Fault(Fault),
}

impl From<Fault> for CallError {
    fn from(fault: Fault) -> Self {
        Self::Fault(fault)
    }
}

impl From<DataError> for CallError {
    fn from(error: DataError) -> Self {
        Self::Failed(failure_of_data(Status::Unreadable, error))
    }
}

pub(crate) fn failure_of_data(status: Status, error: DataError) -> Failure {
    Failure { status, cause: error.message, log: error.help }
}

/// Gives up on `work` once the campaign's `timeout` and then `allowance` have passed.
pub(crate) async fn within_timeout<T>(
    bench: &Bench,
    allowance: Duration,
    work: impl Future<Output = Result<T, CallError>>,
) -> Result<T, CallError> {
    let Some(limit) = bench.workspace.campaign.simulator.timeout else { return work.await };
    tokio::time::timeout(limit.saturating_add(allowance), work).await.unwrap_or_else(|_| {
        let cause = format!("no result after {}", humantime::format_duration(limit));
        Err(CallError::Failed(Failure::new(Status::Timeout, cause)))
    })
}
