"""The settings of a learned kernel: an estimator's arguments, read and checked in one place."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np

from .._data.columns import align_columns, check_width
from .._data.domains import Domains
from .._data.labels import TARGET_TYPES, settle_target_type
from .._data.matrices import read_matrix
from .._shift.priors import check_class_shares
from .._typing import Seed
from .._utils.limits import MAX_ANCHORS
from .._utils.parameters import (
    check_choice,
    check_flag,
    check_integer,
    check_non_negative,
    check_positive,
    check_seed,
    check_verbose,
)
from .features import BASE_ROWS
from .kernels import KernelSpec, check_kernel
from .objectives import OBJECTIVES, find_objective, needs_classes

# The largest mu or eta. Past this, the prior is lost in the rounding of mu S.
_MAX_WEIGHT = 1e12


@dataclass(frozen=True, kw_only=True)
class KernelSettings:
    """The arguments of `PDQKKernel`. The defaults serve estimators that take only some of them."""

    mu: float
    base_kernel: KernelSpec
    base_kernel_params: Mapping[str, Any] | None
    beta_kernel: KernelSpec
    beta_kernel_params: Mapping[str, Any] | None
    n_anchors: int | str | None
    rank: int | str | None
    tol: float
    max_iter: int
    random_state: Seed
    eta: float = 1.0
    objective: str | Callable[..., Any] = "auto"
    anchors: Any = "both"
    n_rounds: int = 0
    class_shares: Any = "same"
    rescale: bool = True
    solver: str = "trust-region"
    keep_source: bool = False
    target_type: str = "auto"
    verbose: int = 0
    # The eta of the kernel that gives pseudo-labels. While it is fixed, M does not depend on
    # ``eta``, and a search over that learns M once.
    labelling_eta: float = 2.0
    # Whether the target is labelled once more under the final M, which a projection does not need.
    labels_last: bool = False
    # The most rows that the base kernel's components are found from.
    base_rows: int = BASE_ROWS

    @classmethod
    def of(cls, estimator: Any, **fixed: Any) -> Self:
        """Read and check the arguments that an estimator has. ``fixed`` supplies others."""
        given = {f.name: vars(estimator)[f.name] for f in fields(cls) if f.name in vars(estimator)}
        settings = cls(**given | fixed)
        settings._check()
        return settings

    @property
    def label_type(self) -> str | None:
        """Return how the kernel reads y, or None if it does not."""
        reweights = not isinstance(self.class_shares, str) or self.class_shares == "estimate"
        if needs_classes(self.objective) or reweights:
            return settle_target_type(self.target_type, True)
        return self.target_type if self.objective == "auto" or callable(self.objective) else None

    def settle(self, domains: Domains) -> Self:
        """Settle what depends on the data: ``objective="auto"``, and the user's own anchors."""
        labels = domains.labels
        objective = self.objective
        anchors = self.anchors
        has_classes = labels is not None and labels.classes is not None
        if objective == "auto":
            objective = "discriminant" if has_classes else "marginal"
        if needs_classes(objective) and not has_classes:
            cause = "the target y is None" if labels is None else "y is continuous"
            raise ValueError(
                f"objective={objective!r} requires y to be passed, but {cause}. It needs class "
                "labels; 'marginal' needs none."
            )
        if not isinstance(anchors, str):
            anchors = read_matrix(align_columns(anchors, domains.columns, "anchors"), "anchors")
            check_width(anchors, domains.X.shape[1], "anchors")
        priors = (
            self.class_shares if isinstance(self.class_shares, str) else dict(self.class_shares)
        )
        if priors == "auto" and not needs_classes(objective):
            priors = "same"
        return replace(self, objective=objective, anchors=anchors, class_shares=priors)

    def cache_key(self) -> Self:
        """Blank the settings that M does not depend on, once the features are given."""
        eta = self.eta if find_objective(self.objective).uses_eta else 0.0
        return replace(self, eta=eta, anchors=None, random_state=None, keep_source=False, verbose=0)

    def _check(self) -> None:
        check_non_negative("mu", self.mu, _MAX_WEIGHT)
        check_non_negative("eta", self.eta, _MAX_WEIGHT)
        if not callable(self.objective):
            check_choice("objective", self.objective, ("auto", *OBJECTIVES), "a callable")
        check_kernel("base_kernel", self.base_kernel, self.base_kernel_params)
        check_kernel("beta_kernel", self.beta_kernel, self.beta_kernel_params)
        if isinstance(self.anchors, str) or np.ndim(self.anchors) != 2:
            check_choice("anchors", self.anchors, ("both", "source", "target"), "a 2-D array")
        if isinstance(self.n_anchors, str):
            check_choice("n_anchors", self.n_anchors, ["auto"], "an integer or None")
        elif self.n_anchors is not None:
            check_integer("n_anchors", self.n_anchors, 1, MAX_ANCHORS)
        if isinstance(self.rank, str):
            check_choice("rank", self.rank, ["auto"], "an integer or None")
        elif self.rank is not None:
            check_integer("rank", self.rank, 1)
        check_integer("n_rounds", self.n_rounds, 0)
        check_flag("keep_source", self.keep_source)
        check_flag("rescale", self.rescale)
        check_choice("solver", self.solver, ("trust-region", "closed-form"))
        has_closed_form = self.objective == "auto" or find_objective(self.objective).has_closed_form
        if self.solver == "closed-form" and not has_closed_form:
            raise ValueError(
                f"objective={self.objective!r} has no closed form. Use solver='trust-region'."
            )
        check_positive("tol", self.tol)
        check_integer("max_iter", self.max_iter, 1)
        check_choice("target_type", self.target_type, TARGET_TYPES)
        check_class_shares(self.class_shares)
        check_seed(self.random_state)
        check_verbose(self.verbose)
