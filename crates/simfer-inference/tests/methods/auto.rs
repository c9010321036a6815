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
    assert_chooses(model.campaign("auto", 300), &["smc"], "too few");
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
