"""Measure score compression on a task, and time `diagnose` on large SMC campaigns.

    python benchmarks/checks.py target/release/simfer TASKS

TASKS is as for `accuracy.py`. The task that is compressed must have normal noise of a fixed
covariance. The interpreter that runs this script needs NumPy.
"""

import argparse
import json
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import common
import numpy as np
from numpy.typing import NDArray

Table = NDArray[np.float64]

BUDGETS = [2_000, 20_000, 200_000]
N_ACCEPTED = 100
MIN_INFORMATION = 0.95
MAX_DIAGNOSE_SECONDS = 10.0


def simfer(given: argparse.Namespace, store: Path, *arguments: str | Path) -> Any:
    return json.loads(common.output_of([given.simfer, *arguments, f"--store={store}", "--json"]))


def run(given: argparse.Namespace, task: str, store: Path, keys: list[str]) -> Any:
    settings = [f"--set={key}" for key in [f"simulator.interpreter={sys.executable}", *keys]]
    return simfer(given, store, "run", given.tasks / task, *settings)


def exported(given: argparse.Namespace, store: Path, option: str) -> Table:
    """The parameters, and then the other numbers."""
    path = store.with_suffix(".csv")
    simfer(given, store, "export", given.task, option, f"--output={path}")
    return np.genfromtxt(path, delimiter=",", skip_header=1)[:, 4:]


def information_kept(given: argparse.Namespace, store: Path, reference: Table) -> float:
    """The least share, over all directions, of the Fisher information at the posterior's mean.

    The simulator's own derivatives and covariance give it, for the compression's linear part.
    """
    sys.dont_write_bytecode = True
    scope: dict[str, Any] = {"__file__": str(given.tasks / given.task / "model.py")}
    exec(Path(scope["__file__"]).read_text(), scope)
    centre, steps = reference.mean(axis=0), 0.01 * reference.std(axis=0)

    def simulate(point: Table) -> Table:
        points = np.tile(point, (100_000, 1))
        return np.asarray(scope["simulate"](points, np.random.default_rng(0)))

    changes = [simulate(centre + it) - simulate(centre - it) for it in np.diag(steps)]
    slopes = np.column_stack([change.mean(axis=0) for change in changes]) / (2 * steps)
    covariance = np.cov(simulate(centre).T)
    summaries = exported(given, store, "--summaries")[:, len(centre) :]
    compressed = exported(given, store, "--compressed")[:, len(centre) :]
    weights = np.linalg.lstsq(summaries - summaries.mean(axis=0), compressed)[0]
    whole = slopes.T @ np.linalg.solve(covariance, slopes)
    seen = weights.T @ slopes
    kept = seen.T @ np.linalg.solve(weights.T @ covariance @ weights, seen)
    return float(np.linalg.eigvals(np.linalg.solve(whole, kept)).real.min())


def compression(given: argparse.Namespace, folder: Path) -> list[common.Verdict]:
    draws = given.tasks / given.task / "obs1" / "reference.csv.gz"
    reference, rows, verdicts = np.loadtxt(draws, delimiter=",", skiprows=1), [], []
    for budget in BUDGETS:
        keys = ["strategy.method=rejection", "strategy.adjust=none"]
        keys += [f"strategy.simulations={budget}", f"strategy.quantile={N_ACCEPTED / budget}"]
        rows.append([f"{budget:,}"])
        for label, more in [("plain", []), ("score", ["summaries.compress=score"])]:
            store = folder / f"{label}{budget}.db"
            found = run(given, given.task, store, keys + more)["parameters"]
            errors = ([it["mean"] for it in found] - reference.mean(axis=0)) / reference.std(axis=0)
            widths = [it["sd"] for it in found] / reference.std(axis=0)
            rows[-1] += [f"{abs(errors).max():.2f}", f"{widths.min():.2f}-{widths.max():.2f}"]
        share = information_kept(given, store, reference)
        label, target = f"Fisher information kept, {budget:,}", f"{MIN_INFORMATION:.0%}"
        verdicts.append(common.Verdict(label, f"{share:.1%}", target, share >= MIN_INFORMATION))
    header = ["Simulations", "Worst error", "Widths", "Worst error, score", "Widths, score"]
    common.print_table(header, rows)
    return verdicts


def diagnosis(given: argparse.Namespace, folder: Path, task: str) -> common.Verdict:
    store = folder / f"{task}.db"
    run(given, task, store, ["strategy.method=smc", "strategy.simulations=100000"])
    started_at = time.monotonic()
    verdict = simfer(given, store, "diagnose", task)["verdict"]
    seconds = time.monotonic() - started_at
    measured, target = f"{seconds:.1f} s, {verdict}", f"{MAX_DIAGNOSE_SECONDS:.0f} s"
    return common.Verdict(f"diagnose {task}", measured, target, seconds < MAX_DIAGNOSE_SECONDS)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    for name in ["simfer", "tasks"]:
        parser.add_argument(name, type=lambda text: Path(text).absolute())
    parser.add_argument("--task", default="supernovae", help="the task to compress")
    parser.add_argument("--diagnose", nargs="*", default=["two_moons", "slcp", "supernovae"])
    given = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="simfer-benchmark-") as folder:
        verdicts = compression(given, Path(folder))
        verdicts += [diagnosis(given, Path(folder), task) for task in given.diagnose]
    common.conclude(verdicts)


if __name__ == "__main__":
    main()
