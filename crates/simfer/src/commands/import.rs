//! `simfer import`: simulations that were made elsewhere, into a campaign.

use std::path::PathBuf;

use serde_json::json;
use simfer_core::campaign::LoadedCampaign;
use simfer_core::dataset::pieces;
use simfer_core::fault::Fault;
use simfer_core::indices::length;
use simfer_core::layout::Output;
use simfer_core::proposal::Proposal;
use simfer_core::round::{ProposedRound, Round, Selection, n_proposed};
use simfer_core::simulation::{ResultBlock, Rows, Target};

use crate::campaign_file::{CampaignFile, locate};
use crate::console::count;
use crate::context::{Context, find};
use crate::desk::Desk;
use crate::error::Error;
use crate::file_sources::Folder;
use crate::foreign_formats::{self, Accepted};
use crate::foreign_table::ForeignTable;
use crate::reuse;
use crate::summariser::Summariser;

/// So many rows with outputs are tried before anything is stored.
const N_TRIED: usize = 20;

#[derive(clap::Args)]
pub(crate) struct Import {
    #[command(flatten)]
    file: CampaignFile,
    /// A CSV or Parquet table of parameters and outputs, an .npz of `theta` and `x`, or a pyABC database
    #[arg(long, value_name = "TABLE")]
    from: PathBuf,
    /// How the parameters were chosen
    #[arg(long, value_enum, ignore_case = true)]
    design: Design,
    /// The table holds summaries in place of outputs
    #[arg(long)]
    summaries: bool,
    #[command(flatten)]
    choice: foreign_formats::Choice,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Design {
    /// Independent draws from the campaign's prior, with none left out
    Prior,
    /// In any other way
    Unknown,
}

impl Import {
    pub async fn execute(self, context: &Context) -> Result<(), Error> {
        let mut loaded = self.file.load()?;
        let is_ragged = loaded.campaign.summaries.kind.is_some() && !self.summaries;
        let (table, accepted) =
            foreign_formats::read(&self.from, &loaded.campaign.prior, &self.choice).await?;
        let mut table = ForeignTable::new(table, &loaded.campaign.prior, is_ragged)?;
        if self.design == Design::Prior {
            if accepted.is_some() {
                let message = "pyABC keeps only what it accepts, which are no draws from the prior";
                return Err(Error::input(message, "give --design unknown"));
            }
            table.check_prior_draws(&loaded.campaign.prior)?;
        }
        let (mut summariser, target) =
            self.try_out(&loaded, &table).await.map_err(|fault| locate(&loaded, fault))?;
        if let Some(accepted) = &accepted {
            check_data(&loaded, &table, (&mut summariser, &target), accepted).await?;
        }
        loaded.campaign.reused = reuse::prepare(context, &loaded).await?;
        let selection = accepted.map(|it| it.selection);
        let add = async |desk: &Desk| {
            self.add(desk, &loaded, &table, (summariser, target), selection).await
        };
        let n_added = Desk::open(context, add).await?;

        let (name, n_known) = (&loaded.campaign.name, table.n_rows() as u64 - n_added);
        context.answer(
            &json!({ "campaign": name, "simulations": n_added, "already_stored": n_known }),
            || {
                let known = if n_known > 0 {
                    format!("; it had the other {n_known} already")
                } else {
                    String::new()
                };
                format!("Imported {} into `{name}`{known}.", count(n_added, "simulation"))
            },
        )
    }

    /// What makes results of the table's rows, and the target that the table and the data settle
    /// between them.
    async fn try_out(
        &self,
        loaded: &LoadedCampaign,
        table: &ForeignTable,
    ) -> Result<(Summariser, Target), Fault> {
        let mut summariser =
            Summariser::open(loaded.campaign.clone(), None, &Folder(&loaded.folder)).await?;
        if self.summaries {
            let target = summariser.target_for(&table.layout, None).await?;
            return Ok((self.summariser(loaded, &target).await?, target));
        }
        let first = table.first_success().unwrap_or(0);
        results(&mut summariser, table, first..table.n_rows().min(first + N_TRIED), 0).await?;
        let target = summariser.target().cloned().ok_or_else(|| {
            Fault::of_key(
                "--from",
                "every simulation in the table failed",
                "see to its `status` column",
            )
        })?;
        Ok((summariser, target))
    }

    /// One for a target that is settled. With `--summaries`, it starts none of the campaign's code.
    async fn summariser(
        &self,
        loaded: &LoadedCampaign,
        target: &Target,
    ) -> Result<Summariser, Fault> {
        let mut campaign = loaded.campaign.clone();
        campaign.summaries.kind.take_if(|_| self.summaries);
        Summariser::open(campaign, Some(target.clone()), &Folder(&loaded.folder)).await
    }

    /// Adds the rows that the campaign does not have yet, and says how many those were.
    async fn add(
        &self,
        desk: &Desk,
        loaded: &LoadedCampaign,
        table: &ForeignTable,
        (mut summariser, target): (Summariser, Target),
        selection: Option<Selection>,
    ) -> Result<u64, Error> {
        let campaign = &loaded.campaign;
        desk.shelve(campaign, &loaded.folder, loaded.seed_is_given).await?;
        let (stored, _) = find(&desk.store, &campaign.name).await?;
        let target = desk.store.target(stored.id).await?.unwrap_or(target);
        let holds_summaries = self.summaries || campaign.summaries.kind.is_none();
        if holds_summaries && target.layout.positions_in(&table.layout).is_none() {
            let message = format!(
                "the table holds {}, where the campaign has {}",
                table.layout, target.layout
            );
            return Err(Error::input(message, "name its columns as `simfer export` does"));
        }
        // Earlier simulations may have settled on another order or other names.
        if summariser.target() != Some(&target) {
            summariser = self.summariser(loaded, &target).await?;
        }

        let (rounds, prior) = (desk.store.rounds(stored.id).await?, &stored.campaign.prior);
        if rounds.iter().any(|it| {
            selection.is_some() && it.is_selected() && it.memory["table"] != *table.digest
        }) {
            let message = format!("`{}` holds another of pyABC's populations", campaign.name);
            return Err(Error::input(
                message,
                "import this one under another name, with --set name=NEW",
            ));
        }
        let (start, share) = (n_proposed(&rounds), prior.constrained_share());
        let mut next = start;
        for rows in
            pieces(0..table.n_rows() as u64, table.layout.n_values() + prior.parameters().len())
        {
            // By this, an import that was cut short goes on, and no table counts twice.
            let mut memory = json!({ "table": table.digest, "first_row": rows.start });
            if let Some(Selection { tolerance, weights }) = &selection {
                let weights = weights[rows.start as usize..rows.end as usize].to_vec();
                memory[Round::SELECTION] = json!(Selection { tolerance: *tolerance, weights });
            }
            if rounds.iter().any(|round| *round.memory == memory) {
                continue;
            }
            let indices = next..next + length(&rows) as u64;
            let rows = rows.start as usize..rows.end as usize;
            next = indices.end;
            let results = results(&mut summariser, table, rows.clone(), indices.start)
                .await
                .map_err(|it| locate(loaded, it))?;
            let (parameters, offsets) = table.proposals(prior, rows);
            let round = Round {
                n_attempts: (length(&indices) as f64 / share).round() as u64,
                indices,
                purpose: Round::IMPORTED.into(),
                proposal: (self.design == Design::Prior).then_some(Proposal::Prior),
                memory: memory.into(),
            };
            desk.deposit(
                &stored.campaign.name,
                &target,
                Some((ProposedRound { round, parameters, offsets }, results)),
            )
            .await?;
        }
        Ok(next - start)
    }
}

/// Simulations that were accepted for other data say nothing of the campaign's.
async fn check_data(
    loaded: &LoadedCampaign,
    table: &ForeignTable,
    (summariser, target): (&mut Summariser, &Target),
    Accepted { observed, .. }: &Accepted,
) -> Result<(), Error> {
    /// Data that went through a text file may have been rounded.
    const TOLERANCE: f64 = 1e-5;
    let value = |name| observed.get(&name).copied().unwrap_or(f64::NAN);
    let values = table.layout.column_names().into_iter().map(value).collect();
    let data = Rows::single(0, Output { layout: table.layout.clone(), values });
    let theirs = summariser.results(0..1, vec![data], &[]).await?.summaries;
    let agrees = |(ours, theirs): (&Option<f64>, &f64)| {
        ours.is_none_or(|ours| (ours - theirs).abs() <= TOLERANCE * ours.abs())
    };
    let has_data = loaded.campaign.observed.is_some() && !theirs.is_empty();
    if has_data && target.observed.iter().zip(&theirs).all(agrees) {
        return Ok(());
    }
    Err(Error::input(
        "pyABC accepted these simulations for other data than the campaign's",
        "set `observed` to what was given to `ABCSMC.new`",
    ))
}

/// The results of some rows, as the simulations from number `first` on.
async fn results(
    summariser: &mut Summariser,
    table: &ForeignTable,
    rows: std::ops::Range<usize>,
    first: u64,
) -> Result<ResultBlock, Fault> {
    let given = table.results(rows, first);
    summariser.results(given.indices, given.outputs, &given.failures).await
}
