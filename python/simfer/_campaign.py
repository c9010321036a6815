"""Stores and their campaigns, and running a campaign file."""

from __future__ import annotations

import html
import json
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from ._errors import InputError
from ._posterior import Posterior, posteriors_of
from ._program import Answer, Program, StrPath, as_toml, assignments, plain

if TYPE_CHECKING:
    import pandas


@contextmanager
def scratch_folder() -> Iterator[Path]:
    with TemporaryDirectory(prefix="simfer-") as folder:
        yield Path(folder)


def observed_file(observed: object, folder: Path) -> Path:
    """The file of some data. Data in memory are written to `folder`."""
    if isinstance(observed, str | os.PathLike):
        return Path(observed).absolute()
    (folder / "observed.json").write_text(json.dumps(plain(observed)))
    return folder / "observed.json"


class Figure:
    """A picture, which a notebook shows."""

    def __init__(self, svg: str) -> None:
        self.svg = svg

    def save(self, path: StrPath) -> None:
        Path(path).write_text(self.svg, encoding="utf-8")

    def _repr_svg_(self) -> str:
        return self.svg


class Campaign:
    """A campaign in a store."""

    def __init__(self, name: str, program: Program) -> None:
        self.name = name
        self._program = program
        self._concluded: list[Posterior] | None = None

    def status(self) -> dict[str, Any]:
        """How far it is, as `simfer status --json` says."""
        return dict(self._ask("status").value)

    def failures(self) -> list[dict[str, Any]]:
        """Its failed simulations, grouped by cause. A group's `log` holds the traceback."""
        return list(self._ask("failures").value["groups"])

    def posterior(
        self,
        *,
        method: str | None = None,
        observed: object = None,
        prior: StrPath | Mapping[str, Mapping[str, object]] | None = None,
        **strategy: object,
    ) -> Posterior:
        """The posterior from what is stored, for another method, data or prior if given.

        `observed` is a file or what the simulator returns, and `prior` a file or a table of
        parameters. Further arguments are the method's keys, such as `tolerance`.
        """
        posteriors = self._estimate(method, observed, None, prior, strategy)
        if len(posteriors) > 1:
            raise InputError(f"the data have {len(posteriors)} separate rows; call `posteriors`")
        return posteriors[0]

    def posteriors(
        self,
        *,
        method: str | None = None,
        observed: object = None,
        prior: StrPath | Mapping[str, Mapping[str, object]] | None = None,
        **strategy: object,
    ) -> list[Posterior]:
        """As `posterior`, with one for each row of the data."""
        return self._estimate(method, observed, "separate", prior, strategy)

    def simulations(self, *, summaries: bool = False, provenance: bool = False) -> pandas.DataFrame:
        """A row for each stored simulation, as `simfer export` writes them."""
        return self._frame("export", summaries=summaries, provenance=provenance)

    def predict(
        self, simulations: int | None = None, *, at: Mapping[str, object] | None = None
    ) -> pandas.DataFrame:
        """New simulations over the posterior, with the parameters in `at` held fixed."""
        held = [f"{name}={value}" for name, value in (at or {}).items()]
        return self._frame("predict", simulations=simulations, at=held)

    def diagnose(
        self, *, method: str | None = None, simulations: int | None = None
    ) -> dict[str, Any]:
        """Whether the posterior can be trusted, as `simfer diagnose --json` says."""
        return dict(self._ask("diagnose", method=method, simulations=simulations).value)

    def report(self, output: StrPath, *, figures: StrPath | None = None) -> None:
        """Writes a page of plots, and each of them as SVG to the folder `figures`."""
        self._ask("report", output=output, figures=figures)

    def figure(self, part: str = "corner", *, method: str | None = None) -> Figure:
        """One of the report's figures."""
        with scratch_folder() as folder:
            (path,) = self._ask("report", figures=folder, only=part, method=method).value["figures"]
            return Figure(Path(path).read_text(encoding="utf-8"))

    def __repr__(self) -> str:
        if self._concluded:
            return "\n\n".join(map(repr, self._concluded))
        return self._ask("status").text.rstrip()

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(repr(self))}</pre>"

    def _ask(self, command: str, **given: object) -> Answer:
        return self._program.call(command, [self.name], **given)

    def _frame(self, command: str, **given: object) -> pandas.DataFrame:
        if find_spec("pandas") is None:
            raise ModuleNotFoundError("data frames need pandas: pip install 'simfer[frames]'")
        with ThreadPoolExecutor() as pool, scratch_folder() as folder:
            # Importing pandas takes as long as exporting a million simulations, so both go at once.
            library = pool.submit(import_module, "pandas")
            self._ask(command, output=folder / "table.parquet", **given)
            frame: pandas.DataFrame = library.result().read_parquet(folder / "table.parquet")
            return frame

    def _estimate(
        self,
        method: str | None,
        observed: object,
        rows: str | None,
        prior: StrPath | Mapping[str, object] | None,
        strategy: Mapping[str, object],
    ) -> list[Posterior]:
        if self._concluded and observed is None and not (method or prior or strategy):
            return self._concluded

        def ask(folder: Path, n_draws: int | None) -> Answer:
            prior_file = prior
            data: object = None if observed is None else observed_file(observed, folder)
            if data and rows:
                data = as_toml({"file": data, "rows": rows})
            if isinstance(prior, Mapping):
                prior_file = folder / "prior.toml"
                prior_file.write_text(f"parameters = {as_toml(prior)}", encoding="utf-8")
            return self._ask(
                "posterior",
                method=method,
                observed=data,
                prior=prior_file,
                set=assignments(strategy, "strategy."),
                draws=n_draws,
                output=folder / "draws.csv",
            )

        with scratch_folder() as folder:
            return posteriors_of(ask(folder, None), folder / "draws.csv", partial(redraw, ask))

    def _ask_as_run(self, folder: Path, n_draws: int) -> Answer:
        return self._ask("posterior", draws=n_draws, output=folder / "draws.csv")


def redraw(ask: Callable[[Path, int], Answer], n_draws: int) -> str:
    """The table of draws that `ask` has written to a folder."""
    with scratch_folder() as folder:
        ask(folder, n_draws)
        return (folder / "draws.csv").read_text(encoding="utf-8")


class Store(Mapping[str, Campaign]):
    """The campaigns in a store, by name."""

    def __init__(self, program: Program) -> None:
        self._program = program
        self._names: list[str] = []
        self._refreshed()

    def compare(self, *names: str, model_prior: Sequence[float] | None = None) -> dict[str, Any]:
        """The probabilities of models of the same data, as `simfer compare --json` says."""
        weights = None if model_prior is None else ",".join(map(str, model_prior))
        return dict(self._program.call("compare", names, model_prior=weights).value)

    def __getitem__(self, name: str) -> Campaign:
        if name not in self._names and name not in self._refreshed():
            raise KeyError(f"the store has no campaign {name!r}, only {self._names}")
        return Campaign(name, self._program)

    def __iter__(self) -> Iterator[str]:
        return iter(self._refreshed())

    def __len__(self) -> int:
        return len(self._refreshed())

    def __repr__(self) -> str:
        return self._program.call("list").text.rstrip()

    def _refreshed(self) -> list[str]:
        self._names = [status["name"] for status in self._program.call("list").value]
        return self._names


def open(
    store: StrPath | None = None, *, access: StrPath | None = None, quiet: bool = False
) -> Store:
    """Opens a SQLite file or `postgres://` address, or the coordinator in an `access` file."""
    program = Program(store, access, quiet)
    path = program.variables.get("SIMFER_STORE", "")
    if os.path.isabs(path) and not os.path.exists(path):
        raise InputError(f"there is no store at {path}; run a campaign first, or name another")
    return Store(program)


def run(
    file: StrPath,
    *,
    workers: int | None = None,
    overrides: Mapping[str, object] | None = None,
    store: StrPath | None = None,
    access: StrPath | None = None,
    quiet: bool = False,
) -> Campaign:
    """Runs or resumes a campaign file, as `simfer run` does.

    `overrides` holds dotted keys, such as `{"strategy.simulations": 50_000}`. After Ctrl-C, all
    that has finished is stored, and the same call goes on.
    """
    program = Program(store, access, quiet)
    with scratch_folder() as folder:
        draws_file = folder / "draws.csv"
        settings = assignments(overrides or {})
        answer = program.call(
            "run", [file], workers=workers, set=settings, output=draws_file, draws_if_data=True
        )
        first = answer.value[0] if isinstance(answer.value, list) else answer.value
        campaign = Campaign(first.get("campaign") or first["name"], program)
        if "parameters" in first:
            more = partial(redraw, campaign._ask_as_run)
            campaign._concluded = posteriors_of(answer, draws_file, more)
    return campaign
