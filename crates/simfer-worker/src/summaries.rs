//! Turning outputs into summaries: those of simulations, and those of the observed data.

use simfer_core::campaign::{SimulatorKind, SummaryKind};
use simfer_core::data::{Observed, summarise};
use simfer_core::fault::Fault;
use simfer_core::layout::{Layout, Output};
use simfer_core::simulation::{Status, Target};

use crate::simulators::command::{parse_last_line, run_program};
use crate::simulators::python::Python;
use crate::simulators::{CallError, failure_of_data};
use crate::workspace::Bench;

const COMMAND_KEY: &str = "summaries.command";

/// The summaries of one simulation's outputs.
pub(crate) async fn of_outputs(
    kind: &SummaryKind,
    bench: &Bench,
    python: &mut Python,
    outputs: &Output,
) -> Result<Output, CallError> {
    match kind {
        SummaryKind::Builtin { statistics } => {
            Ok(summarise(statistics, &outputs.layout, &outputs.values))
        }
        SummaryKind::Python { .. } => python.summarise(bench, outputs).await,
        SummaryKind::Command { arguments, .. } => parse_last_line(
            &run_program(bench, COMMAND_KEY, arguments, Some(&as_line(outputs))).await?,
        ),
    }
}

/// The first `max_count` observations in the campaign's data, as targets for simulations of these
/// layouts. There is at least one.
pub(crate) async fn targets(
    bench: &Bench,
    python: &mut Python,
    (summaries, outputs): (&Layout, &Layout),
    max_count: usize,
) -> Result<Vec<Target>, CallError> {
    let campaign = &bench.workspace.campaign;
    let Some(observed) = &campaign.observed else {
        return Ok(vec![Target::unobserved(summaries.clone())]);
    };
    let misfit = |error| CallError::Failed(failure_of_data(Status::WrongSize, error));
    let is_raw = campaign.summaries.of_observed().is_some();
    let observations = observed.observations(if is_raw { outputs } else { summaries });
    let mut targets = Vec::new();
    for observation in observations.map_err(misfit)?.take(max_count) {
        let summarised = of_observed(bench, python, &observation, outputs).await?;
        targets.push(summarised.target(summaries).map_err(misfit)?);
    }
    Ok(targets)
}

/// The summaries of the observed data, which are first put in the form of a simulation's `outputs`.
/// If they do not fit that form, the simulation has failed.
async fn of_observed(
    bench: &Bench,
    python: &mut Python,
    observed: &Observed,
    outputs: &Layout,
) -> Result<Observed, CallError> {
    let campaign = &bench.workspace.campaign;
    let Some(kind) = campaign.summaries.of_observed() else {
        return Ok(observed.clone());
    };
    let shaped = observed.shaped_like(outputs);
    let shaped =
        shaped.map_err(|error| CallError::Failed(failure_of_data(Status::WrongSize, error)));
    let (key, summaries) = match kind {
        SummaryKind::Command { observed_file, .. } => {
            // A folder of its own, where it cannot mistake the simulation's files for the data.
            let own = Bench {
                log: bench.log.clone(),
                devices: bench.devices.clone(),
                ..Bench::new(bench.workspace.clone())?
            };
            if let (Some(file), SimulatorKind::Command { output: Some(name), .. }) =
                (observed_file, &campaign.simulator.kind)
            {
                own.scratch.write(name, &bench.workspace.read(file)?)?;
            }
            (COMMAND_KEY, of_outputs(kind, &own, python, &shaped.unwrap_or_default()).await)
        }
        SummaryKind::Python { .. } => {
            ("summaries.python", of_outputs(kind, bench, python, &shaped?).await)
        }
        SummaryKind::Builtin { .. } => {
            ("summaries.use", of_outputs(kind, bench, python, &shaped?).await)
        }
    };
    match summaries {
        Ok(summaries) => Ok(Observed::from_summaries(summaries)
            .map_err(|error| Fault::of_key(key, error.message, error.help))?),
        Err(CallError::Failed(failure) | CallError::Suspect(failure)) => {
            let message = format!("the observed data cannot be summarised: {}", failure.cause);
            let help = format!(
                "mend the summaries, or give the data already summarised as `summaries.observed`\n{}{}",
                bench.log.take(),
                failure.log
            );
            Err(Fault::of_key(key, message, help.trim_end()).into())
        }
        Err(fault) => Err(fault),
    }
}

/// Outputs as a summary command reads them: numbers and spaces, or JSON if they have names.
fn as_line(outputs: &Output) -> String {
    if !outputs.layout.is_named() {
        let numbers: Vec<String> =
            outputs.values.iter().map(|value| format!("{value:?}")).collect();
        return numbers.join(" ") + "\n";
    }
    format!("{}\n", outputs.to_json())
}
