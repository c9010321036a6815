//! Trained networks, with all that it takes to ask them. They owe nothing to the observed values, and
//! see parameters under the prior that the campaign ran with.

use rand::seq::SliceRandom;
use serde::{Deserialize, Serialize};
use simfer_core::campaign::Compression;
use simfer_core::prior::Prior;
use simfer_core::seed::Generator;
use simfer_core::simulation::Target;
use simfer_neural::{Chances, Density, Embedding, Ratio};
use simfer_numerics::Matrix;

use super::classes::Classes;
use super::compressor::Compressor;
use super::contrast::Check;
use super::ensemble::Ensemble;
use super::examples::{Examples, n_held_out};
use super::features::Features;
use super::hull::Hull;
use super::inputs::Inputs;
use super::noise::Noise;
use super::settings::{Kind, Trainer};
use crate::evidence::score::Score;
use crate::evidence::screen::Screen;
use crate::support::ranges;
use crate::warnings::{EPOCH_LIMIT, LOSSY_SCORES};

/// The likelihood of more summaries than this is learned for a compression of them.
pub(super) const MAX_MODELLED: usize = 40;

#[derive(Serialize, Deserialize)]
pub(crate) struct Model {
    inputs: Inputs,
    compressor: Option<Screen>,
    /// Whether scores were asked for, and would have lost too much.
    has_refused_scores: bool,
    features: Features,
    networks: Networks,
    /// For a posterior, the chances of discrete values.
    classes: Option<Classes>,
    /// The chance that a simulation succeeds, if any failed.
    success: Option<Chances>,
    /// About the inputs, and about the features.
    hulls: [Hull; 2],
    /// Those of the parameters, failures included, and of the summaries.
    pub parameter_ranges: Vec<[f64; 2]>,
    summary_ranges: Vec<[f64; 2]>,
    /// For a likelihood, what was added to the features.
    noise: Option<Noise>,
    /// For a final model, what shows whether it is overconfident.
    pub(super) check: Option<Check>,
    /// How many successes it has learned from.
    pub n_examples: usize,
}

#[derive(Serialize, Deserialize)]
enum Networks {
    Posterior(Ensemble<Density>),
    Likelihood(Ensemble<Density>),
    Ratio(Ensemble<Ratio>),
}

impl Model {
    pub(super) fn train(
        kind: Kind,
        trainer: Trainer,
        (prior, target): (&Prior, &Target),
        mut examples: Examples,
    ) -> Self {
        let n_held_out = examples.n_held_out();
        let inputs = Inputs::fit(prior, &examples.points.parameters);
        let generator = &mut trainer.problem.seed.generator("blur", 0);
        let success = success(trainer, &inputs, &examples, generator);
        let mut parameters = examples.points.parameters.clone();
        parameters.append(&examples.failures);
        let (parameter_ranges, summary_ranges) = (ranges(&parameters), ranges(&examples.summaries));
        let (mut compressor, mut has_refused_scores, mut noise) = (None, false, None);
        // On its own examples a compressor seems surer than it is, so they serve nothing else.
        let (half, n_rows) = (examples.n_rows().midpoint(n_held_out), examples.n_rows());
        let (kept, spent) = (Vec::from_iter(0..half), Vec::from_iter(half..n_rows));
        if trainer.problem.compression == Some(Compression::Score) {
            let score = Score::fit(&examples.select(&spent).into_table(), None);
            let others = examples.select(&kept[n_held_out..]).into_table();
            has_refused_scores =
                score.as_ref().is_some_and(|it| it.loses_much(trainer.problem, &others, None));
            compressor = score.filter(|_| !has_refused_scores).map(Screen::Score);
        }
        let is_asked = trainer.settings.structure.is_some()
            || trainer.problem.compression.is_some_and(|it| it != Compression::Score);
        let is_long = || Features::fit(Embedding::Vector, &examples).n_summaries() > MAX_MODELLED;
        if kind == Kind::Likelihood && compressor.is_none() && (is_asked || is_long()) {
            let network = Compressor::fit(trainer, target, &examples.select(&spent));
            compressor = Some(Screen::Neural(network.into()));
        }
        if let Some(compressor) = &compressor {
            examples = examples.select(&kept);
            examples.summaries = compressor.apply(&examples.summaries);
        }
        let features = match kind == Kind::Likelihood || compressor.is_some() {
            true => Features::fit(Embedding::Vector, &examples),
            false => Features::choose(trainer, target, &examples),
        };
        let Examples { points, summaries, .. } = &examples;
        let (given, seen) = (inputs.apply(&points.parameters), features.apply(summaries));
        let densities =
            |embedding, pairs| Ensemble::of_densities(trainer, embedding, pairs, n_held_out);
        let networks = match kind {
            Kind::Posterior => {
                Networks::Posterior(densities(&features.embedding, (&seen, &points.latents)))
            }
            Kind::Likelihood => {
                let blurred = noise
                    .insert(Noise::fit(&features, summaries))
                    .add(&features, summaries, generator);
                Networks::Likelihood(Ensemble::of_densities(
                    trainer,
                    &Embedding::Vector,
                    (&given, &blurred),
                    n_held_out,
                ))
            }
            Kind::Ratio => Networks::Ratio(Ensemble::of_ratios(
                trainer,
                &features.embedding,
                (&given, &seen),
                n_held_out,
            )),
        };
        let fit_classes = || {
            Classes::fit(
                trainer,
                (prior, &features.embedding),
                (&seen, &points.parameters),
                n_held_out,
            )
        };
        let classes = (kind == Kind::Posterior).then(fit_classes).flatten();
        let (hulls, n_examples) = ([&given, &seen].map(Hull::about), examples.n_rows());
        Self {
            inputs,
            compressor,
            has_refused_scores,
            features,
            networks,
            classes,
            success,
            hulls,
            parameter_ranges,
            summary_ranges,
            noise,
            check: None,
            n_examples,
        }
    }

    pub fn kind(&self) -> Kind {
        match self.networks {
            Networks::Posterior(_) => Kind::Posterior,
            Networks::Likelihood(_) => Kind::Likelihood,
            Networks::Ratio(_) => Kind::Ratio,
        }
    }

    /// What the user should know of how it was trained.
    pub fn warnings(&self) -> Vec<String> {
        let notes = [(self.is_cut_short(), EPOCH_LIMIT), (self.has_refused_scores, LOSSY_SCORES)];
        notes.into_iter().filter(|(is_due, _)| *is_due).map(|(_, note)| note.into()).collect()
    }

    fn is_cut_short(&self) -> bool {
        match &self.networks {
            Networks::Posterior(ensemble) | Networks::Likelihood(ensemble) => ensemble.is_cut_short,
            Networks::Ratio(ensemble) => ensemble.is_cut_short,
        }
    }

    /// What its networks see of each row of summaries.
    pub fn features(&self, summaries: &Matrix) -> Matrix {
        self.features.apply(&self.compressed(summaries))
    }

    /// The features of independent trials, each with how many trials it stands for.
    pub fn features_of_trials(&self, trials: &Matrix) -> (Matrix, Vec<f64>) {
        match self.noise.as_ref().filter(|_| trials.n_rows() > 1) {
            Some(noise) => noise.spread(&self.features, &self.compressed(trials)),
            None => (self.features(trials), vec![1.0; trials.n_rows()]),
        }
    }

    /// How far out the furthest row of summaries lies, over how far the furthest example does.
    pub fn reach_of_data(&self, data: &Matrix) -> f64 {
        // A root or a logarithm would take a negative value for zero.
        let is_hidden = |(value, [low, high]): (&f64, &[f64; 2])| {
            *low >= 0.0 && low < high && *value < 0.0 && *value < low - 0.1 * (high - low)
        };
        match data.rows().any(|row| row.iter().zip(&self.summary_ranges).any(is_hidden)) {
            true => f64::INFINITY,
            false => self.hulls[1].reach(&self.features(data)).into_iter().fold(0.0, f64::max),
        }
    }

    /// The same for each row of parameters.
    pub fn reach_of_parameters(&self, parameters: &Matrix) -> Vec<f64> {
        self.hulls[0].reach(&self.inputs.apply(parameters))
    }

    /// The log of the chance that a simulation succeeds at each row, if any has failed.
    pub fn log_successes(&self, parameters: &Matrix) -> Option<Vec<f64>> {
        Some(self.success.as_ref()?.logs(&self.inputs.apply(parameters)).column(0))
    }

    /// The log likelihood, with a row for each of `parameters` and a column for each of `features`, up
    /// to a constant in each column. It includes the chance of success. `None` for a posterior.
    pub fn log_likelihoods(&self, parameters: &Matrix, features: &Matrix) -> Option<Matrix> {
        let inputs = &self.inputs.apply(parameters);
        let logs = match &self.networks {
            Networks::Posterior(_) => return None,
            Networks::Likelihood(ensemble) => ensemble.pool(|it| it.log_table(inputs, features)),
            Networks::Ratio(ensemble) => ensemble.pool(|it| it.log_table(inputs, features)),
        };
        Some(self.with_success(parameters, logs))
    }

    /// As [`Self::log_likelihoods`], for each pair of rows alone.
    pub fn paired_log_likelihoods(
        &self,
        parameters: &Matrix,
        features: &Matrix,
    ) -> Option<Vec<f64>> {
        let (inputs, column) =
            (&self.inputs.apply(parameters), |it: Vec<f64>| Matrix::from_values(it, 1));
        let logs = match &self.networks {
            Networks::Posterior(_) => return None,
            Networks::Likelihood(ensemble) => ensemble.pool(|it| column(it.logs(inputs, features))),
            Networks::Ratio(ensemble) => ensemble.pool(|it| column(it.logs(inputs, features))),
        };
        Some(self.with_success(parameters, logs).into_values())
    }

    /// The log density of normal vectors, were the proposals the prior, with a row for each and a
    /// column for each of `features`. `None` unless it is a posterior.
    pub fn log_posteriors(&self, latents: &Matrix, features: &Matrix) -> Option<Matrix> {
        let Networks::Posterior(ensemble) = &self.networks else { return None };
        Some(ensemble.pool(|it| it.log_table(features, latents)).transposed())
    }

    /// About `n_draws` normal vectors from that density. `None` unless it is a posterior.
    pub fn draw(
        &self,
        features: &[f64],
        n_draws: usize,
        generator: &mut Generator,
    ) -> Option<Matrix> {
        let Networks::Posterior(ensemble) = &self.networks else { return None };
        let draw = |(weight, density): &(f64, Density)| {
            density.sample(features, (weight * n_draws as f64).ceil() as usize, generator)
        };
        ensemble.members.iter().map(draw).reduce(|mut all, more| {
            all.append(&more);
            all
        })
    }

    /// The log of a weight for each draw's parameters, which gives discrete values their chances.
    pub fn log_class_weights(&self, features: &[f64], draws: &Matrix) -> Option<Vec<f64>> {
        Some(self.classes.as_ref()?.log_weights(features, draws))
    }

    /// At each normal vector, the log of the geometric mean of the members' densities over their
    /// plain mean. `None` unless it is a posterior.
    pub fn log_agreements(&self, features: &[f64], latents: &Matrix) -> Option<Vec<f64>> {
        let Networks::Posterior(ensemble) = &self.networks else { return None };
        let features = &Matrix::from_row(features);
        Some(ensemble.agreement(|it| it.log_table(features, latents)).into_values())
    }

    fn compressed(&self, summaries: &Matrix) -> Matrix {
        self.compressor.as_ref().map_or_else(|| summaries.clone(), |it| it.apply(summaries))
    }

    fn with_success(&self, parameters: &Matrix, mut logs: Matrix) -> Matrix {
        if let Some(successes) = self.log_successes(parameters) {
            logs.update(|i, _, log| log + successes[i]);
        }
        logs
    }
}

fn success(
    trainer: Trainer,
    inputs: &Inputs,
    Examples { points, failures, .. }: &Examples,
    generator: &mut Generator,
) -> Option<Chances> {
    (failures.n_rows() > 0).then(|| {
        let mut parameters = points.parameters.clone();
        parameters.append(failures);
        let mut order = Vec::from_iter(0..parameters.n_rows());
        order.shuffle(generator);
        let has_failed =
            Vec::from_iter(order.iter().map(|&row| usize::from(row >= points.n_rows())));
        let inputs = inputs.apply(&parameters.select(&order));
        trainer
            .train(0, n_held_out(order.len()), |it| {
                Chances::fit(&Embedding::Vector, (&inputs, &has_failed), it)
            })
            .0
    })
}
