import json
import re
import time
from http.client import HTTPConnection
from urllib.parse import urlsplit

from pages_rig import MARKUP, Rig
from playwright.sync_api import Page, expect


def test_the_dashboard_follows_campaigns_live(page: Page, rig: Rig, requests: list[str]) -> None:
    server, answer = rig.serve()
    token = rig.token("read")
    page.goto(f"{answer['dashboard']}#token={token}")
    expect(page.locator("#campaigns")).to_contain_text("No campaign")
    assert token not in page.url

    rig.run("submit", "marked.toml", "--access", "simfer-keys/admin.json")
    expect(page.locator("#campaigns")).to_contain_text("0 of 500 simulations")
    rig.start("worker", "--access", "simfer-keys/worker.json", "--name", "<u>node</u>")
    expect(page.locator("#campaigns")).to_contain_text("500 of 500 simulations")
    expect(page.locator("#corner figcaption")).to_contain_text("rejection, 500 simulations")
    expect(page.locator("#workers table")).to_contain_text("<u>node</u>")
    expect(page.locator("#campaigns a")).to_have_text(MARKUP)
    assert page.locator("main :is(img, script, i, u)").count() == 0

    keys = ["method=npe", "simulations=200"]
    rig.run("submit", "line.toml", *(f"--set=strategy.{key}" for key in keys))
    expect(page.locator("#pictures")).to_contain_text("a sketch by smc")
    page.get_by_role("link", name=MARKUP).click()
    expect(page.locator("#corner svg")).to_contain_text("rate")

    assert all(it.startswith(answer["dashboard"]) and token not in it for it in requests)
    page.close()
    server.terminate()
    assert token not in "".join(server.communicate())


def test_the_dashboard_needs_the_read_token_and_a_local_name(rig: Rig) -> None:
    address = urlsplit(rig.serve()[1]["dashboard"]).netloc
    assert address.startswith("127.0.0.1:")

    def status(token: str | None, method: str = "GET", host: str = "localhost:8000") -> int:
        connection = HTTPConnection(address)
        headers = {"Host": host} | ({"Authorization": f"Bearer {token}"} if token else {})
        connection.request(method, "/view", headers=headers)
        with connection.getresponse() as response:
            return response.status

    token = rig.token("read")
    assert [status(it) for it in (token, None, "wrong", rig.token("worker"))] == [
        200,
        401,
        401,
        401,
    ]
    assert status(token, host="localhost.example") == 403
    assert status(token, method="POST") == 405
    rig.run("rotate", "--role", "read")
    assert [status(token), status(rig.token("read"))] == [401, 200]
    assert "ssh -L" in rig.run("run", "line.toml", "--dashboard=0.0.0.0:0", status=2)


def test_a_new_campaign_never_shows_the_pictures_of_one_that_had_its_name(rig: Rig) -> None:
    address = urlsplit(rig.serve()[1]["dashboard"]).netloc

    def pictures() -> str:
        connection = HTTPConnection(address)
        connection.request("GET", "/view", headers={"Authorization": f"Bearer {rig.token('read')}"})
        with connection.getresponse() as response:
            return str(json.load(response)["pictures"])

    rig.run("submit", "line.toml")
    while "Drawing" in pictures():
        time.sleep(0.02)
    assert "<h1>line" in pictures()
    rig.run("cancel", "line")
    rig.run("delete", "line", "--yes")
    rig.run("submit", "line.toml", "--set=seed=2")
    assert "Drawing" in pictures()


def test_run_has_a_dashboard_that_asks_for_its_token(
    page: Page, rig: Rig, errors: list[str]
) -> None:
    run = rig.start("run", "line.toml", "--dashboard=0", "--workers=0", "--listen=127.0.0.1:0")
    assert run.stderr
    line = next(it for it in run.stderr if it.startswith("Dashboard"))
    assert rig.token("read") not in line
    response = page.goto(re.findall(r"http\S+", line)[0])
    assert response and response.headers["referrer-policy"] == "no-referrer"
    assert response.headers["content-security-policy"].startswith("default-src 'none'")

    page.get_by_label("token").fill("wrong")
    page.keyboard.press("Enter")
    expect(page.locator("#notice")).to_contain_text("refused")
    expect(page.locator("#campaigns")).to_be_empty()
    assert "401" in errors.pop()
    page.get_by_label("token").fill(rig.token("read"))
    page.keyboard.press("Enter")
    expect(page.locator("#campaigns")).to_contain_text("0 of 50 simulations")

    # Whoever takes the port next must not be sent the token.
    run.kill()
    run.communicate()
    expect(page.locator("#notice")).to_contain_text("does not answer")
    assert page.evaluate("sessionStorage.length") == 0
    assert page.get_by_label("token").is_visible()
    assert "ERR_" in errors.pop()


def test_the_dashboard_runs_no_plug_in_though_a_report_does(page: Page, rig: Rig) -> None:
    trace = rig.folder / "imported"
    (rig.folder / "own.py").write_text(
        f"open({str(trace)!r}, 'w').close()\n"
        "def distance(simulated, observed):\n"
        "    return abs(simulated - observed).sum()\n"
    )
    keys = ["method=rejection", "simulations=100", "distance=own.py:distance"]
    rig.run("run", "line.toml", *(f"--set=strategy.{key}" for key in keys))
    trace.unlink()
    page.goto(f"{rig.serve()[1]['dashboard']}#token={rig.token('read')}")
    expect(page.locator("#corner")).to_contain_text("a coordinator never runs")
    expect(page.locator("#workers svg")).to_be_visible()
    assert not trace.exists()
    rig.run("report", "line", "--figures", ".", "--only", "corner")
    assert trace.exists()
