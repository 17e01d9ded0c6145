"""
Heart disease across hospitals
==============================

A model of heart disease was trained in Cleveland, and is to be used in Switzerland. Far more of
the patients there are ill, and other values are missing. Can the model be trusted?
"""

# %%
# The classifier takes the table as it is, with its categories and gaps.
import matplotlib.pyplot as plt
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier

from sdlk import SDLKClassifier, cross_validate_domains
from sdlk.datasets import fetch_heart_disease
from sdlk.plot import ReportDisplay

X, ill, hospital = fetch_heart_disease(as_frame=True)
# Some of the hospitals seldom or never made these tests.
X = X.drop(columns=["vessels", "thallium", "cholesterol"])
y = pd.Series(ill).map({0: "healthy", 1: "ill"})
source, target = hospital == "cleveland", hospital == "switzerland"

plain = HistGradientBoostingClassifier().fit(X[source], y[source])
print(f"Boosting:       {plain.score(X[target], y[target]):.0%}")
model = SDLKClassifier().fit(X[source], y[source], X_target=X[target])
print(f"SDLKClassifier: {model.score(X[target], y[target]):.0%}")

# %%
# Those scores used the Swiss labels, which you would not have. The report needs none. In truth
# 93% of these patients are ill: the estimate moves the right way, but not far enough.
print(model.report())
ReportDisplay.from_estimator(model)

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
