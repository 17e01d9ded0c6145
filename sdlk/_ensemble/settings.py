"""What an estimator's arguments say about its ensemble."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from enum import StrEnum
from itertools import compress
from typing import Any

import numpy as np

from .._kernel.settings import KernelSettings
from .._typing import Seed
from .._utils.limits import BASELINE_ROWS, SAMPLE_ROWS

_QUICK_KERNEL = KernelSettings(
    mu=3e3,
    base_kernel="linear",
    base_kernel_params=None,
    beta_kernel="rbf",
    beta_kernel_params=None,
    n_anchors=700,
    rank=None,
    tol=1e-2,
    max_iter=100,
    random_state=None,
    n_rounds=4,
    base_rows=500,
    solver="closed-form",
)
# A quick kernel's rank for each class, and its bounds.
_QUICK_RANK_A_CLASS = 8
_QUICK_RANKS = (64, 256)


class Assumption(StrEnum):
    """What a member can take to be true. Its weight depends on these, and not on its name."""

    # The columns' offsets, and perhaps their gains, differ between the domains.
    DRIFT = "drift"
    # The class priors differ.
    LABEL_SHIFT = "other priors"
    # A kernel that is fitted to both domains predicts better than the baseline.
    KERNEL = "kernel"


Assumptions = frozenset[Assumption]


def assuming(*, drift: bool, label_shift: bool = False, kernel: bool = False) -> Assumptions:
    return frozenset(compress(Assumption, (drift, label_shift, kernel)))


@dataclass(frozen=True)
class EnsembleSettings:
    """The checked arguments of a predictor, or those of the quick ensemble."""

    kernel: KernelSettings
    # Whether the user says that the columns have drifted. None leaves it to the data.
    has_drift: bool | None = None
    # The user's own baseline.
    estimator: Any = None
    column_roles: Mapping[Hashable, str] | None = None
    n_jobs: int | None = None
    # Whether the user has set class_shares, which a regressor lacks.
    has_label_shift: bool | None = None
    is_quick: bool = False

    @property
    def stated(self) -> dict[Assumption, bool]:
        """The assumptions that the user's arguments declare true or false."""
        stated = {Assumption.DRIFT: self.has_drift, Assumption.LABEL_SHIFT: self.has_label_shift}
        return {assumption: holds for assumption, holds in stated.items() if holds is not None}

    @property
    def max_rows(self) -> int:
        """The most source rows that the baseline learns from."""
        return SAMPLE_ROWS // 2 if self.is_quick else BASELINE_ROWS

    def allows(self, assumes: Assumptions) -> bool:
        """Tell whether a member agrees with all that the user has stated."""
        return all((assumption in assumes) == holds for assumption, holds in self.stated.items())


def states_label_shift(class_shares: str | Mapping[Hashable, float]) -> bool | None:
    """Tell whether ``class_shares`` says that the priors differ. "auto" says nothing."""
    if not isinstance(class_shares, str):
        return True
    return None if class_shares == "auto" else class_shares != "same"


def quick_settings(
    n_classes: int, class_shares: str | Mapping[Hashable, float] = "auto", random_state: Seed = None
) -> EnsembleSettings:
    """Return the settings of a teacher's ensemble, which has no trees, and small kernels."""
    rank = int(np.clip(_QUICK_RANK_A_CLASS * n_classes, *_QUICK_RANKS))
    kernel = replace(_QUICK_KERNEL, rank=rank, class_shares=class_shares, random_state=random_state)
    return EnsembleSettings(kernel, has_label_shift=states_label_shift(class_shares), is_quick=True)
