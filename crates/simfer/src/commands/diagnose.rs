//! `simfer diagnose`: whether a posterior can be trusted.

use serde::Serialize;
use simfer_core::data::Rows;
use simfer_core::dataset::Dataset;
use simfer_inference::{Coverage, Diagnosis, MIN_FRESH, diagnose, estimator, test_errand};
use simfer_store::Store;

use super::errand::{Unpacked, Workers};
use crate::console::{note, table};
use crate::context::{Context, find};
use crate::error::Error;
use crate::question::{Changes, Question, wrong_setting};
use crate::training::Networks;

#[derive(clap::Args)]
pub(crate) struct Diagnose {
    /// The campaign's name
    name: String,
    #[command(flatten)]
    changes: Changes,
    /// Test on this many new simulations, rather than on stored ones
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..=100_000))]
    simulations: Option<u64>,
    #[command(flatten)]
    workers: Workers,
}

#[derive(Serialize)]
struct Answer<'a> {
    campaign: &'a str,
    #[serde(flatten)]
    diagnosis: &'a Diagnosis,
}

impl Diagnose {
    pub async fn execute(self, context: &Context) -> Result<(), Error> {
        let mut fresh = None;
        if let Some(n_simulations) = self.simulations {
            if n_simulations < MIN_FRESH {
                note(format!(
                    "warning: it takes about {MIN_FRESH} new simulations to show that a posterior is calibrated"
                ));
            }
            let plan = context.read(async |store| {
                let (question, networks) = self.question(store).await?;
                let mut campaign = find(store, &self.name).await?.0.campaign;
                campaign.prior = question.problem.prior.clone();
                let posterior = networks.watch(move || question.answer()).await?;
                Ok((
                    test_errand(&posterior, campaign.seed, n_simulations),
                    Unpacked::new(store, campaign).await?,
                    networks,
                ))
            });
            let (errand, parent, networks) = context.unless_interrupted(plan).await?;
            networks.keep(context).await;
            fresh = Some(self.workers.run(context, &parent.loaded, &errand).await?);
        }
        let (diagnosis, networks) = context
            .unless_interrupted(context.read(async |store| self.test(store, fresh).await))
            .await?;
        context.answer(&Answer { campaign: &self.name, diagnosis: &diagnosis }, || {
            render(&self.name, &diagnosis)
        })?;
        networks.keep(context).await;
        Ok(())
    }

    async fn question(&self, store: &Store) -> Result<(Question, Networks), Error> {
        let (stored, _) = find(store, &self.name).await?;
        let networks = Networks::load(store, stored.id).await?;
        let question = self.changes.question(store, &stored, networks.workshop.clone()).await?;
        if question.problem.rows == Some(Rows::Iid) {
            let help = "test the estimator on one trial, with --observed \"{ file = 'ONE.csv', rows = 'separate' }\"";
            return Err(Error::input("no stored simulation is a set of trials", help));
        }
        estimator(question.problem.clone()).map_err(wrong_setting)?;
        Ok((question, networks))
    }

    async fn test(
        &self,
        store: &Store,
        fresh: Option<String>,
    ) -> Result<(Diagnosis, Networks), Error> {
        let (Question { problem, dataset, .. }, networks) = self.question(store).await?;
        let fresh = match fresh.zip(dataset.target().cloned()) {
            Some((name, target)) => {
                Some(store.dataset(&find(store, &name).await?.0).await?.with_target(target))
            }
            None => None,
        };
        let work =
            move || diagnose(&problem, (&dataset, fresh.as_ref().map(|it| it as _)), &estimator);
        let diagnosis = networks.watch(work).await.map_err(|error| Error::of_inference(&error))?;
        Ok((diagnosis, networks))
    }
}

fn render(name: &str, diagnosis: &Diagnosis) -> String {
    let Diagnosis { method, verdict, test_points, coverage, tarp, ranks, .. } = diagnosis;
    let verdict = format!("{verdict:?}").to_lowercase();
    let mut text = format!(
        "The posterior of {name} ({method}) is {verdict}, on {test_points:.0} test points.\n\n"
    );
    if !coverage.is_empty() {
        let row = |label: String, levels: &[Coverage], cell: &dyn Fn(&Coverage) -> String| {
            Vec::from_iter([label].into_iter().chain(levels.iter().map(cell)))
        };
        let found = |it: &Coverage| format!("{:.0}%", 100.0 * it.empirical);
        let mut rows = vec![
            row("claimed coverage".into(), coverage, &|it| {
                format!("{:.0}±{:.0}%", 100.0 * it.level, 100.0 * it.error)
            }),
            row("all parameters".into(), coverage, &found),
            row("the same, by TARP".into(), tarp, &found),
        ];
        for own in ranks {
            let mark = if own.is_overconfident { " (too narrow)" } else { "" };
            rows.push(row(format!("{}{mark}", own.name), &own.coverage, &found));
        }
        text += &format!("{}\n", table(&rows, 1));
    }
    let tests = [
        ("Is it right at these data, by a classifier test?", diagnosis.local_p_value),
        ("Does the model produce such data?", diagnosis.misspecification.p_value),
    ];
    for (question, p_value) in tests {
        text.extend(p_value.map(|p_value| format!("{question} p = {p_value:.3}\n")));
    }
    diagnosis.advice.iter().fold(text, |text, advice| format!("{text}\n{advice}"))
}
