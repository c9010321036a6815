//! Why a coordinator could not be reached or would not help.

use simfer_proto::MAX_MESSAGE_BYTES;
use tonic::{Code, Status};

/// What went wrong, and how to fix it. It never holds a secret.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct AccessError {
    /// What the caller can do about it.
    pub trouble: Trouble,
    /// What is wrong.
    pub message: String,
    /// How to fix it.
    pub help: String,
}

/// The kinds of [`AccessError`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trouble {
    /// Nothing answered, or the connection broke. Trying again may help.
    Unreachable,
    /// The user's file, token or request is wrong.
    WrongInput,
    /// The work was refused or failed for another reason.
    Failed,
}

impl AccessError {
    pub(crate) fn input(message: impl Into<String>, help: impl Into<String>) -> Self {
        Self { trouble: Trouble::WrongInput, message: message.into(), help: help.into() }
    }

    fn too_large() -> Self {
        Self::input(
            format!(
                "a message to or from the coordinator is above the limit of {} MiB",
                MAX_MESSAGE_BYTES >> 20
            ),
            "a campaign's observed data travel in one; if they are large, summarise them first, and \
             give `summaries.observed`",
        )
    }

    /// The error for a connection that broke.
    pub fn broken(cause: impl std::fmt::Display) -> Self {
        Self {
            trouble: Trouble::Unreachable,
            message: format!("lost the coordinator: {cause}"),
            help: "see whether it is running, and try again: nothing stored is lost".into(),
        }
    }
}

impl From<Status> for AccessError {
    fn from(status: Status) -> Self {
        let help = String::from_utf8_lossy(status.details()).into_owned();
        let trouble = match status.code() {
            // This one is the library's refusal, and trying again would only send it all again.
            Code::OutOfRange if help.is_empty() => return Self::too_large(),
            _ if help.is_empty() => return Self::broken(status.message()),
            Code::ResourceExhausted | Code::Internal | Code::Aborted => Trouble::Failed,
            _ => Trouble::WrongInput,
        };
        Self { trouble, message: status.message().to_owned(), help }
    }
}
