//! Running a campaign's Python plug-ins here, since no coordinator does.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::{Duration, Instant};

use simfer_core::campaign::Campaign;
use simfer_core::inference::{Step, Strategy};
use simfer_core::plugin::Plugins;
use simfer_core::round::n_proposed;
use simfer_proto::{Advice, Steering, Verb};
use simfer_store::{Store, StoredCampaign};
use simfer_worker::{FirstOffer, PythonPlugins, Workspace};

use crate::campaign_file::settings_fault;
use crate::context::{Context, find};
use crate::error::Error;
use crate::file_sources::Stored;
use crate::local;
use crate::remote::Remote;

const MIN_PAUSE: Duration = Duration::from_millis(2);
const MAX_PAUSE: Duration = Duration::from_millis(200);
/// A coordinator forgets advice if it restarts, or if the campaign is paused.
const REPEAT_PERIOD: Duration = Duration::from_secs(2);

/// The plug-ins that a campaign names, with its stored files.
pub(crate) async fn open(
    store: &Store,
    campaign: &Campaign,
) -> Result<Option<Arc<dyn Plugins>>, Error> {
    if !campaign.strategy.has_plugins() {
        return Ok(None);
    }
    let (guard, files) = (local::start_guard()?, &Stored(store));
    let workspace =
        Workspace::open(campaign.clone(), None, Box::new(FirstOffer), files, guard).await?;
    Ok(Some(Arc::new(PythonPlugins::new(workspace)?)))
}

/// Proposes a campaign's rounds to its coordinator, if they need plug-ins. It returns only if that fails,
/// and the campaign is then paused.
pub(crate) async fn advise(store: &Store, remote: &Remote, name: &str) -> Error {
    let Err(error) = keep_advising(store, remote, name).await;
    let pause = || Steering { name: name.into(), verb: Verb::Pause.into() };
    let _ = remote.call(|mut client| async move { client.steer(pause()).await }).await;
    error
}

/// As [`advise`], for a coordinator in another process.
pub(crate) async fn advise_from_afar(context: &Context, name: &str) -> Error {
    match context.coordinator().await {
        Ok(Some(remote)) => advise(&Store::relayed(remote.clone()), &remote, name).await,
        Ok(None) => std::future::pending().await,
        Err(error) => error,
    }
}

async fn keep_advising(store: &Store, remote: &Remote, name: &str) -> Result<Infallible, Error> {
    let (stored, _) = find(store, name).await?;
    let Some(plugins) = open(store, &stored.campaign).await? else {
        return std::future::pending().await;
    };
    let strategy: Arc<dyn Strategy> =
        simfer_inference::strategy(&stored.campaign, Some(plugins)).map_err(settings_fault)?.into();
    while let Some(advice) = next_advice(store, &stored, strategy.clone()).await? {
        let is_taken = async || Ok(n_proposed(&store.rounds(stored.id).await?) > advice.start);
        loop {
            remote
                .call(|mut client| {
                    let advice = advice.clone();
                    async move { client.advise(advice).await }
                })
                .await?;
            if poll(REPEAT_PERIOD, is_taken).await? {
                break;
            }
        }
    }
    std::future::pending().await
}

/// `None` once the budget is proposed.
async fn next_advice(
    store: &Store,
    stored: &StoredCampaign,
    strategy: Arc<dyn Strategy>,
) -> Result<Option<Advice>, Error> {
    let rounds = store.rounds(stored.id).await?;
    let (Some(prefix), start) = (strategy.prefix_needed(&rounds), n_proposed(&rounds)) else {
        return Ok(None);
    };
    let is_ready = async || Ok(store.prefix_length(stored.id).await? >= prefix);
    poll(Duration::MAX, is_ready).await?;
    let dataset = store.prefix(stored, rounds, prefix).await?;
    let step = tokio::task::spawn_blocking(move || strategy.propose(&dataset)).await;
    let step = step.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()));
    let advice = Advice { name: stored.campaign.name.clone(), start, ..Advice::default() };
    Ok(Some(match step.map_err(|error| Error::of_inference(&error))? {
        Step::Round(round) => Advice { round: Some(round.into()), ..advice },
        Step::Stop(reason) => Advice { reason, ..advice },
    }))
}

/// Whether `holds` comes true within `patience`.
async fn poll(
    patience: Duration,
    holds: impl AsyncFn() -> Result<bool, Error>,
) -> Result<bool, Error> {
    let start = Instant::now();
    while !holds().await? {
        if start.elapsed() > patience {
            return Ok(false);
        }
        tokio::time::sleep((start.elapsed() / 20).clamp(MIN_PAUSE, MAX_PAUSE)).await;
    }
    Ok(true)
}
