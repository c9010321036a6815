//! Whether the model can produce the data at all.
//!
//! Two tests rank the data among simulations, so their p-values are uniform whatever the model. One asks
//! whether the prior gives such summaries (Box 1980). The other asks whether they agree with each other
//! as those of simulations do that point to the same parameters (Bayarri and Berger 2000).

use rand::RngExt;
use serde::Serialize;
use simfer_core::dataset::Dataset;
use simfer_core::inference::InferenceError;
use simfer_core::seed::Generator;
use simfer_numerics::{Design, Matrix, Mixture, weighted};

use crate::Problem;
use crate::evidence::blur::Blur;
use crate::evidence::sample::Sample;
use crate::evidence::scaling::Scaling;
use crate::evidence::table::Reader;
use crate::evidence::terms::with_products;

const MAX_ROWS: usize = 4096;
const MAX_VALUES: usize = 1 << 19;
const MIN_ROWS: usize = 100;
/// How many simulations the second test compares the data with.
const N_NEAR: usize = 1000;
/// A covariance needs this many simulations for each summary. With fewer, summaries count one by one.
const ROWS_PER_SUMMARY: usize = 5;
const N_TRIES: usize = 3;
const MAX_MIXED: usize = 16;
const MAX_MISSES: usize = 8;
const MIN_MISS: f64 = 3.0;

/// How the data compare with what the model produces.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Misspecification {
    /// The chance of data that fit worse, if the model and prior are right. `None` with too few simulations.
    pub p_value: Option<f64>,
    /// The summaries that it misses most, each with the standard deviations by which the data lie above.
    #[serde(serialize_with = "as_objects")]
    pub misses: Vec<(String, f64)>,
}

fn as_objects<S: serde::Serializer>(
    misses: &[(String, f64)],
    serializer: S,
) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(
        misses.iter().map(|(name, sds)| serde_json::json!({ "name": name, "sds": sds })),
    )
}

impl Misspecification {
    /// What to tell the user, if the p-value is below `limit`.
    pub fn warning(&self, limit: f64) -> Option<String> {
        let p_value = self.p_value.filter(|it| *it < limit)?.max(0.0001);
        let misses =
            Vec::from_iter(self.misses.iter().map(|(name, sds)| format!("{name} by {sds:+.1} sd")));
        let misses = if misses.is_empty() {
            String::new()
        } else {
            format!(" It misses {}.", misses.join(", "))
        };
        Some(format!(
            "The model seldom or never produces such data (p ≤ {p_value:.4}), so its posterior may mislead.{misses} \
             Check the data's units and order, then the prior, then what the model leaves out."
        ))
    }
}

/// The outcome of one test.
struct Finding {
    p_value: f64,
    /// For each summary, how far above the simulations the data lie.
    sds: Vec<f64>,
}

/// Tests a dataset's target against those of its simulations that were drawn at random.
pub fn misspecification(
    problem: &Problem,
    dataset: &dyn Dataset,
) -> Result<Misspecification, InferenceError> {
    let unknown = Ok(Misspecification { p_value: None, misses: Vec::new() });
    let Some(target) = dataset.target() else { return unknown };
    let mut reader = Reader::new(problem, target);
    let max_rows = (MAX_VALUES / reader.columns.len().max(1)).clamp(2 * MIN_ROWS, MAX_ROWS);
    let (sample, _) = Sample::all(dataset, &problem.prior, target)?.split(max_rows);
    let (table, _) = reader.load(&sample)?;
    if table.n_rows() < MIN_ROWS {
        return unknown;
    }
    // The data are one more row, the last, and are treated as every other.
    let mut summaries = table.summaries.clone();
    summaries.push(reader.observed());
    let generator = &mut problem.seed.generator("misspecification", 0);
    Blur::of_ties(&summaries).apply(&mut summaries, generator);
    let scaled = Scaling::for_networks(&summaries).apply(&summaries);
    let weights = weighted::from_logs(&sample.log_weights(&table.latents));
    // Where there are estimates, each test sees one part of the summaries, so that they are independent.
    let estimates = estimates(&scaled, &table.latents);
    let mut findings =
        vec![under_prior(&scaled, estimates.as_ref().unwrap_or(&scaled), &weights, generator)];
    findings.extend(estimates.map(|it| given_estimates(&scaled, &it, generator)));

    let n_tests = findings.len() as i32;
    let worst =
        findings.into_iter().min_by(|a, b| a.p_value.total_cmp(&b.p_value)).expect("there is one");
    let names = target.layout.column_names();
    let mut misses = Vec::from_iter(
        reader.columns.iter().zip(worst.sds).filter(|(_, sds)| sds.abs() > MIN_MISS),
    );
    misses.sort_by(|a, b| b.1.abs().total_cmp(&a.1.abs()));
    Ok(Misspecification {
        p_value: Some(1.0 - (1.0 - worst.p_value).powi(n_tests)),
        misses: misses
            .into_iter()
            .take(MAX_MISSES)
            .map(|(&j, sds)| (names[j].clone(), sds))
            .collect(),
    })
}

/// Linear estimates of the parameters, white, and zero at the data. `None` if the summaries are no more
/// than the parameters, so that none is left over to disagree, or too many for a regression.
fn estimates(scaled: &Matrix, latents: &Matrix) -> Option<Matrix> {
    let (last, n_summaries) = (latents.n_rows(), scaled.n_columns());
    (n_summaries > latents.n_columns() && ROWS_PER_SUMMARY * n_summaries <= last).then(|| {
        let design = Design::new(&scaled.select(&Vec::from_iter(0..last)), &weighted::equal(last));
        let slopes = design.whitener().times(&design.whitened().transposed_times(latents));
        let estimates = scaled.centred(scaled.row(last)).times(&slopes);
        estimates.times(Design::new(&estimates, &weighted::equal(last + 1)).whitener())
    })
}

/// Even rows of `tested` give a density, and odd ones show how low it usually is.
fn under_prior(
    scaled: &Matrix,
    tested: &Matrix,
    weights: &[f64],
    generator: &mut Generator,
) -> Finding {
    let [(even, fitted_weights), (mut odd, judged_weights)] = [0, 1].map(|first| {
        let rows = Vec::from_iter((first..weights.len()).step_by(2));
        let mut own = Vec::from_iter(rows.iter().map(|&row| weights[row]));
        weighted::normalise(&mut own);
        (rows, own)
    });
    odd.push(weights.len());
    let standardise = |values: &Matrix| {
        let fitted = values.select(&even);
        let (means, sds) =
            (weighted::mean(&fitted, &fitted_weights), weighted::sds(&fitted, &fitted_weights));
        values.map(|_, j, it| if sds[j] > 0.0 { (it - means[j]) / sds[j] } else { it - means[j] })
    };
    let standard = standardise(tested);
    let surprises = match tested.n_columns() <= MAX_MIXED {
        true => {
            let (points, own) = weighted::thin(&standard.select(&even), &fitted_weights, 500);
            let fit = Mixture::fit_components(&points, &own, 4, generator);
            fit.log_densities(&standard.select(&odd)).into_iter().map(|log| -log).collect()
        }
        false => standard.select(&odd).squared_norms(),
    };
    let sds = standardise(scaled).row(weights.len()).to_vec();
    Finding { p_value: tail(&surprises, &judged_weights, generator), sds }
}

/// What the estimates leave unexplained, among the simulations whose estimates are nearest.
fn given_estimates(scaled: &Matrix, estimates: &Matrix, generator: &mut Generator) -> Finding {
    let last = scaled.n_rows() - 1;
    let n_near = N_NEAR.min(last / 2).max(ROWS_PER_SUMMARY * scaled.n_columns());
    let nearest = |centre: usize| {
        let squares = estimates.centred(estimates.row(centre)).squared_norms();
        let mut rows = Vec::from_iter(0..=last);
        rows.sort_by(|&a, &b| squares[a].total_cmp(&squares[b]));
        rows.truncate(n_near + 1);
        rows
    };
    // A fit is best in its middle, so the data must lie anywhere in it, as the simulations do.
    let about_data = nearest(last);
    let mut about_others =
        (0..N_TRIES).map(|_| nearest(about_data[generator.random_range(0..=n_near)]));
    let mut rows =
        about_others.find(|rows| rows.contains(&last)).unwrap_or_else(|| about_data.clone());
    rows.sort_unstable();

    let equal = weighted::equal(rows.len());
    let design = Design::new(&with_products(&estimates.select(&rows)), &equal);
    let errors = design.fit(&scaled.select(&rows)).residuals;
    // What the estimates explain fully is left with only rounding, which must not count.
    let covariance = errors.gram().map(|j, k, it| it * equal[0] + f64::from(j == k) * 1e-12);
    let surprises = errors.times(&covariance.whitener()).squared_norms();
    // The noise may grow with the estimates, as that of counts does, so misses are told in local units.
    let sds = weighted::sds(&errors, &equal);
    let logs = errors.map(|_, j, error| (error.abs() + 0.1 * sds[j] + 1e-12).ln());
    let (trends, means) = (logs.minus(&design.fit(&logs).residuals), weighted::mean(&logs, &equal));
    let errors =
        errors.map(|i, j, error| error * (means[j] - trends[(i, j)]).clamp(-2.0, 1.0).exp());
    let sds = weighted::sds(&errors.select(&Vec::from_iter(0..n_near)), &weighted::equal(n_near));
    Finding {
        p_value: tail(&surprises, &weighted::equal(n_near), generator),
        sds: errors.row(n_near).iter().zip(sds).map(|(error, sd)| error / sd.max(1e-6)).collect(),
    }
}

/// The weight of the surprises that exceed the last, which counts as one more of the usual weight.
fn tail(surprises: &[f64], weights: &[f64], generator: &mut Generator) -> f64 {
    let (own, unit) = (surprises[weights.len()], weighted::effective_size(weights).recip());
    let above: f64 =
        surprises.iter().zip(weights).filter(|(it, _)| **it > own).map(|(_, weight)| weight).sum();
    (above + unit * generator.random::<f64>()) / (1.0 + unit)
}
