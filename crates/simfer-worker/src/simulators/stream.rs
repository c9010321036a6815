//! A long-lived program in any language, which answers a line of JSON with a line of JSON.

use std::io;
use std::ops::Range;
use std::process::Stdio;
use std::time::{Duration, Instant};

use async_trait::async_trait;
use serde::{Serialize, Serializer};
use simfer_core::data::parse_stream_reply;
use simfer_core::fault::Fault;
use simfer_core::indices::length;
use simfer_core::layout::Output;
use simfer_core::prior::Parameter;
use tokio::io::AsyncWriteExt;
use tokio::process::ChildStdin;

use super::lines::{Lines, text};
use super::{Call, CallError, Outcome, Simulator, within_timeout};
use crate::process::{Launch, Process};
use crate::workspace::Bench;

/// How long a new process may take to read its first line before `timeout` starts to count.
const MAX_START_UP: Duration = Duration::from_secs(60);

/// A program that answers within this time is sent several lines at once, since waiting for each
/// answer would take longer than simulating.
const QUICK: Duration = Duration::from_micros(200);

/// If those are not all answered in this time, the program may drop what it reads ahead, or have slow
/// simulations among its quick ones. It is started anew, and gets one line at a time from then on.
const MAX_WAIT_FOR_MANY: Duration = Duration::from_secs(1);

pub(crate) struct Stream {
    arguments: Vec<String>,
    is_quick: bool,
    has_stalled: bool,
    program: Option<Program>,
}

struct Program {
    process: Process,
    stdin: ChildStdin,
    lines: Lines,
    is_new: bool,
}

#[derive(Serialize)]
struct Request<'a> {
    id: u64,
    seed: u32,
    parameters: Named<'a>,
    constants: &'a serde_json::Map<String, serde_json::Value>,
}

struct Named<'a>(&'a [Parameter], &'a [f64]);

impl Serialize for Named<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let pairs = self.0.iter().zip(self.1);
        serializer.collect_map(
            pairs.map(|(parameter, stored)| (&parameter.name, parameter.value(*stored))),
        )
    }
}

impl Stream {
    pub fn new(arguments: Vec<String>) -> Self {
        Self { arguments, is_quick: false, has_stalled: false, program: None }
    }

    fn take_program(&mut self, bench: &Bench) -> Result<Program, Fault> {
        if let Some(program) = self.program.take() {
            return Ok(program);
        }
        let launch = Launch {
            key: "simulator.stream",
            arguments: &self.arguments,
            stdin: Stdio::piped(),
            reads_stdout: true,
        };
        let mut process = Process::start(bench, launch)?;
        let stdin = process.child.stdin.take().expect("the process was started with a pipe");
        Ok(Program { stdin, lines: Lines::of(&mut process), process, is_new: true })
    }
}

#[async_trait]
impl Simulator for Stream {
    async fn prepare(&mut self, bench: &mut Bench) -> Result<(), Fault> {
        self.program = Some(self.take_program(bench)?);
        Ok(())
    }

    async fn call(&mut self, bench: &Bench, call: &Call<'_>) -> Result<Vec<Outcome>, CallError> {
        let campaign = &bench.workspace.campaign;
        let parameters = campaign.prior.parameters();
        let mut lines = Vec::new();
        for (id, row) in call.indices.clone().zip(call.parameters.chunks(parameters.len())) {
            let request = Request {
                id,
                seed: campaign.seed_of(id),
                parameters: Named(parameters, row),
                constants: &campaign.simulator.constants,
            };
            serde_json::to_writer(&mut lines, &request).expect("names and numbers are JSON");
            lines.push(b'\n');
        }
        // Taken out, so that an exchange that fails or is dropped takes the process with it.
        let mut program = self.take_program(bench)?;
        let (start, id) = (Instant::now(), call.indices.start);
        self.is_quick = false;
        let outcomes = if length(&call.indices) == 1 {
            let answer = program.ask(bench, id, &lines).await;
            bench.log.push(program.lines.unfinished());
            answer?.map(|output| Outcome::single(id, output))
        } else {
            // Whatever goes wrong here is judged when the simulation that is to blame runs alone.
            let mut outcomes = Vec::new();
            let limit = campaign.simulator.timeout.unwrap_or(Duration::MAX).min(MAX_WAIT_FOR_MANY);
            let asking = program.ask_many(bench, call.indices.clone(), &lines, &mut outcomes);
            let ended = tokio::time::timeout(limit, asking).await;
            self.has_stalled = ended.is_err();
            if !matches!(ended, Ok(Ok(()))) {
                return Ok(outcomes);
            }
            Ok(outcomes)
        };
        self.is_quick = start.elapsed() < QUICK * length(&call.indices) as u32;
        self.program = Some(program);
        outcomes
    }

    fn takes_many(&self) -> bool {
        self.is_quick && !self.has_stalled
    }
}

/// Reads on to the answer for `id`. All else is the log.
async fn answer_to(
    id: u64,
    lines: &mut Lines,
    bench: &Bench,
) -> io::Result<Result<Output, CallError>> {
    loop {
        let line = lines.next().await?;
        match text(line).map(|line| parse_stream_reply(&line)) {
            Ok(Some(reply)) if reply.id == id => {
                return Ok(reply.output.map_err(CallError::Failed));
            }
            Ok(_) => bench.log.push(line),
            Err(too_long) => return Ok(Err(too_long)),
        }
    }
}

impl Program {
    async fn ask_many(
        &mut self,
        bench: &Bench,
        indices: Range<u64>,
        requests: &[u8],
        outcomes: &mut Vec<Outcome>,
    ) -> Result<(), CallError> {
        let Self { process, stdin, lines, .. } = self;
        let read = async {
            for id in indices {
                match (answer_to(id, lines, bench).await?, outcomes.last_mut()) {
                    (Ok(output), Some(Outcome::Outputs(rows))) if rows.layout == output.layout => {
                        rows.indices.end += 1;
                        rows.values.extend(output.values);
                    }
                    (Ok(output), _) => outcomes.extend(Outcome::single(id, output)),
                    (Err(CallError::Failed(failure)), _) => {
                        outcomes.push(Outcome::Failed(id, failure))
                    }
                    (Err(_), _) => return Err(io::ErrorKind::InvalidData.into()),
                }
            }
            Ok(())
        };
        process.exchange(async { tokio::join!(stdin.write_all(requests), read).1 }).await
    }

    /// The outer error means that the process is of no more use.
    async fn ask(
        &mut self,
        bench: &Bench,
        id: u64,
        request: &[u8],
    ) -> Result<Result<Output, CallError>, CallError> {
        let Self { process, stdin, lines, is_new } = self;
        let waits_for_start =
            std::mem::take(is_new) && bench.workspace.campaign.simulator.timeout.is_some();
        let (has_read, on_read) = tokio::sync::oneshot::channel::<()>();
        let write = async {
            stdin.write_all(request).await?;
            let start = Instant::now();
            while waits_for_start
                && rustix::io::ioctl_fionread(&*stdin)? > 0
                && start.elapsed() < MAX_START_UP
            {
                tokio::time::sleep(Duration::from_millis(2)).await;
            }
            drop(has_read);
            Ok::<_, io::Error>(())
        };
        let read = answer_to(id, lines, bench);
        // If the line cannot be written, what the process printed before it died is still wanted.
        let talk = async { tokio::join!(write, read).1 };
        let clock = async {
            if waits_for_start {
                let _ = tokio::time::timeout(MAX_START_UP, on_read).await;
            }
            within_timeout(bench, Duration::ZERO, std::future::pending()).await
        };
        tokio::select! {
            biased;
            answer = process.exchange(talk) => answer,
            timed_out = clock => timed_out,
        }
    }
}
