//! The `[strategy]` keys of `bolfi`.

use simfer_numerics::gp::Shape;

use super::acquisition::Acquisition;
use crate::evidence::distance::Distance;
use crate::evidence::scaling::Curve;
use crate::synthetic::MAX_REPEATS;
use crate::{Problem, SettingsError};

const DEFAULT_REPEATS: u64 = 10;
const MIN_POINTS: u64 = 20;
const MAX_INITIAL: u64 = 1_000_000;

/// What the surrogate is a model of.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Subject {
    Summaries,
    Discrepancy,
    Synthetic,
}

pub(crate) struct Bolfi {
    pub problem: Problem,
    pub(super) subject: Subject,
    pub(super) acquisition: Acquisition,
    pub shape: Shape,
    /// The points of the space-filling design, and the simulations at every point.
    pub n_initial: u64,
    pub n_repeats: u64,
    /// These shape the discrepancy.
    pub distance: Distance,
    pub transform: Curve,
    pub tolerance: Option<f64>,
}

impl Bolfi {
    pub fn new(problem: Problem) -> Result<Self, SettingsError> {
        let transforms = [("sqrt", Curve::Root), ("log", Curve::Log), ("none", Curve::Straight)];
        let transform = problem.choice("transform", &transforms)?;
        let tolerance = problem
            .option("tolerance", "a number above 0", |it| it.as_f64().filter(|it| *it > 0.0))?;
        let (distance, n_repeats) =
            (Distance::named(&problem)?, problem.count("repeats", MAX_REPEATS)?);
        let owned_keys = [
            ("distance", distance.is_some(), Subject::Discrepancy),
            ("transform", transform.is_some(), Subject::Discrepancy),
            ("tolerance", tolerance.is_some(), Subject::Discrepancy),
            ("repeats", n_repeats.is_some(), Subject::Synthetic),
        ];
        let mut given = owned_keys.into_iter().filter(|(_, is_given, _)| *is_given);
        let subjects = [
            ("auto", None),
            ("summaries", Some(Subject::Summaries)),
            ("discrepancy", Some(Subject::Discrepancy)),
            ("synthetic", Some(Subject::Synthetic)),
        ];
        let implied = given.clone().next().map_or(Subject::Summaries, |(_, _, owner)| owner);
        let subject = problem.choice("surrogate", &subjects)?.flatten().unwrap_or(implied);
        if let Some((key, _, owner)) = given.find(|(_, _, owner)| *owner != subject) {
            let name =
                subjects.iter().find(|(_, it)| *it == Some(owner)).map_or("", |(name, _)| name);
            let help = format!("remove it, or set `surrogate = \"{name}\"`");
            return Err(SettingsError::new(
                key,
                format!("`{key}` belongs to another surrogate"),
                help,
            ));
        }
        if n_repeats == Some(1) {
            let help = "give 2 or more, or remove it";
            return Err(SettingsError::new(
                "repeats",
                "one simulation at each point shows no noise",
                help,
            ));
        }
        let n_repeats =
            if subject == Subject::Synthetic { n_repeats.unwrap_or(DEFAULT_REPEATS) } else { 1 };
        let n_points = problem.settings.simulations / n_repeats;
        if n_repeats > 1 && n_points < MIN_POINTS {
            let message =
                format!("{n_repeats} simulations at each point leave only {n_points} points");
            let help =
                format!("lower `repeats`, or raise `simulations`, for at least {MIN_POINTS}");
            return Err(SettingsError::new("repeats", message, help));
        }
        let usual = (n_points / 8).max(10 + 5 * problem.prior.n_latents() as u64);
        let shapes = [
            ("squared_exponential", Shape::SquaredExponential),
            ("matern52", Shape::Matern52),
            ("matern32", Shape::Matern32),
        ];
        let usual_distance = match problem.compression {
            Some(_) => Distance::Learned,
            None if tolerance.is_some() => Distance::Euclidean,
            None => Distance::Adaptive,
        };
        Ok(Self {
            subject,
            acquisition: problem
                .choice("acquisition", &Acquisition::NAMES)?
                .unwrap_or(Acquisition::Posterior),
            shape: problem.choice("kernel", &shapes)?.unwrap_or(Shape::Matern52),
            n_initial: problem.count("initial", MAX_INITIAL)?.unwrap_or(usual),
            n_repeats,
            distance: distance.unwrap_or(usual_distance),
            transform: transform.unwrap_or(Curve::Root),
            tolerance,
            problem,
        })
    }
}
