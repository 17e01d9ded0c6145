"""
Your own boosting: adapt it, judge it, hand it over
===================================================

A boosted model of heart disease from Cleveland is to be used in Hungary. The clinicians there want
to know how good it will be, and may not be sent any Cleveland patient's record.
"""

# %%
# ``estimator`` is the model that you have already. It gets the raw table, categories and all.
import pickle

import matplotlib.pyplot as plt
import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import get_scorer

from sdlk import SDLKClassifier, distil
from sdlk.datasets import fetch_heart_disease

X, y, hospital = fetch_heart_disease(as_frame=True)
X = X.drop(columns=["vessels", "thallium"])
X_source, y_source = X[hospital == "cleveland"], y[hospital == "cleveland"]
X_target, truth = X[hospital == "hungary"], y[hospital == "hungary"]

boosting = HistGradientBoostingClassifier(learning_rate=0.05, max_depth=3, random_state=0)
model = SDLKClassifier(estimator=boosting).fit(X_source, y_source, X_target=X_target)
print(f"Boosting alone: {boosting.fit(X_source, y_source).score(X_target, truth):.0%}")
print(f"Adapted:        {model.score(X_target, truth):.0%}")

# %%
# ``estimate_scores`` gives each score with a 90% interval. With no labels the intervals are wide.
# The diagnoses of 30 patients narrow them, if those are drawn at random.
scoring = ["accuracy", "roc_auc", "precision", "recall"]
known = np.random.default_rng(0).permutation(len(truth)) < 30
for offset, name, labels in ((-0.1, "no", None), (0.1, "30", np.where(known, truth, np.nan))):
    scores = model.estimate_scores(X_target, labels, scoring=scoring)
    estimate, low, high = np.transpose(list(scores.values()))
    bars = [estimate - low, high - estimate]
    plt.errorbar(np.arange(4) + offset, estimate, bars, fmt="o", label=f"with {name} labels")
true = [get_scorer(name)(model, X_target, truth) for name in scoring]
plt.plot(scoring, true, "k_", markersize=40, label="the truth, from all labels")
plt.legend()
plt.show()

# %%
# The adapted model holds training rows. ``distil`` teaches its answers to plain boosting, on the
# Hungarian rows alone. That model loads without sdlk.
plain = distil(model, boosting, X_target)
print(f"Distilled:      {plain.score(X_target, truth):.0%}")
print("Its pickle needs sdlk:", b"sdlk" in pickle.dumps(plain))
