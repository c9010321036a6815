"""Measure `bolfi` beside ELFI's BOLFI, and how quickly it chooses and how busy it keeps slots.

    python benchmarks/expensive.py target/release/simfer TASKS --elfi PEERS ELFI_PYTHON

TASKS is as for `accuracy.py`. PEERS holds `run_elfi.py`, and ELFI_PYTHON has ELFI installed. The
interpreter that runs this script needs NumPy. Runs are made one at a time, so that times compare.
"""

import argparse
import json
import os
import statistics
import sys
import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path

import accuracy
import common

BUDGETS = {"supernovae": 500, "sir": 300, "two_moons": 300, "gaussian_mixture": 300}
N_ELFI_DRAWS = 4000

UNEVEN_MODEL = """import random, time
def simulate(mu, seed):
    rng = random.Random(seed)
    time.sleep(rng.uniform(1, 3))
    return rng.gauss(mu, 0.5)
"""

CLOCKED_MODEL = """import time
import numpy as np
def simulate(theta, rng):
    with open(LOG, "a") as log:
        print(time.monotonic(), file=log)
    return np.sin(theta) + 0.5 * np.roll(theta, 1) ** 2 + 0.1 * rng.normal(size=10)
"""


def run_elfi(
    python: Path, settings: accuracy.Settings, observation: Path, seed: int, draws: Path
) -> None:
    options = [f"--observation={observation.name}", f"--simulations={settings.simulations}"]
    options += [f"--seed={seed}", f"--draws={N_ELFI_DRAWS}", f"--out={draws}"]
    options += ["--method=bolfi", "--mcmc=metropolis"]
    common.output_of([python, f"{settings.peers}/run_elfi.py", observation.parent, *options])


def compare(
    settings: accuracy.Settings, elfi: Path | None, task: str, n_runs: int
) -> list[list[str]]:
    """Each run has a seed of its own, and the task's observations take turns."""
    observations = sorted((settings.tasks / task).glob("obs*/"))
    cases = [(observations[run % len(observations)], run + 1) for run in range(n_runs)]
    budget = settings.simulations
    entrants: list[tuple[str, accuracy.Runner, int]] = [
        ("simfer", accuracy.run_simfer, budget // 2),
        ("simfer", accuracy.run_simfer, budget),
    ]
    if elfi:
        entrants.append(("ELFI", partial(run_elfi, elfi), budget))
    rows = []
    for name, runner, n_simulations in entrants:
        own = replace(settings, simulations=n_simulations)
        outcomes = [accuracy.measure(own, runner, case) for case in cases]
        seconds = statistics.fmean(outcome.seconds for outcome in outcomes)
        figures = accuracy.figures(outcomes)[:3]
        rows.append([f"{task}, {name}", str(n_simulations), *figures, f"{seconds:.1f}"])
        print(*rows[-1], file=sys.stderr)
    return rows


def choosing_times(simfer: Path) -> list[float]:
    """The pauses between the batches of 16 that follow the first 1,000 points in 10 parameters."""
    priors = "".join(f'p{j} = {{ dist = "uniform", low = -2, high = 2 }}\n' for j in range(10))
    toml = f"""seed = 1
observed = {[0.5] * 10}
[parameters]
{priors}
[simulator]
{common.PYTHON_SIMULATOR}
[strategy]
method = "bolfi"
simulations = 1160
initial = 600
parallel = 16
"""
    with tempfile.NamedTemporaryFile("r") as log:
        model = CLOCKED_MODEL.replace("LOG", json.dumps(log.name))
        with common.campaign(toml, {"model.py": model}) as file:
            common.run(simfer, file, 1)
        starts = [float(line) for line in log]
    return [starts[first] - starts[first - 16] for first in range(1016, 1160, 16)]


def busy_share(simfer: Path, n_slots: int, parallel: int) -> float:
    toml = common.gaussian_campaign(common.PYTHON_SIMULATOR, 20 * n_slots)
    toml = toml.replace('"smc"', f'"bolfi"\nparallel = {parallel}')
    with common.campaign(toml, {"model.py": UNEVEN_MODEL}) as file:
        return common.run(simfer, file, n_slots).utilisation


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("simfer", type=Path, help="the simfer binary")
    parser.add_argument("tasks", type=Path, help="the folder of tasks")
    parser.add_argument("--elfi", type=Path, nargs=2, metavar=("PEERS", "ELFI_PYTHON"))
    parser.add_argument("--task", action="append", help="only this task; may be repeated")
    parser.add_argument("--runs", type=int, default=3, help="for each task; 0 for none")
    parser.add_argument("--no-pace", action="store_true", help="skip choosing and busy slots")
    given = parser.parse_args()
    simfer, (peers, elfi) = given.simfer.resolve(), given.elfi or (None, None)
    os.environ["OMP_NUM_THREADS"] = "1"

    rows = []
    for task in (given.task or BUDGETS) if given.runs else []:
        budget = BUDGETS.get(task, 300)
        settings = accuracy.Settings(
            simfer, given.tasks.resolve(), peers, "bolfi", budget, [], [], 0
        )
        rows += compare(settings, elfi, task, given.runs)
    if rows:
        common.print_table(
            ["Task", "Simulations", "Error, rms", "Worst", "Widths", "Seconds"], rows
        )
    if given.no_pace:
        return
    slowest = max(choosing_times(simfer))
    verdicts = [common.Verdict("Slowest batch of 16", f"{slowest:.2f} s", "1 s", slowest < 1)]
    for n_slots, parallel in [(8, 16), (12, 16), (16, 16), (16, 32)]:
        share = busy_share(simfer, n_slots, parallel)
        label = f"{n_slots} slots busy, parallel = {parallel}"
        verdicts.append(common.Verdict(label, f"{share:.0%}", "80%", share >= 0.8))
    common.conclude(verdicts)


if __name__ == "__main__":
    main()
