//! A stored campaign as the [`Dataset`] that inference reads.

use std::ops::Range;

use simfer_core::campaign::Reused;
use simfer_core::dataset::{Dataset, DatasetError, Piece};
use simfer_core::indices::length;
use simfer_core::prior::Prior;
use simfer_core::round::Round;
use simfer_core::simulation::Target;
use simfer_core::status::CampaignId;
use tokio::runtime::Handle;

use crate::{Store, StoreError, StoredCampaign};

/// A prefix of a campaign's simulations. Results never change, so it stays the same while the
/// campaign goes on. Reading blocks the thread: call it off the async threads.
#[derive(Clone, Debug)]
pub struct StoredDataset {
    store: Store,
    runtime: Handle,
    id: CampaignId,
    prior: Prior,
    rounds: Vec<Round>,
    target: Option<Target>,
    n_simulations: u64,
    reused: Vec<(StoredDataset, u64)>,
}

impl Store {
    /// The longest gap-free prefix that the campaign has now.
    pub async fn dataset(&self, stored: &StoredCampaign) -> Result<StoredDataset, StoreError> {
        // The prefix is read first, so that the rounds and the target, which precede it, cover it.
        let n_simulations = self.prefix_length(stored.id).await?;
        let rounds = self.rounds_up_to(stored.id, n_simulations).await?;
        self.prefix(stored, rounds, n_simulations).await
    }

    /// The first `n_simulations`, all of which must have results, under the campaign's `rounds`.
    pub async fn prefix(
        &self,
        stored: &StoredCampaign,
        rounds: Vec<Round>,
        n_simulations: u64,
    ) -> Result<StoredDataset, StoreError> {
        let mut dataset = self.own_prefix(stored, rounds, n_simulations).await?;
        for Reused { holder, indices, .. } in &stored.campaign.reused {
            let gone = || StoreError::Damaged(format!("the reused campaign `{holder}` is missing"));
            let holder = self.campaign(holder).await?.ok_or_else(gone)?;
            let rounds = self.rounds_up_to(holder.id, indices.end).await?;
            let own = self.own_prefix(&holder, rounds, indices.end).await?;
            dataset.reused.push((own, indices.start));
        }
        Ok(dataset)
    }

    async fn own_prefix(
        &self,
        stored: &StoredCampaign,
        rounds: Vec<Round>,
        n_simulations: u64,
    ) -> Result<StoredDataset, StoreError> {
        let n_latents = stored.campaign.prior.n_latents();
        if !rounds.iter().flat_map(|round| &round.proposal).all(|it| it.fits(n_latents)) {
            return Err(StoreError::Damaged("a round's proposal does not fit the prior".into()));
        }
        Ok(StoredDataset {
            store: self.clone(),
            runtime: Handle::current(),
            id: stored.id,
            prior: stored.campaign.prior.clone(),
            rounds,
            target: self.target(stored.id).await?,
            n_simulations,
            reused: Vec::new(),
        })
    }
}

impl StoredDataset {
    /// The same simulations, to be compared with other values of the same summaries.
    pub fn with_target(&self, target: Target) -> Self {
        Self { target: Some(target), ..self.clone() }
    }

    /// A piece without its normal vectors, and the offsets that give those.
    async fn piece(&self, indices: Range<u64>) -> Result<(Piece, Vec<f32>), StoreError> {
        let proposals = self.store.proposals(self.id, &self.prior, indices.clone()).await?;
        let n_summaries = self.target.as_ref().map_or(0, |target| target.observed.len());
        let mut piece = Piece {
            indices: indices.clone(),
            statuses: Vec::with_capacity(length(&indices)),
            latents: Vec::new(),
            parameters: proposals.parameters,
            summaries: Vec::with_capacity(length(&indices) * n_summaries),
        };
        for results in self.store.results(self.id, n_summaries, indices).await? {
            piece.statuses.extend(results.statuses);
            piece.summaries.extend(results.summaries);
        }
        if piece.statuses.len() != length(&piece.indices) {
            return Err(StoreError::Damaged(format!(
                "results are missing among {:?}",
                piece.indices
            )));
        }
        Ok((piece, proposals.offsets))
    }
}

impl Dataset for StoredDataset {
    fn n_simulations(&self) -> u64 {
        self.n_simulations
    }

    fn prior(&self) -> &Prior {
        &self.prior
    }

    fn reused(&self) -> Vec<(&dyn Dataset, u64)> {
        self.reused.iter().map(|(dataset, first)| (dataset as &dyn Dataset, *first)).collect()
    }

    fn rounds(&self) -> &[Round] {
        &self.rounds
    }

    fn target(&self) -> Option<&Target> {
        self.target.as_ref()
    }

    fn read(&self, indices: Range<u64>) -> Result<Piece, DatasetError> {
        let read = self.runtime.block_on(self.piece(indices));
        let (piece, offsets) = read.map_err(|error| DatasetError(error.into()))?;
        // Not within the runtime, since this thread may take up another read while it waits for the pool.
        Ok(Piece { latents: self.prior.latents(&piece.parameters, &offsets), ..piece })
    }
}
