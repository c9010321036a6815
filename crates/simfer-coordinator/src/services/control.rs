//! The service that commands call.

use std::fs::File;
use std::io::Write;

use simfer_access::Role;
use simfer_core::campaign::{Campaign, CampaignFile};
use simfer_core::inference::{Step, Trained};
use simfer_core::status::CampaignId;
use simfer_proto::control_server::Control;
use simfer_proto::{
    Acknowledgement, Addresses, Advice, Backlog, Delivery, Encoded, Malformed, Steering,
    Submission, Verb, refusal,
};
use tonic::{Code, Request, Response, Status, Streaming};

use super::{Reply, unavailable};
use crate::{Coordinator, SteeringError};

const MAX_STANDBY_ADDRESSES: usize = 64;

pub(super) struct Service(pub Coordinator);

impl From<SteeringError> for Status {
    fn from(error: SteeringError) -> Self {
        let code = match error {
            SteeringError::Changed { .. } | SteeringError::Fault(_) => Code::InvalidArgument,
            SteeringError::Unknown(_) => Code::NotFound,
            SteeringError::Running(_)
            | SteeringError::Reused { .. }
            | SteeringError::Private(_) => Code::Aborted,
            SteeringError::TooMany(_) => Code::ResourceExhausted,
            SteeringError::Store(_) => Code::Internal,
        };
        refusal(code, &error, error.help())
    }
}

/// Carries a change through even if its caller hangs up, which would leave it half made.
async fn to_the_end(
    change: impl Future<Output = Result<(), SteeringError>> + Send + 'static,
) -> Reply<Acknowledgement> {
    tokio::spawn(change).await.map_err(unavailable)??;
    Ok(Response::new(Acknowledgement {}))
}

fn no_room(error: std::io::Error) -> Status {
    let message = format!("the coordinator cannot hold the campaign's files: {error}");
    refusal(Code::Internal, message, "make room in its TMPDIR")
}

/// The name of a file on its way into the store. Nothing that was sent is used as a path.
fn spool_name(file: &CampaignFile) -> String {
    blake3::hash(file.hash.as_bytes()).to_hex().to_string()
}

async fn receive_files(
    campaign: &Campaign,
    mut parts: Streaming<Submission>,
) -> Result<tempfile::TempDir, Status> {
    let folder = simfer_access::private_folder("simfer-").map_err(no_room)?;
    let mut part = parts.message().await?;
    for (position, file) in (0..).zip(&campaign.files) {
        let mut spool = File::create(folder.path().join(spool_name(file))).map_err(no_room)?;
        let mut n_left = file.n_bytes;
        while let Some(Submission { content, .. }) = part.take_if(|part| part.file == position) {
            n_left =
                n_left.checked_sub(content.len() as u64).ok_or(Malformed("a file is too long"))?;
            spool.write_all(&content).map_err(no_room)?;
            part = parts.message().await?;
        }
        if n_left > 0 {
            return Err(refusal(
                Code::Aborted,
                format!("{} changed on its way", file.path),
                "submit again",
            ));
        }
    }
    Ok(folder)
}

#[tonic::async_trait]
impl Control for Service {
    async fn read(&self, request: Request<Encoded>) -> Reply<Encoded> {
        self.0.gate.admit(&request, Role::Read)?;
        match self.0.store().answer(&request.get_ref().content).await {
            Ok(content) => Ok(Response::new(Encoded { content })),
            Err(error) if !self.0.hub.is_healthy() => Err(unavailable(error)),
            Err(error) => Err(SteeringError::from(error).into()),
        }
    }

    async fn submit(&self, request: Request<Streaming<Submission>>) -> Reply<Acknowledgement> {
        self.0.gate.admit(&request, Role::Admin)?;
        if let Some(own) = &self.0.hub.settings.sole_campaign {
            return Err(SteeringError::Private(own.clone()).into());
        }
        let mut parts = request.into_inner();
        let head = parts.message().await?.ok_or(Malformed("a submission is empty"))?;
        let campaign: Campaign =
            serde_json::from_str(&head.definition).map_err(|_| Malformed("that is no campaign"))?;
        let folder = receive_files(&campaign, parts).await?;
        let coordinator = self.0.clone();
        to_the_end(async move {
            let path_of = |file: &CampaignFile| folder.path().join(spool_name(file));
            match head.is_held {
                true => coordinator.shelve(campaign, head.seed_is_given, &path_of).await,
                false => coordinator.submit(campaign, head.seed_is_given, &path_of).await.map(drop),
            }
        })
        .await
    }

    async fn deposit(&self, request: Request<Delivery>) -> Reply<Acknowledgement> {
        self.0.gate.admit(&request, Role::Admin)?;
        let Delivery { name, target, round, results } = request.into_inner();
        let round = round.map(|round| {
            Ok::<_, Malformed>((round.try_into()?, results.unwrap_or_default().try_into()?))
        });
        let (coordinator, target, round) =
            (self.0.clone(), target.unwrap_or_default().try_into()?, round.transpose()?);
        to_the_end(async move { coordinator.deposit(&name, target, round).await }).await
    }

    async fn advise(&self, request: Request<Advice>) -> Reply<Acknowledgement> {
        self.0.gate.admit(&request, Role::Admin)?;
        let Advice { name, start, round, reason } = request.into_inner();
        let step = match round {
            Some(round) => Step::Round(round.try_into()?),
            None => Step::Stop(reason),
        };
        self.0.advise(&name, start, step).await?;
        Ok(Response::new(Acknowledgement {}))
    }

    async fn keep(&self, request: Request<simfer_proto::Trained>) -> Reply<Acknowledgement> {
        self.0.gate.admit(&request, Role::Admin)?;
        let simfer_proto::Trained { campaign_id, name, key, content } = request.into_inner();
        let (coordinator, trained) = (self.0.clone(), Trained { name, key, content });
        to_the_end(async move { coordinator.keep(CampaignId(campaign_id), trained).await }).await
    }

    async fn steer(&self, request: Request<Steering>) -> Reply<Acknowledgement> {
        self.0.gate.admit(&request, Role::Admin)?;
        let (coordinator, steering) = (self.0.clone(), request.into_inner());
        if steering.verb() == Verb::Unspecified {
            return Err(Malformed("the verb is unknown").into());
        }
        tracing::info!(campaign = steering.name, verb = ?steering.verb(), "steered");
        to_the_end(async move { coordinator.steer(&steering.name, steering.verb()).await }).await
    }

    async fn get_backlog(&self, request: Request<Acknowledgement>) -> Reply<Backlog> {
        self.0.gate.admit(&request, Role::Worker)?;
        Ok(Response::new(self.0.backlog()))
    }

    async fn announce_standby(&self, request: Request<Addresses>) -> Reply<Acknowledgement> {
        self.0.gate.admit(&request, Role::Admin)?;
        let mut addresses = request.into_inner().addresses;
        addresses.truncate(MAX_STANDBY_ADDRESSES);
        self.0.gate.announce_standby(addresses).await;
        Ok(Response::new(Acknowledgement {}))
    }
}
