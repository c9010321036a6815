//! `simfer report`: one page of plots, or its figures as files.

use std::fs::File;
use std::io::{IsTerminal, Write};
use std::path::{Path, PathBuf};

use serde_json::json;
use simfer_inference::Errand;
use simfer_report::{Answer, Part, Place, Report, Subject, choice_page, errands_of};
use simfer_store::Store;

use super::compare::{Compare, Judgement, MAX_MODELS};
use super::failures;
use crate::console::note;
use crate::context::{Context, find};
use crate::destination::Destination;
use crate::error::Error;
use crate::question::{Changes, Question};
use crate::training::Networks;

#[derive(clap::Args)]
pub(crate) struct WriteReport {
    /// The campaign's name, or one for each model to compare
    #[arg(value_name = "NAME", required = true, num_args = 1..=MAX_MODELS)]
    names: Vec<String>,
    /// The HTML file to write
    #[arg(long, value_name = "FILE", required_unless_present = "figures")]
    output: Option<PathBuf>,
    /// The folder to write each figure to, as PART.svg
    #[arg(long, value_name = "DIR")]
    figures: Option<PathBuf>,
    /// Draw only these parts, which is quicker
    #[arg(long, value_name = "PART", value_delimiter = ',', ignore_case = true, value_parser = Part::ALL.map(|it| it.1))]
    only: Vec<String>,
    /// Several models' prior weights, in order or as NAME=WEIGHT [default: equal]
    #[arg(long, value_name = "WEIGHT", num_args = 1.., value_delimiter = ',')]
    model_prior: Vec<String>,
    #[command(flatten)]
    changes: Changes,
}

impl WriteReport {
    pub async fn execute(self, context: &Context) -> Result<(), Error> {
        let compare = self.comparison()?;
        let page = self.output.as_ref().map(|path| open_page(path, context)).transpose()?;
        self.figures.as_deref().map(make_folder).transpose()?;
        let judgement = match compare {
            Some(compare) => Some(context.read(async |store| compare.judge(store).await).await?),
            None => None,
        };
        let mut reports = Vec::new();
        for name in &self.names {
            let (report, networks) = context.read(async |it| self.draw(it, name).await).await?;
            networks.keep(context).await;
            reports.push(report);
        }
        let warnings = warnings(judgement.as_ref(), &reports);
        warnings.iter().for_each(|warning| note(format!("warning: {warning}")));

        let paths = self.write_figures(context, &reports)?;
        let html = || match &judgement {
            Some(it) => choice_page((&it.comparison, &it.prior), &it.warnings, &reports),
            None => reports[0].html(),
        };
        page.map(|page| write(page, &html())).transpose()?;
        let output = self.output.as_ref().map(|it| it.display().to_string());
        let mut answer = match &judgement {
            Some(judgement) => judgement.json(&self.names),
            None => json!({ "campaign": self.names[0] }),
        };
        answer["output"] = json!(output);
        answer["figures"] = json!(paths);
        answer["warnings"] = json!(warnings);
        context.answer(&answer, || {
            output.iter().chain(&paths).map(|it| format!("Wrote {it}\n")).collect()
        })
    }

    /// What several names ask for.
    fn comparison(&self) -> Result<Option<Compare>, Error> {
        let (names, model_prior) = (self.names.clone(), self.model_prior.clone());
        match (names.len(), &self.changes.prior) {
            (1, _) if model_prior.is_empty() => Ok(None),
            (1, _) => Err(Error::input(
                "--model-prior weighs models, and only one is named",
                "name each model's campaign, as in `simfer report A B`",
            )),
            (_, Some(_)) => Err(Error::input(
                "models are compared under their own priors, not that of --prior",
                "report on one name, or make a campaign with the new prior and `strategy.reuse`",
            )),
            _ => {
                let observed = self.changes.observed.first().cloned();
                Ok(Some(Compare { names, model_prior, observed }))
            }
        }
    }

    /// Gives the paths written. What `--only` names must be there, even if no folder is asked for.
    fn write_figures(&self, context: &Context, reports: &[Report]) -> Result<Vec<String>, Error> {
        let sections = reports.iter().enumerate().flat_map(|(position, report)| {
            let place = if reports.len() == 1 { Place::Alone } else { Place::Among(position) };
            report.sections.iter().map(move |section| (place, section))
        });
        if !self.only.is_empty() && sections.clone().all(|(_, it)| it.svg.is_none()) {
            let reasons = Vec::from_iter(sections.map(|(_, it)| it.caption.as_str()));
            return Err(Error::failed(
                format!(
                    "`{}` has no figure for {}. {}",
                    self.names.join("` or `"),
                    self.only.join(", "),
                    reasons.join(" ")
                ),
                "leave out --only, to get those that it has",
            ));
        }
        let mut paths = Vec::new();
        for (place, section) in sections {
            if let (Some(folder), Some(svg)) = (&self.figures, &section.svg) {
                let path = folder.join(format!("{}.svg", place.name(section.part.name())));
                write(Destination::open(&path, context)?, svg)?;
                paths.push(path.display().to_string());
            }
        }
        Ok(paths)
    }

    async fn draw(&self, store: &Store, name: &str) -> Result<(Report, Networks), Error> {
        // A forecast needs no stored campaign, so it may be all that there is under this name.
        let stand_in = match store.status(name).await? {
            Some(_) => None,
            None => errands_of(store, name, "forecast").await?.pop(),
        };
        let (stored, status) = find(store, stand_in.as_deref().unwrap_or(name)).await?;
        let is_wanted = |name: &str| self.only.iter().any(|it| it.eq_ignore_ascii_case(name));
        let parts = Part::ALL.into_iter().filter(|it| self.only.is_empty() || is_wanted(it.1));
        let parts = Vec::from_iter(parts.map(|it| it.0));
        let networks = Networks::load(store, stored.id).await?;
        // Simulations that a query ran for itself have no posterior.
        let is_needed =
            parts.iter().any(|it| it.needs_posterior()) && Errand::of(&stored.campaign).is_none();
        let question = match is_needed {
            true => {
                self.changes.question(store, &stored, networks.workshop.clone()).await.map(Some)
            }
            false => Ok(None),
        };
        if is_needed && self.only.is_empty() && std::io::stderr().is_terminal() {
            note("estimating, and testing coverage; --only corner is quicker");
        }
        let causes = match parts.contains(&Part::Failures) && status.simulations.failed > 0 {
            true => failures::causes(store, &stored).await?,
            false => Vec::new(),
        };
        let subject = Subject::new(store.clone(), stored, status);
        let is_asked = self.changes != Changes::default();
        let draw = move || {
            // A campaign without a posterior still has its failures and workers to show.
            let answer = match question.and_then(|it| it.map(answer).transpose()) {
                Err(error) if is_asked => return Err(error),
                answer => answer.map_err(|error| error.advice()),
            };
            Report::new(subject, answer, &causes, &parts)
                .map_err(|error| Error::of_inference(&error))
        };
        Ok((networks.watch(draw).await?, networks))
    }
}

/// Those of the comparison, and then what else each model's report has.
fn warnings(judgement: Option<&Judgement>, reports: &[Report]) -> Vec<String> {
    let Some(Judgement { warnings: shared, .. }) = judgement else {
        return reports[0].warnings.clone();
    };
    let own = reports.iter().flat_map(|report| {
        report.warnings.iter().map(|warning| format!("`{}`: {warning}", report.name()))
    });
    shared.iter().cloned().chain(own.filter(|it| !shared.contains(it))).collect()
}

fn answer(question: Question) -> Result<Answer, Error> {
    let mut posterior = question.answer()?;
    posterior.warnings.extend(question.doubts());
    Ok(Answer { problem: question.problem, dataset: question.dataset, posterior })
}

fn open_page(path: &Path, context: &Context) -> Result<(File, Destination), Error> {
    let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
    if ["svg", "png", "pdf"].contains(&&*extension) {
        return Err(Error::input(
            format!("a report is HTML, not .{extension}"),
            "give --output a name that ends in .html, or get SVG files with --figures DIR",
        ));
    }
    Destination::open(path, context)
}

fn make_folder(folder: &Path) -> Result<(), Error> {
    std::fs::create_dir_all(folder).map_err(|error| {
        Error::input(
            format!("cannot make the folder {}: {}", folder.display(), error.kind()),
            "give --figures a folder that you may write to",
        )
    })
}

fn write((mut file, destination): (File, Destination), text: &str) -> Result<(), Error> {
    destination.finish(file.write_all(text.as_bytes()))
}
