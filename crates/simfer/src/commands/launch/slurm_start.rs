//! Starting a launch from the login node: storing its campaign, and submitting the first job.

use std::time::Instant;

use simfer_access::Dialer;
use simfer_coordinator::{Coordinator, Ending, Settings};
use simfer_core::campaign::{Campaign, LoadedCampaign};
use simfer_core::status::State;
use simfer_launch::slurm::{Launch, Plan, Task};
use simfer_proto::Verb;
use simfer_store::{Location, Owner};

use super::backlog_of;
use super::slurm_coordinator::BETWEEN_JOBS;
use super::slurm_wait::{CLEARING_TIME, LOOK_PERIOD};
use crate::campaign_file::strategy;
use crate::commands::steer;
use crate::console::note;
use crate::context::{Context, status_of};
use crate::error::Error;
use crate::remote::Remote;
use crate::reuse;

/// Gives the leading job's id, or nothing if the campaign has no simulation left to run.
pub(super) async fn start(
    context: &Context,
    launch: &Launch,
    loaded: Option<&LoadedCampaign>,
) -> Result<Option<u64>, Error> {
    if let Some(id) = earlier_leader(launch).await? {
        let former = launch.folder.plan()?;
        if (Plan { temp_dir: launch.plan.temp_dir.clone(), ..former.clone() }) != launch.plan {
            let name = &former.job_name;
            return Err(Error::failed(
                format!("another launch is using {}, in job {id}", launch.folder.path().display()),
                format!(
                    "wait for it, or end it with `scancel --name={name}`, which loses nothing stored; \
                     a second campaign needs its own --store"
                ),
            ));
        }
        note("its jobs are in the queue already");
        if let Some(loaded) = loaded {
            match context.coordinator().await? {
                None => drop(enrol(context, loaded).await?),
                Some(_) if context.status(&loaded.campaign.name).await?.state == State::Running => {
                }
                Some(_) => steer::steer(context, &loaded.campaign.name, Verb::Resume).await?,
            }
        }
        return Ok(Some(id));
    }
    // Workers that have outlived their leaders would go by the old plan.
    launch.cancel(None).await?;
    if let Task::Feed { access, .. } = &launch.plan.task {
        backlog_of(&Remote::new(Dialer::from_file(access.clone())?)).await?;
    }
    if let Some(loaded) = loaded
        && enrol(context, loaded).await? == State::Finished
    {
        return Ok(None);
    }
    launch.folder.prepare(&launch.plan)?;
    let folder = launch.folder.path();
    if !Location::parse(folder.as_os_str())?.is_shared() {
        note(format!(
            "warning: {} is on this machine's own disk, and the jobs' nodes must see it",
            folder.display()
        ));
    }
    let started =
        launch.start(|error, pause| note(format!("{error}\ntrying again in {pause:?}"))).await;
    if let (Err(error), Some(loaded)) = (&started, loaded) {
        // Slurm's message matters more than a failure to record it.
        let _ = record_refusal(context, &loaded.campaign.name, error.to_string()).await;
    }
    Ok(Some(started?))
}

/// The leader of a launch that is going on in this folder. One that is just ending is waited for.
async fn earlier_leader(launch: &Launch) -> Result<Option<u64>, Error> {
    let start = Instant::now();
    loop {
        let (_, leader) = launch.survey().await?;
        if leader.is_none() || launch.folder.ledger().is_ok_and(|ledger| ledger.ending.is_none()) {
            return Ok(leader);
        }
        if start.elapsed() > CLEARING_TIME / 10 {
            return Ok(None);
        }
        tokio::time::sleep(LOOK_PERIOD).await;
    }
}

async fn own_store(context: &Context) -> Result<Coordinator, Error> {
    let owner = Owner::acquire(&context.options.location()?).await?;
    Ok(Coordinator::new(owner, Default::default(), Settings::new(strategy)))
}

/// Stores the campaign here and now, so that its mistakes show at once, and later edits to its
/// files cannot reach the jobs.
async fn enrol(context: &Context, loaded: &LoadedCampaign) -> Result<State, Error> {
    let campaign =
        Campaign { reused: reuse::prepare(context, loaded).await?, ..loaded.campaign.clone() };
    let coordinator = own_store(context).await?;
    let mut endings = coordinator.endings();
    let outcome = async {
        coordinator
            .submit(campaign.clone(), loaded.seed_is_given, &|file| loaded.folder.join(&file.path))
            .await?;
        let status = status_of(coordinator.store(), &campaign.name).await?;
        if status.simulations.n_stored() >= status.budget
            && matches!(endings.recv().await, Ok(Ending::Finished(_)))
        {
            return Ok(State::Finished);
        }
        coordinator.hand_over(Some(BETWEEN_JOBS)).await;
        Ok(State::Paused)
    }
    .await;
    coordinator.close().await;
    outcome
}

async fn record_refusal(context: &Context, name: &str, reason: String) -> Result<(), Error> {
    let coordinator = own_store(context).await?;
    let outcome = coordinator.interrupt(name, Ending::Paused(reason)).await;
    coordinator.close().await;
    Ok(outcome?)
}
