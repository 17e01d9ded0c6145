"""Ask the quick ensemble for the target's soft labels, where the samples are feature rows."""

import warnings
from dataclasses import replace

import numpy as np

from .._data.domains import Domains
from .._data.labels import Labels, indicator
from .._data.rows import Rows, as_float, blocks
from .._ensemble.settings import quick_settings
from .._subspace.teacher import fit_quick_ensemble
from .._typing import Array, Matrix
from .._utils.limits import SAMPLE_ROWS
from .._utils.warn import AdaptationWarning
from ._inputs import Samples, TrainingData


def teach(data: TrainingData, seed: int) -> tuple[TrainingData, Array]:
    """Return the data with ``taught``, and the factors that bring the columns to like sizes."""
    target = data.target
    assert target is not None
    n_classes = len(data.classes)
    labelled = np.searchsorted(target.index, [] if data.known is None else data.known.index)
    domains = Domains(
        source=_as_rows(data.source),
        target=_as_rows(target),
        columns=None,
        labels=Labels(data.codes, data.classes),
        labelled=labelled,
        target_labels=Labels(data.known_codes, data.classes),
    )
    # The fit has told what there is to say of these rows.
    with warnings.catch_warnings(action="ignore", category=AdaptationWarning):
        sample = domains.sample(SAMPLE_ROWS, seed).distinct()[0]
        ensemble = fit_quick_ensemble(sample, quick_settings(n_classes, "auto", seed).kernel)[0]
    model = ensemble.routed_model(is_marked=True)
    taught = np.empty((len(target), n_classes), np.float32)
    for block in blocks(len(target), max(model.width, target.sample_shape[0])):
        taught[block] = model(as_float(domains.target.take(block), keep_sparse=True))
    taught[labelled] = indicator(data.known_codes, n_classes).toarray()
    factors = ensemble.task_.scaling.factors
    assert factors is not None
    return replace(data, taught=taught), factors


def _as_rows(samples: Samples) -> Rows:
    if not samples.is_lazy:
        return Rows(samples.data, samples.index)
    matrix: Matrix = _ReadOnDemand(samples)
    return Rows(matrix)


class _ReadOnDemand:
    """A data set of rows, as a matrix."""

    def __init__(self, samples: Samples) -> None:
        self.samples = samples
        self.shape = samples.shape

    def __getitem__(self, rows: Array | slice) -> Array:
        return self.samples.take(rows).numpy()
