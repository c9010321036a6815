//! What `status` says of a running campaign's workers, and of what holds it up.

use std::time::{Duration, Instant};

use simfer_core::status::{Activity, CampaignId};

use super::account::Account;
use super::{Lease, Load, Scheduler, Terms, leases_of};

impl Scheduler {
    /// What the workers are doing for a campaign.
    pub fn activity(&mut self, id: CampaignId, now: Instant) -> Activity {
        self.advance(now);
        let Some(account) = self.accounts.get(&id) else { return Activity::default() };
        let leases = || leases_of(&self.leases, id);
        let unreported: f64 = leases().map(|lease| (now - lease.last_news).as_secs_f64()).sum();
        let share = (account.busy_seconds + unreported) / account.slot_seconds;
        let slowest = leases().min_by_key(|lease| lease.last_news);
        Activity {
            n_running: leases().map(|lease| account.ledger.n_at_once(&lease.claim.indices)).sum(),
            n_slots: account.n_slots,
            utilisation: if share.is_finite() { share.min(1.0) } else { 0.0 },
            hold_up: match slowest {
                Some(lease) => straggler(account, lease, now).or_else(|| narrowness(account)),
                None => self.lack_of_workers(account),
            },
            set_aside: account.trust.set_aside(),
        }
    }

    /// Each open campaign's work.
    pub fn loads(&self) -> impl Iterator<Item = (CampaignId, Load)> {
        self.accounts.iter().map(|(id, account)| {
            let Terms { parallel, batch_size, budget, demand, .. } = account.ledger.terms;
            let n_stored = account.ledger.n_committed();
            let n_left = if account.is_held { 0 } else { budget.saturating_sub(n_stored) };
            let n_wanted = n_left.min(parallel).div_ceil(batch_size);
            let (n_slots, n_busy) = (account.n_slots, account.n_leases);
            (*id, Load { demand, n_wanted, n_slots, n_busy, n_stored })
        })
    }

    fn lack_of_workers(&self, account: &Account) -> Option<String> {
        let (demand, call_time) = (account.ledger.terms.demand, account.call_time());
        let able = |time| {
            self.fleet.workers.iter().filter(move |(_, it)| it.is_able(demand, time, self.now))
        };
        let is_aside = |id| account.trust.0.get(id).is_some_and(|record| record.fault().is_some());
        Some(if self.fleet.workers.values().all(|worker| worker.is_draining) {
            "no worker is connected. Start one with `simfer worker --access worker.json`".into()
        } else if account.n_slots == 0 {
            format!("no worker has the {} GPUs that `simulator.gpus` asks for", demand.n_gpus)
        } else if able(call_time).next().is_none() {
            format!(
                "no worker has time left for a call of {}. Raise their --time-limit",
                whole(call_time)
            )
        } else if able(call_time).all(|(id, _)| is_aside(id)) {
            "every worker is set aside. Mend them or the simulator; they are tried again now and then".into()
        } else {
            return None;
        })
    }
}

fn whole(time: Duration) -> humantime::FormattedDuration {
    humantime::format_duration(Duration::from_secs(time.as_secs()))
}

/// Calls out a simulation that has run far longer than the others.
fn straggler(account: &Account, lease: &Lease, now: Instant) -> Option<String> {
    let (patience, others) = match account.ledger.call_time() {
        Some(usual) => (
            (20 * usual).max(Duration::from_secs(5)),
            format!("where a call usually takes {usual:.1?}"),
        ),
        None => (Duration::from_secs(30), "and none has finished yet".to_owned()),
    };
    let (index, age) = (lease.running_index, now - lease.last_news);
    let is_first_call = index < account.n_slots.saturating_mul(account.ledger.terms.batch_size);
    let excuse = if is_first_call { " Its simulator may still be starting." } else { "" };
    (age > patience).then(|| {
        format!(
            "simulation {index} has run for {}, {others}.{excuse} If it is stuck, stop the run, look \
             at it with `simfer replay NAME {index}`, or set `simulator.timeout` and run again",
            whole(age),
        )
    })
}

/// Says so if `parallel` allows less work at a time than there are slots.
fn narrowness(account: &Account) -> Option<String> {
    let (Terms { parallel, batch_size, budget, .. }, n_slots) =
        (&account.ledger.terms, account.n_slots);
    let n_usable = parallel.div_ceil(*batch_size);
    (n_usable < n_slots && parallel < budget).then(|| {
        format!(
            "only {n_usable} of {n_slots} workers can be busy, since {parallel} simulations may \
             run ahead of their results. Raise `strategy.parallel` to use them all"
        )
    })
}
