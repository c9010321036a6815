//! A Rust simulator that is built into this program. It runs in a process of its own, so that a
//! `timeout` or a crash ends it and not the worker.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::FileExt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use async_trait::async_trait;
use serde::Deserialize;
use serde_json::json;
use simfer_core::campaign::{Campaign, SimulatorKind, this_build};
use simfer_core::fault::Fault;
use simfer_core::layout::Output;
use simfer_core::plugin::{self, Input};
use simfer_core::simulation::{Failure, Status};

use super::host::{Hosted, Recipe, Reply, Run, TIME_SLICE, frame};
use super::{Call, CallError, Outcome, Simulator};
use crate::workspace::Bench;

/// The one argument that makes the program call [`host_simulator`].
pub const HOST_ARGUMENT: &str = "--host-simulator";

const KEY: &str = "simulator.rust";

/// A program's simulators, by name.
pub type Simulators = Vec<(&'static str, Box<dyn plugin::Simulator>)>;

pub(crate) struct Rust(Hosted);

impl Rust {
    pub fn new(build: Option<&String>) -> Result<Self, Fault> {
        static BUILD: LazyLock<Option<String>> = LazyLock::new(|| this_build().ok());
        if build.is_some() && build != BUILD.as_ref() {
            let help = "use the program that started it; with `simulator.version` set from the start, any build will do";
            return Err(Fault::of_key(
                KEY,
                "the campaign belongs to another build of this program",
                help,
            ));
        }
        Ok(Self(Hosted::new(|bench| {
            Ok(Recipe {
                key: KEY,
                help: "its `main` must do nothing slow or fallible before it calls simfer's",
                arguments: vec!["/proc/self/exe".into(), HOST_ARGUMENT.into()],
                setup: json!({ "campaign": bench.workspace.campaign, "cursor": bench.cursor.path }),
            })
        })))
    }
}

#[async_trait]
impl Simulator for Rust {
    async fn prepare(&mut self, bench: &mut Bench) -> Result<(), Fault> {
        self.0.prepare(bench).await
    }

    async fn call(&mut self, bench: &Bench, call: &Call<'_>) -> Result<Vec<Outcome>, CallError> {
        self.0.simulate(bench, call, true).await
    }

    fn takes_many(&self) -> bool {
        true
    }

    fn own_time(&self) -> Option<Duration> {
        self.0.own_time
    }
}

#[derive(Deserialize)]
struct Setup {
    campaign: Campaign,
    cursor: PathBuf,
}

/// The whole life of a slot's process, which ends with the socket on its standard input.
pub fn host_simulator(simulators: &Simulators) -> io::Result<()> {
    let socket = &mut File::from(io::stdin().as_fd().try_clone_to_owned()?);
    let Setup { campaign, cursor } = serde_json::from_slice(&receive(socket)?.0)?;
    let is_named = |name: &str| matches!(&campaign.simulator.kind, SimulatorKind::Rust { name: own, .. } if own == name);
    let Some((_, simulator)) = simulators.iter().find(|(name, _)| is_named(name)) else {
        let help = match Vec::from_iter(simulators.iter().map(|(name, _)| *name)).join(", ") {
            names if names.is_empty() => {
                "run it with the program that you built on the `simfer` crate".into()
            }
            names => format!("name one of {names}"),
        };
        let fault = Fault::of_key(KEY, "this program has no simulator of that name", help);
        return send(socket, &Reply { fault: Some(fault), ..Reply::default() });
    };
    let (cursor, parameters) =
        (File::options().write(true).open(cursor)?, campaign.prior.parameters());
    let mut reply = Reply::default();
    loop {
        send(socket, &std::mem::take(&mut reply))?;
        let ((_, payload), start) = (receive(socket)?, Instant::now());
        let n_rows = payload.len() / (size_of::<f64>() * parameters.len() + size_of::<u32>());
        let (thetas, seeds) = payload.split_at(payload.len() - n_rows * size_of::<u32>());
        let thetas = Vec::from_iter(thetas.as_chunks().0.iter().copied().map(f64::from_ne_bytes));
        let seeds = seeds.as_chunks().0.iter().copied().map(u32::from_ne_bytes);
        for (position, (theta, seed)) in (0_u64..).zip(thetas.chunks(parameters.len()).zip(seeds)) {
            cursor.write_all_at(&position.to_ne_bytes(), 0)?;
            let input = Input { parameters, theta, constants: &campaign.simulator.constants, seed };
            if !add(&mut reply, simulate(&**simulator, &input)) || start.elapsed() > TIME_SLICE {
                break;
            }
        }
        reply.seconds = Some(start.elapsed().as_secs_f64());
    }
}

fn simulate(simulator: &dyn plugin::Simulator, input: &Input) -> Result<Output, Failure> {
    match catch_unwind(AssertUnwindSafe(|| simulator.simulate(input))) {
        Ok(Ok(output)) if output.values.len() == output.layout.n_values() => Ok(output),
        Ok(Ok(_)) => Err(Failure::new(Status::Unreadable, "its values do not fill its layout")),
        Ok(Err(error)) => Err(Failure::new(Status::Raised, error.to_string())),
        Err(_) => Err(Failure::new(Status::Raised, "it panicked")),
    }
}

/// Says whether the simulation succeeded. A failure ends the call, so that its log is its own.
fn add(reply: &mut Reply, result: Result<Output, Failure>) -> bool {
    let run = Run { n_rows: 1, outputs: None, summaries: None, failure: None };
    let Output { layout, values } = match result {
        Ok(output) => output,
        Err(failure) => {
            reply.runs.push(Run { failure: Some(failure), ..run });
            return false;
        }
    };
    reply.n_outputs += values.len();
    reply.numbers.extend(values);
    match reply.runs.last_mut().filter(|last| last.outputs.as_ref() == Some(&layout)) {
        Some(last) => last.n_rows += 1,
        None => reply.runs.push(Run { outputs: Some(layout), ..run }),
    }
    true
}

fn receive(socket: &mut File) -> io::Result<(Vec<u8>, Vec<u8>)> {
    let mut lengths = [0_u64; 2];
    socket.read_exact(bytemuck::cast_slice_mut(&mut lengths))?;
    let [mut header, mut payload] = lengths.map(|length| vec![0; length as usize]);
    socket.read_exact(&mut header)?;
    socket.read_exact(&mut payload)?;
    Ok((header, payload))
}

fn send(socket: &mut File, reply: &Reply) -> io::Result<()> {
    let numbers = bytemuck::cast_slice(&reply.numbers);
    socket.write_all(&frame(&serde_json::to_vec(reply)?, numbers, reply.numbers.len()))
}
