//! Exact posteriors, and how near to them an estimate must come.

use std::ops::Range;

use simfer_core::posterior::Posterior;
use simfer_numerics::weighted;

use crate::rig::{Model, noise};

pub const STANDARD_PRIOR: &str = "mu = { dist = 'normal', mean = 0, sd = 1 }";

#[derive(Clone, Copy, Debug)]
pub struct Moments {
    pub mean: f64,
    pub sd: f64,
}

impl Moments {
    /// Those of a density on an interval, by the midpoint rule.
    pub fn of_density(low: f64, high: f64, log_density: impl Fn(f64) -> f64) -> Self {
        let values: Vec<f64> =
            (0..10_000).map(|i| low + (high - low) * (f64::from(i) + 0.5) / 10_000.0).collect();
        let logs: Vec<f64> = values.iter().copied().map(log_density).collect();
        Self::of_points(&values, &weighted::from_logs(&logs))
    }

    pub fn of_points(values: &[f64], weights: &[f64]) -> Self {
        let expect = |f: &dyn Fn(f64) -> f64| -> f64 {
            values.iter().zip(weights).map(|(&value, weight)| f(value) * weight).sum()
        };
        let mean = expect(&|value| value);
        Self { mean, sd: expect(&|value| (value - mean).powi(2)).sqrt() }
    }

    pub fn of_parameter(posterior: &Posterior, position: usize) -> Self {
        Self::of_points(&posterior.particles.column(position), &posterior.weights)
    }
}

/// A standard normal parameter, seen once with noise of sd 0.5, and its posterior.
pub fn conjugate_normal(observed: f64) -> (Model, Moments) {
    let model = Model::new(STANDARD_PRIOR, &[observed], |p, rng| vec![p[0] + 0.5 * noise(rng)]);
    (model, Moments { mean: 0.8 * observed, sd: 0.2_f64.sqrt() })
}

/// The mean and spread of 30 normal values, from their own, and the posterior.
pub fn mean_and_spread() -> (Model, [Moments; 2]) {
    let parameters = "mu = { dist = 'uniform', low = -5, high = 5 }
                      sigma = { dist = 'uniform', low = 0.1, high = 5 }";
    let model = Model::new(parameters, &[1.0, 2.0], |p, rng| {
        let values: Vec<f64> = (0..30).map(|_| p[0] + p[1] * noise(rng)).collect();
        let Moments { mean, sd } = Moments::of_points(&values, &weighted::equal(30));
        vec![mean, sd]
    });
    let mu = Moments::of_density(-5.0, 5.0, |mu| -14.5 * (4.0 + (mu - 1.0).powi(2)).ln());
    (model, [mu, Moments::of_density(0.1, 5.0, |sigma| -29.0 * sigma.ln() - 60.0 / sigma / sigma)])
}

/// Three parameters under a wide prior, seen with noise as a, a + b and b + c, and their posterior.
pub fn linear() -> (Model, [Moments; 3]) {
    let parameters =
        ["a", "b", "c"].map(|it| format!("{it} = {{ dist = 'uniform', low = -10, high = 10 }}"));
    let model = Model::new(&parameters.join("\n"), &[2.0, 1.0, 3.0], |p, rng| {
        [p[0], p[0] + p[1], p[1] + p[2]].map(|mean| mean + 0.3 * noise(rng)).to_vec()
    });
    let exact = [(2.0, 1.0), (-1.0, 2.0), (4.0, 3.0_f64)];
    (model, exact.map(|(mean, n_noises)| Moments { mean, sd: 0.3 * n_noises.sqrt() }))
}

/// A parameter whose square is seen, so that it has two modes, and the mass of the positive one.
pub fn two_modes() -> (Model, f64) {
    let model = Model::new("mu = { dist = 'normal', mean = 0.5, sd = 1.5 }", &[4.0], |p, rng| {
        vec![p[0] * p[0] + 0.2 * noise(rng)]
    });
    (model, 1.0 / (1.0 + (-2.0 / 2.25_f64).exp()))
}

/// Each mean lies within 0.2 sd and each width within ×0.85–1.2.
#[track_caller]
pub fn assert_matches(posterior: &Posterior, exact: &[Moments]) {
    assert_within(posterior, exact, 0.2, 0.85..1.2);
}

#[track_caller]
pub fn assert_within(posterior: &Posterior, exact: &[Moments], max_error: f64, widths: Range<f64>) {
    assert_valid(posterior);
    for (position, exact) in exact.iter().enumerate() {
        let found = Moments::of_parameter(posterior, position);
        let (error, width) = ((found.mean - exact.mean) / exact.sd, found.sd / exact.sd);
        assert!(
            error.abs() < max_error && widths.contains(&width),
            "{}: parameter {position} is off by {error:.3} sd, width ×{width:.3}",
            posterior.method
        );
    }
}

/// Each marginal may be too wide, but is not narrow, and is off by little of its own width.
#[track_caller]
pub fn assert_covers(posterior: &Posterior, exact: &[Moments]) {
    assert_valid(posterior);
    for (position, exact) in exact.iter().enumerate() {
        let found = Moments::of_parameter(posterior, position);
        let (error, width) = ((found.mean - exact.mean) / found.sd, found.sd / exact.sd);
        assert!(
            error.abs() < 1.0 && width > 0.8,
            "parameter {position} is off by {error:.3} of its own sd, width ×{width:.3}"
        );
    }
}

/// The weights are a distribution, and every particle lies in the prior's support.
#[track_caller]
pub fn assert_valid(posterior: &Posterior) {
    assert!(posterior.weights.iter().all(|weight| (0.0..=1.0).contains(weight)));
    assert!((posterior.weights.iter().sum::<f64>() - 1.0).abs() < 1e-9);
    assert!(posterior.particles.rows().all(|point| posterior.prior.log_density(point).is_finite()));
}

#[track_caller]
pub fn assert_mass(posterior: &Posterior, holds: impl Fn(&[f64]) -> bool, mass: f64, error: f64) {
    let weighted = posterior.particles.rows().zip(&posterior.weights);
    let found: f64 = weighted.filter(|(point, _)| holds(point)).map(|(_, weight)| weight).sum();
    assert!(
        (found - mass).abs() < error,
        "{}: the mass is {found:.4}, not {mass:.4}",
        posterior.method
    );
}

#[track_caller]
pub fn assert_warns(posterior: &Posterior, words: &str) {
    let warnings = &posterior.warnings;
    assert!(warnings.iter().any(|warning| warning.contains(words)), "{warnings:?}");
}
