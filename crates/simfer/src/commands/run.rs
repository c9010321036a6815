//! `simfer run`: a coordinator and local workers, then the posterior.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Instant;

use simfer_access::{Dialer, Role};
use simfer_coordinator::{Coordinator, Ending, RunError, Settings};
use simfer_core::campaign::{Campaign, LoadedCampaign};
use simfer_store::Owner;
use simfer_worker::Guard;
use tokio::sync::broadcast;

use super::posterior::{self, Draws};
use super::submit;
use crate::campaign_file::{CampaignFile, explain, strategy};
use crate::console::{count, duration, note, shell_word};
use crate::context::{Context, status_of};
use crate::dashboard::{self, DashboardPort};
use crate::door::{DoorOptions, parse_address, unbound};
use crate::error::Error;
use crate::host::Host;
use crate::local::{self, LocalWorker};
use crate::remote::Remote;
use crate::{plugins, progress, reuse};

#[derive(clap::Args)]
pub(crate) struct RunCampaign {
    #[command(flatten)]
    file: CampaignFile,
    /// How many simulations to run here at a time [default: as many as fit the cores allowed]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(..=4096))]
    workers: Option<u32>,
    /// Let other workers join at this address; port 0 picks a free one
    #[arg(long, value_name = "ADDR", value_parser = parse_address)]
    listen: Option<SocketAddr>,
    /// Show the run in a browser, at this loopback address or port [default: 7734, or else a free one]
    #[arg(long, value_name = "ADDR", require_equals = true, value_parser = dashboard::parse_address)]
    dashboard: Option<Option<SocketAddr>>,
    #[command(flatten)]
    door: DoorOptions,
    #[command(flatten)]
    draws: Draws,
    /// Write draws only if the campaign has data, for a caller that has not read its file
    #[arg(long, hide = true, requires = "output")]
    draws_if_data: bool,
}

impl RunCampaign {
    pub async fn execute(self, context: &Context) -> Result<(), Error> {
        let mut loaded = self.file.load()?;
        if !self.draws_if_data {
            self.draws.require_data(&loaded.campaign)?;
        }
        let draws = self.draws.open(context)?;
        let n_slots =
            self.workers.unwrap_or_else(|| local::n_slots_for(&loaded.campaign.simulator));
        let guard = local::start_guard()?;
        if let Some(dialer) = context.dialer()?.filter(|_| self.listen.is_none()) {
            if self.dashboard.is_some() {
                let help = "leave out --dashboard, and open the one that `simfer serve` names";
                return Err(Error::input("with --access, the coordinator has the dashboard", help));
            }
            let waiting = submit::wait_for_posterior(context, &loaded, draws);
            return join_in(context, &loaded, (dialer, n_slots, guard), waiting).await;
        }
        if self.listen.is_none() {
            local::require_gpus(&loaded)?;
            if n_slots == 0 {
                return Err(Error::input(
                    "with --workers 0, nothing would simulate",
                    "add --listen, so that other workers can join",
                ));
            }
        }
        let port = self.dashboard.map(DashboardPort::bind).transpose()?;
        loaded.campaign.reused =
            context.unless_interrupted(reuse::prepare(context, &loaded)).await?;
        let mut host =
            context.unless_interrupted(self.open_host(context, &loaded.campaign, &guard)).await?;
        let outcome = async {
            if let Some(port) = port {
                let served = port.serve(host.coordinator.store(), self.door.keys.folder())?;
                note(served.invitation(std::io::stderr()));
            }
            simulate(context, &mut host, &loaded, n_slots, guard.clone()).await?;
            let (store, name) = (host.coordinator.store(), &loaded.campaign.name);
            let conclusion = posterior::conclude(context, store, name, draws);
            if let Some(networks) = context.unless_interrupted(conclusion).await? {
                networks.keep_through(&Remote::impatient(host.dialer.clone())).await;
            }
            Ok(())
        }
        .await;
        host.close().await;
        outcome
    }

    async fn open_host(
        &self,
        context: &Context,
        campaign: &Campaign,
        guard: &Guard,
    ) -> Result<Host, Error> {
        let location = context.options.location()?;
        let owner = Owner::acquire(&location).await?;
        let door = self
            .listen
            .map(|address| self.door.bind(address).map_err(unbound(address)))
            .transpose()?;
        let address = door.as_ref().map(|door| door.listener.address());
        let settings = Settings {
            sole_campaign: Some(campaign.name.clone()),
            has_sole_worker: door.is_none(),
            ..Settings::new(strategy)
        };
        let host = Host::open(owner, &location, settings, door, guard).await?;
        if let Some(address) = address {
            let file = shell_word(&self.door.keys.folder().file_of(Role::Worker).to_string_lossy());
            note(format!("listening at {address}; join with `simfer worker --access {file}`"));
        }
        Ok(host)
    }
}

/// Has a lasting coordinator run the campaign, and lends it this machine until `waiting` ends.
pub(super) async fn join_in(
    context: &Context,
    loaded: &LoadedCampaign,
    (dialer, n_slots, guard): (Dialer, u32, Arc<Guard>),
    waiting: impl Future<Output = Result<(), Error>>,
) -> Result<(), Error> {
    context.unless_interrupted(submit::hand_over(context, loaded)).await?;
    let mut worker = LocalWorker::start(dialer, n_slots, guard);
    let outcome = tokio::select! {
        outcome = waiting => outcome,
        error = worker.failed() => Err(error.into()),
    };
    worker.stop().await;
    outcome
}

/// Works until something ends the run, and then until every finished simulation is committed.
pub(super) async fn simulate(
    context: &Context,
    host: &mut Host,
    loaded: &LoadedCampaign,
    n_slots: u32,
    guard: Arc<Guard>,
) -> Result<(), Error> {
    let (coordinator, name, start) =
        (host.coordinator.clone(), &loaded.campaign.name, Instant::now());
    let counts =
        async || status_of(coordinator.store(), name).await.map(|status| status.simulations);
    let endings = coordinator.endings();
    coordinator
        .submit(loaded.campaign.clone(), loaded.seed_is_given, &|file| loaded.path_of(file))
        .await?;
    let n_before = counts().await?.n_stored();
    note(opening(&loaded.campaign, n_slots, n_before));
    host.let_in();

    let mut worker = LocalWorker::start(host.dialer.clone(), n_slots, guard);
    let remote = Remote::impatient(host.dialer.clone());
    let ending = tokio::select! {
        biased;
        ending = final_ending(&coordinator, endings) => ending,
        error = plugins::advise(coordinator.store(), &remote, name), if loaded.campaign.strategy.has_plugins() => {
            worker.stop().await;
            return Err(error);
        }
        () = context.signals.interrupt.cancelled() => Ending::Paused("interrupted; run it again to go on".into()),
        error = worker.failed() => return Err(error.into()),
        never = progress::follow(coordinator.store(), name) => match never {},
    };
    match ending {
        // No result could be delivered.
        Ending::Failed(RunError::Store(error)) => return Err(error.into()),
        // Workers on other machines wait for the next run.
        Ending::Paused(_) => coordinator.interrupt(name, ending.clone()).await?,
        _ => coordinator.dismiss_workers().await,
    }
    worker.stop().await;
    match ending {
        Ending::Finished(_) => {
            let counts = counts().await?;
            let ran = count(counts.n_stored() - n_before, "simulation");
            let failed = match counts.failed {
                0 => String::new(),
                n => format!(
                    "; {} in all failed: see `{}`",
                    count(n, "simulation"),
                    context.suggest("failures", name, "")
                ),
            };
            note(format!("ran {ran} in {}{failed}", duration(start.elapsed().as_secs_f64())));
            Ok(())
        }
        Ending::Paused(_) => Err(Error::interrupted(
            format!("interrupted with {} stored", count(counts().await?.n_stored(), "simulation")),
            format!(
                "run the same command to resume; `{}` shows the posterior so far",
                context.suggest("posterior", name, "")
            ),
        )),
        Ending::Cancelled => Err(submit::cancelled(context, name)),
        Ending::Failed(error) => Err(explain(loaded, error)),
    }
}

/// A pause is waited out, since `simfer resume` needs a coordinator.
async fn final_ending(
    coordinator: &Coordinator,
    mut endings: broadcast::Receiver<Ending>,
) -> Ending {
    loop {
        tokio::select! {
            biased;
            ending = endings.recv() => match ending {
                Ok(Ending::Paused(_)) | Err(_) => {}
                Ok(ending) => return ending,
            },
            error = coordinator.failed() => return Ending::Failed(error.into()),
        }
    }
}

fn opening(campaign: &Campaign, n_slots: u32, n_stored: u64) -> String {
    let (budget, workers) =
        (count(campaign.strategy.simulations, "simulation"), count(n_slots.into(), "worker"));
    let plan =
        format!("{}: {budget} with {} on {workers}", campaign.name, campaign.strategy.method);
    match n_stored {
        0 => plan,
        _ => format!("{plan}, going on from {} stored", count(n_stored, "simulation")),
    }
}
