"""The pipeline's methods, and the fitting of its steps in turn."""

import time
from copy import copy
from dataclasses import replace
from functools import partial, wraps
from typing import Any, Self

from sklearn import get_config
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.utils.metadata_routing import MetadataRequest, process_routing
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from .._data.arguments import align_target_labels
from .._data.labels import expected_target_type, expecting
from .._data.matrices import refuse_masked
from .._stored import Stored
from .._typing import Array, Input
from .._utils.cache import Cache
from .._utils.plain_pipeline import is_passthrough
from .adapting import adapt_steps
from .steps import (
    FitInputs,
    apply,
    ends_in_transformer,
    find_target_type,
    is_frozen_with_sites,
    read_fit_inputs,
    refuse_unreachable_adapters,
    takes_source_sites,
    takes_target,
)

_DOMAIN_ARGUMENTS = ("X_target", "sample_domain", "y_target")


def make_adaptation_pipeline(*steps: Any, memory: Any = None, verbose: bool = False) -> Pipeline:
    """Build an :class:`AdaptationPipeline`, and name its steps.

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
    pipeline : AdaptationPipeline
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


def _with_sites(method: str) -> Any:
    """Extend a method of Pipeline by ``sample_domain``, which needs no routing."""

    # Routing reads the signature, which must stay Pipeline's.
    @wraps(getattr(Pipeline, method))
    def call(
        self: Pipeline, X: Input, *arguments: Any, sample_domain: Input = None, **params: Any
    ) -> Any:
        refuse_masked(X, "X")
        if vars(self).get("_is_half_fitted"):
            raise NotFittedError("This pipeline's last fit failed part of the way. Fit it again.")
        if sample_domain is None:
            return getattr(Pipeline, method)(self, X, *arguments, **params)
        return apply(self, method, X, sample_domain, *arguments, **params)

    def is_available(self: Any) -> bool:
        return hasattr(super(AdaptationPipeline, self), method)

    return available_if(is_available)(call)


def _last_step_has(method: str) -> Any:
    return available_if(lambda pipeline: hasattr(pipeline.steps[-1][1], method))


class AdaptationPipeline(Stored, Pipeline):
    """A :class:`~sklearn.pipeline.Pipeline`, with the same arguments, whose ``fit`` takes a target.

    ``fit``, ``fit_transform`` and ``fit_predict`` take ``X_target`` or ``sample_domain``, with
    metadata routing on or off. A step whose ``fit`` takes ``X_target`` gets the target as the
    steps before it transformed it. Every other step is fitted on the source alone. Target
    rows that ``y_target`` labels go to the steps that take it, and to an ordinary last model.

    It has ``adapt``, ``report``, ``novelty``, ``estimate_scores`` and ``suggest_labels`` where its
    last step has them.

    See Also
    --------
    make_adaptation_pipeline : Names the steps for you.
    """

    predict = _with_sites("predict")
    predict_proba = _with_sites("predict_proba")
    predict_log_proba = _with_sites("predict_log_proba")
    decision_function = _with_sites("decision_function")
    transform = _with_sites("transform")
    score = _with_sites("score")

    def fit(
        self,
        X: Input,
        y: Input = None,
        *,
        X_target: Input = None,
        sample_domain: Input = None,
        y_target: Input = None,
        **params: Any,
    ) -> Self:
        self._run("fit", (X, y, X_target, sample_domain, y_target), params)
        return self

    @available_if(ends_in_transformer)
    def fit_transform(
        self,
        X: Input,
        y: Input = None,
        *,
        X_target: Input = None,
        sample_domain: Input = None,
        y_target: Input = None,
        **params: Any,
    ) -> Any:
        data = X, y, X_target, sample_domain, y_target
        if sample_domain is None or X_target is not None:
            return self._run("fit_transform", data, params)
        self._run("fit", data, params)
        return self.transform(X, sample_domain=sample_domain)

    @available_if(lambda pipeline: hasattr(pipeline.steps[-1][1], "fit_predict"))
    def fit_predict(
        self,
        X: Input,
        y: Input = None,
        *,
        X_target: Input = None,
        sample_domain: Input = None,
        y_target: Input = None,
        **params: Any,
    ) -> Any:
        data = X, y, X_target, sample_domain, y_target
        if sample_domain is None or X_target is not None:
            return self._run("fit_predict", data, params)
        if not hasattr(self, "predict"):
            raise ValueError(
                "The last step has no predict, so it cannot label the target rows that "
                "sample_domain marks. Pass X_target instead."
            )
        self._run("fit", data, params)
        return self.predict(X, sample_domain=sample_domain)

    @_last_step_has("adapt")
    def adapt(self, X_target: Input, **params: Any) -> Self:
        """Return a new pipeline for a new target, or a dict of them. This one does not change.

        Steps that have ``adapt`` are adapted, and ordinary and :class:`Pooled` ones stay as they
        were fitted. ``params``, such as ``y_target``, go to the last step's ``adapt``.
        """
        check_is_fitted(self)
        adapted = copy(self)
        adapted.steps = adapt_steps(self.steps, X_target, params)
        return adapted

    @_last_step_has("report")
    def report(self, sample_domain: Input = None) -> Any:
        """Return the last step's report, which names the columns as that step gets them."""
        check_is_fitted(self)
        return self.steps[-1][1].report(sample_domain)

    @_last_step_has("suggest_labels")
    def suggest_labels(self, n: int) -> Array:
        """Return the target rows that the last step finds most worth labelling."""
        check_is_fitted(self)
        return self.steps[-1][1].suggest_labels(n)

    @_last_step_has("novelty")
    def novelty(self, X: Input, *, sample_domain: Input = None) -> Array:
        """Transform the rows, and return the last step's ``novelty``."""
        rows = self._for_last_step(X, sample_domain)
        return self.steps[-1][1].novelty(rows, sample_domain=sample_domain)

    @_last_step_has("estimate_scores")
    def estimate_scores(
        self, X: Input, y: Input = None, *, sample_domain: Input = None, **params: Any
    ) -> Any:
        """Transform the rows, and return the last step's ``estimate_scores``."""
        rows = self._for_last_step(X, sample_domain)
        if y is not None:
            y = align_target_labels(y, X, None, ("y", "X"))
        return self.steps[-1][1].estimate_scores(rows, y, sample_domain=sample_domain, **params)

    def _for_last_step(self, X: Input, sample_domain: Input) -> Input:
        check_is_fitted(self)
        refuse_masked(X, "X")
        for _, step in self.steps[:-1]:
            X = apply(step, "transform", X, sample_domain)
        return X

    @property
    def set_callbacks(self) -> Any:
        # An AttributeError also tells a search not to hand its own callbacks down.
        raise AttributeError(
            "An adaptation pipeline does not support set_callbacks. Set them on its steps."
        )

    def __sklearn_is_fitted__(self) -> bool:
        return not vars(self).get("_is_half_fitted") and super().__sklearn_is_fitted__()

    def __getitem__(self, index: Any) -> Any:
        part = super().__getitem__(index)
        if isinstance(index, slice) and vars(self).get("_is_half_fitted"):
            part._is_half_fitted = True
        return part

    def get_metadata_routing(self) -> Any:
        request = MetadataRequest(owner=type(self).__name__)
        for name in _DOMAIN_ARGUMENTS:
            request.fit.add_request(param=name, alias=True)
        return super().get_metadata_routing().add_self_request(request)

    def _run(
        self, method: str, data: tuple[Any, Any, Any, Any, Any], params: dict[str, Any]
    ) -> Any:
        """Fit each transformer in turn, and call ``method`` on the last step."""
        inputs, params = read_fit_inputs(*data, params, by_site=takes_source_sites(self))
        routed = self._route(method, params)
        self.steps: list[tuple[str, Any]] = list(self.steps)
        if inputs.X_target is not None:
            refuse_unreachable_adapters(self)
        # Steps are fitted in place, so a failure would leave a mix of the new fit and the old.
        self._is_half_fitted = True
        with expecting(find_target_type(self)):
            result = self._fit_steps(method, inputs, routed)
        del self._is_half_fitted
        return result

    def _fit_steps(self, method: str, inputs: FitInputs, routed: dict[str, dict[str, Any]]) -> Any:
        cache = Cache.of(self.memory)
        for index, (name, step) in enumerate(self.steps):
            if is_passthrough(step):
                continue
            started = time.perf_counter()
            arguments = self._transform_inputs(routed[name], index, routed)
            if later := [each for _, each in self.steps[index + 1 :]]:
                # A cached result must not be the user's own object, as in a plain Pipeline.
                step = step if cache.memory is None else clone(step)
                pass_on = inputs.y_target is not None or any(map(takes_target, later))
                job = step, inputs, arguments, pass_on
                fit = partial(_fit_transformer, *job)
                step, inputs = cache.recall(fit, "step", expected_target_type(), *job)
                self.steps[index] = (name, step)
            else:
                if method == "fit":
                    inputs, arguments = inputs.with_labelled_target(step, arguments)
                inputs = replace(inputs, X=_call(step, method, inputs, arguments))
            if self.verbose:
                seconds = time.perf_counter() - started
                print(f"[Pipeline] (step {index + 1} of {len(self)}) {name}, total={seconds:.1f}s")
        return inputs.X

    def _transform_inputs(
        self, arguments: dict[str, Any], index: int, routed: dict[str, dict[str, Any]]
    ) -> dict[str, Any]:
        """Pass the arguments that ``transform_input`` names through the steps before ``index``."""

        def carry(value: Any) -> Any:
            # Some boosters take several validation sets.
            if isinstance(value, tuple):
                return tuple(map(carry, value))
            for name, step in self.steps[:index]:
                if value is not None and not is_passthrough(step):
                    value = step.transform(value, **routed[name].get("transform", {}))
            return value

        given = {key: value for each in arguments.values() for key, value in each.items()}
        carried = {key: carry(given[key]) for key in self.transform_input or () if key in given}
        return {
            callee: {key: carried.get(key, value) for key, value in each.items()}
            for callee, each in arguments.items()
        }

    def _route(self, method: str, params: dict[str, Any]) -> dict[str, dict[str, Any]]:
        """Return each step's arguments, by the name of the method that takes them."""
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


def _call(step: Any, method: str, inputs: FitInputs, params: dict[str, Any]) -> Any:
    if method == "fit_transform" and is_frozen_with_sites(step):
        sites = "source" if inputs.source_sites is None else inputs.source_sites
        return apply(step, "transform", inputs.X, sites)
    if method == "fit_transform" and not hasattr(step, method):
        _call(step, "fit", inputs, params)
        return step.transform(inputs.X, **params.get("transform", {}))
    domains = inputs.arguments_for(step)
    arguments = params.get(method, {})
    if domains and isinstance(step, Pipeline) and not isinstance(step, AdaptationPipeline):
        carrier = AdaptationPipeline(step.steps, memory=step.memory, verbose=step.verbose)
        result = getattr(carrier, method)(inputs.X, inputs.y, **domains, **arguments)
        step.steps = carrier.steps
        return result
    return getattr(step, method)(inputs.X, inputs.y, **domains, **arguments)


def _fit_transformer(
    step: Any, inputs: FitInputs, params: dict[str, Any], pass_on: bool
) -> tuple[Any, FitInputs]:
    if not hasattr(step, "transform"):
        raise TypeError(f"Each step but the last must be a transformer or 'passthrough': {step!r}.")
    X = _call(step, "fit_transform", inputs, params)
    X_target = None
    if pass_on and inputs.X_target is not None:
        X_target = apply(step, "transform", inputs.X_target, inputs.target_sites)
    return step, replace(inputs, X=X, X_target=X_target)
