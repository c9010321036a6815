//! Fitting weights: shuffled batches, a running average of the weights, a rate that falls whenever
//! the held-out score stalls, and a return to the best epoch.

use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_pcg::Pcg64Mcg;
use serde::{Deserialize, Serialize};

use crate::optimiser::Optimiser;
use crate::tape::{Node, Tape};
use crate::tensor::{Tensor, add, sum};

/// How many examples a trained network sees at a time.
pub(crate) const CHUNK: usize = 128;
const FIRST_RATE: f32 = 0.01;
const N_WARM_UP_STEPS: f32 = 20.0;
/// The rate is multiplied by this at each stall, and the fit ends at the last.
const RATE_CUT: f32 = 0.3;
const N_STALLS: usize = 3;
/// The running average of the weights looks back about this far.
const AVERAGED_EPOCHS: f32 = 2.0;
/// An epoch is one pass over the examples, but has at least and at most so many steps.
const EPOCH_STEPS: [usize; 2] = [12, 100];
/// A smaller rise in the mean held-out score is a stall.
const MIN_GAIN: f64 = 0.002;
/// No held-out score counts as further below the median, so that no outlier rules.
const MAX_SHORTFALL: f64 = 30.0;

/// How a network is trained.
#[derive(Clone, Copy)]
pub struct Training<'a> {
    /// It decides the first weights and the order of the examples.
    pub seed: u64,
    /// This many examples, the first, only judge the fit. There must be at least two, and two others.
    pub n_held_out: usize,
    /// The fit ends here even if it is still improving.
    pub max_epochs: usize,
    /// How many epochs without a gain make a stall.
    pub patience: usize,
    /// Weights are pulled to zero unless the examples resist by this many standard errors. More guards
    /// against noise, and less lets fine structure be found.
    pub sparsity: f32,
    /// Called after each epoch.
    pub watch: &'a (dyn Fn() + Sync),
}

/// How a fit went.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Report {
    /// The mean held-out score before training, and after each epoch.
    pub history: Vec<f64>,
    /// The position in `history` of the weights that were kept.
    pub best_epoch: usize,
    /// Whether [`Training::max_epochs`] ended it.
    pub is_cut_short: bool,
    /// Each held-out example's score under the weights that were kept.
    pub scores: Vec<f64>,
}

/// Records the score of each of some examples, which training raises.
pub(crate) trait Objective {
    fn scores<'a>(&'a self, tape: &mut Tape<'a>, rows: &[usize]) -> Node;
}

impl Training<'_> {
    /// The best weights for `n_examples`, from a start at `weights`.
    pub(crate) fn fit(
        &self,
        mut weights: Vec<Tensor>,
        n_examples: usize,
        objective: &impl Objective,
    ) -> (Vec<Tensor>, Report) {
        let mut batches = Batches::new(self.n_held_out..n_examples, self.seed);
        let n_steps = (batches.rows.len() / batches.size).clamp(EPOCH_STEPS[0], EPOCH_STEPS[1]);
        let (mut optimiser, mut clip) = (Optimiser::new(&weights), Clip::default());
        let (mut average, mut best) = (weights.clone(), weights.clone());
        let (score, scores) = self.judge(&weights, objective);
        let mut report = Report { history: vec![score], best_epoch: 0, is_cut_short: true, scores };
        let mut rate = FIRST_RATE * (batches.size as f32 / 128.0).max(1.0).sqrt();
        let (mut n_stalls, mut last_gain) = (0, (0, score));
        // A step of one rate stands for a gradient of one standard error in a batch.
        let pull = self.sparsity * (batches.size as f32 / batches.rows.len() as f32).sqrt();
        for epoch in 1..=self.max_epochs {
            for step in (epoch - 1) * n_steps..epoch * n_steps {
                let mut tape = Tape::new(&weights);
                let scores = objective.scores(&mut tape, batches.next());
                let gradients = tape.gradients(scores);
                drop(tape);
                let Some(gradients) = clip.apply(gradients) else { continue };
                let warmth = ((step + 1) as f32 / N_WARM_UP_STEPS).min(1.0);
                optimiser.step(&mut weights, gradients, rate * warmth, pull);
                let span = (1.0 + step as f32 / 8.0).min(AVERAGED_EPOCHS * n_steps as f32);
                for (mean, layer) in average.iter_mut().zip(&weights) {
                    mean.values.iter_mut().for_each(|it| *it *= 1.0 - span.recip());
                    add(&mut mean.values, span.recip(), &layer.values);
                }
            }
            let (score, scores) = self.judge(&average, objective);
            report.history.push(score);
            (self.watch)();
            if score > report.history[report.best_epoch] {
                (report.best_epoch, report.scores) = (epoch, scores);
                best.clone_from(&average);
            }
            if score > last_gain.1 + MIN_GAIN {
                last_gain = (epoch, score);
            } else if epoch >= last_gain.0 + self.patience {
                (rate, n_stalls, last_gain.0) = (rate * RATE_CUT, n_stalls + 1, epoch);
                weights.clone_from(&best);
                average.clone_from(&best);
                if n_stalls == N_STALLS {
                    report.is_cut_short = false;
                    break;
                }
            }
        }
        (best, report)
    }

    /// The mean held-out score, and each one.
    fn judge(&self, weights: &[Tensor], objective: &impl Objective) -> (f64, Vec<f64>) {
        let mut scores = Vec::new();
        let rows = Vec::from_iter(0..self.n_held_out);
        for rows in rows.chunks(rows.len().div_ceil(rows.len().div_ceil(CHUNK))) {
            let mut tape = Tape::new(weights);
            let node = objective.scores(&mut tape, rows);
            // The maximum turns NaN into the least number.
            scores.extend(tape.values[node].values.iter().map(|it| f64::from(it.max(f32::MIN))));
        }
        let median = *scores.clone().select_nth_unstable_by(rows.len() / 2, f64::total_cmp).1;
        scores.iter_mut().for_each(|score| *score = score.max(median - MAX_SHORTFALL));
        (scores.iter().sum::<f64>() / scores.len() as f64, scores)
    }
}

/// The examples in shuffled order, again and again.
struct Batches {
    rows: Vec<usize>,
    size: usize,
    position: usize,
    generator: Pcg64Mcg,
}

impl Batches {
    fn new(rows: std::ops::Range<usize>, seed: u64) -> Self {
        let size = (rows.len() / 48).next_power_of_two().clamp(64, 256).min(rows.len());
        let generator = Pcg64Mcg::seed_from_u64(!seed);
        Self { size, position: rows.len(), rows: rows.collect(), generator }
    }

    fn next(&mut self) -> &[usize] {
        if self.position + self.size > self.rows.len() {
            self.rows.shuffle(&mut self.generator);
            self.position = 0;
        }
        self.position += self.size;
        &self.rows[self.position - self.size..self.position]
    }
}

/// Shortens a gradient that is far longer than the latest ones.
#[derive(Default)]
struct Clip {
    usual_norm: Option<f32>,
}

impl Clip {
    /// `None` if they are not finite.
    fn apply(&mut self, mut gradients: Vec<Tensor>) -> Option<Vec<Tensor>> {
        const MAX_EXCESS: f32 = 2.0;
        let squares = gradients.iter().map(|layer| sum(&layer.map(|it| it * it).values));
        let norm = Some(squares.sum::<f32>().sqrt()).filter(|norm| norm.is_normal())?;
        let usual = self.usual_norm.get_or_insert(norm);
        let allowed = norm.min(MAX_EXCESS * *usual);
        *usual += 0.1 * (allowed - *usual);
        if allowed < norm {
            gradients.iter_mut().flat_map(|it| &mut it.values).for_each(|it| *it *= allowed / norm);
        }
        Some(gradients)
    }
}

/// What `compute` gives for each chunk of `n_rows` rows, as one table.
pub(crate) fn in_chunks(n_rows: usize, compute: impl Fn(&[usize]) -> Tensor) -> Tensor {
    let parts = Vec::from_iter(Vec::from_iter(0..n_rows).chunks(CHUNK).map(compute));
    let height = parts.first().map_or(0, |part| part.n_rows);
    let rows = (0..height).flat_map(|i| parts.iter().map(move |part| part.row(i)));
    Tensor { n_rows: height, n_columns: n_rows, values: Vec::from_iter(rows).concat() }
}

#[cfg(test)]
pub(crate) mod tests {
    use rand::RngExt;

    use super::*;

    pub(crate) const UNTRAINED: Training = Training {
        seed: 1,
        n_held_out: 2,
        max_epochs: 0,
        patience: 1,
        sparsity: 0.0,
        watch: &|| (),
    };

    /// Compares the gradient with central differences, along a random direction in each layer.
    pub(crate) fn assert_gradients_agree(mut weights: Vec<Tensor>, objective: &impl Objective) {
        const STEP: f32 = 3e-4;
        let (rows, mut generator) = (Vec::from_iter(0..24), Pcg64Mcg::seed_from_u64(1));
        let mut noise = |like: &Tensor| {
            Tensor::from_fn(like.n_rows, like.n_columns, |_, _| generator.random_range(-1.0..1.0))
        };
        for layer in &mut weights {
            let shake = noise(layer);
            add(&mut layer.values, 0.03, &shake.values);
        }
        let evaluate = |weights: &[Tensor]| {
            let mut tape = Tape::new(weights);
            let scores = objective.scores(&mut tape, &rows);
            (sum(&tape.values[scores].values) / rows.len() as f32, tape.gradients(scores))
        };
        for (position, gradient) in evaluate(&weights).1.iter().enumerate() {
            let direction = noise(gradient);
            let [low, high] = [-STEP, STEP].map(|step| {
                let mut moved = weights.clone();
                add(&mut moved[position].values, step, &direction.values);
                evaluate(&moved).0
            });
            let slope: f32 =
                gradient.values.iter().zip(&direction.values).map(|(a, b)| a * b).sum();
            let difference = (high - low) / (2.0 * STEP);
            let norm = sum(&gradient.map(|it| it * it).values).sqrt();
            assert!(
                (slope - difference).abs() < 0.005 + 0.02 * norm,
                "layer {position}: {slope} by the tape, {difference} by differences"
            );
        }
    }
}
