//! Simulations that were made for one question, put to another.

use simfer_core::inference::InferenceError;
use simfer_core::posterior::Posterior;
use simfer_core::prior::Prior;
use simfer_core::proposal::Proposal;
use simfer_numerics::weighted;

use crate::exact::*;
use crate::rig::{Campaign, Model, noise};

fn under(parameters: &str, model: &Model) -> Model {
    Model { prior: Prior::from_toml(parameters, &[]).unwrap(), ..model.clone() }
}

/// Without a fitted likelihood, only right weights give the right answer.
fn weighted_only(model: &Model, method: &str, budget: u64) -> Campaign {
    model.campaign(method, budget).option("distance", "euclidean")
}

#[track_caller]
fn assert_refused(outcome: Result<Posterior, InferenceError>, words: &str) {
    let Err(InferenceError::Unsupported { reason, help }) = outcome else { panic!("it answered") };
    assert!(reason.contains(words) && help.contains("reuse"), "{reason}");
}

#[test]
fn other_data_get_their_own_posterior_though_the_simulations_aimed_at_the_old() {
    for campaign in [
        conjugate_normal(1.0).0.campaign("smc", 10_000),
        weighted_only(&conjugate_normal(1.0).0, "smc", 10_000),
    ] {
        let campaign = campaign.run();
        for observed in [-1.5, 0.0, 2.0] {
            let (model, exact) = conjugate_normal(observed);
            assert_matches(&campaign.query(&model).unwrap(), &[exact]);
        }
        assert_refused(campaign.query(&conjugate_normal(7.0).0), "outside everything");
    }
}

#[test]
fn a_surrogate_refuses_a_prior_that_may_hide_another_mode_and_reuse_finds_it() {
    let half = Model::new("mu = { dist = 'uniform', low = 0, high = 5 }", &[9.0], |p, rng| {
        vec![p[0] * p[0] + 0.3 * noise(rng)]
    });
    let whole = under("mu = { dist = 'uniform', low = -5, high = 5 }", &half);
    for (method, words, n_least) in
        [("auto", "next to nothing", 20), ("bolfi", "simulated only from", 7)]
    {
        let first = half.campaign(method, 200).run();
        assert_refused(first.query(&whole), words);
        for seed in 2..=4 {
            let second = whole.campaign(method, 60).seed(seed).reusing(&first).run();
            assert!(second.points().filter(|point| point[0] < 0.0).count() >= n_least, "{method}");
            assert_mass(&second.posterior(), |point| point[0] < 0.0, 0.5, 0.2);
        }
    }
}

#[test]
fn another_prior_gets_its_own_posterior() {
    let model = conjugate_normal(1.0).0;
    let likelihood = |mu: f64| -2.0 * (mu - 1.0).powi(2);
    for campaign in
        [model.campaign("smc", 10_000).run(), weighted_only(&model, "smc", 10_000).run()]
    {
        let shifted = under("mu = { dist = 'normal', mean = -0.3, sd = 0.5 }", &model);
        assert_matches(
            &campaign.query(&shifted).unwrap(),
            &[Moments { mean: 0.35, sd: 0.125_f64.sqrt() }],
        );
        let bounded = under("mu = { dist = 'exponential', rate = 2 }", &model);
        let exact = Moments::of_density(0.0, 5.0, |mu| likelihood(mu) - 2.0 * mu);
        assert_matches(&campaign.query(&bounded).unwrap(), &[exact]);
    }
}

#[test]
fn another_discrete_prior_gets_its_own_posterior() {
    let model = Model::new("n = { dist = 'integer', low = 0, high = 30 }", &[9.0], |p, rng| {
        vec![p[0] + 2.0 * noise(rng)]
    });
    let values: Vec<f64> = (0..=30).map(f64::from).collect();
    let log_poisson =
        |n: f64| n * 5.0_f64.ln() - (1..=n as i32).map(|k| f64::from(k).ln()).sum::<f64>();
    let logs: Vec<f64> = values.iter().map(|&n| log_poisson(n) - (n - 9.0).powi(2) / 8.0).collect();
    let campaign = weighted_only(&model, "smc", 20_000).run();
    let posterior = campaign.query(&under("n = { dist = 'poisson', rate = 5 }", &model)).unwrap();
    assert_matches(&posterior, &[Moments::of_points(&values, &weighted::from_logs(&logs))]);
}

#[test]
fn a_prior_that_reaches_beyond_the_simulations_is_refused() {
    let model = under("mu = { dist = 'uniform', low = 0, high = 1.2 }", &conjugate_normal(1.0).0);
    let campaign = model.campaign("rejection", 5000).run();
    assert_refused(
        campaign.query(&under("mu = { dist = 'uniform', low = 0, high = 3 }", &model)),
        "% of the prior",
    );
    assert_refused(
        campaign.query(&under("mu = { dist = 'normal', mean = 0.6, sd = 1e-6 }", &model)),
        "next to nothing",
    );

    // Hardly any of this prior is unexplored, but the data favour just that part.
    let tail = Model {
        observed: vec![2.2],
        ..under("mu = { dist = 'normal', mean = 0.7, sd = 0.25 }", &model)
    };
    assert_refused(campaign.query(&tail), "its posterior reaches");
}

#[test]
fn reused_simulations_aim_the_first_round_and_count_in_the_posterior() {
    let origin = conjugate_normal(1.0).0.campaign("smc", 8000).run();
    let (model, exact) = conjugate_normal(0.2);
    let campaign = weighted_only(&model, "smc", 300).seed(2).reusing(&origin).run();
    assert_ne!(campaign.rounds[0].proposal, Some(Proposal::Prior));
    let posterior = campaign.posterior();
    assert_matches(&posterior, &[exact]);
    assert!(posterior.n_simulations == 8300 && posterior.effective_draws() > 500.0);
}

#[test]
fn a_wider_prior_is_explored_and_weighted_together_with_what_is_reused() {
    let model = conjugate_normal(1.0).0;
    let origin =
        under("mu = { dist = 'uniform', low = 0, high = 1 }", &model).campaign("smc", 8000).run();
    let campaign = weighted_only(&model, "smc", 4000).seed(2).reusing(&origin).run();
    assert_eq!(campaign.rounds[0].proposal, Some(Proposal::Prior));
    assert_matches(&campaign.posterior(), &[conjugate_normal(1.0).1]);
}
