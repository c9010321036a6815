"""Time simfer with simulators that cost next to nothing, so that its own costs show.

    python benchmarks/throughput.py target/release/simfer PEERS PYABC_PYTHON ELFI_PYTHON

Python simulators run in the interpreter that runs this script, which needs NumPy. Each figure is
the median of some runs. The exit status is 1 if a target is missed.
"""

import argparse
import json
import os
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import median

import common
from common import PYTHON_SIMULATOR, Verdict, gaussian_campaign

N_WORKERS = 2
BUDGETS = (100_000, 1_000_000)
PYABC_BUDGET = 20_000
COMMAND_BUDGET = 5_000
STREAM_BUDGET = 50_000
VECTORISED_BUDGET = 10_000_000
BUSY_BUDGET = 20_000

MIN_SPEEDUP = 50
MIN_SPEEDUPS_BY_BATCH = {1_000: 2.0, 100_000: 1.0}
MIN_BUSY_SHARE = 0.9
MIN_COMMAND_SHARE = 0.6
MAX_START_SECONDS = 0.3
MAX_EXAMPLE_SECONDS = 30
MIN_EXAMPLE_DRAWS = 200

PYABC_SAMPLERS = {
    "single core": ["--sampler=single"],
    "multicore": ["--sampler=multicore"],
    "Redis": ["--sampler=redis"],
    "Redis, batches of 50": ["--sampler=redis", "--batch-size=50"],
}

FREE_MODEL = """
def simulate(mu, rng):
    return mu + 0.5 * rng.standard_normal()
"""

VECTORISED_MODEL = """
def simulate(mu, rng):
    return mu + 0.5 * rng.standard_normal(len(mu))
"""

BUSY_MODEL = """
from time import thread_time

def simulate(mu, rng):
    end = thread_time() + 0.001
    while thread_time() < end:
        pass
    return mu + 0.5 * rng.standard_normal()
"""

# The clock is printed to a file of each worker's own, since scratch folders are removed.
CLOCKED_MODEL = """
import os, time

is_first = True

def simulate(mu, rng):
    global is_first
    if is_first:
        now, is_first = time.monotonic(), False
        with open(os.path.join({folder!r}, f"{{os.getpid()}}.clock"), "w") as file:
            print(now, file=file)
    return mu + 0.5 * rng.standard_normal()
"""

STREAM_MODEL = """
import json, sys

for line in sys.stdin:
    request = json.loads(line)
    print(json.dumps({"id": request["id"], "output": request["parameters"]["mu"]}), flush=True)
"""


@dataclass(frozen=True)
class Settings:
    simfer: Path
    peers: Path | None
    pyabc_python: Path | None
    elfi_python: Path | None
    n_repeats: int


def simfer_rate(
    settings: Settings, simulator: str, model: str, budget: int, method: str = "smc"
) -> float:
    """Simulations stored per second of the whole command."""
    with common.campaign(gaussian_campaign(simulator, budget, method), {"model.py": model}) as file:
        runs = [common.run(settings.simfer, file, N_WORKERS) for _ in range(settings.n_repeats)]
    return median(run.n_stored / run.seconds for run in runs)


def pyabc_rate(settings: Settings, options: list[str]) -> float:
    """Simulations per second of inference alone, with start-up and imports left out."""
    assert settings.peers and settings.pyabc_python
    problem = ["noop", f"--workers={N_WORKERS}", f"--simulations={PYABC_BUDGET}"]
    runner = [str(settings.pyabc_python), str(settings.peers / "run_pyabc.py"), *problem, *options]
    reports = [common.output_of(runner).splitlines()[-1] for _ in range(settings.n_repeats)]
    return median(float(json.loads(report)["simulations_per_s"]) for report in reports)


def python_beside_pyabc(settings: Settings) -> list[Verdict]:
    ours = {
        f"simfer, {budget:,} simulations": simfer_rate(
            settings, PYTHON_SIMULATOR, FREE_MODEL, budget
        )
        for budget in BUDGETS
    }
    samplers = PYABC_SAMPLERS if settings.peers else {}
    theirs = {f"pyABC, {name}": pyabc_rate(settings, options) for name, options in samplers.items()}
    rows = [[label, f"{rate:,.0f}"] for label, rate in (ours | theirs).items()]
    common.print_table(["SMC with a Python simulator", "Simulations a second"], rows)
    speedups = {label: rate / max(theirs.values()) for label, rate in ours.items() if theirs}
    return [
        at_least(f"{label}, over pyABC's fastest", speedup, MIN_SPEEDUP)
        for label, speedup in speedups.items()
    ]


def in_turns(settings: Settings, *measures: Callable[[Settings], float]) -> list[float]:
    """Each measure's median. They take turns, so that a machine's slow spell hits them alike."""
    once = replace(settings, n_repeats=1)
    turns = [[measure(once) for measure in measures] for _ in range(settings.n_repeats)]
    return [median(figures) for figures in zip(*turns, strict=True)]


def at_least(label: str, figure: float, limit: float) -> Verdict:
    return Verdict(label, f"{figure:.2f} times", f"at least {limit}", figure >= limit)


def elfi_seconds(settings: Settings, batch: int) -> float:
    """The whole process, with every simulation stored in a pool."""
    assert settings.peers and settings.elfi_python
    problem = ["noop", f"--simulations={VECTORISED_BUDGET}", f"--batch-size={batch}"]
    with tempfile.TemporaryDirectory(prefix="simfer-benchmark-") as folder:
        runner = [str(settings.peers / "run_elfi.py"), *problem, f"--pool={folder}/pool"]
        return common.cost_of(settings.elfi_python, *runner).seconds


def vectorised_beside_elfi(settings: Settings) -> list[Verdict]:
    rows, verdicts = [], []
    for batch, limit in MIN_SPEEDUPS_BY_BATCH.items():
        simulator = f"{PYTHON_SIMULATOR}\nbatch = {batch}"
        rate = simfer_rate(settings, simulator, VECTORISED_MODEL, VECTORISED_BUDGET, "rejection")
        seconds = VECTORISED_BUDGET / rate
        rows.append([f"simfer, batches of {batch:,}", f"{seconds:.1f}"])
        if settings.peers:
            theirs = median(elfi_seconds(settings, batch) for _ in range(settings.n_repeats))
            rows.append([f"ELFI, batches of {batch:,}", f"{theirs:.1f}"])
            verdicts.append(at_least(f"Batches of {batch:,}, over ELFI", theirs / seconds, limit))
    common.print_table([f"Rejection, {VECTORISED_BUDGET:,} simulations", "Seconds"], rows)
    return verdicts


def busy(settings: Settings) -> list[Verdict]:
    loop = (
        "import numpy, sys\nrng = numpy.random.default_rng()\nfor _ in sys.stdin: simulate(0, rng)"
    )
    ours, bare = in_turns(
        settings,
        lambda it: simfer_rate(it, PYTHON_SIMULATOR, BUSY_MODEL, BUSY_BUDGET),
        lambda _: bare_rate([sys.executable, "-c", BUSY_MODEL + loop], "\n", BUSY_BUDGET),
    )
    return [at_least("A simulator of 1 ms, over two bare loops", ours / bare, MIN_BUSY_SHARE)]


def start_up(settings: Settings) -> list[Verdict]:
    def delay() -> float:
        with common.campaign(gaussian_campaign(PYTHON_SIMULATOR, BUDGETS[0]), {}) as file:
            file.with_name("model.py").write_text(CLOCKED_MODEL.format(folder=str(file.parent)))
            run = common.run(settings.simfer, file, N_WORKERS)
            clocks = [float(path.read_text()) for path in file.parent.glob("*.clock")]
        return min(clocks) - run.started_at

    seconds = median(delay() for _ in range(settings.n_repeats))
    label, target = "From the command to the first simulation", f"at most {MAX_START_SECONDS} s"
    return [Verdict(label, f"{seconds:.2f} s", target, seconds <= MAX_START_SECONDS)]


def example(settings: Settings) -> list[Verdict]:
    file = common.REPOSITORY / "examples/influenza/campaign.toml"
    runs = [common.run(settings.simfer, file, N_WORKERS) for _ in range(settings.n_repeats)]
    seconds = median(run.seconds for run in runs)
    n_draws = runs[0].posterior["effective_draws"]
    return [
        Verdict(
            "Influenza example",
            f"{seconds:.1f} s",
            f"under {MAX_EXAMPLE_SECONDS} s",
            seconds < MAX_EXAMPLE_SECONDS,
        ),
        Verdict(
            "Influenza example, effective draws",
            f"{n_draws:,.0f}",
            f"at least {MIN_EXAMPLE_DRAWS}",
            n_draws >= MIN_EXAMPLE_DRAWS,
        ),
    ]


def bare_rate(command: list[str], line: str, n_lines: int) -> float:
    """Lines a second that a copy of `command` per worker gets through, given them all at once."""
    share, start = line * (n_lines // N_WORKERS), time.monotonic()
    with ThreadPoolExecutor(N_WORKERS) as pool:
        list(pool.map(common.output_of, [command] * N_WORKERS, [share] * N_WORKERS))
    return n_lines / (time.monotonic() - start)


def programs(settings: Settings) -> list[Verdict]:
    value = 0.1234567890123456
    request = {"id": 12345, "seed": 1234567890, "parameters": {"mu": value}, "constants": {}}
    stream = [sys.executable, "-c", STREAM_MODEL]
    stream_key = f"stream = {json.dumps([sys.executable, 'model.py'])}"
    rates = {
        "`command`": in_turns(
            settings,
            lambda it: simfer_rate(it, 'command = ["echo", "{mu}"]', "", COMMAND_BUDGET),
            lambda _: bare_rate(["xargs", "-n1", "echo"], f"{value}\n", COMMAND_BUDGET),
        ),
        "`stream`": in_turns(
            settings,
            lambda it: simfer_rate(it, stream_key, STREAM_MODEL, STREAM_BUDGET),
            lambda _: bare_rate(stream, json.dumps(request) + "\n", STREAM_BUDGET),
        ),
    }
    rows = [
        [kind, f"{ours:,.0f}", f"{bare:,.0f}", f"{N_WORKERS * 1e6 * (1 / ours - 1 / bare):.0f} µs"]
        for kind, (ours, bare) in rates.items()
    ]
    common.print_table(
        ["Simulator", "Simulations a second", "Without simfer", "Added to each"], rows
    )
    ours, bare = rates["`command`"]
    return [at_least("`command`, over xargs", ours / bare, MIN_COMMAND_SHARE)]


PARTS: dict[str, Callable[[Settings], list[Verdict]]] = {
    "python": python_beside_pyabc,
    "vectorised": vectorised_beside_elfi,
    "busy": busy,
    "start": start_up,
    "example": example,
    "programs": programs,
}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("simfer", type=Path, help="a release build")
    parser.add_argument("peers", type=Path, nargs="?", help="the folder with run_pyabc.py")
    parser.add_argument("pyabc_python", type=Path, nargs="?", help="an interpreter with pyABC")
    parser.add_argument("elfi_python", type=Path, nargs="?", help="one with ELFI")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS, help="parts to run")
    parser.add_argument("--repeats", type=int, default=3, help="runs for each figure (default 3)")
    arguments = parser.parse_args()
    if arguments.peers and not arguments.elfi_python:
        parser.error("give pyABC's and ELFI's interpreters after the peers' folder")
    if arguments.repeats < 1:
        parser.error("--repeats must be at least 1")
    settings = Settings(
        arguments.simfer.absolute(),
        arguments.peers,
        arguments.pyabc_python,
        arguments.elfi_python,
        arguments.repeats,
    )

    # simfer does this for its simulators; pyABC's workers would fight over the cores without it.
    os.environ["OMP_NUM_THREADS"] = "1"
    print(f"{N_WORKERS} workers, load average {os.getloadavg()[0]:.1f} at the start\n", flush=True)
    common.conclude([verdict for part in arguments.only for verdict in PARTS[part](settings)])


if __name__ == "__main__":
    main()
