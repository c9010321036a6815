//! Finding the simulations at fault in a batch whose call failed.
//!
//! Halves cannot draw the noise that their rows had in the whole. Taking them as they come would lose
//! the failures that depend on the noise, and bias the posterior. So they are drawn given that the
//! whole failed: again and again, until at least one of them fails.

use std::ops::Range;

use simfer_core::fault::Fault;
use simfer_core::seed::CampaignSeed;
use simfer_core::simulation::{Failure, Status};

use super::Slot;
use crate::job::{Job, Task};
use crate::keep;

/// How many calls to spend on one range.
struct Effort {
    /// With K draws, a chance of failure p is understated by p(1 − p)^K, which is under 0.37 / K.
    max_draws: u32,
    /// The range counts as too large once its halves have passed this many more times, ...
    n_passes: u32,
    /// ... each after it has failed this often, and it has never passed.
    n_repeats: u32,
}

impl Effort {
    fn after(failure: &Failure) -> Self {
        match failure.status {
            // Each of these failures costs a new interpreter, if not a whole `timeout`.
            Status::Crashed | Status::Timeout => Self { max_draws: 16, n_passes: 1, n_repeats: 3 },
            _ => Self { max_draws: 64, n_passes: 2, n_repeats: 4 },
        }
    }
}

/// The calls for one range that failed.
pub(super) struct Halving<'a> {
    slot: &'a mut Slot,
    job: &'a mut Job,
    whole: Range<u64>,
    n_calls: u32,
    /// What came of the latest draw.
    drawn: Vec<Task>,
}

impl<'a> Halving<'a> {
    pub fn new(slot: &'a mut Slot, job: &'a mut Job, whole: Range<u64>) -> Self {
        Self { slot, job, whole, n_calls: 0, drawn: Vec::new() }
    }

    /// Plans the results of each half that passes, and the halving of each that fails.
    pub async fn run(mut self, failure: &Failure) -> Result<(), Fault> {
        let (effort, cause) = (Effort::after(failure), &failure.cause);
        let workspace = self.slot.bench.workspace.clone();
        // The halves come first, so that theirs is a plain draw if the whole failed only for its size.
        if !self.halves_fail().await? {
            if self.is_too_large(&effort).await? {
                workspace.on_large_batch.call_once(|| {
                    tracing::warn!(
                        "a batch keeps failing ({cause}) while its halves pass. If it is too large, \
                         lower `batch` under a new name, which saves running it several times over."
                    );
                });
            } else if !self.redraw(effort.max_draws).await? {
                workspace.on_rare_failure.call_once(|| {
                    tracing::warn!(
                        "a batch failed ({cause}), but not in {} more draws, so that failure is not \
                         counted. A row of NaN always is, and costs no call.",
                        effort.max_draws
                    );
                });
            }
        }
        self.job.plan_first(self.drawn);
        Ok(())
    }

    /// Whether the whole keeps failing while its halves pass. If noise were the cause, they would
    /// fail equally often.
    async fn is_too_large(&mut self, effort: &Effort) -> Result<bool, Fault> {
        let mut n_passes = 0;
        for _ in 0..effort.max_draws {
            for _ in 0..effort.n_repeats {
                if !self.draw([self.whole.clone()]).await? {
                    return Ok(false);
                }
            }
            n_passes += u32::from(!self.halves_fail().await?);
            if n_passes == effort.n_passes {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Whether a half fails within `max_draws`.
    async fn redraw(&mut self, max_draws: u32) -> Result<bool, Fault> {
        for _ in 0..max_draws {
            if self.halves_fail().await? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    async fn halves_fail(&mut self) -> Result<bool, Fault> {
        let Range { start, end } = self.whole;
        let middle = start + (end - start).div_ceil(2);
        self.draw([start..middle, middle..end]).await
    }

    /// Calls each of `parts` with new noise, in place of the latest draw. Says whether any failed.
    async fn draw<const N: usize>(&mut self, parts: [Range<u64>; N]) -> Result<bool, Fault> {
        for task in self.drawn.drain(..) {
            if let Task::Deliver { block, .. } = task {
                keep::withdraw(&block);
            }
        }
        let mut has_failed = false;
        for part in parts {
            let seed = self.next_seed();
            let (task, has_passed) = self.slot.call_batch(part, seed, self.job).await?;
            has_failed |= !has_passed;
            self.drawn.push(task);
        }
        Ok(has_failed)
    }

    /// It follows from the range and the call's number alone, so any worker and `replay` repeat it.
    fn next_seed(&mut self) -> u32 {
        let Range { start, end } = self.whole;
        self.n_calls += 1;
        let own = self.slot.bench.workspace.campaign.seed_of(start);
        CampaignSeed((end - start) << 32 | u64::from(self.n_calls)).of_simulation(own.into())
    }
}
