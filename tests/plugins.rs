//! Users' own distances and strategies in Python, and simulators and methods in Rust.

use std::path::Path;

use serde_json::Value;

use crate::rig::{Ended, MODEL, Rig, Running, SIMFER, assert_posterior, number, repository};

fn example(name: &str) -> Rig {
    let rig = Rig::empty();
    for file in std::fs::read_dir(repository().join("examples").join(name)).unwrap().flatten() {
        let _ = std::fs::copy(file.path(), rig.path(file.file_name().to_str().unwrap()));
    }
    rig
}

fn assert_five_measurements(answer: &Value) {
    assert_posterior(answer, 0, 5.0 / 6.0, 6_f64.recip().sqrt());
}

#[test]
fn a_python_distance_decides_what_is_near_in_a_run_and_in_queries() {
    let rig = example("plugins");
    assert_five_measurements(&rig.run("--set name=test --set strategy.adjust=none"));
    // By the first measurement alone, the posterior has the mean 0.65 and the variance 0.5.
    rig.write("first.py", "def first(x, data):\n    return abs(x[0] - data[0])\n");
    let keys = "--set strategy.distance=first.py:first --set strategy.tolerance=0.3";
    assert_posterior(&rig.json(&format!("posterior test {keys}")), 0, 0.65, 0.5_f64.sqrt());

    // A plug-in is no part of the simulator, so it may change.
    rig.write("plugins.py", "def distance(x, data):\n    return 1 / 0\n");
    rig.simfer("run campaign.toml --set name=test")
        .exits(2, &["ZeroDivisionError", "return 1 / 0"]);
    rig.write("plugins.py", "def distance(x, data):\n    return x - data\n");
    rig.simfer("run campaign.toml --set name=test").exits(2, &["one finite number"]);
}

#[test]
fn a_python_strategy_resumes_as_if_never_stopped_and_runs_beside_a_lasting_coordinator() {
    let rig = example("plugins");
    assert_five_measurements(&rig.json("run search.toml --set name=test"));
    let whole = rig.export_text("");

    let other = example("plugins");
    other.json("run search.toml --set name=test --set strategy.simulations=80");
    let _server = other.serve("");
    let command = "search.toml --set name=test --access simfer-keys/admin.json";
    other.simfer(&format!("submit {command}")).exits(2, &["--wait"]);
    other.json(&format!("run {command}"));
    assert_eq!(other.export_text(""), whole);
}

#[test]
fn a_python_strategy_s_points_are_held_to_the_prior_and_its_mistakes_are_named() {
    let rig = Rig::python(MODEL);
    rig.parameters("mu = { dist = \"uniform\", low = 0, high = 2 }");
    rig.strategy("method = \"own.py:Own\"\nexplore = 0");
    let run = |ask: &str| {
        let class = "class Own:\n    n_told = 0\n    def tell(self, theta, x):\n        self.n_told += len(x)";
        rig.write("own.py", &format!("{class}\n    def ask(self, n):\n        return {ask}\n"));
        rig.simfer("run campaign.toml")
    };
    run("[[1, 2]]").exits(2, &["strategy.method", "`ask(10)` returned [[1, 2]]", "dicts of mu"]);
    run("[-1]").exits(2, &["only points outside the prior"]);
    assert_eq!(rig.json("status test")["state"], "paused");
    run("[{'mu': 5}, {'mu': self.n_told / 20 + 0.01}] if self.n_told < 40 else None")
        .exits(0, &["asked for no more"]);
    let simulated = Vec::from_iter(rig.export().iter().map(|row| number(row, "mu")));
    assert_eq!(simulated, Vec::from_iter((0..40).map(|step| f64::from(step) / 20.0 + 0.01)));
}

#[test]
fn a_mode_that_a_python_strategy_ignores_is_still_found() {
    let rig = Rig::python("def simulate(mu, rng):\n    return rng.normal(mu * mu, 0.3)\n");
    rig.parameters("mu = { dist = \"uniform\", low = -4, high = 4 }").observed("[4.0]");
    let class = "class Own:\n    def __init__(self, rng): self.rng = rng\n    def tell(self): pass";
    rig.write(
        "own.py",
        &format!("{class}\n    def ask(self, n): return self.rng.normal(2, 0.3, n)\n"),
    );
    assert_posterior(&rig.run("--set strategy.method=own.py:Own"), 0, 0.0, 2.0);
}

#[test]
fn a_program_built_on_the_crate_has_its_own_simulator_strategy_and_estimator() {
    let rig = example("rust");
    let run = |line: &str| -> Ended {
        let mut command =
            rig.program(Path::new(SIMFER).with_file_name("examples/rust").to_str().unwrap());
        command.args(line.split(' '));
        Running::start(command).wait()
    };
    // The end lies at 16 times the drift, with a variance of 16.
    let (mean, sd) = (0.2, 20_f64.recip().sqrt());
    let answer = run("run campaign.toml --set name=test --json").exits(0, &["\"kernel\""]).json();
    assert_posterior(&answer, 0, mean, sd);
    let grid = "run campaign.toml --set strategy.method=grid --set strategy.simulations=300 --json";
    assert_posterior(&run(grid).exits(0, &[]).json(), 0, mean, sd);

    run("check campaign.toml --set simulator.rust=run").exits(2, &["name one of walk"]);
    run("check campaign.toml --set simulator.constants={}")
        .exits(1, &["constant is called `steps`"]);
    let endless =
        "--set simulator.constants.steps=4e9 --set simulator.timeout=50ms --simulations 1";
    let ended = run(&format!("check campaign.toml {endless} --json"));
    assert!(ended.stdout.contains("no result after 50ms"), "{ended:?}");
    rig.simfer("run campaign.toml --set name=test --set strategy.method=smc")
        .exits(2, &["`simulator.rust` changed"]);
    rig.simfer("replay test 0").exits(2, &["another build"]);
}

#[test]
fn check_tries_a_distance_and_chains_refuse_another() {
    let rig = example("plugins");
    rig.simfer("check campaign.toml --simulations 3 --set strategy.distance=plugins.py:Search")
        .exits(2, &["one finite number"]);
    let run = "run campaign.toml --set strategy.method=mcmc --set strategy.simulations=500";
    rig.json(run);
    rig.write("plugins.py", "def distance(x, data):\n    return abs(x[0] - data[0])\n");
    rig.simfer(run).exits(1, &["moved by another `distance`"]);
}
