//! `npe`, `nle` and `nre`.

use std::sync::Arc;

use rand::RngExt;
use simfer_core::data::Rows;
use simfer_core::prior::Prior;
use simfer_core::proposal::Proposal;
use simfer_inference::{Problem, Workshop};

use crate::exact::*;
use crate::rig::{Campaign, Model, noise};

const NEURAL: [&str; 3] = ["npe", "nle", "nre"];

fn from_prior(model: &Model, budget: u64) -> Campaign {
    model.campaign("rejection", budget).run()
}

/// Uncorrected, the proposals would pull the posterior for other data towards their own.
#[test]
fn an_smc_campaign_is_read_with_its_proposals_corrected_for() {
    let (model, exact) = linear();
    let campaign = model.campaign("smc", 5000).run();
    let shifted = [Moments { mean: 2.7, ..exact[0] }, exact[1], exact[2]];
    for method in NEURAL {
        let campaign = campaign.read_by(method);
        for (data, exact) in [([2.0, 1.0, 3.0], exact), ([2.7, 1.7, 3.0], shifted)] {
            let posterior = campaign.ask(campaign.problem.clone(), &data).unwrap();
            assert_eq!(posterior.method, method);
            assert_matches(&posterior, &exact);
        }
    }
}

#[test]
fn with_one_round_all_is_drawn_from_the_prior_and_both_modes_get_their_weight() {
    let (model, mass) = two_modes();
    let campaign = model.campaign("npe", 4000).option("rounds", 1).run();
    assert!(campaign.rounds.iter().all(|round| round.proposal == Some(Proposal::Prior)));
    for method in NEURAL {
        let posterior = campaign.read_by(method).posterior();
        assert_mass(&posterior, |point| point[0] > 0.0, mass, 0.06);
        assert_mass(&posterior, |point| (point[0].abs() - 2.0).abs() < 0.1, 0.95, 0.06);
    }
}

#[test]
fn scenario_38_mass_outside_the_prior_ends_in_an_error_with_its_share() {
    let model = Model::new(STANDARD_PRIOR, &[1.0], |p, rng| vec![p[0] + 0.1 * noise(rng)]);
    let campaign = from_prior(&model, 2000).read_by("npe");
    let cut_at = |constraint| {
        campaign.query(&Model {
            prior: Prior::from_toml(STANDARD_PRIOR, &[constraint]).unwrap(),
            ..model.clone()
        })
    };
    let error = cut_at("mu < 0").unwrap_err().to_string();
    assert!(error.contains("100.000% of what `npe` draws"), "{error}");
    let posterior = cut_at("mu < 0.79").unwrap();
    let exact = Moments::of_density(0.0, 0.79, |mu| -0.5 * mu * mu - 50.0 * (mu - 1.0).powi(2));
    assert_within(&posterior, &[exact], 0.3, 0.8..1.3);
}

#[test]
fn scenario_39_the_chance_of_success_is_part_of_the_posterior() {
    let success = |mu: f64| 1.0 / (1.0 + (3.0 * mu).exp());
    let model = Model::new(STANDARD_PRIOR, &[0.5], move |p, rng| {
        vec![if rng.random::<f64>() < success(p[0]) { p[0] + noise(rng) } else { f64::NAN }]
    });
    let exact = Moments::of_density(-6.0, 6.0, |mu| success(mu).ln() - (mu - 0.25).powi(2));
    assert!(exact.mean < 0.25 - 0.6 * exact.sd, "leaving the chance out would not show");
    for method in NEURAL {
        let posterior = model.campaign(method, 4000).run().posterior();
        assert_matches(&posterior, &[exact]);
        assert_warns(&posterior, "failed");
    }
}

#[test]
fn scenario_40_the_limit_of_epochs_is_reported() {
    let (model, exact) = conjugate_normal(1.0);
    let posterior = model.campaign("npe", 1000).option("epochs", 2).run().posterior();
    assert_matches(&posterior, &[exact]);
    assert_warns(&posterior, "limit of epochs");
}

#[test]
fn whole_numbers_and_words_get_their_exact_chances() {
    let parameters = "k = { dist = 'integer', low = 0, high = 5 }
                      side = { dist = 'choice', values = ['left', 'right', 'middle'] }";
    let shift = |side: f64| [-1.0, 1.0, 0.0][side as usize];
    let model = Model::new(parameters, &[2.2, 0.7], move |p, rng| {
        vec![p[0] + 0.4 * noise(rng), shift(p[1]) + 0.5 * noise(rng)]
    });
    let chances = |means: &[f64], data: f64, sd: f64| {
        let logs = means.iter().map(|mean| -0.5 * ((mean - data) / sd).powi(2));
        simfer_numerics::weighted::from_logs(&Vec::from_iter(logs))
    };
    let exact =
        [chances(&[0.0, 1.0, 2.0, 3.0, 4.0, 5.0], 2.2, 0.4), chances(&[-1.0, 1.0, 0.0], 0.7, 0.5)];
    let campaign = model.campaign("smc", 5000).run();
    for method in NEURAL {
        let posterior = campaign.read_by(method).posterior();
        // A balanced ratio is flatter by design.
        let error = if method == "nre" { 0.08 } else { 0.05 };
        for (j, chances) in exact.iter().enumerate() {
            for (value, &chance) in chances.iter().enumerate() {
                assert_mass(&posterior, |point| point[j] == value as f64, chance, error);
            }
        }
    }
}

#[test]
fn small_counts_have_a_likelihood() {
    let model = Model::new("rate = { dist = 'exponential', rate = 1 }", &[0.0, 1.0], |p, rng| {
        (0..2).map(|_| rng.sample(rand_distr::Poisson::new(p[0]).unwrap())).collect()
    });
    let exact = Moments::of_density(0.0, 12.0, |rate| rate.ln() - 3.0 * rate);
    assert_matches(&from_prior(&model, 4000).read_by("nle").posterior(), &[exact]);
    let negative = from_prior(&model, 500)
        .read_by("npe")
        .query(&Model { observed: vec![-999.0, 1.0], ..model.clone() });
    assert!(negative.unwrap_err().to_string().contains("outside"));
}

#[test]
fn designed_points_serve_a_likelihood_but_not_a_posterior() {
    let (model, exact) = conjugate_normal(1.0);
    let points = Vec::from_iter((0..1500).map(|i| -1.5 + 5.0 * (f64::from(i) / 1500.0).powi(2)));
    let campaign = model.campaign("nle", 1500).with_points(&points);
    for method in ["nle", "nre", "auto"] {
        assert_matches(&campaign.read_by(method).posterior(), &[exact]);
    }
    assert!(
        campaign.read_by("npe").estimate().unwrap_err().to_string().contains("how they were drawn")
    );
}

#[test]
fn stored_networks_answer_other_data_and_another_prior_without_training() {
    let (model, _) = conjugate_normal(1.0);
    let narrow = Prior::from_toml("mu = { dist = 'normal', mean = 0.5, sd = 0.5 }", &[]).unwrap();
    for method in NEURAL {
        let campaign = from_prior(&model, 3000).read_by(method);
        let first = campaign.untrained();
        campaign.ask(first.clone(), &[1.0]).unwrap();
        let workshop = Arc::new(Workshop::stocked(first.workshop.products()));
        let later = Problem { workshop: workshop.clone(), is_new_question: true, ..first.clone() };
        assert_matches(&campaign.ask(later.clone(), &[-1.0]).unwrap(), &[conjugate_normal(-1.0).1]);
        let posterior = campaign.ask(Problem { prior: narrow.clone(), ..later.clone() }, &[-0.5]);
        assert_matches(&posterior.unwrap(), &[Moments { mean: 0.0, sd: 0.125_f64.sqrt() }]);
        assert!(campaign.ask(later.clone(), &[30.0]).unwrap_err().to_string().contains("outside"));
        assert!(first.workshop.n_epochs() > 0 && workshop.n_epochs() == 0);

        from_prior(&model, 3001).read_by(method).ask(later, &[1.0]).unwrap();
        assert!(workshop.n_epochs() > 0, "networks for other simulations were used");
    }
}

/// Under a hundredth of the draws carry nearly all of the weight.
#[test]
fn a_narrow_prior_in_the_posterior_s_tail_keeps_its_weights() {
    let (model, _) = conjugate_normal(1.0);
    let prior = Prior::from_toml("mu = { dist = 'normal', mean = -0.2, sd = 0.02 }", &[]).unwrap();
    let posterior =
        from_prior(&model, 3000).read_by("npe").query(&Model { prior, ..model }).unwrap();
    assert_matches(&posterior, &[Moments { mean: -496.0 / 2504.0, sd: 2504.0_f64.sqrt().recip() }]);
}

#[test]
fn independent_trials_multiply_their_likelihoods() {
    let campaign = from_prior(&conjugate_normal(0.0).0, 6000);
    let values = Vec::from_iter((0..20).map(|i| 0.6 + 0.7 * f64::from(i).sin()));
    let exact = Moments { mean: 4.0 * values.iter().sum::<f64>() / 81.0, sd: 1.0 / 9.0 };
    for method in ["auto", "nre"] {
        let campaign = campaign.read_by(method);
        let trials = values.iter().map(|value| campaign.target_of(&[*value])).collect();
        let problem = Problem { rows: Some(Rows::Iid), trials, ..campaign.untrained() };
        assert_within(&campaign.ask(problem, &values[..1]).unwrap(), &[exact], 0.35, 0.85..1.25);
    }
}

#[test]
fn many_trials_of_yes_or_no_give_their_rate() {
    let model = Model::new("p = { dist = 'uniform', low = 0, high = 1 }", &[0.0], |p, rng| {
        vec![f64::from(rng.random::<f64>() < p[0])]
    });
    let exact = Moments::of_density(0.0, 1.0, |p| 10.0 * p.ln() + 90.0 * (1.0 - p).ln());
    for seed in 1..=3 {
        let campaign = model.campaign("rejection", 4000).seed(seed).run().read_by("auto");
        let trials = (0..100).map(|i| campaign.target_of(&[f64::from(i < 10)])).collect();
        let problem = Problem { rows: Some(Rows::Iid), trials, ..campaign.untrained() };
        assert_covers(&campaign.ask(problem, &[1.0]).unwrap(), &[exact]);
    }
}

#[test]
fn a_design_that_leaves_out_half_of_the_prior_is_refused() {
    let points = Vec::from_iter((0..500).map(|i| f64::from(i) / 150.0));
    let campaign = conjugate_normal(1.0).0.campaign("nle", 500).with_points(&points);
    assert!(campaign.estimate().unwrap_err().to_string().contains("`mu` was simulated only from"));
}

#[test]
fn data_far_outside_get_the_nearest_simulations_and_no_network_s_guess() {
    let posterior = from_prior(&conjugate_normal(40.0).0, 1000).read_by("npe").posterior();
    assert_eq!(posterior.method, "smc");
    assert_warns(&posterior, "far outside");
}
