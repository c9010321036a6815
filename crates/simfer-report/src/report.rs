//! A campaign's report: its parts, and the page that holds them.

use maud::{Html, html};
use simfer_core::inference::InferenceError;
use simfer_core::status::State;

use crate::methods;
use crate::page::{Page, Place, warnings};
use crate::parts::failures::Cause;
use crate::parts::workers::Timeline;
use crate::parts::{
    Part, Section, convergence, corner, coverage, failures, forecast, predictions, surrogate,
};
use crate::subject::{Answer, Subject};
use crate::words::{advice, count, provenance};

/// The figures of one campaign, with what they show.
pub struct Report {
    subject: Subject,
    answer: Option<Answer>,
    /// The parts that apply to it.
    pub sections: Vec<Section>,
    /// Reasons to doubt its posterior, or why it has none.
    pub warnings: Vec<String>,
}

impl Report {
    /// Draws `parts`. An `answer` that is an error says why there is no posterior. This blocks the thread.
    pub fn new(
        subject: Subject,
        answer: Result<Option<Answer>, String>,
        causes: &[Cause],
        parts: &[Part],
    ) -> Result<Self, InferenceError> {
        let mut warnings =
            Vec::from_iter(answer.as_ref().err().map(|it| format!("There is no posterior: {it}")));
        let answer = answer.ok().flatten();
        warnings.extend(answer.iter().flat_map(|it| it.posterior.warnings.clone()));
        let status = &subject.status;
        if status.state != State::Finished {
            let spent = count(status.simulations.n_stored(), "simulation");
            warnings.push(format!(
                "The campaign is not finished: its state is {}, after {spent}.",
                status.state
            ));
        }
        warnings.extend(status.reason.clone());

        let mut sections = Vec::new();
        for (part, ..) in Part::ALL.into_iter().filter(|it| parts.contains(&it.0)) {
            sections.extend(match section(part, &subject, answer.as_ref(), causes) {
                Err(InferenceError::Unsupported { reason, help }) => {
                    Some(Section::note(part, format!("Not drawn: {}", advice(&reason, &help))))
                }
                section => section?,
            });
        }
        warnings.extend(sections.iter().flat_map(|it| it.warnings.clone()));
        Ok(Self { subject, answer, sections, warnings })
    }

    /// One page that needs nothing else.
    pub fn html(&self) -> String {
        Page::Report.html(self.name(), self.body(Place::Alone))
    }

    /// The campaign's name.
    pub fn name(&self) -> &str {
        &self.subject.status.name
    }

    pub(crate) fn body(&self, place: Place) -> Html {
        html! {
            header {
                h1 { (self.name()) }
                @if let Some(answer) = &self.answer { p.quiet { (provenance(&answer.posterior.summary())) } }
                nav {
                    @for Section { part, .. } in &self.sections {
                        a href={ "#" (place.name(part.name())) } { (part.heading()) }
                    }
                    a href={ "#" (place.name("methods")) } { "Methods" }
                }
            }
            (warnings(&self.warnings))
            @for section in &self.sections { (section.html(place)) }
            (methods::section(&self.subject, self.answer.as_ref(), &self.sections, place))
        }
    }
}

fn section(
    part: Part,
    subject: &Subject,
    answer: Option<&Answer>,
    causes: &[Cause],
) -> Result<Option<Section>, InferenceError> {
    match (part, answer) {
        (Part::Corner, Some(Answer { posterior, problem, .. })) => {
            corner::section(posterior, &posterior.summary(), problem.seed).map(Some)
        }
        (Part::Predictions, Some(answer)) => predictions::section(subject, answer),
        (Part::Convergence, Some(answer)) => convergence::section(subject, answer),
        (Part::Coverage, Some(answer)) => coverage::section(subject, answer),
        (Part::Surrogate, Some(answer)) => surrogate::section(answer),
        (Part::Forecast, _) => forecast::section(subject),
        (Part::Failures, _) => failures::section(subject, causes),
        (Part::Workers, _) => {
            let mut timeline = Timeline::default();
            subject.wait(timeline.update(&subject.store, subject.stored.id))?;
            Ok(timeline.section())
        }
        (_, None) => Ok(None),
    }
}
