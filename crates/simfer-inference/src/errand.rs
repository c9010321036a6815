//! Campaigns that simfer makes up for itself, to have simulations run and stored like any others.

use rand::RngExt;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use simfer_core::campaign::{Campaign, StrategySettings};
use simfer_core::dataset::Dataset;
use simfer_core::inference::{InferenceError, Step, Strategy};
use simfer_core::proposal::Proposal;
use simfer_core::round::{ProposedRound, Round, n_proposed};
use simfer_core::seed::CampaignSeed;
use simfer_numerics::Matrix;

use crate::forecast::Stencil;
use crate::{Problem, SettingsError, rounds};

const KEY: &str = StrategySettings::ERRAND;

/// Where to simulate.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Errand {
    /// At each of these rows of parameters.
    Predict(Matrix),
    /// At so many draws from a distribution.
    Diagnose(Proposal, u64),
    /// About a point, with common seeds.
    Forecast(Stencil),
}

impl Errand {
    /// The campaign that runs it with `parent`'s simulator. Its name follows from all that decides
    /// its simulations, so asking again resumes it. If `parent`'s seed was only just drawn, so is its own.
    pub fn campaign(&self, parent: &Campaign, seed_is_given: bool) -> Campaign {
        let (method, simulations) = match self {
            Self::Predict(points) => ("predict", points.n_rows() as u64),
            Self::Diagnose(_, n_simulations) => ("diagnose", *n_simulations),
            Self::Forecast(stencil) => ("forecast", stencil.n_simulations()),
        };
        let Campaign { prior, observed, simulator, summaries, files, .. } = parent;
        let code =
            (&simulator.kind, &simulator.constants, &simulator.version, files, &summaries.kind);
        let code = (code, &simulator.env, &simulator.setup, &simulator.interpreter);
        let seed = seed_is_given.then_some(parent.seed);
        let identity =
            json!((self, seed, prior, observed, code, summaries.keep_outputs)).to_string();
        let name = format!(
            "{}/{method}-{}",
            parent.name,
            &blake3::hash(identity.as_bytes()).to_hex()[..12]
        );
        let options = [(KEY.to_owned(), json!(self))].into_iter().collect();
        let (method, reuse) = (method.into(), Vec::new());
        let mut campaign = Campaign {
            // Its simulations must not share the noise of the parent's.
            seed: CampaignSeed(parent.seed.generator(&name, 0).random_range(0..1 << 53)),
            name,
            strategy: StrategySettings {
                method,
                simulations,
                time: None,
                parallel: None,
                reuse,
                options,
            },
            reused: Vec::new(),
            common_seeds: if let Self::Forecast(stencil) = self {
                stencil.common_seeds()
            } else {
                Vec::new()
            },
            ..parent.clone()
        };
        campaign.summaries.compress = None;
        campaign.summaries.keep_outputs |= matches!(self, Self::Predict(_));
        campaign
    }

    /// The one that `campaign` runs, if it runs one.
    pub fn of(campaign: &Campaign) -> Option<Self> {
        Self::deserialize(campaign.strategy.options.get(KEY)?).ok()
    }

    /// The strategy of a campaign that is an errand.
    pub(crate) fn strategy(problem: &Problem) -> Option<Result<Box<dyn Strategy>, SettingsError>> {
        let errand = Self::deserialize(problem.settings.options.get(KEY)?);
        let errand = errand
            .map_err(|error| SettingsError::new(KEY, error.to_string(), "delete this campaign"));
        Some(errand.map(|errand| Box::new(Runner { errand, problem: problem.clone() }) as _))
    }
}

struct Runner {
    errand: Errand,
    problem: Problem,
}

impl Strategy for Runner {
    fn parallel(&self) -> u64 {
        self.problem.settings.simulations
    }

    fn prefix_needed(&self, rounds: &[Round]) -> Option<u64> {
        (n_proposed(rounds) < self.problem.settings.simulations).then(|| match &self.errand {
            Errand::Forecast(stencil) => stencil.prefix_needed(rounds),
            _ => 0,
        })
    }

    fn propose(&self, dataset: &dyn Dataset) -> Result<Step, InferenceError> {
        let (prior, start) = (&self.problem.prior, n_proposed(dataset.rounds()));
        let budget = self.problem.settings.simulations;
        let (points, memory) = match &self.errand {
            Errand::Diagnose(proposal, _) => {
                return rounds::draw(&self.problem, proposal.clone(), start, budget)
                    .map(Step::Round);
            }
            Errand::Predict(points) => {
                let end = budget.min(start + rounds::max_size(prior, start));
                (points.select(&Vec::from_iter(start as usize..end as usize)), Value::Null)
            }
            Errand::Forecast(stencil) => stencil.next_block(prior, dataset)?,
        };
        let (n_attempts, purpose) = (points.n_rows() as u64, self.problem.settings.method.clone());
        let (indices, memory) = (start..start + n_attempts, memory.into());
        let round = Round { indices, purpose, proposal: None, n_attempts, memory };
        Ok(Step::Round(ProposedRound {
            round,
            parameters: points.into_values(),
            offsets: Vec::new(),
        }))
    }
}
