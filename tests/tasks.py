"""A way into a predictor's fit, for the tests of its ensemble."""

from sklearn.base import is_classifier

from sdlk._data.labels import BY_VALUE
from sdlk._ensemble.source import fit_source, read_tables
from sdlk._ensemble.task import read_task


def task_of(model, X, y, X_target, y_target=None):
    """Give the task that a predictor's ensemble would be fitted on."""
    settings = model._read_settings(model.estimator)
    given = model._read_domains(X, y, X_target, None, y_target, None)
    kind = BY_VALUE if is_classifier(model) else "continuous"
    encoded, source = fit_source(*read_tables(given, kind, settings), settings)
    return read_task(next(encoded.each_target()), source)
