"""Telling whether a function is the one that an earlier interpreter ran.

A pickle will not do: it changes with line numbers and with each start of Python, and it only names
the user's own modules. Where in doubt, two functions count as different.
"""

from __future__ import annotations

import dis
import hashlib
import os
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from types import CodeType, FunctionType, ModuleType, SimpleNamespace
from typing import Any

from ._modules import OwnModules, is_variable
from ._pickling import Pickler

CACHES = {"_abc_impl", "__dict__", "__weakref__", "__firstlineno__", "__slotnames__"}


class Fingerprint:
    """A hash of some code, and of the values, variables and own modules that it uses."""

    def __init__(self, thing: object) -> None:
        self.hasher = Hasher()
        self.hasher.dump(thing)
        self.modules = OwnModules(self.hasher.modules)
        self.settings = self.modules.settings()

    def text(self, inputs: bytes) -> str:
        """Finishes it, with the `hashes_of` further files."""
        variables = sorted(self.hasher.variables | self.modules.variables)
        self.hasher.dump(self.settings)
        self.hasher.dump({name: os.environ[name] for name in variables})
        self.hasher.digest.update(inputs + hashes_of(self.modules.paths()))
        return self.hasher.digest.hexdigest()[:12]


def hashes_of(files: Iterable[Path]) -> bytes:
    def hash_of(file: Path) -> bytes:
        with file.open("rb") as content:
            return hashlib.file_digest(content, "sha256").digest()

    return b"".join(map(hash_of, files))


class Hasher(Pickler):
    """Hashes what decides a function's results, and notes the modules and variables it names."""

    def __init__(self) -> None:
        self.digest = hashlib.sha256()
        super().__init__(SimpleNamespace(write=self.digest.update))
        self.modules: set[str] = set()
        self.variables: set[str] = set()

    def persistent_id(self, thing: Any) -> Any:
        if type(thing) is str:
            if is_variable(thing):
                self.variables.add(thing)
            # Pickles would otherwise show which equal strings are one object.
            return sys.intern(thing)
        if type(thing) in (set, frozenset):
            # A set's own order changes with each start of Python.
            return sorted(thing, key=repr)
        return None

    def reducer_override(self, thing: Any) -> Any:
        if isinstance(thing, ModuleType):
            self.modules.add(thing.__name__)
            return str, (thing.__name__,)
        if isinstance(thing, CodeType):
            steps = dis.get_instructions(thing)
            self.modules.update(it.argval for it in steps if it.opname == "IMPORT_NAME")
            signature = (thing.co_varnames, thing.co_argcount, thing.co_kwonlyargcount)
            body = (thing.co_code, thing.co_consts, thing.co_names, thing.co_exceptiontable)
            return tuple, ((signature, body),)
        if isinstance(thing, FunctionType | type):
            if thing.__module__ == "__main__" or "<" in thing.__qualname__:
                # As state, so that a function may refer to itself.
                return dict, (), parts_of(thing)
            self.modules.add(thing.__module__)
        return super().reducer_override(thing)


def parts_of(thing: FunctionType | type) -> tuple[Any, ...]:
    if isinstance(thing, type):
        return thing.__bases__, {key: it for key, it in vars(thing).items() if key not in CACHES}
    used = {name: thing.__globals__.get(name) for name in global_names(thing.__code__)}
    cells = [cell.cell_contents for cell in thing.__closure__ or ()]
    return thing.__code__, thing.__defaults__, thing.__kwdefaults__, vars(thing), cells, used


def global_names(code: CodeType) -> Iterator[str]:
    for step in dis.get_instructions(code):
        if step.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
            yield step.argval
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from global_names(constant)
