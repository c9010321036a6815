//! Which of a pool's simulations make up the posterior, under each rule of acceptance.

use std::collections::BTreeMap;
use std::ops::Range;

use simfer_numerics::weighted;

use super::contest::Contest;
use super::neighbourhood::{Kernel, Neighbourhood};
use super::options::Adjust;
use super::particles::Particles;
use super::pool::Pool;
use super::reserve::Reserve;
use super::space::Space;
use super::view::View;
use super::{Abc, Effort, SKETCH};
use crate::evidence::distance::Distance;
use crate::evidence::scaling::Scaling;
use crate::evidence::table::Table;
use crate::{Problem, modes, warnings};

/// No posterior rests on fewer effective draws, if the pool has so many.
const MIN_EFFECTIVE: f64 = 20.0;

/// The particles that were chosen from a pool.
pub(super) struct Choice {
    pub particles: Particles,
    /// The distance within which they were accepted, if the user's rule decided that.
    pub tolerance: Option<f64>,
    pub warning: Option<String>,
    /// Whether they all match the data.
    pub is_exact: bool,
    /// What each coordinate must be widened by, if they are overconfident.
    pub widening: Option<Vec<f64>>,
}

struct Chooser<'a> {
    abc: &'a Abc,
    pool: &'a Pool<'a>,
    effort: &'a Effort,
    reserve: Reserve,
    /// From the fewest effective draws that a neighbourhood may have, to plenty.
    n_effective: Range<f64>,
}

pub(super) fn choose(abc: &Abc, pool: &Pool, effort: &Effort) -> Choice {
    let table = &pool.table;
    let fewest = fewest_draws(table, pool.n_searched, effort);
    // No adjustment removes all of the blur that a wide neighbourhood gives a discrete parameter.
    let plenty = if abc.problem.prior.discrete_latents().contains(&true) { 1.0 } else { 4.0 };
    let reserve = Reserve::new(table, effort.is_final && abc.adjust != Adjust::None);
    let chooser = Chooser { abc, pool, effort, reserve, n_effective: fewest..plenty * fewest };
    let (particles, tolerance, warning) = match (pool.radius, abc.distance) {
        (Some(radius), _) => chooser.by_radius(radius),
        (None, Distance::Auto) => (chooser.by_scores(), None, None),
        (None, _) => (chooser.by_distance(), None, None),
    };
    let is_exact =
        tolerance.is_none() && particles.rows.iter().all(|&row| table.raw_distances[row] == 0.0);
    let is_checked = effort.is_final && !is_exact;
    let widening =
        is_checked.then(|| chooser.reserve.widening(&particles, abc.problem.seed)).flatten();
    Choice { particles, tolerance, warning, is_exact, widening }
}

/// The fewest effective draws that a neighbourhood may have.
fn fewest_draws(table: &Table, n_searched: usize, effort: &Effort) -> f64 {
    (effort.draws_per_root * (n_searched as f64).sqrt())
        .max(10.0 * table.latents.n_columns() as f64)
        .min(table.n_rows() as f64 / 8.0)
        .max(MIN_EFFECTIVE)
}

/// The width in each coordinate of a quick posterior whose prior is the table's own parameters. It
/// compares sets of summaries by what they say.
pub(crate) fn rough_sds(problem: &Problem, table: &Table, observed: &[f64]) -> Option<Vec<f64>> {
    let (rows, reserve) = (Vec::from_iter(0..table.n_rows()), &Reserve::new(table, false));
    let (fewest, even) = (fewest_draws(table, rows.len(), &SKETCH), vec![0.0; rows.len()]);
    let plain =
        View::euclidean(rows, Scaling::fit(&table.summaries, observed).apply(&table.summaries));
    let learned = View::learned((table, reserve), &plain.features, observed, &SKETCH);
    let ladder = |view| Neighbourhood::ladder(view, &(fewest..4.0 * fewest), &even, Kernel::Smooth);
    let ladders = Vec::from_iter(learned.iter().chain([&plain]).map(ladder));
    let spaces = &[false, true].map(|it| Space::normal(table, vec![it; table.latents.n_columns()]));
    let winner = Contest { problem, table, reserve, spaces, is_final: false }.winner(&ladders)?;
    Some(weighted::sds(&winner.latents, &winner.weights))
}

/// How many effective draws of a pool lie within a tolerance.
pub(super) fn n_within(pool: &Pool, tolerance: f64) -> f64 {
    let distances = pool.metric.distances(&pool.table).into_iter().zip(&pool.log_weights);
    let logs: Vec<f64> =
        distances.filter(|(it, _)| *it <= tolerance).map(|(_, log)| *log).collect();
    weighted::effective_size(&weighted::from_logs(&logs))
}

/// A contest within each mode of `whole`, which keeps its weight. Each may move its own way as the data
/// change, so that one regression fits none of them. `None` if there is only one mode, or one has too few draws.
fn by_modes(
    contest: &Contest,
    ladders: &[Vec<Neighbourhood>],
    whole: &Particles,
) -> Option<Particles> {
    let generator = &mut contest.problem.seed.generator("modes", 0);
    let seen = contest.reserve.masked(&whole.rows, &whole.weights);
    let labels = modes::label(&whole.latents, &seen, generator)?;
    // The table's simulations are not adjusted, so they are told apart by where the particles came from.
    let origins = contest.table.latents.select(&whole.rows);
    let labels = modes::fit(&origins, &seen, &labels).assign(&contest.table.latents, generator);
    let mut shares = BTreeMap::new();
    for (row, weight) in whole.rows.iter().zip(&whole.weights) {
        *shares.entry(labels[*row]).or_insert(0.0) += weight;
    }
    let winner = |(mode, share): (usize, f64)| {
        let part = |near: &Neighbourhood| near.part(|row| labels[row] == mode, MIN_EFFECTIVE);
        let parts = ladders.iter().map(|ladder| ladder.iter().filter_map(part).collect());
        Some((share, contest.winner(&Vec::from_iter(parts))?))
    };
    let mut winners: Vec<_> = shares.into_iter().map(winner).collect::<Option<_>>()?;
    let (unit, last) = winners.pop()?;
    winners.iter_mut().for_each(|(share, _)| *share /= unit);
    Some(last.blend(winners, generator))
}

impl Chooser<'_> {
    fn by_scores(&self) -> Particles {
        let (pool, table) = (self.pool, &self.pool.table);
        let plain = View::euclidean(self.all_rows(), pool.metric.scaling.apply(&table.summaries));
        let matches = self.within(&plain, 0.0, Kernel::Uniform);
        // Exact matches are draws from the posterior itself. Others can add only precision, and
        // add little once the matches are plenty, or a good part of all that there is.
        let enough = (2.0 * self.n_effective.start).min(table.n_rows() as f64 / 4.0);
        if let Some(matches) = matches.as_ref().filter(|it| it.n_effective >= enough) {
            return Particles::of(table, matches);
        }
        if pool.is_outside() {
            return Particles::of(table, &self.nearest(&plain));
        }
        let known = (table, &self.reserve);
        let mut learned =
            View::learned(known, &plain.features, &pool.reader.observed(), self.effort);
        learned.extend(View::of_noise_size(known, &plain.features));
        let ladder = |view| self.ladder(view, self.abc.kernel.unwrap_or(Kernel::Smooth));
        let mut ladders: Vec<_> = learned.iter().chain([&plain]).map(ladder).collect();
        ladders.push(Vec::from_iter(matches.filter(|it| it.n_effective >= MIN_EFFECTIVE)));
        self.winner(&ladders).unwrap_or_else(|| Particles::of(table, &self.nearest(&plain)))
    }

    /// Held-out scores choose only how near is near.
    fn by_distance(&self) -> Particles {
        let view = self.user_s_view();
        let ladder = self.ladder(&view, self.abc.kernel.unwrap_or(Kernel::Smooth));
        let winner = self.winner(&[ladder]).filter(|_| !self.pool.is_outside());
        winner.unwrap_or_else(|| Particles::of(&self.pool.table, &self.nearest(&view)))
    }

    /// With the particles come the tolerance that they lie within, and a warning if that is not the user's.
    fn by_radius(&self, mut tolerance: f64) -> (Particles, Option<f64>, Option<String>) {
        let (view, kernel) = (self.user_s_view(), self.abc.kernel.unwrap_or(Kernel::Uniform));
        let within = self.within(&view, tolerance * kernel.reach(), kernel);
        let enough = if self.effort.is_final { MIN_EFFECTIVE } else { self.n_effective.start };
        let mut warning = None;
        let near = within.filter(|near| near.n_effective >= enough).unwrap_or_else(|| {
            let near = self.nearest(&view);
            let wanted = std::mem::replace(&mut tolerance, view.radius(near.rows.len()));
            warning = Some(warnings::tolerance_missed(wanted, view.n_within(wanted), tolerance));
            near
        });
        (self.adjusted(near), Some(tolerance), warning)
    }

    fn user_s_view(&self) -> View {
        let Pool { metric, table, .. } = self.pool;
        View::new(self.all_rows(), metric.features(table), metric.distances(table))
    }

    fn all_rows(&self) -> Vec<usize> {
        (0..self.pool.table.n_rows()).collect()
    }

    fn within(&self, view: &View, radius: f64, kernel: Kernel) -> Option<Neighbourhood> {
        (view.n_within(radius) > 0)
            .then(|| Neighbourhood::within(view, radius, &self.pool.log_weights, kernel))
    }

    fn ladder(&self, view: &View, kernel: Kernel) -> Vec<Neighbourhood> {
        Neighbourhood::ladder(view, &self.n_effective, &self.pool.log_weights, kernel)
    }

    /// The smallest neighbourhood that has enough draws, or else all of the view.
    fn nearest(&self, view: &View) -> Neighbourhood {
        self.ladder(view, Kernel::Uniform).pop().unwrap_or_else(|| {
            Neighbourhood::within(view, f64::INFINITY, &self.pool.log_weights, Kernel::Uniform)
        })
    }

    fn adjusted(&self, near: Neighbourhood) -> Particles {
        let unadjusted = Particles::of(&self.pool.table, &near);
        self.winner(&[vec![near]]).unwrap_or(unadjusted)
    }

    fn winner(&self, ladders: &[Vec<Neighbourhood>]) -> Option<Particles> {
        let (problem, table, spaces) = (&self.abc.problem, &self.pool.table, &self.spaces());
        let (reserve, is_final) = (&self.reserve, self.effort.is_final);
        let contest = Contest { problem, table, reserve, spaces, is_final };
        let whole = contest.winner(ladders)?;
        let may_split = contest.is_final && spaces.iter().any(Space::adjusts);
        Some(may_split.then(|| by_modes(&contest, ladders, &whole)).flatten().unwrap_or(whole))
    }

    fn spaces(&self) -> Vec<Space> {
        let Self { abc, pool, effort, .. } = self;
        let (table, prior) = (&pool.table, &abc.problem.prior);
        let discrete = prior.discrete_latents();
        let mut spaces = Vec::new();
        // Proposals must cover the simulations within a tolerance where they lie before adjustment.
        let keeps_still = abc.adjust == Adjust::None
            || pool.is_outside()
            || (pool.radius.is_some() && !effort.is_final);
        if keeps_still || abc.adjust == Adjust::Auto {
            spaces.push(Space::normal(table, vec![false; discrete.len()]));
        }
        if keeps_still {
            return spaces;
        }
        if discrete.contains(&false) {
            spaces.push(Space::normal(table, discrete.iter().map(|is| !is).collect()));
        }
        if discrete.contains(&true) {
            spaces.push(Space::normal(table, vec![true; discrete.len()]));
        }
        spaces.extend(effort.is_final.then(|| Space::own(table, prior)).flatten());
        spaces
    }
}
