//! The estimator that rejection and SMC share: approximate Bayesian computation from the simulations
//! nearest to the data, weighted by importance and adjusted by regression.
//!
//! A [`Pool`] holds a bounded number of simulations. Each [`view`] of it is a distance, and gives a
//! ladder of [`neighbourhood`]s. A neighbourhood and a [`space`] make a [`candidate`], and a
//! [`contest`] picks among those.

mod candidate;
mod choice;
pub(crate) mod comparison;
mod contest;
mod failures;
mod neighbourhood;
mod options;
mod particles;
mod pool;
mod reserve;
mod space;
mod surrogate;
mod view;

use simfer_core::dataset::{Dataset, DatasetError};
use simfer_core::indices::length;
use simfer_core::inference::{Estimator, InferenceError};
use simfer_core::posterior::Posterior;
use simfer_core::round::round_of;
use simfer_core::simulation::Target;
use simfer_numerics::{Matrix, Mixture, weighted};

pub(crate) use self::choice::rough_sds;
use self::choice::{Choice, choose, n_within};
use self::neighbourhood::Kernel;
use self::options::Adjust;
pub(crate) use self::options::Schedule;
use self::particles::Particles;
use self::pool::{Pool, Unpicked};
use crate::evidence::MIN_SUCCESSES;
use crate::evidence::distance::Distance;
use crate::evidence::sample::Sample;
use crate::evidence::table::{Reader, Table};
use crate::overconfidence::mend;
use crate::{Problem, refusals, stages, support, warnings};

/// How much work an estimate may take.
struct Effort {
    /// The most simulations that are read.
    max_searched: usize,
    /// The most simulations that any fit uses.
    max_pool: usize,
    /// How often the learned summaries are refined, and with how many terms at most.
    n_refinements: usize,
    max_terms: usize,
    /// A neighbourhood is worth at least this many times √(simulations) effective draws.
    draws_per_root: f64,
    /// Whether this is the user's answer, and not a step towards the next proposal.
    is_final: bool,
}

pub(crate) const MAX_POOL: usize = 1 << 15;
const FINAL: Effort = Effort {
    max_searched: usize::MAX,
    max_pool: MAX_POOL,
    n_refinements: 3,
    max_terms: 256,
    draws_per_root: 3.0,
    is_final: true,
};
const SKETCH: Effort = Effort {
    max_searched: 1 << 14,
    max_pool: 1 << 12,
    n_refinements: 2,
    max_terms: 100,
    draws_per_root: 1.5,
    is_final: false,
};

/// The estimator, with its settings.
pub(crate) struct Abc {
    method: &'static str,
    pub problem: Problem,
    pub schedule: Schedule,
    pub distance: Distance,
    kernel: Option<Kernel>,
    adjust: Adjust,
}

/// A quick estimate, good enough to choose where to simulate next.
pub(crate) struct Sketch {
    /// The posterior of the normal vector, as particles and as a fit to them.
    pub latents: Matrix,
    pub weights: Vec<f64>,
    pub posterior: Mixture,
    /// About how many effective draws lie within the last tolerance; zero without one.
    pub n_within_tolerance: f64,
    /// The share of the latest stage that it rests on.
    pub accepted_share: Option<f64>,
}

impl Abc {
    /// `None` while too few simulations have succeeded, or reused ones leave the prior unexplored.
    pub fn sketch(&self, dataset: &dyn Dataset) -> Result<Option<Sketch>, InferenceError> {
        let Some(target) = dataset.target() else { return Ok(None) };
        let sample = Sample::all(dataset, &self.problem.prior, target)?;
        if support::starts_unexplored(&self.problem, dataset)? {
            return Ok(None);
        }
        let n_simulations = sample.n_simulations() as f64;
        let acceptance = self.schedule.after(stages::n_begun(dataset.rounds()), false);
        let pool = Pool::gather(self, (sample, target), acceptance, &SKETCH)?;
        let Some(pool) = pool.filter(|pool| pool.table.n_rows() >= MIN_SUCCESSES) else {
            return Ok(None);
        };
        let particles = choose(self, &pool, &SKETCH).particles;
        let n_within = self.schedule.last_tolerance().map_or(0.0, |it| n_within(&pool, it));
        let (distances, radius) =
            (pool.metric.distances(&pool.table), pool.radius.unwrap_or(f64::MAX));
        let accepted_share =
            pool.searched.ranges().enumerate().last().map(|(stage, (_, indices))| {
                let is_accepted =
                    |row: &&usize| pool.table.stages[**row] == stage && distances[**row] <= radius;
                particles.rows.iter().filter(is_accepted).count() as f64 / length(&indices) as f64
            });
        Ok(Some(Sketch {
            posterior: self.mixture(&particles),
            latents: particles.latents,
            weights: particles.weights,
            n_within_tolerance: n_within * n_simulations / pool.searched.n_simulations() as f64,
            accepted_share,
        }))
    }

    pub fn reader<'a>(&'a self, target: &'a Target) -> Result<Reader<'a>, InferenceError> {
        Reader::for_distance(&self.problem, target, self.distance)
    }

    fn mixture(&self, particles: &Particles) -> Mixture {
        let mut generator = self.problem.seed.generator("mixture", 0);
        Mixture::fit(&particles.latents, &particles.weights, &mut generator)
    }

    /// The posterior that a pool gives. The simulations before `pilot_end` set the summaries' scales.
    fn answer(&self, pool: &Pool, pilot_end: u64) -> Posterior {
        let Choice { mut particles, tolerance, warning, is_exact, widening } =
            choose(self, pool, &FINAL);
        let mut warnings = Vec::from_iter(warning);
        warnings.extend(pool.is_outside().then(|| warnings::FAR_OUTSIDE.into()));
        let failures = pool.outcomes.as_ref().and_then(|outcomes| {
            warnings::failures(outcomes.failed_share(&pool.pilot, &self.mixture(&particles)))
        });
        let is_free =
            (self.distance, self.adjust, self.kernel) == (Distance::Auto, Adjust::Auto, None);
        // The fitted likelihood knows nothing of the chance that a simulation fails.
        let mut convergence = None;
        let mut reason = is_exact.then_some("many simulations match the data exactly");
        if is_free && widening.is_none() && failures.is_none() && !pool.is_outside() {
            let observed = pool.reader.observed();
            let sharpen = |table| surrogate::posterior(&self.problem, table, &observed, &particles);
            if let Some(sharp) = pool.unpicked().and_then(sharpen) {
                (particles, convergence) = (sharp.0, Some(sharp.1));
                reason = Some("no test can tell the simulations from a fitted normal likelihood");
            }
        }
        warnings.extend(failures);
        warnings.extend(warnings::of_summaries(&pool.reader, pilot_end));
        let posterior = Posterior {
            method: self.method.into(),
            reason: reason.map(String::from),
            n_simulations: pool.n_searched as u64,
            warnings,
            prior: self.problem.prior.clone(),
            particles: particles.parameters.clone(),
            weights: particles.weights.clone(),
            latents: (self.adjust != Adjust::None).then(|| particles.latents.clone()),
            tolerance,
            convergence,
        };
        let mut posterior = mend(posterior, widening.as_deref(), self.problem.seed);
        // Both adjusting and widening may carry particles to where simulations only fail.
        if let Some((outcomes, latents)) = pool.outcomes.as_ref().zip(posterior.latents.clone()) {
            let Particles { parameters, latents, weights, .. } = outcomes.confine(Particles {
                parameters: posterior.particles,
                latents,
                ..particles
            });
            posterior =
                Posterior { particles: parameters, latents: Some(latents), weights, ..posterior };
        }
        posterior
            .warnings
            .extend(warnings::few_draws(weighted::effective_size(&posterior.weights)));
        posterior
    }

    /// The posterior from the states of Markov chains, each weighted by the steps that it lasted.
    /// `states` reads them. The `pilot` has shown how to compare summaries, and where they fail.
    pub fn of_chains(
        &self,
        (pilot, target): (Sample, &Target),
        states: impl FnOnce(&mut Reader) -> Result<(Table, Vec<f64>), DatasetError>,
    ) -> Result<Option<Posterior>, InferenceError> {
        let (n_pilot, acceptance) = (pilot.n_simulations() as u64, self.schedule.last_acceptance());
        let Some(mut pool) = Pool::gather(self, (pilot, target), acceptance, &FINAL)? else {
            return Ok(None);
        };
        (pool.table, pool.log_weights) = states(&mut pool.reader)?;
        pool.n_searched = pool.table.n_rows();
        pool.unpicked = Unpicked::None;
        Ok((pool.n_searched >= MIN_SUCCESSES)
            .then(|| Posterior { reason: None, ..self.answer(&pool, n_pilot) }))
    }

    /// The posterior, with a reason if it is all but exact.
    pub fn read(&self, dataset: &dyn Dataset) -> Result<Posterior, InferenceError> {
        let problem = &self.problem;
        let n_stored = dataset.n_with_reused();
        let no_success = || refusals::no_success(dataset);
        let target = dataset.target().ok_or_else(no_success)?;
        let sample = Sample::all(dataset, &problem.prior, target)?;
        let n_simulations = sample.n_simulations() as u64;
        if n_simulations == 0 && n_stored > 0 {
            return Err(InferenceError::Unsupported {
                reason: format!(
                    "`{}` weights simulations by how they were drawn, which is unknown here",
                    self.method
                ),
                help: "read them with `--method bolfi` or `nle` unless they were picked by their \
                       outputs, import them with `--design prior` if that is true, or run the campaign"
                    .into(),
            });
        }
        // A campaign that has simulated nothing itself has only what was made for other questions.
        let is_new_question = problem.is_new_question || dataset.n_simulations() == 0;
        if is_new_question && n_stored > 0 {
            support::check_prior(problem, &sample)?;
        }
        let acceptance = self.schedule.after(stages::n_begun(dataset.rounds()), true);
        let pool = Pool::gather(self, (sample.clone(), target), acceptance, &FINAL)?
            .ok_or_else(no_success)?;
        let pilot_end = sample.ranges().next().map_or(0, |(source, indices)| {
            let rounds = source.dataset.rounds();
            rounds[round_of(rounds, indices.start)].indices.end
        });
        let n_ok = pool.table.n_rows();
        if n_ok < MIN_SUCCESSES {
            return refusals::too_few(self.method, problem, is_new_question, n_simulations, n_ok);
        }
        if is_new_question {
            support::check_data(pool.reach)?;
        }
        let mut posterior = Posterior { n_simulations, ..self.answer(&pool, pilot_end) };
        if is_new_question {
            support::check_posterior(problem, &sample, &posterior)?;
        }
        posterior.warnings.extend(warnings::unweighted(n_stored - n_simulations));
        Ok(posterior)
    }
}

impl Estimator for Abc {
    fn estimate(&self, dataset: &dyn Dataset) -> Result<Posterior, InferenceError> {
        Ok(Posterior { reason: None, ..self.read(dataset)? })
    }
}
