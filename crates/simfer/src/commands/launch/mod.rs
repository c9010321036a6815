//! `simfer launch`: campaigns on a cluster, and the commands that its jobs and pods run.

mod install;
mod kubernetes;
mod pod;
mod slurm;
mod slurm_coordinator;
mod slurm_leader;
mod slurm_start;
mod slurm_wait;
mod slurm_worker;

use std::path::PathBuf;

use simfer_access::{Access, AccessError, Role};
use simfer_core::campaign::{LoadedCampaign, SimulatorSettings};
use simfer_launch::{Limits, Shape};
use simfer_proto::{Acknowledgement, Backlog};

use crate::campaign_file::CampaignFile;
use crate::context::Context;
use crate::error::Error;
use crate::remote::Remote;

#[derive(clap::Subcommand)]
pub(crate) enum Launch {
    /// Run a campaign in Slurm jobs until it is finished, or feed a coordinator with workers
    Slurm(slurm::Slurm),
    /// Run a coordinator and its workers on Kubernetes, or feed a coordinator with workers
    Kubernetes(kubernetes::Kubernetes),
    /// Copy this program into a folder, for a container that has only the simulator
    Install(install::Install),
    #[command(hide = true)]
    SlurmLeader(slurm_worker::Job),
    #[command(hide = true)]
    SlurmWorker(slurm_worker::Job),
    #[command(hide = true)]
    Pod(pod::Pod),
}

impl Launch {
    pub fn is_daemon(&self) -> bool {
        matches!(self, Self::SlurmLeader(_) | Self::SlurmWorker(_) | Self::Pod(_))
    }

    pub async fn execute(self, context: &Context) -> Result<(), Error> {
        match self {
            Self::Slurm(slurm) => slurm.execute(context).await,
            Self::Kubernetes(kubernetes) => {
                context.unless_interrupted(kubernetes.execute(context)).await
            }
            Self::Install(install) => install.execute(context),
            Self::SlurmLeader(job) => slurm_leader::execute(job, context).await,
            Self::SlurmWorker(job) => slurm_worker::execute(job, context).await,
            Self::Pod(pod) => pod.execute(context).await,
        }
    }
}

/// What to launch.
#[derive(clap::Args)]
struct Work {
    /// The campaign file; without one, --access names a coordinator to feed with workers
    file: Option<PathBuf>,
    /// Override a key of the file, such as strategy.simulations=50000
    #[arg(long = "set", value_name = "KEY=VALUE", requires = "file")]
    overrides: Vec<String>,
}

impl Work {
    fn load(&self, context: &Context) -> Result<Option<LoadedCampaign>, Error> {
        let Some(file) = self.file.clone() else { return Ok(None) };
        if context.options.access.is_some() {
            return Err(Error::input(
                "a campaign file and a coordinator's access file were both given",
                "hand the file to that coordinator with `simfer submit`, and launch without it; \
                 or drop --access and SIMFER_ACCESS",
            ));
        }
        CampaignFile { file, overrides: self.overrides.clone() }.load().map(Some)
    }
}

/// The size of the fleet.
#[derive(clap::Args)]
struct Size {
    /// The most simulations to run at a time
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=100_000))]
    workers: u32,
    /// How many of them share one job or pod [default: 1]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=4096))]
    slots: Option<u32>,
}

impl Size {
    fn limits(&self) -> Limits {
        Limits { n_workers: self.workers, n_slots: self.slots.unwrap_or(1).min(self.workers) }
    }
}

fn shape_of(simulator: &SimulatorSettings) -> Shape {
    Shape { n_cpus: simulator.cpus, n_ranks: simulator.ranks, n_gpus: simulator.gpus }
}

/// The file that workers of the coordinator named by `--access` get: its worker.json if that lies
/// beside it, so that simulators are not handed an admin's token.
fn workers_access(context: &Context) -> Result<Option<(PathBuf, Access)>, Error> {
    let Some(given) = &context.options.access else { return Ok(None) };
    let (access, sibling) = (Access::read(given)?, given.with_file_name("worker.json"));
    let is_for_workers =
        |other: &Access| other.role == Role::Worker && other.addresses == access.addresses;
    match (access.role, Access::read(&sibling).ok().filter(is_for_workers)) {
        (Role::Admin | Role::Read, Some(other)) => Ok(Some((sibling, other))),
        (Role::Read, None) => Err(Error::input(
            "the read token is not allowed to take work",
            "give --access worker.json",
        )),
        _ => Ok(Some((given.clone(), access))),
    }
}

async fn backlog_of(remote: &Remote) -> Result<Backlog, AccessError> {
    remote.call(|mut client| async move { client.get_backlog(Acknowledgement {}).await }).await
}
