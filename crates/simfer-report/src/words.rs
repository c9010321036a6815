//! Figures as people read them, the same on a page and in the terminal.

use std::time::Duration;

use indicatif::{HumanCount, HumanDuration};
use simfer_core::posterior::{ParameterSummary, PosteriorSummary};
use simfer_inference::Comparison;

/// What [`figures`] gives.
pub const FIGURE_TITLES: [&str; 5] = ["mean", "sd", "median", "68% interval", "95% interval"];

/// A parameter's row in the table of a posterior.
pub fn figures(parameter: &ParameterSummary) -> [String; 5] {
    let figure = |value| number(value, parameter.sd);
    let interval = |[low, high]: [f64; 2]| format!("{} to {}", figure(low), figure(high));
    [
        figure(parameter.mean),
        figure(parameter.sd),
        figure(parameter.median),
        interval(parameter.interval_68),
        interval(parameter.interval_95),
    ]
}

/// Such as `fast 80.0%, slow 20.0%`, for a choice of strings.
pub fn probabilities(parameter: &ParameterSummary) -> String {
    let share = |(label, share): &(String, f64)| format!("{label} {:.1}%", 100.0 * share);
    Vec::from_iter(parameter.probabilities.iter().map(share)).join(", ")
}

/// Such as `smc, 10,000 simulations, 900 effective draws`.
pub fn provenance(summary: &PosteriorSummary) -> String {
    format!(
        "{}, {}, {} effective draws{}",
        summary.method,
        count(summary.simulations, "simulation"),
        HumanCount(summary.effective_draws.round() as u64),
        summary.r_hat.map_or(String::new(), |it| format!(", R-hat {it:.2}")),
    )
}

/// The models' probabilities and their confusion matrix, each with its row of titles.
pub fn comparison_tables(names: &[String], comparison: &Comparison) -> [Vec<Vec<String>>; 2] {
    let Comparison { probabilities, confusion } = comparison;
    let row = |first: &str, rest: Vec<String>| [vec![first.to_owned()], rest].concat();
    let mut models = vec![row("model", vec!["probability".into(), "error".into()])];
    let mut matrix = vec![row("simulated by", names.into())];
    for ((name, (probability, error)), shares) in names.iter().zip(probabilities).zip(confusion) {
        models
            .push(row(name, vec![format!("{probability:.3}"), format!("{:.3}", error.max(0.001))]));
        matrix.push(row(name, shares.iter().map(|it| format!("{:.0}%", 100.0 * it)).collect()));
    }
    [models, matrix]
}

/// What is wrong and what to do about it, as the end of one sentence.
pub fn advice(reason: &str, help: &str) -> String {
    format!("{}; {}.", reason.trim_end_matches('.'), help.trim_end_matches('.'))
}

/// A number with the digits that matter beside a spread of `scale`.
pub fn number(value: f64, scale: f64) -> String {
    let magnitude = |x: f64| x.abs().log10().floor() as i32;
    let scale = if scale.is_normal() { scale } else { value };
    if !scale.is_normal() || !value.is_finite() {
        return value.to_string();
    }
    let last_digit = magnitude(scale) - 2;
    let first_digit = magnitude(value.abs().max(scale.abs()));
    if (-4..7).contains(&first_digit) {
        format!("{value:.*}", (-last_digit).max(0) as usize)
    } else {
        format!("{value:.*e}", (first_digit - last_digit) as usize)
    }
}

/// Such as `1 simulation` or `20,000 simulations`.
pub fn count(n: u64, noun: &str) -> String {
    format!("{} {noun}{}", HumanCount(n), if n == 1 { "" } else { "s" })
}

/// Such as `1.5s` or `3 minutes`.
pub fn duration(seconds: f64) -> String {
    let duration =
        Duration::try_from_secs_f64(seconds).unwrap_or(Duration::from_secs(u32::MAX.into()));
    if seconds < 60.0 { format!("{duration:.1?}") } else { HumanDuration(duration).to_string() }
}

/// A word as it must be typed in a shell, for commands that the user may paste.
pub fn shell_word(word: &str) -> String {
    shlex::try_quote(word).map_or_else(|_| word.to_owned(), String::from)
}

#[cfg(test)]
mod tests {
    use super::number;

    #[test]
    fn numbers_show_three_digits_of_their_spread_in_any_unit() {
        assert_eq!(number(1.234567, 0.0456), "1.2346");
        assert_eq!(number(98765.4, 2345.0), "98765");
        assert_eq!(number(1.234567e-12, 4.56e-14), "1.2346e-12");
        assert_eq!(number(1.234567e9, 4.56e8), "1.235e9");
        assert_eq!(number(7.0, 0.0), "7.00");
        assert_eq!(number(0.0, 0.0), "0");
    }
}
