"""
Your own model, in another hospital
===================================

A boosted model of heart disease was trained in Cleveland, and is to be used in Switzerland. Far
more of the patients there are ill, and other values are missing. Can the model be trusted?
"""

# %%
# ``estimator`` is the model that you have already. It gets the raw table, categories and all.
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import get_scorer

from sdlk import SDLKClassifier, cross_validate_domains
from sdlk.datasets import fetch_heart_disease
from sdlk.plot import ReportDisplay

X, y, hospital = fetch_heart_disease(as_frame=True)
# Some of the hospitals seldom or never made these tests.
X = X.drop(columns=["vessels", "thallium", "cholesterol"])
source, target = hospital == "cleveland", hospital == "switzerland"

boosting = HistGradientBoostingClassifier(learning_rate=0.05, max_depth=3, random_state=0)
model = SDLKClassifier(estimator=boosting).fit(X[source], y[source], X_target=X[target])
print(f"Boosting alone: {boosting.fit(X[source], y[source]).score(X[target], y[target]):.0%}")
print(f"Adapted:        {model.score(X[target], y[target]):.0%}")

# %%
# Those scores used the Swiss labels, which you would not have. The report needs none. In truth
# 93% of these patients are ill: the estimate moves the right way, but not far enough.
print(model.report())
ReportDisplay.from_estimator(model)

# %%
# ``estimate_scores`` gives each score with a 90% interval. With no labels the intervals are wide.
# The diagnoses of 30 patients narrow them, if those are drawn at random.
scoring, truth = ["accuracy", "roc_auc", "precision", "recall"], y[target]
known = np.random.default_rng(0).permutation(len(truth)) < 30
_, ax = plt.subplots()
for offset, name, labels in ((-0.1, "no", None), (0.1, "30", np.where(known, truth, np.nan))):
    scores = model.estimate_scores(X[target], labels, scoring=scoring)
    estimate, low, high = np.transpose(list(scores.values()))
    bars = [estimate - low, high - estimate]
    ax.errorbar(np.arange(4) + offset, estimate, bars, fmt="o", label=f"with {name} labels")
true = [get_scorer(name)(model, X[target], truth) for name in scoring]
ax.plot(scoring, true, "k_", markersize=40, label="the truth, from all labels")
ax.set(ylim=(0, 1.02))
ax.legend(loc="lower right")

# %%
# With several labelled hospitals, each can play the target in turn. That shows whether adaptation
# helps on this kind of data.
scores = pd.DataFrame(cross_validate_domains(model, X, y, groups=hospital, verbose=0))
print(scores.round(2))
scores.plot.bar(
    x="group",
    y=["unadapted", "adapted"],
    rot=0,
    xlabel="held-out hospital",
    ylabel="accuracy",
    ylim=(0, 1),
)
plt.show()
