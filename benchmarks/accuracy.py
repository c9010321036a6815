"""Score posteriors against reference draws, beside published scores and pyABC.

    python benchmarks/accuracy.py target/release/simfer TASKS --pyabc PEERS

TASKS holds `published.csv`, `score.py`, and a folder for each task: a `campaign.toml`, and folders
`obs*` that each hold `observed.csv` and `reference.csv.gz`, draws from the exact posterior. All
runs in the interpreter that runs this script, which needs NumPy, scikit-learn for the C2ST, and
pyABC for `--pyabc`.
"""

import argparse
import csv
import gzip
import json
import math
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import common

N_DRAWS = 10_000


@dataclass(frozen=True)
class Settings:
    simfer: Path
    tasks: Path
    peers: Path | None
    method: str
    simulations: int
    keys: Sequence[str]
    metrics: Sequence[str]
    n_folds: int


@dataclass(frozen=True)
class Outcome:
    """One run's errors of means and its widths, both in reference standard deviations."""

    errors: list[float]
    widths: list[float]
    scores: list[float]
    seconds: float


Runner = Callable[[Settings, Path, int, Path], None]


def run_simfer(settings: Settings, observation: Path, seed: int, draws: Path) -> None:
    keys = {
        "seed": seed,
        "observed": str(observation / "observed.csv"),
        "simulator.interpreter": sys.executable,
        "strategy.method": settings.method,
        "strategy.simulations": settings.simulations,
    }
    options = [f"--store={draws.parent}/simfer.db", f"--draws={N_DRAWS}", f"--output={draws}"]
    options += [f"--set={key}={json.dumps(value)}" for key, value in keys.items()]
    options += [f"--set=strategy.{key}" for key in settings.keys]
    common.output_of([settings.simfer, "run", observation.parent / "campaign.toml", *options])


def run_pyabc(settings: Settings, observation: Path, seed: int, draws: Path) -> None:
    options = [f"--observation={observation.name}", f"--simulations={settings.simulations}"]
    options += [f"--seed={seed}", f"--draws={N_DRAWS}", f"--out={draws}", "--distance=adaptive"]
    runner = f"{settings.peers}/run_pyabc.py"
    common.output_of([sys.executable, runner, observation.parent, *options])


def moments(path: Path) -> dict[str, tuple[float, float]]:
    with gzip.open(path, "rt") if path.suffix == ".gz" else path.open() as file:
        names, *rows = csv.reader(file)
    columns = ([float(text) for text in column] for column in zip(*rows, strict=True))
    return {
        name: (statistics.fmean(column), statistics.pstdev(column))
        for name, column in zip(names, columns, strict=True)
    }


def measure(settings: Settings, runner: Runner, case: tuple[Path, int]) -> Outcome:
    observation, seed = case
    reference = observation / "reference.csv.gz"
    with tempfile.TemporaryDirectory() as folder:
        draws = Path(folder, "draws.csv")
        started_at = time.monotonic()
        runner(settings, observation, seed, draws)
        seconds = time.monotonic() - started_at
        found = moments(draws)
        scores = [
            common.c2st(settings.tasks, (draws, reference), metric, settings.n_folds)
            for metric in settings.metrics
        ]
    pairs = [(found[name], exact) for name, exact in moments(reference).items()]
    errors = [abs(own[0] - mean) / sd for own, (mean, sd) in pairs]
    return Outcome(errors, [own[1] / sd for own, (_, sd) in pairs], scores, seconds)


def published(settings: Settings, task: str, method: str, budget: int) -> str:
    with (settings.tasks / "published.csv").open() as file:
        for row in csv.DictReader(file):
            if (row["task"], row["method"], row["simulations"]) == (task, method, str(budget)):
                return row["c2st"]
    return ""


def figures(outcomes: Sequence[Outcome]) -> list[str]:
    errors = [error for outcome in outcomes for error in outcome.errors]
    widths = [width for outcome in outcomes for width in outcome.widths]
    scores = zip(*(outcome.scores for outcome in outcomes), strict=True)
    return [
        f"{math.sqrt(statistics.fmean(error**2 for error in errors)):.2f}",
        f"{max(errors):.2f}",
        f"{min(widths):.2f}-{max(widths):.2f}",
        f"{max(outcome.seconds for outcome in outcomes):.0f}",
        *(f"{statistics.fmean(column):.3f}" for column in scores),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("simfer", type=Path, help="the simfer binary")
    parser.add_argument("tasks", type=Path, help="the folder of tasks")
    parser.add_argument("--pyabc", type=Path, metavar="PEERS", help="the folder of run_pyabc.py")
    parser.add_argument("--task", action="append", help="only this task; may be repeated")
    parser.add_argument("--method", default="auto")
    parser.add_argument("--simulations", type=int, default=10_000, help="the budget of each run")
    parser.add_argument("--observations", type=int, help="only the first so many of each task")
    parser.add_argument("--seeds", type=int, default=1, help="runs for each observation")
    parser.add_argument("--no-c2st", action="store_true", help="skip the slow classifier test")
    parser.add_argument("--forest", action="store_true", help="score with a random forest too")
    parser.add_argument("--folds", type=int, default=5, help="how many of the 5 folds to score")
    parser.add_argument("--set", action="append", default=[], help="KEY=VALUE for [strategy]")
    parser.add_argument(
        "--published", action="append", default=[], help="METHOD or METHOD:BUDGET, to show beside"
    )
    given = parser.parse_args()
    tasks = given.tasks.resolve()
    names = given.task or sorted(file.parent.name for file in tasks.glob("*/campaign.toml"))
    observations = {it: sorted((tasks / it).glob("obs*/"))[: given.observations] for it in names}
    if not observations or not all(observations.values()) or given.seeds < 1:
        parser.error(f"each task needs a seed, and a folder in {tasks} with an `obs*` folder")
    budget, simfer = given.simulations, given.simfer.resolve()
    metrics = [] if given.no_c2st else ["mlp", *(["forest"] if given.forest else [])]
    scoring = (given.set, metrics, given.folds)
    settings = Settings(simfer, tasks, given.pyabc, given.method, budget, *scoring)
    shown = [(it.partition(":")[0], int(it.partition(":")[2] or budget)) for it in given.published]
    runners: dict[str, Runner] = {"": run_simfer} | ({", pyABC": run_pyabc} if given.pyabc else {})

    os.environ["OMP_NUM_THREADS"] = "1"
    rows = []
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        pending = []
        for name, folders in observations.items():
            cases = [(folder, seed + 1) for folder in folders for seed in range(given.seeds)]
            for label, runner in runners.items():
                pending.append((name, label, pool.map(partial(measure, settings, runner), cases)))
        for name, label, outcomes in pending:
            others = ["" if label else published(settings, name, *it) for it in shown]
            rows.append([name + label, *figures(list(outcomes)), *others])
            print(*rows[-1], file=sys.stderr)
    header = ["Task", "Error, rms", "Worst", "Widths", "Most seconds"]
    header += [f"C2ST, {it}" for it in metrics] + [f"{it} at {n:,}" for it, n in shown]
    common.print_table(header, rows)


if __name__ == "__main__":
    main()
