//! A campaign's summaries, applied here to outputs and data that no worker has in hand.

use std::ops::Range;
use std::sync::Arc;

use simfer_core::campaign::{Campaign, SummaryKind};
use simfer_core::fault::Fault;
use simfer_core::layout::Layout;
use simfer_core::simulation::{Failure, ResultBlock, Rows, Status, Target};
use simfer_store::{Store, StoreError, StoredCampaign};
use simfer_worker::{FileSource, FirstOffer, Slot, Workspace};

use crate::local;

pub(crate) struct Summariser {
    workspace: Arc<Workspace>,
    slot: Slot,
    /// An observation's own names and shapes.
    observed: Layout,
}

impl Summariser {
    pub async fn open(
        mut campaign: Campaign,
        target: Option<Target>,
        files: &dyn FileSource,
    ) -> Result<Self, Fault> {
        // The simulator's environment may be out of reach here, and is needed only for its own code.
        if matches!(campaign.summaries.kind, None | Some(SummaryKind::Builtin { .. })) {
            campaign.simulator.setup = None;
        }
        let observed = campaign.observed.as_ref().map(|it| it.row_layout()).unwrap_or_default();
        let workspace =
            Workspace::open(campaign, target, Box::new(FirstOffer), files, local::start_guard()?)
                .await?;
        Ok(Self { slot: Slot::new(workspace.clone())?, workspace, observed })
    }

    /// Each observation as a target for summaries of this layout. Where the layout of the `outputs` is
    /// unknown, the data reach the summaries as they are.
    pub async fn targets_for(
        &mut self,
        summaries: &Layout,
        outputs: Option<Layout>,
    ) -> Result<Vec<Target>, Fault> {
        let outputs = outputs.as_ref().unwrap_or(&self.observed);
        self.slot.targets_for((summaries, outputs), usize::MAX).await
    }

    /// The first of those, which is the one that a campaign stores.
    pub async fn target_for(
        &mut self,
        summaries: &Layout,
        outputs: Option<Layout>,
    ) -> Result<Target, Fault> {
        Ok(self.targets_for(summaries, outputs).await?.remove(0))
    }

    /// The results of simulations, from their `outputs` or else their `failures`, both in order.
    pub async fn results(
        &mut self,
        indices: Range<u64>,
        outputs: Vec<Rows>,
        failures: &[(u64, Failure)],
    ) -> Result<ResultBlock, Fault> {
        let mut block = ResultBlock::starting_at(indices.start);
        let fail_up_to = |block: &mut ResultBlock, end: u64| {
            for index in std::mem::replace(&mut block.indices.end, end)..end {
                let known = failures
                    .binary_search_by_key(&index, |(index, _)| *index)
                    .map(|at| failures[at].1.clone());
                block.failures.push((
                    index,
                    known.unwrap_or_else(|_| Failure::new(Status::Unreadable, "it has no outputs")),
                ));
            }
        };
        let has_outputs = !outputs.is_empty();
        for rows in outputs {
            fail_up_to(&mut block, rows.indices.start);
            block.append(self.slot.take_over(rows).await?);
        }
        fail_up_to(&mut block, indices.end);
        let is_new = |(index, _): &&(u64, Failure)| {
            failures.binary_search_by_key(index, |(index, _)| *index).is_err()
        };
        match block.failures.iter().find(is_new).filter(|_| has_outputs && self.target().is_none())
        {
            Some((_, Failure { status: Status::WrongSize, cause, log })) => {
                Err(Fault::of_key("observed", cause, log))
            }
            Some((_, Failure { cause, log, .. })) => Err(Fault::of_key(
                "summaries",
                format!("the outputs cannot be summarised: {cause}"),
                log,
            )),
            None => Ok(block),
        }
    }

    /// It is settled by the first outputs that fit the data.
    pub fn target(&self) -> Option<&Target> {
        self.workspace.target()
    }
}

/// The layout of a campaign's first outputs, if it kept them apart from its summaries.
pub(crate) async fn layout_of_outputs(
    store: &Store,
    stored: &StoredCampaign,
) -> Result<Option<Layout>, StoreError> {
    let Some(index) = store.first_success(stored.id).await? else { return Ok(None) };
    Ok(store.output_layouts(stored.id, index..index + 1).await?.pop())
}
