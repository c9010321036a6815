"""One problem for every size and kind of simulator: damped waves with heavy-tailed noise."""

import json
import socket
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from common import PYTHON_SIMULATOR, cost_of

WALK_STEPS = 16
UMBRIDGE_PORT = 14242
UMBRIDGE_URL = f"http://127.0.0.1:{UMBRIDGE_PORT}"

MODEL = """
import json, sys
import numpy as np

def batch(theta, n_outputs, rng):
    times = np.linspace(0.2, 3, n_outputs)
    causes = theta[:, np.arange(n_outputs) % theta.shape[1]]
    means = np.sin(causes * times / 3) * np.exp(-times * theta[:, :1] ** 2 / 10)
    return means + 0.05 * rng.standard_t(6, size=means.shape)

def simulate(theta, n_outputs, rng):
    return batch(theta[None], n_outputs, rng)[0]

def distance(simulated, observed):
    return abs(simulated - observed).sum()

class Search:
    def __init__(self, draws, rng):
        self.draws, self.rng = draws, rng
    def ask(self, n):
        return self.rng.choice(self.draws, n)
    def tell(self, theta, summaries):
        pass

def stream(n_outputs, lines):
    rng = np.random.default_rng()
    for request in map(json.loads, lines):
        output = simulate(np.array([*request["parameters"].values()]), n_outputs, rng)
        print(json.dumps({"id": request["id"], "output": output.tolist()}), flush=True)

def serve(n_parameters, n_outputs, port):
    import functools, aiohttp.web, umbridge
    class Waves(umbridge.Model):
        get_input_sizes = lambda self, config: [n_parameters]
        get_output_sizes = lambda self, config: [n_outputs]
        supports_evaluate = lambda self: True
        def __call__(self, parameters, config):
            return [simulate(np.array(parameters[0]), n_outputs, np.random).tolist()]
    aiohttp.web.run_app = functools.partial(aiohttp.web.run_app, host="127.0.0.1")
    umbridge.serve_models([Waves("waves")], port)
"""


def python(code: str) -> list[str]:
    return [sys.executable, "-c", f"from model import *\n{code}"]


def is_listening() -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", UMBRIDGE_PORT)) == 0


@dataclass(frozen=True)
class Workload:
    """`command` only echoes the parameters, and `rust` is the example's random walk."""

    kind: str = "batch"
    method: str = "rejection"
    budget: int = 1_000
    n_parameters: int = 3
    n_outputs: int = 8
    strategy: str = ""
    summaries: str = ""

    def write(self) -> None:
        """Writes the campaign `first`, and `other.json` with other data, to the current folder."""
        names = ["drift"] if self.kind == "rust" else [f"p{j}" for j in range(self.n_parameters)]
        stream = python(f"stream({self.n_outputs}, sys.stdin)")
        constants = f"constants = {{ n_outputs = {self.n_outputs} }}"
        simulator = {
            "python": f"{PYTHON_SIMULATOR}\n{constants}",
            "batch": f"{PYTHON_SIMULATOR.replace(':simulate', ':batch')}\nbatch = 500\n{constants}",
            "stream": f"stream = {json.dumps(stream)}\nfiles = ['model.py']",
            "command": f"command = {json.dumps(['echo', *(f'{{{name}}}' for name in names)])}",
            "umbridge": f"umbridge = {{ url = '{UMBRIDGE_URL}', model = 'waves' }}",
            "rust": f"rust = 'walk'\nconstants = {{ steps = {WALK_STEPS} }}",
        }[self.kind]
        Path("model.py").write_text(MODEL)
        for name, value in {"observed": 0.7, "other": -0.4}.items():
            data = (
                f"simulate(np.full({self.n_parameters}, {value}), {self.n_outputs}, rng).tolist()"
            )
            data = f"[{value}] * {len(names)}" if self.kind in ("command", "rust") else data
            code = f"rng = np.random.default_rng(1)\njson.dump({data}, open('{name}.json', 'w'))"
            cost_of(*python(code))
        lines = ["name = 'first'", "seed = 1", "observed = 'observed.json'", "[parameters]"]
        lines += [f"{name} = {{ dist = 'uniform', low = -2, high = 2 }}" for name in names]
        lines += ["[simulator]", simulator, "[summaries]", self.summaries, "[strategy]"]
        lines += [f"method = '{self.method}'", f"simulations = {self.budget}", self.strategy]
        Path("campaign.toml").write_text("\n".join(lines))

    def server(self) -> tuple[list[str], Callable[[], bool]]:
        """What must run beside the campaign, and how to tell that it is ready."""
        if self.kind != "umbridge":
            return ["true"], lambda: True
        return python(
            f"serve({self.n_parameters}, {self.n_outputs}, {UMBRIDGE_PORT})"
        ), is_listening

    def floor_seconds(self, examples: Path) -> float:
        """The time for one of two cores' share of the simulations, without simfer."""
        share, size = self.budget // 2, 500 if self.kind == "batch" else 1
        if self.kind == "rust":
            constants = json.dumps({"drift": 1, "steps": WALK_STEPS})
            return cost_of(examples / "walk_alone", str(share), constants).seconds
        if self.kind == "command":
            return cost_of("sh", "-c", f"seq {share} | xargs -n1 echo").seconds
        code = f"rng, theta = np.random.default_rng(), np.ones(({size}, {self.n_parameters}))\n"
        code += f"for _ in range({share // size}): batch(theta, {self.n_outputs}, rng)"
        return cost_of(*python(code)).seconds
