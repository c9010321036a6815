//! `diagnose`, and the part of it that every posterior gets.

use crate::rig::{MODEL, Rig};

#[test]
fn too_few_stored_points_are_inconclusive_and_new_ones_give_a_coverage() {
    let rig = Rig::python(MODEL);
    rig.budget(150).run("");
    let answer = rig.json("diagnose test");
    assert_eq!(answer["verdict"], "inconclusive");
    assert!(answer["misspecification"]["p_value"].as_f64().unwrap() > 0.05);

    let answer = rig.json("diagnose test --simulations 1000");
    assert!(answer["test_points"].as_f64().unwrap() >= 40.0, "{answer}");
    assert_ne!(answer["verdict"], "overconfident");
    let [level, empirical, error] =
        ["level", "empirical", "error"].map(|it| answer["coverage"][1][it].as_f64().unwrap());
    assert!((empirical - level).abs() < 3.0 * error, "{answer}");
    assert_eq!(rig.n_stored(), 150);
}

#[test]
fn a_run_says_when_the_model_cannot_produce_the_data() {
    let rig = Rig::python(
        "def simulate(mu, rng):\n    return {'a': rng.normal(mu, 0.2), 'b': rng.normal(mu, 0.2)}\n",
    );
    rig.observed("{ a = -0.8, b = 0.8 }").budget(3000);
    rig.simfer("run campaign.toml").exits(0, &["seldom or never produces such data", "a by -"]);
}
