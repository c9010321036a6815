//! Holds out simulations that were drawn at random, and asks the estimator about them.

use rayon::prelude::*;
use simfer_core::dataset::Dataset;
use simfer_core::indices::length;
use simfer_core::inference::InferenceError;
use simfer_core::seed::CampaignSeed;
use simfer_core::simulation::Target;

use super::excerpt::{Excerpt, View};
use super::trials::{self, TestPoint, Trial};
use super::{Maker, estimate};
use crate::{Problem, abc, mcmc, neural, refusals, synthetic};

/// The share of the simulations that is held out, and the most that are.
const SHARE: f64 = 0.2;
const MAX_HELD_OUT: f64 = 8000.0;
/// A share of fewer gives too few test points.
pub(super) const MIN_SIMULATIONS: u64 = 1000;
/// That of a pilot, on which the answer hardly rests.
const PILOT_SHARE: f64 = 0.5;

/// The method that answered, and its posterior for each test point that it answers for.
pub(super) fn trials(
    problem: &Problem,
    (dataset, fresh): (&dyn Dataset, Option<&dyn Dataset>),
    make: Maker,
) -> Result<(String, Vec<Trial>), InferenceError> {
    let target = dataset.target().ok_or_else(|| refusals::no_success(dataset))?;
    let (method, rounds) = (problem.settings.method.as_str(), dataset.rounds());
    let has_pilot = [mcmc::METHOD.name, synthetic::METHOD.name].contains(&method)
        && rounds.iter().any(|round| round.purpose == method);
    let weighted = rounds.iter().filter(|round| round.proposal.is_some());
    let n_weighted = weighted.map(|it| length(&it.indices) as u64).sum::<u64>();
    let n_weighted = n_weighted.min(dataset.n_simulations()).max(1) as f64;
    let (rest, held_out) = match fresh {
        Some(fresh) => (1.0, Excerpt::new(fresh, 0.0..1.0)?),
        None => {
            let share = if has_pilot { PILOT_SHARE } else { SHARE };
            let rest = 1.0 - share.min(MAX_HELD_OUT / n_weighted);
            (rest, Excerpt::new(dataset, rest..1.0)?)
        }
    };
    let held_out = &View { excerpt: &held_out, target, has_reused: false };
    let has_chains = has_pilot && method == mcmc::METHOD.name;
    let eligible = has_chains.then(|| mcmc::acceptable(problem, dataset, held_out)).transpose()?;
    let points = trials::test_points(problem, held_out, eligible.as_deref())?;

    let share = rest.min(max_fitted(method, target, fresh.is_some()) / n_weighted);
    let fitted = match has_pilot {
        true => Excerpt::in_place(dataset, rest, abc::MAX_POOL as u64)?,
        false => Excerpt::new(dataset, 0.0..share)?,
    };
    // Networks that have seen the test points must not answer for them.
    let workshop = if share < 1.0 { problem.workshop.apart() } else { problem.workshop.clone() };
    let problem = Problem { workshop, max_draws: trials::N_DRAWS, ..problem.clone() };
    ask(&problem, &fitted, points, (make, target))
}

/// The most simulations that an estimator gets. All but networks must fit anew for each test point.
fn max_fitted(method: &str, target: &Target, is_thorough: bool) -> f64 {
    let n_summaries = target.observed.iter().flatten().count() as f64;
    match [neural::NPE, neural::NLE, neural::NRE].iter().any(|it| it.name == method) {
        true => neural::Effort::Final.max_rows() as f64,
        false if is_thorough => abc::MAX_POOL as f64,
        false => (100_000.0 / (n_summaries + 10.0)).clamp(2000.0, 8000.0),
    }
}

fn ask(
    problem: &Problem,
    fitted: &Excerpt,
    points: Vec<(TestPoint, Target)>,
    (make, own): (Maker, &Target),
) -> Result<(String, Vec<Trial>), InferenceError> {
    let answer = |target: &Target| {
        estimate(make, problem.clone(), &View { excerpt: fitted, target, has_reused: true })
    };
    // This also trains any networks, once.
    let method = answer(own)?.method;
    // Whether it answers follows from a point's summaries alone, so leaving the others out is fair.
    let trial = |(number, (point, target)): (usize, (TestPoint, Target))| match answer(&target) {
        Ok(posterior) if posterior.method == method => {
            let seed = CampaignSeed(problem.seed.0.wrapping_add(number as u64));
            Some(Ok(Trial { draws: trials::draws(&posterior, seed), point }))
        }
        Err(error @ InferenceError::Dataset(_)) => Some(Err(error)),
        _ => None,
    };
    let trials = points.into_par_iter().enumerate().filter_map(trial).collect::<Result<_, _>>()?;
    Ok((method, trials))
}
