//! From what a simulator gave to results: summarising it, and holding it to the observed data.

use std::time::Instant;

use simfer_core::campaign::SizeCheck;
use simfer_core::fault::Fault;
use simfer_core::layout::{Layout, Output};
use simfer_core::simulation::{ResultBlock, Rows, Target};

use super::Slot;
use crate::comparison::{all_failed, check_size, compare};
use crate::simulators::{CallError, Outcome};
use crate::summaries;

impl Slot {
    /// The results of simulations that gave these outputs somewhere else.
    pub async fn take_over(&mut self, outputs: Rows) -> Result<ResultBlock, Fault> {
        let mut block = ResultBlock::starting_at(outputs.indices.start);
        let digested = self.digest(Outcome::Outputs(outputs), false, &mut block).await;
        digested.map(|()| block).map_err(blame_data)
    }

    /// The first `max_count` observations in the campaign's data, as targets for simulations of these
    /// layouts.
    pub async fn targets_for(
        &mut self,
        (summaries, outputs): (&Layout, &Layout),
        max_count: usize,
    ) -> Result<Vec<Target>, Fault> {
        let python = self.simulator.python().unwrap_or(&mut self.python);
        summaries::targets(&self.bench, python, (summaries, outputs), max_count)
            .await
            .map_err(blame_data)
    }

    /// Summarises and checks what a simulator gave, and adds it to `block`.
    pub(super) async fn digest(
        &mut self,
        outcome: Outcome,
        is_alone: bool,
        block: &mut ResultBlock,
    ) -> Result<(), CallError> {
        let workspace = self.bench.workspace.clone();
        match (outcome, &workspace.campaign.summaries.kind) {
            (Outcome::Failed(index, failure), _) => {
                block.append(all_failed(index..index + 1, &failure))
            }
            (Outcome::Summarised { summaries, outputs }, _) => {
                block.append(self.accept(summaries, outputs).await?)
            }
            (Outcome::Outputs(outputs), None) => block.append(self.accept(outputs, None).await?),
            (Outcome::Outputs(outputs), Some(kind)) => {
                for index in outputs.indices.clone() {
                    let own = Output {
                        layout: outputs.layout.clone(),
                        values: outputs.row(index).to_vec(),
                    };
                    let start = Instant::now();
                    let summaries =
                        summaries::of_outputs(kind, &self.bench, &mut self.python, &own).await;
                    self.time_taken += start.elapsed();
                    block.append(match summaries {
                        Ok(summaries) => {
                            self.accept(
                                Rows::single(index, summaries),
                                Some(Rows::single(index, own)),
                            )
                            .await?
                        }
                        Err(CallError::Failed(failure) | CallError::Suspect(failure))
                            if !is_alone =>
                        {
                            all_failed(index..index + 1, &failure)
                        }
                        Err(error) => return Err(error),
                    });
                }
            }
        }
        Ok(())
    }

    async fn accept(
        &mut self,
        summaries: Rows,
        outputs: Option<Rows>,
    ) -> Result<ResultBlock, Fault> {
        let workspace = self.bench.workspace.clone();
        let keeps_outputs = workspace.campaign.summaries.keep_outputs;
        if let Err(failure) = check_size(&summaries, outputs.as_ref().filter(|_| keeps_outputs)) {
            return Ok(all_failed(summaries.indices, &failure));
        }
        if let Some(Rows { indices, layout, .. }) = &outputs
            && indices.start < SizeCheck::WINDOW
        {
            workspace.sizes().add(layout, indices.end - indices.start);
        }
        let output_layout = &outputs.as_ref().unwrap_or(&summaries).layout;
        match workspace
            .target
            .get_or_try_init(|| self.settle_target(&summaries.layout, output_layout))
            .await
        {
            Ok(target) => {
                let outputs =
                    outputs.filter(|rows| keeps_outputs && !rows.layout.fields.is_empty());
                Ok(ResultBlock {
                    outputs: outputs.into_iter().collect(),
                    ..compare(target, summaries)
                })
            }
            Err(CallError::Failed(failure) | CallError::Suspect(failure)) => {
                Ok(all_failed(summaries.indices, &failure))
            }
            Err(CallError::Fault(fault)) => Err(fault),
        }
    }

    async fn settle_target(
        &mut self,
        summaries: &Layout,
        outputs: &Layout,
    ) -> Result<Target, CallError> {
        let python = self.simulator.python().unwrap_or(&mut self.python);
        let offer =
            summaries::targets(&self.bench, python, (summaries, outputs), 1).await?.remove(0);
        Ok(self.bench.workspace.referee.settle(offer).await?)
    }
}

fn blame_data(error: CallError) -> Fault {
    match error {
        CallError::Fault(fault) => fault,
        CallError::Failed(it) | CallError::Suspect(it) => {
            Fault::of_key("observed", it.cause, it.log)
        }
    }
}
