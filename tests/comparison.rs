//! `simfer compare`.

use crate::rig::{MODEL, Rig};

#[test]
fn probabilities_follow_the_evidences_and_the_model_prior() {
    let rig = Rig::python(MODEL);
    rig.budget(8000).run("");
    rig.run("--set name=wide --set parameters.mu.sd=4 --set seed=2");
    let evidence = |variance: f64| (-0.5 / variance).exp() / variance.sqrt();
    for (option, odds) in
        [("", 1.0), ("--model-prior 1,3", 3.0), ("--model-prior wide=0.8 test=0.2", 4.0)]
    {
        let answer = rig.json(&format!("compare test wide {option}"));
        let exact = 1.0 / (1.0 + odds * evidence(16.25) / evidence(1.25));
        let [found, error] =
            ["probability", "error"].map(|key| answer["models"][0][key].as_f64().unwrap());
        assert!((found - exact).abs() < 0.03 && (0.001..0.03).contains(&error), "{answer}");
        assert_eq!(answer["models"][1]["name"], "wide");
    }
    rig.simfer("compare test wide").exits(0, &["probability", "simulated by"]);
    rig.simfer("compare test wide --model-prior 1").exits(2, &["each of the 2 models"]);
}

#[test]
fn models_of_different_data_or_summaries_are_refused() {
    let rig = Rig::python(MODEL);
    rig.run("");
    rig.run("--set name=other --set observed=2");
    rig.write("two.py", "def two(x):\n    return [x, x * x]");
    rig.run("--set name=summarised --set summaries.python=two.py:two");
    rig.simfer("compare test other").exits(2, &["different observed data"]);
    rig.simfer("compare test summarised").exits(2, &["different summaries"]);
    rig.simfer("compare test test").exits(2, &["twice"]);
}

#[test]
fn data_of_another_size_are_refused_and_those_that_no_model_produces_are_warned_of() {
    let rig = Rig::python("def simulate(mu, rng):\n    return rng.normal(mu, 1, 6)\n");
    rig.summaries("use = ['mean', 'sd']").observed("[0, 1, 2, 0, 1, 2]").budget(1000);
    for name in ["one", "two"] {
        let answer = rig.run(&format!("--set name={name} --set strategy.method=rejection"));
        assert_eq!(answer["warnings"], serde_json::json!([]));
    }
    let short = "the data have 3 values, but the simulations 6 values";
    rig.simfer("posterior one --observed [0,1,2]").exits(2, &[short]);
    rig.simfer("compare one two --observed [0,1,2]").exits(2, &[short]);
    rig.simfer("compare one two --observed [-1.2,3.2,-1.2,3.2,-1.2,3.2]")
        .exits(0, &["`two`: The model seldom"]);
}

#[test]
fn a_report_on_several_models_compares_them_and_then_shows_each() {
    let rig = Rig::python(MODEL);
    rig.budget(400).run("--set strategy.method=rejection");
    rig.run("--set strategy.method=rejection --set name=<b>wide --set parameters.mu.sd=4");
    let models = "test <b>wide --model-prior 1,3";
    let compared = rig.json(&format!("compare {models}"));
    let answer = rig.json(&format!("report {models} --only corner --output x.html --figures ."));
    assert!(["models", "confusion"].iter().all(|key| answer[key] == compared[key]), "{answer}");
    assert_eq!(answer["figures"], serde_json::json!(["./corner-1.svg", "./corner-2.svg"]));

    let probability = format!(">{:.3}<", compared["models"][1]["probability"].as_f64().unwrap());
    let page = rig.read("x.html");
    let parts =
        [&probability, "simulated by", "id=\"corner-1\"", "<h1>&lt;b&gt;wide", "id=\"methods-2\""];
    assert!(parts.map(|it| page.find(it).expect(it)).is_sorted() && !page.contains("<b>wide"));

    rig.simfer("report test <b>wide --prior campaign.toml --output x.html")
        .exits(2, &["own priors"]);
    rig.simfer("report test --model-prior 1 --output x.html").exits(2, &["only one is named"]);
}
