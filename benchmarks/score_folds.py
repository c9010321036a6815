"""Run a task folder's `score.py` on the first few of its folds, which take minutes each.

    python benchmarks/score_folds.py TASKS/score.py N_FOLDS ARGUMENTS...

Each fold is trained as before, so the score keeps its mean and only gains noise.
"""

import importlib
import itertools
import runpy
import sys
from typing import Any


def main() -> None:
    script, n_folds, *arguments = sys.argv[1:]
    selection: Any = importlib.import_module("sklearn.model_selection")
    on_all_folds = selection.cross_val_score

    def on_first_folds(classifier: Any, points: Any, labels: Any, cv: Any) -> Any:
        folds = list(itertools.islice(cv.split(points), int(n_folds)))
        return on_all_folds(classifier, points, labels, cv=folds)

    selection.cross_val_score = on_first_folds
    sys.argv = [script, *arguments]
    runpy.run_path(script, run_name="__main__")


if __name__ == "__main__":
    main()
