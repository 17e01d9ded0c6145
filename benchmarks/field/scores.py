"""The measures of a prediction for a task's target."""

import numpy as np
from common.tasks import Task
from scipy import stats

COLUMNS = ["accuracy", "balanced", "loss", "auc", "shares", "error"]
LOWEST_PROBABILITY = 1e-4


def score_classes(task: Task, probabilities: np.ndarray) -> dict[str, float]:
    """Score probabilities that have a column for each of the source's classes."""
    truth = task.y_target[:, None] == np.unique(task.y_source)
    is_right = truth[np.arange(len(truth)), probabilities.argmax(axis=1)]
    counts = truth.sum(axis=0)
    present, mixed = counts > 0, (counts > 0) & (counts < len(truth))
    # The Mann-Whitney statistic of each class against the rest.
    ranks = (stats.rankdata(probabilities, axis=0) * truth).sum(axis=0) - counts * (counts + 1) / 2
    areas = ranks[mixed] / (counts * (len(truth) - counts))[mixed]
    return {
        "accuracy": 100 * is_right.mean(),
        "balanced": 100 * np.mean((is_right @ truth.astype(float))[present] / counts[present]),
        "loss": -np.log(np.maximum(probabilities[truth], LOWEST_PROBABILITY)).mean(),
        "auc": 100 * areas.mean() if mixed.any() else np.nan,
        "shares": 50 * np.abs(probabilities.mean(axis=0) - truth.mean(axis=0)).sum(),
    }


def score_numbers(
    task: Task, means: np.ndarray, deviations: np.ndarray | None = None
) -> dict[str, float]:
    """Give the RMSE, and 90% intervals' cover and width, in units of the target's deviation."""
    errors, unit = means - task.y_target, task.y_target.std()
    scores = {"error": np.sqrt(np.mean(errors**2)) / unit}
    if deviations is not None:
        reach = stats.norm.ppf(0.95) * deviations
        scores |= {
            "cover": 100 * np.mean(np.abs(errors) <= reach),
            "width": 2 * reach.mean() / unit,
        }
    return scores
