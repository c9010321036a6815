//! Bayesian optimisation for likelihood-free inference (Gutmann and Corander 2016).
//!
//! A space-filling design starts it. Then a [`surrogate`] of the simulator gives a likelihood, and
//! [`acquisition`] picks the points that teach most about the posterior. Departures: by default the
//! surrogate is an [`emulator`] of the summaries themselves; it is fitted again in ever smaller
//! regions, in [`waves`]; and the chance of [`success`] is learned too.

mod acquisition;
mod aim;
mod emulator;
mod estimate;
mod evidence;
pub mod landscape;
mod rehearsal;
mod score;
mod settings;
mod success;
mod surrogate;
mod waves;

use serde::{Deserialize, Serialize};
use serde_json::json;
use simfer_core::dataset::Dataset;
use simfer_core::inference::{InferenceError, Step, Strategy};
use simfer_core::round::{Round, n_proposed};
use simfer_numerics::gp::Kernel;
use simfer_numerics::{Matrix, Mixture};

use self::evidence::Evidence;
pub(crate) use self::rehearsal::Rehearsal;
pub(crate) use self::settings::Bolfi;
use self::surrogate::Effort;
use self::waves::Waves;
use crate::points::Points;
use crate::{Method, rounds};

const NAME: &str = "bolfi";

pub(crate) const METHOD: Method = Method {
    name: NAME,
    keys: &[
        "surrogate",
        "acquisition",
        "kernel",
        "initial",
        "distance",
        "transform",
        "tolerance",
        "repeats",
    ],
    strategy: |problem| Ok(Box::new(Bolfi::new(problem)?)),
    estimator: |problem| Ok(Box::new(Bolfi::new(problem)?)),
};

/// Kernels are tuned again once the simulations have grown by this factor.
const RETUNING_GROWTH: f64 = 1.4;
/// By default a round adds this share to the points so far.
const ROUND_SHARE: u64 = 5;
/// The default `parallel` is this share of the budget, and at least so many points.
const PARALLEL_SHARE: u64 = 10;
const MIN_PARALLEL: u64 = 8;

/// What a round keeps in its memory.
#[derive(Default, Serialize, Deserialize)]
struct Memory {
    /// The kernel of each wave, and how many simulations they were tuned on.
    kernels: Vec<Kernel>,
    n_tuned: u64,
    /// The normal vectors of the round's points, while they are few enough to be allowed for.
    latents: Vec<f64>,
}

impl Bolfi {
    /// How far the results that a round rests on trail it.
    fn lag(&self) -> u64 {
        self.problem.settings.parallel.unwrap_or(self.parallel() / 2)
    }

    /// The fitted choice of up to `n_wanted` points. `None` while there is too little to fit.
    fn choose(
        &self,
        dataset: &dyn Dataset,
        n_wanted: usize,
    ) -> Result<Option<(Points, Memory)>, InferenceError> {
        let Some(evidence) = Evidence::read(self, dataset, &Effort::SKETCH)? else {
            return Ok(None);
        };
        let own: Vec<&Round> = dataset.rounds().iter().filter(|it| it.purpose == NAME).collect();
        let mut memory: Memory =
            own.last().map(|it| rounds::recall(it)).transpose()?.unwrap_or_default();
        let n_stored = dataset.n_with_reused();
        let tunes = n_stored as f64 >= RETUNING_GROWTH * memory.n_tuned as f64;
        let effort = Effort { tunes, ..Effort::SKETCH };
        let Some(waves) = Waves::fit(self, &evidence, &memory.kernels, &effort) else {
            return Ok(None);
        };
        memory.kernels = waves.kernels.clone();
        memory.n_tuned = if tunes { n_stored } else { memory.n_tuned };

        let mut pending = Matrix::zeros(0, self.problem.prior.n_latents());
        for round in own.iter().filter(|it| it.indices.end > dataset.n_simulations()) {
            let latents =
                Matrix::from_values(rounds::recall::<Memory>(round)?.latents, pending.n_columns());
            let n_done =
                dataset.n_simulations().saturating_sub(round.indices.start) / self.n_repeats;
            pending.append(&latents.select(&Vec::from_iter(n_done as usize..latents.n_rows())));
        }
        let generator = &mut self.problem.seed.generator(NAME, n_proposed(dataset.rounds()));
        let chosen = acquisition::choose(self, &evidence, &waves, &pending, n_wanted, generator);
        Ok(chosen.map(|points| (points, memory)))
    }
}

impl Strategy for Bolfi {
    fn parallel(&self) -> u64 {
        let settings = &self.problem.settings;
        settings
            .parallel
            .unwrap_or((settings.simulations / PARALLEL_SHARE).max(MIN_PARALLEL * self.n_repeats))
    }

    fn prefix_needed(&self, rounds: &[Round]) -> Option<u64> {
        let start = n_proposed(rounds);
        let prefix = start.saturating_sub(self.lag()) / self.n_repeats * self.n_repeats;
        (start < self.problem.settings.simulations).then_some(prefix)
    }

    fn propose(&self, dataset: &dyn Dataset) -> Result<Step, InferenceError> {
        let (prior, start) = (&self.problem.prior, n_proposed(dataset.rounds()));
        let n_left = self.problem.settings.simulations - start;
        let mut n_earlier = start + dataset.n_with_reused() - dataset.n_simulations();
        if start == 0
            && Evidence::read(self, dataset, &Effort::SKETCH)?
                .is_some_and(|it| it.check_design(self).is_err())
        {
            // What is reused lies in only a part of this prior.
            n_earlier = 0;
        }
        let n_to_fill = (self.n_initial * self.n_repeats).saturating_sub(n_earlier);
        let usual = (n_earlier / ROUND_SHARE).min(self.parallel());
        // A user who sets `parallel` has that many slots to fill.
        let size =
            if n_to_fill > 0 { n_to_fill } else { self.problem.settings.parallel.unwrap_or(usual) };
        let size = size.min(n_left).min(rounds::max_size(prior, start));
        let n_wanted = size.div_ceil(self.n_repeats).max(1) as usize;
        let chosen = if n_to_fill > 0 { None } else { self.choose(dataset, n_wanted)? };
        let (points, mut memory) = match chosen {
            Some(chosen) => chosen,
            None => {
                let whole = Mixture::standard(prior.n_latents());
                let draw = rounds::evenly(&whole, &mut self.problem.seed.generator(NAME, start));
                (rounds::fill(prior, n_wanted, draw)?.0, Memory::default())
            }
        };
        let is_few = points.n_rows() <= acquisition::MAX_CHOSEN;
        memory.latents = if is_few { points.latents.clone().into_values() } else { Vec::new() };
        let size = (points.n_rows() as u64 * self.n_repeats).min(n_left);
        let repeated =
            points.select(&Vec::from_iter((0..size).map(|i| (i / self.n_repeats) as usize)));
        Ok(Step::Round(rounds::designed(prior, repeated, start, NAME, json!(memory))))
    }
}
