//! `simfer compare`: the probabilities of models that were simulated for the same data.

use serde_json::{Value, json};
use simfer_core::dataset::Dataset;
use simfer_core::simulation::Target;
use simfer_inference::{Comparison, Contender, compare};
use simfer_report::words::comparison_tables;
use simfer_store::{Store, StoredCampaign, StoredDataset};

use crate::console::{note, table};
use crate::context::{Context, find};
use crate::doubts;
use crate::error::Error;
use crate::question::{data_of, no_data, require_own_size};

pub(super) const MAX_MODELS: usize = 16;
const SUMMARISED: &str = "These are the probabilities given the summaries. They equal those given \
    the data only if the summaries lose nothing that tells the models apart.";

#[derive(clap::Args)]
pub(crate) struct Compare {
    /// The campaigns, one for each model
    #[arg(value_name = "NAME", required = true, num_args = 2..=MAX_MODELS)]
    pub(super) names: Vec<String>,
    /// The models' prior weights, in order or as NAME=WEIGHT [default: equal]
    #[arg(long, value_name = "WEIGHT", num_args = 1.., value_delimiter = ',')]
    pub(super) model_prior: Vec<String>,
    /// Other data than the campaigns' own
    #[arg(long, value_name = "FILE", allow_negative_numbers = true)]
    pub(super) observed: Option<String>,
}

pub(super) struct Judgement {
    pub comparison: Comparison,
    /// Each model's probability before the data.
    pub prior: Vec<f64>,
    pub warnings: Vec<String>,
}

impl Judgement {
    pub fn json(&self, names: &[String]) -> Value {
        let models = names.iter().zip(&self.comparison.probabilities).zip(&self.prior);
        let models = models.map(|((name, (probability, error)), prior)| {
            json!({ "name": name, "probability": probability, "error": error, "prior": prior })
        });
        json!({ "models": Vec::from_iter(models), "confusion": self.comparison.confusion, "warnings": self.warnings })
    }
}

struct Model {
    stored: StoredCampaign,
    dataset: StoredDataset,
    target: Target,
}

impl Compare {
    /// The probability of each of these campaigns' models, for their own data.
    pub(super) async fn probabilities(
        store: &Store,
        names: &[String],
        model_prior: &[String],
    ) -> Result<Vec<f64>, Error> {
        let compare = Self { names: names.into(), model_prior: model_prior.into(), observed: None };
        let Judgement { comparison, .. } = compare.judge(store).await?;
        Ok(comparison.probabilities.into_iter().map(|(probability, _)| probability).collect())
    }

    pub async fn execute(self, context: &Context) -> Result<(), Error> {
        let judgement = context.read(async |store| self.judge(store).await).await?;
        context.answer(&judgement.json(&self.names), || {
            let [models, matrix] =
                comparison_tables(&self.names, &judgement.comparison).map(|it| table(&it, 1));
            format!("{models}\nWhich model a simulation is taken for:\n{matrix}")
        })?;
        judgement.warnings.iter().for_each(|warning| note(format!("warning: {warning}")));
        Ok(())
    }

    fn prior_weights(&self) -> Result<Vec<f64>, Error> {
        if let Some(at) =
            (1..self.names.len()).find(|&at| self.names[..at].contains(&self.names[at]))
        {
            return Err(Error::input(
                format!("`{}` is named twice", self.names[at]),
                "name each model once",
            ));
        }
        let weight = |(position, name): (usize, &String)| {
            let named =
                self.model_prior.iter().find_map(|it| it.strip_prefix(name)?.strip_prefix('='));
            let text = named.or(self.model_prior.get(position).map(String::as_str)).unwrap_or("1");
            text.trim().parse().ok().filter(|weight: &f64| weight.is_finite() && *weight > 0.0)
        };
        let weights: Option<Vec<f64>> = self.names.iter().enumerate().map(weight).collect();
        weights.filter(|_| [0, self.names.len()].contains(&self.model_prior.len())).ok_or_else(
            || {
                let message = format!(
                    "--model-prior needs a positive number for each of the {} models",
                    self.names.len()
                );
                Error::input(message, "write it as in --model-prior 3,1")
            },
        )
    }

    pub(super) async fn judge(&self, store: &Store) -> Result<Judgement, Error> {
        let weights = self.prior_weights()?;
        let total: f64 = weights.iter().sum();
        let prior = weights.iter().map(|weight| weight / total).collect();
        let mut models = Vec::new();
        for name in &self.names {
            models.push(self.load(store, name).await?);
        }
        models[1..].iter().try_for_each(|other| check_alike(&models[0], other))?;
        let is_summarised = models.iter().any(|it| it.stored.campaign.summaries.kind.is_some());
        let work = tokio::task::spawn_blocking(move || {
            let contenders =
                models.iter().zip(weights).map(|(Model { stored, dataset, .. }, prior_weight)| {
                    Contender { problem: (&stored.campaign).into(), dataset, prior_weight }
                });
            let comparison = compare(&Vec::from_iter(contenders), &models[0].target)
                .map_err(|error| Error::of_inference(&error))?;
            // The better of two wrong models still wins.
            let doubts = models.iter().flat_map(|Model { stored, dataset, target }| {
                let misfit = doubts::misfit(
                    &(&stored.campaign).into(),
                    &dataset.with_target(target.clone()),
                );
                misfit.map(|it| format!("`{}`: {it}", stored.campaign.name))
            });
            Ok::<_, Error>((comparison, Vec::from_iter(doubts)))
        });
        let (comparison, mut warnings) =
            work.await.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()))?;
        warnings.extend(is_summarised.then(|| SUMMARISED.into()));
        Ok(Judgement { comparison, prior, warnings })
    }

    async fn load(&self, store: &Store, name: &str) -> Result<Model, Error> {
        let (stored, _) = find(store, name).await?;
        let dataset = store.dataset(&stored).await?;
        let target = match (&self.observed, &stored.campaign.observed) {
            (None, None) => return Err(no_data(name)),
            (text, own)
                if text.is_some() || own.as_ref().is_some_and(|it| it.options().rows.is_some()) =>
            {
                let data = data_of(store, &stored, text.as_deref()).await?;
                let [target] = data.targets.try_into().map_err(|_| {
                    Error::input(
                        "models are compared on one observation, not on rows",
                        "give one with --observed",
                    )
                })?;
                target
            }
            _ => {
                let target = dataset.target().cloned().ok_or_else(|| {
                    Error::failed(
                        format!("no simulation of `{name}` has succeeded yet"),
                        "run it first",
                    )
                })?;
                require_own_size(store, &stored).await?;
                target
            }
        };
        Ok(Model { stored, dataset, target })
    }
}

/// Evidences for different data, or for different summaries of them, have different units.
fn check_alike(one: &Model, other: &Model) -> Result<(), Error> {
    let (first, second) = (&one.stored.campaign, &other.stored.campaign);
    let is_near = |a: Option<f64>, b: Option<f64>| {
        a.zip(b).map_or(a == b, |(a, b)| (a - b).abs() <= 1e-12 * a.abs())
    };
    let is_raw = |it: &Model| it.stored.campaign.summaries.kind.is_none();
    let difference = match one.target.layout.positions_in(&other.target.layout) {
        None => format!("summaries: {} and {}", one.target.layout, other.target.layout),
        Some(places)
            if !places
                .iter()
                .zip(&one.target.observed)
                .all(|(&at, it)| is_near(*it, other.target.observed[at])) =>
        {
            "observed data, or summaries of them".to_owned()
        }
        // Data that come summarised would not show that two functions differ.
        Some(_)
            if first.summaries.observed_is_summarised
                && !is_raw(one)
                && first.summaries.kind != second.summaries.kind =>
        {
            "`[summaries]`".to_owned()
        }
        Some(_) => return Ok(()),
    };
    Err(Error::input(
        format!("`{}` and `{}` have different {difference}", first.name, second.name),
        "give all models the same data and summaries; `strategy.reuse` carries simulations over",
    ))
}
