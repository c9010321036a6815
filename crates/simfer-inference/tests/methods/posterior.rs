//! The figures and draws that are read from weighted particles.

use simfer_core::posterior::Posterior;
use simfer_core::prior::Prior;
use simfer_core::seed::CampaignSeed;
use simfer_numerics::{Matrix, weighted};

use crate::exact::Moments;
use crate::rig::{Model, noise};

fn posterior(particles: Matrix, weights: Vec<f64>) -> Posterior {
    let declare = |j| format!("p{j} = {{ dist = 'normal', mean = 0, sd = 10 }}\n");
    let parameters: String = (0..particles.n_columns()).map(declare).collect();
    let prior = Prior::from_toml(&parameters, &[]).unwrap();
    let (method, warnings) = ("smc".into(), Vec::new());
    Posterior {
        method,
        reason: None,
        n_simulations: 2,
        warnings,
        prior,
        particles,
        weights,
        latents: None,
        tolerance: None,
        convergence: None,
    }
}

#[test]
fn every_figure_and_the_draws_follow_the_weights() {
    let posterior = posterior(Matrix::from_fn(2, 1, |row, _| 10.0 * row as f64), vec![0.9, 0.1]);
    let summary = posterior.summary();
    let figures = &summary.parameters[0];
    assert!((figures.mean - 1.0).abs() < 1e-12 && (figures.sd - 3.0).abs() < 1e-12);
    assert_eq!(figures.median, 0.0);
    assert_eq!((figures.interval_68, figures.interval_95), ([0.0, 0.0], [0.0, 10.0]));
    assert!((summary.effective_draws - 1.0 / 0.82).abs() < 1e-12);
    let draws = posterior.draws(1000, CampaignSeed(1));
    assert_eq!(draws.iter().filter(|&&draw| draw == 10.0).count(), 100);
    assert!(draws[..500].contains(&10.0), "the draws are not shuffled");
}

#[test]
fn a_correlated_normal_gives_its_correlation_peak_and_conditional_widths() {
    let mut rng = CampaignSeed(1).generator("particles", 0);
    let mut particles = Matrix::zeros(0, 2);
    for _ in 0..20_000 {
        let shared = noise(&mut rng);
        particles.push([3.0 + shared, 2.0 * (0.8 * shared + 0.6 * noise(&mut rng))]);
    }
    let summary = posterior(particles, weighted::equal(20_000)).summary();
    assert!((summary.correlation[0][1] - 0.8).abs() < 0.01);
    for (figures, (peak, sd)) in summary.parameters.iter().zip([(3.0, 1.0), (0.0, 2.0)]) {
        assert!((figures.map - peak).abs() < 0.1 * sd, "{figures:?}");
        assert!((figures.conditional_sd / sd - 0.6).abs() < 0.02, "{figures:?}");
    }
}

#[test]
fn smoothed_draws_are_distinct_and_keep_the_modes_the_bounds_and_whole_numbers() {
    let parameters = "x = { dist = 'uniform', low = -1, high = 1.05 }
                      n = { dist = 'integer', low = 1, high = 3 }";
    let model =
        Model::new(parameters, &[1.0, 2.0], |p, rng| vec![p[0].abs() + 0.05 * noise(rng), p[1]]);
    let posterior = model.campaign("smc", 4000).run().posterior();
    let draws = Matrix::from_values(posterior.draws(20_000, CampaignSeed(1)), 2);
    let mut values = draws.column(0);
    values.sort_by(f64::total_cmp);
    values.dedup();
    assert!(values.len() > 19_900 && values[0] >= -1.0);
    assert!(draws.rows().all(|draw| draw[1] == 2.0 && draw[0].abs() > 0.7));
    let drawn = Moments::of_points(&draws.column(0), &weighted::equal(20_000));
    assert!((drawn.mean - Moments::of_parameter(&posterior, 0).mean).abs() < 0.01);
}
