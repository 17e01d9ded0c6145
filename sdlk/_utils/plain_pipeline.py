"""Refuse the two ways in which a plain Pipeline fits a step of ours wrongly, without a sign.

The rows cannot show either, so this check looks at its callers.
"""

import sys
import traceback
from collections.abc import Iterator
from typing import Any

from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from .estimators import reads_y

# Code in these hands a fit's arguments on as they are. Any other is responsible for what it passes.
_PASSING_ON = {"sdlk", "sklearn", "imblearn", "joblib", "contextlib", "functools"}
_CURE = (
    "Write sdlk.AdaptationPipeline(steps).fit(X, y, {0}={0}) in its place, or "
    "make_adaptation_pipeline for make_pipeline."
)


def is_passthrough(step: Any) -> bool:
    return step is None or (isinstance(step, str) and step == "passthrough")


def refuse_plain_pipeline(*, has_X_target: bool = False, has_fillers: bool = False) -> None:
    """``has_fillers`` says that y has entries for rows that domain labels make the target's."""
    for pipeline, place in _enclosing_pipelines():
        earlier, later = (
            [(name, step) for name, step in steps if not is_passthrough(step)]
            for steps in (pipeline.steps[:place], pipeline.steps[place + 1 :])
        )
        if has_X_target and earlier and "X_target" not in (pipeline.transform_input or ()):
            raise ValueError(
                f"A plain Pipeline does not pass X_target through its step {earlier[0][0]!r}, so "
                f"transformed source rows would meet raw target rows. {_CURE.format('X_target')} "
                'Or turn metadata routing on, and give the Pipeline transform_input=["X_target"].'
            )
        if not has_fillers:
            continue
        if misled := [name for name, step in earlier + later if _learns_all_of_y(step)]:
            raise ValueError(
                f"A plain Pipeline would train its step {misled[0]!r} on the y of the rows that "
                f"sample_domain marks as the target's. {_CURE.format('sample_domain')} Or pass "
                'the target as X_target, with transform_input=["X_target"] if steps come first.'
            )


def _enclosing_pipelines() -> Iterator[tuple[Pipeline, int]]:
    """Return each plain Pipeline that is fitting the calling estimator, and its step that does."""
    inner: Any = None
    for frame, _ in traceback.walk_stack(sys._getframe()):
        owner = frame.f_locals.get("self") if "self" in frame.f_code.co_varnames else None
        if not isinstance(owner, BaseEstimator):
            if frame.f_globals.get("__name__", "").partition(".")[0] not in _PASSING_ON:
                return
        elif inner is None or owner is inner:
            inner = owner
        elif not _is_scikit_learns(owner):
            return
        else:
            if isinstance(owner, Pipeline):
                # With a memory, a Pipeline fits a clone of its step.
                ranks = [(s is inner, type(s) is type(inner)) for _, s in owner.steps]
                yield owner, ranks.index(max(ranks))
            inner = owner


def _is_scikit_learns(estimator: BaseEstimator) -> bool:
    packages = [base.__module__.partition(".")[0] for base in type(estimator).__mro__]
    return "sdlk" not in packages and (
        packages[0] in _PASSING_ON or isinstance(estimator, Pipeline)
    )


def _learns_all_of_y(step: Any) -> bool:
    if isinstance(step, Pipeline):
        return any(_learns_all_of_y(inner) for _, inner in step.steps)
    if is_passthrough(step) or has_fit_parameter(step, "sample_domain"):
        return False
    return reads_y(step)
