//! Values that the command line gives to parameters, as in `--at beta=2`.

use simfer_core::prior::{Parameter, ParameterKind};

use crate::error::Error;

/// The value that `texts` give each of `parameters`, as its stored number. Names that are not
/// among those are left to [`check_names`].
pub(crate) fn values_of(
    texts: &[String],
    parameters: &[Parameter],
) -> Result<Vec<Option<f64>>, Error> {
    let value = |parameter: &Parameter| {
        let Some((_, text)) =
            texts.iter().map(|it| split(it)).rfind(|(name, _)| *name == parameter.name)
        else {
            return Ok(None);
        };
        let number = text.parse().ok().filter(|it: &f64| it.is_finite());
        let (stored, expected) = match &parameter.kind {
            ParameterKind::Label(words) => (
                words.iter().position(|it| it == text).map(|it| it as f64),
                format!("one of {}", words.join(", ")),
            ),
            ParameterKind::Integer => {
                (number.filter(|it| it.fract() == 0.0), "a whole number".into())
            }
            _ => (number, "a number, with a decimal point".into()),
        };
        let refusal = || {
            Error::input(
                format!("`{}` cannot be `{text}`", parameter.name),
                format!("give {expected}"),
            )
        };
        stored.map(Some).ok_or_else(refusal)
    };
    parameters.iter().map(value).collect()
}

/// Refuses a text that names none of the parameters.
pub(crate) fn check_names<'a>(
    texts: &[String],
    parameters: impl IntoIterator<Item = &'a Parameter>,
) -> Result<(), Error> {
    let names = Vec::from_iter(parameters.into_iter().map(|it| it.name.as_str()));
    match texts.iter().find(|text| !names.contains(&split(text).0)) {
        None => Ok(()),
        Some(text) => Err(Error::input(
            format!("`{text}` names no parameter"),
            format!("write NAME=VALUE with one of {}", names.join(", ")),
        )),
    }
}

fn split(text: &str) -> (&str, &str) {
    let (name, value) = text.split_once('=').unwrap_or((text, ""));
    (name.trim(), value.trim())
}
