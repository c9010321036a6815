//! Priors, each written as a map from a standard normal vector.

mod block;
mod declaration;
mod distribution;
mod log_odds;
mod offsets;
mod parameter;
mod samples;
mod tails;
mod translation;
mod trial;
mod truncated;

use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use toml::{Table, Value};

use self::block::Block;
pub use self::parameter::{Parameter, ParameterKind, ParameterValue};
use self::samples::Locate;
pub use self::translation::Translation;
use crate::expression::Inequality;
/// What is wrong with a prior.
pub use crate::keys::KeyError as PriorError;
use crate::keys::Section;

/// The joint prior: the `[parameters]` table and the constraints that cut it. Cheap to clone.
#[derive(Clone, Debug)]
pub struct Prior(Arc<Compiled>);

#[derive(Debug, Default)]
struct Compiled {
    written: Written,
    parameters: Vec<Parameter>,
    discrete_latents: Vec<bool>,
    /// One for each declaration.
    blocks: Vec<Block>,
    /// The links of each constraint.
    constraints: Vec<Vec<Inequality>>,
}

/// The prior as the user wrote it, which is how the store keeps it.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
struct Written {
    /// A list, since the order matters and not every reader of JSON keeps that of an object.
    parameters: Vec<Declaration>,
    constraints: Vec<String>,
}

/// One entry of `[parameters]`.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Declaration {
    name: String,
    #[serde(flatten)]
    keys: Table,
}

impl Prior {
    /// A prior from the text of a `[parameters]` table without its heading, and constraints.
    pub fn from_toml(parameters: &str, constraints: &[&str]) -> Result<Self, PriorError> {
        let parameters = parameters.parse().map_err(|error: toml::de::Error| PriorError {
            key: vec!["parameters".to_owned()],
            message: error.message().to_owned(),
            help: "write the parameters as TOML".to_owned(),
        })?;
        Self::from_parts(parameters, constraints.to_vec().into())
    }

    fn from_parts(parameters: Table, constraints: Value) -> Result<Self, PriorError> {
        let keys = [("parameters".into(), parameters.into()), ("constraints".into(), constraints)];
        Self::read(&Section::root(&Table::from_iter(keys)), None)
    }

    /// Reads `parameters` and `constraints` from the top of a campaign file, or without `locate`,
    /// from the store.
    pub(crate) fn read(root: &Section, locate: Option<Locate>) -> Result<Self, PriorError> {
        let prior = Self(Arc::new(declaration::compile(root, locate)?));
        trial::check(&prior)?;
        Ok(prior)
    }

    /// The parameters, in the file's order.
    pub fn parameters(&self) -> &[Parameter] {
        &self.0.parameters
    }

    /// A parameter's least and greatest value, if its own declaration alone sets them.
    pub fn bounds(&self, position: usize) -> Option<[f64; 2]> {
        let block = self.0.blocks.iter().find(|block| block.parameters.contains(&position))?;
        match &block.law {
            _ if !self.0.constraints.is_empty() => None,
            block::Law::Scalar(block::Scalar::Fixed(distribution)) => Some(distribution.bounds()),
            block::Law::MultivariateNormal { .. } => Some([f64::MIN, f64::MAX]),
            block::Law::Dirichlet(_) => Some([0.0, 1.0]),
            _ => None,
        }
    }

    /// Whether no parameter's distribution depends on another's value.
    pub fn is_independent(&self) -> bool {
        let is_alone = |block: &Block| {
            matches!(block.law, block::Law::Scalar(block::Scalar::Fixed(_)) | block::Law::Choice(_))
        };
        self.0.constraints.is_empty() && self.0.blocks.iter().all(is_alone)
    }

    /// The log density of one parameter alone, if its own declaration sets that.
    pub fn log_marginal(&self, position: usize, value: f64) -> Option<f64> {
        let block = self.0.blocks.iter().find(|block| block.parameters.contains(&position))?;
        let is_alone = matches!(block.law, block::Law::Scalar(block::Scalar::Fixed(_)));
        (is_alone && self.0.constraints.is_empty())
            .then(|| block.log_density(&vec![value; position + 1]))
    }

    /// The constraints, as they were written.
    pub fn constraints(&self) -> &[String] {
        &self.0.written.constraints
    }

    /// Whether the two mean the same, however they are spelled.
    pub fn is_same_as(&self, other: &Self) -> bool {
        self.changes_from(other).is_empty()
    }

    /// The length of the normal vector. A Dirichlet takes one coordinate fewer than it has names.
    pub fn n_latents(&self) -> usize {
        self.0.discrete_latents.len()
    }

    /// For each coordinate of the normal vector, the name of the parameter that it first moves.
    pub fn latent_names(&self) -> Vec<String> {
        let own = |block: &Block| block.parameters.clone().take(block.latents.len());
        self.0.blocks.iter().flat_map(own).map(|j| self.parameters()[j].name.clone()).collect()
    }

    /// For each coordinate of the normal vector, whether it decides a discrete parameter.
    pub fn discrete_latents(&self) -> &[bool] {
        &self.0.discrete_latents
    }

    /// Maps a normal vector to parameters, and says whether they lie in the prior's support. A
    /// parameter whose keys are invalid at this draw is NaN.
    pub fn transform(&self, latents: &[f64], parameters: &mut [f64]) -> bool {
        if latents.iter().any(|latent| latent.is_nan()) {
            return false;
        }
        for block in &self.0.blocks {
            block.transform(latents, parameters);
        }
        self.admits(parameters)
    }

    /// Undoes [`Self::transform`], and says whether the parameters lie in the prior's support. The
    /// coordinates of discrete parameters have no inverse, and are left as they are.
    pub fn invert(&self, parameters: &[f64], latents: &mut [f64]) -> bool {
        self.0.blocks.iter().all(|block| block.invert(parameters, latents))
            && self.admits(parameters)
    }

    /// The log density of parameters, up to the constant that constraints add; −∞ outside the support.
    pub fn log_density(&self, parameters: &[f64]) -> f64 {
        if !self.admits(parameters) {
            return f64::NEG_INFINITY;
        }
        self.0.blocks.iter().map(|block| block.log_density(parameters)).sum()
    }

    /// How this prior differs from `stored` in meaning, however the two are spelled.
    pub(crate) fn changes_from(&self, stored: &Self) -> Vec<String> {
        let names = |prior: &Self| -> Vec<String> {
            prior.parameters().iter().map(|parameter| parameter.name.clone()).collect()
        };
        let (now, before) = (names(self), names(stored));
        if now != before {
            let only_in = |these: &[String], those: &[String], fate: &str| -> Vec<String> {
                let names = these.iter().filter(|name| !those.contains(name));
                names.map(|name| format!("the parameter `{name}` was {fate}")).collect()
            };
            let changes =
                [only_in(&before, &now, "removed"), only_in(&now, &before, "added")].concat();
            let reordered = format!("the parameters were in the order {}", before.join(", "));
            return if changes.is_empty() { vec![reordered] } else { changes };
        }
        let is_kept = |block: &&Block| {
            let place = &block.parameters;
            self.parameters()[place.clone()] == stored.parameters()[place.clone()]
                && stored.0.blocks.iter().any(|it| it.parameters == *place && it.law == block.law)
        };
        let changed = self.0.blocks.iter().filter(|block| !is_kept(block));
        let describe = |block: &Block| {
            format!("the prior of `{}` changed", now[block.parameters.clone()].join("`, `"))
        };
        let mut changes: Vec<String> = changed.map(describe).collect();
        let includes = |one: &Self, other: &Self| {
            other.inequalities().all(|link| one.inequalities().any(|it| it == link))
        };
        if !(includes(self, stored) && includes(stored, self)) {
            changes.push("the constraints changed".to_owned());
        }
        changes
    }

    /// Whether the parameters are finite and meet every constraint.
    fn admits(&self, parameters: &[f64]) -> bool {
        parameters.iter().all(|value| value.is_finite())
            && self.inequalities().all(|inequality| inequality.holds(parameters) == Some(true))
    }

    fn inequalities(&self) -> impl Iterator<Item = &Inequality> {
        self.0.constraints.iter().flatten()
    }
}

impl PartialEq for Prior {
    fn eq(&self, other: &Self) -> bool {
        self.0.written == other.0.written
    }
}

impl Serialize for Prior {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0.written.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Prior {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let Written { parameters, constraints } = Written::deserialize(deserializer)?;
        let parameters = parameters.into_iter().map(|entry| (entry.name, entry.keys.into()));
        Self::from_parts(parameters.collect(), constraints.into()).map_err(serde::de::Error::custom)
    }
}
