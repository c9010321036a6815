//! The commands' answers, for people and for scripts.

use serde_json::{Value, json};

use crate::rig::{MODEL, Rig, number, repository, rows};

fn has_keys(value: &Value, keys: &str) -> bool {
    keys.split(' ').all(|key| !value[key].is_null())
}

#[test]
fn init_writes_a_campaign_that_checks_and_runs_and_overwrites_nothing() {
    let rig = Rig::empty();
    rig.simfer("init 'my study'").exits(0, &["simfer run 'my study/campaign.toml'"]);
    rig.simfer("init 'my study' --example influenza").exits(2, &["exists already"]);
    let check = rig.json("check 'my study/campaign.toml' --simulations 30");
    assert_eq!(
        (&check["simulations"], &check["summaries"]),
        (&json!({ "ok": 30, "failed": 0 }), &json!(2))
    );
    assert!(!rig.path("simfer.db").exists());

    // The estimate leaves out trained networks, of which `auto` stores more on some seeds than on others.
    rig.simfer("run 'my study/campaign.toml' --set strategy.method=smc")
        .exits(0, &["Posterior of my study", "sigma", "95% interval"]);
    let ratio = rig.path("simfer.db").metadata().unwrap().len() as f64
        / check["estimated_bytes"].as_f64().unwrap();
    assert!((0.9..1.3).contains(&ratio), "{ratio}");
}

#[test]
fn answers_have_their_fixed_fields() {
    let rig = Rig::python(MODEL);
    assert_eq!(rig.json("list"), json!([]));
    let answer = rig.run("--draws 7 --output draws.csv");
    assert!(
        has_keys(&answer, "campaign method simulations effective_draws correlation warnings"),
        "{answer}"
    );
    assert!(
        has_keys(
            &answer["parameters"][0],
            "name mean sd median map conditional_sd interval_68 interval_95"
        ),
        "{answer}"
    );
    assert_eq!(rig.json("posterior test"), answer);
    assert_eq!(
        rows(&rig.read("draws.csv")).iter().filter(|row| number(row, "mu") < 9.0).count(),
        7
    );

    let status = rig.json("status test");
    assert_eq!(status["simulations"], json!({ "ok": 200, "failed": 0, "running": 0 }));
    assert_eq!(
        (&status["name"], &status["state"], &status["budget"], &status["workers"]),
        (&json!("test"), &json!("finished"), &json!(200), &json!(0))
    );
    assert!(
        status["utilisation"].as_f64().is_some_and(|share| share > 0.0 && share <= 1.0),
        "{status}"
    );
    assert_eq!(rig.json("list"), json!([status]));
    assert!(rig.export_text("").starts_with("index,round,status,seed,mu,output\n0,0,ok,"));
    assert!(
        rig.export_text("--provenance")
            .starts_with("index,round,status,seed,mu,output,time,seconds,worker")
    );
}

#[test]
fn delete_removes_one_campaign_only() {
    let rig = Rig::python(MODEL);
    rig.run("--set name=other");
    let kept = (rig.run(""), rig.record());
    assert_eq!(rig.json("delete other"), json!({ "deleted": "other", "simulations": 200 }));
    rig.simfer("status other").exits(2, &["no campaign `other`", "`test`"]);
    assert!((rig.json("posterior test"), rig.record()) == kept);
}

#[test]
fn replay_keeps_the_scratch_folder_and_shows_the_log_without_the_original_files() {
    let rig = Rig::simulator("command = ['./sim', '{mu}']");
    rig.write("sim", "#!/bin/sh\necho thinking >&2\necho $1 | tee trace\n").budget(20).run("");
    std::fs::remove_file(rig.path("sim")).unwrap();
    let replay = rig.simfer("replay test 7 --json").exits(0, &["thinking"]).json();
    let trace =
        std::fs::read_to_string(format!("{}/trace", replay["scratch"].as_str().unwrap())).unwrap();
    assert_eq!(trace.trim(), rig.export()[7]["mu"]);
    rig.simfer("replay test 20").exits(2, &["no simulation 20"]);
}

#[test]
fn wrong_input_exits_2_with_the_place_and_the_fix() {
    let rig = Rig::python(MODEL);
    rig.simfer("status test").exits(2, &["no store at simfer.db"]);
    rig.simfer("run nowhere.toml").exits(2, &["nowhere.toml"]);
    rig.simfer("run campaign.toml --set observed=nowhere.csv").exits(2, &["nowhere.csv"]);
    rig.simfer("run campaign.toml --set strategy.tolerance=-1").exits(2, &["tolerance"]);
    rig.simfer("run campaign.toml --output no/such/draws.csv").exits(2, &["no/such/draws.csv"]);
    rig.simfer("run campaign.toml --store model.py").exits(2, &["not a simfer store"]);
    let refused = rig.simfer("list --store mysql://me:secret@host/db").exits(2, &["SQLite"]);
    assert!(!refused.stderr.contains("secret"));
    rig.edit("simulations", "simulatons");
    let error = rig
        .simfer("run campaign.toml --json")
        .exits(2, &["campaign.toml:12", "`simulations`"])
        .json();
    assert!(has_keys(&error, "error help"), "{error}");
    assert!(!rig.path("simfer.db").exists());

    rig.edit("simulatons", "simulations").run("");
    rig.simfer("export test --output ./simfer.db").exits(2, &["the store itself"]);
    assert_eq!(rig.n_stored(), 200);
}

#[test]
fn the_store_s_manual_reads_a_store_with_numpy() {
    let manual = std::fs::read_to_string(repository().join("docs/store.md")).unwrap();
    let script = manual.split("```python\n").nth(1).unwrap().split("```").next().unwrap();
    let rig = Rig::python("def simulate(mu):\n    assert mu < 1\n    return [mu, 2 * mu]");
    rig.observed("[0, 0]").run("--set name=influenza");
    let check = "\nassert 100 < len(theta) < 200 and (summaries == theta * [1, 2]).all()";
    let mut python = rig.program("python3");
    python.args(["-c", &format!("{script}{check}")]);
    crate::rig::Running::start(python).wait().exits(0, &[]);
}

#[test]
fn bash_completes_commands_and_their_values_and_man_shows_each_command() {
    let rig = Rig::empty();
    let shell = |script: &str| {
        let mut bash = rig.program("bash");
        bash.args(["-ec", script, crate::rig::SIMFER]);
        crate::rig::Running::start(bash).wait().exits(0, &[]).stdout
    };
    let completed = shell(
        r#"source <("$0" completions bash)
complete_line() { COMP_WORDS=("$@") COMP_CWORD=$(($# - 1)); _simfer simfer "${@: -1}" "${@: -2:1}"; echo "${COMPREPLY[*]}"; }
complete_line simfer post
complete_line simfer init --example infl"#,
    );
    assert_eq!(completed, "posterior\ninfluenza\n");
    rig.simfer("completions zsh").exits(0, &["#compdef simfer"]);
    rig.simfer("completions fish").exits(0, &["complete -c simfer"]);

    assert_eq!(rig.json("manual man/man1"), json!({ "page": "man/man1/simfer.1" }));
    assert!(rig.read("man/man1/simfer.1").contains(r"simfer\-posterior(1)"));
    assert!(rig.read("man/man1/simfer-launch-slurm.1").contains(r"\-\-dry\-run"));
    rig.simfer("manual man/man1/simfer.1").exits(2, &["cannot write to man/man1/simfer.1"]);
}
