//! Posteriors against exact ones, untuned.

use crate::rig::{MODEL, Rig, assert_posterior, number, rows};

#[track_caller]
fn assert_conjugate(rig: &Rig, options: &str) {
    assert_posterior(&rig.budget(4000).run(options), 0, 0.8, 0.2_f64.sqrt());
}

#[test]
fn conjugate_normal_through_python() {
    assert_conjugate(&Rig::python(MODEL), "");
}

#[test]
fn conjugate_normal_by_rejection() {
    assert_conjugate(&Rig::python(MODEL), "--set strategy.method=rejection");
}

#[test]
fn conjugate_normal_through_a_batch() {
    assert_conjugate(Rig::python(MODEL).with("batch = 150"), "");
}

#[test]
fn conjugate_normal_through_a_command() {
    let program = "BEGIN { srand(seed); print mu + 0.5 * sqrt(-2 * log(1 - rand())) * cos(6.283185307 * rand()) }";
    let keys =
        format!(r#"command = ["awk", "-v", "mu={{mu}}", "-v", "seed={{seed}}", "{program}"]"#);
    assert_conjugate(&Rig::simulator(&keys), "--set strategy.simulations=1000");
}

#[test]
fn conjugate_normal_through_a_stream() {
    let rig = Rig::simulator(r#"stream = ["python3", "model.py"]"#);
    let model = "import json, random, sys
for request in map(json.loads, sys.stdin):
    x = random.Random(request['seed']).gauss(request['parameters']['mu'], 0.5)
    print(json.dumps({'id': request['id'], 'output': [x]}))";
    assert_conjugate(rig.write("model.py", model), "");
}

/// Each day, a susceptible escapes each of the infectious with chance exp(−beta/N), and each of those
/// recovers with chance gamma. With both counts observed, the likelihood is a product of binomials.
#[test]
fn a_chain_binomial_epidemic() {
    const INFECTIONS: [i32; 8] = [4, 6, 9, 12, 13, 11, 8, 5];
    const RECOVERIES: [i32; 8] = [1, 3, 3, 5, 8, 9, 8, 10];
    let model = "import math
def simulate(beta, gamma, rng):
    susceptible, infectious, days = 95, 5, []
    for _ in range(8):
        new = rng.binomial(susceptible, -math.expm1(-beta * infectious / 100))
        over = rng.binomial(infectious, gamma)
        susceptible, infectious = susceptible - new, infectious + new - over
        days.append((new, over))
    return dict(zip(['infections', 'recoveries'], zip(*days)))";
    let rig = Rig::python(model);
    rig.observed(&format!("{{ recoveries = {RECOVERIES:?}, infections = {INFECTIONS:?} }}"))
        .parameters("beta = { dist = 'uniform', low = 0, high = 3 }\ngamma = { dist = 'uniform', low = 0, high = 1 }")
        .budget(20_000);

    let binomial = |k: i32, n: i32, p: f64| p.powi(k) * (1.0 - p).powi(n - k);
    let moments = |high: f64, day: &dyn Fn(f64, usize, i32, i32) -> f64| {
        let mut sums = [0.0; 3];
        for value in (0..2000).map(|i| (f64::from(i) + 0.5) / 2000.0 * high) {
            let (mut susceptible, mut infectious, mut likelihood) = (95, 5, 1.0);
            for t in 0..8 {
                likelihood *= day(value, t, susceptible, infectious);
                susceptible -= INFECTIONS[t];
                infectious += INFECTIONS[t] - RECOVERIES[t];
            }
            (0..3).for_each(|power| sums[power] += likelihood * value.powi(power as i32));
        }
        let mean = sums[1] / sums[0];
        (mean, (sums[2] / sums[0] - mean * mean).sqrt())
    };
    let beta = moments(3.0, &|beta, t, s, i| {
        binomial(INFECTIONS[t], s, 1.0 - (-beta * f64::from(i) / 100.0).exp())
    });
    let gamma = moments(1.0, &|gamma, t, _, i| binomial(RECOVERIES[t], i, gamma));
    let answer = rig.run("--set strategy.method=smc");
    assert_posterior(&answer, 0, beta.0, beta.1);
    assert_posterior(&answer, 1, gamma.0, gamma.1);
}

#[test]
fn two_equal_modes_get_half_each_though_one_is_slow_to_simulate() {
    let model = "import time
def simulate(mu, rng):
    time.sleep(0.01 if mu > 0 else 0.0001)
    return rng.normal(abs(mu), 0.1)";
    let rig = Rig::python(model);
    rig.budget(4000).run("--set strategy.method=smc --workers 16 --draws 4000 --output draws.csv");
    let draws: Vec<f64> =
        rows(&rig.read("draws.csv")).iter().map(|row| number(row, "mu")).collect();
    let share = |keep: fn(&&f64) -> bool| draws.iter().filter(keep).count() as f64 / 4000.0;
    assert!((share(|mu| **mu > 0.0) - 0.5).abs() < 0.06, "{}", share(|mu| **mu > 0.0));
    assert!(share(|mu| (mu.abs() - 1.0).abs() < 0.3) > 0.95);
}

#[test]
fn an_unreachable_tolerance_spends_the_budget_and_no_more() {
    let model = "import random
def simulate(mu, seed):
    with open('HERE/calls', 'a') as calls:
        calls.write('.')
    return random.Random(seed).gauss(mu, 0.5)";
    let rig = Rig::python(model);
    let answer = rig.budget(1000).run("--workers 64 --set strategy.tolerance=1e-12");
    assert_eq!((rig.read("calls").len(), answer["simulations"].as_u64()), (1000, Some(1000)));
    assert!(answer["warnings"].to_string().contains("tolerance"), "{answer}");
    assert!((answer["parameters"][0]["mean"].as_f64().unwrap() - 0.8).abs() < 0.15, "{answer}");
}
