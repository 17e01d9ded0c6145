"""Scorers for a search, which need no target labels."""

import copy
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.metrics import check_scoring, get_scorer_names
from sklearn.pipeline import Pipeline

from .._data.columns import align_columns, column_labels
from .._data.containers import count_rows
from .._data.matrices import refuse_empty, refuse_masked
from .._stored import Stored
from .._subspace.pdqk import PDQKKernel
from .._typing import Input
from .._utils.limits import MAX_TARGET_SCORES
from .._utils.parameters import check_choice
from .._utils.warn import warn
from .pipeline import make_adaptation_pipeline

_OF_THE_TEACHER = {"teacher", "class_shares"}


def make_agreement_scorer(X_target: Input) -> "Agreement":
    """Make a scorer for a pipeline with a learned kernel, which needs no target labels.

    The score is the mean of the kernel's ``label_distributions_`` at the pipeline's predictions for
    the target. It takes no second fit, and no held-out rows. It chooses among settings that leave
    the teacher as it is, such as ``mu``, ``eta``, ``n_components`` and the last step's. A grid that
    changes the teacher, or a step ahead of it, is refused. It cannot tell whether the teacher is
    right.

    Parameters
    ----------
    X_target : array-like of shape (n_target, n_features)
        The rows that the fit gets as its target. The scorer keeps its own copy.

    Returns
    -------
    scorer : callable
        ``scorer(estimator, X, y)``, for the ``scoring`` argument of a search.

    See Also
    --------
    make_reverse_validation_scorer : Serves any adapted model.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from sklearn.neighbors import KNeighborsClassifier
    >>> from sdlk import SDLKTCA, make_adaptation_pipeline, make_agreement_scorer
    >>> X, y = load_digits(return_X_y=True)
    >>> pipe = make_adaptation_pipeline(SDLKTCA(), KNeighborsClassifier(1))
    >>> pipe = pipe.fit(X[:200], y[:200], X_target=X[200:500] + 1)
    >>> make_agreement_scorer(X[200:500] + 1)(pipe, X[:200], y[:200]) > 0.5
    True
    """
    refuse_empty(X_target, "X_target")
    return Agreement(copy.deepcopy(X_target))


@dataclass(frozen=True, eq=False, repr=False)
class Agreement(Stored):
    X_target: Input

    def __call__(self, estimator: Any, X: Input, y: Input = None) -> float:
        if (kernel := _find_kernel(estimator)) is None:
            raise ValueError(
                "The agreement scorer needs a pipeline with a learned kernel that has predicted "
                f"the target's classes, for up to {MAX_TARGET_SCORES:,} rows times classes. For "
                "other models, use make_reverse_validation_scorer."
            )
        scores = kernel.label_distributions_
        if len(scores) != count_rows(self.X_target):
            raise ValueError(
                f"The fit had {len(scores)} target rows, and the scorer has "
                f"{count_rows(self.X_target)}. Give both the same X_target. If that is as long as "
                "X, scikit-learn slices it into folds: leave one row out of both."
            )
        agrees = np.asarray(estimator.predict(self.X_target))[:, None] == kernel.classes_
        return float(np.sum(scores * agrees) / len(scores))

    def check_candidate(self, pipe: Any, parameters: Mapping[str, Any]) -> None:
        """Refuse a search's ``parameters`` if they change the teacher, which is the measure."""
        steps = pipe.steps if isinstance(pipe, Pipeline) else []
        taught = [place for place, (_, step) in enumerate(steps) if _takes_teacher(step)]
        earlier = [name for name, _ in steps[: max(taught, default=0)]]
        for key in parameters:
            step, *arguments = key.split("__")
            if step in earlier or _OF_THE_TEACHER & set(arguments):
                raise ValueError(
                    f"The search changes {key}, and with it the teacher whose predictions the "
                    "agreement scorer goes by, so its scores cannot be compared. Take that out of "
                    "the grid, or use make_reverse_validation_scorer."
                )

    def __repr__(self) -> str:
        return f"make_agreement_scorer(<{count_rows(self.X_target)} rows>)"


def _takes_teacher(step: Any) -> bool:
    return hasattr(step, "get_params") and any(key.endswith("teacher") for key in step.get_params())


def _find_kernel(pipe: Any) -> Any:
    for _, step in pipe.steps if isinstance(pipe, Pipeline) else []:
        kernel = _find_kernel(step) or getattr(step, "kernel_", step)
        if isinstance(kernel, PDQKKernel) and hasattr(kernel, "label_distributions_"):
            return kernel
    return None


def make_reverse_validation_scorer(X_target: Input, *, scoring: Any = None) -> "ReverseValidation":
    """Make a scorer for searches that needs no target labels (Zhong et al., 2010).

    The fitted model labels the target. A clone is fitted with those labels as its source and
    the held-out source fold as its target, and is scored on that fold.
    A model that gives the whole target one label gets the worst score. It chooses among
    settings, and cannot tell whether to adapt at all: it approves of some of the worst failures.

    Parameters
    ----------
    X_target : array-like of shape (n_target, n_features)
        The target rows, as the model's ``predict`` takes them. The scorer keeps its own copy.
    scoring : str, callable or None, default=None
        How the clone is scored, such as ``"balanced_accuracy"``. None takes its own ``score``.

    Returns
    -------
    scorer : callable
        ``scorer(estimator, X, y)``, for the ``scoring`` argument of a search.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from sklearn.model_selection import GridSearchCV
    >>> from sklearn.neighbors import KNeighborsClassifier
    >>> from sdlk import TCA, make_adaptation_pipeline, make_reverse_validation_scorer
    >>> X, y = load_digits(return_X_y=True)
    >>> target = X[200:500] + 1
    >>> search = GridSearchCV(
    ...     make_adaptation_pipeline(TCA(), KNeighborsClassifier(1)),
    ...     {"tca__n_components": [2, 20]},
    ...     scoring=make_reverse_validation_scorer(target),
    ... )
    >>> search.fit(X[:200], y[:200], X_target=target).best_params_
    {'tca__n_components': 20}
    """
    refuse_empty(X_target, "X_target")
    refuse_masked(X_target, "X_target")
    if not (scoring is None or callable(scoring)):
        check_choice("scoring", scoring, get_scorer_names(), "a callable or None")
    return ReverseValidation(copy.deepcopy(X_target), scoring)


@dataclass(frozen=True, eq=False, repr=False)
class ReverseValidation(Stored):
    """A class and not a closure, so that a fitted search can be pickled."""

    X_target: Input
    scoring: Any = None

    def __call__(self, estimator: Any, X: Input, y: Input) -> float:
        refuse_masked(y, "y")
        classifies = is_classifier(estimator)
        if classifies and len(unseen := np.setdiff1d(y, estimator.classes_)):
            raise ValueError(
                f"The held-out fold has classes that training lacked: {unseen[:10].tolist()}. "
                "Reverse validation needs several source rows of each class, in stratified folds."
            )
        _warn_of_sliced_target(estimator, count_rows(self.X_target), count_rows(X))
        target = align_columns(self.X_target, column_labels(X), "X_target")
        pseudo_labels = estimator.predict(target)
        if len(np.unique(pseudo_labels)) == 1:
            return 0.0 if classifies and self.scoring is None else -np.inf
        reverse = make_adaptation_pipeline(clone(estimator)).fit(target, pseudo_labels, X_target=X)
        return float(check_scoring(reverse, self.scoring)(reverse, X, y))

    def __repr__(self) -> str:
        scoring = "" if self.scoring is None else f", scoring={self.scoring!r}"
        return f"make_reverse_validation_scorer(<{count_rows(self.X_target)} rows>{scoring})"


def _warn_of_sliced_target(estimator: Any, n_target: int, n_held_out: int) -> None:
    """Warn where a fit's target lacked just as many rows as the source's held-out fold has."""
    if isinstance(estimator, Pipeline):
        for _, step in estimator.steps:
            _warn_of_sliced_target(step, n_target, n_held_out)
    elif getattr(estimator, "_domain_sizes", None) == (n_target - n_held_out,) * 2:
        warn(
            "X_target is as long as X, so scikit-learn's cross-validation has sliced it into "
            "folds, and each fit saw only a part of the target. To avoid that, leave one row out "
            "of the fit's argument: X_target[:-1]."
        )
