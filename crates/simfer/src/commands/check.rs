//! `simfer check`: is this campaign sound, and what will it cost? It leaves the store alone.

use std::ops::Range;
use std::time::{Duration, Instant};

use indicatif::HumanBytes;
use serde::Serialize;
use simfer_coordinator::scheduler::TRIAL_SIZE;
use simfer_coordinator::{RunError, judge_first};
use simfer_core::campaign::{Campaign, LoadedCampaign, SizeCheck};
use simfer_core::dataset::{Dataset, DatasetError, Piece};
use simfer_core::fault::Fault;
use simfer_core::inference::Step;
use simfer_core::prior::Prior;
use simfer_core::round::{ProposedRound, Round};
use simfer_core::simulation::{Failure, ResultBlock, Target};
use simfer_worker::{FirstOffer, Job, PythonPlugins, Slot, Workspace};

use crate::campaign_file::{CampaignFile, explain, strategy};
use crate::console::{count, duration};
use crate::context::Context;
use crate::error::Error;
use crate::file_sources::Folder;
use crate::local;

/// Unless told how many, it simulates for this long after the first result, or this many times.
const DEFAULT_TIME: Duration = Duration::from_secs(2);
const DEFAULT_SIMULATIONS: u64 = 1000;

#[derive(clap::Args)]
pub(crate) struct Check {
    #[command(flatten)]
    file: CampaignFile,
    /// How many simulations to try; 0 for none [default: a few seconds' worth]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(..=1_000_000))]
    simulations: Option<u64>,
}

#[derive(Default, Serialize)]
struct Findings {
    campaign: String,
    parameters: Vec<String>,
    budget: u64,
    workers: u32,
    simulations: Tried,
    summaries: Option<usize>,
    seconds_per_simulation: Option<f64>,
    estimated_seconds: Option<f64>,
    estimated_bytes: Option<u64>,
    #[serde(skip)]
    has_data: bool,
    /// Both sides, if too few simulations were tried to refuse data of another size.
    other_size: Option<String>,
    /// The first few.
    failures: Vec<(u64, Failure)>,
}

#[derive(Default, Serialize)]
struct Tried {
    ok: u64,
    failed: u64,
    #[serde(skip)]
    seconds: f64,
    #[serde(skip)]
    n_bytes: usize,
}

impl Check {
    pub async fn execute(self, context: &Context) -> Result<(), Error> {
        let loaded = self.file.load()?;
        let campaign = &loaded.campaign;
        let mut findings = Findings {
            campaign: campaign.name.clone(),
            parameters: campaign
                .prior
                .parameters()
                .iter()
                .map(|parameter| parameter.name.clone())
                .collect(),
            budget: campaign.strategy.simulations,
            workers: local::n_slots_for(&campaign.simulator).max(1),
            has_data: campaign.observed.is_some(),
            ..Findings::default()
        };
        if self.simulations != Some(0) {
            self.try_simulator(&loaded, &mut findings)
                .await
                .map_err(|error| explain(&loaded, error))?;
            findings.estimate(campaign)?;
        }
        context.answer(&findings, || findings.render())
    }

    async fn try_simulator(
        &self,
        loaded: &LoadedCampaign,
        findings: &mut Findings,
    ) -> Result<(), RunError> {
        let mut campaign = loaded.campaign.clone();
        let default = DEFAULT_SIMULATIONS
            .max(campaign.simulator.kind.batch_size())
            .min(campaign.strategy.simulations);
        campaign.strategy.simulations = self.simulations.unwrap_or(default);
        let mut draws = PriorDraws::new(&campaign)?;
        let guard = local::start_guard()?;
        let workspace =
            Workspace::open(campaign, None, Box::new(FirstOffer), &Folder(&loaded.folder), guard)
                .await?;
        let mut slot = Slot::new(workspace.clone())?;
        let mut first_result = None;
        'trying: while let Some(ProposedRound { round, parameters, .. }) = draws.next()? {
            let mut job = Job::new(round.indices, parameters);
            while !job.is_done() {
                findings.add(slot.step(&mut job).await?);
                let Tried { ok, failed, seconds, .. } = findings.simulations;
                if failed >= TRIAL_SIZE {
                    judge_first(
                        TRIAL_SIZE,
                        findings
                            .failures
                            .iter()
                            .filter(|(index, _)| *index < TRIAL_SIZE)
                            .cloned()
                            .collect(),
                    )?;
                }
                let start = *first_result.get_or_insert_with(Instant::now);
                let is_long_enough =
                    start.elapsed().max(Duration::from_secs_f64(seconds)) >= DEFAULT_TIME;
                if self.simulations.is_none() && ok + failed > 0 && is_long_enough {
                    break 'trying;
                }
            }
        }
        findings.summaries = workspace.target().map(|target| target.observed.len());
        workspace.sizes().verdict(SizeCheck::MIN_SEEN)?;
        findings.other_size = workspace.sizes().mismatch();
        if loaded.campaign.strategy.has_plugins() {
            let plugins = PythonPlugins::new(workspace)?;
            tokio::task::block_in_place(|| plugins.try_out())?;
        }
        judge_first(
            findings.simulations.ok + findings.simulations.failed,
            findings.failures.clone(),
        )
    }
}

impl Findings {
    fn add(&mut self, block: ResultBlock) {
        self.simulations.ok += block.n_ok() as u64;
        self.simulations.failed += block.failures.len() as u64;
        self.simulations.seconds += block.seconds;
        self.simulations.n_bytes += block.n_bytes();
        self.failures.extend(block.failures);
        self.failures.truncate(TRIAL_SIZE as usize);
    }

    fn estimate(&mut self, campaign: &Campaign) -> Result<(), Error> {
        let Tried { ok, failed, seconds, n_bytes } = self.simulations;
        if let Some((_, failure)) = self.failures.first().filter(|_| ok == 0) {
            let message =
                format!("all {} tried failed: {}", count(failed, "simulation"), failure.cause);
            return Err(Error::failed(
                message,
                "mend the simulator, narrow the prior, or try more with --simulations",
            ));
        }
        let share = self.budget as f64 / (ok + failed) as f64;
        let n_offsets = usize::from(campaign.prior.discrete_latents().contains(&true))
            * campaign.prior.n_latents();
        let proposal_bytes =
            size_of::<f64>() * self.parameters.len() + size_of::<f32>() * n_offsets;
        let file_bytes: u64 = campaign.files.iter().map(|file| file.n_bytes).sum();
        self.seconds_per_simulation = Some(seconds / (ok + failed) as f64);
        self.estimated_seconds = Some(seconds * share / f64::from(self.workers));
        self.estimated_bytes = Some(
            (n_bytes as f64 * share) as u64
                + self.budget * (proposal_bytes as u64 + 1)
                + file_bytes,
        );
        Ok(())
    }

    fn render(&self) -> String {
        let mut lines = vec![format!(
            "Campaign `{}` is valid, with parameters {}.",
            self.campaign,
            self.parameters.join(", ")
        )];
        if let (Some(each), Some(seconds), Some(n_bytes)) =
            (self.seconds_per_simulation, self.estimated_seconds, self.estimated_bytes)
        {
            let Tried { ok, failed, .. } = self.simulations;
            let fit = match &self.other_size {
                Some(sides) => {
                    format!(" So far {sides}: `run` refuses that, unless their size varies.")
                }
                None if self.has_data => " The outputs fit the observed data.".into(),
                None => String::new(),
            };
            lines.push(format!(
                "Tried {}, of {} each, and {failed} failed.{fit}",
                count(ok + failed, "simulation"),
                duration(each),
            ));
            lines.extend(
                self.failures
                    .first()
                    .map(|(_, failure)| format!("The first failure: {}", failure.cause)),
            );
            lines.push(format!(
                "{} will take about {} of simulating on {}, and about {} in the store.",
                count(self.budget, "simulation"),
                duration(seconds),
                count(self.workers.into(), "worker"),
                HumanBytes(n_bytes),
            ));
        }
        lines.join("\n")
    }
}

/// Rounds from the prior, which need no results.
struct PriorDraws {
    strategy: Box<dyn simfer_core::inference::Strategy>,
    prior: Prior,
    rounds: Vec<Round>,
}

impl PriorDraws {
    fn new(campaign: &Campaign) -> Result<Self, Fault> {
        let mut campaign = campaign.clone();
        campaign.strategy.method = "rejection".into();
        campaign.strategy.options.clear();
        Ok(Self { strategy: strategy(&campaign)?, prior: campaign.prior, rounds: Vec::new() })
    }

    fn next(&mut self) -> Result<Option<ProposedRound>, RunError> {
        if self.strategy.prefix_needed(&self.rounds).is_none() {
            return Ok(None);
        }
        let step =
            self.strategy.propose(self).map_err(|error| RunError::Inference(error.into()))?;
        let Step::Round(proposed) = step else { return Ok(None) };
        self.rounds.push(proposed.round.clone());
        Ok(Some(proposed))
    }
}

impl Dataset for PriorDraws {
    fn n_simulations(&self) -> u64 {
        0
    }

    fn prior(&self) -> &Prior {
        &self.prior
    }

    fn rounds(&self) -> &[Round] {
        &self.rounds
    }

    fn target(&self) -> Option<&Target> {
        None
    }

    fn read(&self, indices: Range<u64>) -> Result<Piece, DatasetError> {
        Ok(Piece { indices, ..Piece::default() })
    }
}
