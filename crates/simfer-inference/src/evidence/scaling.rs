//! Puts summaries on a common scale, with the observed data at zero.
//!
//! Scales are robust and refitted as the simulations close in, as in Prangle (2017). Departures: a
//! skewed positive summary is first straightened, and far outliers are pulled in, since regressions
//! use these numbers too.

use serde::{Deserialize, Serialize};
use simfer_numerics::{Matrix, weighted};

/// Quantiles come from at most this many simulations.
const MAX_ROWS: usize = 1024;

/// A rising function that may make a summary more symmetric.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) enum Curve {
    Straight,
    Root,
    Log,
}

impl Curve {
    pub fn apply(self, value: f64) -> f64 {
        match self {
            Self::Straight => value,
            Self::Root => value.max(0.0).sqrt(),
            Self::Log => value.max(f64::MIN_POSITIVE).ln(),
        }
    }

    fn log_slope(self, value: f64) -> f64 {
        match self {
            Self::Straight => 0.0,
            Self::Root => -0.5 * (4.0 * value).ln(),
            Self::Log => -value.ln(),
        }
    }

    /// For each summary, the curve that makes its noise most nearly normal and even (Box and Cox
    /// 1964). `residuals` takes from each column what the parameters explain of it.
    pub fn steadiest(
        summaries: &Matrix,
        observed: &[f64],
        residuals: impl Fn(&Matrix) -> Matrix,
    ) -> Vec<Self> {
        /// A curve must raise the log likelihood of all simulations by this much.
        const MIN_GAIN: f64 = 10.0;
        let mut options = Vec::new();
        for (j, &data) in observed.iter().enumerate() {
            options.push((j, Self::Straight));
            if summaries.rows().map(|row| row[j]).fold(data, f64::min) > 0.0 {
                options.extend([(j, Self::Root), (j, Self::Log)]);
            }
        }
        let n_rows = summaries.n_rows();
        let origins: Vec<f64> =
            options.iter().map(|&(j, curve)| curve.apply(summaries[(0, j)])).collect();
        let curved = Matrix::from_fn(n_rows, options.len(), |i, k| {
            options[k].1.apply(summaries[(i, options[k].0)]) - origins[k]
        });
        let sds = weighted::sds(&residuals(&curved), &weighted::equal(n_rows));
        let mut best = vec![(f64::NAN, Self::Straight); observed.len()];
        for (&(j, curve), sd) in options.iter().zip(sds) {
            let log_slopes: f64 = summaries.rows().map(|row| curve.log_slope(row[j])).sum();
            let score = log_slopes - n_rows as f64 * sd.ln();
            if curve == Self::Straight || score > best[j].0 + MIN_GAIN {
                best[j] = (score, curve);
            }
        }
        best.into_iter().map(|(_, curve)| curve).collect()
    }

    /// The curve for sorted values. A straight line is kept unless they are clearly skewed.
    fn choose(sorted: &[f64], observed: f64) -> Self {
        const MAX_SKEW: f64 = 0.3;
        let skew = |curve: Self| {
            let [low, middle, high] = [0.05, 0.5, 0.95].map(|level| curve.apply(at(sorted, level)));
            ((high + low - 2.0 * middle) / (high - low)).abs()
        };
        let least = sorted[0].min(observed);
        let mut best = Self::Straight;
        for (curve, is_defined) in [(Self::Root, least >= 0.0), (Self::Log, least > 0.0)] {
            if is_defined && skew(best) > MAX_SKEW && skew(curve) < skew(best) {
                best = curve;
            }
        }
        best
    }
}

#[derive(Clone, Serialize, Deserialize)]
struct Column {
    curve: Curve,
    /// Between these the curved value is kept; beyond them it grows as a logarithm.
    low: f64,
    high: f64,
    inverse_scale: f64,
    origin: f64,
}

impl Column {
    fn fit(summaries: &Matrix, column: usize, observed: f64, curve: Option<Curve>) -> Self {
        let rows = (0..summaries.n_rows()).step_by(summaries.n_rows().div_ceil(MAX_ROWS));
        let mut sorted: Vec<f64> = rows.map(|row| summaries[(row, column)]).collect();
        sorted.sort_unstable_by(f64::total_cmp);
        if at(&sorted, 0.01) == at(&sorted, 0.99) {
            // A rare value may lie in the rows that were skipped.
            sorted = summaries.column(column);
            sorted.sort_unstable_by(f64::total_cmp);
        }
        let curve = curve.unwrap_or_else(|| Curve::choose(&sorted, observed));
        let span = |tail: f64| [tail, 1.0 - tail].map(|level| curve.apply(at(&sorted, level)));
        let first_open = |tails: &[f64]| tails.iter().map(|&tail| span(tail)).find(|[a, b]| a < b);
        let inverse_scale = first_open(&[0.16, 0.01, 0.0]).map_or(0.0, |[a, b]| 2.0 / (b - a));
        let [low, high] = first_open(&[0.01, 0.0]).unwrap_or([f64::MIN, f64::MAX]);
        let margin = 0.5 * (high - low);
        let (low, high) = (low - margin, high + margin);
        let inverse_scale = inverse_scale.min(f64::MAX);
        let mut fitted = Self { curve, low, high, inverse_scale, origin: 0.0 };
        fitted.origin = fitted.apply(observed);
        fitted
    }

    fn apply(&self, value: f64) -> f64 {
        let curved = self.curve.apply(value);
        let inside = curved.clamp(self.low, self.high);
        let excess = ((curved - inside) * self.inverse_scale).clamp(-1e300, 1e300);
        inside * self.inverse_scale + if excess == 0.0 { 0.0 } else { excess.asinh() } - self.origin
    }

    fn log_slope(&self, value: f64) -> f64 {
        let curved = self.curve.apply(value);
        let excess = (curved - curved.clamp(self.low, self.high)) * self.inverse_scale;
        self.curve.log_slope(value) + (self.inverse_scale / excess.hypot(1.0)).ln()
    }
}

fn at(sorted: &[f64], level: f64) -> f64 {
    sorted[(level * (sorted.len() - 1) as f64).round() as usize]
}

/// A scale for each summary. One that never varies becomes zero.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Scaling {
    columns: Vec<Column>,
}

impl Scaling {
    /// Fits at least one row of summaries.
    pub fn fit(summaries: &Matrix, observed: &[f64]) -> Self {
        let fit = |(column, &observed)| Column::fit(summaries, column, observed, None);
        Self { columns: observed.iter().enumerate().map(fit).collect() }
    }

    /// As [`Self::fit`], with a given curve for each summary.
    pub fn along(curves: &[Curve], summaries: &Matrix, observed: &[f64]) -> Self {
        let fit = |j: usize| Column::fit(summaries, j, observed[j], Some(curves[j]));
        Self { columns: (0..observed.len()).map(fit).collect() }
    }

    /// Scales that owe nothing to any data, with the median at zero. Values are pulled in sooner,
    /// since a network needs inputs of about unit size.
    pub fn for_networks(values: &Matrix) -> Self {
        const MAX_STRAIGHT: f64 = 3.0;
        let fit = |j: usize| {
            let middle =
                *values.column(j).select_nth_unstable_by(values.n_rows() / 2, f64::total_cmp).1;
            let mut column = Column::fit(values, j, middle, None);
            let (centre, reach) = (column.curve.apply(middle), MAX_STRAIGHT / column.inverse_scale);
            (column.low, column.high) =
                (column.low.max(centre - reach), column.high.min(centre + reach));
            column
        };
        Self { columns: (0..values.n_columns()).map(fit).collect() }
    }

    /// What each summary is multiplied by, after its curve.
    pub fn factors(&self) -> Vec<f64> {
        self.columns.iter().map(|column| column.inverse_scale).collect()
    }

    /// The log of the factor by which scaling stretches the volume about one row of summaries.
    pub fn log_stretch(&self, row: &[f64]) -> f64 {
        self.columns.iter().zip(row).map(|(column, value)| column.log_slope(*value)).sum()
    }

    pub fn apply(&self, summaries: &Matrix) -> Matrix {
        summaries.map(|_, column, value| self.columns[column].apply(value))
    }
}
