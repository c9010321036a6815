//! Strategies that choose where to simulate, and estimators of the posterior.
//!
//! [`strategy`] and [`estimator`] build the two halves of the method that a campaign names. Neither
//! knows of stores or workers: both read a [`Dataset`](simfer_core::dataset::Dataset).

mod abc;
mod ask_tell;
mod auto;
mod bolfi;
mod compressed;
mod confidence;
mod density;
mod diagnosis;
mod errand;
mod evidence;
pub mod forecast;
mod import;
mod mcmc;
mod modes;
mod neural;
mod overconfidence;
mod pilot;
mod plugin;
mod points;
mod prediction;
mod refusals;
mod rejection;
mod rounds;
mod selected;
mod settings;
mod smc;
mod stages;
mod support;
mod synthetic;
mod warnings;
mod widening;
mod workshop;

use std::sync::{Arc, OnceLock};

use simfer_core::campaign::{Campaign, Compression, StrategySettings};
use simfer_core::data::Rows;
use simfer_core::inference::{Estimator, Strategy};
use simfer_core::plugin::Plugins;
use simfer_core::prior::Prior;
use simfer_core::seed::CampaignSeed;
use simfer_core::simulation::Target;

pub use crate::abc::comparison::{Comparison, Contender, compare};
pub use crate::bolfi::landscape::Landscape;
pub use crate::compressed::Compressed;
pub use crate::confidence::{Confidence, Frequentist, LEVELS, Profile, ProfilePoint};
pub use crate::diagnosis::{
    Coverage, Diagnosis, MIN_FRESH, Misspecification, Verdict, diagnose, misspecification,
    test_errand,
};
pub use crate::errand::Errand;
pub use crate::import::{Doubt, judge_prior_draws};
pub use crate::plugin::Weighted;
pub use crate::prediction::{Band, Statistic, prior_draws};
pub use crate::settings::SettingsError;
pub use crate::workshop::Workshop;

/// All that a method needs to know of a campaign.
#[derive(Clone, Debug)]
pub struct Problem {
    /// The parameters and their constraints.
    pub prior: Prior,
    /// The root of every random choice.
    pub seed: CampaignSeed,
    /// The `[strategy]` table.
    pub settings: StrategySettings,
    /// What to make of the summaries first.
    pub compression: Option<Compression>,
    /// Whether the simulations were made for another prior or other data, and so may not answer.
    pub is_new_question: bool,
    /// What the rows of the data are, if they are not one observation.
    pub rows: Option<Rows>,
    /// With [`Rows::Iid`], each row.
    pub trials: Vec<Target>,
    /// The most effective draws that a posterior is sampled for.
    pub max_draws: usize,
    /// Where networks are trained and kept.
    pub workshop: Arc<Workshop>,
    /// The Python distance or strategy that the settings name, where that may run.
    pub plugins: Option<Arc<dyn Plugins>>,
}

impl From<&Campaign> for Problem {
    fn from(campaign: &Campaign) -> Self {
        let Campaign { prior, seed, strategy, .. } = campaign;
        Self {
            prior: prior.clone(),
            seed: *seed,
            settings: strategy.clone(),
            compression: campaign.summaries.compress,
            is_new_question: false,
            rows: campaign.observed.as_ref().and_then(|observed| observed.options().rows),
            trials: Vec::new(),
            max_draws: 10_000,
            workshop: Arc::default(),
            plugins: None,
        }
    }
}

/// A value of `strategy.method`.
#[derive(Clone, Copy, Debug)]
pub struct Method {
    /// Its name.
    pub name: &'static str,
    /// Its own `[strategy]` keys. It ignores all others.
    pub keys: &'static [&'static str],
    /// Builds the half that chooses where to simulate.
    pub strategy: fn(Problem) -> Result<Box<dyn Strategy>, SettingsError>,
    /// Builds the half that reads a posterior from the results.
    pub estimator: fn(Problem) -> Result<Box<dyn Estimator>, SettingsError>,
}

/// simfer's own methods.
pub const METHODS: &[Method] = &[
    auto::METHOD,
    rejection::METHOD,
    smc::METHOD,
    bolfi::METHOD,
    synthetic::METHOD,
    mcmc::METHOD,
    neural::NPE,
    neural::NLE,
    neural::NRE,
];

static ADDED: OnceLock<Vec<Method>> = OnceLock::new();

/// Adds a program's own methods. Only the first call counts.
pub fn add_methods(methods: Vec<Method>) {
    let _ = ADDED.set(methods);
}

/// All that `strategy.method` may name.
pub fn methods() -> impl Iterator<Item = &'static Method> {
    METHODS.iter().chain(ADDED.get().into_iter().flatten()).chain([&ask_tell::METHOD])
}

/// The strategy that a campaign asks for. With no one observation to aim at, that is to draw from the
/// prior.
pub fn strategy(
    campaign: &Campaign,
    plugins: Option<Arc<dyn Plugins>>,
) -> Result<Box<dyn Strategy>, SettingsError> {
    let problem = Problem { plugins, ..campaign.into() };
    if let Some(strategy) = Errand::strategy(&problem) {
        return strategy;
    }
    let asked = (method_for(&problem)?.strategy)(problem.clone())?;
    if campaign.observed.is_some() && problem.rows.is_none() {
        Ok(asked)
    } else {
        (rejection::METHOD.strategy)(problem)
    }
}

/// The estimator that a problem's settings ask for.
pub fn estimator(problem: Problem) -> Result<Box<dyn Estimator>, SettingsError> {
    let estimator = (method_for(&problem)?.estimator)(problem.clone())?;
    Ok(Box::new(selected::UnlessSelected { estimator, problem }))
}

fn method_for(problem: &Problem) -> Result<&'static Method, SettingsError> {
    let method = method(&problem.settings.method)?;
    let has_likelihood =
        [auto::METHOD, neural::NLE, neural::NRE].iter().any(|it| it.name == method.name);
    if problem.rows == Some(Rows::Iid) && !has_likelihood {
        let message = format!("`{}` cannot combine independent trials", method.name);
        return Err(SettingsError::new("method", message, "use `auto`, `nle` or `nre`"));
    }
    Ok(method)
}

/// The method of that name.
pub fn method(name: &str) -> Result<&'static Method, SettingsError> {
    let key = if name.contains(':') { StrategySettings::OWN_METHOD } else { name };
    methods().find(|method| method.name == key).ok_or_else(|| {
        let names: Vec<&str> = methods().map(|method| method.name).collect();
        SettingsError {
            key: "method".into(),
            message: format!("there is no method \"{name}\""),
            help: format!("use one of {}", names.join(", ")),
        }
    })
}
