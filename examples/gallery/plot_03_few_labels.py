"""
What a few target labels buy
============================

A classifier of objects was trained on product photographs, and must work on a webcam's pictures.
There is time to label a few dozen of those. How much will it help, and which should they be?
"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import normalize

from sdlk import SDLKClassifier
from sdlk.datasets import fetch_office_caltech

(X_source, y_source), (X_target, truth) = map(fetch_office_caltech, ("amazon", "webcam"))
# Rows of length 3 suit a logistic regression's default penalty.
X_source, y_source, X_target = 3 * normalize(X_source[::2]), y_source[::2], 3 * normalize(X_target)


def adapted(rows: np.ndarray) -> SDLKClassifier:
    y_target = np.full(len(truth), None)
    y_target[rows] = truth[rows]
    model = SDLKClassifier(estimator=LogisticRegression())
    return model.fit(X_source, y_source, X_target=X_target, y_target=y_target)


def plain(rows: np.ndarray) -> LogisticRegression:
    X, y = np.vstack([X_source, X_target[rows]]), np.r_[y_source, truth[rows]]
    return LogisticRegression().fit(X, y)


# %%
# ``suggest_labels`` picks typical rows that lie far from each other. Every model is scored on the
# same rows, which none was told.
counts = [0, 15, 40]
suggested = adapted(np.arange(0)).suggest_labels(counts[-1])
random = np.random.default_rng(0).choice(len(truth), counts[-1], replace=False)
rest = np.delete(np.arange(len(truth)), np.r_[suggested, random])

for name, fit, rows in [
    ("SDLKClassifier, suggested rows", adapted, suggested),
    ("SDLKClassifier, random rows", adapted, random),
    ("logistic regression, random rows", plain, random),
]:
    scores = [100 * fit(rows[:count]).score(X_target[rest], truth[rest]) for count in counts]
    plt.plot(counts, scores, marker="o", label=name)
plt.gca().set(xlabel="labelled target rows", ylabel="accuracy on the others (%)")
plt.legend()
plt.show()
