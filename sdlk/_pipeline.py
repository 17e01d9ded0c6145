"""A Pipeline that carries the target through its steps."""

import time
from typing import Any, Self

import numpy as np
from sklearn import get_config
from sklearn.base import BaseEstimator, clone, is_classifier, is_regressor
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.utils.metadata_routing import MetadataRequest, process_routing
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import has_fit_parameter

from ._input.domains import is_cross_validating, split_domains
from ._input.labels import expected_target_type, expecting, take_labels
from ._input.matrices import (
    count_rows,
    is_list_of_matrices,
    refuse_empty,
    refuse_list_of_domains,
    refuse_masked,
    take_rows,
)
from ._input.memory import cached, read_memory
from ._input.warn import warn
from ._stored import Stored

_DOMAIN_ARGUMENTS = ("X_target", "sample_domain")


def make_adaptation_pipeline(*steps: Any, memory: Any = None, verbose: bool = False) -> Pipeline:
    """Build a :class:`~sklearn.pipeline.Pipeline` whose ``fit`` takes a target.

    ``fit``, ``fit_transform`` and ``fit_predict`` take ``X_target`` or ``sample_domain``, with
    metadata routing on or off. A step whose ``fit`` takes ``X_target`` gets the target as the
    steps before it transformed it. Every other step is fitted on the source alone.

    Parameters
    ----------
    *steps : estimators or "passthrough"
        The steps, which are named as :func:`~sklearn.pipeline.make_pipeline` names them.
    memory : str, path, joblib.Memory or None, default=None
        Caches the fitted transformers.
    verbose : bool, default=False
        Print the time that each step took.

    Returns
    -------
    pipeline : Pipeline
        The pipeline.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from sklearn.neighbors import KNeighborsClassifier
    >>> from sklearn.preprocessing import Normalizer
    >>> from sdlk import SDLKTCA, make_adaptation_pipeline
    >>> X, y = load_digits(return_X_y=True)
    >>> pipe = make_adaptation_pipeline(Normalizer(), SDLKTCA(), KNeighborsClassifier(1))
    >>> pipe.fit(X[:200], y[:200], X_target=X[200:300] + 1).predict(X[200:300] + 1).shape
    (100,)
    """
    return AdaptationPipeline(make_pipeline(*steps).steps, memory=memory, verbose=verbose)


def _is_passthrough(step: Any) -> bool:
    return step is None or (isinstance(step, str) and step == "passthrough")


def _ends_in_transformer(pipeline: Pipeline) -> bool:
    last = pipeline.steps[-1][1]
    return _is_passthrough(last) or hasattr(last, "transform") or hasattr(last, "fit_transform")


class AdaptationPipeline(Stored, Pipeline):
    """The pipeline that `make_adaptation_pipeline` builds."""

    def fit(
        self,
        X: Any,
        y: Any = None,
        *,
        X_target: Any = None,
        sample_domain: Any = None,
        **params: Any,
    ) -> Self:
        self._run("fit", X, y, X_target, sample_domain, params)
        return self

    @available_if(_ends_in_transformer)
    def fit_transform(
        self,
        X: Any,
        y: Any = None,
        *,
        X_target: Any = None,
        sample_domain: Any = None,
        **params: Any,
    ) -> Any:
        if sample_domain is None:
            return self._run("fit_transform", X, y, X_target, None, params)
        self._run("fit", X, y, X_target, sample_domain, params)
        return self.transform(X)

    @available_if(lambda pipeline: hasattr(pipeline.steps[-1][1], "fit_predict"))
    def fit_predict(
        self,
        X: Any,
        y: Any = None,
        *,
        X_target: Any = None,
        sample_domain: Any = None,
        **params: Any,
    ) -> Any:
        if sample_domain is None:
            return self._run("fit_predict", X, y, X_target, None, params)
        if not hasattr(self, "predict"):
            raise ValueError(
                "The last step has no predict, so it cannot label the target rows that "
                "sample_domain marks. Pass X_target instead."
            )
        self._run("fit", X, y, X_target, sample_domain, params)
        return self.predict(X)

    @property
    def set_callbacks(self) -> Any:
        # An AttributeError also tells a search not to hand its own callbacks down.
        raise AttributeError(
            "An adaptation pipeline does not support set_callbacks. Set them on its steps."
        )

    def get_metadata_routing(self) -> Any:
        request = MetadataRequest(owner=type(self).__name__)
        for name in _DOMAIN_ARGUMENTS:
            request.fit.add_request(param=name, alias=True)
        return super().get_metadata_routing().add_self_request(request)

    def _run(
        self, method: str, X: Any, y: Any, X_target: Any, sample_domain: Any, params: dict[str, Any]
    ) -> Any:
        """Fit each transformer in turn, and call ``method`` on the last step."""
        X, y, X_target, params = _separate_domains(X, y, X_target, sample_domain, params)
        routed = self._route(method, params)
        self.steps: list[tuple[str, Any]] = list(self.steps)
        if X_target is not None:
            _refuse_hidden_adapters(self)
        with expecting(_target_type(self)):
            return self._fit_steps(method, X, y, X_target, routed)

    def _fit_steps(
        self, method: str, X: Any, y: Any, X_target: Any, routed: dict[str, dict[str, Any]]
    ) -> Any:
        memory = read_memory(self.memory)
        for index, (name, step) in enumerate(self.steps):
            if _is_passthrough(step):
                continue
            started = time.perf_counter()
            arguments = self._transform_inputs(routed[name], index, routed)
            later = [each for _, each in self.steps[index + 1 :]]
            if later:
                # A cached result must not be the user's own object, as in a plain Pipeline.
                step = step if getattr(memory, "location", "") is None else clone(step)
                pass_on = any(map(_takes_target, later))
                step, X, X_target = cached(memory, _fit_transformer)(
                    step, X, y, X_target, arguments, pass_on
                )
                self.steps[index] = (name, step)
            else:
                X = _call(step, method, X, y, X_target, arguments)
            if self.verbose:
                seconds = time.perf_counter() - started
                print(f"[Pipeline] (step {index + 1} of {len(self)}) {name}, total={seconds:.1f}s")
        return X

    def _transform_inputs(
        self, arguments: dict[str, Any], index: int, routed: dict[str, dict[str, Any]]
    ) -> dict[str, Any]:
        """Pass the arguments that ``transform_input`` names through the steps before ``index``."""

        def carry(value: Any) -> Any:
            # Some boosters take several validation sets.
            if isinstance(value, tuple):
                return tuple(map(carry, value))
            for name, step in self.steps[:index]:
                if value is not None and not _is_passthrough(step):
                    value = step.transform(value, **routed[name].get("transform", {}))
            return value

        given = {key: value for each in arguments.values() for key, value in each.items()}
        carried = {key: carry(given[key]) for key in self.transform_input or () if key in given}
        return {
            callee: {key: carried.get(key, value) for key, value in each.items()}
            for callee, each in arguments.items()
        }

    def _route(self, method: str, params: dict[str, Any]) -> dict[str, dict[str, Any]]:
        """Give each step's arguments, by the name of the method that takes them."""
        for key in params:
            if key.endswith(tuple(f"__{name}" for name in _DOMAIN_ARGUMENTS)):
                raise ValueError(
                    f"Pass {key.split('__')[-1]} to the pipeline itself, not as {key}."
                )
        by_step: dict[str, dict[str, Any]] = {name: {} for name, _ in self.steps}
        if get_config()["enable_metadata_routing"]:
            if params:
                by_step.update(process_routing(self, method, **params))
            return by_step
        for key, value in params.items():
            name, _, argument = key.partition("__")
            if name not in by_step or not argument:
                raise ValueError(f"The pipeline's fit takes no {key}. Write it as step__argument.")
            for callee in ("fit", "fit_transform", "fit_predict"):
                by_step[name].setdefault(callee, {})[argument] = value
        return by_step


def _target_type(pipeline: Pipeline) -> str:
    last = pipeline.steps[-1][1]
    if isinstance(last, BaseEstimator) and (is_regressor(last) or is_classifier(last)):
        return "continuous" if is_regressor(last) else "by-value"
    return expected_target_type()


def _takes_target(step: Any) -> bool:
    if isinstance(step, Pipeline):
        return any(_takes_target(inner) for _, inner in step.steps)
    return not _is_passthrough(step) and has_fit_parameter(step, "X_target")


def _refuse_hidden_adapters(step: Any) -> None:
    """Refuse an adapting estimator inside a step that would fit it without the target."""
    if isinstance(step, Pipeline):
        for _, inner in step.steps:
            _refuse_hidden_adapters(inner)
    elif hasattr(step, "get_params") and not _takes_target(step):
        for inner in step.get_params().values():
            # SVC(kernel=fitted) only calls its kernel.
            if isinstance(inner, BaseEstimator) and not callable(inner) and _takes_target(inner):
                raise ValueError(
                    f"{type(step).__name__} cannot hand the target to the {type(inner).__name__} "
                    "inside it. Make that a step of the pipeline itself."
                )


def _call(step: Any, method: str, X: Any, y: Any, X_target: Any, params: dict[str, Any]) -> Any:
    if method == "fit_transform" and not hasattr(step, method):
        _call(step, "fit", X, y, X_target, params)
        return step.transform(X, **params.get("transform", {}))
    arguments = dict(params.get(method, {}))
    if X_target is None or not _takes_target(step):
        return getattr(step, method)(X, y, **arguments)
    if isinstance(step, Pipeline) and not isinstance(step, AdaptationPipeline):
        carrier = AdaptationPipeline(step.steps, memory=step.memory, verbose=step.verbose)
        result = getattr(carrier, method)(X, y, X_target=X_target, **arguments)
        step.steps = carrier.steps
        return result
    return getattr(step, method)(X, y, X_target=X_target, **arguments)


def _fit_transformer(
    step: Any, X: Any, y: Any, X_target: Any, params: dict[str, Any], pass_on: bool
) -> tuple[Any, Any, Any]:
    if not hasattr(step, "transform"):
        raise TypeError(f"Each step but the last must be a transformer or 'passthrough': {step!r}.")
    X = _call(step, "fit_transform", X, y, X_target, params)
    return step, X, step.transform(X_target) if pass_on and X_target is not None else None


def _separate_domains(
    X: Any, y: Any, X_target: Any, sample_domain: Any, params: dict[str, Any]
) -> tuple[Any, Any, Any, dict[str, Any]]:
    _refuse_lists_of_domains(X, y, X_target)
    split = split_domains(X, y, X_target, sample_domain, None, _check_domain)
    y, source, target, n_rows = split.y, split.source_rows, split.target_rows, count_rows(X)
    if source is None or target is None:
        refuse_masked(y, "y")
        return X, y, split.X_target, params
    if is_cross_validating():
        warn(
            "With sample_domain, the test folds of a search hold target rows, so its scores read "
            "their y. Pass X_target instead.",
        )
    params = {
        # A validation set has rows of its own, however many.
        key: take_rows(value, source) if _has_rows(value, n_rows) and key[-4:] != "_val" else value
        for key, value in params.items()
    }
    y = None if y is None else take_labels(y, source)
    return take_rows(X, source), y, take_rows(X, target), params


def _check_domain(X: Any, name: str) -> Any:
    # scikit-learn's own steps would read through a mask.
    refuse_masked(X, name)
    refuse_empty(X, name)
    return X


def _refuse_lists_of_domains(X: Any, y: Any, X_target: Any) -> None:
    # A first step may take one matrix a sample, but then the other arguments agree with that.
    if len(getattr(X, "shape", ())) == 2:
        refuse_list_of_domains(X_target, "X_target")
    if is_list_of_matrices(X) and (
        len(getattr(X_target, "shape", ())) == 2
        or (y is not None and (len(y) != len(X) or np.shape(next(iter(y))) == np.shape(X[0])[:1]))
    ):
        refuse_list_of_domains(X, "X")


def _has_rows(value: Any, n_rows: int) -> bool:
    is_array = isinstance(value, list | tuple) or bool(getattr(value, "shape", ()))
    return is_array and count_rows(value) == n_rows
