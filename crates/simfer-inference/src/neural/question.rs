//! A prior and data, to be answered by networks that have learned from a campaign.

use std::sync::Arc;

use simfer_core::data::Rows;
use simfer_core::dataset::Dataset;
use simfer_core::inference::{Estimator, InferenceError};
use simfer_core::posterior::Posterior;
use simfer_core::simulation::Target;
use simfer_numerics::{Matrix, Mixture};

use super::contrast::Check;
use super::examples::Examples;
use super::model::{MAX_MODELLED, Model};
use super::relevance::relevant;
use super::settings::{Effort, Kind, Settings, Structure, Trainer};
use super::structure;
use crate::evidence::MAX_REACH;
use crate::evidence::sample::Sample;
use crate::refusals::{refusal, standing_in};
use crate::smc::Smc;
use crate::{Problem, support};

pub(crate) struct Question<'a> {
    pub problem: &'a Problem,
    settings: &'a Settings,
    pub dataset: &'a dyn Dataset,
    target: &'a Target,
    /// Whether a likelihood may learn from simulations that were not drawn at random.
    pub reads_designs: bool,
}

impl<'a> Question<'a> {
    /// `None` while no simulation has succeeded.
    pub fn new(
        problem: &'a Problem,
        settings: &'a Settings,
        dataset: &'a dyn Dataset,
    ) -> Option<Self> {
        Some(Self { problem, settings, dataset, target: dataset.target()?, reads_designs: true })
    }

    /// Whether the simulations were made for another prior or other data.
    pub fn is_new(&self) -> bool {
        self.problem.is_new_question || self.dataset.n_simulations() == 0
    }

    /// The compared summaries of the data, with a row for each trial.
    pub fn data(&self) -> Matrix {
        let trials = match self.problem.rows {
            Some(Rows::Iid) => &self.problem.trials[..],
            _ => std::slice::from_ref(self.target),
        };
        let values = trials.iter().flat_map(|trial| trial.observed.iter().flatten());
        Matrix::from_values(values.copied().collect(), self.n_summaries())
    }

    /// The simulations that can be weighted, under the question's prior.
    pub fn weighted_sample(&self) -> Result<Sample<'a>, InferenceError> {
        Sample::all(self.dataset, &self.problem.prior, self.target)
    }

    /// The simulations that a network of this kind may learn from, under the campaign's prior.
    pub fn sample(&self, kind: Kind) -> Result<Sample<'a>, InferenceError> {
        let read = if kind == Kind::Posterior || !self.reads_designs {
            Sample::all
        } else {
            Sample::with_designed
        };
        read(self.dataset, self.dataset.prior(), self.target)
    }

    /// `None` if too few simulations have succeeded.
    pub fn examples(&self, kind: Kind, effort: Effort) -> Result<Option<Examples>, InferenceError> {
        let known = (self.dataset.prior(), self.target);
        Ok(Examples::read(self.problem, known, &self.sample(kind)?, effort.max_rows())?)
    }

    /// All that decides a model.
    pub fn recipe(
        &self,
        kind: Kind,
        effort: Effort,
    ) -> Result<impl std::fmt::Debug, InferenceError> {
        let compared = Vec::from_iter(self.target.observed.iter().map(Option::is_some));
        let examples = (self.sample(kind)?.identity(), compared, self.problem.compression);
        Ok((examples, self.problem.seed, self.settings, effort))
    }

    /// The stored model, or else a new one. `None` if too few simulations have succeeded.
    pub fn model(&self, kind: Kind, effort: Effort) -> Result<Option<Arc<Model>>, InferenceError> {
        let Self { problem, settings, dataset, target, .. } = *self;
        let needs_steps = matches!(settings.structure, Some(Structure::Series | Structure::Set));
        if needs_steps && structure::sequence(target).is_none() {
            return Err(InferenceError::Unsupported {
                reason: format!(
                    "`embedding` needs 4 or more steps or trials, but the summaries are {}",
                    target.layout
                ),
                help: "return an array with a row for each step or trial, or remove `embedding`"
                    .into(),
            });
        }
        problem.workshop.obtain(kind.name(), &self.recipe(kind, effort)?, || {
            let trainer = Trainer { problem, settings, effort };
            let Some(examples) = self.examples(kind, effort)? else { return Ok(None) };
            let train = |examples| Model::train(kind, trainer, (dataset.prior(), target), examples);
            if effort == Effort::Sketch {
                return Ok(Some(train(examples).into()));
            }
            let [reserved, others] = examples.reserve();
            let mut model = train(others);
            model.check = Some(Check::new(&model, &reserved, &self.sample(kind)?));
            Ok(Some(model.into()))
        })
    }

    /// Whether the data lie near enough to the simulations. A new question that does not is refused.
    pub fn is_within(&self, model: &Model) -> Result<bool, InferenceError> {
        let reach = model.reach_of_data(&self.data());
        if self.is_new() && self.problem.rows.is_none() {
            support::check_data(reach)?;
        }
        // Among many trials, one may well lie a little beyond all simulations.
        Ok(reach <= if self.problem.rows == Some(Rows::Iid) { MAX_REACH } else { 1.0 })
    }

    /// Refuses a prior that reaches far beyond what the model has learned from.
    pub fn check_design(&self, model: &Model) -> Result<(), InferenceError> {
        support::check_design(self.problem, self.dataset.prior(), &model.parameter_ranges)
    }

    /// The posterior from networks of one kind, or from `smc` where they have none.
    pub fn answer(&self, kind: Kind) -> Result<Posterior, InferenceError> {
        const TOO_FEW: &str = "has too few simulations to learn from. Raise `strategy.simulations`";
        match self.model(kind, Effort::Final)? {
            Some(model) if self.is_within(&model)? => self.posterior(&model),
            Some(_) => self.stand_in(kind, "cannot be trusted so far from the simulations"),
            None => self.stand_in(kind, TOO_FEW),
        }
    }

    /// How many summaries are compared.
    pub fn n_summaries(&self) -> usize {
        self.target.observed.iter().flatten().count()
    }

    /// A likelihood itself if few of the summaries matter, and otherwise its ratio.
    pub fn likelihood_kind(&self) -> Result<Kind, InferenceError> {
        let mut n_relevant = self.n_summaries();
        if n_relevant > MAX_MODELLED
            && let Some(examples) = self.examples(Kind::Likelihood, Effort::Sketch)?
        {
            n_relevant = relevant(&examples.summaries, &examples.points.latents).len();
        }
        Ok(if n_relevant <= MAX_MODELLED { Kind::Likelihood } else { Kind::Ratio })
    }

    /// A quick posterior of the normal vector, if the simulations so far give one.
    pub fn sketch(&self, kind: Kind) -> Result<Option<Mixture>, InferenceError> {
        if support::starts_unexplored(self.problem, self.dataset)? {
            return Ok(None);
        }
        let Some(model) = self.model(kind, Effort::Sketch)? else { return Ok(None) };
        match self.draws(&model, Effort::Sketch) {
            Ok(Posterior { latents: Some(latents), weights, .. }) => {
                let generator = &mut self.problem.seed.generator("mixture", 0);
                Ok(Some(Mixture::fit(&latents, &weights, generator)))
            }
            Err(InferenceError::Dataset(error)) => Err(error.into()),
            _ => Ok(None),
        }
    }

    /// The posterior of `smc`, for when a network of this kind has none, for `reason`.
    fn stand_in(&self, kind: Kind, reason: &str) -> Result<Posterior, InferenceError> {
        let (name, n_weighted) = (kind.name(), self.weighted_sample()?.n_simulations());
        if n_weighted == 0 && self.dataset.n_with_reused() > 0 && kind == Kind::Posterior {
            return Err(InferenceError::Unsupported {
                reason: "`npe` weights simulations by how they were drawn, which is unknown here".into(),
                help: "read them with `--method nle`, or import them with `--design prior` if that is true".into(),
            });
        }
        if self.problem.rows == Some(Rows::Iid)
            || (n_weighted == 0 && self.dataset.n_with_reused() > 0)
        {
            return Err(refusal(format!("`{name}` {reason}")));
        }
        let mut problem = self.problem.clone();
        problem.settings.options.clear();
        // One row must not cost all the others their answers.
        problem.is_new_question &= problem.rows.is_none();
        let smc = Smc::new(problem).expect("it has no keys to refuse");
        Ok(standing_in(smc.abc.estimate(self.dataset)?, name, reason))
    }
}
