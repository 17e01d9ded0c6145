"""What can be seen of a task without the target's labels. The weights depend on these."""

import numpy as np

from .._shift.distance import NEAR_TO_FAR, class_spread_ratio, drift_evidence
from .._shift.linear import fit_ridge
from .._shift.shares import count_shares
from .features import kernel_features
from .members.kernel import log_distance
from .members.kernel_ridge import kernel_ridge
from .protocol import Assumption, Member, Vote
from .task import Task

# Target rows at which the few-rows statistic is one half.
_FEW_ROWS = 20
# Classes past which their number tells no more, and past which the kernels' rank is too low.
_MANY_CLASSES, _CROWD = 10, 100
# The range of a kernel's gain in log loss over a linear model that the benchmark's sets span.
_KERNEL_GAINS = 0.08, 0.23


def class_statistics(task: Task, votes: dict[Member, Vote]) -> dict[str, float]:
    labels, n_classes = task.labels, task.labels.n_classes
    features = task.shared(kernel_features, False).reduction.base_features
    distance = task.shared(log_distance)
    near = np.interp(distance, NEAR_TO_FAR, (1, 0))
    # The least scaled kernel that is free to find other shares, if any is.
    freest = min(
        (member for member in votes if Assumption.KERNEL in member.assumes),
        key=lambda each: (
            Assumption.DRIFT in each.assumes,
            Assumption.OTHER_SHARES not in each.assumes,
        ),
    )
    found = count_shares(votes[freest].on_target.argmax(axis=1), n_classes)
    moved_share = np.abs(found - count_shares(labels.values, n_classes)).sum() / 2
    linear_loss = fit_ridge(features[: task.sample.n_source], labels.values, n_classes)[1]
    gain = np.clip(linear_loss - task.shared(kernel_ridge)[1], *_KERNEL_GAINS) - _KERNEL_GAINS[0]
    return {
        "distance": np.clip(distance, 0, NEAR_TO_FAR[1]),
        "classes": np.log(min(n_classes, _MANY_CLASSES)),
        "crowd": np.log(max(n_classes / _CROWD, 1)),
        "moved share": moved_share,
        "kernel gain": near * gain,
        "few rows": near / (1 + (task.sample.n_target / _FEW_ROWS) ** 2),
        # Pseudo-labels fell into few classes, though the target's variance did not shrink.
        "collapse": moved_share * drift_evidence(distance, class_spread_ratio(features, labels)),
    }
