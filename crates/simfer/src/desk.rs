//! Changing a store through its coordinator. If it has none, this process is one for a moment.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use simfer_coordinator::Settings;
use simfer_core::campaign::{Campaign, CampaignFile};
use simfer_core::round::ProposedRound;
use simfer_core::simulation::{ResultBlock, Target};
use simfer_proto::{CHUNK_BYTES, Delivery, Steering, Submission, Verb};
use simfer_store::{Owner, Store};
use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;

use crate::campaign_file::strategy;
use crate::context::Context;
use crate::error::Error;
use crate::host::Host;
use crate::local;
use crate::remote::Remote;

pub(crate) struct Desk {
    remote: Arc<Remote>,
    pub store: Store,
}

impl Desk {
    pub async fn open<T>(
        context: &Context,
        work: impl AsyncFnOnce(&Self) -> Result<T, Error>,
    ) -> Result<T, Error> {
        if let Some(remote) = context.coordinator().await? {
            return work(&Self { store: Store::relayed(remote.clone()), remote }).await;
        }
        let (location, guard) = (context.options.location()?, local::start_guard()?);
        let owner = Owner::acquire(&location).await?;
        let mut host = Host::open(owner, &location, Settings::new(strategy), None, &guard).await?;
        host.let_in();
        let remote = Remote::impatient(host.dialer.clone()).into();
        let outcome = work(&Self { remote, store: host.coordinator.store().clone() }).await;
        host.close().await;
        outcome
    }

    /// Stores a campaign without starting it.
    pub async fn shelve(
        &self,
        campaign: &Campaign,
        folder: &Path,
        seed_is_given: bool,
    ) -> Result<(), Error> {
        let head = || Submission { seed_is_given, is_held: true, ..Submission::default() };
        self.remote
            .call(|mut client| {
                let parts = parts_of(campaign, &|file| folder.join(&file.path), head());
                async move { client.submit(parts).await }
            })
            .await?;
        Ok(())
    }

    /// Settles a stored campaign's target, and adds a finished round to it.
    pub async fn deposit(
        &self,
        name: &str,
        target: &Target,
        round: Option<(ProposedRound, ResultBlock)>,
    ) -> Result<(), Error> {
        let (round, results) = round.map(|(round, results)| (round.into(), results.into())).unzip();
        let delivery =
            &Delivery { name: name.into(), target: Some(target.clone().into()), round, results };
        self.remote
            .call(|mut client| async move { client.deposit(delivery.clone()).await })
            .await?;
        Ok(())
    }

    pub async fn steer(&self, name: &str, verb: Verb) -> Result<(), Error> {
        let steering = || Steering { name: name.into(), verb: verb.into() };
        self.remote.call(|mut client| async move { client.steer(steering()).await }).await?;
        Ok(())
    }
}

/// A file that cannot be read any more ends the stream early, and the coordinator names it.
pub(crate) fn parts_of(
    campaign: &Campaign,
    path_of: &dyn Fn(&CampaignFile) -> PathBuf,
    head: Submission,
) -> ReceiverStream<Submission> {
    let definition = serde_json::to_string(campaign).expect("a campaign is JSON");
    let head = Submission { definition, ..head };
    let paths: Vec<_> = campaign.files.iter().map(path_of).collect();
    let (sender, parts) = mpsc::channel(2);
    tokio::task::spawn_blocking(move || {
        sender.blocking_send(head).ok()?;
        for (file, path) in (0..).zip(paths) {
            let mut source = File::open(path).ok()?;
            let mut content = Vec::new();
            while source.by_ref().take(CHUNK_BYTES as u64).read_to_end(&mut content).ok()? > 0 {
                let content = std::mem::take(&mut content);
                sender.blocking_send(Submission { file, content, ..Submission::default() }).ok()?;
            }
        }
        Some(())
    });
    ReceiverStream::new(parts)
}
