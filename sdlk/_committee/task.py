"""One target's task, and the work on it that several members have in common."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from threading import RLock
from typing import Any, TypeVar

from .._blocks.sample import Sample
from .._input.labels import Labels
from .._learning.settings import KernelSettings
from .._shift.scaling import Scaling
from .columns import even_out_columns

T = TypeVar("T")


@dataclass
class Task:
    """A sample of the source and of one target, after ``columns`` has scaled it."""

    sample: Sample
    settings: KernelSettings
    columns: Scaling
    standardised: bool
    # What the user has said: True or False, or None if the members are to find out.
    has_drift: bool | None
    _shared: dict[Any, Any] = field(default_factory=dict)
    _lock: Any = field(default_factory=RLock)

    @classmethod
    def of(cls, sample: Sample, settings: KernelSettings, has_drift: bool | None) -> "Task":
        columns, standardised = even_out_columns(sample)
        return cls(replace(sample, X=columns(sample.X)), settings, columns, standardised, has_drift)

    @property
    def labels(self) -> Labels:
        assert self.sample.labels is not None
        return self.sample.labels

    def shared(self, compute: Callable[..., T], *arguments: Any) -> T:
        """Give ``compute(self, *arguments)``, which runs once however many members ask."""
        with self._lock:
            if (key := (compute, *arguments)) not in self._shared:
                self._shared[key] = compute(self, *arguments)
            return self._shared[key]
