//! The parts of a report, a file each.

pub(crate) mod convergence;
pub(crate) mod corner;
pub(crate) mod coverage;
pub(crate) mod failures;
pub(crate) mod forecast;
pub(crate) mod predictions;
mod stand_ins;
pub(crate) mod surrogate;
mod triangle;
pub(crate) mod workers;

use maud::{Html, html};

use crate::page::{Place, prose};
use crate::plot::{Mark, colour};

const WIDE_AND_NARROW: [(Mark, &str); 2] =
    [(Mark::Fill(colour::WIDE), "95%"), (Mark::Fill(colour::NARROW), "68%")];

/// A part of a report, with one figure.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    /// The posterior and the prior.
    Corner,
    /// Predictions against the data.
    Predictions,
    /// The posterior as simulations were added.
    Convergence,
    /// How often credible regions hold the truth.
    Coverage,
    /// The likelihood that `bolfi` has learned.
    Surrogate,
    /// The latest Fisher forecast.
    Forecast,
    /// Where simulations failed, and why.
    Failures,
    /// Who simulated when.
    Workers,
}

impl Part {
    /// Every one in the page's order, with its name and heading.
    pub const ALL: [(Self, &str, &str); 8] = [
        (Self::Corner, "corner", "Posterior"),
        (Self::Predictions, "predictions", "Predictions"),
        (Self::Convergence, "convergence", "Convergence"),
        (Self::Coverage, "coverage", "Coverage"),
        (Self::Surrogate, "surrogate", "Surrogate"),
        (Self::Forecast, "forecast", "Forecast"),
        (Self::Failures, "failures", "Failures"),
        (Self::Workers, "workers", "Workers"),
    ];

    /// The word for it on the command line, and in its figure's file name.
    pub fn name(self) -> &'static str {
        Self::ALL[self as usize].1
    }

    /// Whether it needs the posterior.
    pub fn needs_posterior(self) -> bool {
        !matches!(self, Self::Forecast | Self::Failures | Self::Workers)
    }

    pub(crate) fn heading(self) -> &'static str {
        Self::ALL[self as usize].2
    }
}

/// What a part shows.
pub struct Section {
    /// Which part it is.
    pub part: Part,
    /// Its figure, as a whole SVG document.
    pub svg: Option<String>,
    /// What the figure shows, or why there is none.
    pub caption: String,
    /// Findings that belong at the top of the page.
    pub(crate) warnings: Vec<String>,
    details: Html,
}

impl Section {
    pub(crate) fn note(part: Part, text: impl Into<String>) -> Self {
        Self { part, svg: None, caption: text.into(), warnings: Vec::new(), details: html! {} }
    }

    fn figure(part: Part, svg: String, caption: impl Into<String>) -> Self {
        Self { svg: Some(svg), ..Self::note(part, caption) }
    }

    fn with(self, details: Html) -> Self {
        Self { details, ..self }
    }

    pub(crate) fn html(&self, place: Place) -> Html {
        let name = place.name(self.part.name());
        html! {
            section id=(name) {
                h2 { (self.part.heading()) }
                @if let Some(svg) = &self.svg {
                    figure {
                        // Plotters has escaped its text.
                        (Html::from_already_escaped(svg.clone()))
                        figcaption {
                            (prose(&self.caption)) " "
                            button data-save=(name) { "Save SVG" }
                        }
                    }
                } @else {
                    p { (prose(&self.caption)) }
                }
                div.wide { (self.details) }
            }
        }
    }
}
