//! All that the scheduler holds for one campaign: what to hand to whom, and which results are final.

use std::collections::VecDeque;
use std::ops::Range;
use std::time::{Duration, Instant};

use rangemap::RangeMap;
use simfer_core::campaign::SizeCheck;
use simfer_core::fault::Fault;
use simfer_core::indices::{length, overlap};
use simfer_core::simulation::{ResultBlock, Status};
use simfer_core::status::CampaignId;

use super::fleet::Fleet;
use super::ledger::Ledger;
use super::trust::{Doubt, Standing, Trust, split_at_last_success};
use super::{Action, Past, Report, Terms, WorkerId};

/// After a restart, nothing is handed out for this long unless all that was running is reclaimed.
pub(super) const RECLAIM_TIME: Duration = Duration::from_secs(3);

/// Before any success, failures wait this long for a sound worker to join.
pub(super) const JOINING_TIME: Duration = Duration::from_secs(10);

/// A doubted failure that took less than this is simply forgotten when its worker leaves.
const MIN_COSTLY_SECONDS: f64 = 1.0;

/// What a worker can be given.
pub(super) enum Work {
    Waiting(Range<u64>),
    /// A simulation that is known to succeed.
    Check(Range<u64>),
    /// Another worker's failure, while nothing is known to succeed.
    Opinion(Range<u64>),
    /// What a slow lease holds, by its position among the stragglers.
    Copy(usize),
}

pub(super) struct Straggler {
    pub indices: Range<u64>,
    pub workers: Vec<WorkerId>,
}

pub(super) struct Account {
    id: CampaignId,
    pub ledger: Ledger,
    pub trust: Trust,
    known_good: Option<Range<u64>>,
    /// Who failed on these and left before it could show that it was sound.
    failed_once: RangeMap<u64, WorkerId>,
    first_failure: Option<Instant>,
    pub stragglers: VecDeque<Straggler>,
    /// Lost leases whose workers may yet come back, each with when to stop waiting.
    pub reserved: Vec<(Instant, Range<u64>)>,
    n_to_reclaim: u64,
    opened_at: Instant,
    pub is_held: bool,
    /// How many of its simulations the connected workers can run at a time.
    pub n_slots: u64,
    pub n_leases: u64,
    /// The core-seconds that it has had, by which campaigns take turns.
    pub usage: f64,
    pub busy_seconds: f64,
    pub slot_seconds: f64,
}

impl Account {
    pub fn new(id: CampaignId, terms: Terms, past: Past, now: Instant) -> Self {
        let mut ledger = Ledger::new(terms, past.finished);
        past.rounds.into_iter().for_each(|round| ledger.add_round(round));
        ledger.is_on_trial = past.known_good.is_none();
        Self {
            id,
            ledger,
            trust: Trust::default(),
            known_good: past.known_good,
            failed_once: RangeMap::new(),
            first_failure: None,
            stragglers: VecDeque::new(),
            reserved: Vec::new(),
            n_to_reclaim: past.n_to_reclaim,
            opened_at: now,
            is_held: false,
            n_slots: 0,
            n_leases: 0,
            usage: 0.0,
            busy_seconds: 0.0,
            slot_seconds: 0.0,
        }
    }

    pub fn n_busy_cores(&self) -> f64 {
        self.n_leases as f64 * f64::from(self.ledger.terms.demand.n_cpus)
    }

    pub fn call_time(&self) -> Duration {
        self.ledger.call_time().unwrap_or_default()
    }

    /// Whether some worker might be given something.
    pub fn may_have_work(&self, now: Instant) -> bool {
        let is_reclaiming = self.n_to_reclaim > 0 && now < self.opened_at + RECLAIM_TIME;
        let has_any = self.ledger.first_open(self.n_slots).is_some()
            || !self.stragglers.is_empty()
            || !self.trust.0.is_empty();
        has_any && !self.is_held && !is_reclaiming
    }

    pub fn work_for(&self, worker: WorkerId, now: Instant) -> Option<Work> {
        let record = self.trust.0.get(&worker);
        let waiting = || self.ledger.next_lease(self.n_slots).map(Work::Waiting);
        let check = || {
            let is_free = record.is_none_or(|record| !record.is_being_checked);
            self.known_good.clone().filter(|_| is_free).map(Work::Check)
        };
        let opinion = || {
            let is_fresh =
                record.is_none_or(|record| !record.has_failed && !record.has_given_opinion);
            let doubted =
                self.trust.first_doubted().filter(|_| is_fresh && self.known_good.is_none())?;
            Some(Work::Opinion(self.ledger.in_whole_batches(doubted.start..doubted.start + 1)))
        };
        let copy = || {
            let is_elsewhere = |straggler: &Straggler| !straggler.workers.contains(&worker);
            self.stragglers.iter().position(is_elsewhere).map(Work::Copy)
        };
        match self.trust.standing(worker, now) {
            Standing::Clear => waiting().or_else(opinion).or_else(copy),
            Standing::Doubted => waiting().or_else(check),
            Standing::DueForRetry if self.known_good.is_none() => waiting(),
            Standing::Suspect | Standing::DueForRetry => check(),
            Standing::Aside => None,
        }
    }

    /// Notes that a worker gets this work, and gives its simulations.
    pub fn hand_out(
        &mut self,
        work: Work,
        worker: WorkerId,
        name: &str,
        now: Instant,
    ) -> Range<u64> {
        self.trust.0.entry(worker).and_modify(|record| record.note_retry(now));
        match work {
            Work::Waiting(indices) => indices,
            Work::Check(indices) => {
                self.trust.record(worker, name).is_being_checked = true;
                indices
            }
            Work::Opinion(indices) => {
                self.trust.record(worker, name).has_given_opinion = true;
                indices
            }
            Work::Copy(position) => {
                let straggler = self.stragglers.remove(position).expect("it was just found there");
                self.ledger.in_whole_batches(straggler.indices)
            }
        }
    }

    pub fn reclaim(&mut self, indices: &Range<u64>) {
        self.ledger.forgive_loss(indices);
        self.n_to_reclaim = self.n_to_reclaim.saturating_sub(self.ledger.n_at_once(indices));
    }

    /// Takes in what a report says of simulations and of its worker. `serial` is its lease's place
    /// among all leases, and `n_leases_made` their number; both are `None` if the worker has gone.
    pub fn on_report(
        &mut self,
        report: Report,
        serials: Option<(u64, u64)>,
        now: Instant,
        actions: &mut Vec<Action>,
    ) {
        let Report { worker, worker_name: name, claim, results, fault, .. } = report;
        self.busy_seconds += results.seconds;
        let has_success = results.n_ok() > 0;
        if let (true, Some(record)) = (has_success, self.trust.0.get_mut(&worker)) {
            let vouched = record.succeed(claim.lease, serials.map_or(0, |(serial, _)| serial));
            vouched.into_iter().for_each(|doubt| self.commit(doubt.failures, &name, actions));
        }
        if claim.is_check {
            if claim.indices.is_empty() {
                self.on_check_ended(worker, &results, now);
            }
        } else if self.ledger.terms.has_sole_worker {
            self.commit(results, &name, actions);
        } else {
            let (vouched, failures) = split_at_last_success(results);
            self.commit(vouched, &name, actions);
            if let (false, Some((_, n_leases_before))) = (failures.indices.is_empty(), serials) {
                let doubt = Doubt { failures, lease: claim.lease, n_leases_before };
                self.doubt(doubt, worker, &name, now, actions);
            }
        }
        match fault {
            Some(fault) if self.ledger.terms.has_sole_worker || SizeCheck::has_raised(&fault) => {
                self.halt(fault, actions)
            }
            Some(fault) => self.set_aside(worker, &name, fault, now),
            None => {}
        }
        self.trust.tidy(worker);
    }

    /// A worker's doubts run again. A costly one is final if another worker fails on it too, or
    /// workers that have time for one simulation each would repeat it for ever.
    pub fn on_worker_lost(&mut self, worker: WorkerId) {
        for Doubt { failures, .. } in self.trust.lose(worker) {
            if failures.seconds >= MIN_COSTLY_SECONDS {
                self.failed_once.insert(failures.indices.clone(), worker);
            }
            self.ledger.release(failures.indices);
        }
    }

    /// While nothing is known to succeed, no worker can be checked. Failures are then final, and a
    /// fault ends the campaign, once every worker that could run it has failed.
    pub fn judge_unproven(&mut self, fleet: &Fleet, now: Instant, actions: &mut Vec<Action>) {
        let has_waited = self.first_failure.is_some_and(|first| now >= first + JOINING_TIME);
        if self.known_good.is_some() || self.is_held || !has_waited {
            return;
        }
        let demand = self.ledger.terms.demand;
        let able = fleet.workers.iter().filter(|(_, it)| it.is_able(demand, self.call_time(), now));
        let failed = able.map(|(id, _)| self.trust.0.get(id).filter(|record| record.has_failed));
        let Some(records) = failed.collect::<Option<Vec<_>>>() else { return };
        let faults: Option<Vec<&Fault>> = records.iter().map(|record| record.fault()).collect();
        if let Some(&fault) = faults.as_ref().and_then(|faults| faults.first()) {
            return self.halt(fault.clone(), actions);
        }
        let mut agreed = Vec::new();
        for record in self.trust.0.values_mut() {
            agreed.extend(record.doubts.drain(..).map(|doubt| (doubt, record.name.clone())));
        }
        agreed.into_iter().for_each(|(doubt, name)| self.commit(doubt.failures, &name, actions));
    }

    pub fn halt(&mut self, fault: Fault, actions: &mut Vec<Action>) {
        if !std::mem::replace(&mut self.is_held, true) {
            actions.push(Action::Halt(self.id, fault));
        }
    }

    fn commit(&mut self, block: ResultBlock, worker: &str, actions: &mut Vec<Action>) {
        if block.indices.is_empty() {
            return;
        }
        // Only final results are timed: a broken worker's would make every simulation seem quick.
        self.ledger.note_time(block.seconds, length(&block.indices));
        let blocks = match self.ledger.receive(&block.indices).as_slice() {
            [whole] if *whole == block.indices => vec![block],
            parts => parts.iter().map(|part| block.slice(part.clone())).collect(),
        };
        for block in blocks {
            if self.known_good.is_none()
                && let Some(position) = block.statuses().iter().position(|it| *it == Status::Ok)
            {
                let index = block.indices.start + position as u64;
                let batch = self.ledger.in_whole_batches(index..index + 1);
                actions.push(Action::Remember(self.id, batch.clone()));
                (self.known_good, self.ledger.is_on_trial) = (Some(batch), false);
            }
            actions.push(Action::Commit(self.id, block, worker.to_owned()));
        }
    }

    fn doubt(
        &mut self,
        doubt: Doubt,
        worker: WorkerId,
        name: &str,
        now: Instant,
        actions: &mut Vec<Action>,
    ) {
        let indices = doubt.failures.indices.clone();
        let by_others =
            self.failed_once.overlapping(&indices).filter(|(_, other)| **other != worker);
        let repeated: Vec<_> = by_others.filter_map(|(run, _)| overlap(run, &indices)).collect();
        repeated.into_iter().for_each(|run| self.commit(doubt.failures.slice(run), name, actions));

        self.first_failure.get_or_insert(now);
        let record = self.trust.record(worker, name);
        record.has_failed = true;
        if record.fault().is_none() && !self.ledger.unfinished(&indices).is_empty() {
            self.ledger.take(indices);
            record.doubts.push(doubt);
        }
    }

    fn on_check_ended(&mut self, worker: WorkerId, results: &ResultBlock, now: Instant) {
        let Some(record) = self.trust.0.get_mut(&worker) else { return };
        record.is_being_checked = false;
        if let (0, Some((index, failure))) = (results.n_ok(), results.failures.first())
            && record.fail_check()
        {
            let message = format!(
                "it fails on simulation {index}, which has succeeded before: {}",
                failure.cause
            );
            let name = record.name.clone();
            self.set_aside(worker, &name, Fault::of_machine(message, "mend that machine"), now);
        }
    }

    fn set_aside(&mut self, worker: WorkerId, name: &str, fault: Fault, now: Instant) {
        self.first_failure.get_or_insert(now);
        for doubt in self.trust.record(worker, name).set_aside(fault, now) {
            self.ledger.release(doubt.failures.indices);
        }
    }
}
