//! Reading simulations by number, from the blocks that hold them.

use std::ops::Range;
use std::time::{Duration, SystemTime};

use rangemap::RangeSet;
use simfer_core::campaign::{Campaign, SizeCheck};
use simfer_core::indices::{length, overlap, scaled};
use simfer_core::layout::Layout;
use simfer_core::prior::Prior;
use simfer_core::simulation::{Failure, KeptFiles, Rows, Status};
use simfer_core::status::CampaignId;

use crate::cell::Row;
use crate::packing::{
    rows_of, unpack_failures, unpack_layouts, unpack_numbers, unpack_outputs, unpack_statuses,
};
use crate::question::{Listing, Question};
use crate::{Store, StoreError};

/// The last second of the year 9999, past which no time can be written out.
const LATEST_TIME: f64 = 253_402_300_799.0;

/// What was proposed for consecutive simulations, a row for each.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Proposals {
    /// The parameters, as the simulator gets them.
    pub parameters: Vec<f64>,
    /// What [`Prior::latents`] needs to give the normal vectors behind them.
    pub offsets: Vec<f32>,
}

/// The results of consecutive simulations that were delivered together.
#[derive(Clone, Debug, PartialEq)]
pub struct StoredResults {
    /// The simulations' numbers.
    pub indices: Range<u64>,
    /// How each ended.
    pub statuses: Vec<Status>,
    /// A row for each, of NaN where it failed.
    pub summaries: Vec<f64>,
    /// Who ran them.
    pub worker: String,
    /// When they arrived.
    pub received_at: SystemTime,
    /// The mean time that one took.
    pub seconds_each: f64,
}

impl Store {
    /// The proposals for `indices`, all of which must have been proposed.
    pub async fn proposals(
        &self,
        id: CampaignId,
        prior: &Prior,
        indices: Range<u64>,
    ) -> Result<Proposals, StoreError> {
        let (n_parameters, n_latents) = (prior.parameters().len(), prior.n_latents());
        let mut proposals = Proposals::default();
        self.each_block(Listing::Proposals(id.0), &indices, |mut block| {
            proposals.parameters.extend(block.take_wanted_rows(n_parameters)?);
            let (blob, wanted) = (block.row.take::<Vec<u8>>()?, block.wanted_positions());
            if !blob.is_empty() {
                let packed = rows_of::<f32>(&blob, length(&block.held), n_latents, wanted.clone())?;
                let n_before = proposals.parameters.len() / n_parameters - wanted.len();
                proposals.offsets.resize(n_before * n_latents, 0.0);
                proposals
                    .offsets
                    .extend(packed.as_chunks().0.iter().map(|it| f32::from_le_bytes(*it)));
            }
            Ok(())
        })
        .await?;
        if proposals.parameters.len() != length(&indices) * n_parameters {
            return Err(StoreError::Damaged(format!("proposals are missing among {indices:?}")));
        }
        if proposals.parameters.iter().any(|it| it.is_nan())
            || proposals.offsets.iter().any(|it| !it.is_finite())
        {
            return Err(StoreError::Damaged(format!("a proposal among {indices:?} is no number")));
        }
        Ok(proposals)
    }

    /// The results that exist among `indices`, in order, with `n_summaries` summaries each.
    pub async fn results(
        &self,
        id: CampaignId,
        n_summaries: usize,
        indices: Range<u64>,
    ) -> Result<Vec<StoredResults>, StoreError> {
        self.gather(Listing::Results(id.0), &indices, |block| Ok([block.results(n_summaries)?]))
            .await
    }

    /// The raw outputs that were kept among `indices`, in order.
    pub async fn outputs(
        &self,
        id: CampaignId,
        indices: Range<u64>,
    ) -> Result<Vec<Rows>, StoreError> {
        self.gather(Listing::Outputs(id.0), &indices, |Block { mut row, .. }| {
            let runs = unpack_outputs(&row.take::<String>()?, &row.take::<Vec<u8>>()?)?;
            Ok(runs.into_iter().filter_map(|rows| rows.within(&indices)))
        })
        .await
    }

    /// The layouts of those outputs, without their values.
    pub async fn output_layouts(
        &self,
        id: CampaignId,
        indices: Range<u64>,
    ) -> Result<Vec<Layout>, StoreError> {
        let runs = self.output_runs(id, indices).await?;
        Ok(runs.into_iter().map(|(_, layout)| layout).collect())
    }

    /// What the stored outputs of campaign `id`, and those that it reuses, show about the size of the data
    /// in `asking`.
    pub async fn check_sizes(
        &self,
        id: CampaignId,
        asking: &Campaign,
    ) -> Result<SizeCheck, StoreError> {
        let (mut check, mut ids) = (SizeCheck::new(asking), vec![id]);
        for reused in &asking.reused {
            ids.extend(self.campaign(&reused.origin).await?.map(|it| it.id));
        }
        // Later simulations are read only where nearly all of the first have failed.
        for indices in [0..SizeCheck::WINDOW, SizeCheck::WINDOW..u64::MAX] {
            for &id in &ids {
                if check.wants(SizeCheck::MIN_SEEN) {
                    for (run, layout) in self.output_runs(id, indices.clone()).await? {
                        check.add(&layout, run.end - run.start);
                    }
                }
            }
        }
        Ok(check)
    }

    async fn output_runs(
        &self,
        id: CampaignId,
        indices: Range<u64>,
    ) -> Result<Vec<(Range<u64>, Layout)>, StoreError> {
        self.gather(Listing::OutputLayouts(id.0), &indices, |Block { mut row, .. }| {
            let runs = unpack_layouts(&row.take::<String>()?)?.into_iter();
            Ok(runs.filter_map(|(run, layout)| Some((overlap(&run, &indices)?, layout))))
        })
        .await
    }

    /// The failures among `indices`, in order.
    pub async fn failures(
        &self,
        id: CampaignId,
        indices: Range<u64>,
    ) -> Result<Vec<(u64, Failure)>, StoreError> {
        self.gather(Listing::Failures(id.0), &indices, |Block { mut row, .. }| {
            let failures = unpack_failures(&row.take::<String>()?)?.into_iter();
            Ok(failures.filter(|(index, _)| indices.contains(index)))
        })
        .await
    }

    /// The files that simulations among `indices` left for good, in order.
    pub async fn kept(
        &self,
        id: CampaignId,
        indices: Range<u64>,
    ) -> Result<Vec<KeptFiles>, StoreError> {
        self.gather(Listing::Kept(id.0), &indices, |Block { mut row, .. }| {
            let kept: Vec<KeptFiles> = row.take_json()?;
            Ok(kept.into_iter().filter(|kept| indices.contains(&kept.index)))
        })
        .await
    }

    /// The numbers of the simulations that have a result.
    pub async fn finished(&self, id: CampaignId) -> Result<RangeSet<u64>, StoreError> {
        let mut finished = RangeSet::new();
        self.each_block(Listing::Finished(id.0), &(0..u64::MAX), |block| {
            finished.insert(block.wanted);
            Ok(())
        })
        .await?;
        Ok(finished)
    }

    /// How many simulations have results, from the first up to the first gap.
    pub async fn prefix_length(&self, id: CampaignId) -> Result<u64, StoreError> {
        Ok(self.finished(id).await?.get(&0).map_or(0, |prefix| prefix.end))
    }

    /// All that `decode` makes of the blocks that reach into `indices`.
    pub(crate) async fn gather<I: IntoIterator>(
        &self,
        listing: Listing,
        indices: &Range<u64>,
        decode: impl Fn(Block) -> Result<I, StoreError>,
    ) -> Result<Vec<I::Item>, StoreError> {
        let mut items = Vec::new();
        self.each_block(listing, indices, |block| decode(block).map(|more| items.extend(more)))
            .await?;
        Ok(items)
    }

    /// Visits the blocks that reach into `indices`, in order and a page at a time.
    async fn each_block(
        &self,
        listing: Listing,
        indices: &Range<u64>,
        mut visit: impl FnMut(Block) -> Result<(), StoreError>,
    ) -> Result<(), StoreError> {
        let mut rest = indices.clone();
        while !rest.is_empty() {
            let answer = self.ask(Question::Page(listing, rest.clone())).await?;
            let start = rest.start;
            for mut row in answer.rows {
                let held = row.take_span()?;
                if let Some(wanted) = overlap(&held, &rest) {
                    rest.start = wanted.end;
                    visit(Block { row, held, wanted })?;
                }
            }
            if !answer.is_partial {
                break;
            }
            if rest.start == start {
                return Err(StoreError::Garbled);
            }
        }
        Ok(())
    }
}

/// A row of a [`Listing`], of which the caller wants a part.
pub(crate) struct Block {
    /// The columns after the span.
    pub row: Row,
    pub held: Range<u64>,
    wanted: Range<u64>,
}

impl Block {
    fn wanted_positions(&self) -> Range<usize> {
        scaled(&self.wanted, self.held.start, 1)
    }

    fn take_wanted_rows(&mut self, width: usize) -> Result<Vec<f64>, StoreError> {
        let blob: Vec<u8> = self.row.take()?;
        let packed = rows_of::<f64>(&blob, length(&self.held), width, self.wanted_positions())?;
        Ok(unpack_numbers(packed).collect())
    }

    fn results(mut self, n_summaries: usize) -> Result<StoredResults, StoreError> {
        let all = unpack_statuses(&self.row.take::<Vec<u8>>()?, length(&self.held))?;
        let blob: Vec<u8> = self.row.take()?;
        let n_ok_before =
            |end: usize| all[..end].iter().filter(|status| **status == Status::Ok).count();
        let wanted = self.wanted_positions();
        let ok_rows = n_ok_before(wanted.start)..n_ok_before(wanted.end);
        let mut packed = rows_of::<f64>(&blob, n_ok_before(all.len()), n_summaries, ok_rows)?;
        let mut summaries = Vec::with_capacity(wanted.len() * n_summaries);
        for run in all[wanted.clone()].chunk_by(PartialEq::eq) {
            let n_values = run.len() * n_summaries;
            if run[0] == Status::Ok {
                let (taken, rest) = packed.split_at(n_values * size_of::<f64>());
                summaries.extend(unpack_numbers(taken));
                packed = rest;
            } else {
                summaries.resize(summaries.len() + n_values, f64::NAN);
            }
        }
        let since_epoch = Duration::try_from_secs_f64(self.row.take::<f64>()?.min(LATEST_TIME));
        Ok(StoredResults {
            indices: self.wanted.clone(),
            statuses: all[wanted].to_vec(),
            summaries,
            worker: self.row.take()?,
            received_at: SystemTime::UNIX_EPOCH + since_epoch.unwrap_or_default(),
            seconds_each: self.row.take::<f64>()? / all.len() as f64,
        })
    }
}
