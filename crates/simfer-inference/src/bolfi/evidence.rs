//! The simulations that surrogates are fitted to, wherever they came from.

use rand::seq::SliceRandom;
use simfer_core::dataset::Dataset;
use simfer_core::inference::InferenceError;
use simfer_core::prior::ParameterKind;
use simfer_core::seed::Generator;
use simfer_numerics::{Matrix, Mixture, weighted};

use super::score;
use super::settings::{Bolfi, Subject};
use super::surrogate::Effort;
use crate::evidence::MIN_SUCCESSES;
use crate::evidence::blur::Blur;
use crate::evidence::sample::Sample;
use crate::evidence::scaling::Scaling;
use crate::evidence::table::{Reader, Table};
use crate::points::Points;
use crate::{rounds, support, warnings};

/// More summaries than this are screened, since their covariance has to be learned.
const MAX_SUMMARIES: usize = 64;

/// Successes in random order, so that the first of any subset stand for all of it.
pub(super) struct Evidence {
    pub coordinates: Coordinates,
    pub latents: Matrix,
    pub inputs: Matrix,
    /// What the surrogate models, and its value for the data.
    pub outputs: Matrix,
    pub observed: Vec<f64>,
    /// The inputs of the simulations that failed, in random order too.
    pub failures: Matrix,
    /// What each parameter spans, failures included.
    ranges: Vec<[f64; 2]>,
    pub warnings: Vec<String>,
}

impl Evidence {
    /// `None` if too few simulations have succeeded.
    pub fn read(
        bolfi: &Bolfi,
        dataset: &dyn Dataset,
        effort: &Effort,
    ) -> Result<Option<Self>, InferenceError> {
        let (problem, prior) = (&bolfi.problem, &bolfi.problem.prior);
        let Some(target) = dataset.target() else { return Ok(None) };
        let mut reader = Reader::for_distance(problem, target, bolfi.distance)?;
        let (sample, _) = Sample::with_designed(dataset, prior, target)?
            .split(effort.max_read * bolfi.n_repeats as usize);
        let Some(sample) = reader.screen(sample, MAX_SUMMARIES, effort.max_fitted)? else {
            return Ok(None);
        };
        let (table, failures) = reader.load(&sample)?;
        if table.n_rows() < MIN_SUCCESSES {
            return Ok(None);
        }
        let generator = &mut problem.seed.generator("evidence", 0);
        let observed = reader.observed();
        let (rows, outputs, observed) = match bolfi.subject {
            Subject::Summaries => {
                let (outputs, observed) = smooth_summaries(&table, &observed, generator);
                (Vec::from_iter(0..table.n_rows()), outputs, observed)
            }
            Subject::Discrepancy => score::discrepancies(bolfi, &table, &observed),
            Subject::Synthetic => score::synthetic_misfits(&table, &observed)?,
        };
        let coordinates = Coordinates::of(bolfi)?;
        let mut tried = Points::within(prior, &failures).0.parameters;
        let failures = coordinates.apply(&tried);
        tried.append(&table.parameters);
        let mut shuffled = |n_rows: usize| {
            let mut order = Vec::from_iter(0..n_rows);
            order.shuffle(generator);
            order
        };
        let order = shuffled(rows.len());
        Ok((rows.len() >= MIN_SUCCESSES).then(|| Self {
            inputs: coordinates.apply(&table.parameters.select(&rows).select(&order)),
            latents: table.latents.select(&rows).select(&order),
            outputs: outputs.select(&order),
            observed,
            failures: failures.select(&shuffled(failures.n_rows())),
            ranges: support::ranges(&tried),
            warnings: warnings::of_summaries(&reader, u64::MAX),
            coordinates,
        }))
    }

    /// Refuses a prior that reaches far beyond these simulations. A surrogate would carry its trend on
    /// to there, and could miss a whole mode.
    pub fn check_design(&self, Bolfi { problem, .. }: &Bolfi) -> Result<(), InferenceError> {
        support::check_design(problem, &problem.prior, &self.ranges)
    }
}

/// The summaries that have a density, and their observed values. Those that follow linearly from
/// others go, and the rest are blurred: over the gaps between tied values, and at least a little,
/// so that a simulator without noise has a posterior too.
fn smooth_summaries(
    table: &Table,
    observed: &[f64],
    generator: &mut Generator,
) -> (Matrix, Vec<f64>) {
    const MIN_BLUR: f64 = 1e-5;
    /// The first simulations set the scale of that blur, since later ones close in on the data.
    const N_FIRST: usize = 20;
    // Only a column whose squares would overflow or vanish changes its unit.
    let unit = |j: usize| {
        let largest =
            table.summaries.rows().map(|row| row[j].abs()).fold(f64::MIN_POSITIVE, f64::max);
        (200.0 * (largest.log2() / 200.0).trunc()).exp2()
    };
    let units = Vec::from_iter((0..observed.len()).map(unit));
    let summaries = table.summaries.map(|_, j, value| value / units[j]);
    let columns = independent_columns(&summaries);
    let mut summaries = summaries.select_columns(&columns);
    let mut observed = Vec::from_iter(columns.iter().map(|&j| observed[j] / units[j]));
    let mut blur = Blur::of_ties(&summaries);
    for (j, width) in blur.widths.iter_mut().enumerate() {
        let first = summaries.rows().take(N_FIRST).map(|row| (row[j] - summaries[(0, j)]).abs());
        let gaps = Vec::from_iter(first);
        *width = width
            .max(MIN_BLUR * weighted::quantiles(&gaps, &weighted::equal(gaps.len()), [0.3])[0]);
    }
    blur.apply(&mut summaries, generator);
    // Counts move up by half a step, so that a zero has a root and a logarithm.
    summaries.update(|_, j, value| value + 0.5 * blur.widths[j]);
    observed.iter_mut().zip(&blur.widths).for_each(|(value, width)| *value += 0.5 * width);
    (summaries, observed)
}

/// The columns that vary and are no linear function of earlier ones, as far as the rows can tell.
fn independent_columns(values: &Matrix) -> Vec<usize> {
    const MIN_SHARE: f64 = 1e-20;
    const SPARE_ROWS: usize = 5;
    let mut units: Vec<Vec<f64>> = Vec::new();
    let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
    let is_independent = |&j: &usize| {
        let mut rest: Vec<f64> = values.rows().map(|row| row[j] - values[(0, j)]).collect();
        let whole = dot(&rest, &rest);
        for unit in &units {
            let along = dot(&rest, unit);
            rest.iter_mut().zip(unit).for_each(|(rest, unit)| *rest -= along * unit);
        }
        let left = dot(&rest, &rest);
        if left > MIN_SHARE * whole && units.len() + SPARE_ROWS < values.n_rows() {
            units.push(rest.into_iter().map(|it| it / left.sqrt()).collect());
        }
        left > MIN_SHARE * whole
    };
    (0..values.n_columns()).filter(is_independent).collect()
}

/// The parameters on scales that their prior sets, with a column for each word of a choice. Normal
/// vectors would bend a simulator that is linear in a bounded parameter.
pub(super) struct Coordinates {
    scaling: Scaling,
    /// Each coordinate's parameter, and the word that it marks.
    sources: Vec<(usize, Option<usize>)>,
}

impl Coordinates {
    fn of(bolfi: &Bolfi) -> Result<Self, InferenceError> {
        const N_DRAWS: usize = 256;
        let prior = &bolfi.problem.prior;
        let whole = Mixture::standard(prior.n_latents());
        let draw = rounds::evenly(&whole, &mut bolfi.problem.seed.generator("coordinates", 0));
        let draws = rounds::fill(prior, N_DRAWS, draw)?.0.parameters;
        let mut sources = Vec::new();
        for (j, parameter) in prior.parameters().iter().enumerate() {
            match &parameter.kind {
                ParameterKind::Label(words) if words.len() > 2 => {
                    sources.extend((0..words.len()).map(|word| (j, Some(word))))
                }
                _ => sources.push((j, None)),
            }
        }
        Ok(Self { scaling: Scaling::fit(&draws, draws.row(0)), sources })
    }

    pub fn apply(&self, parameters: &Matrix) -> Matrix {
        let scaled = self.scaling.apply(parameters);
        Matrix::from_fn(parameters.n_rows(), self.sources.len(), |i, k| match self.sources[k] {
            (j, None) => scaled[(i, j)],
            (j, Some(word)) => f64::from(parameters[(i, j)] == word as f64),
        })
    }
}
