"""Refuse what a scikit-learn search would score wrongly, without a sign.

A fit is told nothing of its search, so this looks at its callers. Where it finds none, as another
library's search may cause, nothing is refused.
"""

import sys
import traceback
from typing import Any


def enclosing_search() -> dict[str, Any]:
    """Return the variables of the scikit-learn function that will score the calling fit, if any."""
    for frame, _ in traceback.walk_stack(sys._getframe()):
        module = frame.f_globals.get("__name__", "")
        if module.startswith("sklearn.model_selection") and "scorer" in frame.f_code.co_varnames:
            return dict(frame.f_locals)
    return {}


def refuse_scored_fillers() -> None:
    """The test folds of a fit with negative domain labels hold target rows, and their y."""
    scorer = enclosing_search().get("scorer")
    # skada's scorers know of the domains, and the agreement scorer reads no y.
    is_safe = type(scorer).__module__.startswith("skada") or hasattr(scorer, "check_candidate")
    if scorer is not None and not is_safe:
        raise ValueError(
            "This search would score the y of the rows that sample_domain marks as the target's, "
            "and so choose by fillers. Give it the source as X, and the target as X_target."
        )


def refuse_incomparable_candidate() -> None:
    """Let the search's scorer refuse this candidate. From a fit, its error stops the search."""
    search = enclosing_search()
    if check := getattr(search.get("scorer"), "check_candidate", None):
        check(search.get("estimator"), search.get("parameters") or {})
