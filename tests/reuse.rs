//! Going on from stored simulations after the data, the prior or the summaries change.

use std::collections::HashSet;

use crate::daemons::ADMIN;
use crate::rig::{MODEL, Rig, assert_posterior, rows};

const REUSING: &str = "--set name=next --set strategy.reuse=test --set strategy.simulations=300";

#[test]
fn reused_simulations_are_free_and_none_is_repeated() {
    let rig = Rig::python(MODEL);
    rig.budget(4000).run("");
    let changed = format!("{REUSING} --set observed=0 --set parameters.mu.mean=0.5");
    let answer = rig.run(&changed);
    assert_posterior(&answer, 0, 0.1, 0.2_f64.sqrt());
    assert_eq!(
        (&answer["simulations"], &rig.status("next")["simulations"]["ok"]),
        (&4300.into(), &300.into())
    );
    rig.json("export next --output next.csv");
    let seeds: HashSet<_> = rig.export().into_iter().map(|row| row["seed"].clone()).collect();
    assert!(rows(&rig.read("next.csv")).iter().all(|row| !seeds.contains(&row["seed"])));

    // What was reused is settled, whatever becomes of its origin.
    rig.run("--set strategy.simulations=5000");
    assert_eq!(rig.run(&changed), answer);
    rig.simfer("delete test").exits(1, &["`next` reuses", "delete `next` first"]);
    let third =
        rig.run("--set name=third --set strategy.reuse=next --set strategy.simulations=100");
    assert_eq!(third["simulations"], 5400);
}

#[test]
fn simulations_that_two_origins_share_count_once() {
    let rig = Rig::python(MODEL);
    rig.run("--set strategy.method=rejection");
    rig.run("--set strategy.method=rejection --set name=longer --set strategy.simulations=500");
    let answer = rig.run(&format!("{REUSING} --set 'strategy.reuse=[\"test\", \"longer\"]'"));
    assert_eq!(answer["simulations"], 800);
}

#[test]
fn new_summaries_are_computed_from_the_stored_outputs_also_through_a_coordinator() {
    let rig =
        Rig::python("def simulate(mu, rng):\n    assert mu > -2\n    return rng.normal(mu, 1, 4)");
    rig.observed("[0.5, 1.5, 0, 2]")
        .budget(4000)
        .write("mean.py", "def mean(x):\n    return sum(x) / 4");
    rig.run("--set summaries.use=sd --set strategy.method=rejection");
    rig.run("--set name=raw --set strategy.method=smc");
    let (_server, _worker) = (rig.serve(""), rig.worker("node", ""));
    for origin in ["test", "raw"] {
        let options =
            format!("{REUSING} --set strategy.reuse={origin} --set summaries.python=mean.py:mean");
        let answer = rig.submit(&format!("--wait {options}"));
        assert_posterior(&answer, 0, 0.8, 0.2_f64.sqrt());
        assert!(
            answer["simulations"] == 4300 && answer["effective_draws"].as_f64().unwrap() > 500.0
        );
        rig.json(&format!("delete next {ADMIN}"));
        assert_eq!(rig.json("list").as_array().unwrap().len(), 2);
    }
}

#[test]
fn what_cannot_be_reused_is_refused_with_the_reason() {
    let rig = Rig::python(MODEL);
    rig.summaries("use = 'mean'\nkeep_outputs = false").run("");
    let refused = |options: &str, words: &[&str]| {
        drop(rig.simfer(&format!("run campaign.toml {REUSING} {options}")).exits(2, words))
    };
    refused("--set strategy.reuse=tset", &["no campaign `tset`", "`test`"]);
    refused("--set name=test", &["cannot reuse itself"]);
    refused("--set summaries.use=quantiles", &["has not kept its outputs"]);
    refused("--set 'parameters.mu={ dist = \"poisson\", rate = 1 }'", &["priors do not fit"]);
    rig.write("model.py", &MODEL.replace("0.5", "0.6"));
    refused("", &["another simulator", "model.py"]);
    assert_eq!(rig.json("list").as_array().unwrap().len(), 1);
}
