"""Running and summarising simulations."""

from __future__ import annotations

import mmap
from array import array
from itertools import repeat
from time import perf_counter

from .arguments import Simulator
from .errors import Unusable, describe
from .loading import load
from .values import flatten, is_named, pack, unpack

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from .values import Fields


def as_layout(fields: Fields | None) -> list[dict[str, Any]] | None:
    return None if fields is None else [{"name": name, "shape": shape} for name, shape in fields]


class Results:
    """The answer to one request: runs of simulations that share a layout, and their numbers."""

    def __init__(self) -> None:
        self.outputs: array[float] = array("d")
        self.summaries: array[float] = array("d")
        self.runs: list[dict[str, Any]] = []
        self.layouts: tuple[Fields | None, Fields | None] | None = None

    def count(self, n_rows: int, outputs: Fields | None, summaries: Fields | None) -> None:
        if (outputs, summaries) == self.layouts:
            self.runs[-1]["n_rows"] += n_rows
        else:
            self.layouts = (outputs, summaries)
            run = {"outputs": as_layout(outputs), "summaries": as_layout(summaries)}
            self.runs.append({"n_rows": n_rows, **run})

    def add(self, result: Any, summarise: Callable[[Any], Any] | None, keep: bool) -> None:
        """Adds one simulation, or nothing if it raises."""
        n_outputs, n_summaries = len(self.outputs), len(self.summaries)
        try:
            outputs = pack(result, self.outputs, "the simulator") if keep else None
            if summarise is None:
                self.count(1, outputs, None)
            else:
                self.count(1, outputs, pack(summarise(result), self.summaries, "the summary"))
        except BaseException:
            del self.outputs[n_outputs:], self.summaries[n_summaries:]
            raise

    def fail(self, error: BaseException) -> None:
        self.runs.append({"n_rows": 1, "failure": describe(error)})
        self.layouts = None


class Host:
    """Answers the worker's requests."""

    def __init__(self, setup: dict[str, Any]) -> None:
        self.setup = setup
        with open(setup["cursor"], "r+b") as file:
            # The worker reads here which simulation was running if this process hangs or dies.
            self.cursor = memoryview(mmap.mmap(file.fileno(), 8)).cast("Q")
        self.summary = setup["summary"] and load("summaries.python", setup["summary"])
        if setup["simulator"]:
            self.simulator = Simulator(setup)
        self.example: Any = None

    def simulate(self, n_rows: int, keep: bool, payload: bytes) -> Results:
        view, split = memoryview(payload), 8 * n_rows * len(self.simulator.kinds)
        table, seeds = view[:split].cast("d"), view[split:].cast("I")
        if self.setup["batch"]:
            return self.simulate_batch(n_rows, keep, self.simulator.call_batch(table, seeds[0]))
        return self.simulate_each(table, seeds.tolist(), keep)

    def simulate_each(self, table: memoryview[float], seeds: list[int], keep: bool) -> Results:
        """Runs simulations until one fails or the time slice is over."""
        simulator, results, cursor, summary = self.simulator, Results(), self.cursor, self.summary
        call, seed_globals, add = simulator.call, simulator.seed_globals, results.add
        columns = [simulator.values(name, table, seeds) for name in simulator.names]
        rows = zip(*columns) if columns else repeat(())
        deadline = perf_counter() + self.setup["slice"]
        try:
            for position, arguments in zip(range(len(seeds)), rows):
                cursor[0] = position
                if seed_globals:
                    seed_globals(seeds[position])
                result = call(*arguments)
                add(result, summary, keep)
                self.example = result
                if perf_counter() > deadline:
                    break
        except BaseException as error:
            results.fail(error)
        return results

    def simulate_batch(self, n_rows: int, keep: bool, batch: Any) -> Results:
        parts = dict(batch.items()) if is_named(batch) else {"": batch}
        for part in parts.values():
            has_rows = hasattr(part, "__len__") and getattr(part, "ndim", None) != 0
            found = len(part) if has_rows else "no"
            if found != n_rows:
                cause = f"a batch of {n_rows} gave {found} rows; the first axis must be the batch"
                raise Unusable("unreadable", cause)
        results = Results()
        numpy: Any = self.simulator.numpy
        arrays = [part for part in parts.values() if numpy and type(part) is numpy.ndarray]
        if not self.summary and sum(a.dtype.kind in "biuf" for a in arrays) == len(parts) > 0:
            tables = [a.reshape(n_rows, a.size // n_rows) for a in arrays]
            flatten(tables[0] if len(tables) == 1 else numpy.hstack(tables), results.outputs)
            results.count(n_rows, tuple((str(k), a.shape[1:]) for k, a in parts.items()), None)
            return results
        for row in zip(*parts.values()):
            result = dict(zip(parts, row)) if is_named(batch) else row[0]
            try:
                results.add(result, self.summary and self.summarise_row, keep)
                self.example = result
            except Exception as error:
                results.fail(error)
        return results

    def summarise_row(self, row: Any) -> Any:
        """Summarises one simulation of a batch, also with a function that was written for batches.

        Never the whole batch at once, where a forgotten `axis` would mix simulations unnoticed.
        """
        try:
            return self.summary(row)
        except Exception as error:
            numpy = self.simulator.numpy

            def lift(part: Any) -> Any:
                return numpy.asarray(part)[None] if numpy else [part]

            try:
                lifted = {k: lift(part) for k, part in row.items()} if is_named(row) else lift(row)
                summaries = self.summary(lifted)
                if is_named(summaries):
                    return {name: part for name, (part,) in summaries.items()}
                (only,) = summaries
                return only
            except Exception:
                raise error from None

    def summarise(self, layout: list[dict[str, Any]], payload: bytes) -> Results:
        """Summarises observed data, or the outputs of a simulator that is not Python."""
        numbers: list[Any] = memoryview(payload).cast("d").tolist()
        examples = self.example.items() if is_named(self.example) else [("", self.example)]
        example = {str(name): part for name, part in examples}
        parts = {each["name"]: unpack(each, numbers, example.get(each["name"])) for each in layout}
        results = Results()
        summary = self.summarise_row if self.setup["batch"] else self.summary
        results.add(parts.get("", parts), summary, False)
        return results

    def answer(self, request: dict[str, Any], payload: bytes) -> tuple[Any, ...]:
        start = perf_counter()
        if "layout" in request:
            results = self.summarise(request["layout"], payload)
        else:
            results = self.simulate(request["n_rows"], request["keep"], payload)
        seconds = perf_counter() - start
        header = {"runs": results.runs, "n_outputs": len(results.outputs), "seconds": seconds}
        return header, results.outputs, results.summaries
