import json
import re
from xml.etree import ElementTree

from pages_rig import MARKUP, Rig
from playwright.sync_api import Page, expect

SVG = "{http://www.w3.org/2000/svg}"


def open_report(page: Page, rig: Rig, *arguments: str) -> None:
    rig.run("report", *arguments, "--output", "report.html")
    page.goto((rig.folder / "report.html").as_uri())


def drawn(page: Page) -> list[str]:
    return list(page.locator("section:has(svg)").evaluate_all("all => all.map(it => it.id)"))


def texts(svg: str) -> list[str]:
    return [(it.text or "").strip() for it in ElementTree.fromstring(svg).iter(f"{SVG}text")]


def test_a_report_works_offline_and_keeps_text_as_text(
    page: Page, rig: Rig, requests: list[str]
) -> None:
    table = rig.run("run", "marked.toml", "--workers", "1")
    assert re.search(r"^rate .* ▁[▁-█]*█[▁-█]*▁$", table, re.MULTILINE), table
    open_report(page, rig, MARKUP, "--figures", "figures")

    parts = ["corner", "predictions", "convergence", "coverage", "failures", "workers"]
    assert drawn(page) == parts
    expect(page.locator("h1")).to_have_text(MARKUP)
    expect(page.locator("header + .warning")).to_contain_text("within the posterior failed")
    expect(page.locator("#corner svg")).to_contain_text("rate (\N{MULTIPLICATION SIGN}10⁻¹²)")
    expect(page.locator("#corner svg")).to_contain_text("&amp;")
    expect(page.locator("#predictions svg")).to_contain_text("<b>x</b>")
    expect(page.locator("#failures summary")).to_contain_text(MARKUP)
    expect(page.locator("#failures pre")).to_contain_text("</pre><script>alert(2)</script>")
    expect(page.locator("#methods")).to_contain_text(re.compile("seed 7.*simfer .*Pritchard, J"))
    assert page.locator("main :is(img, script, i)").count() == 0
    assert requests == [page.url]

    with page.expect_download() as download:
        page.locator("#corner").get_by_role("button").click()
    assert download.value.suggested_filename == "corner.svg"
    saved = texts(download.value.path().read_text())
    assert "<i>" in saved
    assert saved == texts((rig.folder / "figures/corner.svg").read_text())


def test_a_report_draws_the_surrogate_and_what_other_commands_stored(page: Page, rig: Rig) -> None:
    rig.run("forecast", "line.toml", "--simulations", "2000")
    open_report(page, rig, "line")
    assert drawn(page) == ["forecast", "workers"]

    rig.run("run", "line.toml")
    rig.run("predict", "line", "--simulations", "50")
    rig.run("predict", "line", "--simulations", "60", "--from-prior")
    open_report(page, rig, "line", "--only", "predictions,coverage,surrogate,forecast")
    assert drawn(page) == ["predictions", "coverage", "surrogate", "forecast"]
    expect(page.locator("#predictions figcaption")).to_contain_text("50 new simulations")
    expect(page.locator("#predictions code")).to_contain_text("simfer predict line")
    expect(page.locator("#coverage figcaption")).to_contain_text("inconclusive")
    expect(page.locator("#coverage code").last).to_contain_text(
        "simfer diagnose line --simulations"
    )


def test_coverage_has_the_verdict_of_diagnose(page: Page, rig: Rig) -> None:
    keys = ["method=rejection", "simulations=500", "quantile=0.5", "adjust=none"]
    rig.run("run", "line.toml", *(f"--set=strategy.{key}" for key in keys))
    found = rig.run("diagnose", "line", "--simulations", "300")
    open_report(page, rig, "line", "--only", "coverage")
    verdict = re.search(r"is \w+, on \d+ test points", found)
    assert verdict and drawn(page) == ["coverage"]
    expect(page.locator("#coverage")).to_contain_text(verdict[0])


def test_the_labels_of_twenty_parameters_do_not_overlap(page: Page, rig: Rig) -> None:
    scales = [10.0 ** (k - 10) for k in range(20)]
    priors = (f'p{k} = {{ dist = "normal", mean = 0, sd = {it} }}' for k, it in enumerate(scales))
    (rig.folder / "wide.toml").write_text(
        f'name = "wide"\nseed = 1\nobserved = {[0] * 20}\n[parameters]\n{chr(10).join(priors)}\n'
        '[simulator]\npython = "model.py:noisy"\n'
        '[strategy]\nmethod = "rejection"\nsimulations = 300\nquantile = 0.9\nadjust = "none"\n'
    )
    rig.run("run", "wide.toml")
    open_report(page, rig, "wide", "--only", "corner")
    boxes = page.locator("svg text").evaluate_all(
        "all => all.map(it => it.getBoundingClientRect().toJSON())"
    )
    assert len(boxes) > 100
    for k, one in enumerate(boxes):
        for other in boxes[:k]:
            across = min(one["right"], other["right"]) - max(one["left"], other["left"])
            up = min(one["bottom"], other["bottom"]) - max(one["top"], other["top"])
            assert min(across, up) < 1, (one, other)
    assert (rig.folder / "report.html").stat().st_size < 1_500_000


def test_a_report_through_a_coordinator_is_the_same(rig: Rig) -> None:
    rig.run("run", "marked.toml")
    report = ["report", MARKUP, "--only", "corner,failures,workers", "--output"]
    rig.run(*report, "direct.html")
    rig.serve()
    rig.run(*report, "relayed.html", "--access", "simfer-keys/read.json")
    assert (rig.folder / "direct.html").read_text() == (rig.folder / "relayed.html").read_text()


def test_a_campaign_without_a_posterior_says_why(rig: Rig) -> None:
    rig.run("run", "marked.toml", "--set", "parameters.size.low=1.9e9", status=1)
    answer = rig.run("report", MARKUP, "--figures", ".", "--json").splitlines()[0]
    assert json.loads(answer)["figures"] == ["./failures.svg", "./workers.svg"]
    assert json.loads(answer)["warnings"][0].startswith("There is no posterior")
    assert "no figure" in rig.run("report", MARKUP, "--figures", ".", "--only", "corner", status=1)
    assert "no method" in rig.run("report", MARKUP, "--figures", ".", "--method", "x", status=2)
    assert "store itself" in rig.run("report", MARKUP, "--output", "simfer.db", status=2)
