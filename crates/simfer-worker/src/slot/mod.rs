//! A slot: one simulator, called for one job at a time, and what to do when a call fails.

mod digest;
mod halving;

use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use simfer_core::campaign::{SizeCheck, SummaryKind};
use simfer_core::fault::Fault;
use simfer_core::indices::length;
use simfer_core::simulation::{Failure, ResultBlock, Status};

use self::halving::Halving;
use crate::comparison::all_failed;
use crate::devices::{Devices, Loan, visible_gpus};
use crate::job::{Job, Task};
use crate::keep;
use crate::scratch::check_shared_files;
use crate::simulators::host::TIME_SLICE;
use crate::simulators::python::Python;
use crate::simulators::{self, Call, CallError, Simulator};
use crate::workspace::{Bench, Cursor, Workspace};

/// A first simulation that does not fit the observed data may be a fluke, so quick simulators get
/// more tries. One that took this long does not.
const MISMATCH_PATIENCE: Duration = Duration::from_secs(1);

/// How many of a call's failures get its log. More would only repeat it.
const MAX_LOGS_PER_CALL: usize = 20;

const MAX_CAUSE_CHARS: usize = 1000;

/// Runs a campaign's simulations, one call at a time.
pub struct Slot {
    simulator: Box<dyn Simulator>,
    /// For Python summaries of a simulator that is not Python.
    python: Python,
    bench: Bench,
    call_size: u64,
    time_taken: Duration,
}

impl Slot {
    /// A slot with a scratch folder of its own. Its simulator starts when it is first needed.
    pub fn new(workspace: Arc<Workspace>) -> Result<Self, Fault> {
        let n_gpus = workspace.campaign.simulator.gpus;
        Self::with_devices(workspace, Devices::new(visible_gpus()).take(n_gpus).unwrap_or_default())
    }

    pub(crate) fn with_devices(workspace: Arc<Workspace>, devices: Loan) -> Result<Self, Fault> {
        Ok(Self {
            simulator: simulators::for_campaign(&workspace)?,
            python: Python::default(),
            call_size: workspace.campaign.simulator.kind.batch_size(),
            bench: Bench { devices: devices.into(), ..Bench::new(workspace)? },
            time_taken: Duration::ZERO,
        })
    }

    /// Makes the job's next call. The results follow on from those before; there may be none yet.
    pub async fn step(&mut self, job: &mut Job) -> Result<ResultBlock, Fault> {
        let task = self.next_task(job).expect("a job that is not done has a task");
        self.perform(task, job).await
    }

    /// Calls a part of a batch once more, so that the scratch folder holds its files and not a later call's.
    pub async fn repeat(
        &mut self,
        indices: &Range<u64>,
        seed: u32,
        job: &mut Job,
    ) -> Result<(), Fault> {
        match self.call(indices, seed, job).await {
            Err(CallError::Fault(fault)) => Err(fault),
            _ => Ok(()),
        }
    }

    /// From now on, copies what the simulator prints to standard error.
    pub fn echo_log(&self) {
        self.bench.log.echo();
    }

    /// Ends the simulator, keeps its scratch folder as the last call left it, and gives its path.
    pub fn keep_scratch(self) -> Result<PathBuf, Fault> {
        drop((self.simulator, self.python));
        self.bench.scratch.keep()
    }

    pub(crate) fn next_task(&self, job: &mut Job) -> Option<Task> {
        job.next_task(self.call_size)
    }

    pub(crate) fn cursor(&self) -> Arc<Cursor> {
        self.bench.cursor.clone()
    }

    pub(crate) async fn perform(
        &mut self,
        task: Task,
        job: &mut Job,
    ) -> Result<ResultBlock, Fault> {
        let campaign = &self.bench.workspace.campaign;
        let (is_batched, start) = (campaign.simulator.kind.is_batched(), task.indices().start);
        let seed = campaign.seed_of(start);
        let task = match task {
            Task::Call { indices, .. } if is_batched => {
                self.call_batch(indices, seed, job).await?.0
            }
            task => task,
        };
        let mut block = match task {
            Task::Call { indices, is_retry } => match self.call(&indices, seed, job).await {
                Ok(block) => self.with_files(block, seed, job).await?,
                Err(error) => {
                    self.recover(error, indices, is_retry, job)?;
                    return Ok(ResultBlock::starting_at(start));
                }
            },
            Task::Report(index, failure) => {
                self.with_files(all_failed(index..index + 1, &failure), seed, job).await?
            }
            Task::Halve(indices, failure) => {
                Halving::new(self, job, indices).run(&failure).await?;
                return Ok(ResultBlock::starting_at(start));
            }
            Task::Deliver { block, seed } => {
                job.batch_seed = Some(seed);
                block
            }
        };
        block.seconds = std::mem::take(&mut self.time_taken).as_secs_f64();
        Ok(block)
    }

    /// Calls a batch or a part of one. Gives what is to be done next, and whether the call passed.
    async fn call_batch(
        &mut self,
        indices: Range<u64>,
        seed: u32,
        job: &mut Job,
    ) -> Result<(Task, bool), Fault> {
        let mut outcome = self.call(&indices, seed, job).await;
        // A kill from outside must not change the results.
        if let Err(error @ CallError::Suspect(_)) = outcome {
            self.failure_of(error)?;
            outcome = self.call(&indices, seed, job).await;
        }
        let has_passed = outcome.is_ok();
        let block = match outcome {
            Ok(block) => block,
            Err(error) if length(&indices) == 1 => all_failed(indices, &self.failure_of(error)?),
            Err(error) => return Ok((Task::Halve(indices, self.failure_of(error)?), false)),
        };
        Ok((Task::Deliver { block: self.with_files(block, seed, job).await?, seed }, has_passed))
    }

    /// Adds the files to keep, before another call can overwrite them.
    async fn with_files(
        &mut self,
        mut block: ResultBlock,
        seed: u32,
        job: &mut Job,
    ) -> Result<ResultBlock, Fault> {
        if !block.indices.is_empty() {
            let input = (seed, job.parameters_of(&block.indices));
            let kept = keep::apply(job.keeping, &self.bench, &block, input).await?;
            block.kept.extend(kept);
        }
        Ok(block)
    }

    async fn call(
        &mut self,
        indices: &Range<u64>,
        seed: u32,
        job: &mut Job,
    ) -> Result<ResultBlock, CallError> {
        let workspace = self.bench.workspace.clone();
        self.simulator.prepare(&mut self.bench).await?;
        if length(indices) > 1 {
            self.bench.cursor.reset()?;
        }
        let campaign = &workspace.campaign;
        // Where outputs are not stored, only a worker can see their size.
        let n_to_measure = SizeCheck::n_before_verdict(campaign);
        let is_measured = !campaign.summaries.keep_outputs && indices.start < SizeCheck::WINDOW;
        let call = Call {
            indices: indices.clone(),
            parameters: job.parameters_of(indices),
            batch_seed: campaign.simulator.kind.is_batched().then_some(seed),
            wants_outputs: campaign.summaries.keep_outputs
                || (workspace.target().is_none() && !campaign.summaries.observed_is_summarised)
                || (is_measured && workspace.sizes().wants(n_to_measure)),
        };
        let start = Instant::now();
        let outcomes = self.simulator.call(&self.bench, &call).await;
        // On a busy machine the wait for an answer dwarfs quick simulations. Counted as theirs, it would
        // shrink calls and leases to a few simulations, each with its own messages and rows in the store.
        let elapsed = self.simulator.own_time().unwrap_or(Duration::MAX).min(start.elapsed());
        self.time_taken += elapsed;
        check_shared_files(&workspace)?;

        let mut block = ResultBlock::starting_at(indices.start);
        // In a part of a batch, a summary that fails must not pass for the failure of the call.
        let is_alone = length(indices) == 1 && campaign.simulator.kind.batch_size() == 1;
        for outcome in outcomes? {
            self.digest(outcome, is_alone, &mut block).await?;
        }
        if is_measured {
            workspace.sizes().verdict(n_to_measure)?;
        }
        if block.failures.iter().any(|(_, failure)| failure.status != Status::NonFinite) {
            self.bench.scratch.check_room()?;
        }
        let mismatch =
            block.failures.iter().find(|(_, failure)| failure.status == Status::WrongSize);
        if let Some((_, failure)) =
            mismatch.filter(|_| workspace.target().is_none() && elapsed > MISMATCH_PATIENCE)
        {
            return Err(Fault::of_key("observed", &failure.cause, &failure.log).into());
        }
        let log = self.bench.log.take();
        for (position, (_, failure)) in block.failures.iter_mut().enumerate() {
            complete(failure, if position < MAX_LOGS_PER_CALL { &log } else { "" });
        }
        job.put_back(block.indices.end..indices.end);
        self.fit_call_size(length(&block.indices), elapsed, !log.is_empty());
        Ok(block)
    }

    /// Quick simulations share a call, unless each needs its own log or its own files.
    fn fit_call_size(&mut self, n_done: usize, elapsed: Duration, has_printed: bool) {
        let campaign = &self.bench.workspace.campaign;
        if campaign.simulator.kind.is_batched() {
            return;
        }
        let needs_own_files = campaign.simulator.keep.is_some()
            || matches!(campaign.summaries.kind, Some(SummaryKind::Command { .. }));
        let growth = (0.8 * TIME_SLICE.div_duration_f64(elapsed)).min(4.0);
        self.call_size = match self.simulator.takes_many() && !needs_own_files && !has_printed {
            true => ((n_done as f64 * growth) as u64).max(1),
            false => 1,
        };
    }

    /// Plans what follows a call that gave nothing, where each simulation has its own seed.
    fn recover(
        &mut self,
        error: CallError,
        indices: Range<u64>,
        is_retry: bool,
        job: &mut Job,
    ) -> Result<(), Fault> {
        let is_suspect = matches!(error, CallError::Suspect(_));
        let (failure, Range { start, end }) = (self.failure_of(error)?, indices.clone());
        let culprit = self.bench.cursor.index_in(&indices);
        let verdict = match is_suspect && !is_retry {
            true => Task::Call { indices: culprit..culprit + 1, is_retry: true },
            false => Task::Report(culprit, failure),
        };
        job.put_back(culprit + 1..end);
        job.plan_first([Task::call(start..culprit), verdict]);
        Ok(())
    }

    /// A call's failure with its log, unless the machine is to blame.
    fn failure_of(&self, error: CallError) -> Result<Failure, Fault> {
        let mut failure = match error {
            CallError::Fault(fault) => return Err(fault),
            CallError::Failed(failure) | CallError::Suspect(failure) => failure,
        };
        self.bench.scratch.check_room()?;
        complete(&mut failure, &self.bench.log.take());
        Ok(failure)
    }
}

/// Puts what the simulator printed before a failure's own text, and keeps both short.
fn complete(failure: &mut Failure, log: &str) {
    let separator =
        if log.is_empty() || log.ends_with('\n') || failure.log.is_empty() { "" } else { "\n" };
    failure.log =
        crate::process::log::end_as_text(format!("{log}{separator}{}", failure.log).as_bytes());
    failure.cause = failure.cause.chars().take(MAX_CAUSE_CHARS).collect();
}
