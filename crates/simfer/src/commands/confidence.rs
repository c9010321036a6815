//! `simfer confidence`: the maximum-likelihood point, profiles and confidence sets.

use std::path::PathBuf;

use serde::Serialize;
use simfer_core::prior::{Parameter, ParameterKind, ParameterValue};
use simfer_inference::{Frequentist, Profile};
use simfer_numerics::Matrix;
use simfer_store::Store;

use crate::assignments::{check_names, values_of};
use crate::console::{count, number, table};
use crate::context::{Context, find};
use crate::error::Error;
use crate::question::{Changes, Question, wrong_setting};
use crate::table_file::{Kind, TableFile};
use crate::training::Networks;

#[derive(clap::Args)]
#[command(mut_arg("prior", |it| it.hide(true)))]
pub(crate) struct Confidence {
    /// The campaign's name
    name: String,
    #[command(flatten)]
    changes: Changes,
    /// Test the point with this value of a parameter; repeat it for each
    #[arg(long, value_name = "P=V")]
    at: Vec<String>,
    /// The CSV or Parquet file to write the profiles to
    #[arg(long, value_name = "FILE")]
    output: Option<PathBuf>,
}

#[derive(Serialize)]
struct Answer<'a> {
    campaign: &'a str,
    method: &'a str,
    calibrated_on: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    p_value: Option<f64>,
    warnings: &'a [String],
    parameters: Vec<Sets<'a>>,
}

#[derive(Serialize)]
struct Sets<'a> {
    name: &'a str,
    estimate: ParameterValue<'a>,
    set_68: Vec<[ParameterValue<'a>; 2]>,
    set_95: Vec<[ParameterValue<'a>; 2]>,
}

impl Confidence {
    pub async fn execute(self, context: &Context) -> Result<(), Error> {
        let file = self.output.as_ref().map(|path| TableFile::create(path, context)).transpose()?;
        context
            .read(async |store| self.show(context, store, file).await)
            .await?
            .keep(context)
            .await;
        Ok(())
    }

    async fn show(
        &self,
        context: &Context,
        store: &Store,
        file: Option<TableFile>,
    ) -> Result<Networks, Error> {
        let (stored, _) = find(store, &self.name).await?;
        let (parameters, mut changes) = (stored.campaign.prior.parameters(), self.changes.clone());
        let points = self.points(parameters)?;
        changes.default_to("nle", &["nle", "nre"], &stored.campaign);
        let networks = Networks::load(store, stored.id).await?;
        let Question { problem, dataset, .. } =
            changes.question(store, &stored, networks.workshop.clone()).await?;
        let frequentist = Frequentist::new(problem).map_err(wrong_setting)?;
        let found = networks.watch(move || frequentist.answer(&dataset, &points)).await;
        let found = found.map_err(|error| Error::of_inference(&error))?;
        if let Some(file) = file {
            write(file, parameters, &found.profiles)?;
        }
        let sets = |j: usize| Sets {
            name: &parameters[j].name,
            estimate: parameters[j].value(found.estimate[j]),
            set_68: set(&parameters[j], &found.profiles[j], 0),
            set_95: set(&parameters[j], &found.profiles[j], 1),
        };
        let answer = Answer {
            campaign: &self.name,
            method: found.method,
            calibrated_on: found.n_calibrated,
            p_value: found.p_values.first().copied(),
            warnings: &found.warnings,
            parameters: (0..parameters.len()).map(sets).collect(),
        };
        context.answer(&answer, || render(&answer))?;
        Ok(networks)
    }

    /// The point of `--at`, if there is one.
    fn points(&self, parameters: &[Parameter]) -> Result<Matrix, Error> {
        check_names(&self.at, parameters)?;
        let whole: Option<Vec<f64>> = values_of(&self.at, parameters)?.into_iter().collect();
        let values = whole.or(self.at.is_empty().then(Vec::new));
        let values = values.ok_or_else(|| {
            let all = Vec::from_iter(parameters.iter().map(|it| format!("--at {}=V", it.name)));
            Error::input(
                "--at needs a value for every parameter",
                format!("give {}", all.join(" ")),
            )
        })?;
        Ok(Matrix::from_values(values, parameters.len()))
    }
}

/// Words have no order, so each is an interval of its own.
fn set<'a>(
    parameter: &'a Parameter,
    profile: &Profile,
    level: usize,
) -> Vec<[ParameterValue<'a>; 2]> {
    let mut intervals = profile.set(level);
    if matches!(parameter.kind, ParameterKind::Label(_)) {
        let words = intervals.iter().flat_map(|[low, high]| *low as usize..=*high as usize);
        intervals = words.map(|word| [word as f64; 2]).collect();
    }
    intervals.into_iter().map(|ends| ends.map(|end| parameter.value(end))).collect()
}

fn write(mut file: TableFile, parameters: &[Parameter], profiles: &[Profile]) -> Result<(), Error> {
    let numbers =
        ["value", "deviance", "threshold_68", "threshold_95"].map(|it| (it.into(), Kind::Number));
    file.header([("parameter".into(), Kind::Text)].into_iter().chain(numbers).collect());
    for (parameter, profile) in parameters.iter().zip(profiles) {
        for point in &profile.points {
            file.text(&parameter.name);
            [point.value, point.deviance]
                .into_iter()
                .chain(point.thresholds)
                .for_each(|it| file.number(it));
            file.end_row();
        }
    }
    file.finish()
}

fn render(answer: &Answer) -> String {
    let row = |Sets { name, estimate, set_68, set_95 }: &Sets| {
        let width = match set_68.first() {
            Some([ParameterValue::Real(low), ParameterValue::Real(high)]) => (high - low) / 2.0,
            _ => 0.0,
        };
        let figure = |value: &ParameterValue| match value {
            ParameterValue::Real(value) if width > 0.0 => number(*value, width),
            other => other.to_string(),
        };
        let interval = |[low, high]: &[ParameterValue; 2]| match low == high {
            true => figure(low),
            false => format!("{} to {}", figure(low), figure(high)),
        };
        let [narrow, wide] =
            [set_68, set_95].map(|set| Vec::from_iter(set.iter().map(interval)).join(", "));
        vec![name.to_string(), figure(estimate), narrow, wide]
    };
    let mut rows = vec![["parameter", "estimate", "68% set", "95% set"].map(String::from).to_vec()];
    rows.extend(answer.parameters.iter().map(row));
    let mut text = format!(
        "Likelihood of {} ({}, calibrated on {})\n\n{}",
        answer.campaign,
        answer.method,
        count(answer.calibrated_on as u64, "simulation"),
        table(&rows, 1)
    );
    if let Some(p_value) = answer.p_value {
        text += &format!("\nThe point that was given has a p-value of {p_value:.3}.\n");
    }
    answer.warnings.iter().fold(text, |text, warning| format!("{text}\nwarning: {warning}"))
}
