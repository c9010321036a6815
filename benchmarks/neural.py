"""Time and score the neural estimators beside sbi's, one run at a time, and time a stored `npe`.

    python benchmarks/neural.py target/release/simfer TASKS PEERS SBI_PYTHON

TASKS is as for `accuracy.py`. PEERS holds `run_sbi.py`, and SBI_PYTHON is an interpreter with sbi.
The one that runs this script needs NumPy and scikit-learn. Both tools simulate from the prior.
"""

import argparse
import os
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import common

CASES = ["two_moons:npe", "slcp:npe", "gaussian_linear:npe", "slcp:nle", "two_moons:nre"]
N_DRAWS = 10_000
MIN_SPEED_UP = 5.0
MAX_QUERY_SECONDS = 0.3
# About the standard error of a difference between two scores on one fold.
SCORE_NOISE = 0.01


def seconds_of(command: Sequence[str | Path]) -> float:
    started_at = time.monotonic()
    common.output_of(command)
    return time.monotonic() - started_at


def measure(given: argparse.Namespace, case: str, folder: Path) -> list[common.Verdict]:
    name, method = case.split(":")
    task, draws, store = given.tasks / name, folder / "draws.csv", f"--store={folder}/simfer.db"
    files = (draws, task / "obs1" / "reference.csv.gz")
    keys = [f"strategy.method={method}", "strategy.rounds=1", "strategy.simulations=10000"]
    keys.append(f"simulator.interpreter={sys.executable}")
    options = [store, f"--draws={N_DRAWS}", f"--output={draws}", *(f"--set={it}" for it in keys)]
    seconds = seconds_of([given.simfer, "run", task / "campaign.toml", *options])
    score = common.c2st(given.tasks, files, "mlp", given.folds)

    options = [f"--method={method}", f"--draws={N_DRAWS}", f"--out={draws}"]
    options += [f"--threads={given.threads}", *([] if method == "nre" else ["--network=nsf"])]
    peer_seconds = seconds_of([given.sbi_python, given.peers / "run_sbi.py", task, *options])
    peer_score = common.c2st(given.tasks, files, "mlp", given.folds)
    limit = peer_seconds / MIN_SPEED_UP
    figures = [
        (f"{case}, seconds", f"{seconds:.1f}", f"a fifth of {peer_seconds:.1f}", seconds <= limit),
        (f"{case}, C2ST", f"{score:.3f}", f"{peer_score:.3f}", score <= peer_score + SCORE_NOISE),
    ]
    if method == "npe":
        other = task / "obs2" / "observed.csv"
        query = seconds_of([given.simfer, "posterior", name, store, f"--observed={other}"])
        is_quick = query <= MAX_QUERY_SECONDS
        figures.append((f"{case}, new data", f"{query:.2f}", str(MAX_QUERY_SECONDS), is_quick))
    print(*figures, file=sys.stderr)
    return [common.Verdict(*it) for it in figures]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    for name in ["simfer", "tasks", "peers", "sbi_python"]:
        parser.add_argument(name, type=lambda text: Path(text).absolute())
    parser.add_argument("--case", action="append", help="TASK:METHOD; may be repeated")
    parser.add_argument("--folds", type=int, default=1, help="how many of the 5 folds to score")
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)), help="sbi's")
    given = parser.parse_args()
    verdicts = []
    for case in given.case or CASES:
        with tempfile.TemporaryDirectory(prefix="simfer-benchmark-") as folder:
            verdicts += measure(given, case, Path(folder))
    common.conclude(verdicts)


if __name__ == "__main__":
    main()
