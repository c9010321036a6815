//! Where a forecast simulates: blocks at one point each, in which the same seeds recur.
//!
//! Small blocks first find a step for each parameter, in a few passes. Large ones then lie at the
//! point, a step to either side in each parameter, and for DALI, a step to either side in each pair. At a
//! bound of the prior, one step and two steps inwards take the place of either side.

use std::num::NonZeroU64;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use simfer_core::campaign::CommonSeeds;
use simfer_core::dataset::{Dataset, pieces};
use simfer_core::inference::InferenceError;
use simfer_core::prior::{ParameterKind, Prior};
use simfer_core::round::Round;
use simfer_numerics::Matrix;

use super::prior::Outline;
use super::{steps, unsupported};
use crate::rounds::recall;

const N_PASSES: usize = 3;
/// The fewest and the most simulations in a small block, and in a large one.
const SMALL_SIZES: [u64; 2] = [8, 200];
const LARGE_SIZES: [u64; 2] = [50, 100_000];
/// The first and the greatest step, as shares of the prior's spread.
const FIRST_STEP: f64 = 0.05;
const MAX_STEP: f64 = 1.0;
/// With less room than this share to one side, steps go only to the other.
const MIN_ROOM: f64 = 0.1;

/// The plan of a forecast's simulations.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Stencil {
    /// The true value of each parameter.
    pub(super) point: Vec<f64>,
    /// The positions of those that are continuous.
    pub(super) varied: Vec<usize>,
    spreads: Vec<f64>,
    /// For each of those, the sign of its steps if they go only one way.
    inwards: Vec<Option<f64>>,
    /// Their covariance under the prior.
    pub(super) prior_covariance: Matrix,
    small_size: NonZeroU64,
    large_size: NonZeroU64,
    pub(super) has_pairs: bool,
}

/// The summaries of some blocks, with NaN for a failure.
pub(super) type Blocks = Vec<Matrix>;

impl Stencil {
    /// One that spends at most `budget` simulations. A parameter with no value takes the prior's median.
    pub fn new(
        prior: &Prior,
        values: &[Option<f64>],
        budget: u64,
        has_pairs: bool,
    ) -> Result<Self, InferenceError> {
        let outline = Outline::of(prior)?;
        let quantiles = |j: usize| outline.quantiles[j];
        let point = Vec::from_iter(
            values.iter().enumerate().map(|(j, it)| it.unwrap_or_else(|| quantiles(j)[1])),
        );
        let varied = Vec::from_iter(
            (0..point.len()).filter(|&j| prior.parameters()[j].kind == ParameterKind::Real),
        );
        if varied.is_empty() || prior.n_latents() != point.len() {
            let help = "a forecast needs continuous parameters, and none that add up to 1";
            return Err(unsupported("these parameters cannot be varied one at a time", help));
        }
        if !prior.log_density(&point).is_finite() {
            return Err(unsupported(
                "the point lies outside the prior",
                "give --at a value within it for each parameter",
            ));
        }
        // The prior's spread about the point, which may be far from that overall.
        let spread = |&j: &usize| {
            let [low, _, high] = quantiles(j);
            let is_logarithmic = low > 0.0 && high > 10.0 * low && point[j] > 0.0;
            (high - low) / 2.0
                * if is_logarithmic { (2.0 * point[j] / (high - low)).min(1.0) } else { 1.0 }
        };
        let spreads = Vec::from_iter(varied.iter().map(spread));
        let inward = |(&j, spread): (&usize, &f64)| {
            let has_room = |sign: &f64| {
                let mut moved = point.clone();
                moved[j] += sign * MIN_ROOM * spread;
                prior.log_density(&moved).is_finite()
            };
            [1.0, -1.0].into_iter().find(|sign| has_room(sign) && !has_room(&-sign))
        };
        let (inwards, one) = (varied.iter().zip(&spreads).map(inward).collect(), NonZeroU64::MIN);
        let mut stencil = Self {
            prior_covariance: outline.covariance(&varied),
            point,
            varied,
            spreads,
            inwards,
            small_size: one,
            large_size: one,
            has_pairs,
        };
        let (n_small, n_large) = (stencil.n_small() as u64, stencil.n_large() as u64);
        let small_size = (budget / 8 / n_small).clamp(SMALL_SIZES[0], SMALL_SIZES[1]);
        let large_size =
            (budget.saturating_sub(n_small * small_size) / n_large).min(LARGE_SIZES[1]);
        if large_size < LARGE_SIZES[0] {
            let needed = (n_small * SMALL_SIZES[0]).max(n_large * LARGE_SIZES[0] / 7 + 1)
                + n_large * LARGE_SIZES[0];
            return Err(unsupported(
                format!("{budget} simulations are too few for this forecast"),
                format!("give --simulations {needed} or more"),
            ));
        }
        [stencil.small_size, stencil.large_size] =
            [small_size, large_size].map(|it| NonZeroU64::new(it).unwrap_or(one));
        stencil.within_prior(prior, stencil.first_steps()).map(|_| stencil)
    }

    /// How many simulations it takes.
    pub fn n_simulations(&self) -> u64 {
        self.n_searching() + self.n_large() as u64 * self.large_size.get()
    }

    /// The true value of each parameter.
    pub fn point(&self) -> &[f64] {
        &self.point
    }

    pub(crate) fn common_seeds(&self) -> Vec<CommonSeeds> {
        let runs = [(0, self.small_size), (self.n_searching(), self.large_size)];
        runs.map(|(start, period)| CommonSeeds { start, period }).into()
    }

    pub(crate) fn prefix_needed(&self, rounds: &[Round]) -> u64 {
        if self.takes_new_steps(rounds.len()) { rounds[rounds.len() - 1].indices.end } else { 0 }
    }

    /// The next block's parameters, and the steps that its round is to remember.
    pub(crate) fn next_block(
        &self,
        prior: &Prior,
        dataset: &dyn Dataset,
    ) -> Result<(Matrix, Value), InferenceError> {
        let (rounds, n_sides) = (dataset.rounds(), 2 * self.varied.len());
        let (block, mut steps) =
            (rounds.len(), rounds.last().map_or(Ok(self.first_steps()), recall)?);
        if self.takes_new_steps(block) {
            for (k, step) in steps.iter_mut().enumerate() {
                let side = block - n_sides + 2 * k;
                let blocks = read(dataset, self.centred(k, [0, side, side + 1]).into_iter())?;
                *step = (*step * steps::factor(&blocks, self.large_size.get()))
                    .min(MAX_STEP * self.spreads[k]);
            }
        }
        let steps = self.within_prior(prior, steps)?;
        let (position, size) = match block.checked_sub(self.n_small()) {
            Some(position) => (position, self.large_size),
            None => (block.checked_sub(1).map_or(0, |it| 1 + it % n_sides), self.small_size),
        };
        let point = self.corner(position, &steps);
        Ok((Matrix::from_fn(size.get() as usize, point.len(), |_, j| point[j]), json!(steps)))
    }

    /// The large blocks, and the steps between them, with their signs.
    pub(super) fn results(
        &self,
        dataset: &dyn Dataset,
    ) -> Result<(Blocks, Vec<f64>), InferenceError> {
        if dataset.n_simulations() < self.n_simulations() {
            return Err(unsupported(
                "the forecast's simulations are not finished",
                "run the same command again",
            ));
        }
        let large = self.n_small()..self.n_small() + self.n_large();
        let steps: Vec<f64> = recall(&dataset.rounds()[large.start])?;
        Ok((read(dataset, large)?, self.signed(&steps)))
    }

    /// Whether the blocks along a direction lie one and two steps out, rather than to either side.
    /// Directions are the parameters, and then the pairs.
    pub(super) fn is_one_sided(&self, direction: usize) -> bool {
        self.moved(direction).iter().any(|&k| self.inwards[k].is_some())
    }

    /// The point's block and a direction's two, as the middle one, the next and the one before.
    pub(super) fn centred(&self, direction: usize, [own, first, second]: [usize; 3]) -> [usize; 3] {
        if self.is_one_sided(direction) { [first, second, own] } else { [own, first, second] }
    }

    /// The continuous parameters that change along a direction.
    fn moved(&self, direction: usize) -> Vec<usize> {
        direction
            .checked_sub(self.varied.len())
            .map_or(vec![direction], |it| self.pairs()[it].to_vec())
    }

    fn signed(&self, steps: &[f64]) -> Vec<f64> {
        steps.iter().zip(&self.inwards).map(|(step, sign)| step * sign.unwrap_or(1.0)).collect()
    }

    pub(super) fn large_size(&self) -> u64 {
        self.large_size.get()
    }

    /// Each pair of continuous parameters, if those are simulated.
    pub(super) fn pairs(&self) -> Vec<[usize; 2]> {
        let n_paired = if self.has_pairs { self.varied.len() } else { 0 };
        (0..n_paired).flat_map(|a| (0..a).map(move |b| [a, b])).collect()
    }

    fn n_small(&self) -> usize {
        1 + N_PASSES * 2 * self.varied.len()
    }

    fn n_large(&self) -> usize {
        1 + 2 * (self.varied.len() + self.pairs().len())
    }

    fn n_searching(&self) -> u64 {
        self.n_small() as u64 * self.small_size.get()
    }

    fn takes_new_steps(&self, block: usize) -> bool {
        (2..=self.n_small()).contains(&block) && (block - 1).is_multiple_of(2 * self.varied.len())
    }

    fn first_steps(&self) -> Vec<f64> {
        self.spreads.iter().map(|spread| FIRST_STEP * spread).collect()
    }

    /// The point of the large block at this position.
    fn corner(&self, position: usize, steps: &[f64]) -> Vec<f64> {
        let mut point = self.point.clone();
        let Some(side) = position.checked_sub(1) else { return point };
        let (direction, steps) = (side / 2, self.signed(steps));
        let n_steps = [1.0, if self.is_one_sided(direction) { 2.0 } else { -1.0 }][side % 2];
        self.moved(direction).into_iter().for_each(|k| point[self.varied[k]] += n_steps * steps[k]);
        point
    }

    /// The steps, halved until no block lies outside the prior.
    fn within_prior(&self, prior: &Prior, mut steps: Vec<f64>) -> Result<Vec<f64>, InferenceError> {
        const MIN_STEP: f64 = 1e-14;
        let is_outside = |point: &Vec<f64>| !prior.log_density(point).is_finite();
        while let Some(corner) =
            (1..self.n_large()).map(|it| self.corner(it, &steps)).find(is_outside)
        {
            for (k, &j) in
                self.varied.iter().enumerate().filter(|(_, j)| corner[**j] != self.point[**j])
            {
                steps[k] /= 2.0;
                if steps[k] < MIN_STEP * self.spreads[k].max(self.point[j].abs()) {
                    let reason = format!(
                        "the prior leaves `{}` no room to move",
                        prior.parameters()[j].name
                    );
                    return Err(unsupported(reason, "move it inwards, or widen the prior"));
                }
            }
        }
        Ok(steps)
    }
}

/// The compared summaries of some rounds. Without data, all summaries count.
fn read(
    dataset: &dyn Dataset,
    rounds: impl Iterator<Item = usize>,
) -> Result<Blocks, InferenceError> {
    let observed = dataset.target().map_or(&[][..], |target| &target.observed);
    let has_data = observed.iter().any(Option::is_some);
    let columns =
        Vec::from_iter((0..observed.len()).filter(|&j| !has_data || observed[j].is_some()));
    let block = |round: usize| {
        let mut block = Matrix::zeros(0, columns.len());
        for part in pieces(dataset.rounds()[round].indices.clone(), observed.len()) {
            let piece = dataset.read(part)?;
            block.append(&Matrix::from_fn(piece.statuses.len(), columns.len(), |i, j| {
                piece.summaries[i * observed.len() + columns[j]]
            }));
        }
        Ok(block)
    };
    rounds.map(block).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn steps_lead_away_from_zero_and_below_under_a_prior_that_is_mostly_positive() {
        let prior = Prior::from_toml("x = { dist = 'normal', mean = 5, sd = 4.8 }", &[]).unwrap();
        for point in [0.0, -1.0] {
            let stencil = Stencil::new(&prior, &[Some(point)], 10_000, false).unwrap();
            assert!((stencil.spreads[0] - 4.8).abs() < 0.3, "{:?}", stencil.spreads);
        }
    }
}
