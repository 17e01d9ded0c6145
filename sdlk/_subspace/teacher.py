"""Ask the quick ensemble, or the user's classifier, for the target's pseudo-labels."""

import inspect
import io
import pickle
from dataclasses import replace
from functools import partial
from typing import Any

import narwhals as nw
import numpy as np
from sklearn.base import clone
from sklearn.utils.validation import has_fit_parameter

from .._data.columns import column_labels
from .._data.frames import is_frame
from .._data.labels import indicator
from .._data.rows import as_float
from .._data.sample import Sample
from .._ensemble.ensemble import AdaptiveEnsemble
from .._ensemble.settings import Assumption
from .._ensemble.source import fit_quick_source
from .._ensemble.target_columns import TargetColumns
from .._ensemble.task import prepare_task
from .._ensemble.users_model import check_estimator
from .._kernel.features import KernelFeatures
from .._kernel.objectives import needs_classes
from .._kernel.self_training import TeacherLabels
from .._kernel.settings import KernelSettings
from .._typing import Array, Input
from .._utils.cache import Cache
from .._utils.parameters import check_choice

# The weights of the ensemble's kernels, between which the projection's own takes over from it.
_NO_TO_FULL_WEIGHT = 0.25, 0.7
# Their functions rebuild objects, and do not change between two fits.
_LIBRARIES = {"sdlk", "sklearn", "numpy", "scipy", "pandas", "copyreg"}


def ask_teacher(
    teacher: Any,
    settings: KernelSettings,
    sample: Sample,
    features: KernelFeatures,
    given: Input,
    memory: Any = None,
) -> TeacherLabels | None:
    """Return any teacher's view of the sample's distinct target rows. ``given`` is the user's X."""
    if isinstance(teacher, str):
        check_choice("teacher", teacher, ["auto"], "a classifier or None")
    elif teacher is not None:
        check_estimator(teacher, name="teacher")
        if not needs_classes(settings.objective):
            raise ValueError(
                f"A teacher gives classes, which objective={settings.objective!r} does not use. "
                "Pass class labels, with the objective 'discriminant', 'graph', 'conditional' or "
                "'gp'."
            )
    uses_classes = needs_classes(settings.objective) or settings.class_shares == "estimate"
    if teacher is None or not (uses_classes and sample.n_target):
        return None
    distinct, kept = sample.distinct()
    if isinstance(teacher, str):
        key = features.cache.digest(vars(sample) | {"X": None}, settings.class_shares)
        ask = partial(_ask_ensemble, settings, distinct, features.of_rows(kept))
        taught = features.cache.recall(ask, "teacher", key, settings.random_state)
    else:
        teacher = clone(teacher)
        cache = Cache.of(memory if memory is not None and _can_be_hashed(teacher) else None)
        teach = partial(_ask_classifier, teacher, sample, *_in_form_of(given, sample))
        found = cache.recall(teach, "teacher", teacher, sample, column_labels(given))
        taught = TeacherLabels(found[kept[distinct.n_source :] - sample.n_source])
    known = distinct.target_labels
    assert known is not None
    probabilities = np.array(taught.probabilities)
    probabilities[distinct.labelled] = indicator(known.values, known.n_classes).toarray()
    return replace(taught, probabilities=probabilities)


def fit_quick_ensemble(
    sample: Sample, settings: KernelSettings, features: KernelFeatures | None = None
) -> tuple[AdaptiveEnsemble, Array]:
    """Return the teacher of a sample that has no copies, and its probabilities for the target."""
    source = fit_quick_source(sample, settings)
    task = prepare_task(source, sample, TargetColumns.of(sample, source.encoding))
    lent = None
    if features is not None and not task.unshifted_share:
        assert isinstance(source.settings.kernel.rank, int)
        lent = features.leading(source.settings.kernel.rank)
    ensemble = AdaptiveEnsemble().fit(task, lent)
    if task.unshifted_share:
        return ensemble, ensemble.routed_model(is_marked=True)(sample.target)
    return ensemble, ensemble.predictions_


def _ask_ensemble(
    settings: KernelSettings, sample: Sample, features: KernelFeatures
) -> TeacherLabels:
    # The paper's raw features are no principal components, of which the first few would do.
    lent = features if settings.rescale else None
    ensemble, probabilities = fit_quick_ensemble(sample, settings, lent)
    # The kernel's own pseudo-labels count as far as the ensemble has trusted its smaller kernels.
    kernel_weight = np.interp(ensemble.weight_of(Assumption.KERNEL), _NO_TO_FULL_WEIGHT, (0, 1))
    # Unless the means differ by a drift, to match them would only erase the classes.
    mean_weight = ensemble.weight_of(Assumption.DRIFT) ** 2 * ensemble.covariate_shift_
    return TeacherLabels(probabilities, float(kernel_weight), mean_weight)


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


def _in_form_of(given: Input, sample: Sample) -> list[Any]:
    """Return the source's and the target's rows, with the names that a teacher may pick them by."""
    parts = [sample.source, sample.target]
    if not is_frame(given):
        return parts
    frame = nw.from_native(given, eager_only=True)
    backend = nw.get_native_namespace(frame)
    parts = [as_float(X, keep_sparse=False) for X in parts]
    columns = (dict(zip(frame.columns, X.T, strict=True)) for X in parts)
    return [nw.from_dict(each, backend=backend).to_native() for each in columns]


def _ask_classifier(teacher: Any, sample: Sample, source: Any, target: Any) -> Array:
    labels = sample.labels
    known = sample.target_labels
    domains = {}
    assert labels is not None and labels.classes is not None and known is not None
    if has_fit_parameter(teacher, "X_target"):
        domains["X_target"] = target
        if len(sample.labelled) and has_fit_parameter(teacher, "y_target"):
            domains["y_target"] = np.full(sample.n_target, None)
            domains["y_target"][sample.labelled] = known.decode()
    teacher.fit(source, labels.decode(), **domains)
    check_estimator(teacher, "predict_proba", "teacher")
    if not np.isin(teacher.classes_, labels.classes).all():
        raise ValueError(f"The teacher has the classes {teacher.classes_}, and y {labels.classes}.")
    probabilities = np.zeros((sample.n_target, labels.n_classes))
    places = np.searchsorted(labels.classes, teacher.classes_)
    probabilities[:, places] = teacher.predict_proba(target)
    return probabilities
