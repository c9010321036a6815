//! One run of one campaign: from what the store holds to the end of its budget.

use std::sync::Arc;
use std::time::Instant;

use simfer_core::campaign::SizeCheck;
use simfer_core::fault::Fault;
use simfer_core::inference::{InferenceError, Step, Strategy};
use simfer_core::round::{Round, n_proposed};
use simfer_core::simulation::{Failure, Status};
use simfer_core::status::State;
use simfer_store::{Change, StoreError, StoredCampaign};
use tokio::sync::watch;

use crate::hub::Hub;
use crate::open_campaign::{OpenCampaign, Standing, terms};
use crate::scheduler::{Event, Past, TRIAL_SIZE};

/// No round is asked for while this many simulations wait, which bounds the coordinator's memory.
const MAX_WAITING: u64 = 100_000;

/// Why a run ended before its budget did. Everything committed stays.
#[derive(Clone, Debug, thiserror::Error)]
pub enum RunError {
    /// The campaign file or the machine needs mending.
    #[error(transparent)]
    Fault(#[from] Fault),
    /// The first simulations all failed, so the simulator is taken to be broken.
    #[error("the first {n_tried} simulations all failed; number {index}: {}", failure.cause)]
    Broken {
        /// How many were tried.
        n_tried: u64,
        /// The most telling of them.
        index: u64,
        /// How it failed.
        failure: Failure,
    },
    /// The budget is spent, on this many failures and nothing else.
    #[error("all {0} simulations failed")]
    AllFailed(u64),
    /// The strategy could not propose a round.
    #[error(transparent)]
    Inference(Arc<InferenceError>),
    /// The store could not be read or written.
    #[error(transparent)]
    Store(#[from] Arc<StoreError>),
}

impl From<StoreError> for RunError {
    fn from(error: StoreError) -> Self {
        Self::Store(error.into())
    }
}

/// Says whether the `failures` among the first `n_tried` simulations show that the simulator is
/// broken. NaN and timeouts do not: a sound model may give them over most of its prior.
pub fn judge_first(n_tried: u64, mut failures: Vec<(u64, Failure)>) -> Result<(), RunError> {
    failures.retain(|(_, failure)| !matches!(failure.status, Status::NonFinite | Status::Timeout));
    if (failures.len() as u64) < n_tried.max(1) {
        return Ok(());
    }
    let mismatch = failures.iter().position(|(_, failure)| failure.status == Status::WrongSize);
    let (index, failure) = failures.swap_remove(mismatch.unwrap_or(0));
    Err(RunError::Broken { n_tried, index, failure })
}

/// How a run ended.
#[derive(Clone, Debug)]
pub enum Ending {
    /// With the reason, if that was before the budget's end.
    Finished(Option<String>),
    /// The user stopped it for now, for this reason. Running simulations go on, and are stored.
    Paused(String),
    /// The user called it off.
    Cancelled,
    /// It cannot go on as things are.
    Failed(RunError),
}

impl Ending {
    /// The campaign's state after it, and why.
    pub(crate) fn record(&self) -> (State, Option<String>) {
        match self {
            Self::Finished(reason) => (State::Finished, reason.clone()),
            Self::Paused(reason) => (State::Paused, Some(reason.clone())),
            Self::Cancelled => (State::Cancelled, None),
            Self::Failed(RunError::Fault(Fault { key, message, help })) => match key {
                Some(key) => (State::Failed, Some(format!("{key}: {message}; {help}"))),
                None => (State::Paused, Some(format!("{message}; {help}"))),
            },
            Self::Failed(error @ RunError::Store(_)) => (State::Paused, Some(error.to_string())),
            Self::Failed(error) => (State::Failed, Some(error.to_string())),
        }
    }
}

/// A campaign that a coordinator is working on. Starting and resuming are the same: the store is
/// the only state.
pub(crate) struct Run {
    hub: Arc<Hub>,
    stored: StoredCampaign,
    strategy: Arc<dyn Strategy>,
    stored_rounds: Vec<Round>,
    has_succeeded: bool,
    standing: watch::Receiver<Standing>,
}

impl Run {
    /// Hands out whatever a campaign has proposed and not finished.
    pub async fn open(
        hub: Arc<Hub>,
        stored: StoredCampaign,
        strategy: Arc<dyn Strategy>,
        n_to_reclaim: u64,
    ) -> Result<Self, StoreError> {
        let stored_rounds = hub.owner.store().rounds(stored.id).await?;
        let (open, past) = OpenCampaign::load(hub.owner.store(), &stored, &stored_rounds).await?;
        let has_succeeded = hub.owner.store().first_success(stored.id).await?.is_some();
        let standing = open.standing.subscribe();
        let terms = terms(&stored.campaign, strategy.parallel(), hub.settings.has_sole_worker);
        hub.state().open(stored.id, open, terms, Past { n_to_reclaim, ..past });
        Ok(Self { hub, stored, strategy, stored_rounds, has_succeeded, standing })
    }

    /// Spends the budget, or the time. The future may be dropped at any moment.
    pub async fn drive(self) -> Ending {
        let spend = async { tokio::try_join!(biased; self.judge_trial(), self.propose_all()) };
        let work = async {
            tokio::select! { biased; Err(error) = self.judge_sizes() => Err(error), done = spend => done }
        };
        let time = self.stored.campaign.strategy.time.unwrap_or(std::time::Duration::MAX);
        match tokio::time::timeout(time, work).await {
            Ok(Ok(((), reason))) => self.finish(reason).await.unwrap_or_else(Ending::Failed),
            Ok(Err(error)) => Ending::Failed(error),
            Err(_) => Ending::Finished(Some(format!(
                "stopped at the time limit of {}; run again to spend the rest of the budget",
                humantime::format_duration(time)
            ))),
        }
    }

    async fn finish(&self, reason: Option<String>) -> Result<Ending, RunError> {
        let status = self.hub.owner.store().status(&self.stored.campaign.name).await?;
        match status.map(|status| status.simulations) {
            Some(counts) if counts.ok == 0 && counts.failed > 0 => {
                Err(RunError::AllFailed(counts.failed))
            }
            _ => Ok(Ending::Finished(reason)),
        }
    }

    async fn propose_all(&self) -> Result<Option<String>, RunError> {
        let budget = self.stored.campaign.strategy.simulations;
        let mut rounds = self.stored_rounds.clone();
        let mut reason = None;
        while let Some(prefix) = self.strategy.prefix_needed(&rounds) {
            self.wait_until(|now| now.prefix >= prefix && now.n_waiting < MAX_WAITING).await?;
            let step = match self.stored.campaign.strategy.has_plugins() {
                true => self.await_advice(n_proposed(&rounds)).await?,
                false => self.propose(rounds.clone(), prefix).await?,
            };
            match step {
                Step::Round(proposed) => {
                    tracing::debug!(indices = ?proposed.round.indices, prefix, "proposed a round");
                    rounds.push(proposed.round.clone());
                    self.hub.writer.write(self.stored.id, Change::Round(proposed));
                    self.hub.writer.flush().await?;
                }
                Step::Stop(why) => {
                    reason = Some(why);
                    break;
                }
            }
        }
        self.wait_until(|now| now.prefix >= n_proposed(&rounds).min(budget)).await?;
        Ok(reason)
    }

    async fn propose(&self, rounds: Vec<Round>, prefix: u64) -> Result<Step, RunError> {
        let dataset = self.hub.owner.store().prefix(&self.stored, rounds, prefix).await?;
        let strategy = self.strategy.clone();
        let step = tokio::task::spawn_blocking(move || strategy.propose(&dataset)).await;
        // One campaign's defect must not end a coordinator that serves others.
        let step = step.map_err(|error| {
            Fault::of_key(
                "strategy.method",
                format!("the method broke down: {error}"),
                "report this as a bug in simfer",
            )
        })?;
        step.map_err(|error| RunError::Inference(error.into()))
    }

    /// The step from simulation `start` on, as a client that runs the plug-ins sends it.
    async fn await_advice(&self, start: u64) -> Result<Step, RunError> {
        let await_from = |open: &mut OpenCampaign| open.awaited = Some((start, Instant::now()));
        self.hub.state().campaigns.entry(self.stored.id).and_modify(await_from);
        let due = |now: &Standing| now.advice.clone().filter(|(own, _)| *own == start);
        loop {
            self.wait_until(|now| due(now).is_some()).await?;
            if let Some((_, step)) = due(&self.standing.borrow()) {
                return Ok(Step::clone(&step));
            }
        }
    }

    async fn judge_trial(&self) -> Result<(), RunError> {
        if !self.has_succeeded {
            let n_tried = TRIAL_SIZE.min(self.stored.campaign.strategy.simulations);
            self.wait_until(|now| now.prefix >= n_tried).await?;
            let failures = self.hub.owner.store().failures(self.stored.id, 0..n_tried).await?;
            judge_first(n_tried, failures)?;
        }
        self.hub.state().handle(Event::TrialPassed(self.stored.id));
        Ok(())
    }

    async fn judge_sizes(&self) -> Result<(), RunError> {
        let StoredCampaign { id, campaign, .. } = &self.stored;
        self.wait_until(|now| now.prefix >= SizeCheck::n_before_verdict(campaign)).await?;
        Ok(self.hub.owner.store().check_sizes(*id, campaign).await?.verdict(SizeCheck::MIN_SEEN)?)
    }

    async fn wait_until(&self, is_ready: impl Fn(&Standing) -> bool) -> Result<(), RunError> {
        let mut standing = self.standing.clone();
        let now = standing.wait_for(|now| now.halt.is_some() || is_ready(now)).await;
        now.expect("the campaign stays open as long as its run").halt.clone().map_or(Ok(()), Err)
    }
}
