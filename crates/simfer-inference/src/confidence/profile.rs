//! One parameter's profile likelihood, and the confidence sets that it gives.

use simfer_numerics::Matrix;

use super::LEVELS;
use super::calibration::{Calibration, deviance, threshold};
use super::surface::{Peak, Surface};

/// How many values are tried over all that was simulated, and then in each pass over the widest set.
const N_COARSE: usize = 96;
const N_FINE: usize = 31;
const N_PASSES: usize = 3;

/// A profile at one value of its parameter.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ProfilePoint {
    /// The parameter's value.
    pub value: f64,
    /// Twice the fall of the log likelihood from its maximum, with the other parameters at their best.
    pub deviance: f64,
    /// For each of [`LEVELS`], the greatest deviance within the set.
    pub thresholds: [f64; 2],
}

/// One parameter's profile likelihood.
#[derive(Clone, Debug, PartialEq)]
pub struct Profile {
    /// In rising order of value.
    pub points: Vec<ProfilePoint>,
    is_discrete: bool,
}

impl ProfilePoint {
    fn excess(&self, level: usize) -> f64 {
        self.deviance.sqrt() - self.thresholds[level].sqrt()
    }
}

impl Profile {
    pub(super) fn trace(
        j: usize,
        surface: &Surface,
        calibration: &Calibration,
        (peak, data): (&Peak, &Matrix),
    ) -> Self {
        let simulated = &surface.values[j];
        let coarse = (0..=N_COARSE).map(|k| simulated[k * (simulated.len() - 1) / N_COARSE]);
        let mut values = Vec::from_iter(coarse.chain([peak.top.point[j]]));
        let mut profile = Self { points: Vec::new(), is_discrete: surface.is_discrete(j) };
        for _ in 0..=N_PASSES {
            let fixed = &Vec::from_iter(values.iter().map(|&value| (peak, value)));
            for ridge in surface.ridges(j, fixed, &data.select(&vec![0; values.len()])) {
                let usual = calibration.near(&ridge.point, Some(j));
                profile.points.push(ProfilePoint {
                    value: ridge.point[j],
                    deviance: deviance(peak.top.height, ridge.height),
                    thresholds: LEVELS.map(|level| threshold(&usual, level)),
                });
            }
            profile.points.sort_by(|a, b| a.value.total_cmp(&b.value));
            profile.points.dedup_by_key(|point| point.value);
            values = profile.finer_values();
        }
        profile
    }

    /// The intervals that make up the set at one of [`LEVELS`]. Those of a discrete parameter end at
    /// values within the set.
    pub fn set(&self, level: usize) -> Vec<[f64; 2]> {
        let edge = |inside: usize, outside: usize| {
            let inner = &self.points[inside];
            match self.points.get(outside).filter(|_| !self.is_discrete) {
                Some(outer) => {
                    let share = inner.excess(level) / (inner.excess(level) - outer.excess(level));
                    inner.value + share * (outer.value - inner.value)
                }
                None => inner.value,
            }
        };
        let ends =
            |[first, last]: [usize; 2]| [edge(first, first.wrapping_sub(1)), edge(last, last + 1)];
        self.runs(level).into_iter().map(ends).collect()
    }

    /// The first and last point of each run that lies within a set.
    fn runs(&self, level: usize) -> Vec<[usize; 2]> {
        /// A gap whose points all miss by fewer standard deviations is the thresholds' noise.
        const MIN_GAP: f64 = 0.25;
        let inside =
            Vec::from_iter((0..self.points.len()).filter(|&i| self.points[i].excess(level) <= 0.0));
        let is_joined = |a: &usize, b: &usize| {
            self.points[a + 1..*b].iter().all(|it| it.excess(level) < MIN_GAP)
        };
        inside.chunk_by(is_joined).map(|run| [run[0], run[run.len() - 1]]).collect()
    }

    /// Values across each part of the widest set, out to the first point beyond it.
    fn finer_values(&self) -> Vec<f64> {
        const MAX_PARTS: usize = 4;
        let across = |[first, last]: [usize; 2]| {
            let ends = [first.saturating_sub(1), (last + 1).min(self.points.len() - 1)];
            let [low, high] = ends.map(|i| self.points[i].value);
            (1..N_FINE).map(move |k| low + (high - low) * k as f64 / N_FINE as f64)
        };
        self.runs(LEVELS.len() - 1).into_iter().take(MAX_PARTS).flat_map(across).collect()
    }
}
