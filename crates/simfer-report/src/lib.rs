//! Pictures of campaigns: a [`Report`], a live [`Dashboard`], and [`histograms`] for the terminal.
//!
//! It reads the store and calls estimators. It cannot run a campaign's own code.

mod choice;
mod dashboard;
mod declarations;
mod methods;
mod pace;
mod page;
mod parts;
mod plot;
mod report;
mod sparks;
mod subject;
pub mod words;

pub use choice::choice_page;
pub use dashboard::Dashboard;
pub use pace::Pace;
pub use page::Place;
pub use parts::failures::Cause;
pub use parts::{Part, Section};
pub use report::Report;
pub use sparks::histograms;
pub use subject::{Answer, Subject, errands_of};
