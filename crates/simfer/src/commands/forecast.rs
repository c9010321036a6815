//! `simfer forecast`: how well experiments will measure their parameters.

use std::path::PathBuf;

use serde::Serialize;
use simfer_core::campaign::LoadedCampaign;
use simfer_core::inference::InferenceError;
use simfer_core::prior::{Parameter, ParameterKind};
use simfer_inference::forecast::{Errors, Experiment, Forecast, Information, Stencil};
use simfer_inference::{Band, Errand};
use simfer_numerics::Matrix;

use super::errand::Workers;
use crate::assignments::{check_names, values_of};
use crate::campaign_file::CampaignFile;
use crate::console::{number, table};
use crate::context::{Context, find};
use crate::error::Error;
use crate::table_file::{Kind, TableFile};

/// A greater standard error of a marginal error, as a share of it, calls for more simulations.
const MAX_NOISE: f64 = 0.03;

#[derive(clap::Args)]
pub(crate) struct ForecastErrors {
    /// The campaign files, one for each experiment
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    /// A parameter's true value; repeat it for each [default: the prior's median]
    #[arg(long, value_name = "P=V")]
    at: Vec<String>,
    /// Count the priors as one more experiment
    #[arg(long)]
    with_prior: bool,
    /// Also follow the likelihood's curvature, which takes more simulations
    #[arg(long)]
    dali: bool,
    /// Give the expected Bayes factor of the model that fixes this parameter; may be repeated
    #[arg(long, value_name = "P=V")]
    nested: Vec<String>,
    /// The most simulations for each experiment [default: its budget]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..=1_000_000_000))]
    simulations: Option<u64>,
    /// The CSV or Parquet file to write DALI's draws to
    #[arg(long, value_name = "FILE", requires = "dali")]
    output: Option<PathBuf>,
    /// Override a key of every file
    #[arg(long = "set", value_name = "KEY=VALUE")]
    overrides: Vec<String>,
    #[command(flatten)]
    workers: Workers,
}

#[derive(Serialize)]
struct Answer {
    fisher: Vec<Vec<f64>>,
    covariance: Vec<Vec<f64>>,
    parameters: Vec<ParameterErrors>,
    figure_of_merit: f64,
    ellipses: Vec<Ellipse>,
    degenerate: Vec<Vec<f64>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    log_bayes_factor: Option<f64>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    dali: Vec<Band>,
    simulations: u64,
    warnings: Vec<String>,
}

#[derive(Serialize)]
struct ParameterErrors {
    name: String,
    value: f64,
    marginal_sd: f64,
    conditional_sd: f64,
}

#[derive(Serialize)]
struct Ellipse {
    parameters: [String; 2],
    half_axes: [f64; 2],
    angle: f64,
    correlation: f64,
    figure_of_merit: f64,
}

fn refused(error: InferenceError) -> Error {
    Error::of_inference(&error)
}

impl ForecastErrors {
    pub async fn execute(self, context: &Context) -> Result<(), Error> {
        let load = |file: &PathBuf| {
            CampaignFile { file: file.clone(), overrides: self.overrides.clone() }.load()
        };
        let files: Vec<LoadedCampaign> = self.files.iter().map(load).collect::<Result<_, _>>()?;
        let parameters = || files.iter().flat_map(|it| it.campaign.prior.parameters());
        check_names(&self.at, parameters())?;
        check_names(&self.nested, parameters().filter(|it| it.kind == ParameterKind::Real))?;
        let file = self.output.as_ref().map(|path| TableFile::create(path, context)).transpose()?;

        let (mut experiments, mut warnings) = (Vec::new(), Vec::new());
        let stencils = self.stencils(&files)?;
        let simulations = stencils.iter().map(Stencil::n_simulations).sum();
        for (loaded, stencil) in files.iter().zip(stencils) {
            let name =
                self.workers.run(context, loaded, &Errand::Forecast(stencil.clone())).await?;
            let read = context.read(async |store| {
                let dataset = store.dataset(&find(store, &name).await?.0).await?;
                tokio::task::block_in_place(|| Information::of(&stencil, &dataset)).map_err(refused)
            });
            let information = read.await?;
            warnings.extend(
                information.warnings.iter().map(|it| format!("{}: {it}", loaded.campaign.name)),
            );
            experiments.push(Experiment {
                prior: loaded.campaign.prior.clone(),
                stencil,
                information,
            });
        }
        let forecast = Forecast::new(experiments, self.with_prior).map_err(refused)?;
        let errors = forecast.errors();
        let mut answer = Answer::new(&forecast, &errors, simulations, warnings);
        answer.log_bayes_factor = self.log_bayes_factor(&forecast, &errors)?;
        if self.dali {
            let draws = forecast.dali_draws().map_err(refused)?;
            let band = |(a, name): (usize, &String)| Band::of(name.clone(), draws.column(a), None);
            answer.dali = forecast.names.iter().enumerate().filter_map(band).collect();
            file.map(|file| write(file, &forecast.names, &draws)).transpose()?;
        }
        context.answer(&answer, || answer.render())
    }

    /// A parameter that is left out takes its median in the first file that has it.
    fn stencils(&self, files: &[LoadedCampaign]) -> Result<Vec<Stencil>, Error> {
        let (mut at, mut stencils) = (self.at.clone(), Vec::new());
        for LoadedCampaign { campaign, .. } in files {
            let (parameters, budget) = (
                campaign.prior.parameters(),
                self.simulations.unwrap_or(campaign.strategy.simulations),
            );
            let stencil =
                Stencil::new(&campaign.prior, &values_of(&at, parameters)?, budget, self.dali)
                    .map_err(|error| match error {
                        InferenceError::Unsupported { reason, help } => {
                            Error::input(format!("{}: {reason}", campaign.name), help)
                        }
                        other => refused(other),
                    })?;
            at.extend(
                parameters
                    .iter()
                    .zip(stencil.point())
                    .map(|(it, value)| format!("{}={}", it.name, it.value(*value))),
            );
            stencils.push(stencil);
        }
        Ok(stencils)
    }

    fn log_bayes_factor(&self, forecast: &Forecast, errors: &Errors) -> Result<Option<f64>, Error> {
        let real = |name: &String| Parameter { name: name.clone(), kind: ParameterKind::Real };
        let values = values_of(&self.nested, &Vec::from_iter(forecast.names.iter().map(real)))?;
        let fixed = Vec::from_iter(
            values.into_iter().enumerate().filter_map(|(a, value)| Some((a, value?))),
        );
        (!fixed.is_empty())
            .then(|| forecast.log_bayes_factor(errors, &fixed).map_err(refused))
            .transpose()
    }
}

fn write(mut file: TableFile, names: &[String], draws: &Matrix) -> Result<(), Error> {
    file.header(names.iter().map(|name| (name.clone(), Kind::Number)).collect());
    for draw in draws.rows() {
        draw.iter().for_each(|value| file.number(*value));
        file.end_row();
    }
    file.finish()
}

impl Answer {
    fn new(
        forecast: &Forecast,
        errors: &Errors,
        simulations: u64,
        mut warnings: Vec<String>,
    ) -> Self {
        let names = &forecast.names;
        for direction in &errors.degenerate {
            let parts =
                Vec::from_iter(names.iter().zip(direction).filter(|(_, change)| **change != 0.0));
            let changes = Vec::from_iter(
                parts.iter().map(|(name, it)| format!("{name} by {}", number(**it, **it))),
            );
            warnings.push(match parts[..] {
                [(name, _)] => format!("{name} is unconstrained: the summaries do not follow it."),
                _ => format!(
                    "This direction is unconstrained: changing {} together.",
                    changes.join(" and ")
                ),
            });
        }
        if errors.has_doubtful_direction {
            warnings.push("Noise may hide a constraint there: that of the derivatives, of steps that a nearby bound keeps short, or of heavy tails. More --simulations may show it.".into());
        }
        if errors.noise > MAX_NOISE {
            let needed = simulations as f64 * (errors.noise / MAX_NOISE).powi(2);
            warnings.push(format!(
                "More simulations are needed: the errors are unsure by up to {:.0}%, and {needed:.0} in all would bring that to 3%.",
                100.0 * errors.noise
            ));
        }
        let parameter = |a: usize| ParameterErrors {
            name: names[a].clone(),
            value: forecast.point[a],
            marginal_sd: errors.marginal_sds[a],
            conditional_sd: errors.conditional_sds[a],
        };
        let ellipse = |(a, b): (usize, usize)| {
            let simfer_inference::forecast::Ellipse {
                half_axes,
                angle,
                correlation,
                figure_of_merit,
            } = errors.ellipse(a, b)?;
            Some(Ellipse {
                parameters: [a, b].map(|it| names[it].clone()),
                half_axes,
                angle,
                correlation,
                figure_of_merit,
            })
        };
        let pairs = (0..names.len()).flat_map(|a| (a + 1..names.len()).map(move |b| (a, b)));
        let rows = |matrix: &Matrix| matrix.rows().map(<[f64]>::to_vec).collect();
        Self {
            fisher: rows(&errors.fisher),
            covariance: rows(&errors.covariance),
            parameters: (0..names.len()).map(parameter).collect(),
            figure_of_merit: errors.figure_of_merit(),
            ellipses: pairs.filter_map(ellipse).collect(),
            degenerate: errors.degenerate.clone(),
            log_bayes_factor: None,
            dali: Vec::new(),
            simulations,
            warnings,
        }
    }

    fn render(&self) -> String {
        let error = |sd: f64| if sd.is_finite() { number(sd, sd) } else { "unconstrained".into() };
        let mut rows = vec![
            ["parameter", "value", "marginal sd", "conditional sd"].map(String::from).to_vec(),
        ];
        for it in &self.parameters {
            rows.push(vec![
                it.name.clone(),
                number(it.value, it.conditional_sd),
                error(it.marginal_sd),
                error(it.conditional_sd),
            ]);
        }
        let merit = number(self.figure_of_merit, self.figure_of_merit);
        let simulations = crate::console::count(self.simulations, "simulation");
        let mut text = format!(
            "Forecast from {simulations}\n\n{}\nFigure of merit: {merit}\n",
            table(&rows, 1)
        );
        if let Some(log) = self.log_bayes_factor {
            let favoured = if log > 0.0 { "nested" } else { "whole" };
            text += &format!("Expected log Bayes factor: {log:.2}, for the {favoured} model\n");
        }
        if !self.dali.is_empty() {
            text += &format!(
                "\nWith the likelihood's curvature (DALI)\n\n{}",
                super::predict::band_table("parameter", &self.dali)
            );
        }
        self.warnings.iter().fold(text, |text, warning| format!("{text}\nwarning: {warning}"))
    }
}
