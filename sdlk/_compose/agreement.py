"""Score a pipeline by how well it follows the teacher of its learned kernel."""

import copy
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from .._data.containers import count_rows
from .._data.limits import MAX_TARGET_SCORES
from .._data.matrices import refuse_empty
from .._stored import Stored
from .._transformers.pdqk import PDQKKernel


def make_agreement_scorer(X_target: Any) -> "Agreement":
    """Make a scorer for a pipeline with a learned kernel, which needs no target labels.

    The score is the mean of the kernel's ``label_distributions_`` at the pipeline's answers for
    the target. It takes no second fit, and no held-out rows. It chooses among settings that leave
    the teacher as it is, such as ``mu``, ``eta``, ``n_components`` and the last step's, and cannot
    tell whether the teacher is right.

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
    X_target: Any

    def __call__(self, estimator: Any, X: Any, y: Any = None) -> float:
        if (kernel := _find_kernel(estimator)) is None:
            raise ValueError(
                "The agreement scorer needs a pipeline with a learned kernel that has guessed the "
                f"target's classes, for up to {MAX_TARGET_SCORES:,} rows times classes. For other "
                "models, use make_reverse_validation_scorer."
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

    def __repr__(self) -> str:
        return f"make_agreement_scorer(<{count_rows(self.X_target)} rows>)"


def _find_kernel(pipe: Any) -> Any:
    for _, step in pipe.steps if isinstance(pipe, Pipeline) else []:
        kernel = _find_kernel(step) or getattr(step, "kernel_", step)
        if isinstance(kernel, PDQKKernel) and hasattr(kernel, "label_distributions_"):
            return kernel
    return None
