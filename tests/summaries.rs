//! Summaries from Python, from a command and built in.

use crate::daemons::ADMIN;
use crate::rig::{Rig, assert_posterior, number, rows};

/// Four draws of unit variance, whose mean is sufficient: the usual posterior follows from a mean of 1.
const SAMPLE: &str = "import numpy as np
def simulate(mu, rng):
    return rng.normal(np.asarray(mu)[..., None], 1, (*np.shape(mu), 4))
def of_one(x):
    assert x.shape == (4,)
    return {'mean': x.mean()}
def of_a_batch(x):
    return x.mean(axis=1)
";

fn assert_sufficient(rig: &Rig, summaries: &str, budget: u64) {
    rig.observed("[0.2, 1.9, 0.4, 1.5]").summaries(summaries).budget(budget);
    assert_posterior(&rig.run(""), 0, 0.8, 0.2_f64.sqrt());
}

#[test]
fn a_python_summary_is_applied_to_the_observed_data_too_and_outputs_are_kept() {
    let rig = Rig::python(SAMPLE);
    assert_sufficient(&rig, "python = 'model.py:of_one'", 3000);
    for (outputs, summaries) in rig.export().iter().zip(rows(&rig.export_text("--summaries"))) {
        let sum: f64 = (1..=4).map(|position| number(outputs, &format!("output_{position}"))).sum();
        assert!((sum / 4.0 - number(&summaries, "mean")).abs() < 1e-12);
    }
}

#[test]
fn a_batch_takes_a_summary_of_one_simulation_or_of_many() {
    for function in ["of_one", "of_a_batch"] {
        let rig = Rig::python(SAMPLE);
        assert_sufficient(
            rig.with("batch = 100"),
            &format!("python = 'model.py:{function}'\nkeep_outputs = false"),
            3000,
        );
        assert_eq!(rig.export()[0].len(), 6);
    }
}

#[test]
fn built_in_summaries() {
    assert_sufficient(&Rig::python(SAMPLE), "use = ['mean', 'sd']", 4000);
}

#[test]
fn a_python_summary_of_a_stream() {
    let rig = Rig::simulator("stream = ['python3', 'stream.py']");
    let stream = "import json, random, sys
for r in map(json.loads, sys.stdin):
    rng = random.Random(r['seed'])
    print(json.dumps({'id': r['id'], 'output': [rng.gauss(r['parameters']['mu'], 1) for _ in range(4)]}))";
    assert_sufficient(
        rig.write("stream.py", stream).write("model.py", SAMPLE),
        "python = 'model.py:of_one'",
        1000,
    );
}

#[test]
fn a_summary_command_reads_outputs_on_standard_input() {
    assert_sufficient(
        &Rig::python(SAMPLE),
        "command = ['awk', '{ print ($1 + $2 + $3 + $4) / 4 }']",
        1000,
    );
}

#[test]
fn a_summary_command_reads_the_simulator_s_file_and_the_observed_one_in_its_place() {
    let rig = Rig::simulator(
        "command = ['sh', '-c', 'echo {mu} > snapshot; echo 100 >> snapshot']\noutput = 'snapshot'",
    );
    rig.write("data.txt", "0.25\n100\n")
        .observed("'data.txt'")
        .summaries("command = ['head', '-1', 'snapshot']");
    let mean = rig.run("")["parameters"][0]["mean"].as_f64().unwrap();
    assert!((mean - 0.25).abs() < 0.02, "{mean}");
}

#[test]
fn data_that_are_summarised_already_allow_files_that_are_no_numbers() {
    let rig = Rig::simulator("command = ['sh', '-c', 'echo {mu} | gzip > snapshot']");
    rig.edit("observed = [1.0]", "")
        .summaries("command = ['sh', '-c', 'gunzip < snapshot']\nobserved = [0.25]");
    let mean = rig.run("")["parameters"][0]["mean"].as_f64().unwrap();
    assert!((mean - 0.25).abs() < 0.02, "{mean}");
}

#[test]
fn outputs_may_differ_in_size_and_keep_their_type() {
    let model = "def simulate(n):\n    return {'events': list(range(n))}
def summarise(x):\n    assert all(type(event) is int for event in x['events'])\n    return len(x['events'] + [])";
    let rig = Rig::python(model);
    rig.parameters("n = { dist = 'integer', low = 0, high = 5 }")
        .observed("[0, 1, 2]")
        .summaries("python = 'model.py:summarise'");
    assert_eq!(rig.run("")["parameters"][0]["median"], 3.0);
    for row in rig.export() {
        let n_filled =
            (1..=5).filter(|position| !row[&format!("events_{position}")].is_empty()).count();
        assert_eq!(n_filled as f64, number(&row, "n"));
    }
}

#[test]
fn observed_data_that_cannot_be_summarised_are_wrong_input() {
    let rig = Rig::python(
        "import math\ndef simulate(mu):\n    return 2 + mu * mu\ndef summarise(x):\n    return math.log(x - 1)",
    );
    rig.summaries("python = 'model.py:summarise'")
        .simfer("run campaign.toml")
        .exits(2, &["observed data cannot be summarised", "ValueError"]);
    assert_eq!(rig.n_stored(), 0);
}

#[test]
fn score_compression_keeps_the_weighted_mean_and_can_be_exported() {
    let rig = Rig::python("def simulate(mu, rng):\n    return rng.normal(mu, [0.5, 1, 2, 4])\n");
    rig.observed("[1, 1, 1, 1]").summaries("compress = 'score'").budget(4000);
    let precision: f64 = 4.0 + 1.0 + 0.25 + 0.0625;
    let answer = rig.run("--set strategy.method=rejection");
    assert_posterior(&answer, 0, precision / (precision + 1.0), (precision + 1.0).sqrt().recip());
    let column = |options: &str, name: &str| {
        Vec::from_iter(
            crate::rig::rows(&rig.export_text(options))
                .iter()
                .map(|row| crate::rig::number(row, name)),
        )
    };
    let errors =
        Vec::from_iter(column("--compressed", "compressed_1").into_iter().zip(column("", "mu")));
    let mean = |term: &dyn Fn(&(f64, f64)) -> f64| errors.iter().map(term).sum::<f64>() / 4000.0;
    let covariance = mean(&|(t, mu)| t * mu) - mean(&|it| it.0) * mean(&|it| it.1);
    let explained = covariance.powi(2)
        / (mean(&|it| it.0 * it.0) - mean(&|it| it.0).powi(2))
        / mean(&|it| it.1 * it.1);
    assert!((explained - precision / (precision + 1.0)).abs() < 0.02, "{explained}");
}

#[test]
fn data_of_another_size_are_refused_early_and_what_is_stored_can_be_reused() {
    let rig = Rig::python(
        "import time\ndef simulate(mu, rng):\n    time.sleep(0.002)\n    return rng.normal(mu, 1, 6)",
    );
    rig.summaries("use = ['mean']").observed("[0, 1, 2]").budget(100_000);
    rig.strategy("method = 'rejection'");
    let refusal = ["the data have 3 values, but the simulations 6 values", "summaries.observed"];
    rig.simfer("check campaign.toml --simulations 1").exits(0, &refusal[..1]);
    for line in [
        "check campaign.toml --simulations 10",
        "run campaign.toml --set name=lean --set summaries.keep_outputs=false",
        "run campaign.toml",
        "posterior test",
        "run campaign.toml --set name=few --set strategy.reuse=test --set strategy.simulations=1",
    ] {
        rig.simfer(line).exits(2, &refusal);
    }
    let n_stored = rig.n_stored();
    assert!((100..50_000).contains(&n_stored), "{n_stored}");
    rig.json("forecast campaign.toml --at mu=1 --simulations 300");
    let answer = rig.run(
        "--set name=meant --set summaries.observed=[1] --set strategy.reuse=test --set strategy.simulations=1",
    );
    assert!(answer["simulations"].as_u64().unwrap() > 100, "{answer}");

    // A list is one row here, and not six.
    rig.json(
        "check campaign.toml --simulations 10 --set rows=separate --set observed=[0,1,2,0,1,2]",
    );

    let server = rig.serve("");
    let worker = rig.worker("node", "--slots 1");
    let lean = "--set name=remote --set summaries.keep_outputs=false";
    rig.simfer(&format!("submit campaign.toml --wait {ADMIN} {lean}")).exits(1, &refusal[..1]);
    drop((worker, server));

    rig.write("model.py", "def simulate(mu, rng):\n    return rng.normal(mu, 1, 6 + (mu > 1))\n");
    rig.json("check campaign.toml");
    for keeps in [true, false] {
        rig.run(&format!(
            "--set name={keeps}_varied --set summaries.keep_outputs={keeps} --set strategy.simulations=300"
        ));
    }
}
