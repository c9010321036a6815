//! What a query asks of a stored campaign: its own question, or one with other data, prior or method.

use std::path::PathBuf;
use std::sync::Arc;

use simfer_core::campaign::{Campaign, SizeCheck, load_observed, load_prior, read_settings};
use simfer_core::data::Rows;
use simfer_core::dataset::Dataset;
use simfer_core::fault::Fault;
use simfer_core::posterior::Posterior;
use simfer_core::prior::Translation;
use simfer_core::simulation::Target;
use simfer_inference::{Problem, SettingsError, Workshop};
use simfer_store::{Store, StoredCampaign, StoredDataset};

use crate::context::find;
use crate::error::Error;
use crate::file_sources::{Replaced, Stored};
use crate::summariser::{Summariser, layout_of_outputs};
use crate::{doubts, plugins};

#[derive(Clone, Default, PartialEq, clap::Args)]
pub(crate) struct Changes {
    /// Other data: a file, or a value as for the key `observed`; may be repeated
    #[arg(long, value_name = "FILE", allow_negative_numbers = true)]
    pub observed: Vec<String>,
    /// A file with another [parameters] table
    #[arg(long, value_name = "FILE")]
    pub prior: Option<PathBuf>,
    /// Another method's estimator
    #[arg(long, value_name = "M")]
    method: Option<String>,
    /// Set one of the method's keys, such as strategy.tolerance=0.5
    #[arg(long = "set", value_name = "KEY=VALUE")]
    settings: Vec<String>,
}

#[derive(Clone)]
pub(crate) struct Question {
    /// What tells it from the query's other questions: the value of `--observed`, and the row.
    pub label: String,
    pub problem: Problem,
    pub dataset: StoredDataset,
}

impl Question {
    /// A warning about the data, if there is one. This blocks the thread.
    pub fn doubts(&self) -> Option<String> {
        doubts::misfit(&self.problem, &self.dataset)
    }

    /// Its posterior. This blocks the thread.
    pub fn answer(&self) -> Result<Posterior, Error> {
        let estimator = simfer_inference::estimator(self.problem.clone()).map_err(wrong_setting)?;
        estimator.estimate(&self.dataset).map_err(|error| Error::of_inference(&error))
    }
}

pub(crate) fn no_data(name: &str) -> Error {
    Error::input(format!("campaign `{name}` has no observed data"), "query it with --observed FILE")
}

pub(crate) fn wrong_setting(SettingsError { message, help, .. }: SettingsError) -> Error {
    Error::input(message, help)
}

impl Changes {
    /// One question for each observation. They share the networks in `workshop`.
    pub async fn questions(
        &self,
        store: &Store,
        stored: &StoredCampaign,
        workshop: Arc<Workshop>,
    ) -> Result<Vec<Question>, Error> {
        let mut problem = Problem { workshop, ..self.problem(&stored.campaign)? };
        if problem.settings.own_distance().is_some() {
            let campaign =
                Campaign { strategy: problem.settings.clone(), ..stored.campaign.clone() };
            problem.plugins = plugins::open(store, &campaign).await?;
        }
        let dataset = store.dataset(stored).await?;
        if self.observed.is_empty() && problem.rows.is_none() {
            stored.campaign.observed.as_ref().ok_or_else(|| no_data(&stored.campaign.name))?;
            require_own_size(store, stored).await?;
            return Ok(vec![Question { label: String::new(), problem, dataset }]);
        }
        let mut questions = Vec::new();
        for text in self.observed.iter().map(Some).chain(self.observed.is_empty().then_some(None)) {
            let Data { rows, mut targets } =
                data_of(store, stored, text.map(String::as_str)).await?;
            let trials = if rows == Some(Rows::Iid) { targets.clone() } else { Vec::new() };
            if rows == Some(Rows::Iid) {
                check_trials(&trials)?;
                targets.truncate(1);
            }
            for (target, row) in targets.into_iter().zip(1..) {
                let is_other = text.is_some() && Some(&target) != dataset.target();
                let is_new_question =
                    problem.is_new_question || is_other || trials.len() > 1 && text.is_some();
                let source = text.filter(|_| self.observed.len() > 1 || rows.is_none()).cloned();
                let row = (rows == Some(Rows::Separate)).then(|| format!("row {row}"));
                questions.push(Question {
                    label: Vec::from_iter(source.into_iter().chain(row)).join(", "),
                    problem: Problem {
                        is_new_question,
                        rows,
                        trials: trials.clone(),
                        ..problem.clone()
                    },
                    dataset: dataset.with_target(target),
                });
            }
        }
        Ok(questions)
    }

    /// The question, where a command can answer only one.
    pub async fn question(
        &self,
        store: &Store,
        stored: &StoredCampaign,
        workshop: Arc<Workshop>,
    ) -> Result<Question, Error> {
        let [question] =
            self.questions(store, stored, workshop).await?.try_into().map_err(|_| {
                Error::input(
                    "this command takes one observation at a time",
                    "give one with --observed",
                )
            })?;
        Ok(question)
    }

    /// Uses `method`, unless the user named one or the campaign's own is among `others`.
    pub fn default_to(&mut self, method: &str, others: &[&str], campaign: &Campaign) {
        if !others.contains(&&*campaign.strategy.method) {
            self.method.get_or_insert_with(|| method.into());
        }
    }

    fn problem(&self, campaign: &Campaign) -> Result<Problem, Error> {
        let mut problem = Problem::from(campaign);
        let name =
            self.method.as_ref().map_or(campaign.strategy.method.clone(), |it| it.to_lowercase());
        let method = simfer_inference::method(&name).map_err(wrong_setting)?;
        if name != campaign.strategy.method {
            // The same key may mean something else to another method.
            problem.settings.options.clear();
        }
        problem.settings.method = name;
        problem.settings.options.extend(read_settings(&self.settings, method.keys)?);
        if let Some(path) = &self.prior {
            problem.prior = load_prior(path, &campaign.prior)?;
            Translation::new(&campaign.prior, &problem.prior).map_err(|reason| {
                let message =
                    format!("{} does not fit the campaign's prior: {reason}", path.display());
                Error::input(message, "declare the same parameters, with other distributions")
            })?;
            problem.is_new_question = !problem.prior.is_same_as(&campaign.prior);
        }
        Ok(problem)
    }
}

/// Refuses a campaign whose own data have another size than its simulations.
pub(crate) async fn require_own_size(store: &Store, stored: &StoredCampaign) -> Result<(), Error> {
    Ok(store.check_sizes(stored.id, &stored.campaign).await?.verdict(SizeCheck::MIN_SEEN)?)
}

fn check_trials(trials: &[Target]) -> Result<(), Error> {
    let compared = |it: &Target| Vec::from_iter(it.observed.iter().map(Option::is_some));
    match trials.iter().position(|trial| compared(trial) != compared(&trials[0])) {
        None => Ok(()),
        Some(row) => Err(Error::input(
            format!("trials 1 and {} lack different entries", row + 1),
            "leave out the rows with gaps, or choose the complete columns with `columns`",
        )),
    }
}

/// Observations, summarised and laid out as a campaign's simulations are.
pub(crate) struct Data {
    /// What they are to each other, if they are rows.
    pub rows: Option<Rows>,
    pub targets: Vec<Target>,
}

/// The data in the value of `--observed`, or else the campaign's own.
pub(crate) async fn data_of(
    store: &Store,
    stored: &StoredCampaign,
    text: Option<&str>,
) -> Result<Data, Error> {
    let mut campaign = stored.campaign.clone();
    if let Some(text) = text {
        let options = campaign.observed.as_ref().map(|it| it.options().clone());
        campaign.observed = Some(load_observed(text, &options.unwrap_or_default())?);
    }
    let rows = campaign.observed.as_ref().and_then(|it| it.options().rows);
    let sizes = store.check_sizes(stored.id, &campaign).await?;
    let own = store.target(stored.id).await?.ok_or_else(|| {
        Error::failed(
            format!("no simulation of `{}` has succeeded yet", campaign.name),
            "run it first",
        )
    })?;
    let mut outputs = layout_of_outputs(store, stored).await?;
    if let (None, Some(reused)) = (&outputs, campaign.reused.first()) {
        outputs = layout_of_outputs(store, &find(store, &reused.origin).await?.0).await?;
    }
    let mut files = Replaced {
        stored: Stored(store),
        path: text.and(campaign.observed_file().cloned()),
        content: Vec::new(),
    };
    if let Some(file) = campaign.files.iter_mut().find(|it| Some(&it.path) == files.path.as_ref()) {
        let unreadable = |_| {
            Error::input(
                "this campaign's summary command reads a file",
                "give --observed a file of one observation",
            )
        };
        files.content = std::fs::read(text.filter(|_| rows.is_none()).unwrap_or_default())
            .map_err(unreadable)?;
        (file.hash, file.n_bytes) =
            (blake3::hash(&files.content).to_string(), files.content.len() as u64);
    }
    let targets = async {
        let mut summariser = Summariser::open(campaign, None, &files).await?;
        let targets = summariser.targets_for(&own.layout, outputs).await?;
        sizes.verdict(SizeCheck::MIN_SEEN).map(|()| targets)
    };
    let place = |key| text.map_or(key, |text| format!("--observed {text}"));
    let blame = |fault: Fault| Fault { key: fault.key.map(place), ..fault };
    Ok(Data { rows, targets: targets.await.map_err(blame)? })
}
