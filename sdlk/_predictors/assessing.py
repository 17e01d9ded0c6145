"""The classifier's methods that say how far its predictions can be trusted."""

from collections.abc import Callable, Iterator
from functools import partial
from numbers import Real
from typing import Any

import numpy as np
from sklearn.metrics import get_scorer

from .._data.arguments import align_target_labels
from .._data.containers import take_rows
from .._data.labels import as_label_array, find_labelled, take_labels
from .._data.rows import Rows
from .._diagnostics.assessment import find_test_rows
from .._diagnostics.label_draws import Estimate, LabelDraws, SitePredictions
from .._diagnostics.novelty import FEWEST_HELD_OUT
from .._diagnostics.scorers import FixedPredictions, UsersScore, is_quick, read_scoring
from .._docstrings import with_shared_docs
from .._ops import FittedTarget, Novelty
from .._typing import Array, Input
from .base import ModelPerTarget


class AssessedClassifier(ModelPerTarget):
    classes_: Array
    predict_proba: Callable[..., Array]

    @with_shared_docs
    def estimate_scores(
        self,
        X: Input,
        y: Input = None,
        *,
        scoring: Any = ("accuracy",),
        level: float = 0.9,
        sample_domain: Input = None,
    ) -> dict[str, Estimate]:
        """Estimate the scores on target rows, of which few or none have labels.

        Labels are drawn from the model's probabilities, as held-out source rows calibrate them,
        allowing for what a shift may have done since. Under a shift and with no labels the interval
        is wide. It cannot allow for a class that the source lacks: see :meth:`novelty`.

        Parameters
        ----------
        {target_only_rows}
        y : array-like of shape (n_samples,) or None, default=None
            The labels of a *random* few rows. None, NaN, ``pd.NA`` and masked entries are
            unlabelled. Rows from :meth:`suggest_labels` are not random. Rows that ``y_target``
            labelled in the fit are no test, and are left out.
        scoring : str, scorer, list of str, or dict, default=("accuracy",)
            As for :func:`sklearn.model_selection.cross_validate`.
        level : float, default=0.9
            The probability with which each interval should hold the true score.
        {target_sites}

        Returns
        -------
        scores : dict
            ``(estimate, low, high)`` under each scorer's name.
        """
        self._require("estimate_scores")
        scorers = read_scoring(scoring)
        if isinstance(level, bool) or not isinstance(level, Real) or not 0 < float(level) < 1:
            raise ValueError(f"level must be between 0 and 1, such as 0.9, but is {level!r}.")
        rows = self._read_rows(X)
        codes = self._read_codes(y, X, len(rows))
        sites = []
        tested = []
        for model, target, positions in self._each_target("estimate_scores", rows, sample_domain):
            assert target.miscalibration is not None
            is_test = find_test_rows(
                target.fingerprints, rows.select(positions), codes[positions] >= 0
            )
            if len(positions := positions[is_test]):
                probabilities = rows.select(positions).map(model, len(self.classes_), model.width)
                sites.append(
                    SitePredictions(probabilities, codes[positions], target.miscalibration)
                )
                tested.append(positions)
        if not sites:
            raise ValueError("y_target labelled all of these rows in the fit, so none is a test.")
        others = {name: get_scorer(each) for name, each in scorers.items() if not is_quick(each)}
        # A scorer of the user's may count rows, or read them, so it gets them all, in their order.
        draws = LabelDraws.of(sites, every_row=bool(others))
        asked = {}
        if others:
            draws = draws.in_order(np.concatenate(tested))
            ask = partial(self.predict_proba, sample_domain=sample_domain)
            model = FixedPredictions(
                take_rows(X, draws.rows), draws.probabilities, self.classes_, ask
            )
            asked = {name: UsersScore(scorer, model) for name, scorer in others.items()}
        scores = {
            name: asked.get(name) or draws.quick_score(scorer, self.classes_)
            for name, scorer in scorers.items()
        }
        found = draws.estimate(scores, float(level))
        for name, score in asked.items():
            if score.error is not None and np.isnan(found[name][0]):
                raise score.error
        return found

    @with_shared_docs
    def novelty(self, X: Input, *, sample_domain: Input = None) -> Array:
        """Tell which target rows look like no known class.

        Parameters
        ----------
        {target_only_rows}
        {target_sites}

        Returns
        -------
        novelty : ndarray of shape (n_samples,)
            From 0 to 1: the share of rows of known classes that are more typical, once the drift
            is removed. With nothing new, about one row in twenty is above 0.95.
        """
        self._require("novelty")
        rows = self._read_rows(X)
        result = np.empty(len(rows))
        for model, target, positions in self._each_target("novelty", rows, sample_domain):
            if (novelty := target.novelty) is None:
                raise ValueError(
                    f"novelty needs {FEWEST_HELD_OUT} different source rows, and a model that "
                    "can be fitted on half of them."
                )
            rank = partial(_rank, novelty, model)
            width = max(model.width, novelty.width)
            result[positions] = rows.select(positions).map(rank, 1, width)[:, 0]
        return result

    def _each_target(
        self, method: str, rows: Rows, sample_domain: Input
    ) -> Iterator[tuple[Any, FittedTarget, Array]]:
        for place, positions in self._each_site(rows, sample_domain):
            if place is None:
                raise ValueError(f"{method} takes target rows, but sample_domain marks the source.")
            yield self._model_for(place, sample_domain), self._targets[place], positions

    def _read_codes(self, y: Input, X: Input, n_rows: int) -> Array:
        """Return each row's place among the classes, or -1 if it has no label."""
        codes = np.full(n_rows, -1)
        if y is None:
            return codes
        y = as_label_array(align_target_labels(y, X, None, ("y", "X")))
        if y.shape not in ((n_rows,), (n_rows, 1)):
            raise ValueError(
                f"y has shape {y.shape}, but X has {n_rows} rows. It needs an entry for each, with "
                "None or NaN on those that have no label."
            )
        known = find_labelled(y)
        places = {c: i for i, c in enumerate(self.classes_.tolist())}
        labels = take_labels(y.reshape(n_rows), known).tolist()
        if unknown := [label for label in dict.fromkeys(labels) if label not in places]:
            raise ValueError(
                f"y has the labels {unknown[:10]}, but the model knows {list(places)[:10]}. Mark "
                "unlabelled rows with None or NaN, and teach it a new class through y_target."
            )
        codes[known] = [places[label] for label in labels]
        return codes


def _rank(novelty: Novelty, model: Any, X: Input) -> Array:
    return novelty(X, model(X))[:, None]
