//! A Python function in a long-lived interpreter. `host.py` is the other side.

use std::io;
use std::os::fd::OwnedFd;
use std::time::Duration;

use async_trait::async_trait;
use serde::Deserialize;
use serde_json::{Value, json};
use simfer_core::campaign::{Campaign, SimulatorKind, SummaryKind};
use simfer_core::fault::Fault;
use simfer_core::indices::length;
use simfer_core::layout::{Layout, Output};
use simfer_core::prior::{Parameter, ParameterKind};
use simfer_core::simulation::{Failure, Rows, Status};
use tokio::io::{AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::UnixStream;

use super::{Call, CallError, Outcome, Simulator, within_timeout};
use crate::process::{Launch, Process};
use crate::scratch::scratch_fault;
use crate::workspace::Bench;

/// The host answers once a simulation ends this long after the call began, so that quick simulations
/// share one exchange and slow ones never wait for each other.
pub(crate) const TIME_SLICE: Duration = Duration::from_millis(5);

/// With more slots than cores, interpreters start in turn, so that the first can work while the rest
/// start. One that waits for a slow disk has its turn for this long at most.
const START_TURN: Duration = Duration::from_millis(250);

/// The campaign's Python functions: its simulator, its summaries or both.
#[derive(Default)]
pub(crate) struct Python {
    host: Option<Host>,
}

struct Host {
    process: Process,
    socket: BufReader<UnixStream>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Reply {
    fault: Option<Fault>,
    failure: Option<Failure>,
    runs: Vec<Run>,
    /// How many of the numbers are outputs. The rest are summaries.
    n_outputs: usize,
    #[serde(skip)]
    numbers: Vec<f64>,
}

#[derive(Deserialize)]
struct Run {
    n_rows: u64,
    outputs: Option<Layout>,
    summaries: Option<Layout>,
    failure: Option<Failure>,
}

impl Python {
    /// Applies the summary function to data that did not come from this interpreter.
    pub async fn summarise(&mut self, bench: &Bench, data: &Output) -> Result<Output, CallError> {
        let reply = self
            .ask(bench, json!({ "layout": data.layout }), bytemuck::cast_slice(&data.values))
            .await?;
        match reply.outcomes(0)?.pop() {
            Some(Outcome::Summarised { summaries: Rows { layout, values, .. }, .. }) => {
                Ok(Output { layout, values })
            }
            _ => Err(garbled()),
        }
    }

    async fn ask(
        &mut self,
        bench: &Bench,
        request: Value,
        payload: &[u8],
    ) -> Result<Reply, CallError> {
        // Taken out, so that an exchange that fails or is dropped takes the process with it.
        let mut host = self.take_host(bench).await?;
        let reply = within_timeout(bench, TIME_SLICE, host.exchange(&request, payload)).await?;
        self.host = Some(host);
        Ok(reply)
    }

    async fn take_host(&mut self, bench: &Bench) -> Result<Host, Fault> {
        match self.host.take() {
            Some(host) => Ok(host),
            None => Host::start(bench).await,
        }
    }
}

#[async_trait]
impl Simulator for Python {
    async fn prepare(&mut self, bench: &mut Bench) -> Result<(), Fault> {
        self.host = Some(self.take_host(bench).await?);
        Ok(())
    }

    async fn call(&mut self, bench: &Bench, call: &Call<'_>) -> Result<Vec<Outcome>, CallError> {
        let campaign = &bench.workspace.campaign;
        let mut payload: Vec<u8> = bytemuck::cast_slice(call.parameters).to_vec();
        let is_batch = campaign.simulator.kind.is_batched();
        let seeded = call.indices.clone().take(if is_batch { 1 } else { usize::MAX });
        payload.extend(seeded.flat_map(|index| campaign.seed_of(index).to_ne_bytes()));
        let keep = call.wants_outputs || summary_function(campaign).is_none();
        let request = json!({ "n_rows": length(&call.indices), "keep": keep });
        self.ask(bench, request, &payload).await?.outcomes(call.indices.start)
    }

    fn takes_many(&self) -> bool {
        true
    }

    fn python(&mut self) -> Option<&mut Python> {
        Some(self)
    }
}

fn summary_function(campaign: &Campaign) -> Option<&simfer_core::campaign::PythonFunction> {
    match &campaign.summaries.kind {
        Some(SummaryKind::Python { function }) => Some(function),
        _ => None,
    }
}

impl Host {
    async fn start(bench: &Bench) -> Result<Self, Fault> {
        const KEY: &str = "simulator.interpreter";
        let interpreter = &bench.workspace.campaign.simulator.interpreter;
        let guard = &bench.workspace.guard;
        let script = tempfile::TempPath::try_from_path(guard.unique_path("host.py"))
            .map_err(scratch_fault)?;
        std::fs::write(&script, include_str!("host.py")).map_err(scratch_fault)?;
        let turn = guard.starts.acquire().await;
        let end_of_turn = async {
            tokio::time::sleep(START_TURN).await;
            drop(turn);
            std::future::pending().await
        };
        let (ours, theirs) = socket_pair().map_err(|error| {
            Fault::of_machine(
                format!("cannot open a socket: {error}"),
                "check `ulimit -n`, or use fewer workers",
            )
        })?;
        let arguments = [interpreter.clone(), script.display().to_string()];
        let launch =
            Launch { key: KEY, arguments: &arguments, stdin: theirs.into(), reads_stdout: false };
        let mut host =
            Self { process: Process::start(bench, launch)?, socket: BufReader::new(ours) };
        let setup = setup(bench);
        let reply = tokio::select! { reply = host.exchange(&setup, &[]) => reply, never = end_of_turn => never };
        let log = bench.log.take();
        match reply {
            Ok(Reply { fault: None, .. }) => Ok(host),
            Ok(Reply { fault: Some(fault), .. }) | Err(CallError::Fault(fault)) => Err(fault),
            Err(CallError::Failed(failure) | CallError::Suspect(failure)) => Err(Fault::of_key(
                KEY,
                format!("`{interpreter}` {} before it was ready", failure.cause),
                format!(
                    "it must be Python 3.8 or later, and able to import the campaign's code\n{log}"
                )
                .trim_end(),
            )),
        }
    }

    async fn exchange(&mut self, request: &Value, payload: &[u8]) -> Result<Reply, CallError> {
        let header = request.to_string();
        let lengths = [header.len() as u64, payload.len() as u64];
        let message = [bytemuck::cast_slice(&lengths), header.as_bytes(), payload].concat();
        let socket = &mut self.socket;
        let talk = async {
            socket.write_all(&message).await?;
            let mut lengths = [0_u64; 2];
            socket.read_exact(bytemuck::cast_slice_mut(&mut lengths)).await?;
            let mut header = Vec::new();
            (&mut *socket).take(lengths[0]).read_to_end(&mut header).await?;
            let mut reply: Reply = serde_json::from_slice(&header)?;
            reply.numbers = vec![0.0; lengths[1] as usize];
            socket.read_exact(bytemuck::cast_slice_mut(&mut reply.numbers)).await?;
            Ok(reply)
        };
        self.process.exchange(talk).await
    }
}

fn socket_pair() -> io::Result<(UnixStream, OwnedFd)> {
    let (ours, theirs) = std::os::unix::net::UnixStream::pair()?;
    ours.set_nonblocking(true)?;
    Ok((UnixStream::from_std(ours)?, theirs.into()))
}

fn setup(bench: &Bench) -> Value {
    let campaign = &bench.workspace.campaign;
    let describe = |Parameter { name, kind }: &Parameter| match kind {
        ParameterKind::Real | ParameterKind::Level => json!([name, "real"]),
        ParameterKind::Integer => json!([name, "integer"]),
        ParameterKind::Label(labels) => json!([name, labels]),
    };
    let simulator = match &campaign.simulator.kind {
        SimulatorKind::Python { function, .. } => Some(function),
        _ => None,
    };
    json!({
        "simulator": simulator,
        "summary": summary_function(campaign),
        "batch": campaign.simulator.kind.is_batched(),
        "parameters": campaign.prior.parameters().iter().map(describe).collect::<Vec<_>>(),
        "constants": campaign.simulator.constants,
        "cursor": bench.cursor.path.display().to_string(),
        "slice": TIME_SLICE.as_secs_f64(),
    })
}

fn garbled() -> CallError {
    CallError::Suspect(Failure::new(Status::Crashed, "its answer was garbled"))
}

impl Reply {
    fn outcomes(self, first: u64) -> Result<Vec<Outcome>, CallError> {
        if let Some(failure) = self.failure {
            return Err(CallError::Failed(failure));
        }
        let (mut outputs, mut summaries) =
            self.numbers.split_at_checked(self.n_outputs).ok_or_else(garbled)?;
        let mut next = first;
        let outcome = |run: Run| {
            let indices = next..next + run.n_rows;
            next = indices.end;
            let take = |layout: Layout, numbers: &mut &[f64]| {
                let values = numbers
                    .split_off(..layout.n_values() * length(&indices))
                    .ok_or_else(garbled)?;
                Ok::<_, CallError>(Rows {
                    indices: indices.clone(),
                    layout,
                    values: values.to_vec(),
                })
            };
            let own_outputs = run.outputs.map(|layout| take(layout, &mut outputs)).transpose()?;
            match (run.failure, run.summaries, own_outputs) {
                (Some(failure), ..) => Ok(Outcome::Failed(indices.start, failure)),
                (None, Some(layout), outputs) => {
                    Ok(Outcome::Summarised { summaries: take(layout, &mut summaries)?, outputs })
                }
                (None, None, outputs) => outputs.map(Outcome::Outputs).ok_or_else(garbled),
            }
        };
        self.runs.into_iter().map(outcome).collect()
    }
}
