//! Frequentist answers.

use simfer_core::seed::CampaignSeed;
use simfer_inference::{Confidence, Frequentist};
use simfer_numerics::Matrix;

use crate::rig::{Campaign, Model, noise};

fn answer(campaign: &Campaign, data: &[f64], points: &Matrix) -> Confidence {
    let frequentist = Frequentist::new(campaign.problem.clone()).unwrap();
    frequentist.answer(&campaign.dataset_for(data), points).unwrap()
}

/// The prior leans far to one side, which must not show.
#[test]
fn the_estimate_and_profiles_match_a_normal_likelihood() {
    let parameters = "a = { dist = 'normal', mean = 0, sd = 1 }
                      b = { dist = 'normal', mean = 0, sd = 1 }";
    let model = Model::new(parameters, &[1.0, 0.5], |p, rng| {
        [p[0], p[0] + p[1]].map(|mean| mean + 0.5 * noise(rng)).to_vec()
    });
    let campaign = model.campaign("rejection", 6000).run().read_by("nle");
    let found =
        answer(&campaign, &model.observed, &Matrix::from_values(vec![1.0, -0.5, 0.0, 0.5], 2));
    for (j, (centre, sd)) in [(1.0, 0.5), (-0.5, 0.5_f64.sqrt())].into_iter().enumerate() {
        assert!((found.estimate[j] - centre).abs() < 0.1 * sd, "{:?}", found.estimate);
        for (level, reach) in [0.994, 1.96].into_iter().enumerate() {
            let [[low, high]] = found.profiles[j].set(level)[..] else {
                panic!("{:?}", found.profiles[j].set(level))
            };
            let errors = [(centre - low) / sd - reach, (high - centre) / sd - reach];
            assert!(errors.iter().all(|error| error.abs() < 0.3), "{j}, {level}: {errors:?}");
        }
    }
    assert!(found.p_values[0] > 0.95 && (found.p_values[1] - (-2.0_f64).exp()).abs() < 0.06);
}

/// With two values, Wilks's thresholds would cover the spread in about 85% of repeats, and a balanced
/// ratio is not the likelihood at all.
#[test]
fn sets_cover_at_fixed_true_values() {
    const N_REPEATS: usize = 40;
    let parameters = "mu = { dist = 'uniform', low = -3, high = 3 }
                      sigma = { dist = 'uniform', low = 0.05, high = 2 }";
    let model = Model::new(parameters, &[0.0, 1.0], |p, rng| {
        (0..2).map(|_| p[0] + p[1] * noise(rng)).collect()
    });
    let simulated = model.campaign("rejection", 3000).run();
    let generator = &mut CampaignSeed(3).generator("data", 0);
    let mut counts = [[0; 2]; 3];
    for (method, truth) in [("nle", [0.5, 0.6]), ("nre", [-1.0, 1.0])] {
        let campaign = simulated.read_by(method);
        for _ in 0..N_REPEATS {
            let found =
                answer(&campaign, &(model.simulate)(&truth, generator), &Matrix::from_row(&truth));
            for (level, risk) in [0.32, 0.05].into_iter().enumerate() {
                for j in 0..2 {
                    let holds = |[low, high]: &[f64; 2]| (*low..=*high).contains(&truth[j]);
                    counts[j][level] += usize::from(found.profiles[j].set(level).iter().any(holds));
                }
                counts[2][level] += usize::from(found.p_values[0] > risk);
            }
        }
    }
    assert!(
        counts.iter().all(|[narrow, wide]| (45..=64).contains(narrow) && *wide >= 72),
        "{counts:?}"
    );
}

#[test]
fn two_equal_modes_are_both_in_the_set_and_the_gap_between_them_is_not() {
    let parameters = "a = { dist = 'uniform', low = -2, high = 2 }
                      b = { dist = 'uniform', low = -2, high = 2 }";
    let model = Model::new(parameters, &[1.0; 3], |p, rng| {
        [p[0] * p[0], p[1] * p[1], p[0] * p[1]].map(|mean| mean + 0.1 * noise(rng)).to_vec()
    });
    let campaign = model.campaign("rejection", 2000).run().read_by("nle");
    let set = answer(&campaign, &model.observed, &Matrix::zeros(0, 2)).profiles[0].set(1);
    let is_near = |(end, exact): (&f64, f64)| (end - exact).abs() < 0.07;
    assert!(
        set.len() == 2 && set.as_flattened().iter().zip([-1.09, -0.91, 0.91, 1.09]).all(is_near),
        "{set:?}"
    );
}
