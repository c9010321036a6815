//! What the posterior predicts of the summaries, against the data.

use simfer_core::data::Rows;
use simfer_core::dataset::Dataset;
use simfer_core::inference::InferenceError;
use simfer_core::simulation::Target;
use simfer_inference::{Band, Errand};
use simfer_numerics::Matrix;

use super::{Part, Section, WIDE_AND_NARROW, stand_ins};
use crate::plot::{Axis, Frame, Mark, Panel, Sheet, colour};
use crate::subject::{Answer, Subject};
use crate::words::count;

const N_STAND_INS: usize = 400;
/// A shorter array is drawn number by number.
const MIN_SERIES: usize = 5;
const MAX_SERIES: usize = 8;
const MAX_POINTS: usize = 300;
const MAX_SINGLES: usize = 30;
const LEFT: f64 = 72.0;
const WIDTH: f64 = 620.0;
const SERIES_HEIGHT: f64 = 350.0;
const ROW_HEIGHT: f64 = 24.0;
const MEDIAN: Mark = Mark::Line(colour::DARK);
/// With fewer simulations, each edge of a 95% band rests on under five.
const SMOOTH_BANDS: usize = 200;

/// An array's name, and its entries' numbers with their bands.
type Series = (String, Vec<(f64, Band)>);

pub(crate) fn section(
    subject: &Subject,
    answer: &Answer,
) -> Result<Option<Section>, InferenceError> {
    let Some(mut target) = answer.dataset.target().cloned() else { return Ok(None) };
    if answer.problem.rows == Some(Rows::Iid) {
        // The target is only the first of the trials.
        target = Target::unobserved(target.layout);
    }
    let (n_summaries, command) = (target.observed.len(), subject.command("predict"));
    let draws = |n: usize| {
        let values = answer.posterior.draws(n, answer.problem.seed);
        Matrix::from_values(values, answer.problem.prior.parameters().len())
    };
    let stored = subject.errand(answer, "predict", |n| Errand::Predict(draws(n as usize)))?;
    let (points, mut summaries) =
        stand_ins::latest_successes(stored.as_ref().unwrap_or(&answer.dataset), n_summaries)?;
    let mut caption = format!(
        "Bands of {} at draws from the posterior.",
        count(summaries.n_rows() as u64, "new simulation")
    );
    if summaries.n_rows() < SMOOTH_BANDS {
        caption += &format!(" So few give rough edges: `{command}` runs more.");
    }
    if stored.is_none() {
        let Some(rows) = stand_ins::nearest(&draws(N_STAND_INS), &points) else {
            let text =
                format!("Too few simulations lie within the posterior. `{command}` adds some.");
            return Ok(Some(Section::note(Part::Predictions, text)));
        };
        summaries = summaries.select(&rows);
        caption = format!(
            "Approximate bands, from the stored simulations that lie nearest to {N_STAND_INS} draws \
             from the posterior. `{command}` replaces them with new ones."
        );
    }
    let (mut series, mut singles) = arrange(&target, &summaries);
    if series.len() > MAX_SERIES || singles.len() > MAX_SINGLES {
        caption += &format!(
            " At most {MAX_SERIES} arrays are drawn, and the {MAX_SINGLES} other summaries that fit worst."
        );
        let miss = |band: &Band| band.observed.map_or(0.0, |it| standard(band, it).abs());
        singles.sort_by(|a, b| miss(b).total_cmp(&miss(a)));
        singles.truncate(MAX_SINGLES);
        series.truncate(MAX_SERIES);
    }
    Ok((!series.is_empty() || !singles.is_empty())
        .then(|| Section::figure(Part::Predictions, draw(&series, &singles), caption)))
}

fn arrange(target: &Target, summaries: &Matrix) -> (Vec<Series>, Vec<Band>) {
    let band = |name, j: usize| Band::of(name, summaries.column(j), target.observed[j]);
    let (mut series, mut singles) = (Vec::new(), Vec::new());
    for (field, span) in target.layout.spans() {
        if span.len() < MIN_SERIES {
            singles.extend(
                field.column_names().into_iter().zip(span).filter_map(|(it, j)| band(it, j)),
            );
            continue;
        }
        let entries = span.clone().zip(1..).step_by(span.len().div_ceil(MAX_POINTS));
        let bands =
            entries.filter_map(|(j, entry)| Some((f64::from(entry), band(String::new(), j)?)));
        let name = if field.name.is_empty() { "output" } else { &field.name };
        series.extend(Some((name.into(), Vec::from_iter(bands))).filter(|it| !it.1.is_empty()));
    }
    (series, singles)
}

/// How many predicted standard deviations a value lies above the median.
fn standard(band: &Band, value: f64) -> f64 {
    if value == band.median { 0.0 } else { (value - band.median) / band.sd }
}

/// It has room for data that lie far out, up to a point.
fn standard_axis<'a>(title: &str, bands: impl Iterator<Item = &'a Band>) -> Axis {
    let misses = bands.filter_map(|band| Some(standard(band, band.observed?).abs()));
    let reach = 1.1 * misses.fold(3.0, f64::max).min(20.0);
    Axis::linear(title, [-reach, reach])
}

fn draw(series: &[Series], singles: &[Band]) -> String {
    let singles_top = 34.0 + SERIES_HEIGHT * series.len() as f64;
    let singles_height = ROW_HEIGHT * singles.len() as f64;
    let height = singles_top + if singles.is_empty() { 0.0 } else { singles_height + 48.0 };
    Sheet::draw([LEFT + WIDTH + 20.0, height], |sheet| {
        let [wide, narrow] = WIDE_AND_NARROW;
        let data = Mark::Dots(colour::ORANGE, 3.4);
        sheet.legend_row(
            [LEFT, 14.0],
            &[(data, "data"), (MEDIAN, "predicted median"), narrow, wide],
        );
        for (k, (name, bands)) in series.iter().enumerate() {
            let top = 34.0 + SERIES_HEIGHT * k as f64;
            let x = Axis::whole("entry", Axis::around("", bands.iter().map(|it| it.0)).range);
            let ends =
                bands.iter().flat_map(|(_, it)| it.interval_95.into_iter().chain(it.observed));
            let frame = Frame { room_below: 0.0, ..Frame::new([LEFT, top], [WIDTH, 200.0]) };
            sheet.panel(frame, [&x, &Axis::around(name, ends)], |it| ribbon(it, bands, |_, y| y));
            let y = standard_axis("miss, in sd", bands.iter().map(|it| &it.1));
            let frame = Frame::new([LEFT, top + 210.0], [WIDTH, 86.0]);
            sheet.panel(frame, [&x, &y], |it| ribbon(it, bands, standard));
        }
        if singles.is_empty() {
            return;
        }
        let x = standard_axis("distance from the predicted median, in sd", singles.iter());
        let y = Axis::named("", singles.iter().rev().map(|it| it.name.clone()));
        let frame = Frame::new([LEFT + 90.0, singles_top], [WIDTH - 90.0, singles_height]);
        sheet.panel(Frame { room_left: 155.0, ..frame }, [&x, &y], |panel| {
            for (row, band) in singles.iter().rev().enumerate() {
                let (row, place) = (row as f64, |value| standard(band, value));
                panel.bar(colour::WIDE, band.interval_95.map(place), [row - 0.3, row + 0.3]);
                panel.bar(colour::NARROW, band.interval_68.map(place), [row - 0.3, row + 0.3]);
                panel.draw(MEDIAN, [(0.0, row - 0.3), (0.0, row + 0.3)]);
                panel.draw(data, band.observed.map(|it| (place(it), row)));
            }
        });
    })
}

fn ribbon(panel: &Panel, bands: &[(f64, Band)], place: fn(&Band, f64) -> f64) {
    let spans = |interval: fn(&Band) -> [f64; 2]| {
        bands.iter().map(move |(x, band)| (*x, interval(band).map(|it| place(band, it))))
    };
    panel.band(colour::WIDE, spans(|it| it.interval_95));
    panel.band(colour::NARROW, spans(|it| it.interval_68));
    panel.draw(MEDIAN, bands.iter().map(|(x, band)| (*x, place(band, band.median))));
    let data = bands.iter().filter_map(|(x, band)| Some((*x, place(band, band.observed?))));
    panel.draw(Mark::Dots(colour::ORANGE, if bands.len() > 60 { 1.8 } else { 3.4 }), data);
}
