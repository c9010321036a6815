//! Importing what pyABC and sbi have simulated.

use crate::rig::{MODEL, Rig, Running, assert_posterior, number, repository};

const NAMED_MODEL: &str = "def simulate(mu, rng):\n    return {'y': rng.normal(mu, 0.5)}\n";

fn with_pyabc_database() -> Rig {
    let rig = Rig::python(NAMED_MODEL);
    std::fs::copy(repository().join("tests/data/pyabc.db"), rig.path("pyabc.db")).unwrap();
    rig
}

fn numpy(rig: &Rig, code: &str) {
    let mut command = rig.program("python3");
    command.args(["-c", &format!("import numpy as np\n{code}")]);
    Running::start(command).wait().exits(0, &[]);
}

#[test]
fn a_pyabc_population_gives_pyabc_s_answer_until_the_campaign_has_its_own() {
    let rig = with_pyabc_database();
    rig.budget(3000).strategy("method = \"bolfi\"");
    let import = "import campaign.toml --from pyabc.db --design";
    rig.simfer(&format!("{import} unknown")).exits(2, &["the runs [1, 2]", "--run"]);
    rig.simfer(&format!("{import} prior --run 1")).exits(2, &["only what it accepts"]);
    rig.simfer(&format!("{import} unknown --run 1 --set observed=[1.2]")).exits(2, &["other data"]);
    assert_eq!(rig.json(&format!("{import} unknown --run 1"))["simulations"], 80);
    assert_eq!(rig.json(&format!("{import} unknown --run 1"))["already_stored"], 80);

    // These are the figures that `make_pyabc.py` prints. No likelihood may be fitted to such rows.
    for method in ["auto", "nle", "bolfi"] {
        let answer = rig.json(&format!("posterior test --method {method}"));
        assert_eq!(answer["method"], "pyabc");
        let mean = answer["parameters"][0]["mean"].as_f64().unwrap();
        assert!((mean - 0.899_031_779_2).abs() < 1e-9, "{answer}");
    }
    rig.simfer("posterior test --observed [1.1]").exits(1, &["cannot answer"]);
    let answer = rig.run("--set strategy.simulations=200");
    assert_eq!(answer["method"], "bolfi");
    assert_posterior(&answer, 0, 0.8, 0.2_f64.sqrt());
}

#[test]
fn pyabc_s_data_frames_become_outputs() {
    let rig = with_pyabc_database();
    rig.observed("[1.0, 1.5]");
    rig.json("import campaign.toml --from pyabc.db --design unknown --run 2");
    let rows = rig.export();
    assert_eq!(rows.len(), 3);
    assert!(rows.iter().all(|row| number(row, "y_1") != number(row, "y_2")));
}

#[test]
fn sbi_s_arrays_give_the_exact_posterior() {
    let rig = Rig::python(MODEL);
    rig.strategy("method = \"rejection\"");
    numpy(
        &rig,
        "rng = np.random.default_rng(1)\n\
         theta = rng.normal(size=(3000, 1)).astype('f4')\n\
         x = rng.normal(theta, 0.5)\n\
         np.savez_compressed('runs.npz', theta=theta, x=x, x_o=[1.0])\n\
         np.savez('short.npz', theta=theta[1:], x=x)\n\
         np.savez('unnamed.npz', theta, x)",
    );
    let import = "import campaign.toml --design prior --from";
    rig.simfer(&format!("{import} short.npz")).exits(2, &["short.npz", "[2999, 1]", "[3000, 1]"]);
    rig.simfer(&format!("{import} unnamed.npz")).exits(2, &["no array `theta`", "numpy.savez"]);
    assert_eq!(rig.json(&format!("{import} runs.npz"))["simulations"], 3000);
    assert_posterior(&rig.json("posterior test"), 0, 0.8, 0.2_f64.sqrt());
}
