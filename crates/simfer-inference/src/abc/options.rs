//! The `[strategy]` keys that steer the estimator.

use serde_json::Value;
use simfer_core::campaign::Compression;

use super::Abc;
use super::neighbourhood::Kernel;
use crate::evidence::distance::Distance;
use crate::stages::MAX_STAGES;
use crate::{Problem, SettingsError};

/// Which simulations count as near the data.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Acceptance {
    /// Those that held-out scores choose.
    Auto,
    /// Those within a distance.
    Tolerance(f64),
    /// The nearest share of all simulations.
    Quantile(f64),
    /// The nearest share of what the prior gives, but all within a distance.
    Mass { share: f64, floor: f64 },
}

/// Whether simulations are moved along a regression.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Adjust {
    Auto,
    Linear,
    None,
}

/// How acceptance narrows from stage to stage.
#[derive(Clone)]
pub(crate) struct Schedule {
    /// One for each stage; the last holds from then on.
    tolerances: Vec<f64>,
    quantile: Option<f64>,
    is_sequential: bool,
}

impl Schedule {
    /// Reads `tolerance` and `quantile` for a method with one stage.
    pub fn single(problem: &Problem) -> Result<Self, SettingsError> {
        let schedule = Self { is_sequential: false, ..Self::sequential(problem)? };
        match schedule.tolerances.len() + usize::from(schedule.quantile.is_some()) {
            0 | 1 => Ok(schedule),
            _ => Err(SettingsError::new(
                "tolerance",
                "this method takes one `tolerance` or a `quantile`",
                "keep one of them, or set `method = \"smc\"` for a schedule",
            )),
        }
    }

    /// Reads `tolerance` and `quantile` for a method with many stages.
    pub fn sequential(problem: &Problem) -> Result<Self, SettingsError> {
        let expected =
            format!("a number that is 0 or more, or a falling list of up to {MAX_STAGES}");
        let tolerances = problem.option("tolerance", &expected, |value| {
            let items = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
            let list: Vec<f64> = items.iter().map(Value::as_f64).collect::<Option<_>>()?;
            let is_sound = list.is_sorted_by(|a, b| a >= b) && *list.last()? >= 0.0;
            (is_sound && list.len() as u64 <= MAX_STAGES).then_some(list)
        })?;
        let (tolerances, quantile) = (tolerances.unwrap_or_default(), problem.share("quantile")?);
        if tolerances.len() > 1 && quantile.is_some() {
            let message = "`quantile` and a list of tolerances both say how the tolerance falls";
            return Err(SettingsError::new("quantile", message, "remove one of them"));
        }
        Ok(Self { tolerances, quantile, is_sequential: true })
    }

    /// How many stages a list of tolerances asks for.
    pub fn n_steps(&self) -> Option<u64> {
        Some(self.tolerances.len() as u64).filter(|n| *n > 1)
    }

    pub fn has_tolerance(&self) -> bool {
        !self.tolerances.is_empty()
    }

    pub fn quantile(&self) -> Option<f64> {
        self.quantile
    }

    /// What is accepted if only the last tolerance counts.
    pub(super) fn last_acceptance(&self) -> Acceptance {
        self.last_tolerance().map_or(Acceptance::Auto, Acceptance::Tolerance)
    }

    pub fn last_tolerance(&self) -> Option<f64> {
        self.tolerances.last().copied()
    }

    /// What is accepted once `n_stages` have run: to propose the next, or else for the answer.
    pub(super) fn after(&self, n_stages: u64, is_final: bool) -> Acceptance {
        let n_stages = n_stages.max(1);
        let listed = self.tolerances.get(n_stages as usize - 1).filter(|_| !is_final);
        match (self.quantile, listed.or(self.tolerances.last())) {
            (None, None) => Acceptance::Auto,
            (None, Some(tolerance)) => Acceptance::Tolerance(*tolerance),
            (Some(share), _) if !self.is_sequential => Acceptance::Quantile(share),
            (Some(share), floor) => Acceptance::Mass {
                share: share.powi(n_stages as i32),
                floor: floor.copied().unwrap_or(0.0),
            },
        }
    }
}

impl Abc {
    /// Reads `distance`, `kernel` and `adjust`.
    pub fn new(
        method: &'static str,
        schedule: Schedule,
        problem: Problem,
    ) -> Result<Self, SettingsError> {
        let adjustments =
            [("auto", Adjust::Auto), ("linear", Adjust::Linear), ("none", Adjust::None)];
        let adjust = problem.choice("adjust", &adjustments)?.unwrap_or(Adjust::Auto);
        let named = Distance::named(&problem)?;
        let is_free = !schedule.has_tolerance() && schedule.quantile.is_none();
        let distance = match (named, problem.compression) {
            (None, Some(Compression::Score | Compression::Neural)) if is_free => Distance::Auto,
            (None | Some(Distance::Euclidean | Distance::Learned), Some(_)) => Distance::Learned,
            (Some(_), Some(_)) => {
                let message = "compressed summaries have a distance of their own";
                return Err(SettingsError::new(
                    "distance",
                    message,
                    "remove `distance` or `summaries.compress`",
                ));
            }
            (Some(distance), None) => distance,
            (None, None) if schedule.has_tolerance() => Distance::Euclidean,
            (None, None) if schedule.quantile.is_some() => Distance::Adaptive,
            (None, None) => Distance::Auto,
        };
        let kernel = problem.choice("kernel", &Kernel::NAMES)?;
        Ok(Self { method, problem, schedule, distance, kernel, adjust })
    }
}
