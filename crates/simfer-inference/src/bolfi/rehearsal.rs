//! The simulations near the posterior play the data. That shows how far to trust the emulator, and lets
//! `diagnose` test it though none of them was drawn at random.

use simfer_core::dataset::Dataset;
use simfer_core::inference::InferenceError;
use simfer_numerics::Matrix;

use super::emulator::calibration::held_out_logs;
use super::evidence::Evidence;
use super::settings::{Bolfi, Subject};
use super::surrogate::Effort;
use super::waves::Waves;
use crate::overconfidence::Lineup;
use crate::refusals::unsupported;

const MAX_TESTED: usize = 400;
/// Each fold needs a few.
const MIN_TESTED: usize = 8;

/// Whether the simulation with this normal vector may take part.
type Cast<'a> = &'a dyn Fn(&[f64]) -> bool;

pub(crate) struct Rehearsal {
    /// The simulations' normal vectors.
    pub latents: Matrix,
    /// Row i has the held-out log likelihood of simulation i at the parameters of each.
    pub logs: Matrix,
    /// That of the data at each.
    pub at_data: Vec<f64>,
}

impl Rehearsal {
    /// `None` for a surrogate that knows only the observed data, or if a fit breaks down.
    pub(super) fn new(
        bolfi: &Bolfi,
        evidence: &Evidence,
        waves: &Waves,
        cast: Cast,
    ) -> Option<Self> {
        let (mut near, _) = waves.near(bolfi);
        near.retain(|&row| cast(evidence.latents.row(row)));
        if bolfi.subject != Subject::Summaries || near.len() < MIN_TESTED {
            return None;
        }
        near.truncate(MAX_TESTED);
        let beliefs = waves.beliefs(&evidence.inputs.select(&near));
        Some(Self {
            logs: held_out_logs(&waves.last, evidence, &near)?,
            at_data: beliefs.into_iter().map(|it| it.log_likelihood).collect(),
            latents: evidence.latents.select(&near),
        })
    }

    /// One whose likelihoods are widened as the posterior's is. Each half of the simulations sets the
    /// widening for the other.
    pub fn as_answered(
        bolfi: &Bolfi,
        dataset: &dyn Dataset,
        cast: Cast,
    ) -> Result<Self, InferenceError> {
        let lacking = |reason| unsupported(reason, "add `--simulations 300`");
        if bolfi.subject != Subject::Summaries {
            return Err(lacking("this surrogate is one of the distance from the observed data"));
        }
        let evidence = Evidence::read(bolfi, dataset, &Effort::FINAL)?;
        let fitted = evidence.and_then(|evidence| {
            let waves = Waves::fit(bolfi, &evidence, &[], &Effort::FINAL)?;
            Some((Self::new(bolfi, &evidence, &waves, cast)?, waves.last.caution()))
        });
        let (mut rehearsal, caution) =
            fitted.ok_or_else(|| lacking("too few simulations succeeded to hold any out"))?;
        let lineup = Lineup::new(&rehearsal.logs);
        let factors = [1, 0].map(|first| {
            let half = Vec::from_iter((first..lineup.n_rows()).step_by(2));
            caution * lineup.select(&half).likely_widening()
        });
        rehearsal.logs.update(|i, _, log| log / factors[i % 2].powi(2));
        Ok(rehearsal)
    }
}
