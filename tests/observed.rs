//! Observed data against what the simulator gives.

use crate::rig::{Rig, SMC, assert_posterior};

const NAMED: &str =
    "def simulate(mu, rng):\n    return {'near': rng.normal(mu, 0.5), 'noise': rng.normal(50, 1)}";

#[test]
fn names_are_matched_in_any_order_and_any_form() {
    let rig = Rig::python(NAMED);
    rig.observed("'data.csv'").budget(3000);
    let forms = [
        ("a.csv", "near,noise\n1.0,50\n"),
        ("b.csv", "Results\r\n\r\nNoise;Near\r\n50;1,0\r\n"),
        ("c.json", r#"{"noise": 50, "near": 1}"#),
    ];
    let answers = forms.map(|(name, content)| {
        rig.write(name, content).run(&format!("--set observed={name} --store {name}.db {SMC}"))
    });
    assert_posterior(&answers[0], 0, 0.8, 0.2_f64.sqrt());
    assert!(answers.iter().all(|answer| *answer == answers[0]));
}

#[test]
fn a_header_from_pandas_is_never_taken_for_data() {
    let rig = Rig::python("def simulate(mu, rng):\n    return rng.normal(mu, 1, 4)");
    rig.write("data.csv", "0\n0.2\n1.9\n0.4\n1.5\n").observed("'data.csv'").budget(3000);
    assert_eq!(
        rig.run(SMC),
        rig.run(&format!("--set observed=[0.2,1.9,0.4,1.5] --store clean.db {SMC}"))
    );
    rig.simfer("run campaign.toml --set summaries.use=mean --store summarised.db")
        .exits(2, &["line 1", "pandas", "header=False"]);
}

#[test]
fn a_mismatch_is_wrong_input_and_shows_both_sides() {
    let rig = Rig::python(NAMED);
    rig.observed("{ near = 1, far = 2 }").budget(100_000);
    for command in ["check", "run"] {
        rig.simfer(&format!("{command} campaign.toml"))
            .exits(2, &["campaign.toml:3", "far", "noise"]);
    }
    let sized = Rig::python("def simulate(mu):\n    return [mu] * 10");
    sized.simfer("run campaign.toml --workers 2").exits(2, &["1 value", "10 values"]);
    assert!(sized.n_stored() <= 20);
}

#[test]
fn a_slow_simulator_s_mismatch_is_reported_after_its_first_simulation() {
    let rig = Rig::python(
        "import time\ndef simulate(mu):\n    open('HERE/calls', 'a').write('.')\n    time.sleep(1.1)\n    return [mu] * 10",
    );
    rig.simfer("run campaign.toml --workers 1").exits(2, &["10 values"]);
    assert_eq!((rig.read("calls").len(), rig.n_stored()), (1, 0));
}

#[test]
fn a_missing_entry_is_named_unless_it_is_to_be_skipped() {
    let rig = Rig::python(NAMED);
    rig.write("data.csv", "near,noise\n1.0,NaN\n").observed("{ file = 'data.csv' }").budget(3000);
    rig.simfer("run campaign.toml").exits(2, &["data.csv", "line 2", "noise", "skip"]);
    assert!(!rig.path("simfer.db").exists());
    assert_posterior(&rig.run("--set observed.missing=skip"), 0, 0.8, 0.2_f64.sqrt());
    assert!(rig.export().iter().all(|row| !row["noise"].is_empty()));
}
