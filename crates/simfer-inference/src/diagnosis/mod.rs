//! Whether a posterior can be trusted.
//!
//! Some simulations are held out, and the estimator is asked, from the others alone, for the posterior
//! of each that lies near the data. Its true parameters should look like one more draw from that.

mod design;
mod excerpt;
mod holdout;
mod local;
mod misspecification;
mod ranks;
mod trials;

use serde::Serialize;
use simfer_core::dataset::Dataset;
use simfer_core::inference::{Estimator, InferenceError};
use simfer_core::posterior::Posterior;
use simfer_core::proposal::Proposal;
use simfer_core::seed::CampaignSeed;
use simfer_numerics::{Mixture, normal, weighted};

pub use self::misspecification::{Misspecification, misspecification};
pub use self::ranks::Coverage;
use self::ranks::Ranks;
use self::trials::Trial;
use crate::bolfi::{self, Bolfi, Rehearsal};
use crate::widening::widen;
use crate::{Errand, Problem, SettingsError, refusals, smc};

/// With fewer effective test points, a posterior at 0.7 of its width would often pass.
const MIN_TESTS: f64 = 40.0;
/// About this many new simulations give that many.
pub const MIN_FRESH: u64 = 300;
/// Fewer test points still show a gross fault, down to this many.
const MIN_FOR_ALARM: f64 = 15.0;
/// The chance of calling right posteriors overconfident: jointly, and again in some parameter.
const RISK: f64 = 0.025;
/// A smaller p-value of the local test, or of the model's, is a finding.
const SMALL_P: f64 = 0.01;

/// What the coverage comes to.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    /// Its regions hold the truth as often as they claim.
    Calibrated,
    /// They hold it more often.
    Conservative,
    /// They hold it less often.
    Overconfident,
    /// The tests cannot tell.
    Inconclusive,
}

/// One parameter's ranks.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct ParameterRanks {
    /// Its name.
    pub name: String,
    /// The share of the true values in each tenth of their posteriors.
    pub histogram: Vec<f64>,
    /// How often its central intervals hold the truth.
    pub coverage: Vec<Coverage>,
    /// Whether that is too seldom.
    pub is_overconfident: bool,
}

/// All that the tests have found.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Diagnosis {
    /// The method that was tested.
    pub method: String,
    /// What the coverage comes to.
    pub verdict: Verdict,
    /// How many test points of equal weight the tests are worth.
    pub test_points: f64,
    /// How often the densest regions hold the truth.
    pub coverage: Vec<Coverage>,
    /// The same for balls about random points.
    pub tarp: Vec<Coverage>,
    /// Those of each coordinate of the prior's normal vector, under its parameter's name.
    pub ranks: Vec<ParameterRanks>,
    /// That of a classifier test at the data.
    pub local_p_value: Option<f64>,
    /// Whether the model can produce the data.
    pub misspecification: Misspecification,
    /// What to do next, as sentences.
    pub advice: Vec<String>,
}

/// Builds the estimator that is to be tested.
type Maker<'a> = &'a (dyn Fn(Problem) -> Result<Box<dyn Estimator>, SettingsError> + Sync);

/// Simulations that can test a posterior: `n_simulations` about it, and some from the prior.
pub fn test_errand(posterior: &Posterior, seed: CampaignSeed, n_simulations: u64) -> Errand {
    let draws = trials::draws(posterior, seed);
    let fit =
        Mixture::fit(&draws, &weighted::equal(draws.n_rows()), &mut seed.generator("mixture", 0));
    Errand::Diagnose(Proposal::Mixture(widen(&fit, &smc::WIDENINGS)), n_simulations)
}

/// Tests the estimator that `make` builds, on `fresh` simulations, or else on held-out ones.
pub fn diagnose(
    problem: &Problem,
    (dataset, fresh): (&dyn Dataset, Option<&dyn Dataset>),
    make: Maker,
) -> Result<Diagnosis, InferenceError> {
    dataset.target().ok_or_else(|| refusals::no_success(dataset))?;
    // `auto` is tested as the method that it chooses.
    let mut problem = problem.clone();
    if problem.settings.method == crate::auto::METHOD.name
        || problem.settings.own_method().is_some()
    {
        problem.settings.method = estimate(make, problem.clone(), dataset)?.method;
    }
    let misspecification = misspecification(&problem, fresh.unwrap_or(dataset))?;
    let mut diagnosis = Diagnosis {
        method: problem.settings.method.clone(),
        verdict: Verdict::Inconclusive,
        test_points: 0.0,
        coverage: Vec::new(),
        tarp: Vec::new(),
        ranks: Vec::new(),
        local_p_value: None,
        advice: Vec::from_iter(misspecification.warning(SMALL_P)),
        misspecification,
    };
    let is_designed = dataset.rounds().iter().any(|round| round.proposal.is_none());
    let needs_all = is_designed || dataset.n_simulations() < holdout::MIN_SIMULATIONS;
    let tested = if diagnosis.method == bolfi::METHOD.name && needs_all && fresh.is_none() {
        let bolfi = Bolfi::new(problem.clone()).map_err(refusals::wrong_setting)?;
        let rehearsal = Rehearsal::as_answered(&bolfi, dataset, &|_| true);
        rehearsal.map(|it| (diagnosis.method.clone(), design::trials(&it, problem.seed)))
    } else {
        holdout::trials(&problem, (dataset, fresh), make)
    };
    match tested {
        Ok((method, trials)) => {
            diagnosis.method = method;
            diagnosis.judge(&problem, &trials, fresh.map(|it| it.n_simulations()));
        }
        Err(InferenceError::Unsupported { reason, help }) => {
            diagnosis.advice.push(format!("Coverage was not tested, since {reason}: {help}."));
        }
        Err(error) => return Err(error),
    }
    Ok(diagnosis)
}

fn estimate(
    make: Maker,
    problem: Problem,
    dataset: &dyn Dataset,
) -> Result<Posterior, InferenceError> {
    make(problem).map_err(refusals::wrong_setting)?.estimate(dataset)
}

/// What to do about too few test points, after testing on `n_fresh` new simulations or on stored ones.
fn shortage(problem: &Problem, n_points: f64, n_fresh: Option<u64>) -> String {
    let n_wanted = n_fresh.map_or(MIN_FRESH, |n_fresh| MIN_FRESH.max(3 * n_fresh));
    let mut remedy = format!("test on new ones with `--simulations {n_wanted}`");
    if problem.settings.simulations < MIN_FRESH {
        remedy = format!("raise `strategy.simulations`, which also sharpens it, or {remedy}");
    }
    format!(
        "The simulations near the data are worth {n_points:.0} test points. {MIN_TESTS} are needed \
         to call the posterior calibrated. For more, {remedy}."
    )
}

impl Diagnosis {
    fn judge(&mut self, problem: &Problem, trials: &[Trial], n_fresh: Option<u64>) {
        let weights = Vec::from_iter(trials.iter().map(|trial| trial.point.weight));
        self.test_points = weighted::effective_size(&weights);
        let shortage =
            (self.test_points < MIN_TESTS).then(|| shortage(problem, self.test_points, n_fresh));
        if self.test_points < MIN_FOR_ALARM {
            return self.advice.extend(shortage);
        }
        let (prior, generator) = (&problem.prior, &mut problem.seed.generator("ranks", 0));
        let joint = Ranks::by_density(trials, generator);
        let limit = -normal::quantile(RISK / prior.n_latents() as f64);
        let of_coordinate = |(j, name): (usize, String)| {
            let ranks = Ranks::by_coordinate(trials, j, generator);
            let central = ranks.folded();
            let is_overconfident = central.excess() > limit;
            ParameterRanks {
                name,
                histogram: ranks.histogram(),
                coverage: central.coverage(),
                is_overconfident,
            }
        };
        self.ranks = prior.latent_names().into_iter().enumerate().map(of_coordinate).collect();
        (self.coverage, self.tarp) =
            (joint.coverage(), Ranks::by_distance(trials, generator).coverage());
        let local_p_value = *self.local_p_value.insert(local::p_value(trials));

        let limit = -normal::quantile(RISK);
        let (verdict, advice) = if joint.excess() > limit
            || self.ranks.iter().any(|it| it.is_overconfident)
        {
            (
                Verdict::Overconfident,
                "Its intervals seem too narrow: do not quote them yet. Up to one right posterior in twenty gets this verdict, and `--simulations 1000` tests it again on new points. If that agrees, raise `strategy.simulations`, or try another `--method`.",
            )
        } else if let Some(shortage) = &shortage {
            (Verdict::Inconclusive, &**shortage)
        } else if joint.excess() < -limit {
            (
                Verdict::Conservative,
                "Its intervals are wider than they need be, if the model is right. More simulations would sharpen them.",
            )
        } else if local_p_value < SMALL_P {
            (
                Verdict::Inconclusive,
                "It covers on average, but a classifier doubts it at these data. Test again on new points with `--simulations 1000`, or try another `--method`.",
            )
        } else {
            (
                Verdict::Calibrated,
                "Near these data, its intervals hold the truth as often as they claim, if the model is right.",
            )
        };
        self.verdict = verdict;
        self.advice.push(advice.into());
    }
}
