"""Test on labelled sites whether adaptation helps."""

from functools import partial
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.metrics import check_scoring
from sklearn.pipeline import Pipeline

from .._data.arguments import NoTarget, warn_of_other_order
from .._data.containers import count_rows, in_memory, take_rows
from .._data.labels import check_label_count, take_labels
from .._data.matrices import check_container
from .._data.sites import number_sites, read_sites
from .._subspace.transformer import SubspaceTransformer
from .._typing import Array, Input
from .._utils.parallel import run_jobs
from .._utils.parameters import check_jobs, check_verbose
from .._utils.warn import warn
from .pipeline import make_adaptation_pipeline
from .steps import refuse_unreachable_adapters, takes_source_sites, takes_target


def cross_validate_domains(
    estimator: Any,
    X: Input,
    y: Input,
    *,
    groups: Any,
    scoring: Any = None,
    n_jobs: int | None = None,
    verbose: int = 1,
) -> dict[str, Array]:
    """Make each site in turn the unlabelled target, and score it with and without adaptation.

    The other sites are the source. The held-out site's labels reach no fit.

    Parameters
    ----------
    estimator : estimator or Pipeline
        A predictor that takes ``X_target``, or a pipeline with a step that does.
    X : array-like of shape (n_samples, n_features)
        The rows of all sites, as the estimator takes them.
    y : array-like of shape (n_samples,)
        Their labels.
    groups : array-like of shape (n_samples,)
        Each row's site, as any hashable value. There must be at least two.
    scoring : str, callable, list, dict or None, default=None
        As in :func:`sklearn.model_selection.cross_validate`. None takes the estimator's ``score``.
    n_jobs : int or None, default=None
        Fits to run at once.
    verbose : int, default=1
        Show a progress bar if not 0.

    Returns
    -------
    results : dict of ndarray of shape (n_sites,)
        ``"group"``, ``"n_samples"``, ``"adapted"``, and ``"unadapted"``: the score of the same
        estimator with no target, and without its projections. Several scorers give
        ``"adapted_<name>"`` and ``"unadapted_<name>"``. ``pandas.DataFrame(results)`` makes a table
        of it. A score that cannot be computed at a site, as where it lacks a class, is NaN, with a
        warning.

    See Also
    --------
    make_reverse_validation_scorer : Chooses among settings where only one site has labels.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.datasets import load_iris
    >>> from sdlk import SDLKClassifier, cross_validate_domains
    >>> X, y = load_iris(return_X_y=True)
    >>> site = np.arange(150) % 2
    >>> found = cross_validate_domains(SDLKClassifier(), X + 2 * site[:, None], y, groups=site)
    >>> bool(np.all(found["adapted"] > found["unadapted"]))
    True
    """
    check_jobs(n_jobs)
    check_verbose(verbose)
    refuse_unreachable_adapters(estimator)
    if not takes_target(estimator):
        raise ValueError(f"{type(estimator).__name__} takes no X_target, so it does not adapt.")
    check_label_count(check_container(X, "X"), y := in_memory(y))
    for name, values in (("y", y), ("groups", groups)):
        warn_of_other_order(values, X, name)
    y = take_labels(y)
    names, sites = number_sites(read_sites(groups, count_rows(X), "groups"))
    if len(names) < 2:
        raise ValueError(f"groups must hold at least two sites, but has only {names.tolist()}.")
    scorers = _each_scorer(estimator, scoring)
    jobs = [
        partial(_fit_and_score, clone(estimator), X, y, sites, site, adapts, scorers)
        for site in range(len(names))
        for adapts in (True, False)
    ]
    scores, failures = zip(*run_jobs(jobs, n_jobs, "Sites", verbose), strict=True)
    if not any(scores):
        raise ValueError(f"Scoring failed at every site. {failures[0][0]}")
    for name, first, second in zip(names.tolist(), failures[::2], failures[1::2], strict=True):
        for failure in dict.fromkeys(first + second):
            warn(f"At site {name!r}, a score cannot be computed, and is NaN. {failure}")
    results = {"group": names, "n_samples": np.bincount(sites)}
    named = [suffix for suffix in scorers if suffix]
    for suffix in dict.fromkeys([*named, *(suffix for each in scores for suffix in each)]):
        for start, kind in enumerate(("adapted", "unadapted")):
            results[kind + suffix] = np.array(
                [each.get(suffix, np.nan) for each in scores[start::2]]
            )
    return results


def _each_scorer(estimator: Any, scoring: Any) -> dict[str, Any]:
    """Return each scorer by its suffix in the results, so that one can fail without the others."""
    scorer = check_scoring(estimator, scoring)
    if not isinstance(scoring, list | tuple | set | dict):
        return {"": scorer}
    named = scoring if isinstance(scoring, dict) else {name: name for name in scoring}
    return {f"_{name}": check_scoring(estimator, each) for name, each in named.items()}


def _without_projections(step: Any) -> Any:
    """On the source alone a projection still loses information, which would flatter the gain."""
    if isinstance(step, Pipeline):
        step.steps = [(name, _without_projections(each)) for name, each in step.steps]
    if getattr(step, "outlier_label", None) is not None and takes_target(step):
        # Novelty needs a target.
        step.set_params(outlier_label=None)
    return "passthrough" if isinstance(step, SubspaceTransformer) else step


def _fit_and_score(
    estimator: Any,
    X: Input,
    y: Array,
    sites: Array,
    site: int,
    adapts: bool,
    scorers: dict[str, Any],
) -> tuple[dict[str, float], list[str]]:
    """Return the scores, and the errors of those that could not be computed."""
    source = np.flatnonzero(sites != site)
    target = np.flatnonzero(sites == site)
    model = make_adaptation_pipeline(estimator if adapts else _without_projections(estimator))
    X_target = take_rows(X, target)
    model.fit(
        take_rows(X, source),
        y[source],
        X_target=X_target if adapts else NoTarget(),
        sample_domain=sites[source] if adapts and takes_source_sites(model) else None,
    )
    scores: dict[str, float] = {}
    failures = []
    for suffix, scorer in scorers.items():
        try:
            score = scorer(model[0], X_target, y[target])
        except ValueError as error:
            failures.append(f"{suffix[1:] or 'The scorer'} said: {error}")
        else:
            if isinstance(score, dict):
                scores |= {f"_{name}": each for name, each in score.items()}
            else:
                scores[suffix] = score
    return scores, failures
