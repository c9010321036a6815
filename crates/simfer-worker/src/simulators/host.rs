//! A long-lived process that answers binary requests: Python's `simfer_host`, or this very program.

use std::io;
use std::os::fd::OwnedFd;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use simfer_core::campaign::Campaign;
use simfer_core::fault::Fault;
use simfer_core::indices::length;
use simfer_core::layout::Layout;
use simfer_core::simulation::{Failure, Rows, Status};
use tokio::io::{AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::UnixStream;

use super::{Call, CallError, Outcome, within_timeout};
use crate::process::{Launch, Process};
use crate::workspace::Bench;

/// The host answers once a simulation ends this long after the call began, so that quick simulations
/// share one exchange and slow ones never wait for each other. An exchange costs about 0.15 ms.
pub(crate) const TIME_SLICE: Duration = Duration::from_millis(20);

/// With more slots than cores, interpreters start in turn, so that the first can work while the rest
/// start. One that waits for a slow disk has its turn for this long at most.
const START_TURN: Duration = Duration::from_millis(250);

/// How a host is started.
pub(crate) struct Recipe {
    /// The key that is to blame if it does not get ready, and what to do then.
    pub key: &'static str,
    pub help: &'static str,
    pub arguments: Vec<String>,
    /// Its first request.
    pub setup: Value,
}

/// A host that is started when it is needed, and again after it has died.
pub(crate) struct Hosted {
    recipe: fn(&Bench) -> Result<Recipe, Fault>,
    host: Option<Host>,
    /// How long the latest simulations took by its own clock.
    pub own_time: Option<Duration>,
}

struct Host {
    process: Process,
    socket: BufReader<UnixStream>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Reply {
    pub fault: Option<Fault>,
    pub failure: Option<Failure>,
    pub runs: Vec<Run>,
    /// How many of the numbers are outputs. The rest are summaries.
    pub n_outputs: usize,
    /// How long it took to simulate.
    pub seconds: Option<f64>,
    #[serde(skip)]
    pub numbers: Vec<f64>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Run {
    pub n_rows: u64,
    pub outputs: Option<Layout>,
    pub summaries: Option<Layout>,
    pub failure: Option<Failure>,
}

impl Hosted {
    pub fn new(recipe: fn(&Bench) -> Result<Recipe, Fault>) -> Self {
        Self { recipe, host: None, own_time: None }
    }

    pub async fn prepare(&mut self, bench: &Bench) -> Result<(), Fault> {
        self.host = Some(self.take_host(bench).await?);
        Ok(())
    }

    pub async fn simulate(
        &mut self,
        bench: &Bench,
        call: &Call<'_>,
        keep: bool,
    ) -> Result<Vec<Outcome>, CallError> {
        let campaign: &Campaign = &bench.workspace.campaign;
        let mut payload: Vec<u8> = bytemuck::cast_slice(call.parameters).to_vec();
        match call.batch_seed {
            Some(seed) => payload.extend(seed.to_ne_bytes()),
            None => payload
                .extend(call.indices.clone().flat_map(|it| campaign.seed_of(it).to_ne_bytes())),
        }
        let request = json!({ "n_rows": length(&call.indices), "keep": keep });
        self.own_time = None;
        let reply = self.ask_in_time(bench, &request, &payload).await?;
        self.own_time = reply.seconds.and_then(|it| Duration::try_from_secs_f64(it).ok());
        reply.outcomes(call.indices.start)
    }

    /// As [`Self::ask`], within the campaign's `timeout`.
    pub async fn ask_in_time(
        &mut self,
        bench: &Bench,
        request: &Value,
        payload: &[u8],
    ) -> Result<Reply, CallError> {
        self.prepare(bench).await?;
        within_timeout(bench, TIME_SLICE, self.ask(bench, request, payload)).await
    }

    pub async fn ask(
        &mut self,
        bench: &Bench,
        request: &Value,
        payload: &[u8],
    ) -> Result<Reply, CallError> {
        // Taken out, so that an exchange that fails or is dropped takes the process with it.
        let mut host = self.take_host(bench).await?;
        let reply = host.exchange(request, payload).await?;
        self.host = Some(host);
        Ok(reply)
    }

    async fn take_host(&mut self, bench: &Bench) -> Result<Host, Fault> {
        match self.host.take() {
            Some(host) => Ok(host),
            None => Host::start(bench, (self.recipe)(bench)?).await,
        }
    }
}

impl Host {
    async fn start(
        bench: &Bench,
        Recipe { key, help, arguments, setup }: Recipe,
    ) -> Result<Self, Fault> {
        let turn = bench.workspace.guard.starts.acquire().await;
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
        let launch =
            Launch { key, arguments: &arguments, stdin: theirs.into(), reads_stdout: false };
        let mut host =
            Self { process: Process::start(bench, launch)?, socket: BufReader::new(ours) };
        let reply = tokio::select! { reply = host.exchange(&setup, &[]) => reply, never = end_of_turn => never };
        let log = bench.log.take();
        match reply {
            Err(CallError::Fault(fault)) => Err(fault),
            Err(CallError::Failed(failure) | CallError::Suspect(failure)) => Err(Fault::of_key(
                key,
                format!("`{}` {} before it was ready", arguments[0], failure.cause),
                format!("{help}\n{log}").trim_end(),
            )),
            Ok(_) => Ok(host),
        }
    }

    async fn exchange(&mut self, request: &Value, payload: &[u8]) -> Result<Reply, CallError> {
        let message = frame(request.to_string().as_bytes(), payload, payload.len());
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
        let mut reply = self.process.exchange(talk).await?;
        reply.fault.take().map_or(Ok(reply), |fault| Err(fault.into()))
    }
}

fn socket_pair() -> io::Result<(UnixStream, OwnedFd)> {
    let (ours, theirs) = std::os::unix::net::UnixStream::pair()?;
    ours.set_nonblocking(true)?;
    Ok((UnixStream::from_std(ours)?, theirs.into()))
}

/// A message. A request gives its payload's `length` in bytes, and a reply in numbers.
pub(super) fn frame(header: &[u8], payload: &[u8], length: usize) -> Vec<u8> {
    [bytemuck::cast_slice(&[header.len() as u64, length as u64]), header, payload].concat()
}

pub(super) fn garbled() -> CallError {
    CallError::Suspect(Failure::new(Status::Crashed, "its answer was garbled"))
}

impl Reply {
    pub fn outcomes(self, first: u64) -> Result<Vec<Outcome>, CallError> {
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
