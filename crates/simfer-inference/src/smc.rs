//! Sequential Monte Carlo ABC, after Beaumont, Cornuet, Marin and Robert (2009).
//!
//! Departures: stages have a fixed number of simulations rather than of acceptances; by default the
//! proposal is a widened mixture fitted to the posterior so far rather than a kernel on each
//! particle; and no stage is discarded, since [`crate::abc`] weights them all together.

use simfer_core::dataset::Dataset;
use simfer_core::inference::{InferenceError, Step, Strategy};
use simfer_core::proposal::Proposal;
use simfer_core::round::{Round, n_proposed};

use crate::abc::{Abc, Schedule, Sketch};
use crate::stages::{MAX_STAGES, Plan, Stages};
use crate::widening::perturb;
use crate::{Method, Problem, SettingsError};

const NAME: &str = "smc";

pub(crate) const METHOD: Method = Method {
    name: NAME,
    keys: &[
        "tolerance",
        "quantile",
        "distance",
        "kernel",
        "adjust",
        "rounds",
        "perturbation",
        "draws",
        "min_acceptance",
    ],
    strategy: |problem| Ok(Box::new(Smc::new(problem)?)),
    estimator: |problem| Ok(Box::new(Smc::new(problem)?.abc)),
};

pub(crate) const DEFAULT_STAGES: u64 = 9;
const MIN_DEFAULT_STAGE_SIZE: u64 = 100;
/// The powers and shares for [`widen`]. The wider copy finds tails that the posterior so far lacks.
pub(crate) const WIDENINGS: [(f64, f64); 2] = [(4.0, 0.7), (25.0, 0.2)];
/// With a `tolerance`, the run stops once this many effective draws lie within it.
const DEFAULT_DRAWS: u64 = 1000;

pub(crate) struct Smc {
    pub abc: Abc,
    pub stages: Stages,
    perturbs_particles: bool,
    n_enough_draws: f64,
    min_acceptance: f64,
}

impl Smc {
    pub fn new(problem: Problem) -> Result<Self, SettingsError> {
        let schedule = Schedule::sequential(&problem)?;
        let affordable = problem.settings.simulations / MIN_DEFAULT_STAGE_SIZE;
        let n_stages = problem.count("rounds", MAX_STAGES)?.or(schedule.n_steps());
        let n_enough_draws = problem.count("draws", 1_000_000)?;
        if n_enough_draws.is_some() && !schedule.has_tolerance() {
            let message = "`draws` counts those within a tolerance, and there is none";
            return Err(SettingsError::new("draws", message, "set `tolerance`, or remove `draws`"));
        }
        Ok(Self {
            stages: Stages::new(&problem, n_stages.unwrap_or(affordable.clamp(1, DEFAULT_STAGES))),
            perturbs_particles: problem
                .choice("perturbation", &[("mixture", false), ("gaussian", true)])?
                .unwrap_or(false),
            n_enough_draws: n_enough_draws.unwrap_or(DEFAULT_DRAWS) as f64,
            min_acceptance: problem.share("min_acceptance")?.unwrap_or(0.0),
            abc: Abc::new(NAME, schedule, problem)?,
        })
    }

    /// A proposal about the posterior so far, or the prior while there is none.
    pub fn aim(&self, sketch: Option<&Sketch>) -> Plan {
        let Some(sketch) = sketch else { return Plan::Draw(Proposal::Prior) };
        let generator = &mut self.abc.problem.seed.generator("perturbation", 0);
        match self.perturbs_particles {
            true => {
                Plan::Draw(Proposal::Mixture(perturb(&sketch.latents, &sketch.weights, generator)))
            }
            false => Plan::about(&sketch.posterior),
        }
    }

    fn reason_to_stop(&self, sketch: &Sketch) -> Option<String> {
        let Sketch { n_within_tolerance, accepted_share, .. } = sketch;
        if *n_within_tolerance >= self.n_enough_draws {
            return Some(format!(
                "about {n_within_tolerance:.0} effective draws lie within the tolerance"
            ));
        }
        let share = accepted_share.filter(|share| *share < self.min_acceptance)?;
        Some(format!(
            "only {share:.2e} of the latest round was accepted, less than `min_acceptance`"
        ))
    }
}

impl Strategy for Smc {
    fn parallel(&self) -> u64 {
        self.stages.parallel()
    }

    fn prefix_needed(&self, rounds: &[Round]) -> Option<u64> {
        self.stages.prefix_needed(rounds)
    }

    fn propose(&self, dataset: &dyn Dataset) -> Result<Step, InferenceError> {
        self.stages.propose(dataset, || {
            let sketch = self.abc.sketch(dataset)?;
            let own = sketch.as_ref().filter(|_| n_proposed(dataset.rounds()) > 0);
            let reason = own.and_then(|it| self.reason_to_stop(it));
            Ok(reason.map_or_else(|| self.aim(sketch.as_ref()), Plan::Stop))
        })
    }
}
