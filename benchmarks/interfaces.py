"""Time every command, method, simulator, store and interface at three sizes, beside a floor.

    python benchmarks/interfaces.py target/release/simfer --postgres postgres://...

The last size is ten times the one before, and may take at most 12 times as long. Everything runs in
the interpreter that runs this script, which needs the tests' packages. Cargo's examples must have
been built. The exit status is 1 if a cost grows faster than its work.
"""

import argparse
import json
import os
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import chdir, contextmanager, suppress
from dataclasses import dataclass, replace
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event

import common
from common import REPOSITORY, Cost, Verdict, cost_of
from workloads import Workload

MAX_GROWTH = 12
STORED = (1_000, 100_000, 1_000_000)
USUAL = Workload()

QUERIES = [
    "posterior first --output draws.csv",
    "posterior first --observed other.json",
    "diagnose first",
    "predict first --output predictions.csv",
    "compare first second",
    "report first --output report.html",
    "export first --output table.parquet",
    "export first --output table.csv",
    "import . --set name=copy --from table.csv --design prior",
    "run . --set name=later --set strategy.reuse=first --set strategy.simulations=1000",
    "failures first",
    "replay first 7",
    "status first",
    "pause first",
    "delete second --yes",
]
SHARED_QUERIES = [QUERIES[0], QUERIES[6], "status first"]
SCRIPTS = {
    "run": "simfer.run('.', workers=2, overrides={'name': 'again'}).posterior().draws()",
    "posterior": "simfer.open()['first'].posterior().draws()",
    "simulations": "simfer.open()['first'].simulations()",
}


@dataclass(frozen=True)
class Row:
    label: str
    size: int
    cost: Cost
    floor_seconds: float


@contextmanager
def empty_folder() -> Iterator[None]:
    with TemporaryDirectory(prefix="simfer-benchmark-") as folder, chdir(folder):
        yield


@contextmanager
def serving(command: Sequence[str | Path], is_ready: Callable[[], bool]) -> Iterator[None]:
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            while not is_ready() and server.poll() is None:
                time.sleep(0.02)
            yield
        finally:
            server.terminate()


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def watch(port: int, has_ended: Event) -> bool:
    """Asks a dashboard each second, as its page does, and says whether it showed a posterior."""
    version, has_shown = "", False
    while not has_ended.wait(1):
        # The run may be starting or ending.
        with suppress(OSError, HTTPException):
            token = json.loads(Path("simfer-keys/read.json").read_text())["token"]
            connection = HTTPConnection("127.0.0.1", port)
            headers = {"Authorization": f"Bearer {token}"}
            connection.request("GET", f"/view?version={version}", headers=headers)
            with connection.getresponse() as response:
                view = json.load(response) if response.status == 200 else {}
            version = view.get("version", version)
            has_shown |= 'data-save="corner"' in (view.get("pictures") or "")
    return has_shown


def store_floor() -> float:
    """The time to read the store's file once."""
    return cost_of("cksum", "simfer.db").seconds


@dataclass(frozen=True)
class Bench:
    simfer: Path
    postgres: str | None

    @property
    def examples(self) -> Path:
        return self.simfer.with_name("examples")

    def cost(self, line: str) -> Cost:
        return cost_of(self.simfer, *line.split())

    def runs(self, label: str, workloads: dict[int, Workload]) -> Iterator[Row]:
        for size, workload in workloads.items():
            with empty_folder():
                workload.write()
                program = self.examples / "rust"
                with serving(*workload.server()):
                    cost = cost_of(program if workload.kind == "rust" else self.simfer, "run", ".")
                yield Row(label, size, cost, workload.floor_seconds(self.examples))

    def methods(self) -> Iterator[Row]:
        sizes = {name: (100, 1_000, 10_000) for name in ["auto", "npe", "nle", "nre"]}
        sizes |= {"rejection": STORED, "smc": STORED, "bolfi": (30, 100, 1_000)}
        sizes |= {"synthetic": (1_000, 10_000, 100_000), "mcmc": (1_000, 10_000, 100_000)}
        for method, budgets in sizes.items():
            workloads = {n: replace(USUAL, method=method, budget=n) for n in budgets}
            yield from self.runs(f"`{method}`, simulations", workloads)

    def simulators(self) -> Iterator[Row]:
        sizes = {"python": 50_000, "batch": 500_000, "rust": 500_000, "stream": 10_000}
        sizes |= {"command": 500, "umbridge": 500}
        for kind, usual in sizes.items():
            workloads = {n: replace(USUAL, kind=kind, budget=n) for n in (100, usual, 10 * usual)}
            yield from self.runs(f"`{kind}`, simulations", workloads)
        own = replace(USUAL, method="smc", strategy='distance = "model.py:distance"')
        workloads = {n: replace(own, budget=n) for n in (100, 10_000, 100_000)}
        yield from self.runs("Python distance, simulations", workloads)
        own = replace(USUAL, method="model.py:Search")
        workloads = {n: replace(own, budget=n) for n in (30, 45, 450)}
        yield from self.runs("Python strategy, simulations", workloads)

    def shapes(self) -> Iterator[Row]:
        smc = replace(USUAL, method="smc", budget=2_000)
        workloads = {n: replace(smc, n_parameters=n, n_outputs=2 * n) for n in (1, 5, 50)}
        yield from self.runs("`smc`, parameters", workloads)
        workloads = {n: replace(smc, n_outputs=n) for n in (100, 1_000, 10_000)}
        yield from self.runs("`smc`, outputs", workloads)
        summarised = replace(smc, kind="python", budget=300, summaries='use = ["mean", "sd"]')
        workloads = {n: replace(summarised, n_outputs=125 * n) for n in (1, 100, 1_000)}
        yield from self.runs("`smc`, kB in each output", workloads)

    def queries(self) -> Iterator[Row]:
        for size in STORED:
            with empty_folder():
                replace(USUAL, budget=size).write()
                self.cost("run .")
                floor = store_floor()
                self.cost("run . --set name=second --set seed=2")
                for line in QUERIES:
                    yield Row(f"`{line}`", size, self.cost(line), floor)

    def others(self) -> Iterator[Row]:
        for size in (1_000, 2_000, 20_000):
            with empty_folder():
                workload = replace(USUAL, budget=size)
                workload.write()
                self.cost("run .")
                lines = ["forecast .", f"check . --simulations {size}", "confidence first"]
                for line in [*lines, "launch kubernetes . --image x --workers 9 --dry-run"]:
                    label = f"`{line.split()[0]}`, simulations"
                    yield Row(label, size, self.cost(line), workload.floor_seconds(self.examples))

    def campaigns(self) -> Iterator[Row]:
        for size in (3, 30, 300):
            with empty_folder():
                replace(USUAL, kind="command", budget=2).write()
                for number in range(size):
                    self.cost(f"run . --set name=c{number}")
                for line in ["list", "run .", "delete c0 --yes"]:
                    yield Row(f"`{line}`, campaigns", size, self.cost(line), store_floor())

    def places(self) -> Iterator[Row]:
        """Each beside the same command on a local SQLite file."""
        for size in STORED:
            with empty_folder():
                replace(USUAL, budget=size).write()
                lines = ["run .", *SHARED_QUERIES, "delete first --yes"]
                floors = [self.cost(line).seconds for line in lines]
                places = {"remote": "--access simfer-keys/admin.json"}
                places |= {"PostgreSQL": f"--store {self.postgres}"} if self.postgres else {}
                serve = [str(self.simfer), "serve", "--listen", "127.0.0.1:0"]
                with serving(serve, Path("simfer-keys/read.json").exists):
                    for place, option in places.items():
                        for line, floor in zip(lines, floors, strict=True):
                            cost = self.cost(f"{line} {option}")
                            yield Row(f"`{line.split()[0]}`, {place}", size, cost, floor)

    def dashboard(self) -> Iterator[Row]:
        """A run that keeps the cores busy while someone watches, beside the same run unwatched."""
        for size in STORED:
            with empty_folder(), ThreadPoolExecutor() as pool:
                replace(USUAL, kind="python", method="smc", budget=size).write()
                floor = self.cost("run . --store unwatched.db").seconds
                port, has_ended = free_port(), Event()
                has_shown = pool.submit(watch, port, has_ended)
                try:
                    cost = self.cost(f"run . --dashboard={port}")
                finally:
                    has_ended.set()
                if not has_shown.result() and size == STORED[-1]:
                    sys.exit("the dashboard showed no posterior, so its cost was not measured")
                yield Row("`run --dashboard`, simulations", size, cost, floor)

    def python(self) -> Iterator[Row]:
        """Each beside the command that it calls."""
        os.environ.update(SIMFER_PROGRAM=str(self.simfer), PYTHONPATH=str(REPOSITORY / "python"))
        for size in STORED:
            with empty_folder():
                replace(USUAL, budget=size).write()
                lines = ["run . --output draws.csv", *SHARED_QUERIES[:2]]
                for line, (name, script) in zip(lines, SCRIPTS.items(), strict=True):
                    floor = self.cost(line).seconds
                    cost = cost_of(sys.executable, "-c", f"import simfer; {script}")
                    yield Row(f"Python's `{name}`", size, cost, floor)


PARTS: dict[str, tuple[Callable[[Bench], Iterator[Row]], str]] = {
    "methods": (Bench.methods, "the simulator alone"),
    "simulators": (Bench.simulators, "the simulator alone"),
    "shapes": (Bench.shapes, "the simulator alone"),
    "queries": (Bench.queries, "reading the store"),
    "others": (Bench.others, "the simulator alone"),
    "campaigns": (Bench.campaigns, "reading the store"),
    "places": (Bench.places, "local SQLite"),
    "dashboard": (Bench.dashboard, "no dashboard"),
    "python": (Bench.python, "the command"),
}


def report(rows: Iterator[Row], floor_name: str) -> list[Verdict]:
    cases: dict[str, list[Row]] = {}
    for row in rows:
        cases.setdefault(row.label, []).append(row)
    lines, verdicts = [], []
    for label, (small, usual, large) in cases.items():
        growth = large.cost.seconds / usual.cost.seconds
        sizes = ", ".join(f"{it.size:_}" for it in (small, usual, large))
        seconds = [f"{it.cost.seconds:.2f}" for it in (small, usual, large)]
        lines.append(
            [label, sizes, *seconds, f"{large.cost.mib:.0f}", f"{large.floor_seconds:.2f}"]
        )
        if growth > MAX_GROWTH:
            verdicts.append(Verdict(label, f"{growth:.1f} times", f"at most {MAX_GROWTH}", False))
    header = ["Work", "Sizes", "Small, s", "Usual, s", "Large, s", "MiB", f"Floor: {floor_name}, s"]
    common.print_table(header, lines)
    return verdicts


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("simfer", type=Path, help="a release build")
    parser.add_argument("--postgres", help="the address of an empty database")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS, help="parts to run")
    arguments = parser.parse_args()
    bench = Bench(arguments.simfer.absolute(), arguments.postgres)
    if not bench.postgres:
        print("PostgreSQL is left out, since --postgres names no database.\n")
    parts = [PARTS[name] for name in arguments.only]
    common.conclude([verdict for part, floor in parts for verdict in report(part(bench), floor)])


if __name__ == "__main__":
    main()
