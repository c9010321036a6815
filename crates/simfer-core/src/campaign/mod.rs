//! The campaign: what a user asks for, as read from their file and as kept in the store.

mod changes;
mod definition;
mod error;
mod files;
mod left_out;
mod load;
mod observed;
mod overrides;
mod paths;
mod program;
mod query;
mod schema;
mod simulator;
mod simulator_kind;
mod sizes;
mod source;
mod strategy;
mod summaries;
mod umbridge;

pub use definition::*;
pub use error::CampaignError;
pub use load::{LoadedCampaign, load};
pub use query::{load_observed, load_prior, read_settings};
pub use simulator_kind::{SimulatorKind, this_build};
pub use sizes::SizeCheck;
pub use strategy::MethodKeys;
pub use umbridge::UmbridgeModel;
