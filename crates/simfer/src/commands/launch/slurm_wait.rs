//! `launch slurm --wait`: following a launch from the login node, and saying how it ended.

use std::time::{Duration, Instant};

use serde_json::json;
use simfer_core::status::State;
use simfer_launch::slurm::Launch;

use crate::commands::{posterior, submit};
use crate::context::Context;
use crate::error::Error;
use crate::progress::Progress;

/// How long the jobs of a launch that is over may take to leave the queue.
pub(super) const CLEARING_TIME: Duration = Duration::from_secs(90);
pub(super) const LOOK_PERIOD: Duration = Duration::from_secs(1);

/// Shows progress until the launch has no job left.
pub(super) async fn follow(context: &Context, launch: &Launch, name: Option<&str>) {
    let (mut progress, mut surveyed_at, mut ended_at) = (Progress::new(), Instant::now(), None);
    loop {
        tokio::time::sleep(LOOK_PERIOD).await;
        if launch.folder.ledger().is_ok_and(|ledger| ledger.ending.is_some()) {
            ended_at.get_or_insert_with(Instant::now);
        } else if let Some(name) = name {
            // The store changes hands now and then, and Slurm may be away for a while.
            context.status(name).await.iter().for_each(|status| progress.show(status));
        }
        if ended_at.is_some() || surveyed_at.elapsed() >= launch.plan.poll_period() {
            surveyed_at = Instant::now();
            let is_overdue = ended_at.is_some_and(|time| time.elapsed() > CLEARING_TIME);
            if is_overdue || launch.survey().await.is_ok_and(|(jobs, _)| jobs.is_empty()) {
                return;
            }
        }
    }
}

/// Says how a launch ended.
pub(super) async fn report(
    context: &Context,
    launch: &Launch,
    name: Option<&str>,
) -> Result<(), Error> {
    if let Some(name) = name {
        let status = context.status(name).await?;
        match status.state {
            State::Finished => {
                return posterior::conclude_from_afar(context, name, None).await;
            }
            State::Cancelled => return Err(submit::cancelled(context, name)),
            State::Failed => return Err(submit::failed(context, status)),
            State::Running | State::Paused => {}
        }
    }
    let (ledger, logs) = (launch.folder.ledger()?, launch.folder.path().display());
    let reason = match (ledger.ending, ledger.started_at) {
        (Some(reason), _) if name.is_none() && !ledger.has_failed => {
            return context.answer(&json!({ "reason": reason }), || {
                format!("The jobs have ended, since {reason}.")
            });
        }
        (Some(reason), _) => reason,
        (None, Some(_)) => ledger.last_error.unwrap_or("they were cancelled".into()),
        (None, None) => format!(
            "the first was cancelled, or its node cannot see {logs} or {}",
            launch.plan.program.display()
        ),
    };
    Err(Error::failed(
        format!("the jobs have ended: {reason}"),
        format!("nothing stored is lost, and the same command goes on; the logs are in {logs}"),
    ))
}
