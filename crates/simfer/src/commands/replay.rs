//! `simfer replay`: one simulation again, from the stored files, parameters and seed.

use std::ops::Range;

use serde_json::{Map, Value, json};
use simfer_core::indices::scaled;
use simfer_core::layout::Output;
use simfer_core::round::{batch_of, n_proposed, round_of};
use simfer_core::simulation::ResultBlock;
use simfer_store::{Store, StoredCampaign};
use simfer_worker::{FirstOffer, Job, Slot, Workspace};

use crate::console::{count, note, table};
use crate::context::{Context, find};
use crate::error::Error;
use crate::file_sources::Stored;
use crate::local;

#[derive(clap::Args)]
pub(crate) struct Replay {
    /// The campaign's name
    name: String,
    /// The simulation's number, from 0
    index: u64,
}

impl Replay {
    pub async fn execute(self, context: &Context) -> Result<(), Error> {
        context
            .read(async |store| self.replay(context, store, find(store, &self.name).await?.0).await)
            .await
    }

    async fn replay(
        &self,
        context: &Context,
        store: &Store,
        StoredCampaign { id, mut campaign, .. }: StoredCampaign,
    ) -> Result<(), Error> {
        let (index, own) = (self.index, self.index..self.index.saturating_add(1));
        let rounds = store.rounds(id).await?;
        let round = rounds.get(round_of(&rounds, index)).ok_or_else(|| {
            let help =
                format!("it has {}, numbered from 0", count(n_proposed(&rounds), "simulation"));
            Error::input(format!("campaign `{}` has no simulation {index}", self.name), help)
        })?;
        if round.is_imported() {
            let message = format!("simulation {index} was imported, and its seed is unknown");
            return Err(Error::input(message, "only those that simfer ran can be replayed"));
        }
        let batch = batch_of(&round.indices, campaign.simulator.kind.batch_size(), index);
        let proposed = store.proposals(id, &campaign.prior, batch.clone()).await?.parameters;
        let row = &proposed[scaled(&own, batch.start, campaign.prior.parameters().len())];
        let named = campaign.prior.parameters().iter().zip(row);
        let parameters: Map<_, _> = named
            .map(|(parameter, stored)| (parameter.name.clone(), json!(parameter.value(*stored))))
            .collect();
        let seed = campaign.seed_of(index);
        // Said first, since the simulation may be one that never ends.
        note(format!(
            "replaying simulation {index}: seed {seed}, parameters {}",
            Value::from(parameters.clone())
        ));

        campaign.summaries.keep_outputs = true;
        let target = store.target(id).await?;
        let workspace = Workspace::open(
            campaign,
            target,
            Box::new(FirstOffer),
            &Stored(store),
            local::start_guard()?,
        )
        .await?;
        let mut slot = Slot::new(workspace.clone())?;
        slot.echo_log();
        let mut job = Job::new(batch.clone(), proposed);
        let (call, result) = loop {
            let block = slot.step(&mut job).await?;
            if block.indices.contains(&index) {
                if let Some(seed) = job.batch_seed.filter(|_| block.indices != batch) {
                    slot.repeat(&block.indices, seed, &mut job).await?;
                }
                let Range { start, end } = block.indices;
                let call = |seed| json!({ "first": start, "size": end - start, "seed": seed });
                break (job.batch_seed.map(call), block.slice(own.clone()));
            }
        };
        let scratch = slot.keep_scratch()?.display().to_string();

        let layout = workspace.target().map(|target| target.layout.clone()).unwrap_or_default();
        let matches_stored = store.results(id, layout.n_values(), own).await?.pop().map(|stored| {
            let is_same = |(a, b): (&f64, &f64)| a.to_bits() == b.to_bits();
            stored.statuses == result.statuses()
                && stored.summaries.iter().zip(&result.summaries).all(is_same)
        });
        let status = result.statuses()[0];
        let ResultBlock { summaries, mut failures, mut outputs, .. } = result;
        let failure = failures.pop().map(|(_, failure)| failure);
        let summaries = failure.is_none().then(|| Output { layout, values: summaries }.to_json());
        let outputs =
            outputs.pop().map(|rows| Output { layout: rows.layout, values: rows.values }.to_json());
        let answer = json!({
            "campaign": self.name,
            "index": index,
            "seed": seed,
            "parameters": parameters,
            "batch": call,
            "status": status,
            "cause": failure.as_ref().map(|failure| &failure.cause),
            "outputs": outputs.as_ref().or(summaries.as_ref()),
            "summaries": summaries,
            "matches_stored": matches_stored,
            "scratch": scratch,
            "log": failure.as_ref().map(|failure| &failure.log),
        });
        context.answer(&answer, || render(&answer, outputs.is_some()))?;
        failure.map_or(Ok(()), |failure| {
            let help = format!("its files are in {scratch}\n{}", failure.log);
            Err(Error::failed(
                format!("simulation {index} failed: {}", failure.cause),
                help.trim_end(),
            )
            .after_answer())
        })
    }
}

fn render(answer: &Value, has_summaries: bool) -> String {
    const MAX_CHARS: usize = 400;
    let keys = ["batch", "status", "cause", "outputs", "summaries", "matches_stored", "scratch"];
    let shown = keys
        .into_iter()
        .filter(|key| !answer[key].is_null() && (has_summaries || *key != "summaries"));
    let row = |key: &str| {
        let text = answer[key].as_str().map_or_else(|| answer[key].to_string(), str::to_owned);
        let rest = if text.chars().count() > MAX_CHARS { "... (--json shows all)" } else { "" };
        vec![key.replace('_', " "), text.chars().take(MAX_CHARS).collect::<String>() + rest]
    };
    table(&shown.map(row).collect::<Vec<_>>(), 2)
}
