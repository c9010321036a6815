//! `strategy.reuse`: finding the simulations that a new campaign starts from, and readying them.

use std::ops::Range;

use simfer_core::campaign::{Campaign, LoadedCampaign, Reused};
use simfer_core::dataset::pieces;
use simfer_core::indices::{length, overlap, scaled};
use simfer_core::prior::Translation;
use simfer_core::round::{ProposedRound, Round};
use simfer_core::simulation::{Rows, Status, Target};
use simfer_core::status::State;
use simfer_proto::Verb;
use simfer_store::{Store, StoredCampaign};

use crate::campaign_file::locate;
use crate::console::{count, note};
use crate::context::{Context, find, status_of};
use crate::desk::Desk;
use crate::error::Error;
use crate::file_sources::Folder;
use crate::summariser::{Summariser, layout_of_outputs};

/// A stored campaign, and which of its simulations are reused.
struct Origin {
    stored: StoredCampaign,
    rounds: Vec<Round>,
    target: Target,
    indices: Range<u64>,
}

/// What the campaign reuses. The first time, that is settled and stored with its target, so that its
/// strategy can aim from the start, and later additions to the origins change nothing.
pub(crate) async fn prepare(
    context: &Context,
    loaded: &LoadedCampaign,
) -> Result<Vec<Reused>, Error> {
    let campaign = &loaded.campaign;
    if campaign.strategy.reuse.is_empty() {
        return Ok(Vec::new());
    } else if campaign.strategy.reuse.contains(&campaign.name) {
        return Err(refuse(
            loaded,
            "a campaign cannot reuse itself".into(),
            "give this one another `name`",
        ));
    }
    Desk::open(context, async |desk| match settled_before(desk, loaded).await? {
        Some(reused) => Ok(reused),
        None => settle(desk, loaded).await,
    })
    .await
}

fn refuse(loaded: &LoadedCampaign, message: String, help: &str) -> Error {
    loaded.error_at("strategy.reuse", message, help.into()).into()
}

/// What the stored campaign of this name reuses. One that has nothing to lose makes way instead.
async fn settled_before(
    desk: &Desk,
    loaded: &LoadedCampaign,
) -> Result<Option<Vec<Reused>>, Error> {
    let Some(stored) = desk.store.campaign(&loaded.campaign.name).await? else { return Ok(None) };
    let status = status_of(&desk.store, &loaded.campaign.name).await?;
    let seed = if loaded.seed_is_given { loaded.campaign.seed } else { stored.campaign.seed };
    let is_same =
        Campaign { seed, ..loaded.campaign.clone() }.changes_from(&stored.campaign).is_empty();
    let is_ready = is_same && desk.store.target(stored.id).await?.is_some();
    let never_worked = status.simulations.ok == 0 && status.state == State::Failed;
    if never_worked || (status.simulations.n_stored() == 0 && !is_ready) {
        return desk.steer(&status.name, Verb::Delete).await.map(|()| None);
    }
    Ok(Some(stored.campaign.reused))
}

async fn settle(desk: &Desk, loaded: &LoadedCampaign) -> Result<Vec<Reused>, Error> {
    let (store, mut campaign) = (&desk.store, loaded.campaign.clone());
    let origins = find_origins(store, loaded).await?;
    // The origins keep the outputs.
    campaign.summaries.keep_outputs = false;
    let opened = Summariser::open(campaign, None, &Folder(&loaded.folder)).await;
    let mut summariser = opened.map_err(|fault| locate(loaded, fault))?;
    let (mut reused, mut targets) = (Vec::new(), Vec::new());
    for origin in &origins {
        let name = origin.stored.campaign.name.clone();
        let holder = if loaded.campaign.has_summaries_of(&origin.stored.campaign) {
            let target = summariser
                .target_for(&origin.target.layout, layout_of_outputs(store, &origin.stored).await?);
            targets.push(target.await.map_err(|fault| locate(loaded, fault))?);
            name.clone()
        } else {
            let holder = summarise_anew(desk, loaded, origin, &mut summariser).await?;
            targets.extend(summariser.target().cloned());
            holder
        };
        note(format!("reusing {} of {name}", count(length(&origin.indices) as u64, "simulation")));
        reused.push(Reused { origin: name, holder, indices: origin.indices.clone() });
    }
    let Some(target) = targets.first() else {
        return Err(refuse(
            loaded,
            "there is no successful simulation to reuse".into(),
            "remove `reuse`",
        ));
    };
    let campaign = Campaign { reused, ..loaded.campaign.clone() };
    desk.shelve(&campaign, &loaded.folder, loaded.seed_is_given).await?;
    desk.deposit(&campaign.name, target, None).await?;
    Ok(campaign.reused)
}

/// The named campaigns and all that they reuse in turn, with no simulation twice.
async fn find_origins(store: &Store, loaded: &LoadedCampaign) -> Result<Vec<Origin>, Error> {
    let mut names = Vec::new();
    for name in &loaded.campaign.strategy.reuse {
        let (stored, _) = find(store, name).await?;
        names.extend(stored.campaign.reused.into_iter().map(|it| it.origin).chain([name.clone()]));
    }
    let mut origins: Vec<Origin> = Vec::new();
    for name in names {
        let (stored, _) = find(store, &name).await?;
        check_simulator(loaded, &stored.campaign)?;
        let end = store.prefix_length(stored.id).await?;
        let Some(target) = store.target(stored.id).await? else { continue };
        let mut origin =
            Origin { rounds: store.rounds(stored.id).await?, stored, target, indices: 0..end };
        origin.indices.start =
            origins.iter().map(|earlier| origin.n_shared_with(earlier)).max().unwrap_or(0);
        origins.extend((!origin.indices.is_empty()).then_some(origin));
    }
    Ok(origins)
}

fn check_simulator(loaded: &LoadedCampaign, origin: &Campaign) -> Result<(), Error> {
    let campaign = &loaded.campaign;
    let mut changes = campaign.simulator_changes_from(origin);
    let names =
        |it: &Campaign| it.prior.parameters().iter().map(|it| it.name.clone()).collect::<Vec<_>>();
    if names(campaign) != names(origin) {
        changes.push(format!("its parameters are {}", names(origin).join(", ")));
    } else if let Err(reason) = Translation::new(&origin.prior, &campaign.prior) {
        changes.push(format!("the priors do not fit: {reason}"));
    }
    if changes.is_empty() {
        return Ok(());
    }
    let message =
        format!("campaign `{}` has another simulator: {}", origin.name, changes.join("; "));
    Err(refuse(
        loaded,
        message,
        "undo the change, or remove `reuse`; new summaries can go in a file of their own",
    ))
}

impl Origin {
    /// How many of its first simulations `other` has too, from the same seed or the same table.
    fn n_shared_with(&self, other: &Self) -> u64 {
        let (own, theirs) = (&self.stored.campaign, &other.stored.campaign);
        let draws_alike = own.seed == theirs.seed && own.prior.is_same_as(&theirs.prior);
        let are_alike = |(a, b): &(&Round, &Round)| {
            (a.indices.start, &a.proposal, a.is_imported())
                == (b.indices.start, &b.proposal, b.is_imported())
                && (a.proposal.is_some() && !a.is_imported() || a.memory == b.memory)
                && (a.is_imported() || draws_alike)
        };
        let last = self.rounds.iter().zip(&other.rounds).take_while(are_alike).last();
        last.map_or(0, |(a, b)| a.indices.end.min(b.indices.end).min(other.indices.end))
    }

    async fn outputs(&self, store: &Store, indices: Range<u64>) -> Result<Vec<Rows>, Error> {
        if self.stored.campaign.summaries.kind.is_some() {
            return Ok(store.outputs(self.stored.id, indices).await?);
        }
        let (layout, mut outputs) = (&self.target.layout, Vec::new());
        for results in store.results(self.stored.id, layout.n_values(), indices).await? {
            let mut next = results.indices.start;
            for run in results.statuses.chunk_by(PartialEq::eq) {
                let indices = next..next + run.len() as u64;
                next = indices.end;
                let values = results.summaries
                    [scaled(&indices, results.indices.start, layout.n_values())]
                .to_vec();
                outputs.extend((run[0] == Status::Ok).then(|| Rows {
                    indices,
                    layout: layout.clone(),
                    values,
                }));
            }
        }
        Ok(outputs)
    }
}

/// Stores an origin's simulations with the new summaries, as a campaign whose name no user's can have.
async fn summarise_anew(
    desk: &Desk,
    loaded: &LoadedCampaign,
    origin: &Origin,
    summariser: &mut Summariser,
) -> Result<String, Error> {
    let (store, StoredCampaign { id, campaign: old, .. }) = (&desk.store, &origin.stored);
    let outputs = layout_of_outputs(store, &origin.stored).await?;
    if old.summaries.kind.is_some() && outputs.is_none() {
        let message =
            format!("campaign `{}` has other summaries, and has not kept its outputs", old.name);
        return Err(refuse(loaded, message, "use its summaries, or remove `reuse`"));
    }
    let Campaign { name, summaries, observed, .. } = loaded.campaign.clone();
    let name = format!("{name}/{}", old.name);
    let mut holder = Campaign {
        name,
        summaries,
        observed,
        files: Vec::new(),
        reused: Vec::new(),
        ..old.clone()
    };
    (holder.strategy.simulations, holder.strategy.reuse) = (origin.indices.end, Vec::new());
    holder.summaries.compress = None;
    if store.campaign(&holder.name).await?.is_some() {
        desk.steer(&holder.name, Verb::Delete).await?;
    }
    let width =
        outputs.as_ref().unwrap_or(&origin.target.layout).n_values() + old.prior.parameters().len();
    // Results wait here until the first success has settled the target.
    let mut waiting = Vec::new();
    for round in &origin.rounds {
        for indices in overlap(&round.indices, &(0..origin.indices.end))
            .into_iter()
            .flat_map(|it| pieces(it, width))
        {
            let (outputs, failures) = (
                origin.outputs(store, indices.clone()).await?,
                store.failures(*id, indices.clone()).await?,
            );
            let results = summariser
                .results(indices.clone(), outputs, &failures)
                .await
                .map_err(|it| locate(loaded, it))?;
            let proposals = store.proposals(*id, &old.prior, indices.clone()).await?;
            let n_attempts =
                round.n_attempts * length(&indices) as u64 / length(&round.indices) as u64;
            let round = Round { indices, n_attempts, ..round.clone() };
            waiting.push((
                ProposedRound {
                    round,
                    parameters: proposals.parameters,
                    offsets: proposals.offsets,
                },
                results,
            ));
            let Some(target) = summariser.target() else { continue };
            if waiting[0].0.round.indices.start == 0 {
                desk.shelve(&holder, &loaded.folder, true).await?;
            }
            for round in waiting.drain(..) {
                desk.deposit(&holder.name, target, Some(round)).await?;
            }
        }
    }
    match waiting.is_empty() {
        true => Ok(holder.name),
        false => Err(refuse(
            loaded,
            format!("no simulation of `{}` succeeded", old.name),
            "remove it from `reuse`",
        )),
    }
}
