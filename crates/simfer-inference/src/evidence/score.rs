//! Score compression (Alsing and Wandelt 2018): the slope of a normal log likelihood in each
//! parameter. Where the covariance is constant, it spans the same as MOPED (Heavens et al. 2000).
//!
//! Departure: the derivatives come from a regression on the stored simulations about the expansion
//! point, so they cost none of their own. Fisher scoring finds that point.

use simfer_numerics::{Design, Matrix, weighted};

use super::scaling::Scaling;
use super::table::Table;
use super::terms::with_products;

const N_PASSES: usize = 8;
/// The fit keeps this share of the simulations, the nearest, within these bounds for each number that it
/// estimates of one summary.
const NEAR_SHARE: f64 = 0.5;
const ROWS_PER_NUMBER: [usize; 2] = [10, 100];
/// No move of the expansion point is longer, in standard deviations of the simulations that it rests on.
const MAX_MOVE: f64 = 1.5;
/// No simulation counts for more than one at the expansion point by over this logarithm.
const MAX_LOG_RATIO: f64 = 3.0;
/// With more summaries, how their covariance changes is not estimated.
const MAX_SQUARED: usize = 128;

pub(crate) struct Score {
    mean: Vec<f64>,
    whitener: Matrix,
    /// The white summaries' derivatives, with a column for each direction of the parameters.
    slopes: Matrix,
    /// For each direction, the derivative of the white summaries' covariance, if it has one.
    changes: Vec<Option<Matrix>>,
    inverse_fisher: Matrix,
}

impl Score {
    /// `None` if the simulations are too few for so many summaries.
    pub fn fit(table: &Table, observed: &[f64]) -> Option<Self> {
        let equal = weighted::equal(table.n_rows());
        let points =
            Design::new(&Scaling::for_networks(&table.parameters).apply(&table.parameters), &equal)
                .whitened()
                .clone();
        let n_numbers = with_products(&points.select(&[0])).n_columns() + observed.len();
        if table.n_rows() < 2 * n_numbers + 10 || points.n_columns() == 0 {
            return None;
        }
        let n_near = ((NEAR_SHARE * table.n_rows() as f64) as usize)
            .clamp(ROWS_PER_NUMBER[0] * n_numbers, ROWS_PER_NUMBER[1] * n_numbers);
        let mut centre = vec![0.0; points.n_columns()];
        let fit_at = |centre: &[f64]| {
            let offsets = points.centred(centre);
            let mut rows = Vec::from_iter(offsets.squared_norms().into_iter().zip(0..));
            rows.sort_by(|a, b| a.0.total_cmp(&b.0));
            let rows = Vec::from_iter(rows.into_iter().take(n_near).map(|(_, row)| row));
            Self::about(&offsets.select(&rows), &table.summaries.select(&rows))
        };
        for _ in 0..N_PASSES {
            let step = fit_at(&centre).steps(&Matrix::from_row(observed));
            let brake = (MAX_MOVE / step.squared_norms()[0].sqrt()).min(1.0);
            centre.iter_mut().zip(step.row(0)).for_each(|(value, step)| *value += brake * step);
            // It must stay among the simulations.
            let radius = points.squared_norms().into_iter().fold(0.0, f64::max).sqrt();
            let brake = (radius / Matrix::from_row(&centre).squared_norms()[0].sqrt()).min(1.0);
            centre.iter_mut().for_each(|value| *value *= brake);
        }
        Some(fit_at(&centre))
    }

    /// The expansion about the point from which the parameters have these offsets.
    fn about(offsets: &Matrix, summaries: &Matrix) -> Self {
        let (n, equal) = (offsets.n_columns(), weighted::equal(offsets.n_rows()));
        let (terms, zero) = (with_products(offsets), vec![0.0; summaries.n_columns()]);
        let plain = Design::new(&terms, &equal);
        // The noise's overall size may change by orders of magnitude, so it is fitted first, as a logarithm.
        let (mut weights, mut growths, mut logs) =
            (equal.clone(), Matrix::zeros(n, 1), vec![0.0; equal.len()]);
        for _ in 0..2 {
            let errors = Design::new(&terms, &weights).fit(summaries).residuals;
            let white = errors.times(&weighted::covariance(&errors, &weights, &zero).whitener());
            let mut sizes = Matrix::from_column(&white.squared_norms());
            let floor = 0.01 * weighted::mean(&sizes, &weights)[0] + f64::MIN_POSITIVE;
            sizes.update(|_, _, size| (size + floor).ln());
            growths = slopes_of(&plain, &sizes, &equal);
            logs = terms.times(&growths).into_values();
            weights = weighted::from_logs(&Vec::from_iter(
                logs.iter().map(|log| -log.max(-MAX_LOG_RATIO)),
            ));
        }
        let design = Design::new(&terms, &weights);
        let fit = design.fit(summaries);
        let errors = fit.residuals.map(|i, _, error| error * (-0.5 * logs[i]).exp());
        let whitener = weighted::covariance(&errors, &equal, &zero).whitener();
        let slopes = slopes_of(&design, summaries, &weights)
            .select(&Vec::from_iter(0..n))
            .times(&whitener)
            .transposed();

        let (errors, linear) = (errors.times(&whitener), Design::new(offsets, &equal));
        let levers = linear.whitened().times_transposed(linear.whitener());
        let change = |a: usize| change(&errors, &levers.column(a), growths[(a, 0)]);
        let changes = Vec::from_iter(
            (0..n).map(|a| (errors.n_columns() <= MAX_SQUARED).then(|| change(a)).flatten()),
        );
        let trace = |a: usize, b: usize| {
            let (one, other) = changes[a].as_ref().zip(changes[b].as_ref())?;
            Some(one.rows().flatten().zip(other.rows().flatten()).map(|(a, b)| a * b).sum::<f64>())
        };
        // The ridge stands for the simulations' own spread, and keeps an unseen direction from blowing up.
        let fisher =
            slopes.gram().map(|a, b, it| it + 0.5 * trace(a, b).unwrap_or(0.0) + f64::from(a == b));
        Self { mean: fit.intercept, whitener, slopes, changes, inverse_fisher: fisher.inverse() }
    }

    /// The steps in standard errors. Where the noise changes, their far tails are pulled in, or those
    /// would set the scale of every distance.
    pub fn apply(&self, summaries: &Matrix) -> Matrix {
        const STRAIGHT_REACH: f64 = 3.0;
        let steps =
            self.steps(summaries).map(|_, a, step| step / self.inverse_fisher[(a, a)].sqrt());
        match self.changes.iter().any(Option::is_some) {
            true => steps.map(|_, _, step| STRAIGHT_REACH * (step / STRAIGHT_REACH).asinh()),
            false => steps,
        }
    }

    /// For each row, the step of Fisher scoring from the expansion point.
    fn steps(&self, summaries: &Matrix) -> Matrix {
        let white = summaries.centred(&self.mean).times(&self.whitener);
        let mut scores = white.times(&self.slopes);
        for (a, change) in
            self.changes.iter().enumerate().filter_map(|(a, it)| Some((a, it.as_ref()?)))
        {
            let trace: f64 = (0..change.n_rows()).map(|j| change[(j, j)]).sum();
            for (i, changed) in white.times(change).rows().enumerate() {
                let square: f64 = changed.iter().zip(white.row(i)).map(|(a, b)| a * b).sum();
                scores.row_mut(i)[a] += 0.5 * (square - trace);
            }
        }
        scores.times(&self.inverse_fisher)
    }
}

/// The coefficient of each of a design's features, for each column of `targets`.
fn slopes_of(design: &Design, targets: &Matrix, weights: &[f64]) -> Matrix {
    let means = weighted::mean(targets, weights);
    let weighted = targets.map(|i, j, target| weights[i] * (target - means[j]));
    design.whitener().times(&design.whitened().transposed_times(&weighted))
}

/// The slope of a covariance: the `growth` that white errors have had taken out, and the mean of their
/// products times `levers`. Its common factor, and the rest of it, are each kept only as far as they stand out from chance.
fn change(errors: &Matrix, levers: &[f64], growth: f64) -> Option<Matrix> {
    const MIN_SIGNIFICANCE: f64 = 4.0;
    let (n_rows, n) = (errors.n_rows() as f64, errors.n_columns() as f64);
    let raw = errors.map(|i, _, it| it * levers[i] / n_rows).transposed_times(errors);
    let unit = levers.iter().map(|it| it * it).sum::<f64>() / (n_rows * n_rows);
    let common = (0..raw.n_rows()).map(|j| raw[(j, j)]).sum::<f64>() / n;
    let rest = raw.map(|j, k, it| it - f64::from(j == k) * common);
    let common = common + growth;
    // Each part's squared size is a chi-squared number by chance, in units of twice `unit`.
    let trust = |square: f64, n_free: f64| {
        let excess = square / (2.0 * unit) - n_free;
        let is_sure = n_free > 0.0 && excess > MIN_SIGNIFICANCE * ((2.0 * n_free).sqrt() + 2.0);
        if is_sure { excess / (excess + n_free) } else { 0.0 }
    };
    let trusts = [
        trust(n * common * common, 1.0),
        trust(rest.squared_norms().iter().sum(), n * (n + 1.0) / 2.0 - 1.0),
    ];
    (trusts != [0.0; 2])
        .then(|| rest.map(|j, k, it| trusts[1] * it + f64::from(j == k) * trusts[0] * common))
}
