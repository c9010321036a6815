//! Why a change to a campaign was refused, and how to go on.

use std::sync::Arc;

use simfer_core::fault::Fault;
use simfer_store::StoreError;

/// Why a campaign was left as it was.
#[derive(Debug, thiserror::Error)]
pub enum SteeringError {
    /// The stored campaign of this name asks another question.
    #[error("campaign `{name}` is stored with {n_stored} simulations, and has changed since: {}", changes.join("; "))]
    Changed {
        /// The campaign's name.
        name: String,
        /// The simulations that it holds.
        n_stored: u64,
        /// What differs.
        changes: Vec<String>,
    },
    /// No campaign has this name.
    #[error("the store has no campaign `{0}`")]
    Unknown(String),
    /// A running campaign cannot be deleted.
    #[error("campaign `{0}` is running")]
    Running(String),
    /// Another campaign rests on this one's simulations.
    #[error("campaign `{user}` reuses the simulations of `{name}`")]
    Reused {
        /// The campaign's name.
        name: String,
        /// One that reuses it.
        user: String,
    },
    /// As many campaigns are running as the limit allows.
    #[error("the coordinator is at its limit of {0} running campaigns")]
    TooMany(usize),
    /// The coordinator is there for another campaign alone.
    #[error("the coordinator is that of `simfer run`, and works on `{0}` alone")]
    Private(String),
    /// The campaign's method refuses its settings.
    #[error(transparent)]
    Fault(#[from] Fault),
    /// The store failed.
    #[error(transparent)]
    Store(#[from] Arc<StoreError>),
}

impl From<StoreError> for SteeringError {
    fn from(error: StoreError) -> Self {
        Self::Store(error.into())
    }
}

impl SteeringError {
    /// How to go on.
    pub fn help(&self) -> String {
        match self {
            Self::Changed { name, .. } => format!(
                "undo the change to go on; or keep the stored campaign and start another with `--set name=NEW`, to which \
                 `strategy.reuse` can add its simulations if the simulator is the same; or remove it with `simfer delete {}`. With `simulator.version` set from the start, edits to files do \
                 not stop a resume",
                shlex::try_quote(name).unwrap_or_default(),
            ),
            Self::Unknown(_) => "`simfer list` shows the names".into(),
            Self::Running(_) => "pause or cancel it first".into(),
            Self::Reused { user, .. } => format!("delete `{user}` first"),
            Self::TooMany(_) => {
                "wait for one to end, pause one, or raise `serve --max-campaigns`".into()
            }
            Self::Private(_) => {
                "wait for that run to end, or use `simfer serve` for many campaigns".into()
            }
            Self::Fault(fault) => fault.help.clone(),
            Self::Store(_) => "see the coordinator's log, and try again".into(),
        }
    }
}
