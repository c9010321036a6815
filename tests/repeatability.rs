//! One seed gives the same bytes, whatever the workers and the crashes.

use std::collections::HashSet;

use rustix::process::Signal;

use crate::rig::{Rig, wait_until};

/// Uneven in speed, with failures, and with a record of every call.
const MODEL: &str = "import os, random, time
calls = os.open('HERE/calls', os.O_WRONLY | os.O_APPEND | os.O_CREAT)
def simulate(mu, k, seed):
    os.write(calls, b'%d\\n' % seed)
    time.sleep(float(os.environ['PAUSE']) * random.random())
    rng = random.Random(seed)
    assert mu > -1.5
    return [rng.gauss(mu, 0.5), rng.gauss(k, 1)]";

fn campaign() -> Rig {
    let rig = Rig::python(MODEL);
    rig.edit("[simulator]", "k = { dist = 'poisson', rate = 3 }\n[simulator]")
        .observed("[1, 4]")
        .with("env = { PAUSE = 0 }")
        .budget(3000);
    rig
}

fn undisturbed() -> (String, String) {
    let rig = campaign();
    rig.run("--workers 1");
    rig.record()
}

#[test]
fn the_number_of_workers_changes_nothing() {
    let expected = undisturbed();
    for options in ["--workers 2", "--workers 16 --set simulator.env.PAUSE=0.004"] {
        let rig = campaign();
        rig.run(options);
        assert!(rig.record() == expected, "{options}");
    }
    let other = campaign();
    other.run("--set seed=2");
    assert!(other.record().0 != expected.0);
}

#[test]
fn nor_does_it_with_batches_that_fail() {
    let model = "def simulate(mu, rng):\n    x = rng.normal(mu, 0.5)\n    assert x.min() > -2.7\n    return x";
    let [one, many] = [1, 16].map(|n_workers| {
        let rig = Rig::python(model);
        rig.with("batch = 64").budget(3000).run(&format!("--workers {n_workers}"));
        rig.record()
    });
    assert!(one.0.contains("raised") && one == many);
}

#[test]
fn repeated_kills_lose_nothing_repeat_nothing_stored_and_change_nothing() {
    let rig = campaign();
    for threshold in [0, 1, 250, 900, 1300, 1900, 2500] {
        let stored_before: HashSet<String> = match rig.n_stored() {
            0 => HashSet::new(),
            _ => rig.export().into_iter().map(|row| row["seed"].clone()).collect(),
        };
        rig.write("calls", "");
        let running = rig.start("run campaign.toml --workers 3 --set simulator.env.PAUSE=0.006");
        let mut counted = 0;
        wait_until("enough are stored", || {
            counted = rig.n_stored();
            counted >= threshold
        });
        running.stop(Signal::KILL);
        wait_until("the simulators are gone", || rig.processes().is_empty());
        assert!(rig.n_stored() >= counted);
        assert!(rig.read("calls").lines().all(|seed| !stored_before.contains(seed)));
    }
    let status = rig.json("status test");
    assert!(status["state"] != "running" && status["simulations"]["running"] == 0, "{status}");
    rig.run("");
    assert!(rig.record() == undisturbed());
}

#[test]
fn a_full_disk_stops_the_run_and_it_resumes_once_there_is_room() {
    let [rig, roomy] = [(); 2].map(|()| Rig::python(crate::rig::MODEL));
    rig.budget(100_000);
    // A limit on file size needs no privileges, and fails writes as a full disk or quota does.
    let mut limited = rig.program("sh");
    limited.args(["-c", "ulimit -f 2000 && exec \"$0\" run campaign.toml", crate::rig::SIMFER]);
    crate::rig::Running::start(limited).wait().exits(1, &["disk is full", "make room"]);
    assert!((1..100_000).contains(&rig.n_stored()));
    rig.run("");
    roomy.budget(100_000).run("");
    assert!(rig.record() == roomy.record());
}

/// Runs a method on one worker, and on many through kills, and compares the bytes.
fn assert_repeatable(method: &str, budget: u64) {
    let settings = format!("--set strategy.method={method} --set strategy.simulations={budget}");
    let (alone, rig) = (campaign(), campaign());
    assert_eq!(alone.run(&format!("{settings} --workers 1"))["method"], method);
    for threshold in [budget / 8, budget / 2] {
        let running = rig.start(&format!(
            "run campaign.toml {settings} --workers 5 --set simulator.env.PAUSE=0.01"
        ));
        wait_until("enough are stored", || rig.n_stored() >= threshold);
        running.stop(Signal::KILL);
    }
    rig.run(&format!("{settings} --workers 3"));
    let record = rig.record();
    assert!(record == alone.record() && record.0.contains("raised"));
    assert_eq!(rig.n_stored(), budget);
}

#[test]
fn bolfi_gives_the_same_bytes_on_any_workers_and_through_kills() {
    assert_repeatable("bolfi", 150);
}

#[test]
fn synthetic_gives_the_same_bytes_on_any_workers_and_through_kills() {
    assert_repeatable("synthetic", 2500);
}

#[test]
fn mcmc_gives_the_same_bytes_on_any_workers_and_through_kills() {
    assert_repeatable("mcmc", 1500);
}
