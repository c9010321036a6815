//! Summaries that networks learn from raw outputs.

use simfer_core::campaign::Compression;

use crate::exact::*;
use crate::rig::{Model, noise};

/// One run of a simulator, as data.
fn observed(model: Model, truth: &[f64]) -> Model {
    let generator = &mut simfer_core::seed::CampaignSeed(7).generator("data", 0);
    Model { observed: (model.simulate)(truth, generator), ..model }
}

/// Only the spread of 24 values depends on the parameter, which no linear summary sees.
fn spread_of_a_set() -> (Model, Moments) {
    let prior = "sigma = { dist = 'loguniform', low = 0.3, high = 3 }";
    let model = Model::new(prior, &[], |p, rng| (0..24).map(|_| p[0] * noise(rng)).collect());
    let model = observed(model, &[1.0]);
    let square: f64 = model.observed.iter().map(|it| it * it).sum();
    (model, Moments::of_density(0.3, 3.0, |sd| -25.0 * sd.ln() - 0.5 * square / sd / sd))
}

#[test]
fn a_set_of_trials_is_found_and_read_as_one() {
    let (model, exact) = spread_of_a_set();
    let campaign = model.campaign("rejection", 2000).run();
    for method in ["npe", "nre"] {
        assert_within(&campaign.read_by(method).posterior(), &[exact], 0.3, 0.85..1.25);
    }
}

/// Every value is standard normal whatever the parameter, so only their order tells it. Read as a
/// vector, they give about twice the exact width.
#[test]
fn a_series_is_found_and_read_as_one() {
    let model = Model::new("rho = { dist = 'uniform', low = -0.9, high = 0.9 }", &[], |p, rng| {
        let (rho, mut value) = (p[0], noise(rng));
        let mut next = |_| {
            value = rho * value + (1.0 - rho * rho).sqrt() * noise(rng);
            value
        };
        (0..48).map(&mut next).collect()
    });
    let campaign = observed(model.clone(), &[0.0]).campaign("npe", 3000).option("rounds", 1).run();
    let mut mean_width = 0.0;
    for truth in [-0.7, -0.3, 0.1, 0.4, 0.6] {
        let data = observed(model.clone(), &[truth]).observed;
        let exact = Moments::of_density(-0.9, 0.9, |rho| {
            let variance = 1.0 - rho * rho;
            let term =
                |[a, b]: &[f64; 2]| -0.5 * (variance.ln() + (b - rho * a).powi(2) / variance);
            data.array_windows().map(term).sum()
        });
        let posterior = campaign.ask(campaign.problem.clone(), &data).unwrap();
        assert_covers(&posterior, &[exact]);
        mean_width += Moments::of_parameter(&posterior, 0).sd / exact.sd / 5.0;
    }
    assert!(mean_width < 1.4, "{mean_width}");
}

#[test]
fn neural_compression_serves_every_method() {
    let (model, exact) = spread_of_a_set();
    let budgets = [
        ("rejection", 3000),
        ("smc", 2000),
        ("bolfi", 600),
        ("synthetic", 5000),
        ("mcmc", 6000),
        ("nle", 2000),
    ];
    for (method, budget) in budgets {
        let mut campaign = model.campaign(method, budget);
        campaign.problem.compression = Some(Compression::Neural);
        if method == "smc" || method == "nle" {
            campaign = campaign.option("rounds", 2);
        }
        assert_within(&campaign.run().posterior(), &[exact], 0.6, 0.8..1.6);
    }
}

#[test]
fn score_compression_finds_a_mean_and_a_spread_among_many_values() {
    let parameters = "mu = { dist = 'uniform', low = -1, high = 3 }
                      sigma = { dist = 'uniform', low = 0.5, high = 2 }";
    let model =
        Model::new(parameters, &[], |p, rng| (0..30).map(|_| p[0] + p[1] * noise(rng)).collect());
    let model = observed(model, &[1.0, 1.0]);
    let Moments { mean, sd } =
        Moments::of_points(&model.observed, &simfer_numerics::weighted::equal(30));
    let exact = [
        Moments::of_density(-1.0, 3.0, |mu| -14.5 * (sd * sd + (mu - mean).powi(2)).ln()),
        Moments::of_density(0.5, 2.0, |sigma| -29.0 * sigma.ln() - 15.0 * (sd / sigma).powi(2)),
    ];
    let mut campaign = model.campaign("rejection", 10_000);
    campaign.problem.compression = Some(Compression::Score);
    assert_within(&campaign.run().posterior(), &exact, 0.3, 0.85..1.2);
}

/// Ten normal values whose sd has a prior over four decades, and their posterior.
fn four_decades() -> (Model, [Moments; 2]) {
    let parameters = "mu = { dist = 'uniform', low = -5, high = 5 }
                      sigma = { dist = 'loguniform', low = 0.01, high = 100 }";
    let data = [0.5, -0.3, 0.1, 0.7, -0.6, 0.2, -0.4, 0.1, 0.3, -0.5];
    let model =
        Model::new(parameters, &data, |p, rng| (0..10).map(|_| p[0] + p[1] * noise(rng)).collect());
    let square: f64 = data.iter().map(|it| (it - 0.01) * (it - 0.01)).sum();
    let exact = [
        Moments::of_density(-5.0, 5.0, |mu| -5.0 * (square + 10.0 * (mu - 0.01).powi(2)).ln()),
        Moments::of_density(0.01, 10.0, |sd| -10.0 * sd.ln() - 0.5 * square / sd / sd),
    ];
    (model, exact)
}

#[test]
fn abc_sees_the_size_of_the_noise_in_raw_values() {
    let (model, exact) = four_decades();
    for seed in 1..=3 {
        let posterior = model.campaign("rejection", 6000).seed(seed).run().posterior();
        assert_within(&posterior, &exact, 0.4, 0.8..1.5);
    }
}

#[test]
fn scores_serve_abc_and_networks_on_a_scale_that_spans_four_decades() {
    let (model, exact) = four_decades();
    let mut campaign = model.campaign("rejection", 10_000).option("network", "mdn");
    campaign.problem.compression = Some(Compression::Score);
    let campaign = campaign.run();
    for method in ["rejection", "npe"] {
        let posterior = campaign.read_by(method).posterior();
        assert_covers(&posterior, &exact);
        let [median] = simfer_numerics::weighted::quantiles(
            &posterior.particles.column(1),
            &posterior.weights,
            [0.5],
        );
        assert!((median - 0.463).abs() < 0.05, "{method}: {median}");
        assert_eq!(posterior.warnings, [""; 0]);
    }
}

/// The score of a normal likelihood is a mean, which says little of values with far outliers.
#[test]
fn scores_that_would_lose_much_are_not_used_and_it_is_said() {
    let data = [1.0, 1.05, 0.95];
    let model = Model::new("mu = { dist = 'uniform', low = -3, high = 3 }", &data, |p, rng| {
        (0..3).map(|_| p[0] + noise(rng) * if noise(rng) > 1.0 { 10.0 } else { 0.1 }).collect()
    });
    let mut campaign = model.campaign("rejection", 6000);
    campaign.problem.compression = Some(Compression::Score);
    let posterior = campaign.run().posterior();
    assert_warns(&posterior, "were not compressed");
    assert_mass(&posterior, |point| (point[0] - 1.0).abs() < 0.25, 1.0, 0.1);
}

#[test]
fn summaries_that_are_only_noise_are_left_out_and_one_that_explains_the_noise_is_not() {
    let mut data = vec![0.0; 60];
    (data[17], data[40]) = (1.5, 1.0);
    let model = Model::new(STANDARD_PRIOR, &data, |p, rng| {
        let mut values = Vec::from_iter((0..60).map(|_| noise(rng)));
        values[17] = p[0] + values[40] + 0.2 * noise(rng);
        values
    });
    let exact = Moments { mean: 0.5 / 1.04, sd: (0.04 / 1.04_f64).sqrt() };
    assert_matches(&model.campaign("rejection", 1500).run().read_by("nle").posterior(), &[exact]);
}
