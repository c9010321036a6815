//! What `auto` chooses, and what it says of that.

use rand::RngExt;

use crate::exact::*;
use crate::rig::{Campaign, Model, noise};

#[track_caller]
fn assert_chooses(
    campaign: Campaign,
    methods: &[&str],
    words: &str,
) -> simfer_core::posterior::Posterior {
    let posterior = campaign.run().posterior();
    let reason = posterior.reason.clone().unwrap_or_default();
    assert!(
        methods.contains(&&*posterior.method) && reason.contains(words),
        "{}: {reason}",
        posterior.method
    );
    posterior
}

#[test]
fn no_network_is_trained_where_abc_is_as_good() {
    let (model, exact) = conjugate_normal(1.0);
    assert_matches(
        &assert_chooses(model.campaign("auto", 3000), &["smc"], "normal likelihood"),
        &[exact],
    );
    assert_chooses(model.campaign("auto", 40), &["smc"], "too few");
    assert_chooses(
        model.campaign("auto", 3000).option("tolerance", 0.1),
        &["smc"],
        "`tolerance` is set",
    );
    let coin = Model::new("p = { dist = 'uniform', low = 0, high = 1 }", &[1.0], |p, rng| {
        vec![f64::from(rng.random::<f64>() < p[0])]
    });
    let exact = Moments::of_density(0.0, 1.0, f64::ln);
    assert_matches(&assert_chooses(coin.campaign("auto", 3000), &["smc"], "exactly"), &[exact]);
}

#[test]
fn a_small_budget_goes_to_a_surrogate_and_other_estimators_can_still_read_it() {
    let (model, exact) = linear();
    let campaign = model.campaign("auto", 200).run();
    let is_near = |point: &&[f64]| (0..3).all(|j| (point[j] - exact[j].mean).abs() < 3.0);
    // The prior would put 5 there.
    assert!(campaign.points().filter(is_near).count() > 50);
    assert_covers(&campaign.read_by("smc").posterior(), &exact);
    assert_within(&assert_chooses(campaign, &["bolfi"], "so few"), &exact, 0.3, 0.8..1.35);
}

#[test]
fn data_beyond_a_surrogate_s_reach_are_refused_and_not_answered_with_the_prior() {
    let parameters = "rate = { dist = 'uniform', low = 0.1, high = 3 }
                      height = { dist = 'uniform', low = 1, high = 30 }";
    let curve = |p: &[f64]| Vec::from_iter((0..8).map(|t| p[1] * (p[0] * f64::from(t)).sin()));
    let model = |truth: &[f64]| {
        Model::new(parameters, &curve(truth), move |p, rng| {
            curve(p).into_iter().map(|mean| mean + 0.2 * noise(rng)).collect()
        })
    };
    let campaign = model(&[0.3, 4.0]).campaign("auto", 200).run();
    let far = model(&[2.0, 15.0]);
    assert!(campaign.read_by("smc").query(&far).is_ok());
    let refusal = campaign.query(&far).map(|it| it.reason).unwrap_err();
    assert!(refusal.to_string().contains("cannot answer"), "{refusal}");
}

#[test]
fn outputs_with_two_regimes_are_left_to_abc() {
    let model = Model::new("mu = { dist = 'uniform', low = 0, high = 10 }", &[60.0], |p, rng| {
        vec![f64::from(rng.random_bool(0.5)) * 10.0 * p[0] + noise(rng)]
    });
    let posterior = assert_chooses(model.campaign("auto", 300), &["smc"], "say more");
    assert_within(&posterior, &[Moments { mean: 6.0, sd: 0.1 }], 0.6, 0.7..2.5);
}

#[test]
fn a_surrogate_that_predicts_better_than_networks_takes_their_place() {
    const N_SUMMARIES: usize = 40;
    let model = Model::new(STANDARD_PRIOR, &[0.5; N_SUMMARIES], |p, rng| {
        (0..N_SUMMARIES).map(|_| p[0] + 2.0 * noise(rng)).collect()
    });
    let campaign = model.campaign("auto", 550).option("rounds", 1).option("epochs", 2);
    let exact = Moments { mean: 5.0 / 11.0, sd: 11.0_f64.sqrt().recip() };
    assert_within(&assert_chooses(campaign, &["bolfi"], "the networks"), &[exact], 0.5, 0.8..1.35);
}

/// The spread has two modes, and hides in raw values.
#[test]
fn networks_are_chosen_by_held_out_score_where_abc_is_poor() {
    let parameters = "mu = { dist = 'uniform', low = -3, high = 3 }
                      root = { dist = 'uniform', low = -2, high = 2 }";
    let data = [0.2, 1.9, 0.4, 1.5, 1.0];
    let model = Model::new(parameters, &data, |p, rng| {
        (0..5).map(|_| p[0] + (0.1 + p[1] * p[1]) * noise(rng)).collect()
    });
    let log_likelihood = |mu: f64, root: f64| {
        let sd = 0.1 + root * root;
        data.iter().map(|it| -sd.ln() - 0.5 * ((it - mu) / sd).powi(2)).sum::<f64>()
    };
    let grid = |reach: f64| (0..100).map(move |i| reach * (f64::from(i) - 49.5) / 50.0);
    let exact = [
        Moments::of_density(-3.0, 3.0, |mu| {
            grid(2.0).map(|it| log_likelihood(mu, it).exp()).sum::<f64>().ln()
        }),
        Moments::of_density(-2.0, 2.0, |root| {
            grid(3.0).map(|it| log_likelihood(it, root).exp()).sum::<f64>().ln()
        }),
    ];
    let campaign = model.campaign("auto", 4000).option("rounds", 3);
    let posterior =
        assert_chooses(campaign, &["npe", "nle"], "held-out simulations nearest the data");
    assert_matches(&posterior, &exact);
    assert_mass(&posterior, |point| point[1].abs() < 0.4, 0.0, 0.02);
}
