"""Test on labelled sites whether adaptation helps."""

import warnings
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.metrics import check_scoring
from sklearn.utils.parallel import Parallel, delayed
from tqdm.auto import tqdm

from .._input.domains import read_sites
from .._input.labels import check_label_count, take_labels
from .._input.matrices import check_container, count_rows, in_memory, take_rows
from .._input.parameters import check_jobs, check_verbose
from .._pipeline.pipeline import make_adaptation_pipeline
from .._pipeline.steps import keeps_sites, refuse_unreachable_adapters, takes_target
from .._typing import Array


def cross_validate_domains(
    estimator: Any,
    X: Any,
    y: Any,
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
        Each row's site: a name or a number. There must be at least two.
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
        estimator when it is fitted with no target. Several scorers give ``"adapted_<name>"`` and
        ``"unadapted_<name>"``. ``pandas.DataFrame(results)`` makes a table of it.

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
    y = take_labels(y)
    names, sites = np.unique(read_sites(groups, count_rows(X), "groups"), return_inverse=True)
    if len(names) < 2:
        raise ValueError(f"groups must hold at least two sites, but has only {names.tolist()}.")
    scorer = check_scoring(estimator, scoring)
    jobs = [
        delayed(_fit_and_score)(clone(estimator), X, y, sites, site, adapts, scorer)
        for site in range(len(names))
        for adapts in (True, False)
    ]
    running = Parallel(n_jobs, return_as="generator")(jobs)
    scores = list(tqdm(running, "Sites", len(jobs), unit="fit", disable=not verbose))
    results = {"group": names, "n_samples": np.bincount(sites)}
    for suffix in scores[0]:
        for start, kind in enumerate(("adapted", "unadapted")):
            results[kind + suffix] = np.array([each[suffix] for each in scores[start::2]])
    return results


def _fit_and_score(
    estimator: Any, X: Any, y: Array, sites: Array, site: int, adapts: bool, scorer: Any
) -> dict[str, float]:
    source, target = np.flatnonzero(sites != site), np.flatnonzero(sites == site)
    model, X_target, arguments = make_adaptation_pipeline(estimator), take_rows(X, target), {}
    if adapts:
        arguments = {
            "X_target": X_target,
            "sample_domain": sites[source] if keeps_sites(model) else None,
        }
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "fit got neither")
        model.fit(take_rows(X, source), y[source], **arguments)
    score = scorer(model[0], X_target, y[target])
    return (
        {f"_{name}": value for name, value in score.items()}
        if isinstance(score, dict)
        else {"": score}
    )
