//! Pictures of the campaigns that someone looks at, drawn seldom enough not to slow them.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use maud::{Html, html};
use simfer_core::inference::InferenceError;
use simfer_core::status::CampaignStatus;
use simfer_inference::{Errand, Problem};
use simfer_store::{Store, StoreError};

use crate::page::{Place, prose, warnings};
use crate::parts::workers::Timeline;
use crate::parts::{Part, Section, corner};
use crate::subject::{Subject, estimate, trains_networks};
use crate::words::{advice, provenance};

/// While campaigns run, its one thread rests this many times as long as it worked.
const REST: u32 = 19;
/// A picture that nobody has asked for in this time is dropped.
const MEMORY: Duration = Duration::from_secs(600);
const MAX_DRAWS: usize = 2000;

#[derive(Default)]
pub(super) struct Easel(Mutex<Work>);

#[derive(Default)]
struct Work {
    pictures: HashMap<String, Picture>,
    is_drawing: bool,
    rests_until: Option<Instant>,
}

struct Picture {
    html: String,
    /// A hash of that.
    version: String,
    /// How many simulations it shows.
    n_stored: Option<u64>,
    /// With the token of the stored campaign that it belongs to, since a name can be used again.
    timeline: Option<(u64, Timeline)>,
    seen_at: Instant,
}

impl Easel {
    /// A campaign's latest pictures as HTML, after their version. New ones are begun if they are due.
    pub fn look(
        self: &Arc<Self>,
        store: &Store,
        (status, token): (&CampaignStatus, u64),
        is_busy: bool,
    ) -> (String, String) {
        let (mut work, now) = (self.work(), Instant::now());
        let (is_drawing, is_resting) = (work.is_drawing, is_busy && work.rests_until > Some(now));
        let is_replaced = |name: &String, it: &Picture| {
            *name == status.name && it.timeline.as_ref().is_some_and(|(own, _)| *own != token)
        };
        work.pictures.retain(|name, it| now - it.seen_at < MEMORY && !is_replaced(name, it));
        let picture = work.pictures.entry(status.name.clone()).or_insert_with(|| Picture {
            html: html! { p.quiet { "Drawing…" } }.into_string(),
            version: "none".into(),
            n_stored: None,
            timeline: None,
            seen_at: now,
        });
        picture.seen_at = now;
        let latest = (picture.version.clone(), picture.html.clone());
        let is_due =
            picture.n_stored.is_none_or(|n| n != status.simulations.n_stored() && !is_resting);
        if is_due && !is_drawing {
            let timeline = picture.timeline.take();
            work.is_drawing = true;
            tokio::spawn(self.clone().redraw(store.clone(), status.clone(), timeline));
        }
        latest
    }

    async fn redraw(
        self: Arc<Self>,
        store: Store,
        status: CampaignStatus,
        timeline: Option<(u64, Timeline)>,
    ) {
        let (start, name, n_stored) =
            (Instant::now(), status.name.clone(), status.simulations.n_stored());
        let (markup, timeline) = match draw(store, status, timeline).await {
            Ok((markup, timeline)) => (markup, Some(timeline)),
            Err(error) => (warnings(&[format!("Nothing could be drawn: {error}")]), None),
        };
        let (html, mut hasher) = (markup.into_string(), DefaultHasher::new());
        html.hash(&mut hasher);
        let (mut work, now) = (self.work(), Instant::now());
        (work.is_drawing, work.rests_until) = (false, Some(now + REST * (now - start)));
        // After an error it is tried again, as if it were out of date.
        let n_stored = Some(if timeline.is_some() { n_stored } else { u64::MAX });
        let version = hasher.finish().to_string();
        work.pictures.insert(name, Picture { html, version, n_stored, timeline, seen_at: now });
    }

    fn work(&self) -> MutexGuard<'_, Work> {
        self.0.lock().expect("nothing panics while it holds the pictures")
    }
}

async fn draw(
    store: Store,
    status: CampaignStatus,
    timeline: Option<(u64, Timeline)>,
) -> Result<(Html, (u64, Timeline)), Box<dyn std::error::Error + Send + Sync>> {
    let stored = store.campaign(&status.name).await?.ok_or("the campaign was deleted")?;
    let token = stored.token;
    let mut timeline = timeline.filter(|it| it.0 == token).unwrap_or_default().1;
    let subject = Subject::new(store, stored, status);
    let pool = rayon::ThreadPoolBuilder::new().num_threads(1).build()?;
    let work = move || {
        subject.wait(timeline.update(&subject.store, subject.stored.id))?;
        let posterior = posterior_so_far(&subject).or_else(|error| {
            let reason = match error {
                InferenceError::Unsupported { reason, help } => advice(&reason, &help),
                InferenceError::Dataset(cause) if cause.0.is::<StoreError>() => return Err(cause),
                // A plug-in is not attached here.
                InferenceError::Dataset(cause) => format!("{cause}."),
            };
            Ok(Section::note(Part::Corner, format!("None is shown: {reason}")).html(Place::Alone))
        })?;
        let markup = html! {
            h1 { (subject.status.name) }
            (posterior)
            @if let Some(section) = timeline.section() { (section.html(Place::Alone)) }
        };
        Ok((markup, (token, timeline)))
    };
    tokio::task::spawn_blocking(move || pool.install(work)).await?
}

/// The question is the stored one as it stands, so that no code of the campaign's is attached or run.
fn posterior_so_far(subject: &Subject) -> Result<Html, InferenceError> {
    let (campaign, command) = (&subject.stored.campaign, subject.command("report"));
    let mut problem = Problem { max_draws: MAX_DRAWS, ..Problem::from(campaign) };
    if Errand::of(campaign).is_some() {
        return Ok(html! {});
    } else if campaign.observed.is_none() || problem.rows.is_some() {
        let reason = "the campaign is not about one observation".into();
        let help = format!("`{command} --observed FILE --output report.html` draws one");
        return Err(InferenceError::Unsupported { reason, help });
    }
    let is_sketch = trains_networks(&problem);
    if is_sketch {
        if ["npe", "nle", "nre"].contains(&&*problem.settings.method) {
            problem.settings.options.clear();
        }
        (problem.settings.method, problem.compression) = ("smc".into(), None);
    }
    let posterior = estimate(problem, &subject.dataset_of(&subject.stored)?)?;
    let summary = posterior.summary();
    let mut section = corner::section(&posterior, &summary, campaign.seed)?;
    section.caption = format!("By {}. {}", provenance(&summary), section.caption);
    Ok(html! {
        @if is_sketch {
            p.quiet { (prose(&format!(
                "This posterior is a sketch by `smc`, since training networks would slow campaigns. \
                 `{command} --output report.html` draws the final one."
            ))) }
        }
        (warnings(&posterior.warnings))
        (section.html(Place::Alone))
    })
}
