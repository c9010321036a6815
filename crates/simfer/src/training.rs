//! Work that may train networks: showing how it goes, and storing them for the next query.

use std::io::IsTerminal;
use std::sync::Arc;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressFinish};
use simfer_core::inference::Trained;
use simfer_core::status::CampaignId;
use simfer_inference::Workshop;
use simfer_store::{Change, Owner, Store, StoreError};

use crate::console::{count, duration, note};
use crate::context::Context;
use crate::error::Error;
use crate::remote::Remote;

const POLL_PERIOD: Duration = Duration::from_millis(200);

/// The networks of one campaign.
pub(crate) struct Networks {
    pub id: CampaignId,
    pub workshop: Arc<Workshop>,
}

impl Networks {
    pub async fn load(store: &Store, id: CampaignId) -> Result<Self, StoreError> {
        Ok(Self { id, workshop: Workshop::stocked(store.trained(id).await?).into() })
    }

    /// Does `work` off the async threads, with a spinner on a terminal and plain lines anywhere else.
    pub async fn watch<T: Send + 'static>(&self, work: impl FnOnce() -> T + Send + 'static) -> T {
        let (mut work, start) = (tokio::task::spawn_blocking(work), Instant::now());
        let spinner = ProgressBar::new_spinner().with_finish(ProgressFinish::AndClear);
        let (mut n_shown, mut next_line) = (self.workshop.n_epochs(), Duration::from_secs(1));
        loop {
            if let Ok(outcome) = tokio::time::timeout(POLL_PERIOD, &mut work).await {
                return outcome
                    .unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()));
            }
            let (n_epochs, elapsed) = (self.workshop.n_epochs(), start.elapsed());
            if std::mem::replace(&mut n_shown, n_epochs) == n_epochs {
                continue;
            }
            let text = format!(
                "training networks: {} in {}",
                count(n_epochs, "epoch"),
                duration(elapsed.as_secs_f64())
            );
            if std::io::stderr().is_terminal() {
                spinner.set_message(text);
                spinner.tick();
            } else if elapsed >= next_line {
                next_line = 2 * elapsed;
                note(text);
            }
        }
    }

    /// Stores those that are new, once the store is closed for reading.
    pub async fn keep(self, context: &Context) {
        self.try_to_keep(context).await.unwrap_or_else(do_without);
    }

    /// As [`Self::keep`], for a process that has its own way to the store's coordinator.
    pub async fn keep_through(self, remote: &Remote) {
        self.send(self.workshop.products(), remote).await.unwrap_or_else(do_without);
    }

    async fn try_to_keep(&self, context: &Context) -> Result<(), Error> {
        let products = self.workshop.products();
        if products.is_empty() {
            return Ok(());
        }
        if let Some(remote) = context.coordinator().await? {
            return self.send(products, &remote).await;
        }
        let owner = Owner::acquire(&context.options.location()?).await?;
        let changes = Vec::from_iter(products.into_iter().map(|it| (self.id, Change::Trained(it))));
        let outcome = owner.commit(&changes).await;
        owner.close().await;
        Ok(outcome?)
    }

    async fn send(&self, products: Vec<Trained>, remote: &Remote) -> Result<(), Error> {
        for Trained { name, key, content } in products {
            let trained = &simfer_proto::Trained { campaign_id: self.id.0, name, key, content };
            remote.call(|mut client| async move { client.keep(trained.clone()).await }).await?;
        }
        Ok(())
    }
}

/// The answer stands even if its networks cannot be stored.
fn do_without(error: Error) {
    note(format!(
        "the trained networks were not stored, so the next query trains them again: {error}"
    ));
}
