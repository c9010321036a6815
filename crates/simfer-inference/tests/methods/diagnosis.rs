//! The tests of a posterior, on estimators whose faults are known.

use rand::RngExt;
use simfer_core::dataset::Dataset;
use simfer_core::inference::{Estimator, InferenceError};
use simfer_core::posterior::Posterior;
use simfer_core::seed::CampaignSeed;
use simfer_inference::{Diagnosis, Problem, Verdict, diagnose, estimator, misspecification};
use simfer_numerics::{Matrix, weighted};

use crate::exact::*;
use crate::rig::{Campaign, Model, noise};

/// An estimator that draws a posterior from a formula.
struct Formula<F>(Problem, F);

impl<F: Fn(f64, &mut simfer_core::seed::Generator) -> f64 + Send + Sync> Estimator for Formula<F> {
    fn estimate(&self, dataset: &dyn Dataset) -> Result<Posterior, InferenceError> {
        let data = dataset.target().unwrap().observed[0].unwrap();
        let generator = &mut self.0.seed.generator("formula", data.to_bits());
        Ok(Posterior {
            method: "formula".into(),
            reason: None,
            n_simulations: 0,
            warnings: Vec::new(),
            prior: self.0.prior.clone(),
            particles: Matrix::from_fn(400, 1, |_, _| self.1(data, generator)),
            weights: weighted::equal(400),
            latents: None,
            tolerance: None,
            convergence: None,
        })
    }
}

fn diagnosis_of(
    campaign: &Campaign,
    draw: impl Fn(f64, &mut simfer_core::seed::Generator) -> f64 + Copy + Send + Sync + 'static,
) -> Diagnosis {
    diagnose(&campaign.problem, (&campaign.dataset(), None), &|it| Ok(Box::new(Formula(it, draw))))
        .unwrap()
}

/// The conjugate normal's posterior, with its width multiplied.
fn with_width(campaign: &Campaign, factor: f64) -> Diagnosis {
    diagnosis_of(campaign, move |data, rng| 0.8 * data + factor * 0.2_f64.sqrt() * noise(rng))
}

#[test]
fn an_exact_posterior_passes_and_one_at_seven_tenths_of_its_width_does_not() {
    let mut counts = [[0; 4]; 2];
    for seed in 1..=100 {
        let campaign =
            conjugate_normal(1.0).0.campaign("smc", 1500).option("rounds", 2).seed(seed).run();
        for (factor, counts) in [1.0, 0.7].into_iter().zip(&mut counts) {
            counts[with_width(&campaign, factor).verdict as usize] += 1;
        }
    }
    let [exact, shrunk] = counts.map(|it| it[Verdict::Overconfident as usize]);
    println!("{counts:?}");
    assert!(
        exact <= 10 && shrunk >= 90 && counts[0][Verdict::Calibrated as usize] >= 85,
        "{counts:?}"
    );
}

/// At the edge of the proposals, unweighted truths would lie mostly on the side of their centre.
#[test]
fn test_points_are_weighted_to_stand_for_the_prior() {
    let model = Model::new(STANDARD_PRIOR, &[0.0], |p, rng| vec![p[0] + 0.1 * noise(rng)]);
    let draw =
        |data: f64, rng: &mut simfer_core::seed::Generator| (data + 0.1005 * noise(rng)) / 1.01;
    let mut below = 0.0;
    for seed in 1..=10 {
        let campaign = model.campaign("smc", 8000).seed(seed).run();
        let sets = (&campaign.dataset_for(&[0.33]) as &dyn Dataset, None);
        let found =
            diagnose(&campaign.problem, sets, &|it| Ok(Box::new(Formula(it, draw)))).unwrap();
        below += found.ranks[0].histogram[..5].iter().sum::<f64>() / 10.0;
    }
    assert!((below - 0.5).abs() < 0.06, "{below}");
}

#[test]
fn a_wide_posterior_is_conservative_and_few_points_are_inconclusive() {
    let model = conjugate_normal(1.0).0;
    let wide = with_width(&model.campaign("rejection", 3000).run(), 2.0);
    assert_eq!(wide.verdict, Verdict::Conservative);
    for found in [&wide.coverage, &wide.ranks[0].coverage] {
        assert!((found[0].empirical - 0.82).abs() < 0.1, "{found:?}");
    }
    assert!(wide.local_p_value.unwrap() < 0.02 && wide.tarp[3].empirical > 0.93, "{wide:?}");
    let few = with_width(&model.campaign("rejection", 150).run(), 1.0);
    assert!(few.verdict == Verdict::Inconclusive && few.advice[0].contains("--simulations"));
    let gross = with_width(&model.campaign("rejection", 150).run(), 0.2);
    assert!(gross.test_points < 40.0 && gross.verdict == Verdict::Overconfident, "{gross:?}");
}

#[test]
fn ranks_of_a_discrete_parameter_are_uniform() {
    let model = Model::new("k = { dist = 'integer', low = 0, high = 1 }", &[0.8], |p, rng| {
        vec![p[0] + 0.5 * noise(rng)]
    });
    let mut histogram = [0.0; 10];
    for seed in 1..=10 {
        let found =
            diagnosis_of(&model.campaign("rejection", 2000).seed(seed).run(), |data, rng| {
                f64::from(rng.random::<f64>() < 1.0 / (1.0 + (2.0 - 4.0 * data).exp()))
            });
        histogram
            .iter_mut()
            .zip(&found.ranks[0].histogram)
            .for_each(|(sum, share)| *sum += share / 10.0);
    }
    assert!(histogram.iter().all(|share| (share - 0.1).abs() < 0.03), "{histogram:?}");
}

#[test]
fn real_estimators_are_tested_without_their_test_points() {
    let campaign = conjugate_normal(1.0).0.campaign("smc", 2000).run();
    let verdict = |campaign: &Campaign| {
        diagnose(&campaign.problem, (&campaign.dataset(), None), &estimator).unwrap().verdict
    };
    assert_eq!(verdict(&campaign.read_by("npe")), Verdict::Calibrated);
    assert_eq!(
        verdict(&campaign.clone().option("tolerance", 2.5).option("adjust", "none")),
        Verdict::Conservative
    );
}

#[test]
fn methods_that_choose_their_points_are_tested_on_stored_simulations() {
    let diagnosis = |campaign: Campaign| {
        let campaign = campaign.run();
        diagnose(&campaign.problem, (&campaign.dataset(), None), &estimator).unwrap()
    };
    for (method, budget) in [("bolfi", 200), ("synthetic", 4000), ("mcmc", 4000)] {
        let found = diagnosis(conjugate_normal(1.0).0.campaign(method, budget));
        assert_eq!((&*found.method, found.verdict), (method, Verdict::Calibrated), "{found:?}");
        assert!((found.coverage[1].empirical - 0.68).abs() < 0.15, "{found:?}");
    }
    let blind = diagnosis(conjugate_normal(1.0).0.campaign("bolfi", 60).option("transform", "log"));
    assert!(blind.verdict == Verdict::Inconclusive && blind.advice[0].contains("--simulations"));
}

/// The pilot's simulations are the test points, and the method's own have too little noise.
#[test]
fn a_method_with_a_pilot_is_caught_when_its_own_simulations_mislead_it() {
    for method in ["synthetic", "mcmc"] {
        let campaign = conjugate_normal(1.0).0.campaign(method, 4000).run();
        let campaign = campaign.with_noise_scaled(0.5, |index| index >= 800);
        let found = diagnose(&campaign.problem, (&campaign.dataset(), None), &estimator).unwrap();
        assert_eq!((&*found.method, found.verdict), (method, Verdict::Overconfident), "{found:?}");
    }
}

fn two_views() -> Model {
    Model::new(STANDARD_PRIOR, &[0.0; 3], |p, rng| {
        vec![p[0] + 0.1 * noise(rng), p[0].exp() * (0.1 * noise(rng)).exp(), noise(rng)]
    })
}

#[test]
fn p_values_are_uniform_for_data_from_the_model() {
    let (model, generator) = (two_views(), &mut CampaignSeed(9).generator("data", 0));
    for method in ["rejection", "smc"] {
        let p_value = |seed: u64| {
            let truth = [noise(generator)];
            let model = Model { observed: (model.simulate)(&truth, generator), ..model.clone() };
            let campaign = model.campaign(method, 800).option("rounds", 2).seed(seed).run();
            misspecification(&campaign.problem, &campaign.dataset()).unwrap().p_value.unwrap()
        };
        let mut p_values = Vec::from_iter((0..200).map(p_value));
        p_values.sort_by(f64::total_cmp);
        let gap = p_values
            .iter()
            .zip(0..)
            .map(|(p, k)| (p - (f64::from(k) + 0.5) / 200.0).abs())
            .fold(0.0, f64::max);
        assert!(gap < 0.115 && p_values[7] > 0.01, "{method}: {gap}, {p_values:.2?}");
    }
}

#[test]
fn data_from_outside_the_model_are_flagged_with_the_summary_that_is_missed() {
    // Each of the first two summaries is common, but they never occur together.
    for (data, missed) in [([0.0, 2.5, 0.0], "output_"), ([0.0, 1.0, 6.0], "output_3")] {
        let campaign = Model { observed: data.into(), ..two_views() }.campaign("smc", 3000).run();
        let found = misspecification(&campaign.problem, &campaign.dataset()).unwrap();
        assert!(
            found.p_value.unwrap() < 0.003 && found.misses[0].0.starts_with(missed),
            "{found:?}"
        );
    }
}
