//! The default method, which chooses where to simulate and how to read the results.
//!
//! It simulates in the stages of [`crate::smc`]. On a small budget, the surrogate of [`crate::bolfi`] aims
//! them and gives the answer. On a larger one, a quick network aims them unless the summaries are few
//! enough for ABC to do as well, and the neural estimators that suit the problem are trained and
//! [`pool`]ed. Either way it keeps ABC's answer where that is all but exact.

mod pool;

use std::sync::Arc;

use rayon::prelude::*;
use simfer_core::data::Rows;
use simfer_core::dataset::Dataset;
use simfer_core::inference::{Estimator, InferenceError, Step, Strategy};
use simfer_core::posterior::Posterior;
use simfer_core::proposal::Proposal;
use simfer_core::round::Round;
use simfer_numerics::weighted;

use crate::bolfi::Bolfi;
use crate::evidence::screen::MAX_SUMMARIES;
use crate::neural::{Effort, Kind, Model, Question, Settings};
use crate::smc::{self, Smc};
use crate::stages::{Plan, Stages};
use crate::{Method, Problem, SettingsError, support};

pub(crate) const METHOD: Method = Method {
    name: "auto",
    keys: &KEYS,
    strategy: |problem| Ok(Box::new(Auto::new(problem)?)),
    estimator: |problem| Ok(Box::new(Auto::new(problem)?)),
};

/// Those of `smc`, and one more.
const KEYS: [&str; smc::METHOD.keys.len() + 1] = {
    let mut keys = ["epochs"; _];
    keys.split_at_mut(smc::METHOD.keys.len()).0.copy_from_slice(smc::METHOD.keys);
    keys
};

/// With up to this many summaries, some simulations come near the data in all of them.
const FEW_SUMMARIES: usize = 3;
/// Fewer simulations cannot test a surrogate, or train networks.
const MIN_FOR_SURROGATE: u64 = 50;
const MIN_FOR_NETWORKS: u64 = 500;
/// With more, networks do as well as a surrogate even on a smooth simulator.
const MAX_FOR_SURROGATE: u64 = 2500;
/// A smaller budget gains too little from stages to keep workers waiting.
const MIN_FOR_STAGES: u64 = 100;
/// A stage that a surrogate aims is at least this large.
const MIN_STAGE_SIZE: u64 = 20;

struct Auto {
    smc: Smc,
    settings: Settings,
    /// `None` if a key of `smc` is set.
    bolfi: Option<Bolfi>,
}

impl Auto {
    fn new(problem: Problem) -> Result<Self, SettingsError> {
        let (settings, smc) = (Settings::read(&problem)?, Smc::new(problem.clone())?);
        let mut auto = Self { settings, smc, bolfi: None };
        if auto.key_of_smc().is_none() {
            auto.bolfi = Some(Bolfi::new(problem.clone())?);
        }
        let asked = &problem.settings;
        if let Some(bolfi) = auto.aiming()
            && asked.simulations >= MIN_FOR_STAGES
            && !asked.options.contains_key("rounds")
        {
            // The first stage, twice as large, stands in for the surrogate's first design.
            let size = MIN_STAGE_SIZE.max(bolfi.n_initial / 2).max(asked.parallel.unwrap_or(0));
            let n_stages = (asked.simulations / size).saturating_sub(1);
            auto.smc.stages = Stages::new(&problem, n_stages.clamp(1, smc::DEFAULT_STAGES));
        }
        Ok(auto)
    }

    /// The surrogate, if the budget is one on which it aims the stages.
    fn aiming(&self) -> Option<&Bolfi> {
        self.bolfi.as_ref().filter(|_| self.problem().settings.simulations < MIN_FOR_NETWORKS)
    }

    fn problem(&self) -> &Problem {
        &self.smc.abc.problem
    }

    /// A key that the user has set, and that only `smc` heeds.
    fn key_of_smc(&self) -> Option<&String> {
        self.problem()
            .settings
            .options
            .keys()
            .find(|key| !["rounds", "epochs"].contains(&key.as_str()))
    }

    fn by_abc(&self, dataset: &dyn Dataset, reason: String) -> Result<Posterior, InferenceError> {
        Ok(Posterior { reason: Some(reason), ..self.smc.abc.estimate(dataset)? })
    }

    /// The surrogate's answer, unless ABC's is all but exact, is far sharper, or is the only one.
    fn by_surrogate(
        &self,
        bolfi: &Bolfi,
        question: &Question,
    ) -> Result<Posterior, InferenceError> {
        let by_abc = match self.smc.abc.read(question.dataset) {
            Ok(exact @ Posterior { reason: Some(_), .. }) => return Ok(exact),
            other => other,
        };
        let is_few = question.n_summaries() <= FEW_SUMMARIES;
        // Simulations that were aimed elsewhere may be too sparse at some mode for ABC to see it.
        let is_own = !question.is_new() && question.dataset.reused().is_empty();
        let (posterior, reason) = match (bolfi.estimate(question.dataset), by_abc) {
            // A smooth mean blurs outputs with two regimes, such as an epidemic that may die out.
            (Ok(smooth), Ok(by_abc)) if is_few && is_own && is_far_sharper(&by_abc, &smooth) => {
                (by_abc, "the nearest simulations say more than a surrogate does")
            }
            // With many summaries, ABC would give little but the prior where a new question is refused.
            (Err(InferenceError::Unsupported { .. }), Ok(by_abc))
                if is_few || !question.is_new() =>
            {
                (by_abc, "no surrogate can be trusted here, and networks need more simulations")
            }
            (answer, _) => (answer?, "a surrogate makes the most of so few simulations"),
        };
        Ok(Posterior { reason: Some(reason.into()), ..posterior })
    }

    /// Why no network is worth training, if none is.
    fn reason_for_abc(&self, question: &Question, n_simulations: u64) -> Option<String> {
        let is_crowded = n_simulations > Effort::Final.max_rows() as u64
            && question.n_summaries() <= FEW_SUMMARIES;
        match self.key_of_smc() {
            Some(key) => Some(format!("`{key}` is set")),
            None if n_simulations < MIN_FOR_NETWORKS => {
                Some("the simulations are too few for networks".into())
            }
            None => is_crowded
                .then(|| "with so few summaries, many simulations lie near the data".into()),
        }
    }

    /// The answer of one kind of network, if that is the only one that fits.
    fn by_one(
        &self,
        question: &Question,
        kind: Kind,
        reason: &str,
    ) -> Result<Posterior, InferenceError> {
        let posterior = question.answer(kind)?;
        let reason = (posterior.method == kind.name()).then(|| reason.into());
        Ok(Posterior { reason, ..posterior })
    }

    /// The pooled answer of the networks, and of a surrogate if one is given. `None` if the networks have
    /// none that can be trusted.
    fn by_pool(
        &self,
        question: &Question,
        bolfi: Option<&Bolfi>,
    ) -> Result<Option<Posterior>, InferenceError> {
        let kinds = [Kind::Posterior, question.likelihood_kind()?];
        let models: Result<Option<Vec<Arc<Model>>>, _> =
            kinds.into_par_iter().map(|kind| question.model(kind, Effort::Final)).collect();
        let Some(models) = models? else { return Ok(None) };
        for model in &models {
            if !question.is_within(model)? {
                return Ok(None);
            }
        }
        pool::pool(question, &models, bolfi).map(Some)
    }
}

/// Whether one posterior is narrower than another by more than the luck of a few dozen draws gives.
fn is_far_sharper(one: &Posterior, other: &Posterior) -> bool {
    const MAX_RATIO: f64 = 0.6;
    let [own, others] = [one, other].map(|it| weighted::sds(&it.particles, &it.weights));
    let logs = own.iter().zip(others).map(|(own, other)| (own / other).ln());
    // A discrete value that is certain has no ratio.
    logs.filter(|log| log.is_finite()).sum::<f64>() < own.len() as f64 * MAX_RATIO.ln()
}

impl Strategy for Auto {
    fn parallel(&self) -> u64 {
        self.smc.parallel()
    }

    fn prefix_needed(&self, rounds: &[Round]) -> Option<u64> {
        self.smc.prefix_needed(rounds)
    }

    fn propose(&self, dataset: &dyn Dataset) -> Result<Step, InferenceError> {
        if let Some(bolfi) = self.aiming() {
            return self.smc.stages.propose(dataset, || match bolfi.aim(dataset)? {
                Some(mixture) => Ok(Plan::Draw(Proposal::Mixture(mixture))),
                None => Ok(self.smc.aim(self.smc.abc.sketch(dataset)?.as_ref())),
            });
        }
        let question = Question::new(self.problem(), &self.settings, dataset);
        let suits_network =
            |it: &Question| (FEW_SUMMARIES + 1..=MAX_SUMMARIES).contains(&it.n_summaries());
        let Some(question) = question.filter(|it| suits_network(it) && self.key_of_smc().is_none())
        else {
            return self.smc.propose(dataset);
        };
        self.smc.stages.propose(dataset, || match question.sketch(Kind::Posterior)? {
            Some(sketch) => Ok(Plan::about(&sketch)),
            None => Ok(self.smc.aim(self.smc.abc.sketch(dataset)?.as_ref())),
        })
    }
}

impl Estimator for Auto {
    fn estimate(&self, dataset: &dyn Dataset) -> Result<Posterior, InferenceError> {
        let Some(mut question) = Question::new(self.problem(), &self.settings, dataset) else {
            return self.smc.abc.estimate(dataset);
        };
        // A table may have been picked by its outputs, which would mislead a likelihood.
        let sources = dataset.reused().into_iter().map(|(it, _)| it).chain([dataset]);
        question.reads_designs =
            !sources.flat_map(|it| it.rounds()).any(|it| it.is_imported() && it.proposal.is_none());
        let n_weighted = question.weighted_sample()?.n_simulations() as u64;
        if self.problem().rows == Some(Rows::Iid) {
            let reason = "only a likelihood can combine independent trials";
            return self.by_one(&question, question.likelihood_kind()?, reason);
        }
        let n_readable = question.sample(Kind::Likelihood)?.n_simulations() as u64;
        // The others refuse a prior that these simulations do not cover, which a surrogate cannot see as well.
        let is_covered = !question.is_new()
            || support::check_prior(self.problem(), &question.weighted_sample()?).is_ok();
        // A surrogate is fitted anew for each row of the data, which ABC does far sooner.
        let suits_surrogate = (MIN_FOR_SURROGATE..=MAX_FOR_SURROGATE).contains(&n_readable)
            && self.problem().rows.is_none()
            && question.reads_designs
            && is_covered;
        if let Some(bolfi) = &self.bolfi
            && n_readable < MIN_FOR_NETWORKS
            && (suits_surrogate || 2 * n_weighted < n_readable)
        {
            return self.by_surrogate(bolfi, &question);
        }
        if let Some(reason) = self
            .reason_for_abc(&question, n_readable)
            .filter(|_| n_weighted > 0 || !question.reads_designs)
        {
            return self.by_abc(dataset, reason);
        }
        if n_weighted < n_readable {
            let reason = "only a likelihood can use simulations that were not drawn at random";
            return self.by_one(&question, question.likelihood_kind()?, reason);
        }
        if self.problem().rows == Some(Rows::Separate) {
            return self.by_one(
                &question,
                Kind::Posterior,
                "once trained, it answers each row at once",
            );
        }
        let by_abc = match self.smc.abc.read(dataset) {
            Ok(exact @ Posterior { reason: Some(_), .. }) => return Ok(exact),
            other => other,
        };
        match self.by_pool(&question, self.bolfi.as_ref().filter(|_| suits_surrogate))? {
            Some(posterior) => Ok(posterior),
            None => {
                let reason = Some("too few simulations are like the data for networks".into());
                Ok(Posterior { reason, ..by_abc? })
            }
        }
    }
}
