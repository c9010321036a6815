//! How often credible regions hold the truth, as `simfer diagnose` finds it.

use simfer_core::data::Rows;
use simfer_core::inference::InferenceError;
use simfer_inference::{Coverage, Diagnosis, Errand, Verdict, diagnose, estimator, test_errand};

use super::{Part, Section};
use crate::plot::{Axis, Mark, Sheet, Tiles, colour};
use crate::subject::{Answer, Subject};

pub(crate) fn section(
    subject: &Subject,
    answer: &Answer,
) -> Result<Option<Section>, InferenceError> {
    let Answer { problem, dataset, posterior } = answer;
    if problem.rows == Some(Rows::Iid) {
        return Ok(None);
    }
    let errand = |n| -> Errand { test_errand(posterior, problem.seed, n) };
    let fresh = subject.errand(answer, "diagnose", errand)?;
    let diagnosis = diagnose(problem, (dataset, fresh.as_ref().map(|it| it as _)), &estimator)?;
    Ok(Some(verdict_on(&posterior.method, &diagnosis, &subject.command("diagnose"))))
}

/// What `diagnosis` says of a posterior by `method`. Its advice names options of `command`.
fn verdict_on(method: &str, diagnosis: &Diagnosis, command: &str) -> Section {
    let advice = diagnosis.advice.join(" ").replace("`--sim", &format!("`{command} --sim"));
    let verdict = format!("{:?}", diagnosis.verdict).to_lowercase();
    if diagnosis.coverage.is_empty() {
        return Section::note(Part::Coverage, advice);
    }
    if diagnosis.method != method {
        let method = &diagnosis.method;
        let reason = format!(
            "Without the test points, only `{method}` could answer, so this posterior was not tested."
        );
        return Section::note(Part::Coverage, reason);
    }
    let caption = format!(
        "The posterior is {verdict}, on {:.0} test points. {advice} Points below the grey band, \
         which is two standard errors wide on each side, mean regions that are too small.",
        diagnosis.test_points
    );
    let mut section = Section::figure(Part::Coverage, draw(diagnosis), caption);
    if diagnosis.verdict == Verdict::Overconfident {
        section
            .warnings
            .push(format!("The coverage test finds this posterior overconfident. {advice}"));
    }
    section
}

fn draw(diagnosis: &Diagnosis) -> String {
    let Diagnosis { coverage, tarp, ranks, .. } = diagnosis;
    let points = |levels: &[Coverage]| {
        Vec::from_iter(levels.iter().map(|it| (100.0 * it.level, 100.0 * it.empirical)))
    };
    let all = coverage.iter().chain(tarp).chain(ranks.iter().flat_map(|it| &it.coverage));
    let lowest = all.map(|it| 100.0 * it.empirical - 3.0).fold(35.0, f64::min).max(0.0);
    let x = Axis::linear("claimed coverage, %", [45.0, 100.0]);
    let y = Axis::linear("coverage found, %", [lowest, 101.0]);
    let [densest, by_distance, each] = [colour::DARK, colour::ORANGE, colour::NARROW];
    let tiles = Tiles::new(2);
    Sheet::draw(tiles.size(), |sheet| {
        let legend = [
            (Mark::Line(densest), "densest regions"),
            (Mark::Line(by_distance), "TARP"),
            (Mark::Line(each), "each parameter's intervals"),
            (Mark::Fill(colour::FAINT), "calibrated"),
        ];
        sheet.legend_row(Tiles::LEGEND, &legend);
        let joint = vec![(by_distance, tarp), (densest, coverage)];
        let own = ranks.iter().map(|it| (each, &it.coverage)).collect();
        for (tile, curves) in [joint, own].into_iter().enumerate() {
            sheet.panel(tiles.frame(tile), [&x, &y], |panel| {
                let span = |it: &Coverage| [-2.0, 2.0].map(|k| 100.0 * (it.level + k * it.error));
                panel.band(colour::FAINT, coverage.iter().map(|it| (100.0 * it.level, span(it))));
                panel.draw(Mark::Dashes(colour::GREY), [(45.0, 45.0), (100.0, 100.0)]);
                for (colour, levels) in curves {
                    panel.draw(Mark::Line(colour), points(levels));
                    panel.draw(Mark::Dots(colour, 2.6), points(levels));
                }
            });
        }
    })
}

#[cfg(test)]
mod tests {
    use simfer_inference::Misspecification;

    use super::*;

    #[test]
    fn a_verdict_is_given_only_on_the_method_that_was_tested() {
        let diagnosis = Diagnosis {
            method: "smc".into(),
            verdict: Verdict::Overconfident,
            test_points: 100.0,
            coverage: vec![Coverage { level: 0.9, empirical: 0.6, error: 0.03 }],
            tarp: Vec::new(),
            ranks: Vec::new(),
            local_p_value: None,
            misspecification: Misspecification { p_value: None, misses: Vec::new() },
            advice: Vec::new(),
        };
        let tested = verdict_on("smc", &diagnosis, "simfer diagnose");
        assert!(tested.caption.contains("is overconfident") && tested.warnings.len() == 1);
        let other = verdict_on("npe", &diagnosis, "simfer diagnose");
        assert!(other.caption.contains("not tested") && !other.caption.contains("overconfident"));
        assert!(other.svg.is_none() && other.warnings.is_empty());
    }
}
