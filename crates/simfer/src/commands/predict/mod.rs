//! `simfer predict`: new simulations at a point, or over a posterior, a prior or several models.

mod predictions;

use std::path::PathBuf;

use serde_json::json;
use simfer_inference::{Band, Errand, Statistic, prior_draws};
use simfer_numerics::{Matrix, weighted};
use simfer_store::{Store, StoredCampaign};

use self::predictions::Predictions;
use super::compare::{Compare, MAX_MODELS};
use super::errand::{Unpacked, Workers};
use crate::assignments::{check_names, values_of};
use crate::console::{count, note, number, table};
use crate::context::{Context, find};
use crate::error::Error;
use crate::question::Changes;
use crate::table_file::TableFile;
use crate::training::Networks;

/// The most bands that are printed as text.
const MAX_SHOWN: usize = 60;

#[derive(clap::Args)]
pub(crate) struct Predict {
    /// The campaign's name, or several to average over their models
    #[arg(value_name = "NAME", required = true, num_args = 1..=MAX_MODELS)]
    names: Vec<String>,
    /// How many simulations to run
    #[arg(long, value_name = "N", default_value_t = 1000, value_parser = clap::value_parser!(u32).range(1..=100_000))]
    simulations: u32,
    /// Hold a parameter at this value; may be repeated
    #[arg(long, value_name = "P=V")]
    at: Vec<String>,
    /// Draw the parameters from the prior, not from the posterior
    #[arg(long)]
    from_prior: bool,
    /// The models' prior weights, in order or as NAME=WEIGHT [default: equal]
    #[arg(long, value_name = "WEIGHT", num_args = 1.., value_delimiter = ',')]
    model_prior: Vec<String>,
    /// Also compare this figure of each observed array with its predictions; may be repeated
    #[arg(long, value_name = "S", value_delimiter = ',', ignore_case = true, value_parser = Statistic::ALL.map(|it| it.name))]
    statistic: Vec<String>,
    /// The CSV or Parquet file to write each simulation to
    #[arg(long, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    workers: Workers,
}

/// One model's part of the predictions.
struct Plan {
    parent: Unpacked,
    probability: f64,
    points: Matrix,
    networks: Option<Networks>,
}

impl Predict {
    pub async fn execute(self, context: &Context) -> Result<(), Error> {
        let file = self.output.as_ref().map(|path| TableFile::create(path, context)).transpose()?;
        let plans =
            context.unless_interrupted(context.read(async |store| self.plans(store).await)).await?;
        let (mut predictions, mut models) = (Predictions::default(), Vec::new());
        let mut shares = Vec::new();
        for Plan { parent, probability, points, networks } in plans {
            if let Some(networks) = networks {
                networks.keep(context).await;
            }
            let (name, n_simulations) = (&parent.loaded.campaign.name, points.n_rows());
            let mut stored_as = None;
            if n_simulations > 0 {
                let errand = stored_as.insert(
                    self.workers.run(context, &parent.loaded, &Errand::Predict(points)).await?,
                );
                context.read(async |store| predictions.add(store, name, errand).await).await?;
            }
            shares.push(format!("{name} ({:.0}%)", 100.0 * probability));
            models.push(json!({ "name": name, "probability": probability, "simulations": n_simulations, "stored_as": stored_as }));
        }
        file.map(|file| predictions.write(file, self.names.len() > 1)).transpose()?;
        let is_chosen =
            |it: &Statistic| self.statistic.iter().any(|name| name.eq_ignore_ascii_case(it.name));
        let figures =
            predictions.statistics(&Vec::from_iter(Statistic::ALL.into_iter().filter(is_chosen)));
        if figures.is_empty() && !self.statistic.is_empty() {
            note(
                "warning: --statistic needs an observed array that the simulator returns too, and there is none",
            );
        }
        let (bands, mut checks) = predictions.bands();
        checks.extend(figures);
        let (n_ok, n_failed) = predictions.counts();
        let answer = json!({ "models": models, "simulations": { "ok": n_ok, "failed": n_failed }, "outputs": bands, "statistics": checks });
        context.answer(&answer, || {
            let failed =
                if n_failed > 0 { format!("; {n_failed} more failed") } else { String::new() };
            let over = if shares.len() > 1 {
                format!(" of {}", shares.join(" and "))
            } else {
                String::new()
            };
            let mut text = format!(
                "Predictions from {}{over}{failed}\n\n{}",
                count(n_ok, "simulation"),
                band_table("output", &bands)
            );
            text.extend(
                (!checks.is_empty()).then(|| format!("\n{}", band_table("statistic", &checks))),
            );
            text
        })
    }

    async fn plans(&self, store: &Store) -> Result<Vec<Plan>, Error> {
        let mut campaigns = Vec::new();
        for name in &self.names {
            campaigns.push(find(store, name).await?.0);
        }
        check_names(&self.at, campaigns.iter().flat_map(|it| it.campaign.prior.parameters()))?;
        let probabilities = match self.names.len() {
            1 => vec![1.0],
            _ if self.from_prior => {
                return Err(Error::input(
                    "--from-prior takes one campaign",
                    "predict for each in turn",
                ));
            }
            _ => Compare::probabilities(store, &self.names, &self.model_prior).await?,
        };
        let picks = weighted::resample(&probabilities, self.simulations as usize, 0.5);
        let mut plans = Vec::new();
        for (k, stored) in campaigns.into_iter().enumerate() {
            let (points, networks) =
                self.points(store, &stored, picks.iter().filter(|it| **it == k).count()).await?;
            plans.push(Plan {
                parent: Unpacked::new(store, stored.campaign).await?,
                probability: probabilities[k],
                points,
                networks,
            });
        }
        Ok(plans)
    }

    /// Where to simulate, and any networks that it took to say so.
    async fn points(
        &self,
        store: &Store,
        stored: &StoredCampaign,
        n_points: usize,
    ) -> Result<(Matrix, Option<Networks>), Error> {
        let (campaign, parameters) = (&stored.campaign, stored.campaign.prior.parameters());
        let fixed = values_of(&self.at, parameters)?;
        let mut used = None;
        let draws = if n_points == 0 || fixed.iter().all(Option::is_some) {
            Matrix::zeros(n_points, parameters.len())
        } else if self.from_prior || campaign.observed.is_none() {
            if fixed.iter().any(Option::is_some) && !campaign.prior.is_independent() {
                let message =
                    "--at cannot hold only some parameters of a prior that binds them together";
                return Err(Error::input(message, "give a value for every parameter"));
            }
            prior_draws(&campaign.prior, campaign.seed, n_points)
                .map_err(|error| Error::of_inference(&error))?
        } else {
            let networks = used.insert(Networks::load(store, stored.id).await?);
            let question =
                Changes::default().question(store, stored, networks.workshop.clone()).await?;
            let posterior = networks.watch(move || question.answer()).await?;
            posterior.warnings.iter().for_each(|it| note(format!("warning: {it}")));
            Matrix::from_values(posterior.draws(n_points, campaign.seed), parameters.len())
        };
        Ok((draws.map(|_, j, drawn| fixed[j].unwrap_or(drawn)), used))
    }
}

/// Bands as a table, with the data beside them if there are any.
pub(super) fn band_table(title: &str, bands: &[Band]) -> String {
    let n_columns = if bands.iter().any(|band| band.observed.is_some()) { 7 } else { 5 };
    let header = [title, "mean", "sd", "68% interval", "95% interval", "observed", "share above"];
    let row = |band: &Band| {
        let figure = |value| number(value, band.sd);
        let [narrow, wide] = [band.interval_68, band.interval_95]
            .map(|[low, high]| format!("{} to {}", figure(low), figure(high)));
        let (observed, share) =
            (band.observed.map(figure), band.p_value.map(|it| format!("{it:.3}")));
        [
            band.name.clone(),
            figure(band.mean),
            figure(band.sd),
            narrow,
            wide,
            observed.unwrap_or_default(),
            share.unwrap_or_default(),
        ]
    };
    let rows = [header.map(String::from)].into_iter().chain(bands.iter().take(MAX_SHOWN).map(row));
    let rest = bands
        .len()
        .checked_sub(MAX_SHOWN + 1)
        .map(|n| format!("... and {} more, which --json shows\n", n + 1));
    table(&Vec::from_iter(rows.map(|row| row[..n_columns].to_vec())), 1) + &rest.unwrap_or_default()
}
