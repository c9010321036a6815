"""A campaign from Python objects in place of files."""

from __future__ import annotations

import os
import re
import shutil
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from ._campaign import Campaign, observed_file, run, scratch_folder
from ._errors import InputError
from ._program import StrPath, as_toml, plain

# These say where and how much to simulate, so a call that changes only them goes on.
FREE_KEYS = {"simulations", "time", "interpreter", "timeout", "cpus", "gpus", "ranks"}


def infer(
    simulate: Callable[..., Any],
    parameters: Mapping[str, Mapping[str, object]],
    observed: object = None,
    *,
    simulations: int,
    method: str | type = "auto",
    distance: str | Callable[..., float] | None = None,
    summaries: Callable[..., Any] | Sequence[str] | Mapping[str, object] | None = None,
    constraints: Sequence[str] = (),
    constants: Mapping[str, object] | None = None,
    batch: int | None = None,
    files: Sequence[StrPath] = (),
    simulator: Mapping[str, object] | None = None,
    rows: str | None = None,
    missing: str | None = None,
    name: str | None = None,
    seed: int | None = None,
    workers: int | None = None,
    store: StrPath | None = None,
    access: StrPath | None = None,
    quiet: bool = False,
    **strategy: object,
) -> Campaign:
    """Runs a campaign for a function, which may be defined in a script or a notebook.

    The arguments are the keys of a campaign file. `simulator` holds further keys of that table,
    and any other argument is a key of `[strategy]`. Without a `name`, the same call resumes, and a
    call with other code, priors or data starts a new campaign.
    """
    from ._fingerprint import Fingerprint, hashes_of

    if not callable(simulate):
        raise InputError(f"the simulator must be a function, not {simulate!r}")
    if callable(summaries):
        summaries = {"python": summaries}
    elif summaries is not None and not isinstance(summaries, Mapping):
        summaries = {"use": summaries}
    if isinstance(reused := strategy.get("reuse"), list | Campaign):
        reused = reused if isinstance(reused, list) else [reused]
        strategy["reuse"] = [it.name if isinstance(it, Campaign) else it for it in reused]
    own_keys = {"constants": constants, "batch": batch, **(simulator or {})}
    tables: dict[str, dict[str, Any]] = {
        "parameters": {key: with_absolute_file(key, prior) for key, prior in parameters.items()},
        "simulator": {"python": simulate, "interpreter": sys.executable, **own_keys},
        "summaries": dict(summaries or {}),
        "strategy": {
            "simulations": simulations,
            "method": method,
            "distance": distance,
            **strategy,
        },
    }
    with scratch_folder() as folder:
        inputs = link_files(files, folder)
        tables["simulator"]["files"] = [*plain(files), "functions.pickle"]
        store_functions(tables, folder, inputs)
        lines = assignments_of({"seed": seed, "constraints": list(constraints)})
        data_files = [Path(it["file"]) for it in tables["parameters"].values() if "file" in it]
        question: list[object] = [
            lines[:],
            rows,
            missing,
            tables["parameters"],
            tables["summaries"],
        ]
        if observed is not None:
            data_files.append(observed_file(observed, folder))
            keys = {"file": data_files[-1], "rows": rows, "missing": missing}
            lines.append("observed = {" + ", ".join(assignments_of(keys)) + "}")
        if name is None:
            keys = {**tables["simulator"], **tables["strategy"]}
            question += sorted((key, it) for key, it in keys.items() if key not in FREE_KEYS)
            data = hashes_of(filter(Path.is_file, data_files))
            identity = Fingerprint(repr(plain(question))).text(data)
            title = getattr(simulate, "__name__", type(simulate).__name__)
            name = f"{title.strip('<>')}-{identity[:8]}"
        lines.append(f"name = {as_toml(name)}")
        for title, table in tables.items():
            lines += [f"[{title}]", *assignments_of(table)]
        (folder / "campaign.toml").write_text("\n".join(lines) + "\n", encoding="utf-8")
        try:
            return run(folder, workers=workers, store=store, access=access, quiet=quiet)
        except InputError as error:
            # The user has never seen these files.
            own_place = rf"\S*{re.escape(folder.name)}/\S*: "
            raise InputError(re.sub(own_place, "", error.brief)) from None


def assignments_of(table: Mapping[str, object]) -> list[str]:
    return [f"{as_toml(key)} = {as_toml(it)}" for key, it in table.items() if it is not None]


def with_absolute_file(name: str, prior: object) -> dict[str, Any]:
    if not isinstance(prior, Mapping):
        example = '{"dist": "uniform", "low": 0, "high": 1}'
        raise InputError(f"the prior of `{name}` must be a dict such as {example}, not {prior!r}")
    return {key: os.path.abspath(it) if key == "file" else it for key, it in prior.items()}


def link_files(paths: Sequence[StrPath], folder: Path) -> list[Path]:
    """Shows files and folders in the campaign's folder under the same names, and lists them."""
    from ._modules import files_within

    if isinstance(paths, str):
        raise InputError(f"`files` must be a list, such as [{paths!r}]")
    for path in map(Path, paths):
        if path.is_absolute() or ".." in path.parts or not path.parts or not path.exists():
            fix = "name a file or folder within the current one; open any other by its full path"
            raise InputError(f"`files` cannot hold {str(path)!r}: {fix}")
        if not (folder / path).exists():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).symlink_to(path.absolute())
    return files_within(map(Path, paths))


def store_functions(tables: dict[str, dict[str, Any]], folder: Path, inputs: list[Path]) -> None:
    """Pickles the functions in `tables`, and puts their names in their place.

    The pickle's bytes differ from call to call, so a `version` takes it out of the simulator's
    identity, and each function's name carries its fingerprint instead.
    """
    from ._fingerprint import Fingerprint, hashes_of
    from ._pickling import pickled

    is_versioned, functions = "version" in tables["simulator"], {}
    settings: dict[tuple[str, str], tuple[str, str, Any]] = {}
    tables["simulator"].setdefault("version", "pickled")
    try:
        hashes = b"" if is_versioned else hashes_of(inputs)
        for title, table in tables.items():
            for key, function in table.items():
                if callable(function):
                    fingerprint = Fingerprint(function)
                    settings |= {it[:2]: it for it in fingerprint.settings}
                    name = title if key == "python" else key
                    name += "" if is_versioned else "_" + fingerprint.text(hashes)
                    functions[name], table[key] = function, f"simfer_functions.py:{name}"
        (folder / "functions.pickle").write_bytes(pickled(functions, [*settings.values()]))
    except (TypeError, ValueError, RecursionError, OSError) as error:
        fix = "create that object inside the function, or move the function to a module"
        raise InputError(f"a function cannot be sent to the workers: {error}; {fix}") from error
    shutil.copyfile(Path(__file__).with_name("_functions.py"), folder / "simfer_functions.py")
