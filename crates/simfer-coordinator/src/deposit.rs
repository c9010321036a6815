//! Taking in what clients make: imported simulations, reused ones with new summaries, trained
//! estimators, and the steps of plug-ins.

use simfer_core::fault::Fault;
use simfer_core::inference::{Step, Trained};
use simfer_core::round::{ProposedRound, n_proposed};
use simfer_core::simulation::{ResultBlock, Target};
use simfer_core::status::{CampaignId, State};
use simfer_store::Change;

use crate::{Coordinator, SteeringError};

impl Coordinator {
    /// Stores what an estimator has learned from a campaign.
    pub(crate) async fn keep(&self, id: CampaignId, trained: Trained) -> Result<(), SteeringError> {
        self.hub.writer.write(id, Change::Trained(trained));
        Ok(self.hub.writer.flush().await?)
    }

    /// Offers a running campaign its step from simulation `start` on.
    pub(crate) async fn advise(
        &self,
        name: &str,
        start: u64,
        step: Step,
    ) -> Result<(), SteeringError> {
        let (stored, _) = self.find(name).await?;
        if let Step::Round(proposed) = &step
            && !(proposed.fits(&stored.campaign.prior, start)
                && proposed.round.indices.end <= stored.campaign.strategy.simulations)
        {
            let message = format!("campaign `{name}` changed while its plug-ins ran");
            return Err(Fault::of_machine(message, "run the same command again").into());
        }
        if let Some(open) = self.hub.state().campaigns.get(&stored.id) {
            open.standing.send_modify(|standing| standing.advice = Some((start, step.into())));
        }
        Ok(())
    }

    /// Settles a campaign's target, and adds its next round with all its results, in one commit.
    pub(crate) async fn deposit(
        &self,
        name: &str,
        target: Target,
        round: Option<(ProposedRound, ResultBlock)>,
    ) -> Result<(), SteeringError> {
        let runs = self.runs.lock().await;
        let (stored, _) = self.find(name).await?;
        let (id, campaign) = (stored.id, stored.campaign);
        if runs.contains_key(&id) {
            return Err(SteeringError::Running(name.into()));
        }
        self.hub.state().close(id);
        self.hub.writer.flush().await?;
        let mut changes = vec![Change::Target(target.clone())];
        if let Some((proposed, results)) = round {
            let (rounds, indices) =
                (self.store().rounds(id).await?, proposed.round.indices.clone());
            if rounds.contains(&proposed.round) {
                return Ok(());
            }
            let fits = proposed.fits(&campaign.prior, n_proposed(&rounds))
                && results.indices == indices
                && results.summaries.len() == results.n_ok() * target.observed.len()
                && self.store().target(id).await?.is_none_or(|settled| settled == target);
            if !fits {
                let message =
                    format!("campaign `{name}` changed while simulations were being added");
                return Err(Fault::of_machine(message, "run the same command again").into());
            }
            let worker = || proposed.round.purpose.clone();
            changes.extend(
                results
                    .capped()
                    .into_iter()
                    .map(|block| Change::Results { block, worker: worker() }),
            );
            changes.push(Change::Round(proposed));
            if indices.end >= campaign.strategy.simulations {
                changes.push(Change::Stopped { state: State::Finished, reason: None });
            }
        }
        let changes: Vec<_> = changes.into_iter().map(|change| (id, change)).collect();
        Ok(self.hub.owner.commit(&changes).await?)
    }
}
