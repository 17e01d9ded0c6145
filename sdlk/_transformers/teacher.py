"""Ask a classifier for the target's pseudo-labels, in place of the kernel's own rounds."""

import inspect
import io
import pickle
from functools import partial
from typing import Any

import narwhals as nw
import numpy as np
from sklearn.base import clone
from sklearn.utils.validation import has_fit_parameter

from .._committee.baseline.users_model import check_estimator
from .._data.columns import column_labels
from .._data.frames import is_frame
from .._data.labels import indicator
from .._data.memory import Cache
from .._data.rows import as_float
from .._data.sample import Sample
from .._kernel.objectives import needs_classes
from .._kernel.settings import KernelSettings
from .._typing import Array

# Their functions rebuild objects, and do not change between two fits.
_LIBRARIES = {"sdlk", "sklearn", "numpy", "scipy", "pandas", "copyreg"}


def ask_teacher(
    teacher: Any, settings: KernelSettings, sample: Sample, given: Any, memory: Any
) -> Array | None:
    """Give any teacher's probabilities for the sample's target rows. ``given`` is the user's X."""
    if teacher is None:
        return None
    check_estimator(teacher, "predict_proba", "teacher")
    if not needs_classes(settings.objective):
        raise ValueError(
            f"A teacher gives classes, which objective={settings.objective!r} does not use. Pass "
            "class labels, with the objective 'discriminant', 'graph', 'conditional' or 'gp'."
        )
    if not sample.n_target:
        return None
    teacher, rows = clone(teacher), _in_form_of(given, sample)
    cache = Cache.of(memory if memory is not None and _can_be_hashed(teacher) else None)
    teach = partial(_teach, teacher, sample, *rows)
    return cache.recall(teach, "teacher", teacher, sample, column_labels(given))


class _FunctionFinder(pickle.Pickler):
    def reducer_override(self, item: Any) -> Any:
        if inspect.isfunction(item) and item.__module__.partition(".")[0] not in _LIBRARIES:
            raise pickle.PicklingError
        return NotImplemented


def _can_be_hashed(teacher: Any) -> bool:
    """A hash needs a pickle, and does not follow changes to the code of a user's function."""
    try:
        _FunctionFinder(io.BytesIO()).dump(teacher)
    except (pickle.PicklingError, TypeError, AttributeError):
        return False
    return True


def _in_form_of(given: Any, sample: Sample) -> list[Any]:
    """Give the source's and the target's rows, with the names that a teacher may pick them by."""
    parts = [sample.source, sample.target]
    if not is_frame(given):
        return parts
    frame = nw.from_native(given, eager_only=True)
    backend, parts = nw.get_native_namespace(frame), [as_float(X, keep_sparse=False) for X in parts]
    columns = (dict(zip(frame.columns, X.T, strict=True)) for X in parts)
    return [nw.from_dict(each, backend=backend).to_native() for each in columns]


def _teach(teacher: Any, sample: Sample, source: Any, target: Any) -> Array:
    labels, known, domains = sample.labels, sample.target_labels, {}
    assert labels is not None and labels.classes is not None and known is not None
    if has_fit_parameter(teacher, "X_target"):
        domains["X_target"] = target
        if len(sample.labelled) and has_fit_parameter(teacher, "y_target"):
            domains["y_target"] = np.full(sample.n_target, None)
            domains["y_target"][sample.labelled] = known.decode()
    teacher.fit(source, labels.decode(), **domains)
    if not np.isin(teacher.classes_, labels.classes).all():
        raise ValueError(f"The teacher has the classes {teacher.classes_}, and y {labels.classes}.")
    probabilities = np.zeros((sample.n_target, labels.n_classes))
    places = np.searchsorted(labels.classes, teacher.classes_)
    probabilities[:, places] = teacher.predict_proba(target)
    probabilities[sample.labelled] = indicator(known.values, labels.n_classes).toarray()
    return probabilities
