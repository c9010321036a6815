//! Networks, through the crate's own interface.

use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;
use rand_pcg::Pcg64Mcg;
use simfer_neural::{Density, Embedding, Family, Training};
use simfer_numerics::{Matrix, weighted};

fn training(n_held_out: usize, max_epochs: usize, patience: usize) -> Training<'static> {
    Training { seed: 1, n_held_out, max_epochs, patience, sparsity: 0.0, watch: &|| () }
}

fn noise(n_rows: usize, n_columns: usize, seed: u64) -> Matrix {
    let mut generator = Pcg64Mcg::seed_from_u64(seed);
    Matrix::from_fn(n_rows, n_columns, |_, _| generator.sample(StandardNormal))
}

#[test]
fn a_bent_density_sums_to_one_and_agrees_with_its_draws() {
    let (contexts, white) = (noise(2000, 1, 1), noise(2000, 2, 2));
    let targets = white.map(|i, j, own| match j {
        0 => own + contexts[(i, 0)],
        _ => 0.4 * own + 0.5 * white[(i, 0)].powi(2),
    });
    let cell = |k: usize| (k as f64 - 99.5) * 0.08;
    let grid = Matrix::from_fn(40_000, 2, |i, j| cell([i / 200, i % 200][j]));
    for family in [Family::Mixture(6), Family::Flow] {
        let (density, report) =
            Density::fit(family, &Embedding::Vector, (&contexts, &targets), &training(300, 60, 3));
        let exact = -(std::f64::consts::TAU * 0.4).ln() - 1.0;
        assert!((report.history[report.best_epoch] - exact).abs() < 0.15, "{:?}", report.history);

        let logs = density.log_table(&Matrix::from_row(&[0.5]), &grid).into_values();
        assert!((logs.iter().map(|log| log.exp() * 0.0064).sum::<f64>() - 1.0).abs() < 0.01);
        let draws = density.sample(&[0.5], 20_000, &mut Pcg64Mcg::seed_from_u64(3));
        let bend = |points: &Matrix, weights: &[f64]| {
            let terms =
                points.map(|i, j, own| own - j as f64 * 0.5 * (points[(i, 0)] - 0.5).powi(2));
            [weighted::mean(&terms, weights), weighted::sds(&terms, weights)].concat()
        };
        let (drawn, summed) =
            (bend(&draws, &weighted::equal(20_000)), bend(&grid, &weighted::from_logs(&logs)));
        assert!(
            drawn.iter().zip(&summed).all(|(a, b)| (a - b).abs() < 0.05),
            "{drawn:?} {summed:?}"
        );
    }
}

#[test]
fn scenario_40_the_best_epoch_is_kept_when_the_limit_comes_after_overfitting() {
    let contexts = noise(200, 8, 1);
    let targets = noise(200, 1, 2).map(|i, _, own| 0.5 * own + contexts[(i, 0)]);
    let (density, report) = Density::fit(
        Family::Mixture(1),
        &Embedding::Vector,
        (&contexts, &targets),
        &training(100, 40, 100),
    );
    let (best, last) = (report.history[report.best_epoch], report.history[40]);
    assert!(
        report.is_cut_short && report.best_epoch > 0 && last < best - 0.5,
        "{:?}",
        report.history
    );
    let kept = density.logs(&contexts, &targets)[..100].iter().sum::<f64>() / 100.0;
    assert!((kept - best).abs() < 1e-3);
}
