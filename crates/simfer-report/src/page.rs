//! What the report and the dashboard share of their HTML.

use base64::Engine;
use maud::{DOCTYPE, Html, html};

const STYLE: &str = include_str!("../assets/page.css");

#[derive(Clone, Copy)]
pub(crate) enum Page {
    Report,
    Dashboard,
}

impl Page {
    fn script(self) -> &'static str {
        match self {
            Self::Report => include_str!("../assets/save.js"),
            Self::Dashboard => {
                concat!(include_str!("../assets/save.js"), include_str!("../assets/dashboard.js"))
            }
        }
    }

    /// The Content-Security-Policy: its own style and script, and no request to anyone else.
    pub fn policy(self) -> String {
        let [style, script] = [STYLE, self.script()].map(|text| {
            let hash = ring::digest::digest(&ring::digest::SHA256, text.as_bytes());
            base64::prelude::BASE64_STANDARD.encode(hash)
        });
        let peer = if matches!(self, Self::Dashboard) { "self" } else { "none" };
        format!(
            "default-src 'none'; style-src 'sha256-{style}'; script-src 'sha256-{script}'; \
             img-src data:; connect-src '{peer}'; base-uri 'none'; form-action 'none'"
        )
    }

    pub fn html(self, title: &str, body: Html) -> String {
        let page = html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta http-equiv="Content-Security-Policy" content=(self.policy());
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    // Without an icon, browsers ask for one.
                    link rel="icon" href="data:,";
                    title { (title) " · simfer" }
                    style { (Html::from_already_escaped_const(STYLE)) }
                }
                body {
                    main { (body) }
                    script type="module" { (Html::from_already_escaped_const(self.script())) }
                }
            }
        };
        page.into_string()
    }
}

/// Where a campaign's report stands.
#[derive(Clone, Copy)]
pub enum Place {
    /// On a page of its own.
    Alone,
    /// At this position among several models, from 0.
    Among(usize),
}

impl Place {
    /// The name of a part in links and files. A number keeps models apart, as their names may hold anything.
    pub fn name(self, part: &str) -> String {
        match self {
            Self::Alone => part.into(),
            Self::Among(position) => format!("{part}-{}", position + 1),
        }
    }
}

/// Text in which backticks mark code.
pub(crate) fn prose(text: &str) -> Html {
    html! {
        @for (position, part) in text.split('`').enumerate() {
            @if position % 2 == 0 { (part) } @else { code { (part) } }
        }
    }
}

pub(crate) fn warnings(warnings: &[String]) -> Html {
    html! {
        @for warning in warnings { p.warning { b { "Warning: " } (prose(warning)) } }
    }
}
