//! The `[strategy]` keys that steer the networks, and how much work a fit may take.

use serde::{Deserialize, Serialize};
use simfer_neural::Training;

use crate::{Problem, SettingsError};

const DEFAULT_EPOCHS: u64 = 400;
const MAX_EPOCHS: u64 = 100_000;
/// That of Delaunoy et al. (2022).
const DEFAULT_BALANCE: f64 = 100.0;

/// What a network estimates.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Kind {
    Posterior,
    Likelihood,
    Ratio,
}

impl Kind {
    pub const fn name(self) -> &'static str {
        match self {
            Self::Posterior => "npe",
            Self::Likelihood => "nle",
            Self::Ratio => "nre",
        }
    }
}

/// A value of `network`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Form {
    Mixture,
    Flow,
}

/// A value of `embedding`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Structure {
    Vector,
    Series,
    Set,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Effort {
    /// Enough to choose where to simulate next.
    Sketch,
    /// For the user's answer.
    Final,
}

impl Effort {
    /// The most simulations that a fit uses.
    pub fn max_rows(self) -> usize {
        match self {
            Self::Sketch => 1 << 13,
            Self::Final => 1 << 17,
        }
    }
}

/// Where a choice is missing, held-out scores make it.
#[derive(Clone, Debug)]
pub(crate) struct Settings {
    pub(super) form: Option<Form>,
    pub(super) structure: Option<Structure>,
    pub(super) max_epochs: usize,
    pub(super) balance: f64,
}

impl Default for Settings {
    fn default() -> Self {
        let max_epochs = DEFAULT_EPOCHS as usize;
        Self { form: None, structure: None, max_epochs, balance: DEFAULT_BALANCE }
    }
}

impl Settings {
    pub fn read(problem: &Problem) -> Result<Self, SettingsError> {
        let forms = [("auto", None), ("mdn", Some(Form::Mixture)), ("nsf", Some(Form::Flow))];
        let structures = [
            ("auto", None),
            ("vector", Some(Structure::Vector)),
            ("series", Some(Structure::Series)),
            ("set", Some(Structure::Set)),
        ];
        let balance = problem.option("balance", "a number from 0 to 10000", |value| {
            value.as_f64().filter(|it| (0.0..=1e4).contains(it))
        })?;
        Ok(Self {
            form: problem.choice("network", &forms)?.flatten(),
            structure: problem.choice("embedding", &structures)?.flatten(),
            max_epochs: problem.count("epochs", MAX_EPOCHS)?.unwrap_or(DEFAULT_EPOCHS) as usize,
            balance: balance.unwrap_or(DEFAULT_BALANCE),
        })
    }
}

/// Trains networks for a problem.
#[derive(Clone, Copy)]
pub(super) struct Trainer<'a> {
    pub problem: &'a Problem,
    pub settings: &'a Settings,
    pub effort: Effort,
}

impl Trainer<'_> {
    /// What `fit` makes of the training for the network with this `number`.
    pub fn train<T>(&self, number: u64, n_held_out: usize, fit: impl FnOnce(&Training) -> T) -> T {
        const SKETCH_EPOCHS: usize = 40;
        /// The members of an ensemble differ in this too, so that held-out scores can choose.
        const SPARSITIES: [f32; 4] = [0.08, 0.35, 0.1, 0.2];
        let (patience, max_epochs) = match self.effort {
            Effort::Sketch => (2, self.settings.max_epochs.min(SKETCH_EPOCHS)),
            Effort::Final => (4, self.settings.max_epochs),
        };
        let seed = rand::RngExt::random(&mut self.problem.seed.generator("network", number));
        let watch = &|| self.problem.workshop.count_epoch();
        let sparsity = SPARSITIES[number as usize];
        fit(&Training { seed, n_held_out, max_epochs, patience, sparsity, watch })
    }
}
