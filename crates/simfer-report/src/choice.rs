//! One page for several models of the same data: how they compare, and then each one's report.

use maud::{Html, html};
use simfer_inference::Comparison;

use crate::page::{Page, Place, warnings};
use crate::report::Report;
use crate::words::comparison_tables;

/// The page for the models of `reports`, which had these `prior` probabilities.
pub fn choice_page(
    (comparison, prior): (&Comparison, &[f64]),
    doubts: &[String],
    reports: &[Report],
) -> String {
    let names = Vec::from_iter(reports.iter().map(|it| it.name().to_owned()));
    let [probabilities, confusion] = comparison_tables(&names, comparison);
    let before = names.iter().zip(prior).map(|(name, share)| format!("{name} {share:.3}"));
    let body = html! {
        header {
            h1 { "Model comparison" }
            nav { @for (at, name) in names.iter().enumerate() { a href={ "#" (Place::Among(at).name("model")) } { (name) } } }
        }
        (warnings(doubts))
        section #probabilities {
            h2 { "Probabilities" }
            (table(&probabilities))
            p.quiet { "Before the data: " (Vec::from_iter(before).join(", ")) "." }
        }
        section #confusion {
            h2 { "Which model a simulation is taken for" }
            (table(&confusion))
            p.quiet { "Each row shares out one model's held-out simulations by the model that they favour." }
        }
        @for (at, report) in reports.iter().enumerate() {
            article id=(Place::Among(at).name("model")) { (report.body(Place::Among(at))) }
        }
    };
    Page::Report.html(&names.join(", "), body)
}

/// The first row and the first column hold titles.
fn table(rows: &[Vec<String>]) -> Html {
    html! {
        div.wide { table {
            @for (at, row) in rows.iter().enumerate() {
                tr {
                    th { (row[0]) }
                    @for cell in &row[1..] {
                        @if at == 0 { th.number { (cell) } } @else { td.number { (cell) } }
                    }
                }
            }
        } }
    }
}
