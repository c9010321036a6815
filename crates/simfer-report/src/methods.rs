//! The paragraph that says how a result was made, with its references.

use indicatif::HumanCount;
use maud::{Html, html};
use simfer_core::dataset::Dataset;

use crate::page::{Place, prose};
use crate::parts::{Part, Section};
use crate::subject::{Answer, Subject};
use crate::words::count;

/// How each is cited in the text, and its entry in the list.
const REFERENCES: &[(&str, &str)] = &[
    (
        "Beaumont et al. 2002",
        "Beaumont, M. A., Zhang, W. and Balding, D. J. (2002). Approximate Bayesian computation in population genetics. Genetics 162, 2025–2035.",
    ),
    (
        "Beaumont et al. 2009",
        "Beaumont, M. A., Cornuet, J.-M., Marin, J.-M. and Robert, C. P. (2009). Adaptive approximate Bayesian computation. Biometrika 96, 983–990.",
    ),
    (
        "Cornuet et al. 2012",
        "Cornuet, J.-M., Marin, J.-M., Mira, A. and Robert, C. P. (2012). Adaptive multiple importance sampling. Scandinavian Journal of Statistics 39, 798–812.",
    ),
    (
        "Gutmann and Corander 2016",
        "Gutmann, M. U. and Corander, J. (2016). Bayesian optimization for likelihood-free inference of simulator-based statistical models. Journal of Machine Learning Research 17(125), 1–47.",
    ),
    (
        "Hermans et al. 2020",
        "Hermans, J., Begy, V. and Louppe, G. (2020). Likelihood-free MCMC with amortized approximate ratio estimators. ICML, PMLR 119, 4239–4248.",
    ),
    (
        "Hermans et al. 2022",
        "Hermans, J., Delaunoy, A., Rozet, F., Wehenkel, A., Begy, V. and Louppe, G. (2022). A crisis in simulation-based inference? Beware, your posterior approximations can be unfaithful. Transactions on Machine Learning Research.",
    ),
    (
        "Lemos et al. 2023",
        "Lemos, P., Coogan, A., Hezaveh, Y. and Perreault-Levasseur, L. (2023). Sampling-based accuracy testing of posterior estimators for general inference. ICML, PMLR 202.",
    ),
    (
        "Marjoram et al. 2003",
        "Marjoram, P., Molitor, J., Plagnol, V. and Tavaré, S. (2003). Markov chain Monte Carlo without likelihoods. PNAS 100, 15324–15328.",
    ),
    (
        "Papamakarios and Murray 2016",
        "Papamakarios, G. and Murray, I. (2016). Fast ε-free inference of simulation models with Bayesian conditional density estimation. Advances in Neural Information Processing Systems 29.",
    ),
    (
        "Papamakarios et al. 2019",
        "Papamakarios, G., Sterratt, D. and Murray, I. (2019). Sequential neural likelihood: fast likelihood-free inference with autoregressive flows. AISTATS, PMLR 89, 837–848.",
    ),
    (
        "Price et al. 2018",
        "Price, L. F., Drovandi, C. C., Lee, A. and Nott, D. J. (2018). Bayesian synthetic likelihood. Journal of Computational and Graphical Statistics 27, 1–11.",
    ),
    (
        "Pritchard et al. 1999",
        "Pritchard, J. K., Seielstad, M. T., Perez-Lezaun, A. and Feldman, M. W. (1999). Population growth of human Y chromosomes: a study of Y chromosome microsatellites. Molecular Biology and Evolution 16, 1791–1798.",
    ),
    (
        "Tegmark et al. 1997",
        "Tegmark, M., Taylor, A. N. and Heavens, A. F. (1997). Karhunen-Loève eigenvalue problems in cosmology: how should we tackle large data sets? The Astrophysical Journal 480, 22.",
    ),
    (
        "Wood 2010",
        "Wood, S. N. (2010). Statistical inference for noisy nonlinear ecological dynamic systems. Nature 466, 1102–1104.",
    ),
];

pub(crate) fn section(
    subject: &Subject,
    answer: Option<&Answer>,
    sections: &[Section],
    place: Place,
) -> Html {
    let (campaign, counts) = (&subject.stored.campaign, subject.status.simulations);
    let mut sentences = vec![format!(
        "The campaign holds {} (strategy `{}`, seed {}).",
        count(counts.n_stored(), "simulation"),
        campaign.strategy.method,
        campaign.seed.0
    )];
    if counts.failed > 0 {
        let n_failed = HumanCount(counts.failed);
        sentences.push(format!("Of these, {n_failed} failed, and count as unlike the data."));
    }
    sentences.extend(answer.into_iter().flat_map(estimation));
    let is_drawn = |part| sections.iter().any(|it| it.part == part && it.svg.is_some());
    if is_drawn(Part::Coverage) {
        sentences.push(
            "Expected coverage (Hermans et al. 2022) and TARP (Lemos et al. 2023) were measured on \
             held-out simulations near the data."
                .into(),
        );
    }
    if is_drawn(Part::Forecast) {
        sentences
            .push("The forecast rests on a simulated Fisher matrix (Tegmark et al. 1997).".into());
    }
    sentences.push(format!("The analysis was made with simfer {}.", env!("CARGO_PKG_VERSION")));
    let text = sentences.join(" ");
    html! {
        section id=(place.name("methods")) {
            h2 { "Methods" }
            p { (prose(&text)) }
            ul.quiet {
                @for (_, entry) in REFERENCES.iter().filter(|it| text.contains(it.0)) { li { (entry) } }
            }
        }
    }
}

fn estimation(Answer { problem, dataset, posterior }: &Answer) -> Vec<String> {
    let mut sentences = Vec::new();
    let n_reused = dataset.n_with_reused() - dataset.n_simulations();
    if n_reused > 0 {
        sentences.push(format!("It reuses {} of other campaigns.", count(n_reused, "simulation")));
    }
    if dataset.rounds().iter().any(|it| it.is_imported()) {
        sentences.push("Some or all were simulated elsewhere, and imported.".into());
    }
    if problem.is_new_question {
        sentences.push("The data or the prior are not those that they were simulated for.".into());
    }
    let n_summaries = dataset.target().map_or(0, |it| it.observed.iter().flatten().count());
    let own = format!("`{}`", posterior.method);
    sentences.push(format!(
        "The posterior was estimated from {} by {}.",
        count(n_summaries as u64, "summary statistic"),
        describe(&posterior.method).unwrap_or(&own)
    ));
    sentences
        .extend(posterior.reason.as_ref().map(|it| format!("`auto` chose that method: {it}.")));
    let options = &problem.settings.options;
    let is_adjusted = options.get("adjust").is_none_or(|it| it != "none");
    if ["rejection", "smc"].contains(&&*posterior.method) && is_adjusted {
        sentences.push(
            "Whatever was not set of the distance, the tolerance and a regression adjustment \
             (Beaumont et al. 2002) was chosen on held-out simulations."
                .into(),
        );
    }
    let keys = options.iter().map(|(key, value)| format!("`{key} = {value}`"));
    let compression =
        problem.compression.map(|it| format!("`compress = {}`", serde_json::json!(it)));
    let constraints = problem.prior.constraints().iter().map(|it| format!("`{it}`"));
    for (words, items) in [
        ("The settings were", Vec::from_iter(keys.chain(compression))),
        ("The prior was limited to", constraints.collect()),
    ] {
        sentences.extend((!items.is_empty()).then(|| format!("{words} {}.", items.join(", "))));
    }
    sentences
}

/// `None` for a user's own method.
fn describe(method: &str) -> Option<&'static str> {
    Some(match method {
        "rejection" => "rejection ABC (Pritchard et al. 1999)",
        "smc" => {
            "sequential Monte Carlo ABC (Beaumont et al. 2009), with the simulations of all rounds \
             weighted together (Cornuet et al. 2012)"
        }
        "mcmc" => "Markov chain Monte Carlo ABC (Marjoram et al. 2003)",
        "bolfi" => "BOLFI, with a Gaussian process as the surrogate (Gutmann and Corander 2016)",
        "synthetic" => "Bayesian synthetic likelihood (Wood 2010; Price et al. 2018)",
        "npe" => "neural posterior estimation (Papamakarios and Murray 2016)",
        "nle" => "neural likelihood estimation (Papamakarios et al. 2019)",
        "nre" => "neural ratio estimation (Hermans et al. 2020)",
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_estimator_is_described_with_a_reference() {
        for method in simfer_inference::METHODS.iter().filter(|it| it.name != "auto") {
            let text = describe(method.name).unwrap_or_default();
            assert!(REFERENCES.iter().any(|it| text.contains(it.0)), "{}", method.name);
        }
    }
}
