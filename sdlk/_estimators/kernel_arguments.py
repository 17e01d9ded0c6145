"""Check the arguments of a learned kernel, and turn them into settings."""

from collections.abc import Mapping
from dataclasses import fields
from types import SimpleNamespace
from typing import Any

import numpy as np

from .._blocks.sample import Domains
from .._input.columns import align_columns, check_width
from .._input.labels import TARGET_TYPES, settle_target_type
from .._input.limits import MAX_ANCHORS
from .._input.matrices import read_matrix
from .._input.parameters import (
    check_choice,
    check_flag,
    check_integer,
    check_non_negative,
    check_positive,
    check_seed,
    check_verbose,
)
from .._kernels.fixed import check_kernel
from .._learning.kernel import KernelSettings
from .._learning.objectives import OBJECTIVES, find_recipe, needs_classes
from .._learning.shares import STRENGTHS

# Past this, the prior is lost in the rounding of mu S.
_MAX_WEIGHT = 1e12
_USUAL = {
    "anchors": "both",
    "keep_source": False,
    "rescale": True,
    "solver": "trust-region",
    "target_type": "auto",
}
_SETTINGS = {field.name for field in fields(KernelSettings)}


def check_kernel_arguments(model: Any) -> None:
    check_non_negative("mu", model.mu, _MAX_WEIGHT)
    check_non_negative("eta", model.eta, _MAX_WEIGHT)
    if not callable(model.objective):
        check_choice("objective", model.objective, ("auto", *OBJECTIVES), "a callable")
    check_kernel("base_kernel", model.base_kernel, model.base_kernel_params)
    check_kernel("beta_kernel", model.beta_kernel, model.beta_kernel_params)
    if isinstance(model.anchors, str) or np.ndim(model.anchors) != 2:
        check_choice("anchors", model.anchors, ("both", "source", "target"), "a 2-D array")
    if model.n_anchors is not None:
        check_integer("n_anchors", model.n_anchors, 1, MAX_ANCHORS)
    if isinstance(model.rank, str):
        check_choice("rank", model.rank, ["auto"], "an integer or None")
    elif model.rank is not None:
        check_integer("rank", model.rank, 1)
    check_integer("n_rounds", model.n_rounds, 0)
    check_flag("keep_source", model.keep_source)
    check_flag("rescale", model.rescale)
    check_choice("solver", model.solver, ("trust-region", "closed-form"))
    has_closed_form = model.objective == "auto" or find_recipe(model.objective).has_closed_form
    if model.solver == "closed-form" and not has_closed_form:
        raise ValueError(
            f"objective={model.objective!r} has no closed form. Use solver='trust-region'."
        )
    check_positive("tol", model.tol)
    check_integer("max_iter", model.max_iter, 1)
    check_choice("target_type", model.target_type, TARGET_TYPES)
    check_class_shares(model.class_shares)
    check_seed(model.random_state)
    check_verbose(model.verbose)


def complete_arguments(model: Any, **fixed: Any) -> dict[str, Any]:
    """Give all of a kernel's arguments, checked, for a model that takes only some of them."""
    arguments = _USUAL | vars(model) | fixed
    check_kernel_arguments(SimpleNamespace(**arguments))
    return arguments


def check_class_shares(shares: Any) -> None:
    # A pandas Series, as from value_counts, is no Mapping.
    if not hasattr(shares, "items"):
        check_choice("class_shares", shares, STRENGTHS, "a mapping from class to share")
        return
    for name, share in shares.items():
        check_non_negative(f"class_shares[{name!r}]", share)
    check_positive("The sum of class_shares", sum(dict(shares).values()))


def kernel_target_type(model: Any) -> str | None:
    """Say how the kernel reads y, or None if it does not."""
    reweights = hasattr(model.class_shares, "items") or model.class_shares == "estimate"
    if needs_classes(model.objective) or reweights:
        return settle_target_type(model.target_type, True)
    return model.target_type if model.objective == "auto" or callable(model.objective) else None


def kernel_settings(arguments: Mapping[str, Any], domains: Domains) -> KernelSettings:
    values = {name: value for name, value in arguments.items() if name in _SETTINGS}
    if not isinstance(anchors := values["anchors"], str):
        values["anchors"] = read_matrix(
            align_columns(anchors, domains.columns, "anchors"), "anchors"
        )
        check_width(values["anchors"], domains.X.shape[1], "anchors")
    if not isinstance(values["class_shares"], str):
        values["class_shares"] = dict(values["class_shares"])
    return KernelSettings(**values)
