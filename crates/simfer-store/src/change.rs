//! What a running campaign writes.

use std::collections::{BTreeSet, HashSet};
use std::ops::Range;
use std::time::SystemTime;

use async_trait::async_trait;
use simfer_core::indices::{length, scaled, steps};
use simfer_core::inference::Trained;
use simfer_core::round::ProposedRound;
use simfer_core::simulation::{MAX_BLOCK_BYTES, ResultBlock, Target};
use simfer_core::status::{Activity, CampaignId, State};

use crate::StoreError;
use crate::backend::Write;
use crate::cell::{Cell, cells};
use crate::connection::{Connection, Statement};
use crate::packing::{pack_failures, pack_numbers, pack_outputs};
use crate::progress::Progress;

/// One addition to a campaign's record.
#[derive(Clone, Debug)]
pub enum Change {
    /// The start of a run: the campaign is running, and no worker is set aside.
    Started,
    /// A round with its parameters.
    Round(ProposedRound),
    /// What simulations are compared with. The first to be stored stays.
    Target(Target),
    /// Final results. Storing a block again changes nothing; blocks must not overlap otherwise.
    Results {
        /// The results, which are [capped](ResultBlock::capped).
        block: ResultBlock,
        /// Who ran them.
        worker: String,
    },
    /// What an estimator has learned. It replaces the one of its name.
    Trained(Trained),
    /// What the workers are doing, for `status`. Ignored unless the campaign is running.
    Activity(Activity),
    /// A pause, for this reason, that the store's next owner ends by itself.
    HandedOver(String),
    /// The end of a run.
    Stopped {
        /// The campaign's state from now on.
        state: State,
        /// Why, unless the budget is simply spent.
        reason: Option<String>,
    },
}

/// Changes that are committed together, with a few statements however many they are.
pub(crate) struct Changes<'a>(pub &'a [(CampaignId, Change)]);

#[async_trait]
impl Write for Changes<'_> {
    async fn apply(&mut self, connection: &mut Connection<'_>) -> Result<(), StoreError> {
        let ids: BTreeSet<CampaignId> = self.0.iter().map(|(id, _)| *id).collect();
        let mut campaigns = Progress::load(connection, &ids).await?;
        let mut deliveries = Vec::new();
        for (id, change) in self.0 {
            let Some(progress) = campaigns.get_mut(id) else { continue };
            match change {
                Change::Started => progress.start(),
                Change::Round(proposed) => add_round(connection, *id, proposed).await?,
                Change::Target(target) => add_target(connection, *id, target).await?,
                Change::Results { block, worker } => deliveries.push((*id, block, worker.as_str())),
                Change::Trained(trained) => add_trained(connection, *id, trained).await?,
                Change::Activity(activity) => progress.report(activity),
                Change::HandedOver(reason) => progress.hand_over(reason),
                Change::Stopped { state, reason } => progress.stop(*state, reason.clone()),
            }
        }
        let added = add_results(connection, deliveries).await?;
        add_details(connection, &added).await?;
        for (id, block) in added {
            campaigns.entry(id).and_modify(|progress| progress.count(block));
        }
        for (id, progress) in &campaigns {
            progress.save(connection, *id).await?;
        }
        Ok(())
    }
}

/// A row whose first three columns are the campaign and a range of its simulations.
fn spanning(id: CampaignId, indices: &Range<u64>, rest: Vec<Cell>) -> Vec<Cell> {
    cells![id, indices.start, indices.end].into_iter().chain(rest).collect()
}

async fn add_target(
    connection: &mut Connection<'_>,
    id: CampaignId,
    target: &Target,
) -> Result<(), StoreError> {
    let sql = "UPDATE campaigns SET target = $2 WHERE campaign_id = $1 AND target IS NULL";
    connection.fetch(&Statement::new(sql, cells![id, Cell::json(target)?])).await.map(drop)
}

async fn add_trained(
    connection: &mut Connection<'_>,
    id: CampaignId,
    Trained { name, key, content }: &Trained,
) -> Result<(), StoreError> {
    let clause = "ON CONFLICT (campaign_id, name) DO UPDATE SET recipe = excluded.recipe, content = excluded.content";
    connection
        .insert("estimators", &[cells![id, &**name, &**key, content.clone()]], clause)
        .await
        .map(drop)
}

async fn add_round(
    connection: &mut Connection<'_>,
    id: CampaignId,
    proposed: &ProposedRound,
) -> Result<(), StoreError> {
    let ProposedRound { round, parameters, offsets } = proposed;
    let (proposal, memory) = (Cell::json(&round.proposal)?, Cell::json(&round.memory)?);
    let about = cells![round.purpose.as_str(), proposal, round.n_attempts, memory];
    connection.insert("rounds", &[spanning(id, &round.indices, about)], "").await?;

    let n_rows = length(&round.indices);
    let row_bytes = (size_of_val(&**parameters) + size_of_val(&**offsets)) / n_rows;
    let block = |indices: Range<u64>| {
        let place = |n_values: usize| scaled(&indices, round.indices.start, n_values / n_rows);
        let offsets: Vec<u8> =
            offsets[place(offsets.len())].iter().flat_map(|it| it.to_le_bytes()).collect();
        spanning(id, &indices, cells![pack_numbers(&parameters[place(parameters.len())]), offsets])
    };
    // Small blocks, since a reader that wants a few rows has to load all of one.
    let blocks: Vec<_> =
        steps(round.indices.clone(), MAX_BLOCK_BYTES / 8 / row_bytes).map(block).collect();
    connection.insert("proposal_blocks", &blocks, "").await.map(drop)
}

/// Stores statuses and summaries, and gives back the blocks that were not stored before.
async fn add_results<'a>(
    connection: &mut Connection<'_>,
    deliveries: Vec<(CampaignId, &'a ResultBlock, &str)>,
) -> Result<Vec<(CampaignId, &'a ResultBlock)>, StoreError> {
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs_f64();
    let mut rows = Vec::with_capacity(deliveries.len());
    for (id, block, worker) in &deliveries {
        let statuses: Vec<u8> = block.statuses().into_iter().map(|status| status as u8).collect();
        let rest = cells![*worker, now, block.seconds, statuses, pack_numbers(&block.summaries)];
        rows.push(spanning(*id, &block.indices, rest));
    }
    let clauses = "ON CONFLICT DO NOTHING RETURNING campaign_id, first_index";
    let mut added = HashSet::new();
    for mut row in connection.insert("result_blocks", &rows, clauses).await? {
        added.insert((CampaignId(row.take()?), row.take::<u64>()?));
    }
    let blocks = deliveries.into_iter().map(|(id, block, _)| (id, block));
    Ok(blocks.filter(|(id, block)| added.remove(&(*id, block.indices.start))).collect())
}

/// Stores what only some blocks have, and most readers do not want.
async fn add_details(
    connection: &mut Connection<'_>,
    blocks: &[(CampaignId, &ResultBlock)],
) -> Result<(), StoreError> {
    let (mut outputs, mut failures, mut kept) = (Vec::new(), Vec::new(), Vec::new());
    for (id, block) in blocks {
        let row = |rest| spanning(*id, &block.indices, rest);
        if !block.outputs.is_empty() {
            let (layouts, values) = pack_outputs(&block.outputs)?;
            outputs.push(row(cells![layouts.as_str(), values]));
        }
        if !block.failures.is_empty() {
            failures.push(row(cells![pack_failures(&block.failures)?.as_str()]));
        }
        if !block.kept.is_empty() {
            kept.push(row(cells![Cell::json(&block.kept)?]));
        }
    }
    connection.insert("output_blocks", &outputs, "").await?;
    connection.insert("failure_blocks", &failures, "").await?;
    connection.insert("kept_blocks", &kept, "").await.map(drop)
}
