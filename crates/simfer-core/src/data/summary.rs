//! The built-in summaries.

use serde::{Deserialize, Serialize};

use crate::layout::{Field, Layout, Output};

const QUANTILE_LEVELS: [f64; 5] = [0.05, 0.25, 0.5, 0.75, 0.95];
const LAGS: [usize; 5] = [1, 2, 3, 4, 5];

/// A statistic for `summaries.use`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum BuiltinSummary {
    /// The mean.
    Mean,
    /// The standard deviation, with the length as divisor.
    Sd,
    /// The 5, 25, 50, 75 and 95% quantiles, interpolated linearly.
    Quantiles,
    /// Autocovariances at lags 1 to 5, with the length as divisor.
    Autocovariance,
}

impl BuiltinSummary {
    fn name(self) -> &'static str {
        match self {
            Self::Mean => "mean",
            Self::Sd => "sd",
            Self::Quantiles => "quantiles",
            Self::Autocovariance => "autocovariance",
        }
    }

    /// How many values a series gives, if not a single number.
    fn length(self) -> Option<usize> {
        match self {
            Self::Mean | Self::Sd => None,
            Self::Quantiles => Some(QUANTILE_LEVELS.len()),
            Self::Autocovariance => Some(LAGS.len()),
        }
    }

    /// Appends the statistic of `series`, which it may reorder.
    fn push(self, series: &mut [f64], values: &mut Vec<f64>) {
        if series.is_empty() || !series.iter().all(|value| value.is_finite()) {
            return values.extend(std::iter::repeat_n(f64::NAN, self.length().unwrap_or(1)));
        }
        let n_values = series.len() as f64;
        let mean = series.iter().sum::<f64>() / n_values;
        let autocovariance = |lag| autocovariance(series, mean, lag);
        match self {
            Self::Mean => values.push(mean),
            Self::Sd => values.push(autocovariance(0).sqrt()),
            Self::Autocovariance => values.extend(LAGS.map(autocovariance)),
            Self::Quantiles => {
                series.sort_unstable_by(f64::total_cmp);
                values.extend(QUANTILE_LEVELS.map(|level| {
                    let rank = level * (n_values - 1.0);
                    let (below, above) = (series[rank as usize], series[rank.ceil() as usize]);
                    below + rank.fract() * (above - below)
                }));
            }
        }
    }
}

/// That of a series with this mean, with divisor n.
pub fn autocovariance(series: &[f64], mean: f64, lag: usize) -> f64 {
    let pairs = series.iter().zip(series.iter().skip(lag));
    pairs.fold(0.0, |sum, (a, b)| sum + (a - mean) * (b - mean)) / series.len() as f64
}

/// The statistics of each output. Their layout does not depend on the outputs' lengths.
///
/// A table is summarised column by column, and a single number passes through as it is.
pub fn summarise(statistics: &[BuiltinSummary], layout: &Layout, values: &[f64]) -> Output {
    let mut summaries = Output::default();
    let mut series = Vec::new();
    for (field, span) in layout.spans() {
        let values = &values[span];
        let Some((_, column_shape)) = field.shape.split_first() else {
            summaries.layout.fields.push(field.clone());
            summaries.values.extend(values);
            continue;
        };
        let n_columns = column_shape.iter().product();
        for (at, &statistic) in statistics.iter().enumerate() {
            if statistics[..at].contains(&statistic) {
                continue;
            }
            for column in 0..n_columns {
                series.clear();
                series.extend(values.iter().skip(column).step_by(n_columns));
                statistic.push(&mut series, &mut summaries.values);
            }
            let shape = column_shape.iter().copied().chain(statistic.length()).collect();
            let name = summary_name(field, statistic, layout);
            summaries.layout.fields.push(Field { name, shape });
        }
    }
    summaries
}

/// A name like `in_bed_mean`, lengthened where a single number of the simulator's has it already.
fn summary_name(field: &Field, statistic: BuiltinSummary, layout: &Layout) -> String {
    let separator = if field.name.is_empty() { "" } else { "_" };
    let mut name = [&field.name, separator, statistic.name()].concat();
    while layout.fields.iter().any(|other| other.shape.is_empty() && other.name == name) {
        name.push_str("_builtin");
    }
    name
}
