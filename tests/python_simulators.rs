//! How Python functions are called.

use std::collections::HashSet;

use crate::rig::{MODEL, Rig, number};

#[test]
fn arguments_are_filled_by_name_with_their_own_types() {
    let model = "def simulate(seed, kind, theta, *, n, sizes, mu, spare=7):
    assert type(n) is int and type(seed) is int and type(mu) is float and spare == 7
    assert list(theta) == [mu, n, kind] and sizes.pop() == 3
    return {'echo': mu, 'count': n, 'is_fast': kind == 'fast', 'given': seed}";
    let rig = Rig::python(model);
    rig.edit("[simulator]", "n = { dist = 'integer', low = 1, high = 20 }\nkind = { dist = 'choice', values = ['slow', 'fast'] }\n[simulator]")
        .with("constants = { sizes = [2, 3] }")
        .observed("{ echo = 0, count = 5, is_fast = 1, given = 1e9 }")
        .run("");
    let rows = rig.export();
    assert_eq!(rows.len(), 200);
    for row in rows {
        assert_eq!((&*row["status"], &row["echo"]), ("ok", &row["mu"]));
        assert_eq!(number(&row, "count"), row["n"].parse::<i64>().unwrap() as f64);
        assert_eq!(number(&row, "is_fast") == 1.0, row["kind"] == "fast");
        assert_eq!(number(&row, "given"), number(&row, "seed"));
    }
}

#[test]
fn global_generators_never_share_noise_and_a_seed_repeats_its_simulation() {
    let model = "import random
def simulate(mu):
    import numpy
    return [random.random(), numpy.random.random()]";
    let rig = Rig::python(model);
    rig.parameters("mu = { dist = 'choice', values = [1.5] }")
        .observed("[0.5, 0.5]")
        .budget(2000)
        .run("--workers 8");
    let rows = rig.export();
    let noise: HashSet<_> =
        rows.iter().flat_map(|row| [&row["output_1"], &row["output_2"]]).collect();
    assert_eq!(noise.len(), 4000);
    for index in [0, 1234] {
        let replay = rig.json(&format!("replay test {index}"));
        assert_eq!(replay["outputs"][1].as_f64(), Some(number(&rows[index], "output_2")));
        assert_eq!(replay["matches_stored"], true);
    }
}

#[test]
fn rng_draws_as_a_new_philox_generator_would_and_can_spawn() {
    let model = "import numpy as np
def simulate(rng, seed):
    fresh = np.random.Generator(np.random.Philox(key=seed))
    assert rng.integers(9, dtype='int32') == fresh.integers(9, dtype='int32') and rng.normal() == fresh.normal()
    return rng.spawn(2)[1].normal()";
    let rig = Rig::python(model);
    rig.run("");
    assert_eq!(rig.export().iter().map(|row| &row["output"]).collect::<HashSet<_>>().len(), 200);
    assert_eq!(rig.json("replay test 150")["matches_stored"], true);
}

#[test]
fn a_batch_is_a_fixed_range_seeded_by_its_first() {
    let model = "import numpy as np
def simulate(theta, mu, seed):
    assert theta.shape == (len(mu), 1) and (theta[:, 0] == mu).all()
    return {'first_seed': np.full(len(mu), seed), 'pair': np.column_stack([mu, np.arange(len(mu))])}";
    let rig = Rig::python(model);
    rig.with("batch = 7").observed("{ first_seed = 1e9, pair = [0, 3] }").run("--workers 3");
    let rows = rig.export();
    for round in rows.chunk_by(|a, b| a["round"] == b["round"]) {
        for batch in round.chunks(7) {
            for (position, row) in batch.iter().enumerate() {
                assert_eq!(number(row, "first_seed"), number(&batch[0], "seed"));
                assert_eq!((&row["pair_1"], number(row, "pair_2")), (&row["mu"], position as f64));
            }
        }
    }
    assert_eq!(rig.json("replay test 10")["matches_stored"], true);
}

#[test]
fn failures_of_a_batch_that_depend_on_its_noise_keep_their_chance() {
    // The second fails for its size too, which must add nothing to that chance.
    for max_size in [8, 4] {
        let rig = Rig::python(&format!(
            "def simulate(p, rng):
    noise = rng.random(len(p))
    assert len(p) <= {max_size} and (noise > p).all()
    return noise"
        ));
        rig.parameters("p = { dist = 'choice', values = [0.0, 0.05, 0.4], weights = [1, 2, 1] }")
            .with("batch = 8")
            .budget(1000)
            .run(&format!(
                "--set strategy.method=rejection --set observed=0.7 --set seed={max_size}"
            ));
        let rows = rig.export();
        for p in [0.0, 0.05, 0.4] {
            let own = Vec::from_iter(rows.iter().filter(|row| number(row, "p") == p));
            let n_failed = own.iter().filter(|row| row["status"] == "raised").count() as f64;
            let expected = p * own.len() as f64;
            let error = (expected * (1.0 - p)).sqrt();
            assert!((n_failed - expected).abs() <= 3.0 * error, "{p}: {n_failed}, not {expected}");
        }
        let outputs =
            Vec::from_iter(rows.iter().map(|row| &row["output"]).filter(|it| !it.is_empty()));
        assert_eq!(outputs.iter().collect::<HashSet<_>>().len(), outputs.len());
    }
}

#[test]
fn the_parts_of_a_failed_batch_replay_and_keep_the_files_of_the_calls_that_count() {
    let model = "import numpy as np
def simulate(mu, seed, rng):
    with open('trace', 'w') as trace:
        trace.write(str(seed))
    assert (rng.random(len(mu)) > 0.15).all(), seed
    with open('note', 'w') as note:
        note.write(str(seed))
    return np.full(len(mu), seed)";
    let rig = Rig::python(model);
    rig.with("batch = 8\nkeep_files = 'note'").observed("[1e9]").budget(48);
    rig.run("--set strategy.method=rejection");
    let rows = rig.export();
    let passed = rows.iter().filter(|row| row["status"] == "ok");
    let seeds: HashSet<_> = passed.map(|row| number(row, "output").to_string()).collect();
    let folders = rig.path("simfer-kept/test").read_dir().unwrap();
    let notes = folders.map(|it| std::fs::read_to_string(it.unwrap().path().join("note")).unwrap());
    assert_eq!(notes.collect::<HashSet<_>>(), seeds);

    for row in rows.iter().filter(|row| row["status"] == "ok").take(8) {
        let replay = rig.json(&format!("replay test {}", row["index"]));
        let trace = std::path::Path::new(replay["scratch"].as_str().unwrap()).join("trace");
        assert_eq!(std::fs::read_to_string(trace).unwrap(), replay["batch"]["seed"].to_string());
    }

    let at = rows.windows(2).position(|it| it[0]["status"] != "ok" && it[1]["status"] == "ok");
    let [failed, passed] = [0, 1].map(|step| at.unwrap() + step);
    let replay = rig.simfer(&format!("replay test {failed} --json")).exits(1, &[]).json();
    assert_eq!(replay["cause"], format!("AssertionError: {}", replay["batch"]["seed"]));
    assert_eq!(replay["matches_stored"], true);
    let replay = rig.json(&format!("replay test {passed}"));
    assert_eq!(replay["batch"]["seed"].as_f64(), Some(number(&rows[passed], "output")));
    assert_eq!(replay["matches_stored"], true);
}

#[test]
fn a_batch_that_is_too_large_or_fails_by_a_fluke_costs_few_calls_and_is_warned_of_once() {
    const LARGE: &str = "a batch keeps failing (AssertionError";
    const RARE: &str = "but not in 64 more draws";
    for (condition, warnings, most_calls) in [
        ("len(mu) < 8", [1, 0], 5 * 15),
        ("os.path.getsize('HERE/calls') > 1", [0, 1], 5 + 3 + 2 * 64),
        ("(mu < 1).all()", [0, 0], 5 * 15),
    ] {
        let rig = Rig::python(&format!(
            "import os
def simulate(mu):
    with open('HERE/calls', 'a') as calls:
        calls.write('.')
    assert {condition}
    return mu"
        ));
        let line = "run campaign.toml --workers 1 --set strategy.method=rejection";
        let said = rig.with("batch = 8").budget(40).simfer(line).exits(0, &[]).stderr;
        assert_eq!([LARGE, RARE].map(|it| said.matches(it).count()), warnings, "{said}");
        assert!(rig.read("calls").len() <= most_calls, "{condition}");
    }
}

#[test]
fn an_interpreter_without_numpy_will_do() {
    let model = "import random
def simulate(theta):
    assert type(theta) is list
    return [[random.gauss(mu, 0.5)] for mu, in theta]";
    let rig = Rig::python(model);
    rig.write("bare", "#!/bin/sh\necho a greeting\nexec python3 -S \"$@\"\n")
        .with("batch = 10\ninterpreter = './bare'")
        .run("");
    assert_eq!(rig.json("status test")["simulations"]["ok"], 200);
    rig.write("model.py", MODEL)
        .simfer("run campaign.toml --set name=other")
        .exits(2, &["no NumPy", "`seed`"]);
}

#[test]
fn files_packages_and_variables_reach_the_simulator_and_nothing_is_written_beside_them() {
    let rig = Rig::empty();
    let campaign = crate::rig::CAMPAIGN.replace(
        "model.py:simulate\"",
        "lab.model:simulate\"\nfiles = ['data/*.txt', '../common']\nenv = { SHIFT = '$HOME 4' }",
    );
    let model = "import os
def simulate(mu):
    open('litter', 'w').close()
    assert os.environ['SHIFT'] == '$HOME 4'
    return float(open('data/a.txt').read()) + float(open('../common/b').read())";
    rig.write("study/campaign.toml", &campaign)
        .write("study/lab/__init__.py", "")
        .write("study/lab/model.py", model);
    rig.write("study/data/a.txt", "1").write("common/b", "2").simfer("run study/campaign.toml");
    assert!(rig.export().iter().all(|row| row["output"] == "3.0"));
    assert_eq!(rig.path("study").read_dir().unwrap().count(), 3);
    assert_eq!(rig.path("study/lab").read_dir().unwrap().count(), 2);
}

#[test]
fn simulations_and_their_threads_together_use_the_cores_allowed() {
    let rig = Rig::python(
        "import os\ndef simulate(mu):\n    return [mu, int(os.environ['OMP_NUM_THREADS']), int(os.environ['OPENBLAS_NUM_THREADS'])]",
    );
    rig.observed("[1, 1, 1]");
    let allowed =
        procfs::process::Process::myself().unwrap().status().unwrap().cpus_allowed_list.unwrap();
    let mut confined = rig.program("taskset");
    confined
        .args(["-c", &allowed[0].0.to_string(), crate::rig::SIMFER, "run", "campaign.toml"])
        .env("OMP_NUM_THREADS", "64");
    crate::rig::Running::start(confined).wait().exits(0, &["on 1 worker\n"]);
    assert!(rig.export().iter().all(|row| row["output_2"] == "1.0" && row["output_3"] == "1.0"));

    let n_cores = std::thread::available_parallelism().unwrap();
    rig.simfer(&format!(
        "run campaign.toml --set simulator.cpus={n_cores} --set strategy.simulations=201"
    ))
    .exits(0, &["on 1 worker,"]);
    assert_eq!(number(&rig.export()[200], "output_2"), n_cores.get() as f64);
}

#[test]
fn a_campaign_that_cannot_start_says_where_and_how_to_mend_it_and_spends_nothing() {
    let cases: [(&str, &str, &[&str]); 6] = [
        (MODEL, "--set simulator.interpreter=python9", &["python9", "interpreter", "install it"]),
        ("def simulate(mu:\n", "", &["campaign.toml:9", "SyntaxError", "line 1"]),
        ("import helpers\n", "", &["No module named 'helpers'", "simulator.files"]),
        ("def simulated(mu): pass", "", &["no function `simulate`", "simulated"]),
        ("def simulate(mean): pass", "", &["`mean`", "mu, theta, rng, seed"]),
        ("import os\nprint('no licence')\nos._exit(3)", "", &["exit status: 3", "no licence"]),
    ];
    let rig = Rig::python("");
    for (model, options, phrases) in cases {
        rig.write("model.py", model);
        rig.simfer(&format!("check campaign.toml {options}")).exits(2, phrases);
        rig.simfer(&format!("run campaign.toml {options}")).exits(2, phrases);
        assert_eq!(rig.n_stored(), 0);
    }
    rig.write("model.py", MODEL).run("");
}

#[test]
fn a_very_large_output_is_stored_whole_and_one_above_the_limit_fails_once() {
    let model = "import numpy as np
def simulate(mu):
    with open('HERE/calls', 'a') as calls:
        calls.write('.')
    return np.arange(6_500_000.0 if len(open('HERE/calls').read()) == 1 else 34_000_000.0)
def summarise(x):
    return x[-1]";
    let rig = Rig::python(model);
    rig.summaries("python = 'model.py:summarise'\nobserved = [0]")
        .budget(2)
        .simfer("run campaign.toml --workers 1");
    assert_eq!(rig.read("calls"), "..");
    rig.simfer("failures test").exits(0, &["1 of 2", "260 MiB", "limit of 256 MiB"]);
    let script = "import numpy, sqlite3
(blob,) = sqlite3.connect('simfer.db').execute('SELECT outputs FROM output_blocks').fetchone()
assert (numpy.frombuffer(blob, '<f8') == numpy.arange(6_500_000)).all()";
    assert!(rig.program("python3").args(["-c", script]).status().unwrap().success());
}
