//! A range of simulations, and the plan of calls that works through it in order.

use std::ops::Range;

use simfer_core::indices::{length, scaled};
use simfer_core::simulation::{Failure, ResultBlock};

use crate::keep::Keeping;

/// Simulations for one slot. With a batch simulator, the first must start a batch.
pub struct Job {
    first: u64,
    parameters: Vec<f64>,
    n_parameters: usize,
    /// Not yet part of any call.
    untouched: Range<u64>,
    /// What is left of calls that failed, the next to do last.
    unfinished: Vec<Task>,
    pub(crate) keeping: Keeping,
    /// With a batch simulator, the seed of the call that gave the latest results.
    pub batch_seed: Option<u32>,
}

/// The next thing to do for a job.
pub(crate) enum Task {
    Call {
        indices: Range<u64>,
        is_retry: bool,
    },
    /// A failure that waits for its turn, since results are given in order.
    Report(u64, Failure),
    /// Several simulations of a batch, whose call failed.
    Halve(Range<u64>, Failure),
    /// What a call for a batch or a part of one gave, with that call's seed.
    Deliver {
        block: ResultBlock,
        seed: u32,
    },
}

impl Task {
    pub fn call(indices: Range<u64>) -> Self {
        Self::Call { indices, is_retry: false }
    }

    pub fn indices(&self) -> Range<u64> {
        match self {
            Self::Call { indices, .. } | Self::Halve(indices, _) => indices.clone(),
            Self::Deliver { block, .. } => block.indices.clone(),
            Self::Report(index, _) => *index..index + 1,
        }
    }
}

impl Job {
    /// A job for the simulations numbered `indices`, with a row of `parameters` for each.
    pub fn new(indices: Range<u64>, parameters: Vec<f64>) -> Self {
        let n_parameters = parameters.len() / length(&indices).max(1);
        Self {
            first: indices.start,
            parameters,
            n_parameters,
            untouched: indices,
            unfinished: Vec::new(),
            keeping: Keeping::Leave,
            batch_seed: None,
        }
    }

    /// Whether every simulation has had its result.
    pub fn is_done(&self) -> bool {
        self.untouched.is_empty() && self.unfinished.is_empty()
    }

    /// Where the work that has been started ends.
    pub(crate) fn end_of_started(&self) -> u64 {
        self.untouched.start
    }

    pub(crate) fn end(&self) -> u64 {
        self.untouched.end
    }

    /// Drops the simulations that no call has touched.
    pub(crate) fn give_back_untouched(&mut self) {
        self.untouched.end = self.untouched.start;
    }

    /// The next task. A new call is for at most `call_size` simulations.
    pub(crate) fn next_task(&mut self, call_size: u64) -> Option<Task> {
        self.unfinished.pop().or_else(|| {
            let start = self.untouched.start;
            self.untouched.start = self.untouched.end.min(start + call_size);
            Some(start..self.untouched.start).filter(|indices| !indices.is_empty()).map(Task::call)
        })
    }

    /// Plans `tasks`, in order, before all else.
    pub(crate) fn plan_first(
        &mut self,
        tasks: impl IntoIterator<Item = Task, IntoIter: DoubleEndedIterator>,
    ) {
        self.unfinished.extend(tasks.into_iter().rev().filter(|task| !task.indices().is_empty()));
    }

    /// Takes back the end of the latest call, which the simulator did not get to.
    pub(crate) fn put_back(&mut self, indices: Range<u64>) {
        if self.unfinished.is_empty() && indices.end == self.untouched.start {
            self.untouched.start = indices.start;
        } else {
            self.plan_first([Task::call(indices)]);
        }
    }

    pub(crate) fn parameters_of(&self, indices: &Range<u64>) -> &[f64] {
        &self.parameters[scaled(indices, self.first, self.n_parameters)]
    }
}
